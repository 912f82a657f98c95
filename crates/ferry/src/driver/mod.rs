//! `ferry-cc`, `ferry-cxx` and `ferry-fc`: compiles each source file, and links.

mod compile;
mod dialects;
pub mod flags;
pub mod foreign_link;
pub mod fortran;
pub mod image;
mod image_cache;
pub mod input;
mod link;
mod reports;

use crate::failure::{Failure, Result};
use crate::scratch::{self, Scratch};
use crate::{Language, assets, toolchain};
use ferry_diagnostic::Diagnostic;
use flags::{CommandLine, Goal, Item};
use input::Input;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Makes a warning of what GCC accepts, and Clang did until version 19.
const LENIENCY: &str = "-Wno-error=missing-template-arg-list-after-template-kw";

pub const HELP: &str = include_str!("help.txt");

/// What all steps of one command share.
struct Session {
    line: CommandLine,
    clang: PathBuf,
    headers: PathBuf,
    scratch: Scratch,
    colour: bool,
}

/// Does what a compiler's command line asks. `language` tells `cc` from `c++`.
pub fn run(language: Language, words: &[OsString]) -> Result<()> {
    let line = CommandLine::parse(language, words)?;
    line.warnings.iter().for_each(Diagnostic::emit);
    let name = if language == Language::C { "ferry-cc" } else { "ferry-cxx" };
    match line.goal {
        Goal::Help if line.fortran.is_fortran_driver => crate::commands::print(fortran::HELP),
        Goal::Version if line.fortran.is_fortran_driver => crate::commands::print(&format!(
            "ferry-fc (flang version {}) Ferry {}\n",
            ferry_clang::version(),
            env!("CARGO_PKG_VERSION")
        )),
        Goal::Help => crate::commands::print(&HELP.replace("ferry-cc", name)),
        // Meson reads the first number as that of the compiler whose flags we take.
        Goal::Version => crate::commands::print(&format!(
            "{name} (clang version {}) Ferry {}\n",
            ferry_clang::version(),
            env!("CARGO_PKG_VERSION")
        )),
        _ => Session::new(line)?.run(),
    }
}

impl Session {
    fn new(mut line: CommandLine) -> Result<Self> {
        let colour = ferry_diagnostic::takes_colour(&std::io::stderr());
        let (clang, headers) = (toolchain::clang()?, assets::headers()?);
        if !toolchain::has_linker_plug_in(&clang) {
            line.keep_lto_only_for_lld();
        }
        Ok(Self { line, clang, headers, scratch: Scratch::new()?, colour })
    }

    fn run(&self) -> Result<()> {
        let inputs: Vec<&Input> = self.line.inputs().collect();
        if self.line.goal == Goal::Query || (inputs.is_empty() && !self.line.has_libraries()) {
            return self.leave_to_clang();
        }
        self.line.check_files()?;
        if let Some(file) = &self.line.database_entry {
            let sources = inputs.iter().filter(|input| !input.is_for_linker());
            let entries = sources.map(|input| compile::database_entry(self, input));
            self.scratch.publish_text(&entries.collect::<String>(), file)?;
        }
        let mut objects = Vec::new();
        let mut failed = false;
        for (index, input) in inputs.iter().enumerate() {
            match self.translate(input, index) {
                Ok(object) => objects.push(object),
                // As in other compilers, the remaining files still get their errors.
                Err(failure) => {
                    failure.emit();
                    failed = true;
                }
            }
        }
        if failed {
            return Err(Failure::REPORTED);
        }
        if self.line.goal != Goal::Link
            || (!inputs.is_empty() && inputs.iter().all(|i| i.is_header()))
        {
            return Ok(());
        }
        image_cache::warn_of_bad_setting();
        let output = self.line.output.as_deref().unwrap_or(Path::new("a.out"));
        let staged = self.scratch.path("linked");
        let activity = format!("linking `{}`", output.display());
        self.scratch.isolate(&activity, || link::link(self, &objects, output, &staged))?;
        // The linker may have been asked only for its version.
        if !staged.exists() {
            return Ok(());
        }
        link::mend_dependency_file(self, output)?;
        scratch::publish(&staged, output)
    }

    /// Takes one input as far as the goal, and returns what stands for it in a link.
    fn translate(&self, input: &Input, index: usize) -> Result<Option<PathBuf>> {
        if input.is_for_linker() {
            if self.line.goal != Goal::Link {
                let file = input.path.display();
                Diagnostic::warning(format!("`{file}` is unused, since nothing is linked")).emit();
            }
            return Ok(Some(input.path.clone()));
        }
        let output = self.line.output_of(input);
        // The linker's messages name this file.
        let mut name = OsString::from(format!("{index}-"));
        name.push(input.path.with_extension("o").file_name().unwrap_or_default());
        let staged = self.scratch.path(name);
        let compile = if input.is_fortran() { fortran::compile } else { compile::compile };
        compile(self, input, output.as_deref(), &staged)?;
        if self.line.goal == Goal::Link && !input.is_header() {
            return Ok(Some(staged));
        }
        if let Some(output) = output.filter(|_| staged.exists()) {
            scratch::publish(&staged, &output)?;
        }
        Ok(None)
    }

    /// For questions such as `-dumpmachine`, and for the complaint that there is no input.
    fn leave_to_clang(&self) -> Result<()> {
        let mut arguments = self.clang_command();
        for item in &self.line.items {
            match item {
                Item::Flag(flag) | Item::Library(flag) => arguments.extend_from_slice(&flag.words),
                Item::Input(input) => arguments.push(input.path.clone().into()),
            }
        }
        let job = ferry_clang::Job { arguments, ..Default::default() };
        self.scratch.isolate("running Clang", || succeeded(job.run())).map(drop)
    }

    /// The words with which every command line for Clang starts.
    fn clang_command(&self) -> Vec<OsString> {
        let mode = if self.line.language == Language::C { "gcc" } else { "g++" };
        let colour = if self.colour { "-fcolor-diagnostics" } else { "-fno-color-diagnostics" };
        // Each step gets all of the user's flags, and uses only some.
        let words = [&format!("--driver-mode={mode}"), colour, "-Qunused-arguments", LENIENCY];
        [self.clang.clone().into()].into_iter().chain(words.map(OsString::from)).collect()
    }
}

fn succeeded(success: bool) -> Result<()> {
    if success { Ok(()) } else { Err(Failure::REPORTED) }
}
