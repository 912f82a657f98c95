//! Which kind of device the program uses, and how many there are.

use crate::device::cpu::CpuDevice;
use crate::device::cuda::{self, Unavailable};
use crate::device::sim::SimDevice;
use crate::device::{Device, Result};
use crate::process::PROCESS;
use crate::settings::{DeviceKind, Offload, SETTINGS};
use ferry_diagnostic::Diagnostic;
use std::sync::Arc;

/// All of a process's devices are of one kind.
pub enum Choice {
    Cuda(Vec<cuda::Candidate>),
    Cpu(u32),
    Sim(u32),
}

impl Choice {
    pub fn make() -> Result<Self> {
        let count = SETTINGS.device_count;
        match (SETTINGS.offload, SETTINGS.device) {
            (Offload::Disabled, _) => Ok(Self::Cpu(0)),
            (_, Some(DeviceKind::Cpu)) => Ok(Self::Cpu(count)),
            (_, Some(DeviceKind::Sim)) => Ok(Self::Sim(count)),
            (_, Some(DeviceKind::Cuda)) => Self::insist_on_gpu("FERRY_DEVICE is `cuda`"),
            (Offload::Mandatory, None) => Self::insist_on_gpu("OMP_TARGET_OFFLOAD is `mandatory`"),
            (Offload::Default, None) => Ok(match Self::find_capable_gpus() {
                Ok(gpus) => Self::Cuda(gpus),
                Err(Unavailable::Absent(_)) => Self::Cpu(count),
                Err(Unavailable::Unusable(cause)) => {
                    Diagnostic::warning(format!("the GPU can't be used: {cause}"))
                        .note("target regions run on the `cpu` device instead")
                        .help("set FERRY_DEVICE=cpu to choose it without this warning")
                        .emit();
                    Self::Cpu(count)
                }
            }),
        }
    }

    /// The count of [`Choice::make`], if that picks GPUs, without its effect on the process.
    pub fn count_gpus_early() -> Option<u32> {
        let may_use_gpu = SETTINGS.offload != Offload::Disabled
            && !PROCESS.offloads_in_reverse()
            && SETTINGS.device.is_none_or(|kind| kind == DeviceKind::Cuda);
        may_use_gpu.then(cuda::count_without_initialising).flatten()
    }

    /// OpenMP leaves out the devices that don't meet a program's requirements.
    fn find_capable_gpus() -> Result<Vec<cuda::Candidate>, Unavailable> {
        let gpus = cuda::find()?;
        match PROCESS.offloads_in_reverse() {
            true => Err(Unavailable::Unusable("the program requires `reverse_offload`".into())),
            false => Ok(gpus),
        }
    }

    fn insist_on_gpu(demand: &str) -> Result<Self> {
        cuda::find().map(Self::Cuda).map_err(|unavailable| {
            let (Unavailable::Absent(cause) | Unavailable::Unusable(cause)) = unavailable;
            Diagnostic::error(format!("{demand}, but there is no usable GPU: {cause}"))
                .help("set FERRY_DEVICE to `cpu` or `sim` to offload without a GPU")
                .into()
        })
    }

    pub fn kind(&self) -> DeviceKind {
        match self {
            Self::Cuda(_) => DeviceKind::Cuda,
            Self::Cpu(_) => DeviceKind::Cpu,
            Self::Sim(_) => DeviceKind::Sim,
        }
    }

    pub fn count(&self) -> u32 {
        match self {
            Self::Cuda(gpus) => gpus.len() as u32,
            Self::Cpu(count) | Self::Sim(count) => *count,
        }
    }

    pub fn open(&self, number: u32) -> Result<Arc<dyn Device>> {
        Ok(match self {
            Self::Cuda(gpus) => Arc::new(gpus[number as usize].open()?),
            Self::Cpu(_) => Arc::new(CpuDevice),
            Self::Sim(_) => Arc::new(SimDevice::new()?),
        })
    }
}
