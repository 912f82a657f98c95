//! `threadprivate`, which makes every declaration of its variables thread-local.

use super::{Lowering, Step};
use crate::Outcome;
use crate::binding::{Declaration, VariableId, VariableKind};
use crate::syntax::{Extent, TokenKind};
use ferry_directive::DirectiveKind;
use std::collections::BTreeMap;

impl Lowering<'_> {
    pub(super) fn is_threadprivate(&self, variable: VariableId) -> bool {
        let variable = self.bindings.variable(variable);
        variable.is_thread_local || self.threadprivate.contains(&variable.declared_at)
    }

    pub(super) fn collect_threadprivate(&mut self) {
        for construct in self.tree.of_kind(DirectiveKind::Threadprivate) {
            let uses = construct
                .directive
                .argument
                .items()
                .iter()
                .filter_map(|it| self.use_at(construct, it.span));
            let variables: Vec<_> =
                uses.map(|used| self.bindings.variable(used.variable)).collect();
            self.threadprivate
                .extend(variables.iter().filter(|it| !it.is_thread_local).map(|it| it.declared_at));
        }
        let mut groups = BTreeMap::<usize, Vec<Declaration>>::new();
        for declaration in &self.bindings.declarations {
            groups.entry(declaration.extent.start).or_default().push(*declaration);
        }
        for mut group in groups.into_values() {
            group.sort_by_key(|declaration| declaration.name);
            group.dedup_by_key(|declaration| declaration.name);
            if group.iter().any(|declaration| self.threadprivate.contains(&declaration.first)) {
                self.make_thread_local(&group);
            }
        }
    }

    /// Edits one declaration, which is split where its declarators differ.
    fn make_thread_local(&mut self, group: &[Declaration]) {
        let source = self.source;
        let keyword = if self.is_cxx() { "thread_local" } else { "__thread" };
        let storage =
            |it: &Declaration| if self.threadprivate.contains(&it.first) { keyword } else { "" };
        let specifiers = source.token_at(group[0].extent.start)..self.declarator_start(&group[0]);
        // Clang takes no storage class after the members of a struct.
        let is_tag = |&token: &usize| {
            matches!(source.spelling(token), "struct" | "union" | "enum" | "class")
        };
        let at = source
            .outermost(specifiers.clone())
            .find(|it| is_tag(it) && source.spelling(specifiers.start) != "template");
        let at = at.unwrap_or(specifiers.end);
        let at = source.extent_of(at..at);
        let mut edits = vec![(at, format!(" {} ", storage(&group[0])))];
        let mut repeated = None;
        for pair in group.windows(2).filter(|pair| storage(&pair[0]) != storage(&pair[1])) {
            let between = source.tokens_of(Extent::new(pair[0].extent.end, pair[1].name));
            let Some(comma) = source.outermost(between).find(|&it| source.spelling(it) == ",")
            else {
                continue;
            };
            let repeated = repeated.get_or_insert_with(|| {
                // The members of a struct are defined once, and it needs a tag to be named again.
                let words =
                    source.outermost(specifiers.clone()).map(|token| match source.partner(token) {
                        Some(_) if source.kind(token) == Some(TokenKind::OPEN_CURLY) => {
                            if !is_tag(&(token - 1)) {
                                return String::new();
                            }
                            let tag = format!(" __ferry_tag_{token} ");
                            edits.push((source.extent_of(token..token), tag.clone()));
                            tag
                        }
                        close => self
                            .tokens(source.extent_of(token..close.unwrap_or(token) + 1))
                            .to_string(),
                    });
                words.collect::<Vec<_>>().join(" ")
            });
            edits
                .push((source.tokens[comma].extent, format!("; {repeated} {}", storage(&pair[1]))));
        }
        for (at, text) in edits {
            self.edits.entry(at).or_default().push_str(&text);
        }
    }

    /// The first token of the first declarator of a declaration.
    pub(super) fn declarator_start(&self, declaration: &Declaration) -> usize {
        let source = self.source;
        let (first, mut start) =
            (source.token_at(declaration.extent.start), source.token_at(declaration.name));
        while start > first + 2 && source.spelling(start - 1) == "::" {
            start -= 2;
            let mut depth = 0;
            while start > first && (depth > 0 || source.spelling(start).starts_with('>')) {
                let word = source.spelling(start);
                depth += word.matches('>').count() as isize - word.matches('<').count() as isize;
                start -= 1;
            }
        }
        let is_qualifier = |token| {
            matches!(source.spelling(token).trim_matches('_'), "const" | "volatile" | "restrict")
        };
        while let Some(token) = (first..start).rev().find(|&token| !is_qualifier(token)) {
            if !matches!(source.spelling(token), "*" | "(" | "&") {
                break;
            }
            start = token;
        }
        start
    }

    /// The directive itself is left with nothing to do but to check its list.
    pub(super) fn threadprivate(&mut self, step: Step) -> Outcome {
        for item in step.directive.argument.items() {
            let variable =
                self.bindings.variable(self.listed_variable(step.construct, item)?.variable);
            let problem = match variable.kind {
                _ if variable.is_reference => "it is a reference",
                VariableKind::Global | VariableKind::StaticLocal => continue,
                _ => "it is neither global nor `static`",
            };
            let message = format!("`{}` cannot be `threadprivate`, since {problem}", variable.name);
            return Err(self.error(step.construct, item.span, message).into());
        }
        Ok(())
    }
}
