//! The functions of the C++ files in `shim/`.

use llvm_sys::prelude::*;
use llvm_sys::target_machine::LLVMTargetMachineRef;
use std::ffi::c_char;

unsafe extern "C" {
    pub fn FerryExtractBlocks(blocks: *const LLVMBasicBlockRef, count: usize) -> LLVMValueRef;
    pub fn FerryCloneFunction(function: LLVMValueRef) -> LLVMValueRef;
    pub fn FerrySplitBlock(first: LLVMValueRef) -> LLVMBasicBlockRef;
    pub fn FerryMergeEdges(
        to: LLVMBasicBlockRef,
        from: *const LLVMBasicBlockRef,
        count: usize,
    ) -> LLVMBasicBlockRef;
    pub fn FerryIsSpeculatable(instruction: LLVMValueRef) -> bool;
    pub fn FerryIsLibraryFunction(function: LLVMValueRef) -> bool;
    pub fn FerryTouchesMemory(instruction: LLVMValueRef) -> bool;
    pub fn FerryMakePlain(atomic: LLVMValueRef);
    pub fn FerryInlineCall(call: LLVMValueRef) -> bool;
    pub fn FerryInvokeToCall(invoke: LLVMValueRef) -> LLVMValueRef;
    pub fn FerryAppendArgument(call: LLVMValueRef, argument: LLVMValueRef) -> LLVMValueRef;
    pub fn FerryChangeToUnreachable(first: LLVMValueRef);
    pub fn FerryRemoveDeadBlocks(function: LLVMValueRef);
    pub fn FerryRemoveUnreachableBlocks(function: LLVMValueRef);
    pub fn FerryMoveBefore(instruction: LLVMValueRef, before: LLVMValueRef);
    pub fn FerryMoveBody(from: LLVMValueRef, to: LLVMValueRef);
    pub fn FerryDeleteBody(function: LLVMValueRef);
    pub fn FerryMaterialize(function: LLVMValueRef) -> bool;
    pub fn FerryMaterializeAll(module: LLVMModuleRef) -> bool;
    pub fn FerryLinkNeeded(into: LLVMModuleRef, from: LLVMModuleRef) -> bool;
    pub fn FerryExpandConstantUsers(constant: LLVMValueRef);
    pub fn FerryRemoveDeadConstantUsers(constant: LLVMValueRef);
    pub fn FerryCastIsValid(opcode: crate::Opcode, from: LLVMTypeRef, to: LLVMTypeRef) -> bool;
    pub fn FerryConstantOffset(module: LLVMModuleRef, gep: LLVMValueRef, offset: *mut i64) -> bool;
    pub fn FerrySetGlobalAttribute(global: LLVMValueRef, key: *const c_char, value: *const c_char);
    pub fn FerryGetGlobalAttribute(global: LLVMValueRef, key: *const c_char) -> LLVMAttributeRef;
    pub fn FerryAddConstructor(module: LLVMModuleRef, function: LLVMValueRef, priority: i32);
    pub fn FerryAddUsed(module: LLVMModuleRef, global: LLVMValueRef);
    pub fn FerryEraseNamedMetadata(module: LLVMModuleRef, name: *const c_char);
    pub fn FerrySetEmissionKind(module: LLVMModuleRef, kind: u32);
    pub fn FerryUseInitArray(machine: LLVMTargetMachineRef);
    pub fn FerryEmitPtx(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
    ) -> LLVMMemoryBufferRef;
    pub fn FerryEraseGlobal(global: LLVMValueRef) -> bool;
    pub fn FerryDistinctNode(context: LLVMContextRef) -> LLVMMetadataRef;
    pub fn FerryDropPoisonFlags(instruction: LLVMValueRef);
    pub fn FerryChangeType(value: LLVMValueRef, ty: LLVMTypeRef);
    pub fn FerryCopyDebugScope(to: LLVMValueRef, from: LLVMValueRef);
    pub fn FerryUnrollInnerLoops(function: LLVMValueRef, whole: u64, step: u64);
    pub fn FerryUnrollOverArrays(function: LLVMValueRef, bytes: u64, instructions: u64);
    pub fn FerryDemangle(name: *const c_char) -> *mut c_char;
    pub fn FerryScopeName(scope: LLVMMetadataRef, length: *mut usize) -> *const c_char;
}
