//! What each function does, itself or through its callees, that bears on how teams and threads may run.

use super::call_graph::{bottom_up, callees, target};
use super::graph::breadth_first;
use super::instructions::{LIBRARY, MATH, accessed, is_hint};
use super::pointers::{is_confined, roots};
use super::waits;
use crate::source::STOP;
use ferry_builder::region::attribute::NVPTX;
use ferry_builder::region::{
    LAUNCH_ON_ANCESTOR, Loop, LoopFlags, Marker, MaskedBegin, Reduce, ReduceScope,
};
use ferry_llvm::{AtomicOrdering, Function, Opcode, Position, Value};
use std::collections::{HashMap, HashSet};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u32 {
        /// Reads memory other than constants and its function's own variables.
        const READS = 1;
        const WRITES = 1 << 1;
        const ALLOCATES = 1 << 2;
        /// Uses the result of an atomic or volatile access, and so may see another thread's progress.
        const READS_ATOMICALLY = 1 << 3;
        /// Orders its plain accesses with another thread's, by other means than a barrier.
        const ORDERS_MEMORY = 1 << 4;
        /// May not finish until another thread has acted.
        const WAITS = 1 << 5;
        /// Asks for the innermost region's thread number or size.
        const ASKS_THREAD = 1 << 6;
        /// Does that here, or in a region that it starts.
        const ASKS_ANY_THREAD = 1 << 7;
        /// Asks about enclosing regions, or the limits on threads.
        const ASKS_LEVELS = 1 << 8;
        const ASKS_TEAM = 1 << 9;
        const BARRIER = 1 << 10;
        /// Has a construct that the threads of the innermost region, or the teams, share.
        const WORKSHARES = 1 << 11;
        /// Has an `ordered` or a doacross loop.
        const ORDERED = 1 << 12;
        const ORDERED_SIMD = 1 << 13;
        const SHUFFLES = 1 << 14;
        const REDUCES = 1 << 15;
        const PARALLEL = 1 << 16;
        /// Has a region inside another.
        const NESTS = 1 << 17;
    }
}

impl Effects {
    pub const MEMORY: Self = Self::READS.union(Self::WRITES);
    /// What can let one thread learn of another's work.
    pub const SYNCHRONIZES: Self = Self::READS_ATOMICALLY.union(Self::ORDERS_MEMORY);
    const ASKS: Self = Self::ASKS_THREAD
        .union(Self::ASKS_ANY_THREAD)
        .union(Self::ASKS_LEVELS)
        .union(Self::ASKS_TEAM);
    /// What concerns only the innermost region.
    const INNERMOST: Self =
        Self::ASKS_THREAD.union(Self::BARRIER).union(Self::WORKSHARES).union(Self::ORDERED);

    /// Those of an instruction, without those of the function or body that it calls.
    pub fn of(instruction: Value) -> Self {
        match instruction.opcode() {
            _ if instruction.is_call() => Self::of_call(instruction),
            Some(Opcode::LLVMFence) => Self::ORDERS_MEMORY,
            _ => match accessed(instruction) {
                Some((address, _)) => Self::of_access(instruction, address),
                None if instruction.touches_memory() => Self::all(),
                None => Self::empty(),
            },
        }
    }

    fn of_access(access: Value, address: Value) -> Self {
        let is_store = access.is(Opcode::LLVMStore);
        let mut effects = match access.opcode() {
            Some(Opcode::LLVMLoad) => Self::through(address, Self::READS),
            _ if is_store => Self::through(address, Self::WRITES),
            _ => Self::through(address, Self::MEMORY),
        };
        let is_own = |root: Value| root.is(Opcode::LLVMAlloca) && is_confined(root);
        if access.is_atomic() {
            let is_relaxed = access.ordering() == AtomicOrdering::LLVMAtomicOrderingMonotonic;
            effects.set(Self::ORDERS_MEMORY, !is_relaxed);
            effects.set(Self::READS_ATOMICALLY, access.is_used());
        } else if access.is_volatile() && !is_store {
            effects.set(Self::READS_ATOMICALLY, !roots(address).into_iter().all(is_own));
        }
        effects
    }

    fn through(address: Value, effects: Self) -> Self {
        let is_local = |root: Value| {
            root.is(Opcode::LLVMAlloca) || root.is_variable() && root.is_constant_variable()
        };
        if roots(address).into_iter().all(is_local) { Self::empty() } else { effects }
    }

    fn of_call(call: Value) -> Self {
        // Only a GPU runs assembly and NVVM intrinsics, which may read any of its registers.
        let hardware = Self::MEMORY | Self::SYNCHRONIZES | Self::ASKS;
        let Some(callee) = call.callee() else {
            let is_compiler_barrier = call.arguments().is_empty() && call.ty().is_void();
            let is_gpus = call.function().attribute(NVPTX).is_some();
            return if is_compiler_barrier && !is_gpus { Self::READS_ATOMICALLY } else { hardware };
        };
        let (name, arguments) = (callee.name(), call.arguments());
        let through_pointers = || {
            let pointers = arguments.iter().filter(|argument| argument.ty().is_pointer());
            pointers.map(|&pointer| Self::through(pointer, Self::MEMORY)).collect()
        };
        if let Some(marker) = Marker::of(call) {
            return Self::of_marker(marker, call);
        }
        if !callee.is_declaration() {
            let is_copied = |index| call.has_flag_at(Position::Parameter(index), "byval");
            let copied = (0..arguments.len()).filter(|&index| is_copied(index));
            return copied.map(|index| Self::through(arguments[index], Self::READS)).collect();
        }
        match name.split('.').collect::<Vec<_>>()[..] {
            ["llvm", "nvvm", "read", ..] => hardware,
            ["llvm", "nvvm", ..] if call.touches_memory() || callee.has_flag("convergent") => {
                hardware
            }
            ["llvm", "memset", ..] => Self::through(arguments[0], Self::WRITES),
            ["llvm", "memcpy" | "memmove", ..] => {
                Self::through(arguments[0], Self::WRITES) | Self::through(arguments[1], Self::READS)
            }
            ["llvm", "stacksave" | "stackrestore" | "prefetch" | "invariant", ..] => Self::empty(),
            ["llvm", ..] if is_hint(call) || !call.touches_memory() => Self::empty(),
            ["llvm", ..] => Self::MEMORY,
            _ if callee.attribute(MATH).is_some() => through_pointers(),
            _ if ["omp_", "ompx_", "__ferry_", "__kmpc_"].iter().any(|it| name.starts_with(it)) => {
                Self::of_routine(&name)
            }
            _ if callee.attribute(LIBRARY).is_none() => Self::MEMORY | Self::SYNCHRONIZES,
            _ if call.has_flag_at(Position::Result, "noalias") || callee.has_flag("allocsize") => {
                Self::MEMORY | Self::ALLOCATES
            }
            _ => Self::MEMORY,
        }
    }

    fn of_marker(marker: Marker, call: Value) -> Self {
        match marker {
            Marker::Teams | Marker::DeviceKind => Self::empty(),
            Marker::Parallel => Self::PARALLEL,
            Marker::Loop => {
                let (flags, mut effects) = (Loop::of(call).flags, Self::empty());
                effects.set(
                    Self::WORKSHARES,
                    flags.intersects(LoopFlags::FOR | LoopFlags::DISTRIBUTE),
                );
                effects
                    .set(Self::ORDERED, flags.intersects(LoopFlags::ORDERED | LoopFlags::DOACROSS));
                effects
            }
            Marker::Reduce if Reduce::of(call).scope == ReduceScope::Teams => {
                Self::REDUCES | Self::MEMORY
            }
            Marker::Reduce => Self::REDUCES | Self::MEMORY | Self::WORKSHARES,
            Marker::Barrier => Self::BARRIER,
            Marker::Broadcast => Self::BARRIER | Self::WORKSHARES,
            Marker::MaskedBegin if !MaskedBegin::of(call).filter.is_zero() => {
                Self::WORKSHARES | Self::ASKS_THREAD | Self::ASKS_ANY_THREAD
            }
            Marker::MaskedBegin | Marker::MaskedEnd | Marker::SingleBegin | Marker::SingleEnd => {
                Self::WORKSHARES
            }
            Marker::CriticalBegin
            | Marker::CriticalEnd
            | Marker::OrderedBegin
            | Marker::OrderedEnd => Self::ORDERS_MEMORY,
            Marker::OrderedSimd => Self::ORDERED_SIMD,
            _ => Self::all(),
        }
    }

    fn of_routine(name: &str) -> Self {
        match name.strip_prefix("omp_").unwrap_or(name) {
            "get_thread_num" | "get_num_threads" => Self::ASKS_THREAD | Self::ASKS_ANY_THREAD,
            "in_parallel"
            | "get_level"
            | "get_active_level"
            | "get_ancestor_thread_num"
            | "get_team_size"
            | "get_max_threads"
            | "get_thread_limit"
            | "get_teams_thread_limit"
            | "get_num_procs" => Self::ASKS_LEVELS,
            "get_team_num" | "get_num_teams" | "get_max_teams" => Self::ASKS_TEAM,
            "set_lock" => Self::MEMORY | Self::ORDERS_MEMORY | Self::WAITS,
            "test_lock" | "unset_lock" => Self::MEMORY | Self::ORDERS_MEMORY,
            "init_lock"
            | "init_lock_with_hint"
            | "destroy_lock"
            | "free"
            | "init_allocator"
            | "destroy_allocator"
            | STOP => Self::MEMORY,
            "alloc" | "calloc" | "realloc" | "aligned_alloc" | "aligned_calloc" => {
                Self::MEMORY | Self::ALLOCATES
            }
            "get_wtime"
            | "get_wtick"
            | "get_device_num"
            | "get_num_devices"
            | "get_initial_device"
            | "get_default_device"
            | "set_num_teams"
            | "set_teams_thread_limit"
            | "get_cancellation"
            | "get_max_task_priority"
            | "get_proc_bind"
            | "get_num_places"
            | "get_place_num" => Self::empty(),
            "__ferry_maps_new"
            | "__ferry_map"
            | "__ferry_pass_pointer"
            | "__ferry_array_shape"
            | LAUNCH_ON_ANCESTOR => Self::MEMORY | Self::SYNCHRONIZES,
            "__ferry_shuffle" | "__ferry_ballot" => {
                Self::SHUFFLES | Self::ASKS_THREAD | Self::ASKS_ANY_THREAD | Self::WAITS
            }
            _ => Self::all(),
        }
    }
}

/// The effects of each function that some roots reach.
pub struct Summary {
    functions: HashMap<Function, Effects>,
    /// The instructions that a spin-wait may repeat.
    spins: HashSet<Value>,
}

impl Summary {
    pub fn new(roots: &[Function]) -> Self {
        let mut summary = Self { functions: HashMap::new(), spins: HashSet::new() };
        for component in bottom_up(roots).into_iter().filter(|it| !it.nodes[0].is_declaration()) {
            // The functions of a cycle reach each other, and so are given the same effects.
            summary.functions.extend(component.nodes.iter().map(|&it| (it, Effects::empty())));
            let instructions = component.nodes.iter().flat_map(|function| function.instructions());
            let all: Vec<(Value, Effects)> = instructions.map(|it| (it, summary.at(it))).collect();
            let synchronizing = all.iter().filter(|(_, it)| it.intersects(Effects::SYNCHRONIZES));
            let mut spins: Vec<Value> =
                synchronizing.map(|&(instruction, _)| instruction).collect();
            if !component.has_cycle && !spins.is_empty() {
                let open = waits::open_ended_blocks(component.nodes[0]);
                spins.retain(|instruction| open.contains(&instruction.block()));
            }
            let mut effects: Effects = all.into_iter().map(|(_, effects)| effects).collect();
            effects |= if spins.is_empty() { Effects::empty() } else { Effects::WAITS };
            summary.spins.extend(spins);
            summary.functions.extend(component.nodes.iter().map(|&it| (it, effects)));
        }
        summary
    }

    pub fn of(&self, function: Function) -> Effects {
        self.functions.get(&function).copied().unwrap_or(Effects::all())
    }

    /// Those of an instruction and of all that it calls.
    pub fn at(&self, instruction: Value) -> Effects {
        let called = target(instruction).filter(|callee| !callee.is_declaration());
        let mut passed = called.map_or(Effects::empty(), |callee| self.of(callee));
        if Marker::of(instruction) == Some(Marker::Parallel) {
            passed -= Effects::INNERMOST;
            passed.set(Effects::NESTS, passed.contains(Effects::PARALLEL));
        }
        Effects::of(instruction) | passed
    }

    /// An instruction to which a function owes one of some effects.
    pub fn cause(&self, function: Function, effects: Effects) -> Option<Value> {
        let has_any = |it: &Function| !it.is_declaration() && self.of(*it).intersects(effects);
        let is_cause = |it: &Value| {
            Effects::of(*it).intersects(effects)
                || effects.contains(Effects::WAITS) && self.spins.contains(it)
        };
        let start = Some(function).filter(has_any);
        let all = breadth_first(start, |it| callees(it).into_iter().filter(has_any).collect());
        all.into_iter().flat_map(Function::instructions).find(is_cause)
    }
}
