//! Finds what a device can't run, before a code generator meets it.
//!
//! On a chain of direct calls from a kernel it is a link error. One call through a pointer may
//! reach any function of the right type, so there it only stops the kernel if it is ever run.

use crate::analysis::call_graph::{symbols_in, target};
use crate::call_chain::CallChain;
use crate::gather::HOST_VARIABLE;
use crate::{Program, Result, internal, source};
use ferry_abi::unit::Settings;
use ferry_builder::region::{DeviceKind, Marker, attribute, fold_device_kind};
use ferry_diagnostic::Diagnostic;
use ferry_llvm::{Function, Module, Opcode, Type, TypeKind, Value};
use std::collections::{HashMap, HashSet, VecDeque};

/// Marks a direct call that stands for one through a pointer.
pub const THROUGH_POINTER: &str = "ferry-through-pointer";

/// Marks a call of inline assembly that any device can run.
pub const PORTABLE_ASSEMBLY: &str = "ferry-portable-assembly";

const MOST_ERRORS: usize = 20;

/// What a GPU offers beyond its instructions. Every device is held to that, so that a program that
/// runs on one runs on all.
pub trait Library {
    /// Whether device code may call a function or intrinsic without defining it.
    fn provides(&self, function: Function) -> bool;

    /// Rewrites what only the host has in terms of what the library provides. Returns warnings.
    fn emulate(&self, module: &Module, settings: &Settings) -> Result<Vec<Diagnostic>>;

    /// Whether [`Self::emulate`] would rewrite an instruction.
    fn emulates(&self, instruction: Value) -> bool;
}

/// Leaves only the code for one kind of device, all of which it can run. Returns warnings.
pub fn specialize(
    module: &Module,
    program: &Program,
    kind: DeviceKind,
    library: &dyn Library,
) -> Result<Vec<Diagnostic>> {
    fold_device_kind(module, kind);
    let queries = module.function("omp_is_initial_device").map(Function::call_sites);
    for call in queries.unwrap_or_default() {
        let function = call.function();
        call.replace(call.ty().zero());
        function.remove_dead_blocks();
    }
    module.run_passes("globaldce", None).map_err(internal)?;
    if kind == DeviceKind::Ptx {
        crate::reverse::remove(module);
    }
    let warnings = match kind {
        DeviceKind::Ptx => library.emulate(module, &program.settings)?,
        _ => Vec::new(),
    };

    let callers = direct_callers(&program.kernel_functions(module));
    let (mut errors, mut reported, mut lines) = (Vec::new(), HashSet::new(), HashSet::new());
    for function in module.definitions() {
        let direct = callers.contains_key(&function);
        // The PTX side has passed, so this is code that was written for `cpu` alone.
        if direct && kind == DeviceKind::Cpu {
            continue;
        }
        for block in function.blocks() {
            let is_native = |&it: &Value| kind == DeviceKind::Cpu && library.emulates(it);
            let mut instructions = block.instructions().into_iter().filter(|it| !is_native(it));
            let Some((at, problem)) = instructions.find_map(|i| Some((i, problem(i, library)?)))
            else {
                continue;
            };
            if !direct || at.is_call() && at.attribute(THROUGH_POINTER).is_some() {
                source::replace_by_stop(at, &problem.message);
            } else if reported.insert((function, problem.message.clone())) {
                let chain = CallChain::to(at, &callers);
                if lines.insert(chain.line()) {
                    errors.push(chain.place(Diagnostic::error(problem.message).help(problem.help)));
                }
            }
        }
        if !direct {
            function.remove_unreachable_blocks();
        }
    }
    if !errors.is_empty() {
        errors.truncate(MOST_ERRORS);
        return Err(errors);
    }
    // An initialiser may hold the address of something that no unit defines.
    for variable in module.variables().into_iter().filter(|variable| variable.is_declaration()) {
        if kind == DeviceKind::Ptx {
            variable.replace(variable.ty().zero());
        }
    }
    module.run_passes("globaldce", None).map_err(internal)?;
    Ok(warnings)
}

/// Warns of routines that a device accepts but doesn't act on.
pub fn ignored_calls(module: &Module) -> impl Iterator<Item = Diagnostic> {
    ["omp_set_num_teams", "omp_set_teams_thread_limit"].into_iter().flat_map(|name| {
        let calls = module.function(name).map(Function::call_sites).unwrap_or_default();
        calls.into_iter().map(move |call| {
            Diagnostic::warning(format!("`{name}` has no effect on a device"))
                .at(source::location(call))
                .help("call it before the `target` region, or use a clause of `teams`")
        })
    })
}

/// For each function on a chain of direct calls, the call by which the shortest such chain enters it.
fn direct_callers(kernels: &[Function]) -> HashMap<Function, Option<Value>> {
    let mut callers: HashMap<_, _> = kernels.iter().map(|&kernel| (kernel, None)).collect();
    let mut pending: VecDeque<Function> = kernels.iter().copied().collect();
    while let Some(function) = pending.pop_front() {
        for call in
            function.calls().into_iter().filter(|call| call.attribute(THROUGH_POINTER).is_none())
        {
            if let Some(callee) = target(call).filter(|callee| !callers.contains_key(callee)) {
                callers.insert(callee, Some(call));
                pending.push_back(callee);
            }
        }
    }
    callers
}

struct Problem {
    message: String,
    help: String,
}

impl Problem {
    fn new(message: impl Into<String>, help: impl Into<String>) -> Option<Self> {
        Some(Self { message: message.into(), help: help.into() })
    }
}

fn problem(instruction: Value, library: &dyn Library) -> Option<Problem> {
    let operands = instruction.operands();
    if operands.iter().chain([&instruction]).any(|value| is_extended_real(value.ty())) {
        return Problem::new("a GPU has no `__float128`", "use `double`");
    }
    if instruction.is(Opcode::LLVMIndirectBr) || instruction.is(Opcode::LLVMCallBr) {
        return Problem::new("a GPU can't run a computed `goto`", "use a `switch`");
    }
    let variables = symbols_in(instruction).into_iter().filter(|symbol| symbol.is_variable());
    let call = instruction.is_call().then(|| call_problem(instruction, library)).flatten();
    call.or_else(|| variables.into_iter().find_map(variable_problem))
}

fn is_extended_real(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::LLVMX86_FP80TypeKind
        | TypeKind::LLVMFP128TypeKind
        | TypeKind::LLVMPPC_FP128TypeKind => true,
        TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind => {
            ty.parts().into_iter().any(is_extended_real)
        }
        _ => false,
    }
}

fn variable_problem(variable: Value) -> Option<Problem> {
    if variable.is_thread_local() {
        let message =
            format!("a device can't use the thread-local variable `{}`", source::name(variable));
        return Problem::new(message, "pass it as an argument");
    }
    if variable.attribute(HOST_VARIABLE).is_none() && !variable.is_declaration() {
        return None;
    }
    let name = source::name(variable);
    if ["stdin", "std::cout", "std::cerr", "std::cin"].contains(&name.as_str()) {
        return Problem::new(
            format!("a device can't use `{name}`"),
            "`printf` works on every device",
        );
    }
    let help = format!("add `#pragma omp declare target enter({name})`, or pass it as an argument");
    Problem::new(format!("device code uses `{name}`, which exists only on the host"), help)
}

fn call_problem(call: Value, library: &dyn Library) -> Option<Problem> {
    const VARIANT: &str =
        "guard it with `omp_is_initial_device()`, or give devices a `declare variant`";
    let called = call.called_value();
    if called.is_inline_assembly() {
        let fits = call.attribute(PORTABLE_ASSEMBLY).is_some()
            || call.function().attribute(attribute::NVPTX).is_some();
        return Problem::new("a GPU can't run the host's inline assembly", VARIANT)
            .filter(|_| !fits);
    }
    let callee = call.callee()?;
    if Marker::of(call) == Some(Marker::Target) {
        let help = "move the inner region out, or call a function that has only its body";
        return Problem::new("a `target` region can't start another", help);
    }
    if callee.attribute(attribute::DEVICE_TYPE).is_some_and(|kind| kind == "host") {
        return Problem::new(
            format!("`{}` is declared `device_type(host)`", source::name(*callee)),
            VARIANT,
        );
    }
    if !callee.is_declaration()
        || crate::reverse::is_served(callee)
        || Marker::of(call).is_some()
        || library.provides(callee)
    {
        return None;
    }
    if callee.is_intrinsic() {
        return Problem::new(format!("a GPU has no instruction for `{}`", callee.name()), VARIANT);
    }
    if let Some(routine) = callee.name().strip_prefix("_Fortran").and_then(|it| it.get(1..)) {
        let message = format!("this needs `{routine}` of Flang's library, which no device has");
        return Problem::new(message, "write it with loops, or do it outside the region");
    }
    let help = format!("if it is your own, compile its file with Ferry; otherwise {VARIANT}");
    Problem::new(format!("`{}` is not available on a device", source::name(*callee)), help)
}
