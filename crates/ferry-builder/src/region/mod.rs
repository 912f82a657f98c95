//! Region IR. `table.rs` defines its markers, and `docs/region-ir.md` explains it.

#[macro_use]
mod macros;

mod body;
mod deferred;
mod definition;
mod fields;
mod maps;
mod rewrite;
mod table;
mod verify;

pub use body::*;
pub use deferred::*;
pub use definition::*;
pub use maps::MapItem;
pub use rewrite::*;
pub use table::*;
pub use verify::verify;

use ferry_llvm::{Builder, Function, Module, Type, Value};

/// The metadata of an `alloca` that holds a private copy, which the host may keep on the heap.
pub const PRIVATE_COPY: &str = "ferry.private";

/// Attributes of symbols in kept IR.
pub mod attribute {
    pub const KERNEL: &str = "ferry-kernel";
    pub const THREAD_LIMIT: &str = "ferry-thread-limit";
    /// On a kernel: the implicit firstprivates that the host reads after it.
    pub const READ_AFTER: &str = "ferry-read-after";
    pub const DECLARE_TARGET: &str = "ferry-declare-target";
    /// On a function: a word for each `declare simd` directive.
    pub const SIMD: &str = "ferry-simd";
    pub const INDIRECT: &str = "ferry-indirect";
    /// On a variable: it is a part of the tables that describe a Fortran type. With the value
    /// `"root"`, descriptors hold its address, and it has an entry.
    pub const TYPE_TABLE: &str = "ferry-type-table";
    /// On a static local that a lambda names: the function that it belongs to.
    pub const OWNER: &str = "ferry-owner";
    pub const SOURCE_NAME: &str = "ferry-source-name";
    pub const DEVICE_TYPE: &str = "ferry-device-type";
    /// On a function that only a GPU can run: it holds inline PTX or NVVM intrinsics.
    pub const NVPTX: &str = "ferry-nvptx";
}

/// The named metadata that lists the clauses of `requires` directives.
pub const REQUIRES: &str = "ferry.requires";

/// The runtime's function that a `target` marker with `device(ancestor: 1)` becomes in kept IR.
pub const LAUNCH_ON_ANCESTOR: &str = "__ferry_launch_on_ancestor";

/// The values of [`Marker::DeviceKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Host = 0,
    Cpu = 1,
    Ptx = 2,
}

impl Marker {
    /// The marker that an instruction calls.
    pub fn of(instruction: Value) -> Option<Self> {
        Self::named(&instruction.callee()?.name())
    }

    pub fn takes_body(self) -> bool {
        self.definition().body.is_some()
    }

    pub fn function_type(self, module: &Module) -> Type {
        let definition = self.definition();
        let parameters: Vec<Type> = definition.parameters().map(|it| it.ty(module)).collect();
        let is_variadic = self.takes_body() || definition.repeated.is_some();
        definition.result.ty(module).signature(&parameters, is_variadic)
    }

    pub fn declare(self, module: &Module) -> Function {
        let function = module.declare(self.name(), self.function_type(module));
        function.add_flag("nounwind");
        function
    }

    /// Its calls, anywhere in the module.
    pub fn calls(self, module: &Module) -> Vec<Value> {
        let mut calls = module.function(self.name()).map(Function::call_sites).unwrap_or_default();
        // Use lists run from the newest use to the oldest.
        calls.reverse();
        calls
    }
}

/// The `location` of a marker call, if it has one.
pub fn location(call: Value) -> Option<Value> {
    let mut operands = Marker::of(call)?.definition().operands.iter();
    operands.position(|operand| operand.name == "location").map(|index| call.operand(index))
}

/// The `;file;function;line;column;;` text of a marker call.
pub fn ident_text(call: Value) -> String {
    location(call).and_then(Value::as_string).unwrap_or_default()
}

impl Dimension {
    /// The body's index for an iteration number.
    pub fn index(&self, builder: &Builder, iteration: Value) -> Value {
        builder.add(self.start, builder.mul(builder.resize(iteration, self.start.ty()), self.step))
    }
}

impl CancelKind {
    /// What a cancellation or a cancellation point applies to.
    pub fn of(call: Value) -> Self {
        match Marker::of(call) {
            Some(Marker::Cancel) => Cancel::of(call).kind,
            _ => CancellationPoint::of(call).kind,
        }
    }
}

/// Replaces [`Marker::DeviceKind`] by its value, and drops the branches not taken and the code
/// that only another device can run.
pub fn fold_device_kind(module: &Module, kind: DeviceKind) {
    let mut functions = Vec::new();
    for call in Marker::DeviceKind.calls(module) {
        functions.push(call.function());
        call.without_unwinding().replace(module.const_i32(kind as i32));
    }
    functions.dedup();
    functions.into_iter().for_each(Function::remove_dead_blocks);
    if kind != DeviceKind::Ptx {
        let is_for_gpu = |function: &Function| function.attribute(attribute::NVPTX).is_some();
        module.definitions().into_iter().filter(is_for_gpu).for_each(replace_by_trap);
    }
}

fn replace_by_trap(function: Function) {
    let linkage = function.linkage();
    function.delete_body();
    function.set_linkage(linkage);
    let builder = Builder::at_end(function.add_block("entry"));
    builder.call(function.module().intrinsic("llvm.trap", &[]), &[]);
    builder.unreachable();
}
