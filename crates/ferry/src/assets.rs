//! The headers and the runtime that Ferry's binaries carry, as files for Clang and the linker.
//!
//! Their paths end up in dependency files and CMake's cache, so they live in the user's cache
//! folder, under names that change with their contents.

use crate::failure::{Failure, Result};
use crate::{process, scratch};
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

pub const RUNTIME_NAME: &str = "libferry_runtime.a";

/// The folder that holds `omp.h`.
pub fn headers() -> Result<PathBuf> {
    let mut digest = DefaultHasher::new();
    ferry_frontend::HEADERS.hash(&mut digest);
    let folder = cache()?.join(format!("include-{:016x}", digest.finish()));
    for (name, text) in ferry_frontend::HEADERS {
        unpack(&folder.join(name), text.as_bytes())?;
    }
    Ok(folder)
}

#[cfg(prebuilt_runtime)]
pub fn runtime() -> Result<PathBuf> {
    Ok(env!("FERRY_RUNTIME").into())
}

#[cfg(not(prebuilt_runtime))]
pub fn runtime() -> Result<PathBuf> {
    let path = cache()?.join(concat!("lib-", env!("FERRY_RUNTIME_DIGEST"))).join(RUNTIME_NAME);
    unpack(&path, include_bytes!(concat!(env!("OUT_DIR"), "/libferry_runtime.a")))?;
    Ok(path)
}

/// A folder that only this user can write to. Compute nodes and package builders often have no
/// writable home, and then it is among the temporary files.
pub fn cache() -> Result<PathBuf> {
    let fallback = std::env::temp_dir().join(format!("ferry-cache-{}", process::user_id()));
    let usual = user_folder("XDG_CACHE_HOME", ".cache");
    let is_private = |folder: &PathBuf| {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok()
            && fs::symlink_metadata(folder).is_ok_and(|link| link.uid() == process::user_id())
    };
    usual.into_iter().chain([fallback.clone()]).find(is_private).ok_or_else(|| {
        Failure::new(format!("cannot create `{}`; set XDG_CACHE_HOME", fallback.display()))
    })
}

/// Ferry's folder under an XDG base directory.
pub fn user_folder(variable: &str, under_home: &str) -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|p| p.is_absolute());
    Some(absolute(variable).or_else(|| Some(absolute("HOME")?.join(under_home)))?.join("ferry"))
}

fn unpack(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.len() == contents.len() as u64) {
        return Ok(());
    }
    scratch::write_atomically(path, contents).map_err(Failure::cannot("write", path))
}
