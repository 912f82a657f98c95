//! Keeps apart the outputs of the processes that an MPI launcher starts.

use crate::failure::Result;
use crate::scratch;
use std::path::{Path, PathBuf};

/// This process's rank, if it has one.
pub fn rank() -> Option<u32> {
    let names = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"];
    names.into_iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}

/// Where a report goes: `t.json` becomes `t.rank3.json`. It is tried at once, so that a bad path
/// doesn't cost the user a long run.
pub fn own_file(path: &Path) -> Result<PathBuf> {
    let own = match (rank().filter(|_| !scratch::is_stream(path)), path.extension()) {
        (None, _) => path.to_owned(),
        (Some(rank), None) => path.with_extension(format!("rank{rank}")),
        (Some(rank), Some(old)) => path.with_extension(format!("rank{rank}.{}", old.display())),
    };
    scratch::check_output(&own).map(|()| own)
}
