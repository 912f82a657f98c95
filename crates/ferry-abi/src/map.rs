//! The operands of the runtime's mapping calls. `docs/region-ir.md` lists the calls.

/// The `device` operand of a construct with no `device` clause.
pub const DEFAULT_DEVICE: i64 = i64::MIN;
/// `omp_initial_device`. Also the `device` operand of a construct whose `if` clause is false.
pub const INITIAL_DEVICE: i64 = -1;
/// The constant `device` operand of a `target` marker with `device(ancestor: 1)`.
pub const ANCESTOR_DEVICE: i64 = i64::MIN + 1;
/// The `argument` operand of an item that no kernel parameter depends on.
pub const NO_ARGUMENT: i32 = -1;

bitflags::bitflags! {
    /// What to do with one item. With neither `TO` nor `FROM` it is `alloc` or `release`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct MapFlags: u32 {
        const TO = 1;
        const FROM = 1 << 1;
        const ALWAYS = 1 << 2;
        const DELETE = 1 << 3;
        const PRESENT = 1 << 4;
        const CLOSE = 1 << 5;
        /// No clause names the item. If part of it is already mapped, only that part is used.
        const IMPLICIT = 1 << 6;
        /// `firstprivate`: the kernel gets a copy that is not entered in the mapping table.
        const PRIVATE = 1 << 7;
        /// A member of the struct at `base`. All members of one struct in one list share one
        /// allocation, from the lowest to the highest.
        const MEMBER = 1 << 8;
        /// Maps nothing. The bytes are an object whose member at `pointer` leads, directly or not,
        /// to the item at `base`.
        const WAYPOINT = 1 << 9;
        /// `FROM` stores only the bytes that the device changed, since the host may be changing
        /// the others. It applies if this item's construct makes the mapping.
        const CHANGES = 1 << 10;
        /// On `target exit data`: the item is not written as `p[:0]`, so a size of 0 means nothing.
        const COMPUTED_LENGTH = 1 << 11;
        /// `pointer` is the first field of a Fortran array descriptor, whose bounds and strides are
        /// sent with it when it is attached.
        const DESCRIPTOR = 1 << 12;
        /// The item's own bytes are never copied back. `FROM` is for what its mapper reaches beyond them.
        const CONSTANT = 1 << 13;
        /// For a mapper: what the references in its items name is mapped too. The runtime ignores it.
        const REFERENTS = 1 << 14;
        /// With `CONSTANT`: the kernel has its own copy of the item's bytes, which are not mapped.
        const BY_VALUE = 1 << 15;
        /// A lambda has captured it, or its holder, by reference.
        const CAPTURED = 1 << 16;
    }
}

impl MapFlags {
    /// Without what only a mapper has a use for.
    pub fn of_own_bytes(self) -> Self {
        let dropped = if self.contains(Self::CONSTANT) { Self::FROM } else { Self::empty() };
        self - dropped - Self::CONSTANT - Self::REFERENTS
    }
}
