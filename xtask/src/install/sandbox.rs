//! A user without root, on a machine from which some things are missing.

use crate::{setup, shell};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Variables by which Ferry or its build could find what it must find by itself.
const HINTS: &[&str] =
    &["CONDA_", "CUDA_", "FERRY_", "LD_LIBRARY_PATH", "LIBRARY_PATH", "LLVM_", "OMP_", "XDG_"];

/// The system is read-only in it, and the user's cache and Ferry's data start empty.
#[derive(Clone)]
pub struct Sandbox {
    /// Writable, and where commands start.
    pub folder: PathBuf,
    mounts: Vec<OsString>,
    path: Vec<PathBuf>,
}

impl Sandbox {
    pub fn new(folder: &Path) -> Result<Self> {
        let home = std::env::home_dir().context("HOME is not set")?;
        let path = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        let mut sandbox = Self { folder: folder.into(), mounts: Vec::new(), path };
        let own = [("tmp", "/var/tmp".into()), ("cache", home.join(".cache"))];
        for (name, place) in own.into_iter().chain([("data", setup::data_folder()?)]) {
            fs::create_dir_all(&place)?;
            fs::create_dir_all(folder.join(name))?;
            sandbox.mounts.extend(["--bind".into(), folder.join(name).into(), place.into()]);
        }
        Ok(sandbox.with_writable(folder))
    }

    pub fn with_writable(&self, folder: &Path) -> Self {
        self.with_mount(&["--bind".as_ref(), folder, folder])
    }

    /// A folder becomes empty, and a file unusable.
    pub fn without(&self, path: &Path) -> Self {
        match path.canonicalize() {
            Ok(folder) if folder.is_dir() => self.with_mount(&["--tmpfs".as_ref(), &folder]),
            Ok(file) => self.with_mount(&["--ro-bind".as_ref(), "/dev/null".as_ref(), &file]),
            Err(_) => self.clone(),
        }
    }

    /// It has the programs of an installation prefix on its path.
    pub fn with_programs(&self, prefix: &Path) -> Self {
        Self { path: [&[prefix.join("bin")], &self.path[..]].concat(), ..self.clone() }
    }

    fn with_mount(&self, words: &[&Path]) -> Self {
        let mut sandbox = self.clone();
        sandbox.mounts.extend(words.iter().map(OsString::from));
        sandbox
    }

    /// Runs lines as the user would type them, up to the first that fails.
    pub fn run(&self, lines: &str) -> Result<String> {
        println!("$ {lines}");
        let mut command = Command::new("bwrap");
        command.args("--unshare-user --uid 1000 --ro-bind / / --dev /dev --proc /proc".split(' '));
        command.args(&self.mounts).arg("--chdir").arg(&self.folder).args(["bash", "-ec", lines]);
        shell::forget_variables(&mut command, HINTS);
        shell::forget_variables(&mut command, shell::CARGO_VARIABLES);
        shell::read(
            command.env("TMPDIR", "/var/tmp").env("PATH", std::env::join_paths(&self.path)?),
        )
    }

    pub fn expect(&self, lines: &str, texts: &[&str]) -> Result<String> {
        let output = self.run(lines)?;
        match texts.iter().find(|text| !output.contains(**text)) {
            Some(text) => anyhow::bail!("there is no `{text}` in:\n{output}"),
            None => Ok(output),
        }
    }
}
