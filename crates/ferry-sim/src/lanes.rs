//! Registers as vectors of 32 lanes, and loops over them that use the host's vector unit.
//!
//! A value lies in the low bits of its lane, and the bits above it may hold anything: whoever reads
//! a register narrows it. A predicate is all ones or all zeros.

use std::cell::Cell;

pub const LANES: usize = 32;

/// One bit for each lane.
pub type Mask = u32;
pub const ALL: Mask = Mask::MAX;

#[derive(Clone, Default)]
#[repr(align(32))]
pub struct Row([Cell<u64>; LANES]);

/// The literals of a module.
#[derive(Default)]
pub struct Constants(pub Vec<Row>);

// SAFETY: rows are only written as destinations, and the decoder never makes a literal one.
unsafe impl Sync for Constants {}

/// Sets the lanes of a destination from three sources, any of which may be the destination.
pub type Lanewise = Box<dyn Fn(&Row, &Row, &Row, &Row, Mask) + Send + Sync>;

impl Row {
    pub fn splat(value: u64) -> Self {
        Self(std::array::from_fn(|_| Cell::new(value)))
    }

    #[inline(always)]
    pub fn get(&self, lane: usize) -> u64 {
        self.0[lane % LANES].get()
    }

    #[inline(always)]
    pub fn set(&self, lane: usize, value: u64) {
        self.0[lane % LANES].set(value);
    }

    #[inline(always)]
    pub fn fill(&self, mask: Mask, value: impl Fn(usize) -> u64) {
        if mask != ALL {
            return lanes(mask).for_each(|lane| self.set(lane, value(lane)));
        }
        // Reading a few lanes before writing them lets the loop be vectorised, though rows alias.
        for start in (0..LANES).step_by(8) {
            let mut values = [0; 8];
            for (index, slot) in values.iter_mut().enumerate() {
                *slot = value(start + index);
            }
            for (index, value) in values.into_iter().enumerate() {
                self.set(start + index, value);
            }
        }
    }

    /// The lanes whose top bit is set: those where a predicate is true.
    #[inline]
    #[cfg(target_arch = "x86_64")]
    pub fn signs(&self) -> Mask {
        use std::arch::x86_64::{_mm_loadu_ps, _mm_movemask_ps, _mm_shuffle_ps};
        let halves = std::ptr::from_ref(self).cast::<f32>();
        (0..8).fold(0, |mask, quarter| {
            // SAFETY: every x86-64 has SSE, and the loads stay within the row's 64 halves.
            let signs = unsafe {
                let low = _mm_loadu_ps(halves.add(8 * quarter));
                let high = _mm_loadu_ps(halves.add(8 * quarter + 4));
                _mm_movemask_ps(_mm_shuffle_ps::<0b11_01_11_01>(low, high))
            };
            mask | (signs as Mask) << (4 * quarter)
        })
    }

    /// The lanes whose top bit is set: those where a predicate is true.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn signs(&self) -> Mask {
        select(ALL, |lane| self.get(lane) >> 63 != 0)
    }
}

#[inline(always)]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first(mask))?;
        mask &= mask - 1;
        Some(lane)
    })
}

#[inline(always)]
pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// Visits the lanes of `mask`, in a loop that can be unrolled when they are all there.
#[inline(always)]
pub fn each(mask: Mask, mut visit: impl FnMut(usize)) {
    if mask == ALL {
        for lane in 0..LANES {
            visit(lane);
        }
    } else {
        for lane in lanes(mask) {
            visit(lane);
        }
    }
}

#[inline(always)]
pub fn select(mask: Mask, mut keep: impl FnMut(usize) -> bool) -> Mask {
    let mut kept = 0;
    each(mask, |lane| kept |= Mask::from(keep(lane)) << lane);
    kept
}

#[inline(always)]
pub fn truth(value: bool) -> u64 {
    u64::from(value).wrapping_neg()
}

/// Unlike the standard library's, it is always inlined, and so follows [`wide`].
#[inline(always)]
pub fn per_lane(value: impl Fn(usize) -> u64) -> [u64; LANES] {
    let mut values = [0; LANES];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// The bits that any lane has set.
#[inline(always)]
pub fn any(values: &[u64; LANES]) -> u64 {
    let mut bits = 0;
    for value in values {
        bits |= value;
    }
    bits
}

/// Runs `work`, and what is inlined in it, compiled for the widest vectors that are worth a test.
#[inline(always)]
pub fn wide<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_wide_vectors() {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
        #[inline(never)]
        fn widely<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the features were detected just now.
        return unsafe { widely(work) };
    }
    #[inline(never)]
    fn narrowly<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    narrowly(work)
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn has_wide_vectors() -> bool {
    static HAS_ALL: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
    });
    *HAS_ALL
}

/// For an operation that is common enough to deserve a vector loop of its own.
#[cfg(target_arch = "x86_64")]
pub fn vector(operation: impl Fn(u64, u64, u64) -> u64 + Copy + Send + Sync + 'static) -> Lanewise {
    #[target_feature(enable = "avx2,fma")]
    fn apply<F>(to: &Row, a: &Row, b: &Row, c: &Row, mask: Mask, operation: &F)
    where
        F: Fn(u64, u64, u64) -> u64 + Copy,
    {
        let operation = *operation;
        to.fill(
            mask,
            #[inline(always)]
            |lane| operation(a.get(lane), b.get(lane), c.get(lane)),
        );
    }
    if !has_wide_vectors() {
        return scalar(operation);
    }
    // SAFETY: the features were detected just now.
    Box::new(move |to, a, b, c, mask| unsafe { apply(to, a, b, c, mask, &operation) })
}

/// For an operation that is common enough to deserve a vector loop of its own.
#[cfg(not(target_arch = "x86_64"))]
pub fn vector(operation: impl Fn(u64, u64, u64) -> u64 + Copy + Send + Sync + 'static) -> Lanewise {
    Box::new(move |to, a, b, c, mask| {
        to.fill(mask, |lane| operation(a.get(lane), b.get(lane), c.get(lane)));
    })
}

pub type Scalar = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

/// For the other operations, which share one loop.
pub fn scalar(operation: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Lanewise {
    fn shared_loop(operation: Scalar) -> Lanewise {
        Box::new(move |to, a, b, c, mask| {
            for lane in lanes(mask) {
                to.set(lane, operation(a.get(lane), b.get(lane), c.get(lane)));
            }
        })
    }
    shared_loop(Box::new(operation))
}
