//! The events in order of time, for the page and for Chrome's trace format.

use super::data::{Profile, Row};
use super::units;
use ferry_abi::profile::Activity;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// What each event lasts where the simulator's times are left out.
const STEP_NANOSECONDS: u64 = 1000;

#[derive(Serialize)]
pub struct Timeline {
    is_timed: bool,
    /// For each row of the profile: its kind and its label.
    subjects: Vec<(&'static str, String)>,
    lanes: Vec<Lane>,
}

/// What one host thread did.
#[derive(Serialize)]
struct Lane {
    process: usize,
    name: String,
    /// Subject, start and length in nanoseconds, and bytes.
    events: Vec<(u32, u64, u64, u64)>,
}

impl Timeline {
    pub fn of(profile: &Profile) -> Self {
        let processes = profile.processes.iter().enumerate();
        let mut events: Vec<_> = processes
            .flat_map(|(at, process)| process.events.iter().map(move |e| (at, e)))
            .collect();
        events.sort_by_key(|(_, event)| event.start);
        let (origin, is_timed) = (events.first().map_or(0, |e| e.1.start), !profile.is_simulated());
        let mut threads = BTreeMap::<_, Vec<_>>::new();
        for (step, (process, event)) in (0..).zip(events) {
            let (start, length) = match is_timed {
                true => (event.start - origin, event.nanoseconds),
                false => (step * STEP_NANOSECONDS, STEP_NANOSECONDS),
            };
            let lane = threads.entry((process, event.thread)).or_default();
            lane.push((event.subject, start, length, event.bytes));
        }
        let lane = |((process, thread), events)| Lane {
            process,
            name: format!("thread {thread}"),
            events,
        };
        Self {
            is_timed,
            subjects: profile.rows.iter().map(|row| (row.kind_and_name().0, label(row))).collect(),
            lanes: threads.into_iter().map(lane).collect(),
        }
    }
}

/// What a reader of the timeline must know.
pub fn remarks(profile: &Profile) -> Vec<String> {
    let unlisted: u64 = profile.processes.iter().map(|process| process.unlisted_events).sum();
    let order =
        "This ran on the simulator: the timeline shows the order of events, not their times.";
    let cut = || format!("The last {unlisted} events are in the tables only.");
    profile
        .is_simulated()
        .then(|| order.into())
        .into_iter()
        .chain((unlisted != 0).then(cut))
        .collect()
}

pub fn chrome_trace(profile: &Profile) -> String {
    let timeline = Timeline::of(profile);
    let details: Vec<_> = profile.rows.iter().map(details).collect();
    let microseconds = |nanoseconds: u64| nanoseconds as f64 / 1000.0;
    let mut lines = Vec::new();
    for (thread, lane) in (1..).zip(&timeline.lanes) {
        let process = lane.process + 1;
        let name = json!({ "name": lane.name });
        let naming = json!({ "ph": "M", "name": "thread_name", "pid": process, "tid": thread, "args": name });
        lines.push(naming.to_string());
        for &(subject, start, length, bytes) in &lane.events {
            let (kind, label) = &timeline.subjects[subject as usize];
            let mut details = details[subject as usize].clone();
            if bytes != 0 {
                details["bytes"] = bytes.into();
            }
            let (start, length) = (microseconds(start), microseconds(length));
            let event = json!({
                "ph": "X", "cat": kind, "name": label, "pid": process, "tid": thread,
                "ts": start, "dur": length, "args": details,
            });
            lines.push(event.to_string());
        }
    }
    let (remarks, events) = (json!({ "remarks": remarks(profile) }), lines.join(",\n"));
    format!("{{\"otherData\":{remarks},\"traceEvents\":[\n{events}\n]}}\n")
}

fn label(row: &Row) -> String {
    let (kind, name) = row.kind_and_name();
    let parts = [kind, name, &row.place()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

fn details(row: &Row) -> Value {
    let mut details = json!({ "device": row.device() });
    if let Activity::Kernel { kernel, variables, .. } = &row.subject.activity {
        details["mode"] = units::mode(kernel.mode).into();
        if !variables.is_empty() {
            details["variables"] =
                variables.iter().map(|variable| variable.name.as_str()).collect();
        }
    }
    details
}
