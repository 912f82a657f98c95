//! Turns a diagnostic into text, quoting the source files that can still be read.

use crate::{Diagnostic, Label, Location, Severity};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use std::io::{IsTerminal, Write};
use std::ops::Range;

/// Whether a stream is a terminal that shows colours, and `NO_COLOR` is not set.
pub fn takes_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb")
}

impl Diagnostic {
    /// Writes the message to standard error.
    pub fn emit(&self) {
        let mut stderr = std::io::stderr().lock();
        let colour = takes_colour(&stderr);
        // There is nowhere left to report a failure to write to standard error.
        let _ = writeln!(stderr, "{}", self.render(colour));
    }

    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut title = level.primary_title(&self.message);
        if let Some(kind) = &self.kind {
            title = title.id(kind);
        }
        let quotes: Vec<Option<Quote>> =
            self.labels.iter().map(|l| Quote::read(&l.location)).collect();
        let mut group = Group::with_title(title);
        let labels: Vec<_> = self.labels.iter().zip(&quotes).enumerate().collect();
        let text = |index: usize| Some(&*self.labels[index].text).filter(|text| !text.is_empty());
        // Labels in a row that are on one line share its quote.
        let line = |label: &Label| (label.location.file.clone(), label.location.line);
        for run in labels.chunk_by(|(_, (a, _)), (_, (b, _))| line(a) == line(b)) {
            let (_, (Label { location, .. }, quote)) = run[0];
            let Some(quote) = quote else {
                let notes = run.iter().filter_map(|&(index, _)| text(index));
                group = group.element(Origin::path(location.to_string()));
                group = group.elements(notes.map(|note| Level::NOTE.message(note)));
                continue;
            };
            let annotations = run.iter().filter_map(|&(index, (_, quote))| {
                let kind =
                    if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                Some(kind.span(quote.as_ref()?.span.clone()).label(text(index)))
            });
            let snippet = Snippet::source(&quote.line).line_start(location.line as usize);
            group = group.element(snippet.path(&location.file).annotations(annotations));
        }
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        let help = self.help.iter().map(|help| Level::HELP.message(help));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group.elements(notes.chain(help))])
    }
}

/// A source line, and the word in it that a location points to.
struct Quote {
    line: String,
    span: Range<usize>,
}

impl Quote {
    fn read(location: &Location) -> Option<Self> {
        let bytes = crate::read_source(&location.file)?;
        let raw = bytes.split(|&byte| byte == b'\n').nth(location.line.checked_sub(1)? as usize)?;
        let shown = |bytes| String::from_utf8_lossy(bytes).replace('\u{feff}', "");
        let line = shown(raw).trim_end().to_owned();
        // Code that a directive stands for has columns beyond the line.
        if location.column == 0 || location.column as usize > raw.len() + 1 {
            return Some(Self { span: line.len() - line.trim_start().len()..line.len(), line });
        }
        let before = shown(raw.get(..location.column as usize - 1)?).len();
        let start = line.floor_char_boundary(before);
        let rest = &line[start..];
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let length = word.max(rest.chars().next().map_or(0, char::len_utf8));
        Some(Self { span: start..start + length, line })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Diagnostic, Location};

    #[test]
    fn a_missing_file_is_still_named() {
        let error = Diagnostic::error("bad").kind("race").at(Location::new("gone.c", 4, 2));
        let text = error.render(false);
        assert!(text.starts_with("error[race]: bad"), "{text}");
        assert!(text.contains("gone.c:4:2"), "{text}");
    }

    #[test]
    fn the_source_line_is_quoted() {
        let text = Diagnostic::error("bad").at(Location::new("Cargo.toml", 1, 2)).render(false);
        assert!(text.contains("1 | [package]\n  |  ^^^^^^^"), "{text}");
    }
}
