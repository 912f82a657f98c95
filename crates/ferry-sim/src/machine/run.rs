//! One launch: its limits, the teams that are left, and the workers that take them.

use super::watchdog::Progress;
use super::worker::Worker;
use super::{Machine, Result};
use crate::check::order::{Era, Work};
use crate::check::results::Worth;
use crate::check::stale::Reader;
use crate::memory::Allocation;
use crate::program::{Function, Program};
use crate::{Cause, Description, Error, Finding, Launch, Object, Purpose, host_state, lock};
use ferry_abi::side_table::{Kernel, Parameter, Role};
use ferry_diagnostic::Location;
use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A launch that is over sooner isn't worth other threads.
const ALONE: Duration = Duration::from_micros(50);
/// A kernel that has gone wrong this often is stopped: garbage may keep it in a loop.
const MOST_FAULTS: u64 = 1 << 22;

/// A function, and the allocation that it reads.
type Guesser = (Option<u32>, u64);

pub struct Run<'a> {
    pub(super) machine: &'a Machine,
    pub(super) program: &'a Program,
    pub(super) entry: usize,
    pub(super) launch: &'a Launch<'a>,
    /// What the side table says of the kernel.
    pub(super) known: Option<&'a Kernel>,
    /// Counts from 1.
    pub(super) number: u64,
    /// Only where races are checked.
    pub(super) era: Option<Arc<Era>>,
    pub(super) threads: u32,
    /// The allocations of the flags by which teams claim slots, and of the slots. A slot is its
    /// team's own, and handing it on must not order all that the two teams do.
    pub(super) slot_flags: Option<u64>,
    pub(super) slots: Option<u64>,
    /// Those of its reductions, which the next launch may get too.
    scratch: [Option<u64>; 2],
    pub(super) worth: Worth,
    /// The copies of host memory that it has written to.
    pub(super) outputs: Mutex<Vec<u64>>,
    /// A constructor or destructor works on the device's own objects, beside the host's.
    pub(super) is_region: bool,
    pub(super) progress: Progress,
    /// The races of plain reads with swaps, and the readers that a swap has shown to be guessing.
    suspects: Mutex<Vec<(Guesser, Finding)>>,
    guessers: Mutex<HashSet<Guesser>>,
    teams: u64,
    started: AtomicU64,
    /// How many more teams may be resident.
    vacancies: AtomicU64,
    faults: AtomicU64,
    stopped: AtomicBool,
    failure: Mutex<Option<Error>>,
}

impl<'a> Run<'a> {
    pub fn launch(
        machine: &'a Machine,
        program: &'a Arc<Program>,
        entry: usize,
        launch: &'a Launch<'a>,
    ) -> Result {
        let (grid, block) = (launch.grid, launch.block);
        let work = Work::Kernel { program: program.clone(), entry, grid, block };
        let (number, era) = machine.begin(work, launch.job);
        for &address in launch.job.iter().flat_map(|job| &job.held) {
            // Who else keeps an allocation that a kernel's own job made is not known.
            if let Some((allocation, _)) = machine.memory.range(address, 1) {
                let own = launch.job.map(|job| job.number);
                lock(&allocation.tenure).maker.take_if(|maker| Some(*maker) == own);
            }
        }
        let known = program.functions[entry].kernel.map(|at| &program.table.kernels[at]);
        let roles = known.map_or(&[][..], |kernel| &kernel.parameters);
        let parameter =
            |role| launch.parameters.get(roles.iter().position(|&known| known == role)?).copied();
        let threads = launch.block.iter().product();
        let run = Self {
            machine,
            program,
            entry,
            launch,
            known,
            number,
            era,
            threads,
            slot_flags: parameter(Parameter::SlotFlags),
            slots: parameter(Parameter::Slots),
            scratch: [Parameter::ReductionScratch, Parameter::ReductionCounter].map(parameter),
            worth: Worth::default(),
            outputs: Mutex::default(),
            is_region: known.is_none_or(|kernel| kernel.role == Role::Region),
            progress: Progress::default(),
            suspects: Mutex::default(),
            guessers: Mutex::default(),
            teams: launch.grid.iter().map(|&extent| u64::from(extent)).product(),
            started: 0.into(),
            vacancies: u64::from(machine.options.limits.resident_teams(threads)).into(),
            faults: 0.into(),
            stopped: false.into(),
            failure: Mutex::new(None),
        };
        for lost in known
            .iter()
            .filter(|_| machine.options.checks.stale)
            .flat_map(|kernel| &kernel.lost_results)
        {
            let description = Description { name: lost.text.clone(), ..Description::default() };
            let object = Object { start: 0, bytes: 0, purpose: Purpose::Stack, description };
            let finding = Finding::new(
                Cause::Lost,
                format!("what the kernel writes to {object} can't reach the host"),
            );
            run.report(
                finding.label(&lost.location, "this writes the kernel's own copy").about(&object),
            );
        }
        machine.running.fetch_add(1, Relaxed);
        machine.waiting_teams.fetch_add(run.teams, Relaxed);
        run.spread();
        machine.waiting_teams.fetch_sub(run.teams - run.started.load(Relaxed), Relaxed);
        machine.running.fetch_sub(1, Relaxed);
        let (suspects, guesses) = (std::mem::take(&mut *lock(&run.suspects)), lock(&run.guessers));
        suspects.into_iter().filter(|it| !guesses.contains(&it.0)).for_each(|it| run.report(it.1));
        let outdates_host = run.is_region && host_state::is_enabled();
        for (output, _) in lock(&run.outputs).iter().filter_map(|&at| machine.memory.range(at, 1)) {
            output
                .mirror
                .get()
                .into_iter()
                .for_each(|mirror| mirror.settle(&output, outdates_host));
        }
        if let Some(era) = &run.era {
            machine.timeline.end(era);
        }
        if machine.options.count {
            machine.ledger.add(&run.kernel().name, 1, std::iter::empty());
        }
        lock(&run.failure).take().map_or(Ok(()), Err)
    }

    fn spread(&self) {
        if self.teams == 1 || self.machine.cores == 1 {
            return Worker::new(self).work(self, &mut || ());
        }
        std::thread::scope(|scope| {
            let mut alone_since = Some(Instant::now());
            Worker::new(self).work(self, &mut || {
                if alone_since.take_if(|start| start.elapsed() > ALONE).is_none() {
                    return;
                }
                let wanted =
                    (self.teams - self.started.load(Relaxed)).min(self.vacancies.load(Relaxed));
                for _ in 0..wanted.min(self.machine.cores as u64 - 1) {
                    // Without another thread, this one does all the work.
                    let helper = std::thread::Builder::new().name("ferry-sim".into());
                    let _ = helper.spawn_scoped(scope, || Worker::new(self).work(self, &mut || ()));
                }
            });
        });
    }

    /// The next team, if there is one and the GPU has room for it.
    pub(super) fn admit(&self) -> Option<u64> {
        self.vacancies.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).ok()?;
        let next = |count| (count < self.teams).then_some(count + 1);
        let Ok(position) = self.started.fetch_update(Relaxed, Relaxed, next) else {
            self.retire();
            return None;
        };
        self.machine.waiting_teams.fetch_sub(1, Relaxed);
        let Some(seed) = self.machine.options.seed else { return Some(position) };
        // A prime that is larger than any extent of a grid divides no number of teams.
        const PRIME: u128 = (1 << 61) - 1;
        let shift = u128::from(scatter(seed ^ self.number));
        Some(((u128::from(position) * PRIME + shift) % u128::from(self.teams)) as u64)
    }

    pub(super) fn retire(&self) {
        self.vacancies.fetch_add(1, Relaxed);
    }

    pub(super) fn stop(&self, error: Error) {
        lock(&self.failure).get_or_insert(error);
        self.stopped.store(true, Relaxed);
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    pub(super) fn count_faults(&self, count: u64) -> Result {
        if self.faults.fetch_add(count, Relaxed) < MOST_FAULTS {
            Ok(())
        } else {
            Err(Error::Stopped)
        }
    }

    #[inline(always)]
    pub(super) fn holds(&self, allocation: &Allocation, address: Option<u64>) -> bool {
        address.is_some_and(|address| allocation.object.contains(address, 1))
    }

    /// Whether it is memory that serves Ferry's own code.
    pub(super) fn is_scratch(&self, allocation: &Allocation) -> bool {
        let mut all = self.scratch.into_iter().chain([self.slots, self.slot_flags]);
        all.any(|address| self.holds(allocation, address))
    }

    #[inline(always)]
    pub(super) fn reader(&self) -> Reader<'_> {
        Reader { launch: self.number, worth: &self.worth }
    }

    pub(super) fn kernel(&self) -> &'a Function {
        &self.program.functions[self.entry]
    }

    pub(super) fn shape(&self) -> [[u32; 3]; 2] {
        [self.launch.grid, self.launch.block]
    }

    pub(super) fn location(&self, place: u32) -> &'a Location {
        self.program.location(place, &self.kernel().location)
    }

    /// Reports a race at the end, unless its read turns out to be a guess.
    pub(super) fn suspect(&self, read: u32, allocation: &Allocation, finding: Finding) {
        lock(&self.suspects).push((self.guesser(read, allocation), finding));
    }

    pub(super) fn excuse(&self, read: u32, allocation: &Allocation) {
        lock(&self.guessers).insert(self.guesser(read, allocation));
    }

    fn guesser(&self, read: u32, allocation: &Allocation) -> Guesser {
        (self.program.sites.get(read as usize).map(|site| site.function), allocation.base)
    }

    pub(super) fn report(&self, finding: Finding) {
        let kernel = self.kernel();
        self.machine.findings.add(match kernel.location.line {
            0 => finding.note(format!("in the kernel `{}`", kernel.name)),
            _ => finding.in_kernel(&kernel.location),
        });
    }
}

pub fn coordinates(index: u64, [x, y, _]: [u32; 3]) -> [u64; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [index % x, index / x % y, index / x / y]
}

pub fn who([grid, block]: [[u32; 3]; 2], team: u64, thread: u32) -> String {
    let name = |index, extents: [u32; 3]| match (coordinates(index, extents), extents) {
        (_, [_, 1, 1]) => index.to_string(),
        ([x, y, _], [_, _, 1]) => format!("({x}, {y})"),
        ([x, y, z], _) => format!("({x}, {y}, {z})"),
    };
    format!("thread {} of team {}", name(thread.into(), block), name(team, grid))
}

/// SplitMix64's mixing function.
pub fn scatter(mut value: u64) -> u64 {
    value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
