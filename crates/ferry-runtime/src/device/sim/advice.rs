//! Adds to each of the simulator's findings the clause or directive that would mend it.

use crate::text::Text;
use ferry_diagnostic::Diagnostic;
use ferry_sim::{Cause, Finding, Object, Purpose, Reach};

/// `unmapped` has the pointers of the running construct that pointed to nothing mapped.
pub fn advise(finding: Finding, unmapped: &[(u64, Text)]) -> Diagnostic {
    let Finding { cause, object, mut diagnostic } = finding;
    let section = object.as_ref().map_or("", |object| &object.description.name);
    let name = if section.is_empty() { "VARIABLE" } else { variable(section) };
    let storage = object.as_ref().map(Storage::of);
    let help = match (cause, storage) {
        (Cause::HostAddress { pointer }, _) => match unmapped.iter().find(|(known, _)| Some(*known) == pointer) {
            Some((_, name)) => {
                let name = name.to_string();
                let name = variable(&name);
                diagnostic.message = diagnostic.message.replace("host memory", &format!("host memory through `{name}`"));
                format!("map what `{name}` points to: add `map({name}[0:LENGTH])`")
            }
            None if object.is_some() => {
                format!("mapping `{name}` copies its pointers, not their data: map that too, as in `map({name}.MEMBER[0:LENGTH])`")
            }
            None => "map the data that the pointer refers to, as in `map(POINTER[0:LENGTH])`".into(),
        },
        (Cause::NullAddress, _) => "check that the pointer is set, and that its data is mapped".into(),
        (Cause::OutOfBounds, Some(Storage::Mapped)) if name != section => {
            format!("mend the index, or widen the section `{section}` in the `map` clause")
        }
        (Cause::OutOfBounds, Some(Storage::Mapped)) => "mend the index, or map all that the kernel uses".into(),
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
        (Cause::Race { reach: Reach::Kernels, .. }, _) => {
            format!("order the two regions, with `depend(inout: {name})` on both or a `taskwait` between them")
        }
        (Cause::Race { update: true, .. }, _) => {
            format!("if it accumulates, use `reduction(OPERATOR: {name})` or `#pragma omp atomic`")
        }
        (Cause::Race { reach: Reach::Team, .. }, _) => {
            format!("order the two with `#pragma omp barrier` or one `critical`, or give each thread its own with `private({name})`")
        }
        (Cause::Race { .. }, _) => {
            format!("no barrier orders teams: use `#pragma omp atomic` or `private({name})`, or split the region in two")
        }
        (Cause::SameValue, _) => "use `#pragma omp atomic write`, or let one thread do it".into(),
        (Cause::Barrier, _) => "every thread of a team must reach the same barriers and worksharing constructs, in the same order".into(),
        (Cause::Deadlock, _) => "release each lock, and let no team wait for another: a GPU starts teams only as others end".into(),
        (Cause::Stale, Some(Storage::Other)) => format!("add `#pragma omp target update to({name})` before the region"),
        (Cause::Stale, _) => {
            format!("`map(to:)` copies nothing that is already present: add `#pragma omp target update to({section})` before the region")
        }
        (Cause::Dropped, _) => format!("to get the values, use `map(from: {section})` or `tofrom`, or `target update from({section})`"),
        (Cause::Lost, _) => format!("a scalar that is not mapped is `firstprivate`: add `map(tofrom: {name})`"),
        (Cause::StackOverflow, _) => "raise FERRY_STACK_SIZE, recurse less deeply, or map large arrays instead of declaring them in the region".into(),
        (Cause::WildAddress | Cause::OutOfBounds | Cause::Misaligned | Cause::ReadOnly | Cause::InvalidFree, _) => return diagnostic,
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

/// `a` for `a[0:n]`.
fn variable(section: &str) -> &str {
    let end = section.find(':').and_then(|colon| section[..colon].rfind('['));
    &section[..end.unwrap_or(section.len())]
}
