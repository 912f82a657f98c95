//! The C functions that programs call.
//!
//! Every program, shared library and plug-in may carry a copy of the runtime, but a process must
//! have one mapping table. So an exported function does nothing itself: it calls through the
//! [`Functions`] of the copy that [`election`] chose.

mod constructs;
mod election;
mod interop;
mod pause;
mod routines;

use crate::device::sim::host::{fortran, hooks, mpi};
use crate::interop::Interop;
use crate::libomp::{Dependence, Ident, Task, TaskEntry};
use crate::mapping::{Dimension, List};
use crate::{ompt, target_task};
use ferry_abi::check::Use;
use ferry_abi::image::Descriptor;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem::offset_of;

type Chars = *const c_char;
type Address = *const c_void;
type Tool = Option<&'static ompt::Tool>;
type Sizes = *const usize;
type DependObjects = *const *const Dependence;
type HostVersion = unsafe extern "C" fn(*mut u64);

macro_rules! exports {
    ($(
        fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)? = $body:path
            $(, else $if_absent:path)?;
    )*) => {
        /// Copies of different ages share this layout: add only at the end, and say after `else`
        /// what to call where the elected copy is too old to have the function.
        #[repr(C)]
        struct Functions {
            /// The size of this struct in the copy that made it.
            size: usize,
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        static OWN_FUNCTIONS: Functions = Functions {
            size: size_of::<Functions>(),
            $($name: $body,)*
        };

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? {
                let functions = election::functions();
                // SAFETY: a field is read only if it is there, and the caller's promises pass on.
                unsafe {
                    let stand_in = None $(.or_else(|| {
                        let is_absent = (*functions).size <= offset_of!(Functions, $name);
                        is_absent.then_some($if_absent as _)
                    }))?;
                    stand_in.unwrap_or_else(|| (*functions).$name)($($parameter),*)
                }
            }
        )*
    };
}

exports! {
    fn __tgt_register_lib(descriptor: *const Descriptor) = constructs::register;
    fn __tgt_unregister_lib(descriptor: *const Descriptor) = constructs::unregister;
    fn __tgt_get_num_devices() -> c_int = routines::device_count;

    fn __ferry_maps_new() -> *mut List = constructs::new_list;
    fn __ferry_map(
        list: *mut List, name: Chars, flags: u32, argument: i32, base: Address, begin: Address,
        size: usize, pointer: Address
    ) = constructs::map;
    fn __ferry_map_strided(
        list: *mut List, name: Chars, flags: u32, begin: Address, run_bytes: usize, rank: u32,
        dimensions: *const Dimension
    ) = constructs::map_strided;
    fn __ferry_launch(
        site: Chars, list: *mut List, device: i64, num_teams: i32, thread_limit: i32,
        entry: Address, host: HostVersion, arguments: *mut u64, count: u32
    ) = constructs::launch::<false>;
    fn __ferry_data_begin(site: Chars, list: *mut List, device: i64) = constructs::data_begin;
    fn __ferry_data_end(site: Chars, list: *mut List) = constructs::data_end;
    fn __ferry_data_enter(site: Chars, list: *mut List, device: i64) = constructs::data_enter;
    fn __ferry_data_exit(site: Chars, list: *mut List, device: i64) = constructs::data_exit;
    fn __ferry_data_update(site: Chars, list: *mut List, device: i64) = constructs::data_update;
    fn __ferry_device_address(list: *mut List, base: Address) -> Address =
        constructs::device_address;

    // libomp has these three too, but finds the device count only in the program's global scope.
    fn omp_get_num_devices() -> c_int = routines::device_count;
    fn omp_get_initial_device() -> c_int = routines::device_count;
    fn omp_get_device_num() -> c_int = routines::device_count;

    fn omp_target_alloc(size: usize, device: c_int) -> Address = routines::allocate;
    fn omp_target_free(address: Address, device: c_int) = routines::free;
    fn omp_target_is_present(address: Address, device: c_int) -> c_int = routines::is_present;
    fn omp_target_is_accessible(address: Address, size: usize, device: c_int) -> c_int =
        routines::is_accessible;
    fn omp_get_mapped_ptr(address: Address, device: c_int) -> Address = routines::mapped_pointer;
    fn omp_target_associate_ptr(
        host: Address, storage: Address, size: usize, offset: usize, device: c_int
    ) -> c_int = routines::associate;
    fn omp_target_disassociate_ptr(host: Address, device: c_int) -> c_int = routines::disassociate;
    fn omp_target_memcpy(
        to: Address, from: Address, size: usize, to_offset: usize, from_offset: usize,
        to_device: c_int, from_device: c_int
    ) -> c_int = routines::copy;
    fn omp_target_memcpy_async(
        to: Address, from: Address, size: usize, to_offset: usize, from_offset: usize,
        to_device: c_int, from_device: c_int, count: c_int, objects: DependObjects
    ) -> c_int = routines::copy_later;
    fn omp_target_memcpy_rect(
        to: Address, from: Address, element_size: usize, rank: c_int, volume: Sizes,
        to_offsets: Sizes, from_offsets: Sizes, to_dimensions: Sizes, from_dimensions: Sizes,
        to_device: c_int, from_device: c_int
    ) -> c_int = routines::copy_block;
    fn omp_target_memcpy_rect_async(
        to: Address, from: Address, element_size: usize, rank: c_int, volume: Sizes,
        to_offsets: Sizes, from_offsets: Sizes, to_dimensions: Sizes, from_dimensions: Sizes,
        to_device: c_int, from_device: c_int, count: c_int, objects: DependObjects
    ) -> c_int = routines::copy_block_later;
    fn omp_target_memset(to: Address, value: c_int, size: usize, device: c_int) -> Address =
        routines::fill;
    fn omp_target_memset_async(
        to: Address, value: c_int, size: usize, device: c_int, count: c_int, objects: DependObjects
    ) -> Address = routines::fill_later;

    fn __ferry_interop_init(site: Chars, device: i64, with_stream: c_int) -> Option<Box<Interop>> =
        interop::initialise;
    fn __ferry_interop_use(site: Chars, object: Option<&Interop>) = interop::wait;
    fn __ferry_interop_destroy(site: Chars, object: Option<Box<Interop>>) = interop::destroy;
    fn omp_get_num_interop_properties(object: Option<&Interop>) -> c_int = interop::extra_properties;
    fn omp_get_interop_int(object: Option<&Interop>, property: c_int, code: Option<&mut c_int>)
        -> isize = interop::integer;
    fn omp_get_interop_ptr(object: Option<&Interop>, property: c_int, code: Option<&mut c_int>)
        -> Address = interop::pointer;
    fn omp_get_interop_str(object: Option<&Interop>, property: c_int, code: Option<&mut c_int>)
        -> Chars = interop::text;
    fn omp_get_interop_name(object: Option<&Interop>, property: c_int) -> Chars = interop::name;
    fn omp_get_interop_type_desc(object: Option<&Interop>, property: c_int) -> Chars =
        interop::type_name;
    fn omp_get_interop_rc_desc(object: Option<&Interop>, code: c_int) -> Chars = interop::meaning;

    fn __ferry_maps_snapshot(list: *mut List) = constructs::snapshot;
    fn __ferry_pass_pointer(list: *mut List, pointer: Address, argument: u32) = constructs::pass_pointer;
    fn __ferry_kind_of_target(device: i64) -> c_int = constructs::kind_of_target;
    fn __ferry_device_pointer(address: Address) -> Address = constructs::device_pointer;
    fn __ferry_error(site: Chars, is_fatal: c_int, message: Chars) = constructs::error;
    fn __ferry_start_tool() -> Tool = ompt::start, else no_tool;
    fn __ferry_target_task_alloc(
        place: &Ident, thread: i32, flags: i32, size: usize, shared_size: usize, entry: TaskEntry
    ) -> *mut Task = target_task::allocate_ordinary, else target_task::allocate_ordinary;
    fn __ferry_target_task_new(place: &Ident, thread: i32, flags: i32, size: usize, entry: TaskEntry)
        -> *mut Task = target_task::allocate, else allocate_in_older_copy;
    fn __ferry_target_task_submit(
        place: &Ident, thread: i32, task: *mut Task, count: i32, dependences: *const Dependence
    ) = target_task::submit, else target_task::submit;
    fn __ferry_before_taskwait() = target_task::before_taskwait, else target_task::before_taskwait;
    fn __ferry_register_file(descriptor: *const Descriptor, handle: Address) =
        constructs::register_file, else constructs::register_file;
    fn omp_pause_resource(kind: c_int, device: c_int) -> c_int = pause::one, else pause::host_only;
    fn omp_pause_resource_all(kind: c_int) -> c_int = pause::all, else pause::host;
    fn __ferry_launch_queued(
        site: Chars, list: *mut List, device: i64, num_teams: i32, thread_limit: i32,
        entry: Address, host: HostVersion, arguments: *mut u64, count: u32
    ) = constructs::launch::<true>, else __ferry_launch;
    fn __ferry_finish() = constructs::finish, else constructs::finish;

    // An older copy checks no host code, and this one's hooks stay idle.
    fn __ferry_check_start() -> *const u8 = hooks::start, else hooks::idle_filter;
    fn __ferry_check_access(address: usize, bytes: usize, how: Use) = hooks::access, else hooks::access;
    fn __ferry_check_buffer(address: usize, bytes: usize, how: Use) = hooks::buffer, else hooks::buffer;
    fn __ferry_check_string(text: Chars, most: usize, how: Use) = hooks::string, else hooks::string;
    fn __ferry_check_array(array: *const fortran::Descriptor, how: Use, frame: usize) =
        fortran::array, else fortran::array;
    fn __ferry_check_message(
        address: usize, count: c_int, ty: usize, size: mpi::Query, extent: mpi::Query, how: Use
    ) = mpi::message, else mpi::message;
    fn __ferry_check_role(rank: mpi::Query, communicator: usize, root: c_int) -> Use =
        mpi::role, else mpi::role;
    fn __ferry_check_allocated(address: usize, bytes: usize, kept: usize, frame: usize) =
        hooks::allocated, else hooks::allocated;
    fn __ferry_check_release(address: usize) -> usize = hooks::release, else hooks::release;
    fn __ferry_check_local(address: usize, bytes: usize, frame: usize) = hooks::local, else hooks::local;
    fn __ferry_check_acquire() = hooks::acquire, else hooks::acquire;
    fn __ferry_check_spawn() = hooks::spawn, else hooks::spawn;
    fn __ferry_array_shape(base: Address, element_bytes: i64, rank: u32, dimensions: *const [i64; 3]) =
        constructs::array_shape, else constructs::array_shape;
    fn __ferry_choose_tool(linked: Tool, version: c_uint, runtime: Chars) -> Tool =
        ompt::choose, else choose_in_older_copy;
    fn __ferry_launch_on_ancestor(
        site: Chars, list: *mut List, device: c_int, name: Chars, arguments: *mut u64, count: u32
    ) = constructs::launch_on_ancestor, else constructs::lack_ancestor;
    fn __ferry_check_pointer(address: usize, described: c_int) -> usize = mpi::pointer, else mpi::pointer;
    fn __ferry_check_namelist(group: &fortran::Namelist) = fortran::namelist, else fortran::namelist;
    fn __ferry_check_relocating(address: usize, bytes: usize) = hooks::relocating, else hooks::relocating;
    fn __ferry_check_relocated(address: usize) = hooks::relocated, else hooks::relocated;
    fn __ferry_has_vtable(object: Address) -> c_int = constructs::has_vtable,
        else constructs::has_vtable;
}

/// The size of the functions that every released copy has.
const LEAST_SIZE: usize = offset_of!(Functions, __ferry_start_tool);

/// The elected copy knows nothing of this one's threads, so the task is of the kind that it makes.
unsafe extern "C" fn allocate_in_older_copy(
    place: &Ident,
    thread: i32,
    flags: i32,
    size: usize,
    entry: TaskEntry,
) -> *mut Task {
    // SAFETY: the caller's promises pass on.
    unsafe { __ferry_target_task_alloc(place, thread, flags, size, 0, entry) }
}

extern "C" fn no_tool() -> Tool {
    None
}

extern "C" fn choose_in_older_copy(linked: Tool, _: c_uint, _: Chars) -> Tool {
    // SAFETY: it has no conditions.
    linked.or_else(|| unsafe { __ferry_start_tool() })
}

/// libomp calls this as it starts. The build makes it weak, so that a program may have its own.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: c_uint, runtime: Chars) -> Tool {
    crate::sanitizer::show_options();
    // SAFETY: any symbol of this name has this type.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"ompt_start_tool".as_ptr());
        let next = std::mem::transmute::<*mut c_void, Option<ompt::Start>>(next);
        __ferry_choose_tool(next.and_then(|it| it(version, runtime)), version, runtime)
    }
}
