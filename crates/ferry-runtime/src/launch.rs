//! The `target` construct: maps, runs the kernel, waits and unmaps.

use crate::context::{Context, Loaded};
use crate::device::{Allocation, DeviceError, Launch, MAX_THREADS, Note, Result, gpu};
use crate::host::{self, HostRange};
use crate::libomp::{self, Controls};
use crate::mapping::{self, Construct, Direction, Item, List, POINTER_BYTES};
use crate::observe::{self, Transfer};
use crate::pool::Block;
use crate::settings::DeviceKind;
use crate::text::Text;
use crate::{crash, ompt, queue, threads};
use ferry_abi::side_table::{Grid, Kernel, Role, WIDEST_ACCESS};
use ferry_diagnostic::Diagnostic;
use std::sync::Arc;

/// The operands of `__ferry_launch` that describe the kernel.
pub struct Region<'a> {
    pub site: Text,
    pub entry: usize,
    pub num_teams: i32,
    pub thread_limit: i32,
    pub arguments: &'a mut [u64],
}

pub fn on_device(context: &Context, list: &mut List, region: Region<'_>) -> Result<()> {
    let (site, (loaded, index)) = (region.site, find(context, &region)?);
    let kernel = &loaded.image.table.kernels[index];
    let _span = observe::region(context, kernel);
    let copies = start(context, (&loaded, index), list, region, |_| Ok(()))?;
    let outcome = match queue::overlaps_host(context) {
        true if kernel.never_waits => mapping::exit_behind_kernel(context, list, site),
        _ => context
            .device
            .wait()
            .and_then(|()| mapping::exit(context, list, Construct::Target, site)),
    };
    context.device.note(Note::RegionEnded);
    outcome.map_err(|error| explain_fault(context, kernel, error))?;
    free_copies(context, copies, site)
}

pub fn free_copies(context: &Context, copies: Vec<Block>, site: Text) -> Result<()> {
    let free = |it: Block| observe::deletion(context, it.address, || context.pool.free(it, site));
    copies.into_iter().try_for_each(free)
}

/// The region's image, and its kernel's index there.
pub fn find(context: &Context, region: &Region<'_>) -> Result<(Arc<Loaded>, usize)> {
    Ok(context.kernel(region.entry).ok_or_else(no_device_code)?)
}

/// Maps, calls `before_kernel`, and launches. The kernel is still running if the device
/// [overlaps the host](queue::overlaps_host). Returns the copies of its firstprivates.
pub fn start(
    context: &Context,
    (loaded, kernel): (&Loaded, usize),
    list: &mut List,
    region: Region<'_>,
    before_kernel: impl FnOnce(&List) -> Result<()>,
) -> Result<Vec<Block>> {
    let site = region.site;
    list.note_footprints(&loaded.image.table.kernels[kernel].footprints, region.arguments);
    mapping::enter(context, list, Construct::Target, site)?;
    let copies = copy_firstprivates(context, list, site)?;
    list.fill_arguments(region.arguments);
    for item @ &Item { base: pointer, name, is_captured, .. } in &list.items {
        match (item.device_base, item.storage) {
            (None, _) => context.device.note(Note::Unmapped { pointer, name, is_captured }),
            (_, Some((device, _))) if !item.range.is_empty() => {
                context.device.note(Note::Held { device })
            }
            _ => {}
        }
    }

    let positive = |value: i32| u32::try_from(value).ok().filter(|&value| value != 0);
    observe::arguments(&loaded.image.table.kernels[kernel], region.arguments);
    let mut launch = Launch {
        arguments: region.arguments,
        num_teams: positive(region.num_teams),
        thread_limit: positive(region.thread_limit).map(|limit| limit.min(MAX_THREADS)),
        max_teams: positive(libomp::omp_get_max_teams()),
        max_threads: positive(libomp::omp_get_teams_thread_limit()),
        device_number: context.number,
        device_count: context.device_count,
        ..Launch::default()
    };
    let kernels = &loaded.image.table.kernels;
    let mut variants = kernels[kernel].variants.iter().map(|&index| index as usize);
    let found = variants.find(|&at| kernels.get(at).is_some_and(|it| fits(it, &launch, list)));
    launch.kernel = found.unwrap_or(kernel);
    launch.is_usual =
        context.kind != DeviceKind::Cpu && is_usual(&kernels[launch.kernel], &launch, list);
    before_kernel(list)?;
    let teams = launch.num_teams.unwrap_or((kernels[kernel].grid == Grid::OneTeam).into());
    ompt::target::submit(teams, || run(context, loaded, &launch, !queue::overlaps_host(context)))?;
    Ok(copies)
}

fn fits(variant: &Kernel, launch: &Launch<'_>, list: &List) -> bool {
    let (written, read) = &variant.needs_apart;
    variant.condition.as_ref().is_some_and(|it| it.evaluate(launch.arguments) != 0)
        && !(variant.needs_teams && launch.has_one_team())
        && (written.is_empty() || list.are_disjoint(written, read))
}

fn is_usual(kernel: &Kernel, launch: &Launch<'_>, list: &List) -> bool {
    let is_aligned = |&index: &u32| {
        launch.arguments.get(index as usize).is_some_and(|it| it.is_multiple_of(WIDEST_ACCESS))
    };
    kernel.disjoint.as_ref().is_some_and(|it| {
        it.aligned.iter().all(is_aligned)
            && it.threads.is_none_or(|size| {
                launch.thread_limit.or(launch.max_threads).is_none_or(|most| size <= most)
            })
            && it.condition.as_ref().is_none_or(|it| it.evaluate(launch.arguments) != 0)
            && gpu::fits_one_launch(kernel, launch, it.whole_axes)
            && (it.written.is_empty() || list.are_disjoint(&it.written, &it.read))
    })
}

/// Runs the region's host version. Maps mean nothing there, but firstprivates are still copies.
pub fn on_host(
    list: &mut List,
    arguments: &mut [u64],
    call: impl FnOnce(&mut [u64]) + Send,
) -> Result<()> {
    let mut copies = Vec::new();
    for at in list.firstprivates().collect::<Vec<_>>() {
        let item = &list.items[at];
        let copy = Some(host::allocate(item.range.size(), item.range.alignment()))
            .filter(|&copy| copy != 0);
        let copy = copy.ok_or_else(|| no_memory_for_copy(item))?;
        HostRange::new(copy, item.range.size())
            .bytes_mut()
            .copy_from_slice(list.firstprivate_bytes(at));
        place(&mut list.items[at], copy as u64);
        copies.push(copy);
    }
    list.fill_arguments(arguments);
    as_initial_thread(|| call(arguments));
    copies.into_iter().for_each(host::free);
    Ok(())
}

/// A target region has an initial thread of its own: it is part of no team around it, and what it
/// does to control variables ends with it. A thread that is in no team can play that part itself.
fn as_initial_thread(region: impl FnOnce() + Send) {
    let is_alone =
        libomp::omp_get_level() == 0 && libomp::omp_get_num_teams() == 1 && !libomp::in_final();
    if is_alone {
        let controls = Controls::current();
        region();
        controls.apply();
    } else {
        threads::INITIAL.run(region);
    }
}

/// Runs an image's constructors, or its destructors last first.
pub fn run_all(context: &Context, loaded: &Loaded, role: Role) -> Result<()> {
    let kernels = &loaded.image.table.kernels;
    let mut chosen: Vec<_> = (0..kernels.len()).filter(|&at| kernels[at].role == role).collect();
    if role == Role::Destructor {
        chosen.reverse();
    }
    let (device_number, device_count) = (context.number, context.device_count);
    chosen.into_iter().try_for_each(|kernel| {
        let launch = Launch { kernel, device_number, device_count, ..Launch::default() };
        run(context, loaded, &launch, true)
    })
}

fn run(context: &Context, loaded: &Loaded, launch: &Launch<'_>, waits: bool) -> Result<()> {
    let kernel = &loaded.image.table.kernels[launch.kernel];
    let _running = crash::watch(context.kind, kernel);
    observe::kernel(context, loaded, launch.kernel, || {
        let shape = match loaded.code.launch(launch) {
            Err(DeviceError::OutOfMemory) => {
                context.pool.drain()?;
                loaded.code.launch(launch)
            }
            outcome => outcome,
        }?;
        if waits { context.device.wait().map(|()| shape) } else { Ok(shape) }
    })
    .map_err(|error| explain_fault(context, kernel, error))
}

pub fn explain_fault(context: &Context, kernel: &Kernel, error: DeviceError) -> DeviceError {
    match error {
        DeviceError::Failed(fault) if kernel.recursive && context.kind == DeviceKind::Cuda => fault
            .note("its stack grows as it runs: if that overflowed, raise FERRY_STACK_SIZE")
            .into(),
        other => other,
    }
}

/// Gives each firstprivate that is too large for a parameter its device copy. They travel together
/// in one block, except on a device that checks each one's bounds.
pub fn copy_firstprivates(context: &Context, list: &mut List, site: Text) -> Result<Vec<Block>> {
    let private: Vec<_> = list.firstprivates().collect();
    let group_size = if context.device.allows_pooling() { private.len().max(1) } else { 1 };
    private.chunks(group_size).map(|group| copy_together(context, list, group, site)).collect()
}

fn copy_together(context: &Context, list: &mut List, group: &[usize], site: Text) -> Result<Block> {
    let mut bytes = Vec::new();
    let mut offsets = Vec::new();
    for &at in group {
        let item = &list.items[at];
        let offset = bytes.len().next_multiple_of(item.range.alignment());
        bytes.resize(offset, 0);
        bytes.extend_from_slice(list.firstprivate_bytes(at));
        translate_pointers(list, item.range, &mut bytes[offset..]);
        offsets.push(offset);
    }
    let first = list.items[group[0]];
    let (name, size) = (first.name, bytes.len());
    let alignment = group.iter().map(|&at| list.items[at].range.alignment()).fold(1, usize::max);
    let request = Allocation { alignment, site, ..Allocation::new(size, name) };
    let block = observe::scratch(context, &request, || context.pool.allocate(&request));
    let block = block.map_err(|error| match error {
        DeviceError::OutOfMemory => no_memory_for_copy(&first).into(),
        other => other,
    })?;
    let (direction, starts) = (Direction::ToDevice, (first.range.begin, block.address));
    let transfer = Transfer { direction, name, site, bytes: size, host: None, starts };
    observe::transfer(context, transfer, || context.device.copy_to_device(block.address, &bytes))?;
    for (&at, offset) in group.iter().zip(offsets) {
        place(&mut list.items[at], block.address + offset as u64);
    }
    Ok(block)
}

/// Sets the base pointers that lie in a firstprivate, such as a lambda's captures, in its `copy`.
fn translate_pointers(list: &List, original: HostRange, copy: &mut [u8]) {
    for item in &list.items {
        if let (Some(pointer), Some(value)) = (item.pointer, item.device_base)
            && original.contains(HostRange::new(pointer, POINTER_BYTES))
        {
            copy[pointer - original.begin..][..POINTER_BYTES].copy_from_slice(&value.to_ne_bytes());
        }
    }
}

/// Records that the item's bytes are at `copy`.
fn place(item: &mut Item, copy: u64) {
    item.device_base = Some(copy.wrapping_add(item.base.wrapping_sub(item.range.begin) as u64));
    item.storage = Some((copy, copy + item.range.size() as u64));
}

#[cold]
fn no_memory_for_copy(item: &Item) -> Diagnostic {
    let (name, size) = (item.name, item.range.size());
    Diagnostic::error(format!("there is no memory for the firstprivate `{name}` ({size} bytes)"))
}

#[cold]
pub fn no_device_code() -> Diagnostic {
    Diagnostic::error("the program has no device code for this target region")
        .note("device code is made when `ferry-cc` or `ferry-cxx` links")
        .help("link with one of them, or set OMP_TARGET_OFFLOAD=disabled to run on the host")
}
