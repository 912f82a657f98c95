//! The runtime as its users meet it: errors, settings, threads, plug-ins and failing drivers.

use super::Project;
use std::collections::BTreeMap;

/// A project that also has the programs of `tests/FOLDER`.
pub fn project_with(folder: &str, build: &str) -> Project {
    let project = Project::new();
    project.passes(&format!("cp \"$EXAMPLES\"/../tests/{folder}/* . && {build}"), &[]);
    project
}

fn built(name: &str) -> Project {
    project_with("runtime", &format!("ferry-cc -O2 -Wall -Wextra -Werror {name}.c -o {name}"))
}

/// `errors.c:LINE`, for the line that ends in this comment.
fn line_marked(project: &Project, mark: &str) -> String {
    let source = String::from_utf8(project.read("errors.c")).unwrap();
    let index = source.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap();
    format!("errors.c:{}", index + 1)
}

#[test]
fn errors_name_the_variable_the_line_and_the_sizes() {
    let mut project = built("errors");
    for device in ["cpu", "sim", "cuda"] {
        project.device = device;
        for (mode, message) in [
            ("extend", "`a[0:100]` (400 bytes) extends `a[20:30]` (120 bytes)"),
            ("overlap", "`a[40:20]` (80 bytes) partly overlaps `a[20:30]` (120 bytes)"),
            ("present", "`a[60:5]` (20 bytes) is not present"),
            ("memory", "out of memory for `p[0:huge / 2]` (35184372088832 bytes)"),
            ("negative", "`p[0:negative]` has a length that is negative"),
            ("null", "`null[0:4]` (16 bytes) is reached through a null pointer"),
            ("device", "there is no device 7"),
            ("fork", "can't offload after `fork`"),
        ] {
            project.fails(&format!("./errors {mode}"), &[message, &line_marked(&project, mode)]);
        }
        project.fails("./errors extend", &["// earlier", "`a[20:30]` was mapped here"]);
        project.fails("./errors deferred", &["can't offload after `fork`"]);
        match device {
            "sim" => project.expect("./errors free", 66, &["error[unmapped]: a release of"]),
            _ => project.fails("./errors free", &["`omp_target_free` was given"]),
        };
    }
    let (line, segmentation_fault) = (line_marked(&project, "crash"), 139);
    project.fails("./errors crash", &["a kernel faulted on the GPU", &line, "ferry check"]);
    project.device = "cpu";
    project.expect("./errors crash || exit $?", segmentation_fault, &[&line, "ferry check"]);
    project.fails("timeout 30 ./errors starved", &["no memory left for a thread's stack"]);
    let line = line_marked(&project, "overflow");
    project.expect("./errors overflow || exit $?", segmentation_fault, &[&line, "ferry check"]);
}

#[test]
fn settings_choose_the_device_and_nothing_falls_back_in_silence() {
    let mut project = built("errors");
    project.passes("OMP_TARGET_OFFLOAD=disabled ./errors", &["0 devices, offloaded 0"]);
    project.passes("OMP_TARGET_OFFLOAD=mandatory ./errors", &["1 devices, offloaded 1"]);
    project
        .passes("OMP_DEFAULT_DEVICE=1 FERRY_NUM_DEVICES=2 FERRY_LOG=1 ./errors", &["ferry[cpu 1]"]);
    project.passes("LIBOMPTARGET_INFO=1 ./errors", &["copy `a[20:30]` to the device, 120 bytes"]);
    project.fails("FERRY_DEVICE=gpu ./errors", &["FERRY_DEVICE is `gpu`"]);
    project.passes("cc -shared -fPIC nvtx.c -o nvtx.so", &[]);
    let range = format!("[target {}", line_marked(&project, "fork"));
    project.passes("NVTX_INJECTION64_PATH=./nvtx.so ./errors", &["[target enter data", &range]);

    project.device = "cuda";
    let run = |driver: &str, settings: &str| {
        format!("env -u FERRY_DEVICE FERRY_LOG=1 {driver} {settings} ./errors")
    };
    let mandatory = "OMP_TARGET_OFFLOAD=mandatory";
    project.passes(&run("", mandatory), &["ferry[cuda 0]", "offloaded 1"]);
    let absent = "FERRY_TEST_DRIVER_FAIL=cuInit=100";
    assert!(!project.passes(&run(absent, ""), &["ferry[cpu 0]"]).contains("warning"));
    project.fails(&run(absent, mandatory), &["`mandatory`, but there is no usable GPU"]);
    for (driver, cause) in [
        ("FERRY_TEST_DRIVER_FAIL=cuInit=803", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        ("FERRY_TEST_DRIVER_VERSION=10020", "too old: it is for CUDA 10.2"),
    ] {
        project
            .passes(&run(driver, ""), &["warning: the GPU can't be used", cause, "ferry[cpu 0]"]);
        project.fails(&run(driver, "FERRY_DEVICE=cuda"), &[cause]);
    }
    for (failure, message) in [
        ("cuDevicePrimaryCtxRetain=2", "the GPU can't be opened"),
        ("cuModuleLoadDataEx=222", "too old for this program's PTX"),
        ("cuMemAlloc_v2=2", "out of memory for `a[20:30]`"),
        ("cuLaunchKernel=999", "`cuLaunchKernel` failed"),
    ] {
        project.fails(&run(&format!("FERRY_TEST_DRIVER_FAIL={failure}"), ""), &[message]);
    }
}

#[test]
fn only_cpu_is_given_a_program_with_reverse_offload() {
    let mut project = Project::new();
    project.write(
        "back.c",
        "#include <stdio.h>
        #pragma omp requires reverse_offload
        int main(void) {
          #pragma omp target
          #pragma omp target device(ancestor: LEVEL)
          puts(\"on the host\");
          return 0;
        }\n",
    );
    project.fails("ferry-cc -DLEVEL=2 back.c", &["back.c:5", "the constant 1"]);
    project
        .fails("grep -v requires back.c > bare.c; ferry-cc -DLEVEL=1 bare.c", &["needs `#pragma"]);
    project
        .passes("ferry-cc -DLEVEL=1 back.c; OMP_TARGET_OFFLOAD=disabled ./a.out", &["on the host"]);
    // A library that has no kernel of its own.
    let library = "grep -v 'target$' back.c | ferry-cc -DLEVEL=1 -Dmain=back -shared -fPIC -xc - -o libback.so
        printf 'int back(void);\\nint main(void) {\\n#pragma omp target\\nback();\\n}' > user.c
        ferry-cc user.c ./libback.so -o user; ./user";
    project.passes(library, &["on the host"]);
    for device in ["sim", "cuda"] {
        project.device = device;
        project.fails("./a.out", &[&format!("`reverse_offload`, which `{device}` devices lack")]);
    }
    project
        .passes("env -u FERRY_DEVICE ./a.out", &["warning: the GPU can't be used", "on the host"]);
}

#[test]
fn eight_threads_get_right_answers_in_flat_memory() {
    let mut project = built("stress");
    project.passes("./stress 12500", &["0 wrong"]);
    project.device = "cuda";
    project.passes("./stress 200 || true", &["0 wrong"]);
}

#[test]
fn threads_that_offload_and_end_lose_nothing() {
    let mut project = built("thread_churn");
    project.passes("./thread_churn 1000", &["0 lost"]);
    for device in ["sim", "cuda"] {
        project.device = device;
        project.passes("./thread_churn 64 any-memory", &["0 lost"]);
    }
}

#[test]
fn a_launch_for_each_row_moves_only_that_row() {
    let project = project_with("runtime", "true");
    for level in ["-O0", "-O2"] {
        let script = format!("ferry-cc {level} rows.c; FERRY_LOG=1 ./a.out 200");
        let log = project.passes(&script, &["0 wrong"]);
        let copies = log.lines().filter_map(|line| line.split_once(" to the device, "));
        let sizes = copies.filter_map(|(_, rest)| rest.split(' ').next()?.parse::<usize>().ok());
        // The arrays, a row for each of 400 kernels, and all rows for the last.
        assert_eq!(sizes.sum::<usize>(), 16 * (200 + 400 + 200), "{level}");
    }
}

#[test]
fn a_launch_on_resident_data_is_one_driver_call() {
    let mut project = built("copies");
    project.device = "cuda";
    let calls = |launches: u32| {
        project.passes(&format!("FERRY_TEST_DRIVER_CALLS=calls ./copies {launches}"), &[]);
        let mut counts = BTreeMap::new();
        for name in String::from_utf8(project.read("calls")).unwrap().lines() {
            *counts.entry(name.to_owned()).or_insert(0) += 1;
        }
        counts
    };
    let (few, many) = (calls(1), calls(101));
    let grown = many.iter().map(|(name, count)| (name.as_str(), count - few[name]));
    let grown: Vec<_> = grown.filter(|(_, more)| *more != 0).collect();
    assert_eq!(grown, [("cuLaunchKernel", 100)]);
    // A mapper's 1,000 elements go each way in one copy, and so does a strided section.
    let copies = few.iter().filter(|(name, _)| name.starts_with("cuMemcpy"));
    assert_eq!(copies.map(|(_, count)| count).sum::<u32>(), 4, "{few:?}");
}

#[test]
fn private_plug_ins_share_a_runtime_that_outlives_them() {
    let build = "ferry-cc -O2 -shared -fPIC plugin.c -o one.so && cp one.so two.so && \
                 cc -fPIE -pie plugin_host.c -ldl -o host";
    let mut project = project_with("runtime", build);
    for device in ["cpu", "sim", "cuda"] {
        project.device = device;
        project.passes("./host ./one.so ./two.so", &["before 100, after 107"]);
        project.passes("./host ./one.so", &["at the end 1100"]);
    }
}
