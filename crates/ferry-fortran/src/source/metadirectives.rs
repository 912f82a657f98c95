//! `metadirective`, whose variant is chosen by the directives around it.
//!
//! In a `target` region the device is taken to be an NVIDIA GPU, whichever then runs the kernel.

use super::Source;
use super::syntax::{self, Directive};
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// What a trait is compared with.
struct Context {
    constructs: Vec<String>,
    is_on_device: bool,
}

/// A selector that holds.
#[derive(Default)]
struct Match {
    /// Its traits, each with each of its properties.
    facts: BTreeSet<(String, String)>,
    score: u64,
}

impl Source {
    /// One that depends on a condition at run time, or on a score, is left for Flang to refuse.
    pub fn choose_variant(&mut self, at: usize) -> Option<()> {
        let directive = self.directive(at).filter(|it| {
            it.starts_with("metadirective") || it.starts_with("begin metadirective")
        })?;
        let around = self.enclosing(at);
        let words = around.iter().filter(|it| !it.has("data")).flat_map(|it| &it.0);
        let mut constructs: Vec<String> =
            words.filter(|(_, it)| it.is_none()).map(|(word, _)| word.clone()).collect();
        constructs.drain(..constructs.iter().rposition(|it| it == "target").unwrap_or(0));
        let context =
            Context { is_on_device: constructs.iter().any(|it| it == "target"), constructs };
        let mut matching = Vec::new();
        for argument in directive
            .0
            .iter()
            .filter(|(word, _)| word == "when")
            .filter_map(|(_, it)| it.as_deref())
        {
            let end = argument
                .match_indices('}')
                .map(|(at, _)| at + 1)
                .find(|&end| argument[end..].trim_start().starts_with(':'))?;
            let variant = argument[end..].trim_start().strip_prefix(':')?;
            let selector = syntax::squeeze(&argument[..end]).replace('{', "(").replace('}', ")");
            matching.extend(context.matches(&selector)?.map(|found| (found, variant)));
        }
        // A strict subset of another selector loses to it, and of equals the first with a directive wins.
        let is_subset = |own: &Match| {
            let mut wider = matching.iter().filter(|(it, _)| it.facts.len() > own.facts.len());
            wider.any(|(it, _)| it.facts.is_superset(&own.facts))
        };
        let best = matching.iter().min_by_key(|(it, variant)| {
            (is_subset(it), Reverse(it.score), variant.trim().is_empty())
        });
        let otherwise = directive.argument("default").or(directive.argument("otherwise"));
        let mut variant = Directive::parse(best.map(|it| it.1).or(otherwise).unwrap_or_default())?;
        variant.remove("nothing");
        if directive.starts_with("begin") {
            let end = self.end_of_construct(at)?;
            let name = variant.0.iter().take_while(|(word, argument)| {
                argument.is_none() && word != "nowait" && word != "untied"
            });
            let closing = [("end".to_owned(), None)].into_iter().chain(name.cloned());
            let is_needed = !variant.0.is_empty() && !variant.has_loop();
            self.set_directive(end, &Directive(closing.filter(|_| is_needed).collect()));
        }
        self.set_directive(at, &variant);
        Some(())
    }
}

impl Context {
    /// `None` if whether it holds can't be told here.
    fn matches(&self, selector: &str) -> Option<Option<Match>> {
        let (mut found, mut holds) = (Match::default(), true);
        let weight = |position: usize| 1u64 << position.min(48);
        let depth = self.constructs.len();
        let mut outer = &self.constructs[..];
        for set in syntax::split(selector, ',') {
            let (name, traits) = set.split_once('=')?;
            for text in syntax::split(syntax::bracketed(traits)?.0, ',').into_iter().rev() {
                let (selector, rest) = syntax::name(text);
                let properties = syntax::bracketed(rest)
                    .map_or("", |(inside, _)| inside)
                    .replace(['"', '\''], "");
                let has = |wanted: &[&str]| properties.split(',').all(|it| wanted.contains(&it));
                let score = match (name, selector) {
                    _ if properties.contains("score(") => return None,
                    ("construct", _) => {
                        let position = outer.iter().rposition(|it| it == selector);
                        outer = &outer[..position.unwrap_or(0)];
                        position.map(weight)
                    }
                    ("device", "kind") if has(&["any"]) => continue,
                    ("device", "kind") if self.is_on_device => {
                        has(&["nohost", "gpu"]).then(|| weight(depth))
                    }
                    ("device", "kind") => has(&["host", "cpu"]).then(|| weight(depth)),
                    ("device", "arch") if self.is_on_device => {
                        has(&["nvptx", "nvptx64"]).then(|| weight(depth + 1))
                    }
                    ("device", "arch") => has(&[std::env::consts::ARCH]).then(|| weight(depth + 1)),
                    ("implementation", "vendor") => has(&["ferry", "llvm"]).then_some(0),
                    ("user", "condition") if has(&[".true.", ".false."]) => {
                        has(&[".true."]).then_some(0)
                    }
                    _ => return None,
                };
                holds &= score.is_some();
                found.score += score.unwrap_or(0);
                found.facts.extend(properties.split(',').map(|it| (selector.into(), it.into())));
            }
        }
        Some(holds.then_some(found))
    }
}
