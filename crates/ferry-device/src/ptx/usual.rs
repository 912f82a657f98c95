//! A second entry for the usual launch: one grid of full teams, on aligned arrays that don't overlap,
//! with positive divisors.
//!
//! It assumes only those of these that improve its code, and the runtime tests them.

use super::dimensions;
use super::disjoint::Apart;
use super::divisors::Divisions;
use super::hardware::{GLOBAL_SPACE, has_launch_bounds};
use super::kernel::Lowered;
use crate::analysis::formula;
use crate::analysis::instructions::{accessed, calls_intrinsic};
use crate::analysis::pointers::roots;
use crate::{Result, internal};
use ferry_abi::side_table::{Disjoint, Grid, Kernel, Parameter, WIDEST_ACCESS};
use ferry_llvm::{Builder, Function, Position, TargetMachine, Value};

const IMPROVE: &str = "correlated-propagation,early-cse<memssa>,gvn,loop-mssa(licm),dse,instcombine<no-verify-fixpoint>,simplifycfg";
const UNROLL: &str = "instcombine<no-verify-fixpoint>,correlated-propagation,simplifycfg,\
    loop(indvars,loop-deletion),loop-unroll<O3>";
const WIDEN: &str = "infer-address-spaces,infer-alignment,load-store-vectorizer";
/// In a longer kernel, what it costs to find its place in the grid is no reason for a second entry.
const SHORT_INSTRUCTIONS: usize = 100;
/// The vectoriser is quadratic in the accesses of a block.
const MOST_WIDENED_INSTRUCTIONS: usize = 5000;

/// Takes an optimised entry. The usual one keeps its place and name, and the general code is a
/// copy, which is returned.
pub fn add_entry(
    lowered: &mut Lowered,
    kernel: &mut Kernel,
    is_plain: bool,
    machine: &TargetMachine,
) -> Result<Option<Function>> {
    // Any other may need a copy under a register cap, and there is one of those for a kernel.
    if !has_launch_bounds(lowered.entry) && !matches!(kernel.grid, Grid::Cover { .. }) {
        return Ok(None);
    }
    let (entry, divisions) = match is_plain {
        true => (lowered.entry, Divisions::default()),
        false => Divisions::find(lowered.entry, kernel),
    };
    lowered.entry = entry;
    let (apart, threads) = (Apart::of(entry, kernel), lowered.usual_threads);
    let aligned =
        if is_plain { Vec::new() } else { widened(entry, kernel, apart.as_ref(), machine)? };
    let has_gain = apart.is_some()
        || !aligned.is_empty()
        || threads.is_some()
        || divisions.condition.is_some();
    // A grid is short along y and z, and a loop that is longer must not lose the other gains.
    let lengths: Vec<_> = match &kernel.grid {
        Grid::Cover { trips } => trips.iter().map(formula::as_constant).collect(),
        _ => Vec::new(),
    };
    let is_short = |length: &Option<u64>| length.is_some_and(|it| it <= u16::MAX.into());
    let fits = lengths.len() > 1 && lengths[1..].iter().all(is_short);
    let whole_axes = if has_gain && !fits { 1 } else { 3 };
    let is_first = |&index: &usize| matches!(kernel.parameters[index], Parameter::First(axis) if axis < whole_axes);
    let firsts: Vec<usize> = (0..kernel.parameters.len()).filter(is_first).collect();
    if !has_gain && (firsts.is_empty() || entry.instructions().len() > SHORT_INSTRUCTIONS) {
        return Ok(None);
    }

    let arguments = |indices: &[usize]| {
        let argument = |&index: &usize| match kernel.parameters[index] {
            Parameter::Argument(argument) => Some(argument),
            _ => None,
        };
        indices.iter().filter_map(argument).collect()
    };
    let assumed_axes = if firsts.is_empty() { 0 } else { whole_axes };
    kernel.disjoint = Some(Disjoint {
        symbol: kernel.symbol.clone(),
        written: apart.as_ref().map(|it| arguments(&it.written)).unwrap_or_default(),
        read: apart.as_ref().map(|it| arguments(&it.read_only)).unwrap_or_default(),
        aligned: arguments(&aligned),
        whole_axes: assumed_axes,
        threads,
        condition: divisions.condition.clone(),
    });
    kernel.symbol += if apart.is_some() { "_overlapping" } else { "_general" };
    let general = entry.duplicate(&kernel.symbol);
    divisions.multiply();
    for first in firsts.into_iter().map(|index| entry.parameters()[index]) {
        first.replace_uses(first.ty().zero());
    }
    for (&parameter, count) in kernel.parameters.iter().zip(entry.parameters()) {
        if let Parameter::Count(axis) = parameter
            && axis < assumed_axes
            && let Some(&Some(length)) = lengths.get(usize::from(axis))
        {
            count.replace_uses(count.ty().const_int(length as i64));
        }
    }
    if let Some(size) = threads {
        dimensions::assume_team_size(entry, size as i32);
        entry.run_passes(UNROLL, Some(machine)).map_err(internal)?;
    }
    assume(entry, apart.as_ref(), &aligned, machine)?;
    Ok(Some(general))
}

fn assume(
    entry: Function,
    apart: Option<&Apart>,
    aligned: &[usize],
    machine: &TargetMachine,
) -> Result<()> {
    apart.inspect(|apart| apart.assume(entry));
    entry.run_passes(IMPROVE, Some(machine)).map_err(internal)?;
    if aligned.is_empty() { Ok(()) } else { widen(entry, aligned, machine) }
}

/// Merges accesses through the parameters that are aligned. LLVM would also load the bytes between
/// and after them, which the program may not own. So that is undone, and it then forgets the alignment.
fn widen(entry: Function, aligned: &[usize], machine: &TargetMachine) -> Result<()> {
    let (module, parameters) = (entry.module(), entry.parameters());
    aligned
        .iter()
        .for_each(|&it| entry.add_flag_at(Position::Parameter(it), "align", WIDEST_ACCESS));
    entry.run_passes(WIDEN, Some(machine)).map_err(internal)?;
    aligned.iter().for_each(|&it| entry.remove_flag_at(Position::Parameter(it), "align"));
    let is_ours = |address: Value| {
        roots(address).iter().any(|root| aligned.iter().any(|&it| parameters[it] == *root))
    };
    let is_masked =
        |&call: &Value| calls_intrinsic(call, "llvm.masked.load") && is_ours(call.operand(0));
    entry.calls().into_iter().filter(is_masked).for_each(load_lanes);
    for access in entry.instructions() {
        if let Some((_, ty)) = accessed(access).filter(|it| is_ours(it.0)) {
            access.set_alignment(access.alignment().min(module.align_of(ty)));
        }
    }
    Ok(())
}

/// Replaces a load under a constant mask, from an address that is aligned for the whole vector.
fn load_lanes(call: Value) {
    let (builder, ty, module) = (Builder::before(call), call.ty(), call.function().module());
    let lanes = (0..ty.length() as u32)
        .filter(|&it| call.operand(1).element(it).is_some_and(|it| !it.is_zero()));
    let load = |vector, lane: u32| {
        let (lane, element) = (module.const_i32(lane as i32), ty.parts()[0]);
        builder.insert_element(
            vector,
            builder.load(element, builder.gep(element, call.operand(0), &[lane])),
            lane,
        )
    };
    call.replace(lanes.fold(call.operand(2), load));
}

/// The parameters through which there would be fewer accesses, if they were aligned.
fn widened(
    entry: Function,
    kernel: &Kernel,
    apart: Option<&Apart>,
    machine: &TargetMachine,
) -> Result<Vec<usize>> {
    let pointer = entry.module().ptr_in(GLOBAL_SPACE);
    let before = access_counts(entry);
    let is_candidate = |&index: &usize| {
        matches!(kernel.parameters[index], Parameter::Argument(_))
            && entry.parameters()[index].ty() == pointer
            && before[index] > 1
    };
    let mut candidates: Vec<usize> = (0..before.len()).filter(is_candidate).collect();
    if candidates.is_empty() || entry.instructions().len() > MOST_WIDENED_INSTRUCTIONS {
        return Ok(Vec::new());
    }
    let trial = entry.duplicate("");
    assume(trial, apart, &[], machine)?;
    widen(trial, &[], machine)?;
    let without = access_counts(trial);
    widen(trial, &candidates, machine)?;
    let with = access_counts(trial);
    trial.erase();
    candidates.retain(|&index| with[index] < without[index]);
    Ok(candidates)
}

/// For each parameter.
fn access_counts(entry: Function) -> Vec<usize> {
    let addresses = entry.instructions().into_iter().filter_map(accessed);
    let all: Vec<_> = addresses.flat_map(|(address, _)| roots(address)).collect();
    entry.parameters().iter().map(|it| all.iter().filter(|&root| root == it).count()).collect()
}
