//! Maps what a lambda captures, when its closure object is mapped.
//!
//! C++ can't name a closure's fields, and in a template it is not known which types are closures.
//! So the source calls `__ferry_map_captures(maps, name, object, object + 1)` for every class, and
//! the step in the last operand gives the type away.

use ferry_abi::map::{MapFlags, NO_ARGUMENT};
use ferry_llvm::{Builder, Module, Opcode, Position, Type, TypeKind, Value};
use std::collections::HashMap;

/// What a pointer in a closure points to.
#[derive(Clone, Copy, PartialEq)]
enum Referent {
    /// A variable captured by reference, or `*this`, of a type that is not known.
    Bytes(u64),
    /// A variable captured by reference.
    Variable(Type),
    Unknown,
}

struct Mapper<'a> {
    module: &'a Module,
    builder: Builder,
    maps: Value,
    name: Value,
    referents: &'a HashMap<(Type, u32), Referent>,
}

pub(super) fn map_captures(module: &Module) {
    let Some(function) = module.function("__ferry_map_captures") else { return };
    let referents = find_referents(module);
    for call in function.call_sites() {
        let [maps, name, object, end] = call.arguments()[..] else { continue };
        let closure = end.is(Opcode::LLVMGetElementPtr).then(|| end.source_element_type());
        let closure = closure.filter(|ty| is_closure(*ty));
        if let Some(ty) = closure {
            let builder = Builder::before(call);
            Mapper { module, builder, maps, name, referents: &referents }.map_fields(ty, object, 0);
        }
        call.without_unwinding().erase();
    }
}

fn is_closure(ty: Type) -> bool {
    ty.name().is_some_and(|name| name == "class.anon" || name.starts_with("class.anon."))
}

/// The field that an address names in a closure, or among the captures of a construct's body.
fn capture_field(address: Value) -> Option<(Type, u32)> {
    let is_field = address.is_instruction()
        && address.is(Opcode::LLVMGetElementPtr)
        && address.operand_count() == 3;
    let record = is_field.then(|| address.source_element_type())?;
    let holds_captures = is_closure(record) || record.name()?.starts_with("struct.anon");
    holds_captures.then_some((record, address.operand(2).as_unsigned()? as u32))
}

/// Reads what each field refers to from the stores that construct closures.
fn find_referents(module: &Module) -> HashMap<(Type, u32), Referent> {
    let mut stores = Stores::new();
    let instructions =
        module.definitions().into_iter().flat_map(|function| function.instructions());
    for store in instructions.filter(|instruction| instruction.is(Opcode::LLVMStore)) {
        if let Some(field) = capture_field(store.operand(1)) {
            stores.entry(field).or_default().push(store.operand(0));
        }
    }
    let closures = stores.keys().filter(|(record, _)| is_closure(*record));
    closures.map(|&field| (field, field_referent(field, &stores, 0))).collect()
}

/// The values that are stored in each field.
type Stores = HashMap<(Type, u32), Vec<Value>>;

fn field_referent(field: (Type, u32), stores: &Stores, depth: u32) -> Referent {
    let values = stores.get(&field).filter(|_| depth < 2 * Mapper::MAX_DEPTH);
    let found = values.into_iter().flatten().map(|value| referent(*value, stores, depth + 1));
    found
        .reduce(|one, other| if one == other { one } else { Referent::Unknown })
        .unwrap_or(Referent::Unknown)
}

fn referent(pointer: Value, stores: &Stores, depth: u32) -> Referent {
    if pointer.is(Opcode::LLVMAlloca) && pointer.operand(0).as_unsigned() == Some(1) {
        return Referent::Variable(pointer.allocated_type());
    }
    // An enclosing lambda's own copy of a variable.
    if let Some((record, index)) = capture_field(pointer).filter(|(record, _)| is_closure(*record))
    {
        return Referent::Variable(record.parts()[index as usize]);
    }
    if !pointer.is(Opcode::LLVMLoad) {
        return Referent::Unknown;
    }
    let slot = pointer.operand(0);
    if let Some(field) = capture_field(slot) {
        // An unnamed struct of the user's has a name like a body's captures, but holds no references.
        let is_capture = is_closure(field.0) || loads_reference(pointer);
        return if is_capture { field_referent(field, stores, depth) } else { Referent::Unknown };
    }
    let is_store = |user: &Value| user.is(Opcode::LLVMStore) && user.operand(1) == slot;
    let own_stores = if slot.is(Opcode::LLVMAlloca) { slot.users() } else { Vec::new() };
    let [store] = own_stores.into_iter().filter(is_store).collect::<Vec<_>>()[..] else {
        return Referent::Unknown;
    };
    // `this` and reference parameters are loaded from the slot that they were stored to on entry.
    let (function, bound) = (pointer.function(), store.operand(0));
    match function.parameters().iter().position(|parameter| *parameter == bound) {
        Some(index) => size_at(*function, Position::Parameter(index)),
        None if loads_reference(pointer) => bound_object(bound, stores, depth),
        None => Referent::Unknown,
    }
}

fn loads_reference(load: Value) -> bool {
    load.metadata("nonnull").is_some()
}

fn size_at(function_or_call: Value, position: Position) -> Referent {
    function_or_call
        .flag_value(position, "dereferenceable")
        .map_or(Referent::Unknown, Referent::Bytes)
}

/// What a local reference was bound to.
fn bound_object(address: Value, stores: &Stores, depth: u32) -> Referent {
    if address.is_call() {
        return size_at(address, Position::Result);
    }
    if !address.is_instruction() || !address.is(Opcode::LLVMGetElementPtr) {
        return referent(address, stores, depth);
    }
    let mut indices = address.operands().into_iter().skip(2);
    let element = indices.try_fold(address.source_element_type(), |ty, index| {
        let part =
            if ty.kind() == TypeKind::LLVMStructTypeKind { index.as_unsigned()? } else { 0 };
        ty.parts().get(part as usize).copied()
    });
    // A step in bytes leads to a base class, whose size it doesn't tell.
    element.filter(|ty| ty.bits() != Some(8)).map_or(Referent::Unknown, Referent::Variable)
}

impl Mapper<'_> {
    /// How many references to closures are followed. It ends the cycle of one that captures itself.
    const MAX_DEPTH: u32 = 8;

    fn map_fields(&self, ty: Type, object: Value, depth: u32) {
        for (index, field) in (0..).zip(ty.parts()) {
            if field.kind() == TypeKind::LLVMStructTypeKind {
                self.map_fields(field, self.builder.field(ty, object, index), depth);
            } else if field.is_pointer() {
                let referent =
                    self.referents.get(&(ty, index)).copied().unwrap_or(Referent::Unknown);
                self.map_pointer(self.builder.field(ty, object, index), referent, depth);
            }
        }
    }

    fn map_pointer(&self, slot: Value, referent: Referent, depth: u32) {
        let target = self.builder.load(self.module.ptr(), slot);
        let (size, flags) = match referent {
            Referent::Variable(ty) if ty.is_pointer() || is_closure(ty) => {
                (self.module.size_of(ty), MapFlags::TO)
            }
            Referent::Variable(ty) => (self.module.size_of(ty), MapFlags::TO | MapFlags::FROM),
            Referent::Bytes(size) => (size, MapFlags::TO | MapFlags::FROM),
            Referent::Unknown => (0, MapFlags::empty()),
        };
        let flags = self.module.const_i32((flags | MapFlags::IMPLICIT).bits() as i32);
        let (argument, size) =
            (self.module.const_i32(NO_ARGUMENT), self.module.const_i64(size as i64));
        let operands = [self.maps, self.name, flags, argument, target, target, size, slot];
        self.builder.call_named("__ferry_map", self.module.void(), &operands);
        match referent {
            Referent::Variable(ty) if ty.is_pointer() => {
                self.map_pointer(target, Referent::Unknown, depth)
            }
            Referent::Variable(ty) if is_closure(ty) && depth < Self::MAX_DEPTH => {
                self.map_fields(ty, target, depth + 1);
            }
            _ => {}
        }
    }
}
