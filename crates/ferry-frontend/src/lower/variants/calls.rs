//! `declare variant`: a call of a base function is rewritten to call the variant that fits.

use super::dispatch::Dispatch;
use super::{Condition, selector};
use crate::binding::{Call, Symbol};
use crate::emit::Code;
use crate::lower::Lowering;
use crate::lower::target::Test;
use crate::syntax::{Construct, Extent};
use crate::variants::{Devices, VARIANT_INFIX};
use crate::{Options, Outcome};
use ferry_directive::{Argument, Clause, ClauseKind, Directive, DirectiveKind};
use std::collections::HashMap;

#[derive(Default)]
pub(in crate::lower) struct Variants<'a> {
    functions: Vec<Variant<'a>>,
    /// Each `begin declare variant` range, with its `match` clause.
    ranges: Vec<(Extent, (&'a Construct, &'a Clause))>,
    /// The choices that the host has made for metadirectives, by the index of the construct.
    pub(super) chosen: HashMap<usize, Option<&'a Directive>>,
    pub(super) dispatch: Option<Dispatch>,
}

pub(super) struct Variant<'a> {
    pub base: &'a Symbol,
    function: &'a Symbol,
    /// Those that the directive wrote after the name, with their brackets.
    template_arguments: &'a str,
    pub condition: Vec<(&'a Construct, &'a Clause)>,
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

    pub(super) fn of(&self, call: &Call, name: &str) -> Vec<&Variant<'a>> {
        let is_called = |base: &Symbol| {
            call.callee.map_or(base.name == name, |callee| callee == base.declared_at)
        };
        let applies = |variant: &&Variant| {
            let is_declared = variant.function.declared_at < call.extent.start;
            is_declared && is_called(variant.base)
        };
        self.functions.iter().filter(applies).collect()
    }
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
                    match self.declared_variant(clause) {
                        Ok(variant) => self.variants.functions.push(variant),
                        Err(error) => self.report(*error),
                    }
                }
                _ => {}
            }
        }
        for function in self.bindings.symbols.all() {
            let Some((name, _)) = function.name.split_once(VARIANT_INFIX) else { continue };
            let is_base =
                |it: &&Symbol| it.name == name && plain_signature(it) == plain_signature(function);
            let bases = self.bindings.symbols.all().iter().filter(is_base);
            let Some(base) = bases.max_by_key(|it| it.qualifier == function.qualifier) else {
                let error = self.source.error(
                    function.name_at,
                    format!("no base function `{name}` has this variant's type"),
                );
                self.report(error.help("declare one before `begin declare variant`"));
                continue;
            };
            let condition = self.variants.ranges_at(function.name_at).collect();
            self.variants.functions.push(Variant {
                base,
                function,
                template_arguments: "",
                condition,
            });
        }
    }

    fn declared_variant(
        &self,
        (construct, clause): (&'a Construct, &'a Clause),
    ) -> Outcome<Variant<'a>> {
        let (directive, symbols) = (&construct.directive, &self.bindings.symbols);
        let mut following = self.source.token_at(construct.pragma.end)..self.source.tokens.len();
        let end = following.find(|&token| matches!(self.source.spelling(token), ";" | "{" | "}"));
        let declaration = Extent::new(
            construct.pragma.end,
            end.map_or(0, |end| self.source.tokens[end].extent.end),
        );
        let base =
            symbols.all().iter().find(|it| it.is_function && declaration.contains(it.name_at));
        let message = "`declare variant` must come just before the declaration of a function";
        let base = base.ok_or_else(|| self.error(construct, directive.name, message))?;

        let span =
            if let Argument::Name(span) = directive.argument { span } else { directive.name };
        let written = span.of(&construct.text);
        let mut named = symbols.look_up(written, construct.pragma.start);
        named.retain(|it| it.is_function);
        if named.is_empty() {
            return Err(self
                .error(construct, span, format!("no function `{written}` is declared before this"))
                .into());
        }
        let may_differ = |it: &Symbol| {
            directive.clause(ClauseKind::AppendArgs).is_some()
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
        let template_arguments = written.find('<').map_or("", |start| &written[start..]);
        Ok(Variant { base, function, template_arguments, condition: vec![(construct, clause)] })
    }

    /// The replacements for the calls in `extent` that have variants.
    pub(in crate::lower) fn variant_calls(&self, extent: Extent) -> Vec<(Extent, String)> {
        let calls =
            if self.variants.functions.is_empty() { &[][..] } else { &self.bindings.symbols.calls };
        let first = calls.partition_point(|call| call.extent.start < extent.start);
        let calls = calls[first..].iter().take_while(|call| call.extent.start < extent.end);
        calls.filter_map(|call| self.variant_call(call, extent)).collect()
    }

    fn variant_call(&self, call: &Call, within: Extent) -> Option<(Extent, String)> {
        let mut variants = self.variants.of(call, &self.source.text(call.name));
        // A variant that calls its base function means that one.
        variants.retain(|it| {
            it.function.name.contains(VARIANT_INFIX) || !self.is_inside(it.function, call)
        });
        if variants.is_empty() || !within.covers(call.name) {
            return None;
        }
        let conditions: Vec<&Condition> =
            variants.iter().map(|variant| &variant.condition[..]).collect();
        let mut context = self.context(call.extent.start);
        let plain = self.rank(&conditions, &context);
        let dispatch =
            self.variants.dispatch.as_ref().filter(|dispatch| dispatch.call == call.extent);
        let callee = |variant: Option<&Variant>| self.callee(call, variant);
        if !within.covers(call.extent) {
            // An argument holds a directive, so only the name can change.
            let named = plain.iter().rfold(callee(None), |rest, (test, at)| {
                test.choose(callee(Some(variants[*at])), rest)
            });
            return Some((Extent::new(call.extent.start, call.parenthesis), named.to_string()));
        }
        let chain = |ranked: &[(Test, usize)], dispatch: Option<&Dispatch>| {
            let base = Code::call(callee(None), self.call_arguments(call));
            ranked.iter().rfold(base, |rest, (test, at)| {
                let mut arguments = self.call_arguments(call);
                let Symbol { parameters, defaults, .. } = variants[*at].base;
                let given = (arguments.len() + defaults.len()).saturating_sub(parameters.len());
                arguments.extend(defaults.iter().skip(given).map(|value| self.tokens(*value)));
                if let Some(dispatch) = dispatch {
                    self.adjust_arguments(dispatch, call, variants[*at], &mut arguments);
                }
                test.choose(Code::call(callee(Some(variants[*at])), arguments), rest)
            })
        };
        let code = match dispatch {
            Some(dispatch) => {
                context.constructs.push(DirectiveKind::Dispatch);
                let dispatched = chain(&self.rank(&conditions, &context), Some(dispatch));
                let chosen = dispatch.no_context.choose(chain(&plain, None), dispatched);
                dispatch.no_variants.choose(chain(&[], None), chosen)
            }
            None if plain.is_empty() => return None,
            None => chain(&plain, None),
        };
        Some((call.extent, code.to_string()))
    }

    fn is_inside(&self, function: &Symbol, call: &Call) -> bool {
        let mut declarations =
            self.bindings.symbols.all().iter().filter(|it| it.declared_at == function.declared_at);
        declarations.any(|declaration| declaration.extent.covers(call.extent))
    }

    fn call_arguments(&self, call: &Call) -> Vec<Code> {
        call.arguments.iter().map(|argument| self.tokens(*argument)).collect()
    }

    /// What stands before a call's parentheses, for a variant or else for the base function.
    fn callee(&self, call: &Call, variant: Option<&Variant>) -> Code {
        let object = self.tokens(Extent::new(call.extent.start, call.name.start));
        let own_arguments = self.tokens(Extent::new(call.name.end, call.parenthesis)).to_string();
        let Some(Variant { function, template_arguments, .. }) = variant else {
            return Code::new(format_args!(
                "{object} {}{own_arguments}",
                self.source.text(call.name)
            ));
        };
        let arguments =
            if template_arguments.is_empty() { &own_arguments } else { *template_arguments };
        let name = &function.name;
        Code::new(match () {
            _ if function.is_member => format!("{object} {name}{arguments}"),
            _ if self.is_cxx() && !function.is_local => {
                format!(" {}{arguments}", function.full_name())
            }
            _ => name.clone(),
        })
    }
}
