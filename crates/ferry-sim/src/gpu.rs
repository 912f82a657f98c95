//! The simulated GPU, as its host sees it.

use crate::{Finding, KernelCounters, Limits, Options};
use ferry_abi::side_table::SideTable;
use ferry_diagnostic::{Diagnostic, Location};

/// One GPU. Any thread may call it; every call has finished its work when it returns.
pub struct Gpu {
    options: Options,
}

/// What reports say of an allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    /// As the user wrote it, such as `a[0:n]`. Empty where there is none.
    pub name: String,
    /// The line that mapped or allocated it.
    pub location: Option<Location>,
    /// The host address of which its first byte is a copy.
    pub host: Option<u64>,
    /// The bytes of one element, or 0 where that is unknown.
    pub element_bytes: u64,
}

/// Loaded PTX.
#[derive(Clone)]
pub struct Module;

/// An entry of a [`Module`].
#[derive(Clone)]
pub struct Kernel;

#[derive(Clone, Debug, Default)]
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u64,
    /// One word for each parameter; a parameter of more than 8 bytes takes as many as it fills.
    pub parameters: &'a [u64],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("line {line} of the PTX: {message}")]
    Ptx { line: u32, message: String },
    #[error("the simulated GPU has no room for {0} more bytes")]
    OutOfMemory(u64),
    /// A copy or a release of what is not an allocation.
    #[error("{0}")]
    InvalidAddress(String),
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
        Self { options }
    }

    pub fn limits(&self) -> &Limits {
        &self.options.limits
    }

    /// Returns the address of uninitialised memory. It is aligned to 256, or, for a copy of host
    /// memory, is congruent to the host address modulo 256. Ask for exact sizes, and pool nothing.
    pub fn allocate(&self, bytes: u64, _description: Description) -> Result<u64, Error> {
        Err(Error::OutOfMemory(bytes))
    }

    pub fn free(&self, _address: u64, _location: Option<Location>) -> Result<(), Error> {
        Err(Error::Stopped)
    }

    /// Copies to the GPU. Pass the host variable itself, not a staged copy, so that it can be told
    /// when the two differ.
    pub fn write(&self, _address: u64, _bytes: &[u8]) -> Result<(), Error> {
        Err(Error::Stopped)
    }

    /// Copies from the GPU.
    pub fn read(&self, _address: u64, _bytes: &mut [u8]) -> Result<(), Error> {
        Err(Error::Stopped)
    }

    /// Copies within the GPU.
    pub fn copy(&self, _to: u64, _from: u64, _bytes: u64) -> Result<(), Error> {
        Err(Error::Stopped)
    }

    pub fn fill(&self, _address: u64, _value: u8, _bytes: u64) -> Result<(), Error> {
        Err(Error::Stopped)
    }

    /// Parses `ptx` and gives its variables their memory. `table` serves reports only.
    pub fn load(&self, _ptx: &str, _table: Option<&SideTable>) -> Result<Module, Error> {
        Err(Error::Stopped)
    }

    /// Frees the module's variables.
    pub fn unload(&self, _module: &Module) {}

    /// Runs a kernel to its end. What it prints goes to C's `stdout`. It may succeed and yet
    /// leave findings.
    pub fn launch(&self, _kernel: &Kernel, _launch: &Launch) -> Result<(), Error> {
        Err(Error::Stopped)
    }

    /// The findings since the last call, of launches, copies and releases. Repeats are left out.
    pub fn take_findings(&self) -> Vec<Finding> {
        Vec::new()
    }

    /// The counts so far, if [`Options::count`] is set.
    pub fn counters(&self) -> Vec<KernelCounters> {
        Vec::new()
    }
}

impl Module {
    pub fn kernel(&self, _symbol: &str) -> Option<Kernel> {
        None
    }

    /// The address and size of a `.global` or `.const` variable.
    pub fn global(&self, _symbol: &str) -> Option<(u64, u64)> {
        None
    }
}

impl Kernel {
    /// The largest team that it may be launched with.
    pub fn max_threads(&self) -> u32 {
        1024
    }
}
