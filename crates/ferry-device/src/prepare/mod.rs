//! The rewrites that both back ends need, done once so that they agree on symbols and tables.

mod bodies;
mod by_value;
mod constructors;
mod control_variables;
mod deferred_tasks;
mod doacross;
mod empty_assembly;
mod group_memory;
mod inactive_regions;
mod pointer_calls;
mod sanitizers;
pub mod support;
mod tag_objects;
mod task_reductions;
mod task_state;
mod tasks;
mod variables;
mod variadics;

use crate::dump::Dump;
use crate::gather::Gathered;
use crate::{KernelSource, Program, Result};
use ferry_abi::side_table::{ADDRESS_TABLE, Role};
use ferry_abi::unit::Settings;
use ferry_builder::region::attribute;
use ferry_diagnostic::Location;
use ferry_llvm::Context;
use std::collections::HashSet;
use std::path::PathBuf;

pub fn prepare(
    context: &Context,
    gathered: &Gathered,
    settings: Settings,
    folder: Option<PathBuf>,
) -> Result<Program> {
    let module = &gathered.module;
    let settings = Settings { shape: settings.shape.max(gathered.shape), ..settings };
    let region = |name: &String| {
        let ident = module.function(name).and_then(|kernel| kernel.attribute(attribute::KERNEL));
        let location = ident.and_then(|ident| Location::from_ident(&ident)).unwrap_or_default();
        let lambda =
            module.function(name).and_then(|kernel| crate::source::lambda(kernel, &location));
        KernelSource {
            name: name.clone(),
            location,
            lambda,
            role: Role::Region,
            special: <_>::default(),
        }
    };
    let mut kernels: Vec<KernelSource> = gathered.kernels.iter().map(region).collect();

    let about_nesting = ["_max_active_levels", "_supported_active_levels", "_nested"];
    let knows_nesting = module.functions().iter().any(|function| {
        function.name().starts_with("omp_")
            && about_nesting.iter().any(|end| function.name().ends_with(end))
    });

    let dump = Dump::new(folder.as_deref(), "prepare", module);
    dump.after("gather")?;
    sanitizers::remove_checks(module)?;
    sanitizers::remove_counters(module);
    dump.after("sanitizers")?;
    doacross::run_in_order(module);
    dump.after("doacross")?;
    task_reductions::update_originals(module);
    dump.after("task-reductions")?;
    empty_assembly::replace(module);
    dump.after("empty-assembly")?;
    // The routines that the program calls decide which variables its tasks have.
    support::link(context, module)?;
    group_memory::allocate(module);
    tasks::lower(module);
    dump.after("tasks")?;
    support::link(context, module)?;
    let mut start_up = constructors::StartUp::new(module, &gathered.initializers);
    let addresses = pointer_calls::make_direct(module);
    dump.after("pointer-calls")?;
    variadics::fix(module);
    by_value::expose_copies(module);
    dump.after("variadics")?;
    let globals = variables::place(gathered, &mut start_up);
    kernels.extend(start_up.finish());
    dump.after("variables")?;

    let roots: Vec<_> = kernels.iter().filter_map(|kernel| module.function(&kernel.name)).collect();
    deferred_tasks::await_at_barriers(module, &roots);
    dump.after("deferred-tasks")?;
    control_variables::apply(module, &roots);
    dump.after("control-variables")?;
    inactive_regions::expand(module, &roots);
    dump.after("inactive-regions")?;
    task_state::pass_down(module, &roots);

    let kernel_names = kernels.iter().map(|kernel| kernel.name.as_str());
    let global_names = globals.iter().map(|global| global.name.as_str());
    let visible: HashSet<&str> = kernel_names.chain(global_names).chain([ADDRESS_TABLE]).collect();
    let functions = module.functions().into_iter().map(|function| *function);
    for symbol in functions.chain(module.variables()).filter(|symbol| !symbol.is_declaration()) {
        if !visible.contains(symbol.name().as_str()) && !symbol.is_local() {
            symbol.make_internal();
        }
    }
    tag_objects::copy(module)?;
    module.limit_inlining_depth();
    dump.verify_after("task-state")?;
    Ok(Program {
        kernels,
        globals,
        addresses,
        requires: gathered.requires.clone(),
        settings,
        sets_limits: gathered.sets_limits,
        knows_nesting,
        dump: folder,
    })
}
