//! The passes of Flang's that `fir-opt` runs, before and after Ferry takes OpenMP out.
//!
//! They are those of `flang -O2` at every level, since without them the array syntax of a kernel
//! would call Flang's run-time library and allocate temporaries.

/// From HLFIR to FIR without structured control flow. It has every pass that moves or merges code,
/// as none of those may run once the regions of OpenMP are plain blocks.
pub struct Lowering {
    pub optimizes: bool,
    pub stack_arrays: bool,
    pub wraps: bool,
    pub underscores: bool,
}

const CANONICALIZE: &str = "canonicalize{region-simplify=disabled}";

impl Lowering {
    pub fn pipeline(&self) -> String {
        let Self { optimizes, stack_arrays, wraps, underscores } = *self;
        let passes = [
            "any(hlfir-expression-simplification)",
            CANONICALIZE,
            "any(simplify-hlfir-intrinsics,inline-elementals)",
            CANONICALIZE,
            "cse",
            "any(simplify-hlfir-intrinsics{allow-new-side-effects=true},propagate-fortran-attrs,\
             opt-bufferization,inline-hlfir-assign)",
            "lower-hlfir-ordered-assignments,lower-hlfir-intrinsics",
            "bufferize-hlfir{opt-empty-elementals=true},any(inline-hlfir-assign)",
            "convert-hlfir-to-fir,lower-workshare,cse,any(array-value-copy,character-conversion)",
            CANONICALIZE,
            "simplify-region-lite,simplify-intrinsics,flang-algebraic-simplification,cse",
            if stack_arrays {
                "func.func(stack-arrays)"
            } else {
                "func.func(memory-allocation-opt)"
            },
            CANONICALIZE,
            "simplify-region-lite,cse,fir-polymorphic-op,fir-assumed-rank-op,lower-repack-arrays",
            "simplify-fir-operations{prefer-inline-implementation=true}",
            &format!("any(stack-reclaim,cfg-conversion{{set-nsw={}}})", !wraps),
            CANONICALIZE,
            "simplify-region-lite,convert-complex-pow,cse,func.func(set-runtime-call-attrs)",
            if optimizes { "boxed-procedure,fir-add-alias-tags" } else { "boxed-procedure" },
            &format!(
                "any(abstract-result),external-name-interop{{append-underscore={underscores}}}"
            ),
        ];
        format!("--pass-pipeline=builtin.module({})", passes.join(","))
    }
}

/// Adds debug information: all, or the lines that reports name.
pub fn describing(is_full: bool, optimizes: bool) -> String {
    let level = if is_full { "Full" } else { "LineTablesOnly" };
    format!(
        "--pass-pipeline=builtin.module(cg-rewrite{{preserve-declare={is_full}}},\
         add-debug-info{{debug-level={level} is-optimized={optimizes} dwarf-version=4}})"
    )
}
