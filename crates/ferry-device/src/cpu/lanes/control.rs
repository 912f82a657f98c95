//! Emits a nest's blocks one after another, each for the lanes that have branched to it.
//!
//! A branch sets the *arrivals* of its targets: a mask for a divergent block, and otherwise a flag.
//! A block runs if anything has arrived, and a loop repeats while something arrives at its header.
//! LLVM's passes turn the flags back into branches.

use super::super::nest::{Nest, Node, incoming, phis};
use super::operations::Operations;
use ferry_llvm::{Block, Opcode, Value};
use std::collections::HashMap;

struct Control<'a> {
    nest: &'a Nest,
    operations: &'a Operations<'a>,
    /// The lanes that have an iteration, unless all do. The first is among them.
    active: Option<Value>,
    arrivals: HashMap<Block, Value>,
    /// For each phi, what the lanes that have arrived bring.
    brought: HashMap<Value, Value>,
}

pub fn emit(nest: &Nest, operations: &Operations, active: Option<Value>) {
    let (builder, flag) = (operations.builder, operations.builder.module().int(1));
    let mut control =
        Control { nest, operations, active, arrivals: HashMap::new(), brought: HashMap::new() };
    let slot = |first: Value| {
        let slot = builder.local(first.ty(), "");
        builder.store(first, slot);
        slot
    };
    control.arrivals.insert(nest.header, slot(flag.const_int(1)));
    for &block in &nest.blocks[1..] {
        let ty = if control.is_divergent(block) { operations.vector_type(flag) } else { flag };
        control.arrivals.insert(block, slot(ty.zero()));
        control
            .brought
            .extend(phis(block).map(|phi| (phi, slot(operations.kept_type(phi).poison()))));
    }
    control.nodes(&nest.nodes);
}

impl Control<'_> {
    fn is_divergent(&self, block: Block) -> bool {
        self.operations.shapes.divergent.contains(&block)
    }

    fn read(&self, slot: Value) -> Value {
        self.operations.builder.load(slot.allocated_type(), slot)
    }

    fn has_arrivals(&self, block: Block) -> Value {
        let arrivals = self.read(self.arrivals[&block]);
        if self.is_divergent(block) { self.operations.any(arrivals) } else { arrivals }
    }

    fn nodes(&self, nodes: &[Node]) {
        let builder = self.operations.builder;
        for node in nodes {
            match node {
                Node::Block(block) => {
                    self.forget(*block);
                    builder.if_then(self.has_arrivals(*block), || self.block(*block));
                }
                Node::Loop(inner) => {
                    let [Node::Block(header), ref rest @ ..] = inner[..] else { unreachable!() };
                    // With its test at the bottom, the flag never crosses the header.
                    let (after, top) = (builder.split(), builder.add_block("lanes"));
                    builder.branch(self.has_arrivals(header), top, after);
                    builder.move_to_end(top);
                    self.forget(header);
                    self.block(header);
                    self.nodes(rest);
                    builder.branch(self.has_arrivals(header), top, after);
                    builder.resume(after);
                }
            }
        }
    }

    /// Keeps a block's values from seeming to live on from its last run.
    fn forget(&self, block: Block) {
        let accumulates = |value: &Value| self.nest.accumulators.iter().any(|it| it.phi == *value);
        let values = block.instructions().into_iter().filter(|value| !accumulates(value));
        for &slot in values.filter_map(|value| self.operations.slots.get(&value)) {
            self.operations.builder.store(slot.allocated_type().poison(), slot);
        }
    }

    fn block(&self, block: Block) {
        let (operations, builder) = (self.operations, self.operations.builder);
        let arrivals = self.read(self.arrivals[&block]);
        builder.store(arrivals.ty().zero(), self.arrivals[&block]);
        for phi in phis(block).filter(|_| block != self.nest.header) {
            builder.store(self.read(self.brought[&phi]), operations.slots[&phi]);
            builder.store(operations.kept_type(phi).poison(), self.brought[&phi]);
        }
        let mask = self.is_divergent(block).then_some(arrivals);
        block
            .instructions()
            .into_iter()
            .for_each(|instruction| operations.emit(instruction, mask.or(self.active)));
        if block != self.nest.latch {
            self.branch(block, mask);
        }
    }

    fn branch(&self, from: Block, mask: Option<Value>) {
        let (operations, builder) = (self.operations, self.operations.builder);
        let (last, targets) = (from.terminator().expect("blocks are complete"), from.successors());
        if let [only] = targets[..] {
            return self.arrive(from, only, mask);
        }
        let is_uniform = operations.shapes.is_uniform(last);
        let lanes = |value: Value| {
            if is_uniform { operations.kept(value) } else { operations.vector(value) }
        };
        let chooser = lanes(last.operand(0));
        let not = |test| builder.xor(test, lanes(builder.module().int(1).const_int(1)));
        let tests: Vec<Value> = if last.is(Opcode::LLVMBr) {
            vec![chooser, not(chooser)]
        } else {
            let cases: Vec<Value> = last
                .case_values()
                .into_iter()
                .map(|case| builder.equal(chooser, lanes(case)))
                .collect();
            let any = cases
                .iter()
                .copied()
                .reduce(|one, other| builder.or(one, other))
                .expect("it has targets");
            [vec![not(any)], cases].concat()
        };
        if is_uniform && last.is(Opcode::LLVMBr) {
            builder.if_else(
                chooser,
                || self.arrive(from, targets[0], mask),
                || self.arrive(from, targets[1], mask),
            );
            return;
        }
        for (to, test) in targets.into_iter().zip(tests) {
            if is_uniform {
                builder.if_then(test, || self.arrive(from, to, mask));
            } else {
                // A select, since the test may be poison in the lanes that aren't here.
                let mask = mask.or(self.active);
                self.arrive(
                    from,
                    to,
                    Some(mask.map_or(test, |mask| builder.select(mask, test, mask.ty().zero()))),
                );
            }
        }
    }

    fn arrive(&self, from: Block, to: Block, mask: Option<Value>) {
        let (operations, builder) = (self.operations, self.operations.builder);
        // All lanes that are still in a loop come to its header together.
        let mask_of_phis = mask.filter(|_| !self.nest.inner_headers.contains(&to));
        for phi in phis(to) {
            let (value, slot) = (incoming(phi, from), self.brought[&phi]);
            let value = if operations.shapes.stride(phi).is_some() {
                operations.kept(value)
            } else {
                operations.vector(value)
            };
            builder.store(
                mask_of_phis.map_or(value, |mask| builder.select(mask, value, self.read(slot))),
                slot,
            );
        }
        let (yes, slot) = (builder.module().int(1).const_int(1), self.arrivals[&to]);
        match self.is_divergent(to) {
            true => builder.store(
                builder.or(
                    self.read(slot),
                    mask.or(self.active).unwrap_or_else(|| operations.splat(yes)),
                ),
                slot,
            ),
            // Lanes that have parted all meet here sooner or later.
            false => builder.store(yes, slot),
        };
    }
}
