//! Functions, their blocks, and the attributes of functions and calls.

use crate::shim::*;
use crate::{
    Builder, Module, Opcode, TargetMachine, Type, Value, c_text, collect, copy_text, module,
};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::transforms::pass_builder::LLVMRunPassesOnFunction;
use std::ptr::null_mut;

/// A function. It dereferences to its [`Value`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Function(pub(crate) Value);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Block(Value);

/// What an attribute is attached to.
#[derive(Clone, Copy)]
pub enum Position {
    Function,
    Result,
    Parameter(usize),
}

impl std::ops::Deref for Function {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Function {
    /// A view, which doesn't own the module.
    pub fn module(self) -> Module {
        Module::view(llvm!(LLVMGetGlobalParent(self.raw())))
    }

    pub fn is_intrinsic(self) -> bool {
        llvm!(LLVMGetIntrinsicID(self.raw())) != 0
    }

    /// Whether it has the name and type of a function of the C or C++ library that LLVM knows.
    pub fn is_library_function(self) -> bool {
        llvm!(FerryIsLibraryFunction(self.raw()))
    }

    pub fn parameters(self) -> Vec<Value> {
        collect(llvm!(LLVMGetFirstParam(self.raw())), LLVMGetNextParam, Value::new)
    }

    pub fn blocks(self) -> Vec<Block> {
        collect(llvm!(LLVMGetFirstBasicBlock(self.raw())), LLVMGetNextBasicBlock, Block::new)
    }

    pub fn entry(self) -> Block {
        assert!(!self.is_declaration(), "{self:?} has no body");
        Block::new(llvm!(LLVMGetEntryBasicBlock(self.raw())))
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// The calls and invokes in it.
    pub fn calls(self) -> Vec<Value> {
        self.instructions().into_iter().filter(|instruction| instruction.is_call()).collect()
    }

    /// The direct calls of it.
    pub fn call_sites(self) -> Vec<Value> {
        self.users().into_iter().filter(|user| user.callee() == Some(self)).collect()
    }

    pub fn add_block(self, name: &str) -> Block {
        let context = llvm!(LLVMGetValueContext(self.raw()));
        Block::new(llvm!(LLVMAppendBasicBlockInContext(context, self.raw(), c_text(name).as_ptr())))
    }

    /// A copy in the same module, with debug info of its own.
    pub fn duplicate(self, name: &str) -> Self {
        let copy = Self(Value::new(llvm!(FerryCloneFunction(self.raw()))));
        copy.set_name(name);
        copy
    }

    /// Moves blocks, of which the first is the only way in, into a function of their own, with a
    /// parameter for each value that they take from outside. A call of it takes their place.
    pub fn extract(blocks: &[Block]) -> Option<Self> {
        let parent = blocks.first()?.function();
        assert!(blocks.iter().all(|block| block.function() == parent));
        let blocks: Vec<_> = blocks.iter().map(|block| block.raw()).collect();
        Value::nullable(llvm!(FerryExtractBlocks(blocks.as_ptr(), blocks.len()))).map(Self)
    }

    /// Moves the blocks and debug info into a function that has none. Uses of the old parameters
    /// are the caller's to replace.
    pub fn move_body_to(self, other: Self) {
        llvm!(FerryMoveBody(self.raw(), other.raw()));
    }

    pub fn delete_body(self) {
        llvm!(FerryDeleteBody(self.raw()));
    }

    pub fn materialize(self) -> Result<(), String> {
        module::check(llvm!(FerryMaterialize(self.raw())))
    }

    /// Folds constants and branches on them, and erases the blocks that are then unreachable.
    pub fn remove_dead_blocks(self) {
        llvm!(FerryRemoveDeadBlocks(self.raw()));
    }

    /// Erases the blocks that no branch leads to, and changes nothing else.
    pub fn remove_unreachable_blocks(self) {
        llvm!(FerryRemoveUnreachableBlocks(self.raw()));
    }

    /// Runs a pipeline of function passes, in `opt`'s syntax.
    pub fn run_passes(self, pipeline: &str, machine: Option<&TargetMachine>) -> Result<(), String> {
        module::run_passes(pipeline, machine, |passes, machine, options| {
            llvm!(LLVMRunPassesOnFunction(self.raw(), passes, machine, options))
        })
    }

    /// Asks the optimiser to unroll the loops whose counters alone index local arrays, so that up to
    /// `bytes` of those become values. No loop grows past that many `instructions`.
    pub fn unroll_over_arrays(self, bytes: u64, instructions: u64) {
        llvm!(FerryUnrollOverArrays(self.raw(), bytes, instructions));
    }

    /// Asks for each innermost loop of known length to be unrolled: fully if that takes at most `whole`
    /// instructions, and otherwise as far as `step` allows.
    pub fn unroll_inner_loops(self, whole: u64, step: u64) {
        llvm!(FerryUnrollInnerLoops(self.raw(), whole, step));
    }

    pub fn personality(self) -> Option<Value> {
        let present = llvm!(LLVMHasPersonalityFn(self.raw())) != 0;
        present.then(|| Value::new(llvm!(LLVMGetPersonalityFn(self.raw()))))
    }

    pub fn set_personality(self, personality: Option<Value>) {
        llvm!(LLVMSetPersonalityFn(self.raw(), personality.map_or(null_mut(), Value::constant)));
    }

    /// Takes back what `-finstrument-functions` and `-pg` ask for.
    pub fn remove_profiling_hooks(self) {
        for hook in ["entry", "exit", "entry-inlined", "exit-inlined"] {
            self.remove_attribute(&format!("instrument-function-{hook}"));
        }
    }

    pub fn set_calling_convention(self, convention: u32) {
        llvm!(LLVMSetFunctionCallConv(self.raw(), convention));
    }

    pub fn remove_attribute(self, key: &str) {
        let (index, start) = (Position::Function.index(), key.as_ptr().cast());
        llvm!(LLVMRemoveStringAttributeAtIndex(self.raw(), index, start, key.len() as u32));
    }
}

impl Position {
    pub(crate) fn index(self) -> u32 {
        match self {
            Self::Function => u32::MAX,
            Self::Result => 0,
            Self::Parameter(index) => index as u32 + 1,
        }
    }
}

/// *Flags* are the attributes that LLVM itself defines, such as `noinline` or `align`. These
/// methods serve functions and calls alike.
impl Value {
    fn flag(self, position: Position, name: &str) -> LLVMAttributeRef {
        let get =
            if self.is_call() { LLVMGetCallSiteEnumAttribute } else { LLVMGetEnumAttributeAtIndex };
        if !self.is_call() && self.as_function().is_none() {
            return null_mut();
        }
        llvm!(get(self.raw(), position.index(), flag_kind(name)))
    }

    pub(crate) fn attach(self, position: Position, attribute: LLVMAttributeRef) {
        let add = if self.is_call() { LLVMAddCallSiteAttribute } else { LLVMAddAttributeAtIndex };
        llvm!(add(self.function_or_call(), position.index(), attribute));
    }

    pub fn has_flag(self, name: &str) -> bool {
        self.has_flag_at(Position::Function, name)
    }

    pub fn has_flag_at(self, position: Position, name: &str) -> bool {
        !self.flag(position, name).is_null()
    }

    pub fn flag_value(self, position: Position, name: &str) -> Option<u64> {
        let flag = self.flag(position, name);
        (!flag.is_null() && llvm!(LLVMIsEnumAttribute(flag)) != 0)
            .then(|| llvm!(LLVMGetEnumAttributeValue(flag)))
    }

    /// The type in a flag such as `byval`.
    pub fn flag_type(self, position: Position, name: &str) -> Option<Type> {
        let flag = self.flag(position, name);
        (!flag.is_null() && llvm!(LLVMIsTypeAttribute(flag)) != 0)
            .then(|| Type::new(llvm!(LLVMGetTypeAttributeValue(flag))))
    }

    pub fn set_flag_type(self, position: Position, name: &str, ty: Type) {
        let (context, ty) = (self.context(), ty.raw_in(self.context()));
        self.attach(position, llvm!(LLVMCreateTypeAttribute(context, flag_kind(name), ty)));
    }

    pub fn add_flag(self, name: &str) {
        self.add_flag_at(Position::Function, name, 0);
    }

    pub fn add_flag_at(self, position: Position, name: &str, value: u64) {
        let context = llvm!(LLVMGetValueContext(self.raw()));
        self.attach(position, llvm!(LLVMCreateEnumAttribute(context, flag_kind(name), value)));
    }

    pub fn remove_flag(self, name: &str) {
        self.remove_flag_at(Position::Function, name);
    }

    pub fn remove_flag_at(self, position: Position, name: &str) {
        let remove = if self.is_call() {
            LLVMRemoveCallSiteEnumAttribute
        } else {
            LLVMRemoveEnumAttributeAtIndex
        };
        llvm!(remove(self.function_or_call(), position.index(), flag_kind(name)));
    }

    /// Adds all the attributes that another function or call has at a position.
    pub fn copy_attributes(self, position: Position, from: Self, from_position: Position) {
        from.attributes_at(from_position).into_iter().for_each(|it| self.attach(position, it));
    }

    /// Removes all but the string attributes at a position.
    pub fn remove_flags_at(self, position: Position) {
        let remove = if self.is_call() {
            LLVMRemoveCallSiteEnumAttribute
        } else {
            LLVMRemoveEnumAttributeAtIndex
        };
        let flags = self
            .attributes_at(position)
            .into_iter()
            .filter(|&it| llvm!(LLVMIsStringAttribute(it)) == 0);
        flags.for_each(|it| {
            llvm!(remove(self.function_or_call(), position.index(), LLVMGetEnumAttributeKind(it)))
        });
    }

    fn attributes_at(self, position: Position) -> Vec<llvm_sys::prelude::LLVMAttributeRef> {
        let index = position.index();
        let count = if self.is_call() {
            LLVMGetCallSiteAttributeCount
        } else {
            LLVMGetAttributeCountAtIndex
        };
        let list =
            if self.is_call() { LLVMGetCallSiteAttributes } else { LLVMGetAttributesAtIndex };
        let mut attributes =
            vec![null_mut(); llvm!(count(self.function_or_call(), index)) as usize];
        llvm!(list(self.raw(), index, attributes.as_mut_ptr()));
        attributes
    }
}

fn flag_kind(name: &str) -> u32 {
    let kind = llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()));
    assert_ne!(kind, 0, "no attribute {name}");
    kind
}

pub(crate) fn attribute_text(attribute: LLVMAttributeRef) -> Option<String> {
    let mut length = 0;
    (!attribute.is_null()).then(|| {
        copy_text(llvm!(LLVMGetStringAttributeValue(attribute, &mut length)), length as usize)
    })
}

impl Block {
    /// For what LLVM has just returned.
    pub(crate) fn new(raw: LLVMBasicBlockRef) -> Self {
        assert!(!raw.is_null(), "LLVM has no such block");
        Self(Value::new(llvm!(LLVMBasicBlockAsValue(raw))))
    }

    pub fn raw(self) -> LLVMBasicBlockRef {
        llvm!(LLVMValueAsBasicBlock(self.0.raw()))
    }

    pub fn as_value(self) -> Value {
        self.0
    }

    pub fn function(self) -> Function {
        Function(Value::new(llvm!(LLVMGetBasicBlockParent(self.raw()))))
    }

    pub fn instructions(self) -> Vec<Value> {
        collect(llvm!(LLVMGetFirstInstruction(self.raw())), LLVMGetNextInstruction, Value::new)
    }

    pub fn first(self) -> Option<Value> {
        Value::nullable(llvm!(LLVMGetFirstInstruction(self.raw())))
    }

    /// A builder placed after the block's phis.
    pub fn builder_at_start(self) -> Builder {
        let mut all = std::iter::successors(self.first(), |instruction| instruction.next());
        let first = all.find(|i| !i.is(Opcode::LLVMPHI) && !i.is(Opcode::LLVMLandingPad));
        first.map_or_else(|| Builder::at_end(self), Builder::before)
    }

    pub fn terminator(self) -> Option<Value> {
        Value::nullable(llvm!(LLVMGetBasicBlockTerminator(self.raw())))
    }

    pub fn successors(self) -> Vec<Self> {
        let Some(terminator) = self.terminator() else { return Vec::new() };
        let count = llvm!(LLVMGetNumSuccessors(terminator.raw()));
        (0..count)
            .map(|index| Self::new(llvm!(LLVMGetSuccessor(terminator.raw(), index))))
            .collect()
    }

    pub fn predecessors(self) -> Vec<Self> {
        let users = self.as_value().users().into_iter();
        users.filter(|user| user.is_instruction()).map(Value::block).collect()
    }

    /// Sends the edges from some of its predecessors through one new block, and returns that.
    pub fn merge_edges(self, from: &[Self]) -> Self {
        let from: Vec<_> = from.iter().map(|block| block.raw()).collect();
        Self::new(llvm!(FerryMergeEdges(self.raw(), from.as_ptr(), from.len())))
    }

    pub fn move_after(self, other: Self) {
        llvm!(LLVMMoveBasicBlockAfter(self.raw(), other.raw()));
    }

    pub fn erase(self) {
        let values = self.instructions().into_iter().chain([self.0]);
        let user =
            values.flat_map(Value::users).find(|it| it.is_instruction() && it.block() != self);
        assert!(user.is_none(), "a block is erased, but {user:?} uses it or one of its values");
        llvm!(LLVMDeleteBasicBlock(self.raw()));
    }
}
