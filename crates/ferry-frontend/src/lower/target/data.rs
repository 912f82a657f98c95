//! `target data`, `target enter data`, `target exit data`, `target update` and `interop`.

use super::place::{Place, Root, address};
use super::test::Test;
use crate::Outcome;
use crate::binding::Use;
use crate::emit::{Code, call};
use crate::lower::{Lowering, Step};
use crate::syntax::{Extent, Token};
use ferry_directive::{Clause, ClauseKind, Item, Keyword};

impl Lowering<'_> {
    /// A stand-alone directive, which is one call of the runtime's `function`.
    pub(in crate::lower) fn move_data(&mut self, step: Step, function: &str) -> Outcome {
        self.block(|this| {
            let request = this.begin_request(step);
            this.map_clauses(step, &request, &|_| None)?;
            this.defer(step, &Code::new(1))?;
            let location = this.location(step.construct);
            this.out.statement(call!(function, location, request.maps, request.device));
            Ok(())
        })
    }

    /// Since 6.0 it is three tasks, which run at once here, and its data outlives the tasks in it.
    pub(in crate::lower) fn target_data(&mut self, step: Step) -> Outcome {
        self.block(|this| {
            this.await_dependences(step)?;
            let (request, location) = (this.begin_request(step), this.location(step.construct));
            this.map_clauses(step, &request, &|_| None)?;
            this.out.statement(call!("__ferry_data_begin", location, request.maps, request.device));
            this.block(|this| {
                let kinds = [ClauseKind::UseDevicePtr, ClauseKind::UseDeviceAddr];
                for clause in step.leaf.clauses.iter().filter(|clause| kinds.contains(&clause.kind))
                {
                    for item in clause.items() {
                        this.use_device_item(step, clause, item, &request.maps)?;
                    }
                }
                let is_group = this.options.openmp_version >= 60;
                this.in_taskgroup_if(is_group, step, |this| this.inner(step))
            })?;
            this.out.statement(call!("__ferry_data_end", location, request.maps));
            Ok(())
        })
    }

    /// Makes the item's variable stand for a device pointer, or for the device's own storage.
    fn use_device_item(
        &mut self,
        step: Step,
        clause: &Clause,
        item: &Item,
        maps: &Code,
    ) -> Outcome {
        let place = self.place(step.construct, item)?;
        let (Root::Variable(used) | Root::This(Some(used))) = place.root else {
            let message =
                format!("`{}` takes variables and their array sections", clause.kind.name());
            return Err(self.error(step.construct, item.span, message).into());
        };
        let variable = self.place_of(used);
        if place.has_member() && !variable.has_member() {
            let member = self.place(step.construct, &item.designated())?;
            let spelling = self.device_view(&member, clause, item, maps);
            return self.respell_member(step, used, item, &spelling);
        }
        let spelling = self.device_view(&variable, clause, item, maps);
        self.rename(used.variable, spelling);
        Ok(())
    }

    /// Replaces each mention of a member in the region, where it is written as in the clause.
    fn respell_member(&mut self, step: Step, used: Use, item: &Item, spelling: &Code) -> Outcome {
        let source = self.source;
        let path =
            source.lex(Extent::new(used.extent.end, step.construct.locate(item.designator()).end));
        for other in
            self.bindings.uses(step.statement()).iter().filter(|it| it.variable == used.variable)
        {
            let following = source.lex(Extent::new(other.extent.end, step.statement().end));
            let is_same = |(a, b): (&Token, &Token)| source.text(a.extent) == source.text(b.extent);
            if let Some(last) = following.get(path.len().wrapping_sub(1))
                && path.iter().zip(&following).all(is_same)
            {
                self.edits.insert(other.extent.to(last.extent), spelling.to_string());
            }
        }
        Ok(())
    }

    /// An expression for the device's address in a pointer, or for the device's own storage.
    fn device_view(&mut self, variable: &Place, clause: &Clause, item: &Item, maps: &Code) -> Code {
        let is_dereferenced =
            clause.kind == ClauseKind::UseDevicePtr || item.span != item.designator();
        let by_value = self.is_pointer(variable.first()).and(&Test::Known(is_dereferenced));
        let variable = &variable.first().code;
        let translate = |host: Code| call!("__ferry_device_address", maps, host);
        let value = || translate(variable.address().cast("void *const *").dereference());
        if by_value == Test::Known(true) {
            let ty = variable.unqualified_type();
            self.out.local("device_pointer", &ty, value().cast(&ty))
        } else {
            let copy = self.out.local("device_pointer", "void *", by_value.choose(value(), 0));
            let storage =
                by_value.choose(copy.address().cast("void *"), translate(address(variable)));
            let ty = variable.type_of().pointer_type();
            match self.is_cxx() {
                // A lambda's captures are names.
                true => {
                    let reference = format!("{} &", variable.type_of());
                    self.out.local("device_object", reference, storage.cast(&ty).dereference())
                }
                false => self.out.local("device_address", &ty, storage.cast(&ty)).dereference(),
            }
        }
    }

    /// The construct runs at once, which `nowait` allows.
    pub(in crate::lower) fn interop(&mut self, step: Step) -> Outcome {
        self.block(|this| {
            this.await_dependences(step)?;
            let location = this.location(step.construct);
            for clause in &step.leaf.clauses {
                let object = clause.expression().map(|span| this.operand(step.construct, span));
                match (clause.kind, object) {
                    (ClauseKind::Init, Some(object)) => {
                        let has_stream = u8::from(clause.has(Keyword::Targetsync));
                        let device = this.device_number(step);
                        let new = call!("__ferry_interop_init", location, device, has_stream);
                        this.out.statement(object.assign(new));
                    }
                    (ClauseKind::Use, Some(object)) => {
                        this.out.statement(call!("__ferry_interop_use", location, object));
                    }
                    (ClauseKind::Destroy, Some(object)) => {
                        this.out.statement(call!("__ferry_interop_destroy", location, object));
                        this.out.statement(object.assign(Code::null()));
                    }
                    (ClauseKind::Destroy, None) => {
                        let message = "`destroy` on `interop` needs the object to destroy";
                        return Err(this.error(step.construct, clause.span, message).into());
                    }
                    _ => {}
                }
            }
            Ok(())
        })
    }
}
