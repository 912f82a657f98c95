//! `begin declare variant`: a range that no context can select is dropped unparsed, and a function
//! that another defines too gets a name of its own.

use super::selector::{Devices, Selector};
use super::{Delimiter, Edits, delimited, functions, ptx};
use crate::syntax::Source;
use crate::{Options, Outcome};
use ferry_directive::{ClauseKind, DirectiveKind};
use std::collections::HashSet;
use std::ops::Range;

/// What stands between a base function's name and the words of its variant's selectors.
pub const VARIANT_INFIX: &str = "__ferry_variant";

struct VariantRange {
    tokens: Range<usize>,
    devices: Devices,
    /// The same in every file, as the name of an inline function must be.
    suffix: String,
}

pub(super) fn separate(source: &Source, options: &Options) -> Outcome<Edits> {
    use DirectiveKind::{BeginDeclareVariant, EndDeclareVariant};
    let pairs = delimited(source, BeginDeclareVariant, EndDeclareVariant)?;
    let ranges: Vec<_> = pairs.iter().map(|(begin, end)| range(begin, end, options)).collect();
    if ranges.is_empty() {
        return Ok(Edits::new());
    }
    let around = |token: usize| ranges.iter().filter(move |range| range.tokens.contains(&token));
    let devices = |token| around(token).fold(Devices::all(), |all, range| all & range.devices);

    let mut edits = Edits::new();
    let mut in_ranges: Vec<_> = ranges.iter().flat_map(|range| range.tokens.clone()).collect();
    in_ranges.sort_unstable();
    in_ranges.dedup();
    let dropped = in_ranges.iter().filter(|&&token| devices(token).is_empty());
    for extent in dropped.map(|&token| source.tokens[token].extent) {
        edits.push((extent, source.text(extent).matches('\n').collect()));
    }
    in_ranges.retain(|&token| devices(token) == Devices::GPU);
    edits.extend(ptx::disguise(source, &in_ranges, options)?);

    let functions::Declared { mut functions, specializations } = functions::declared(source);
    // It has no name of its own to change, and would serve every device.
    for name in specializations
        .into_iter()
        .filter(|&it| !devices(it).is_empty() && around(it).next().is_some())
    {
        if (0..name)
            .any(|it| source.spelling(it) == source.spelling(name) && around(it).next().is_none())
        {
            let message = "Ferry can't make an explicit specialisation a variant";
            let help = "define a variant of the template, and branch in it with `if constexpr`";
            return Err(source.error(source.tokens[name].extent.start, message).help(help).into());
        }
    }

    // Where there is no base function, the first variant stands for it.
    functions.retain(|function| !devices(function.name).is_empty());
    let suffix = |token| around(token).map(|range| range.suffix.as_str()).collect::<String>();
    let outside = functions.iter().filter(|function| around(function.name).next().is_none());
    let mut bases: HashSet<_> = outside.clone().map(|function| function.key(source)).collect();
    let own: Vec<_> =
        outside.filter(|it| !source.place(source.tokens[it.name].extent.start).is_system).collect();
    let mut stand_ins = HashSet::new();
    for function in functions.iter().filter(|function| function.is_defined) {
        let (name, suffix) = (function.key(source), suffix(function.name));
        if suffix.is_empty() || stand_ins.contains(&(name.clone(), suffix.clone())) {
            continue;
        }
        // Clang would take such a function for the base. As a variant, this one is refused for want of one.
        let is_hidden = |it: &&functions::Function| {
            function.namespace.starts_with(&it.namespace)
                && source.spelling(it.name) == source.spelling(function.name)
        };
        if !own.iter().any(is_hidden) && bases.insert(name.clone()) {
            stand_ins.insert((name, suffix));
        } else {
            let written = source.extent_of(function.name..function.last + 1);
            edits
                .push((written, format!("{}{VARIANT_INFIX}{suffix}", function.identifier(source))));
        }
    }
    Ok(edits)
}

fn range(begin: &Delimiter, end: &Delimiter, options: &Options) -> VariantRange {
    let clause = begin.directive.clause(ClauseKind::Match);
    let selector = Selector::new(clause.map_or(&[], |clause| clause.selector()), &begin.text);
    let written = clause.map_or("", |clause| clause.span.of(&begin.text));
    let spell = |letter: char| match "<>!+-*/%&|^".contains(letter) {
        true => format!(" x{:x} ", letter as u32),
        false => letter.into(),
    };
    let written: String =
        written.replace("<=", " le ").replace(">=", " ge ").chars().map(spell).collect();
    let words = written.split(|letter: char| !letter.is_ascii_alphanumeric()).skip(1);
    VariantRange {
        tokens: begin.token..end.token + 1,
        devices: selector.possible_devices(options),
        suffix: words.filter(|word| !word.is_empty()).flat_map(|word| ["_", word]).collect(),
    }
}
