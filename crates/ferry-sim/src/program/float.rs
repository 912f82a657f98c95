//! Floating-point instructions. Those that PTX calls approximate are computed to full precision,
//! except where it says what they lose.

use super::Flow;
use super::decoder::{Decoder, Result};
use super::rounding::{self, Format, NEAREST, Style};
use crate::lanes::{Lanewise, Scalar, scalar, truth, vector};
use crate::ptx::{Operand, Type};
use rustc_apfloat::Round;

impl<'a> Decoder<'a, '_> {
    pub fn float(&mut self, name: &str, operands: &[Operand<'a>]) -> Result {
        let of = self.r#type()?;
        let Some(format) = Format::of(of) else { return self.unknown() };
        let style = self.style();
        let is_approximate = self.one_of(&["approx", "full"]) == Some("approx");
        let count = match name {
            "fma" | "mad" => 3,
            "add" | "sub" | "mul" | "div" | "min" | "max" | "copysign" => 2,
            _ => 1,
        };
        let propagate_nan = self.has("NaN");
        let common = match format {
            Format::Single if style.flush && (Style { flush: false, ..style }).is_plain() => {
                flushing(name)
            }
            _ if !style.is_plain() || propagate_nan => None,
            Format::Single => single::common(name),
            Format::Double => double::common(name),
            _ => None,
        };
        let coarse = is_approximate.then(|| coarse(name, format, style)).flatten();
        let how = match coarse.map(scalar).or(common) {
            Some(how) => how,
            None if name == "testp" => self.classify(format)?,
            None => match general(name, format, style, propagate_nan) {
                Some(one) => scalar(for_each_half(of, one)),
                None => return self.unknown(),
            },
        };
        let (to, from) = self.operands(operands, &vec![of; count])?;
        self.compute(to, &from, Flow::Mix, how);
        Ok(())
    }

    pub fn style(&mut self) -> Style {
        Style {
            round: self.modifier(rounding::mode).unwrap_or(NEAREST),
            flush: self.has("ftz"),
            saturate: self.has("sat"),
            relu: self.has("relu"),
        }
    }

    fn classify(&mut self, format: Format) -> Result<Lanewise> {
        let test: fn(f64, bool) -> bool = match self.modifier(Some) {
            Some("finite") => |value, _| value.is_finite(),
            Some("infinite") => |value, _| value.is_infinite(),
            Some("number") => |value, _| !value.is_nan(),
            Some("notanumber") => |value, _| value.is_nan(),
            // PTX counts zero as normal.
            Some("normal") => |value, tiny| value.is_finite() && (!tiny || value == 0.0),
            Some("subnormal") => |value, tiny| tiny && value != 0.0,
            _ => return self.unknown(),
        };
        Ok(scalar(move |a, _, _| {
            truth(test(format.read(a, false), format.is_subnormal_or_zero(a)))
        }))
    }
}

/// The vector loops for one of the two formats that the host has too.
macro_rules! host_format {
    ($module:ident, $float:ty, $bits:ty, $only_nan:expr) => {
        pub mod $module {
            use super::*;

            #[inline(always)]
            pub fn read(word: u64) -> $float {
                <$float>::from_bits(word as $bits)
            }

            #[inline(always)]
            pub fn write(value: $float) -> u64 {
                u64::from(value.to_bits())
            }

            #[inline(always)]
            pub fn result(value: $float) -> u64 {
                Option::filter($only_nan, |_| value.is_nan()).unwrap_or(write(value))
            }

            /// If the operands are equal they may be zeros of both signs, which `tie` settles.
            #[inline(always)]
            fn pick(a: u64, b: u64, first: bool, tie: u64) -> u64 {
                let chosen = if first || read(b).is_nan() { a } else { b };
                if read(a) == read(b) { tie } else { result(read(chosen)) }
            }

            pub fn common(name: &str) -> Option<Lanewise> {
                Some(match name {
                    "add" => vector(|a, b, _| result(read(a) + read(b))),
                    "sub" => vector(|a, b, _| result(read(a) - read(b))),
                    "mul" => vector(|a, b, _| result(read(a) * read(b))),
                    "div" => vector(|a, b, _| result(read(a) / read(b))),
                    "fma" | "mad" => vector(|a, b, c| result(read(a).mul_add(read(b), read(c)))),
                    "neg" => vector(|a, _, _| result(-read(a))),
                    "abs" => vector(|a, _, _| result(read(a).abs())),
                    "rcp" => vector(|a, _, _| result(read(a).recip())),
                    "sqrt" => vector(|a, _, _| result(read(a).sqrt())),
                    "rsqrt" => vector(|a, _, _| result(read(a).sqrt().recip())),
                    "min" => vector(|a, b, _| pick(a, b, read(a) < read(b), a | b)),
                    "max" => vector(|a, b, _| pick(a, b, read(a) > read(b), a & b)),
                    _ => return None,
                })
            }
        }
    };
}

// In single precision the hardware gives one NaN, whatever the operands were.
host_format!(single, f32, u32, Some(0x7fff_ffff));
host_format!(double, f64, u64, None);

/// The arithmetic of a program that is built with fast math.
fn flushing(name: &str) -> Option<Lanewise> {
    let read = |word| single::read(Format::Single.flush(word, true));
    let write = |value| Format::Single.flush(single::result(value), true);
    Some(match name {
        "add" => vector(move |a, b, _| write(read(a) + read(b))),
        "sub" => vector(move |a, b, _| write(read(a) - read(b))),
        "mul" => vector(move |a, b, _| write(read(a) * read(b))),
        "fma" => vector(move |a, b, c| write(read(a).mul_add(read(b), read(c)))),
        _ => return None,
    })
}

/// The approximate instructions that lose more than their last bits.
fn coarse(name: &str, format: Format, style: Style) -> Option<Scalar> {
    const UPPER_HALF: u64 = 0xffff_ffff << 32;
    let exact = general(name, format, style, false)?;
    match (name, format) {
        ("rcp" | "rsqrt", Format::Double) if style.flush => {
            Some(Box::new(move |a, b, c| exact(a & UPPER_HALF, b, c) & UPPER_HALF))
        }
        // It multiplies by the reciprocal, which is zero if it would be subnormal.
        ("div", Format::Single) => Some(Box::new(move |a, b, c| {
            let divisor = single::read(b);
            let is_huge = divisor.abs() > f32::MIN_POSITIVE.recip();
            exact(a, if is_huge { single::write(divisor * f32::INFINITY) } else { b }, c)
        })),
        _ => None,
    }
}

/// The instruction `name` on one value of any format and style.
pub fn general(name: &str, format: Format, style: Style, propagate_nan: bool) -> Option<Scalar> {
    let Style { round, flush, .. } = style;
    // Adding this zero changes no value, and no zero's sign.
    let neutral = if round == Round::TowardNegative { 0.0 } else { -0.0 };
    let sign = format.sign();
    let operation: Box<dyn Fn(f64, f64, f64) -> f64 + Send + Sync> = match name {
        "neg" => return Some(Box::new(move |a, _, _| format.flush(a, flush) ^ sign)),
        "abs" => return Some(Box::new(move |a, _, _| format.flush(a, flush) & !sign)),
        "copysign" => return Some(Box::new(move |a, b, _| a & sign | b & !sign)),
        "add" => Box::new(move |a, b, _| format.multiply_add(a, 1.0, b, round)),
        "sub" => Box::new(move |a, b, _| format.multiply_add(a, 1.0, -b, round)),
        "mul" => Box::new(move |a, b, _| format.multiply_add(a, b, neutral, round)),
        "fma" | "mad" => Box::new(move |a, b, c| format.multiply_add(a, b, c, round)),
        "div" => Box::new(move |a, b, _| format.divide(a, b, round)),
        "rcp" if round == NEAREST => Box::new(|a, _, _| a.recip()),
        "rcp" => Box::new(move |a, _, _| format.divide(1.0, a, round)),
        "sqrt" => Box::new(move |a, _, _| format.square_root(a, round)),
        "rsqrt" => Box::new(|a, _, _| a.sqrt().recip()),
        "sin" => Box::new(|a, _, _| a.sin()),
        "cos" => Box::new(|a, _, _| a.cos()),
        "lg2" => Box::new(|a, _, _| a.log2()),
        "ex2" => Box::new(|a, _, _| a.exp2()),
        "tanh" => Box::new(|a, _, _| a.tanh()),
        "min" | "max" => {
            let lowest = name == "min";
            Box::new(move |a, b, _| match (a.is_nan(), b.is_nan()) {
                (false, false) if a.total_cmp(&b).is_lt() == lowest => a,
                (false, false) => b,
                _ if propagate_nan => f64::NAN,
                _ => a.min(b),
            })
        }
        _ => return None,
    };
    let read = move |word| format.read(word, flush);
    Some(Box::new(move |a, b, c| format.write(operation(read(a), read(b), read(c)), style)))
}

/// Applies `one` to both values of a pair, or to the only value of any other type.
pub fn for_each_half(of: Type, one: Scalar) -> Scalar {
    if !of.pair {
        return one;
    }
    Box::new(move |a, b, c| one(a >> 16, b >> 16, c >> 16) << 16 | one(a, b, c) & 0xffff)
}
