//! PTX that is wrong is an error with its line, and never a panic.

use crate::module;
use ferry_sim::{Error, Gpu, Launch, Options};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

/// It has no backward branch, so nothing made of its words runs for long.
const SAMPLE: &str = "
    .shared .align 4 .b8 tile [ 128 ] ; .local .b64 own ; .param .b32 result ;
    mov.u32 %r1 , tile ; st.shared.u32 [ %r1 + 4 ] , %t ; bar.sync 0 ; cvta.local.u64 %d1 , own ;
    ld.v2.u32 { %r2 , %r3 } , [ table ] ; setp.lt.s32 %p1 | %p2 , %r2 , -1 ; bfi.b64 %d2 , %d1 , 5 , %r3 , 64 ;
    @ ! %p1 st.u64 [ %d1 ] , 0d3ff0000000000000 ; shfl.sync.up.b32 %r4 , %r3 , 1 , 0 , -1 ;
    atom.cas.b32 %r5 , [ %mine ] , 0 , 0xffffffffffffffff ; cvt.rzi.s8.f32 %h1 , %r5 ; alloca.u64 %d3 , %d2 ;
    call ( result ) , twice , ( %r5 ) ; mov.b64 { %r6 , _ } , %d1 ; shr.s16 %h2 , %h1 , %r6 ;";
const GLOBALS: &str = ".global .align 8 .u64 table [ 2 ] = { 1 , generic ( table ) + 8 } ;
    .func ( .param .b32 out ) twice ( .param .b32 in ) { ret ; }";

#[test]
fn an_error_names_its_line() {
    for (code, expected) in [
        ("frobnicate.u32 %r1, %r2;", "no instruction `frobnicate.u32`"),
        ("add.u32 %r1, %r2;", "wrong operands"),
        ("add.wide.u32 %r1, %r2, 1;", "can't take `.wide`"),
        ("mov.u32 %r99, 1;", "`%r99` is not a declared register"),
        ("bra nowhere;", "no label `nowhere`"),
        ("mov.u32 %r1, 0x;", "is not a number"),
        ("ld.u32 %r1, [%d1;", "expected `]`"),
    ] {
        let ptx = module("", code);
        let Some(Error::Ptx { line, message }) =
            Gpu::new(Options::default()).load(&ptx, None).err()
        else {
            panic!("`{code}` was accepted");
        };
        assert!(ptx.lines().nth(line as usize - 1).unwrap().contains(code), "{code}: line {line}");
        assert!(message.contains(expected), "{message}");
    }
}

/// Returns whether it loads.
fn attempt(ptx: &str) -> bool {
    let gpu = Gpu::new(Options::default());
    match gpu.load(ptx, None) {
        Ok(module) => {
            let parameters = &[gpu.allocate(256, <_>::default()).unwrap()];
            let launch = Launch { grid: [1; 3], block: [33, 1, 1], parameters, ..<_>::default() };
            module.kernel("test").map(|kernel| gpu.launch(&kernel, &launch));
            true
        }
        Err(Error::Ptx { line, .. }) => {
            assert!((1..=ptx.split('\n').count()).contains(&(line as usize)), "line {line}");
            false
        }
        Err(other) => {
            assert!(matches!(other, Error::OutOfMemory(_)), "{other}");
            false
        }
    }
}

#[test]
fn the_sample_is_valid() {
    assert!(attempt(&module(GLOBALS, SAMPLE)));
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_is_refused_or_run(bytes: Vec<u8>, cut: Index) {
        let ptx = module(GLOBALS, SAMPLE);
        attempt(&format!("{}{}", &ptx[..cut.index(ptx.len())], String::from_utf8_lossy(&bytes)));
    }

    #[test]
    fn misplaced_words_are_refused_or_run(changes in prop::collection::vec(any::<(Index, Index)>(), 1..3)) {
        let ptx = module(GLOBALS, SAMPLE);
        let mut words: Vec<_> = ptx.split(' ').filter(|word| !word.is_empty()).collect();
        for (to, from) in changes {
            *to.get_mut(&mut words) = *from.get(&words);
        }
        attempt(&words.join(" "));
    }
}
