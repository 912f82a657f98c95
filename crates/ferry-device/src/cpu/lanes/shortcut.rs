//! Adds the way through a loop that runs several iterations at once.

use super::super::accumulators::Accumulator;
use super::super::nest::{Nest, incoming, phis};
use super::control;
use super::operations::Operations;
use super::shapes::{Assumption, Shapes};
use ferry_llvm::{Builder, IntPredicate, Opcode, Value};
use std::collections::HashMap;

pub fn add(nest: &Nest, shapes: &Shapes) {
    let function = nest.header.function();
    let (choice, wide) = (function.add_block("choose"), function.add_block("lanes"));
    let builder = Builder::at_end(choice);
    let mut operations =
        Operations { builder: &builder, shapes, early: HashMap::new(), slots: HashMap::new() };
    for value in nest.instructions().filter(|value| !value.ty().is_void()) {
        if !shapes.early.contains(&value) {
            operations.slots.insert(value, builder.local(operations.kept_type(value), ""));
        } else if !value.is(Opcode::LLVMPHI) {
            operations.early.insert(value, operations.first_lane(value));
        }
    }
    let goes_on =
        |lane| builder.compare(nest.predicate, operations.lane(nest.counter, lane), nest.bound);
    let left = builder.sub(nest.bound, operations.kept(nest.counter));
    let has_enough = builder
        .and(goes_on(0), builder.below(left.ty().const_int(i64::from(shapes.width) - 2), left));
    let tests = shapes.assumptions.iter().map(|&assumption| holds(assumption, &operations));
    let is_fit = builder.freeze(tests.fold(has_enough, |all, test| builder.and(all, test)));

    builder.move_to_end(wide);
    for accumulator in &nest.accumulators {
        let neutral = accumulator.neutral(incoming(accumulator.phi, nest.preheader()));
        builder.store(operations.splat(neutral), operations.slots[&accumulator.phi]);
    }
    control::emit(nest, &operations);

    // Both ways meet at the backward branch, and bring what the next iteration and the exit need.
    let back = nest.latch.terminator().expect("blocks are complete");
    let result = |phi: Value| {
        let value = incoming(phi, nest.latch);
        let accumulator = nest.accumulators.iter().find(|it| incoming(it.phi, nest.latch) == value);
        (
            phi,
            value,
            accumulator.map_or_else(
                || operations.lane(value, shapes.width - 1),
                |&accumulator| total(accumulator, value, &operations),
            ),
        )
    };
    let mut results: Vec<_> = phis(nest.header).chain(phis(nest.exit)).map(result).collect();
    let (test, last) = (back.operand(0), operations.lane(nest.counter, shapes.width - 1));
    results.push((back, test, builder.compare(test.predicate(), last, nest.bound)));
    let scalar = phis(nest.header)
        .last()
        .and_then(Value::next)
        .expect("a counted loop has a phi")
        .split_block();
    let (scalar_end, meeting) = (back.block(), back.split_block());
    let wide_end = builder.jump(meeting).block();
    builder.move_before(back);
    for (user, one, many) in results {
        let position = if user == back {
            Some(0)
        } else {
            user.incoming().iter().position(|&(_, from)| from == meeting)
        };
        user.set_operand(
            position.expect("it is a predecessor"),
            builder.phi(one.ty(), &[(one, scalar_end), (many, wide_end)]),
        );
    }
    back.set_metadata("llvm.loop", None);
    nest.header.terminator().expect("a split block jumps to its rest").set_successor(0, choice);
    builder.move_to_end(choice);
    builder.branch(is_fit, wide, scalar).set_metadata("prof", Some(likely(&builder)));
}

fn likely(builder: &Builder) -> ferry_llvm::Metadata {
    let module = builder.module();
    let [often, seldom] = [15, 1].map(|weight| module.metadata_value(module.const_i32(weight)));
    module.metadata_node(&[module.metadata_string("branch_weights"), often, seldom])
}

fn holds(assumption: Assumption, operations: &Operations) -> Value {
    use IntPredicate::*;
    let (builder, last) = (operations.builder, operations.shapes.width - 1);
    let stride = |value| operations.shapes.stride(value).expect("an early value has a stride");
    match assumption {
        Assumption::NoWrap { value, signed } => {
            let (low, high) = if stride(value) < 0 { (last, 0) } else { (0, last) };
            builder.compare(
                if signed { LLVMIntSLE } else { LLVMIntULE },
                operations.lane(value, low),
                operations.lane(value, high),
            )
        }
        Assumption::SameQuotient { value, divisor } => {
            let safe = operations.safe_divisor(divisor);
            let room = builder.sub(safe, builder.urem(operations.kept(value), safe));
            builder.below(value.ty().const_int(stride(value) * i64::from(last)), room)
        }
        Assumption::NotNegative(value) => {
            builder.compare(LLVMIntSGE, operations.kept(value), value.ty().zero())
        }
        Assumption::SameOutcome(test) => {
            let [left, right] = [0, 1].map(|side| operations.lane(test.operand(side), last));
            builder.equal(operations.kept(test), builder.compare(test.predicate(), left, right))
        }
    }
}

/// What an accumulator was, combined with what each lane has brought.
fn total(accumulator: Accumulator, next: Value, operations: &Operations) -> Value {
    let (builder, mut parts) = (operations.builder, operations.vector(next));
    while let half @ 1.. = parts.ty().length() as u32 / 2 {
        let [low, high] =
            [0..half, half..2 * half].map(|it| builder.shuffle(parts, parts, &Vec::from_iter(it)));
        parts = accumulator.combine(builder, low, high);
    }
    let all = builder.extract_element(parts, builder.module().const_i32(0));
    accumulator.combine(builder, accumulator.phi, all)
}
