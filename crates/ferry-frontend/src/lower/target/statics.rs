//! The ways in which C++ reaches a variable with static storage past a kernel's copy of it: a lambda
//! doesn't capture one, and Clang folds a local reference to one into the variable.

use super::arguments::STREAMS;
use crate::binding::{TypeKind, Use, Variable, VariableId, VariableKind};
use crate::lower::Lowering;
use crate::syntax::{Extent, TokenKind};
use ferry_directive::DirectiveKind;
use std::collections::BTreeSet;

const OPAQUE: &str = "::__ferry::opaque()";

impl Lowering<'_> {
    /// Makes each local reference that a kernel uses a variable of its own.
    pub(in crate::lower) fn unfold_references(&mut self) {
        let kernels = self.tree.constructs.iter().filter(|it| {
            matches!(it.directive.kind(), DirectiveKind::Target | DirectiveKind::Metadirective)
        });
        let uses = kernels.flat_map(|it| self.bindings.uses(it.extent()));
        let mut references: Vec<_> = uses
            .filter_map(|it| Some((self.bindings.variable(it.variable).initializer?, it.variable)))
            .collect();
        references.sort_by_key(|it| it.0);
        references.dedup();
        references.retain(|&(initializer, id)| self.may_unfold(initializer, id));
        for (Extent { start, end }, _) in references {
            // The brackets join the tokens around it, since its own may be spelt elsewhere too.
            let [before, after] = [self.source.token_at(start) - 1, self.source.token_at(end)];
            let [before, after] =
                [before, after].map(|it| (self.source.tokens[it].extent, self.source.spelling(it)));
            self.edits.insert(before.0, format!("{}({OPAQUE}, ", before.1));
            self.edits.insert(after.0, format!("){}", after.1));
        }
    }

    /// One that may be needed as a constant stays: in a constant expression, or in a lambda that would copy it.
    fn may_unfold(&self, initializer: Extent, id: VariableId) -> bool {
        let (source, bindings, variable) = (self.source, self.bindings, self.bindings.variable(id));
        let named: Vec<_> =
            bindings.uses(initializer).iter().map(|it| bindings.variable(it.variable)).collect();
        let is_constant = |it: &&Variable| it.is_constant || it.constexpr_at.is_some();
        let scope_end =
            source.enclosing_braces(initializer.start).map_or(initializer.end, |it| it.end);
        let mut lambdas =
            bindings.lambdas.range(initializer..).take_while(|it| it.start < scope_end);
        let would_copy = |&lambda: &Extent| {
            let open = source.token_at(lambda.start);
            let list: Vec<_> = (open..=source.partner(open).unwrap_or(open))
                .map(|it| source.spelling(it))
                .collect();
            let is_shared = matches!(list[..], ["[", "&", "]" | ",", ..])
                || list.windows(2).any(|it| it == ["&", &variable.name]);
            !is_shared && bindings.uses(lambda).iter().any(|it| it.variable == id)
        };
        let has_word =
            source.tokens_of(initializer).any(|it| source.kind(it) == Some(TokenKind::Word));
        has_word
            && !is_constant(&variable)
            && variable.ty.kind != TypeKind::Other
            && (named.is_empty() || !named.iter().all(is_constant))
            && !lambdas.any(would_copy)
    }

    /// The insertions in the capture lists of `extent`, for the lambdas inside a kernel.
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
            names.iter().map(|it| format!(", &{it} = ({OPAQUE}, {it})")).collect();
        let captures =
            captures.get(usize::from(close == open + 1)..).filter(|it| !it.is_empty())?;
        Some((Extent::new(end, end), captures.to_owned()))
    }
}
