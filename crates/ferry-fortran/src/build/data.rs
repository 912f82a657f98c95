//! The device constructs, and how their bodies get at variables.
//!
//! A kernel gets a descriptor's fields as arguments, so a descriptor is neither mapped nor loaded.

use super::addresses::{Array, Launch};
use super::maps::View;
use super::threads::when;
use super::{BodyOf, Build, locals, with};
use crate::construct::{Descriptor, Device, DeviceDirective, Mapped, Passing};
use ferry_builder::{Result, Target, handles};
use ferry_llvm::{Type, Value};

/// A descriptor's words: the address, the element's length, the rank and type, and then the lower
/// bound, the extent and the stride of each dimension.
pub const LENGTH: usize = 1;
pub const DIMENSIONS: usize = 3;

/// A placeholder: `ptr (i32, ptr)`.
pub const CAPTURE: &str = "ferry.placeholder.capture";

/// What a body needs to know of a variable, all of which the host has read before the construct.
pub struct Passed {
    /// Where its storage starts, unless it is passed by value.
    pub base: Option<Value>,
    /// Its value, or a descriptor's words.
    pub words: Vec<Value>,
    pub is_present: Option<Value>,
}

impl<'ctx> Build<'_, 'ctx> {
    pub fn device(&self, device: &Device, body: BodyOf) -> Result {
        let (omp, list) = (self.omp, self.omp.map_list());
        let is_optimized = device.directive == DeviceDirective::Target
            && !device.is_reverse
            && self.options.optimizes;
        let (mut passed, mut arrays) = (Vec::new(), Vec::new());
        for variable in &device.variables {
            let read = self.read(variable, device.directive == DeviceDirective::Target);
            let view = View { list, directive: Some(device.directive), outer: None };
            let range = self.map(view, variable, &read).filter(|_| is_optimized);
            if let Some((base, range)) = read.base.zip(range) {
                arrays.push(Array {
                    name: variable.name.clone(),
                    base,
                    range: range.map(|it| self.hold(it)),
                });
            }
            passed.push(read);
        }
        if is_optimized {
            let known = passed
                .iter()
                .flat_map(|it| &it.words)
                .copied()
                .filter(|it| it.ty().bits().is_some())
                .map(|it| self.hold(it))
                .collect();
            let place = self.hold(self.module.const_i32(0));
            self.launches.borrow_mut().push(Launch { place, list, known, arrays });
        }
        let mut target =
            with(Target::new().list(list), self.optional(&device.condition), Target::condition);
        target = with(target, self.optional(&device.device), Target::device);
        target = when(target, device.is_reverse, Target::ancestor);
        target = with(target, self.optional(&device.num_teams), Target::num_teams);
        target = with(target, self.optional(&device.thread_limit), Target::thread_limit);
        for (kind, address) in self.dependences(&device.dependences) {
            target = target.depend(kind, address);
        }
        let enter = |translate: &dyn Fn(Value) -> Value| {
            let parameters =
                device.variables.iter().zip(&passed).filter_map(|(variable, passed)| {
                    let uses =
                        self.placeholders.get(variable.parameter?.0).filter(|it| it.is_used())?;
                    Some((variable.parameter?, self.receive(variable, passed, uses, translate)))
                });
            body(&parameters.collect::<Vec<_>>())
        };
        let on_device = |host| handles::value(omp.device_address(list, handles::pointer(host)));
        match (device.directive, when(target, device.nowait, Target::nowait)) {
            (DeviceDirective::Target, target) => omp.target(target, || enter(&|captured| captured)),
            (DeviceDirective::Data, target) => omp.target_data(target, || enter(&on_device)),
            (DeviceDirective::Enter, target) => omp.target_enter_data(target),
            (DeviceDirective::Exit, target) => omp.target_exit_data(target),
            (DeviceDirective::Update, target) => omp.target_update(target),
        }
    }

    pub fn read(&self, variable: &Mapped, is_captured: bool) -> Passed {
        let (builder, address) = (self.builder, self.value(variable.address));
        let is_present = variable.is_present.map(|it| self.value(it));
        let readable = |ty: Type| match is_present {
            Some(is_present) => {
                builder.select(is_present, address, self.module.add_constant("absent", ty.zero()))
            }
            None => address,
        };
        let (base, words) = match variable.passing {
            Passing::Address => (Some(address), Vec::new()),
            Passing::Value(ty) => {
                let value = builder.load(self.ty(ty), readable(self.ty(ty)));
                locals::set_name(value, &variable.name);
                (None, vec![value])
            }
            Passing::DevicePointer => {
                (Some(builder.load(self.module.ptr(), readable(self.module.ptr()))), Vec::new())
            }
            Passing::Descriptor(descriptor) => {
                let words = self.read_descriptor(descriptor, readable(self.ty(descriptor.ty)));
                (Some(words[0]), words)
            }
        };
        let base = base.map(|it| if is_captured { self.capture(it, &variable.name) } else { it });
        Passed { base, words, is_present }
    }

    /// An address for a kernel to capture. Each variable needs an argument of its own, even where two
    /// have one address.
    pub fn capture(&self, address: Value, name: &str) -> Value {
        let operands = [self.module.const_i32(0), address];
        let alias = self.builder.call_named(CAPTURE, address.ty(), &operands);
        locals::set_name(alias, name);
        alias
    }

    /// Its words, with constants for those that the type decides.
    pub fn read_descriptor(&self, descriptor: Descriptor, address: Value) -> Vec<Value> {
        let count = self.module.size_of(self.ty(descriptor.ty)) as usize / 8;
        let load = |index| {
            let ty = if index == 0 { self.module.ptr() } else { self.module.int(64) };
            self.builder.load(ty, self.word_at(address, index))
        };
        let mut words: Vec<Value> = (0..count).map(load).collect();
        if let Some(element) = descriptor.element {
            words[LENGTH] = self.size_of(element);
            if descriptor.has_unit_stride && descriptor.rank > 0 {
                words[DIMENSIONS + 2] = words[LENGTH];
            }
        }
        words
    }

    fn word_at(&self, descriptor: Value, index: usize) -> Value {
        self.builder.offset(descriptor, self.module.const_i64(8 * index as i64))
    }

    /// The address under which a body knows a variable. `uses` stands for it so far.
    fn receive(
        &self,
        variable: &Mapped,
        passed: &Passed,
        uses: Value,
        translate: &dyn Fn(Value) -> Value,
    ) -> Value {
        let base = passed.base.map(translate);
        let ty = match variable.passing {
            Passing::Address => return base.expect("storage has an address"),
            Passing::DevicePointer => self.module.ptr(),
            Passing::Value(ty) | Passing::Descriptor(Descriptor { ty, .. }) => self.ty(ty),
        };
        let local = self.builder.local(ty, "");
        locals::set_name(local, &variable.name);
        self.omp.adopt(handles::pointer(local)).expect("it has a fixed size");
        for (index, value) in
            base.into_iter().chain(passed.words.iter().copied().skip(base.iter().len())).enumerate()
        {
            self.builder.store(value, self.word_at(local, index));
        }
        if passed.is_present.is_none() && locals::is_only_read(uses) {
            self.temporaries.borrow_mut().insert(local);
        }
        passed.is_present.map_or(local, |it| self.builder.select(it, local, local.ty().zero()))
    }
}
