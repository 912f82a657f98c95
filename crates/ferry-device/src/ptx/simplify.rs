//! LLVM's passes: some before the analyses, so that they see values rather than memory, and the rest after.

use super::{checking, copies};
use crate::analysis::call_graph::{reachable, reaching, recursive};
use crate::analysis::graph::postorder;
use crate::analysis::instructions::synchronizes;
use crate::analysis::locals;
use crate::{Result, internal};
use ferry_abi::unit::Settings;
use ferry_builder::region::{Body, Marker};
use ferry_llvm::{Block, Function, Module, Position, TargetMachine};
use std::cmp::Reverse;
use std::collections::HashMap;

/// None of these changes a signature or a calling convention, or copies a convergent call.
const CLEAN_UP: &str = "sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg";

/// Three quarters of the most that a thread can have.
const ARRAY_BYTES_IN_REGISTERS: u64 = 768;
const MOST_UNROLLED_INSTRUCTIONS: u64 = 6000;
/// For a loop of a hot kernel that is unrolled fully, and for one that still loops. Both are well
/// within the instruction cache.
const MOST_HOT_INSTRUCTIONS: u64 = 1500;
const MOST_HOT_STEP_INSTRUCTIONS: u64 = 400;

pub fn before_analysis(
    module: &Module,
    machine: &TargetMachine,
    settings: &Settings,
) -> Result<()> {
    let definitions = module.definitions();
    let waits =
        definitions.iter().filter(|function| function.instructions().into_iter().any(synchronizes));
    for function in reaching(waits.copied()) {
        // `restrict` speaks of one thread's pointers. LLVM would move accesses past barriers.
        (0..function.parameters().len())
            .for_each(|index| function.remove_flag_at(Position::Parameter(index), "noalias"));
    }
    for marker in Marker::ALL.iter().filter_map(|marker| module.function(marker.name())) {
        marker.add_flag("convergent");
        reaching([marker]).into_iter().for_each(|function| function.add_flag("convergent"));
    }
    for function in recursive(&definitions) {
        // Inlining it into its own body would leave a body that contains itself.
        if !Body::nested_in(function).is_empty() {
            function.remove_flag("alwaysinline");
            function.add_flag("noinline");
        }
    }
    forbid_guessed_loads(module);
    if settings.optimization > 0 {
        let pipeline = format!(
            "function(lower-expect,{CLEAN_UP}),cgscc(inline,function-attrs,function({CLEAN_UP})),globaldce"
        );
        return module.run_passes(&pipeline, Some(machine)).map_err(internal);
    }
    definitions.into_iter().for_each(checking::keep_unset_variables);
    module
        .run_passes(
            "always-inline,function(mem2reg,lower-constant-intrinsics,instsimplify),globaldce",
            Some(machine),
        )
        .map_err(internal)?;
    module.definitions().into_iter().for_each(Function::remove_dead_blocks);
    Ok(())
}

pub fn to_registers(function: Function, settings: &Settings) -> Result<()> {
    if settings.optimization == 0 {
        checking::keep_unset_variables(function);
    }
    function.run_passes("mem2reg", None).map_err(internal)
}

pub fn serial_code(function: Function, settings: &Settings) -> Result<()> {
    match settings.optimization {
        0 => to_registers(function, settings),
        _ => function.run_passes(CLEAN_UP, None).map_err(internal),
    }
}

/// `hot` are the entries that `ferry tune` has seen at work.
pub fn finish(
    module: &Module,
    hot: &[Function],
    machine: &TargetMachine,
    settings: &Settings,
) -> Result<()> {
    forbid_guessed_loads(module);
    if settings.optimization > 0 {
        module.definitions().into_iter().for_each(copies::keep_loops);
        module.run_passes("always-inline,globaldce", Some(machine)).map_err(internal)?;
        module.definitions().into_iter().try_for_each(|it| plan_unrolling(it, machine))?;
        for function in reachable(hot).into_iter().filter(|it| !it.is_declaration()) {
            function
                .run_passes(&format!("{CLEAN_UP},loop(loop-rotate)"), Some(machine))
                .map_err(internal)?;
            function.unroll_inner_loops(MOST_HOT_INSTRUCTIONS, MOST_HOT_STEP_INSTRUCTIONS);
        }
        module.run_passes("default<O3>", Some(machine)).map_err(internal)?;
        copies::widen(module);
        copies::expand_moves(module);
        return Ok(());
    }
    module.run_passes("always-inline,globaldce", Some(machine)).map_err(internal)?;
    copies::expand_moves(module);
    module.definitions().into_iter().try_for_each(|function| to_registers(function, settings))
}

/// After a change to code that has been optimised.
pub fn tidy(function: Function, machine: &TargetMachine) -> Result<()> {
    let passes = "simplifycfg,early-cse,correlated-propagation,instcombine<no-verify-fixpoint>,adce,simplifycfg";
    function.run_passes(passes, Some(machine)).map_err(internal)
}

/// Reverse postorder lets most blocks fall through to the next, and keeps each loop together.
pub fn order_blocks(function: Function) {
    let mut depths: HashMap<Block, usize> = HashMap::new();
    for block in function.loops().all.into_iter().flat_map(|it| it.blocks) {
        *depths.entry(block).or_default() += 1;
    }
    // The search takes the last successor first, and so that one ends up last.
    let next = |block: Block| {
        let mut all = block.successors();
        all.sort_by_key(|it| Reverse(depths.get(it)));
        all
    };
    let order = postorder(&[function.entry()], next);
    order.windows(2).rev().for_each(|pair| pair[0].move_after(pair[1]));
}

/// A stack is in global memory, so arrays are worth more unrolling than LLVM would choose.
fn plan_unrolling(function: Function, machine: &TargetMachine) -> Result<()> {
    function.run_passes("sroa", Some(machine)).map_err(internal)?;
    if !locals::slots(function).is_empty() {
        let pipeline = format!("{CLEAN_UP},loop(loop-rotate)");
        function.run_passes(&pipeline, Some(machine)).map_err(internal)?;
        function.unroll_over_arrays(ARRAY_BYTES_IN_REGISTERS, MOST_UNROLLED_INSTRUCTIONS);
    }
    Ok(())
}

/// A load that the program would have skipped may race, and `sim` would report that. Without the
/// sanitiser's pass, this attribute has no other effect.
fn forbid_guessed_loads(module: &Module) {
    module.definitions().into_iter().for_each(|function| function.add_flag("sanitize_thread"));
}
