//! `scan`. One thread runs the loop in order, so each original holds the running result.

use super::Nest;
use crate::Outcome;
use crate::lower::sharing::Copies;
use crate::lower::{Lowering, Step};
use ferry_directive::{Clause, ClauseKind, DirectiveKind, Keyword};

impl Lowering<'_> {
    pub(super) fn scan_body(&mut self, step: Step, nest: &Nest, copies: &Copies) -> Outcome {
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
}
