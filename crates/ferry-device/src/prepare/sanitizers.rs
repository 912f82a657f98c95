//! Takes the checks of `-fsanitize=undefined`, the counters of `-fprofile-instr-generate` and the
//! hooks of `-finstrument-functions` out of device code, which has no way to report them. Clang
//! writes those into the IR that objects keep. Other instrumentation comes later, and only to the host's.

use crate::{Result, internal};
use ferry_llvm::{Block, Module, Opcode};

pub fn remove_checks(module: &Module) -> Result<()> {
    if !module.functions().iter().any(|function| function.name().starts_with(HANDLERS)) {
        return Ok(());
    }
    for function in module.definitions() {
        let mut branches =
            function.blocks().into_iter().filter_map(Block::terminator).collect::<Vec<_>>();
        branches.retain(|branch| {
            branch.is(Opcode::LLVMBr)
                && branch.metadata("nosanitize").is_some()
                && branch.block().successors().get(1).is_some_and(|&failed| reports(failed))
        });
        if !branches.is_empty() {
            branches.iter().for_each(|branch| branch.set_operand(0, module.int(1).const_int(1)));
            function.remove_flag("optnone");
            function.run_passes("simplifycfg,dce,simplifycfg", None).map_err(internal)?;
        }
    }
    Ok(())
}

pub fn remove_counters(module: &Module) {
    for function in module.functions() {
        function.remove_profiling_hooks();
        if function.name().starts_with("llvm.instrprof.") {
            function.users().into_iter().for_each(|call| call.erase());
        }
    }
}

const HANDLERS: &str = "__ubsan_handle_";

fn reports(block: Block) -> bool {
    let mut callees = block.instructions().into_iter().filter_map(|it| it.callee());
    callees.any(|callee| callee.name().starts_with(HANDLERS))
}
