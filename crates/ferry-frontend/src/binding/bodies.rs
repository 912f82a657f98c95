//! Finds the bodies of functions in system headers that binding can do without. Parsing them is
//! most of what libclang spends on a file that includes the C++ library.

use crate::syntax::{Extent, Source, TokenKind, Tree};

/// What the tokens of a declaration so far say about a brace that follows them.
#[derive(Clone, Copy, Default)]
struct Head {
    /// The body may decide a type or a constant, or is not a function's.
    is_needed: bool,
    opens_scope: bool,
}

/// The insides of those bodies, in the order of the text.
pub(super) fn needless(source: &Source, tree: &Tree) -> Vec<Extent> {
    let (mut bodies, mut head, mut token) = (Vec::new(), Head::default(), 0);
    while let Some(kind) = source.kind(token) {
        let before = source.spelling(token.wrapping_sub(1));
        let mut last = source.partner(token).unwrap_or(token).max(token);
        match (kind, source.spelling(token)) {
            (TokenKind::OPEN_CURLY, _)
                if (head.opens_scope && !head.is_needed) || before.starts_with('"') =>
            {
                (head, last) = (Head::default(), token);
            }
            (TokenKind::OPEN_CURLY, _)
                if matches!(before, ")" | "}" | "const" | "noexcept" | "override") =>
            {
                let inside =
                    Extent::new(source.tokens[token].extent.end, source.tokens[last].extent.start);
                let is_system = source.place(source.tokens[token].extent.start).is_system;
                if is_system
                    && !head.is_needed
                    && token + 1 < last
                    && tree.within(inside).is_empty()
                {
                    bodies.push(inside);
                }
                // After a `requires` expression, the function's own body is still to come.
                head.is_needed &= continues_declaration(source, last + 1);
                head.opens_scope = false;
            }
            (TokenKind::OPEN_SQUARE, _) => {
                head.is_needed |= before != "operator" && source.spelling(token + 1) != "[";
            }
            (TokenKind::CLOSE_CURLY, _) | (_, ";") => head = Head::default(),
            (_, "constexpr" | "consteval" | "auto" | "requires" | "concept") => {
                head.is_needed = true
            }
            (_, "namespace" | "struct" | "class" | "union") => {
                head.opens_scope |= !matches!(before, "<" | ",")
            }
            _ => {}
        }
        token = last + 1;
    }
    bodies
}

fn continues_declaration(source: &Source, token: usize) -> bool {
    matches!(source.spelling(token), "{" | "&&" | "||" | "," | "(")
}
