//! Outlining, and debug info for what outlined functions capture. `shim/outline.cpp` does the work.

use crate::{Block, Function, Value, c_text};
use llvm_sys::prelude::*;
use std::ffi::c_char;

unsafe extern "C" {
    fn FerryExtractBlocks(blocks: *const Block, count: usize) -> LLVMValueRef;
    fn FerryDescribesVariables(function: LLVMValueRef) -> bool;
    fn FerryDescribeCaptures(
        function: LLVMValueRef,
        inside: *const Value,
        outside: *const Value,
        count: usize,
    );
    fn FerryHideVariables(function: LLVMValueRef, prefix: *const c_char);
    fn FerrySpillDescribedValues(function: LLVMValueRef);
}

impl Function {
    /// Moves blocks, of which the first is the only way in, into a function of their own, with a
    /// parameter for each value that they take from outside. A call of it takes their place.
    pub fn extract(blocks: &[Block]) -> Option<Self> {
        Value::from_raw(llvm!(FerryExtractBlocks(blocks.as_ptr(), blocks.len()))).map(Self)
    }

    /// Whether its debug info has variables, and not just lines.
    pub fn describes_variables(self) -> bool {
        llvm!(FerryDescribesVariables(self.raw()))
    }

    /// For each pair of a value in this function and the one that it stands for in another, gives
    /// this function a copy of the debugger's variable that is at, or holds, the latter.
    pub fn describe_captures(self, pairs: impl IntoIterator<Item = (Value, Value)>) {
        let (inside, outside): (Vec<Value>, Vec<Value>) = pairs.into_iter().unzip();
        llvm!(FerryDescribeCaptures(self.raw(), inside.as_ptr(), outside.as_ptr(), inside.len()));
    }

    /// Keeps the variables whose names have a prefix from the debugger.
    pub fn hide_variables(self, prefix: &str) {
        llvm!(FerryHideVariables(self.raw(), c_text(prefix).as_ptr()));
    }

    /// Stores the addresses and values that the debugger is told of in the frame. Unoptimised code
    /// otherwise loses them when their registers are reused.
    pub fn spill_described_values(self) {
        llvm!(FerrySpillDescribedValues(self.raw()));
    }
}
