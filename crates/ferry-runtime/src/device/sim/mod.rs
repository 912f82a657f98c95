//! The `sim` device: runs an image's PTX on the simulator, and reports what its checkers find.

mod advice;
mod ending;
pub(crate) mod host;
mod progress;
pub mod shapes;
pub mod stacks;
mod tasks;
pub mod tool;
pub mod verdict;

use super::gpu::{self, Function, Grid, Launcher};
use super::{
    Allocation, Device, DeviceAddress, DeviceError, Launch, LoadedImage, Note, Result, Shape,
};
use crate::host::HostRange;
use crate::image::Image;
use crate::lock;
use crate::mapping::Direction;
use crate::settings::{DeviceKind, SETTINGS};
use crate::text::Text;
use advice::Unmapped;
use ferry_abi::check::Use;
use ferry_abi::counters::KernelCounters;
use ferry_abi::side_table::ADDRESS_TABLE;
use ferry_diagnostic::{Diagnostic, Location};
use ferry_sim::{Checks, Description, Error, Gpu, Job, Limits, Options, host_state};
use progress::Progress;
use std::cell::RefCell;
use std::sync::{Arc, Mutex};

static GPUS: Mutex<Vec<Arc<Gpu>>> = Mutex::new(Vec::new());

thread_local! {
    /// The pointers of this thread's construct for which no mapping was found.
    static UNMAPPED: RefCell<Vec<Unmapped>> = const { RefCell::new(Vec::new()) };
    /// The allocations that it holds a reference to.
    static HELD: RefCell<Vec<DeviceAddress>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
pub struct SimDevice {
    gpu: Arc<Gpu>,
    launcher: Arc<Launcher>,
    progress: Progress,
}

struct SimImage {
    device: SimDevice,
    image: Arc<Image>,
    module: ferry_sim::Module,
}

struct SimFunction<'a> {
    device: &'a SimDevice,
    kernel: ferry_sim::Kernel,
    location: &'a Location,
    stack_bytes: Option<u64>,
}

impl SimDevice {
    pub fn new() -> Result<Self> {
        let (count, usual) = (SETTINGS.profile.is_some(), Limits::default());
        let limits = Limits {
            // Whoever sets the size vouches for the card's memory.
            reserved_stack_bytes: usual
                .reserved_stack_bytes
                .max(SETTINGS.stack_bytes.unwrap_or(0) as u64),
            heap_bytes: SETTINGS.heap_bytes.unwrap_or(gpu::HEAP_BYTES) as u64,
            ..usual
        };
        let gpu =
            Arc::new(Gpu::new(Options { checks: checks(), seed: SETTINGS.seed, count, limits }));
        verdict::open();
        lock(&GPUS).push(gpu.clone());
        host::watch();
        let launcher = Launcher::new(gpu.limits().multiprocessors);
        Ok(Self { progress: Progress::show(&gpu), gpu, launcher: Arc::new(launcher) })
    }

    /// Reports the findings of a call. The program goes on if the call could.
    fn report<T>(&self, outcome: Result<T, Error>) -> Result<T> {
        for finding in self.gpu.take_findings() {
            let unmapped = UNMAPPED.try_with(|list| list.borrow().clone()).unwrap_or_default();
            verdict::report(advice::advise(finding, &unmapped, &tool::callers()));
        }
        outcome.map_err(|error| match error {
            Error::OutOfMemory(_) => DeviceError::OutOfMemory,
            Error::Stopped | Error::InvalidAddress(_) => verdict::stop(),
            Error::Trap(diagnostic) if verdict::has_failed() => DeviceError::Finding(diagnostic),
            Error::Trap(diagnostic) => diagnostic.into(),
            other => Diagnostic::error(other.to_string()).into(),
        })
    }
}

impl Device for SimDevice {
    fn allows_pooling(&self) -> bool {
        false
    }

    fn allocate(&self, request: &Allocation) -> Result<DeviceAddress> {
        let description = Description {
            // What a routine allocates has only the routine's name.
            name: Some(request.name.to_string())
                .filter(|name| request.host.is_some() || !name.starts_with("omp_"))
                .unwrap_or_default(),
            location: request.site.location(),
            host: request.host.map(|host| host as u64),
            skipped: request.skipped as u64,
            shape: request
                .host
                .and_then(|host| shapes::take(host.wrapping_sub(request.skipped), request.site)),
            alignment: request.alignment as u64,
            offset: request.offset as u64,
            callers: tool::callers(),
        };
        let address = self.report(self.gpu.allocate(request.size as u64, description))?;
        if let Some(job) = request.host.and_then(|_| job()) {
            self.gpu.made_by(address, &job);
        }
        Ok(address)
    }

    fn free(&self, address: DeviceAddress, _size: usize, site: Text) -> Result<()> {
        if let Some(job) = job() {
            self.gpu.will_free(address, &job, &site.location().unwrap_or_default());
        }
        self.report(self.gpu.free(address, site.location()))
    }

    fn copy_to_device(&self, to: DeviceAddress, from: &[u8]) -> Result<()> {
        self.report(self.gpu.write(to, from))
    }

    fn copy_from_device(&self, to: &mut [u8], from: DeviceAddress) -> Result<()> {
        self.report(self.gpu.read(from, to))
    }

    fn copy_within(&self, to: DeviceAddress, from: DeviceAddress, size: usize) -> Result<()> {
        self.report(self.gpu.copy(to, from, size as u64))
    }

    fn load(&self, image: &Arc<Image>) -> Result<Box<dyn LoadedImage>> {
        let ptx = String::from_utf8_lossy(image.ptx);
        let module = self.report(self.gpu.load(&ptx, Some(&image.table)))?;
        Ok(Box::new(SimImage { device: self.clone(), image: image.clone(), module }))
    }

    fn parallel_teams(&self) -> u32 {
        self.gpu.limits().multiprocessors
    }

    fn counters(&self) -> Vec<KernelCounters> {
        self.gpu.counters()
    }

    fn share_host_memory(&self) -> Result<(), String> {
        self.gpu.share_host_memory();
        Ok(())
    }

    fn note(&self, note: Note) {
        match note {
            Note::Unmapped { pointer, name, is_captured } => {
                let unmapped = Unmapped { pointer: pointer as u64, name, is_captured };
                _ = UNMAPPED.try_with(|list| list.borrow_mut().push(unmapped));
            }
            Note::Held { device } => _ = HELD.try_with(|list| list.borrow_mut().push(device)),
            Note::RegionEnded => {
                _ = UNMAPPED.try_with(|list| list.borrow_mut().clear());
                _ = HELD.try_with(|list| list.borrow_mut().clear());
            }
            Note::Copy { device, host, direction, is_update, only_changes, name, site } => {
                let size = host.size();
                let place = site.location().unwrap_or_default();
                let direction = match direction {
                    Direction::ToDevice => ferry_sim::Direction::ToDevice,
                    Direction::FromDevice => ferry_sim::Direction::ToHost,
                };
                // The mapping table orders the copies that begin and end a mapping.
                let job = is_update.then(job).flatten();
                let range = (device, size as u64);
                _ = self.report(self.gpu.will_copy(range, direction, &place, job.as_ref()));
                if host_state::is_enabled() && tool::target_task().is_some() {
                    let kept = if only_changes { 0..0 } else { addresses(host) };
                    let returns = direction == ferry_sim::Direction::ToHost;
                    let changed =
                        if returns { self.gpu.results_in(device, size as u64) } else { Vec::new() };
                    host::note_copy(kept, changed, format!("`{name}`"), site.location());
                }
                if let (Some(task), ferry_sim::Direction::ToHost) = (tool::target_task(), direction)
                {
                    ending::note_return(task, name.to_string(), place);
                }
            }
            Note::RoutineCopy { host, direction } if host_state::is_enabled() => {
                let (range, writes) = (addresses(host), direction == Direction::FromDevice);
                host::access(range.clone(), if writes { Use::Write } else { Use::Read });
                let changed = writes.then(|| range.clone()).into_iter().collect();
                host::note_copy(range, changed, "a routine's buffer".into(), None);
            }
            Note::RoutineCopy { .. } => {}
            Note::Shared { device } => self.gpu.share(device),
            Note::Leniency { kind, name, site } => {
                if checks().stale
                    && let Some(place) = site.location()
                {
                    verdict::report(advice::portability(kind, name, place));
                }
            }
            Note::BadFree { device } if !self.gpu.holds(device, 1) => {
                _ = self.report(self.gpu.free(device, None))
            }
            Note::BadFree { .. } => {}
            Note::Variable { device, host } => self.gpu.mirror(device, host as u64),
            Note::Associated { device, size, host } => {
                self.gpu.associate(device, size as u64, host.map(|it| it as u64))
            }
            Note::CopiedBack { device, size } => self.gpu.synchronised(device, size as u64),
        }
    }
}

impl LoadedImage for SimImage {
    fn global_address(&self, index: usize) -> Result<DeviceAddress> {
        let symbol = &self.image.table.globals[index].symbol;
        self.module.global(symbol).map(|(address, _)| address).ok_or_else(|| missing(symbol))
    }

    fn address_table(&self) -> Result<Option<DeviceAddress>> {
        Ok(self.module.global(ADDRESS_TABLE).map(|(address, _)| address))
    }

    fn launch(&self, launch: &Launch<'_>) -> Result<Shape> {
        let (device, kernel) = (&self.device, &self.image.table.kernels[launch.kernel]);
        let symbol = kernel.entry(launch.is_usual);
        let entry = self.module.kernel(symbol).ok_or_else(|| missing(symbol))?;
        let function = SimFunction {
            device,
            kernel: entry,
            location: &kernel.location,
            stack_bytes: gpu::stack_bytes(kernel, launch),
        };
        device.launcher.launch(device, kernel, &function, launch)
    }
}

impl Drop for SimImage {
    fn drop(&mut self) {
        self.device.gpu.unload(&self.module);
    }
}

impl Function for SimFunction<'_> {
    fn max_threads(&self) -> u32 {
        self.kernel.max_threads()
    }

    fn checks_races(&self) -> bool {
        checks().race
    }

    fn resident_teams(&self, threads: u32) -> Result<u32> {
        Ok(self.device.gpu.limits().resident_teams(threads))
    }

    fn enqueue(
        &self,
        Grid { teams, threads, shared_bytes }: Grid,
        parameters: &mut [u64],
    ) -> Result<()> {
        self.device.progress.launch(self.location, teams);
        let job = job();
        let launch = ferry_sim::Launch {
            job: job.as_ref(),
            grid: teams,
            block: threads,
            parameters,
            dynamic_shared_bytes: shared_bytes.into(),
            stack_bytes: self.stack_bytes,
        };
        self.device.report(self.device.gpu.launch(&self.kernel, &launch))
    }
}

/// The program has registered an image.
pub fn note_image(image: &Image) {
    if SETTINGS.device == Some(DeviceKind::Sim) {
        lock(&tool::GRAPH).note_image(image.table.shows_host_order);
        verdict::prepare();
    }
}

fn addresses(range: HostRange) -> std::ops::Range<u64> {
    range.begin as u64..range.end as u64
}

fn checks() -> Checks {
    SETTINGS.checks.unwrap_or(if SETTINGS.profile.is_some() { Checks::NONE } else { Checks::ALL })
}

/// The job of what the calling thread does next.
fn job() -> Option<Job> {
    let job = tool::job()?;
    Some(Job { held: HELD.try_with(|list| list.borrow().clone()).unwrap_or_default(), ..job })
}

fn missing(symbol: &str) -> DeviceError {
    Diagnostic::error(format!("the program's PTX lacks `{symbol}`")).into()
}
