//! The flags of gfortran, Flang, nvfortran and ifx that Clang's driver doesn't have.

use super::super::dialects::matches;
use crate::failure::{Failure, Result};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// The word that makes a command line `ferry-fc`'s, even without a Fortran file.
pub const DRIVER_MODE: &str = "--driver-mode=flang";

const FIXED_FORM: &[&str] = &["f", "for", "ftn", "f77", "fpp"];
const FREE_FORM: &[&str] = &["f90", "f95", "f03", "f08", "f18"];

#[derive(Debug, Default)]
pub struct Flags {
    pub is_fortran_driver: bool,
    /// For Flang, whatever the text that it reads.
    pub language: Vec<OsString>,
    /// For Flang when it reads the user's own text.
    pub reading: Vec<OsString>,
    pub is_fixed_form: Option<bool>,
    pub module_folder: Option<PathBuf>,
    pub stdpar: bool,
    pub stack_arrays: bool,
    pub no_underscores: bool,
}

#[derive(Clone, Copy)]
enum Rule {
    /// It goes to Flang as it is, or as these words.
    Language(&'static [&'static str]),
    Reading(&'static [&'static str]),
    /// It is this flag of Clang's.
    Common(&'static str),
    /// The rest of the word goes to Flang after this.
    Joined(&'static str),
    LineLength,
    FixedForm(bool),
    ModuleFolder,
    Stdpar(bool),
    StackArrays(bool),
    NoUnderscores,
    /// It tunes, reports, or asks for what Flang does anyway.
    Ignore,
    /// It asks for checks at run time, which a program may have been relying on.
    Unchecked,
    Unsupported,
}

/// The first rule applies that matches a word. A `*` matches any rest.
const RULES: &[(&str, Rule)] = &[
    ("-cpp -fpp -Mpreprocess -eZ", Rule::Reading(&["-cpp"])),
    ("-nocpp -nofpp -fpreprocessed", Rule::Reading(&["-nocpp"])),
    ("-fd-lines-as-code -d-lines -Mdlines", Rule::Reading(&["-fd-lines-as-code"])),
    ("-fd-lines-as-comments -finput-charset=*", Rule::Reading(&[])),
    (
        "-Mextend -extend-source -extend-source=132 -132",
        Rule::Reading(&["-ffixed-line-length=132"]),
    ),
    ("-extend-source=80 -80", Rule::Reading(&["-ffixed-line-length=80"])),
    ("-ffixed-line-length*", Rule::LineLength),
    ("-ffixed-form -fixed -nofree -FI -Mfixed", Rule::FixedForm(true)),
    ("-ffree-form -free -nofixed -FR -Mfree -Mfreeform", Rule::FixedForm(false)),
    ("-J* -module-dir* -module=* -fmod=*", Rule::ModuleFolder),
    (
        "-r8 -Mr8 -real-size=64 -autodouble",
        Rule::Language(&["-fdefault-real-8", "-fdefault-double-8"]),
    ),
    ("-i8 -Mi8 -integer-size=64", Rule::Language(&["-fdefault-integer-8"])),
    ("-save -Msave -noauto", Rule::Language(&["-fno-automatic"])),
    ("-Mdclchk -implicitnone -warn=declarations", Rule::Language(&["-fimplicit-none"])),
    ("-Mnofma -no-fma", Rule::Common("-ffp-contract=off")),
    ("-Mbyteswapio -byteswapio", Rule::Language(&["-fconvert=swap"])),
    ("-convert=big_endian", Rule::Language(&["-fconvert=big-endian"])),
    ("-convert=little_endian", Rule::Language(&["-fconvert=little-endian"])),
    ("-Mnobackslash -assume=bscc", Rule::Language(&["-fbackslash"])),
    ("-fintrinsic-modules-path=*", Rule::Joined("-fintrinsic-modules-path")),
    (
        "-fdefault-real-8 -fdefault-double-8 -fdefault-integer-8 -fimplicit-none -fbackslash \
         -fno-automatic -fconvert=* -flarge-sizes -flogical-abbreviations -fxor-operator -funsigned \
         -falternative-parameter-statement -frealloc-lhs -fno-realloc-lhs -fsave-main-program \
         -fhermetic-module-files -finit-global-zero -fno-init-global-zero",
        Rule::Language(&[]),
    ),
    (
        "-stdpar -stdpar=gpu* -stdpar=multicore -fopenmp-target-do-concurrent \
         -fdo-concurrent-to-openmp=device -fdo-concurrent-to-openmp=host",
        Rule::Stdpar(true),
    ),
    ("-nostdpar -fdo-concurrent-to-openmp=none", Rule::Stdpar(false)),
    ("-fstack-arrays -Mstack_arrays -no-heap-arrays", Rule::StackArrays(true)),
    ("-fno-stack-arrays -Mnostack_arrays -heap-arrays*", Rule::StackArrays(false)),
    ("-fno-underscoring -assume=nounderscore -Mnounderscore", Rule::NoUnderscores),
    (
        "-fcheck=* -fbounds-check -Mbounds -Mchk* -check -check=* -CB -ffpe-trap=* -Ktrap=* -fpe0",
        Rule::Unchecked,
    ),
    (
        "-finit-* -init=* -zero -fcoarray* -coarray* -freal-* -finteger-4-* -fdefault-real-1* -ff2c",
        Rule::Unsupported,
    ),
    (
        "-std=f* -std=gnu -std=legacy -stand* -ffree-line-length* -fallow-* -fbacktrace -fno-backtrace \
         -traceback -notraceback -frecursive -recursive -Mrecursive -auto -fautomatic -fmax-* \
         -fno-range-check -frange-check -fdollar-ok -fcray-pointer -fno-second-underscore \
         -funderscoring -fall-intrinsics -fexternal-blas -ffrontend-* -fno-frontend-* -fprotect-parens \
         -fno-protect-parens -fno-implicit-none -fno-backslash -Mbackslash -fsign-zero -fno-sign-zero \
         -falign-commons -ffpe-summary=* -finline-matmul-limit=* -fno-check* -nocheck -warn -warn=* \
         -nowarn -assume=byterecl -assume=buffered_io -assume=realloc_lhs -assume=protect_parens \
         -assume=contiguous_* -align -align=* -r4 -i4 -real-size=32 -integer-size=32 -Mstandard \
         -Mallocatable=03 -Mlarge_arrays -Mnomain -nofor-main -gen-interfaces -nogen-interfaces \
         -static-libgfortran -static-intel -shared-intel -fversion-loops-for-stride -fpe1 -fpe3 \
         -Mflushz -Mnoflushz -Mdaz -Mnodaz -Mnosave -Mnodclchk -Mfma -Mcache_align -Mnoframe -ftz -no-ftz \
         -fma -debug -debug=* -assume=noold_* -assume=minus0 -assume=nobuffered_io -fdec \
         -finline-arg-packing -fno-inline-arg-packing -standard-semantics \
         -fno-version-loops-for-stride -fdefault-real-4 -fdefault-integer-4",
        Rule::Ignore,
    ),
];

/// Flags whose value is the next word, which is joined to them with `=`.
const SEPARATE: &[&str] = &[
    "-module",
    "-assume",
    "-convert",
    "-real-size",
    "-integer-size",
    "-stand",
    "-init",
    "-fintrinsic-modules-path",
];

/// The same, for those that may stand alone, and what their values start with.
const MAYBE_SEPARATE: &[(&str, &str)] = &[
    ("-extend-source", "72 80 132"),
    ("-heap-arrays", "0 1 2 3 4 5 6 7 8 9"),
    ("-check", "all none bounds uninit pointers no arg_temp shape"),
    ("-debug", "all none full minimal extended inline"),
    ("-warn", "all none no declarations interfaces unused errors"),
    ("-align", "all none array rec commons dcommons sequence"),
];

/// Whether a file's name says that it is in fixed form. `None` if it is not Fortran.
pub fn form_of(path: &Path) -> Option<bool> {
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    let is_fixed = FIXED_FORM.contains(&&*extension);
    (is_fixed || FREE_FORM.contains(&&*extension)).then_some(is_fixed)
}

impl Flags {
    /// Takes Fortran's flags out of a command line that is about Fortran.
    pub fn extract(
        words: &[OsString],
        warn: &mut dyn FnMut(String),
    ) -> Result<(Self, Vec<OsString>)> {
        let mut flags = Self::default();
        let is_fortran =
            |word: &OsString| word == DRIVER_MODE || form_of(Path::new(word)).is_some();
        if !words.iter().any(is_fortran) {
            return Ok((flags, words.to_vec()));
        }
        let expanded = ferry_clang::parse_arguments(words).map_err(Failure::new)?;
        let given: Vec<_> = expanded.into_iter().flat_map(|argument| argument.words).collect();
        let mut given = given.into_iter().peekable();
        // gfortran has many warnings of its own, and `simd` is only a hint.
        let mut rest =
            Vec::from(["-Wno-unknown-warning-option", "-Wno-pass-failed"].map(OsString::from));
        while let Some(mut word) = given.next() {
            let starts =
                MAYBE_SEPARATE.iter().find(|(flag, _)| word == *flag).map(|it| it.1.split(' '));
            let is_value = |next: &OsString| {
                let next = next.to_string_lossy();
                !next.contains('.')
                    && starts.clone().is_some_and(|mut it| it.any(|it| next.starts_with(it)))
            };
            if word == "-J" || word == "-module-dir" {
                word.extend(given.next().as_deref());
            } else if let Some(value) =
                given.next_if(|next| SEPARATE.iter().any(|it| word == *it) || is_value(next))
            {
                word.extend([OsStr::new("="), &value]);
            }
            let text = word.to_string_lossy().into_owned();
            if let Some(list) = text.strip_prefix("-assume=").filter(|it| it.contains(',')) {
                let flags = list.split(',').map(|it| OsString::from(format!("-assume={it}")));
                given = flags.chain(given).collect::<Vec<_>>().into_iter().peekable();
                continue;
            }
            let patterns = RULES
                .iter()
                .flat_map(|(patterns, rule)| patterns.split(' ').map(move |it| (it, *rule)));
            let mut applicable = patterns.filter(|(pattern, _)| matches(pattern, &text));
            match applicable.next() {
                Some((_, Rule::Common(flag))) => rest.push(flag.into()),
                Some((pattern, rule)) => {
                    flags.apply(rule, &word, pattern.trim_end_matches('*').len(), warn)?
                }
                None if word == DRIVER_MODE => flags.is_fortran_driver = true,
                None => rest.push(word),
            }
        }
        Ok((flags, rest))
    }

    fn apply(
        &mut self,
        rule: Rule,
        word: &OsStr,
        matched: usize,
        warn: &mut dyn FnMut(String),
    ) -> Result<()> {
        use std::os::unix::ffi::OsStrExt;
        let (text, value) = (word.display(), OsStr::from_bytes(&word.as_bytes()[matched..]));
        let words = |words: &[&str]| match words {
            [] => vec![word.to_owned()],
            words => words.iter().map(OsString::from).collect(),
        };
        match rule {
            Rule::Language(given) => self.language.extend(words(given)),
            Rule::Reading(given) => self.reading.extend(words(given)),
            Rule::Joined(flag) => self.language.extend([flag.into(), value.to_owned()]),
            Rule::LineLength => {
                let length = value.to_string_lossy();
                self.reading.push(
                    format!("-ffixed-line-length={}", length.trim_start_matches(['-', '='])).into(),
                );
            }
            Rule::FixedForm(is_fixed) => self.is_fixed_form = Some(is_fixed),
            Rule::ModuleFolder if value.is_empty() => {
                return Err(Failure::new(format!("`{text}` needs a folder")));
            }
            Rule::ModuleFolder => self.module_folder = Some(value.into()),
            Rule::Stdpar(is_on) => self.stdpar = is_on,
            Rule::StackArrays(is_on) => self.stack_arrays = is_on,
            Rule::NoUnderscores => self.no_underscores = true,
            Rule::Ignore | Rule::Common(_) => {}
            Rule::Unchecked => warn(format!("`{text}` is ignored: Flang has no such checks")),
            Rule::Unsupported => {
                return Err(Failure::new(format!("Ferry does not support `{text}`")));
            }
        }
        Ok(())
    }
}
