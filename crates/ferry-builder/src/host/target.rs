//! `target`: a call of the runtime, with the kernel's body as the host's fallback.

use super::entries::Kernels;
use crate::region::{self, Body, Marker, Target};
use ferry_llvm::{Builder, Function, Module, Value};

pub fn lower(module: &Module, kernels: &Kernels, may_queue: bool) {
    let queued = if may_queue { super::queueing::plan(module) } else { Default::default() };
    for call in Marker::Target.calls(module) {
        let Target { location, maps, device, num_teams, thread_limit, body } = Target::of(call);
        let builder = Builder::before(call);
        let (host, words) = through_words(&builder, &body);
        let kernel = kernels.get(&body.function).copied().unwrap_or(module.ptr().zero());
        let count = module.const_i32(body.captures.len() as i32);
        let arguments =
            [location, maps, device, num_teams, thread_limit, kernel, *host, words, count];
        let name = if queued.contains(&call) { "__ferry_launch_queued" } else { "__ferry_launch" };
        builder.call_named(name, module.void(), &arguments).add_flag("nounwind");
        call.erase();
        body.function.erase();
    }
}

/// Stores the captures as an array of words. Returns the body as a function of that array, and the array.
pub fn through_words(builder: &Builder, body: &Body) -> (Function, Value) {
    let module = builder.module();
    let word = module.int(64);
    let slot = |builder: &Builder, words: Value, index: usize| {
        builder.gep(word, words, &[module.const_i64(index as i64)])
    };
    let words = builder.local(word.array(body.captures.len() as u64), "arguments");
    for (index, &capture) in body.captures.iter().enumerate() {
        let is_word = capture.ty().is_pointer();
        let value = if is_word { capture } else { builder.reinterpret(capture, word) };
        builder.store(value, slot(builder, words, index));
    }
    let host = region::change_parameters(body.function, &[module.ptr()], |builder, words| {
        let unpack = |(index, capture): (usize, &Value)| {
            let ty = if capture.ty().is_pointer() { capture.ty() } else { word };
            builder.reinterpret(builder.load(ty, slot(builder, words[0], index)), capture.ty())
        };
        body.captures.iter().enumerate().map(unpack).collect()
    });
    (host, words)
}
