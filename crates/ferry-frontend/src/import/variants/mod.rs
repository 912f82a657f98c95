//! Redirects each call of a base function to the variant that fits its context.
//!
//! Clang has resolved overloads by now, and has emitted each variant that a used instance needs.

mod branches;
mod dispatch;

use super::location;
use crate::variants::Devices;
use dispatch::Dispatch;
use ferry_builder::region::Marker;
use ferry_diagnostic::{Diagnostic, Location};
use ferry_llvm::{Builder, Function, Module, Opcode, Position, Value};
use std::collections::{HashMap, HashSet};

const COUNTERPARTS: &str = "ferry.counterparts";
/// Its operand is the context of the function that calls it.
const CONTEXT: &str = "__ferry_context";
/// Those of `__ferry_large_result`.
const RESULT_WORDS: u64 = 32;

/// What the rewritten source leaves to the import.
#[derive(Debug, Default)]
pub struct VariantTable {
    pub counterparts: Vec<ferry_clang::Counterpart>,
    pub(crate) variants: Vec<VariantEntry>,
    /// For each context, the variants that may be chosen. Those of one function are best first.
    pub(crate) contexts: Vec<Vec<Choice>>,
}

#[derive(Debug)]
pub(crate) struct VariantEntry {
    /// The indices in [`VariantTable::counterparts`] of the variant, and of its run-time test. That has
    /// a form that returns an `int`, and one that stores it at the start of a result in memory.
    pub function: usize,
    pub test: Option<[usize; 2]>,
    /// Under `dispatch`: the positions of the arguments that become device pointers, and for each
    /// appended interop object, whether it has a stream.
    pub device_pointers: Vec<usize>,
    pub interops: Vec<bool>,
    pub location: Location,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Choice {
    pub variant: usize,
    pub devices: Devices,
}

/// A variant that one call may take.
#[derive(Clone, Copy)]
struct Arm<'a> {
    entry: &'a VariantEntry,
    function: Function,
    devices: Devices,
    test: Option<Function>,
    /// What the clauses of a `dispatch` construct ask, if it has any.
    guard: Option<Value>,
    dispatch: Option<Dispatch>,
}

/// Returns whether any function with variants is used.
pub(super) fn redirect_calls(module: &Module, table: &VariantTable) -> Result<bool, Diagnostic> {
    let (mut counterparts, mut bases) = (HashMap::new(), Vec::new());
    for node in module.named_metadata(COUNTERPARTS) {
        let operand = |index: usize| node.operands().get(index)?.as_constant();
        let function = |index| operand(index)?.as_function();
        let Some((request, base)) = operand(0).and_then(Value::as_unsigned).zip(function(1)) else {
            continue;
        };
        counterparts.insert((request as usize, base), function(2));
        bases.push(base);
    }
    module.erase_named_metadata(COUNTERPARTS);
    let mut seen = HashSet::new();
    bases.retain(|&base| seen.insert(base));

    let contexts: HashMap<_, _> =
        take_calls(module, CONTEXT, |call| Some((call.function(), call.operand(0).as_unsigned()?)));
    take_calls::<(), ()>(module, "__ferry_may_throw", |_| None);
    let dispatched = dispatch::find(module);

    let mut redirected = Vec::new();
    for (base, call) in
        bases.iter().flat_map(|&base| base.call_sites().into_iter().map(move |it| (base, it)))
    {
        let usual = contexts.get(&call.function()).map_or(0, |&number| number as usize);
        let dispatch = dispatched.get(&call).copied();
        let mut arms = Vec::new();
        for (context, guard, dispatch) in
            dispatch.map_or(vec![(usual, None, None)], |it| it.contexts(usual))
        {
            for choice in table.contexts.get(context).into_iter().flatten() {
                let entry = &table.variants[choice.variant];
                let Some(&function) = counterparts.get(&(entry.function, base)) else { continue };
                let form = |form: usize| {
                    entry.test.map(|it| counterparts.get(&(it[form], base)).copied().flatten())
                };
                // Clang has folded a condition that is a constant expression.
                let known =
                    form(0).flatten().and_then(branches::only_result).and_then(Value::as_unsigned);
                if known == Some(0) {
                    continue;
                }
                let test = form(usize::from(returns_in_memory(base)));
                let appended = dispatch.map_or(0, |_| entry.interops.len());
                let fits = |it: &Function| {
                    takes_arguments(*it, call, appended)
                        && test.is_none_or(|it| {
                            it.is_some_and(|it| test_arguments(it, call).is_some())
                        })
                };
                let function = function.filter(fits).ok_or_else(|| does_not_fit(call, entry))?;
                let test = test.flatten().filter(|_| known.is_none());
                arms.push(Arm { entry, function, devices: choice.devices, test, guard, dispatch });
            }
        }
        redirected.push((call, arms));
    }
    if !redirected.is_empty() {
        branches::simplify(module, &redirected.iter().cloned().collect());
    }
    redirected.into_iter().try_for_each(|(call, arms)| redirect(call, &arms))?;
    dispatch::erase_markers(module);
    Ok(!bases.is_empty())
}

/// Reads and erases the calls of a marker.
fn take_calls<T, C: FromIterator<T>>(
    module: &Module,
    name: &str,
    read: impl Fn(Value) -> Option<T>,
) -> C {
    let calls = module.function(name).map(Function::call_sites).unwrap_or_default();
    let found = calls.iter().filter_map(|&call| read(call)).collect();
    calls.into_iter().for_each(|call| call.without_unwinding().erase());
    module.function(name).into_iter().for_each(|function| function.erase());
    found
}

/// A C function without a prototype takes any.
fn takes_arguments(function: Function, call: Value, appended: usize) -> bool {
    let (own, called) = (function.value_type(), call.called_type());
    if appended == 0 && (own.is_variadic() || called.is_variadic()) {
        return true;
    }
    let passed = [called.parameters(), vec![function.module().ptr(); appended]].concat();
    own.result() == called.result() && own.parameters() == passed
}

fn does_not_fit(call: Value, entry: &VariantEntry) -> Diagnostic {
    Diagnostic::error(
        "this call's function has a variant that does not take the same arguments or object",
    )
    .at(location(call))
    .label(entry.location.clone(), "the variant")
}

/// Whether the device that runs the code is one of a set.
fn is_among(builder: &Builder, devices: Devices) -> Value {
    let module = builder.module();
    let kind = builder.call(Marker::DeviceKind.declare(&module), &[]);
    let bits = builder.binary(Opcode::LLVMLShr, module.const_i32(devices.bits().into()), kind);
    builder.resize(bits, module.int(1))
}

/// Puts a test and a copy of the call before it, for each arm that is not sure to be taken.
fn redirect(call: Value, arms: &[Arm]) -> Result<(), Diagnostic> {
    let aim = |call: Value, arm: &Arm| {
        call.set_called_value(*arm.function);
        // What Clang knows of a library's function is not true of its variant.
        call.remove_flag("memory");
        arm.dispatch.map_or(Ok(()), |it| it.adjust(call, arm.entry))
    };
    let is_sure = |arm: &Arm| arm.devices.is_all() && arm.test.is_none() && arm.guard.is_none();
    let unsure = &arms[..arms.iter().position(is_sure).unwrap_or(arms.len())];
    let mut copies = Vec::new();
    if !unsure.is_empty() {
        let builder = Builder::before(call);
        let after = call.next().map_or_else(|| call.block().successors()[0], Value::split_block);
        let last = builder.split();
        for arm in unsure {
            let next = builder.add_block("otherwise");
            let require = |test| {
                let then = builder.add_block("variant");
                builder.branch(test, then, next);
                builder.move_to_end(then);
            };
            arm.guard.into_iter().for_each(require);
            require(is_among(&builder, arm.devices));
            if let Some(test) = arm.test {
                require(builder.is_nonzero(call_test(&builder, test, call)));
            }
            let copy = builder.copy(call);
            if !copy.is_terminator() {
                builder.jump(after);
            }
            copies.push(copy);
            builder.move_to_end(next);
        }
        builder.jump(last);
        if call.is_used() {
            let results: Vec<_> = copies.iter().map(|&copy| (copy, copy.block())).collect();
            let result = after.builder_at_start().phi(call.ty(), &results);
            call.replace_uses(result);
            result.add_incoming(call, last);
        }
    }
    copies.into_iter().chain([call]).zip(arms).try_for_each(|(call, arm)| aim(call, arm))
}

fn returns_in_memory(function: Function) -> bool {
    function.has_flag_at(Position::Parameter(0), "sret")
}

/// A test takes none of a call's arguments, or else all but the address of the result.
fn test_arguments(test: Function, call: Value) -> Option<Vec<Value>> {
    let own = &test.parameters()[usize::from(returns_in_memory(test))..];
    let count = call.called_type().parameters().len();
    let arguments = call.arguments()[count.checked_sub(own.len())?..count].to_vec();
    own.iter().zip(&arguments).all(|(one, other)| one.ty() == other.ty()).then_some(arguments)
}

fn call_test(builder: &Builder, test: Function, call: Value) -> Value {
    let int = builder.module().int(32);
    let memory = returns_in_memory(test).then(|| builder.local(int.array(RESULT_WORDS), "holds"));
    let arguments: Vec<_> =
        memory.into_iter().chain(test_arguments(test, call).into_iter().flatten()).collect();
    let result = builder.call(test, &arguments);
    for at in (0..arguments.len()).map(Position::Parameter) {
        result.copy_attributes(at, *test, at);
    }
    memory.map_or(result, |memory| builder.load(int, memory))
}
