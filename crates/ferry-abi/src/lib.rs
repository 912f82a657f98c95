//! Versioned formats that Ferry's compiler and runtime share.
//!
//! Objects and programs outlive the compiler that made them, so a change to anything here either
//! keeps old data readable or raises that format's version.

pub mod block;
pub mod check;
pub mod counters;
pub mod cpu;
pub mod formula;
pub mod image;
pub mod isa;
pub mod map;
pub mod profile;
pub mod side_table;
pub mod suppressions;
pub mod tune;
pub mod unit;
