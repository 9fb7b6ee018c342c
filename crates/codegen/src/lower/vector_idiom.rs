//! Vector idioms that take several instructions of IR and one of SSE, mostly by widening, computing and truncating.
//! The earlier instructions have been lowered too, and are then dead.

use ir_core::{BinaryOp, CastOp, FloatPredicate, Op, Type, Value, sign_extend};
use x86::table;

use super::{Lower, Operand};
use crate::Features;

impl Lower<'_> {
    /// `wide` truncated to the vector type `ty`, if it is an idiom.
    pub(super) fn narrow_idiom(&self, wide: Value, ty: Type) -> Option<Operand> {
        let bits = self.state.optimises.then(|| self.chunked(ty))??.bits;
        self.chunked(self.type_of(wide)).filter(|_| bits <= 16)?;
        let idioms = [Self::average, Self::high_product, Self::saturated_sum, Self::saturated];
        idioms.into_iter().find_map(|idiom| idiom(self, wide, ty, bits))
    }

    /// A select of the lesser or the greater of two vectors of floats, if it is that.
    pub(super) fn extreme_idiom(&self, condition: Value, a: Value, b: Value) -> Option<Operand> {
        let Op::FCmp { predicate: predicate @ (FloatPredicate::Olt | FloatPredicate::Ogt), lhs, rhs, .. } =
            self.body.op(condition.as_inst()?)
        else {
            return None;
        };
        let is_minimum = (predicate == FloatPredicate::Olt) == (lhs == a);
        let forms = if is_minimum { [table::MINPS, table::MINPD] } else { [table::MAXPS, table::MAXPD] };
        ([lhs, rhs] == [a, b] || [lhs, rhs] == [b, a])
            .then(|| self.on_floats(Features::empty(), forms, &[a, b].map(|value| self.operand(value)), 0))?
    }

    fn operands_of(&self, value: Value, wanted: BinaryOp) -> Option<[Value; 2]> {
        match self.body.op(value.as_inst()?) {
            Op::Binary { op, lhs, rhs, .. } if op == wanted => Some([lhs, rhs]),
            _ => None,
        }
    }

    fn splat_of(&self, value: Value) -> Option<i64> {
        let constant = self.known_splat(self.constant(value.as_const()?))?;
        Some(sign_extend(constant, self.lane_width(self.type_of(value))))
    }

    /// The first argument of `value`, if that calls the intrinsic `name` with `bound` as the second.
    fn bounded(&self, value: Value, name: &str, bound: i64) -> Option<Value> {
        let Op::Call(call) = self.body.op(value.as_inst()?) else { return None };
        (self.intrinsic_name(call.callee.as_global()?)? == name && self.splat_of(call.args[1])? == bound)
            .then(|| call.args[0])
    }

    /// What `value` shifts right by `count`, either way.
    fn shifted_down(&self, value: Value, count: i64) -> Option<Value> {
        let [shifted, by] = self.operands_of(value, BinaryOp::LShr).or(self.operands_of(value, BinaryOp::AShr))?;
        (self.splat_of(by)? == count).then_some(shifted)
    }

    /// The `ty` that `value` is an extension of.
    fn unextended(&self, value: Value, ty: Type, extension: CastOp) -> Option<Operand> {
        if let Some(constant) = self.splat_of(value) {
            let half = 1 << (self.lane_width(ty) - 1);
            let range = if extension == CastOp::SExt { -half..half } else { 0..2 * half };
            return range.contains(&constant).then(|| self.number(ty, constant));
        }
        match self.body.op(value.as_inst()?) {
            Op::Cast { op, value, .. } if op == extension && self.type_of(value) == ty => Some(self.operand(value)),
            _ => None,
        }
    }

    fn both_unextended(&self, [a, b]: [Value; 2], ty: Type, extension: CastOp) -> Option<[Operand; 2]> {
        Some([self.unextended(a, ty, extension)?, self.unextended(b, ty, extension)?])
    }

    /// `(a + b + 1) >> 1`, added in any order.
    fn average(&self, wide: Value, ty: Type, bits: u32) -> Option<Operand> {
        let [left, right] = self.operands_of(self.shifted_down(wide, 1)?, BinaryOp::Add)?;
        let split = |sum, third| self.operands_of(sum, BinaryOp::Add).map(|[a, b]| [a, b, third]);
        let terms = split(left, right).or(split(right, left))?;
        let one = terms.iter().position(|&term| self.splat_of(term) == Some(1))?;
        let others = self.both_unextended([1, 2].map(|step| terms[(one + step) % 3]), ty, CastOp::ZExt)?;
        Some(self.map_chunks(if bits == 8 { table::PAVGB } else { table::PAVGW }, &others, 0))
    }

    fn high_product(&self, wide: Value, ty: Type, bits: u32) -> Option<Operand> {
        let factors = self.operands_of(self.shifted_down(wide, 16).filter(|_| bits == 16)?, BinaryOp::Mul)?;
        [(CastOp::SExt, table::PMULHW), (CastOp::ZExt, table::PMULHUW)].into_iter().find_map(|(extension, form)| {
            Some(self.map_chunks(form, &self.both_unextended(factors, ty, extension)?, 0))
        })
    }

    fn saturated_sum(&self, wide: Value, ty: Type, bits: u32) -> Option<Operand> {
        let terms = self.operands_of(self.bounded(wide, "umin", (1 << bits) - 1)?, BinaryOp::Add)?;
        let terms = self.both_unextended(terms, ty, CastOp::ZExt)?;
        Some(self.map_chunks(if bits == 8 { table::PADDUSB } else { table::PADDUSW }, &terms, 0))
    }

    /// A signed number clamped to the range of the narrow type.
    fn saturated(&self, wide: Value, ty: Type, bits: u32) -> Option<Operand> {
        let clamped = |low, high| {
            let unsigned_top = self.bounded(wide, "umin", high).filter(|_| low == 0);
            let top_last = self.bounded(wide, "smin", high).or(unsigned_top).and_then(|x| self.bounded(x, "smax", low));
            top_last.or_else(|| self.bounded(self.bounded(wide, "smax", low)?, "smin", high))
        };
        let half = 1 << (bits - 1);
        let unsigned = clamped(0, 2 * half - 1).filter(|_| bits == 8 || self.features.contains(Features::SSE41));
        let source = self.operand(unsigned.or(clamped(-half, half - 1))?);
        let source = match self.lane_width(source.ty) {
            64 => return None,
            32 if bits == 8 => self.pack_lanes(source, 32, true),
            _ => source,
        };
        Some(self.pack_lanes(source, 2 * bits, unsigned.is_none()).as_type(ty))
    }
}
