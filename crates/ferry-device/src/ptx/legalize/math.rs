//! Sends mathematical functions to libdevice, or to the instruction that computes them exactly.

use crate::analysis::instructions::MATH;
use ferry_llvm::{Builder, Function, Module, Opcode, Position, Type, TypeKind, Value};

/// Functions that are one instruction, with the intrinsic for each.
const INSTRUCTIONS: [(&str, &str); 11] = [
    ("sqrt", "sqrt"),
    ("fabs", "fabs"),
    ("floor", "floor"),
    ("ceil", "ceil"),
    ("trunc", "trunc"),
    ("rint", "rint"),
    ("nearbyint", "rint"),
    ("fma", "fma"),
    ("fmin", "minnum"),
    ("fmax", "maxnum"),
    ("copysign", "copysign"),
];

/// Functions that the optimiser knows on a GPU only as the intrinsics of these names. It then
/// computes them for constants, and turns `pow(x, 2)` into a product.
const FOLDED: [&str; 17] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2",
    "exp10", "log", "log2", "log10", "pow",
];

/// The other intrinsics for which the code generator has no instruction, or only an approximate one.
const CALLS: [&str; 9] =
    ["powi", "ldexp", "lrint", "llrint", "lround", "llround", "frexp", "modf", "sincos"];

/// Names in the host's C library that libdevice spells otherwise.
const SYNONYMS: [(&str, &str); 12] = [
    ("lrint", "llrint"),
    ("lrintf", "llrintf"),
    ("lround", "llround"),
    ("lroundf", "llroundf"),
    ("isnan", "isnand"),
    ("__isnan", "isnand"),
    ("__isnanf", "isnanf"),
    ("isinf", "isinfd"),
    ("__isinf", "isinfd"),
    ("__isinff", "isinff"),
    ("finite", "isfinited"),
    ("drem", "remainder"),
];

fn libdevice_name(name: &str) -> String {
    let synonym = SYNONYMS.iter().find(|(host, _)| *host == name);
    let name = synonym.map_or(name, |(_, device)| device);
    format!("__nv_{}", name.strip_prefix("__nv_").unwrap_or(name))
}

pub fn provides(function: Function, libdevice: &Module) -> bool {
    let own = libdevice.function(&libdevice_name(&function.name()));
    own.is_some_and(|own| own.value_type() == function.value_type())
}

/// Tells the optimiser that these functions have no effects: on a device they set no `errno`.
pub fn describe(module: &Module, libdevice: &Module) {
    for function in module.functions() {
        if !function.is_declaration() || !provides(function, libdevice) {
            continue;
        }
        let (name, ty) = (function.name(), function.value_type().result());
        let is_named = |stem: &str| name == stem || name.strip_suffix('f') == Some(stem);
        let mut known = INSTRUCTIONS.into_iter().chain(FOLDED.map(|stem| (stem, stem)));
        if let Some((stem, intrinsic)) = known.find(|(stem, _)| is_named(stem)) {
            let intrinsic = module.intrinsic(&format!("llvm.{intrinsic}"), &[ty]);
            if FOLDED.contains(&stem) {
                // LLVM takes some for one instruction, and would hoist them out of branches.
                intrinsic.remove_flag("speculatable");
            }
            // An intrinsic has no address, so other uses keep the function.
            let calls = function.call_sites().into_iter();
            calls
                .filter(|call| call.called_type() == function.value_type())
                .for_each(|call| call.set_called_value(*intrinsic));
        }
        function.set_attribute(MATH, "");
        if !function.value_type().parameters().iter().any(|ty| ty.is_pointer()) {
            function.add_flag_at(Position::Function, "memory", 0);
            ["nounwind", "willreturn", "nosync"].iter().for_each(|flag| function.add_flag(flag));
        }
    }
}

/// Leaves only calls of `__nv_` functions. The optimiser can make new work for this.
pub fn call_libdevice(module: &Module, libdevice: &Module) {
    for function in module.functions().into_iter().filter(|function| function.is_declaration()) {
        let name = function.name();
        let intrinsic = name.strip_prefix("llvm.").and_then(|rest| rest.split('.').next());
        if let Some(stem) = intrinsic.filter(|stem| FOLDED.contains(stem) || CALLS.contains(stem)) {
            // The code generator multiplies for a constant whole power.
            let is_product = |call: &Value| stem == "powi" && call.operand(1).as_signed().is_some();
            let calls = function.call_sites().into_iter().filter(|call| !is_product(call));
            calls.for_each(|call| replace(call, stem, &call.arguments()));
        } else if provides(function, libdevice) && name != libdevice_name(&name) {
            function.replace(*module.declare(&libdevice_name(&name), function.value_type()));
        }
    }
    for instruction in module.definitions().into_iter().flat_map(Function::instructions) {
        if instruction.is(Opcode::LLVMFRem) {
            replace(instruction, "fmod", &instruction.operands());
        }
    }
}

/// The intrinsics that LLVM doesn't compute for constants. Programs write π as `acos(-1.0)`.
fn fold(stem: &str, operands: &[Value]) -> Option<f64> {
    let values: Vec<f64> = operands.iter().map(|it| it.as_real()).collect::<Option<_>>()?;
    match (stem, &values[..]) {
        ("acos", [x]) => Some(x.acos()),
        ("asin", [x]) => Some(x.asin()),
        ("tanh", [x]) => Some(x.tanh()),
        ("atan2", [y, x]) => Some(y.atan2(*x)),
        _ => None,
    }
}

fn replace(instruction: Value, stem: &str, operands: &[Value]) {
    let (builder, ty) = (Builder::before(instruction), instruction.ty());
    if let Some(value) = fold(stem, operands) {
        return instruction.replace(ty.const_real(value));
    }
    if ty.kind() != TypeKind::LLVMVectorTypeKind {
        return instruction.replace(call(&builder, stem, operands, ty));
    }
    let result = (0..ty.length()).fold(ty.poison(), |vector, lane| {
        let lane = builder.module().const_i32(lane as i32);
        let element = |&operand: &Value| match operand.ty().kind() {
            TypeKind::LLVMVectorTypeKind => builder.extract_element(operand, lane),
            _ => operand,
        };
        let operands: Vec<Value> = operands.iter().map(element).collect();
        builder.insert_element(vector, call(&builder, stem, &operands, ty.parts()[0]), lane)
    });
    instruction.replace(result);
}

fn call(builder: &Builder, stem: &str, operands: &[Value], result: Type) -> Value {
    let module = builder.module();
    let real = operands[0].ty();
    if real != module.double() && real != module.float() {
        let widen = |&operand: &Value| match operand.ty() == real {
            true => builder.cast(Opcode::LLVMFPExt, operand, module.float()),
            false => operand,
        };
        let operands: Vec<Value> = operands.iter().map(widen).collect();
        if result == real {
            return builder.cast(
                Opcode::LLVMFPTrunc,
                call(builder, stem, &operands, module.float()),
                real,
            );
        }
        return call(builder, stem, &operands, result);
    }
    let name = libdevice_name(&format!("{stem}{}", if real == module.float() { "f" } else { "" }));
    if result.kind() != TypeKind::LLVMStructTypeKind {
        let returned = if result.bits().is_some() { module.int(64) } else { result };
        return builder.reinterpret(builder.call_named(&name, returned, operands), result);
    }
    // The C function gives one or both parts of the pair through pointers.
    let parts = result.parts();
    let [first, second] = [0, 1].map(|index| builder.local(parts[index], ""));
    if stem == "sincos" {
        builder.call_named(&name, module.void(), &[operands[0], first, second]);
    } else {
        builder.store(builder.call_named(&name, real, &[operands[0], second]), first);
    }
    let pair = builder.insert(result.poison(), builder.load(parts[0], first), 0);
    builder.insert(pair, builder.load(parts[1], second), 1)
}
