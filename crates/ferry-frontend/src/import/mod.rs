//! Turns Clang's IR of the rewritten source into region IR.
//!
//! The rewritten source has a marker call for each construct, followed by its body as a captured
//! statement. "From C and C++" in `docs/region-ir.md` describes that form.

mod captured;
mod constants;
pub(crate) mod declarations;
mod exceptions;
mod kernel;
mod league;
mod mappers;
mod names;
mod ptx;
mod references;
mod results;
mod statics;
mod types;
mod unbound;
mod variants;

pub use variants::VariantTable;
pub(crate) use variants::{Choice, VariantEntry};

use ferry_builder::region::{self, Marker};
use ferry_diagnostic::{Diagnostic, Location};
use ferry_llvm::{Module, Opcode, Value};

/// The functions that exist only until the import.
const PARAMETER: &str = "__ferry_parameter";
const POINTER_PARAMETER: &str = "__ferry_pointer_parameter";
const FUNCTION: &str = "__ferry_function";
const BIND: &str = "__ferry_bind";
const BIND_REST: &str = "__ferry_bind_rest";
const TYPE: &str = "__ferry_type";
const COPY: &str = "__ferry_copy";

/// The `how` of a binding whose bytes are passed.
pub(crate) const BY_VALUE: u8 = 1;
/// Added to the `how` of a binding whose variable no clause names.
pub(crate) const IMPLICIT: u8 = 4;

/// The module must be as Clang emitted it, with no pass run and with the names of values.
pub fn import(module: &Module, variants: &VariantTable) -> Result<(), Vec<Diagnostic>> {
    declarations::apply(module);
    let has_variants = variants::redirect_calls(module, variants).map_err(|error| vec![error])?;
    mark_copies(module);
    captured::join_bodies(module).map_err(|error| vec![error])?;
    let types = types::Types::take(module).map_err(|error| vec![error])?;
    types.expand_calls(module);
    if has_variants {
        // Clang has also emitted variants for the calls in code that it then left out.
        types
            .keeping_alive(module, || module.run_passes("globaldce", None))
            .map_err(|error| vec![Diagnostic::error(error)])?;
    }
    ptx::restore(module)?;
    names::name_bodies(module);
    names::describe_variables(module);
    let awaited: Vec<_> =
        Marker::Target.calls(module).into_iter().map(results::read_after).collect();
    let mut errors: Vec<Diagnostic> = Marker::Target
        .calls(module)
        .into_iter()
        .zip(awaited)
        .filter_map(|(call, awaited)| kernel::bind_arguments(module, call, &types, &awaited).err())
        .collect();
    errors.extend(types.errors.into_inner());
    if !errors.is_empty() {
        return Err(errors);
    }
    statics::note_owners(module);
    region::make_target_tasks(module)
        .map_err(|request| vec![internal_error(request, "nothing follows that can be deferred")])?;
    for name in [PARAMETER, POINTER_PARAMETER, FUNCTION, BIND, BIND_REST, COPY, TYPE] {
        let Some(function) = module.function(name) else { continue };
        if let Some(&call) = function.users().first() {
            return Err(vec![internal_error(call, &format!("{name} is called outside a body"))]);
        }
        function.erase();
    }
    region::verify(module).map_err(|error| vec![Diagnostic::error(error.to_string())])
}

fn mark_copies(module: &Module) {
    for call in module.function(COPY).map(|it| it.call_sites()).unwrap_or_default() {
        if call.operand(0).is(Opcode::LLVMAlloca) {
            call.operand(0).set_metadata(region::PRIVATE_COPY, Some(module.metadata_node(&[])));
        }
        call.without_unwinding().erase();
    }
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
