//! The simulated GPU, as its host sees it.

use crate::address::FUNCTIONS;
use crate::check::jobs::{self, Job};
use crate::check::order::Work;
use crate::check::race::Kind;
use crate::check::results::{self, Suspicion, Worth};
use crate::check::stale::Mirror;
use crate::check::unset;
use crate::machine::{Machine, Run};
use crate::memory::{Allocation, Nearest, host};
use crate::program::{Function, Program};
use crate::{Cause, Description, Finding, KernelCounters, Limits, Object, Options, Purpose};
use crate::{host_state, is_device_address, lock};
use ferry_abi::isa::Isa;
use ferry_abi::side_table::SideTable;
use ferry_diagnostic::{Diagnostic, Location};
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// The addresses that a module has for its functions.
const CODE_BYTES: u64 = 1 << 24;
const PAGE: u64 = 4096;
const MAX_PARAMETER_BYTES: u64 = 4096;

/// One GPU. Any thread may call it; every call has finished its work when it returns.
pub struct Gpu {
    machine: Machine,
    modules: AtomicU64,
    /// Those that the end of the program will decide.
    suspicions: Mutex<Vec<Suspicion>>,
}

/// Loaded PTX.
#[derive(Clone)]
pub struct Module(Arc<Program>);

/// An entry of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    program: Arc<Program>,
    entry: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u64,
    /// One word for each parameter; a parameter of more than 8 bytes takes as many as it fills.
    pub parameters: &'a [u64],
    /// Each thread's stack, for a kernel that has no [`Kernel::stack_bytes`].
    pub stack_bytes: Option<u64>,
    /// `None` says that every job so far is ordered before all that is to come.
    pub job: Option<&'a Job>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("line {line} of the PTX: {message}")]
    Ptx { line: u32, message: String },
    #[error("the simulated GPU has no room for {0} more bytes")]
    OutOfMemory(u64),
    /// A copy or a release of what is not an allocation. A finding says more.
    #[error("{0:#x} is not the address of that much device memory")]
    InvalidAddress(u64),
    #[error("{0}")]
    InvalidLaunch(String),
    /// The kernel stopped itself, with a failed assertion or a trap.
    #[error("{}", .0.message)]
    Trap(Box<Diagnostic>),
    /// The kernel could not go on. [`Gpu::take_findings`] says why.
    #[error("the kernel was stopped")]
    Stopped,
}

impl Gpu {
    pub fn new(options: Options) -> Self {
        Self { machine: Machine::new(options), modules: 0.into(), suspicions: Mutex::default() }
    }

    pub fn limits(&self) -> &Limits {
        &self.machine.options.limits
    }

    /// Takes the place of [`Limits::heap_bytes`].
    pub fn resize_heap(&self, bytes: u64) {
        self.machine.memory.resize_heap(bytes);
    }

    /// Lets kernels use the host's memory, unchecked.
    pub fn share_host_memory(&self) {
        self.machine.shares_host_memory.store(true, Relaxed);
    }

    /// Returns the address of uninitialised memory. Ask for exact sizes, and pool nothing.
    pub fn allocate(&self, bytes: u64, description: Description) -> Result<u64, Error> {
        let host = description.host;
        let allocation = self.machine.memory.allocate(bytes, description, Purpose::Allocation)?;
        let address = allocation.object.start;
        host.into_iter().for_each(|host| self.mirror(address, host));
        Ok(address)
    }

    /// Says that the allocation or variable at `address` is a copy of the host's at `host`.
    pub fn mirror(&self, address: u64, host: u64) {
        if let Some((allocation, offset @ 0..8)) = self.machine.memory.range(address, 1)
            && let Some(mirror) = self.mirror_of(&allocation)
        {
            mirror.associate(&allocation, offset..allocation.length(), Some(host));
            if allocation.object.purpose != Purpose::Allocation {
                mirror.initialised(&allocation);
            }
        }
    }

    /// Says what a range is a copy of from now on.
    pub fn associate(&self, address: u64, bytes: u64, host: Option<u64>) {
        if let Some((allocation, offset)) = self.machine.memory.range(address, bytes)
            && allocation.object.purpose == Purpose::Allocation
            && allocation.object.description.host.is_none()
            && let Some(mirror) = self.mirror_of(&allocation)
        {
            mirror.associate(&allocation, offset..offset + bytes as usize, host);
        }
    }

    fn mirror_of<'a>(&self, allocation: &'a Allocation) -> Option<&'a Mirror> {
        allocation.mirror.get().or_else(|| {
            let new = self.machine.options.checks.stale.then(|| Mirror::new(allocation))??;
            Some(allocation.mirror.get_or_init(|| new))
        })
    }

    pub fn free(&self, address: u64, location: Option<Location>) -> Result<(), Error> {
        let Some(allocation) =
            self.machine.memory.release(address, Purpose::Allocation, location.clone())
        else {
            return Err(self.bad_range("a release of", address, 0));
        };
        self.machine.heirlooms.leave(&allocation, &self.machine.timeline);
        let location = location.unwrap_or_default();
        host_state::note_release(&allocation.object, &location);
        self.judge_results(&allocation, Some(&location));
        Ok(())
    }

    /// Says that `job` has made the allocation at `address`.
    pub fn made_by(&self, address: u64, job: &Job) {
        if let Some((allocation, _)) = self.machine.memory.range(address, 1) {
            lock(&allocation.tenure).made_by(job);
            self.machine.heirlooms.inherit(&allocation, job);
        }
    }

    /// Says that more than one construct keeps the allocation at `address` alive.
    pub fn share(&self, address: u64) {
        if let Some((allocation, _)) = self.machine.memory.range(address, 1) {
            lock(&allocation.tenure).is_shared = true;
        }
    }

    /// The host memory that a copy of a range would change.
    pub fn results_in(&self, address: u64, bytes: u64) -> Vec<Range<u64>> {
        let Some((allocation, offset)) = self.machine.memory.range(address, bytes) else {
            return Vec::new();
        };
        let Some(mirror) = allocation.mirror.get() else { return Vec::new() };
        let parts = mirror.written_parts(offset..offset + bytes as usize);
        parts.into_iter().flat_map(|part| mirror.originals(part)).collect()
    }

    /// The allocations that are copies of host memory.
    pub fn copies(&self) -> Vec<Object> {
        let all = self.machine.memory.all();
        all.iter().map(|it| it.object.clone()).filter(|it| it.description.host.is_some()).collect()
    }

    /// Says that `job` is about to free the allocation at `address`.
    pub fn will_free(&self, address: u64, job: &Job, place: &Location) {
        let allocation = self.machine.memory.range(address, 1);
        let race = allocation.and_then(|(allocation, _)| jobs::release(&allocation, job, place));
        race.into_iter().for_each(|race| self.add(race));
    }

    /// Says that a range is about to be copied from or to the host memory that it mirrors. With a
    /// `job`, the copy is checked for races. It fails if the host lacks some of that memory.
    pub fn will_copy(
        &self,
        (address, bytes): (u64, u64),
        direction: Direction,
        place: &Location,
        job: Option<&Job>,
    ) -> Result<(), Error> {
        let Some((allocation, offset)) = self.machine.memory.range(address, bytes) else {
            return Ok(());
        };
        let (range, object) = (offset..offset + bytes as usize, &allocation.object);
        if let Some(finding) = host_overrun(object, address + bytes) {
            self.add(finding);
            return Err(Error::Stopped);
        }
        if job.is_some()
            && let (_, Some(era)) = self.machine.begin(Work::Copy(place.clone()), job)
        {
            let kind = if direction == Direction::ToDevice { Kind::Write } else { Kind::Read };
            let timeline = &self.machine.timeline;
            let race = jobs::check_copy(timeline, &era, &allocation, range.clone(), kind);
            race.into_iter().for_each(|race| self.add(race));
            timeline.end(&era);
        }
        let Some(mirror) = allocation.mirror.get() else { return Ok(()) };
        if direction == Direction::ToDevice {
            mirror.will_receive(&allocation, &range);
            mirror.unfetched(range).next().inspect(|_| mirror.results.replaced(place));
        } else if let Some(offset) = mirror.reverted(&allocation, range) {
            let message = format!("a copy from the device undoes the host's change to {object}");
            let byte = (allocation.base + offset as u64).saturating_sub(object.start);
            let finding = Finding::new(Cause::Reverted, message)
                .label(place, "copied back here")
                .note(format!("the first change is near byte {byte}, which no kernel has written"));
            self.add(match object.description.location.as_ref() == Some(place) {
                true => Finding { object: Some(object.clone()), ..finding },
                false => finding.about(object),
            });
        }
        Ok(())
    }

    /// Says that the program is ending, so that the results in modules' variables which are unread will
    /// stay so.
    pub fn finish_variables(&self) {
        let mut left = self.machine.memory.all();
        left.retain(|it| it.object.purpose != Purpose::Allocation);
        left.iter().for_each(|variable| self.judge_results(variable, None));
    }

    /// Likewise for all other results.
    pub fn finish(&self) {
        let mut left = self.machine.memory.all();
        left.retain(|it| it.object.purpose == Purpose::Allocation);
        left.iter().for_each(|allocation| self.judge_results(allocation, None));
        for Suspicion { finding, unless } in std::mem::take(&mut *lock(&self.suspicions)) {
            if !unless.iter().any(Worth::is_proven) {
                self.add(finding);
            }
        }
    }

    fn judge_results(&self, allocation: &Allocation, end: Option<&Location>) {
        match results::judge(allocation, end) {
            Some(Suspicion { finding, unless }) if unless.is_empty() => self.add(finding),
            Some(new) => {
                let mut all = lock(&self.suspicions);
                all.retain(|old| !old.finding.repeats(&new.finding));
                all.push(new);
            }
            None => {}
        }
    }

    /// Copies to the GPU.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let (allocation, offset) = self.range("a copy to", address, bytes.len() as u64)?;
        allocation.data.write(offset, bytes);
        allocation.define(offset, bytes.len());
        unset::mark(&allocation, offset..offset + bytes.len());
        if let Some(mirror) = allocation.mirror.get() {
            mirror.copied(&allocation, offset..offset + bytes.len(), Some(bytes.as_ptr() as u64));
        }
        Ok(())
    }

    /// Copies from the GPU.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let (allocation, offset) = self.range("a copy from", address, bytes.len() as u64)?;
        allocation.data.read(offset, bytes);
        for finding in self.machine.first_reads.check_result(&allocation, offset, bytes.len()) {
            self.add(finding);
        }
        allocation.mirror.get().inspect(|mirror| mirror.fetched(offset..offset + bytes.len()));
        Ok(())
    }

    /// Says that what was read from a range has now reached the host memory that it mirrors.
    pub fn synchronised(&self, address: u64, bytes: u64) {
        if let Some((allocation, offset)) = self.machine.memory.range(address, bytes)
            && let Some(mirror) = allocation.mirror.get()
        {
            let range = offset..offset + bytes as usize;
            mirror.originals(range.clone()).for_each(host_state::refresh);
            mirror.copied(&allocation, range, None);
        }
    }

    /// Copies within the GPU.
    pub fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<(), Error> {
        let ((target, to), (source, from)) =
            (self.range("a copy to", to, bytes)?, self.range("a copy from", from, bytes)?);
        let length = bytes as usize;
        target.data.copy_from(to, &source.data, from, length);
        if let (Some(target), Some(source)) = (&target.definedness, &source.definedness) {
            target.copy_from(to, source, from, length);
        }
        source.mirror.get().inspect(|mirror| mirror.fetched(from..from + length));
        target.mirror.get().inspect(|mirror| mirror.overwritten(to..to + length));
        Ok(())
    }

    pub fn fill(&self, address: u64, value: u8, bytes: u64) -> Result<(), Error> {
        let (allocation, offset) = self.range("a write to", address, bytes)?;
        allocation.data.fill(offset, bytes as usize, value);
        allocation.define(offset, bytes as usize);
        allocation.mirror.get().inspect(|it| it.overwritten(offset..offset + bytes as usize));
        Ok(())
    }

    /// Where a library of the host's can reach a range, as a GPU-aware MPI does. It may do so until the
    /// memory is freed. Without a size, it may use the rest of the allocation.
    pub fn lend(
        &self,
        address: u64,
        bytes: Option<u64>,
        reads: bool,
        writes: bool,
    ) -> Result<*mut u8, Error> {
        let (allocation, offset) = self.range("a message of", address, bytes.unwrap_or(0))?;
        let rest = (allocation.object.start + allocation.object.bytes).saturating_sub(address);
        let (length, mirror) = (bytes.unwrap_or(rest) as usize, allocation.mirror.get());
        if reads {
            mirror.inspect(|it| it.fetched(offset..offset + length));
        }
        if writes {
            allocation.define(offset, length);
            mirror.inspect(|it| it.overwritten(offset..offset + length));
        }
        Ok(allocation.data.at(offset, length))
    }

    /// Whether a range lies within one allocation that the host can reach.
    pub fn holds(&self, address: u64, bytes: u64) -> bool {
        self.reachable(address, bytes).is_some()
    }

    fn reachable(&self, address: u64, bytes: u64) -> Option<(Arc<Allocation>, usize)> {
        self.machine.memory.range(address, bytes).filter(|it| it.0.object.purpose != Purpose::Heap)
    }

    /// The allocation, live or freed, that an address is in or near.
    pub fn object_at(&self, address: u64) -> Option<Object> {
        self.machine
            .memory
            .nearest(address)
            .map(|(Nearest::Live(object) | Nearest::Freed(object, _))| object)
    }

    /// Parses `ptx` and gives its variables their memory. `table` serves the checkers only.
    pub fn load(&self, ptx: &str, table: Option<&SideTable>) -> Result<Module, Error> {
        let offset =
            self.modules.fetch_add(1, Relaxed) * CODE_BYTES % (FUNCTIONS.end - FUNCTIONS.start);
        let table = table.cloned().unwrap_or_default();
        Ok(Module(Arc::new(Program::load(
            ptx,
            table,
            FUNCTIONS.start + offset,
            &self.machine.memory,
            !self.machine.options.count,
        )?)))
    }

    /// Frees the module's variables.
    pub fn unload(&self, module: &Module) {
        module.0.unload(&self.machine.memory);
    }

    /// Says whether a GPU would accept the launch.
    pub fn validate(&self, kernel: &Kernel, launch: &Launch) -> Result<(), Error> {
        let (function, limits, Launch { grid, block, .. }) =
            (kernel.function(), self.limits(), *launch);
        let fits = |extents: [u32; 3], most: [u32; 3]| {
            (0..3).all(|axis| (1..=most[axis]).contains(&extents[axis]))
        };
        let shared_bytes = kernel.shared_bytes().saturating_add(launch.dynamic_shared_bytes);
        let stack_bytes = kernel.stack_bytes().max(launch.stack_bytes).unwrap_or(0);
        let problem = if !fits(grid, limits.grid) {
            format!("a grid of {grid:?} teams")
        } else if !fits(block, limits.block)
            || block.iter().product::<u32>() > kernel.max_threads().min(limits.threads_per_team)
            || function.required_block.is_some_and(|required| required != block)
        {
            format!("teams of {block:?} threads")
        } else if shared_bytes > limits.shared_bytes_per_team {
            format!("{shared_bytes} bytes of shared memory")
        } else if stack_bytes > limits.reserved_stack_bytes.min(limits.stack_bytes) {
            format!(
                "{stack_bytes} bytes of stack, which a GPU reserves for every thread it can hold"
            )
        } else if launch.parameters.len() != function.parameter_registers
            || function.parameter_bytes.iter().sum::<u64>() > MAX_PARAMETER_BYTES
        {
            format!("{} words of parameters", launch.parameters.len())
        } else {
            return Ok(());
        };
        Err(Error::InvalidLaunch(format!("`{}` can't be launched with {problem}", function.name)))
    }

    /// Runs a kernel to its end. What it prints goes to C's `stdout`. It may succeed and yet
    /// leave findings.
    pub fn launch(&self, kernel: &Kernel, launch: &Launch) -> Result<(), Error> {
        self.validate(kernel, launch)?;
        Run::launch(&self.machine, &kernel.program, kernel.entry, launch)
    }

    /// How many teams of the running kernels have yet to start.
    pub fn waiting_teams(&self) -> u64 {
        self.machine.waiting_teams.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// The findings since the last call, of launches, copies and releases. Repeats are left out.
    pub fn take_findings(&self) -> Vec<Finding> {
        self.machine.findings.take()
    }

    /// The counts so far, if [`Options::count`] is set.
    pub fn counters(&self) -> Vec<KernelCounters> {
        self.machine.ledger.kernels()
    }

    /// After an error, data that is missing or unread is probably its effect.
    fn add(&self, finding: Finding) {
        if finding.diagnostic.is_error() || !self.machine.findings.has_error() {
            self.machine.findings.add(finding);
        }
    }

    fn range(
        &self,
        action: &str,
        address: u64,
        bytes: u64,
    ) -> Result<(Arc<Allocation>, usize), Error> {
        self.reachable(address, bytes).ok_or_else(|| self.bad_range(action, address, bytes))
    }

    fn bad_range(&self, action: &str, address: u64, bytes: u64) -> Error {
        self.add(match self.machine.memory.nearest(address) {
            Some(Nearest::Freed(object, location)) => {
                let finding =
                    Finding::new(Cause::Freed, format!("{action} {object}, which has been freed"));
                finding.label(&location.unwrap_or_default(), "freed here").about(&object)
            }
            Some(Nearest::Live(object)) if object.purpose == Purpose::Heap => {
                let message = format!("{action} {object}, which only kernels can reach");
                Finding::new(Cause::DeviceHeap, message).about(&object)
            }
            Some(Nearest::Live(object)) => {
                let part = object.part(address, 1);
                let message = match bytes {
                    0 => format!("{action} {part}, which is not where an allocation starts"),
                    _ => format!("{action} {part} has {bytes} bytes, which don't fit"),
                };
                Finding::new(Cause::OutOfBounds, message).about(&object).note(object.extent(1))
            }
            None if address != 0 && !is_device_address(address) => Finding::new(
                Cause::HostOperand,
                format!("{action} {address:#x} on the device, but that is a host address"),
            ),
            None => Finding::new(
                Cause::WildAddress,
                format!("{action} {address:#x}, where the device has no memory"),
            ),
        });
        Error::InvalidAddress(address)
    }
}

/// Judges a copy up to the device's address `end` by whether the host has memory there.
fn host_overrun(object: &Object, end: u64) -> Option<Finding> {
    let first = object.description.host?;
    let last = first + (end - object.start).checked_sub(1)?;
    let is_readable = |address| host::read(address, &mut [0]);
    (first / PAGE != last / PAGE && !is_readable(last) && is_readable(first)).then(|| {
        let message = format!("{object} goes past the end of the host's allocation");
        Finding::new(Cause::LongSection, message)
            .about(object)
            .note(format!("the copy ends at {last:#x}, where the host has no memory"))
    })
}

impl Module {
    /// What its header states.
    pub fn isa(&self) -> Isa {
        self.0.isa
    }

    pub fn kernel(&self, symbol: &str) -> Option<Kernel> {
        Some(Kernel { program: self.0.clone(), entry: *self.0.entries.get(symbol)? })
    }

    /// The address and size of a `.global` or `.const` variable.
    pub fn global(&self, symbol: &str) -> Option<(u64, u64)> {
        self.0.globals.get(symbol).copied()
    }
}

impl Kernel {
    /// The largest team that it may be launched with.
    pub fn max_threads(&self) -> u32 {
        self.declared_max_threads().map_or(1024, |most| most.min(1024))
    }

    /// The bound on its teams that the PTX states.
    pub fn declared_max_threads(&self) -> Option<u32> {
        let Function { max_threads, required_block, .. } = *self.function();
        let required =
            required_block.and_then(|block| block.into_iter().reduce(u32::saturating_mul));
        max_threads.or(required)
    }

    /// The size of each parameter.
    pub fn parameter_bytes(&self) -> &[u64] {
        &self.function().parameter_bytes
    }

    /// The most stack that a thread can need, unless only a run can tell.
    pub fn stack_bytes(&self) -> Option<u64> {
        self.function().deepest_stack
    }

    /// The size of its static shared memory.
    pub fn shared_bytes(&self) -> u64 {
        self.function().shared_bytes
    }

    fn function(&self) -> &Function {
        &self.program.functions[self.entry]
    }
}
