//! Reads Ferry's sections from objects, archives, libraries and programs.

use crate::failure::{Failure, Result};
use ferry_abi::unit::{self, Unit};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSection, ReadCache, ReadRef};
use std::fs::File;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Object,
    Archive,
    /// A program or shared library.
    Linked,
    /// Source, a linker script, bitcode, or nothing that can be read.
    Other,
}

pub fn kind(path: &Path) -> Kind {
    let Ok(file) = File::open(path).map(ReadCache::new) else { return Kind::Other };
    match (&file).read_bytes_at(0, 8) {
        Ok(b"!<arch>\n" | b"!<thin>\n") => Kind::Archive,
        Ok([0x7f, b'E', b'L', b'F', ..]) => match object::File::parse(&file).map(|f| f.kind()) {
            Ok(ObjectKind::Executable | ObjectKind::Dynamic) => Kind::Linked,
            _ => Kind::Object,
        },
        _ => Kind::Other,
    }
}

/// The contents of an ELF file's sections of that name, which are empty if it has none.
pub fn section(path: &Path, name: &str) -> Result<Vec<u8>> {
    let file = ReadCache::new(File::open(path).map_err(Failure::cannot("read", path))?);
    read_section(&file, name).map_err(|error| corrupt(&path.display().to_string(), error))
}

fn read_section<'a>(file: impl ReadRef<'a>, name: &str) -> object::Result<Vec<u8>> {
    let mut contents = Vec::new();
    for section in object::File::parse(file)?.sections() {
        if section.name_bytes()? == name.as_bytes() {
            contents.extend_from_slice(section.data()?);
        }
    }
    Ok(contents)
}

/// The kept region IR of an ELF file, checked to be a sequence of frames.
pub fn frames(path: &Path) -> Result<Vec<u8>> {
    let frames = section(path, unit::SECTION)?;
    check_frames(&frames, &path.display().to_string())?;
    Ok(frames)
}

/// Fails with the name of the first member whose region IR can't be read.
pub fn check_archive(path: &Path) -> Result<()> {
    let bytes = std::fs::read(path).map_err(Failure::cannot("read", path))?;
    let refuse = |error| corrupt(&path.display().to_string(), error);
    for member in ArchiveFile::parse(&*bytes).map_err(refuse)?.members() {
        let member = member.map_err(refuse)?;
        let name = String::from_utf8_lossy(member.name());
        if member.is_thin() {
            let object = path.with_file_name(&*name);
            if kind(&object) == Kind::Object {
                frames(&object)?;
            }
        } else if let Ok(frames) =
            read_section(member.data(&*bytes).map_err(refuse)?, unit::SECTION)
        {
            check_frames(&frames, &format!("{}({name})", path.display()))?;
        }
    }
    Ok(())
}

fn check_frames(frames: &[u8], file: &str) -> Result<()> {
    let refuse = |error| Failure::new(format!("cannot use `{file}`: {error}"));
    Unit::read_all(frames).map(drop).map_err(refuse)
}

fn corrupt(file: &str, error: object::Error) -> Failure {
    Failure::new(format!("`{file}` is truncated or corrupt: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::sample::Index;

    const OBJECT: &[u8] = include_bytes!("../../../tests/formats/x86_64/1/sum.o");

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// The changes are to the file's header, and to the table of sections at its end.
        #[test]
        fn a_damaged_object_is_named_or_gives_only_its_own_frames(
            changes in prop::collection::vec(any::<(Index, u8)>(), 1..6),
        ) {
            let mut bytes = OBJECT.to_vec();
            for (place, byte) in changes {
                bytes[(OBJECT.len() + 63 - place.index(1024)) % OBJECT.len()] = byte;
            }
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            match frames(file.path()) {
                Ok(found) => {
                    let whole = read_section(OBJECT, unit::SECTION).unwrap();
                    let whole = Unit::read_all(&whole).unwrap();
                    prop_assert!(Unit::read_all(&found).unwrap().iter().all(|it| whole.contains(it)));
                }
                Err(failure) => {
                    prop_assert!(failure.0[0].message.contains(file.path().to_str().unwrap()));
                }
            }
        }
    }
}
