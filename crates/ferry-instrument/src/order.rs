//! The means by which host threads order their work and that libomp doesn't tell of.
//!
//! Checked code reports each. For other code the unit only says whether it has any, and `sim` then
//! compares host threads' kernels only if they overlap in time.

use crate::{after_call, hook};
use ferry_builder::region::{Body, Marker};
use ferry_llvm::{Builder, Function, Module, Opcode, Value};
use std::collections::HashSet;

/// How the names start of routines after which a thread may come after another.
const WAITS: &[&str] = &[
    "pthread_join",
    "pthread_tryjoin",
    "pthread_timedjoin",
    "pthread_mutex_",
    "pthread_cond_",
    "pthread_rwlock_",
    "pthread_spin_",
    "pthread_barrier_wait",
    "pthread_once",
    "sem_",
    "thrd_join",
    "mtx_",
    "cnd_",
    "call_once",
    "syscall",
    "__atomic_",
    "__cxa_guard_acquire",
    "_ZNSt6thread4join",
    "_ZNSt18condition_variable4wait",
    "_ZNSt28__atomic_futex",
];
const SPAWNS: &[&str] = &["pthread_create", "thrd_create", "_ZNSt6thread15_M_start_thread"];

pub fn instrument(function: Function) {
    let void = function.module().void();
    for instruction in function.instructions() {
        if calls_any(instruction, SPAWNS) {
            hook(&Builder::before(instruction), "spawn", void, &[]);
        } else if may_receive(instruction) {
            hook(&after_call(instruction), "acquire", void, &[]);
        }
    }
}

/// Whether the runtime will see all that orders the unit's threads and tasks. It is still region IR.
pub fn is_shown(module: &Module, is_checked: bool) -> bool {
    let bodies = |marker: Marker| -> Vec<Function> {
        marker.calls(module).into_iter().filter_map(|call| Some(Body::of(call)?.function)).collect()
    };
    // Tasks that use their thread's own data are ordered by that thread.
    let is_per_thread = |it: Value| {
        let is_own = |operand: Value| operand.is_variable() && operand.is_thread_local();
        calls_any(it, &["omp_get_thread_num"]) || it.operands().into_iter().any(is_own)
    };
    if on_host(module, bodies(Marker::Task)).any(is_per_thread) {
        return false;
    }
    if is_checked {
        return true;
    }
    let is_called_unseen = |function: &Function| {
        let is_direct =
            |user: Value| user.callee() == Some(*function) || Marker::of(user).is_some();
        let is_exported = function.linkage() == ferry_llvm::Linkage::LLVMExternalLinkage;
        (is_exported && function.name() != "main") || !function.users().into_iter().all(is_direct)
    };
    let mut roots =
        [bodies(Marker::Parallel), bodies(Marker::Teams), bodies(Marker::Task)].concat();
    roots.extend(module.definitions().into_iter().filter(is_called_unseen));
    let waits_for_thread = |function: Function| {
        WAITS.iter().any(|it| function.name().starts_with(it) && it.contains("join"))
    };
    !on_host(module, roots).any(may_receive)
        && !module.functions().into_iter().any(waits_for_thread)
}

/// The instructions that the host runs from those of `roots` that are not inside a target region.
fn on_host(module: &Module, mut roots: Vec<Function>) -> impl Iterator<Item = Value> {
    let bodies = Marker::Target.calls(module).into_iter().filter_map(Body::of);
    let mut seen: HashSet<Function> = bodies.map(|body| body.function).collect();
    let kernels = seen.clone();
    roots.retain(|&root| {
        let mut around =
            std::iter::successors(Some(root), |&it| Some(Body::user(it)?.0.function()));
        !around.any(|it| kernels.contains(&it)) && seen.insert(root)
    });
    let next = move || {
        let instructions = roots.pop()?.instructions();
        let callees = instructions
            .iter()
            .filter_map(|&it| Body::of(it).map(|it| it.function).or(it.callee()));
        roots.extend(callees.filter(|&callee| seen.insert(callee)));
        Some(instructions)
    };
    std::iter::from_fn(next).flatten()
}

/// Whether it may learn that another thread has got somewhere.
fn may_receive(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMLoad) => instruction.is_atomic() || instruction.is_volatile(),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => instruction.is_used(),
        Some(Opcode::LLVMFence) => true,
        _ => calls_any(instruction, WAITS) || calls_any(instruction, &["MPI_", "mpi_"]),
    }
}

fn calls_any(instruction: Value, starts: &[&str]) -> bool {
    let name = instruction.callee().filter(|it| it.is_declaration()).map(|it| it.name());
    name.is_some_and(|name| starts.iter().any(|start| name.starts_with(start)))
}

/// A program's own OMPT tool would displace the runtime's, which follows its tasks. So the runtime gets
/// to join the two.
pub fn share_tool(module: &Module) {
    let Some(start) = module.function("ompt_start_tool") else { return };
    for exit in start.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet)) {
        let arguments = [exit.operands(), start.parameters()].concat();
        if arguments.len() == 3 {
            let builder = Builder::before(exit);
            exit.set_operand(
                0,
                builder.call_named("__ferry_choose_tool", module.ptr(), &arguments),
            );
        }
    }
}
