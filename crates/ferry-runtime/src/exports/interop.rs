//! The `interop` construct, and the routines that read its objects. `omp_interop_none` is `None`.

use super::{Address, Chars};
use crate::interop::{self, Interop, Outcome, Value};
use crate::process::PROCESS;
use crate::stop::OrStop;
use crate::text::Text;
use std::ffi::{CStr, c_int};
use std::ptr;

pub unsafe extern "C" fn initialise(
    site: Chars,
    device: i64,
    with_stream: c_int,
) -> Option<Box<Interop>> {
    // SAFETY: the compiler passes a constant string.
    let site = unsafe { Text::from_ptr(site) };
    let context = PROCESS.context(device).or_stop(site)?;
    Some(Box::new(Interop::new(context, with_stream != 0).or_stop(site)))
}

pub unsafe extern "C" fn wait(site: Chars, object: Option<&Interop>) {
    // SAFETY: the compiler passes a constant string.
    object.map_or(Ok(()), Interop::wait).or_stop(unsafe { Text::from_ptr(site) });
}

pub unsafe extern "C" fn destroy(site: Chars, object: Option<Box<Interop>>) {
    // SAFETY: the compiler passes a constant string.
    unsafe { wait(site, object.as_deref()) };
}

pub extern "C" fn extra_properties(_object: Option<&Interop>) -> c_int {
    0
}

pub extern "C" fn integer(
    object: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
) -> isize {
    read(object, property, code, 0, |value| match *value {
        Value::Integer(integer) => Some(integer),
        _ => None,
    })
}

pub extern "C" fn pointer(
    object: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
) -> Address {
    read(object, property, code, ptr::null(), |value| match *value {
        Value::Pointer(address) => Some(ptr::with_exposed_provenance(address)),
        _ => None,
    })
}

pub extern "C" fn text(
    object: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
) -> Chars {
    read(object, property, code, ptr::null(), |value| match *value {
        Value::Text(text) => Some(text.as_ptr()),
        _ => None,
    })
}

pub extern "C" fn name(_object: Option<&Interop>, property: c_int) -> Chars {
    interop::describe_property(property).map_or(ptr::null(), |(name, _)| name.as_ptr())
}

pub extern "C" fn type_name(_object: Option<&Interop>, property: c_int) -> Chars {
    interop::describe_property(property).map_or(ptr::null(), |(_, c_type)| c_type.as_ptr())
}

pub extern "C" fn meaning(_object: Option<&Interop>, code: c_int) -> Chars {
    interop::describe_outcome(code).map_or(ptr::null(), CStr::as_ptr)
}

fn read<T>(
    object: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
    otherwise: T,
    convert: impl FnOnce(&Value) -> Option<T>,
) -> T {
    let value = object.ok_or(Outcome::Empty).and_then(|object| object.property(property));
    let result = value.and_then(|value| convert(&value).ok_or(value.mismatch()));
    if let Some(code) = code {
        *code = *result.as_ref().err().unwrap_or(&Outcome::Success) as c_int;
    }
    result.unwrap_or(otherwise)
}
