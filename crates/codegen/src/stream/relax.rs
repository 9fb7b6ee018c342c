//! Jumps that take their shortest form, and padding that aligns code. In machine code each is one placeholder byte
//! until [`Stream::relax`] settles all their sizes together; in text, that is the assembler's job.

use x86::{Cond, Inst, Size, table};

use super::{Stream, UNBOUND};
use crate::lir::Label;

/// After this many rounds in which some jump grew, all the rest grow at once.
const MAX_ROUNDS: usize = 12;
const SHORT_JUMP_BYTES: u32 = 2;

#[derive(Clone, Copy)]
enum Kind {
    /// The last field is how many others come before its target.
    Jump(Option<Cond>, Label, u32),
    Align(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Elastic {
    /// Where its placeholder is.
    offset: u32,
    kind: Kind,
    size: u32,
    /// How much this and those before it add to the offsets that follow.
    growth: i32,
}

fn moved(elastic: &[Elastic], before: usize, offset: u32) -> u32 {
    offset.wrapping_add_signed(before.checked_sub(1).map_or(0, |last| elastic[last].growth))
}

fn count_before(elastic: &[Elastic], offset: u32) -> usize {
    elastic.partition_point(|item| item.offset < offset)
}

impl Stream<'_> {
    fn add_elastic(&mut self, kind: Kind) {
        self.elastic.push(Elastic { offset: self.offset(), kind, size: SHORT_JUMP_BYTES, growth: 0 });
        self.bytes.push(0);
    }

    /// As [`Self::jump`], but as short as it can be.
    pub fn shortest_jump(&mut self, cond: Option<Cond>, label: Label) {
        if self.is_text { self.jump(cond, label) } else { self.add_elastic(Kind::Jump(cond, label, 0)) }
    }

    /// Pads with instructions that do nothing, to a multiple of `align` from the start of the stream.
    pub fn align_code(&mut self, align: u32) {
        if self.is_text {
            self.directive(".p2align", &[align.ilog2().into()])
        } else {
            self.add_elastic(Kind::Align(align))
        }
    }

    /// The distance from the end of the jump `elastic[index]` to its target.
    fn reach(&self, elastic: &[Elastic], index: usize) -> Option<i64> {
        let Elastic { offset, kind: Kind::Jump(_, label, before), .. } = elastic[index] else { return None };
        Some(
            i64::from(moved(elastic, before as usize, self.offset_of(label)))
                - i64::from(moved(elastic, index + 1, offset + 1)),
        )
    }

    fn settle_sizes(&self, elastic: &mut [Elastic]) {
        for round in 0.. {
            let mut growth = 0;
            for item in elastic.iter_mut() {
                if let Kind::Align(align) = item.kind {
                    item.size = item.offset.wrapping_add_signed(growth).wrapping_neg() % align;
                }
                growth += item.size as i32 - 1;
                item.growth = growth;
            }
            let mut is_settled = true;
            for index in 0..elastic.len() {
                if let Elastic { kind: Kind::Jump(cond, ..), size: SHORT_JUMP_BYTES, .. } = elastic[index]
                    && self
                        .reach(elastic, index)
                        .is_some_and(|reach| round == MAX_ROUNDS || i8::try_from(reach).is_err())
                {
                    (elastic[index].size, is_settled) = (if cond.is_some() { 6 } else { 5 }, false);
                }
            }
            if is_settled {
                return;
            }
        }
    }

    /// Writes the jumps and padding so far, whose targets must all be bound, and moves everything else to suit.
    pub fn relax(&mut self) {
        let mut elastic = std::mem::take(&mut self.elastic);
        for index in 0..elastic.len() {
            if let Kind::Jump(cond, label, _) = elastic[index].kind {
                assert_ne!(self.offset_of(label), UNBOUND, "a label is jumped to but never bound");
                elastic[index].kind = Kind::Jump(cond, label, count_before(&elastic, self.offset_of(label)) as u32);
            }
        }
        self.settle_sizes(&mut elastic);
        let (old, mut copied) =
            (self.bytes.split_off(elastic.first().map_or(self.bytes.len(), |first| first.offset as usize)), 0);
        for (index, item) in elastic.iter().enumerate() {
            let place = (item.offset - elastic[0].offset) as usize;
            self.bytes.extend_from_slice(&old[std::mem::replace(&mut copied, place + 1)..place]);
            match (item.kind, self.reach(&elastic, index)) {
                (Kind::Jump(cond, ..), Some(reach)) => {
                    let forms =
                        if cond.is_some() { [table::J_CC_SHORT, table::J_CC] } else { [table::JMP_SHORT, table::JMP] };
                    let inst = Inst::new(forms[usize::from(item.size != SHORT_JUMP_BYTES)], Size::D).imm(reach);
                    self.inst(cond.map_or(inst, |cond| inst.cond(cond)));
                }
                _ => x86::encode_nops(item.size as usize, &mut self.bytes),
            }
        }
        self.bytes.extend_from_slice(&old[copied..]);
        let shift = |offset: &mut u32| *offset = moved(&elastic, count_before(&elastic, *offset), *offset);
        self.labels.iter_mut().filter(|offset| **offset != UNBOUND).for_each(shift);
        self.fixups.iter_mut().for_each(|fixup| shift(&mut fixup.field));
        self.relocs.iter_mut().for_each(|reloc| shift(&mut reloc.offset));
        self.cfi.iter_mut().for_each(|(offset, _)| shift(offset));
        elastic.clear();
        self.elastic = elastic;
    }
}
