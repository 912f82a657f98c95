//! Turns a list item into expressions for its storage, its base and its base pointer.
//!
//! An item is a path of *hops* from a variable. A hop either stays in the object that it starts
//! from, or follows a pointer out of it. The last that follows a pointer decides the base.

use super::test::Test;
use crate::Outcome;
use crate::binding::{Type, TypeKind, Use, VariableKind};
use crate::emit::{Code, call};
use crate::lower::Lowering;
use crate::syntax::{Construct, Extent};
use ferry_directive::{AccessorKind, BaseKind, Item, Span, parse_item};
use std::rc::Rc;

#[derive(Clone)]
pub(super) struct Place {
    /// The item as it was written.
    pub name: String,
    pub root: Root,
    start: Value,
    hops: Vec<Hop>,
}

#[derive(Clone, Copy)]
pub(super) enum Root {
    Variable(Use),
    /// `this`, with the member that the item goes through.
    This(Option<Use>),
    /// An lvalue that is no known variable.
    Object,
    /// Any other expression.
    Expression,
}

#[derive(Clone)]
pub(super) struct Value {
    pub code: Code,
    pub ty: Option<Rc<Type>>,
}

#[derive(Clone)]
struct Hop {
    kind: HopKind,
    /// Where it leads. For a section that is the first element.
    result: Value,
    /// Whether the result is stored inside the operand.
    stays: Test,
    follows_pointer: Test,
    /// An overloaded operator may have returned the result by value.
    may_be_temporary: bool,
    /// For a member that may be a reference: where that is stored, or else null.
    slot: Option<Code>,
}

#[derive(Clone)]
enum HopKind {
    Member,
    /// `&x`, whose elements are then taken to be in the same object as `x`.
    Address,
    Dereference,
    Element,
    Section {
        length: Code,
        stride: Option<Code>,
    },
}

/// One array section of an item.
pub(super) struct Dimension {
    pub length: Code,
    /// The bytes from one element to the next.
    pub step: Code,
}

/// A pointer that an item is reached through, and the object that holds it.
pub(super) struct Waypoint {
    pub object: Code,
    pub size: Code,
    /// Where the pointer is stored.
    pub pointer: Code,
    /// Whether it is a pointer, and no array.
    pub test: Test,
}

pub(super) fn address(lvalue: &Code) -> Code {
    lvalue.address().cast("__ferry_address")
}

/// An lvalue, even if the C++ expression is none.
fn materialized(value: &Code) -> Code {
    value.cast(format_args!("const {} &", value.type_of()))
}

/// Whether a C++ member is stored in its object, as a static member or a reference's referent is not.
pub(super) fn is_stored_in(member: &Code, object: &Code) -> Test {
    let ty = member.type_of();
    // A flexible array starts where its object ends.
    let is_flexible =
        call!("__array_rank", ty).binary("&&", call!("__array_extent", ty, 0).unary("!"));
    let size = object.size().binary("+", is_flexible);
    let is_inside = call!("__ferry_is_inside", address(member), address(object), size);
    is_reference(member).not().and(&Test::Code(is_inside))
}

fn is_reference(member: &Code) -> Test {
    Test::Code(call!("__is_reference", call!("__decltype", member)))
}

fn slot_of(member: &Code) -> Code {
    call!("__ferry_slot", address(member), 0)
}

fn index_type(value: &Code) -> Code {
    value.cast("__ferry_index")
}

impl Place {
    /// The first element.
    pub fn first(&self) -> &Value {
        self.operand(self.hops.len())
    }

    fn operand(&self, hop: usize) -> &Value {
        hop.checked_sub(1).map_or(&self.start, |previous| &self.hops[previous].result)
    }

    /// The address of a hop's operand, or null if that is a temporary.
    fn storage(&self, hop: usize) -> Code {
        let code = &self.operand(hop).code;
        if hop == 0 || !self.hops[hop - 1].may_be_temporary {
            return address(code);
        }
        let is_lvalue = call!("__is_lvalue_reference", format_args!("__decltype(({code}))"));
        is_lvalue.choose(address(&materialized(code)), Code::null().cast("__ferry_address"))
    }

    /// Where the pointer is stored that an opaque start is computed from, or null.
    fn hidden_pointer(&self) -> Option<Code> {
        let first = self.hops.first().filter(|_| matches!(self.root, Root::Expression))?;
        let result = &first.result.code;
        let result = if first.may_be_temporary { materialized(result) } else { result.clone() };
        Some(call!("__ferry_base_pointer", address(&result), 0))
    }

    /// Whether it is just its variable.
    pub fn is_whole(&self) -> bool {
        self.hops.is_empty()
    }

    /// Whether it is its variable, or goes on from that variable's address.
    pub fn names_root(&self) -> bool {
        self.hops.first().is_none_or(|hop| matches!(hop.kind, HopKind::Address))
    }

    pub fn has_member(&self) -> bool {
        self.hops.iter().any(|hop| matches!(hop.kind, HopKind::Member))
    }

    /// The start of the array or struct, or the value of the base pointer.
    pub fn base(&self) -> Code {
        let has_address = matches!(self.root, Root::Variable(_) | Root::Object);
        let mut base = address(&self.start.code);
        for (index, hop) in self.hops.iter().enumerate() {
            let new = match hop.kind {
                HopKind::Member | HopKind::Dereference => self.storage(index + 1),
                // A class may have no element 0, or make one when asked.
                _ if hop.may_be_temporary => {
                    let pointer = call!("::__ferry::pointer_in", self.operand(index).code);
                    hop.follows_pointer.or(&hop.stays).choose(pointer, self.storage(index + 1))
                }
                _ => address(&self.operand(index).code.index(0)),
            };
            let is_rvalue = index == 0 && !has_address && !matches!(hop.kind, HopKind::Member);
            base = if is_rvalue { new } else { hop.stays.choose(base, new) };
            if let Some(pointer) = self.hidden_pointer().filter(|_| index == 0) {
                base = pointer.choose(pointer.cast("const __ferry_address *").dereference(), base);
            }
        }
        base
    }

    /// Where the base pointer is stored, or null.
    pub fn base_pointer(&self) -> Code {
        let has_address = matches!(self.root, Root::Variable(_) | Root::Object);
        let none = Code::null().cast("__ferry_address");
        let hops = self.hops.iter().enumerate().skip(usize::from(!has_address));
        let first = self.hidden_pointer().unwrap_or(none.clone());
        hops.fold(first, |pointer, (index, hop)| {
            let own = || hop.follows_pointer.choose(self.storage(index), &none);
            hop.stays.choose(pointer, hop.slot.clone().unwrap_or_else(own))
        })
    }

    /// Whether it is a member of the struct at its base.
    pub fn is_member(&self) -> Test {
        self.hops.iter().fold(Test::Known(false), |is_member, hop| match hop.kind {
            HopKind::Member => hop.stays.clone(),
            _ => hop.stays.and(&is_member),
        })
    }

    /// Whether it is stored inside its variable.
    pub fn is_inside_root(&self) -> Test {
        self.hops.iter().fold(Test::Known(true), |all, hop| all.and(&hop.stays))
    }

    /// Whether its base is its variable's address, or else that variable's value.
    pub fn is_based_on_root(&self) -> Test {
        let Some((first, rest)) = self.hops.split_first() else { return Test::Known(true) };
        rest.iter().fold(first.stays.or(&first.follows_pointer), |all, hop| all.and(&hop.stays))
    }

    /// `s.p` of `s.p[0:n]`, and of `q->s.p->x`, with the test that it is a pointer.
    pub fn member_pointer(&self) -> Option<(Self, Test)> {
        let is_member = |hop: &Hop| matches!(hop.kind, HopKind::Member);
        let first = self.hops.iter().position(is_member)?;
        let next = first + self.hops[first..].iter().position(|hop| !is_member(hop))?;
        let pointer = Self { hops: self.hops[..next].to_vec(), ..self.clone() };
        Some((pointer, self.hops[next].follows_pointer.clone()))
    }

    /// The pointers after [`Place::member_pointer`] that are members too, up to the first section.
    pub fn later_pointers(&self) -> Vec<(Self, Test)> {
        let plain =
            self.hops.iter().take_while(|hop| !matches!(hop.kind, HopKind::Section { .. })).count();
        let first = self.member_pointer().map_or(plain, |(pointer, _)| pointer.hops.len());
        let pointers = (first + 1..self.hops.len().min(plain + 1)).filter(|&at| {
            matches!(self.hops[at - 1].kind, HopKind::Member)
                && !matches!(self.hops[at].kind, HopKind::Member)
        });
        let pointer = |at: usize| Self { hops: self.hops[..at].to_vec(), ..self.clone() };
        pointers.map(|at| (pointer(at), self.hops[at].follows_pointer.clone())).collect()
    }

    /// Where the references among its members are stored, up to the first section, and when they are.
    pub fn slots(&self) -> Vec<(Self, Test)> {
        let plain = self.hops.iter().take_while(|hop| !matches!(hop.kind, HopKind::Section { .. }));
        let slot = |(at, hop): (usize, &Hop)| {
            let address = hop.slot.as_ref()?;
            let result = Value { code: address.cast("void *const *").dereference(), ty: None };
            let own = Hop::new(HopKind::Member, result, Test::Known(true), Test::Known(false));
            let place = Self { hops: [&self.hops[..at], &[own]].concat(), ..self.clone() };
            Some((place, is_reference(&hop.result.code).and(&Test::Code(address.clone()))))
        };
        plain.enumerate().filter_map(slot).collect()
    }

    /// Whether it is surely stored in a member of `*this`, or else in what that member refers to.
    pub fn is_in_own_member(&self) -> bool {
        let is_own = matches!(self.root, Root::This(Some(_)));
        let mut rest = self.hops.iter().skip(1 + usize::from(is_own));
        rest.all(|hop| hop.stays == Test::Known(true))
    }

    /// The objects that it is a member of, up to the first section.
    pub fn holders(&self) -> impl Iterator<Item = Self> {
        let plain = self.hops.iter().take_while(|hop| !matches!(hop.kind, HopKind::Section { .. }));
        let members = plain.enumerate().filter(|(_, hop)| matches!(hop.kind, HopKind::Member));
        members.map(|(at, _)| Self { hops: self.hops[..at].to_vec(), ..self.clone() })
    }

    /// Whether it is stored in one of [`Place::holders`].
    pub fn is_inside(&self, holder: &Self) -> Test {
        self.hops[holder.hops.len()..]
            .iter()
            .fold(Test::Known(true), |all, hop| all.and(&hop.stays))
    }

    /// Each member that is followed as a pointer before the first section.
    pub fn route(&self) -> Vec<Waypoint> {
        let mut waypoints = Vec::new();
        let whole = |hop| (self.storage(hop), self.operand(hop).code.size());
        let (mut object, mut size) = whole(0);
        for (index, hop) in self.hops.iter().enumerate() {
            let is_member = matches!(hop.kind, HopKind::Member);
            if index > 0 && !is_member && matches!(self.hops[index - 1].kind, HopKind::Member) {
                let pointer = address(&self.operand(index).code);
                let (object, size, test) =
                    (object.clone(), size.clone(), hop.follows_pointer.clone());
                waypoints.push(Waypoint { object, size, pointer, test });
            }
            if matches!(hop.kind, HopKind::Section { .. }) {
                break;
            }
            let stays = hop.stays.and(&Test::Known(index > 0 || is_member));
            let (new_object, new_size) = whole(index + 1);
            (object, size) = (stays.choose(object, new_object), stays.choose(size, new_size));
        }
        waypoints
    }

    /// `*p` of `p->member`.
    pub fn pointee_of_root(&self) -> Option<Self> {
        let [Hop { kind: HopKind::Dereference, .. }, Hop { kind: HopKind::Member, .. }, ..] =
            self.hops[..]
        else {
            return None;
        };
        let name = format!("*{}", self.start.code);
        matches!(self.root, Root::Variable(_)).then(|| Self {
            name,
            hops: self.hops[..1].to_vec(),
            ..self.clone()
        })
    }

    pub fn dimensions(&self) -> Vec<Dimension> {
        let dimension = |hop: &Hop| {
            let HopKind::Section { length, stride } = &hop.kind else { return None };
            let size = index_type(&hop.result.code.size());
            let step = stride.as_ref().map_or(size.clone(), |by| size.binary("*", index_type(by)));
            Some(Dimension { length: length.clone(), step })
        };
        self.hops.iter().filter_map(dimension).collect()
    }

    /// Whether its last hop is a section whose elements are adjacent.
    pub fn ends_in_run(&self) -> bool {
        matches!(self.hops.last(), Some(Hop { kind: HopKind::Section { stride: None, .. }, .. }))
    }

    /// Whether it may have gaps.
    pub fn is_scattered(&self) -> bool {
        self.dimensions().len() > usize::from(self.ends_in_run())
    }

    /// Whether no pointer is followed after its first section.
    pub fn is_one_array(&self) -> Test {
        let hops = self.hops.iter().skip_while(|hop| !matches!(hop.kind, HopKind::Section { .. }));
        hops.skip(1).fold(Test::Known(true), |all, hop| all.and(&hop.stays))
    }

    /// The bytes from its first to its last. A negative length gives a negative size.
    pub fn size(&self) -> Code {
        let element = index_type(&self.first().code.size());
        let dimensions = self.dimensions();
        let product =
            dimensions.iter().fold(element.clone(), |size, it| size.binary("*", &it.length));
        if !self.is_scattered() {
            return product;
        }
        let reach = |it: &Dimension| it.length.binary("-", 1).binary("*", &it.step);
        let hull = dimensions.iter().fold(element, |size, it| size.binary("+", reach(it)));
        product.binary(">", 0).choose(hull, &product)
    }
}

impl Lowering<'_> {
    pub(super) fn place(&self, construct: &Construct, item: &Item) -> Outcome<Place> {
        self.place_with(construct, item, &[])
    }

    /// The item with its first sections each narrowed to the element that a counter picks.
    pub(super) fn place_with(
        &self,
        construct: &Construct,
        item: &Item,
        counters: &[Code],
    ) -> Outcome<Place> {
        let (mut place, consumed) = self.start_of(construct, item)?;
        place.name = item.span.of(&construct.text).to_owned();
        let operand = |span: Span| self.operand(construct, span);
        let mut counters = counters.iter();
        for accessor in item.accessors.iter().filter(|accessor| accessor.span.end > consumed) {
            match accessor.kind {
                AccessorKind::Member { name, arrow } => {
                    if arrow {
                        self.follow_arrow(&mut place);
                    }
                    self.member(&mut place, name.of(&construct.text));
                }
                AccessorKind::Subscript(index) => self.subscript(&mut place, operand(index)),
                AccessorKind::Section { lower, length, stride } => {
                    let (lower, stride) =
                        (lower.map_or(Code::new(0), operand), stride.map(operand));
                    if let Some(counter) = counters.next() {
                        let offset = stride.map_or(counter.clone(), |by| by.binary("*", counter));
                        self.subscript(&mut place, lower.binary("+", offset));
                        continue;
                    }
                    let length = match length {
                        Some(length) => index_type(&operand(length)),
                        None => {
                            self.rest_of_array(construct, accessor.span, &place, &lower, &stride)?
                        }
                    };
                    let result = place.first().code.index(lower);
                    self.element(&mut place, HopKind::Section { length, stride }, result);
                }
            }
        }
        Ok(place)
    }

    /// The item up to and including its first section.
    pub(super) fn outer_section(
        &self,
        construct: &Construct,
        item: &Item,
        counters: &[Code],
    ) -> Outcome<Place> {
        let mut place = self.place_with(construct, item, counters)?;
        let first = place.hops.iter().position(|hop| matches!(hop.kind, HopKind::Section { .. }));
        place.hops.truncate(first.map_or(place.hops.len(), |first| first + 1));
        Ok(place)
    }

    /// The place of a variable, or of a member of `this`.
    pub(super) fn place_of(&self, used: Use) -> Place {
        let variable = self.bindings.variable(used.variable);
        let value = Value { code: self.object_of(used), ty: Some(Rc::clone(&variable.ty)) };
        let is_own = variable.kind == VariableKind::Member
            && !variable.is_reference
            && self.private(used.variable).is_none();
        let mut place = match is_own || variable.kind == VariableKind::This {
            true => self.place_of_this(is_own.then_some(used)),
            false => Place::new(Root::Variable(used), value.clone()),
        };
        if is_own {
            self.dereference(&mut place);
            // A template's argument may make it a reference.
            let slot = (variable.ty.kind == TypeKind::Dependent).then(|| slot_of(&value.code));
            let stays = slot.as_ref().map_or(Test::Known(true), |it| Test::Code(it.unary("!")));
            let hop = Hop::new(HopKind::Member, value, stays, Test::Known(false));
            place.hops.push(Hop { slot, ..hop });
        }
        Place { name: variable.name.clone(), ..place }
    }

    pub(in crate::lower) fn may_be_function(&self, used: Use) -> bool {
        let variable = self.bindings.variable(used.variable);
        variable.is_reference && matches!(variable.ty.kind, TypeKind::Dependent | TypeKind::Other)
    }

    /// The variable as something that has a size, even if it refers to a function.
    pub(super) fn object_of(&self, used: Use) -> Code {
        let variable = self.spell(&used);
        if !self.may_be_function(used) {
            return variable;
        }
        let ty = Code::template("object", [variable.type_of()]).scoped("type");
        variable.address().cast(format_args!("typename {ty} *")).dereference()
    }

    pub(super) fn place_of_this(&self, member: Option<Use>) -> Place {
        Place::new(Root::This(member), Value { code: self.this(), ty: None })
    }

    /// The item's base, and the offset in the directive up to which that reaches.
    fn start_of(&self, construct: &Construct, item: &Item) -> Outcome<(Place, usize)> {
        let extent = construct.locate(item.base);
        let ty = self.bindings.expression(extent).map(|expression| Rc::clone(&expression.ty));
        let written = Value { code: self.expression(extent), ty };
        if !item.shape.is_empty() {
            let extents =
                item.shape.iter().map(|span| format!("[{}]", self.operand(construct, *span)));
            let element = written.code.dereference().type_of();
            let array = format!("{element} (*){}", extents.collect::<String>());
            let value = Value { code: written.code.cast(array).dereference(), ty: None };
            return Ok((Place::new(Root::Object, value), 0));
        }
        let place = match (item.base_kind, self.base_variable(construct, item)) {
            (BaseKind::Name | BaseKind::This, Some(used)) => {
                let consumed = item.span.start + (used.extent.end - used.extent.start);
                return Ok((self.place_of(used), consumed));
            }
            (BaseKind::Name, None) => self.place_in_mapper(construct, item, written)?,
            _ => self
                .place_inside(construct, item.base)?
                .unwrap_or(Place::new(Root::Expression, written)),
        };
        Ok((place, 0))
    }

    /// A name that is bound to no variable is a fault, unless it is in a mapper or a template.
    fn place_in_mapper(
        &self,
        construct: &Construct,
        item: &Item,
        written: Value,
    ) -> Outcome<Place> {
        if let Some(value) = self.mapper_variable(construct, item.base) {
            return Ok(Place::new(Root::Object, value));
        }
        if written.ty.as_ref().is_some_and(|ty| !ty.is_dependent()) {
            let message = format!("`{}` is not a variable", item.base.of(&construct.text));
            return Err(self.error(construct, item.base, message).into());
        }
        Ok(Place::new(Root::Object, written))
    }

    /// Looks into `(item)`, `*item` and `(&variable)`.
    fn place_inside(&self, construct: &Construct, base: Span) -> Outcome<Option<Place>> {
        if let Some(place) =
            self.place_of_address(construct, base).or_else(|| self.place_of_sum(construct, base))
        {
            return Ok(Some(place));
        }
        let is_dereference = base.of(&construct.text).starts_with('*');
        let span = Span::new(base.start + usize::from(is_dereference), base.end);
        let Ok(inner) = parse_item(&construct.text, span) else { return Ok(None) };
        let is_opaque = inner.base_kind == BaseKind::Expression && inner.accessors.is_empty();
        let is_enclosed = is_dereference
            && span.of(&construct.text).trim_start().starts_with('(')
            && inner.span.end < span.end;
        if inner.base == base
            || (is_opaque && !is_enclosed && !inner.base.of(&construct.text).starts_with('*'))
        {
            return Ok(None);
        }
        let mut place = self.place(construct, &inner)?;
        if is_dereference {
            self.dereference(&mut place);
        }
        Ok(Some(place))
    }

    fn place_of_address(&self, construct: &Construct, base: Span) -> Option<Place> {
        let extent = construct.locate(base);
        let [used] = *self.bindings.uses(extent) else { return None };
        let signs = |start, end| {
            self.source.text(Extent::new(start, end)).replace([' ', '\t', '(', ')'], "")
        };
        let is_address = signs(extent.start, used.extent.start) == "&"
            && signs(used.extent.end, extent.end).is_empty();
        let mut place = Some(self.place_of(used)).filter(|it| is_address && it.is_whole())?;
        place.take_address();
        Some(place)
    }

    /// `(p + offset)`, which is `&p[offset]`.
    fn place_of_sum(&self, construct: &Construct, base: Span) -> Option<Place> {
        let inner = parse_item(&construct.text, base).ok().filter(|it| it.accessors.is_empty())?;
        let extent = construct.locate(inner.span);
        let used =
            *self.bindings.uses(extent).first().filter(|it| it.extent.start == extent.start)?;
        let (rest, ty) =
            (Extent::new(used.extent.end, extent.end), &self.bindings.variable(used.variable).ty);
        let words: Vec<_> =
            self.source.lex(rest).iter().map(|it| self.source.text(it.extent)).collect();
        let is_sum = matches!(&**words.first()?, "+" | "-")
            && !words.iter().any(|it| matches!(&**it, "?" | ","));
        let mut place =
            (is_sum && (ty.is_pointer() || ty.is_array())).then(|| self.place_of(used))?;
        self.subscript(&mut place, Code::new(format_args!("(0 {})", self.tokens(rest))));
        place.take_address();
        Some(place)
    }

    fn member(&self, place: &mut Place, name: &str) {
        let object = place.first();
        let code = object.code.member(name);
        let stays =
            if self.is_cxx() { is_stored_in(&code, &object.code) } else { Test::Known(true) };
        let slot = self.is_cxx().then(|| slot_of(&code));
        let hop = Hop::new(HopKind::Member, Value { code, ty: None }, stays, Test::Known(false));
        place.hops.push(Hop { slot, ..hop });
    }

    pub(super) fn dereference(&self, place: &mut Place) {
        let result = place.first().code.dereference();
        self.element(place, HopKind::Dereference, result);
    }

    /// A class's `operator->` need not agree with its `operator*`.
    fn follow_arrow(&self, place: &mut Place) {
        if !self.may_be_class(place) {
            return self.dereference(place);
        }
        let result = call!("::__ferry::arrow", place.first().code).dereference();
        self.element(place, HopKind::Dereference, result);
    }

    fn may_be_class(&self, place: &Place) -> bool {
        let is_this = matches!(place.root, Root::This(_)) && place.is_whole();
        let ty = place.first().ty.as_ref();
        self.is_cxx() && !is_this && ty.is_none_or(|ty| !(ty.is_pointer() || ty.is_array()))
    }

    fn subscript(&self, place: &mut Place, index: Code) {
        let result = place.first().code.index(index);
        self.element(place, HopKind::Element, result);
    }

    fn element(&self, place: &mut Place, kind: HopKind, code: Code) {
        let operand = place.first();
        let is_of_address = matches!(place.hops[..], [.., Hop { kind: HopKind::Address, .. }]);
        let (stays, follows_pointer) = match place.root {
            _ if is_of_address => (Test::Known(true), Test::Known(false)),
            Root::This(_) if place.is_whole() => (Test::Known(false), Test::Known(true)),
            _ => (self.is_array(operand), self.is_pointer(operand)),
        };
        let ty = operand.ty.as_ref().and_then(|ty| match &ty.kind {
            TypeKind::Pointer(element) | TypeKind::Array { element, .. } => {
                Some(Rc::clone(element))
            }
            _ => None,
        });
        let ty = ty.filter(|_| !matches!(place.root, Root::This(_)) || !place.is_whole());
        let ty = if is_of_address { place.operand(place.hops.len() - 1).ty.clone() } else { ty };
        let may_be_temporary =
            !matches!(kind, HopKind::Section { .. }) && !is_of_address && self.may_be_class(place);
        let hop = Hop::new(kind, Value { code, ty }, stays, follows_pointer);
        place.hops.push(Hop { may_be_temporary, ..hop });
    }

    fn is_array(&self, value: &Value) -> Test {
        match value.known_type() {
            Some(ty) => Test::Known(ty.is_array()),
            // To `__is_array`, an array of length 0 is none.
            None if self.is_cxx() => Test::has_trait("__array_rank", &value.code).not().not(),
            None => self.is_pointer(value).not(),
        }
    }

    /// In C the value must be a pointer or an array, unless its type is known.
    pub(super) fn is_pointer(&self, value: &Value) -> Test {
        match value.known_type() {
            Some(ty) => Test::Known(ty.is_pointer()),
            None if self.is_cxx() => Test::has_trait("__is_pointer", &value.code),
            None => {
                let decayed = Code::new("(void)0").binary(",", &value.code).type_of();
                Test::Code(call!("__builtin_types_compatible_p", value.code.type_of(), decayed))
            }
        }
    }

    pub(super) fn is_closure(&self, place: &Place) -> Test {
        self.fact(place, "is_closure")
    }

    /// An enumerator of `facts`, which is 0 for all but classes.
    pub(super) fn fact(&self, place: &Place, name: &str) -> Test {
        let value = place.first();
        match self.is_cxx() && value.known_type().is_none_or(|ty| ty.kind == TypeKind::Record) {
            true => {
                Test::Code(Code::template("facts", [value.code.type_of()]).scoped(name).cast("int"))
            }
            false => Test::Known(false),
        }
    }

    /// Since 6.0, `p[:]` in a clause that maps stands for whichever mapped array `p` points into.
    fn is_assumed_size(&self, construct: &Construct, section: Span) -> bool {
        use ferry_directive::ClauseKind::{HasDeviceAddr, Map, UseDeviceAddr};
        let mut clauses = construct.directive.clauses.iter();
        let own = clauses.find(|it| (it.span.start..it.span.end).contains(&section.start));
        self.options.openmp_version >= 60
            && own.is_some_and(|it| matches!(it.kind, Map | HasDeviceAddr | UseDeviceAddr))
    }

    /// The length of a section that gives none.
    fn rest_of_array(
        &self,
        construct: &Construct,
        section: Span,
        place: &Place,
        lower: &Code,
        stride: &Option<Code>,
    ) -> Outcome<Code> {
        let array = &place.first().code;
        let message = "this array section needs a length, since its base is not an array";
        let extent = index_type(&array.size().binary("/", array.index(0).size()));
        let extent = match self.is_array(place.first()) {
            Test::Known(true) => extent,
            Test::Known(false) if self.is_assumed_size(construct, section) => {
                return Ok(index_type(&Code::new(0)));
            }
            Test::Known(false) => return Err(self.error(construct, section, message).into()),
            Test::Code(is_array) => {
                let assertion = call!("_Static_assert", is_array, Code::string(message));
                Code::new(format_args!("({{ {assertion}; {extent}; }})"))
            }
        };
        let rest = extent.binary("-", index_type(lower));
        Ok(match stride.as_ref().map(index_type) {
            Some(stride) => rest.binary("+", &stride).binary("-", 1).binary("/", stride),
            None => rest,
        })
    }
}

impl Place {
    fn new(root: Root, start: Value) -> Self {
        Self { name: String::new(), root, start, hops: Vec::new() }
    }

    fn take_address(&mut self) {
        let result = Value { code: self.first().code.address(), ty: None };
        let (stays, follows_pointer) = (Test::Known(true), Test::Known(false));
        self.hops.push(Hop::new(HopKind::Address, result, stays, follows_pointer));
    }
}

impl Hop {
    fn new(kind: HopKind, result: Value, stays: Test, follows_pointer: Test) -> Self {
        Self { kind, result, stays, follows_pointer, may_be_temporary: false, slot: None }
    }
}

impl Value {
    pub fn known_type(&self) -> Option<&Type> {
        self.ty.as_deref().filter(|ty| !ty.is_dependent())
    }
}
