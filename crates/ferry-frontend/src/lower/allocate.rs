//! The `allocate` directive and clause.
//!
//! The predefined allocators all give ordinary memory, so a variable of theirs stays where it is.
//! Any other is declared as usual, and then moved to memory from its allocator.

use super::{Lowering, Private, Step};
use crate::Outcome;
use crate::binding::{Type, Use, VariableKind};
use crate::emit::{Code, call};
use crate::syntax::Construct;
use ferry_directive::{Clause, ClauseKind, DirectiveKind, Operand, Span};
use std::ops::RangeInclusive;

/// The handles from `omp_default_mem_alloc` to `omp_thread_mem_alloc`.
const PREDEFINED: RangeInclusive<i64> = 1..=8;

/// Evaluated operands.
pub(super) struct Allocation {
    allocator: Code,
    alignment: Code,
}

impl Lowering<'_> {
    /// Nothing if the variable's usual place will do.
    fn allocation(
        &mut self,
        construct: &Construct,
        allocator: Option<Span>,
        alignment: Option<Span>,
    ) -> Outcome<Option<Allocation>> {
        let value = alignment.and_then(|span| self.constant(construct, span));
        if let Some(span) =
            alignment.filter(|_| value.map_or(!self.is_cxx(), |it| it <= 0 || it.count_ones() != 1))
        {
            return Err(self
                .error(construct, span, "an alignment must be a constant power of two")
                .into());
        }
        let is_ordinary = match allocator {
            Some(span) => self.constant(construct, span).is_some_and(|it| PREDEFINED.contains(&it)),
            None => self.is_in_target(),
        };
        if is_ordinary && alignment.is_none() {
            return Ok(None);
        }
        let [allocator, alignment] = [allocator, alignment]
            .map(|span| span.map_or(Code::new(0), |it| self.operand(construct, it)));
        let allocator = self.out.local("allocator", "__ferry_size", allocator.cast("__ferry_size"));
        Ok(Some(Allocation { allocator, alignment }))
    }

    /// What the leaf's `allocate` clauses ask for each variable.
    pub(super) fn allocations(&mut self, step: Step) -> Outcome<Vec<(Use, Allocation)>> {
        let mut allocations = Vec::new();
        for (used, clause) in self.variables_in(step, ClauseKind::Allocate)? {
            let [allocator, alignment] =
                [Operand::Allocator, Operand::Alignment].map(|role| clause.operand(role));
            allocations.extend(
                self.allocation(step.construct, allocator, alignment)?.map(|it| (used, it)),
            );
        }
        Ok(allocations)
    }

    /// Moves an object to memory that is freed when the block ends, and gives its new address.
    pub(super) fn relocate(&mut self, object: &Code, ty: &Type, allocation: &Allocation) -> Code {
        let natural = object.alignment();
        let alignment =
            allocation.alignment.binary(">", &natural).choose(&allocation.alignment, &natural);
        let memory = call!("__ferry_allocate", alignment, object.size(), allocation.allocator);
        let memory = self.out.local(
            "memory",
            "__attribute__((__cleanup__(__ferry_release))) void *",
            memory,
        );
        let address = object.address().cast("void *");
        if self.is_cxx() && !ty.innermost().is_scalar() {
            let element =
                call!("__remove_all_extents", super::copies::first_element(object, ty).type_of());
            let (holder, name) =
                (Code::template("moved", [element.unqualified_type()]), self.out.fresh("moved"));
            self.out.statement(format_args!(
                "{holder} {}",
                call!(name, memory, address, object.size())
            ));
        } else {
            self.out.statement(call!("__builtin_memcpy", memory, address, object.size()));
        }
        let pointer = object.type_of().pointer_type();
        self.out.local("allocated", &pointer, memory.cast(&pointer))
    }

    /// Moves the innermost copy of a variable.
    pub(super) fn relocate_copy(&mut self, used: Use, allocation: &Allocation) {
        let address = self.relocate(
            &self.spell(&used),
            &self.bindings.variable(used.variable).ty,
            allocation,
        );
        self.rename(used.variable, address.dereference());
    }

    /// A variable with static storage can only be aligned.
    pub(super) fn align_static_variables(&mut self) {
        for construct in self.tree.of_kind(DirectiveKind::Allocate) {
            let span = construct.directive.clause(ClauseKind::Align).and_then(Clause::expression);
            let Some(alignment) = span.and_then(|span| self.constant(construct, span)) else {
                continue;
            };
            let (source, declarations) = (self.source, &self.bindings.declarations);
            let uses = construct
                .directive
                .argument
                .items()
                .iter()
                .filter_map(|it| self.use_at(construct, it.span));
            let firsts: Vec<_> =
                uses.map(|used| self.bindings.variable(used.variable).declared_at).collect();
            for own in declarations.iter().filter(|declaration| firsts.contains(&declaration.first))
            {
                let group = declarations.iter().filter(|it| it.extent.start == own.extent.start);
                let start = self.declarator_start(group.min_by_key(|it| it.name).unwrap_or(own));
                let text = format!(" __attribute__((__aligned__, __aligned__({alignment}))) ");
                self.edits.entry(source.extent_of(start..start)).or_default().push_str(&text);
            }
        }
    }

    pub(super) fn allocate(&mut self, step: Step) -> Outcome {
        let construct = step.construct;
        let [allocator, alignment] =
            [ClauseKind::Allocator, ClauseKind::Align].map(|it| step.clause(it)?.expression());
        for item in step.directive.argument.items() {
            let used = self.listed_variable(construct, item)?;
            let variable = self.bindings.variable(used.variable);
            let scope = |at| self.source.enclosing_braces(at);
            let problem = match variable.kind {
                _ if variable.is_reference => "it is a reference",
                VariableKind::Global | VariableKind::StaticLocal => {
                    let is_predefined = |span| {
                        self.constant(construct, span).is_some_and(|it| PREDEFINED.contains(&it))
                    };
                    if allocator.is_none_or(is_predefined) {
                        continue;
                    }
                    "it has static storage, and the allocator is not a predefined one"
                }
                VariableKind::Local
                    if scope(variable.declared_at) == scope(construct.pragma.start) =>
                {
                    self.relocated.remove(&used.variable);
                    if let Some(allocation) = self.allocation(construct, allocator, alignment)? {
                        let spelling = self
                            .relocate(&self.spell(&used), &variable.ty, &allocation)
                            .dereference();
                        let depth = self.regions.len() - 1;
                        self.relocated.insert(
                            used.variable,
                            Private { variable: used.variable, spelling, depth },
                        );
                    }
                    continue;
                }
                _ => "it is not declared in this block",
            };
            let message = format!("`{}` cannot be in `allocate`, since {problem}", variable.name);
            return Err(self.error(construct, item.span, message).into());
        }
        Ok(())
    }
}
