//! The barriers of a `parallel` region that can be cancelled.
//!
//! libomp needs all threads to meet in one cancellation barrier once the region is cancelled.
//! Some are waiting at a barrier of the program's, and the others, which left by a cancellation
//! point or ran to the end, meet them in a barrier that closes the body.

use super::libomp::{Kmp, Runtime, Site, ident};
use super::synchronization::barrier_flags;
use crate::region::{self, Barrier, CancelKind, Marker, Parallel};
use ferry_llvm::{Function, Opcode, Value};

/// Returns the bodies of those regions.
pub fn lower(runtime: &Runtime) -> Vec<Function> {
    let mut bodies = Vec::new();
    for call in Marker::Parallel.calls(runtime.module) {
        let body = Parallel::of(call).body.function;
        let cancels = |call: Value| {
            Marker::of(call) == Some(Marker::Cancel) && CancelKind::of(call) == CancelKind::Parallel
        };
        if body.calls().into_iter().any(cancels) {
            lower_barriers(runtime, call, body);
            bodies.push(body);
        }
    }
    bodies
}

fn lower_barriers(runtime: &Runtime, parallel: Value, body: Function) {
    let prologue = region::prologue(body);
    let has_met = prologue.local(runtime.module.int(32), "cancelled");
    prologue.store(runtime.module.const_i32(0), has_met);
    for instruction in body.instructions() {
        if Marker::of(instruction) == Some(Marker::Barrier) {
            let flags = barrier_flags(Barrier::of(instruction).kind);
            let cancelled = barrier(&runtime.site(instruction), flags, has_met);
            instruction.without_unwinding().replace(cancelled);
        } else if instruction.is(Opcode::LLVMRet) {
            let mut site = runtime.site(parallel);
            site.builder = ferry_llvm::Builder::before(instruction);
            barrier(&site, ident::IMPLICIT_BARRIER, has_met);
        }
    }
}

fn barrier(site: &Site, flags: u32, has_met: Value) -> Value {
    let (builder, zero) = (&site.builder, site.runtime.module.const_i32(0));
    builder.if_then(builder.equal(builder.load(zero.ty(), has_met), zero), || {
        let cancelled = site.call_as(flags, Kmp::CancelBarrier, &[]);
        builder.store(cancelled, has_met);
        // libomp reads the request after the barrier. A fast thread must not make one until the
        // slow ones have read that there is none, or they would disagree.
        let enabled = builder.is_nonzero(site.call_plain(Kmp::Cancellation, &[]));
        builder.if_then(builder.and(enabled, builder.equal(cancelled, zero)), || {
            site.call_as(flags, Kmp::Barrier, &[]);
        });
    });
    builder.load(zero.ty(), has_met)
}
