//! The end of a construct: drops references, copies back, and frees what has none left.

use super::errors;
use super::kept::Kept;
use super::list::{Construct, Item, List};
use super::table::{Mapping, Storage, Table};
use super::transfer::{Direction, Plan};
use crate::context::Context;
use crate::device::{DeviceAddress, Result};
use crate::host::HostRange;
use crate::observe;
use crate::text::Text;
use ferry_abi::map::MapFlags;
use std::sync::{Arc, MutexGuard};

/// The calling thread's kernels must have finished.
pub fn exit(context: &Context, list: &List, construct: Construct, site: Text) -> Result<()> {
    let items = list.items.iter().filter(|it| it.needs_storage() || it.is_named_empty(construct));
    if items.clone().next().is_none() {
        return Ok(());
    }
    let table = context.mappings.lock_settled(items.clone().map(|item| item.range));
    if construct == Construct::Standalone {
        items.clone().try_for_each(|item| check(&table, item, site))?;
    }
    release(context, table, items, site)
}

/// Ends a `target` construct whose kernel may still be running, and waits for it. A copy back
/// follows the kernel and waits anyway, so the mappings that no other construct holds go first.
/// They are busy meanwhile, so the kernel must wait for no other construct.
pub fn exit_behind_kernel(context: &Context, list: &mut List, site: Text) -> Result<()> {
    let is_copied = |item: &Item| item.needs_storage() && item.has(MapFlags::FROM);
    if list.items.iter().any(is_copied) {
        let table = context.mappings.lock_settled(list.items.iter().map(|item| item.range));
        let is_own = |item: &Item| {
            let mapping = table.containing(item.range).filter(|_| item.needs_storage());
            mapping.is_some_and(|it| it.has_count() && it.references == 1 && !it.is_shared())
        };
        if list.items.iter().any(|item| is_copied(item) && is_own(item)) {
            let own: Vec<Item> = list.items.extract_if(.., |item| is_own(item)).collect();
            release(context, table, own.iter(), site)?;
        }
    }
    context.device.wait()?;
    exit(context, list, Construct::Target, site)
}

fn release<'a>(
    context: &'a Context,
    mut table: MutexGuard<'a, Table>,
    items: impl Iterator<Item = &'a Item> + Clone,
    site: Text,
) -> Result<()> {
    let released = drop_references(&mut table, items.clone());

    let (mut plan, mut kept) = (Plan::new(Direction::FromDevice), None);
    for item in items.clone().filter(|item| item.has(MapFlags::FROM)) {
        if let Some(mapping) = table.containing(item.range)
            && (item.has(MapFlags::ALWAYS) || (mapping.has_count() && mapping.references == 0))
        {
            let kept = kept.get_or_insert_with(|| Kept::new(items.clone()));
            kept.rest_of(item).for_each(|part| plan.add(mapping, part, item.name));
        }
    }
    for (cell, variable) in released.iter().flat_map(|&range| table.links_in(range)) {
        plan.set_cell(cell, variable as DeviceAddress);
    }
    if !plan.is_empty() {
        let batch = plan.finish(&mut table);
        let busy = || batch.mappings().chain(released.iter().map(|range| range.begin));
        busy().for_each(|begin| table.mark_busy(begin));
        drop(table);
        batch.announce(context, site, false);
        batch.run(context, site)?;
        table = context.mappings.settle(busy());
    }
    if !released.is_empty() {
        // Any copy has waited already, but there may have been none.
        context.device.wait()?;
    }
    for mapping in released.iter().filter_map(|range| table.remove(range.begin)) {
        let block = match mapping.storage {
            Storage::Allocated(block) => Some(block),
            Storage::Packed(pack) => Arc::into_inner(pack),
            _ => continue,
        };
        observe::release(context, mapping.name, mapping.range.size(), site);
        observe::deletion(context, mapping.device, || {
            block.map_or(Ok(()), |block| context.pool.free(block, site))
        })?;
    }
    Ok(())
}

/// `target exit data` passes over an item that is absent, but not over one that is partly present.
fn check(table: &Table, item: &Item, site: Text) -> Result<()> {
    super::update::check(table, item, site)?;
    let may_be_partial =
        table.shares_host_memory || item.range.is_empty() || item.has(MapFlags::IMPLICIT);
    match table.overlapping(item.range).next() {
        Some(earlier) if !may_be_partial && !earlier.range.contains(item.range) => {
            Err(errors::clash(item.name, item.range, site, earlier))
        }
        _ => Ok(()),
    }
}

/// A zero-length section has no storage, and so no reference. But `map(delete: p[:0])` and `release`
/// are how programs unmap an array whose length they no longer know. Those apply to the array,
/// unless the length only happens to be zero, or the release matches an entry of the same kind.
fn stands_for_mapping(item: &Item, mapping: &mut Mapping) -> bool {
    let was_entered = mapping.empty_entries != 0;
    mapping.empty_entries -= u64::from(was_entered);
    !item.flags.intersects(MapFlags::FROM | MapFlags::COMPUTED_LENGTH)
        && (item.has(MapFlags::DELETE) || !was_entered)
}

/// Returns the mappings that are left with no reference.
fn drop_references<'a>(table: &mut Table, items: impl Iterator<Item = &'a Item>) -> Vec<HostRange> {
    table.construct_number += 1;
    let number = table.construct_number;
    let mut released = Vec::new();
    for item in items {
        let Some(mapping) = table.containing_mut(item.range) else { continue };
        let is_void = item.range.is_empty() && !stands_for_mapping(item, mapping);
        if is_void || !mapping.has_count() || mapping.references == 0 {
            continue;
        }
        if item.has(MapFlags::DELETE) {
            mapping.references = 0;
        } else if std::mem::replace(&mut mapping.counted_by, number) != number {
            mapping.references -= 1;
        }
        if mapping.references == 0 {
            released.push(mapping.range);
        }
    }
    released
}
