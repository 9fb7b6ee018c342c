//! Rules for constants, each of which is checked once.

use crate::{Check, Context, Role, lock};
use ir_core::{CastOp, Const, Constant, ExprOp, GlobalId, Type};
use std::sync::atomic::Ordering::Relaxed;

impl Context<'_> {
    /// Checks a constant that is used as a value, rather than called.
    #[inline]
    pub fn constant(self, constant: Const) -> Check {
        match (constant.as_global(), constant.interned_index()) {
            (Some(global), _) => self.address_of(global),
            (_, Some(index)) if !self.verifier.checked_constants.get(index as u32).load(Relaxed) => {
                self.new_constant(constant, index)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn address_of(self, global: GlobalId) -> Check {
        ensure!(
            self.role(global) == Role::Ordinary,
            "the intrinsic `{}` can only be called",
            self.module.global_text(global)
        );
        Ok(())
    }

    fn new_constant(self, constant: Const, index: usize) -> Check {
        let module = self.module;
        match module.constant(constant) {
            Constant::Expr(expr) => {
                ensure!(!expr.op.is_removed(), "`{}` is no longer a constant expression", expr.op.keyword());
                if let (ExprOp::Cast(op), &[value]) = (expr.op, expr.operands) {
                    self.cast(op, module.const_type(value), expr.ty)?;
                }
            }
            Constant::BlockAddress { function, block } => {
                ensure!(
                    module[function].as_function().is_some_and(|code| code.is_definition),
                    "`blockaddress` needs a function defined here"
                );
                ensure!(block != ir_core::Block::ENTRY, "`blockaddress` cannot name the entry block");
                let mut taken = lock(&self.verifier.taken_blocks);
                let highest = taken.entry(function).or_default();
                *highest = block.index().max(*highest);
            }
            Constant::PtrAuth(&[.., symbol]) => {
                ensure!(
                    symbol.as_global().is_some() || module.is_zero(symbol),
                    "the deactivation symbol of `ptrauth` must be a global or null"
                );
            }
            Constant::DsoLocalEquivalent(global) | Constant::NoCfi(global) => self.address_of(global)?,
            Constant::InlineAsm(_) => return Err(crate::invalid("inline assembly can only be called")),
            _ => {}
        }
        module.const_operands(constant).iter().try_for_each(|&operand| self.constant(operand))?;
        self.verifier.checked_constants.get(index as u32).store(true, Relaxed);
        Ok(())
    }

    #[inline]
    pub fn cast(self, op: CastOp, from: Type, to: Type) -> Check {
        let types = &self.module.types;
        ensure!(types.is_valid_cast(op, from, to), "`{op}` cannot convert {} to {}", self.shown(from), self.shown(to));
        if op == CastOp::PtrToAddr {
            let bits = self.module.data_layout().index_bits(types.address_space(types.scalar(from)).unwrap_or(0));
            ensure!(
                types.int_bits(types.scalar(to)) == Some(bits),
                "the result of `ptrtoaddr` must have the {bits} bits of an address"
            );
        }
        Ok(())
    }

    pub fn taken_blocks(self) -> Check {
        let is_missing = |&(&function, &block): &(&GlobalId, &usize)| {
            self.verifier.bodies.get(function.index() as u32).get().is_some_and(|body| block >= body.block_count)
        };
        let missing = lock(&self.verifier.taken_blocks).iter().filter(is_missing).map(|(&function, _)| function).min();
        missing.map_or(Ok(()), |function| {
            Err(crate::invalid("a `blockaddress` names a block that this function does not have")
                .locate(|problem| problem.in_global(function)))
        })
    }
}
