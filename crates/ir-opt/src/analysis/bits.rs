//! Which bits of an integer of at most 64 bits are known, unless it is poison.

use crate::function::{Func, mask};
use crate::intrinsics::{CTLZ, CTPOP, CTTZ};
use ir_core::{AttachmentKind, AttrKind, BinaryOp, CastOp, Constant, Flags, Inst, Op, Value, sign_extend};

const MAX_DEPTH: u32 = 5;

/// What is known of an integer. Bits past its width are in neither set.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub zeros: u64,
    pub ones: u64,
    pub width: u32,
}

impl Known {
    fn new(zeros: u64, ones: u64, width: u32) -> Self {
        Self { zeros: zeros & mask(width), ones: ones & mask(width), width }
    }

    /// A number no larger than `most`.
    fn at_most(most: u64, width: u32) -> Self {
        Self::new(!mask(64 - most.leading_zeros()), 0, width)
    }

    /// The bits that may be set, which is also the largest value.
    pub fn possible(self) -> u64 {
        !self.zeros & mask(self.width)
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.width - 1)
    }

    pub fn is_non_negative(self) -> bool {
        self.zeros & self.sign_bit() != 0
    }

    /// The value, if every bit is known.
    pub fn exact(self) -> Option<u64> {
        (self.possible() == self.ones).then_some(self.ones)
    }

    fn either(self, other: Self) -> Self {
        Self::new(self.zeros & other.zeros, self.ones & other.ones, self.width)
    }

    fn with_zeros(self, zeros: u64) -> Self {
        Self::new(self.zeros | zeros, self.ones & !zeros, self.width)
    }
}

fn of_binary(op: BinaryOp, flags: Flags, a: Known, b: Known) -> Known {
    use BinaryOp::*;
    let (width, unknown) = (a.width, Known::new(0, 0, a.width));
    let (low_a, low_b) = (a.zeros.trailing_ones(), b.zeros.trailing_ones());
    let bounded = |most: Option<u64>| most.map_or(unknown, |most| Known::at_most(most, width));
    let stays_positive = flags.contains(Flags::NSW) && a.is_non_negative() && (op == Shl || b.is_non_negative());
    let sign = if stays_positive { a.sign_bit() } else { 0 };
    match (op, b.exact().filter(|&count| count < width.into())) {
        (And, _) => Known::new(a.zeros | b.zeros, a.ones & b.ones, width),
        (Or, _) => Known::new(a.zeros & b.zeros, a.ones | b.ones, width),
        (Xor, _) => Known::new(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros, width),
        (Shl, Some(count)) => {
            Known::new(a.zeros << count | mask(count as u32), a.ones << count, width).with_zeros(sign)
        }
        (Shl, None) => unknown.with_zeros(mask(low_a) | sign),
        (LShr, Some(count)) => Known::new(!(a.possible() >> count), a.ones >> count, width),
        (AShr, Some(count)) => {
            let shift = |bits| (sign_extend(bits, width) >> count) as u64;
            Known::new(shift(a.zeros), shift(a.ones), width)
        }
        (LShr, None) => bounded(Some(a.possible())),
        (AShr, None) if a.is_non_negative() => bounded(Some(a.possible())),
        (UDiv, _) => bounded(Some(a.possible() / b.ones.max(1))),
        (URem, _) => bounded(Some(a.possible().min(b.possible().saturating_sub(1)))),
        (SRem, _) if a.is_non_negative() => bounded(Some(a.possible())),
        (Add, _) => bounded(a.possible().checked_add(b.possible())).with_zeros(mask(low_a.min(low_b)) | sign),
        (Sub, _) => unknown.with_zeros(mask(low_a.min(low_b))),
        (Mul, _) => bounded(a.possible().checked_mul(b.possible())).with_zeros(mask((low_a + low_b).min(64)) | sign),
        _ => unknown,
    }
}

impl Func<'_> {
    /// What is known of `value`, which is an integer of `width` bits.
    pub fn known(&self, value: Value, width: u32) -> Known {
        self.known_within(value, width, MAX_DEPTH)
    }

    pub fn is_non_negative(&self, value: Value) -> bool {
        self.bits(self.type_of(value)).is_some_and(|width| self.known(value, width).is_non_negative())
    }

    fn known_within(&self, value: Value, width: u32, depth: u32) -> Known {
        let unknown = Known::new(0, 0, width);
        let Some(inst) = value.as_inst().filter(|_| depth > 0) else {
            return self.int(value).map_or(unknown, |bits| Known::new(!bits, bits, width));
        };
        let of = |operand| self.known_within(operand, width, depth - 1);
        let below = |low: Option<u64>, high: Option<u64>| match (low, high) {
            (Some(low), Some(high)) if low < high => Known::at_most(high - 1, width),
            _ => unknown,
        };
        match self.op(inst) {
            Op::Binary { op, flags, lhs, rhs } => of_binary(op, flags, of(lhs), of(rhs)),
            Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt | CastOp::Trunc), value, flags } => {
                let Some(from) = self.bits(self.type_of(value)) else { return unknown };
                let inner = self.known_within(value, from, depth - 1);
                match op {
                    CastOp::SExt => {
                        Known::new(sign_extend(inner.zeros, from) as u64, sign_extend(inner.ones, from) as u64, width)
                    }
                    CastOp::ZExt if flags.contains(Flags::NNEG) => {
                        Known::new(inner.zeros, inner.ones, width).with_zeros(!mask(from - 1))
                    }
                    _ if flags.contains(Flags::NUW | Flags::NSW) => {
                        Known::new(inner.zeros, inner.ones, width).with_zeros(unknown.sign_bit())
                    }
                    _ => Known::new(!inner.possible(), inner.ones, width),
                }
            }
            Op::Select { if_true, if_false, .. } => of(if_true).either(of(if_false)),
            Op::Phi { incoming, .. } if incoming.len() <= 4 => {
                let of_entry = |value| {
                    if self.counts_up(inst, value) {
                        return unknown.with_zeros(unknown.sign_bit());
                    }
                    self.known_within(value, width, (depth - 1).min(1))
                };
                incoming.iter().map(|entry| of_entry(entry.value)).reduce(Known::either).unwrap_or(unknown)
            }
            Op::Load { .. } => {
                match self.attachment(inst, AttachmentKind::RANGE).map(|md| self.module.metadata.elements(md)) {
                    Some(&[low, high]) => {
                        let bound = |md: ir_core::Md| self.int(md.as_value()?);
                        below(bound(low), bound(high))
                    }
                    _ => unknown,
                }
            }
            Op::Call(_) if matches!(self.intrinsic(inst), Some(CTLZ | CTTZ | CTPOP)) => {
                Known::at_most(width.into(), width)
            }
            _ => unknown,
        }
    }

    /// Whether `next` is `phi` plus a constant that is not negative, without overflow. It is then not negative if the
    /// other entries are not.
    fn counts_up(&self, phi: Inst, next: Value) -> bool {
        self.as_binary(next, BinaryOp::Add).is_some_and(|(lhs, rhs, flags)| {
            lhs == phi.into() && flags.contains(Flags::NSW) && self.signed(rhs).is_some_and(|step| step >= 0)
        })
    }

    /// Whether `value` is known to be neither poison nor `undef`.
    pub fn is_defined(&self, value: Value) -> bool {
        self.is_defined_within(value, 3)
    }

    fn is_defined_within(&self, value: Value, depth: u32) -> bool {
        use BinaryOp::{AShr, LShr, Shl};
        let Some(inst) = value.as_inst() else {
            return value.as_const().is_some_and(|constant| {
                use Constant::{Data, Float, Global, Int, WideInt, Zero};
                matches!(
                    self.module.constant(constant),
                    Int { .. } | WideInt { .. } | Float { .. } | Zero(_) | Data { .. } | Global(_)
                )
            });
        };
        match self.op(inst) {
            Op::Argument => self.module.attrs.has(self.argument_attrs(value), AttrKind::NoUndef),
            Op::Freeze(_) | Op::Alloca { .. } => true,
            Op::Load { .. } => self.attachment(inst, AttachmentKind::NOUNDEF).is_some(),
            Op::Call(call) | Op::Invoke { call, .. } => self.result_attr(&call, AttrKind::NoUndef).is_some(),
            Op::Binary { op: Shl | LShr | AShr, .. } | Op::Cast { op: CastOp::FpToSi | CastOp::FpToUi, .. } => false,
            Op::Binary { .. } | Op::Cast { .. } | Op::ICmp { .. } | Op::Select { .. } => {
                depth > 0
                    && self.flags(inst).is_empty()
                    && self.operands(inst).iter().all(|&operand| self.is_defined_within(operand, depth - 1))
            }
            _ => false,
        }
    }
}
