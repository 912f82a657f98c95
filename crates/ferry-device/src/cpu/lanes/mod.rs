//! Runs the iterations of an independent loop in vector lanes, where LLVM's vectoriser can't:
//! around inner loops, and through indices that come from a division.
//!
//! The loop stays as it is, and gains a shortcut at its top. If enough iterations are left and
//! the [assumptions](shapes::Assumption) hold for the next few, those run at once. Otherwise one
//! runs the old way, and the loop tries again. That covers the remainder, and the ends of rows.

mod control;
mod cost;
mod nest;
mod operations;
mod shapes;
mod shortcut;

use super::independence::Independence;
use crate::cfg::meeting_points;
use crate::{Result, internal};
use cost::Processor;
use ferry_abi::unit::Lanes;
use ferry_llvm::{Function, TargetMachine};
use nest::Nest;
use shapes::Shapes;

const CLEAN_UP: &str = "sroa,sccp,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,jump-threading,\
    correlated-propagation,simplifycfg,instcombine<no-verify-fixpoint>,adce,simplifycfg,\
    early-cse<memssa>,loop-mssa(licm<allowspeculation>)";

pub fn vectorize(
    function: Function,
    independence: &Independence,
    policy: Lanes,
    machine: &TargetMachine,
) -> Result<()> {
    if policy == Lanes::Never || independence.latches(function).is_empty() {
        return Ok(());
    }
    function.run_passes("loop-simplify,lcssa", Some(machine)).map_err(internal)?;
    let (latches, meeting) = (independence.latches(function), meeting_points(function));
    let (processor, is_private) =
        (Processor::of(function), Independence::private_accesses(function));
    let plan = |nest: Nest| {
        let is_innermost =
            latches.iter().all(|latch| *latch == nest.latch || !nest.contains(*latch));
        if !is_innermost || nest.instructions().any(&is_private) {
            return None;
        }
        let shapes = Shapes::new(&nest, processor.width, &meeting)?;
        let gain = cost::gain(&nest, &shapes, &processor)?;
        let is_beyond_llvm = nest.has_inner_loops() || shapes.divides();
        (policy == Lanes::Always || is_beyond_llvm && gain > cost::LEAST_GAIN)
            .then_some((nest, shapes))
    };
    let mut changed = false;
    for &latch in &latches {
        if let Some((nest, shapes)) = Nest::with_latch(latch).and_then(plan) {
            shortcut::add(&nest, &shapes);
            changed = true;
        }
    }
    if changed {
        function.run_passes(CLEAN_UP, Some(machine)).map_err(internal)?;
    }
    Ok(())
}
