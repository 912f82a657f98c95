//! Turns Clang's IR of the rewritten source into region IR.
//!
//! The rewritten source has a marker call for each construct, followed by its body as a captured
//! statement. "From C and C++" in `docs/region-ir.md` describes that form.

mod captured;
mod closures;
pub(crate) mod declarations;
mod exceptions;
mod kernel;
mod names;
mod ptx;

use ferry_builder::region::{self, Marker};
use ferry_diagnostic::{Diagnostic, Location};
use ferry_llvm::{Module, Value};

/// The functions that exist only until the import.
const PARAMETER: &str = "__ferry_parameter";
const POINTER_PARAMETER: &str = "__ferry_pointer_parameter";
const FUNCTION: &str = "__ferry_function";
const BIND: &str = "__ferry_bind";

/// The module must be as Clang emitted it, with no pass run and with the names of values.
pub fn import(module: &Module) -> Result<(), Vec<Diagnostic>> {
    declarations::apply(module);
    ptx::restore(module)?;
    closures::map_captures(module);
    captured::join_bodies(module).map_err(|error| vec![error])?;
    names::name_bodies(module);
    names::describe_variables(module);
    let errors: Vec<Diagnostic> = Marker::Target
        .calls(module)
        .into_iter()
        .filter_map(|call| kernel::bind_arguments(module, call).err())
        .collect();
    if !errors.is_empty() {
        return Err(errors);
    }
    for name in [PARAMETER, POINTER_PARAMETER, FUNCTION, BIND] {
        let Some(function) = module.function(name) else { continue };
        if let Some(&call) = function.users().first() {
            return Err(vec![internal_error(call, &format!("{name} is called outside a body"))]);
        }
        function.erase();
    }
    region::verify(module).map_err(|error| vec![Diagnostic::error(error.to_string())])
}

/// Where the directive of a marker call is, or else the instruction's own line.
fn location(call: Value) -> Location {
    let of_directive = || Location::from_ident(&call.arguments().first()?.as_string()?);
    let of_line = || call.debug_location().map(|at| Location::new(at.file(), at.line(), 0));
    of_directive().or_else(of_line).unwrap_or_default()
}

/// The rewritten source or Clang's output is not what this module expects.
fn internal_error(call: Value, problem: &str) -> Diagnostic {
    Diagnostic::error("Ferry failed to compile this construct")
        .at(location(call))
        .note(format!("this is a bug in Ferry: {problem}"))
}
