//! Entering and leaving a function: its parameters, its result, variable arguments and the stack protector.

use ir_core::{AttrKind, AttrSet, BinaryOp, IntPredicate, Op, Type, TypeKind};
use smallvec::SmallVec;
use x86::{Cond, Reg};

use super::passing::{Passing, Pieces, Registers};
use super::{Lower, Lowered, Operand, Vals};
use crate::abi::{Arguments, Convention, INT_ARGS, Piece, Place, Role};
use crate::lir::{Address, Def, Inst, Label, Loc, Test, Transfer, Ty, Val};
use crate::{Context, Features};

/// Where glibc keeps the stack protector's value, in the thread's control block.
pub(super) const STACK_GUARD_OFFSET: i32 = 40;
/// The System V register save area: six integer registers, then eight vector registers.
const SAVED_INT_BYTES: i64 = 48;
const SAVED_BYTES: i64 = SAVED_INT_BYTES + 8 * 16;

/// What a function's string attributes say. Looking them up is slow, and many functions have the same.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub features: Features,
    pub allows_tail_calls: bool,
    probes_stack: bool,
    realigns_stack: bool,
    wants_frame_pointer: bool,
}

impl Settings {
    pub fn new(context: &Context, attrs: AttrSet) -> Self {
        let text = |key| context.module.string_attr(attrs, key);
        Self {
            features: context.features_with(attrs),
            allows_tail_calls: text("disable-tail-calls") != Some(b"true"),
            probes_stack: text("probe-stack").is_some(),
            realigns_stack: text("stackrealign").is_some(),
            wants_frame_pointer: context.options.keeps_frame_pointer
                || text("frame-pointer").is_some_and(|which| which != b"none"),
        }
    }
}

/// What the rest of a function needs to know about how it was entered.
#[derive(Default)]
pub(super) struct Entry {
    pub convention: Convention,
    pub result_passing: Passing,
    /// The `sret` or hidden pointer, which is also returned.
    pub result_pointer: Option<Val>,
    /// The registers that may hold variable arguments, which a `musttail` call passes on.
    pub unnamed_registers: Vec<Transfer>,
    /// The places that the named arguments took, and the register save area.
    variadic: Option<(Arguments, Val)>,
    /// The slot of the stack protector's value, and where to go if it has changed.
    guard: Option<(Val, Label)>,
}

impl Lower<'_> {
    pub(super) fn enter(&self) -> Entry {
        let (module, attrs) = (self.module, &self.module.attrs);
        let function = module[self.id].as_function().expect("only functions have bodies");
        let (signature, own) = (module.types.signature(module[self.id].value_type), attrs.function(function.attrs));
        let mut entry = Entry {
            convention: self.convention(function.convention),
            result_passing: self.passing([attrs.result(function.attrs), AttrSet::default()]),
            ..Entry::default()
        };
        if !function.gc.is_empty() {
            self.refuse(
                Type::VOID,
                format_args!("the garbage collector \"{}\"", String::from_utf8_lossy(&module.symbols[function.gc])),
            );
        }
        if entry.convention == Convention::Cold && self.settings.probes_stack {
            self.refuse(Type::VOID, "\"probe-stack\" in a `coldcc` function");
        }
        self.out().features = self.features;
        let naked = attrs.has(own, AttrKind::Naked);
        {
            let frame = &mut self.out().frame;
            frame.preserved = entry.convention.preserved();
            frame.probes = self.settings.probes_stack;
            frame.wants_pointer = self.settings.wants_frame_pointer;
            frame.naked = naked;
            frame.omits_traps = !self.context.options.traps_unreachable && !self.context.has_debug_info;
            let forced = self.settings.realigns_stack.then_some(16);
            frame.realign =
                attrs.get(own, AttrKind::StackAlignment).map(|align| (align.int() as u32).max(16)).or(forced);
        }
        if !naked {
            entry.guard = self.wants_stack_guard(own).then(|| (self.slot(8, 8), self.new_label()));
            self.receive_parameters(&mut entry, attrs.params(function.attrs), signature.result, signature.variadic);
        }
        if let Some((slot, _)) = entry.guard {
            self.store_part(Ty::I64, self.thread_word(STACK_GUARD_OFFSET), Address::at(slot, 0), true);
        }
        entry
    }

    fn receive_parameters(&self, entry: &mut Entry, sets: &[AttrSet], result: Type, is_variadic: bool) {
        let convention = entry.convention;
        let word = Piece { ty: Ty::I64, role: Role::Alone };
        let passing = |index: usize| self.passing([sets.get(index).copied().unwrap_or_default(), AttrSet::default()]);
        let mut arguments = Arguments::new(convention);
        // Every piece with its place; `byval` memory has no piece.
        let mut places = SmallVec::<[(Option<Piece>, Place); 8]>::new();
        let has_hidden_pointer = self.result_registers(result, convention).is_none();
        if has_hidden_pointer {
            places.push((Some(word), arguments.place(word)));
        }
        let passings: SmallVec<[Passing; 8]> = (0..self.body.argument_count()).map(passing).collect();
        for (inst, passing) in self.body.arguments().zip(&passings) {
            let mut pieces = Pieces::new();
            match passing.copy {
                Some((size, align)) if convention != Convention::Win64 => {
                    places.push((None, Place::Stack(arguments.stack(size.max(1), align))));
                }
                _ if passing.is_chain => pieces.push(Piece { role: Role::Chain, ..word }),
                _ => self.pieces(self.body.ty(inst), &mut pieces),
            }
            for piece in pieces {
                let place = match Self::is_passed_by_address(convention, piece) {
                    true if piece.role == Role::High => Place::Stack(0),
                    true => arguments.place(word),
                    false => arguments.place(piece),
                };
                places.push((Some(piece), place));
            }
        }
        if convention == Convention::Tail {
            self.out().frame.popped_bytes = arguments.total_stack_bytes();
            if arguments.total_stack_bytes() > u16::MAX.into() {
                self.refuse(Type::VOID, "a `tailcc` function with more than 64 KiB of arguments");
            }
        }

        let held = |piece: Piece| if Self::is_passed_by_address(convention, piece) { Ty::I64 } else { piece.ty };
        let in_register = |&(piece, place): &(Option<Piece>, Place)| match (piece, place) {
            (Some(piece), Place::Loc(loc)) => Some((loc, held(piece))),
            _ => None,
        };
        let mut registers: Registers = places.iter().filter_map(in_register).collect();
        let named = registers.len();
        if is_variadic {
            self.add_unnamed_registers(arguments, convention, &mut registers);
        }
        let received = self.receive(&registers);
        let unnamed = registers.iter().zip(&received).skip(named);
        entry.unnamed_registers.extend(unnamed.map(|(&(loc, ty), &val)| Transfer { val, ty, loc }));
        entry.variadic = is_variadic.then(|| (arguments, self.save_unnamed_registers(entry, arguments)));

        let (mut received, mut places, mut pointer) = (received.into_iter(), places.into_iter(), Val::NONE);
        let mut next = || match places.next() {
            Some((None, Place::Stack(offset))) => Address::at(Val::INCOMING, offset as i32),
            Some((Some(piece), place)) => {
                let is_indirect = Self::is_passed_by_address(convention, piece);
                let is_rest = is_indirect && piece.role == Role::High;
                pointer = match place {
                    _ if is_rest => pointer,
                    Place::Loc(_) => received.next().unwrap_or(Val::ZERO),
                    Place::Stack(offset) => {
                        self.load_part(held(piece), Address::at(Val::INCOMING, offset as i32), false)
                    }
                };
                let pointee = || self.load_part(piece.ty, Address::at(pointer, if is_rest { 16 } else { 0 }), false);
                Address::at(if is_indirect { pointee() } else { pointer }, 0)
            }
            _ => Address::at(Val::ZERO, 0),
        };
        entry.result_pointer = has_hidden_pointer.then(|| next().base);
        for (inst, passing) in self.body.arguments().zip(passings) {
            let ty = self.body.ty(inst);
            if passing.copy.is_some() {
                self.define(inst, Lowered::Address(next()));
                continue;
            }
            let operand = if Self::plain_part(ty).is_some() {
                Operand::one(ty, next().base)
            } else {
                self.join(ty, passing, &mut || next().base)
            };
            entry.result_pointer = entry.result_pointer.or(passing.is_result_pointer.then_some(operand.val));
            self.define(inst, Lowered::Operand(operand));
        }
    }

    fn add_unnamed_registers(&self, mut arguments: Arguments, convention: Convention, registers: &mut Registers) {
        let mut add_all = |ty| {
            while let Place::Loc(loc) = arguments.place(Piece { ty, role: Role::Alone }) {
                registers.push((loc, ty));
            }
        };
        add_all(Ty::I64);
        if self.features.has_vector_registers() {
            add_all(Ty::V128);
        }
        if convention != Convention::Win64 {
            registers.push((Loc::Reg(Reg::RAX), Ty::I32));
        }
    }

    /// Stores the registers where `va_arg` will look for them, and gives that area.
    fn save_unnamed_registers(&self, entry: &Entry, named: Arguments) -> Val {
        let is_win64 = entry.convention == Convention::Win64;
        let area = if is_win64 { Val::INCOMING } else { self.slot(SAVED_BYTES as u32, 16) };
        for (transfer, position) in entry.unnamed_registers.iter().zip(i32::from(named.ints)..) {
            let offset = match transfer.loc {
                Loc::Reg(reg) if reg.is_xmm() => SAVED_INT_BYTES as i32 + 16 * i32::from(reg.number()),
                Loc::Reg(reg) if is_win64 || INT_ARGS.contains(&reg) => 8 * position,
                _ => continue,
            };
            self.store_part(transfer.ty, transfer.val, Address::at(area, offset), false);
        }
        area
    }

    /// The size of a `va_list`.
    pub(super) fn va_list_bytes(&self) -> i64 {
        if self.entry.convention == Convention::Win64 { 8 } else { 24 }
    }

    pub(super) fn va_start(&self, list: Address) {
        let Some((named, area)) = self.entry.variadic else {
            self.refuse(Type::VOID, "`llvm.va_start` in a function with no `...`");
            return;
        };
        let field = |ty, val, offset| self.store_part(ty, val, self.offset(list, offset), false);
        let on_stack = |offset: u32| self.lea(Address::at(Val::INCOMING, offset as i32));
        if self.entry.convention == Convention::Win64 {
            return field(Ty::I64, on_stack(named.stack_bytes - 32 + 8 * u32::from(named.ints)), 0);
        }
        field(Ty::I32, self.imm(8 * i64::from(named.ints)), 0);
        field(Ty::I32, self.imm(SAVED_INT_BYTES + 16 * i64::from(named.vectors)), 4);
        field(Ty::I64, on_stack(named.stack_bytes), 8);
        field(Ty::I64, area, 16);
    }

    pub(super) fn va_arg(&self, ty: Type, list: Address) -> Operand {
        if self.module.types.is_aggregate(ty) {
            return self.refuse(ty, "`va_arg` of a struct or array");
        }
        let (size, mut pieces) = (self.layout(ty).size.next_multiple_of(8) as i64, Pieces::new());
        self.pieces(ty, &mut pieces);
        let stack_field = if self.entry.convention == Convention::Win64 { list } else { self.offset(list, 8) };
        let stack = self.load(Type::I64, stack_field, false);
        let align = if size > 8 && self.entry.convention != Convention::Win64 {
            (self.layout(ty).align.bytes() as i64).max(8)
        } else {
            8
        };
        let mut source = self.binary_imm(BinaryOp::And, self.binary_imm(BinaryOp::Add, stack, align - 1), -align);
        let mut next_stack = self.binary_imm(BinaryOp::Add, source, size);
        let in_registers = match pieces.first() {
            _ if self.entry.convention == Convention::Win64 || size > 16 => None,
            Some(piece) if piece.ty.is_int() => Some((list, SAVED_INT_BYTES, size)),
            Some(piece) if piece.ty != Ty::F80 => Some((self.offset(list, 4), SAVED_BYTES, 16)),
            _ => None,
        };
        if let Some((field, limit, step)) = in_registers {
            let used = self.load(Type::I32, field, false);
            let fits = self.icmp_imm(IntPredicate::Ule, used, limit - step);
            let saved = self.add(self.load(Type::I64, self.offset(list, 16), false), self.with_width(used, 64, false));
            self.store(self.select(fits, self.binary_imm(BinaryOp::Add, used, step), used), field, false);
            (source, next_stack) = (self.select(fits, saved, source), self.select(fits, stack, next_stack));
        }
        self.store(next_stack, stack_field, false);
        self.load(ty, Address::at(source.val, 0), false)
    }

    pub(super) fn return_(&self, value: Operand) {
        let (mut vals, mut transfers) = (Vals::new(), SmallVec::<[Transfer; 4]>::new());
        match (self.result_registers(value.ty, self.entry.convention), self.entry.result_pointer) {
            (Some(registers), _) if !registers.is_empty() => {
                self.split(value, self.entry.result_passing, &mut vals);
                transfers.extend(registers.into_iter().zip(vals).map(|((loc, ty), val)| Transfer { val, ty, loc }));
            }
            (_, Some(pointer)) => {
                self.store(value, Address::at(pointer, 0), false);
                transfers.push(Transfer { val: pointer, ty: Ty::I64, loc: Loc::Reg(Reg::RAX) });
            }
            _ => {}
        }
        self.check_stack_guard();
        self.push(Inst::Return(self.outgoing_transfers(&transfers)));
    }

    /// Whether a variable of type `ty` is a buffer worth protecting.
    fn holds_buffer(&self, ty: Type, is_strong: bool) -> bool {
        match self.module.types.kind(ty) {
            TypeKind::Array { element, len } => is_strong || (element == Type::I8 && len >= 8),
            TypeKind::Struct(fields) => fields.fields.iter().any(|&field| self.holds_buffer(field, is_strong)),
            _ => false,
        }
    }

    fn wants_stack_guard(&self, attrs: AttrSet) -> bool {
        let has = |kind| self.module.attrs.has(attrs, kind);
        let is_strong = has(AttrKind::StackProtectStrong);
        if !is_strong && !has(AttrKind::StackProtect) {
            return has(AttrKind::StackProtectReq);
        }
        let is_variable = |value: &ir_core::Value| {
            value.as_inst().is_some_and(|inst| self.body.opcode(inst) == ir_core::Opcode::Alloca)
        };
        self.body.insts().any(|inst| match self.body.op(inst) {
            Op::Alloca { allocated, count, .. } => {
                self.holds_buffer(allocated, is_strong)
                    || count.as_const().and_then(|count| self.module.const_as_u64(count)) != Some(1)
            }
            Op::Load { .. } => false,
            Op::Store { value, .. } => is_strong && is_variable(&value),
            Op::Call(call)
                if call
                    .callee
                    .as_global()
                    .and_then(|id| self.intrinsic_name(id))
                    .is_some_and(|name| name.starts_with("lifetime")) =>
            {
                false
            }
            _ => is_strong && self.body.operands(inst).iter().any(is_variable),
        })
    }

    pub(super) fn check_stack_guard(&self) {
        if let Some((slot, failure)) = self.entry.guard {
            let (a, b) = (self.load_part(Ty::I64, Address::at(slot, 0), true), self.thread_word(STACK_GUARD_OFFSET));
            self.leave_if(Test { cond: Cond::Ne, ty: Ty::I64, a, b }, failure);
        }
    }

    pub(super) fn finish_function(&self) {
        if let Some((_, failure)) = self.entry.guard {
            self.start_block(failure);
            self.library_call("__stack_chk_fail", Type::VOID, &[]);
            self.push(Inst::Trap);
        }
        let is_vector = |def: &Def| matches!(def, Def::Result(Ty::F32 | Ty::F64 | Ty::V128, _));
        if !self.features.has_vector_registers() && self.out().values.iter().any(is_vector) {
            self.refuse(Type::VOID, "floating-point or vector code in a function without SSE2");
        }
    }
}
