//! The `PROGRAM-or-FILE... [-- ARGS]` that several commands take.

use crate::driver::flags::CommandLine;
use crate::driver::input::Input;
use crate::elf::{self, Kind};
use crate::failure::{Failure, Result};
use crate::scratch::Scratch;
use crate::{Language, driver, process, toolchain};
use ferry_abi::image::{PTX_SECTION, SIDE_TABLE_SECTION};
use ferry_abi::side_table::SideTable;
use ferry_diagnostic::Diagnostic;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

#[derive(clap::Args, Debug)]
pub struct ProgramArguments {
    /// A linked program, or source files and compiler flags; then `--` and the program's arguments
    #[arg(required = true, allow_hyphen_values = true, trailing_var_arg = true)]
    #[arg(value_name = "PROGRAM-or-FILE", value_hint = clap::ValueHint::FilePath)]
    words: Vec<OsString>,
}

/// A linked program. One that was built from files lasts as long as this value.
pub struct Program {
    pub path: PathBuf,
    /// What to call it in messages.
    name: String,
    arguments: Vec<OsString>,
    /// For the caller's temporary files too.
    pub scratch: Scratch,
}

impl ProgramArguments {
    /// Takes the program as it is, or builds it with `flags`, which the user's flags override.
    pub fn prepare(&self, flags: &[&str]) -> Result<Program> {
        let mut parts = self.words.splitn(2, |word| word == "--");
        let words = parts.next().unwrap_or_default();
        let arguments = parts.next().unwrap_or_default().to_vec();
        let scratch = Scratch::new()?;
        if let [first, rest @ ..] = words
            && let Some(path) = find_program(Path::new(first))
        {
            let name = first.to_string_lossy().into_owned();
            if !rest.is_empty() {
                let error = Diagnostic::error(format!("`{name}` is already linked"));
                return Err(error.help("put its arguments after `--`").into());
            }
            ferry_diagnostic::look_for_sources_near(&path);
            return Ok(Program { path, name, arguments, scratch });
        }
        let line = CommandLine::parse(Language::C, words)?;
        let first =
            line.inputs().next().ok_or_else(|| Failure::new("no program or file was given"))?;
        if line.inputs().all(Input::is_header) {
            return Err(Failure::new(format!("`{}` is only a header", first.path.display())));
        }
        let path = scratch.path(first.path.file_stem().unwrap_or("program".as_ref()));
        let mut all: Vec<OsString> = flags.iter().map(OsString::from).collect();
        all.extend_from_slice(words);
        // The C++ driver would compile C files as C++ too, so the C driver gets C++'s library.
        if line.inputs().any(|input| input.language() != Some(Language::C) && !input.is_fortran()) {
            all.push("-lstdc++".into());
        }
        all.extend(["-o".into(), path.clone().into()]);
        driver::run(Language::C, &all)?;
        Ok(Program { path, name: first.path.display().to_string(), arguments, scratch })
    }

    /// Objects need no host link for this, so they may be for another kind of host.
    pub fn ptx(&self) -> Result<String> {
        let files: Vec<&Path> = self.words.iter().map(Path::new).collect();
        if !files.iter().all(|file| elf::kind(file) == Kind::Object) {
            return self.prepare(&["-O2"])?.ptx();
        }
        let frames = files.into_iter().map(elf::frames).collect::<Result<Vec<_>>>()?.concat();
        let image = driver::image::build(&CommandLine::parse(Language::C, &[])?, &frames)?;
        Ok(image.ok_or_else(|| Failure::new("these objects have no device code"))?.ptx)
    }
}

/// A bare name may also be that of a command, such as an interpreter that loads offloading code.
fn find_program(name: &Path) -> Option<PathBuf> {
    let is_command = name.components().count() == 1 && !name.exists();
    let folders = toolchain::search_path().filter(|_| is_command);
    [".".into()]
        .into_iter()
        .chain(folders)
        .map(|folder| folder.join(name))
        .find(|it| is_program(it))
}

/// A script that starts a program counts as one.
fn is_program(path: &Path) -> bool {
    elf::kind(path) == Kind::Linked
        || (path.is_file() && std::fs::read(path).is_ok_and(|text| text.starts_with(b"#!")))
}

impl Program {
    /// A command that runs it with its arguments, for [`run`].
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments);
        command
    }

    pub fn ptx(&self) -> Result<String> {
        let text = self.image_section(PTX_SECTION)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    pub fn side_table(&self) -> Result<SideTable> {
        SideTable::from_json(&self.image_section(SIDE_TABLE_SECTION)?)
            .map_err(Failure::cannot("read", Path::new(&self.name)))
    }

    fn image_section(&self, name: &str) -> Result<Vec<u8>> {
        let mut contents = elf::section(&self.path, name)?;
        contents.retain(|&byte| byte != 0);
        if contents.is_empty() {
            let error = Diagnostic::error(format!("`{}` has no device code", self.name));
            return Err(error.note("it has no `target` region, or Ferry did not link it").into());
        }
        Ok(contents)
    }
}

/// Runs a user's program, and gives the status that a shell would report for it.
pub fn run(command: &mut Command) -> Result<ExitCode> {
    let status = process::run(command)?;
    if let Some(signal) = status.signal() {
        Diagnostic::error(format!("the program was ended by {status}")).emit();
        return Ok(ExitCode::from(128 + signal as u8));
    }
    Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
}
