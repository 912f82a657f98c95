//! Conditions that Ferry may know now, or that Clang decides when it sees the types.

use crate::emit::{Code, call};
use std::fmt::Display;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::lower) enum Test {
    Known(bool),
    Code(Code),
}

impl Test {
    /// A type trait of C++, on the type of an expression.
    pub fn has_trait(name: &str, expression: &Code) -> Self {
        Self::Code(call!(name, expression.type_of()))
    }

    pub fn not(&self) -> Self {
        match self {
            Self::Known(known) => Self::Known(!known),
            Self::Code(code) => Self::Code(code.unary("!")),
        }
    }

    pub fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Known(false), _) | (_, Self::Known(false)) => Self::Known(false),
            (Self::Known(true), rest) | (rest, Self::Known(true)) => rest.clone(),
            (Self::Code(left), Self::Code(right)) => Self::Code(left.binary("&&", right)),
        }
    }

    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Known(true), _) | (_, Self::Known(true)) => Self::Known(true),
            (Self::Known(false), rest) | (rest, Self::Known(false)) => rest.clone(),
            (Self::Code(left), Self::Code(right)) => Self::Code(left.binary("||", right)),
        }
    }

    pub fn choose(&self, if_true: impl Display, if_false: impl Display) -> Code {
        match self {
            Self::Known(true) => Code::new(if_true),
            Self::Known(false) => Code::new(if_false),
            Self::Code(code) => code.choose(if_true, if_false),
        }
    }

    /// An expression that evaluates `action` if the test holds.
    pub fn then(&self, action: Code) -> Code {
        self.choose(action.cast("void"), "(void)0")
    }
}
