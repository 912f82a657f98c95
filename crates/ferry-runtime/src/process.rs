//! What a process has one of: the registered images and the list of devices.

use crate::choice::Choice;
use crate::context::Context;
use crate::device::Result;
use crate::image::Image;
use crate::settings::SETTINGS;
use crate::stop::OrStop;
use crate::text::Text;
use crate::{libomp, loader, lock, ompt, target_task};
use ferry_abi::map::{DEFAULT_DEVICE, INITIAL_DEVICE};
use ferry_diagnostic::Diagnostic;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};

pub static PROCESS: Process = Process {
    images: Mutex::new(Vec::new()),
    files: Mutex::new(Vec::new()),
    registrations: AtomicU64::new(0),
    early_count: OnceLock::new(),
    devices: OnceLock::new(),
    forked: AtomicBool::new(false),
};

pub struct Process {
    /// With the address of each one's descriptor, in the order of registration.
    images: Mutex<Vec<(usize, Arc<Image>)>>,
    /// The descriptor and the `__dso_handle` of each program or library that has told of its handle.
    files: Mutex<Vec<(usize, usize)>>,
    /// The number of GPUs, if the program asked for it before it used one.
    early_count: OnceLock<Option<u32>>,
    /// How many images have ever been registered, so that a device can tell that it lacks one.
    registrations: AtomicU64,
    devices: OnceLock<Devices>,
    /// This is the child of a process that had opened a device, or initialised NVIDIA's driver.
    forked: AtomicBool,
}

struct Devices {
    choice: Choice,
    /// Each is opened on first use: a context on a GPU that another rank owns would waste its memory.
    contexts: Vec<OnceLock<Context>>,
}

impl Process {
    pub fn register(&self, descriptor: usize, image: Image) {
        crate::device::sim::note_image(&image);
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
        target_task::await_all();
        lock(&self.files).retain(|file| file.0 != descriptor);
        let registered = lock(&self.images).extract_if(.., |entry| entry.0 == descriptor).next();
        let Some((_, image)) = registered else { return };
        self.open_contexts().for_each(|context| context.unload(&image));
        ompt::target::finalise_if_unused();
    }

    pub fn has_no_image_left(&self) -> bool {
        lock(&self.images).is_empty()
    }

    pub fn requires(&self, clause: &str) -> bool {
        lock(&self.images).iter().any(|(_, image)| image.requires(clause))
    }

    pub fn offloads_in_reverse(&self) -> bool {
        lock(&self.images).iter().any(|(_, image)| image.table.offloads_in_reverse)
    }

    /// The address in the entry of this name.
    pub fn entry(&self, name: &CStr) -> Option<usize> {
        let images = lock(&self.images);
        let mut entries = images.iter().flat_map(|(_, image)| &image.entries);
        entries.find(|entry| entry.name == name).map(|entry| entry.address)
    }

    pub fn has_images(&self) -> bool {
        self.registrations.load(Ordering::Acquire) != 0
    }

    /// Those that this process has opened itself.
    pub fn open_contexts(&self) -> impl Iterator<Item = &Context> {
        let devices = self.devices.get().filter(|_| !self.forked.load(Ordering::Relaxed));
        devices.into_iter().flat_map(|devices| &devices.contexts).filter_map(OnceLock::get)
    }

    pub fn note_file(&self, descriptor: usize, handle: usize) {
        lock(&self.files).push((descriptor, handle));
    }

    /// The handles of the files whose destructors may run early, in the order to run them. Those of
    /// libraries must wait, unless the program's own can come first.
    pub fn files_to_finalize(&self) -> Vec<usize> {
        let mut files: Vec<_> = lock(&self.files).iter().rev().map(|file| file.1).collect();
        let mut first: Vec<_> = files.extract_if(.., |file| loader::is_in_program(*file)).collect();
        if first.is_empty() {
            first = loader::possible_program_handles();
        }
        if first.is_empty() || self.forked.load(Ordering::Relaxed) {
            return Vec::new();
        }
        [first, files].concat()
    }

    pub fn device_count(&self) -> u32 {
        if ompt::is_starting() {
            return 0;
        }
        let may_fork = || self.early_count.get().is_some() || !ompt::has_other_tool();
        let early = || *self.early_count.get_or_init(Choice::count_gpus_early);
        let early = (self.devices.get().is_none() && may_fork()).then(early).flatten();
        early.unwrap_or_else(|| self.usable_device_count())
    }

    /// The same, for a caller that is about to use a device.
    pub fn usable_device_count(&self) -> u32 {
        self.devices().choice.count()
    }

    /// The device that a `device` operand names, with all images loaded; `None` for the host.
    #[inline]
    pub fn context(&self, device: i64) -> Result<Option<&Context>> {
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
            if matches!(choice, Choice::Cuda(_)) {
                watch_for_fork();
            }
            Devices { contexts: (0..choice.count()).map(|_| OnceLock::new()).collect(), choice }
        })
    }
}

fn watch_for_fork() {
    extern "C" fn in_child() {
        PROCESS.forked.store(true, Ordering::Relaxed);
    }
    static WATCH_FOR_FORK: Once = Once::new();
    WATCH_FOR_FORK.call_once(|| {
        // SAFETY: the handler only stores a flag, and this copy of the runtime is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
}

fn open(choice: &Choice, number: u32) -> Result<Context> {
    watch_for_fork();
    let context = Context::new(choice.open(number)?, choice.kind(), number, choice.count());
    ompt::target::initialise(&context);
    Ok(context)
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
fn offloading_after_fork() -> Diagnostic {
    Diagnostic::error("a process can't offload after `fork` from one that had used a device")
        .note("the child has neither the device's threads nor its driver's state")
        .help("fork before the first target construct, or call `exec` in the child")
}
