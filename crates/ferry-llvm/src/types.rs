//! Types.

use crate::{Module, TypeKind, take_message};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(crate) LLVMTypeRef);

impl Module {
    pub fn void(&self) -> Type {
        Type(llvm!(LLVMVoidTypeInContext(self.context())))
    }

    pub fn int(&self, bits: u32) -> Type {
        Type(llvm!(LLVMIntTypeInContext(self.context(), bits)))
    }

    pub fn float(&self) -> Type {
        Type(llvm!(LLVMFloatTypeInContext(self.context())))
    }

    pub fn double(&self) -> Type {
        Type(llvm!(LLVMDoubleTypeInContext(self.context())))
    }

    pub fn ptr(&self) -> Type {
        self.ptr_in(0)
    }

    pub fn ptr_in(&self, address_space: u32) -> Type {
        Type(llvm!(LLVMPointerTypeInContext(self.context(), address_space)))
    }

    pub fn structure(&self, fields: &[Type]) -> Type {
        let (start, count) = (fields.as_ptr().cast_mut().cast(), fields.len() as u32);
        Type(llvm!(LLVMStructTypeInContext(self.context(), start, count, 0)))
    }
}

impl Type {
    pub fn from_raw(raw: LLVMTypeRef) -> Self {
        Self(raw)
    }

    pub fn raw(self) -> LLVMTypeRef {
        self.0
    }

    pub fn kind(self) -> TypeKind {
        llvm!(LLVMGetTypeKind(self.0))
    }

    /// The name of a struct type that has one.
    pub fn name(self) -> Option<String> {
        let is_struct = self.kind() == TypeKind::LLVMStructTypeKind;
        let name = is_struct.then(|| llvm!(LLVMGetStructName(self.0)));
        name.filter(|name| !name.is_null()).map(crate::copy_c_text)
    }

    pub fn is_void(self) -> bool {
        self.kind() == TypeKind::LLVMVoidTypeKind
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == TypeKind::LLVMPointerTypeKind
    }

    pub fn is_sized(self) -> bool {
        llvm!(LLVMTypeIsSized(self.0)) != 0
    }

    pub fn is_floating(self) -> bool {
        use TypeKind::*;
        matches!(
            self.kind(),
            LLVMHalfTypeKind
                | LLVMBFloatTypeKind
                | LLVMFloatTypeKind
                | LLVMDoubleTypeKind
                | LLVMX86_FP80TypeKind
                | LLVMFP128TypeKind
                | LLVMPPC_FP128TypeKind
        )
    }

    /// The width of an integer type.
    pub fn bits(self) -> Option<u32> {
        (self.kind() == TypeKind::LLVMIntegerTypeKind).then(|| llvm!(LLVMGetIntTypeWidth(self.0)))
    }

    pub fn address_space(self) -> u32 {
        llvm!(LLVMGetPointerAddressSpace(self.0))
    }

    pub fn array(self, length: u64) -> Self {
        Self(llvm!(LLVMArrayType2(self.0, length)))
    }

    pub fn vector(self, length: u32) -> Self {
        Self(llvm!(LLVMVectorType(self.0, length)))
    }

    /// The length of an array or vector type.
    pub fn length(self) -> u64 {
        match self.kind() {
            TypeKind::LLVMArrayTypeKind => llvm!(LLVMGetArrayLength2(self.0)),
            _ => llvm!(LLVMGetVectorSize(self.0)).into(),
        }
    }

    /// A struct's fields, an array's or vector's element, or a function's result and parameters.
    pub fn parts(self) -> Vec<Self> {
        let mut parts = vec![self; llvm!(LLVMGetNumContainedTypes(self.0)) as usize];
        llvm!(LLVMGetSubtypes(self.0, parts.as_mut_ptr().cast()));
        parts
    }

    /// The type of a function that returns this.
    pub fn function(self, parameters: &[Self]) -> Self {
        self.signature(parameters, false)
    }

    pub fn signature(self, parameters: &[Self], variadic: bool) -> Self {
        let (start, count) = (parameters.as_ptr().cast_mut().cast(), parameters.len() as u32);
        Self(llvm!(LLVMFunctionType(self.0, start, count, variadic.into())))
    }

    pub fn result(self) -> Self {
        Self(llvm!(LLVMGetReturnType(self.0)))
    }

    pub fn parameters(self) -> Vec<Self> {
        self.parts().split_off(1)
    }

    pub fn is_variadic(self) -> bool {
        llvm!(LLVMIsFunctionVarArg(self.0)) != 0
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintTypeToString(self.0))))
    }
}
