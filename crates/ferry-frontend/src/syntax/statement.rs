//! Finds where a statement ends, from its tokens alone.

use super::{Extent, Source, TokenKind};

/// The parts of `for (init; test; increment) body` or `for (init : range) body`.
#[derive(Clone, Debug)]
pub struct ForStatement {
    /// From `for` to the closing parenthesis.
    pub header: Extent,
    /// What stands between the semicolons of the header.
    pub parts: Vec<Extent>,
    pub body: Extent,
}

/// A statement whose sub-statement is being scanned, and which may go on after it.
enum Pending {
    If,
    Do,
}

impl Source {
    /// The index after the last token of the statement that starts at `token`. `has_statement`
    /// tells whether the directive at a token applies to the statement after it.
    pub fn statement_end(
        &self,
        mut token: usize,
        has_statement: &dyn Fn(usize) -> bool,
    ) -> Option<usize> {
        let mut pending = Vec::new();
        'statement: loop {
            token = self.skip_prefixes(token, &mut pending, has_statement)?;
            token = self.innermost_statement_end(token)?;
            while let Some(outer) = pending.pop() {
                match (outer, self.spelling(token)) {
                    (Pending::If, "else") => {
                        token += 1;
                        continue 'statement;
                    }
                    (Pending::If, _) => {}
                    (Pending::Do, "while") => token = self.semicolon_after(token)? + 1,
                    (Pending::Do, _) => return None,
                }
            }
            return Some(token);
        }
    }

    /// Skips labels, attributes, pragmas, and the headers of statements that end in another.
    fn skip_prefixes(
        &self,
        mut token: usize,
        pending: &mut Vec<Pending>,
        has_statement: &dyn Fn(usize) -> bool,
    ) -> Option<usize> {
        loop {
            let last = match (self.kind(token)?, self.spelling(token)) {
                (TokenKind::Pragma, _) => token,
                (TokenKind::Directive, _) if has_statement(token) => token,
                (TokenKind::OPEN_SQUARE, _) if self.starts_attribute(token) => {
                    self.partner(token)?
                }
                (_, "if") => {
                    pending.push(Pending::If);
                    self.end_of_condition(token)?
                }
                (_, "do") => {
                    pending.push(Pending::Do);
                    token
                }
                (_, "for" | "while" | "switch" | "__attribute__") => {
                    self.end_of_condition(token)?
                }
                (_, "case") => self.colon_in(token..self.tokens.len())?,
                (TokenKind::Word, _) if self.spelling(token + 1) == ":" => token + 1,
                _ => return Some(token),
            };
            token = last + 1;
        }
    }

    fn starts_attribute(&self, token: usize) -> bool {
        self.kind(token + 1) == Some(TokenKind::OPEN_SQUARE)
    }

    fn end_of_condition(&self, keyword: usize) -> Option<usize> {
        match (self.spelling(keyword + 1), self.spelling(keyword + 2)) {
            ("consteval", _) => Some(keyword + 1),
            ("!", "consteval") => Some(keyword + 2),
            ("constexpr" | "co_await", "(") => self.partner(keyword + 2),
            ("(", _) => self.partner(keyword + 1),
            _ => None,
        }
    }

    fn innermost_statement_end(&self, token: usize) -> Option<usize> {
        match (self.kind(token)?, self.spelling(token)) {
            (TokenKind::Directive, _) => Some(token + 1),
            (TokenKind::OPEN_CURLY, _) => self.block_end(token),
            (_, "else") => None,
            (_, "try") if self.kind(token + 1) == Some(TokenKind::OPEN_CURLY) => {
                let mut end = self.block_end(token + 1)?;
                while self.spelling(end) == "catch" {
                    end = self.block_end(self.end_of_condition(end)? + 1)?;
                }
                Some(end)
            }
            _ => Some(self.semicolon_after(token)? + 1),
        }
    }

    fn block_end(&self, open: usize) -> Option<usize> {
        self.partner(open).filter(|&close| close > open).map(|close| close + 1)
    }

    /// The semicolon that ends the simple statement or declaration in which `token` stands.
    pub fn semicolon_after(&self, token: usize) -> Option<usize> {
        self.outermost(token..self.tokens.len())
            .take_while(|&next| !matches!(self.kind(next), Some(TokenKind::Close(_))))
            .find(|&next| self.spelling(next) == ";")
    }

    /// The first colon that belongs to no `?`.
    pub fn colon_in(&self, tokens: std::ops::Range<usize>) -> Option<usize> {
        let mut questions = 0;
        self.outermost(tokens).find(|&token| {
            match self.spelling(token) {
                "?" => questions += 1,
                ":" if questions == 0 => return true,
                ":" => questions -= 1,
                _ => {}
            }
            false
        })
    }

    /// `statement` as a `for` statement, if it is one. Attributes and other pragmas may precede it.
    pub fn for_statement(&self, statement: Extent) -> Option<ForStatement> {
        let tokens = self.tokens_of(statement);
        let keyword = self.outermost(tokens.clone()).find(|&token| {
            !matches!(self.kind(token), Some(TokenKind::Pragma | TokenKind::OPEN_SQUARE))
        })?;
        if (self.spelling(keyword), self.spelling(keyword + 1)) != ("for", "(") {
            return None;
        }
        let close = self.partner(keyword + 1)?;
        let semicolons = self.outermost(keyword + 2..close).filter(|&t| self.spelling(t) == ";");
        let mut start = keyword + 2;
        let part = |end| self.extent_of(std::mem::replace(&mut start, end + 1)..end);
        Some(ForStatement {
            header: self.extent_of(keyword..close + 1),
            parts: semicolons.chain([close]).map(part).collect(),
            body: self.extent_of(close + 1..tokens.end),
        })
    }

    /// What stands between the braces of `statement`, if it is a block.
    pub fn block_contents(&self, statement: Extent) -> Option<Extent> {
        let tokens = self.tokens_of(statement);
        let is_block = self.kind(tokens.start) == Some(TokenKind::OPEN_CURLY)
            && self.block_end(tokens.start) == Some(tokens.end);
        is_block.then(|| {
            Extent::new(
                self.tokens[tokens.start].extent.end,
                self.tokens[tokens.end - 1].extent.start,
            )
        })
    }
}
