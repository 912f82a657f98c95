//! Reads a list item or a variable into a [`Place`].

use super::{Hop, HopKind, Place, Root, Value, index_type, is_stored_in, slot_of};
use crate::Outcome;
use crate::binding::{TypeKind, Use, VariableKind};
use crate::emit::{Code, call};
use crate::lower::Lowering;
use crate::lower::target::test::Test;
use crate::syntax::{Construct, Extent};
use ferry_directive::{AccessorKind, BaseKind, Item, Span, parse_item};
use std::rc::Rc;

impl Lowering<'_> {
    pub(in crate::lower::target) fn place(
        &self,
        construct: &Construct,
        item: &Item,
    ) -> Outcome<Place> {
        self.place_with(construct, item, &[])
    }

    /// The item with its first sections each narrowed to the element that a counter picks.
    pub(in crate::lower::target) fn place_with(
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
    pub(in crate::lower::target) fn outer_section(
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
    pub(in crate::lower::target) fn place_of(&self, used: Use) -> Place {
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
    pub(in crate::lower::target) fn object_of(&self, used: Use) -> Code {
        let variable = self.spell(&used);
        if !self.may_be_function(used) {
            return variable;
        }
        let ty = Code::template("object", [variable.type_of()]).scoped("type");
        variable.address().cast(format_args!("typename {ty} *")).dereference()
    }

    pub(in crate::lower::target) fn place_of_this(&self, member: Option<Use>) -> Place {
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

    pub(in crate::lower::target) fn dereference(&self, place: &mut Place) {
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
    pub(in crate::lower::target) fn is_pointer(&self, value: &Value) -> Test {
        match value.known_type() {
            Some(ty) => Test::Known(ty.is_pointer()),
            None if self.is_cxx() => Test::has_trait("__is_pointer", &value.code),
            None => {
                let decayed = Code::new("(void)0").binary(",", &value.code).type_of();
                Test::Code(call!("__builtin_types_compatible_p", value.code.type_of(), decayed))
            }
        }
    }

    pub(in crate::lower::target) fn is_closure(&self, place: &Place) -> Test {
        self.fact(place, "is_closure")
    }

    /// An enumerator of `facts`, which is 0 for all but classes.
    pub(in crate::lower::target) fn fact(&self, place: &Place, name: &str) -> Test {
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
