//! Adds the items for objects of a class: by its mapper, by those of its sub-objects, or as bytes.

use super::types::{MappedType, Part, Request, Types};
use ferry_abi::map::MapFlags;
use ferry_builder::region::{self, MapItem};
use ferry_llvm::{Builder, IntPredicate, Opcode, Value};

impl Types {
    /// Where mappers apply, the item itself only allocates, so an array is still one block.
    /// Returns the call that adds it.
    pub fn map_objects(&self, builder: &Builder, maps: Value, item: MapItem, ty: usize) -> Value {
        let (ty, MapItem { name, flags, begin, size, .. }) = (self.get(ty), item);
        let without = |dropped: MapFlags| {
            builder.and(flags, builder.module().const_i32(!dropped.bits() as i32))
        };
        let request = Request { builder, maps, name, flags };
        let is_scattered = !ty.virtual_bases.is_empty() && may_be_base(item, ty);
        if ty.is_divided() || is_scattered {
            let flags = without(MapFlags::TO | MapFlags::FROM);
            let call = MapItem { flags, ..item }.emit(builder, maps);
            if is_scattered {
                map_with_virtual_bases(request, begin, ty);
            }
            if ty.is_divided() {
                let divide = |object| self.divide(request, object, ty, ty.size);
                ty.for_each(builder, begin, size, divide);
            }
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

/// An object that a pointer or a reference names may be part of one of a derived class.
fn may_be_base(item: MapItem, ty: &MappedType) -> bool {
    let object = region::origin(item.begin);
    item.size.as_unsigned() == Some(ty.size)
        && !(object.is_variable() || object.is(Opcode::LLVMAlloca))
}

/// A base may have a member of the derived class in the padding at its end.
fn may_overwrite_neighbour(item: MapItem, ty: &MappedType) -> bool {
    let flags =
        item.flags.as_unsigned().map(|it| MapFlags::from_bits_retain(it as u32).of_own_bytes());
    ty.data_size < ty.size
        && flags.is_none_or(|it| it.contains(MapFlags::FROM) && !it.contains(MapFlags::CHANGES))
        && may_be_base(item, ty)
}

/// A derived class puts them where it likes. One allocation spans them all, since code finds each
/// by its distance. Storage whose bytes are not sent may hold no object to ask.
fn map_with_virtual_bases(request: Request, object: Value, ty: &MappedType) {
    let Request { builder, maps, name, flags } = request;
    let module = builder.module();
    let bits = |flags: MapFlags| module.const_i32(flags.bits() as i32);
    let constant = |value: u64| module.const_i64(value as i64);
    let add_parts = || {
        let (mut first, mut end) = (constant(0), constant(ty.size));
        let mut parts = vec![(object, ty.own_size)];
        for &[vtable_offset, size] in &ty.virtual_bases {
            let offset = virtual_offset(builder, object, vtable_offset);
            let own_end = builder.binary(Opcode::LLVMAdd, offset, constant(size));
            let is_below = |one, other| builder.compare(IntPredicate::LLVMIntSLT, one, other);
            first = builder.select(is_below(offset, first), offset, first);
            end = builder.select(is_below(end, own_end), own_end, end);
            parts.push((builder.offset(object, offset), size));
        }
        // The derived class's members in between will count as present, so they are sent too.
        let sent = if ty.is_divided() { MapFlags::empty() } else { MapFlags::TO };
        let flags = builder.and(flags, bits(sent | MapFlags::DELETE));
        let flags = builder.or(flags, bits(MapFlags::IMPLICIT));
        let (begin, size) =
            (builder.offset(object, first), builder.binary(Opcode::LLVMSub, end, first));
        MapItem { name, flags, argument: None, base: object, begin, size, pointer: None }
            .emit(builder, maps);
        if !ty.is_divided() {
            parts.into_iter().for_each(|(part, size)| add_bytes(request, part, 0, size));
        }
    };
    let ask = || builder.call_named("__ferry_has_vtable", module.int(32), &[object]);
    let is_sent = builder.is_nonzero(builder.and(flags, bits(MapFlags::TO)));
    let answers = builder.if_else(is_sent, || module.const_i32(1), ask);
    builder.if_then(builder.is_nonzero(builder.phi(module.int(32), &answers)), add_parts);
}

fn virtual_offset(builder: &Builder, object: Value, vtable_offset: u64) -> Value {
    let module = builder.module();
    let vtable = builder.load(module.ptr(), object);
    builder.load(module.int(64), builder.offset(vtable, module.const_i64(-(vtable_offset as i64))))
}

fn address(builder: &Builder, object: Value, part: &Part) -> Value {
    let offset = match part.vtable_offset {
        0 => builder.module().const_i64(part.offset as i64),
        _ => virtual_offset(builder, object, part.vtable_offset),
    };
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
