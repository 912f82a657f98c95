//! Target tasks: the constructs with `nowait`, and the asynchronous memory routines.
//!
//! Each is a detachable task of libomp's, so `depend`, `taskwait`, `taskgroup` and barriers hold. When
//! its dependences are met, it hands its work to a thread of [`threads::DEFERRED`], which fulfils
//! its event. libomp's hidden helper threads can't serve: they end for good with the first thread of
//! the program's that had used OpenMP.
//!
//! libomp starts the successors of a detached task only when a thread of its team next waits, but
//! counts it as complete before that. A team of one thread would then lose track of a successor that
//! is made in between. So an empty task follows each, through a dependence on a *token*, an address
//! of its own. And before a thread submits a task, it waits on the tokens of those that have
//! finished, which takes no time and starts their successors.

mod chains;

pub use chains::start_tool;

use crate::device::sim::tool;
use crate::libomp::{self, Controls, Dependence, Ident, NOWHERE, Task, TaskEntry, flag};
use crate::ompt::target::Deferral;
use crate::{lock, ompt, threads};
use std::cell::RefCell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// No program has an object here.
const FIRST_TOKEN: usize = 1 << 62;

thread_local! {
    /// It has no destructor, so that exit handlers can use it. `THREAD_END` empties it.
    static OWN: ManuallyDrop<RefCell<Option<Submitted>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
    static THREAD_END: ThreadEnd = const { ThreadEnd };
}

/// The tasks that one thread has submitted.
#[derive(Clone)]
struct Submitted {
    /// After a `fork` they are the parent's.
    process: u32,
    /// Some were made outside any team, so that no barrier has waited for them.
    has_loose_tasks: bool,
    ledger: Arc<Ledger>,
}

#[derive(Default)]
struct Ledger {
    tokens: Mutex<Tokens>,
    has_finished: Condvar,
    chains: Mutex<chains::Chains>,
}

#[derive(Default)]
struct Tokens {
    count: usize,
    unused: Vec<usize>,
    finished: Vec<usize>,
    /// The tasks whose events are not yet fulfilled.
    pending: usize,
    /// Of those, the children of the thread's initial task that are with a thread of Ferry's.
    running: usize,
    /// An event to fulfil when there are none.
    waiter: Option<usize>,
}

/// libomp waits for an ending thread's tasks under a lock that they may need, so this does it first.
struct ThreadEnd;

impl Drop for ThreadEnd {
    fn drop(&mut self) {
        OWN.with(|own| own.take()).filter(|it| it.has_loose_tasks).inspect(Submitted::wait);
    }
}

/// What a detachable task keeps in the place of shared variables.
struct Deferred {
    entry: TaskEntry,
    controls: Controls,
    is_of_initial_task: bool,
    deferral: Option<Deferral>,
    /// These two are set when it is submitted. The token is taken when the work is handed over.
    event: usize,
    token: Option<(usize, Arc<Ledger>)>,
}

/// An asynchronous routine's task.
#[repr(C)]
struct Routine {
    header: Task,
    work: Box<dyn FnOnce() + Send>,
}

pub fn is_token(address: usize) -> bool {
    (FIRST_TOKEN..2 * FIRST_TOKEN).contains(&address)
}

/// A task for [`submit`]. It is an ordinary one where detaching won't do: a child of a final task must
/// run at once, and nothing would fulfil the event of one that is cancelled.
pub unsafe extern "C" fn allocate(
    place: &Ident,
    thread: i32,
    flags: i32,
    size: usize,
    entry: TaskEntry,
) -> *mut Task {
    let is_ordinary =
        flags != flag::TIED || libomp::in_final() || libomp::omp_get_cancellation() != 0;
    // SAFETY: the caller passes what libomp expects, and libomp makes room for the `Deferred`.
    unsafe {
        if is_ordinary {
            return libomp::__kmpc_omp_task_alloc(place, thread, flags, size, 0, entry);
        }
        let (flags, room) = (tiedness() | flag::DETACHABLE | flag::UNQUEUED, size_of::<Deferred>());
        let task = libomp::__kmpc_omp_task_alloc(place, thread, flags, size, room, hand_over);
        let deferred = Deferred {
            entry,
            controls: Controls::current(),
            is_of_initial_task: libomp::in_initial_task(),
            deferral: Deferral::new(),
            event: 0,
            token: None,
        };
        (*task).shared.cast::<Deferred>().write(deferred);
        task
    }
}

/// libomp queues the rest of a detached task with any thread of the team. A thread in a `taskwait` takes
/// no other thread's tied task and looks at only one end of a queue, so two tied ones can block each other.
fn tiedness() -> i32 {
    if libomp::omp_get_num_threads() > 1 { 0 } else { flag::TIED }
}

/// Makes a task of [`allocate`] a child of the current one.
pub unsafe extern "C" fn submit(
    place: &Ident,
    thread: i32,
    task: *mut Task,
    count: i32,
    dependences: *const Dependence,
) {
    let ledger = note_submission();
    // SAFETY: the caller passes a task that is not yet submitted, and `count` dependences.
    unsafe {
        let mut dependences = crate::image::slice(dependences, count as u64).to_vec();
        let (mut follower, mut chained) = (None, None);
        if let Some(deferred) = (*task).shared.cast::<Deferred>().as_mut() {
            // libomp takes the locks of `mutexinoutset` only for a task that it has queued.
            dependences.iter_mut().for_each(Dependence::order_if_exclusive);
            deferred.event = libomp::__kmpc_task_allow_completion_event(place, thread, task);
            let number = ledger.take_token();
            deferred.token = Some((number, ledger.clone()));
            if deferred.is_of_initial_task && chains::can_order(&dependences) {
                let work = take_work(task).expect("it has its token");
                chained = Some((lock(&ledger.chains).append(&dependences), work));
            }
            let token = Dependence::inout(number);
            dependences.push(token);
            let size = size_of::<Task>();
            let empty =
                libomp::__kmpc_omp_task_alloc(place, thread, tiedness(), size, 0, do_nothing);
            follower = Some((empty, token, number));
        }
        tool::note_deferral();
        let Some((empty, token, number)) = follower else {
            return libomp::submit(place, thread, task, &mut dependences);
        };
        chains::unnoticed(|| {
            libomp::submit(place, thread, task, &mut dependences);
            libomp::submit(place, thread, empty, &mut [token]);
        });
        if let Some((link, (controls, work))) = chained {
            link.start(controls, work);
        } else if tool::runs_tasks_at_once() && libomp::omp_get_num_threads() > 1 {
            ledger.let_run(number);
        }
    }
}

/// For objects that submit their target tasks to libomp themselves, and so get no threads of Ferry's.
pub unsafe extern "C" fn allocate_ordinary(
    place: &Ident,
    thread: i32,
    flags: i32,
    size: usize,
    shared_size: usize,
    entry: TaskEntry,
) -> *mut Task {
    note_submission();
    // SAFETY: the caller passes what libomp expects.
    unsafe { libomp::__kmpc_omp_task_alloc(place, thread, flags, size, shared_size, entry) }
}

/// Runs `work` as a target task.
pub fn spawn(dependences: &[Dependence], work: Box<dyn FnOnce() + Send>) {
    unsafe extern "C" fn entry(_thread: i32, task: *mut Task) -> i32 {
        // SAFETY: `spawn` stored the work, and a task runs once.
        unsafe { (&raw const (*task.cast::<Routine>()).work).read()() };
        0
    }
    let thread = libomp::thread();
    // SAFETY: the task has room for a `Routine`.
    unsafe {
        let task = allocate(NOWHERE, thread, flag::TIED, size_of::<Routine>(), entry);
        (&raw mut (*task.cast::<Routine>()).work).write(work);
        submit(NOWHERE, thread, task, dependences.len() as i32, dependences.as_ptr());
    }
}

/// A program may end with target tasks that nothing has awaited, and they need their image.
pub fn await_all() {
    OWN.with(|own| own.take()).inspect(Submitted::wait);
    threads::DEFERRED.drain();
}

/// Comes before a `taskwait`. Outside a team libomp would spin, on a core that the tasks may need.
pub extern "C" fn before_taskwait() {
    let own = OWN.with(|own| own.borrow().clone());
    own.filter(|own| own.process == std::process::id()).inspect(|own| own.ledger.sleep());
    chains::note_taskwait();
}

impl Submitted {
    /// A `taskwait` leaves out the children of other tasks, so one more child stands for those.
    fn wait(&self) {
        if self.process != std::process::id() {
            return;
        }
        self.ledger.sleep();
        let (thread, mut tokens) = (libomp::thread(), lock(&self.ledger.tokens));
        if tokens.pending != 0 {
            let (flags, size) = (flag::TIED | flag::DETACHABLE, size_of::<Task>());
            // SAFETY: the task is complete as it is allocated.
            unsafe {
                let task =
                    libomp::__kmpc_omp_task_alloc(NOWHERE, thread, flags, size, 0, do_nothing);
                tokens.waiter =
                    Some(libomp::__kmpc_task_allow_completion_event(NOWHERE, thread, task));
                drop(tokens);
                libomp::submit(NOWHERE, thread, task, &mut []);
            }
        } else {
            drop(tokens);
        }
        libomp::taskwait();
    }
}

fn note_submission() -> Arc<Ledger> {
    OWN.with(|own| {
        let (mut own, process) = (own.borrow_mut(), std::process::id());
        own.take_if(|own| own.process != process);
        let own = own.get_or_insert_with(|| {
            // SAFETY: it takes no arguments, and can't fail.
            if unsafe { libc::syscall(libc::SYS_gettid) } as u32 != process {
                let _ = THREAD_END.try_with(|_| ());
            }
            Submitted { process, has_loose_tasks: false, ledger: Arc::default() }
        });
        own.has_loose_tasks |= libomp::omp_get_level() == 0;
        own.ledger.clone()
    })
}

/// If a tool keeps data for implicit tasks, libomp aborts at a worker's wait for dependences. A team of
/// several threads starts successors without it.
fn workers_cannot_wait() -> bool {
    static HAS_OTHER_TOOL: LazyLock<bool> = LazyLock::new(ompt::has_other_tool);
    libomp::omp_get_num_threads() > 1 && *HAS_OTHER_TOOL
}

extern "C" fn do_nothing(_thread: i32, _task: *mut Task) -> i32 {
    0
}

impl Ledger {
    fn take_token(&self) -> usize {
        let mut tokens = self.start_successors();
        if tokens.pending == 0 {
            lock(&self.chains).clear();
        }
        tokens.pending += 1;
        tokens.unused.pop().unwrap_or_else(|| {
            tokens.count += 1;
            FIRST_TOKEN + tokens.count * size_of::<usize>()
        })
    }

    /// Of the tasks that have finished.
    fn start_successors(&self) -> MutexGuard<'_, Tokens> {
        let finished = std::mem::take(&mut lock(&self.tokens).finished);
        // One at a time, since libomp compares all pairs of a list.
        let awaited = finished.iter().filter(|_| !workers_cannot_wait());
        awaited.for_each(|&it| libomp::await_dependences(&mut [Dependence::inout(it)]));
        let mut tokens = lock(&self.tokens);
        tokens.unused.extend(finished);
        tokens
    }

    /// If the current task is the initial one, waits until none of its children is running.
    fn sleep(&self) {
        while libomp::in_initial_task() {
            let is_busy = |tokens: &mut Tokens| tokens.running != 0 && tokens.finished.is_empty();
            let tokens = self.has_finished.wait_while(self.start_successors(), is_busy);
            if tokens.unwrap_or_else(PoisonError::into_inner).finished.is_empty() {
                return;
            }
        }
    }

    /// Gives other threads time to run a task and its predecessors, so that the checks of this thread's code
    /// come after it. They may be waiting for this thread, so it gives up, and soon for good.
    fn let_run(&self, token: usize) {
        const PATIENCE: Duration = Duration::from_millis(200);
        static TRIES_LEFT: AtomicI32 = AtomicI32::new(5);
        if TRIES_LEFT.load(Relaxed) > 0 {
            let is_pending = |tokens: &mut Tokens| !tokens.finished.contains(&token);
            let waited =
                self.has_finished.wait_timeout_while(lock(&self.tokens), PATIENCE, is_pending);
            TRIES_LEFT.fetch_sub(waited.is_ok_and(|it| it.1.timed_out()).into(), Relaxed);
        }
    }

    fn finish(&self, token: usize, is_of_initial_task: bool) {
        let mut tokens = lock(&self.tokens);
        tokens.finished.push(token);
        tokens.pending -= 1;
        tokens.running -= usize::from(is_of_initial_task);
        let is_last = tokens.pending == 0;
        let waiter = tokens.waiter.take_if(|_| is_last);
        drop(tokens);
        self.has_finished.notify_one();
        // SAFETY: it is the event of a task that is still waiting for it.
        waiter.into_iter().for_each(|event| unsafe { libomp::omp_fulfill_event(event) });
    }
}

unsafe extern "C" fn hand_over(_thread: i32, task: *mut Task) -> i32 {
    // SAFETY: libomp runs only a task that has been submitted.
    if let Some((controls, work)) = unsafe { take_work(task) } {
        match tool::runs_tasks_at_once() {
            true => threads::DEFERRED.run_with(controls, work),
            false => threads::DEFERRED.submit(controls, work),
        }
    }
    0
}

/// `None` if it has been taken already.
///
/// # Safety
/// It is a detachable task of [`allocate`].
unsafe fn take_work(task: *mut Task) -> Option<(Controls, Box<dyn FnOnce() + Send>)> {
    // SAFETY: `allocate` stored it.
    let deferred = unsafe { &mut *(*task).shared.cast::<Deferred>() };
    let (token, ledger) = deferred.token.take()?;
    let Deferred { entry, controls, is_of_initial_task, deferral, event, .. } = *deferred;
    let deferral = deferral.map(Deferral::started);
    lock(&ledger.tokens).running += usize::from(is_of_initial_task);
    let (task, job) = (task.cast::<c_void>().expose_provenance(), tool::take_target_task());
    let work = move || {
        let task = std::ptr::with_exposed_provenance_mut(task);
        // SAFETY: the task lives until its event is fulfilled, and is not used after that.
        unsafe {
            let run = || Deferral::run(deferral, || _ = entry(libomp::thread(), task));
            tool::run_target_task(job, run);
            libomp::omp_fulfill_event(event);
        }
        ledger.finish(token, is_of_initial_task);
    };
    Some((controls, Box::new(work)))
}
