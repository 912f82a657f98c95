//! The PTX back end. `docs/data-sharing.md` explains its modes and homes.

mod address_spaces;
mod barriers;
mod checking;
mod constructs;
mod copies;
mod dimensions;
mod disjoint;
mod divisors;
mod entry;
mod fast_math;
mod footprint;
mod generic;
mod hardware;
mod homes;
mod idioms;
mod kernel;
mod large_teams;
mod launch;
mod league;
mod legalize;
mod library;
mod lost_results;
mod places;
mod scopes;
mod simplify;
mod spmd;
mod subscripts;
mod thread_state;
mod usual;
mod walks;
mod wide_reductions;

pub use library::Library;

use crate::analysis::call_graph::{reachable, recursive};
use crate::analysis::effects::Effects;
use crate::analysis::{arguments, formula, locals};
use crate::dump::Dump;
use crate::plan::Plan;
use crate::{KernelSource, Program, Result, captures, internal};
use ferry_abi::isa::Isa;
use ferry_abi::side_table::{Global, Grid, Kernel, SideTable};
use ferry_abi::unit::Settings;
use ferry_builder::region::Body;
use ferry_diagnostic::Diagnostic;
use ferry_llvm::{EmissionKind, Function, Module};
use hardware::{Barrier, MOST_PARAMETERS, SHARED_BYTES, machine};
use kernel::{Facts, Lowered};
use legalize::versions::{self, grows_stack};

/// Fills in the side table's kernels, variables and barriers.
pub fn compile(
    module: &Module,
    program: &Program,
    plan: &Plan,
    library: Library,
    table: &mut SideTable,
) -> Result<String> {
    let settings = &program.settings;
    let machine = machine(settings.optimization, Isa::BASELINE)?;
    let dump = Dump::new(program.dump.as_deref(), "ptx", module);
    if !describes_variables(settings) {
        module.run_passes("strip-nonlinetable-debuginfo", None).map_err(internal)?;
    }
    let lost: Vec<_> =
        program.kernel_functions(module).into_iter().map(lost_results::find).collect();
    let limited: Vec<_> =
        program.kernel_functions(module).into_iter().map(large_teams::may_have_limit).collect();
    let flushes = !plan.is_plain && fast_math::may_flush(module);
    let link_math = || {
        if !plan.is_plain {
            fast_math::approximate(module, flushes);
        }
        library.link_libdevice(module).map(|()| fast_math::set_denormal_mode(module, flushes))
    };
    let locks: Vec<_> =
        program.kernel_functions(module).into_iter().map(checking::lock_in_teams).collect();
    if settings.optimization == 0 {
        subscripts::mark(module);
        constructs::loops::rotate_rounds(module);
    }
    legalize::retarget(module, &machine);
    library.link_hosted(module)?;
    legalize::math::describe(module, &library.libdevice);
    constructs::mark_orphans(module);
    library.link_c_library(module)?;
    dump.after("libraries")?;
    simplify::before_analysis(module, &machine, settings)?;
    dump.after("simplify")?;
    let mut kernels = lower_kernels(module, program, plan, &library, table)?;
    dump.after("kernels")?;
    table.kernels.iter_mut().zip(lost).for_each(|(kernel, lost)| kernel.lost_results = lost);
    table.kernels.iter_mut().zip(locks).for_each(|(kernel, lock)| kernel.lock_in_teams = lock);
    let entries: Vec<Function> = kernels.iter().map(|it| it.entry).collect();
    table.globals = program.globals.iter().map(|global| export(module, global)).collect();

    module.run_passes("globaldce", None).map_err(internal)?;
    library.inline_openmp(module)?;
    legalize::printf::lower(module);
    library.link_c_library(module)?;
    thread_state::pass_down(module, &entries);
    link_math()?;
    dump.verify_after("thread-state")?;
    let hot = entries.iter().zip(&program.kernels).filter(|(_, source)| source.special.is_hot);
    simplify::finish(
        module,
        &hot.map(|(&entry, _)| entry).collect::<Vec<_>>(),
        &machine,
        settings,
    )?;
    for function in
        module.definitions().into_iter().filter(|&it| !plan.is_plain && idioms::replace(it))
    {
        simplify::tidy(function, &machine)?;
    }
    dump.after("optimize")?;
    // The optimiser may have turned one mathematical function into another.
    link_math()?;
    let mut publishing = Vec::new();
    for (lowered, kernel) in kernels.iter_mut().zip(&mut table.kernels) {
        measure(lowered.entry, kernel)?;
        if settings.optimization > 1 {
            let general = usual::add_entry(lowered, kernel, plan.is_plain, &machine)?;
            publishing.extend(
                general.into_iter().chain([lowered.entry]).filter(|_| lowered.publishes_locals),
            );
        }
    }
    if settings.optimization > 1 {
        address_spaces::mark(module, &publishing);
    }
    hardware::define_shared_variables(module);
    dump.after("variants")?;

    let is_unified = program.requires.iter().any(|clause| clause == "unified_shared_memory");
    let scope = if is_unified { "" } else { "device" };
    legalize::atomics::add_fences(module, scope);
    legalize::subnormals::keep_in_atomics(module, scope);
    legalize::narrow_atomics::expand(module, is_unified);
    if is_unified {
        legalize::system_scope::widen(module);
    }
    legalize::pin_stack_restores(module);
    legalize::remove_arithmetic_fences(module);
    for function in module.definitions().into_iter().filter(|_| settings.optimization == 0) {
        subscripts::annotate(function);
        checking::annotate_stack(function, &mut table.variables);
    }
    module.run_passes("function(mem2reg)", None).map_err(internal)?;
    for ((lowered, kernel), is_limited) in kernels.iter().zip(&mut table.kernels).zip(limited) {
        large_teams::provide(lowered.entry, kernel, is_limited, describes_variables(settings));
    }
    let mut statics = checking::name_statics(module);
    statics.retain(|(variable, _)| variable.is_local());
    legalize::rename_local_symbols(module);
    table.statics = statics.into_iter().map(|(variable, name)| (variable.name(), name)).collect();
    table.places = places::describe(module);
    if settings.optimization > 0 {
        module.definitions().into_iter().for_each(simplify::order_blocks);
    }
    dump.verify_after("legalize")?;
    emit(module, settings)
}

fn lower_kernels(
    module: &Module,
    program: &Program,
    plan: &Plan,
    library: &Library,
    table: &mut SideTable,
) -> Result<Vec<Lowered>> {
    let settings = &program.settings;
    for function in module.definitions().into_iter().filter(|&it| Body::user(it).is_none()) {
        captures::pass_by_value(function, &|it| simplify::to_registers(it, settings))?;
    }
    module.run_passes("globaldce", None).map_err(internal)?;
    let may_be_apart = |it: &(Function, &KernelSource)| it.1.special.has_arrays_apart;
    let apart =
        program.kernel_functions(module).into_iter().zip(&program.kernels).filter(may_be_apart);
    let mut apart = wide_reductions::make_atomic(module, apart.map(|it| it.0));
    library.inline_openmp(module)?;
    let sensitive = scopes::sensitive_functions(module);

    let facts = Facts { settings, plan, sensitive, barriers: Default::default() };
    let mut all = Vec::new();
    for ((source, main), own) in
        program.kernels.iter().zip(program.kernel_functions(module)).zip(&plan.kernels)
    {
        let (name, location, role) = (source.name.clone(), source.location.clone(), source.role);
        let mut kernel = Kernel {
            symbol: legalize::symbol(&name),
            name,
            location,
            role,
            plan: own.decisions.clone(),
            scalars: own.scalars.clone(),
            argument_names: main.parameters().into_iter().map(arguments::name).collect(),
            lambda: source.lambda.clone(),
            never_waits: !own.effects.contains(Effects::WAITS),
            ..Kernel::default()
        };
        source.special.describe(&mut kernel);
        kernel.needs_apart = apart.remove(&main).unwrap_or_default();
        kernel.footprints = footprint::of_arguments(main);
        if source.special.has_dynamic_arrays {
            homes::dynamic::place(main, &mut kernel);
        }
        let mut lowered =
            kernel::lower(main, &mut kernel, own, &source.special, &facts, table.variables.len())?;
        kernel.globalized =
            (table.variables.len() as u32..).take(lowered.variables.len()).collect();
        if let (Some(most), Grid::Cover { .. }) = (source.special.registers, &kernel.grid) {
            hardware::limit_registers(lowered.entry, most);
        }
        table.variables.append(&mut lowered.variables);
        let is_variant = |it: &(u32, &Kernel)| it.1.general.as_ref() == Some(&kernel.name);
        kernel.variants = (0..).zip(&table.kernels).filter(is_variant).map(|it| it.0).collect();
        table.kernels.push(kernel);
        all.push(lowered);
    }
    constructs::release_orphans(module);
    table.barriers = facts.barriers.into_list();
    Ok(all)
}

/// Any more than line directives makes `ptxas` build for a debugger, which undoes optimisation.
fn describes_variables(settings: &Settings) -> bool {
    settings.debug && settings.optimization == 0
}

fn export(module: &Module, global: &Global) -> Global {
    let symbol = legalize::symbol(&global.name);
    module.variable(&global.name).into_iter().for_each(|variable| variable.set_name(&symbol));
    Global { symbol, ..global.clone() }
}

fn measure(entry: Function, kernel: &mut Kernel) -> Result<()> {
    let functions = reachable(&[entry]);
    let calls = functions.iter().flat_map(|function| function.calls());
    kernel.barrier_count =
        calls.filter(|&it| Barrier::of(it) == Some(Barrier::Block)).count() as u32;
    kernel.recursive =
        !recursive(&[entry]).is_empty() || functions.iter().copied().any(grows_stack);
    if kernel.recursive {
        let slots = functions.iter().flat_map(|&function| locals::slots(function));
        kernel.stack_bytes.push(formula::constant(slots.filter_map(locals::fixed_size).sum()));
    }
    kernel.shared_bytes = kernel::shared_bytes(entry);
    homes::dynamic::require_room(kernel);
    let refusal = if kernel.parameters.len() > MOST_PARAMETERS {
        Diagnostic::error(format!(
            "this `target` region needs more than {MOST_PARAMETERS} kernel parameters"
        ))
        .help("gather some of its variables in a struct, and map that")
    } else if kernel.shared_bytes > SHARED_BYTES {
        Diagnostic::error(
            "the reductions of this `target` region need more than 48 KB of shared memory",
        )
        .help("split the region")
    } else {
        return Ok(());
    };
    Err(vec![refusal.at(kernel.location.clone())])
}

fn emit(module: &Module, settings: &Settings) -> Result<String> {
    if describes_variables(settings) {
        module.definitions().into_iter().for_each(Function::describe_for_gpu);
    } else {
        module.set_emission_kind(EmissionKind::DirectivesOnly);
    }
    let machine = machine(settings.optimization, versions::needed(module, settings))?;
    let text = machine.emit_ptx(module).map_err(internal)?;
    Ok(with_octal_escapes(&text))
}

/// `ptxas` refuses what is not ASCII, even in a comment, and ends a file's name at an escaped quote.
fn with_octal_escapes(text: &[u8]) -> String {
    let mut result = String::with_capacity(text.len());
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        let escaped = bytes.next_if(|next| byte == b'\\' && b"\"\\".contains(next));
        match escaped.or((!byte.is_ascii()).then_some(byte)) {
            Some(byte) => result += &format!("\\{byte:03o}"),
            None => result.push(byte.into()),
        }
    }
    result
}
