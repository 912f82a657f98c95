//! Tells the import which variants a call may take.
//!
//! Only Clang knows which function a call means, in a template, through an operator or implicitly.
//! So calls stay as they are, and the import redirects them. What it needs of the source is each
//! context's ranking of the variants, and a function for each condition that is not constant.

use super::declarations::Variant;
use super::{Condition, Context};
use crate::Outcome;
use crate::binding::{Call, Symbol};
use crate::emit::{Code, call};
use crate::import::{Choice, VariantEntry, VariantTable};
use crate::lower::target::Test;
use crate::lower::{Lowering, Step};
use crate::syntax::{Extent, TokenKind};
use crate::variants::Devices;
use ferry_clang::{Counterpart, Pairing};
use ferry_directive::DirectiveKind;
use std::collections::BTreeMap;

impl Lowering<'_> {
    /// Numbers the context of code that is in no construct 0.
    pub(super) fn start_variant_table(&self) {
        let outermost = Context { devices: Devices::all(), ..self.context(usize::MAX) };
        self.variants.table.borrow_mut().contexts = vec![self.choices_in(&outermost)];
    }

    pub(in crate::lower) fn finish_variant_table(&self) -> VariantTable {
        let mut table = self.variants.table.take();
        let place = |symbol: &Symbol| self.out.position_of(symbol.name_at);
        for variant in &self.variants.functions {
            let mut request = |counterpart, appended, pairing| {
                table.counterparts.push(Counterpart {
                    function: place(variant.base),
                    counterpart,
                    appended,
                    pairing,
                });
                table.counterparts.len() - 1
            };
            let entry = VariantEntry {
                function: request(
                    variant.caller_at.unwrap_or_else(|| place(variant.function)),
                    variant.interops().len(),
                    variant.caller_at.map_or(variant.pairing, |_| Pairing::Called),
                ),
                test: variant
                    .test_at
                    .map(|tests| tests.map(|it| request(it, 0, Pairing::Declared))),
                device_pointers: variant.device_pointers(),
                interops: variant.interops(),
                location: self.source.place(variant.function.name_at).location(),
            };
            table.variants.push(entry);
        }
        table
    }

    /// A statement that tells the import the context of the body or lambda that it opens.
    pub(in crate::lower) fn context_marker(&self, offset: usize) -> Option<Code> {
        let number = self.context_number(self.context(offset));
        (number != 0).then(|| call!("__ferry_context", number))
    }

    pub(super) fn dispatch_context(&self, offset: usize) -> usize {
        let mut context = self.context(offset);
        context.constructs.push(DirectiveKind::Dispatch);
        self.context_number(context)
    }

    fn context_number(&self, context: Context) -> usize {
        if self.variants.functions.is_empty() {
            return 0;
        }
        let choices = self.choices_in(&Context { devices: Devices::all(), ..context });
        let contexts = &mut self.variants.table.borrow_mut().contexts;
        contexts.iter().position(|known| *known == choices).unwrap_or_else(|| {
            contexts.push(choices);
            contexts.len() - 1
        })
    }

    /// The insertions that open the lambdas in `extent`, the functions with a context of their own, and base functions.
    pub(in crate::lower) fn function_markers(&self, extent: Extent) -> Vec<(Extent, String)> {
        let lambdas = &self.bindings.symbols.lambda_bodies;
        let lambdas = lambdas[lambdas.partition_point(|&at| at <= extent.start)..].iter();
        let inside = extent.start + 1..extent.end.max(extent.start + 1);
        let with_context = lambdas
            .take_while(|&&at| at < extent.end)
            .chain(self.variants.context_bodies.range(inside.clone()));
        let contexts = with_context.filter_map(|&at| Some((at, self.context_marker(at)?)));
        let bases =
            self.variants.base_bodies.range(inside).map(|&at| (at, call!("__ferry_may_throw")));
        let mut markers = BTreeMap::<_, String>::new();
        for (at, marker) in contexts.chain(bases) {
            let marker = match self.is_cxx() {
                true => call!("__builtin_is_constant_evaluated").choose("(void)0", marker),
                false => marker,
            };
            *markers.entry(Extent::new(at, at)).or_default() += &format!("{marker};");
        }
        markers.into_iter().collect()
    }

    /// The calls of a variant's base function from which its directive is not yet visible. A class
    /// is complete in its own functions, and a dependent call is bound later.
    pub(super) fn calls_before(&self, variant: &Variant) -> impl Iterator<Item = &Call> {
        let (base, last) =
            (variant.base, variant.condition.iter().map(|it| it.0.pragma.start).max());
        let calls =
            self.bindings.symbols.calls.iter().take_while(move |it| Some(it.extent.start) < last);
        calls.filter(move |it| !base.is_member && it.callee == Some(base.declared_at))
    }

    pub(super) fn comes_too_late(&self, variant: &Variant, offset: usize) -> bool {
        let follows = |function: &Symbol| {
            variant.condition.iter().all(|it| function.extent.end <= it.0.pragma.start)
        };
        let mut early = self.calls_before(variant).peekable();
        early.peek().is_some()
            && self
                .bindings
                .symbols
                .function_around(offset)
                .is_some_and(|own| follows(own) && early.any(|call| own.extent.covers(call.extent)))
    }

    /// For each base function, its variants that may be chosen, best first.
    fn choices_in(&self, context: &Context) -> Vec<Choice> {
        let mut by_base: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, variant) in self.variants.functions.iter().enumerate() {
            if !self.comes_too_late(variant, context.offset) {
                by_base.entry(variant.base.declared_at).or_default().push(index);
            }
        }
        let choices = by_base.values().flat_map(|indices| {
            let conditions = indices.iter().map(|&it| &self.variants.functions[it].condition[..]);
            let may_be_void =
                |at: usize| self.variants.functions[indices[at]].pairing == Pairing::IfRedeclared;
            let ranked =
                self.matches(&conditions.collect::<Vec<&Condition>>(), context, &may_be_void);
            ranked
                .into_iter()
                .map(|(found, at)| Choice { variant: indices[at], devices: found.devices })
        });
        choices.collect()
    }

    /// Writes, at the last directive that a variant depends on, what Clang is to find for it.
    pub(in crate::lower) fn declare_variant(&mut self, step: Step) -> Outcome {
        for index in 0..self.variants.functions.len() {
            let variant = &self.variants.functions[index];
            if variant.condition.iter().map(|(it, _)| it.index).max() != Some(step.construct.index)
            {
                continue;
            }
            let (caller, test) = (self.caller_of_instance(variant), self.test_function(variant)?);
            let mut write = |[before, after]: [String; 2]| {
                self.out.write(before);
                let (position, name) = (self.out.position(), self.out.fresh("variant"));
                self.out.write(format_args!("{name}{after}"));
                position
            };
            let positions = (caller.map(&mut write), test.map(|both| both.map(write)));
            let variant = &mut self.variants.functions[index];
            (variant.caller_at, variant.test_at) = positions;
        }
        Ok(())
    }

    /// What stands before and after the name in a template that calls a variant such as `fast<2 * N>`.
    fn caller_of_instance(&self, variant: &Variant) -> Option<[String; 2]> {
        let (instance, base) = (variant.instance?, variant.base);
        let own = self.template_head(base).map(|it| self.tokens(it).to_string());
        let head = own.as_ref().and_then(|it| it.strip_suffix('>'));
        let head = head.map_or("template <".to_owned(), |it| format!("{it},"));
        let linkage = if base.is_member { "" } else { "extern \"C++\"" };
        let qualifier = self.qualifier_of(base);
        let call = format!("{instance}(((__Types (*)())0)()...)");
        Some([
            format!("{linkage} {head} class... __Types> auto"),
            format!("() {qualifier} -> __decltype({call});"),
        ])
    }

    fn qualifier_of(&self, function: &Symbol) -> &'static str {
        if self.has_this(function) && function.signature.contains(") const") { "const" } else { "" }
    }

    fn has_this(&self, function: &Symbol) -> bool {
        let mut specifiers =
            self.source.tokens_of(Extent::new(function.extent.start, function.name_at));
        function.is_member && !specifiers.any(|it| self.source.spelling(it) == "static")
    }

    /// Likewise for the function that tests a variant's conditions. It has the base function's
    /// parameters if they name one, or may name a member. The second form returns its result in memory,
    /// so that it is passed its arguments as a base function is that does so.
    fn test_function(&self, variant: &Variant) -> Outcome<Option<[[String; 2]; 2]>> {
        let Test::Code(test) = self.dynamic_test(&variant.condition) else { return Ok(None) };
        let (construct, clause) = variant.condition[variant.condition.len() - 1];
        if variant.base.is_local && !variant.base.is_member {
            let message = "a variant that is declared in a block needs a constant condition";
            return Err(self.error(construct, clause.span, message).into());
        }
        let (mut head, mut parameters) = (Code::new(""), Code::new("(void)"));
        let has_this = self.has_this(variant.base);
        let (storage, qualifier) =
            (if has_this { "" } else { "static" }, self.qualifier_of(variant.base));
        if has_this || self.tests_parameters(variant) {
            head = self.template_head(variant.base).map_or(head, |it| self.tokens(it));
            parameters = self.parameter_list(variant.base).map_or(parameters, |it| self.tokens(it));
        }
        let (holds, large) = (test.choose(1, 0), "__ferry_large_result");
        let forms = [
            ("int", format!("return {holds};")),
            (large, format!("{large} __result = {{{{{holds}}}}}; return __result;")),
        ];
        Ok(Some(forms.map(|(result, body)| {
            let before = format!("{head} {storage} __inline__ {result}");
            [before, format!("{parameters} {qualifier} {{ {body} }}")]
        })))
    }

    /// Whether a condition may name a parameter of the base function or of its template.
    pub(super) fn tests_parameters(&self, variant: &Variant) -> bool {
        let words = |extent| {
            let tokens = self.source.lex(extent).into_iter();
            tokens.filter(|it| it.kind == TokenKind::Word).map(|it| self.source.text(it.extent))
        };
        let mut parameters: Vec<_> =
            self.template_head(variant.base).into_iter().flat_map(words).collect();
        parameters.extend(variant.base.parameters.iter().map(|name| name.into()));
        let traits = variant.condition.iter().flat_map(|(construct, clause)| {
            let spans = clause.selector().iter().flat_map(|it| &it.properties);
            spans.map(|span| construct.locate(*span))
        });
        !variant.is_of_range() && traits.flat_map(words).any(|word| parameters.contains(&word))
    }

    /// `template <...>`, before a function.
    fn template_head(&self, function: &Symbol) -> Option<Extent> {
        let last = function.last_template_parameter?;
        let (first, close) =
            (self.source.token_at(function.extent.start), self.source.token_at(last));
        Some(self.source.extent_of(first..close + 1))
    }

    fn parameter_list(&self, function: &Symbol) -> Option<Extent> {
        let source = self.source;
        let name = source.token_at(function.name_at);
        let skipped = if function.name == "operator()" { 3 } else { 1 };
        let mut rest = name + skipped..source.token_at(function.extent.end);
        let open = rest.find(|&token| source.spelling(token) == "(")?;
        Some(source.extent_of(open..source.partner(open)? + 1))
    }
}
