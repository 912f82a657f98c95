//! Compares a copy with the host memory that it stands for, to find the changes that one side misses.
//!
//! A word that no kernel has written since it was copied still holds what the host had then, so it
//! is stale if it differs from the host's. For a word that a kernel wrote, a digest says what the
//! host had when that launch ended. Each launch compares a page when it first reads from it.

use super::originals::{Originals, Part};
use super::results::{Results, Worth};
use crate::lanes::wide;
use crate::memory::{Allocation, Bytes, host};
use crate::{Object, host_state, is_device_address, lock};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

const WORD: usize = 4;
pub const PAGE: usize = 4096;

/// The state of a word. It starts as 0, for one that never equalled the host's.
const COPIED: u8 = 1;
/// A running launch wrote it.
const FRESH: u8 = 2;
/// A launch wrote it, and a copy has read it.
const FETCHED: u8 = 4;
/// From here on, even states count the launches that wrote, in a circle.
const WRITTEN: u8 = 6;
/// Added to each of those three: the launch itself read the last value that it wrote.
const USED: u8 = 1;

/// Ties an allocation to the host memory that it is a copy of.
pub struct Mirror {
    pub results: Results,
    originals: Originals,
    /// Only parts of it have been copies.
    is_pool: AtomicBool,
    words: Bytes,
    digests: Bytes,
    /// For each page, twice the number of the launch that compared it, plus one if it was stale.
    pages: Bytes,
    /// The pages that have fresh words, as flags and as a list.
    is_fresh: Bytes,
    fresh_pages: Mutex<Vec<usize>>,
    has_fresh_pages: AtomicBool,
    /// The state of the words that the last launch wrote.
    newest: AtomicU8,
    /// Until a copy has gone either way, each side may use its storage for ends of its own.
    is_exchanged: AtomicBool,
    /// Some of what was copied to it was stale on the host.
    is_outdated: AtomicBool,
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub launch: u64,
    pub worth: &'a Worth,
}

/// A page as the device and the host have it.
#[derive(Default)]
struct Sides {
    ours: Vec<u8>,
    theirs: Vec<u8>,
}

impl Mirror {
    pub fn new(allocation: &Allocation) -> Option<Self> {
        let (words, pages) =
            (allocation.length().div_ceil(WORD), allocation.length().div_ceil(PAGE));
        Some(Self {
            results: Results::default(),
            originals: Originals::default(),
            is_pool: false.into(),
            words: Bytes::zeroed(words)?,
            digests: Bytes::zeroed(words)?,
            pages: Bytes::zeroed(8 * pages)?,
            is_fresh: Bytes::zeroed(pages)?,
            fresh_pages: Mutex::default(),
            has_fresh_pages: false.into(),
            newest: WRITTEN.into(),
            is_exchanged: false.into(),
            is_outdated: false.into(),
        })
    }

    /// From now on a range is a copy of the memory at `host`, or of none.
    pub fn associate(&self, allocation: &Allocation, range: Range<usize>, host: Option<u64>) {
        if range.len() as u64 == allocation.object.bytes {
            self.is_exchanged.store(false, Relaxed);
        } else {
            self.is_pool.store(true, Relaxed);
        }
        // A mapping's are new, and writing them would take memory.
        if allocation.object.description.host.is_none() {
            self.overwritten(range.clone());
        }
        self.originals.set(range, host);
    }

    pub fn is_pool(&self) -> bool {
        self.is_pool.load(Relaxed)
    }

    /// After a copy between a range and the host memory at `other`.
    pub fn copied(&self, allocation: &Allocation, range: Range<usize>, other: Option<u64>) {
        self.is_exchanged.store(true, Relaxed);
        let touched = words(&range);
        if other.is_none() || other != self.originals.address(range.clone()) {
            // What went through a buffer may have been changed on its way.
            return self.compare(allocation, touched);
        }
        // The rest of a word that is covered in part may differ.
        let first = range.start.div_ceil(WORD);
        let whole = first..(range.end / WORD).max(first);
        self.words.fill(whole.start, whole.len(), COPIED);
        self.compare(allocation, touched.start..whole.start);
        self.compare(allocation, whole.end..touched.end);
    }

    /// The host's addresses for a range.
    pub fn originals(&self, range: Range<usize>) -> impl Iterator<Item = Range<u64>> {
        self.originals.within(range).map(|part| part.original())
    }

    /// Before a copy from the host. That replaces this copy's results, but not those of another.
    pub fn will_receive(&self, allocation: &Allocation, range: &Range<usize>) {
        for original in self.originals(range.clone()) {
            match host_state::first_stale(original.clone()) {
                Some((_, write)) if allocation.object.contains(write.object.start, 1) => {
                    host_state::refresh(original)
                }
                Some(_) => self.is_outdated.store(true, Relaxed),
                None => {}
            }
        }
    }

    /// The write to another copy that a range has missed.
    pub fn missed_write(&self, range: Range<usize>) -> Option<host_state::Write> {
        let is_copied = self.states()[range.start / WORD].load(Relaxed) == COPIED;
        let is_suspect = is_copied && self.is_outdated.load(Relaxed);
        Some(is_suspect.then(|| self.originals(range).find_map(host_state::first_stale))??.1)
    }

    /// The parts of a range that kernels have written since they were last copied.
    pub fn written_parts(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let is_written = |state: &AtomicU8| state.load(Relaxed) >= FRESH;
        let (mut parts, mut start) = (Vec::new(), range.start / WORD * WORD);
        for run in self.states()[words(&range)].chunk_by(|a, b| is_written(a) == is_written(b)) {
            let end = start + run.len() * WORD;
            parts.extend(is_written(&run[0]).then(|| start.max(range.start)..end.min(range.end)));
            start = end;
        }
        parts
    }

    /// For a variable of a module: it starts as the host's did, but for the addresses in it.
    pub fn initialised(&self, allocation: &Allocation) {
        self.words.fill(0, allocation.length().div_ceil(WORD), COPIED);
        let mut theirs = vec![0; allocation.length()];
        let lead = (allocation.object.start - allocation.base) as usize;
        self.originals.read(lead, &mut theirs[lead..]);
        for (offset, &theirs) in (0..).step_by(8).zip(theirs.as_chunks().0) {
            let (ours, theirs) = (allocation.data.load(offset, 8), u64::from_ne_bytes(theirs));
            // Device code may know a function by a number.
            let is_function = || ![0, theirs].contains(&ours) && host::is_pointer(theirs);
            if is_device_address(ours) || ours >> 32 == 0 && is_function() {
                self.overwritten(offset..offset + 8);
            } else if ours != theirs {
                // In a packed struct, an address may lie across two words.
                for start in offset.saturating_sub(7)..(offset + 8).min(allocation.length() - 7) {
                    let mut bytes = [0; 8];
                    allocation.data.read(start, &mut bytes);
                    if is_device_address(u64::from_ne_bytes(bytes)) {
                        self.overwritten(start..start + 8);
                    }
                }
            }
        }
    }

    /// The device changed a range, by a copy or a fill.
    pub fn overwritten(&self, range: Range<usize>) {
        let words = words(&range);
        self.words.fill(words.start, words.len(), 0);
    }

    /// The host or a copy has read a range.
    pub fn fetched(&self, range: Range<usize>) {
        let (mut results, mut has_unused) = (0, false);
        for state in &self.states()[words(&range)] {
            let old = state.load(Relaxed);
            results += u64::from(old >= FRESH);
            has_unused |= old >= FRESH && old & USED == 0;
            if old >= FETCHED {
                state.store(FETCHED | old & USED, Relaxed);
            }
        }
        if results != 0 {
            self.results.fetched(results, has_unused);
        }
    }

    #[inline(always)]
    pub fn written(&self, offset: usize, length: usize) {
        let last = offset + length - 1;
        if length <= 2 * WORD {
            self.states()[offset / WORD].store(FRESH, Relaxed);
            self.states()[last / WORD].store(FRESH, Relaxed);
        } else {
            self.words.fill(offset / WORD, last / WORD + 1 - offset / WORD, FRESH);
            self.freshen(last / PAGE);
        }
        self.freshen(offset / PAGE);
    }

    #[inline]
    fn freshen(&self, page: usize) {
        let flag = &self.is_fresh.view::<AtomicU8>()[page];
        if flag.load(Relaxed) == 0 && flag.swap(1, Relaxed) == 0 {
            let mut pages = lock(&self.fresh_pages);
            pages.push(page);
            self.has_fresh_pages.store(true, Relaxed);
        }
    }

    /// After a launch that wrote. With `outdates_host`, its values are the latest of both sides.
    pub fn settle(&self, allocation: &Allocation, outdates_host: bool) {
        let newest = self.newest.load(Relaxed).wrapping_add(2).max(WRITTEN);
        self.newest.store(newest, Relaxed);
        let (mut sides, mut fresh) = (Sides::default(), lock(&self.fresh_pages));
        self.has_fresh_pages.store(false, Relaxed);
        let pages = std::mem::take(&mut *fresh);
        drop(fresh);
        let mut noted = None;
        for page in pages {
            self.is_fresh.store(page, 1, 0);
            let bytes = page_bytes(allocation, page);
            let states = &self.states()[words(&bytes)];
            if self.fetch(allocation, bytes.clone(), &mut sides) && outdates_host {
                // The rest of a word that was written in part may never have been set.
                let unset = allocation.definedness.as_ref().filter(|it| !it.is_complete());
                for whole in self.originals.overlapping(&bytes) {
                    let part = whole.within(&bytes);
                    let indices = part.indices(bytes.start);
                    let is_written = |at: usize| {
                        unset.is_none_or(|it| it.load(part.offsets.start + at, 1) != 0xff)
                            && states[(indices.start + at) / WORD].load(Relaxed) & !USED == FRESH
                    };
                    if noted != Some(whole.host) && (0..indices.len()).any(is_written) {
                        noted = Some(whole.host);
                        host_state::note_write(copy(allocation, &whole), self.results.place());
                    }
                    let ours = &sides.ours[indices.clone()];
                    host_state::compare(
                        part.host,
                        ours,
                        &sides.theirs[indices.clone()],
                        is_written,
                    );
                }
            }
            let (first, old) = (bytes.start / WORD, states[0].load(Relaxed));
            if old & !USED == FRESH && self.words.span().is_uniform(first, states.len()) {
                self.digests.write(first, &digests(&sides.theirs)[..states.len()]);
                self.words.fill(first, states.len(), newest | old & USED);
                continue;
            }
            let shadows = states.iter().zip(&self.digests()[words(&bytes)]);
            for ((state, known), (_, theirs)) in shadows.zip(sides.pairs()) {
                let old = state.load(Relaxed);
                if old & !USED == FRESH {
                    known.store(digest(theirs), Relaxed);
                    state.store(newest | old & USED, Relaxed);
                }
            }
        }
    }

    /// Whether [`Mirror::read`] has nothing to note for this launch, on the pages that are current.
    #[inline(always)]
    pub fn is_quiet(&self, launch: u64) -> bool {
        !self.has_fresh_pages.load(Relaxed) && self.results.has_noted_read(launch)
    }

    /// Whether this launch has found nothing stale on the page of an offset.
    #[inline(always)]
    pub fn is_current(&self, launch: u64, offset: usize) -> bool {
        self.pages.load(offset / PAGE * 8, 8) == 2 * launch
    }

    /// Notes that a kernel reads a value, and returns whether that may be stale.
    #[inline(always)]
    pub fn read(&self, allocation: &Allocation, reader: Reader, value: Range<usize>) -> bool {
        let offset = value.start;
        let (state, launch) = (self.states()[offset / WORD].load(Relaxed), reader.launch);
        if state >= FRESH {
            self.results.read(launch, state < FETCHED, reader.worth);
        }
        if state == FRESH {
            self.states()[words(&value)].iter().for_each(|it| it.store(FRESH | USED, Relaxed));
        }
        if !self.is_comparable(state) {
            return false;
        }
        let page = self.pages.load(offset / PAGE * 8, 8);
        page != 2 * launch
            && (page == 2 * launch + 1 || self.check_page(allocation, launch, offset / PAGE))
    }

    /// Like [`Mirror::read`] for each word of a range, if they are alike. True if none can be stale.
    #[inline]
    pub fn read_run(
        &self,
        allocation: &Allocation,
        reader: Reader,
        offset: usize,
        length: usize,
    ) -> bool {
        let (last, end) = (offset + length - 1, offset + length);
        self.words.span().is_uniform(offset / WORD, last / WORD + 1 - offset / WORD)
            && !self.read(allocation, reader, offset..end)
            && !self.read(allocation, reader, last..end)
    }

    /// If the host has changed a value: whether a kernel had written it.
    pub fn staleness(&self, allocation: &Allocation, offset: usize, width: usize) -> Option<bool> {
        let mut theirs = [0; 8];
        if !self.originals.read(offset, &mut theirs[..width]) {
            return None;
        }
        let ours = allocation.data.load(offset, width).to_le_bytes();
        // The states come last, since another team may have written the value just now.
        let pairs = ours.as_chunks().0.iter().zip(theirs.as_chunks().0);
        words(&(offset..offset + width)).zip(pairs).find_map(|(word, (&ours, &theirs))| {
            let is_written = self.states()[word].load(Relaxed) != COPIED;
            // A digest can't say which of its bytes have changed.
            ((width >= WORD || !is_written) && self.has_changed(word, ours, theirs))
                .then_some(is_written)
        })
    }

    /// Whether the host has one of its own addresses at `offset`.
    pub fn has_pointer(&self, offset: usize) -> bool {
        let mut word = [0; 8];
        self.originals.read(offset, &mut word) && host::is_pointer(u64::from_ne_bytes(word))
    }

    /// The offset of a word that the host has changed, and that a copy of `range` would set back.
    pub fn reverted(&self, allocation: &Allocation, range: Range<usize>) -> Option<usize> {
        let is_copied = |word: &usize| self.states()[*word].load(Relaxed) == COPIED;
        let (mut sides, last) = (Sides::default(), range.end / WORD);
        (range.start.div_ceil(WORD)..last).step_by(PAGE / WORD).find_map(|first| {
            let words = first..last.min(first + PAGE / WORD);
            let bytes = words.start * WORD..words.end * WORD;
            if !words.clone().any(|word| is_copied(&word))
                || !self.fetch(allocation, bytes, &mut sides)
                || sides.ours == sides.theirs
            {
                return None;
            }
            let changed = words.zip(sides.pairs()).filter(|(_, (ours, theirs))| ours != theirs);
            changed.map(|(word, _)| word).find(is_copied).map(|word| word * WORD)
        })
    }

    /// The words in `range` that the last launch wrote, and no copy has read: the offset of each, and
    /// whether that launch used it.
    pub fn unfetched(&self, range: Range<usize>) -> impl Iterator<Item = (usize, bool)> {
        let newest = self.newest.load(Relaxed);
        let states = words(&range).map(move |word| (word, self.states()[word].load(Relaxed)));
        let newest = states.filter(move |(_, state)| state & !USED == newest);
        newest.map(|(word, state)| (word * WORD, state & USED != 0))
    }

    #[inline]
    fn is_comparable(&self, state: u8) -> bool {
        state == COPIED || (state >= FETCHED && self.is_exchanged.load(Relaxed))
    }

    fn has_changed(&self, word: usize, ours: [u8; WORD], theirs: [u8; WORD]) -> bool {
        let state = self.states()[word].load(Relaxed);
        (ours != theirs)
            & self.is_comparable(state)
            & ((state == COPIED) | (self.digests()[word].load(Relaxed) != digest(theirs)))
    }

    #[cold]
    fn check_page(&self, allocation: &Allocation, launch: u64, page: usize) -> bool {
        let (mut sides, bytes) = (Sides::default(), page_bytes(allocation, page));
        let stale = !self.is_plainly_current(allocation, &bytes)
            && self.fetch(allocation, bytes.clone(), &mut sides)
            && (words(&bytes).zip(sides.pairs()))
                .any(|(word, (ours, theirs))| self.has_changed(word, ours, theirs));
        let stale = stale
            || (self.is_outdated.load(Relaxed)
                && self.originals(bytes).any(host_state::may_have_state));
        self.pages.store(page * 8, 8, 2 * launch + u64::from(stale));
        stale
    }

    /// Whether the host has the same as the device on a page, or what it had after a launch wrote all of it.
    fn is_plainly_current(&self, allocation: &Allocation, bytes: &Range<usize>) -> bool {
        let (mut page, words) = ([0; PAGE], words(bytes));
        let mut is_same = true;
        for part in self.originals.within(bytes.clone()) {
            let theirs = &mut page[part.indices(bytes.start)];
            is_same &= !host::read(part.host, theirs)
                || allocation.data.equals(part.offsets.start, theirs);
        }
        if is_same {
            return true;
        }
        self.states()[words.start].load(Relaxed) != COPIED
            && self.words.span().is_uniform(words.start, words.len())
            && self
                .digests
                .equals(words.start, &digests(&page[..words.len() * WORD])[..words.len()])
    }

    /// Sets the states of some words by whether they equal the host's.
    fn compare(&self, allocation: &Allocation, words: Range<usize>) {
        for first in words.clone().step_by(PAGE / WORD) {
            let (mut sides, last) = (Sides::default(), words.end.min(first + PAGE / WORD));
            let bytes = first * WORD..allocation.length().min(last * WORD);
            let is_readable = self.fetch(allocation, bytes, &mut sides);
            for (state, (ours, theirs)) in self.states()[first..last].iter().zip(sides.pairs()) {
                state.store(if is_readable && ours == theirs { COPIED } else { 0 }, Relaxed);
            }
        }
    }

    /// Reads both sides of at most a page. What is no copy is zero on both. False if nothing is one.
    fn fetch(&self, allocation: &Allocation, bytes: Range<usize>, sides: &mut Sides) -> bool {
        for side in [&mut sides.ours, &mut sides.theirs] {
            side.clear();
            side.resize(bytes.len().next_multiple_of(WORD), 0);
        }
        let mut parts = self.originals.within(bytes.clone()).peekable();
        parts.peek().is_some()
            && parts.all(|part| {
                allocation
                    .data
                    .read(part.offsets.start, &mut sides.ours[part.indices(bytes.start)]);
                host::read(part.host, &mut sides.theirs[part.indices(bytes.start)])
            })
    }

    #[inline(always)]
    fn states(&self) -> &[AtomicU8] {
        self.words.view()
    }

    fn digests(&self) -> &[AtomicU8] {
        self.digests.view()
    }
}

impl Sides {
    fn pairs(&self) -> impl Iterator<Item = ([u8; WORD], [u8; WORD])> {
        self.ours.as_chunks().0.iter().copied().zip(self.theirs.as_chunks().0.iter().copied())
    }
}

/// A part, as reports speak of it.
fn copy(allocation: &Allocation, part: &Part) -> Object {
    let (start, bytes) = (allocation.base + part.offsets.start as u64, part.offsets.len() as u64);
    let mut object = Object { start, bytes, ..allocation.object.clone() };
    object.description.host = Some(part.host);
    object
}

/// The words that a range of bytes touches.
fn words(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / WORD..bytes.end.div_ceil(WORD)
}

fn page_bytes(allocation: &Allocation, page: usize) -> Range<usize> {
    page * PAGE..allocation.length().min((page + 1) * PAGE)
}

/// For at most a page.
fn digests(bytes: &[u8]) -> [u8; PAGE / WORD] {
    let mut all = [0; PAGE / WORD];
    wide(
        #[inline(always)]
        || {
            for (one, &word) in all.iter_mut().zip(bytes.as_chunks().0) {
                *one = digest(word);
            }
        },
    );
    all
}

#[inline(always)]
fn digest(word: [u8; WORD]) -> u8 {
    (u32::from_le_bytes(word).wrapping_mul(0x9e37_79b1) >> 24) as u8
}
