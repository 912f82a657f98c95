//! Compiles the C++ shim against the LLVM that `llvm-sys` found.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=shim");
    // Clippy links nothing.
    if cfg!(clippy) {
        return;
    }
    let config = std::env::var("DEP_LLVM_22_CONFIG_PATH").expect("llvm-sys names its llvm-config");
    let ask = |question: &str| {
        let output = Command::new(&config).arg(question).output().expect("llvm-config runs");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    };
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .std("c++17")
        .flags(["-isystem", &ask("--includedir"), "-fno-rtti", "-fno-exceptions"])
        .define("NDEBUG", None)
        .warnings_into_errors(true);
    // Every handle is made there, so even a debug build optimises it.
    build.clone().file("shim/handles.cpp").opt_level(2).compile("ferry_llvm_handles");
    build
        .file("shim/shim.cpp")
        .file("shim/analysis.cpp")
        .file("shim/debug.cpp")
        .file("shim/gpu_debug.cpp")
        .file("shim/ptx.cpp")
        .file("shim/unroll.cpp")
        .compile("ferry_llvm_shim");
}
