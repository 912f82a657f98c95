//! Chooses among the variants of a directive or a function.
//!
//! One compile serves the host and every device, so a choice by device is a test of
//! `__ferry_device_kind()`, which each lowering of region IR folds.

mod calls;
mod constants;
mod declarations;
mod dispatch;
mod metadirective;
mod table;

pub(super) use declarations::Variants;

use super::Lowering;
use super::target::Test;
use crate::emit::{Code, call};
use crate::syntax::Construct;
use crate::variants::{Devices, Selector};
use ferry_directive::{Clause, ClauseKind, DirectiveKind, Span, TraitSet};

/// Where a choice is made.
#[derive(Clone)]
struct Context {
    offset: usize,
    /// From the innermost `target`, if there is one.
    constructs: Vec<DirectiveKind>,
    /// The `simdlen` of the innermost `simd` construct that has a known one.
    simd_length: Option<i64>,
    /// Where the code may run, and an expression for where it does.
    devices: Devices,
    device_kind: Code,
}

/// The `when` or `match` clauses that must all hold for one variant.
type Condition<'c> = [(&'c Construct, &'c Clause)];

struct Match {
    devices: Devices,
    test: Test,
    score: u128,
}

fn selector<'c>((construct, clause): (&'c Construct, &'c Clause)) -> Selector<'c> {
    Selector::new(clause.selector(), &construct.text)
}

fn is_among(kind: &Code, devices: Devices) -> Code {
    Code::new(devices.bits()).binary(">>", kind).binary("&", 1)
}

/// One ranking that has the order of both. A candidate comes twice only where they disagree.
fn merge(host: Vec<(usize, Match)>, devices: Vec<(usize, Match)>) -> Vec<(usize, Match)> {
    let (mut merged, mut rest) = (Vec::new(), devices);
    for (at, mut found) in host {
        if let Some(same) = rest.iter().position(|it| it.0 == at) {
            merged.extend(rest.drain(..same));
            found.devices |= rest.remove(0).1.devices;
        }
        merged.push((at, found));
    }
    merged.extend(rest);
    merged
}

impl Lowering<'_> {
    fn context(&self, offset: usize) -> Context {
        use DirectiveKind::{Dispatch, Simd, Target};
        let leaves = self.regions.iter().map(|region| &region.leaf);
        let kinds = leaves.flat_map(|leaf| [Some(leaf.kind), leaf.simd.then_some(Simd)]);
        let mut constructs: Vec<_> = self.inherited_constructs(offset);
        constructs.extend(kinds.flatten());
        constructs.retain(|kind| *kind != Dispatch);
        constructs.drain(..constructs.iter().rposition(|kind| *kind == Target).unwrap_or(0));
        let devices = self.variants.devices_at(offset, self.options);
        let simd_length = self.regions.iter().rev().find_map(|region| {
            let length = region.leaf.clause(ClauseKind::Simdlen)?.expression()?;
            self.known_value(&self.tree.constructs[region.construct], length)
        });
        Context {
            offset,
            constructs,
            simd_length,
            devices,
            device_kind: call!("__ferry_device_kind"),
        }
    }

    /// A variant's body is in the constructs that its selector asks for.
    fn inherited_constructs(&self, offset: usize) -> Vec<DirectiveKind> {
        let mut variants =
            self.variants.functions.iter().filter(|it| !it.constructs().is_empty()).peekable();
        let function = variants.peek().and_then(|_| self.bindings.symbols.function_around(offset));
        let own =
            function.and_then(|own| variants.find(|it| it.function.declared_at == own.declared_at));
        own.map(|it| it.constructs()).unwrap_or_default()
    }

    /// The candidates that may be chosen, best first, each with its test. None follows one that is
    /// sure to be chosen.
    fn rank(&self, candidates: &[&Condition], context: &Context) -> Vec<(Test, usize)> {
        let test = |found: Match| match found.devices.is_all() {
            true => found.test,
            false => Test::Code(is_among(&context.device_kind, found.devices)).and(&found.test),
        };
        self.matches(candidates, context, &|_| false)
            .into_iter()
            .map(|(found, at)| (test(found), at))
            .collect()
    }

    /// The same candidates. One that fits all devices that are left for it has all as its own.
    fn matches(
        &self,
        candidates: &[&Condition],
        context: &Context,
        may_be_void: &dyn Fn(usize) -> bool,
    ) -> Vec<(Match, usize)> {
        // A function that runs on a device is inside a `target` construct.
        let mut offloaded = context.clone();
        if context.constructs.first() != Some(&DirectiveKind::Target) {
            offloaded.constructs.insert(0, DirectiveKind::Target);
        }
        let matched = merge(
            self.by_score(candidates, context, Devices::HOST, may_be_void),
            self.by_score(candidates, &offloaded, !Devices::HOST, may_be_void),
        );
        let (mut ranked, mut left) = (Vec::new(), context.devices);
        for (at, found) in matched {
            if !found.devices.intersects(left) {
                continue;
            }
            let devices = if found.devices.contains(left) { Devices::all() } else { found.devices };
            if found.test == Test::Known(true) && !may_be_void(at) {
                left -= found.devices;
            }
            ranked.push((Match { devices, ..found }, at));
        }
        ranked
    }

    /// The candidates that fit some of these devices, best first.
    fn by_score(
        &self,
        candidates: &[&Condition],
        context: &Context,
        among: Devices,
        may_be_void: &dyn Fn(usize) -> bool,
    ) -> Vec<(usize, Match)> {
        let fitting = candidates.iter().enumerate();
        let fitting: Vec<_> =
            fitting.filter_map(|(at, it)| Some((at, self.match_all(it, context)?))).collect();
        let includes = |wider: usize, other: usize| {
            let is_included =
                |part| candidates[wider].iter().any(|it| selector(*it).includes(&selector(part)));
            candidates[other].iter().copied().all(is_included)
        };
        // A strict subset of another selector loses wherever that one holds.
        let mut ranked = Vec::new();
        for (at, found) in &fitting {
            let wider = fitting.iter().filter(|(it, _)| includes(*it, *at) && !includes(*at, *it));
            let (sure, unsure): (Vec<_>, Vec<_>) =
                wider.partition(|(it, wider)| wider.test == Test::Known(true) && !may_be_void(*it));
            let devices = sure.iter().fold(found.devices & among, |left, it| left - it.1.devices);
            let rivals = unsure.iter().filter(|it| it.1.devices.intersects(devices));
            let score = rivals.clone().map(|it| it.1.score).fold(found.score, u128::min);
            if !devices.is_empty() {
                ranked.push((
                    rivals.count(),
                    *at,
                    Match { devices, score, test: found.test.clone() },
                ));
            }
        }
        ranked.sort_by_key(|(rivals, _, found)| (std::cmp::Reverse(found.score), *rivals));
        ranked.into_iter().map(|(_, at, found)| (at, found)).collect()
    }

    fn match_all(&self, condition: &Condition, context: &Context) -> Option<Match> {
        let test = self.dynamic_test(condition);
        let (mut devices, mut score) = (Devices::all(), 0);
        for part in condition {
            let (own_devices, own_score) = self.match_one(part.0, &selector(*part), context)?;
            (devices, score) = (devices & own_devices, score + own_score);
        }
        (test != Test::Known(false)).then_some(Match { devices, test, score })
    }

    /// What the `user` and `target_device` traits ask.
    fn dynamic_test(&self, condition: &Condition) -> Test {
        let mut test = Test::Known(true);
        for &(construct, clause) in condition {
            let selector = selector((construct, clause));
            test = test.and(&self.match_target_device(construct, &selector));
            for &span in selector.of_set(TraitSet::User).flat_map(|(_, one)| &one.properties) {
                test = test.and(&match self.known_value(construct, span) {
                    Some(value) => Test::Known(value != 0),
                    None => Test::Code(self.operand(construct, span)),
                });
            }
        }
        test
    }

    /// The devices on which the other traits hold, and their score.
    fn match_one(
        &self,
        construct: &Construct,
        selector: &Selector,
        context: &Context,
    ) -> Option<(Devices, u128)> {
        let (devices, constructs) = (selector.possible_devices(self.options), &context.constructs);
        let lengths = context.simd_length.zip(selector.simd_length());
        if lengths.is_some_and(|(own, wanted)| own.checked_rem(wanted) != Some(0)) {
            return None;
        }
        let mut score =
            selector.construct_score(constructs)? + selector.device_score(constructs.len());
        if !selector.requirements().iter().all(|clause| self.is_required(clause, context.offset)) {
            return None;
        }
        let traits =
            selector.of_set(TraitSet::User).chain(selector.of_set(TraitSet::Implementation));
        let scores = traits.filter_map(|(_, one)| self.known_value(construct, one.score?));
        score += scores.map(|given| u128::from(given.unsigned_abs())).sum::<u128>();
        Some((devices, score))
    }

    fn match_target_device(&self, construct: &Construct, selector: &Selector) -> Test {
        let devices = selector.target_devices(self.options);
        if devices.is_all() || devices.is_empty() {
            return Test::Known(devices.is_all());
        }
        let number =
            selector.of_set(TraitSet::TargetDevice).find(|(name, _)| *name == "device_num");
        let number =
            number.and_then(|(_, one)| Some(self.operand(construct, *one.properties.first()?)));
        let number = number.unwrap_or_else(|| call!("__ferry_get_default_device"));
        Test::Code(is_among(&call!("__ferry_kind_of_target", number), devices))
    }

    fn known_value(&self, construct: &Construct, span: Span) -> Option<i64> {
        self.constant(construct, span).or_else(|| match span.of(&construct.text) {
            "true" => Some(1),
            "false" => Some(0),
            text => text.parse().ok(),
        })
    }

    fn is_required(&self, clause: &str, offset: usize) -> bool {
        let earlier = self.tree.constructs.iter().take_while(|it| it.pragma.start < offset);
        earlier.filter(|it| it.directive.kind() == DirectiveKind::Requires).any(|requires| {
            let mut written =
                requires.directive.clauses.iter().map(|it| it.span.of(&requires.text));
            written.any(|text| text.split_whitespace().collect::<String>() == clause)
        })
    }
}
