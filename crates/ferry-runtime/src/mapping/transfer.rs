//! Turns the pieces that a construct moves into few device copies.
//!
//! Pieces that touch are joined. Pieces that repeat at a constant stride, as the members of an
//! array of structs and the elements of a strided section do, become one copy of rows. The
//! pieces of one [pack](super::storage) go as one. An attached pointer has a different value on each
//! side, so data that holds one goes through a buffer.

use super::POINTER_BYTES;
use super::table::{Mapping, Storage, Table};
use crate::context::Context;
use crate::device::{DeviceAddress, Note, Result, Rows};
use crate::host::{self, HostRange};
use crate::observe::{self, Transfer};
use crate::text::Text;
use std::collections::BTreeMap;
use std::sync::Arc;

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
pub struct Plan {
    direction: Direction,
    pieces: Vec<Piece>,
    cells: Vec<(DeviceAddress, u64)>,
}

/// A [`Plan`] that no longer needs the table.
pub struct Batch {
    direction: Direction,
    /// In order of address, and apart.
    pieces: Vec<Piece>,
    /// Likewise, those that go with others of their pack; but one pack after another.
    packed: Vec<Piece>,
    /// The attached pointers in the pieces, in order of address.
    pointers: Vec<(usize, DeviceAddress)>,
    /// The [`Mapping::sent`] to send or to compare with, by the first host address of its mapping.
    sent: BTreeMap<usize, Arc<[u8]>>,
    cells: Vec<(DeviceAddress, u64)>,
}

#[derive(Clone, Copy)]
struct Piece {
    range: HostRange,
    device: DeviceAddress,
    /// The first host address of its mapping.
    mapping: usize,
    /// The address of its pack, and the construct that made that.
    pack: Option<(DeviceAddress, u64)>,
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
    pub fn new(direction: Direction) -> Self {
        Self { direction, pieces: Vec::new(), cells: Vec::new() }
    }

    pub fn add(&mut self, mapping: &Mapping, range: HostRange, name: Text) {
        if !range.is_empty() && !mapping.is_shared() {
            let device = mapping.translate(range.begin);
            let pack = match &mapping.storage {
                Storage::Packed(block) => Some((block.address, mapping.made_by)),
                _ => None,
            };
            self.pieces.push(Piece { range, device, mapping: mapping.range.begin, pack, name });
        }
    }

    /// Stores a word on the device, whichever way the pieces go.
    pub fn set_cell(&mut self, cell: DeviceAddress, value: u64) {
        self.cells.push((cell, value));
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty() && self.cells.is_empty()
    }

    pub fn finish(self, table: &mut Table) -> Batch {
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
        let (mut sent, number) = (BTreeMap::new(), table.construct_number);
        for piece in &pieces {
            let Some(mapping) = table.containing_mut(piece.range) else { continue };
            let bytes = match self.direction {
                Direction::FromDevice => mapping.sent.take(),
                Direction::ToDevice => {
                    mapping.sent.take_if(|_| mapping.made_by != number);
                    mapping.sent.clone()
                }
            };
            sent.extend(bytes.map(|bytes| (piece.mapping, bytes)));
        }
        // What lies between a pack's pieces can always be read, but written only while it is new.
        let may_span = |(_, made_by)| {
            self.direction == Direction::FromDevice || made_by == table.construct_number
        };
        let mut packed: Vec<_> = pieces.extract_if(.., |p| p.pack.is_some_and(may_span)).collect();
        packed.sort_by_key(|piece| piece.pack);
        Batch { direction: self.direction, pieces, packed, pointers, sent, cells: self.cells }
    }
}

impl Batch {
    /// The first host address of each mapping that it touches.
    pub fn mappings(&self) -> impl Iterator<Item = usize> {
        let groups = [&self.pieces, &self.packed]
            .into_iter()
            .flat_map(|all| all.chunk_by(Piece::shares_mapping));
        groups.map(|pieces| pieces[0].mapping)
    }

    /// Tells a device that checks what is about to be copied.
    pub fn announce(&self, context: &Context, site: Text, is_update: bool) {
        for &Piece { device, range, name, .. } in &self.pieces {
            let (host, direction, only_changes) =
                (range, self.direction, self.sent(range).is_some());
            let note = Note::Copy { device, host, direction, is_update, only_changes, name, site };
            context.device.note(note);
        }
    }

    /// Copies, and waits until the data has arrived.
    pub fn run(&self, context: &Context, site: Text) -> Result<()> {
        for run in self.pieces.chunk_by(Piece::shares_mapping).flat_map(runs) {
            observe::transfer(context, run.describe(self.direction, site), || {
                self.copy(context, run)
            })?;
        }
        for piece in self.pieces.iter().filter(|_| self.direction == Direction::FromDevice) {
            context
                .device
                .note(Note::CopiedBack { device: piece.device, size: piece.range.size() });
        }
        for pack in self.packed.chunk_by(|a, b| a.pack == b.pack) {
            self.copy_pack(context, pack, site)?;
        }
        for (cell, value) in &self.cells {
            context.device.copy_to_device(*cell, &value.to_ne_bytes())?;
        }
        context.device.wait()
    }

    /// The one copy is the last piece's on the way to the device, and the first's on the way back.
    fn copy_pack(&self, context: &Context, pieces: &[Piece], site: Text) -> Result<()> {
        let (start, last) = (pieces[0].device, pieces[pieces.len() - 1]);
        let mut buffer = vec![0; (last.device - start) as usize + last.range.size()];
        for run in pieces.chunk_by(Piece::shares_mapping).flat_map(runs) {
            let offset = (run.first.device - start) as usize;
            observe::transfer(context, run.describe(self.direction, site), || {
                if self.direction == Direction::FromDevice && offset == 0 {
                    context.device.copy_from_device(&mut buffer, start)?;
                }
                for (row, bytes) in run.host_rows().zip(buffer[offset..].chunks_mut(run.stride)) {
                    match self.direction {
                        Direction::ToDevice => self.load(row, bytes),
                        Direction::FromDevice => self.store(row, bytes),
                    }
                }
                let is_last = run.host_rows().last() == Some(last.range);
                if self.direction == Direction::ToDevice && is_last {
                    context.device.copy_to_device(start, &buffer)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn copy(&self, context: &Context, run: Run) -> Result<()> {
        let Piece { range, device, .. } = run.first;
        if run.count == 1 && self.pointers_in(range).is_empty() && self.sent(range).is_none() {
            match self.direction {
                Direction::ToDevice => return context.device.copy_to_device(device, range.bytes()),
                Direction::FromDevice if range.size() <= COMPARED_BYTES => {}
                Direction::FromDevice if host::is_read_only(range) => return Ok(()),
                Direction::FromDevice => {
                    return context.device.copy_from_device(range.bytes_mut(), device);
                }
            }
        }
        let mut buffer = Vec::new();
        run.parts().try_for_each(|part| self.copy_through(context, part, &mut buffer))
    }

    fn copy_through(&self, context: &Context, run: Run, buffer: &mut Vec<u8>) -> Result<()> {
        let (device, width) = (&context.device, run.first.range.size());
        buffer.resize(width * run.count, 0);
        if self.direction == Direction::ToDevice {
            run.host_rows().zip(buffer.chunks_mut(width)).for_each(|(row, to)| self.load(row, to));
            return match run.count {
                1 => device.copy_to_device(run.first.device, buffer),
                _ => device.copy_rows_to_device(run.device_rows(), buffer),
            };
        }
        match run.count {
            1 => device.copy_from_device(buffer, run.first.device)?,
            _ => device.copy_rows_from_device(buffer, run.device_rows())?,
        }
        run.host_rows().zip(buffer.chunks(width)).for_each(|(row, from)| self.store(row, from));
        Ok(())
    }

    /// Starts `bytes` with what the device must hold for `row`.
    fn load(&self, row: HostRange, bytes: &mut [u8]) {
        bytes[..row.size()].copy_from_slice(self.sent(row).unwrap_or_else(|| row.bytes()));
        for &(pointer, value) in self.pointers_in(row) {
            let part = HostRange::new(pointer, POINTER_BYTES).intersection(row);
            let value = &value.to_ne_bytes()[part.begin - pointer..part.end - pointer];
            bytes[part.begin - row.begin..][..value.len()].copy_from_slice(value);
        }
    }

    /// Sets `row` from the start of the device's `bytes`, all but its attached pointers.
    fn store(&self, row: HostRange, bytes: &[u8]) {
        let mut begin = row.begin;
        let pointers = self.pointers_in(row).iter().map(|&(pointer, _)| pointer);
        for end in pointers.chain([row.end]) {
            if begin < end {
                let (part, bytes) =
                    (HostRange { begin, end }, &bytes[begin - row.begin..end - row.begin]);
                match self.sent(part) {
                    Some(sent) => part.store_changes(bytes, sent),
                    None => part.store(bytes),
                }
            }
            begin = end + POINTER_BYTES;
        }
    }

    fn sent(&self, range: HostRange) -> Option<&[u8]> {
        let (begin, bytes) = self.sent.range(..=range.begin).next_back()?;
        bytes.get(range.begin - begin..range.end - begin)
    }

    fn pointers_in(&self, range: HostRange) -> &[(usize, DeviceAddress)] {
        let first = self.pointers.partition_point(|&(at, _)| at + POINTER_BYTES <= range.begin);
        let rest = &self.pointers[first..];
        &rest[..rest.partition_point(|&(at, _)| at < range.end)]
    }
}

impl Piece {
    fn shares_mapping(&self, other: &Self) -> bool {
        self.mapping == other.mapping
    }
}

impl Run {
    fn describe(self, direction: Direction, site: Text) -> Transfer {
        let Piece { name, range, device, .. } = self.first;
        let host = (self.count == 1).then_some(range);
        Transfer {
            direction,
            name,
            site,
            bytes: range.size() * self.count,
            host,
            starts: (range.begin, device),
        }
    }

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
