//! Which host memory each part of an allocation is a copy of. A mapping has one part, and
//! `omp_target_associate_ptr` may cut a pool into many.

use crate::lock;
use crate::memory::host;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

/// By their first offsets. No two overlap.
#[derive(Default)]
pub struct Originals(Mutex<BTreeMap<usize, Part>>);

#[derive(Clone)]
pub struct Part {
    pub offsets: Range<usize>,
    /// The host address of its first byte.
    pub host: u64,
}

impl Part {
    pub fn original(&self) -> Range<u64> {
        self.host..self.host + self.offsets.len() as u64
    }

    pub fn within(&self, range: &Range<usize>) -> Self {
        let offsets = self.offsets.start.max(range.start)..self.offsets.end.min(range.end);
        Self { host: self.host + (offsets.start - self.offsets.start) as u64, offsets }
    }

    /// Its place in a buffer that starts at `offset`.
    pub fn indices(&self, offset: usize) -> Range<usize> {
        self.offsets.start - offset..self.offsets.end - offset
    }
}

impl Originals {
    /// Ends the parts that overlap a range. With `host`, the range becomes one.
    pub fn set(&self, offsets: Range<usize>, host: Option<u64>) {
        let ended = self.overlapping(&offsets);
        let mut parts = lock(&self.0);
        ended.iter().for_each(|part| _ = parts.remove(&part.offsets.start));
        parts.extend(host.map(|host| (offsets.start, Part { offsets, host })));
    }

    pub fn overlapping(&self, range: &Range<usize>) -> Vec<Part> {
        let parts = lock(&self.0);
        let below = parts.range(..range.end).rev().map(|(_, part)| part);
        below.take_while(|part| part.offsets.end > range.start).cloned().collect()
    }

    /// The pieces of a range that are copies.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Part> {
        self.overlapping(&range).into_iter().rev().map(move |part| part.within(&range))
    }

    /// The host's address for a range that lies in one part.
    pub fn address(&self, range: Range<usize>) -> Option<u64> {
        self.within(range.clone()).next().filter(|part| part.offsets == range).map(|part| part.host)
    }

    /// Reads the host's side of such a range.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> bool {
        self.address(offset..offset + bytes.len()).is_some_and(|at| host::read(at, bytes))
    }
}
