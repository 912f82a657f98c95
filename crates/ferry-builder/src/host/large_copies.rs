//! Moves large private copies to the heap, since a thread's stack has only a few megabytes.
//!
//! A block lasts until its `alloca` runs again or its function is left, which needs no knowledge of
//! scopes.

use crate::region::{PRIVATE_COPY, prologue};
use ferry_llvm::{Builder, Module, Opcode, Value};

const LARGEST_ON_STACK: u64 = 256 << 10;

pub fn lower(module: &Module) {
    for function in module.definitions() {
        let is_copy = |it: &Value| it.is(Opcode::LLVMAlloca) && it.metadata(PRIVATE_COPY).is_some();
        let instructions = function.instructions();
        let is_exit = |it: &&Value| it.is(Opcode::LLVMRet) || it.is(Opcode::LLVMResume);
        let exits: Vec<Value> = instructions.iter().filter(is_exit).copied().collect();
        let copies: Vec<Value> = instructions.into_iter().filter(is_copy).collect();
        copies.into_iter().for_each(|copy| move_if_large(module, copy, &exits));
    }
}

fn move_if_large(module: &Module, copy: Value, exits: &[Value]) {
    let (ty, count, each) =
        (copy.allocated_type(), copy.operand(0), module.size_of(copy.allocated_type()));
    if count.as_unsigned().is_some_and(|count| count.saturating_mul(each) <= LARGEST_ON_STACK) {
        return;
    }
    let start = prologue(copy.function());
    let block = start.local(module.ptr(), "");
    start.store(module.ptr().zero(), block);
    let free = |builder: &Builder| {
        let held = builder.load(module.ptr(), block);
        builder.if_then(builder.is_nonzero(held), || {
            builder.call_named("free", module.void(), &[held]);
        });
    };

    let builder = if count.is_constant() { start } else { Builder::after(copy) };
    let bytes = builder.mul(builder.resize(count, module.int(64)), module.const_i64(each as i64));
    let is_large = builder.below(module.const_i64(LARGEST_ON_STACK as i64), bytes);
    let small = builder.alloca_array(ty, builder.select(is_large, count.ty().zero(), count));
    small.set_alignment(copy.alignment());
    builder.if_then(is_large, || {
        free(&builder);
        builder.store(allocate(&builder, bytes, copy.alignment()), block);
    });
    let address = builder.select(is_large, builder.load(module.ptr(), block), small);
    copy.lifetime_markers().into_iter().for_each(|(marker, _)| marker.erase());
    copy.replace(address);
    exits.iter().for_each(|&exit| free(&Builder::before(exit)));
}

fn allocate(builder: &Builder, bytes: Value, alignment: u32) -> Value {
    let (module, alignment) = (builder.module(), i64::from(alignment.max(64)));
    let padded = builder.add(bytes, module.const_i64(alignment - 1));
    let operands = [module.const_i64(alignment), builder.and(padded, module.const_i64(-alignment))];
    let block = builder.call_named("aligned_alloc", module.ptr(), &operands);
    builder.if_then(builder.equal(block, module.ptr().zero()), || {
        let message = module.add_string("error: no private copy of an OpenMP variable can be made");
        builder.call_named("perror", module.void(), &[message]);
        builder.call_named("abort", module.void(), &[]);
    });
    block
}
