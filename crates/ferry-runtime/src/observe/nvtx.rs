//! NVTX ranges. NVTX has no library to link: a profiler names its own in `NVTX_INJECTION64_PATH`,
//! and that library, asked to initialise, fills in a table of the caller's function pointers.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering};

const CALLBACKS_TABLE: u32 = 1;
const VERSION_TABLE: u32 = 3;
/// The slots of each module, from the core one on. A profiler may ask for all of them.
const SLOTS: [usize; 6] = [16, 9, 15, 7, 16, 7];
/// The slots of `nvtxRangePushA` and `nvtxRangePop` in the core module.
const PUSH: usize = 9;
const POP: usize = 11;

type Slot = AtomicPtr<c_void>;
/// For each module, the profiler's functions.
static FUNCTIONS: [[Slot; 16]; 6] = [const { [const { Slot::new(ptr::null_mut()) }; 16] }; 6];
static IS_ATTACHED: LazyLock<bool> = LazyLock::new(|| attach().is_some());

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table:
        extern "C" fn(c_int, Option<&mut *const *const Slot>, Option<&mut c_uint>) -> c_int,
}

/// `NvtxExportTableVersionInfo`.
#[repr(C)]
struct Version {
    size: usize,
    version: u32,
    reserved: u32,
    announce: extern "C" fn(u32),
}

/// Ends when it is dropped.
pub struct Range(());

impl Range {
    #[inline]
    pub fn open(name: impl FnOnce() -> String) -> Option<Self> {
        let name = CString::new(IS_ATTACHED.then(name)?).ok()?;
        // SAFETY: `attach` saw that the profiler had stored its `nvtxRangePushA` here.
        let push: extern "C" fn(*const c_char) -> c_int =
            unsafe { std::mem::transmute(function(PUSH)) };
        push(name.as_ptr());
        Some(Self(()))
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        // SAFETY: `attach` saw that the profiler had stored its `nvtxRangePop` here.
        let pop: extern "C" fn() -> c_int = unsafe { std::mem::transmute(function(POP)) };
        pop();
    }
}

fn function(slot: usize) -> *mut c_void {
    FUNCTIONS[0][slot].load(Ordering::Relaxed)
}

fn attach() -> Option<()> {
    type Initialise = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    let path = std::env::var_os("NVTX_INJECTION64_PATH")?;
    // SAFETY: the user's profiler asks for this library to be run, and NVTX fixes the signature.
    let succeeded = unsafe {
        let library = std::mem::ManuallyDrop::new(libloading::Library::new(path).ok()?);
        library.get::<Initialise>(b"InitializeInjectionNvtx2").ok()?(export_table) != 0
    };
    (succeeded && !function(PUSH).is_null() && !function(POP).is_null()).then_some(())
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn announce(_profilers_version: u32) {}
    static VERSION: Version =
        Version { size: size_of::<Version>(), version: 3, reserved: 0, announce };
    static CALLBACKS: Callbacks = Callbacks { size: size_of::<Callbacks>(), module_table };
    match id {
        CALLBACKS_TABLE => ptr::from_ref(&CALLBACKS).cast(),
        VERSION_TABLE => ptr::from_ref(&VERSION).cast(),
        _ => ptr::null(),
    }
}

/// Hands out a module's table: the address of each slot but the first, between two nulls.
extern "C" fn module_table(
    module: c_int,
    table: Option<&mut *const *const Slot>,
    size: Option<&mut c_uint>,
) -> c_int {
    let index = (module as usize).wrapping_sub(1);
    let Some(&count) = SLOTS.get(index) else { return 0 };
    if let Some(table) = table {
        let addresses = FUNCTIONS[index][1..count].iter().map(ptr::from_ref);
        let all: Vec<_> = [ptr::null()].into_iter().chain(addresses).chain([ptr::null()]).collect();
        *table = all.leak().as_ptr();
    }
    if let Some(size) = size {
        *size = count as c_uint;
    }
    1
}
