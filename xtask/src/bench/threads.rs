//! What host constructs and loops cost, beside Clang's on the same libomp.

use super::Workshop;
use super::samples::{Samples, take_turns};
use super::table::{Cell, Column, Table};
use crate::shell;
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

const PARTS: &[&str] = &[
    "parallel",
    "for",
    "for_dynamic",
    "barrier",
    "reduction",
    "task",
    "jacobi",
    "jacobi_collapsed",
    "sparse_product",
    "forces",
];

pub fn times(workshop: &Workshop) -> Result<Table> {
    let programs = ["ferry", "clang"].map(|name| workshop.folder.join(format!("overheads.{name}")));
    let compilers = [workshop.binaries.join("ferry-cc"), "clang-22".into()];
    for (compiler, program) in compilers.iter().zip(&programs) {
        let flags = ["-O2", "-fopenmp", "bench/overheads/main.c", "-lm", "-o"];
        shell::run(Command::new(compiler).args(flags).arg(program))?;
    }
    let runs = take_turns(workshop.runs, &programs, |program| measure(program))?;
    let mut table = Table::new(
        format!("Microseconds on host threads, as the least of {} runs:", workshop.runs),
        &[
            Column::Plain("Ferry"),
            Column::Plain("Clang"),
            Column::Ratio { heading: "Ratio", chart: None },
        ],
    );
    let text = |seconds: f64| Cell::Text(format!("{:.3}", seconds * 1e6));
    for (index, part) in PARTS.iter().enumerate() {
        let least =
            |side: usize| Samples::from_iter(runs[side].iter().map(|run| run[index])).least();
        let (ferry, clang) = (least(0), least(1));
        table.add(part, vec![text(ferry), text(clang), Cell::Ratio(ferry / clang)]);
    }
    Ok(table)
}

/// The seconds of each part.
fn measure(program: &Path) -> Result<Vec<f64>> {
    let output = shell::read(Command::new(program).arg("50"))?;
    let seconds = |part: &&str| {
        let mut lines = output.lines().filter_map(|line| line.split_once(' '));
        let number = lines.find(|(name, _)| name == part).and_then(|(_, it)| it.parse().ok());
        number.with_context(|| format!("{} printed: {output}", program.display()))
    };
    PARTS.iter().map(seconds).collect()
}
