//! Puts a warp's access to the race detector, and writes the report if it finds one.

use super::Core;
use super::resolve::Part;
use super::run::who;
use super::worker::Topic;
use crate::check::order::Owner;
use crate::check::race::{History, Judge, Kind, Past, Record};
use crate::lanes::{LANES, Mask, Row, lanes};
use crate::memory::Allocation;
use crate::program::Access;
use crate::{Cause, Finding, Purpose, Reach};

pub struct Referee<'r, 'a> {
    core: &'r mut Core<'a>,
    allocation: &'r Allocation,
    history: &'r History,
    part: &'r Part<'r>,
    width: usize,
    /// For lane 0.
    record: Record,
    past: Past,
    /// Whether the memory is the team's own.
    private: bool,
}

impl<'r, 'a> Referee<'r, 'a> {
    /// `None` where races are not checked.
    #[inline(always)]
    pub fn new(
        core: &'r mut Core<'a>,
        allocation: &'r Allocation,
        part: &'r Part<'r>,
        access: &Access,
        kind: Kind,
    ) -> Option<Self> {
        let clocks = core.team.clocks.as_ref().filter(|_| allocation.writable)?;
        let width = access.width();
        let history =
            allocation.history.get_or_init(|| History::new(allocation.length(), width)).as_ref()?;
        let run = core.run;
        let private = allocation.object.purpose == Purpose::Shared
            || run.holds(allocation, run.slots)
            || run.holds(allocation, run.slot_flags);
        let past = clocks.past(private);
        let record = Record::new(past.now, core.thread(0), access.site, kind);
        Some(Self { core, allocation, history, part, width, record, past, private })
    }

    #[inline(never)]
    pub fn share(&mut self, mask: Mask) {
        let Self { history, part, width, record, past, .. } = *self;
        let cells = history.cells();
        for lane in lanes(mask) {
            cells.share(part.offset(lane), width, record.of_lane(lane), &past, self);
        }
    }

    /// Also stores the values.
    #[inline(never)]
    pub fn write(&mut self, values: &Row) {
        let Self { allocation, history, part, width, record, past, .. } = *self;
        let (cells, data) = (history.cells(), allocation.data.span());
        for lane in lanes(part.mask) {
            cells.write(
                data,
                (part.offset(lane), width, values.get(lane)),
                record.of_lane(lane),
                &past,
                self,
            );
        }
    }

    #[cold]
    fn report(&self, earlier: Record, owner: &Owner, present: Record, harmless: bool) {
        let (core, lane) = (&*self.core, present.thread() as usize % LANES);
        let (object, name) = core.identify(self.part, lane, self.width);
        let (era, here) = (&owner.era, core.location());
        let kernel = &era.program.functions[era.entry].location;
        let site = earlier.site().and_then(|site| era.program.sites.get(site as usize));
        let there = era.program.location(site.map_or(0, |site| site.place), kernel);
        let (reach, parties) = match (era.number == core.run.number, owner.team == core.team.index)
        {
            (true, true) => (Reach::Team, "two threads of a team"),
            (true, false) => (Reach::Kernel, "two teams"),
            (false, _) => (Reach::Kernels, "two kernels"),
        };
        let update = (&here.file, here.line) == (&there.file, there.line)
            && (earlier.kind() == Kind::Read) != (present.kind() == Kind::Read);
        let finding = match harmless {
            true => Finding::new(
                Cause::SameValue,
                format!(
                    "{parties} race on {name}, though the write stores the value that is there"
                ),
            ),
            false => {
                Finding::new(Cause::Race { reach, update }, format!("{parties} race on {name}"))
            }
        };
        let other = who([era.grid, era.block], owner.team, earlier.thread());
        let finding = finding
            .label(here, format!("{} by {}", verb(present.kind()), core.who(1 << lane)))
            .label(
                there,
                format!("{} by {other}, and nothing orders the two", verb(earlier.kind())),
            )
            .about(&object);
        core.report(if reach == Reach::Kernels {
            finding.label(kernel, "the other kernel")
        } else {
            finding
        });
    }
}

impl Judge for Referee<'_, '_> {
    fn races(&mut self, earlier: Record, present: Record, harmless: bool) -> bool {
        let (core, topic) = (&mut *self.core, Topic::Race(earlier.site(), harmless));
        if core.worker.has_reported(core.place, topic) {
            return true;
        }
        let (timeline, access) = (&core.run.machine.timeline, (earlier.stamp(), earlier.thread()));
        let clocks = core.team.clocks.as_ref();
        let Some(owner) = clocks
            .and_then(|clocks| clocks.concurrent(timeline, access, present.thread(), self.private))
        else {
            return false;
        };
        core.worker.is_new(core.place, topic);
        self.report(earlier, &owner, present, harmless);
        true
    }
}

fn verb(kind: Kind) -> &'static str {
    match kind {
        Kind::Read => "read",
        Kind::AtomicRead => "read atomically",
        Kind::Write => "written",
        Kind::AtomicWrite => "updated atomically",
    }
}
