//! Mapping, launches and the three devices.
