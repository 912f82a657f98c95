//! A checked view of the descriptor that a program or shared library registers.

use ferry_abi::image::{Bytes, DESCRIPTOR_VERSION, Descriptor, ENTRY_VERSION, EntryKind};
use ferry_abi::side_table::{SideTable, SideTableError};
use std::ffi::{CStr, c_void};

/// The device code of one program or shared library. What it borrows lasts until it is
/// unregistered, and every [`LoadedImage`](crate::device::LoadedImage) is dropped before that.
pub struct Image {
    pub table: SideTable,
    pub entries: Vec<Entry>,
    /// PTX text. A NUL follows it.
    pub ptx: &'static [u8],
    /// Machine code, by the number in `sm_NN`.
    pub cubins: Vec<(u32, &'static [u8])>,
    /// [`Descriptor::cpu`].
    pub cpu: *const c_void,
}

// SAFETY: `cpu` points to data that the image's code never moves.
unsafe impl Send for Image {}
// SAFETY: as above.
unsafe impl Sync for Image {}

/// An offload entry.
pub struct Entry {
    pub kind: EntryKind,
    pub name: &'static CStr,
    pub address: usize,
    pub size: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("its {part} has format version {found}, but this runtime reads version {known}")]
    UnknownVersion { part: &'static str, found: u32, known: u32 },
    #[error("it has an offload entry of the unknown kind {0}")]
    UnknownEntryKind(u16),
    #[error(transparent)]
    SideTable(#[from] SideTableError),
}

impl Image {
    /// # Safety
    /// `descriptor` starts with its version and, if that is ours, is valid until the result is dropped.
    pub unsafe fn read(descriptor: *const Descriptor) -> Result<Self, ImageError> {
        // SAFETY: every version starts with this field.
        let version = unsafe { descriptor.cast::<u32>().read() };
        check_version("descriptor", version, DESCRIPTOR_VERSION)?;
        // SAFETY: the version is ours, so the descriptor and all that it points to are valid.
        unsafe {
            let descriptor = &*descriptor;
            let entry_bytes = descriptor.entries_end.addr() - descriptor.entries_begin.addr();
            let entry_count = entry_bytes / size_of::<ferry_abi::image::Entry>();
            let entries = slice(descriptor.entries_begin, entry_count as u64);
            let cubins = slice(descriptor.cubins, descriptor.cubin_count);
            Ok(Self {
                table: SideTable::from_json(bytes(descriptor.side_table))?,
                entries: entries.iter().map(|raw| Entry::read(raw)).collect::<Result<_, _>>()?,
                ptx: bytes(descriptor.ptx),
                cubins: cubins.iter().map(|c| (c.architecture as u32, bytes(c.code))).collect(),
                cpu: descriptor.cpu,
            })
        }
    }

    pub fn requires(&self, clause: &str) -> bool {
        self.table.requires.iter().any(|required| required == clause)
    }
}

impl Entry {
    /// # Safety
    /// `raw.name` is a C string that outlives the result.
    unsafe fn read(raw: &ferry_abi::image::Entry) -> Result<Self, ImageError> {
        use EntryKind::{Indirect, Kernel, LinkVariable, Variable};
        check_version("offload entry", raw.version.into(), ENTRY_VERSION.into())?;
        let kind = [Kernel, Variable, LinkVariable, Indirect]
            .into_iter()
            .find(|&kind| kind as u16 == raw.kind)
            .ok_or(ImageError::UnknownEntryKind(raw.kind))?;
        // SAFETY: the caller promises it.
        let name = unsafe { CStr::from_ptr(raw.name) };
        Ok(Self { kind, name, address: raw.address.expose_provenance(), size: raw.size as usize })
    }
}

fn check_version(part: &'static str, found: u32, known: u32) -> Result<(), ImageError> {
    if found == known { Ok(()) } else { Err(ImageError::UnknownVersion { part, found, known }) }
}

/// # Safety
/// As for [`slice`].
unsafe fn bytes(bytes: Bytes) -> &'static [u8] {
    // SAFETY: the caller promises it.
    unsafe { slice(bytes.start, bytes.length) }
}

/// # Safety
/// Unless `length` is zero, `start` has that many values, which outlive the result.
pub(crate) unsafe fn slice<T>(start: *const T, length: u64) -> &'static [T] {
    // SAFETY: the caller promises it.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, length as usize) } }
}
