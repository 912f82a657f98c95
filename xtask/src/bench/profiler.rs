//! What `ferry profile` costs a program on the `cpu` device.

use super::host::Compiler;
use super::samples::{Samples, take_turns};
use super::table::{Cell, Column, Table};
use super::{Workshop, reported_seconds};
use crate::shell;
use anyhow::Result;
use std::process::Command;

pub fn overhead(workshop: &Workshop) -> Result<Table> {
    let mut table = Table::new(
        format!("Milliseconds on the CPU, {}:", Samples::legend(workshop.runs)),
        &[
            Column::Plain("Alone"),
            Column::Plain("Profiled"),
            Column::Ratio { heading: "Ratio", chart: None },
        ],
    );
    for benchmark in &workshop.benchmarks {
        shell::read(&mut Compiler::Ferry.build(workshop, benchmark))?;
        let program = Compiler::Ferry.output(workshop, benchmark);
        let runs = take_turns(workshop.runs, &["run", "profile"], |action| {
            let mut command = Command::new(workshop.binaries.join("ferry"));
            command.arg(action).arg(&program).args(["--", &benchmark.cpu_size.to_string()]);
            reported_seconds(command.env("FERRY_DEVICE", "cpu"))
        })?;
        let samples: Vec<Samples> = runs.into_iter().map(Samples::from_iter).collect();
        let ratio = Cell::Ratio(samples[1].least() / samples[0].least());
        table.add(benchmark.name, samples.iter().map(Samples::cell).chain([ratio]).collect());
    }
    Ok(table)
}
