//! `declare variant`, and the functions of its `begin` form: which function stands for which.

use super::constants::Constants;
use super::selector;
use crate::binding::Symbol;
use crate::import::VariantTable;
use crate::lower::Lowering;
use crate::syntax::{Construct, Extent};
use crate::variants::{Devices, VARIANT_INFIX, as_identifier};
use crate::{Options, Outcome};
use ferry_clang::Pairing;
use ferry_directive::{Argument, Clause, ClauseKind, Directive, DirectiveKind, TraitSet};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

#[derive(Default)]
pub(in crate::lower) struct Variants<'a> {
    pub(super) functions: Vec<Variant<'a>>,
    /// Each `begin declare variant` range, with its `match` clause.
    ranges: Vec<(Extent, (&'a Construct, &'a Clause))>,
    /// The choices that the host has made for metadirectives, by the index of the construct.
    pub(super) chosen: HashMap<usize, Option<&'a Directive>>,
    /// Where the call ends that is being dispatched.
    pub(super) dispatched_end: Option<usize>,
    /// The offsets just inside the bodies of functions that have a context of their own: they call a
    /// base function before its directive, or are variants for some constructs.
    pub(super) context_bodies: BTreeSet<usize>,
    /// Likewise for the base functions, in C++.
    pub(super) base_bodies: BTreeSet<usize>,
    pub(super) constants: Constants<'a>,
    pub(super) table: RefCell<VariantTable>,
}

pub(super) struct Variant<'a> {
    pub base: &'a Symbol,
    pub function: &'a Symbol,
    pub pairing: Pairing,
    /// Its name as the directive wrote it, if only Clang can resolve that.
    pub instance: Option<&'a str>,
    pub condition: Vec<(&'a Construct, &'a Clause)>,
    /// The offsets in the output of a template that calls that instance, and of both
    /// forms of a function that evaluates the conditions which are not constant.
    pub caller_at: Option<usize>,
    pub test_at: Option<[usize; 2]>,
}

impl<'a> Variant<'a> {
    fn new(
        base: &'a Symbol,
        function: &'a Symbol,
        pairing: Pairing,
        condition: Vec<(&'a Construct, &'a Clause)>,
    ) -> Self {
        Self { base, function, pairing, instance: None, condition, caller_at: None, test_at: None }
    }

    /// Those of its `construct` selectors that surround its body.
    pub fn constructs(&self) -> Vec<DirectiveKind> {
        use DirectiveKind::{For, Parallel, Simd, Target, Teams};
        let names = self
            .condition
            .iter()
            .flat_map(|&part| selector(part).of_set(TraitSet::Construct).collect::<Vec<_>>());
        names
            .filter_map(|(name, _)| {
                [Target, Teams, Parallel, For, Simd].into_iter().find(|it| it.name() == name)
            })
            .collect()
    }

    /// Whether a `begin declare variant` range defines it.
    pub fn is_of_range(&self) -> bool {
        self.function.name.contains(VARIANT_INFIX)
    }
}

impl<'a> Variants<'a> {
    fn ranges_at(&self, offset: usize) -> impl Iterator<Item = (&'a Construct, &'a Clause)> {
        self.ranges
            .iter()
            .filter(move |(range, _)| range.contains(offset))
            .map(|(_, clause)| *clause)
    }

    /// Where the code at an offset may run.
    pub(super) fn devices_at(&self, offset: usize, options: &Options) -> Devices {
        self.ranges_at(offset)
            .fold(Devices::all(), |all, part| all & selector(part).possible_devices(options))
    }
}

/// `Impl::run` for `Impl<T>::run<4>`. An operator keeps its signs.
fn without_template_arguments(name: &str) -> String {
    let (mut plain, mut depth, mut parentheses) = (String::new(), 0, 0);
    for (at, sign) in name.char_indices() {
        let is_operators = || {
            let before = plain.trim_end_matches(['<', '=', ' ']);
            before.ends_with("operator")
                && !name[at + 1..].trim_start().starts_with(char::is_alphanumeric)
        };
        match sign {
            '(' if depth > 0 => parentheses += 1,
            ')' if depth > 0 => parentheses -= 1,
            _ if parentheses > 0 => {}
            '<' if depth > 0 || !is_operators() => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => plain.push(sign),
            _ => {}
        }
    }
    plain
}

/// A function's type, without what a variant need not repeat.
fn plain_signature(function: &Symbol) -> &str {
    function.signature.trim_end_matches(" noexcept").trim_end_matches(" throw()")
}

impl<'a> Lowering<'a> {
    pub(in crate::lower) fn collect_variants(&mut self) {
        let mut open = Vec::new();
        for construct in &self.tree.constructs {
            let clause =
                construct.directive.clause(ClauseKind::Match).map(|clause| (construct, clause));
            match (construct.directive.kind(), clause) {
                (DirectiveKind::BeginDeclareVariant, Some(clause)) => open.push(clause),
                (DirectiveKind::EndDeclareVariant, _) => {
                    let range =
                        open.pop().map(|clause| (clause.0.pragma.to(construct.pragma), clause));
                    self.variants.ranges.extend(range);
                }
                (DirectiveKind::DeclareVariant, Some(clause)) => {
                    match self.declared_variant(clause, &open) {
                        Ok(variant) => self.variants.functions.push(variant),
                        Err(error) => self.report(*error),
                    }
                }
                _ => {}
            }
        }
        for function in self.bindings.symbols.all() {
            let Some((name, _)) = function.name.split_once(VARIANT_INFIX) else { continue };
            let is_base = |it: &&Symbol| {
                as_identifier(&it.name) == name && plain_signature(it) == plain_signature(function)
            };
            // The standard library's `using` declarations lead between these two namespaces.
            let is_in_scope = |it: &&Symbol| {
                it.qualifier == function.qualifier
                    || matches!(&*function.qualifier, "::" | "::std::")
                        && self.source.place(it.name_at).is_system
            };
            let bases = self.bindings.symbols.all().iter().filter(is_base).filter(is_in_scope);
            let Some(base) = bases.clone().max_by_key(|it| it.qualifier == function.qualifier)
            else {
                let error = self.source.error(
                    function.name_at,
                    format!("no base function `{name}` has this variant's type"),
                );
                self.report(error.help("declare one before `begin declare variant`"));
                continue;
            };
            // A signature doesn't show constraints, so Clang picks among templates that share one.
            let alike = bases.filter(|it| {
                it.qualifier == base.qualifier && it.last_template_parameter.is_some()
            });
            let mut alike: BTreeMap<_, _> = alike.map(|it| (it.declared_at, it)).collect();
            alike.insert(base.declared_at, base);
            let pairing = if alike.len() > 1 { Pairing::IfRedeclared } else { Pairing::Declared };
            for base in alike.into_values() {
                let condition = self.variants.ranges_at(function.name_at).collect();
                self.variants.functions.push(Variant::new(base, function, pairing, condition));
            }
        }
        self.check_scores();
        self.find_bodies();
        self.start_variant_table();
        self.collect_constants();
    }

    fn check_scores(&mut self) {
        for construct in &self.tree.constructs {
            let traits = construct.directive.clauses.iter().flat_map(Clause::selector);
            let mut scores = traits.filter_map(|it| it.score);
            if let Some(span) = scores.find(|&it| self.known_value(construct, it).is_none()) {
                let message =
                    "Ferry needs a score that is a constant, and depends on no template parameter";
                self.report(self.error(construct, span, message));
            }
        }
    }

    fn find_bodies(&mut self) {
        let (source, symbols, variants) =
            (self.source, &self.bindings.symbols, &self.variants.functions);
        let body = |function: &Symbol| {
            let last = source
                .token_at(function.extent.end)
                .checked_sub(1)
                .filter(|&it| source.spelling(it) == "}")?;
            Some(source.tokens[source.partner(last)?].extent.end)
        };
        let calls = variants.iter().flat_map(|it| self.calls_before(it));
        let inheriting: HashSet<_> = variants
            .iter()
            .filter(|it| !it.constructs().is_empty())
            .map(|it| it.function.declared_at)
            .collect();
        let inheriting = symbols.all().iter().filter(|it| inheriting.contains(&it.declared_at));
        let early = calls
            .filter_map(|call| symbols.function_around(call.extent.start))
            .chain(inheriting)
            .filter_map(body)
            .collect();
        let bases: HashSet<_> =
            variants.iter().filter(|_| self.is_cxx()).map(|it| it.base.declared_at).collect();
        let bases = symbols
            .all()
            .iter()
            .filter(|it| bases.contains(&it.declared_at))
            .filter_map(body)
            .collect();
        (self.variants.context_bodies, self.variants.base_bodies) = (early, bases);
    }

    fn declared_variant(
        &self,
        (construct, clause): (&'a Construct, &'a Clause),
        ranges: &[(&'a Construct, &'a Clause)],
    ) -> Outcome<Variant<'a>> {
        let (directive, symbols) = (&construct.directive, &self.bindings.symbols);
        let following = self.source.token_at(construct.pragma.end)..self.source.tokens.len();
        // Braces before the name are those of `trait<T>{}` or of a `requires` expression.
        let is_end = |&token: &usize| matches!(self.source.spelling(token), ";" | "}");
        let end = self.source.outermost(following).find(is_end);
        let end = end.map_or(usize::MAX, |end| self.source.tokens[end].extent.end);
        let declaration = Extent::new(construct.pragma.end, end);
        let base = symbols.all().iter().find(|it| declaration.contains(it.name_at));
        let opens = |token| self.source.spelling(token) == "{";
        let base = base.filter(|it| {
            let before = Extent::new(declaration.start, it.extent.start.max(declaration.start));
            it.is_function && !self.source.tokens_of(before).any(opens)
        });
        let message = "`declare variant` must come just before the declaration of a function";
        let base = base.ok_or_else(|| self.error(construct, directive.name, message))?;

        let span =
            if let Argument::Name(span) = directive.argument { span } else { directive.name };
        let written = span.of(&construct.text);
        let plain = without_template_arguments(written);
        let mut named = symbols.look_up(&plain, construct.pragma.start);
        // A qualifier may be an alias, or a class that inherits the function.
        let last = plain.rsplit_once("::").filter(|_| named.is_empty());
        if let Some((_, name)) = last {
            let name = name.trim_start().trim_start_matches("template ");
            named = symbols.look_up(name, construct.pragma.start);
        }
        named.retain(|it| it.is_function);
        if named.is_empty() {
            return Err(self
                .error(construct, span, format!("no function `{written}` is declared before this"))
                .into());
        }
        let may_differ = |it: &Symbol| {
            directive.clause(ClauseKind::AppendArgs).is_some()
                || last.is_some()
                || [it, base].iter().any(|it| {
                    it.signature.contains("type-parameter") || it.signature.ends_with("()")
                })
        };
        let exact = named.iter().find(|it| plain_signature(it) == plain_signature(base));
        let Some(&function) = exact.or_else(|| named.iter().find(|it| may_differ(it))) else {
            let message = format!("`{written}` does not have the type of `{}`", base.name);
            let note = format!("it is `{}`, and not `{}`", named[0].signature, base.signature);
            return Err(self.error(construct, span, message).note(note).into());
        };
        for item in directive.clauses_of(ClauseKind::AdjustArgs).flat_map(Clause::items) {
            let name = item.span.of(&construct.text);
            if !base.parameters.iter().any(|parameter| parameter == name) {
                let message = format!("`{name}` is not a parameter of `{}`", base.name);
                return Err(self.error(construct, item.span, message).into());
            }
        }
        let instance = Some(written).filter(|&it| it != plain || last.is_some());
        if instance.is_some() && base.is_local {
            let message = "in a block, Ferry needs a variant that is named without template arguments or aliases";
            return Err(self.error(construct, span, message).into());
        }
        Ok(Variant {
            instance,
            ..Variant::new(
                base,
                function,
                Pairing::ByName,
                [ranges, &[(construct, clause)]].concat(),
            )
        })
    }
}
