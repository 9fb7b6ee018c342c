//! How many more values of one class can span each block before its own values have too few registers.

use std::ops::RangeInclusive;

#[derive(Default)]
pub(super) struct Room {
    /// By block.
    left: Vec<i32>,
    /// The frequencies of the blocks with none left, as a tree of sums: node `i` adds up `2i` and `2i + 1`, and the
    /// blocks are its second half.
    crowded: Vec<f32>,
}

impl Room {
    pub fn reset(&mut self, blocks: usize, registers: i32) {
        self.left.clear();
        self.left.resize(blocks, registers);
        self.crowded.clear();
        self.crowded.resize(2 * blocks, 0.0);
    }

    #[inline]
    pub fn left(&self, block: usize) -> i32 {
        self.left[block]
    }

    /// Leaves at most `left` for a block that runs with this frequency.
    #[inline]
    pub fn limit(&mut self, block: usize, left: i32, frequency: f32) {
        if left <= 0 && self.left[block] > 0 {
            let leaf = self.left.len() + block;
            (0..=leaf.ilog2()).for_each(|height| self.crowded[leaf >> height] += frequency);
        }
        self.left[block] = self.left[block].min(left);
    }

    /// How often those of `blocks` run that have none left.
    pub fn crowding(&self, blocks: RangeInclusive<usize>) -> f32 {
        let (mut start, mut end, mut sum) = (self.left.len() + blocks.start(), self.left.len() + blocks.end() + 1, 0.0);
        while start < end {
            sum += if start % 2 == 1 { self.crowded[start] } else { 0.0 };
            sum += if end % 2 == 1 { self.crowded[end - 1] } else { 0.0 };
            (start, end) = (start.div_ceil(2), end / 2);
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn crowding_adds_up_the_full_blocks_of_any_range() {
        let mut room = super::Room::default();
        for count in 1..20 {
            room.reset(count, 2);
            for left in [0, -1] {
                (0..count).for_each(|block| room.limit(block, left + (block % 3) as i32 * 2, block as f32));
            }
            for (first, last) in (0..count).flat_map(|last| (0..=last + 1).map(move |first| (first, last))) {
                let expected: usize = (first..=last).filter(|block| block % 3 == 0).sum();
                assert_eq!(room.crowding(first..=last), expected as f32, "{first} to {last} of {count}");
            }
        }
    }
}
