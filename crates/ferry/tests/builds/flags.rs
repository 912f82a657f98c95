//! The flags that builds pass to a compiler.

use crate::{ANSWER, Project};

#[test]
fn offloading_and_openmp_can_be_turned_off() {
    let project = Project::new();
    let sections = project.passes(
        "ferry-cc -foffload=disable main.c sum.c weight.c; ./a.out; readelf -SsW a.out",
        &["sum 12450, on the host"],
    );
    for absent in [".ferry.units", ".ferry.ptx", "omp_offloading_entries", "__omp_offloading"] {
        assert!(!sections.contains(absent), "{absent}");
    }
    project.passes("ferry-cxx -fno-openmp app.cpp sum.c weight.c -o serial; ./serial; ! nm serial | grep __ferry", &["12450"]);
    let macros = "for flag in -w -fno-openmp -fopenmp-version=52; do echo _OPENMP | ferry-cc $flag -E -P -; done";
    project.passes(macros, &["201811\n_OPENMP\n202111\n"]);
}

#[test]
fn source_comes_from_a_pipe_a_response_file_or_another_stage() {
    let project = Project::new();
    project.write("the flags", "-O1 -x c 'weight.c' -x none\nmain.o sum.s -o \"the program\"\n");
    let build = "ferry-cc -x c - -c -o piped.o < sum.c; ferry-cc -I. -x c <(cat sum.c) -c -o fifo.o
        ferry-cc -E main.c -o main.i; ferry-cc -c main.i; ferry-cc -S sum.c
        ferry-cc '@the flags'; './the program'; nm piped.o fifo.o | grep -c 'U __ferry_launch'";
    project.passes(build, &[&format!("{ANSWER}\n2\n")]);
}

#[test]
fn dependency_files_name_the_output_and_the_headers() {
    let project = Project::new();
    project.passes(
        "mkdir out; ferry-cc -MMD -c sum.c -o out/s.o; cat out/s.d",
        &["out/s.o: sum.c sum.h\n"],
    );
    project
        .passes("ferry-cc -MMD -MT t -MF w.dep -c weight.c; cat w.dep", &["t: weight.c sum.h\n"]);
    project
        .passes("ferry-cc -MM sum.c weight.c", &["sum.o: sum.c sum.h\nweight.o: weight.c sum.h\n"]);
    project.passes("ferry-cc -M main.c | grep -o '[^ ]*omp.h' | xargs ls", &["omp.h"]);
}

/// A directive must be found wherever it hides from the quick path for files without any.
#[test]
fn no_directive_is_skipped() {
    let project = Project::new();
    project.write("hidden.h", "static inline int count(void) { int n = 0;\n#pragma omp parallel num_threads(3) reduction(+: n)\nn++;\nreturn n; }\n");
    project.write("user.c", "#pragma GCC diagnostic ignored \"-Weverything\"\n#ifdef I\n#include <hidden.h>\n#endif\nint main(void) { return count(); }\n");
    project.expect("ferry-cc -w -DI -isystem . user.c; ./a.out", 3, &[]);
    project.expect("ferry-cc -include hidden.h user.c; ./a.out", 3, &[]);
    project.expect(
        "ferry-cc hidden.h; test -s hidden.h.gch; ferry-cc -include hidden.h user.c; ./a.out",
        3,
        &[],
    );
    project.write("macro.c", "#define P(x) _Pragma(#x)\nint main(void) { int n = 0;\nP(omp parallel num_threads(3) reduction(+: n)) n++;\nreturn n; }\n");
    project.expect("ferry-cc macro.c; ./a.out", 3, &[]);
    project.write("attribute.cpp", "int main() { int n = 0;\n[[omp::directive(parallel num_threads(3) reduction(+: n))]] n++;\nreturn n; }\n");
    let outcome = project.run("ferry-cxx -w attribute.cpp; ./a.out");
    assert!(
        outcome.code == Some(3) || outcome.text.contains("attribute.cpp:2"),
        "{}",
        outcome.text
    );
}

#[test]
fn warnings_are_those_of_the_source_as_written() {
    let project = Project::new();
    project.write(
        "clean.c",
        "#define SAME(a, b) ((a) == (b))\nint f(int threads, int x) {\n#pragma omp parallel num_threads(threads)\n  if (SAME(x, 1)) f(1, 0);\n  return 0;\n}\n",
    );
    assert_eq!(project.passes("ferry-cc -Wall -Wextra -Wpedantic -Werror -c clean.c", &[]), "");
    assert_eq!(project.passes("ferry-cc -Werror=parentheses -c clean.c", &[]), "");
    project.write("one.c", "void f(int used, int spare) {\n#pragma omp parallel if(used)\n;\n}\n");
    let text = project.passes("ferry-cc -Wextra -c one.c", &["unused parameter 'spare'"]);
    assert!(!text.contains("'used'"), "{text}");
    project.write(
        "untidy.c",
        "#warning first\nvoid f(void) {\n#pragma omp parallel\n  {    int spare; }\n}\n",
    );
    let text =
        project.passes("ferry-cc -Wall -c untidy.c", &["untidy.c:4:12: warning: unused variable"]);
    assert_eq!(text.matches("warning: first").count(), 1, "{text}");
    project.fails("rm untidy.o; ferry-cc -Wall -Werror -c untidy.c", &["untidy.c:4:12: error"]);
    project.passes("test ! -e untidy.o", &[]);
}

#[test]
fn link_time_optimisation_and_address_sanitiser_work() {
    let project = Project::new();
    project.passes(
        "ferry-cc -O2 -flto -c sum.c weight.c; ferry-cc -O2 -flto main.c *.o; ./a.out",
        &[ANSWER],
    );
    project
        .passes("ferry-cc -O2 -flto=thin -fuse-ld=lld main.c sum.c weight.c; ./a.out", &[ANSWER]);
    project.passes(
        "ferry-cc -g -fsanitize=address,undefined main.c sum.c weight.c; ./a.out",
        &[ANSWER],
    );
    let overrun = "sed -i 's/int i = 0; i < 100/int i = 0; i < 101/' app.cpp
        ferry-cxx -fsanitize=address app.cpp sum.c weight.c; ./a.out";
    project.fails(overrun, &["stack-buffer-overflow"]);
}

#[test]
fn the_same_input_gives_the_same_bytes_in_any_folder() {
    let build = "for folder in a other/place; do mkdir -p $folder; cp *.[ch] $folder
            (cd $folder; export XDG_CACHE_HOME=$PWD/cache; ferry-cc -O2 -c main.c; ferry-cc -O2 main.o sum.c weight.c)
        done
        cmp a/main.o other/place/main.o; cmp a/a.out other/place/a.out";
    Project::new().passes(build, &[]);
}

/// CMake names sources by their full paths.
#[test]
fn a_prefix_map_takes_the_folder_out_of_everything() {
    let build = "for folder in a other/place; do mkdir -p $folder; cp *.[ch] $folder
            (cd $folder; ferry-cc -g -ffile-prefix-map=$PWD=src $PWD/*.c; FERRY_LOG=1 ./a.out)
        done
        cmp a/a.out other/place/a.out";
    Project::new().passes(build, &[" src/sum.c:5: launch"]);
}

#[test]
fn tools_that_watch_the_host_get_its_lines_and_calls() {
    let project = Project::new();
    project.passes(
        "ferry-cc --coverage -c main.c sum.c weight.c; ferry-cc --coverage *.o; ./a.out
        llvm-cov-22 gcov -t sum.c | tr -d ' '",
        &[ANSWER, "1:7:returnsum;"],
    );
    project.write(
        "loop.c",
        "void f(int *a) {\n#pragma omp parallel for\nfor (int i = 0; i < 999; i++) a[i]++;\n}\n",
    );
    for source in ["loop.c", "-g $PWD/loop.c", "-include loop.c weight.c"] {
        let remarks = format!("ferry-cc -O2 -Rpass=loop-vectorize -c {source}");
        project
            .passes(&remarks, &["loop.c:2:", "remark: vectorized", "| #pragma omp parallel for"]);
    }
    project.write(
        "hooks.c",
        "#include <stdio.h>\nvoid __cyg_profile_func_enter(void *, void *) { putchar('<'); }
        void __cyg_profile_func_exit(void *, void *) { putchar('>'); }\n",
    );
    for level in ["-O0", "-O2"] {
        let build = format!(
            "ferry-cc -w -c hooks.c; ferry-cc {level} -finstrument-functions main.c sum.c weight.c hooks.o
            FERRY_DEVICE=sim ./a.out"
        );
        assert_eq!(project.passes(&build, &[]), format!("<<>{ANSWER}\n>"));
    }
    project
        .passes("ferry-cc -fprofile-generate main.c sum.c weight.c; ferry check a.out", &[ANSWER]);
}

#[test]
fn an_entry_of_a_compilation_database_is_for_the_original() {
    let project = Project::new();
    project.passes("ferry-cc -MJ entry -DX=1 -c sum.c", &[]);
    let text = project.read("entry");
    let entry: serde_json::Value =
        serde_json::from_slice(text.strip_suffix(b",\n").unwrap()).unwrap();
    assert_eq!((&entry["file"], &entry["output"]), (&"sum.c".into(), &"sum.o".into()));
    let words = entry["arguments"].as_array().unwrap().iter().map(|word| format!("{word} "));
    let command: String = words.collect();
    project.passes(&format!("{command} -E -dM -o -"), &["#define X 1", "#define _OPENMP"]);
}

#[test]
fn other_hosts_get_objects_and_ptx() {
    let project = Project::new();
    for (target, machine) in [("aarch64", "AArch64"), ("powerpc64le", "PowerPC64")] {
        let build = format!(
            "ferry-cc --target={target}-linux-gnu -O2 -c sum.c weight.c; readelf -h sum.o
            ferry ptx sum.o weight.o > sum.ptx; ${{NVCC%/*}}/ptxas -v -arch sm_80 sum.ptx"
        );
        project.passes(&build, &[machine, "Compiling entry function"]);
    }
    for target in ["i686-linux-gnu", "powerpc64-linux-gnu", "x86_64-apple-darwin"] {
        project.passes(&format!("ferry-cc --target={target} -c weight.c"), &[]);
        project.fails(&format!("ferry-cc --target={target} -c sum.c"), &["64-bit, little-endian"]);
    }
}

#[test]
fn flags_for_other_compilers_build_the_same_program() {
    let project = Project::new();
    project.passes("cat main.c sum.c weight.c > all.c", &[]);
    for flags in [
        "-fopenmp -foffload=nvptx-none -foffload-options=-lm -fopt-info-optimized-omp -Ofast \
         -Wno-maybe-uninitialized -Wlogical-op -flto=4 -fuse-linker-plugin",
        "-mp=gpu -gpu=cc80,fastmath -Minfo=mp,accel -Mnoinfo -fast -tp=px -target=gpu",
        "-qopenmp -qopenmp-simd -xHost -fp-model precise -diag-disable 3180 -ipo -restrict",
        "-qsmp=omp -qoffload -qtgtarch=sm_80 -qarch=auto -h omp",
        "-Xclang -fopenmp -Xpreprocessor -fopenmp -Wp,-fopenmp -lomp",
        "-fprofile-instr-generate -fcoverage-mapping",
    ] {
        let text = project.passes(&format!("ferry-cc -Werror {flags} all.c; ./a.out"), &[]);
        assert_eq!(text.trim(), ANSWER, "{flags}");
    }
    project.passes("ferry-cc -mp=gpu -gpu=managed -c sum.c", &["warning: `managed`"]);
    project.fails("ferry-cc -acc -c sum.c", &["does not support"]);
    project.fails("echo -fopenmp > a.cfg; ferry-cc --config ./a.cfg -c sum.c", &["Clang's own"]);
    let text = project.fails("ferry-cc -fno-such-thing -c sum.c", &[]);
    assert_eq!(text.matches("unknown argument").count(), 1, "{text}");
}

#[test]
fn unified_shared_memory_can_be_forced() {
    let project = Project::new();
    project.write("bump.c", "int count = 1;\nvoid bump(void) { count *= 3; }\n");
    project.write(
        "user.c",
        "extern int count;\nvoid bump(void);\nint main(void) {\n  int a[1] = {0};\n  count = 2;
        #pragma omp target map(to: a)\n  { bump(); a[0] = 10; }\n  return count + a[0];\n}\n",
    );
    project.expect("ferry-cc -fopenmp-force-usm user.c bump.c; ./a.out", 16, &[]);
    project.write("own.c", "#pragma omp requires unified_shared_memory\n");
    project.passes("ferry-cc -fopenmp-force-usm -c own.c", &[]);
}

#[test]
fn a_precompiled_header_may_hold_directives() {
    let project = Project::new();
    project.write("all.hpp", "#include <vector>\ntemplate <class T> T twice(T x) {\n#pragma omp target map(x)\nx *= 2;\nreturn x; }\n");
    project.write("user.cpp", "int main() { return twice(std::vector<int>(4).size()); }\n");
    let build = "ferry-cxx -x c++-header all.hpp -o all.pch
        ferry-cxx -include-pch all.pch user.cpp; FERRY_LOG=1 ./a.out";
    project.expect(build, 8, &["all.hpp:3"]);
}

#[test]
fn kernels_call_into_modules_and_a_directive_in_one_is_refused() {
    let project = Project::new();
    let interface =
        "export module m;\nexport int twice(int x) { return 2 * x; }\nexport int one();\n";
    project.write("m.cppm", interface);
    project.write("one.cpp", "module m;\nint one() { return 1; }\n");
    project.write(
        "user.cpp",
        "import m;\nint main() { int x = 3;\n#pragma omp target map(x)\nx = twice(x) + one();\nreturn x; }\n",
    );
    let compiler = "ferry-cxx -std=c++20 -fprebuilt-module-path=.";
    for steps in ["-fmodule-output -c m.cppm", "--precompile m.cppm; ferry-cxx -c m.pcm"] {
        let build = format!("rm -f m.o m.pcm; {compiler} {steps}; {compiler} user.cpp one.cpp m.o");
        project.expect(&format!("{build}; FERRY_DEVICE=sim ./a.out"), 7, &[]);
    }
    let region = "void f() {\n#pragma omp barrier\n}\n";
    project.write("m.cppm", format!("{interface}{region}"));
    project.write("one.cpp", format!("module;\nmodule m;\n{region}"));
    for (input, place) in [
        ("-x c++-module -c m.cppm", "m.cppm:5"),
        ("--precompile m.cppm", "m.cppm:5"),
        ("-c one.cpp", "one.cpp:4"),
    ] {
        project.fails(&format!("{compiler} {input}"), &["in a C++ module", place]);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_bisection_on_cpu_prefetches_unless_its_table_is_known_to_be_small() {
    let project = Project::new();
    project.write(
        "find.c",
        "__attribute__((noinline)) int find(const double *items, double key) {
          int low = 0, high = COUNT;
          while (high - low > 1) {
            int middle = (low + high) / 2;
            if (items[middle] <= key) low = middle; else high = middle;
          }
          return low;
        }
        void all(const double *items, int *found, int n) {
        #pragma omp target teams distribute parallel for
          for (int i = 0; i < n; i++) found[i] = find(items, i);
        }",
    );
    for (count, prefetches) in [(1000, false), (1_000_000, true)] {
        let build = format!("ferry-cc -O2 -shared -fPIC -DCOUNT={count} find.c; objdump -d a.out");
        let code = project.passes(&format!("{build} | sed -n '/<find>:/,/^$/p'"), &["<find>:"]);
        assert_eq!(code.contains("prefetch"), prefetches, "{code}");
    }
}
