//! Adds the items for objects of a class: by its mapper, by those of its sub-objects, or as bytes.

use super::types::{MappedType, Part, Request, Types};
use ferry_abi::map::MapFlags;
use ferry_builder::region::{self, MapItem};
use ferry_llvm::{Builder, Opcode, Value};

impl Types {
    /// Where mappers apply, the item itself only allocates, so an array is still one block.
    /// Returns the call that adds it.
    pub fn map_objects(&self, builder: &Builder, maps: Value, item: MapItem, ty: usize) -> Value {
        let (ty, MapItem { name, flags, begin, size, .. }) = (self.get(ty), item);
        let without = |dropped: MapFlags| {
            builder.and(flags, builder.module().const_i32(!dropped.bits() as i32))
        };
        let request = Request { builder, maps, name, flags };
        if ty.is_divided() {
            let flags = without(MapFlags::TO | MapFlags::FROM);
            let call = MapItem { flags, ..item }.emit(builder, maps);
            ty.for_each(builder, begin, size, |object| self.divide(request, object, ty, ty.size));
            return call;
        }
        if !may_overwrite_neighbour(item, ty) {
            return item.emit(builder, maps);
        }
        let call = MapItem { flags: without(MapFlags::FROM), ..item }.emit(builder, maps);
        add_bytes(Request { flags: without(MapFlags::TO), ..request }, begin, 0, ty.data_size);
        call
    }

    /// Calls the object's own mapper. Without one, its parts take theirs, and what lies between them moves.
    fn divide(&self, request: Request, object: Value, ty: &MappedType, size: u64) {
        let Request { builder, maps, flags, .. } = request;
        if let Some(mapper) = ty.mapper {
            let flags = builder.reinterpret(flags, mapper.parameters()[1].ty());
            builder.call(mapper, &[maps, flags, object]);
            return;
        }
        let mut next = 0;
        for part in &ty.parts {
            let (inner, first) = (self.get(part.ty), address(builder, object, part));
            let all = part.count * inner.size;
            add_bytes(request, object, next, part.offset);
            next = next.max((part.offset + all).saturating_sub(inner.size - inner.data_size));
            inner.for_each(builder, first, builder.module().const_i64(all as i64), |element| {
                self.divide(request, element, inner, inner.data_size);
            });
        }
        add_bytes(request, object, next, size);
    }
}

/// An object that a pointer or a reference names may be a base, with a member of the derived class
/// in the padding at its end.
fn may_overwrite_neighbour(item: MapItem, ty: &MappedType) -> bool {
    let flags =
        item.flags.as_unsigned().map(|it| MapFlags::from_bits_retain(it as u32).of_own_bytes());
    let object = region::origin(item.begin);
    ty.data_size < ty.size
        && item.size.as_unsigned() == Some(ty.size)
        && flags.is_none_or(|it| it.contains(MapFlags::FROM) && !it.contains(MapFlags::CHANGES))
        && !(object.is_variable() || object.is(Opcode::LLVMAlloca))
}

fn address(builder: &Builder, object: Value, part: &Part) -> Value {
    let module = builder.module();
    let mut offset = module.const_i64(part.offset as i64);
    if part.vtable_offset != 0 {
        let vtable = builder.load(module.ptr(), object);
        let entry = builder.offset(vtable, module.const_i64(-(part.vtable_offset as i64)));
        offset = builder.load(offset.ty(), entry);
    }
    builder.offset(object, offset)
}

fn add_bytes(request: Request, object: Value, start: u64, end: u64) {
    let Request { builder, maps, name, flags } = request;
    if start < end {
        let constant = |value: u64| builder.module().const_i64(value as i64);
        let (begin, size) = (builder.offset(object, constant(start)), constant(end - start));
        MapItem { name, flags, argument: None, base: begin, begin, size, pointer: None }
            .emit(builder, maps);
    }
}
