//! Finds the source files that locations name.
//!
//! A location has the path that the compiler was given, and no working folder, which would make
//! outputs differ from folder to folder. But a program mostly lies where it was built, or one below.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

static PROGRAM: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Names the program that locations come from, if it is not the one that is running.
pub fn look_for_sources_near(program: &Path) {
    PROGRAM.get_or_init(|| program.canonicalize().ok());
}

pub fn read_source(name: &str) -> Option<Vec<u8>> {
    let program = PROGRAM.get_or_init(|| std::env::current_exe().ok());
    let near = program.iter().flat_map(|program| program.ancestors().skip(1).take(2));
    let mut paths = [Path::new("")].into_iter().chain(near).map(|folder| folder.join(name));
    std::fs::read(paths.find(|path| path.is_file())?).ok()
}
