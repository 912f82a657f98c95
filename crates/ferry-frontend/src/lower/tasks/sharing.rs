//! The variables of a task: which it copies, and what their names mean inside it.

use super::data::{Copied, Data};
use super::is_taskloop;
use crate::Outcome;
use crate::binding::{TypeKind, Use, Variable, VariableKind};
use crate::emit::{Code, call};
use crate::lower::allocate::Allocation;
use crate::lower::loops::Nest;
use crate::lower::reductions::Reduced;
use crate::lower::sharing::Copies;
use crate::lower::{Lowering, Region, Step};
use crate::syntax::Extent;
use ferry_directive::{Clause, ClauseKind, DirectiveKind, Keyword, Leaf};

/// What is evaluated where a task is created, for its body to start from.
pub(super) struct Environment {
    pub data: Data,
    /// What `lastprivate` and `linear` need, and the reductions that the task takes part in.
    pub copies: Copies,
    allocations: Vec<(Use, Allocation)>,
    /// Each parameter pack's name, and a closure that holds copies of its members.
    packs: Vec<(Code, Code)>,
    /// Constants that are declared again, since a copy would no longer be one.
    constants: Vec<Use>,
    /// Variables that only an instantiation decides on, each with what holds its copy or else its address.
    undecided: Vec<(Use, Code)>,
}

impl Lowering<'_> {
    /// `carried` are variables of the generated code that the task must copy too.
    pub(super) fn task_environment(
        &mut self,
        step: Step,
        mut carried: Vec<Copied>,
        nest: Option<&Nest>,
    ) -> Outcome<Environment> {
        let first_value = self.out.locals().len();
        let mut copies = Copies { results: self.last_values(step)?, ..Copies::default() };
        for kind in [ClauseKind::InReduction, ClauseKind::Reduction] {
            copies.reductions.extend(self.items_reduced_by(step, kind)?);
        }
        let allocations = self.allocations(step)?;
        carried.extend(self.out.locals()[first_value..].iter().map(|name| {
            let is_address = copies.results.iter().any(|result| result.original == *name);
            if is_address { Copied::pointer(name) } else { Copied::number(name) }
        }));
        carried.extend(self.object.iter().map(Copied::pointer));

        let (mut packs, mut constants) = (Vec::new(), Vec::new());
        for used in self.firstprivates(step, nest)? {
            let variable = self.bindings.variable(used.variable);
            if variable.is_pack {
                let name = Code::new(&variable.name);
                let holder = format!("[{name}...](auto &&__use) mutable {{ __use({name}...); }}");
                let holder = self.out.local("pack", "auto", holder);
                carried.push(Copied::object(&holder));
                packs.push((name, holder));
            } else if variable.is_constant && variable.ty.is_integer() && self.is_cxx() {
                constants.push(used);
            } else if !self.is_lasting_constant(variable) {
                carried.push(self.copied_variable(used));
            }
        }
        let mut undecided = Vec::new();
        for used in self.undecided_variables(step) {
            let (variable, holder) = (self.spell(&used), self.out.fresh("holder"));
            let is_mapped = self.captured_flag(used).cloned().unwrap_or(Code::new(false));
            let ty = Code::template("copy_if_scalar", [variable.type_of()]);
            self.out
                .statement(format_args!("{ty} {}", call!(&holder, variable.address(), is_mapped)));
            carried.push(Copied::object(&holder));
            undecided.push((used, holder));
        }
        let data = self.task_data(carried)?;
        Ok(Environment { data, copies, allocations, packs, constants, undecided })
    }

    /// A task's copy of a `constexpr` variable would be no constant, and a kernel's would hold the
    /// host's pointers. So the variable is made `static`, unless C++ allows none there.
    pub(in crate::lower) fn make_constants_static(&mut self) {
        use DirectiveKind::{Target, Task, Taskloop};
        let (source, constructs) = (self.source, self.tree.constructs.iter());
        let tasks = constructs.filter(|it| {
            it.directive.constructs.iter().any(|kind| matches!(kind, Task | Taskloop | Target))
        });
        let uses =
            tasks.flat_map(|it| self.bindings.uses(it.extent()).iter().map(move |used| (it, used)));
        for (construct, used) in uses {
            let variable = self.bindings.variable(used.variable);
            let is_task = construct.directive.kind() != Target;
            let may_point =
                matches!(variable.ty.innermost().kind, TypeKind::Record | TypeKind::Pointer(_))
                    && !construct.extent().contains(variable.declared_at);
            let may_move = variable.kind == VariableKind::Local
                && if is_task { !variable.ty.is_integer() } else { may_point }
                && !variable.is_in_capture_list;
            let starts_statement = |at: &usize| source.spelling(source.token_at(*at) - 1) != "(";
            if let Some(at) = variable.constexpr_at.filter(|at| may_move && starts_statement(at)) {
                self.edits.insert(Extent::new(at, at), "static".to_owned());
            }
        }
    }

    fn is_lasting_constant(&self, variable: &Variable) -> bool {
        variable.constexpr_at.is_some_and(|at| {
            variable.kind != VariableKind::Local || self.edits.contains_key(&Extent::new(at, at))
        })
    }

    /// Writes the task's body: its variables, and then `contents`.
    pub(super) fn enter_task(
        &mut self,
        step: Step,
        environment: &Environment,
        contents: &mut dyn FnMut(&mut Self) -> Outcome,
    ) -> Outcome {
        self.name_copies(&environment.data);
        for (used, holder) in &environment.undecided {
            self.stand_for(*used, &call!(holder.member("address")));
            // It may be the original, so it is undecided for an inner task too.
            self.privates.last_mut().into_iter().for_each(|it| it.depth = 0);
        }
        for &used in &environment.constants {
            let value = self.spell(&used);
            let value = self.out.local("constant", value.type_of(), &value);
            self.declare_copy(used, &value);
        }
        let is_plain = |it: &&Clause| it.kind == ClauseKind::Private || it.has(Keyword::Private);
        let clauses = step.leaf.clauses.iter().filter(is_plain).cloned().collect();
        self.privatise(Step { leaf: &Leaf { clauses, ..step.leaf.clone() }, ..step })?;
        for result in &environment.copies.results {
            if !environment.data.holds(result.used.variable) {
                self.declare_private(result.used);
            }
        }
        for (used, allocation) in &environment.allocations {
            let is_reduced = |item: &Reduced| item.used.variable == used.variable;
            if !environment.copies.reductions.iter().any(is_reduced) {
                self.relocate_copy(*used, allocation);
            }
        }
        self.join_reductions(step, &environment.copies.reductions);
        self.with_packs(&environment.packs, contents)
    }

    fn with_packs(
        &mut self,
        packs: &[(Code, Code)],
        contents: &mut dyn FnMut(&mut Self) -> Outcome,
    ) -> Outcome {
        let Some(((name, holder), others)) = packs.split_first() else { return contents(self) };
        let member = call!("__remove_reference_t", call!("decltype", name));
        self.out.write(format_args!("{holder}([&]({member} &...{name})"));
        self.block(|this| this.with_packs(others, contents))?;
        self.out.statement(")");
        Ok(())
    }

    pub(super) fn event_handle(&self, step: Step) -> Outcome<Option<Use>> {
        let Some(&(used, clause)) = self.variables_in(step, ClauseKind::Detach)?.first() else {
            return Ok(None);
        };
        let ty = self.type_of_use(used);
        if !ty.is_dependent() && (ty.is_const || !ty.spelling.ends_with("omp_event_handle_t")) {
            let message = "`detach` takes a variable of the type `omp_event_handle_t`";
            return Err(self.error(step.construct, clause.span, message).into());
        }
        Ok(Some(used))
    }

    /// The variables that a clause or the rules make `firstprivate`.
    fn firstprivates(&self, step: Step, nest: Option<&Nest>) -> Outcome<Vec<Use>> {
        let listed = self.variables_in(step, ClauseKind::Firstprivate)?.into_iter();
        let mut copied: Vec<Use> = listed.map(|(used, _)| used).collect();
        let event = self.event_handle(step)?;
        copied.extend(event.filter(|event| copied.iter().all(|it| it.variable != event.variable)));

        let mut unlisted = match step.clause(ClauseKind::Default).and_then(Clause::keyword) {
            Some(Keyword::Firstprivate) => self.unlisted_variables(step),
            Some(_) => Vec::new(),
            None => self.unshared_variables(step),
        };
        // The headers of a rectangular nest are evaluated before there is any task.
        let headers = nest.filter(|nest| nest.is_rectangular()).map_or(&[][..], |nest| &nest.loops);
        let is_needed = |first: &Use| {
            let mut uses = self.bindings.uses(step.statement()).iter();
            uses.any(|used| {
                used.variable == first.variable
                    && !headers.iter().any(|it| it.canonical.statement.header.covers(used.extent))
            })
        };
        unlisted.retain(|used| !is_taskloop(step) || is_needed(used));
        copied.extend(unlisted);
        Ok(copied)
    }

    /// The variables that no clause names, and that the threads of the team don't share.
    fn unshared_variables(&self, step: Step) -> Vec<Use> {
        let named = self.named_in_sharing_clauses(step);
        let mut uses = self.free_variables(step);
        uses.retain(|used| {
            !named.contains(&used.variable)
                && !self.is_shared_by_team(*used)
                && !self.is_folded(step, *used)
        });
        uses
    }

    fn is_shared_by_team(&self, used: Use) -> bool {
        use DirectiveKind::{Parallel, Target, Teams};
        let variable = self.bindings.variable(used.variable);
        let is_automatic = matches!(variable.kind, VariableKind::Local | VariableKind::Binding);
        let copy = self.private(used.variable).filter(|_| !self.is_threadprivate(used.variable));
        let is_team = |it: &&Region| matches!(it.leaf.kind, Parallel | Teams | Target);
        let around_lambdas = || {
            self.regions.iter().rfind(is_team).filter(|it| self.is_captured_by_reference(used, it))
        };
        let Some(team) = self.enclosing().find(is_team).or_else(around_lambdas) else {
            return !is_automatic && copy.is_none();
        };
        let construct = &self.tree.constructs[team.construct];
        if let Some(target) = self.kernel_around(team, used) {
            return copy.is_none_or(|copy| copy.depth <= self.depth_of(team) + 1)
                && self.is_private_to_kernel(target, used) != Some(true);
        }
        copy.is_none_or(|copy| copy.depth <= self.depth_of(team))
            && !(is_automatic && construct.extent().contains(variable.declared_at))
    }

    /// The `target` construct of a region, if it is one and the variable comes from outside it.
    fn kernel_around<'s>(&'s self, region: &'s Region, used: Use) -> Option<Step<'s>> {
        let (construct, leaf) = (&self.tree.constructs[region.construct], &region.leaf);
        let is_outside =
            !construct.extent().contains(self.bindings.variable(used.variable).declared_at);
        (leaf.kind == DirectiveKind::Target && is_outside).then_some(Step {
            construct,
            directive: &construct.directive,
            leaf,
            inner_leaves: &[],
        })
    }

    /// The variables of a kernel that a task copies if they are scalars that are not mapped, and otherwise shares.
    fn undecided_variables(&self, step: Step) -> Vec<Use> {
        use DirectiveKind::{Parallel, Target, Teams};
        let team = self.enclosing().find(|it| matches!(it.leaf.kind, Parallel | Teams | Target));
        let Some(team) = team.filter(|it| it.leaf.kind == Target) else { return Vec::new() };
        let mut uses = self.unlisted_variables(step);
        uses.retain(|&used| {
            let target = self.kernel_around(team, used);
            !step.has(ClauseKind::Default)
                && !self.may_be_function(used)
                && self.is_shared_by_team(used)
                && target.is_some_and(|it| self.is_private_to_kernel(it, used).is_none())
        });
        uses
    }

    /// Whether every function between a region and a use in it is a lambda that refers to the variable.
    fn is_captured_by_reference(&self, used: Use, region: &Region) -> bool {
        let (name, source) = (&self.bindings.variable(used.variable).name, self.source);
        let extent = self.tree.constructs[region.construct].extent();
        let functions = self.bindings.functions().iter();
        functions.filter(|it| extent.covers(it.extent) && it.extent.covers(used.extent)).all(
            |function| {
                let words = source.tokens_of(function.extent).map(|token| source.spelling(token));
                let captures: Vec<&str> = words.take_while(|&word| word != "]").collect();
                function.is_lambda
                    && match captures.iter().position(|word| word == name) {
                        Some(at) => captures[at - 1] == "&",
                        None => matches!(captures[..], ["[", "&"] | ["[", "&", ",", ..]),
                    }
            },
        )
    }

    /// How many regions are around one that is open.
    fn depth_of(&self, region: &Region) -> usize {
        self.regions.iter().take_while(|it| !std::ptr::eq(*it, region)).count()
    }

    /// Whether C++ takes a constant's value from its declaration wherever the task names it.
    fn is_folded(&self, step: Step, first: Use) -> bool {
        let mut uses = self.bindings.uses(step.statement()).iter();
        self.is_cxx()
            && self.bindings.variable(first.variable).is_constant
            && uses.all(|used| used.variable != first.variable || used.only_reads)
    }
}
