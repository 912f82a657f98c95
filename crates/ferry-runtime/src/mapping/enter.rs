//! The beginning of a construct: allocates what is not present, counts references, copies to the
//! device and attaches pointers.

use super::list::{Construct, Item, List};
use super::table::{Table, Unattached};
use super::transfer::{Direction, Plan};
use super::{POINTER_BYTES, errors, routes, storage};
use crate::context::Context;
use crate::device::{DeviceAddress, Leniency, Note, Result};
use crate::host::{self, HostRange};
use crate::text::Text;
use ferry_abi::map::MapFlags;

/// The largest mapping to which `MapFlags::CHANGES` applies, which doubles its memory on the host.
const LARGEST_COMPARED: usize = 16 << 20;

/// Maps the list's items and sets their [`Item::device_base`].
pub fn enter(context: &Context, list: &mut List, construct: Construct, site: Text) -> Result<()> {
    let waypoints: Vec<_> = list.items.extract_if(.., |it| it.has(MapFlags::WAYPOINT)).collect();
    let lock = |list: &List| {
        let pointers = list.items.iter().filter_map(|item| item.pointer).map(pointer_range);
        context.mappings.lock_settled(list.items.iter().map(|item| item.range).chain(pointers))
    };
    let mut table = lock(list);
    if construct == Construct::Target && !table.routes.is_empty() {
        if let Some(name) = routes::follow(&table, list) {
            context.device.note(Note::Leniency { kind: Leniency::Route, name, site });
        }
        // The list may now name mappings that are busy.
        drop(table);
        table = lock(list);
    }
    table.construct_number += 1;

    let mut missing = false;
    for item in list.items.iter_mut() {
        missing |= !prepare(&table, item, site)?;
    }
    let mut plan = Plan::new(Direction::ToDevice);
    let made =
        if missing { storage::allocate(context, &mut table, list, site)? } else { Vec::new() };
    for item in list.items.iter_mut().filter(|item| !item.has(MapFlags::PRIVATE)) {
        enter_item(&mut table, item, construct, &mut plan);
        if construct != Construct::Target
            && let Some(mapping) = table.containing(item.range).filter(|it| it.references > 1)
        {
            context.device.note(Note::Shared { device: mapping.device });
        }
    }
    for item in &list.items {
        attach(&mut table, item, construct, &mut plan);
    }
    waypoints.iter().for_each(|item| routes::remember(&mut table, item));
    for range in made {
        if let Some(name) = attach_waiting_pointers(&mut table, range, &mut plan) {
            context.device.note(Note::Leniency { kind: Leniency::LateAttachment, name, site });
        }
        for (cell, variable) in table.links_in(range) {
            plan.set_cell(cell, table.containing(range).map_or(0, |m| m.translate(variable)));
        }
    }
    if plan.is_empty() {
        return Ok(());
    }

    let batch = plan.finish(&mut table);
    batch.mappings().for_each(|begin| table.mark_busy(begin));
    drop(table);
    batch.announce(context, site, false);
    batch.run(context, site)?;
    drop(context.mappings.settle(batch.mappings()));
    Ok(())
}

/// Checks an item and narrows an implicit one. Returns whether it needs no new storage.
fn prepare(table: &Table, item: &mut Item, site: Text) -> Result<bool> {
    errors::check(item, site)?;
    if item.needs_storage() && item.has(MapFlags::IMPLICIT) {
        let mut parts = table.overlapping(item.range);
        match (parts.next(), parts.next()) {
            (Some(part), None) => item.range = item.range.intersection(part.range),
            // What a reference member names is the program's to map, if it has done so in parts.
            (Some(_), _) if item.has(MapFlags::CHANGES) && item.pointer.is_some() => {
                item.range.end = item.range.begin;
            }
            _ => {}
        }
    }
    if item.must_be_present() && !table.shares_host_memory {
        let found = if item.range.is_empty() {
            table.matching(item.range.begin)
        } else {
            table.containing(item.range)
        };
        if found.is_none() {
            return Err(errors::not_present(item, site, table));
        }
    }
    // Members that are each present may still be in different allocations.
    Ok(!item.needs_storage()
        || (!item.has(MapFlags::MEMBER) && table.containing(item.range).is_some()))
}

fn found(item: &mut Item, mapping: &super::table::Mapping) {
    item.device_base = Some(mapping.translate(item.base));
    item.storage = Some((mapping.device, mapping.device + mapping.range.size() as u64));
}

fn enter_item(table: &mut Table, item: &mut Item, construct: Construct, plan: &mut Plan) {
    let number = table.construct_number;
    if item.is_named_empty(construct)
        && let Some(mapping) = table.containing_mut(item.range)
    {
        mapping.empty_entries += 1;
    }
    let mapping = if item.needs_storage() { table.containing_mut(item.range) } else { None };
    let Some(mapping) = mapping else {
        table.matching(item.range.begin).into_iter().for_each(|mapping| found(item, mapping));
        return;
    };
    found(item, mapping);
    if std::mem::replace(&mut mapping.counted_by, number) != number {
        mapping.references += 1;
    }
    if item.has(MapFlags::TO) && (mapping.made_by == number || item.has(MapFlags::ALWAYS)) {
        plan.add(mapping, item.range, item.name);
    }
    let is_compared = item.has(MapFlags::TO | MapFlags::CHANGES)
        && (mapping.made_by == number && !mapping.is_shared())
        && mapping.range.size() <= LARGEST_COMPARED;
    if is_compared {
        mapping.sent.get_or_insert_with(|| mapping.range.bytes().into());
    }
}

fn attach(table: &mut Table, item: &Item, construct: Construct, plan: &mut Plan) {
    let (Some(pointer), Some(value)) = (item.pointer, item.device_base) else { return };
    if item.has(MapFlags::DESCRIPTOR) {
        send_descriptor(table, pointer, plan);
    }
    if !attach_pointer(table, pointer, value, plan)
        && construct != Construct::Target
        && let Some(target) = table.containing_mut(item.range)
    {
        let earlier = target.unattached.replace(pointer);
        earlier.and_then(|earlier| table.unattached.remove(&earlier));
        table.unattached.insert(pointer, Unattached { value: item.base, target: item.range.begin });
    }
}

/// Brings a mapped array descriptor up to date, if the host's has changed since it was last sent.
fn send_descriptor(table: &mut Table, descriptor: usize, plan: &mut Plan) {
    // The layout is `CFI_cdesc_t`: a header with the rank, and three words for each dimension.
    const HEADER: usize = 24;
    const RANK: usize = 20;
    let rank = usize::from(HostRange::new(descriptor, HEADER).bytes()[RANK]);
    let range = HostRange::new(descriptor, HEADER + 24 * rank);
    let Some(holder) = table.containing(range).filter(|it| !it.is_shared()) else { return };
    if table.descriptors.get(&descriptor).is_none_or(|sent| **sent != *range.bytes()) {
        plan.add(holder, range, holder.name);
        table.descriptors.insert(descriptor, range.bytes().into());
    }
}

/// Attaches the pointers in a new mapping whose data was mapped before them, and names the data of one.
fn attach_waiting_pointers(table: &mut Table, range: HostRange, plan: &mut Plan) -> Option<Text> {
    let waiting = table.unattached.range(range.begin..range.end);
    let ready: Vec<_> = waiting
        .filter(|&(&pointer, _)| range.contains(pointer_range(pointer)))
        .filter(|&(pointer, _)| !table.attached.contains_key(pointer))
        .filter(|&(&pointer, entry)| host::read_pointer(pointer) == entry.value)
        .filter_map(|(&pointer, entry)| {
            let target = table.containing(HostRange::new(entry.target, 0))?;
            Some((pointer, target.translate(entry.value), target.name))
        })
        .collect();
    for &(pointer, value, _) in &ready {
        attach_pointer(table, pointer, value, plan);
    }
    ready.first().map(|&(.., name)| name)
}

/// Returns whether the pointer is mapped.
fn attach_pointer(
    table: &mut Table,
    pointer: usize,
    value: DeviceAddress,
    plan: &mut Plan,
) -> bool {
    let range = pointer_range(pointer);
    let Some(holder) = table.containing(range) else { return false };
    if !holder.is_shared() && table.attached.get(&pointer) != Some(&value) {
        plan.add(holder, range, holder.name);
        table.attached.insert(pointer, value);
    }
    true
}

fn pointer_range(pointer: usize) -> HostRange {
    HostRange::new(pointer, POINTER_BYTES)
}
