//! What builds cost: beside Clang's, when little has changed, and as programs grow.

use super::Workshop;
use super::host::Compiler;
use super::samples::{Samples, take_turns};
use super::table::{Cell, Column, Table};
use super::usage::{self, Usage};
use crate::shell;
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The kernels of the smaller generated program. The larger has ten times as many.
const KERNELS: usize = 40;

/// A flat loop, a reduction, and a team with a shared array. `N` is the kernel's number.
const SHAPES: [&str; 3] = [
    "#pragma omp target teams distribute parallel for map(tofrom: a[:n])
  for (int i = 0; i < n; i++) a[i] = N * a[i] + i;",
    "double sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum) map(to: a[:n])
  for (int i = 0; i < n; i++) sum += a[i] / (N + i);
  a[0] = sum;",
    "#pragma omp target teams distribute map(tofrom: a[:n])
  for (int row = 0; row < n / 64; row++) {
    double copy[64];
#pragma omp parallel for
    for (int i = 0; i < 64; i++) copy[i] = a[64 * row + i] + N;
#pragma omp parallel for
    for (int i = 0; i < 64; i++) a[64 * row + i] = copy[63 - i];
  }",
];

pub fn times(workshop: &Workshop) -> Result<Table> {
    let mut table = Table::new(
        format!(
            "CPU milliseconds to compile and link with no cache, {}:",
            Samples::legend(workshop.runs)
        ),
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
        let build = |compiler: &Compiler| usage::measure(&mut compiler.build(workshop, benchmark));
        let runs = take_turns(workshop.runs, &[Compiler::Ferry, Compiler::Clang], build)?;
        let [ferry, clang] = [0, 1].map(|side| samples(&runs[side], |it| it.cpu_seconds));
        let ratio = Cell::Ratio(ferry.least() / clang.least());
        table.add(benchmark.name, vec![ferry.cell(), clang.cell(), ratio]);
    }
    Ok(table)
}

pub fn scaling(workshop: &Workshop) -> Result<Table> {
    let table = Table::new(
        format!(
            "Builds with `-O2`, in CPU milliseconds unless a row says otherwise, {}:",
            Samples::legend(workshop.runs)
        ),
        &[Column::Plain("First"), Column::Plain("Second"), Column::Plain("Ratio")],
    );
    let folder = shell::fresh_folder("bench/builds")?;
    let binaries = workshop.binaries.canonicalize()?;
    let mut study = Study { binaries, folder, runs: workshop.runs, table: table.of("Build") };
    study.plain_files()?;
    study.growth()?;
    study.links()?;
    Ok(study.table)
}

struct Study {
    binaries: PathBuf,
    folder: PathBuf,
    runs: u32,
    table: Table,
}

impl Study {
    fn plain_files(&mut self) -> Result<()> {
        let files = [
            ("C without directives: Ferry, Clang", "plain.c", "ferry-cc", "clang-22"),
            ("C++ without directives: Ferry, Clang", "plain.cpp", "ferry-cxx", "clang++-22"),
        ];
        for (row, name, ferry, clang) in files {
            fs::copy(Path::new("bench/support").join(name), self.folder.join(name))?;
            let compile = |compiler: &PathBuf| self.run(compiler, &["-c", name]);
            // These are short, so they can afford the runs that a difference of a few percent needs.
            let runs =
                take_turns(4 * self.runs, &[self.binaries.join(ferry), clang.into()], compile)?;
            self.add_times(row, &runs);
        }
        Ok(())
    }

    fn growth(&mut self) -> Result<()> {
        fs::write(self.folder.join("large.c"), program(10 * KERNELS))?;
        fs::write(self.folder.join("small.c"), program(KERNELS))?;
        let build = |name: &&str| self.run(&self.binaries.join("ferry-cc"), &[name]);
        let runs = take_turns(self.runs, &["large.c", "small.c"], build)?;
        self.add_times(&format!("{} kernels, {KERNELS} kernels", 10 * KERNELS), &runs);
        let [large, small] = [0, 1].map(|side| samples(&runs[side], |it| it.megabytes).least());
        let cells = [format!("{large:.0}"), format!("{small:.0}"), format!("{:.2}", large / small)];
        self.table.add("The same, in MB of memory", cells.map(Cell::Text).into());
        Ok(())
    }

    fn links(&mut self) -> Result<()> {
        let ferry = self.binaries.join("ferry-cc");
        self.run(&ferry, &["-c", "small.c"])?;
        let mut edits = 0;
        let mut link = |&cache: &&str| {
            edits += 1;
            fs::write(
                self.folder.join("host.c"),
                format!("int edits(void) {{ return {edits}; }}"),
            )?;
            self.run(&ferry, &["-c", "host.c"])?;
            usage::measure(
                self.command(&ferry, &["small.o", "host.o"]).env("FERRY_LINK_CACHE", cache),
            )
        };
        link(&"1")?;
        let runs = take_turns(self.runs, &["1", "0"], link)?;
        let images = fs::read_dir(self.folder.join("cache/ferry/images"))?.count();
        ensure!(images == 1, "links with the same device code made {images} images");
        self.add_times(
            &format!("Link of {KERNELS} kernels: after a host edit, with no cache"),
            &runs,
        );
        let elapsed = samples(&runs[1], |it| it.elapsed_seconds);
        self.add("With no cache: elapsed, CPU", elapsed, samples(&runs[1], |it| it.cpu_seconds));
        Ok(())
    }

    fn command(&self, compiler: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(compiler);
        command.current_dir(&self.folder).arg("-O2").args(arguments);
        command.env("XDG_CACHE_HOME", self.folder.join("cache")).env("FERRY_LINK_CACHE", "0");
        command
    }

    fn run(&self, compiler: &Path, arguments: &[&str]) -> Result<Usage> {
        usage::measure(&mut self.command(compiler, arguments))
    }

    fn add_times(&mut self, row: &str, runs: &[Vec<Usage>]) {
        let [first, second] = [0, 1].map(|side| samples(&runs[side], |it| it.cpu_seconds));
        self.add(row, first, second);
    }

    fn add(&mut self, row: &str, first: Samples, second: Samples) {
        let ratio = Cell::Text(format!("{:.2}", first.least() / second.least()));
        self.table.add(row, vec![first.cell(), second.cell(), ratio]);
    }
}

fn samples(runs: &[Usage], figure: impl Fn(&Usage) -> f64) -> Samples {
    runs.iter().map(figure).collect()
}

/// One file with this many kernels, no two alike.
fn program(kernels: usize) -> String {
    let function = |number: usize| {
        let body = SHAPES[number % SHAPES.len()].replace('N', &number.to_string());
        format!("void kernel_{number}(int n, double *a) {{\n{body}\n}}\n")
    };
    (1..=kernels).map(function).chain(["int main(void) { return 0; }\n".into()]).collect()
}
