//! Adds the ways through a loop that run several iterations at once.

use super::super::accumulators::Accumulator;
use super::super::nest::{Nest, incoming, phis};
use super::control;
use super::operations::Operations;
use super::shapes::{Assumption, Shapes};
use ferry_llvm::{Block, Builder, IntPredicate, Opcode, Value};
use std::collections::HashMap;

const CACHE_LINE: u32 = 64;

/// One way from the top of the loop to its backward branch.
struct Way {
    end: Block,
    /// What it brings for each of [`Shortcut::carried`].
    values: Vec<Value>,
}

struct Shortcut<'a> {
    nest: &'a Nest,
    operations: Operations<'a>,
    /// What the next iteration and the exit need: each user, and the value that it takes.
    carried: Vec<(Value, Value)>,
    /// Each accumulator, and the variable in which the lanes keep their parts until the loop ends.
    parts: Vec<(Accumulator, Value)>,
}

/// With `least_lanes`, so many iterations that don't fill the lanes run in them under a mask.
pub fn add(nest: &Nest, shapes: &Shapes, least_lanes: Option<u32>) {
    let choice = nest.header.function().add_block("choose");
    let (builder, back) = (Builder::at_end(choice), nest.latch.terminator().expect("it branches"));
    let (early, slots) = prepare_values(nest, shapes, &builder);
    let operations = Operations { builder: &builder, shapes, early: &early, slots: &slots };
    let phis_fed = phis(nest.header).chain(phis(nest.exit));
    let carried =
        phis_fed.map(|phi| (phi, incoming(phi, nest.latch))).chain([(back, back.operand(0))]);
    let parts = nest.accumulators.iter().map(|&it| (it, keep_parts(it, nest, operations)));
    let shortcut =
        Shortcut { nest, operations, carried: carried.collect(), parts: parts.collect() };

    let (mut ways, word) = (Vec::new(), builder.module().int(32));
    ways.push(shortcut.way(word.const_int(i64::from(shapes.width) - 1), shapes.width));
    ways.extend(least_lanes.map(|least| shortcut.way(shortcut.last_lane(), least)));

    let last_phi = phis(nest.header).last().and_then(Value::next);
    builder.jump(last_phi.expect("a counted loop has a phi").split_block());
    nest.header.terminator().expect("a split block jumps to its rest").set_successor(0, choice);
    let (scalar_end, meeting) = (back.block(), back.split_block());
    ways.iter().for_each(|way| _ = Builder::at_end(way.end).jump(meeting));
    builder.move_before(back);
    for (index, &(user, one)) in shortcut.carried.iter().enumerate() {
        let position = match user == back {
            true => Some(0),
            false => user.incoming().iter().position(|&(_, from)| from == meeting),
        };
        let many = ways.iter().map(|way| (way.values[index], way.end));
        let all: Vec<_> = [(one, scalar_end)].into_iter().chain(many).collect();
        user.set_operand(position.expect("it is a predecessor"), builder.phi(one.ty(), &all));
    }
    back.set_metadata("llvm.loop", None);
}

/// Returns the first lanes of the early values, and the slots of the others.
fn prepare_values(
    nest: &Nest,
    shapes: &Shapes,
    builder: &Builder,
) -> (HashMap<Value, Value>, HashMap<Value, Value>) {
    let (mut early, mut slots) = (HashMap::new(), HashMap::new());
    for private in &shapes.privates {
        let bytes = private.size as u64 * u64::from(shapes.width);
        let copies = builder.local(builder.module().int(8).array(bytes), "copies");
        copies.set_alignment(private.variable.alignment().max(CACHE_LINE));
        early.insert(private.variable, copies);
    }
    let hoisted = shapes.privates.iter().flat_map(|private| private.hoisted.iter().copied());
    for value in hoisted.chain(nest.instructions()).filter(|value| !value.ty().is_void()) {
        let operations = Operations { builder, shapes, early: &early, slots: &slots };
        if !shapes.early.contains(&value) {
            slots.insert(value, builder.local(operations.kept_type(value), ""));
        } else if !value.is(Opcode::LLVMPHI) {
            early.insert(value, operations.first_lane(value));
        }
    }
    (early, slots)
}

/// Makes the variable for an accumulator's parts, and combines them into its value after the loop.
fn keep_parts(accumulator: Accumulator, nest: &Nest, operations: Operations) -> Value {
    let builder = &Builder::before(nest.preheader().terminator().expect("blocks are complete"));
    let neutral = accumulator.neutral(incoming(accumulator.phi, nest.preheader()));
    let parts = builder.local(operations.vector_type(neutral.ty()), "parts");
    builder.store(Operations { builder, ..operations }.splat(neutral), parts);
    let next = incoming(accumulator.phi, nest.latch);
    for result in phis(nest.exit).filter(|&phi| incoming(phi, nest.latch) == next) {
        let (builder, uses) = (&nest.exit.builder_at_start(), result.uses());
        let mut all = builder.load(parts.allocated_type(), parts);
        while let half @ 1.. = all.ty().length() as u32 / 2 {
            let [low, high] =
                [0..half, half..2 * half].map(|it| builder.shuffle(all, all, &Vec::from_iter(it)));
            all = accumulator.combine(builder, low, high);
        }
        let all = builder.extract_element(all, builder.module().const_i32(0));
        let total = accumulator.combine(builder, result, all);
        uses.iter().for_each(|at| at.user.set_operand(at.index, total));
    }
    parts
}

impl Shortcut<'_> {
    /// The iterations after the first lane's, if there are any.
    fn left(&self) -> Value {
        self.operations.builder.sub(self.nest.bound, self.operations.kept(self.nest.counter))
    }

    /// The last lane before the loop or a row ends.
    fn last_lane(&self) -> Value {
        let (operations, builder) = (&self.operations, self.operations.builder);
        let rows = operations.shapes.assumptions.iter().filter_map(|assumption| {
            let &Assumption::SameQuotient { value, divisor } = assumption else { return None };
            let stride = value.ty().const_int(operations.shapes.stride(value)?);
            let room = builder.sub(room(value, divisor, operations), value.ty().const_int(1));
            Some(builder.udiv(room, stride))
        });
        let word = builder.module().int(32);
        let most = word.const_int(i64::from(operations.shapes.width) - 1);
        // Any choice is safe, since the way tests it.
        let limits = rows.chain([self.left()]).map(|limit| builder.resize(limit, word));
        limits.fold(most, |least, limit| builder.umin(least, builder.freeze(limit)))
    }

    /// Runs lanes `0..=last` if they are at least `least` and fit. The builder is left where they don't.
    fn way(&self, last: Value, least: u32) -> Way {
        let (nest, operations, builder) = (self.nest, &self.operations, self.operations.builder);
        let counter = operations.kept(nest.counter);
        let tests = [
            builder.compare(nest.predicate, counter, nest.bound),
            builder.compare(
                IntPredicate::LLVMIntULE,
                builder.resize(last, counter.ty()),
                self.left(),
            ),
            builder.below(last.ty().const_int(i64::from(least) - 2), last),
        ];
        let assumed = operations.shapes.assumptions.iter().map(|&it| holds(it, last, operations));
        let is_fit = tests.into_iter().chain(assumed).reduce(|all, test| builder.and(all, test));
        let [wide, unfit] = ["lanes", "unfit"].map(|name| builder.function().add_block(name));
        let is_fit = builder.freeze(is_fit.expect("there are tests"));
        builder.branch(is_fit, wide, unfit).set_metadata("prof", Some(likely(builder)));

        builder.move_to_end(wide);
        let active = (least < operations.shapes.width).then(|| {
            let lanes = operations.steps(last.ty(), 1);
            builder.compare(IntPredicate::LLVMIntULE, lanes, operations.splat(last))
        });
        let read = |parts: Value| builder.load(parts.allocated_type(), parts);
        for &(accumulator, parts) in &self.parts {
            builder.store(read(parts), operations.slots[&accumulator.phi]);
        }
        control::emit(nest, operations, active);
        for &(accumulator, parts) in &self.parts {
            let next = operations.vector(incoming(accumulator.phi, nest.latch));
            builder.store(active.map_or(next, |it| builder.select(it, next, read(parts))), parts);
        }
        let bring = |&(user, value): &(Value, Value)| {
            let feeds = |it: &&Accumulator| incoming(it.phi, nest.latch) == value;
            match nest.accumulators.iter().find(feeds) {
                _ if user.is_terminator() => builder.compare(
                    value.predicate(),
                    operations.lane(nest.counter, last),
                    nest.bound,
                ),
                Some(accumulator) => accumulator.phi,
                None => operations.lane(value, last),
            }
        };
        let way = Way { values: self.carried.iter().map(bring).collect(), end: builder.block() };
        builder.move_to_end(unfit);
        way
    }
}

fn likely(builder: &Builder) -> ferry_llvm::Metadata {
    let module = builder.module();
    let [often, seldom] = [15, 1].map(|weight| module.metadata_value(module.const_i32(weight)));
    module.metadata_node(&[module.metadata_string("branch_weights"), often, seldom])
}

/// Whether it holds from the first lane to lane `last`.
fn holds(assumption: Assumption, last: Value, operations: &Operations) -> Value {
    use IntPredicate::*;
    let builder = operations.builder;
    match assumption {
        Assumption::NoWrap { value, signed } => {
            let mut ends = [operations.kept(value), operations.lane(value, last)];
            if operations.shapes.stride(value) < Some(0) {
                ends.reverse();
            }
            builder.compare(if signed { LLVMIntSLE } else { LLVMIntULE }, ends[0], ends[1])
        }
        Assumption::SameQuotient { value, divisor } => {
            builder.below(operations.offset(value, last), room(value, divisor, operations))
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

/// How much the first lane must grow for its quotient to change.
fn room(value: Value, divisor: Value, operations: &Operations) -> Value {
    let (builder, safe) = (operations.builder, operations.safe_divisor(divisor));
    builder.sub(safe, builder.urem(operations.kept(value), safe))
}
