//! Checked handles over LLVM's C API, for passes that rewrite IR.
//!
//! The handles are `Copy` and hashable, as in LLVM's own C++. Unlike those, they panic when they are
//! used after their object was erased or its module or context dropped, when a value is asked what its
//! kind can't answer, and when a value that is still in use is erased. Only making one from a raw
//! pointer is `unsafe`.
//!
//! Handles don't prove that a function is well formed. [`Module::verify`] does, and LLVM's passes and
//! code generators assume it. That is why this crate is internal.

/// Calls LLVM.
macro_rules! llvm {
    ($call:expr) => {
        // SAFETY: pointers to LLVM's objects come from handles, which check that they are live and of
        // the right kind. Pointers to Rust data outlive the call.
        unsafe { $call }
    };
}

mod analysis;
mod builder;
mod constant;
mod control_flow;
mod debug;
mod function;
mod global;
mod gpu_debug;
mod handle;
mod instruction;
mod kind;
mod metadata;
mod module;
mod nvptx;
mod shim;
mod target;
mod types;
mod value;

pub use analysis::{Graph, Loops, NaturalLoop};
pub use builder::Builder;
pub use function::{Block, Function, Position};
pub use instruction::Lifetime;
pub use llvm_sys as sys;
pub use llvm_sys::{
    LLVMAtomicOrdering as AtomicOrdering, LLVMAtomicRMWBinOp as AtomicOperation,
    LLVMIntPredicate as IntPredicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode,
    LLVMRealPredicate as RealPredicate, LLVMTypeKind as TypeKind, LLVMVisibility as Visibility,
};
pub use metadata::{DebugLocation, Metadata};
pub use module::{Context, EmissionKind, Module};
pub use target::{TargetMachine, on_fatal_error, set_options};
pub use types::Type;
pub use value::{Use, Value};

use std::ffi::{CStr, CString, c_char};

/// A symbol as its source language writes it. One that is not mangled stays as it is.
pub fn demangle(symbol: &str) -> String {
    take_message(llvm!(shim::FerryDemangle(c_text(symbol).as_ptr())))
}

/// A name or other text for LLVM, cut at the first NUL.
fn c_text(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Copies text that LLVM keeps.
fn copy_text(start: *const c_char, length: usize) -> String {
    if start.is_null() {
        return String::new();
    }
    String::from_utf8_lossy(llvm!(std::slice::from_raw_parts(start.cast(), length))).into_owned()
}

/// Copies a NUL-terminated string that LLVM keeps.
fn copy_c_text(start: *const c_char) -> String {
    if start.is_null() {
        return String::new();
    }
    llvm!(CStr::from_ptr(start)).to_string_lossy().into_owned()
}

/// Copies and frees a message that LLVM allocated.
fn take_message(message: *mut c_char) -> String {
    let text = copy_c_text(message);
    llvm!(llvm_sys::core::LLVMDisposeMessage(message));
    text
}

/// Copies and frees a buffer that LLVM allocated.
fn take_buffer(buffer: llvm_sys::prelude::LLVMMemoryBufferRef) -> Vec<u8> {
    use llvm_sys::core::{LLVMDisposeMemoryBuffer, LLVMGetBufferSize, LLVMGetBufferStart};
    let (start, length) = llvm!((LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)));
    let bytes = llvm!(std::slice::from_raw_parts(start.cast::<u8>(), length)).to_vec();
    llvm!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}

/// Collects one of LLVM's linked lists, so that the caller may change it while iterating.
fn collect<R, T>(
    first: *mut R,
    next: unsafe extern "C" fn(*mut R) -> *mut R,
    wrap: fn(*mut R) -> T,
) -> Vec<T> {
    let live = |raw: *mut R| Some(raw).filter(|raw| !raw.is_null());
    std::iter::successors(live(first), |&raw| live(llvm!(next(raw)))).map(wrap).collect()
}
