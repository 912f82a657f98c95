//! An OpenMP offloading compiler for C and C++: the compiler drivers and the `ferry` command.

mod assets;
mod commands;
mod driver;
mod elf;
mod failure;
#[doc(hidden)]
pub mod fuzz;
mod process;
mod program;
mod scratch;
mod toolchain;

pub use ferry_frontend::Language;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

/// The `ferry` command. Through a link named `ferry-cc` or `ferry-cxx`, it is that compiler.
pub fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    match words.first().and_then(|path| Path::new(path).file_name()?.to_str()) {
        Some("ferry-cc") => compiler_main(Language::C),
        Some("ferry-cxx") => compiler_main(Language::Cxx),
        _ => failure::conclude(commands::run(words)),
    }
}

/// `ferry-cc` or `ferry-cxx`.
pub fn compiler_main(language: Language) -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    failure::conclude(driver::run(language, &words).map(|()| ExitCode::SUCCESS))
}

/// The `ptxas` that the compilers use.
pub fn find_ptxas() -> Option<std::path::PathBuf> {
    toolchain::ptxas(None)
}
