//! The hooks for the arrays that Fortran's runtime gets.

use super::hooks::{allocated, buffer};
use ferry_abi::check::Use;
use ferry_sim::host_state::is_enabled;
use std::ffi::{c_char, c_int};

/// `CFI_cdesc_t`. A lower bound, an extent and a stride in bytes follow for each dimension.
#[repr(C)]
pub struct Descriptor {
    base: usize,
    element_bytes: usize,
    version: c_int,
    rank: u8,
    type_code: i8,
    dimensions: [[isize; 3]; 0],
}

/// Flang's `NamelistGroup`.
#[repr(C)]
pub struct Namelist {
    name: *const c_char,
    count: u64,
    items: *const NamelistItem,
}

#[repr(C)]
struct NamelistItem {
    name: *const c_char,
    descriptor: *const Descriptor,
}

pub unsafe extern "C" fn namelist(group: &Namelist) {
    // SAFETY: the runtime is about to read the same.
    for item in unsafe { crate::image::slice(group.items, group.count) } {
        // SAFETY: as above.
        unsafe { array(item.descriptor, Use::Read, 0) };
    }
}

pub unsafe extern "C" fn array(descriptor: *const Descriptor, how: Use, frame: usize) {
    // SAFETY: it is null, or a descriptor that Fortran's runtime gets too.
    let Some(array) = unsafe { descriptor.as_ref() }.filter(|it| is_enabled() && it.base != 0)
    else {
        return;
    };
    // SAFETY: as above.
    let dimensions = unsafe {
        std::slice::from_raw_parts(
            (&raw const (*descriptor).dimensions).cast::<[isize; 3]>(),
            array.rank.into(),
        )
    };
    each_run(array.base, array.element_bytes, dimensions, &|start, bytes| match how {
        // SAFETY: it has just been allocated.
        Use::Begin => unsafe { allocated(start, bytes, 0, frame) },
        _ => buffer(start, bytes, how),
    });
}

fn each_run(start: usize, bytes: usize, dimensions: &[[isize; 3]], visit: &dyn Fn(usize, usize)) {
    match *dimensions {
        [] => visit(start, bytes),
        [[_, extent, stride], ref outer @ ..] if stride == bytes as isize => {
            each_run(start, bytes * extent.max(0) as usize, outer, visit)
        }
        [ref inner @ .., [_, extent, stride]] => (0..extent).for_each(|index| {
            each_run(start.wrapping_add_signed(index * stride), bytes, inner, visit)
        }),
    }
}
