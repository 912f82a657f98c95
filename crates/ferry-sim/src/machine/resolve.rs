//! Finds the memory behind a warp's addresses. Mostly all lanes hit one object, which one vector
//! loop confirms.

use super::{Core, Result};
use crate::address::{self, FUNCTIONS, GLOBAL, LOCAL, SHARED, THREAD_SHIFT, UNTAGGED};
use crate::check::{counters, jobs};
use crate::lanes::{ALL, LANES, Mask, any, first, per_lane, select};
use crate::memory::Allocation;
use crate::program::Access;
use crate::ptx::Space;
use crate::{Object, Purpose};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub type Addresses = [u64; LANES];

/// An allocation that one worker can pass about without touching a count that others share.
#[derive(Clone)]
pub struct Held(Rc<Shared>);

struct Shared(Arc<Allocation>);

impl Held {
    fn new(allocation: Arc<Allocation>) -> Self {
        Self(Rc::new(Shared(allocation)))
    }
}

impl std::ops::Deref for Held {
    type Target = Allocation;

    #[inline(always)]
    fn deref(&self) -> &Allocation {
        &self.0.0
    }
}

/// The lanes of an access that go to one place.
pub struct Part<'a> {
    /// `None` for the lanes' own stacks.
    pub allocation: Option<&'a Allocation>,
    pub addresses: &'a Addresses,
    pub offsets: &'a Addresses,
    pub mask: Mask,
    pub layout: Layout,
}

/// The first two are of a whole warp.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Each lane's element follows that of the one before.
    Adjacent,
    Same,
    Scattered,
}

impl Core<'_> {
    /// Hands `visit` each valid part of an access, reports the rest, and returns those lanes.
    #[inline(always)]
    pub(super) fn access(
        &mut self,
        access: &Access,
        mask: Mask,
        writes: bool,
        visit: impl FnMut(&mut Self, &Part),
    ) -> Result<Mask> {
        let short = access.narrow || access.space == Space::Shared;
        let bits = if short { u32::MAX.into() } else { u64::MAX };
        let undefined = self.require_defined(access.base, bits, mask, "decides an address")?;
        let (keep, window) = match access.space {
            Space::Shared if access.narrow => (bits, address::shared_window(self.team.signature)),
            Space::Shared => (bits | !UNTAGGED, address::shared_window(self.team.signature)),
            _ => (bits, 0),
        };
        let base = self.row(access.base);
        let addresses =
            per_lane(|lane| base.get(lane).wrapping_add_signed(access.offset) & keep | window);
        Ok(undefined | self.access_at(&addresses, access, mask & !undefined, writes, visit)?)
    }

    #[inline(always)]
    pub(super) fn access_at(
        &mut self,
        addresses: &Addresses,
        access: &Access,
        mut mask: Mask,
        writes: bool,
        mut visit: impl FnMut(&mut Self, &Part),
    ) -> Result<Mask> {
        let (mut faulty, mut offsets) = (0, [0; LANES]);
        while mask != 0 {
            let lane = first(mask);
            let address = addresses[lane];
            let (mut held, mut inside, mut layout) = (None, 0, Layout::Scattered);
            if fits_space(address & UNTAGGED, access.space) {
                if LOCAL.contains(&(address & UNTAGGED)) {
                    inside = self.on_stack(addresses, &mut offsets, access, mask);
                } else if let Some(found) = self
                    .allocation_at(address & UNTAGGED, access.site)
                    .filter(|found| found.writable || !writes)
                {
                    if mask == ALL {
                        layout = self::layout(addresses, access.width() as u64);
                    }
                    inside = self.within(&found, addresses, &mut offsets, access, (mask, layout));
                    if !self.team.departed.is_empty() {
                        inside &=
                            !select(inside, |lane| self.departed(lane, addresses[lane]).is_some());
                    }
                    held = Some(found);
                }
            }
            if inside >> lane & 1 == 0 {
                self.fault(address, lane, access, writes)?;
                (faulty, mask) = (faulty | 1 << lane, mask & !(1 << lane));
                continue;
            }
            let layout = if inside == ALL { layout } else { Layout::Scattered };
            let part = Part {
                allocation: held.as_deref(),
                addresses,
                offsets: &offsets,
                mask: inside,
                layout,
            };
            if !self.worker.counters.is_empty() && access.whole_bytes != 0 {
                self.count_access(&part, access.whole_bytes.into());
            }
            visit(self, &part);
            mask &= !inside;
        }
        Ok(faulty)
    }

    /// The lanes that stay within the object of the first.
    #[inline(always)]
    fn within(
        &self,
        allocation: &Allocation,
        addresses: &Addresses,
        offsets: &mut Addresses,
        access: &Access,
        (mask, layout): (Mask, Layout),
    ) -> Mask {
        let address = addresses[first(mask)];
        // What the address has that the allocation's own lacks: a tag, or the team's window.
        let extra = address - self.plain(address);
        let (start, bytes) = match address::variable(address) {
            None => (allocation.object.start + extra, allocation.object.bytes),
            Some(variable) => match self.instance(variable, address & UNTAGGED) {
                Some(range)
                    if allocation
                        .object
                        .contains(self.plain(range.start), range.end - range.start) =>
                {
                    (range.start | address & !UNTAGGED, range.end - range.start)
                }
                _ => return 0,
            },
        };
        let Some(last) = bytes.checked_sub(access.element.bytes().into()) else { return 0 };
        let (origin, alignment) = (allocation.base + extra, access.alignment());
        let flaw = |address: u64| {
            let from_start = address.wrapping_sub(start);
            from_start | last.wrapping_sub(from_start) | (address & (alignment - 1)).wrapping_neg()
        };
        *offsets = per_lane(|lane| addresses[lane].wrapping_sub(origin));
        let flaws = match layout {
            Layout::Scattered if mask.count_ones() <= 4 => u64::MAX,
            Layout::Scattered => any(&per_lane(|lane| flaw(addresses[lane]))),
            _ => flaw(addresses[0]) | flaw(addresses[1]) | flaw(addresses[LANES - 1]),
        };
        if flaws >> 63 == 0 {
            return mask;
        }
        select(mask, |lane| flaw(addresses[lane]) >> 63 == 0)
    }

    /// The lanes that stay within their own stacks, and their variables.
    #[inline(always)]
    fn on_stack(
        &self,
        addresses: &Addresses,
        offsets: &mut Addresses,
        access: &Access,
        mask: Mask,
    ) -> Mask {
        let (bottom, stacks) = (self.bottom(0), &self.warp.stacks);
        let (width, alignment) = (u64::from(access.element.bytes()), access.alignment());
        *offsets = per_lane(|lane| {
            (addresses[lane] & UNTAGGED).wrapping_sub(bottom + ((lane as u64) << THREAD_SHIFT))
        });
        let flaw = |lane: usize| {
            let offset = offsets[lane];
            offset
                | stacks.top.get(lane).wrapping_sub(offset).wrapping_sub(width)
                | (offset & (alignment - 1)).wrapping_neg()
        };
        let tag = |lane: usize| (addresses[lane] >> address::TAG_SHIFT).wrapping_neg();
        if mask == ALL && any(&per_lane(|lane| flaw(lane) | tag(lane))) >> 63 == 0 {
            return ALL;
        }
        select(mask, |lane| {
            let holds = |range: &std::ops::Range<u64>| {
                range.start <= offsets[lane] && offsets[lane] + width <= range.end
            };
            flaw(lane) >> 63 == 0
                && address::variable(addresses[lane])
                    .is_none_or(|variable| stacks.instances(lane, variable).any(holds))
        })
    }

    /// An address as its allocation knows it: without a tag, and, in shared memory, without the window.
    #[inline(always)]
    pub(super) fn plain(&self, address: u64) -> u64 {
        if SHARED.contains(&(address & UNTAGGED)) {
            address & u64::from(u32::MAX)
        } else {
            address & UNTAGGED
        }
    }

    /// The allocation that an untagged address is in or, in shared memory, near.
    #[inline(always)]
    pub(super) fn allocation_at(&mut self, address: u64, site: u32) -> Option<Held> {
        if SHARED.contains(&address) {
            return self.shared_at(address);
        }
        match self.worker.recent(site) {
            Some(held) if held.object.contains(address, 1) && !held.is_freed() => {
                Some(held.clone())
            }
            _ => self.look_up(address, site),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, address: u64, site: u32) -> Option<Held> {
        let machine = self.run.machine;
        let allocation =
            if address::is_device_address(address) || !machine.shares_host_memory.load(Relaxed) {
                machine.memory.range(address, 1)?.0
            } else {
                Arc::new(Allocation::of_host(address)?)
            };
        self.meet(&allocation);
        Some(self.worker.recent(site).insert(Held::new(allocation)).clone())
    }

    /// Notes that the launch uses an allocation.
    fn meet(&self, allocation: &Allocation) {
        let (run, object) = (self.run, &allocation.object);
        if matches!(object.purpose, Purpose::Variable | Purpose::Constant)
            || run.is_scratch(allocation)
        {
            return;
        }
        // What becomes of memory that is no variable's copy is not followed.
        if object.description.name.is_empty() {
            run.worth.prove();
        }
        if let Some(job) = run.launch.job.filter(|_| run.era.is_some())
            && let Some(finding) = jobs::borrow(allocation, job, self.location())
        {
            self.report(finding);
        }
    }

    #[inline(always)]
    fn shared_at(&mut self, address: u64) -> Option<Held> {
        let is_ours = address >> 32 == address::shared_window(self.team.signature) >> 32;
        let index = address::shared_variable_at(address).filter(|_| is_ours)?;
        match self.team.shared.get(index) {
            Some((held, true)) => held.clone(),
            _ => self.touch_shared(index),
        }
    }

    #[inline(never)]
    fn touch_shared(&mut self, index: usize) -> Option<Held> {
        let (variable, shared) = (self.run.program.shared.get(index)?, &mut self.team.shared);
        shared.resize(shared.len().max(index + 1), (None, false));
        let (held, touched) = &mut shared[index];
        *touched = true;
        if let Some(held) = held {
            held.scramble(0, held.length());
            return Some(held.clone());
        }
        let object = Object {
            start: address::shared_variable(index),
            bytes: variable.bytes.unwrap_or(self.run.launch.dynamic_shared_bytes),
            purpose: Purpose::Shared,
            description: variable.description.clone(),
        };
        *held = Allocation::new(object, self.run.machine.options.checks)
            .ok()
            .map(|new| Held::new(Arc::new(new)));
        held.clone()
    }

    #[inline(never)]
    fn count_access(&mut self, part: &Part, bytes: u64) {
        let Some(counts) = self.counters() else { return };
        match part.allocation.map(|allocation| allocation.object.purpose) {
            None => counters::local(counts, part.offsets, part.mask, bytes),
            Some(Purpose::Shared) => counters::shared(counts, part.offsets, part.mask, bytes),
            Some(Purpose::Constant) => {}
            Some(_) => counters::global(counts, part.addresses, part.mask, bytes),
        }
    }
}

impl Part<'_> {
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> usize {
        self.offsets[lane % LANES] as usize
    }

    /// The first and the last of neighbouring lanes with one address stand for those between them.
    #[inline(always)]
    pub fn distinct_lanes(&self) -> Mask {
        match self.layout {
            Layout::Adjacent => self.mask,
            Layout::Same => 1 | 1 << (LANES - 1),
            Layout::Scattered => {
                let mut repeats = 0;
                for lane in 1..LANES {
                    repeats |= Mask::from(self.offsets[lane] == self.offsets[lane - 1]) << lane;
                }
                repeats &= self.mask & self.mask << 1;
                self.mask & !(repeats & repeats >> 1)
            }
        }
    }
}

#[inline(always)]
fn layout(addresses: &Addresses, width: u64) -> Layout {
    let step = addresses[1].wrapping_sub(addresses[0]);
    if step != 0 && step != width {
        return Layout::Scattered;
    }
    // As a shift and a mask, the product stays in vector registers.
    let (shift, keep) = (width.trailing_zeros(), if step == 0 { 0 } else { u64::MAX });
    let distances = per_lane(|lane| addresses[lane].wrapping_sub(addresses[0]));
    match (any(&per_lane(|lane| distances[lane] ^ ((lane as u64) << shift & keep))), step) {
        (0, 0) => Layout::Same,
        (0, _) => Layout::Adjacent,
        _ => Layout::Scattered,
    }
}

#[inline(always)]
pub fn fits_space(address: u64, space: Space) -> bool {
    match space {
        Space::Local => LOCAL.contains(&address),
        Space::Global | Space::Constant => {
            !(FUNCTIONS.start..GLOBAL.start).contains(&address) && !LOCAL.contains(&address)
        }
        _ => true,
    }
}
