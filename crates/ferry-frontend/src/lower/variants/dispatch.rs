//! `dispatch`. The call runs at once, which `nowait` allows. The import chooses its variant.

use super::declarations::Variant;
use crate::Outcome;
use crate::emit::{Code, call};
use crate::lower::{Lowering, Step};
use ferry_directive::{Clause, ClauseKind, Keyword};

impl Lowering<'_> {
    pub(in crate::lower) fn dispatch(&mut self, step: Step) -> Outcome {
        let tokens = self.source.tokens_of(step.statement());
        let ends_in_call =
            [2, 1].map(|back| self.source.spelling(tokens.end.saturating_sub(back))) == [")", ";"];
        if !ends_in_call {
            let message = "`dispatch` takes a call, or the assignment of a call's result";
            return Err(self.source.error(step.statement().start, message).into());
        }
        self.block(|this| {
            this.await_dependences(step)?;
            let conditions = [ClauseKind::Novariants, ClauseKind::Nocontext].map(|kind| {
                let value = this.argument(step, kind).map(|it| it.choose(1, 0));
                value.map_or(Code::new(0), |it| this.out.local("clause", "int", it))
            });
            let previous = this.argument(step, ClauseKind::Device).map(|device| {
                let previous = this.out.local("device", "int", call!("__ferry_get_default_device"));
                this.out.statement(call!("__ferry_set_default_device", device));
                previous
            });
            let listed = step.leaf.clauses_of(ClauseKind::IsDevicePtr).flat_map(Clause::items);
            let listed = listed.map(|item| this.operand(step.construct, item.span));
            let context = Code::new(this.dispatch_context(step.construct.pragma.start));
            let first = [
                Code::null(),
                Code::new("__ferry_argument"),
                this.location(step.construct),
                context,
            ];
            let marker =
                Code::call("__ferry_dispatch", first.into_iter().chain(conditions).chain(listed));
            this.out.statement(marker);
            this.variants.dispatched_end = Some(this.source.tokens[tokens.end - 2].extent.end);
            this.block(|this| this.inner(step))?;
            this.variants.dispatched_end = None;
            this.out.statement(call!("__ferry_dispatched"));
            previous
                .into_iter()
                .for_each(|device| this.out.statement(call!("__ferry_set_default_device", device)));
            Ok(())
        })
    }
}

impl Variant<'_> {
    /// The positions of the parameters that `adjust_args` lists as `need_device_ptr`.
    pub(super) fn device_pointers(&self) -> Vec<usize> {
        let names = self.condition.iter().flat_map(|(construct, _)| {
            let clauses = construct.directive.clauses_of(ClauseKind::AdjustArgs);
            let items = clauses.filter(|it| it.has(Keyword::NeedDevicePtr)).flat_map(Clause::items);
            items.map(|item| item.span.of(&construct.text))
        });
        names.filter_map(|name| self.base.parameters.iter().position(|it| it == name)).collect()
    }

    /// For each object that `append_args` asks for, whether it has a stream.
    pub(super) fn interops(&self) -> Vec<bool> {
        let operations = self.condition.iter().flat_map(|(construct, _)| {
            let clause = construct.directive.clause(ClauseKind::AppendArgs);
            clause.map_or("", |it| it.span.of(&construct.text)).split("interop").skip(1)
        });
        operations.map(|types| types.contains(Keyword::Targetsync.name())).collect()
    }
}
