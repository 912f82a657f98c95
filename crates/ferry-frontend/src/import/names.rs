//! Names bodies after their constructs and captures after their variables, for backtraces and
//! for the messages of later stages.

use ferry_builder::region::{self, Body, Marker};
use ferry_llvm::{Function, Module, Opcode, Value};

pub fn name_bodies(module: &Module) {
    for &marker in Marker::ALL.iter().filter(|marker| marker.takes_body()) {
        let construct = marker.name().trim_start_matches("__ferry_");
        for body in marker.calls(module).into_iter().filter_map(Body::of) {
            let parent = region::source_function(body.function);
            body.function.set_name(&format!("{}.omp_{construct}", parent.name()));
            if let Some(start) = parent.start_location() {
                body.function.set_debug_name(&format!("{}.{construct}", start.function_name()));
            }
            for (parameter, &capture) in body.parameters().into_iter().zip(&body.captures) {
                name_after(parameter, &variable_name(region::origin(capture)));
            }
        }
    }
}

/// Shows a debugger the user's variables in every body, and none of the rewriter's.
pub fn describe_variables(module: &Module) {
    let functions = module.definitions().into_iter().filter(|it| it.describes_variables());
    for function in functions.filter(|&function| Body::user(function).is_none()) {
        describe_nested(function);
    }
}

/// Outer bodies go first, since inner ones copy their descriptions.
fn describe_nested(function: Function) {
    function.hide_variables("__ferry_");
    function.restore_types("__ferry_", "__ferry_indirect_");
    for body in Body::nested_in(function).into_iter().filter_map(Body::of) {
        body.function.describe_captures(body.parameters().into_iter().zip(body.captures));
        describe_nested(body.function);
    }
}

/// What the user called the variable at an address, as far as Clang's names tell.
pub fn variable_name(address: Value) -> String {
    // A reference, or `this`, is loaded from a slot that has its name.
    let named = if address.is(Opcode::LLVMLoad) { address.operand(0) } else { address };
    named.name().split('.').next().unwrap_or_default().to_owned()
}

/// A name that is taken gets a suffix after a dot, where LLVM would append bare digits.
pub fn name_after(value: Value, variable: &str) {
    value.set_name(variable);
    if value.name() != variable {
        value.set_name(&format!("{variable}.outer"));
    }
}
