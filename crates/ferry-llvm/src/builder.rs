//! Inserts instructions.

use crate::{
    AtomicOperation, AtomicOrdering, Block, DebugLocation, Function, IntPredicate, Module,
};
use crate::{Opcode, RealPredicate, Type, TypeKind, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::cell::Cell;
use std::ffi::c_char;
use std::ptr::null_mut;

/// An insertion point, and the source location that new instructions get.
pub struct Builder {
    raw: LLVMBuilderRef,
    /// `None` if it is borrowed, and so may be moved by its owner.
    place: Cell<Option<Place>>,
    /// Lives as long as the context, which keeps a record of the builder's location.
    anchor: Type,
}

/// What LLVM's builder points to, and so must still exist when it inserts.
#[derive(Clone, Copy)]
struct Place {
    block: Block,
    before: Option<Value>,
}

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
        let raw = llvm!(LLVMCreateBuilderInContext(block.as_value().context()));
        let builder = Self {
            raw,
            place: Cell::new(Some(Place { block, before: None })),
            anchor: block.as_value().ty(),
        };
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
    ///
    /// # Safety
    ///
    /// `raw` must outlive the view. Whenever that is used, the builder's insertion point must be unset
    /// or live, and its module is as if [borrowed](Module::borrowed).
    pub unsafe fn borrowed(raw: LLVMBuilderRef) -> Self {
        let anchor = Type::new(llvm!(LLVMVoidTypeInContext(LLVMGetBuilderContext(raw))));
        Self { raw, place: Cell::new(None), anchor }
    }

    /// LLVM's builder, ready to insert.
    pub(crate) fn raw(&self) -> LLVMBuilderRef {
        let block = self.block();
        assert!(block.as_value().is_live(), "a builder inserts in a block that was erased");
        if let Some(before) = self.place.get().and_then(|place| place.before) {
            assert!(before.is_live(), "a builder inserts before an instruction that was erased");
            assert!(before.block() == block, "`{before:?}` has left its builder's block");
        }
        self.raw
    }

    fn context(&self) -> LLVMContextRef {
        self.anchor.context()
    }

    fn operand(&self, value: Value) -> LLVMValueRef {
        value.raw_in(self.context())
    }

    fn moved(&self, block: Block, before: Option<Value>) {
        self.operand(block.as_value());
        self.place.set(self.place.get().map(|_| Place { block, before }));
    }

    pub fn move_to_end(&self, block: Block) {
        self.moved(block, None);
        llvm!(LLVMPositionBuilderAtEnd(self.raw, block.raw()));
    }

    /// Keeps the builder's location.
    pub fn move_before(&self, instruction: Value) {
        self.moved(instruction.block(), Some(instruction));
        let location = self.location();
        llvm!(LLVMPositionBuilderBefore(self.raw, instruction.raw()));
        self.set_location(location);
    }

    pub fn location(&self) -> Option<DebugLocation> {
        let context = self.context();
        DebugLocation::nullable(context, llvm!(LLVMGetCurrentDebugLocation2(self.raw)))
    }

    pub fn set_location(&self, location: Option<DebugLocation>) {
        let context = self.context();
        let location = location.map_or(null_mut(), |location| location.raw_in(context));
        llvm!(LLVMSetCurrentDebugLocation2(self.raw, location));
    }

    pub fn block(&self) -> Block {
        match self.place.get() {
            Some(place) => place.block,
            None => Block::new(llvm!(LLVMGetInsertBlock(self.raw))),
        }
    }

    pub fn function(&self) -> Function {
        self.block().function()
    }

    pub fn module(&self) -> Module {
        self.function().module()
    }

    binary_operations! {
        add: LLVMAdd, sub: LLVMSub, mul: LLVMMul, udiv: LLVMUDiv, urem: LLVMURem,
        and: LLVMAnd, or: LLVMOr, xor: LLVMXor, shl: LLVMShl, lshr: LLVMLShr,
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        use Opcode::*;
        let scalar = alike(left, right);
        let fits = match opcode {
            LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem => scalar.is_floating(),
            LLVMAdd | LLVMSub | LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMShl
            | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor => scalar.bits().is_some(),
            _ => false,
        };
        assert!(fits, "{opcode:?} is no operation on two {scalar:?}");
        Value::new(llvm!(LLVMBuildBinOp(
            self.raw(),
            opcode,
            self.operand(left),
            self.operand(right),
            UNNAMED
        )))
    }

    pub fn compare(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        alike(left, right);
        Value::new(llvm!(LLVMBuildICmp(
            self.raw(),
            predicate,
            self.operand(left),
            self.operand(right),
            UNNAMED
        )))
    }

    pub fn compare_real(&self, predicate: RealPredicate, left: Value, right: Value) -> Value {
        alike(left, right);
        Value::new(llvm!(LLVMBuildFCmp(
            self.raw(),
            predicate,
            self.operand(left),
            self.operand(right),
            UNNAMED
        )))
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
        alike(then, otherwise);
        Value::new(llvm!(LLVMBuildSelect(
            self.raw(),
            self.operand(test),
            self.operand(then),
            self.operand(otherwise),
            UNNAMED
        )))
    }

    pub fn umin(&self, left: Value, right: Value) -> Value {
        self.call(self.module().intrinsic("llvm.umin", &[left.ty()]), &[left, right])
    }

    pub fn cast(&self, opcode: Opcode, value: Value, ty: Type) -> Value {
        let is_valid = llvm!(crate::shim::FerryCastIsValid(opcode, value.ty().raw(), ty.raw()));
        assert!(is_valid, "{opcode:?} can't make {ty:?} of `{value:?}`");
        Value::new(llvm!(LLVMBuildCast(self.raw(), opcode, self.operand(value), ty.raw(), UNNAMED)))
    }

    /// Zero-extends or truncates an integer.
    pub fn resize(&self, value: Value, ty: Type) -> Value {
        let widens = value.ty().scalar().bits() < ty.scalar().bits();
        self.cast(if widens { Opcode::LLVMZExt } else { Opcode::LLVMTrunc }, value, ty)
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
        let slot = Value::new(llvm!(LLVMBuildAlloca(builder.raw(), ty.storable(), UNNAMED)));
        slot.set_name(name);
        slot
    }

    /// An `alloca` at the insertion point.
    pub fn alloca_array(&self, ty: Type, count: Value) -> Value {
        Value::new(llvm!(LLVMBuildArrayAlloca(
            self.raw(),
            ty.storable(),
            self.operand(count),
            UNNAMED
        )))
    }

    pub fn load(&self, ty: Type, pointer: Value) -> Value {
        Value::new(llvm!(LLVMBuildLoad2(self.raw(), ty.storable(), self.operand(pointer), UNNAMED)))
    }

    pub fn store(&self, value: Value, pointer: Value) -> Value {
        value.ty().storable();
        Value::new(llvm!(LLVMBuildStore(self.raw(), self.operand(value), self.operand(pointer))))
    }

    /// `getelementptr inbounds`.
    pub fn gep(&self, ty: Type, pointer: Value, indices: &[Value]) -> Value {
        let mut indices: Vec<_> = indices.iter().map(|&index| self.operand(index)).collect();
        let (start, count) = (indices.as_mut_ptr(), indices.len() as u32);
        Value::new(llvm!(LLVMBuildInBoundsGEP2(
            self.raw(),
            ty.raw(),
            self.operand(pointer),
            start,
            count,
            UNNAMED
        )))
    }

    pub fn field(&self, structure: Type, pointer: Value, index: u32) -> Value {
        Value::new(llvm!(LLVMBuildStructGEP2(
            self.raw(),
            structure.with_field(index),
            self.operand(pointer),
            index,
            UNNAMED
        )))
    }

    /// A pointer plus bytes, which may leave its object.
    pub fn offset(&self, pointer: Value, bytes: Value) -> Value {
        let mut bytes = self.operand(bytes);
        Value::new(llvm!(LLVMBuildGEP2(
            self.raw(),
            self.module().int(8).raw(),
            self.operand(pointer),
            &mut bytes,
            1,
            UNNAMED
        )))
    }

    pub fn memcpy(&self, to: Value, from: Value, size: Value, align: u32) -> Value {
        Value::new(llvm!(LLVMBuildMemCpy(
            self.raw(),
            self.operand(to),
            align,
            self.operand(from),
            align,
            self.operand(size)
        )))
    }

    pub fn extract(&self, aggregate: Value, index: u32) -> Value {
        check_member(aggregate.ty(), index);
        Value::new(llvm!(LLVMBuildExtractValue(
            self.raw(),
            self.operand(aggregate),
            index,
            UNNAMED
        )))
    }

    pub fn insert(&self, aggregate: Value, element: Value, index: u32) -> Value {
        check_member(aggregate.ty(), index);
        Value::new(llvm!(LLVMBuildInsertValue(
            self.raw(),
            self.operand(aggregate),
            self.operand(element),
            index,
            UNNAMED
        )))
    }

    pub fn extract_element(&self, vector: Value, index: Value) -> Value {
        vector.ty().of_kind(TypeKind::LLVMVectorTypeKind);
        Value::new(llvm!(LLVMBuildExtractElement(
            self.raw(),
            self.operand(vector),
            self.operand(index),
            UNNAMED
        )))
    }

    /// A vector of the elements at these positions in `first` and then `second`.
    pub fn shuffle(&self, first: Value, second: Value, positions: &[u32]) -> Value {
        first.ty().of_kind(TypeKind::LLVMVectorTypeKind);
        alike(first, second);
        let position = |&position: &u32| self.module().const_i32(position as i32);
        let mask = self.module().const_vector(&positions.iter().map(position).collect::<Vec<_>>());
        Value::new(llvm!(LLVMBuildShuffleVector(
            self.raw(),
            self.operand(first),
            self.operand(second),
            mask.raw(),
            UNNAMED
        )))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value::new(llvm!(LLVMBuildFreeze(self.raw(), self.operand(value), UNNAMED)))
    }

    pub fn insert_element(&self, vector: Value, element: Value, index: Value) -> Value {
        vector.ty().of_kind(TypeKind::LLVMVectorTypeKind);
        Value::new(llvm!(LLVMBuildInsertElement(
            self.raw(),
            self.operand(vector),
            self.operand(element),
            self.operand(index),
            UNNAMED
        )))
    }

    pub fn atomic(
        &self,
        operation: AtomicOperation,
        at: Value,
        value: Value,
        order: AtomicOrdering,
    ) -> Value {
        Value::new(llvm!(LLVMBuildAtomicRMW(
            self.raw(),
            operation,
            self.operand(at),
            self.operand(value),
            order,
            0
        )))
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
        Value::new(llvm!(LLVMBuildAtomicCmpXchg(
            self.raw(),
            self.operand(at),
            self.operand(expected),
            self.operand(new),
            order,
            failure,
            0
        )))
    }

    pub fn fence(&self, order: AtomicOrdering) -> Value {
        Value::new(llvm!(LLVMBuildFence(self.raw(), order, 0, UNNAMED)))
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
        let mut arguments: Vec<_> = arguments.iter().map(|&it| self.operand(it)).collect();
        let (start, count) = (arguments.as_mut_ptr(), arguments.len() as u32);
        Value::new(llvm!(LLVMBuildCall2(
            self.raw(),
            ty.signature_in(self.context()),
            self.operand(callee),
            start,
            count,
            UNNAMED
        )))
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
            ty.raw(),
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            1,
            0,
            llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            0,
        ));
        self.call_pointer(ty, Value::new(callee), arguments)
    }

    /// Inserts a copy of an instruction, with the same operands.
    pub fn copy(&self, instruction: Value) -> Value {
        let copy = llvm!(LLVMInstructionClone(instruction.instruction()));
        llvm!(LLVMInsertIntoBuilder(self.raw(), copy));
        Value::new(copy)
    }

    pub fn phi(&self, ty: Type, incoming: &[(Value, Block)]) -> Value {
        let phi = Value::new(llvm!(LLVMBuildPhi(self.raw(), ty.raw(), UNNAMED)));
        incoming.iter().for_each(|&(value, from)| phi.add_incoming(value, from));
        phi
    }

    pub fn jump(&self, to: Block) -> Value {
        Value::new(llvm!(LLVMBuildBr(self.raw(), to.raw())))
    }

    pub fn branch(&self, test: Value, then: Block, otherwise: Block) -> Value {
        Value::new(llvm!(LLVMBuildCondBr(
            self.raw(),
            self.operand(test),
            then.raw(),
            otherwise.raw()
        )))
    }

    pub fn switch(&self, value: Value, default: Block, cases: &[(Value, Block)]) -> Value {
        let switch = llvm!(LLVMBuildSwitch(
            self.raw(),
            self.operand(value),
            default.raw(),
            cases.len() as u32
        ));
        for &(case, block) in cases {
            alike(value, case);
            llvm!(LLVMAddCase(switch, case.constant(), block.raw()));
        }
        Value::new(switch)
    }

    pub fn ret(&self, value: Option<Value>) -> Value {
        Value::new(llvm!(LLVMBuildRet(self.raw(), value.map_or(null_mut(), Value::raw))))
    }

    /// A `landingpad` of the Itanium ABI, without clauses.
    pub fn landing_pad(&self) -> Value {
        let module = self.module();
        let ty = module.structure(&[module.ptr(), module.int(32)]);
        Value::new(llvm!(LLVMBuildLandingPad(self.raw(), ty.raw(), null_mut(), 0, UNNAMED)))
    }

    pub fn unreachable(&self) -> Value {
        Value::new(llvm!(LLVMBuildUnreachable(self.raw())))
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        if self.place.get().is_some() && self.anchor.is_live() {
            llvm!(LLVMDisposeBuilder(self.raw));
        }
    }
}

/// The scalar type of two operands, which must have one type.
fn alike(left: Value, right: Value) -> Type {
    assert!(left.ty() == right.ty(), "`{left:?}` and `{right:?}` differ in type");
    left.ty().scalar()
}

fn check_member(aggregate: Type, index: u32) {
    if aggregate.kind() != TypeKind::LLVMArrayTypeKind || u64::from(index) >= aggregate.length() {
        aggregate.with_field(index);
    }
}
