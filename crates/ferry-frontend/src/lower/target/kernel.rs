//! The `target` construct: its map list, its marker, and the bindings that open the kernel.

use super::arguments::{Argument, Object, Passing, default_flags};
use super::flags_code;
use super::mappers::type_number;
use super::maps::{HOLDER, MAP_OBJECTS, Mapping};
use super::place::{Place, Root, address, is_stored_in};
use super::test::Test;
use crate::Outcome;
use crate::binding::{Use, VariableKind};
use crate::emit::{Code, call};
use crate::import::IMPLICIT;
use crate::lower::markers::call_marker;
use crate::lower::{Lowering, Step};
use ferry_abi::map::{MapFlags, NO_ARGUMENT};
use ferry_directive::{ClauseKind, Keyword, Leaf, UsedAllocator};

impl Lowering<'_> {
    pub(in crate::lower) fn target(&mut self, step: Step) -> Outcome {
        let ancestor = self.ancestor(step)?;
        if step.has(ClauseKind::InReduction) {
            return self.target_in_reduction(step);
        }
        self.with_league_stamps(step, |this| {
            let request = this.begin_request(step);
            let mut launch = this.hoist_launch(step);
            let num_teams = this.out.local("teams", "const int", launch.num_teams);
            let thread_limit = this.out.local("threads", "const int", launch.thread_limit);
            let (arguments, object) = this.kernel_arguments(step)?;
            this.flag_captured(&arguments);
            let constructed = this.constructed_copies(step, &arguments);
            launch.values.extend(constructed.iter().filter_map(|it| it.league.clone()));

            // The arguments are `this`, the values of clauses, the stamps, and then the variables.
            let has_this = object.is_used_whole || !object.members.is_empty();
            let stamps = this.league_stamps.clone();
            let first = usize::from(has_this) + launch.values.len() + usize::from(stamps.is_some());
            if let Some(stamps) = &stamps {
                let (name, flags) =
                    (Code::string("lastprivate"), flags_code(MapFlags::TO | MapFlags::PRIVATE));
                let (maps, size) = (&request.maps, stamps.size());
                this.out.statement(call!(
                    "__ferry_map",
                    maps,
                    name,
                    flags,
                    first - 1,
                    stamps,
                    stamps,
                    size,
                    0
                ));
            }
            this.map_clauses(step, &request, &|place| match place.root {
                Root::This(_) if has_this => Some((0, place.is_based_on_root())),
                root => {
                    let index = arguments.iter().position(|it| root.is(Root::Variable(it.used)))?;
                    let is_base = Test::Known(place.names_root() || !arguments[index].is_listed);
                    Some((first + index, is_base.and(&place.is_based_on_root())))
                }
            })?;
            if has_this {
                this.map_object(step, &object, &request.maps)?;
            }
            this.map_linked_variables(step, &request.maps)?;
            this.map_arguments(&arguments, first, &request.maps);
            let bound: Vec<_> =
                arguments.iter().map(|argument| this.name_to_bind(argument)).collect();

            // A copy that needs a constructor can't be made from the bytes that a task would keep.
            let may_wait = arguments
                .iter()
                .filter(|it| it.may_need_constructor)
                .fold(Code::new(1), |all, it| {
                    all.binary("&&", this.holder_of_copy(it.used).scoped("is_bytes"))
                });
            this.defer(step, &may_wait)?;
            let (location, maps) = (this.location(step.construct), &request.maps);
            let device = ancestor.as_ref().unwrap_or(&request.device);
            this.out.statement(call_marker!(Target {
                location,
                maps,
                device,
                num_teams,
                thread_limit
            }));
            this.body(|this| {
                if has_this {
                    this.out.statement(match &this.object {
                        Some(pointer) => bind(pointer, Passing::Pointer, "this"),
                        None => call!("__ferry_bind", "this", 0, 0, Code::string("this"), 0, 0),
                    });
                }
                for value in &launch.values {
                    this.out.statement(bind(value, Passing::Value, "clause"));
                }
                if let Some(stamps) = &stamps {
                    this.out.statement(bind(stamps, Passing::DeviceAddress, "lastprivate"));
                }
                for (argument, (variable, how)) in arguments.iter().zip(bound) {
                    let declared = this.bindings.variable(argument.used.variable);
                    let ty = match this.is_cxx()
                        && argument.may_be_value()
                        && !declared.ty.is_scalar()
                    {
                        true => type_number(None, &variable.address()),
                        false => Code::new(0),
                    };
                    let call = bind_variable(&variable, how, &declared.name, ty);
                    this.out.statement(if declared.is_pack { expand(call) } else { call });
                }
                this.bind_rest(step);
                this.construct_firstprivates(constructed);
                this.kernel_statement(step)
            })
        })
    }

    /// Has the import pass the variables that only an instantiation shows.
    fn bind_rest(&mut self, step: Step) {
        if self.is_cxx() {
            let [scalars, pointers, aggregates] =
                [Keyword::Scalar, Keyword::Pointer, Keyword::Aggregate].map(|category| {
                    default_flags(step, category).map_or(-1, |it| i64::from(it.bits()))
                });
            let hides_members = self.bindings.may_hide_members(step.statement());
            let object = if hides_members { self.this().type_of() } else { Code::new("void *") };
            let (hides, ty) =
                (u8::from(hides_members), type_number(None, &Code::null().cast(object)));
            self.out.statement(call!(
                "__ferry_bind_rest",
                scalars,
                pointers,
                aggregates,
                hides,
                ty
            ));
        }
    }

    /// The private copies, the allocators and then the user's code.
    fn kernel_statement(&mut self, step: Step) -> Outcome {
        if let Some(bytes) = self.argument(step, ClauseKind::OmpxDynCgroupMem) {
            let reserve = call!("__ferry_reserve_group_memory", bytes);
            self.out.write(format_args!("if (__ferry_device_kind()) {reserve};"));
        }
        let mut allocators = Vec::new();
        for used in self.used_allocators(step) {
            let Some(variable) = self.use_at(step.construct, used.allocator) else { continue };
            let operand = |span| self.operand(step.construct, span);
            let space = used.memory_space.map_or(Code::new("omp_default_mem_space"), operand);
            let traits = used.traits.map(operand);
            let count = traits
                .as_ref()
                .map_or(Code::new(0), |it| it.size().binary("/", it.index(0).size()));
            let new = call!(
                if self.options.openmp_version >= 60 {
                    "__ferry_init_allocator_6"
                } else {
                    "omp_init_allocator"
                },
                space,
                count,
                traits.unwrap_or(Code::null())
            );
            let handle = self.out.local("allocator", "omp_allocator_handle_t", new);
            self.rename(variable.variable, handle.clone());
            allocators.push(handle);
        }
        let own = step
            .leaf
            .clauses
            .iter()
            .filter(|clause| matches!(clause.kind, ClauseKind::Private | ClauseKind::Allocate));
        let leaf = Leaf { clauses: own.cloned().collect(), ..step.leaf.clone() };
        self.privatise(Step { leaf: &leaf, ..step })?;
        self.inner(step)?;
        for handle in allocators {
            self.out.statement(call!("omp_destroy_allocator", handle));
        }
        Ok(())
    }

    pub(super) fn used_allocators<'s>(&self, step: Step<'s>) -> Vec<&'s UsedAllocator> {
        let lists = step.leaf.clauses.iter().filter_map(|clause| match &clause.argument {
            ferry_directive::Argument::Allocators(allocators) => Some(allocators),
            _ => None,
        });
        lists.flatten().collect()
    }

    /// The variable to bind, and how. Only a whole variable can be bound, so one that is spelt as
    /// anything else gets a stand-in.
    fn name_to_bind(&mut self, argument: &Argument) -> (Code, Code) {
        let (used, how) = (argument.used, argument.how());
        let spelling = self.spell(&used);
        let is_name = !spelling.to_string().contains(['(', '[', '.', '>']);
        let kind = self.bindings.variable(used.variable).kind;
        let needs_none = match self.private(used.variable) {
            Some(_) => is_name,
            None => !matches!(
                kind,
                VariableKind::Member | VariableKind::Binding | VariableKind::Unresolved
            ),
        };
        if needs_none {
            return (self.object_of(used), how);
        }
        let is_value = argument.ways.iter().all(|(_, passing)| passing.how() != 0);
        let is_scalar = self.bindings.variable(used.variable).ty.is_scalar();
        let (variable, spelling, how) = if is_value && (is_scalar || !self.is_cxx()) {
            let copy = self.out.local("value", spelling.type_of(), &spelling);
            (copy.clone(), copy, how)
        } else if self.is_cxx() {
            let alias =
                self.out.local("alias", format_args!("{} &", spelling.type_of()), &spelling);
            (alias.clone(), alias, how)
        } else {
            let pointer =
                self.out.local("alias", spelling.type_of().pointer_type(), spelling.address());
            (pointer.clone(), pointer.dereference(), Code::new(Passing::Pointer.how()))
        };
        self.rename(used.variable, spelling);
        (variable, how)
    }

    /// Adds an item for each argument that no clause's item gives a value.
    fn map_arguments(&mut self, arguments: &[Argument], first: usize, maps: &Code) {
        let mut next_of_packs = None;
        for (number, argument) in (first..).zip(arguments) {
            if self.bindings.variable(argument.used.variable).is_pack {
                if argument.is_firstprivate {
                    let is_plain =
                        self.holder_of_copy(argument.used).scoped("is_bytes").binary("&&", "...");
                    let message = "Ferry can't make a pack's member `firstprivate` if its copy needs a constructor";
                    self.out.statement(call!("_Static_assert", is_plain, Code::string(message)));
                }
                let next =
                    next_of_packs.get_or_insert_with(|| self.out.local("next", "int", number));
                let ways = argument.ways.iter();
                let calls = ways
                    .map(|(test, way)| test.then(self.argument_item(argument, *way, maps, next)));
                let all = calls.rfold(next.unary("++"), |rest, call| call.binary(",", rest));
                self.out.statement(expand(all));
                continue;
            }
            for (test, passing) in &argument.ways {
                let is_private =
                    matches!(passing, Passing::Mapped(flags) if flags.contains(MapFlags::PRIVATE));
                let test = if is_private { test.clone() } else { test.and(&argument.is_set.not()) };
                let item = self.argument_item(argument, *passing, maps, &Code::new(number));
                self.statement_when(&test, item);
            }
        }
    }

    /// A lambda that only travels as a copy still takes the mappers of the objects in it.
    fn argument_item(
        &self,
        argument: &Argument,
        passing: Passing,
        maps: &Code,
        number: &Code,
    ) -> Code {
        let place = self.place_of(argument.used);
        let item = self.implicit_item(&place, passing, maps, number);
        if argument.is_firstprivate || !passing.is_copy() || !self.may_have_mapper(&place) {
            return item;
        }
        let flags = MapFlags::TO | MapFlags::FROM | MapFlags::IMPLICIT;
        let mapping =
            Mapping::implicit(maps, flags_code(flags | MapFlags::BY_VALUE | MapFlags::CONSTANT));
        let parts = self.objects_call(&place, &mapping, &Code::new(NO_ARGUMENT), &place.size());
        self.is_closure(&place).then(parts).binary(",", item)
    }

    /// An expression that adds the item for a variable that no clause maps, if it needs one.
    fn implicit_item(&self, place: &Place, passing: Passing, maps: &Code, argument: &Code) -> Code {
        let variable = &place.first().code;
        match passing {
            Passing::Pointer => look_up(place, maps, argument, Code::null()),
            Passing::Mapped(flags) => {
                let is_private = flags.contains(MapFlags::PRIVATE);
                let mapping = Mapping::implicit(maps, flags_code(flags | MapFlags::IMPLICIT));
                let flags = self.item_flags(place, &mapping);
                // Of an array with no bound, only a part that is already mapped can be meant.
                let ty = place.first().known_type();
                let has_no_size = ty.is_some_and(|ty| ty.is_array() && ty.spelling.contains("[]"));
                let size = if has_no_size { Code::new(0) } else { variable.size() };
                let (name, begin) = (Code::string(&place.name), address(variable));
                let mut item =
                    call!("__ferry_map", maps, name, flags, argument, begin, begin, size, 0);
                if !is_private && self.depends_on_type(place) {
                    let ty = type_number(None, &variable.address());
                    item =
                        call!(MAP_OBJECTS, maps, name, flags, argument, begin, begin, size, 0, ty);
                }
                // A private copy's references still name the originals.
                let flags = if is_private { flags_code(HOLDER) } else { flags };
                let references = self.references_call(place, &Mapping::implicit(maps, flags));
                references.map_or(item.clone(), |references| references.binary(",", item))
            }
            Passing::Value | Passing::DevicePointer | Passing::DeviceAddress => Code::new(0),
        }
    }

    /// Maps `*this`. Where clauses map members one by one, so are the others that the kernel uses.
    fn map_object(&mut self, step: Step, object: &Object, maps: &Code) -> Outcome {
        let mut listed = self.mapped_places(step, |_| true)?;
        listed.retain(|place| matches!(place.root, Root::This(_)));
        let is_listed = |member: &Use| {
            listed.iter().any(|place| matches!(place.root, Root::This(Some(it)) if it.variable == member.variable))
        };
        let is_bit_field = |member: &Use| {
            self.bindings.expression(member.extent).is_some_and(|it| it.is_bit_field)
        };
        let is_opaque = object.is_used_whole || object.members.iter().any(is_bit_field);
        let by_member = !is_opaque && listed.iter().any(Place::is_in_own_member);
        let mapping = Mapping::implicit(maps, flags_code(HOLDER | MapFlags::IMPLICIT));
        let sets_this = |_: &Place| Some((0, Test::Known(true)));
        let mut whole = self.place_of_this(None);
        self.dereference(&mut whole);
        whole.name = "*this".to_owned();
        let maps_whole = !by_member && listed.iter().all(Place::has_member);
        // Otherwise the kernel reaches only the references inside the members that it names.
        let follows_references =
            is_opaque || object.members.iter().any(|it| self.type_of_use(*it).is_dependent());
        if maps_whole {
            let mapping =
                Mapping { follows_references: Test::Known(follows_references), ..mapping.clone() };
            self.map_place(&whole, &mapping, &sets_this)?;
        }
        for member in
            object.members.iter().filter(|member| !is_listed(member) && !is_bit_field(member))
        {
            let place = self.place_of(*member);
            if by_member {
                let sets_this = |it: &Place| Some((0, it.is_based_on_root()));
                self.map_place(&place, &mapping, &sets_this)?;
                for (slot, test) in place.slots() {
                    self.map_pointer(&slot, &test, &mapping, &sets_this);
                }
            } else if maps_whole {
                // This also finds a member that lies outside the part of the object that is present.
                let is_inside = is_stored_in(&place.first().code, &whole.first().code);
                let has_size =
                    place.first().known_type().is_none_or(|ty| !ty.spelling.contains("[]"));
                let is_stored = Test::Known(has_size).and(&is_inside);
                self.statement_when(&is_stored, mapping.call(&place, &Code::new(0), &place.size()));
                if !follows_references {
                    self.map_references(&place, &mapping);
                }
            }
            let pointee =
                look_up(&place, maps, &Code::new(NO_ARGUMENT), address(&place.first().code));
            self.statement_when(&self.is_pointer(place.first()), pointee);
        }
        Ok(())
    }

    /// A `link` variable is mapped where a region names it, and is reached through its own cell.
    fn map_linked_variables(&mut self, step: Step, maps: &Code) -> Outcome {
        let listed = self.mapped_places(step, |_| true)?;
        for used in self.free_variables(step) {
            let is_linked =
                self.declared.link_of(self.bindings.variable(used.variable)) == Some(true);
            if is_linked && listed.iter().all(|place| !place.root.is(Root::Variable(used))) {
                let flags = flags_code(MapFlags::TO | MapFlags::FROM | MapFlags::IMPLICIT);
                let mapping = Mapping::implicit(maps, flags);
                self.map_place(&self.place_of(used), &mapping, &|_| None)?;
            }
        }
        Ok(())
    }
}

/// Adds the zero-length section that a pointer points to. It compiles for a variable of any type.
fn look_up(pointer: &Place, maps: &Code, argument: &Code, stored_at: Code) -> Code {
    let value = pointer.first().code.address().cast("void *const *").dereference();
    let (name, flags) = (Code::string(&pointer.name), flags_code(MapFlags::IMPLICIT));
    call!("__ferry_map", maps, name, flags, argument, value, value, 0, stored_at)
}

/// Binds a variable of the generated code.
fn bind(variable: &Code, passing: Passing, name: &str) -> Code {
    bind_variable(variable, Code::new(passing.how()), name, Code::new(0))
}

fn bind_variable(variable: &Code, how: Code, name: &str, ty: Code) -> Code {
    // An array that is passed by its address may have no size.
    let (size, end) = match [0, IMPLICIT].map(Code::new).contains(&how) {
        true => (Code::new(0), Code::null()),
        false => (variable.size(), variable.address().binary("+", 1).cast("__ferry_address")),
    };
    call!("__ferry_bind", address(variable), how, size, Code::string(name), end, ty)
}

/// Evaluates an expression for each member of the parameter pack in it.
fn expand(expression: Code) -> Code {
    expression.cast("void").binary(",", "...")
}
