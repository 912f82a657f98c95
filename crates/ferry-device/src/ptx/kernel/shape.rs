//! Picks the grid and the team size, from among those that the plan allows.

use super::{Lowering, shared_bytes};
use crate::analysis::effects::Effects;
use crate::analysis::formula;
use crate::analysis::strides;
use crate::plan::{KernelPlan, proved};
use crate::ptx::dimensions;
use crate::ptx::hardware::{self, WARP};
use crate::ptx::launch::{self, WIDE_TEAM};
use crate::ptx::scopes::Scope;
use crate::ptx::walks::Walk;
use ferry_abi::formula::Operator;
use ferry_abi::side_table::{Grid, Mode, Threads};
use ferry_builder::region::{Loop, Marker};
use ferry_llvm::{Function, Value};

const PACKED_TEAMS: u32 = 4;

impl Lowering<'_> {
    /// For the `distribute` loops of the serial code.
    pub(super) fn choose_grid_of_teams(&mut self) {
        if self.league.is_none() {
            return;
        }
        let covering = proved(&self.plan.cover).zip(launch::cover_teams(self.main, &self.scopes));
        (self.kernel.serial, self.kernel.grid) = covering
            .filter(|_| self.kernel.spread.is_none())
            .unwrap_or_else(|| (None, launch::over_teams(self.main, &self.scopes)));
    }

    pub(super) fn choose_team_size(&mut self) {
        let loops = launch::shared_loops(&self.scopes);
        if let Some(grid) =
            launch::over_threads(self.main, &loops).filter(|_| self.league.is_some())
        {
            (self.kernel.serial, self.kernel.grid) = (None, grid);
        }
        if !matches!(self.kernel.threads, Threads::Any { .. }) {
            return;
        }
        let calls: Vec<Value> = self.regions.iter().map(|&(call, _)| call).collect();
        let is_ragged = self.league.is_some() && launch::is_ragged(&loops);
        let warp = || formula::constant(WARP as u64);
        let useful = match self.special.has_warp_teams {
            true => Some(warp()),
            false => {
                launch::useful_threads(self.main, &calls, &loops).or_else(|| is_ragged.then(warp))
            }
        };
        // One kernel may size a buffer for each thread of another, so all that ask get the usual size.
        let asks = |kernel: &KernelPlan, effects| kernel.effects.intersects(effects);
        let is_compared = asks(self.plan, Effects::ASKS_LEVELS | Effects::ASKS_ANY_THREAD)
            && self.facts.plan.kernels.iter().any(|it| asks(it, Effects::ASKS_LEVELS));
        let useful = useful.filter(|_| !is_compared);
        let is_free = self.has_open_team_size() && proved(&self.plan.any_team_size).is_some();
        let size = launch::best_team_size(&self.kernel.grid, useful.as_ref()).filter(|_| is_free);
        self.kernel.threads = size.map_or(Threads::Any { useful }, Threads::Fixed);
    }

    pub(super) fn usual_threads(&self) -> Option<u32> {
        let Threads::Any { useful: useful @ Some(_) } = &self.kernel.threads else { return None };
        let is_open = self.has_open_team_size()
            && matches!(self.kernel.grid, Grid::CoverTeams { .. } | Grid::OverTeams { .. })
            && self.kernel.spread.is_none()
            && !self.facts.plan.is_plain;
        launch::best_team_size(&self.kernel.grid, useful.as_ref()).filter(|_| is_open)
    }

    fn has_open_team_size(&self) -> bool {
        self.league.is_some_and(|league| !league.has_thread_limit)
    }

    /// For a flat kernel, whose one region shares its loop among the threads of all teams.
    pub(super) fn choose_grid_of_threads(&mut self) {
        let (Mode::Flat, Some(league), &[(_, scope)]) =
            (self.kernel.mode, self.league, &self.regions[..])
        else {
            return;
        };
        // Each team pays to combine its result.
        self.kernel.accepts_fewer_teams =
            league.may_shrink && !self.scopes.calls(Marker::Reduce).is_empty();
        let loops = launch::shared_loops(&self.scopes);
        let (&[call], Scope::Whole) = (&loops[..], scope) else { return };
        let (nest, trips) = (Loop::of(call), launch::cover(self.main, &self.scopes, &loops));
        if let (Some(serial), Some(trips)) = (proved(&self.plan.cover), trips) {
            self.kernel.is_transposed = strides::is_transposed(&nest);
            self.kernel.block = launch::constant_block(&trips, self.kernel);
            let size = self.kernel.block.map(|block| block.iter().product());
            self.kernel.threads = size.map_or(Threads::Any { useful: None }, Threads::Fixed);
            (self.kernel.serial, self.kernel.grid) = (serial, Grid::Cover { trips });
        } else if let Grid::OverThreads { trips } = &mut self.kernel.grid {
            let may_be_fewer = self.kernel.accepts_fewer_teams && trips.is_some();
            self.walk = Walk::choose(&nest, &self.facts.plan.of_loop(call), may_be_fewer);
            if let (Some(trips), true, grain @ 2..) = (trips, may_be_fewer, self.walk.grain(&nest))
            {
                let rounded =
                    formula::binary(Operator::Add, trips.clone(), formula::constant(grain - 1));
                *trips =
                    formula::binary(Operator::DivideUnsigned, rounded, formula::constant(grain));
            }
        }
    }

    pub(super) fn finish_shape(&mut self, entry: Function) {
        let is_open =
            matches!(self.kernel.threads, Threads::Any { .. }) && self.has_open_team_size();
        if is_open && !matches!(self.kernel.grid, Grid::Cover { .. }) {
            hardware::limit_block(entry, WIDE_TEAM);
        }
        // A multiprocessor holds fewer blocks than warps, so teams of one warp go several to a block.
        let can_pack = dimensions::is_one_warp(self.kernel)
            && self.regions.iter().all(|&(_, scope)| scope == Scope::Whole)
            && shared_bytes(entry) == 0
            && self.kernel.dynamic_shared_bytes.is_none();
        if let (Grid::CoverTeams { teams_in_block, .. }, true) = (&mut self.kernel.grid, can_pack) {
            *teams_in_block = PACKED_TEAMS;
        }
    }
}
