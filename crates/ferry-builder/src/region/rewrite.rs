//! Changes to the parameters of bodies, and to the marker calls that use them.

use super::{Body, Marker};
use ferry_llvm::{Builder, Function, Position, Type, Value};

/// Moves a function's code into a new one with other parameters. `unpack` runs at its entry, and
/// gives the values that stand for the old parameters. The old function is left as a nameless
/// declaration, for the caller to erase once nothing uses it.
pub fn change_parameters(
    old: Function,
    types: &[Type],
    unpack: impl FnOnce(&Builder, &[Value]) -> Vec<Value>,
) -> Function {
    let (module, name) = (old.module(), old.name());
    old.set_name("");
    let new = module.add_function(&name, module.void().function(types));
    new.make_internal();
    new.copy_attributes(Position::Function, *old, Position::Function);
    new.set_personality(old.personality());
    old.move_body_to(new);
    let values = unpack(&prologue(new), &new.parameters());
    for (parameter, value) in old.parameters().into_iter().zip(values) {
        if value.is_parameter() && value.name().is_empty() {
            value.set_name(&parameter.name());
        }
        parameter.replace_uses(value);
    }
    new
}

/// A builder after the `alloca`s that open a function. What it emits has no line, so that a
/// debugger steps over it.
pub fn prologue(function: Function) -> Builder {
    let is_slot = |instruction: &Value| {
        instruction.is(ferry_llvm::Opcode::LLVMAlloca) && instruction.operand(0).is_constant()
    };
    let entry = function.entry();
    let builder = Builder::at_end(entry);
    if let Some(first) = entry.instructions().into_iter().find(|first| !is_slot(first)) {
        builder.move_before(first);
    }
    builder.set_location(None);
    builder
}

impl Body {
    /// The parameters that receive the captures.
    pub fn parameters(&self) -> Vec<Value> {
        self.function.parameters().split_off(self.supplied)
    }

    /// The marker call that uses a function as its body.
    pub fn user(function: Function) -> Option<(Value, Self)> {
        let mut users = function.users().into_iter();
        users.find_map(|call| Some((call, Self::of(call).filter(|it| it.function == function)?)))
    }

    /// The marker calls with bodies in a function.
    pub fn nested_in(function: Function) -> Vec<Value> {
        function.calls().into_iter().filter(|&call| Self::of(call).is_some()).collect()
    }

    /// Replaces the call by one with another body and captures, and erases the old body.
    pub fn replace(&self, call: Value, function: Function, captures: &[Value]) -> Value {
        let operands = [&call.arguments()[..self.operand], &[*function], captures].concat();
        let marker = Marker::of(call).expect("a body belongs to a marker");
        let new = Builder::before(call).call(marker.declare(&function.module()), &operands);
        call.replace(new);
        self.function.erase();
        new
    }

    /// Gives the body one more capture. Returns the new call, and the parameter that receives it.
    pub fn add_capture(&self, call: Value, value: Value) -> (Value, Value) {
        let mut types = self.function.value_type().parameters();
        types.push(value.ty());
        let function = change_parameters(self.function, &types, |_, values| values.to_vec());
        let call = self.replace(call, function, &[&self.captures[..], &[value]].concat());
        (call, function.parameters()[types.len() - 1])
    }
}

/// What a value is outside the bodies that capture it.
pub fn origin(value: Value) -> Value {
    let outer = || {
        let (_, body) = Body::user(value.is_parameter().then(|| value.function())?)?;
        let index = body.parameters().iter().position(|&parameter| parameter == value)?;
        Some(origin(body.captures[index]))
    };
    outer().unwrap_or(value)
}

/// The function in whose source a body stands, or the function itself if it is no body.
pub fn source_function(function: Function) -> Function {
    Body::user(function).map_or(function, |(call, _)| source_function(call.function()))
}

/// Has a body, and the bodies in it, use `address` where they used a global.
pub fn replace_global(function: Function, global: Value, address: Value) {
    global.expand_constant_users();
    for operand in global.uses() {
        if operand.user.is_instruction() && operand.user.function() == function {
            operand.user.set_operand(operand.index, address);
        }
    }
    for call in Body::nested_in(function) {
        let Some(body) = Body::of(call).filter(|it| uses(it.function, global)) else { continue };
        let (_, parameter) = body.add_capture(call, address);
        let name = address.name();
        parameter.set_name(&format!("{}.outer", name.split('.').next().unwrap_or_default()));
        parameter.function().describe_captures([(parameter, address)]);
        replace_global(parameter.function(), global, parameter);
    }
}

fn uses(function: Function, global: Value) -> bool {
    global.users().into_iter().any(|user| user.is_instruction() && user.function() == function)
        || (Body::nested_in(function).into_iter().filter_map(Body::of))
            .any(|body| uses(body.function, global))
}
