//! Runs the iterations of an independent loop in vector lanes, where LLVM's vectoriser can't:
//! around inner loops, through indices that come from a division, and into a real maximum.
//!
//! The loop stays as it is, and gains a shortcut at its top. If enough iterations are left and
//! the [assumptions](shapes::Assumption) hold for the next few, those run at once. Otherwise one
//! runs the old way, and the loop tries again. That covers the remainder, and the ends of rows.

mod control;
mod cost;
mod operations;
mod shapes;
mod shortcut;

use super::accumulators::Operator;
use super::independence::Independence;
use super::nest::Nest;
use crate::cfg::meeting_points;
use cost::Processor;
use ferry_abi::unit::Lanes;
use ferry_llvm::{Block, Function};
pub use shapes::Shapes;

/// Takes the loops that suit it from among `latches`, and returns whether there were any.
pub fn vectorize(function: Function, latches: &[Block], policy: Lanes) -> bool {
    let (meeting, processor) = (meeting_points(function), Processor::of(function));
    let is_private = Independence::private_accesses(function);
    let plan = |nest: Nest| {
        let is_innermost =
            latches.iter().all(|latch| *latch == nest.latch || !nest.contains(*latch));
        if policy == Lanes::Never || !is_innermost || nest.instructions().any(&is_private) {
            return None;
        }
        let shapes = Shapes::new(&nest, processor.width, &meeting)?;
        let gain = cost::gain(&nest, &shapes, &processor)?;
        let is_beyond_llvm = nest.has_inner_loops()
            || shapes.divides()
            || nest.accumulators.iter().any(|it| matches!(it.operator, Operator::Choice { .. }));
        (policy == Lanes::Always || is_beyond_llvm && gain > cost::LEAST_GAIN)
            .then_some((nest, shapes))
    };
    let planned = latches.iter().filter_map(|&latch| Nest::with_latch(latch).and_then(plan));
    planned.map(|(nest, shapes)| shortcut::add(&nest, &shapes)).count() > 0
}
