//! How `ferry check` and the `sim` device talk to each other.

use ferry_diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;
/// The exit status of a program in which the simulator found a bug.
pub const FAILURE_STATUS: u8 = 66;
pub const CHECKS_VARIABLE: &str = "FERRY_CHECKS";
pub const SEED_VARIABLE: &str = "FERRY_SEED";
pub const STRICT_VARIABLE: &str = "FERRY_STRICT";
/// Names a file to which each process appends one [`Record`] a line, as JSON. The reader then
/// writes the summary.
pub const RECORDS_VARIABLE: &str = "FERRY_FINDINGS";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    /// `None` says that the process has opened the device.
    pub finding: Option<Diagnostic>,
}

/// The last line of a run, such as "found 1 error and 2 warnings".
pub fn summary(errors: usize, warnings: usize) -> String {
    let count = |count, noun| match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    };
    format!("found {} and {}", count(errors, "error"), count(warnings, "warning"))
}
