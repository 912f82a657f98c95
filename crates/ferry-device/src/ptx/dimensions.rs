//! Tells the optimiser and `ptxas` the dimensions of a launch, where they are known now.

use super::hardware::{self, Barrier, MOST_THREADS, Register, WARP};
use crate::analysis::call_graph::reachable;
use crate::analysis::formula;
use ferry_abi::side_table::{Grid, Kernel, Threads};
use ferry_llvm::{Builder, Function, Value};

pub fn apply(entry: Function, kernel: &Kernel) {
    let module = entry.module();
    let size = match kernel.threads {
        Threads::Fixed(size) => Some(size),
        Threads::Serial => Some(1),
        _ => None,
    };
    let (rows, trips) = match &kernel.grid {
        Grid::Cover { .. } if size.is_none() => return,
        Grid::Cover { trips } => (1, &trips[..]),
        Grid::CoverTeams { teams_in_block, .. } => (*teams_in_block, &[][..]),
        _ => (1, &[][..]),
    };
    let block = kernel.block.map_or([size, Some(rows), Some(1)], |block| block.map(Some));
    if let [Some(x), Some(y), Some(z)] = block {
        hardware::require_block(entry, [x, y, z]);
    }
    if let Threads::Exactly(request) = &kernel.threads
        && let Some(most @ 1..=MOST_THREADS) = formula::as_constant(request)
    {
        hardware::limit_block(entry, most);
    }
    let width = |axis: u8| block[usize::from(axis)];
    let blocks = |axis: u8| {
        let trips = formula::as_constant(trips.get(usize::from(axis))?)?;
        Some(trips.div_ceil(width(axis)?.into()) as u32)
    };
    for call in reachable(&[entry]).into_iter().flat_map(Function::calls) {
        if rows > 1 && Barrier::of(call) == Some(Barrier::Block) {
            // The team is one warp, and the block's other warps are other teams.
            hardware::warp_barrier(&Builder::before(call), module.const_i32(-1));
            call.erase();
            continue;
        }
        match Register::of(call) {
            Some(Register::BlockSize(axis)) => {
                width(axis).into_iter().for_each(|it| call.replace(module.const_i32(it as i32)))
            }
            Some(Register::Thread(axis)) => {
                width(axis).into_iter().for_each(|it| bound(call, it as i32))
            }
            Some(Register::Block(axis)) => {
                blocks(axis).into_iter().for_each(|it| bound(call, it as i32))
            }
            _ => {}
        }
    }
}

/// For an entry's own code. What it calls also serves teams of other sizes.
pub fn assume_team_size(entry: Function, size: i32) {
    for call in entry.calls() {
        match Register::of(call) {
            Some(Register::BlockSize(0)) => call.replace(entry.module().const_i32(size)),
            Some(Register::Thread(0)) => bound(call, size),
            _ => {}
        }
    }
}

fn bound(call: Value, end: i32) {
    let module = call.function().module();
    if end == 1 {
        return call.replace(module.const_i32(0));
    }
    let ends = [0, end].map(|it| module.metadata_value(module.const_i32(it)));
    call.set_metadata("range", Some(module.metadata_node(&ends)));
}

/// Whether each team is exactly one warp.
pub fn is_one_warp(kernel: &Kernel) -> bool {
    kernel.threads == Threads::Fixed(WARP as u32)
}
