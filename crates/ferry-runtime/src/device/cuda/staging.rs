//! Large copies, through pinned buffers that several threads fill or drain.
//!
//! The driver stages pageable memory too, but on one thread, which is slower than the bus.

use super::driver::{Driver, Handle, Result};
use crate::device::DeviceAddress;
use std::sync::{Mutex, MutexGuard};
use std::thread;

const BUFFER_BYTES: usize = 1 << 20;
/// Less than this doesn't pay for starting a thread.
const FEWEST_BYTES_FOR_A_LANE: usize = 4 * BUFFER_BYTES;
const MOST_LANES: usize = 8;
/// Pinning the buffers takes about as long as the driver needs to copy this much.
const BYTES_BEFORE_PINNING: usize = 128 << 20;

pub struct Staging {
    context: Handle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The total of the large copies so far.
    bytes: usize,
    /// Empty if the driver refused them.
    lanes: Option<Vec<Lane>>,
}

/// One thread's equipment. The bus works on one buffer, and the thread on the other.
struct Lane {
    stream: Handle,
    buffers: [&'static mut [u8]; 2],
}

/// The lanes, reserved for one copy.
pub struct Claim<'a> {
    driver: &'a Driver,
    context: Handle,
    state: MutexGuard<'a, State>,
    /// The bytes that each lane moves.
    share: usize,
}

impl Staging {
    pub fn new(context: Handle) -> Self {
        Self { context, state: Mutex::default() }
    }

    /// `None` if the driver's own copy is as good.
    pub fn claim<'a>(&'a self, driver: &'a Driver, host: &[u8]) -> Option<Claim<'a>> {
        let useful = host.len() / FEWEST_BYTES_FOR_A_LANE;
        if useful < 2 || driver.is_pinned(host) {
            return None;
        }
        let mut state = self.state.try_lock().ok()?;
        state.bytes = state.bytes.saturating_add(host.len());
        if state.bytes < BYTES_BEFORE_PINNING {
            return None;
        }
        let lanes = state.lanes.get_or_insert_with(|| open_lanes(driver).unwrap_or_default());
        let count = Some(lanes.len().min(useful)).filter(|&count| count > 0)?;
        let share = host.len().div_ceil(count).next_multiple_of(BUFFER_BYTES);
        Some(Claim { driver, context: self.context, state, share })
    }
}

fn open_lanes(driver: &Driver) -> Result<Vec<Lane>> {
    let count = thread::available_parallelism().map_or(1, usize::from).min(MOST_LANES);
    if count == 1 {
        return Ok(Vec::new());
    }
    let memory = driver.allocate_pinned(2 * BUFFER_BYTES * count)?;
    let lane = |both: &'static mut [u8]| {
        let buffers = both.split_at_mut(BUFFER_BYTES).into();
        Ok(Lane { stream: driver.create_stream()?, buffers })
    };
    memory.chunks_mut(2 * BUFFER_BYTES).map(lane).collect()
}

impl Claim<'_> {
    pub fn copy_to_device(self, to: DeviceAddress, from: &[u8]) -> Result<()> {
        let parts = (to..).step_by(self.share).zip(from.chunks(self.share));
        self.run(parts, |lane, driver, (to, from)| lane.send(driver, to, from))
    }

    pub fn copy_from_device(self, to: &mut [u8], from: DeviceAddress) -> Result<()> {
        let parts = to.chunks_mut(self.share).zip((from..).step_by(self.share));
        self.run(parts, |lane, driver, (to, from)| lane.receive(driver, to, from))
    }

    /// The parts follow the caller's earlier work, and have all arrived on return.
    fn run<Part>(
        mut self,
        parts: impl Iterator<Item = Part> + Send,
        copy: impl Fn(&mut Lane, &Driver, Part) -> Result<()> + Sync,
    ) -> Result<()> {
        let (driver, context, count) = (self.driver, self.context, parts.size_hint().0);
        driver.wait(None)?;
        let jobs = Mutex::new(self.state.lanes.iter_mut().flatten().zip(parts));
        let work = || {
            driver.make_current(context)?;
            let mut jobs = std::iter::from_fn(|| crate::lock(&jobs).next());
            jobs.try_for_each(|(lane, part)| copy(lane, driver, part))
        };
        thread::scope(|scope| {
            // A thread that can't start leaves its part to the others.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..count).filter_map(spawn).collect();
            work()?;
            helpers.into_iter().try_for_each(|it| it.join().expect("a panic aborts the program"))
        })
    }
}

impl Lane {
    fn send(&mut self, driver: &Driver, to: DeviceAddress, from: &[u8]) -> Result<()> {
        for (to, chunk) in (to..).step_by(BUFFER_BYTES).zip(from.chunks(BUFFER_BYTES)) {
            let buffer = &mut self.buffers[0][..chunk.len()];
            buffer.copy_from_slice(chunk);
            driver.wait(Some(self.stream))?;
            driver.send_pinned(to, buffer, self.stream)?;
            self.buffers.reverse();
        }
        driver.wait(Some(self.stream))
    }

    fn receive(&mut self, driver: &Driver, to: &mut [u8], from: DeviceAddress) -> Result<()> {
        let mut arrived: &mut [u8] = &mut [];
        for (chunk, from) in to.chunks_mut(BUFFER_BYTES).zip((from..).step_by(BUFFER_BYTES)) {
            driver.receive_pinned(&mut self.buffers[0][..chunk.len()], from, self.stream)?;
            arrived.copy_from_slice(&self.buffers[1][..arrived.len()]);
            driver.wait(Some(self.stream))?;
            self.buffers.reverse();
            arrived = chunk;
        }
        arrived.copy_from_slice(&self.buffers[1][..arrived.len()]);
        Ok(())
    }
}
