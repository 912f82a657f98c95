//! The functions that checked host code calls. On any device but `sim` they do nothing.
//! Each caller passes what it is about to use itself, or has just got.

use super::super::{checks, tool, verdict};
use super::{blocks, faults};
use crate::settings::{DeviceKind, SETTINGS};
use ferry_abi::check::Use;
use ferry_sim::host_state::{self, is_enabled};
use std::cell::RefCell;
use std::ffi::c_char;

thread_local! {
    static MOVING: RefCell<Option<host_state::Stale>> = const { RefCell::new(None) };
}

/// Returns the filter that says which accesses to tell of.
pub extern "C" fn start() -> *const u8 {
    if SETTINGS.device == Some(DeviceKind::Sim) && checks() != ferry_sim::Checks::NONE {
        host_state::enable();
    }
    idle_filter()
}

pub extern "C" fn idle_filter() -> *const u8 {
    host_state::filter().as_ptr().cast()
}

pub extern "C" fn access(address: usize, bytes: usize, how: Use) {
    super::access(address as u64..address.saturating_add(bytes) as u64, how);
}

/// For a library's routine, which may hand a bad address to the system and so never fault.
pub extern "C" fn buffer(address: usize, bytes: usize, how: Use) {
    if is_enabled() && bytes != 0 {
        if ferry_sim::is_device_address(address as u64) {
            faults::report(address as u64);
            verdict::stop();
        }
        access(address, bytes, how);
    }
}

/// A string that is about to be read, or has just been written.
pub unsafe extern "C" fn string(text: *const c_char, most: usize, how: Use) {
    if is_enabled() && !text.is_null() {
        // SAFETY: the program uses as much.
        let length = unsafe { libc::strnlen(text, most) };
        buffer(text.addr(), most.min(length + 1), how);
    }
}

/// The first `kept` bytes have values.
pub unsafe extern "C" fn allocated(address: usize, bytes: usize, kept: usize, frame: usize) {
    if is_enabled() && address != 0 {
        host_state::forget(address as u64..(address + bytes) as u64);
        blocks::add(address..address + bytes, frame);
        // SAFETY: the program has just got the block.
        unsafe { blocks::fill(address + kept.min(bytes)..address + bytes) };
    }
}

/// Returns the block's size, or the largest one if that is unknown.
pub extern "C" fn release(address: usize) -> usize {
    if address == 0 || !is_enabled() {
        return 0;
    }
    let Some(end) = blocks::remove(address) else { return usize::MAX };
    access(address, end - address, Use::Write);
    host_state::forget(address as u64..end as u64);
    end - address
}

/// The first values of a block are about to move, to where [`relocated`] will say.
pub extern "C" fn relocating(address: usize, bytes: usize) {
    if is_enabled() && address != 0 {
        let end = address.saturating_add(bytes).min(blocks::end_of(address).unwrap_or(address));
        _ = MOVING.try_with(|it| it.replace(host_state::Stale::take(address as u64..end as u64)));
    }
}

/// Moving a value is no use of it, so it is as stale as it was.
pub extern "C" fn relocated(address: usize) {
    if let Some(stale) = MOVING.try_with(RefCell::take).ok().flatten().filter(|_| address != 0) {
        stale.put(address as u64);
    }
}

/// The life of a large variable on the stack begins.
pub unsafe extern "C" fn local(address: usize, bytes: usize, frame: usize) {
    if is_enabled() {
        access(address, bytes, Use::Write);
        blocks::add_array(address..address + bytes, crate::host::read_pointer(frame + 8));
        // SAFETY: the variable has no value yet.
        unsafe { blocks::fill(address..address + bytes) };
    }
}

pub extern "C" fn acquire() {
    if is_enabled() {
        tool::acquire();
    }
}

pub extern "C" fn spawn() {
    if is_enabled() {
        tool::spawn();
    }
}
