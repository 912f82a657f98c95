//! The tables of a profile, which the terminal and the page both show.

use super::data::{Profile, Row, line_of};
use super::units;
use ferry_abi::profile::Activity;
use std::cmp::Reverse;
use std::fmt;

/// The terminal gets the costliest rows. The page has them all.
const TERMINAL_ROWS: usize = 25;

pub struct Table {
    pub title: String,
    pub rows: Vec<Vec<Cell>>,
}

pub struct Cell {
    pub heading: &'static str,
    pub text: String,
    pub is_number: bool,
}

pub fn all(profile: &Profile) -> Vec<Table> {
    let tables = [kernels(profile), variables(profile), transfers(profile), lines(profile)];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

fn kernels(profile: &Profile) -> Table {
    let mut kernels: Vec<_> = profile.kernels().collect();
    kernels.sort_by_key(|kernel| Reverse(profile.weight(kernel)));
    let whole = kernels.iter().map(|kernel| profile.weight(kernel)).sum();
    let (is_simulated, has_several_devices) =
        (profile.is_simulated(), profile.has_several_devices());
    let rows = kernels.iter().map(|kernel| {
        let (totals, weight) = (kernel.row.totals, profile.weight(kernel));
        let mut cells = vec![words("kernel", kernel.row.place())];
        cells.extend(has_several_devices.then(|| words("device", kernel.row.device())));
        cells.push(number("calls", totals.all.count));
        if is_simulated {
            let counters = profile.counters_of(kernel.kernel);
            cells.push(number("warp instructions", counters.warp_instructions));
            cells.push(number("global sectors", counters.global_sectors));
        } else {
            cells.push(number("time", units::time(weight)));
            cells.push(number("each", units::time(weight / totals.all.count.max(1))));
        }
        cells.push(number("share", units::share(weight, whole)));
        cells.extend([number("teams", totals.teams), number("threads", totals.threads)]);
        cells.push(words("mode", units::mode(kernel.kernel.mode)));
        cells
    });
    let kind = profile.rows.first().map_or("", |row| &row.subject.device_kind);
    let remark = if is_simulated { " (counts, not times)" } else { "" };
    Table { title: format!("Kernels on {kind}{remark}"), rows: rows.collect() }
}

fn variables(profile: &Profile) -> Table {
    let mut seen = std::collections::HashSet::new();
    let kernels = profile.kernels().filter(|kernel| seen.insert(&kernel.kernel.name));
    let rows = kernels.flat_map(|kernel| {
        kernel.variables.iter().map(move |variable| {
            vec![
                words("kernel", kernel.row.place()),
                words("variable", &variable.name),
                words("declared", line_of(&variable.location)),
                number("size", variable.size.map_or_else(|| "varies".into(), units::bytes)),
                words("lives in", units::home(variable.home)),
            ]
        })
    });
    Table { title: "Variables that threads share".into(), rows: rows.collect() }
}

fn transfers(profile: &Profile) -> Table {
    let is_copy = |row: &&Row| {
        matches!(row.subject.activity, Activity::CopyToDevice(_) | Activity::CopyFromDevice(_))
    };
    let mut copies: Vec<_> = profile.rows.iter().filter(is_copy).collect();
    copies.sort_by_key(|row| Reverse(row.totals.all.bytes));
    let (is_timed, has_several_devices) = (!profile.is_simulated(), profile.has_several_devices());
    let rows = copies.into_iter().map(|row| {
        let ((direction, name), cost) = (row.kind_and_name(), row.totals.all);
        let mut cells = vec![words("variable", name), words("line", row.place())];
        cells.extend(has_several_devices.then(|| words("device", row.device())));
        cells.push(words("direction", direction));
        cells.extend([number("count", cost.count), number("bytes", units::bytes(cost.bytes))]);
        cells.extend(is_timed.then(|| number("time", units::time(cost.nanoseconds))));
        cells
    });
    Table { title: "Transfers".into(), rows: rows.collect() }
}

fn lines(profile: &Profile) -> Table {
    let mut lines: Vec<_> = profile.line_counters.iter().collect();
    lines.sort_by_key(|(_, counters)| Reverse(counters.warp_instructions));
    let rows = lines.into_iter().map(|(location, counters)| {
        vec![
            words("line", line_of(location)),
            number("warp instructions", counters.warp_instructions),
            number("global sectors", counters.global_sectors),
            number("stack sectors", counters.local_sectors),
            number("shared", counters.shared_accesses),
            number("conflicts", counters.bank_conflicts),
            number("divergent", counters.divergent_branches),
            number("barriers", counters.barriers),
            number("atomics", counters.atomics),
        ]
    });
    Table { title: "Counts by line".into(), rows: rows.collect() }
}

fn words(heading: &'static str, text: impl ToString) -> Cell {
    Cell { heading, text: text.to_string(), is_number: false }
}

fn number(heading: &'static str, text: impl ToString) -> Cell {
    Cell { is_number: true, ..words(heading, text) }
}

impl Cell {
    /// Whether it holds a `file:line`.
    pub fn is_place(&self) -> bool {
        ["kernel", "line", "declared"].contains(&self.heading) && !self.text.is_empty()
    }
}

/// With its last slash. Full paths, as CMake gives them, would make rows too wide for a terminal.
fn common_folder<'a>(places: impl Iterator<Item = &'a Cell>) -> &'a str {
    let common = |folder: &'a str, path: &'a str| {
        let mut ends = folder.rmatch_indices('/').map(|(slash, _)| &folder[..=slash]);
        ends.find(|start| path.starts_with(start)).unwrap_or("")
    };
    let mut paths = places.map(|cell| cell.text.as_str()).peekable();
    let first = paths.peek().copied().unwrap_or("");
    paths.fold(first, common)
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.rows[..self.rows.len().min(TERMINAL_ROWS)];
        let Some(columns) = shown.first() else { return Ok(()) };
        // A file's name must not be able to steer the terminal.
        let printable = |text: &str| text.replace(char::is_control, "\u{fffd}");
        let folder = common_folder(shown.iter().flatten().filter(|cell| cell.is_place()));
        let short = |cell: &Cell| match cell.is_place() {
            true => printable(&cell.text[folder.len()..]),
            false => printable(&cell.text),
        };
        let mut lines: Vec<Vec<String>> = vec![columns.iter().map(|c| c.heading.into()).collect()];
        lines.extend(shown.iter().map(|row| row.iter().map(short).collect()));
        let width =
            |at: usize| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..columns.len()).map(width).collect();
        match folder {
            "" => writeln!(f, "{}", self.title)?,
            _ => writeln!(f, "{}, under {}", self.title, printable(folder))?,
        }
        for line in &lines {
            let cells = line.iter().zip(columns).zip(&widths).map(|((text, column), &width)| {
                if column.is_number {
                    format!("  {text:>width$}")
                } else {
                    format!("  {text:width$}")
                }
            });
            writeln!(f, "{}", cells.collect::<String>().trim_end())?;
        }
        match self.rows.len() - shown.len() {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more, which `--html` lists"),
        }
    }
}
