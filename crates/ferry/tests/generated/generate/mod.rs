//! Makes a random program that is free of races, and whose result no schedule can change.
//!
//! Each variable in a scope comes with a [`Right`]. Where one thread becomes many, the rights that
//! it held are divided: all may read, or all may accumulate, or each gets a slice, or one gets all.

mod constructs;
mod regions;

use crate::tree::*;
use fastrand::Rng;

/// The most times that one statement runs, roughly.
const MOST_WORK: u32 = 3000;

pub fn program(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    // Only the simplest kernels get the cheapest modes.
    let fuel = if rng.bool() { rng.u32(1..6) } else { rng.u32(6..28) };
    let mut generator = Generator { fuel, rng, variables: 0 };
    let mapped: Vec<Variable> = [520, 130, 4, 1].map(|length| generator.variable(length)).into();
    let visible = mapped.iter().map(|&variable| Visible::new(variable, Right::Write)).collect();
    let scope = Scope { visible, work: 1, ..Scope::default() };
    let (is_combined, body) = generator.kernel(&scope);
    Program { seed, mapped, is_combined, body }
}

struct Generator {
    rng: Rng,
    /// How many more statements may have bodies.
    fuel: u32,
    variables: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Right {
    Read,
    Write,
    Accumulate(Operator, Guard),
}

#[derive(Clone, Copy)]
struct Visible {
    variable: Variable,
    right: Right,
    /// Whether a clause can name it.
    is_named: bool,
    /// Whether it is the same for all threads of the innermost region.
    is_uniform: bool,
}

#[derive(Clone, Default)]
struct Scope {
    visible: Vec<Visible>,
    /// What the innermost region's threads have yet to divide, anew for each phase.
    pool: Vec<Visible>,
    region: Option<Parallel>,
    /// The number of threads, if the code may depend on which one runs it.
    threads: Option<u32>,
    /// Whether the code may depend on which team runs it.
    knows_team: bool,
    thread_limit: Option<u32>,
    level: u32,
    is_in_simd: bool,
    work: u32,
}

impl Visible {
    fn new(variable: Variable, right: Right) -> Self {
        Self { variable, right, is_named: true, is_uniform: false }
    }

    fn is_readable(&self) -> bool {
        matches!(self.right, Right::Read | Right::Write)
    }
}

impl Scope {
    fn with(&self, new: Visible) -> Self {
        let mut scope = self.without(new.variable);
        scope.visible.push(new);
        scope
    }

    fn without(&self, variable: Variable) -> Self {
        let mut scope = self.clone();
        scope.visible.retain(|old| old.variable != variable);
        scope
    }

    fn repeated(&self, times: u32) -> Self {
        Self { work: self.work * times.max(1), ..self.clone() }
    }

    /// For code that any of the threads may run.
    fn uniform(&self) -> Self {
        let visible = self.visible.iter().copied().filter(|visible| visible.is_uniform).collect();
        Self { visible, threads: None, ..self.clone() }
    }

    fn in_callee(&self) -> Self {
        let mut scope = self.clone();
        scope
            .visible
            .iter_mut()
            .chain(&mut scope.pool)
            .for_each(|visible| visible.is_named = false);
        scope
    }
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Prefers the variables that were declared last.
    fn pick_visible(&mut self, scope: &Scope, fits: impl Fn(&Visible) -> bool) -> Option<Visible> {
        let all: Vec<Visible> = scope.visible.iter().copied().filter(fits).collect();
        (!all.is_empty()).then(|| all[self.rng.usize(..all.len()).max(self.rng.usize(..all.len()))])
    }

    /// One of the sizes that the scope can afford, or 1.
    fn size(&mut self, scope: &Scope, sizes: &[u32]) -> u32 {
        let affordable = sizes.iter().filter(|&&size| size * scope.work <= MOST_WORK);
        self.rng.choice(affordable.collect::<Vec<_>>()).copied().unwrap_or(1)
    }

    fn count(&mut self, value: u32) -> Count {
        Count { value, is_opaque: self.chance(30) }
    }

    fn variable(&mut self, length: u32) -> Variable {
        self.variables += 1;
        Variable { id: self.variables, length }
    }

    fn spend(&mut self) -> bool {
        let had_fuel = self.fuel > 0;
        self.fuel = self.fuel.saturating_sub(1);
        had_fuel
    }

    fn expression(&mut self, scope: &Scope, depth: u32) -> Expression {
        let mut queries = Vec::new();
        queries.extend(
            scope
                .threads
                .map(|_| [Query::ThreadNumber, Query::ThreadNumber, Query::Threads])
                .into_iter()
                .flatten(),
        );
        queries.extend(
            scope.knows_team.then_some([Query::TeamNumber, Query::Teams]).into_iter().flatten(),
        );
        queries.extend((scope.level > 0 && self.chance(20)).then_some(Query::Level));
        match (self.rng.u32(..10), self.pick_visible(scope, Visible::is_readable)) {
            (..3, _) if depth > 0 => {
                let operator = self.pick(&[Operator::Add, Operator::Multiply, Operator::Xor]);
                Expression::Binary(
                    operator,
                    Box::new([(); 2].map(|()| self.expression(scope, depth - 1))),
                )
            }
            (3, _) if depth > 0 && self.chance(50) => {
                let divisor = self.pick(&[3, 8, 16, 25]);
                Expression::Quotient(
                    Box::new(self.expression(scope, depth - 1)),
                    self.count(divisor),
                )
            }
            (3..5, _) if !queries.is_empty() && !scope.is_in_simd => {
                Expression::Query(self.pick(&queries))
            }
            (..9, Some(Visible { variable, .. })) => {
                Expression::Element(variable, Box::new(self.index(scope, variable, depth)))
            }
            _ => {
                let value = self.rng.u32(1..100);
                Expression::Number(self.count(value))
            }
        }
    }

    fn index(&mut self, scope: &Scope, variable: Variable, depth: u32) -> Expression {
        match depth.checked_sub(1).filter(|_| variable.length > 1) {
            Some(depth) => self.expression(scope, depth),
            None => Expression::number(self.rng.u32(..variable.length)),
        }
    }

    /// Has a value leave its mark on some variable.
    fn update(&mut self, scope: &Scope, value: Expression) -> Option<Statement> {
        let Visible { variable: to, right, .. } =
            self.pick_visible(scope, |visible| visible.right != Right::Read)?;
        let index = self.index(scope, to, 2);
        let kind = match right {
            Right::Accumulate(operator, guard) => {
                Kind::Accumulate { to, index, value, operator, guard }
            }
            _ => Kind::Mix { to, index, value },
        };
        Some(kind.around(Vec::new()))
    }

    fn observe(&mut self, scope: &Scope, variable: Variable) -> Option<Statement> {
        self.update(&scope.without(variable), Expression::Digest(variable))
    }

    /// Code that one thread runs by itself.
    fn block(&mut self, scope: &Scope) -> Vec<Statement> {
        (0..self.rng.u32(1..4)).filter_map(|_| self.statement(scope)).collect()
    }

    fn statement(&mut self, scope: &Scope) -> Option<Statement> {
        if self.chance(35) || !self.spend() {
            let value = self.expression(scope, 2);
            return self.update(scope, value);
        }
        let eagerness = [45, 12, 5].get(scope.level as usize).copied().unwrap_or(0);
        if !scope.is_in_simd && self.chance(eagerness) {
            return Some(self.parallel(scope));
        }
        Some(match self.rng.u32(..20) {
            ..7 => {
                let (kind, variable) = self.declaration(scope);
                let mut body = self.block(&scope.with(Visible::new(variable, Right::Write)));
                body.extend(self.observe(scope, variable));
                kind.around(body)
            }
            7..9 => self.recursion(scope)?,
            // Only a few constructs may stand directly in `teams`.
            9 if !scope.is_in_simd && (scope.level > 0 || !scope.knows_team) => self.simd(scope),
            _ => self.wrapped(scope, scope, Self::block)?,
        })
    }

    fn declaration(&mut self, scope: &Scope) -> (Kind, Variable) {
        // The largest is more than a GPU's shared memory.
        let is_huge = scope.level == 0 && scope.work <= 2 && self.chance(4);
        let length = if is_huge { 12_500 } else { self.size(scope, &[1, 1, 1, 1, 3, 8, 40, 130]) };
        let (variable, value) = (self.variable(length), self.expression(scope, 1));
        let storage = match self.rng.u32(..12) {
            0 => Storage::Aligned(if scope.level == 0 && self.chance(20) { 4096 } else { 64 }),
            1 if (2..200).contains(&length) => Storage::VariableLength,
            _ => Storage::Fixed,
        };
        (Kind::Let { variable, value, storage }, variable)
    }

    /// A body inside a call, an alias, a branch or a loop. `deciding` has what the last two may use.
    fn wrapped(
        &mut self,
        scope: &Scope,
        deciding: &Scope,
        body: fn(&mut Self, &Scope) -> Vec<Statement>,
    ) -> Option<Statement> {
        let (kind, inside) = match self.rng.u32(..10) {
            ..3 => {
                let callee = self.pick(&[
                    Callee::Static,
                    Callee::NotInlined,
                    Callee::OtherFile,
                    Callee::ThroughPointer,
                ]);
                (Kind::Call(callee), scope.in_callee())
            }
            3..6 => {
                use Route::*;
                let route = self.pick(&[
                    Pointer,
                    PointerChain,
                    StructField,
                    CopiedStruct,
                    Integer,
                    Returned,
                    Stored,
                    Selected,
                    Twice,
                    Twice,
                ]);
                let visible = self.pick_visible(scope, |_| true)?;
                (
                    Kind::Alias(visible.variable, route),
                    scope.with(Visible { is_named: false, ..visible }),
                )
            }
            6 => {
                let bound = self.rng.u32(1..70);
                let test =
                    Expression::Below(Box::new(self.expression(deciding, 1)), self.count(bound));
                (Kind::If(test), scope.clone())
            }
            7 => (
                Kind::If(Expression::Remainder(Box::new(self.expression(deciding, 1)), 3)),
                scope.clone(),
            ),
            _ => {
                let (counter, most) = (self.variable(1), self.size(scope, &[2, 3]));
                let count = match self.chance(50) {
                    true => Expression::Number(self.count(most)),
                    false => {
                        Expression::Remainder(Box::new(self.expression(deciding, 1)), most + 1)
                    }
                };
                let is_uniform =
                    deciding.threads.is_none() && deciding.visible.iter().all(|it| it.is_uniform);
                let inside = scope
                    .repeated(most)
                    .with(Visible { is_uniform, ..Visible::new(counter, Right::Read) });
                (Kind::Repeat { counter, count }, inside)
            }
        };
        Some(kind.around(body(self, &inside)))
    }

    fn recursion(&mut self, scope: &Scope) -> Option<Statement> {
        let outer = self.pick_visible(scope, |visible| visible.right == Right::Write)?.variable;
        let (inner, calls) = (self.variable(1), self.size(scope, &[2, 3]));
        let inside = scope
            .without(outer)
            .in_callee()
            .repeated(calls)
            .with(Visible::new(inner, Right::Write));
        Some(Kind::Recurse { outer, inner, depth: calls - 1 }.around(self.block(&inside)))
    }
}
