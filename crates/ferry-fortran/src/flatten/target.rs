//! `target`, and the constructs that only move data.

use super::clauses::Binding;
use super::maps::Info;
use super::privates::Frame;
use super::{Flattener, Result};
use crate::construct::{Device, DeviceDirective, Kind, Mapped, Passing};
use crate::mlir::{Operation, Value, types};
use crate::source::Mark;
use ferry_abi::map::MapFlags;

/// A variable, and the region's argument for it.
type Argument = (Mapped, Option<Value>);

impl<'m> Flattener<'m> {
    pub fn target(&mut self, operation: &'m Operation) -> Result {
        if !operation.clause("in_reduction").is_empty() {
            return Err(self.unsupported("`in_reduction` on `target`"));
        }
        let mut device = self.device(operation, DeviceDirective::Target);
        operation.bindings("host_eval").iter().for_each(|it| self.bind(it.inner, it.outer));
        self.read_launch_limits(operation, &mut device);

        let (maps, assigned) = (self.kernel_maps(operation), self.assigned_scalars(operation)?);
        let mut arguments = Vec::new();
        for binding in operation.bindings("has_device_addr") {
            let info = self.info(binding.outer)?;
            let is_pointer =
                types::is_c_pointer(info.ty()) && self.is_marked(operation, Mark::DevicePointers);
            let mapped = if is_pointer || info.is_device_pointer() {
                self.by_value(info)?
            } else {
                self.unmapped(info)?
            };
            arguments.push((mapped, Some(binding.inner)));
        }
        let (mut needless, mut twins) = (Vec::new(), Vec::new());
        for &(map, private) in &maps {
            let info = self.info(map.outer)?;
            let symbol = self.facts.global(info.address());
            let is_declared = self.unit.declared.iter().any(|(it, _)| Some(&**it) == symbol);
            let is_returned =
                assigned.iter().any(|it| it.outlives_loop && std::ptr::eq(it.info.0, info.0));
            let is_copied = self.is_marked(operation, Mark::DefaultFirstprivate) && !is_declared;
            let data =
                info.0.clause("members").first().filter(|_| types::described(info.ty()).is_some());
            let flags = data.map_or(Ok(info), |&it| self.info(it))?.flags();
            let is_copied = is_copied && flags == MapFlags::TO | MapFlags::IMPLICIT;
            let mapped = match private {
                None if self.has_device_address(info) && !info.is_by_copy() => {
                    self.unmapped(info)?
                }
                Some(private) if self.is_needlessly_private(operation, info, private)? => {
                    needless.push(private.inner);
                    let is_same = |it: &&(Binding, Option<Binding>)| {
                        it.1.is_none()
                            && self.info(it.0.outer).is_ok_and(|it| {
                                self.facts.root(it.address()) == self.facts.root(info.address())
                            })
                    };
                    if let Some((listed, _)) = maps.iter().find(is_same) {
                        twins.push((map.inner, listed.inner));
                        continue;
                    }
                    self.shared_scalar(info)?
                }
                _ if info.is_by_copy() && (is_declared || is_returned) => {
                    self.shared_scalar(info)?
                }
                Some(private) => self.private_original(info, private)?,
                None if is_copied => self.default_firstprivate(info)?,
                None => self.kernel_variable(info, map.inner)?,
            };
            arguments.push((mapped, Some(map.inner)));
        }
        self.device_construct(device, arguments, |this| {
            twins.into_iter().for_each(|(own, listed)| this.bind(own, listed));
            let mut copies = Vec::new();
            for binding in operation.bindings("private") {
                let pair =
                    maps.iter().find(|(_, it)| it.is_some_and(|it| it.inner == binding.inner));
                let original = pair.map(|(map, _)| map.inner);
                let privatizer = this.privatizer(binding)?;
                let is_ready = privatizer.is_first && privatizer.is_plain()
                    || needless.contains(&binding.inner);
                let original = match original {
                    Some(original) => original,
                    None if is_ready => {
                        return Err(this.unsupported("this `firstprivate` variable"));
                    }
                    None => this.compute("fir.undefined", &[], &this.ty(binding.inner)),
                };
                // The copy is made from a value of the type that its recipe takes.
                let is_indirect =
                    types::pointee(&this.ty(original)) == Some(&this.ty(binding.inner));
                let original = if is_indirect { this.load(original) } else { original };
                match is_ready {
                    true => this.bind(binding.inner, original),
                    false => copies.extend(this.make_copy(binding, original, Frame::Own)?),
                }
            }
            this.body(operation)?;
            this.destroy_copies(copies)
        })
    }

    /// Flang makes a character `firstprivate` as if it were a scalar, and so too a scalar of the
    /// host procedure's that a `map` clause names.
    pub fn is_needlessly_private(
        &self,
        target: &Operation,
        info: Info,
        private: Binding,
    ) -> Result<bool> {
        let name = self.facts.name(private.outer);
        let is_character =
            info.ty().starts_with("!fir.char<") || types::character_pair(info.ty()).is_some();
        Ok(self.privatizer(private)?.is_first
            && !self.is_marked(target, Mark::Firstprivate(name.clone()))
            && (is_character || self.is_marked(target, Mark::MapsWhole(name))))
    }

    /// Whether a `use_device_addr` around the construct has made a variable the device's own.
    fn has_device_address(&self, info: Info) -> bool {
        let root = self.facts.root(info.address());
        let regions = self.enclosing.iter().filter(|it| it.is("omp.target_data"));
        !types::is_c_pointer(info.ty())
            && regions.filter_map(|it| it.body()).any(|it| it.arguments.contains(&root))
    }

    /// Takes the clauses of `teams` that the host evaluates.
    fn read_launch_limits(&mut self, target: &'m Operation, device: &mut Device) {
        let teams = target.children().find(|it| it.is("omp.teams"));
        let evaluated = target.bindings("host_eval");
        let mut of_teams = |clause| {
            let value = teams?.scalar_clause(clause)?;
            if evaluated.iter().any(|it| it.inner == value) {
                return Some(value);
            }
            let constant = self.facts.definition(value).filter(|it| it.is("arith.constant"))?;
            Some(self.emit(&constant.name, &[], &[&self.ty(value)], &constant.properties)[0])
        };
        let [count, condition, inner_limit] =
            ["num_teams", "if", "thread_limit"].map(&mut of_teams);
        let limit = match (target.scalar_clause("thread_limit"), inner_limit) {
            (Some(outer), Some(inner)) => Some(self.arithmetic("minsi", outer, inner)),
            (outer, inner) => outer.or(inner),
        };
        let count = self.num_teams(count, condition);
        (device.num_teams, device.thread_limit) =
            (self.optional_operand(count), self.optional_operand(limit));
    }

    /// The maps of whole variables, each with the private variable whose copy is made from it.
    pub fn kernel_maps(&self, target: &'m Operation) -> Vec<(Binding<'m>, Option<Binding<'m>>)> {
        let (privates, originals) = (target.bindings("private"), target.list("private_maps"));
        let maps = target.bindings("map").into_iter().enumerate();
        let maps = maps.filter(|(_, map)| !self.is_member(map.outer)).map(|(index, map)| {
            let position = originals.iter().position(|it| it.parse() == Ok(index));
            (map, position.and_then(|it| privates.get(it).copied()))
        });
        maps.collect()
    }

    fn kernel_variable(&mut self, info: Info<'m>, argument: Value) -> Result<Mapped> {
        if info.is_by_copy()
            && types::has_fixed_size(info.ty())
            && info.0.clause("members").is_empty()
        {
            return self.by_value(info);
        }
        if info.flags().contains(MapFlags::IMPLICIT) && self.is_only_a_pattern(argument)? {
            return self.pattern(info);
        }
        let mut mapped = self.mapped(info, Some(DeviceDirective::Target))?;
        // Flang maps the components that the region names, but a procedure may use any.
        let is_passed =
            self.facts.accesses(argument).iter().any(|(it, _)| !it.is("fir.coordinate_of"));
        if let Some(whole) =
            mapped.items.first_mut().filter(|it| it.address.is_none() && it.mapper.is_none())
            && is_passed
            && info.flags().contains(MapFlags::IMPLICIT)
        {
            whole.mapper = self.mapper(
                None,
                types::element(types::described(info.ty()).map_or(info.ty(), |it| it.contents)),
            )?;
        }
        Ok(mapped)
    }

    /// A scalar that Flang would pass by value, and of which the device must have one copy.
    fn shared_scalar(&mut self, info: Info<'m>) -> Result<Mapped> {
        let mut mapped = self.mapped(info, Some(DeviceDirective::Target))?;
        mapped
            .items
            .iter_mut()
            .for_each(|it| it.flags = MapFlags::TO | MapFlags::FROM | MapFlags::IMPLICIT);
        Ok(mapped)
    }

    fn by_value(&mut self, info: Info<'m>) -> Result<Mapped> {
        Ok(Mapped { passing: Passing::Value(self.type_operand(info.ty())), ..self.unmapped(info)? })
    }

    /// Whether a region uses a variable only to make `private` copies of its shape.
    fn is_only_a_pattern(&self, argument: Value) -> Result<bool> {
        let accesses = self.facts.accesses(argument);
        for &(user, value) in &accesses {
            let binding = user.bindings("private").into_iter().find(|it| it.outer == value);
            if binding.map(|it| self.privatizer(it)).transpose()?.is_none_or(|it| it.is_first) {
                return Ok(false);
            }
        }
        Ok(!accesses.is_empty())
    }

    /// The original of `private` copies. Only the allocation of its components is read.
    fn pattern(&mut self, info: Info<'m>) -> Result<Mapped> {
        let contents = types::described(info.ty()).map_or(info.ty(), |it| it.contents);
        if types::is_plain_data(contents) {
            return self.unmapped(info);
        }
        let mut mapped = self.mapped(info, Some(DeviceDirective::Target))?;
        mapped.items.iter_mut().for_each(|it| it.flags -= MapFlags::FROM);
        Ok(mapped)
    }

    /// What the copy of a variable in a `private` or `firstprivate` clause of `target` is made from.
    fn private_original(&mut self, info: Info<'m>, private: Binding) -> Result<Mapped> {
        let privatizer = self.privatizer(private)?;
        let described = types::described(info.ty());
        if described.is_some_and(|it| it.is_pointer) {
            return self.unmapped(info);
        }
        if !privatizer.is_first
            || !types::is_plain_data(described.map_or(info.ty(), |it| it.contents))
        {
            return self.pattern(info);
        }
        self.copied(info)
    }

    fn default_firstprivate(&mut self, info: Info<'m>) -> Result<Mapped> {
        match types::described(info.ty()) {
            Some(described) if described.is_pointer => self.unmapped(info),
            _ => self.copied(info),
        }
    }

    /// A variable of which the kernel has a copy, whatever is mapped.
    fn copied(&mut self, info: Info<'m>) -> Result<Mapped> {
        let is_scalar = !info.ty().starts_with("!fir.") || types::is_logical(info.ty());
        let is_scalar = is_scalar && info.0.clause("bounds").is_empty();
        if is_scalar || types::is_c_pointer(info.ty()) {
            return self.by_value(info);
        }
        let mut mapped = self.mapped(info, Some(DeviceDirective::Target))?;
        mapped.items.iter_mut().for_each(|it| it.flags = MapFlags::TO | MapFlags::PRIVATE);
        Ok(mapped)
    }

    pub fn data(&mut self, operation: &'m Operation) -> Result {
        let directive = match operation.directive() {
            Some("target_enter_data") => DeviceDirective::Enter,
            Some("target_exit_data") => DeviceDirective::Exit,
            Some("target_update") => DeviceDirective::Update,
            _ => DeviceDirective::Data,
        };
        let (mut device, mut arguments) = (self.device(operation, directive), Vec::new());
        for &entry in operation.clause("map") {
            if !self.is_member(entry) {
                arguments.push((self.mapped(self.info(entry)?, Some(directive))?, None));
            }
        }
        if directive != DeviceDirective::Data {
            device.variables = arguments.into_iter().map(|(mapped, _)| mapped).collect();
            return self.stand_alone(Kind::Device(Box::new(device)));
        }
        // Unlike that of `target`, this region has no arguments for the maps.
        let mut inner = operation.body().into_iter().flat_map(|it| &it.arguments);
        for clause in ["use_device_addr", "use_device_ptr"] {
            for (&entry, &inner) in operation.clause(clause).iter().zip(inner.by_ref()) {
                if !self.is_member(entry) {
                    let info = self.info(entry)?;
                    let mut mapped = self.unmapped(info)?;
                    if clause == "use_device_ptr" && types::is_c_pointer(info.ty()) {
                        mapped.passing = Passing::DevicePointer;
                    }
                    arguments.push((mapped, Some(inner)));
                }
            }
        }
        self.device_construct(device, arguments, |this| this.body(operation))
    }

    fn device(&mut self, operation: &'m Operation, directive: DeviceDirective) -> Device {
        Device {
            directive,
            condition: self.optional_operand(operation.scalar_clause("if")),
            device: self.optional_operand(operation.scalar_clause("device")),
            is_reverse: self.is_marked(operation, Mark::Ancestor),
            num_teams: None,
            thread_limit: None,
            nowait: operation.has("nowait"),
            dependences: self.dependences(operation, operation.clause("depend")),
            variables: Vec::new(),
        }
    }

    fn device_construct(
        &mut self,
        device: Device,
        arguments: Vec<Argument>,
        body: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let body = |this: &mut Self| {
            let enter = |(mut mapped, inner): Argument| {
                if let Some(inner) = inner {
                    let (parameter, address) = this.parameter(types::BYTES);
                    mapped.parameter = Some(parameter);
                    this.bind_argument(inner, address, mapped.is_present.is_some());
                }
                mapped
            };
            let variables = arguments.into_iter().map(enter).collect();
            body(this).map(|()| variables)
        };
        self.construct_then(body, |variables| {
            Kind::Device(Box::new(Device { variables, ..device }))
        })
    }

    /// An absent argument's address is null, and a descriptor's value can't be loaded from there.
    fn bind_argument(&mut self, argument: Value, address: Value, is_optional: bool) {
        let ty = self.ty(argument);
        if !is_optional || types::pointee(&ty).is_some() {
            return self.bind_variable(argument, address);
        }
        let is_present = self.compute("fir.is_present", &[address], "i1");
        let (address, spare) = (self.convert(address, &types::reference(&ty)), self.alloca(&ty));
        let source = self.select(is_present, address, spare);
        let (value, absent) = (self.load(source), self.compute("fir.absent", &[], &ty));
        let value = self.select(is_present, value, absent);
        self.bind(argument, value);
    }
}
