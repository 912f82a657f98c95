//! NVTX ranges. NVTX has no library to link: a profiler names its own in `NVTX_INJECTION64_PATH`,
//! and that library, asked to initialise, fills in a table of the caller's function pointers.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering};

const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: c_int = 1;
const SECOND_CORE_MODULE: c_int = 5;
/// The slots of each core module, and those of `nvtxRangePushA` and `nvtxRangePop` in the first.
const SLOTS: usize = 16;
const PUSH: usize = 9;
const POP: usize = 11;

type Slot = AtomicPtr<c_void>;
/// For each module, the profiler's functions.
static FUNCTIONS: [[Slot; SLOTS]; 2] = [const { [const { Slot::new(ptr::null_mut()) }; SLOTS] }; 2];
static IS_ATTACHED: LazyLock<bool> = LazyLock::new(|| attach().is_some());

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table:
        extern "C" fn(c_int, Option<&mut *const *const Slot>, Option<&mut c_uint>) -> c_int,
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
    type Initialise =
        unsafe extern "C" fn(extern "C" fn(u32) -> Option<&'static Callbacks>) -> c_int;
    let path = std::env::var_os("NVTX_INJECTION64_PATH")?;
    // SAFETY: the user's profiler asks for this library to be run, and NVTX fixes the signature.
    let succeeded = unsafe {
        let library = std::mem::ManuallyDrop::new(libloading::Library::new(path).ok()?);
        library.get::<Initialise>(b"InitializeInjectionNvtx2").ok()?(export_table) != 0
    };
    (succeeded && !function(PUSH).is_null() && !function(POP).is_null()).then_some(())
}

extern "C" fn export_table(id: u32) -> Option<&'static Callbacks> {
    static CALLBACKS: Callbacks = Callbacks { size: size_of::<Callbacks>(), module_table };
    (id == CALLBACKS_TABLE).then_some(&CALLBACKS)
}

/// Hands out a module's table: the address of each slot but the first, between two nulls.
extern "C" fn module_table(
    module: c_int,
    table: Option<&mut *const *const Slot>,
    size: Option<&mut c_uint>,
) -> c_int {
    let slots = match module {
        CORE_MODULE => &FUNCTIONS[0],
        SECOND_CORE_MODULE => &FUNCTIONS[1],
        _ => return 0,
    };
    if let Some(table) = table {
        let addresses = slots[1..].iter().map(ptr::from_ref);
        let all: Vec<_> = [ptr::null()].into_iter().chain(addresses).chain([ptr::null()]).collect();
        *table = all.leak().as_ptr();
    }
    if let Some(size) = size {
        *size = SLOTS as c_uint;
    }
    1
}
