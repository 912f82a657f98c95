//! Remembers who last touched each word of memory, to find accesses that nothing orders.
//!
//! As in ThreadSanitizer, a word keeps a few records: its last plain write, and two of its reads
//! and atomic updates, or of the writes to its other bytes. A record that is pushed out can hide a
//! race, but never invents one. `order` says whether a record happens before the present.
//!
//! Each of the three is in an array of its own, so that a warp's are one vector. Most memory is only
//! read or only written by a launch, and the newest stamp of each kind then spares most of the loads.

use super::order::Stamp;
use crate::lanes::{ALL, LANES, Mask, any, lanes, per_lane};
use crate::memory::{Bytes, Span};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

/// Up to this size, an array of narrow elements gets a cell for each. So does a team's array.
const FINE_BYTES: usize = 256;

/// One access. From the top: 31 bits of stamp, 10 of thread, 17 of site, 2 of kind, 4 of span.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Record(u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read = 0,
    AtomicRead = 1,
    Write = 2,
    AtomicWrite = 3,
}

impl Kind {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::AtomicRead => "read atomically",
            Self::Write => "written",
            Self::AtomicWrite => "updated atomically",
        }
    }
}

impl Record {
    const STAMP: u32 = 33;
    const THREAD: u32 = 23;
    const SITE: u32 = 6;
    const NO_SITE: u32 = (1 << 17) - 1;
    const WRITES: u64 = 2 << 4;
    /// In the place for a plain write: it raced with one of the same value.
    const ECHO: u64 = 1 << 4;

    #[inline(always)]
    pub fn new(stamp: Stamp, thread: u32, site: u32, kind: Kind) -> Self {
        let (stamp, thread, site) =
            (u64::from(stamp), u64::from(thread), u64::from(site.min(Self::NO_SITE)));
        Self(
            stamp << Self::STAMP | thread << Self::THREAD | site << Self::SITE | (kind as u64) << 4,
        )
    }

    /// The same access by the thread `lane` places on.
    #[inline(always)]
    pub fn of_lane(self, lane: usize) -> Self {
        Self(self.0 + ((lane as u64) << Self::THREAD))
    }

    #[inline(always)]
    pub fn stamp(self) -> Stamp {
        (self.0 >> Self::STAMP) as Stamp
    }

    #[inline(always)]
    pub fn thread(self) -> u32 {
        (self.0 >> Self::THREAD) as u32 & 0x3ff
    }

    pub fn site(self) -> Option<u32> {
        Some((self.0 >> Self::SITE) as u32 & Self::NO_SITE).filter(|&site| site != Self::NO_SITE)
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        [Kind::Read, Kind::AtomicRead, Kind::Write, Kind::AtomicWrite][(self.0 >> 4) as usize & 3]
    }

    #[inline(always)]
    fn is_plain(self) -> bool {
        matches!(self.kind(), Kind::Read | Kind::Write)
    }

    /// A span is twice the offset in the cell plus the width, which its lowest one gives back.
    fn overlaps(self, other: Self) -> bool {
        let (a, b) = (self.0 & 15, other.0 & 15);
        a.abs_diff(b) < (a & a.wrapping_neg()).max(b & b.wrapping_neg())
    }
}

/// The records that plainly happen before the present. The others need [`super::order::Clocks`].
#[derive(Clone, Copy)]
pub struct Past {
    /// All before this do.
    pub horizon: Stamp,
    /// The team's present run of stamps starts here. Those up to `floor` are behind a barrier.
    pub start: Stamp,
    pub floor: Stamp,
    pub now: Stamp,
}

impl Past {
    #[inline(always)]
    fn holds(&self, earlier: Record, present: Record) -> bool {
        let own = earlier.thread() == present.thread();
        let end = if own { self.now + 1 } else { self.floor };
        earlier.stamp() < self.horizon || (self.start..end).contains(&earlier.stamp())
    }

    /// [`Past::holds`] for each lane's record, as a value whose top bit is set where it doesn't.
    #[inline(always)]
    fn doubts(&self, earlier: &[u64; LANES], present: Record) -> [u64; LANES] {
        let [horizon, start, floor, now] =
            [self.horizon, self.start, self.floor, self.now].map(u64::from);
        per_lane(
            #[inline(always)]
            |lane| {
                let stamp = earlier[lane] >> Record::STAMP;
                let own = (earlier[lane] ^ present.of_lane(lane).0) >> Record::THREAD & 0x3ff == 0;
                let end = if own { now + 1 } else { floor };
                let is_outside = stamp.wrapping_sub(start) | !stamp.wrapping_sub(end);
                !stamp.wrapping_sub(horizon) & is_outside
            },
        )
    }

    #[inline(always)]
    fn holds_all(&self, earlier: &[u64; LANES], present: Record) -> bool {
        any(&self.doubts(earlier, present)) >> 63 == 0
    }
}

/// Decides whether two accesses that conflict are a race, and reports it. The flag says that the
/// later one is a write which changes nothing.
pub trait Judge {
    fn races(&mut self, earlier: Record, present: Record, harmless: bool) -> bool;
}

type Cell<'a> = [&'a AtomicU64; 3];

pub struct History {
    slots: [Bytes; 3],
    /// For each [`Kind`], no record's stamp is later.
    newest: [AtomicU32; 4],
    /// A cell covers `1 << shift` bytes.
    shift: u32,
}

impl History {
    /// `width` is that of the first access, which stands for the element's.
    pub fn new(length: usize, width: usize, is_teams: bool) -> Option<Self> {
        let granule = if is_teams || length <= FINE_BYTES { width } else { width.max(4) };
        let slot = || Bytes::zeroed(length.div_ceil(granule) * size_of::<Record>());
        let slots = [slot()?, slot()?, slot()?];
        Some(Self { slots, newest: Default::default(), shift: granule.ilog2() })
    }

    pub fn clear(&self) {
        self.slots.iter().for_each(Bytes::clear);
        self.newest.iter().for_each(|stamp| stamp.store(0, Relaxed));
    }

    /// Forgets the cells that lie wholly in a range.
    pub fn forget(&self, offset: usize, length: usize) {
        let (first, last) = (offset.div_ceil(1 << self.shift), (offset + length) >> self.shift);
        let size = size_of::<Record>();
        self.slots
            .iter()
            .for_each(|it| it.fill(first * size, last.saturating_sub(first) * size, 0));
    }

    #[inline(always)]
    pub fn cells(&self) -> Cells<'_> {
        let [write, first, second] = &self.slots;
        let slots = [write.span(), first.span(), second.span()];
        Cells { slots, newest: &self.newest, shift: self.shift }
    }
}

#[derive(Clone, Copy)]
pub struct Cells<'a> {
    slots: [Span<'a>; 3],
    newest: &'a [AtomicU32; 4],
    shift: u32,
}

impl<'a> Cells<'a> {
    /// Whether there may be a record of that kind from `horizon` on.
    #[inline(always)]
    pub fn has_since(self, kind: Kind, horizon: Stamp) -> bool {
        self.newest[kind as usize].load(Relaxed) >= horizon
    }

    /// Before accesses like this one are recorded.
    #[inline(always)]
    pub fn expect(self, access: Record) {
        self.mark(access.kind(), access.stamp());
    }

    #[inline(always)]
    fn mark(self, kind: Kind, stamp: Stamp) {
        if !self.has_since(kind, stamp) {
            self.newest[kind as usize].fetch_max(stamp, Relaxed);
        }
    }

    #[inline(always)]
    fn cell(self, index: usize) -> Cell<'a> {
        let [write, first, second] = self.slots;
        [&write.view()[index], &first.view()[index], &second.view()[index]]
    }

    /// Visits the cells of an access, each with the record for its part.
    #[inline(always)]
    fn visit(
        self,
        offset: usize,
        width: usize,
        access: Record,
        mut visit: impl FnMut(&Cell, Record),
    ) {
        let (granule, first) = (1 << self.shift, offset >> self.shift);
        if width <= granule {
            return visit(
                &self.cell(first),
                Record(access.0 | (2 * (offset & (granule - 1)) + width) as u64),
            );
        }
        for index in first..first + (width >> self.shift) {
            visit(&self.cell(index), Record(access.0 | granule as u64));
        }
    }

    /// Visits the accesses to these bytes that are remembered.
    #[inline(always)]
    pub fn visit_records(self, offset: usize, width: usize, mut visit: impl FnMut(Record)) {
        self.visit(offset, width, Record(0), |cell, bytes| {
            let records = cell.iter().map(|slot| Record(slot.load(Relaxed)));
            records.filter(|it| it.0 != 0 && it.overlaps(bytes)).for_each(&mut visit);
        });
    }

    /// For any access but a plain write.
    #[inline(always)]
    pub fn share(
        self,
        offset: usize,
        width: usize,
        access: Record,
        past: &Past,
        judge: &mut impl Judge,
    ) {
        self.visit(
            offset,
            width,
            access,
            #[inline(always)]
            |cell, access| {
                let [write, first, second] = [0, 1, 2].map(|slot| Record(cell[slot].load(Relaxed)));
                let suspects = match access.kind() {
                    Kind::Read => (first.0 | second.0) & Record::WRITES != 0,
                    Kind::AtomicWrite => first.is_plain() || second.is_plain(),
                    _ => first.kind() == Kind::Write || second.kind() == Kind::Write,
                };
                if suspects || !past.holds(write, access) {
                    examine_shared([write, first, second], access, past, judge);
                }
                cell[if past.holds(first, access) { 1 } else { 2 }].store(access.0, Relaxed);
            },
        );
    }

    /// Does [`Cells::share`] for the lanes of `mask` that plainly don't race, and returns the others.
    /// `is_run` says that each lane's element follows that of the one before.
    #[inline(always)]
    pub fn share_at_once(
        self,
        (offsets, width, mask, is_run): (&[u64; LANES], usize, Mask, bool),
        access: Record,
        past: &Past,
    ) -> Mask {
        let rival = match access.kind() {
            Kind::Read => Kind::AtomicWrite,
            Kind::AtomicWrite => Kind::Read,
            _ => Kind::Write,
        };
        if width != 1 << self.shift || self.has_since(rival, past.horizon) {
            return mask;
        }
        let access = Record(access.0 | width as u64);
        let is_written = self.has_since(Kind::Write, past.horizon);
        if is_run && mask == ALL {
            let start = self.start(offsets[0] as usize);
            let first = self.slots[1].load_run(start, 8);
            if is_written {
                let (write, second) =
                    (self.slots[0].load_run(start, 8), self.slots[2].load_run(start, 8));
                if (any(&first) | any(&second)) & Record::WRITES != 0
                    || !past.holds_all(&write, access)
                {
                    return mask;
                }
            }
            let doubts = past.doubts(&first, access);
            if any(&per_lane(|lane| doubts[lane] ^ doubts[0])) >> 63 == 0 {
                let slot = self.slots[1 + (doubts[0] >> 63) as usize];
                slot.store_run(start, 8, |lane| access.of_lane(lane).0);
                return 0;
            }
        }
        let mut left = 0;
        for lane in lanes(mask) {
            let (cell, access) =
                (self.cell(offsets[lane] as usize >> self.shift), access.of_lane(lane));
            let first = Record(cell[1].load(Relaxed));
            if is_written
                && ((first.0 | cell[2].load(Relaxed)) & Record::WRITES != 0
                    || !past.holds(Record(cell[0].load(Relaxed)), access))
            {
                left |= 1 << lane;
            } else {
                (if past.holds(first, access) { cell[1] } else { cell[2] })
                    .store(access.0, Relaxed);
            }
        }
        left
    }

    /// Makes a run of plain writes, one for each lane, by calling `store`, if plainly none of them races.
    #[inline(always)]
    pub fn write_run(
        self,
        offset: usize,
        width: usize,
        access: Record,
        past: &Past,
        store: impl FnOnce(),
    ) -> bool {
        let is_shared = self.has_since(Kind::Read, past.horizon)
            || self.has_since(Kind::AtomicRead, past.horizon)
            || self.has_since(Kind::AtomicWrite, past.horizon);
        let start = self.start(offset);
        for slot in &self.slots[..if is_shared { 3 } else { 1 }] {
            if width != 1 << self.shift || !past.holds_all(&slot.load_run(start, 8), access) {
                return false;
            }
        }
        store();
        fence(Release);
        self.slots[0].store_run(start, 8, |lane| access.of_lane(lane).0 | width as u64);
        true
    }

    /// Where the records for an offset are in their slots.
    #[inline(always)]
    fn start(self, offset: usize) -> usize {
        (offset >> self.shift) * size_of::<Record>()
    }

    /// Checks a plain write and makes it. Other cores see the value before the record.
    #[inline(always)]
    pub fn write(
        self,
        data: Span,
        (offset, width, value): (usize, usize, u64),
        access: Record,
        past: &Past,
        judge: &mut impl Judge,
    ) {
        let mut echo = 0;
        self.visit(
            offset,
            width,
            access,
            #[inline(always)]
            |cell, access| {
                let records = [0, 1, 2].map(|slot| Record(cell[slot].load(Acquire)));
                if !records.iter().all(|&record| past.holds(record, access)) {
                    let harmless = (data.load(offset, width) ^ value) << (64 - 8 * width) == 0;
                    echo |= examine_write(records, access, harmless, past, judge);
                }
            },
        );
        data.store(offset, width, value);
        self.visit(offset, width, access, |cell, access| {
            if width < 1 << self.shift {
                // The other slots are searched only where there were reads.
                self.mark(Kind::Read, Record(cell[0].load(Relaxed)).stamp());
                keep_neighbour(cell, access, past);
            }
            cell[0].store(access.0 | echo, Release);
        });
    }

    /// Checks and records a copy's access to a range.
    pub fn cover(self, range: Range<usize>, access: Record, past: &Past, judge: &mut impl Judge) {
        self.expect(access);
        let mut offset = range.start;
        while offset < range.end {
            let width = 1 << offset.trailing_zeros().min((range.end - offset).ilog2()).min(3);
            if access.kind() == Kind::Write {
                self.visit(offset, width, access, |cell, access| {
                    let records = [0, 1, 2].map(|slot| Record(cell[slot].load(Acquire)));
                    examine_write(records, access, false, past, judge);
                    cell[0].store(access.0, Release);
                });
            } else {
                self.share(offset, width, access, past, judge);
            }
            offset += width;
        }
    }
}

/// Before a write to part of a cell: moves the record of a write to another part aside.
#[inline]
fn keep_neighbour(cell: &Cell, access: Record, past: &Past) {
    let [write, first] = [0, 1].map(|slot| Record(cell[slot].load(Relaxed)));
    if write.stamp() >= past.horizon && write.0 & Record::ECHO == 0 && !write.overlaps(access) {
        let is_taken = first.kind() == Kind::Write && first.stamp() >= past.horizon;
        cell[if is_taken { 2 } else { 1 }].store(write.0, Relaxed);
    }
}

#[inline(never)]
fn examine_shared(records: [Record; 3], access: Record, past: &Past, judge: &mut impl Judge) {
    for (slot, record) in records.into_iter().enumerate() {
        let conflicts = match (record.kind(), access.kind()) {
            _ if slot == 0 => record.0 & Record::ECHO == 0,
            (Kind::AtomicWrite, Kind::Read) | (Kind::Read, Kind::AtomicWrite) => true,
            (Kind::Write, _) => true,
            _ => false,
        };
        if conflicts
            && !past.holds(record, access)
            && record.overlaps(access)
            && judge.races(record, access, false)
        {
            return;
        }
    }
}

/// Returns [`Record::ECHO`] for a write that races only with one of the same value.
#[inline(never)]
fn examine_write(
    records: [Record; 3],
    access: Record,
    harmless: bool,
    past: &Past,
    judge: &mut impl Judge,
) -> u64 {
    // A read tells an update, which needs a reduction, from the use of a scratch variable.
    for slot in if harmless { [0, 1, 2] } else { [1, 2, 0] } {
        let record = Record(records[slot].0 & !if slot == 0 { Record::ECHO } else { 0 });
        if !past.holds(record, access)
            && record.overlaps(access)
            && judge.races(record, access, harmless)
        {
            return if harmless && slot == 0 { Record::ECHO } else { 0 };
        }
    }
    0
}

#[cfg(test)]
mod tests {
    use super::Record;

    #[test]
    fn spans_overlap_when_their_bytes_do() {
        let spans = [1, 2, 4, 8]
            .into_iter()
            .flat_map(|width| (0..8 / width).map(move |at| (at * width, width)));
        for (a, a_width) in spans.clone() {
            for (b, b_width) in spans.clone() {
                let overlap = a < b + b_width && b < a + a_width;
                assert_eq!(Record(2 * a + a_width).overlaps(Record(2 * b + b_width)), overlap);
            }
        }
    }
}
