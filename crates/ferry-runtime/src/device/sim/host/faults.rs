//! Reports the host's use of a device address. The simulator's addresses lie where the host has no
//! memory, so such a use faults.

use super::super::{GPUS, advice, verdict};
use crate::lock;
use ferry_diagnostic::Diagnostic;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

static EARLIER_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

pub fn watch() {
    // SAFETY: all zeros is a valid action, and the handler has the form that `SA_SIGINFO` asks for.
    EARLIER_ACTION.get_or_init(|| unsafe {
        let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &action, &mut earlier);
        earlier
    });
}

/// It may allocate: a device address faults in the program's own code, not inside `malloc`.
unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, state: *mut c_void) {
    // SAFETY: the system passes the details of the fault.
    let (address, is_fault) = unsafe { ((*info).si_addr() as u64, (*info).si_code > 0) };
    if is_fault && ferry_sim::is_device_address(address) {
        report(address);
        verdict::stop();
    }
    if let Some(earlier) = EARLIER_ACTION.get() {
        // SAFETY: these are the handler's own arguments.
        unsafe { crate::crash::pass_on(earlier, signal, info, state) }
    }
}

pub fn report(address: u64) {
    let object = lock(&GPUS).iter().find_map(|gpu| gpu.object_at(address));
    let named = object.as_ref().filter(|object| !object.description.name.is_empty());
    let owner = named.map_or_else(String::new, |object| format!(" of {object}"));
    let error = Diagnostic::error(format!("the host uses {address:#x}, a device address{owner}"));
    let (mut error, stacks) = super::at_caller(error.kind("unmapped"), "used here");
    if error.labels.is_empty() {
        error = error.note("build with `-fferry-check` or `-g` to see the line");
    }
    if let Some(location) = object.as_ref().and_then(|object| object.description.location.clone()) {
        error = error.label(location, "the device memory comes from here");
    }
    if !ferry_sim::host_state::is_enabled() {
        error = error
            .note("a GPU-aware MPI may take such an address: `-fferry-check` lets any MPI do so");
    }
    let help = "use the address only in a region with `is_device_ptr`, or copy the data with `omp_target_memcpy`";
    verdict::report(advice::with_origins(stacks, object.as_ref()).show(error.help(help)));
}
