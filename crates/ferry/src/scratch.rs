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

    /// The folder's own name, by which its files can be told in another tool's output.
    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.0.path().file_name().unwrap_or_default().to_string_lossy()
    }

    /// [`process::isolate`], with the temporary files of Clang and its tools kept in this folder.
    pub fn isolate(
        &self,
        activity: &str,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<process::Ending> {
        process::isolate(activity, || {
            process::set_variable("TMPDIR", self.0.path());
            work()
        })
    }

    /// Makes `text` the contents of `output`, wholly or not at all.
    pub fn publish_text(&self, text: &str, output: &Path) -> Result<()> {
        let staged = self.path(".text");
        fs::write(&staged, text).map_err(Failure::cannot("write", &staged))?;
        publish(&staged, output)
    }
}

/// Makes `staged` the file `output`, wholly or not at all.
pub fn publish(staged: &Path, output: &Path) -> Result<()> {
    move_file(staged, output).map_err(Failure::cannot("write", output))
}

/// Fails now if [`publish`] would have no place for `output`.
pub fn check_output(output: &Path) -> Result<()> {
    let outcome = match is_stream(output) {
        _ if output.is_dir() => Err(std::io::ErrorKind::IsADirectory.into()),
        true => Ok(()),
        false => tempfile::tempfile_in(folder_of(output)).map(drop),
    };
    outcome.map_err(Failure::cannot("write", output))
}

/// A device, a pipe, or a file that is already open, all of which are written to and not replaced.
pub fn is_stream(output: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|it| output.starts_with(it))
        || output == Path::new("-")
        || fs::metadata(output).is_ok_and(|file| !file.is_file())
}

fn move_file(staged: &Path, output: &Path) -> std::io::Result<()> {
    if output == Path::new("-") || output == Path::new("/dev/stdout") {
        return std::io::copy(&mut fs::File::open(staged)?, &mut std::io::stdout()).map(drop);
    }
    if is_stream(output) {
        let mut stream = fs::File::options().append(true).open(output)?;
        return std::io::copy(&mut fs::File::open(staged)?, &mut stream).map(drop);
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
