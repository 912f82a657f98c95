//! Constants.

use crate::shim::{FerryExpandConstantUsers, FerryRemoveDeadConstantUsers};
use crate::{Module, Type, TypeKind, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMValueRef};

fn constants(values: &[Value], context: LLVMContextRef) -> Vec<LLVMValueRef> {
    values.iter().map(|value| value.constant_in(context)).collect()
}

impl Module {
    pub fn const_i32(&self, value: i32) -> Value {
        self.int(32).const_int(value.into())
    }

    pub fn const_i64(&self, value: i64) -> Value {
        self.int(64).const_int(value)
    }

    pub fn const_bytes(&self, bytes: &[u8], add_nul: bool) -> Value {
        let (start, omit_nul) = (bytes.as_ptr().cast(), (!add_nul).into());
        Value::new(llvm!(LLVMConstStringInContext2(self.context(), start, bytes.len(), omit_nul)))
    }

    pub fn const_vector(&self, elements: &[Value]) -> Value {
        assert!(elements.iter().all(|it| it.ty() == elements[0].ty()) && !elements.is_empty());
        let mut elements = constants(elements, self.context());
        Value::new(llvm!(LLVMConstVector(elements.as_mut_ptr(), elements.len() as u32)))
    }

    pub fn const_struct(&self, fields: &[Value]) -> Value {
        let mut fields = constants(fields, self.context());
        let (start, count) = (fields.as_mut_ptr(), fields.len() as u32);
        Value::new(llvm!(LLVMConstStructInContext(self.context(), start, count, 0)))
    }

    /// A constant pointer plus bytes.
    pub fn const_offset(&self, pointer: Value, bytes: i64) -> Value {
        let mut index = self.const_i64(bytes).raw();
        pointer.ty().of_kind(TypeKind::LLVMPointerTypeKind);
        Value::new(llvm!(LLVMConstGEP2(
            self.int(8).raw(),
            pointer.constant_in(self.context()),
            &mut index,
            1
        )))
    }
}

impl Type {
    /// Cut to this integer type's width.
    pub fn const_int(self, value: i64) -> Value {
        let bits = self.bits().unwrap_or(64);
        let cut = if bits < 64 { value as u64 & ((1 << bits) - 1) } else { value as u64 };
        Value::new(llvm!(LLVMConstInt(
            self.of_kind(TypeKind::LLVMIntegerTypeKind),
            cut,
            (bits > 64).into()
        )))
    }

    pub fn const_real(self, value: f64) -> Value {
        assert!(self.scalar().is_floating(), "{self:?} is no floating-point type");
        Value::new(llvm!(LLVMConstReal(self.raw(), value)))
    }

    /// Zero, null, or an aggregate of them.
    pub fn zero(self) -> Value {
        Value::new(llvm!(LLVMConstNull(self.storable())))
    }

    pub fn undef(self) -> Value {
        Value::new(llvm!(LLVMGetUndef(self.raw())))
    }

    pub fn poison(self) -> Value {
        Value::new(llvm!(LLVMGetPoison(self.raw())))
    }

    /// A struct of this type.
    pub fn const_fields(self, fields: &[Value]) -> Value {
        assert!(
            fields.iter().map(|it| it.ty()).eq(self.parts()),
            "{fields:?} are not the fields of {self:?}"
        );
        let mut fields = constants(fields, self.context());
        let ty = self.of_kind(crate::TypeKind::LLVMStructTypeKind);
        Value::new(llvm!(LLVMConstNamedStruct(ty, fields.as_mut_ptr(), fields.len() as u32)))
    }

    /// An array with elements of this type.
    pub fn const_array(self, elements: &[Value]) -> Value {
        assert!(elements.iter().all(|it| it.ty() == self), "not all of {elements:?} are {self:?}");
        let mut elements = constants(elements, self.context());
        Value::new(llvm!(LLVMConstArray2(self.raw(), elements.as_mut_ptr(), elements.len() as u64)))
    }
}

impl Value {
    /// An integer constant of at most 64 bits, zero-extended.
    pub fn as_unsigned(self) -> Option<u64> {
        let fits = !llvm!(LLVMIsAConstantInt(self.raw())).is_null() && self.ty().bits()? <= 64;
        fits.then(|| llvm!(LLVMConstIntGetZExtValue(self.raw())))
    }

    /// An integer constant of at most 64 bits, sign-extended.
    pub fn as_signed(self) -> Option<i64> {
        self.as_unsigned().map(|_| llvm!(LLVMConstIntGetSExtValue(self.raw())))
    }

    /// A floating-point constant, rounded to a `double`.
    pub fn as_real(self) -> Option<f64> {
        let is_real = !llvm!(LLVMIsAConstantFP(self.raw())).is_null() && self.ty().is_floating();
        is_real.then(|| llvm!(LLVMConstRealGetDouble(self.raw(), &mut 0)))
    }

    /// Whether it is the constant zero or null.
    pub fn is_zero(self) -> bool {
        llvm!(LLVMIsNull(self.raw())) != 0
    }

    /// An element of a constant aggregate.
    pub fn element(self, index: u32) -> Option<Self> {
        let is_aggregate = self.is_constant() && !self.ty().parts().is_empty();
        is_aggregate.then(|| Self::nullable(llvm!(LLVMGetAggregateElement(self.raw(), index))))?
    }

    /// The text, up to the first NUL, of a constant byte array or of the variable that holds one.
    pub fn as_string(self) -> Option<String> {
        let array = if self.is_variable() { self.initializer()? } else { self };
        if array.is_zero() && !array.ty().is_pointer() {
            return Some(String::new());
        }
        if llvm!(LLVMIsAConstantDataArray(array.raw())).is_null()
            || llvm!(LLVMIsConstantString(array.raw())) == 0
        {
            return None;
        }
        let mut length = 0;
        let text = crate::copy_text(llvm!(LLVMGetAsString(array.raw(), &mut length)), length);
        text.split('\0').next().map(str::to_owned)
    }

    /// The pointer whose address is this constant integer.
    pub fn const_to_pointer(self, ty: Type) -> Self {
        self.ty().of_kind(TypeKind::LLVMIntegerTypeKind);
        let ty = ty.of_kind(TypeKind::LLVMPointerTypeKind);
        Self::new(llvm!(LLVMConstIntToPtr(self.constant(), ty)))
    }

    /// A constant pointer in another address space.
    /// The constant of another type of the same size that has this one's bits.
    pub fn const_bit_cast(self, ty: Type) -> Self {
        assert!(self.is_constant(), "{self:?} is no constant");
        Self::new(llvm!(LLVMConstBitCast(self.raw(), ty.raw())))
    }

    pub fn const_pointer_cast(self, ty: Type) -> Self {
        let [_, ty] = [self.ty(), ty].map(|ty| ty.of_kind(TypeKind::LLVMPointerTypeKind));
        Self::new(llvm!(LLVMConstPointerCast(self.constant(), ty)))
    }

    /// Turns the constant expressions through which instructions use this constant into instructions.
    pub fn expand_constant_users(self) {
        llvm!(FerryExpandConstantUsers(self.constant()));
    }

    pub fn remove_dead_constant_users(self) {
        llvm!(FerryRemoveDeadConstantUsers(self.constant()));
    }
}
