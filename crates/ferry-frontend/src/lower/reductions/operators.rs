//! What a reduction's identifier means for a type: its initial value and its combiner.

use super::Reduced;
use super::declared::{Declaration, function_suffix};
use crate::Outcome;
use crate::binding::{Type, TypeKind};
use crate::emit::{Code, call};
use crate::lower::Lowering;
use crate::syntax::Construct;
use ferry_builder::region::{ReduceOperator, ReduceType};
use ferry_directive::{Clause, Item, ReductionOperator};

pub(super) enum Method {
    /// One of OpenMP's own, on a type that is known to be arithmetic.
    BuiltIn { operator: ReduceOperator, kind: ReduceType, initial: String },
    /// Overloaded functions, of the support header or of `declare reduction` directives.
    Overloaded { qualifier: String, suffix: String, operator: ReduceOperator, may_be_of_base: bool },
    /// A `declare reduction` in a block, where no function can be defined.
    Expanded(Declaration),
}

/// The argument by which lookup finds the overloads of the global namespace from any other.
const TAG: &str = "(struct __ferry_reduction *)0";

fn marker_operator(operator: ReductionOperator) -> ReduceOperator {
    match operator {
        ReductionOperator::Add | ReductionOperator::Subtract => ReduceOperator::Add,
        ReductionOperator::Multiply => ReduceOperator::Multiply,
        ReductionOperator::BitAnd => ReduceOperator::And,
        ReductionOperator::BitOr => ReduceOperator::Or,
        ReductionOperator::BitXor => ReduceOperator::Xor,
        ReductionOperator::And => ReduceOperator::LogicalAnd,
        ReductionOperator::Or => ReduceOperator::LogicalOr,
        ReductionOperator::Min => ReduceOperator::Min,
        ReductionOperator::Max => ReduceOperator::Max,
        ReductionOperator::Named(_) => ReduceOperator::Custom,
    }
}

fn applies(operator: ReduceOperator, ty: &Type) -> bool {
    use ReduceOperator::*;
    match operator {
        Custom => false,
        Add | Multiply | LogicalAnd | LogicalOr => ty.is_arithmetic(),
        And | Or | Xor => ty.is_integer(),
        Min | Max => ty.is_scalar() && ty.kind != TypeKind::Complex,
    }
}

/// The largest or least finite value.
fn extreme(ty: &Type, is_largest: bool) -> String {
    let sign = if is_largest { "" } else { "-" };
    let bits = 8 * ty.size.unwrap_or(8);
    match (&ty.kind, bits) {
        (TypeKind::Floating, 32) => format!("{sign}0x1.fffffep127f"),
        (TypeKind::Floating, 64) => format!("{sign}0x1.fffffffffffffp1023"),
        (TypeKind::Floating, _) => format!("{sign}__builtin_infl()"),
        (TypeKind::Integer { signed: true }, _) => {
            let one = if bits > 64 { "(unsigned __int128)1" } else { "1ull" };
            format!("({one} << {}) - {}", bits - 1, u8::from(is_largest))
        }
        _ => if is_largest { "-1" } else { "0" }.to_owned(),
    }
}

fn built_in(operator: ReduceOperator, ty: &Type) -> Method {
    use ReduceOperator::*;
    let initial = match operator {
        Multiply | LogicalAnd => "1".to_owned(),
        And => "-1".to_owned(),
        Min | Max => extreme(ty, operator == Min),
        _ => "0".to_owned(),
    };
    let kind = match ty.kind {
        TypeKind::Integer { signed: true } => ReduceType::Signed,
        TypeKind::Integer { signed: false } => ReduceType::Unsigned,
        TypeKind::Floating => ReduceType::Floating,
        _ => ReduceType::Bytes,
    };
    Method::BuiltIn { operator, kind, initial }
}

impl Lowering<'_> {
    pub(super) fn reduction_method(
        &self,
        construct: &Construct,
        clause: &Clause,
        item: &Item,
        ty: &Type,
    ) -> Outcome<Method> {
        let written = clause.operator().unwrap_or(ReductionOperator::Add);
        let operator = marker_operator(written);
        let (qualifier, suffix) = function_suffix(construct, written);
        let visible = self.visible_reductions(construct, &suffix);
        let exact = visible
            .iter()
            .rfind(|it| self.declared_type(it).is_some_and(|it| it.spelling == ty.spelling));
        let may_convert = self.is_cxx() && (ty.kind == TypeKind::Record || ty.is_dependent());
        let is_inexact = exact.is_none() && ty.kind == TypeKind::Record;
        let may_be_of_base = is_inexact && operator == ReduceOperator::Custom;
        // The overloads of a class would hide those of OpenMP's own operators.
        let qualifier = if is_inexact && !may_be_of_base { " ::".to_owned() } else { qualifier };
        let overloaded =
            || Method::Overloaded { qualifier, suffix: suffix.clone(), operator, may_be_of_base };
        match exact {
            Some(declaration) if declaration.is_local => return Ok(Method::Expanded(*declaration)),
            Some(_) => return Ok(overloaded()),
            None if applies(operator, ty) => return Ok(built_in(operator, ty)),
            None => {}
        }
        let is_generic = |it: &Declaration| self.declared_type(it).is_none_or(Type::is_dependent);
        let is_candidate = |it: &&Declaration| may_convert || is_generic(it);
        let (local, others): (Vec<Declaration>, Vec<_>) =
            visible.iter().filter(is_candidate).partition(|it| it.is_local);
        match (&local[..], operator) {
            ([only], ReduceOperator::Custom) if others.is_empty() => Ok(Method::Expanded(*only)),
            _ if !others.is_empty() || (may_convert && operator != ReduceOperator::Custom) => {
                Ok(overloaded())
            }
            _ => {
                let name = written.spelling(&construct.text);
                let message =
                    format!("no `{name}` reduction is declared for the type `{}`", ty.spelling);
                let error = self.error(construct, item.span, message);
                Err(error.help("add a `declare reduction` directive for it").into())
            }
        }
    }

    /// The value that a copy of the element at `original` starts with.
    pub(in crate::lower) fn initial_value(&mut self, item: &Reduced, original: &Code) -> Code {
        match &item.method {
            Method::BuiltIn { initial, .. } => {
                Code::new(format_args!("({initial})")).cast(&item.element)
            }
            Method::Overloaded { qualifier, suffix, may_be_of_base, .. } => {
                let value =
                    call!(format_args!("{qualifier}__ferry_initial_{suffix}"), TAG, original);
                if *may_be_of_base {
                    call!(Code::template("widen", [item.element.clone()]).scoped("from"), value)
                } else {
                    value
                }
            }
            Method::Expanded(declaration) => {
                let statements = self.initializer_statements(declaration, &item.element, original);
                Code::new(format_args!("__extension__({{ {statements} omp_priv; }})"))
            }
        }
    }

    /// Writes a statement that combines the element at `input` into that at `out`.
    pub(in crate::lower) fn combine(&mut self, item: &Reduced, out: &Code, input: &Code) {
        let statement = match &item.method {
            Method::BuiltIn { operator, .. } => {
                let (out, input) = (out.dereference(), input.dereference());
                let with = |operator| out.binary(operator, &input);
                let value = match operator {
                    ReduceOperator::Multiply => with("*"),
                    ReduceOperator::And => with("&"),
                    ReduceOperator::Or => with("|"),
                    ReduceOperator::Xor => with("^"),
                    ReduceOperator::LogicalAnd => with("&&"),
                    ReduceOperator::LogicalOr => with("||"),
                    ReduceOperator::Min => with(">").choose(&input, &out),
                    ReduceOperator::Max => with("<").choose(&input, &out),
                    ReduceOperator::Add | ReduceOperator::Custom => with("+"),
                };
                out.assign(value.cast(&item.element))
            }
            Method::Overloaded { qualifier, suffix, .. } => {
                call!(format_args!("{qualifier}__ferry_combine_{suffix}"), TAG, out, input)
            }
            Method::Expanded(declaration) => self.combiner_expression(declaration, out, input),
        };
        self.out.statement(statement);
    }

    /// The `operator` and `type` operands of the marker.
    pub(super) fn marker_operands(&self, item: &Reduced) -> (Code, Code) {
        let traits = Code::template("reduced", [item.element.clone()]);
        let custom = ReduceOperator::Custom as u8;
        match item.method {
            Method::BuiltIn { operator, kind, .. } => {
                (Code::new(operator as u8), Code::new(kind as u8))
            }
            _ if !self.is_cxx() => (Code::new(custom), Code::new(ReduceType::Bytes as u8)),
            Method::Overloaded { operator, .. } => {
                (traits.scoped("is_number").choose(operator as u8, custom), traits.scoped("kind"))
            }
            Method::Expanded(_) => (Code::new(custom), traits.scoped("kind")),
        }
    }
}
