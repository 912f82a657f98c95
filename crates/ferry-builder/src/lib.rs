//! Builds OpenMP constructs in LLVM IR, for any source language.

#[doc(hidden)]
pub mod region;
