//! For each of Ferry's parsers, a function that gives it any bytes and panics if it misbehaves.

use ferry_frontend::{Language, Options};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub fn parser(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "directives" => directives,
        "statements" => statements,
        "flags" => flags,
        "sections" => sections,
        "ptx" => ptx,
        _ => return None,
    })
}

fn directives(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let spans = match ferry_directive::parse(&text) {
        Ok(directive) => {
            assert!(!directive.leaves(&text).is_empty());
            directive.operands()
        }
        Err(error) => vec![error.span],
    };
    assert!(spans.iter().all(|span| text.get(span.start..span.end).is_some()));
}

fn statements(bytes: &[u8]) {
    let options = Options {
        language: Language::Cxx,
        clang_arguments: Vec::new(),
        openmp_version: 52,
        prefixes: <_>::default(),
        offload: true,
        is_checked: false,
    };
    ferry_frontend::has_directives(bytes);
    if let Err(errors) = ferry_frontend::fuzz::scan(bytes, &options) {
        assert!(!errors.is_empty() && errors.iter().all(|error| !error.labels.is_empty()));
    }
}

/// Each line is a word. Response files are left out: Clang reads them, from anywhere on the disk.
fn flags(bytes: &[u8]) {
    let words = bytes.split(|byte| b"\n\0".contains(byte)).filter(|word| !word.starts_with(b"@"));
    ferry::fuzz::flags(
        &words.map(|word| OsStr::from_bytes(word).into()).collect::<Vec<OsString>>(),
    );
}

fn sections(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().expect("temporary files can be made");
    std::fs::write(&file, bytes).expect("temporary files can be written");
    ferry::fuzz::sections(file.path());
}

fn ptx(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut options = ferry_sim::Options::default();
    // A huge variable is valid PTX, and its shadow would pass for a leak.
    options.limits.memory_bytes = 256 << 20;
    let gpu = ferry_sim::Gpu::new(options);
    match gpu.load(&text, None) {
        Ok(module) => gpu.unload(&module),
        Err(ferry_sim::Error::Ptx { line, .. }) => {
            assert!((1..=text.split('\n').count()).contains(&(line as usize)), "line {line}");
        }
        Err(other) => assert!(matches!(other, ferry_sim::Error::OutOfMemory(_)), "{other}"),
    }
}
