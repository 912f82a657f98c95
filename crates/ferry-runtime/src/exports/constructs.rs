//! The calls that Ferry's compiler emits. `docs/region-ir.md` says what each one's caller promises:
//! strings are constant, and a list comes from `__ferry_maps_new` and ends in one call.

use super::{Address, Chars, HostVersion};
use crate::context::Context;
use crate::device::{DeviceAddress, Result};
use crate::host::{self, HostRange};
use crate::image::Image;
use crate::launch::{self, Region};
use crate::mapping::{self, Construct, Dimension, Item, List};
use crate::ompt::target::Kind;
use crate::process::PROCESS;
use crate::settings::DeviceKind;
use crate::stop::{OrStop, stop};
use crate::text::Text;
use crate::{loader, observe, queue, reverse, threads};
use ferry_abi::image::Descriptor;
use ferry_abi::map::{DEFAULT_DEVICE, MapFlags, NO_ARGUMENT};
use ferry_diagnostic::Diagnostic;
use std::ffi::c_int;
use std::ptr;

pub unsafe extern "C" fn register(descriptor: *const Descriptor) {
    crate::device::cpu::remember_affinity();
    // SAFETY: the descriptor lasts until its file unregisters it.
    match unsafe { Image::read(descriptor) } {
        Ok(image) => PROCESS.register(descriptor.addr(), image),
        Err(cause) => {
            let file = loader::file_at(descriptor.cast()).unwrap_or_default().to_string_lossy();
            let error = Diagnostic::error(format!("`{file}` can't be offloaded: {cause}"))
                .help("build all parts of the program with one version of Ferry");
            stop(error.into(), Text::EMPTY)
        }
    }
}

/// `handle` is the `__dso_handle` of the file that holds the descriptor.
pub extern "C" fn register_file(descriptor: *const Descriptor, handle: Address) {
    PROCESS.note_file(descriptor.addr(), handle.expose_provenance());
}

pub extern "C" fn unregister(descriptor: *const Descriptor) {
    PROCESS.unregister(descriptor.addr());
}

pub extern "C" fn new_list() -> *mut List {
    Box::into_raw(List::take())
}

pub unsafe extern "C" fn map(
    list: *mut List,
    name: Chars,
    flags: u32,
    argument: i32,
    base: Address,
    begin: Address,
    size: usize,
    pointer: Address,
) {
    // SAFETY: see the module's header.
    let (list, name) = unsafe { (&mut *list, Text::from_ptr(name)) };
    if MapFlags::from_bits_retain(flags).contains(MapFlags::BY_VALUE | MapFlags::CONSTANT) {
        return;
    }
    let range = HostRange::new(begin.expose_provenance(), size);
    let pointer = (!pointer.is_null()).then(|| pointer.expose_provenance());
    list.push(Item { pointer, ..Item::new(name, flags, argument, base.addr(), range) });
}

pub unsafe extern "C" fn map_strided(
    list: *mut List,
    name: Chars,
    flags: u32,
    begin: Address,
    run_bytes: usize,
    rank: u32,
    dimensions: *const Dimension,
) {
    // SAFETY: see the module's header; and there are `rank` dimensions.
    let (list, name, dimensions) =
        unsafe { (&mut *list, Text::from_ptr(name), crate::image::slice(dimensions, rank.into())) };
    let range = HostRange::new(begin.expose_provenance(), run_bytes);
    list.push_strided(Item::new(name, flags, NO_ARGUMENT, range.begin, range), dimensions);
}

pub unsafe extern "C" fn array_shape(
    base: Address,
    element_bytes: i64,
    rank: u32,
    dimensions: *const [i64; 3],
) {
    // SAFETY: there are `rank` dimensions.
    let dimensions = unsafe { crate::image::slice(dimensions, rank.into()) };
    crate::device::sim::shapes::note(base.addr(), element_bytes, dimensions);
}

/// With `MAY_QUEUE`, the host observes nothing before its next launch or [`finish`].
pub unsafe extern "C" fn launch<const MAY_QUEUE: bool>(
    site: Chars,
    list: *mut List,
    device: i64,
    num_teams: i32,
    thread_limit: i32,
    entry: Address,
    host: HostVersion,
    arguments: *mut u64,
    count: u32,
) {
    // SAFETY: see the module's header.
    let (site, mut list) = unsafe { (Text::from_ptr(site), take_list(list)) };
    queue::turn_to((!entry.is_null()).then_some(device));
    let arguments = match count {
        0 => &mut [],
        // SAFETY: there are `count` words, which the caller has made for this call.
        _ => unsafe { std::slice::from_raw_parts_mut(arguments, count as usize) },
    };
    let context = if entry.is_null() { None } else { PROCESS.context(device).or_stop(site) };
    match context {
        Some(context) => {
            let region = Region { site, entry: entry.addr(), num_teams, thread_limit, arguments };
            if queue::admits(context, &list, MAY_QUEUE) {
                return queue::push(context, device, list, region, MAY_QUEUE);
            }
            launch::on_device(context, &mut list, region)
        }
        // SAFETY: these are the host version's own arguments.
        None => launch::on_host(&mut list, arguments, |words| unsafe { host(words.as_mut_ptr()) }),
    }
    .or_stop(site);
    list.recycle();
}

/// `device` is the caller's own number. `name` is that of the entry which has the region's body.
pub unsafe extern "C" fn launch_on_ancestor(
    site: Chars,
    list: *mut List,
    device: c_int,
    name: Chars,
    arguments: *mut u64,
    count: u32,
) {
    // SAFETY: see the module's header; and the caller has made `count` words for this call.
    let (site, mut list, name, arguments) = unsafe {
        let arguments = std::slice::from_raw_parts_mut(arguments, count as usize);
        (Text::from_ptr(site), take_list(list), Text::from_ptr(name), arguments)
    };
    let body = PROCESS.entry(name.as_c_str()).ok_or_else(|| launch::no_device_code().into());
    // SAFETY: that entry has the address of the region's host version.
    let body = unsafe { std::mem::transmute::<usize, HostVersion>(body.or_stop(site)) };
    // SAFETY: these are its own arguments.
    let call = |words: &mut [u64]| unsafe { body(words.as_mut_ptr()) };
    match PROCESS.open_contexts().find(|context| context.number == device as u32) {
        // A kernel's thread may have a small stack, and is none of libomp's.
        Some(context) => threads::INITIAL
            .run_anew(|| reverse::run(context, &mut list, arguments, site, call).or_stop(site)),
        None => launch::on_host(&mut list, arguments, call).or_stop(site),
    }
}

pub extern "C" fn lack_ancestor(
    site: Chars,
    _: *mut List,
    _: c_int,
    _: Chars,
    _: *mut u64,
    _: u32,
) {
    let error = Diagnostic::error(
        "an older runtime of Ferry serves this process, and lacks reverse offload",
    )
    .help("link all parts of the program with this Ferry");
    // SAFETY: see the module's header.
    stop(error.into(), unsafe { Text::from_ptr(site) })
}

pub extern "C" fn finish() {
    queue::finish();
}

pub unsafe extern "C" fn data_begin(site: Chars, list: *mut List, device: i64) {
    // SAFETY: see the module's header.
    let (site, list) = unsafe { (Text::from_ptr(site), &mut *list) };
    list.context = PROCESS.context(device).or_stop(site);
    if let Some(context) = list.context {
        let _span = observe::directive(context, Kind::EnterData, "target data", site);
        mapping::enter(context, list, Construct::Data, site).or_stop(site);
    }
}

pub unsafe extern "C" fn data_end(site: Chars, list: *mut List) {
    // SAFETY: see the module's header.
    let (site, list) = unsafe { (Text::from_ptr(site), take_list(list)) };
    if let Some(begun) = list.context
        && let Some(context) = PROCESS.context(begun.number.into()).or_stop(site)
    {
        let _span = observe::directive(context, Kind::ExitData, "end of target data", site);
        mapping::exit(context, &list, Construct::Data, site).or_stop(site);
    }
    list.recycle();
}

pub unsafe extern "C" fn data_enter(site: Chars, list: *mut List, device: i64) {
    // SAFETY: see the module's header.
    let (site, list) = unsafe { (Text::from_ptr(site), take_list(list)) };
    standalone(Kind::EnterData, "target enter data", site, list, device, |context, list| {
        mapping::enter(context, list, Construct::Standalone, site)
    });
}

pub unsafe extern "C" fn data_exit(site: Chars, list: *mut List, device: i64) {
    // SAFETY: see the module's header.
    let (site, list) = unsafe { (Text::from_ptr(site), take_list(list)) };
    standalone(Kind::ExitData, "target exit data", site, list, device, |context, list| {
        mapping::exit(context, list, Construct::Standalone, site)
    });
}

pub unsafe extern "C" fn data_update(site: Chars, list: *mut List, device: i64) {
    // SAFETY: see the module's header.
    let (site, list) = unsafe { (Text::from_ptr(site), take_list(list)) };
    standalone(Kind::Update, "target update", site, list, device, |context, list| {
        mapping::update(context, list, site)
    });
}

pub unsafe extern "C" fn device_address(list: *mut List, base: Address) -> Address {
    // SAFETY: see the module's header.
    let list = unsafe { &*list };
    let with_base = list.items.iter().filter(|item| item.base == base.addr());
    let mapped_here =
        with_base.filter_map(|item| Some((item.range.size(), item.device_base?))).max();
    let address =
        mapped_here.map(|(_, address)| address).or_else(|| translate(list.context?, base));
    address.map_or(base, |address| ptr::with_exposed_provenance(address as usize))
}

pub unsafe extern "C" fn snapshot(list: *mut List) {
    crate::device::sim::tool::note_deferral();
    // SAFETY: see the module's header.
    unsafe { &mut *list }.snapshot_firstprivates();
}

pub unsafe extern "C" fn pass_pointer(list: *mut List, pointer: Address, argument: u32) {
    // SAFETY: see the module's header.
    let items = unsafe { &mut (*list).items };
    let mut based = items.iter_mut().rev().filter(|item| item.pointer == Some(pointer.addr()));
    for item in based.next().into_iter().chain(based.filter(|it| it.has(MapFlags::BY_VALUE))) {
        (item.pointer, item.argument) = (None, Some(argument as usize));
        item.is_captured = true;
    }
}

pub extern "C" fn has_vtable(object: Address) -> c_int {
    let first_word = || host::read_pointer(object.expose_provenance());
    (!object.is_null() && host::is_read_only(HostRange::new(first_word().wrapping_sub(8), 8)))
        .into()
}

pub extern "C" fn kind_of_target(device: i64) -> c_int {
    match PROCESS.context(device).or_stop(Text::EMPTY).map(|context| context.kind) {
        None => 0,
        Some(DeviceKind::Cpu) => 1,
        Some(DeviceKind::Cuda | DeviceKind::Sim) => 2,
    }
}

pub extern "C" fn device_pointer(address: Address) -> Address {
    let context = PROCESS.context(DEFAULT_DEVICE).or_stop(Text::EMPTY);
    let found = context.and_then(|context| translate(context, address));
    found.map_or(address, |found| ptr::with_exposed_provenance(found as usize))
}

fn translate(context: &Context, address: Address) -> Option<DeviceAddress> {
    Some(context.mappings.lock().matching(address.addr())?.translate(address.addr()))
}

pub unsafe extern "C" fn error(site: Chars, is_fatal: c_int, message: Chars) {
    // SAFETY: see the module's header.
    let (site, message) = unsafe { (Text::from_ptr(site), Text::from_ptr(message).to_string()) };
    let message = if message.is_empty() { "an `error` directive was reached" } else { &message };
    if is_fatal != 0 {
        stop(Diagnostic::error(message).into(), site);
    }
    site.label(Diagnostic::warning(message), "").emit();
}

fn standalone(
    kind: Kind,
    directive: &str,
    site: Text,
    mut list: Box<List>,
    device: i64,
    work: impl FnOnce(&Context, &mut List) -> Result<()>,
) {
    if let Some(context) = PROCESS.context(device).or_stop(site) {
        let _span = observe::directive(context, kind, directive, site);
        work(context, &mut list).or_stop(site);
    }
    list.recycle();
}

/// # Safety
/// `list` is null, or a list that is not used again.
unsafe fn take_list(list: *mut List) -> Box<List> {
    // SAFETY: the caller promises it.
    if list.is_null() { List::take() } else { unsafe { Box::from_raw(list) } }
}
