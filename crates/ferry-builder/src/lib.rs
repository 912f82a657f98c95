//! Builds OpenMP constructs in LLVM IR, for any source language.
