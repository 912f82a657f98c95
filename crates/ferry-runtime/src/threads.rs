//! The host threads that Ferry owns. They start on demand, and then wait for more work.
//!
//! To libomp each is an initial thread, with a contention group of its own.

use crate::libomp::Controls;
use crate::stop::stop;
use crate::text::Text;
use crate::{device::cpu, lock, sanitizer};
use ferry_diagnostic::Diagnostic;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;

/// Runs target tasks. More threads than this would only contend for the device.
pub static DEFERRED: ThreadPool = ThreadPool::new("ferry-task", 8);
/// Runs the host versions of target regions that are met inside a team.
pub static INITIAL: ThreadPool = ThreadPool::new("ferry-initial", usize::MAX);

/// The stack of a thread where the process's own has no limit.
const LARGEST_STACK: u64 = 256 << 20;

thread_local! {
    static IS_POOLED: Cell<bool> = const { Cell::new(false) };
}

pub struct ThreadPool {
    name: &'static str,
    most_threads: usize,
    /// Never freed. The child of a `fork` has none of its threads, and so makes another.
    queue: AtomicPtr<Queue>,
}

struct Queue {
    process: u32,
    state: Mutex<State>,
    has_work: Condvar,
    is_idle: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    /// The jobs that are waiting or running.
    unfinished: usize,
    threads: Vec<JoinHandle<()>>,
    /// A thread ends when this differs from what it was at the thread's start.
    generation: u64,
}

/// Whether the calling thread is one of a pool's.
pub fn is_pooled() -> bool {
    IS_POOLED.get()
}

impl ThreadPool {
    const fn new(name: &'static str, most_threads: usize) -> Self {
        Self { name, most_threads, queue: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// Has `job` run with these control variables.
    pub fn submit(&self, controls: Controls, job: impl FnOnce() + Send + 'static) {
        self.push(Box::new(move || {
            controls.apply();
            job();
        }));
    }

    /// Runs `job` with the caller's control variables, and waits for it.
    pub fn run(&self, job: impl FnOnce() + Send) {
        self.run_with(Controls::current(), job);
    }

    pub fn run_with(&self, controls: Controls, job: impl FnOnce() + Send) {
        self.run_anew(move || {
            controls.apply();
            job();
        });
    }

    /// The same, for a caller that has no control variables.
    pub fn run_anew(&self, job: impl FnOnce() + Send) {
        let (sender, finished) = mpsc::channel::<()>();
        let end = (&raw const finished).addr();
        let job: Box<dyn FnOnce() + Send + '_> = Box::new(move || {
            job();
            sanitizer::release(end);
            drop(sender);
        });
        // SAFETY: only the lifetime changes, and the job is done with what it borrows before the
        // wait below ends.
        self.push(unsafe {
            std::mem::transmute::<Box<dyn FnOnce() + Send + '_>, Box<dyn FnOnce() + Send>>(job)
        });
        let _ = finished.recv();
        sanitizer::acquire(end);
    }

    /// Waits until no job is left. A job that calls `exit` can't wait for itself.
    pub fn drain(&self) {
        if !is_pooled() {
            drop(self.queue().when_idle());
        }
    }

    /// Ends the threads, once no job is left. Later jobs start new ones.
    pub fn dismiss(&self) {
        if is_pooled() {
            return;
        }
        let queue = self.queue();
        let mut state = queue.when_idle();
        state.generation += 1;
        let threads = std::mem::take(&mut state.threads);
        drop(state);
        queue.has_work.notify_all();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }

    fn push(&self, job: Box<dyn FnOnce() + Send>) {
        let queue = self.queue();
        let mut state = lock(&queue.state);
        state.waiting.push_back(job);
        sanitizer::release(queue.address());
        state.unfinished += 1;
        if state.threads.len() < state.unfinished.min(self.most_threads) {
            let (builder, generation) = (std::thread::Builder::new(), state.generation);
            let builder = builder.name(self.name.into()).stack_size(stack_size());
            match builder.spawn(move || queue.serve(generation)) {
                Ok(thread) => state.threads.push(thread),
                Err(_) if !state.threads.is_empty() => {}
                Err(cause) => {
                    let message = format!("no thread can be started for a target region: {cause}");
                    stop(Diagnostic::error(message).into(), Text::EMPTY)
                }
            }
        }
        drop(state);
        queue.has_work.notify_one();
    }

    fn queue(&self) -> &'static Queue {
        let process = std::process::id();
        loop {
            let seen = self.queue.load(Ordering::Acquire);
            // SAFETY: a queue is never freed.
            if let Some(queue) = unsafe { seen.as_ref() }.filter(|it| it.process == process) {
                return queue;
            }
            let (state, has_work, is_idle) = Default::default();
            let new = Box::into_raw(Box::new(Queue { process, state, has_work, is_idle }));
            let _ = self.queue.compare_exchange(seen, new, Ordering::Release, Ordering::Relaxed);
        }
    }
}

impl Queue {
    /// Stands for the start of jobs, and the next address for their end.
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn when_idle(&self) -> MutexGuard<'_, State> {
        let idle = self.is_idle.wait_while(lock(&self.state), |state| state.unfinished != 0);
        sanitizer::acquire(self.address() + 1);
        idle.unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, generation: u64) {
        IS_POOLED.set(true);
        // Under `OMP_PROC_BIND`, libomp binds an initial thread to the first place when it meets it.
        Controls::current();
        cpu::unbind();
        let mut state = lock(&self.state);
        while state.generation == generation {
            let Some(job) = state.waiting.pop_front() else {
                state = self.has_work.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            sanitizer::acquire(self.address());
            drop(state);
            job();
            state = lock(&self.state);
            sanitizer::release(self.address() + 1);
            state.unfinished -= 1;
            if state.unfinished == 0 {
                self.is_idle.notify_all();
            }
        }
    }
}

/// As much as the thread that met the region may have had.
fn stack_size() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    (limit.rlim_cur.clamp(8 << 20, LARGEST_STACK) as usize).max(cpu::requested_stack())
}
