//! Applying an instruction to each 128-bit chunk of a vector, and what is remembered about how a vector was made.
//!
//! In optimised code with AVX2, two neighbouring chunks share a 256-bit value: that value itself stands for the lower
//! chunk, and the upper is extracted from it. Whatever works on whole pairs finds the value again, and the extraction
//! is then dead; whatever works on chunks or lanes needs to know nothing of pairs.

use ir_core::Type;
use x86::{Form, Size, Vex, table};

use super::shape::{Vector, VectorForm};
use super::{Lower, Operand, Vals};
use crate::lir::{Def, Inst, Ty, Val};

/// How a vector was made.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// It is the mask of these lanes, each of which is all ones or zero.
    Mask(Operand),
    /// Every lane is this scalar.
    Splat(Operand),
    /// Each lane was extended from this many bits, with its sign or not.
    Extended(u32, bool),
}

/// Forms whose 256-bit variant does to each half what they do to a chunk.
#[rustfmt::skip]
const WITHIN_HALVES: [&Form; 17] = {
    use table::*;
    [
        PSHUFB, PSHUFD, SHUFPS, PALIGNR, PBLENDW, POR, PAND, PACKUSWB, PACKUSDW,
        PUNPCKLBW, PUNPCKLWD, PUNPCKLDQ, PUNPCKLQDQ, PUNPCKHBW, PUNPCKHWD, PUNPCKHDQ, PUNPCKHQDQ,
    ]
};

/// 0 to 3 for lanes of 8 to 64 bits.
pub(super) fn size_index(vector: Vector) -> usize {
    vector.bits.ilog2() as usize - 3
}

impl Lower<'_> {
    /// What `make` gives, remembered with its origin. Only a new value can be, since only that is sure to be
    /// dominated by what it was made from.
    pub(super) fn remember(&self, origin: Origin, make: impl FnOnce() -> Operand) -> Operand {
        let first_new = self.out().values.len();
        let made = make();
        let key = self.part(made, 0);
        if key.index() >= first_new && matches!(self.out().def(key), Def::Result(..)) {
            self.state.origins.borrow_mut().insert(key, (made, origin));
        }
        made
    }

    pub(super) fn origin(&self, a: Operand) -> Option<Origin> {
        let (made, origin) = self.state.origins.borrow().get(&self.part(a, 0)).copied()?;
        (made.ty == a.ty && self.vals(made) == self.vals(a)).then_some(origin)
    }

    /// Whether a value of type `ty` is held in pairs of chunks.
    pub(super) fn is_paired(&self, ty: Type) -> bool {
        let is_whole = |vector: Vector| vector.form == VectorForm::Chunks && vector.total_bits().is_multiple_of(256);
        self.pairs_chunks && self.vector_of(ty).is_some_and(is_whole)
    }

    /// The 256-bit value whose halves these are.
    pub(super) fn pair(&self, low: Val, high: Val) -> Val {
        let half = |val: Val| match self.out().definition(val) {
            Some(&Inst::Machine { form, a, .. }) if form == table::VEXTRACTI128 => Some((a, 1)),
            _ => None,
        };
        let is_wide = |val| self.out().type_of(val) == Some(Ty::V256);
        self.known_pair(low, high).unwrap_or_else(|| {
            match [low, high].map(|val| half(val).or(is_wide(val).then_some((val, 0)))) {
                [Some((x, from_x)), Some((y, from_y))] if from_x + from_y != 0 => {
                    self.wide(table::VPERM2I128, [Val::NONE, x, y], from_x | (2 + from_y) << 4)
                }
                _ => self.wide(table::VINSERTI128, [Val::NONE, low, high], 1),
            }
        })
    }

    /// The same. Halves that one instruction made, from `first_new` on, are made again together.
    pub(super) fn fused_pair(&self, low: Val, high: Val, first_new: usize) -> Val {
        let made = |val: Val| match self.out().definition(val) {
            Some(&Inst::Machine { form, imm, a, b, c: Val::NONE, .. })
                if val.index() >= first_new && WITHIN_HALVES.contains(&form) =>
            {
                Some((form, imm, [a, b]))
            }
            _ => None,
        };
        let is_narrow = |val| self.out().type_of(val) == Some(Ty::V128);
        match made(low).zip(made(high)) {
            Some(((form, imm, x), (other, other_imm, y)))
                if (form, imm) == (other, other_imm) && is_narrow(low) && is_narrow(high) =>
            {
                let input =
                    |at: usize| if x[at] == Val::NONE { Val::NONE } else { self.fused_pair(x[at], y[at], first_new) };
                self.wide(form, [Val::NONE, input(0), input(1)], imm)
            }
            _ => self.pair(low, high),
        }
    }

    /// The same, if that takes no instruction.
    pub(super) fn known_pair(&self, low: Val, high: Val) -> Option<Val> {
        let is_upper =
            |inst: &Inst| matches!(*inst, Inst::Machine { form, a, .. } if a == low && form == table::VEXTRACTI128);
        ([low, high] == [Val::ZERO; 2] || self.out().definition(high).is_some_and(is_upper)).then_some(low)
    }

    /// The 256-bit values of `a`.
    pub(super) fn pairs(&self, a: Operand) -> Vals {
        self.vals(a).chunks(2).map(|halves| self.pair(halves[0], halves[1])).collect()
    }

    /// The vector of type `ty` that is made of these 256-bit values.
    pub(super) fn unpair(&self, ty: Type, pairs: impl IntoIterator<Item = Val>) -> Operand {
        self.out().has_wide_vectors = true;
        self.collect(ty, pairs.into_iter().flat_map(|pair| [pair, self.simd(table::VEXTRACTI128, pair, Val::NONE, 1)]))
    }

    pub(super) fn wide(&self, form: &'static Form, inputs: [Val; 3], imm: u8) -> Val {
        self.out().has_wide_vectors = true;
        self.machine(Ty::V256, form, Size::D, inputs, imm)
    }

    /// Applies `form` to the corresponding chunks of `inputs`, giving a vector like the first. An input of only one
    /// chunk goes to each.
    pub(super) fn map_chunks(&self, form: &'static Form, inputs: &[Operand], imm: u8) -> Operand {
        let like = inputs[0];
        let gather = |part: &dyn Fn(Operand) -> Val| {
            let mut vals = inputs.iter().map(|&input| if input.len == 1 { input.val } else { part(input) });
            let first = if inputs.len() == 3 { vals.next() } else { None };
            [first, vals.next(), vals.next()].map(|val| val.unwrap_or(Val::NONE))
        };
        if self.pairs_chunks && like.len.is_multiple_of(2) && form.has_variant(Vex::Y) {
            let pair_at = |at| gather(&|input| self.pair(self.part(input, at), self.part(input, at + 1)));
            return self.unpair(like.ty, (0..like.len).step_by(2).map(|at| self.wide(form, pair_at(at), imm)));
        }
        let chunk = |at| self.machine(Ty::V128, form, Size::D, gather(&|input| self.part(input, at)), imm);
        self.collect(like.ty, (0..like.len).map(chunk))
    }

    pub(super) fn apply(&self, form: &'static Form, a: Operand, b: Operand) -> Operand {
        self.map_chunks(form, &[a, b], 0)
    }

    /// The chunks of `a` as integers of `bits`.
    pub(super) fn with_lanes(&self, a: Operand, bits: u32) -> Operand {
        a.as_type(self.module.types.vector(self.int_type(bits), a.len * 128 / bits, false))
    }

    /// Has `change` see the chunks of `a` as integers of `bits`.
    pub(super) fn in_lanes(&self, a: Operand, bits: u32, change: impl FnOnce(Operand) -> Operand) -> Operand {
        change(self.with_lanes(a, bits)).as_type(a.ty)
    }

    pub(super) fn is_constant(&self, a: Operand) -> bool {
        self.vals(a).iter().all(|&chunk| self.out().wide_constant(chunk).is_some())
    }

    /// The value of every lane of `a`, if they are all the same constant.
    pub(super) fn known_splat(&self, a: Operand) -> Option<u64> {
        let vector = self.vector_of(a.ty).filter(|vector| vector.form == VectorForm::Chunks)?;
        let (chunks, per_chunk) = (self.vals(a), vector.lanes_per_chunk());
        let lane = |at: u32| {
            let chunk = self.out().wide_constant(chunks[(at / per_chunk) as usize])?;
            Some((chunk >> (at % per_chunk * vector.bits)) as u64 & u64::MAX >> (64 - vector.bits))
        };
        lane(0).filter(|&first| (1..vector.len).all(|at| lane(at) == Some(first)))
    }
}
