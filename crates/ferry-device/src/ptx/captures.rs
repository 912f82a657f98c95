//! Passes a scalar by value to a body that only reads it.
//!
//! Its address is then no longer taken, so it needs no home, and trip counts that depend on it
//! become formulas.

use super::simplify::to_registers;
use crate::Result;
use ferry_abi::unit::Settings;
use ferry_builder::region::{Body, Marker, change_parameters, uses_through_bodies};
use ferry_llvm::{Builder, Function, Opcode, Value};

/// For the marker calls in a function, and those in their bodies.
pub fn pass_by_value(function: Function, settings: &Settings) -> Result<()> {
    let calls = Body::nested_in(function);
    if calls.is_empty() {
        return Ok(());
    }
    for call in calls.into_iter().filter(|&call| Marker::of(call) != Some(Marker::Reduce)) {
        let body = Body::of(call).expect("these calls have bodies");
        let pairs = || body.captures.iter().copied().zip(body.parameters());
        // After inlining, several captures may be one variable.
        let is_only_read =
            |variable| pairs().all(|(it, inside)| it != variable || is_used_plainly(inside, false));
        let chosen: Vec<bool> =
            body.captures.iter().map(|&it| is_confined_scalar(it) && is_only_read(it)).collect();
        let inner =
            if chosen.contains(&true) { rewrite(call, &body, &chosen) } else { body.function };
        pass_by_value(inner, settings)?;
        to_registers(inner, settings)?;
    }
    to_registers(function, settings)
}

fn is_confined_scalar(capture: Value) -> bool {
    if !capture.is(Opcode::LLVMAlloca) || capture.operand(0).as_unsigned() != Some(1) {
        return false;
    }
    let ty = capture.allocated_type();
    // While the body runs its caller waits, so only the body could change a variable that has no
    // other way in.
    (ty.is_pointer() || ty.is_floating() || ty.bits().is_some()) && is_used_plainly(capture, true)
}

/// Whether a pointer is only read through, or also written through, here and in bodies.
fn is_used_plainly(pointer: Value, may_write: bool) -> bool {
    uses_through_bodies(pointer).into_iter().all(|at| match at.user.opcode() {
        Some(Opcode::LLVMLoad) => may_write || !at.user.is_volatile() && !at.user.is_atomic(),
        Some(Opcode::LLVMStore) => may_write && at.index == 1,
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => may_write && at.index == 0,
        _ => may_write && Body::of(at.user).is_some(),
    })
}

/// Returns the new body. The old one may have other users, and stays.
fn rewrite(call: Value, body: &Body, chosen: &[bool]) -> Function {
    let (builder, mut operands) = (Builder::before(call), call.arguments());
    let mut types = body.function.value_type().parameters();
    for index in (0..chosen.len()).filter(|&index| chosen[index]) {
        let capture = body.captures[index];
        types[body.supplied + index] = capture.allocated_type();
        let value = builder.load(capture.allocated_type(), capture);
        value.set_alignment(capture.alignment());
        operands[body.operand + 1 + index] = value;
    }
    let copy = body.function.duplicate(&body.function.name());
    let new = change_parameters(copy, &types, |builder, values| {
        let unpack = |(index, &value): (usize, &Value)| {
            let Some(index) = index.checked_sub(body.supplied).filter(|&index| chosen[index])
            else {
                return value;
            };
            let slot = builder.local(value.ty(), &body.captures[index].name());
            slot.set_alignment(slot.alignment().max(body.captures[index].alignment()));
            builder.store(value, slot);
            slot
        };
        values.iter().enumerate().map(unpack).collect()
    });
    copy.erase();
    new.remove_flag("memory");
    operands[body.operand] = *new;
    for (index, operand) in operands.into_iter().enumerate() {
        call.set_operand(index, operand);
    }
    new
}
