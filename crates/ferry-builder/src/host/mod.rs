//! Finishes a module of region IR for the host.
//!
//! [`finish`] keeps the region IR for the device link, and then lowers every marker to calls of
//! libomp and of Ferry's runtime. It does not optimise.

mod cancellation;
mod captures;
mod doacross;
mod entries;
mod large_copies;
mod libomp;
mod loops;
mod queueing;
mod reductions;
mod reverse;
mod simd;
mod synchronization;
mod target;
mod task_reductions;
mod tasks;
mod threads;
mod unit;
mod vector_variants;

pub use ferry_abi::unit::{Globalize, Settings, Shape};

use crate::Error;
use crate::region::{self, DeviceKind, Marker};
use ferry_abi::unit::Header;
use ferry_llvm::Module;
use libomp::Runtime;

/// The named metadata that sets [`Header::shows_order`].
pub const SHOWS_ORDER: &str = "ferry.shows_order";

/// How a module is finished.
#[derive(Clone, Debug)]
pub struct Options {
    /// The main source file, for messages.
    pub source: String,
    /// What the device link is told about this unit.
    pub settings: Settings,
    /// Without it the object has no entries and no device code, and `target` runs on the host.
    pub offload: bool,
    /// Whether the host's code keeps the module's debug info. Device code always does.
    pub keep_debug_info: bool,
}

impl Default for Options {
    fn default() -> Self {
        let settings = Settings { optimization: 2, ..Settings::default() };
        Self { source: String::new(), settings, offload: true, keep_debug_info: true }
    }
}

/// Turns region IR into a module that is ready for LLVM's optimiser and code generator.
#[doc(hidden)]
pub fn finish(module: &Module, options: &Options) -> Result<(), Error> {
    region::verify(module)?;
    let mut kernels = entries::Kernels::new();
    if options.offload {
        let entries = entries::Entries::name(module, &options.source);
        let (source, settings) = (options.source.clone(), options.settings.clone());
        let shows_order = !module.named_metadata(SHOWS_ORDER).is_empty();
        unit::keep(module, Header { source, offloads: entries.offloads(), settings, shows_order });
        kernels = entries.emit(module);
    } else {
        reverse::keep_on_host(module);
    }
    module.limit_inlining_depth();
    if !options.keep_debug_info {
        module.strip_debug_info();
    }
    vector_variants::define(module);
    let has_markers = Marker::ALL.iter().any(|marker| module.function(marker.name()).is_some());
    if has_markers
        || module.definitions().iter().any(|it| it.attribute(region::attribute::NVPTX).is_some())
    {
        lower(module, &kernels, &options.settings)?;
        if options.keep_debug_info && options.settings.optimization == 0 {
            module.prepare_for_debugger().map_err(Error::InvalidModule)?;
        }
    }
    Ok(())
}

fn lower(module: &Module, kernels: &entries::Kernels, settings: &Settings) -> Result<(), Error> {
    let optimize = settings.optimization > 0;
    let runtime = Runtime::new(module);
    // While their functions are still the ones that the entries know.
    target::lower(module, kernels, optimize && settings.shape == Shape::Free);
    region::fold_device_kind(module, DeviceKind::Host);
    large_copies::lower(module);
    doacross::lower(&runtime);
    task_reductions::lower(&runtime);
    loops::lower(&runtime, optimize)?;
    let cancellable = cancellation::lower(&runtime);
    reductions::lower(&runtime, &cancellable);
    synchronization::lower(&runtime);
    threads::lower(&runtime);
    tasks::lower(&runtime);
    runtime.share_thread_ids();
    for marker in Marker::ALL.iter().filter_map(|marker| module.function(marker.name())) {
        marker.erase();
    }
    module.verify().map_err(Error::InvalidModule)
}
