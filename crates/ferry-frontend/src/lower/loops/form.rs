//! Recognises the canonical form of one loop.

use crate::Outcome;
use crate::binding::{TypeKind, Use, VariableId};
use crate::lower::Lowering;
use crate::syntax::{Extent, ForStatement, Precedence, Split};

pub(in crate::lower) struct CanonicalLoop {
    pub statement: ForStatement,
    pub form: Form,
}

pub(in crate::lower) enum Form {
    Counted(Counted),
    Range { declaration: Extent, range: Extent },
}

pub(in crate::lower) struct Counted {
    /// The variable's use in the test.
    pub used: Use,
    pub start: Start,
    /// As if the variable stood on its left.
    pub relation: &'static str,
    pub bound: Extent,
    /// Absent for `++` and `--`.
    pub step: Option<Extent>,
    pub subtracts: bool,
}

#[derive(Clone, Copy)]
pub(in crate::lower) enum Start {
    /// The value that is assigned to a variable from outside.
    Assigned(Extent),
    /// What stands before and after the name in the variable's declaration.
    Declared { ty: Extent, initializer: Extent },
}

impl CanonicalLoop {
    pub fn counted(&self) -> Option<&Counted> {
        match &self.form {
            Form::Counted(counted) => Some(counted),
            Form::Range { .. } => None,
        }
    }

    pub fn variable(&self) -> Option<VariableId> {
        self.counted().map(|counted| counted.used.variable)
    }

    /// The expressions that decide the iterations, the step last.
    pub fn operands(&self) -> Vec<Extent> {
        match &self.form {
            Form::Range { range, .. } => vec![*range],
            Form::Counted(counted) => {
                let (Start::Assigned(start) | Start::Declared { initializer: start, .. }) =
                    counted.start;
                [start, counted.bound].into_iter().chain(counted.step).collect()
            }
        }
    }
}

const FORM: &str = "OpenMP needs a loop like `for (i = start; i < end; i += step)`";

impl Lowering<'_> {
    pub(super) fn canonical_loop(&self, statement: ForStatement) -> Outcome<CanonicalLoop> {
        let source = self.source;
        let form = match statement.parts[..] {
            [start, test, increment] => Form::Counted(self.counted(start, test, increment)?),
            [both] if let Some(colon) = source.colon_in(source.tokens_of(both)) => {
                let tokens = source.tokens_of(both);
                let declaration = source.extent_of(tokens.start..colon);
                Form::Range { declaration, range: source.extent_of(colon + 1..tokens.end) }
            }
            _ => return Err(self.malformed(statement.header, "this loop is not in canonical form")),
        };
        Ok(CanonicalLoop { statement, form })
    }

    fn malformed(
        &self,
        part: Extent,
        message: impl Into<String>,
    ) -> Box<ferry_diagnostic::Diagnostic> {
        Box::new(self.source.error(part.start, message).note(FORM))
    }

    fn counted(&self, first: Extent, test: Extent, increment: Extent) -> Outcome<Counted> {
        let problem = "the loop must start by giving one variable a value";
        let (variable, start) =
            self.start(first, test.to(increment)).ok_or_else(|| self.malformed(first, problem))?;
        let known = self.bindings.variable(variable);
        let name = &known.name;
        let may_be_iterator =
            self.is_cxx() && matches!(known.ty.kind, TypeKind::Record | TypeKind::Dependent);
        if !(known.ty.is_integer() || known.ty.is_pointer() || may_be_iterator) {
            let message = format!(
                "the loop's variable `{name}` must be an integer, a pointer or an iterator"
            );
            return Err(self.source.error(first.start, message).into());
        }
        let problem =
            format!("the loop's test must compare `{name}` with `<`, `<=`, `>`, `>=` or `!=`");
        let (used, relation, bound) =
            self.test(variable, test).ok_or_else(|| self.malformed(test, problem))?;
        let problem = format!("the loop's increment must add to `{name}`, or subtract from it");
        let (step, subtracts) = self
            .loop_increment(variable, increment)
            .ok_or_else(|| self.malformed(increment, problem))?;
        let counted = Counted { used, start, relation, bound, step, subtracts };
        for part in step.into_iter().chain([bound]) {
            if let Some(own) = self.bindings.uses(part).iter().find(|it| it.variable == variable) {
                let message = format!("the loop's bound and step cannot depend on `{name}` itself");
                return Err(self.malformed(own.extent, message));
            }
        }
        let problem = match (self.literal_step(&counted), relation) {
            (Some(0), _) => "never changes",
            (Some(..0), "<" | "<=") => "must increase, to approach its bound",
            (Some(1..), ">" | ">=") => "must decrease, to approach its bound",
            (Some(2.. | ..-1), "!=") => "must change by one, since it is tested with `!=`",
            _ => return Ok(counted),
        };
        Err(self
            .source
            .error(increment.start, format!("the loop's variable `{name}` {problem}"))
            .into())
    }

    /// The step, if it is written as a number.
    pub(super) fn literal_step(&self, counted: &Counted) -> Option<i64> {
        let amount = counted.step.map_or(Some(1), |step| {
            let text = self.source.text(self.source.unparenthesised(step));
            text.parse::<i32>().ok().filter(|value| value.to_string() == text).map(i64::from)
        })?;
        Some(if counted.subtracts { -amount } else { amount })
    }

    fn named(&self, extent: Extent) -> Option<Use> {
        let extent = self.source.unparenthesised(extent);
        self.bindings.uses(extent).first().filter(|used| used.extent == extent).copied()
    }

    /// Whether an operator of this precedence beside `operand` applies to all of it.
    pub(in crate::lower) fn is_operand(&self, operand: Extent, precedence: Precedence) -> bool {
        self.bindings.expression(operand).is_some()
            || self.source.splits(operand).all(|split| split.precedence > precedence)
    }

    fn start(&self, first: Extent, rest: Extent) -> Option<(VariableId, Start)> {
        let source = self.source;
        let assignment = source.assignment(first).filter(|split| split.operator == "=");
        if assignment.is_some_and(|split| !self.is_operand(split.right, Precedence::Comma)) {
            return None;
        }
        if let Some((used, split)) = assignment.and_then(|it| Some((self.named(it.left)?, it))) {
            return Some((used.variable, Start::Assigned(split.right)));
        }
        let mut uses = self.bindings.uses(rest).iter();
        let declared_at = |used: &Use| self.bindings.variable(used.variable).declared_at;
        let used = uses.find(|used| first.contains(declared_at(used)))?;
        let (tokens, name) = (source.tokens_of(first), source.token_at(declared_at(used)));
        let ty = source.extent_of(tokens.start..name);
        let initializer = source.extent_of(name + 1..tokens.end);
        let is_whole = match source.spelling(name + 1) {
            "=" => assignment.is_some_and(|split| split.left.end == source.tokens[name].extent.end),
            _ => source.partner(name + 1).map(|close| close + 1) == Some(tokens.end),
        };
        (is_whole && source.spelling(name - 1) != ",")
            .then_some((used.variable, Start::Declared { ty, initializer }))
    }

    /// The variable's use, and the other operand, if the variable is one of the two.
    fn other_operand(&self, variable: VariableId, split: Split) -> Option<(Use, Extent, bool)> {
        [(split.left, split.right, true), (split.right, split.left, false)].into_iter().find_map(
            |(own, other, is_left)| {
                let used = self.named(own).filter(|used| used.variable == variable)?;
                Some((used, other, is_left))
            },
        )
    }

    fn test(&self, variable: VariableId, test: Extent) -> Option<(Use, &'static str, Extent)> {
        self.source.splits(self.source.unparenthesised(test)).find_map(|split| {
            let (used, bound, is_left) = self.other_operand(variable, split)?;
            let relation = match (split.operator, is_left) {
                ("<", true) | (">", false) => "<",
                ("<=", true) | (">=", false) => "<=",
                (">", true) | ("<", false) => ">",
                (">=", true) | ("<=", false) => ">=",
                ("!=" | "not_eq", _) => "!=",
                _ => return None,
            };
            self.is_operand(bound, split.precedence).then_some((used, relation, bound))
        })
    }

    fn loop_increment(
        &self,
        variable: VariableId,
        increment: Extent,
    ) -> Option<(Option<Extent>, bool)> {
        let is_variable = |extent| self.named(extent).is_some_and(|used| used.variable == variable);
        if let Some((operand, operator, _)) = self.source.increment(increment) {
            return is_variable(operand).then_some((None, operator == "--"));
        }
        let assignment = self.source.assignment(increment)?;
        if !is_variable(assignment.left) || !self.is_operand(assignment.right, Precedence::Comma) {
            return None;
        }
        match assignment.operator {
            "+=" | "-=" => Some((Some(assignment.right), assignment.operator == "-=")),
            "=" => self.source.splits(self.source.unparenthesised(assignment.right)).find_map(
                |split| {
                    let (_, step, is_left) = self.other_operand(variable, split)?;
                    let is_valid = match split.operator {
                        "+" => self.is_operand(step, Precedence::Shift),
                        "-" => is_left && self.is_operand(step, Precedence::Sum),
                        _ => false,
                    };
                    is_valid.then_some((Some(step), split.operator == "-"))
                },
            ),
            _ => None,
        }
    }
}
