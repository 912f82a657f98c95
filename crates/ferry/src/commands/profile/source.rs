//! The program's source, with measurements, advice and the compiler's remarks beside its lines.

use super::data::{KernelRow, Profile};
use super::units;
use ferry_abi::profile::Activity;
use ferry_abi::side_table::Variable;
use ferry_diagnostic::{Diagnostic, Location};
use std::collections::{BTreeMap, BTreeSet};

/// Lines that are shown before and after each one with a note.
const CONTEXT: u32 = 15;

pub struct File {
    pub name: String,
    /// It can't be read, so its lines have no text.
    pub is_missing: bool,
    /// In order, with gaps.
    pub lines: Vec<(u32, String, Vec<Note>)>,
}

#[derive(Clone, PartialEq)]
pub struct Note {
    /// `measure`, `remark` or `advice`.
    pub kind: &'static str,
    pub text: String,
}

#[derive(Default)]
struct Notes(BTreeMap<String, BTreeMap<u32, Vec<Note>>>);

pub fn annotate(profile: &Profile, advice: &[Diagnostic]) -> Vec<File> {
    let mut notes = Notes::default();
    notes.add_measures(profile);
    profile.kernels().for_each(|kernel| notes.add_remarks(&kernel));
    for advice in advice {
        notes.add(advice.labels.first().map(|label| &label.location), "advice", &advice.message);
    }
    notes.0.into_iter().map(|(name, notes)| File::read(name, notes)).collect()
}

impl Notes {
    fn add(&mut self, location: Option<&Location>, kind: &'static str, text: impl ToString) {
        let note = Note { kind, text: text.to_string() };
        if let Some(Location { file, line: line @ 1.., .. }) = location {
            let notes = self.0.entry(file.clone()).or_default().entry(*line).or_default();
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
    }

    fn add_measures(&mut self, profile: &Profile) {
        let is_timed = !profile.is_simulated();
        for row in &profile.rows {
            let ((kind, name), cost) = (row.kind_and_name(), row.totals.all);
            let what = match row.subject.activity {
                Activity::Allocation(_) => continue,
                Activity::Kernel { .. } => format!("kernel × {}", cost.count),
                _ => format!("{name} {kind} × {}, {}", cost.count, units::bytes(cost.bytes)),
            };
            let time = is_timed.then(|| format!(", {}", units::time(cost.nanoseconds)));
            self.add(row.subject.location.as_ref(), "measure", what + &time.unwrap_or_default());
        }
        for (location, counters) in &profile.line_counters {
            let (instructions, sectors) = (counters.warp_instructions, counters.global_sectors);
            let text = format!("{instructions} warp instructions, {sectors} global sectors");
            self.add(Some(location), "measure", text);
        }
    }

    fn add_remarks(&mut self, KernelRow { kernel, variables, .. }: &KernelRow<'_>) {
        let (mode, shared) = (units::mode(kernel.mode), units::bytes(kernel.shared_bytes));
        let summary =
            format!("{mode} mode; barriers: {}; shared memory: {shared}", kernel.barrier_count);
        self.add(Some(&kernel.location), "remark", summary);
        let mut add = |location: &Location, text: String| {
            let location = if location.line == 0 { &kernel.location } else { location };
            self.add(Some(location), "remark", text);
        };
        kernel.mode_reasons.iter().for_each(|reason| add(&reason.location, reason.text.clone()));
        for Variable { name, location, home, reason, advice, escape, .. } in *variables {
            add(location, format!("`{name}` lives in {}", units::home(*home)));
            // Here these stand apart from their variable, which they call "it".
            let steps = escape.iter().map(|step| (&step.location, &step.text));
            for (location, text) in
                [(location, reason), (location, advice)].into_iter().chain(steps)
            {
                if !text.is_empty() {
                    add(location, format!("`{name}`: {text}"));
                }
            }
        }
    }
}

impl File {
    fn read(name: String, mut notes: BTreeMap<u32, Vec<Note>>) -> Self {
        let bytes = ferry_diagnostic::read_source(&name);
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        let source: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
        let around = |&line: &u32| {
            let last = line.saturating_add(CONTEXT).min(source.len() as u32);
            (line.saturating_sub(CONTEXT).max(1)..=last).chain([line])
        };
        let shown: BTreeSet<u32> = notes.keys().flat_map(around).collect();
        let line = |number: u32| {
            let text = source.get(number as usize - 1).copied().unwrap_or_default();
            (number, text.to_owned(), notes.remove(&number).unwrap_or_default())
        };
        Self { lines: shown.into_iter().map(line).collect(), is_missing: bytes.is_none(), name }
    }
}
