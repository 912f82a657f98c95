//! Checks the accesses of host code that was built with `-fferry-check`.

mod blocks;
mod deferred;
mod faults;
pub mod fortran;
pub mod hooks;
pub mod mpi;

pub use blocks::origin;
pub use deferred::note_copy;
pub use faults::watch;

use super::stacks::{self, Stacks};
use super::{advice, tool, verdict};
use ferry_abi::check::Use;
use ferry_diagnostic::Diagnostic;
use ferry_sim::host_state::{self, Write};
use std::ops::Range;

/// Host code, or a routine that it has called, is about to use some memory.
#[inline]
pub fn access(range: Range<u64>, how: Use) {
    if !host_state::may_have_state(range.clone()) {
        return;
    }
    let writes = how != Use::Read;
    let has_raced = host_state::first_watched(range.clone(), writes).is_some()
        && deferred::check(range.clone(), writes);
    if writes {
        host_state::refresh(range);
    } else if let Some((address, write)) = host_state::first_stale(range.clone()) {
        if has_raced {
            host_state::refresh(write.original());
        } else {
            write.note_miss();
            report_stale(address, range.end - range.start, &write);
        }
    }
}

#[cold]
fn report_stale(address: u64, width: u64, write: &Write) {
    let Write { object, place, end, .. } = write;
    let width = if width.is_power_of_two() && width <= 16 { width } else { 1 };
    let offset = (address - write.original().start) / width * width;
    let (part, section) =
        (object.part(object.start + offset, width), advice::list_item(Some(object)));
    let message =
        format!("the host reads {part}, but a kernel has since changed the device's copy");
    let (mut finding, stacks) =
        at_caller(Diagnostic::warning(message).kind("stale"), "this reads the old value");
    finding = finding.label(place.clone(), "a kernel wrote the new value here");
    let (mapped, end) = (&object.description.location, end.as_ref().filter(|end| end.line != 0));
    if let Some(end) = end.filter(|&end| Some(end) != mapped.as_ref()) {
        finding = finding.label(end.clone(), "the mapping ended here, and did not copy that back");
    }
    finding = mapped
        .iter()
        .fold(finding, |it, at| it.label(at.clone(), format!("{object} is mapped here")));
    let help = match end {
        Some(_) => format!(
            "end the mapping with `map(from: {section})` or `tofrom`, or add `#pragma omp target update from({section})` before it ends"
        ),
        None => format!("add `#pragma omp target update from({section})` before the read"),
    };
    verdict::report(advice::with_origins(stacks, Some(object)).show(finding.help(help)));
}

/// Labels the line of host code that has called the runtime.
fn at_caller(finding: Diagnostic, text: &str) -> (Diagnostic, Stacks) {
    let frames = stacks::frames(&tool::callers());
    let finding =
        frames.first().iter().fold(finding, |it, frame| it.label(frame.location.clone(), text));
    (finding, Stacks::default().with("the host's stack", frames))
}
