//! The layout of the simulated address space.
//!
//! Its windows lie where no Linux host puts memory, so an address says which side it belongs to,
//! and a device address faults when the host uses it. Objects lie far apart, so that an overrun
//! lands in no neighbour; those that can't be parted carry a tag in the top bits of their address.

use std::ops::Range;

/// `base + 16 * index` is the address of a function.
pub const FUNCTIONS: Range<u64> = 0x1e00_0000_0000..0x1f00_0000_0000;
/// Bits 32 to 39 are a team's signature, 20 to 31 pick a variable, and the rest are an offset.
pub const SHARED: Range<u64> = 0x1f00_0000_0000..0x2000_0000_0000;
pub const GLOBAL: Range<u64> = 0x2000_0000_0000..0x4000_0000_0000;
/// Bits 34 to 43 are a team's signature, 24 to 33 a thread's number, and the rest are an offset.
pub const LOCAL: Range<u64> = 0x4000_0000_0000..0x5000_0000_0000;

/// Above this bit is one more than the index of the variable that a pointer was made for, or zero.
pub const TAG_SHIFT: u32 = 48;
pub const UNTAGGED: u64 = (1 << TAG_SHIFT) - 1;

pub const THREAD_SHIFT: u32 = 24;
/// The offset of the bottom of a stack. It leaves room for a negative index.
pub const STACK_START: u64 = 1 << (THREAD_SHIFT - 1);
pub const SHARED_VARIABLES: usize = 4095;

/// Whether `address` points into a simulated GPU.
pub fn is_device_address(address: u64) -> bool {
    (FUNCTIONS.start..LOCAL.end).contains(&(address & UNTAGGED))
}

/// The tag for a variable of the side table, unless there are too many.
pub fn tag(variable: u32) -> Option<u64> {
    (variable < i16::MAX as u32).then(|| (u64::from(variable) + 1) << TAG_SHIFT)
}

#[inline(always)]
pub fn variable(address: u64) -> Option<u32> {
    ((address >> TAG_SHIFT) as u32).checked_sub(1)
}

/// The thread whose stack holds `address`, if it is of the same team as the stack at `bottom`.
pub fn stack_owner(address: u64, bottom: u64) -> Option<u32> {
    (((address & UNTAGGED) ^ bottom) >> 34 == 0).then_some((address >> THREAD_SHIFT) as u32 & 0x3ff)
}

/// The address of a variable in the `.shared` state space.
pub fn shared_variable(index: usize) -> u64 {
    (index as u64 + 1) << 20 | 1 << 19
}

pub fn shared_variable_at(address: u64) -> Option<usize> {
    (address as u32 as usize >> 20).checked_sub(1)
}

pub fn shared_window(signature: u64) -> u64 {
    SHARED.start | (signature & 0xff) << 32
}

/// The address of the bottom of a thread's stack.
pub fn stack(signature: u64, thread: u32) -> u64 {
    LOCAL.start | (signature & 0x3ff) << 34 | u64::from(thread) << THREAD_SHIFT | STACK_START
}
