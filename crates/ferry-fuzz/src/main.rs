//! libFuzzer around the parser that `FERRY_FUZZ_PARSER` names.

#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("FERRY_FUZZ_PARSER").unwrap_or_default();
    ferry_fuzz::parser(&name).expect("FERRY_FUZZ_PARSER names a parser")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| PARSER(bytes));
