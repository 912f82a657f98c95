//! Which symbols refer to which.

use crate::cfg::flood;
use ferry_builder::region::Body;
use ferry_llvm::{Function, Value};
use std::collections::HashSet;

/// The function that a call runs: a marker's body, or else its callee.
pub fn target(call: Value) -> Option<Function> {
    Body::of(call).map(|body| body.function).or_else(|| call.callee())
}

/// The roots and the functions that they call, directly or not, with declarations. Callers come
/// before callees unless there is recursion or sharing.
pub fn reachable(roots: &[Function]) -> Vec<Function> {
    flood(roots.iter().copied(), callees)
}

fn callees(function: Function) -> Vec<Function> {
    function.calls().into_iter().filter_map(target).collect()
}

/// The functions that a function calls, directly or not. It is among them only if it is recursive.
pub fn below(function: Function) -> Vec<Function> {
    reachable(&callees(function))
}

/// The functions from which one of `seeds` can be called, and the seeds themselves.
pub fn reaching(seeds: impl IntoIterator<Item = Function>) -> HashSet<Function> {
    let callers = |function: Function| {
        let calls = function.users().into_iter().filter(|user| user.is_instruction());
        calls.map(Value::function).collect()
    };
    flood(seeds, callers).into_iter().collect()
}

/// Whether some function among `functions`, which must include all their callees, calls itself.
pub fn has_recursion(functions: &[Function]) -> bool {
    // A graph is acyclic if removing functions that nothing left calls removes them all.
    let mut callers = std::collections::HashMap::<Function, usize>::new();
    functions.iter().flat_map(|&f| callees(f)).for_each(|f| *callers.entry(f).or_default() += 1);
    let mut free: Vec<Function> =
        functions.iter().copied().filter(|function| !callers.contains_key(function)).collect();
    while let Some(function) = free.pop() {
        for callee in callees(function) {
            let count = callers.get_mut(&callee).expect("every call was counted");
            *count -= 1;
            if *count == 0 {
                free.push(callee);
            }
        }
    }
    callers.values().any(|&count| count > 0)
}

/// The functions, variables and aliases that an instruction or constant names.
pub fn symbols_in(value: Value) -> Vec<Value> {
    if value.is_global() {
        return vec![value];
    }
    let (mut symbols, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![value]);
    while let Some(user) = pending.pop() {
        for operand in user.operands().into_iter().filter(|operand| operand.is_constant()) {
            if operand.is_global() {
                symbols.push(operand);
            } else if operand.operand_count() > 0 && seen.insert(operand) {
                pending.push(operand);
            }
        }
    }
    symbols
}
