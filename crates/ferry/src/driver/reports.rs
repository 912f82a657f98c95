//! Chooses which of Clang's diagnostics the user sees for a file with directives.
//!
//! Neither text gives the right ones alone. The rewritten text has lost its macros, so it draws false
//! warnings and has wrong columns. In the original Clang skips the directives, so a variable that
//! only a clause names seems unused. So the rewritten text is compiled in silence, and if it draws
//! anything, the original is parsed too, to print what both have on the same line.

use crate::failure::Failure;
use ferry_clang::Report;
use ferry_diagnostic::{Diagnostic, Location};
use std::cell::RefCell;
use std::collections::HashSet;

#[derive(Default)]
pub struct Reports {
    held: RefCell<HashSet<(String, u32, String)>>,
    shown_errors: RefCell<Vec<Report>>,
}

/// One line may declare a variable that is unused, and another that only a clause uses.
fn key(report: &Report) -> (String, u32, String) {
    let kind = if report.flag.starts_with("unused") { &report.message } else { &report.flag };
    (report.file.clone(), report.line, kind.clone())
}

impl Reports {
    /// Notes a diagnostic of the preprocessor or the rewritten text.
    pub fn hold(&self, report: Report) {
        self.held.borrow_mut().insert(key(&report));
    }

    pub fn any_held(&self) -> bool {
        !self.held.borrow().is_empty()
    }

    /// Whether to print a diagnostic of the original.
    pub fn confirm(&self, report: Report) -> bool {
        let held = self.held.borrow().contains(&key(&report));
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

/// Errors that only the rewritten text draws, such as that of a `private` variable whose class has
/// no default constructor. They are shown with the user's line, and without Ferry's names.
#[derive(Default)]
pub struct GeneratedErrors(RefCell<Vec<(Report, Vec<Report>)>>);

impl GeneratedErrors {
    /// Returns false, so that Clang prints nothing.
    pub fn add(&self, report: Report) -> bool {
        self.0.borrow_mut().push((report, Vec::new()));
        false
    }

    pub fn add_note(&self, note: Report) {
        self.0.borrow_mut().last_mut().into_iter().for_each(|(_, notes)| notes.push(note.clone()));
    }

    pub fn failure(&self) -> Option<Failure> {
        let location = |report: &Report| Location::new(&report.file, report.line, 1);
        let is_users =
            |report: &&Report| report.line > 0 && report.file != ferry_frontend::SUPPORT_FILE;
        let is_request = |note: &&Report| note.message.starts_with("in instantiation");
        let mut errors: Vec<Diagnostic> = Vec::new();
        for (report, notes) in self.0.borrow().iter().filter(|(report, _)| report.is_error) {
            let mut places =
                std::iter::once(report).chain(notes.iter().filter(is_request)).filter(is_users);
            let mut error =
                Diagnostic::error(ferry_frontend::without_generated_names(&report.message));
            if let Some(place) = places.next() {
                error = error
                    .at(location(place))
                    .note("this arises in the code that an OpenMP directive stands for");
            }
            if let Some(request) = places.find(|note| !note.message.contains("__ferry")) {
                error = error.label(location(request), &request.message);
            }
            // One cause makes many errors in the code of one directive.
            if errors.iter().all(|earlier| earlier.labels.first() != error.labels.first()) {
                errors.push(error);
            }
        }
        (!errors.is_empty()).then_some(Failure(errors))
    }
}
