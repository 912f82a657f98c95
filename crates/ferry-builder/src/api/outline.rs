//! The outliner: turns bodies that were built in place into region IR's functions.
//!
//! In place, a construct is a marker call without a body, then a block that calls `BEGIN`, and
//! finally one that calls `END` with the same number. Inner regions have higher numbers.

use super::target;
use crate::region::{self, Marker};
use crate::{Error, Result};
use ferry_llvm::{Block, Builder, Function, Module, Opcode, Type, Value};
use std::collections::HashSet;

const BEGIN: &str = "__ferry_region_begin";
const END: &str = "__ferry_region_end";
/// With a type's name after it, stands for a parameter that the marker supplies.
const SUPPLIED: &str = "__ferry_region_parameter.";
/// In a marker's place: gives the address of its body, which may capture nothing.
pub const FUNCTION: &str = "__ferry_region_function";

/// Returns the values that stand for the supplied parameters.
pub fn begin(builder: &Builder, id: Value, supplied: &[Type], pinned: &[Value]) -> Vec<Value> {
    let module = builder.module();
    let begin = module.declare(BEGIN, module.void().signature(&[id.ty()], true));
    builder.call(begin, &[&[id], pinned].concat());
    supplied.iter().map(|&ty| builder.call_named(&format!("{SUPPLIED}{ty:?}"), ty, &[])).collect()
}

/// Leaves the builder in a new block after the region.
pub fn end(builder: &Builder, id: Value) {
    builder.call_named(END, builder.module().void(), &[id]);
    let after = builder.add_block("omp.after");
    builder.jump(after);
    builder.move_to_end(after);
}

/// `first`, and the blocks that it leads to without passing one that `is_last`.
pub fn reachable(first: Block, is_last: impl Fn(Block) -> bool) -> Vec<Block> {
    let (mut blocks, mut seen) = (vec![first], HashSet::from([first]));
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        next += 1;
        if !is_last(block) {
            blocks.extend(block.successors().into_iter().filter(|&it| seen.insert(it)));
        }
    }
    blocks
}

pub fn check_terminated(block: Block) -> Result {
    let missing = || Error::MissingTerminator { block: block.as_value().name() };
    block.terminator().map(drop).ok_or_else(missing)
}

/// A block of a body must end, and not by leaving the function.
pub fn check_stays(block: Block) -> Result {
    check_terminated(block)?;
    let leaves = |last: &Value| last.is(Opcode::LLVMRet) || last.is(Opcode::LLVMResume);
    block.terminator().filter(leaves).map_or(Ok(()), |last| Err(jump_across(last)))
}

fn jump_across(instruction: Value) -> Error {
    Error::JumpAcrossRegion { instruction: format!("{instruction:?}") }
}

/// The `BEGIN` calls, of inner regions first.
fn regions(module: &Module) -> Vec<Value> {
    let mut calls = module.function(BEGIN).map(Function::call_sites).unwrap_or_default();
    calls.sort_by_key(|call| std::cmp::Reverse(call.operand(0).as_unsigned()));
    calls
}

fn calls(instruction: Value, prefix: &str) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().starts_with(prefix))
}

fn blocks_of(begin: Value) -> Vec<Block> {
    let ends = |it: Value| calls(it, END) && it.operand(0) == begin.operand(0);
    reachable(begin.block(), |block| block.first().is_some_and(ends))
}

/// Checks that neither control nor values cross the bounds of a region.
pub fn check_regions(module: &Module) -> Result {
    for begin in regions(module) {
        let live: HashSet<Block> =
            reachable(begin.function().entry(), |_| false).into_iter().collect();
        let blocks = blocks_of(begin);
        let inside: HashSet<Block> = blocks.iter().copied().collect();
        let is_outside = |block: &Block| live.contains(block) && !inside.contains(block);
        blocks.iter().copied().try_for_each(check_stays)?;
        let mut entries = blocks[1..].iter().flat_map(|block| block.predecessors());
        if let Some(jump) = entries.find(is_outside).and_then(Block::terminator) {
            return Err(jump_across(jump));
        }
        let mut values = blocks.iter().flat_map(|block| block.instructions());
        if let Some(value) = values.find(|it| it.users().iter().any(|u| is_outside(&u.block()))) {
            return Err(Error::ValueLeavesRegion { value: format!("{value:?}") });
        }
    }
    Ok(())
}

pub fn outline_all(module: &Module) -> Result {
    let functions: HashSet<Function> = regions(module).into_iter().map(Value::function).collect();
    for function in functions {
        function.run_passes("unreachableblockelim", None).map_err(Error::InvalidModule)?;
    }
    regions(module).into_iter().try_for_each(outline)?;
    let instructions = module.definitions().into_iter().flat_map(Function::instructions);
    for slot in instructions.filter(|it| it.is(Opcode::LLVMAlloca) && it.metadata(WORDS).is_some())
    {
        slot.set_metadata(WORDS, None);
        slot.function()
            .entry()
            .first()
            .filter(|&it| it != slot)
            .inspect(|&it| slot.move_before(it));
    }
    let provisional = module.functions().into_iter();
    provisional.filter(|it| it.name().starts_with("__ferry_region_")).for_each(|it| it.erase());
    Ok(())
}

fn outline(begin: Value) -> Result {
    let (entry, parent, blocks) = (begin.block(), begin.function(), blocks_of(begin));
    let jump = entry.predecessors().first().and_then(|block| block.terminator());
    let marker = jump.and_then(Value::previous).expect("a region follows its marker");
    let mut pinned = begin.arguments().split_off(1);
    pinned.retain(|pointer| pointer.is_variable());
    let instructions: Vec<Value> = blocks.iter().flat_map(|block| block.instructions()).collect();
    let supplied: Vec<Value> =
        instructions.iter().copied().filter(|&it| calls(it, SUPPLIED)).collect();
    instructions.into_iter().filter(|&it| it == begin || calls(it, END)).for_each(Value::erase);
    let refusal = || Error::InvalidModule(format!("a body in {parent:?} can't be outlined"));
    let extracted = Function::extract(&blocks).ok_or_else(refusal)?;
    hoist_locals(entry);
    let call = extracted.call_sites()[0];
    let builder = Builder::before(call);
    builder.set_location(marker.debug_location());

    let inputs = call.arguments();
    let words: Vec<Vec<Value>> = inputs.iter().map(|&input| split(&builder, input)).collect();
    let captures = [words.concat(), pinned.clone()].concat();
    let types: Vec<Type> = supplied.iter().chain(&captures).map(|value| value.ty()).collect();
    let body = region::change_parameters(extracted, &types, |builder, parameters| {
        let mut rest = &parameters[supplied.len()..];
        let joined = inputs.iter().zip(&words).map(|(input, words)| {
            join(builder, input.ty(), rest.split_off(..words.len()).unwrap_or_default())
        });
        joined.collect()
    });
    let parameters = body.parameters();
    supplied.iter().zip(&parameters).for_each(|(stand_in, &real)| stand_in.replace(real));
    for (&global, &address) in pinned.iter().zip(&parameters[types.len() - pinned.len()..]) {
        address.set_name(&global.name());
        region::replace_global(body, global, address);
    }
    ["noreturn", "optnone", "noinline"].into_iter().for_each(|flag| body.remove_flag(flag));
    body.add_flag("nounwind");
    let result = attach(&builder, marker, body, &captures)?;
    let construct = Marker::of(result).map_or("hook", |it| &it.name()["__ferry_".len()..]);
    body.set_name(&format!("{}.omp_{construct}", parent.name()));
    body.describe_captures(parameters[supplied.len()..].iter().copied().zip(captures));
    marker.replace(result);
    call.erase();
    extracted.erase();
    Ok(())
}

/// The extractor puts a new entry block before ours.
fn hoist_locals(entry: Block) {
    let Some(jump) = entry.function().entry().terminator() else { return };
    let locals = entry.instructions().into_iter().filter(|it| it.is(Opcode::LLVMAlloca));
    locals.for_each(|local| local.move_before(jump));
}

/// Builds the complete marker call, or gives the address that `FUNCTION` stands for.
fn attach(builder: &Builder, marker: Value, body: Function, captures: &[Value]) -> Result<Value> {
    let Some(kind) = Marker::of(marker) else {
        let captured = |value| Error::LifecycleCaptures { value: format!("{value:?}") };
        return captures.first().map_or(Ok(*body), |value| Err(captured(value)));
    };
    if kind == Marker::Target {
        target::translate_pointers(builder, marker.operand(region::Target::MAPS), captures);
    }
    let operands = [&marker.arguments()[..], &[*body], captures].concat();
    Ok(builder.call(kind.declare(&builder.module()), &operands))
}

/// Marks the slot in which such a value is taken apart or put together.
const WORDS: &str = "ferry.words";

/// How many words carry a value that is too large for one capture.
fn word_count(module: &Module, ty: Type) -> Option<u64> {
    let size = module.size_of(ty);
    (size > 8 || !ty.parts().is_empty() || ty.bits().is_none() && size == 0)
        .then(|| size.div_ceil(8))
}

/// The slot stays where it is used until all is outlined, since a region around it may yet be.
fn word_slots(builder: &Builder, ty: Type, count: u64) -> (Value, Vec<Value>) {
    let module = builder.module();
    let slot = builder.alloca_array(module.int(64).array(count), module.const_i32(1));
    slot.set_metadata(WORDS, Some(module.metadata_node(&[])));
    slot.set_alignment(module.align_of(ty).max(8));
    let word = |index| builder.gep(module.int(64), slot, &[module.const_i64(index as i64)]);
    (slot, (0..count).map(word).collect())
}

fn split(builder: &Builder, value: Value) -> Vec<Value> {
    let module = builder.module();
    let Some(count) = word_count(&module, value.ty()) else { return vec![value] };
    let (slot, words) = word_slots(builder, value.ty(), count);
    builder.store(value, slot);
    words.into_iter().map(|word| builder.load(module.int(64), word)).collect()
}

fn join(builder: &Builder, ty: Type, words: &[Value]) -> Value {
    let Some(count) = word_count(&builder.module(), ty) else { return words[0] };
    let (slot, addresses) = word_slots(builder, ty, count);
    for (&word, address) in words.iter().zip(addresses) {
        builder.store(word, address);
    }
    builder.load(ty, slot)
}
