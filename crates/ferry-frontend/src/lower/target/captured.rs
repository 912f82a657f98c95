//! Finds the scalars that a kernel both names and reaches through a lambda's reference.
//!
//! OpenMP treats what a mapped lambda has captured by reference as listed in a `map` clause. So such
//! a scalar is not `firstprivate`, and the lambda and the kernel use one copy.

use super::arguments::Argument;
use super::place::Place;
use super::test::Test;
use crate::binding::{Type, TypeKind, Use, VariableKind};
use crate::emit::Code;
use crate::lower::{Lowering, Step};
use crate::syntax::Extent;
use ferry_directive::{ClauseKind, DirectiveKind};

impl Lowering<'_> {
    /// Whether a lambda that goes to the kernel has captured the variable by reference.
    pub(super) fn is_captured(&self, step: Step, used: Use, mapped: &[Place]) -> Test {
        if !self.may_be_captured(step, used) {
            return Test::Known(false);
        }
        let may_hold_lambda =
            |ty: &Type| ty.is_dependent() || ty.innermost().kind == TypeKind::Record;
        let pointer = |object: &Code| Code::null().cast(object.type_of().pointer_type());
        let mut holders = Vec::new();
        for other in self.free_variables(step) {
            let variable = self.bindings.variable(other.variable);
            let clause = self.clause_listing(step, other.variable);
            if may_hold_lambda(&variable.ty)
                && other.variable != used.variable
                && clause.is_none_or(|it| it.kind == ClauseKind::Firstprivate)
            {
                let holder = pointer(&self.spell(&other));
                holders.push(if variable.is_pack {
                    Code::new(format!("{holder}..."))
                } else {
                    holder
                });
            }
        }
        // An item that names an iterator can't be spelt outside its clause.
        if step.leaf.clauses.iter().all(|clause| clause.iterators().is_empty()) {
            let items = mapped.iter().filter(|it| !it.names_root()).map(Place::first);
            let items = items.filter(|it| it.known_type().is_none_or(may_hold_lambda));
            holders.extend(items.map(|it| pointer(&it.code)));
        }
        if holders.is_empty() {
            return Test::Known(false);
        }
        let operands = [self.spell(&used).size()].into_iter().chain(holders);
        Test::Code(Code::call("::__ferry_is_captured", operands))
    }

    /// Tells the kernel's tasks, which share a mapped variable and copy a `firstprivate` one.
    pub(super) fn flag_captured(&mut self, arguments: &[Argument]) {
        let mut flags = Vec::new();
        for argument in arguments {
            let variable = argument.used.variable;
            if let Test::Code(test) = &argument.is_captured
                && !self.bindings.variable(variable).is_pack
            {
                flags.push((variable, self.out.local("captured", "bool", test)));
            }
        }
        // Each choice of a metadirective may be a kernel of the same region, with flags of its own.
        if let Some(region) = self.regions.last_mut() {
            region.captured = flags;
        }
    }

    /// What says whether the kernel's lambdas have the variable mapped, if they may.
    pub(in crate::lower) fn captured_flag(&self, used: Use) -> Option<&Code> {
        let kernel = self.regions.iter().rfind(|it| it.leaf.kind == DirectiveKind::Target)?;
        kernel.captured.iter().find(|it| it.0 == used.variable).map(|it| &it.1)
    }

    /// Whether it can change, and is named in a lambda that is neither in nor around the construct.
    fn may_be_captured(&self, step: Step, used: Use) -> bool {
        let (variable, construct) =
            (self.bindings.variable(used.variable), step.construct.extent());
        let Some(owner) = self.bindings.function_at(variable.declared_at) else { return false };
        let names_it = |lambda: &Extent| {
            self.bindings.uses(*lambda).iter().any(|it| it.variable == used.variable)
        };
        let later =
            self.bindings.lambdas.range(Extent::new(variable.declared_at, variable.declared_at)..);
        matches!(variable.kind, VariableKind::Local | VariableKind::Binding)
            && (variable.ty.is_any_scalar() || variable.ty.is_dependent())
            && (variable.is_reference || !variable.ty.is_const)
            && (later.take_while(|lambda| lambda.start < owner.extent.end))
                .any(|it| !it.covers(construct) && !construct.covers(*it) && names_it(it))
    }
}
