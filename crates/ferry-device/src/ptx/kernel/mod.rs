//! Lowers one kernel: the passes, in order.

mod mode;
mod shape;

use crate::analysis::call_graph::{inlined_size, reachable, reaching, symbols_in};
use crate::analysis::escape::{Escapes, Machine, Side};
use crate::plan::{KernelPlan, Plan};
use crate::ptx::barriers::Barriers;
use crate::ptx::constructs::reductions::{Reductions, only_main_thread_combines, runs};
use crate::ptx::constructs::{Group, loops, synchronization};
use crate::ptx::generic::Workers;
use crate::ptx::hardware::{SHARED_BYTES, SHARED_SPACE};
use crate::ptx::homes::{self, Homes, Overlaps, Sharing};
use crate::ptx::league::{self, League};
use crate::ptx::legalize::atomics;
use crate::ptx::scopes::{Scope, Scopes};
use crate::ptx::spmd::{self, barriers::Timeline};
use crate::ptx::walks::Walk;
use crate::ptx::{dimensions, entry, launch, simplify, thread_state};
use crate::specialize::Special;
use crate::{Result, captures};
use ferry_abi::side_table::{Grid, Kernel, Mode, Variable};
use ferry_abi::unit::{Globalize, Settings};
use ferry_builder::region::{Loop, LoopFlags, Marker, Parallel, Reduce, prologue};

use ferry_llvm::{Builder, Function, Value};
use std::collections::HashSet;

/// Calls are inlined into a kernel only while it stays below this many instructions. Regions that
/// are left in callees make it generic.
const MOST_INLINED_INSTRUCTIONS: u64 = 30_000;
/// For the slot's number, and for padding between the runtime's own variables.
const RESERVED_SHARED_BYTES: u64 = 64;

/// What is known of the whole program.
pub struct Facts<'a> {
    pub settings: &'a Settings,
    pub plan: &'a Plan,
    pub sensitive: HashSet<Function>,
    pub barriers: Barriers,
}

struct Lowering<'a> {
    main: Function,
    kernel: &'a mut Kernel,
    plan: &'a KernelPlan,
    special: &'a Special,
    facts: &'a Facts<'a>,
    scopes: Scopes<'a>,
    league: Option<League>,
    /// The outermost `parallel` calls.
    regions: Vec<(Value, Scope)>,
    /// How the threads of all teams go through the loop that they share.
    walk: Walk,
}

pub struct Lowered {
    pub entry: Function,
    /// Those that left the stack.
    pub variables: Vec<Variable>,
    /// It may store the address of a local in global memory.
    pub publishes_locals: bool,
    /// The size of its teams, if only a limit can make that another.
    pub usual_threads: Option<u32>,
}

/// `first_variable` is where its variables will start in the side table.
pub fn lower(
    main: Function,
    kernel: &mut Kernel,
    plan: &KernelPlan,
    special: &Special,
    facts: &Facts,
    first_variable: usize,
) -> Result<Lowered> {
    let league = league::dissolve(main, plan, facts.plan);
    kernel.spread = league.and_then(|league| league.spread);
    let scopes = Scopes::new(main, &facts.sensitive);
    let mut lowering = Lowering {
        main,
        kernel,
        plan,
        special,
        facts,
        scopes,
        league,
        regions: Vec::new(),
        walk: Walk::Plain,
    };
    lowering.choose_grid_of_teams();
    lowering.flatten_serial_code()?;
    lowering.enter_regions();
    lowering.choose_team_size();
    lowering.lower(first_variable)
}

impl Lowering<'_> {
    /// Lowers the serial code's own constructs, and brings its regions into the kernel's function.
    fn flatten_serial_code(&mut self) -> Result<()> {
        self.lower_loops_and_synchronization(|scope| scope == Scope::Team);
        let regions = self.scopes.calls(Marker::Parallel).into_iter();
        let forking = reaching(regions.map(|(call, _)| call.function()));
        let is_forking = |function| forking.contains(&function);
        let size = inlined_size(self.main, is_forking);
        let own = self.main.instructions().len() as u64;
        if size.is_some_and(|size| size <= own + MOST_INLINED_INSTRUCTIONS) {
            let is_wanted = |call: &Value| call.callee().is_some_and(is_forking);
            while self.main.calls().into_iter().filter(is_wanted).filter(|it| it.inline()).count()
                > 0
            {}
        }
        let settings = self.facts.settings;
        for (function, _) in self.scopes.functions() {
            simplify::serial_code(function, settings)?;
            captures::pass_by_value(function, &|it| simplify::to_registers(it, settings))?;
        }
        simplify::serial_code(self.main, settings)
    }

    fn enter_regions(&mut self) {
        let calls: Vec<Value> =
            self.scopes.calls(Marker::Parallel).into_iter().map(|(call, _)| call).collect();
        let (threads, scopes) = launch::team_size(self.main, &calls, self.league);
        self.kernel.threads = threads;
        self.regions = calls.iter().copied().zip(scopes).collect();
        for &(call, scope) in &self.regions {
            self.scopes.enter_region(call, scope);
            crate::barriers::drop_closing(Parallel::of(call).body.function);
        }
    }

    fn lower(mut self, first_variable: usize) -> Result<Lowered> {
        let (main, settings, barriers) = (self.main, self.facts.settings, &self.facts.barriers);
        let escapes = Escapes::analyze(main, &self.scopes);
        let (runners, mut sharing) = self.choose_mode(&escapes)?;
        let mut shown = escapes.shown_by_threads();
        if settings.globalize == Globalize::Never {
            (sharing, shown) = Default::default();
        }
        let overlaps =
            Overlaps::find(main, sharing.keys().filter_map(|&it| Some(escapes.local(it)?.slot)));

        // The regions' code. The analysis speaks of loop bodies, so it is used before they are inlined.
        let serial_atomics = self.guard_atomics(&escapes, &sharing, &shown);
        let mut homes = Homes::new((settings.optimization == 0).then_some(first_variable));
        homes.place_threads_variables(&escapes, &shown);
        if settings.globalize != Globalize::Never {
            homes.place_large_variables(main, &self.scopes, &escapes, &sharing);
        }
        self.kernel.stack_bytes = launch::variable_stack_bytes(main, &self.scopes);
        if let Some(runners) = &runners {
            self.confirm_flat_mode(runners, &escapes, &sharing, &shown);
        }
        self.choose_grid_of_threads();
        self.lower_loops_and_synchronization(|scope| scope != Scope::Team);
        let mut reductions = Reductions::new(main, runners.is_some(), barriers);
        self.lower_reductions(&mut reductions, |scope| scope != Scope::Team);

        // The serial code. Variables get the shared memory that the mode leaves, and barriers
        // depend on which of them share bytes.
        let timelines = runners.as_ref().map(spmd::guards::insert);
        let calls: Vec<Value> = self.regions.iter().map(|&(call, _)| call).collect();
        let workers =
            (self.kernel.mode == Mode::Generic).then(|| Workers::new(main, &calls, barriers));
        if runners.is_some() && settings.optimization == 0 && !sharing.is_empty() {
            // Every thread tells the simulator of the team's variables, and must before any is set.
            barriers.emit_unlisted(&prologue(main));
        }
        let budget = SHARED_BYTES.saturating_sub(shared_bytes(main) + RESERVED_SHARED_BYTES);
        let options = homes::Options {
            scheme: settings.globalize,
            budget,
            packs: settings.optimization > 0,
            overlaps: &overlaps,
        };
        homes.place_team_variables(&escapes, &sharing, &options);
        timelines
            .into_iter()
            .for_each(|timelines| self.place_barriers(&timelines, &homes, &reductions));
        self.lower_reductions(&mut reductions, |scope| scope == Scope::Team);
        for &(call, scope) in self.regions.iter().filter(|_| runners.is_some()) {
            // To the simulator, a variable's start undefines the bytes that an earlier one had.
            if settings.optimization == 0 && homes.has_team_stack {
                barriers.emit_unlisted(&Builder::after(call));
            }
            spmd::lower_region(call, scope, barriers);
        }
        serial_atomics.into_iter().for_each(atomics::allow_stack);

        self.kernel.reduction_bytes = reductions.scratch_bytes;
        let entry = entry::build(main, self.kernel, &homes, workers.as_ref(), barriers);
        self.finish_shape(entry);
        dimensions::apply(entry, self.kernel);
        Ok(Lowered {
            entry,
            usual_threads: self.usual_threads(),
            variables: homes.variables,
            publishes_locals: escapes.publishes_locals(),
        })
    }

    fn lower_reductions(&self, reductions: &mut Reductions, is_chosen: impl Fn(Scope) -> bool) {
        let mut all = self.scopes.calls(Marker::Reduce);
        all.retain(|&(_, scope)| is_chosen(scope));
        let may_join = |scope: Scope| scope.has_threads() && !self.facts.plan.is_plain;
        for run in runs(&all, may_join) {
            let calls: Vec<Value> = run.iter().map(|&(call, _)| call).collect();
            reductions.lower(&calls, Group::new(run[0].1, self.kernel));
        }
    }

    fn place_barriers(&mut self, timelines: &[Timeline], homes: &Homes, reductions: &Reductions) {
        let barriers = &self.facts.barriers;
        let closed = self.regions.iter().filter(|&&(call, scope)| {
            spmd::ends_in_barrier(call, scope, barriers) || reductions.closes(call)
        });
        let closed = closed.map(|&(call, _)| call).collect();
        let first =
            spmd::barriers::place(timelines, |object| homes.class(object), &closed, barriers);
        if let Some(location) = first.filter(|_| self.kernel.mode == Mode::Flat) {
            self.fall_back(
                Mode::Spmd,
                location,
                "this region may overwrite what the serial code reads, so it waits",
            );
        }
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
                let group = Group::new(scope, self.kernel);
                match Marker::of(call) {
                    Some(Marker::Loop) if is_covered(call) => {
                        loops::cover(call, self.kernel.serial.is_some())
                    }
                    Some(Marker::Loop) => loops::lower(call, group, self.walk, barriers),
                    _ => synchronization::lower(call, group, barriers),
                }
            }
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
}

impl Machine for Scopes<'_> {
    fn is_thread_state(&self, variable: Value) -> bool {
        variable.name().starts_with(thread_state::PREFIX)
    }

    fn main_thread_combines(&self, reduction: Value) -> bool {
        // Any thread may be a nested region's first.
        only_main_thread_combines(&Reduce::of(reduction))
            && self.of(reduction.function()) != Some(Scope::Nested)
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
