//! Numbers and names as the reports show them.

use ferry_abi::side_table::{Home, Mode};

pub fn time(nanoseconds: u64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "us", "ms", "s"])
}

pub fn bytes(bytes: u64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn share(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

pub fn mode(mode: Mode) -> &'static str {
    match mode {
        Mode::Flat => "flat",
        Mode::Spmd => "SPMD",
        Mode::Generic => "generic",
    }
}

pub fn home(home: Home) -> &'static str {
    match home {
        Home::Stack => "the stack",
        Home::SharedMemory => "shared memory",
        Home::TeamRecord => "the team record",
        Home::SharingStack => "the data-sharing stack",
    }
}

fn scaled(value: u64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (value as f64, 0);
    while value >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    format!("{value:.*} {}", usize::from(unit != 0), units[unit])
}
