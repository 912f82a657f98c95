//! What a process has one of: the registered images and the list of devices.

use crate::choice::Choice;
use crate::context::Context;
use crate::device::Result;
use crate::image::Image;
use crate::settings::SETTINGS;
use crate::stop::OrStop;
use crate::text::Text;
use crate::{libomp, lock};
use ferry_abi::map::{DEFAULT_DEVICE, INITIAL_DEVICE};
use ferry_diagnostic::Diagnostic;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};

pub static PROCESS: Process = Process {
    images: Mutex::new(Vec::new()),
    registrations: AtomicU64::new(0),
    devices: OnceLock::new(),
    forked: AtomicBool::new(false),
};

pub struct Process {
    /// With the address of each one's descriptor, in the order of registration.
    images: Mutex<Vec<(usize, Arc<Image>)>>,
    /// How many images have ever been registered, so that a device can tell that it lacks one.
    registrations: AtomicU64,
    devices: OnceLock<Devices>,
    /// This is the child of a process that had opened a device.
    forked: AtomicBool,
}

struct Devices {
    choice: Choice,
    /// Each is opened on first use: a context on a GPU that another rank owns would waste its memory.
    contexts: Vec<OnceLock<Context>>,
}

impl Process {
    pub fn register(&self, descriptor: usize, image: Image) {
        lock(&self.images).push((descriptor, Arc::new(image)));
        if self.registrations.fetch_add(1, Ordering::Release) == 0
            && let Some(rank) = SETTINGS.local_rank
            && let Some(device) = rank.checked_rem(self.device_count())
        {
            libomp::omp_set_default_device(device as i32);
        }
    }

    pub fn unregister(&self, descriptor: usize) {
        if self.forked.load(Ordering::Relaxed) {
            return;
        }
        libomp::await_target_tasks();
        let registered = lock(&self.images).extract_if(.., |entry| entry.0 == descriptor).next();
        let (Some((_, image)), Some(devices)) = (registered, self.devices.get()) else { return };
        for context in devices.contexts.iter().filter_map(OnceLock::get) {
            context.unload(&image);
        }
    }

    pub fn device_count(&self) -> u32 {
        self.devices().choice.count()
    }

    /// The device that a `device` operand names, with all images loaded; `None` for the host.
    #[inline]
    pub fn context(&self, device: i64) -> Result<Option<&Context>> {
        libomp::note_thread();
        let number = match device {
            INITIAL_DEVICE => return Ok(None),
            DEFAULT_DEVICE => libomp::omp_get_default_device().into(),
            number => number,
        };
        let Devices { choice, contexts } = self.devices();
        let count = contexts.len() as i64;
        if number == INITIAL_DEVICE || number == count || (count == 0 && number > 0) {
            return Ok(None);
        }
        let Some(slot) = usize::try_from(number).ok().and_then(|number| contexts.get(number))
        else {
            return Err(no_such_device(number, choice, device == DEFAULT_DEVICE).into());
        };
        if self.forked.load(Ordering::Relaxed) {
            return Err(offloading_after_fork().into());
        }
        let context = slot.get_or_init(|| open(choice, number as u32).or_stop(Text::EMPTY));
        let registrations = self.registrations.load(Ordering::Acquire);
        context.catch_up(registrations, || {
            lock(&self.images).iter().map(|(_, image)| image.clone()).collect()
        })?;
        Ok(Some(context))
    }

    fn devices(&self) -> &Devices {
        self.devices.get_or_init(|| {
            let choice = Choice::make().or_stop(Text::EMPTY);
            Devices { contexts: (0..choice.count()).map(|_| OnceLock::new()).collect(), choice }
        })
    }
}

fn open(choice: &Choice, number: u32) -> Result<Context> {
    extern "C" fn in_child() {
        PROCESS.forked.store(true, Ordering::Relaxed);
    }
    static WATCH_FOR_FORK: Once = Once::new();
    WATCH_FOR_FORK.call_once(|| {
        // SAFETY: the handler only stores a flag, and this copy of the runtime is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
    Ok(Context::new(choice.open(number)?, choice.kind(), number, choice.count()))
}

#[cold]
fn no_such_device(number: i64, choice: &Choice, is_default: bool) -> Diagnostic {
    let (count, kind) = (choice.count(), choice.kind().name());
    let mut error = Diagnostic::error(format!("there is no device {number}"))
        .note(format!("the number of `{kind}` devices is {count}, and the host is device {count}"));
    if is_default {
        error = error.note("OMP_DEFAULT_DEVICE or `omp_set_default_device` made it the default");
    }
    match choice {
        Choice::Cpu(_) | Choice::Sim(_) if number > 0 => {
            error.help(format!("set FERRY_NUM_DEVICES for more `{kind}` devices"))
        }
        _ => error,
    }
}

#[cold]
pub fn offloading_after_fork() -> Diagnostic {
    Diagnostic::error("a process can't offload after `fork` from one that had used a device")
        .note("the child has neither the device's threads nor its driver's state")
        .help("fork before the first target construct, or call `exec` in the child")
}
