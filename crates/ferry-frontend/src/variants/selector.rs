//! What a context selector says about devices, the implementation and enclosing constructs.

use crate::Options;
use ferry_builder::region::DeviceKind;
use ferry_directive::{DirectiveKind, Trait, TraitSet};

bitflags::bitflags! {
    /// A set of the places where code runs. Bit `n` is the one whose `__ferry_device_kind` is `n`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Devices: u8 {
        const HOST = 1 << DeviceKind::Host as u8;
        const CPU = 1 << DeviceKind::Cpu as u8;
        const GPU = 1 << DeviceKind::Ptx as u8;
    }
}

const NATIVE: Devices = Devices::HOST.union(Devices::CPU);

#[derive(Clone)]
pub struct Selector<'a> {
    /// Each with the text that its spans are in.
    traits: Vec<(&'a Trait, &'a str)>,
}

impl<'a> Selector<'a> {
    pub fn new(traits: &'a [Trait], text: &'a str) -> Self {
        // `kind(any)` is as if there were no `kind`.
        let is_void = |one: &Trait| {
            one.name.of(text) == "kind"
                && one.properties.iter().all(|it| it.of(text).trim_matches('"') == "any")
        };
        Self { traits: traits.iter().filter(|one| !is_void(one)).map(|one| (one, text)).collect() }
    }

    pub fn of_set(&self, set: TraitSet) -> impl Iterator<Item = (&'a str, &'a Trait)> {
        let traits = self.traits.iter().filter(move |(one, _)| one.set == set);
        traits.map(|(one, text)| (one.name.of(text), *one))
    }

    /// Each property of a set, after the name of its trait.
    fn properties(&self, set: TraitSet) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.traits.iter().filter(move |(one, _)| one.set == set).flat_map(|(one, text)| {
            one.properties.iter().map(|span| (one.name.of(text), span.of(text).trim_matches('"')))
        })
    }

    /// Whether it has everything that `other` has.
    pub fn includes(&self, other: &Self) -> bool {
        let facts = |selector: &Self| -> Vec<_> {
            let facts = selector.traits.iter().flat_map(|(one, text)| {
                let properties = one.properties.iter().map(|span| span.of(text)).chain([""]);
                let words = |property: &str| {
                    property.replace(|it: char| it.is_whitespace() || it == '"', "")
                };
                properties.map(move |property| (one.set, one.name.of(text), words(property)))
            });
            facts.collect()
        };
        let own = facts(self);
        facts(other).iter().all(|fact| own.contains(fact))
    }

    /// Where its `device` and `implementation` traits hold.
    pub fn possible_devices(&self, options: &Options) -> Devices {
        let vendors =
            self.properties(TraitSet::Implementation).filter(|(name, _)| *name == "vendor");
        let vendors = vendors.map(|(_, vendor)| match vendor {
            "ferry" | "llvm" => Devices::all(),
            _ => Devices::empty(),
        });
        self.combine(self.device_properties(TraitSet::Device, options).chain(vendors))
    }

    /// The devices that its `target_device` traits describe.
    pub fn target_devices(&self, options: &Options) -> Devices {
        match self.of_set(TraitSet::TargetDevice).next() {
            Some(_) => self.combine(self.device_properties(TraitSet::TargetDevice, options)),
            None => Devices::all(),
        }
    }

    fn device_properties(&self, set: TraitSet, options: &Options) -> impl Iterator<Item = Devices> {
        let properties = self.properties(set).filter(|(name, _)| *name != "device_num");
        properties.map(|(name, property)| devices_with(name, property, options))
    }

    /// All properties must hold, unless one of LLVM's extensions says otherwise.
    fn combine(&self, properties: impl Iterator<Item = Devices>) -> Devices {
        let has = |extension| {
            self.properties(TraitSet::Implementation).any(|it| it == ("extension", extension))
        };
        if has("match_any") {
            properties.reduce(Devices::union).unwrap_or(Devices::all())
        } else if has("match_none") {
            properties.fold(Devices::all(), Devices::difference)
        } else {
            properties.fold(Devices::all(), Devices::intersection)
        }
    }

    /// The clauses that `requires` directives must have had, without blanks.
    pub fn requirements(&self) -> Vec<String> {
        let traits = self.traits.iter().filter(|(one, _)| one.set == TraitSet::Implementation);
        let clauses = traits.flat_map(|(one, text)| {
            let properties = one.properties.iter().map(|span| span.of(text));
            match one.name.of(text) {
                "vendor" | "extension" => Vec::new(),
                "requires" => properties.map(str::to_owned).collect(),
                name if one.properties.is_empty() => vec![name.to_owned()],
                name => properties.map(|argument| format!("{name}({argument})")).collect(),
            }
        });
        clauses.map(|clause| clause.split_whitespace().collect()).collect()
    }

    /// The score of its `construct` traits among these constructs, outermost first, if they match.
    pub fn construct_score(&self, context: &[DirectiveKind]) -> Option<u128> {
        let wanted: Vec<_> = self.of_set(TraitSet::Construct).collect();
        let mut rest = context;
        wanted.iter().rev().try_fold(0, |score, (name, _)| {
            let position = rest.iter().rposition(|kind| kind.name() == *name)?;
            rest = &rest[..position];
            Some(score + weight(position))
        })
    }

    /// The `N` of `simd(simdlen(N))`, which a loop's `simdlen` must be a multiple of.
    pub fn simd_length(&self) -> Option<i64> {
        let mut properties = self.properties(TraitSet::Construct);
        properties.find_map(|(_, it)| {
            it.strip_prefix("simdlen")?.trim_matches(['(', ')', ' ']).parse().ok()
        })
    }

    /// The score of its device traits, inside `depth` constructs.
    pub fn device_score(&self, depth: usize) -> u128 {
        let traits = self.of_set(TraitSet::Device).chain(self.of_set(TraitSet::TargetDevice));
        let ranks = traits
            .filter_map(|(name, _)| ["kind", "arch", "isa"].iter().position(|it| *it == name));
        ranks.map(|rank| weight(depth + rank)).sum()
    }
}

fn weight(position: usize) -> u128 {
    1 << position.min(100)
}

fn devices_with(name: &str, property: &str, options: &Options) -> Devices {
    let arguments = || options.clang_arguments.iter();
    let triple = arguments().find_map(|argument| argument.strip_prefix("--target="));
    let host = triple.and_then(|triple| triple.split('-').next()).unwrap_or(std::env::consts::ARCH);
    match (name, property) {
        ("kind", "any") => Devices::all(),
        ("kind", "host") => Devices::HOST,
        ("kind", "nohost") => !Devices::HOST,
        ("kind", "cpu") => NATIVE,
        ("kind", "gpu") | ("arch", "nvptx" | "nvptx64") | ("isa", "sm_70") => Devices::GPU,
        ("arch", _) if property == host => NATIVE,
        ("isa", _) if arguments().any(|it| it.strip_prefix("-m") == Some(property)) => NATIVE,
        _ => Devices::empty(),
    }
}
