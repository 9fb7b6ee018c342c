//! Terminators other than calls, `phi`, and exception handling.

use super::Decoder;
use crate::codes::{decode_signed, function as code};
use crate::read::error::{Result, damaged, require};
use crate::read::operands::{Operands, wide_int};
use crate::read::types::TypeId;
use ir_core::{Case, Const, Incoming, Op, Type};

/// The top of the first operand of a `switch` from LLVM 3.2 or 3.3, whose cases could be ranges.
const RANGE_SWITCH_MAGIC: u64 = 0x4b5;
/// A range is a short record, but each of its values becomes a case.
const MAX_CASES_FROM_RANGES: usize = 1 << 16;

impl Decoder<'_> {
    #[inline]
    pub(super) fn ret(&mut self, operands: &mut Operands) -> Result<()> {
        let value = if operands.is_empty() { None } else { Some(self.typed(operands)?.value) };
        self.emit_void(Op::Ret(value))
    }

    #[inline]
    pub(super) fn branch(&mut self, operands: &mut Operands) -> Result<()> {
        let if_true = self.block(operands.next()?)?;
        let Some(if_false) = operands.optional() else { return self.emit_void(Op::Br(if_true)) };
        let (if_false, condition) = (self.block(if_false)?, self.value(operands, Type::I1)?);
        self.emit_void(Op::CondBr { condition, if_true, if_false })
    }

    pub(super) fn switch(&mut self, operands: &mut Operands) -> Result<()> {
        let first = operands.next()?;
        let has_ranges = first >> 16 == RANGE_SWITCH_MAGIC;
        let ty = self.tables.types.get(if has_ranges { operands.next()? } else { first })?;
        let width = self.module.types.int_bits(ty).ok_or_else(|| damaged("'switch' is not on an integer"))?;
        let (value, default) = (self.value(operands, ty)?, self.block(operands.next()?)?);
        self.buffers.cases.clear();
        if has_ranges {
            self.case_ranges(operands, ty, width)?;
        }
        for &[id, target] in operands.rest().as_chunks().0 {
            let value = self.find(id as u32).filter(|slot| slot.ty == ty).and_then(|slot| slot.value.as_const());
            let value =
                value.filter(|&value| !self.module.is_undefined(value) && self.module.const_operands(value).is_empty());
            let value = value.ok_or_else(|| damaged("a case of 'switch' is not an integer of its type"))?;
            self.buffers.cases.push(Case { value, target: self.block(target)? });
        }
        self.body.push(Type::VOID, Op::Switch { value, default, cases: &self.buffers.cases });
        Ok(())
    }

    fn case_ranges(&mut self, operands: &mut Operands, ty: Type, width: u32) -> Result<()> {
        let module = self.module;
        let bound = |operands: &mut Operands| {
            let words = if width > 64 { operands.counted()? } else { operands.take(1)? };
            Ok::<_, crate::read::error::Error>(
                module.const_as_big_int(wide_int(module, ty, words), false).unwrap_or_default(),
            )
        };
        for _ in 0..operands.next()? {
            let mut values: Vec<Const> = Vec::new();
            for _ in 0..operands.next()? {
                let (is_single, mut low) = (operands.next()? != 0, bound(operands)?);
                let high = if is_single { low.clone() } else { bound(operands)? };
                while low <= high {
                    values.push(module.const_big_int(ty, &low));
                    require(
                        self.buffers.cases.len() + values.len() <= MAX_CASES_FROM_RANGES,
                        "a 'switch' has too many cases",
                    )?;
                    low += 1;
                }
            }
            let target = self.block(operands.next()?)?;
            self.buffers.cases.extend(values.into_iter().map(|value| Case { value, target }));
        }
        Ok(())
    }

    pub(super) fn indirect_branch(&mut self, operands: &mut Operands) -> Result<()> {
        let ty = self.tables.types.get(operands.next()?)?;
        let address = self.value(operands, ty)?;
        self.blocks(operands.rest())?;
        self.body.push(Type::VOID, Op::IndirectBr { address, targets: &self.buffers.blocks });
        Ok(())
    }

    pub(super) fn phi(&mut self, operands: &mut Operands) -> Result<()> {
        let (ty, recorded) = self.tables.types.with_id(operands.next()?)?;
        let (pairs, flags) = operands.rest().as_chunks();
        self.buffers.incoming.clear();
        for &[value, block] in pairs {
            let id = if self.tables.relative_ids { self.id(decode_signed(value) as u64) } else { value as u32 };
            let incoming = Incoming { value: self.of_type(id, ty)?, block: self.block(block)? };
            self.buffers.incoming.push(incoming);
        }
        let flags = self.fast_math(ty, flags.first().copied().unwrap_or(0));
        let inst = self.body.push(ty, Op::Phi { flags, incoming: &self.buffers.incoming });
        self.buffers.define(inst, ty, recorded);
        Ok(())
    }

    pub(super) fn landing_pad(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let (ty, recorded) = self.tables.types.with_id(operands.next()?)?;
        if code == code::OLD_LANDING_PAD {
            self.personality = self.typed(operands)?.value.as_const();
        }
        let [cleanup, count] = operands.array()?;
        self.buffers.list.clear();
        for _ in 0..count {
            let (_is_filter, clause) = (operands.next()?, self.typed(operands)?.value);
            require(clause.as_const().is_some(), "a clause of 'landingpad' is not constant")?;
            self.buffers.list.push(clause);
        }
        let inst = self.body.push(ty, Op::LandingPad { cleanup: cleanup != 0, clauses: &self.buffers.list });
        self.buffers.define(inst, ty, recorded);
        Ok(())
    }

    pub(super) fn exception(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        if code == code::RESUME {
            let value = self.typed(operands)?.value;
            return self.emit_void(Op::Resume(value));
        }
        let parent = self.value(operands, Type::TOKEN)?;
        let unwind = |decoder: &Self, operands: &mut Operands| {
            operands.optional().map(|number| decoder.block(number)).transpose()
        };
        let op = match code {
            code::CLEANUP_RET => {
                return self.emit_void(Op::CleanupRet { pad: parent, unwind: unwind(self, operands)? });
            }
            code::CATCH_RET => {
                return self.emit_void(Op::CatchRet { pad: parent, target: self.block(operands.next()?)? });
            }
            code::CATCH_SWITCH => {
                self.blocks(operands.counted()?)?;
                Op::CatchSwitch { parent, unwind: unwind(self, operands)?, handlers: &self.buffers.blocks }
            }
            _ => {
                self.buffers.list.clear();
                for _ in 0..operands.next()? {
                    let argument = self.typed(operands)?.value;
                    self.buffers.list.push(argument);
                }
                let args = &self.buffers.list;
                if code == code::CATCH_PAD { Op::CatchPad { parent, args } } else { Op::CleanupPad { parent, args } }
            }
        };
        let inst = self.body.push(Type::TOKEN, op);
        self.buffers.define(inst, Type::TOKEN, TypeId::UNKNOWN);
        Ok(())
    }
}
