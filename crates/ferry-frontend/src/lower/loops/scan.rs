//! `scan`. The threads of a team share the loop if its phases can run apart. Otherwise one thread
//! runs it in order, and each original holds the running result.

use super::space::Position;
use super::{Nest, Space};
use crate::Outcome;
use crate::binding::Use;
use crate::emit::{Code, call};
use crate::lower::markers::call_marker;
use crate::lower::reductions::Reduced;
use crate::lower::sharing::Copies;
use crate::lower::synchronization::BarrierKind;
use crate::lower::{Lowering, Step};
use crate::syntax::Extent;
use ferry_builder::region::DeviceKind;
use ferry_directive::{Clause, ClauseKind, DirectiveKind, Keyword};

/// Any more threads of a team take no part.
const MOST_THREADS: u32 = 128;
/// The most iterations that a thread takes in one round: on a GPU, whose stacks are small, and elsewhere.
const SHORT_BLOCK: u32 = 32;
const LONG_BLOCK: u32 = 2048;

/// The statements on either side of the directive.
#[derive(Clone, Copy)]
pub(super) struct Phases {
    before: Extent,
    after: Extent,
    is_inclusive: bool,
}

/// What a thread keeps for one list item.
struct Partials<'a> {
    item: &'a Reduced,
    /// For each iteration of its block, the result within that block.
    prefixes: Code,
    /// For each thread, the result of its block. The team shares these.
    totals: Code,
    /// The result of all earlier rounds.
    running: Code,
}

impl Lowering<'_> {
    pub(super) fn scan_phases(&self, step: Step, nest: &Nest, copies: &Copies) -> Outcome<Phases> {
        let body = nest.loops.last().map(|level| level.canonical.statement.body);
        let contents = body.and_then(|body| self.source.block_contents(body));
        let phases = contents.map(|it| self.separated(it, DirectiveKind::Scan)).unwrap_or_default();
        let scan = phases.first().and_then(|first| self.tree.starting_at(first.end));
        let (&[before, after], Some(scan)) = (&phases[..], scan) else {
            let message =
                "a loop with an `inscan` reduction needs one `scan` directive in its body";
            return Err(self.error(step.construct, step.directive.name, message).into());
        };
        if let Some(plain) =
            step.leaf.clauses_of(ClauseKind::Reduction).find(|it| !it.has(Keyword::Inscan))
        {
            let message = "either all of a loop's reductions are `inscan`, or none";
            return Err(self.error(step.construct, plain.span, message).into());
        }
        for item in scan.directive.clauses.iter().flat_map(Clause::items) {
            let used = self.base_variable(scan, item);
            if !copies
                .reductions
                .iter()
                .any(|it| Some(it.used.variable) == used.map(|it| it.variable))
            {
                let message = format!(
                    "`{}` is in no `inscan` reduction of the loop",
                    item.span.of(&scan.text)
                );
                return Err(self.error(scan, item.span, message).into());
            }
        }
        let is_inclusive = scan.directive.clause(ClauseKind::Inclusive).is_some();
        Ok(Phases { before, after, is_inclusive })
    }

    pub(super) fn scan_body(&mut self, step: Step, phases: Phases, copies: &Copies) -> Outcome {
        let Phases { before, after, is_inclusive } = phases;
        self.block(|this| {
            for (phase, is_input) in [(before, is_inclusive), (after, !is_inclusive)] {
                for item in &copies.reductions {
                    match is_input {
                        true => this.reset_copy(item)?,
                        false => this.for_each_element(item, |this, original, private| {
                            this.out
                                .statement(private.dereference().assign(original.dereference()));
                        })?,
                    }
                }
                this.user_block(phase)?;
                if is_input {
                    this.reduce(step, &copies.reductions, None)?;
                }
            }
            Ok(())
        })
    }

    /// OpenMP lets only the list items carry a value from one phase to the other. A loop in which
    /// another variable may do so works if it runs in order, and so it does.
    pub(super) fn can_share_scan(
        &self,
        step: Step,
        nest: &Nest,
        phases: Phases,
        copies: &Copies,
    ) -> bool {
        let ([level], Phases { before, after, is_inclusive }) = (&nest.loops[..], phases) else {
            return false;
        };
        // A private pointer may well be the same in all iterations, as a kernel's argument is.
        let is_assigned = |used: Use| {
            let next = self.source.spelling(self.source.token_at(used.extent.end));
            let is_subscripted =
                next == "[" && self.bindings.variable(used.variable).ty.is_pointer();
            !is_subscripted && self.is_private_in_team(used) == Some(true)
        };
        let is_harmless = |used: Use| {
            let variable = used.variable;
            let ty = &self.bindings.variable(variable).ty;
            copies.reductions.iter().any(|it| it.used.variable == variable)
                || level.canonical.variable() == Some(variable)
                || ty.is_read_only() && !ty.is_pointer()
                || is_inclusive && (ty.is_pointer() || ty.is_array()) && !is_assigned(used)
        };
        let is_in_both =
            |variable| self.bindings.uses(after).iter().any(|it| it.variable == variable);
        let mut words = self
            .source
            .tokens_of(level.canonical.statement.body)
            .map(|it| self.source.spelling(it));
        step.leaf.kind == DirectiveKind::For
            && !step.leaf.distribute
            && nest.transformations.is_empty()
            && copies.reductions.iter().all(|it| self.is_single(it) && it.is_built_in())
            && self
                .bindings
                .uses(before)
                .iter()
                .all(|it| !is_in_both(it.variable) || is_harmless(*it))
            && !words.any(|word| word == "continue")
    }

    /// In each round, each thread runs the input phase of a block of iterations. All then add up the
    /// blocks' results, and run the scan phase of their own.
    pub(super) fn shared_scan(
        &mut self,
        step: Step,
        space: &Space,
        phases: Phases,
        copies: &Copies,
    ) -> Outcome {
        const SIZE: &str = "__ferry_size";
        let least = |a: &Code, b: &Code| a.binary("<", b).choose(a, b);
        let rounded_up =
            |a: &Code, b: &Code| a.binary("/", b).binary("+", a.binary("%", b).binary("!=", 0));
        let total = self.out.local("total", SIZE, space.total());
        let thread = self.out.local("thread", SIZE, call!("__ferry_thread_number",));
        let threads = self.out.local("threads", SIZE, call!("__ferry_thread_count",));
        self.out.statement(threads.assign(least(&threads, &Code::new(MOST_THREADS))));
        let is_gpu = call!("__ferry_device_kind",).binary("==", DeviceKind::Ptx as i32);
        let room = self.out.local("room", SIZE, is_gpu.choose(SHORT_BLOCK, LONG_BLOCK));
        let length = self.out.local("length", SIZE, least(&rounded_up(&total, &threads), &room));
        let is_first = thread.binary("==", 0);
        let all: Vec<_> = copies
            .reductions
            .iter()
            .map(|it| self.partials(step, it, &is_gpu, &is_first))
            .collect();
        let rounds = total.choose(rounded_up(&total, &threads.binary("*", &length)), 0);
        let rounds = self.out.local("rounds", SIZE, rounds);
        let (input, scan) = if phases.is_inclusive {
            (phases.before, phases.after)
        } else {
            (phases.after, phases.before)
        };

        self.repeat(&rounds, |this, round| {
            let first = round.binary("*", &threads).binary("+", &thread).binary("*", &length);
            let first = this.out.local("first", SIZE, first);
            let has_work = thread.binary("<", &threads).binary("&&", first.binary("<", &total));
            let count = has_work.choose(least(&length, &total.binary("-", &first)), 0);
            let count = this.out.local("count", SIZE, count);
            let phase = |this: &mut Self, within: &Code, statements: Extent| {
                let position = Position::Counters(vec![first.binary("+", within)]);
                this.iteration(space, position, &mut |this, _| this.user_block(statements))
            };

            let mut sums = Vec::new();
            for Partials { item, .. } in &all {
                let identity = this.initial_value(item, &item.original);
                sums.push(this.out.local("sum", &item.element, identity));
            }
            this.repeat(&count, |this, within| {
                all.iter().try_for_each(|it| this.reset_copy(it.item))?;
                phase(this, &within, input)?;
                for (Partials { item, prefixes, .. }, sum) in all.iter().zip(&sums) {
                    let keep = prefixes.index(&within).assign(sum);
                    (!phases.is_inclusive).then(|| this.out.statement(&keep));
                    this.combine(item, &sum.address(), &item.private);
                    phases.is_inclusive.then(|| this.out.statement(&keep));
                }
                Ok(())
            })?;
            for (it, sum) in all.iter().zip(&sums) {
                this.out.statement_if(
                    &thread.binary("<", &threads),
                    it.totals.index(&thread).assign(sum),
                );
            }

            this.barrier(step, BarrierKind::Implicit);
            for (Partials { item, totals, running, .. }, sum) in all.iter().zip(&sums) {
                this.repeat(&threads, |this, other| {
                    this.out.statement_if(&other.binary("==", &thread), sum.assign(running));
                    this.combine(item, &running.address(), &totals.binary("+", other));
                    Ok(())
                })?;
                this.out.statement_if(&is_first, item.original.dereference().assign(running));
            }
            this.barrier(step, BarrierKind::Implicit);

            this.repeat(&count, |this, within| {
                for (Partials { item, prefixes, .. }, sum) in all.iter().zip(&sums) {
                    this.out.statement(item.private.dereference().assign(sum));
                    this.combine(item, &item.private, &prefixes.binary("+", &within));
                }
                phase(this, &within, scan)
            })
        })
    }

    fn partials<'a>(
        &mut self,
        step: Step,
        item: &'a Reduced,
        is_gpu: &Code,
        is_source: &Code,
    ) -> Partials<'a> {
        let [short, long, own] = [SHORT_BLOCK, LONG_BLOCK, MOST_THREADS].map(|length| {
            let array = self.out.fresh("partials");
            self.out.declare(&item.element, &array.index(length));
            array
        });
        let (pointer, location) = (item.element.pointer_type(), self.location(step.construct));
        let prefixes = self.out.local("prefixes", &pointer, "0");
        self.out.write(format_args!(
            "if ({is_gpu}) {}; else {};",
            prefixes.assign(short),
            prefixes.assign(long)
        ));
        let shared = call_marker!(Broadcast { location, is_source, value: own });
        let totals = self.out.local("totals", &pointer, shared.cast(&pointer));
        let running = self.out.local("running", &item.element, item.original.dereference());
        Partials { item, prefixes, totals, running }
    }
}
