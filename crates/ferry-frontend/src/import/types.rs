//! What Clang's tree says of the types that the source maps. `ferry_clang` documents the table.

use super::references::Slot;
use ferry_builder::region::MapItem;
use ferry_diagnostic::Diagnostic;
use ferry_llvm::{Builder, Function, IntPredicate, Linkage, Metadata, Module, Value};
use std::cell::RefCell;
use std::collections::HashMap;

const TABLE: &str = "ferry.types";
const BLOCK_MAPPER: &str = "__ferry_block_mapper";
const HAS_MAPPER: &str = "__ferry_has_mapper";
const LOOK_UP_REFERENCES: &str = "__ferry_look_up_references";
const MAP_OBJECTS: &str = "__ferry_map_objects";
const MAP_REFERENCES: &str = "__ferry_map_references";

pub struct Types {
    /// By number. The first stands for every type of which there is nothing to say.
    types: Vec<MappedType>,
    pub(super) errors: RefCell<Vec<Diagnostic>>,
}

#[derive(Default)]
pub struct MappedType {
    pub mapper: Option<Function>,
    pub size: u64,
    /// The size without the padding at the end that a derived class may use.
    pub data_size: u64,
    /// In the order of their offsets.
    pub parts: Vec<Part>,
    pub slots: Vec<Slot>,
    /// The size without virtual bases, and for each of those its [`Part::vtable_offset`] and such a size.
    pub own_size: u64,
    pub virtual_bases: Vec<[u64; 2]>,
    /// The types of the variables that a kernel names, if this is the one it gave for the rest.
    pub statics: HashMap<Value, usize>,
}

/// Adjacent sub-objects of one type, in which a mapper applies.
pub struct Part {
    pub offset: u64,
    pub count: u64,
    pub ty: usize,
    /// For a virtual base, how far before the vtable's address its offset is kept. Otherwise 0.
    pub vtable_offset: u64,
}

/// Where items are added, and how.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub builder: &'a Builder,
    pub maps: Value,
    pub name: Value,
    /// The flags of the object itself, which its parts and reference members take.
    pub flags: Value,
}

pub fn number(operand: Value) -> usize {
    operand.as_unsigned().unwrap_or(0) as usize
}

pub fn words(node: Metadata) -> Option<Vec<u64>> {
    node.operands().into_iter().map(|word| word.as_constant()?.as_unsigned()).collect()
}

impl Types {
    /// The bodies of blocks' mappers must be functions by now.
    pub fn take(module: &Module) -> Result<Self, Diagnostic> {
        let mut in_blocks = HashMap::new();
        expand(module, BLOCK_MAPPER, |call| {
            in_blocks.extend(call.operand(0).as_function().map(|it| (number(call.operand(1)), it)));
        });
        let listed = module.named_metadata(TABLE).into_iter().map(|it| read(it, &in_blocks));
        let types: Option<_> = [Some(MappedType::default())].into_iter().chain(listed).collect();
        let types = types.ok_or_else(|| {
            Diagnostic::error("Ferry failed to compile this file")
                .note("this is a bug in Ferry: a mapper has no code")
        })?;
        module.erase_named_metadata(TABLE);
        Ok(Self { types, errors: RefCell::default() })
    }

    pub fn get(&self, number: usize) -> &MappedType {
        &self.types[number]
    }

    /// Nothing calls the mappers of captures and static variables yet, and `prune` must spare them.
    pub fn keeping_alive<T>(&self, module: &Module, prune: impl FnOnce() -> T) -> T {
        let mappers: Vec<Value> =
            self.types.iter().filter_map(|it| it.mapper.as_deref().copied()).collect();
        let list = module.add_constant("ferry.mappers", module.ptr().const_array(&mappers));
        list.set_linkage(Linkage::LLVMExternalLinkage);
        let result = prune();
        list.erase();
        result
    }

    /// Replaces the calls that depend on a type by plain items and calls of mappers.
    pub fn expand_calls(&self, module: &Module) {
        expand(module, HAS_MAPPER, |call| {
            let is_divided = self.get(number(call.operand(0))).is_divided();
            call.replace_uses(module.const_i32(is_divided.into()));
        });
        expand(module, MAP_OBJECTS, |call| {
            let [maps, name, flags, argument, base, begin, size, pointer, ty] =
                call.arguments()[..]
            else {
                return;
            };
            let (builder, pointer) = (&Builder::before(call), Some(pointer));
            let item = MapItem { name, flags, argument: None, base, begin, size, pointer };
            self.map_objects(builder, maps, item, number(ty)).set_operand(3, argument);
        });
        for marker in [MAP_REFERENCES, LOOK_UP_REFERENCES] {
            expand(module, marker, |call| {
                let [maps, name, flags, first, size, ty] = call.arguments()[..] else { return };
                let request = Request { builder: &Builder::before(call), maps, name, flags };
                match marker {
                    MAP_REFERENCES => self.map_all_references(request, first, size, number(ty)),
                    _ => self.look_up_references(request, first, size, number(ty)),
                }
            });
        }
    }
}

impl MappedType {
    /// Whether mappers say which of its bytes move.
    pub fn is_divided(&self) -> bool {
        self.mapper.is_some() || !self.parts.is_empty()
    }

    /// Writes code for each of the objects in `size` bytes.
    pub fn for_each(&self, builder: &Builder, first: Value, size: Value, write: impl Fn(Value)) {
        let module = builder.module();
        if size.as_unsigned() == Some(self.size) {
            write(first);
        } else if self.size > 0 {
            let zero = module.const_i64(0);
            // The runtime reports a negative size.
            let is_positive = builder.compare(IntPredicate::LLVMIntSGT, size, zero);
            let (end, step) = (builder.select(is_positive, size, zero), self.size as i64);
            builder.for_range(zero, end, module.const_i64(step), |offset| {
                write(builder.offset(first, offset));
            });
        }
    }
}

fn read(node: Metadata, in_blocks: &HashMap<usize, Function>) -> Option<MappedType> {
    let [mapper, size, data_size, parts, slots, statics, bases] = node.operands()[..] else {
        return None;
    };
    let part = |node| {
        let [offset, count, ty, vtable_offset] = words(node)?[..] else { return None };
        Some(Part { offset, count, ty: ty as usize, vtable_offset })
    };
    let variable = |node: Metadata| {
        let [variable, ty] = node.operands()[..] else { return None };
        Some((variable.as_constant()?, number(ty.as_constant()?)))
    };
    let mut parts: Vec<_> = parts.operands().into_iter().filter_map(part).collect();
    parts.sort_by_key(|part| part.offset);
    let mapper = mapper.as_constant()?;
    let mapper = match mapper.as_unsigned() {
        Some(0) => None,
        Some(_) => Some(*in_blocks.get(&number(mapper))?),
        None => Some(mapper.as_function()?),
    };
    let bases = words(bases)?;
    Some(MappedType {
        mapper,
        own_size: *bases.first()?,
        virtual_bases: bases[1..].as_chunks().0.to_vec(),
        size: size.as_constant()?.as_unsigned()?,
        data_size: data_size.as_constant()?.as_unsigned()?,
        parts,
        slots: slots.operands().into_iter().filter_map(Slot::read).collect(),
        statics: statics.operands().into_iter().filter_map(variable).collect(),
    })
}

/// Removes a function, and each call of it once `write` has put code in its place.
fn expand(module: &Module, name: &str, mut write: impl FnMut(Value)) {
    let Some(function) = module.function(name) else { return };
    for call in function.call_sites().into_iter().map(Value::without_unwinding) {
        write(call);
        call.erase();
    }
    function.erase();
}
