//! The changes that plant a bug in a valid program. None moves a line.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    DropMap,
    ShrinkMap,
    WeakenMap,
    DropBarrier,
    DropReduction,
    DropAtomic,
}

pub struct Mutant {
    pub change: Change,
    pub line: usize,
    /// The text that is replaced.
    pub original: String,
    pub source: String,
}

impl Change {
    pub fn name(self) -> &'static str {
        match self {
            Self::DropMap => "drop a map",
            Self::ShrinkMap => "shrink a section",
            Self::WeakenMap => "copy nothing in",
            Self::DropBarrier => "drop a barrier",
            Self::DropReduction => "drop a reduction",
            Self::DropAtomic => "drop an atomic",
        }
    }

    /// Whether it may fall in code that only the host runs.
    pub fn may_miss_the_device(self) -> bool {
        matches!(self, Self::DropBarrier | Self::DropReduction | Self::DropAtomic)
    }
}

pub fn all(source: &str) -> Vec<Mutant> {
    let mut mutants = Vec::new();
    let mut add = |change, range: Range<usize>, new: &str| {
        let original = source[range.clone()].to_owned();
        let (line, mut source) =
            (source[..range.start].matches('\n').count() + 1, source.to_owned());
        source.replace_range(
            range,
            &(new.to_owned() + &" \\\n".repeat(original.matches('\n').count())),
        );
        mutants.push(Mutant { change, line, original, source });
    };
    for (start, pragma) in source.match_indices("#pragma omp ") {
        let is_last = |&(at, _): &(usize, &str)| !source[..start + at].ends_with('\\');
        let end = source[start..]
            .match_indices('\n')
            .find(is_last)
            .map_or(source.len(), |(at, _)| start + at);
        match source[start + pragma.len()..end].split_whitespace().next() {
            Some("barrier") => add(Change::DropBarrier, start..end, ""),
            Some("atomic") => add(Change::DropAtomic, start..end, ""),
            _ => {}
        }
        for clause in clauses(source, start..end, " reduction(") {
            add(Change::DropReduction, clause, "");
        }
        for clause in clauses(source, start..end, " map(") {
            let text = &source[clause.clone()];
            add(Change::DropMap, clause.clone(), "");
            for (old, new) in [("(to:", "(alloc:"), ("(tofrom:", "(from:")] {
                if text.contains(old) && !text.contains('\n') {
                    add(Change::WeakenMap, clause.clone(), &text.replacen(old, new, 1));
                }
            }
            for (open, _) in text.match_indices('[') {
                let Some(close) = closing(source, clause.start + open, b'[', b']') else {
                    continue;
                };
                let section = &source[clause.start + open + 1..close];
                if let Some((first, length)) =
                    section.split_once(':').filter(|(_, length)| !length.trim().is_empty())
                {
                    add(
                        Change::ShrinkMap,
                        clause.start + open..close + 1,
                        &format!("[{first}:({length}) - 1]"),
                    );
                }
            }
        }
    }
    mutants
}

fn clauses(source: &str, directive: Range<usize>, opening: &str) -> Vec<Range<usize>> {
    let starts =
        source[directive.clone()].match_indices(opening).map(|(at, _)| directive.start + at);
    starts
        .filter_map(|start| {
            Some(start..closing(source, start + opening.len() - 1, b'(', b')')? + 1)
        })
        .collect()
}

/// The bracket that closes the one at `start`.
fn closing(source: &str, start: usize, open: u8, close: u8) -> Option<usize> {
    let mut depth = 0;
    let length = source.bytes().skip(start).position(|byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        depth == 0
    });
    length.map(|length| start + length)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_clause_and_section_gives_a_mutant() {
        let mutants = super::all(
            "#pragma omp target \\\n map(to: a[1:n[0]]) reduction(+: s)\n#pragma omp atomic\nx++;",
        );
        let lines: Vec<_> = mutants
            .iter()
            .map(|mutant| mutant.source.lines().nth(mutant.line - 1).unwrap())
            .collect();
        let expected = [
            " map(to: a[1:n[0]])",
            " reduction(+: s)",
            " map(alloc: a[1:n[0]]) reduction(+: s)",
            " map(to: a[1:(n[0]) - 1]) reduction(+: s)",
            "",
        ];
        assert_eq!(lines, expected);
    }
}
