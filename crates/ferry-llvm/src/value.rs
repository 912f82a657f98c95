//! What all values have: a type, a name, operands and uses.

use crate::{Builder, Function, Module, Opcode, Type, collect, copy_text, take_message};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::fmt;

/// An instruction, constant, global or parameter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(crate) LLVMValueRef);

/// A place where a value is an operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Use {
    pub user: Value,
    pub index: usize,
}

impl Use {
    /// The instruction before which the operand must be ready: the user or, for a phi, the end of
    /// the block that the operand comes from.
    pub fn place(self) -> Value {
        match self.user.is(Opcode::LLVMPHI) {
            true => self.user.incoming()[self.index].1.terminator().expect("blocks are complete"),
            false => self.user,
        }
    }

    /// Replaces the operand by what `compute` builds at [`Self::place`].
    pub fn recompute(self, compute: impl FnOnce(&Builder) -> Value) {
        let place = self.place();
        let value = compute(&Builder::before(place));
        if !self.user.is(Opcode::LLVMPHI) {
            return self.user.set_operand(self.index, value);
        }
        // A phi must have one value for each block, however often it lists the block.
        for (index, (_, from)) in self.user.incoming().into_iter().enumerate() {
            if from == place.block() {
                self.user.set_operand(index, value);
            }
        }
    }
}

macro_rules! kind_tests {
    ($($name:ident: $test:ident,)*) => {
        $(pub fn $name(self) -> bool {
            !llvm!($test(self.0)).is_null()
        })*
    };
}

impl Value {
    pub fn from_raw(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn raw(self) -> LLVMValueRef {
        self.0
    }

    kind_tests! {
        is_instruction: LLVMIsAInstruction,
        is_parameter: LLVMIsAArgument,
        is_constant: LLVMIsAConstant,
        is_constant_expression: LLVMIsAConstantExpr,
        is_global: LLVMIsAGlobalValue,
        is_variable: LLVMIsAGlobalVariable,
        is_alias: LLVMIsAGlobalAlias,
        is_inline_assembly: LLVMIsAInlineAsm,
        is_undefined: LLVMIsAUndefValue,
        is_user: LLVMIsAUser,
    }

    pub fn as_function(self) -> Option<Function> {
        Self::from_raw(llvm!(LLVMIsAFunction(self.0))).map(Function)
    }

    pub fn ty(self) -> Type {
        Type(llvm!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        let mut length = 0;
        copy_text(llvm!(LLVMGetValueName2(self.0, &mut length)), length)
    }

    pub fn set_name(self, name: &str) {
        llvm!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    /// The opcode of an instruction or constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        if self.is_instruction() {
            Some(llvm!(LLVMGetInstructionOpcode(self.0)))
        } else {
            self.is_constant_expression().then(|| llvm!(LLVMGetConstOpcode(self.0)))
        }
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn operand_count(self) -> usize {
        if self.is_user() { llvm!(LLVMGetNumOperands(self.0)) as usize } else { 0 }
    }

    pub fn operand(self, index: usize) -> Self {
        assert!(index < self.operand_count(), "{self:?} has no operand {index}");
        Self(llvm!(LLVMGetOperand(self.0, index as u32)))
    }

    pub fn operands(self) -> Vec<Self> {
        let operand = |index| Self::from_raw(llvm!(LLVMGetOperand(self.0, index)));
        (0..self.operand_count() as u32).filter_map(operand).collect()
    }

    pub fn set_operand(self, index: usize, value: Self) {
        llvm!(LLVMSetOperand(self.0, index as u32, value.0));
    }

    pub fn is_used(self) -> bool {
        !llvm!(LLVMGetFirstUse(self.0)).is_null()
    }

    pub fn uses(self) -> Vec<Use> {
        collect(llvm!(LLVMGetFirstUse(self.0)), LLVMGetNextUse, |raw| {
            let user = llvm!(LLVMGetUser(raw));
            let index = (0..).position(|index| llvm!(LLVMGetOperandUse(user, index)) == raw);
            Use { user: Self(user), index: index.unwrap_or(0) }
        })
    }

    /// Each user once, however many operands it has this as.
    pub fn users(self) -> Vec<Self> {
        let user = |raw| Self(llvm!(LLVMGetUser(raw)));
        let mut users = collect(llvm!(LLVMGetFirstUse(self.0)), LLVMGetNextUse, user);
        let mut seen = std::collections::HashSet::new();
        users.retain(|&user| seen.insert(user));
        users
    }

    pub fn replace_uses(self, with: Self) {
        llvm!(LLVMReplaceAllUsesWith(self.0, with.0));
    }

    /// The object and constant offset that a pointer is derived from by casts and constant steps.
    pub fn strip_offsets(self, module: &Module) -> (Self, i64) {
        let step = match self.opcode() {
            Some(Opcode::LLVMBitCast | Opcode::LLVMAddrSpaceCast) => Some(0),
            Some(Opcode::LLVMGetElementPtr) => module.constant_offset(self),
            _ => None,
        };
        step.map_or((self, 0), |step| {
            let (object, offset) = self.operand(0).strip_offsets(module);
            (object, offset.wrapping_add(step))
        })
    }

    /// The alignment of a global, `alloca`, load, store or atomic instruction; 0 if a global has none.
    pub fn alignment(self) -> u32 {
        llvm!(LLVMGetAlignment(self.0))
    }

    pub fn set_alignment(self, bytes: u32) {
        llvm!(LLVMSetAlignment(self.0, bytes));
    }

    /// The function that an instruction or parameter belongs to.
    pub fn function(self) -> Function {
        if self.is_parameter() {
            Function(Self(llvm!(LLVMGetParamParent(self.0))))
        } else {
            self.block().function()
        }
    }

    /// The text of an inline assembly callee.
    pub fn assembly_text(self) -> String {
        let mut length = 0;
        copy_text(llvm!(LLVMGetInlineAsmAsmString(self.0, &mut length)), length)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_global() {
            return write!(f, "@{}", self.name());
        }
        f.write_str(take_message(llvm!(LLVMPrintValueToString(self.0))).trim())
    }
}
