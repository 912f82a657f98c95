//! The PTX back end. `docs/data-sharing.md` explains its modes and homes.

mod legalize;
mod library;

pub use library::Library;

use crate::{Program, Result};
use ferry_abi::side_table::{Kernel, SideTable};
use ferry_llvm::Module;

pub fn compile(_: &Module, program: &Program, _: Library, table: &mut SideTable) -> Result<String> {
    table.globals = program.globals.clone();
    for kernel in &program.kernels {
        let (name, location) = (kernel.name.clone(), kernel.location.clone());
        table.kernels.push(Kernel { name, location, role: kernel.role, ..Kernel::default() });
    }
    Ok(String::new())
}
