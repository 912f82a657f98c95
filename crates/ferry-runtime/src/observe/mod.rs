//! Tells those who watch the program what the runtime does: `FERRY_LOG`, NVIDIA's profilers, an OMPT
//! tool and `ferry profile`. With nobody watching, each hook costs a test of a flag.

mod arguments;
mod log;
mod nvtx;
mod profile;
mod recording;
mod repeats;
mod unread;

use crate::context::{Context, Loaded};
use crate::device::{Allocation, DeviceAddress, Result, Shape};
use crate::host::HostRange;
use crate::mapping::Direction;
use crate::ompt::target::{self, Construct, Kind, Operation};
use crate::pool::Block;
use crate::settings::SETTINGS;
use crate::text::Text;
use ferry_abi::side_table::Kernel;

/// One copy between the host and a device.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub direction: Direction,
    pub name: Text,
    pub site: Text,
    pub bytes: usize,
    /// Its host storage, if that is in one piece.
    pub host: Option<HostRange>,
    /// Where it starts on the host, and on the device.
    pub starts: (usize, DeviceAddress),
}

/// A construct, which profilers and tools see for as long as this lives.
pub type Span = (Option<Construct>, Option<nvtx::Range>);

#[inline]
pub fn region(context: &Context, kernel: &Kernel) -> Span {
    let range = nvtx::Range::open(|| format!("target {}", kernel.location));
    (Construct::begin(context, Kind::Target), range)
}

/// For a directive that only maps or moves data.
#[inline]
pub fn directive(context: &Context, kind: Kind, name: &str, site: Text) -> Span {
    let range = nvtx::Range::open(|| format!("{name} {}", site.location().unwrap_or_default()));
    (Construct::begin(context, kind), range)
}

/// Tells only a tool, of memory that is no mapping and no block of the program's.
#[inline]
pub fn scratch(
    context: &Context,
    request: &Allocation,
    allocate: impl FnOnce() -> Result<Block>,
) -> Result<Block> {
    let sides = [(request.host.unwrap_or(0) as u64, context.device_count), (0, context.number)];
    let made = |block: &Result<Block>| block.as_ref().ok().map(|block| block.address);
    target::data_operation(Operation::Allocate, sides, request.size, allocate, made)
}

/// Tells only a tool of the end of any allocation.
#[inline]
pub fn deletion(
    context: &Context,
    address: DeviceAddress,
    free: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let sides = [(address, context.number), (0, context.device_count)];
    target::data_operation(Operation::Delete, sides, 0, free, |_| None)
}

pub fn allocation(
    context: &Context,
    request: &Allocation,
    allocate: impl FnOnce() -> Result<Block>,
) -> Result<Block> {
    let allocate = || scratch(context, request, allocate);
    let block = match profile::recorder() {
        Some(recorder) => recorder.allocation(context, request, allocate),
        None => allocate(),
    }?;
    if SETTINGS.log {
        log::allocation(context, request, block.address);
    }
    Ok(block)
}

pub fn release(context: &Context, name: Text, size: usize, site: Text) {
    if SETTINGS.log {
        log::release(context, name, size, site);
    }
    if let Some(recorder) = profile::recorder() {
        recorder.release(size);
    }
}

pub fn transfer(
    context: &Context,
    transfer: Transfer,
    copy: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if SETTINGS.log {
        log::transfer(context, &transfer);
    }
    let host = (transfer.starts.0 as u64, context.device_count);
    let (kind, sides) = match (transfer.direction, (transfer.starts.1, context.number)) {
        (Direction::ToDevice, device) => (Operation::ToDevice, [host, device]),
        (Direction::FromDevice, device) => (Operation::FromDevice, [device, host]),
    };
    let copy = || target::data_operation(kind, sides, transfer.bytes, copy, |_| None);
    match profile::recorder() {
        Some(recorder) => recorder.transfer(context, &transfer, copy),
        None => copy(),
    }
}

/// Whether each kernel must be waited for, so that its time is known.
#[inline]
pub fn times_kernels() -> bool {
    SETTINGS.log || SETTINGS.profile.is_some() || target::is_watched()
}

/// A kernel, or one of its variants, is about to be launched with these.
#[inline]
pub fn arguments(kernel: &Kernel, words: &[u64]) {
    if let Some(recorder) = profile::recorder() {
        recorder.arguments(kernel, words);
    }
}

/// An image is about to go.
pub fn unload(context: &Context) {
    if let Some(recorder) = profile::recorder() {
        recorder.unload(context);
    }
}

/// `run` launches the kernel and waits for it.
pub fn kernel(
    context: &Context,
    loaded: &Loaded,
    index: usize,
    run: impl FnOnce() -> Result<Shape>,
) -> Result<()> {
    let kernel = &loaded.image.table.kernels[index];
    if SETTINGS.log {
        log::launch(context, kernel);
    }
    let shape = match profile::recorder() {
        Some(recorder) => recorder.kernel(context, &loaded.image.table, kernel, run),
        None => run(),
    }?;
    if SETTINGS.log {
        log::finish(context, kernel, shape);
    }
    Ok(())
}
