//! A private folder for a command's temporary files, from which finished outputs are moved.

use crate::failure::{Failure, Result};
use crate::process;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempDir};

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        process::defer_interrupts();
        let mut builder = tempfile::Builder::new();
        builder.prefix("ferry-").permissions(fs::Permissions::from_mode(0o700));
        let folder = builder.tempdir();
        Ok(Self(folder.map_err(Failure::cannot("create a folder in", &std::env::temp_dir()))?))
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// [`process::isolate`], with the temporary files of Clang and its tools kept in this folder.
    pub fn isolate(&self, activity: &str, work: impl FnOnce() -> Result<()>) -> Result<i32> {
        process::isolate(activity, || {
            process::set_variable("TMPDIR", self.0.path());
            work()
        })
    }
}

/// Makes `staged` the file `output`, wholly or not at all.
pub fn publish(staged: &Path, output: &Path) -> Result<()> {
    move_file(staged, output).map_err(Failure::cannot("write", output))
}

fn move_file(staged: &Path, output: &Path) -> std::io::Result<()> {
    if output == Path::new("-") {
        return std::io::copy(&mut fs::File::open(staged)?, &mut std::io::stdout()).map(drop);
    }
    // A device or a pipe is written to, not replaced. So is what `/dev/stdout` stands for.
    if output.starts_with("/dev/stdout") || fs::metadata(output).is_ok_and(|file| !file.is_file()) {
        return std::io::copy(&mut fs::File::open(staged)?, &mut fs::File::create(output)?)
            .map(drop);
    }
    if fs::rename(staged, output).is_ok() {
        return Ok(());
    }
    let beside = NamedTempFile::new_in(folder_of(output))?;
    fs::copy(staged, beside.path())?;
    Ok(beside.persist(output).map(drop)?)
}

/// Writes a file that other processes may be reading or writing.
pub fn write_atomically(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    fs::create_dir_all(folder_of(path))?;
    let beside = NamedTempFile::new_in(folder_of(path))?;
    fs::write(beside.path(), contents)?;
    Ok(beside.persist(path).map(drop)?)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
