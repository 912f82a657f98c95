//! Chooses the one copy of the runtime that serves the process.
//!
//! Symbols can't do this: `RTLD_LOCAL`, version scripts and `-Bsymbolic` all hide one copy from
//! another. Instead each copy has an ELF note, which the loader always shows, and which leads to the
//! copy's *ballot*: the address of the functions that it uses. The first copy to be called finds
//! only blank ballots, votes for itself, and makes sure that it is never unloaded.

use super::{Functions, LEAST_SIZE, OWN_FUNCTIONS};
use crate::host::HostRange;
use crate::loader;
use crate::stop::stop;
use crate::text::Text;
use ferry_diagnostic::Diagnostic;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};

type Ballot = AtomicPtr<Functions>;

/// A note's sizes of name and content, its type, and its padded name. The content follows: the
/// distance from itself to the ballot.
const NOTE_HEADER: [u32; 5] =
    [6, 4, 1, u32::from_ne_bytes(*b"Ferr"), u32::from_ne_bytes(*b"y\0\0\0")];

std::arch::global_asm!(
    ".pushsection .bss.__ferry_ballot, \"aw\", %nobits",
    ".balign 8",
    ".globl __ferry_ballot",
    ".hidden __ferry_ballot",
    "__ferry_ballot: .zero 8",
    ".popsection",
    ".pushsection .note.ferry, \"a\", %note",
    ".balign 4",
    ".long {0}, {1}, {2}, {3}, {4}",
    ".long __ferry_ballot - .",
    ".popsection",
    const NOTE_HEADER[0],
    const NOTE_HEADER[1],
    const NOTE_HEADER[2],
    const NOTE_HEADER[3],
    const NOTE_HEADER[4],
);

unsafe extern "C" {
    #[link_name = "__ferry_ballot"]
    safe static OWN_BALLOT: Ballot;
}

/// The functions of a copy that is never unloaded. It may be older, and have fewer of them.
#[inline]
pub(super) fn functions() -> *const Functions {
    NonNull::new(OWN_BALLOT.load(Ordering::Acquire)).unwrap_or_else(elect).as_ptr()
}

#[cold]
fn elect() -> NonNull<Functions> {
    let own = ptr::from_ref(&OWN_FUNCTIONS).cast_mut();
    let mut winner: *mut Functions = ptr::null_mut();
    // The outer walk only holds the loader's lock, so that two copies can't both win.
    loader::each_segment(|_| {
        if winner.is_null() {
            winner = earlier_vote().unwrap_or(own);
            // SAFETY: every copy's functions start with their size.
            if unsafe { winner.cast::<usize>().read() } >= LEAST_SIZE {
                OWN_BALLOT.store(winner, Ordering::Release);
            }
        }
    });
    if winner == own {
        loader::pin(own.cast());
    }
    NonNull::new(OWN_BALLOT.load(Ordering::Acquire)).unwrap_or_else(|| {
        let file = loader::file_at(winner.cast()).unwrap_or_default().to_string_lossy();
        let error = Diagnostic::error(format!("`{file}` brought in an older runtime of Ferry"))
            .help("link it again with the Ferry that built the rest of the program");
        stop(error.into(), Text::EMPTY)
    })
}

fn earlier_vote() -> Option<*mut Functions> {
    let mut vote = None;
    loader::each_segment(|segment| {
        if segment.kind == libc::PT_NOTE && vote.is_none() {
            vote = ballots(segment.range, segment.alignment)
                // SAFETY: the note leads to a ballot in its own file, which is loaded.
                .map(|ballot| unsafe { &*ballot }.load(Ordering::Acquire))
                .find(|functions| !functions.is_null());
        }
    });
    vote
}

fn ballots(notes: HostRange, alignment: usize) -> impl Iterator<Item = *const Ballot> {
    let word = move |at: usize| Some(u32::from_ne_bytes(*notes.bytes().get(at..)?.first_chunk()?));
    let next = move |&at: &usize| {
        let content = (at + 12 + word(at)? as usize).next_multiple_of(alignment.max(4));
        Some((content + word(at + 4)? as usize).next_multiple_of(alignment.max(4)))
    };
    std::iter::successors(Some(0), next)
        .filter(move |at| (0..).zip(NOTE_HEADER).all(|(i, ours)| word(at + 4 * i) == Some(ours)))
        .filter_map(move |at| {
            let content = at + size_of_val(&NOTE_HEADER);
            let distance = word(content)? as i32 as isize;
            Some(ptr::with_exposed_provenance(
                (notes.begin + content).wrapping_add_signed(distance),
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vote_is_found_through_the_note() {
        OWN_BALLOT.store(ptr::dangling_mut(), Ordering::Release);
        assert_eq!(earlier_vote(), Some(ptr::dangling_mut()));
    }
}
