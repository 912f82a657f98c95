//! What the runtime asks of libomp, which owns the host's threads, tasks and control variables.

use crate::stop::stop;
use crate::text::Text;
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

unsafe extern "C" {
    pub safe fn omp_get_default_device() -> c_int;
    pub safe fn omp_set_default_device(device: c_int);
    pub safe fn omp_get_active_level() -> c_int;
    pub safe fn omp_get_max_teams() -> c_int;
    pub safe fn omp_get_teams_thread_limit() -> c_int;
    safe fn omp_get_level() -> c_int;
    safe fn omp_get_ancestor_thread_num(level: c_int) -> c_int;
    safe fn __kmpc_global_thread_num(place: &Ident) -> i32;
    safe fn __kmpc_omp_taskwait(place: &Ident, thread: i32) -> i32;
    fn __kmpc_omp_task_alloc(
        place: &Ident,
        thread: i32,
        flags: i32,
        task_size: usize,
        shared_size: usize,
        entry: TaskEntry,
    ) -> *mut c_void;
    fn __kmpc_omp_target_task_alloc(
        place: &Ident,
        thread: i32,
        flags: i32,
        task_size: usize,
        shared_size: usize,
        entry: TaskEntry,
        device: i64,
    ) -> *mut c_void;
    fn __kmpc_omp_task_with_deps(
        place: &Ident,
        thread: i32,
        task: *mut c_void,
        count: i32,
        dependences: *mut Dependence,
        unaliased_count: i32,
        unaliased: *mut Dependence,
    ) -> i32;
}

pub type TaskEntry = unsafe extern "C" fn(i32, *mut c_void) -> i32;

thread_local! {
    static HAS_DEFERRED: Cell<bool> = const { Cell::new(false) };
    static IS_NOTED: Cell<bool> = const { Cell::new(false) };
}

/// The program has started a thread of its own that uses OpenMP. When one ends, libomp dismisses its
/// helper threads for good, and crashes on the next task that is meant for them.
static HAS_OWN_THREADS: AtomicBool = AtomicBool::new(false);

/// Notes that the calling thread uses OpenMP.
#[inline]
pub fn note_thread() {
    #[cold]
    fn classify() {
        // SAFETY: it takes no arguments, and can't fail.
        let is_first = unsafe { libc::syscall(libc::SYS_gettid) } as u32 == std::process::id();
        // Each of libomp's threads, helpers too, is a later member of some team.
        if !is_first && (1..=omp_get_level()).all(|level| omp_get_ancestor_thread_num(level) == 0) {
            HAS_OWN_THREADS.store(true, Ordering::Relaxed);
        }
    }
    if !IS_NOTED.replace(true) {
        classify();
    }
}

/// A task for a helper thread, so that the device works while this thread goes on. Where helpers
/// can't be relied on, it is an ordinary task.
pub unsafe extern "C" fn allocate_target_task(
    place: &Ident,
    thread: i32,
    flags: i32,
    size: usize,
    shared_size: usize,
    entry: TaskEntry,
) -> *mut c_void {
    note_thread();
    // SAFETY: the caller passes what libomp expects.
    unsafe {
        if HAS_OWN_THREADS.load(Ordering::Relaxed) {
            __kmpc_omp_task_alloc(place, thread, flags, size, shared_size, entry)
        } else {
            __kmpc_omp_target_task_alloc(place, thread, flags, size, shared_size, entry, -1)
        }
    }
}

/// This is the child of a process that had helper threads. libomp would crash in looking for them.
static LOST_HELPERS: AtomicBool = AtomicBool::new(false);

/// Notes that the calling thread is about to make a target task.
pub fn note_deferral() {
    extern "C" fn in_child() {
        LOST_HELPERS.store(true, Ordering::Relaxed);
    }
    static WATCH_FOR_FORK: Once = Once::new();
    WATCH_FOR_FORK.call_once(|| {
        // SAFETY: the handler only stores a flag, and this copy of the runtime is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
    if LOST_HELPERS.load(Ordering::Relaxed) {
        stop(crate::process::offloading_after_fork().into(), Text::EMPTY);
    }
    HAS_DEFERRED.set(true);
}

/// A program may end with target tasks that nothing has awaited, and they need their image.
pub fn await_target_tasks() {
    if HAS_DEFERRED.get() && !LOST_HELPERS.load(Ordering::Relaxed) {
        __kmpc_omp_taskwait(NOWHERE, __kmpc_global_thread_num(NOWHERE));
    }
}

/// libomp's `ident_t`.
#[repr(C)]
pub struct Ident {
    words: [i32; 4],
    source: *const c_char,
}

const NOWHERE: &Ident = &Ident { words: [0, 2, 0, 0], source: c";unknown;unknown;0;0;;".as_ptr() };

/// libomp's `kmp_task_t`, and then our own data.
#[repr(C)]
struct Task {
    header: [*mut c_void; 5],
    work: Box<dyn FnOnce() + Send>,
}

/// libomp's `kmp_depend_info_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dependence {
    address: usize,
    length: usize,
    flags: u8,
}

/// The dependences in `count` values of `omp_depend_t`. Each points to its first dependence, and
/// the address field of the one before that says how many there are.
///
/// # Safety
/// `objects` has `count` initialised depend objects.
pub unsafe fn dependences(objects: *const *const Dependence, count: c_int) -> Vec<Dependence> {
    let lists = (0..count.max(0) as usize).map(|index| {
        // SAFETY: the caller promises it.
        unsafe {
            let first = *objects.add(index);
            std::slice::from_raw_parts(first, (*first.sub(1)).address)
        }
    });
    lists.flatten().copied().collect()
}

/// Runs `work` as a target task, a child of the current one.
pub fn spawn(mut dependences: Vec<Dependence>, work: impl FnOnce() + Send + 'static) {
    const TIED: i32 = 1;
    unsafe extern "C" fn entry(_thread: i32, task: *mut c_void) -> i32 {
        // SAFETY: `spawn` stored the work, and libomp runs a task once.
        unsafe { (&raw const (*task.cast::<Task>()).work).read()() };
        0
    }
    note_deferral();
    let thread = __kmpc_global_thread_num(NOWHERE);
    let (count, list) = (dependences.len() as i32, dependences.as_mut_ptr());
    // SAFETY: the task has room for a `Task`, and libomp is done with the list when it returns.
    unsafe {
        let task = allocate_target_task(NOWHERE, thread, TIED, size_of::<Task>(), 0, entry);
        (&raw mut (*task.cast::<Task>()).work).write(Box::new(work));
        __kmpc_omp_task_with_deps(NOWHERE, thread, task, count, list, 0, std::ptr::null_mut());
    }
}
