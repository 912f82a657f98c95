//! `cargo xtask package`: an archive and a Debian package.

use crate::{setup, shell};
use anyhow::Result;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

const VERSION: &str = env!("CARGO_PKG_VERSION");

const COMPLETIONS: &[(&str, &str)] = &[
    ("bash", "share/bash-completion/completions/ferry"),
    ("zsh", "share/zsh/vendor-completions/_ferry"),
    ("fish", "share/fish/vendor_completions.d/ferry.fish"),
];

pub fn build() -> Result<()> {
    setup::install(&[])?;
    let ferry = shell::build_release()?.join("ferry");
    let folder = shell::fresh_folder("package")?;
    let name = format!("ferry-{VERSION}-{}-linux", std::env::consts::ARCH);
    let tree = folder.join(&name);
    lay_out(&ferry, &tree)?;
    let archive = folder.join(format!("{name}.tar.gz"));
    let mut pack = Command::new("tar");
    pack.args(["--owner=0", "--group=0", "--sort=name", "-czf"]).arg(&archive);
    shell::run(pack.arg("-C").arg(&folder).arg(&name))?;

    let root = folder.join("root");
    let architecture = shell::read(Command::new("dpkg").arg("--print-architecture"))?;
    write(&root.join("DEBIAN/control"), &control(architecture.trim()))?;
    fs::rename(tree, root.join("usr"))?;
    let package = folder.join(format!("ferry_{VERSION}_{}.deb", architecture.trim()));
    shell::run(
        Command::new("dpkg-deb").args(["--root-owner-group", "-b"]).arg(&root).arg(&package),
    )?;
    fs::remove_dir_all(root)?;
    println!("\nBuilt:\n  {}\n  {}", archive.display(), package.display());
    Ok(())
}

/// Fills an installation prefix.
fn lay_out(ferry: &Path, prefix: &Path) -> Result<()> {
    let documents = prefix.join("share/doc/ferry");
    fs::create_dir_all(&documents)?;
    fs::create_dir_all(prefix.join("bin"))?;
    shell::run(Command::new("strip").arg(ferry).arg("-o").arg(prefix.join("bin/ferry")))?;
    for name in ["cc", "cxx", "fc", "llvm-ar", "llvm-ranlib"] {
        symlink("ferry", prefix.join(format!("bin/ferry-{name}")))?;
    }
    shell::run(Command::new(ferry).arg("manual").arg(prefix.join("share/man/man1")))?;
    shell::run(Command::new("gzip").arg("-9nr").arg(prefix.join("share/man")))?;
    for (shell, file) in COMPLETIONS {
        write(&prefix.join(file), &shell::read(Command::new(ferry).args(["completions", shell]))?)?;
    }
    shell::run(
        Command::new("cp")
            .args([
                "-r",
                "README.md",
                "CHANGELOG.md",
                "CONTRIBUTING.md",
                "LICENSE",
                "docs",
                "examples",
            ])
            .arg(documents),
    )
}

fn control(architecture: &str) -> String {
    format!(
        "Package: ferry
Version: {VERSION}
Architecture: {architecture}
Maintainer: The Ferry authors
Section: devel
Priority: optional
Depends: clang-22, libclang-cpp22, libclang1-22, libllvm22, libomp-22-dev
Recommends: clang-tools-22, llvm-22
Suggests: flang-22
Description: OpenMP offloading compiler for C, C++ and Fortran
 Runs target regions on NVIDIA GPUs, on the CPU, and on a simulated GPU that
 finds offload bugs. It also needs NVIDIA's libdevice; `ferry doctor` says how
 to get it.
"
    )
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    Ok(fs::write(file, text)?)
}
