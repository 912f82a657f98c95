//! Tells a kernel that will never end from one that is slow.
//!
//! A team is stuck if it comes back to an earlier state while nothing changes memory, or, since a
//! waiting loop may count its rounds, if it does nothing but poll for a long time.

use super::team::Resident;
use super::{Result, Run};
use crate::{Cause, Error, Finding, lock};
use std::collections::{HashSet, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const SUSPICIOUS: Duration = Duration::from_millis(50);
/// The host or another kernel may be about to end the wait.
const CERTAIN: Duration = Duration::from_secs(1);
const HOPELESS: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Progress {
    count: AtomicU64,
    /// For each worker, the count at which it is stuck, or `LEFT`.
    stuck_at: Mutex<Vec<Option<u64>>>,
}

const LEFT: u64 = u64::MAX;

impl Progress {
    pub fn advance(&self) {
        self.count.fetch_add(1, Relaxed);
    }
}

pub struct Watchdog<'a> {
    progress: &'a Progress,
    worker: usize,
    /// The last count, and when it was first seen.
    since: Option<(u64, Instant)>,
    states: HashSet<u64>,
    looping: HashSet<u64>,
}

impl<'a> Watchdog<'a> {
    pub fn new(progress: &'a Progress) -> Self {
        let mut workers = lock(&progress.stuck_at);
        workers.push(None);
        Self {
            progress,
            worker: workers.len() - 1,
            since: None,
            states: <_>::default(),
            looping: <_>::default(),
        }
    }

    /// The first of `residents` has been idle. `is_full` says that no other team can start.
    pub fn watch(
        &mut self,
        run: &Run,
        residents: &VecDeque<Resident>,
        polled: bool,
        is_full: bool,
    ) -> Result {
        let count = self.progress.count.load(Relaxed);
        let Some((_, start)) = self.since.filter(|&(seen, _)| seen == count) else {
            self.since = Some((count, Instant::now()));
            self.states.clear();
            self.looping.clear();
            return Ok(());
        };
        let (idle, resident) = (start.elapsed(), &residents[0]);
        if idle < SUSPICIOUS {
            return Ok(());
        }
        if !self.states.insert(resident.fingerprint()) || (polled && idle > HOPELESS) {
            self.looping.insert(resident.index());
        }
        let limit = if run.machine.running.load(Relaxed) > 1 { HOPELESS } else { CERTAIN };
        if !is_full || idle < limit || self.looping.len() < residents.len() {
            return Ok(());
        }
        let mut workers = lock(&self.progress.stuck_at);
        workers[self.worker] = Some(count);
        if workers.iter().any(|&stuck| stuck != Some(count) && stuck != Some(LEFT)) {
            return Ok(());
        }
        let finding = Finding::new(Cause::Deadlock, "the kernel can never end".into());
        run.report(
            resident
                .describe_waits(run, finding)
                .note("no thread that is running changes memory any more"),
        );
        Err(Error::Stopped)
    }
}

impl Drop for Watchdog<'_> {
    fn drop(&mut self) {
        lock(&self.progress.stuck_at)[self.worker] = Some(LEFT);
    }
}
