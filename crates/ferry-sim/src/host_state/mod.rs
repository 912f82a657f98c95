//! The state of each byte of the host's memory, for programs that report their own accesses.
//!
//! A byte is *stale* once a kernel has given a copy of it another value. Its state then has a digest
//! of the host's value, so that a write by code which reports nothing is noticed too. A byte is
//! *watched* while a copy that may still be running reads or writes it. The states are the process's,
//! whichever GPU they come from.

mod shadow;

use crate::memory::host;
use crate::{Object, lock};
use ferry_diagnostic::Location;
use shadow::{PAGE, pieces};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::sync::{Arc, Mutex};

const DIGEST: u8 = 0x3f;
const BEING_READ: u8 = 0x40;
const BEING_WRITTEN: u8 = 0x80;
/// How many copies that start below an address are tried for it.
const NEIGHBOURS: usize = 256;
const MOST_MISSES: u8 = 7;

static IS_ENABLED: AtomicBool = AtomicBool::new(false);
/// By the host address of each copy that has made bytes stale.
static WRITES: Mutex<BTreeMap<u64, Write>> = Mutex::new(BTreeMap::new());

/// A kernel's write to a copy of the host's memory.
#[derive(Clone, Debug)]
pub struct Write {
    pub object: Object,
    pub place: Location,
    /// Where the copy was freed, if it has been.
    pub end: Option<Location>,
    /// How often the host has missed it.
    misses: Arc<AtomicU8>,
}

/// Has the states kept from now on.
pub fn enable() {
    IS_ENABLED.store(true, Relaxed);
}

#[inline]
pub fn is_enabled() -> bool {
    IS_ENABLED.load(Relaxed)
}

/// See [`ferry_abi::check::FILTER_BYTES`].
pub fn filter() -> &'static [AtomicU8] {
    &shadow::FILTER
}

/// The first byte of an access that a copy may race with.
#[inline]
pub fn first_watched(range: Range<u64>, writes: bool) -> Option<u64> {
    first_with(range, BEING_WRITTEN | if writes { BEING_READ } else { 0 })
}

/// Whether any byte of a short access has a state.
#[inline]
pub fn may_have_state(range: Range<u64>) -> bool {
    first_with(range, u8::MAX).is_some()
}

/// The first stale byte of a range, and the write that made it so.
pub fn first_stale(mut range: Range<u64>) -> Option<(u64, Write)> {
    loop {
        let address = first_with(range.clone(), DIGEST)?;
        let writes = lock(&WRITES);
        let candidates = writes.range(..=address).rev().take(NEIGHBOURS).map(|(_, write)| write);
        let write = candidates.filter(|it| it.original().contains(&address));
        // Device addresses rise, so this is the latest copy.
        let write = write.max_by_key(|write| write.object.start).cloned();
        drop(writes);
        let (page, original) = (address & !(PAGE - 1), write.as_ref().map(Write::original));
        let near =
            original.map_or(address..address + 1, |it| it.start.max(page)..it.end.min(page + PAGE));
        match write.filter(|_| is_unchanged(&near)) {
            Some(write) => return Some((address, write)),
            None => refresh(near.clone()),
        }
        range.start = near.end;
    }
}

/// The host has the latest values of a range.
#[inline]
pub fn refresh(range: Range<u64>) {
    if range.end - range.start > 64 {
        return shadow::clear(range, DIGEST);
    }
    for piece in pieces(range) {
        let states = shadow::states(&piece).unwrap_or_default();
        let was_stale = states.iter().any(|state| state.load(Relaxed) & DIGEST != 0);
        states.iter().for_each(|state| state.store(state.load(Relaxed) & !DIGEST, Relaxed));
        // A loop that has come to an end of the page may have left nothing on it.
        if was_stale && (piece.start % PAGE < 8 || piece.end.wrapping_neg() % PAGE < 8) {
            shadow::clear(piece, DIGEST);
        }
    }
}

/// The host has freed a range.
pub fn forget(range: Range<u64>) {
    if may_have_state(range.clone()) {
        shadow::clear(range.clone(), u8::MAX);
        lock(&WRITES).extract_if(range, |_, _| true).for_each(drop);
    }
}

pub fn watch(range: Range<u64>, writes: bool) {
    let bit = if writes { BEING_WRITTEN } else { BEING_READ };
    for piece in pieces(range) {
        shadow::set(&piece, |states| {
            states.iter().for_each(|state| state.store(state.load(Relaxed) | bit, Relaxed))
        });
    }
}

pub fn unwatch(range: Range<u64>) {
    shadow::clear(range, BEING_READ | BEING_WRITTEN);
}

/// Compares the two sides from `start` on, where `is_written` says that a kernel has just written.
pub(crate) fn compare(start: u64, ours: &[u8], theirs: &[u8], is_written: impl Fn(usize) -> bool) {
    for piece in pieces(start..start + ours.len() as u64) {
        shadow::set(&piece, |states| {
            let first = (piece.start - start) as usize;
            for (at, state) in (first..).zip(states).filter(|&(at, _)| is_written(at)) {
                let stale = if ours[at] == theirs[at] { 0 } else { digest(theirs[at]) };
                state.store(state.load(Relaxed) & !DIGEST | stale, Relaxed);
            }
        });
    }
}

pub(crate) fn note_write(object: Object, place: Location) {
    let write = Write { object, place, end: None, misses: Arc::default() };
    lock(&WRITES).insert(write.original().start, write);
}

pub(crate) fn note_release(object: &Object, place: &Location) {
    let (Some(host), mut writes) = (object.description.host, lock(&WRITES)) else { return };
    if let Some(write) = writes.get_mut(&host).filter(|it| it.object.start == object.start) {
        write.end = Some(place.clone());
    }
}

/// The stale bytes of values that are on their way to another address.
pub struct Stale {
    start: u64,
    digests: Vec<u8>,
    writes: Vec<Write>,
}

impl Stale {
    /// The range is no longer stale.
    pub fn take(range: Range<u64>) -> Option<Self> {
        first_with(range.clone(), DIGEST)?;
        let digest =
            |at| shadow::states(&(at..at + 1)).map_or(0, |it| it[0].load(Relaxed) & DIGEST);
        let digests = range.clone().map(digest).collect();
        let writes = lock(&WRITES).extract_if(range.clone(), |_, _| true).map(|it| it.1).collect();
        refresh(range.clone());
        Some(Self { start: range.start, digests, writes })
    }

    pub fn put(self, start: u64) {
        for piece in pieces(start..start + self.digests.len() as u64) {
            shadow::set(&piece, |states| {
                let digests = &self.digests[(piece.start - start) as usize..];
                states
                    .iter()
                    .zip(digests)
                    .for_each(|(state, &digest)| _ = state.fetch_or(digest, Relaxed));
            });
        }
        for mut write in self.writes {
            let host = write.original().start - self.start + start;
            write.object.description.host = Some(host);
            lock(&WRITES).insert(host, write);
        }
    }
}

impl Write {
    /// Counts a stale read. After a few, the host's values pass for the latest, so that a loop is not slowed.
    pub fn note_miss(&self) {
        if self.misses.fetch_add(1, Relaxed) >= MOST_MISSES {
            refresh(self.original());
        }
    }

    /// The host memory that the copy stands for.
    pub fn original(&self) -> Range<u64> {
        let start = self.object.description.host.unwrap_or_default();
        start..start + self.object.bytes
    }
}

#[inline]
fn first_with(range: Range<u64>, bits: u8) -> Option<u64> {
    pieces(range).find_map(|piece| {
        let at =
            shadow::states(&piece)?.iter().position(|state| state.load(Relaxed) & bits != 0)?;
        Some(piece.start + at as u64)
    })
}

/// Whether the stale bytes of a piece still have the values that they had then.
fn is_unchanged(piece: &Range<u64>) -> bool {
    let mut values = vec![0; (piece.end - piece.start) as usize];
    let is_same = |(state, &value): (&AtomicU8, _)| {
        [0, digest(value)].contains(&(state.load(Relaxed) & DIGEST))
    };
    host::read(piece.start, &mut values)
        && shadow::states(piece).is_some_and(|states| states.iter().zip(&values).all(is_same))
}

fn digest(value: u8) -> u8 {
    value % DIGEST + 1
}
