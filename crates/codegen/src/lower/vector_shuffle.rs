//! Shuffles, one chunk of the result at a time.

use ir_core::{Const, Type};
use smallvec::SmallVec;
use x86::table;

use super::shape::VectorForm;
use super::vector::{UNPACK_HIGH, UNPACK_LOW};
use super::{Lower, Operand, Vals};
use crate::Features;
use crate::lir::Val;

/// For each lane of a chunk, the chunk that it comes from and its position there; none if it may be anything.
type Sources = SmallVec<[Option<(Val, u32)>; 16]>;

/// A shuffle that takes more shifted and masked copies than this is cheaper lane by lane.
const MAX_COPIES: usize = 8;

fn picked(sources: &Sources) -> impl Iterator<Item = (u32, Val, u32)> + Clone {
    sources.iter().zip(0..).filter_map(|(source, lane)| source.map(|(chunk, at)| (lane, chunk, at)))
}

/// The same shuffle in lanes of twice the width, if neighbours stay together.
fn in_wider_lanes(sources: &Sources) -> Option<Sources> {
    let merge = |both: &[Option<(Val, u32)>]| match *both {
        [None, None] => Some(None),
        [Some((chunk, at)), high] if at % 2 == 0 && high.is_none_or(|high| high == (chunk, at + 1)) => {
            Some(Some((chunk, at / 2)))
        }
        [None, Some((chunk, at))] if at % 2 == 1 => Some(Some((chunk, at / 2))),
        _ => None,
    };
    sources.chunks(2).map(merge).collect()
}

/// The immediate that picks four lanes out of four.
fn selector(sources: &[Option<(Val, u32)>]) -> u8 {
    sources.iter().zip(0..).map(|(source, lane)| (source.map_or(lane, |(_, at)| at) as u8 & 3) << (2 * lane)).sum()
}

/// The mask of the lanes that `is_wanted` accepts.
fn lane_mask(sources: &Sources, is_wanted: impl Fn(u32, Val, u32) -> bool) -> u128 {
    let bits = 128 / sources.len() as u32;
    let wanted = picked(sources).filter(|&(lane, chunk, at)| is_wanted(lane, chunk, at));
    wanted.map(|(lane, ..)| u128::MAX >> (128 - bits) << (lane * bits)).sum()
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        if !seen.contains(&item) {
            seen.push(item);
        }
        seen
    })
}

impl Lower<'_> {
    pub(super) fn shuffle_instruction(&self, ty: Type, a: Operand, b: Operand, mask: Const) -> Operand {
        let Some(vector) = self.vector_of(ty) else { return self.zero(ty) };
        let pick = |lane| Some(self.module.const_as_u64(self.module.const_element(mask, lane)?)? as u32);
        self.shuffle(ty, a, b, &(0..vector.len.into()).map(pick).collect::<Vec<_>>())
    }

    /// The lanes `picks` of `a` followed by `b`; a lane with no pick may be anything.
    pub(super) fn shuffle(&self, ty: Type, a: Operand, b: Operand, picks: &[Option<u32>]) -> Operand {
        let Some(from) = self.vector_of(a.ty) else { return self.zero(ty) };
        let source = |pick: u32| if pick < from.len { (a, pick) } else { (b, (pick - from.len).min(from.len - 1)) };
        let lane = |pick: &Option<u32>| {
            pick.map(source).map_or(self.zero(from.element), |(vector, at)| self.lane(vector, from, at))
        };
        let mut chosen = picks.iter().filter(|pick| pick.is_some());
        let first = chosen.next().unwrap_or(&None);
        if chosen.all(|pick| pick == first) {
            return self.splat_if_vector(ty, lane(first));
        } else if from.form == VectorForm::Bits {
            return self.build_vector(ty, &picks.iter().map(lane).collect::<Vec<_>>());
        }
        let per_chunk = from.lanes_per_chunk();
        let chunk = |picks: &[Option<u32>]| {
            let locate = |(vector, at): (Operand, u32)| (self.part(vector, at / per_chunk), at % per_chunk);
            let mut sources: Sources = picks.iter().map(|pick| pick.map(source).map(locate)).collect();
            sources.resize(per_chunk as usize, None);
            self.native_shuffle(&sources)
                .unwrap_or_else(|| self.build_chunk(from, &picks.iter().map(lane).collect::<Vec<_>>()))
        };
        let first_new = self.out().values.len();
        let chunks: Vals = picks.chunks(per_chunk as usize).map(chunk).collect();
        if self.is_paired(ty) && chunks.iter().any(|&chunk| self.out().type_of(chunk).is_some()) {
            self.unpair(ty, chunks.chunks(2).map(|halves| self.fused_pair(halves[0], halves[1], first_new)))
        } else {
            self.assemble(ty, &chunks)
        }
    }

    /// One chunk of a shuffle, if a few instructions can make it.
    fn native_shuffle(&self, sources: &Sources) -> Option<Val> {
        match in_wider_lanes(sources).filter(|_| sources.len() > 1) {
            Some(wider) => self.native_shuffle(&wider),
            None => self.regular_shuffle(sources).or_else(|| self.gathered(sources)),
        }
    }

    /// A shuffle that an instruction is made for.
    fn regular_shuffle(&self, sources: &Sources) -> Option<Val> {
        let (count, has) = (sources.len() as u32, |feature| self.features.contains(feature));
        let Some((first_lane, x, first_at)) = picked(sources).next() else { return Some(Val::ZERO) };
        let y = picked(sources).map(|(_, chunk, _)| chunk).find(|&chunk| chunk != x).unwrap_or(x);
        let fits = |expected: &dyn Fn(u32) -> (Val, u32)| {
            picked(sources).all(|(lane, chunk, at)| (chunk, at) == expected(lane))
        };
        let unary = |form, chunk, imm| self.simd(form, chunk, Val::NONE, imm);
        if fits(&|lane| (x, lane)) {
            return Some(x);
        } else if x == y && count <= 4 {
            let words = |word: usize| {
                sources[word * count as usize / 4]
                    .map(|(chunk, at)| (chunk, at * 4 / count + word as u32 % (4 / count)))
            };
            return Some(unary(table::PSHUFD, x, selector(&[0, 1, 2, 3].map(words))));
        }
        let size = (16 / count).ilog2() as usize;
        for (a, b) in [(x, y), (y, x)] {
            for (forms, start) in [(UNPACK_LOW, 0), (UNPACK_HIGH, count / 2)] {
                if fits(&|lane| (if lane % 2 == 0 { a } else { b }, start + lane / 2)) {
                    return Some(self.simd(forms[size], a, b, 0));
                }
            }
            if count <= 4 && picked(sources).all(|(lane, chunk, _)| chunk == if lane < count / 2 { a } else { b }) {
                let doubles = || picked(sources).map(|(lane, _, at)| (at << lane) as u8).sum();
                let (form, imm) =
                    if count == 2 { (table::SHUFPD, doubles()) } else { (table::SHUFPS, selector(sources)) };
                return Some(self.simd(form, a, b, imm));
            }
            // Every other lane: the halves of wider ones.
            if let odd @ (0 | 1) = first_at % 2
                && count >= 8
                && fits(&|lane| (if lane < count / 2 { a } else { b }, 2 * lane % count + odd))
            {
                let bits = 256 / count;
                let both = self.assemble(self.module.types.vector(self.int_type(bits), count, false), &[a, b]);
                let lowered = self.binary_imm(ir_core::BinaryOp::LShr, both, (odd * bits / 2).into());
                return Some(self.truncate_lanes(lowered, bits, bits / 2).val);
            }
        }
        // A window onto two chunks side by side.
        let start = (first_at + count - first_lane) % count;
        let (low, high) = if first_at >= first_lane { (x, y) } else { (y, x) };
        if has(Features::SSSE3) && fits(&|lane| (if start + lane < count { low } else { high }, (start + lane) % count))
        {
            return Some(self.simd(table::PALIGNR, high, low, (start * 16 / count) as u8));
        }
        if has(Features::SSE41)
            && count <= 8
            && picked(sources).all(|(lane, chunk, at)| at == lane && (chunk == x || chunk == y))
        {
            let from_y = lane_mask(sources, |_, chunk, _| chunk == y);
            return Some(self.simd(
                table::PBLENDW,
                x,
                y,
                (0..8).map(|word| ((from_y >> (16 * word)) as u8 & 1) << word).sum(),
            ));
        }
        // Bytes that change places with their neighbours, in words that move whole.
        if count == 16 && x == y && !has(Features::SSSE3) && picked(sources).all(|(lane, _, at)| (lane ^ at) % 2 == 1) {
            let swapped = self.simd(table::POR, unary(table::PSLLW_I, x, 8), unary(table::PSRLW_I, x, 8), 0);
            let bytes = sources.iter().map(|source| source.map(|(_, at)| (swapped, at ^ 1))).collect();
            if let Some(words) = in_wider_lanes(&bytes) {
                return self.native_shuffle(&words);
            }
        }
        // Words that stay within their half, or that all change halves.
        let crosses = first_at / 4 != first_lane / 4;
        if x == y
            && count == 8
            && !has(Features::SSSE3)
            && picked(sources).all(|(lane, _, at)| (at / 4 != lane / 4) == crosses)
        {
            let x = if crosses { unary(table::PSHUFD, x, 0b01_00_11_10) } else { x };
            return Some(unary(
                table::PSHUFHW,
                unary(table::PSHUFLW, x, selector(&sources[..4])),
                selector(&sources[4..]),
            ));
        }
        None
    }

    /// Any shuffle, as rearranged copies of its sources with the unwanted lanes cleared.
    fn gathered(&self, sources: &Sources) -> Option<Val> {
        let (bytes, chunks) = (16 / sources.len() as u32, distinct(picked(sources).map(|(_, chunk, _)| chunk)));
        let masked = |copy, mask| self.simd(table::PAND, copy, self.wide_imm(mask), 0);
        let copies: Vec<_> = if self.features.contains(Features::SSSE3) {
            let gather = |wanted: Val| {
                let mut control = [0x80; 16];
                for (lane, _, at) in picked(sources).filter(|&(_, chunk, _)| chunk == wanted) {
                    (0..bytes).for_each(|byte| control[(lane * bytes + byte) as usize] = (at * bytes + byte) as u8);
                }
                self.simd(table::PSHUFB, wanted, self.wide_imm(u128::from_le_bytes(control)), 0)
            };
            chunks.into_iter().map(gather).collect()
        } else if bytes == 4 {
            let gather = |wanted: Val| {
                let own: Sources = sources.iter().map(|source| source.filter(|&(chunk, _)| chunk == wanted)).collect();
                Some(masked(self.native_shuffle(&own)?, lane_mask(&own, |_, _, _| true)))
            };
            chunks.into_iter().map(gather).collect::<Option<_>>()?
        } else {
            let moves = distinct(picked(sources).map(|(lane, chunk, at)| (chunk, lane as i32 - at as i32)));
            let shift = |&(wanted, distance): &(Val, i32)| {
                let form = if distance < 0 { table::PSRLDQ } else { table::PSLLDQ };
                let copy = if distance == 0 {
                    wanted
                } else {
                    self.simd(form, wanted, Val::NONE, (distance.unsigned_abs() * bytes) as u8)
                };
                let mask = lane_mask(sources, |lane, chunk, at| (chunk, lane as i32 - at as i32) == (wanted, distance));
                if moves.len() == 1 { copy } else { masked(copy, mask) }
            };
            (moves.len() <= MAX_COPIES).then(|| moves.iter().map(shift).collect())?
        };
        copies.into_iter().reduce(|a, b| self.simd(table::POR, a, b, 0))
    }
}
