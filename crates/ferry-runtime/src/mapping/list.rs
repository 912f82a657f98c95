//! The items of one construct's `map`, `to` and `from` clauses.

use crate::context::Context;
use crate::device::DeviceAddress;
use crate::host::HostRange;
use crate::text::Text;
use ferry_abi::map::{MapFlags, NO_ARGUMENT};
use ferry_abi::side_table::Footprint;
use std::cell::Cell;
use std::collections::BTreeMap;

/// A list keeps its storage for the thread's next construct, unless it grew past this many items.
const KEPT_CAPACITY: usize = 1024;

/// Comparing more items would cost a launch more than it could gain.
const MOST_COMPARED: usize = 128;

thread_local! {
    static SPARE: Cell<Option<Box<List>>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct List {
    pub items: Vec<Item>,
    /// The device of a `target data` construct, between its beginning and its end.
    pub context: Option<&'static Context>,
    /// The host memory that the kernel accesses through some of its arguments, by their indices.
    pub footprints: Vec<(usize, HostRange)>,
    /// What a deferred construct's firstprivates held when it was met, by the index of the item.
    snapshots: BTreeMap<usize, Box<[u8]>>,
}

/// The operands of `__ferry_map`.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub name: Text,
    pub flags: MapFlags,
    pub argument: Option<usize>,
    pub base: usize,
    pub range: HostRange,
    pub pointer: Option<usize>,
    /// Its pointer is one that a lambda has captured.
    pub is_captured: bool,
    /// The device address of `base`, once the item is entered and found.
    pub device_base: Option<DeviceAddress>,
    /// The start and end of the device memory that it was found in.
    pub storage: Option<(DeviceAddress, DeviceAddress)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Construct {
    Target,
    Data,
    /// `target enter data` and `target exit data`.
    Standalone,
}

/// One dimension of a strided array section.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    pub count: i64,
    pub stride_bytes: i64,
}

impl List {
    pub fn take() -> Box<Self> {
        SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default()
    }

    pub fn recycle(mut self: Box<Self>) {
        if self.items.capacity() <= KEPT_CAPACITY {
            self.items.clear();
            self.snapshots.clear();
            self.footprints.clear();
            self.context = None;
            // A thread that is ending has no spare any more, and the list is just freed.
            let _ = SPARE.try_with(|spare| spare.set(Some(self)));
        }
    }

    /// `arguments` still have the host's addresses.
    pub fn note_footprints(&mut self, footprints: &[Footprint], arguments: &[u64]) {
        self.footprints.extend(footprints.iter().filter_map(|Footprint { argument, parts }| {
            let pointer = *arguments.get(*argument as usize)?;
            let parts = parts.iter().map(|(offset, size)| {
                HostRange::new(
                    pointer.wrapping_add(offset.evaluate(arguments)) as usize,
                    *size as usize,
                )
            });
            Some((*argument as usize, parts.reduce(HostRange::hull)?))
        }));
    }

    pub fn snapshot_firstprivates(&mut self) {
        let firstprivates = self.firstprivates();
        self.snapshots =
            firstprivates.map(|at| (at, self.items[at].range.bytes().into())).collect();
    }

    /// The indices of the items that the kernel gets a copy of.
    pub fn firstprivates(&self) -> impl Iterator<Item = usize> {
        let is_copied = |item: &Item| item.has(MapFlags::PRIVATE) && !item.range.is_empty();
        (0..self.items.len()).filter(move |&at| is_copied(&self.items[at]))
    }

    pub fn firstprivate_bytes(&self, at: usize) -> &[u8] {
        self.snapshots.get(&at).map_or_else(|| self.items[at].range.bytes(), Box::as_ref)
    }

    /// Adjacent parts of one array, as an iterator yields them, become one item.
    pub fn push(&mut self, item: Item) {
        match self.items.last_mut() {
            Some(last) if last.runs_into(&item) => last.range.end = item.range.end,
            _ => self.items.push(item),
        }
    }

    /// Adds `run` and its repetitions along `dimensions`, outermost first.
    pub fn push_strided(&mut self, run: Item, dimensions: &[Dimension]) {
        let Some((outer, inner)) = dimensions.split_first() else {
            return self.push(run);
        };
        for index in 0..outer.count {
            let offset = index.wrapping_mul(outer.stride_bytes) as isize;
            let begin = run.range.begin.wrapping_add_signed(offset);
            self.push_strided(
                Item { range: HostRange::new(begin, run.range.size()), ..run },
                inner,
            );
        }
    }

    /// Whether each written argument is known to lie apart from all the others.
    pub fn are_disjoint(&self, written: &[u32], read: &[u32]) -> bool {
        let storage = |argument: u32| {
            let items =
                self.items.iter().filter(move |item| item.argument == Some(argument as usize));
            items.map(|item| item.storage)
        };
        let are_apart = |one: u32, other: u32| {
            let is_apart = |a: Option<(u64, u64)>, b: Option<(u64, u64)>| {
                a.zip(b).is_some_and(|(a, b)| a.1 <= b.0 || b.1 <= a.0)
            };
            one == other || storage(one).all(|a| storage(other).all(|b| is_apart(a, b)))
        };
        let all = || written.iter().chain(read).copied();
        self.items.len() <= MOST_COMPARED
            && all().all(|argument| storage(argument).next().is_some())
            && written.iter().all(|&one| all().all(|other| are_apart(one, other)))
    }

    /// Replaces each argument that an item names by the address that was found for it. What an item
    /// of some size found counts for more than a look-up.
    pub fn fill_arguments(&self, arguments: &mut [u64]) {
        for sized in [false, true] {
            for item in self.items.iter().filter(|item| item.range.is_empty() != sized) {
                if let Some(address) = item.device_base
                    && let Some(argument) = item.argument.and_then(|at| arguments.get_mut(at))
                {
                    *argument = address;
                }
            }
        }
    }
}

impl Item {
    pub fn new(name: Text, flags: u32, argument: i32, base: usize, range: HostRange) -> Self {
        Self {
            name,
            flags: MapFlags::from_bits_retain(flags).of_own_bytes(),
            argument: (argument != NO_ARGUMENT).then_some(argument as usize),
            base,
            range,
            pointer: None,
            is_captured: false,
            device_base: None,
            storage: None,
        }
    }

    pub fn has(&self, flags: MapFlags) -> bool {
        self.flags.contains(flags)
    }

    /// Whether the item is storage that belongs in the mapping table.
    pub fn needs_storage(&self) -> bool {
        !self.range.is_empty() && !self.has(MapFlags::PRIVATE)
    }

    /// A mapper passes `present` on to the empty rows of a ragged array too, which may be null.
    pub fn must_be_present(&self) -> bool {
        self.has(MapFlags::PRESENT) && self.range.end != 0
    }

    /// Whether it is a zero-length section that a stand-alone directive names.
    pub fn is_named_empty(&self, construct: Construct) -> bool {
        self.range.is_empty() && construct == Construct::Standalone && !self.has(MapFlags::IMPLICIT)
    }

    fn runs_into(&self, next: &Self) -> bool {
        let kind = |item: &Self| (item.name, item.flags, item.argument, item.base, item.pointer);
        self.range.end == next.range.begin && kind(self) == kind(next)
    }
}
