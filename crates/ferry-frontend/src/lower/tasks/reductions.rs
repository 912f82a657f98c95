//! Task reductions: the groups that own them, and the tasks that take part.
//!
//! On the host each thread has one copy for all tasks that it runs. On a device a task runs at once
//! on the thread that owns the group, and updates the original.

use crate::Outcome;
use crate::emit::{Code, call};
use crate::lower::reductions::Reduced;
use crate::lower::{Lowering, Step};
use ferry_directive::{Clause, ClauseKind, Keyword, Leaf, Modifier};

const ITEM: &str = "struct __ferry_task_item";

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
        self.out.statement(call!("__ferry_taskgroup_begin", self.location(step.construct)));
        if items.is_empty() {
            return Ok(());
        }
        let list = self.out.fresh("items");
        self.out.declare(ITEM, &list.index(items.len()));
        self.when(&call!("__ferry_device_kind").unary("!"), |this| {
            let mut inputs = Vec::new();
            for (index, item) in items.iter().enumerate() {
                inputs.extend(this.describe_reduction(item, &list.index(index))?);
            }
            let (name, count) = (this.out.fresh("inputs"), inputs.len());
            let values = format_args!("{{ {} }}", Code::list(inputs));
            this.out.define("struct __ferry_task_reduction", &name.index(count), values);
            this.out.statement(call!(
                "__ferry_add_task_reductions",
                "__ferry_thread(0)",
                count,
                name
            ));
            Ok(())
        })
    }

    pub(super) fn end_taskgroup(&mut self, step: Step) {
        self.out.statement(call!("__ferry_taskgroup_end", self.location(step.construct)));
    }

    /// Gives an input of libomp's for each address by which a task may name the item.
    fn describe_reduction(&mut self, item: &Reduced, slot: &Code) -> Outcome<Vec<Code>> {
        for (field, value) in
            [("__original", &item.original), ("__result", &item.private), ("__count", &item.count)]
        {
            self.out.statement(slot.member(field).assign(value));
        }
        let initialise = self.task_function(2, |this| {
            let [block, given] = [0, 1].map(|index| this.typed_parameter(index, &Code::new(ITEM)));
            this.out.statement(block.dereference().assign(given.dereference()));
            this.for_each_in_block(item, &block, "__original", |this, own, original| {
                let value = this.initial_value(item, original);
                this.out.statement(match this.is_cxx() {
                    true => Code::new(format_args!(
                        "::new (::__ferry::place{{{own}}}) {}({value})",
                        item.element
                    )),
                    false => own.dereference().assign(value),
                });
            })
        })?;
        let combine = self.task_function(2, |this| {
            let block = this.typed_parameter(1, &Code::new(ITEM));
            this.for_each_in_block(item, &block, "__result", |this, own, result| {
                this.combine(item, result, own);
                if this.is_cxx() {
                    this.out.statement(call!(
                        Code::template("destroy_each", [item.element.clone()]),
                        own,
                        1
                    ));
                }
            })
        })?;
        // The spare byte keeps the address of an empty section inside its block.
        let size =
            item.count.binary("*", item.element.size()).binary("+", "__ferry_task_item_room + 1");
        let mut keys = vec![&item.private, &item.original];
        keys.dedup();
        let input = |key| {
            Code::new(format_args!(
                "{{ {key}, {}, {size}, {initialise}, 0, {combine}, 0 }}",
                slot.address()
            ))
        };
        Ok(keys.into_iter().map(input).collect())
    }

    /// Writes code for pointers to each element of a thread's block, and of one array of its item.
    fn for_each_in_block(
        &mut self,
        item: &Reduced,
        block: &Code,
        array: &str,
        write: impl FnOnce(&mut Self, &Code, &Code),
    ) -> Outcome {
        let (header, pointer) = (block.dereference(), item.element.pointer_type());
        let own = block.cast("char *").binary("+", "__ferry_task_item_room").cast("void *");
        self.repeat(&header.member("__count"), |this, index| {
            let [own, other] = [own, header.member(array)].map(|first| {
                this.out.local("element", &pointer, first.cast(&pointer).binary("+", &index))
            });
            write(this, &own, &other);
            Ok(())
        })
    }

    /// Makes each item's variable lead to the copy that the current task is to update.
    pub(super) fn join_reductions(&mut self, items: &[Reduced]) {
        for item in items {
            let copy = self.out.local("copy", "void *", call!("__ferry_task_copy", item.original));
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
            this.join_reductions(&items);
            this.target(Step { leaf: &Leaf { clauses, ..step.leaf.clone() }, ..step })
        })
    }
}

fn has_task_modifier(step: Step) -> bool {
    step.leaf.clauses_of(ClauseKind::Reduction).any(|clause| clause.has(Keyword::Task))
}
