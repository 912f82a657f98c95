//! Replaces the placeholders in LLVM IR by the constructs of `ferry-builder`.

mod addresses;
mod data;
mod locals;
mod maps;
mod output;
mod sharing;
mod symbols;
mod threads;

use crate::Options;
use crate::construct::{
    Alias, Anchor, Construct, DeviceDirective, Kind, Operand, PLACEHOLDER, Parameter, TypeOperand,
    Unit,
};
use ferry_builder::inkwell::context::Context;
use ferry_builder::inkwell::memory_buffer::MemoryBuffer;
use ferry_builder::inkwell::values::{IntValue, PointerValue};
use ferry_builder::{OpenMpBuilder, Result, handles};
use ferry_diagnostic::{Diagnostic, Location};
use ferry_llvm::{Block, Builder, Function, Module, Opcode, Type, Value};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

/// The calls of placeholders, by their numbers.
struct Placeholders(HashMap<u32, Value>);

/// The constructs of one function, as they are built.
struct Build<'a, 'ctx> {
    omp: &'a OpenMpBuilder<'a, 'ctx>,
    module: &'a Module,
    builder: &'a Builder,
    placeholders: &'a Placeholders,
    options: &'a Options,
    /// What the source calls the function.
    function: String,
    bodies: HashMap<Anchor, locals::Body>,
    /// The `alloca`s that are set once before they are read, and so need not be in memory.
    temporaries: RefCell<HashSet<Value>>,
    launches: RefCell<Vec<addresses::Launch<'ctx>>>,
    /// The innermost construct that has been begun.
    location: RefCell<Location>,
}

pub fn build<T>(
    unit: &Unit,
    text: &str,
    options: &Options,
    then: impl FnOnce(&Module) -> T,
) -> std::result::Result<T, Box<Diagnostic>> {
    let internal = |cause: String| Diagnostic::error("Flang's LLVM IR can't be used").note(cause);
    let context = Context::create();
    let text = [text.as_bytes(), b"\0"].concat();
    let parsed =
        context.create_module_from_ir(MemoryBuffer::create_from_memory_range_copy(&text, "flang"));
    let (parsed, caller) =
        (parsed.map_err(|it| internal(it.to_string()))?, context.create_builder());
    let omp = OpenMpBuilder::new(&parsed, &caller).map_err(|it| internal(it.to_string()))?;
    let (module, builder) = omp.views();
    let placeholders = Placeholders::find(module);
    symbols::prepare(&omp, unit, &placeholders, options).map_err(|it| internal(it.to_string()))?;
    let mut variables = locals::Variables::name(module, unit, &placeholders);
    let requests = unit.type_tables.iter().filter_map(|it| placeholders.get(it.0));
    variables.kept.extend(requests.map(|it| symbols::find_type_table(module, it)));

    let mut built = Vec::new();
    for (symbol, constructs) in unit.constructs.iter().filter(|(_, it)| !it.is_empty()) {
        let Some(function) = module.function(symbol) else { continue };
        let (bodies, temporaries) = variables.place(function, constructs, &placeholders);
        let build = Build {
            omp: &omp,
            module,
            builder,
            placeholders: &placeholders,
            options,
            function: symbols::procedure_name(function),
            bodies,
            temporaries: temporaries.into(),
            launches: RefCell::default(),
            location: RefCell::default(),
        };
        build
            .all(constructs)
            .map_err(|error| Diagnostic::error(error.to_string()).at(build.location.take()))?;
        built.push((function, build));
    }
    placeholders.erase_operands();
    for (function, build) in built {
        let mut temporaries = build.temporaries.take();
        temporaries.retain(|it| !options.keeps_variables || !it.is_used());
        locals::forward(function, &temporaries).map_err(internal)?;
        build.launches.borrow().iter().for_each(|it| build.simplify_addresses(it));
    }
    placeholders.erase(module);
    let region_ir = omp.region_ir().map_err(|it| internal(it.to_string()))?;
    Ok(then(&region_ir))
}

impl Placeholders {
    fn find(module: &Module) -> Self {
        let calls = Self::functions(module).flat_map(Function::call_sites);
        Self(calls.filter_map(|it| Some((it.operand(0).as_unsigned()? as u32, it))).collect())
    }

    fn functions(module: &Module) -> impl Iterator<Item = Function> {
        module.functions().into_iter().filter(|it| it.name().starts_with(PLACEHOLDER))
    }

    /// `None` if Flang has found its code to be unreachable.
    fn get(&self, id: u32) -> Option<Value> {
        self.0.get(&id).copied().filter(|it| it.is_live())
    }

    fn erase_operands(&self) {
        let calls = self.0.values().filter(|it| it.is_live() && !it.is_used());
        calls.for_each(|it| it.erase());
    }

    /// The aliases that are left stand for what kernels capture, and so must stay instructions.
    fn erase(&self, module: &Module) {
        for function in Self::functions(module).collect::<Vec<_>>() {
            for call in function.call_sites() {
                if !call.is_used() {
                    call.erase();
                    continue;
                }
                let name = call.name();
                call.set_name("");
                let value = match call.arguments().get(1) {
                    Some(&address) => Builder::before(call).freeze(address),
                    None => call.ty().poison(),
                };
                if value.is_instruction() {
                    value.set_name(&name);
                }
                call.replace(value);
            }
            function.erase();
        }
    }
}

impl<'ctx> Build<'_, 'ctx> {
    fn all(&self, constructs: &[Construct]) -> Result {
        constructs.iter().try_for_each(|it| self.construct(it))
    }

    fn construct(&self, construct: &Construct) -> Result {
        let Some(anchor) = self.placeholders.get(construct.anchor.0) else { return Ok(()) };
        let Location { file, line, column } = &construct.location;
        self.omp.set_location(file, &self.function, *line, *column);
        self.location.replace(construct.location.clone());
        let Some(body) = self.bodies.get(&construct.anchor) else {
            self.builder.move_before(anchor);
            self.builder.set_location(anchor.debug_location());
            return self.kind(&construct.kind, &|_| Ok(()));
        };
        let head = anchor.block();
        head.terminator().expect("an anchor is followed by its branch").erase();
        self.builder.move_to_end(head);
        self.builder.set_location(anchor.debug_location());
        let is_reverse = matches!(&construct.kind, Kind::Device(it) if it.is_reverse);
        let build = || {
            self.kind(&construct.kind, &|parameters| {
                for &(Parameter(id), value) in parameters {
                    self.placeholders.get(id).into_iter().for_each(|it| it.replace(value));
                }
                body.locals.iter().try_for_each(|&it| self.omp.adopt(handles::pointer(it)))?;
                let statements = || {
                    let last = self.enter(body);
                    self.all(construct.body.as_deref().unwrap_or_default())?;
                    self.builder.move_to_end(last);
                    Ok(())
                };
                if is_reverse {
                    self.amid_device_output(&body.blocks, statements)
                } else {
                    statements()
                }
            })
        };
        match &construct.kind {
            Kind::Device(device) if device.directive == DeviceDirective::Target && !is_reverse => {
                self.in_order_of_output(&body.blocks, build)?
            }
            _ => build()?,
        }
        self.builder.jump(body.after);
        Ok(())
    }

    /// Jumps to a body's blocks, and returns the open one in which it ends.
    fn enter(&self, body: &locals::Body) -> Block {
        if let Some(last) = body.last {
            last.terminator().expect("it leads past the construct").erase();
            self.builder.jump(body.first);
            return last;
        }
        // The code after a construct still runs if no thread meets the body.
        let last = self.builder.add_block("omp.unreached");
        self.builder.branch(self.module.int(1).const_int(1), body.first, last);
        last
    }

    fn value(&self, Operand(id): Operand) -> Value {
        self.placeholders.0[&id].operand(1)
    }

    fn integer(&self, operand: Operand) -> IntValue<'ctx> {
        handles::integer(self.value(operand))
    }

    fn pointer(&self, operand: Operand) -> PointerValue<'ctx> {
        handles::pointer(self.value(operand))
    }

    fn ty(&self, TypeOperand(id): TypeOperand) -> Type {
        let witness = self.value(Operand(id));
        match witness.operand(0).as_unsigned() {
            Some(1) | None => witness.allocated_type(),
            Some(count) => witness.allocated_type().array(count),
        }
    }

    fn size_of(&self, ty: TypeOperand) -> Value {
        self.module.const_i64(self.module.size_of(self.ty(ty)) as i64)
    }

    fn alias(&self, Alias(id): Alias) -> Value {
        self.placeholders.0[&id]
    }

    /// Calls a function that [`flatten`](crate::flatten) or Flang has made.
    fn call(&self, symbol: &str, arguments: &[Value]) -> Result {
        self.builder.call_named(symbol, self.module.void(), arguments);
        Ok(())
    }

    fn word(&self, value: Value) -> Value {
        self.builder.cast(Opcode::LLVMSExt, value, self.module.int(64))
    }
}

/// Builds a construct's body, given the values of its parameters.
type BodyOf<'b> = &'b dyn Fn(&[(Parameter, Value)]) -> Result;

/// Applies a clause if the construct has it.
fn with<C, T>(clauses: C, value: Option<T>, apply: impl FnOnce(C, T) -> C) -> C {
    match value {
        Some(value) => apply(clauses, value),
        None => clauses,
    }
}
