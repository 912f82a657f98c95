//! Prints and counts the findings of all `sim` devices, and sets the exit status by them.

use crate::lock;
use crate::settings::SETTINGS;
use ferry_abi::check::{self, FAILURE_STATUS, Record};
use ferry_diagnostic::{Diagnostic, Location};
use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};

static TALLY: Mutex<Tally> = Mutex::new(Tally { errors: 0, warnings: 0, closed: false });

/// The child of a `fork` has none of the threads that might still be at work.
static PROCESS_ID: AtomicU32 = AtomicU32::new(0);

struct Tally {
    errors: usize,
    warnings: usize,
    /// The program is exiting, and its status has been settled.
    closed: bool,
}

/// Has the run judged at its very end. Call it before the program's constructors have run.
pub fn prepare() {
    extern "C" fn at_exit() {
        if std::process::id() == PROCESS_ID.load(Relaxed) {
            super::ending::report_the_rest();
        }
        if close() {
            // SAFETY: glibc lets a handler call `exit`, and then runs the remaining ones.
            unsafe { libc::exit(FAILURE_STATUS.into()) }
        }
    }
    static PREPARING: Once = Once::new();
    // SAFETY: this copy of the runtime is never unloaded.
    PREPARING.call_once(|| _ = unsafe { libc::atexit(at_exit) });
}

pub fn open() {
    extern "C" fn at_exit() {
        if std::process::id() == PROCESS_ID.load(Relaxed) {
            super::ending::report();
        }
    }
    static OPENING: Once = Once::new();
    OPENING.call_once(|| {
        prepare();
        record(None);
        PROCESS_ID.store(std::process::id(), Relaxed);
        // SAFETY: this copy of the runtime is never unloaded.
        unsafe { libc::atexit(at_exit) };
    });
}

pub fn report(mut finding: Diagnostic) {
    static SEEN: Mutex<BTreeSet<(Vec<Location>, String)>> = Mutex::new(BTreeSet::new());
    let folder = std::env::current_dir().unwrap_or_default();
    for file in finding.labels.iter_mut().map(|label| &mut label.location.file) {
        if let Some(relative) = Path::new(file).strip_prefix(&folder).ok().and_then(Path::to_str) {
            *file = relative.to_owned();
        }
    }
    let lines = finding.labels.iter().map(|label| Location { column: 0, ..label.location.clone() });
    let wording = finding.message.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.replace(|it: char| it.is_ascii_digit(), ""),
        // A Fortran array's element is named with its subscripts.
        _ if index == 1 && finding.labels.iter().any(|it| it.location.is_fortran()) => {
            part.rsplit_once('(').map_or(part, |(array, _)| array).to_owned()
        }
        _ => part.to_owned(),
    });
    let wording: String = wording.collect();
    if !lock(&SEEN).insert((lines.collect(), wording.clone()))
        || SETTINGS.suppressions.hide(&finding)
    {
        return;
    }
    let mut tally = lock(&TALLY);
    *if finding.is_error() { &mut tally.errors } else { &mut tally.warnings } += 1;
    flush();
    match finding.labels.split_first().filter(|_| repeats_a_race(&finding, wording)) {
        Some((first, _)) => {
            let message = format!("{}, also at {}", finding.message, first.location);
            let kind = finding.kind.clone();
            Diagnostic { kind, severity: finding.severity, ..Diagnostic::error(message) }.emit()
        }
        None => finding.emit(),
    }
    let _ = writeln!(std::io::stderr());
    record(Some(finding));
    if tally.closed && tally.fails() {
        drop(tally);
        stop();
    }
}

/// A variable that lacks a `private` clause races on every line that names it, and one change mends them all.
fn repeats_a_race(finding: &Diagnostic, wording: String) -> bool {
    static SEEN: Mutex<BTreeSet<(Location, String, Option<String>)>> = Mutex::new(BTreeSet::new());
    let kernel = finding.labels.get(2..).and_then(<[_]>::last);
    kernel.is_some_and(|kernel| {
        finding.kind.as_deref() == Some("race")
            && !lock(&SEEN).insert((kernel.location.clone(), wording, finding.help.clone()))
    })
}

/// Tells `ferry check` of an error of the runtime's own, which ends the program.
pub fn note_fatal(error: Diagnostic) {
    if PROCESS_ID.load(Relaxed) != 0 {
        let kind = error.kind.clone().unwrap_or_else(|| "runtime".into());
        record(Some(Diagnostic { kind: Some(kind), ..error }));
    }
}

/// Ends a program that can't go on after a finding.
pub fn stop() -> ! {
    if !has_failed() {
        Diagnostic::error("the program can't go on after a finding that is suppressed").emit();
    }
    close();
    crate::stop::end_process(FAILURE_STATUS.into())
}

pub fn has_errors() -> bool {
    lock(&TALLY).errors != 0
}

pub fn has_failed() -> bool {
    lock(&TALLY).fails()
}

/// Prints the summary, and returns whether the run has failed.
fn close() -> bool {
    let mut tally = lock(&TALLY);
    tally.closed = true;
    flush();
    if tally.errors + tally.warnings != 0 && SETTINGS.findings.is_none() {
        let _ = writeln!(
            std::io::stderr(),
            "the simulator {}",
            check::summary(tally.errors, tally.warnings)
        );
    }
    tally.fails()
}

impl Tally {
    fn fails(&self) -> bool {
        self.errors != 0 || (SETTINGS.strict && self.warnings != 0)
    }
}

/// One write for each line keeps those of several processes apart.
fn record(finding: Option<Diagnostic>) {
    let Some(path) = &SETTINGS.findings else { return };
    let mut line =
        serde_json::to_vec(&Record { version: check::VERSION, finding }).unwrap_or_default();
    line.push(b'\n');
    let file = std::fs::File::options().append(true).create(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(&line)) {
        Diagnostic::warning(format!("cannot write to `{}`: {error}", path.display())).emit();
    }
}

fn flush() {
    // SAFETY: a null stream stands for all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
