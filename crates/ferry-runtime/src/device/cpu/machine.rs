//! The cores that the device may use, and the settings that bear on its threads.

use std::sync::OnceLock;
use std::time::Duration;

static AFFINITY: OnceLock<Option<libc::cpu_set_t>> = OnceLock::new();

/// Notes where the process may run. Call it early: under `OMP_PROC_BIND`, libomp binds the main
/// thread to one core, and threads that it starts later would all inherit that one.
pub fn remember_affinity() {
    affinity();
}

fn affinity() -> Option<&'static libc::cpu_set_t> {
    // SAFETY: zeros are an empty set, and the size is the set's.
    let read = || unsafe {
        let mut set = std::mem::zeroed();
        (libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0).then_some(set)
    };
    AFFINITY.get_or_init(read).as_ref()
}

/// Lets the calling thread run wherever the process could at its start.
pub fn unbind() {
    if let Some(set) = affinity() {
        // SAFETY: the size is the set's.
        unsafe { libc::sched_setaffinity(0, size_of_val(set), set) };
    }
}

/// The process's cores, or the first number of `OMP_NUM_THREADS` if that is less.
pub fn cores() -> u32 {
    static CORES: OnceLock<u32> = OnceLock::new();
    *CORES.get_or_init(|| {
        // A thread of its own sees the container's quota without the caller's binding.
        let count = std::thread::Builder::new().spawn(|| {
            unbind();
            std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
        });
        let available = count.ok().and_then(|thread| thread.join().ok()).unwrap_or(1);
        let asked = setting("OMP_NUM_THREADS").split(',').next().and_then(|n| n.parse().ok());
        asked.unwrap_or(available).clamp(1, available)
    })
}

/// How long an idle worker looks for work before it sleeps. It is short, so that libomp's threads
/// have the cores when the host's turn comes.
pub fn patience() -> Duration {
    match setting("OMP_WAIT_POLICY").as_str() {
        "passive" => Duration::ZERO,
        "active" => Duration::from_millis(200),
        _ => Duration::from_micros(200),
    }
}

/// The bytes that `OMP_STACKSIZE` asks for, or 0.
pub fn requested_stack() -> usize {
    static SIZE: OnceLock<usize> = OnceLock::new();
    *SIZE.get_or_init(|| parse_size(&setting("OMP_STACKSIZE")).unwrap_or(0))
}

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_default().trim().to_ascii_lowercase()
}

fn parse_size(text: &str) -> Option<usize> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim() {
        "b" => 0,
        "" | "k" | "kb" => 10,
        "m" | "mb" => 20,
        "g" | "gb" => 30,
        _ => return None,
    };
    number.parse::<usize>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn a_stack_size_is_in_kilobytes_unless_it_says_otherwise() {
        assert_eq!(parse_size("12"), Some(12 << 10));
        assert_eq!(parse_size("3 m"), Some(3 << 20));
        assert_eq!(parse_size("m"), None);
        assert_eq!(parse_size("99999999999999g"), None);
    }
}
