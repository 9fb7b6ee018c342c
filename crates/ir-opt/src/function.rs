//! One function as the passes see it: its open body, what is known of the rest of the module, and short ways to
//! read and write the commonest things.

use crate::program::{Program, Unit};
use ir_analysis::Flow;
use ir_core::{
    Access, Align, AttrKind, AttrSet, BinaryOp, Block, CastOp, Const, Constant, Flags, GlobalId, Inst, IntPredicate,
    Intrinsic, Module, Op, Opcode, OpenBody, Type, Value,
};
use std::rc::Rc;

/// A function being optimised. It dereferences to its body.
pub struct Func<'a> {
    pub module: &'a Module,
    pub program: &'a Program,
    pub id: GlobalId,
    pub unit: &'a mut Unit,
    /// With the count of edits at which it was made.
    flow: Option<(u64, Rc<Flow>)>,
}

impl std::ops::Deref for Func<'_> {
    type Target = OpenBody;

    #[inline]
    fn deref(&self) -> &OpenBody {
        &self.unit.body
    }
}

impl std::ops::DerefMut for Func<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut OpenBody {
        &mut self.unit.body
    }
}

/// The low `bits` bits, for 0 to 64.
#[inline]
pub fn mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits).unwrap_or(0)
}

/// Whether an access is neither volatile nor atomic.
#[inline]
pub fn is_simple(access: Access) -> bool {
    !access.volatile && access.ordering == ir_core::Ordering::NotAtomic
}

/// The alignment that is left `offset` bytes past an address aligned to `align`.
pub fn align_at(align: Align, offset: u64) -> Align {
    Align::from_log2(offset.trailing_zeros().into()).map_or(align, |left| left.min(align))
}

impl<'a> Func<'a> {
    pub fn new(module: &'a Module, program: &'a Program, id: GlobalId, unit: &'a mut Unit) -> Self {
        Self { module, program, id, unit, flow: None }
    }

    /// The control flow as it is now. Unreachable blocks are removed first, so no pass has to think of them.
    pub fn flow(&mut self) -> Rc<Flow> {
        if let Some((edits, flow)) = &self.flow
            && *edits == self.flow_edits()
        {
            return flow.clone();
        }
        let flow = Rc::new(Flow::new(&self.unit.body));
        self.erase_unreachable(&flow);
        self.flow = Some((self.flow_edits(), flow.clone()));
        flow
    }

    pub fn body(&self) -> &OpenBody {
        &self.unit.body
    }

    /// The function's own attributes.
    pub fn own_attrs(&self) -> AttrSet {
        self.module.attrs.function(self.unit.attrs)
    }

    pub fn has_attr(&self, kind: AttrKind) -> bool {
        self.module.attrs.has(self.own_attrs(), kind)
    }

    /// Whether small code is wanted more than fast code.
    pub fn is_for_size(&self) -> bool {
        self.program.is_for_size || self.has_attr(AttrKind::OptimizeForSize) || self.has_attr(AttrKind::MinSize)
    }

    /// The attributes of `value`, if it is an argument.
    pub fn argument_attrs(&self, value: Value) -> AttrSet {
        let argument = value.as_inst().filter(|&inst| self.opcode(inst) == Opcode::Argument);
        argument.map_or(AttrSet::EMPTY, |argument| self.module.attrs.param(self.unit.attrs, argument.index()))
    }

    /// Whether the block's address is taken, so that it must stay a block of its own.
    pub fn is_pinned(&self, block: Block) -> bool {
        self.unit.pinned.binary_search(&block).is_ok()
    }

    /// The instruction that computes `value`; `Op::Argument` for anything else.
    #[inline(always)]
    pub fn def(&self, value: Value) -> Op<'_> {
        value.as_inst().map_or(Op::Argument, |inst| self.op(inst))
    }

    /// `value`, if it is an instruction of this kind.
    #[inline]
    pub fn inst_of(&self, value: Value, opcode: Opcode) -> Option<Inst> {
        value.as_inst().filter(|&inst| self.opcode(inst) == opcode)
    }

    /// The operands and flags of `value`, if `op` computes it.
    #[inline]
    pub fn as_binary(&self, value: Value, op: BinaryOp) -> Option<(Value, Value, Flags)> {
        match self.op(self.inst_of(value, Opcode::Binary)?) {
            Op::Binary { op: own, lhs, rhs, flags } if own == op => Some((lhs, rhs, flags)),
            _ => None,
        }
    }

    /// The same, if the second operand is an [integer](Self::int).
    #[inline]
    pub fn as_binary_with_int(&self, value: Value, op: BinaryOp) -> Option<(Value, u64, Flags)> {
        let (lhs, rhs, flags) = self.as_binary(value, op)?;
        Some((lhs, self.int(rhs)?, flags))
    }

    /// The operand of `value`, if the cast `op` computes it.
    #[inline]
    pub fn as_cast(&self, value: Value, op: CastOp) -> Option<Value> {
        match self.op(self.inst_of(value, Opcode::Cast)?) {
            Op::Cast { op: own, value, .. } if own == op => Some(value),
            _ => None,
        }
    }

    /// The intrinsic that `inst` calls.
    #[inline]
    pub fn intrinsic(&self, inst: Inst) -> Option<Intrinsic> {
        let callee = (self.opcode(inst) == Opcode::Call).then(|| self.operands(inst)[0])?.as_global()?;
        self.program.facts(self.module, callee).intrinsic
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| self.only_user(inst).is_some())
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.value_type(self.module, value)
    }

    /// The width of a scalar integer type of at most 64 bits. Wider ones are only folded, never reasoned about.
    #[inline]
    pub fn bits(&self, ty: Type) -> Option<u32> {
        self.module.types.int_bits(ty).filter(|&bits| bits <= 64)
    }

    /// The value of an integer constant of at most 64 bits, zero-extended.
    #[inline]
    pub fn int(&self, value: Value) -> Option<u64> {
        if let Constant::Int { bits, .. } = self.module.constant(value.as_const()?) { Some(bits) } else { None }
    }

    /// The same, sign-extended.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        let Constant::Int { ty, bits } = self.module.constant(value.as_const()?) else { return None };
        Some(ir_core::sign_extend(bits, self.bits(ty)?))
    }

    /// The integer `value`, wrapped to `ty`.
    #[inline]
    pub fn number(&self, ty: Type, value: u64) -> Value {
        self.module.const_int(ty, value as i64).into()
    }

    pub fn undef(&self, ty: Type) -> Value {
        self.module.const_undef(ty).into()
    }

    pub fn poison(&self, ty: Type) -> Value {
        self.module.const_poison(ty).into()
    }

    /// Whether it is `undef` or `poison`.
    pub fn is_undefined(&self, value: Value) -> bool {
        value.as_const().is_some_and(|constant| self.module.is_undefined(constant))
    }

    pub fn is_poison(&self, value: Value) -> bool {
        value.as_const().is_some_and(|constant| matches!(self.module.constant(constant), Constant::Poison(_)))
    }

    /// The bytes that a store of `ty` writes, if that is a fixed number.
    #[inline]
    pub fn store_size(&self, ty: Type) -> Option<u64> {
        self.module.layout(ty).filter(|layout| !layout.scalable).map(|layout| layout.store_size())
    }

    /// The distance between two of `ty` in an array, if that is a fixed number.
    #[inline]
    pub fn stride(&self, ty: Type) -> Option<u64> {
        self.module.layout(ty).filter(|layout| !layout.scalable).map(|layout| layout.size)
    }

    /// The integer type of offsets from a `ptr`.
    pub fn index_type(&self) -> Type {
        self.program.index_type
    }

    /// Whether `value` is computed outside `block`, or is no instruction.
    pub fn is_outside(&self, value: Value, block: Block) -> bool {
        value.as_inst().is_none_or(|inst| self.opcode(inst) == Opcode::Argument || self.block_of(inst) != block)
    }

    /// Adds an instruction before `anchor`, at its place in the source.
    pub fn emit(&mut self, anchor: Inst, ty: Type, op: Op<'_>) -> Value {
        let inst = self.insert_before(anchor, ty, op);
        let location = self.location(anchor);
        self.set_location(inst, location);
        inst.into()
    }

    /// As [`Self::emit`], but an operation on constants is folded.
    pub fn emit_folded(&mut self, anchor: Inst, ty: Type, op: Op<'_>) -> Value {
        self.fold(ty, op).map_or_else(|| self.emit(anchor, ty, op), Value::from)
    }

    pub fn emit_binary(&mut self, anchor: Inst, op: BinaryOp, flags: Flags, lhs: Value, rhs: Value) -> Value {
        self.emit_folded(anchor, self.type_of(lhs), Op::Binary { op, flags, lhs, rhs })
    }

    pub fn emit_compare(&mut self, anchor: Inst, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        self.emit_folded(anchor, Type::I1, Op::ICmp { predicate, flags: Flags::empty(), lhs, rhs })
    }

    pub fn emit_select(&mut self, anchor: Inst, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(anchor, self.type_of(if_true), Op::Select { flags: Flags::empty(), condition, if_true, if_false })
    }

    /// A cast, unless `value` has the type already.
    pub fn emit_cast(&mut self, anchor: Inst, op: CastOp, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        self.emit_folded(anchor, ty, Op::Cast { op, flags: Flags::empty(), value })
    }

    /// An integer truncated to `ty`, or widened to it by `extend`.
    pub fn emit_resize(&mut self, anchor: Inst, extend: CastOp, value: Value, ty: Type) -> Value {
        let types = &self.module.types;
        let op = if types.int_bits(self.type_of(value)) > types.int_bits(ty) { CastOp::Trunc } else { extend };
        self.emit_cast(anchor, op, value, ty)
    }

    /// The address `offset` bytes past `base`.
    pub fn emit_offset(&mut self, anchor: Inst, flags: Flags, base: Value, offset: i64) -> Value {
        if offset == 0 {
            return base;
        }
        let indices = &[self.number(self.index_type(), offset as u64)];
        self.emit_folded(anchor, self.type_of(base), Op::Gep { flags, source: Type::I8, base, indices })
    }

    pub fn emit_load(&mut self, anchor: Inst, ty: Type, address: Value, align: Align) -> Value {
        self.emit(anchor, ty, Op::Load { address, access: Access { align, ..Access::default() } })
    }

    pub fn emit_store(&mut self, anchor: Inst, value: Value, address: Value, align: Align) -> Value {
        self.emit(anchor, Type::VOID, Op::Store { value, address, access: Access { align, ..Access::default() } })
    }

    /// A new variable on the stack.
    pub fn emit_alloca(&mut self, allocated: Type, align: Align) -> Inst {
        let ty = self.module.types.pointer(self.module.data_layout().alloca_address_space);
        let (first, count) = (self.insertion_point(Block::ENTRY), self.number(Type::I32, 1));
        self.insert_before(first, ty, Op::Alloca { allocated, count, align, inalloca: false, swifterror: false })
    }

    /// A call to an intrinsic, which is declared if it has to be.
    pub fn emit_intrinsic(&mut self, anchor: Inst, intrinsic: Intrinsic, overloads: &[Type], args: &[Value]) -> Value {
        let module = self.module;
        let signature = intrinsic.function_type(module, overloads).expect("the overloads suit the intrinsic");
        let (name, attrs) = (intrinsic.mangled_name(module, overloads), intrinsic.attributes(module, signature));
        let callee = module.declare_late(&name, signature, attrs, ir_core::Rank::default());
        let call = ir_core::Call::new(callee.into(), signature, args);
        self.emit(anchor, module.types.signature(signature).result, Op::Call(call))
    }

    /// `llvm.memcpy`, or `llvm.memset` if `source` is a byte.
    pub fn emit_fill(&mut self, anchor: Inst, target: Value, source: Value, size: Value) -> Value {
        let [to, from, length] = [target, source, size].map(|value| self.type_of(value));
        let args = [target, source, size, Const::FALSE.into()];
        match from {
            Type::I8 => self.emit_intrinsic(anchor, crate::intrinsics::MEMSET, &[to, length], &args),
            _ => self.emit_intrinsic(anchor, crate::intrinsics::MEMCPY, &[to, from, length], &args),
        }
    }

    /// Erases `inst`, whose uses become `value`.
    pub fn replace(&mut self, inst: Inst, value: Value) {
        // Only a cycle that nothing enters can define a value as itself.
        let value = if value == inst.into() { self.poison(self.ty(inst)) } else { value };
        self.replace_all_uses(inst, value);
        self.erase(inst);
    }

    /// Erases `inst`, whose uses, if any, can never run.
    pub fn discard(&mut self, inst: Inst) {
        if self.is_used(inst) { self.replace(inst, self.poison(self.ty(inst))) } else { self.erase(inst) }
    }

    /// The instructions of `block` as they are now.
    pub fn snapshot(&self, block: Block) -> Vec<Inst> {
        self.block_insts(block).collect()
    }
}
