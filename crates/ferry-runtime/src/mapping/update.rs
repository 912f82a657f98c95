//! `target update`: copies between storage that is present and its device copy.

use super::errors;
use super::list::{Item, List};
use super::table::Table;
use super::transfer::{Direction, Plan};
use crate::context::Context;
use crate::device::Result;
use crate::text::Text;
use ferry_abi::map::MapFlags;

pub fn update(context: &Context, list: &List, site: Text) -> Result<()> {
    let mut table = context.mappings.lock_settled(list.items.iter().map(|item| item.range));
    table.construct_number += 1;
    let (mut to, mut from) = (Plan::new(Direction::ToDevice), Plan::new(Direction::FromDevice));
    for item in &list.items {
        check(&table, item, site)?;
        // An array counts as its elements, and those that are absent are passed over.
        for mapping in table.overlapping(item.range) {
            let part = item.range.intersection(mapping.range);
            if item.has(MapFlags::TO) {
                to.add(mapping, part, item.name);
            } else if item.has(MapFlags::FROM) {
                from.add(mapping, part, item.name);
            }
        }
    }
    // Nothing is marked busy, so that threads can update different parts of one array at once.
    let (to, from) = (to.finish(&mut table), from.finish(&mut table));
    drop(table);
    [&to, &from].into_iter().for_each(|batch| batch.announce(context, site, true));
    to.run(context, site)?;
    from.run(context, site)
}

/// Checks an item of a directive that passes over storage which is not present.
pub(super) fn check(table: &Table, item: &Item, site: Text) -> Result<()> {
    if item.range.begin != 0 {
        errors::check(item, site)?;
    }
    let is_absent = || !table.shares_host_memory && table.containing(item.range).is_none();
    if item.must_be_present() && is_absent() {
        return Err(errors::not_present(item, site, table));
    }
    Ok(())
}
