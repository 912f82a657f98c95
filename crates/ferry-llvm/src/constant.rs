//! Constants.

use crate::shim::{FerryExpandConstantUsers, FerryRemoveDeadConstantUsers};
use crate::{Module, Type, Value};
use llvm_sys::core::*;

impl Module {
    pub fn const_i32(&self, value: i32) -> Value {
        self.int(32).const_int(value.into())
    }

    pub fn const_i64(&self, value: i64) -> Value {
        self.int(64).const_int(value)
    }

    pub fn const_bytes(&self, bytes: &[u8], add_nul: bool) -> Value {
        let (start, omit_nul) = (bytes.as_ptr().cast(), (!add_nul).into());
        Value(llvm!(LLVMConstStringInContext2(self.context(), start, bytes.len(), omit_nul)))
    }

    pub fn const_vector(&self, elements: &[Value]) -> Value {
        Value(llvm!(LLVMConstVector(elements.as_ptr().cast_mut().cast(), elements.len() as u32)))
    }

    pub fn const_struct(&self, fields: &[Value]) -> Value {
        let (start, count) = (fields.as_ptr().cast_mut().cast(), fields.len() as u32);
        Value(llvm!(LLVMConstStructInContext(self.context(), start, count, 0)))
    }

    /// A constant pointer plus bytes.
    pub fn const_offset(&self, pointer: Value, bytes: i64) -> Value {
        let mut index = self.const_i64(bytes).0;
        Value(llvm!(LLVMConstGEP2(self.int(8).0, pointer.0, &mut index, 1)))
    }
}

impl Type {
    /// Cut to this integer type's width.
    pub fn const_int(self, value: i64) -> Value {
        let bits = self.bits().unwrap_or(64);
        let cut = if bits < 64 { value as u64 & ((1 << bits) - 1) } else { value as u64 };
        Value(llvm!(LLVMConstInt(self.0, cut, (bits > 64).into())))
    }

    pub fn const_real(self, value: f64) -> Value {
        Value(llvm!(LLVMConstReal(self.0, value)))
    }

    /// Zero, null, or an aggregate of them.
    pub fn zero(self) -> Value {
        Value(llvm!(LLVMConstNull(self.0)))
    }

    pub fn undef(self) -> Value {
        Value(llvm!(LLVMGetUndef(self.0)))
    }

    pub fn poison(self) -> Value {
        Value(llvm!(LLVMGetPoison(self.0)))
    }

    /// An array with elements of this type.
    pub fn const_array(self, elements: &[Value]) -> Value {
        Value(llvm!(LLVMConstArray2(
            self.0,
            elements.as_ptr().cast_mut().cast(),
            elements.len() as u64
        )))
    }
}

impl Value {
    /// An integer constant of at most 64 bits, zero-extended.
    pub fn as_unsigned(self) -> Option<u64> {
        let fits = !llvm!(LLVMIsAConstantInt(self.0)).is_null() && self.ty().bits()? <= 64;
        fits.then(|| llvm!(LLVMConstIntGetZExtValue(self.0)))
    }

    /// An integer constant of at most 64 bits, sign-extended.
    pub fn as_signed(self) -> Option<i64> {
        self.as_unsigned().map(|_| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// Whether it is the constant zero or null.
    pub fn is_zero(self) -> bool {
        llvm!(LLVMIsNull(self.0)) != 0
    }

    /// An element of a constant aggregate.
    pub fn element(self, index: u32) -> Option<Self> {
        Self::from_raw(llvm!(LLVMGetAggregateElement(self.0, index)))
    }

    /// The text, up to the first NUL, of a constant byte array or of the variable that holds one.
    pub fn as_string(self) -> Option<String> {
        let array = if self.is_variable() { self.initializer()? } else { self };
        if array.is_zero() && !array.ty().is_pointer() {
            return Some(String::new());
        }
        if llvm!(LLVMIsAConstantDataArray(array.0)).is_null()
            || llvm!(LLVMIsConstantString(array.0)) == 0
        {
            return None;
        }
        let mut length = 0;
        let text = crate::copy_text(llvm!(LLVMGetAsString(array.0, &mut length)), length);
        text.split('\0').next().map(str::to_owned)
    }

    /// The pointer whose address is this constant integer.
    pub fn const_to_pointer(self, ty: Type) -> Self {
        Self(llvm!(LLVMConstIntToPtr(self.0, ty.0)))
    }

    /// A constant pointer in another address space.
    pub fn const_pointer_cast(self, ty: Type) -> Self {
        Self(llvm!(LLVMConstPointerCast(self.0, ty.0)))
    }

    /// Turns the constant expressions through which instructions use this constant into instructions.
    pub fn expand_constant_users(self) {
        llvm!(FerryExpandConstantUsers(self.0));
    }

    pub fn remove_dead_constant_users(self) {
        llvm!(FerryRemoveDeadConstantUsers(self.0));
    }
}
