//! The driver's parsers, for `ferry-fuzz`.

use crate::driver::flags::CommandLine;
use crate::{Language, elf};
use ferry_abi::image::SIDE_TABLE_SECTION;
use ferry_abi::side_table::SideTable;
use std::ffi::OsString;
use std::path::Path;

/// Panics if a flag that turns on Clang's own OpenMP gets through.
pub fn flags(words: &[OsString]) {
    if let Ok(line) = CommandLine::parse(Language::C, words) {
        assert!(line.flags().all(|flag| !flag.name.starts_with("-fopenmp")));
        assert!(line.settings().optimization <= 3);
        line.inputs().for_each(|input| drop(line.output_of(input)));
    }
}

/// Reads the file in each way that a link or a command may.
pub fn sections(file: &Path) {
    if elf::kind(file) == elf::Kind::Archive {
        let _ = elf::check_archive(file);
    } else {
        let _ = elf::frames(file);
        let _ = elf::section(file, SIDE_TABLE_SECTION).map(|json| SideTable::from_json(&json));
    }
}
