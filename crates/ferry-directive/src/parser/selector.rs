//! Context selectors, as in `device={kind(gpu)}, user={condition(score(2): n > 9)}`.

use super::tokens::Tokens;
use crate::error::{Error, alternatives};
use crate::syntax::{Trait, TraitSet};

/// Each set's name, and the names of its selectors.
const SETS: &[(TraitSet, &str, &[&str])] = &[
    (TraitSet::Construct, "construct", &["target", "teams", "parallel", "for", "simd", "dispatch"]),
    (TraitSet::Device, "device", &["kind", "arch", "isa"]),
    (TraitSet::TargetDevice, "target_device", &["kind", "arch", "isa", "device_num"]),
    (
        TraitSet::Implementation,
        "implementation",
        &[
            "vendor",
            "extension",
            "requires",
            "atomic_default_mem_order",
            "dynamic_allocators",
            "reverse_offload",
            "unified_address",
            "unified_shared_memory",
        ],
    ),
    (TraitSet::User, "user", &["condition"]),
];

pub(super) fn selector(tokens: Tokens) -> Result<Vec<Trait>, Error> {
    let mut traits: Vec<Trait> = Vec::new();
    for part in tokens.split(",") {
        let [name, equals, group] = part.list else {
            return Err(part.expected("a trait set, such as `device={kind(gpu)}`"));
        };
        if (equals.text, group.text) != ("=", "{") {
            return Err(part.expected("a trait set, such as `device={kind(gpu)}`"));
        }
        let Some(&(set, _, selectors)) = SETS.iter().find(|set| set.1 == name.text) else {
            let error = Error::new(name.span, format!("`{}` is not a trait set", name.text));
            return Err(error.suggest(name.text, SETS.iter().map(|set| set.1)));
        };
        if traits.iter().any(|earlier| earlier.set == set) {
            return Err(Error::new(name.span, format!("`{}` may appear only once", name.text)));
        }
        for one in group.contents().split(",") {
            traits.push(trait_selector(set, selectors, one)?);
        }
    }
    Ok(traits)
}

fn trait_selector(set: TraitSet, names: &[&str], mut tokens: Tokens) -> Result<Trait, Error> {
    let Some(name) = tokens.take_if(|token| names.contains(&token.text)) else {
        let written = tokens.list.first().map_or("", |first| first.text);
        return Err(tokens.expected(&alternatives(names.iter().copied())).suggest(written, names));
    };
    let mut selector = Trait { set, name: name.span, score: None, properties: Vec::new() };
    let is_expression = matches!(name.text, "condition" | "device_num");
    if let Some(group) = tokens.take("(") {
        let mut properties = group.contents();
        if let Some((before, after)) = properties.split_once(":")
            && let Some((word, score)) = before.call()
            && word.text == "score"
        {
            (selector.score, properties) = (Some(score.expression()?), after);
        }
        let properties = if is_expression { vec![properties] } else { properties.split(",") };
        for property in properties {
            selector.properties.push(property.required("a property")?);
        }
    } else if is_expression || matches!(name.text, "kind" | "arch" | "isa" | "vendor") {
        return Err(Error::new(name.span, format!("`{}` needs an argument", name.text)));
    }
    if tokens.is_empty() { Ok(selector) } else { Err(tokens.expected("`,` or `}`")) }
}
