//! Better code for the vector operations that processors are slow at.

use super::math::has_feature;
use crate::analysis::instructions::calls_intrinsic;
use ferry_llvm::{Builder, Function, Opcode, TypeKind, Value};

/// Takes a function that has been vectorised.
pub fn improve(function: Function) {
    let has_slow_masks = has_feature(function, "+avx") && !has_feature(function, "+avx512f");
    for instruction in function.instructions() {
        if has_slow_masks && calls_intrinsic(instruction, "llvm.masked.store") {
            store_without_mask(instruction);
        } else if has_slow_masks && calls_intrinsic(instruction, "llvm.masked.load") {
            load_without_mask(instruction);
        } else if instruction.ty().kind() == TypeKind::LLVMVectorTypeKind {
            divide_as_reals(instruction);
        }
    }
}

/// Before AVX-512, a store under a mask takes tens of cycles on AMD's processors, even if it stores
/// all or nothing, as it does away from a stencil's edges.
fn store_without_mask(store: Value) {
    let (builder, [value, address, mask]) =
        (Builder::before(store), [0, 1, 2].map(|it| store.operand(it)));
    builder.if_else(
        all(&builder, mask),
        || builder.store(value, address).set_alignment(1),
        || builder.if_then(any(&builder, mask), || _ = builder.copy(store)),
    );
    store.erase();
}

fn load_without_mask(load: Value) {
    let builder = Builder::before(load);
    let plain = || {
        let value = builder.load(load.ty(), load.operand(0));
        value.set_alignment(1);
        value
    };
    let results = builder.if_else(all(&builder, load.operand(1)), plain, || builder.copy(load));
    load.replace(builder.phi(load.ty(), &results));
}

fn all(builder: &Builder, mask: Value) -> Value {
    let bits = builder.module().int(mask.ty().length() as u32);
    builder.equal(builder.cast(Opcode::LLVMBitCast, builder.freeze(mask), bits), bits.const_int(-1))
}

fn any(builder: &Builder, mask: Value) -> Value {
    let bits = builder.module().int(mask.ty().length() as u32);
    builder.is_nonzero(builder.cast(Opcode::LLVMBitCast, mask, bits))
}

/// Integers are divided lane by lane. But the quotient of two of 32 bits, as `double`s, is too near
/// the true one to pass a whole number. Wider ones are mostly small too, which a test finds out.
fn divide_as_reals(division: Value) -> Option<()> {
    use Opcode::*;
    let opcode =
        division.opcode().filter(|it| matches!(it, LLVMSDiv | LLVMSRem | LLVMUDiv | LLVMURem))?;
    let (ty, dividend, divisor) = (division.ty(), division.operand(0), division.operand(1));
    let bits =
        ty.parts()[0].bits().filter(|bits| matches!(bits, 32 | 64) && !divisor.is_constant())?;
    let (builder, lanes) = (Builder::before(division), ty.length() as u32);
    let (module, is_signed) = (builder.module(), matches!(opcode, LLVMSDiv | LLVMSRem));
    let (words, reals) = (module.int(32).vector(lanes), module.double().vector(lanes));
    let as_reals = || {
        let narrow = |it| if bits == 64 { builder.cast(LLVMTrunc, it, words) } else { it };
        let [a, b] = [dividend, divisor].map(narrow);
        let [x, y] = [a, b].map(|it| builder.cast(LLVMSIToFP, it, reals));
        let quotient = builder.cast(LLVMFPToSI, builder.binary(LLVMFDiv, x, y), words);
        let is_quotient = matches!(opcode, LLVMSDiv | LLVMUDiv);
        let result = if is_quotient { quotient } else { builder.sub(a, builder.mul(quotient, b)) };
        if bits == 64 { builder.cast(LLVMZExt, result, ty) } else { result }
    };
    if bits == 32 && is_signed {
        division.replace(as_reals());
        return Some(());
    }
    // A lane whose result goes unused may hold poison.
    let both = builder.freeze(builder.or(dividend, divisor));
    let most = module.const_vector(&vec![ty.parts()[0].const_int(i32::MAX.into()); lanes as usize]);
    let is_large = any(&builder, builder.below(most, both));
    let results = builder.if_else(is_large, || builder.copy(division), as_reals);
    division.replace(builder.phi(ty, &results));
    Some(())
}
