//! Branches, calls, the stack, barriers, and the instructions that a warp runs together.

use super::decoder::{Decoder, Result};
use super::link::Symbol;
use super::{
    Action, Barrier, Call, Callee, Collective, CollectiveKind, Register, Special, SystemCall, Vote,
};
use crate::lanes::{ALL, Mask};
use crate::ptx::{Instruction, Literal, Operand, Type};

impl<'a> Decoder<'a, '_> {
    pub fn control(&mut self, name: &str, operands: &[Operand<'a>]) -> Result {
        self.has("uni");
        let action = match (name, operands) {
            ("bra", [Operand::Name(label)]) => Action::Branch { target: self.label(label)? },
            ("brx", [index, Operand::Name(list)]) if self.has("idx") => Action::Switch {
                index: self.source(index, Type::B32)?,
                targets: self.branch_targets(list)?,
            },
            ("call", _) => Action::Call(Box::new(self.call(operands)?)),
            ("ret", []) => Action::Return,
            ("exit", []) => Action::Exit,
            ("trap" | "brkpt", []) => Action::Trap,
            ("nanosleep", [_]) if self.has("u32") => Action::Sleep,
            _ => return self.bad_operands(),
        };
        self.emit(action);
        Ok(())
    }

    fn call(&mut self, operands: &[Operand<'a>]) -> Result<Call> {
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            _ => (&[][..], operands),
        };
        let (name, arguments) = match rest {
            [Operand::Name(name), Operand::List(arguments), ..] => (name, &arguments[..]),
            [Operand::Name(name), ..] => (name, &[][..]),
            _ => return self.bad_operands(),
        };
        let callee = match self.symbol(name)? {
            Symbol::Function(callee) => callee,
            Symbol::Register(pointer, _) => Callee::Indirect(pointer),
            _ => return self.fail(format!("`{name}` is not a function")),
        };
        let (arguments, results) = (self.rows(arguments, false)?, self.rows(results, true)?);
        let needed = match callee {
            Callee::System(SystemCall::Allocate | SystemCall::Free) => 1,
            Callee::System(SystemCall::Print) => 2,
            Callee::System(SystemCall::AssertionFailure) => 5,
            _ => arguments.len(),
        };
        if arguments.len() != needed {
            return self.fail(format!("`{name}` takes {needed} arguments"));
        }
        Ok(Call { callee, arguments, results })
    }

    /// The registers that hold a call's arguments or results.
    fn rows(&mut self, operands: &[Operand<'a>], written: bool) -> Result<Vec<Register>> {
        let mut rows = Vec::new();
        for operand in operands {
            if let Operand::Name(name) = operand
                && let Some(Symbol::Parameter { first, bytes }) = self.find(name)
            {
                rows.extend((first.0..first.0 + bytes.div_ceil(8) as u32).map(Register));
            } else if written {
                rows.push(self.destination(operand)?);
            } else {
                rows.push(self.source(operand, Type::B64)?);
            }
        }
        Ok(rows)
    }

    pub fn stack(&mut self, name: &str, operands: &[Operand<'a>]) -> Result {
        let of = self.r#type()?;
        let action = match (name, operands) {
            ("stacksave", [to]) => {
                Action::Special { to: self.destination(to)?, which: Special::StackTop }
            }
            ("stackrestore", [from]) => Action::RestoreStack { from: self.source(from, of)? },
            ("alloca", [to, bytes, rest @ ..]) => {
                let alignment = match rest {
                    [] => 8,
                    &[Operand::Literal(Literal::Integer(alignment @ 0..=0x10000))] => {
                        alignment.max(8)
                    }
                    _ => return self.bad_operands(),
                };
                Action::Allocate {
                    to: self.destination(to)?,
                    bytes: self.source(bytes, of)?,
                    alignment,
                }
            }
            _ => return self.bad_operands(),
        };
        self.emit(action);
        Ok(())
    }

    pub fn barrier(&mut self, name: &str, instruction: &Instruction<'a>) -> Result {
        let mut operands = &instruction.operands[..];
        if self.has("warp") {
            return self.collective("bar", operands);
        }
        self.has("cta");
        let aligned = self.has("aligned") || name == "bar";
        let Some(kind) = self.one_of(&["sync", "arrive", "red"]) else { return self.unknown() };
        let mut reduction = None;
        if kind == "red" {
            let vote = match self.one_of(&["popc", "and", "or"]) {
                Some("popc") => Vote::Count,
                Some("and") => Vote::All,
                Some(_) => Vote::Any,
                None => return self.unknown(),
            };
            self.r#type()?;
            let [to, middle @ .., predicate] = operands else { return self.bad_operands() };
            reduction =
                Some((vote, self.destination(to)?, self.source(predicate, Type::PREDICATE)?));
            operands = middle;
        }
        let (name, threads) = match operands {
            [name] if kind != "arrive" => (name, None),
            [name, threads] => (name, Some(self.source(threads, Type::B32)?)),
            _ => return self.bad_operands(),
        };
        let name = self.source(name, Type::B32)?;
        let construct =
            instruction.annotation.and_then(|text| text.strip_prefix("barrier ")?.parse().ok());
        let barrier =
            Barrier { name, threads, aligned, waits: kind != "arrive", reduction, construct };
        self.emit(Action::Barrier(Box::new(barrier)));
        Ok(())
    }

    pub fn collective(&mut self, name: &str, operands: &[Operand<'a>]) -> Result {
        let of = if name == "bar" { Type::B32 } else { self.r#type()? };
        if let ("activemask", [to]) = (name, operands) {
            let to = self.destination(to)?;
            self.emit(Action::Special { to, which: Special::ActiveMask });
            return Ok(());
        }
        // The forms without `.sync` ended with sm_70.
        if !self.has("sync") {
            return self.unknown();
        }
        let (kind, count) = match (name, self.modifier(Some).unwrap_or_default()) {
            ("bar", "") => (CollectiveKind::Synchronize, 0),
            ("shfl", "up") => (CollectiveKind::ShuffleUp, 3),
            ("shfl", "down") => (CollectiveKind::ShuffleDown, 3),
            ("shfl", "bfly") => (CollectiveKind::ShuffleButterfly, 3),
            ("shfl", "idx") => (CollectiveKind::ShuffleIndex, 3),
            ("vote", "all") => (CollectiveKind::Vote(Vote::All), 1),
            ("vote", "any") => (CollectiveKind::Vote(Vote::Any), 1),
            ("vote", "uni") => (CollectiveKind::Vote(Vote::Uniform), 1),
            ("vote", "ballot") => (CollectiveKind::Vote(Vote::Ballot), 1),
            ("match", "any") => (CollectiveKind::MatchAny(of), 1),
            ("match", "all") => (CollectiveKind::MatchAll(of), 1),
            ("redux", _) if of.is_float() => return self.unknown(),
            ("redux", "add") => (CollectiveKind::Reduce(of, i64::wrapping_add), 1),
            ("redux", "min") => (CollectiveKind::Reduce(of, i64::min), 1),
            ("redux", "max") => (CollectiveKind::Reduce(of, i64::max), 1),
            ("redux", "and") => (CollectiveKind::Reduce(of, |a, b| a & b), 1),
            ("redux", "or") => (CollectiveKind::Reduce(of, |a, b| a | b), 1),
            ("redux", "xor") => (CollectiveKind::Reduce(of, |a, b| a ^ b), 1),
            _ => return self.unknown(),
        };
        let ((to, flag), values, members) = match operands {
            [members] if count == 0 => ((self.temporary(), None), &[][..], members),
            [to, values @ .., members] if values.len() == count => {
                (self.destinations(to)?, values, members)
            }
            _ => return self.bad_operands(),
        };
        let route = match (values, members, flag) {
            (
                &[
                    _,
                    Operand::Literal(Literal::Integer(operand)),
                    Operand::Literal(Literal::Integer(bounds)),
                ],
                &Operand::Literal(Literal::Integer(members)),
                None,
            ) if members as Mask == ALL => Some(std::array::from_fn(|lane| {
                kind.source_lane(lane, operand, bounds).unwrap_or(lane) as u8
            })),
            _ => None,
        };
        let of = if name == "vote" { Type::PREDICATE } else { of };
        let mut sources = [Register::ZERO; 3];
        for (source, value) in sources.iter_mut().zip(values) {
            *source = self.source(value, of)?;
        }
        let (members, flag) =
            (self.source(members, Type::B32)?, flag.unwrap_or_else(|| self.temporary()));
        self.emit(Action::Collective(Box::new(Collective {
            kind,
            members,
            sources,
            to,
            flag,
            route,
        })));
        Ok(())
    }
}
