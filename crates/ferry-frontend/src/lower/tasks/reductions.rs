//! Task reductions: the groups that own them, and the tasks that take part.

use crate::Outcome;
use crate::emit::{Code, call};
use crate::lower::markers::call_marker;
use crate::lower::reductions::Reduced;
use crate::lower::{Lowering, Step};
use ferry_builder::region::operands::TaskReduction;
use ferry_directive::{Clause, ClauseKind, Keyword, Leaf, Modifier};

impl Lowering<'_> {
    pub(super) fn items_reduced_by(
        &mut self,
        step: Step,
        kind: ClauseKind,
    ) -> Outcome<Vec<Reduced>> {
        let mut items = Vec::new();
        for clause in step.leaf.clauses_of(kind) {
            items.extend(self.reduction_items(step, clause)?);
        }
        Ok(items)
    }

    /// Under the `task` modifier, each thread has a group whose results join its own copies.
    pub(in crate::lower) fn begin_task_modifier(
        &mut self,
        step: Step,
        items: &[Reduced],
    ) -> Outcome {
        if has_task_modifier(step) { self.begin_taskgroup(step, items) } else { Ok(()) }
    }

    pub(in crate::lower) fn end_task_modifier(&mut self, step: Step) {
        if has_task_modifier(step) {
            self.end_taskgroup(step);
        }
    }

    /// The group must end in the current block. It combines each item into its `private`.
    pub(super) fn begin_taskgroup(&mut self, step: Step, items: &[Reduced]) -> Outcome {
        let location = self.location(step.construct);
        self.out.statement(call_marker!(TaskgroupBegin { location }));
        if items.is_empty() {
            return Ok(());
        }
        let describe = |item: &Reduced| {
            Ok(TaskReduction {
                original: item.original.cast("void *"),
                result: item.private.cast("void *"),
                count: item.count.cast("__ferry_size"),
                size: item.element.size(),
                initialize: self.initializer(item)?,
                combine: self.combiner(item)?,
            })
        };
        let items = items.iter().map(describe).collect::<Outcome<_>>()?;
        self.out.statement(call_marker!(TaskReductions { location }, items));
        Ok(())
    }

    pub(super) fn end_taskgroup(&mut self, step: Step) {
        self.out.statement(call_marker!(TaskgroupEnd { location: self.location(step.construct) }));
    }

    /// The function that constructs one element of a copy.
    fn initializer(&mut self, item: &Reduced) -> Outcome<Code> {
        self.helper_function(2, |this| {
            let [own, original] = [0, 1].map(|index| this.typed_parameter(index, &item.element));
            let value = this.initial_value(item, &original);
            this.out.statement(match this.is_cxx() {
                true => Code::new(format_args!(
                    "::new (::__ferry::place{{{own}}}) {}({value})",
                    item.element
                )),
                false => own.dereference().assign(value),
            });
            Ok(())
        })
    }

    /// The function that combines one element of a copy into the result, and destroys it.
    fn combiner(&mut self, item: &Reduced) -> Outcome<Code> {
        self.helper_function(2, |this| {
            let [result, own] = [0, 1].map(|index| this.typed_parameter(index, &item.element));
            this.combine(item, &result, &own);
            if this.is_cxx() {
                let destroy = Code::template("destroy_each", [item.element.clone()]);
                this.out.statement(call!(destroy, own, 1));
            }
            Ok(())
        })
    }

    /// Makes each item's variable lead to the copy that the current task is to update.
    pub(super) fn join_reductions(&mut self, step: Step, items: &[Reduced]) {
        let location = self.location(step.construct);
        for item in items {
            let copy = call_marker!(TaskReductionCopy { location, item: item.original });
            let copy = self.out.local("copy", "void *", copy);
            self.redirect(item, &copy);
        }
    }

    /// A `target` construct with `in_reduction` maps the copy of the thread that meets it. So it
    /// runs at once, as any task may.
    pub(in crate::lower) fn target_in_reduction(&mut self, step: Step) -> Outcome {
        let as_map = |clause: &Clause| match clause.kind {
            ClauseKind::InReduction => Some(Clause {
                kind: ClauseKind::Map,
                modifiers: [Keyword::Always, Keyword::Tofrom].map(Modifier::Keyword).into(),
                implied: true,
                ..clause.clone()
            }),
            ClauseKind::Nowait => None,
            _ => Some(clause.clone()),
        };
        let clauses = step.leaf.clauses.iter().filter_map(as_map).collect();
        self.block(|this| {
            let items = this.items_reduced_by(step, ClauseKind::InReduction)?;
            this.join_reductions(step, &items);
            this.target(Step { leaf: &Leaf { clauses, ..step.leaf.clone() }, ..step })
        })
    }
}

fn has_task_modifier(step: Step) -> bool {
    step.leaf.clauses_of(ClauseKind::Reduction).any(|clause| clause.has(Keyword::Task))
}
