//! Exact conversions between floating-point formats, on their representations.

use crate::FloatKind;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

/// Runs `$body` with `$format` naming the type for `$kind`; it is `None` for `ppc_fp128`.
macro_rules! with_format {
    ($kind:expr, $format:ident => $body:expr) => {
        match $kind {
            FloatKind::Half => {
                type $format = Half;
                Some($body)
            }
            FloatKind::BFloat => {
                type $format = BFloat;
                Some($body)
            }
            FloatKind::Float => {
                type $format = Single;
                Some($body)
            }
            FloatKind::Double => {
                type $format = Double;
                Some($body)
            }
            FloatKind::X86Fp80 => {
                type $format = X87DoubleExtended;
                Some($body)
            }
            FloatKind::Fp128 => {
                type $format = Quad;
                Some($body)
            }
            FloatKind::PpcFp128 => None,
        }
    };
}

/// Converts to another format, rounding to nearest, and says whether that was exact. None for `ppc_fp128`.
pub fn convert(from: FloatKind, bits: u128, to: FloatKind) -> Option<(u128, bool)> {
    // Going through the widest format is exact, so there is only one rounding.
    let wide: Quad = with_format!(from, F => F::from_bits(bits).convert(&mut false).value)?;
    let mut inexact = false;
    let bits = with_format!(to, F => FloatConvert::<F>::convert(wide, &mut inexact).value.to_bits())?;
    Some((bits, !inexact))
}

/// The number of significand bits of `half`, `bfloat` and `float`.
fn fraction_bits(kind: FloatKind) -> u32 {
    match kind {
        FloatKind::Half => 10,
        FloatKind::BFloat => 7,
        _ => 23,
    }
}

/// The `half`, `bfloat` or `float` nearest to a double, and whether it is exact. Unlike [`convert`], it keeps a
/// signalling NaN signalling, as IR text does.
pub fn narrow_literal(double: u64, to: FloatKind) -> (u128, bool) {
    if !f64::from_bits(double).is_nan() {
        return convert(FloatKind::Double, double.into(), to).unwrap_or_default();
    }
    let (fraction, sign) = (fraction_bits(to), to.bits() - 1);
    let payload = double << 12 >> (64 - fraction);
    let exponent = (1 << sign) - (1 << fraction);
    (((double >> 63) << sign | exponent | payload).into(), double << (12 + fraction) == 0)
}

/// The double that IR text shows for a `float`.
pub fn widen_literal(single: u32) -> u64 {
    let value = f32::from_bits(single);
    if value.is_nan() {
        u64::from(single >> 31) << 63 | 0x7FF << 52 | u64::from(single << 9) << 20
    } else {
        f64::from(value).to_bits()
    }
}

/// A double as `1.234560e+07`, if the six digits that LLVM finds for it give it back exactly.
pub fn short_decimal(double: u64) -> Option<String> {
    let value = f64::from_bits(double);
    let is_exact = |text: &String| value.is_finite() && text.parse() == Ok(value);
    // LLVM cuts digits off before it rounds, and so misses some, such as 0.999. Its way is slow, so it goes second.
    Some(format!("{value:.5e}")).filter(is_exact)?;
    Some(format!("{:#1$.6}", Double::from_bits(double.into()), 0)).filter(is_exact)
}

/// The float nearest to an integer.
pub fn from_int(kind: FloatKind, value: i128) -> Option<u128> {
    with_format!(kind, F => F::from_i128(value).value.to_bits())
}

/// The float rounded toward zero, unless that does not fit an `i128`.
pub fn to_int(kind: FloatKind, bits: u128) -> Option<i128> {
    let result = with_format!(kind, F => F::from_bits(bits).to_i128(128))?;
    (!result.status.contains(rustc_apfloat::Status::INVALID_OP)).then_some(result.value)
}

/// The result of a floating-point operator.
pub fn binary(kind: FloatKind, op: crate::BinaryOp, lhs: u128, rhs: u128) -> Option<u128> {
    use crate::BinaryOp::{FAdd, FDiv, FMul, FSub};
    with_format!(kind, F => {
        let (lhs, rhs) = (F::from_bits(lhs), F::from_bits(rhs));
        match op { FAdd => lhs + rhs, FSub => lhs - rhs, FMul => lhs * rhs, FDiv => lhs / rhs, _ => lhs % rhs }.value.to_bits()
    })
}

/// The result of `fcmp`.
pub fn compare(kind: FloatKind, predicate: crate::FloatPredicate, lhs: u128, rhs: u128) -> Option<bool> {
    let outcome = match with_format!(kind, F => F::from_bits(lhs).partial_cmp(&F::from_bits(rhs)))? {
        Some(std::cmp::Ordering::Equal) => 1,
        Some(std::cmp::Ordering::Greater) => 2,
        Some(std::cmp::Ordering::Less) => 4,
        None => 8,
    };
    Some(predicate as u8 & outcome != 0)
}
