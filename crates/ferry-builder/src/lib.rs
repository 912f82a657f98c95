//! Builds OpenMP constructs in LLVM IR, for any source language.

mod error;
pub mod host;
#[doc(hidden)]
pub mod region;

pub use error::Error;
