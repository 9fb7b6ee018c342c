//! An array that grows through a shared reference and never moves its entries.

use std::sync::OnceLock;

const FIRST_BUCKET_BITS: u32 = 6;
const BUCKETS: usize = (33 - FIRST_BUCKET_BITS) as usize;

/// Maps every `u32` to a `T`, which starts as `T::default()`. With atomics or `OnceLock`s as entries, it is a
/// side table for handles that other threads are still creating.
pub struct Table<T> {
    buckets: [OnceLock<Box<[T]>>; BUCKETS],
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { buckets: [const { OnceLock::new() }; BUCKETS] }
    }
}

impl<T: Default> Table<T> {
    /// The entry at `index`.
    #[inline]
    pub fn get(&self, index: u32) -> &T {
        let shifted = u64::from(index) + (1 << FIRST_BUCKET_BITS);
        let bits = shifted.ilog2();
        let bucket = self.buckets[(bits - FIRST_BUCKET_BITS) as usize]
            .get_or_init(|| std::iter::repeat_with(T::default).take(1 << bits).collect());
        &bucket[(shifted - (1 << bits)) as usize]
    }
}
