//! A lambda doesn't capture a variable with static storage, so one that is written inside a kernel
//! would miss the kernel's copy. It gets a capture of that name.

use super::arguments::STREAMS;
use crate::binding::{Use, VariableKind};
use crate::lower::Lowering;
use crate::syntax::Extent;
use ferry_directive::DirectiveKind;
use std::collections::BTreeSet;

impl Lowering<'_> {
    /// The insertions in the capture lists of `extent`.
    pub(in crate::lower) fn static_captures(&self, extent: Extent) -> Vec<(Extent, String)> {
        let kernel = self.regions.iter().rfind(|it| it.leaf.kind == DirectiveKind::Target);
        let Some(kernel) = kernel
            .filter(|_| self.is_cxx())
            .and_then(|it| self.tree.constructs[it.construct].statement)
        else {
            return Vec::new();
        };
        let lambdas = self.bindings.lambdas.range(Extent::new(extent.start, extent.start)..);
        let lambdas =
            lambdas.take_while(|it| it.start < extent.end).filter(|&&it| kernel.covers(it));
        lambdas.filter_map(|&it| self.captures_for(it, kernel)).collect()
    }

    fn captures_for(&self, lambda: Extent, kernel: Extent) -> Option<(Extent, String)> {
        let (source, open) = (self.source, self.source.token_at(lambda.start));
        let close = source.partner(open).filter(|_| source.spelling(open) == "[")?;
        let end = source.tokens[close].extent.start;
        let name = |used: &Use| {
            let (variable, spelling) =
                (self.bindings.variable(used.variable), self.spell(used).to_string());
            let is_resident =
                self.declared.link_of(variable).is_some() || STREAMS.contains(&&*variable.name);
            (matches!(variable.kind, VariableKind::Global | VariableKind::StaticLocal)
                && !(variable.is_constant
                    || variable.constexpr_at.is_some()
                    || variable.is_thread_local)
                && !kernel.contains(variable.declared_at)
                && (!is_resident || self.private(used.variable).is_some())
                && spelling.chars().all(|it| it.is_alphanumeric() || it == '_'))
            .then_some(spelling)
        };
        let names: BTreeSet<_> =
            self.bindings.uses(Extent::new(end, lambda.end)).iter().filter_map(name).collect();
        let captures: String =
            names.iter().map(|it| format!(", &{it} = ::__ferry::unfolded({it})")).collect();
        let captures =
            captures.get(usize::from(close == open + 1)..).filter(|it| !it.is_empty())?;
        Some((Extent::new(end, end), captures.to_owned()))
    }
}
