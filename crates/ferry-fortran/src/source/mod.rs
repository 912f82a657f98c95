//! Rewrites a preprocessed file before Flang translates it, keeping each line's place.

mod atomics;
mod concurrent;
mod directives;
mod kernels;
mod lines;
mod metadirectives;
mod nesting;
mod scratch;
mod sections;
mod syntax;
mod updates;

pub(crate) use sections::SECTION;

use ferry_diagnostic::Location;
use lines::{Line, Text};
use std::collections::{BTreeSet, HashSet};
use syntax::Directive;

/// How the name of a critical section starts that stands for `atomic compare`. The memory order follows.
pub(crate) const ATOMIC_COMPARE: &str = "ferry_compare_";
/// What its statements call the shared variable, so that its address is computed once.
pub(crate) const SHARED: &str = "ferry_shared";

pub struct Rewritten {
    /// With lines of any length. `None` if Flang may have the file as it is.
    pub text: Option<Vec<u8>>,
    pub facts: Facts,
}

/// What the rewritten text no longer says.
#[derive(Default)]
pub struct Facts {
    pub(crate) requires: BTreeSet<&'static str>,
    /// By the name of the file, and the line.
    marks: HashSet<(String, u32, Mark)>,
}

/// What a directive stands for.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Mark {
    /// The kernel is a `do concurrent` loop.
    Concurrent,
    /// The reductions have the `task` modifier.
    TaskReductions,
    /// What `defaultmap` maps `to` is `firstprivate`.
    DefaultFirstprivate,
    /// `has_device_addr` was `is_device_ptr`.
    DevicePointers,
    /// `target` had `device(ancestor: 1)`.
    Ancestor,
    /// `target parallel` was `target`.
    BareTarget,
    /// This `private` variable was `lastprivate`.
    Lastprivate(String),
    /// A clause names this variable as a whole. Flang forgets that if one names a component too.
    MapsWhole(String),
    /// A clause names a component of this variable, and also a component of that.
    MapsNested(String),
    /// A clause names this variable, and not only Flang's default, as `firstprivate`.
    Firstprivate(String),
}

impl Facts {
    pub(crate) fn has(&self, place: &Location, mark: Mark) -> bool {
        self.marks.contains(&(file_name(&place.file).to_owned(), place.line, mark))
    }
}

/// Flang writes one file's path in more than one way.
fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

struct Source {
    lines: Vec<Line>,
    is_changed: bool,
    facts: Facts,
}

/// Takes the output of `flang -E`.
pub fn rewrite(
    preprocessed: &[u8],
    is_fixed_form: bool,
    offloads_concurrent_loops: bool,
) -> Rewritten {
    let mut source =
        Source { lines: lines::read(preprocessed), is_changed: false, facts: Facts::default() };
    source.restate_directives();
    if offloads_concurrent_loops {
        source.offload_concurrent_loops();
    }
    let Source { lines, is_changed, facts } = source;
    Rewritten { text: is_changed.then(|| lines::write(&lines, is_fixed_form)), facts }
}

fn statement(text: impl Into<String>) -> Text {
    Text::Statement { label: None, text: text.into() }
}

impl Source {
    fn directive(&self, at: usize) -> Option<Directive> {
        let Text::Directive(text) = &self.lines.get(at)?.text else { return None };
        Directive::parse(text)
    }

    fn squeezed(&self, at: usize) -> Option<String> {
        let Text::Statement { text, .. } = &self.lines.get(at)?.text else { return None };
        Some(syntax::squeeze(text))
    }

    /// An empty one leaves an empty line.
    fn set_directive(&mut self, at: usize, directive: &Directive) {
        let is_empty = directive.0.is_empty();
        self.replace(
            at,
            vec![if is_empty {
                Text::Other(String::new())
            } else {
                Text::Directive(directive.to_string())
            }],
        );
    }

    fn mark(&mut self, at: usize, mark: Mark) {
        let Line { file, number, .. } = &self.lines[at];
        // Each character of a line stands for a byte.
        let file: Vec<u8> = file.chars().map(|it| it as u8).collect();
        self.facts.marks.insert((
            file_name(&String::from_utf8_lossy(&file)).to_owned(),
            *number,
            mark,
        ));
    }

    /// The new lines have the old one's place.
    fn replace(&mut self, at: usize, texts: Vec<Text>) {
        self.insert_after(at, texts);
        self.lines.remove(at);
    }

    fn insert_after(&mut self, at: usize, texts: Vec<Text>) {
        let model = self.lines[at].clone();
        self.lines
            .splice(at + 1..at + 1, texts.into_iter().map(|text| Line { text, ..model.clone() }));
        self.is_changed = true;
    }
}
