//! Maps what an object's references name, and looks up the pointers that its lambdas have captured.
//!
//! C++ can't name a closure's fields, so Clang's tree lists those *slots* for each type.

use super::types::{Request, Types, words};
use ferry_abi::map::MapFlags;
use ferry_builder::region::MapItem;
use ferry_diagnostic::{Diagnostic, Location};
use ferry_llvm::{Builder, Metadata, Value};
use std::collections::VecDeque;

/// Classes that refer to one another have very many paths. Beyond this many, referents stay closed.
const MOST_REFERENTS: usize = 1024;

pub const BOTH_WAYS: MapFlags = MapFlags::TO.union(MapFlags::FROM);

/// A pointer or a reference inside an object.
pub struct Slot {
    pub offset: u64,
    kind: Kind,
    /// The referent's size, which the closure's fields at the offsets `bounds` multiply.
    size: u64,
    bounds: Vec<u64>,
    /// The offsets of the flags that say whether each `std::optional` around it has a value.
    conditions: Vec<u64>,
    /// The number of the referent's type, or of its element's.
    ty: usize,
    is_constant: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    CapturedPointer,
    CapturedReference,
    CapturedThis,
    ReferenceMember,
    LambdaInUnion,
}

impl Types {
    /// For each of the objects in `size` bytes.
    pub fn map_all_references(&self, request: Request, first: Value, size: Value, ty: usize) {
        if !self.get(ty).slots.is_empty() {
            let map = |object| self.map_references(request, object, ty, |_, _| {});
            self.get(ty).for_each(request.builder, first, size, map);
        }
    }

    /// Attaches the slots of the objects in `size` bytes to what is mapped, and maps nothing.
    pub fn look_up_references(&self, request: Request, first: Value, size: Value, ty: usize) {
        let (Request { builder, maps, name, .. }, ty) = (request, self.get(ty));
        let slots = ty.slots.iter().filter(|it| !matches!(it.kind, Kind::LambdaInUnion));
        if slots.clone().next().is_none() {
            return;
        }
        ty.for_each(builder, first, size, |object| {
            for slot in slots.clone() {
                let look_up = || {
                    let (address, referent) = slot.load(builder, object);
                    let item = MapItem::look_up(builder, "", referent).attaching(address);
                    MapItem { name, ..item }.emit(builder, maps);
                };
                match slot.is_engaged(builder, object) {
                    Some(is_engaged) => builder.if_then(is_engaged, look_up),
                    None => look_up(),
                }
            }
        });
    }

    /// Adds an item for each slot of the object, and of its referents. `added` hears of the object's
    /// own slots, each with its address, just after its item.
    pub fn map_references(
        &self,
        request: Request,
        object: Value,
        ty: usize,
        added: impl Fn(&Slot, Value),
    ) {
        self.map_from((request, object, vec![ty]), &added, &mut 0);
    }

    /// Goes breadth first from an object, given with its own flags and the types that lead to it.
    fn map_from(
        &self,
        start: (Request, Value, Vec<usize>),
        added: &dyn Fn(&Slot, Value),
        opened: &mut usize,
    ) {
        let mut pending = VecDeque::from([start]);
        while let Some((request, object, path)) = pending.pop_front() {
            for slot in &self.get(path[path.len() - 1]).slots {
                let open = |opened: &mut usize| {
                    let request = Request { flags: slot.flags(request), ..request };
                    let (address, referent, size) = slot.map(request, object, self);
                    if path.len() == 1 {
                        added(slot, address);
                    }
                    // OpenMP forbids mapping through a cycle of references.
                    let inner = self.get(slot.ty);
                    if inner.slots.is_empty()
                        || path.contains(&slot.ty)
                        || *opened >= MOST_REFERENTS
                    {
                        return None;
                    }
                    *opened += 1;
                    let path = [&path[..], &[slot.ty]].concat();
                    if size.as_unsigned() == Some(inner.size) {
                        return Some((request, referent, path));
                    }
                    inner.for_each(request.builder, referent, size, |element| {
                        self.map_from((request, element, path.clone()), added, &mut opened.clone());
                    });
                    None
                };
                if matches!(slot.kind, Kind::LambdaInUnion) {
                    self.refuse_union(request);
                } else if let Some(is_engaged) = slot.is_engaged(request.builder, object) {
                    request.builder.if_then(is_engaged, || {
                        if let Some(referent) = open(opened) {
                            self.map_from(referent, added, opened);
                        }
                    });
                } else {
                    pending.extend(open(opened));
                }
            }
        }
    }

    fn refuse_union(&self, request: Request) {
        let place = request.builder.location().map(|at| Location::new(at.file(), at.line(), 0));
        let error = Diagnostic::error("this `target` region uses a lambda inside a union")
            .at(place.unwrap_or_default())
            .note(
                "what it has captured can't be mapped, since the union's active member is unknown",
            )
            .help("take the lambda out of the union or `std::variant` before the region");
        let mut errors = self.errors.borrow_mut();
        if !errors.contains(&error) {
            errors.push(error);
        }
    }
}

impl Slot {
    pub fn read(node: Metadata) -> Option<Self> {
        use Kind::*;
        let words = words(node)?;
        let (&[offset, kind, size, ty, is_constant, flag_count], rest) =
            words.split_first_chunk()?;
        let (flags, bounds) = rest.split_at_checked(flag_count as usize)?;
        let kinds =
            [CapturedPointer, CapturedReference, CapturedThis, ReferenceMember, LambdaInUnion];
        let (kind, ty, is_constant) = (*kinds.get(kind as usize)?, ty as usize, is_constant != 0);
        Some(Self {
            offset,
            kind,
            size,
            bounds: bounds.to_vec(),
            conditions: flags.to_vec(),
            ty,
            is_constant,
        })
    }

    /// Whether the object has the slot now, unless it always does.
    fn is_engaged(&self, builder: &Builder, object: Value) -> Option<Value> {
        let module = builder.module();
        let flag = |&offset: &u64| {
            let address = builder.offset(object, module.const_i64(offset as i64));
            builder.is_nonzero(builder.load(module.int(8), address))
        };
        // An inner flag is not set unless the outer one, which follows it, is.
        self.conditions.iter().map(flag).reduce(|inner, outer| builder.select(outer, inner, outer))
    }

    /// Those of its referent. `holder` has the flags of the object that it is in.
    fn flags(&self, holder: Request) -> Value {
        let builder = holder.builder;
        let bits = |flags: MapFlags| builder.module().const_i32(flags.bits() as i32);
        let implicit = |flags| bits(flags | MapFlags::IMPLICIT);
        match self.kind {
            Kind::CapturedPointer | Kind::LambdaInUnion => implicit(MapFlags::empty()),
            _ if self.is_constant => implicit(BOTH_WAYS | MapFlags::CONSTANT),
            Kind::CapturedReference => implicit(BOTH_WAYS | MapFlags::CAPTURED),
            Kind::CapturedThis => implicit(BOTH_WAYS | MapFlags::CHANGES),
            Kind::ReferenceMember => {
                let inherited = builder.and(holder.flags, bits(BOTH_WAYS | MapFlags::ALWAYS));
                builder.or(inherited, implicit(MapFlags::CHANGES))
            }
        }
    }

    /// Its address and its value.
    fn load(&self, builder: &Builder, object: Value) -> (Value, Value) {
        let address = builder.offset(object, builder.module().const_i64(self.offset as i64));
        let referent = builder.load(builder.module().ptr(), address);
        referent.set_alignment(1);
        (address, referent)
    }

    /// Returns the slot's address, and the address and size of its referent.
    fn map(&self, request: Request, object: Value, types: &Types) -> (Value, Value, Value) {
        let Request { builder, maps, name, flags } = request;
        let module = builder.module();
        let field = |offset: u64| builder.offset(object, module.const_i64(offset as i64));
        let bits = |flags: MapFlags| module.const_i32(flags.bits() as i32);
        let bounds = self.bounds.iter().map(|&bound| builder.load(module.int(64), field(bound)));
        let size =
            bounds.fold(module.const_i64(self.size as i64), |size, it| builder.mul(size, it));
        let (address, referent) = self.load(builder, object);
        let (base, begin, pointer) = (referent, referent, Some(address));
        let has_mapper = types.get(self.ty).is_divided();
        let flags = if has_mapper { builder.or(flags, bits(MapFlags::REFERENTS)) } else { flags };
        let item = MapItem { name, flags, argument: None, base, begin, size, pointer };
        types.map_objects(builder, maps, item, self.ty);
        (address, referent, size)
    }
}
