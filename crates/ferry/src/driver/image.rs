//! Runs the device link on the region IR of a program's units.

use super::flags::CommandLine;
use crate::failure::{Failure, Result};
use crate::toolchain;
use ferry_abi::unit::Unit;
pub use ferry_device::Image;

/// The image for the units in `frames`, or `None` if none of them offloads. Kernels may also call
/// the functions in `library_frames`.
pub fn build(line: &CommandLine, frames: &[u8], library_frames: &[u8]) -> Result<Option<Image>> {
    let units = units(frames)?;
    if !units.iter().any(|unit| unit.header.offloads) {
        return Ok(None);
    }
    let cuda_path = line.cuda_path.as_deref();
    let options = ferry_device::Options {
        libdevice: toolchain::libdevice(cuda_path)?,
        ptxas: toolchain::ptxas(cuda_path),
        globalize: line.globalize,
        force_generic: line.force_generic,
        architectures: line.architectures.clone(),
    };
    Ok(Some(ferry_device::link(&units, &self::units(library_frames)?, &options)?))
}

pub fn same_units(frames: &[u8], other_frames: &[u8]) -> bool {
    Unit::read_all(frames) == Unit::read_all(other_frames)
}

fn units(frames: &[u8]) -> Result<Vec<Unit<'_>>> {
    Unit::read_all(frames)
        .map_err(|error| Failure::new(format!("cannot link the program: {error}")))
}
