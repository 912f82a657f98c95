//! Turns the pieces that a construct moves into few device copies.
//!
//! Pieces that touch are joined. Pieces that repeat at a constant stride, as the members of an
//! array of structs and the elements of a strided section do, become one copy of rows. An attached
//! pointer has a different value on each side, so data that holds one goes through a buffer.

use super::POINTER_BYTES;
use super::table::{Mapping, Table};
use crate::context::Context;
use crate::device::{DeviceAddress, Result, Rows};
use crate::host::{self, HostRange};
use crate::observe::{self, Transfer};
use crate::text::Text;

/// The most bytes that are buffered at once.
const BUFFER_BYTES: usize = 4 << 20;
/// The most pieces in a repeating pattern.
const LONGEST_PERIOD: usize = 16;
/// A pattern must repeat this often to be worth a buffer.
const FEWEST_REPEATS: usize = 4;
/// A copy back of at most this size is compared before it is stored. For a larger one it is cheaper
/// to ask whether the host's storage is read-only.
const COMPARED_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    ToDevice,
    FromDevice,
}

/// What a construct has decided to move.
#[derive(Default)]
pub struct Plan {
    pieces: Vec<Piece>,
    cells: Vec<(DeviceAddress, u64)>,
}

/// A [`Plan`] that no longer needs the table.
pub struct Batch {
    /// In order of address, and apart.
    pieces: Vec<Piece>,
    /// The attached pointers in the pieces, in order of address.
    pointers: Vec<(usize, DeviceAddress)>,
    cells: Vec<(DeviceAddress, u64)>,
}

#[derive(Clone, Copy)]
struct Piece {
    range: HostRange,
    device: DeviceAddress,
    /// The first host address of its mapping.
    mapping: usize,
    name: Text,
}

/// A piece and its repetitions.
#[derive(Clone, Copy)]
struct Run {
    first: Piece,
    stride: usize,
    count: usize,
}

impl Plan {
    pub fn add(&mut self, mapping: &Mapping, range: HostRange, name: Text) {
        if !range.is_empty() && !mapping.is_shared() {
            let device = mapping.translate(range.begin);
            self.pieces.push(Piece { range, device, mapping: mapping.range.begin, name });
        }
    }

    /// Stores a word on the device, whichever way the pieces go.
    pub fn set_cell(&mut self, cell: DeviceAddress, value: u64) {
        self.cells.push((cell, value));
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty() && self.cells.is_empty()
    }

    pub fn finish(self, table: &Table) -> Batch {
        let mut pieces = self.pieces;
        pieces.sort_by_key(|piece| piece.range.begin);
        pieces.dedup_by(|next, kept| {
            let touches = next.mapping == kept.mapping && next.range.begin <= kept.range.end;
            if touches {
                kept.range = kept.range.hull(next.range);
            }
            touches
        });
        let mut pointers: Vec<_> = pieces.iter().flat_map(|p| table.attached_in(p.range)).collect();
        pointers.dedup();
        Batch { pieces, pointers, cells: self.cells }
    }
}

impl Batch {
    /// The first host address of each mapping that it touches.
    pub fn mappings(&self) -> impl Iterator<Item = usize> {
        self.pieces.chunk_by(|a, b| a.mapping == b.mapping).map(|pieces| pieces[0].mapping)
    }

    /// Copies, and waits until the data has arrived.
    pub fn run(&self, context: &Context, direction: Direction, site: Text) -> Result<()> {
        for pieces in self.pieces.chunk_by(|a, b| a.mapping == b.mapping) {
            for run in runs(pieces) {
                let Run { first: Piece { name, range, .. }, count, .. } = run;
                let bytes = range.size() * count;
                let host = (count == 1).then_some(range);
                let transfer = Transfer { direction, name, site, bytes, host };
                observe::transfer(context, transfer, || self.copy(context, run, direction))?;
            }
        }
        for (cell, value) in &self.cells {
            context.device.copy_to_device(*cell, &value.to_ne_bytes())?;
        }
        context.device.wait()
    }

    fn copy(&self, context: &Context, run: Run, direction: Direction) -> Result<()> {
        let Piece { range, device, .. } = run.first;
        if run.count == 1 && self.pointers_in(range).is_empty() {
            match direction {
                Direction::ToDevice => return context.device.copy_to_device(device, range.bytes()),
                Direction::FromDevice if range.size() <= COMPARED_BYTES => {}
                Direction::FromDevice if host::is_read_only(range) => return Ok(()),
                Direction::FromDevice => {
                    return context.device.copy_from_device(range.bytes_mut(), device);
                }
            }
        }
        let mut buffer = Vec::new();
        for part in run.parts() {
            match direction {
                Direction::ToDevice => self.send(context, part, &mut buffer)?,
                Direction::FromDevice => self.fetch(context, part, &mut buffer)?,
            }
        }
        Ok(())
    }

    fn send(&self, context: &Context, run: Run, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.clear();
        for row in run.host_rows() {
            let start = buffer.len();
            buffer.extend_from_slice(row.bytes());
            for &(pointer, value) in self.pointers_in(row) {
                let part = HostRange::new(pointer, POINTER_BYTES).intersection(row);
                let bytes = &value.to_ne_bytes()[part.begin - pointer..part.end - pointer];
                buffer[start + part.begin - row.begin..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        match run.count {
            1 => context.device.copy_to_device(run.first.device, buffer),
            _ => context.device.copy_rows_to_device(run.device_rows(), buffer),
        }
    }

    fn fetch(&self, context: &Context, run: Run, buffer: &mut Vec<u8>) -> Result<()> {
        let width = run.first.range.size();
        buffer.resize(width * run.count, 0);
        match run.count {
            1 => context.device.copy_from_device(buffer, run.first.device)?,
            _ => context.device.copy_rows_from_device(buffer, run.device_rows())?,
        }
        for (row, bytes) in run.host_rows().zip(buffer.chunks(width)) {
            let mut begin = row.begin;
            let pointers = self.pointers_in(row).iter().map(|&(pointer, _)| pointer);
            for end in pointers.chain([row.end]) {
                if begin < end {
                    HostRange { begin, end }.store(&bytes[begin - row.begin..end - row.begin]);
                }
                begin = end + POINTER_BYTES;
            }
        }
        Ok(())
    }

    fn pointers_in(&self, range: HostRange) -> &[(usize, DeviceAddress)] {
        let first = self.pointers.partition_point(|&(at, _)| at + POINTER_BYTES <= range.begin);
        let rest = &self.pointers[first..];
        &rest[..rest.partition_point(|&(at, _)| at < range.end)]
    }
}

impl Run {
    fn single(piece: Piece) -> Self {
        Self { first: piece, stride: piece.range.size(), count: 1 }
    }

    /// Cuts the run into ones that fit a buffer.
    fn parts(self) -> impl Iterator<Item = Self> {
        let width = self.first.range.size();
        let rows = (BUFFER_BYTES / width).max(1);
        (0..self.count).step_by(rows).flat_map(move |row| {
            (0..width).step_by(BUFFER_BYTES).map(move |column| {
                let offset = row * self.stride + column;
                let size = BUFFER_BYTES.min(width - column);
                let range = HostRange::new(self.first.range.begin + offset, size);
                let first =
                    Piece { range, device: self.first.device + offset as u64, ..self.first };
                Self { first, stride: self.stride, count: rows.min(self.count - row) }
            })
        })
    }

    fn host_rows(self) -> impl Iterator<Item = HostRange> {
        let range = self.first.range;
        (0..self.count)
            .map(move |row| HostRange::new(range.begin + row * self.stride, range.size()))
    }

    fn device_rows(self) -> Rows {
        let Self { first, stride, count } = self;
        Rows { start: first.device, width: first.range.size(), stride, count }
    }
}

/// Finds the repeating patterns in one mapping's pieces.
fn runs(mut pieces: &[Piece]) -> Vec<Run> {
    let mut runs = Vec::new();
    while let Some(&first) = pieces.first() {
        let pattern = (1..=LONGEST_PERIOD.min(pieces.len() / FEWEST_REPEATS))
            .map(|period| (period, repeats(pieces, period)))
            .find(|&(_, count)| count >= FEWEST_REPEATS);
        let Some((period, count)) = pattern else {
            runs.push(Run::single(first));
            pieces = &pieces[1..];
            continue;
        };
        let stride = pieces[period].range.begin - first.range.begin;
        runs.extend(pieces[..period].iter().map(|&first| Run { first, stride, count }));
        pieces = &pieces[period * count..];
    }
    runs
}

/// How many times the first `period` pieces occur in a row, at one stride.
fn repeats(pieces: &[Piece], period: usize) -> usize {
    let stride = pieces[period].range.begin - pieces[0].range.begin;
    let follows = |(earlier, later): &(&Piece, &Piece)| {
        later.range == HostRange::new(earlier.range.begin + stride, earlier.range.size())
    };
    1 + pieces.iter().zip(&pieces[period..]).take_while(follows).count() / period
}
