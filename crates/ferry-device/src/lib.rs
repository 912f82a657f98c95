//! The device link: from region IR to PTX and cpu code.

mod analysis;
mod barriers;
mod call_chain;
mod captures;
mod check;
mod cpu;
mod dump;
mod explicit_schedules;
#[cfg(test)]
mod file_tests;
mod gather;
mod image;
mod plan;
mod prepare;
mod ptx;
mod reverse;
mod signature;
mod source;
mod specialize;
mod threads;

pub use specialize::TuneFile;

use ferry_abi::side_table::{self, Global, Role, SideTable};
use ferry_abi::unit::{Globalize, Lanes, Settings, Shape, Unit};
use ferry_builder::region::{DeviceKind, LAUNCH_ON_ANCESTOR};
use ferry_diagnostic::{Diagnostic, Location};
use ferry_llvm::{Context, Function, Module};
use plan::Plan;
use std::path::PathBuf;

/// What the link command adds to the settings that each unit was compiled with.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub libdevice: PathBuf,
    pub ptxas: Option<PathBuf>,
    pub globalize: Option<Globalize>,
    pub force_generic: Option<bool>,
    pub shape: Shape,
    pub architectures: Vec<u32>,
    /// The folder that gets the IR after each pass.
    pub dump: Option<PathBuf>,
    pub tune: Option<TuneFile>,
}

pub struct Image {
    /// Position-independent objects that hold the code for every device, and register it.
    pub objects: Vec<Vec<u8>>,
    pub ptx: String,
    pub side_table: SideTable,
    pub warnings: Vec<Diagnostic>,
}

/// What both back ends must agree on. Each list is in the side table's order, and its names are
/// those of symbols in the module.
#[derive(Default)]
struct Program {
    kernels: Vec<KernelSource>,
    globals: Vec<Global>,
    addresses: Vec<String>,
    requires: Vec<String>,
    settings: Settings,
    /// Whether its host code calls a routine that limits the teams or threads of kernels.
    sets_limits: bool,
    /// Whether its device code calls a routine that tells or sets how many levels may be active.
    knows_nesting: bool,
    dump: Option<PathBuf>,
}

#[derive(Clone)]
struct KernelSource {
    name: String,
    location: Location,
    lambda: Option<Location>,
    role: Role,
    special: specialize::Special,
}

type Result<T> = std::result::Result<T, Vec<Diagnostic>>;

/// Builds the image for the kernels of `units`, which may also call into `library_units`.
pub fn link(units: &[Unit], library_units: &[Unit], options: &Options) -> Result<Image> {
    ferry_llvm::on_fatal_error(|reason| {
        Diagnostic::error("no device code can be made for this program").note(reason.trim()).emit()
    });
    let context = Context::new();
    let gathered = gather::gather(&context, units, library_units)?;
    let mut program =
        prepare::prepare(&context, &gathered, settings(units, options), options.dump.clone())?;
    let library = ptx::Library::load(&context, &options.libdevice)?;
    set_llvm_options();
    let (plan, stale) = plan(&gathered.module, &mut program, units, options, &library)?;
    explicit_schedules::expand(&context, &gathered.module, &plan)?;

    let gpu = gathered.module.duplicate();
    let emulated = check::specialize(&gpu, &program, DeviceKind::Ptx, &library)?;
    let cpu = gathered.module;
    check::specialize(&cpu, &program, DeviceKind::Cpu, &library)?;

    let mut side_table = SideTable {
        version: side_table::VERSION,
        addresses: program.addresses.clone(),
        requires: program.requires.clone(),
        offloads_in_reverse: cpu.function(LAUNCH_ON_ANCESTOR).is_some(),
        shows_host_order: shows_host_order(units, library_units),
        ..SideTable::default()
    };
    let bitcode = cpu.to_bitcode();
    let compile_for_gpus = || {
        let ptx = ptx::compile(&gpu, &program, &plan, library, &mut side_table)?;
        let ptxas = options.ptxas.as_deref();
        let (cubins, warnings) = image::assemble(&ptx, &program.settings, ptxas);
        image::emit(&context, &cpu, &ptx, &side_table, &cubins).map(|it| (it, ptx, warnings))
    };
    let (for_gpus, for_cpu) =
        threads::join(compile_for_gpus, || cpu::compile(&bitcode, &program, &plan));
    let (descriptor, ptx, mut warnings) = for_gpus?;
    warnings.extend(emulated.into_iter().chain(check::ignored_calls(&cpu)).chain(stale));
    Ok(Image { objects: vec![descriptor, for_cpu?], ptx, side_table, warnings })
}

/// Specialises the kernels, which takes a plan of them as they are, and plans what results.
fn plan(
    module: &Module,
    program: &mut Program,
    units: &[Unit],
    options: &Options,
    library: &ptx::Library,
) -> Result<(Plan, Vec<Diagnostic>)> {
    let make = |program: &Program| Plan::new(module, program, |model| library.describe(model));
    if let Err(why) = plan::may_reshape(&program.settings) {
        let ignored = options.tune.iter().map(|file| {
            Diagnostic::warning(format!("`{}` is not used", file.path.display()))
                .note(format!("the program keeps the plain form, since {}", why.text))
        });
        return Ok((make(program)?, ignored.collect()));
    }
    let constants = specialize::call_sites::find(units);
    specialize::substitute_proved(module, program, &constants);
    let mut plan = make(program)?;
    let warnings =
        specialize::add_variants(module, program, &plan, &constants, options.tune.as_ref());
    if program.kernels.len() != plan.kernels.len() {
        plan = make(program)?;
    }
    if specialize::add_forms(module, program, &plan) {
        plan = make(program)?;
    }
    Ok((plan, warnings))
}

/// They hold for the whole process, so they are set before the back ends start.
fn set_llvm_options() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    let options = [
        // A GPU has no library to convert between reals and 128-bit integers.
        "-expand-fp-convert-bits=64",
        // It would move arithmetic to a kernel's last block, and keep every operand live until then.
        "-instcombine-code-sinking=false",
        // On a GPU it would otherwise leave every test in its loop, in case the threads disagree on it.
        "-enable-nontrivial-unswitch",
    ];
    ONCE.call_once(|| ferry_llvm::set_options(&options));
}

/// All that [`link`] takes from the units and the options. Code that no kernel reaches is no part of it.
pub fn describe(units: &[Unit], library_units: &[Unit], options: &Options) -> Result<Vec<u8>> {
    let context = Context::new();
    let gather::Gathered { module, kernels, variables, initializers, requires, shape, sets_limits } =
        gather::gather(&context, units, library_units)?;
    let rest =
        (kernels, variables, initializers, requires, shape, sets_limits, settings(units, options));
    let values = (specialize::call_sites::find(units), options.tune.as_ref().map(|it| &it.tuning));
    let order = shows_host_order(units, library_units);
    Ok([module.to_bitcode(), format!("{rest:?} {values:?} {order}").into_bytes()].concat())
}

fn shows_host_order(units: &[Unit], library_units: &[Unit]) -> bool {
    units.iter().chain(library_units).all(|unit| unit.header.shows_order)
}

/// One program has one set of settings: the most demanding of its offloading units'.
fn settings(units: &[Unit], options: &Options) -> Settings {
    let mut all = Settings {
        globalize: options.globalize.unwrap_or_default(),
        force_generic: options.force_generic.unwrap_or_default(),
        shape: options.shape,
        architectures: options.architectures.clone(),
        ..Settings::default()
    };
    for unit in units.iter().filter(|unit| unit.header.offloads) {
        let settings = &unit.header.settings;
        all.optimization = all.optimization.max(settings.optimization);
        all.debug |= settings.debug;
        all.shape = all.shape.max(settings.shape);
        if settings.lanes != Lanes::Auto {
            all.lanes = settings.lanes;
        }
        all.force_generic |= settings.force_generic && options.force_generic.is_none();
        all.architectures.extend(&settings.architectures);
        if options.globalize.is_none() && settings.globalize != Globalize::Auto {
            all.globalize = settings.globalize;
        }
    }
    all.architectures.sort_unstable();
    all.architectures.dedup();
    all
}

impl Program {
    fn kernel_functions(&self, module: &Module) -> Vec<Function> {
        let find = |kernel: &KernelSource| module.function(&kernel.name).expect("kernels are kept");
        self.kernels.iter().map(find).collect()
    }
}

/// A failure inside LLVM, which no program should be able to cause.
fn internal(message: String) -> Vec<Diagnostic> {
    vec![Diagnostic::error("the device link failed; this is a bug in Ferry").note(message)]
}
