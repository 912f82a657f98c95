//! `cargo xtask test`: all checks, ending in one line of totals.

use crate::{setup, shell};
use anyhow::Result;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

/// What the tests drive Ferry with, or compare it to.
const PACKAGES: &[&str] = &[
    "autoconf",
    "automake",
    "ccache",
    "chromium",
    "cmake",
    "flang-22",
    "gdb",
    "gfortran",
    "libclang-rt-22-dev",
    "libopenmpi-dev",
    "libtool",
    "lld-22",
    "make",
    "meson",
    "ninja-build",
    "openmpi-bin",
    "python3",
    "time",
];

pub fn run() -> Result<()> {
    setup::install(&[])?;
    // Unpacking packages mostly waits for the network and the disk.
    std::thread::scope(|scope| {
        let installing = scope.spawn(|| setup::install(PACKAGES));
        // A failure is counted when the tests are run.
        let _ = shell::show(&mut shell::cargo("test --workspace --locked --no-run"));
        installing.join().expect("installing doesn't panic")
    })?;
    let (mut passed, mut failed, failures) = run_tests()?;
    for check in ["fmt --all --check", "clippy --workspace --all-targets --locked -- -D warnings"] {
        match shell::show(&mut shell::cargo(check)) {
            Ok(()) => passed += 1,
            Err(error) => {
                println!("{error}");
                failed += 1;
            }
        }
    }
    failures.iter().for_each(|line| println!("{line}"));
    println!("\n{passed} passed, {failed} failed");
    std::process::exit(i32::from(failed > 0))
}

#[derive(clap::Args)]
pub struct Generated {
    /// FIRST..END
    seeds: String,
    /// Only the builds whose flags contain this, or one language: `c/` or `cxx/`
    #[arg(allow_hyphen_values = true, default_value = "")]
    filter: String,
    /// The flags of a build for `cpu` and `sim`, in place of the usual builds; may be repeated
    #[arg(long = "build", value_name = "FLAGS", allow_hyphen_values = true)]
    builds: Vec<String>,
}

pub fn generated(arguments: &Generated) -> Result<()> {
    let mut command =
        shell::cargo("test --release --locked --package ferry --test generated -- --");
    if arguments.builds.is_empty() {
        command.env("FERRY_TEST_DRIVER", shell::build_test_driver()?);
    } else {
        command.env("FERRY_TEST_BUILDS", arguments.builds.join(","));
    }
    shell::show(command.env("FERRY_SEEDS", &arguments.seeds).arg(&arguments.filter))
}

/// Adds up the totals that each test program prints, and keeps the lines that name failures.
fn run_tests() -> Result<(u64, u64, Vec<String>)> {
    let mut command = shell::cargo("test --workspace --locked --no-fail-fast");
    command.env("FERRY_TEST_DRIVER", shell::build_test_driver()?);
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let (mut passed, mut failed, mut failures) = (0, 0, Vec::new());
    for line in BufReader::new(child.stdout.take().expect("it is piped")).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        if line.starts_with("test result:") {
            let count = |word| line.split_once(word)?.0.rsplit(' ').next()?.parse::<u64>().ok();
            passed += count(" passed;").unwrap_or(0);
            failed += count(" failed;").unwrap_or(0);
        } else if line.ends_with("... FAILED") {
            failures.push(line);
        }
    }
    // A program that doesn't build, or that crashes, prints no totals.
    Ok((passed, failed.max(u64::from(!child.wait()?.success())), failures))
}
