//! The calls of `dispatch` constructs, whose variants may take other arguments.

use super::{VariantEntry, is_among};
use crate::variants::Devices;
use ferry_abi::map::DEFAULT_DEVICE;
use ferry_builder::region;
use ferry_diagnostic::{Diagnostic, Location};
use ferry_llvm::{Builder, Function, Module, Value};
use std::collections::HashMap;

const BEGIN: &str = "__ferry_dispatch";
const END: &str = "__ferry_dispatched";
const ARGUMENT: &str = "__ferry_argument";

/// The call of `__ferry_dispatch` before a dispatched call.
#[derive(Clone, Copy)]
pub struct Dispatch(Value);

fn calls(module: &Module, name: &str) -> Vec<Value> {
    module.function(name).map(Function::call_sites).unwrap_or_default()
}

fn is_call_of(value: Value, name: &str) -> bool {
    value.is_call() && value.callee().is_some_and(|it| it.name() == name)
}

/// By the call that is dispatched. Its arguments may call the same function, and do so first.
pub fn find(module: &Module) -> HashMap<Value, Dispatch> {
    let begin_of = |end| Some((region::find_previous(end, |it| is_call_of(it, BEGIN))?, end));
    let ends: HashMap<_, _> = calls(module, END).into_iter().filter_map(begin_of).collect();
    let dispatched = |begin: Value| {
        let callee = begin.operand(0).as_function()?;
        let is_wanted = |it: Value| it == begin || it.is_call() && it.callee() == Some(callee);
        // A function that never returns has no end.
        let call = match ends.get(&begin) {
            Some(&end) => region::find_previous(end, is_wanted),
            None => region::find_next(begin, is_wanted),
        };
        Some((call?, Dispatch(begin)))
    };
    calls(module, BEGIN).into_iter().filter_map(dispatched).collect()
}

pub fn erase_markers(module: &Module) {
    calls(module, ARGUMENT).into_iter().for_each(|it| it.replace(it.operand(0)));
    for name in [BEGIN, END, ARGUMENT] {
        calls(module, name).into_iter().for_each(Value::erase);
        module.function(name).into_iter().for_each(|function| function.erase());
    }
}

impl Dispatch {
    /// The contexts to try, each with the condition under which it holds, and whether it adjusts arguments.
    pub fn contexts(self, usual: usize) -> Vec<(usize, Option<Value>, Option<Self>)> {
        let builder = Builder::before(self.0);
        let [no_variants, no_context] = [4, 5].map(|it| builder.is_nonzero(self.0.operand(it)));
        let not = |test: Value| builder.xor(test, test.ty().const_int(1));
        let own = self.0.operand(3).as_unsigned().unwrap_or(0) as usize;
        let contexts = [
            (own, not(builder.or(no_variants, no_context)), Some(self)),
            (usual, builder.and(not(no_variants), no_context), None),
        ];
        let possible = contexts.into_iter().filter(|(_, guard, _)| !guard.is_zero());
        possible
            .map(|(context, guard, this)| {
                (context, Some(guard).filter(|it| !it.is_constant()), this)
            })
            .collect()
    }

    /// Applies `adjust_args` and `append_args` to a call of a variant.
    pub fn adjust(self, mut call: Value, variant: &VariantEntry) -> Result<(), Diagnostic> {
        let (place, module) = (self.0.operand(2), call.function().module());
        for &position in &variant.device_pointers {
            let is_it = |it: &Value| {
                is_call_of(*it, ARGUMENT) && it.operand(1).as_unsigned() == Some(position as u64)
            };
            let index = call.arguments().iter().position(is_it).ok_or_else(|| {
                Diagnostic::error("`need_device_ptr` takes a pointer that is passed by value")
                    .at(place
                        .as_string()
                        .and_then(|it| Location::from_ident(&it))
                        .unwrap_or_default())
                    .label(variant.location.clone(), "the variant")
            })?;
            let host = call.operand(index);
            if host.operand(2).is_zero() {
                let builder = Builder::before(call);
                let translate =
                    || builder.call_named("__ferry_device_pointer", module.ptr(), &[host]);
                let ways = builder.if_else(is_among(&builder, Devices::HOST), translate, || host);
                call.set_operand(index, Builder::before(call).phi(module.ptr(), &ways));
            }
        }
        for &has_stream in &variant.interops {
            let operands =
                [place, module.const_i64(DEFAULT_DEVICE), module.const_i32(has_stream.into())];
            let object =
                Builder::before(call).call_named("__ferry_interop_init", module.ptr(), &operands);
            call = call.append_argument(object);
            let own_edge =
                || call.block().successors()[0].merge_edges(&[call.block()]).builder_at_start();
            let after = call.next().map_or_else(own_edge, Builder::before);
            after.call_named("__ferry_interop_destroy", module.void(), &[place, object]);
        }
        Ok(())
    }
}
