//! Finds how large a block from the host's `malloc` is, by glibc's headers.
//!
//! `malloc_usable_size` would do, but may crash on a pointer that is no block's. Here data may look
//! like a header, so one counts only if the chain of headers from the heap's start leads to it.

use super::host;

/// Before each block: the size of its free neighbour, and its own size with three flags.
const HEADER: u64 = 16;
const FLAGS: u64 = 7;
const IS_MAPPED: u64 = 2;
const PAGE: u64 = 4096;
const WINDOW: u64 = 16 * PAGE;

/// The size of the block at `start`, if there is one and it has fewer than `wanted` bytes.
pub fn short_block(start: u64, wanted: u64) -> Option<u64> {
    let chunk = start.checked_sub(HEADER).filter(|chunk| chunk.is_multiple_of(HEADER))?;
    let mut header = [[0; 8]; 2];
    host::read(chunk, header.as_flattened_mut()).then_some(())?;
    let [before, word] = header.map(u64::from_ne_bytes);
    let (size, is_mapped) = (word & !FLAGS, word & FLAGS == IS_MAPPED);
    // A block in the heap also has the first word of the next header.
    let usable = size.checked_sub(if is_mapped { HEADER } else { HEADER / 2 })?;
    let is_block = || match is_mapped {
        true => before == 0 && (chunk | size).is_multiple_of(PAGE),
        false => is_in_chain(chunk) == Some(true),
    };
    (usable < wanted && is_size(size) && is_block()).then_some(usable)
}

fn is_size(size: u64) -> bool {
    size >= 2 * HEADER && size.is_multiple_of(HEADER)
}

fn is_in_chain(chunk: u64) -> Option<bool> {
    let heap = host::heap().filter(|heap| heap.contains(&chunk))?;
    let (mut next, mut window) = (heap.start, vec![0; WINDOW as usize]);
    while next < chunk {
        let (first, length) = (next, WINDOW.min(chunk - next));
        host::read(first, &mut window[..length as usize]).then_some(())?;
        while next < first + length {
            let word = window[(next - first + HEADER / 2) as usize..].first_chunk()?;
            let size = Some(u64::from_ne_bytes(*word) & !FLAGS).filter(|&size| is_size(size))?;
            next = next.checked_add(size)?;
        }
    }
    Some(next == chunk)
}
