//! What a kernel's scalar arguments decide. This is an estimate of what a constant would gain, and
//! no proof rests on it.

use super::call_graph::target;
use super::graph::breadth_first;
use super::instructions::{calls_intrinsic, is_pure_call};
use super::locals;
use super::pointers::{Access, accesses};
use ferry_abi::tune::{Scalar, ScalarType, Sink};
use ferry_builder::region::{Body, Loop, LoopFlags, Marker, origin};
use ferry_llvm::{Block, Function, Opcode, Type, TypeKind, Use, Value};
use std::collections::{BTreeSet, HashMap, HashSet};

pub fn scalar_type(ty: Type) -> Option<ScalarType> {
    Some(match (ty.kind(), ty.bits()) {
        (TypeKind::LLVMFloatTypeKind, _) => ScalarType::F32,
        (TypeKind::LLVMDoubleTypeKind, _) => ScalarType::F64,
        (_, Some(8)) => ScalarType::I8,
        (_, Some(16)) => ScalarType::I16,
        (_, Some(32)) => ScalarType::I32,
        (_, Some(64)) => ScalarType::I64,
        _ => return None,
    })
}

/// What the user calls a kernel's parameter.
pub fn name(parameter: Value) -> String {
    parameter.name().split('.').next().unwrap_or_default().to_owned()
}

/// Those that decide anything.
pub fn scalars(kernel: Function) -> Vec<Scalar> {
    let mut tracer = Tracer::default();
    let describe = |(argument, parameter): (u32, Value)| {
        let ty = scalar_type(parameter.ty())?;
        let feeds = tracer.sinks(parameter);
        (!feeds.is_empty()).then(|| Scalar { argument, name: name(parameter), ty, feeds })
    };
    (0..).zip(kernel.parameters()).filter_map(describe).collect()
}

#[derive(Default)]
struct Tracer {
    uniform: HashMap<Value, bool>,
    /// The blocks from which a loop can be left.
    exits: HashMap<Function, HashSet<Block>>,
}

impl Tracer {
    fn sinks(&mut self, parameter: Value) -> Vec<Sink> {
        let (mut sinks, mut is_computed_with) = (BTreeSet::new(), false);
        breadth_first([parameter], |value| {
            self.uniform.insert(value, true);
            let mut derived = Vec::new();
            for at in value.uses() {
                derived.extend(self.follow(at));
                sinks.extend(self.sink(at));
                is_computed_with |=
                    !at.user.touches_memory() && !at.user.is_call() || is_pure_call(at.user);
            }
            derived
        });
        // A loop is skipped if it is empty, which is no branch of the user's.
        if sinks.contains(&Sink::Extent) || sinks.contains(&Sink::TripCount) {
            sinks.remove(&Sink::Branch);
        }
        if sinks.is_empty() && is_computed_with {
            sinks.insert(Sink::Operand);
        }
        sinks.into_iter().collect()
    }

    /// The values that a use gives, which would be constants if all arguments were.
    fn follow(&mut self, at: Use) -> Vec<Value> {
        let user = at.user;
        if let Some(callee) = target(user).filter(|it| !it.is_declaration()) {
            let index = match Body::of(user) {
                Some(body) => at.index.checked_sub(body.operand + 1).map(|it| it + body.supplied),
                None => Some(at.index),
            };
            return index.and_then(|it| callee.parameters().get(it).copied()).into_iter().collect();
        }
        if user.is(Opcode::LLVMStore) && at.index == 0 && user.operand(1).is(Opcode::LLVMAlloca) {
            let slot = user.operand(1);
            let size = user.function().module().size_of(user.operand(0).ty());
            let all = accesses(slot, |_| true);
            let is_set_once = all.iter().filter(|it| it.1 > Access::Read).count() == 1;
            let loads = all.into_iter().map(|it| it.0.user).filter(|it| it.is(Opcode::LLVMLoad));
            return loads
                .filter(|_| is_set_once && locals::fixed_size(slot) == Some(size))
                .collect();
        }
        self.is_uniform(user).then_some(user).into_iter().collect()
    }

    fn is_uniform(&mut self, value: Value) -> bool {
        const MOST_INPUTS: usize = 64;
        let mut budget = MOST_INPUTS;
        self.is_uniform_within(value, &mut budget)
    }

    fn is_uniform_within(&mut self, value: Value, budget: &mut usize) -> bool {
        let value = origin(value);
        if let Some(&known) = self.uniform.get(&value) {
            return known;
        }
        if value.is_parameter() {
            return value.function().users().is_empty();
        }
        if !value.is_instruction() || *budget == 0 {
            return !value.is_instruction();
        }
        *budget -= 1;
        // A value that depends on itself is a loop's counter.
        self.uniform.insert(value, false);
        let computes = !value.is_terminator()
            && !value.is(Opcode::LLVMAlloca)
            && (is_pure_call(value) || !value.is_call() && !value.touches_memory());
        let is_uniform =
            computes && value.operands().into_iter().all(|it| self.is_uniform_within(it, budget));
        self.uniform.insert(value, is_uniform);
        is_uniform
    }

    fn sink(&mut self, Use { user, index }: Use) -> Option<Sink> {
        use Opcode::*;
        let is_power = || {
            calls_intrinsic(user, "llvm.pow")
                || user.callee().is_some_and(|it| ["pow", "powf"].contains(&&*it.name()))
        };
        if Marker::of(user) == Some(Marker::Loop) {
            let nest = Loop::of(user);
            let is_shared = nest.flags.contains(LoopFlags::DISTRIBUTE);
            let sink = if is_shared { Sink::Extent } else { Sink::TripCount };
            return (index < nest.body.operand).then_some(sink);
        }
        match (user.opcode().filter(|_| !self.is_uniform(user))?, index) {
            (LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem, 1) => Some(Sink::Divisor),
            (LLVMMul, _) | (LLVMShl | LLVMLShr | LLVMAShr, 1) => Some(Sink::Stride),
            (LLVMAlloca, _) => Some(Sink::ArraySize),
            (LLVMBr | LLVMSwitch | LLVMSelect, 0) => Some(Sink::Branch),
            (LLVMCall, 1) if is_power() => Some(Sink::Exponent),
            (LLVMICmp, _) if user.users().into_iter().any(|it| self.leaves_loop(it)) => {
                Some(Sink::TripCount)
            }
            (LLVMICmp, _) => Some(Sink::Extent),
            _ => None,
        }
    }

    fn leaves_loop(&mut self, branch: Value) -> bool {
        let exits = self.exits.entry(branch.function()).or_insert_with(|| {
            let mut exits = HashSet::new();
            for found in branch.function().loops().all {
                let inside: HashSet<Block> = found.blocks.into_iter().collect();
                let leaves = |it: &&Block| it.successors().iter().any(|to| !inside.contains(to));
                exits.extend(inside.iter().filter(leaves));
            }
            exits
        });
        branch.is_terminator() && exits.contains(&branch.block())
    }
}
