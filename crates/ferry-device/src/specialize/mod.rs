//! Compiles kernels for the values of their arguments.
//!
//! A value that every launch is proved to pass is put in the kernel itself. Any other goes into a
//! *variant*: a copy of the kernel with a plan and entries of its own, which the runtime launches
//! only when the arguments match. Forms that pay, or fit, only for some sizes are variants too.

pub mod call_sites;
mod renest;
mod substitute;
mod tuning;

pub use tuning::TuneFile;

use crate::analysis::call_graph::reachable;
use crate::analysis::{arguments, formula};
use crate::plan::{Plan, Renesting, Threaded, proved};
use crate::{KernelSource, Program};
use call_sites::Constants;
use ferry_abi::formula::{Formula, Operator};
use ferry_abi::side_table::{Decision, Kernel};
use ferry_abi::tune::{Scalar, Sink, TunedKernel};
use ferry_abi::unit::Globalize;
use ferry_builder::region::Body;
use ferry_diagnostic::Diagnostic;
use ferry_llvm::{Function, Module};
use renest::Directive;
use std::collections::HashMap;

/// What has been assumed of a kernel.
#[derive(Clone, Debug, Default)]
pub struct Special {
    /// For a variant: the name of the kernel that it stands in for, and when.
    general: Option<(String, Formula)>,
    /// The variant is wrong for a launch of one team.
    needs_teams: bool,
    /// Its threads have been given to the inner loops, for which a warp is enough.
    pub has_warp_teams: bool,
    /// The variant is for launches in which its teams' arrays fit in shared memory.
    pub has_dynamic_arrays: bool,
    /// The variant is for launches in which the arrays of its reductions overlap no others.
    pub has_arrays_apart: bool,
    /// A run has shown it to be hot, so longer code is worth its while.
    pub is_hot: bool,
    threads: Option<u32>,
    pub registers: Option<u32>,
    /// For `ferry explain`, in words that follow "may".
    forms: Vec<String>,
}

/// Arguments, each with the bits of a value.
type Values<'a> = Vec<(&'a Scalar, u64)>;

impl Special {
    pub fn describe(&self, kernel: &mut Kernel) {
        (kernel.general, kernel.condition) = self.general.clone().unzip();
        (kernel.needs_teams, kernel.tuned_threads) = (self.needs_teams, self.threads);
        let location = &kernel.location;
        let decide = |form: &String| Decision {
            location: location.clone(),
            form: form.clone(),
            refusal: None,
        };
        kernel.plan.splice(..0, self.forms.iter().map(decide));
    }
}

pub fn substitute_proved(module: &Module, program: &mut Program, constants: &Constants) {
    for (kernel, source) in program.kernel_functions(module).into_iter().zip(&mut program.kernels) {
        let mut taken = Vec::new();
        for (&index, constant) in constants.get(&source.name).into_iter().flatten() {
            let parameter = kernel.parameters()[index as usize];
            if let Some(ty) = arguments::scalar_type(parameter.ty()).filter(|_| constant.is_proved)
            {
                taken.push(format!(
                    "`{}` is {}",
                    arguments::name(parameter),
                    ty.show(constant.bits)
                ));
                substitute::constant(parameter, constant.bits);
            }
        }
        if !taken.is_empty() {
            source
                .special
                .forms
                .push(format!("assume what every launch passes: {}", taken.join(", ")));
        }
    }
}

/// Each variant comes before its kernel, in the order in which the runtime tries them.
pub fn add_variants(
    module: &Module,
    program: &mut Program,
    plan: &Plan,
    constants: &Constants,
    file: Option<&TuneFile>,
) -> Vec<Diagnostic> {
    let sources = std::mem::take(&mut program.kernels);
    let kernels: Vec<_> =
        sources.iter().zip(plan.kernels.iter().map(|it| &it.scalars[..])).collect();
    let (records, warnings) = file.map(|file| file.assign(&kernels)).unwrap_or_default();
    for (index, &(source, scalars)) in kernels.iter().enumerate() {
        let (mut source, record) = (source.clone(), records.get(index).copied().flatten());
        record.inspect(|record| apply_trials(&mut source.special, record));
        let mut wanted = record.map(|record| tuned(record, scalars)).unwrap_or_default();
        let mut origin = "as `ferry tune` saw";
        if wanted.is_empty() {
            let known = constants.get(&source.name);
            let passed = scalars.iter().filter_map(|it| Some((it, known?.get(&it.argument)?.bits)));
            wanted.extend(Some(passed.collect()).filter(pays));
            origin = "as all calls in the program have it";
        }
        for values in wanted {
            let condition = values.iter().map(|&(it, bits)| (it.argument, it.ty.bits(), bits));
            let name = format!("{}_variant{}", source.name, program.kernels.len());
            let (copy, mut variant) =
                copy_kernel(module, &source, name, formula::all_equal(condition));
            variant.special.is_hot = record.is_some();
            let mut words = Vec::new();
            for (scalar, bits) in values {
                substitute::constant(copy.parameters()[scalar.argument as usize], bits);
                words.push(format!("`{}` is {}", scalar.name, scalar.ty.show(bits)));
            }
            variant
                .special
                .forms
                .push(format!("be launched only when {}, {origin}", words.join(", ")));
            program.kernels.push(variant);
        }
        program.kernels.push(source);
    }
    warnings
}

/// Adds the forms that the plan allows, each as a variant unless it serves for every launch.
/// Returns whether anything has changed.
pub fn add_forms(module: &Module, program: &mut Program, plan: &Plan) -> bool {
    let mut has_changed = false;
    for (mut source, own) in std::mem::take(&mut program.kernels).into_iter().zip(&plan.kernels) {
        let kernel = module.function(&source.name).expect("kernels are kept");
        let name = |count: usize| format!("{}_form{count}", source.name);
        let renesting = own.renesting.as_ref().filter(|it| it.proof.is_ok());
        if let Some(Renesting { threaded, condition, .. }) = renesting
            && let Some(directive) = Directive::of(kernel, *threaded)
        {
            has_changed = true;
            let form = match threaded {
                Threaded::Inner => "give each iteration of the outer loop a warp",
                Threaded::Outer => "give each iteration of the outer loop one thread",
            };
            if *threaded == Threaded::Inner && formula::as_constant(condition).is_some() {
                directive.renest();
                source.special.has_warp_teams = true;
                source.special.forms.push(form.to_owned());
            } else {
                let (copy, mut variant) =
                    copy_kernel(module, &source, name(program.kernels.len()), condition.clone());
                Directive::of(copy, *threaded).expect("it is a copy").renest();
                variant.special.has_warp_teams = *threaded == Threaded::Inner;
                variant.special.needs_teams = *threaded == Threaded::Outer;
                variant
                    .special
                    .forms
                    .push(format!("{form}, in launches whose loops are long enough"));
                program.kernels.push(variant);
            }
        } else if proved(&own.dynamic_arrays).is_some()
            && program.settings.globalize == Globalize::Auto
        {
            has_changed = true;
            let (_, mut variant) =
                copy_kernel(module, &source, name(program.kernels.len()), formula::constant(1));
            variant.special.has_dynamic_arrays = true;
            variant
                .special
                .forms
                .push("be launched only when its arrays fit in shared memory".to_owned());
            program.kernels.push(variant);
        } else if proved(&own.in_place).is_some() {
            has_changed = true;
            let (_, mut variant) =
                copy_kernel(module, &source, name(program.kernels.len()), formula::constant(1));
            variant.special.has_arrays_apart = true;
            variant.special.forms.push(
                "be launched only when the arrays of its reductions overlap no others".to_owned(),
            );
            program.kernels.push(variant);
        }
        program.kernels.push(source);
    }
    has_changed
}

fn apply_trials(special: &mut Special, record: &TunedKernel) {
    (special.threads, special.registers) = (record.threads, record.registers);
    let found = [(record.threads, "threads in a block"), (record.registers, "registers at most")];
    let describe = |(count, what): (Option<u32>, _)| {
        Some(format!("have {} {what}, which `ferry tune` timed as best", count?))
    };
    special.forms.extend(found.into_iter().filter_map(describe));
}

/// One variant for the very run that was tuned, and one that serves for any size of problem.
fn tuned<'a>(record: &TunedKernel, scalars: &'a [Scalar]) -> Vec<Values<'a>> {
    let value = |scalar: &'a Scalar| {
        let argument = record.arguments.iter().find(|it| it.index == scalar.argument)?;
        Some((scalar, scalar.ty.parse(&argument.value)?))
    };
    let all: Values = scalars.iter().filter_map(value).collect();
    let mut of_any_size = all.clone();
    of_any_size.retain(|(it, bits)| it.pays(*bits) && !it.feeds.contains(&Sink::Extent));
    let mut both = vec![all, of_any_size];
    both.dedup();
    both.retain(|values| values.iter().any(|(scalar, bits)| scalar.helps(*bits)));
    both
}

fn pays(values: &Values) -> bool {
    values.iter().any(|(scalar, bits)| scalar.pays(*bits))
}

/// Copies all that the kernel calls too, so that neither changes what can be proved of the other,
/// or what is inlined into it.
fn copy_kernel(
    module: &Module,
    source: &KernelSource,
    name: String,
    condition: Formula,
) -> (Function, KernelSource) {
    let kernel = module.function(&source.name).expect("kernels are kept");
    let originals = reachable(&[kernel]).into_iter().filter(|it| !it.is_declaration());
    let copies: Vec<_> = originals.map(|it| (it, it.duplicate(&it.name()))).collect();
    let copy_of: HashMap<Function, Function> = copies.iter().copied().collect();
    for call in copies.iter().flat_map(|(_, copy)| copy.calls()) {
        let operand = Body::of(call).map_or(call.operand_count() - 1, |body| body.operand);
        if let Some(&copy) = call.operand(operand).as_function().and_then(|it| copy_of.get(&it)) {
            call.set_operand(operand, *copy);
        }
    }
    // Code that only the host runs may lead to other kernels, whose copies must go when it does.
    copies[1..].iter().for_each(|(_, copy)| copy.make_internal());
    let copy = copy_of[&kernel];
    copy.set_name(&name);
    let mut variant = KernelSource { name: copy.name(), ..source.clone() };
    variant.special.general = Some(match &source.special.general {
        Some((general, own)) => {
            (general.clone(), formula::binary(Operator::And, own.clone(), condition))
        }
        None => (source.name.clone(), condition),
    });
    (copy, variant)
}
