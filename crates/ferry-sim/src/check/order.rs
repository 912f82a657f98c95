//! Happens-before, for far more threads than vector clocks could serve.
//!
//! Each team counts its own time in stamps that no other team uses. A barrier of the whole team
//! raises its *floor*, below which all its accesses are ordered. An address that threads release
//! through is a *channel*: it lists what was released, and a thread that acquires keeps only the
//! channel's version. Where that knowledge outgrows its bounds, accesses count as ordered.

use super::race::Past;
use crate::program::{Order, Program};
use crate::{Job, lock};
use ferry_diagnostic::Location;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

pub type Stamp = u32;

/// Stamps start again beyond this, once no kernel runs.
const RESTART: Stamp = 1 << 30;
const LAST: Stamp = (1 << 31) - 2;
/// The most channels that a thread remembers, and that one question follows.
const MOST_CHANNELS: usize = 32;
/// Stands for all of a team's threads in a channel.
const WHOLE_TEAM: u32 = u32::MAX;

/// The launches of one GPU.
#[derive(Default)]
pub struct Timeline {
    state: Mutex<State>,
    has_channels: AtomicBool,
}

#[derive(Default)]
struct State {
    used: Stamp,
    /// The number, first stamp and horizon of each launch that has not ended.
    running: Vec<(u64, Stamp, Stamp)>,
    /// Those that have ended, but that a later job may not be ordered after.
    open: Vec<Ended>,
    /// Each run of stamps by its start, in order.
    owners: VecDeque<(Stamp, Owner)>,
    channels: HashMap<u64, Channel>,
}

/// One launch or copy.
pub struct Era {
    pub number: u64,
    pub work: Work,
    job: Option<u64>,
    first: Stamp,
    /// Stamps before this belong to eras that happen before it.
    pub horizon: Stamp,
    /// The earlier eras that don't, each with a range that holds its stamps.
    overlaps: Vec<(u64, Range<Stamp>)>,
}

pub enum Work {
    Kernel { program: Arc<Program>, entry: usize, grid: [u32; 3], block: [u32; 3] },
    Copy(Location),
}

struct Ended {
    job: u64,
    number: u64,
    stamps: Range<Stamp>,
}

/// The team that a stamp belongs to.
#[derive(Clone)]
pub struct Owner {
    pub era: Arc<Era>,
    pub team: u64,
    /// Its first stamp, which serves as its name.
    first: Stamp,
}

#[derive(Default)]
struct Channel {
    version: u64,
    /// By team, thread, and whether other teams may rely on it.
    releases: HashMap<(Stamp, u32, bool), Mark>,
    /// What the releasing threads had acquired.
    inherited: Knowledge,
}

/// The last release of a thread, and a bound on its earlier ones: a version, and the stamp before
/// which that version covers the thread's accesses.
#[derive(Clone, Copy)]
struct Mark {
    latest: (u64, Stamp),
    earlier: (u64, Stamp),
}

#[derive(Clone, Default)]
struct Knowledge {
    versions: Vec<(u64, u64)>,
    overflowed: bool,
}

/// What one team's threads know of each other and of other teams.
pub struct Clocks {
    owner: Owner,
    /// Its stamps; the last run is in use.
    runs: Vec<Range<Stamp>>,
    now: Stamp,
    floor: Stamp,
    /// What all threads share since the last barrier.
    common: Thread,
    /// Empty until a thread synchronises by other means than the team's barrier.
    threads: Vec<Thread>,
    size: usize,
}

#[derive(Clone, Default)]
struct Thread {
    /// For each thread of the team, the stamp before which its accesses are ordered.
    peers: Option<Rc<[Stamp]>>,
    acquired: Knowledge,
    /// What its next fence will acquire.
    observed: Knowledge,
    /// The stamps of its last fence of any scope, and of its last device-wide one.
    fences: [Stamp; 2],
}

impl Timeline {
    /// Whether anything has been released that an atomic read might acquire.
    #[inline(always)]
    pub fn has_channels(&self) -> bool {
        self.has_channels.load(SeqCst)
    }

    /// `forget` must clear every record, if stamps are to start again.
    pub fn begin(
        &self,
        number: u64,
        work: Work,
        job: Option<&Job>,
        forget: impl FnOnce(),
    ) -> Arc<Era> {
        let mut state = lock(&self.state);
        state.open.retain(|ended| job.is_some_and(|job| ended.job >= job.oldest));
        if state.running.is_empty() && state.used > RESTART {
            forget();
            *state = State::default();
        }
        let first = state.used + 1;
        let running = state.running.iter().map(|&(number, first, _)| (number, first..Stamp::MAX));
        let is_unordered = |ended: &&Ended| job.is_some_and(|it| it.unordered.contains(&ended.job));
        let ended = state.open.iter().filter(is_unordered).map(|it| (it.number, it.stamps.clone()));
        let overlaps: Vec<_> = running.chain(ended).collect();
        let horizon = overlaps.iter().map(|(_, stamps)| stamps.start).min().unwrap_or(first);
        state.running.push((number, first, horizon));
        Arc::new(Era { number, work, job: job.map(|job| job.number), first, horizon, overlaps })
    }

    pub fn end(&self, era: &Era) {
        let state = &mut *lock(&self.state);
        state.running.retain(|&(number, ..)| number != era.number);
        let stamps = era.first..state.used + 1;
        state.open.extend(era.job.map(|job| Ended { job, number: era.number, stamps }));
        let horizon = state.horizon();
        let ended = state.owners.partition_point(|&(start, _)| start < horizon);
        state.owners.drain(..ended);
        if self.has_channels.load(SeqCst) {
            state.channels.retain(|_, channel| {
                channel.releases.retain(|&(team, ..), _| team >= horizon);
                !channel.releases.is_empty()
            });
            self.has_channels.store(!state.channels.is_empty(), SeqCst);
        }
    }

    /// Whether a stamp is one of that era's.
    pub fn is_of(&self, era: &Era, stamp: Stamp) -> bool {
        stamp >= era.first && {
            let state = lock(&self.state);
            let position = state.owners.partition_point(|&(start, _)| start <= stamp);
            let owner = position.checked_sub(1).and_then(|at| state.owners.get(at));
            owner.is_some_and(|(_, owner)| owner.era.number == era.number)
        }
    }

    /// The stamps whose records may yet be found to race.
    pub fn unsettled(&self) -> Range<Stamp> {
        let state = lock(&self.state);
        state.horizon()..state.used + 1
    }

    /// When the stamps run out, the last one serves for all, and nothing more is found.
    fn claim(&self, owner: &mut Owner, count: Stamp) -> Range<Stamp> {
        let mut state = lock(&self.state);
        let start = (state.used + 1).min(LAST);
        state.used = state.used.saturating_add(count).min(LAST);
        owner.first = owner.first.min(start);
        state.owners.push_back((start, owner.clone()));
        start..state.used + 1
    }
}

impl Work {
    /// Where it makes the access of a site.
    pub fn place(&self, site: Option<u32>) -> &Location {
        match self {
            Self::Kernel { program, entry, .. } => {
                let site = site.and_then(|site| program.sites.get(site as usize));
                let kernel = &program.functions[*entry].location;
                program.location(site.map_or(0, |site| site.place), kernel)
            }
            Self::Copy(place) => place,
        }
    }
}

impl State {
    fn horizon(&self) -> Stamp {
        let running = self.running.iter().map(|&(.., horizon)| horizon);
        running.chain(self.open.iter().map(|ended| ended.stamps.start)).min().unwrap_or(Stamp::MAX)
    }
}

impl Clocks {
    /// `expected` is a guess at how many stamps the team will use.
    pub fn new(timeline: &Timeline, era: &Arc<Era>, team: u64, expected: Stamp) -> Self {
        let mut owner = Owner { era: era.clone(), team, first: Stamp::MAX };
        let run = timeline.claim(&mut owner, expected);
        let now = run.start;
        let size = match era.work {
            Work::Kernel { block, .. } => block.iter().product::<u32>() as usize,
            Work::Copy(_) => 1,
        };
        Self {
            owner,
            runs: vec![run],
            now,
            floor: now,
            common: <_>::default(),
            threads: Vec::new(),
            size,
        }
    }

    pub fn stamps_used(&self) -> Stamp {
        self.runs.iter().map(|run| run.end.min(self.now + 1) - run.start).sum()
    }

    pub fn is_ours(&self, stamp: Stamp) -> bool {
        self.runs.iter().any(|run| run.contains(&stamp))
    }

    /// In `private` memory, what other teams did is of no account.
    #[inline]
    pub fn past(&self, private: bool) -> Past {
        let horizon = match private {
            _ if self.now == LAST => Stamp::MAX,
            true => self.owner.first,
            false => self.owner.era.horizon,
        };
        Past {
            horizon,
            start: self.runs[self.runs.len() - 1].start,
            floor: self.floor,
            now: self.now,
        }
    }

    fn tick(&mut self, timeline: &Timeline) -> Stamp {
        self.now += 1;
        if !self.runs[self.runs.len() - 1].contains(&self.now) {
            let count = self.stamps_used().saturating_mul(4).clamp(16, 1 << 20);
            self.runs.push(timeline.claim(&mut self.owner, count));
            self.now = self.runs[self.runs.len() - 1].start;
        }
        self.now
    }

    /// A barrier of the whole team.
    pub fn barrier(&mut self, timeline: &Timeline) {
        self.floor = self.tick(timeline);
        for thread in self.threads.drain(..) {
            self.common.learn(&thread);
        }
    }

    /// A barrier at which the threads `waiting` wait for those `arriving`, themselves included.
    pub fn partial_barrier(&mut self, timeline: &Timeline, arriving: &[u32], waiting: &[u32]) {
        let now = self.tick(timeline);
        let (mut joint, mut peers, mut merged) =
            (Thread::default(), vec![0; self.size], Vec::new());
        for &index in arriving {
            let thread = self.thread(index);
            joint.learn(thread);
            if let Some(known) =
                thread.peers.as_ref().filter(|known| !merged.contains(&known.as_ptr()))
            {
                merged.push(known.as_ptr());
                peers
                    .iter_mut()
                    .zip(&**known)
                    .for_each(|(ours, theirs)| *ours = (*ours).max(*theirs));
            }
        }
        arriving.iter().for_each(|&index| peers[index as usize] = now);
        joint.peers = Some(peers.into());
        waiting.iter().for_each(|&index| *self.thread(index) = joint.clone());
    }

    pub fn fence(
        &mut self,
        timeline: &Timeline,
        threads: impl Iterator<Item = u32>,
        device_wide: bool,
    ) {
        let (now, observed) = (self.tick(timeline), self.common.observed.clone());
        for index in threads {
            let thread = self.thread(index);
            thread.acquired.learn(&std::mem::take(&mut thread.observed));
            thread.acquired.learn(&observed);
            thread.fences[..=usize::from(device_wide)].fill(now);
        }
    }

    pub fn may_release(&self, order: Order) -> bool {
        order.release || self.common.fences[0] != 0 || !self.threads.is_empty()
    }

    /// Before an atomic write: releases what the write's order or an earlier fence covers.
    #[inline]
    pub fn release(&mut self, timeline: &Timeline, index: u32, address: u64, order: Order) {
        let own = self.threads.get(index as usize).map_or([0; 2], |thread| thread.fences);
        let mut fences = [0, 1].map(|scope| own[scope].max(self.common.fences[scope]));
        if order.release {
            fences[..=usize::from(order.device_wide)].fill(self.tick(timeline));
        }
        if fences[0] != 0 {
            self.publish(
                timeline,
                index,
                address,
                [fences[0], if order.device_wide { fences[1] } else { 0 }],
            );
        }
    }

    fn publish(&self, timeline: &Timeline, index: u32, address: u64, fences: [Stamp; 2]) {
        let mut state = lock(&timeline.state);
        timeline.has_channels.store(true, SeqCst);
        let channel = state.channels.entry(address).or_default();
        channel.version += 1;
        let thread = self.threads.get(index as usize);
        for known in thread.into_iter().chain([&self.common]) {
            channel.inherited.learn(&known.acquired);
        }
        channel.inherited.versions.retain(|&(other, _)| other != address);
        let peers = thread.and_then(|thread| thread.peers.as_deref()).unwrap_or_default();
        for (wide, stamp) in [false, true].into_iter().zip(fences).filter(|&(_, stamp)| stamp != 0)
        {
            let peers = (0..).zip(peers.iter().copied()).filter(|&(_, stamp)| stamp != 0);
            for (thread, stamp) in peers.chain([(index, stamp), (WHOLE_TEAM, self.floor)]) {
                let latest = (channel.version, stamp);
                let mark = channel.releases.entry((self.owner.first, thread, wide));
                let mark = mark.or_insert(Mark { latest, earlier: (latest.0, 0) });
                if stamp > mark.latest.1 {
                    (mark.earlier.1, mark.latest) = (mark.latest.1, latest);
                }
            }
        }
    }

    /// After an atomic read.
    #[inline]
    pub fn acquire(&mut self, timeline: &Timeline, index: u32, address: u64, order: Order) {
        if !timeline.has_channels() {
            return;
        }
        let version = lock(&timeline.state).channels.get(&address).map(|channel| channel.version);
        if let Some(version) = version {
            let thread = self.thread(index);
            if order.acquire { &mut thread.acquired } else { &mut thread.observed }
                .add(address, version);
        }
    }

    /// The team of an access by `other` at `stamp`, if it doesn't happen before thread `index`'s present.
    pub fn concurrent(
        &self,
        timeline: &Timeline,
        (stamp, other): (Stamp, u32),
        index: u32,
        private: bool,
    ) -> Option<Owner> {
        let thread = self.threads.get(index as usize);
        let is_ours = self.is_ours(stamp);
        let peer = thread.and_then(|thread| thread.peers.as_ref()?.get(other as usize).copied());
        if if is_ours {
            other == index || stamp < self.floor.max(peer.unwrap_or(0))
        } else {
            private
        } {
            return None;
        }
        let era = &self.owner.era;
        if stamp < era.first && !era.overlaps.iter().any(|(_, stamps)| stamps.contains(&stamp)) {
            return None;
        }
        let state = lock(&timeline.state);
        let position = state.owners.partition_point(|&(start, _)| start <= stamp);
        let (_, owner) = state.owners.get(position.checked_sub(1)?)?;
        let overlaps = era.overlaps.iter().any(|&(number, _)| number == owner.era.number);
        if owner.era.number < era.number && !overlaps {
            return None;
        }
        let mut known = self.common.acquired.clone();
        thread.into_iter().for_each(|thread| known.learn(&thread.acquired));
        let mut asked = Vec::new();
        while let Some(next) = known.versions.iter().copied().find(|entry| !asked.contains(entry)) {
            asked.push(next);
            let Some(channel) = state.channels.get(&next.0) else { continue };
            let covers = |thread| {
                let Some(mark) = channel.releases.get(&(owner.first, thread, !is_ours)) else {
                    return false;
                };
                [mark.latest, mark.earlier]
                    .iter()
                    .any(|&(version, end)| version <= next.1 && stamp < end)
            };
            if covers(other) || covers(WHOLE_TEAM) {
                return None;
            }
            known.learn(&channel.inherited);
        }
        (!known.overflowed).then(|| owner.clone())
    }

    fn thread(&mut self, index: u32) -> &mut Thread {
        self.threads.resize_with(self.threads.len().max(index as usize + 1), Thread::default);
        &mut self.threads[index as usize]
    }
}

impl Thread {
    fn learn(&mut self, other: &Self) {
        self.acquired.learn(&other.acquired);
        self.observed.learn(&other.observed);
        self.fences = [0, 1].map(|scope| self.fences[scope].max(other.fences[scope]));
    }
}

impl Knowledge {
    fn add(&mut self, address: u64, version: u64) {
        match self.versions.iter().position(|&(known, _)| known == address) {
            Some(at) => self.versions[at].1 = version.max(self.versions[at].1),
            None if self.versions.len() == MOST_CHANNELS => self.overflowed = true,
            None => self.versions.push((address, version)),
        }
    }

    fn learn(&mut self, other: &Self) {
        self.overflowed |= other.overflowed;
        other.versions.iter().for_each(|&(address, version)| self.add(address, version));
    }
}
