//! Passes a scalar by value to a body that only reads it.
//!
//! Its address is then no longer taken, so it needs no home, and trip counts that depend on it
//! become formulas.

use crate::Result;
use crate::analysis::pointers::{Access, accesses, roots};
use ferry_builder::region::{Body, Marker, change_parameters};
use ferry_llvm::{Builder, Function, Opcode, Position, Use, Value};

/// For the marker calls in a function, and those in their bodies. `promote` puts a function's
/// variables in registers.
pub fn pass_by_value(function: Function, promote: &dyn Fn(Function) -> Result<()>) -> Result<()> {
    let calls = Body::nested_in(function);
    if calls.is_empty() {
        return Ok(());
    }
    for call in calls.into_iter().filter(|&call| Marker::of(call) != Some(Marker::Reduce)) {
        let body = Body::of(call).expect("these calls have bodies");
        let is_plain_load = |&(at, access): &(Use, Access)| {
            access == Access::Read
                && at.user.is(Opcode::LLVMLoad)
                && !at.user.is_volatile()
                && !at.user.is_atomic()
        };
        // After inlining, several captures may lead to one variable.
        let is_only_read = |variable| {
            let mut pairs = body.captures.iter().zip(body.parameters());
            pairs.all(|(&it, inside)| {
                !roots(it).contains(&variable) || in_bodies(inside).iter().all(is_plain_load)
            })
        };
        let chosen: Vec<bool> =
            body.captures.iter().map(|&it| is_confined_scalar(it) && is_only_read(it)).collect();
        let inner =
            if chosen.contains(&true) { rewrite(call, &body, &chosen) } else { body.function };
        pass_by_value(inner, promote)?;
        promote(inner)?;
    }
    promote(function)
}

fn is_confined_scalar(capture: Value) -> bool {
    if !capture.is(Opcode::LLVMAlloca) || capture.operand(0).as_unsigned() != Some(1) {
        return false;
    }
    let ty = capture.allocated_type();
    // While the body runs its caller waits, so only the body could change a variable that has no
    // other way in.
    (ty.is_pointer() || ty.is_floating() || ty.bits().is_some())
        && in_bodies(capture).iter().all(|&(_, access)| access != Access::Escape)
}

fn in_bodies(pointer: Value) -> Vec<(Use, Access)> {
    accesses(pointer, |call| Body::of(call).is_some())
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
        // What LLVM has found out about the address is not true of the value.
        call.remove_flags_at(Position::Parameter(body.operand + 1 + index));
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
