//! Changes to the parameters of bodies, and to the marker calls that use them.

use super::{Body, Marker};
use ferry_llvm::{Block, Builder, Function, Position, Type, Use, Value};
use std::collections::{HashSet, VecDeque};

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
    let mut instructions = std::iter::successors(entry.first(), |it| it.next());
    if let Some(first) = instructions.find(|first| !is_slot(first)) {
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

/// The nearest instruction after `start` that is `wanted`, along any path.
pub fn find_next(start: Value, wanted: impl Fn(Value) -> bool) -> Option<Value> {
    let starts = |it: Value| it.block().successors().into_iter().filter_map(Block::first).collect();
    search(start.next()?, wanted, Value::next, starts)
}

/// The nearest instruction before `start` that is `wanted`, along any path.
pub fn find_previous(start: Value, wanted: impl Fn(Value) -> bool) -> Option<Value> {
    let ends =
        |it: Value| it.block().predecessors().into_iter().filter_map(Block::terminator).collect();
    search(start, wanted, Value::previous, ends)
}

/// Goes by `step` within a block, and breadth first from block to block.
fn search(
    start: Value,
    wanted: impl Fn(Value) -> bool,
    step: fn(Value) -> Option<Value>,
    leave: fn(Value) -> Vec<Value>,
) -> Option<Value> {
    let (mut queue, mut seen) = (VecDeque::from([start]), HashSet::new());
    while let Some(instruction) = queue.pop_front() {
        if wanted(instruction) {
            return Some(instruction);
        }
        match step(instruction) {
            Some(next) => queue.push_front(next),
            None => queue.extend(leave(instruction).into_iter().filter(|&it| seen.insert(it))),
        }
    }
    None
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

/// The uses of an address, here and in the bodies that capture it, other than lifetime markers.
pub fn uses_through_bodies(address: Value) -> Vec<Use> {
    let follow = |at: Use| match Body::of(at.user) {
        Some(body) if at.index > body.operand => {
            uses_through_bodies(body.parameters()[at.index - body.operand - 1])
        }
        _ => Vec::from_iter(at.user.lifetime_marker().is_none().then_some(at)),
    };
    address.uses().into_iter().flat_map(follow).collect()
}

/// The function in whose source a body stands, or the function itself if it is no body.
pub fn source_function(function: Function) -> Function {
    Body::user(function).map_or(function, |(call, _)| source_function(call.function()))
}

/// Has a body, and the bodies in it, use `address` where they used a global.
///
/// It looks through the bodies and not the global's uses, of which other kernels may have thousands.
pub fn replace_global(function: Function, global: Value, address: Value) {
    let operands = function.instructions().into_iter().flat_map(Value::operands);
    if operands.filter(|&operand| operand != global).any(|operand| names(operand, global)) {
        global.expand_constant_users();
    }
    for user in function.instructions() {
        for index in (0..user.operand_count()).filter(|&index| user.operand(index) == global) {
            user.set_operand(index, address);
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
    function.instructions().into_iter().any(|instruction| {
        instruction.operands().into_iter().any(|operand| names(operand, global))
            || Body::of(instruction).is_some_and(|body| uses(body.function, global))
    })
}

/// Whether a value is the global, or a constant that is built from it.
fn names(value: Value, global: Value) -> bool {
    let is_compound = value.is_constant() && !value.is_global();
    value == global || (is_compound && value.operands().into_iter().any(|it| names(it, global)))
}
