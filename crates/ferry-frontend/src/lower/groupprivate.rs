//! `groupprivate`, as a private copy in each `teams` or `target` region that names the variable.

use super::{Lowering, Step};
use crate::binding::{Use, VariableId};
use crate::syntax::{Construct, Extent};
use ferry_directive::{Clause, ClauseKind, DirectiveKind};

impl Lowering<'_> {
    /// Each variable that a directive of this kind lists, with that directive.
    fn listed_by(&self, kind: DirectiveKind) -> impl Iterator<Item = (&Construct, VariableId)> {
        self.tree.of_kind(kind).flat_map(move |construct| {
            let items = construct.directive.argument.items().iter();
            items.filter_map(move |it| Some((construct, self.use_at(construct, it.span)?.variable)))
        })
    }

    /// Before 6.0, programs asked for the same with a `static` variable in a team's memory.
    fn variables_in_team_memory(&self) -> impl Iterator<Item = (&Construct, VariableId)> {
        self.listed_by(DirectiveKind::Allocate).filter(|&(construct, id)| {
            let allocator =
                construct.directive.clause(ClauseKind::Allocator).and_then(Clause::expression);
            let variable = self.bindings.variable(id);
            let declarations =
                self.bindings.declarations.iter().filter(|it| it.first == variable.declared_at);
            let words: Vec<_> = declarations
                .flat_map(|it| self.source.tokens_of(it.extent))
                .map(|it| self.source.spelling(it))
                .collect();
            matches!(
                allocator.map(|it| it.of(&construct.text)),
                Some("omp_pteam_mem_alloc" | "omp_cgroup_mem_alloc")
            ) && words.contains(&"static")
                && !words.iter().any(|it| matches!(*it, "=" | "{" | "("))
                && self.mention_outside_groups(id).is_none()
        })
    }

    /// Where a variable is named outside all `teams` and `target` constructs.
    fn mention_outside_groups(&self, id: VariableId) -> Option<Extent> {
        let (source, variable) = (self.source, self.bindings.variable(id));
        let kinds = [DirectiveKind::Teams, DirectiveKind::Target].into_iter();
        let groups: Vec<_> = kinds.flat_map(|kind| self.tree.of_kind(kind)).collect();
        let function = self.bindings.function_at(variable.declared_at);
        let end = function.map_or(source.whole().end, |function| function.extent.end);
        let scope = source.tokens_of(Extent::new(variable.declared_at, end)).skip(1);
        let mentions = scope.filter(|&token| {
            source.spelling(token) == variable.name
                && !matches!(source.spelling(token - 1), "." | "->")
        });
        let is_outside = |name: &Extent| {
            self.bindings.variable_at(*name).is_none_or(|other| other == id)
                && !groups.iter().any(|it| it.statement.is_some_and(|it| it.covers(*name)))
        };
        mentions.map(|token| source.tokens[token].extent).find(is_outside)
    }

    /// A function that a region calls would reach the original, so no other code may name it.
    pub(super) fn check_groupprivate(&mut self) {
        let (source, mut errors) = (self.source, Vec::new());
        for (construct, id) in self.listed_by(DirectiveKind::Groupprivate) {
            if let Some(name) = self.mention_outside_groups(id) {
                let message = format!(
                    "Ferry supports the `groupprivate` variable `{}` only inside `teams` and `target` constructs",
                    self.bindings.variable(id).name
                );
                let error =
                    source.error(name.start, message).help("pass its address as an argument");
                errors.push(error.label(source.location(construct.pragma.start), "declared here"));
            }
        }
        errors.into_iter().for_each(|error| self.report(error));
    }

    /// The variables of which a leaf makes its contention group's copies.
    pub(super) fn groupprivate_uses(&self, step: Step) -> Vec<Use> {
        if !matches!(step.leaf.kind, DirectiveKind::Teams | DirectiveKind::Target) {
            return Vec::new();
        }
        let uses = self.bindings.uses(step.statement());
        let first_use = |(_, id)| uses.iter().find(|used| used.variable == id).copied();
        self.listed_by(DirectiveKind::Groupprivate)
            .chain(self.variables_in_team_memory())
            .filter_map(first_use)
            .collect()
    }
}
