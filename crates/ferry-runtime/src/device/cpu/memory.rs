//! Device memory, which is the process's heap.

use crate::device::ALIGNMENT;
use std::alloc::Layout;
use std::ptr::{NonNull, null_mut, with_exposed_provenance_mut};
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
