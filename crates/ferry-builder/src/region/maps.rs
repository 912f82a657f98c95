//! The items of a map list, for every front end.

use ferry_abi::map::{MapFlags, NO_ARGUMENT};
use ferry_llvm::{Builder, Value};

/// The operands of `__ferry_map`, which `docs/region-ir.md` explains.
#[derive(Clone, Copy)]
pub struct MapItem {
    pub name: Value,
    pub flags: Value,
    pub argument: Option<usize>,
    pub base: Value,
    pub begin: Value,
    pub size: Value,
    pub pointer: Option<Value>,
}

impl MapItem {
    /// An item of a constant size that is its own base, and that no clause names.
    pub fn implicit(
        builder: &Builder,
        name: &str,
        flags: MapFlags,
        begin: Value,
        size: u64,
    ) -> Self {
        let module = builder.module();
        Self {
            name: module.add_string(name),
            flags: module.const_i32((flags | MapFlags::IMPLICIT).bits() as i32),
            argument: None,
            base: begin,
            begin,
            size: module.const_i64(size as i64),
            pointer: None,
        }
    }

    /// The zero-length section that a pointer's value points to.
    pub fn look_up(builder: &Builder, name: &str, value: Value) -> Self {
        Self::implicit(builder, name, MapFlags::empty(), value, 0)
    }

    /// Has it give a kernel's argument its device address.
    pub fn for_argument(self, argument: usize) -> Self {
        Self { argument: Some(argument), ..self }
    }

    /// Has it attach the pointer at an address.
    pub fn attaching(self, pointer: Value) -> Self {
        Self { pointer: Some(pointer), ..self }
    }

    /// Has the items that were added to a list with this `base` give a kernel's argument its
    /// device address. Returns whether there are any.
    pub fn bind_to_argument(maps: Value, base: Value, argument: usize) -> bool {
        let mut items = maps.users();
        items.retain(|it| {
            it.callee().is_some_and(|it| it.name() == "__ferry_map") && it.operand(4) == base
        });
        for item in &items {
            item.set_operand(3, item.operand(3).ty().const_int(argument as i64));
        }
        !items.is_empty()
    }

    /// Returns the call.
    pub fn emit(self, builder: &Builder, maps: Value) -> Value {
        let (module, Self { name, flags, base, begin, size, .. }) = (builder.module(), self);
        let argument = module.const_i32(self.argument.map_or(NO_ARGUMENT, |it| it as i32));
        let pointer = self.pointer.unwrap_or(module.ptr().zero());
        let operands = [maps, name, flags, argument, base, begin, size, pointer];
        builder.call_named("__ferry_map", module.void(), &operands)
    }
}
