//! Turns a branch on a variant's constant result into a branch on the device. Each lowering folds
//! that at every level of optimisation, and so drops the code that only other devices can run.

use super::{Arm, is_among};
use crate::variants::Devices;
use ferry_llvm::{Builder, Function, Module, Opcode, Value};
use std::collections::HashMap;

/// How many instructions and calls deep a value is followed.
const DEEPEST: u32 = 24;

/// Constant propagation for one device.
struct Evaluator<'a> {
    /// It only folds constants, and so emits nothing.
    builder: &'a Builder,
    arms: &'a HashMap<Value, Vec<Arm<'a>>>,
    device: Devices,
}

pub(super) fn simplify(module: &Module, arms: &HashMap<Value, Vec<Arm>>) {
    let blocks = module.definitions().into_iter().flat_map(Function::blocks);
    for branch in blocks.filter_map(|block| block.terminator()) {
        if !branch.is(Opcode::LLVMBr) || branch.operand_count() != 3 {
            continue;
        }
        let builder = &Builder::before(branch);
        let taken = Devices::all().iter().try_fold(Devices::empty(), |taken, device| {
            let value = Evaluator { builder, arms, device }.value(branch.operand(0), 0)?;
            Some(if value.is_zero() { taken } else { taken | device })
        });
        if let Some(taken) = taken.filter(|it| !it.is_empty() && !it.is_all()) {
            branch.set_operand(0, is_among(builder, taken));
        }
    }
}

impl Evaluator<'_> {
    /// The integer that a value always is, on this device.
    fn value(&self, value: Value, depth: u32) -> Option<Value> {
        use Opcode::*;
        if value.is_constant() || depth == DEEPEST {
            return value.as_unsigned().map(|_| value);
        }
        let operand = |index| self.value(value.operand(index), depth + 1);
        let result = match value.opcode()? {
            opcode @ (LLVMZExt | LLVMSExt | LLVMTrunc) => {
                self.builder.cast(opcode, operand(0)?, value.ty())
            }
            opcode @ (LLVMAnd | LLVMOr | LLVMXor | LLVMAdd | LLVMSub | LLVMMul) => {
                self.builder.binary(opcode, operand(0)?, operand(1)?)
            }
            LLVMICmp => self.builder.compare(value.predicate(), operand(0)?, operand(1)?),
            LLVMLoad if !value.is_volatile() => {
                self.value(only_store(value.operand(0))?, depth + 1)?
            }
            LLVMCall | LLVMInvoke => self.value(only_result(self.callee(value)?)?, depth + 1)?,
            _ => return None,
        };
        (result.ty() == value.ty() && result.as_unsigned().is_some()).then_some(result)
    }

    fn callee(&self, call: Value) -> Option<Function> {
        let mut arms = self.arms.get(&call).into_iter().flatten();
        match arms.find(|arm| arm.devices.contains(self.device)) {
            Some(arm) => (arm.test.is_none() && arm.guard.is_none()).then_some(arm.function),
            None => call.callee(),
        }
    }
}

/// The one value that is stored in a local variable whose address goes nowhere.
fn only_store(address: Value) -> Option<Value> {
    let uses = address.is(Opcode::LLVMAlloca).then(|| address.uses())?.into_iter();
    let mut others =
        uses.filter(|at| !at.user.is(Opcode::LLVMLoad) && at.user.lifetime_marker().is_none());
    let store = others.next().filter(|at| at.user.is(Opcode::LLVMStore) && at.index == 1)?;
    others.next().is_none().then(|| store.user.operand(0))
}

pub(super) fn only_result(function: Function) -> Option<Value> {
    let blocks = crate::import::league::is_known(function).then(|| function.blocks())?.into_iter();
    let mut exits =
        blocks.filter_map(|block| block.terminator()).filter(|it| it.is(Opcode::LLVMRet));
    let exit = exits.next()?;
    exit.operands().pop().filter(|_| exits.next().is_none())
}
