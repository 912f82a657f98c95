//! Follows the host's tasks through OMPT, OpenMP's interface for tools.

use super::stacks;
use super::tasks::{Dependence, Graph, Id, Kind};
use crate::ompt::{self, Ignored, value};
use crate::process::PROCESS;
use crate::settings::{DeviceKind, SETTINGS};
use crate::{libomp, lock, threads};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::LocalKey;

pub static GRAPH: Mutex<Graph> = Mutex::new(Graph::new());
/// The calls that made each target task.
static CALLERS: Mutex<BTreeMap<Id, Arc<[usize]>>> = Mutex::new(BTreeMap::new());
static TASK_INFO: OnceLock<TaskInfo> = OnceLock::new();
/// Counts the events after which a task may have more to acquire.
static NEWS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// [`NEWS`] when the thread last acquired.
    static ACQUIRED: Cell<u64> = const { Cell::new(0) };
    /// The next task that the thread creates is a target task.
    static IS_DEFERRING: Cell<bool> = const { Cell::new(false) };
    static TARGET_TASK: Cell<Option<Id>> = const { Cell::new(None) };
    /// The last one that it has left to another thread.
    static HANDED_OVER: Cell<Option<Id>> = const { Cell::new(None) };
    /// The thread's implicit tasks, and its `taskwait` constructs with dependences, innermost last.
    /// Their [`Data`] must stay zero: libomp keeps both in one slot of the thread, and asserts that
    /// it is empty at each such `taskwait`. No destructors, since exit handlers may have tasks.
    static IMPLICIT_TASKS: Stack = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static WAITS: Stack = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// `ompt_data_t`, which libomp keeps for us with each task and team.
type Data<'a> = Option<&'a Cell<Id>>;
/// `ompt_get_task_info_t`.
type TaskInfo = unsafe extern "C" fn(c_int, Ignored, &mut Data, Ignored, Ignored, Ignored) -> c_int;
type Stack = ManuallyDrop<RefCell<Vec<Id>>>;

/// `ompt_dependence_t`.
#[repr(C)]
struct Listed {
    address: usize,
    kind: c_int,
}

/// `None` unless races are checked on `sim`.
pub fn start() -> Option<&'static ompt::Tool> {
    extern "C" fn finalise(_: Ignored) {}
    let is_wanted = SETTINGS.device == Some(DeviceKind::Sim) && super::checks().race;
    is_wanted.then(|| ompt::tool(initialise, finalise))
}

pub fn note_deferral() {
    IS_DEFERRING.set(true);
    // The program may end before the task has opened the device.
    if SETTINGS.device == Some(DeviceKind::Sim) {
        super::verdict::open();
    }
}

/// Whether the thread should wait for a target task that it hands over, so that the checks of host code
/// come after it. With shared memory, the task might wait for the host.
pub fn runs_tasks_at_once() -> bool {
    ferry_sim::host_state::is_enabled()
        && !threads::is_pooled()
        && !PROCESS.requires("unified_shared_memory")
}

/// The target task that the thread is running.
pub fn target_task() -> Option<Id> {
    TARGET_TASK.get()
}

/// The thread leaves its target task to another, so the task doesn't end when libomp says.
pub fn take_target_task() -> Option<Id> {
    HANDED_OVER.set(TARGET_TASK.take());
    HANDED_OVER.get()
}

/// Does the work of a task of [`take_target_task`].
pub fn run_target_task(task: Option<Id>, work: impl FnOnce()) {
    TARGET_TASK.set(task);
    work();
    TARGET_TASK.set(None);
    task.inspect(|&task| end(&mut lock(&GRAPH), task));
}

/// The job of what the calling thread does next.
pub fn job() -> Option<ferry_sim::Job> {
    let task = target_task().or_else(current_task)?;
    // SAFETY: it has no conditions.
    let job = lock(&GRAPH).job(task, unsafe { libc::pthread_self() } as u64);
    NEWS.fetch_add(1, Ordering::Relaxed);
    job
}

/// The calls that led to the thread's construct.
pub fn callers() -> Arc<[usize]> {
    target_task()
        .and_then(|task| lock(&CALLERS).get(&task).cloned())
        .unwrap_or_else(stacks::capture)
}

/// The thread has taken a lock, read an atomic or been woken.
#[inline]
pub fn acquire() {
    let news = NEWS.load(Ordering::Relaxed);
    if ACQUIRED.replace(news) != news {
        current_task().inspect(|&task| lock(&GRAPH).acquire(task));
    }
}

/// The thread is about to start another.
pub fn spawn() {
    current_task().inspect(|&task| lock(&GRAPH).spawn(task));
}

/// `None` unless libomp has taken this tool.
fn current_task() -> Option<Id> {
    libomp::thread();
    let (mut task, none) = (None, std::ptr::null());
    // SAFETY: the other results may be null.
    unsafe { TASK_INFO.get()?(0, none, &mut task, none, none, none) };
    Some(task_id(task))
}

fn end(graph: &mut Graph, task: Id) {
    graph.end(task);
    lock(&CALLERS).remove(&task);
}

/// The graph, for an event that may await jobs or change the thread's task.
fn graph() -> MutexGuard<'static, Graph> {
    let graph = lock(&GRAPH);
    NEWS.fetch_add(graph.has_jobs().into(), Ordering::Relaxed);
    graph
}

extern "C" fn initialise(look_up: ompt::LookUp, _: c_int, _: Ignored) -> c_int {
    // SAFETY: that entry point has this type.
    let Some(task_info) = (unsafe { ompt::entry_point(look_up, c"ompt_get_task_info") }) else {
        return 0;
    };
    TASK_INFO.get_or_init(|| task_info);
    let callbacks = [
        (value::MUTEX_ACQUIRED, mutex_acquired as *const ()),
        (value::PARALLEL_BEGIN, parallel_begin as _),
        (value::PARALLEL_END, parallel_end as _),
        (value::TASK_CREATE, task_create as _),
        (value::TASK_SCHEDULE, task_schedule as _),
        (value::IMPLICIT_TASK, implicit_task as _),
        (value::DEPENDENCES, dependences as _),
        (value::SYNC_REGION, sync_region as _),
    ];
    // SAFETY: each callback has the leading parameters that the specification gives its event.
    unsafe { ompt::set_callbacks(look_up, &callbacks) }.into()
}

fn id(data: Data) -> Id {
    data.map_or(0, Cell::get)
}

/// The task that `data` names, or else the innermost of `stack`.
fn id_or_innermost(data: Data, stack: &'static LocalKey<Stack>) -> Id {
    match data.map(Cell::get) {
        Some(0) => stack.with(|stack| stack.borrow().last().copied().unwrap_or(0)),
        _ => id(data),
    }
}

fn task_id(task: Data) -> Id {
    id_or_innermost(task, &IMPLICIT_TASKS)
}

extern "C" fn mutex_acquired() {
    acquire();
}

extern "C" fn parallel_begin(task: Data, _: Ignored, team: Data, _: c_uint, _: c_int, _: Ignored) {
    team.inspect(|team| team.set(graph().begin_team(task_id(task))));
}

extern "C" fn parallel_end(team: Data, task: Data, _: c_int, _: Ignored) {
    graph().end_team(id(team), task_id(task));
}

/// An initial task is in a team of its own, whose tasks have all ended when it does.
extern "C" fn implicit_task(
    point: c_int,
    team: Data,
    task: Data,
    _: c_uint,
    _: c_uint,
    flags: c_int,
) {
    let (mut graph, is_initial) = (graph(), flags & value::INITIAL_TASK != 0);
    match task {
        Some(task) if point == value::BEGIN && is_initial => {
            // SAFETY: it takes no arguments, and can't fail.
            let is_main = unsafe { libc::syscall(libc::SYS_gettid) } as u32 == std::process::id();
            task.set(match id(team) {
                0 if !is_main && !threads::is_pooled() => graph.begin_spawned_thread(),
                league => graph.begin_thread(is_main && league == 0),
            });
        }
        Some(task) if point == value::BEGIN => {
            task.set(0);
            IMPLICIT_TASKS.with(|tasks| tasks.borrow_mut().push(graph.begin_implicit(id(team))));
        }
        _ => {
            let ended = match task.map_or(0, Cell::take) {
                0 => IMPLICIT_TASKS.with(|tasks| tasks.borrow_mut().pop()).unwrap_or(0),
                initial => initial,
            };
            if is_initial { graph.end_thread(ended) } else { graph.end(ended) }
        }
    }
}

extern "C" fn task_create(
    parent: Data,
    _: Ignored,
    task: Data,
    flags: c_int,
    _: c_int,
    _: Ignored,
) {
    let kind = match IS_DEFERRING.replace(false) {
        _ if flags & value::TASKWAIT_TASK != 0 => Kind::Wait,
        true if flags & value::FINAL_TASK == 0 => Kind::Target,
        _ => Kind::Host,
    };
    let created = lock(&GRAPH).create(task_id(parent), kind, flags & value::UNDEFERRED_TASK != 0);
    if kind == Kind::Target {
        let callers = stacks::capture();
        lock(&CALLERS).insert(created, callers);
    }
    if flags & value::TASKWAIT_TASK != 0 {
        WAITS.with(|waits| waits.borrow_mut().push(created));
    } else if let Some(task) = task {
        task.set(created);
    }
}

unsafe extern "C" fn dependences(task: Data, list: *const Listed, count: c_int) {
    // SAFETY: libomp passes that many.
    let list = unsafe { crate::image::slice(list, count.max(0) as u64) };
    let read = |listed: &Listed| match listed.kind {
        value::IN => Some((listed.address, Dependence::In)),
        value::OUT..=value::MUTEXINOUTSET => Some((listed.address, Dependence::Out)),
        value::SOURCE | value::SINK => None,
        value::INOUTSET => Some((listed.address, Dependence::Set)),
        _ => Some((0, Dependence::AllMemory)),
    };
    if list.iter().any(|listed| listed.kind == value::SINK) {
        acquire();
    }
    let written = list.iter().filter(|listed| !crate::target_task::is_token(listed.address));
    if let Some(list) = written.map(read).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) {
        lock(&GRAPH).depend(id_or_innermost(task, &WAITS), list);
    }
}

extern "C" fn task_schedule(prior: Data, status: c_int, next: Data) {
    let mut graph = graph();
    match status {
        // Ferry's threads fulfil the events of target tasks, whose order is known.
        value::EARLY_FULFILL | value::LATE_FULFILL if threads::is_pooled() => {}
        value::EARLY_FULFILL | value::LATE_FULFILL => graph.broadcast(),
        value::TASKWAIT_COMPLETE => {
            let wait = WAITS.with(|waits| waits.borrow_mut().pop()).unwrap_or(0);
            graph.start(wait);
            graph.end(wait);
        }
        value::COMPLETE | value::DETACH if HANDED_OVER.get() == Some(id(prior)) => {}
        value::COMPLETE | value::CANCEL | value::DETACH => {
            end(&mut graph, id(prior));
            TARGET_TASK.set(None);
        }
        _ if next.is_some() => {
            TARGET_TASK.set(Some(task_id(next)).filter(|&next| graph.start(next)))
        }
        _ => {}
    }
}

extern "C" fn sync_region(kind: c_int, point: c_int, _: Ignored, task: Data, _: Ignored) {
    match (kind, point == value::BEGIN) {
        (value::TASKGROUP, true) => graph().begin_group(task_id(task)),
        (value::TASKGROUP, false) => graph().end_group(task_id(task)),
        (value::REDUCTION, _) | (value::TASKWAIT, true) => {}
        (value::TASKWAIT, false) => graph().end_taskwait(task_id(task)),
        (_, true) => graph().begin_barrier(task_id(task)),
        (_, false) => graph().end_barrier(task_id(task)),
    }
}
