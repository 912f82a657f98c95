//! The GPU's special registers and shared memory.

use ferry_llvm::{Builder, Linkage, Module, Value};

pub const GLOBAL_SPACE: u32 = 1;
pub const SHARED_SPACE: u32 = 3;
pub const WARP: i32 = 32;

pub fn register(builder: &Builder, name: &str) -> Value {
    builder.call(builder.module().intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}"), &[]), &[])
}

pub fn thread(builder: &Builder) -> Value {
    register(builder, "tid.x")
}

pub fn team_size(builder: &Builder) -> Value {
    register(builder, "ntid.x")
}

pub fn team(builder: &Builder) -> Value {
    register(builder, "ctaid.x")
}

pub fn teams(builder: &Builder) -> Value {
    register(builder, "nctaid.x")
}

/// Whether the caller is thread 0, which runs the team's serial code.
pub fn is_main_thread(builder: &Builder) -> Value {
    builder.equal(thread(builder), builder.module().const_i32(0))
}

/// The generic address of a new variable in shared memory.
pub fn shared_variable(module: &Module, name: &str, size: u64, alignment: u32) -> Value {
    let ty = module.int(8).array(size.max(1));
    let variable = module.add_variable(name, ty, SHARED_SPACE);
    variable.set_alignment(alignment.max(1));
    // An address that may be null keeps the optimiser from loading what the program would not.
    // Such a load can race with a store, which harms no GPU, but which `sim` would report.
    variable.set_linkage(Linkage::LLVMExternalWeakLinkage);
    variable.const_pointer_cast(module.ptr())
}

/// To be called once the optimiser has finished.
pub fn define_shared_variables(module: &Module) {
    for variable in module.variables() {
        if variable.is_declaration() && variable.ty().address_space() == SHARED_SPACE {
            variable.set_initializer(Some(variable.value_type().undef()));
            variable.make_internal();
        }
    }
}

/// Inline PTX that no memory access moves across, and that is never copied into two branches.
pub fn ordered_assembly(builder: &Builder, text: &str) {
    let call = builder.assembly(builder.module().void(), text, "~{memory}", &[]);
    ["convergent", "nounwind"].into_iter().for_each(|flag| call.add_flag(flag));
}
