//! Damages valid programs a token at a time. `PROPTEST_CASES=1000000` turns these into a fuzzer.

use super::rewrite;
use ferry_frontend::Language;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const SAMPLES: &[&str] = &[
    include_str!("valid.c"),
    include_str!("forms.c"),
    include_str!("nesting.c"),
    include_str!("clauses.c"),
];

/// Words, and each other character by itself.
fn pieces(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let parts = text.split_inclusive(|c| !is_word(c));
    parts
        .flat_map(|part| {
            <[&str; 2]>::from(part.split_at(part.trim_end_matches(|c| !is_word(c)).len()))
        })
        .filter(|it| !it.is_empty())
        .collect()
}

fn mutate(sample: &str, changes: &[(Index, Index, u8)]) -> String {
    let code: Vec<_> =
        sample.lines().map(|line| line.split(" //").next().unwrap_or(line)).collect();
    let code = code.join("\n");
    let mut pieces = pieces(&code);
    for (at, from, how) in changes {
        let (at, other) = (at.index(pieces.len()), *from.get(&pieces));
        match how {
            0 => pieces[at] = "",
            1 => pieces.insert(at, other),
            // Most such changes leave C that parses, and so reach the later stages.
            _ if pieces[at].starts_with(char::is_alphabetic)
                == other.starts_with(char::is_alphabetic) =>
            {
                pieces[at] = other
            }
            _ => {}
        }
    }
    pieces.concat()
}

#[test]
fn the_valid_sample_is_valid() {
    for language in [Language::C, Language::Cxx] {
        rewrite(SAMPLES[0], language).unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_program_is_rewritten_or_refused_at_a_line(
        sample in proptest::sample::select(SAMPLES),
        changes in proptest::collection::vec((any::<Index>(), any::<Index>(), 0..6u8), 1..4),
        is_cxx in any::<bool>(),
    ) {
        let text = mutate(sample, &changes);
        match rewrite(&text, if is_cxx { Language::Cxx } else { Language::C }) {
            Ok(rewritten) => prop_assert!(!ferry_frontend::has_directives(&rewritten.text), "{text}"),
            Err(errors) => {
                prop_assert!(!errors.is_empty());
                for error in errors {
                    prop_assert!(!error.labels.is_empty() && !error.message.contains("__ferry"), "{error:?}\n{text}");
                }
            }
        }
    }
}
