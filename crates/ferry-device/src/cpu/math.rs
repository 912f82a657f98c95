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

/// A function of libmvec.
pub struct VectorForm {
    scalar: Function,
    name: String,
    /// The letter of its instruction set.
    letter: char,
    lanes: u32,
}

impl VectorForm {
    fn parameters(&self) -> String {
        format!("N{}{}", self.lanes, "v".repeat(self.scalar.parameters().len()))
    }

    pub fn declare(&self) -> Function {
        let ty = self.scalar.value_type().result().vector(self.lanes);
        let symbol = format!("_ZGV{}{}_{}", self.letter, self.parameters(), self.name);
        let form = self
            .scalar
            .module()
            .declare(&symbol, ty.function(&vec![ty; self.scalar.parameters().len()]));
        form.copy_attributes(Position::Function, *self.scalar, Position::Function);
        form.remove_flag("speculatable");
        form
    }
}

pub fn has_feature(function: Function, feature: &str) -> bool {
    function.attribute("target-features").is_some_and(|all| all.split(',').any(|it| it == feature))
}

/// The forms that a call can use, from the narrowest.
fn vector_forms(call: Value) -> Vec<VectorForm> {
    let Some(scalar) = call.callee().filter(|callee| callee.is_declaration()) else {
        return Vec::new();
    };
    let (module, triple) = (scalar.module(), scalar.module().triple());
    let has_library = triple.starts_with("x86_64") && triple.ends_with("linux-gnu");
    let Some(name) = library_name(scalar).filter(|name| has_library && is_among(name, VECTORIZED))
    else {
        return Vec::new();
    };
    let sets = [Some(('b', 16)), has_feature(call.function(), "+avx2").then_some(('d', 32))];
    let form = |(letter, bytes): (char, u64)| VectorForm {
        scalar,
        name: name.clone(),
        letter,
        lanes: (bytes / module.size_of(call.ty())) as u32,
    };
    sets.into_iter().flatten().map(form).collect()
}

pub fn widest_form(call: Value) -> Option<VectorForm> {
    vector_forms(call).pop()
}

/// Names the vector forms at each call, for LLVM's vectoriser.
pub fn offer_vector_forms(module: &Module) {
    for call in module.definitions().into_iter().flat_map(Function::calls) {
        let describe = |form: VectorForm| {
            format!(
                "_ZGV_LLVM_{}_{}({})",
                form.parameters(),
                form.scalar.name(),
                form.declare().name()
            )
        };
        let names: Vec<String> = vector_forms(call).into_iter().map(describe).collect();
        if !names.is_empty() {
            call.set_attribute("vector-function-abi-variant", &names.join(","));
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
