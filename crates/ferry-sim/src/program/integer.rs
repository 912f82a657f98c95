//! Integer, logic and shift instructions.

use super::decoder::{Decoder, Result};
use super::{Flow, Register};
use crate::lanes::{Lanewise, scalar, truth, vector};
use crate::ptx::{Kind, Literal, Operand, Type};

const AMOUNT: Type = Type::new(Kind::Unsigned, 32);

impl<'a> Decoder<'a, '_> {
    pub fn integer(&mut self, name: &str, operands: &[Operand<'a>]) -> Result {
        let of = self.r#type()?;
        if self.has("cc") {
            return self.with_carry(name, of, true, operands);
        }
        let (types, flow, how) = match name {
            "addc" | "subc" | "madc" => return self.with_carry(name, of, false, operands),
            "bfi" => return self.insert_field(of, operands),
            "lop3" => return self.logic_table(operands),
            "and" | "or" | "xor" => (vec![of, of], logic(name).1, logic(name).0),
            "not" => (vec![of], Flow::Xor, vector(|a, _, _| !a)),
            "cnot" => (vec![of], Flow::Equal, scalar(move |a, _, _| u64::from(of.extend(a) == 0))),
            "add" | "min" | "max" if of.pair => (vec![of, of], Flow::Mix, halves(name, of)),
            "mul" | "mad" | "mul24" | "mad24" => self.multiply(name, of)?,
            "shl" | "shr" | "shf" | "prmt" | "bfe" | "brev" | "szext" => {
                self.shuffle_bits(name, of)?
            }
            "popc" | "clz" | "bfind" | "bmsk" | "fns" => self.count_bits(name, of),
            "dp4a" | "dp2a" => self.dot_product(name, of)?,
            _ => self.arithmetic(name, of)?,
        };
        let (to, from) = self.operands(operands, &types)?;
        self.compute(to, &from, flow, how);
        Ok(())
    }

    fn arithmetic(&mut self, name: &str, of: Type) -> Result<(Vec<Type>, Flow, Lanewise)> {
        let (shift, flip) = (64 - of.bits, u64::from(!of.is_signed()) << 63);
        let key = move |word: u64| (word << shift ^ flip) as i64;
        let (count, flow, how) = match name {
            "add" | "sub" if self.has("sat") => {
                let sign = if name == "add" { 1 } else { -1 };
                (2, Flow::Mix, scalar(move |a, b, _| clamp(wide(of, a) + sign * wide(of, b), of)))
            }
            "add" => (2, Flow::Carry, vector(|a, b, _| a.wrapping_add(b))),
            "sub" => (2, Flow::Carry, vector(|a, b, _| a.wrapping_sub(b))),
            "neg" => (1, Flow::Carry, vector(|a, _, _| a.wrapping_neg())),
            "abs" => (1, Flow::Mix, scalar(move |a, _, _| wide(of, a).unsigned_abs() as u64)),
            "min" | "max" if self.has("relu") => {
                let pick = if name == "min" { i128::min } else { i128::max };
                (2, Flow::Mix, scalar(move |a, b, _| pick(wide(of, a), wide(of, b)).max(0) as u64))
            }
            "min" => (2, Flow::Mix, vector(move |a, b, _| if key(a) < key(b) { a } else { b })),
            "max" => (2, Flow::Mix, vector(move |a, b, _| if key(a) > key(b) { a } else { b })),
            "div" | "rem" => (2, Flow::Mix, divide(of, name == "rem")),
            "sad" => {
                let distance = move |a, b| wide(of, a).abs_diff(wide(of, b)) as u64;
                (3, Flow::Mix, scalar(move |a, b, c| c.wrapping_add(distance(a, b))))
            }
            _ => return self.unknown(),
        };
        Ok((vec![of; count], flow, how))
    }

    fn multiply(&mut self, name: &str, of: Type) -> Result<(Vec<Type>, Flow, Lanewise)> {
        let Some(part) = self.one_of(&["lo", "hi", "wide"]) else { return self.unknown() };
        let sum = if part == "wide" { Type::new(of.kind, (2 * of.bits).min(64)) } else { of };
        let types = if name.starts_with("mad") { vec![of, of, sum] } else { vec![of, of] };
        let (saturate, short) = (self.has("sat"), name.ends_with("24"));
        let (signed, unsigned) = (|a: u64| a as i32 as i64, |a: u64| u64::from(a as u32));
        let how = match (part, of.bits, of.is_signed()) {
            _ if saturate || short => None,
            ("lo", 64, _) => Some(vector(|a, b, c| a.wrapping_mul(b).wrapping_add(c))),
            ("lo", ..) | ("wide", 32, false) => {
                Some(vector(move |a, b, c| (unsigned(a) * unsigned(b)).wrapping_add(c)))
            }
            ("wide", 32, true) => {
                Some(vector(move |a, b, c| c.wrapping_add_signed(signed(a) * signed(b))))
            }
            ("hi", 32, false) => {
                Some(vector(move |a, b, c| ((unsigned(a) * unsigned(b)) >> 32).wrapping_add(c)))
            }
            ("hi", 32, true) => {
                Some(vector(move |a, b, c| ((signed(a) * signed(b)) as u64 >> 32).wrapping_add(c)))
            }
            _ => None,
        };
        let factor = if short { Type::new(of.kind, 24) } else { of };
        let shift = u32::from(part == "hi") * if short { 16 } else { of.bits };
        let how = how.unwrap_or_else(|| {
            scalar(move |a, b, c| {
                let total = (wide(factor, a).wrapping_mul(wide(factor, b)) >> shift) + wide(sum, c);
                if saturate { clamp(total, of) } else { total as u64 }
            })
        });
        Ok((types, if part == "hi" || saturate { Flow::Mix } else { Flow::Carry }, how))
    }

    fn with_carry(&mut self, name: &str, of: Type, sets: bool, operands: &[Operand<'a>]) -> Result {
        let (base, uses) = name.strip_suffix('c').map_or((name, false), |base| (base, true));
        let (to, mut from) = match base {
            "add" | "sub" => self.operands(operands, &[of, of])?,
            "mad" => {
                let (_, flow, how) = self.multiply("mul", of)?;
                let (to, from) = self.operands(operands, &[of, of, of])?;
                (to, vec![(self.derive(&from[..2], flow, how), of.bits), from[2]])
            }
            _ => return self.unknown(),
        };
        let carry = self.carry();
        from.push((if uses { carry } else { Register::ZERO }, 1));
        let (unsigned, sign) =
            (Type::new(Kind::Unsigned, of.bits), if base == "sub" { -1 } else { 1 });
        let total =
            move |a, b, c: u64| wide(unsigned, a) + sign * (wide(unsigned, b) + i128::from(c & 1));
        let sum = self.derive(&from, Flow::Carry, scalar(move |a, b, c| total(a, b, c) as u64));
        if sets {
            let how = scalar(move |a, b, c| (total(a, b, c) >> of.bits) as u64 & 1);
            self.compute(carry, &from, Flow::Mix, how);
        }
        self.copy(to, sum);
        Ok(())
    }

    fn shuffle_bits(&mut self, name: &str, of: Type) -> Result<(Vec<Type>, Flow, Lanewise)> {
        let (mask, sign) = (of.mask(), 1 << (of.bits - 1));
        let amount = |word: u64| word & 0xffff_ffff;
        let right = move |a: u64, b| if amount(b) < 64 { a >> (amount(b) % 64) } else { 0 };
        let (types, data, how) = match name {
            "shl" => {
                let how =
                    vector(move |a, b, _| if amount(b) < 64 { a << (amount(b) % 64) } else { 0 });
                (vec![of, AMOUNT], 1, how)
            }
            "shr" if of.is_signed() => {
                let how = vector(move |a, b, _| {
                    let fill = truth(a & sign != 0);
                    right((a ^ fill) & mask, b) ^ fill
                });
                (vec![of, AMOUNT], 1, how)
            }
            "shr" => (vec![of, AMOUNT], 1, vector(move |a, b, _| right(a & mask, b))),
            "shf" => {
                let left = self.one_of(&["l", "r"]) == Some("l");
                let wrap = self.one_of(&["wrap", "clamp"]) == Some("wrap");
                let how = vector(move |low, high, c| {
                    let count = if wrap { c % 32 } else { amount(c).min(32) };
                    (high << 32 | amount(low)) >> if left { 32 - count } else { count }
                });
                (vec![of, of, AMOUNT], 2, how)
            }
            "prmt" => {
                let selectors = match self.one_of(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]) {
                    Some("f4e") => Some([0x3210, 0x4321, 0x5432, 0x6543]),
                    Some("b4e") => Some([0x5670, 0x6701, 0x7012, 0x0123]),
                    Some("rc8") => Some([0x0000, 0x1111, 0x2222, 0x3333]),
                    Some("ecl") => Some([0x3210, 0x3211, 0x3222, 0x3333]),
                    Some("ecr") => Some([0x0000, 0x1110, 0x2210, 0x3210]),
                    Some(_) => Some([0x1010, 0x3232, 0x1010, 0x3232]),
                    None => None,
                };
                let how = scalar(move |a, b, c| {
                    permute(b << 32 | amount(a), selectors.map_or(c, |table| table[c as usize % 4]))
                });
                (vec![of; 3], 2, how)
            }
            "bfe" => {
                (vec![of, AMOUNT, AMOUNT], 1, scalar(move |a, b, c| extract_field(of, a, b, c)))
            }
            "brev" => (vec![of], 1, scalar(move |a, _, _| a.reverse_bits() >> (64 - of.bits))),
            "szext" => {
                let wrap = self.one_of(&["wrap", "clamp"]) == Some("wrap");
                let bits = move |b: u64| if wrap { b % 32 } else { amount(b).min(32) };
                (vec![of, AMOUNT], 1, scalar(move |a, b, _| extract_field(of, a, 0, bits(b))))
            }
            _ => return self.unknown(),
        };
        Ok((types, Flow::Move(data), how))
    }

    fn count_bits(&mut self, name: &str, of: Type) -> (Vec<Type>, Flow, Lanewise) {
        let (count, how) = match name {
            "popc" => (1, scalar(move |a, _, _| of.extend(a).count_ones().into())),
            "clz" => {
                (1, scalar(move |a, _, _| (of.extend(a).leading_zeros() + of.bits - 64).into()))
            }
            "bfind" => {
                let as_shift = self.has("shiftamt");
                let how = scalar(move |a, _, _| {
                    let value = wide(of, a);
                    match (if value < 0 { !value } else { value }).checked_ilog2() {
                        Some(bit) if as_shift => (of.bits - 1 - bit).into(),
                        Some(bit) => bit.into(),
                        None => u64::MAX,
                    }
                });
                (1, how)
            }
            "bmsk" => {
                let wrap = self.one_of(&["wrap", "clamp"]) == Some("wrap");
                let limit =
                    move |word: u64| if wrap { word % 32 } else { AMOUNT.extend(word).min(32) };
                (2, scalar(move |start, bits, _| ((1 << limit(bits)) - 1) << limit(start)))
            }
            _ => (3, scalar(nth_set_bit)),
        };
        (vec![of; count], Flow::Mix, how)
    }

    fn dot_product(&mut self, name: &str, left: Type) -> Result<(Vec<Type>, Flow, Lanewise)> {
        let right = Type::new(self.r#type()?.kind, 8);
        let skip = if self.one_of(&["lo", "hi"]) == Some("hi") { 16 } else { 0 };
        let left = Type::new(left.kind, if name == "dp4a" { 8 } else { 16 });
        let how = scalar(move |a, b, c| {
            let term = |i| wide(left, a >> (left.bits * i)) * wide(right, b >> (skip + 8 * i));
            c.wrapping_add((0..32 / left.bits).map(term).sum::<i128>() as u64)
        });
        Ok((vec![Type::B32; 3], Flow::Mix, how))
    }

    fn insert_field(&mut self, of: Type, operands: &[Operand<'a>]) -> Result {
        let (to, from) = self.operands(operands, &[of, of, AMOUNT, AMOUNT])?;
        let field = scalar(|start, bits, _| (bits & 0xff) << 8 | start & 0xff);
        let field = self.derive(&from[2..], Flow::Mix, field);
        let how = scalar(|value, into, field| {
            let (start, bits) = ((field & 0xff).min(64), (field >> 8).min(64));
            let mask = (((1u128 << bits) - 1) << start) as u64;
            into & !mask | (u128::from(value) << start) as u64 & mask
        });
        self.compute(to, &[from[0], from[1], (field, 16)], Flow::Move(2), how);
        Ok(())
    }

    fn logic_table(&mut self, operands: &[Operand<'a>]) -> Result {
        let [ref rest @ .., Operand::Literal(Literal::Integer(table))] = *operands else {
            return self.bad_operands();
        };
        let (to, from) = self.operands(rest, &[Type::B32; 3])?;
        let how = scalar(move |a, b, c| {
            let agree = |word: u64, bit: u64| if bit != 0 { word } else { !word };
            let rows = (0..8).filter(|row| table >> row & 1 != 0);
            rows.fold(0, |sum, row| sum | agree(a, row & 4) & agree(b, row & 2) & agree(c, row & 1))
        });
        self.compute(to, &from, Flow::Xor, how);
        Ok(())
    }
}

pub fn logic(name: &str) -> (Lanewise, Flow) {
    match name {
        "and" => (vector(|a, b, _| a & b), Flow::And),
        "or" => (vector(|a, b, _| a | b), Flow::Or),
        _ => (vector(|a, b, _| a ^ b), Flow::Xor),
    }
}

/// The number that the low bits of `word` stand for.
pub fn wide(of: Type, word: u64) -> i128 {
    if of.is_signed() { (of.extend(word) as i64).into() } else { of.extend(word).into() }
}

pub fn clamp(value: i128, of: Type) -> u64 {
    let lowest = if of.is_signed() { -1 << (of.bits - 1) } else { 0 };
    value.clamp(lowest, lowest + (1 << of.bits) - 1) as u64
}

/// Dividing by zero has an unspecified result and doesn't trap.
fn divide(of: Type, remainder: bool) -> Lanewise {
    scalar(move |a, b, _| {
        let (a, b) = (of.extend(a), of.extend(b));
        match (of.is_signed(), remainder) {
            _ if b == 0 => u64::MAX,
            (false, false) => a / b,
            (false, true) => a % b,
            (true, false) => (a as i64).wrapping_div(b as i64) as u64,
            (true, true) => (a as i64).wrapping_rem(b as i64) as u64,
        }
    })
}

fn halves(name: &str, of: Type) -> Lanewise {
    let combine = match name {
        "add" => i128::wrapping_add,
        "min" => i128::min,
        _ => i128::max,
    };
    let half = move |a, b| combine(wide(of, a), wide(of, b)) as u64 & 0xffff;
    scalar(move |a, b, _| half(a >> 16, b >> 16) << 16 | half(a, b))
}

fn permute(bytes: u64, selectors: u64) -> u64 {
    (0..4).fold(0, |result, index| {
        let selector = selectors >> (4 * index);
        let byte = (bytes >> (8 * (selector & 7))) as u8;
        let byte = if selector & 8 != 0 { (byte as i8 >> 7) as u8 } else { byte };
        result | u64::from(byte) << (8 * index)
    })
}

fn extract_field(of: Type, word: u64, start: u64, bits: u64) -> u64 {
    let shifted = (wide(of, word) >> (start & 0xff).min(64)) as u64;
    match (bits & 0xff).min(64) {
        0 => 0,
        bits => Type::new(of.kind, bits as u32).extend(shifted),
    }
}

fn nth_set_bit(mask: u64, base: u64, offset: u64) -> u64 {
    let (base, offset) = (base % 32, offset as i32);
    let is_set = |bit: &u64| mask >> bit & 1 != 0;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(u64::MAX)
}
