//! Calls and returns. Shadows of scalars go through the caller's [`Frame`]; anything larger counts as defined.

use super::{Checker, Shadow};
use crate::library::{self, Action};
use crate::runtime::{self, Fault, Frame};
use crate::{Program, Site};
use ir_core::{AttrKind, Block, Inst, Op, TailKind, Type, Value};

/// The intrinsics whose result is undefined wherever an operand is. That of any other counts as defined.
const LANEWISE: [&str; 9] = ["abs", "smin", "smax", "umin", "umax", "fabs", "sqrt", "fma", "fmuladd"];

impl<'m> Checker<'_, 'm> {
    pub(super) fn callee_name(&self, inst: Inst) -> &'m [u8] {
        let callee = self.body.op(inst).as_call().and_then(|call| call.callee.as_global());
        callee.filter(|&id| self.module[id].is_declaration()).map_or(b"", |id| self.module.name(id))
    }

    fn put(&mut self, value: Value, slot: isize) {
        let Shadow { mask, origin } = self.shadow(value);
        let word = if self.fits_word(self.type_of(value)) { self.word(mask) } else { self.zero(Type::I64) };
        self.code.store(word, self.frame, slot);
        if !self.is_zero(word) {
            self.code.store(origin, self.frame, slot + Frame::ORIGIN);
        }
    }

    fn take(&mut self, inst: Inst, slot: isize) {
        let ty = self.body.ty(inst);
        if let Some(mask_type) = self.mask_type(ty).filter(|_| self.fits_word(ty) && self.body.is_used(inst)) {
            let (word, origin) = (
                self.code.load(Type::I64, self.frame, slot),
                self.code.load(Type::I32, self.frame, slot + Frame::ORIGIN),
            );
            self.shadows[inst.index()] = Some(Shadow { mask: self.resize(word, mask_type), origin });
        }
    }

    pub(super) fn enter(&mut self) {
        self.code.anchor = self.body.insertion_point(Block::ENTRY);
        let Site(site) = Program::get().site(self.function, None);
        let args = [
            self.int(Type::I32, site.into()),
            self.function.into(),
            self.int(Type::I32, self.module[self.function].value_type.index() as i64),
        ];
        self.frame = self.call(runtime::enter as _, Type::PTR, &args);
        for argument in self.body.arguments().take(Frame::MAX_ARGUMENTS) {
            self.take(argument, Frame::CALLER + Frame::argument(argument.index()));
        }
    }

    pub(super) fn leave(&mut self, result: Option<Value>) {
        if self.follows_must_tail(self.inst) {
            return;
        }
        if let Some(result) = result {
            if self.is_entry {
                self.require_defined(result, Fault::ExitStatus);
            }
            self.put(result, Frame::CALLER + Frame::RESULT);
        }
        self.code.call(runtime::leave as _, Type::VOID, &[self.frame]);
    }

    /// After an exception or a `longjmp`, ends the calls that it left.
    pub(super) fn resume(&mut self) {
        if self.code.go_after(self.inst) {
            self.code.call(runtime::resume as _, Type::VOID, &[self.frame]);
        }
    }

    pub(super) fn call_site(&mut self) {
        let (inst, name, module) = (self.inst, self.callee_name(self.inst), self.module);
        let Some(call) = self.body.op(inst).as_call() else { return };
        let (callee, args, signature, tail, attrs) =
            (call.callee, call.args.to_vec(), call.signature, call.tail, call.attrs);
        if let Some(intrinsic) = name.strip_prefix(b"llvm.") {
            return self.intrinsic(intrinsic, &args);
        } else if callee
            .as_const()
            .is_some_and(|callee| matches!(module.constant(callee), ir_core::Constant::InlineAsm(_)))
        {
            return self.expose(&args);
        }
        self.require_defined(callee, Fault::Callee);
        self.code.store(self.here(), self.frame, Frame::SITE);
        if callee.as_global().is_none() {
            let is_null = self.code.compare(ir_core::IntPredicate::Eq, callee, self.zero(self.type_of(callee)));
            self.guard(is_null, Fault::NullCallee, self.zero(Type::I32));
        }
        for (index, &argument) in args.iter().enumerate() {
            let set = module.attrs.param(attrs, index);
            if let Some(copied) = module.attrs.get(set, AttrKind::ByVal) {
                self.touch(argument, copied.ty(), false);
            }
            // Without `noundef`, an argument may be a struct with padding, unless the function is known.
            let is_known = library::find(name).is_some()
                || runtime::replacement(name).is_some()
                || matches!(name, b"putchar" | b"exit");
            if !name.is_empty() && (is_known || module.attrs.has(set, AttrKind::NoUndef)) {
                self.require_defined(argument, Fault::Argument);
            }
        }
        if tail == TailKind::MustTail {
            self.code.call(runtime::leave as _, Type::VOID, &[self.frame]);
            return;
        }
        if name.is_empty() {
            self.code.store(callee, self.frame, Frame::CALLEE);
            self.code.store(self.int(Type::I32, signature.index() as i64), self.frame, Frame::SIGNATURE);
            self.code.store(self.zero(Type::I64), self.frame, Frame::RESULT);
            args.iter()
                .take(Frame::MAX_ARGUMENTS)
                .enumerate()
                .for_each(|(index, &argument)| self.put(argument, Frame::argument(index)));
            self.go_after(inst);
            return self.take(inst, Frame::RESULT);
        }
        match library::find(name) {
            Some(row) => self.library_call(row, &args),
            None if runtime::replacement(name).is_none() => self.expose(&args),
            None => {}
        }
        let own = callee
            .as_global()
            .and_then(|id| module[id].as_function())
            .map(|function| function.attrs)
            .unwrap_or_default();
        if name.ends_with(b"setjmp")
            || [attrs, own].iter().any(|&list| module.attrs.has(module.attrs.function(list), AttrKind::ReturnsTwice))
        {
            self.resume();
        }
    }

    /// Lets code that is not checked write to what `args` point to.
    fn expose(&mut self, args: &[Value]) {
        for &argument in args {
            if self.type_of(argument) == Type::PTR && argument.as_inst().is_some() {
                self.call(runtime::expose as _, Type::VOID, &[argument]);
            }
        }
    }

    /// The runtime gets two words for each argument: its bits, and for a pointer its base.
    fn library_call(&mut self, row: usize, args: &[Value]) {
        let room = self.code.scratch(&mut self.scratch, 16 * args.len() as u64);
        for (index, &argument) in args.iter().enumerate() {
            let (is_pointer, at) = (self.type_of(argument) == Type::PTR, 16 * index as isize);
            let word = if self.fits_word(self.type_of(argument)) { self.word(argument) } else { self.zero(Type::I64) };
            self.store(word, room, at);
            self.code.store(if is_pointer { self.base(argument) } else { self.zero(Type::PTR) }, room, at + 8);
        }
        let arguments =
            [self.frame, self.here(), self.int(Type::I64, row as i64), room, self.int(Type::I64, args.len() as i64)];
        self.call(runtime::before_library_call as _, Type::VOID, &arguments);
        let prints = library::FUNCTIONS[row].1.iter().any(|action| matches!(action, Action::Printed));
        if prints
            && self.body.ty(self.inst) == Type::I32
            && args.first().is_some_and(|&to| self.type_of(to) == Type::PTR)
            && self.code.go_after(self.inst)
        {
            let arguments = [self.frame, self.here(), self.base(args[0]), args[0], self.inst.into()];
            self.call(runtime::after_printing as _, Type::VOID, &arguments);
        }
    }

    fn intrinsic(&mut self, name: &[u8], args: &[Value]) {
        let (inst, mut words) = (self.inst, name.split(|&byte| byte == b'.'));
        let replacement = match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
            _ if !matches!(self.body.op(inst), Op::Call(_)) => return,
            (b"lifetime", b"start") => {
                self.begin_life(args[0]);
                None
            }
            (b"lifetime", _) => None,
            (b"stacksave", _) => Some(self.code.call(runtime::save_stack as _, Type::PTR, &[self.frame])),
            (b"stackrestore", _) => {
                self.code.call(runtime::restore_stack as _, Type::VOID, &[self.frame, args[0]]);
                None
            }
            (b"assume", _) => {
                let is_false = self.not(args[0]);
                self.guard(is_false, Fault::Assumption, self.zero(Type::I32));
                None
            }
            (b"expect", _) => return self.set_shadow(self.shadow(args[0])),
            (stem @ (b"memcpy" | b"memmove" | b"memset"), second) if second != b"pattern" => {
                // A transfer of no bytes may be given any pointers.
                self.require_defined(args[2], Fault::Size);
                let is_some = self.is_set(args[2]);
                for &pointer in &args[..if stem == b"memset" { 1 } else { 2 }] {
                    let Shadow { mask, origin } = self.shadow(pointer);
                    let is_undefined = self.any(mask);
                    let matters = self.and(is_undefined, is_some);
                    self.guard(matters, Fault::Address, origin);
                }
                return library::find(stem).into_iter().for_each(|row| self.library_call(row, &args[..3]));
            }
            (stem, _) if LANEWISE.iter().any(|own| own.as_bytes() == stem) => {
                let operands: Vec<Value> =
                    args.iter().copied().filter(|&operand| self.type_of(operand) == self.body.ty(inst)).collect();
                return self.mask_type(self.body.ty(inst)).into_iter().for_each(|ty| self.mix(&operands, ty));
            }
            (b"invariant" | b"objectsize" | b"prefetch" | b"ptrmask" | b"launder" | b"strip", _) => return,
            _ => return self.expose(args),
        };
        self.replaced.push((inst, replacement));
    }
}
