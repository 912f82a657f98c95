//! Reduction clauses: the storage that an item names, its private copy, and the combining.

mod declared;
mod neighbours;
mod operators;

use super::allocate::Allocation;
use super::copies::first_element;
use super::target::Test;
use super::{Lowering, Step};
use crate::Outcome;
use crate::binding::{Type, TypeKind, Use};
use crate::emit::{Code, call};
use crate::lower::markers::call_marker;
use crate::syntax::Construct;
use ferry_builder::region::ReduceScope;
use ferry_directive::{AccessorKind, Clause, Item, Span};
use operators::Method;
use std::ops::Range;

/// The most unused elements that a copy may start with.
const MOST_PADDING: i64 = 64;

/// One list item of a reduction clause, as `count` elements in a row.
pub(in crate::lower) struct Reduced {
    pub used: Use,
    /// A pointer to the first element of the original.
    pub original: Code,
    /// A pointer to the first element of the copy, once that is declared.
    pub private: Code,
    pub count: Code,
    /// The name of the elements' type.
    pub element: Code,
    /// The subscripts and sections that lead from the variable to the first element.
    path: Vec<Hop>,
    /// The few elements before a section of a one-dimensional array of scalars.
    padding: Option<i64>,
    /// The elements of a one-dimensional array that it names, if their numbers are constants.
    known_range: Option<Range<i64>>,
    /// Whether the variable is an array, if it is listed whole and only an instantiation knows.
    is_array: Option<Code>,
    method: Method,
}

impl Reduced {
    /// Whether it has one of OpenMP's own operators, and an arithmetic type.
    pub fn is_built_in(&self) -> bool {
        matches!(self.method, Method::BuiltIn { .. })
    }
}

struct Hop {
    /// The name of the type of what is subscripted.
    ty: Code,
    /// Whether that is a pointer, unless only an instantiation knows.
    is_pointer: Option<bool>,
    /// The bytes before the first element, if there may be any.
    offset: Option<Code>,
}

impl Lowering<'_> {
    /// Evaluates the items of a `reduction`, `task_reduction` or `in_reduction` clause.
    pub(in crate::lower) fn reduction_items(
        &mut self,
        step: Step,
        clause: &Clause,
    ) -> Outcome<Vec<Reduced>> {
        clause
            .items()
            .iter()
            .map(|item| self.reduction_item(step.construct, clause, item))
            .collect()
    }

    fn reduction_item(
        &mut self,
        construct: &Construct,
        clause: &Clause,
        item: &Item,
    ) -> Outcome<Reduced> {
        let not_a_variable = |this: &Self| {
            let message = "a reduction takes a variable, an array element or an array section";
            Box::new(this.error(construct, item.span, message))
        };
        let used = self.use_at(construct, item.designator()).ok_or_else(|| not_a_variable(self))?;
        let bindings = self.bindings;
        let mut ty: &Type = &bindings.variable(used.variable).ty;
        let (mut object, mut count, mut path) = (self.spell(&used), Code::new(1), Vec::new());
        let (mut has_section, mut padding, mut known_range) = (false, None, None);
        let mut witness = self.type_witness(used);
        for accessor in item.accessors.iter().filter(|it| it.span.start >= item.designator().end) {
            let (lower, length) = match accessor.kind {
                AccessorKind::Member { .. } => return Err(not_a_variable(self)),
                AccessorKind::Subscript(index) => (Some(index), Some(Code::new(1))),
                AccessorKind::Section { lower, length, .. } => {
                    (lower, length.map(|span| self.evaluated(construct, span)))
                }
            };
            let problem = match ty.kind {
                TypeKind::Array { .. } | TypeKind::Dependent => None,
                TypeKind::Pointer(_) if has_section => Some("this array section is not contiguous"),
                TypeKind::Pointer(_) if length.is_none() => {
                    Some("a section of a pointer needs a length")
                }
                TypeKind::Pointer(_) => None,
                _ => Some("only an array or a pointer can be subscripted here"),
            };
            if let Some(problem) = problem {
                return Err(self.error(construct, accessor.span, problem).into());
            }
            has_section |= matches!(accessor.kind, AccessorKind::Section { .. });
            let known = lower.and_then(|span| self.constant(construct, span));
            padding = known.filter(|first| path.is_empty() && (1..=MOST_PADDING).contains(first));
            let known_length = match accessor.kind {
                AccessorKind::Section { length, .. } => {
                    length.and_then(|it| self.constant(construct, it))
                }
                _ => Some(1),
            };
            let range =
                lower.map_or(Some(0), |_| known).zip(known_length).filter(|_| path.is_empty());
            known_range = range.map(|(first, length)| first..first.saturating_add(length));
            let lower = lower.filter(|_| known != Some(0));
            let lower = lower.map(|span| self.evaluated(construct, span));
            let first = lower.clone().unwrap_or(Code::new(0));
            // The count outlives the variable's name, so it names only types.
            let (whole, part) = (
                self.out.alias(witness.unqualified_type()),
                self.out.alias(witness.index(0).type_of()),
            );
            let size = part.size();
            let rest = whole.size().binary("/", &size).binary("-", &first);
            count = count.binary("*", length.unwrap_or(rest));
            path.push(Hop {
                ty: whole,
                is_pointer: (!ty.is_dependent()).then(|| ty.is_pointer()),
                offset: lower
                    .map(|it| self.out.local("offset", "__ferry_size", it.binary("*", size))),
            });
            (object, witness) = (object.index(first), witness.index(0));
            ty = ty.subscripted().unwrap_or(ty);
        }
        if ty.is_read_only() {
            let message =
                format!("`{}` is `const`, so it cannot be reduced", item.span.of(&construct.text));
            return Err(self.error(construct, item.span, message).into());
        }
        let (first, model) = (first_element(&object, ty), first_element(&witness, ty));
        let method = self.reduction_method(construct, clause, item, ty.innermost())?;
        let may_have_more = ty.innermost().is_dependent() && self.has_list_initialisation();
        let element = match may_have_more {
            true => call!("__remove_all_extents", model.type_of()).unqualified_type(),
            false => model.unqualified_type(),
        };
        let element = self.out.alias(element);
        let mut is_array = None;
        if ty.is_array() || may_have_more {
            let whole = self.out.alias(witness.type_of());
            count = count.binary("*", whole.size().binary("/", element.size()));
            is_array = (path.is_empty() && !ty.is_array()).then(|| call!("__is_array", whole));
        }
        let pointer = element.pointer_type();
        let original = self.out.local("original", &pointer, first.address().cast(&pointer));
        let padding = padding.filter(|_| ty.is_scalar());
        Ok(Reduced {
            used,
            private: original.clone(),
            original,
            count,
            element,
            path,
            padding,
            known_range: known_range.filter(|_| ty.is_scalar()),
            is_array,
            method,
        })
    }

    fn has_list_initialisation(&self) -> bool {
        let standard = self.options.clang_arguments.iter().rfind(|it| it.starts_with("-std="));
        self.is_cxx() && !standard.is_some_and(|it| it.ends_with("++98") || it.ends_with("++03"))
    }

    /// An integer in a clause, evaluated once. A constant stays one.
    pub(in crate::lower) fn evaluated(&mut self, construct: &Construct, span: Span) -> Code {
        match self.constant(construct, span) {
            Some(value) => Code::new(format_args!("({value})")),
            None if self.is_invariant(construct, span) => self.operand(construct, span),
            None => self.out.local("clause", "__ferry_index", self.operand(construct, span)),
        }
    }

    /// Whether the item is one element, which needs no address to be reached. It may yet be an
    /// array in an instantiation.
    pub(in crate::lower) fn is_single(&self, item: &Reduced) -> bool {
        item.path.is_empty() && !self.type_of_use(item.used).is_array()
    }

    /// When an item is more than one element, so that vector lanes may update the same one.
    pub(in crate::lower) fn has_arrays(&self, items: &[Reduced]) -> Test {
        items.iter().fold(Test::Known(false), |any, item| {
            any.or(&item.is_array.clone().map_or(Test::Known(!self.is_single(item)), Test::Code))
        })
    }

    pub(in crate::lower) fn declare_reduction_copy(
        &mut self,
        item: &mut Reduced,
        allocation: Option<&Allocation>,
    ) -> Outcome {
        let (is_single, pointer) = (self.is_single(item), item.element.pointer_type());
        if !item.path.is_empty() {
            self.declare_section(item, allocation);
            return self.reset_copy(item);
        }
        if is_single {
            let name = self.name_of_copy(item.used);
            let value = self.initial_value(item, &item.original);
            // Braces initialise an array's first element, or all of anything else.
            let (ty, value) = match item.is_array {
                Some(_) => {
                    (self.type_witness(item.used).unqualified_type(), format!("{{{value}}}"))
                }
                None => (item.element.clone(), value.to_string()),
            };
            self.align_like(item.used);
            self.out.define(ty, &name, value);
            self.allow_heap(&self.bindings.variable(item.used.variable).ty, &name);
            self.rename(item.used.variable, name);
        } else {
            self.declare_private(item.used);
        }
        if let Some(allocation) = allocation {
            self.relocate_copy(item.used, allocation);
        }
        item.private = self.spell(&item.used).address().cast(pointer);
        match &item.is_array {
            Some(is_array) => {
                self.out.write(format_args!("if constexpr ({is_array})"));
                self.block(|this| this.reset_copy(item))
            }
            None if is_single => Ok(()),
            None => self.reset_copy(item),
        }
    }

    /// The variable of a section leads to a place before the copy, unless the section starts at 0.
    /// LLVM assumes that no subscript leaves the object that it starts in. So the copy is either
    /// padded in front, or reached only through an address whose object LLVM cannot see.
    fn declare_section(&mut self, item: &mut Reduced, allocation: Option<&Allocation>) {
        let buffer = self.out.fresh("section");
        // Padding would hide a use of the elements before the section.
        let padding = item.padding.filter(|_| allocation.is_none() && !self.options.is_checked);
        self.align_like(item.used);
        self.out
            .declare(&item.element, &buffer.index(item.count.binary("+", padding.unwrap_or(0))));
        self.out.statement(call!("__ferry_copy", buffer.address()));
        if let Some(padding) = padding {
            let offset = item.path[0].offset.take();
            self.redirect(item, &buffer);
            (item.path[0].offset, item.private) = (offset, buffer.binary("+", padding));
            return;
        }
        let pointer = item.element.pointer_type();
        item.private = match allocation {
            Some(allocation) => {
                let whole = &*self.bindings.variable(item.used.variable).ty;
                let element = std::iter::successors(Some(whole), |ty| ty.subscripted()).last();
                self.relocate(&buffer, element.unwrap_or(whole), allocation).cast(&pointer)
            }
            None => buffer,
        };
        if item.path.iter().any(|hop| hop.offset.is_some()) {
            item.private = self.obscure(&item.private, &pointer);
        }
        self.redirect(item, &item.private);
    }

    fn obscure(&mut self, address: &Code, pointer: &Code) -> Code {
        let hidden = self.out.local("hidden", format_args!("{pointer} volatile"), address);
        self.out.local("address", pointer, hidden)
    }

    /// A new pointer variable's address, which a subscript of an outer pointer will reach.
    fn cell(&mut self, ty: &Code, value: &Code) -> Code {
        let cell = self.out.local("cell", ty, 0);
        let address = self.obscure(&cell.address(), &ty.pointer_type());
        self.out.statement(address.dereference().assign(value.cast(ty)));
        address
    }

    /// Gives each element of the copy the operator's initial value.
    pub(in crate::lower) fn reset_copy(&mut self, item: &Reduced) -> Outcome {
        self.for_each_element(item, |this, original, private| {
            let value = this.initial_value(item, original);
            this.out.statement(private.dereference().assign(value));
        })
    }

    /// Writes code for pointers to each element of the original and of the copy.
    pub(in crate::lower) fn for_each_element(
        &mut self,
        item: &Reduced,
        write: impl FnOnce(&mut Self, &Code, &Code),
    ) -> Outcome {
        if self.is_single(item) && item.is_array.is_none() {
            write(self, &item.original, &item.private);
            return Ok(());
        }
        self.repeat(&item.count, |this, index| {
            write(this, &item.original.binary("+", &index), &item.private.binary("+", &index));
            Ok(())
        })
    }

    /// Makes the item's variable lead to the elements at `address` until the block ends.
    pub(in crate::lower) fn redirect(&mut self, item: &Reduced, address: &Code) {
        let mut address = address.clone();
        for (depth, hop) in item.path.iter().enumerate().rev() {
            // Pointer arithmetic may not leave its array.
            if let Some(offset) = &hop.offset {
                address = address.cast("__ferry_size").binary("-", offset);
            }
            address = match hop.is_pointer {
                Some(false) => address,
                Some(true) if depth == 0 => {
                    let name = self.name_of_copy(item.used);
                    self.out.define(&hop.ty, &name, address.cast(&hop.ty));
                    return self.rename(item.used.variable, name);
                }
                Some(true) => self.cell(&hop.ty, &address),
                None => {
                    let cell = self.out.alias("void *");
                    let cell = match depth {
                        0 => self.out.local("cell", &cell, address.cast(&cell)).address(),
                        _ => self.cell(&cell, &address),
                    };
                    call!("__is_pointer", hop.ty)
                        .choose(cell.cast("void *"), address.cast("void *"))
                }
            };
        }
        self.stand_for(item.used, &address);
    }

    /// Combines the copies into the originals. Without a scope, one thread alone has copies.
    pub(in crate::lower) fn reduce(
        &mut self,
        step: Step,
        items: &[Reduced],
        scope: Option<ReduceScope>,
    ) -> Outcome {
        self.end_task_modifier(step);
        for item in items {
            let Some(scope) = scope else {
                self.for_each_element(item, |this, out, input| this.combine(item, out, input))?;
                continue;
            };
            let (operator, kind) = self.marker_operands(item);
            self.out.statement(call_marker!(Reduce {
                location: self.location(step.construct),
                scope: scope as u8,
                original: item.original,
                private: item.private,
                count: item.count,
                size: item.element.size(),
                align: item.element.alignment(),
                operator,
                ty: kind,
            }));
            self.body(|this| {
                let pointer = item.element.pointer_type();
                let [out, input] = [0, 1].map(|index| {
                    let address = call!("__ferry_pointer_parameter", index).cast(&pointer);
                    this.out.local("element", &pointer, address)
                });
                this.combine(item, &out, &input);
                Ok(())
            })?;
        }
        Ok(())
    }
}
