//! A device runs each task where it is created, which satisfies every dependence, and never cancels.

use ferry_builder::region::{Marker, Task};
use ferry_llvm::{Builder, Module, Value};

pub fn run_at_once(module: &Module) {
    Marker::Task.calls(module).into_iter().for_each(|call| run_task(module, call));
    let waits = [Marker::Taskwait, Marker::Taskyield, Marker::TaskgroupBegin, Marker::TaskgroupEnd];
    waits.into_iter().flat_map(|marker| marker.calls(module)).for_each(Value::erase);
    for marker in [Marker::Cancel, Marker::CancellationPoint] {
        marker.calls(module).into_iter().for_each(|call| call.replace(module.const_i32(0)));
    }
    for call in Marker::Barrier.calls(module) {
        call.replace_uses(module.const_i32(0));
    }
}

fn run_task(module: &Module, call: Value) {
    let task = Task::of(call);
    let builder = Builder::before(call);
    let mut saved_stack = None;
    let data = if let Some(size) = task.size.as_unsigned() {
        builder.local(module.int(8).array(size), "task")
    } else {
        saved_stack = Some(builder.call(module.intrinsic("llvm.stacksave", &[module.ptr()]), &[]));
        builder.alloca_array(module.int(8), task.size)
    };
    data.set_alignment(task.align.max(1));
    let call_if_given = |function: Value, arguments: &[Value]| {
        let ty = module.void().function(&vec![module.ptr(); arguments.len()]);
        if function.as_function().is_some() {
            builder.call_pointer(ty, function, arguments);
        } else if !function.is_zero() {
            let present = builder.is_nonzero(function);
            builder.if_then(present, || _ = builder.call_pointer(ty, function, arguments));
        }
    };
    call_if_given(task.construct, &[data, task.originals]);
    task.body.call(&builder, &[data]);
    call_if_given(task.destroy, &[data]);
    if let Some(stack) = saved_stack {
        builder.call(module.intrinsic("llvm.stackrestore", &[module.ptr()]), &[stack]);
    }
    call.erase();
}
