//! The calls whose variant is chosen in the source, and not by the import: that of a `dispatch`
//! construct, whose arguments change, and those of `constexpr` functions.

use super::declarations::Variant;
use super::dispatch::Dispatch;
use super::{Condition, Context};
use crate::binding::{Call, Symbol};
use crate::emit::Code;
use crate::lower::Lowering;
use crate::lower::target::Test;
use crate::syntax::Extent;
use crate::variants::Devices;
use ferry_directive::DirectiveKind;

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
        calls.chain(self.constant_uses(extent)).chain(self.lambda_markers(extent)).collect()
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
    pub(super) fn variants_of(&self, call: &Call) -> Vec<&Variant<'a>> {
        let name = self.source.text(call.name);
        let applies = |variant: &&Variant| {
            call.callee.map_or(variant.base.name == name, |it| it == variant.base.declared_at)
                && variant.function.declared_at < call.extent.start
                && !self.is_inside_extension(variant, call.extent.start)
        };
        self.variants.functions.iter().filter(applies).collect()
    }

    pub(super) fn is_inside_extension(&self, variant: &Variant, offset: usize) -> bool {
        let mut symbols = self.bindings.symbols.all().iter();
        variant.extends_base()
            && symbols.any(|it| {
                it.declared_at == variant.function.declared_at && it.extent.contains(offset)
            })
    }

    fn variant_call(&self, call: &Call, within: Extent) -> Option<(Extent, String)> {
        let dispatch = self.variants.dispatch.as_ref().filter(|it| it.call == call.extent);
        let copied = self.copied_callee(call).filter(|_| dispatch.is_none());
        let class = copied.and_then(|_| self.class_at(call.name, call.site));
        if (dispatch.is_none() && class.is_none()) || !within.covers(call.extent) {
            return None;
        }
        let variants = self.variants_of(call);
        let conditions: Vec<&Condition> = variants.iter().map(|it| &it.condition[..]).collect();
        let context = self.context(call.extent.start);
        let mut context = Context { devices: class.unwrap_or(context.devices), ..context };
        let plain = self.rank(&conditions, &context);
        let name =
            copied.map_or(self.source.text(call.name).into(), |it| self.name_in_class(it, class));
        let chain = |ranked: &[(Test, usize)], dispatch: Option<&Dispatch>| {
            let base = Code::call(self.renamed_callee(call, &name), self.call_arguments(call));
            ranked.iter().rfold(base, |rest, (test, at)| {
                let mut arguments = self.call_arguments(call);
                let Symbol { parameters, defaults, .. } = variants[*at].base;
                let given = (arguments.len() + defaults.len()).saturating_sub(parameters.len());
                arguments.extend(defaults.iter().skip(given).map(|value| self.tokens(*value)));
                if let Some(dispatch) = dispatch {
                    self.adjust_arguments(dispatch, call, variants[*at], &mut arguments);
                }
                test.choose(Code::call(self.callee(call, variants[*at], class), arguments), rest)
            })
        };
        let code = match dispatch {
            Some(dispatch) => {
                context.constructs.push(DirectiveKind::Dispatch);
                let dispatched = chain(&self.rank(&conditions, &context), Some(dispatch));
                dispatch.no_context.choose(chain(&[], None), dispatched)
            }
            None if plain.is_empty() => return Some((call.name, name)),
            None => chain(&plain, None),
        };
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
    fn callee(&self, call: &Call, variant: &Variant, class: Option<Devices>) -> Code {
        let Variant { function, template_arguments, .. } = variant;
        let name = self.name_in_class(function, class);
        let arguments = match template_arguments.is_empty() {
            true => self.tokens(Extent::new(call.name.end, call.parenthesis)),
            false => Code::new(template_arguments),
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
