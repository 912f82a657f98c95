//! Says which kernel was running when the `cpu` device brings the process down.
//!
//! A handler prints one message and then steps aside, so that the signal has the effect it would
//! have had: a core dump, a debugger's stop, or the program's own handler.

use crate::settings::DeviceKind;
use ferry_abi::side_table::Kernel;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

const SIGNALS: [(c_int, &str); 4] = [
    (libc::SIGSEGV, "an invalid memory access"),
    (libc::SIGBUS, "an invalid memory access"),
    (libc::SIGFPE, "an arithmetic fault"),
    (libc::SIGILL, "an illegal instruction"),
];

/// The kernel that began last, until it ends.
static RUNNING: AtomicPtr<Kernel> = AtomicPtr::new(ptr::null_mut());
static EARLIER_ACTIONS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

/// While this lives, a crash is laid at its kernel's door.
pub struct Watch<'a>(&'a Kernel);

pub fn watch(kind: DeviceKind, kernel: &Kernel) -> Option<Watch<'_>> {
    (kind == DeviceKind::Cpu).then(|| {
        EARLIER_ACTIONS.get_or_init(|| SIGNALS.map(|(signal, _)| install(signal)));
        prepare_thread();
        RUNNING.store(ptr::from_ref(kernel).cast_mut(), Ordering::Release);
        Watch(kernel)
    })
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let (mine, none) = (ptr::from_ref(self.0).cast_mut(), ptr::null_mut());
        let _ = RUNNING.compare_exchange(mine, none, Ordering::Release, Ordering::Relaxed);
    }
}

/// Gives this thread's handlers a stack of their own, for when a kernel has used up its stack.
pub fn prepare_thread() {
    thread_local!(static STACK: Option<HandlerStack> = HandlerStack::install());
    let _ = STACK.try_with(|_| ());
}

struct HandlerStack(Box<[MaybeUninit<u8>]>);

impl HandlerStack {
    /// The program's own handlers run on it too.
    const BYTES: usize = 256 << 10;
    const NONE: libc::stack_t =
        libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

    fn current() -> libc::stack_t {
        let mut current = Self::NONE;
        // SAFETY: `current` is writable.
        unsafe { libc::sigaltstack(ptr::null(), &mut current) };
        current
    }

    /// One that the program or a sanitiser has set stays.
    fn install() -> Option<Self> {
        (Self::current().ss_flags & libc::SS_DISABLE != 0).then(|| {
            let mut memory = Box::<[u8]>::new_uninit_slice(Self::BYTES);
            let stack = libc::stack_t {
                ss_sp: memory.as_mut_ptr().cast(),
                ss_flags: 0,
                ss_size: Self::BYTES,
            };
            // SAFETY: `drop` withdraws the memory before it is freed.
            unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
            Self(memory)
        })
    }
}

impl Drop for HandlerStack {
    fn drop(&mut self) {
        let is_current = Self::current().ss_sp == self.0.as_mut_ptr().cast();
        // SAFETY: always allowed. It fails if a handler has called `exit`, and still runs here.
        if is_current && unsafe { libc::sigaltstack(&Self::NONE, ptr::null_mut()) } != 0 {
            std::mem::forget(std::mem::take(&mut self.0));
        }
    }
}

fn install(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and the handler has the form that `SA_SIGINFO` asks for.
    unsafe {
        let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, &mut earlier);
        earlier
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, state: *mut c_void) {
    let index = SIGNALS.iter().position(|&(known, _)| known == signal).unwrap_or(0);
    let Some(earlier) = EARLIER_ACTIONS.get().map(|actions| &actions[index]) else { return };
    // SAFETY: the pointer is cleared before its image can be unregistered.
    if let Some(kernel) = unsafe { RUNNING.swap(ptr::null_mut(), Ordering::Acquire).as_ref() } {
        report(kernel, SIGNALS[index].1);
    }
    // SAFETY: these are the handler's own arguments.
    unsafe { pass_on(earlier, signal, info, state) }
}

/// Lets a signal have the effect that it had before a handler was installed.
///
/// # Safety
/// The last three arguments are those of the running handler.
pub unsafe fn pass_on(
    earlier: &libc::sigaction,
    signal: c_int,
    info: *mut libc::siginfo_t,
    state: *mut c_void,
) {
    // SAFETY: the earlier action is called, or put back, as its own flags say.
    unsafe {
        if matches!(earlier.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) {
            libc::sigaction(signal, earlier, ptr::null_mut());
            // A fault comes again by itself, at its own instruction. A signal that was sent doesn't.
            if (*info).si_code <= 0 {
                libc::raise(signal);
            }
        } else if earlier.sa_flags & libc::SA_SIGINFO != 0 {
            type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
            std::mem::transmute::<usize, Handler>(earlier.sa_sigaction)(signal, info, state);
        } else {
            std::mem::transmute::<usize, extern "C" fn(c_int)>(earlier.sa_sigaction)(signal);
        }
    }
}

/// Neither allocates nor locks: the crash may have happened inside `malloc`.
fn report(kernel: &Kernel, cause: &str) {
    let mut buffer = [0; 1024];
    let mut text = std::io::Cursor::new(&mut buffer[..]);
    let _ = write!(
        text,
        "error: {cause} on the `cpu` device, in this target region\n --> {}\n  \
         = help: `ferry check` runs the program on the simulator, which names the access\n",
        kernel.location
    );
    let length = text.position() as usize;
    // SAFETY: the buffer has that many bytes.
    unsafe { libc::write(libc::STDERR_FILENO, buffer.as_ptr().cast(), length) };
}
