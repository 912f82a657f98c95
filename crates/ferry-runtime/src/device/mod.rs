//! What the rest of the runtime needs of a device.
//!
//! A device knows nothing of mapping. Each host thread has a queue of its own on each device:
//! copies and launches from one thread run in order, and may still be running until that thread
//! calls [`Device::wait`]. A device that does its work at once needs no queue.

pub mod cpu;
pub mod cuda;
pub mod gpu;
pub mod sim;

use crate::host::HostRange;
use crate::image::Image;
use crate::mapping::Direction;
use crate::text::Text;
use ferry_abi::counters::KernelCounters;
use ferry_diagnostic::Diagnostic;
use std::sync::Arc;

pub type DeviceAddress = u64;
pub type Result<T, E = DeviceError> = std::result::Result<T, E>;

/// The alignment of device memory.
pub const ALIGNMENT: usize = 256;
/// The most threads that a team can have.
pub const MAX_THREADS: u32 = 1024;

/// One device. Many host threads use it at once.
pub trait Device: Send + Sync {
    /// Whether freed memory may be kept and used again without the device's knowledge.
    fn allows_pooling(&self) -> bool {
        true
    }

    /// The address is a multiple of [`ALIGNMENT`], unless the request has an offset.
    fn allocate(&self, request: &Allocation) -> Result<DeviceAddress>;

    /// Frees an allocation that no queued work uses. `site` is the directive that frees it.
    fn free(&self, address: DeviceAddress, size: usize, site: Text) -> Result<()>;

    /// `from` may be changed or freed as soon as this returns.
    fn copy_to_device(&self, to: DeviceAddress, from: &[u8]) -> Result<()>;

    /// Runs after the thread's queued work, and returns when `to` is filled.
    fn copy_from_device(&self, to: &mut [u8], from: DeviceAddress) -> Result<()>;

    /// Spreads the packed rows in `from` over `to`, leaving the gaps alone.
    fn copy_rows_to_device(&self, to: Rows, from: &[u8]) -> Result<()> {
        let mut rows = to.addresses().zip(from.chunks(to.width));
        rows.try_for_each(|(to, from)| self.copy_to_device(to, from))
    }

    /// Gathers rows into `to`, as [`Device::copy_from_device`] does.
    fn copy_rows_from_device(&self, to: &mut [u8], from: Rows) -> Result<()> {
        let mut rows = to.chunks_mut(from.width).zip(from.addresses());
        rows.try_for_each(|(to, from)| self.copy_from_device(to, from))
    }

    /// The two ranges don't overlap.
    fn copy_within(&self, to: DeviceAddress, from: DeviceAddress, size: usize) -> Result<()>;

    /// Waits for all that the calling thread has queued.
    fn wait(&self) -> Result<()> {
        Ok(())
    }

    /// Queues a mark, by which a fault can be traced to the kernel that follows it.
    fn mark(&self, _number: u8) -> Result<()> {
        Ok(())
    }

    /// Waits, and forgets the marks. A fault comes with the last that was reached, or else 0.
    fn wait_for_marks(&self) -> Result<(), (DeviceError, u8)> {
        self.wait().map_err(|error| (error, 0))
    }

    /// Makes an image's kernels runnable, and gives its variables storage with their initial values.
    fn load(&self, image: &Arc<Image>) -> Result<Box<dyn LoadedImage>>;

    /// Lets kernels use any host address, for `requires unified_shared_memory`, or says why not.
    fn share_host_memory(&self) -> Result<(), String>;

    /// For a device that checks the program.
    fn note(&self, _note: Note) {}

    /// The fewest teams that leave no part of the device idle.
    fn parallel_teams(&self) -> u32 {
        std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
    }

    /// What its kernels have done so far, if it counts that for a profile.
    fn counters(&self) -> Vec<KernelCounters> {
        Vec::new()
    }

    /// The handles by which other libraries can work on this device, with a new stream if asked.
    fn foreign_handles(&self, _with_stream: bool) -> Result<Option<Box<dyn ForeignHandles>>> {
        Ok(None)
    }
}

/// What only the mapping knows, and a checker needs.
#[derive(Clone, Copy, Debug)]
pub enum Note {
    /// The thread's next kernel gets this pointer as it is, since it points to nothing mapped.
    /// With `is_captured`, `name` is that of a lambda.
    Unmapped { pointer: usize, name: Text, is_captured: bool },
    /// The thread's `target` construct holds a reference to the mapping that starts here.
    Held { device: DeviceAddress },
    /// That construct is over.
    RegionEnded,
    /// Part of a mapping is about to be copied.
    Copy {
        device: DeviceAddress,
        host: HostRange,
        direction: Direction,
        is_update: bool,
        /// The host may meanwhile change what the device doesn't.
        only_changes: bool,
        name: Text,
        site: Text,
    },
    /// A routine is about to copy from or to the program's memory.
    RoutineCopy { host: HostRange, direction: Direction },
    /// `omp_target_associate_ptr` has paired this with host memory or, without `host`, that has ended.
    Associated { device: DeviceAddress, size: usize, host: Option<usize> },
    /// A data construct has taken a further reference to the mapping that starts here.
    Shared { device: DeviceAddress },
    /// The construct works only since Ferry does more than OpenMP asks.
    Leniency { kind: Leniency, name: Text, site: Text },
    /// The program frees what is no allocation of its own.
    BadFree { device: DeviceAddress },
    /// A variable of an image stands for the host's.
    Variable { device: DeviceAddress, host: usize },
    /// A mapping's data has been stored on the host.
    CopiedBack { device: DeviceAddress, size: usize },
}

#[derive(Clone, Copy, Debug)]
pub enum Leniency {
    /// The objects on the way to mapped data are mapped for a kernel.
    Route,
    /// A pointer is attached though its data was mapped before it.
    LateAttachment,
}

/// A device as NVIDIA's driver names it. Dropping this destroys the stream.
pub trait ForeignHandles: Send + Sync {
    fn device(&self) -> isize;
    fn context(&self) -> usize;
    fn stream(&self) -> Option<usize>;
    /// Waits for the work on the stream.
    fn wait(&self) -> Result<()>;
}

/// An image on one device. Dropping it unloads it.
pub trait LoadedImage: Send + Sync {
    /// The storage of `table.globals[index]`: for an indirect one, of the pointer.
    fn global_address(&self, index: usize) -> Result<DeviceAddress>;

    /// The array [`ferry_abi::side_table::ADDRESS_TABLE`], if kernels translate through one.
    fn address_table(&self) -> Result<Option<DeviceAddress>>;

    /// Queues a kernel.
    fn launch(&self, launch: &Launch<'_>) -> Result<Shape>;
}

/// A request for device memory.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    /// Never zero.
    pub size: usize,
    /// A power of two. A device that allows pooling need not heed it or `offset`: the pool does.
    pub alignment: usize,
    /// How far past a multiple of `alignment` it starts.
    pub offset: usize,
    /// What the source calls it.
    pub name: Text,
    /// The directive that asks for it.
    pub site: Text,
    /// The host address that it stands for, if it is a mapping.
    pub host: Option<usize>,
    /// For an array section, the bytes of the array before it.
    pub skipped: usize,
}

impl Allocation {
    /// Memory that stands for none of the host's.
    pub fn new(size: usize, name: Text) -> Self {
        Self { size, alignment: 1, offset: 0, name, site: Text::EMPTY, host: None, skipped: 0 }
    }
}

/// Equally spaced runs of device memory within one allocation.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub start: DeviceAddress,
    pub width: usize,
    /// From one row's start to the next; at least `width`.
    pub stride: usize,
    pub count: usize,
}

impl Rows {
    pub fn addresses(self) -> impl Iterator<Item = DeviceAddress> {
        (0..self.count).map(move |row| self.start + (row * self.stride) as u64)
    }
}

/// A request to run a kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch<'a> {
    /// An index into `table.kernels`.
    pub kernel: usize,
    /// One word for each argument, with device addresses already in place.
    pub arguments: &'a [u64],
    /// It meets the conditions of the kernel's `disjoint` entry.
    pub is_usual: bool,
    /// The `num_teams` clause: granted exactly.
    pub num_teams: Option<u32>,
    /// The `thread_limit` clause, cut to [`MAX_THREADS`]: granted exactly.
    pub thread_limit: Option<u32>,
    /// `OMP_NUM_TEAMS` or its setter: an upper bound where there is no clause.
    pub max_teams: Option<u32>,
    /// `OMP_TEAMS_THREAD_LIMIT` or its setter: an upper bound where there is no clause.
    pub max_threads: Option<u32>,
    pub device_number: u32,
    pub device_count: u32,
}

impl Launch<'_> {
    pub fn has_one_team(&self) -> bool {
        self.num_teams.or(self.max_teams) == Some(1)
    }
}

/// How a kernel was run, for the log and the profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub teams: u64,
    pub threads: u32,
}

#[derive(Debug)]
pub enum DeviceError {
    OutOfMemory,
    /// The program stops with this message and exit status 1.
    Failed(Box<Diagnostic>),
    /// The simulator found a bug, and can't go on: the program stops with exit status 66.
    Finding(Box<Diagnostic>),
}

impl From<Diagnostic> for DeviceError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Failed(Box::new(diagnostic))
    }
}

impl From<Box<Diagnostic>> for DeviceError {
    fn from(diagnostic: Box<Diagnostic>) -> Self {
        Self::Failed(diagnostic)
    }
}
