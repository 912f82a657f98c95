//! What is known of the variables that a team shares.
//!
//! Inside a microtask a shared variable is just a pointer, which any store might change. With
//! these facts LLVM keeps bounds and base pointers in registers, as it would in serial code.

use crate::region::{self, Body, Marker};
use ferry_llvm::{Function, Module, Opcode, Position, Value};

#[derive(Default)]
pub struct Facts {
    bytes: u64,
    align: u32,
    /// Nothing writes the variable while the region runs.
    is_constant: bool,
}

/// The facts of each capture of a marker call.
pub fn facts(module: &Module, call: Value) -> Vec<Facts> {
    let Some(body) = Body::of(call) else { return Vec::new() };
    let of_capture = |&capture: &Value| {
        let slot = region::origin(capture);
        if !slot.is(Opcode::LLVMAlloca) || slot.operand(0).as_unsigned() != Some(1) {
            return Facts::default();
        }
        let mut writers = Vec::new();
        // The owner waits while the region runs, unless a task lies between them.
        let is_constant = find_writers(slot, &mut writers)
            && !passes_task(call, slot.function())
            && writers.iter().all(|&writer| has_finished(writer, slot.function(), call));
        Facts { bytes: module.size_of(slot.allocated_type()), align: slot.alignment(), is_constant }
    };
    body.captures.iter().map(of_capture).collect()
}

impl Facts {
    pub fn attach(&self, function: Function, position: Position) {
        if self.bytes > 0 {
            function.add_flag_at(position, "dereferenceable", self.bytes);
            function.add_flag_at(position, "align", self.align.into());
        }
        if self.is_constant {
            function.add_flag_at(position, "noalias", 0);
        }
    }
}

/// Collects the functions that store through the pointer. Fails if it goes anywhere else.
fn find_writers(pointer: Value, writers: &mut Vec<Function>) -> bool {
    region::uses_through_bodies(pointer).into_iter().all(|operand| {
        let user = operand.user;
        match user.opcode() {
            Some(Opcode::LLVMLoad) => !user.is_volatile() && !user.is_atomic(),
            Some(Opcode::LLVMStore) => {
                writers.push(user.function());
                operand.index == 1
            }
            Some(Opcode::LLVMGetElementPtr) => find_writers(user, writers),
            _ => false,
        }
    })
}

/// The marker calls around an instruction, and itself, from there out to `owner`.
fn enclosing(call: Value, owner: Function) -> Vec<Value> {
    let outer = |call: &Value| {
        let function = Some(call.function()).filter(|&function| function != owner)?;
        Body::user(function).map(|(call, _)| call)
    };
    std::iter::successors(Some(call), outer).collect()
}

fn passes_task(call: Value, owner: Function) -> bool {
    enclosing(call, owner).into_iter().any(|call| Marker::of(call) == Some(Marker::Task))
}

/// Whether `writer` can't be running while `region` is.
fn has_finished(writer: Function, owner: Function, region: Value) -> bool {
    writer == owner
        || Body::user(writer).is_some_and(|(call, _)| {
            !passes_task(call, owner)
                && enclosing(call, owner).last() != enclosing(region, owner).last()
        })
}
