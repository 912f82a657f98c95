//! The accesses that a GPU doesn't keep coherent, though the simulator's one memory does.
//!
//! A load with `.nc` is judged by the race detector's records. So it is checked only where races are,
//! and only against the writes that a word still remembers.

use super::Core;
use super::resolve::Part;
use super::worker::Topic;
use crate::check::race::Kind;
use crate::lanes::{first, lanes};
use crate::memory::Allocation;
use crate::{Cause, Finding};

impl Core<'_> {
    #[inline(never)]
    pub(super) fn check_noncoherent(&mut self, allocation: &Allocation, part: &Part, width: usize) {
        let (run, history) = (self.run, allocation.history.get().and_then(Option::as_ref));
        let (Some(era), Some(history)) = (&run.era, history) else { return };
        let is_written = |kind| history.cells().has_since(kind, era.horizon);
        if !is_written(Kind::Write) && !is_written(Kind::AtomicWrite) {
            return;
        }
        for lane in lanes(part.mask) {
            history.cells().visit_records(part.offset(lane), width, |write| {
                if matches!(write.kind(), Kind::Write | Kind::AtomicWrite)
                    && run.machine.timeline.is_of(era, write.stamp())
                    && self.worker.is_new(self.place, Topic::Incoherent)
                {
                    let (object, name) = self.identify(part, lane, width);
                    let message = format!("`ld.global.nc` reads {name}, which the kernel writes");
                    self.report(
                        Finding::new(Cause::Incoherent, message)
                            .label(self.location(), "a GPU may give the old value here")
                            .label(era.work.place(write.site()), "written here")
                            .about(&object),
                    );
                }
            });
        }
    }

    #[cold]
    pub(super) fn report_device_scope(&mut self, part: &Part) {
        if self.worker.is_new(self.place, Topic::Incoherent) {
            let message = "an atomic update of host memory lacks the scope `.sys`".into();
            let who = self.who(1 << first(part.mask));
            self.report(
                Finding::new(Cause::Incoherent, message)
                    .label(self.location(), format!("updated by {who}"))
                    .note("it is not atomic with respect to the host's threads"),
            );
        }
    }
}
