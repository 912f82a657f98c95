//! Paths in the repository, and ways to run commands.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the repository")
}

pub fn target() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from)
}

pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(arguments.split(' '));
    forget_variables(&mut command, CARGO_VARIABLES);
    command
}

/// What Cargo set for this program. Build scripts that watch these would run again, and again
/// after us.
pub const CARGO_VARIABLES: &[&str] = &["CARGO_PKG_", "CARGO_MANIFEST_"];

pub fn forget_variables(command: &mut Command, prefixes: &[&str]) {
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}

/// Returns the folder of Ferry's three programs.
pub fn build_release() -> Result<PathBuf> {
    show(&mut cargo("build --release --locked --package ferry"))?;
    Ok(target().join("release"))
}

/// Builds it beside the embedded runtime, with which it shares the optimised simulator.
pub fn build_test_driver() -> Result<PathBuf> {
    if let Some(built) = std::env::var_os("FERRY_TEST_DRIVER") {
        return Ok(built.into());
    }
    let folder = target().join("embedded");
    run(cargo("build --package ferry-test-driver --profile runtime --target-dir").arg(&folder))?;
    Ok(folder.join("runtime/libferry_test_driver.so").canonicalize()?)
}

/// Prints a command, and runs it.
pub fn show(command: &mut Command) -> Result<()> {
    println!("\n$ {}", describe(command));
    run(command)
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run `{}`", describe(command)))?;
    ensure!(status.success(), "`{}` failed ({status})", describe(command));
    Ok(())
}

/// What a successful command prints: its standard output, and then its standard error.
pub fn read(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run `{}`", describe(command)))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "`{}` failed ({}):\n{text}", describe(command), output.status);
    Ok(text)
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// Makes an empty folder under `target`.
pub fn fresh_folder(name: &str) -> Result<PathBuf> {
    let folder = target().join(name);
    if folder.exists() {
        std::fs::remove_dir_all(&folder)?;
    }
    std::fs::create_dir_all(&folder)?;
    Ok(folder.canonicalize()?)
}
