//! `ferry profile`: runs a program whose runtime records what it does, and reports on that.

mod advice;
mod data;
mod page;
mod source;
mod tables;
mod timeline;
mod units;

use super::print;
use super::rank;
use crate::failure::{Failure, Result};
use crate::program::{self, ProgramArguments};
use data::Profile;
use ferry_diagnostic::Diagnostic;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Write Chrome trace JSON, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write a page with a timeline, the tables and the annotated source
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    program: ProgramArguments,
}

/// A file that appears whole or not at all.
struct Output {
    path: PathBuf,
    draft: tempfile::NamedTempFile,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    // Opened first, so that a bad path doesn't cost the user a long run.
    let trace = arguments.trace.as_deref().map(Output::open).transpose()?;
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let program = arguments.program.prepare(&["-O2"])?;
    let folder = program.scratch.path(".profile");
    let status = program::run(program.command().env(ferry_abi::profile::FOLDER_VARIABLE, &folder))?;

    let profile = Profile::read(&folder)?;
    if profile.rows.is_empty() {
        Diagnostic::warning("the program ran no kernel and moved no data").emit();
    }
    let (tables, advice) = (tables::all(&profile), advice::all(&profile));
    print(&report(&tables, &advice))?;
    if let Some(trace) = trace {
        trace.finish(&timeline::chrome_trace(&profile))?;
    }
    if let Some(html) = html {
        let name = program.path.file_name().unwrap_or_default().to_string_lossy();
        html.finish(&page::write(&name, &profile, &tables, &advice))?;
    }
    Ok(status)
}

fn report(tables: &[tables::Table], advice: &[Diagnostic]) -> String {
    let colour = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let heading = rank::rank().map(|rank| format!("\nRank {rank}\n"));
    let tables = tables.iter().map(|table| format!("\n{table}"));
    let advice = advice.iter().map(|advice| format!("\n{}\n", advice.render(colour)));
    heading.into_iter().chain(tables).chain(advice).collect()
}

impl Output {
    fn open(path: &Path) -> Result<Self> {
        let path = rank::own_file(path);
        let folder = path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref());
        let permissions = std::fs::Permissions::from_mode(0o666);
        let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
        Ok(Self { draft: draft.map_err(Failure::cannot("write", &path))?, path })
    }

    fn finish(mut self, text: &str) -> Result<()> {
        // A device or a pipe is written to, not replaced.
        if self.path.exists() && !self.path.is_file() {
            return std::fs::write(&self.path, text).map_err(Failure::cannot("write", &self.path));
        }
        self.draft.write_all(text.as_bytes()).map_err(Failure::cannot("write", &self.path))?;
        self.draft.persist(&self.path).map(drop).map_err(Failure::cannot("write", &self.path))
    }
}
