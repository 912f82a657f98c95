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

impl Value {
    pub fn block(self) -> Block {
        Block(llvm!(LLVMGetInstructionParent(self.0)))
    }

    pub fn next(self) -> Option<Self> {
        Self::from_raw(llvm!(LLVMGetNextInstruction(self.0)))
    }

    pub fn previous(self) -> Option<Self> {
        Self::from_raw(llvm!(LLVMGetPreviousInstruction(self.0)))
    }

    pub fn is_terminator(self) -> bool {
        !llvm!(LLVMIsATerminatorInst(self.0)).is_null()
    }

    /// Replaces its uses and erases it.
    pub fn replace(self, with: Self) {
        self.replace_uses(with);
        self.erase();
    }

    pub fn move_before(self, other: Self) {
        llvm!(FerryMoveBefore(self.0, other.0));
    }

    /// Whether it can run anywhere that its operands exist, to no effect but its value.
    pub fn is_speculatable(self) -> bool {
        llvm!(FerryIsSpeculatable(self.0))
    }

    pub fn touches_memory(self) -> bool {
        llvm!(FerryTouchesMemory(self.0))
    }

    /// Starts a new block here, to which the old one branches.
    pub fn split_block(self) -> Block {
        Block(llvm!(FerrySplitBlock(self.0)))
    }

    /// Replaces this and the rest of its block by `unreachable`.
    pub fn change_to_unreachable(self) {
        llvm!(FerryChangeToUnreachable(self.0));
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
        Self(llvm!(LLVMGetCalledValue(self.0)))
    }

    pub fn set_called_value(self, callee: Self) {
        self.set_operand(self.operand_count() - 1, callee);
    }

    pub fn called_type(self) -> Type {
        Type(llvm!(LLVMGetCalledFunctionType(self.0)))
    }

    pub fn arguments(self) -> Vec<Self> {
        (0..llvm!(LLVMGetNumArgOperands(self.0)))
            .map(|index| self.operand(index as usize))
            .collect()
    }

    /// Inlines a direct call, and says whether that was possible.
    pub fn inline(self) -> bool {
        llvm!(FerryInlineCall(self.0))
    }

    /// Turns an `invoke` into a `call`, which it returns. A `call` stays as it is.
    pub fn without_unwinding(self) -> Self {
        if self.is(Opcode::LLVMInvoke) { Self(llvm!(FerryInvokeToCall(self.0))) } else { self }
    }

    /// Turns a `call` into an `invoke` that unwinds to a block.
    pub fn unwind_to(self, pad: Block) {
        let builder = crate::Builder::after(self);
        let (next, mut arguments) = (builder.split(), self.arguments());
        let (start, count) = (arguments.as_mut_ptr().cast(), arguments.len() as u32);
        let (ty, callee) = (self.called_type().0, self.called_value().0);
        let name = c"".as_ptr();
        let invoke = Self(llvm!(LLVMBuildInvoke2(
            builder.raw(),
            ty,
            callee,
            start,
            count,
            next.0,
            pad.0,
            name
        )));
        llvm!(LLVMSetInstructionCallConv(invoke.0, LLVMGetInstructionCallConv(self.0)));
        let parameters = (0..arguments.len()).map(crate::Position::Parameter);
        for position in parameters.chain([crate::Position::Function, crate::Position::Result]) {
            invoke.copy_attributes(position, self, position);
        }
        self.replace(invoke);
    }

    /// Makes a `landingpad` catch every exception that its clauses don't.
    pub fn catch_all(self) {
        llvm!(LLVMAddClause(self.0, self.function().module().ptr().zero().0));
    }

    pub fn allocated_type(self) -> Type {
        Type(llvm!(LLVMGetAllocatedType(self.0)))
    }

    /// The type that a `getelementptr` steps through.
    pub fn source_element_type(self) -> Type {
        Type(llvm!(LLVMGetGEPSourceElementType(self.0)))
    }

    pub fn real_predicate(self) -> crate::RealPredicate {
        llvm!(LLVMGetFCmpPredicate(self.0))
    }

    pub fn predicate(self) -> IntPredicate {
        llvm!(LLVMGetICmpPredicate(self.0))
    }

    pub fn incoming(self) -> Vec<(Self, Block)> {
        let pair = |i| {
            llvm!((Self(LLVMGetIncomingValue(self.0, i)), Block(LLVMGetIncomingBlock(self.0, i))))
        };
        (0..llvm!(LLVMCountIncoming(self.0))).map(pair).collect()
    }

    pub fn add_incoming(self, mut value: Self, mut from: Block) {
        llvm!(LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1));
    }

    /// The constants of a `switch`, in the order of its successors after the default.
    pub fn case_values(self) -> Vec<Self> {
        let cases = 1..llvm!(LLVMGetNumSuccessors(self.0));
        cases.map(|case| Self(llvm!(LLVMGetSwitchCaseValue(self.0, case)))).collect()
    }

    pub fn set_successor(self, index: usize, block: Block) {
        llvm!(LLVMSetSuccessor(self.0, index as u32, block.0));
    }

    /// Replaces an atomic access by ordinary ones. The instruction may be erased.
    pub fn make_plain(self) {
        llvm!(FerryMakePlain(self.0));
    }

    pub fn is_atomic(self) -> bool {
        llvm!(LLVMIsAtomic(self.0)) != 0
    }

    /// The ordering of a load, store, `atomicrmw` or fence, or of a `cmpxchg` that succeeds.
    pub fn ordering(self) -> AtomicOrdering {
        if self.is(Opcode::LLVMAtomicCmpXchg) {
            llvm!(LLVMGetCmpXchgSuccessOrdering(self.0))
        } else {
            llvm!(LLVMGetOrdering(self.0))
        }
    }

    /// On a `cmpxchg`, sets the orderings of success and failure alike.
    pub fn set_ordering(self, ordering: AtomicOrdering) {
        if self.is(Opcode::LLVMAtomicCmpXchg) {
            llvm!(LLVMSetCmpXchgSuccessOrdering(self.0, ordering));
            llvm!(LLVMSetCmpXchgFailureOrdering(self.0, ordering));
        } else {
            llvm!(LLVMSetOrdering(self.0, ordering));
        }
    }

    pub fn atomic_operation(self) -> AtomicOperation {
        llvm!(LLVMGetAtomicRMWBinOp(self.0))
    }

    pub fn set_sync_scope(self, scope: &str) {
        let id = llvm!(LLVMGetSyncScopeID(
            LLVMGetValueContext(self.0),
            scope.as_ptr().cast(),
            scope.len()
        ));
        llvm!(LLVMSetAtomicSyncScopeID(self.0, id));
    }

    pub fn is_volatile(self) -> bool {
        llvm!(LLVMGetVolatile(self.0)) != 0
    }

    pub fn set_volatile(self, volatile: bool) {
        llvm!(LLVMSetVolatile(self.0, volatile.into()));
    }

    /// Adds `nsw`, unless the builder folded the operation away.
    pub fn no_signed_wrap(self) -> Self {
        if self.is_instruction() {
            llvm!(LLVMSetNSW(self.0, 1));
        }
        self
    }

    /// Adds `nuw`, unless the builder folded the operation away.
    pub fn no_unsigned_wrap(self) -> Self {
        if self.is_instruction() {
            llvm!(LLVMSetNUW(self.0, 1));
        }
        self
    }

    /// Whether an `add`, `sub`, `mul`, `shl` or `trunc` has `nsw`, or else `nuw`.
    pub fn cannot_wrap(self, signed: bool) -> bool {
        (if signed { llvm!(LLVMGetNSW(self.0)) } else { llvm!(LLVMGetNUW(self.0)) }) != 0
    }

    /// Whether it is an `or` whose operands have no bit in common.
    pub fn is_disjoint_or(self) -> bool {
        self.is(Opcode::LLVMOr) && llvm!(LLVMGetIsDisjoint(self.0)) != 0
    }

    /// Whether it is a `sext`, or a `zext` that is known to do the same.
    pub fn extends_sign(self) -> bool {
        self.is(Opcode::LLVMSExt) || self.is(Opcode::LLVMZExt) && llvm!(LLVMGetNNeg(self.0)) != 0
    }

    /// Takes off `nsw`, `inbounds` and all other promises about its operands.
    pub fn drop_poison_flags(self) {
        llvm!(crate::shim::FerryDropPoisonFlags(self.0));
    }

    /// For a new instruction, whose operands have been replaced by ones of other types.
    pub fn change_type(self, ty: Type) {
        llvm!(crate::shim::FerryChangeType(self.0, ty.0));
    }

    /// The `LLVMFastMath*` bits, if the instruction can have any.
    pub fn fast_math_flags(self) -> Option<u32> {
        (llvm!(LLVMCanValueUseFastMathFlags(self.0)) != 0)
            .then(|| llvm!(LLVMGetFastMathFlags(self.0)))
    }

    pub fn set_fast_math_flags(self, flags: u32) {
        llvm!(LLVMSetFastMathFlags(self.0, flags));
    }
}
