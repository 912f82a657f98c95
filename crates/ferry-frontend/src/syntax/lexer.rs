//! Splits preprocessed C or C++ into tokens. Every byte sequence is accepted.

use super::Extent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or a keyword.
    Word,
    /// A number, character or string.
    Literal,
    Open(Bracket),
    Close(Bracket),
    Punctuation,
    /// A whole `#pragma omp` line.
    Directive,
    /// Any other line that starts with `#`, apart from a line marker.
    Pragma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bracket {
    Round,
    Square,
    Curly,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub extent: Extent,
}

impl TokenKind {
    pub const OPEN_ROUND: Self = Self::Open(Bracket::Round);
    pub const OPEN_SQUARE: Self = Self::Open(Bracket::Square);
    pub const OPEN_CURLY: Self = Self::Open(Bracket::Curly);
    pub const CLOSE_CURLY: Self = Self::Close(Bracket::Curly);
}

#[derive(Default)]
pub struct Lexed {
    pub tokens: Vec<Token>,
    pub line_markers: Vec<Extent>,
}

/// Longest first, so that the first match is the token.
const OPERATORS: &[&str] = &[
    "<<=", ">>=", "<=>", "->*", "...", "::", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=",
    "&&", "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", ".*",
];

/// The tokens of `text[within]`.
pub fn lex(text: &[u8], within: Extent) -> Lexed {
    let text = &text[..within.end];
    let mut lexed = Lexed::default();
    let mut position = within.start;
    let mut starts_line = position == 0;
    while let Some(&byte) = text.get(position) {
        let rest = &text[position..];
        let (kind, length) = match byte {
            b'\n' | b' ' | b'\t' | b'\r' | 0x0b | 0x0c => {
                starts_line |= byte == b'\n';
                position += 1;
                continue;
            }
            b'/' if matches!(rest.get(1), Some(b'/' | b'*')) => {
                position += comment_length(rest);
                continue;
            }
            b'#' if starts_line => {
                let line = &rest[..line_length(rest)];
                if line[1..].trim_ascii_start().first().is_some_and(u8::is_ascii_digit) {
                    lexed.line_markers.push(Extent::new(position, position + line.len()));
                    position += line.len();
                    continue;
                }
                let is_directive = omp_pragma_text(line).is_some();
                (if is_directive { TokenKind::Directive } else { TokenKind::Pragma }, line.len())
            }
            _ => token(rest),
        };
        lexed.tokens.push(Token { kind, extent: Extent::new(position, position + length) });
        position += length;
        starts_line = false;
    }
    lexed
}

/// What follows `#pragma omp`, if `line` starts with that.
pub fn omp_pragma_text(line: &[u8]) -> Option<&[u8]> {
    let mut rest = line;
    for word in [&b"#"[..], b"pragma", b"omp"] {
        rest = rest.trim_ascii_start().strip_prefix(word)?;
    }
    (!rest.first().copied().is_some_and(continues_word)).then_some(rest)
}

fn token(rest: &[u8]) -> (TokenKind, usize) {
    use {Bracket::*, TokenKind::*};
    match rest {
        [b'(', ..] => (Open(Round), 1),
        [b')', ..] => (Close(Round), 1),
        [b'[', ..] => (Open(Square), 1),
        [b']', ..] => (Close(Square), 1),
        [b'{', ..] => (Open(Curly), 1),
        [b'}', ..] => (Close(Curly), 1),
        [b';' | b',', ..] => (Punctuation, 1),
        [b'<', b':', b':', next, ..] if !matches!(next, b':' | b'>') => (Punctuation, 1),
        [b'<', b':', ..] => (Open(Square), 2),
        [b':', b'>', ..] => (Close(Square), 2),
        [b'<', b'%', ..] => (Open(Curly), 2),
        [b'%', b'>', ..] => (Close(Curly), 2),
        [b'"' | b'\'', ..] => (Literal, quoted_length(rest)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Literal, number_length(rest)),
        [first, ..] if continues_word(*first) => word(rest),
        _ => {
            let operator = OPERATORS.iter().find(|operator| rest.starts_with(operator.as_bytes()));
            (Punctuation, operator.map_or(1, |operator| operator.len()))
        }
    }
}

fn continues_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'\\' | 0x80..)
}

fn word(rest: &[u8]) -> (TokenKind, usize) {
    let mut length = 1;
    while length < rest.len() && continues_word(rest[length]) {
        length += 1;
    }
    let literal = match (&rest[..length], rest.get(length)) {
        (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", Some(b'"')) => raw_string_length(&rest[length..]),
        (b"L" | b"u" | b"U" | b"u8", Some(b'"' | b'\'')) => Some(quoted_length(&rest[length..])),
        _ => None,
    };
    literal.map_or((TokenKind::Word, length), |quoted| (TokenKind::Literal, length + quoted))
}

fn number_length(rest: &[u8]) -> usize {
    let mut length = 1;
    loop {
        length += match rest[length - 1..] {
            [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] => 1,
            [_, b'\'', next, ..] if next.is_ascii_alphanumeric() => 1,
            [_, next, ..] if next == b'.' || continues_word(next) => 1,
            _ => return length,
        };
    }
}

/// A literal that is not closed ends with its line.
fn quoted_length(rest: &[u8]) -> usize {
    let mut length = 1;
    while let Some(&byte) = rest.get(length) {
        match byte {
            b'\n' => break,
            b'\\' => length += 2,
            _ if byte == rest[0] => return length + 1,
            _ => length += 1,
        }
    }
    length.min(rest.len())
}

fn raw_string_length(rest: &[u8]) -> Option<usize> {
    const LONGEST_DELIMITER: usize = 16;
    let open = rest.iter().take(LONGEST_DELIMITER + 2).position(|&byte| byte == b'(')?;
    let closing = [b")", &rest[1..open], b"\""].concat();
    Some(open + find(&rest[open..], &closing)? + closing.len())
}

fn comment_length(rest: &[u8]) -> usize {
    if rest[1] == b'/' {
        return line_length(rest);
    }
    find(&rest[2..], b"*/").map_or(rest.len(), |end| end + 4)
}

fn line_length(rest: &[u8]) -> usize {
    memchr::memchr(b'\n', rest).unwrap_or(rest.len())
}

fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    memchr::memmem::find(text, needle)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spell(text: &str) -> Vec<&str> {
        let tokens = lex(text.as_bytes(), Extent::new(0, text.len())).tokens;
        tokens.iter().map(|token| &text[token.extent.start..token.extent.end]).collect()
    }

    #[test]
    fn literals_hide_brackets_and_pragmas() {
        let raw = "R\"x(\n#pragma omp for\n)\" })x\"";
        assert_eq!(spell(&format!("{raw} '}}' \"\\\"{{\"")), [raw, "'}'", "\"\\\"{\""]);
        assert_eq!(spell("1'000+1e-3-0x1p+2"), ["1'000", "+", "1e-3", "-", "0x1p+2"]);
    }

    #[test]
    fn a_global_name_in_angle_brackets_is_no_digraph() {
        assert_eq!(spell("a<::b> c<:0:>"), ["a", "<", "::", "b", ">", "c", "<:", "0", ":>"]);
    }

    #[test]
    fn only_the_word_omp_makes_a_directive() {
        assert_eq!(omp_pragma_text(b" #  pragma\tomp for"), Some(&b" for"[..]));
        assert_eq!(omp_pragma_text(b"#pragma ompx for"), None);
    }
}
