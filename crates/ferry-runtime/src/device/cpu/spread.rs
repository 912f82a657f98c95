//! Runs a group of teams, or a lone team's threads, on all cores.
//!
//! The members are cut into batches by their count and the number of cores alone, and the batches'
//! partial results are combined in order. So timing decides which core runs a batch, but never
//! what a reduction gives. Each core has a home range of batches, which keeps its data in its
//! cache from one launch to the next, and takes others' when that is empty.

use super::partials::Partials;
use super::{machine, pool};
use ferry_abi::cpu::{Contribution, Task};
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

struct Group {
    task: Task,
    data: *mut c_void,
    per_core: u32,
    /// Absent while the group has one member.
    plan: OnceLock<Plan>,
}

// SAFETY: the kernel that passed `data` asked for it to be used on all cores.
unsafe impl Sync for Group {}

struct Plan {
    count: u32,
    /// Each batch's partial results, once it has finished.
    results: Vec<OnceLock<Finished>>,
    homes: Vec<Home>,
}

struct Finished(Partials);

// SAFETY: only the group's owner looks inside, after the workers have left.
unsafe impl Sync for Finished {}

/// The batches of one core that are not yet claimed.
#[repr(align(128))]
struct Home {
    next: AtomicU32,
    end: u32,
}

/// The thread that called [`spread`].
struct Owner<'a> {
    work: pool::Work<'a>,
    offer: RefCell<Option<pool::Offer>>,
}

/// A batch, while it runs.
struct Batch<'a> {
    group: &'a Group,
    index: u32,
    partials: RefCell<Partials>,
    /// For member 0 of an open group, until it has recruited.
    recruiter: Cell<Option<&'a Owner<'a>>>,
}

thread_local! {
    static BATCH: Cell<*const Batch<'static>> = const { Cell::new(std::ptr::null()) };
    static LAST_COUNT: Cell<u32> = const { Cell::new(1) };
}

/// The size of the group that this thread spread last, or 1.
pub fn take_last_count() -> u32 {
    LAST_COUNT.replace(1)
}

pub unsafe extern "C" fn spread(task: Task, data: *mut c_void, count: u32, per_core: u32) {
    let mut group = Group { task, data, per_core, plan: OnceLock::new() };
    {
        let work = |core| group.run_batches(core, || {});
        let owner = Owner { work: &work, offer: RefCell::new(None) };
        let first_end = if count > 1 { group.divide(count, &owner).first_member(1) } else { 1 };
        let partials = group.run(0, 0..first_end, count, (count == 0).then_some(&owner));
        match group.plan.get() {
            Some(plan) => plan.finish(0, partials),
            // SAFETY: the only member has finished, and the kernel waits for this call.
            None => return unsafe { partials.combine_into_originals() },
        }
        group.run_batches(0, || owner.invite());
    }
    if let Some(plan) = group.plan.take() {
        LAST_COUNT.set(plan.count);
        for Finished(partials) in plan.results.into_iter().filter_map(OnceLock::into_inner) {
            // SAFETY: the workers have left, and the kernel waits for this call.
            unsafe { partials.combine_into_originals() };
        }
    }
}

pub unsafe extern "C" fn recruit(wanted: u32) -> u32 {
    with_batch(|batch| {
        if let Some(owner) = batch.recruiter.take().filter(|_| wanted > 1) {
            let cores = machine::cores();
            let whole_rounds = if wanted > cores { wanted - wanted % cores } else { wanted };
            let count = whole_rounds.min(batch.group.most_batches());
            if count > 1 {
                batch.group.divide(count, owner);
            }
        }
        batch.group.plan.get().map_or(1, |plan| plan.count)
    })
}

pub unsafe extern "C" fn contribute(contribution: *const Contribution) {
    // SAFETY: kernels pass a valid one.
    with_batch(|batch| unsafe { batch.partials.borrow_mut().add(&*contribution) });
}

/// This can't deadlock: the owner always claims the first batch that is left.
pub unsafe extern "C" fn await_turn() {
    with_batch(|batch| {
        let earlier = batch.group.plan.get().map(|plan| &plan.results[..batch.index as usize]);
        for result in earlier.unwrap_or_default() {
            pool::wait_until(|| result.get().is_some());
        }
    });
}

fn with_batch<T>(action: impl FnOnce(&Batch<'_>) -> T) -> T {
    // SAFETY: `Group::run` keeps the pointer valid for as long as it is set.
    action(unsafe { BATCH.get().as_ref() }.expect("only a member of a spread group calls this"))
}

impl Owner<'_> {
    /// Asks for the workers again, if another launch had them before.
    fn invite(&self) {
        let mut offer = self.offer.borrow_mut();
        if offer.is_none() && machine::cores() > 1 {
            // SAFETY: an owner stays in place, and its offer is dropped with it.
            *offer = unsafe { pool::offer(&self.work) };
        }
    }
}

impl Group {
    fn most_batches(&self) -> u32 {
        match machine::cores() {
            1 => 1,
            cores => cores * self.per_core,
        }
    }

    /// Makes the plan, with batch 0 claimed by the owner.
    fn divide(&self, count: u32, owner: &Owner<'_>) -> &Plan {
        let (batches, cores) = (count.min(self.most_batches()), machine::cores());
        let start = |core: u32| (core * batches).div_ceil(cores);
        let home = |core| Home { next: AtomicU32::new(start(core).max(1)), end: start(core + 1) };
        let plan = self.plan.get_or_init(|| Plan {
            count,
            results: (0..batches).map(|_| OnceLock::new()).collect(),
            homes: (0..cores).map(home).collect(),
        });
        owner.invite();
        plan
    }

    fn run_batches(&self, core: u32, before_each: impl Fn()) {
        let Some(plan) = self.plan.get() else { return };
        let (before, after) = plan.homes.split_at(core as usize);
        for home in after.iter().chain(before) {
            while let Some(index) = home.claim() {
                before_each();
                let members = plan.first_member(index)..plan.first_member(index + 1);
                plan.finish(index, self.run(index, members, plan.count, None));
            }
        }
    }

    fn run<'a>(
        &'a self,
        index: u32,
        members: std::ops::Range<u32>,
        count: u32,
        recruiter: Option<&'a Owner<'a>>,
    ) -> Partials {
        let (partials, recruiter) = (RefCell::default(), Cell::new(recruiter));
        let batch = Batch { group: self, index, partials, recruiter };
        let outer = BATCH.replace((&raw const batch).cast());
        // SAFETY: the kernel passed the task and its data together.
        unsafe { (self.task)(self.data, members.start, members.end, count) };
        BATCH.set(outer);
        batch.partials.into_inner()
    }
}

impl Plan {
    fn first_member(&self, batch: u32) -> u32 {
        (u64::from(batch) * u64::from(self.count) / self.results.len() as u64) as u32
    }

    fn finish(&self, batch: u32, partials: Partials) {
        self.results[batch as usize].get_or_init(|| Finished(partials));
    }
}

impl Home {
    fn claim(&self) -> Option<u32> {
        let is_left = |index: &u32| *index < self.end;
        Some(self.next.load(Relaxed)).filter(is_left)?;
        Some(self.next.fetch_add(1, Relaxed)).filter(is_left)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ferry_abi::cpu::Launch;

    /// Composes affine maps, which is associative but shows any change of order.
    unsafe extern "C" fn compose(_: *const Launch, into: *mut u8, from: *const u8, _: u64) {
        // SAFETY: the test's contributions are pairs.
        let (into, from) = unsafe { (&mut *into.cast::<[u64; 2]>(), *from.cast::<[u64; 2]>()) };
        *into =
            [into[0].wrapping_mul(from[0]), into[1].wrapping_mul(from[0]).wrapping_add(from[1])];
    }

    unsafe extern "C" fn members(original: *mut c_void, begin: u32, end: u32, count: u32) {
        if count == 0 {
            // SAFETY: this is member 0 of an open group.
            unsafe { assert_eq!(recruit(1000), recruit(2)) };
        }
        for member in begin..end {
            let private = [3, u64::from(member)];
            let contribution = Contribution {
                launch: std::ptr::null(),
                combine: compose,
                original: original.cast(),
                private: private.as_ptr().cast(),
                count: 1,
                size: 16,
                alignment: 8,
            };
            // SAFETY: this is a member, and the contribution is valid.
            unsafe {
                await_turn();
                contribute(&contribution);
            }
        }
    }

    #[test]
    fn every_member_contributes_once_and_in_order_while_host_threads_compete() {
        std::thread::scope(|scope| {
            for count in [0, 1, 2, 7, 1000] {
                scope.spawn(move || {
                    for _ in 0..20 {
                        let mut result = [1u64, 0];
                        // SAFETY: the task takes a pair.
                        unsafe { spread(members, result.as_mut_ptr().cast(), count, 8) };
                        let ran = take_last_count();
                        assert!(count == 0 || ran == count);
                        let step = |sum: u64, member| sum.wrapping_mul(3).wrapping_add(member);
                        assert_eq!(result[1], (0..ran.into()).fold(0, step));
                    }
                });
            }
        });
    }
}
