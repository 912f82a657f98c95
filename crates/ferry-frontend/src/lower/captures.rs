//! Works around what Clang's captured statements can't capture.

use super::{Lowering, Step};
use crate::Outcome;
use crate::binding::{Function, Use, VariableKind};
use crate::emit::Code;

impl Lowering<'_> {
    /// Lowers a leaf where Clang can capture all that its statement names. By itself it misses
    /// structured bindings, the bounds in a deduced type, `this` of a lambda's `const` copy of its
    /// object, and through a generic lambda a variable that only the statement uses.
    pub(super) fn with_capturable_names(
        &mut self,
        step: Step,
        lower: fn(&mut Self, Step) -> Outcome,
    ) -> Outcome {
        let function = self.bindings.function_at(step.construct.pragma.start);
        let lambda = function.filter(|it| it.is_lambda);
        if step.construct.statement.is_none()
            || (lambda.is_none() && !self.bindings.has_uncapturable_names())
        {
            return lower(self, step);
        }
        let (bounds, object) = (self.bounds.len(), self.object.clone());
        let outcome = self.block(|this| {
            if lambda.is_some() && object.is_none() && this.has_constant_object(step) {
                this.object = Some(this.out.local("this", "auto *", "this"));
            }
            let lambda = lambda.filter(|lambda| this.has_default_capture(lambda));
            this.free_variables(step).into_iter().for_each(|used| this.expose(used, lambda));
            lower(this, step)
        });
        self.bounds.truncate(bounds);
        self.object = object;
        outcome
    }

    fn expose(&mut self, used: Use, lambda: Option<&Function>) {
        let variable = self.bindings.variable(used.variable);
        if variable.has_deduced_bounds
            && variable.ty.subscripted().is_some_and(|it| it.is_variable_length())
        {
            let row = self.out.alias(self.spell(&used).index(0).type_of());
            self.bounds.push(row);
        }
        let is_captured = lambda.is_some_and(|it| !it.extent.contains(variable.declared_at));
        match variable.kind {
            _ if self.private(used.variable).is_some()
                || variable.is_pack
                || variable.is_constant => {}
            VariableKind::Binding => {
                let alias = self.out.local("alias", "auto &", &variable.name);
                self.out.define("auto &", &Code::new(&variable.name), alias);
            }
            VariableKind::Local if is_captured => {
                self.out.statement(self.spell(&used).address().cast("void"))
            }
            _ => {}
        }
    }

    /// Opens a body. The size of a named type is one thing that makes Clang capture its bounds.
    pub(super) fn capture_bounds(&mut self) {
        for row in &self.bounds {
            self.out.statement(row.size().cast("void"));
        }
    }

    fn has_default_capture(&self, lambda: &Function) -> bool {
        let first = self.source.token_at(lambda.extent.start);
        matches!(self.source.spelling(first + 1), "&" | "=")
            && matches!(self.source.spelling(first + 2), "]" | ",")
    }

    /// Whether the leaf uses `this`, in a lambda that captures `*this` and is not `mutable`.
    fn has_constant_object(&self, step: Step) -> bool {
        let (source, extent) = (self.source, step.construct.extent());
        let copies_object = |lambda: &Function| {
            let tokens = source.tokens_of(lambda.extent);
            let list = tokens.start..source.partner(tokens.start).unwrap_or(tokens.start);
            let list: Vec<_> = list.map(|token| source.spelling(token)).collect();
            let head = source.outermost(tokens).map(|token| source.spelling(token));
            list.windows(3).any(|three| matches!(three, ["[" | ",", "*", "this"]))
                && head.take_while(|&word| word != "{").all(|word| word != "mutable")
        };
        let mut kinds = self
            .bindings
            .uses(extent)
            .iter()
            .map(|used| self.bindings.variable(used.variable).kind);
        kinds.any(|kind| matches!(kind, VariableKind::This | VariableKind::Member))
            && (self.bindings.functions().iter())
                .any(|it| it.is_lambda && it.extent.covers(extent) && copies_object(it))
    }

    pub(super) fn this(&self) -> Code {
        self.object.clone().unwrap_or(Code::new("this"))
    }

    /// A use of `this` or of a member, if something stands for `this`.
    pub(super) fn through_object(&self, used: &Use) -> Option<String> {
        let (object, variable) = (self.object.as_ref()?, self.bindings.variable(used.variable));
        let text = self.source.text(used.extent);
        let is_explicit =
            matches!(text.split(['-', ' ']).next(), Some("this")) || text.starts_with('(');
        match variable.kind {
            VariableKind::This if !text.is_empty() => Some(object.to_string()),
            VariableKind::Member if is_explicit => Some(format!("{object}->{}", variable.name)),
            VariableKind::This | VariableKind::Member => Some(format!("{object}->{text}")),
            _ => None,
        }
    }
}
