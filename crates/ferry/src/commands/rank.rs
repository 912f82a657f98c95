//! Keeps apart the outputs of the processes that an MPI launcher starts.

use std::path::{Path, PathBuf};

/// This process's rank, if it has one.
pub fn rank() -> Option<u32> {
    let names = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"];
    names.into_iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}

/// Each rank has a file of its own: `t.json` becomes `t.rank3.json`.
pub fn own_file(path: &Path) -> PathBuf {
    match (rank(), path.extension()) {
        (None, _) => path.to_owned(),
        (Some(rank), None) => path.with_extension(format!("rank{rank}")),
        (Some(rank), Some(old)) => path.with_extension(format!("rank{rank}.{}", old.display())),
    }
}
