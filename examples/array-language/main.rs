//! A compiler for a small array language, which gets threads and GPUs from `ferry-builder`.
//!
//! ```sh
//! cargo run -p ferry-builder --example array-language -- examples/array-language/waves.arr waves.o
//! ferry-cc waves.o -o waves && FERRY_DEVICE=sim ./waves
//! ```

mod compile;
mod generate;
mod syntax;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [source, object] => compile::compile(source, object.as_ref()),
        _ => Err("usage: array-language SOURCE OBJECT".into()),
    };
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
