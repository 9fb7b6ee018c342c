//! Floating-point intrinsics: inline where a few instructions do, and otherwise calls to the C library.

use ir_core::{BinaryOp, CastOp, Flags, FloatKind, FloatPredicate, IntPredicate, Type};
use x86::{Size, table};

use super::float::is_short;
use super::shape::float_part;
use super::{Lower, Operand};
use crate::Features;
use crate::lir::{Address, FloatOp, Ty, Val};

const FUSED: [&x86::Form; 2] = [table::VFMADD213PS, table::VFMADD213PD];

/// The immediate with which `roundss` and its kin are the intrinsic `name`.
fn rounding_mode(name: &str) -> u8 {
    const QUIETLY: u8 = 8;
    match name {
        "roundeven" => QUIETLY,
        "floor" => QUIETLY | 1,
        "ceil" => QUIETLY | 2,
        "trunc" => QUIETLY | 3,
        "nearbyint" => QUIETLY | 4,
        _ => 4,
    }
}

impl Lower<'_> {
    /// Calls the C library's `name` for the format of `args[0]`. Short formats go through `float`.
    pub(super) fn math_call(&self, name: &str, result: Type, args: &[Operand]) -> Operand {
        let widened = |ty: Type| if ty.as_float().is_some_and(is_short) { Type::FLOAT } else { ty };
        let args: Vec<_> = args.iter().map(|&arg| self.cast(CastOp::FpExt, arg, widened(arg.ty))).collect();
        let (suffix, mode) = match args[0].ty {
            Type::FLOAT => ("f", "sf2"),
            Type::DOUBLE => ("", "df2"),
            Type::X86_FP80 => ("l", "xf2"),
            _ => ("f128", "tf2"),
        };
        let name = [name, if name.starts_with("__") { mode } else { suffix }].concat();
        self.cast(CastOp::FpTrunc, self.library_call(&name, widened(result), &args), result)
    }

    pub(super) fn math_intrinsic(&self, name: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        let each = |apply: &dyn Fn(&[Operand]) -> Operand| self.map_lanes(ty, args, apply);
        let element = self.module.types.scalar(ty);
        Some(match name {
            "fabs" => self.fabs(args[0]),
            "fma" | "fmuladd" if let Some(result) = self.on_floats(Features::FMA, FUSED, args, 0) => result,
            "fmuladd" if matches!(ty, Type::FLOAT | Type::DOUBLE) && self.features.contains(Features::FMA) => {
                self.fused_multiply_add(args)
            }
            "sqrt" if let Some(result) = self.on_floats(Features::SSE2, [table::SQRTPS, table::SQRTPD], args, 0) => {
                result
            }
            "fmuladd" => self.binary(BinaryOp::FAdd, self.binary(BinaryOp::FMul, args[0], args[1]), args[2]),
            "fma" => each(&|x| self.fused_multiply_add(x)),
            "sqrt" => each(&|x| match element.as_float().map(float_part) {
                Some(part @ (Ty::F32 | Ty::F64 | Ty::F80)) => {
                    Operand::one(element, self.float_op(FloatOp::Sqrt, part, x[0].val, Val::NONE))
                }
                _ => self.math_call("sqrt", element, x),
            }),
            "copysign" => {
                let sign = self.bits_of(args[1]);
                self.bitcast(self.or(self.bits_of(self.fabs(args[0])), self.and(sign, self.sign_bit(sign.ty))), ty)
            }
            "canonicalize" => self.binary(BinaryOp::FMul, args[0], self.real(ty, 1.0)),
            "maxnum" | "maximumnum" | "minnum" | "minimumnum" => {
                self.float_extreme(name.starts_with("max"), false, args[0], args[1])
            }
            "maximum" | "minimum" => self.float_extreme(name == "maximum", true, args[0], args[1]),
            "roundeven" | "floor" | "ceil" | "trunc" | "rint" | "nearbyint" => {
                let packed =
                    self.on_floats(Features::SSE41, [table::ROUNDPS, table::ROUNDPD], args, rounding_mode(name));
                packed.unwrap_or_else(|| each(&|x| self.round(name, x[0])))
            }
            "round" | "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "atan2" | "sinh" | "cosh" | "tanh" | "exp"
            | "exp2" | "exp10" | "log" | "log2" | "log10" | "pow" => each(&|x| self.math_call(name, element, x)),
            "lround" | "llround" | "lrint" | "llrint" => {
                each(&|x| self.cast(CastOp::SExt, self.math_call(name, Type::I64, x), element))
            }
            "powi" | "ldexp" => each(&|x| {
                self.math_call(
                    if name == "powi" { "__powi" } else { name },
                    element,
                    &[x[0], self.clamped_exponent(x[1])],
                )
            }),
            "sincos" => self.aggregate(
                ty,
                &[self.math_intrinsic("sin", args[0].ty, args)?, self.math_intrinsic("cos", args[0].ty, args)?],
            ),
            "frexp" | "modf" => self.two_results(name, ty, args[0])?,
            "fptosi.sat" | "fptoui.sat" => each(&|x| self.float_to_int_saturating(x[0], element, name == "fptosi.sat")),
            "is.fpclass" => self.is_of_class(args[0], self.known(args[1].val)?)?,
            "convert.to.fp16" => self.bits_of(self.with_format(args[0], Type::HALF)),
            "convert.from.fp16" => self.with_format(args[0].as_type(Type::HALF), ty),
            _ => return None,
        })
    }

    /// The fast-math flags of the call that is being lowered.
    pub(super) fn fast_math(&self) -> Flags {
        self.body.op(self.inst.get()).as_call().map_or(Flags::empty(), |call| call.flags)
    }

    fn clamped_exponent(&self, exponent: Operand) -> Operand {
        let clamp = |predicate, a: Operand, limit: i32| self.extreme(predicate, a, self.number(a.ty, limit.into()));
        let is_wide = self.width(exponent.ty) > 32;
        let exponent = if is_wide {
            clamp(IntPredicate::Sgt, clamp(IntPredicate::Slt, exponent, i32::MAX), i32::MIN)
        } else {
            exponent
        };
        self.with_width(exponent, 32, true)
    }

    fn fused_multiply_add(&self, x: &[Operand]) -> Operand {
        let (ty, has_fma) = (x[0].ty, self.features.contains(Features::FMA));
        let (part, form) = match ty {
            Type::FLOAT if has_fma => (Ty::F32, table::VFMADD213SS),
            Type::DOUBLE if has_fma => (Ty::F64, table::VFMADD213SD),
            Type::HALF | Type::BFLOAT => {
                return self.with_format(
                    self.math_call("fma", Type::DOUBLE, &[0, 1, 2].map(|i| self.with_format(x[i], Type::DOUBLE))),
                    ty,
                );
            }
            _ => return self.math_call("fma", ty, x),
        };
        Operand::one(ty, self.machine(part, form, Size::D, [x[0].val, x[1].val, x[2].val], 0))
    }

    fn round(&self, name: &str, a: Operand) -> Operand {
        let (part, form) = match a.ty {
            Type::FLOAT if self.features.contains(Features::SSE41) => (Ty::F32, table::ROUNDSS),
            Type::DOUBLE if self.features.contains(Features::SSE41) => (Ty::F64, table::ROUNDSD),
            _ => return self.math_call(name, a.ty, &[a]),
        };
        Operand::one(a.ty, self.machine(part, form, Size::D, [Val::NONE, a.val, a.val], rounding_mode(name)))
    }

    /// The greater or lesser of two floats, with -0 below +0. A NaN either wins or loses.
    pub(super) fn float_extreme(&self, is_max: bool, nan_wins: bool, a: Operand, b: Operand) -> Operand {
        let forms = if is_max { [table::MAXPS, table::MAXPD] } else { [table::MINPS, table::MINPD] };
        let ordered = self.on_floats(Features::SSE2, forms, &[a, b], 0).unwrap_or_else(|| {
            self.select(self.fcmp(if is_max { FloatPredicate::Ogt } else { FloatPredicate::Olt }, a, b), a, b)
        });
        if self.fast_math().contains(Flags::NNAN | Flags::NSZ) {
            return ordered;
        }
        let zeros = self.bitcast(
            self.binary(if is_max { BinaryOp::And } else { BinaryOp::Or }, self.bits_of(a), self.bits_of(b)),
            a.ty,
        );
        let ordered = self.select(self.fcmp(FloatPredicate::Oeq, a, b), zeros, ordered);
        // So far a NaN on either side gives `b`.
        self.select(self.is_nan(if nan_wins { a } else { b }), a, ordered)
    }

    /// `frexp` or `modf`, whose second result comes through a pointer.
    fn two_results(&self, name: &str, ty: Type, a: Operand) -> Option<Operand> {
        let types = &self.module.types;
        let (element, second_type) = (types.scalar(a.ty), types.element(ty, 1)?);
        let stored = if name == "frexp" {
            Type::I32
        } else if element.as_float().is_some_and(is_short) {
            Type::FLOAT
        } else {
            element
        };
        let slot = self.slot(16, 16);
        let lane = |lane| {
            let first = self.math_call(name, element, &[lane, Operand::one(Type::PTR, slot)]);
            (first, self.cast(CastOp::SExt, self.load(stored, Address::at(slot, 0), false), types.scalar(second_type)))
        };
        let (firsts, seconds): (Vec<_>, Vec<_>) = self.lanes(a).into_iter().map(lane).unzip();
        let gather = |ty, lanes: &[Operand]| if element == a.ty { lanes[0] } else { self.build_vector(ty, lanes) };
        Some(self.aggregate(ty, &[gather(a.ty, &firsts), gather(second_type, &seconds)]))
    }

    fn is_of_class(&self, a: Operand, classes: i64) -> Option<Operand> {
        let kind = self.module.types.scalar(a.ty).as_float()?;
        let magnitude = self.bits_of(self.fabs(a));
        let bit = |position| self.binary_imm(BinaryOp::Shl, self.number(magnitude.ty, 1), position);
        let fraction_bits = [10, 7, 23, 52, 63, 112, 112][kind as usize];
        let exponent_one = bit(fraction_bits + i64::from(kind == FloatKind::X86Fp80));
        let infinity = self.bits_of(self.real(a.ty, f64::INFINITY));
        let quiet = self.or(infinity, bit(fraction_bits - 1));
        let (below, at_least) =
            (|x| self.icmp(IntPredicate::Ult, magnitude, x), |x| self.icmp(IntPredicate::Uge, magnitude, x));
        let is_negative = self.is_negative(self.bits_of(a));
        let test = |class: i64| {
            // From negative infinity the classes run inwards to zero, and then out again.
            let size = match class {
                0 => return self.and(self.icmp(IntPredicate::Ugt, magnitude, infinity), below(quiet)),
                1 => return at_least(quiet),
                2 | 9 => self.icmp(IntPredicate::Eq, magnitude, infinity),
                3 | 8 => self.and(at_least(exponent_one), below(infinity)),
                4 | 7 => self.and(at_least(bit(0)), below(exponent_one)),
                _ => below(bit(0)),
            };
            self.and(size, if class <= 5 { is_negative } else { self.not(is_negative) })
        };
        Some(
            (0..10)
                .filter(|class| classes >> class & 1 != 0)
                .map(test)
                .fold(self.zero(is_negative.ty), |any, is| self.or(any, is)),
        )
    }
}
