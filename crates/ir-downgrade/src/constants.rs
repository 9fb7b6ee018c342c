//! Constants and types.

use crate::layout::Step;
use crate::{Downgrader, Result};
use ir_core::{CastOp, Const, Constant, Diagnostic, Expr, ExprOp, Flags, Type, TypeKind, Value};

impl Downgrader<'_> {
    pub(crate) fn constant(&self, constant: Const) -> Result<Const> {
        match (constant.interned_index(), constant.as_global()) {
            (Some(index), _) => self.constants.get(index as u32).get_or_init(|| self.convert(constant)).clone(),
            // Only metadata can mention an intrinsic without calling it.
            (_, Some(id)) if self.replaced.contains_key(&id) => Ok(self.module.const_poison(self.module[id].ty)),
            _ => Ok(constant),
        }
    }

    fn convert(&self, constant: Const) -> Result<Const> {
        let (module, old) = (self.module, self.module.const_operands(constant));
        let operands = &old.iter().map(|&operand| self.constant(operand)).collect::<Result<Vec<_>>>()?[..];
        match module.constant(constant) {
            Constant::PtrAuth(parts) if !module.is_zero(parts[4]) => self.require(22, "a deactivation symbol")?,
            Constant::PtrAuth(_) => self.require(19, "a `ptrauth` constant")?,
            Constant::Expr(expr) => return self.expression(Expr { operands, ..expr }),
            _ => {}
        }
        Ok(if operands == old { constant } else { module.const_with_operands(constant, operands) })
    }

    fn expression(&self, mut expr: Expr<'_>) -> Result<Const> {
        let module = self.module;
        match &mut expr.op {
            ExprOp::Cast(op) => *op = self.cast(*op),
            ExprOp::Gep { source, in_range } => {
                expr.flags = self.address_flags(expr.flags);
                *in_range = in_range.filter(|_| self.version >= 19);
                if self.layouts.has_moved(*source) {
                    let (source, mut address) = (*source, expr.operands[0]);
                    let indices: Vec<Value> = expr.operands[1..].iter().map(|&index| index.into()).collect();
                    for (source, index) in self.address_steps(source, &indices)? {
                        let operands = &[address, index.as_const().expect("a constant's indices are constants")];
                        let types = operands.map(|operand| module.const_type(operand));
                        let ty = module.types.gep_result(types[0], [types[1]].into_iter());
                        address = module.const_expr(Expr {
                            ty,
                            op: ExprOp::Gep { source, in_range: None },
                            operands,
                            ..expr
                        });
                    }
                    return Ok(address);
                }
            }
            _ => {}
        }
        Ok(module.const_expr(expr))
    }

    /// `ptrtoint` gives the same number as `ptrtoaddr`, and promises the optimiser less.
    pub(crate) fn cast(&self, op: CastOp) -> CastOp {
        if op == CastOp::PtrToAddr { CastOp::PtrToInt } else { op }
    }

    /// The flags of a `getelementptr`.
    pub(crate) fn address_flags(&self, flags: Flags) -> Flags {
        match self.version {
            19.. => flags,
            _ if flags.contains(Flags::INBOUNDS) => Flags::INBOUNDS,
            _ => Flags::empty(),
        }
    }

    /// The source type and index of each simple `getelementptr` that one on a type that has moved becomes.
    pub(crate) fn address_steps(&self, source: Type, indices: &[Value]) -> Result<Vec<(Type, Value)>> {
        let module = self.module;
        let steps = self.layouts.steps(module, source, indices).ok_or_else(|| self.moved_type(source))?;
        let simple = |step| match step {
            Step::Field(offset) => (Type::I8, module.const_int(Type::I64, offset as i64).into()),
            Step::Scaled(index, stride) => (module.types.array(Type::I8, stride), index),
        };
        Ok(steps.into_iter().map(simple).collect())
    }

    pub(crate) fn moved_type(&self, ty: Type) -> Diagnostic {
        let (text, version) = (self.module.type_text(ty), self.version);
        Diagnostic::new(format!(
            "this use of `{text}` cannot be written for LLVM {version}, which lays it out otherwise"
        ))
        .with_help("access its fields one by one")
    }

    /// Refuses `ty` if it is new.
    pub(crate) fn ty(&self, ty: Type) -> Result<()> {
        match self.module.types.kind(ty) {
            TypeKind::Target { .. } => self.require(16, format_args!("the type `{}`", self.module.type_text(ty))),
            _ => Ok(()),
        }
    }

    /// Refuses a new type that is only part of others, and so has no place of its own.
    pub(crate) fn types(&self) -> Result<()> {
        let refused = self.module.types.all().filter_map(|ty| self.ty(ty).err());
        refused.min_by(|a, b| a.message().cmp(b.message())).map_or(Ok(()), Err)
    }
}
