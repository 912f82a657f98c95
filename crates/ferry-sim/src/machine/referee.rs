//! Puts a warp's access to the race detector, and writes the report if it finds one.

use super::Core;
use super::resolve::{Layout, Part};
use super::run::who;
use super::worker::Topic;
use crate::check::order::{Owner, Work};
use crate::check::race::{History, Judge, Kind, Past, Record};
use crate::lanes::{LANES, Mask, Row, lanes};
use crate::memory::Allocation;
use crate::program::Access;
use crate::{Cause, Finding, Purpose, Reach};
use ferry_abi::side_table::Grid;
use ferry_diagnostic::Location;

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
        let history = allocation.history(width)?;
        let run = core.run;
        let private = allocation.object.purpose == Purpose::Shared
            || run.holds(allocation, run.slots)
            || run.holds(allocation, run.slot_flags);
        let past = clocks.past(private);
        let record = Record::new(past.now, core.thread(0), access.site, kind);
        history.cells().expect(record);
        Some(Self { core, allocation, history, part, width, record, past, private })
    }

    #[inline(always)]
    pub fn share(&mut self, mask: Mask) {
        let Self { history, part, width, record, past, .. } = *self;
        let accesses = (part.offsets, width, mask, part.layout == Layout::Adjacent);
        let left = history.cells().share_at_once(accesses, record, &past);
        if left != 0 {
            self.share_by_lane(left);
        }
    }

    #[inline(never)]
    fn share_by_lane(&mut self, mask: Mask) {
        let Self { history, part, width, record, past, .. } = *self;
        let cells = history.cells();
        for lane in lanes(mask) {
            cells.share(part.offset(lane), width, record.of_lane(lane), &past, self);
        }
    }

    /// Also stores the values.
    #[inline(always)]
    pub fn write(&mut self, values: &Row) {
        let Self { allocation, history, part, width, record, past, .. } = *self;
        let (cells, data) = (history.cells(), allocation.data.span());
        let is_done = part.layout == Layout::Adjacent
            && cells.write_run(
                part.offset(0),
                width,
                record,
                &past,
                #[inline(always)]
                || data.store_run(part.offset(0), width, |lane| values.get(lane)),
            );
        if !is_done {
            self.write_by_lane(values);
        }
    }

    #[inline(never)]
    fn write_by_lane(&mut self, values: &Row) {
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
        let there = era.work.place(earlier.site());
        let (reach, parties) = self.parties(owner, [earlier.thread(), present.thread()]);
        let update = (&here.file, here.line) == (&there.file, there.line)
            && (earlier.kind() == Kind::Read) != (present.kind() == Kind::Read);
        let finding = match era.work {
            Work::Kernel { .. } if harmless => Finding::new(
                Cause::SameValue,
                format!(
                    "{parties} race on {name}, though the write stores the value that is there"
                ),
            ),
            _ => Finding::new(
                Cause::Race { reach, update, is_whole: object.bytes == self.width as u64 },
                format!("{parties} race on {name}"),
            ),
        };
        let other = match era.work {
            Work::Kernel { grid, block, .. } => who([grid, block], owner.team, earlier.thread()),
            Work::Copy(_) => "this copy".into(),
        };
        let finding = finding
            .label(here, format!("{} by {}", present.kind().verb(), core.who(1 << lane)))
            .label(
                there,
                format!("{} by {other}, and nothing orders the two", earlier.kind().verb()),
            )
            .about(&object);
        let finding = match era.work {
            Work::Kernel { .. } if reach == Reach::Kernels => {
                finding.label(era.work.place(None), "the other kernel")
            }
            _ => finding,
        };
        match self.possible_guess([earlier, present]).filter(|_| reach != Reach::Kernels) {
            Some(site) => {
                core.run.suspect(site, self.allocation, Finding { stack: core.stack(), ..finding })
            }
            None => core.report(finding),
        }
    }

    /// The site of a plain read that races with a compare-and-swap.
    fn possible_guess(&self, [one, other]: [Record; 2]) -> Option<u32> {
        let (read, write) = if one.kind() == Kind::Read { (one, other) } else { (other, one) };
        let site = self.core.run.program.sites.get(write.site()? as usize)?;
        read.site().filter(|_| read.kind() == Kind::Read && site.swaps)
    }

    /// Two accesses conflict, but are ordered. If they are of two teams, a lock may have done that.
    #[cold]
    fn check_lock(&mut self, lock: &Location, earlier: Record, present: Record) {
        let (run, core) = (self.core.run, &mut *self.core);
        let (Some(era), Some(clocks)) = (&run.era, &core.team.clocks) else { return };
        if !core.worker.has_reported(0, Topic::Lock)
            && !clocks.is_ours(earlier.stamp())
            && !run.is_scratch(self.allocation)
            && [earlier, present].iter().all(|it| matches!(it.kind(), Kind::Read | Kind::Write))
            && run.machine.timeline.is_of(era, earlier.stamp())
        {
            core.worker.is_new(0, Topic::Lock);
            let (object, name) =
                core.identify(self.part, present.thread() as usize % LANES, self.width);
            let message =
                format!("only a lock or `critical` keeps two teams from racing on {name}");
            let finding = Finding::new(Cause::LockAcrossTeams, message)
                .label(core.location(), format!("{} here", present.kind().verb()))
                .label(lock, "in OpenMP this excludes only the threads of one team");
            core.report(finding.about(&object));
        }
    }

    fn parties(&self, owner: &Owner, threads: [u32; 2]) -> (Reach, &'static str) {
        let run = self.core.run;
        let [one, other] = threads.map(|thread| thread / run.launch.block[0]);
        match run.known.map(|kernel| &kernel.grid) {
            _ if matches!(owner.era.work, Work::Copy(_)) => (Reach::Kernels, "a kernel and a copy"),
            _ if owner.era.number != run.number => (Reach::Kernels, "two kernels"),
            _ if owner.team != self.core.team.index => (Reach::Kernel, "two teams"),
            Some(Grid::CoverTeams { teams_in_block: 2.., .. }) if one != other => {
                (Reach::Kernel, "two teams")
            }
            Some(Grid::Cover { .. }) => (Reach::Iterations, "two iterations of a loop"),
            _ => (Reach::Team, "two threads of a team"),
        }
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
            let lock = core.run.known.and_then(|kernel| kernel.lock_in_teams.as_ref());
            if let Some(lock) = lock.filter(|_| !self.private) {
                self.check_lock(lock, earlier, present);
            }
            return false;
        };
        if owner.era.number != core.run.number && core.run.is_scratch(self.allocation) {
            return false;
        }
        core.worker.is_new(core.place, topic);
        self.report(earlier, &owner, present, harmless);
        true
    }
}

impl Core<'_> {
    /// Before a compare-and-swap. It validates what its thread has read there, which so is a guess.
    pub(super) fn note_swap(&mut self, part: &Part, width: usize) {
        let (Some(allocation), Some(clocks)) = (part.allocation, &self.team.clocks) else { return };
        let Some(Some(history)) = allocation.history.get() else { return };
        for lane in lanes(part.mask) {
            history.cells().visit_records(part.offset(lane), width, |read| {
                if read.kind() == Kind::Read
                    && read.thread() == self.thread(lane)
                    && clocks.is_ours(read.stamp())
                {
                    read.site().inspect(|&site| self.run.excuse(site, allocation));
                }
            });
        }
    }
}
