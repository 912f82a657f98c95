//! Why a command stopped.

use crate::process;
use ferry_diagnostic::Diagnostic;
use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Failure>;

/// The messages that are still to be printed.
#[derive(Debug)]
pub struct Failure(pub Vec<Diagnostic>);

impl Failure {
    /// Clang, the linker or a child process has printed the reason.
    pub const REPORTED: Self = Self(Vec::new());

    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic::error(message).into()
    }

    /// For `map_err`: "cannot read `a.c`: No such file or directory".
    pub fn cannot<E: Display>(verb: &str, path: &Path) -> impl FnOnce(E) -> Self {
        move |error| Self::new(format!("cannot {verb} `{}`: {error}", path.display()))
    }

    pub fn emit(&self) {
        self.0.iter().for_each(Diagnostic::emit);
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Failure {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self(diagnostics)
    }
}

/// Ends a command whose temporary files are gone.
pub fn conclude(result: Result<ExitCode>) -> ExitCode {
    process::die_if_interrupted();
    result.unwrap_or_else(|failure| {
        failure.emit();
        ExitCode::FAILURE
    })
}
