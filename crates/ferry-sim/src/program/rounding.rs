//! Floating-point arithmetic in every format and rounding mode of PTX, one value at a time.

use crate::ptx::{Kind, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Half,
    Brain,
    Single,
    Double,
}

/// The modifiers that shape a result.
#[derive(Clone, Copy)]
pub struct Style {
    pub round: Round,
    /// Subnormal numbers count as zero.
    pub flush: bool,
    /// The result is clamped to 0..=1.
    pub saturate: bool,
    /// A negative result becomes zero.
    pub relu: bool,
}

pub const NEAREST: Round = Round::NearestTiesToEven;

pub fn mode(name: &str) -> Option<Round> {
    Some(match name {
        "rn" => NEAREST,
        "rz" => Round::TowardZero,
        "rm" => Round::TowardNegative,
        "rp" => Round::TowardPositive,
        _ => return None,
    })
}

impl Style {
    pub const PLAIN: Self = Self { round: NEAREST, flush: false, saturate: false, relu: false };

    pub fn is_plain(self) -> bool {
        self.round == NEAREST && !self.flush && !self.saturate && !self.relu
    }
}

impl Format {
    pub fn of(of: Type) -> Option<Self> {
        match (of.kind, of.bits) {
            (Kind::BrainFloat, _) => Some(Self::Brain),
            (Kind::Float, 16) => Some(Self::Half),
            (Kind::Float, 32) => Some(Self::Single),
            (Kind::Float, _) => Some(Self::Double),
            _ => None,
        }
    }

    pub fn one(self) -> u64 {
        self.write(1.0, Style::PLAIN)
    }

    pub fn sign(self) -> u64 {
        match self {
            Self::Half | Self::Brain => 1 << 15,
            Self::Single => 1 << 31,
            Self::Double => 1 << 63,
        }
    }

    fn exponent(self) -> u64 {
        match self {
            Self::Half => 0x7c00,
            Self::Brain => 0x7f80,
            Self::Single => 0x7f80_0000,
            Self::Double => 0x7ff << 52,
        }
    }

    pub fn is_subnormal_or_zero(self, word: u64) -> bool {
        word & self.exponent() == 0
    }

    #[inline(always)]
    pub fn flush(self, word: u64, flush: bool) -> u64 {
        if flush && self.is_subnormal_or_zero(word) { word & self.sign() } else { word }
    }

    #[inline(always)]
    pub fn read(self, word: u64, flush: bool) -> f64 {
        let word = self.flush(word, flush);
        match self {
            Self::Half => {
                let wide: Double =
                    Half::from_bits((word & 0xffff).into()).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
            Self::Brain => f32::from_bits((word as u32) << 16).into(),
            Self::Single => f32::from_bits(word as u32).into(),
            Self::Double => f64::from_bits(word),
        }
    }

    #[inline(always)]
    pub fn write(self, mut value: f64, style: Style) -> u64 {
        if style.saturate {
            value = if value > 0.0 { value.min(1.0) } else { 0.0 };
        } else if style.relu && value <= 0.0 {
            value = 0.0;
        }
        let word = match self {
            Self::Double => value.to_bits(),
            _ if value.is_nan() => self.sign() - 1,
            Self::Single => to_single(value, style.round).to_bits().into(),
            Self::Half => narrow::<Half>(value, style.round),
            Self::Brain => narrow::<BFloat>(value, style.round),
        };
        self.flush(word, style.flush)
    }

    pub fn write_integer(self, value: i128, round: Round) -> u64 {
        let bits = match self {
            Self::Half => Half::from_i128_r(value, round).value.to_bits(),
            Self::Brain => BFloat::from_i128_r(value, round).value.to_bits(),
            Self::Single => Single::from_i128_r(value, round).value.to_bits(),
            Self::Double => Double::from_i128_r(value, round).value.to_bits(),
        };
        bits as u64
    }

    /// `a * b + c`, with enough precision that [`Format::write`] rounds it as if it were exact.
    #[inline(always)]
    pub fn multiply_add(self, a: f64, b: f64, c: f64, round: Round) -> f64 {
        if self == Self::Double {
            return hard(soft(a).mul_add_r(soft(b), soft(c), round).value);
        }
        // The product of two narrow values is exact, and so is the error of the sum.
        let product = a * b;
        let sum = product + c;
        let rest = sum - product;
        let error = (product - (sum - rest)) + (c - rest);
        match sum {
            0.0 if round == Round::TowardNegative => -(-product - c),
            // Rounding to odd keeps the knowledge that the sum was inexact.
            _ if sum.to_bits() & 1 == 0 && error > 0.0 => sum.next_up(),
            _ if sum.to_bits() & 1 == 0 && error < 0.0 => sum.next_down(),
            _ => sum,
        }
    }

    /// A narrow quotient that is inexact is also inexact in a double, so one rounding more is safe.
    pub fn divide(self, a: f64, b: f64, round: Round) -> f64 {
        if self == Self::Double { hard(soft(a).div_r(soft(b), round).value) } else { a / b }
    }

    pub fn square_root(self, a: f64, round: Round) -> f64 {
        let root = a.sqrt();
        if self != Self::Double || round == NEAREST {
            return root;
        }
        // Scaling keeps the residual from underflowing.
        let scale = if a < 1e-200 { 2f64.powi(300) } else { 1.0 };
        let excess = (root * scale).mul_add(root * scale, -a * scale * scale);
        match round {
            Round::TowardPositive if excess < 0.0 => root.next_up(),
            Round::TowardZero | Round::TowardNegative if excess > 0.0 => root.next_down(),
            _ => root,
        }
    }
}

fn to_single(value: f64, round: Round) -> f32 {
    let nearest = value as f32;
    let (above, below) = (f64::from(nearest) > value, f64::from(nearest) < value);
    match round {
        Round::TowardPositive if below => nearest.next_up(),
        Round::TowardNegative if above => nearest.next_down(),
        Round::TowardZero if above && value > 0.0 => nearest.next_down(),
        Round::TowardZero if below && value < 0.0 => nearest.next_up(),
        _ => nearest,
    }
}

fn narrow<F: Float>(value: f64, round: Round) -> u64
where
    Double: FloatConvert<F>,
{
    soft(value).convert_r(round, &mut false).value.to_bits() as u64
}

fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

fn hard(value: Double) -> f64 {
    f64::from_bits(value.to_bits() as u64)
}
