//! The driver's error codes.

use crate::{export, give};
use std::ffi::{c_char, c_int};

pub type Result<T = ()> = std::result::Result<T, c_int>;

macro_rules! codes {
    ($($name:ident = $code:literal, $meaning:literal;)*) => {
        $(pub const $name: c_int = $code;)*

        /// The name and the meaning, each with a NUL.
        fn texts(code: c_int) -> Result<[&'static str; 2]> {
            match code {
                0 => Ok(["CUDA_SUCCESS\0", "no error\0"]),
                $($name => Ok([concat!("CUDA_ERROR_", stringify!($name), "\0"), concat!($meaning, "\0")]),)*
                _ => Err(INVALID_VALUE),
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1, "a parameter is out of range";
    OUT_OF_MEMORY = 2, "out of memory";
    NOT_INITIALIZED = 3, "the driver is not initialised";
    DEINITIALIZED = 4, "the driver has shut down";
    STUB_LIBRARY = 34, "the driver is a stub";
    NO_DEVICE = 100, "there is no GPU";
    INVALID_DEVICE = 101, "there is no such GPU";
    INVALID_CONTEXT = 201, "no valid context is current";
    NO_BINARY_FOR_GPU = 209, "the GPU can't run this machine code";
    INVALID_PTX = 218, "the PTX does not compile";
    UNSUPPORTED_PTX_VERSION = 222, "the PTX is too new";
    INVALID_HANDLE = 400, "the handle is not valid";
    NOT_FOUND = 500, "there is no such symbol";
    ILLEGAL_ADDRESS = 700, "a kernel used a bad address";
    LAUNCH_OUT_OF_RESOURCES = 701, "the launch needs too many registers";
    LAUNCH_TIMEOUT = 702, "a kernel ran too long";
    ASSERT = 710, "a kernel's assertion failed";
    LAUNCH_FAILED = 719, "a kernel failed";
    SYSTEM_DRIVER_MISMATCH = 803, "the driver and its kernel module differ";
    UNKNOWN = 999, "an unknown error";
}

export! {
    fn cuGetErrorName(code: c_int, name: Option<&mut *const c_char>) {
        give(name, texts(code)?[0].as_ptr().cast())
    }

    fn cuGetErrorString(code: c_int, meaning: Option<&mut *const c_char>) {
        give(meaning, texts(code)?[1].as_ptr().cast())
    }
}
