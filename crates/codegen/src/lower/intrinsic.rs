//! Intrinsics: finding them by name, and those that concern memory, the frame or nothing at all.

use ir_core::{
    BinaryOp, Call, CastOp, Constant, FloatPredicate, GlobalId, IntPredicate, Intrinsic, MdKind, Type, Value,
};
use smallvec::SmallVec;
use x86::{Mem, Reg, Size, table};

use super::entry::STACK_GUARD_OFFSET;
use super::{Lower, Operand};
use crate::abi::CALLEE_SAVED;
use crate::lir::{Address, Callee, Inst, Span, Ty, Val};

impl Lower<'_> {
    /// The name without `llvm.` or overloads, if `id` is an intrinsic.
    #[inline]
    pub(super) fn intrinsic_name(&self, id: GlobalId) -> Option<&'static str> {
        let mut known = self.state.intrinsics.borrow_mut();
        if known.len() <= id.index() {
            known.resize(self.module.global_limit(), None);
        }
        let name = *known[id.index()].get_or_insert_with(|| match self.module.name(id) {
            name if name.starts_with(b"llvm.") => {
                Intrinsic::lookup(name).map_or("", |found| &found.name()["llvm.".len()..])
            }
            _ => "",
        });
        (!name.is_empty()).then_some(name)
    }

    pub(super) fn intrinsic(&self, name: &'static str, ty: Type, call: &Call) -> Operand {
        if let Some(result) = self.memory_intrinsic(name, ty, call.args) {
            return result;
        }
        let args: SmallVec<[Operand; 4]> = call.args.iter().map(|&arg| self.operand(arg)).collect();
        self.shape(ty);
        let result = if self.has_failed.get() {
            None
        } else if let Some(name) = name.strip_prefix("x86.") {
            self.x86_intrinsic(name, ty, &args)
        } else if let Some(name) = name.strip_prefix("experimental.constrained.") {
            self.constrained(name, ty, call.args, &args)
        } else if let Some(name) = name.strip_prefix("vp.") {
            self.predicated(name, ty, call.args, &args)
        } else {
            self.computed_intrinsic(name, ty, &args).or_else(|| self.system_intrinsic(name, ty, call.args, &args))
        };
        result.unwrap_or_else(|| {
            let callee = call.callee.as_global().map(|id| self.module.global_text(id)).unwrap_or_default();
            self.refuse(ty, format_args!("the intrinsic `{callee}`"))
        })
    }

    pub(super) fn computed_intrinsic(&self, name: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        self.integer_intrinsic(name, ty, args)
            .or_else(|| self.math_intrinsic(name, ty, args))
            .or_else(|| self.vector_intrinsic(name, ty, args))
    }

    /// The commonest intrinsics, which need few or none of their arguments as values.
    #[inline]
    fn memory_intrinsic(&self, name: &str, ty: Type, args: &[Value]) -> Option<Operand> {
        let address = |index: usize| self.address(args[index]);
        let size = || self.cast(CastOp::ZExt, self.operand(args[2]), Type::I64).val;
        let volatile = || args[3] == ir_core::Const::TRUE.into();
        match name {
            "lifetime.start" | "lifetime.end" | "assume" | "experimental.noalias.scope.decl" | "va_end" => {}
            "memcpy" | "memmove" => self.copy_memory(address(0), address(1), size(), name == "memmove", volatile()),
            "memset" => self.fill_memory(address(0), self.operand(args[1]).val, size(), volatile()),
            "expect" | "expect.with.probability" | "threadlocal.address" => return Some(self.operand(args[0])),
            "is.constant" => {
                let is_number = |value| {
                    matches!(
                        self.module.constant(value),
                        Constant::Int { .. } | Constant::Float { .. } | Constant::Zero(_)
                    )
                };
                return Some(self.number(ty, args[0].as_const().is_some_and(is_number).into()));
            }
            _ => return None,
        }
        Some(Operand::VOID)
    }

    pub(super) fn metadata_string(&self, value: Value) -> Option<&[u8]> {
        let md = self.body.metadata_operand(value)?;
        let md = self.module.metadata.get(md).and_then(|node| node.operands().first().copied()).unwrap_or(md);
        if let MdKind::String(text) = md.kind() { Some(&self.module.symbols[text]) } else { None }
    }

    /// Runs one instruction that has no register operands.
    pub(super) fn execute(&self, form: &'static x86::Form) {
        self.in_registers(Callee::Machine(x86::Inst::new(form, Size::D)), &[], &[]);
    }

    /// Runs one instruction whose only operand is the memory at `pointer`.
    pub(super) fn execute_on(&self, form: &'static x86::Form, pointer: Val) {
        self.in_registers(
            Callee::Machine(x86::Inst::new(form, Size::D).rm(Mem::at(Reg::RAX, 0))),
            &[(Reg::RAX, pointer)],
            &[],
        );
    }

    /// Runs an instruction that leaves its result in `edx:eax`.
    pub(super) fn read_counter(&self, form: &'static x86::Form, selector: Val) -> (Operand, Operand) {
        let outputs = [Reg::RAX, Reg::RDX, Reg::RCX].map(|reg| (reg, Ty::I32));
        let vals = self.in_registers(Callee::Machine(x86::Inst::new(form, Size::D)), &[(Reg::RCX, selector)], &outputs);
        let halves = vals[..2].iter().map(|&half| Operand::one(Type::I32, half));
        (self.concatenate(Type::I64, halves, 32), Operand::one(Type::I32, vals[2]))
    }

    /// Runs assembly that takes `argument` in `rdi`, and gives what it leaves in `rax`.
    pub(super) fn fixed_assembly(&self, text: &str, argument: Val) -> Val {
        let callee =
            Callee::Assembly { text: text.as_bytes().into(), targets: Span::default(), origin: self.inst.get() };
        self.in_registers(callee, &[(Reg::RDI, argument)], &[(Reg::RAX, Ty::I64)])[0]
    }

    fn read_register(&self, reg: Reg) -> Val {
        self.emit(Ty::I64, |dst| Inst::ReadRegister { dst, reg })
    }

    /// The frame pointer of the function `depth` calls out.
    fn frame_address(&self, depth: Operand) -> Option<Val> {
        let depth = self.known_unsigned(depth).filter(|&depth| depth <= 0xffff)?;
        Some(
            (0..depth)
                .fold(self.read_register(Reg::RBP), |frame, _| self.load_part(Ty::I64, Address::at(frame, 0), false)),
        )
    }

    fn system_intrinsic(&self, name: &str, ty: Type, values: &[Value], args: &[Operand]) -> Option<Operand> {
        let address = |index: usize| self.address(values[index]);
        let word = |val| Some(self.cast(CastOp::Trunc, Operand::one(Type::I64, val), ty));
        let size = || self.with_width(args[2], 64, false).val;
        match name {
            "donothing"
            | "sideeffect"
            | "invariant.end"
            | "var.annotation"
            | "codeview.annotation"
            | "fake.use"
            | "pseudoprobe"
            | "clear_cache"
            | "pcmarker"
            | "dbg.declare"
            | "dbg.value"
            | "dbg.label"
            | "dbg.assign" => {}
            "experimental.convergence.anchor" | "experimental.convergence.entry" | "experimental.convergence.loop" => {}
            "annotation"
            | "ptr.annotation"
            | "ssa.copy"
            | "arithmetic.fence"
            | "launder.invariant.group"
            | "strip.invariant.group"
            | "preserve.static.offset"
            | "callbr.landingpad" => return Some(args[0]),
            "invariant.start" | "readsteadycounter" | "get.dynamic.area.offset" => return Some(self.zero(ty)),
            "allow.runtime.check"
            | "type.test"
            | "public.type.test"
            | "allow.ubsan.check"
            | "experimental.widenable.condition" => {
                return Some(self.number(ty, 1));
            }
            "objectsize" => return Some(self.number(ty, if self.known(args[1].val) == Some(0) { -1 } else { 0 })),
            "ptrmask" => return Some(self.and(args[0], args[1].as_type(args[0].ty))),
            "load.relative" => {
                let entry = self.index(address(0), self.with_width(args[1], 64, true).val, 1);
                return Some(self.add(args[0], self.with_width(self.load(Type::I32, entry, false), 64, true)));
            }
            "memcpy.inline" => self.repeat_string(true, address(0), args[1].val, size()),
            "memset.inline" => self.repeat_string(false, address(0), args[1].val, size()),
            "memcpy.element.unordered.atomic"
            | "memmove.element.unordered.atomic"
            | "memset.element.unordered.atomic" => {
                let function = format!("__llvm_{}_{}", name.replace('.', "_"), self.known(args[3].val)?);
                self.library_call(&function, Type::VOID, &[args[0], args[1], Operand::one(Type::I64, size())]);
            }
            "experimental.memset.pattern" => {
                self.fill_with_pattern(address(0), args[1], Operand::one(Type::I64, size()))
            }
            "va_start" => self.va_start(address(0)),
            "va_copy" => self.copy_memory(address(0), address(1), self.imm(self.va_list_bytes()), false, false),
            "trap" | "ubsantrap" => self.execute(table::UD2),
            "debugtrap" => self.execute(table::INT3),
            "prefetch" if self.known(args[3].val) == Some(0) => {}
            "prefetch" => {
                let forms = [table::PREFETCHNTA, table::PREFETCHT2, table::PREFETCHT1, table::PREFETCHT0];
                self.execute_on(forms.get(self.known(args[2].val)? as usize)?, args[0].val);
            }
            "stacksave" | "stackaddress" => return word(self.read_register(Reg::RSP)),
            "stackrestore" => self.push(Inst::SetStackPointer { a: args[0].val }),
            "stackguard" => return word(self.thread_word(STACK_GUARD_OFFSET)),
            "stackprotector" => self.store(args[0], address(1), true),
            "thread.pointer" => return word(self.thread_word(0)),
            "frameaddress" => return word(self.frame_address(args[0])?),
            "localaddress" => return word(self.read_register(Reg::RBP)),
            "returnaddress" => return Some(self.load(ty, Address::at(self.frame_address(args[0])?, 8), false)),
            "addressofreturnaddress" => return word(self.lea(Address::at(Val::INCOMING, -8))),
            "eh.dwarf.cfa" => {
                return word(self.lea(self.index(
                    Address::at(Val::INCOMING, 0),
                    self.with_width(args[0], 64, true).val,
                    1,
                )));
            }
            "eh.unwind.init" => CALLEE_SAVED.iter().for_each(|reg| self.clobber(reg)),
            "eh.sjlj.setjmp" => {
                // The second word of the buffer gets the address of the last instruction.
                let text = "leaq 8(%rip), %rcx; movq %rcx, 8(%rdi); xorl %eax, %eax; .byte 0xeb, 5; movl $1, %eax";
                CALLEE_SAVED.iter().for_each(|reg| self.clobber(reg));
                let result = self.fixed_assembly(text, args[0].val);
                self.after_returning_twice();
                return Some(Operand::one(ty, result));
            }
            "eh.sjlj.longjmp" => {
                self.fixed_assembly(
                    "movq 8(%rdi), %rax; movq (%rdi), %rbp; movq 16(%rdi), %rsp; jmp *%rax",
                    args[0].val,
                );
            }
            "eh.typeid.for" => return Some(self.number(ty, self.type_number(values[0].as_const()?).into())),
            "readcyclecounter" => return Some(self.read_counter(table::RDTSC, Val::ZERO).0),
            "read_register" | "read_volatile_register" => match self.metadata_string(values[0])? {
                b"rsp" | b"esp" => return word(self.read_register(Reg::RSP)),
                b"rbp" | b"ebp" => return word(self.read_register(Reg::RBP)),
                _ => return None,
            },
            "write_register" if self.metadata_string(values[0])? == b"rsp" => {
                self.push(Inst::SetStackPointer { a: args[1].val })
            }
            "init.trampoline" => self.write_trampoline(address(0), args[1], args[2]),
            "adjust.trampoline" => return Some(args[0]),
            "get.rounding" => {
                // The control word counts nearest, down, up, towards zero; C counts 1, 3, 2, 0.
                let control = Address::at(self.scratch(2), 0);
                self.execute_on(table::FNSTCW, control.base);
                let mode =
                    self.binary_imm(BinaryOp::LShr, self.with_width(self.load(Type::I16, control, true), 32, false), 9);
                let shifted = self.lshr(self.number(ty, 0b00_10_11_01), self.binary_imm(BinaryOp::And, mode, 6));
                return Some(self.binary_imm(BinaryOp::And, shifted, 3));
            }
            "get.fpenv" | "get.fpmode" | "set.fpenv" | "set.fpmode" | "reset.fpenv" | "reset.fpmode" => {
                return Some(self.float_environment(name, ty, args.first().copied()));
            }
            "set.rounding" => {
                let shifted = self.lshr(self.number(Type::I32, 0b01_10_00_11), self.add(args[0], args[0]));
                let mode = self.binary_imm(BinaryOp::Shl, self.binary_imm(BinaryOp::And, shifted, 3), 10);
                self.library_call("fesetround", Type::I32, &[mode]);
            }
            _ => return None,
        }
        Some(Operand::VOID)
    }

    /// Passes the floating-point environment or modes to or from the C library, for which -1 points to the default.
    fn float_environment(&self, name: &str, ty: Type, state: Option<Operand>) -> Operand {
        let size = state.map_or(ty, |state| state.ty);
        let slot = Address::at(self.slot(self.width(size).div_ceil(8).max(32), 16), 0);
        state.into_iter().for_each(|state| self.store(state, slot, false));
        let pointer = if name.starts_with("reset") { self.imm(-1) } else { slot.base };
        let function = format!("fe{}", name.trim_start_matches("re").replace(".fp", ""));
        self.library_call(&function, Type::I32, &[Operand::one(Type::PTR, pointer)]);
        self.load(ty, slot, false)
    }

    fn fill_with_pattern(&self, to: Address, pattern: Operand, count: Operand) {
        self.when(self.icmp_imm(IntPredicate::Ne, count, 0).val, || {
            self.repeat([self.zero(Type::I64)], |[index]| {
                self.store(pattern, self.index(to, index.val, self.layout(pattern.ty).size), true);
                let next = self.binary_imm(BinaryOp::Add, index, 1);
                ([next], self.icmp(IntPredicate::Ne, next, count))
            });
        });
    }

    /// Writes `movabs $function, %r11; movabs $chain, %r10; jmp *%r11`.
    fn write_trampoline(&self, to: Address, function: Operand, chain: Operand) {
        let code = |ty, bits| self.number(ty, bits);
        let pieces =
            [code(Type::I16, 0xbb49), function, code(Type::I16, 0xba49), chain, code(self.int_type(24), 0xe3_ff49)];
        for (piece, offset) in pieces.into_iter().zip([0, 2, 10, 12, 20]) {
            self.store(piece, self.offset(to, offset), false);
        }
    }

    /// Neither tier reorders or folds floating point, so these are the ordinary operations.
    fn constrained(&self, name: &str, ty: Type, values: &[Value], args: &[Operand]) -> Option<Operand> {
        let args = &args[..args.iter().take_while(|arg| arg.ty != Type::VOID).count()];
        if let Some(op) = BinaryOp::from_keyword(name.as_bytes()) {
            Some(self.binary(op, args[0], args[1]))
        } else if let Some(op) = CastOp::from_keyword(name.as_bytes()) {
            Some(self.cast(op, args[0], ty))
        } else if name.starts_with("fcmp") {
            let predicate = FloatPredicate::from_keyword(self.metadata_string(values[2])?)?;
            if name == "fcmps" {
                // A signalling comparison raises the invalid exception for any NaN, as this division does.
                let divisor = self.select(
                    self.fcmp(FloatPredicate::Uno, args[0], args[1]),
                    self.zero(args[0].ty),
                    self.real(args[0].ty, 1.0),
                );
                self.binary(BinaryOp::FDiv, self.zero(args[0].ty), divisor);
            }
            Some(self.fcmp(predicate, args[0], args[1]))
        } else {
            self.math_intrinsic(name, ty, args)
        }
    }
}
