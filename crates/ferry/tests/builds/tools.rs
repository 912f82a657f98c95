//! The programs that work beside Ferry: OMPT tools, CUDA libraries and editors.

use super::runtime::project_with;

/// `events.txt` is what the tool prints under Clang's x86-64 offloading, but for the differences that
/// `docs/profiling.md` lists.
#[test]
fn a_tool_sees_each_event_and_leaves_the_checks_working() {
    let build = "T='-shared -fPIC -Wall -Wextra -Werror -Wno-unused-parameter tool.c'; \
                 ferry-cc $T -o emi.so; ferry-cc -DPLAIN $T -o plain.so; ferry-cc -g constructs.c";
    let mut project = project_with("tools", build);
    for (device, tool) in [("cpu", "emi"), ("cpu", "plain"), ("cuda", "emi"), ("sim", "emi")] {
        project.device = device;
        project.passes(&format!("OMP_TOOL_LIBRARIES=./{tool}.so ./a.out | diff - events.txt"), &[]);
    }
    let callers = "CALLERS=1 LD_PRELOAD=./emi.so ./a.out 2>&1 | grep ^0x | addr2line -se a.out | uniq";
    let lines = project.passes(callers, &[]);
    let source = String::from_utf8(project.read("constructs.c")).unwrap();
    for place in lines.lines() {
        let line: usize = place.split([':', ' ']).nth(1).unwrap().parse().expect(place);
        assert!(source.lines().nth(line - 1).unwrap().starts_with("#pragma omp target"), "{place}");
    }
    // The kernels never overlap in time, so only the order of their tasks shows the race.
    let texts = ["error[race]", "a[0] = 3", "1 error", "submit 1 teams", "the tool ends"];
    project.expect("ferry check constructs.c tool.c -- race", 66, &texts);
    project.expect("OMP_TOOL_LIBRARIES=./emi.so ./a.out race", 66, &texts);
}
