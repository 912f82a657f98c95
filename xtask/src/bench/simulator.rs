//! How much slower the simulator is than one native thread, at the benchmarks' default sizes.

use super::table::{Cell, Column, Table};
use super::{Workshop, run_checked};
use crate::shell;
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

pub fn slowdown(workshop: &Workshop) -> Result<Table> {
    let mut table = Table::new(
        format!(
            "The simulator's time over one native thread's, each the best of {} runs:",
            workshop.runs
        ),
        &[
            Column::Plain("Size"),
            Column::Plain("Native, µs"),
            Column::Ratio { heading: "No checks", chart: None },
            Column::Ratio { heading: "All checks", chart: None },
        ],
    );
    for benchmark in &workshop.benchmarks {
        let (native, simulated) =
            (workshop.file(benchmark, "serial"), workshop.file(benchmark, "sim"));
        // Without `-fopenmp` the directives are ignored, and the library only names thread 0.
        for (compiler, library, program) in [
            ("gcc".into(), "-lgomp", &native),
            (workshop.binaries.join("ferry-cc"), "-lm", &simulated),
        ] {
            shell::read(
                Command::new(compiler)
                    .arg("-O2")
                    .args(benchmark.sources())
                    .args([library, "-lm", "-o"])
                    .arg(program),
            )?;
        }
        let output = shell::read(&mut Command::new(&native))?;
        let size =
            output.split_once("size=").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        let size = size.with_context(|| format!("{} printed: {output}", native.display()))?;
        let best = |program: &Path, checks| {
            (0..workshop.runs).try_fold(f64::INFINITY, |best, _| {
                let choose = |command: &mut Command| {
                    _ = command.env("FERRY_DEVICE", "sim").env("FERRY_CHECKS", checks)
                };
                run_checked(program, size, choose).map(|seconds| best.min(seconds))
            })
        };
        let base = best(&native, "none")?;
        let mut cells =
            vec![Cell::Text(size.to_string()), Cell::Text(format!("{:.0}", 1e6 * base))];
        for checks in ["none", "all"] {
            cells.push(Cell::Ratio(best(&simulated, checks)? / base));
        }
        table.add(benchmark.name, cells);
    }
    Ok(table)
}
