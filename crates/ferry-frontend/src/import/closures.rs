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

/// Reads what each field refers to from the stores that construct closures.
fn find_referents(module: &Module) -> HashMap<(Type, u32), Referent> {
    let mut referents = HashMap::new();
    let instructions =
        module.definitions().into_iter().flat_map(|function| function.instructions());
    for store in instructions.filter(|instruction| instruction.is(Opcode::LLVMStore)) {
        let (value, address) = (store.operand(0), store.operand(1));
        if address.is_instruction()
            && address.is(Opcode::LLVMGetElementPtr)
            && address.operand_count() == 3
            && is_closure(address.source_element_type())
            && let Some(index) = address.operand(2).as_unsigned()
        {
            let found = referent(value);
            let known =
                referents.entry((address.source_element_type(), index as u32)).or_insert(found);
            if *known != found {
                *known = Referent::Unknown;
            }
        }
    }
    referents
}

fn referent(pointer: Value) -> Referent {
    if pointer.is(Opcode::LLVMAlloca) && pointer.operand(0).as_unsigned() == Some(1) {
        return Referent::Variable(pointer.allocated_type());
    }
    // `this` and reference parameters are loaded from the slot that they were stored to on entry.
    if pointer.is(Opcode::LLVMLoad) && pointer.operand(0).is(Opcode::LLVMAlloca) {
        let slot = pointer.operand(0);
        let stores: Vec<_> =
            slot.users().into_iter().filter(|user| user.is(Opcode::LLVMStore)).collect();
        let function = pointer.function();
        if let [store] = stores[..]
            && let Some(index) = function.parameters().iter().position(|p| *p == store.operand(0))
            && let Some(size) = function.flag_value(Position::Parameter(index), "dereferenceable")
        {
            return Referent::Bytes(size);
        }
    }
    Referent::Unknown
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
