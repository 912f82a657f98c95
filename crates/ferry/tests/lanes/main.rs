//! Random loop bodies, which must give on `cpu` what a plain loop gives on the host.
//!
//! They are made of what the vectoriser treats specially. `FERRY_SEEDS=FIRST..END` picks them.

mod body;
#[path = "../support/mod.rs"]
pub mod support;

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::Path;
use std::process::{Command, ExitCode};

const LOOPS_PER_EXECUTABLE: usize = 20;
const BUILDS: [&str; 3] =
    ["-O2 -fferry-lanes=always", "-O2 -march=native -fferry-lanes=always", "-O3 -march=native"];

fn main() -> ExitCode {
    let seeds: Vec<u64> = support::seeds(0..60).collect();
    let batches = seeds.chunks(LOOPS_PER_EXECUTABLE).map(<[u64]>::to_vec);
    let trial = |batch: Vec<u64>| {
        let flags = BUILDS[batch[0] as usize / LOOPS_PER_EXECUTABLE % BUILDS.len()];
        let name = format!("{}..{} {flags}", batch[0], batch[batch.len() - 1] + 1);
        Trial::test(name, move || test(&batch, flags))
    };
    libtest_mimic::run(&Arguments::from_args(), batches.map(trial).collect()).exit_code()
}

fn test(seeds: &[u64], flags: &str) -> Result<(), Failed> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("lanes/{}", seeds[0]));
    let (source, executable) = (folder.join("main.c"), folder.join("loops"));
    std::fs::create_dir_all(&folder)?;
    std::fs::write(&source, program(seeds))?;
    let (mut compile, mut run) = (Command::new(support::CC), Command::new(&executable));
    compile.args(flags.split(' ')).arg("-w").arg(&source).arg("-o").arg(&executable);
    for command in [&mut compile, support::on_device(&mut run, "cpu")] {
        let outcome = support::run(command);
        if outcome.code != Some(0) {
            return Err(format!("{} fails:\n{}", source.display(), outcome.text).into());
        }
    }
    Ok(std::fs::remove_dir_all(folder)?)
}

fn program(seeds: &[u64]) -> String {
    let define = |&seed: &u64| {
        let shape = ["FLAT", "FLAT", "COLLAPSED", "THREADS"][seed as usize % 4];
        format!("DEFINE({seed}, {shape},\n{})\n", body::generate(seed))
    };
    let definitions: String = seeds.iter().map(define).collect();
    let checks: String = seeds.iter().map(|seed| format!("  CHECK({seed});\n")).collect();
    let prelude = include_str!("prelude.h");
    format!("{prelude}{definitions}int main(void) {{\n{checks}  return failures;\n}}\n")
}
