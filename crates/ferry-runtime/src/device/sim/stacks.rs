//! The call stacks of findings: how the host's are taken and named, and which frame comes first.

use crate::settings::SETTINGS;
use crate::{loader, lock};
use ferry_diagnostic::{Diagnostic, Label, Location};
use ferry_sim::Frame;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

const MOST_CALLERS: usize = 40;
const MOST_SHOWN: usize = 12;
/// What objects call the folder of Ferry's headers.
const OWN_HEADERS: &str = "ferry/include/";
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/", "/opt/", OWN_HEADERS];

type Context = *mut c_void;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(Context, *mut c_void) -> c_int,
        all: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: Context, was_interrupted: &mut c_int) -> usize;
}

/// The calling thread's return addresses, innermost first.
pub fn capture() -> Arc<[usize]> {
    extern "C" fn visit(context: Context, all: *mut c_void) -> c_int {
        // SAFETY: it is the vector below.
        let all = unsafe { &mut *all.cast::<Vec<usize>>() };
        let mut was_interrupted = 0;
        // SAFETY: the unwinder has passed the context.
        let address = unsafe { _Unwind_GetIPInfo(context, &mut was_interrupted) };
        all.push(address + was_interrupted as usize);
        (all.len() == MOST_CALLERS).into()
    }
    let mut all = Vec::<usize>::new();
    // SAFETY: `visit` takes the vector.
    unsafe { _Unwind_Backtrace(visit, (&raw mut all).cast()) };
    all.into()
}

/// The frames that have lines, with inlined ones. The runtime's own have none.
pub fn frames(callers: &[usize]) -> Vec<Frame> {
    static KNOWN: Mutex<BTreeMap<usize, Vec<Frame>>> = Mutex::new(BTreeMap::new());
    let (mut known, mut by_file) = (lock(&KNOWN), BTreeMap::<_, Vec<_>>::new());
    let library = loader::file_at(libc::abort as *const c_void).map(|name| name.to_string_lossy());
    for &caller in callers.iter().filter(|caller| !known.contains_key(caller)) {
        if let Some((file, address)) = loader::link_address(caller.wrapping_sub(1))
            && Some(file.to_string_lossy()) != library
        {
            by_file.entry(file).or_default().push((caller, address));
        }
    }
    for (file, mut addresses) in by_file {
        addresses.sort_unstable();
        addresses.dedup();
        let mut command = Command::new("addr2line");
        command.args(["--addresses", "--functions", "--inlines", "--demangle", "-e"]).arg(file);
        command.args(addresses.iter().map(|(_, address)| format!("{address:#x}")));
        let output = command.env_remove("LD_PRELOAD").stdin(Stdio::null()).output();
        let text = format!(
            "\n{}",
            String::from_utf8_lossy(&output.map(|it| it.stdout).unwrap_or_default())
        );
        known.extend(
            addresses.iter().map(|it| it.0).zip(text.split("\n0x").skip(1).map(read_frames)),
        );
    }
    callers.iter().filter_map(|caller| known.get(caller)).flatten().cloned().collect()
}

/// An address, and then a line with a function and one with a place for each frame.
fn read_frames(text: &str) -> Vec<Frame> {
    let (lines, folder) = (text.lines().skip(1).collect::<Vec<_>>(), std::env::current_dir());
    let read = |[function, place]: &[&str; 2]| {
        let (file, line) = place.split(" (discriminator").next()?.rsplit_once(':')?;
        let file = folder
            .iter()
            .find_map(|it| Path::new(file).strip_prefix(it).ok()?.to_str())
            .unwrap_or(file);
        let location = Location::new(
            file.trim_start_matches("./"),
            line.parse().ok().filter(|&it| it != 0)?,
            0,
        );
        Some(Frame { function: function.to_string(), location })
    };
    lines.as_chunks().0.iter().filter_map(read).collect()
}

/// The stacks of one finding.
#[derive(Default)]
pub struct Stacks {
    /// Each with the words for it. The first leads to the finding's first label.
    all: Vec<(String, Vec<Frame>)>,
}

impl Stacks {
    pub fn with(mut self, heading: impl Into<String>, mut frames: Vec<Frame>) -> Self {
        frames.retain(|frame| !frame.location.file.contains(OWN_HEADERS));
        // The constructs around an outlined body are in the same function as it.
        let mut is_body = false;
        frames.retain_mut(|frame| {
            let name = without_construct(&frame.function).to_owned();
            let is_outlined =
                !std::mem::replace(&mut frame.function, name.clone()).ends_with(&name);
            !std::mem::replace(&mut is_body, is_outlined)
        });
        // Flang's own `main` calls the main program.
        if let [.., program, start] = &frames[..]
            && start.function == "main"
            && program.location.is_fortran()
            && start.location.file == program.location.file
        {
            frames.pop();
        }
        self.all.push((heading.into(), frames));
        self
    }

    /// Leads with the user's own code, and adds the stacks that say more than the labels.
    pub fn show(self, mut finding: Diagnostic) -> Diagnostic {
        let frames = || self.all.iter().flat_map(|(_, frames)| frames);
        let outermost = self.all.iter().rev().filter_map(|(_, frames)| frames.last());
        let project: Vec<_> =
            outermost.filter_map(|it| Path::new(&it.location.file).parent()).collect();
        let is_own = |place: &Location| is_own(&place.file, &project);
        if finding.labels.first().is_none_or(|label| !is_own(&label.location))
            && let Some(own) = frames().find(|frame| is_own(&frame.location))
        {
            let shown =
                finding.labels.iter().position(|it| is_same_line(&it.location, &own.location));
            let call = Label { location: own.location.clone(), text: "through this call".into() };
            let label = shown.map_or(call, |index| finding.labels.remove(index));
            finding.labels.insert(0, label);
        }
        let mut shown: Vec<&[Frame]> = Vec::new();
        for (heading, frames) in &self.all {
            let is_shown = |frame: &Frame| {
                finding.labels.iter().any(|it| is_same_line(&it.location, &frame.location))
            };
            let Some((first, callers)) = frames.split_first() else { continue };
            let is_repeat = is_shown(first) && shown.contains(&callers);
            if !is_repeat && !frames.iter().all(is_shown) {
                shown.push(callers);
                finding.notes.push(describe(heading, frames));
            }
        }
        finding
    }
}

/// `solve` for `solve.parallel` and the like.
fn without_construct(function: &str) -> &str {
    // Flang puts a capital before each scope's name, and the procedure's comes last.
    let function = match function.strip_prefix("_Q") {
        Some(scopes) => scopes.rsplit(|it: char| it.is_ascii_uppercase()).next().unwrap_or(scopes),
        None => function,
    };
    let is_suffix = |&(at, _): &(usize, &str)| function[at + 1..].starts_with(char::is_alphabetic);
    function.match_indices('.').find(is_suffix).map_or(function, |(at, _)| &function[..at])
}

/// Code is the user's own if it lies in the working folder or beside an outermost caller.
fn is_own(file: &str, project: &[&Path]) -> bool {
    let (path, folder) = (Path::new(file), std::env::current_dir().unwrap_or_default());
    let is_near = (path.is_relative() && !path.starts_with(".."))
        || path.starts_with(folder)
        || project.iter().any(|folder| folder.parent().is_some() && path.starts_with(folder));
    is_near
        && !SYSTEM_FOLDERS.iter().any(|it| file.starts_with(it))
        && !SETTINGS.suppressions.is_library(file)
}

fn is_same_line(one: &Location, other: &Location) -> bool {
    let (a, b) = (
        Path::new(one.file.trim_start_matches("./")),
        Path::new(other.file.trim_start_matches("./")),
    );
    one.line == other.line && (a.ends_with(b) || b.ends_with(a))
}

fn describe(heading: &str, frames: &[Frame]) -> String {
    let mut lines: Vec<_> =
        frames.iter().map(|it| format!("\n  {} at {}", it.function, it.location)).collect();
    if let Some(extra @ 2..) = lines.len().checked_sub(MOST_SHOWN) {
        lines.splice(MOST_SHOWN / 2..MOST_SHOWN / 2 + extra, [format!("\n  ({extra} more)")]);
    }
    format!("{heading}:{}", lines.concat())
}
