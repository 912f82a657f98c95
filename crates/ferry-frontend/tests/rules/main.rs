//! What the front end refuses, and that no input makes it panic or take long.

mod limits;
mod mutations;

use ferry_diagnostic::Diagnostic;
use ferry_frontend::{Language, Options, Rewritten};

const MARKER: &str = " // ERROR: ";

/// Rewrites text that needs no preprocessor.
fn rewrite(text: &str, language: Language) -> Result<Rewritten, Vec<Diagnostic>> {
    let options = Options {
        language,
        clang_arguments: Vec::new(),
        openmp_version: 52,
        offload: true,
        is_checked: false,
        prefixes: <_>::default(),
    };
    ferry_frontend::rewrite(format!("# 1 \"input\"\n{text}").as_bytes(), &options)
}

/// Each line with the marker draws an error that holds the marker's text, and no other does.
fn check_errors(text: &str, language: Language) {
    let lines = text.lines().map(|line| line.split_once(MARKER).unwrap_or((line, "")));
    let (code, expected): (Vec<_>, Vec<_>) = lines.unzip();
    let errors = rewrite(&code.join("\n"), language).unwrap_err();
    let mut wrong = Vec::new();
    for (line, expected) in (1..).zip(expected) {
        let found = errors.iter().find(|error| error.labels[0].location.line == line);
        let found = found.map_or("", |error| &error.message);
        if !found.contains(expected) || found.is_empty() != expected.is_empty() {
            wrong.push(format!("line {line}: expected {expected:?}, found {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn broken_rules_are_errors_at_their_lines() {
    let declaration =
        "void f(void) {\n#pragma omp single // ERROR: not a declaration\nint late;\n}";
    for text in [
        include_str!("nesting.c"),
        include_str!("clauses.c"),
        include_str!("forms.c"),
        include_str!("ordered.c"),
        declaration,
    ] {
        check_errors(text, Language::C);
        check_errors(text, Language::Cxx);
    }
}
