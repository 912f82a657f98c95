//! Rewrites OpenMP C and C++ into plain source that compiles to region IR.
