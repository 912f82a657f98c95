//! The constructs inside a team, lowered for the scope that each stands in.

pub mod loops;
pub mod reductions;
pub mod synchronization;

use super::dimensions::is_one_warp;
use super::hardware::{self, Style};
use super::scopes::Scope;
use super::thread_state::Item;
use crate::cfg::cycles;
use ferry_abi::side_table::{Kernel, Mode};
use ferry_builder::region::{Body, Marker, Parallel};
use ferry_llvm::{Builder, Function, Value};

/// The threads of the innermost region at some point in the code.
#[derive(Clone, Copy)]
pub struct Group {
    pub scope: Scope,
    /// How they wait for each other.
    pub style: Style,
    pub is_one_warp: bool,
}

impl Group {
    pub fn new(scope: Scope, kernel: &Kernel) -> Self {
        let has_idlers = kernel.mode == Mode::Generic || scope == Scope::Partial;
        Self {
            scope,
            style: if has_idlers { Style::WithIdlers } else { Style::Aligned },
            is_one_warp: is_one_warp(kernel),
        }
    }

    pub fn thread(self, builder: &Builder) -> Value {
        if self.scope.has_threads() {
            hardware::thread(builder)
        } else {
            builder.module().const_i32(0)
        }
    }

    pub fn size(self, builder: &Builder) -> Value {
        match self.scope {
            Scope::Whole => hardware::team_size(builder),
            Scope::Partial => Item::RegionThreads.load(builder),
            Scope::Team | Scope::Nested => builder.module().const_i32(1),
        }
    }
}

/// How many threads an outermost region gets.
pub fn region_size(builder: &Builder, region: &Parallel) -> Value {
    let (all, one) = (hardware::team_size(builder), builder.module().const_i32(1));
    let or = |first: Value, second: Value| builder.select(builder.is_nonzero(first), first, second);
    let wanted = or(region.num_threads, or(Item::NextThreads.load(builder), all));
    builder.select(builder.is_nonzero(region.condition), builder.umin(wanted, all), one)
}

/// Whether each thread runs an instruction at most once in a launch.
pub fn runs_once(instruction: Value, kernel: Function) -> bool {
    let function = instruction.function();
    let is_entered_once = || {
        Body::user(function).is_some_and(|(call, _)| {
            Marker::of(call) == Some(Marker::Parallel) && runs_once(call, kernel)
        })
    };
    (function == kernel || is_entered_once())
        && !cycles(function).iter().any(|cycle| cycle.contains(&instruction.block()))
}
