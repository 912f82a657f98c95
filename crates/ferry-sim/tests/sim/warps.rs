//! Control flow, calls, warp instructions, barriers, schedules and counters.

use crate::{module, run, run_with};
use ferry_sim::{Error, Options};

const FIBONACCI: &str = "
    .func (.param .b32 out) fibonacci(.param .b32 n) {
      .reg .pred %p; .reg .b32 %n, %a, %b; .local .align 4 .b8 kept[4];
      ld.param.b32 %n, [n]; st.param.b32 [out], %n; setp.lt.u32 %p, %n, 2; @%p ret;
      sub.u32 %n, %n, 1; call (%a), fibonacci, (%n); st.local.u32 [kept], %a;
      sub.u32 %n, %n, 1; call (%b), fibonacci, (%n); ld.local.u32 %a, [kept];
      add.u32 %a, %a, %b; st.param.b32 [out], %a; ret;
    }";

#[test]
fn lanes_recurse_to_different_depths_through_a_pointer() {
    let body = "rem.u32 %r1, %t, 8; mov.u64 %d1, fibonacci; call (%r2), %d1, (%r1), any; st.u32 [%mine], %r2;";
    assert_eq!(run(FIBONACCI, body, 1, 40).clean()[32..40], [0, 1, 1, 2, 3, 5, 8, 13]);
}

#[test]
fn endless_recursion_overflows_the_stack() {
    run(".func deeper() { call deeper; ret; }", "call deeper;", 1, 1)
        .finds("error[stack-overflow]");
}

#[test]
fn lanes_meet_again_after_a_loop() {
    let body =
        "mov.u32 %r1, 0; again: add.u32 %r1, %r1, 1; setp.le.u32 %p1, %r1, %t; @%p1 bra again;
                activemask.b32 %r2; st.u32 [%mine], %r2;";
    assert_eq!(run("", body, 1, 32).clean()[..32], [u32::MAX; 32]);
}

#[test]
fn a_copy_keeps_its_value_when_its_source_moves_on() {
    let body = "mov.u32 %r1, 0; again: add.u32 %r2, %r1, 1; setp.eq.u32 %p1, %r1, 0; selp.b32 %r4, 0, %r3, %p1;
                mov.u32 %r3, %r2; mov.u32 %r1, %r2; setp.lt.u32 %p2, %r2, 5; @%p2 bra again;
                mad.lo.u32 %r5, %g, 10, %r4; st.u32 [%mine], %r5;";
    assert_eq!(run("", body, 3, 1).clean()[..3], [4, 14, 24]);
}

#[test]
fn each_lane_allocates_its_own_size() {
    let body = "mul.wide.u32 %d1, %t, 4; add.u64 %d2, %d1, 4; stacksave.u64 %d4; alloca.u64 %d3, %d2, 8;
                add.u64 %d3, %d3, %d1; st.local.u32 [%d3], %t; ld.local.u32 %r1, [%d3]; st.u32 [%mine], %r1;
                stackrestore.u64 %d4;";
    assert_eq!(run("", body, 1, 4).clean()[..4], [0, 1, 2, 3]);
    run("", &format!("{body} st.local.u32 [%d3], 0;"), 1, 4).finds("no live variable");
}

#[test]
fn shuffles_and_votes() {
    let result = |code: &str| run("", &format!("{code}; st.u32 [%mine], %r1;"), 1, 32).clean();
    assert_eq!(result("shfl.sync.down.b32 %r1, %t, 2, 31, -1")[28..32], [30, 31, 30, 31]);
    assert_eq!(result("shfl.sync.up.b32 %r1, %t, 1, 0x1c00, -1")[3..6], [2, 4, 4]);
    assert_eq!(result("shfl.sync.bfly.b32 %r1, %t, 5, 31, -1")[..2], [5, 4]);
    assert_eq!(result("shfl.sync.idx.b32 %r1, %t, 1, 0x181f, -1")[7..9], [1, 9]);
    assert_eq!(result("setp.lt.u32 %p1, %t, 3; vote.sync.ballot.b32 %r1, !%p1, -1")[0], !7);
    assert_eq!(result("and.b32 %r2, %t, 1; match.any.sync.b32 %r1, %r2, -1")[1], 0xaaaa_aaaa);
    assert_eq!(result("redux.sync.add.u32 %r1, %t, -1")[9], 496);
    let apart =
        "setp.lt.u32 %p1, %t, 16; @%p1 bra low; shfl.sync.bfly.b32 %r1, %t, 16, 31, -1; bra done;
                 low: shfl.sync.bfly.b32 %r1, 99, 16, 31, -1; done: mov.u32 %r1, %r1";
    assert_eq!(result(apart)[15..17], [31, 99]);
}

#[test]
fn barriers_count_reduce_and_pair_producers_with_consumers() {
    let count = "setp.lt.u32 %p1, %t, 70; bar.red.popc.u32 %r1, 0, %p1; st.u32 [%mine], %r1;";
    assert_eq!(run("", count, 1, 100).clean()[99], 70);
    let pair = "setp.lt.u32 %p1, %t, 32; setp.ge.u32 %p2, %t, 64; @%p2 ret; @%p1 bra consume;
                st.u32 [%mine], %t; bar.arrive 1, 64; ret;
                consume: bar.sync 1, 64; ld.u32 %r1, [%mine+128]; st.u32 [%mine], %r1;";
    assert_eq!(run("", pair, 1, 96).clean()[5], 37);
}

#[test]
fn only_an_unaligned_barrier_may_be_met_at_two_instructions() {
    let body = |barrier| {
        format!(
            "and.b32 %r1, %t, 1; setp.eq.u32 %p1, %r1, 0; @%p1 bra other; {barrier} 0; ret; other: {barrier} 0;"
        )
    };
    run("", &body("barrier.sync"), 1, 64).clean();
    run("", &body("bar.sync"), 1, 64)
        .finds("error[barrier]: the threads of a team wait at different");
}

#[test]
fn a_barrier_that_can_never_open_is_reported() {
    run("", "setp.lt.u32 %p1, %t, 32; selp.b32 %r1, 1, 2, %p1; barrier.sync %r1;", 1, 64)
        .finds("wait for each other forever");
    run("", "bar.sync 0, 48;", 1, 64).finds("no barrier 0 for 48 threads");
    let leave = "setp.lt.u32 %p1, %t, 8; @%p1 ret; bar.sync 0;";
    run("", leave, 1, 64).clean();
    run("", &format!("{leave} // ferry.barrier 0"), 1, 64).finds("only some threads");
}

#[test]
fn a_team_may_wait_for_one_that_is_resident_but_for_no_other() {
    let body = "red.add.u32 [%data], 1; mul.lo.u32 %r2, %nctaid.x, %ntid.x;
                wait: ld.volatile.u32 %r1, [%data]; setp.lt.u32 %p1, %r1, %r2; @%p1 bra wait;";
    assert_eq!(run("", body, 8, 1024).clean()[0], 8192);
    run("", body, 9, 1024).finds("error[barrier]: the kernel can never end");
}

#[test]
fn a_seed_varies_the_order_and_repeats_it() {
    let ptx = module("", "atom.add.u32 %r1, [%data+8000], 1; st.u32 [%mine], %r1;");
    let order =
        |seed| run_with(Options { seed: Some(seed), ..<_>::default() }, &ptx, 7, 128).clean();
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
    assert_eq!(order(2)[2000], 7 * 128);
}

#[test]
fn a_failed_assertion_stops_the_kernel_with_its_text() {
    let globals = ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
                   .global .b8 text[2] = {120, 0};";
    let outcome = run(globals, "call __assertfail, (text, text, 7, text, 1);", 1, 1);
    let Err(Error::Trap(diagnostic)) = outcome.result else { panic!("{:?}", outcome.result) };
    assert_eq!(diagnostic.message, "a kernel's assertion `x` failed");
    assert_eq!(diagnostic.labels[0].location.to_string(), "x:7");
}

#[test]
fn counters_are_kept_by_line() {
    let body = ".shared .align 4 .b8 tile[4096];
        .loc 1 2 0
        mad.wide.u32 %d1, %t, 64, %data; ld.u32 %r1, [%d1];
        .loc 1 3 0
        mad.lo.u32 %r2, %t, 16, tile; st.shared.u32 [%r2], %r1; bar.sync 0;
        .loc 1 4 0
        setp.lt.u32 %p1, %t, 5; @%p1 bra end; red.add.u32 [%mine], 1; end:";
    let outcome = run_with(Options { count: true, ..<_>::default() }, &module("", body), 1, 32);
    let [kernel] = &outcome.gpu.counters()[..] else { panic!() };
    let line = |number: usize| kernel.lines[number - 1].1;
    assert_eq!(
        (line(2).warp_instructions, line(2).global_sectors, line(2).ideal_sectors),
        (2, 32, 4)
    );
    assert_eq!((line(3).shared_accesses, line(3).bank_conflicts, line(3).barriers), (1, 3, 1));
    assert_eq!((line(4).divergent_branches, line(4).atomics, kernel.launches), (1, 27, 1));
}
