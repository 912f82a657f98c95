//! Restores the inline PTX and `__nvvm_*` builtins that `variants::ptx` disguised for the host.

use crate::variants::ptx::{ASSEMBLY_PREFIX, BUILTIN_PREFIX};
use ferry_builder::region::attribute;
use ferry_diagnostic::Diagnostic;
use ferry_llvm::{Builder, Function, Module, Value};

pub(super) fn restore(module: &Module) -> Result<(), Vec<Diagnostic>> {
    for call in module.definitions().into_iter().flat_map(Function::calls) {
        if call.called_value().is_inline_assembly() {
            restore_assembly(call);
        }
    }
    let is_builtin = |function: &Function| {
        function.is_declaration() && function.name().starts_with(BUILTIN_PREFIX)
    };
    for builtin in module.functions().into_iter().filter(is_builtin) {
        let intrinsic = module.nvptx_builtin(&builtin.name());
        for call in builtin.call_sites() {
            let intrinsic = intrinsic.filter(|it| it.value_type() == builtin.value_type());
            let intrinsic = intrinsic.ok_or_else(|| vec![has_no_intrinsic(call, builtin)])?;
            call.function().set_attribute(attribute::NVPTX, "");
            call.replace(Builder::before(call).call(intrinsic, &call.arguments()));
        }
    }
    Ok(())
}

fn restore_assembly(call: Value) {
    let assembly = call.called_value();
    let text = assembly.assembly_text();
    let Some((letters, text)) =
        text.strip_prefix(ASSEMBLY_PREFIX).and_then(|rest| rest.split_once(';'))
    else {
        return;
    };
    // To x86, braces and bars mark the alternatives of assembler dialects.
    let pieces = text
        .split("$$")
        .map(|piece| piece.replace("$(", "{").replace("$)", "}").replace("$|", "|"));
    let text = pieces.collect::<Vec<_>>().join("$$");
    let mut letters = letters.chars();
    let constraints = assembly.assembly_constraints();
    let kept = constraints.split(',').filter(|it| !it.starts_with('~') || *it == "~{memory}");
    let constraints: Vec<_> = kept
        .map(|constraint| match letters.next() {
            Some(letter) => constraint.replacen('r', &letter.to_string(), 1),
            None => constraint.to_owned(),
        })
        .collect();
    call.set_called_value(assembly.assembly_with(&text, &constraints.join(",")));
    call.add_flag("convergent");
    call.function().set_attribute(attribute::NVPTX, "");
}

fn has_no_intrinsic(call: Value, builtin: Function) -> Diagnostic {
    let line =
        call.debug_location().map(|at| ferry_diagnostic::Location::new(at.file(), at.line(), 0));
    Diagnostic::error(format!("`{}` is not supported", builtin.name()))
        .at(line.unwrap_or_default())
        .note("Ferry has the builtins that stand for one LLVM intrinsic")
        .help("write the instruction as inline PTX")
}
