//! `declare mapper`.
//!
//! A mapper becomes a function that adds one element's items. Where the source maps an object it asks
//! about its type, Clang's tree says which mappers apply there, and the import calls them.

use super::maps::{MAP_OBJECTS, Mapping, clause_flags};
use super::place::{Dimension, Place, Value};
use super::test::Test;
use crate::Outcome;
use crate::binding::{Type, TypeKind};
use crate::emit::{Code, call};
use crate::lower::{Lowering, Step};
use crate::syntax::{Construct, Extent, Tree};
use ferry_abi::map::{MapFlags, NO_ARGUMENT};
use ferry_directive::{Argument, DirectiveKind, Span};
use std::rc::Rc;

const DEFAULT: &str = "default";
/// With a mapper's name, a class that is declared beside it. A qualified name finds its scope by this.
const SCOPE: &str = "__ferry_scope_";
const MOVES: u32 = MapFlags::TO.union(MapFlags::FROM).bits();

pub(in crate::lower) struct Mappers<'a> {
    declared: Vec<Mapper<'a>>,
}

#[derive(Clone, Copy)]
struct Mapper<'a> {
    construct: &'a Construct,
    name: Option<&'a str>,
    mapped_type: Extent,
    variable: &'a str,
}

impl<'a> Mappers<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self { declared: tree.constructs.iter().filter_map(Mapper::of).collect() }
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        name == DEFAULT || self.declared.iter().any(|it| it.name == Some(unqualified(name)))
    }
}

impl<'a> Mapper<'a> {
    fn of(construct: &'a Construct) -> Option<Self> {
        let Argument::MapperDeclaration { name, mapped_type, variable } =
            construct.directive.argument
        else {
            return None;
        };
        let (name, variable) =
            (name.map(|name| name.of(&construct.text)), variable.of(&construct.text));
        Some(Self { construct, name, mapped_type: construct.locate(mapped_type), variable })
    }
}

fn unqualified(name: &str) -> &str {
    name.rsplit([':', ' ']).next().unwrap_or(name)
}

impl<'a> Lowering<'a> {
    pub(in crate::lower) fn declare_mapper(&mut self, step: Step) -> Outcome {
        let declared =
            self.mappers.declared.iter().find(|it| it.construct.index == step.construct.index);
        let Some(&mapper) = declared else { return Ok(()) };
        if self
            .mapper_type(mapper)
            .is_some_and(|ty| !matches!(ty.kind, TypeKind::Record | TypeKind::Dependent))
        {
            let message = "a mapper's type must be a struct, union or class";
            return Err(self.source.error(mapper.mapped_type.start, message).into());
        }
        let (ty, name) = (self.tokens(mapper.mapped_type), mapper.name.unwrap_or(DEFAULT));
        let at = step.construct.pragma.start;
        let function = self.bindings.function_at(at).map(|it| it.extent.start);
        let class = self.bindings.symbols.class_around(at).map(|it| it.start);
        if function > class {
            return self.declare_block_mapper(mapper, &ty.type_of());
        }
        let is_first = !self.mappers.declared.iter().any(|it| {
            let start = it.construct.pragma.start;
            it.name == mapper.name
                && start < at
                && self.source.enclosing_braces(start) == self.source.enclosing_braces(at)
        });
        if self.is_cxx() && mapper.name.is_some() && (is_first || class.is_none()) {
            self.out.statement(format_args!("struct {SCOPE}{name}"));
        }
        let [maps, flags, element] = ["maps", "flags", "element"].map(|it| self.out.fresh(it));
        let specifiers = match (self.is_cxx(), class) {
            (true, Some(_)) => "static",
            (true, None) => "extern \"C++\" __attribute__((__internal_linkage__)) inline",
            (false, _) => "static __attribute__((__overloadable__))",
        };
        let parameters = format!("struct __ferry_maps *{maps}, int {flags}, {ty} *{element}");
        self.out.write(format_args!("{specifiers} void __ferry_mapper_{name}({parameters})"));
        self.block(|this| this.mapper_items(mapper, &maps, &flags, &element))
    }

    /// A block can't define a function, so this one is a captured statement.
    fn declare_block_mapper(&mut self, mapper: Mapper, ty: &Code) -> Outcome {
        self.block(|this| {
            // With a label, Clang makes code for it even where control never gets to.
            let label = this.out.fresh("declaration");
            this.out.label(&label);
            let function = this.helper_function(3, |this| {
                let maps = this.typed_parameter(0, &Code::new("struct __ferry_maps"));
                let flags = call!("__ferry_parameter", 1).cast("int");
                let flags = this.out.local("flags", "int", flags);
                let element = this.typed_parameter(2, ty);
                this.mapper_items(mapper, &maps, &flags, &element)
            })?;
            let ty = type_number(mapper.name, &Code::null().cast(ty.pointer_type()));
            this.out.statement(call!("__ferry_block_mapper", function, ty));
            Ok(())
        })
    }

    fn mapper_type(&self, mapper: Mapper) -> Option<&'a Rc<Type>> {
        self.bindings.shared_named_type(mapper.mapped_type)
    }

    /// Makes the mapper's variable stand for `*element`.
    fn name_element(&mut self, mapper: Mapper, element: &Code) {
        let (construct, object) = (mapper.construct, element.dereference());
        if self.is_cxx() {
            let (ty, name) = (object.type_of(), mapper.variable);
            return self
                .out
                .statement(format_args!("__attribute__((__unused__)) {ty} &{name} = {object}"));
        }
        let clauses =
            Extent::new(construct.locate(construct.directive.name).end, construct.pragma.end);
        for pair in self.source.lex(clauses).windows(2) {
            let [before, word] = [0, 1].map(|index| self.source.text(pair[index].extent));
            if word == mapper.variable
                && !matches!(&*before, "." | "->" | "struct" | "union" | "enum")
            {
                self.edits.insert(pair[1].extent, object.to_string());
            }
        }
    }

    /// Adds the items of one element. A map type moves data only if the use's does too.
    fn mapper_items(
        &mut self,
        mapper: Mapper,
        maps: &Code,
        flags: &Code,
        element: &Code,
    ) -> Outcome {
        let construct = mapper.construct;
        self.name_element(mapper, element);
        let inherited =
            MapFlags::all() - MapFlags::MEMBER - MapFlags::PRIVATE - MapFlags::TO - MapFlags::FROM;
        construct.directive.clauses.iter().try_for_each(|clause| {
            let own = clause_flags(DirectiveKind::DeclareMapper, clause).bits();
            let follows_references = Test::Code(flags.binary("&", MapFlags::REFERENTS.bits()));
            let flags =
                flags.binary("&", inherited.bits() | (own & MOVES)).binary("|", own & !MOVES);
            let mapping = Mapping {
                maps,
                flags,
                mapper: self.mapper_name(construct, clause)?,
                is_exact: false,
                follows_references,
                attaches: true,
            };
            self.with_iterators(construct, clause.iterators(), &mut |this| {
                clause.items().iter().try_for_each(|item| {
                    // Its own variable stands for the element's bytes, unless another mapper is named.
                    let is_bytes = item.span.of(&construct.text) == mapper.variable
                        && mapping.mapper.is_none_or(|it| it == mapper.name.unwrap_or(DEFAULT));
                    let mapper = if is_bytes { Some("") } else { mapping.mapper };
                    let mapping = Mapping { mapper, ..mapping.clone() };
                    this.map_item(construct, item, &mapping, &|_| None, &[])
                })
            })
        })
    }

    /// The element, if `name` is the variable of the mapper that `construct` declares.
    pub(super) fn mapper_variable(&self, construct: &Construct, name: Span) -> Option<Value> {
        let mapper = Mapper::of(construct).filter(|it| it.variable == name.of(&construct.text))?;
        Some(Value {
            code: self.tokens(construct.locate(name)),
            ty: self.mapper_type(mapper).cloned(),
        })
    }

    /// Whether its type may decide which items a place needs.
    pub(super) fn depends_on_type(&self, place: &Place) -> bool {
        let element = place.first().ty.as_ref().map(|ty| ty.innermost());
        element.is_none_or(|ty| matches!(ty.kind, TypeKind::Record | TypeKind::Dependent))
            && (self.is_cxx() || !self.mappers.declared.is_empty())
    }

    pub(super) fn may_have_mapper(&self, place: &Place) -> bool {
        self.depends_on_type(place) && !self.mappers.declared.is_empty()
    }

    /// Adds each run of a strided section by itself, from the one at `first`.
    pub(super) fn map_runs(
        &mut self,
        place: &Place,
        mapping: &Mapping,
        (first, run): (&Code, &Code),
        dimensions: &[Dimension],
    ) -> Outcome {
        let Some((Dimension { length, step }, inner)) = dimensions.split_first() else {
            let (maps, name) = (mapping.maps, Code::string(&place.name));
            let flags = self.item_flags(place, mapping);
            let ty = mapping.type_number(place);
            let item = call!(MAP_OBJECTS, maps, name, flags, NO_ARGUMENT, first, first, run, 0, ty);
            self.out.statement(item);
            return Ok(());
        };
        self.repeat(&length.binary(">", 0).choose(length, 0), |this, counter| {
            this.map_runs(
                place,
                mapping,
                (&first.binary("+", counter.binary("*", step)), run),
                inner,
            )
        })
    }
}

/// The operand that becomes the number of what a pointer points to, as it is mapped here.
pub(super) fn type_number(mapper: Option<&str>, pointer: &Code) -> Code {
    let written = mapper.unwrap_or(DEFAULT);
    let name = unqualified(written);
    let scope = written.strip_suffix(name).filter(|qualifier| !qualifier.is_empty());
    let scope = scope.map(|it| Code::null().cast(format_args!("struct {it}{SCOPE}{name} *")));
    Code::call("__ferry_type", [Code::string(name), pointer.clone()].into_iter().chain(scope))
}
