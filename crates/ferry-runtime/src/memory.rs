//! OpenMP's device memory routines, apart from their C signatures.

use crate::context::Context;
use crate::device::{Allocation, DeviceAddress, DeviceError, Note, Result, Rows};
use crate::host::{self, HostRange};
use crate::lock;
use crate::mapping::{Direction, Mapping, Storage};
use crate::observe::{self, Transfer};
use crate::ompt::target::{Operation, data_operation};
use crate::text::Text;
use ferry_diagnostic::Diagnostic;

/// The most bytes that pass through the host at once on their way between devices.
const BUFFER_BYTES: usize = 8 << 20;
const ALLOCATION_NAME: Text = Text::new(c"omp_target_alloc");

/// An address on a device or, without one, on the host.
#[derive(Clone, Copy)]
pub struct Place {
    pub context: Option<&'static Context>,
    pub address: usize,
}

/// One side of a rectangular copy. All lists have an entry for each dimension, outermost first.
#[derive(Clone)]
pub struct Array {
    pub start: Place,
    pub offsets: Vec<usize>,
    pub dimensions: Vec<usize>,
}

/// Returns zero if there is no room.
pub fn allocate(context: Option<&Context>, size: usize) -> Result<usize> {
    let Some(context) = context else { return Ok(host::allocate(size, 1)) };
    // Under `unified_shared_memory` the host may use it too.
    if context.mappings.lock().shares_host_memory {
        let address = host::allocate(size, 1);
        lock(&context.shared_blocks).extend((address != 0).then_some((address, size)));
        return Ok(address);
    }
    match context.allocate(&Allocation::new(size, ALLOCATION_NAME)) {
        Ok(block) => {
            lock(&context.program_blocks).insert(block.address, (block, size));
            Ok(block.address as usize)
        }
        Err(DeviceError::OutOfMemory) => Ok(0),
        Err(error) => Err(error),
    }
}

pub fn free(Place { context, address }: Place) -> Result<()> {
    let is_devices = |context: &&Context| lock(&context.shared_blocks).remove(&address).is_none();
    let Some(context) = context.filter(is_devices) else {
        host::free(address);
        return Ok(());
    };
    let found = lock(&context.program_blocks).remove(&(address as DeviceAddress));
    let (block, size) = found.ok_or_else(|| {
        context.device.note(Note::BadFree { device: address as DeviceAddress });
        let number = context.number;
        Diagnostic::error(format!("`omp_target_free` was given {address:#x} for device {number}"))
            .note("`omp_target_alloc` did not return it for that device, or it was freed already")
    })?;
    observe::release(context, ALLOCATION_NAME, size, Text::EMPTY);
    observe::deletion(context, block.address, || context.pool.free(block, Text::EMPTY))
}

pub fn copy(to: Place, from: Place, size: usize) -> Result<()> {
    for (own, other, direction) in
        [(from, to, Direction::ToDevice), (to, from, Direction::FromDevice)]
    {
        if let (None, Some(context)) = (own.context, other.context) {
            context
                .device
                .note(Note::RoutineCopy { host: HostRange::new(own.address, size), direction });
        }
    }
    move_bytes(to, from, size)
}

/// Either side may be a buffer of the runtime's.
fn move_bytes(to: Place, from: Place, size: usize) -> Result<()> {
    let (to, from) = (to.where_stored(), from.where_stored());
    let (target, source) = (to.address as DeviceAddress, from.address as DeviceAddress);
    match (to.context, from.context) {
        _ if size == 0 => Ok(()),
        (None, None) => {
            host::copy(to.address, HostRange::new(from.address, size));
            Ok(())
        }
        (Some(context), None) => {
            let range = HostRange::new(from.address, size);
            observed(context, Direction::ToDevice, size, Some(range), (range.begin, target), || {
                context.device.copy_to_device(target, range.bytes())
            })
        }
        (None, Some(context)) => {
            let range = HostRange::new(to.address, size);
            observed(
                context,
                Direction::FromDevice,
                size,
                Some(range),
                (range.begin, source),
                || context.device.copy_from_device(range.bytes_mut(), source),
            )
        }
        (Some(a), Some(b)) if a.number == b.number && target.abs_diff(source) >= size as u64 => {
            let copy = || a.device.copy_within(target, source, size).and_then(|()| a.device.wait());
            let sides = [(source, a.number), (target, a.number)];
            data_operation(Operation::FromDevice, sides, size, copy, |_| None)
        }
        (Some(_), Some(_)) => copy_through_host(to, from, size),
    }
}

/// The two ranges may overlap.
fn copy_through_host(to: Place, from: Place, size: usize) -> Result<()> {
    let mut buffer = vec![0_u8; size.min(BUFFER_BYTES)];
    let middle = Place { context: None, address: buffer.as_mut_ptr().expose_provenance() };
    let mut offsets: Vec<_> = (0..size).step_by(BUFFER_BYTES).collect();
    if to.address > from.address {
        offsets.reverse();
    }
    offsets.into_iter().try_for_each(|offset| {
        let part = BUFFER_BYTES.min(size - offset);
        move_bytes(middle, from.plus(offset), part)?;
        move_bytes(to.plus(offset), middle, part)
    })
}

pub fn fill(to: Place, value: u8, size: usize) -> Result<()> {
    let pattern = vec![value; size.min(BUFFER_BYTES)];
    let from = Place { context: None, address: pattern.as_ptr().expose_provenance() };
    let mut offsets = (0..size).step_by(BUFFER_BYTES);
    offsets
        .try_for_each(|offset| move_bytes(to.plus(offset), from, BUFFER_BYTES.min(size - offset)))
}

/// Copies a block of `volume` elements, a plane at a time. It must lie within both arrays.
pub fn copy_block(to: &Array, from: &Array, volume: &[usize], element_size: usize) -> Result<()> {
    if element_size == 0 || volume.contains(&0) {
        return Ok(());
    }
    let ((target, to_strides), (source, from_strides)) =
        (to.layout(element_size), from.layout(element_size));
    let (mut rank, mut width) = (volume.len(), element_size);
    while rank > 0 && to_strides[rank - 1] == width && from_strides[rank - 1] == width {
        rank -= 1;
        width *= volume[rank];
    }
    let axes: Vec<_> = (0..rank).map(|at| (volume[at], to_strides[at], from_strides[at])).collect();
    copy_planes(target.where_stored(), source.where_stored(), width, &axes)
}

/// Each axis has a count, and the strides of `to` and `from`.
fn copy_planes(to: Place, from: Place, width: usize, axes: &[(usize, usize, usize)]) -> Result<()> {
    match *axes {
        [] => copy(to, from, width),
        [(count, to_stride, from_stride)] if width <= BUFFER_BYTES => {
            let step = BUFFER_BYTES / width;
            let mut buffer = Vec::new();
            (0..count).step_by(step).try_for_each(|row| {
                buffer.resize(width * step.min(count - row), 0);
                from.plus(row * from_stride).gather(&mut buffer, width, from_stride)?;
                to.plus(row * to_stride).scatter(&buffer, width, to_stride)
            })
        }
        [(count, to_stride, from_stride), ref inner @ ..] => (0..count).try_for_each(|index| {
            copy_planes(to.plus(index * to_stride), from.plus(index * from_stride), width, inner)
        }),
    }
}

/// The device address of a host address that is mapped.
pub fn mapped_address(context: &Context, address: usize) -> Option<DeviceAddress> {
    let range = HostRange::new(address, 0);
    let table = context.mappings.lock_settled([range].into_iter());
    table.containing(range).map(|mapping| mapping.translate(address))
}

/// Returns whether `range` now corresponds to `device`.
pub fn associate(context: &Context, range: HostRange, device: DeviceAddress) -> bool {
    let sides = [(range.begin as u64, context.device_count), (device, context.number)];
    let enter = || enter_association(context, range, device);
    data_operation(Operation::Associate, sides, range.size(), enter, |_| None)
}

fn enter_association(context: &Context, range: HostRange, device: DeviceAddress) -> bool {
    let mut table = context.mappings.lock();
    if let Some(earlier) = table.overlapping(range).next() {
        return earlier.range.begin == range.begin && earlier.device == device;
    }
    let name = Text::new(c"omp_target_associate_ptr");
    table.insert(Mapping::new(range, device, Storage::Associated, name, Text::EMPTY));
    context.device.note(Note::Associated { device, size: range.size(), host: Some(range.begin) });
    true
}

/// Returns whether there was such an association.
pub fn disassociate(context: &Context, begin: usize) -> bool {
    let range = HostRange::new(begin, 0);
    let remove = || {
        let mut table = context.mappings.lock_settled([range].into_iter());
        let is_associated = |mapping: &Mapping| matches!(mapping.storage, Storage::Associated);
        let ended = table.containing(range).is_some_and(is_associated).then(|| table.remove(begin));
        let Some(Mapping { device, range, .. }) = ended.flatten() else { return false };
        context.device.note(Note::Associated { device, size: range.size(), host: None });
        true
    };
    let sides = [(begin as u64, context.device_count), (0, context.number)];
    data_operation(Operation::Disassociate, sides, 0, remove, |_| None)
}

fn observed(
    context: &Context,
    direction: Direction,
    bytes: usize,
    host: Option<HostRange>,
    starts: (usize, DeviceAddress),
    copy: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (name, site) = (Text::new(c"omp_target_memcpy"), Text::EMPTY);
    observe::transfer(context, Transfer { direction, name, site, bytes, host, starts }, copy)?;
    context.device.wait()
}

impl Place {
    /// A device that shares the host's memory allocates on the host.
    fn where_stored(self) -> Self {
        let is_devices = |context: &&Context| {
            let blocks = lock(&context.shared_blocks);
            let before = blocks.range(..=self.address).next_back();
            before.is_none_or(|(start, size)| self.address - start >= *size)
        };
        Self { context: self.context.filter(is_devices), ..self }
    }

    pub fn plus(self, offset: usize) -> Self {
        Self { address: self.address.wrapping_add(offset), ..self }
    }

    fn rows(self, bytes: usize, width: usize, stride: usize) -> Rows {
        Rows { start: self.address as DeviceAddress, width, stride, count: bytes / width }
    }

    fn gather(self, buffer: &mut [u8], width: usize, stride: usize) -> Result<()> {
        let rows = self.rows(buffer.len(), width, stride);
        let Some(context) = self.context else {
            for (part, row) in buffer.chunks_mut(width).zip(rows.addresses()) {
                part.copy_from_slice(HostRange::new(row as usize, width).bytes());
            }
            return Ok(());
        };
        observed(
            context,
            Direction::FromDevice,
            buffer.len(),
            None,
            (buffer.as_ptr().addr(), rows.start),
            || context.device.copy_rows_from_device(buffer, rows),
        )
    }

    fn scatter(self, buffer: &[u8], width: usize, stride: usize) -> Result<()> {
        let rows = self.rows(buffer.len(), width, stride);
        let Some(context) = self.context else {
            for (part, row) in buffer.chunks(width).zip(rows.addresses()) {
                HostRange::new(row as usize, width).bytes_mut().copy_from_slice(part);
            }
            return Ok(());
        };
        observed(
            context,
            Direction::ToDevice,
            buffer.len(),
            None,
            (buffer.as_ptr().addr(), rows.start),
            || context.device.copy_rows_to_device(rows, buffer),
        )
    }
}

impl Array {
    pub fn holds(&self, volume: &[usize]) -> bool {
        let ends = self.offsets.iter().zip(volume).map(|(at, count)| at.checked_add(*count));
        ends.zip(&self.dimensions).all(|(end, &size)| end.is_some_and(|end| end <= size))
    }

    /// Where the block starts, and the bytes from one index to the next in each dimension.
    fn layout(&self, element_size: usize) -> (Place, Vec<usize>) {
        let mut strides = vec![element_size; self.dimensions.len()];
        for at in (1..strides.len()).rev() {
            strides[at - 1] = strides[at] * self.dimensions[at];
        }
        let offset = self.offsets.iter().zip(&strides).map(|(index, stride)| index * stride).sum();
        (self.start.plus(offset), strides)
    }
}
