//! Repeated measurements on a machine that others use too.
//!
//! Other work only ever adds time, so the least of the runs is the figure, and the median's
//! distance from it shows how quiet the machine was.

use super::table::Cell;
use anyhow::Result;

/// Seconds, from the least up.
pub struct Samples(Vec<f64>);

/// Measures each contender once a round, so that a busy spell meets all alike. Each round starts
/// with the next one, since what ran before affects the memory that a program is given.
pub fn take_turns<C, T>(
    rounds: u32,
    contenders: &[C],
    mut measure: impl FnMut(&C) -> Result<T>,
) -> Result<Vec<Vec<T>>> {
    let mut results: Vec<Vec<T>> = contenders.iter().map(|_| Vec::new()).collect();
    for round in 0..rounds as usize {
        for turn in (round..round + contenders.len()).map(|turn| turn % contenders.len()) {
            results[turn].push(measure(&contenders[turn])?);
        }
    }
    Ok(results)
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(seconds: I) -> Self {
        let mut seconds: Vec<f64> = seconds.into_iter().collect();
        seconds.sort_by(f64::total_cmp);
        Self(seconds)
    }
}

impl Samples {
    /// How to read [`Samples::cell`].
    pub fn legend(rounds: u32) -> String {
        format!("as the least of {rounds} runs, and how far their median is above it")
    }

    pub fn least(&self) -> f64 {
        self.0[0]
    }

    /// In milliseconds.
    pub fn cell(&self) -> Cell {
        let median = (self.0[(self.0.len() - 1) / 2] + self.0[self.0.len() / 2]) / 2.0;
        let excess = 100.0 * (median / self.least() - 1.0);
        Cell::Text(format!("{:.1} +{excess:.0}%", 1e3 * self.least()))
    }
}
