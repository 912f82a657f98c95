//! Lowers one kernel: the passes, in order.

use super::constructs::reductions::{Reductions, needs_help};
use super::constructs::{Group, loops, runs_once, synchronization};
use super::escape::{Escapes, Side};
use super::generic::Workers;
use super::hardware::{Barriers, SHARED_SPACE};
use super::homes::{self, Homes, Overlaps, SHARED_BYTES, Sharing};
use super::league::{self, League};
use super::legalize::atomics;
use super::scopes::{Observers, Scope, Scopes};
use super::spmd::{self, Plan};
use super::{captures, dimensions, entry, launch, locals, simplify};
use crate::call_graph::{below, reachable, symbols_in};
use crate::{Result, source};
use ferry_abi::side_table::{Grid, Kernel, Mode, Remark, Threads, Variable};
use ferry_abi::unit::{Globalize, Settings};
use ferry_builder::region::{Loop, LoopFlags, Marker, Parallel};
use ferry_diagnostic::Location;
use ferry_llvm::{Function, Value};
use std::collections::HashSet;

/// Inlining stops here, and the regions that are still in callees make the kernel generic.
const MOST_INLINED_CALLS: usize = 1000;
/// For the slot's number, and for padding between the runtime's own variables.
const RESERVED_SHARED_BYTES: u64 = 64;

const PACKED_TEAMS: u32 = 4;

/// What is known of the whole program.
pub struct Facts<'a> {
    pub settings: &'a Settings,
    pub sensitive: HashSet<Function>,
    pub observers: Observers,
    /// Those that reach `omp_set_num_threads`.
    pub thread_setters: HashSet<Function>,
    pub barriers: Barriers,
}

struct Lowering<'a> {
    main: Function,
    kernel: &'a mut Kernel,
    facts: &'a Facts<'a>,
    scopes: Scopes<'a>,
    league: Option<League>,
    /// The program neither asks for a number of teams nor can tell what it got.
    chooses_teams: bool,
    observes_threads: bool,
    /// The outermost `parallel` calls.
    regions: Vec<(Value, Scope)>,
}

pub struct Lowered {
    pub entry: Function,
    /// Those that left the stack.
    pub variables: Vec<Variable>,
    /// It may store the address of a local in global memory.
    pub publishes_locals: bool,
}

pub fn lower(main: Function, kernel: &mut Kernel, facts: &Facts) -> Result<Lowered> {
    let observes =
        [&facts.observers.of_teams, &facts.observers.of_threads].map(|all| all.contains(&main));
    let league = league::dissolve(main, observes == [false; 2]);
    let scopes = Scopes::new(main, &facts.sensitive);
    let chooses_teams = league.is_some_and(|league| !league.has_num_teams) && !observes[0];
    let mut lowering = Lowering {
        main,
        kernel,
        facts,
        scopes,
        league,
        chooses_teams,
        observes_threads: observes[1],
        regions: Vec::new(),
    };
    lowering.flatten_serial_code()?;
    lowering.enter_regions();
    lowering.lower()
}

impl Lowering<'_> {
    /// Lowers the serial code's own constructs, and brings its regions into the kernel's function.
    fn flatten_serial_code(&mut self) -> Result<()> {
        if self.league.is_some() {
            let covering = launch::cover_teams(self.main).filter(|_| self.chooses_teams);
            self.kernel.grid =
                covering.unwrap_or_else(|| launch::over_teams(self.main, &self.scopes));
        }
        self.lower_loops_and_synchronization(|scope| scope == Scope::Team);
        let mut budget = MOST_INLINED_CALLS;
        let has_region = |function: &Function| {
            function.calls().into_iter().any(|it| Marker::of(it) == Some(Marker::Parallel))
        };
        let should_inline = |call: &Value| {
            let Some(callee) = call.callee().filter(|&callee| self.scopes.of(callee).is_some())
            else {
                return false;
            };
            let callees = below(callee);
            !callees.contains(&callee) && callees.iter().chain([&callee]).any(has_region)
        };
        loop {
            let calls: Vec<Value> =
                self.main.calls().into_iter().filter(should_inline).take(budget).collect();
            budget -= calls.len();
            if calls.into_iter().filter(|call| call.inline()).count() == 0 {
                break;
            }
        }
        for (function, _) in self.scopes.functions() {
            simplify::serial_code(function, self.facts.settings)?;
            captures::pass_by_value(function, self.facts.settings)?;
        }
        simplify::serial_code(self.main, self.facts.settings)
    }

    fn enter_regions(&mut self) {
        let calls: Vec<Value> =
            self.scopes.calls(Marker::Parallel).into_iter().map(|(call, _)| call).collect();
        let sets_threads = self.facts.thread_setters.contains(&self.main);
        let (threads, scopes) = launch::team_size(self.main, &calls, self.league, sets_threads);
        self.kernel.threads = threads;
        self.regions = calls.iter().copied().zip(scopes).collect();
        for &(call, scope) in &self.regions {
            self.scopes.enter_region(call, scope);
            synchronization::drop_closing_barriers(Parallel::of(call).body.function);
        }
        let loops = launch::shared_loops(&self.scopes);
        if let Some(grid) =
            launch::over_threads(self.main, &loops).filter(|_| self.league.is_some())
        {
            self.kernel.grid = grid;
        }
        if matches!(self.kernel.threads, Threads::Any { .. }) {
            let useful = launch::useful_threads(self.main, &calls, &loops);
            let is_free = !self.observes_threads
                && self.league.is_some_and(|league| !league.has_thread_limit);
            let size = launch::unobserved_team_size(&self.kernel.grid, useful.as_ref(), &loops)
                .filter(|_| is_free);
            self.kernel.threads = size.map_or(Threads::Any { useful }, Threads::Fixed);
        }
    }

    fn lower(mut self) -> Result<Lowered> {
        let (main, settings, barriers) = (self.main, self.facts.settings, &self.facts.barriers);
        let escapes = Escapes::analyze(main, &self.scopes);
        let (plan, mut sharing) = self.choose_mode(&escapes)?;
        let is_generic = self.kernel.mode == Mode::Generic;
        let mut shown = escapes.shown_by_threads(&self.scopes);
        if settings.globalize == Globalize::Never {
            (sharing, shown) = Default::default();
        }
        let overlaps =
            Overlaps::find(main, sharing.keys().filter_map(|&it| Some(escapes.local(it)?.slot)));
        let serial_atomics = self.guard_atomics(&escapes, &sharing, &shown);
        let mut homes = Homes::default();
        homes.place_threads_variables(&escapes, &shown);
        self.kernel.stack_bytes = launch::variable_stack_bytes(main, &self.scopes);

        if let Some(plan) = &plan {
            self.try_flat(plan, &escapes, &sharing, &shown);
        }
        self.lower_loops_and_synchronization(|scope| scope != Scope::Team);
        let mut reductions = Reductions::new(main, plan.is_some(), barriers);
        let (serial_reductions, others): (Vec<_>, Vec<_>) = self
            .scopes
            .calls(Marker::Reduce)
            .into_iter()
            .partition(|&(_, scope)| scope == Scope::Team);
        others.into_iter().for_each(|(call, scope)| {
            reductions.lower(call, Group::new(scope, self.kernel).at(call))
        });

        let timelines = plan.as_ref().map(spmd::guards::insert);
        let calls: Vec<Value> = self.regions.iter().map(|&(call, _)| call).collect();
        let workers = is_generic.then(|| Workers::new(main, &calls, barriers));
        let budget = SHARED_BYTES.saturating_sub(shared_bytes(main) + RESERVED_SHARED_BYTES);
        let options = homes::Options {
            scheme: settings.globalize,
            budget,
            packs: settings.optimization > 0,
            overlaps: &overlaps,
        };
        homes.place_team_variables(&escapes, &sharing, &options);
        if let Some(timelines) = timelines {
            let closed = self
                .regions
                .iter()
                .filter(|&&(call, scope)| spmd::ends_in_barrier(call, scope, barriers));
            let closed = closed.map(|&(call, _)| call).collect();
            let first =
                spmd::barriers::place(&timelines, |object| homes.class(object), &closed, barriers);
            if let Some(location) = first.filter(|_| self.kernel.mode == Mode::Flat) {
                self.kernel.mode = Mode::Spmd;
                self.explain_mode(
                    location,
                    "this region may overwrite what the serial code reads, so it waits",
                );
            }
        }
        serial_reductions.into_iter().for_each(|(call, scope)| {
            reductions.lower(call, Group::new(scope, self.kernel).at(call))
        });
        if plan.is_some() {
            self.regions
                .iter()
                .for_each(|&(call, scope)| spmd::lower_region(call, scope, barriers));
        }
        serial_atomics.into_iter().for_each(atomics::allow_stack);

        self.kernel.reduction_bytes = reductions.scratch_bytes;
        self.kernel.record_bytes = homes.record_bytes;
        self.kernel.shown_bytes = homes.shown_bytes;
        self.kernel.uses_sharing_stack = homes.has_team_stack || homes.has_thread_stacks;
        let entry = entry::build(main, self.kernel, &homes, workers.as_ref(), barriers);
        self.pack_teams(entry);
        dimensions::apply(entry, self.kernel);
        Ok(Lowered {
            entry,
            variables: homes.variables,
            publishes_locals: escapes.publishes_locals(),
        })
    }

    fn lower_loops_and_synchronization(&self, is_chosen: impl Fn(Scope) -> bool) {
        let barriers = &self.facts.barriers;
        let is_covered = |call: Value| match self.kernel.grid {
            Grid::Cover { .. } | Grid::CoverTeams { .. } => {
                Loop::of(call).flags.contains(LoopFlags::DISTRIBUTE)
            }
            _ => false,
        };
        // A body comes after the function that it is inlined into, and must be lowered before it.
        for (function, scope) in
            self.scopes.functions().into_iter().rev().filter(|&(_, scope)| is_chosen(scope))
        {
            for call in function.calls() {
                let group = Group::new(scope, self.kernel).at(call);
                match Marker::of(call) {
                    Some(Marker::Loop) if is_covered(call) => loops::cover(call),
                    Some(Marker::Loop) => loops::lower(call, group, barriers),
                    _ => synchronization::lower(call, group, barriers),
                }
            }
        }
    }

    /// Returns the plan for SPMD mode, if that is the choice, and the team's variables that must move.
    fn choose_mode(&mut self, escapes: &Escapes) -> Result<(Option<Plan>, Sharing)> {
        let main = self.main;
        let large = homes::too_large(main, escapes);
        self.kernel.mode = Mode::Spmd;
        if self.regions.is_empty() {
            self.explain_mode(
                self.kernel.location.clone(),
                "it has no `parallel` region, so each team has one thread",
            );
            return Ok((None, large));
        }
        let mut obstacle = self.obstacle_to_spmd();
        if obstacle.is_none() {
            let mut sharing = large.clone();
            let plan = Plan::new(main, escapes, &mut sharing, |call| needs_help(call, main))?;
            if self.facts.settings.globalize != Globalize::Never || sharing.is_empty() {
                return Ok((Some(plan), sharing));
            }
            obstacle = Some((
                self.kernel.location.clone(),
                "`-fopenmp-cuda-mode` keeps shared variables on thread 0's stack",
            ));
        }
        self.kernel.mode = Mode::Generic;
        obstacle.into_iter().for_each(|(location, text)| self.explain_mode(location, text));
        let accessed = escapes.seen_by_threads.iter().filter(|(object, usage)| {
            usage.is_accessed()
                && escapes
                    .local(**object)
                    .is_some_and(|it| self.scopes.of(it.slot.function()).is_some())
        });
        Ok((
            None,
            large
                .into_iter()
                .chain(accessed.map(|(&object, _)| (object, escapes.how_accessed(object))))
                .collect(),
        ))
    }

    fn obstacle_to_spmd(&self) -> Option<(Location, &'static str)> {
        let here = self.kernel.location.clone();
        if let Some(&(call, _)) = self.regions.iter().find(|(call, _)| call.function() != self.main)
        {
            Some((
                source::location(call),
                "this `parallel` region is reached through recursion, or very many calls",
            ))
        } else if self.facts.thread_setters.contains(&self.main) {
            Some((here, "it calls `omp_set_num_threads`; a `num_threads` clause would do the same"))
        } else {
            self.facts.settings.force_generic.then_some((here, "`-fferry-mode=generic` was given"))
        }
    }

    fn explain_mode(&mut self, location: Location, text: &str) {
        self.kernel.mode_reasons.push(Remark { location, text: text.to_owned() });
    }

    /// A flat kernel is an SPMD one that turned out to need nothing.
    fn try_flat(&mut self, plan: &Plan, escapes: &Escapes, sharing: &Sharing, shown: &Sharing) {
        let (first, scope) = self.regions[0];
        if let Some(local) = sharing.keys().find_map(|&object| escapes.local(object)) {
            self.explain_mode(
                locals::location(local.slot),
                &format!("its threads share {}", locals::quoted(local.slot)),
            );
        }
        if !shown.is_empty() {
            self.explain_mode(
                source::location(first),
                "its threads show each other their own variables",
            );
        }
        self.kernel.mode_reasons.extend(plan.first_side_effect(escapes, sharing));
        if self.regions.len() > 1 || !runs_once(first, self.main) {
            self.explain_mode(
                source::location(first),
                "a team enters more than one `parallel` region, or this one repeatedly",
            );
        }
        if !self.kernel.mode_reasons.is_empty() {
            return;
        }
        self.kernel.mode = Mode::Flat;
        let loops = launch::shared_loops(&self.scopes);
        let is_free = self.chooses_teams && !self.observes_threads && scope == Scope::Whole;
        if let Some(trips) = launch::cover(self.main, &self.scopes, &loops).filter(|_| is_free) {
            self.kernel.threads = launch::constant_block(&trips)
                .map_or(Threads::Any { useful: None }, Threads::Fixed);
            self.kernel.grid = Grid::Cover { trips };
        }
    }

    /// Returns those in the kernel's own function, whose shape must stay as it is for now.
    fn guard_atomics(&self, escapes: &Escapes, sharing: &Sharing, shown: &Sharing) -> Vec<Value> {
        let is_on_stack = |object| {
            escapes.local(object).is_some()
                && !sharing.contains_key(&object)
                && !shown.contains_key(&object)
        };
        let mut serial = Vec::new();
        for (function, scope) in self.scopes.functions() {
            let side = if scope == Scope::Team { Side::Team } else { Side::Thread };
            for atomic in function.instructions() {
                if atomics::address(atomic)
                    .is_some_and(|address| escapes.targets(address, side).any(is_on_stack))
                {
                    if function == self.main {
                        serial.push(atomic)
                    } else {
                        atomics::allow_stack(atomic)
                    }
                }
            }
        }
        serial
    }

    /// A multiprocessor holds fewer blocks than warps, so teams of one warp go several to a block.
    fn pack_teams(&mut self, entry: Function) {
        let can_pack = dimensions::is_one_warp(self.kernel)
            && !self.observes_threads
            && self.regions.iter().all(|&(_, scope)| scope == Scope::Whole)
            && shared_bytes(entry) == 0;
        if let (Grid::CoverTeams { teams_in_block, .. }, true) = (&mut self.kernel.grid, can_pack) {
            *teams_in_block = PACKED_TEAMS;
        }
    }
}

/// The shared memory that a function and its callees use.
pub fn shared_bytes(function: Function) -> u64 {
    let module = function.module();
    let named =
        reachable(&[function]).into_iter().flat_map(Function::instructions).flat_map(symbols_in);
    let shared: HashSet<Value> =
        named.filter(|it| it.is_variable() && it.ty().address_space() == SHARED_SPACE).collect();
    shared
        .into_iter()
        .map(|it| module.size_of(it.value_type()).next_multiple_of(it.alignment().max(1).into()))
        .sum()
}
