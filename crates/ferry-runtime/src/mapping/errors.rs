//! The messages for maps that can't be done. Each names the item, its size and the directive.

use super::list::Item;
use super::table::{Mapping, Storage, Table};
use crate::device::DeviceError;
use crate::host::HostRange;
use crate::text::Text;
use ferry_diagnostic::Diagnostic;

/// `range` is partly in `earlier` and partly not.
#[cold]
pub fn clash(name: Text, range: HostRange, site: Text, earlier: &Mapping) -> DeviceError {
    let (size, earlier_name, earlier_size) = (range.size(), earlier.name, earlier.range.size());
    let verb = if range.contains(earlier.range) { "extends" } else { "partly overlaps" };
    let error = Diagnostic::error(format!(
        "`{name}` ({size} bytes) {verb} `{earlier_name}` ({earlier_size} bytes), \
         which is already mapped"
    ));
    let error = site.label(error, format!("`{name}` is mapped here"));
    let error = match earlier.storage {
        Storage::Variable => error.note(format!("`{earlier_name}` is `declare target`")),
        Storage::Associated => error.note("`omp_target_associate_ptr` made the earlier mapping"),
        _ => earlier.site.label(error, format!("`{earlier_name}` was mapped here")),
    };
    let before = earlier.range.begin.saturating_sub(range.begin);
    let after = range.end.saturating_sub(earlier.range.end);
    error
        .note(format!("it has {before} bytes before the earlier mapping and {after} after it"))
        .note("a mapping can't grow, because kernels may hold its device address")
        .help("map all of the storage in the earlier directive, or unmap it first")
        .into()
}

/// `member` is not mapped, and would have to share an allocation with `earlier`.
#[cold]
pub fn member_apart(member: &Item, site: Text, earlier: &Mapping) -> DeviceError {
    let (name, size) = (member.name, member.range.size());
    let error = Diagnostic::error(format!(
        "`{name}` ({size} bytes) is not mapped, but `{}` ({} bytes) of the same object is",
        earlier.name,
        earlier.range.size()
    ));
    let error = site.label(error, format!("`{name}` is needed here"));
    (earlier.site.label(error, format!("`{}` was mapped here", earlier.name)))
        .note("an object's members share one mapping, which can't grow")
        .help(format!("map `{name}`, or the whole object, in the earlier directive"))
        .into()
}

#[cold]
pub fn not_present(item: &Item, site: Text, table: &Table) -> DeviceError {
    if let Some(earlier) = table.overlapping(item.range).next() {
        return clash(item.name, item.range, site, earlier);
    }
    let (name, size) = (item.name, item.range.size());
    let error = Diagnostic::error(format!("`{name}` ({size} bytes) is not present on the device"));
    site.label(error, "the `present` modifier requires it to be mapped already")
        .help("map it in an enclosing `target data` or an earlier `target enter data`")
        .into()
}

#[cold]
pub fn out_of_memory(name: Text, size: usize, site: Text, table: &Table) -> DeviceError {
    let (bytes, count) = table.usage();
    let message = format!("the device is out of memory for `{name}` ({size} bytes)");
    site.label(Diagnostic::error(message), "")
        .note(format!("{bytes} bytes are mapped on it already, in {count} mappings"))
        .into()
}

/// Refuses an item that can't be storage at all.
pub fn check(item: &Item, site: Text) -> Result<(), DeviceError> {
    let (name, size) = (item.name, item.range.size());
    let message = if item.range.is_empty() {
        return Ok(());
    } else if item.range.end > isize::MAX as usize {
        format!("`{name}` has a length that is negative or too large")
    } else if item.base == 0 || item.range.begin == 0 {
        format!("`{name}` ({size} bytes) is reached through a null pointer")
    } else {
        return Ok(());
    };
    Err(site.label(Diagnostic::error(message), "").into())
}
