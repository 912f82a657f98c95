//! Installs what is missing on a Debian machine, after saying what that is.

use crate::shell;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::Command;

const PACKAGES: &[&str] = &["clang-22", "llvm-22-dev", "libclang-22-dev", "libomp-22-dev", "g++"];

/// NVIDIA's own Python packages, each with a file that shows it to be installed.
const WHEELS: &[(&str, &str)] = &[
    ("nvidia-cuda-nvcc==13.0.88", "bin/ptxas"),
    ("nvidia-nvvm==13.0.88", "nvvm/libdevice/libdevice.10.bc"),
    ("nvidia-cuda-crt==13.0.88", "include/crt/host_runtime.h"),
    ("nvidia-cuda-runtime==13.0.96", "include/cuda.h"),
    ("nvidia-cuda-nvdisasm==13.2.86", "bin/nvdisasm"),
];

/// Installs what building Ferry needs, and the `extra` Debian packages.
pub fn install(extra: &[&str]) -> Result<()> {
    let cuda = cuda()?;
    let needs_wheels = WHEELS.iter().any(|(_, file)| !cuda.join(file).exists());
    let needs_pip = needs_wheels && shell::read(&mut pip("--version")).is_err();
    let packages = PACKAGES.iter().chain(extra).copied().chain(needs_pip.then_some("python3-pip"));
    install_packages(&packages.filter(|name| !is_installed(name)).collect::<Vec<_>>())?;
    if needs_wheels {
        let folder = data_folder()?;
        let names: Vec<&str> = WHEELS.iter().map(|(name, _)| *name).collect();
        println!("Installing NVIDIA's {} into {}.", names.join(", "), folder.display());
        let mut install = pip("install");
        install.args(["--quiet", "--no-deps", "--only-binary=:all:", "--upgrade", "--target"]);
        shell::show(install.arg(folder).args(names))?;
    }
    Ok(())
}

/// The root of NVIDIA's files, where Ferry looks for them.
pub fn cuda() -> Result<PathBuf> {
    Ok(data_folder()?.join("nvidia/cu13"))
}

pub fn data_folder() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|p| p.is_absolute());
    let base = variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(".local/share")));
    Ok(base.context("HOME is not set")?.join("ferry"))
}

fn pip(action: &str) -> Command {
    let mut command = Command::new("python3");
    command.args(["-m", "pip", action]);
    command
}

fn is_installed(package: &str) -> bool {
    let status = shell::read(Command::new("dpkg-query").args(["-Wf", "${Status}", package]));
    status.is_ok_and(|text| text.contains("ok installed"))
}

fn install_packages(packages: &[&str]) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    let list = packages.join(", ");
    if shell::read(Command::new("apt-get").arg("--version")).is_err() {
        println!("This is not Debian, so these are assumed to be installed: {list}.");
        return Ok(());
    }
    println!("Installing the Debian packages {list}.");
    let is_root = shell::read(Command::new("id").arg("-u"))?.trim() == "0";
    let apt = |arguments: &[&str]| {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]).args(arguments);
        command
    };
    // One unreachable source fails the update, although ours may be in reach.
    if let Err(error) = shell::show(&mut apt(&["update"])) {
        println!("{error}; going on with the package lists at hand.");
    }
    let mut install = apt(&["install", "--yes", "--no-install-recommends"]);
    // A machine that is thrown away need not wait for its disk after each file.
    install.args(std::env::var_os("CI").map(|_| "-oDPkg::Options::=--force-unsafe-io"));
    shell::show(install.args(packages))
        .context("without root, see docs/installing.md for a conda-forge environment")
}
