//! What a command costs, with all the processes that it starts.

use anyhow::{Context, Result, ensure};
use std::process::Command;
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub elapsed_seconds: f64,
    /// The most that any one process held.
    pub megabytes: f64,
}

pub fn measure(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?.id();
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and nothing else waits for the child.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    ensure!(waited > 0 && status == 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + 1e-6 * time.tv_usec as f64;
    Ok(Usage {
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        elapsed_seconds: start.elapsed().as_secs_f64(),
        megabytes: usage.ru_maxrss as f64 / 1024.0,
    })
}
