//! Times and counts kernels, copies and allocations for `ferry profile`.

use super::Transfer;
use super::arguments::Arguments;
use super::recording::{Files, now};
use super::repeats::Contents;
use super::unread::Watch;
use crate::context::Context;
use crate::device::{Allocation, Result, Shape};
use crate::host::HostRange;
use crate::lock;
use crate::mapping::Direction;
use crate::pool::Block;
use crate::settings::{DeviceKind, SETTINGS};
use crate::text::Text;
use ferry_abi::profile::{Activity, Cost, Subject};
use ferry_abi::side_table::{Kernel, SideTable};
use ferry_diagnostic::{Diagnostic, Location};
use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, Mutex};

/// Smaller things, such as a reduction's result, are not worth advice.
const SMALLEST_JUDGED: usize = 256;
/// The most pieces of storage whose history is kept.
const MAX_HISTORIES: usize = 1 << 16;
/// The simulator's counters are saved this often, for the case of a crash.
const SAVE_NANOSECONDS: u64 = 200_000_000;

pub struct Recorder(Mutex<State>);

struct State {
    files: Files,
    /// By device. `None` where there was no room.
    subjects: HashMap<(u32, Key), Option<usize>>,
    /// By device.
    histories: BTreeMap<(u32, HostRange), History>,
    /// For each size, when a block of it was last freed.
    freed_at: HashMap<usize, u64>,
    /// For each subject that allocates, when it last did.
    allocated_at: HashMap<usize, u64>,
    counters_saved_at: u64,
    arguments: Arguments,
}

/// Tells subjects apart by addresses alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Kernel(usize),
    Copy(Direction, Text, Text),
    Allocation(Text, Text),
}

/// The copies of one piece of host storage.
#[derive(Clone, Copy, Default)]
struct History {
    contents: Contents,
    /// Copies to the host since the last one to the device.
    copies_back: u64,
    /// With the subject and the cost of the copy that is being watched.
    watch: Option<(Watch, usize, Cost)>,
}

#[inline]
pub fn recorder() -> Option<&'static Recorder> {
    static RECORDER: LazyLock<Option<Recorder>> = LazyLock::new(Recorder::start);
    RECORDER.as_ref()
}

impl Recorder {
    fn start() -> Option<Self> {
        let folder = SETTINGS.profile.as_ref()?;
        let complain = |error: &_| {
            let message = format!("no profile can be written in `{}`: {error}", folder.display());
            Diagnostic::warning(message).emit();
        };
        Some(Self(Mutex::new(State {
            files: Files::create(folder).inspect_err(complain).ok()?,
            subjects: HashMap::new(),
            histories: BTreeMap::new(),
            freed_at: HashMap::new(),
            allocated_at: HashMap::new(),
            counters_saved_at: 0,
            arguments: Arguments::default(),
        })))
    }

    pub fn kernel(
        &self,
        context: &Context,
        table: &SideTable,
        kernel: &Kernel,
        run: impl FnOnce() -> Result<Shape>,
    ) -> Result<Shape> {
        let mut state = lock(&self.0);
        let subject =
            state.subject(context, Key::Kernel(std::ptr::from_ref(kernel).addr()), || {
                let variables =
                    kernel.globalized.iter().filter_map(|&i| table.variables.get(i as usize));
                let activity = Activity::Kernel {
                    kernel: Box::new(kernel.clone()),
                    variables: variables.cloned().collect(),
                    parallel_teams: context.device.parallel_teams(),
                };
                (Some(kernel.location.clone()), activity)
            });
        subject.inspect(|&subject| state.files.totals(subject).all.count += 1);
        drop(state);

        let (outcome, start, cost) = measure(0, run);
        let Some(subject) = subject else { return outcome };
        let mut state = lock(&self.0);
        state.files.add_event(subject, start, cost);
        let (totals, shape) =
            (state.files.totals(subject), outcome.as_ref().copied().unwrap_or_default());
        totals.all.nanoseconds += cost.nanoseconds;
        totals.teams = totals.teams.max(shape.teams);
        totals.threads = totals.threads.max(shape.threads.into());
        let is_due = totals.all.count == 1 || now() - state.counters_saved_at > SAVE_NANOSECONDS;
        if is_due || outcome.is_err() {
            state.save_counters(context);
        }
        outcome
    }

    pub fn arguments(&self, kernel: &Kernel, words: &[u64]) {
        let State { arguments, files, .. } = &mut *lock(&self.0);
        if let Some(steady) = arguments.note(kernel, words) {
            // A line that is lost makes a variant that fits fewer launches, which is still right.
            let _ = files.add_arguments(steady);
        }
    }

    pub fn transfer(
        &self,
        context: &Context,
        transfer: &Transfer,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Transfer { direction, name, site, bytes, host, .. } = *transfer;
        let key = host.filter(|_| bytes >= SMALLEST_JUDGED).map(|range| (context.number, range));
        let mut history =
            key.and_then(|key| lock(&self.0).histories.remove(&key)).unwrap_or_default();
        // A copy to the device reads the storage, so only one back can overwrite it unread.
        let watched = history.watch.take().filter(|_| direction == Direction::FromDevice);
        let verdict = watched.map(|(watch, subject, cost)| (watch.is_untouched(), subject, cost));

        let (outcome, start, cost) = measure(bytes, || copy().and_then(|()| context.device.wait()));
        outcome?;
        let is_repeat = key.is_some_and(|(_, range)| history.contents.repeats(range.bytes()));

        let mut state = lock(&self.0);
        if let Some((is_unread, subject, cost)) = verdict {
            let totals = state.files.totals(subject);
            totals.watched += 1;
            totals.unread += if is_unread { cost } else { Cost::default() };
        }
        let subject =
            state.subject(context, Key::Copy(direction, name, site), || match direction {
                Direction::ToDevice => (site.location(), Activity::CopyToDevice(name.to_string())),
                Direction::FromDevice => {
                    (site.location(), Activity::CopyFromDevice(name.to_string()))
                }
            });
        let Some(subject) = subject else { return Ok(()) };
        state.record(subject, start, cost, is_repeat);
        if let Some(key) = key {
            history.advance(direction, key.1, subject, cost);
            insert_history(&mut state.histories, key, history);
        }
        Ok(())
    }

    pub fn allocation(
        &self,
        context: &Context,
        request: &Allocation,
        allocate: impl FnOnce() -> Result<Block>,
    ) -> Result<Block> {
        let Allocation { name, site, size, .. } = *request;
        let (outcome, start, cost) = measure(size, allocate);
        let mut state = lock(&self.0);
        let describe = || (site.location(), Activity::Allocation(name.to_string()));
        if let Some(subject) = state.subject(context, Key::Allocation(name, site), describe) {
            let last = state.allocated_at.insert(subject, start);
            let is_repeat =
                last.zip(state.freed_at.get(&size)).is_some_and(|(last, &freed)| freed > last);
            state.record(subject, start, cost, is_repeat);
        }
        outcome
    }

    pub fn release(&self, size: usize) {
        if size >= SMALLEST_JUDGED {
            let freed_at = &mut lock(&self.0).freed_at;
            if freed_at.len() >= MAX_HISTORIES {
                freed_at.clear();
            }
            freed_at.insert(size, now());
        }
    }

    pub fn unload(&self, context: &Context) {
        let mut state = lock(&self.0);
        state.save_counters(context);
        // The next library to be loaded may have the same addresses.
        state.subjects.clear();
    }
}

impl State {
    fn subject(
        &mut self,
        context: &Context,
        key: Key,
        describe: impl FnOnce() -> (Option<Location>, Activity),
    ) -> Option<usize> {
        *self.subjects.entry((context.number, key)).or_insert_with(|| {
            let (device_kind, device_number) = (context.kind.name().into(), context.number);
            let (location, activity) = describe();
            self.files.add_subject(&Subject { device_kind, device_number, location, activity })
        })
    }

    fn record(&mut self, subject: usize, start: u64, cost: Cost, is_repeat: bool) {
        self.files.add_event(subject, start, cost);
        let totals = self.files.totals(subject);
        totals.all += cost;
        if is_repeat {
            totals.repeated += cost;
        }
    }

    fn save_counters(&mut self, context: &Context) {
        if context.kind == DeviceKind::Sim {
            // The counts that were saved last stay, and the program's own work goes on.
            let _ = self.files.save_counters(context.number, &context.device.counters());
        }
        self.counters_saved_at = now();
    }
}

impl History {
    /// Watching takes system calls that walk the process's pages, so it grows ever rarer.
    fn advance(&mut self, direction: Direction, range: HostRange, subject: usize, cost: Cost) {
        self.copies_back =
            if direction == Direction::FromDevice { self.copies_back + 1 } else { 0 };
        let is_chosen = |number: u64| number.saturating_sub(1).is_power_of_two();
        if is_chosen(self.copies_back) {
            self.watch = Watch::begin(range).map(|watch| (watch, subject, cost));
        }
    }
}

fn insert_history(
    histories: &mut BTreeMap<(u32, HostRange), History>,
    key: (u32, HostRange),
    history: History,
) {
    if histories.len() >= MAX_HISTORIES {
        histories.clear();
    }
    histories.insert(key, history);
}

/// Returns the outcome of `work`, when it started, and its cost.
fn measure<T>(bytes: usize, work: impl FnOnce() -> T) -> (T, u64, Cost) {
    let start = now();
    let outcome = work();
    (outcome, start, Cost { count: 1, bytes: bytes as u64, nanoseconds: now() - start })
}
