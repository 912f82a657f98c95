//! A lambda names its function's static locals without capturing them. On a device that runs only
//! the lambda, a copy of such a variable would miss what the function does with it.

use ferry_builder::region::{Body, Marker, attribute};
use ferry_llvm::{Function, Module, Opcode, Value};

/// Notes the function for each variable that can change, so that the link can tell.
pub fn note_owners(module: &Module) {
    let depth = |name: &str| name.bytes().skip(1).take_while(|&it| it == b'Z').count();
    for variable in module.variables().into_iter().filter(|it| it.name().starts_with("_ZZ")) {
        let functions: Vec<_> =
            users(variable).into_iter().filter_map(|it| outermost(it.function())).collect();
        let is_nested = |function: &Function| {
            function.name().starts_with("_Z") && depth(&function.name()) >= depth(&variable.name())
        };
        if let Some(owner) = functions.iter().find(|it| !is_nested(it))
            && functions.iter().any(is_nested)
            && !variable.is_constant_variable()
            && !is_only_loaded(variable)
        {
            variable.set_attribute(attribute::OWNER, &owner.name());
        }
    }
}

/// The instructions that name a constant.
fn users(constant: Value) -> Vec<Value> {
    let expand = |user: Value| match () {
        () if user.is_instruction() => vec![user],
        () if user.is_variable() => Vec::new(),
        () => users(user),
    };
    constant.users().into_iter().flat_map(expand).collect()
}

/// The function that a body was outlined from, unless it is in a kernel.
fn outermost(function: Function) -> Option<Function> {
    match Body::user(function) {
        Some((call, _)) if Marker::of(call) == Some(Marker::Target) => None,
        Some((call, _)) => outermost(call.function()),
        None => Some(function),
    }
}

fn is_only_loaded(address: Value) -> bool {
    address.users().into_iter().all(|user| {
        user.is(Opcode::LLVMLoad) || user.is(Opcode::LLVMGetElementPtr) && is_only_loaded(user)
    })
}
