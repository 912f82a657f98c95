//! The variables that iterations of a `do concurrent` loop use as scratch without `local`.
//!
//! An iteration may use any variable that it defines before it reads it. Where all iterations assign
//! the same elements, threads must not share the variable.

use super::syntax;
use std::collections::{BTreeMap, HashSet};

#[derive(Default)]
pub struct Scratch {
    /// Every iteration assigns these, so their values end with the loop.
    pub private: Vec<String>,
    /// Whether there is another, whose value may outlive the one iteration that assigns it.
    pub needs_order: bool,
}

#[derive(Default)]
struct Assigned {
    is_indexed: bool,
    is_conditional: bool,
    is_in_parts: bool,
}

/// Takes the squeezed statements of the loop's body, and its clauses of locality.
pub fn find(indices: &[&str], body: &[String], is_masked: bool, localities: &str) -> Scratch {
    let varying = varying(indices, body);
    let (mut all, mut depth, mut may_skip) = (BTreeMap::<&str, Assigned>::new(), 0usize, is_masked);
    let mut declared = vec![localities];
    for statement in body {
        let statement = syntax::construct_name(statement).1;
        let (is_guarded, action) = action(statement);
        let Some((left, _)) = syntax::assignment(action) else {
            let opens = action == "then" || action.is_empty() || action.starts_with("select");
            let closes = ["endif", "endwhere", "endselect"].iter().any(|it| action.starts_with(it));
            depth = (depth + usize::from(opens)).saturating_sub(closes.into());
            may_skip |= ["cycle", "goto"].iter().any(|it| action.starts_with(it));
            may_skip |= syntax::do_statement(action).is_some()
                && varying.iter().any(|it| syntax::mentions(action, it));
            declared.extend(syntax::declaration(action).map(|(_, entities)| entities));
            declared.extend(action.contains("=>").then_some(action));
            continue;
        };
        let (name, parts) = syntax::name(left);
        let assigned = all.entry(name).or_default();
        assigned.is_indexed |= varying.iter().any(|it| syntax::mentions(parts, it));
        assigned.is_conditional |= is_guarded || may_skip || depth > 0;
        assigned.is_in_parts |= !parts.is_empty();
    }
    let mut scratch = Scratch::default();
    for (name, assigned) in all {
        let reads = body.iter().map(|it| syntax::assignment(action(it).1).map_or(&**it, |it| it.1));
        if assigned.is_indexed
            || declared.iter().any(|it| syntax::mentions(it, name))
            || !reads.into_iter().any(|it| syntax::mentions(it, name))
        {
            continue;
        }
        match assigned.is_conditional {
            false => scratch.private.push(name.to_owned()),
            true => scratch.needs_order |= assigned.is_in_parts,
        }
    }
    scratch
}

/// Whether a statement starts with a condition, and the rest of it.
fn action(statement: &str) -> (bool, &str) {
    let rest =
        ["if", "where"].iter().find_map(|word| syntax::bracketed(statement.strip_prefix(word)?));
    match rest.map(|(_, rest)| rest).filter(|it| !it.starts_with(['=', '%', '('])) {
        Some(rest) => (true, rest),
        None => (false, statement),
    }
}

/// The variables whose values may differ from one iteration to the next.
fn varying<'t>(indices: &[&'t str], body: &'t [String]) -> HashSet<&'t str> {
    let mut found: HashSet<&str> = indices.iter().copied().collect();
    loop {
        let count = found.len();
        for statement in body {
            let action = action(syntax::construct_name(statement).1).1;
            let depends = |text: &str| found.iter().any(|it| syntax::mentions(text, it));
            let control = syntax::do_statement(action).map(|(_, control)| syntax::name(control));
            let is_condition =
                ["then", "else", "selectcase"].iter().any(|it| action.starts_with(it));
            match (syntax::assignment(action), control) {
                // What a branch assigns depends on its condition, which is not followed.
                (Some((left, _)), _) => _ = found.insert(syntax::name(left).0),
                // Loops that start alike meet, wherever they end.
                (_, Some((index, bounds))) if bounds.starts_with('=') => {
                    let is_varying = syntax::split(bounds, ',').into_iter().step_by(2).any(depends);
                    found.extend(is_varying.then_some(index));
                }
                _ if depends(action) && !is_condition => found.extend(names(action)),
                _ => {}
            }
        }
        if found.len() == count {
            return found;
        }
    }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.filter(|it| it.starts_with(|it: char| it.is_ascii_alphabetic()))
}
