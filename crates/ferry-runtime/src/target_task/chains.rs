//! Starts a dependent target task as soon as its predecessors end.
//!
//! libomp would wait until the thread that made it comes back, which in serial code may be long. So
//! while all of an initial task's children with dependences are target tasks, they are ordered here.
//! An OMPT tool tells of any other such child, whichever compiler made it.

use crate::libomp::{Controls, Dependence};
use crate::ompt::{self, Ignored, value};
use crate::{libomp, lock, threads};
use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

type Work = Box<dyn FnOnce() + Send>;

static IS_WATCHING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The initial task may have a child with dependences that only libomp orders.
    static HAS_STRANGER: Cell<bool> = const { Cell::new(false) };
    static IS_SUBMITTING: Cell<bool> = const { Cell::new(false) };
}

/// By address: the last task that wrote it, and those that have read it since.
#[derive(Default)]
pub struct Chains(HashMap<usize, (Option<Link>, Vec<Link>)>);

#[derive(Clone, Default)]
pub struct Link(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    predecessors: usize,
    work: Option<(Controls, Work)>,
    successors: Vec<Link>,
    has_ended: bool,
}

pub fn start_tool() -> &'static ompt::Tool {
    extern "C" fn task_create(_: Ignored, _: Ignored, _: Ignored, flags: c_int, depends: c_int) {
        if depends != 0 && flags & value::TASKWAIT_TASK == 0 && !IS_SUBMITTING.get() {
            HAS_STRANGER.set(true);
        }
    }
    extern "C" fn initialise(look_up: ompt::LookUp, _: c_int, _: Ignored) -> c_int {
        // SAFETY: the callback has the leading parameters of its event.
        let is_set =
            unsafe { ompt::set_callbacks(look_up, &[(value::TASK_CREATE, task_create as _)]) };
        IS_WATCHING.store(is_set, Ordering::Release);
        is_set.into()
    }
    extern "C" fn finalise(_: Ignored) {
        IS_WATCHING.store(false, Ordering::Release);
    }
    ompt::tool(initialise, finalise)
}

/// For a child of the initial task. If not, libomp orders it, and so it is a stranger.
pub fn can_order(dependences: &[Dependence]) -> bool {
    if !IS_WATCHING.load(Ordering::Acquire) || dependences.iter().any(|it| it.access().is_none()) {
        HAS_STRANGER.set(true);
    }
    !HAS_STRANGER.get()
}

/// The tasks that `submit` makes are no strangers.
pub fn unnoticed(submit: impl FnOnce()) {
    IS_SUBMITTING.set(true);
    submit();
    IS_SUBMITTING.set(false);
}

pub fn note_taskwait() {
    if HAS_STRANGER.get() && libomp::in_initial_task() {
        HAS_STRANGER.set(false);
    }
}

impl Chains {
    pub fn clear(&mut self) {
        if !self.0.is_empty() {
            self.0 = HashMap::new();
        }
    }

    pub fn append(&mut self, dependences: &[Dependence]) -> Link {
        let link = Link::default();
        for (address, writes) in dependences.iter().filter_map(Dependence::access) {
            let (writer, readers) = self.0.entry(address).or_default();
            writer.iter().for_each(|writer| link.follow(writer));
            if writes {
                readers.drain(..).for_each(|reader| link.follow(&reader));
                *writer = Some(link.clone());
            } else {
                if readers.len() == readers.capacity() {
                    readers.retain(|reader| !lock(&reader.0).has_ended);
                }
                readers.push(link.clone());
            }
        }
        link
    }
}

impl Link {
    /// The work runs once the predecessors have ended.
    pub fn start(&self, controls: Controls, work: Work) {
        lock(&self.0).work = Some((controls, work));
        self.run_if_ready();
    }

    fn follow(&self, earlier: &Self) {
        let mut state = lock(&earlier.0);
        if !state.has_ended && !Arc::ptr_eq(&self.0, &earlier.0) {
            state.successors.push(self.clone());
            lock(&self.0).predecessors += 1;
        }
    }

    fn run_if_ready(&self) {
        let mut state = lock(&self.0);
        let is_ready = state.predecessors == 0;
        let Some((controls, work)) = state.work.take_if(|_| is_ready) else { return };
        drop(state);
        let link = self.clone();
        threads::DEFERRED.submit(controls, move || {
            work();
            let mut state = lock(&link.0);
            state.has_ended = true;
            let successors = std::mem::take(&mut state.successors);
            drop(state);
            for next in successors {
                lock(&next.0).predecessors -= 1;
                next.run_if_ready();
            }
        });
    }
}
