//! The device data environment: which host storage has a copy on a device, and when data moves.
//!
//! A construct hands over a [`List`] of items. [`enter`], [`exit`] and [`update`] each work in two
//! steps. Under the table's lock they settle reference counts, allocate, and plan transfers. Then
//! they copy without it, so that other threads' constructs overlap. A mapping whose data is on its
//! way is *busy*, and a construct that needs a busy mapping waits before it changes anything.

mod enter;
mod errors;
mod exit;
mod kept;
mod list;
mod routes;
mod storage;
mod table;
mod transfer;
mod update;

pub use enter::enter;
pub use exit::{exit, exit_behind_kernel};
pub use list::{Construct, Dimension, Item, List};
pub use table::{Environment, Mapping, Storage};
pub use transfer::Direction;
pub use update::update;

pub const POINTER_BYTES: usize = size_of::<usize>();
