//! Redirects each call of a base function to the variant that fits its context.
//!
//! Clang has resolved overloads by now, and has emitted each variant that a used instance needs.

mod branches;

use super::location;
use crate::variants::Devices;
use ferry_builder::region::{self, Marker};
use ferry_diagnostic::{Diagnostic, Location};
use ferry_llvm::{Builder, Function, Module, Opcode, Value};
use std::collections::{HashMap, HashSet};

const COUNTERPARTS: &str = "ferry.counterparts";
/// Its operand is the context of the function that calls it.
const CONTEXT: &str = "__ferry_context";
/// The last call of a base function before it stays as it is.
const KEEP_BASE: &str = "__ferry_keep_base";

/// What the rewritten source leaves to the import.
#[derive(Debug, Default)]
pub struct VariantTable {
    /// For `ferry_clang::Job::counterparts`.
    pub counterparts: Vec<[usize; 2]>,
    pub(crate) variants: Vec<VariantEntry>,
    /// For each context, the variants that may be chosen. Those of one function are best first.
    pub(crate) contexts: Vec<Vec<Choice>>,
}

#[derive(Debug)]
pub(crate) struct VariantEntry {
    /// The indices in [`VariantTable::counterparts`] of the variant, and of its run-time test.
    pub function: usize,
    pub test: Option<usize>,
    /// Its own calls of the base function are not redirected.
    pub extends_base: bool,
    pub location: Location,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Choice {
    pub variant: usize,
    pub devices: Devices,
}

/// A variant that one call may take.
#[derive(Clone, Copy)]
struct Arm {
    function: Function,
    devices: Devices,
    test: Option<Function>,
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
    let is_base_call = |call: Value| call.callee().is_some_and(|it| seen.contains(&it));
    let kept: HashSet<_> =
        take_calls(module, KEEP_BASE, |call| region::find_previous(call, is_base_call));

    let mut redirected = Vec::new();
    for (base, call) in
        bases.iter().flat_map(|&base| base.call_sites().into_iter().map(move |it| (base, it)))
    {
        let context = contexts.get(&call.function()).map_or(0, |&number| number as usize);
        let mut arms = Vec::new();
        for choice in table.contexts.get(context).into_iter().flatten() {
            let entry = &table.variants[choice.variant];
            let Some(&function) = counterparts.get(&(entry.function, base)) else { continue };
            let test =
                entry.test.map(|request| counterparts.get(&(request, base)).copied().flatten());
            let fits =
                |it: &Function| takes_arguments(*it, call) && test.is_none_or(|it| it.is_some());
            let function = function.filter(fits).ok_or_else(|| does_not_fit(call, entry))?;
            // Clang has folded a condition that is a constant expression.
            let known = test.flatten().and_then(branches::only_result).and_then(Value::as_unsigned);
            let is_own = entry.extends_base && call.function() == function;
            if !kept.contains(&call) && !is_own && known != Some(0) {
                let test = test.flatten().filter(|_| known.is_none());
                arms.push(Arm { function, devices: choice.devices, test });
            }
        }
        redirected.push((call, arms));
    }
    if !redirected.is_empty() {
        branches::simplify(module, &redirected.iter().cloned().collect());
    }
    for (call, arms) in redirected {
        redirect(call, &arms);
    }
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
fn takes_arguments(function: Function, call: Value) -> bool {
    let types = [function.value_type(), call.called_type()];
    types[0] == types[1] || types.iter().any(|ty| ty.is_variadic())
}

fn does_not_fit(call: Value, entry: &VariantEntry) -> Diagnostic {
    Diagnostic::error("this call's function has a variant that does not take the same arguments")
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
fn redirect(call: Value, arms: &[Arm]) {
    let aim = |call: Value, arm: &Arm| {
        call.set_called_value(*arm.function);
        // What Clang knows of a library's function is not true of its variant.
        call.remove_flag("memory");
    };
    let is_sure = |arm: &Arm| arm.devices.is_all() && arm.test.is_none();
    let unsure = &arms[..arms.iter().position(is_sure).unwrap_or(arms.len())];
    if !unsure.is_empty() {
        let builder = Builder::before(call);
        let after = call.next().map_or_else(|| call.block().successors()[0], Value::split_block);
        let (last, mut results) = (builder.split(), Vec::new());
        for arm in unsure {
            let next = builder.add_block("otherwise");
            let require = |test| {
                let then = builder.add_block("variant");
                builder.branch(test, then, next);
                builder.move_to_end(then);
            };
            require(is_among(&builder, arm.devices));
            if let Some(test) = arm.test {
                require(builder.is_nonzero(call_test(&builder, test, call)));
            }
            let copy = builder.copy(call);
            aim(copy, arm);
            results.push((copy, copy.block()));
            if !copy.is_terminator() {
                builder.jump(after);
            }
            builder.move_to_end(next);
        }
        builder.jump(last);
        if call.is_used() {
            let result = after.builder_at_start().phi(call.ty(), &results);
            call.replace_uses(result);
            result.add_incoming(call, last);
        }
    }
    arms.get(unsure.len()).into_iter().for_each(|arm| aim(call, arm));
}

/// A test takes no argument, or else those that follow the addresses of the result and the object.
fn call_test(builder: &Builder, test: Function, call: Value) -> Value {
    let (count, own) = (call.called_type().parameters().len(), test.parameters().len());
    let first = count.saturating_sub(own);
    let result = builder.call(test, &call.arguments()[first..count]);
    for index in 0..count - first {
        let at = ferry_llvm::Position::Parameter(index);
        result.copy_attributes(at, *test, at);
    }
    result
}
