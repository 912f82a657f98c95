//! Walks a function's statements, keeping its scopes and labels, and hands each instruction to the
//! module for its family.

use super::link::{Linker, Symbol};
use super::{
    Action, Compute, Flow, Function, Guard, Operation, Register, access, layout, optimize,
};
use crate::Error;
use crate::lanes::Lanewise;
use crate::ptx::{self, Instruction, Operand, Space, Statement, Type, error};
use std::collections::HashMap;

pub type Result<T = ()> = std::result::Result<T, Error>;

const MAX_FRAME_BYTES: u64 = 1 << 22;
const MAX_PARAMETER_BYTES: u64 = 1 << 20;

pub struct Decoder<'a, 'l> {
    pub linker: &'l mut Linker<'a>,
    pub function: Function,
    /// The parameters whose address is taken, with their copies in the frame.
    pub spilled: Vec<(Register, u32)>,
    scopes: Vec<Scope<'a>>,
    /// The scopes that are open, outermost first.
    open: Vec<usize>,
    blocks: Vec<Vec<Operation>>,
    current: usize,
    registers: u32,
    place: u32,
    line: u32,
    opcode: &'a str,
    /// Those of the current instruction that nothing has claimed yet.
    modifiers: Vec<&'a str>,
}

#[derive(Default)]
struct Scope<'a> {
    names: HashMap<&'a str, Symbol>,
    /// The prefix, count and type of each `%r<N>`. Its registers are made as they are used.
    ranges: Vec<(&'a str, u32, Type)>,
    labels: HashMap<&'a str, u32>,
    branch_targets: HashMap<&'a str, &'a [&'a str]>,
}

impl<'a, 'l> Decoder<'a, 'l> {
    pub fn decode(linker: &'l mut Linker<'a>, source: &'a ptx::Function<'a>) -> Result<Function> {
        let function = Function {
            name: source.name.to_owned(),
            is_entry: source.is_entry,
            parameter_bytes: source.parameters.iter().filter_map(|p| p.bytes).collect(),
            max_threads: source.max_threads,
            required_block: source.required_block,
            stack_alignment: 16,
            ..Function::default()
        };
        let body = source.body.as_deref().unwrap_or_default();
        let mut decoder = Self {
            linker,
            function,
            spilled: Vec::new(),
            scopes: find_labels(body),
            open: vec![0],
            blocks: vec![Vec::new()],
            current: 0,
            registers: 0,
            place: 0,
            line: source.line,
            opcode: "",
            modifiers: Vec::new(),
        };
        decoder.signature(source, body)?;
        decoder.body(body)?;
        Ok(decoder.finish())
    }

    fn signature(&mut self, source: &'a ptx::Function<'a>, body: &'a [Statement<'a>]) -> Result {
        let mut declare_all = |variables: &'a [ptx::Variable<'a>]| {
            let before = self.registers;
            variables.iter().try_for_each(|variable| self.declare(variable))?;
            Ok::<_, Error>((self.registers - before) as usize)
        };
        let counts = (declare_all(&source.parameters)?, declare_all(&source.results)?);
        (self.function.parameter_registers, self.function.result_registers) = counts;
        for parameter in &source.parameters {
            if let Symbol::Parameter { first, bytes } = self.symbol(parameter.name)?
                && takes_address(body, parameter.name)
            {
                let offset = self.reserve(bytes.next_multiple_of(8), parameter.alignment.max(8))?;
                self.spill(first, bytes, offset);
            }
        }
        Ok(())
    }

    fn body(&mut self, body: &'a [Statement<'a>]) -> Result {
        let mut opened = 0;
        for statement in body {
            match statement {
                Statement::Open => {
                    opened += 1;
                    self.open.push(opened);
                }
                Statement::Close => _ = self.open.pop(),
                Statement::Variable(variable) => self.declare(variable)?,
                Statement::Label(_) => self.start_block(),
                Statement::BranchTargets(..) => {}
                &Statement::Source { file, line, column } => {
                    self.place = self.linker.place(file, line, column);
                    if self.function.location.line == 0 {
                        self.function.location =
                            self.linker.program.places[self.place as usize].clone();
                    }
                }
                Statement::Instruction(instruction) => {
                    self.instruction(instruction)?;
                    if is_jump(instruction) {
                        self.start_block();
                    }
                }
            }
        }
        self.emit(Action::Return);
        Ok(())
    }

    fn finish(mut self) -> Function {
        let function = &mut self.function;
        let kernels = &self.linker.program.table.kernels;
        function.kernel = kernels.iter().position(|kernel| kernel.has_entry(&function.name));
        if let Some(index) = function.kernel {
            function.location = kernels[index].location.clone();
        }
        let fixed = function.parameter_registers + function.result_registers;
        let (mut blocks, registers) = (merge_unreferenced(self.blocks), self.registers as usize);
        access::excuse_guesses(&mut blocks);
        if self.linker.optimizes {
            let fixed = [function.parameter_registers, function.result_registers];
            let once = optimize::optimize(&mut blocks, registers, fixed, function.is_entry);
            function.restart = once.len() as u32;
            blocks
                .iter_mut()
                .flatten()
                .flat_map(Operation::targets)
                .for_each(|target| *target += 1);
            blocks.insert(0, once);
        }
        (function.operations, function.registers) = layout::arrange(blocks, registers, fixed);
        self.function
    }

    fn start_block(&mut self) {
        self.blocks.push(Vec::new());
        self.current += 1;
    }

    fn declare(&mut self, variable: &'a ptx::Variable<'a>) -> Result {
        self.line = variable.line;
        let bytes = variable.bytes.unwrap_or(0);
        let symbol = match (variable.space, variable.count) {
            (Space::Register, _) if bytes != u64::from(variable.element.bytes()) => {
                return self.fail("vector registers are not supported");
            }
            (Space::Register, Some(count)) => {
                self.innermost().ranges.push((variable.name, count, variable.element));
                return Ok(());
            }
            (Space::Register, None) => Symbol::Register(self.temporary(), variable.element),
            (Space::Parameter, _) if bytes > MAX_PARAMETER_BYTES => {
                return self.fail(format!("`{}` is too large", variable.name));
            }
            (Space::Parameter, _) => {
                let first = Register(self.registers);
                self.registers += bytes.div_ceil(8) as u32;
                Symbol::Parameter { first, bytes }
            }
            (Space::Local, _) => Symbol::Local(self.reserve(bytes, variable.alignment)?),
            _ => self.linker.place_variable(variable)?,
        };
        self.linker.initialise(variable, symbol)?;
        self.innermost().names.insert(variable.name, symbol);
        Ok(())
    }

    fn reserve(&mut self, bytes: u64, alignment: u64) -> Result<u32> {
        let offset = self.function.stack_bytes.next_multiple_of(alignment);
        if offset.saturating_add(bytes) > MAX_FRAME_BYTES {
            return self.fail(format!("the locals of `{}` fit no GPU's stack", self.function.name));
        }
        self.function.stack_bytes = offset + bytes;
        self.function.stack_alignment = self.function.stack_alignment.max(alignment);
        Ok(offset as u32)
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        &mut self.scopes[self.open.last().copied().unwrap_or(0)]
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Result {
        (self.line, self.opcode) = (instruction.line, instruction.opcode);
        let mut parts = instruction.opcode.split('.');
        let name = parts.next().unwrap_or_default();
        self.modifiers = parts.collect();
        let guard = match instruction.guard {
            Some(Operand::Name(name)) => Some((self.register(name)?, false)),
            Some(Operand::Not(name)) => Some((self.register(name)?, true)),
            _ => None,
        };
        let start = self.blocks[self.current].len();
        let counted = !self.annotated_move(instruction)?;
        if counted {
            self.dispatch(name, instruction)?;
        }
        if let Some(modifier) = self.modifiers.first() {
            return self.fail(format!("`{}` can't take `.{modifier}`", self.opcode));
        }
        if let Some(last) = self.blocks[self.current][start..].last_mut() {
            last.counted = counted;
        }
        if let Some((predicate, negated)) = guard {
            self.guard_from(start, Guard { predicate, negated });
        }
        Ok(())
    }

    fn guard_from(&mut self, start: usize, mut guard: Guard) {
        let mut operations = self.blocks[self.current].split_off(start);
        if operations.len() > 1 {
            // An early part of the instruction may overwrite its own guard.
            let copy = self.temporary();
            self.copy(copy, std::mem::replace(&mut guard.predicate, copy));
        }
        operations.iter_mut().for_each(|operation| operation.guard = Some(guard));
        self.blocks[self.current].append(&mut operations);
    }

    fn dispatch(&mut self, name: &str, instruction: &'a Instruction<'a>) -> Result {
        let operands = &instruction.operands[..];
        match name {
            "ld" | "ldu" => self.load(operands),
            "st" => self.store(operands),
            "atom" | "red" => self.atomic(name == "atom", instruction),
            "membar" | "fence" => self.fence(),
            "prefetch" | "prefetchu" | "pmevent" => {
                self.modifiers.clear();
                Ok(())
            }
            "mov" => self.r#move(operands),
            "cvta" | "isspacep" => self.address_space(name, operands),
            "selp" | "slct" => self.select(name, operands),
            "set" | "setp" => self.compare(name, operands),
            "cvt" => self.convert(operands),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" => {
                self.control(name, operands)
            }
            "alloca" | "stacksave" | "stackrestore" => self.stack(name, operands),
            "bar" | "barrier" => self.barrier(name, instruction),
            "shfl" | "vote" | "match" | "redux" | "activemask" => self.collective(name, operands),
            _ => match self.modifiers.iter().find_map(|name| Type::from_name(name)) {
                Some(of) if of.is_float() => self.float(name, operands),
                Some(_) => self.integer(name, operands),
                None => self.unknown(),
            },
        }
    }

    pub fn emit(&mut self, action: Action) {
        let operation = Operation { action, guard: None, counted: false, place: self.place };
        self.blocks[self.current].push(operation);
    }

    /// Each source comes with the number of its bits that matter.
    pub fn compute(&mut self, to: Register, from: &[(Register, u32)], flow: Flow, how: Lanewise) {
        let source = |index: usize| from.get(index).copied().unwrap_or((Register::ZERO, 64));
        let (sources, widths) =
            ([0, 1, 2].map(|i| source(i).0), [0, 1, 2].map(|i| source(i).1 as u8));
        self.emit(Action::Compute(Compute { lanewise: how, to, sources, flow, widths }));
    }

    /// Computes into a new register.
    pub fn derive(&mut self, from: &[(Register, u32)], flow: Flow, how: Lanewise) -> Register {
        let to = self.temporary();
        self.compute(to, from, flow, how);
        to
    }

    pub fn temporary(&mut self) -> Register {
        self.registers += 1;
        Register(self.registers - 1)
    }

    /// The register for the carry flag, which no PTX name can stand for.
    pub fn carry(&mut self) -> Register {
        if let Some(Symbol::Register(carry, _)) = self.find(".carry") {
            return carry;
        }
        let carry = self.temporary();
        self.scopes[0].names.insert(".carry", Symbol::Register(carry, Type::B64));
        carry
    }

    pub fn place(&self) -> u32 {
        self.place
    }

    pub fn find(&mut self, name: &'a str) -> Option<Symbol> {
        for position in (0..self.open.len()).rev() {
            let scope = &self.scopes[self.open[position]];
            if let Some(&symbol) = scope.names.get(name) {
                return Some(symbol);
            }
            let range = scope.ranges.iter().find(|(prefix, count, _)| {
                let number = name.strip_prefix(prefix).and_then(|digits| digits.parse().ok());
                number.is_some_and(|number: u32| number < *count)
            });
            if let Some(&(_, _, of)) = range {
                let symbol = Symbol::Register(self.temporary(), of);
                self.scopes[self.open[position]].names.insert(name, symbol);
                return Some(symbol);
            }
        }
        self.linker.symbols.get(name).copied()
    }

    pub fn symbol(&mut self, name: &'a str) -> Result<Symbol> {
        self.find(name).map_or_else(|| self.fail(format!("`{name}` is not defined")), Ok)
    }

    pub fn label(&self, name: &str) -> Result<u32> {
        let block = self.open.iter().rev().find_map(|&scope| self.scopes[scope].labels.get(name));
        block.copied().map_or_else(|| self.fail(format!("there is no label `{name}`")), Ok)
    }

    pub fn branch_targets(&self, name: &str) -> Result<Box<[u32]>> {
        match self.open.iter().rev().find_map(|&scope| self.scopes[scope].branch_targets.get(name))
        {
            Some(labels) => labels.iter().map(|label| self.label(label)).collect(),
            None => self.fail(format!("there are no branch targets `{name}`")),
        }
    }

    /// Claims the first modifier that `read` understands.
    pub fn modifier<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let position = self.modifiers.iter().position(|modifier| read(modifier).is_some())?;
        read(self.modifiers.remove(position))
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.modifier(|modifier| names.contains(&modifier).then_some(modifier))
    }

    pub fn has(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn r#type(&mut self) -> Result<Type> {
        self.modifier(Type::from_name).map_or_else(|| self.unknown(), Ok)
    }

    pub fn unknown<T>(&self) -> Result<T> {
        self.fail(format!("the simulator has no instruction `{}`", self.opcode))
    }

    pub fn bad_operands<T>(&self) -> Result<T> {
        self.fail(format!("wrong operands for `{}`", self.opcode))
    }

    pub fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(error(self.line, message))
    }
}

fn is_jump(instruction: &Instruction) -> bool {
    let name = instruction.opcode.split('.').next();
    matches!(name, Some("bra" | "brx" | "ret" | "exit" | "trap" | "brkpt"))
}

/// The function's scopes in order of opening, with the number of the block that each label starts.
fn find_labels<'a>(body: &'a [Statement<'a>]) -> Vec<Scope<'a>> {
    let (mut scopes, mut open, mut block) = (vec![Scope::default()], Vec::new(), 0);
    for statement in body {
        let innermost = open.last().copied().unwrap_or(0);
        match statement {
            Statement::Open => {
                open.push(scopes.len());
                scopes.push(Scope::default());
            }
            Statement::Close => _ = open.pop(),
            Statement::Label(name) => {
                block += 1;
                scopes[innermost].labels.insert(name, block);
            }
            Statement::BranchTargets(name, labels) => {
                scopes[innermost].branch_targets.insert(name, labels);
            }
            Statement::Instruction(instruction) => block += u32::from(is_jump(instruction)),
            _ => {}
        }
    }
    scopes
}

/// Joins the blocks that only a debugger's label parts, so that more registers stay within one.
fn merge_unreferenced(mut blocks: Vec<Vec<Operation>>) -> Vec<Vec<Operation>> {
    let mut referenced = vec![false; blocks.len()];
    for &mut target in blocks.iter_mut().flatten().flat_map(Operation::targets) {
        referenced[target as usize] = true;
    }
    let (mut merged, mut numbers) = (Vec::<Vec<Operation>>::new(), Vec::new());
    for (block, referenced) in blocks.into_iter().zip(referenced) {
        let is_open =
            |last: &[Operation]| last.last().is_none_or(|o| !layout::ends_block(&o.action));
        match merged.last_mut() {
            Some(last) if !referenced && is_open(last) => last.extend(block),
            _ => merged.push(block),
        }
        numbers.push(merged.len() as u32 - 1);
    }
    for target in merged.iter_mut().flatten().flat_map(Operation::targets) {
        *target = numbers[*target as usize];
    }
    merged
}

fn takes_address(body: &[Statement], parameter: &str) -> bool {
    body.iter().any(|statement| {
        let Statement::Instruction(Instruction { operands, .. }) = statement else { return false };
        matches!(operands[..], [_, Operand::Name(name) | Operand::Offset(name, _)] if name == parameter)
    })
}
