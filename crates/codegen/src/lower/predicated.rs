//! The `llvm.vp` intrinsics: vector operations that end with a mask and a count of lanes. The lanes that those turn
//! off are poison, so most are simply the plain operation.

use ir_core::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Type, Value};

use super::{Lower, Operand};

impl Lower<'_> {
    /// `mask` with the lanes from `count` on turned off.
    fn active_lanes(&self, mask: Operand, count: Operand) -> Option<Operand> {
        let in_range = self.vector_intrinsic("get.active.lane.mask", mask.ty, &[self.zero(count.ty), count])?;
        Some(self.and(mask, in_range))
    }

    pub(super) fn predicated(&self, name: &str, ty: Type, values: &[Value], args: &[Operand]) -> Option<Operand> {
        let (own, &[mask, count]) = args.split_last_chunk()?;
        let active = || self.active_lanes(mask, count);
        Some(match name {
            "select" | "merge" => self.select(self.active_lanes(args[0], count)?, args[1], args[2]),
            "load" | "gather" => self.masked(name, own[0], active()?, self.zero(ty), true),
            "store" | "scatter" => self.masked(name, own[1], active()?, own[0], false),
            "icmp" => self.icmp(IntPredicate::from_keyword(self.metadata_string(values[2])?)?, own[0], own[1]),
            "fcmp" => self.fcmp(FloatPredicate::from_keyword(self.metadata_string(values[2])?)?, own[0], own[1]),
            "fneg" => self.fneg(own[0]),
            "roundtozero" => self.math_intrinsic("trunc", ty, own)?,
            "udiv" | "sdiv" | "urem" | "srem" => {
                let divisor = self.select(active()?, own[1], self.number(ty, 1));
                self.binary(BinaryOp::from_keyword(name.as_bytes())?, own[0], divisor)
            }
            _ if let Some(operation) = name.strip_prefix("reduce.") => {
                let mut lanes = self.lanes(own[1]).into_iter().zip(self.lanes(active()?));
                lanes.try_fold(own[0], |sum, (lane, is_on)| {
                    Some(self.select(is_on, self.reduction_step(operation, sum, lane)?, sum))
                })?
            }
            _ if let Some(op) = BinaryOp::from_keyword(name.as_bytes()) => self.binary(op, own[0], own[1]),
            _ if let Some(op) = CastOp::from_keyword(name.as_bytes()) => self.cast(op, own[0], ty),
            _ => self.computed_intrinsic(name, ty, own)?,
        })
    }
}
