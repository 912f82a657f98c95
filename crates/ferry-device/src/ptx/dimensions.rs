//! Tells the optimiser and `ptxas` the dimensions of a launch, where they are known now.

use super::formula;
use super::hardware::WARP;
use crate::call_graph::reachable;
use ferry_abi::side_table::{Grid, Kernel, Threads};
use ferry_llvm::{Builder, Function, Value};

pub fn apply(entry: Function, kernel: &Kernel) {
    let module = entry.module();
    let size = match kernel.threads {
        Threads::Fixed(size) => Some(size as i32),
        Threads::Serial => Some(1),
        _ => None,
    };
    let (rows, blocks) = match &kernel.grid {
        Grid::Cover { .. } if size.is_none() => return,
        Grid::Cover { trips } => (
            1,
            formula::as_constant(&trips[0])
                .zip(size)
                .map(|(trips, size)| trips.div_ceil(size as u64)),
        ),
        Grid::CoverTeams { teams_in_block, .. } => (*teams_in_block as i32, None),
        _ => (1, None),
    };
    if let Some(size) = size {
        entry.set_attribute("nvvm.reqntid", &format!("{size},{rows}"));
    }
    if let Threads::Exactly(request) = &kernel.threads
        && let Some(most @ 1..=1024) = formula::as_constant(request)
    {
        entry.set_attribute("nvvm.maxntid", &most.to_string());
    }
    let bound = |call: Value, end: i32| match end {
        1 => call.replace(module.const_i32(0)),
        _ => call.set_metadata(
            "range",
            Some(
                module
                    .metadata_node(&[0, end].map(|it| module.metadata_value(module.const_i32(it)))),
            ),
        ),
    };
    for call in reachable(&[entry]).into_iter().flat_map(Function::calls) {
        let called = call.called_value();
        if rows > 1 && called.is_inline_assembly() && called.assembly_text().starts_with("bar") {
            // The team is one warp, and the block's other warps are other teams.
            Builder::before(call)
                .call(module.intrinsic("llvm.nvvm.bar.warp.sync", &[]), &[module.const_i32(-1)]);
            call.erase();
            continue;
        }
        match (called.name().strip_prefix("llvm.nvvm.read.ptx.sreg."), size, blocks) {
            (Some("ntid.x"), Some(size), _) => call.replace(module.const_i32(size)),
            (Some("tid.x"), Some(size), _) => bound(call, size),
            (Some("ntid.y"), ..) => call.replace(module.const_i32(rows)),
            (Some("tid.y"), ..) => bound(call, rows),
            (Some("ctaid.x"), _, Some(blocks)) => bound(call, blocks as i32),
            _ => {}
        }
    }
}

/// Whether each team is exactly one warp.
pub fn is_one_warp(kernel: &Kernel) -> bool {
    kernel.threads == Threads::Fixed(WARP as u32)
}
