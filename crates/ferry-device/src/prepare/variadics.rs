//! Gives a function with variable arguments one pointer to them instead.
//!
//! Clang has already written each `va_arg` for the host's ABI. Every such ABI takes arguments from
//! memory once its registers are used up, so `va_start` now says that they are.

use crate::signature::copy_attributes;
use ferry_llvm::{Builder, Function, Module, Position, Value};

const SLOT: u64 = 8;

pub fn fix(module: &Module) {
    for old in
        module.definitions().into_iter().filter(|function| function.value_type().is_variadic())
    {
        let (name, ty) = (old.name(), old.value_type());
        let fixed = ty.parameters().len();
        old.set_name("");
        let new = module.add_function(
            &name,
            ty.result().function(&[ty.parameters(), vec![module.ptr()]].concat()),
        );
        new.make_internal();
        copy_attributes(*old, *new, fixed);
        old.move_body_to(new);
        old.parameters()
            .into_iter()
            .zip(new.parameters())
            .for_each(|(from, to)| from.replace_uses(to));
        new.calls().into_iter().for_each(|call| lower_intrinsic(call, new.parameters()[fixed]));
        old.call_sites().into_iter().for_each(|call| pass_in_memory(call, new, fixed));
        old.replace(*new);
    }
    // A function may copy or end a list that its caller started.
    let unused = module.ptr().zero();
    module
        .definitions()
        .into_iter()
        .flat_map(Function::calls)
        .for_each(|call| lower_intrinsic(call, unused));
}

/// The fields of a `va_list` whose registers are used up.
fn list(module: &Module, arguments: Value) -> Vec<Value> {
    // The pointers to saved registers are never followed.
    let triple = module.triple();
    if triple.starts_with("x86_64") {
        vec![module.const_i32(48), module.const_i32(176), arguments, arguments]
    } else if triple.starts_with("aarch64") {
        vec![arguments, arguments, arguments, module.const_i32(0), module.const_i32(0)]
    } else {
        vec![arguments]
    }
}

fn lower_intrinsic(call: Value, arguments: Value) {
    let name = call.callee().map(|callee| callee.name()).unwrap_or_default();
    let Some(action) = name.strip_prefix("llvm.va_") else { return };
    let (builder, module) = (Builder::before(call), call.function().module());
    let fields = list(&module, arguments);
    let layout = module.structure(&fields.iter().map(|field| field.ty()).collect::<Vec<_>>());
    if action.starts_with("start") {
        (0..).zip(fields).for_each(|(index, value)| {
            _ = builder.store(value, builder.field(layout, call.operand(0), index))
        });
    } else if action.starts_with("copy") {
        builder.memcpy(
            call.operand(0),
            call.operand(1),
            module.const_i64(module.size_of(layout) as i64),
            SLOT as u32,
        );
    }
    call.erase();
}

fn pass_in_memory(call: Value, callee: Function, fixed: usize) {
    let (builder, module) = (Builder::before(call), callee.module());
    let (mut arguments, mut size, mut places) = (call.arguments(), 0_u64, Vec::new());
    for (index, &value) in arguments.iter().enumerate().skip(fixed) {
        let copied = call.flag_type(Position::Parameter(index), "byval");
        let ty = copied.unwrap_or(value.ty());
        let offset = size.next_multiple_of(SLOT.max(module.align_of(ty).into()));
        size = offset + module.size_of(ty);
        places.push((value, copied, offset));
    }
    let area = builder.local(module.int(8).array(size.next_multiple_of(SLOT)), "");
    area.set_alignment(16);
    for (value, copied, offset) in places {
        let place = builder.offset(area, module.const_i64(offset as i64));
        match copied {
            Some(ty) => {
                builder.memcpy(place, value, module.const_i64(module.size_of(ty) as i64), 1)
            }
            None => builder.store(value, place),
        };
    }
    arguments.truncate(fixed);
    arguments.push(area);
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let new = builder.call_pointer(call.ty().function(&types), *callee, &arguments);
    copy_attributes(call, new, arguments.len() - 1);
    call.replace(new);
}
