//! Long `memcpy` and `memset`, a word at a time: the code generator would move single bytes. And long
//! `memmove`, which it drops if the two sides are in different address spaces.

use ferry_llvm::{Builder, Function, Module, Opcode, Position, Type, Value};

/// The code generator does well with constant lengths below this.
const SHORT_BYTES: u64 = 128;
const WIDEST_ACCESS: u64 = 16;

/// Keeps the optimiser from turning loops into such calls, which would hold arrays in memory.
pub fn keep_loops(function: Function) {
    for name in ["memcpy", "memmove", "memset"] {
        function.set_attribute(&format!("no-builtin-{name}"), "");
    }
}

pub fn widen(module: &Module) {
    for function in module.functions() {
        let pointers = match function.name() {
            name if name.starts_with("llvm.memcpy.") => 2,
            name if name.starts_with("llvm.memset.") => 1,
            _ => continue,
        };
        for call in function.call_sites() {
            let alignment = |index| call.flag_value(Position::Parameter(index), "align");
            let width = (0..pointers).filter_map(|index| alignment(index).or(Some(1))).min();
            let width = width.unwrap_or(1).min(WIDEST_ACCESS);
            let is_short = call.operand(2).as_unsigned().is_some_and(|bytes| bytes < SHORT_BYTES);
            if width > 1 && !is_short && call.operand(3).is_zero() {
                take_words(call, pointers, width);
            }
        }
    }
}

pub fn expand_moves(module: &Module) {
    let moves = module.functions().into_iter().filter(|it| it.name().starts_with("llvm.memmove."));
    for call in moves.flat_map(Function::call_sites) {
        if call.operand(2).as_unsigned().is_some_and(|bytes| bytes < SHORT_BYTES) {
            continue;
        }
        let (builder, length) = (Builder::before(call), call.operand(2));
        let [to, from] = [0, 1].map(|index| {
            builder.cast(Opcode::LLVMAddrSpaceCast, call.operand(index), module.ptr())
        });
        let (goes_up, one) = (builder.below(to, from), length.ty().const_int(1));
        builder.for_range(length.ty().zero(), length, one, |done| {
            let offset = builder.select(goes_up, done, builder.sub(builder.sub(length, one), done));
            let byte = builder.load(module.int(8), builder.offset(from, offset));
            builder.store(byte, builder.offset(to, offset));
        });
        call.erase();
    }
}

/// Leaves the call only the bytes after the last whole word.
fn take_words(call: Value, pointers: usize, width: u64) {
    let builder = Builder::before(call);
    let (to, source, length) = (call.operand(0), call.operand(1), call.operand(2));
    let (word, ty) = (builder.module().int(8 * width as u32), length.ty());
    let end = builder.and(length, ty.const_int(-(width as i64)));
    let filling = (pointers == 1).then(|| repeat(&builder, source, word));
    builder.for_range(ty.zero(), end, ty.const_int(width as i64), |offset| {
        let value = filling.unwrap_or_else(|| {
            let load = builder.load(word, builder.offset(source, offset));
            load.set_alignment(width as u32);
            load
        });
        builder.store(value, builder.offset(to, offset)).set_alignment(width as u32);
    });
    for index in 0..pointers {
        call.set_operand(index, builder.offset(call.operand(index), end));
        call.remove_flag_at(Position::Parameter(index), "dereferenceable");
        call.add_flag_at(Position::Parameter(index), "align", width);
    }
    call.set_operand(2, builder.sub(length, end));
}

fn repeat(builder: &Builder, byte: Value, word: Type) -> Value {
    let ones = builder.udiv(word.const_int(-1), word.const_int(0xff));
    builder.mul(builder.resize(byte, word), ones)
}
