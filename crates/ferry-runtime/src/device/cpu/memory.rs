//! Device memory, which is the process's heap.

use super::{machine, pool};
use crate::device::ALIGNMENT;
use std::alloc::Layout;
use std::ptr::{
    NonNull, copy_nonoverlapping, null_mut, with_exposed_provenance, with_exposed_provenance_mut,
};
use std::sync::atomic::{AtomicUsize, Ordering};

const HUGE_PAGE: usize = 2 << 20;
/// From this size on, an allocation asks for huge pages.
const LARGE: usize = 2 * HUGE_PAGE;

pub fn allocate(size: usize) -> Option<usize> {
    static LARGE_ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
    let (alignment, stagger) = if size < LARGE {
        (ALIGNMENT, 0)
    } else {
        // Arrays that all started a page would compete for the same cache sets in every loop.
        (HUGE_PAGE, LARGE_ALLOCATIONS.fetch_add(1, Ordering::Relaxed) % 32 * 19 * ALIGNMENT)
    };
    let (total, mut start) = (size.checked_add(stagger)?, null_mut());
    // SAFETY: the alignment is a power of two, and the advice covers only the new allocation.
    unsafe {
        if libc::posix_memalign(&mut start, alignment, total) != 0 {
            return None;
        }
        if size >= LARGE {
            libc::madvise(start, total, libc::MADV_HUGEPAGE);
        }
    }
    Some(start.expose_provenance() + stagger)
}

/// # Safety
/// [`allocate`] returned `address` for `size`, and nothing uses it any more.
pub unsafe fn free(address: usize, size: usize) {
    let start = if size < LARGE { address } else { address & !(HUGE_PAGE - 1) };
    // SAFETY: this is the address that `posix_memalign` gave.
    unsafe { libc::free(with_exposed_provenance_mut(start)) };
}

/// Spreads a large copy over the cores, since one alone can't keep the memory busy.
///
/// # Safety
/// Both ranges are valid, and they don't overlap.
pub unsafe fn copy(to: *mut u8, from: *const u8, size: usize) {
    const LEAST_PART: usize = 512 << 10;
    let parts =
        if size < 2 * LEAST_PART { 1 } else { (size / LEAST_PART).min(machine::cores() as usize) };
    if parts == 1 {
        // SAFETY: the caller's promise.
        return unsafe { copy_nonoverlapping(from, to, size) };
    }
    // The parts are as long as can be, since the C library streams only long copies past the caches.
    let (length, next) = (size.div_ceil(parts).next_multiple_of(ALIGNMENT), AtomicUsize::new(0));
    let (to, from) = (to.expose_provenance(), from.expose_provenance());
    let work: pool::Work = &|_| {
        while let Some(start) =
            Some(next.fetch_add(length, Ordering::Relaxed)).filter(|&at| at < size)
        {
            let (to, from) = (
                with_exposed_provenance_mut::<u8>(to + start),
                with_exposed_provenance(from + start),
            );
            // SAFETY: the part is within both ranges, and only this thread has claimed it.
            unsafe { copy_nonoverlapping(from, to, length.min(size - start)) };
        }
    };
    // SAFETY: the offer is dropped before the work.
    let _offer = unsafe { pool::offer(&work) };
    work(0);
}

/// Bytes that kernels read and write.
pub struct Buffer {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a buffer only hands out its address.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn zeroed(size: usize, alignment: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size.max(1), alignment).ok()?;
        // SAFETY: the size is not zero.
        Some(Self { start: NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) })?, layout })
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { std::alloc::dealloc(self.start(), self.layout) };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_copy_in_parts_moves_each_byte_and_no_other() {
        for size in [0, 77, 1 << 20, (3 << 20) + 5] {
            let from: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
            let mut to = vec![255; size + 2];
            // SAFETY: both are long enough.
            unsafe { super::copy(to[1..].as_mut_ptr(), from.as_ptr(), size) };
            assert!(to[1..=size] == from && to[0] == 255 && to[size + 1] == 255);
        }
    }
}
