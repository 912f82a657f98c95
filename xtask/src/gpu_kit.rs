//! `cargo xtask gpu-kit`: the cases and benchmarks, built, with a script that runs them on a GPU.

use crate::bench::BENCHMARKS;
use crate::{setup, shell};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The benchmark whose arguments matter.
const TUNED: &str = "minkowski";
/// The largest archive, in bytes, so that one fits an upload of 64 MiB.
const SIZE_LIMIT: u64 = 60_000_000;
/// A program packs to about 180 kB, most of it the runtime's relocated addresses.
const CASES_PER_ARCHIVE: usize = 150;

#[derive(clap::Args)]
pub struct Arguments {
    /// Take only the cases and benchmarks whose names contain this
    #[arg(default_value = "")]
    filter: String,
    /// Use an unoptimised Ferry, which makes the same programs
    #[arg(long)]
    debug: bool,
}

pub fn build(Arguments { filter, debug }: &Arguments) -> Result<()> {
    setup::install(&["xz-utils"])?;
    let binaries = if *debug { shell::target().join("debug") } else { shell::build_release()? };
    let contents = shell::fresh_folder("gpu-kit-contents")?;
    for folder in ["cases", "bench", "lib"] {
        fs::create_dir(contents.join(folder))?;
    }
    // The harness keeps each program that has passed on the devices that it runs on here.
    let mut harness = shell::cargo("test --package ferry --test cases");
    harness.args((!debug).then_some("--release")).args(["--", "--format", "terse", filter]);
    harness.env("FERRY_TEST_KEEP", contents.join("cases")).env("FERRY_TEST_DEVICES", "cuda");
    shell::show(harness.env("FERRY_TEST_DRIVER", shell::build_test_driver()?))?;

    let mut sizes = String::new();
    for benchmark in BENCHMARKS.iter().filter(|it| it.name.contains(filter)) {
        let program = contents.join("bench").join(benchmark.name);
        benchmark.build(&binaries, &program, &[])?;
        if benchmark.name == TUNED {
            benchmark.tune(&binaries, &program, &program.with_extension("tuned"))?;
        }
        fs::copy(format!("bench/{}.cu", benchmark.name), program.with_extension("cu"))?;
        let flag = benchmark.nvcc_flag().unwrap_or_default();
        sizes += &format!("{} {} {flag}\n", benchmark.name, benchmark.gpu_size);
    }
    fs::write(contents.join("bench/sizes"), sizes)?;
    fs::copy("bench/bench.h", contents.join("bench/bench.h"))?;
    copy_libomp(&binaries, &contents.join("lib"))?;

    let kit = shell::fresh_folder("gpu-kit")?;
    let mut size = pack(&kit.join("bench.tar.xz"), &contents, &["bench".into()])?;
    for (index, cases) in kept_cases(&contents)?.chunks(CASES_PER_ARCHIVE).enumerate() {
        let archive = kit.join(format!("cases-{}.tar.xz", index + 1));
        size += pack(&archive, &contents, cases.as_flattened())?;
    }
    fs::remove_dir_all(contents)?;
    fs::write(kit.join("run.sh"), include_str!("gpu_kit.sh"))?;
    fs::set_permissions(kit.join("run.sh"), fs::Permissions::from_mode(0o755))?;
    println!(
        "\nThe kit is {} ({:.1} MB). Run its run.sh on a GPU machine.",
        kit.display(),
        size as f64 / 1e6
    );
    Ok(())
}

/// Each case's program and its expected output, relative to `contents`, sorted by name.
fn kept_cases(contents: &Path) -> Result<Vec<[PathBuf; 2]>> {
    let mut cases = Vec::new();
    for entry in fs::read_dir(contents.join("cases"))? {
        let file = Path::new("cases").join(entry?.file_name());
        if file.extension().is_some_and(|extension| extension == "expected") {
            cases.push([file.with_extension(""), file]);
        }
    }
    cases.sort();
    Ok(cases)
}

/// Packs `members` with libomp, so that the archive runs without the others, and returns its size.
fn pack(archive: &Path, contents: &Path, members: &[PathBuf]) -> Result<u64> {
    // Every program has the same runtime in it, which a large dictionary stores once.
    let mut tar = Command::new("tar");
    tar.env("XZ_OPT", "--lzma2=preset=1,dict=16MiB").arg("-cJf").arg(archive);
    shell::run(tar.arg("-C").arg(contents).arg("lib").args(members))?;
    let size = fs::metadata(archive)?.len();
    let name = archive.display();
    ensure!(size < SIZE_LIMIT, "{name} has {size} bytes, and the limit is {SIZE_LIMIT}");
    Ok(size)
}

fn copy_libomp(binaries: &Path, folder: &Path) -> Result<()> {
    let report = shell::read(Command::new(binaries.join("ferry")).arg("doctor"))?;
    let line = report.lines().find_map(|line| line.split_once(" libomp "));
    let library = Path::new(line.context("`ferry doctor` names no libomp")?.1.trim());
    fs::copy(library, folder.join(library.file_name().context("libomp has no name")?))?;
    Ok(())
}
