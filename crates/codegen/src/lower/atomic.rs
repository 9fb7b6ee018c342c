//! Atomic operations. What the processor cannot do on its own goes to libatomic.

use ir_core::{Access, BinaryOp, IntPredicate, Ordering, RmwOp, SyncScope, Type};
use x86::{Mem, Prefix, Reg, Size, table};

use super::{Lower, Operand};
use crate::Features;
use crate::lir::{Address, Callee, Inst, Ty, Val};

/// C's `memory_order_seq_cst`.
const SEQUENTIAL: i64 = 5;

impl Lower<'_> {
    /// The integer type by which one instruction can access a `ty` atomically.
    fn atomic_part(&self, ty: Type, access: Access) -> Option<Ty> {
        let bits = self.width(ty);
        (matches!(bits, 8 | 16 | 32 | 64) && access.align.bytes() * 8 >= bits.into()).then(|| Ty::holding(bits))
    }

    fn has_wide_exchange(&self, ty: Type, access: Access) -> bool {
        self.width(ty) == 128 && access.align.bytes() >= 16 && self.features.contains(Features::CX16)
    }

    fn as_integer(&self, a: Operand) -> Operand {
        self.bitcast(a, self.int_type(self.width(a.ty)))
    }

    /// Calls one of libatomic's functions for any size, which take `values` through memory. Gives its result, and
    /// what it left in place of the first value.
    fn atomic_call(&self, name: &str, result: Type, address: Address, values: &[Operand]) -> (Operand, Operand) {
        let ty = values[0].ty;
        let mut args = vec![
            self.number(Type::I64, self.layout(ty).store_size() as i64),
            Operand::one(Type::PTR, self.lea(address)),
        ];
        for &value in values {
            let slot = self.slot_for(ty);
            self.store(value, Address::at(slot, 0), false);
            args.push(Operand::one(Type::PTR, slot));
        }
        args.extend(values.iter().map(|_| self.number(Type::I32, SEQUENTIAL)));
        (self.library_call(name, result, &args), self.load(ty, Address::at(args[2].val, 0), false))
    }

    pub(super) fn atomic_load(&self, ty: Type, address: Address, access: Access) -> Operand {
        if self.atomic_part(ty, access).is_some() {
            self.load(ty, address, true)
        } else if self.has_wide_exchange(ty, access) {
            self.compare_exchange(address, self.zero(ty), self.zero(ty), access).0
        } else {
            self.atomic_call("__atomic_load", Type::VOID, address, &[self.zero(ty)]).1
        }
    }

    pub(super) fn atomic_store(&self, value: Operand, address: Address, access: Access) {
        let is_native = self.atomic_part(value.ty, access).is_some();
        if is_native && access.ordering != Ordering::SeqCst {
            self.store(value, address, true);
        } else if is_native || self.has_wide_exchange(value.ty, access) {
            self.atomic_rmw(RmwOp::Xchg, address, value, access);
        } else {
            self.atomic_call("__atomic_store", Type::VOID, address, &[value]);
        }
    }

    pub(super) fn fence(&self, ordering: Ordering, scope: SyncScope) {
        if ordering == Ordering::SeqCst && scope != SyncScope::SINGLE_THREAD {
            let inst = x86::Inst::new(table::OR_S8, Size::D).prefix(Prefix::Lock).rm(Mem::at(Reg::RSP, 0));
            self.in_registers(Callee::Machine(inst), &[], &[]);
        }
    }

    /// Gives the old value, and whether it was replaced.
    pub(super) fn compare_exchange(
        &self,
        address: Address,
        expected: Operand,
        new: Operand,
        access: Access,
    ) -> (Operand, Operand) {
        let (a, b) = (self.as_integer(expected), self.as_integer(new));
        if address.segment != x86::Segment::None {
            self.refuse(Type::VOID, "an atomic comparison relative to `fs` or `gs`");
        }
        let pointer = self.lea(address);
        let old = if let Some(ty) = self.atomic_part(a.ty, access) {
            Operand::one(a.ty, self.emit(ty, |dst| Inst::CompareExchange { ty, dst, pointer, a: a.val, b: b.val }))
        } else if self.has_wide_exchange(a.ty, access) {
            let inst = x86::Inst::new(table::CMPXCHG16B, Size::D).prefix(Prefix::Lock).rm(Mem::at(Reg::RSI, 0));
            let halves = self.vals(a).into_iter().chain(self.vals(b)).chain([pointer]);
            let inputs: Vec<(Reg, Val)> =
                [Reg::RAX, Reg::RDX, Reg::RBX, Reg::RCX, Reg::RSI].into_iter().zip(halves).collect();
            self.clobber(Reg::RBX);
            self.assemble(
                a.ty,
                &self.in_registers(Callee::Machine(inst), &inputs, &[(Reg::RAX, Ty::I64), (Reg::RDX, Ty::I64)]),
            )
        } else {
            let (swapped, old) = self.atomic_call("__atomic_compare_exchange", Type::I1, address, &[expected, new]);
            return (old, swapped);
        };
        (self.bitcast(old, expected.ty), self.icmp(IntPredicate::Eq, old, a))
    }

    pub(super) fn atomic_rmw(&self, op: RmwOp, address: Address, value: Operand, access: Access) -> Operand {
        if let (Some(ty), RmwOp::Xchg | RmwOp::Add | RmwOp::Sub) = (self.atomic_part(value.ty, access), op) {
            let a = self.as_integer(if op == RmwOp::Sub { self.sub(self.zero(value.ty), value) } else { value });
            let old = self.emit(ty, |dst| Inst::Exchange { add: op != RmwOp::Xchg, ty, dst, a: a.val, address });
            return self.bitcast(Operand::one(a.ty, old), value.ty);
        }
        let [old] = self.repeat([self.load(value.ty, address, true)], |[guess]| {
            let (old, swapped) = self.compare_exchange(address, guess, self.updated(op, guess, value), access);
            ([old], self.not(swapped))
        });
        old
    }

    fn updated(&self, op: RmwOp, old: Operand, value: Operand) -> Operand {
        let at_least = || self.icmp(IntPredicate::Uge, old, value);
        match op {
            RmwOp::Xchg => value,
            RmwOp::Add => self.add(old, value),
            RmwOp::Sub => self.sub(old, value),
            RmwOp::And => self.and(old, value),
            RmwOp::Nand => self.not(self.and(old, value)),
            RmwOp::Or => self.or(old, value),
            RmwOp::Xor => self.xor(old, value),
            RmwOp::Max => self.extreme(IntPredicate::Sgt, old, value),
            RmwOp::Min => self.extreme(IntPredicate::Slt, old, value),
            RmwOp::UMax => self.extreme(IntPredicate::Ugt, old, value),
            RmwOp::UMin => self.extreme(IntPredicate::Ult, old, value),
            RmwOp::FAdd => self.binary(BinaryOp::FAdd, old, value),
            RmwOp::FSub => self.binary(BinaryOp::FSub, old, value),
            RmwOp::FMax | RmwOp::FMin => self.float_extreme(op == RmwOp::FMax, false, old, value),
            RmwOp::FMaximum | RmwOp::FMinimum => self.float_extreme(op == RmwOp::FMaximum, true, old, value),
            RmwOp::UIncWrap => self.select(at_least(), self.zero(old.ty), self.binary_imm(BinaryOp::Add, old, 1)),
            RmwOp::UDecWrap => {
                let less = self.binary_imm(BinaryOp::Sub, old, 1);
                self.extreme(IntPredicate::Ult, less, value)
            }
            RmwOp::USubCond => self.select(at_least(), self.sub(old, value), old),
            RmwOp::USubSat => self.select(at_least(), self.sub(old, value), self.zero(old.ty)),
        }
    }
}
