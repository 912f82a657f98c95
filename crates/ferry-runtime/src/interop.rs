//! Interop objects, which hand a device's driver handles to other libraries.
//!
//! A construct's kernels and copies have finished when it ends, so foreign work that is queued later
//! follows them. `use` and `destroy` wait for the foreign stream, which gives the other order.

use crate::context::Context;
use crate::device::{ForeignHandles, Result};
use std::ffi::{CStr, c_int};

/// `omp_ifr_cuda_driver`, and NVIDIA's number, from OpenMP's "Additional Definitions".
const CUDA_DRIVER: isize = 2;
const NVIDIA: isize = 11;

/// The properties' names and C types, from `omp_ipr_fr_id` (-1) down.
const PROPERTIES: [(&CStr, &CStr); 9] = [
    (c"fr_id", c"omp_interop_fr_t"),
    (c"fr_name", c"const char *"),
    (c"vendor", c"int"),
    (c"vendor_name", c"const char *"),
    (c"device_num", c"int"),
    (c"platform", c"void *"),
    (c"device", c"CUdevice"),
    (c"device_context", c"CUcontext"),
    (c"targetsync", c"CUstream"),
];

pub struct Interop {
    device_number: u32,
    handles: Option<Box<dyn ForeignHandles>>,
}

pub enum Value {
    Integer(isize),
    Pointer(usize),
    Text(&'static CStr),
}

/// `omp_interop_rc_t`.
#[derive(Clone, Copy)]
pub enum Outcome {
    NoValue = 1,
    Success = 0,
    Empty = -1,
    OutOfRange = -2,
    IsInteger = -3,
    IsPointer = -4,
    IsText = -5,
}

impl Interop {
    pub fn new(context: &Context, with_stream: bool) -> Result<Self> {
        let handles = context.device.foreign_handles(with_stream)?;
        Ok(Self { device_number: context.number, handles })
    }

    pub fn wait(&self) -> Result<()> {
        self.handles.as_ref().map_or(Ok(()), |handles| handles.wait())
    }

    pub fn property(&self, property: c_int) -> Result<Value, Outcome> {
        let (name, _) = describe_property(property).ok_or(Outcome::OutOfRange)?;
        match (name.to_bytes(), &self.handles) {
            (b"device_num", _) => Ok(Value::Integer(self.device_number as isize)),
            (b"fr_id", Some(_)) => Ok(Value::Integer(CUDA_DRIVER)),
            (b"fr_name", Some(_)) => Ok(Value::Text(c"cuda_driver")),
            (b"vendor", Some(_)) => Ok(Value::Integer(NVIDIA)),
            (b"vendor_name", Some(_)) => Ok(Value::Text(c"nvidia")),
            (b"device", Some(handles)) => Ok(Value::Integer(handles.device())),
            (b"device_context", Some(handles)) => Ok(Value::Pointer(handles.context())),
            (b"targetsync", Some(handles)) => {
                handles.stream().map(Value::Pointer).ok_or(Outcome::NoValue)
            }
            _ => Err(Outcome::NoValue),
        }
    }
}

impl Value {
    /// What to tell a caller that asked for another type.
    pub fn mismatch(&self) -> Outcome {
        match self {
            Self::Integer(_) => Outcome::IsInteger,
            Self::Pointer(_) => Outcome::IsPointer,
            Self::Text(_) => Outcome::IsText,
        }
    }
}

/// A property's name and C type.
pub fn describe_property(property: c_int) -> Option<(&'static CStr, &'static CStr)> {
    PROPERTIES.get(usize::try_from(-1 - property).ok()?).copied()
}

pub fn describe_outcome(code: c_int) -> Option<&'static CStr> {
    Some(match code {
        1 => c"the property has no value on this device",
        0 => c"success",
        -1 => c"the interop object is omp_interop_none",
        -2 => c"there is no such property",
        -3 => c"the property is an integer: use omp_get_interop_int",
        -4 => c"the property is a pointer: use omp_get_interop_ptr",
        -5 => c"the property is a string: use omp_get_interop_str",
        -6 => c"another error",
        _ => return None,
    })
}
