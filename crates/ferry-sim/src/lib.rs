//! A simulated NVIDIA GPU: it parses PTX, executes it, and checks what it does.
//!
//! [`Gpu`] is the whole interface. It knows nothing of OpenMP: a [`Finding`] says what happened,
//! and its [`Cause`] lets the caller add advice in the terms of the source language.

mod finding;
mod gpu;
mod options;

pub use ferry_abi::counters::{Counters, KernelCounters};
pub use finding::{Cause, Finding};
pub use gpu::{Description, Error, Gpu, Kernel, Launch, Module};
pub use options::{Checks, Limits, Options};
