//! Chooses which of Clang's diagnostics the user sees for a file with directives.
//!
//! Neither text gives the right ones alone. The rewritten text has lost its macros, so it draws false
//! warnings and has wrong columns. In the original Clang skips the directives, so a variable that
//! only a clause names seems unused. So the rewritten text is compiled in silence, and if it draws
//! anything, the original is parsed too, to print what both have on the same line.

use ferry_clang::Report;
use std::cell::RefCell;
use std::collections::HashSet;

#[derive(Default)]
pub struct Reports {
    held: RefCell<HashSet<(String, u32, String)>>,
    shown_errors: RefCell<Vec<Report>>,
}

impl Reports {
    /// Notes a diagnostic of the preprocessor or the rewritten text.
    pub fn hold(&self, report: Report) {
        self.held.borrow_mut().insert((report.file, report.line, report.flag));
    }

    pub fn any_held(&self) -> bool {
        !self.held.borrow().is_empty()
    }

    /// Whether to print a diagnostic of the original.
    pub fn confirm(&self, report: Report) -> bool {
        let key = (report.file.clone(), report.line, report.flag.clone());
        let held = self.held.borrow().contains(&key);
        held && self.show(report)
    }

    /// Whether to print a diagnostic of the original when there is no rewritten text to compare.
    pub fn confirm_error(&self, report: Report) -> bool {
        report.is_error && report.flag.is_empty() && self.show(report)
    }

    fn show(&self, report: Report) -> bool {
        if report.is_error {
            self.shown_errors.borrow_mut().push(report);
        }
        true
    }

    pub fn showed_errors(&self) -> bool {
        !self.shown_errors.borrow().is_empty()
    }

    pub fn showed_error_at(&self, file: &str, line: u32) -> bool {
        self.shown_errors.borrow().iter().any(|error| error.file == file && error.line == line)
    }
}
