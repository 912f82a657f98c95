//! Adds to each of the simulator's findings the clause or directive that would mend it.

use super::stacks::{self, Stacks};
use super::{host, tool};
use crate::device::Leniency;
use crate::text::Text;
use ferry_diagnostic::{Diagnostic, Location};
use ferry_sim::{Cause, Finding, Object, Purpose, Reach};

/// A pointer of the running construct that pointed to nothing mapped.
#[derive(Clone, Copy)]
pub struct Unmapped {
    pub pointer: u64,
    pub name: Text,
    /// `name` is that of a lambda which has captured it.
    pub is_captured: bool,
}

/// `callers` led to the construct that has made the finding.
pub fn advise(mut finding: Finding, unmapped: &[Unmapped], callers: &[usize]) -> Diagnostic {
    let heading =
        if finding.stack.is_empty() { "the host's stack" } else { "the kernel was launched from" };
    let all = Stacks::default().with("the device's stack", std::mem::take(&mut finding.stack));
    let all = with_origins(all.with(heading, stacks::frames(callers)), finding.object.as_ref());
    all.show(add_help(finding, unmapped))
}

/// Adds where an object was mapped, and where the host got its original.
pub fn with_origins(all: Stacks, object: Option<&Object>) -> Stacks {
    let Some(object) = object else { return all };
    let original = object.description.host.map(|address| host::origin(address as usize));
    all.with(format!("it was {} from", object.made()), stacks::frames(&object.description.callers))
        .with("its host memory comes from", stacks::frames(&original.unwrap_or_default()))
}

pub fn portability(kind: Leniency, name: Text, place: Location) -> Diagnostic {
    let (message, note, help) = match kind {
        Leniency::Route => (
            format!(
                "the kernel reaches mapped data through `{name}`, whose own target is not mapped"
            ),
            "Ferry maps the objects on the way, but with other compilers the kernel gets the host's address",
            format!("map what `{name}` points to as well, before or with the arrays in it"),
        ),
        Leniency::LateAttachment => (
            format!("`{name}` was mapped before the object that points to it"),
            "Ferry attaches the pointer now, but other compilers leave the host's address in it",
            "map the object first, or both in one directive".into(),
        ),
    };
    let finding = Diagnostic::warning(message).kind("portability").at(place).note(note).help(help);
    Stacks::default().with("the host's stack", stacks::frames(&tool::callers())).show(finding)
}

/// What a clause would list.
pub fn list_item(object: Option<&Object>) -> &str {
    object.map(|it| it.description.name.as_str()).filter(|name| !name.is_empty()).unwrap_or("...")
}

fn add_help(finding: Finding, unmapped: &[Unmapped]) -> Diagnostic {
    let Finding { cause, object, mut diagnostic, .. } = finding;
    let section = list_item(object.as_ref());
    let name = variable(section);
    let storage = object.as_ref().map(Storage::of);
    let is_static = object.as_ref().is_some_and(|object| object.purpose == Purpose::Variable);
    let help = match (cause, storage) {
        (Cause::HostAddress { pointer, was_mapped }, _) => {
            let help = match unmapped.iter().find(|known| Some(known.pointer) == pointer) {
                Some(known) => {
                    let name = known.name.to_string();
                    let (name, owner) = (variable(&name), if known.is_captured { "a pointer captured by " } else { "" });
                    diagnostic.message = diagnostic.message.replace("host memory", &format!("host memory through {owner}`{name}`"));
                    match known.is_captured {
                        true => "map what the lambda's pointers refer to, as in `target data map(POINTER[0:LENGTH])` around the call".into(),
                        false => format!("map what `{name}` points to: add `map({name}[0:LENGTH])`"),
                    }
                }
                None if object.is_some() && name != section => format!(
                    "mapping `{section}` copies its pointers, not their data: map that too for each element, as in \
                     `map({name}[I][0:LENGTH])` or `map({name}[I].MEMBER[0:LENGTH])`"
                ),
                None if object.is_some() => {
                    let is_cxx = diagnostic.labels.first().is_some_and(|label| !label.location.file.ends_with(".c"));
                    let container = if is_cxx { "; for a `std::vector`, map and use the pointer from `data()`" } else { "" };
                    format!("mapping `{name}` copies its pointers, not their data: map that too, as in `map({name}.MEMBER[0:LENGTH])`{container}")
                }
                None if pointer.is_some() => {
                    "a pointer in `is_device_ptr` or `firstprivate` is passed as it is: give it a device address, or use `map(POINTER[0:LENGTH])`".into()
                }
                None => "map the data that the pointer refers to, as in `map(POINTER[0:LENGTH])`".into(),
            };
            if was_mapped { format!("{help}; or end the earlier mapping later") } else { help }
        }
        (Cause::HostOperand, _) => "check the device numbers: in `omp_target_memcpy` the destination's comes first".into(),
        (Cause::NullAddress, _) => "check that the pointer is set, and that its data is mapped".into(),
        (Cause::OutOfBounds, Some(Storage::Mapped)) if name != section => {
            format!("mend the index, or widen the section `{section}` in the `map` clause")
        }
        (Cause::OutOfBounds, Some(Storage::Mapped)) => "mend the index, or map all that the kernel uses".into(),
        (Cause::Subscript, _) => "mend the index; to treat all rows as one array, use a pointer to their first element".into(),
        (Cause::UnsetOnHost, _) => "give the host's data a value before it is copied; `malloc`, `new` and a plain declaration give it none".into(),
        (Cause::LockAcrossTeams, _) => "Ferry's locks span the device, but other compilers' may not: use `#pragma omp atomic` or a `reduction`".into(),
        (Cause::Outdated, _) => format!("copy the earlier result back, with `map(tofrom: {section})`, or keep it on the device with `target data`"),
        (Cause::LongSection, _) => "a section is `[FIRST:LENGTH]`, and its length counts elements: it is neither an end nor bytes".into(),
        (Cause::Freed, Some(Storage::Mapped)) => {
            format!("keep `{name}` mapped until its last use: a device address is void once its mapping ends")
        }
        (Cause::Freed, _) => "free the memory after its last use".into(),
        (Cause::OutOfScope, _) => "declare the variable in a scope that outlives the pointer, or map it".into(),
        (Cause::ForeignStack, _) => {
            "`-fopenmp-cuda-mode` keeps every local on its thread's stack: build without it, or share a mapped variable".into()
        }
        (Cause::Uninitialized, Some(Storage::Mapped)) => {
            format!("`alloc` and `from` copy nothing to the device: use `map(to: {section})` or `tofrom`, or write it first")
        }
        (Cause::Uninitialized, Some(Storage::Team)) => "write it first, with a barrier before other threads read it".into(),
        (Cause::Uninitialized, Some(Storage::Thread)) => "give it a value first; a `private` copy has none, but a `firstprivate` one has".into(),
        (Cause::Uninitialized, _) => "write the memory before it is read".into(),
        (Cause::NeverWritten, _) => format!("use `map(tofrom: {section})` to keep the values that the kernel leaves alone"),
        (Cause::Race { reach: Reach::Kernels, .. } | Cause::RaceWithMapping, _) => {
            format!("order the two constructs: with `depend(inout: {name})` on both, or a `taskwait` or barrier between them")
        }
        (Cause::Race { .. }, _) if name == "..." => "use `#pragma omp atomic` on both accesses, or give each thread an element of its own".into(),
        (Cause::Race { update: true, is_whole: true, .. }, _) => {
            format!("if it accumulates, use `reduction(OPERATOR: {name})` or `#pragma omp atomic`")
        }
        (Cause::Race { reach: Reach::Team, is_whole: false, .. }, Some(Storage::Team)) => {
            "put `#pragma omp barrier` between the two, even within a warp; if threads add to one element, use `#pragma omp atomic`".into()
        }
        (Cause::Race { update: true, .. }, _) => format!(
            "if it accumulates, use `#pragma omp atomic` or `reduction(OPERATOR: {section})`; if one iteration reads \
             what another writes, write to a second array"
        ),
        (Cause::Race { .. }, _) if is_static => {
            format!("all threads share a static or global variable: make `{name}` local, or use `#pragma omp atomic` on both accesses")
        }
        (Cause::Race { reach: Reach::Team, .. }, _) => {
            format!("order the two with `#pragma omp barrier` or one `critical`, or give each thread its own with `private({name})`")
        }
        (Cause::Race { reach: Reach::Iterations, .. }, _) => format!(
            "iterations run at the same time: if `{name}` is scratch, add `private({name})`; if they must share it, \
             use `#pragma omp atomic` on both accesses, or split the loop in two"
        ),
        (Cause::Race { .. }, _) => {
            format!("no barrier orders teams: use `#pragma omp atomic` or `private({name})`, or split the region in two")
        }
        (Cause::SameValue, _) => "use `#pragma omp atomic write`, or let one thread do it".into(),
        (Cause::Barrier, _) => "every thread of a team must reach the same barriers and worksharing constructs, in the same order".into(),
        (Cause::Deadlock, _) => "release each lock, and let no team wait for another: a GPU starts teams only as others end".into(),
        (Cause::StalePointer, _) => format!(
            "the new value is a host address, of no use to a kernel: map what it points to, as in `map({}[0:LENGTH])`, and \
             the device's pointer follows",
            if object.as_ref().is_some_and(|object| object.bytes == 8) { name } else { "POINTER" }
        ),
        (Cause::Stale, Some(Storage::Other)) => format!("add `#pragma omp target update to({name})` before the region"),
        (Cause::Stale, _) => {
            format!("`map(to:)` copies nothing that is already present: add `#pragma omp target update to({section})` before the region")
        }
        (Cause::Reverted, _) => {
            format!("add `#pragma omp target update to({section})` after the host's change, or map it with `to` if no kernel writes it")
        }
        (Cause::DroppedInPart, _) => format!("to get all the values, widen the section of `{name}` that is copied back"),
        (Cause::Replaced, _) => format!("`to` copies from the host: to get the values, use `target update from({section})`"),
        (Cause::Abandoned, _) => format!(
            "`map(from:)` copies nothing while the data stays mapped: add `#pragma omp target update from({section})`, \
             or match each `enter data` with an `exit data`"
        ),
        (Cause::Dropped, _) => format!("to get the values, use `map(from: {section})` or `tofrom`, or `target update from({section})`"),
        (Cause::Lost, _) => format!("a scalar that is not mapped is `firstprivate`: add `map(tofrom: {name})`"),
        (Cause::DeviceHeap, _) => "have a kernel copy the data to memory that is mapped, or that `omp_target_alloc` gave".into(),
        (Cause::StackOverflow, _) => "raise FERRY_STACK_SIZE, recurse less deeply, or map large arrays instead of declaring them in the region".into(),
        (Cause::WildAddress | Cause::OutOfBounds | Cause::Misaligned | Cause::ReadOnly | Cause::InvalidFree | Cause::Incoherent, _) => return diagnostic,
    };
    diagnostic.help(help)
}

#[derive(Clone, Copy)]
enum Storage {
    Mapped,
    Team,
    Thread,
    Other,
}

impl Storage {
    fn of(object: &Object) -> Self {
        match object.purpose {
            _ if object.description.host.is_some() => Self::Mapped,
            Purpose::Shared => Self::Team,
            Purpose::Stack => Self::Thread,
            _ => Self::Other,
        }
    }
}

/// `a` for `a[0:n]` and `a(1:n)`.
fn variable(section: &str) -> &str {
    let end = section.find(':').and_then(|colon| section[..colon].rfind(['[', '(']));
    &section[..end.unwrap_or(section.len())]
}
