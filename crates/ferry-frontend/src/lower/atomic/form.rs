//! Recognises the statements that `atomic` accepts.

use crate::lower::Lowering;
use crate::syntax::{Extent, Precedence, TokenKind};

/// One atomic statement, in the terms of the specification.
pub(super) struct Atomic<'s> {
    pub x: Extent,
    pub change: Change<'s>,
    pub capture: Option<(Extent, Captured)>,
    /// Where the result of a comparison is stored.
    pub result: Option<Extent>,
}

#[derive(Clone, Copy)]
pub(super) enum Change<'s> {
    None,
    Write(Extent),
    /// `x = x operator operand`, or with the operands swapped. `++` and `--` have no operand.
    Update {
        operator: &'s str,
        operand: Option<Extent>,
        is_swapped: bool,
    },
    /// `if (x relation compared) x = desired`.
    Compare {
        relation: &'s str,
        compared: Extent,
        desired: Extent,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Captured {
    Old,
    New,
    OldOnFailure,
}

struct IfStatement {
    condition: Extent,
    then: Extent,
    otherwise: Option<Extent>,
}

impl<'s> Atomic<'s> {
    fn new(x: Extent, change: Change<'s>) -> Self {
        Self { x, change, capture: None, result: None }
    }

    fn capturing(self, v: Extent, captured: Captured) -> Self {
        Self { capture: Some((v, captured)), ..self }
    }
}

impl<'a> Lowering<'a> {
    /// The statements of a block, or any other statement by itself.
    fn flattened(&self, mut statement: Extent) -> Vec<Extent> {
        loop {
            let Some(contents) = self.source.block_contents(statement) else {
                return vec![statement];
            };
            match self.tree.statements(self.source, contents)[..] {
                [only] => statement = only,
                ref several => return several.to_vec(),
            }
        }
    }

    fn expression_in(&self, statement: Extent) -> Option<Extent> {
        let [only] = self.flattened(statement)[..] else { return None };
        self.source.statement_expression(only)
    }

    /// The two sides of a statement that is a plain assignment.
    fn assignment_in(&self, statement: Extent) -> Option<(Extent, Extent)> {
        let split = self.source.assignment(self.expression_in(statement)?)?;
        let is_whole =
            self.is_operand(split.right, Precedence::Comma) && self.is_lvalue(split.left);
        (split.operator == "=" && is_whole).then_some((split.left, split.right))
    }

    /// Whether it is an expression with no operator outside brackets, and so may be an lvalue.
    fn is_lvalue(&self, extent: Extent) -> bool {
        let inside = self.source.unparenthesised(extent);
        let is_angle =
            |operator: &str| self.is_cxx() && matches!(operator, "<" | ">" | ">>" | "," | "*");
        // In `*(T *)&object`, the `&` is unary.
        let follows_cast =
            |split: &crate::syntax::Split| self.bindings.expression(split.left).is_none();
        let first = self.source.kind(self.source.token_at(inside.start));
        let has_angles = self.source.splits(inside).any(|split| split.operator == "<");
        self.bindings.expression(inside).is_some()
            && first != Some(TokenKind::Literal)
            && self
                .source
                .splits(inside)
                .all(|split| (has_angles && is_angle(split.operator)) || follows_cast(&split))
    }

    pub(super) fn atomic_read(&self, statement: Extent) -> Option<Atomic<'a>> {
        let (v, x) = self.assignment_in(statement).filter(|(_, x)| self.is_lvalue(*x))?;
        Some(Atomic::new(x, Change::None).capturing(v, Captured::Old))
    }

    pub(super) fn atomic_write(&self, statement: Extent) -> Option<Atomic<'a>> {
        self.assignment_in(statement).map(|(x, value)| Atomic::new(x, Change::Write(value)))
    }

    pub(super) fn atomic_update(&self, statement: Extent) -> Option<Atomic<'a>> {
        self.update(self.expression_in(statement)?).map(|(atomic, _)| atomic)
    }

    /// An update, and which value of `x` the expression has.
    fn update(&self, expression: Extent) -> Option<(Atomic<'a>, Captured)> {
        let source = self.source;
        let update = |x, operator, operand, is_swapped| {
            self.is_lvalue(x)
                .then(|| Atomic::new(x, Change::Update { operator, operand, is_swapped }))
        };
        if let Some((x, operator, is_prefix)) = source.increment(expression) {
            let captured = if is_prefix { Captured::New } else { Captured::Old };
            return Some((update(x, &operator[..1], None, false)?, captured));
        }
        let assignment = source.assignment(expression)?;
        let (x, value) = (assignment.left, assignment.right);
        if !self.is_operand(value, Precedence::Comma) {
            return None;
        }
        let atomic = match assignment.operator.strip_suffix('=') {
            Some("") => source.splits(source.unparenthesised(value)).find_map(|split| {
                let is_swapped = !source.is_same(split.left, x);
                let (own, operand) =
                    if is_swapped { (split.right, split.left) } else { (split.left, split.right) };
                // `x + a - b` is `x + (a - b)` to mathematics, which is all that OpenMP asks.
                let regroups = |it: crate::syntax::Split| {
                    it.precedence > split.precedence
                        || (it.precedence == split.precedence && split.operator == "+")
                        || (it.operator == split.operator
                            && matches!(it.operator, "*" | "&" | "|" | "^"))
                };
                let is_whole = self.bindings.expression(operand).is_some()
                    || source.splits(operand).all(regroups);
                let is_arithmetic = split.precedence >= Precedence::Or
                    && !matches!(split.precedence, Precedence::Equality | Precedence::Relation);
                (source.is_same(own, x) && is_whole && is_arithmetic)
                    .then(|| update(x, split.operator, Some(operand), is_swapped))?
            }),
            operator => update(x, operator?, Some(value), false),
        };
        Some((atomic?, Captured::New))
    }

    pub(super) fn atomic_capture(&self, statement: Extent) -> Option<Atomic<'a>> {
        if let Some((v, value)) = self.assignment_in(statement) {
            return self.update(value).map(|(atomic, captured)| atomic.capturing(v, captured));
        }
        self.with_capture(statement, |it| self.atomic_update(it).or_else(|| self.atomic_write(it)))
    }

    /// `{ v = x; change }` or `{ change; v = x; }`.
    fn with_capture(
        &self,
        statement: Extent,
        change: impl Fn(Extent) -> Option<Atomic<'a>>,
    ) -> Option<Atomic<'a>> {
        let [first, second] = self.flattened(statement)[..] else { return None };
        [(first, second, Captured::Old), (second, first, Captured::New)].into_iter().find_map(
            |(read, other, captured)| {
                let ((v, x), atomic) = self.assignment_in(read).zip(change(other))?;
                (self.source.is_same(x, atomic.x) && atomic.capture.is_none())
                    .then(|| atomic.capturing(v, captured))
            },
        )
    }

    fn if_statement(&self, statement: Extent) -> Option<IfStatement> {
        let source = self.source;
        let [statement] = self.flattened(statement)[..] else { return None };
        let keyword = source.token_at(statement.start);
        let close = source.partner(keyword + 1).filter(|_| source.spelling(keyword) == "if")?;
        let then = self.tree.statement_at(source, source.tokens[close].extent.end)?;
        let rest = source.tokens_of(Extent::new(then.end, statement.end));
        let otherwise = (!rest.is_empty()).then(|| source.extent_of(rest.start + 1..rest.end));
        Some(IfStatement { condition: source.extent_of(keyword + 2..close), then, otherwise })
    }

    /// `x = desired` under a condition.
    fn comparison(&self, condition: Extent, x: Extent, desired: Extent) -> Option<Atomic<'a>> {
        let source = self.source;
        source.splits(source.unparenthesised(condition)).find_map(|split| {
            let is_left = source.is_same(split.left, x);
            let (own, compared) =
                if is_left { (split.left, split.right) } else { (split.right, split.left) };
            let relation = match (split.operator, is_left) {
                ("==", _) => "==",
                ("<", true) | (">", false) => "<",
                (">", true) | ("<", false) => ">",
                _ => return None,
            };
            let is_valid = source.is_same(own, x)
                && self.is_operand(compared, split.precedence)
                && (relation == "==" || source.is_same(compared, desired));
            is_valid.then(|| Atomic::new(x, Change::Compare { relation, compared, desired }))
        })
    }

    /// The assignments of an `if`, whose `else` may capture.
    fn conditional(&self, statement: &IfStatement, condition: Extent) -> Option<Atomic<'a>> {
        let (x, desired) = self.assignment_in(statement.then)?;
        let atomic = self.comparison(condition, x, desired)?;
        let Some(otherwise) = statement.otherwise else { return Some(atomic) };
        let (v, _) =
            self.assignment_in(otherwise).filter(|(_, read)| self.source.is_same(*read, x))?;
        Some(atomic.capturing(v, Captured::OldOnFailure))
    }

    pub(super) fn atomic_compare(&self, statement: Extent) -> Option<Atomic<'a>> {
        if let Some(statement) = self.if_statement(statement) {
            return self.conditional(&statement, statement.condition);
        }
        let source = self.source;
        let (x, value) = self.assignment_in(statement)?;
        let question =
            source.splits(source.unparenthesised(value)).find(|it| it.operator == "?")?;
        let tokens = source.tokens_of(question.right);
        let colon = source.colon_in(tokens.clone())?;
        let is_unchanged = source.is_same(source.extent_of(colon + 1..tokens.end), x);
        self.comparison(question.left, x, source.extent_of(tokens.start..colon))
            .filter(|_| is_unchanged)
    }

    pub(super) fn atomic_compare_capture(&self, statement: Extent) -> Option<Atomic<'a>> {
        let with_result = || {
            let [first, second] = self.flattened(statement)[..] else { return None };
            let ((r, condition), second) =
                self.assignment_in(first).zip(self.if_statement(second))?;
            let atomic = self.conditional(&second, condition)?;
            self.source.is_same(second.condition, r).then_some(Atomic { result: Some(r), ..atomic })
        };
        (self.atomic_compare(statement).filter(|atomic| atomic.capture.is_some()))
            .or_else(|| self.with_capture(statement, |it| self.atomic_compare(it)))
            .or_else(with_result)
    }
}
