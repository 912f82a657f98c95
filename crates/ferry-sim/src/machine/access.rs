//! Loads, stores and atomic updates, with the checks on each.

use super::referee::Referee;
use super::resolve::{Layout, Part};
use super::worker::Topic;
use super::{Core, Result};
use crate::address::{self, UNTAGGED};
use crate::check::race::Kind;
use crate::check::taint::Stain;
use crate::check::undefined::{FirstRead, Origin};
use crate::check::{stale, unset};
use crate::host_state::Write;
use crate::lanes::{ALL, LANES, Mask, any, each, first, lanes, per_lane, wide};
use crate::memory::Allocation;
use crate::program::{Access, Atomic, Register};
use crate::{Cause, Finding, Object, Purpose, lock};
use std::sync::atomic::{Ordering, fence};

/// Runs `$body` with `$width` as a constant, so that each width gets a loop of its own.
macro_rules! for_width {
    ($value:expr, |$width:ident| $body:expr) => {
        match $value {
            8 => {
                let $width = 8;
                $body
            }
            4 => {
                let $width = 4;
                $body
            }
            $width => $body,
        }
    };
}

impl Core<'_> {
    pub(super) fn load(&mut self, to: Register, access: &Access, mask: Mask) -> Result {
        let faulty = wide(
            #[inline(always)]
            || {
                self.access(
                    access,
                    mask,
                    false,
                    #[inline(always)]
                    |core, part| core.load_part(to, access, part),
                )
            },
        )?;
        self.spoil(to, faulty);
        Ok(())
    }

    pub(super) fn store(&mut self, value: Register, access: &Access, mask: Mask) -> Result {
        wide(
            #[inline(always)]
            || {
                self.access(
                    access,
                    mask,
                    true,
                    #[inline(always)]
                    |core, part| core.store_part(value, access, part),
                )
            },
        )
        .map(drop)
    }

    #[inline(never)]
    pub(super) fn atomic(&mut self, atomic: &Atomic, mask: Mask) -> Result {
        if let Some(counters) = self.counters() {
            counters.atomics += u64::from(mask.count_ones());
        }
        let faulty =
            self.access(&atomic.access, mask, true, |core, part| core.update_part(atomic, part))?;
        self.spoil(atomic.to, faulty);
        Ok(())
    }

    /// The result of an access that was reported is zero, and leads to no further report.
    #[inline(always)]
    fn spoil(&mut self, to: Register, mask: Mask) {
        for lane in lanes(mask) {
            self.row(to).set(lane, 0);
            if self.run.machine.options.checks.uninitialized {
                let stain = Stain { bits: u64::MAX, origin: Origin::REPORTED };
                self.warp.taint.set(self.base + to.index(), lane, stain);
            }
        }
    }

    #[inline(always)]
    fn load_part(&mut self, to: Register, access: &Access, part: &Part) {
        let (element, mask, width) = (access.element, part.mask, access.width());
        let (row, mut undefined) = (self.row(to), 0);
        match part.allocation {
            None => {
                let (stacks, bits) = (&self.warp.stacks, element.mask());
                row.fill(mask, |lane| element.extend(stacks.load(lane, part.offsets[lane])));
                if self.run.machine.options.checks.uninitialized {
                    each(mask, |lane| {
                        undefined |= stacks.undefined(lane, part.offsets[lane], bits)
                    });
                }
            }
            Some(allocation) => for_width!(width, |width| {
                let data = allocation.data.span();
                match part.layout {
                    Layout::Scattered => {
                        for lane in lanes(mask) {
                            row.set(lane, data.load(part.offset(lane), width));
                        }
                    }
                    Layout::Adjacent => {
                        let values = data.load_run(part.offset(0), width);
                        row.fill(ALL, |lane| values[lane]);
                    }
                    Layout::Same => {
                        let value = data.load(part.offset(0), width);
                        row.fill(ALL, |_| value);
                    }
                }
                if element.is_signed() && width < 8 {
                    row.fill(mask, |lane| element.extend(row.get(lane)));
                }
                if let Some(shadow) =
                    allocation.definedness.as_ref().filter(|shadow| !shadow.is_complete())
                {
                    match part.layout {
                        Layout::Scattered => {
                            each(mask, |lane| undefined |= shadow.load(part.offset(lane), width))
                        }
                        Layout::Adjacent => undefined = shadow.load_run(part.offset(0), width),
                        Layout::Same => undefined = shadow.load(part.offset(0), width),
                    }
                }
            }),
        }
        self.warp.taint.clear(self.base + to.index(), mask);
        if undefined != 0 {
            for lane in lanes(mask) {
                // A loop that may assign a shared variable reads it so, only to see whether it has.
                if access.order.strong
                    && part.allocation.is_some_and(|it| unset::is_at(it, part.offset(lane)))
                {
                    continue;
                }
                let stain = self.stain_in_memory(part, lane, access);
                self.warp.taint.set(
                    self.base + to.index(),
                    lane,
                    Stain { bits: element.extend(stain.bits), ..stain },
                );
            }
        }
        let Some(allocation) = part.allocation else { return };
        if access.order.strong {
            fence(Ordering::Acquire);
            self.warp.poll(part.addresses[first(mask)]);
            lanes(mask).for_each(|lane| self.acquire(allocation, part, lane, access));
        }
        if self.run.era.is_some() || allocation.mirror.get().is_some() {
            let part = &Part { mask: part.distinct_lanes(), ..*part };
            self.check_stale(allocation, part, width);
            if access.order.noncoherent {
                self.check_noncoherent(allocation, part, width);
            }
            let kind = if access.order.strong { Kind::AtomicRead } else { Kind::Read };
            if let Some(mut referee) = Referee::new(self, allocation, part, access, kind) {
                referee.share(part.mask);
            }
        }
    }

    #[inline(always)]
    fn store_part(&mut self, value: Register, access: &Access, part: &Part) {
        let (bits, mask, width) = (access.element.mask(), part.mask, access.width());
        match part.allocation {
            None => {
                let (stacks, row) = (&self.warp.stacks, self.row(value));
                each(mask, |lane| stacks.store(lane, part.offsets[lane], bits, row.get(lane)));
            }
            Some(allocation) => {
                self.note_write(allocation, part, width);
                let (strong, values) = (access.order.strong, self.row(value).clone());
                if strong {
                    self.warp.note_store(part.addresses[first(mask)]);
                    lanes(mask).for_each(|lane| self.release(allocation, part, lane, access));
                    fence(Ordering::Release);
                }
                let kind = if strong { Kind::AtomicWrite } else { Kind::Write };
                match Referee::new(self, allocation, part, access, kind) {
                    Some(mut referee) if !strong => referee.write(&values),
                    referee => {
                        referee.into_iter().for_each(|mut referee| referee.share(mask));
                        let data = allocation.data.span();
                        for_width!(width, |width| match part.layout {
                            Layout::Adjacent =>
                                data.store_run(part.offset(0), width, |lane| values.get(lane)),
                            _ => each(mask, |lane| data.store(
                                part.offset(lane),
                                width,
                                values.get(lane)
                            )),
                        });
                    }
                }
            }
        }
        for lane in lanes(self.warp.taint.lanes(self.index(value)) & mask) {
            let stain = self.warp.taint.get(self.index(value), lane);
            self.stain_memory(part, lane, width, Stain { bits: stain.bits & bits, ..stain });
        }
    }

    fn update_part(&mut self, atomic: &Atomic, part: &Part) {
        let (access, to) = (&atomic.access, self.base + atomic.to.index());
        let (width, bits, mut changed) = (access.width(), access.element.mask(), false);
        match part.allocation.and_then(|it| Some((it, it.mirror.get()?))) {
            // An exchange may be a lock's, which uses the old value, or a write that doesn't.
            Some((allocation, mirror)) if atomic.replaces => {
                let offset = part.offset(first(part.mask));
                mirror.read(allocation, self.run.reader(), offset..offset + width);
            }
            Some((allocation, _)) => {
                self.check_stale(allocation, &Part { mask: part.distinct_lanes(), ..*part }, width)
            }
            None => {}
        }
        if atomic.compares {
            self.note_swap(part, width);
        }
        let operands = atomic.operands.map(|operand| self.index(operand));
        let checked = match part.allocation.map(|allocation| &allocation.definedness) {
            Some(Some(shadow)) => {
                !shadow.is_complete()
                    || self.warp.taint.lanes(operands[0]) | self.warp.taint.lanes(operands[1]) != 0
            }
            Some(None) => false,
            None => self.run.machine.options.checks.uninitialized,
        };
        let orders =
            self.team.clocks.as_ref().is_some_and(|clocks| clocks.may_release(access.order));
        // Lanes that contend for a lock get it in turn.
        let may_lock = atomic.replaces || atomic.compares;
        let mut left = part.mask;
        if let Some(allocation) = part.allocation
            && !(checked || orders || may_lock || self.run.machine.timeline.has_channels())
        {
            let ([a, b], row) = (atomic.operands.map(|it| self.row(it)), &self.warp.rows[to]);
            for lane in lanes(std::mem::take(&mut left)) {
                let update = |old| (atomic.update)(old, a.get(lane), b.get(lane));
                let old = allocation.data.update(part.offset(lane), width, update);
                changed = changed || (update(old) ^ old) & bits != 0;
                row.set(lane, old);
            }
        }
        let early = if may_lock { self.warp.next_in_line(left) } else { left };
        for lane in lanes(early).chain(lanes(left & !early)) {
            let (a, b) =
                (self.row(atomic.operands[0]).get(lane), self.row(atomic.operands[1]).get(lane));
            let old_stain =
                if checked { self.stain_in_memory(part, lane, access) } else { Stain::default() };
            let old = match part.allocation {
                Some(allocation) => {
                    if orders {
                        self.release(allocation, part, lane, access);
                    }
                    let old = allocation
                        .data
                        .update(part.offset(lane), width, |old| (atomic.update)(old, a, b));
                    self.acquire(allocation, part, lane, access);
                    old
                }
                None => {
                    let old = self.warp.stacks.load(lane, part.offsets[lane]) & bits;
                    self.warp.stacks.store(
                        lane,
                        part.offsets[lane],
                        bits,
                        (atomic.update)(old, a, b),
                    );
                    old
                }
            };
            let new = || (atomic.update)(old, a, b) & bits;
            if !changed && new() != old & bits {
                changed = true;
                match new() {
                    0 if atomic.replaces => self.warp.note_store(part.addresses[lane]),
                    _ if may_lock => self.warp.note_lock(part.addresses[lane], lane),
                    _ => {}
                }
            }
            if checked {
                let operands = operands.map(|operand| self.warp.taint.get(operand, lane));
                let mut inputs =
                    operands.into_iter().chain((!atomic.replaces).then_some(old_stain));
                let new = inputs.find(|stain| stain.bits & bits != 0);
                match (new, part.allocation.and_then(|allocation| allocation.definedness.as_ref()))
                {
                    (Some(stain), _) => self.stain_memory(
                        part,
                        lane,
                        width,
                        Stain { bits, origin: stain.origin.computed() },
                    ),
                    (None, Some(shadow)) if old_stain.bits != 0 => {
                        shadow.store_defined(part.offset(lane), width)
                    }
                    _ => {}
                }
                self.warp.taint.set(to, lane, old_stain);
            }
            self.warp.rows[to].set(lane, old);
        }
        if !checked {
            self.warp.taint.clear(to, part.mask);
        }
        let Some(allocation) = part.allocation else { return };
        if allocation.object.purpose == Purpose::Host && !access.order.system_wide {
            self.report_device_scope(part);
        }
        if changed {
            self.note_change(allocation, part, width);
            allocation.definedness.iter().for_each(|shadow| shadow.note_width(width));
        } else {
            self.warp.poll(part.addresses[first(part.mask)]);
        }
        if let Some(mut referee) = Referee::new(self, allocation, part, access, Kind::AtomicWrite) {
            referee.share(part.distinct_lanes());
        }
    }

    #[inline(always)]
    fn note_write(&mut self, allocation: &Allocation, part: &Part, width: usize) {
        self.note_change(allocation, part, width);
        if let Some(shadow) = allocation.definedness.as_ref().filter(|shadow| !shadow.is_complete())
        {
            shadow.note_width(width);
            match part.layout {
                Layout::Adjacent => shadow.define(part.offset(0), LANES * width, false),
                _ => for_width!(width, |width| each(part.mask, |lane| shadow
                    .store_defined(part.offset(lane), width))),
            }
        }
    }

    #[inline(always)]
    fn note_change(&mut self, allocation: &Allocation, part: &Part, width: usize) {
        self.warp.polls = 0;
        self.team.activity.changed = true;
        self.team.activity.changed_global |= allocation.object.purpose != Purpose::Shared;
        if let Some(mirror) = allocation.mirror.get() {
            match part.layout {
                Layout::Adjacent => mirror.written(part.offset(0), LANES * width),
                _ => lanes(part.mask).for_each(|lane| mirror.written(part.offset(lane), width)),
            }
            if mirror.results.written(self.run.number, self.location(), &self.run.worth) {
                lock(&self.run.outputs).push(allocation.object.start);
            }
        }
    }

    fn release(&mut self, allocation: &Allocation, part: &Part, lane: usize, access: &Access) {
        let (thread, run) = (self.thread(lane), self.run);
        if let Some(clocks) =
            self.team.clocks.as_mut().filter(|_| !run.holds(allocation, run.slot_flags))
        {
            clocks.release(
                &run.machine.timeline,
                thread,
                part.addresses[lane] & UNTAGGED,
                access.order,
            );
        }
    }

    #[inline(always)]
    fn acquire(&mut self, allocation: &Allocation, part: &Part, lane: usize, access: &Access) {
        let (thread, run) = (self.thread(lane), self.run);
        if let Some(clocks) =
            self.team.clocks.as_mut().filter(|_| !run.holds(allocation, run.slot_flags))
        {
            clocks.acquire(
                &run.machine.timeline,
                thread,
                part.addresses[lane] & UNTAGGED,
                access.order,
            );
        }
    }

    #[inline(always)]
    fn check_stale(&mut self, allocation: &Allocation, part: &Part, width: usize) {
        let Some(mirror) = allocation.mirror.get().filter(|_| self.run.is_region) else { return };
        let reader = self.run.reader();
        let is_current = |lane| mirror.is_current(reader.launch, part.offset(lane));
        if mirror.is_quiet(reader.launch)
            && match part.layout {
                Layout::Scattered => {
                    let one = part.offsets[first(part.mask)];
                    let differences = any(&per_lane(|lane| part.offsets[lane] ^ one));
                    let is_one_page = differences < stale::PAGE as u64;
                    lanes(if is_one_page { 1 << first(part.mask) } else { part.mask })
                        .all(is_current)
                }
                _ => is_current(0) && is_current(LANES - 1),
            }
        {
            return;
        }
        if part.layout == Layout::Adjacent
            && mirror.read_run(allocation, reader, part.offset(0), LANES * width)
        {
            return;
        }
        for lane in lanes(part.mask) {
            let value = part.offset(lane)..part.offset(lane) + width;
            if mirror.read(allocation, reader, value.clone())
                && !self.worker.has_reported(self.place, Topic::Stale)
            {
                if let Some(is_written) = mirror.staleness(allocation, value.start, width) {
                    self.report_stale(part, lane, width, is_written);
                } else if let Some(write) = mirror.missed_write(value) {
                    self.report_outdated(part, lane, width, &write);
                }
            }
        }
    }

    #[cold]
    fn report_outdated(&mut self, part: &Part, lane: usize, width: usize, write: &Write) {
        self.worker.is_new(self.place, Topic::Stale);
        let (object, name) = self.identify(part, lane, width);
        let message = format!("{name} was copied from the host, which lacks what a kernel wrote");
        self.report(
            Finding::new(Cause::Outdated, message)
                .label(self.location(), format!("{} reads the old value", self.who(1 << lane)))
                .label(&write.place, format!("an earlier kernel wrote {} here", write.object))
                .label(
                    &write.end.clone().unwrap_or_default(),
                    "freed here, with no copy to the host",
                )
                .about(&object),
        );
    }

    #[cold]
    fn report_stale(&mut self, part: &Part, lane: usize, width: usize, is_written: bool) {
        self.worker.is_new(self.place, Topic::Stale);
        let (object, name) = self.identify(part, lane, width);
        let since = if is_written { "a kernel last wrote it" } else { "it was copied" };
        let mirror = part.allocation.and_then(|allocation| allocation.mirror.get());
        let is_pointer = width == 8 && mirror.is_some_and(|it| it.has_pointer(part.offset(lane)));
        let cause = if is_pointer { Cause::StalePointer } else { Cause::Stale };
        let finding = Finding::new(cause, format!("the host has changed {name} since {since}"));
        self.report(
            finding
                .label(self.location(), format!("{} reads the old value", self.who(1 << lane)))
                .about(&object),
        );
    }

    /// The undefined bits at a lane's address. If no load has read them before, this one is their origin.
    #[inline]
    pub(super) fn stain_in_memory(&mut self, part: &Part, lane: usize, access: &Access) -> Stain {
        let (offset, stacks) = (part.offset(lane), &self.warp.stacks);
        let shadow = part.allocation.map(|allocation| allocation.definedness.as_ref());
        let bits = match shadow {
            Some(Some(shadow)) if !shadow.is_complete() => shadow.load(offset, access.width()),
            Some(_) => 0,
            None => stacks.undefined(lane, offset as u64, access.element.mask()),
        };
        let (origin, may_be_padding) = match shadow.flatten() {
            _ if bits == 0 => return Stain::default(),
            Some(shadow) => (
                shadow.origin(offset + bits.trailing_zeros() as usize / 8),
                shadow.may_be_padding(offset),
            ),
            None => {
                (stacks.origin(lane, offset as u64, bits), !self.is_scalar(part.addresses[lane]))
            }
        };
        if origin != Origin::UNREAD {
            return Stain { bits, origin };
        }
        let byte = offset + bits.trailing_zeros() as usize / 8;
        let from_host = part.allocation.filter(|allocation| unset::is_at(allocation, byte));
        if from_host.is_some_and(|it| !unset::is_certain(it, byte, access.width())) {
            return Stain::default();
        }
        let tag = part.addresses[lane] & !UNTAGGED;
        let key = (
            self.place,
            tag | part.allocation.map_or(0, |allocation| allocation.base),
            may_be_padding,
        );
        if let Some(&origin) = self.worker.origins.get(&key) {
            return Stain { bits, origin };
        }
        let (object, part) = self.identify(part, lane, access.width());
        let (place, kernel) = (self.location().clone(), self.run.kernel().location.clone());
        let (reader, is_from_host, stack) =
            (self.who(1 << lane), from_host.is_some(), self.stack());
        let read =
            FirstRead { place, kernel, object, part, reader, may_be_padding, is_from_host, stack };
        Stain {
            bits,
            origin: *self
                .worker
                .origins
                .entry(key)
                .or_insert(self.run.machine.first_reads.add(read)),
        }
    }

    fn stain_memory(&self, part: &Part, lane: usize, width: usize, stain: Stain) {
        match part.allocation.map(|allocation| &allocation.definedness) {
            _ if stain.bits == 0 => {}
            Some(Some(shadow)) => shadow.store(part.offset(lane), width, stain.bits, stain.origin),
            Some(None) => {}
            None => self.warp.stacks.stain(lane, part.offsets[lane], stain),
        }
    }

    /// The object that a lane touches, and the name of that part of it.
    pub(super) fn identify(&self, part: &Part, lane: usize, width: usize) -> (Object, String) {
        let address = part.addresses[lane];
        let (object, address) = match (self.tagged_object(lane, address), part.allocation) {
            (Some(object), _) => (object, address & address::UNTAGGED),
            (None, Some(allocation)) => (allocation.object.clone(), self.plain(address)),
            (None, None) => {
                (Object { bytes: width as u64, ..self.variable_object(address) }, address)
            }
        };
        let name = object.part(address, width as u64);
        (object, name)
    }
}
