//! Spares a warp the operations that cost a GPU nothing, or that give each team the same values.
//! Counted runs do without this.

use super::{Action, Flow, Operation, Register, Special};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Writes {
    None,
    /// By one operation without a guard, in that block.
    Once(usize),
    Many,
}

/// Removes copies. For a kernel, returns the operations that a warp need run for its first team
/// only: they depend on parameters, sizes and thread numbers alone. `fixed` counts the registers
/// of the parameters and of the result.
pub fn optimize(
    blocks: &mut [Vec<Operation>],
    registers: usize,
    fixed: [usize; 2],
    is_entry: bool,
) -> Vec<Operation> {
    let [parameters, results] = fixed;
    let mut writes = vec![Writes::None; registers];
    for (index, block) in blocks.iter_mut().enumerate() {
        for operation in block {
            let is_certain = operation.guard.is_none();
            operation.visit_registers(|register, written| {
                let is_own = register.index() >= parameters + results;
                match &mut writes[register.index()] {
                    _ if !written => {}
                    first @ Writes::None if is_certain && is_own => *first = Writes::Once(index),
                    again => *again = Writes::Many,
                }
            });
        }
    }
    let mut invariant: Vec<_> =
        (0..registers).map(|at| at < parameters && writes[at] == Writes::None).collect();
    let (mut stand_ins, mut seen): (Vec<_>, _) =
        ((0..registers as u32).map(Register).collect(), vec![false; registers]);
    let mut once = Vec::new();
    for (index, block) in blocks.iter_mut().enumerate() {
        for mut operation in std::mem::take(block) {
            operation.visit_registers(|register, written| match written {
                true => seen[register.index()] = true,
                false => *register = stand_ins[register.index()],
            });
            let is_invariant =
                |register: &Register| register.is_constant() || invariant[register.index()];
            let (to, never_varies) = match &operation.action {
                Action::Compute(compute) => (compute.to, compute.sources.iter().all(is_invariant)),
                &Action::Special { to, which } => (to, is_the_same_for_each_team(which)),
                _ => {
                    block.push(operation);
                    continue;
                }
            };
            let is_single = writes[to.index()] == Writes::Once(index);
            // Whenever the source changes, the copy follows before anything else can read it.
            if let Action::Compute(copy) = &operation.action
                && let (Flow::Copy, [from, ..]) = (copy.flow, copy.sources)
                && is_single
                && (is_invariant(&from)
                    || (writes[from.index()] == Writes::Once(index)
                        && seen[from.index()]
                        && from != to
                        && !is_read_between(block, from, to)))
            {
                stand_ins[to.index()] = from;
            } else if is_entry && is_single && never_varies {
                invariant[to.index()] = true;
                once.push(operation);
            } else {
                block.push(operation);
            }
        }
    }
    // A loop may read a copy above the place that makes it.
    for operation in blocks.iter_mut().flatten() {
        operation.visit_registers(|register, written| {
            if !written {
                *register = stand_ins[register.index()];
            }
        });
    }
    once
}

/// Whether the block reads the old value of `copy` after it has written `source`.
fn is_read_between(block: &mut [Operation], source: Register, copy: Register) -> bool {
    let (mut is_read, mut is_written) = (false, false);
    for operation in block.iter_mut().rev() {
        if is_written || is_read {
            break;
        }
        let mut reads = false;
        operation.visit_registers(|register, written| {
            is_written |= written && *register == source;
            reads |= !written && *register == copy;
        });
        is_read = reads && !is_written;
    }
    is_read
}

fn is_the_same_for_each_team(which: Special) -> bool {
    matches!(
        which,
        Special::Thread(_) | Special::Block(_) | Special::Grid(_) | Special::Lane | Special::Warp
    )
}
