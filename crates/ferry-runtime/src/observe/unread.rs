//! Finds out whether the program touches a piece of its memory, without changing what it can do.
//!
//! The processor marks each page that is used. `MADV_COLD` clears the marks, and `/proc/self/smaps`
//! counts them. Protecting the pages would be quicker, but would make system calls on them fail.
//! Only whole pages can be watched. Where the system can't tell, the answer is "touched".

use crate::host::HostRange;
use std::ffi::c_int;
use std::io::{BufRead, BufReader};

/// Pages that nothing had touched when this was made.
#[derive(Clone, Copy)]
pub struct Watch(HostRange);

impl Watch {
    pub fn begin(range: HostRange) -> Option<Self> {
        // SAFETY: always allowed.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let pages =
            HostRange { begin: range.begin.next_multiple_of(page), end: range.end / page * page };
        (pages.begin < pages.end && advise(pages, libc::MADV_COLD)).then_some(Self(pages))
    }

    pub fn is_untouched(self) -> bool {
        // Advice that differs from their neighbours' gives the pages an entry of their own.
        let counts = advise(self.0, libc::MADV_RANDOM).then(|| self.resident_and_touched_kib());
        advise(self.0, libc::MADV_NORMAL);
        // Pages that are not resident have been freed, and tell nothing.
        counts.flatten() == Some((self.0.size() / 1024, 0))
    }

    fn resident_and_touched_kib(self) -> Option<(usize, usize)> {
        let heading = format!("{:08x}-{:08x} ", self.0.begin, self.0.end);
        let lines = BufReader::new(std::fs::File::open("/proc/self/smaps").ok()?).lines();
        let mut entry = lines.map_while(Result::ok).skip_while(|line| !line.starts_with(&heading));
        let mut field = |name: &str| {
            entry.find_map(|line| {
                line.strip_prefix(name)?.trim_end_matches("kB").trim().parse().ok()
            })
        };
        Some((field("Rss:")?, field("Referenced:")?))
    }
}

fn advise(pages: HostRange, advice: c_int) -> bool {
    let start = std::ptr::with_exposed_provenance_mut(pages.begin);
    // SAFETY: none of the advice given here changes the memory's contents.
    unsafe { libc::madvise(start, pages.size(), advice) == 0 }
}
