//! A list item as expressions for its storage, its base and its base pointer.
//!
//! An item is a path of *hops* from a variable. A hop either stays in the object that it starts
//! from, or follows a pointer out of it. The last that follows a pointer decides the base.

mod items;

use super::test::Test;
use crate::binding::{Type, Use};
use crate::emit::{Code, call};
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
