//! Shuffles, votes and the like. Each waits for the lanes that its mask names, which since sm_70
//! may be at different instructions of the same kind.

use super::warp::{Path, State};
use super::{Core, Result};
use crate::check::taint::Stain;
use crate::lanes::{ALL, LANES, Mask, first, lanes, per_lane, select, truth};
use crate::memory::GARBAGE;
use crate::program::{Action, Collective, CollectiveKind as Kind, Vote};
use crate::{Cause, Error, Finding};
use std::mem::discriminant;

/// The first operand of each lane that takes part.
struct Offers {
    mask: Mask,
    values: [u64; LANES],
    stains: Option<[Stain; LANES]>,
}

impl<'a> Core<'a> {
    /// The usual shuffle: of a whole warp, with literal operands, and nothing undefined.
    #[inline(always)]
    pub(super) fn shuffle_quickly(&mut self, collective: &Collective, mask: Mask) -> bool {
        let Some(route) = collective.route.as_ref().filter(|_| mask == ALL) else { return false };
        let source = collective.sources[0];
        if self.warp.taint.lanes(self.index(source)) != 0 {
            return false;
        }
        let values = per_lane(|lane| self.row(source).get(lane));
        self.set(collective.to, ALL, |lane| values[usize::from(route[lane]) % LANES]);
        true
    }

    /// Runs it if the path holds all the lanes that it names.
    #[inline(never)]
    pub(super) fn collective(&mut self, collective: &'a Collective, path: Path) -> Result<bool> {
        let members = self.row(collective.members);
        let strangers = select(path.mask, |lane| members.get(lane) >> lane & 1 == 0);
        if strangers != 0 {
            let finding = Finding::new(
                Cause::Barrier,
                "a thread runs a warp instruction whose mask leaves it out".into(),
            );
            self.report(finding.label(self.location(), format!("run by {}", self.who(strangers))));
            return Err(Error::Stopped);
        }
        let is_complete = self.awaited(collective, path) & !path.mask == 0;
        if is_complete {
            self.exchange(&[(collective, path)])?;
        }
        Ok(is_complete)
    }

    /// Runs one that lanes of several paths have come to. Returns whether there was one.
    pub(super) fn gather_collective(&mut self) -> Result<bool> {
        let program = self.run.program;
        let at_collective = |&path: &Path| match (&path.operation(program).action, path.state) {
            (Action::Collective(collective), State::Collective) => Some((&**collective, path)),
            _ => None,
        };
        let waiting: Vec<_> = self.warp.paths.iter().filter_map(at_collective).collect();
        let named: Vec<Mask> = waiting.iter().map(|&(it, path)| self.awaited(it, path)).collect();
        for (&(leader, path), &first_named) in waiting.iter().zip(&named) {
            let (mut awaited, mut present) = (first_named, path.mask);
            let mut group = vec![(leader, path)];
            let is_alike =
                |other: &Collective| discriminant(&other.kind) == discriminant(&leader.kind);
            // Lanes meet only if each side's mask names the other.
            while let Some((&(other, path), &names)) =
                waiting.iter().zip(&named).find(|&((other, path), names)| {
                    is_alike(other) && path.mask & awaited & !present != 0 && names & present != 0
                })
            {
                (awaited, present) = (awaited | names, present | path.mask);
                group.push((other, path));
            }
            if awaited & !present == 0 {
                self.exchange(&group)?;
                self.warp
                    .paths
                    .iter_mut()
                    .filter(|path| path.mask & present != 0)
                    .for_each(Path::resume);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn awaited(&mut self, collective: &Collective, path: Path) -> Mask {
        self.base = path.base as usize;
        let members = self.row(collective.members);
        lanes(path.mask).fold(0, |all, lane| all | members.get(lane) as Mask) & self.warp.live
    }

    fn exchange(&mut self, group: &[(&Collective, Path)]) -> Result {
        let garbage = u64::from_ne_bytes([GARBAGE; 8]);
        let mut offers = Offers { mask: 0, values: [garbage; LANES], stains: None };
        for &(collective, path) in group {
            (self.base, self.place) = (path.base as usize, path.operation(self.run.program).place);
            let source = collective.sources[0];
            offers.mask |= path.mask;
            lanes(path.mask).for_each(|lane| offers.values[lane] = self.row(source).get(lane));
            let bits =
                if matches!(collective.kind, Kind::Vote(_)) { u64::MAX } else { u32::MAX.into() };
            for lane in lanes(self.warp.taint.undefined(self.index(source), bits, path.mask)) {
                offers.stains.get_or_insert_default()[lane] =
                    self.warp.taint.get(self.index(source), lane);
            }
        }
        for &(collective, path) in group {
            self.base = path.base as usize;
            self.require_defined(
                collective.sources[1],
                u32::MAX.into(),
                path.mask,
                "picks a lane",
            )?;
            lanes(path.mask).for_each(|lane| self.answer(collective, lane, &offers));
        }
        let first_thread = self.warp.first_thread;
        if let (Kind::Synchronize, Some(clocks)) = (group[0].0.kind, &mut self.team.clocks) {
            let threads: Vec<_> =
                lanes(offers.mask).map(|lane| first_thread + lane as u32).collect();
            clocks.partial_barrier(&self.run.machine.timeline, &threads, &threads);
        }
        Ok(())
    }

    #[inline]
    fn answer(&mut self, collective: &Collective, lane: usize, offers: &Offers) {
        let (members, values) =
            (self.row(collective.members).get(lane) as Mask & offers.mask, &offers.values);
        let (b, c) =
            (self.row(collective.sources[1]).get(lane), self.row(collective.sources[2]).get(lane));
        let agreeing =
            |bits: u64, value: u64| select(members, |other| (values[other] ^ value) & bits == 0);
        let (value, flag, inputs) = match collective.kind {
            Kind::Synchronize => return,
            Kind::Vote(vote) => {
                let yes = agreeing(u64::MAX, u64::MAX);
                let value = match vote {
                    Vote::All => truth(yes == members),
                    Vote::Any => truth(yes != 0),
                    Vote::Uniform => truth(yes == 0 || yes == members),
                    Vote::Ballot | Vote::Count => yes.into(),
                };
                (value, false, members)
            }
            Kind::MatchAny(of) => (agreeing(of.mask(), values[lane]).into(), false, members),
            Kind::MatchAll(of) => {
                let all = agreeing(of.mask(), values[lane]) == members;
                (truth(all) & u64::from(members), all, members)
            }
            Kind::Reduce(of, combine) => {
                let total =
                    lanes(members).map(|other| of.extend(values[other]) as i64).reduce(combine);
                (total.unwrap_or(0) as u64, false, members)
            }
            shuffle => {
                let source = shuffle.source_lane(lane, b, c);
                (values[source.unwrap_or(lane)], source.is_some(), 1 << source.unwrap_or(lane))
            }
        };
        self.set(collective.flag, 1 << lane, |_| truth(flag));
        self.set(collective.to, 1 << lane, |_| value);
        if let Some(stains) = &offers.stains
            && let stained @ 1.. = select(inputs, |other| stains[other].bits != 0)
        {
            self.warp.taint.set(self.base + collective.to.index(), lane, stains[first(stained)]);
        }
    }
}
