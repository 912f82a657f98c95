//! What the driver's error codes mean to the user.

use super::driver::{Driver, Failure};
use crate::device::DeviceError;
use ferry_diagnostic::Diagnostic;
use std::ffi::c_int;

const OUT_OF_MEMORY: c_int = 2;
pub const DEINITIALIZED: c_int = 4;
pub const STUB_LIBRARY: c_int = 34;
pub const NO_DEVICE: c_int = 100;
const UNSUPPORTED_PTX_VERSION: c_int = 222;
pub const NOT_FOUND: c_int = 500;
const ILLEGAL_ADDRESS: c_int = 700;
const LAUNCH_TIMEOUT: c_int = 702;
const ASSERT: c_int = 710;
const HARDWARE_STACK_ERROR: c_int = 714;
const LAUNCH_FAILED: c_int = 719;

#[cold]
pub fn explain(driver: &Driver, failure: Failure) -> DeviceError {
    let cause = driver.describe(&failure);
    let error = match failure.code {
        OUT_OF_MEMORY => return DeviceError::OutOfMemory,
        ILLEGAL_ADDRESS | ASSERT | HARDWARE_STACK_ERROR..=LAUNCH_FAILED => {
            Diagnostic::error("a kernel faulted on the GPU")
                .note(cause)
                .help("`ferry check` runs the program on the simulator, which names the access")
        }
        LAUNCH_TIMEOUT => {
            Diagnostic::error("a kernel ran longer than the display's watchdog allows")
                .note(cause)
                .help("split the region, or use a GPU that drives no display")
        }
        UNSUPPORTED_PTX_VERSION => {
            let version = driver.version().map_or_else(|_| "unknown".into(), version_text);
            Diagnostic::error("NVIDIA's driver is too old for this program's PTX")
                .note(cause)
                .note(format!("the driver is for CUDA {version}"))
                .help("update the driver")
        }
        DEINITIALIZED => Diagnostic::error("the program offloads after the driver has shut down")
            .note(cause)
            .help("finish device work before `main` returns, not in a static destructor"),
        _ => Diagnostic::error(cause),
    };
    let log = failure.log.trim();
    if log.is_empty() { error.into() } else { error.note(log).into() }
}

#[cold]
pub fn cannot_open(driver: &Driver, failure: &Failure) -> DeviceError {
    Diagnostic::error(format!("the GPU can't be opened: {}", driver.describe(failure)))
        .help("see `nvidia-smi` for other processes that hold it, or set FERRY_DEVICE=cpu")
        .into()
}

#[cold]
pub fn bad_limit(driver: &Driver, failure: &Failure, setting: &str) -> DeviceError {
    Diagnostic::error(format!("the GPU refuses {setting}: {}", driver.describe(failure))).into()
}

pub fn version_text(version: c_int) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}
