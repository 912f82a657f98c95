//! OpenMP's rules for how each variable that a `target` region uses gets to the device.

use super::maps::keyword_flags;
use super::place::{Place, Root};
use super::test::Test;
use crate::Outcome;
use crate::binding::{Type, Use, VariableId, VariableKind};
use crate::emit::Code;
use crate::import::{BY_VALUE, IMPLICIT};
use crate::lower::{Lowering, Step};
use ferry_abi::map::MapFlags;
use ferry_directive::{Clause, ClauseKind, Item, Keyword};

/// The most bytes of a `firstprivate` struct that travel as kernel parameters.
const LARGEST_VALUE: u64 = 128;
/// Likewise for a lambda, whose captures are in effect the kernel's own variables.
const LARGEST_CLOSURE: u64 = 768;

/// Every device has its own, so a kernel is not given the host's.
pub(super) const STREAMS: [&str; 2] = ["stdout", "stderr"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passing {
    /// Its bytes are copied into the kernel's parameters, unless the import finds that teams share it.
    Value,
    /// A pointer that is translated if it points into mapped storage.
    Pointer,
    /// A pointer that is passed as it is.
    DevicePointer,
    /// Its address is passed as it is.
    DeviceAddress,
    /// It is mapped with these flags, unless a clause maps a part of it.
    Mapped(MapFlags),
}

const COPIED_FLAGS: MapFlags = MapFlags::TO.union(MapFlags::PRIVATE);
const COPIED: Passing = Passing::Mapped(COPIED_FLAGS);

/// One variable of a kernel.
pub(super) struct Argument {
    pub used: Use,
    /// Each way in which it may be passed. Exactly one test holds, and all are constant.
    pub ways: Vec<(Test, Passing)>,
    /// Whether the items of `map` clauses give the argument its value.
    pub is_set: Test,
    /// Whether a `map` clause names the variable itself.
    pub is_listed: bool,
    pub is_firstprivate: bool,
    /// It is `firstprivate`, and may be of a class that its bytes don't copy.
    pub may_need_constructor: bool,
    /// Whether it is mapped only because a lambda has captured it.
    pub is_captured: Test,
    /// No clause says how it is passed.
    is_implicit: bool,
}

/// What a kernel uses of the object of its member function.
#[derive(Default)]
pub(super) struct Object {
    pub members: Vec<Use>,
    /// `this` is used other than to name a data member.
    pub is_used_whole: bool,
}

impl Passing {
    pub fn is_copy(self) -> bool {
        self == Self::Value || self == COPIED
    }

    /// The `how` operand of `__ferry_bind`.
    pub fn how(self) -> u8 {
        match self {
            Self::DeviceAddress | Self::Mapped(_) => 0,
            Self::Value => BY_VALUE,
            Self::Pointer | Self::DevicePointer => 2,
        }
    }
}

impl Lowering<'_> {
    /// Sorts the region's free variables into arguments and parts of `*this`. Parameter packs come
    /// last, since each takes an unknown number of arguments.
    pub(super) fn kernel_arguments(&self, step: Step) -> Outcome<(Vec<Argument>, Object)> {
        let (mut arguments, mut object) = (Vec::new(), Object::default());
        let mapped = self.mapped_places(step, |_| true)?;
        let traits = self.used_allocators(step).into_iter().filter_map(|used| used.traits);
        let mut uses = self.free_variables(step);
        for used in traits.filter_map(|span| self.use_at(step.construct, span)) {
            uses.retain(|other| other.variable != used.variable);
            uses.push(used);
        }
        for used in uses {
            let listed = self.clause_listing(step, used.variable);
            let kind = listed.map(|clause| clause.kind);
            if matches!(kind, Some(ClauseKind::Private | ClauseKind::UsesAllocators)) {
                continue;
            }
            match self.place_of(used).root {
                Root::This(None) => object.is_used_whole = true,
                Root::This(Some(member)) if listed.is_none() => object.members.push(member),
                _ => arguments.extend(self.kernel_argument(step, used, kind, &mapped)?),
            }
        }
        object.is_used_whole |=
            !object.members.is_empty() && self.bindings.may_hide_members(step.statement());
        arguments.sort_by_key(|argument| self.bindings.variable(argument.used.variable).is_pack);
        Ok((arguments, object))
    }

    /// The clause, other than `map`, that says how a variable is passed.
    pub(super) fn clause_listing<'s>(
        &self,
        step: Step<'s>,
        variable: VariableId,
    ) -> Option<&'s Clause> {
        use ClauseKind::{Firstprivate, HasDeviceAddr, IsDevicePtr, Private};
        let is_it = |used: Option<Use>| used.is_some_and(|used| used.variable == variable);
        step.leaf.clauses.iter().find(|clause| match &clause.argument {
            ferry_directive::Argument::Allocators(allocators) => {
                allocators.iter().any(|used| is_it(self.use_at(step.construct, used.allocator)))
            }
            _ => {
                matches!(clause.kind, Private | Firstprivate | IsDevicePtr | HasDeviceAddr)
                    && clause
                        .items()
                        .iter()
                        .any(|item| is_it(self.base_variable(step.construct, item)))
            }
        })
    }

    /// Nothing for a variable that the device has a copy of its own of.
    fn kernel_argument(
        &self,
        step: Step,
        used: Use,
        clause: Option<ClauseKind>,
        mapped: &[Place],
    ) -> Outcome<Option<Argument>> {
        let own: Vec<_> = mapped.iter().filter(|it| it.root.is(Root::Variable(used))).collect();
        let is_listed = own.iter().any(|place| place.names_root());
        let is_copied = self.private(used.variable).is_some();
        let declared = self.bindings.variable(used.variable);
        let is_resident = self.declared.link_of(declared).is_some()
            || declared.kind == VariableKind::Global && STREAMS.contains(&declared.name.as_str());
        if clause.is_none()
            && !is_copied
            && (is_resident || (own.is_empty() && self.is_constant(step, used)))
        {
            return Ok(None);
        }
        let is_pointer = self.is_pointer(self.place_of(used).first());
        let both_ways = Passing::Mapped(MapFlags::TO | MapFlags::FROM);
        let pointer_or =
            |pointer, other| vec![(is_pointer.clone(), pointer), (is_pointer.not(), other)];
        let is_captured = match clause.is_none() && own.is_empty() {
            true => is_pointer.not().and(&self.is_captured(step, used, mapped)),
            false => Test::Known(false),
        };
        let ways = match clause {
            Some(ClauseKind::Firstprivate) => self.firstprivate_ways(used, Test::Known(true)),
            Some(ClauseKind::HasDeviceAddr) if !self.lists_section(step, used) => {
                vec![(Test::Known(true), Passing::DeviceAddress)]
            }
            Some(_) => pointer_or(Passing::DevicePointer, Passing::DeviceAddress),
            None if is_listed => vec![(Test::Known(true), both_ways)],
            None if !own.is_empty() => pointer_or(Passing::Pointer, both_ways),
            None => self.implicit_ways(step, used, &is_captured)?,
        };
        let ways = self.unless_function(used, ways);
        let variable = self.bindings.variable(used.variable);
        let is_firstprivate = clause.map_or(
            own.is_empty() && default_flags(step, Keyword::Aggregate) == Some(COPIED_FLAGS),
            |clause| clause == ClauseKind::Firstprivate,
        );
        let may_need_constructor = self.is_cxx()
            && is_firstprivate
            && !variable.ty.innermost().is_scalar()
            && !(variable.is_pack || variable.is_constant || variable.constexpr_at.is_some());
        // A test that names an iterator can't be made outside its clause.
        let is_known = |test: &Test| matches!(test, Test::Known(_));
        let has_iterators = step.leaf.clauses.iter().any(|clause| !clause.iterators().is_empty());
        let tests = own.iter().map(|place| place.is_based_on_root());
        let tests = tests.filter(|test| !has_iterators || is_known(test));
        let is_set = tests.fold(Test::Known(false), |any, test| any.or(&test));
        let ways = ways.into_iter().filter(|(test, _)| *test != Test::Known(false)).collect();
        let is_implicit = clause.is_none() && own.is_empty() && !step.has(ClauseKind::Defaultmap);
        Ok(Some(Argument {
            used,
            ways,
            is_set,
            is_listed,
            is_firstprivate,
            may_need_constructor,
            is_captured,
            is_implicit,
        }))
    }

    /// A device calls a function by its address on the host.
    fn unless_function(&self, used: Use, ways: Vec<(Test, Passing)>) -> Vec<(Test, Passing)> {
        if !self.may_be_function(used) {
            return ways;
        }
        let is_function = Test::has_trait("__is_function", &self.spell(&used));
        let others = ways.into_iter().map(|(test, way)| (test.and(&is_function.not()), way));
        others.chain([(is_function.clone(), Passing::DeviceAddress)]).collect()
    }

    /// Whether the region has its own copy of a variable from outside it. `None` if it has one only
    /// in the instances in which the variable is a scalar that no lambda has captured.
    pub(in crate::lower) fn is_private_to_kernel(&self, step: Step, used: Use) -> Option<bool> {
        if self.captured_flag(used).is_some() {
            return None;
        }
        if let Some(clause) = self.clause_listing(step, used.variable) {
            return Some(clause.kind != ClauseKind::HasDeviceAddr);
        }
        let variable = self.bindings.variable(used.variable);
        let mut mapped = step.leaf.clauses_of(ClauseKind::Map).flat_map(Clause::items);
        let is_listed = |item: &Item| {
            self.base_variable(step.construct, item).is_some_and(|it| it.variable == used.variable)
                && (item.span == item.designator() || !variable.ty.is_pointer())
        };
        if matches!(variable.kind, VariableKind::Member | VariableKind::This)
            || self.declared.link_of(variable).is_some()
            || mapped.any(is_listed)
        {
            return Some(false);
        }
        let category = match () {
            () if variable.ty.is_pointer() => Keyword::Pointer,
            () if variable.ty.is_any_scalar() || variable.ty.is_dependent() => Keyword::Scalar,
            () => Keyword::Aggregate,
        };
        match default_flags(step, category) {
            Some(flags) if !variable.ty.is_dependent() => Some(flags == COPIED_FLAGS),
            Some(flags) if flags != COPIED_FLAGS => Some(false),
            _ => (!variable.ty.is_dependent()).then(|| variable.ty.is_any_scalar()),
        }
    }

    fn lists_section(&self, step: Step, used: Use) -> bool {
        let mut items = step.leaf.clauses_of(ClauseKind::HasDeviceAddr).flat_map(Clause::items);
        items.any(|item| {
            let base = self.base_variable(step.construct, item);
            base.is_some_and(|base| base.variable == used.variable)
                && item.span != item.designator()
        })
    }

    /// Whether the device's code can hold the variable's value, which then need not be sent.
    fn is_constant(&self, step: Step, used: Use) -> bool {
        let variable = self.bindings.variable(used.variable);
        let mut uses = self.bindings.uses(step.construct.extent()).iter();
        variable.is_constant
            && (variable.kind == VariableKind::Global
                || uses.all(|other| other.variable != used.variable || other.only_reads))
    }

    fn firstprivate_ways(&self, used: Use, applies: Test) -> Vec<(Test, Passing)> {
        let place = self.place_of(used);
        let value = place.first();
        let is_small = match value.known_type() {
            Some(ty) => Test::Known(
                ty.is_scalar()
                    || (!ty.is_array() && ty.size.is_some_and(|size| size <= LARGEST_VALUE)),
            ),
            None => Test::has_trait("__is_array", &value.code)
                .not()
                .and(&Test::Code(value.code.size().binary("<=", LARGEST_VALUE))),
        };
        let is_closure = self.is_closure(&place);
        let mut ways = closure_ways(&place, &applies.and(&is_closure));
        let applies = applies.and(&is_closure.not());
        ways.extend([
            (applies.and(&is_small), Passing::Value),
            (applies.and(&is_small.not()), COPIED),
        ]);
        ways
    }

    fn implicit_ways(
        &self,
        step: Step,
        used: Use,
        is_captured: &Test,
    ) -> Outcome<Vec<(Test, Passing)>> {
        let place = self.place_of(used);
        let is_pointer = self.is_pointer(place.first());
        let is_scalar = match place.first().known_type() {
            Some(ty) => Test::Known(Type::is_any_scalar(ty)),
            None => Test::has_trait("__is_scalar", &place.first().code),
        };
        let is_member = self.bindings.variable(used.variable).kind == VariableKind::Member
            && self.private(used.variable).is_none();
        let both_ways = Passing::Mapped(MapFlags::TO | MapFlags::FROM);
        // A lambda that may change itself is mapped as other objects are.
        let is_closure = self.fact(&place, "is_constant_closure");
        let mut ways = closure_ways(&place, &is_closure);
        ways.push((is_scalar.and(is_captured), both_ways));
        for (category, test, default) in [
            (Keyword::Pointer, is_pointer.clone(), Passing::Pointer),
            (
                Keyword::Scalar,
                is_scalar.and(&is_pointer.not()).and(&is_captured.not()),
                if is_member { both_ways } else { Passing::Value },
            ),
            (Keyword::Aggregate, is_scalar.not().and(&is_closure.not()), both_ways),
        ] {
            match default_behaviour(step, category) {
                Some(Keyword::None) => ways.extend(self.unlisted(used, category, test)?),
                Some(Keyword::Firstprivate) => ways.extend(self.firstprivate_ways(used, test)),
                Some(Keyword::Present) => ways.push((test, Passing::Mapped(MapFlags::PRESENT))),
                behaviour => {
                    ways.push((
                        test,
                        behaviour.and_then(keyword_flags).map_or(default, Passing::Mapped),
                    ));
                }
            }
        }
        Ok(ways)
    }

    /// Under `defaultmap(none)`. A variable whose category only an instantiation knows is mapped.
    fn unlisted(
        &self,
        used: Use,
        category: Keyword,
        test: Test,
    ) -> Outcome<Option<(Test, Passing)>> {
        if test != Test::Known(true) {
            return Ok(Some((test, Passing::Mapped(MapFlags::TO | MapFlags::FROM))));
        }
        let name = &self.bindings.variable(used.variable).name;
        let message = format!(
            "`{name}` must be in a clause, since `defaultmap(none)` applies to {} variables",
            category.name()
        );
        let help = format!("add `map({name})` or `firstprivate({name})`");
        Err(self.source.error(used.extent.start, message).help(help).into())
    }
}

fn default_behaviour(step: Step, category: Keyword) -> Option<Keyword> {
    let applies = |clause: &&Clause| clause.has(category) || clause.has(Keyword::All);
    step.leaf.clauses_of(ClauseKind::Defaultmap).find(applies)?.keyword()
}

/// How a `defaultmap` clause has the variables of a category mapped, if one does.
pub(super) fn default_flags(step: Step, category: Keyword) -> Option<MapFlags> {
    match default_behaviour(step, category)? {
        Keyword::Firstprivate => Some(COPIED_FLAGS),
        Keyword::Present => Some(MapFlags::PRESENT),
        behaviour => keyword_flags(behaviour),
    }
}

/// A lambda is the kernel's own copy, since the pointers in it differ from the host's.
fn closure_ways(closure: &Place, applies: &Test) -> Vec<(Test, Passing)> {
    let fits = Test::Code(closure.first().code.size().binary("<=", LARGEST_CLOSURE));
    vec![(applies.and(&fits), Passing::Value), (applies.and(&fits.not()), COPIED)]
}

impl Argument {
    pub fn may_be_value(&self) -> bool {
        self.ways.iter().any(|(_, passing)| *passing == Passing::Value)
    }

    /// The `how` operand of `__ferry_bind`.
    pub fn how(&self) -> Code {
        let mut ways = self.ways.iter().rev();
        let how = |passing: &Passing| passing.how() | if self.is_implicit { IMPLICIT } else { 0 };
        let last = Code::new(ways.next().map_or(0, |(_, passing)| how(passing)));
        ways.fold(last, |otherwise, (test, passing)| test.choose(how(passing), otherwise))
    }
}
