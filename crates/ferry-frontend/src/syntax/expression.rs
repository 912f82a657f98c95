//! The little that loop headers and atomic statements need of the expression grammar.

use super::{Extent, Source, TokenKind};

/// How tightly a binary operator binds, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Comma,
    Assignment,
    Conditional,
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equality,
    Relation,
    Shift,
    Sum,
    Product,
}

impl Precedence {
    pub fn of(operator: &str) -> Option<Self> {
        Some(match operator {
            "," => Self::Comma,
            "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=" => {
                Self::Assignment
            }
            "?" | ":" => Self::Conditional,
            "||" | "or" => Self::Or,
            "&&" | "and" => Self::And,
            "|" => Self::BitOr,
            "^" => Self::BitXor,
            "&" => Self::BitAnd,
            "==" | "!=" | "not_eq" => Self::Equality,
            "<" | "<=" | ">" | ">=" => Self::Relation,
            "<<" | ">>" => Self::Shift,
            "+" | "-" => Self::Sum,
            "*" | "/" | "%" => Self::Product,
            _ => return None,
        })
    }
}

/// An expression cut at an operator that is not between brackets.
#[derive(Clone, Copy, Debug)]
pub struct Split<'s> {
    pub left: Extent,
    pub operator: &'s str,
    pub precedence: Precedence,
    pub right: Extent,
}

impl Source {
    /// Every way to cut `expression` at what looks like a binary operator, from left to right.
    /// The angle brackets of a template look like one too.
    pub fn splits(&self, expression: Extent) -> impl Iterator<Item = Split<'_>> {
        let tokens = self.tokens_of(expression);
        self.outermost(tokens.clone()).skip(1).filter_map(move |token| {
            let operator = self.spelling(token);
            let precedence = Precedence::of(operator)?;
            let follows_operand = self.kind(token - 1) != Some(TokenKind::Punctuation)
                || matches!(self.spelling(token - 1), "++" | "--" | ">" | ">>");
            let may_be_unary = matches!(operator, "+" | "-" | "*" | "&");
            (token + 1 < tokens.end && (follows_operand || !may_be_unary)).then(|| Split {
                left: self.extent_of(tokens.start..token),
                operator,
                precedence,
                right: self.extent_of(token + 1..tokens.end),
            })
        })
    }

    /// `expression` as an assignment, plain or compound.
    pub fn assignment(&self, expression: Extent) -> Option<Split<'_>> {
        let mut splits = self.splits(self.unparenthesised(expression));
        splits.find(|split| split.precedence == Precedence::Assignment)
    }

    /// The operand of `++` or `--`, the operator, and whether it comes first.
    pub fn increment(&self, expression: Extent) -> Option<(Extent, &str, bool)> {
        let expression = self.unparenthesised(expression);
        let tokens = self.tokens_of(expression);
        if tokens.len() < 2 || self.splits(expression).any(|it| it.precedence <= Precedence::And) {
            return None;
        }
        let (first, last) = (self.spelling(tokens.start), self.spelling(tokens.end - 1));
        if matches!(first, "++" | "--") {
            return Some((self.extent_of(tokens.start + 1..tokens.end), first, true));
        }
        // `*p++` moves the pointer.
        let is_postfix = matches!(last, "++" | "--") && first != "*";
        is_postfix.then(|| (self.extent_of(tokens.start..tokens.end - 1), last, false))
    }

    /// Whether two expressions have the same tokens, apart from parentheses around each.
    pub fn is_same(&self, first: Extent, second: Extent) -> bool {
        let words = |extent| self.tokens_of(self.unparenthesised(extent)).map(|t| self.spelling(t));
        words(first).eq(words(second))
    }

    /// The expression of an expression statement.
    pub fn statement_expression(&self, statement: Extent) -> Option<Extent> {
        let tokens = self.tokens_of(statement);
        let last = tokens.end.checked_sub(1).filter(|&last| self.spelling(last) == ";")?;
        let is_control = matches!(self.spelling(tokens.start), "if" | "for" | "while" | "do");
        (last > tokens.start && !is_control).then(|| self.extent_of(tokens.start..last))
    }
}
