//! The device constructs: `target`, those that only move data, and the declarations they rest on.

mod ancestor;
mod arguments;
mod captured;
mod constructed;
mod data;
mod declared;
mod kernel;
mod mappers;
mod maps;
mod place;
mod statics;
mod test;

pub(super) use constructed::Constructed;
pub(super) use declared::Declared;
pub(super) use mappers::Mappers;
pub(super) use test::Test;

use super::{Lowering, Step};
use crate::Outcome;
use crate::emit::Code;
use crate::syntax::Construct;
use ferry_abi::map::{DEFAULT_DEVICE, INITIAL_DEVICE, MapFlags};
use ferry_directive::{ClauseKind, Item};

fn flags_code(flags: MapFlags) -> Code {
    Code::new(flags.bits())
}

/// What every device construct evaluates first.
struct Request {
    maps: Code,
    device: Code,
    /// The value of the `if` clause.
    condition: Option<Code>,
}

impl Lowering<'_> {
    fn begin_request(&mut self, step: Step) -> Request {
        let condition = self.condition(step, step.leaf.kind);
        let condition = condition.map(|value| self.out.local("if", "int", value));
        let chosen = self.device_number(step);
        let device =
            condition.as_ref().map_or(chosen.clone(), |it| it.choose(chosen, INITIAL_DEVICE));
        let device = self.out.local("device", "__ferry_index", device);
        Request { maps: self.new_maps(), device, condition }
    }

    pub(super) fn new_maps(&mut self) -> Code {
        self.out.local("maps", "struct __ferry_maps *", "__ferry_maps_new()")
    }

    pub(super) fn device_number(&self, step: Step) -> Code {
        // C has no literal for the least integer.
        let default = || Code::new(DEFAULT_DEVICE + 1).binary("-", 1);
        self.argument(step, ClauseKind::Device).unwrap_or_else(default)
    }

    /// Under `nowait`, has the import make a task of the construct's call, which must
    /// be the next statement. Its operands are evaluated now, and are that task's own.
    fn defer(&mut self, step: Step, may_wait: &Code) -> Outcome {
        if !step.has(ClauseKind::Nowait) {
            return self.await_dependences(step);
        }
        let asked = self.argument(step, ClauseKind::Nowait);
        self.defer_next_call(step, &asked.map_or(may_wait.clone(), |it| it.binary("&&", may_wait)))
    }

    /// The address and size of a list item.
    pub(super) fn storage_of(&self, construct: &Construct, item: &Item) -> Outcome<(Code, Code)> {
        let place = self.place(construct, item)?;
        Ok((place::address(&place.first().code), place.size()))
    }
}
