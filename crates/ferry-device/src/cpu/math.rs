//! Calls of the C math library: on a device they set no `errno`, and they can be vectorised.

use super::generate::define_as;
use ferry_llvm::{Builder, Function, Linkage, Module, Position, RealPredicate, Value};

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
/// What it has had since version 2.35.
const RECENTLY_VECTORIZED: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cosh", "erf", "erfc",
    "exp10", "exp2", "expm1", "hypot", "log10", "log1p", "log2", "sinh", "tan", "tanh",
];

/// The arguments below which a function's result rounds to zero.
const VANISHING: [(&str, f64); 6] = [
    ("exp", -746.0),
    ("expf", -104.0),
    ("exp2", -1076.0),
    ("exp2f", -151.0),
    ("exp10", -324.0),
    ("exp10f", -46.0),
];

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

/// Shows which calls are single instructions, and frees the results of `sincos` from memory. Where
/// a sine and its cosine stay scalar, the code generator joins them again.
pub fn use_intrinsics(module: &Module) {
    let calls = |stem: &str, parameters: usize| {
        let functions = [stem.to_owned(), format!("{stem}f")].map(|name| module.function(&name));
        let declared = functions.into_iter().flatten().filter(|it| it.is_declaration());
        let mut calls: Vec<Value> = declared.flat_map(Function::call_sites).collect();
        calls.retain(|call| {
            let arguments = call.arguments();
            !call.is_terminator()
                && arguments.len() == parameters
                && arguments[0].ty().is_floating()
        });
        calls
    };
    let intrinsic = |call: Value, stem: &str, arguments: &[Value]| {
        let function = module.intrinsic(&format!("llvm.{stem}"), &[arguments[0].ty()]);
        let result = Builder::before(call).call(function, arguments);
        call.fast_math_flags().inspect(|&flags| result.set_fast_math_flags(flags));
        result
    };
    for (stem, parameters) in [("sqrt", 1), ("fma", 3)] {
        for call in calls(stem, parameters) {
            if call.arguments().iter().all(|argument| argument.ty() == call.ty()) {
                call.replace(intrinsic(call, stem, &call.arguments()));
            }
        }
    }
    for call in calls("sincos", 3) {
        let [angle, sine, cosine] = call.arguments()[..] else { unreachable!() };
        if call.ty().is_void() && sine.ty().is_pointer() && cosine.ty().is_pointer() {
            for (stem, place) in [("sin", sine), ("cos", cosine)] {
                let value = intrinsic(call, stem, &[angle]);
                Builder::before(call).store(value, place);
            }
            call.erase();
        }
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
    let has_forms =
        |name: &String| is_among(name, VECTORIZED) || is_among(name, RECENTLY_VECTORIZED);
    let Some(name) = library_name(scalar).filter(|name| has_library && has_forms(name)) else {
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

/// The library takes each lane that underflows by itself, and slowly, to set `errno`. In the tail
/// of a Gaussian that is all lanes, so those that must give zero don't ask it.
pub fn bypass_underflow(module: &Module) {
    for form in module.functions().into_iter().filter(|it| it.is_declaration()) {
        let symbol = form.name();
        let vanishing = VANISHING.iter().find(|(name, _)| scalar_name(&symbol) == Some(name));
        let Some(&(_, least)) = vanishing else { continue };
        for call in form.call_sites() {
            let (builder, ty, uses) = (Builder::before(call), call.ty(), call.uses());
            let least =
                module.const_vector(&vec![ty.parts()[0].const_real(least); ty.length() as usize]);
            let vanishes = builder.compare_real(RealPredicate::LLVMRealOLT, call.operand(0), least);
            call.set_operand(0, builder.select(vanishes, ty.zero(), call.operand(0)));
            let result = Builder::after(call).select(vanishes, ty.zero(), call);
            uses.iter().for_each(|at| at.user.set_operand(at.index, result));
        }
    }
}

/// `expf` for the symbol of one of its vector forms.
fn scalar_name(symbol: &str) -> Option<&str> {
    Some(symbol.strip_prefix("_ZGV")?.split_once('_')?.1)
}

/// The C library that the program is linked with may lack the recent forms. So they are weak, and
/// each is called through a function that otherwise takes the lanes one by one.
pub fn guard_recent_forms(module: &Module) {
    for form in module.functions().into_iter().filter(|it| it.is_declaration()) {
        let symbol = form.name();
        let name = scalar_name(&symbol);
        let Some(name) = name.filter(|name| is_among(name, RECENTLY_VECTORIZED)) else { continue };
        let (calls, ty) = (form.call_sites(), form.value_type());
        // The guard must run wherever any of its callers does.
        let callers = calls.iter().map(|call| call.function());
        let Some(plainest) = callers.min_by_key(|&it| has_feature(it, "+avx2")) else { continue };
        let (guard, builder) = define_as(plainest, name, ty);
        calls.iter().for_each(|call| call.set_called_value(*guard));
        form.set_linkage(Linkage::LLVMExternalWeakLinkage);
        let lane_by_lane = || {
            (0..ty.result().length() as i32).fold(ty.result().poison(), |result, lane| {
                let lane = module.const_i32(lane);
                let arguments: Vec<Value> = guard
                    .parameters()
                    .into_iter()
                    .map(|it| builder.extract_element(it, lane))
                    .collect();
                builder.insert_element(
                    result,
                    builder.call_named(name, arguments[0].ty(), &arguments),
                    lane,
                )
            })
        };
        let at_once = || builder.call(form, &guard.parameters());
        let results = builder.if_else(builder.is_nonzero(*form), at_once, lane_by_lane);
        builder.ret(Some(builder.phi(ty.result(), &results)));
        // Only a symbol that is not weak makes the linker take the library.
        let sine = module.declare(
            "_ZGVbN2v_sin",
            module.double().vector(2).function(&[module.double().vector(2)]),
        );
        module.keep(module.add_constant("ferry.libmvec", *sine));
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
