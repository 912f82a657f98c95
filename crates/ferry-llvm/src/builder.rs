//! Inserts instructions.

use crate::{
    AtomicOperation, AtomicOrdering, Block, DebugLocation, Function, IntPredicate, Module,
};
use crate::{Opcode, RealPredicate, Type, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::ffi::c_char;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

/// An insertion point, and the source location that new instructions get.
pub struct Builder(LLVMBuilderRef);

const UNNAMED: *const c_char = c"".as_ptr();

macro_rules! binary_operations {
    ($($name:ident: $opcode:ident,)*) => {
        $(pub fn $name(&self, left: Value, right: Value) -> Value {
            self.binary(Opcode::$opcode, left, right)
        })*
    };
}

impl Builder {
    /// With the location of the function's first line.
    pub fn at_end(block: Block) -> Self {
        let builder = Self(llvm!(LLVMCreateBuilderInContext(block.function().module().context())));
        builder.move_to_end(block);
        builder.set_location(block.function().start_location());
        builder
    }

    /// With the instruction's location.
    pub fn before(instruction: Value) -> Self {
        let builder = Self::at_end(instruction.block());
        builder.move_before(instruction);
        builder.locate_like(instruction);
        builder
    }

    /// With the instruction's location. It must be neither a phi nor a terminator.
    pub fn after(instruction: Value) -> Self {
        let builder = Self::at_end(instruction.block());
        if let Some(next) = instruction.next() {
            builder.move_before(next);
        }
        builder.locate_like(instruction);
        builder
    }

    fn locate_like(&self, instruction: Value) {
        self.set_location(
            instruction.debug_location().or_else(|| instruction.function().start_location()),
        );
    }

    /// A view of a builder that something else owns.
    pub fn borrowed(raw: LLVMBuilderRef) -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self(raw))
    }

    pub fn raw(&self) -> LLVMBuilderRef {
        self.0
    }

    pub fn move_to_end(&self, block: Block) {
        llvm!(LLVMPositionBuilderAtEnd(self.0, block.0));
    }

    /// Keeps the builder's location.
    pub fn move_before(&self, instruction: Value) {
        let location = self.location();
        llvm!(LLVMPositionBuilderBefore(self.0, instruction.0));
        self.set_location(location);
    }

    pub fn location(&self) -> Option<DebugLocation> {
        DebugLocation::from_raw(llvm!(LLVMGetCurrentDebugLocation2(self.0)))
    }

    pub fn set_location(&self, location: Option<DebugLocation>) {
        llvm!(LLVMSetCurrentDebugLocation2(
            self.0,
            location.map_or(null_mut(), DebugLocation::raw)
        ));
    }

    pub fn block(&self) -> Block {
        Block(llvm!(LLVMGetInsertBlock(self.0)))
    }

    pub fn function(&self) -> Function {
        self.block().function()
    }

    pub fn module(&self) -> ManuallyDrop<Module> {
        self.function().module()
    }

    binary_operations! {
        add: LLVMAdd, sub: LLVMSub, mul: LLVMMul, udiv: LLVMUDiv, urem: LLVMURem,
        and: LLVMAnd, or: LLVMOr, xor: LLVMXor, shl: LLVMShl, lshr: LLVMLShr,
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildBinOp(self.0, opcode, left.0, right.0, UNNAMED)))
    }

    pub fn compare(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildICmp(self.0, predicate, left.0, right.0, UNNAMED)))
    }

    pub fn compare_real(&self, predicate: RealPredicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildFCmp(self.0, predicate, left.0, right.0, UNNAMED)))
    }

    pub fn equal(&self, left: Value, right: Value) -> Value {
        self.compare(IntPredicate::LLVMIntEQ, left, right)
    }

    /// Unsigned `<`.
    pub fn below(&self, left: Value, right: Value) -> Value {
        self.compare(IntPredicate::LLVMIntULT, left, right)
    }

    pub fn is_nonzero(&self, value: Value) -> Value {
        self.compare(IntPredicate::LLVMIntNE, value, value.ty().zero())
    }

    pub fn select(&self, test: Value, then: Value, otherwise: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(self.0, test.0, then.0, otherwise.0, UNNAMED)))
    }

    pub fn umin(&self, left: Value, right: Value) -> Value {
        self.call(self.module().intrinsic("llvm.umin", &[left.ty()]), &[left, right])
    }

    pub fn cast(&self, opcode: Opcode, value: Value, ty: Type) -> Value {
        Value(llvm!(LLVMBuildCast(self.0, opcode, value.0, ty.0, UNNAMED)))
    }

    /// Zero-extends or truncates an integer.
    pub fn resize(&self, value: Value, ty: Type) -> Value {
        Value(llvm!(LLVMBuildIntCast2(self.0, value.0, ty.0, 0, UNNAMED)))
    }

    /// Carries the bits of an integer, pointer or floating-point value over to another such type,
    /// zero-extending or truncating them.
    pub fn reinterpret(&self, value: Value, ty: Type) -> Value {
        let module = self.module();
        let integer = |ty: Type| module.int(ty.bits().unwrap_or(8 * module.size_of(ty) as u32));
        let from = value.ty();
        if from == ty {
            return value;
        }
        let open = if from.is_pointer() { Opcode::LLVMPtrToInt } else { Opcode::LLVMBitCast };
        let close = if ty.is_pointer() { Opcode::LLVMIntToPtr } else { Opcode::LLVMBitCast };
        self.cast(close, self.resize(self.cast(open, value, integer(from)), integer(ty)), ty)
    }

    /// A stack slot in the function's entry block.
    pub fn local(&self, ty: Type, name: &str) -> Value {
        let builder = self.function().entry().builder_at_start();
        builder.set_location(None);
        let slot = Value(llvm!(LLVMBuildAlloca(builder.0, ty.0, UNNAMED)));
        slot.set_name(name);
        slot
    }

    /// An `alloca` at the insertion point.
    pub fn alloca_array(&self, ty: Type, count: Value) -> Value {
        Value(llvm!(LLVMBuildArrayAlloca(self.0, ty.0, count.0, UNNAMED)))
    }

    pub fn load(&self, ty: Type, pointer: Value) -> Value {
        Value(llvm!(LLVMBuildLoad2(self.0, ty.0, pointer.0, UNNAMED)))
    }

    pub fn store(&self, value: Value, pointer: Value) -> Value {
        Value(llvm!(LLVMBuildStore(self.0, value.0, pointer.0)))
    }

    /// `getelementptr inbounds`.
    pub fn gep(&self, ty: Type, pointer: Value, indices: &[Value]) -> Value {
        let (start, count) = (indices.as_ptr().cast_mut().cast(), indices.len() as u32);
        Value(llvm!(LLVMBuildInBoundsGEP2(self.0, ty.0, pointer.0, start, count, UNNAMED)))
    }

    pub fn field(&self, structure: Type, pointer: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildStructGEP2(self.0, structure.0, pointer.0, index, UNNAMED)))
    }

    /// A pointer plus bytes, which may leave its object.
    pub fn offset(&self, pointer: Value, mut bytes: Value) -> Value {
        Value(llvm!(LLVMBuildGEP2(
            self.0,
            self.module().int(8).0,
            pointer.0,
            &mut bytes.0,
            1,
            UNNAMED
        )))
    }

    pub fn memcpy(&self, to: Value, from: Value, size: Value, align: u32) -> Value {
        Value(llvm!(LLVMBuildMemCpy(self.0, to.0, align, from.0, align, size.0)))
    }

    pub fn extract(&self, aggregate: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildExtractValue(self.0, aggregate.0, index, UNNAMED)))
    }

    pub fn insert(&self, aggregate: Value, element: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildInsertValue(self.0, aggregate.0, element.0, index, UNNAMED)))
    }

    pub fn extract_element(&self, vector: Value, index: Value) -> Value {
        Value(llvm!(LLVMBuildExtractElement(self.0, vector.0, index.0, UNNAMED)))
    }

    /// A vector of the elements at these positions in `first` and then `second`.
    pub fn shuffle(&self, first: Value, second: Value, positions: &[u32]) -> Value {
        let position = |&position: &u32| self.module().const_i32(position as i32);
        let mask = self.module().const_vector(&positions.iter().map(position).collect::<Vec<_>>());
        Value(llvm!(LLVMBuildShuffleVector(self.0, first.0, second.0, mask.0, UNNAMED)))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFreeze(self.0, value.0, UNNAMED)))
    }

    pub fn insert_element(&self, vector: Value, element: Value, index: Value) -> Value {
        Value(llvm!(LLVMBuildInsertElement(self.0, vector.0, element.0, index.0, UNNAMED)))
    }

    pub fn atomic(
        &self,
        operation: AtomicOperation,
        at: Value,
        value: Value,
        order: AtomicOrdering,
    ) -> Value {
        Value(llvm!(LLVMBuildAtomicRMW(self.0, operation, at.0, value.0, order, 0)))
    }

    /// A `cmpxchg` that is monotonic when it fails.
    pub fn compare_exchange(
        &self,
        at: Value,
        expected: Value,
        new: Value,
        order: AtomicOrdering,
    ) -> Value {
        let failure = AtomicOrdering::LLVMAtomicOrderingMonotonic;
        Value(llvm!(LLVMBuildAtomicCmpXchg(self.0, at.0, expected.0, new.0, order, failure, 0)))
    }

    pub fn fence(&self, order: AtomicOrdering) -> Value {
        Value(llvm!(LLVMBuildFence(self.0, order, 0, UNNAMED)))
    }

    pub fn call(&self, function: Function, arguments: &[Value]) -> Value {
        self.call_pointer(function.value_type(), *function, arguments)
    }

    /// Calls a function by name, declaring it by the arguments' types if need be.
    pub fn call_named(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let ty =
            result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        self.call_pointer(ty, *self.module().declare(name, ty), arguments)
    }

    pub fn call_pointer(&self, ty: Type, callee: Value, arguments: &[Value]) -> Value {
        let (start, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        Value(llvm!(LLVMBuildCall2(self.0, ty.0, callee.0, start, count, UNNAMED)))
    }

    /// Inline assembly with side effects.
    pub fn assembly(
        &self,
        result: Type,
        text: &str,
        constraints: &str,
        arguments: &[Value],
    ) -> Value {
        let ty =
            result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        let callee = llvm!(LLVMGetInlineAsm(
            ty.0,
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            1,
            0,
            llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            0,
        ));
        self.call_pointer(ty, Value(callee), arguments)
    }

    /// Inserts a copy of an instruction, with the same operands.
    pub fn copy(&self, instruction: Value) -> Value {
        let copy = llvm!(LLVMInstructionClone(instruction.0));
        llvm!(LLVMInsertIntoBuilder(self.0, copy));
        Value(copy)
    }

    pub fn phi(&self, ty: Type, incoming: &[(Value, Block)]) -> Value {
        let phi = Value(llvm!(LLVMBuildPhi(self.0, ty.0, UNNAMED)));
        incoming.iter().for_each(|&(value, from)| phi.add_incoming(value, from));
        phi
    }

    pub fn jump(&self, to: Block) -> Value {
        Value(llvm!(LLVMBuildBr(self.0, to.0)))
    }

    pub fn branch(&self, test: Value, then: Block, otherwise: Block) -> Value {
        Value(llvm!(LLVMBuildCondBr(self.0, test.0, then.0, otherwise.0)))
    }

    pub fn switch(&self, value: Value, default: Block, cases: &[(Value, Block)]) -> Value {
        let switch = llvm!(LLVMBuildSwitch(self.0, value.0, default.0, cases.len() as u32));
        cases.iter().for_each(|(case, block)| llvm!(LLVMAddCase(switch, case.0, block.0)));
        Value(switch)
    }

    pub fn ret(&self, value: Option<Value>) -> Value {
        Value(llvm!(LLVMBuildRet(self.0, value.map_or(null_mut(), Value::raw))))
    }

    /// A `landingpad` of the Itanium ABI, without clauses.
    pub fn landing_pad(&self) -> Value {
        let module = self.module();
        let ty = module.structure(&[module.ptr(), module.int(32)]);
        Value(llvm!(LLVMBuildLandingPad(self.0, ty.0, null_mut(), 0, UNNAMED)))
    }

    pub fn unreachable(&self) -> Value {
        Value(llvm!(LLVMBuildUnreachable(self.0)))
    }

    /// Ends the current block at the insertion point, leaving the builder at its end. Returns a
    /// block with the instructions that followed, which is empty if none did.
    pub fn split(&self) -> Block {
        let (head, mark) = (self.block(), self.unreachable());
        let tail = match mark.next() {
            Some(next) => next.split_block(),
            None => self.add_block("next"),
        };
        mark.next().into_iter().chain([mark]).for_each(Value::erase);
        self.move_to_end(head);
        tail
    }

    /// A new block, placed after the current one.
    pub fn add_block(&self, name: &str) -> Block {
        let block = self.function().add_block(name);
        block.move_after(self.block());
        block
    }

    /// Goes on at the start of a block, such as [`Builder::split`] returned.
    pub fn resume(&self, block: Block) {
        match block.first() {
            Some(first) => self.move_before(first),
            None => self.move_to_end(block),
        }
    }

    /// `if (test) { then }`, leaving the builder after it.
    pub fn if_then(&self, test: Value, then: impl FnOnce()) {
        self.if_else(test, then, || {});
    }

    /// `if (test) { then } else { otherwise }`, leaving the builder after it. Returns what each arm
    /// returned, with the block in which it ended.
    pub fn if_else<T>(
        &self,
        test: Value,
        then: impl FnOnce() -> T,
        otherwise: impl FnOnce() -> T,
    ) -> [(T, Block); 2] {
        let after = self.split();
        let (no, yes) = (self.add_block("else"), self.add_block("then"));
        self.branch(test, yes, no);
        self.move_to_end(yes);
        let first = (then(), self.jump(after).block());
        self.move_to_end(no);
        let second = (otherwise(), self.jump(after).block());
        self.resume(after);
        [first, second]
    }

    /// `for (i = start; i < end; i += step) body(i)`, unsigned, leaving the builder after it. The
    /// sum must not wrap. Returns the backward branch, for `llvm.loop` metadata.
    pub fn for_range(
        &self,
        start: Value,
        end: Value,
        step: Value,
        body: impl FnOnce(Value),
    ) -> Value {
        let (after, before) = (self.split(), self.block());
        let top = self.add_block("loop");
        self.branch(self.below(start, end), top, after);
        self.move_to_end(top);
        let index = self.phi(start.ty(), &[(start, before)]);
        body(index);
        let next = self.add(index, step).no_unsigned_wrap();
        index.add_incoming(next, self.block());
        let back = self.branch(self.below(next, end), top, after);
        self.resume(after);
        back
    }

    /// `while (test()) body()`, leaving the builder after it.
    pub fn while_loop(&self, test: impl FnOnce() -> Value, body: impl FnOnce()) {
        let after = self.split();
        let (inside, top) = (self.add_block("body"), self.add_block("while"));
        self.jump(top);
        self.move_to_end(top);
        self.branch(test(), inside, after);
        self.move_to_end(inside);
        body();
        self.jump(top);
        self.resume(after);
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.0));
    }
}
