//! Regions that a GPU may still be running while the host goes on to the next.
//!
//! The compiler says where the host observes nothing in between. A region is then queued if all
//! that it maps is present, so that it copies and frees nothing. It keeps its references until the
//! thread waits, so to other threads it only looks slow.

use crate::context::{Context, Loaded};
use crate::device::Result;
use crate::launch::{self, Region};
use crate::mapping::{self, Construct, Item, List};
use crate::observe;
use crate::settings::DeviceKind;
use crate::stop::{OrStop, stop};
use crate::text::Text;
use ferry_abi::map::MapFlags;
use std::cell::Cell;
use std::sync::Arc;

/// The most regions that differ in their sites or their lists. Each has a mark of one byte.
const MOST_QUEUED: usize = 128;

thread_local! {
    static QUEUE: Cell<Option<Queue>> = const { Cell::new(None) };
}

struct Queue {
    context: &'static Context,
    /// As the constructs name it.
    device: i64,
    /// A region that is repeated is listed once.
    regions: Vec<Queued>,
    /// Which of them was launched last.
    last: usize,
}

struct Queued {
    site: Text,
    loaded: Arc<Loaded>,
    kernel: usize,
    list: Box<List>,
}

fn take() -> Option<Queue> {
    QUEUE.try_with(Cell::take).ok().flatten()
}

/// Waits unless the queued regions are on this device. `None` is the host.
#[inline]
pub fn turn_to(device: Option<i64>) {
    match take() {
        Some(queue) if Some(queue.device) == device => QUEUE.set(Some(queue)),
        Some(queue) => queue.finish(),
        None => {}
    }
}

pub fn finish() {
    turn_to(None);
}

/// Whether a region should go through [`push`]. If not, the queue is now empty.
pub fn admits(context: &Context, list: &List, may_queue: bool) -> bool {
    // A thread that is ending has no queue any more.
    let Ok(queue) = QUEUE.try_with(Cell::take) else { return false };
    let is_admitted =
        (may_queue || queue.is_some()) && overlaps_host(context) && is_resident(context, list);
    match queue {
        Some(queue) if !is_admitted || queue.regions.len() == MOST_QUEUED => queue.finish(),
        queue => QUEUE.set(queue),
    }
    is_admitted
}

/// Whether the device runs a kernel while the host goes on, and nobody times each kernel.
pub fn overlaps_host(context: &Context) -> bool {
    context.kind == DeviceKind::Cuda && !observe::times_kernels()
}

fn is_resident(context: &Context, list: &List) -> bool {
    let table = context.mappings.lock();
    let stays = |item: &Item| {
        item.range.is_empty()
            || !item.flags.intersects(MapFlags::PRIVATE | MapFlags::ALWAYS)
                && table.containing(item.range).is_some()
    };
    !table.shares_host_memory && table.routes.is_empty() && list.items.iter().all(stays)
}

pub fn push(
    context: &'static Context,
    device: i64,
    list: Box<List>,
    region: Region<'_>,
    may_queue: bool,
) {
    let site = region.site;
    let mut queue = take().unwrap_or(Queue { context, device, regions: Vec::new(), last: 0 });
    if let Err(error) = queue.launch(list, region) {
        // The driver reports an earlier kernel's fault at any later call.
        queue.wait();
        stop(error, site);
    }
    if may_queue { QUEUE.set(Some(queue)) } else { queue.finish() }
}

impl Queue {
    fn launch(&mut self, mut list: Box<List>, region: Region<'_>) -> Result<()> {
        let (context, site) = (self.context, region.site);
        let (loaded, kernel) = launch::find(context, &region)?;
        let _span = observe::region(context, &loaded.image.table.kernels[kernel]);
        launch::start(context, (&loaded, kernel), &mut list, region, |list| {
            let is_same = |it: &Queued| it.site == site && holds_the_same(&it.list, list);
            let index = self.regions.iter().position(is_same).unwrap_or(self.regions.len());
            if std::mem::replace(&mut self.last, index) != index {
                context.device.mark(index as u8)?;
            }
            Ok(())
        })?;
        if self.last == self.regions.len() {
            self.regions.push(Queued { site, loaded, kernel, list });
        } else {
            mapping::exit(context, &list, Construct::Target, site)?;
            list.recycle();
        }
        Ok(())
    }

    /// Stops the program for a fault, unless that is of a region which is not listed yet.
    fn wait(&self) {
        if let Err((error, mark)) = self.context.device.wait_for_marks()
            && let Some(region) = self.regions.get(usize::from(mark))
        {
            let kernel = &region.loaded.image.table.kernels[region.kernel];
            stop(launch::explain_fault(self.context, kernel, error), region.site);
        }
    }

    fn finish(self) {
        self.wait();
        for Queued { site, list, .. } in self.regions {
            mapping::exit(self.context, &list, Construct::Target, site).or_stop(site);
            list.recycle();
        }
    }
}

/// Whether two lists that have been entered hold references to the same mappings.
fn holds_the_same(one: &List, other: &List) -> bool {
    let held = |item: &Item| item.needs_storage().then_some((item.range, item.flags));
    one.items.iter().filter_map(held).eq(other.items.iter().filter_map(held))
}
