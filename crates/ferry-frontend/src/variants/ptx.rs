//! Gets the inline PTX and `__nvvm_*` builtins of a GPU's variant through the host's compile.
//!
//! A second compile for `nvptx` would pass structs by another ABI than the callers' IR does. So each
//! builtin is declared as a function, and each `asm` gets constraints that the host accepts, with
//! its own noted in its text. `import::ptx` turns both back.

use super::Edits;
use crate::binding::nvptx_builtin_types;
use crate::syntax::{Extent, Source, TokenKind};
use crate::{Language, Options, Outcome};
use std::collections::BTreeMap;

pub(crate) const BUILTIN_PREFIX: &str = "__nvvm_";
/// What begins the text of an `asm`. A letter for each operand and a semicolon follow.
pub(crate) const ASSEMBLY_PREFIX: &str = "ferry-ptx:";

/// `tokens` are those that only a GPU runs.
pub(super) fn disguise(source: &Source, tokens: &[usize], options: &Options) -> Outcome<Edits> {
    let (mut edits, mut builtins) = (Edits::new(), BTreeMap::new());
    for &token in tokens {
        match source.spelling(token) {
            "asm" | "__asm" | "__asm__" => edits.extend(assembly(source, token)),
            name if name.starts_with(BUILTIN_PREFIX) => _ = builtins.entry(name).or_insert(token),
            _ => {}
        }
    }
    if builtins.is_empty() {
        return Ok(edits);
    }
    let types = nvptx_builtin_types(builtins.keys().copied(), options)?;
    let linkage = if options.language == Language::Cxx { "extern \"C\" " } else { "" };
    let mut declarations = "\n# 1 \"<ferry>\" 3\n".to_owned();
    for (name, token) in builtins {
        let Some(ty) = types.get(name) else {
            let message = format!("`{name}` is not a builtin of `nvptx`");
            return Err(source.error(source.tokens[token].extent.start, message).into());
        };
        declarations += &format!("{linkage}__attribute__((__nothrow__)) __typeof__({ty}) {name};");
    }
    let first = source.tokens[0].extent.start;
    edits.push((Extent::new(first, first), declarations + &super::line_marker(source, first)));
    Ok(edits)
}

fn assembly(source: &Source, keyword: usize) -> Edits {
    let open = (keyword + 1..).find(|&token| source.kind(token) != Some(TokenKind::Word));
    let open = open.filter(|&token| source.spelling(token) == "(");
    let begins_statement =
        matches!(source.spelling(keyword - 1), ";" | "{" | "}" | ":" | "else" | "do")
            || source.partner(keyword - 1).is_some_and(|open| {
                matches!(
                    source.spelling(open.wrapping_sub(1)),
                    "if" | "for" | "while" | "constexpr"
                )
            })
            || source.kind(keyword - 1) == Some(TokenKind::Pragma);
    let Some((open, close)) = open.and_then(|open| Some((open, source.partner(open)?))) else {
        return Edits::new();
    };
    if !begins_statement {
        return Edits::new();
    }
    let (mut edits, mut letters) = (Edits::new(), String::new());
    let is_constraint = |&token: &usize| {
        source.spelling(token).starts_with('"') && source.spelling(token + 1) == "("
    };
    for token in source.outermost(open + 1..close).filter(is_constraint) {
        let written = source.spelling(token);
        let letter = written.chars().find(char::is_ascii_alphanumeric).unwrap_or('r');
        letters.push(letter);
        if "chlfdq".contains(letter) {
            edits.push((source.tokens[token].extent, written.replacen(letter, "r", 1)));
        }
    }
    let end = source.tokens[open].extent.end;
    edits.push((Extent::new(end, end), format!("\"{ASSEMBLY_PREFIX}{letters};\" ")));
    edits
}
