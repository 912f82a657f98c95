//! Lets `sim` check each index of unoptimised code against the length in its array's type, and so find
//! an overrun from one row or member into the next.

use ferry_llvm::{Builder, Function, Module, Opcode, Position, TypeKind, Value};

const CHECKED: &str = "ferry.subscript";

/// Picks the program's own subscripts, while the IR still shows what they index.
pub fn mark(module: &Module) {
    let instructions = module.definitions().into_iter().flat_map(Function::instructions);
    for step in instructions.filter(|&it| selects_part(it) && !is_first_row(it)) {
        step.set_metadata(CHECKED, Some(module.metadata_node(&[])));
    }
}

/// An address that is only computed may lie outside its array, so the check goes with the access.
pub fn annotate(function: Function) {
    for access in function.instructions() {
        let address = match access.opcode() {
            Some(Opcode::LLVMLoad | Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => {
                access.operand(0)
            }
            Some(Opcode::LLVMStore) => access.operand(1),
            // C++'s `operator[]` returns a reference, which must name an object.
            Some(Opcode::LLVMRet) if function.has_flag_at(Position::Result, "dereferenceable") => {
                access.operand(0)
            }
            _ => continue,
        };
        let steps = std::iter::successors(Some(address), |step| {
            step.is(Opcode::LLVMGetElementPtr).then(|| step.operand(0))
        });
        let steps =
            steps.take_while(|&step| selects_part(step) && address.ty() == function.module().ptr());
        for (index, length) in steps.filter(|it| it.metadata(CHECKED).is_some()).flat_map(indices) {
            let (builder, text) =
                (Builder::before(access), format!("mov.u64 $0, $1; // ferry.index {length} $2"));
            let word = function.module().int(64);
            let index = if index.ty() == word {
                index
            } else {
                builder.cast(Opcode::LLVMSExt, index, word)
            };
            builder.assembly(address.ty(), &text, "=l,l,l", &[address, index]);
        }
    }
}

fn selects_part(step: Value) -> bool {
    step.is(Opcode::LLVMGetElementPtr) && step.operand_count() > 2 && step.operand(1).is_zero()
}

/// Programs use `a[0][k]` to run through all rows.
fn is_first_row(step: Value) -> bool {
    let (base, row) = (step.operand(0), step.source_element_type());
    if base.is_variable() {
        return base.value_type() != row && base.value_type().kind() == TypeKind::LLVMArrayTypeKind;
    }
    base.is(Opcode::LLVMGetElementPtr)
        && base.operands()[1..].iter().all(|index| index.is_zero())
        && base.source_element_type().kind() == TypeKind::LLVMArrayTypeKind
}

/// Each index into an array that may be wrong, and the length. An array of one element or none may be
/// a flexible member.
fn indices(step: Value) -> Vec<(Value, u32)> {
    let (mut ty, mut all) = (step.source_element_type(), Vec::new());
    for index in step.operands().into_iter().skip(2) {
        let is_array = ty.kind() == TypeKind::LLVMArrayTypeKind;
        if is_array
            && index.as_unsigned().is_none_or(|it| it >= ty.length())
            && index.ty().bits().is_some()
        {
            all.extend(u32::try_from(ty.length()).ok().filter(|&it| it > 1).map(|it| (index, it)));
        }
        let part = index.as_unsigned().filter(|_| ty.kind() == TypeKind::LLVMStructTypeKind);
        let Some(&next) = ty.parts().get(part.unwrap_or(0) as usize) else { break };
        ty = next;
    }
    all
}
