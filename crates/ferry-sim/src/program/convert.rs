//! The `cvt` instruction.

use super::Flow;
use super::decoder::{Decoder, Result};
use super::float::{double, single};
use super::integer::{clamp, wide};
use super::rounding::{Format, Style};
use crate::lanes::{Lanewise, scalar, vector};
use crate::ptx::{Kind, Operand, Type};

const INT: Type = Type::new(Kind::Signed, 32);

type ToIntegral = fn(f64) -> f64;

impl<'a> Decoder<'a, '_> {
    pub fn convert(&mut self, operands: &[Operand<'a>]) -> Result {
        let (result, source) = (self.r#type()?, self.r#type()?);
        let style = self.style();
        let truncates = self.has("rzi");
        let integral = self.modifier(|name| match name {
            "rni" => Some(f64::round_ties_even as ToIntegral),
            "rmi" => Some(f64::floor),
            "rpi" => Some(f64::ceil),
            _ => None,
        });
        let integral = if truncates { Some(f64::trunc as ToIntegral) } else { integral };
        let (to, from) = self.operands(operands, &vec![source; 1 + usize::from(result.pair)])?;
        let how = match (Format::of(result), Format::of(source), integral) {
            (None, None, None) if style.saturate => {
                scalar(move |a, _, _| clamp(wide(source, a), result))
            }
            (None, None, None)
                if source.bits >= result.bits && self.has_width(&operands[0], result.bits) =>
            {
                self.copy(to, from[0].0);
                return Ok(());
            }
            (None, None, None) if source.bits > result.bits || source == result => {
                self.extract(to, from[0].0, 0, result);
                return Ok(());
            }
            (None, None, None) if source.kind == result.kind || result.bits == 64 => {
                self.extract(to, from[0].0, 0, source);
                return Ok(());
            }
            (None, None, None) => {
                let how = scalar(move |a, _, _| result.extend(source.extend(a)));
                self.compute(to, &from, Flow::Move(1), how);
                return Ok(());
            }
            (Some(format), None, None) => from_integer(format, source, style),
            (None, Some(Format::Single), _) if truncates && result == INT => {
                vector(|a, _, _| single::read(a) as i32 as u64)
            }
            (None, Some(Format::Double), _) if truncates && result == INT => vector(|a, _, _| {
                (if double::read(a).is_nan() { i32::MIN } else { double::read(a) as i32 }) as u64
            }),
            (None, Some(format), Some(integral)) => to_integer(result, format, integral, style),
            (Some(new), Some(old), _) => between_floats(new, old, result.pair, integral, style),
            _ => return self.unknown(),
        };
        self.compute(to, &from, Flow::Mix, how);
        Ok(())
    }
}

fn from_integer(format: Format, source: Type, style: Style) -> Lanewise {
    match (format, source.bits, source.is_signed()) {
        _ if style.saturate => scalar(move |a, _, _| format.write(wide(source, a) as f64, style)),
        (Format::Single, 32, true) if style.is_plain() => {
            vector(|a, _, _| single::write(a as i32 as f32))
        }
        (Format::Double, 32, true) => vector(|a, _, _| double::write((a as i32).into())),
        (_, ..=32, _) => scalar(move |a, _, _| format.write(source.extend(a) as i64 as f64, style)),
        (Format::Double, _, true) if style.is_plain() => {
            scalar(|a, _, _| double::write(a as i64 as f64))
        }
        (Format::Double, _, false) if style.is_plain() => scalar(|a, _, _| double::write(a as f64)),
        _ => scalar(move |a, _, _| format.write_integer(wide(source, a), style.round)),
    }
}

fn to_integer(result: Type, format: Format, integral: ToIntegral, style: Style) -> Lanewise {
    let top_bit = result.extend(1 << (result.bits - 1));
    let for_nan = if format == Format::Double || result.bits == 64 { top_bit } else { 0 };
    let flush = style.flush && format == Format::Single;
    scalar(move |a, _, _| match integral(format.read(a, flush)) {
        value if value.is_nan() => for_nan,
        value if value < 0.0 => clamp((value as i64).into(), result),
        value => clamp((value as u64).into(), result),
    })
}

fn between_floats(
    new: Format,
    old: Format,
    pair: bool,
    integral: Option<ToIntegral>,
    style: Style,
) -> Lanewise {
    let plain = style.is_plain() && integral.is_none();
    let only_saturates = style.saturate && !style.flush && integral.is_none();
    // `.ftz` applies to single precision alone.
    let flush_source = style.flush && old == Format::Single;
    let style = Style { flush: style.flush && new == Format::Single, ..style };
    let integral = integral.unwrap_or(|value| value);
    let one = move |word| new.write(integral(old.read(word, flush_source)), style);
    match (new, old) {
        (Format::Double, Format::Single) if plain => {
            vector(|a, _, _| double::write(single::read(a).into()))
        }
        (Format::Single, Format::Double) if plain => {
            vector(|a, _, _| single::write(double::read(a) as f32))
        }
        (Format::Single, Format::Single) if only_saturates => vector(|a, _, _| {
            single::write(if single::read(a) > 0.0 { single::read(a).min(1.0) } else { 0.0 })
        }),
        _ if pair => scalar(move |a, b, _| one(a) << 16 | one(b)),
        _ => scalar(move |a, _, _| one(a)),
    }
}
