//! Applies the rules of implicit mapping to what a kernel uses and the source could not name.
//!
//! In a template, `Base<T>::m`, `pi<T>` and `object.m` may be anything. Only the IR shows which
//! are variables with static storage, and which are members of `*this`.

use super::BIND_REST;
use super::references::BOTH_WAYS;
use super::types::{Request, Types, number};
use ferry_abi::map::MapFlags;
use ferry_builder::region::{self, Body, MapItem, Target, attribute};
use ferry_llvm::{Builder, Function, Opcode, Position, Value, demangle};
use std::collections::{BTreeSet, HashSet};

/// What a kernel's `__ferry_bind_rest` call says.
pub struct Rest<'a> {
    target: Value,
    body: &'a Body,
    /// From `defaultmap`: for scalars, pointers and aggregates.
    defaults: [Option<MapFlags>; 3],
    types: &'a Types,
    /// Whether the kernel may use members of `*this` that the source could not name.
    hides_members: bool,
    /// The number of the type of `*this`, which lists those of the static variables too.
    ty: usize,
}

/// One more argument of the kernel.
pub struct Passed {
    pub name: String,
    pub inside: Value,
    pub outside: Value,
    pub is_value: bool,
}

impl<'a> Rest<'a> {
    pub fn take(target: Value, body: &'a Body, types: &'a Types) -> Option<Self> {
        let is_it = |call: &Value| call.callee().is_some_and(|it| it.name() == BIND_REST);
        let call = body.function.calls().into_iter().find(is_it)?;
        let flags = |index| MapFlags::from_bits(call.operand(index).as_unsigned()? as u32);
        let defaults = [0, 1, 2].map(flags);
        let (hides_members, ty) = (!call.operand(3).is_zero(), number(call.operand(4)));
        call.without_unwinding().erase();
        Some(Self { target, body, defaults, types, hides_members, ty })
    }

    /// Adds the items, and returns the arguments from number `first` on. `object` is `this`, if the
    /// source has bound it.
    pub fn map(
        &self,
        mut object: Option<Value>,
        first: usize,
        is_bound: impl Fn(Value) -> bool,
    ) -> Vec<Passed> {
        let mut passed = Vec::new();
        if self.hides_members {
            if object.is_none() {
                passed.extend(self.map_object(first, &is_bound));
                object = passed.first().map(|it| it.inside);
            }
            object.into_iter().for_each(|this| self.look_up_members(this));
        }
        let mut uses = Vec::new();
        find_statics(self.body.function, &mut uses);
        let mut seen = HashSet::new();
        for variable in uses.into_iter().filter(|&it| !is_bound(it) && seen.insert(it)) {
            passed.push(self.map_static(variable, first + passed.len()));
        }
        passed
    }

    fn map_object(&self, argument: usize, is_bound: impl Fn(Value) -> bool) -> Option<Passed> {
        let captures = self.body.parameters().into_iter().zip(&self.body.captures);
        let mut captures = captures.filter(|&(inside, _)| !is_bound(inside));
        let (inside, &outside, size) = captures.find_map(|(inside, outside)| {
            Some((inside, outside, object_size(region::origin(*outside))?))
        })?;
        let builder = &Builder::before(self.target);
        let item =
            MapItem::implicit(builder, "*this", BOTH_WAYS | MapFlags::CHANGES, outside, size);
        self.add_objects(item.for_argument(argument), self.ty);
        Some(Passed { name: "this".to_owned(), inside, outside, is_value: false })
    }

    /// Attaches the pointers that the kernel loads from the object, if they point to mapped data.
    fn look_up_members(&self, this: Value) {
        let Some(index) = self.body.parameters().iter().position(|&it| it == this) else { return };
        let (builder, mut offsets) = (Builder::before(self.target), BTreeSet::new());
        find_pointer_loads(this, 0, &mut offsets);
        for offset in offsets {
            let member =
                builder.offset(self.body.captures[index], builder.module().const_i64(offset));
            let value = builder.load(member.ty(), member);
            self.add(MapItem::look_up(&builder, "*this", value).attaching(member));
        }
    }

    fn map_static(&self, variable: Value, argument: usize) -> Passed {
        let (builder, ty) = (Builder::before(self.target), variable.value_type());
        let (name, is_aggregate) = (
            demangle(&variable.name()),
            ty.bits().is_none() && !ty.is_floating() && !ty.is_pointer(),
        );
        let default = self.defaults[if is_aggregate { 2 } else { usize::from(ty.is_pointer()) }];
        let size = builder.module().size_of(ty);
        let whole = |flags| Some(MapItem::implicit(&builder, &name, flags, variable, size));
        let look_up = |value| Some(MapItem::look_up(&builder, &name, value));
        let (item, is_value) = match default {
            _ if self.is_listed(variable) => (look_up(variable), false),
            Some(flags) => (whole(flags), false),
            None if is_aggregate => (whole(BOTH_WAYS), false),
            None if ty.is_pointer() => (look_up(builder.load(ty, variable)), true),
            None => (None, true),
        };
        let ty = self.types.get(self.ty).statics.get(&variable).copied();
        let ty = ty.filter(|_| default.is_none_or(|it| !it.contains(MapFlags::PRIVATE)));
        item.into_iter()
            .for_each(|it| self.add_objects(it.for_argument(argument), ty.unwrap_or(0)));
        Passed { name, inside: variable, outside: variable, is_value }
    }

    /// Whether a clause of the construct maps the variable, or a part of it.
    fn is_listed(&self, variable: Value) -> bool {
        let (module, list) =
            (self.target.function().module(), self.target.operand(region::Target::MAPS));
        let reads = if list.is(Opcode::LLVMLoad) { list.operand(0).users() } else { Vec::new() };
        let mut calls = reads.into_iter().flat_map(Value::users);
        calls.any(|call| {
            let is_map = call.callee().is_some_and(|it| it.name() == "__ferry_map");
            let outer = |it: &Value| it.is(Opcode::LLVMGetElementPtr).then(|| it.operand(0));
            is_map
                && std::iter::successors(Some(call.operand(5)), outer)
                    .any(|it| it.strip_offsets(&module).0 == variable)
        })
    }

    /// Adds the item for one object or an array of them, and those for their references.
    fn add_objects(&self, item: MapItem, ty: usize) {
        let (builder, maps) = (&Builder::before(self.target), Target::of(self.target).maps);
        let request = Request { builder, maps, name: item.name, flags: item.flags };
        self.types.map_all_references(request, item.begin, item.size, ty);
        let mut flags = item.flags;
        if self.types.get(ty).is_divided() {
            flags = builder.or(flags, flags.ty().const_int(MapFlags::REFERENTS.bits().into()));
        }
        self.types.map_objects(builder, maps, MapItem { flags, ..item }, ty);
    }

    fn add(&self, item: MapItem) {
        item.emit(&Builder::before(self.target), Target::of(self.target).maps);
    }
}

/// The size of what `this` points to, if the value is `this`: the function's first parameter after
/// any result's address. The source has bound all parameters that have names.
fn object_size(value: Value) -> Option<u64> {
    let slot = value.is(Opcode::LLVMLoad).then(|| value.operand(0))?;
    let function = value.function();
    let index = usize::from(function.has_flag_at(Position::Parameter(0), "sret"));
    let mut stores = function.parameters().get(index)?.users().into_iter();
    stores.find(|store| store.is(Opcode::LLVMStore) && store.operand(1) == slot)?;
    function.flag_value(Position::Parameter(index), "dereferenceable")
}

fn find_pointer_loads(address: Value, offset: i64, found: &mut BTreeSet<i64>) {
    for at in ferry_builder::region::uses_through_bodies(address) {
        if at.user.is(Opcode::LLVMLoad) && at.user.ty().is_pointer() {
            found.insert(offset);
        } else if at.user.is(Opcode::LLVMGetElementPtr)
            && let Some(step) = at.user.function().module().constant_offset(at.user)
        {
            find_pointer_loads(at.user, offset + step, found);
        }
    }
}

/// Collects each use of a host's variable in a body and those inside it.
fn find_statics(function: Function, found: &mut Vec<Value>) {
    for instruction in function.instructions() {
        let mut pending = instruction.operands();
        while let Some(operand) = pending.pop() {
            if operand.is_constant_expression() {
                pending.extend(operand.operands());
            } else if operand.is_variable() && is_of_host(operand) {
                found.push(operand);
            }
        }
        Body::of(instruction).into_iter().for_each(|body| find_statics(body.function, found));
    }
}

/// By its mangled name it is a member or an instance, and no function's own or the compiler's.
fn is_of_host(variable: Value) -> bool {
    variable.name().strip_prefix("_Z").is_some_and(|rest| !rest.starts_with(['Z', 'G', 'T']))
        && !variable.is_constant_variable()
        && !variable.is_thread_local()
        && variable.value_type().is_sized()
        && [attribute::DECLARE_TARGET, attribute::DEVICE_TYPE]
            .iter()
            .all(|key| variable.attribute(key).is_none())
}
