//! Follows undefined bits through a warp's registers. A warp that has read none pays nothing.

use super::undefined::Origin;
use crate::lanes::{LANES, Mask, Row, lanes, select};
use crate::program::{Compute, Flow};
use std::convert::identity;

/// The undefined bits of one value.
#[derive(Clone, Copy, Default)]
pub struct Stain {
    pub bits: u64,
    pub origin: Origin,
}

/// Indexed by rows of the register file. A literal has no row, and is `None`.
#[derive(Default)]
pub struct Taint {
    /// The lanes of each row that have a stain. Rows beyond the end have none.
    masks: Vec<Mask>,
    stains: Vec<[Stain; LANES]>,
}

impl Taint {
    #[inline(always)]
    pub fn is_clean(&self) -> bool {
        self.masks.is_empty()
    }

    pub fn reset(&mut self) {
        self.masks.clear();
    }

    #[inline]
    pub fn lanes(&self, row: Option<usize>) -> Mask {
        row.and_then(|row| self.masks.get(row)).copied().unwrap_or(0)
    }

    #[inline]
    pub fn get(&self, row: Option<usize>, lane: usize) -> Stain {
        match row {
            Some(index) if self.lanes(row) >> lane & 1 != 0 => self.stains[index][lane],
            _ => Stain::default(),
        }
    }

    #[inline]
    pub fn clear(&mut self, row: usize, mask: Mask) {
        if let Some(lanes) = self.masks.get_mut(row) {
            *lanes &= !mask;
        }
    }

    pub fn set(&mut self, row: usize, lane: usize, stain: Stain) {
        if stain.bits == 0 {
            return self.clear(row, 1 << lane);
        }
        self.masks.resize(self.masks.len().max(row + 1), 0);
        self.stains.resize(self.stains.len().max(row + 1), [Stain::default(); LANES]);
        self.masks[row] |= 1 << lane;
        self.stains[row][lane] = stain;
    }

    pub fn copy(&mut self, to: usize, from: Option<usize>, mask: Mask) {
        let stained = self.lanes(from) & mask;
        lanes(stained).for_each(|lane| self.set(to, lane, self.get(from, lane)));
        self.clear(to, mask & !stained);
    }

    /// The lanes in which any of a row's `bits` is undefined.
    pub fn undefined(&self, row: Option<usize>, bits: u64, mask: Mask) -> Mask {
        select(self.lanes(row) & mask, |lane| self.get(row, lane).bits & bits != 0)
    }

    /// Call this before the operation itself, which may overwrite a source.
    #[inline]
    pub fn compute(
        &mut self,
        compute: &Compute,
        to: usize,
        from: [Option<usize>; 3],
        values: [&Row; 3],
        mask: Mask,
    ) {
        let stained = (self.lanes(from[0]) | self.lanes(from[1]) | self.lanes(from[2])) & mask;
        if stained != 0 {
            self.spread(compute, to, from, values, stained);
        }
        self.clear(to, mask & !stained);
    }

    fn spread(
        &mut self,
        compute: &Compute,
        to: usize,
        from: [Option<usize>; 3],
        values: [&Row; 3],
        mask: Mask,
    ) {
        let widths = compute.widths.map(|width| u64::MAX >> (64 - width));
        let shadows = [0, 1, 2].map(|source| {
            let row = Row::default();
            row.fill(mask, |lane| self.get(from[source], lane).bits & widths[source]);
            row
        });
        let moved = Row::default();
        if let Flow::Move(count) = compute.flow {
            let [a, b, c] =
                [0, 1, 2].map(|at| if at < count.into() { &shadows[at] } else { values[at] });
            (compute.lanewise)(&moved, a, b, c, mask);
        }
        for lane in lanes(mask) {
            let undefined = [0, 1, 2].map(|source| shadows[source].get(lane));
            let ([left, right, _], any) = (undefined, undefined[0] | undefined[1] | undefined[2]);
            let (a, b) = (values[0].get(lane), values[1].get(lane));
            let mut culprit = undefined.iter().position(|&bits| bits != 0).unwrap_or(0);
            let (bits, mark): (_, fn(Origin) -> Origin) = match compute.flow {
                _ if any == 0 => (0, identity),
                Flow::Move(count) => match (count.into()..3).find(|&source| undefined[source] != 0)
                {
                    Some(control) => {
                        culprit = control;
                        (u64::MAX, Origin::computed)
                    }
                    None => (moved.get(lane), identity),
                },
                Flow::Copy => (left, identity),
                Flow::And => (any & (a | left) & (b | right), Origin::masked),
                Flow::Or => (any & (!a | left) & (!b | right), Origin::masked),
                Flow::Xor => (any, Origin::computed),
                Flow::Carry => (any | any.wrapping_neg(), Origin::computed),
                Flow::Equal if (a ^ b) & widths[0] & !any != 0 => (0, identity),
                Flow::Equal | Flow::Mix => (u64::MAX, Origin::computed),
            };
            let origin = self.get(from[culprit], lane).origin;
            self.set(to, lane, Stain { bits, origin: mark(origin) });
        }
    }
}
