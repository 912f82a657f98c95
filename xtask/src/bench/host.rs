//! Times on this machine, beside Clang's and GCC's: of the `cpu` device, and of the builds.

use super::table::{Cell, Column, Table};
use super::{Benchmark, Workshop, run_checked};
use crate::shell;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Copy)]
enum Compiler {
    Ferry,
    Clang,
    Gcc,
}

/// Repeated timings, in seconds.
#[derive(Default)]
struct Samples(Vec<f64>);

pub fn times(workshop: &Workshop) -> Result<Table> {
    let title = format!(
        "Milliseconds on the CPU, as the median of {} runs ± half their range:",
        workshop.runs
    );
    let mut table = Table::new(
        title,
        &[
            Column::Plain("Size"),
            Column::Plain("Ferry"),
            Column::Plain("Clang"),
            Column::Plain("GCC"),
            Column::Ratio {
                heading: "Speed-up",
                chart: Some("Speed on cpu, over the faster of\nClang and GCC (higher is better)"),
            },
        ],
    );
    for benchmark in &workshop.benchmarks {
        let compilers = [Compiler::Ferry, Compiler::Clang, Compiler::Gcc];
        let programs = compilers.map(|compiler| compiler.build(workshop, benchmark));
        let programs = programs.into_iter().collect::<Result<Vec<_>>>()?;
        let mut samples: [Samples; 3] = Default::default();
        // They take turns, so that a busy spell slows all alike.
        for _ in 0..workshop.runs {
            for (program, samples) in programs.iter().zip(&mut samples) {
                samples.0.push(run_checked(program, benchmark.cpu_size, |command| {
                    command.env("FERRY_DEVICE", "cpu");
                })?);
            }
        }
        let [ferry, clang, gcc] = samples.each_ref().map(Samples::median);
        let mut cells = vec![Cell::Text(benchmark.cpu_size.to_string())];
        cells.extend(samples.iter().map(Samples::cell));
        cells.push(Cell::Ratio(clang.min(gcc) / ferry));
        table.add(benchmark.name, cells);
    }
    Ok(table)
}

pub fn build_times(workshop: &Workshop) -> Result<Table> {
    let mut table = Table::new(
        "CPU milliseconds to compile and link, with no cache:",
        &[
            Column::Plain("Ferry"),
            Column::Plain("Clang"),
            Column::Ratio {
                heading: "Ratio",
                chart: Some("Build time, over Clang's\n(lower is better)"),
            },
        ],
    );
    for benchmark in &workshop.benchmarks {
        let mut samples: [Samples; 2] = Default::default();
        for _ in 0..workshop.runs {
            for (compiler, samples) in
                [Compiler::Ferry, Compiler::Clang].into_iter().zip(&mut samples)
            {
                let before = children_cpu_seconds()?;
                compiler.build(workshop, benchmark)?;
                samples.0.push(children_cpu_seconds()? - before);
            }
        }
        let [ferry, clang] = &samples;
        table.add(
            benchmark.name,
            vec![ferry.cell(), clang.cell(), Cell::Ratio(ferry.median() / clang.median())],
        );
    }
    Ok(table)
}

impl Compiler {
    fn build(self, workshop: &Workshop, benchmark: &Benchmark) -> Result<PathBuf> {
        let (program, ending, flags): (PathBuf, _, &[&str]) = match self {
            Self::Ferry => (workshop.binaries.join("ferry-cc"), "ferry", &[]),
            Self::Clang => {
                ("clang-22".into(), "clang", &["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"])
            }
            Self::Gcc => ("gcc".into(), "gcc", &["-fopenmp", "-foffload=disable"]),
        };
        let output = workshop.file(benchmark, ending);
        let mut compile = Command::new(program);
        compile.args(["-O3", "-march=native"]).args(flags).args(benchmark.sources());
        shell::read(compile.args(["-lm", "-o"]).arg(&output).env("FERRY_LINK_CACHE", "0"))?;
        Ok(output)
    }
}

impl Samples {
    fn sorted(&self) -> Vec<f64> {
        let mut values = self.0.clone();
        values.sort_by(f64::total_cmp);
        values
    }

    fn median(&self) -> f64 {
        let values = self.sorted();
        (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
    }

    fn cell(&self) -> Cell {
        let (values, median) = (self.sorted(), self.median());
        let spread = 50.0 * (values[values.len() - 1] - values[0]) / median;
        Cell::Text(format!("{:.1} ±{spread:.0}%", 1e3 * median))
    }
}

/// The user and system time of all children that have ended, which Linux counts in hundredths.
fn children_cpu_seconds() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/stat")?;
    let fields =
        status.rsplit_once(')').context("/proc/self/stat has no name")?.1.split_whitespace();
    Ok(fields.skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}
