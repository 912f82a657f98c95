//! Times of the `cpu` device, beside Clang's and GCC's, and beside the speed of the memory.

use super::samples::{Samples, take_turns};
use super::table::{Cell, Column, Table};
use super::{Benchmark, Workshop, run_checked};
use crate::shell;
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;

/// What the bandwidth probe reads: far more than any cache holds.
const PROBE_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub enum Compiler {
    Ferry,
    Clang,
    Gcc,
}

struct Contender {
    program: PathBuf,
    size: u64,
    has_one_thread: bool,
}

pub fn times(workshop: &Workshop) -> Result<Table> {
    let mut table = Table::new(
        format!(
            "Milliseconds on the CPU, {}.\n`Memory` is the rate of a loop that only reads, timed between those runs:",
            Samples::legend(workshop.runs)
        ),
        &[
            Column::Plain("Size"),
            Column::Plain("Ferry"),
            Column::Plain("Clang"),
            Column::Plain("GCC"),
            Column::Ratio {
                heading: "Speed-up",
                chart: Some("Speed on cpu, over the faster of\nClang and GCC (higher is better)"),
            },
            Column::Plain("Ferry, one thread"),
            Column::Plain("Ferry / memory, GB/s"),
        ],
    );
    let probe = workshop.folder.join("bandwidth");
    let mut compile = Compiler::Gcc.command(workshop);
    shell::read(compile.args(["bench/support/bandwidth.c", "-lm", "-o"]).arg(&probe))?;
    for benchmark in &workshop.benchmarks {
        let mut contenders = Vec::new();
        for compiler in [Compiler::Ferry, Compiler::Clang, Compiler::Gcc] {
            shell::read(&mut compiler.build(workshop, benchmark))?;
            contenders
                .push(Contender::new(compiler.output(workshop, benchmark), benchmark.cpu_size));
        }
        let ferry = Contender::new(contenders[0].program.clone(), benchmark.cpu_size);
        contenders.push(Contender { has_one_thread: true, ..ferry });
        contenders.extend(benchmark.cpu_bytes.map(|_| Contender::new(probe.clone(), PROBE_BYTES)));

        let runs = take_turns(workshop.runs, &contenders, Contender::run)?;
        let samples: Vec<Samples> = runs.into_iter().map(Samples::from_iter).collect();
        let [ferry, clang, gcc, alone, probe @ ..] = &samples[..] else { unreachable!() };
        let rate = |bytes: u64, samples: &Samples| bytes as f64 / samples.least() / 1e9;
        let rates = benchmark.cpu_bytes.zip(probe.first()).map(|(bytes, probe)| {
            format!("{:.1} / {:.1}", rate(bytes, ferry), rate(PROBE_BYTES, probe))
        });
        let mut cells = vec![Cell::Text(benchmark.cpu_size.to_string())];
        cells.extend([ferry, clang, gcc].map(Samples::cell));
        cells.push(Cell::Ratio(clang.least().min(gcc.least()) / ferry.least()));
        cells.extend([alone.cell(), Cell::Text(rates.unwrap_or_default())]);
        table.add(benchmark.name, cells);
    }
    Ok(table)
}

impl Contender {
    fn new(program: PathBuf, size: u64) -> Self {
        Self { program, size, has_one_thread: false }
    }

    fn run(&self) -> Result<f64> {
        run_checked(&self.program, self.size, |command| {
            command.env("FERRY_DEVICE", "cpu");
            command.envs(self.has_one_thread.then_some(("OMP_NUM_THREADS", "1")));
        })
    }
}

impl Compiler {
    fn command(self, workshop: &Workshop) -> Command {
        let (program, flags): (PathBuf, &[&str]) = match self {
            Self::Ferry => (workshop.binaries.join("ferry-cc"), &[]),
            Self::Clang => {
                ("clang-22".into(), &["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"])
            }
            Self::Gcc => ("gcc".into(), &["-fopenmp", "-foffload=disable"]),
        };
        let mut command = Command::new(program);
        command.args(["-O3", "-march=native"]).args(flags).env("FERRY_LINK_CACHE", "0");
        command
    }

    pub fn output(self, workshop: &Workshop, benchmark: &Benchmark) -> PathBuf {
        let ending = match self {
            Self::Ferry => "ferry",
            Self::Clang => "clang",
            Self::Gcc => "gcc",
        };
        workshop.file(benchmark, ending)
    }

    /// The command that compiles and links a benchmark.
    pub fn build(self, workshop: &Workshop, benchmark: &Benchmark) -> Command {
        let mut command = self.command(workshop);
        command.args(benchmark.sources()).args(["-lm", "-o"]).arg(self.output(workshop, benchmark));
        command
    }
}
