//! The calls whose variant is chosen in the source, and not by the import: those of `constexpr` functions.

use super::declarations::Variant;
use super::{Condition, Context};
use crate::binding::{Call, Symbol};
use crate::emit::Code;
use crate::lower::Lowering;
use crate::lower::target::Test;
use crate::syntax::Extent;
use crate::variants::Devices;

impl<'a> Lowering<'a> {
    /// The replacements that variants make in `extent`.
    pub(in crate::lower) fn variant_edits(&self, extent: Extent) -> Vec<(Extent, String)> {
        if self.variants.functions.is_empty() {
            return Vec::new();
        }
        let calls = &self.bindings.symbols.calls;
        let first = calls.partition_point(|call| call.extent.start < extent.start);
        let calls = calls[first..].iter().take_while(|call| call.extent.start < extent.end);
        let calls = calls.filter_map(|call| self.variant_call(call, extent));
        let calls = calls.chain(self.indirect_calls(extent));
        calls.chain(self.constant_uses(extent)).chain(self.function_markers(extent)).collect()
    }

    /// Clang would make direct calls of these, and those alone take variants.
    fn indirect_calls(&self, extent: Extent) -> impl Iterator<Item = (Extent, String)> {
        let callees = self.bindings.symbols.constant_callees.iter();
        callees.filter(move |it| extent.covers(**it) && **it != extent).map(|&callee| {
            let pointer = self.tokens(callee);
            (callee, format!("((__typeof__(*{pointer}) *[]){{{pointer}}})[0]"))
        })
    }

    /// The variants of the function that a call names.
    fn variants_of(&self, call: &Call) -> Vec<&Variant<'a>> {
        let name = self.source.text(call.name);
        let applies = |variant: &&Variant| {
            call.callee.map_or(variant.base.name == name, |it| it == variant.base.declared_at)
                && variant.function.declared_at < call.extent.start
                && !self.comes_too_late(variant, call.extent.start)
        };
        self.variants.functions.iter().filter(applies).collect()
    }

    fn variant_call(&self, call: &Call, within: Extent) -> Option<(Extent, String)> {
        let is_dispatched = self.variants.dispatched_end == Some(call.extent.end);
        let copied =
            self.copied_callee(call).filter(|_| !is_dispatched && within.covers(call.extent))?;
        let class = self.class_at(call.name, call.site)?;
        let variants = self.variants_of(call);
        let conditions: Vec<&Condition> = variants.iter().map(|it| &it.condition[..]).collect();
        let ranked =
            self.rank(&conditions, &Context { devices: class, ..self.context(call.extent.start) });
        // A condition's names may mean something else here, so the import tests it.
        if ranked.iter().any(|(_, at)| matches!(self.dynamic_test(conditions[*at]), Test::Code(_)))
        {
            return None;
        }
        let name = self.name_in_class(copied, class);
        if ranked.is_empty() {
            return Some((call.name, name));
        }
        let base = Code::call(self.renamed_callee(call, &name), self.call_arguments(call));
        let code = ranked.iter().rfold(base, |rest, (test, at)| {
            let mut arguments = self.call_arguments(call);
            let Symbol { parameters, defaults, .. } = variants[*at].base;
            let given = (arguments.len() + defaults.len()).saturating_sub(parameters.len());
            arguments.extend(defaults.iter().skip(given).map(|value| self.tokens(*value)));
            test.choose(Code::call(self.callee(call, variants[*at], class), arguments), rest)
        });
        Some((call.extent, code.to_string()))
    }

    fn call_arguments(&self, call: &Call) -> Vec<Code> {
        call.arguments.iter().map(|argument| self.tokens(*argument)).collect()
    }

    /// What stands before a call's parentheses, with another name.
    fn renamed_callee(&self, call: &Call, name: &str) -> Code {
        let object = self.tokens(Extent::new(call.extent.start, call.name.start));
        let arguments = self.tokens(Extent::new(call.name.end, call.parenthesis));
        Code::new(format_args!("{object} {name}{arguments}"))
    }

    /// What stands before a call's parentheses, for a variant.
    fn callee(&self, call: &Call, variant: &Variant, class: Devices) -> Code {
        let function = variant.function;
        let name = self.name_in_class(function, class);
        let arguments = match variant.instance.and_then(|it| it.split_once('<')) {
            None => self.tokens(Extent::new(call.name.end, call.parenthesis)),
            Some((_, rest)) => Code::new(format_args!("<{rest}")),
        };
        Code::new(match () {
            _ if function.is_member => {
                let object = self.tokens(Extent::new(call.extent.start, call.name.start));
                format!("{object} {name}{arguments}")
            }
            _ if self.is_cxx() && !function.is_local => {
                format!(" {}{name}{arguments}", function.qualifier)
            }
            _ => name,
        })
    }
}
