//! Finds reads of a copy that the host has changed since, and results that nobody reads.
//!
//! A word that no kernel has written since it was copied still holds what the host had then, so no
//! snapshot is needed: it is stale if it differs from the host's. Each launch compares a page when
//! it first reads from it. A word that both sides have changed is missed.

use crate::memory::{Allocation, Bytes, host};
use crate::{is_device_address, lock};
use ferry_diagnostic::Location;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

const WORD: usize = 4;
const PAGE: usize = 4096;

/// The state of a word. It starts as 0, for one that never equalled the host's.
const COPIED: u8 = 1;
const WRITTEN: u8 = 2;

/// Ties an allocation to the host memory that it is a copy of.
pub struct Mirror {
    /// The host address of offset 0.
    host: u64,
    words: Bytes,
    /// For each page, twice the number of the launch that compared it, plus one if it was stale.
    pages: Bytes,
    /// The last launch that wrote, and the last that read what a kernel had written.
    written_in: AtomicU64,
    used_in: AtomicU64,
    last_write: Mutex<Location>,
}

impl Mirror {
    pub fn new(allocation: &Allocation, host: u64) -> Option<Self> {
        Some(Self {
            host: host.wrapping_sub(allocation.object.start - allocation.base),
            words: Bytes::zeroed(allocation.length().div_ceil(WORD))?,
            pages: Bytes::zeroed(8 * allocation.length().div_ceil(PAGE))?,
            written_in: 0.into(),
            used_in: 0.into(),
            last_write: Mutex::default(),
        })
    }

    /// After a copy between a range and the host memory at `other`.
    pub fn copied(
        &self,
        allocation: &Allocation,
        offset: usize,
        length: usize,
        other: Option<u64>,
    ) {
        let end = offset + length;
        if other != Some(self.host.wrapping_add(offset as u64)) {
            // What went through a buffer may have been changed on its way.
            for start in (offset / WORD * WORD..end).step_by(PAGE) {
                self.compare(allocation, start, end.min(start + PAGE), |word, equal| {
                    self.states()[word].store(if equal { COPIED } else { 0 }, Relaxed);
                });
            }
            return;
        }
        // The rest of a word that is covered in part may differ, unless it lies outside the object.
        let is_first = allocation.base + offset as u64 == allocation.object.start;
        let first = if is_first { offset / WORD } else { offset.div_ceil(WORD) };
        let last = if end == allocation.length() { end.div_ceil(WORD) } else { end / WORD };
        self.words.fill(first, last.saturating_sub(first), COPIED);
    }

    /// For a variable of a module: it starts as the host's did, but for the addresses in it.
    pub fn initialised(&self, allocation: &Allocation) {
        self.words.fill(0, allocation.length().div_ceil(WORD), COPIED);
        for offset in (0..allocation.length()).step_by(8) {
            if is_device_address(allocation.data.load(offset, 8)) {
                self.overwritten(offset, 8);
            }
        }
    }

    /// The device changed a range, by a copy or a fill.
    pub fn overwritten(&self, offset: usize, length: usize) {
        self.words.fill(offset / WORD, (offset + length).div_ceil(WORD) - offset / WORD, 0);
    }

    /// The host or a copy has read from it.
    pub fn used(&self) {
        self.used_in.store(self.written_in.load(Relaxed), Relaxed);
    }

    #[inline]
    pub fn written(
        &self,
        launch: u64,
        offsets: impl Iterator<Item = usize>,
        width: usize,
        place: &Location,
    ) {
        for offset in offsets {
            self.states()[offset / WORD].store(WRITTEN, Relaxed);
            self.states()[(offset + width - 1) / WORD].store(WRITTEN, Relaxed);
        }
        if self.written_in.load(Relaxed) < launch {
            self.written_in.store(launch, Relaxed);
            lock(&self.last_write).clone_from(place);
        }
    }

    /// Notes that a kernel reads at `offset`, and returns whether that may be stale.
    #[inline]
    pub fn read(&self, allocation: &Allocation, launch: u64, offset: usize) -> bool {
        match self.states()[offset / WORD].load(Relaxed) {
            COPIED => {
                let page = self.pages.load(offset / PAGE * 8, 8);
                page != 2 * launch
                    && (page == 2 * launch + 1 || self.check_page(allocation, launch, offset))
            }
            WRITTEN if self.used_in.load(Relaxed) < launch => {
                self.used_in.store(launch, Relaxed);
                false
            }
            _ => false,
        }
    }

    /// Like [`Mirror::read`] for each word of a range, if they are alike. True if none can be stale.
    #[inline]
    pub fn read_run(
        &self,
        allocation: &Allocation,
        launch: u64,
        offset: usize,
        length: usize,
    ) -> bool {
        let last = offset + length - 1;
        self.words.span().is_uniform(offset / WORD, last / WORD + 1 - offset / WORD)
            && !self.read(allocation, launch, offset)
            && !self.read(allocation, launch, last)
    }

    pub fn is_stale(&self, allocation: &Allocation, offset: usize, width: usize) -> bool {
        let mut bytes = [0; 8];
        self.states()[(offset + width - 1) / WORD].load(Relaxed) == COPIED
            && host::read(self.host.wrapping_add(offset as u64), &mut bytes[..width])
            && u64::from_le_bytes(bytes) != allocation.data.load(offset, width)
            // Another team may have written it just now.
            && self.states()[offset / WORD].load(Relaxed) == COPIED
    }

    /// The last kernel's write, if nothing that kernels wrote has been read since that launch began.
    pub fn unread_write(&self) -> Option<Location> {
        (self.written_in.load(Relaxed) > self.used_in.load(Relaxed))
            .then(|| lock(&self.last_write).clone())
    }

    #[cold]
    fn check_page(&self, allocation: &Allocation, launch: u64, offset: usize) -> bool {
        let (start, mut stale) = (offset / PAGE * PAGE, false);
        let (mut ours, mut theirs) = ([0; PAGE], [0; PAGE]);
        let end = allocation.length().min(start + PAGE);
        if self.fetch(allocation, start, end, &mut ours, &mut theirs) && ours != theirs {
            let pairs = ours.as_chunks::<WORD>().0.iter().zip(theirs.as_chunks::<WORD>().0);
            let mut words = pairs.zip(&self.states()[start / WORD..]);
            stale = words
                .any(|((ours, theirs), state)| ours != theirs && state.load(Relaxed) == COPIED);
        }
        self.pages.store(offset / PAGE * 8, 8, 2 * launch + u64::from(stale));
        stale
    }

    /// Tells `visit` whether each word of at most a page equals the host's.
    fn compare(
        &self,
        allocation: &Allocation,
        start: usize,
        end: usize,
        visit: impl Fn(usize, bool),
    ) {
        let (mut ours, mut theirs) = ([0; PAGE], [0; PAGE]);
        let end = end.next_multiple_of(WORD).min(allocation.length());
        let readable = self.fetch(allocation, start, end, &mut ours, &mut theirs);
        let pairs = ours[..end - start].chunks(WORD).zip(theirs[..end - start].chunks(WORD));
        for (index, (ours, theirs)) in pairs.enumerate() {
            visit(start / WORD + index, readable && ours == theirs);
        }
    }

    /// Reads both sides of a range, but for what lies before the object.
    fn fetch(
        &self,
        allocation: &Allocation,
        start: usize,
        end: usize,
        ours: &mut [u8],
        theirs: &mut [u8],
    ) -> bool {
        let first = start.max((allocation.object.start - allocation.base) as usize).min(end);
        allocation.data.read(first, &mut ours[first - start..end - start]);
        host::read(self.host.wrapping_add(first as u64), &mut theirs[first - start..end - start])
    }

    #[inline(always)]
    fn states(&self) -> &[AtomicU8] {
        self.words.view()
    }
}
