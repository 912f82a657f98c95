//! Build systems and MPI's wrappers, with nothing set but the compiler.

use crate::{ANSWER, Project};

#[test]
fn make_with_flags_for_clang_rebuilds_what_a_header_touches() {
    let project = Project::new();
    project.passes("make -j2 -f plain.mk; ./main; make -q -f plain.mk", &[ANSWER]);
    project.passes("touch -d '+1 min' sum.h; make -n -f plain.mk", &["-o sum.o", "-o weight.o"]);
    project.assert_no_temporary_files();
}

#[test]
fn cmake_finds_openmp_and_builds_with_ninja_and_make() {
    let project = Project::new();
    let build =
        "cmake -B ninja -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=1
        cmake --build ninja; ninja/main; ninja/app; cmake --build ninja";
    project.passes(
        build,
        &["found suitable version \"5.0\"", ANSWER, "12450, from C++", "no work to do"],
    );
    project.passes("cat ninja/compile_commands.json", &["ferry-cc", "sum.c"]);
    project
        .passes("cmake -B make -DBUILD_SHARED_LIBS=1; make -j2 -C make main; make/main", &[ANSWER]);
}

#[test]
fn meson_finds_openmp() {
    Project::new()
        .passes("meson setup build; ninja -C build; build/main", &["OpenMP found: YES", ANSWER]);
}

#[test]
fn autotools_and_libtool_build_a_shared_library() {
    let build = "autoreconf -i; ./configure -q --disable-static; make -s; ./main; ls .libs";
    Project::new().passes(build, &[ANSWER, "libsum.so"]);
}

#[test]
fn ccache_hits() {
    let build = "export CCACHE_DIR=$PWD/cache
        for round in 1 2; do rm -f sum.o; ccache ferry-cc -O1 -MD -c sum.c; done
        ferry-cc main.c sum.o weight.c; ./a.out; ccache --print-stats | grep _cache_hit | cut -f2 | paste -s";
    let text = Project::new().passes(build, &[ANSWER]);
    assert!(text.ends_with("1\t0\n") || text.ends_with("0\t1\n"), "{text}");
}

#[test]
fn open_mpi_gives_one_answer_on_any_number_of_ranks() {
    let project = Project::new();
    project.passes(
        "OMPI_CC=ferry-cc mpicc -O2 -Wall -Wextra -Werror $EXAMPLES/heat_mpi.c -o heat",
        &[],
    );
    for (ranks, device) in [(1, "cpu"), (2, "sim"), (4, "cpu")] {
        let run = format!(
            "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 FERRY_DEVICE={device}
            mpirun --oversubscribe --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo \
                --mca plm isolated -n {ranks} ./heat 48 10"
        );
        project.passes(&run, &["48 x 48 cells, 10 steps: mean temperature 0.381403\n"]);
    }
}
