//! Instructions, other than calls.

use super::cursor::error_at;
use super::{Parser, Result};
use ir_core::{
    Access, Align, BinaryOp, Block, Case, CastOp, Flags, FloatPredicate, Incoming, IntPredicate, Op, Opcode, Ordering,
    RmwOp, SyncScope, TailKind, Type, Value,
};
use smallvec::SmallVec;

impl Parser<'_, '_> {
    #[inline(always)]
    pub(super) fn emit(&mut self, ty: Type, op: Op<'_>) -> Result<()> {
        self.body.push(ty, op);
        Ok(())
    }

    /// One instruction, from its opcode up to its attachments.
    pub(super) fn instruction(&mut self) -> Result<()> {
        let (start, word) = (self.cursor, self.peek_word());
        if self.rest.get(word.len()).is_some_and(|&next| next == b':' || super::tokens::in_name(next)) {
            return Err(self.expected_instruction());
        }
        self.skip(word.len());
        let at = start.offset();
        match word {
            b"load" => self.load(),
            b"store" => self.store(),
            b"br" => self.branch(),
            b"getelementptr" => self.gep(at),
            b"call" => self.call(Opcode::Call, TailKind::None),
            b"alloca" => self.alloca(),
            b"icmp" => {
                let flags = self.flags(Flags::SAMESIGN);
                let predicate =
                    self.expect_keyword("a comparison, such as `eq` or `slt`", IntPredicate::from_keyword)?;
                let (ty, lhs, rhs) = self.operand_pair()?;
                self.emit(self.module.types.shaped_like(Type::I1, ty), Op::ICmp { predicate, flags, lhs, rhs })
            }
            b"phi" => self.phi(),
            b"ret" => {
                let ty = self.type_or_void()?;
                let value = if ty == Type::VOID { None } else { Some(self.value(ty)?) };
                self.emit(Type::VOID, Op::Ret(value))
            }
            _ if let Some(op) = BinaryOp::from_keyword(word) => {
                let flags = self.flags(op.allowed_flags());
                let (ty, lhs, rhs) = self.operand_pair()?;
                self.emit(ty, Op::Binary { op, flags, lhs, rhs })
            }
            _ if let Some(op) = CastOp::from_keyword(word) => {
                let flags = self.flags(op.allowed_flags());
                let (from, value) = self.typed_value()?;
                let to = self.cast_target(at, op, from)?;
                self.emit(to, Op::Cast { op, flags, value })
            }
            _ if let Some(opcode) =
                Opcode::from_keyword(word).filter(|&opcode| opcode >= Opcode::FNeg && opcode != Opcode::Cast) =>
            {
                self.rarer_instruction(at, opcode)
            }
            [_, ..] if let Some(tail) = TailKind::from_keyword(word) => {
                self.expect_word("call")?;
                self.call(Opcode::Call, tail)
            }
            _ => {
                self.cursor = start;
                Err(self.expected_instruction())
            }
        }
    }

    fn rarer_instruction(&mut self, at: u32, opcode: Opcode) -> Result<()> {
        let module = self.module;
        let unsuitable = |what: &str| error_at(at, format!("`{opcode}` needs {what}"));
        match opcode {
            Opcode::Invoke | Opcode::CallBr => self.call(opcode, TailKind::None),
            Opcode::FNeg => {
                let (flags, (ty, value)) = (self.flags(Flags::FAST), self.typed_value()?);
                self.emit(ty, Op::FNeg { flags, value })
            }
            Opcode::FCmp => {
                let flags = self.flags(Flags::FAST);
                let predicate =
                    self.expect_keyword("a comparison, such as `oeq` or `olt`", FloatPredicate::from_keyword)?;
                let (ty, lhs, rhs) = self.operand_pair()?;
                self.emit(module.types.shaped_like(Type::I1, ty), Op::FCmp { predicate, flags, lhs, rhs })
            }
            Opcode::Select => {
                let (flags, (_, condition)) = (self.flags(Flags::FAST), self.typed_value()?);
                let ((ty, if_true), (_, if_false)) = (self.next_value()?, self.next_value()?);
                self.emit(ty, Op::Select { flags, condition, if_true, if_false })
            }
            Opcode::Freeze => self.typed_value().and_then(|(ty, value)| self.emit(ty, Op::Freeze(value))),
            Opcode::VaArg => {
                let (_, list) = self.typed_value()?;
                self.expect(b',')?;
                self.ty().and_then(|ty| self.emit(ty, Op::VaArg(list)))
            }
            Opcode::ExtractElement => {
                let ((ty, vector), (_, index)) = (self.typed_value()?, self.next_value()?);
                self.emit(module.types.scalar(ty), Op::ExtractElement { vector, index })
            }
            Opcode::InsertElement => {
                let ((ty, vector), (_, element), (_, index)) =
                    (self.typed_value()?, self.next_value()?, self.next_value()?);
                self.emit(ty, Op::InsertElement { vector, element, index })
            }
            Opcode::ShuffleVector => {
                let ((ty, lhs), (_, rhs), (_, mask)) = (self.typed_value()?, self.next_value()?, self.next_value()?);
                let result = mask.as_const().and_then(|mask| module.shuffle_result(ty, mask));
                let (ty, mask) = result
                    .ok_or_else(|| unsuitable("two vectors and a constant vector of `i32` that selects their lanes"))?;
                self.emit(ty, Op::ShuffleVector { lhs, rhs, mask })
            }
            Opcode::ExtractValue => {
                let ((ty, aggregate), indices) = (self.typed_value()?, self.aggregate_indices()?);
                let ty = module
                    .types
                    .extracted(ty, &indices)
                    .ok_or_else(|| unsuitable("indices that lie within a struct or array"))?;
                self.emit(ty, Op::ExtractValue { aggregate, indices: &indices })
            }
            Opcode::InsertValue => {
                let ((ty, aggregate), (_, element), indices) =
                    (self.typed_value()?, self.next_value()?, self.aggregate_indices()?);
                self.emit(ty, Op::InsertValue { aggregate, element, indices: &indices })
            }
            Opcode::Fence => {
                let (scope, ordering) = self.scope_and_ordering()?;
                self.emit(Type::VOID, Op::Fence { ordering, scope })
            }
            Opcode::CmpXchg | Opcode::AtomicRmw => self.atomic_update(at, opcode),
            Opcode::Switch => self.switch(),
            Opcode::IndirectBr => {
                let (_, address) = self.typed_value()?;
                self.expect(b',')?;
                self.label_list()
                    .and_then(|targets| self.emit(Type::VOID, Op::IndirectBr { address, targets: &targets }))
            }
            Opcode::Unreachable => self.emit(Type::VOID, Op::Unreachable),
            _ => self.exception_instruction(opcode),
        }
    }

    /// `T a, b`.
    #[inline]
    fn operand_pair(&mut self) -> Result<(Type, Value, Value)> {
        let (ty, lhs) = self.typed_value()?;
        self.expect(b',')?;
        Ok((ty, lhs, self.value(ty)?))
    }

    /// The `, 0, 1` of `extractvalue` and `insertvalue`.
    pub(super) fn aggregate_indices(&mut self) -> Result<SmallVec<[u32; 4]>> {
        self.expect(b',')?;
        let mut indices = smallvec::smallvec![self.u32()?];
        while self.eat_operand_comma() {
            SmallVec::push(&mut indices, self.u32()?);
        }
        Ok(indices)
    }

    /// `[label %a, label %b]`.
    pub(super) fn label_list(&mut self) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        self.expect(b'[')?;
        self.list(b']', |p| p.label().map(|block| blocks.push(block)))?;
        Ok(blocks)
    }

    fn branch(&mut self) -> Result<()> {
        if self.eat_word("label") {
            return self.block().and_then(|target| self.emit(Type::VOID, Op::Br(target)));
        }
        let (_, condition) = self.typed_value()?;
        self.expect(b',')?;
        let if_true = self.label()?;
        self.expect(b',')?;
        let if_false = self.label()?;
        self.emit(Type::VOID, Op::CondBr { condition, if_true, if_false })
    }

    fn switch(&mut self) -> Result<()> {
        let (_, value) = self.typed_value()?;
        self.expect(b',')?;
        let (default, mut cases) = (self.label()?, SmallVec::<[Case; 16]>::new());
        self.expect(b'[')?;
        while !self.eat(b']') {
            let value = self.typed_constant()?;
            self.expect(b',')?;
            cases.push(Case { value, target: self.label()? });
        }
        self.emit(Type::VOID, Op::Switch { value, default, cases: &cases })
    }

    fn phi(&mut self) -> Result<()> {
        let (flags, ty, mut incoming) = (self.flags(Flags::FAST), self.ty()?, SmallVec::<[Incoming; 8]>::new());
        while if incoming.is_empty() { self.peek() == b'[' } else { self.eat_operand_comma() } {
            self.expect(b'[')?;
            let value = self.value(ty)?;
            self.expect(b',')?;
            incoming.push(Incoming { value, block: self.block()? });
            self.expect(b']')?;
        }
        self.emit(ty, Op::Phi { flags, incoming: &incoming })
    }

    /// `T, ptr %p`, or `T* %p` as before LLVM 3.7. Returns `T`, and the pointer with its type.
    #[inline(always)]
    fn type_and_pointer(&mut self) -> Result<(Type, (Type, Value))> {
        let first = self.ty()?;
        match self.pointee {
            Some(pointee) if self.peek() != b',' => {
                self.scratch.locals.has_old_syntax = true;
                Ok((pointee, (first, self.value(first)?)))
            }
            _ => Ok((first, self.next_value()?)),
        }
    }

    fn gep(&mut self, at: u32) -> Result<()> {
        let flags = self.flags(Flags::GEP);
        let (source, (mut ty, base)) = self.type_and_pointer()?;
        let mut indices = SmallVec::<[Value; 4]>::new();
        while self.eat_operand_comma() {
            let (index_type, index) = self.typed_value()?;
            if index_type > Type::I64 {
                if !self.module.types.is_pointer_like(ty) {
                    return Err(error_at(at, "`getelementptr` needs a pointer or a vector of them"));
                }
                ty = self.module.types.gep_result(ty, [index_type].into_iter());
            }
            indices.push(index);
        }
        self.emit(ty, Op::Gep { flags, source, base, indices: &indices })
    }

    /// The alignment of a type that must have one because none is written.
    fn default_alignment(&self, at: u32, ty: Type, choose: fn(&ir_core::Layout) -> Align) -> Result<Align> {
        self.module.layout(ty).map(choose).ok_or_else(|| error_at(at, format!("{} has no size", self.shown(ty))))
    }

    /// `, align N`, if that is next.
    #[inline(always)]
    fn trailing_alignment(&mut self) -> Result<Option<Align>> {
        if let [b',', b' ', b'a', b'l', b'i', b'g', b'n', b' ', digit @ (b'1' | b'2' | b'4' | b'8'), b'\n' | b',', ..] =
            *self.rest
        {
            self.skip(9);
            return Ok(Align::from_bytes((digit - b'0').into()));
        } else if !self.eat_operand_comma() {
            return Ok(None);
        }
        self.expect_word("align")?;
        self.alignment().map(Some)
    }

    fn alloca(&mut self) -> Result<()> {
        let (inalloca, swifterror) = (self.eat_word("inalloca"), self.eat_word("swifterror"));
        let (at, allocated) = (self.offset(), self.ty()?);
        let (mut count, mut align, mut space) = (None, None, None);
        while space.is_none() && self.eat_operand_comma() {
            space = self.address_space()?;
            match (space, count, align) {
                (Some(_), ..) => {}
                (_, _, None) if self.eat_word("align") => align = Some(self.alignment()?),
                (_, None, None) => count = Some(self.typed_value()?.1),
                _ => return Err(self.expected("`align`, `addrspace` or metadata")),
            }
        }
        let count = count.unwrap_or_else(|| self.module.const_int(Type::I32, 1).into());
        let align = align.map_or_else(|| self.default_alignment(at, allocated, |layout| layout.preferred_align), Ok)?;
        self.emit(
            self.module.types.pointer(space.unwrap_or(0)),
            Op::Alloca { allocated, count, align, inalloca, swifterror },
        )
    }

    fn ordering(&mut self) -> Result<Ordering> {
        self.expect_keyword("an ordering, such as `seq_cst`", Ordering::from_keyword)
    }

    fn scope_and_ordering(&mut self) -> Result<(SyncScope, Ordering)> {
        let scope = if self.eat_word("syncscope") {
            let (at, name) = (self.offset(), self.parenthesized(|p| p.string())?);
            self.module
                .sync_scope(&name)
                .ok_or_else(|| error_at(at, "a module has at most 256 synchronization scopes"))?
        } else if self.eat_word("singlethread") {
            SyncScope::SINGLE_THREAD
        } else {
            SyncScope::SYSTEM
        };
        Ok((scope, self.ordering()?))
    }

    /// What follows the operands of a `load` or `store` of the type `ty`, which is written at `at`.
    #[inline(always)]
    fn access(&mut self, at: u32, ty: Type, atomic: bool, volatile: bool) -> Result<Access> {
        let (scope, ordering) = if atomic { self.scope_and_ordering()? } else { Default::default() };
        let align = match self.trailing_alignment()? {
            Some(align) => align,
            None if atomic => return Err(error_at(at, "an atomic access must state its alignment")),
            None => self.default_alignment(at, ty, |layout| layout.align)?,
        };
        Ok(Access { align, volatile, ordering, scope })
    }

    fn load(&mut self) -> Result<()> {
        let (atomic, volatile, at) = (self.eat_word("atomic"), self.eat_word("volatile"), self.offset());
        let (ty, (_, address)) = self.type_and_pointer()?;
        let access = self.access(at, ty, atomic, volatile)?;
        self.emit(ty, Op::Load { address, access })
    }

    fn store(&mut self) -> Result<()> {
        let (atomic, volatile, at) = (self.eat_word("atomic"), self.eat_word("volatile"), self.offset());
        let ((ty, value), (_, address)) = (self.typed_value()?, self.next_value()?);
        let access = self.access(at, ty, atomic, volatile)?;
        self.emit(Type::VOID, Op::Store { value, address, access })
    }

    /// `cmpxchg` and `atomicrmw`.
    fn atomic_update(&mut self, at: u32, opcode: Opcode) -> Result<()> {
        let exchanges = opcode == Opcode::CmpXchg;
        let (weak, volatile) = (exchanges && self.eat_word("weak"), self.eat_word("volatile"));
        let op = if exchanges {
            RmwOp::Xchg
        } else {
            self.expect_keyword("an operation, such as `add`", RmwOp::from_keyword)?
        };
        let ((_, address), (ty, value)) = (self.typed_value()?, self.next_value()?);
        let new = if exchanges { self.next_value()?.1 } else { value };
        let (scope, ordering) = self.scope_and_ordering()?;
        let failure = if exchanges { self.ordering()? } else { ordering };
        let natural = |layout: &ir_core::Layout| Align::from_bytes(layout.store_size()).unwrap_or_default();
        let align = self.trailing_alignment()?.map_or_else(|| self.default_alignment(at, ty, natural), Ok)?;
        let access = Access { align, volatile, ordering, scope };
        if !exchanges {
            return self.emit(ty, Op::AtomicRmw { op, address, value, access });
        }
        let ty = self.module.types.literal_struct(&[ty, Type::I1], false);
        self.emit(ty, Op::CmpXchg { address, expected: value, new, access, failure, weak })
    }
}
