//! Finds results that nobody reads.
//!
//! Only the last launch that wrote to an allocation is judged: a benchmark overwrites all earlier
//! results. Scratch memory is told from a result in that kernels read it back, to some end.

use crate::memory::Allocation;
use crate::{Cause, Finding, lock};
use ferry_diagnostic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

/// A part that is this many times smaller than the rest of an array may sum it up.
const SUMMARY_SHARE: u64 = 7;

/// Whether anything that one launch did has been of use since.
#[derive(Clone, Default)]
pub struct Worth(Arc<AtomicBool>);

impl Worth {
    pub fn prove(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_proven(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// What has become of the values that kernels wrote to one allocation.
#[derive(Default)]
pub struct Results {
    /// The last launch that wrote, and the last that read what any kernel had written.
    written_in: AtomicU64,
    read_in: AtomicU64,
    /// The last launch has read values that it wrote itself.
    is_read_back: AtomicBool,
    last: Mutex<LastWrite>,
    readers: Mutex<Readers>,
}

/// The launches that read what others had written, and that wrote only elsewhere.
#[derive(Default)]
struct Readers {
    /// It may yet write here.
    newest: Option<(u64, Worth)>,
    before: Option<Worth>,
}

#[derive(Clone, Default)]
struct LastWrite {
    place: Location,
    worth: Worth,
    /// How many words copies have read since, and whether the launch itself had no use for one.
    fetched_words: u64,
    has_fetched_unused: bool,
    is_read_later: bool,
    /// The copy from the host that replaced it.
    replaced_at: Option<Location>,
}

/// A report that stands unless one of some launches turns out to be of use.
pub struct Suspicion {
    pub finding: Finding,
    pub unless: Vec<Worth>,
}

impl Results {
    /// Returns whether it is the launch's first write.
    #[inline]
    pub fn written(&self, launch: u64, place: &Location, worth: &Worth) -> bool {
        let is_first = self.written_in.load(Relaxed) < launch
            && self.written_in.fetch_max(launch, Relaxed) < launch;
        if is_first {
            let new = LastWrite { place: place.clone(), worth: worth.clone(), ..<_>::default() };
            std::mem::replace(&mut *lock(&self.last), new).worth.prove();
            self.is_read_back.store(false, Relaxed);
            lock(&self.readers).newest.take_if(|(reader, _)| *reader == launch);
        }
        is_first
    }

    /// A launch reads what a kernel wrote. `is_own` if a running one did.
    #[inline]
    pub fn read(&self, launch: u64, is_own: bool, worth: &Worth) {
        if is_own && !self.is_read_back.load(Relaxed) {
            self.is_read_back.store(true, Relaxed);
        }
        if self.read_in.load(Relaxed) < launch {
            self.read_in.store(launch, Relaxed);
            let mut last = lock(&self.last);
            if self.written_in.load(Relaxed) < launch {
                last.is_read_later = true;
                last.worth.prove();
                let readers = &mut *lock(&self.readers);
                if let Some((_, earlier)) = readers.newest.replace((launch, worth.clone())) {
                    readers.before = Some(earlier);
                }
            }
        }
    }

    /// Whether it changes nothing if that launch reads what an earlier one wrote.
    #[inline(always)]
    pub fn has_noted_read(&self, launch: u64) -> bool {
        self.written_in.load(Relaxed) == 0 || self.read_in.load(Relaxed) >= launch
    }

    /// A copy has read some of what kernels wrote.
    pub fn fetched(&self, words: u64, has_unused: bool) {
        let mut last = lock(&self.last);
        last.fetched_words += words;
        last.has_fetched_unused |= has_unused;
        last.worth.prove();
    }

    /// Where the last launch wrote first.
    pub fn place(&self) -> Location {
        lock(&self.last).place.clone()
    }

    pub fn replaced(&self, place: &Location) {
        lock(&self.last).replaced_at = Some(place.clone());
    }
}

/// Judges an allocation that is freed at `end`, or that is still there when the program ends.
pub fn judge(allocation: &Allocation, end: Option<&Location>) -> Option<Suspicion> {
    let (mirror, object) = (allocation.mirror.get()?, &allocation.object);
    let results = &mirror.results;
    let (launch, last) = (results.written_in.load(Relaxed), lock(&results.last).clone());
    let is_fetched = last.fetched_words != 0;
    // The rest of a pool may be scratch.
    if launch == 0 || mirror.is_pool() || (is_fetched && last.is_read_later) {
        return None;
    }
    let finding = if is_fetched {
        let left = || mirror.unfetched(0..allocation.length());
        let first = (allocation.base + left().next()?.0 as u64).max(object.start) - object.start;
        let words = left().count() as u64;
        // The rest is scratch if it differs in kind from what was fetched, as in a reduction in place.
        let is_summary = last.fetched_words * SUMMARY_SHARE <= words;
        if results.is_read_back.load(Relaxed)
            && (is_summary || (last.has_fetched_unused && left().all(|(_, is_used)| is_used)))
        {
            return None;
        }
        let bytes = (4 * words).min(object.bytes - first);
        let message = format!("part of what a kernel wrote to {object} is dropped unread");
        Finding::new(Cause::DroppedInPart, message).note(format!(
            "{bytes} of its {} bytes were written and never copied back, from byte {first} on",
            object.bytes
        ))
    } else {
        let cause = if end.is_some() { Cause::Dropped } else { Cause::Abandoned };
        Finding::new(cause, format!("what a kernel wrote to {object} is dropped unread"))
    };
    let finding = finding.label(&last.place, "written here").about(object);
    let finding = match (last.replaced_at.filter(|_| !is_fetched), end) {
        (Some(place), _) => Finding { cause: Cause::Replaced, ..finding }
            .label(&place, "overwritten here by the host's values"),
        (None, Some(end)) if Some(end) == object.description.location.as_ref() => finding,
        (None, Some(end)) if is_fetched => finding.label(end, "freed here"),
        (None, Some(end)) => finding.label(end, "freed here, with no copy to the host"),
        (None, None) => finding.note("it is still on the device when the program ends"),
    };
    let may_be_scratch = !is_fetched && results.read_in.load(Relaxed) >= launch;
    let users = [last.worth].into_iter().chain(lock(&results.readers).before.clone());
    Some(Suspicion { finding, unless: users.filter(|_| may_be_scratch).collect() })
}
