//! What the dynamic loader knows of the files in this process.

use crate::host::{self, HostRange};
use crate::mapping::POINTER_BYTES;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// One program header of a loaded file.
pub struct Segment {
    pub kind: u32,
    pub writable: bool,
    pub alignment: usize,
    pub range: HostRange,
    /// How much of it has contents in the file.
    pub initialised_bytes: usize,
    /// What the loader has added to the file's own addresses.
    pub bias: usize,
}

/// Visits every segment of every loaded file. The loader's lock is held throughout: no file comes
/// or goes, and no other thread is inside this function. It may be called again from `visit`.
pub fn each_segment(mut visit: impl FnMut(Segment)) {
    type Visit<'a> = &'a mut dyn FnMut(Segment);
    unsafe extern "C" fn each_file(
        file: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and `visit` is the closure below.
        let (file, visit) = unsafe { (&*file, &mut *visit.cast::<Visit<'_>>()) };
        for index in 0..usize::from(file.dlpi_phnum) {
            // SAFETY: the file has that many headers.
            let header = unsafe { &*file.dlpi_phdr.add(index) };
            let begin = file.dlpi_addr.wrapping_add(header.p_vaddr);
            visit(Segment {
                kind: header.p_type,
                writable: header.p_flags & libc::PF_W != 0,
                alignment: header.p_align as usize,
                range: HostRange::new(begin as usize, header.p_memsz as usize),
                initialised_bytes: header.p_filesz as usize,
                bias: file.dlpi_addr as usize,
            });
        }
        0
    }
    let mut visit: Visit<'_> = &mut visit;
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each_file), (&raw mut visit).cast()) };
}

/// Whether an address is in the program itself, rather than in a library.
pub fn is_in_program(address: usize) -> bool {
    let start_of_file = |address: usize| {
        let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
        // SAFETY: `dladdr` takes any address.
        unsafe {
            libc::dladdr(std::ptr::without_provenance(address), found.as_mut_ptr());
            found.assume_init().dli_fbase
        }
    };
    // SAFETY: it takes any key.
    start_of_file(address) == start_of_file(unsafe { libc::getauxval(libc::AT_ENTRY) } as usize)
}

/// The words of the program's data that hold their own address. If the program is position-independent,
/// its `__dso_handle` is among them.
pub fn possible_program_handles() -> Vec<usize> {
    let mut data = Vec::new();
    each_segment(|segment| {
        if segment.kind == libc::PT_LOAD && segment.writable {
            data.push(HostRange::new(segment.range.begin, segment.initialised_bytes));
        }
    });
    let words = data.into_iter().filter(|range| is_in_program(range.begin)).flat_map(|range| {
        (range.begin.next_multiple_of(POINTER_BYTES)..range.end - POINTER_BYTES + 1)
            .step_by(POINTER_BYTES)
    });
    words.filter(|&word| host::read_pointer(word) == word).collect()
}

/// The file that holds `address`, by a path that other processes can use, and the address in it.
pub fn link_address(address: usize) -> Option<(PathBuf, usize)> {
    let mut bias = None;
    each_segment(|segment| {
        if segment.kind == libc::PT_LOAD && segment.range.contains(HostRange::new(address, 1)) {
            bias = Some(segment.bias);
        }
    });
    let file = match is_in_program(address) {
        true => format!("/proc/{}/exe", std::process::id()).into(),
        false => {
            OsStr::from_bytes(file_at(std::ptr::without_provenance(address))?.to_bytes()).into()
        }
    };
    Some((file, address - bias?))
}

/// The path of the file that holds `address`.
pub fn file_at(address: *const c_void) -> Option<&'static CStr> {
    let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` takes any address. The name lasts as long as the file stays loaded.
    unsafe {
        libc::dladdr(address, found.as_mut_ptr());
        let name = found.assume_init().dli_fname;
        (!name.is_null()).then(|| CStr::from_ptr(name))
    }
}

/// Keeps the shared library that holds `address` loaded for good. A program needs no pinning.
pub fn pin(address: *const c_void) {
    let Some(path) = file_at(address) else { return };
    // SAFETY: with `RTLD_NOLOAD` nothing new is loaded or run.
    unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        if libc::dlopen(path.as_ptr(), flags).is_null() {
            // The program must not find our error when it next asks for its own.
            libc::dlerror();
        }
    }
}

/// Null if the program's global scope lacks it.
pub fn symbol(name: &CStr) -> *const c_void {
    // SAFETY: it takes any name.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
}

/// Whether an address is in this copy's own code. `runtime.ld` marks its bounds.
pub fn is_in_runtime(address: usize) -> bool {
    unsafe extern "C" {
        static ferry_text_start: u8;
        static ferry_text_end: u8;
    }
    ((&raw const ferry_text_start).addr()..(&raw const ferry_text_end).addr()).contains(&address)
}

// The unit tests are linked without that script.
#[cfg(test)]
std::arch::global_asm!(
    ".globl ferry_text_start, ferry_text_end",
    "ferry_text_start: ferry_text_end:"
);
