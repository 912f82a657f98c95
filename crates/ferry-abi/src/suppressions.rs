//! The findings that a user has chosen to leave out, in a file or by a comment in the source.

use ferry_diagnostic::{Diagnostic, Location, read_source};
use std::path::Path;

const KINDS: [&str; 13] = [
    "*",
    "barrier",
    "leak",
    "misaligned",
    "out-of-bounds",
    "portability",
    "race",
    "read-only",
    "stack-overflow",
    "stale",
    "uninitialized",
    "unmapped",
    "use-after-free",
];
const COMMENT: &str = "ferry: ignore";

#[derive(Debug, Default)]
pub struct Suppressions {
    entries: Vec<Entry>,
    /// Patterns for the files that are not the user's own.
    libraries: Vec<String>,
}

#[derive(Debug)]
struct Entry {
    kind: String,
    file: String,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Anywhere,
    Line(u32),
    /// The text of the line, which stays when lines move.
    Text(String),
}

impl Suppressions {
    pub fn read(path: &Path) -> Result<Self, Box<Diagnostic>> {
        let bytes = std::fs::read(path).map_err(|cause| {
            Diagnostic::error(format!("cannot read `{}`: {cause}", path.display()))
        })?;
        let text = String::from_utf8_lossy(&bytes);
        let mut all = Self::default();
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim))
        {
            if !line.is_empty() && !line.starts_with('#') {
                let place = Location::new(path.to_string_lossy(), number, 0);
                all.add(line).map_err(|why| Diagnostic::error(why).at(place))?;
            }
        }
        Ok(all)
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let (kind, rest) =
            line.split_once(char::is_whitespace).ok_or("a suppression is a kind and a place")?;
        // A line's text may have a `#` of its own.
        let rest = rest
            .split_once(" #")
            .filter(|it| !format!("{} ", it.0).contains(": "))
            .map_or(rest, |it| it.0)
            .trim();
        let numbered = || {
            rest.rsplit_once(':')
                .and_then(|(file, line)| Some((file, Place::Line(line.parse().ok()?))))
        };
        let quoted = rest.split_once(": ").map(|(file, text)| (file, Place::Text(squeeze(text))));
        let (file, place) = quoted.or_else(numbered).unwrap_or((rest, Place::Anywhere));
        match kind {
            "library" => self.libraries.push(rest.into()),
            _ if KINDS.contains(&kind) => {
                self.entries.push(Entry { kind: kind.into(), file: file.into(), place })
            }
            _ => {
                return Err(format!(
                    "`{kind}` is no kind of finding: use `library`, `{}`",
                    KINDS.join("`, `")
                ));
            }
        }
        Ok(())
    }

    pub fn is_library(&self, file: &str) -> bool {
        self.libraries.iter().any(|pattern| names(pattern, file))
    }

    pub fn hide(&self, finding: &Diagnostic) -> bool {
        let kind = finding.kind.as_deref().unwrap_or_default();
        let places = || finding.labels.iter().map(|label| &label.location);
        let applies = |entry: &Entry| {
            let mut named = places().enumerate().filter(|(_, it)| names(&entry.file, &it.file));
            match &entry.place {
                Place::Anywhere => entry.file == "*" || named.next().is_some(),
                Place::Line(line) => named.any(|(_, it)| it.line == *line),
                // Either access of a race may come first.
                Place::Text(text) => named.any(|(index, it)| {
                    index <= usize::from(kind == "race")
                        && lines_at(it).is_some_and(|[_, own]| own == *text)
                }),
            }
        };
        self.entries.iter().filter(|entry| entry.kind == "*" || entry.kind == kind).any(applies)
            || places().filter_map(lines_at).any(|[above, own]| {
                let is_comment = ["//", "/*", "!"].iter().any(|start| above.starts_with(start));
                ignores(&own, kind) || (is_comment && ignores(&above, kind))
            })
    }
}

/// The entry that hides just this finding, and that still does when its line has moved.
pub fn baseline_entry(finding: &Diagnostic) -> Option<String> {
    let kind = finding.kind.as_deref().filter(|kind| KINDS.contains(kind))?;
    let place = &finding.labels.first()?.location;
    let folder = std::env::current_dir().unwrap_or_default();
    let file =
        Path::new(&place.file).strip_prefix(folder).unwrap_or(Path::new(&place.file)).display();
    Some(match lines_at(place).filter(|[_, own]| !own.is_empty()) {
        Some([_, text]) => format!("{kind} {file}: {text}"),
        None => format!("{kind} {file}:{}", place.line),
    })
}

/// The line above a place, and its own.
fn lines_at(place: &Location) -> Option<[String; 2]> {
    let text = format!("\n{}", String::from_utf8_lossy(&read_source(&place.file)?));
    let mut lines = text.lines().skip(place.line.checked_sub(1)? as usize).map(squeeze);
    Some([lines.next()?, lines.next()?])
}

fn squeeze(text: &str) -> String {
    text.trim_start_matches('\u{feff}').split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether a line has the comment, with this kind among the words that follow it.
fn ignores(line: &str, kind: &str) -> bool {
    line.split_once(COMMENT).is_some_and(|(_, rest)| {
        let words = rest.split([' ', ',', ':']).filter(|word| !word.is_empty());
        words.take_while(|word| KINDS.contains(word)).any(|word| word == kind || word == "*")
    })
}

/// A pattern names a file, or a folder above it, from the start of any of its components.
fn names(pattern: &str, file: &str) -> bool {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let starts = [0].into_iter().chain(file.match_indices('/').map(|(at, _)| at + 1));
    let ends = || file.match_indices('/').map(|(at, _)| at).chain([file.len()]);
    starts
        .into_iter()
        .any(|start| ends().filter_map(|end| file.get(start..end)).any(|part| fits(pattern, part)))
}

/// A `*` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_whole_components() {
        for pattern in
            ["a.c", "src/a.c", "./src/a.c", "src", "src/", "*.c", "s*/*a*", "/home/me", "*"]
        {
            assert!(names(pattern, "/home/me/src/a.c"), "{pattern}");
        }
        for pattern in ["rc/a.c", "a", "*.cpp", "/src"] {
            assert!(!names(pattern, "/home/me/src/a.c"), "{pattern}");
        }
    }

    #[test]
    fn a_comment_lists_kinds_and_may_go_on() {
        assert!(ignores("x++; // ferry: ignore race, stale: it is a statistic", "stale"));
        assert!(!ignores("x++; // ferry: ignore stale since the race is elsewhere", "race"));
    }
}
