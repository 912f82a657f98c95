//! What the measurements suggest. Each piece of advice gives its cost and the directive that
//! removes it.

use super::data::{KernelRow, Profile, Row};
use super::units;
use ferry_abi::counters::Counters;
use ferry_abi::profile::{Activity, Cost};
use ferry_abi::side_table::Mode;
use ferry_diagnostic::{Diagnostic, Location};

/// Less often than this is not yet a habit.
const FEWEST_REPEATS: u64 = 2;
/// Launches shorter than these can't gain from more teams.
const SHORT_NANOSECONDS: u64 = 200_000;
const SHORT_WARP_INSTRUCTIONS: u64 = 10_000;
/// An access is uncoalesced if it moves this many times the sectors that it needs.
const WASTE_FACTOR: u64 = 3;
/// A kernel or a line matters from one part in this many of the whole.
const SMALLEST_SHARE: u64 = 20;

pub fn all(profile: &Profile) -> Vec<Diagnostic> {
    let judge = Judge {
        profile,
        is_timed: !profile.is_simulated(),
        kernel_weight: profile.kernels().map(|kernel| profile.weight(&kernel)).sum(),
        sectors: profile.line_counters.values().map(|counters| counters.global_sectors).sum(),
    };
    let mut rows: Vec<_> = profile.rows.iter().collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.totals.all.bytes));
    let data = rows.into_iter().filter_map(|row| {
        let advice = judge.unread_copy(row).or(judge.repeated_copy(row));
        Some(at(advice.or(judge.repeated_allocation(row))?, row.subject.location.as_ref()))
    });
    let kernels = profile.kernels().flat_map(|k| [judge.few_teams(&k), judge.generic_mode(&k)]);
    let lines =
        profile.line_counters.iter().map(|(line, counters)| judge.uncoalesced(line, counters));
    data.chain(kernels.flatten()).chain(lines.flatten()).collect()
}

struct Judge<'a> {
    profile: &'a Profile,
    is_timed: bool,
    kernel_weight: u64,
    sectors: u64,
}

impl Judge<'_> {
    fn repeated_copy(&self, row: &Row) -> Option<Diagnostic> {
        let (repeated, all) = (row.totals.repeated, row.totals.all);
        let (message, help) = match &row.subject.activity {
            _ if !is_habit(repeated, all) => return None,
            Activity::CopyToDevice(name) => (
                format!("`{name}` is copied to the device again although it has not changed"),
                format!(
                    "map it once, with `#pragma omp target data map(to: {name})` around the loop"
                ),
            ),
            Activity::CopyFromDevice(name) => (
                format!("`{name}` is copied back although it has not changed"),
                format!("use `map(to: {name})` if kernels only read it"),
            ),
            _ => return None,
        };
        let help = match row.subject.location {
            Some(_) => help,
            None => "move the call out of the loop".into(),
        };
        let cost = format!("{} of {} copies: {}", repeated.count, all.count, self.cost(repeated));
        Some(advice("repeated-copy", message, cost, help))
    }

    fn unread_copy(&self, row: &Row) -> Option<Diagnostic> {
        let (unread, watched, all) = (row.totals.unread, row.totals.watched, row.totals.all);
        let (_, name) = row.kind_and_name();
        (unread.count >= FEWEST_REPEATS && 2 * unread.count > watched).then(|| {
            advice(
                "unread-copy",
                format!("`{name}` is copied back, and overwritten before the host reads it"),
                format!(
                    "{} of the {watched} copies that were watched; all {} cost {}",
                    unread.count,
                    all.count,
                    self.cost(all)
                ),
                format!(
                    "keep it on the device with `#pragma omp target data map(from: {name})` around \
                     the loop, and use `target update from` only where the host reads it"
                ),
            )
        })
    }

    fn repeated_allocation(&self, row: &Row) -> Option<Diagnostic> {
        let (repeated, all) = (row.totals.repeated, row.totals.all);
        let Activity::Allocation(name) = &row.subject.activity else { return None };
        let help = match row.subject.location {
            Some(_) => format!(
                "allocate it once, with `#pragma omp target data map(alloc: {name})` around the \
                 loop, and move what changes with `target update`"
            ),
            None => "allocate once, before the loop".into(),
        };
        is_habit(repeated, all).then(|| {
            let message = format!("`{name}` is allocated and freed again and again");
            let cost =
                format!("{} of {} allocations: {}", repeated.count, all.count, self.cost(repeated));
            advice("repeated-allocation", message, cost, help)
        })
    }

    fn few_teams(&self, kernel: &KernelRow<'_>) -> Option<Diagnostic> {
        let (totals, weight) = (kernel.row.totals, self.profile.weight(kernel));
        let short = if self.is_timed { SHORT_NANOSECONDS } else { SHORT_WARP_INSTRUCTIONS };
        let matters =
            weight > short * totals.all.count && weight * SMALLEST_SHARE > self.kernel_weight;
        let (teams, room) = (totals.teams, kernel.parallel_teams);
        (matters && (1..room.into()).contains(&teams)).then(|| {
            let message = format!(
                "this kernel fills {teams} of the {room} places that the device has for a team"
            );
            let help = "use `target teams distribute parallel for`, with no `num_teams`, and \
                        `collapse` if the outer loop is short";
            advice("few-teams", message, self.kernel_cost(kernel), help)
                .at(kernel.kernel.location.clone())
        })
    }

    fn generic_mode(&self, kernel: &KernelRow<'_>) -> Option<Diagnostic> {
        (kernel.kernel.mode == Mode::Generic).then(|| {
            let message = "this kernel is in generic mode: on a GPU its threads wait while one hands out work";
            let help = "reach each `parallel` region by direct calls that don't recurse, or use \
                        `target teams distribute parallel for`";
            let advice = advice("generic-mode", message.into(), self.kernel_cost(kernel), help);
            let reasons = kernel.kernel.mode_reasons.iter();
            reasons.fold(advice.at(kernel.kernel.location.clone()), |advice, reason| match reason.location.line {
                0 => advice.note(&reason.text),
                _ => advice.label(reason.location.clone(), &reason.text),
            })
        })
    }

    fn uncoalesced(&self, line: &Location, counters: &Counters) -> Option<Diagnostic> {
        let Counters { global_sectors: moved, ideal_sectors: needed, .. } = *counters;
        let is_wasteful = needed != 0 && moved >= WASTE_FACTOR * needed;
        (is_wasteful && (moved - needed) * SMALLEST_SHARE > self.sectors).then(|| {
            let message = "neighbouring threads touch memory that is far apart here".into();
            let share = units::share(moved - needed, self.sectors);
            let cost = format!("{moved} sectors where {needed} would do; {share} of all sectors are lost here");
            let help = "give the threads the loop over the last subscript: exchange the loops, or add `collapse`";
            advice("uncoalesced", message, cost, help).at(line.clone())
        })
    }

    fn cost(&self, cost: Cost) -> String {
        let time = self.is_timed.then(|| format!(" in {}", units::time(cost.nanoseconds)));
        units::bytes(cost.bytes) + &time.unwrap_or_default()
    }

    fn kernel_cost(&self, kernel: &KernelRow<'_>) -> String {
        let weight = self.profile.weight(kernel);
        let amount =
            if self.is_timed { units::time(weight) } else { format!("{weight} warp instructions") };
        format!("{amount}, which is {} of all kernels'", units::share(weight, self.kernel_weight))
    }
}

fn is_habit(repeated: Cost, all: Cost) -> bool {
    repeated.count >= FEWEST_REPEATS && 4 * repeated.count >= all.count
}

fn advice(kind: &str, message: String, cost: String, help: impl Into<String>) -> Diagnostic {
    Diagnostic::warning(message).kind(kind).note(format!("cost: {cost}")).help(help)
}

fn at(advice: Diagnostic, location: Option<&Location>) -> Diagnostic {
    location.into_iter().cloned().fold(advice, Diagnostic::at)
}
