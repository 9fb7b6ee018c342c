//! Computes constant expressions that LLVM has removed, as far as the data layout allows.

use ir_core::{BinaryOp, CastOp, Const, Constant, Expr, ExprOp, IntPredicate, Linkage, Module, Type, TypeKind, float};
use num_bigint::BigInt;

/// `extractvalue`, or `insertvalue` of `element`, on a constant; none if the indices or the element do not fit.
pub fn fold_aggregate_expression(
    module: &Module,
    aggregate: Const,
    element: Option<Const>,
    indices: &[u32],
) -> Option<Const> {
    /// Beyond this, writing out a `zeroinitializer` is not worth the memory.
    const MAX_ELEMENTS: u64 = 1 << 24;
    let ty = module.const_type(aggregate);
    let Some((&index, rest)) = indices.split_first() else {
        return element.map_or(Some(aggregate), |element| (module.const_type(element) == ty).then_some(element));
    };
    let inner = module.const_element(aggregate, index.into()).filter(|_| module.types.is_aggregate(ty))?;
    let result = fold_aggregate_expression(module, inner, element, rest)?;
    if element.is_none() {
        return Some(result);
    }
    module.types.element_count(ty).filter(|&count| count <= MAX_ELEMENTS)?;
    let mut elements = module.const_elements(aggregate)?;
    elements[index as usize] = result;
    Some(module.const_aggregate(ty, &elements))
}

/// An integer or pointer as a number, perhaps plus the address of a global.
struct Linear {
    base: Option<ir_core::GlobalId>,
    offset: BigInt,
}

fn linear(module: &Module, constant: Const) -> Option<Linear> {
    let width = |ty| module.layout(ty).map(|layout| layout.bits);
    let number = |offset| Some(Linear { base: None, offset });
    let Constant::Expr(expr) = module.constant(constant) else {
        return match module.constant(constant) {
            Constant::Global(global) => Some(Linear { base: Some(global), offset: BigInt::ZERO }),
            Constant::Zero(ty) if module.types.address_space(ty).is_some() => number(BigInt::ZERO),
            _ => number(module.const_as_big_int(constant, false)?),
        };
    };
    module.types.vector_shape(expr.ty).is_none().then_some(())?;
    let mut value = linear(module, *expr.operands.first()?)?;
    match (expr.op, expr.operands) {
        (ExprOp::Cast(CastOp::PtrToInt | CastOp::IntToPtr | CastOp::Trunc), &[from]) => {
            (value.base.is_none() || width(expr.ty)? == width(module.const_type(from))?).then_some(())?;
        }
        (ExprOp::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor)), &[_, rhs]) => {
            let rhs = linear(module, rhs)?;
            (value.base, value.offset) = match (op, value.base, rhs.base) {
                (BinaryOp::Add, base, None) | (BinaryOp::Add, None, base) => (base, value.offset + rhs.offset),
                (BinaryOp::Sub, base, None) => (base, value.offset - rhs.offset),
                (BinaryOp::Sub, left, right) if left == right => (None, value.offset - rhs.offset),
                (BinaryOp::Xor, None, None) => (None, value.offset ^ rhs.offset),
                _ => return None,
            };
        }
        (ExprOp::Gep { source, .. }, [_, indices @ ..]) => {
            let mut within = None;
            for &index in indices {
                let index = module.const_as_big_int(index, true)?;
                let field = within.filter(|&ty| module.types.as_struct(ty).is_some()).zip(usize::try_from(&index).ok());
                let next = within
                    .map_or(Some(source), |ty| module.types.element(ty, field.map_or(0, |(_, field)| field as u64)))?;
                value.offset += match field {
                    Some((structure, field)) => BigInt::from(*module.layout(structure)?.offsets.get(field)?),
                    None => index * module.layout(next).filter(|layout| !layout.scalable)?.size,
                };
                within = Some(next);
            }
        }
        _ => return None,
    }
    value.offset &= (BigInt::from(1) << width(expr.ty)?) - 1;
    Some(value)
}

/// The value of an integer or pointer that depends on no address.
fn number(module: &Module, constant: Const, signed: bool) -> Option<BigInt> {
    let Linear { base: None, offset } = linear(module, constant)? else { return None };
    let bits = module.layout(module.const_type(constant))?.bits;
    Some(if signed && offset.bit(bits - 1) { offset - (BigInt::from(1) << bits) } else { offset })
}

fn float_bits(module: &Module, constant: Const) -> Option<(ir_core::FloatKind, u128)> {
    if let Constant::Float { ty, bits } = module.constant(constant) { Some((ty.as_float()?, bits)) } else { None }
}

fn binary(module: &Module, ty: Type, op: BinaryOp, lhs: Const, rhs: Const) -> Option<Const> {
    use BinaryOp::*;
    if op.is_float() {
        let ((kind, lhs), (_, rhs)) = (float_bits(module, lhs)?, float_bits(module, rhs)?);
        return Some(module.const_float(ty, float::binary(kind, op, lhs, rhs)?));
    }
    let signed = matches!(op, SDiv | SRem | AShr);
    let (a, b) = (number(module, lhs, signed)?, number(module, rhs, signed && op != AShr)?);
    let shift = u32::try_from(&b).ok().filter(|&count| Some(count) < module.types.int_bits(ty));
    let result = match op {
        UDiv | SDiv | URem | SRem if b == BigInt::ZERO => None,
        UDiv | SDiv => Some(a / b),
        URem | SRem => Some(a % b),
        Shl => shift.map(|count| a << count),
        LShr | AShr => shift.map(|count| a >> count),
        Mul => Some(a * b),
        And => Some(a & b),
        Or => Some(a | b),
        _ => return None,
    };
    Some(result.map_or_else(|| module.const_poison(ty), |value| module.const_big_int(ty, &value)))
}

fn cast(module: &Module, ty: Type, op: CastOp, value: Const) -> Option<Const> {
    Some(match op {
        CastOp::ZExt | CastOp::SExt => module.const_big_int(ty, &number(module, value, op == CastOp::SExt)?),
        CastOp::UiToFp | CastOp::SiToFp => module.const_float(
            ty,
            float::from_int(ty.as_float()?, number(module, value, op == CastOp::SiToFp)?.try_into().ok()?)?,
        ),
        CastOp::FpToUi | CastOp::FpToSi => {
            let (kind, bits) = float_bits(module, value)?;
            let whole = float::to_int(kind, bits).map(BigInt::from);
            let wrapped = whole.as_ref().map(|whole| module.const_big_int(ty, whole));
            wrapped
                .filter(|&wrapped| module.const_as_big_int(wrapped, op == CastOp::FpToSi) == whole)
                .unwrap_or_else(|| module.const_poison(ty))
        }
        _ => {
            let (kind, bits) = float_bits(module, value)?;
            module.const_float(ty, float::convert(kind, bits, ty.as_float()?)?.0)
        }
    })
}

fn compare(module: &Module, predicate: IntPredicate, lhs: Const, rhs: Const) -> Option<bool> {
    use IntPredicate::*;
    let signed = predicate >= Sgt;
    let order = match (number(module, lhs, signed), number(module, rhs, signed)) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ if lhs == rhs => std::cmp::Ordering::Equal,
        _ => {
            // The address of a global that must exist is above null.
            let exists =
                |constant: Const| constant.as_global().is_some_and(|id| module[id].linkage != Linkage::ExternWeak);
            match (lhs, rhs) {
                (global, Const::NULL) if !signed && exists(global) => std::cmp::Ordering::Greater,
                (Const::NULL, global) if !signed && exists(global) => std::cmp::Ordering::Less,
                _ => return None,
            }
        }
    };
    Some(match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    })
}

/// An operand that the result equals, or an `undef` operand's effect, where that is all it takes.
fn simplify(module: &Module, expr: Expr<'_>) -> Option<Const> {
    let is = |constant, value: i64| number(module, constant, true) == Some(value.into());
    match (expr.op, expr.operands) {
        (ExprOp::Select, &[condition, if_true, if_false]) => {
            let decided = if module.is_undefined(condition) || if_true == if_false {
                Some(BigInt::ZERO)
            } else {
                number(module, condition, false)
            };
            Some(if decided? == BigInt::ZERO { if_false } else { if_true })
        }
        _ if expr.operands.iter().any(|&operand| matches!(module.constant(operand), Constant::Poison(_))) => {
            Some(module.const_poison(expr.ty))
        }
        // Any value may be chosen for `undef`.
        _ if expr.operands.iter().any(|&operand| module.is_undefined(operand)) => {
            let choose = |&operand: &Const| {
                if module.is_undefined(operand) { module.const_zero(module.const_type(operand)) } else { operand }
            };
            evaluate(module, Expr { operands: &expr.operands.iter().map(choose).collect::<Vec<_>>(), ..expr })
        }
        (ExprOp::Binary(op), &[lhs, rhs]) => match op {
            BinaryOp::Mul | BinaryOp::And if is(lhs, 0) || is(rhs, 0) => Some(module.const_zero(expr.ty)),
            BinaryOp::Mul | BinaryOp::UDiv | BinaryOp::SDiv if is(rhs, 1) => Some(lhs),
            BinaryOp::Or | BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr if is(rhs, 0) => Some(lhs),
            BinaryOp::And if is(rhs, -1) => Some(lhs),
            BinaryOp::Mul if is(lhs, 1) => Some(rhs),
            BinaryOp::Or if is(lhs, 0) => Some(rhs),
            _ => None,
        },
        _ => None,
    }
}

/// The value of a removed expression whose operands hold none, if it is known before linking.
pub fn evaluate(module: &Module, expr: Expr<'_>) -> Option<Const> {
    if let Some(simple) = simplify(module, expr) {
        return Some(simple);
    } else if let TypeKind::Vector { element, len, scalable } = module.types.kind(expr.ty) {
        module.can_fold_lanes(expr.ty).then_some(())?;
        let lane = |index: u32| {
            let pick = |&operand: &Const| {
                if scalable { module.splat_value(operand) } else { module.const_element(operand, index.into()) }
            };
            evaluate(
                module,
                Expr { ty: element, operands: &expr.operands.iter().map(pick).collect::<Option<Vec<_>>>()?, ..expr },
            )
        };
        return Some(if scalable {
            module.const_splat(expr.ty, lane(0)?)
        } else {
            module.const_aggregate(expr.ty, &(0..len).map(lane).collect::<Option<Vec<_>>>()?)
        });
    }
    let truth = |holds| if holds { Const::TRUE } else { Const::FALSE };
    match (expr.op, expr.operands) {
        (ExprOp::Binary(op), &[lhs, rhs]) => binary(module, expr.ty, op, lhs, rhs),
        (ExprOp::Cast(op), &[value]) => cast(module, expr.ty, op, value),
        (ExprOp::ICmp(predicate), &[lhs, rhs]) => compare(module, predicate, lhs, rhs).map(truth),
        (ExprOp::FCmp(predicate), &[lhs, rhs]) => {
            let ((kind, lhs), (_, rhs)) = (float_bits(module, lhs)?, float_bits(module, rhs)?);
            float::compare(kind, predicate, lhs, rhs).map(truth)
        }
        (ExprOp::FNeg, &[value]) => {
            let (kind, bits) = float_bits(module, value).filter(|_| expr.ty != Type::PPC_FP128)?;
            Some(module.const_float(expr.ty, bits ^ 1 << (kind.bits() - 1)))
        }
        _ => None,
    }
}
