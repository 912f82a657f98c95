//! Turns the captures of a `target` body into the kernel's arguments, as its `__ferry_bind` calls
//! say. Afterwards the body reaches no host variable but through them.

use super::constants::points_into_image;
use super::league::League;
use super::names::{name_after, variable_name};
use super::references::{BOTH_WAYS, Slot};
use super::types::{Request, Types, number};
use super::unbound::{Passed, Rest};
use super::{BIND, IMPLICIT, internal_error, location};
use ferry_abi::map::MapFlags;
use ferry_builder::region::{self, Body, MapItem, Target};
use ferry_diagnostic::Diagnostic;
use ferry_llvm::{Builder, Module, Opcode, Type, TypeKind, Value};

/// The most bytes of a constant that no call binds. Each word takes a kernel parameter.
const LARGEST_CONSTANT: u64 = 1024;

/// A variable from outside the kernel.
struct Binding {
    name: String,
    /// What the body calls its address: a parameter, or a constant for a global.
    inside: Value,
    /// Its address where the construct is.
    outside: Value,
    /// The type of its copy, if it is passed by value.
    copy: Option<Copied>,
    /// The number of that copy's type, whose references and captures are translated.
    ty: usize,
    /// The kernel uses the image's own copy of this constant, and not the argument.
    is_resident: bool,
    /// All teams use one copy, in the device's memory.
    is_shared: bool,
    /// The arguments that carry it.
    arguments: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Copied {
    ty: Type,
    align: u32,
}

pub fn bind_arguments(
    module: &Module,
    call: Value,
    types: &Types,
    read_after: &str,
) -> Result<(), Diagnostic> {
    let body = Target::of(call).body;
    let mut bindings = take_bindings(module, call, &body)?;
    let is_bound = |bindings: &[Binding], it| bindings.iter().any(|binding| binding.inside == it);
    if let Some(rest) = Rest::take(call, &body, types) {
        let object =
            bindings.iter().find(|it| it.name == "this" && it.copy.is_none()).map(|it| it.inside);
        let unbound = rest.map(object, bindings.len(), |it| is_bound(&bindings, it));
        bindings.extend(unbound.into_iter().map(|Passed { name, inside, outside, is_value }| {
            let copy = Copied::of(outside).filter(|_| is_value);
            Binding::new(name, inside, outside, copy)
        }));
    }
    if let Some(league) = League::of(body.function) {
        for binding in &mut bindings {
            let size = binding.copy.map(|copy| module.size_of(copy.ty));
            binding.is_shared = size.is_some_and(|size| league.may_share(binding.inside, size));
        }
    }
    for binding in bindings.iter_mut().filter(|it| it.copy.is_some()) {
        // A pointer in a packed struct may straddle two arguments.
        binding.is_shared |= types.get(binding.ty).slots.iter().any(|it| it.offset % 8 != 0);
    }
    let bound = bindings.len();
    for (parameter, &capture) in body.parameters().into_iter().zip(&body.captures) {
        let is_needed = parameter.is_used() || !parameter.ty().is_pointer();
        if is_needed && !is_bound(&bindings, parameter) {
            bindings.push(unbound(module, call, parameter, capture)?);
        }
    }
    let arguments = load_arguments(&Builder::before(call), &mut bindings, bound);
    for binding in bindings.iter().filter(|it| it.copy.is_some()) {
        if binding.is_shared {
            binding.map_shared_copy(call);
        }
        binding.map_references(call, types);
    }
    let types: Vec<Type> = arguments.iter().map(|argument| argument.ty()).collect();
    let mut addresses = Vec::new();
    let kernel = region::change_parameters(body.function, &types, |builder, parameters| {
        addresses = bindings.iter().map(|it| it.receive(builder, parameters)).collect();
        let address_of = |old: Value| {
            let index = bindings.iter().position(|binding| binding.inside == old);
            index.map_or(old.ty().poison(), |index| addresses[index])
        };
        body.function.parameters().into_iter().map(address_of).collect()
    });
    if !read_after.is_empty() {
        kernel.set_attribute(region::attribute::READ_AFTER, read_after);
    }
    let mut globals: Vec<_> = (bindings.iter().zip(addresses))
        .filter(|(binding, _)| binding.inside.is_constant() && !binding.is_resident)
        .map(|(binding, address)| (binding.inside.strip_offsets(module), address))
        .collect();
    body.replace(call, kernel, &arguments);
    // Clang folds a reference to part of a global into the global and an offset. The whole goes
    // first, if it is bound too.
    globals.sort_by_key(|&((_, offset), _)| offset);
    for ((global, offset), address) in globals {
        let base = match offset {
            0 => address,
            _ => after(address).offset(address, module.const_i64(-offset)),
        };
        if offset == 0 {
            kernel.describe_captures([(address, global)]);
        }
        region::replace_global(kernel, global, base);
    }
    Ok(())
}

fn after(value: Value) -> Builder {
    if value.is_parameter() { region::prologue(value.function()) } else { Builder::after(value) }
}

/// Reads and removes the body's `__ferry_bind` calls.
fn take_bindings(module: &Module, target: Value, body: &Body) -> Result<Vec<Binding>, Diagnostic> {
    let (mut bindings, mut parts) = (Vec::new(), Vec::new());
    for call in body.function.calls() {
        if call.callee().is_none_or(|callee| callee.name() != BIND) {
            continue;
        }
        let name = call.operand(3).as_string().unwrap_or_default();
        // Work on an earlier kernel may have turned a constant address into instructions.
        let inside = match call.operand(0).strip_offsets(module) {
            (global, offset) if global.is_variable() => {
                step(&Builder::before(call), global, offset as u64)
            }
            _ => call.operand(0),
        };
        if let (global, offset) = inside.strip_offsets(module)
            && global.is_variable()
        {
            // Uses of a global are told apart by their place alone.
            let is_whole = call.operand(2).as_unsigned().is_none_or(|size| {
                !global.value_type().is_sized() || size >= module.size_of(global.value_type())
            });
            if parts.iter().any(|&(other, start, whole)| {
                other == global && (start == offset || !(whole || is_whole))
            }) {
                let message = format!(
                    "Ferry can't tell `{name}` from another reference into `{}`",
                    global.name()
                );
                let help = "name the variable itself, or capture the references with `[&]`";
                return Err(Diagnostic::error(message).at(location(target)).help(help));
            }
            parts.push((global, offset, is_whole));
        }
        let outside = match body.parameters().iter().position(|&it| it == inside) {
            Some(index) => body.captures[index],
            None if inside.is_constant() => inside,
            None if inside.callee().is_some_and(|it| it.name().starts_with("llvm.threadlocal")) => {
                let message = format!("a `target` region can't use the thread-local `{name}`");
                return Err(Diagnostic::error(message).at(location(target)));
            }
            None => return Err(internal_error(target, &format!("`{name}` is not a variable"))),
        };
        let written = call.operand(1).as_unsigned();
        let how = written.map(|how| how & !u64::from(IMPLICIT));
        let copy = match (how, call.operand(2).as_unsigned()) {
            (Some(0), _) => None,
            (Some(1), Some(size)) => Some(Copied::of_size(module, outside, size, call.operand(4))),
            (Some(2), _) => Some(Copied { ty: module.ptr(), align: 8 }),
            _ => return Err(internal_error(target, &format!("`{name}` has no constant binding"))),
        };
        let ty = number(call.operand(5));
        let is_resident = how != written && inside.is_variable() && points_into_image(inside);
        bindings.push(Binding { ty, is_resident, ..Binding::new(name, inside, outside, copy) });
        let end = call.operand(4);
        call.without_unwinding().erase();
        if end.is_instruction() {
            end.erase();
        }
    }
    Ok(bindings)
}

/// The bound of a variable-length array, or a constant whose address the body takes.
fn unbound(
    module: &Module,
    call: Value,
    inside: Value,
    outside: Value,
) -> Result<Binding, Diagnostic> {
    let name = variable_name(region::origin(outside));
    let mut copy = None;
    if outside.ty().is_pointer() {
        let known = Copied::of(outside).filter(|it| module.size_of(it.ty) <= LARGEST_CONSTANT);
        copy = Some(known.ok_or_else(|| {
            Diagnostic::error(format!("this `target` region uses `{name}`, which is not mapped"))
                .at(location(call))
                .help(format!("add `map(to: {name})`"))
        })?);
    }
    Ok(Binding::new(name, inside, outside, copy))
}

/// The first word of each of the `bound` bindings, and then all other words.
fn load_arguments(builder: &Builder, bindings: &mut [Binding], bound: usize) -> Vec<Value> {
    let words: Vec<Vec<Value>> = bindings.iter().map(|binding| binding.send(builder)).collect();
    let firsts = (0..bound).map(|binding| (binding, 0));
    let rest = words.iter().enumerate().flat_map(|(binding, words)| {
        (usize::from(binding < bound)..words.len()).map(move |word| (binding, word))
    });
    let mut arguments = Vec::new();
    for (binding, word) in firsts.chain(rest) {
        bindings[binding].arguments.push(arguments.len());
        arguments.push(words[binding][word]);
    }
    arguments
}

impl Binding {
    fn new(name: String, inside: Value, outside: Value, copy: Option<Copied>) -> Self {
        let arguments = Vec::new();
        Self { name, inside, outside, copy, ty: 0, is_resident: false, is_shared: false, arguments }
    }

    fn send(&self, builder: &Builder) -> Vec<Value> {
        let Some(copy) = self.copy else { return vec![self.outside] };
        if self.is_shared {
            // The source's items may set the first argument, as they would for a value.
            return vec![builder.module().const_i64(0), self.outside];
        }
        let load = |(offset, ty): (u64, Type)| {
            let word = builder.load(ty, step(builder, self.outside, offset));
            word.set_alignment(copy.align.min(8));
            match ty.bits() {
                Some(bits) => builder.resize(word, builder.module().int(bits.next_power_of_two())),
                None => word,
            }
        };
        let words: Vec<Value> = copy.words(&builder.module()).into_iter().map(load).collect();
        // An empty struct still has its place among the arguments.
        if words.is_empty() { vec![builder.module().const_i32(0)] } else { words }
    }

    /// Has the runtime make the one copy, and translate it if it is a pointer.
    fn map_shared_copy(&self, target: Value) {
        let (Some(copy), builder) = (self.copy, Builder::before(target)) else { return };
        let (maps, size) = (Target::of(target).maps, builder.module().size_of(copy.ty));
        let flags = MapFlags::TO | MapFlags::PRIVATE;
        let item = MapItem::implicit(&builder, &self.name, flags, self.outside, size);
        item.for_argument(self.arguments[1]).emit(&builder, maps);
        if copy.ty.is_pointer() {
            let item = MapItem::look_up(&builder, &self.name, builder.load(copy.ty, self.outside));
            item.attaching(self.outside).emit(&builder, maps);
        }
    }

    /// Maps what the copy refers to, and tells the runtime which argument carries each pointer.
    fn map_references(&self, target: Value, types: &Types) {
        if types.get(self.ty).slots.is_empty() {
            return;
        }
        let builder = &Builder::before(target);
        let (module, maps) = (builder.module(), Target::of(target).maps);
        let (name, flags) =
            (module.add_string(&self.name), module.const_i32(BOTH_WAYS.bits() as i32));
        let pass = |slot: &Slot, address| {
            if !self.is_shared {
                let argument = module.const_i32(self.arguments[slot.offset as usize / 8] as i32);
                builder.call_named(
                    "__ferry_pass_pointer",
                    module.void(),
                    &[maps, address, argument],
                );
            }
        };
        types.map_references(Request { builder, maps, name, flags }, self.outside, self.ty, pass);
    }

    /// Returns the variable's address in the kernel.
    fn receive(&self, builder: &Builder, parameters: &[Value]) -> Value {
        let Some(copy) = self.copy.filter(|_| !self.is_shared) else {
            let address = parameters[self.arguments[usize::from(self.is_shared)]];
            name_after(address, &self.name);
            return address;
        };
        let slot = builder.local(copy.ty, "");
        slot.set_alignment(copy.align);
        name_after(slot, &self.name);
        for (&argument, (offset, ty)) in self.arguments.iter().zip(copy.words(&builder.module())) {
            parameters[argument].set_name(&format!("{}.value", self.name));
            let word = builder.reinterpret(parameters[argument], ty);
            builder.store(word, step(builder, slot, offset)).set_alignment(copy.align.min(8));
        }
        slot
    }
}

fn step(builder: &Builder, pointer: Value, offset: u64) -> Value {
    let module = builder.module();
    match offset {
        0 => pointer,
        _ => builder.gep(module.int(8), pointer, &[module.const_i64(offset as i64)]),
    }
}

impl Copied {
    /// The type of the variable at an address, if the IR shows it.
    fn of(address: Value) -> Option<Self> {
        let variable = region::origin(address);
        let ty = if variable.is_variable() {
            Some(variable.value_type()).filter(|ty| ty.is_sized())?
        } else if variable.is(Opcode::LLVMAlloca) && variable.operand(0).as_unsigned() == Some(1) {
            variable.allocated_type()
        } else {
            return None;
        };
        Some(Self { ty, align: variable.alignment().max(1) })
    }

    /// `end` is the address plus one, whose step shows the type.
    fn of_size(module: &Module, address: Value, size: u64, end: Value) -> Self {
        Self::of(address).filter(|it| module.size_of(it.ty) == size).unwrap_or_else(|| {
            // A type's size is a multiple of its alignment.
            let align = 1 << size.trailing_zeros().min(6);
            let stepped =
                Some(end).filter(|it| it.is_instruction() && it.is(Opcode::LLVMGetElementPtr));
            let ty =
                stepped.map(Value::source_element_type).filter(|ty| module.size_of(*ty) == size);
            Self { ty: ty.unwrap_or(module.int(8).array(size)), align }
        })
    }

    /// The offset and type of each word. A word that is one scalar keeps its type, so that the
    /// back ends know a pointer for what it is.
    fn words(self, module: &Module) -> Vec<(u64, Type)> {
        let size = module.size_of(self.ty);
        let word = |offset: u64| {
            let bytes = (size - offset).min(8);
            let scalar = scalar_at(module, self.ty, offset)
                .filter(|&it| it.bits().is_none() && module.size_of(it) == bytes);
            (offset, scalar.unwrap_or(module.int(8 * bytes as u32)))
        };
        (0..size).step_by(8).map(word).collect()
    }
}

/// The scalar that starts at an offset in a type.
fn scalar_at(module: &Module, ty: Type, offset: u64) -> Option<Type> {
    let parts = ty.parts();
    match ty.kind() {
        TypeKind::LLVMStructTypeKind => {
            let start = |field: usize| module.offset_of(ty, field as u32);
            let field = (0..parts.len()).rfind(|&field| start(field) <= offset)?;
            scalar_at(module, parts[field], offset - start(field))
        }
        TypeKind::LLVMArrayTypeKind => {
            scalar_at(module, parts[0], offset.checked_rem(module.size_of(parts[0]))?)
        }
        _ => (offset == 0 && parts.is_empty()).then_some(ty),
    }
}
