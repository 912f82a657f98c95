//! Rewords what Clang says about the rewritten text.

/// The file that the support headers seem to be in.
pub const SUPPORT_FILE: &str = "<ferry>";

const PREFIX: &str = "__ferry";

/// A message of Clang's, with each quoted name or type of Ferry's making replaced.
pub fn without_generated_names(message: &str) -> String {
    if message.contains("__ferry_initial_") || message.contains("__ferry_combine_") {
        return "no such reduction is declared for this type".to_owned();
    }
    let mut reworded = String::new();
    let mut rest = message;
    while let Some((before, quoted, after)) = next_quotation(rest) {
        reworded += before;
        rest = after;
        let is_generated =
            [PREFIX, "typeof (", "typeof(", "typeof_unqual"].iter().any(|it| quoted.contains(it));
        let meaning =
            after.strip_prefix(" (aka ").and_then(next_quotation).filter(|_| is_generated);
        let shown = meaning.map_or(quoted, |(_, meaning, _)| meaning);
        if let Some((_, _, after)) = meaning {
            rest = after.strip_prefix(')').unwrap_or(after);
        }
        let boxed = shown.split_once("boxed<").and_then(|(_, inside)| inside.strip_suffix('>'));
        let shown = boxed.filter(|_| is_generated).unwrap_or(shown);
        reworded +=
            &if shown.contains(PREFIX) { "a value here".to_owned() } else { format!("'{shown}'") };
    }
    reworded + rest
}

fn next_quotation(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('\'')?;
    let (quoted, after) = rest.split_once('\'')?;
    Some((before, quoted, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generated_type_is_named_by_what_it_stands_for() {
        let message =
            "no viable conversion from '__ferry_type_3' (aka 'Grid') to 'Size' (aka 'long')";
        let reworded = "no viable conversion from 'Grid' to 'Size' (aka 'long')";
        assert_eq!(without_generated_names(message), reworded);
    }
}
