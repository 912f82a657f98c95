//! The `cpu` device's part of an image, and the calls between its kernels and the runtime.
//!
//! `ferry-device/src/cpu/support/thread.h` declares [`Launch`] and [`Services`] for kernels.

use std::ffi::c_void;

pub const VERSION: u32 = 1;

/// The symbol of a program's [`Image`].
pub const IMAGE_SYMBOL: &str = "__ferry_cpu_image";

/// [`Image::address_table`] in an image that has none.
pub const ABSENT: u64 = u64::MAX;

/// What [`Descriptor::cpu`](crate::image::Descriptor::cpu) points to. Each device keeps the
/// image's variables in a block of its own.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub version: u32,
    pub block_alignment: u32,
    pub block_size: u64,
    /// Gives the variables in a zeroed block their initial values.
    pub initialize: unsafe extern "C" fn(block: *mut u8),
    /// One for each of the side table's kernels.
    pub kernels: *const Kernel,
    /// The offset in the block of each of the side table's globals.
    pub offsets: *const u64,
    /// The offset of [`ADDRESS_TABLE`](crate::side_table::ADDRESS_TABLE), or [`ABSENT`].
    pub address_table: u64,
}

/// Runs a kernel to its end.
pub type Kernel = unsafe extern "C" fn(launch: *const Launch, arguments: *const u64);

/// What a kernel knows of its launch. A clause or bound that is absent is 0.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub services: *const Services,
    pub block: *mut u8,
    pub num_teams: u32,
    pub thread_limit: u32,
    pub max_teams: u32,
    pub max_threads: u32,
    pub cores: u32,
    pub device_number: u32,
    pub device_count: u32,
}

/// Runs members `begin..end` of a group of `count` teams or threads, one after another.
pub type Task = unsafe extern "C" fn(data: *mut c_void, begin: u32, end: u32, count: u32);

/// Combines `count` elements of `from` into `into`.
pub type Combine =
    unsafe extern "C" fn(launch: *const Launch, into: *mut u8, from: *const u8, count: u64);

/// A private copy that is ready to be reduced, and may be moved as bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Contribution {
    pub launch: *const Launch,
    pub combine: Combine,
    pub original: *mut u8,
    pub private: *const u8,
    pub count: u64,
    pub size: u64,
    pub alignment: u64,
}

/// What the runtime does for kernels.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Services {
    /// Runs a group on all cores, in at most `per_core` batches of members for each, and waits.
    /// With a `count` of 0 the group is *open*: member 0 starts alone, and may `recruit`.
    pub spread: unsafe extern "C" fn(task: Task, data: *mut c_void, count: u32, per_core: u32),
    /// Fixes the size of the caller's open group at `wanted` or fewer, and returns it. Later calls
    /// return the same.
    pub recruit: unsafe extern "C" fn(wanted: u32) -> u32,
    /// Has the contribution combined, in the order of the members, before `spread` returns.
    pub contribute: unsafe extern "C" fn(contribution: *const Contribution),
    /// Waits until the batches before the caller's have finished.
    pub await_turn: unsafe extern "C" fn(),
    /// Runs a group as coroutines on this core, and waits.
    pub interleave: unsafe extern "C" fn(task: Task, data: *mut c_void, count: u32),
    /// Lets the other coroutines run, or if there are none, other threads of the system.
    pub pause: unsafe extern "C" fn(),
}
