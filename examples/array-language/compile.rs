//! From source text to an object file.

use crate::{generate, syntax};
use ferry_builder::inkwell::OptimizationLevel;
use ferry_builder::inkwell::context::Context;
use ferry_builder::inkwell::passes::PassBuilderOptions;
use ferry_builder::inkwell::targets::{CodeModel, FileType, RelocMode, Target, TargetMachine};
use std::error::Error;
use std::path::Path;

pub fn compile(source: &str, object: &Path) -> Result<(), Box<dyn Error>> {
    let text = std::fs::read_to_string(source).map_err(|error| format!("{source}: {error}"))?;
    let program = syntax::parse(&text).map_err(|problem| format!("{source}:{problem}"))?;

    Target::initialize_native(&Default::default())?;
    let triple = TargetMachine::get_default_triple();
    let level = OptimizationLevel::Default;
    let machine = Target::from_triple(&triple)?
        .create_target_machine(&triple, "", "", level, RelocMode::PIC, CodeModel::Default)
        .ok_or("LLVM can't generate code for this machine")?;
    let context = Context::create();
    let module = context.create_module(source);
    module.set_triple(&triple);
    module.set_data_layout(&machine.get_target_data().get_data_layout());

    let lowered = generate::generate(&context, &module, source, &program)?;
    lowered.run_passes("default<O2>", &machine, PassBuilderOptions::create())?;
    Ok(machine.write_to_file(&lowered, FileType::Object, object)?)
}
