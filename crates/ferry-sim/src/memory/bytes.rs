//! Raw memory that many threads of the simulator use at once. A simulated program may race, so its
//! accesses are atomic ones of the host, or block copies whose bits may be anything.

use crate::lanes::{LANES, per_lane};
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

pub struct Bytes {
    /// Aligned to 8.
    start: *mut u8,
    length: usize,
    owned: bool,
}

// SAFETY: it is plain memory, of which no reference but to atomics is given out.
unsafe impl Send for Bytes {}
// SAFETY: as above.
unsafe impl Sync for Bytes {}

/// Evaluates `$body` with `$words` as the memory in units of `$width` bytes.
macro_rules! in_units {
    ($bytes:expr, $width:expr, |$words:ident: $unit:ident| $body:expr) => {
        match $width {
            1 => in_units!(@ $bytes, AtomicU8, u8, $words, $unit, $body),
            2 => in_units!(@ $bytes, AtomicU16, u16, $words, $unit, $body),
            4 => in_units!(@ $bytes, AtomicU32, u32, $words, $unit, $body),
            _ => in_units!(@ $bytes, AtomicU64, u64, $words, $unit, $body),
        }
    };
    (@ $bytes:expr, $atomic:ty, $plain:ty, $words:ident, $unit:ident, $body:expr) => {{
        type $unit = $plain;
        let $words = $bytes.view::<$atomic>();
        $body
    }};
}

/// A type for which any bits are a value, and that may be changed through a shared reference.
pub trait Atomic {}
impl Atomic for AtomicU8 {}
impl Atomic for AtomicU16 {}
impl Atomic for AtomicU32 {}
impl Atomic for AtomicU64 {}

impl Bytes {
    /// At least `length` bytes. Pages that are never touched cost nothing.
    pub fn zeroed(length: usize) -> Option<Self> {
        let length = length.max(1).checked_next_multiple_of(8)?;
        // SAFETY: always allowed.
        let start = unsafe { libc::calloc(length, 1) }.cast::<u8>();
        (!start.is_null()).then(|| Self { start, length, owned: true })
    }

    /// # Safety
    /// The range is aligned to 8, and stays mapped while the result is used.
    pub unsafe fn of_host(start: u64, length: usize) -> Self {
        Self { start: std::ptr::with_exposed_provenance_mut(start as usize), length, owned: false }
    }

    #[inline(always)]
    pub fn span(&self) -> Span<'_> {
        Span { start: self.start, length: self.length, owner: PhantomData }
    }

    #[inline(always)]
    pub fn view<T: Atomic>(&self) -> &[T] {
        self.span().view()
    }

    /// `offset` is a multiple of `width`, here and below.
    #[inline(always)]
    pub fn load(&self, offset: usize, width: usize) -> u64 {
        self.span().load(offset, width)
    }

    #[inline(always)]
    pub fn store(&self, offset: usize, width: usize, value: u64) {
        self.span().store(offset, width, value);
    }

    /// Returns the old value.
    #[inline(always)]
    pub fn update(&self, offset: usize, width: usize, change: impl Fn(u64) -> u64) -> u64 {
        in_units!(self, width, |words: Unit| {
            let word = &words[offset / size_of::<Unit>()];
            let (Ok(old) | Err(old)) =
                word.fetch_update(AcqRel, Acquire, |old| Some(change(widen(old)) as Unit));
            widen(old)
        })
    }

    pub fn read(&self, offset: usize, to: &mut [u8]) {
        // SAFETY: `at` checks the range, and `to` is exclusive.
        unsafe { self.at(offset, to.len()).copy_to(to.as_mut_ptr(), to.len()) }
    }

    pub fn equals(&self, offset: usize, other: &[u8]) -> bool {
        let ours = self.at(offset, other.len());
        // SAFETY: `at` checks the range.
        unsafe { libc::memcmp(ours.cast(), other.as_ptr().cast(), other.len()) == 0 }
    }

    pub fn write(&self, offset: usize, from: &[u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, from.len()).copy_from(from.as_ptr(), from.len()) }
    }

    pub fn copy_from(&self, offset: usize, from: &Self, from_offset: usize, length: usize) {
        // SAFETY: `at` checks both ranges.
        unsafe { self.at(offset, length).copy_from(from.at(from_offset, length), length) }
    }

    pub fn fill(&self, offset: usize, length: usize, value: u8) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, length).write_bytes(value, length) }
    }

    pub fn clear(&self) {
        self.fill(0, self.length, 0);
    }

    pub fn at(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset <= self.length && length <= self.length - offset);
        self.start.wrapping_add(offset)
    }
}

/// A reference to [`Bytes`] that a loop can keep in registers.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    start: *mut u8,
    length: usize,
    owner: PhantomData<&'a Bytes>,
}

impl<'a> Span<'a> {
    #[inline(always)]
    pub fn view<T: Atomic>(self) -> &'a [T] {
        // SAFETY: the memory is live and aligned, and `Atomic` types allow any bits and sharing.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.length / size_of::<T>()) }
    }

    #[inline(always)]
    pub fn load(self, offset: usize, width: usize) -> u64 {
        in_units!(self, width, |words: Unit| widen(words[offset / size_of::<Unit>()].load(Relaxed)))
    }

    /// One value for each lane. Like a GPU's, a run is not atomic as a whole.
    #[inline(always)]
    pub fn load_run(self, offset: usize, width: usize) -> [u64; LANES] {
        in_units!(self, width, |words: Unit| {
            let run = &words[offset / size_of::<Unit>()..][..LANES];
            // SAFETY: the run has that many units, and any bits are a value.
            let units = unsafe { run.as_ptr().cast::<[Unit; LANES]>().read() };
            per_lane(|lane| widen(units[lane]))
        })
    }

    #[inline(always)]
    pub fn store_run(self, offset: usize, width: usize, value: impl Fn(usize) -> u64) {
        in_units!(self, width, |words: Unit| {
            let run =
                words[offset / size_of::<Unit>()..][..LANES].as_ptr().cast::<Unit>().cast_mut();
            // SAFETY: the run has that many units, which may be changed through a shared reference.
            (0..LANES).for_each(|lane| unsafe { run.add(lane).write(value(lane) as Unit) });
        });
    }

    /// Whether all bytes of a range are equal.
    #[inline(always)]
    pub fn is_uniform(self, offset: usize, length: usize) -> bool {
        let run = self.view::<AtomicU8>()[offset..][..length].as_ptr().cast::<u8>();
        // SAFETY: both reads stay within the range.
        length == 0 || unsafe { libc::memcmp(run.cast(), run.add(1).cast(), length - 1) == 0 }
    }

    #[inline(always)]
    pub fn store(self, offset: usize, width: usize, value: u64) {
        in_units!(self, width, |words: Unit| words[offset / size_of::<Unit>()]
            .store(value as Unit, Relaxed));
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: it came from `calloc`.
            unsafe { libc::free(self.start.cast()) }
        }
    }
}

#[inline(always)]
fn widen(unit: impl Into<u64>) -> u64 {
    unit.into()
}
