//! What only instructions have.

use crate::shim::*;
use crate::{AtomicOperation, AtomicOrdering, Block, Function, IntPredicate, Opcode, Type, Value};
use llvm_sys::core::*;

/// What a lifetime marker says of its `alloca`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Start,
    End,
}

/// The instructions that can have `nsw` and `nuw`.
const WRAPPING: &[Opcode] =
    &[Opcode::LLVMAdd, Opcode::LLVMSub, Opcode::LLVMMul, Opcode::LLVMShl, Opcode::LLVMTrunc];

/// Those with one ordering, which `cmpxchg` is not.
const ORDERED: &[Opcode] =
    &[Opcode::LLVMLoad, Opcode::LLVMStore, Opcode::LLVMAtomicRMW, Opcode::LLVMFence];

impl Value {
    pub fn block(self) -> Block {
        Block::new(llvm!(LLVMGetInstructionParent(self.instruction())))
    }

    pub fn next(self) -> Option<Self> {
        Self::nullable(llvm!(LLVMGetNextInstruction(self.instruction())))
    }

    pub fn previous(self) -> Option<Self> {
        Self::nullable(llvm!(LLVMGetPreviousInstruction(self.instruction())))
    }

    pub fn is_terminator(self) -> bool {
        !llvm!(LLVMIsATerminatorInst(self.raw())).is_null()
    }

    /// Replaces its uses and erases it.
    pub fn replace(self, with: Self) {
        self.replace_uses(with);
        self.erase();
    }

    pub fn move_before(self, other: Self) {
        llvm!(FerryMoveBefore(self.instruction(), other.instruction()));
    }

    /// Whether it can run anywhere that its operands exist, to no effect but its value.
    pub fn is_speculatable(self) -> bool {
        llvm!(FerryIsSpeculatable(self.instruction()))
    }

    pub fn touches_memory(self) -> bool {
        self.is_instruction() && llvm!(FerryTouchesMemory(self.raw()))
    }

    /// Starts a new block here, to which the old one branches.
    pub fn split_block(self) -> Block {
        Block::new(llvm!(FerrySplitBlock(self.instruction())))
    }

    /// Replaces this and the rest of its block by `unreachable`.
    pub fn change_to_unreachable(self) {
        llvm!(FerryChangeToUnreachable(self.instruction()));
    }

    /// Whether it is a `call` or an `invoke`.
    pub fn is_call(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke))
    }

    /// The function that it calls directly, if it is such a call.
    pub fn callee(self) -> Option<Function> {
        self.is_call().then(|| self.called_value().as_function()).flatten()
    }

    pub fn lifetime_marker(self) -> Option<Lifetime> {
        let name = self.callee()?.name();
        let kind = name.strip_prefix("llvm.lifetime.")?;
        Some(if kind.starts_with("start") { Lifetime::Start } else { Lifetime::End })
    }

    /// The markers of an `alloca`.
    pub fn lifetime_markers(self) -> Vec<(Self, Lifetime)> {
        self.users().into_iter().filter_map(|user| Some((user, user.lifetime_marker()?))).collect()
    }

    pub fn called_value(self) -> Self {
        Self::new(llvm!(LLVMGetCalledValue(self.call())))
    }

    pub fn set_called_value(self, callee: Self) {
        self.call();
        self.set_operand(self.operand_count() - 1, callee);
    }

    pub fn called_type(self) -> Type {
        Type::new(llvm!(LLVMGetCalledFunctionType(self.call())))
    }

    pub fn arguments(self) -> Vec<Self> {
        (0..llvm!(LLVMGetNumArgOperands(self.call())))
            .map(|index| self.operand(index as usize))
            .collect()
    }

    /// Inlines a direct call, and says whether that was possible.
    pub fn inline(self) -> bool {
        llvm!(FerryInlineCall(self.call()))
    }

    /// Turns an `invoke` into a `call`, which it returns. A `call` stays as it is.
    pub fn without_unwinding(self) -> Self {
        if self.is(Opcode::LLVMInvoke) {
            Self::new(llvm!(FerryInvokeToCall(self.raw())))
        } else {
            self
        }
    }

    /// Replaces a call by one with a further argument before any variadic ones, and returns that.
    pub fn append_argument(self, argument: Self) -> Self {
        Self::new(llvm!(FerryAppendArgument(self.raw(), argument.raw())))
    }

    /// Turns a `call` into an `invoke` that unwinds to a block.
    pub fn unwind_to(self, pad: Block) {
        let builder = crate::Builder::after(self);
        let next = builder.split();
        let mut arguments: Vec<_> = self.arguments().into_iter().map(Self::raw).collect();
        let (start, count) = (arguments.as_mut_ptr(), arguments.len() as u32);
        let (ty, callee) = (self.called_type().raw(), self.called_value().raw());
        let name = c"".as_ptr();
        let invoke = Self::new(llvm!(LLVMBuildInvoke2(
            builder.raw(),
            ty,
            callee,
            start,
            count,
            next.raw(),
            pad.raw(),
            name
        )));
        llvm!(LLVMSetInstructionCallConv(invoke.raw(), LLVMGetInstructionCallConv(self.raw())));
        let parameters = (0..arguments.len()).map(crate::Position::Parameter);
        for position in parameters.chain([crate::Position::Function, crate::Position::Result]) {
            invoke.copy_attributes(position, self, position);
        }
        self.replace(invoke);
    }

    /// Makes a `landingpad` catch every exception that its clauses don't.
    pub fn catch_all(self) {
        llvm!(LLVMAddClause(
            self.of_kind(&[Opcode::LLVMLandingPad]),
            self.function().module().ptr().zero().raw()
        ));
    }

    pub fn allocated_type(self) -> Type {
        Type::new(llvm!(LLVMGetAllocatedType(self.of_kind(&[Opcode::LLVMAlloca]))))
    }

    /// The type that a `getelementptr` steps through.
    pub fn source_element_type(self) -> Type {
        Type::new(llvm!(LLVMGetGEPSourceElementType(self.address_computation())))
    }

    pub fn real_predicate(self) -> crate::RealPredicate {
        llvm!(LLVMGetFCmpPredicate(self.of_kind(&[Opcode::LLVMFCmp])))
    }

    pub fn predicate(self) -> IntPredicate {
        llvm!(LLVMGetICmpPredicate(self.of_kind(&[Opcode::LLVMICmp])))
    }

    pub fn incoming(self) -> Vec<(Self, Block)> {
        let pair = |i| {
            llvm!((
                Self::new(LLVMGetIncomingValue(self.of_kind(&[Opcode::LLVMPHI]), i)),
                Block::new(LLVMGetIncomingBlock(self.of_kind(&[Opcode::LLVMPHI]), i))
            ))
        };
        (0..llvm!(LLVMCountIncoming(self.of_kind(&[Opcode::LLVMPHI])))).map(pair).collect()
    }

    pub fn add_incoming(self, value: Self, from: Block) {
        let (mut value, mut from) = (value.raw_in(self.context()), from.raw());
        llvm!(LLVMAddIncoming(self.of_kind(&[Opcode::LLVMPHI]), &mut value, &mut from, 1));
    }

    /// The constants of a `switch`, in the order of its successors after the default.
    pub fn case_values(self) -> Vec<Self> {
        let cases = 1..llvm!(LLVMGetNumSuccessors(self.of_kind(&[Opcode::LLVMSwitch])));
        cases
            .map(|case| {
                Self::new(llvm!(LLVMGetSwitchCaseValue(self.of_kind(&[Opcode::LLVMSwitch]), case)))
            })
            .collect()
    }

    pub fn set_successor(self, index: usize, block: Block) {
        let count = llvm!(LLVMGetNumSuccessors(self.raw_if(self.is_terminator(), "a terminator")));
        assert!(index < count as usize, "`{self:?}` has no successor {index}");
        llvm!(LLVMSetSuccessor(self.raw(), index as u32, block.raw()));
    }

    /// Replaces an atomic access by ordinary ones. The instruction may be erased.
    pub fn make_plain(self) {
        llvm!(FerryMakePlain(self.of_kind(&[
            Opcode::LLVMLoad,
            Opcode::LLVMStore,
            Opcode::LLVMAtomicRMW,
            Opcode::LLVMAtomicCmpXchg
        ])));
    }

    pub fn is_atomic(self) -> bool {
        self.is_instruction() && llvm!(LLVMIsAtomic(self.raw())) != 0
    }

    /// The ordering of a load, store, `atomicrmw` or fence, or of a `cmpxchg` that succeeds.
    pub fn ordering(self) -> AtomicOrdering {
        if self.is(Opcode::LLVMAtomicCmpXchg) {
            llvm!(LLVMGetCmpXchgSuccessOrdering(self.raw()))
        } else {
            llvm!(LLVMGetOrdering(self.of_kind(ORDERED)))
        }
    }

    /// On a `cmpxchg`, sets the orderings of success and failure alike.
    pub fn set_ordering(self, ordering: AtomicOrdering) {
        if self.is(Opcode::LLVMAtomicCmpXchg) {
            llvm!(LLVMSetCmpXchgSuccessOrdering(self.raw(), ordering));
            llvm!(LLVMSetCmpXchgFailureOrdering(self.raw(), ordering));
        } else {
            llvm!(LLVMSetOrdering(self.of_kind(ORDERED), ordering));
        }
    }

    pub fn atomic_operation(self) -> AtomicOperation {
        llvm!(LLVMGetAtomicRMWBinOp(self.of_kind(&[Opcode::LLVMAtomicRMW])))
    }

    pub fn set_sync_scope(self, scope: &str) {
        let id = llvm!(LLVMGetSyncScopeID(
            LLVMGetValueContext(self.raw()),
            scope.as_ptr().cast(),
            scope.len()
        ));
        llvm!(LLVMSetAtomicSyncScopeID(self.raw_if(self.is_atomic(), "atomic"), id));
    }

    pub fn is_volatile(self) -> bool {
        self.is_instruction() && llvm!(LLVMGetVolatile(self.raw())) != 0
    }

    pub fn set_volatile(self, volatile: bool) {
        llvm!(LLVMSetVolatile(
            self.of_kind(&[
                Opcode::LLVMLoad,
                Opcode::LLVMStore,
                Opcode::LLVMAtomicRMW,
                Opcode::LLVMAtomicCmpXchg
            ]),
            volatile.into()
        ));
    }

    /// Adds `nsw`, unless the builder folded the operation away.
    pub fn no_signed_wrap(self) -> Self {
        if self.is_instruction() {
            llvm!(LLVMSetNSW(self.of_kind(WRAPPING), 1));
        }
        self
    }

    /// Adds `nuw`, unless the builder folded the operation away.
    pub fn no_unsigned_wrap(self) -> Self {
        if self.is_instruction() {
            llvm!(LLVMSetNUW(self.of_kind(WRAPPING), 1));
        }
        self
    }

    /// Whether an `add`, `sub`, `mul`, `shl` or `trunc` has `nsw`, or else `nuw`.
    pub fn cannot_wrap(self, signed: bool) -> bool {
        self.is_one_of(WRAPPING)
            && (if signed { llvm!(LLVMGetNSW(self.raw())) } else { llvm!(LLVMGetNUW(self.raw())) })
                != 0
    }

    /// Whether it is an `or` whose operands have no bit in common.
    pub fn is_disjoint_or(self) -> bool {
        self.is_one_of(&[Opcode::LLVMOr]) && llvm!(LLVMGetIsDisjoint(self.raw())) != 0
    }

    /// Whether it is a `sext`, or a `zext` that is known to do the same.
    pub fn extends_sign(self) -> bool {
        self.is(Opcode::LLVMSExt)
            || self.is(Opcode::LLVMZExt) && llvm!(LLVMGetNNeg(self.raw())) != 0
    }

    /// Takes off `nsw`, `inbounds` and all other promises about its operands.
    pub fn drop_poison_flags(self) {
        llvm!(crate::shim::FerryDropPoisonFlags(self.instruction()));
    }

    /// For an instruction or parameter whose operands and users the caller changes to match.
    pub fn change_type(self, ty: Type) {
        let value = if self.is_parameter() { self.raw() } else { self.instruction() };
        llvm!(crate::shim::FerryChangeType(value, ty.raw()));
    }

    /// The `LLVMFastMath*` bits, if the instruction can have any.
    pub fn fast_math_flags(self) -> Option<u32> {
        (self.is_instruction() && llvm!(LLVMCanValueUseFastMathFlags(self.raw())) != 0)
            .then(|| llvm!(LLVMGetFastMathFlags(self.raw())))
    }

    pub fn set_fast_math_flags(self, flags: u32) {
        llvm!(LLVMSetFastMathFlags(
            self.raw_if(self.fast_math_flags().is_some(), "arithmetic on reals"),
            flags
        ));
    }
}
