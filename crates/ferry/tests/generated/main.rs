//! Random programs, whose results on every device must be those of a serial evaluation.
//!
//! `FERRY_SEEDS=FIRST..END` picks the programs. One that fails is shrunk, and its files are kept.

mod evaluate;
mod generate;
mod print;
mod shrink;
#[path = "../support/mod.rs"]
pub mod support;
mod tree;

use libtest_mimic::{Arguments, Failed, Trial};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use tree::Program;

const USUAL_SEEDS: Range<u64> = 0..10;
const PROGRAMS_PER_EXECUTABLE: usize = 20;

/// Each build's flags, and the devices whose code they change.
const BUILDS: &[(&str, &[&str])] = &[
    ("-O0", &["cpu", "sim"]),
    ("-O1", &["cpu", "sim"]),
    ("-O2", &["cpu", "sim", "cuda"]),
    ("-O3 -march=native", &["cpu", "sim"]),
    ("-O2 -march=native -fferry-lanes=always", &["cpu"]),
    ("-O2 -fferry-globalize=static", &["sim"]),
    ("-O2 -fferry-globalize=dynamic", &["sim"]),
    ("-O2 -fferry-mode=generic", &["sim"]),
];

fn main() -> ExitCode {
    let seeds: Vec<u64> = support::seeds(USUAL_SEEDS).collect();
    let wanted = std::env::var("FERRY_TEST_DEVICES").ok();
    let mut trials = Vec::new();
    for batch in seeds.chunks(PROGRAMS_PER_EXECUTABLE) {
        for &(flags, devices) in BUILDS {
            let mut devices = devices.to_vec();
            if let Some(wanted) = &wanted {
                // On request, `cuda` runs all the PTX: its driver may be a real one.
                if devices.contains(&"sim") && !devices.contains(&"cuda") {
                    devices.push("cuda");
                }
                devices.retain(|device| wanted.contains(device));
            }
            let (name, batch) =
                (format!("{}..{} {flags}", batch[0], batch[batch.len() - 1] + 1), batch.to_vec());
            if !devices.is_empty() {
                trials.push(Trial::test(name, move || Build { flags, devices }.test(&batch)));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

struct Build {
    flags: &'static str,
    devices: Vec<&'static str>,
}

struct Failure {
    /// A device, or the compiler.
    stage: &'static str,
    text: String,
}

impl Build {
    fn test(&self, seeds: &[u64]) -> Result<(), Failed> {
        let programs: Vec<Program> = seeds.iter().map(|&seed| generate::program(seed)).collect();
        let Some(mut failure) = self.try_programs(&programs) else { return Ok(()) };
        let devices =
            self.devices.iter().copied().filter(|&device| device == failure.stage).collect();
        let (build, mut suspects) = (Self { devices, ..*self }, &programs[..]);
        while suspects.len() > 1 {
            let (first, second) = suspects.split_at(suspects.len() / 2);
            let failing = |half| Some((half, build.try_programs(half)?));
            let Some(found) = failing(first).or_else(|| failing(second)) else { break };
            (suspects, failure) = found;
        }
        let mut kept = suspects.to_vec();
        if let [only] = &mut kept[..] {
            let fails_alike = |smaller: &Program| {
                build
                    .try_programs(std::slice::from_ref(smaller))
                    .is_some_and(|new| new.stage == failure.stage)
            };
            *only = shrink::shrink(only.clone(), fails_alike);
        }
        let name = format!("generated/{}{}", kept[0].seed, self.flags.replace(' ', ""));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        write_sources(&kept, &folder);
        let Failure { stage, text } = build.try_programs(&kept).unwrap_or(failure);
        Err(format!("{} fails on {stage}:\n{text}", folder.display()).into())
    }

    fn try_programs(&self, programs: &[Program]) -> Option<Failure> {
        let folder = tempfile::tempdir().unwrap();
        let (sources, executable) =
            (write_sources(programs, folder.path()), folder.path().join("programs"));
        let check = |stage, command: &mut Command| {
            let outcome = support::run(command);
            (outcome.code != Some(0) || !outcome.text.is_empty())
                .then_some(Failure { stage, text: outcome.text })
        };
        let mut compile = Command::new(support::CC);
        compile.args(self.flags.split(' ')).arg("-w").args(sources).arg("-o").arg(&executable);
        let run = |&device: &&'static str| {
            let mut command = Command::new(&executable);
            // Recursion with page-aligned variables needs more than the default.
            command.env("FERRY_STACK_SIZE", "65536");
            check(device, support::on_device(&mut command, device))
        };
        check("the compiler", &mut compile).or_else(|| self.devices.iter().find_map(run))
    }
}

fn write_sources(programs: &[Program], folder: &Path) -> [PathBuf; 2] {
    let paths = ["main.c", "other.c"].map(|name| folder.join(name));
    std::fs::create_dir_all(folder).unwrap();
    for (path, text) in paths.iter().zip(print::sources(programs)) {
        std::fs::write(path, text).unwrap();
    }
    paths
}
