//! What a clause requires of its variables and expressions.

use crate::Outcome;
use crate::binding::{TypeKind, Use, VariableKind};
use crate::lower::{Lowering, Step};
use ferry_directive::{Clause, ClauseKind::*, DirectiveKind, Item, Keyword, Operand};
use std::collections::HashMap;

impl Lowering<'_> {
    pub(super) fn check_clauses(&mut self, step: Step) -> Outcome {
        if step.leaf.kind == DirectiveKind::DeclareSimd {
            return Ok(());
        }
        self.check_repeated_reductions(step)?;
        let loop_variables = self.own_loop_variables(step);
        for clause in step.leaf.clauses.iter().filter(|clause| !clause.implied) {
            self.check_integer(step, clause)?;
            let shares = matches!(
                clause.kind,
                Private | Firstprivate | Lastprivate | Shared | Linear | Induction
            );
            if !shares
                && !matches!(clause.kind, Reduction | Copyin | Copyprivate | Aligned | Allocate)
            {
                continue;
            }
            for item in clause.items() {
                let used = match self.use_at(step.construct, item.designator()) {
                    Some(used) => used,
                    None if clause.kind == Reduction => continue,
                    None => self.listed_variable(step.construct, item)?,
                };
                let problem = if loop_variables.contains(&used.variable)
                    && matches!(clause.kind, Firstprivate | Induction | Reduction)
                {
                    Some("it is the loop's own variable")
                } else {
                    self.problem_with(step, clause, item, used)
                };
                if let Some(problem) = problem {
                    let (name, kind) =
                        (&self.bindings.variable(used.variable).name, clause.kind.name());
                    let message = format!("`{name}` cannot be in `{kind}`, since {problem}");
                    return Err(self.error(step.construct, item.span, message).into());
                }
            }
        }
        self.check_vector_lengths(step)?;
        self.check_default(step);
        Ok(())
    }

    /// Parts of one array may be reduced together, unless tasks make the copies one by one.
    fn check_repeated_reductions(&self, step: Step) -> Outcome {
        let mut earlier: HashMap<_, Vec<&Item>> = HashMap::new();
        for clause in
            step.leaf.clauses.iter().filter(|it| matches!(it.kind, Reduction | InReduction))
        {
            let is_for_tasks =
                clause.kind == InReduction || step.leaf.kind == DirectiveKind::Taskloop;
            for item in clause.items() {
                let Some(used) = self.use_at(step.construct, item.designator()) else { continue };
                let others = earlier.entry((clause.kind, used.variable)).or_default();
                let text = |item: &Item| item.span.of(&step.construct.text);
                let is_whole = |item: &Item| item.span == item.designator();
                let repeats = |other: &&Item| {
                    is_for_tasks || is_whole(item) || is_whole(other) || text(item) == text(other)
                };
                if others.iter().any(repeats) {
                    let (name, kind) =
                        (&self.bindings.variable(used.variable).name, clause.kind.name());
                    let message = format!(
                        "`{name}` cannot be in `{kind}`, since it is in a reduction of this construct already"
                    );
                    return Err(self.error(step.construct, item.span, message).into());
                }
                others.push(item);
            }
        }
        Ok(())
    }

    fn problem_with(
        &self,
        step: Step,
        clause: &Clause,
        item: &Item,
        used: Use,
    ) -> Option<&'static str> {
        let (ty, kind) = (self.type_of_use(used), clause.kind);
        let is_threadprivate = self.is_threadprivate(used.variable);
        let is_whole = item.span == item.designator();
        let is_worksharing = matches!(
            step.directive.kind(),
            DirectiveKind::For | DirectiveKind::Sections | DirectiveKind::Scope
        );
        // A class may have `mutable` members.
        let is_const =
            ty.is_read_only() && !(self.is_cxx() && ty.innermost().kind == TypeKind::Record);
        Some(match kind {
            Copyin if !is_threadprivate => "it is not `threadprivate`",
            Copyprivate if !is_threadprivate && self.is_private_in_team(used) == Some(false) => {
                "all threads share it"
            }
            Private | Firstprivate | Lastprivate | Shared | Linear | Induction | Reduction
                if is_threadprivate =>
            {
                "it is `threadprivate`"
            }
            Private | Lastprivate | Linear | Induction | Copyprivate if is_const => "it is `const`",
            Private | Firstprivate | Lastprivate
                if ty.size.is_none() && ty.spelling.contains("[]") && ty.is_array() =>
            {
                "its size is not known"
            }
            Linear if !ty.is_integer() && !ty.is_pointer() && !ty.is_dependent() => {
                "it is neither an integer nor a pointer"
            }
            Induction if !ty.is_scalar() && !ty.is_dependent() => "it is not a scalar",
            Aligned if !ty.is_array() && !ty.is_pointer() && !ty.is_dependent() => {
                "it is neither an array nor a pointer"
            }
            Lastprivate
                if clause.has(Keyword::Conditional) && !ty.is_scalar() && !ty.is_dependent() =>
            {
                "`conditional` takes only scalars"
            }
            Lastprivate | Reduction
                if is_worksharing
                    && (is_whole || ty.is_array())
                    && self.is_private_in_team(used) == Some(true) =>
            {
                "each thread of the `parallel` region has its own"
            }
            Allocate if !self.is_privatised(step, used) => {
                "no other clause of the directive makes it private"
            }
            _ => return None,
        })
    }

    fn is_privatised(&self, step: Step, used: Use) -> bool {
        let privatises = |clause: &&Clause| {
            matches!(
                clause.kind,
                Private
                    | Firstprivate
                    | Lastprivate
                    | Linear
                    | Induction
                    | Reduction
                    | InReduction
                    | TaskReduction
            )
        };
        let mut items = step.leaf.clauses.iter().filter(privatises).flat_map(Clause::items);
        items.any(|item| {
            self.base_variable(step.construct, item).is_some_and(|it| it.variable == used.variable)
        })
    }

    /// Whether each thread of the enclosing `parallel` has its own, where that can be seen.
    pub(in crate::lower) fn is_private_in_team(&self, used: Use) -> Option<bool> {
        let parallel = self.enclosing().find(|it| it.leaf.kind == DirectiveKind::Parallel)?;
        let depth = self.regions.iter().position(|it| std::ptr::eq(it, parallel))?;
        let variable = self.bindings.variable(used.variable);
        let is_inside =
            self.tree.constructs[parallel.construct].extent().contains(variable.declared_at);
        let is_copied = self.private(used.variable).is_some_and(|copy| copy.depth > depth);
        let is_alias = variable.is_reference || variable.kind == VariableKind::Binding;
        (is_copied || !(is_inside && is_alias))
            .then_some(is_copied || (is_inside && variable.kind == VariableKind::Local))
    }

    fn check_integer(&self, step: Step, clause: &Clause) -> Outcome {
        let (span, least) = match clause.kind {
            NumThreads | NumTeams | ThreadLimit | Safelen | Simdlen | Grainsize | NumTasks
            | Partial | Safesync => (clause.expression(), 1),
            Schedule | DistSchedule => (clause.operand(Operand::Chunk), 1),
            Priority | OmpxDynCgroupMem => (clause.expression(), 0),
            Filter | Hint => (clause.expression(), i64::MIN),
            Linear => (clause.operand(Operand::Step), i64::MIN),
            _ => (None, 0),
        };
        let Some(span) = span else { return Ok(()) };
        let ty = self.bindings.expression(step.construct.locate(span)).map(|it| &it.ty);
        let may_convert = |kind: &TypeKind| {
            self.is_cxx()
                && matches!(kind, TypeKind::Record | TypeKind::Dependent | TypeKind::Other)
        };
        let has_variable = self
            .bindings
            .uses(step.construct.locate(span))
            .iter()
            .any(|it| !self.type_of_use(*it).is_const);
        let rule = match self.constant(step.construct, span) {
            Some(value) if value < least && least == 1 => "be positive",
            Some(value) if value < least => "not be negative",
            None if ty.is_some_and(|ty| !ty.is_integer() && !may_convert(&ty.kind)) => {
                "be an integer"
            }
            None if matches!(clause.kind, Safelen | Simdlen | Partial | Hint) && has_variable => {
                "be a constant"
            }
            _ => return Ok(()),
        };
        let message = format!("the argument of `{}` must {rule}", clause.kind.name());
        Err(self.error(step.construct, span, message).into())
    }

    fn check_vector_lengths(&self, step: Step) -> Outcome {
        let length = |kind| {
            let span = step.clause(kind)?.expression()?;
            Some((self.constant(step.construct, span)?, span))
        };
        match (length(Simdlen), length(Safelen)) {
            (Some((simdlen, span)), Some((safelen, _))) if simdlen > safelen => Err(self
                .error(step.construct, span, "`simdlen` cannot be greater than `safelen`")
                .into()),
            _ => Ok(()),
        }
    }

    fn check_default(&mut self, step: Step) {
        let Some(default) =
            step.clause(Default).and_then(Clause::keyword).filter(|it| *it != Keyword::Shared)
        else {
            return;
        };
        let mapped = step.directive.clauses_of(Map).flat_map(Clause::items);
        let mapped: Vec<_> =
            mapped.filter_map(|item| self.base_variable(step.construct, item)).collect();
        for first in self.unlisted_variables(step) {
            let variable = self.bindings.variable(first.variable);
            let needs_clause = match default {
                Keyword::None => mapped.iter().all(|it| it.variable != first.variable),
                _ => variable.kind == VariableKind::Global,
            };
            let rest = crate::syntax::Extent::new(
                first.extent.start.max(step.statement().start),
                step.statement().end,
            );
            let mut uses =
                self.bindings.uses(rest).iter().filter(|it| it.variable == first.variable);
            let Some(used) = uses.find(|used| needs_clause && !self.is_unevaluated(**used)) else {
                continue;
            };
            let (name, default) = (&variable.name, default.name());
            let reason = if default == "none" {
                "requires that of every variable"
            } else {
                "does not apply to global variables"
            };
            let message = format!(
                "`{name}` must be in a data-sharing clause, since `default({default})` {reason}"
            );
            let help = format!("add `shared({name})` or `firstprivate({name})`");
            self.report(self.source.error(used.extent.start, message).help(help));
        }
    }

    /// Whether the use starts the operand of `sizeof` or the like.
    fn is_unevaluated(&self, used: Use) -> bool {
        let before = (0..self.source.token_at(used.extent.start))
            .rev()
            .map(|token| self.source.spelling(token));
        let keyword = before.into_iter().find(|word| !matches!(*word, "(" | "*"));
        matches!(keyword, Some("sizeof" | "decltype" | "typeof" | "__typeof__" | "__alignof__"))
    }
}
