//! The quick way through an abbreviation's fields: several to one read, with no branch on their encodings.
//!
//! It gives up on a record that has a long value, which the reader then takes a field at a time.

use crate::abbrev::Field;
use crate::bits::{Bits, PEEK_BITS, VBR6_QUICK_BITS, quick_vbr6};

const LANES: usize = 3;
/// How many bits of a read are left after the longest leading value.
const LANE_BITS: u32 = PEEK_BITS - VBR6_QUICK_BITS;

/// A value in 6-bit chunks, or none, and then some that lie at fixed offsets if each takes a single chunk.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Group {
    has_leader: bool,
    lanes: u8,
    /// The bits that the lanes take.
    width: u32,
    /// The bits that say that a lane's value has another chunk.
    continuations: u64,
    shifts: [u32; LANES],
    masks: [u64; LANES],
}

impl Group {
    /// Splits `fields` into groups, unless one of them is of a rare kind.
    pub fn split(fields: &[Field]) -> Option<Box<[Self]>> {
        let mut groups: Vec<Self> = Vec::new();
        for &field in fields {
            let (width, is_chunked) = match field {
                Field::Vbr(6) => {
                    groups.push(Self { has_leader: true, ..Self::default() });
                    continue;
                }
                Field::Fixed(width) => (u32::from(width), false),
                Field::Vbr(width) => (u32::from(width), true),
                Field::Literal(_) | Field::Char6 => return None,
            };
            let group = match groups.last_mut() {
                Some(last) if usize::from(last.lanes) < LANES && last.width + width <= LANE_BITS => last,
                _ => groups.push_mut(Self::default()),
            };
            let lane = usize::from(group.lanes);
            (group.shifts[lane], group.masks[lane]) = (group.width, (1 << width) - 1);
            (group.lanes, group.width) = (group.lanes + 1, group.width + width);
            group.continuations |= u64::from(is_chunked) << (group.width - 1);
        }
        Some(groups.into())
    }

    /// Reads the values of all `groups` into `out`. If the result is none, `bits` has not moved.
    #[inline(always)]
    pub fn read_all(groups: &[Self], bits: &mut Bits, out: &mut Vec<u64>) -> Option<()> {
        out.clear();
        out.reserve(groups.len() * (1 + LANES));
        let (slots, mut count, mut ahead) = (out.spare_capacity_mut(), 0, *bits);
        for group in groups {
            let (mut word, slots) = (ahead.peek(), slots[count..].first_chunk_mut::<{ 1 + LANES }>()?);
            if group.has_leader {
                let (value, width) = quick_vbr6(word)?;
                slots[0].write(value);
                (word, ahead.position) = (word >> width, ahead.position + width as usize);
            }
            if word & group.continuations != 0 {
                return None;
            }
            let first = usize::from(group.has_leader);
            for lane in 0..LANES {
                slots[first + lane].write(word >> group.shifts[lane] & group.masks[lane]);
            }
            (count, ahead.position) = (count + first + usize::from(group.lanes), ahead.position + group.width as usize);
        }
        // SAFETY: each group initialised at least as many slots as it added to `count`.
        unsafe { out.set_len(count) };
        bits.position = ahead.position;
        Some(())
    }
}
