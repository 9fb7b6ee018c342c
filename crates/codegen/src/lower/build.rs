//! Appending low-level instructions, with the few simplifications that keep expansions small.

use std::cell::RefMut;

use ir_core::{Type, sign_extend};
use x86::{Cond, Form, Size};

use super::{Lower, Operand, Vals};
use crate::lir::{Address, Def, Function, Inst, IntOp, Label, Span, Test, Ty, Val};
use crate::{RelocKind, Sym};

fn zero_extend(bits: i64, ty: Ty) -> u64 {
    bits as u64 & u64::MAX >> (64 - ty.bits())
}

impl<'a> Lower<'a> {
    #[inline]
    pub(super) fn out(&self) -> RefMut<'a, Function> {
        self.state.function.borrow_mut()
    }

    #[inline]
    pub(super) fn push(&self, inst: Inst) {
        self.out().insts.push(inst);
    }

    #[inline]
    pub(super) fn new_value(&self, def: Def) -> Val {
        self.out().add_value(def)
    }

    /// A result of the next instruction to be pushed.
    #[inline]
    pub(super) fn new_result(&self, ty: Ty) -> Val {
        let position = self.out().insts.len() as u32;
        self.new_value(Def::Result(ty, position))
    }

    #[inline(always)]
    pub(super) fn emit(&self, ty: Ty, make: impl FnOnce(Val) -> Inst) -> Val {
        let out = &mut *self.out();
        let dst = Val(out.values.len() as u32);
        out.values.push(Def::Result(ty, out.insts.len() as u32));
        out.insts.push(make(dst));
        dst
    }

    #[inline]
    pub(super) fn imm(&self, bits: i64) -> Val {
        if (-(1 << 30)..1 << 30).contains(&bits) { Val::small(bits as i32) } else { self.new_value(Def::Bits(bits)) }
    }

    pub(super) fn wide_imm(&self, bits: u128) -> Val {
        if let Ok(bits) = u64::try_from(bits) {
            return self.imm(bits as i64);
        }
        let index = self.out().wide_constants.len() as u32;
        self.out().wide_constants.push(bits);
        self.new_value(Def::WideBits(index))
    }

    #[inline]
    pub(super) fn known(&self, val: Val) -> Option<i64> {
        self.out().constant(val)
    }

    /// The value of an integer operand, if it is a constant that fits 64 bits.
    pub(super) fn known_unsigned(&self, operand: Operand) -> Option<u64> {
        let fits = (1..operand.len).all(|index| self.part(operand, index) == Val::ZERO);
        let bits = self.known(self.part(operand, 0)).filter(|_| fits)?;
        Some(zero_extend(bits, Ty::holding(self.width(operand.ty))))
    }

    pub(super) fn symbol(&self, sym: Sym, kind: RelocKind) -> Val {
        let index = self.out().symbols.len() as u32;
        self.out().symbols.push((sym, kind));
        self.new_value(Def::Symbol(index))
    }

    /// A new frame slot. `align` is at most 16.
    #[inline]
    pub(super) fn slot(&self, size: u32, align: u32) -> Val {
        let used = u64::from(self.out().frame.local_bytes);
        let depth = self.checked_frame_size((used + u64::from(size.max(1))).next_multiple_of(align.into()));
        self.out().frame.local_bytes = depth;
        self.new_value(Def::Slot(depth))
    }

    pub(super) fn slot_for(&self, ty: Type) -> Val {
        self.slot(self.frame_size(ty), 16)
    }

    /// Memory that is free until the next use of this function.
    pub(super) fn scratch(&self, size: u32) -> Val {
        if self.scratch.get().1 < size.max(1) {
            let size = size.max(32).next_multiple_of(16);
            self.scratch.set((self.slot(size, 16), size));
        }
        self.scratch.get().0
    }

    #[inline]
    pub(super) fn int(&self, op: IntOp, ty: Ty, a: Val, b: Val) -> Val {
        use IntOp::*;
        let (a, b) = match (self.known(a), self.known(b)) {
            (None, None) => (a, b),
            (Some(_), None) if matches!(op, Add | And | Or | Xor | Mul) => return self.int_with_constant(op, ty, b, a),
            (Some(0), None) if matches!(op, Shl | LShr | AShr | UMulHigh) => return a,
            (_, Some(_)) => return self.int_with_constant(op, ty, a, b),
            _ => (a, b),
        };
        self.emit(ty, |dst| Inst::Int { op, ty, dst, a, b })
    }

    fn int_with_constant(&self, op: IntOp, ty: Ty, a: Val, b: Val) -> Val {
        use IntOp::*;
        let y = zero_extend(self.known(b).unwrap_or_default(), ty);
        let all_ones = zero_extend(-1, ty);
        let folded = match (op, self.known(a).map(|x| zero_extend(x, ty)), y) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr | RotateLeft | RotateRight, _, 0) | (Mul | UDiv, _, 1) => {
                return a;
            }
            (And, ..) if y == all_ones => return a,
            (And | Mul | UMulHigh, _, 0) => 0,
            (Add, Some(x), _) => x.wrapping_add(y),
            (Sub, Some(x), _) => x.wrapping_sub(y),
            (Mul, Some(x), _) => x.wrapping_mul(y),
            (And, Some(x), _) => x & y,
            (Or, Some(x), _) => x | y,
            (Xor, Some(x), _) => x ^ y,
            (Shl, Some(x), _) => x << (y & 63),
            (LShr, Some(x), _) => x >> (y & 63),
            (AShr, Some(x), _) => (sign_extend(x, ty.bits()) >> (y & 63)) as u64,
            (Mul, ..) if y.is_power_of_two() => return self.int_imm(Shl, ty, a, y.ilog2().into()),
            (UDiv, ..) if y.is_power_of_two() => return self.int_imm(LShr, ty, a, y.ilog2().into()),
            (URem, ..) if y.is_power_of_two() => return self.int_imm(And, ty, a, (y - 1) as i64),
            _ => return self.emit(ty, |dst| Inst::Int { op, ty, dst, a, b }),
        };
        self.imm(sign_extend(folded, ty.bits()))
    }

    pub(super) fn int_imm(&self, op: IntOp, ty: Ty, a: Val, b: i64) -> Val {
        self.int(op, ty, a, self.imm(b))
    }

    /// `a`, of type `from`, as 64 bits.
    #[inline]
    pub(super) fn extend(&self, signed: bool, from: Ty, a: Val) -> Val {
        match self.known(a) {
            _ if from == Ty::I64 => a,
            Some(bits) => {
                self.imm(if signed { sign_extend(bits as u64, from.bits()) } else { zero_extend(bits, from) as i64 })
            }
            None => self.emit(Ty::I64, |dst| Inst::Extend { signed, from, dst, a }),
        }
    }

    #[inline]
    pub(super) fn compare(&self, cond: Cond, ty: Ty, a: Val, b: Val) -> Val {
        self.emit(Ty::I8, |dst| Inst::Compare { test: Test { cond, ty, a, b }, dst })
    }

    /// The instruction that defines `val`, if that is in the current block.
    #[inline]
    pub(super) fn local_definition(&self, val: Val) -> Option<Inst> {
        let out = self.out();
        match out.def(val) {
            Def::Result(_, position) if position >= self.block_start.get() => Some(out.insts[position as usize]),
            _ => None,
        }
    }

    /// The test for the boolean `val` being true. It repeats the comparison that made it, which is then often dead.
    #[inline]
    pub(super) fn test_of(&self, val: Val) -> Test {
        match self.local_definition(val) {
            Some(Inst::Compare { test, .. }) => test,
            Some(Inst::Int { op: IntOp::Xor, ty: Ty::I8, a, b, .. })
                if b == Val::small(1)
                    && let Some(Inst::Compare { test, .. }) = self.local_definition(a) =>
            {
                Test { cond: test.cond.inverse(), ..test }
            }
            _ => Test { cond: Cond::Ne, ty: Ty::I8, a: val, b: Val::ZERO },
        }
    }

    pub(super) fn choose(&self, test: Test, ty: Ty, a: Val, b: Val) -> Val {
        if a == b { a } else { self.emit(ty, |dst| Inst::Select { test, ty, dst, a, b }) }
    }

    pub(super) fn reinterpret(&self, to: Ty, a: Val) -> Val {
        match self.known(a) {
            Some(bits) => self.imm(if to.bytes() == 4 { bits & 0xffff_ffff } else { bits }),
            None => self.emit(to, |dst| Inst::Reinterpret { to, dst, a }),
        }
    }

    /// A pure vector instruction: `a` and `b` as its inputs, either of which may be absent.
    pub(super) fn simd(&self, form: &'static Form, a: Val, b: Val, imm: u8) -> Val {
        self.machine(Ty::V128, form, Size::D, [Val::NONE, a, b], imm)
    }

    pub(super) fn machine(&self, ty: Ty, form: &'static Form, size: Size, [c, a, b]: [Val; 3], imm: u8) -> Val {
        self.emit(ty, |dst| Inst::Machine { form, size, imm, dst, a, b, c })
    }

    #[inline]
    pub(super) fn lea(&self, address: Address) -> Val {
        match address {
            Address { base, index: Val::NONE, disp: 0, .. } => base,
            _ => {
                self.emit(Ty::I64, |dst| Inst::Lea { dst, address: Address { segment: x86::Segment::None, ..address } })
            }
        }
    }

    #[inline(always)]
    pub(super) fn load_part(&self, ty: Ty, address: Address, volatile: bool) -> Val {
        self.emit(ty, |dst| Inst::Load { ty, volatile, dst, address })
    }

    #[inline]
    pub(super) fn store_part(&self, ty: Ty, a: Val, address: Address, volatile: bool) {
        self.push(Inst::Store { ty, volatile, a, address });
    }

    pub(super) fn new_label(&self) -> Label {
        let mut out = self.out();
        out.params.push(Span::default());
        out.block_positions.push(u32::MAX);
        Label(out.params.len() as u32 - 1)
    }

    #[inline]
    pub(super) fn start_block(&self, label: Label) {
        let mut out = self.out();
        self.block_start.set(out.insts.len() as u32);
        out.block_positions[label.0 as usize] = self.block_start.get();
        out.insts.push(Inst::Block(label));
    }

    /// Gives `label` parameters for a value of type `ty`. All of a label's must be added with no other value between.
    pub(super) fn add_param(&self, label: Label, ty: Type) -> Operand {
        self.map_parts(ty, |part| self.add_part_param(label, part))
    }

    pub(super) fn add_part_param(&self, label: Label, part: Ty) -> Val {
        let val = self.new_value(Def::Param(part, label));
        let params = &mut self.out().params[label.0 as usize];
        *params = Span { start: val.0 - params.len, len: params.len + 1 };
        val
    }

    #[inline]
    pub(super) fn jump(&self, target: Label, args: &[Val]) {
        let start = self.out().jump_args.len();
        let params = self.out().params[target.0 as usize];
        for (own, &arg) in params.range().zip(args) {
            let def = self.out().def(arg);
            let arg = match def {
                Def::Param(ty, label) if label == target && arg.index() != own => {
                    self.emit(ty, |dst| Inst::Copy { ty, dst, a: arg })
                }
                _ => arg,
            };
            self.out().jump_args.push(arg);
        }
        let args = Span::since(start, &self.out().jump_args);
        self.push(Inst::Jump { target, args });
    }

    /// Goes on in a new block.
    pub(super) fn split_block(&self) {
        let label = self.new_label();
        self.jump(label, &[]);
        self.start_block(label);
    }

    /// Runs what `body` emits only if the boolean `condition` is true.
    pub(super) fn when(&self, condition: Val, body: impl FnOnce()) {
        let (then, otherwise) = (self.new_label(), self.new_label());
        self.push(Inst::Branch { test: self.test_of(condition), then, otherwise });
        self.start_block(then);
        body();
        self.jump(otherwise, &[]);
        self.start_block(otherwise);
    }

    /// Repeats `step`, which gives the next state and whether to go on, and gives the last state.
    pub(super) fn repeat<const N: usize>(
        &self,
        first: [Operand; N],
        step: impl FnOnce([Operand; N]) -> ([Operand; N], Operand),
    ) -> [Operand; N] {
        let flatten = |state: [Operand; N]| state.iter().flat_map(|&operand| self.vals(operand)).collect::<Vals>();
        let (head, again, done) = (self.new_label(), self.new_label(), self.new_label());
        let state = first.map(|operand| self.add_param(head, operand.ty));
        self.jump(head, &flatten(first));
        self.start_block(head);
        let (next, goes_on) = step(state);
        self.push(Inst::Branch { test: self.test_of(goes_on.val), then: again, otherwise: done });
        self.start_block(again);
        self.jump(head, &flatten(next));
        self.start_block(done);
        next
    }
}
