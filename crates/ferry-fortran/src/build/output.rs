//! Keeps what a kernel prints in order with what the host prints.
//!
//! Devices write through C's `stdout`, and Flang's library has a buffer of its own.

use super::Build;
use ferry_llvm::{Block, Function, Value};
use std::collections::HashSet;

const OUTPUT_UNIT: i32 = 6;

impl Build<'_, '_> {
    /// Runs `launch` between flushes if the kernel prints, in itself or in a procedure of this file.
    /// No other may flush, since it could have been launched from within an output statement.
    pub fn in_order_of_output<T>(&self, kernel: &[Block], launch: impl FnOnce() -> T) -> T {
        if !prints(kernel) {
            return launch();
        }
        self.flush_fortran();
        let outcome = launch();
        self.flush_c();
        outcome
    }

    /// The other way round, for the `statements` of a region that a kernel has the host run.
    pub fn amid_device_output<T>(&self, region: &[Block], statements: impl FnOnce() -> T) -> T {
        if !prints(region) {
            return statements();
        }
        self.flush_c();
        let outcome = statements();
        self.flush_fortran();
        outcome
    }

    fn flush_fortran(&self) {
        let unit = self.module.const_i32(OUTPUT_UNIT);
        self.builder.call_named("_FortranAFlush", self.module.void(), &[unit]);
    }

    fn flush_c(&self) {
        self.builder.call_named("fflush", self.module.int(32), &[self.module.ptr().zero()]);
    }
}

fn prints(blocks: &[Block]) -> bool {
    let mut pending: Vec<Value> = blocks.iter().flat_map(|it| it.instructions()).collect();
    let mut callees = HashSet::<Function>::new();
    while let Some(instruction) = pending.pop() {
        if let Some(callee) =
            instruction.callee().filter(|&it| callees.insert(it) && !it.is_declaration())
        {
            pending.extend(callee.calls());
        }
    }
    callees.iter().any(|it| it.name().starts_with("_FortranAioBeginExternal"))
}
