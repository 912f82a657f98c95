//! What the user called things, and where they wrote them.

use crate::analysis::call_graph::reachable;
use ferry_builder::region::{Marker, attribute, ident_text};
use ferry_diagnostic::Location;
use ferry_llvm::{Builder, DebugLocation, Function, Value};
use std::path::Path;

/// `void (const char *message, const char *file, int line)`: stops the kernel. Each back end defines it.
pub const STOP: &str = "__ferry_stop";

/// Where an instruction comes from, as nearly as is known.
pub fn location(instruction: Value) -> Location {
    let directive = Marker::of(instruction)
        .filter(|&marker| marker != Marker::DeviceKind)
        .and_then(|_| Location::from_ident(&ident_text(instruction)));
    let line = || {
        let mut places = std::iter::successors(instruction.debug_location(), |at| at.inlined_at());
        places.find(|at| at.line() != 0).or_else(|| instruction.function().start_location())
    };
    directive.or_else(|| line().map(from_debug)).unwrap_or_default()
}

pub fn from_debug(at: DebugLocation) -> Location {
    Location::new(at.file(), at.line(), at.column())
}

/// The source name of a function or global variable.
pub fn name(symbol: Value) -> String {
    let name = symbol.attribute(attribute::SOURCE_NAME).unwrap_or_else(|| symbol.name());
    ferry_llvm::demangle(name.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(&name))
}

/// Emits a call that stops the kernel with a message, and never returns.
pub fn emit_stop(builder: &Builder, message: &str, at: &Location) {
    let module = builder.module();
    let arguments =
        [module.add_string(message), module.add_string(&at.file), module.const_i32(at.line as i32)];
    let call = builder.call_named(STOP, module.void(), &arguments);
    ["noreturn", "nounwind", "cold"].into_iter().for_each(|flag| call.add_flag(flag));
}

/// Makes the kernel stop where it would have run an instruction. The rest of its block goes too.
pub fn replace_by_stop(instruction: Value, message: &str) {
    let at = location(instruction);
    let mut first = instruction;
    while first.is(ferry_llvm::Opcode::LLVMPHI) {
        first = first.next().expect("a block ends in a terminator");
    }
    emit_stop(&Builder::before(first), message, &at);
    first.change_to_unreachable();
}

/// The first lambda that a kernel reaches, from another file than its directive's if there is one.
pub fn lambda(kernel: Function, directive: &Location) -> Option<Location> {
    let is_lambda =
        |name: String| name.starts_with("_ZZ") && (name.contains("clE") || name.contains("clI"));
    let lambdas = reachable(&[kernel]).into_iter().filter(|it| is_lambda(it.name()));
    let places = lambdas.filter_map(|it| it.start_location().map(from_debug));
    places
        .filter(|it| !it.file.starts_with("/usr/"))
        .min_by_key(|it| Path::new(&it.file).file_name() == Path::new(&directive.file).file_name())
}
