//! Mapping, launches and the three devices.

pub mod device;
pub mod image;
pub mod text;
