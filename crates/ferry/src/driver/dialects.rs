//! Says in Clang's words what a flag of GCC, or of NVIDIA's, Intel's, IBM's or Cray's compiler says.
//!
//! A flag is dropped only if it tunes or reports. Any other that Clang lacks stays an error.

use ferry_clang::Argument;
use std::ffi::OsString;

/// Flags and the words that stand for them. The first match applies, and a `*` matches any rest.
const TRANSLATIONS: &[(&[&str], &[&str])] = &[
    (&["-fiopenmp", "-qopenmp", "-openmp", "-mp", "-mp=*", "-qsmp*"], &["-fopenmp"]),
    (&["-homp", "-h=omp"], &["-fopenmp"]),
    (&["-qno-openmp", "-nomp", "-hnoomp", "-h=noomp"], &["-fno-openmp"]),
    (&["-qno-openmp-offload", "-qnooffload"], &["-foffload=disable"]),
    (&["-acc", "-acc=*", "-hacc"], &["-fopenacc"]),
    (&["-fast"], &["-O3"]),
    // Clang would warn that it is deprecated, which `-Werror` makes fatal.
    (&["-Ofast"], &["-Ofast", "-Wno-deprecated-ofast"]),
    (&["-xHost", "-xhost", "-xHOST", "-tp=host", "-tp=native"], &["-march=native"]),
    (&["-xCORE-AVX512", "-xCOMMON-AVX512"], &["-march=x86-64-v4"]),
    (&["-xCORE-AVX2"], &["-march=x86-64-v3"]),
    (&["-xAVX"], &["-mavx"]),
    (&["-xSSE4.2"], &["-msse4.2"]),
    (&["-fp-model=strict"], &["-ffp-model=strict"]),
    (&["-restrict"], &["-Drestrict=__restrict"]),
    (&["-c99"], &["-std=gnu99"]),
    (&["-c11"], &["-std=gnu11"]),
    (&["-ftree-loop-vectorize"], &["-fvectorize"]),
    (&["-fno-tree-loop-vectorize"], &["-fno-vectorize"]),
    (&["-flto=1*", "-flto=2*", "-flto=3*", "-flto=4*", "-flto=5*", "-flto=6*"], &["-flto"]),
    (&["-flto=7*", "-flto=8*", "-flto=9*"], &["-flto"]),
    (&["-fuse-linker-plugin"], &[]),
    // Clang would read these as `-d` and `-u` with a value.
    (&["-diag-*", "-unroll", "-unroll=*", "-unroll-aggressive"], &[]),
    (&["-dumpfullversion"], &["-dumpversion"]),
];

/// What is dropped if Clang doesn't know it.
const TUNING: &[&str] = &[
    // GCC
    "-fopt-info* -fipa-* -fno-ipa-* -ftree-* -fno-tree-* -fgraphite* -floop-* -fsched* -fgcse-*",
    "-fvect-cost-model* -fsimd-cost-model* -fvar-tracking* -fno-var-tracking* -flto-partition=*",
    "-fpredictive-commoning -fsplit-loops -fno-aggressive-loop-optimizations -fdump-*",
    // NVIDIA
    "-Minfo* -Mnoinfo -Mneginfo* -Minform=* -Minline* -Mautoinline* -Mipa* -Mvect* -Mnovect",
    "-Munroll* -Mfprelaxed* -Mnofprelaxed -Mfma -Mcache_align -Mprefetch* -Msafeptr* -Mllvm",
    "-Kieee -Knoieee -tp=* -target=gpu -target=multicore -cuda -Mcuda* --diag_suppress=*",
    // Intel
    "-qopt-* -qno-opt-* -qopenmp-* -qnextgen -fp-model=* -fimf-* -no-prec-div -no-prec-sqrt",
    "-ip -ipo -ansi-alias -fno-alias -ax* -vec-* -Xs=*",
    // IBM
    "-qoffload -qarch=* -qtune=* -qhot* -qstrict* -qsimd* -qipa* -qinline* -qreport -qmaxmem=*",
];

/// Warnings that only GCC has, which Clang would refuse under `-Werror`.
const GCC_WARNINGS: &str = "aggressive-loop-optimizations alloc-size-larger-than alloc-zero \
    arith-conversion array-bounds= bool-compare builtin-declaration-mismatch cast-align= catch-value \
    class-memaccess clobbered dangling-pointer discarded-qualifiers duplicated-branches \
    duplicated-cond format-signedness= format-overflow= format-truncation= implicit-fallthrough= \
    literal-suffix logical-op lto-type-mismatch maybe-uninitialized noexcept \
    nonnull-compare old-style-declaration restrict stack-usage strict-null-sentinel stringop-overflow \
    stringop-overread stringop-truncation subobject-linkage suggest-attribute suggest-final-methods \
    suggest-final-types trampolines unsafe-loop-optimizations use-after-free useless-cast";

/// Flags whose value may be the next word. They are joined to it with `=`.
const SEPARATE: &[&str] =
    &["-h", "-tp", "-Xs", "-fp-model", "-diag-disable", "--diag_suppress", "--offload-arch"];

/// Expands response files, and splits a command line into Clang's options and inputs.
pub fn parse(words: &[OsString]) -> Result<Vec<Argument>, String> {
    let mut given = ferry_clang::parse_arguments(words)?.into_iter();
    let mut arguments = Vec::new();
    while let Some(mut argument) = given.next() {
        if SEPARATE.iter().any(|flag| argument.words[0] == *flag)
            && let Some(value) = given.next()
        {
            let joined = [argument.words, value.words].concat().join("=".as_ref());
            argument = ferry_clang::parse_arguments(&[joined])?.remove(0);
        }
        match translate(&argument) {
            Some(words) => arguments.extend(ferry_clang::parse_arguments(&words)?),
            None => arguments.push(argument),
        }
    }
    Ok(arguments)
}

/// Whether a word is the pattern, or starts as it does up to its `*`.
pub fn matches(pattern: &str, word: &str) -> bool {
    pattern.strip_suffix('*').map_or(word == pattern, |start| word.starts_with(start))
}

fn translate(argument: &Argument) -> Option<Vec<OsString>> {
    let word = argument.words[0].to_str().filter(|_| argument.name != Argument::INPUT)?;
    let known = TRANSLATIONS.iter().find(|(flags, _)| flags.iter().any(|flag| matches(flag, word)));
    if let Some((_, words)) = known {
        return Some(words.iter().map(OsString::from).collect());
    }
    let is_tuning =
        || TUNING.iter().flat_map(|line| line.split(' ')).any(|flag| matches(flag, word));
    if is_gcc_warning(word) || (argument.name == Argument::UNKNOWN && is_tuning()) {
        return Some(Vec::new());
    }
    unwrap_openmp(argument, word)
}

/// A name that ends in `=` is one that Clang has too, but without a value.
fn is_gcc_warning(word: &str) -> bool {
    let prefixes = ["-Wno-error=", "-Werror=", "-Wno-", "-W"];
    let Some(name) = prefixes.iter().find_map(|prefix| word.strip_prefix(prefix)) else {
        return false;
    };
    GCC_WARNINGS.split(' ').any(|known| {
        let rest = name.strip_prefix(known);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('=') || known.ends_with('='))
    })
}

/// Builds for Apple's Clang pass `-fopenmp` around its driver. Ferry must see it, and Clang not.
fn unwrap_openmp(argument: &Argument, word: &str) -> Option<Vec<OsString>> {
    let is_openmp = |flag: &&str| flag.starts_with("-fopenmp") || flag.starts_with("-fno-openmp");
    match argument.name.as_str() {
        "-Xclang" | "-Xpreprocessor" | "-Xarch_host" => {
            argument.value.to_str().filter(is_openmp).map(|flag| vec![flag.into()])
        }
        "-Wp," => {
            let (ours, others): (Vec<_>, Vec<_>) = word.split(',').skip(1).partition(is_openmp);
            let rest = (!others.is_empty()).then(|| format!("-Wp,{}", others.join(",")).into());
            (!ours.is_empty()).then(|| ours.into_iter().map(OsString::from).chain(rest).collect())
        }
        _ => None,
    }
}
