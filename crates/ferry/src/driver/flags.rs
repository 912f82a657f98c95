//! What a GCC-style command line asks for.
//!
//! [`dialects`] splits it into Clang's options and inputs. [`RULES`] gives meaning to the options
//! that concern Ferry, and all others go to Clang as they are.

use super::input::Input;
use super::{dialects, fortran};
use crate::Language;
use crate::failure::{Failure, Result};
use ferry_abi::unit::{Globalize, Lanes, Settings, Shape};
use ferry_clang::Argument;
use ferry_diagnostic::Diagnostic;
use ferry_frontend::PrefixMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct CommandLine {
    pub language: Language,
    pub goal: Goal,
    pub output: Option<PathBuf>,
    /// In the order given, which matters to the linker.
    pub items: Vec<Item>,
    pub openmp: bool,
    pub openmp_version: u32,
    pub offload: bool,
    /// Each file is compiled as if it had `requires unified_shared_memory`.
    pub unified_memory: bool,
    pub optimization: u8,
    pub debug: bool,
    /// A pass on the host's code names source lines, even without `-g`.
    pub needs_lines: bool,
    /// `-fferry-check`.
    pub checks_host: bool,
    pub prefixes: PrefixMap,
    /// The file for this command's entry of a compilation database.
    pub database_entry: Option<PathBuf>,
    pub globalize: Option<Globalize>,
    lanes: Lanes,
    pub force_generic: Option<bool>,
    pub shape: Shape,
    pub architectures: Vec<u32>,
    pub cuda_path: Option<PathBuf>,
    pub dump_ir: Option<PathBuf>,
    pub tune: Option<PathBuf>,
    pub save_temporaries: bool,
    pub fortran: fortran::flags::Flags,
    pub warnings: Vec<Diagnostic>,
    /// The value of the latest `-x`.
    input_type: Option<String>,
}

/// Where the command stops. Of several, the earliest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    Help,
    Version,
    /// Clang answers, and builds nothing.
    Query,
    Preprocess,
    CheckSyntax,
    Assembly,
    Object,
    Link,
}

#[derive(Debug)]
pub enum Item {
    Flag(Argument),
    /// `-l`, or a word for the linker that may name a file.
    Library(Argument),
    Input(Input),
}

#[derive(Clone, Copy)]
enum Rule {
    /// It is passed on, and also decides the goal.
    Stop(Goal),
    /// It is passed on, and also sets whether there is debug information.
    Debug(bool),
    NeedsLines,
    PrefixMap,
    DatabaseEntry,
    Optimize,
    Library,
    Output,
    FileType,
    OpenMp(bool),
    OpenMpVersion,
    /// Its value may name GPU architectures, or turn offloading off.
    Targets,
    UnifiedMemory,
    Globalize,
    Lanes,
    CudaMode(bool),
    Mode,
    Shape,
    DumpIr,
    Tune,
    CheckHost(bool),
    CudaPath,
    SaveTemporaries,
    /// It configures a part of another compiler that Ferry doesn't have.
    Ignore,
    Unsupported,
}

/// The first rule applies that matches an option's first word or Clang's usual name for it.
/// A `*` matches any rest.
const RULES: &[(&[&str], Rule)] = &[
    (&["-help"], Rule::Stop(Goal::Help)),
    (&["--version"], Rule::Stop(Goal::Version)),
    (&["-###", "-print-*", "--print-*", "-dumpmachine", "-dumpversion"], Rule::Stop(Goal::Query)),
    (&["-E", "-M", "-MM"], Rule::Stop(Goal::Preprocess)),
    (&["-fsyntax-only", "--analyze"], Rule::Stop(Goal::CheckSyntax)),
    (&["-S"], Rule::Stop(Goal::Assembly)),
    (&["-c", "--precompile"], Rule::Stop(Goal::Object)),
    (&["-o"], Rule::Output),
    (&["-x"], Rule::FileType),
    (&["-O", "-O0", "-O4", "-Ofast"], Rule::Optimize),
    (&["-g0", "-ggdb0"], Rule::Debug(false)),
    (&["-g", "-g2", "-g3", "-ggdb*", "-gdwarf", "-gdwarf-*"], Rule::Debug(true)),
    (&["-gline-tables-only", "-gline-directives-only", "-glldb", "-gfull"], Rule::Debug(true)),
    (&["--coverage", "-coverage", "-ftest-coverage", "-fprofile-arcs"], Rule::NeedsLines),
    (&["-Rpass*", "-fsave-optimization-record*", "-foptimization-record-*"], Rule::NeedsLines),
    (&["-fprofile-sample-use*", "-fstack-usage"], Rule::NeedsLines),
    (&["-ffile-prefix-map=*", "-fdebug-prefix-map=*"], Rule::PrefixMap),
    (&["-MJ"], Rule::DatabaseEntry),
    // libomp serves programs and objects that were built for any of these.
    (&["-lomp", "-lgomp", "-liomp5", "-lomptarget*"], Rule::Ignore),
    // Meson takes `ferry-fc` for the classic Flang, whose run-time libraries these are.
    (&["-lflang", "-lpgmath"], Rule::Ignore),
    (&["-l", "-Wl,", "-Xlinker"], Rule::Library),
    (&["-fno-openmp"], Rule::OpenMp(false)),
    (&["-fopenmp", "-fopenmp=*"], Rule::OpenMp(true)),
    (&["-fopenmp-version=*"], Rule::OpenMpVersion),
    (&["-fopenmp-targets=*", "--offload-targets=*", "--offload-arch=*"], Rule::Targets),
    (&["-foffload=*", "-foffload-options=*", "-Xopenmp-target*", "-gpu=*"], Rule::Targets),
    (&["-ta=*", "-qtgtarch=*"], Rule::Targets),
    (&["-fopenmp-force-usm"], Rule::UnifiedMemory),
    (&["-fferry-globalize=*"], Rule::Globalize),
    (&["-fferry-lanes=*"], Rule::Lanes),
    (&["-fferry-mode=*"], Rule::Mode),
    (&["-fferry-shape=*"], Rule::Shape),
    (&["-fferry-check"], Rule::CheckHost(true)),
    (&["-fno-ferry-check"], Rule::CheckHost(false)),
    (&["-fferry-dump-ir=*"], Rule::DumpIr),
    (&["-fferry-tune=*"], Rule::Tune),
    (&["-fopenmp-cuda-mode"], Rule::CudaMode(true)),
    (&["-fno-openmp-cuda-mode"], Rule::CudaMode(false)),
    (&["--cuda-path=*"], Rule::CudaPath),
    (&["-save-temps=", "-save-temps"], Rule::SaveTemporaries),
    (&["-fopenacc", "-fsycl"], Rule::Unsupported),
    (
        &["-fopenmp-*", "-fno-openmp-*", "-fnoopenmp-*", "-foffload-*", "-fno-offload-*"],
        Rule::Ignore,
    ),
    (&["--offload-*", "--no-offload-*", "-Xoffload-*", "-Xarch_device", "-Xcuda-*"], Rule::Ignore),
    (&["--libomptarget-*", "-fgpu-*", "-fno-integrated-cc1"], Rule::Ignore),
];

/// The value of `_OPENMP` for each version.
const OPENMP_DATES: &[(u32, u32)] = &[
    (31, 201107),
    (40, 201307),
    (45, 201511),
    (50, 201811),
    (51, 202011),
    (52, 202111),
    (60, 202411),
];

impl CommandLine {
    pub fn parse(language: Language, words: &[OsString]) -> Result<Self> {
        let mut warnings = Vec::new();
        let warn = &mut |message| warnings.push(Diagnostic::warning(message));
        let (fortran, words) = fortran::flags::Flags::extract(words, warn)?;
        let mut line = Self {
            language,
            goal: Goal::Link,
            output: None,
            items: Vec::new(),
            openmp: true,
            // Meson refuses a later date in `_OPENMP`, and CMake knows no version for one.
            openmp_version: 50,
            offload: true,
            unified_memory: false,
            optimization: 0,
            debug: false,
            needs_lines: false,
            checks_host: false,
            prefixes: PrefixMap::default(),
            database_entry: None,
            globalize: None,
            lanes: Lanes::Auto,
            force_generic: None,
            shape: Shape::Free,
            architectures: Vec::new(),
            cuda_path: None,
            dump_ir: None,
            tune: None,
            save_temporaries: false,
            fortran,
            warnings,
            input_type: None,
        };
        for argument in dialects::parse(&words).map_err(Failure::new)? {
            line.apply(argument)?;
        }
        line.architectures.sort_unstable();
        line.architectures.dedup();
        Ok(line)
    }

    fn apply(&mut self, argument: Argument) -> Result<()> {
        if argument.name == Argument::INPUT {
            let input = Input::new(argument.value.into(), self.input_type.clone(), self.language);
            self.items.push(Item::Input(input));
            return Ok(());
        }
        let word = argument.words[0].to_string_lossy().into_owned();
        let setting = word.split_once('=').map_or("", |(_, setting)| setting);
        let refuse = |choices| Failure::new(format!("`{word}` is not valid: choose {choices}"));
        let rule = rule_for(&word, &argument.name);
        match rule {
            None | Some(Rule::Ignore | Rule::Library) => {}
            Some(Rule::Stop(goal)) => self.goal = self.goal.min(goal),
            Some(Rule::Debug(debug)) => self.debug = debug,
            Some(Rule::CheckHost(on)) => self.checks_host = on,
            Some(Rule::NeedsLines) => self.needs_lines = true,
            Some(Rule::PrefixMap) => {
                let pair = setting.split_once('=').map(|(old, new)| (old.into(), new.into()));
                self.prefixes.0.extend(pair);
            }
            Some(Rule::DatabaseEntry) => self.database_entry = Some(argument.value.clone().into()),
            Some(Rule::Optimize) => self.optimization = optimization_level(&argument),
            Some(Rule::Output) => self.output = Some(argument.value.clone().into()),
            Some(Rule::FileType) => {
                let name = argument.value.to_string_lossy().into_owned();
                self.input_type = Some(name).filter(|name| name != "none");
            }
            Some(Rule::OpenMp(on)) => self.openmp = on,
            Some(Rule::OpenMpVersion) => {
                let known = OPENMP_DATES.iter().find(|(version, _)| version.to_string() == setting);
                self.openmp_version = known.ok_or_else(|| refuse("45, 50, 51, 52 or 60"))?.0;
            }
            Some(Rule::Targets) => self.add_targets(&argument),
            Some(Rule::UnifiedMemory) => self.unified_memory = true,
            Some(Rule::Globalize) => {
                self.globalize = Some(match setting {
                    "auto" => Globalize::Auto,
                    "static" => Globalize::Static,
                    "dynamic" => Globalize::Dynamic,
                    _ => return Err(refuse("auto, static or dynamic")),
                });
            }
            Some(Rule::Lanes) => {
                self.lanes = match setting {
                    "auto" => Lanes::Auto,
                    "always" => Lanes::Always,
                    "never" => Lanes::Never,
                    _ => return Err(refuse("auto, always or never")),
                };
            }
            Some(Rule::CudaMode(true)) => self.globalize = Some(Globalize::Never),
            Some(Rule::CudaMode(false)) => self.globalize = Some(Globalize::Auto),
            Some(Rule::Mode) => {
                self.force_generic = Some(match setting {
                    "auto" => false,
                    "generic" => true,
                    _ => return Err(refuse("auto or generic")),
                });
            }
            Some(Rule::Shape) => {
                self.shape = match setting {
                    "auto" => Shape::Free,
                    "exact" => Shape::Exact,
                    _ => return Err(refuse("auto or exact")),
                };
            }
            Some(Rule::DumpIr) if setting.is_empty() => return Err(refuse("a folder")),
            Some(Rule::DumpIr) => {
                let folder = &argument.words[0].as_bytes()["-fferry-dump-ir=".len()..];
                self.dump_ir = Some(OsStr::from_bytes(folder).into());
            }
            Some(Rule::Tune) if setting.is_empty() => return Err(refuse("a file")),
            Some(Rule::Tune) => {
                let file = &argument.words[0].as_bytes()["-fferry-tune=".len()..];
                self.tune = Some(OsStr::from_bytes(file).into());
            }
            Some(Rule::CudaPath) => self.cuda_path = Some(argument.value.clone().into()),
            Some(Rule::SaveTemporaries) => self.save_temporaries = true,
            Some(Rule::Unsupported) => {
                return Err(Failure::new(format!("Ferry does not support `{word}`")));
            }
        }
        match rule {
            None
            | Some(
                Rule::Stop(_)
                | Rule::Debug(_)
                | Rule::Optimize
                | Rule::NeedsLines
                | Rule::PrefixMap,
            ) => {
                self.items.push(Item::Flag(argument));
            }
            Some(Rule::Library) => self.items.push(Item::Library(argument)),
            Some(_) => {}
        }
        Ok(())
    }

    /// Every compiler has its own syntax for these, but the same few words matter in all.
    fn add_targets(&mut self, argument: &Argument) {
        let text = argument.words.join(" ".as_ref()).to_string_lossy().into_owned();
        if text.starts_with("-foffload=") && !text.starts_with("-foffload=-") {
            self.offload = text != "-foffload=disable";
        }
        let names: Vec<&str> = text.split([' ', '=', ',', ':']).collect();
        for name in &names {
            let number = name.strip_prefix("sm_").or(name.strip_prefix("cc"));
            self.architectures
                .extend(number.and_then(|n| n.trim_end_matches('a').parse::<u32>().ok()));
        }
        let is_foreign =
            |name: &&str| ["amdgcn", "gfx", "spir"].iter().any(|p| name.starts_with(p));
        if names.iter().any(is_foreign) {
            let message =
                format!("`{text}` is ignored: Ferry runs on NVIDIA's GPUs and on the CPU");
            self.warnings.push(Diagnostic::warning(message));
        }
        if let Some(name) = names.iter().find(|name| ["managed", "unified"].contains(name)) {
            let warning = Diagnostic::warning(format!("`{name}` in `{text}` is ignored"));
            let help = "if the program doesn't map its data, add `-fopenmp-force-usm`";
            self.warnings.push(warning.help(help));
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.items.iter().filter_map(|item| if let Item::Input(i) = item { Some(i) } else { None })
    }

    /// The options that go to Clang in every step.
    pub fn flags(&self) -> impl Iterator<Item = &Argument> {
        self.items.iter().filter_map(|item| if let Item::Flag(f) = item { Some(f) } else { None })
    }

    /// Whether an option is present, by Clang's usual name for it.
    pub fn has(&self, name: &str) -> bool {
        self.flags().any(|flag| flag.name == name)
    }

    /// For a toolchain whose other linkers can't read bitcode. Machine code links with any.
    pub fn keep_lto_only_for_lld(&mut self) {
        let starts =
            |flag: &Argument, text: &str| flag.words[0].to_string_lossy().starts_with(text);
        if !self.flags().any(|flag| starts(flag, "-fuse-ld=lld")) {
            self.items.retain(|item| !matches!(item, Item::Flag(flag) if starts(flag, "-flto")));
        }
    }

    pub fn has_libraries(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Library(_)))
    }

    pub fn openmp_date(&self) -> Option<u32> {
        let known = OPENMP_DATES.iter().find(|(version, _)| *version == self.openmp_version);
        known.filter(|_| self.openmp).map(|&(_, date)| date)
    }

    pub fn settings(&self) -> Settings {
        Settings {
            optimization: self.optimization,
            debug: self.debug,
            globalize: self.globalize.unwrap_or_default(),
            lanes: self.lanes,
            shape: self.shape,
            force_generic: self.force_generic.unwrap_or_default(),
            architectures: self.architectures.clone(),
        }
    }

    /// The name of what is compiled from `input`, after which Clang also names dependency files and
    /// the like. `None` is standard output.
    pub fn output_of(&self, input: &Input) -> Option<PathBuf> {
        let extension = match (self.goal, self.has("-emit-llvm")) {
            (Goal::Preprocess | Goal::CheckSyntax, _) => return self.output.clone(),
            _ if self.has("--precompile") => "pcm",
            (Goal::Assembly, true) => "ll",
            (Goal::Assembly, false) => "s",
            (_, true) => "bc",
            (_, false) => "o",
        };
        let is_final = self.goal != Goal::Link || input.is_header();
        let named = self.output.clone().filter(|_| is_final || self.has("-MD") || self.has("-MMD"));
        Some(named.unwrap_or_else(|| match input.is_header() {
            true => input.path.with_added_extension("gch"),
            false => {
                Path::new(input.path.file_name().unwrap_or_default()).with_extension(extension)
            }
        }))
    }

    /// Refuses inputs that are missing or in another language, and an output that would replace one.
    pub fn check_files(&self) -> Result<()> {
        let compiled = self.inputs().filter(|input| !input.is_for_linker()).count();
        if self.goal != Goal::Link && self.output.is_some() && compiled > 1 {
            return Err(Failure::new("`-o` can't name the outputs of several files"));
        }
        let identity = |file: &std::fs::Metadata| file.is_file().then(|| (file.dev(), file.ino()));
        let output = self.output.as_ref().and_then(|path| identity(&path.metadata().ok()?));
        for input in self.inputs().filter(|input| input.path != Path::new("-")) {
            let file = input.path.metadata().map_err(Failure::cannot("read", &input.path))?;
            let name = input.path.display();
            if output.is_some() && identity(&file) == output {
                return Err(Failure::new(format!("`{name}` is both an input and the output")));
            }
            if input.file_type.as_deref() == Some("cuda") {
                let error = Diagnostic::error(format!("`{name}` is not C, C++ or Fortran"));
                return Err(error.help("compile it with nvcc, and link its object").into());
            }
        }
        Ok(())
    }
}

fn rule_for(word: &str, name: &str) -> Option<Rule> {
    let matches = |pattern: &&str| name == *pattern || dialects::matches(pattern, word);
    RULES.iter().find(|(patterns, _)| patterns.iter().any(matches)).map(|&(_, rule)| rule)
}

fn optimization_level(argument: &Argument) -> u8 {
    match (argument.name.as_str(), argument.value.to_str().unwrap_or_default()) {
        ("-O0", _) => 0,
        ("-O", "" | "g") => 1,
        ("-O", "s" | "z") => 2,
        (_, level) => level.parse().unwrap_or(3).min(3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn parse(text: &str) -> Result<CommandLine> {
        CommandLine::parse(Language::C, &text.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    fn passed_on(line: &CommandLine) -> Vec<OsString> {
        line.flags().flat_map(|flag| flag.words.clone()).collect()
    }

    #[test]
    fn other_compilers_offload_flags_never_reach_clang() {
        let line = parse(
            "-fopenmp=libomp -fopenmp-targets=nvptx64 -Xopenmp-target -march=sm_80 -fopenmp-simd \
             -Xopenmp-target=nvptx64 -march=sm_70 --offload-arch=sm_90a -foffload=nvptx-none=-lm \
             -foffload-options=-misa=sm_75 -mp=gpu -gpu=cc80 -Xcuda-ptxas -v -lgomp -O3 a.c",
        )
        .unwrap();
        assert_eq!(passed_on(&line), ["-O3"]);
        assert_eq!(line.architectures, [70, 75, 80, 90]);
        assert!(line.openmp && line.offload && !line.has_libraries());
    }

    #[test]
    fn other_compilers_tuning_is_translated_or_dropped() {
        for (given, expected) in [
            ("-mp=gpu -fast -Minfo=mp -Mfprelaxed -tp host -MD -cuda", "-O3 -march=native -MD"),
            ("-qopenmp -xCORE-AVX2 -fp-model precise -qopt-report=2 -ipo", "-march=x86-64-v3"),
            ("-qsmp=omp -qoffload -qtgtarch=sm_70 -h omp -openmp --offload-arch sm_80", ""),
            ("-fopt-info-vec -ftree-vectorize -fipa-pta -flto=16", "-ftree-vectorize -flto"),
            ("-Wno-maybe-uninitialized -Werror=catch-value=3 -Wnoexcept-type", "-Wnoexcept-type"),
            ("-Wimplicit-fallthrough=3 -Wimplicit-fallthrough", "-Wimplicit-fallthrough"),
            ("-Xclang -fopenmp -Xpreprocessor -fopenmp -Wp,-DA,-fopenmp,-DB", "-Wp,-DA,-DB"),
            // These change what a program means, so Clang gets to refuse them.
            ("-qchars=signed -Mfcon", "-qchars=signed -Mfcon"),
        ] {
            let line = parse(given).unwrap();
            assert_eq!(passed_on(&line).join(" ".as_ref()), expected);
            assert!(line.inputs().next().is_none() && line.output.is_none(), "{given}");
        }
    }

    #[test]
    fn values_are_not_taken_for_inputs() {
        let line =
            parse("-include x.h -MF a.d -I inc --output=b.o -x c++ a.inc -x none c.o -c").unwrap();
        let inputs: Vec<_> = line.inputs().map(|i| (i.path.to_str(), i.language())).collect();
        assert_eq!(inputs, [(Some("a.inc"), Some(Language::Cxx)), (Some("c.o"), None)]);
        assert_eq!((line.goal, line.output), (Goal::Object, Some("b.o".into())));
    }

    #[test]
    fn the_last_of_opposing_flags_wins() {
        let line = parse("-g -O3 -fopenmp -g0 -Os -fno-openmp -foffload=disable").unwrap();
        assert_eq!((line.debug, line.optimization), (false, 2));
        assert_eq!((line.openmp_date(), line.offload), (None, false));
        assert_eq!(parse("-fno-openmp -fopenmp").unwrap().openmp_date(), Some(201811));
    }

    #[test]
    fn bad_values_are_named() {
        for flag in [
            "-fferry-globalize=x",
            "-fferry-mode=",
            "-fferry-shape=free",
            "-fopenmp-version=49",
            "-o",
        ] {
            assert!(parse(flag).unwrap_err().0[0].message.contains(flag), "{flag}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn clang_never_sees_openmp(parts in prop::collection::vec(
            (prop::sample::select(RULES.iter().flat_map(|rule| rule.0).collect::<Vec<_>>()), "[ -~é]{0,4}"),
            0..8,
        )) {
            let words: Vec<OsString> = parts.iter().map(|(flag, rest)| flag.replace('*', rest).into()).collect();
            if let Ok(line) = CommandLine::parse(Language::C, &words) {
                prop_assert!(line.flags().all(|flag| !flag.name.contains("openmp")));
                line.inputs().for_each(|input| drop(line.output_of(input)));
            }
        }
    }
}
