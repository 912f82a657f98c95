//! Where pointers come from, and what is done with them.

use crate::cfg::flood;
use ferry_builder::region::{Body, Marker};
use ferry_llvm::{Opcode, Position, Type, Value};

/// The values that a pointer may be an offset from.
pub fn objects(pointer: Value) -> Vec<Value> {
    let sources = |value: Value| match value.opcode() {
        Some(Opcode::LLVMGetElementPtr | Opcode::LLVMFreeze) => vec![value.operand(0)],
        Some(Opcode::LLVMSelect) => value.operands().split_off(1),
        Some(Opcode::LLVMPHI) => value.operands(),
        _ => Vec::new(),
    };
    flood([pointer], sources).into_iter().filter(|&value| sources(value).is_empty()).collect()
}

/// The address that a load, store or atomic instruction uses, and the type of what is there.
pub fn accessed(instruction: Value) -> Option<(Value, Type)> {
    match instruction.opcode()? {
        Opcode::LLVMLoad => Some((instruction.operand(0), instruction.ty())),
        Opcode::LLVMStore => Some((instruction.operand(1), instruction.operand(0).ty())),
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => {
            Some((instruction.operand(0), instruction.operand(1).ty()))
        }
        _ => None,
    }
}

/// The addresses that an instruction uses, or passes to a function.
pub fn addresses(instruction: Value) -> Vec<Value> {
    match instruction.is_call() {
        true => {
            instruction.arguments().into_iter().filter(|value| value.ty().is_pointer()).collect()
        }
        false => accessed(instruction).map(|(address, _)| address).into_iter().collect(),
    }
}

/// Whether it only informs the optimiser.
pub fn is_hint(instruction: Value) -> bool {
    instruction.lifetime_marker().is_some()
        || ["llvm.assume", "llvm.experimental.noalias"]
            .into_iter()
            .any(|hint| calls_intrinsic(instruction, hint))
}

pub fn calls_intrinsic(instruction: Value, prefix: &str) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().starts_with(prefix))
}

pub fn is_pure_call(call: Value) -> bool {
    let callee = call.callee().filter(|callee| callee.is_declaration());
    callee.is_some_and(|callee| callee.flag_value(Position::Function, "memory") == Some(0))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
    /// The address itself is kept or looked at.
    Escape,
}

/// The most that is done with an object, in its function and in what that calls.
pub fn access(pointer: Value) -> Access {
    access_except(pointer, &|_| false)
}

/// Like [`access`], without the instructions that `is_ignored` picks.
pub fn access_except(pointer: Value, is_ignored: &dyn Fn(Value) -> bool) -> Access {
    let mut most = Access::None;
    flood([pointer], |pointer| {
        let mut derived = Vec::new();
        for at in pointer.uses().into_iter().filter(|at| !is_ignored(at.user)) {
            match follow(at.user, at.index) {
                Ok(alias) => derived.push(alias),
                Err(access) => most = most.max(access),
            }
        }
        derived
    });
    most
}

/// The value that an operand lives on as, or else what its user does with it.
fn follow(user: Value, operand: usize) -> Result<Value, Access> {
    match user.opcode() {
        Some(Opcode::LLVMGetElementPtr | Opcode::LLVMPHI | Opcode::LLVMSelect) => Ok(user),
        Some(Opcode::LLVMLoad) => Err(Access::Read),
        Some(Opcode::LLVMStore) if operand == 1 => Err(Access::Write),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) if operand == 0 => {
            Err(Access::Write)
        }
        Some(Opcode::LLVMCall) => follow_into_call(user, operand),
        _ => Err(Access::Escape),
    }
}

fn follow_into_call(call: Value, operand: usize) -> Result<Value, Access> {
    if let Some(body) = Body::of(call) {
        return match operand.checked_sub(body.operand + 1) {
            Some(capture) => Ok(body.parameters()[capture]),
            None if Marker::of(call) == Some(Marker::Reduce) => Err(Access::Write),
            None => Err(Access::Escape),
        };
    }
    if call.lifetime_marker().is_some() {
        return Err(Access::None);
    }
    if calls_intrinsic(call, "llvm.masked") {
        return Err(if call.ty().is_void() && operand == 0 {
            Access::Escape
        } else {
            Access::Write
        });
    }
    if calls_intrinsic(call, "llvm.mem") {
        return Err(if operand == 0 { Access::Write } else { Access::Read });
    }
    if call.has_flag_at(Position::Parameter(operand), "byval") {
        return Err(Access::Read);
    }
    let callee = call.callee().filter(|callee| !callee.is_declaration());
    let callee = callee.filter(|callee| callee.value_type() == call.called_type());
    callee.and_then(|callee| callee.parameters().get(operand).copied()).ok_or(Access::Escape)
}
