//! Constants as operands, and the addresses of globals.

use ir_core::{Const, Constant, Expr, ExprOp, GlobalId, TlsModel, Type, TypeKind, Value};
use x86::{Reg, Segment};

use super::shape::{Shape, VectorForm};
use super::{Lower, Lowered, Operand};
use crate::lir::{Address, Callee, IntOp, Ty, Val};
use crate::{RelocKind, Sym, data};

/// The function that a JIT provides to find the calling thread's copy of a variable, given the global's index.
pub const THREAD_LOCAL_LOOKUP: &str = "ll.thread_local_address";

impl Lower<'_> {
    pub(super) fn zero(&self, ty: Type) -> Operand {
        if !self.is_in_memory(ty) {
            return self.map_parts(ty, |_| Val::ZERO);
        }
        let slot = self.slot_for(ty);
        self.fill_memory(Address::at(slot, 0), Val::ZERO, self.imm(self.frame_size(ty).into()), false);
        Operand::one(ty, slot)
    }

    /// The integer `value`, sign-extended or truncated to `ty`, in every lane if that is a vector.
    pub(super) fn number(&self, ty: Type, value: i64) -> Operand {
        let element = self.module.types.scalar(ty);
        self.splat_if_vector(
            ty,
            self.resize(Operand::one(Type::I64, self.imm(value)), 64, element, self.width(element), true),
        )
    }

    /// The float nearest to `value`, in every lane if `ty` is a vector.
    pub(super) fn real(&self, ty: Type, value: f64) -> Operand {
        let element = self.module.types.scalar(ty);
        let bits = element.as_float().map_or(0, |kind| ir_core::float::narrow_literal(value.to_bits(), kind).0);
        self.splat_if_vector(ty, Operand::one(element, self.wide_imm(bits)))
    }

    #[inline]
    pub(super) fn constant(&self, constant: Const) -> Operand {
        match constant.as_immediate() {
            Some((Type::I1, value)) => Operand::one(Type::I1, Val::small(value & 1)),
            Some((ty, value)) => Operand::one(ty, Val::small(value)),
            None => self.interned_constant(constant),
        }
    }

    fn interned_constant(&self, constant: Const) -> Operand {
        let module = self.module;
        let ty = module.const_type(constant);
        let shape = self.shape(ty);
        match (module.constant(constant), shape) {
            (_, Shape::Void) => Operand::VOID.as_type(ty),
            (Constant::Global(id) | Constant::DsoLocalEquivalent(id) | Constant::NoCfi(id), _) => {
                Operand::one(ty, self.global_address(id))
            }
            (Constant::Int { bits, .. }, _) => Operand::one(ty, self.imm(bits as i64)),
            (Constant::Float { bits, .. }, _) => Operand::one(ty, self.wide_imm(bits)),
            (Constant::WideInt { digits, .. }, _) => {
                let mut limbs =
                    digits.chunks(2).map(|pair| pair.iter().rev().fold(0, |high, &low| high << 32 | i64::from(low)));
                self.map_parts(ty, |_| self.imm(limbs.next().unwrap_or(0)))
            }
            (Constant::Undef(_) | Constant::Poison(_), _) if self.is_in_memory(ty) => {
                Operand::one(ty, self.slot_for(ty))
            }
            (Constant::Zero(_) | Constant::Undef(_) | Constant::Poison(_), _) => self.zero(ty),
            (Constant::Data { bytes, .. }, Shape::Vector(vector)) if vector.form == VectorForm::Chunks => {
                let chunk = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &low| high << 8 | u128::from(low));
                self.collect(ty, bytes.chunks(16).map(|bytes| self.wide_imm(chunk(bytes))))
            }
            (Constant::Data { .. } | Constant::Aggregate { .. }, _) => {
                let elements = module.const_elements(constant).unwrap_or_default();
                let elements: Vec<_> = elements.into_iter().map(|element| self.constant(element)).collect();
                match module.types.kind(ty) {
                    TypeKind::Vector { .. } => self.build_vector(ty, &elements),
                    _ => self.aggregate(ty, &elements),
                }
            }
            (Constant::BlockAddress { function, block }, _) => {
                Operand::one(ty, self.symbol(Sym::Block(function, block), RelocKind::Relative(4)))
            }
            (Constant::Expr(expr), _) => self.expression(expr),
            (Constant::PtrAuth(_), _) => self.refuse(ty, "a `ptrauth` constant"),
            (Constant::InlineAsm(_), _) => self.refuse(ty, "taking the address of inline assembly"),
        }
    }

    /// A `getelementptr` constant, not yet computed if it need not be.
    pub(super) fn constant_element_pointer(&self, expr: Expr, source: Type) -> Lowered {
        let indices = expr.operands[1..].iter().map(|&index| Value::from(index));
        self.element_pointer(expr.ty, source, expr.operands[0].into(), indices)
    }

    fn expression(&self, expr: Expr) -> Operand {
        let operand = |index: usize| self.constant(expr.operands[index]);
        match expr.op {
            ExprOp::Gep { source, .. } => match self.constant_element_pointer(expr, source) {
                Lowered::Address(address) => Operand::one(expr.ty, self.lea(address)),
                Lowered::Operand(operand) => operand,
                Lowered::Stored(_) => unreachable!("only instructions are stored"),
            },
            ExprOp::Cast(op) => self.cast(op, operand(0), expr.ty),
            ExprOp::Binary(op) => self.binary(op, operand(0), operand(1)),
            ExprOp::ExtractElement => self.extract_element(operand(0), operand(1)),
            ExprOp::InsertElement => self.insert_element(operand(0), operand(1), operand(2)),
            ExprOp::ShuffleVector => self.shuffle_instruction(expr.ty, operand(0), operand(1), expr.operands[2]),
            ExprOp::ICmp(predicate) => self.icmp(predicate, operand(0), operand(1)),
            ExprOp::FCmp(predicate) => self.fcmp(predicate, operand(0), operand(1)),
            ExprOp::Select => self.select(operand(0), operand(1), operand(2)),
            ExprOp::FNeg => self.fneg(operand(0)),
        }
    }

    pub(super) fn global_address(&self, id: GlobalId) -> Val {
        let global = &self.module[id];
        if global.tls != TlsModel::NotThreadLocal {
            return self.thread_local_address(id);
        }
        let kind = if self.context.is_near(global) { RelocKind::Relative(4) } else { RelocKind::GotLoad };
        self.symbol(Sym::Global(id), kind)
    }

    fn thread_local_address(&self, id: GlobalId) -> Val {
        let sym = Sym::Global(id);
        let offset = match self.context.tls_model(&self.module[id]) {
            None => {
                return self
                    .library_call(THREAD_LOCAL_LOOKUP, Type::PTR, &[self.number(Type::I64, id.index() as i64)])
                    .val;
            }
            Some(TlsModel::LocalExec) => self.symbol(sym, RelocKind::TlsOffset),
            Some(TlsModel::InitialExec) => self.symbol(sym, RelocKind::TlsGotOffset),
            Some(_) => return self.in_registers(Callee::TlsAddress(sym), &[], &[(Reg::RAX, Ty::I64)])[0],
        };
        self.int(IntOp::Add, Ty::I64, self.thread_word(0), offset)
    }

    /// The word at `offset` in the thread's control block; the first holds the block's own address.
    pub(super) fn thread_word(&self, offset: i32) -> Val {
        self.load_part(Ty::I64, Address { segment: Segment::Fs, ..Address::at(Val::ZERO, offset) }, false)
    }

    /// The symbol and offset that `value` is, if a linker can compute it.
    pub(super) fn link_time_value(&self, value: Value) -> Option<data::Relocatable> {
        data::evaluate(self.module, value.as_const()?).ok().filter(|value| value.minus.is_none())
    }
}
