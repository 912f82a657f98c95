//! Carries the user's own code and expressions into the output.

use super::{Lowering, Step};
use crate::Outcome;
use crate::emit::Code;
use crate::syntax::{Construct, Extent, TokenKind};
use ferry_directive::{Clause, ClauseKind, DirectiveKind, Span};

impl Lowering<'_> {
    /// Writes the user's code, lowering the constructs in it.
    pub(super) fn code(&mut self, extent: Extent) {
        let mut position = extent.start;
        loop {
            let rest = Extent::new(position, extent.end);
            let construct = self.tree.within(rest).first();
            let next = construct.map_or(extent.end, |construct| construct.pragma.start);
            let repeated = self.device_dependent_statement(rest, next);
            self.plain_code(Extent::new(position, repeated.map_or(next, |it| it.0.start)));
            position = match (repeated, construct) {
                (Some((statement, function)), _) => {
                    self.write_for_each_class(statement, function);
                    statement.end
                }
                (None, Some(construct)) => {
                    self.construct(construct);
                    construct.extent().end
                }
                (None, None) => return,
            };
        }
    }

    fn plain_code(&mut self, extent: Extent) {
        let mut position = extent.start;
        for (replaced, text) in self.replacements(extent) {
            self.out.copy(Extent::new(position, replaced.start));
            self.out.replace(replaced, text);
            position = replaced.end;
        }
        self.out.copy(Extent::new(position, extent.end));
    }

    /// The edits in `extent`, and the uses that must be spelt otherwise to reach a private copy.
    fn replacements(&self, extent: Extent) -> Vec<(Extent, String)> {
        let from = Extent::new(extent.start, extent.start);
        let edits = self.edits.range(from..).take_while(|(edited, _)| edited.start < extent.end);
        let mut replacements: Vec<_> = edits.map(|(at, text)| (*at, text.clone())).collect();
        let uses = if self.privates.is_empty() && self.relocated.is_empty() && self.object.is_none()
        {
            &[]
        } else {
            self.bindings.uses(extent)
        };
        for used in uses {
            let spelling = self.private(used.variable).map(|copy| copy.spelling.to_string());
            let spelling = spelling.or_else(|| self.through_object(used));
            let spelling = spelling.filter(|spelling| *spelling != self.source.text(used.extent));
            replacements.extend(spelling.map(|spelling| (used.extent, spelling)));
        }
        replacements.extend(self.variant_edits(extent));
        replacements.extend(self.static_captures(extent));
        // An insertion comes before what starts there, and a call before what it starts with.
        replacements
            .sort_by_key(|(at, _)| (at.start, at.start < at.end, std::cmp::Reverse(at.end)));
        replacements.dedup_by(|later, earlier| later.0.start < earlier.0.end);
        replacements
    }

    /// The user's tokens on one line, as they must be spelt here, without parentheses.
    pub(super) fn tokens(&self, extent: Extent) -> Code {
        let mut replacements = self.replacements(extent).into_iter().peekable();
        let mut text = String::new();
        let mut position = extent.start;
        for token in self.source.lex(extent) {
            if token.extent.start > position {
                text.push(' ');
            }
            while let Some((replaced, new)) =
                replacements.next_if(|r| r.0.start <= token.extent.start)
            {
                text += &new;
                position = replaced.end;
            }
            if token.extent.start >= position {
                if !matches!(token.kind, TokenKind::Directive | TokenKind::Pragma) {
                    text += &self.source.text(token.extent);
                }
                position = token.extent.end;
            }
        }
        Code::new(text)
    }

    /// An expression of the user's, or its value if that was hoisted.
    pub(super) fn expression(&self, extent: Extent) -> Code {
        match self.hoisted.iter().rfind(|(hoisted, _)| *hoisted == extent) {
            Some((_, value)) => value.clone(),
            None => Code::new(format_args!("({})", self.tokens(extent))),
        }
    }

    /// An expression in a directive.
    pub(super) fn operand(&self, construct: &Construct, span: Span) -> Code {
        self.expression(construct.locate(span))
    }

    /// The argument of the leaf's clause of this kind.
    pub(super) fn argument(&self, step: Step, kind: ClauseKind) -> Option<Code> {
        Some(self.operand(step.construct, step.clause(kind)?.expression()?))
    }

    /// The leaf's `if` clause for `kind`, as 0 or 1, unless it has none.
    pub(super) fn condition(&self, step: Step, kind: DirectiveKind) -> Option<Code> {
        let applies = |clause: &&Clause| clause.construct().is_none_or(|named| named == kind);
        let span = step.leaf.clauses_of(ClauseKind::If).find(applies)?.expression()?;
        Some(self.operand(step.construct, span).choose(1, 0))
    }

    /// The value of a constant in a directive, unless it depends on a template's parameters.
    pub(super) fn constant(&self, construct: &Construct, span: Span) -> Option<i64> {
        let extent = construct.locate(span);
        let assumed = self.assumed.iter().find(|(argument, _)| *argument == extent);
        assumed.map(|(_, value)| *value).or_else(|| self.bindings.expression(extent)?.value)
    }

    /// The value of an argument that shapes the code, and so must be known now.
    pub(super) fn positive_constant(
        &self,
        construct: &Construct,
        clause: ClauseKind,
        span: Span,
    ) -> Outcome<usize> {
        let value = self.constant(construct, span);
        let positive = value.and_then(|value| usize::try_from(value).ok()).filter(|&v| v > 0);
        positive.ok_or_else(|| {
            let message =
                format!("the argument of `{}` must be a positive constant", clause.name());
            Box::new(self.error(construct, span, message))
        })
    }

    /// Whether an operand has the same value wherever it is evaluated, and needs no variable.
    pub(super) fn is_invariant(&self, construct: &Construct, span: Span) -> bool {
        let has_call = span.of(&construct.text).contains('(');
        self.bindings.uses(construct.locate(span)).is_empty()
            && (!has_call || self.constant(construct, span).is_some())
    }

    /// C takes no address of a `register` variable, and privatising one needs that.
    pub(super) fn remove_register_keywords(&mut self) {
        let source = self.source;
        for function in self.bindings.functions() {
            for token in source.tokens_of(function.extent) {
                let names_a_register = || {
                    let rest = token..source.semicolon_after(token).unwrap_or(token);
                    source.outermost(rest).any(|next| source.spelling(next).contains("asm"))
                };
                if source.spelling(token) == "register" && !names_a_register() {
                    self.edits.insert(source.tokens[token].extent, String::new());
                }
            }
        }
    }
}
