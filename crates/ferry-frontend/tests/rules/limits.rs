//! The limits that `docs/front-end.md` states.

use super::rewrite;
use ferry_frontend::Language;

fn nested(depth: usize) -> String {
    let open = "#pragma omp parallel\n{\n".repeat(depth);
    format!("void f(void) {{\n{open}{}}}\n", "}\n".repeat(depth))
}

#[test]
fn nesting_is_accepted_up_to_the_limit_and_refused_at_its_line() {
    assert!(rewrite(&nested(64), Language::C).is_ok());
    for depth in [65, 200_000] {
        let errors = rewrite(&nested(depth), Language::C).unwrap_err();
        assert_eq!(errors[0].message, "constructs are nested more than 64 deep");
        assert_eq!(errors[0].labels[0].location.line, 130);
    }
}

#[test]
fn a_directive_past_the_length_limit_is_refused() {
    let text =
        format!("void f(int a) {{\n#pragma omp parallel{}\n;}}\n", " shared(a)".repeat(200_000));
    let errors = rewrite(&text, Language::C).unwrap_err();
    assert!(errors[0].message.contains("longer than"), "{errors:?}");
    assert_eq!(errors[0].labels[0].location.line, 2);
}
