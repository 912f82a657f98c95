//! Offload entries, and the descriptor by which a program or shared library registers its image.

use std::ffi::{c_char, c_void};

/// The section that gathers every object's [`Entry`] values.
pub const ENTRY_SECTION: &str = "omp_offloading_entries";
pub const ENTRY_VERSION: u16 = 1;
pub const DESCRIPTOR_VERSION: u32 = 1;

/// Ties a host address to a name in the [side table](crate::side_table). Entries are weak, so an
/// inline function's kernel has one however many objects hold it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub version: u16,
    /// An [`EntryKind`].
    pub kind: u16,
    /// Zero.
    pub reserved: u32,
    /// For a kernel, the address of a byte that serves only to identify it.
    pub address: *const c_void,
    /// The symbol's name in the kept region IR, unique in the program.
    pub name: *const c_char,
    /// Bytes of a variable or virtual table, else zero.
    pub size: u64,
}

#[repr(u16)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    Kernel = 0,
    /// `declare target enter`: present on each device for as long as the image is registered.
    Variable = 1,
    /// `declare target link`: present only while it is mapped.
    LinkVariable = 2,
    /// A function or virtual table whose host address may reach a kernel inside mapped data.
    Indirect = 3,
}

/// The argument of `__tgt_register_lib`, called from a constructor of priority 0, and of
/// `__tgt_unregister_lib`, called at exit or `dlclose`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    pub version: u32,
    /// Zero.
    pub reserved: u32,
    pub entries_begin: *const Entry,
    pub entries_end: *const Entry,
    /// The [side table](crate::side_table), as JSON.
    pub side_table: Bytes,
    /// PTX text. A NUL follows it.
    pub ptx: Bytes,
    /// A fat binary's worth of machine code: `cubin_count` values of [`Cubin`].
    pub cubins: *const Cubin,
    pub cubin_count: u64,
    /// The `cpu` device's code and variables.
    pub cpu: *const c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Bytes {
    pub start: *const u8,
    pub length: u64,
}

/// The PTX, assembled for one architecture.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Cubin {
    /// The number in `sm_NN`.
    pub architecture: u64,
    pub code: Bytes,
}

/// The sections in which a linked program holds its PTX and side table, for tools to read.
pub const PTX_SECTION: &str = ".ferry.ptx";
pub const SIDE_TABLE_SECTION: &str = ".ferry.table";
