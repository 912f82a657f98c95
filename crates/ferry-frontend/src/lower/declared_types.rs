//! Keeps the meaning of `decltype(x)` in a construct, where `x` may come to name a stand-in: a
//! reference to its copy, or an object in place of a reference.

use super::{Lowering, Step};
use crate::Outcome;
use crate::binding::Use;
use crate::emit::call;
use crate::syntax::Extent;

impl Lowering<'_> {
    /// Names those types before the leaf has made any copy.
    pub(super) fn with_declared_types(
        &mut self,
        step: Step,
        lower: fn(&mut Self, Step) -> Outcome,
    ) -> Outcome {
        let Some(statement) = step.construct.statement.filter(|_| self.is_cxx()) else {
            return lower(self, step);
        };
        let uses = self.bindings.uses(statement).iter();
        let asked: Vec<_> =
            uses.filter_map(|used| Some((self.decltype_around(used, statement)?, used))).collect();
        if asked.is_empty() {
            return lower(self, step);
        }
        self.block(|this| {
            for &(whole, used) in &asked {
                let ty = this.out.alias(call!("__decltype", this.source.text(used.extent)));
                this.edits.insert(whole, ty.to_string());
            }
            let outcome = lower(this, step);
            asked.iter().for_each(|(whole, _)| _ = this.edits.remove(whole));
            outcome
        })
    }

    /// The `decltype(x)` that a use of an outer variable is all of, unless an outer leaf has named it.
    fn decltype_around(&self, used: &Use, statement: Extent) -> Option<Extent> {
        let (source, variable) = (self.source, self.bindings.variable(used.variable));
        let name = source.tokens_of(used.extent);
        let keyword = name.start.checked_sub(2)?;
        let whole = source.extent_of(keyword..name.end + 1);
        (matches!(source.spelling(keyword), "decltype" | "__decltype")
            && source.partner(keyword + 1) == Some(name.end)
            && !name.is_empty()
            && !(variable.is_pack || statement.contains(variable.declared_at))
            && !self.edits.contains_key(&whole))
        .then_some(whole)
    }
}
