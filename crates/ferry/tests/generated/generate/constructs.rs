//! Kernels, teams and loops, and how they divide the variables around them.

use super::{Generator, Right, Scope, Visible};
use crate::tree::*;

const THREADS: &[u32] = &[1, 2, 2, 3, 4, 5, 8, 8, 31, 32, 33, 64, 65, 100];
const LONGEST_REDUCTION: u32 = 8;

/// Those who divide some variables.
pub struct Members<'a> {
    /// Each one's number, and how many there are.
    pub numbering: Option<(Expression, u32)>,
    pub guards: &'a [Guard],
}

/// What each member gets.
#[derive(Default)]
pub struct Shares {
    pub visible: Vec<Visible>,
    slices: Vec<Kind>,
}

impl Shares {
    pub fn around(self, body: Vec<Statement>) -> Vec<Statement> {
        self.slices.into_iter().fold(body, |body, slice| vec![slice.around(body)])
    }
}

impl Generator {
    /// Returns the body of a `target` construct, and whether the two may be combined.
    pub fn kernel(&mut self, scope: &Scope) -> (bool, Vec<Statement>) {
        let only = match self.rng.u32(..10) {
            0 => return (false, self.block(scope)),
            1 => self.parallel(scope),
            _ => self.teams(scope),
        };
        let has_copies =
            matches!(&only.kind, Kind::Construct(construct) if !construct.firstprivate.is_empty());
        (!has_copies && self.chance(80), vec![only])
    }

    fn teams(&mut self, outer: &Scope) -> Statement {
        let has_loop = self.chance(55);
        let count = (!has_loop || self.chance(50)).then(|| self.rng.u32(1..5));
        let thread_limit =
            self.chance(60).then(|| if self.chance(3) { 1024 } else { self.pick(THREADS) });
        let teams = Teams {
            count: count.map(|it| self.count(it)),
            thread_limit: thread_limit.map(|it| self.count(it)),
        };
        let mut construct = Construct { teams: Some(teams), ..Construct::default() };
        let mut scope = Scope { thread_limit, ..outer.clone() };
        if has_loop {
            return self.distribute(&scope, construct);
        }
        let mut pool = std::mem::take(&mut scope.visible);
        let for_loop = self.chance(50).then(|| pool.remove(self.rng.usize(1..pool.len())));
        self.reduce_some(&mut pool, &mut construct, &mut scope);
        let numbering = count.map(|count| (Expression::Query(Query::TeamNumber), count));
        let shares = self.divide(&pool, &Members { numbering, guards: &[Guard::Atomic] });
        scope.visible.extend(&shares.visible);

        let team = Scope { knows_team: true, ..scope.repeated(count.unwrap_or(1)) };
        let mut body = self.block(&team);
        if let Some(extra) = for_loop {
            scope.visible.retain(|visible| {
                matches!(visible.right, Right::Read | Right::Accumulate(_, Guard::Atomic))
            });
            body.insert(
                self.rng.usize(..=body.len()),
                self.distribute(&scope.with(extra), Construct::default()),
            );
        }
        Kind::Construct(Box::new(construct)).around(shares.around(body))
    }

    fn distribute(&mut self, outer: &Scope, mut construct: Construct) -> Statement {
        let mut scope = outer.clone();
        let is_for = self.chance(35);
        construct.parallel = is_for.then(|| self.region(&mut scope));
        let mut nest = Nest { is_distribute: true, ..self.nest(&scope, is_for) };
        if self.chance(30) {
            nest.schedules.push(self.pick(&[
                "dist_schedule(static)",
                "dist_schedule(static, 1)",
                "dist_schedule(static, 5)",
            ]));
        }
        let pool = std::mem::take(&mut scope.visible);
        self.loop_construct(&scope, pool, construct, nest, &[Guard::Atomic])
    }

    pub fn simd(&mut self, outer: &Scope) -> Statement {
        let mut scope = outer.clone();
        let pool = std::mem::take(&mut scope.visible);
        let nest = Nest { is_simd: true, ..self.nest(&scope, false) };
        self.loop_construct(&scope, pool, Construct::default(), nest, &[])
    }

    /// Chooses the clauses of a `parallel` construct, and enters it.
    pub fn region(&mut self, scope: &mut Scope) -> Parallel {
        let wanted =
            if self.chance(3) { self.size(scope, &[257, 1024]) } else { self.size(scope, THREADS) };
        let limit = scope.thread_limit.unwrap_or(wanted);
        let is_affordable = limit * scope.work <= super::MOST_WORK;
        let asked = (!is_affordable || self.chance(60)).then_some(wanted.min(limit));
        let condition = self.chance(12).then(|| self.rng.u32(..2));
        let size = if scope.level > 0 || condition == Some(0) {
            Some(1)
        } else {
            asked.or(scope.thread_limit)
        };
        let parallel = Parallel {
            num_threads: asked.map(|it| self.count(it)),
            condition: condition.map(|it| self.count(it)),
            size,
            lock: self.variable(1),
            table: self.variable(size.unwrap_or(1)),
        };
        *scope = Scope {
            level: scope.level + 1,
            threads: None,
            region: Some(parallel.clone()),
            ..scope.clone()
        };
        parallel
    }

    pub fn nest(&mut self, scope: &Scope, is_for: bool) -> Nest {
        let (mut dimensions, mut inside) = (Vec::new(), scope.clone());
        let rank = self.pick(&[1, 1, 1, 2, 2, 3]);
        for _ in 0..rank {
            let sizes: &[u32] = if rank == 1 {
                &[0, 0, 1, 3, 4, 7, 8, 33, 40, 100, 130]
            } else {
                &[0, 1, 1, 2, 2, 3, 3, 4, 11, 11]
            };
            let count = self.size(&inside, sizes);
            inside = inside.repeated(count);
            dimensions.push(Dimension {
                index_type: self.pick(&[
                    "int",
                    "int",
                    "long",
                    "unsigned",
                    "short",
                    "unsigned long",
                ]),
                start: self.pick(&[0, 0, 1, 7]),
                step: self.pick(&[1, 1, 1, 3, -1, -2]),
                count: self.count(count),
            });
        }
        let schedules = [
            "schedule(static)",
            "schedule(static, 1)",
            "schedule(static, 3)",
            "schedule(dynamic)",
            "schedule(dynamic, 4)",
            "schedule(guided)",
            "schedule(auto)",
            "schedule(runtime)",
        ];
        Nest {
            is_distribute: false,
            is_for,
            is_simd: self.chance(12),
            dimensions,
            counter: self.variable(1),
            schedules: (is_for && self.chance(50))
                .then(|| self.pick(&schedules))
                .into_iter()
                .collect(),
            is_ordered: false,
            nowait: false,
            lastprivate: None,
        }
    }

    /// The iterations get all that is visible in `outer`, and divide `pool`.
    pub fn loop_construct(
        &mut self,
        outer: &Scope,
        mut pool: Vec<Visible>,
        mut construct: Construct,
        mut nest: Nest,
        guards: &[Guard],
    ) -> Statement {
        let iterations = nest.iterations();
        let mut scope = outer.repeated(iterations).with(Visible::new(nest.counter, Right::Read));
        scope.is_in_simd = nest.is_simd;
        // Each team would update the original, with nothing to order them.
        if !nest.is_distribute || construct.teams.is_some() {
            self.reduce_some(&mut pool, &mut construct, &mut scope);
        }
        let is_small =
            |visible: &Visible| visible.is_named && visible.variable.length <= LONGEST_REDUCTION;
        let last = self.take(&mut pool, if iterations > 0 { 25 } else { 0 }, is_small);
        let is_shared_out = nest.is_for || nest.is_distribute;
        if let Some(copied) = self.take(&mut pool, if is_shared_out { 20 } else { 0 }, is_small) {
            construct.firstprivate.push(copied.variable);
            scope.visible.push(Visible { right: Right::Read, ..copied });
        }
        let may_be_ordered = nest.is_for && !nest.is_distribute && !nest.is_simd;
        let in_order = self.take(&mut pool, if may_be_ordered { 12 } else { 0 }, |_| true);

        if let Some(last) = last {
            nest.lastprivate = Some((last.variable, self.expression(&scope, 2)));
            scope.visible.push(last);
        }
        let numbering = Some((Expression::scalar(nest.counter), iterations.max(1)));
        let shares = self.divide(&pool, &Members { numbering, guards });
        scope.visible.extend(&shares.visible);
        if nest.is_simd {
            scope.visible.retain(|visible| match visible.right {
                Right::Accumulate(operator, Guard::None) => {
                    construct.reductions.contains(&(visible.variable, operator))
                }
                Right::Accumulate(_, guard) => guard == Guard::Atomic,
                Right::Read | Right::Write => true,
            });
        }
        let mut body = self.block(&scope);
        if let Some(in_order) = in_order {
            nest.is_ordered = true;
            body.push(Kind::Ordered.around(self.block(&scope.with(in_order))));
        }
        construct.nest = Some(nest);
        Kind::Construct(Box::new(construct)).around(shares.around(body))
    }

    /// By chance, removes a writable variable that fits.
    pub fn take(
        &mut self,
        pool: &mut Vec<Visible>,
        percent: u32,
        fits: impl Fn(&Visible) -> bool,
    ) -> Option<Visible> {
        let index =
            pool.iter().rposition(|visible| visible.right == Right::Write && fits(visible))?;
        self.chance(percent).then(|| pool.remove(index))
    }

    /// Moves some variables from the pool into `reduction` clauses.
    pub fn reduce_some(
        &mut self,
        pool: &mut Vec<Visible>,
        construct: &mut Construct,
        scope: &mut Scope,
    ) {
        pool.retain(|&visible| {
            let operator = match visible.right {
                Right::Accumulate(operator, Guard::None) => operator,
                Right::Write if visible.variable.length <= LONGEST_REDUCTION && self.chance(25) => {
                    self.pick(&[
                        Operator::Add,
                        Operator::Add,
                        Operator::Xor,
                        Operator::Max,
                        Operator::Multiply,
                    ])
                }
                _ => return true,
            };
            construct.reductions.push((visible.variable, operator));
            scope.visible.push(Visible {
                right: Right::Accumulate(operator, Guard::None),
                is_uniform: true,
                ..visible
            });
            false
        });
    }

    pub fn divide(&mut self, pool: &[Visible], members: &Members) -> Shares {
        let mut shares = Shares::default();
        for (position, &visible) in pool.iter().enumerate() {
            let whole = visible.variable;
            let numbering = members.numbering.as_ref().filter(|(_, count)| *count <= whole.length);
            // The first stays writable, so that what the members do has an effect.
            let right = match (visible.right, numbering) {
                (Right::Write, _) if position > 0 && self.chance(35) => Right::Read,
                (Right::Write, Some((index, count))) if self.chance(80) => {
                    let part = self.variable(whole.length / count);
                    shares.slices.push(Kind::Slice { part, whole, index: index.clone() });
                    shares
                        .visible
                        .push(Visible { is_named: false, ..Visible::new(part, Right::Write) });
                    continue;
                }
                (Right::Write, _) if members.guards.is_empty() => Right::Read,
                (Right::Write, _) => Right::Accumulate(
                    self.pick(&[Operator::Add, Operator::Xor]),
                    self.pick(members.guards),
                ),
                (right, _) => right,
            };
            shares.visible.push(Visible { right, is_uniform: true, ..visible });
        }
        shares
    }
}
