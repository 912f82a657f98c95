//! The lives of variables and blocks. New memory starts as [`UNSET`] words, by which `sim` tells what the host never set.

use crate::accesses::is_private;
use crate::{after_call, hook, hook_with_frame, use_code};
use ferry_abi::check::{UNSET, Use};
use ferry_builder::region::prologue;
use ferry_llvm::{Builder, Function, Lifetime, Opcode, TypeKind, Value};

/// A variable up to this size is filled in line, where the optimiser can drop that.
const INLINE_BYTES: u64 = 128;

pub fn instrument(function: Function) {
    if function.name().starts_with("_ZSt14__relocate_a_1") {
        function.calls().into_iter().for_each(relocation);
    }
    if function
        .calls()
        .iter()
        .any(|it| it.callee().is_some_and(|it| it.name() == "__ferry_target_task_submit"))
    {
        end_locals(function);
    }
    for instruction in function.instructions() {
        match instruction.opcode() {
            Some(Opcode::LLVMAlloca) if !function.has_flag("presplitcoroutine") => {
                local(instruction)
            }
            Some(Opcode::LLVMLoad) => bit_fields(instruction),
            _ => instruction
                .callee()
                .into_iter()
                .for_each(|callee| heap(instruction, &callee.name())),
        }
    }
}

/// How `std::vector` moves its elements when it grows.
fn relocation(call: Value) {
    if call.callee().is_some_and(|it| {
        ["llvm.memmove.", "llvm.memcpy."].iter().any(|name| it.name().starts_with(name))
    }) {
        let void = call.function().module().void();
        hook(&Builder::before(call), "relocating", void, &[call.operand(1), call.operand(2)]);
        hook(&after_call(call), "relocated", void, &[call.operand(0)]);
    }
}

/// A function that defers a construct may return while that still copies its variables.
fn end_locals(function: Function) {
    let module = function.module();
    let is_fixed = |it: &Value| it.is(Opcode::LLVMAlloca) && it.operand(0).as_unsigned() == Some(1);
    let slots =
        function.entry().instructions().into_iter().filter(is_fixed).filter(|&it| !is_private(it));
    let exits: Vec<_> =
        function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet)).collect();
    for slot in slots {
        let markers = slot.lifetime_markers().into_iter();
        let ends: Vec<_> = markers.filter(|it| it.1 != Lifetime::Start).map(|it| it.0).collect();
        let bytes = module.const_i64(module.size_of(slot.allocated_type()) as i64);
        for &end in if ends.is_empty() { &exits } else { &ends } {
            hook(
                &Builder::before(end),
                "access",
                module.void(),
                &[slot, bytes, use_code(&module, Use::Write)],
            );
        }
    }
}

fn local(slot: Value) {
    let (function, module) = (slot.function(), slot.function().module());
    let (ty, starts) = (slot.allocated_type(), slot.lifetime_markers());
    let is_fixed = slot.operand(0).as_unsigned() == Some(1) && slot.block() == function.entry();
    if slot.alignment() < 4 || ty.kind() == TypeKind::LLVMScalableVectorTypeKind {
        return;
    }
    let size = module.size_of(ty);
    let starts = starts.into_iter().filter(|&(_, kind)| kind == Lifetime::Start);
    let mut builders: Vec<_> = starts.map(|(marker, _)| Builder::after(marker)).collect();
    if builders.is_empty() {
        // A parameter's slot is set at once.
        let takes_parameter =
            |user: &Value| user.is(Opcode::LLVMStore) && user.operand(0).is_parameter();
        let mut before = std::iter::successors(slot.previous(), |it| it.previous());
        let is_leading =
            is_fixed && before.all(|it| it.is(Opcode::LLVMAlloca) && it.operand(0).is_constant());
        if !slot.users().iter().any(takes_parameter) {
            builders.push(if is_leading { prologue(function) } else { Builder::after(slot) });
        }
    }
    let is_small = is_fixed && size <= INLINE_BYTES;
    let needs_call = (!is_small || ty.kind() == TypeKind::LLVMArrayTypeKind) && !is_private(slot);
    for builder in builders {
        builder.set_location(builder.location().or(function.start_location()));
        if needs_call {
            let bytes = builder.mul(
                builder.resize(slot.operand(0), module.int(64)),
                module.const_i64(size as i64),
            );
            hook_with_frame(&builder, "local", &[slot, bytes]);
        } else if is_small && size >= 4 {
            let words = vec![module.const_i32(UNSET as i32); size as usize / 4];
            let value = if size == 4 { words[0] } else { module.int(32).const_array(&words) };
            builder.store(value, slot).set_alignment(4);
        }
    }
}

/// A bit-field may be set to the bits that were there. So the first to be set clears its neighbours.
fn bit_fields(load: Value) {
    let Some(bits @ (32 | 64)) = load.ty().bits() else { return };
    let only_user =
        |value: Value| value.users().first().copied().filter(|_| value.uses().len() == 1);
    let Some(masked) =
        only_user(load).filter(|it| it.is(Opcode::LLVMAnd) && it.operand(1).is_constant())
    else {
        return;
    };
    let stores_back =
        |user: Value| user.is(Opcode::LLVMStore) && user.operand(1) == load.operand(0);
    if only_user(masked)
        .filter(|it| it.is(Opcode::LLVMOr))
        .is_some_and(|it| it.users().into_iter().any(stores_back))
    {
        let (builder, unset) = (Builder::before(masked), i64::from(UNSET));
        let unset = load.ty().const_int(if bits == 64 { unset << 32 | unset } else { unset });
        masked.set_operand(0, builder.select(builder.equal(load, unset), load.ty().zero(), load));
    }
}

fn heap(call: Value, name: &str) {
    let (arguments, module) = (call.arguments(), call.function().module());
    let (word, none) = (module.int(64), module.const_i64(0));
    let size = |index: usize| arguments.get(index).copied().filter(|it| it.ty() == word);
    let pointer = arguments.first().copied().filter(|it| it.ty() == module.ptr());
    let release = || pointer.map(|it| hook(&Builder::before(call), "release", word, &[it]));
    let is_new = (name.starts_with("_Znwm") || name.starts_with("_Znam"))
        && ["", "RKSt9nothrow_t", "St11align_val_t", "St11align_val_tRKSt9nothrow_t"]
            .contains(&&name[5..]);
    let is_delete = name.starts_with("_ZdlPv") || name.starts_with("_ZdaPv");
    let (bytes, kept) = match name {
        "malloc" | "valloc" | "omp_alloc" => (size(0), None),
        _ if is_new => (size(0), None),
        "aligned_alloc" | "memalign" | "omp_aligned_alloc" => (size(1), None),
        "posix_memalign" => (size(2), None),
        "calloc" => {
            let bytes =
                size(0).zip(size(1)).map(|(count, each)| Builder::before(call).mul(count, each));
            (bytes, bytes)
        }
        "realloc" => {
            if let Some((old, bytes)) = pointer.zip(size(1)) {
                hook(&Builder::before(call), "relocating", module.void(), &[old, bytes]);
            }
            (size(1), release())
        }
        _ if name == "free" || name == "omp_free" || (is_delete && &name[6..] != "S_") => {
            (None, release())
        }
        _ => return,
    };
    // A program may have an unrelated function of such a name.
    let gives_pointer = call.ty() == module.ptr();
    let Some(bytes) =
        bytes.filter(|_| gives_pointer || (pointer.is_some() && call.ty().bits().is_some()))
    else {
        return;
    };
    let builder = after_call(call);
    let block = match pointer {
        Some(result) if !gives_pointer => builder.select(
            builder.is_nonzero(call),
            module.ptr().zero(),
            builder.load(module.ptr(), result),
        ),
        _ => call,
    };
    hook_with_frame(&builder, "allocated", &[block, bytes, kept.unwrap_or(none)]);
    if name == "realloc" {
        hook(&builder, "relocated", module.void(), &[block]);
    }
}
