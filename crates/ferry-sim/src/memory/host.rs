//! Looks at the memory of the process that the simulator runs in, which may be gone at any time.

use std::ops::Range;
use std::sync::Once;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

/// Returns whether all of it could be read.
pub fn read(address: u64, to: &mut [u8]) -> bool {
    let local = libc::iovec { iov_base: to.as_mut_ptr().cast(), iov_len: to.len() };
    let iov_base = std::ptr::without_provenance_mut(address as usize);
    let remote = libc::iovec { iov_base, iov_len: to.len() };
    // SAFETY: the system checks the source, and the destination is ours.
    let count = unsafe { libc::process_vm_readv(process(), &local, 1, &remote, 1, 0) };
    count == to.len() as isize
}

/// The process's id. Asking for it would be a second system call for each read.
fn process() -> libc::pid_t {
    static ID: AtomicI32 = AtomicI32::new(0);
    static ASKED: Once = Once::new();
    extern "C" fn ask() {
        ID.store(std::process::id() as libc::pid_t, Relaxed);
    }
    ASKED.call_once(|| {
        ask();
        // SAFETY: the handler only makes a system call, and the runtime is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(ask)) };
    });
    ID.load(Relaxed)
}

/// Whether a word is probably a pointer to the host's memory. Small numbers are not.
pub fn is_pointer(word: u64) -> bool {
    word >> 32 != 0 && read(word, &mut [0])
}

/// The readable mapping that holds `address`, and whether it is writable.
pub fn mapping(address: u64) -> Option<(Range<u64>, bool)> {
    std::fs::read_to_string("/proc/self/maps").ok()?.lines().find_map(|line| {
        let (range, rights) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        (range.contains(&address) && rights.starts_with('r'))
            .then(|| (range, rights.starts_with("rw")))
    })
}
