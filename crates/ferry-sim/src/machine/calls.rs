//! Calls, returns, and the frames that they make in the register file and on the stacks.

use super::warp::{Path, State};
use super::{Core, Result};
use crate::check::taint::Stain;
use crate::check::undefined::{FirstRead, Origin};
use crate::check::unset;
use crate::lanes::{LANES, Mask, Row, first, lanes, select};
use crate::program::{Action, Call, Callee, Function, Register};
use crate::{Cause, Error, Finding, Frame, Object, Purpose, address};
use ferry_abi::side_table::Parameter;

/// The rows before a function's first register, counted back from it: the address of its locals,
/// the top of the stack before the call, and the caller's function and operation.
pub const FRAME: usize = 1;
const OLD_TOP: usize = 2;
const CALLER: usize = 3;
const HEADER: usize = 3;
/// What a row is taken to cost of a thread's stack, so that endless recursion ends.
const ROW_BYTES: u64 = 2;
/// What a call takes of the stack beside its locals: the return address, and registers that it saves.
const CALL_BYTES: u64 = 16;
const MOST_FRAMES: usize = 64;

impl Core<'_> {
    /// `is_first` is whether this is the warp's first team of the launch.
    pub(super) fn enter_kernel(&mut self, is_first: bool) -> Result {
        let mask = self.warp.present;
        self.warp.live = mask;
        self.warp.paths.clear();
        self.warp.forget_lock();
        self.warp.taint.reset();
        self.warp.stacks.reset();
        self.push_frame(self.run.entry, HEADER, mask)?;
        if !is_first {
            self.warp.paths[0].next = self.run.kernel().restart;
            return Ok(());
        }
        for (row, &word) in self.warp.rows[HEADER..].iter().zip(self.run.launch.parameters) {
            row.fill(Mask::MAX, |_| word);
        }
        for (row, &word) in (HEADER..).zip(self.run.launch.parameters) {
            if unset::in_parameter(word) != 0 && self.run.machine.options.checks.uninitialized {
                let stain = Stain {
                    bits: unset::in_parameter(word),
                    origin: self.unset_parameter(row - HEADER),
                };
                lanes(mask).for_each(|lane| self.warp.taint.set(row, lane, stain));
            }
        }
        Ok(())
    }

    #[cold]
    fn unset_parameter(&self, index: usize) -> Origin {
        let name = self.run.known.and_then(|kernel| match kernel.parameters.get(index)? {
            &Parameter::Argument(argument) => kernel.argument_names.get(argument as usize),
            _ => None,
        });
        let place = self.run.kernel().location.clone();
        self.run.machine.first_reads.add(FirstRead {
            kernel: place.clone(),
            place,
            object: Object {
                start: 0,
                bytes: 0,
                purpose: Purpose::Stack,
                description: <_>::default(),
            },
            part: name
                .filter(|it| !it.is_empty())
                .map_or("a firstprivate scalar".into(), |it| format!("`{it}`")),
            reader: "this construct".into(),
            may_be_padding: false,
            is_from_host: true,
            stack: Vec::new(),
        })
    }

    /// The calls that lead to the running operation, innermost first.
    #[cold]
    pub(super) fn stack(&self) -> Vec<Frame> {
        let program = self.run.program;
        let caller = |&(base, _): &(usize, u32)| {
            let word = self
                .warp
                .rows
                .get(base.checked_sub(CALLER).filter(|_| base > HEADER)?)?
                .get(self.lane);
            let function = program.functions.get((word >> 32) as usize)?;
            let call = function.operations.get(word as u32 as usize)?;
            Some((base.checked_sub(HEADER + function.registers)?, call.place))
        };
        let calls = std::iter::successors(Some((self.base, self.place)), caller);
        calls.flat_map(|(_, place)| program.frames(place)).take(MOST_FRAMES).collect()
    }

    pub(super) fn call(&mut self, call: &Call, path: Path) -> Result {
        let pointer = match call.callee {
            Callee::Direct(function) => return self.enter(function, call, path),
            Callee::Indirect(pointer) => pointer,
            Callee::System(which) => {
                self.system_call(which, call, path.mask)?;
                self.warp.park(path.with(path.mask, path.next + 1));
                return Ok(());
            }
        };
        if self.require_defined(pointer, u64::MAX, path.mask, "decides which function is called")?
            != 0
        {
            return Err(Error::Stopped);
        }
        let (mut rest, program) = (path.mask, self.run.program);
        while rest != 0 {
            let target = self.row(pointer).get(first(rest));
            let mask = select(rest, |lane| self.row(pointer).get(lane) == target);
            let Some(function) =
                program.function_at(target).filter(|&at| !program.functions[at].is_entry)
            else {
                let message =
                    format!("a call goes to {target:#x}, which is no function of the device");
                self.report(
                    Finding::new(Cause::WildAddress, message)
                        .label(self.location(), format!("called by {}", self.who(mask))),
                );
                return Err(Error::Stopped);
            };
            self.enter(function, call, path.with(mask, path.next))?;
            rest &= !mask;
        }
        Ok(())
    }

    fn enter(&mut self, function: usize, call: &Call, path: Path) -> Result {
        let (functions, mask) = (&self.run.program.functions, path.mask);
        let (callee, base) = (
            &functions[function],
            self.base + functions[path.function as usize].registers + HEADER,
        );
        self.push_frame(function, base, mask)?;
        self.warp.rows[base - CALLER]
            .fill(mask, |_| u64::from(path.function) << 32 | u64::from(path.next));
        if !self.warp.taint.is_clean() {
            (base..base + callee.registers).for_each(|row| self.warp.taint.clear(row, mask));
        }
        for (to, &argument) in (base..base + callee.parameter_registers).zip(&call.arguments) {
            let from = self.row(argument);
            self.warp.rows[to].fill(mask, |lane| from.get(lane));
            self.warp.taint.copy(to, self.index(argument), mask);
        }
        Ok(())
    }

    /// Also makes the path that runs the function.
    fn push_frame(&mut self, function: usize, base: usize, mask: Mask) -> Result {
        let Function { registers, stack_bytes, stack_alignment, .. } =
            self.run.program.functions[function];
        if base as u64 * ROW_BYTES > self.run.machine.options.limits.stack_bytes {
            return Err(self.overflow(mask));
        }
        self.warp.rows.resize_with(self.warp.rows.len().max(base + registers), Row::default);
        self.warp.rows[base - OLD_TOP].fill(mask, |lane| self.warp.stacks.top.get(lane));
        if base != HEADER && self.run.launch.stack_bytes.is_some() {
            self.grow_stack(base - FRAME, mask, |_| CALL_BYTES, 8)?;
        }
        if stack_bytes != 0 {
            self.grow_stack(base - FRAME, mask, |_| stack_bytes, stack_alignment)?;
        }
        self.warp.park(Path {
            function: function as u32,
            next: 0,
            base: base as u32,
            mask,
            state: State::Ready,
        });
        Ok(())
    }

    pub(super) fn r#return(&mut self, path: Path) {
        if self.base == HEADER {
            return self.exit(path.mask);
        }
        let (functions, warp, base) = (&self.run.program.functions, &mut *self.warp, self.base);
        let callee = &functions[path.function as usize];
        warp.stacks.shrink(path.mask, |lane| warp.rows[base - OLD_TOP].get(lane));
        let mut rest = path.mask;
        while rest != 0 {
            let callers = &warp.rows[base - CALLER];
            let word = callers.get(first(rest));
            let mask = select(rest, |lane| callers.get(lane) == word);
            let (function, next) = ((word >> 32) as u32, word as u32);
            let outer = base - HEADER - functions[function as usize].registers;
            let mut back = Path { function, next, base: outer as u32, mask, state: State::Ready };
            if let Action::Call(call) = &back.operation(self.run.program).action {
                let results = (base + callee.parameter_registers..).take(callee.result_registers);
                for (to, from) in call.results.iter().map(|to| outer + to.index()).zip(results) {
                    warp.rows[to].fill(mask, |lane| warp.rows[from].get(lane));
                    warp.taint.copy(to, Some(from), mask);
                }
            }
            back.resume();
            warp.park(back);
            rest &= !mask;
        }
    }

    pub(super) fn exit(&mut self, mask: Mask) {
        self.warp.live &= !mask;
        self.team.activity.changed = true;
    }

    pub(super) fn allocate(
        &mut self,
        to: Register,
        bytes: Register,
        alignment: u64,
        mask: Mask,
    ) -> Result {
        if self.require_defined(bytes, u64::MAX, mask, "decides the size of an array")? != 0 {
            return Err(Error::Stopped);
        }
        let (sizes, to) = (self.row(bytes).clone(), self.base + to.index());
        self.warp.taint.clear(to, mask);
        self.grow_stack(to, mask, |lane| sizes.get(lane), alignment)
    }

    pub(super) fn restore_stack(&mut self, from: Register, mask: Mask) {
        let tops: [u64; LANES] =
            std::array::from_fn(|lane| self.row(from).get(lane).wrapping_sub(self.bottom(lane)));
        self.warp.stacks.shrink(mask, |lane| tops[lane]);
    }

    /// Puts the address of the new memory in the row `to`.
    fn grow_stack(
        &mut self,
        to: usize,
        mask: Mask,
        bytes: impl Fn(usize) -> u64,
        alignment: u64,
    ) -> Result {
        let (options, mut rest) = (&self.run.machine.options, mask);
        while rest != 0 {
            let request = |lane| (self.warp.stacks.top.get(lane), bytes(lane));
            let (top, size) = request(first(rest));
            let same = select(rest, |lane| request(lane) == (top, size));
            let start = top.next_multiple_of(alignment);
            if start.saturating_add(size) > self.stack_limit() {
                return Err(self.overflow(same));
            }
            self.warp.stacks.grow(same, start + size, options.checks.uninitialized);
            lanes(same).for_each(|lane| self.warp.rows[to].set(lane, self.bottom(lane) + start));
            rest &= !same;
        }
        Ok(())
    }

    /// The address at which a lane's stack starts.
    #[inline(always)]
    pub(super) fn bottom(&self, lane: usize) -> u64 {
        address::stack(self.team.signature, self.thread(lane))
    }

    fn stack_limit(&self) -> u64 {
        let most = self.run.machine.options.limits.stack_bytes.min(address::STACK_START);
        self.run.launch.stack_bytes.map_or(most, |bytes| bytes.min(most))
    }

    fn overflow(&self, mask: Mask) -> Error {
        let limit = self.stack_limit();
        let finding = Finding::new(
            Cause::StackOverflow,
            format!("a thread needs more than {limit} bytes of stack"),
        );
        self.report(finding.label(self.location(), format!("reached by {}", self.who(mask))));
        Error::Stopped
    }
}
