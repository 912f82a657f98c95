//! Shows on a terminal that a long run on the simulator is moving.
//!
//! It prints whole lines, ever more seldom. A line that is redrawn would garble the program's output.

use crate::lock;
use ferry_diagnostic::Location;
use ferry_sim::Gpu;
use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Progress(Option<Arc<Mutex<Latest>>>);

/// The launch that began last.
#[derive(Clone, Default)]
struct Latest {
    number: u64,
    kernel: Location,
    teams: u64,
}

impl Progress {
    pub fn show(gpu: &Arc<Gpu>) -> Self {
        Self(std::io::stderr().is_terminal().then(|| {
            let latest = Arc::<Mutex<Latest>>::default();
            let (gpu, shared) = (gpu.clone(), latest.clone());
            // The run can do without it.
            let _ = std::thread::Builder::new().spawn(move || report(&gpu, &shared));
            latest
        }))
    }

    pub fn launch(&self, kernel: &Location, grid: [u32; 3]) {
        if let Some(mut latest) = self.0.as_deref().map(lock) {
            let teams = grid.map(u64::from).iter().product();
            *latest = Latest { number: latest.number + 1, kernel: kernel.clone(), teams };
        }
    }
}

fn report(gpu: &Gpu, latest: &Mutex<Latest>) -> ! {
    let (start, mut pause, mut shown) = (Instant::now(), FIRST_PAUSE, (0, 0));
    loop {
        std::thread::sleep(pause);
        let Latest { number, kernel: Location { file, line, .. }, teams } = lock(latest).clone();
        let started = teams.saturating_sub(gpu.waiting_teams());
        // The program may be busy on the host, or waiting for its user.
        if std::mem::replace(&mut shown, (number, started)) != (number, started) {
            let seconds = start.elapsed().as_secs();
            let text = format!(
                "ferry[sim]: {seconds} s: launch {number}, {file}:{line}, team {started} of {teams}\n"
            );
            let _ = std::io::stderr().write_all(text.as_bytes());
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}
