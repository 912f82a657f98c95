//! OMPT's events of devices, `target` constructs, data operations and kernels.
//!
//! A tool registers with libomp, which shares its callbacks with whichever runtime connects to it. Each is
//! asked for anew at its event: a tool may change them, and libomp forgets them when it unloads the tool.

use super::guest::{self, Word};
use super::{GetCallback, Ignored, LookUp, Tool, entry_point, value};
use crate::context::Context;
use crate::device::sim::stacks;
use crate::image::Image;
use crate::loader;
use crate::process::PROCESS;
use crate::text::Text;
use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

/// `ompt_callbacks_t`.
mod event {
    pub const TARGET: [i32; 2] = [33, 8];
    pub const DATA_OPERATION: [i32; 2] = [34, 9];
    pub const SUBMIT: [i32; 2] = [35, 10];
    pub const INITIALISE: i32 = 12;
    pub const FINALISE: i32 = 13;
    pub const LOAD: i32 = 14;
}

/// `ompt_target_t`. `target data` begins and ends as the two stand-alone directives do.
#[derive(Clone, Copy)]
pub enum Kind {
    Target = 1,
    EnterData,
    ExitData,
    Update,
}

/// What `nowait` adds to a [`Kind`].
const NOWAIT: c_int = 8;

/// `ompt_target_data_op_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Allocate = 1,
    ToDevice,
    FromDevice,
    Delete,
    Associate,
    Disassociate,
}

/// An address, and the number of its device.
pub type Side = (u64, u32);
type Data = *const Word;

struct Libomp {
    callback: GetCallback,
    task: extern "C" fn() -> Data,
    target_task: extern "C" fn() -> Data,
}

static LIBOMP: OnceLock<Libomp> = OnceLock::new();
/// A tool wants some of these events, and the devices are not yet finalised.
static IS_WATCHED: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The data of the construct that the thread is in, and where the program called for it.
    static CONSTRUCT: (Word, Cell<usize>) = const { (Word::new(0), Cell::new(0)) };
    static DEFERRAL: Cell<Option<Deferral>> = const { Cell::new(None) };
}

/// A `nowait` construct, which another thread may run.
#[derive(Clone, Copy)]
pub struct Deferral {
    /// The data of the task that met it, and of the target task.
    tasks: [usize; 2],
    code: usize,
}

/// A construct ends when this is dropped.
pub struct Construct {
    kind: Kind,
    device: u32,
}

#[inline]
pub fn is_watched() -> bool {
    IS_WATCHED.load(Relaxed)
}

/// Learns whether a tool wants these events.
fn connect() {
    extern "C" fn initialise(look_up: LookUp, _: c_int, _: Ignored) -> c_int {
        // SAFETY: those entry points have these types.
        let find = || unsafe {
            Some(Libomp {
                callback: entry_point(look_up, c"ompt_get_callback")?,
                task: entry_point(look_up, c"ompt_get_task_data")?,
                target_task: entry_point(look_up, c"ompt_get_target_task_data")?,
            })
        };
        find().is_some_and(|found| LIBOMP.set(found).is_ok()).into()
    }
    extern "C" fn finalise(_: Ignored) {
        IS_WATCHED.store(false, Relaxed);
    }
    extern "C" fn at_exit() {
        IS_EXITING.store(true, Relaxed);
        finalise_if_unused();
    }
    static OWN: Tool = Tool { initialise, finalise: Some(finalise), data: Word::new(0) };
    static CONNECT: Once = Once::new();
    CONNECT.call_once(|| {
        type Connect = Option<extern "C" fn(&Tool)>;
        let connect = loader::symbol(c"ompt_libomp_connect");
        // SAFETY: that function has this type. A libomp that was built without OMPT lacks it.
        unsafe { std::mem::transmute::<*const c_void, Connect>(connect) }.inspect(|it| it(&OWN));
        let of_devices = [event::INITIALISE, event::FINALISE, event::LOAD];
        let all =
            [&event::TARGET[..], &event::DATA_OPERATION, &event::SUBMIT, &of_devices].concat();
        // SAFETY: none is called.
        if all.into_iter().any(|event| unsafe { callback::<*const ()>(event) }.is_some()) {
            IS_WATCHED.store(true, Relaxed);
            // SAFETY: this copy of the runtime is never unloaded.
            unsafe { libc::atexit(at_exit) };
        }
    });
}

pub fn initialise(context: &Context) {
    /// No device has the entry points for tracing.
    extern "C" fn look_up(_name: *const c_char) -> *const c_void {
        ptr::null()
    }
    type Callback = extern "C" fn(u32, *const c_char, Ignored, LookUp, *const c_char);
    connect();
    // SAFETY: the event's callback has this type.
    if let Some(callback) = unsafe { callback::<Callback>(event::INITIALISE) } {
        let kind = Text::kept(&CString::new(context.kind.name()).unwrap_or_default());
        let device = std::sync::Arc::as_ptr(&context.device).cast();
        callback(context.number, kind.as_c_str().as_ptr(), device, look_up, ptr::null());
    }
}

/// The code that a tool is shown is the PTX, also on `cpu`, whose own is a part of the program.
pub fn load(context: &Context, image: &Image) {
    type Callback = extern "C" fn(u32, *const c_char, i64, usize, usize, Ignored, usize, u64);
    // SAFETY: the event's callback has this type.
    if let Some(callback) = unsafe { callback::<Callback>(event::LOAD) }.filter(|_| is_watched()) {
        let (code, none) = (image.ptx, usize::MAX);
        let start = code.as_ptr().cast();
        callback(context.number, ptr::null(), -1, none, code.len(), start, none, new_id());
    }
}

/// Devices end with the process, but after the destructors that may still offload.
pub fn finalise_if_unused() {
    if IS_EXITING.load(Relaxed) && PROCESS.has_no_image_left() && IS_WATCHED.swap(false, Relaxed) {
        // SAFETY: the event's callback has this type.
        let callback = unsafe { callback::<extern "C" fn(u32)>(event::FINALISE) };
        callback.inspect(|callback| PROCESS.open_contexts().for_each(|it| callback(it.number)));
    }
}

impl Deferral {
    /// For the task that meets the construct. `None` if no tool needs it.
    pub fn new() -> Option<Self> {
        connect();
        is_watched().then(|| Self { tasks: [tasks()[0].expose_provenance(); 2], code: caller() })
    }

    /// For the target task, as it starts.
    pub fn started(self) -> Self {
        Self { tasks: [self.tasks[0], tasks()[0].expose_provenance()], ..self }
    }

    pub fn run(deferral: Option<Self>, work: impl FnOnce()) {
        DEFERRAL.set(deferral);
        work();
        DEFERRAL.set(None);
    }
}

impl Construct {
    #[inline]
    pub fn begin(context: &Context, kind: Kind) -> Option<Self> {
        is_watched().then(|| {
            // A tool with the older callbacks is given identifiers, and one with `_emi` makes its own.
            // SAFETY: it is not called.
            let has_emi = unsafe { callback::<*const ()>(event::TARGET[0]) }.is_some();
            CONSTRUCT.with(|(data, code)| {
                data.store(if has_emi { 0 } else { new_id() }, Relaxed);
                code.set(caller());
            });
            let construct = Self { kind, device: context.number };
            construct.tell(value::BEGIN);
            construct
        })
    }

    fn tell(&self, point: c_int) {
        type Emi = extern "C" fn(c_int, c_int, u32, Data, Data, Data, usize);
        type Plain = extern "C" fn(c_int, c_int, u32, Data, u64, usize);
        let kind = self.kind as c_int + DEFERRAL.get().map_or(0, |_| NOWAIT);
        let [task, target_task] = tasks();
        // SAFETY: the event's callbacks have these types.
        CONSTRUCT.with(|(data, code)| match unsafe { either::<Emi, Plain>(event::TARGET) } {
            (Some(emi), _) => emi(kind, point, self.device, task, target_task, data, code.get()),
            (_, Some(plain)) => {
                plain(kind, point, self.device, task, data.load(Relaxed), code.get())
            }
            _ => {}
        })
    }
}

impl Drop for Construct {
    fn drop(&mut self) {
        self.tell(value::END);
        CONSTRUCT.with(|(data, code)| (data.store(0, Relaxed), code.set(0)));
    }
}

/// Does the `work`. For an allocation, `made` reads the address from its result.
#[inline]
pub fn data_operation<T>(
    kind: Operation,
    sides: [Side; 2],
    bytes: usize,
    work: impl FnOnce() -> T,
    made: impl FnOnce(&T) -> Option<u64>,
) -> T {
    type Emi = extern "C" fn(c_int, Data, Data, Data, c_int, u64, u32, u64, u32, usize, usize);
    type Plain = extern "C" fn(u64, u64, c_int, u64, u32, u64, u32, usize, usize);
    if !is_watched() {
        return work();
    }
    // SAFETY: the event's callbacks have these types.
    let callbacks = unsafe { either::<Emi, Plain>(event::DATA_OPERATION) };
    let ([(from, source), (to, destination)], id) = (sides, Word::new(0));
    let code =
        CONSTRUCT.with(|(_, code)| Some(code.get()).filter(|&it| it != 0)).unwrap_or_else(caller);
    // The older callback comes once: first, unless it must name the new address.
    let (once, kind) =
        (if kind == Operation::Allocate { value::END } else { value::BEGIN }, kind as c_int);
    let tell = |point, to| {
        CONSTRUCT.with(|(data, _)| match callbacks {
            (Some(emi), _) => {
                emi(point, tasks()[1], data, &id, kind, from, source, to, destination, bytes, code)
            }
            (_, Some(plain)) if point == once => plain(
                data.load(Relaxed),
                new_id(),
                kind,
                from,
                source,
                to,
                destination,
                bytes,
                code,
            ),
            _ => {}
        })
    };
    tell(value::BEGIN, to);
    let outcome = work();
    tell(value::END, made(&outcome).unwrap_or(to));
    outcome
}

/// `launch` starts a construct's kernel.
#[inline]
pub fn submit<T>(teams: c_uint, launch: impl FnOnce() -> T) -> T {
    type Emi = extern "C" fn(c_int, Data, Data, c_uint);
    type Plain = extern "C" fn(u64, u64, c_uint);
    if !is_watched() {
        return launch();
    }
    // SAFETY: the event's callbacks have these types.
    let (callbacks, id) = (unsafe { either::<Emi, Plain>(event::SUBMIT) }, Word::new(0));
    let tell = |point| {
        CONSTRUCT.with(|(data, _)| match callbacks {
            (Some(emi), _) => emi(point, data, &id, teams),
            (_, Some(plain)) if point == value::BEGIN => plain(data.load(Relaxed), new_id(), teams),
            _ => {}
        })
    };
    tell(value::BEGIN);
    let outcome = launch();
    tell(value::END);
    outcome
}

/// The data of the encountering task, and of the target task.
fn tasks() -> [Data; 2] {
    match (DEFERRAL.get(), LIBOMP.get()) {
        (Some(deferral), _) => deferral.tasks.map(ptr::with_exposed_provenance),
        (_, Some(libomp)) => [(libomp.task)(), (libomp.target_task)()].map(guest::guests_part),
        _ => [ptr::null(); 2],
    }
}

/// The return address of the call that entered the runtime.
fn caller() -> usize {
    let outside = || stacks::capture().iter().copied().find(|&it| !loader::is_in_runtime(it));
    DEFERRAL.get().map(|deferral| deferral.code).or_else(outside).unwrap_or(0)
}

fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// # Safety
/// The event's `_emi` callback has the type `Emi`, and its older one `Plain`.
unsafe fn either<Emi: Copy, Plain: Copy>(events: [c_int; 2]) -> (Option<Emi>, Option<Plain>) {
    // SAFETY: the caller promises it.
    unsafe { (callback(events[0]), callback(events[1])) }
}

/// # Safety
/// The event's callback has the type `F`.
unsafe fn callback<F: Copy>(event: c_int) -> Option<F> {
    let mut found = ptr::null();
    // SAFETY: the caller promises it.
    unsafe {
        ((LIBOMP.get()?.callback)(event, &mut found) != 0).then(|| std::mem::transmute_copy(&found))
    }
}
