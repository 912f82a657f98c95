//! `target device(ancestor: 1)`: its body stays on the host, and the runtime finds it by name.

use super::target::through_words;
use crate::region::{LAUNCH_ON_ANCESTOR, Marker, Target};
use ferry_abi::map::{ANCESTOR_DEVICE, INITIAL_DEVICE};
use ferry_llvm::{Builder, Function, Module, Value};

pub fn calls(module: &Module) -> Vec<Value> {
    let mut calls = Marker::Target.calls(module);
    calls.retain(|&call| Target::of(call).device == module.const_i64(ANCESTOR_DEVICE));
    calls
}

/// Replaces the marker by a call that serves the host and devices alike. Returns the body, which
/// keeps its name and which nothing calls any more.
pub fn detach(module: &Module, call: Value) -> Function {
    let Target { location, maps, body, .. } = Target::of(call);
    let (builder, name) = (Builder::before(call), body.function.name());
    let (host, words) = through_words(&builder, &body);
    let device = builder.call_named("omp_get_device_num", module.int(32), &[]);
    let count = module.const_i32(body.captures.len() as i32);
    let arguments = [location, maps, device, module.add_string(&name), words, count];
    builder.call_named(LAUNCH_ON_ANCESTOR, module.void(), &arguments).add_flag("nounwind");
    call.erase();
    body.function.erase();
    host.set_name(&name);
    host.make_internal();
    host
}

/// Without offloading, the host is its own ancestor.
pub fn keep_on_host(module: &Module) {
    for call in calls(module) {
        let at = call.operands().iter().position(|&it| it == Target::of(call).device);
        at.inspect(|&at| call.set_operand(at, module.const_i64(INITIAL_DEVICE)));
    }
}
