//! Calls of the C math library: on a device they set no `errno`, and they can be vectorised.

use ferry_llvm::{Function, Module, Position, Value};

/// The functions whose only effect is on `errno`, by their names for `double`.
const PURE: &[&str] = &[
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fdim",
    "fma",
    "fmod",
    "hypot",
    "ilogb",
    "j0",
    "j1",
    "jn",
    "ldexp",
    "lgamma",
    "llrint",
    "llround",
    "log",
    "log10",
    "log1p",
    "log2",
    "logb",
    "lrint",
    "lround",
    "nextafter",
    "pow",
    "remainder",
    "scalbn",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "tgamma",
    "y0",
    "y1",
    "yn",
];

/// What glibc's libmvec has had for x86-64 since version 2.22.
const VECTORIZED: &[&str] = &["cos", "exp", "log", "pow", "sin"];

fn is_among(name: &str, names: &[&str]) -> bool {
    names.contains(&name) || name.strip_suffix('f').is_some_and(|name| names.contains(&name))
}

pub fn ignore_errno(module: &Module) {
    const NO_MEMORY: u64 = 0;
    let functions = module.functions().into_iter();
    for function in functions.filter(|f| f.is_declaration() && is_among(&f.name(), PURE)) {
        function.add_flag_at(Position::Function, "memory", NO_MEMORY);
        ["nounwind", "willreturn"].into_iter().for_each(|flag| function.add_flag(flag));
    }
}

/// Names the vector forms at each call.
pub fn offer_vector_forms(module: &Module) {
    if !(module.triple().starts_with("x86_64") && module.triple().ends_with("linux-gnu")) {
        return;
    }
    for function in module.functions().into_iter().filter(|function| function.is_declaration()) {
        if let Some(name) = library_name(function).filter(|name| is_among(name, VECTORIZED)) {
            function.call_sites().into_iter().for_each(|call| offer(call, function, &name));
        }
    }
}

/// `expf` for `llvm.exp.f32`, and for itself.
fn library_name(function: Function) -> Option<String> {
    let (name, ty) = (function.name(), function.value_type());
    let is_regular =
        ty.result().is_floating() && ty.parameters().iter().all(|&other| other == ty.result());
    match name.strip_prefix("llvm.").and_then(|rest| rest.split_once('.')) {
        Some((stem, "f64")) => Some(stem.to_owned()),
        Some((stem, "f32")) => Some(format!("{stem}f")),
        _ => is_regular.then_some(name),
    }
}

fn offer(call: Value, scalar: Function, name: &str) {
    let (module, features) =
        (scalar.module(), call.function().attribute("target-features").unwrap_or_default());
    let has = |feature| features.split(',').any(|listed| listed == feature);
    let (ty, arity) = (call.ty(), call.arguments().len());
    let mut names = Vec::new();
    for (letter, bytes, _) in
        [('b', 16, true), ('d', 32, has("+avx2"))].into_iter().filter(|set| set.2)
    {
        let (lanes, operands) = (bytes / module.size_of(ty) as u32, "v".repeat(arity));
        let symbol = format!("_ZGV{letter}N{lanes}{operands}_{name}");
        let form =
            module.declare(&symbol, ty.vector(lanes).function(&vec![ty.vector(lanes); arity]));
        form.copy_attributes(Position::Function, *scalar, Position::Function);
        names.push(format!("_ZGV_LLVM_N{lanes}{operands}_{}({symbol})", scalar.name()));
    }
    call.set_attribute("vector-function-abi-variant", &names.join(","));
}
