//! Turns an offset in the preprocessed text into the user's file, line and column.

use super::Extent;
use ferry_diagnostic::Location;

pub struct Lines {
    starts: Vec<usize>,
    markers: Vec<Marker>,
}

struct Marker {
    /// The index in `starts` of the line that it names.
    first_line: usize,
    line: u32,
    /// With its quotes and escapes.
    file: String,
    is_system: bool,
}

/// What a line marker must say to put the next line at some offset's place.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub quoted_file: &'a str,
    pub line: u32,
    pub column: u32,
    pub is_system: bool,
}

impl Lines {
    /// Reads the markers, and blanks their flags for entering and leaving a file: rewriting drops
    /// and repeats text, after which those would no longer pair up.
    pub fn new(text: &mut [u8], line_markers: &[Extent]) -> Self {
        let breaks = memchr::memchr_iter(b'\n', text).map(|offset| offset + 1);
        let mut lines =
            Self { starts: std::iter::once(0).chain(breaks).collect(), markers: vec![] };
        for extent in line_markers {
            lines.read_marker(&mut text[extent.start..extent.end], extent.start);
        }
        lines
    }

    fn read_marker(&mut self, text: &mut [u8], offset: usize) {
        let open = memchr::memchr(b'"', text).unwrap_or(text.len());
        let close = memchr::memrchr(b'"', text).map_or(text.len(), |quote| quote + 1);
        let line = String::from_utf8_lossy(&text[1..open]).trim().parse().unwrap_or(0);
        let file = match close - open {
            0 | 1 => self.place(offset).quoted_file.to_owned(),
            _ => String::from_utf8_lossy(&text[open..close]).into_owned(),
        };
        let flags = &mut text[close..];
        flags.iter_mut().filter(|flag| matches!(flag, b'1' | b'2')).for_each(|flag| *flag = b' ');
        let first_line = self.starts.partition_point(|&start| start <= offset);
        self.markers.push(Marker { first_line, line, file, is_system: flags.contains(&b'3') });
    }

    pub fn place(&self, offset: usize) -> Place<'_> {
        let index = self.starts.partition_point(|&start| start <= offset) - 1;
        let column = (offset - self.starts[index] + 1) as u32;
        let marker = self.markers[..self.markers.partition_point(|m| m.first_line <= index)].last();
        let (first_line, line) = marker.map_or((0, 1), |marker| (marker.first_line, marker.line));
        Place {
            quoted_file: marker.map_or("\"<source>\"", |marker| &marker.file),
            line: line.saturating_add((index - first_line) as u32),
            column,
            is_system: marker.is_some_and(|marker| marker.is_system),
        }
    }
}

impl Place<'_> {
    pub fn location(self) -> Location {
        Location::new(unquote(self.quoted_file), self.line, self.column)
    }
}

fn unquote(quoted: &str) -> String {
    let mut rest = quoted.trim_start_matches('"').strip_suffix('"').unwrap_or_default().as_bytes();
    let mut name = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&name).into_owned(),
        };
        name.push(byte);
        rest = &rest[length..];
    }
}

/// Finds in the user's file a word that preprocessing has moved: it joins a directive's continued
/// lines, and drops its indentation and comments. `earlier` counts the same word before it.
pub fn find_in_original(near: &Location, word: &[u8], earlier: usize) -> Option<Location> {
    let path = std::path::Path::new(&near.file);
    let file = std::fs::read(Some(path).filter(|path| path.is_file())?).ok()?;
    let lines = file.split(|&byte| byte == b'\n').zip(1..).skip(near.line.checked_sub(1)? as usize);
    let mut remaining = earlier;
    for (line, number) in lines {
        let indented = [b" ", line].concat();
        for token in super::lexer::lex(&indented, Extent::new(1, indented.len())).tokens {
            if &indented[token.extent.start..token.extent.end] == word {
                if remaining == 0 {
                    return Some(Location::new(&near.file, number, token.extent.start as u32));
                }
                remaining -= 1;
            }
        }
        if !line.trim_ascii_end().ends_with(b"\\") {
            break;
        }
    }
    None
}
