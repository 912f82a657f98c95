//! A `target` directive by itself, in a procedure that both maps and privatises one of its variables.
//!
//! Flang takes that for two clauses of one construct, and refuses it. It doesn't on a combined
//! construct, so the directive becomes one.

use super::syntax::{self, Directive};
use super::{Mark, Source};

const MAPPING: &[&str] = &["map", "to", "from"];
const SHARING: &[&str] = &["private", "firstprivate", "lastprivate"];

/// The variables that some clauses of a directive name.
pub fn items(directive: &Directive, clauses: &[&str]) -> Vec<String> {
    let lists = directive.0.iter().filter(|(word, _)| clauses.contains(&&**word));
    let lists = lists.filter_map(|(_, list)| list.as_deref().map(syntax::squeeze));
    let names = |list: String| -> Vec<String> {
        let list = syntax::split(&list, ':').pop().unwrap_or_default();
        syntax::split(list, ',').into_iter().map(|item| syntax::name(item).0.to_owned()).collect()
    };
    lists.flat_map(names).collect()
}

impl Source {
    pub fn combine_bare_target(&mut self, at: usize) -> Option<()> {
        let is_clause = |it: &(String, Option<String>)| it.1.is_some() || it.0 == "nowait";
        let mut target = self
            .directive(at)
            .filter(|it| it.starts_with("target") && it.0[1..].iter().all(is_clause))?;
        let (mapped, private) = (items(&target, MAPPING), items(&target, SHARING));
        let has_ancestor = target.argument("device").is_some_and(|it| it.contains("ancestor"));
        if has_ancestor || mapped.iter().any(|it| private.contains(it)) {
            return None;
        }
        let (start, end) = (self.start_of_procedure(at), self.end_of_construct(at)?);
        // A module's variable may have been mapped in any procedure.
        let mut directives = (0..self.lines.len()).filter_map(|at| self.directive(at));
        let is_mapped_elsewhere = !private.is_empty()
            && directives.any(|it| items(&it, MAPPING).iter().any(|it| private.contains(it)));
        let mut earlier = (start..at).filter_map(|at| self.directive(at));
        if !is_mapped_elsewhere
            && !earlier.any(|it| items(&it, SHARING).iter().any(|it| mapped.contains(it)))
        {
            return None;
        }
        for (_, condition) in target.0.iter_mut().filter(|(word, _)| word == "if") {
            let squeezed = syntax::squeeze(condition.as_deref()?);
            *condition = Some(format!("target:{}", squeezed.trim_start_matches("target:")));
        }
        let mut closing = self.directive(end)?;
        if let Some(teams) = self.directive(at + 1).filter(|it| it.starts_with("teams")) {
            let last = self.end_of_construct(at + 1).filter(|&last| self.directive(last).is_some());
            last.into_iter().for_each(|last| self.set_directive(last, &Directive::default()));
            let name = teams.0.iter().take_while(|it| !is_clause(it));
            closing.0.splice(2..2, name.cloned());
            target.0.splice(1..1, teams.0);
            self.set_directive(at + 1, &Directive::default());
        } else {
            // The index of a loop in it would become private.
            let statements: Vec<String> = (at..end).filter_map(|at| self.squeezed(at)).collect();
            let indices = statements
                .iter()
                .filter_map(|it| Some(syntax::name(syntax::do_statement(it)?.1).0));
            let mut shared: Vec<&str> =
                indices.filter(|index| mapped.iter().any(|it| it == index)).collect();
            shared.sort_unstable();
            shared.dedup();
            shared.into_iter().for_each(|index| target.add("shared", index));
            [&mut target, &mut closing]
                .into_iter()
                .for_each(|it| it.rename("target", "target parallel"));
            self.mark(at, Mark::BareTarget);
        }
        self.set_directive(end, &closing);
        self.set_directive(at, &target);
        Some(())
    }
}
