//! The local memory of a warp's threads, interleaved by lane in words of eight bytes.

use crate::check::taint::Stain;
use crate::check::undefined::Origin;
use crate::lanes::{ALL, LANES, Mask, Row, lanes};
use crate::memory::GARBAGE;
use std::ops::Range;

const GARBAGE_WORD: u64 = u64::from_ne_bytes([GARBAGE; 8]);

#[derive(Default)]
pub struct Stacks {
    /// The bytes in use.
    pub top: Row,
    values: Vec<Row>,
    /// A one for each undefined bit, and an [`Origin`] for each half. Empty if that is not checked.
    undefined: Vec<Row>,
    origins: Vec<Row>,
    /// For each lane, its live variables of the side table, oldest first.
    variables: [Vec<(u32, Range<u64>)>; LANES],
    has_variables: bool,
}

impl Stacks {
    pub fn reset(&mut self) {
        self.top.fill(ALL, |_| 0);
        if std::mem::take(&mut self.has_variables) {
            self.variables.iter_mut().for_each(Vec::clear);
        }
    }

    pub fn rows(&self) -> &[Row] {
        &self.values
    }

    /// The lanes of `mask` have one top.
    pub fn grow(&mut self, mask: Mask, top: u64, checked: bool) {
        let old = lanes(mask).next().map_or(0, |lane| self.top.get(lane));
        let count = self.values.len().max(top.div_ceil(8) as usize);
        self.values.resize(count, Row::splat(GARBAGE_WORD));
        self.top.fill(mask, |_| top);
        if checked {
            self.undefined.resize(count, Row::default());
            self.origins.resize(count, Row::default());
            self.scramble(mask, old..top);
        }
    }

    pub fn shrink(&mut self, mask: Mask, top: impl Fn(usize) -> u64) {
        self.top.fill(mask, |lane| top(lane).min(self.top.get(lane)));
        for lane in lanes(if self.has_variables { mask } else { 0 }) {
            let top = self.top.get(lane);
            while self.variables[lane].pop_if(|(_, range)| range.end > top).is_some() {}
        }
    }

    fn scramble(&self, mask: Mask, range: Range<u64>) {
        for word in range.start / 8..range.end.div_ceil(8) {
            let (low, high) =
                (range.start.saturating_sub(8 * word), (8 * word + 8).saturating_sub(range.end));
            let (field, word) = (u64::MAX << (8 * low) & u64::MAX >> (8 * high), word as usize);
            merge(&self.values[word], mask, field, GARBAGE_WORD);
            if let (Some(undefined), Some(origins)) =
                (self.undefined.get(word), self.origins.get(word))
            {
                merge(undefined, mask, field, u64::MAX);
                merge(origins, mask, halves(field), 0);
            }
        }
    }

    pub fn begin_variable(&mut self, lane: usize, variable: u32, range: Range<u64>) {
        self.has_variables = true;
        self.end_variable(lane, variable, range.start);
        self.scramble(1 << lane, range.clone());
        self.variables[lane].push((variable, range));
    }

    pub fn end_variable(&mut self, lane: usize, variable: u32, start: u64) {
        self.variables[lane].retain(|(known, range)| (*known, range.start) != (variable, start));
    }

    /// A lane's live instances of a variable, the newest first.
    #[inline]
    pub fn instances(&self, lane: usize, variable: u32) -> impl Iterator<Item = &Range<u64>> {
        self.variables[lane]
            .iter()
            .rev()
            .filter(move |(known, _)| *known == variable)
            .map(|(_, range)| range)
    }

    /// The value is in the low bits.
    #[inline(always)]
    pub fn load(&self, lane: usize, offset: u64) -> u64 {
        self.values[offset as usize / 8].get(lane) >> (offset % 8 * 8)
    }

    /// `bits` has a one for each bit of the value, here and below.
    #[inline(always)]
    pub fn store(&self, lane: usize, offset: u64, bits: u64, value: u64) {
        let (word, shift) = (offset as usize / 8, offset % 8 * 8);
        let row = &self.values[word];
        row.set(lane, row.get(lane) & !(bits << shift) | (value & bits) << shift);
        if let Some(row) = self.undefined.get(word) {
            row.set(lane, row.get(lane) & !(bits << shift));
        }
    }

    #[inline(always)]
    pub fn undefined(&self, lane: usize, offset: u64, bits: u64) -> u64 {
        self.undefined
            .get(offset as usize / 8)
            .map_or(0, |row| row.get(lane) >> (offset % 8 * 8) & bits)
    }

    /// The origin of the lowest of these undefined bits.
    pub fn origin(&self, lane: usize, offset: u64, undefined: u64) -> Origin {
        let offset = offset + u64::from(undefined.trailing_zeros() / 8);
        Origin((self.origins[offset as usize / 8].get(lane) >> ((offset & 4) * 8)) as u32)
    }

    /// After a store.
    pub fn stain(&self, lane: usize, offset: u64, stain: Stain) {
        let (word, field) = (offset as usize / 8, stain.bits << (offset % 8 * 8));
        merge(&self.undefined[word], 1 << lane, field, u64::MAX);
        merge(
            &self.origins[word],
            1 << lane,
            halves(field),
            u64::from(stain.origin.0) * (1 << 32 | 1),
        );
    }
}

#[inline]
fn merge(row: &Row, mask: Mask, field: u64, value: u64) {
    row.fill(mask, |lane| row.get(lane) & !field | value & field);
}

/// Widens a field to the halves of the word that it touches.
fn halves(field: u64) -> u64 {
    let low = u64::from(u32::MAX);
    [low, !low].into_iter().filter(|half| field & half != 0).sum()
}
