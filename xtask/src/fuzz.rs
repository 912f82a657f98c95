//! `cargo xtask fuzz`: libFuzzer on each parser, starting from the tests' own inputs.

use crate::{setup, shell};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct Arguments {
    /// All of them, if none is named
    parsers: Vec<Parser>,
    /// CPU time for each parser
    #[arg(long, default_value_t = 600)]
    seconds: u64,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Parser {
    Directives,
    Statements,
    Flags,
    Sections,
    Ptx,
}

const INSTRUMENTATION: &[&str] = &[
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=3",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
];

const OBJECTS: &str = "tests/formats/x86_64/1";

pub fn run(arguments: &Arguments) -> Result<()> {
    setup::install(&["libclang-rt-22-dev"])?;
    let fuzzer = build()?;
    let named = Some(&arguments.parsers[..]).filter(|parsers| !parsers.is_empty());
    let mut failed = Vec::new();
    for &parser in named.unwrap_or(Parser::value_variants()) {
        if !fuzz(&fuzzer, parser, arguments.seconds)? {
            failed.push(parser.name());
        }
    }
    ensure!(failed.is_empty(), "the fuzzer broke {}", failed.join(", "));
    Ok(())
}

fn build() -> Result<PathBuf> {
    let host = shell::read(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let library = format!("-print-file-name=libclang_rt.fuzzer-{}.a", std::env::consts::ARCH);
    let library = shell::read(Command::new("clang-22").arg(library))?;
    let mut cargo = shell::cargo("rustc --locked --package ferry-fuzz --bin ferry-fuzz");
    // With a target named, build scripts are not instrumented. No program is linked, so the
    // runtime need not be built.
    cargo.args(["--features=libfuzzer-sys", "--profile=fuzz", "--target", host.trim()]);
    cargo.env("RUSTFLAGS", INSTRUMENTATION.join(" ")).env("FERRY_RUNTIME", "/dev/null");
    let libraries = [library.trim(), "-lstdc++", "-lm", "-lc"];
    shell::show(cargo.arg("--").args(libraries.map(|word| format!("-Clink-arg={word}"))))?;
    Ok(shell::target().join(host.trim()).join("fuzz/ferry-fuzz"))
}

/// Whether the parser lasted. What it has learnt stays in its folder for the next run.
fn fuzz(fuzzer: &Path, parser: Parser, seconds: u64) -> Result<bool> {
    let folder = shell::target().join("fuzzing").join(parser.name());
    let (corpus, words, log) = (folder.join("corpus"), folder.join("words"), folder.join("log"));
    if !corpus.exists() {
        let samples = parser.samples()?;
        fs::create_dir_all(&corpus)?;
        for (index, sample) in samples.iter().enumerate() {
            fs::write(corpus.join(index.to_string()), sample)?;
        }
    }
    fs::write(&words, dictionary(parser)?)?;
    println!("Fuzzing {} for {seconds} s of CPU time; see {}.", parser.name(), log.display());
    // libFuzzer's own limit is on the clock, which also runs while a busy machine does other work.
    let mut command = Command::new("prlimit");
    command.args([format!("--cpu={seconds}:"), "--core=0".into()]).arg(fuzzer).arg(corpus);
    command.args(["-timeout=25", "-rss_limit_mb=4096", "-max_len=16384"]);
    command.arg(format!("-dict={}", words.display()));
    command.arg(format!("-artifact_prefix={}/", folder.display()));
    // Each try of `sections` writes a file, for which a disk is too slow.
    command.env("TMPDIR", "/dev/shm");
    command.env("FERRY_FUZZ_PARSER", parser.name()).stderr(fs::File::create(&log)?);
    let status = command.status().context("cannot run prlimit")?;
    let lasted = std::os::unix::process::ExitStatusExt::signal(&status) == Some(libc::SIGXCPU);
    let text = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    let is_news = |line: &&str| line.contains("panicked") || line.contains("Test unit written");
    let progress = text.lines().rfind(|line| line.starts_with('#'));
    progress.into_iter().chain(text.lines().filter(is_news)).for_each(|line| println!("  {line}"));
    Ok(lasted)
}

/// The short string literals of the parser's source, which are the words that it knows.
fn dictionary(parser: Parser) -> Result<String> {
    let sources: &[&str] = match parser {
        Parser::Directives => &["crates/ferry-directive/src"],
        Parser::Statements => {
            &["crates/ferry-frontend/src/syntax", "crates/ferry-frontend/src/variants"]
        }
        Parser::Flags => &["crates/ferry/src/driver"],
        Parser::Sections => &["crates/ferry-abi/src"],
        Parser::Ptx => &["crates/ferry-sim/src/ptx", "crates/ferry-sim/src/program"],
    };
    let is_word = |text: &&str| {
        (1..32).contains(&text.len())
            && text.chars().all(|c| c == ' ' || (c.is_ascii_graphic() && c != '\\'))
    };
    let mut words = BTreeSet::new();
    for text in texts(sources)? {
        let literals = text.lines().flat_map(|line| line.split('"').skip(1).step_by(2));
        words.extend(literals.filter(is_word).map(|word| format!("\"{word}\"\n")));
    }
    Ok(words.into_iter().collect())
}

impl Parser {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn samples(self) -> Result<Vec<Vec<u8>>> {
        let lines_after = |texts: Vec<String>, start: &str| -> BTreeSet<String> {
            let lines = texts.iter().flat_map(|text| text.lines());
            lines.filter_map(|line| Some(line.split_once(start)?.1.to_owned())).collect()
        };
        Ok(match self {
            Self::Directives => {
                let cases = texts(&["tests/cases", "crates/ferry-frontend/tests"])?;
                lines_after(cases, "#pragma omp ").into_iter().map(Into::into).collect()
            }
            Self::Statements => texts(&["tests/cases"])?.into_iter().map(Into::into).collect(),
            Self::Flags => {
                let commands = lines_after(texts(&["crates/ferry/tests/builds"])?, "ferry-cc ");
                commands.iter().map(|command| command.replace(' ', "\n").into()).collect()
            }
            Self::Sections => object_samples()?,
            Self::Ptx => ptx_samples()?,
        })
    }
}

/// Files cut down to Ferry's sections, so that most changes hit what Ferry reads.
fn object_samples() -> Result<Vec<Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name);
    for (name, section) in [("sum.o", ".ferry.units"), ("program", ".ferry.table")] {
        let mut copy = Command::new("llvm-objcopy-22");
        copy.args(["--strip-all", "--only-section", section]).arg(Path::new(OBJECTS).join(name));
        shell::read(copy.arg(path(name)))?;
    }
    for (flags, name) in [("rc", "usual.a"), ("rcT", "thin.a")] {
        shell::read(Command::new("ar").args([flags, name, "sum.o"]).current_dir(&folder))?;
    }
    ["sum.o", "program", "usual.a", "thin.a"]
        .map(|name| Ok(fs::read(path(name))?))
        .into_iter()
        .collect()
}

fn ptx_samples() -> Result<Vec<Vec<u8>>> {
    shell::show(&mut shell::cargo("build --locked --package ferry"))?;
    let mut samples = Vec::new();
    for file in files(&["tests/cases/kernels", "tests/cases/sharing", "bench"])? {
        let mut ferry = Command::new(shell::target().join("debug/ferry"));
        // Some of the files are no whole programs.
        if file.extension() == Some("c".as_ref())
            && let Ok(ptx) = shell::read(ferry.args(["ptx", "-w"]).arg(file))
        {
            samples.push(ptx.into());
        }
    }
    Ok(samples)
}

fn files(folders: &[&str]) -> Result<Vec<PathBuf>> {
    let list = shell::read(Command::new("find").args(folders).args(["-type", "f"]))?;
    Ok(list.lines().collect::<BTreeSet<_>>().into_iter().map(PathBuf::from).collect())
}

fn texts(folders: &[&str]) -> Result<Vec<String>> {
    let read = |file| Ok(String::from_utf8_lossy(&fs::read(file)?).into_owned());
    files(folders)?.into_iter().map(read).collect()
}
