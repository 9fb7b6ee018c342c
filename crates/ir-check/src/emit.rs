//! Adds instructions to a function that is being rewritten. Operations on constant zeros are folded away, since most
//! shadows are.

use crate::{Program, Site};
use ir_core::{
    Access, Align, BinaryOp, Block, Call, CastOp, Const, Flags, GlobalId, Inst, IntPredicate, Module, Op, OpenBody,
    Type, Value,
};

pub struct Code<'m> {
    pub module: &'m Module,
    pub function: GlobalId,
    pub body: OpenBody,
    /// New instructions go before this one.
    pub anchor: Inst,
}

/// The address of a function of the runtime.
pub fn address_of(module: &Module, function: *const ()) -> Const {
    module.const_cast(CastOp::IntToPtr, module.const_int(Type::I64, function as i64), Type::PTR)
}

impl<'m> Code<'m> {
    pub fn new(module: &'m Module, function: GlobalId, body: OpenBody) -> Self {
        Self { module, function, anchor: body.terminator(Block::ENTRY), body }
    }

    /// Makes a place for code that runs just after each `invoke` has returned.
    pub fn give_invokes_their_own_blocks(&mut self) {
        for block in self.body.blocks().collect::<Vec<_>>() {
            if let Op::Invoke { normal, .. } = self.body.op(self.body.terminator(block)) {
                let middle = self.body.add_block(Some(block));
                self.body.retarget(block, normal, middle);
                self.body.rename_predecessor(normal, block, middle);
                self.body.append(middle, Type::VOID, Op::Br(normal));
            }
        }
    }

    /// Moves to just after `inst`. False if nothing can go there.
    pub fn go_after(&mut self, inst: Inst) -> bool {
        self.anchor = match self.body.op(inst) {
            Op::Invoke { normal, .. } => self.body.insertion_point(normal),
            Op::Phi { .. } => self.body.insertion_point(self.body.block_of(inst)),
            Op::Call(call) if call.tail == ir_core::TailKind::MustTail => return false,
            _ if let Some(next) = self.body.next(inst) => next,
            _ => return false,
        };
        true
    }

    /// Whether `inst` is the `ret` of a call that has taken over the frame.
    pub fn follows_must_tail(&self, inst: Inst) -> bool {
        self.body.previous(inst).is_some_and(
            |call| matches!(self.body.op(call), Op::Call(call) if call.tail == ir_core::TailKind::MustTail),
        )
    }

    pub fn site(&self, inst: Inst) -> Value {
        let Site(number) = Program::get().site(self.function, Some(inst));
        self.int(Type::I32, number.into())
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.body.value_type(self.module, value)
    }

    /// The bytes that a store of `ty` writes; none if it has no fixed size.
    pub fn size_of(&self, ty: Type) -> Option<u64> {
        self.module.layout(ty).filter(|layout| !layout.scalable).map(|layout| layout.store_size())
    }

    /// An integer, or a vector of it.
    pub fn int(&self, ty: Type, value: i64) -> Value {
        self.module.const_splat(ty, self.module.const_int(self.module.types.scalar(ty), value)).into()
    }

    pub fn zero(&self, ty: Type) -> Value {
        self.module.const_zero(ty).into()
    }

    pub fn is_zero(&self, value: Value) -> bool {
        value.as_const().is_some_and(|constant| self.module.is_zero(constant))
    }

    pub fn emit(&mut self, ty: Type, op: Op<'_>) -> Value {
        self.body.insert_before(self.anchor, ty, op).into()
    }

    pub fn binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Value {
        use BinaryOp::{AShr, And, LShr, Or, Shl, Xor};
        match (op, self.is_zero(lhs), self.is_zero(rhs)) {
            (And | Shl | LShr | AShr, true, _) | (Or | Xor | BinaryOp::Sub, _, true) => lhs,
            (And, _, true) | (Or | Xor, true, _) => rhs,
            _ => self.emit(self.type_of(lhs), Op::Binary { op, flags: Flags::empty(), lhs, rhs }),
        }
    }

    pub fn and(&mut self, lhs: Value, rhs: Value) -> Value {
        self.binary(BinaryOp::And, lhs, rhs)
    }

    pub fn or(&mut self, lhs: Value, rhs: Value) -> Value {
        self.binary(BinaryOp::Or, lhs, rhs)
    }

    pub fn xor(&mut self, lhs: Value, rhs: Value) -> Value {
        self.binary(BinaryOp::Xor, lhs, rhs)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.xor(value, self.int(self.type_of(value), -1))
    }

    pub fn compare(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        let ty = self.module.types.shaped_like(Type::I1, self.type_of(lhs));
        self.emit(ty, Op::ICmp { predicate, flags: Flags::empty(), lhs, rhs })
    }

    /// For each lane, whether it has a bit set.
    pub fn is_set(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        match self.module.types.scalar(ty) {
            Type::I1 => value,
            _ if self.is_zero(value) => self.zero(self.module.types.shaped_like(Type::I1, ty)),
            _ => self.compare(IntPredicate::Ne, value, self.zero(ty)),
        }
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        if if_true == if_false || self.is_zero(condition) {
            return if_false;
        }
        self.emit(self.type_of(if_true), Op::Select { flags: Flags::empty(), condition, if_true, if_false })
    }

    pub fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Value {
        match () {
            _ if self.type_of(value) == ty => value,
            _ if self.is_zero(value) => self.zero(ty),
            _ => self.emit(ty, Op::Cast { op, flags: Flags::empty(), value }),
        }
    }

    /// Integers cut or zero-extended to `ty`.
    pub fn resize(&mut self, value: Value, ty: Type) -> Value {
        let bits = |ty| self.module.types.int_bits(self.module.types.scalar(ty));
        self.cast(if bits(self.type_of(value)) > bits(ty) { CastOp::Trunc } else { CastOp::ZExt }, value, ty)
    }

    /// Whether `ty` is a scalar that [`Self::word`] takes.
    pub fn fits_word(&self, ty: Type) -> bool {
        ty == Type::PTR
            || (self.module.types.vector_shape(ty).is_none()
                && self.module.types.primitive_bits(ty).is_some_and(|(bits, _)| bits <= 64))
    }

    /// The bits of a scalar as an `i64`.
    pub fn word(&mut self, value: Value) -> Value {
        let bits = match self.module.types.primitive_bits(self.type_of(value)) {
            Some((bits, _)) => self.cast(CastOp::BitCast, value, self.module.types.int(bits as u32)),
            None => self.cast(CastOp::PtrToInt, value, Type::I64),
        };
        self.resize(bits, Type::I64)
    }

    fn offset(&mut self, base: Value, offset: isize) -> Value {
        let indices = &[self.int(Type::I64, offset as i64)];
        if offset == 0 {
            base
        } else {
            self.emit(Type::PTR, Op::Gep { flags: Flags::empty(), source: Type::I8, base, indices })
        }
    }

    pub fn load(&mut self, ty: Type, base: Value, offset: isize) -> Value {
        let address = self.offset(base, offset);
        self.emit(ty, Op::Load { address, access: Access::default() })
    }

    pub fn store(&mut self, value: Value, base: Value, offset: isize) {
        let address = self.offset(base, offset);
        self.emit(Type::VOID, Op::Store { value, address, access: Access::default() });
    }

    /// Room on the stack.
    pub fn alloca(&mut self, allocated: Type) -> Value {
        let (first, count) = (self.body.insertion_point(Block::ENTRY), self.int(Type::I32, 1));
        let align = self.module.layout(allocated).map_or(Align::ONE, |layout| layout.align);
        self.body
            .insert_before(first, Type::PTR, Op::Alloca { allocated, count, align, inalloca: false, swifterror: false })
            .into()
    }

    /// Room for `size` bytes that is shared by all uses of `slot`, and grows as needed.
    pub fn scratch(&mut self, slot: &mut Option<(Inst, u64)>, size: u64) -> Value {
        let allocated = self.module.types.array(Type::I8, size);
        match *slot {
            Some((inst, room)) if size <= room => return inst.into(),
            Some((inst, _)) => self.body.update(inst, |op| match op {
                Op::Alloca { count, align, inalloca, swifterror, .. } => {
                    Op::Alloca { allocated, count, align, inalloca, swifterror }
                }
                other => other,
            }),
            None => *slot = self.alloca(allocated).as_inst().map(|inst| (inst, 0)),
        }
        let (inst, room) = slot.as_mut().expect("it was just made");
        *room = size;
        (*inst).into()
    }

    /// Calls a function of the runtime, whose parameters must be of the arguments' types.
    pub fn call(&mut self, function: *const (), result: Type, args: &[Value]) -> Value {
        let params: Vec<Type> = args.iter().map(|&argument| self.type_of(argument)).collect();
        let call = Call::new(
            address_of(self.module, function).into(),
            self.module.types.function(result, &params, false),
            args,
        );
        self.emit(result, Op::Call(call))
    }
}
