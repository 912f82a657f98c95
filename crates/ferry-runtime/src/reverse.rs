//! Reverse offload: a kernel's `target device(ancestor: 1)` region runs on the host.
//!
//! Only `cpu` has it, whose memory the host can read. So the region is mapped like any other, with the
//! roles swapped: a context of its own stands for the host, in which each mapping of the device's
//! appears the other way round.

use crate::context::Context;
use crate::device::Result;
use crate::device::cpu::CpuDevice;
use crate::host::{self, HostRange};
use crate::launch;
use crate::mapping::{self, Construct, List, Mapping, POINTER_BYTES, Storage};
use crate::settings::DeviceKind;
use crate::text::Text;
use ferry_diagnostic::Diagnostic;
use std::sync::Arc;

/// The list and the arguments have the device's addresses.
pub fn run(
    device: &Context,
    list: &mut List,
    arguments: &mut [u64],
    site: Text,
    call: impl FnOnce(&mut [u64]),
) -> Result<()> {
    let ancestor = ancestor(device, list);
    mapping::enter(&ancestor, list, Construct::Target, site)?;
    let copies = launch::copy_firstprivates(&ancestor, list, site)?;
    list.fill_arguments(arguments);
    call(arguments);
    mapping::exit(&ancestor, list, Construct::Target, site)?;
    launch::free_copies(&ancestor, copies, site)?;
    ancestor.pool.drain()
}

/// The host as a device, on which the originals of the mappings that the list touches are present.
fn ancestor(device: &Context, list: &List) -> Context {
    let ancestor =
        Context::new(Arc::new(CpuDevice), DeviceKind::Cpu, device.device_count, device.number);
    let (forward, mut backward) = (device.mappings.lock(), ancestor.mappings.lock());
    backward.shares_host_memory = forward.shares_host_memory;
    for mapping in forward.all().filter(|mapping| !mapping.is_shared()) {
        let on_device = |range: HostRange| {
            HostRange::new(mapping.translate(range.begin) as usize, range.size())
        };
        let (copy, extended) = (on_device(mapping.range), on_device(mapping.extended));
        let touches = |range: HostRange| range.begin <= extended.end && extended.begin <= range.end;
        let pointers = list.items.iter().filter_map(|item| item.pointer);
        let pointers = pointers.map(|pointer| HostRange::new(pointer, POINTER_BYTES));
        if !list.items.iter().map(|item| item.range).chain(pointers).any(touches) {
            continue;
        }
        let original = mapping.range.begin as u64;
        let mut turned =
            Mapping::new(copy, original, Storage::Associated, mapping.name, mapping.site);
        turned.extended = extended;
        backward.insert(turned);
        for (pointer, _) in forward.attached_in(mapping.range) {
            let hosts = host::read_pointer(pointer) as u64;
            backward.attached.insert(mapping.translate(pointer) as usize, hosts);
        }
    }
    drop((forward, backward));
    ancestor
}

#[cold]
pub fn unavailable(kind: DeviceKind) -> Diagnostic {
    let name = kind.name();
    Diagnostic::error(format!(
        "the program requires `reverse_offload`, which `{name}` devices lack"
    ))
    .note("a kernel has a `target` region with `device(ancestor: 1)`")
    .help("end the kernel there and go on in the host's code, or set FERRY_DEVICE=cpu")
}
