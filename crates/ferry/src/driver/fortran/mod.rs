//! Compiles one Fortran file.
//!
//! Flang's own programs do the translating, so Ferry is built without Flang or MLIR:
//! `flang -fc1` writes HLFIR, `fir-opt` lowers that, and `tco` writes LLVM IR. In between,
//! `ferry-fortran` takes OpenMP out, and at the end builds it. Clang then compiles the module.

pub mod flags;
mod messages;
mod modules;
mod passes;

use super::flags::Goal;
use super::input::Input;
use super::{Session, compile};
use crate::failure::{Failure, Result};
use crate::{process, toolchain};
use ferry_diagnostic::Diagnostic;
use ferry_fortran::source::{self, Rewritten};
use ferry_fortran::{Flattened, Options};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const HELP: &str = include_str!("help.txt");

/// Flags that Clang's driver takes too, and that Flang reads under the same name.
const SHARED_FLAGS: &[&str] = &["-ffast-math", "-ffp-contract=", "-fwrapv", "-w", "-pedantic"];

struct Compilation<'a> {
    session: &'a Session,
    input: &'a Input,
    flang: PathBuf,
    /// Its own temporary files, and the module files until they are complete.
    folder: PathBuf,
}

/// Writes to `staged` what the user knows as `output`.
pub(super) fn compile(
    session: &Session,
    input: &Input,
    output: Option<&Path>,
    staged: &Path,
) -> Result<()> {
    let folder = staged.with_extension("fortran");
    fs::create_dir(&folder).map_err(Failure::cannot("create", &folder))?;
    let compilation = Compilation { session, input, flang: toolchain::flang()?, folder };
    if session.line.goal == Goal::Preprocess {
        let mut command = compilation.flang(None)?;
        command.args(["-E", "-o"]).arg(if output.is_some() { staged } else { Path::new("-") });
        return compilation.run(&mut command);
    }
    let activity = format!("compiling `{}`", input.path.display());
    session.scratch.isolate(&activity, || compilation.compile(output, staged)).map(drop)
}

impl Compilation<'_> {
    fn compile(&self, output: Option<&Path>, staged: &Path) -> Result<()> {
        let session = self.session;
        let (flattened, options) = self.translate()?;
        if session.line.goal != Goal::CheckSyntax {
            let module =
                Input { path: self.lower(&flattened, &options)?, file_type: Some("ir".into()) };
            compile::compile(session, &module, output, staged)?;
        }
        modules::publish(
            &self.folder,
            flattened.declared_variables(),
            session.line.fortran.module_folder.as_deref(),
        )
    }

    /// From the source to FIR without OpenMP.
    fn translate(&self) -> Result<(Flattened, Options)> {
        let line = &self.session.line;
        let mut options = Options {
            optimizes: line.optimization > 0,
            keeps_variables: line.debug && line.optimization == 0,
            unified_memory: line.unified_memory,
            module_folders: self.search_path(),
            ..Options::default()
        };
        let mut rewritten = None;
        if let Some(Rewritten { text, facts }) = self.rewrite()? {
            options.facts = facts;
            if let Some(text) = text {
                compile::save_temporary(self.session, self.input, "f90", || text.clone())?;
                rewritten = Some(self.write("rewritten.F90", &text)?);
            }
        }
        let hlfir = self.folder.join("hlfir.mlir");
        let mut flang = self.flang(rewritten.as_deref())?;
        for flag in [
            "--mlir-print-op-generic",
            "--mlir-print-debuginfo",
            "--enable-delayed-privatization-staging",
        ] {
            flang.args(["-mmlir", flag]);
        }
        let outcome = self.run(flang.args(["-emit-hlfir", "-o"]).arg(&hlfir));
        // With static variables, a main program's internal procedures need no link to it.
        if outcome.as_ref().is_err_and(messages::is_call_of_internal_procedure) {
            self.run(flang.arg("-fsave-main-program"))?;
        } else {
            outcome?;
        }

        let lowering = passes::Lowering {
            optimizes: line.optimization > 0,
            stack_arrays: line.fortran.stack_arrays,
            wraps: line.has("-fwrapv"),
            underscores: !line.fortran.no_underscores,
        };
        let fir = self.optimize(&hlfir, &lowering.pipeline(), "fir.mlir")?;
        let fir = self.with_given_paths(&self.read(&fir)?);
        self.save_temporary("mlir", || fir.clone())?;
        let flattened = ferry_fortran::flatten(&fir, &options).map_err(|error| *error)?;
        Ok((flattened, options))
    }

    /// From there to a file of bitcode with the host's lowering.
    fn lower(&self, flattened: &Flattened, options: &Options) -> Result<PathBuf> {
        let line = &self.session.line;
        let plain = self.write("plain.mlir", flattened.text.as_bytes())?;
        let describing = passes::describing(line.debug, line.optimization > 0);
        let (described, llvm_ir) =
            (self.optimize(&plain, &describing, "described.mlir")?, self.folder.join("plain.ll"));
        self.write("described.mlir", with_whole_paths(&self.read(&described)?).as_bytes())?;
        let mut tco = Command::new(self.flang.with_file_name("tco"));
        tco.args(["--code-gen-llvm", &format!("--enable-aa={}", line.optimization > 0)]);
        self.run(tco.arg(described).arg("-o").arg(&llvm_ir))?;

        let (text, bitcode) = (self.read(&llvm_ir)?, self.folder.join("host.bc"));
        let finish = |module: &ferry_llvm::Module| {
            let source = line.prefixes.apply(&self.input.path.to_string_lossy());
            module.set_source_name(&source);
            self.save_temporary("ll", || module.to_text())?;
            let (settings, keep_debug_info) = (line.settings(), line.debug || line.needs_lines);
            let options =
                ferry_builder::Options { source, settings, offload: line.offload, keep_debug_info };
            ferry_instrument::finish(module, &options, line.checks_host)
                .map_err(Failure::cannot("compile", &self.input.path))?;
            fs::write(&bitcode, module.to_bitcode()).map_err(Failure::cannot("write", &bitcode))
        };
        flattened.build(&text, options, finish).map_err(|error| *error)??;
        Ok(bitcode)
    }

    fn rewrite(&self) -> Result<Option<Rewritten>> {
        let line = &self.session.line;
        if !line.openmp || !self.input.path.is_file() {
            return Ok(None);
        }
        let preprocessed = self.folder.join("preprocessed");
        let mut flang = self.flang(None)?;
        flang.args(["-E", "-fpreprocess-include-lines", "-o"]).arg(&preprocessed);
        // Flang reports its errors when it reads the file again.
        let is_read = process::run(flang.stderr(std::process::Stdio::null()))?.success();
        let text = fs::read(&preprocessed).ok().filter(|_| is_read);
        Ok(text.map(|text| source::rewrite(&text, self.is_fixed_form(), line.fortran.stdpar)))
    }

    /// Flang's front end with the user's flags, on the input or else on a rewritten text of it.
    fn flang(&self, rewritten: Option<&Path>) -> Result<Command> {
        let Session { line, colour, .. } = self.session;
        let mut command = Command::new(&self.flang);
        command.arg("-fc1").args(colour.then_some("-fcolor-diagnostics"));
        command.arg(format!("-O{}", line.optimization)).arg("-ffp-contract=fast");
        let words = |names: &[&str]| -> Vec<OsString> {
            let flags = line.flags().filter(|flag| names.contains(&flag.name.as_str()));
            flags.flat_map(|flag| flag.words.clone()).collect()
        };
        command.args(words(SHARED_FLAGS)).args(line.has("-Ofast").then_some("-ffast-math"));
        command.args(&line.fortran.language);
        if let Some(date) = line.openmp_date() {
            // Flang has most clauses only from version 5.2 on, whatever `_OPENMP` is to say.
            command
                .args(["-fopenmp", &format!("-fopenmp-version={}", line.openmp_version.max(52))]);
            // Its warnings are about what that version deprecates.
            command.args(["-fopenmp-targets=nvptx64-nvidia-cuda", "-Wno-open-mp-usage"]);
            command.args(["-U_OPENMP".into(), format!("-D_OPENMP={date}")]);
        }
        let folders = self.search_path();
        let (own, mpi) =
            (modules::omp_lib(line.openmp_date())?, modules::mpi(&self.flang, &folders)?);
        for folder in [&own].into_iter().chain(&mpi).chain(&folders) {
            command.arg("-I").arg(folder);
        }
        command.arg("-module-dir").arg(&self.folder);
        command.arg(if self.is_fixed_form() { "-ffixed-form" } else { "-ffree-form" });
        let is_upper_case = self
            .input
            .path
            .extension()
            .is_some_and(|it| it.as_encoded_bytes().starts_with(b"F") || it == "fpp");
        match rewritten {
            Some(path) => command.args(["-ffixed-line-length=none", "-x", "f95"]).arg(path),
            None => {
                command.args(
                    (is_upper_case || self.input.file_type.as_deref() == Some("f95-cpp-input"))
                        .then_some("-cpp"),
                );
                command.args(&line.fortran.reading).args(words(&["-D", "-U", "-P", "-dM"]));
                command.args(["-x", "f95"]).arg(&self.input.path)
            }
        };
        Ok(command)
    }

    /// Where module files and included files are looked for.
    fn search_path(&self) -> Vec<PathBuf> {
        let line = &self.session.line;
        let mut folders: Vec<PathBuf> = vec![".".into()];
        folders.extend(self.input.path.parent().filter(|it| it.is_dir()).map(Path::to_owned));
        let given = line.flags().filter(|flag| flag.name == "-I" || flag.name == "-isystem");
        folders.extend(
            given.map(|flag| PathBuf::from(&flag.value)).chain(line.fortran.module_folder.clone()),
        );
        folders
    }

    fn is_fixed_form(&self) -> bool {
        self.session
            .line
            .fortran
            .is_fixed_form
            .or(flags::form_of(&self.input.path))
            .unwrap_or(false)
    }

    fn optimize(&self, input: &Path, pipeline: &str, name: &str) -> Result<PathBuf> {
        let (mut command, output) =
            (Command::new(self.flang.with_file_name("fir-opt")), self.folder.join(name));
        command.args([
            pipeline,
            "--mlir-disable-threading",
            "--verify-each=false",
            "--mlir-print-op-generic",
        ]);
        command.args(["--mlir-print-debuginfo", "--mlir-print-unique-ssa-ids"]);
        self.run(command.arg(input).arg("-o").arg(&output)).map(|()| output)
    }

    fn run(&self, command: &mut Command) -> Result<()> {
        let log = self.folder.join("messages");
        let status = process::run(
            command.stderr(File::create(&log).map_err(Failure::cannot("write", &log))?),
        )?;
        process::fail_if_interrupted()?;
        let text = fs::read(&log).map_err(Failure::cannot("read", &log))?;
        let line = &self.session.line;
        let warns = messages::report(&text, status, &self.input.path)?;
        let mut choices = line
            .flags()
            .map(|flag| &flag.words[0])
            .filter(|it| *it == "-Werror" || *it == "-Wno-error");
        match choices.by_ref().last() {
            Some(word) if warns && word == "-Werror" => {
                Err(Diagnostic::error("`-Werror` makes these warnings errors").into())
            }
            _ => Ok(()),
        }
    }

    /// Flang makes every path absolute. Reports should name a file as the command line does.
    fn with_given_paths(&self, mlir: &str) -> String {
        let quoted = |path: &Path| {
            format!("loc(\"{}", ferry_fortran::escape(path.as_os_str().as_encoded_bytes()))
        };
        match std::env::current_dir() {
            Ok(folder) if self.input.path.is_relative() => {
                mlir.replace(&quoted(&folder.join("")), "loc(\"")
            }
            _ => mlir.to_owned(),
        }
    }

    fn read(&self, path: &Path) -> Result<String> {
        fs::read_to_string(path).map_err(Failure::cannot("read", path))
    }

    fn write(&self, name: &str, contents: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, contents).map_err(Failure::cannot("write", &path)).map(|()| path.clone())
    }

    fn save_temporary(&self, extension: &str, contents: impl FnOnce() -> String) -> Result<()> {
        compile::save_temporary(self.session, self.input, extension, || contents().into_bytes())
    }
}

/// Debug information has a file's folder apart from its name, and reports show only the name.
fn with_whole_paths(mlir: &str) -> String {
    let mut parts = mlir.split("#llvm.di_file<\"");
    let mut text = parts.next().unwrap_or_default().to_owned();
    let here = std::env::current_dir().unwrap_or_default();
    let here = ferry_fortran::escape(here.as_os_str().as_encoded_bytes());
    for part in parts {
        let (name, rest) = part.split_once("\" in \"").unwrap_or_default();
        let (folder, rest) = rest.split_once("\">").unwrap_or_default();
        let path = Path::new(folder).join(name);
        let path = path.strip_prefix(&here).or(path.strip_prefix(".")).unwrap_or(&path).display();
        text += &format!("#llvm.di_file<\"{path}\" in \"{here}\">{rest}");
    }
    text
}
