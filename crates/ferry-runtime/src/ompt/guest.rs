//! Lets a user's tool, the *guest*, run beside Ferry's, though libomp takes only one.
//!
//! Each event goes to Ferry's tool and then to the guest. libomp keeps one word of a tool's data for each
//! task and team. That is the guest's until Ferry's tool stores something there, and from then on leads
//! to a [`Pair`].

use super::{Ignored, LookUp, SetCallback, Tool, entry_point, value};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{self, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::Relaxed};

/// The top bits of a word that leads to a [`Pair`]. No address has them, nor any identifier of libomp's.
const TAG: u64 = 0xfe77 << 48;
const EVENTS: usize = 38;

/// `ompt_data_t`.
pub type Word = AtomicU64;
/// No callback of the host's has more parameters, and each is passed in a general register.
type Callback = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize);
type Words = *mut *const Word;

/// Never freed: libomp may name a task to one thread while it ends in another.
struct Pair {
    own: Word,
    guests: Word,
}

struct Tools {
    own: &'static Tool,
    guest: &'static Tool,
}

static TOOLS: OnceLock<Tools> = OnceLock::new();
static LIBOMP: OnceLock<LookUp> = OnceLock::new();
static OWN: [AtomicPtr<()>; EVENTS] = [const { AtomicPtr::new(null_mut()) }; EVENTS];
static GUESTS: [AtomicPtr<()>; EVENTS] = [const { AtomicPtr::new(null_mut()) }; EVENTS];
static IS_GUEST_ACTIVE: AtomicBool = AtomicBool::new(false);
static TASK_INFO: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static TEAM_INFO: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static BOTH: Tool = Tool { initialise, finalise: Some(finalise), data: Word::new(0) };

macro_rules! relays {
    ($($event:literal: $places:expr,)*) => {
        /// For an event that both tools may want, or that names tasks or teams.
        fn relay(event: c_int) -> Option<*const ()> {
            $(if event == $event {
                unsafe extern "C" fn each(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) {
                    // SAFETY: libomp passes the event's arguments.
                    unsafe { dispatch($event, &$places, [a, b, c, d, e, f]) }
                }
                return Some(each as _);
            })*
            None
        }
    };
}

// By `ompt_callbacks_t`: which arguments are the data of a task or a team.
relays! {
    3: [0, 2],  // parallel_begin
    4: [0, 1],  // parallel_end
    5: [0, 2],  // task_create
    6: [0, 2],  // task_schedule
    7: [1, 2],  // implicit_task
    16: [2, 3], // sync_region_wait
    18: [0],    // dependences
    19: [0, 1], // task_dependence
    20: [2, 3], // work
    21: [1, 2], // masked
    23: [2, 3], // sync_region
    27: [],     // mutex_acquired
    30: [0],    // cancel
    31: [2, 3], // reduction
    32: [0, 1], // dispatch
}

/// One tool that stands for both.
pub fn join(own: &'static Tool, guest: &'static Tool) -> &'static Tool {
    TOOLS.get_or_init(|| Tools { own, guest });
    &BOTH
}

pub fn is_present() -> bool {
    TOOLS.get().is_some()
}

/// The first library of `OMP_TOOL_LIBRARIES` that wants to be a tool, as libomp would find it.
pub fn find_named(version: c_uint, runtime: *const c_char) -> Option<&'static Tool> {
    let names = std::env::var_os("OMP_TOOL_LIBRARIES")?;
    names.as_bytes().split(|&byte| byte == b':').filter(|name| !name.is_empty()).find_map(|name| {
        // SAFETY: the user asks for this library to be run, and OpenMP fixes the signature.
        unsafe {
            let library = libloading::Library::new(std::ffi::OsStr::from_bytes(name)).ok()?;
            let tool = (*library.get::<super::Start>(b"ompt_start_tool").ok()?)(version, runtime)?;
            std::mem::forget(library);
            Some(tool)
        }
    })
}

/// The part of a task's or team's data that belongs to the user's tool.
pub fn guests_part(word: *const Word) -> *const Word {
    pair(word).map_or(word, |pair| &pair.guests)
}

fn pair(word: *const Word) -> Option<&'static Pair> {
    // SAFETY: libomp passes null or live data, and only `dispatch` stores the tag.
    unsafe {
        let address = word.as_ref().filter(|_| is_present())?.load(Relaxed) ^ TAG;
        (address >> 48 == 0).then(|| &*ptr::with_exposed_provenance(address as usize))
    }
}

/// # Safety
/// The arguments are those of the event, and at each of the `places` is null or a [`Word`].
unsafe fn dispatch(event: usize, places: &[usize], arguments: [usize; 6]) {
    let word = |at: usize| ptr::with_exposed_provenance::<Word>(arguments[at]);
    let call = |table: &[AtomicPtr<()>], part: &dyn Fn(usize) -> *const Word| {
        let mut arguments = arguments;
        for &at in places.iter().filter(|&&at| !word(at).is_null()) {
            arguments[at] = part(at).expose_provenance();
        }
        let [a, b, c, d, e, f] = arguments;
        // SAFETY: a callback ignores the registers that it has no parameters for.
        unsafe {
            let callback = table[event].load(Relaxed);
            std::mem::transmute::<*mut (), Option<Callback>>(callback)
                .map(|it| it(a, b, c, d, e, f))
        }
    };
    let fresh = [const { Word::new(0) }; 6];
    call(&OWN, &|at| pair(word(at)).map_or(&fresh[at], |pair| &pair.own));
    for &at in places.iter().filter(|&&at| fresh[at].load(Relaxed) != 0) {
        // SAFETY: Ferry's tool has stored something, so it is not null.
        let word = unsafe { &*word(at) };
        let [own, guests] = [&fresh[at], word].map(|it| Word::new(it.load(Relaxed)));
        word.store(TAG | Box::into_raw(Box::new(Pair { own, guests })) as u64, Relaxed);
    }
    call(&GUESTS, &|at| guests_part(word(at)));
}

extern "C" fn initialise(libomp: LookUp, host: c_int, _: Ignored) -> c_int {
    LIBOMP.get_or_init(|| libomp);
    let Some(Tools { own, guest }) = TOOLS.get() else { return 0 };
    let is_own_active = (own.initialise)(look_up::<false>, host, own.data.as_ptr().cast());
    let is_active = (guest.initialise)(look_up::<true>, host, guest.data.as_ptr().cast());
    if is_active == 0 {
        (1..EVENTS).for_each(|event| _ = set_callback::<true>(event as c_int, ptr::null()));
    }
    IS_GUEST_ACTIVE.store(is_active != 0, Relaxed);
    is_own_active | is_active
}

extern "C" fn finalise(_: Ignored) {
    if let Some(Tools { guest, .. }) = TOOLS.get().filter(|_| IS_GUEST_ACTIVE.load(Relaxed)) {
        guest.finalise.inspect(|finalise| finalise(guest.data.as_ptr().cast()));
    }
}

/// # Safety
/// `F` is the type of that entry point.
unsafe fn libomps<F: Copy>(name: &CStr) -> F {
    // SAFETY: the caller promises it.
    unsafe { LIBOMP.get().and_then(|&it| entry_point(it, name)) }.expect("OpenMP requires it")
}

unsafe extern "C" fn look_up<const IS_GUEST: bool>(name: *const c_char) -> *const c_void {
    // SAFETY: a tool passes a string.
    let found = unsafe { LIBOMP.get().map_or(ptr::null(), |libomp| libomp(name)) };
    // The stand-ins may run in a signal handler, so they must look nothing up.
    let keep = |slot: &AtomicPtr<c_void>, stand_in: *const c_void| {
        slot.store(found.cast_mut(), Relaxed);
        stand_in
    };
    // SAFETY: as above.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"ompt_set_callback" => set_callback::<IS_GUEST> as _,
        b"ompt_get_callback" => get_callback as _,
        b"ompt_get_task_info" => keep(&TASK_INFO, task_info::<IS_GUEST> as _),
        b"ompt_get_parallel_info" => keep(&TEAM_INFO, team_info as _),
        _ => found,
    }
}

extern "C" fn set_callback<const IS_GUEST: bool>(event: c_int, callback: *const ()) -> c_int {
    // SAFETY: that entry point has this type, and a relay takes any event's arguments.
    unsafe {
        let set: SetCallback = libomps(c"ompt_set_callback");
        let Some(relay) = relay(event) else { return set(event, callback) };
        let (table, at) = (if IS_GUEST { &GUESTS } else { &OWN }, event as usize);
        table[at].store(callback.cast_mut(), Relaxed);
        let is_wanted = [&OWN, &GUESTS].iter().any(|table| !table[at].load(Relaxed).is_null());
        if is_wanted { set(event, relay) } else { value::ALWAYS }
    }
}

unsafe extern "C" fn get_callback(event: c_int, callback: &mut *const ()) -> c_int {
    if relay(event).is_none() {
        // SAFETY: that entry point has this type.
        return unsafe { libomps::<super::GetCallback>(c"ompt_get_callback")(event, callback) };
    }
    *callback = GUESTS[event as usize].load(Relaxed);
    (!callback.is_null()).into()
}

unsafe extern "C" fn task_info<const IS_GUEST: bool>(
    level: c_int,
    flags: Ignored,
    task: Words,
    frame: Ignored,
    team: Words,
    thread: Ignored,
) -> c_int {
    type TaskInfo = unsafe extern "C" fn(c_int, Ignored, Words, Ignored, Words, Ignored) -> c_int;
    // SAFETY: that entry point has this type, and the tool's promises pass on.
    unsafe {
        let ask = std::mem::transmute::<*mut c_void, TaskInfo>(TASK_INFO.load(Relaxed));
        let answer = ask(level, flags, task, frame, team, thread);
        [task, team].into_iter().for_each(|result| narrow::<IS_GUEST>(answer, result));
        answer
    }
}

unsafe extern "C" fn team_info(level: c_int, team: Words, size: Ignored) -> c_int {
    type TeamInfo = unsafe extern "C" fn(c_int, Words, Ignored) -> c_int;
    // SAFETY: that entry point has this type, and the tool's promises pass on.
    unsafe {
        let ask = std::mem::transmute::<*mut c_void, TeamInfo>(TEAM_INFO.load(Relaxed));
        let answer = ask(level, team, size);
        narrow::<true>(answer, team);
        answer
    }
}

/// Replaces data that libomp has returned by one tool's part of it.
///
/// # Safety
/// `result` is null or writable.
unsafe fn narrow<const IS_GUEST: bool>(answer: c_int, result: Words) {
    static UNSET: Word = Word::new(0);
    // SAFETY: the caller promises it.
    if let Some(word) = unsafe { result.as_mut() }.filter(|it| answer != 0 && !it.is_null()) {
        *word = match IS_GUEST {
            true => guests_part(*word),
            false => pair(*word).map_or(&UNSET, |pair| &pair.own),
        };
    }
}
