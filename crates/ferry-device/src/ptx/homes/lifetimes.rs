//! Which variables of one function are alive at the same time.

use ferry_llvm::{Block, Function, Lifetime, Value};
use std::collections::{HashMap, HashSet};

/// The pairs of variables that can't share bytes.
pub struct Overlaps {
    /// Those with lifetime markers. Any other overlaps everything.
    tracked: HashSet<Value>,
    pairs: HashSet<(Value, Value)>,
}

impl Overlaps {
    pub fn find(function: Function, slots: impl Iterator<Item = Value>) -> Self {
        let mut markers = HashMap::new();
        for slot in slots.filter(|slot| slot.function() == function) {
            markers.extend(
                slot.lifetime_markers().into_iter().map(|(marker, kind)| (marker, (slot, kind))),
            );
        }
        let started = markers.values().filter(|(_, kind)| *kind == Lifetime::Start);
        let mut overlaps =
            Self { tracked: started.map(|&(slot, _)| slot).collect(), pairs: HashSet::new() };

        let mut alive_at: HashMap<Block, HashSet<Value>> =
            HashMap::from([(function.entry(), HashSet::new())]);
        let mut pending = vec![function.entry()];
        while let Some(block) = pending.pop().filter(|_| !markers.is_empty()) {
            let mut alive = alive_at[&block].clone();
            for &(slot, kind) in block.instructions().iter().filter_map(|it| markers.get(it)) {
                if kind == Lifetime::Start {
                    overlaps.pairs.extend(alive.iter().map(|&other| (slot, other)));
                    alive.insert(slot);
                } else {
                    alive.remove(&slot);
                }
            }
            for next in block.successors() {
                if !alive_at.get(&next).is_some_and(|known| alive.is_subset(known)) {
                    alive_at.entry(next).or_default().extend(&alive);
                    pending.push(next);
                }
            }
        }
        overlaps
    }

    pub fn are_disjoint(&self, one: Value, other: Value) -> bool {
        [one, other].iter().all(|slot| self.tracked.contains(slot))
            && !self.pairs.contains(&(one, other))
            && !self.pairs.contains(&(other, one))
    }
}
