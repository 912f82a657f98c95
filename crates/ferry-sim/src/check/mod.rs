//! The checkers' shadow state and rules. The machine calls them, and they know nothing of it.

pub mod counters;
pub mod jobs;
pub mod order;
mod originals;
pub mod race;
pub mod results;
pub mod stale;
pub mod taint;
pub mod undefined;
pub mod unset;
