//! The GPU's special registers, shared memory and barriers.

use ferry_abi::side_table::Barrier;
use ferry_diagnostic::Location;
use ferry_llvm::{Builder, Function, Linkage, Module, Value};
use std::cell::RefCell;
use std::collections::HashSet;

pub const GLOBAL_SPACE: u32 = 1;
pub const SHARED_SPACE: u32 = 3;
pub const WARP: i32 = 32;

/// Follows a barrier instruction, before its index in the side table.
pub const BARRIER_NOTE: &str = "// ferry.barrier";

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

/// Every barrier waits for the whole team. They differ in what the threads may be doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// All threads are at this very instruction.
    Aligned,
    /// Threads may be at different instructions.
    Unaligned,
    /// The threads that a region doesn't use are in [`Barriers::idle`].
    WithIdlers,
}

/// Emits barriers, and lists them for the side table.
#[derive(Default)]
pub struct Barriers {
    listed: RefCell<Vec<Barrier>>,
    functions: RefCell<HashSet<Function>>,
}

impl Barriers {
    pub fn emit(&self, builder: &Builder, style: Style, location: &Location, construct: &str) {
        let note = self.note(builder, location, construct);
        match style {
            Style::Aligned => ordered_assembly(builder, &format!("bar.sync 0; {note}")),
            Style::Unaligned => ordered_assembly(builder, &format!("barrier.sync 0; {note}")),
            Style::WithIdlers => _ = vote(builder, false, &note),
        }
    }

    /// The last barrier of a region that has idle threads. It lets them go.
    pub fn dismiss(&self, builder: &Builder, location: &Location) {
        vote(builder, true, &self.note(builder, location, "the end of a `parallel` region"));
    }

    /// Keeps arriving at barriers until dismissed. A barrier counts whole warps, so a thread can't
    /// simply stay away.
    pub fn idle(&self, builder: &Builder) {
        let waiting =
            || builder.xor(vote(builder, false, ""), builder.module().int(1).const_int(1));
        builder.while_loop(waiting, || {});
    }

    /// One that pairs with whichever barrier the other threads are at.
    pub fn emit_unlisted(&self, builder: &Builder) {
        ordered_assembly(builder, "barrier.sync 0;");
    }

    pub fn any_in(&self, functions: &[Function]) -> bool {
        functions.iter().any(|function| self.functions.borrow().contains(function))
    }

    pub fn into_list(self) -> Vec<Barrier> {
        self.listed.into_inner()
    }

    fn note(&self, builder: &Builder, location: &Location, construct: &str) -> String {
        self.functions.borrow_mut().insert(builder.function());
        let mut listed = self.listed.borrow_mut();
        let barrier = Barrier { location: location.clone(), construct: construct.to_owned() };
        // Copies of one construct share an index, so that threads may meet at any of them.
        let known = listed.iter().rev().take(MOST_COMPARED).position(|other| *other == barrier);
        if known.is_none() {
            listed.push(barrier);
        }
        format!("{BARRIER_NOTE} {}", listed.len() - 1 - known.unwrap_or(0))
    }
}

/// Copies of a barrier are made together, so the search for one need not go back far.
const MOST_COMPARED: usize = 256;

/// A barrier that says whether any thread arrived with `value` set.
fn vote(builder: &Builder, value: bool, note: &str) -> Value {
    let flag = builder.module().int(1);
    let text = format!("barrier.red.or.pred $0, 0, $1; {note}");
    let call = builder.assembly(flag, &text, "=b,b,~{memory}", &[flag.const_int(value.into())]);
    ["convergent", "nounwind"].into_iter().for_each(|flag| call.add_flag(flag));
    call
}
