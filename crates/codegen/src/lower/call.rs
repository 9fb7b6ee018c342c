//! Calls: placing their arguments, fetching their results, and deciding which become jumps.

use ir_core::{AttrKind, Constant, TailKind, Type};
use smallvec::SmallVec;
use x86::{Reg, RegSet};

use super::passing::{Passing, Pieces, Registers};
use super::{Lower, Operand, Vals};
use crate::Sym;
use crate::abi::{Arguments, CALLEE_SAVED, Convention, Piece, Place, Role};
use crate::lir::{Address, Call, Callee, Inst, Loc, Span, Transfer, Ty, Val};

/// Everything about a call but its arguments.
struct Request {
    callee: Callee,
    convention: Convention,
    is_variadic: bool,
    result: Type,
    result_passing: Passing,
    landing: Option<u32>,
    tail: TailKind,
}

impl Lower<'_> {
    #[inline]
    fn pass(&self, arguments: &mut Arguments, piece: Piece, val: Val, transfers: &mut SmallVec<[Transfer; 8]>) {
        match arguments.place(piece) {
            Place::Loc(loc) => transfers.push(Transfer { val, ty: piece.ty, loc }),
            Place::Stack(offset) => self.store_part(piece.ty, val, Address::at(Val::OUTGOING, offset as i32), false),
        }
    }

    fn pass_uncommon(
        &self,
        request: &Request,
        arguments: &mut Arguments,
        a: Operand,
        passing: Passing,
        transfers: &mut SmallVec<[Transfer; 8]>,
    ) {
        let pointer = Piece { ty: Ty::I64, role: if passing.is_chain { Role::Chain } else { Role::Alone } };
        if let Some((size, align)) = passing.copy {
            let is_indirect = request.convention == Convention::Win64;
            let copy = match is_indirect {
                true => Address::at(self.aligned_slot(size.into(), align.max(16).into()), 0),
                false => Address::at(Val::OUTGOING, arguments.stack(size.max(1), align) as i32),
            };
            self.copy_memory(copy, Address::at(a.val, 0), self.imm(size.into()), false, false);
            if is_indirect {
                self.pass(arguments, pointer, copy.base, transfers);
            }
            return;
        } else if passing.is_chain {
            return self.pass(arguments, pointer, a.val, transfers);
        }
        let (mut pieces, mut vals, mut copy) = (Pieces::new(), Vals::new(), Val::NONE);
        self.pieces(a.ty, &mut pieces);
        self.split(a, passing, &mut vals);
        for (piece, val) in pieces.into_iter().zip(vals) {
            if Self::is_passed_by_address(request.convention, piece) {
                if piece.role != Role::High {
                    copy = self.aligned_slot(32, if piece.role == Role::Low { 32 } else { 16 });
                    self.pass(arguments, pointer, copy, transfers);
                }
                self.store_part(piece.ty, val, Address::at(copy, if piece.role == Role::High { 16 } else { 0 }), false);
            } else if request.convention == Convention::Win64 && request.is_variadic && !piece.ty.is_int() {
                self.pass(&mut { *arguments }, pointer, self.reinterpret(Ty::I64, val), transfers);
                self.pass(arguments, piece, val, transfers);
            } else {
                self.pass(arguments, piece, val, transfers);
            }
        }
    }

    #[inline]
    pub(super) fn outgoing_transfers(&self, transfers: &[Transfer]) -> Span {
        let mut out = self.out();
        out.transfers.extend_from_slice(transfers);
        Span::since(out.transfers.len() - transfers.len(), &out.transfers)
    }

    /// Emits a call, and gives its result; none if it became a tail call.
    #[inline]
    fn call(&self, request: Request, args: impl Iterator<Item = (Operand, Passing)>) -> Option<Operand> {
        let word = Piece { ty: Ty::I64, role: Role::Alone };
        let (mut arguments, mut transfers) = (Arguments::new(request.convention), SmallVec::new());
        let registers = self.result_registers(request.result, request.convention);
        let is_forced = request.tail == TailKind::MustTail
            || (request.tail == TailKind::Tail && request.convention == Convention::Tail);
        let result_slot = registers.is_none().then(|| match self.entry.result_pointer {
            Some(own) if is_forced => own,
            _ => self.aligned_slot(self.layout(request.result).size, self.layout(request.result).align.bytes().max(16)),
        });
        result_slot.into_iter().for_each(|slot| self.pass(&mut arguments, word, slot, &mut transfers));
        let mut passes_own_result_pointer = self.entry.result_pointer.is_none();
        for (a, passing) in args {
            passes_own_result_pointer |= passing.is_result_pointer && self.entry.result_pointer == Some(a.val);
            match Self::plain_part(a.ty) {
                Some(ty @ (Ty::I32 | Ty::I64)) if passing.copy.is_none() && !passing.is_chain => {
                    self.pass(&mut arguments, Piece { ty, role: Role::Alone }, a.val, &mut transfers);
                }
                _ => self.pass_uncommon(&request, &mut arguments, a, passing, &mut transfers),
            }
        }
        if request.tail == TailKind::MustTail && request.is_variadic {
            transfers.extend(self.entry.unnamed_registers.iter().copied());
        } else if request.is_variadic && request.convention != Convention::Win64 {
            transfers.push(Transfer {
                val: Val::small(arguments.vectors.into()),
                ty: Ty::I32,
                loc: Loc::Reg(Reg::RAX),
            });
        }

        let stack_bytes = arguments.total_stack_bytes();
        let is_sibling = stack_bytes == 0 && result_slot.is_none() && passes_own_result_pointer;
        // An indirect jump needs a register that the function need not restore.
        let can_jump = request.convention != Convention::Cold || matches!(request.callee, Callee::Direct(_));
        if is_forced && !can_jump {
            self.refuse(Type::VOID, "an indirect `musttail` call with `coldcc`");
        }
        let is_tail = is_forced || (request.tail == TailKind::Tail && is_sibling && can_jump);
        let is_ghc = request.convention == Convention::Ghc;
        if is_ghc && stack_bytes != 0 {
            self.refuse(Type::VOID, "a `ghccc` call with more arguments than registers");
        }
        if stack_bytes != 0 || is_ghc {
            let frame = &mut self.out().frame;
            frame.outgoing_bytes = frame.outgoing_bytes.max(stack_bytes);
            frame.realign = frame.realign.max(Some(arguments.stack_align).filter(|&align| align > 16));
            frame.clobbered = frame.clobbered.union(if is_ghc { CALLEE_SAVED } else { RegSet::EMPTY });
        }
        let call = Call {
            callee: request.callee,
            args: Span::default(),
            results: Span::default(),
            stack_bytes,
            callee_pops: request.convention == Convention::Tail,
            clobbers_rbp: is_ghc,
            landing: request.landing,
        };
        if is_tail {
            self.check_stack_guard();
            self.push(Inst::TailCall(self.add_call(Call { args: self.outgoing_transfers(&transfers), ..call })));
            return None;
        }
        let vals = self.finish_call(call, &transfers, registers.as_deref().unwrap_or_default());
        Some(match (result_slot, Self::plain_part(request.result)) {
            (Some(slot), _) if self.is_in_memory(request.result) => Operand::one(request.result, slot),
            (Some(slot), _) => self.load(request.result, Address::at(slot, 0), false),
            (None, Some(_)) => Operand::one(request.result, vals[0]),
            (None, None) if request.result == Type::VOID => Operand::VOID,
            (None, None) => {
                let mut vals = vals.into_iter();
                self.join(request.result, request.result_passing, &mut || vals.next().unwrap_or(Val::ZERO))
            }
        })
    }

    fn add_call(&self, call: Call) -> u32 {
        let mut out = self.out();
        out.calls.push(call);
        out.calls.len() as u32 - 1
    }

    #[inline]
    pub(super) fn finish_call(&self, call: Call, args: &[Transfer], results: &[(Loc, Ty)]) -> Vals {
        let args = self.outgoing_transfers(args);
        let (results, vals) = self.incoming_transfers(results);
        self.push(Inst::Call(self.add_call(Call { args, results, ..call })));
        vals
    }

    /// Notes that the function overwrites `reg`, even if a C function may not.
    pub(super) fn clobber(&self, reg: Reg) {
        let frame = &mut self.out().frame;
        frame.clobbered = frame.clobbered.with(reg);
    }

    /// Runs `callee` with inputs and outputs in fixed registers.
    pub(super) fn in_registers(&self, callee: Callee, inputs: &[(Reg, Val)], outputs: &[(Reg, Ty)]) -> Vals {
        let input = |&(reg, val): &(Reg, Val)| Transfer {
            val,
            ty: if reg.is_gpr() { Ty::I64 } else { Ty::V128 },
            loc: Loc::Reg(reg),
        };
        let outputs: Registers = outputs.iter().map(|&(reg, ty)| (Loc::Reg(reg), ty)).collect();
        self.finish_call(Call::bare(callee), &inputs.iter().map(input).collect::<Vec<_>>(), &outputs)
    }

    /// Calls the C function `name`.
    pub(super) fn library_call(&self, name: &str, result: Type, args: &[Operand]) -> Operand {
        let request = Request {
            callee: Callee::Direct(Sym::named(self.module, name)),
            convention: Convention::SystemV,
            is_variadic: false,
            result,
            result_passing: Passing::default(),
            landing: None,
            tail: TailKind::None,
        };
        self.call(request, args.iter().map(|&arg| (arg, Passing::default()))).unwrap_or(Operand::VOID)
    }

    /// Whether the current call's result is returned at once and unchanged, so that it may replace our frame.
    fn is_in_tail_position(&self, convention: Convention, result: Passing) -> bool {
        let inst = self.inst.get();
        let returns_it = match self.returned_after(inst) {
            Some(Some(value)) => value == inst.into() && result == self.entry.result_passing,
            // The caller does not expect a result on the x87 stack.
            Some(None) => {
                self.body.ty(inst) == Type::VOID || Self::plain_part(self.body.ty(inst)).is_some_and(Ty::is_int)
            }
            None => false,
        };
        let is_like_c = |convention| matches!(convention, Convention::SystemV | Convention::Fast);
        let agrees = convention == self.entry.convention
            || (is_like_c(convention)
                && is_like_c(self.entry.convention)
                && self.flat_count(self.body.ty(inst)) < 3
                && self.vector_of(self.body.ty(inst)).is_none());
        returns_it && agrees && self.settings.allows_tail_calls && !self.out().frame.returns_twice
    }

    /// Lowers a `call`, or the call of an `invoke`. None if it has ended the block.
    #[inline]
    pub(super) fn call_instruction(&self, ty: Type, call: &ir_core::Call, landing: Option<u32>) -> Option<Operand> {
        let (module, attrs) = (self.module, &self.module.attrs);
        let direct = call.callee.as_global();
        if let Some(name) = direct.and_then(|id| self.intrinsic_name(id)) {
            return Some(self.intrinsic(name, ty, call));
        }
        for (tag, _) in call.each_bundle() {
            if matches!(
                &module.symbols[tag],
                b"funclet" | b"gc-transition" | b"preallocated" | b"ptrauth" | b"kcfi" | b"clang.arc.attachedcall"
            ) {
                self.refuse(
                    ty,
                    format_args!("the operand bundle \"{}\"", String::from_utf8_lossy(&module.symbols[tag])),
                );
            }
        }
        let declared =
            direct.and_then(|id| module[id].as_function().filter(|_| module[id].value_type == call.signature));
        let callee = match direct {
            Some(id) if declared.is_some() || module[id].tls == ir_core::TlsModel::NotThreadLocal => {
                Callee::Direct(Sym::Global(id))
            }
            None if call
                .callee
                .as_const()
                .is_some_and(|callee| matches!(module.constant(callee), Constant::InlineAsm(_))) =>
            {
                let outputs = self.inline_assembly(ty, call, &[], landing);
                return Some(outputs.map_or_else(|| self.zero(ty), |outputs| self.assembly_results(&outputs, false)));
            }
            _ => Callee::Indirect(self.operand(call.callee).val),
        };
        let sets =
            [call.attrs, declared.map(|function| function.attrs).unwrap_or_default()].map(|list| attrs.sets(list));
        let sets_at = |index: usize| sets.map(|sets| sets.get(index).copied().unwrap_or_default());
        // Only narrow integers and pointers have attributes that matter here.
        let passing = |index, ty| {
            if matches!(ty, Type::I32 | Type::I64 | Type::VOID) {
                Passing::default()
            } else {
                self.passing(sets_at(index))
            }
        };
        let (convention, result_passing) = (self.convention(call.convention), passing(1, ty));
        let tail = match call.tail {
            TailKind::Tail if !self.is_in_tail_position(convention, result_passing) => TailKind::None,
            tail => tail,
        };
        let is_variadic = module.types.signature(call.signature).variadic;
        let request = Request { callee, convention, is_variadic, result: ty, result_passing, landing, tail };
        let args = call.args.iter().zip(2..).map(|(&arg, index)| {
            let operand = self.operand(arg);
            (operand, passing(index, operand.ty))
        });
        let result = self.call(request, args)?;
        if sets_at(0).into_iter().any(|set| attrs.has(set, AttrKind::ReturnsTwice)) {
            self.after_returning_twice();
        }
        Some(result)
    }

    pub(super) fn after_returning_twice(&self) {
        self.out().frame.returns_twice = true;
        // What is live now must have a home of its own, since the code that follows reuses its spill slots.
        self.split_block();
    }
}
