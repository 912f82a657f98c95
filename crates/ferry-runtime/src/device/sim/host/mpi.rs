//! The hooks for MPI's buffers. One in device memory is lent to the library, which so acts as a GPU-aware one.

use super::super::{GPUS, advice, tool, verdict};
use super::faults;
use super::hooks::access;
use crate::lock;
use ferry_abi::check::Use;
use ferry_sim::host_state::is_enabled;
use std::ffi::c_int;

/// An MPI routine that answers a question about a handle. In C it takes fewer arguments than in Fortran,
/// whose last is a status.
pub type Query = Option<unsafe extern "C" fn(usize, *mut isize, *mut isize, *mut isize)>;

/// A buffer that the routine is known to read or write. On the host, one whose type has gaps is not checked.
pub unsafe extern "C" fn message(
    address: usize,
    count: c_int,
    ty: usize,
    size: Query,
    extent: Query,
    how: Use,
) {
    if is_enabled() && count > 0 {
        // SAFETY: the program is about to use the type.
        let (size, extent) =
            unsafe { (ask(size, ty).map_or(1, |it| it[0] as c_int as isize), ask(extent, ty)) };
        let bytes = extent
            .is_none_or(|it| it[..2] == [0, size])
            .then_some(size.max(0) as usize * count as usize);
        match bytes {
            _ if ferry_sim::is_device_address(address as u64) => {
                _ = lend(address, bytes, how == Use::Read, how == Use::Write)
            }
            Some(bytes) => access(address, bytes, how),
            None => {}
        }
    }
}

/// What to pass in place of a pointer. Unless [`message`] has `described` it, it may be used in any way.
pub extern "C" fn pointer(address: usize, described: c_int) -> usize {
    match is_enabled() && ferry_sim::is_device_address(address as u64) {
        true => lend(address, (described != 0).then_some(0), described == 0, described == 0),
        false => address,
    }
}

fn lend(address: usize, bytes: Option<usize>, reads: bool, writes: bool) -> usize {
    let owner = lock(&GPUS).iter().find(|gpu| gpu.object_at(address as u64).is_some()).cloned();
    let Some(gpu) = owner else {
        faults::report(address as u64);
        verdict::stop()
    };
    let lent = gpu.lend(address as u64, bytes.map(|it| it as u64), reads, writes);
    gpu.take_findings()
        .into_iter()
        .for_each(|it| verdict::report(advice::advise(it, &[], &tool::callers())));
    lent.map_or_else(|_| verdict::stop(), <*mut u8>::expose_provenance)
}

/// What a broadcast does with its buffer.
pub unsafe extern "C" fn role(rank: Query, communicator: usize, root: c_int) -> Use {
    // SAFETY: the program is about to use the communicator.
    let rank = unsafe { ask(rank.filter(|_| is_enabled()), communicator) };
    if rank.is_none_or(|it| it[0] as c_int == root) { Use::Read } else { Use::Write }
}

unsafe fn ask(query: Query, handle: usize) -> Option<[isize; 3]> {
    let mut answers = [0; 3];
    let [first, second, third] = &mut answers;
    // SAFETY: the caller promises a valid handle, and each answer has room.
    unsafe { query?(handle, first, second, third) };
    Some(answers)
}
