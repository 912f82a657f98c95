//! Finds the scalars that a kernel gets by value, sets, and never uses: results that lack a `map`.
//! They never touch device memory, so `sim` learns of them from the side table.

use super::locals;
use crate::source;
use ferry_abi::side_table::Remark;
use ferry_builder::region::{Body, Marker};
use ferry_llvm::{Function, Opcode, Value};

/// The operand of a reduction that gets its result.
const ORIGINAL: usize = 2;

#[derive(Default)]
struct Accesses {
    reads: Vec<Value>,
    writes: Vec<Value>,
}

/// Each remark has a variable's name, and the place of a write. Call it before any optimisation.
pub fn find(kernel: Function) -> Vec<Remark> {
    let lost = |parameter: Value| {
        let [arrival] = parameter.users()[..] else { return None };
        let is_kept = arrival.is(Opcode::LLVMStore) && arrival.operand(0) == parameter;
        let slot =
            is_kept.then(|| arrival.operand(1)).filter(|slot| slot.is(Opcode::LLVMAlloca))?;
        let mut accesses = Accesses::default();
        accesses.gather(slot)?;
        accesses.writes.retain(|&write| write != arrival);
        let (name, is_unused) =
            (locals::name(slot), accesses.reads.iter().all(|&read| accesses.only_updates(read, 0)));
        let location = accesses.writes.iter().map(|&write| source::location(write)).min()?;
        (is_unused && !name.contains(' ')).then_some(Remark { location, text: name })
    };
    kernel.parameters().into_iter().filter_map(lost).collect()
}

impl Accesses {
    /// The longest chain of arithmetic that is followed.
    const DEEPEST: u32 = 8;

    /// `None` if the address goes anywhere but into bodies, and locals that hold nothing else.
    fn gather(&mut self, pointer: Value) -> Option<()> {
        for at in pointer.uses() {
            match (at.user.opcode(), Body::of(at.user)) {
                (Some(Opcode::LLVMLoad), _) => self.reads.push(at.user),
                (Some(Opcode::LLVMStore), _) if at.index == 1 => self.writes.push(at.user),
                (Some(Opcode::LLVMStore), _) if at.user.operand(1).is(Opcode::LLVMAlloca) => {
                    let mut others = at.user.operand(1).users();
                    others.retain(|&user| user != at.user && user.lifetime_marker().is_none());
                    for user in others {
                        self.gather(Some(user).filter(|user| user.is(Opcode::LLVMLoad))?)?;
                    }
                }
                (Some(Opcode::LLVMAtomicRMW), _) if at.index == 0 => {
                    self.reads.push(at.user);
                    self.writes.push(at.user);
                }
                _ if Marker::of(at.user) == Some(Marker::Reduce) && at.index == ORIGINAL => {
                    self.writes.push(at.user)
                }
                (_, Some(body)) if at.index > body.operand => {
                    self.gather(body.parameters()[at.index - body.operand - 1])?;
                }
                _ => _ = at.user.lifetime_marker()?,
            }
        }
        Some(())
    }

    /// Whether a value goes only into the variable's own new value, as in `sum += x`.
    fn only_updates(&self, value: Value, depth: u32) -> bool {
        value.users().into_iter().all(|user| {
            let is_arithmetic = !user.touches_memory() && !user.is_terminator() && !user.is_call();
            let is_arithmetic = is_arithmetic || user.is_speculatable() && user.is_call();
            self.writes.contains(&user)
                || (is_arithmetic && depth < Self::DEEPEST && self.only_updates(user, depth + 1))
        })
    }
}
