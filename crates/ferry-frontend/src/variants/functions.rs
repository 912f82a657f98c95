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
    "void",
    "int",
    "sizeof",
];

pub(super) struct Function {
    /// The token of its unqualified name.
    pub name: usize,
    pub is_defined: bool,
}

pub(super) fn declared(source: &Source) -> Vec<Function> {
    let mut functions = Vec::new();
    let mut scopes = vec![Range { start: 0, end: source.tokens.len() }];
    while let Some(scope) = scopes.pop() {
        let mut start = scope.start;
        for token in source.outermost(scope) {
            let end = source.partner(token).unwrap_or(token).max(token);
            let is_block = source.kind(token) == Some(TokenKind::OPEN_CURLY);
            if is_block && opens_scope(source, start..token) {
                scopes.push(token + 1..end);
            } else if is_block || source.spelling(token) == ";" {
                let name = name_in(source, start..token);
                functions.extend(name.map(|name| Function { name, is_defined: is_block }));
            } else {
                continue;
            }
            start = end + 1;
        }
    }
    functions.sort_by_key(|function| function.name);
    functions
}

fn opens_scope(source: &Source, head: Range<usize>) -> bool {
    source.spelling(head.end.wrapping_sub(2)) == "extern"
        || source.outermost(head).any(|token| source.spelling(token) == "namespace")
}

fn name_in(source: &Source, head: Range<usize>) -> Option<usize> {
    let is_template =
        source.outermost(head.clone()).any(|token| source.spelling(token) == "template");
    let mut words =
        source.outermost(head).take_while(|&token| is_template || source.spelling(token) != "=");
    let name = words.find(|&token| {
        source.kind(token) == Some(TokenKind::Word)
            && source.spelling(token + 1) == "("
            && !SPECIFIERS.contains(&source.spelling(token))
    })?;
    let is_plain = source.spelling(name) != "operator"
        && !matches!(source.spelling(name.wrapping_sub(1)), "::" | "~" | "operator");
    is_plain.then_some(name)
}
