//! Reads the items of `map` clauses.
//!
//! Flang maps a descriptor as a struct whose member is the array. Here only the array is storage.
//! A body gets a descriptor of its own, and one that is mapped anyway is attached like a pointer.

use super::{Flattener, Result};
use crate::construct::{Bounds, Descriptor, DeviceDirective, Item, Mapped, Passing, Storage};
use crate::mlir::{Operation, Value, types};
use crate::source::{Mark, SECTION};
use ferry_abi::map::MapFlags;

const FLAGS: &[(&str, MapFlags)] = &[
    ("to", MapFlags::TO),
    ("from", MapFlags::FROM),
    ("always", MapFlags::ALWAYS),
    ("del", MapFlags::DELETE),
    ("present", MapFlags::PRESENT),
    ("close", MapFlags::CLOSE),
    ("implicit", MapFlags::IMPLICIT),
];

/// An `omp.map.info`.
#[derive(Clone, Copy)]
pub struct Info<'m>(pub &'m Operation);

impl<'m> Info<'m> {
    pub fn address(self) -> Value {
        self.0.operands[0]
    }

    pub fn ty(self) -> &'m str {
        self.0.get("var_type").unwrap_or_default()
    }

    pub fn flags(self) -> MapFlags {
        let words = self.0.keywords("map_type");
        FLAGS.iter().filter(|(word, _)| words.contains(word)).map(|&(_, flag)| flag).collect()
    }

    pub fn is_device_pointer(self) -> bool {
        self.0.keywords("map_type").contains(&"is_device_ptr")
    }

    pub fn is_by_copy(self) -> bool {
        let is_by_copy = self.0.keywords("map_capture_type").contains(&"ByCopy");
        self.is_device_pointer() || is_by_copy && !self.flags().contains(MapFlags::FROM)
    }

    /// Whether it maps what the descriptor at its address describes.
    fn is_pointee(self) -> bool {
        !self.0.clause("base_address").is_empty()
    }

    fn is_descriptor(self) -> bool {
        !self.is_pointee() && is_descriptor(self.ty())
    }

    fn name(self) -> String {
        let name = self.0.string("name").unwrap_or_default();
        match name.strip_suffix(".implicit_map") {
            Some(path) => path.replace('.', "%"),
            None => name.trim_start_matches(SECTION).to_owned(),
        }
    }
}

/// For an object that a clause only goes through. The host's changes to its other components stay.
fn parent_flags(given: MapFlags, directive: Option<DeviceDirective>) -> Option<MapFlags> {
    let kept = given - MapFlags::TO - MapFlags::FROM - MapFlags::ALWAYS;
    match directive {
        None => Some(given),
        Some(DeviceDirective::Update) => None,
        Some(DeviceDirective::Exit) => Some(kept),
        Some(DeviceDirective::Enter) => Some(kept | MapFlags::TO),
        Some(_) => Some(kept | MapFlags::TO | MapFlags::FROM | MapFlags::CHANGES),
    }
}

fn is_descriptor(ty: &str) -> bool {
    types::described(ty).is_some() || types::character_pair(ty).is_some()
}

impl<'m> Flattener<'m> {
    pub fn info(&self, entry: Value) -> Result<Info<'m>> {
        let info = self.facts.definition(entry).filter(|it| it.is("omp.map.info"));
        info.map(Info).ok_or_else(|| self.unsupported("this list item"))
    }

    /// A clause lists the members of its variables too.
    pub fn is_member(&self, entry: Value) -> bool {
        self.facts.users(entry).iter().any(|it| it.is("omp.map.info"))
    }

    /// A variable that no item maps yet.
    pub fn unmapped(&mut self, info: Info<'m>) -> Result<Mapped> {
        let address = info.address();
        let name = Some(self.facts.name(address)).filter(|it| !it.is_empty());
        let is_optional = self.facts.has_attribute(address, "optional");
        let argument = self.facts.declaration(address).filter(|_| is_optional);
        let is_present = argument.map(|it| self.compute("fir.is_present", &it.results[..1], "i1"));
        let passing = match info.is_descriptor() {
            true => Passing::Descriptor(self.descriptor(address)?),
            false => Passing::Address,
        };
        Ok(Mapped {
            name: name.map_or_else(|| info.name(), |it| it.replace(SECTION, "")),
            address: self.operand(address),
            is_present: self.optional_operand(is_present),
            passing,
            parameter: None,
            items: Vec::new(),
        })
    }

    /// `directive` is `None` in a mapper.
    pub fn mapped(
        &mut self,
        whole: Info<'m>,
        directive: Option<DeviceDirective>,
    ) -> Result<Mapped> {
        let mut mapped = self.unmapped(whole)?;
        let members = whole.0.clause("members").iter().map(|&it| self.info(it));
        let members: Vec<Info> = members.collect::<Result<_>>()?;
        let label = Some(whole.name()).filter(|it| !it.is_empty()).unwrap_or(mapped.name.clone());
        let is_named = self
            .enclosing
            .last()
            .is_some_and(|it| self.is_marked(it, Mark::MapsWhole(mapped.name.clone())));
        let is_nested = self
            .enclosing
            .last()
            .is_some_and(|it| self.is_marked(it, Mark::MapsNested(mapped.name.clone())));
        let is_partial = whole.0.get("partial_map") == Some("true") && !is_named;
        let has_plain_member = members.iter().any(|it| !it.is_descriptor() && !it.is_pointee());
        let is_implicit = whole.flags().contains(MapFlags::IMPLICIT);
        // A kernel reaches a component's array through the object, as through a base pointer.
        let is_route =
            directive == Some(DeviceDirective::Target) && (is_implicit || !has_plain_member);
        let is_in_parts = is_partial && !is_route && !whole.is_descriptor();
        if whole.is_descriptor() {
            let symbol = self.facts.global(whole.address());
            let is_link =
                self.unit.declared.iter().any(|(it, is_link)| *is_link && Some(&**it) == symbol);
            if let Some(data) = members.first().filter(|_| is_link) {
                mapped.items.extend(self.descriptor_item(
                    whole,
                    *data,
                    &label,
                    MapFlags::empty(),
                    directive,
                ));
            }
        } else if !is_in_parts {
            let mut item = self.item(whole, &label, whole, !is_partial && directive.is_some())?;
            if is_partial && !is_implicit {
                item.flags = MapFlags::TO | MapFlags::FROM | MapFlags::IMPLICIT | MapFlags::CHANGES;
            }
            mapped.items.push(item);
        }
        // Members that lie behind a descriptor are parts of what that describes.
        let paths = whole.0.list("members_index");
        let paths: Vec<&str> = paths.iter().map(|it| it.trim_end_matches(']')).collect();
        let is_behind_descriptor = |index: usize| {
            let mut pointees = members.iter().zip(&paths).filter(|(it, _)| it.is_pointee());
            pointees.any(|(_, path)| paths[index].starts_with(&format!("{path},")))
        };
        for (index, &member) in members.iter().enumerate().take(paths.len()) {
            let is_part = is_in_parts && directive.is_some() && !is_behind_descriptor(index);
            let part = if is_part { MapFlags::MEMBER } else { MapFlags::empty() };
            let holder = [whole]
                .iter()
                .chain(&members)
                .copied()
                .find(|it| it.address() == member.address() && it.is_descriptor());
            let name = holder.unwrap_or(member).name();
            let name = if name.is_empty() { &label } else { &name };
            if member.is_descriptor() {
                let data =
                    members.iter().find(|it| it.is_pointee() && it.address() == member.address());
                if is_part && has_plain_member {
                    let data = data.copied().unwrap_or(member);
                    mapped.items.extend(self.descriptor_item(member, data, name, part, directive));
                }
            } else {
                // What only leads to another member brings none of its other components.
                let is_leaf = !paths.iter().any(|it| it.starts_with(&format!("{},", paths[index])));
                let is_named = is_named && member.address() == whole.address();
                let mut item = self.item(member, name, whole, is_leaf || is_named)?;
                let may_be_named = is_named || member.address() != whole.address() && is_nested;
                if !is_leaf && !may_be_named && !is_implicit {
                    let Some(flags) = parent_flags(item.flags, directive) else { continue };
                    item.flags = flags;
                }
                if !member.is_pointee() {
                    item.flags |= part;
                }
                mapped.items.push(item);
            }
        }
        Ok(mapped)
    }

    /// The storage of a descriptor itself, which comes and goes with its array and is never copied back.
    fn descriptor_item(
        &mut self,
        descriptor: Info<'m>,
        data: Info<'m>,
        name: &str,
        flags: MapFlags,
        directive: Option<DeviceDirective>,
    ) -> Option<Item> {
        let direction = match directive {
            Some(DeviceDirective::Update) => return None,
            Some(DeviceDirective::Exit) => data.flags() & MapFlags::DELETE,
            _ => MapFlags::TO,
        };
        Some(Item {
            name: name.to_owned(),
            flags: flags | direction,
            address: Some(self.operand(descriptor.address())),
            storage: Storage::Direct(self.type_operand(descriptor.ty())),
            bounds: Vec::new(),
            mapper: None,
        })
    }

    fn item(&mut self, info: Info<'m>, name: &str, whole: Info<'m>, is_deep: bool) -> Result<Item> {
        let mut bounds = Vec::new();
        let (extents, _) = types::array(info.ty());
        for (index, &entry) in info.0.clause("bounds").iter().enumerate() {
            let dimension =
                self.facts.definition(entry).ok_or_else(|| self.unsupported("this section"))?;
            let [first, last, extent] =
                ["first", "last", "extent"].map(|it| dimension.scalar_clause(it));
            let (Some(first), Some(last)) = (first, last) else {
                return Err(self.unsupported("this section"));
            };
            // Flang gives a dimension with a single subscript the extent 1.
            let known = extents.get(index).copied().flatten();
            let extent = known.map(|it| self.constant(it as i64, "i64")).or(extent);
            let stride = dimension
                .scalar_clause("stride")
                .filter(|_| dimension.get("stride_in_bytes") == Some("true"));
            let stride = self.optional_operand(stride.filter(|_| !info.is_pointee()));
            let [first, last, extent] =
                [first, last, extent.unwrap_or(last)].map(|it| self.operand(it));
            let lower_bound =
                dimension.scalar_clause("start").unwrap_or_else(|| self.constant(1, "i64"));
            bounds.push(Bounds {
                first,
                last,
                lower_bound: self.operand(lower_bound),
                extent,
                stride,
            });
        }
        let storage = if info.is_pointee() {
            let descriptor = self.descriptor(info.address())?;
            // The bounds of a character scalar only restate its length.
            bounds.truncate(descriptor.rank);
            Storage::Described(descriptor)
        } else {
            let ty = if bounds.is_empty() { info.ty() } else { types::element(info.ty()) };
            let character =
                types::dynamic_character(ty).filter(|_| types::array(info.ty()).0.is_empty());
            let ty = match character.filter(|_| !bounds.is_empty()) {
                Some(kind) => {
                    bounds.splice(..0, self.length_dimension(info, name)?);
                    format!("!fir.char<{kind}>")
                }
                None if types::has_fixed_size(ty) => ty.to_owned(),
                None => {
                    return Err(self
                        .unsupported(&format!("mapping `{name}`, whose length is not constant,")));
                }
            };
            Storage::Direct(self.type_operand(&ty))
        };
        // Flang names the mapper of an allocatable on the descriptor or on the data.
        let is_whole = info.address() == whole.address()
            && (info.is_pointee() || std::ptr::eq(info.0, whole.0));
        let mapper =
            info.0.string("mapper_id").or(whole.0.string("mapper_id").filter(|_| is_whole));
        let reference = self.ty(info.address());
        let described =
            types::pointee(&reference).and_then(types::described).filter(|_| info.is_pointee());
        let element = types::element(described.map_or(info.ty(), |it| it.contents));
        Ok(Item {
            name: name.to_owned(),
            flags: info.flags(),
            address: (!is_whole).then(|| self.operand(info.address())),
            storage,
            bounds,
            mapper: if is_deep { self.mapper(mapper, element)? } else { None },
        })
    }

    /// For an array of characters whose length is not constant, that length as a first dimension.
    fn length_dimension(&mut self, info: Info<'m>, name: &str) -> Result<Option<Bounds>> {
        let reference = self.ty(info.address());
        if types::pointee(&reference).is_none_or(|it| types::array(it).0.is_empty()) {
            return Ok(None);
        }
        let length = self.facts.declaration(info.address()).and_then(|it| it.segment(2).first());
        let unknown =
            || self.unsupported(&format!("mapping `{name}`, whose length is not constant,"));
        let length = *length.ok_or_else(unknown)?;
        let (length, [zero, one]) =
            (self.convert(length, "i64"), [0, 1].map(|it| self.constant(it, "i64")));
        let last = self.arithmetic("subi", length, one);
        let [first, last, lower_bound, extent] =
            [zero, last, one, length].map(|it| self.operand(it));
        Ok(Some(Bounds { first, last, lower_bound, extent, stride: None }))
    }

    pub fn descriptor(&mut self, address: Value) -> Result<Descriptor> {
        let reference = self.ty(address);
        let ty = types::pointee(&reference).unwrap_or(&reference);
        let mut descriptor = Descriptor {
            ty: self.type_operand(ty),
            rank: 0,
            has_unit_stride: true,
            element: None,
            unit: types::character_pair(ty).unwrap_or(1),
            is_attachable: false,
        };
        let Some(described) = types::described(ty) else { return Ok(descriptor) };
        if types::is_assumed_rank(described.contents) {
            return Err(self.unsupported("mapping an assumed-rank array"));
        }
        let (extents, element) = types::array(described.contents);
        descriptor.rank = extents.len();
        descriptor.has_unit_stride = described.is_allocatable
            || self.unit_strides.contains(&address)
            || self.facts.is_contiguous(address);
        descriptor.is_attachable = described.address.is_some();
        if types::has_fixed_size(element) && !described.is_polymorphic {
            descriptor.element = Some(self.type_operand(element));
        }
        Ok(descriptor)
    }
}
