//! Each family of instructions, at the edges that the PTX ISA describes.

use crate::run;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// Each line is instructions, and the value that they leave in `%r1` or `%d1`.
fn expect(table: &str) {
    let mut wrong = Vec::new();
    for (code, value) in table.lines().filter_map(|line| line.split_once("=>")) {
        let expected = u64::from_str_radix(value.trim(), 16).unwrap();
        let got = evaluate(code.trim());
        if got != expected {
            wrong.push(format!("{} gives {got:x}, not {expected:x}", code.trim()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// A whole warp takes the vector loops, and the last thread the scalar ones.
fn evaluate(code: &str) -> u64 {
    let widen = if code.contains("%d1") { "" } else { "cvt.u64.u32 %d1, %r1;" };
    let body = format!("mad.wide.u32 %mine, %t, 8, %data; {code}; {widen} st.u64 [%mine], %d1;");
    let data = run("", &body, 1, 33).clean();
    assert_eq!(data[..2], data[64..66], "{code}");
    u64::from(data[1]) << 32 | u64::from(data[0])
}

#[test]
fn integer_arithmetic() {
    expect(
        "add.sat.s32 %r1, 0x7fffffff, 1 => 7fffffff
        sub.sat.s32 %r1, -2147483647, 5 => 80000000
        mul.hi.s32 %r1, -2, 3 => ffffffff
        mul.hi.u32 %r1, -2, 3 => 2
        mul.hi.u64 %d1, -1, -1 => fffffffffffffffe
        mul.hi.s64 %d1, 0x8000000000000000, 2 => ffffffffffffffff
        mul.wide.s32 %d1, -2, 3 => fffffffffffffffa
        mul.wide.s16 %r1, -2, 3 => fffffffa
        mul.wide.u16 %r1, 0xffff, 2 => 1fffe
        mad.hi.sat.s32 %r1, 0x7fffffff, 0x7fffffff, 0x7fffffff => 7fffffff
        mul24.lo.s32 %r1, 0x800000, 2 => ff000000
        mul24.hi.u32 %r1, 0xffffff, 0xffffff => fffffe00
        div.s32 %r1, -7, 2 => fffffffd
        rem.s32 %r1, -7, 2 => ffffffff
        div.s64 %d1, 0x8000000000000000, -1 => 8000000000000000
        div.u32 %r1, -1, 16 => fffffff
        abs.s32 %r1, -2147483648 => 80000000
        min.s32 %r1, -1, 1 => ffffffff
        min.u32 %r1, -1, 1 => 1
        max.s16x2 %r1, 0x8000ffff, 0x00010002 => 10002
        sad.s32 %r1, -3, 4, 10 => 11
        dp4a.s32.u32 %r1, 0xff020304, 0x01010101, 1 => 9
        add.cc.u32 %r2, -1, 1; addc.u32 %r1, 5, 0 => 6
        sub.cc.u32 %r2, 0, 1; subc.u32 %r1, 5, 0 => 4
        mad.lo.cc.u32 %r2, -1, 1, 1; madc.hi.u32 %r1, -1, 2, 0 => 2",
    );
}

#[test]
fn bits_and_shifts() {
    expect(
        "shl.b32 %r1, 1, 32 => 0
        shr.u32 %r1, -1, 40 => 0
        shr.s32 %r1, -8, 200 => ffffffff
        shl.b32 %r2, -1, 4; shr.u32 %r1, %r2, 28 => f
        shr.s64 %d1, 0x8000000000000000, 62 => fffffffffffffffe
        shf.l.wrap.b32 %r1, 0x80000000, 1, 33 => 3
        shf.r.clamp.b32 %r1, 1, 2, 99 => 2
        popc.b32 %r1, -1 => 20
        clz.b32 %r1, 0 => 20
        clz.b64 %r1, 1 => 3f
        bfind.s32 %r1, -1 => ffffffff
        bfind.s32 %r1, -9 => 3
        bfind.shiftamt.u32 %r1, 1 => 1f
        brev.b32 %r1, 6 => 60000000
        bfe.s32 %r1, 0xf0, 4, 4 => ffffffff
        bfe.u32 %r1, 0xf0000000, 30, 8 => 3
        bfe.s32 %r1, 0x80000000, 40, 3 => ffffffff
        bfe.s32 %r1, -1, 3, 0 => 0
        bfi.b32 %r1, 0xab, 0x11111111, 28, 8 => b1111111
        prmt.b32 %r1, 0x33221100, 0x77665580, 0xc540 => ff558000
        prmt.b32.f4e %r1, 0x33221100, 0x77665544, 1 => 44332211
        lop3.b32 %r1, 0xf0, 0xcc, 0xaa, 0x96 => 96
        fns.b32 %r1, 0xaaaaaaaa, 3, 2 => 5
        bmsk.clamp.b32 %r1, 4, 8 => ff0
        szext.wrap.s32 %r1, 0x80, 8 => ffffff80
        mov.b64 %d1, {1, 2} => 200000001
        mov.b64 %d2, 0x700000009; mov.b64 {_, %r1}, %d2 => 7",
    );
}

#[test]
fn floating_point_and_its_rounding() {
    expect(
        "add.rn.f32 %r1, 0f3f800000, 0f33800000 => 3f800000
        add.rp.f32 %r1, 0f3f800000, 0f00000001 => 3f800001
        sub.rz.f32 %r1, 0f3f800000, 0f00000001 => 3f7fffff
        sub.rm.f32 %r1, 0f3f800000, 0f3f800000 => 80000000
        add.rp.f64 %d1, 0d3ff0000000000000, 0d0000000000000001 => 3ff0000000000001
        mul.rz.f32 %r1, 0f7f7fffff, 0f40000000 => 7f7fffff
        add.ftz.f32 %r1, 0f80000001, 0f80000001 => 80000000
        add.sat.f32 %r1, 0f7fc00000, 0f3f800000 => 0
        fma.rn.f32 %r1, 0f3f800001, 0f3f800001, 0fbf800002 => 28800000
        div.rz.f32 %r1, 0f3f800000, 0f40400000 => 3eaaaaaa
        div.rn.f32 %r1, 0f3f800000, 0f40400000 => 3eaaaaab
        div.rp.f64 %d1, 0d3ff0000000000000, 0d4008000000000000 => 3fd5555555555556
        sqrt.rz.f64 %d1, 0d4000000000000000 => 3ff6a09e667f3bcc
        sqrt.rp.f32 %r1, 0f40000000 => 3fb504f4
        rcp.rn.f32 %r1, 0f80000000 => ff800000
        add.rn.f32 %r1, 0f7f800000, 0fff800000 => 7fffffff
        neg.f32 %r1, 0fffc00123 => 7fffffff
        div.approx.f32 %r1, 0f5f800000, 0f7f7fffff => 0
        div.approx.f32 %r1, 0fff800000, 0f7f7fffff => 7fffffff
        rcp.approx.ftz.f64 %d1, 0d4004000000000000 => 3fd9999900000000
        rsqrt.approx.ftz.f64 %d1, 0d3ff8000000000000 => 3fea20bd00000000
        min.f32 %r1, 0f7fc00000, 0f40000000 => 40000000
        min.NaN.f32 %r1, 0f7fc00000, 0f40000000 => 7fffffff
        min.f32 %r1, 0f00000000, 0f80000000 => 80000000
        max.f64 %d1, 0d8000000000000000, 0d0000000000000000 => 0
        copysign.f32 %r1, 0f80000000, 0f40000000 => c0000000
        ex2.approx.ftz.f32 %r1, 0fff800000 => 0
        lg2.approx.f32 %r1, 0f41000000 => 40400000
        mov.b32 %r2, 0x3c004000; add.f16x2 %r1, %r2, %r2 => 40004400
        mov.b32 %r2, 0x40004040; fma.rn.bf16x2 %r1, %r2, %r2, %r2 => 40c04140",
    );
}

#[test]
fn conversions() {
    expect(
        "cvt.rzi.s32.f32 %r1, 0f4f800000 => 7fffffff
        cvt.rzi.u32.f32 %r1, 0fbf800000 => 0
        cvt.rzi.s32.f32 %r1, 0f7fc00000 => 0
        cvt.rzi.s64.f64 %d1, 0d7ff8000000000000 => 8000000000000000
        cvt.rzi.s32.f64 %r1, 0d7ff8000000000000 => 80000000
        cvt.rzi.s32.f64 %r1, 0dc00c000000000000 => fffffffd
        cvt.rni.s32.f32 %r1, 0f40200000 => 2
        cvt.rmi.s32.f64 %r1, 0dbfe0000000000000 => ffffffff
        cvt.rpi.f32.f32 %r1, 0fbf000000 => 80000000
        cvt.rn.f32.s32 %r1, 16777217 => 4b800000
        cvt.rp.f32.s32 %r1, 16777217 => 4b800001
        cvt.rz.f32.u64 %r1, -1 => 5f7fffff
        cvt.rn.f64.u64 %d1, -1 => 43f0000000000000
        cvt.rz.f32.f64 %r1, 0d7fefffffffffffff => 7f7fffff
        cvt.rn.f16.f32 %h1, 0f477ff000; cvt.u32.u16 %r1, %h1 => 7c00
        mov.b16 %h1, 1; cvt.f32.f16 %r1, %h1 => 33800000
        cvt.rn.f16x2.f32 %r1, 0f3f800000, 0f40000000 => 3c004000
        cvt.sat.u8.s32 %r1, 300 => ff
        cvt.s32.s8 %r1, 0x80 => ffffff80
        cvt.u64.s32 %d1, -1 => ffffffffffffffff
        cvt.s64.u32 %d1, -1 => ffffffff",
    );
}

#[test]
fn comparisons() {
    expect(
        "set.lt.u32.s32 %r1, -1, 1 => ffffffff
        set.lo.u32.u32 %r1, -1, 1 => 0
        set.ge.f32.s64 %r1, 3, 3 => 3f800000
        set.ne.u32.f32 %r1, 0f7fc00000, 0f00000000 => 0
        set.neu.u32.f32 %r1, 0f7fc00000, 0f00000000 => ffffffff
        set.eq.u32.f64 %r1, 0d8000000000000000, 0d0000000000000000 => ffffffff
        set.nan.u32.f64 %r1, 0d7ff8000000000000, 0d0000000000000000 => ffffffff
        set.eq.ftz.u32.f32 %r1, 0f00000001, 0f00000000 => ffffffff
        mov.pred %p3, 1; setp.gt.xor.s32 %p1|%p2, 2, 1, %p3; selp.b32 %r1, 7, 8, %p2 => 7
        slct.u32.f32 %r1, 1, 2, 0f80000000 => 1
        testp.subnormal.f32 %p1, 0f00000001; selp.b32 %r1, 1, 0, %p1 => 1",
    );
}

#[test]
fn memory_and_atomics() {
    expect(
        "st.u8 [%mine], 0x80; ld.s8 %r1, [%mine] => ffffff80
        st.v2.u32 [%mine], {1, 2}; ld.u64 %d1, [%mine] => 200000001
        .local .align 8 .b8 x[8]; st.local.u64 [x], -1; st.local.u16 [x+2], 0; ld.local.u32 %r1, [x] => ffff
        st.u32 [%mine], 5; atom.inc.u32 %r2, [%mine], 5; ld.u32 %r1, [%mine] => 0
        atom.dec.u32 %r2, [%mine], 9; ld.u32 %r1, [%mine] => 9
        red.min.s32 [%mine], -4; ld.u32 %r1, [%mine] => fffffffc
        atom.cas.b32 %r2, [%mine], 1, 7; atom.cas.b32 %r2, [%mine], 0, 8; atom.exch.b32 %r1, [%mine], 1 => 8
        red.global.add.f32 [%mine], 0f00000001; ld.u32 %r1, [%mine] => 0
        red.add.f64 [%mine], 0d0000000000000001; ld.u64 %d1, [%mine] => 1",
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn directed_roundings_enclose_the_nearest(a in -1e30_f32..1e30, b in -1e-3_f32..1e-3, name in 0_usize..4) {
        let (name, nearest) = [("add", a + b), ("sub", a - b), ("mul", a * b), ("div", a / b)][name];
        let [down, up, zero] = ["rm", "rp", "rz"].map(|mode| {
            f32::from_bits(evaluate(&format!("{name}.{mode}.f32 %r1, 0f{:08x}, 0f{:08x}", a.to_bits(), b.to_bits())) as u32)
        });
        prop_assert!(nearest == down || nearest == up);
        prop_assert!(up == down || up == down.next_up());
        prop_assert_eq!(zero, if down < 0.0 { up } else { down });
    }
}
