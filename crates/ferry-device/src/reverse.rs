//! Reverse offload. On `cpu` a kernel calls the runtime for it as the host would. The runtime gives no
//! GPU a program that has it, so the PTX needs none of those calls.

use crate::source;
use ferry_builder::region::LAUNCH_ON_ANCESTOR;
use ferry_llvm::{Function, Module};

/// The calls that fill a map list. The last makes it.
const LIST_CALLS: [&str; 4] =
    ["__ferry_map", "__ferry_pass_pointer", "__ferry_array_shape", "__ferry_maps_new"];

/// Whether the runtime defines a function for the kernels of its module.
pub fn is_served(callee: Function) -> bool {
    let name = callee.name();
    (name == LAUNCH_ON_ANCESTOR || LIST_CALLS.contains(&name.as_str()))
        && callee.module().function(LAUNCH_ON_ANCESTOR).is_some()
}

pub fn remove(module: &Module) {
    let Some(launch) = module.function(LAUNCH_ON_ANCESTOR) else { return };
    while let Some(&call) = launch.call_sites().first() {
        let function = call.function();
        source::replace_by_stop(call, "a GPU can't run a region on the host");
        function.remove_unreachable_blocks();
    }
    for call in
        LIST_CALLS.iter().filter_map(|it| module.function(it)).flat_map(Function::call_sites)
    {
        if call.ty().is_void() { call.erase() } else { call.replace(call.ty().zero()) }
    }
}
