//! Finds the functions that a file or namespace declares, from tokens alone.

use crate::syntax::{Source, TokenKind};
use std::ops::Range;

/// Words that take parentheses in a declaration, and are not its name.
const SPECIFIERS: &[&str] = &[
    "__attribute__",
    "__attribute",
    "__declspec",
    "__typeof__",
    "__typeof",
    "typeof",
    "decltype",
    "alignas",
    "_Alignas",
    "_Atomic",
    "requires",
    "static_assert",
    "_Static_assert",
    "_BitInt",
    "sizeof",
];

pub(super) struct Function {
    /// The token of its unqualified name.
    pub name: usize,
    /// Its last token: that of an operator's symbol.
    pub last: usize,
    pub is_defined: bool,
    /// The namespaces in which lookup finds it, as `outer::inner::`.
    pub namespace: String,
}

#[derive(Default)]
pub(super) struct Declared {
    /// With those that a `using` declaration names.
    pub functions: Vec<Function>,
    /// The name's token in each explicit specialisation that defines a function.
    pub specializations: Vec<usize>,
}

pub(super) fn declared(source: &Source) -> Declared {
    let mut all = Declared::default();
    let mut scopes = vec![(0..source.tokens.len(), String::new())];
    while let Some((scope, namespace)) = scopes.pop() {
        let mut start = scope.start;
        for token in source.outermost(scope) {
            let (head, end) = (start..token, source.partner(token).unwrap_or(token).max(token));
            let is_block = source.kind(token) == Some(TokenKind::OPEN_CURLY);
            if is_block && opens_scope(source, head.clone()) {
                scopes.push((token + 1..end, namespace.clone() + &namespace_in(source, head)));
            } else if is_block || source.spelling(token) == ";" {
                all.specializations
                    .extend(specialized_in(source, head.clone()).filter(|_| is_block));
                let name = used_in(source, head.clone()).or_else(|| name_in(source, head));
                let namespace = namespace.clone();
                all.functions.extend(name.map(|(name, last)| Function {
                    name,
                    last,
                    is_defined: is_block,
                    namespace,
                }));
            } else {
                continue;
            }
            start = end + 1;
        }
    }
    all.functions.sort_by_key(|function| function.name);
    all
}

/// Nothing for an inline namespace, an unnamed one or a linkage block, which lookup sees through.
fn namespace_in(source: &Source, head: Range<usize>) -> String {
    let mut words = source
        .outermost(head)
        .filter(|&it| source.kind(it) == Some(TokenKind::Word))
        .map(|it| source.spelling(it));
    let names = words
        .find(|it| matches!(*it, "inline" | "namespace"))
        .filter(|&it| it == "namespace")
        .map(|_| words);
    names
        .into_iter()
        .flatten()
        .take_while(|it| !matches!(*it, "inline" | "__attribute__"))
        .flat_map(|it| [it, "::"])
        .collect()
}

fn used_in(source: &Source, head: Range<usize>) -> Option<(usize, usize)> {
    let name = head.end.checked_sub(1)?;
    let words = || source.outermost(head.clone()).map(|it| source.spelling(it));
    (source.spelling(name.wrapping_sub(1)) == "::"
        && words().any(|it| it == "using")
        && !words().any(|it| matches!(it, "=" | "namespace")))
    .then_some((name, name))
}

fn specialized_in(source: &Source, head: Range<usize>) -> Option<usize> {
    let mut tokens = source.outermost(head).skip_while(|&it| source.spelling(it) != "template");
    tokens.next().filter(|&it| [1, 2].map(|ahead| source.spelling(it + ahead)) == ["<", ">"])?;
    let (mut depth, mut name) = (0, None);
    for token in tokens {
        match source.spelling(token) {
            "(" if depth == 0
                && name.is_some_and(|it| !SPECIFIERS.contains(&source.spelling(it))) =>
            {
                return name;
            }
            "<" => depth += 1,
            ">" => depth -= 1,
            ">>" => depth -= 2,
            _ if depth == 0 && source.kind(token) == Some(TokenKind::Word) => name = Some(token),
            _ => {}
        }
    }
    None
}

fn opens_scope(source: &Source, head: Range<usize>) -> bool {
    source.spelling(head.end.wrapping_sub(2)) == "extern"
        || source.outermost(head).any(|token| source.spelling(token) == "namespace")
}

fn name_in(source: &Source, head: Range<usize>) -> Option<(usize, usize)> {
    let is_template =
        source.outermost(head.clone()).any(|token| source.spelling(token) == "template");
    let tokens = source.outermost(head.clone());
    let mut tokens = tokens.take_while(|&token| is_template || source.spelling(token) != "=");
    let name = tokens.find(|&token| match source.spelling(token) {
        "operator" => true,
        "(" => {
            let before = token.wrapping_sub(1);
            let is_named = source.kind(before) == Some(TokenKind::Word);
            (is_named || encloses_declarator(source, token))
                && !SPECIFIERS.contains(&source.spelling(before))
                && !is_in_angle_brackets(source, token..head.end)
        }
        _ => false,
    })?;
    let name = match source.spelling(name) {
        "operator" => name,
        _ if !encloses_declarator(source, name) => name - 1,
        _ if source.partner(name) == Some(name + 2) => return Some((name + 1, name + 1)),
        _ => return name_in(source, name + 1..source.partner(name)?),
    };
    let last = name + usize::from(source.spelling(name) == "operator");
    let is_plain = source.spelling(last + 1) == "("
        && (last == name || source.kind(last) == Some(TokenKind::Punctuation))
        && !matches!(source.spelling(name.wrapping_sub(1)), "::" | "~");
    is_plain.then_some((name, last))
}

/// Whether a parenthesis is that of `(*f(int))[3]` or `(f)(int)`, and opens no parameter list.
fn encloses_declarator(source: &Source, open: usize) -> bool {
    matches!(source.spelling(open + 1), "*" | "&" | "&&")
        || (source.kind(open + 1) == Some(TokenKind::Word)
            && [2, 3].map(|ahead| source.spelling(open + ahead)) == [")", "("])
}

/// Whether the rest of a declaration closes a template's arguments or parameters that it did not open.
fn is_in_angle_brackets(source: &Source, rest: Range<usize>) -> bool {
    let mut depth = 0;
    source.outermost(rest).any(|token| {
        depth += match source.spelling(token) {
            "<" => 1,
            ">" => -1,
            ">>" => -2,
            _ => 0,
        };
        depth < 0
    })
}

impl Function {
    /// What its overloads have in common. An operator's base may be a friend, which has no namespace here.
    pub fn key(&self, source: &Source) -> String {
        let namespace = if self.last == self.name { &*self.namespace } else { "" };
        format!("{namespace}{}", self.identifier(source))
    }

    pub fn identifier(&self, source: &Source) -> String {
        as_identifier(&(self.name..=self.last).map(|it| source.spelling(it)).collect::<String>())
    }
}

/// A function's name, or a word that stands for that of an operator.
pub fn as_identifier(name: &str) -> String {
    let is_symbol =
        |it: &&str| it.starts_with(|it: char| it.is_ascii_punctuation() && !"_$".contains(it));
    let Some(symbol) = name.strip_prefix("operator").filter(is_symbol) else {
        return name.to_owned();
    };
    symbol.bytes().fold("__ferry_operator".to_owned(), |word, byte| format!("{word}_{byte:x}"))
}
