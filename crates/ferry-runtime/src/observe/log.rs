//! `FERRY_LOG`: one line on standard error for each mapping, copy and launch.

use super::Transfer;
use crate::context::Context;
use crate::device::{Allocation, DeviceAddress, Shape};
use crate::mapping::Direction;
use crate::text::Text;
use ferry_abi::side_table::Kernel;
use ferry_diagnostic::Location;
use std::fmt::Arguments;
use std::io::Write;

pub fn allocation(context: &Context, request: &Allocation, address: DeviceAddress) {
    let Allocation { name, size, .. } = request;
    let host = request.host.map_or_else(String::new, |host| format!(", for host {host:#x}"));
    let text = format_args!("allocate `{name}`, {size} bytes at {address:#x}{host}");
    line(context, request.site.location().as_ref(), text);
}

pub fn release(context: &Context, name: Text, size: usize, site: Text) {
    line(context, site.location().as_ref(), format_args!("free `{name}`, {size} bytes"));
}

pub fn transfer(context: &Context, transfer: &Transfer) {
    let Transfer { name, bytes, .. } = transfer;
    let way = if transfer.direction == Direction::ToDevice { "to" } else { "from" };
    let text = format_args!("copy `{name}` {way} the device, {bytes} bytes");
    line(context, transfer.site.location().as_ref(), text);
}

pub fn launch(context: &Context, kernel: &Kernel) {
    line(context, Some(&kernel.location), format_args!("launch {}", kernel.name));
}

pub fn finish(context: &Context, kernel: &Kernel, Shape { teams, threads }: Shape) {
    line(
        context,
        Some(&kernel.location),
        format_args!("done, as {teams} teams of {threads} threads"),
    );
}

fn line(context: &Context, location: Option<&Location>, text: Arguments<'_>) {
    let place = location.map_or_else(String::new, |at| format!("{}:{}: ", at.file, at.line));
    // One write, so that the lines of different threads and ranks don't mix.
    let line = format!("ferry[{} {}]: {place}{text}\n", context.kind.name(), context.number);
    let _ = std::io::stderr().write_all(line.as_bytes());
}
