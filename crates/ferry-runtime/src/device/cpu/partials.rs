//! The partial results of a batch's reductions.

use super::memory::Buffer;
use ferry_abi::cpu::Contribution;

/// One partial result for each original that the batch has contributed to.
#[derive(Default)]
pub struct Partials(Vec<(Contribution, Buffer)>);

// SAFETY: the pointers lead to the launch's data, which all of its cores share.
unsafe impl Send for Partials {}

impl Partials {
    /// # Safety
    /// The contribution is as [`ferry_abi::cpu`] describes it.
    pub unsafe fn add(&mut self, new: &Contribution) {
        // Only the latest partial of an original may take more, or operators would change places.
        let latest = self.0.iter().rfind(|(old, _)| old.original == new.original);
        let alike = |old: &Contribution| {
            old.count == new.count && std::ptr::fn_addr_eq(old.combine, new.combine)
        };
        if let Some((_, partial)) = latest.filter(|(old, _)| alike(old)) {
            // SAFETY: the partial holds `count` elements of the combiner's type.
            return unsafe { (new.combine)(new.launch, partial.start(), new.private, new.count) };
        }
        let bytes = (new.count * new.size) as usize;
        let partial = Buffer::zeroed(bytes, new.alignment.max(1) as usize)
            .unwrap_or_else(|| super::out_of_memory("a reduction"));
        // SAFETY: both hold that many bytes.
        unsafe { std::ptr::copy_nonoverlapping(new.private, partial.start(), bytes) };
        self.0.push((*new, partial));
    }

    /// # Safety
    /// The launch and the originals are still live, and no other thread uses the originals.
    pub unsafe fn combine_into_originals(self) {
        for (first, partial) in self.0 {
            // SAFETY: the caller promises it.
            unsafe { (first.combine)(first.launch, first.original, partial.start(), first.count) };
        }
    }
}
