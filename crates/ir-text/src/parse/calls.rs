//! Calls, and the instructions that handle exceptions.

use super::cursor::{Name, error_at};
use super::{Parser, Result, Stage, tokens};
use ir_core::{
    AsmFlags, AttrKind, AttrPlaces, AttrSet, Block, Bundle, Call, Flags, GlobalId, InlineAsm, Intrinsic, Md, Op,
    Opcode, TailKind, Type, Value,
};
use smallvec::SmallVec;

/// A callee as written, before the arguments have told its signature.
enum Callee<'a> {
    Value(Value),
    Asm(InlineAsm),
    /// An intrinsic that the module does not declare.
    Undeclared(std::borrow::Cow<'a, [u8]>),
}

impl<'a> Parser<'a, '_> {
    fn callee(&mut self, pointer: Type) -> Result<Callee<'a>> {
        let at = self.offset();
        if self.peek() == b'@' {
            return match self.name()? {
                name @ Name::Text(_)
                    if !name.text().starts_with(b"llvm.") || self.names.globals.contains_key(&name) =>
                {
                    Ok(Callee::Value(self.global_address(at, &name, pointer)?.into()))
                }
                Name::Text(text) => Ok(Callee::Undeclared(text)),
                number => Ok(Callee::Value(self.global_address(at, &number, pointer)?.into())),
            };
        } else if !self.eat_word("asm") {
            return self.value(pointer).map(Callee::Value);
        }
        let flags = AsmFlags::KEYWORDS.iter().filter(|(word, _)| self.eat_word(word)).map(|&(_, flag)| flag).collect();
        let text = self.symbol()?;
        self.expect(b',')?;
        Ok(Callee::Asm(InlineAsm { signature: Type::VOID, text, constraints: self.symbol()?, flags }))
    }

    /// Declares an intrinsic that is called without a declaration, perhaps without its type suffixes.
    fn declare_intrinsic(&self, at: u32, name: &[u8], signature: Type) -> Result<GlobalId> {
        let (module, shown) = (self.module, ir_core::spelling::name_text('@', name));
        let current = Intrinsic::lookup(name)
            .and_then(|intrinsic| Some((intrinsic, intrinsic.overloads(module, signature).ok()?)));
        let declared = match current {
            Some((intrinsic, overloads)) => {
                // LLVM declares them in the order of the names as written, and then from the last call back.
                let rank = ir_core::Rank { step: 0, written: module.symbols.intern(name), place: (!at).into() };
                let mangled = intrinsic.mangled_name(module, &overloads);
                module.declare_late(&mangled, signature, intrinsic.attributes(module, signature), rank)
            }
            None if let Some(old) = ir_upgrade::declare_old_intrinsic(module, name, signature) => old,
            None if Intrinsic::lookup(name).is_none() => {
                return Err(error_at(at, format!("`{shown}` is not an intrinsic, and is not declared")));
            }
            None => {
                return Err(error_at(
                    at,
                    format!("the intrinsic `{shown}` has no form of type {}", self.shown(signature)),
                ));
            }
        };
        Ok(declared)
    }

    /// An argument of a call, a bundle or a pad, whose type was just read.
    #[inline(always)]
    fn argument(&mut self, ty: Type) -> Result<Value> {
        match ty {
            Type::METADATA => {
                let md = self.local_metadata()?;
                // As in LLVM, a tuple of one constant stands for that constant, and `!{null}` for `!{}`.
                let md = match *self.module.metadata.elements(md) {
                    [Md::NULL] => self.module.metadata.tuple(&[]),
                    [only] if only.as_const().is_some() => only,
                    _ => md,
                };
                Ok(self.body.add_metadata_operand(md))
            }
            Type::LABEL => Err(self.error("a label cannot be an argument")),
            _ => self.value(ty),
        }
    }

    /// `T value, ...` up to `close`.
    fn plain_arguments(&mut self, close: u8, values: &mut Vec<Value>) -> Result<()> {
        self.list(close, |p| p.ty().and_then(|ty| p.argument(ty)).map(|value| values.push(value)))
    }

    /// Whether a call whose type is written `pointee*` means that as its function type, as before LLVM 3.7,
    /// rather than as the type of its result.
    fn is_old_call_type(&self, pointee: Type, callee: &Callee<'_>, callee_is_expression: bool) -> bool {
        let Callee::Value(callee) = callee else { return false };
        self.module.types.as_function(pointee).is_some()
            && match callee.as_global() {
                // The last type read is the one that the expression casts to.
                _ if callee_is_expression => self.pointee == Some(pointee),
                Some(global) => self.module[global].value_type == pointee,
                None => self.scratch.locals.has_old_syntax,
            }
    }

    /// `call`, `invoke` or `callbr`, after its keyword.
    pub(super) fn call(&mut self, opcode: Opcode, tail: TailKind) -> Result<()> {
        let module = self.module;
        let (mut flags, mut convention, mut result_attrs, mut space) = Default::default();
        if !matches!(
            self.rest,
            [b'v', b'o', b'i', b'd', b' ', ..] | [b'p', b't', b'r', b' ', ..] | [b'i', b'0'..=b'9', ..]
        ) {
            flags = self.flags(if opcode == Opcode::Call { Flags::FAST } else { Flags::empty() });
            (convention, result_attrs) = (self.calling_convention()?, self.value_attributes(AttrPlaces::RESULT)?);
            space = self.address_space()?;
        }
        let (type_at, mut written) = (self.offset(), self.type_or_void()?);
        let (pointee, callee_at, callee_is_expression) =
            (self.pointee, self.offset(), self.peek().is_ascii_lowercase());
        let callee = self.callee(module.types.pointer(space.unwrap_or(module.data_layout().program_address_space)))?;
        if let Some(pointee) = pointee.filter(|&pointee| self.is_old_call_type(pointee, &callee, callee_is_expression))
        {
            written = pointee;
        }

        let mut values = std::mem::take(&mut self.scratch.values);
        values.clear();
        let (mut types, mut param_attrs) = (SmallVec::<[Type; 8]>::new(), SmallVec::<[AttrSet; 8]>::new());
        let (list_at, mut forwards_rest) = (self.offset(), false);
        self.expect(b'(')?;
        self.list(b')', |p| {
            forwards_rest = p.eat_variadic()?;
            if !forwards_rest {
                let ty = p.ty()?;
                types.push(ty);
                param_attrs.push(if ty == Type::METADATA {
                    AttrSet::EMPTY
                } else {
                    p.value_attributes(AttrPlaces::PARAM)?
                });
                values.push(p.argument(ty)?);
            }
            Ok(())
        })?;
        let in_variadic =
            || self.function.is_some_and(|function| module.types.signature(module[function].value_type).variadic);
        if forwards_rest != (tail == TailKind::MustTail && in_variadic()) {
            return Err(error_at(
                list_at,
                "the arguments end with `...` exactly when a variadic function makes a `musttail` call",
            ));
        }
        let function_attrs = self.function_attributes()?;
        if module.attrs.has(function_attrs, AttrKind::Align) {
            return Err(error_at(list_at, "a call cannot have an alignment"));
        }
        let bundles = self.operand_bundles(&mut values)?;

        let signature = match module.types.as_function(written) {
            Some(_) => written,
            None => self.check_result_type(type_at, written).map(|()| module.types.function(written, &types, false))?,
        };
        let callee = match callee {
            Callee::Value(value) => value,
            Callee::Asm(asm) => module.const_inline_asm(InlineAsm { signature, ..asm }).into(),
            Callee::Undeclared(_) if self.stage != Stage::Complete => ir_core::Const::NULL.into(),
            Callee::Undeclared(name) => self.declare_intrinsic(callee_at, &name, signature)?.into(),
        };
        let (args, bundle_operands) = values.split_at(types.len());
        let attrs = module.attrs.list(function_attrs, result_attrs, &param_attrs);
        let call = Call { callee, signature, args, attrs, convention, tail, flags, bundles: &bundles, bundle_operands };
        let result = module.types.signature(signature).result;
        if opcode == Opcode::Call {
            self.emit(result, Op::Call(call))?;
        } else {
            self.expect_word("to")?;
            let normal = self.label()?;
            if opcode == Opcode::Invoke {
                self.expect_word("unwind")?;
                self.label().and_then(|unwind| self.emit(result, Op::Invoke { call, normal, unwind }))?;
            } else {
                self.label_list().and_then(|indirect| {
                    self.emit(result, Op::CallBr { call, default: normal, indirect: &indirect })
                })?;
            }
        }
        self.scratch.values = values;
        Ok(())
    }

    /// `[ "tag"(operands), ... ]`, if that is next. The operands are appended to `values`.
    fn operand_bundles(&mut self, values: &mut Vec<Value>) -> Result<Vec<Bundle>> {
        let mut bundles = Vec::new();
        if self.eat(b'[') {
            tokens::quoted(self.rest).map_err(|_| self.expected("the tag of an operand bundle"))?;
            self.list(b']', |p| {
                let (tag, before) = (p.symbol()?, values.len());
                p.expect(b'(')?;
                p.plain_arguments(b')', values)?;
                bundles.push(Bundle { tag, len: (values.len() - before) as u32 });
                Ok(())
            })?;
        }
        Ok(bundles)
    }

    /// `unwind to caller` or `unwind label %block`.
    fn unwind_target(&mut self) -> Result<Option<Block>> {
        self.expect_word("unwind")?;
        if self.eat_word("to") { self.expect_word("caller").map(|()| None) } else { self.label().map(Some) }
    }

    /// `word`, then a token.
    fn pad_after(&mut self, word: &str) -> Result<Value> {
        self.expect_word(word)?;
        self.value(Type::TOKEN)
    }

    pub(super) fn exception_instruction(&mut self, opcode: Opcode) -> Result<()> {
        match opcode {
            Opcode::LandingPad => self.landing_pad(),
            Opcode::Resume => self.typed_value().and_then(|(_, value)| self.emit(Type::VOID, Op::Resume(value))),
            Opcode::CleanupRet => {
                let (pad, unwind) = (self.pad_after("from")?, self.unwind_target()?);
                self.emit(Type::VOID, Op::CleanupRet { pad, unwind })
            }
            Opcode::CatchRet => {
                let pad = self.pad_after("from")?;
                self.expect_word("to")?;
                self.label().and_then(|target| self.emit(Type::VOID, Op::CatchRet { pad, target }))
            }
            Opcode::CatchSwitch => {
                let (parent, handlers, unwind) = (self.pad_after("within")?, self.label_list()?, self.unwind_target()?);
                self.emit(Type::TOKEN, Op::CatchSwitch { parent, unwind, handlers: &handlers })
            }
            _ => {
                let (parent, mut args) = (self.pad_after("within")?, Vec::new());
                self.expect(b'[')?;
                self.plain_arguments(b']', &mut args)?;
                let args = &args;
                self.emit(
                    Type::TOKEN,
                    if opcode == Opcode::CatchPad {
                        Op::CatchPad { parent, args }
                    } else {
                        Op::CleanupPad { parent, args }
                    },
                )
            }
        }
    }

    fn landing_pad(&mut self) -> Result<()> {
        let ty = self.ty()?;
        if self.names.may_be_ancient && self.eat_word("personality") {
            self.scratch.locals.old_personality = Some(self.typed_constant()?);
        }
        let (cleanup, mut clauses) = (self.eat_word("cleanup"), SmallVec::<[Value; 4]>::new());
        while let is_filter = self.eat_word("filter")
            && (is_filter || self.eat_word("catch"))
        {
            let (at, clause) = (self.offset(), self.typed_constant()?);
            if is_filter != self.module.types.is_array(self.module.const_type(clause)) {
                return Err(error_at(at, "`filter` takes an array, and `catch` does not"));
            }
            clauses.push(clause.into());
        }
        self.emit(ty, Op::LandingPad { cleanup, clauses: &clauses })
    }
}
