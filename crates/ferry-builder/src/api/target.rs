//! `target`, the constructs that only move data, and `declare target`.

use super::{
    Construct, Dependence, Division, Loop, Map, MapList, OpenMpBuilder, Parallel, Teams, handles,
};
use crate::region::{self, InPlace, MapItem, attribute};
use crate::{Error, Result};
use ferry_abi::map::{ANCESTOR_DEVICE, DEFAULT_DEVICE, INITIAL_DEVICE, MapFlags};
use ferry_llvm::{Builder, Opcode, Value};
use inkwell::values::{GlobalValue, IntValue, PointerValue};

/// The clauses of [`OpenMpBuilder::target`] and of the constructs that only move data.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Target<'ctx> {
    maps: Vec<Map<'ctx>>,
    list: Option<MapList<'ctx>>,
    condition: Option<IntValue<'ctx>>,
    device: Option<IntValue<'ctx>>,
    num_teams: Option<IntValue<'ctx>>,
    thread_limit: Option<IntValue<'ctx>>,
    is_reverse: bool,
    nowait: bool,
    dependences: Vec<(Dependence, PointerValue<'ctx>)>,
}

impl<'ctx> Target<'ctx> {
    /// No clauses.
    pub fn new() -> Self {
        Self::default()
    }

    /// `map`.
    pub fn map(mut self, map: Map<'ctx>) -> Self {
        self.maps.push(map);
        self
    }

    /// Starts from a list that the program has filled at run time. The construct uses it up.
    pub fn list(self, list: MapList<'ctx>) -> Self {
        Self { list: Some(list), ..self }
    }

    /// `if`: when the condition is zero, the host is the device.
    pub fn condition(self, condition: IntValue<'ctx>) -> Self {
        Self { condition: Some(condition), ..self }
    }

    /// `device`.
    pub fn device(self, number: IntValue<'ctx>) -> Self {
        Self { device: Some(number), ..self }
    }

    /// `device(ancestor: 1)`: a region in device code that runs on the host. It takes no other clause
    /// than maps, and only the `cpu` device can run a program whose kernels have one.
    pub fn ancestor(self) -> Self {
        Self { is_reverse: true, ..self }
    }

    /// `nowait`: the construct is a task, which may run later. Its operands are evaluated now.
    pub fn nowait(self) -> Self {
        Self { nowait: true, ..self }
    }

    /// `depend`.
    pub fn depend(mut self, dependence: Dependence, address: PointerValue<'ctx>) -> Self {
        self.dependences.push((dependence, address));
        self
    }

    fn has_any(&self, flags: MapFlags) -> bool {
        self.maps.iter().any(|map| map.has_any(flags))
    }

    /// How many teams the kernel is launched with.
    pub fn num_teams(self, count: IntValue<'ctx>) -> Self {
        Self { num_teams: Some(count), ..self }
    }

    /// How many threads each of its teams has, at most.
    pub fn thread_limit(self, count: IntValue<'ctx>) -> Self {
        Self { thread_limit: Some(count), ..self }
    }
}

impl<'ctx> OpenMpBuilder<'_, 'ctx> {
    /// Runs the body on a device, and waits for it unless the clauses have `nowait`.
    ///
    /// Values from outside are passed to the kernel. A pointer among them that points into mapped
    /// memory becomes the device's address of it. So does a global variable that a [`Map`] starts
    /// at. The body may call any function that the program defines in a Ferry object.
    pub fn target(&self, target: Target<'ctx>, body: impl FnOnce() -> Result) -> Result {
        refuse_if(target.has_any(MapFlags::DELETE), ONLY_EXIT_DELETES)?;
        let operands = [target.condition, target.device, target.num_teams, target.thread_limit];
        let has_more =
            operands.iter().any(Option::is_some) || target.nowait || !target.dependences.is_empty();
        refuse_if(target.is_reverse && has_more, "`ancestor` allows no other clause than `map`")?;
        // Like a task, a reverse region may be nested in anything.
        self.construct(if target.is_reverse { Construct::Task } else { Construct::Target }, || {
            let marker = region::Target {
                location: self.here(),
                maps: self.maps_of(&target),
                device: if target.is_reverse {
                    self.module.const_i64(ANCESTOR_DEVICE)
                } else {
                    self.device(&target)
                },
                num_teams: self.int_or(target.num_teams, 0),
                thread_limit: self.int_or(target.thread_limit, 0),
                body: InPlace,
            };
            self.schedule(&target);
            marker.emit(&self.builder);
            let mut objects: Vec<Value> = Vec::new();
            for object in target.maps.iter().map(Map::object) {
                objects.extend((!objects.contains(&object)).then_some(object));
            }
            self.region(Construct::Target, &[], &objects, |_| body())
        })
    }

    /// `target teams distribute parallel for`: a kernel that is one loop over all threads.
    pub fn target_loop(
        &self,
        target: Target<'ctx>,
        nest: Loop<'_, 'ctx>,
        body: impl FnOnce(&[IntValue<'ctx>]) -> Result,
    ) -> Result {
        let nest = nest.division(Division::TeamsAndThreads).combined_with_teams();
        let threads = || self.parallel_loop(Parallel::new(), nest, body);
        self.target(target, || self.teams(Teams::new(), threads))
    }

    /// Keeps memory on the device while the body runs on the host.
    pub fn target_data(&self, target: Target<'ctx>, body: impl FnOnce() -> Result) -> Result {
        let is_task = target.nowait || !target.dependences.is_empty();
        refuse_if(is_task, "`target data` can't have `nowait` or `depend`")?;
        refuse_if(target.has_any(MapFlags::DELETE), ONLY_EXIT_DELETES)?;
        self.construct(Construct::TargetData, || {
            let (maps, void) = (self.maps_of(&target), self.module.void());
            let arguments = [self.here(), maps, self.device(&target)];
            self.builder.call_named("__ferry_data_begin", void, &arguments);
            self.in_place(Construct::TargetData, body)?;
            self.builder.call_named("__ferry_data_end", void, &arguments[..2]);
            Ok(())
        })
    }

    /// Maps memory until a later [`Self::target_exit_data`]. The items are `to` or `alloc`.
    pub fn target_enter_data(&self, target: Target<'ctx>) -> Result {
        let leaves = target.has_any(MapFlags::FROM | MapFlags::DELETE);
        refuse_if(leaves, "`target enter data` takes `to` and `alloc`")?;
        self.move_data(&target, "__ferry_data_enter")
    }

    /// Ends mappings. The items are `from`, `delete`, or `alloc` for `release`.
    pub fn target_exit_data(&self, target: Target<'ctx>) -> Result {
        let problem = "`target exit data` takes `from`, `release` and `delete`";
        refuse_if(target.has_any(MapFlags::TO), problem)?;
        self.move_data(&target, "__ferry_data_exit")
    }

    /// Copies memory that is mapped. Each item is `to` or `from`.
    pub fn target_update(&self, target: Target<'ctx>) -> Result {
        let mut maps = target.maps.iter();
        let is_unclear = maps.any(|it| it.has_any(MapFlags::TO) == it.has_any(MapFlags::FROM));
        refuse_if(is_unclear, "`target update` takes `to` and `from`")?;
        self.move_data(&target, "__ferry_data_update")
    }

    /// `declare target enter`: each device has a copy of the variable, with its initial value, which
    /// any function may use. [`Self::target_update`] copies between them.
    pub fn declare_target(&self, variable: GlobalValue<'ctx>) -> Result {
        self.declare_variable(variable, "enter")
    }

    /// `declare target link`: any function on a device may use the variable while it is mapped.
    pub fn declare_target_link(&self, variable: GlobalValue<'ctx>) -> Result {
        self.declare_variable(variable, "link")
    }

    fn declare_variable(&self, variable: GlobalValue<'ctx>, kind: &str) -> Result {
        let variable = handles::value(variable);
        let is_plain = variable.is_variable() && !variable.is_thread_local();
        refuse_if(!is_plain, "`declare target` takes a variable that is not thread-local")?;
        variable.set_attribute(attribute::DECLARE_TARGET, kind);
        Ok(())
    }

    fn move_data(&self, target: &Target<'ctx>, function: &str) -> Result {
        self.construct(Construct::TargetData, || {
            let arguments = [self.here(), self.maps_of(target), self.device(target)];
            self.schedule(target);
            self.builder.call_named(function, self.module.void(), &arguments);
            Ok(())
        })
    }

    fn maps_of(&self, target: &Target<'ctx>) -> Value {
        let list = target.list.unwrap_or_else(|| self.map_list());
        target.maps.iter().for_each(|map| self.add_map(list, map));
        handles::value(list.address())
    }

    /// Makes the next device construct a task, or else waits for its dependences.
    fn schedule(&self, target: &Target<'ctx>) {
        let (builder, module, location) = (&self.builder, &self.module, self.here());
        let dependences = self.dependence_list(&target.dependences);
        let dependence_count = module.const_i64(target.dependences.len() as i64);
        if target.nowait {
            let operands = [location, dependences, dependence_count, module.const_i32(1)];
            builder.call_named(region::DEFER, module.void(), &operands);
        } else if !target.dependences.is_empty() {
            let nowait = module.const_i32(0);
            region::Taskwait { location, dependences, dependence_count, nowait }.emit(builder);
        }
    }

    fn device(&self, target: &Target<'ctx>) -> Value {
        let (builder, module) = (&self.builder, &self.module);
        let number = match target.device {
            Some(_) => {
                builder.cast(Opcode::LLVMSExt, self.int_or(target.device, 0), module.int(64))
            }
            None => module.const_i64(DEFAULT_DEVICE),
        };
        let offloads = builder.is_nonzero(self.flag_or(target.condition, true));
        builder.select(offloads, number, module.const_i64(INITIAL_DEVICE))
    }
}

const ONLY_EXIT_DELETES: &str = "only `target exit data` takes `delete`";

fn refuse_if(is_wrong: bool, problem: &'static str) -> Result {
    if is_wrong { Err(Error::InvalidClause(problem)) } else { Ok(()) }
}

/// Has the runtime translate each pointer that a kernel captures: by the items that are based on
/// it, or else by looking it up.
pub(super) fn translate_pointers(builder: &Builder, list: Value, captures: &[Value]) {
    for (argument, &pointer) in captures.iter().enumerate().filter(|(_, it)| it.ty().is_pointer()) {
        if !MapItem::bind_to_argument(list, pointer, argument) {
            let name = pointer.name();
            MapItem::look_up(builder, name.split('.').next().unwrap_or_default(), pointer)
                .for_argument(argument)
                .emit(builder, list);
        }
    }
}
