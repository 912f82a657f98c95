//! Compiles one file.
//!
//! Most files have no directive, so Clang starts on the original, and the attempt is dropped if it
//! meets one. Then the file is preprocessed, rewritten, and compiled from the rewritten text.
//! Either way the module passes through `ferry-builder` before Clang optimises it.

use super::flags::Goal;
use super::input::Input;
use super::reports::{GeneratedErrors, Reports};
use super::{LENIENCY, Session, succeeded};
use crate::failure::{Failure, Result};
use crate::process::Ending;
use crate::{Language, process};
use ferry_clang::{Job, Report};
use ferry_diagnostic::Diagnostic;
use ferry_frontend::VariantTable;
use ferry_llvm::Module;
use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

/// What objects call the folder of Ferry's headers, whose own path differs from user to user.
const HEADERS_ALIAS: &str = "ferry/include";

/// Options that libclang must not get, since they write files or were spent on preprocessing.
const NOT_FOR_PARSING: &[&str] = &[
    "-M",
    "-include",
    "-imacros",
    "-D",
    "-U",
    "-W",
    "-c",
    "-S",
    "-v",
    "-Xpreprocessor",
    "-ftime-",
    "-fsyntax-only",
    "--analyze",
    "-emit-",
    "-serialize-",
    "-pedantic",
    "-g",
    "-H",
];

struct Compilation<'a> {
    session: &'a Session,
    input: &'a Input,
    output: Option<&'a Path>,
    staged: &'a Path,
    /// A copy of standard input, which may have to be read more than once.
    piped: Option<PathBuf>,
}

/// Writes to `staged` what the user knows as `output`.
pub fn compile(
    session: &Session,
    input: &Input,
    output: Option<&Path>,
    staged: &Path,
) -> Result<()> {
    let mut compilation = Compilation { session, input, output, staged, piped: None };
    let activity = format!("compiling `{}`", input.path.display());
    let isolate = |work: &dyn Fn() -> Result<()>| session.scratch.isolate(&activity, work);
    let language = input.language().filter(|_| session.line.goal != Goal::Preprocess);
    let Some(language) = language else {
        return isolate(&|| compilation.run(compilation.job(&[]))).map(drop);
    };
    let text = compilation.read_source()?;
    if !session.line.openmp || input.is_precompiled() {
        return isolate(&|| compilation.compile_original(None)).map(drop);
    }
    if !mentions_directive(&text) && !session.line.unified_memory {
        let give_up = || process::give_up();
        let attempt = || compilation.compile_original(Some(&give_up));
        let (outcome, messages) = process::holding_messages(|| isolate(&attempt))?;
        if !matches!(outcome, Ok(Ending::GaveUp)) {
            process::replay(&messages);
            return outcome.map(drop);
        }
    }
    isolate(&|| compilation.compile_with_directives(language, &text)).map(drop)
}

/// What `-MJ` writes for an input: a command with which Clang's tools can read the original.
pub fn database_entry(session: &Session, input: &Input) -> String {
    let output = session.line.output_of(input);
    let arguments = arguments(session, input, &[], output.as_deref());
    let entry = serde_json::json!({
        "directory": std::env::current_dir().unwrap_or_default().to_string_lossy(),
        "file": input.path.to_string_lossy(),
        "output": output.unwrap_or_default().to_string_lossy(),
        "arguments": arguments.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>(),
    });
    format!("{entry},\n")
}

/// Clang's command line for one input, with `flags` after the user's.
fn arguments(
    session: &Session,
    input: &Input,
    flags: &[&str],
    output: Option<&Path>,
) -> Vec<OsString> {
    let Session { line, headers, .. } = session;
    let mut arguments = session.clang_command();
    arguments.extend(["-isystem".into(), headers.into()]);
    arguments.extend(line.openmp_date().map(|date| format!("-D_OPENMP={date}").into()));
    arguments.extend(line.flags().flat_map(|flag| flag.words.iter().cloned()));
    arguments.push(format!("-fdebug-prefix-map={}={HEADERS_ALIAS}", headers.display()).into());
    if line.goal == Goal::Link {
        arguments.push("-c".into());
    }
    if let Some(output) = output {
        arguments.extend(["-o".into(), output.into()]);
    }
    arguments.extend(input.file_type.iter().flat_map(|name| ["-x".into(), name.into()]));
    arguments.extend(flags.iter().map(OsString::from));
    arguments.push(input.path.clone().into());
    arguments
}

/// What `-save-temps` keeps of an input.
pub fn save_temporary(
    session: &Session,
    input: &Input,
    extension: &str,
    contents: impl FnOnce() -> Vec<u8>,
) -> Result<()> {
    if !session.line.save_temporaries {
        return Ok(());
    }
    let name = Path::new(input.path.file_name().unwrap_or_default());
    let path = name.with_extension(format!("ferry.{extension}"));
    fs::write(&path, contents()).map_err(Failure::cannot("write", &path))
}

fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut result, mut position) = (Vec::with_capacity(text.len()), 0);
    for found in memchr::memmem::find_iter(text, old) {
        result.extend([&text[position..found], new].concat());
        position = found + old.len();
    }
    [&result, &text[position..]].concat()
}

/// The first line marker names the file. It stays first, and is repeated to restore the line.
fn requiring_unified_memory(preprocessed: &[u8]) -> Vec<u8> {
    let first = preprocessed.split_inclusive(|&byte| byte == b'\n').next();
    let marker = first.filter(|line| line.starts_with(b"# ")).unwrap_or(b"# 1\n");
    let rest = preprocessed.strip_prefix(marker).unwrap_or(preprocessed);
    [marker, b"#pragma omp requires unified_shared_memory\n", marker, rest].concat()
}

/// Device code has the host's layout of data, so that must be a GPU's.
fn is_supported_host(module: &Module) -> bool {
    module.data_layout().starts_with("e-m:e") && module.size_of(module.ptr()) == 8
}

/// A guess, which only saves time.
fn mentions_directive(text: &[u8]) -> bool {
    memchr::memmem::find(text, b"pragma omp").is_some()
}

impl Compilation<'_> {
    fn read_source(&mut self) -> Result<Vec<u8>> {
        let path = &self.input.path;
        if path != Path::new("-") {
            let is_file = path.is_file();
            // A pipe can be read only once, so it is left to Clang's preprocessor.
            return if is_file {
                fs::read(path).map_err(Failure::cannot("read", path))
            } else {
                Ok(b"#pragma omp".into())
            };
        }
        let mut text = Vec::new();
        std::io::stdin().read_to_end(&mut text).map_err(Failure::cannot("read", path))?;
        let copy = self.piped.insert(self.session.scratch.path("input"));
        fs::write(&copy, &text).map_err(Failure::cannot("write", copy))?;
        Ok(text)
    }

    fn compile_original(&self, on_directive: Option<&dyn Fn()>) -> Result<()> {
        let transform = |module: &Module| self.lower(module, None);
        self.run(Job { on_directive, transform: Some(&transform), ..self.job(&self.ir_flags()) })
    }

    fn compile_with_directives(&self, language: Language, text: &[u8]) -> Result<()> {
        let reports = Reports::default();
        let mut preprocessed =
            if self.input.is_preprocessed() { text.to_vec() } else { self.preprocess(&reports)? };
        if self.session.line.unified_memory {
            preprocessed = requiring_unified_memory(&preprocessed);
        }
        if !ferry_frontend::has_directives(&preprocessed) && self.can_read_again() {
            return self.compile_original(None);
        }
        let rewritten = ferry_frontend::rewrite(&preprocessed, &self.frontend_options(language))
            .map_err(|diagnostics| match ferry_frontend::parses_without_openmp(&preprocessed) {
                true => self.with_language_errors(diagnostics, &reports),
                false => Failure(diagnostics),
            })?;
        self.report_warnings(rewritten.warnings)?;
        self.save_temporary(if language == Language::C { "i" } else { "ii" }, || {
            rewritten.text.clone()
        })?;

        // Once there is a module, Clang's diagnostics come from the optimiser and back end.
        let translated = Cell::new(false);
        let transform = |module: &Module| {
            translated.set(true);
            self.lower(module, Some(&rewritten.variants));
        };
        let hold = |report: Report| {
            translated.get() || {
                reports.hold(report);
                false
            }
        };
        let file_type = if language == Language::C { "cpp-output" } else { "c++-cpp-output" };
        let generated = GeneratedErrors::default();
        let on_note = |note| generated.add_note(note);
        let compile = |warnings, show| {
            // The front end's requests to vectorise are hints, and not the user's. And a checksum
            // of this text would not be that of the file which the debugger shows.
            let own = ["-Wno-pass-failed", "-Xclang", "-gsrc-hash=none", warnings, "-x", file_type];
            // A `constexpr` function may have come to test the device.
            let flags = [&self.ir_flags(), &own[..], &["-Wno-invalid-constexpr"]].concat();
            let job = Job { counterparts: &rewritten.variants.counterparts, ..self.job(&flags) };
            let source = Some(rewritten.text.as_slice());
            let on_note = Some(&on_note as &dyn Fn(Report));
            self.run(Job { source, show, on_note, transform: Some(&transform), ..job })
        };
        let reword = |report| translated.get() || generated.add(report);
        let outcome = compile("-Wno-error", Some(&hold));
        if reports.any_held() {
            self.parse_original(&|report| reports.confirm(report));
        }
        match outcome {
            _ if reports.showed_errors() => Err(Failure::REPORTED),
            // The error is in a clause, or is a false warning that `-Werror=` has promoted.
            Err(_) if !translated.get() => compile("-w", Some(&reword))
                .map_err(|failure| generated.failure().unwrap_or(failure)),
            outcome => outcome,
        }
    }

    fn can_read_again(&self) -> bool {
        self.piped.is_some() || self.input.path.is_file()
    }

    fn preprocess(&self, reports: &Reports) -> Result<Vec<u8>> {
        let file = self.session.scratch.path("preprocessed");
        let output = self.output.unwrap_or(&file);
        let run = |show: Option<&dyn Fn(Report) -> bool>, flags: &[&str]| {
            let arguments = arguments(self.session, self.input, flags, Some(output));
            self.run(Job { arguments, staging: Some((output, &file)), show, ..Job::default() })
        };
        let hold = |report| {
            reports.hold(report);
            false
        };
        if self.can_read_again() {
            run(Some(&hold), &["-E", "-Wno-error"]).or_else(|_| run(None, &["-E"]))?;
        } else {
            run(None, &["-E"])?;
        }
        let text = fs::read(&file).map_err(Failure::cannot("read", &file))?;
        let headers = format!("\"{}/", self.session.headers.display());
        Ok(replace(&text, headers.as_bytes(), format!("\"{HEADERS_ALIAS}/").as_bytes()))
    }

    /// Prints those diagnostics of the original text that `show` picks.
    fn parse_original(&self, show: &dyn Fn(Report) -> bool) {
        if self.can_read_again() {
            // What is shown decides whether the file compiles, and not Clang's own verdict.
            let _ = self.run(Job { show: Some(show), ..self.job(&["-fsyntax-only"]) });
        }
    }

    /// An error in plain C may be why the front end failed, and Clang words those best.
    fn with_language_errors(&self, mut diagnostics: Vec<Diagnostic>, reports: &Reports) -> Failure {
        self.parse_original(&|report| reports.confirm_error(report));
        diagnostics.retain(|diagnostic| {
            let place = diagnostic.labels.first().map(|label| &label.location);
            !place.is_some_and(|place| reports.showed_error_at(&place.file, place.line))
        });
        Failure(diagnostics)
    }

    fn report_warnings(&self, warnings: Vec<Diagnostic>) -> Result<()> {
        let line = &self.session.line;
        if warnings.is_empty() || line.has("-w") {
            return Ok(());
        }
        warnings.iter().for_each(Diagnostic::emit);
        let choices = line.flags().map(|flag| &flag.words[0]);
        match choices.filter(|word| *word == "-Werror" || *word == "-Wno-error").last() {
            Some(word) if word == "-Werror" => {
                Err(Failure::new("`-Werror` makes these warnings errors"))
            }
            _ => Ok(()),
        }
    }

    /// Turns Clang's module into region IR, keeps that, and lowers it for the host.
    fn lower(&self, module: &Module, rewritten: Option<&VariantTable>) {
        let line = &self.session.line;
        let path = self.input.path.to_string_lossy();
        let source = line.prefixes.apply(&path);
        if source != path {
            module.set_source_name(&source);
        }
        let options = ferry_builder::host::Options {
            source,
            settings: line.settings(),
            offload: line.offload && is_supported_host(module),
            keep_debug_info: line.debug || line.needs_lines,
        };
        let lower = || {
            if rewritten.is_some() && !is_supported_host(module) {
                let error =
                    Diagnostic::error(format!("Ferry has no OpenMP for `{}`", module.triple()));
                return Err(error.note("a host must be 64-bit, little-endian and use ELF").into());
            }
            if let Some(variants) = rewritten {
                ferry_frontend::import(module, variants)?;
            }
            self.save_temporary("ll", || module.to_text().into_bytes())?;
            ferry_instrument::finish(module, &options, line.checks_host)
                .map_err(Failure::cannot("compile", &self.input.path))
        };
        lower().unwrap_or_else(|failure| process::fail(&failure));
    }

    fn save_temporary(&self, extension: &str, contents: impl FnOnce() -> Vec<u8>) -> Result<()> {
        save_temporary(self.session, self.input, extension, contents)
    }

    fn frontend_options(&self, language: Language) -> ferry_frontend::Options {
        let line = &self.session.line;
        // Some warnings are errors until a flag turns them off.
        let flags = line.flags().filter(|flag| {
            flag.words[0].as_encoded_bytes().starts_with(b"-Wno-")
                || !NOT_FOR_PARSING.iter().any(|start| flag.name.starts_with(start))
        });
        let words = flags.flat_map(|flag| &flag.words).map(|it| it.to_string_lossy().into_owned());
        ferry_frontend::Options {
            language,
            clang_arguments: [LENIENCY.to_owned()].into_iter().chain(words).collect(),
            openmp_version: line.openmp_version,
            offload: line.offload,
            is_checked: line.checks_host,
            prefixes: line.prefixes.clone(),
        }
    }

    /// What region IR needs, so that reports can name variables and lines without `-g`.
    fn ir_flags(&self) -> Vec<&'static str> {
        let mut flags = vec!["-fno-discard-value-names"];
        if !self.session.line.debug {
            // Version 5 has checksums of the source, which would defeat the cache of images.
            flags.extend(["-gdwarf-4", "-gline-tables-only"]);
            flags.extend(["-gno-split-dwarf", "-fdebug-compilation-dir=."]);
        }
        flags.push("-gcolumn-info");
        // Without a sanitiser this has one effect: lifetime markers at `-O0`, which gcov would count.
        if !self.session.line.needs_lines {
            flags.extend(["-Xclang", "-fsanitize-address-use-after-scope"]);
        }
        flags
    }

    fn job(&self, flags: &[&str]) -> Job<'_> {
        let staging = self.output.map(|output| (output, self.staged));
        let arguments = arguments(self.session, self.input, flags, self.output);
        Job { arguments, staging, ..Job::default() }
    }

    fn run(&self, job: Job) -> Result<()> {
        if let Some(copy) = &self.piped {
            let file = File::open(copy).map_err(Failure::cannot("read", copy))?;
            process::redirect(process::STANDARD_INPUT, file);
        }
        let instrument = &ferry_instrument::after_optimizer as &dyn Fn(&Module);
        succeeded(
            Job { after_optimizer: self.session.line.checks_host.then_some(instrument), ..job }
                .run(),
        )
    }
}
