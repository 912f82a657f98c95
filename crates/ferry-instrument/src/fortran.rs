//! The arrays that Fortran's runtime reads, writes and allocates.

use crate::{after_call, hook, hook_with_frame, use_code};
use ferry_abi::check::Use::{self, Read, Write};
use ferry_llvm::{Builder, Value};

/// How the names of routines go on, the arguments that may be descriptors, and the use of those arrays.
/// The first row that fits counts.
const ARRAYS: &[(&[&str], &[usize], Use)] = &[
    (
        &[
            "SumDim",
            "ProductDim",
            "MaxvalDim",
            "MinvalDim",
            "Norm2Dim",
            "Maxloc",
            "Minloc",
            "Findloc",
        ],
        &[1],
        Read,
    ),
    (
        &["AllDim", "AnyDim", "CountDim", "ParityDim", "IAllDim", "IAnyDim", "IParityDim"],
        &[1],
        Read,
    ),
    (
        &[
            "CppSumComplex",
            "CppProductComplex",
            "Transpose",
            "Reshape",
            "Cshift",
            "Eoshift",
            "Spread",
        ],
        &[1],
        Read,
    ),
    (
        &["AllocatableAllocateSource", "PointerAllocateSource", "Transfer", "ioOutputDescriptor"],
        &[1],
        Read,
    ),
    (&["Assign", "CopyInAssign", "ShallowCopy"], &[1], Read),
    (&["Allocatable"], &[], Read),
    (
        &["Sum", "Product", "Norm2", "MaxvalInteger", "MaxvalReal", "MinvalInteger", "MinvalReal"],
        &[0],
        Read,
    ),
    (&["All", "Any", "Count", "Parity", "IAll", "IAny", "IParity"], &[0], Read),
    (&["DotProduct"], &[0, 1], Read),
    (&["Matmul", "CppDotProduct"], &[1, 2], Read),
    (&["ioInputDescriptor"], &[1], Write),
    (&["RandomNumber"], &[0], Write),
];

/// The routines whose last pointer is a mask, or null. What one leaves out is not read.
const MASKED: &[&str] =
    &["Sum", "Product", "Max", "Min", "Findloc", "IA", "IParity", "CppSum", "CppProduct"];

pub fn instrument(call: Value, routine: &str) -> Option<()> {
    let (module, arguments) = (call.function().module(), call.arguments());
    let pointer = |index: usize| arguments.get(index).copied().filter(|it| it.ty() == module.ptr());
    let array = |builder: &Builder, descriptor: Value, how| {
        hook_with_frame(builder, "array", &[descriptor, use_code(&module, how)])
    };
    let is_among = |names: &[&str]| names.iter().any(|it| routine.starts_with(it));
    if let Some(&(_, indices, how)) = ARRAYS.iter().find(|it| is_among(it.0)) {
        let (builder, null) = (Builder::before(call), module.ptr().zero());
        let mask = (0..arguments.len()).rev().find_map(pointer).filter(|_| is_among(MASKED));
        for descriptor in indices.iter().filter_map(|&it| pointer(it)) {
            let unless_masked = |mask| builder.select(builder.equal(mask, null), descriptor, null);
            array(&builder, mask.map_or(descriptor, unless_masked), how);
        }
    }
    if routine == "ioOutputNamelist" {
        hook(&Builder::before(call), "namelist", module.void(), &[pointer(1)?]);
    } else if is_among(&["Assign", "ShallowCopy"]) {
        // These may allocate.
        array(&after_call(call), pointer(0)?, Write);
    } else if ["AllocatableAllocate", "PointerAllocate"].contains(&routine)
        && call.ty().bits().is_some()
    {
        let (builder, descriptor) = (after_call(call), pointer(0)?);
        builder.if_then(builder.equal(call, call.ty().zero()), || {
            array(&builder, descriptor, Use::Begin);
            // That has overwritten a derived type's default values.
            let place = [module.ptr().zero(), module.const_i32(0)];
            builder.call_named(
                "_FortranAInitialize",
                module.void(),
                &[descriptor, place[0], place[1]],
            );
        });
    }
    Some(())
}
