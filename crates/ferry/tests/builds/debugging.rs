//! Takes gdb through the programs of `tests/debugging`, as their comments say.
//!
//! `// STOP`, with a condition or without, stops at its line. Each `// (gdb) command => text` that
//! follows must print that text. The stops are met in the order of the run.

use crate::{ANSWER, Project, support};

struct Stop {
    line: usize,
    condition: String,
    commands: Vec<(String, String)>,
}

fn stops(source: &str) -> Vec<Stop> {
    let mut stops = Vec::new();
    for (line, text) in (1..).zip(source.lines()) {
        if let Some((_, condition)) = text.split_once("// STOP") {
            stops.push(Stop { line, condition: condition.into(), commands: Vec::new() });
        } else if let Some((_, step)) = text.split_once("// (gdb) ") {
            let (command, answer) = step.split_once(" =>").unwrap();
            stops.last_mut().unwrap().commands.push((command.into(), answer.trim().into()));
        }
    }
    stops
}

/// Each stop has a run of its own, so that no thread gets past it during another.
fn script(file: &str, stops: &[Stop]) -> String {
    let mut script = String::from("set confirm off\nset startup-with-shell off\n");
    for Stop { line, condition, commands } in stops {
        script += &format!("break {file}:{line}{condition}\nrun\ndelete\n");
        for (command, _) in commands {
            script += &format!("echo <answer>\n{command}\necho </answer>\n");
        }
    }
    script
}

fn debug(file: &str, device: &'static str) {
    let source = support::repository().join("tests/debugging").join(file);
    let source = std::fs::read_to_string(source).unwrap();
    let (project, stops) = (Project { device, ..Project::new() }, stops(&source));
    project.write(file, &source);
    project.write("script", script(file, &stops));
    let compiler = if file.ends_with(".c") { "ferry-cc" } else { "ferry-cxx" };
    let session =
        format!("{compiler} -g {file} -o program; ./program; gdb -nx -batch -x script program");
    let text = project.passes(&session, &[]);

    let answers: Vec<&str> = text.split("<answer>").skip(1).collect();
    let questions: Vec<_> = stops.iter().flat_map(|stop| &stop.commands).collect();
    assert_eq!(answers.len(), questions.len(), "{text}");
    for ((command, expected), answer) in questions.into_iter().zip(answers) {
        let (answer, _) = answer.split_once("</answer>").unwrap();
        assert!(
            answer.contains(expected),
            "`{command}` gave `{answer}`, not `{expected}`:\n{text}"
        );
        let shows_ours = command.starts_with("info") && answer.contains("__ferry");
        assert!(!shows_ours, "`{command}` shows a generated name:\n{answer}");
        let repeats = command == "info locals" && answer.matches(expected).count() > 1;
        assert!(!repeats, "`{expected}` is there twice:\n{answer}");
    }
}

#[test]
fn threads_loops_and_tasks() {
    debug("host.c", "cpu");
}

#[test]
fn kernels_on_cpu() {
    debug("device.c", "cpu");
    debug("objects.cpp", "cpu");
}

#[test]
fn unoptimised_ptx_has_dwarf_and_optimised_ptx_is_unchanged() {
    let project = Project::new();
    let build =
        "ferry-cc -g main.c sum.c weight.c; FERRY_DEVICE=sim ./a.out; ferry ptx a.out > a.ptx
        ${NVCC%/*}/ptxas -g -arch sm_80 a.ptx -o a.cubin; readelf --debug-dump=info a.cubin";
    project.passes(build, &[ANSWER, ": values\n", ": index\n", "DW_AT_address_class: 6"]);
    let compare = "for flag in -g -g0; do
            ferry-cc -O2 $flag main.c sum.c weight.c; ferry ptx a.out | grep -cP '^\\s+[@a-z]'
        done | uniq | wc -l";
    assert_eq!(project.passes(compare, &[]), "1\n");
}

#[test]
fn kernels_on_the_host() {
    debug("device.c", "host");
    debug("objects.cpp", "host");
}
