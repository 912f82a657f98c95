//! Keeps recent images, so that a link whose device code has not changed need not compile it.
//!
//! The cache only saves time: whatever goes wrong with it, the link goes on without it.

use crate::{assets, scratch};
use ferry_diagnostic::Diagnostic;
use std::fs::{self, File};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

const SWITCH: &str = "FERRY_LINK_CACHE";
const MOST_BYTES: u64 = 256 << 20;

/// A file that holds an image's objects, each after its length, and then a checksum.
pub struct Entry(PathBuf);

impl Entry {
    /// The entry for what `description` gives, when the tools at these paths compile it.
    pub fn new(tools: &[&Path], description: impl FnOnce() -> Option<Vec<u8>>) -> Option<Self> {
        if std::env::var_os(SWITCH).is_some_and(|value| value == "0") {
            return None;
        }
        let mut key = Xxh3::new();
        key.update(&description()?);
        let own = [std::env::current_exe().ok()?, ferry_clang::library()?];
        for tool in own.iter().map(PathBuf::as_path).chain(tools.iter().copied()) {
            let file = fs::metadata(tool).ok()?;
            (file.len(), file.modified().ok()?).hash(&mut key);
        }
        Some(Self(assets::caches().next()?.join(format!("images/{:032x}", key.digest128()))))
    }

    pub fn read(&self) -> Option<Vec<Vec<u8>>> {
        let contents = fs::read(&self.0).ok()?;
        let (mut rest, checksum) = contents.split_last_chunk()?;
        if xxh3_128(rest).to_le_bytes() != *checksum {
            return None;
        }
        let _ = File::open(&self.0).and_then(|file| file.set_modified(SystemTime::now()));
        let mut objects = Vec::new();
        while let Some((length, after)) = rest.split_first_chunk() {
            let (object, after) = after.split_at_checked(usize::from_le_bytes(*length))?;
            objects.push(object.to_vec());
            rest = after;
        }
        Some(objects)
    }

    pub fn write(&self, objects: &[Vec<u8>]) {
        let frame = |object: &Vec<u8>| [&object.len().to_le_bytes(), &object[..]].concat();
        let mut contents = objects.iter().flat_map(frame).collect::<Vec<u8>>();
        contents.extend(xxh3_128(&contents).to_le_bytes());
        let _ = scratch::write_atomically(&self.0, &contents);
        self.0.parent().into_iter().for_each(remove_least_recent);
    }
}

pub fn warn_of_bad_setting() {
    let value = std::env::var_os(SWITCH).unwrap_or_default();
    if !["", "0", "1"].iter().any(|known| value == *known) {
        Diagnostic::warning(format!("{SWITCH} is `{}`, but must be 0 or 1", value.display()))
            .emit();
    }
}

fn remove_least_recent(folder: &Path) {
    let describe = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, file.len(), entry.path()))
    };
    let mut files: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect();
    files.sort();
    let mut kept = 0;
    for (_, size, path) in files.into_iter().rev() {
        kept += size;
        if kept > MOST_BYTES {
            let _ = fs::remove_file(path);
        }
    }
}
