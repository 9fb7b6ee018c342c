//! Constants that are computed from others, including the expressions that LLVM has removed.

use super::attributes::lookup;
use super::cursor::error_at;
use super::{Parser, Result};
use ir_core::{BinaryOp, CastOp, Const, Constant, Expr, ExprOp, Flags, FloatPredicate, IntPredicate, Type, Value};
use smallvec::SmallVec;

impl Parser<'_, '_> {
    pub(super) fn ptr_auth(&mut self, at: u32) -> Result<Const> {
        let module = self.module;
        let mut operands = [Const::NULL, Const::NULL, module.const_int(Type::I64, 0), Const::NULL, Const::NULL];
        let written = self.operand_list(None)?.0;
        let is_int = |constant, wanted| matches!(module.constant(constant), Constant::Int { ty, .. } if ty == wanted);
        let is_pointer = |constant| module.types.address_space(module.const_type(constant)).is_some();
        if (2..=5).contains(&written.len()) {
            operands[..written.len()].copy_from_slice(&written);
            let [pointer, key, discriminator, address, symbol] = operands;
            if [pointer, address, symbol].into_iter().all(is_pointer)
                && is_int(key, Type::I32)
                && is_int(discriminator, Type::I64)
            {
                return Ok(module.const_ptr_auth(operands));
            }
        }
        Err(error_at(at, "`ptrauth` takes a pointer and an `i32` key, then perhaps an `i64` and up to two pointers"))
    }

    /// `extractvalue` and `insertvalue`, which were constants before LLVM 15.
    pub(super) fn old_aggregate_expression(&mut self, at: u32, inserts: bool) -> Result<Const> {
        let aggregate = self.typed_constant()?;
        let element = if inserts { Some(self.expect(b',').and_then(|()| self.typed_constant())?) } else { None };
        let indices = self.aggregate_indices()?;
        let folded = ir_upgrade::fold_aggregate_expression(self.module, aggregate, element, &indices);
        folded.ok_or_else(|| error_at(at, "these operands and indices do not select an element"))
    }

    /// Constants in parentheses. For `getelementptr`, `source` receives the type before them; the second result
    /// is then the first operand's pointee.
    fn operand_list(&mut self, mut source: Option<&mut Option<Type>>) -> Result<(SmallVec<[Const; 4]>, Option<Type>)> {
        let (mut operands, mut pointee) = (SmallVec::new(), None);
        self.expect(b'(')?;
        self.list(b')', |p| {
            // Before LLVM 19, `inrange` marked an index. It is only a hint.
            let _ = source.is_some() && p.eat_word("inrange");
            let ty = p.ty()?;
            match &mut source {
                Some(source @ None) if operands.is_empty() && p.peek() == b',' => **source = Some(ty),
                _ => {
                    pointee = if operands.is_empty() { p.pointee } else { pointee };
                    operands.push(p.constant(ty)?);
                }
            }
            Ok(())
        })?;
        Ok((operands, pointee))
    }

    /// The flags that are next, of those `allowed`.
    #[inline]
    pub(super) fn flags(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::empty();
        loop {
            // Most of the time a type is next, which two bytes can tell.
            if let [b'i', b'0'..=b'9', ..] | [b'p' | b'v' | b'%' | b'<' | b'[' | b'{', ..] = self.rest {
                return flags;
            }
            match self.keyword(|word| lookup(&Flags::KEYWORDS, word).filter(|&flag| allowed.contains(flag))) {
                Some(flag) => flags |= flag,
                None => return flags,
            }
        }
    }

    pub(super) fn expression(&mut self) -> Result<Const> {
        let (at, module) = (self.offset(), self.module);
        if self.eat_word("getelementptr") {
            return self.gep_expression(at);
        } else if let Some(op) = self.keyword(CastOp::from_keyword) {
            return self.parenthesized(|p| {
                let value = p.typed_constant()?;
                let ty = p.cast_target(at, op, module.const_type(value))?;
                Ok(module.const_cast(op, value, ty))
            });
        }
        let others = [
            ("extractelement", ExprOp::ExtractElement),
            ("insertelement", ExprOp::InsertElement),
            ("shufflevector", ExprOp::ShuffleVector),
            ("select", ExprOp::Select),
            ("fneg", ExprOp::FNeg),
        ];
        let op = if self.eat_word("icmp") {
            ExprOp::ICmp(self.expect_keyword("a comparison, such as `eq`", IntPredicate::from_keyword)?)
        } else if self.eat_word("fcmp") {
            ExprOp::FCmp(self.expect_keyword("a comparison, such as `oeq`", FloatPredicate::from_keyword)?)
        } else {
            self.expect_keyword("a value", |word| {
                BinaryOp::from_keyword(word).map(ExprOp::Binary).or_else(|| lookup(&others, word))
            })?
        };
        let flags = if let ExprOp::Binary(op) = op { self.flags(op.allowed_flags()) } else { Flags::empty() };
        let mut operands = self.operand_list(None)?.0;
        let ty = module.expr_type(op, &mut operands);
        let ty = ty.ok_or_else(|| error_at(at, format!("these operands do not suit `{}`", op.keyword())))?;
        Ok(module.const_expr(Expr { ty, op, flags, operands: &operands }))
    }

    /// `to T`, for a cast at `at`.
    #[inline]
    pub(super) fn cast_target(&mut self, at: u32, op: CastOp, from: Type) -> Result<Type> {
        self.expect_word("to")?;
        let to = self.ty()?;
        if !self.module.types.is_valid_cast(op, from, to) {
            return Err(error_at(at, format!("`{op}` cannot convert {} to {}", self.shown(from), self.shown(to))));
        }
        Ok(to)
    }

    fn gep_expression(&mut self, at: u32) -> Result<Const> {
        let (module, flags) = (self.module, self.flags(Flags::GEP));
        let bounds = |p: &mut Self| Ok((p.big_int()?, p.expect(b',').and_then(|()| p.big_int())?));
        let bounds = if self.eat_word("inrange") { Some(self.parenthesized(bounds)?) } else { None };
        let mut source = None;
        let (operands, pointee) = self.operand_list(Some(&mut source))?;
        let (Some(source), Some(&base)) = (source.or(pointee), operands.first()) else {
            return Err(error_at(at, "`getelementptr` takes a type, a pointer and then indices"));
        };
        let values: SmallVec<[Value; 4]> = operands.iter().map(|&operand| operand.into()).collect();
        let types: SmallVec<[Type; 4]> = operands.iter().map(|&operand| module.const_type(operand)).collect();
        let ty = module.check_gep(source, &types, &values[1..]).map_err(|problem| error_at(at, problem))?;
        let space = module.types.address_space(module.types.scalar(module.const_type(base))).unwrap_or(0);
        let index_type = module.types.int(module.data_layout().index_bits(space).min(Type::MAX_INT_BITS));
        let in_range =
            bounds.map(|(low, high)| (module.const_big_int(index_type, &low), module.const_big_int(index_type, &high)));
        if in_range.is_some_and(|(low, high)| module.const_as_big_int(low, true) >= module.const_as_big_int(high, true))
        {
            return Err(error_at(at, "the end of `inrange` must be after its start"));
        }
        Ok(module.const_expr(Expr { ty, op: ExprOp::Gep { source, in_range }, flags, operands: &operands }))
    }
}
