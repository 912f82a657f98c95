//! `-fferry-check`, call stacks and suppressions.

use crate::runtime::project_with;

/// The arguments of `bugs.c`, and how the report of each starts.
const BUGS: &[(&str, &str)] = &[
    ("read", "warning[stale]: the host reads element 5 of `a`"),
    ("copied", "warning[stale]: the host reads"),
    ("written", "warning[stale]: the host reads"),
    ("sent", "warning[stale]: the host reads"),
    ("printed", "warning[stale]: the host reads element 0 of `word`"),
    ("remapped", "warning[stale]: element 0 of `a` was copied from the host"),
    ("early", "error[race]: the host and a deferred copy"),
    ("freed", "error[race]: the host and a deferred copy"),
    ("returned", "error[race]: the host and a deferred copy race on `local`"),
    ("pipeline", "error[race]: the host and a deferred copy"),
    ("moved", "warning[stale]: the host reads element 3"),
    ("pooled", "warning[stale]: the host reads element 2"),
    ("unsent", "warning[stale]: the host has changed element"),
    ("routine", "error[race]: the host and a deferred copy"),
    ("tasks", "error[race]: a kernel and a copy"),
    ("threads", "error[race]: two kernels"),
    ("iterations", "error[race]: two threads"),
    ("heap", "error[uninitialized]: element 63 of `heap[:N]` was never set on the host"),
    ("stack", "error[uninitialized]: element 63 of `stack` was never set on the host"),
    ("scalar", "error[uninitialized]: `scale`"),
    ("row", "error[out-of-bounds]: index 4"),
    ("member", "error[out-of-bounds]: index 4"),
    ("unreduced", "error[out-of-bounds]: a read of element -1"),
    ("layer", "error[out-of-bounds]: a write to element 4"),
    ("address", "error[unmapped]: the host uses"),
    ("leak", "warning[leak]"),
    ("lock", "warning[portability]"),
    ("route", "warning[portability]"),
];

#[test]
fn each_bug_is_reported_with_its_lines() {
    let project = project_with("check", "cc -c mpi.c; ferry-cc -fferry-check bugs.c mpi.o");
    let source = String::from_utf8(project.read("bugs.c")).unwrap();
    let lines_of = |mode| {
        let is_marked = move |line: &str| {
            line.split_once("// ").is_some_and(|(_, marks)| marks.split(", ").any(|it| it == mode))
        };
        (1..).zip(source.lines()).filter(move |it| is_marked(it.1)).map(|it| it.0)
    };
    for &(mode, heading) in BUGS {
        let status = if heading.starts_with("error") { 66 } else { 0 };
        let report = project.expect(&format!("ferry check a.out -- {mode}"), status, &[heading]);
        for line in lines_of(mode) {
            let is_shown = [format!("bugs.c:{line}"), format!("{line} |")]
                .iter()
                .any(|it| report.contains(it));
            assert!(is_shown, "{mode} lacks line {line}:\n{report}");
        }
    }
    project.passes("./a.out early; FERRY_DEVICE=sim FERRY_CHECKS=none ./a.out early", &[]);

    project.write("layers", "library layer.h\n");
    let script = "ferry check --suppress layers --format json a.out -- layer 2>/dev/null";
    let report: serde_json::Value = serde_json::from_str(&project.expect(script, 66, &[])).unwrap();
    let first = &report["findings"][0]["labels"][0]["location"];
    assert_eq!(
        (&first["file"], &first["line"]),
        (&"bugs.c".into(), &lines_of("layer").nth(1).into())
    );

    project.passes("ferry check --write-baseline known a.out -- early", &["1 error"]);
    project.passes("ferry check --strict --write-baseline known a.out -- leak", &["1 warning"]);
    let clean = "no errors and no warnings";
    for mode in ["early", "leak"] {
        project.passes(&format!("ferry check --strict --suppress known a.out -- {mode}"), &[clean]);
    }
    project.expect("ferry check --suppress known a.out -- freed", 66, &["error[race]"]);
    project.write("saved", "\u{feff}# a comment\r\n\r\n*\tb*.c # all\r\n");
    project.passes("ferry check --suppress saved a.out -- row", &[clean]);
    project.write("wrong", "races bugs.c\n");
    project.fails("ferry check --suppress wrong a.out", &["`races` is no kind", "wrong:1"]);
    project.fails("ferry check --suppress absent a.out", &["cannot read `absent`"]);

    // The baseline outlasts a move of its lines, and the checks an optimiser.
    let moved = source.replace("= 1; // row", "= 1; // ferry: ignore out-of-bounds");
    project.write("bugs.c", format!("\n\n{moved}"));
    project.passes("ferry-cc -fferry-check bugs.c mpi.o; ferry check a.out -- row", &[clean]);
    project.passes("ferry check --suppress known a.out -- early", &[clean]);
    project
        .passes("ferry-cc -O2 -fferry-check bugs.c mpi.o; ferry check a.out -- read", &[BUGS[0].1]);
    project.expect("ferry check a.out -- heap", 66, &["never set on the host"]);
}

#[test]
fn valid_host_code_draws_no_finding() {
    let project = project_with("check", "cc -c mpi.c");
    project
        .passes("ferry check --strict -std=c++20 valid.cpp mpi.o", &["no errors and no warnings"]);
    project.passes(
        "ferry check -fno-ferry-check -DUNCHECKED -std=c++20 valid.cpp mpi.o",
        &["no errors"],
    );
}

#[test]
fn a_librarys_kernels_are_known_by_their_lambdas() {
    let project = project_with("check", "ferry-cxx -fferry-check lambdas.cpp");
    let report =
        project.passes("ferry explain a.out --kernel lambdas.cpp:17", &["lambda         "]);
    assert_eq!(report.matches("  mode ").count(), 1);
    project.expect(
        "ferry check a.out",
        66,
        &["index 3 is outside an array of 3", "lambdas.cpp:17"],
    );
}

#[test]
fn fortrans_runtime_is_checked() {
    let project = project_with("check", "ferry-fc -fferry-check bugs.f90");
    let texts = [
        "bugs.f90:17",
        "bugs.f90:18",
        "bugs.f90:19",
        "never set on the host",
        "1 error and 3 warnings",
    ];
    project.expect("ferry check a.out", 66, &texts);
}

#[test]
fn thread_sanitizer_finds_the_hosts_races_and_no_others() {
    let mut project = project_with("check", "ferry-cc -g -O1 -fsanitize=thread sanitized.c");
    for device in ["cpu", "sim"] {
        project.device = device;
        let output = project.passes("./a.out", &[]);
        assert!(!output.contains("ThreadSanitizer"), "{output}");
    }
    project.expect("./a.out race", 66, &["data race", "sanitized.c:40"]);
}
