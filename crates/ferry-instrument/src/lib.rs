//! Makes host code tell the runtime what it does, for `-fferry-check`. It works on LLVM IR, and so
//! serves every language.
//!
//! What an optimiser would blur is instrumented before it runs: new memory, library calls and
//! synchronisation. Loads and stores are instrumented after it, as by LLVM's sanitisers. Their passes
//! don't serve here: each calls a runtime of its own for every access.

mod accesses;
mod births;
mod fortran;
mod library;
mod order;

pub use accesses::instrument as after_optimizer;

use ferry_abi::check::Use;
use ferry_builder::host::{self, Options};
use ferry_llvm::{Builder, Module, Type, Value};

/// The attribute of the functions whose accesses are to be checked.
const CHECKED: &str = "ferry-check";

/// Does [`host::finish`], and then instruments the host's code if it `is_checked`.
pub fn finish(module: &Module, options: &Options, is_checked: bool) -> ferry_builder::Result<()> {
    if order::is_shown(module, is_checked) {
        module.add_named_metadata(host::SHOWS_ORDER, module.metadata_node(&[]));
    }
    let keep_debug_info = options.keep_debug_info || is_checked;
    host::finish(module, &Options { keep_debug_info, ..options.clone() })?;
    let functions = if is_checked { module.definitions() } else { Vec::new() };
    for function in functions.into_iter().filter(|function| !function.has_flag("naked")) {
        function.set_attribute(CHECKED, "");
        function.set_attribute("frame-pointer", "all");
        function.set_attribute("disable-tail-calls", "true");
        // It keeps the optimiser from adding loads.
        function.add_flag("sanitize_thread");
        order::instrument(function);
        library::instrument(function);
        births::instrument(function);
    }
    if is_checked {
        order::share_tool(module);
    }
    Ok(())
}

/// Calls the runtime's `__ferry_check_NAME`. Its return address names the line.
fn hook(builder: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    let call = builder.call_named(&format!("__ferry_check_{name}"), result, arguments);
    ["nounwind", "nomerge"].into_iter().for_each(|flag| call.add_flag(flag));
    call
}

/// Likewise, through a function that adds its frame pointer, from which the runtime finds the callers.
fn hook_with_frame(builder: &Builder, name: &str, arguments: &[Value]) {
    let (module, framed) = (builder.module(), format!("framed_{name}"));
    let call = hook(builder, &framed, module.void(), arguments);
    let Some(function) = call.callee().filter(|function| function.is_declaration()) else { return };
    function.make_internal();
    function.set_attribute("frame-pointer", "all");
    function.set_attribute("disable-tail-calls", "true");
    ["noinline", "nounwind"].into_iter().for_each(|flag| function.add_flag(flag));
    let builder = Builder::at_end(function.add_block("entry"));
    let frame = module.intrinsic("llvm.frameaddress", &[module.ptr()]);
    let frame = builder.call(frame, &[module.const_i32(0)]);
    hook(&builder, name, module.void(), &[function.parameters(), vec![frame]].concat());
    builder.ret(None);
}

fn use_code(module: &Module, how: Use) -> Value {
    module.const_i32(how as i32)
}

/// A builder for what follows the return of a call, which may be an `invoke`.
fn after_call(call: Value) -> Builder {
    if !call.is_terminator() {
        return Builder::after(call);
    }
    let next = call.block().successors()[0].merge_edges(&[call.block()]);
    let builder = next.builder_at_start();
    builder.set_location(Builder::before(call).location());
    builder
}
