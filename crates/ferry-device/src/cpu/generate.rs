//! New functions, and the calls through which they reach the support code.

use crate::{Result, internal};
use ferry_llvm::{Builder, Context, Function, Module, Position, Type, Value};
use std::collections::HashSet;

const BITCODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cpu-support.bc"));

const PROCESSOR: [&str; 3] = ["target-cpu", "target-features", "tune-cpu"];

/// `ptr ()`: the caller's `Thread`.
pub const THREAD: &str = "__ferry_cpu_thread";
/// `ptr ()`: the device's block of variables.
pub const BLOCK: &str = "__ferry_cpu_block";
/// `void (ptr thread, ptr block)`: says what the two are, in the caller and all that it calls.
pub const BIND: &str = "__ferry_cpu_bind";

/// The code of `support/`, until it is linked in.
pub struct Support {
    module: Module,
    pub thread: Type,
    pub region: Type,
}

impl Support {
    pub fn load(context: &Context) -> Result<Self> {
        let module = context.parse_bitcode(BITCODE).map_err(internal)?;
        let layout = |name| {
            let variable = module.variable(name).expect("the support code shows its types");
            module.int(64).array(module.size_of(variable.value_type()) / 8)
        };
        let (thread, region) =
            (layout("__ferry_cpu_thread_layout"), layout("__ferry_cpu_region_layout"));
        Ok(Self { module, thread, region })
    }

    /// Adds it all, since splitting calls for more later. Returns the variables that came with it.
    pub fn link_into(self, module: &Module) -> Result<Vec<Value>> {
        self.module.set_triple(&module.triple());
        self.module.set_data_layout(&module.data_layout());
        self.module.erase_named_metadata("llvm.module.flags");
        for function in self.module.definitions() {
            // It takes on the processor of the code that it is inlined into.
            PROCESSOR.into_iter().for_each(|key| function.remove_attribute(key));
            // The program's own definition wins, as it would over a library's.
            if module.function(&function.name()).is_some_and(|own| !own.is_declaration()) {
                function.make_internal();
            }
        }
        let functions: HashSet<Function> = module.definitions().into_iter().collect();
        let variables: HashSet<Value> = module.variables().into_iter().collect();
        module.link(self.module).map_err(internal)?;
        for function in module.definitions().into_iter().filter(|new| !functions.contains(new)) {
            function.make_internal();
            always_inline(function);
        }
        let mut added = module.variables();
        added.retain(|new| !variables.contains(new) && !new.is_declaration());
        added.iter().for_each(|variable| variable.make_internal());
        Ok(added)
    }

    /// Starts a thread: makes its `Thread`, has `routine` fill that, and binds it.
    pub fn enter(&self, builder: &Builder, routine: &str, arguments: &[Value]) {
        let module = builder.module();
        let thread = builder.local(self.thread, "thread");
        builder.call_named(routine, module.void(), &[&[thread], arguments].concat());
        let block = builder.call_named("__ferry_cpu_block_of", module.ptr(), &[thread]);
        builder.call_named(BIND, module.void(), &[thread, block]);
    }
}

/// An empty internal function that is compiled for the same processor as `model`.
pub fn define(model: Function, role: &str, parameters: &[Type]) -> (Function, Builder) {
    define_as(model, role, model.module().void().function(parameters))
}

/// Like [`define`], for a function of any type.
pub fn define_as(model: Function, role: &str, ty: Type) -> (Function, Builder) {
    let function = model.module().add_function(&format!("{}.{role}", model.name()), ty);
    function.make_internal();
    function.add_flag("nounwind");
    if let Some(tables) = model.flag_value(Position::Function, "uwtable") {
        function.add_flag_at(Position::Function, "uwtable", tables);
    }
    for key in PROCESSOR.into_iter().chain(["prefer-vector-width", "frame-pointer"]) {
        if let Some(value) = model.attribute(key) {
            function.set_attribute(key, &value);
        }
    }
    // Code that is inlined here keeps its lines only if this has a scope.
    if !model.has_flag("optnone") {
        function.copy_debug_scope(model);
    }
    (function, Builder::at_end(function.add_block("entry")))
}

pub fn always_inline(function: Function) {
    if !function.has_flag("noinline") {
        function.add_flag("alwaysinline");
    }
}

pub fn types_of(values: &[Value]) -> Vec<Type> {
    values.iter().map(|value| value.ty()).collect()
}
