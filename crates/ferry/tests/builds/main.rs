//! Uses Ferry as builds and their users do. Each test is a shell session in a copy of
//! `tests/project`, with Ferry's programs on the path.

mod bad_input;
mod build_systems;
mod builder;
mod check;
mod commands;
mod debugging;
mod flags;
mod fortran;
mod host_checks;
mod libraries;
mod profile;
mod region_ir;
mod runtime;
#[path = "../support/mod.rs"]
pub mod support;
mod test_driver;
mod tools;
mod tune;
mod tutorial;

use std::fs;
use std::path::Path;
use std::process::Command;
use support::Outcome;

/// What the project's `main` prints.
const ANSWER: &str = "sum 12450, on a device";

/// The folder of each version in `tests/formats`, for this processor.
fn format_versions() -> Vec<std::path::PathBuf> {
    let folder = support::repository().join("tests/formats").join(std::env::consts::ARCH);
    let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let versions: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!versions.is_empty(), "{folder:?} is empty");
    versions
}

struct Project {
    root: tempfile::TempDir,
    device: &'static str,
}

impl Project {
    fn new() -> Self {
        let project = Self { root: tempfile::tempdir().unwrap(), device: "cpu" };
        fs::create_dir(project.root.path().join("tmp")).unwrap();
        let copy =
            format!("cp -r {} project", support::repository().join("tests/project").display());
        assert!(
            Command::new("sh")
                .args(["-c", &copy])
                .current_dir(&project.root)
                .status()
                .unwrap()
                .success()
        );
        project
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.root.path().join("project").join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.root.path().join("project").join(name)).unwrap()
    }

    /// Runs commands up to the first that fails.
    fn run(&self, script: &str) -> Outcome {
        let ours = [support::FERRY, support::CC, support::CXX]
            .map(|p| Path::new(p).parent().unwrap().into());
        let usual = std::env::var_os("PATH").unwrap();
        let path = ours.into_iter().chain(std::env::split_paths(&usual));
        let mut shell = Command::new("bash");
        shell.args(["-eo", "pipefail", "-c", script]).current_dir(self.root.path().join("project"));
        shell
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("TMPDIR", self.root.path().join("tmp"));
        shell
            .env("EXAMPLES", support::repository().join("examples"))
            .env("NVCC", support::nvidia_tool("nvcc"));
        shell
            .env("CC", "ferry-cc")
            .env("CXX", "ferry-cxx")
            .env("FC", "ferry-fc")
            .env_remove("MAKEFLAGS");
        support::run(support::on_device(&mut shell, self.device))
    }

    /// Runs commands that must succeed and print the texts.
    #[track_caller]
    fn passes(&self, script: &str, texts: &[&str]) -> String {
        self.expect(script, 0, texts)
    }

    #[track_caller]
    fn fails(&self, script: &str, texts: &[&str]) -> String {
        self.expect(script, 1, texts)
    }

    #[track_caller]
    fn expect(&self, script: &str, code: i32, texts: &[&str]) -> String {
        let outcome = self.run(script);
        assert_eq!(outcome.code, Some(code), "$ {script}\n{}", outcome.text);
        for text in texts {
            assert!(outcome.text.contains(text), "no `{text}` in:\n$ {script}\n{}", outcome.text);
        }
        outcome.text
    }

    #[track_caller]
    fn assert_no_temporary_files(&self) {
        let files: Vec<_> = fs::read_dir(self.root.path().join("tmp")).unwrap().collect();
        assert!(files.is_empty(), "{files:?}");
    }
}
