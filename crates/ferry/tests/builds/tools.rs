//! The programs that work beside Ferry: OMPT tools, CUDA libraries and editors.

use super::runtime::project_with;
use super::{Project, support};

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
    let callers =
        "CALLERS=1 LD_PRELOAD=./emi.so ./a.out 2>&1 | grep ^0x | addr2line -se a.out | uniq";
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

#[test]
fn a_cuda_library_gets_mapped_data_and_a_stream() {
    let mut project = project_with("tools", "cp $EXAMPLES/cublas.c .");
    project.device = "cuda";
    let build = "ferry-cc -O2 -Wall -Wextra -Werror cublas.c -I. -isystem $(dirname $NVCC)/../include \
                 $LD_LIBRARY_PATH/libcuda.so.1";
    project.passes(&format!("{build}; ./a.out"), &["sum 1000000"]);
    project.fails("FERRY_DEVICE=cpu ./a.out", &["needs a `cuda` device"]);
    // The test driver puts the library's work off, so the wait is what makes the answer right.
    project.passes(&format!("sed -i '/interop use/d' cublas.c; {build}; ./a.out"), &["sum 1000\n"]);
}

/// clangd edits a command as the recipe says, and hands it to Clang.
#[test]
fn the_recipe_for_clangd_gives_clang_openmp_and_no_gpu() {
    let page = std::fs::read_to_string(support::repository().join("docs/migrating.md")).unwrap();
    let list = |key: &str| {
        let line = page.lines().find_map(|line| line.trim().strip_prefix(key)).unwrap();
        line.trim_matches([' ', '[', ']']).split(", ").collect::<Vec<_>>()
    };
    let (added, removed) = (list("Add:"), list("Remove:"));
    let is_removed = |flag: &&str| {
        removed.iter().any(|it| it.strip_suffix('*').map_or(it == flag, |it| flag.starts_with(it)))
    };
    let flags = "-O2 --offload-arch=sm_80 -fopenmp-targets=nvptx64 -Xopenmp-target -march=sm_80 \
                 -foffload=nvptx-none -foffload-options=-lm -mp=gpu -gpu=cc80 -Minfo=mp -fferry-check";
    let kept: Vec<_> = flags.split(' ').filter(|flag| !is_removed(flag)).chain(added).collect();
    let project = Project::new();
    project.passes(&format!("ferry-cc -fsyntax-only {flags} $EXAMPLES/heat.c"), &[]);
    let clang = format!("clang-22 -fsyntax-only -Werror {}", kept.join(" "));
    project.passes(&format!("{clang} $EXAMPLES/heat.c"), &[]);
    let slip = "sed 's/omp target data/omp target date/' $EXAMPLES/heat.c > slip.c";
    project.fails(&format!("{slip}; {clang} slip.c"), &["#pragma omp target"]);
}
