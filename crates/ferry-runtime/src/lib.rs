//! The library that is linked into users' programs: mapping, launches and the three devices.
//!
//! A call enters through [`exports`], which forwards it to the process's one [`process::Process`].
//! That picks a [`context::Context`]: a [`device::Device`] with its [`mapping`] table, its memory
//! [`pool`] and the images loaded on it.

mod choice;
mod context;
mod crash;
pub mod device;
mod exports;
mod host;
pub mod image;
mod interop;
mod launch;
mod libomp;
mod loader;
mod mapping;
mod memory;
mod observe;
mod ompt;
mod pool;
mod process;
mod queue;
mod reverse;
mod sanitizer;
mod settings;
mod stop;
mod target_task;
pub mod text;
mod threads;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks without regard to poisoning: a panic in the runtime ends the process.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
