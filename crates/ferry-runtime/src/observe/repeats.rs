//! Notices a copy that holds just what the last copy of the same storage held.
//!
//! Hashing all of a large array would cost nearly as much as copying it. So a few samples are
//! compared first, and the whole is hashed only while those have lately been equal. A repeat is
//! reported only on equal hashes of the whole, so the first one of a large array goes uncounted.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

const ALWAYS_HASHED_BYTES: usize = 256 << 10;
const SAMPLES: usize = 64;
const SAMPLE_BYTES: usize = 64;
/// For how many more copies equal samples have the whole hashed.
const PATIENCE: u8 = 4;

#[derive(Clone, Copy, Default)]
pub struct Contents {
    samples: Option<u64>,
    whole: Option<u64>,
    patience: u8,
}

impl Contents {
    /// Takes note of `bytes`, and returns whether they are the same as last time.
    pub fn repeats(&mut self, bytes: &[u8]) -> bool {
        let is_small = bytes.len() <= ALWAYS_HASHED_BYTES;
        let samples = (!is_small).then(|| hash_samples(bytes));
        let patience =
            if samples == self.samples { PATIENCE } else { self.patience.saturating_sub(1) };
        let whole = (is_small || patience != 0).then(|| xxh3_64(bytes));
        let last = std::mem::replace(self, Self { samples, whole, patience });
        whole.is_some() && whole == last.whole
    }
}

fn hash_samples(bytes: &[u8]) -> u64 {
    let mut hash = Xxh3Default::new();
    bytes.chunks_exact(bytes.len() / SAMPLES).for_each(|part| hash.update(&part[..SAMPLE_BYTES]));
    hash.digest()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_between_the_samples_is_not_a_repeat() {
        let (mut contents, mut bytes) = (Contents::default(), vec![0; 1 << 20]);
        assert_eq!([(); 3].map(|()| contents.repeats(&bytes)), [false, false, true]);
        bytes[1000] = 1;
        assert_eq!([(); 2].map(|()| contents.repeats(&bytes)), [false, true]);
    }
}
