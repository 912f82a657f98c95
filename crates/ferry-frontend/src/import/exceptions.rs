//! An exception must not leave a construct. One that tries ends the program, as `noexcept` does.

use ferry_llvm::{Builder, Function, Module, Opcode, Value};

const PERSONALITY: &str = "__gxx_personality_v0";

/// Whether the module already depends on the C++ runtime.
pub fn is_cxx(module: &Module) -> bool {
    module
        .functions()
        .into_iter()
        .map(|function| function.name())
        .any(|name| name.starts_with("_Z") || name == PERSONALITY || name == "__cxa_throw")
}

pub fn contain(body: Function, is_cxx: bool) {
    if is_cxx && !body.has_flag("nounwind") {
        terminate_on_unwinding(body);
    }
    body.add_flag("nounwind");
}

fn terminate_on_unwinding(body: Function) {
    for instruction in body.instructions() {
        if instruction.is(Opcode::LLVMResume) {
            terminate(&Builder::before(instruction), instruction.operand(0));
            instruction.erase();
        }
    }
    let may_throw = |call: &Value| {
        call.is(Opcode::LLVMCall)
            && !call.has_flag("nounwind")
            && !call.called_value().is_inline_assembly()
            && call.callee().is_none_or(|callee| {
                let is_ours =
                    ["__ferry_", "__captured_stmt"].map(|it| callee.name().starts_with(it));
                !callee.has_flag("nounwind") && !callee.is_intrinsic() && is_ours == [false; 2]
            })
    };
    let calls: Vec<_> = body.calls().into_iter().filter(may_throw).collect();
    if !calls.is_empty() {
        let module = body.module();
        let personality = || *module.declare(PERSONALITY, module.int(32).signature(&[], true));
        body.set_personality(Some(body.personality().unwrap_or_else(personality)));
        let builder = Builder::at_end(body.add_block("terminate"));
        let pad = builder.landing_pad();
        pad.catch_all();
        terminate(&builder, pad);
        calls.into_iter().for_each(|call| call.unwind_to(pad.block()));
    }
}

/// Catching the exception first lets the terminate handler print it.
fn terminate(builder: &Builder, pad: Value) {
    let module = builder.module();
    let exception = builder.extract(pad, 0);
    builder.call_named("__cxa_begin_catch", module.ptr(), &[exception]).add_flag("nounwind");
    builder.call_named("_ZSt9terminatev", module.void(), &[]).add_flag("nounwind");
    builder.unreachable();
}
