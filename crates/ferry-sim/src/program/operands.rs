//! Turns operands into registers, emitting an operation first where one needs it.

use super::decoder::{Decoder, Result};
use super::link::Symbol;
use super::{Action, Callee, Flow, Register, Special};
use crate::address;
use crate::lanes::{scalar, vector};
use crate::ptx::{Operand, Type};

impl<'a> Decoder<'a, '_> {
    pub fn register(&mut self, name: &'a str) -> Result<Register> {
        match self.find(name) {
            Some(Symbol::Register(register, _)) => Ok(register),
            None if name == "_" => Ok(self.temporary()),
            _ => self.fail(format!("`{name}` is not a declared register")),
        }
    }

    /// Whether an operand is a register of exactly that many bits.
    pub fn has_width(&mut self, operand: &Operand<'a>, bits: u32) -> bool {
        matches!(*operand, Operand::Name(name) if matches!(self.find(name), Some(Symbol::Register(_, of)) if of.total_bits() == bits))
    }

    pub fn destination(&mut self, operand: &Operand<'a>) -> Result<Register> {
        match *operand {
            Operand::Name(name) => self.register(name),
            _ => self.bad_operands(),
        }
    }

    /// Reads `a|b`, or `a` alone.
    pub fn destinations(&mut self, operand: &Operand<'a>) -> Result<(Register, Option<Register>)> {
        match *operand {
            Operand::Pair(a, b) => Ok((self.register(a)?, Some(self.register(b)?))),
            _ => Ok((self.destination(operand)?, None)),
        }
    }

    pub fn source(&mut self, operand: &Operand<'a>, of: Type) -> Result<Register> {
        match *operand {
            Operand::Literal(literal) => Ok(self.linker.constant(literal.bits(of))),
            Operand::Name(name) => self.value(name),
            Operand::Not(name) => {
                let predicate = self.register(name)?;
                Ok(self.not(predicate))
            }
            Operand::Offset(name, offset) => {
                let base = self.value(name)?;
                Ok(self.derive(
                    &[(base, 64)],
                    Flow::Carry,
                    scalar(move |base, _, _| base.wrapping_add_signed(offset)),
                ))
            }
            _ => self.bad_operands(),
        }
    }

    /// Reads a destination and one source for each of `types`, with its width.
    pub fn operands(
        &mut self,
        operands: &[Operand<'a>],
        types: &[Type],
    ) -> Result<(Register, Vec<(Register, u32)>)> {
        if operands.len() != types.len() + 1 {
            return self.bad_operands();
        }
        let sources = (operands[1..].iter().zip(types))
            .map(|(operand, &of)| Ok((self.source(operand, of)?, of.total_bits())))
            .collect::<Result<_>>()?;
        Ok((self.destination(&operands[0])?, sources))
    }

    /// A register's content, or a variable's or function's address in its own state space.
    pub fn value(&mut self, name: &'a str) -> Result<Register> {
        let Some(symbol) = self.find(name) else { return self.special_register(name) };
        Ok(match symbol {
            Symbol::Register(register, _) => register,
            Symbol::Local(offset) => self.special(Special::Frame(offset)),
            Symbol::Shared(index) => {
                self.function.shared.push(index);
                self.linker.constant(address::shared_variable(index))
            }
            Symbol::Global(address) => self.linker.constant(address),
            Symbol::Function(Callee::Direct(index)) => {
                self.linker.constant(self.linker.function(index))
            }
            Symbol::Parameter { first, .. } if let Some(offset) = self.spilled_at(first) => {
                self.special(Special::Frame(offset))
            }
            _ => return self.fail(format!("`{name}` has no address")),
        })
    }

    pub fn spilled_at(&self, parameter: Register) -> Option<u32> {
        self.spilled.iter().find(|(first, _)| *first == parameter).map(|&(_, offset)| offset)
    }

    fn special_register(&mut self, name: &str) -> Result<Register> {
        let (base, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis).map(|axis| axis as u8);
        let which = match (base, axis) {
            ("%tid", Some(axis)) => Special::Thread(axis),
            ("%ntid", Some(axis)) => Special::Block(axis),
            ("%ctaid", Some(axis)) => Special::Team(axis),
            ("%nctaid", Some(axis)) => Special::Grid(axis),
            ("%laneid", None) => Special::Lane,
            ("%warpid", None) => Special::Warp,
            ("%smid", None) => Special::Multiprocessor,
            ("%nsmid", None) => Special::Multiprocessors,
            ("%gridid", None) => Special::Launch,
            ("%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo", None) => Special::Clock,
            ("%dynamic_smem_size", None) => Special::DynamicSharedBytes,
            ("WARP_SZ", None) => return Ok(self.linker.constant(32)),
            ("%nwarpid", None) => return Ok(self.linker.constant(64)),
            _ => {
                let mask: fn(u64) -> u64 = match name {
                    "%lanemask_eq" => |bit| bit,
                    "%lanemask_lt" => |bit| bit - 1,
                    "%lanemask_le" => |bit| 2 * bit - 1,
                    "%lanemask_gt" => |bit| !(2 * bit - 1),
                    "%lanemask_ge" => |bit| !(bit - 1),
                    _ => return self.fail(format!("`{name}` is not defined")),
                };
                let lane = self.special(Special::Lane);
                let how = scalar(move |lane, _, _| mask(1 << (lane % 32)));
                return Ok(self.derive(&[(lane, 32)], Flow::Mix, how));
            }
        };
        Ok(self.special(which))
    }

    pub fn special(&mut self, which: Special) -> Register {
        let to = self.temporary();
        self.emit(Action::Special { to, which });
        to
    }

    pub fn copy(&mut self, to: Register, from: Register) {
        self.compute(to, &[(from, 64)], Flow::Copy, vector(|a, _, _| a));
    }

    pub fn not(&mut self, from: Register) -> Register {
        self.derive(&[(from, 64)], Flow::Xor, vector(|a, _, _| !a))
    }

    /// Takes a value of type `of` from bit `shift` of `from`.
    pub fn extract(&mut self, to: Register, from: Register, shift: u32, of: Type) {
        if shift == 0 && of.total_bits() == 64 {
            return self.copy(to, from);
        }
        let (mask, sign) = (of.mask(), u64::from(of.is_signed()) << (of.total_bits() - 1));
        let how = vector(move |a, _, _| ((a >> shift & mask) ^ sign).wrapping_sub(sign));
        self.compute(to, &[(from, 64)], Flow::Move(1), how);
    }

    /// Sets `to` to `into`, with `bits` bits of `value` put at bit `shift`.
    pub fn insert(&mut self, to: Register, into: Register, value: Register, shift: u32, bits: u32) {
        let field = u64::MAX >> (64 - bits) << shift;
        let how = vector(move |into, value, _| into & !field | value << shift & field);
        self.compute(to, &[(into, 64), (value, 64)], Flow::Move(2), how);
    }
}
