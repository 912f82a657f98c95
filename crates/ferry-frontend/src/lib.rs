//! Rewrites OpenMP C and C++ into plain source that compiles to region IR.
//!
//! The input is the output of `clang -E`, with its line markers. The result is compiled as
//! preprocessed input, with warnings off.

use ferry_diagnostic::Diagnostic;

/// The headers that Ferry ships, as `(file name, text)`. They belong on the include path.
pub const HEADERS: &[(&str, &str)] = &[("omp.h", include_str!("../include/omp.h"))];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub language: Language,
    /// The flags that change how the preprocessed text is parsed: `-std=`, `--target=`, `-f...`.
    pub clang_arguments: Vec<String>,
    /// As `-fopenmp-version` writes it: 45, 50, 51 or 52.
    pub openmp_version: u32,
    /// False under `-foffload=disable`.
    pub offload: bool,
}

#[derive(Debug)]
pub struct Rewritten {
    pub text: Vec<u8>,
    pub warnings: Vec<Diagnostic>,
}

/// Whether [`rewrite`] has anything to do.
pub fn has_directives(preprocessed: &[u8]) -> bool {
    preprocessed.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"#pragma omp"))
}

/// Replaces every directive by plain code. The errors may have warnings among them.
pub fn rewrite(preprocessed: &[u8], _options: &Options) -> Result<Rewritten, Vec<Diagnostic>> {
    if has_directives(preprocessed) {
        return Err(vec![Diagnostic::error("OpenMP directives are not supported yet")]);
    }
    Ok(Rewritten { text: preprocessed.to_vec(), warnings: Vec::new() })
}

mod import;

pub use import::import;
