//! Gives functions more parameters.

use ferry_llvm::{Builder, Function, Position, Type, Value};

/// Moves a function's code into one that also takes `added`, and leaves it a nameless declaration.
pub fn with_more_parameters(old: Function, added: &[Type]) -> Function {
    let (module, name, ty) = (old.module(), old.name(), old.value_type());
    old.set_name("");
    let parameters = [&ty.parameters(), added].concat();
    let new = module.add_function(&name, ty.result().signature(&parameters, ty.is_variadic()));
    new.make_internal();
    copy_attributes(*old, *new, ty.parameters().len());
    new.set_personality(old.personality());
    old.move_body_to(new);
    for (from, to) in old.parameters().into_iter().zip(new.parameters()) {
        to.set_name(&from.name());
        from.replace_uses(to);
    }
    new
}

/// Replaces a call by one of `callee`, which [`with_more_parameters`] made, and passes it `added`.
pub fn redirect(call: Value, callee: Function, added: &[Value]) {
    let (ty, mut arguments) = (callee.value_type(), call.arguments());
    let fixed = ty.parameters().len() - added.len();
    // A call through a declaration without a prototype may pass too few.
    let passed = arguments.len().min(fixed);
    arguments.extend(ty.parameters()[passed..fixed].iter().map(|ty| ty.zero()));
    arguments.splice(fixed..fixed, added.iter().copied());
    let types: Vec<Type> =
        arguments[..ty.parameters().len()].iter().map(|value| value.ty()).collect();
    let called = call.ty().signature(&types, ty.is_variadic());
    arguments.truncate(if ty.is_variadic() { usize::MAX } else { ty.parameters().len() });
    let new = Builder::before(call).call_pointer(called, *callee, &arguments);
    copy_attributes(call, new, passed);
    new.set_metadata("llvm.access.group", call.metadata("llvm.access.group"));
    call.replace(new);
}

/// Between two functions, or two calls, that begin with the same parameters.
pub fn copy_attributes(from: Value, to: Value, parameters: usize) {
    for position in
        (0..parameters).map(Position::Parameter).chain([Position::Function, Position::Result])
    {
        to.copy_attributes(position, from, position);
    }
    // What it said of the parameters' memory doesn't cover the new ones.
    to.remove_flag("memory");
}
