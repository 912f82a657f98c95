//! A file on the command line, and its type.

use super::fortran;
use crate::Language;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct Input {
    pub path: PathBuf,
    /// As `-x` writes it, or `None` for what goes straight to the linker.
    pub file_type: Option<String>,
}

/// The types of file that are compiled, by extension.
const FILE_TYPES: &[(&[&str], &str)] = &[
    (&["c"], "c"),
    (&["cc", "cp", "cpp", "cxx", "c++", "C", "CC", "CPP", "CXX"], "c++"),
    (&["cppm", "ccm", "cxxm", "c++m"], "c++-module"),
    (&["pcm"], "pcm"),
    (&["i"], "cpp-output"),
    (&["ii"], "c++-cpp-output"),
    (&["h"], "c-header"),
    (&["hh", "hpp", "hxx", "H"], "c++-header"),
    (&["s"], "assembler"),
    (&["S", "sx"], "assembler-with-cpp"),
    (&["ll", "bc"], "ir"),
    (&["cu"], "cuda"),
];

impl Input {
    /// `given` is the value of the latest `-x`, and `language` the command's own.
    pub(super) fn new(path: PathBuf, given: Option<String>, language: Language) -> Self {
        let extension = path.extension().and_then(|text| text.to_str()).unwrap_or_default();
        let known = FILE_TYPES.iter().find(|(extensions, _)| extensions.contains(&extension));
        let by_name = known.map(|&(_, name)| name).or((path == Path::new("-")).then_some("c"));
        let by_name = fortran::flags::form_of(&path).map(|_| "f95").or(by_name);
        let by_name = match (language, by_name) {
            (Language::Cxx, Some("c")) => Some("c++"),
            (Language::Cxx, Some("c-header")) => Some("c++-header"),
            (Language::Cxx, Some("cpp-output")) => Some("c++-cpp-output"),
            (_, name) => name,
        };
        Self { path, file_type: given.or(by_name.map(str::to_owned)) }
    }

    pub fn is_for_linker(&self) -> bool {
        self.file_type.is_none()
    }

    pub fn is_fortran(&self) -> bool {
        self.file_type
            .as_ref()
            .is_some_and(|name| name.starts_with("f95") || name.starts_with("f77"))
    }

    pub fn is_header(&self) -> bool {
        self.file_type.as_ref().is_some_and(|name| name.ends_with("-header"))
    }

    pub fn is_preprocessed(&self) -> bool {
        self.file_type.as_ref().is_some_and(|name| name.ends_with("cpp-output"))
    }

    pub fn is_precompiled(&self) -> bool {
        self.file_type.as_deref() == Some("pcm")
    }

    /// `None` unless it is a translation unit of C or C++.
    pub fn language(&self) -> Option<Language> {
        match self.file_type.as_deref()? {
            "c" | "cpp-output" => Some(Language::C),
            "c++" | "c++-cpp-output" | "c++-module" | "pcm" => Some(Language::Cxx),
            _ => None,
        }
    }
}
