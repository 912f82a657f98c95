//! An OpenMP offloading compiler for C and C++.
