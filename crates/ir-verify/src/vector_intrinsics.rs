//! Rules for the intrinsics that work on whole vectors and matrices.

use crate::Check;
use crate::body::BodyChecker;
use ir_core::{AttrKind, Call, CastOp, FloatPredicate, Inst, IntPredicate, Type, Value};

impl BodyChecker<'_> {
    pub fn vector_intrinsic(&self, inst: Inst, call: &Call<'_>, name: &str) -> Check {
        let (types, result) = (&self.module.types, self.body.ty(inst));
        let first = call.args.first().map_or(Type::VOID, |&first| self.ty(first));
        match (name, call.args) {
            ("get.active.lane.mask", _) => ensure!(
                types.vector_shape(result).is_some() && types.scalar(result) == Type::I1,
                "`llvm.{name}` gives a vector of `i1`"
            ),
            ("get.dynamic.area.offset", _) => {
                let layout = self.module.data_layout();
                ensure!(
                    types.int_bits(result) == Some(layout.pointer_bits(layout.alloca_address_space)),
                    "`llvm.{name}` gives an integer as wide as a stack address"
                );
            }
            ("experimental.get.vector.length", &[_, factor, _]) => ensure!(
                self.literal(factor).is_some_and(|factor| factor as i32 > 0),
                "the vector factor must be positive"
            ),
            ("stepvector", _) => ensure!(
                types.int_bits(types.scalar(result)) >= Some(8),
                "`llvm.{name}` gives a vector of integers of at least 8 bits"
            ),
            ("vector.insert", &[_, part, index]) => self.subvector(first, self.ty(part), index)?,
            ("vector.extract", &[_, index]) => self.subvector(first, result, index)?,
            ("vector.splice.left" | "vector.splice.right", &[_, _, offset])
            | ("experimental.vp.splice", &[_, _, offset, ..]) => {
                let attrs = &self.module.attrs;
                let scale = attrs
                    .get(attrs.function(self.function.attrs), AttrKind::VScaleRange)
                    .map_or(1, |range| range.int() >> 32);
                let lanes = types
                    .vector_shape(result)
                    .map_or(0, |(len, scalable)| u64::from(len) * if scalable { scale } else { 1 })
                    as i64;
                let offset = offset.as_const().and_then(|offset| self.module.const_as_i64(offset)).unwrap_or(0);
                let range = if name.ends_with("left") {
                    0..lanes
                } else if name.ends_with("right") {
                    0..lanes + 1
                } else {
                    -lanes..lanes
                };
                ensure!(range.contains(&offset), "the offset of `llvm.{name}` must lie within the vector");
            }
            ("vector.partial.reduce.add" | "vector.partial.reduce.fadd", &[_, input]) => {
                let lanes = |ty| types.vector_shape(ty).map_or(1, |(len, _)| len);
                ensure!(
                    lanes(self.ty(input)) % lanes(first) == 0,
                    "the input's lanes must be a multiple of the accumulator's"
                );
            }
            ("experimental.vector.match", &[_, needles, mask]) => {
                let is_fixed = types.vector_shape(self.ty(needles)).is_some_and(|(_, scalable)| !scalable);
                let fits = types.is_int_like(first)
                    && types.scalar(first) == types.scalar(self.ty(needles))
                    && self.ty(mask) == types.shaped_like(Type::I1, first);
                ensure!(
                    is_fixed && fits,
                    "`llvm.{name}` takes two vectors of one integer type, the second fixed, and a mask for the first"
                );
            }
            ("vp.icmp" | "vp.fcmp", &[_, _, predicate, ..]) => {
                let text = self.string_argument(predicate).unwrap_or_default();
                let is_float = FloatPredicate::from_keyword(text).is_some() && text != b"true" && text != b"false";
                ensure!(
                    if name == "vp.icmp" { IntPredicate::from_keyword(text).is_some() } else { is_float },
                    "this is not a comparison of `llvm.{name}`"
                );
            }
            ("vp.is.fpclass", &[_, mask, ..]) => {
                ensure!(self.literal(mask) < Some(0x400), "`llvm.{name}` has ten classes")
            }
            _ if let Some(op) = name.strip_prefix("vp.").and_then(|op| CastOp::from_keyword(op.as_bytes())) => {
                self.cast(op, first, result)?
            }
            _ if let Some(operation) = name.strip_prefix("vector.reduce.") => {
                let vector = call.args.last().map_or(Type::VOID, |&last| self.ty(last));
                ensure!(
                    if operation.starts_with('f') { types.is_float_like(vector) } else { types.is_int_like(vector) },
                    "`llvm.{name}` does not work on {}",
                    self.shown(vector)
                );
            }
            _ if name.starts_with("matrix.") => self.matrix(result, call, name)?,
            _ => {}
        }
        Ok(())
    }

    fn subvector(&self, whole: Type, part: Type, index: Value) -> Check {
        let types = &self.module.types;
        let (Some((whole_len, whole_scalable)), Some((len, scalable))) =
            (types.vector_shape(whole), types.vector_shape(part))
        else {
            return Ok(());
        };
        let index = self.literal(index).unwrap_or(0);
        ensure!(types.scalar(whole) == types.scalar(part), "a subvector must have the element type of its vector");
        ensure!(index.is_multiple_of(u64::from(len)), "the index of a subvector must be a multiple of its length");
        ensure!(
            whole_scalable != scalable || index.saturating_add(len.into()) <= whole_len.into(),
            "the subvector would overrun its vector"
        );
        Ok(())
    }

    fn matrix(&self, result: Type, call: &Call<'_>, name: &str) -> Check {
        let (types, number) = (&self.module.types, |value| self.literal(value).unwrap_or(0));
        let holds = |ty: Type, rows: Value, columns: Value| {
            types.element_count(ty) == number(rows).checked_mul(number(columns))
        };
        let is_numeric = |ty| types.is_int_like(ty) || types.is_float_like(ty);
        let clears = |stride, rows| self.literal(stride).is_none_or(|stride| stride >= number(rows));
        let fits = match (name, call.args) {
            ("matrix.multiply", &[a, b, rows, inner, columns]) => {
                let same_element = [a, b].iter().all(|&operand| types.scalar(self.ty(operand)) == types.scalar(result));
                same_element
                    && is_numeric(result)
                    && holds(self.ty(a), rows, inner)
                    && holds(self.ty(b), inner, columns)
                    && holds(result, rows, columns)
            }
            ("matrix.transpose", &[_, rows, columns]) => is_numeric(result) && holds(result, rows, columns),
            ("matrix.column.major.load", &[_, stride, _, rows, columns]) => {
                is_numeric(result) && holds(result, rows, columns) && clears(stride, rows)
            }
            ("matrix.column.major.store", &[value, _, stride, _, rows, columns]) => {
                is_numeric(self.ty(value)) && holds(self.ty(value), rows, columns) && clears(stride, rows)
            }
            _ => true,
        };
        ensure!(fits, "the vectors of `llvm.{name}` do not match its dimensions, or its stride is less than its rows");
        Ok(())
    }
}
