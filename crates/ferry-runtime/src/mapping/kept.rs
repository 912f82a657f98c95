//! What a construct's clauses keep from being copied back, though an implicit item covers it.

use super::list::Item;
use crate::host::HostRange;
use ferry_abi::map::MapFlags;

/// Sorted, each with its base pointer. Those of one pointer don't overlap.
pub struct Kept(Vec<(Option<usize>, HostRange)>);

impl Kept {
    pub fn new<'a>(items: impl Iterator<Item = &'a Item> + Clone) -> Self {
        let has_implicit = items.clone().any(|it| it.has(MapFlags::IMPLICIT | MapFlags::FROM));
        let is_kept =
            |it: &&Item| has_implicit && !it.flags.intersects(MapFlags::IMPLICIT | MapFlags::FROM);
        let mut kept: Vec<_> = items.filter(is_kept).map(|it| (it.pointer, it.range)).collect();
        kept.sort_unstable_by_key(|&(pointer, range)| (pointer, range.begin));
        kept.dedup_by(|next, last| {
            let joins = next.0 == last.0 && next.1.begin <= last.1.end;
            if joins {
                last.1 = last.1.hull(next.1);
            }
            joins
        });
        Self(kept)
    }

    /// An implicit item yields to a clause that has the same base pointer. An object that a kernel
    /// reaches through a lambda or `this` also yields to those that name it or its members.
    pub fn rest_of(&self, item: &Item) -> impl Iterator<Item = HostRange> + use<> {
        let (whole, mut named) = (item.range, Vec::new());
        if item.has(MapFlags::IMPLICIT) {
            let is_indirect = item.flags.intersects(MapFlags::CAPTURED | MapFlags::CHANGES);
            for pointer in item.pointer.map(Some).into_iter().chain(is_indirect.then_some(None)) {
                let first = self.0.partition_point(|it| (it.0, it.1.end) <= (pointer, whole.begin));
                let own = self.0[first..].iter().take_while(|it| it.0 == pointer);
                named.extend(own.map(|it| it.1).take_while(|it| it.begin < whole.end));
            }
            named.sort_unstable_by_key(|it| it.begin);
        }
        let mut begin = whole.begin;
        named.into_iter().chain([HostRange::new(whole.end, 0)]).filter_map(move |next| {
            let part = (begin < next.begin).then(|| HostRange::new(begin, next.begin - begin));
            begin = begin.max(next.end);
            part
        })
    }
}
