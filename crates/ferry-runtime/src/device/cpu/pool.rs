//! The worker threads, which help one host thread at a time.
//!
//! An offer is only ever help: whoever makes it also works, and can finish alone. So nothing
//! depends on a worker's waking, or on its existing after a `fork`.

use super::{machine, stack};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Condvar, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

/// Work that any number of threads may join, each with its number from 1 up.
pub type Work<'a> = &'a (dyn Fn(u32) + Sync);

/// The parts of [`Pool::state`]: the workers inside, whether more may enter, and the offer's number.
const INSIDE: u64 = (1 << 31) - 1;
const OPEN: u64 = 1 << 31;
const OFFER: u64 = 1 << 32;

#[repr(align(128))]
struct Pool {
    state: AtomicU64,
    work: AtomicPtr<Work<'static>>,
    is_taken: AtomicBool,
    sleepers: AtomicU32,
    bed: Mutex<()>,
    alarm: Condvar,
}

static POOL: Pool = Pool {
    state: AtomicU64::new(0),
    work: AtomicPtr::new(std::ptr::null_mut()),
    is_taken: AtomicBool::new(false),
    sleepers: AtomicU32::new(0),
    bed: Mutex::new(()),
    alarm: Condvar::new(),
};

/// Dropping it waits for the workers that joined.
pub struct Offer(());

/// Invites the workers, unless they are helping another thread.
///
/// # Safety
/// `work` stays valid and in place until the result is dropped.
pub unsafe fn offer(work: *const Work<'_>) -> Option<Offer> {
    static START: Once = Once::new();
    if POOL.is_taken.load(Relaxed) || POOL.is_taken.swap(true, Acquire) {
        return None;
    }
    START.call_once(start_workers);
    POOL.work.store(work.cast_mut().cast(), Relaxed);
    POOL.state.fetch_add(OFFER + OPEN, SeqCst);
    if POOL.sleepers.load(SeqCst) > 0 {
        drop(POOL.bed.lock());
        POOL.alarm.notify_all();
    }
    Some(Offer(()))
}

impl Drop for Offer {
    fn drop(&mut self) {
        POOL.state.fetch_and(!OPEN, Relaxed);
        wait_until(|| POOL.state.load(Acquire) & INSIDE == 0);
        POOL.is_taken.store(false, Release);
    }
}

/// Waits for another thread that is at work, more and more cheaply.
pub fn wait_until(is_done: impl Fn() -> bool) {
    for attempt in 0u64.. {
        match attempt {
            _ if is_done() => return,
            ..500 => std::hint::spin_loop(),
            500..2500 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}

fn start_workers() {
    for number in 1..machine::cores() {
        let builder = std::thread::Builder::new().name(format!("ferry-cpu-{number}"));
        if builder.stack_size(stack::large_size()).spawn(move || serve(number)).is_err() {
            break;
        }
    }
}

fn serve(number: u32) -> ! {
    machine::unbind();
    crate::crash::prepare_thread();
    let (patience, mut served) = (machine::patience(), 0);
    loop {
        let state = await_offer(served, patience);
        if POOL.state.compare_exchange(state, state + 1, Acquire, Relaxed).is_ok() {
            // SAFETY: the offer is not dropped while a worker is inside.
            unsafe { (*POOL.work.load(Relaxed))(number) };
            POOL.state.fetch_sub(1, Release);
            served = state / OFFER;
        }
    }
}

/// Returns the state, once it shows an open offer other than `served`.
fn await_offer(served: u64, patience: Duration) -> u64 {
    let (mut since, mut seen) = (Instant::now(), served);
    loop {
        let state = POOL.state.load(Relaxed);
        if state & OPEN != 0 && state / OFFER != served {
            return state;
        }
        if state / OFFER != seen {
            // An offer came and went, so more may follow.
            (since, seen) = (Instant::now(), state / OFFER);
        }
        if since.elapsed() < patience {
            (0..8).for_each(|_| std::hint::spin_loop());
            continue;
        }
        let bed = POOL.bed.lock().unwrap_or_else(PoisonError::into_inner);
        POOL.sleepers.fetch_add(1, SeqCst);
        drop(POOL.alarm.wait_while(bed, |_| POOL.state.load(SeqCst) / OFFER == seen));
        POOL.sleepers.fetch_sub(1, Relaxed);
    }
}
