//! OMPT, OpenMP's interface for tools. libomp takes one tool, so the user's comes before Ferry's, or
//! runs as its [`guest`] where the simulator needs Ferry's.

mod guest;
pub mod target;

use crate::process::PROCESS;
use crate::{device::sim, libomp, loader, sanitizer, target_task};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

pub type Ignored = *const c_void;
pub type LookUp = unsafe extern "C" fn(*const c_char) -> *const c_void;
/// `ompt_start_tool`.
pub type Start = unsafe extern "C" fn(c_uint, *const c_char) -> Option<&'static Tool>;
type SetCallback = unsafe extern "C" fn(c_int, *const ()) -> c_int;
type GetCallback = unsafe extern "C" fn(c_int, &mut *const ()) -> c_int;
type Initialise = extern "C" fn(LookUp, c_int, Ignored) -> c_int;

/// `ompt_start_tool_result_t`.
#[repr(C)]
pub struct Tool {
    initialise: Initialise,
    finalise: Option<extern "C" fn(Ignored)>,
    data: guest::Word,
}

/// The values of the specification's enumerations.
pub mod value {
    pub const PARALLEL_BEGIN: i32 = 3;
    pub const PARALLEL_END: i32 = 4;
    pub const TASK_CREATE: i32 = 5;
    pub const TASK_SCHEDULE: i32 = 6;
    pub const IMPLICIT_TASK: i32 = 7;
    pub const DEPENDENCES: i32 = 18;
    pub const MUTEX_ACQUIRED: i32 = 27;
    pub const SYNC_REGION: i32 = 23;

    pub const BEGIN: i32 = 1;
    pub const END: i32 = 2;
    pub const ALWAYS: i32 = 5;

    pub const INITIAL_TASK: i32 = 1;
    pub const TASKWAIT_TASK: i32 = 0x10;
    pub const UNDEFERRED_TASK: i32 = 0x800_0000;
    pub const FINAL_TASK: i32 = 0x2000_0000;

    pub const COMPLETE: i32 = 1;
    pub const CANCEL: i32 = 3;
    pub const DETACH: i32 = 4;
    pub const EARLY_FULFILL: i32 = 5;
    pub const LATE_FULFILL: i32 = 6;
    pub const TASKWAIT_COMPLETE: i32 = 8;

    pub const IN: i32 = 1;
    pub const OUT: i32 = 2;
    pub const MUTEXINOUTSET: i32 = 4;
    pub const SOURCE: i32 = 5;
    pub const SINK: i32 = 6;
    pub const INOUTSET: i32 = 7;

    pub const TASKWAIT: i32 = 5;
    pub const TASKGROUP: i32 = 6;
    pub const REDUCTION: i32 = 7;
}

/// libomp has asked for Ferry's tool, and so found no other before it.
static WAS_ASKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// libomp is about to ask for the host's device number, to tell Ferry's tool.
    static IS_STARTING: Cell<bool> = const { Cell::new(false) };
}

/// Ferry's tool, if it needs one and libomp will find no other.
pub extern "C" fn start() -> Option<&'static Tool> {
    WAS_ASKED.store(true, Ordering::Relaxed);
    let ordinary = || PROCESS.has_images().then(target_task::start_tool);
    let tool = (!libomp_loads_a_tool()).then(|| sim::tool::start().or_else(ordinary)).flatten();
    IS_STARTING.set(tool.is_some());
    tool
}

/// The tool for libomp to take, given the user's if one is linked into the process.
pub extern "C" fn choose(
    linked: Option<&'static Tool>,
    version: c_uint,
    runtime: *const c_char,
) -> Option<&'static Tool> {
    // A tool that was built with `-fferry-check` comes here by itself, too.
    static HAS_CHOSEN: AtomicBool = AtomicBool::new(false);
    if HAS_CHOSEN.swap(true, Ordering::Relaxed) {
        return linked;
    }
    let own = sim::tool::start().filter(|_| !sanitizer::is_present());
    let users = linked.or_else(|| own.and_then(|_| guest::find_named(version, runtime)));
    match (own, users) {
        (Some(own), Some(users)) => Some(guest::join(own, users)),
        _ => users.or_else(|| start()),
    }
}

/// Ferry's tools don't need the number, so no device need be looked for.
pub fn is_starting() -> bool {
    IS_STARTING.get()
}

/// For such a tool libomp counts the devices under a lock that `fork` takes too.
pub fn has_other_tool() -> bool {
    // It makes libomp look for its tool.
    libomp::thread();
    let (first, libomps) =
        (loader::symbol(c"ompt_start_tool"), libomp::omp_get_level as *const c_void);
    let is_linked = !first.is_null() && loader::file_at(first) != loader::file_at(libomps);
    guest::is_present()
        || libomp_loads_a_tool()
        || (is_linked && !WAS_ASKED.load(Ordering::Relaxed))
}

/// One that is named, or Archer for a program with ThreadSanitizer.
fn libomp_loads_a_tool() -> bool {
    std::env::var_os("OMP_TOOL_LIBRARIES").is_some() || sanitizer::is_present()
}

pub fn tool(initialise: Initialise, finalise: extern "C" fn(Ignored)) -> &'static Tool {
    Box::leak(Box::new(Tool { initialise, finalise: Some(finalise), data: 0.into() }))
}

/// # Safety
/// `F` is the type of that entry point.
pub unsafe fn entry_point<F: Copy>(look_up: LookUp, name: &CStr) -> Option<F> {
    // SAFETY: the caller promises it.
    unsafe {
        let found = look_up(name.as_ptr());
        (!found.is_null()).then(|| std::mem::transmute_copy(&found))
    }
}

/// Returns whether libomp will tell of each such event.
///
/// # Safety
/// Each callback has the leading parameters that the specification gives its event.
pub unsafe fn set_callbacks(look_up: LookUp, callbacks: &[(c_int, *const ())]) -> bool {
    IS_STARTING.set(false);
    // SAFETY: that entry point has this type, and the caller promises the rest.
    unsafe {
        entry_point::<SetCallback>(look_up, c"ompt_set_callback").is_some_and(|set| {
            callbacks.iter().all(|&(event, callback)| set(event, callback) == value::ALWAYS)
        })
    }
}
