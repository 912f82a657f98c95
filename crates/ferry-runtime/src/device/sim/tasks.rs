//! Happens-before among the host's target tasks, from the events of libomp.
//!
//! Each target task is a *job*, open from its creation until host code has waited for it. Two jobs
//! are unordered if both were open at one time and no chain of dependences joins them. Once any host
//! code has waited for a job, it may tell the rest by means that can't be seen here, so the job
//! counts as ordered before all that is created later.

use std::collections::{BTreeMap, BTreeSet};

/// At least this many of the latest jobs are followed.
const WINDOW: usize = 128;

/// Names a task, a team or a `taskgroup`, and is also the time at which that began.
pub type Id = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    In,
    /// Also `mutexinoutset`: such tasks are ordered in whichever way they ran.
    Out,
    Set,
    AllMemory,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Target,
    Host,
    /// Stands for a wait for dependences.
    Wait,
}

#[derive(Clone, Default)]
struct Family {
    parent: Id,
    team: Id,
    groups: Vec<Id>,
}

struct Task {
    kind: Kind,
    family: Family,
    dependences: Vec<(usize, Dependence)>,
    /// It has made a host task with dependences since its last `taskwait`.
    has_host_links: bool,
    /// Host code may run between its creation and its start.
    may_follow_host: bool,
    /// The jobs that its dependences put before it.
    after: BTreeSet<Id>,
}

struct Job {
    family: Family,
    has_ended: bool,
    awaited_at: Option<Id>,
}

pub struct Graph {
    clock: Id,
    /// How many jobs have ever ended.
    ended: usize,
    tasks: BTreeMap<Id, Task>,
    jobs: BTreeMap<Id, Job>,
    /// By parent and address: the jobs that ended tasks with such a dependence came after.
    released: BTreeMap<(Id, usize, Dependence), BTreeSet<Id>>,
}

impl Graph {
    pub const fn new() -> Self {
        Self {
            clock: 0,
            ended: 0,
            tasks: BTreeMap::new(),
            jobs: BTreeMap::new(),
            released: BTreeMap::new(),
        }
    }

    pub fn tick(&mut self) -> Id {
        self.clock += 1;
        self.clock
    }

    pub fn begin_implicit(&mut self, team: Id) -> Id {
        self.add(Kind::Host, Family { team, ..Family::default() })
    }

    pub fn create(&mut self, parent: Id, kind: Kind) -> Id {
        let inherited = self.tasks.get(&parent).map(|task| task.family.clone());
        let family = Family { parent, ..inherited.unwrap_or_default() };
        let id = self.add(kind, family.clone());
        if kind == Kind::Target {
            self.jobs.insert(id, Job { family, has_ended: false, awaited_at: None });
        }
        id
    }

    fn add(&mut self, kind: Kind, family: Family) -> Id {
        let (id, dependences, after) = (self.tick(), Vec::new(), BTreeSet::new());
        let (has_host_links, may_follow_host) = (false, false);
        self.tasks
            .insert(id, Task { kind, family, dependences, has_host_links, may_follow_host, after });
        id
    }

    pub fn depend(&mut self, id: Id, dependences: Vec<(usize, Dependence)>) {
        let Some(&Task { kind, family: Family { parent, .. }, .. }) = self.tasks.get(&id) else {
            return;
        };
        let is_total = dependences.iter().any(|&(_, kind)| kind == Dependence::AllMemory);
        let may_follow_host = self.tasks.get_mut(&parent).is_some_and(|parent| {
            parent.has_host_links |= kind == Kind::Host;
            parent.has_host_links
        });
        self.tasks.entry(id).and_modify(|task| {
            task.dependences =
                if is_total { vec![(0, Dependence::AllMemory)] } else { dependences };
            task.may_follow_host = may_follow_host;
        });
    }

    /// A task's dependences are met. Returns whether it is a target task.
    pub fn start(&mut self, id: Id) -> bool {
        let Some(task) = self.tasks.get_mut(&id) else { return false };
        let parent = task.family.parent;
        for &(address, kind) in &task.dependences {
            let span = |first, last| {
                (parent, first, Dependence::In)..=(parent, last, Dependence::AllMemory)
            };
            let [first, last] =
                if kind == Dependence::AllMemory { [0, usize::MAX] } else { [address; 2] };
            let earlier =
                self.released.range(span(first, last)).chain(self.released.range(span(0, 0)));
            for ((.., other), jobs) in earlier {
                if kind != *other || matches!(kind, Dependence::Out | Dependence::AllMemory) {
                    task.after.extend(jobs.iter().filter(|job| self.jobs.contains_key(job)));
                }
            }
        }
        if task.kind == Kind::Target {
            return true;
        }
        task.dependences.clear();
        let after = std::mem::take(&mut task.after);
        if !after.is_empty() {
            self.await_jobs(|id, _| after.contains(&id));
        }
        false
    }

    pub fn end(&mut self, id: Id) {
        let Some(mut task) = self.tasks.remove(&id) else { return };
        let Some(job) = self.jobs.get_mut(&id) else { return };
        job.has_ended = true;
        task.after.insert(id);
        for (address, kind) in task.dependences {
            self.released
                .entry((task.family.parent, address, kind))
                .or_default()
                .extend(&task.after);
        }
        self.note_ended();
    }

    /// Keeps to the window, in steps that spread the cost.
    fn note_ended(&mut self) {
        self.ended += 1;
        if self.ended.is_multiple_of(WINDOW) {
            let mut ended = self.jobs.iter().rev().filter(|(_, job)| job.has_ended);
            if let Some((&limit, _)) = ended.nth(WINDOW) {
                self.forget(|id, job| job.has_ended && id <= limit);
            }
        }
    }

    pub fn begin_group(&mut self, id: Id) {
        let group = self.tick();
        self.tasks.entry(id).and_modify(|task| task.family.groups.push(group));
    }

    pub fn end_group(&mut self, id: Id) {
        if let Some(group) = self.tasks.get_mut(&id).and_then(|task| task.family.groups.pop()) {
            self.await_jobs(|_, family| family.groups.contains(&group));
        }
    }

    pub fn end_taskwait(&mut self, id: Id) {
        self.tasks.entry(id).and_modify(|task| task.has_host_links = false);
        self.await_jobs(|_, family| family.parent == id);
    }

    pub fn end_barrier(&mut self, id: Id) {
        if let Some(team) = self.tasks.get(&id).map(|task| task.family.team) {
            self.await_jobs(|_, family| family.team == team);
        }
    }

    /// For a team of one, libomp says this before it waits for the team's tasks.
    pub fn end_team(&mut self, team: Id) {
        let now = self.tick();
        for job in self.jobs.values_mut().filter(|job| job.family.team == team) {
            job.awaited_at.get_or_insert(now);
        }
        self.forget_settled();
    }

    fn await_jobs(&mut self, is_chosen: impl Fn(Id, &Family) -> bool) {
        let now = self.tick();
        for (&id, job) in self.jobs.iter_mut().filter(|(_, job)| job.has_ended) {
            if is_chosen(id, &job.family) {
                job.awaited_at.get_or_insert(now);
            }
        }
        self.forget_settled();
    }

    /// Forgets the jobs that were awaited before any that is still to run was created.
    fn forget_settled(&mut self) {
        let waiting = self.jobs.iter().find(|(_, job)| !job.has_ended);
        let first = waiting.map_or(Id::MAX, |(&id, _)| id);
        self.forget(|_, job| job.awaited_at.is_some_and(|time| time < first));
    }

    fn forget(&mut self, is_chosen: impl Fn(Id, &Job) -> bool) {
        if self.jobs.extract_if(.., |&id, job| is_chosen(id, job)).count() != 0 {
            self.released.retain(|_, jobs| {
                jobs.retain(|job| self.jobs.contains_key(job));
                !jobs.is_empty()
            });
        }
    }

    /// The job of a target task, or else a new one for what host code does at once. It is `None`
    /// while all that has been done is ordered before all that is to come.
    pub fn job(&mut self, task: Option<Id>) -> Option<ferry_sim::Job> {
        let oldest = *self.jobs.keys().next()?;
        let number = task.unwrap_or_else(|| self.tick());
        let own = self.tasks.get(&number);
        let since = own.filter(|task| !task.may_follow_host).map_or(self.clock, |_| number);
        let is_unordered = |&(&id, job): &(&Id, &Job)| {
            id != number
                && job.awaited_at.is_none_or(|time| time > since)
                && own.is_none_or(|task| !task.after.contains(&id))
        };
        // One that has not ended is listed too, since it may have done part of its work.
        let known = self.jobs.iter().take(4 * WINDOW);
        let unordered = known.filter(is_unordered).map(|(&id, _)| id).collect();
        if task.is_none() {
            let (family, awaited_at) = (Family::default(), Some(self.tick()));
            self.jobs.insert(number, Job { family, has_ended: true, awaited_at });
            self.forget_settled();
            self.note_ended();
        }
        Some(ferry_sim::Job { number, unordered, oldest, held: Vec::new() })
    }

    /// The jobs that no host code has waited for.
    pub fn unawaited(&self) -> Vec<Id> {
        self.jobs.iter().filter(|(_, job)| job.awaited_at.is_none()).map(|(&id, _)| id).collect()
    }

    pub fn follows(&self, job: Id) -> bool {
        self.jobs.contains_key(&job)
    }
}

#[cfg(test)]
mod tests {
    use super::Dependence::{AllMemory, In, Out};
    use super::*;

    const NONE: [Id; 0] = [];

    fn with_root() -> (Graph, Id) {
        let mut graph = Graph::new();
        let root = graph.begin_implicit(0);
        (graph, root)
    }

    fn create(graph: &mut Graph, parent: Id, kind: Kind, list: &[(usize, Dependence)]) -> Id {
        let id = graph.create(parent, kind);
        if !list.is_empty() {
            graph.depend(id, list.to_vec());
        }
        id
    }

    /// Returns the jobs that it is not ordered with.
    fn run(graph: &mut Graph, id: Id) -> Vec<Id> {
        let is_target = graph.start(id);
        let job = graph.job(is_target.then_some(id));
        graph.end(id);
        job.map(|job| job.unordered).unwrap_or_default()
    }

    #[test]
    fn dependences_order_in_chains_but_readers_stay_unordered() {
        let (mut graph, root) = with_root();
        let mut step = |list: &[(usize, Dependence)]| {
            let id = create(&mut graph, root, Kind::Target, list);
            (id, run(&mut graph, id))
        };
        step(&[(8, Out)]);
        let (reader, _) = step(&[(8, In), (16, Out)]);
        let (other, unordered) = step(&[(8, In)]);
        assert_eq!(unordered, [reader]);
        assert_eq!(step(&[(16, In)]).1, [other]);
        assert_eq!(step(&[(0, AllMemory)]).1, NONE);
        assert_eq!(step(&[(24, In)]).1, NONE);
    }

    #[test]
    fn a_wait_orders_only_what_is_created_after_it() {
        let (mut graph, root) = with_root();
        let first = create(&mut graph, root, Kind::Target, &[(8, Out)]);
        let slow = create(&mut graph, root, Kind::Target, &[]);
        run(&mut graph, first);
        let wait = create(&mut graph, root, Kind::Wait, &[(8, In)]);
        graph.start(wait);
        graph.end(wait);
        assert_eq!(graph.job(None).unwrap().unordered, [slow]);
        assert!(run(&mut graph, slow).contains(&first));
        graph.end_taskwait(root);
        assert!(graph.job(None).is_none());
    }

    #[test]
    fn a_host_task_orders_what_it_does_before_its_successors() {
        let (mut graph, root) = with_root();
        let host = create(&mut graph, root, Kind::Host, &[(8, Out)]);
        let later = create(&mut graph, root, Kind::Target, &[(8, In)]);
        run(&mut graph, host);
        assert_eq!(run(&mut graph, later), NONE);
    }

    #[test]
    fn a_taskwait_leaves_grandchildren_but_a_group_takes_them() {
        let (mut graph, root) = with_root();
        graph.begin_group(root);
        let child = create(&mut graph, root, Kind::Host, &[]);
        let grandchild = create(&mut graph, child, Kind::Target, &[]);
        run(&mut graph, grandchild);
        graph.end(child);
        graph.end_taskwait(root);
        assert_eq!(graph.unawaited(), [grandchild]);
        graph.end_group(root);
        assert_eq!(graph.unawaited(), NONE);
    }

    #[test]
    fn an_endless_chain_takes_bounded_memory() {
        let (mut graph, root) = with_root();
        for _ in 0..8 * WINDOW {
            let id = create(&mut graph, root, Kind::Target, &[(8, Out)]);
            assert_eq!(run(&mut graph, id), NONE);
        }
        assert!(graph.jobs.len() <= 2 * WINDOW + 1);
    }
}
