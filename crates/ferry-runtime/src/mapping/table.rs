//! The mapping table of one device. Every look-up is logarithmic.

use super::POINTER_BYTES;
use super::routes::Routes;
use crate::device::DeviceAddress;
use crate::host::HostRange;
use crate::lock;
use crate::pool::Block;
use crate::text::Text;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

/// A table, and the means to wait for its busy mappings.
#[derive(Default)]
pub struct Environment {
    table: Mutex<Table>,
    settled: Condvar,
}

#[derive(Default)]
pub struct Table {
    /// By first host address. No two overlap.
    mappings: BTreeMap<usize, Mapping>,
    /// The base addresses that lie outside their mappings, each with the start of its mapping.
    bases: BTreeSet<(usize, usize)>,
    /// The device value of each attached pointer, by the pointer's host address.
    pub attached: BTreeMap<usize, DeviceAddress>,
    /// What the array descriptors among them held when they were attached.
    pub descriptors: BTreeMap<usize, Box<[u8]>>,
    /// Base pointers that were not mapped when their data was, by their host address. They are
    /// attached if they are mapped later, so that a struct and its arrays may come in either order.
    pub unattached: BTreeMap<usize, Unattached>,
    pub routes: Routes,
    /// The device pointers that stand for `link` variables, by the variable's host storage.
    pub links: BTreeMap<HostRange, Vec<DeviceAddress>>,
    /// Numbers the constructs, so that each counts a mapping once however many items name it.
    pub construct_number: u64,
    /// Under `requires unified_shared_memory`, host storage is its own device copy.
    pub shares_host_memory: bool,
    busy_count: usize,
    /// A thread has waited since the last wake-up, which costs a system call.
    has_waiters: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Unattached {
    pub value: usize,
    /// An address in the mapping that it points to.
    pub target: usize,
}

#[derive(Clone, Debug)]
pub struct Mapping {
    pub range: HostRange,
    /// OpenMP's extended address range, which reaches to the base address. Its end is part of it.
    pub extended: HostRange,
    pub device: DeviceAddress,
    pub storage: Storage,
    pub name: Text,
    pub site: Text,
    pub references: u64,
    /// How many `target enter data` directives named a zero-length section in it.
    pub empty_entries: u64,
    /// The [`Table::construct_number`] that made it.
    pub made_by: u64,
    /// The last one that changed its count.
    pub counted_by: u64,
    /// Its entry in [`Table::unattached`].
    pub unattached: Option<usize>,
    /// Under `MapFlags::CHANGES`, the bytes that were sent, until the next transfer.
    pub sent: Option<Arc<[u8]>>,
    busy: bool,
}

#[derive(Clone, Debug)]
pub enum Storage {
    Allocated(Block),
    /// Part of a block, which is freed with its last mapping.
    Packed(Arc<Block>),
    /// The device uses the host's own storage.
    Shared,
    /// A `declare target` variable. It has no reference count.
    Variable,
    /// From `omp_target_associate_ptr`. It has no reference count.
    Associated,
}

impl Environment {
    pub fn lock(&self) -> MutexGuard<'_, Table> {
        lock(&self.table)
    }

    /// Locks the table once no mapping that overlaps any of `ranges` is busy.
    pub fn lock_settled(
        &self,
        ranges: impl Iterator<Item = HostRange> + Clone,
    ) -> MutexGuard<'_, Table> {
        let is_unsettled = |table: &mut Table| {
            let must_wait = table.busy_count != 0 && ranges.clone().any(|r| table.is_busy(r));
            table.has_waiters |= must_wait;
            must_wait
        };
        self.settled.wait_while(self.lock(), is_unsettled).unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the transfers of the mappings that begin at `busy`, and returns the locked table.
    pub fn settle(&self, busy: impl Iterator<Item = usize>) -> MutexGuard<'_, Table> {
        let mut table = self.lock();
        for begin in busy {
            if let Some(mapping) = table.mappings.get_mut(&begin)
                && std::mem::take(&mut mapping.busy)
            {
                table.busy_count -= 1;
            }
        }
        if std::mem::take(&mut table.has_waiters) {
            self.settled.notify_all();
        }
        table
    }
}

impl Table {
    pub fn all(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.values()
    }

    /// The mappings that share a byte with `range`, last first.
    pub fn overlapping(&self, range: HostRange) -> impl Iterator<Item = &Mapping> {
        let before_end = self.mappings.range(..range.end).rev().map(|(_, mapping)| mapping);
        before_end.take_while(move |mapping| mapping.range.end > range.begin)
    }

    /// The mapping that holds all of `range`, or its address if it is empty.
    pub fn containing(&self, range: HostRange) -> Option<&Mapping> {
        let (_, mapping) = self.mappings.range(..=range.begin).next_back()?;
        mapping.holds(range).then_some(mapping)
    }

    pub fn containing_mut(&mut self, range: HostRange) -> Option<&mut Mapping> {
        let (_, mapping) = self.mappings.range_mut(..=range.begin).next_back()?;
        mapping.holds(range).then_some(mapping)
    }

    /// The mapping that a pointer belongs to: the one it points into; else a neighbour in whose
    /// extended range it lies; else one whose base address it is.
    pub fn matching(&self, address: usize) -> Option<&Mapping> {
        let before = self.mappings.range(..=address).next_back().map(|(_, mapping)| mapping);
        if before.is_some_and(|mapping| address < mapping.range.end) {
            return before;
        }
        let after = self.mappings.range(address..).next().map(|(_, mapping)| mapping);
        let based = || {
            let (_, begin) = self.bases.range((address, 0)..=(address, usize::MAX)).next()?;
            self.mappings.get(begin)
        };
        after
            .filter(|mapping| mapping.extended.begin <= address)
            .or(before.filter(|mapping| address <= mapping.extended.end))
            .or_else(based)
    }

    pub fn insert(&mut self, mapping: Mapping) {
        self.bases.extend(mapping.outside_bases());
        self.mappings.insert(mapping.range.begin, mapping);
    }

    /// Removes a mapping that is not busy, and forgets the pointers in it and to it.
    pub fn remove(&mut self, begin: usize) -> Option<Mapping> {
        let mapping = self.mappings.remove(&begin)?;
        self.attached.extract_if(begin..mapping.range.end, |_, _| true).for_each(drop);
        self.descriptors.extract_if(begin..mapping.range.end, |_, _| true).for_each(drop);
        mapping.outside_bases().for_each(|key| _ = self.bases.remove(&key));
        self.routes.forget(begin);
        if let Some(pointer) = mapping.unattached {
            let points_here = |entry: &Unattached| mapping.holds(HostRange::new(entry.target, 0));
            if self.unattached.get(&pointer).is_some_and(points_here) {
                self.unattached.remove(&pointer);
            }
        }
        Some(mapping)
    }

    pub fn mark_busy(&mut self, begin: usize) {
        if let Some(mapping) = self.mappings.get_mut(&begin)
            && !std::mem::replace(&mut mapping.busy, true)
        {
            self.busy_count += 1;
        }
    }

    /// The attached pointers that share a byte with `range`.
    pub fn attached_in(&self, range: HostRange) -> impl Iterator<Item = (usize, DeviceAddress)> {
        let first = range.begin.saturating_sub(POINTER_BYTES - 1);
        self.attached.range(first..range.end).map(|(&pointer, &value)| (pointer, value))
    }

    /// For each `link` variable that `range` is part of: its device pointers, and its host address.
    pub fn links_in(&self, range: HostRange) -> impl Iterator<Item = (DeviceAddress, usize)> {
        let before_end = self.links.range(..HostRange::new(range.end, 0)).rev();
        before_end
            .take_while(move |(variable, _)| variable.end > range.begin)
            .flat_map(|(variable, cells)| cells.iter().map(|&cell| (cell, variable.begin)))
    }

    /// The bytes of device memory that mappings hold, and how many those are.
    pub fn usage(&self) -> (usize, usize) {
        (self.mappings.values().map(|mapping| mapping.range.size()).sum(), self.mappings.len())
    }

    fn is_busy(&self, range: HostRange) -> bool {
        if range.is_empty() {
            self.matching(range.begin).is_some_and(|mapping| mapping.busy)
        } else {
            self.overlapping(range).any(|mapping| mapping.busy)
        }
    }
}

impl Mapping {
    pub fn new(
        range: HostRange,
        device: DeviceAddress,
        storage: Storage,
        name: Text,
        site: Text,
    ) -> Self {
        Self {
            range,
            extended: range,
            device,
            storage,
            name: name.keep(),
            site: site.keep(),
            references: 0,
            empty_entries: 0,
            made_by: 0,
            counted_by: 0,
            unattached: None,
            sent: None,
            busy: false,
        }
    }

    /// The device address that corresponds to a host address, which need not be in the range.
    pub fn translate(&self, address: usize) -> DeviceAddress {
        self.device.wrapping_add(address.wrapping_sub(self.range.begin) as u64)
    }

    pub fn has_count(&self) -> bool {
        !matches!(self.storage, Storage::Variable | Storage::Associated)
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.storage, Storage::Shared)
    }

    fn outside_bases(&self) -> impl Iterator<Item = (usize, usize)> {
        let Self { range, extended, .. } = *self;
        let ends = [extended.begin, extended.end].into_iter();
        ends.filter(move |&end| end < range.begin || end > range.end)
            .map(move |end| (end, range.begin))
    }

    fn holds(&self, range: HostRange) -> bool {
        self.range.contains(range) && range.begin < self.range.end
    }
}
