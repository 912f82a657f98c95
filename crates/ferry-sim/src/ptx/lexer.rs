//! Splits PTX into tokens, and sets aside the comments that annotate instructions.

use super::{Literal, error};
use crate::Error;
use std::collections::HashMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// A name, or an opcode with its modifiers.
    Word(&'a str),
    /// Without its dot.
    Directive(&'a str),
    Literal(Literal),
    /// Without its quotes, and still escaped.
    Text(&'a str),
    Mark(u8),
    End,
}

pub struct Tokens<'a> {
    /// Each with its line. The last is `End`.
    pub tokens: Vec<(Token<'a>, u32)>,
    /// What follows `// ferry.`, by line.
    pub annotations: HashMap<u32, &'a str>,
}

pub fn lex(text: &str) -> Result<Tokens<'_>, Error> {
    let (mut tokens, mut annotations) = (Vec::new(), HashMap::new());
    let (mut rest, mut line) = (text, 1);
    while let Some(&first) = rest.as_bytes().first() {
        let (token, length) = match first {
            b'\n' => {
                line += 1;
                (None, 1)
            }
            b' ' | b'\t' | b'\r' => (None, 1),
            b'/' if rest.starts_with("//") => {
                let length = rest.find('\n').unwrap_or(rest.len());
                if let Some(annotation) = rest[2..length].trim().strip_prefix("ferry.") {
                    annotations.insert(line, annotation);
                }
                (None, length)
            }
            b'/' if rest.starts_with("/*") => {
                let end = rest[2..].find("*/").ok_or_else(|| error(line, "unclosed comment"))?;
                line += rest[..end + 2].matches('\n').count() as u32;
                (None, end + 4)
            }
            b'"' => {
                let end = closing_quote(rest).ok_or_else(|| error(line, "unclosed string"))?;
                (Some(Token::Text(&rest[1..end])), end + 1)
            }
            b'.' => {
                let length = word_length(rest, false);
                (Some(Token::Directive(&rest[1..length])), length)
            }
            b'0'..=b'9' => {
                let word = number_text(rest);
                let bad = || error(line, format!("`{word}` is not a number"));
                (Some(Token::Literal(number(word).ok_or_else(bad)?)), word.len())
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%' => {
                let length = word_length(rest, true);
                (Some(Token::Word(&rest[..length])), length)
            }
            _ if first.is_ascii_punctuation() => (Some(Token::Mark(first)), 1),
            _ => return Err(error(line, format!("unexpected byte {first:#04x}"))),
        };
        tokens.extend(token.map(|token| (token, line)));
        rest = &rest[length..];
    }
    tokens.push((Token::End, line));
    Ok(Tokens { tokens, annotations })
}

fn word_length(text: &str, with_dots: bool) -> usize {
    let mut length = 1;
    loop {
        length += match text.as_bytes()[length..] {
            [b':', b':', ..] => 2,
            [b'.', ..] if with_dots => 1,
            [byte, ..] if byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' => 1,
            _ => return length,
        };
    }
}

fn closing_quote(text: &str) -> Option<usize> {
    let mut end = 1;
    loop {
        match text.as_bytes().get(end)? {
            b'"' => return Some(end),
            b'\n' => return None,
            b'\\' => end += 2,
            _ => end += 1,
        }
    }
}

fn number_text(text: &str) -> &str {
    let length = word_length(text, true);
    let has_signed_exponent = text[..length].ends_with(['e', 'E'])
        && text[..length - 1].bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && text[length..].starts_with(['+', '-']);
    &text[..length + if has_signed_exponent { word_length(&text[length..], false) } else { 0 }]
}

fn number(word: &str) -> Option<Literal> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.trim_end_matches('U'), radix).ok().map(Literal::Integer)
    };
    match word.split_at_checked(2) {
        Some(("0f" | "0F", digits)) => u32::from_str_radix(digits, 16).ok().map(Literal::Single),
        Some(("0d" | "0D", digits)) => u64::from_str_radix(digits, 16).ok().map(Literal::Double),
        Some(("0x" | "0X", digits)) => integer(digits, 16),
        Some(("0b" | "0B", digits)) => integer(digits, 2),
        _ if word.contains(['.', 'e', 'E']) => {
            word.parse().ok().map(|value: f64| Literal::Double(value.to_bits()))
        }
        _ => integer(word, if word.starts_with('0') { 8 } else { 10 }),
    }
}

/// Decodes the escapes of a `Text`. LLVM writes the bytes of non-ASCII file names in octal.
pub fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while !rest.is_empty() {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (byte, 2),
            _ => (rest[0], 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => write!(f, "`{word}`"),
            Self::Directive(name) => write!(f, "`.{name}`"),
            Self::Literal(_) => write!(f, "a number"),
            Self::Text(_) => write!(f, "a string"),
            Self::Mark(mark) => write!(f, "`{}`", char::from(*mark)),
            Self::End => write!(f, "the end of the text"),
        }
    }
}
