//! Thin handles over LLVM's C API, for passes that rewrite IR.
