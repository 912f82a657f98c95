//! Keeps the choices of a search free of branches.
//!
//! The x86 code generator turns a `select` in a loop into a branch when its condition is slow to
//! come, trusting that the branch will be predicted. Where the choice decides what is loaded for
//! the next one, as in a bisection or a tree, half of those predictions are wrong.

use crate::cfg::flood;
use ferry_llvm::{Function, Opcode, Value};

/// The most values that are looked at behind one condition.
const REACH: usize = 64;

pub fn keep_selects(function: Function) {
    let mut choices = function.instructions();
    choices.retain(|&it| it.is(Opcode::LLVMSelect) && steers_its_condition(it));
    let hint = function.module().metadata_node(&[]);
    for choice in choices.into_iter().flat_map(|it| it.operand(0).users()) {
        if choice.is(Opcode::LLVMSelect) {
            choice.set_metadata("unpredictable", Some(hint));
        }
    }
}

/// Whether its condition comes from a load, whose address comes from its result.
fn steers_its_condition(select: Value) -> bool {
    let mut left = REACH;
    let sources = |(value, is_address): (Value, bool)| {
        left = left.saturating_sub(1);
        let operands = if value.is_instruction() && left > 0 { value.operands() } else { vec![] };
        let is_address = is_address || value.is(Opcode::LLVMLoad);
        operands.into_iter().filter(|it| it.is_instruction()).map(|it| (it, is_address)).collect()
    };
    flood([(select.operand(0), false)], sources).contains(&(select, true))
}
