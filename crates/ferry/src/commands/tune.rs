//! `ferry tune`: runs a program, and writes down what its kernels could be specialised for.

use super::profile::data::{Profile, line_of};
use super::{print, rank};
use crate::failure::Result;
use crate::process;
use crate::program::{self, Program, ProgramArguments};
use ferry_abi::profile::FOLDER_VARIABLE;
use ferry_abi::side_table::{Grid, Role};
use ferry_abi::tune::{self, Scalar, TunedArgument, TunedKernel, Tuning};
use ferry_diagnostic::Diagnostic;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

/// A kernel is hot from one part in this many of the whole.
const SMALLEST_SHARE: u64 = 100;
const TRIED_THREADS: [u32; 3] = [64, 128, 512];
const TRIED_REGISTERS: [u32; 3] = [32, 64, 96];
/// A trial must take less than this percentage of the usual time, which is then more than noise.
const BETTER_PERCENT: u64 = 95;

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = "ferry.tune")]
    output: PathBuf,
    /// On a GPU, don't run the program again to time block sizes and register caps
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    program: ProgramArguments,
}

/// A kernel together with its variants.
#[derive(Default)]
struct Launched {
    location: String,
    weight: u64,
    /// It ran on a GPU, with blocks that may have any size.
    is_free: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let output = rank::own_file(&arguments.output)?;
    let program = arguments.program.prepare(&["-O2"])?;
    let folder = program.scratch.path(".profile");
    let status = program::run(program.command().env(FOLDER_VARIABLE, &folder))?;
    let profile = Profile::read(&folder)?;
    let launched = launched(&profile);
    if launched.is_empty() {
        let error = Diagnostic::error("the program ran no kernel, so there is nothing to tune");
        error.note(format!("`{}` was not written", output.display())).emit();
        return Ok(if status == ExitCode::SUCCESS { ExitCode::FAILURE } else { status });
    }
    if profile.steady.is_empty() {
        let error = Diagnostic::error("the program was linked by a Ferry that can't tune");
        return Err(error.help("link it again").into());
    }

    let whole: u64 = launched.values().map(|it| it.weight).sum();
    let hot = launched.iter().filter(|(_, it)| it.weight >= whole / SMALLEST_SHARE);
    let mut kernels: Vec<_> = hot.map(|(name, it)| record(name, it, &profile)).collect();
    let may_try = status == ExitCode::SUCCESS && !arguments.once;
    if may_try && kernels.iter().any(|it| launched[&it.name].is_free) {
        let threads = best(&program, &launched, tune::THREADS_VARIABLE, &TRIED_THREADS)?;
        let registers = best(&program, &launched, tune::REGISTERS_VARIABLE, &TRIED_REGISTERS)?;
        for kernel in &mut kernels {
            // The two were timed apart, so only the larger gain is known to be one.
            match (threads.get(&kernel.name), registers.get(&kernel.name)) {
                (Some(&(time, size)), cap) if cap.is_none_or(|cap| time <= cap.0) => {
                    kernel.threads = Some(size)
                }
                (_, cap) => kernel.registers = cap.map(|cap| cap.1),
            }
        }
    }
    kernels.retain(|it| !it.arguments.is_empty() || it.threads.or(it.registers).is_some());
    let tuning = Tuning { ferry_tune_version: tune::VERSION, kernels };
    program.scratch.publish_text(&tuning.to_json(), &output)?;
    print(&report(&tuning, &output.display().to_string()))?;
    Ok(status)
}

/// By name.
fn launched(profile: &Profile) -> BTreeMap<String, Launched> {
    let mut all = BTreeMap::<String, Launched>::new();
    for row in profile.kernels().filter(|it| it.kernel.role == Role::Region) {
        let name = row.kernel.general.as_ref().unwrap_or(&row.kernel.name);
        let kernel = all.entry(name.clone()).or_default();
        kernel.location = line_of(&row.kernel.location);
        kernel.weight += profile.weight(&row);
        kernel.is_free |=
            row.row.subject.device_kind == "cuda" && matches!(row.kernel.grid, Grid::Cover { .. });
    }
    all
}

fn record(name: &str, launched: &Launched, profile: &Profile) -> TunedKernel {
    let steady =
        profile.steady.get(name).filter(|all| all.iter().any(|(it, bits)| it.helps(*bits)));
    let argument = |(Scalar { argument, name, ty, feeds }, bits): (Scalar, u64)| {
        let value = ty.show(bits);
        let is_exact = ty.parse(&value) == Some(bits);
        is_exact.then_some(TunedArgument { name, index: argument, ty, value, feeds })
    };
    TunedKernel {
        name: name.to_owned(),
        location: launched.location.clone(),
        arguments: steady.into_iter().flatten().cloned().filter_map(argument).collect(),
        ..TunedKernel::default()
    }
}

/// Runs the program with each value of a variable. Gives, for each kernel that one made faster, the
/// least time and its value.
fn best(
    program: &Program,
    usual: &BTreeMap<String, Launched>,
    variable: &str,
    values: &[u32],
) -> Result<BTreeMap<String, (u64, u32)>> {
    let mut best = BTreeMap::new();
    for &value in values {
        eprintln!("Timing the program with {variable}={value}.");
        let (folder, mut command) =
            (program.scratch.path(format!(".{variable}{value}")), program.command());
        command.env(FOLDER_VARIABLE, &folder).env(variable, value.to_string());
        if !process::run(command.stdin(Stdio::null()).stdout(Stdio::null()))?.success() {
            Diagnostic::warning("the program failed in this trial, which is left out").emit();
            continue;
        }
        for (name, tried) in launched(&Profile::read(&folder)?) {
            let is_better =
                |it: &Launched| it.is_free && tried.weight < it.weight / 100 * BETTER_PERCENT;
            if usual.get(&name).is_some_and(is_better) {
                let least = best.entry(name).or_insert((tried.weight, value));
                *least = (*least).min((tried.weight, value));
            }
        }
    }
    Ok(best)
}

fn report(tuning: &Tuning, file: &str) -> String {
    if tuning.kernels.is_empty() {
        return format!(
            "\nNo hot kernel would gain from being specialised, so `{file}` lists none.\n"
        );
    }
    let line = |kernel: &TunedKernel| {
        let arguments = kernel.arguments.iter().map(|it| format!("{} = {}", it.name, it.value));
        let threads = kernel.threads.map(|it| format!("blocks of {it} threads"));
        let registers = kernel.registers.map(|it| format!("{it} registers"));
        let all: Vec<String> = arguments.chain(threads).chain(registers).collect();
        format!("{}: {}\n", kernel.location, all.join(", "))
    };
    let lines: String = tuning.kernels.iter().map(line).collect();
    format!("\n{lines}Link the program with -fferry-tune={file} to specialise these kernels.\n")
}
