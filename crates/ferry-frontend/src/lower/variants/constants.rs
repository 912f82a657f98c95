//! Variants of `constexpr` functions, which Clang evaluates before the import could redirect a call.
//!
//! The devices fall into *classes* that choose alike. Each such base function gets a `constexpr` copy
//! for each class, and so does each `constexpr` function or variable that leads to one. A statement
//! that names one is written once for each class, under a test of the device. The base function
//! itself stops being `constexpr`: any other call is left to the import, or is an error of Clang's.

use super::declarations::Variant;
use super::{is_among, selector};
use crate::binding::{Call, Site, Symbol};
use crate::emit::{Code, call};
use crate::lower::Lowering;
use crate::syntax::{Extent, TokenKind};
use crate::variants::Devices;
use ferry_clang::Pairing;
use ferry_directive::{DirectiveKind, TraitSet};
use std::collections::HashSet;

#[derive(Default)]
pub(super) struct Constants<'a> {
    /// The host's is first.
    classes: Vec<Devices>,
    /// Every declaration of what has copies.
    copied: Vec<&'a Symbol>,
    /// The statements to write once for each class, outer ones first, each with its function.
    statements: Vec<(Extent, usize)>,
    fixed: Option<Fixed>,
}

/// The class that is being written for.
#[derive(Clone, Copy)]
struct Fixed {
    class: Devices,
    /// A lambda or a `target` region may run elsewhere than the code around it. In a copy, nothing does.
    function: Option<usize>,
    targets: usize,
}

fn suffix(class: Devices) -> String {
    format!("__ferry_on_{}", class.bits())
}

impl<'a> Lowering<'a> {
    pub(super) fn collect_constants(&mut self) {
        let symbols = self.bindings.symbols.all();
        let variants = self.variants.functions.iter().filter(|it| it.base.constexpr_at.is_some());
        let bases: HashSet<_> = variants.clone().map(|it| it.base.declared_at).collect();
        if bases.is_empty() {
            return;
        }
        let mut copied = bases.clone();
        for variant in variants.filter(|it| !self.can_copy(it.base) || !self.can_call(it)) {
            copied.remove(&variant.base.declared_at);
        }
        self.variants.constants.classes = self.device_classes();
        loop {
            let declarations = symbols.iter().filter(|it| copied.contains(&it.declared_at));
            self.variants.constants.copied = declarations.collect();
            let (uses, known) = (self.uses_of_copied(), copied.len());
            let leads_to_one = |it: &&Symbol| uses.iter().any(|(name, ..)| it.extent.covers(*name));
            let users = symbols
                .iter()
                .filter(|it| it.constexpr_at.is_some() && !bases.contains(&it.declared_at));
            copied.extend(
                users.filter(leads_to_one).filter(|it| self.can_copy(it)).map(|it| it.declared_at),
            );
            if copied.len() == known {
                break;
            }
        }
        self.find_statements();
        self.write_copies();
        let keywords = symbols.iter().filter(|it| bases.contains(&it.declared_at));
        for keyword in keywords.filter_map(|it| it.constexpr_at) {
            self.edits
                .insert(self.source.tokens[self.source.token_at(keyword)].extent, "inline".into());
        }
    }

    /// A copy needs another name. That would part it from a specialisation or an override, and a
    /// member variable could be named in ways that binding can't see.
    fn can_copy(&self, symbol: &Symbol) -> bool {
        let head = |it: &Symbol| {
            let words = self.source.tokens_of(it.extent).map(|token| self.source.spelling(token));
            words.take_while(|&word| word != "{").collect::<Vec<_>>()
        };
        let is_tied = |it: &Symbol| {
            let head = head(it);
            head.starts_with(&["template", "<", ">"])
                || head.iter().any(|word| matches!(*word, "virtual" | "override" | "final"))
        };
        let is_constructor = symbol.qualifier.ends_with(&format!("::{}::", symbol.name));
        !symbol.is_local
            && symbol.name.chars().all(|it| it.is_alphanumeric() || it == '_')
            && !(symbol.is_member && (is_constructor || !symbol.is_function))
            && !self.bindings.symbols.all().iter().any(|it| it.name == symbol.name && is_tied(it))
    }

    /// Whether a call means the variant once it has the variant's name and the base function's defaults.
    /// Each overload of the variant must stand for one of the base function.
    fn can_call(&self, variant: &Variant) -> bool {
        let Variant { base, function, .. } = variant;
        let is_paired = |other: &Symbol| {
            let mut variants = self.variants.functions.iter();
            variants
                .any(|it| it.function.declared_at == other.declared_at && it.base.name == base.name)
        };
        let mut namesakes =
            self.bindings.symbols.all().iter().filter(|it| it.name == function.name);
        let mut defaults = base.defaults.iter().flat_map(|&it| self.source.tokens_of(it));
        let is_name = |token| {
            self.source.kind(token) == Some(TokenKind::Word)
                && !matches!(self.source.spelling(token), "true" | "false" | "nullptr")
        };
        // The names in a template's arguments may mean something else at the call.
        let is_portable = |written: &str| {
            written.split_once('<').is_some_and(|(name, arguments)| {
                function.full_name().ends_with(&format!("::{}", name.trim_start_matches("::")))
                    && !arguments.contains(|it: char| it.is_alphabetic() || it == '_')
            })
        };
        variant.pairing != Pairing::IfRedeclared
            && variant.instance.is_none_or(is_portable)
            && (base.is_member || !function.is_member)
            && !self.tests_parameters(variant)
            && namesakes.all(is_paired)
            && !defaults.any(is_name)
    }

    fn device_classes(&self) -> Vec<Devices> {
        let variants = self.variants.functions.iter().filter(|it| it.base.constexpr_at.is_some());
        let mut classes = vec![Devices::all()];
        for selector in variants.flat_map(|it| &it.condition).map(|part| selector(*part)) {
            let needs_target =
                selector.of_set(TraitSet::Construct).any(|(name, _)| name == "target");
            let off_host = needs_target.then_some(Devices::HOST);
            for set in off_host.into_iter().chain([selector.possible_devices(self.options)]) {
                classes =
                    classes.into_iter().flat_map(|class| [class & set, class - set]).collect();
                classes.retain(|class| !class.is_empty());
            }
        }
        classes.sort_by_key(|class| !class.contains(Devices::HOST));
        classes
    }

    /// Each name of something that has copies, and whether that is a function.
    fn uses_of_copied(&self) -> Vec<(Extent, Site, bool)> {
        let symbols = &self.bindings.symbols;
        let calls = symbols.calls.iter().filter(|call| self.copied_callee(call).is_some());
        let constants = symbols.constants.iter().filter(|it| self.is_copied(it.declared_at));
        let calls = calls.map(|call| (call.name, call.site, true));
        calls.chain(constants.map(|it| (it.name, it.site, false))).collect()
    }

    fn is_copied(&self, declared_at: usize) -> bool {
        self.variants.constants.copied.iter().any(|it| it.declared_at == declared_at)
    }

    /// In a template, a call is known to mean a function only if nothing else has its name.
    pub(super) fn copied_callee(&self, call: &Call) -> Option<&'a Symbol> {
        let mut copied = self.variants.constants.copied.iter().copied();
        if let Some(callee) = call.callee {
            return copied.find(|it| it.declared_at == callee);
        }
        let name = self.source.text(call.name);
        let function = copied.find(|it| it.name == name && !it.is_member)?;
        let before = self.source.text(Extent::new(call.extent.start, call.name.start));
        let mut namesakes = self.bindings.symbols.all().iter().filter(|it| it.name == name);
        (function.qualifier.ends_with(&before.split_whitespace().collect::<String>())
            && namesakes.all(|it| it.declared_at == function.declared_at))
        .then_some(function)
    }

    fn find_statements(&mut self) {
        let mut statements = Vec::new();
        for (name, site, is_function) in self.uses_of_copied() {
            let is_open = self.class_at(name, site).is_none();
            match site.function {
                Some(_) if self.initializes_variable(name, site) => {}
                Some(function) if is_open => {
                    statements.extend(self.repeatable_statement(site).map(|it| (it, function)))
                }
                None if is_open && !is_function => {
                    let message =
                        "this constant depends on the device, so only a function can use it";
                    self.report(self.source.error(name.start, message));
                }
                _ => {}
            }
        }
        statements.sort_by_key(|(extent, _)| (extent.start, std::cmp::Reverse(extent.end)));
        self.variants.constants.statements = self.join_neighbours(statements);
    }

    /// One test of the device serves a run of statements. With a test for each, Clang would see a
    /// path through `if constexpr (on_host()) return a; if constexpr (!on_host()) return b;`.
    fn join_neighbours(&self, mut statements: Vec<(Extent, usize)>) -> Vec<(Extent, usize)> {
        let source = self.source;
        for index in (0..statements.len()).rev() {
            let (extent, function) = statements[index];
            let before = source.spelling(source.token_at(extent.start).wrapping_sub(1));
            let following = source.token_at(extent.end);
            let following = following + usize::from(source.spelling(following) == ";");
            let Some(start) = source.tokens.get(following).map(|it| it.extent.start) else {
                continue;
            };
            let next = statements.get(statements.partition_point(|it| it.0.start < start));
            if let Some(&(next, _)) = next.filter(|it| it.0.start == start && it.1 == function)
                && matches!(before, "{" | "}" | ";")
            {
                statements[index].0.end = next.end;
            }
        }
        statements
    }

    /// Whether a use is in a declaration and needs no constant, so that it can choose when it runs.
    fn initializes_variable(&self, name: Extent, site: Site) -> bool {
        let Some(declaration) = site.statement.filter(|it| it.scope_end.is_some()) else {
            return false;
        };
        let before = self.source.tokens_of(Extent::new(declaration.start, name.start));
        let words: Vec<_> = before.map(|token| self.source.spelling(token)).collect();
        let may_need_constant = |word: &&str| {
            word.starts_with("const")
                || matches!(*word, "[" | "<" | "{" | "using" | "typedef" | "decltype")
        };
        words.contains(&"=") && !words.iter().any(may_need_constant)
    }

    /// The statement of a use or, if that declares something, the rest of its block.
    fn repeatable_statement(&self, site: Site) -> Option<Extent> {
        let (source, statement) = (self.source, site.statement?);
        let mut first = source.token_at(statement.start);
        while source.kind(first.wrapping_sub(1)) == Some(TokenKind::Pragma) {
            first -= 1;
        }
        let start = source.tokens.get(first)?.extent.start;
        let end =
            statement.scope_end.or_else(|| Some(self.tree.statement_at(source, start)?.end))?;
        let extent = Extent::new(start, end);
        let has = |word| source.tokens_of(extent).any(|token| source.spelling(token) == word);
        let follows_directive = source.kind(first.wrapping_sub(1)) == Some(TokenKind::Directive);
        let is_associated_loop = follows_directive && source.for_statement(extent).is_some();
        // A label can't be written twice.
        let labels = &self.bindings.symbols.labels;
        let has_label =
            labels.iter().any(|&at| extent.contains(at)) || (has("case") && !has("switch"));
        (!has_label && !is_associated_loop).then_some(extent)
    }

    fn write_copies(&mut self) {
        let mut insertions = Vec::new();
        for symbol in self.variants.constants.copied.clone() {
            let last = self.source.token_at(symbol.extent.end).saturating_sub(1);
            let is_definition = symbol.is_function && self.source.spelling(last) == "}";
            let last =
                if is_definition { Some(last) } else { self.source.semicolon_after(last + 1) };
            let Some(end) = last.map(|last| self.source.tokens[last].extent.end) else { continue };
            let name = Extent::new(symbol.name_at, symbol.name_at + symbol.name.len());
            let mut text = String::new();
            for class in self.variants.constants.classes.clone() {
                self.variants.constants.fixed = Some(Fixed { class, function: None, targets: 0 });
                self.edits.insert(name, symbol.name.clone() + &suffix(class));
                text += &format!(" {}", self.tokens(Extent::new(symbol.extent.start, end)));
            }
            self.edits.remove(&name);
            insertions.push((Extent::new(end, end), text));
        }
        self.variants.constants.fixed = None;
        self.edits.extend(insertions);
    }

    fn open_targets(&self) -> usize {
        self.regions.iter().filter(|region| region.leaf.kind == DirectiveKind::Target).count()
    }

    fn fixed_class(&self, function: Option<usize>) -> Option<Devices> {
        let fixed = self.variants.constants.fixed?;
        let applies = fixed.function == function && fixed.targets == self.open_targets();
        (applies || fixed.function.is_none()).then_some(fixed.class)
    }

    /// The class of the devices that run the code at a name, if that is one.
    pub(super) fn class_at(&self, name: Extent, site: Site) -> Option<Devices> {
        let Constants { classes, copied, .. } = &self.variants.constants;
        let is_original = || copied.iter().any(|it| !it.is_function && it.extent.covers(name));
        let is_for_host = site.function.is_none() && (site.is_in_assertion || is_original());
        let host = classes.first().copied().filter(|_| classes.len() == 1 || is_for_host);
        self.fixed_class(site.function).or(host)
    }

    /// What a function or variable is called in a class.
    pub(super) fn name_in_class(&self, symbol: &Symbol, class: Devices) -> String {
        let class = self.is_copied(symbol.declared_at).then_some(class);
        symbol.name.clone() + &class.map(suffix).unwrap_or_default()
    }

    /// The replacements for the uses in `extent` of variables that have copies.
    pub(super) fn constant_uses(&self, extent: Extent) -> Vec<(Extent, String)> {
        let uses = &self.bindings.symbols.constants;
        let uses = uses[uses.partition_point(|it| it.name.start < extent.start)..].iter();
        let uses = uses.take_while(|it| it.name.end <= extent.end);
        let replacements = uses.filter(|it| self.is_copied(it.declared_at)).map(|used| {
            let named = |class| self.source.text(used.name).into_owned() + &suffix(class);
            let (classes, kind) = (&self.variants.constants.classes, call!("__ferry_device_kind"));
            let text = self.class_at(used.name, used.site).map(named).unwrap_or_else(|| {
                let choose = |rest, &class| is_among(&kind, class).choose(named(class), rest);
                classes[1..].iter().fold(Code::new(named(classes[0])), choose).to_string()
            });
            (used.name, text)
        });
        replacements.collect()
    }

    /// The first statement in `extent` that starts before an offset, and is yet to be written for each class.
    pub(in crate::lower) fn device_dependent_statement(
        &self,
        extent: Extent,
        before: usize,
    ) -> Option<(Extent, usize)> {
        let statements = &self.variants.constants.statements;
        let rest = statements[statements.partition_point(|it| it.0.start < extent.start)..].iter();
        let is_open = |&&(statement, function): &&(Extent, usize)| {
            extent.covers(statement) && self.fixed_class(Some(function)).is_none()
        };
        rest.take_while(|it| it.0.start < before).find(is_open).copied()
    }

    pub(in crate::lower) fn write_for_each_class(&mut self, statement: Extent, function: usize) {
        let (outer, classes) =
            (self.variants.constants.fixed, self.variants.constants.classes.clone());
        let anchor = self.out.anchor(statement.start);
        self.out.write("{");
        for (index, &class) in classes.iter().enumerate() {
            if index + 1 < classes.len() {
                self.out
                    .write(format_args!("if ({})", is_among(&call!("__ferry_device_kind"), class)));
            }
            let (function, targets) = (Some(function), self.open_targets());
            self.variants.constants.fixed = Some(Fixed { class, function, targets });
            self.out.write("{");
            self.code(statement);
            self.out.write(if index + 1 < classes.len() { "} else" } else { "} }" });
        }
        self.variants.constants.fixed = outer;
        self.out.anchor(anchor);
    }
}
