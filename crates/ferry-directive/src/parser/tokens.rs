//! Cuts a directive's text into a tree of tokens, and splits runs of them at separators.

use crate::error::Error;
use crate::syntax::Span;

/// How deep brackets may nest. It bounds the parser's recursion.
pub const MAX_NESTING: usize = 128;

#[derive(Debug)]
pub(super) struct Token<'a> {
    pub span: Span,
    /// For a group, its opening bracket.
    pub text: &'a str,
    /// What a group encloses.
    pub inside: Vec<Token<'a>>,
}

/// A run of tokens. It keeps a position, so that an empty one can be pointed at.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tokens<'a> {
    pub list: &'a [Token<'a>],
    position: usize,
}

pub(super) fn tokenize(text: &str, mut position: usize) -> Result<Vec<Token<'_>>, Error> {
    let mut open: Vec<(Token, Vec<Token>)> = Vec::new();
    let mut current = Vec::new();
    while let Some(first) = text.get(position..).and_then(|rest| rest.chars().next()) {
        let span = Span::new(position, position + token_length(text, position, first)?);
        position = span.end;
        let token = Token { span, text: span.of(text), inside: Vec::new() };
        match first {
            '(' | '[' | '{' if open.len() == MAX_NESTING => {
                return Err(Error::new(span, format!("brackets nest over {MAX_NESTING} deep")));
            }
            '(' | '[' | '{' => open.push((token, std::mem::take(&mut current))),
            ')' | ']' | '}' => match open.pop() {
                Some((group, outer)) if closing(group.text) == first => {
                    let inside = std::mem::replace(&mut current, outer);
                    current.push(Token { span: group.span.to(span), text: group.text, inside });
                }
                Some((group, _)) => return Err(unclosed(&group)),
                None => return Err(Error::new(span, format!("this `{first}` closes nothing"))),
            },
            _ if first.is_whitespace() => {}
            _ => current.push(token),
        }
    }
    open.last().map_or(Ok(current), |(group, _)| Err(unclosed(group)))
}

fn closing(opening: &str) -> char {
    match opening {
        "(" => ')',
        "[" => ']',
        _ => '}',
    }
}

fn unclosed(group: &Token) -> Error {
    Error::new(group.span, format!("this `{}` is never closed", group.text))
        .help(format!("add the missing `{}`", closing(group.text)))
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

fn token_length(text: &str, start: usize, first: char) -> Result<usize, Error> {
    let rest = &text[start..];
    let while_true = |test: fn(char) -> bool| rest.find(|c| !test(c)).unwrap_or(rest.len());
    Ok(match first {
        '0'..='9' => while_true(|c| is_word_character(c) || c == '.' || c == '\''),
        '"' | '\'' => literal_length(rest, first).ok_or_else(|| {
            Error::new(Span::new(start, text.len()), "this literal is never closed")
        })?,
        _ if is_word_character(first) => while_true(is_word_character),
        // In `to:::x` the separator comes first.
        _ if rest.starts_with(":::") => 1,
        _ if ["::", "->", "&&", "||"].iter().any(|pair| rest.starts_with(pair)) => 2,
        _ => first.len_utf8(),
    })
}

fn literal_length(text: &str, quote: char) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (_, '\\') => drop(characters.next()),
            (index, character) if character == quote => return Some(index + 1),
            _ => {}
        }
    }
}

impl<'a> Token<'a> {
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| is_word_character(first) && !first.is_ascii_digit())
    }

    pub fn contents(&'a self) -> Tokens<'a> {
        Tokens::new(&self.inside, self.span.start)
    }
}

impl<'a> Tokens<'a> {
    pub fn new(list: &'a [Token<'a>], position: usize) -> Self {
        Self { list, position }
    }

    pub fn is_empty(self) -> bool {
        self.list.is_empty()
    }

    pub fn span(self) -> Span {
        match (self.list.first(), self.list.last()) {
            (Some(first), Some(last)) => first.span.to(last.span),
            _ => Span::new(self.position, self.position),
        }
    }

    pub fn optional(self) -> Option<Span> {
        (!self.is_empty()).then(|| self.span())
    }

    /// The span of a run that must not be empty.
    pub fn required(self, what: &str) -> Result<Span, Error> {
        self.optional().ok_or_else(|| self.expected(what))
    }

    pub fn expression(self) -> Result<Span, Error> {
        self.required("an expression")
    }

    pub fn expected(self, what: &str) -> Error {
        Error::new(self.span(), format!("expected {what}"))
    }

    /// The text of the one token, if there is just one.
    pub fn only(self) -> Option<&'a str> {
        match self.list {
            [token] => Some(token.text),
            _ => None,
        }
    }

    /// The two parts of `name(arguments)`.
    pub fn call(self) -> Option<(&'a Token<'a>, Tokens<'a>)> {
        match self.list {
            [name, group] if name.is_word() && group.text == "(" => Some((name, group.contents())),
            _ => None,
        }
    }

    pub fn before(self, index: usize) -> Self {
        Self::new(&self.list[..index], self.span().start)
    }

    pub fn after(self, index: usize) -> Self {
        Self::new(&self.list[index + 1..], self.list[index].span.start)
    }

    pub fn take_if(&mut self, test: impl Fn(&Token) -> bool) -> Option<&'a Token<'a>> {
        let first = self.list.first().filter(|first| test(first))?;
        *self = self.after(0);
        Some(first)
    }

    pub fn take(&mut self, text: &str) -> Option<&'a Token<'a>> {
        self.take_if(|token| token.text == text)
    }

    /// Splits at the first `separator`. The colon of a conditional expression is none.
    pub fn split_once(self, separator: &str) -> Option<(Self, Self)> {
        let mut conditionals = 0;
        for (index, token) in self.list.iter().enumerate() {
            match token.text {
                "?" => conditionals += 1,
                ":" if conditionals > 0 => conditionals -= 1,
                text if text == separator => return Some((self.before(index), self.after(index))),
                _ => {}
            }
        }
        None
    }

    pub fn split(mut self, separator: &str) -> Vec<Self> {
        let mut parts = Vec::new();
        while let Some((part, rest)) = self.split_once(separator) {
            parts.push(part);
            self = rest;
        }
        parts.push(self);
        parts
    }

    /// What precedes the first colon, if there is one, and the rest.
    pub fn split_modifiers(self) -> (Self, Self) {
        self.split_once(":").unwrap_or((self.before(0), self))
    }

    /// Splits at the commas that are outside angle brackets.
    pub fn split_types(self) -> Vec<Self> {
        let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
        for (index, token) in self.list.iter().enumerate() {
            match token.text {
                "<" => depth += 1,
                ">" => depth -= 1,
                "," if depth == 0 => {
                    parts.push(Self::new(&self.list[start..index], token.span.start));
                    start = index + 1;
                }
                _ => {}
            }
        }
        parts.push(Self::new(&self.list[start..], self.span().end));
        parts
    }
}
