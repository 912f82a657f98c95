//! Says why an address is not valid.

use super::resolve::fits_space;
use super::worker::Topic;
use super::{Core, Result};
use crate::address::{self, GLOBAL, LOCAL, SHARED, UNTAGGED};
use crate::memory::{Allocation, Nearest};
use crate::program::Access;
use crate::{Cause, Finding, Object, Purpose};

/// Below this, an address is a null pointer with an offset.
const NULL_BYTES: u64 = 1 << 16;
/// How far past a host pointer an access may be, and still be blamed on it.
const HOST_REACH: u64 = 1 << 32;
/// How much of each allocation is searched for that pointer.
const SEARCHED_BYTES: usize = 1 << 20;

/// A bad access, in the words of its report.
struct Attempt {
    address: u64,
    width: u64,
    /// "a read of" or "a write to".
    action: &'static str,
    by: String,
}

impl Core<'_> {
    #[cold]
    pub(super) fn fault(
        &mut self,
        address: u64,
        lane: usize,
        access: &Access,
        writes: bool,
    ) -> Result {
        // A fresh report for each large region keeps a second object's apart, and the cost bounded.
        let region = if LOCAL.contains(&(address & UNTAGGED)) {
            address >> address::TAG_SHIFT
        } else {
            address >> 28
        };
        let region = if address::is_device_address(address) { region } else { u64::MAX };
        if self.worker.is_new(self.place, Topic::Fault(region)) {
            let (action, done) =
                if writes { ("a write to", "written") } else { ("a read of", "read") };
            let by = format!("{done} by {}", self.who(1 << lane));
            let attempt = Attempt { address, width: access.width() as u64, action, by };
            let finding = self.diagnose(&attempt, lane, access);
            self.report(finding);
        }
        self.run.count_faults(1)
    }

    fn diagnose(&mut self, attempt: &Attempt, lane: usize, access: &Access) -> Finding {
        let (tagged, action) = (attempt.address, attempt.action);
        let address = tagged & UNTAGGED;
        let is_host = !address::is_device_address(address) && tagged == address;
        if is_host && self.allocation_at(address, 0).is_none() {
            return self.host_address(attempt);
        }
        if let Some(tag) = self.departed(lane, tagged).and_then(address::tag) {
            let object = self.variable_object(address | tag);
            let message = format!("{action} {object} after the end of its life");
            return self.finding(attempt, Cause::OutOfScope, message).about(&object);
        }
        if !fits_space(address, access.space) {
            return self.finding(
                attempt,
                Cause::WildAddress,
                format!("{action} {tagged:#x}, which is not in the instruction's state space"),
            );
        }
        let (object, address) = if LOCAL.contains(&address) {
            if (address ^ self.bottom(lane)) >> address::THREAD_SHIFT != 0 {
                return self.foreign_stack(attempt, lane);
            }
            let whole = Object {
                start: self.bottom(lane),
                bytes: self.warp.stacks.top.get(lane),
                ..self.variable_object(address)
            };
            match self.tagged_object(lane, tagged) {
                Some(object) => (object, address),
                None if tagged == address && whole.contains(address, attempt.width) => {
                    (whole, address)
                }
                None if tagged == address => {
                    let message = format!("{action} stack memory that no live variable holds");
                    let finding = self.finding(attempt, Cause::OutOfBounds, message);
                    return finding
                        .note("an index is out of range, or the variable's function has returned");
                }
                None => return self.out_of_scope(attempt),
            }
        } else if SHARED.contains(&address)
            && address >> 32 != address::shared_window(self.team.signature) >> 32
        {
            return self.out_of_scope(attempt);
        } else if tagged != address && address::is_device_address(address) {
            let Some(object) = self.tagged_object(lane, tagged) else {
                return self.out_of_scope(attempt);
            };
            (object, address)
        } else if let Some(held) = self.allocation_at(address, 0) {
            (held.object.clone(), self.plain(address))
        } else {
            match self.run.machine.memory.nearest(address).filter(|_| GLOBAL.contains(&address)) {
                Some(Nearest::Live(object)) => (object, address),
                Some(Nearest::Freed(object, location)) => {
                    let message = format!(
                        "{action} {}, which has been freed",
                        object.part(address, attempt.width)
                    );
                    let finding = self.finding(attempt, Cause::Freed, message);
                    return finding
                        .label(&location.unwrap_or_default(), "freed here")
                        .about(&object);
                }
                None if SHARED.contains(&address) => {
                    return self.finding(
                        attempt,
                        Cause::OutOfBounds,
                        format!("{action} shared memory far outside any variable"),
                    );
                }
                None => {
                    return self.finding(
                        attempt,
                        Cause::WildAddress,
                        format!("{action} {tagged:#x}, where the device has no memory"),
                    );
                }
            }
        };
        self.misuse(attempt, &object, address, access.alignment())
    }

    /// For an access that belongs to a live object.
    fn misuse(&self, attempt: &Attempt, object: &Object, address: u64, alignment: u64) -> Finding {
        let (action, part) = (attempt.action, object.part(address, attempt.width));
        let finding = if !object.contains(address, attempt.width) {
            let side = if address < object.start { "before its start" } else { "past its end" };
            self.finding(attempt, Cause::OutOfBounds, format!("{action} {part}, {side}"))
                .note(object.extent(attempt.width))
        } else if !address.is_multiple_of(alignment) {
            let part = object.part(address, 1);
            self.finding(
                attempt,
                Cause::Misaligned,
                format!("{action} {part} needs an address that is a multiple of {alignment}"),
            )
        } else {
            self.finding(attempt, Cause::ReadOnly, format!("{action} {part}, which is constant"))
        };
        finding.about(object)
    }

    fn foreign_stack(&self, attempt: &Attempt, lane: usize) -> Finding {
        let (object, action) = (self.variable_object(attempt.address), attempt.action);
        let owner = match address::stack_owner(attempt.address, self.bottom(lane)) {
            Some(thread) => format!("thread {thread}"),
            None => "a thread of another team or kernel".into(),
        };
        let finding = self.finding(
            attempt,
            Cause::ForeignStack,
            format!("{action} {object} on the stack of {owner}"),
        );
        finding
            .about(&object)
            .note("a GPU's stacks are private: this address would reach the thread's own")
    }

    fn out_of_scope(&self, attempt: &Attempt) -> Finding {
        let (object, action) = (self.variable_object(attempt.address), attempt.action);
        let name = if object.description.name.is_empty() {
            "a variable".into()
        } else {
            object.to_string()
        };
        let message = match object.purpose {
            Purpose::Stack => format!("{action} {name} after the end of its life"),
            _ => format!("{action} {name} after the end of its life, or from another team"),
        };
        self.finding(attempt, Cause::OutOfScope, message).about(&object)
    }

    fn host_address(&self, attempt: &Attempt) -> Finding {
        let (address, action) = (attempt.address, attempt.action);
        if address < NULL_BYTES {
            return self.finding(
                attempt,
                Cause::NullAddress,
                format!("{action} address {address:#x}, through a null pointer"),
            );
        }
        let is_near =
            |pointer: &u64| *pointer >= NULL_BYTES && address.wrapping_sub(*pointer) < HOST_REACH;
        let parameters = self
            .run
            .launch
            .parameters
            .iter()
            .copied()
            .filter(is_near)
            .map(|pointer| (pointer, None));
        let allocations = self.run.machine.memory.all();
        let members = allocations.iter().flat_map(|holder| {
            words(holder)
                .filter(|(_, word)| is_near(word))
                .map(move |(offset, word)| (word, Some((&holder.object, offset))))
        });
        // Of equal pointers, the last is taken.
        let nearest = members.chain(parameters).max_by_key(|&(pointer, _)| pointer);
        let former = self.run.machine.memory.former_copy(address);
        let pointer = nearest.map(|(pointer, _)| pointer);
        let cause = Cause::HostAddress { pointer, was_mapped: former.is_some() };
        let mut finding =
            self.finding(attempt, cause, format!("{action} host memory, at {address:#x}"));
        if let Some((object, Some(end))) = former {
            finding = finding.label(
                &end,
                format!("that memory was mapped as {object}, until this construct ended"),
            );
        }
        match nearest {
            Some((pointer, Some((holder, offset)))) => finding
                .about(holder)
                .note(format!("{holder} holds the host pointer {pointer:#x} at byte {offset}")),
            _ => finding,
        }
    }

    fn finding(&self, attempt: &Attempt, cause: Cause, message: String) -> Finding {
        Finding::new(cause, message).label(self.location(), &attempt.by)
    }
}

/// An allocation's first aligned words, with their offsets in the object.
fn words(allocation: &Allocation) -> impl Iterator<Item = (u64, u64)> {
    let lead = allocation.object.start - allocation.base;
    let offsets = (lead.next_multiple_of(8) as usize..allocation.length().min(SEARCHED_BYTES) & !7)
        .step_by(8);
    offsets.map(move |offset| (offset as u64 - lead, allocation.data.load(offset, 8)))
}
