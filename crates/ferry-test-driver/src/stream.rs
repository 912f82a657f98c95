//! Streams. Their work is put off until something waits for it.

use crate::codes::{INVALID_HANDLE, Result};
use crate::context::Context;
use crate::{export, give, lock};
use ferry_sim::{Error, Gpu};
use std::collections::BTreeMap;
use std::ffi::c_uint;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

pub const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

static NEXT_HANDLE: AtomicUsize = AtomicUsize::new(0x100);

thread_local! {
    static OWN_HANDLE: usize = new_handle();
}

type Work = Box<dyn FnOnce(&Gpu) -> std::result::Result<(), Error> + Send>;
/// Locked while its work runs, which keeps that in order.
type Queue = Arc<Mutex<Vec<Work>>>;

#[derive(Default)]
pub struct Streams(Mutex<BTreeMap<usize, Queue>>);

/// No two objects of any kind or context share a handle.
pub fn new_handle() -> usize {
    NEXT_HANDLE.fetch_add(1, Ordering::Relaxed)
}

impl Streams {
    /// The legacy stream waits for all others, and they for it.
    pub fn push(
        &self,
        context: &Context,
        stream: usize,
        work: impl FnOnce(&Gpu) -> std::result::Result<(), Error> + Send + 'static,
    ) -> Result {
        let queue = self.queue(stream)?;
        if stream <= LEGACY {
            self.finish_all(context)?;
        } else {
            self.finish(context, LEGACY)?;
        }
        lock(&queue).push(Box::new(work));
        Ok(())
    }

    pub fn finish(&self, context: &Context, stream: usize) -> Result {
        run(context, &self.queue(stream)?)
    }

    pub fn finish_all(&self, context: &Context) -> Result {
        let queues: Vec<_> = lock(&self.0).values().cloned().collect();
        queues.iter().try_for_each(|queue| run(context, queue))
    }

    fn queue(&self, stream: usize) -> Result<Queue> {
        let mut queues = lock(&self.0);
        match stream {
            0 | LEGACY => Ok(queues.entry(LEGACY).or_default().clone()),
            PER_THREAD => Ok(queues.entry(OWN_HANDLE.with(|&handle| handle)).or_default().clone()),
            _ => queues.get(&stream).cloned().ok_or(INVALID_HANDLE),
        }
    }
}

fn run(context: &Context, queue: &Queue) -> Result {
    for work in lock(queue).drain(..) {
        context.health()?;
        context.settle(work(&context.gpu));
    }
    context.health()
}

export! {
    fn cuStreamCreate(stream: Option<&mut usize>, _flags: c_uint) {
        let handle = new_handle();
        lock(&Context::current()?.streams.0).insert(handle, Queue::default());
        give(stream, handle)
    }

    fn cuStreamDestroy_v2(stream: usize) {
        let context = Context::current()?;
        let queue = (stream > PER_THREAD).then(|| lock(&context.streams.0).remove(&stream));
        run(context, &queue.flatten().ok_or(INVALID_HANDLE)?)
    }

    fn cuStreamSynchronize(stream: usize) {
        let context = Context::current()?;
        context.streams.finish(context, stream)?;
        context.write_counts();
        Ok(())
    }
}
