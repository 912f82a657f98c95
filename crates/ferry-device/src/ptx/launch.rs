//! What the runtime must know to shape a launch: how many threads and teams can be used.

use super::constructs::always_runs_once;
use super::constructs::loops::axes;
use super::hardware::{MOST_THREADS, Register, WARP};
use super::league::League;
use super::scopes::{Scope, Scopes};
use crate::analysis::formula;
use crate::analysis::locals;

use crate::analysis::graph::breadth_first;
use ferry_abi::block;
use ferry_abi::formula::Formula;
use ferry_abi::side_table::{Grid, Kernel, Threads};
use ferry_builder::region::{Dimension, Loop, LoopFlags, Marker, Parallel, origin};
use ferry_llvm::{Function, Opcode, Value};

/// For a region of which nothing is known.
const USUAL_THREADS: u64 = 128;
/// Enough warps to hide latency, and few enough that several teams share a multiprocessor.
pub const WIDE_TEAM: u64 = 256;

fn trips(kernel: Function, dimensions: &[Dimension]) -> Option<Formula> {
    formula::product(
        kernel,
        &dimensions.iter().map(|dimension| dimension.count).collect::<Vec<_>>(),
    )
}

/// For the `distribute` loops of a kernel, if they are in its serial code.
pub fn over_teams(kernel: Function, scopes: &Scopes) -> Grid {
    let loops = scopes.calls(Marker::Loop).into_iter().map(|(call, _)| Loop::of(call));
    let distributed = loops.filter(|nest| nest.flags.contains(LoopFlags::DISTRIBUTE));
    Grid::OverTeams { trips: largest(distributed.map(|nest| trips(kernel, &nest.dimensions))) }
}

/// For a kernel that is one `distribute` loop, and so can have a team for each iteration.
pub fn cover_teams(kernel: Function, scopes: &Scopes) -> Option<Grid> {
    let mut loops = scopes.calls(Marker::Loop);
    loops.retain(|&(call, _)| Loop::of(call).flags.contains(LoopFlags::DISTRIBUTE));
    let [(call, _)] = loops[..] else { return None };
    let trips = trips_along_axes(kernel, call).filter(|_| call.function() == kernel)?;
    Some(Grid::CoverTeams { trips, teams_in_block: 1 })
}

fn trips_along_axes(kernel: Function, call: Value) -> Option<Vec<Formula>> {
    let nest = always_runs_once(call, kernel).then(|| Loop::of(call))?;
    axes(&nest.dimensions).into_iter().map(|dimensions| trips(kernel, dimensions)).collect()
}

/// Whether each team looks up the lengths of its loops. Those are mostly short, like the rows of a
/// sparse matrix.
pub fn is_ragged(loops: &[Value]) -> bool {
    let is_looked_up =
        |&call: &Value| Loop::of(call).dimensions.iter().any(|it| is_loaded_by_team(it.count));
    !loops.is_empty() && loops.iter().all(is_looked_up)
}

/// The best team size for a kernel that asks for none, unless the launch will know better. Code for
/// a known size is shorter.
pub fn best_team_size(grid: &Grid, useful: Option<&Formula>) -> Option<u32> {
    let size = match (grid, useful) {
        (Grid::OverThreads { .. }, _) => WIDE_TEAM,
        (_, Some(useful)) => {
            formula::as_constant(useful)?.clamp(1, WIDE_TEAM).next_multiple_of(WARP as u64)
        }
        (_, None) => USUAL_THREADS,
    };
    Some(size as u32)
}

/// Whether a value depends on one that was loaded from an address that differs between teams.
fn is_loaded_by_team(value: Value) -> bool {
    let inputs = |value: Value| {
        let value = origin(value);
        if value.is_instruction() {
            value.operands().into_iter().map(origin).collect()
        } else {
            Vec::new()
        }
    };
    let loads =
        breadth_first([origin(value)], inputs).into_iter().filter(|it| it.is(Opcode::LLVMLoad));
    breadth_first(loads, inputs)
        .into_iter()
        .any(|it| matches!(Register::of(it), Some(Register::Block(_))))
}

/// The block for a grid that covers a loop of constant length.
pub fn constant_block(trips: &[Formula], kernel: &Kernel) -> Option<[u32; 3]> {
    let mut extent = [1; 3];
    for (length, trips) in extent.iter_mut().zip(trips) {
        *length = formula::as_constant(trips).filter(|it| (1..=i32::MAX as u64).contains(it))?;
    }
    let size = kernel.tuned_threads.unwrap_or(WIDE_TEAM as u32);
    Some(match extent {
        [length, 1, 1] => [size.min(length as u32), 1, 1],
        _ => block::shape(extent, size, kernel.is_transposed),
    })
}

/// `None` unless there are some, and all are known.
fn largest(formulas: impl Iterator<Item = Option<Formula>>) -> Option<Formula> {
    let mut all: Vec<Formula> = formulas.collect::<Option<_>>()?;
    all.dedup();
    all.into_iter().reduce(formula::larger)
}

/// The team size that the outermost regions ask for, and the scope of each.
pub fn team_size(
    kernel: Function,
    regions: &[Value],
    league: Option<League>,
) -> (Threads, Vec<Scope>) {
    let regions: Vec<Parallel> = regions.iter().map(|&call| Parallel::of(call)).collect();
    let request = |region: &Parallel| formula::product(kernel, &[region.num_threads]);
    let with_clause: Vec<&Parallel> =
        regions.iter().filter(|region| !region.num_threads.is_zero()).collect();
    let requests: Option<Vec<Formula>> =
        with_clause.iter().map(|&region| request(region)).collect();
    let threads = match requests {
        _ if regions.is_empty() => return (Threads::Serial, Vec::new()),
        None => Threads::Unknown,
        Some(requests) if requests.is_empty() => Threads::Any { useful: None },
        Some(requests)
            if requests.len() == regions.len() && requests.iter().all(|it| *it == requests[0]) =>
        {
            Threads::Exactly(requests[0].clone())
        }
        Some(requests) => {
            let usual = (requests.len() < regions.len()).then(|| formula::constant(USUAL_THREADS));
            Threads::Requested(
                requests.into_iter().chain(usual).reduce(formula::larger).expect("there are some"),
            )
        }
    };
    let limit = league.and_then(|league| league.thread_limit).map(|limit| limit.min(MOST_THREADS));
    let fixed = match &threads {
        Threads::Exactly(request) => {
            limit.zip(formula::as_constant(request)).map(|(limit, request)| limit.min(request))
        }
        _ => limit,
    };
    let scope = |region: &Parallel| {
        let takes_all = region.num_threads.is_zero()
            || matches!(threads, Threads::Exactly(_))
            || fixed
                .zip(region.num_threads.as_unsigned())
                .is_some_and(|(size, request)| request >= size);
        let is_active = region.condition.as_unsigned().is_some_and(|condition| condition != 0);
        if takes_all && is_active { Scope::Whole } else { Scope::Partial }
    };
    let scopes = regions.iter().map(scope).collect();
    (fixed.map_or(threads, |size| Threads::Fixed(size as u32)), scopes)
}

/// The loops that the threads of outermost regions share.
pub fn shared_loops(scopes: &Scopes) -> Vec<Value> {
    let loops = scopes.calls(Marker::Loop).into_iter();
    let shared = loops.filter(|&(call, scope)| {
        scope.has_threads() && Loop::of(call).flags.contains(LoopFlags::FOR)
    });
    shared.map(|(call, _)| call).collect()
}

/// The most threads that can be kept busy, if every region is only loops of known lengths.
pub fn useful_threads(kernel: Function, regions: &[Value], loops: &[Value]) -> Option<Formula> {
    let has_loop =
        |&call: &Value| loops.iter().any(|it| it.function() == Parallel::of(call).body.function);
    let nests = loops.iter().map(|&call| Loop::of(call));
    regions
        .iter()
        .all(has_loop)
        .then(|| largest(nests.map(|nest| trips(kernel, &nest.dimensions))))?
}

/// For loops that are spread over the threads of all teams, if there are any.
pub fn over_threads(kernel: Function, loops: &[Value]) -> Option<Grid> {
    let mut nests: Vec<Loop> = loops.iter().map(|&call| Loop::of(call)).collect();
    nests.retain(|nest| nest.flags.contains(LoopFlags::DISTRIBUTE));
    let trips = largest(nests.iter().map(|nest| trips(kernel, &nest.dimensions)));
    (!nests.is_empty()).then_some(Grid::OverThreads { trips })
}

/// The trips along each axis, for a flat kernel whose threads never work together.
pub fn cover(kernel: Function, scopes: &Scopes, loops: &[Value]) -> Option<Vec<Formula>> {
    let &[call] = loops else { return None };
    let works_alone = |(function, scope): (Function, Scope)| {
        let mut markers = function.calls().into_iter().filter_map(Marker::of);
        !scope.has_threads() || markers.all(|it| it == Marker::Loop)
    };
    let is_combined = Loop::of(call).flags.contains(LoopFlags::DISTRIBUTE);
    trips_along_axes(kernel, call)
        .filter(|_| is_combined && scopes.functions().into_iter().all(works_alone))
}

/// The sizes of the threads' variable-length arrays, as far as they depend on the arguments alone.
pub fn variable_stack_bytes(kernel: Function, scopes: &Scopes) -> Vec<Formula> {
    let module = kernel.module();
    let functions = scopes.functions().into_iter().filter(|&(function, _)| function != kernel);
    let slots = functions.flat_map(|(function, _)| locals::slots(function));
    let bytes = |slot: Value| {
        formula::product(
            kernel,
            &[slot.operand(0), module.const_i64(module.size_of(slot.allocated_type()) as i64)],
        )
    };
    slots.filter(|&slot| locals::fixed_size(slot).is_none()).filter_map(bytes).collect()
}
