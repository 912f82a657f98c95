//! Compiles the shim against the Clang that belongs to the LLVM which `llvm-sys` found.

use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;

/// The unversioned name is in a package of its own, which nothing else here needs.
const LIBRARY: &str = "libclang-cpp.so.22.1";

const SOURCES: [&str; 9] = [
    "src/shim.cpp",
    "src/alignment.cpp",
    "src/counterparts.cpp",
    "src/dispatch.cpp",
    "src/items.cpp",
    "src/mappers.cpp",
    "src/pointers.cpp",
    "src/slots.cpp",
    "src/types.cpp",
];

fn main() -> Result<()> {
    let include = llvm_config("--includedir")?;
    let libraries = llvm_config("--libdir")?;
    ensure!(
        Path::new(&include).join("clang/Driver/Driver.h").exists()
            && Path::new(&libraries).join(LIBRARY).exists(),
        "Clang 22's headers or library are missing: run `cargo xtask setup`, \
         or install libclang-22-dev and clang-22 (conda-forge: clangdev=22)"
    );
    // Clippy links nothing.
    if !cfg!(clippy) {
        cc::Build::new()
            .cpp(true)
            .std("c++17")
            .flags(["-isystem", &include, "-fno-exceptions", "-fno-rtti"])
            .define("NDEBUG", None)
            .warnings_into_errors(std::env::var_os("CI").is_some())
            .files(SOURCES)
            .compile("ferry_clang_shim");
    }
    for file in SOURCES.into_iter().chain([
        "src/alignment.h",
        "src/dispatch.h",
        "src/items.h",
        "src/mappers.h",
        "src/nodes.h",
        "src/pointers.h",
        "src/queries.h",
        "src/slots.h",
    ]) {
        println!("cargo::rerun-if-changed={file}");
    }
    println!("cargo::rustc-link-search=native={libraries}");
    println!("cargo::rustc-link-lib=dylib:+verbatim={LIBRARY}");
    println!("cargo::rustc-env=FERRY_LLVM_PROGRAMS={}", llvm_config("--bindir")?);
    println!("cargo::metadata=libraries={libraries}");
    Ok(())
}

fn llvm_config(question: &str) -> Result<String> {
    let program = std::env::var_os("DEP_LLVM_22_CONFIG_PATH")
        .context("LLVM 22 is missing: run `cargo xtask setup`, or install llvm-22-dev")?;
    let output = Command::new(program).arg(question).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
