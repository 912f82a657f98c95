//! The `sim` device: runs an image's PTX on the simulator, and reports what its checkers find.

use super::gpu::{Function, Grid, Launcher};
use super::{Allocation, Device, DeviceAddress, DeviceError, Launch, LoadedImage, Result, Shape};
use crate::image::Image;
use crate::settings::SETTINGS;
use crate::text::Text;
use ferry_abi::counters::KernelCounters;
use ferry_abi::side_table::ADDRESS_TABLE;
use ferry_diagnostic::Diagnostic;
use ferry_sim::{Description, Error, Gpu, Options};
use std::sync::Arc;

#[derive(Clone)]
pub struct SimDevice {
    gpu: Arc<Gpu>,
    launcher: Arc<Launcher>,
}

struct SimImage {
    device: SimDevice,
    image: Arc<Image>,
    module: ferry_sim::Module,
}

struct SimFunction<'a> {
    device: &'a SimDevice,
    kernel: ferry_sim::Kernel,
}

impl SimDevice {
    pub fn new() -> Result<Self> {
        let gpu = Gpu::new(Options { count: SETTINGS.profile.is_some(), ..Options::default() });
        let launcher = Launcher::new(gpu.limits().multiprocessors);
        Ok(Self { gpu: Arc::new(gpu), launcher: Arc::new(launcher) })
    }

    /// Reports the findings of a call, and stops at the first that is an error.
    fn report<T>(&self, outcome: Result<T, Error>) -> Result<T> {
        for finding in self.gpu.take_findings() {
            if finding.diagnostic.is_error() {
                return Err(DeviceError::Finding(Box::new(finding.diagnostic)));
            }
            finding.diagnostic.emit();
        }
        outcome.map_err(|error| match error {
            Error::OutOfMemory(_) => DeviceError::OutOfMemory,
            Error::Trap(diagnostic) => diagnostic.into(),
            other => Diagnostic::error(other.to_string()).into(),
        })
    }
}

impl Device for SimDevice {
    fn allows_pooling(&self) -> bool {
        false
    }

    fn allocate(&self, request: &Allocation) -> Result<DeviceAddress> {
        let description = Description {
            name: request.name.to_string(),
            location: request.site.location(),
            host: request.host.map(|host| host as u64),
            element_bytes: 0,
        };
        self.report(self.gpu.allocate(request.size as u64, description))
    }

    fn free(&self, address: DeviceAddress, _size: usize, site: Text) -> Result<()> {
        self.report(self.gpu.free(address, site.location()))
    }

    fn copy_to_device(&self, to: DeviceAddress, from: &[u8]) -> Result<()> {
        self.report(self.gpu.write(to, from))
    }

    fn copy_from_device(&self, to: &mut [u8], from: DeviceAddress) -> Result<()> {
        self.report(self.gpu.read(from, to))
    }

    fn copy_within(&self, to: DeviceAddress, from: DeviceAddress, size: usize) -> Result<()> {
        self.report(self.gpu.copy(to, from, size as u64))
    }

    fn load(&self, image: &Arc<Image>) -> Result<Box<dyn LoadedImage>> {
        let ptx = String::from_utf8_lossy(image.ptx);
        let module = self.report(self.gpu.load(&ptx, Some(&image.table)))?;
        Ok(Box::new(SimImage { device: self.clone(), image: image.clone(), module }))
    }

    fn parallel_teams(&self) -> u32 {
        self.gpu.limits().multiprocessors
    }

    fn counters(&self) -> Vec<KernelCounters> {
        self.gpu.counters()
    }

    fn share_host_memory(&self) -> Result<(), String> {
        Err("the simulator stands for a GPU with memory of its own".into())
    }
}

impl LoadedImage for SimImage {
    fn global_address(&self, index: usize) -> Result<DeviceAddress> {
        let symbol = &self.image.table.globals[index].symbol;
        self.module.global(symbol).map(|(address, _)| address).ok_or_else(|| missing(symbol))
    }

    fn address_table(&self) -> Result<Option<DeviceAddress>> {
        Ok(self.module.global(ADDRESS_TABLE).map(|(address, _)| address))
    }

    fn launch(&self, launch: &Launch<'_>) -> Result<Shape> {
        let (device, kernel) = (&self.device, &self.image.table.kernels[launch.kernel]);
        let entry = self.module.kernel(&kernel.symbol).ok_or_else(|| missing(&kernel.symbol))?;
        device.launcher.launch(device, kernel, &SimFunction { device, kernel: entry }, launch)
    }
}

impl Drop for SimImage {
    fn drop(&mut self) {
        self.device.gpu.unload(&self.module);
    }
}

impl Function for SimFunction<'_> {
    fn max_threads(&self) -> u32 {
        self.kernel.max_threads()
    }

    fn resident_teams(&self, threads: u32) -> Result<u32> {
        Ok(self.device.gpu.limits().resident_teams(threads))
    }

    fn enqueue(&self, Grid { teams, threads }: Grid, parameters: &mut [u64]) -> Result<()> {
        let launch =
            ferry_sim::Launch { grid: teams, block: threads, parameters, ..<_>::default() };
        self.device.report(self.device.gpu.launch(&self.kernel, &launch))
    }
}

fn missing(symbol: &str) -> DeviceError {
    Diagnostic::error(format!("the program's PTX lacks `{symbol}`")).into()
}
