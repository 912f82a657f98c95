//! Writes the items of `map`, `to` and `from` clauses into a list for the runtime.

use super::mappers::type_number;
use super::place::{Place, Root, Waypoint, address};
use super::test::Test;
use super::{Request, flags_code};
use crate::Outcome;
use crate::binding::Type;
use crate::emit::{Code, call};
use crate::lower::{Lowering, Step};
use crate::syntax::Construct;
use ferry_abi::map::{MapFlags, NO_ARGUMENT};
use ferry_directive::{AccessorKind, Clause, ClauseKind, DirectiveKind, Item, Keyword, Operand};

pub(super) const MAP_OBJECTS: &str = "__ferry_map_objects";

/// For an object that is mapped because a kernel reaches its members.
pub(super) const HOLDER: MapFlags = MapFlags::TO.union(MapFlags::FROM).union(MapFlags::CHANGES);

/// How the items of one clause are added.
#[derive(Clone)]
pub(super) struct Mapping<'m> {
    pub maps: &'m Code,
    pub flags: Code,
    /// `None` if the clause names none, and empty if not even the default mapper applies.
    pub mapper: Option<&'m str>,
    /// Whether gaps in an item are left out. Only an update can do that.
    pub is_exact: bool,
    /// Whether what an object's references name is mapped with it, as it is for a kernel.
    pub follows_references: Test,
    /// Whether they are otherwise attached to what is already mapped.
    pub attaches: bool,
}

/// The kernel argument that stands for an item's variable, and when the item is to set it.
pub(super) type ArgumentOf<'f> = &'f dyn Fn(&Place) -> Option<(usize, Test)>;

pub(super) fn moves_data(clause: &&Clause) -> bool {
    matches!(clause.kind, ClauseKind::Map | ClauseKind::To | ClauseKind::From)
}

pub(super) fn keyword_flags(keyword: Keyword) -> Option<MapFlags> {
    Some(match keyword {
        Keyword::To => MapFlags::TO,
        Keyword::From => MapFlags::FROM,
        Keyword::Tofrom => MapFlags::TO | MapFlags::FROM,
        Keyword::Alloc | Keyword::Release => MapFlags::empty(),
        Keyword::Delete => MapFlags::DELETE,
        _ => return None,
    })
}

pub(super) fn clause_flags(directive: DirectiveKind, clause: &Clause) -> MapFlags {
    use Keyword::*;
    let default = match (clause.kind, directive) {
        (ClauseKind::To, _) | (_, DirectiveKind::TargetEnterData) => MapFlags::TO,
        (ClauseKind::From, _) | (_, DirectiveKind::TargetExitData) => MapFlags::FROM,
        _ => MapFlags::TO | MapFlags::FROM,
    };
    let map_type = [To, From, Tofrom, Alloc, Release, Delete].into_iter().find(|k| clause.has(*k));
    let mut flags = map_type.and_then(keyword_flags).unwrap_or(default);
    flags.set(MapFlags::ALWAYS, clause.has(Always));
    flags.set(MapFlags::CLOSE, clause.has(Close));
    flags.set(MapFlags::PRESENT, clause.has(Present));
    flags
}

/// Tells `p[:0]`, which stands for a whole mapping, from a section that may happen to be empty.
fn length_flag(step: Step, item: &Item) -> MapFlags {
    let is_zero = matches!(
        item.accessors.last().map(|it| it.kind),
        Some(AccessorKind::Section { length: Some(length), .. })
            if length.of(&step.construct.text).trim() == "0"
    );
    let is_computed = step.leaf.kind == DirectiveKind::TargetExitData && !is_zero;
    if is_computed { MapFlags::COMPUTED_LENGTH } else { MapFlags::empty() }
}

impl<'m> Mapping<'m> {
    /// For what a kernel uses and no clause names.
    pub fn implicit(maps: &'m Code, flags: Code) -> Self {
        let follows_references = Test::Known(true);
        Self { maps, flags, mapper: None, is_exact: false, follows_references, attaches: false }
    }

    pub fn type_number(&self, place: &Place) -> Code {
        type_number(self.mapper, &place.first().code.address())
    }

    pub fn with_flags(&self, flags: Code) -> Self {
        Self { flags, ..self.clone() }
    }

    /// The call that adds `size` bytes at a place.
    pub fn call(&self, place: &Place, argument: &Code, size: &Code) -> Code {
        Code::call("__ferry_map", self.operands(place, argument, size))
    }

    fn operands(&self, place: &Place, argument: &Code, size: &Code) -> [Code; 8] {
        let flags = self.flags.binary("|", place.is_member().choose(MapFlags::MEMBER.bits(), 0));
        let (name, begin) = (Code::string(&place.name), address(&place.first().code));
        let (base, pointer) = (place.base(), place.base_pointer());
        [self.maps.clone(), name, flags, argument.clone(), base, begin, size.clone(), pointer]
    }
}

impl Lowering<'_> {
    /// Adds the items of all the leaf's clauses, unless the construct's `if` clause is false.
    pub(super) fn map_clauses(
        &mut self,
        step: Step,
        request: &Request,
        argument_of: ArgumentOf,
    ) -> Outcome {
        let always = Code::new(1);
        let own = step.leaf.clauses.iter().find(|clause| clause.has(Keyword::SelfMap));
        if let Some(clause) = own.filter(|_| !self.declared.has_unified_memory()) {
            let message = "a `self` map needs memory that the host and the device share";
            let help = "add `#pragma omp requires self_maps`, or `unified_shared_memory`";
            return Err(self.error(step.construct, clause.span, message).help(help).into());
        }
        self.when(request.condition.as_ref().unwrap_or(&always), |this| {
            for clause in step.leaf.clauses.iter().filter(moves_data) {
                let mapping = Mapping {
                    maps: &request.maps,
                    flags: flags_code(clause_flags(step.leaf.kind, clause)),
                    mapper: this.mapper_name(step.construct, clause)?,
                    is_exact: step.leaf.kind == DirectiveKind::TargetUpdate,
                    follows_references: Test::Known(step.leaf.kind == DirectiveKind::Target),
                    attaches: matches!(
                        step.leaf.kind,
                        DirectiveKind::TargetData | DirectiveKind::TargetEnterData
                    ),
                };
                this.with_iterators(step.construct, clause.iterators(), &mut |this| {
                    for item in clause.items() {
                        let flags = clause_flags(step.leaf.kind, clause) | length_flag(step, item);
                        let mapping = mapping.with_flags(flags_code(flags));
                        this.map_item(step.construct, item, &mapping, argument_of, &[])?;
                        this.map_member_pointer(step, item, &mapping, argument_of)?;
                        this.note_route(step, item, &request.maps)?;
                    }
                    Ok(())
                })?;
            }
            Ok(())
        })
    }

    pub(super) fn mapper_name<'c>(
        &self,
        construct: &'c Construct,
        clause: &Clause,
    ) -> Outcome<Option<&'c str>> {
        let Some(span) = clause.operand(Operand::Mapper) else { return Ok(None) };
        match span.of(&construct.text) {
            name if self.mappers.has_name(name) => Ok(Some(name)),
            name => Err(self.error(construct, span, format!("no mapper is named `{name}`")).into()),
        }
    }

    /// A section of pointers that is subscripted further, as in `rows[0:n][0:m]`, is mapped row by
    /// row. `counters` pick the row in the sections that have been taken apart so.
    pub(super) fn map_item(
        &mut self,
        construct: &Construct,
        item: &Item,
        mapping: &Mapping,
        argument_of: ArgumentOf,
        counters: &[Code],
    ) -> Outcome {
        let place = self.place_with(construct, item, counters)?;
        let is_one_array = place.is_one_array();
        self.when_test(&is_one_array, |this| this.map_place(&place, mapping, argument_of))?;
        self.when_test(&is_one_array.not(), |this| {
            let rows = this.outer_section(construct, item, counters)?;
            if !mapping.is_exact {
                let kept = (MapFlags::DELETE | MapFlags::PRESENT).bits();
                let flags = mapping.flags.binary("&", kept).binary("|", MapFlags::TO.bits());
                let argument = argument_code(argument_of, &rows);
                this.out.statement(mapping.with_flags(flags).call(&rows, &argument, &rows.size()));
            }
            let count = rows.dimensions().pop().map_or(Code::new(0), |it| it.length);
            this.repeat(&count.binary(">", 0).choose(&count, 0), |this, counter| {
                let counters = [counters, &[counter]].concat();
                this.map_item(construct, item, mapping, argument_of, &counters)
            })
        })
    }

    pub(super) fn map_place(
        &mut self,
        place: &Place,
        mapping: &Mapping,
        argument_of: ArgumentOf,
    ) -> Outcome {
        if mapping.is_exact && place.is_scattered() {
            return self.map_scattered(place, mapping);
        }
        if let Some(call) = self.references_call(place, mapping) {
            self.statement_when(&mapping.follows_references, call);
        }
        if let Some(call) = self.slots_call("__ferry_look_up_references", place, mapping) {
            let test = mapping.follows_references.not().and(&Test::Known(mapping.attaches));
            self.statement_when(&test, call);
        }
        // Code finds a virtual base through its object's vtable pointer.
        for holder in place.holders().filter(|_| !mapping.is_exact) {
            let flags = mapping.flags.binary("&", MapFlags::DELETE.bits());
            let flags = flags.binary("|", (MapFlags::TO | MapFlags::MEMBER).bits());
            let call = mapping.with_flags(flags).call(
                &holder,
                &Code::new(-1),
                &Code::new("sizeof(void *)"),
            );
            self.statement_when(
                &self.fact(&holder, "has_virtual_base").and(&place.is_inside(&holder)),
                call,
            );
        }
        let mapping = mapping.with_flags(self.item_flags(place, mapping));
        let call =
            self.objects_call(place, &mapping, &argument_code(argument_of, place), &place.size());
        self.out.statement(call);
        Ok(())
    }

    /// A constant may be in read-only memory, and can't have changed. In a mapper, the flags say
    /// whether its variable is one.
    pub(super) fn item_flags(&self, place: &Place, mapping: &Mapping) -> Code {
        let is_constant = place.is_inside_root().and(&self.is_constant_object(place));
        let is_element =
            place.is_inside_root().and(&Test::Known(!matches!(place.root, Root::Variable(_))));
        let flags =
            mapping.flags.binary("&", is_element.choose(-1, !MapFlags::CONSTANT.bits() as i32));
        if !self.may_have_mapper(place) {
            return flags.binary("&", is_constant.choose(!MapFlags::FROM.bits() as i32, -1));
        }
        let flags = flags.binary("|", is_constant.choose(MapFlags::CONSTANT.bits(), 0));
        flags.binary("|", mapping.follows_references.choose(MapFlags::REFERENTS.bits(), 0))
    }

    /// The call that adds `size` bytes at a place, through the mappers that apply to them.
    pub(super) fn objects_call(
        &self,
        place: &Place,
        mapping: &Mapping,
        argument: &Code,
        size: &Code,
    ) -> Code {
        if !self.depends_on_type(place) {
            return mapping.call(place, argument, size);
        }
        let operands = mapping.operands(place, argument, size);
        Code::call(MAP_OBJECTS, operands.into_iter().chain([mapping.type_number(place)]))
    }

    pub(super) fn map_references(&mut self, place: &Place, mapping: &Mapping) {
        if let Some(call) = self.references_call(place, mapping) {
            self.out.statement(call);
        }
    }

    /// An expression that maps what the references in an item name, and what its lambdas capture.
    pub(super) fn references_call(&self, place: &Place, mapping: &Mapping) -> Option<Code> {
        self.slots_call("__ferry_map_references", place, mapping)
    }

    fn slots_call(&self, marker: &str, place: &Place, mapping: &Mapping) -> Option<Code> {
        let (first, ty) = (&place.first().code, place.first().known_type());
        let has_none = |ty: &Type| ty.innermost().is_scalar() || ty.spelling.contains("[]");
        (self.is_cxx() && !ty.is_some_and(has_none)).then(|| {
            let (name, begin) = (Code::string(&place.name), address(first));
            let (Mapping { maps, flags, .. }, ty) = (mapping, type_number(None, &first.address()));
            call!(marker, maps, name, flags, begin, place.size(), ty)
        })
    }

    /// What a `const` reference names may change, and so may the `mutable` members of a class.
    pub(super) fn is_constant_object(&self, place: &Place) -> Test {
        let Root::Variable(used) = place.root else { return Test::Known(false) };
        let variable = self.bindings.variable(used.variable);
        let is_constant = !variable.is_reference && variable.ty.is_read_only();
        if !is_constant || !self.is_cxx() || variable.ty.innermost().is_scalar() {
            return Test::Known(is_constant);
        }
        let ty = self.place_of(used).first().code.type_of();
        let is_fixed =
            Test::Code(Code::new(format_args!("!::__ferry::facts<{ty}>::has_mutable_member")));
        Test::Known(variable.constexpr_at.is_some()).and(&is_fixed)
    }

    fn map_scattered(&mut self, place: &Place, mapping: &Mapping) -> Outcome {
        let mut dimensions = place.dimensions();
        let mut run = place.first().code.size();
        if let Some(last) = dimensions.pop_if(|_| place.ends_in_run()) {
            run = last.length.binary("*", last.step);
        }
        let rank = dimensions.len();
        let pairs =
            Code::list(dimensions.iter().flat_map(|it| [it.length.clone(), it.step.clone()]));
        let has_mapper = match self.may_have_mapper(place) {
            true => Test::Code(call!("__ferry_has_mapper", mapping.type_number(place))),
            false => Test::Known(false),
        };
        let first = place.first().code.address().cast("const volatile char *");
        self.when_test(&has_mapper, |this| {
            this.map_runs(place, mapping, (&first, &run), &dimensions)
        })?;
        self.when_test(&has_mapper.not(), |this| {
            let Mapping { maps, flags, .. } = mapping;
            let table = this.out.fresh("dimensions");
            this.out.define("__ferry_index", &table.index(""), format_args!("{{{pairs}}}"));
            let (name, begin) = (Code::string(&place.name), address(&place.first().code));
            this.out.statement(call!(
                "__ferry_map_strided",
                maps,
                name,
                flags,
                begin,
                run,
                rank,
                table
            ));
            Ok(())
        })
    }

    /// Maps the pointer `s.p` of `s.p[0:n]`, or a reference member, where it is plainly needed and might
    /// be left out: the kernel uses `s`, or the directive maps other members of `s` one by one.
    fn map_member_pointer(
        &mut self,
        step: Step,
        item: &Item,
        mapping: &Mapping,
        argument_of: ArgumentOf,
    ) -> Outcome {
        let place = self.place(step.construct, item)?;
        let pointers: Vec<_> = place.member_pointer().into_iter().chain(place.slots()).collect();
        let Some((pointer, _)) = pointers.first() else { return Ok(()) };
        if argument_of(pointer).is_some() {
            self.map_path(step, &place, mapping, argument_of)?;
        }
        let mut is_needed = Test::Known(argument_of(pointer).is_some());
        if step.leaf.kind != DirectiveKind::Target && !mapping.is_exact {
            for other in self.mapped_places(step, |clause| clause.iterators().is_empty())? {
                if other.has_member() && other.root.is(pointer.root) {
                    is_needed = is_needed.or(&other.is_based_on_root());
                }
            }
        }
        for (pointer, test) in &pointers {
            let is_kernels = Test::Known(step.leaf.kind == DirectiveKind::Target);
            let is_needed = is_needed.and(&is_kernels.or(&pointer.is_based_on_root()));
            self.map_pointer(pointer, &is_needed.and(test), mapping, argument_of);
        }
        Ok(())
    }

    /// Maps the storage of a pointer or a reference, so that it can be attached.
    pub(super) fn map_pointer(
        &mut self,
        pointer: &Place,
        test: &Test,
        mapping: &Mapping,
        argument_of: ArgumentOf,
    ) {
        let flags = mapping.flags.binary("&", MapFlags::DELETE.bits());
        let mapping =
            mapping.with_flags(flags.binary("|", (MapFlags::TO | MapFlags::IMPLICIT).bits()));
        let argument = argument_code(argument_of, pointer);
        self.statement_when(test, mapping.call(pointer, &argument, &Code::new("void *").size()));
    }

    /// Tells the runtime which objects lead to an item that stays mapped, for later kernels' sake.
    fn note_route(&mut self, step: Step, item: &Item, maps: &Code) -> Outcome {
        if !matches!(step.leaf.kind, DirectiveKind::TargetData | DirectiveKind::TargetEnterData) {
            return Ok(());
        }
        let place = self.place(step.construct, item)?;
        let (name, flags) = (Code::string(&place.name), flags_code(MapFlags::WAYPOINT));
        let end = address(&place.first().code);
        for Waypoint { object, size, pointer, test } in place.route() {
            let note =
                call!("__ferry_map", maps, name, flags, NO_ARGUMENT, end, object, size, pointer);
            self.statement_when(&test.and(&place.is_one_array()), note);
        }
        Ok(())
    }

    /// Maps what a kernel needs to get from `p` to the item `p->q->r[0:n]`: each further pointer, and
    /// `*p`, as `s` is mapped for `s.r[0:n]`, unless clauses map parts of it.
    fn map_path(
        &mut self,
        step: Step,
        place: &Place,
        mapping: &Mapping,
        argument_of: ArgumentOf,
    ) -> Outcome {
        let implicit = |flags| mapping.with_flags(flags_code(flags | MapFlags::IMPLICIT));
        for (pointer, is_pointer) in place.later_pointers() {
            let map = implicit(MapFlags::TO).call(
                &pointer,
                &Code::new(NO_ARGUMENT),
                &Code::new("void *").size(),
            );
            self.statement_when(&is_pointer, map);
        }
        let Some(object) = place.pointee_of_root() else { return Ok(()) };
        let mut is_needed = object.is_inside_root().not().and(&object.is_based_on_root());
        for other in self.mapped_places(step, |clause| clause.iterators().is_empty())? {
            if other.root.is(place.root) {
                is_needed = is_needed.and(&other.is_based_on_root().not());
            }
        }
        let argument = argument_code(argument_of, &object);
        let mapping = implicit(HOLDER);
        self.when_test(&is_needed, |this| {
            this.out.statement(mapping.call(&object, &argument, &object.size()));
            this.map_references(&object, &mapping);
            Ok(())
        })?;
        Ok(())
    }

    pub(super) fn mapped_places(
        &self,
        step: Step,
        wanted: impl Fn(&&Clause) -> bool,
    ) -> Outcome<Vec<Place>> {
        let items = step.leaf.clauses_of(ClauseKind::Map).filter(wanted).flat_map(Clause::items);
        items.map(|item| self.place(step.construct, item)).collect()
    }

    pub(in crate::lower) fn when_test(
        &mut self,
        test: &Test,
        contents: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        match test {
            Test::Known(false) => Ok(()),
            Test::Known(true) => self.block(contents),
            Test::Code(condition) => self.when(condition, contents),
        }
    }

    pub(super) fn statement_when(&mut self, test: &Test, statement: Code) {
        if *test != Test::Known(false) {
            self.out.statement(test.then(statement));
        }
    }

    /// Writes `body` inside a loop for each iterator.
    pub(in crate::lower) fn with_iterators(
        &mut self,
        construct: &Construct,
        iterators: &[ferry_directive::IteratorDefinition],
        body: &mut dyn FnMut(&mut Self) -> Outcome,
    ) -> Outcome {
        let Some((iterator, inner)) = iterators.split_first() else { return self.block(body) };
        self.block(|this| {
            let bound = |span| this.operand(construct, span);
            let (begin, end) = (bound(iterator.begin), bound(iterator.end));
            let step = iterator.step.map_or(Code::new(1), bound);
            let ty = iterator
                .iterator_type
                .map_or(Code::new("int"), |span| this.tokens(construct.locate(span)));
            let ty = this.out.alias(ty);
            let end = this.out.local("end", &ty, end);
            let step = this.out.local("step", "__ferry_index", step);
            let next = this.out.local("next", &ty, begin);
            let goes_on =
                step.binary(">", 0).choose(next.binary("<", &end), next.binary(">", &end));
            let has_room =
                step.binary(">", 0).choose(end.binary("-", &next), next.binary("-", &end));
            let is_last = has_room.binary("<=", call!("__builtin_labs", step));
            let advance = next.assign(is_last.choose(&end, next.binary("+", &step)));
            this.out.write(format_args!("for (; {goes_on}; {advance})"));
            this.block(|this| {
                this.out.define(&ty, &Code::new(iterator.name.of(&construct.text)), &next);
                this.with_iterators(construct, inner, body)
            })
        })
    }
}

impl Root {
    pub fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Variable(one), Self::Variable(other)) => one.variable == other.variable,
            (Self::This(_), Self::This(_)) => true,
            _ => false,
        }
    }
}

fn argument_code(argument_of: ArgumentOf, place: &Place) -> Code {
    argument_of(place)
        .map_or(Code::new(NO_ARGUMENT), |(number, sets)| sets.choose(number, NO_ARGUMENT))
}
