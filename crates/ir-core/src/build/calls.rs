//! Calls. A direct call takes its calling convention and its parameters' attributes from the callee, since a call
//! that differs from its callee in them is undefined.

use super::{Builder, Label, Operand, Result};
use crate::{
    AsmFlags, AttrList, AttrSet, Call, CallingConv, Diagnostic, GlobalId, InlineAsm, Intrinsic, Op, TailKind, Type,
    Value,
};

/// What to call, and how.
#[derive(Clone, Copy)]
pub(super) struct Callee {
    pub address: Operand,
    pub signature: Type,
    pub attrs: AttrList,
    pub convention: CallingConv,
}

impl Builder {
    fn callee(&self, address: Operand, signature: Type) -> Result<Callee> {
        ensure!(
            self.module.types.as_function(signature).is_some(),
            "`{}` is not a function type",
            self.text(signature)
        );
        let function = address
            .value
            .as_global()
            .and_then(|id| self.module[id].as_function().filter(|_| self.module[id].value_type == signature));
        let (list, convention) =
            function.map_or_else(Default::default, |function| (function.attrs, function.convention));
        let attrs = &self.module.attrs;
        Ok(Callee {
            address,
            signature,
            attrs: attrs.list(AttrSet::EMPTY, attrs.result(list), attrs.params(list)),
            convention,
        })
    }

    pub(super) fn check_arguments(
        &self,
        callee: Operand,
        params: &[Type],
        is_variadic: bool,
        args: &[Operand],
    ) -> Result<()> {
        ensure!(
            self.module.types.address_space(callee.ty).is_some(),
            "only a pointer can be called, not `{}`",
            self.text(callee.ty)
        );
        let name = || callee.value.as_global().map_or("the function".into(), |id| self.module.global_text(id));
        let (wanted, given) = (params.len(), args.len());
        let plural = if wanted == 1 { "" } else { "s" };
        ensure!(
            given == wanted || (is_variadic && given > wanted),
            "{} takes {wanted} argument{plural}, not {given}",
            name()
        );
        let wrong = args.iter().zip(params).position(|(argument, &ty)| argument.ty != ty);
        wrong.map_or(Ok(()), |at| {
            self.expect_type(&format!("argument {} of {}", at + 1, name()), args[at].ty, params[at])
        })
    }

    /// Adds the instruction that `shape` makes of a call.
    pub(super) fn insert_call(
        &mut self,
        callee: Callee,
        args: &[Operand],
        shape: impl for<'a> FnOnce(Call<'a>, &'a [crate::Block]) -> Op<'a>,
        targets: &[Label],
    ) -> Result<Operand> {
        let signature = self.module.types.signature(callee.signature);
        self.check_arguments(callee.address, signature.params, signature.variadic, args)?;
        let (args, targets): (Vec<Value>, _) = (self.values(args)?, self.targets(targets)?);
        let call = Call {
            attrs: callee.attrs,
            convention: callee.convention,
            ..Call::new(self.value(callee.address)?, callee.signature, &args)
        };
        let instruction = self.insert(signature.result, shape(call, &targets))?;
        self.ensure_located(instruction);
        Ok(instruction)
    }

    /// Calls a function.
    pub fn call(&mut self, function: GlobalId, args: &[Operand]) -> Result<Operand> {
        self.call_indirect(self.signature_of(function)?, self.address(function), args)
    }

    /// Calls the function of type `signature` at `address`, or [inline assembly](Self::inline_asm).
    pub fn call_indirect(&mut self, signature: Type, address: Operand, args: &[Operand]) -> Result<Operand> {
        self.insert_call(self.callee(address, signature)?, args, |call, _| Op::Call(call), &[])
    }

    /// Calls a function and returns its result, without growing the stack. It must have the caller's own type.
    pub fn tail_call(&mut self, signature: Type, address: Operand, args: &[Operand]) -> Result<Operand> {
        self.expect_type("the callee of a guaranteed tail call", signature, self.module[self.function()?].value_type)?;
        ensure!(self.position()?.before.is_none(), "a guaranteed tail call can only go at the end of a block");
        let result = self.insert_call(
            self.callee(address, signature)?,
            args,
            |call, _| Op::Call(Call { tail: TailKind::MustTail, ..call }),
            &[],
        )?;
        if result.ty == Type::VOID { self.ret_void() } else { self.ret(result) }
    }

    /// Calls a function and goes on in `normal`, or in `unwind` if it throws.
    pub fn invoke(
        &mut self,
        signature: Type,
        address: Operand,
        args: &[Operand],
        normal: Label,
        unwind: Label,
    ) -> Result<Operand> {
        self.insert_call(
            self.callee(address, signature)?,
            args,
            |call, to| Op::Invoke { call, normal: to[0], unwind: to[1] },
            &[normal, unwind],
        )
    }

    /// Runs inline assembly that may jump to one of `indirect`, and otherwise goes on in `default`.
    pub fn call_br(
        &mut self,
        signature: Type,
        assembly: Operand,
        args: &[Operand],
        default: Label,
        indirect: &[Label],
    ) -> Result<Operand> {
        let targets = [&[default], indirect].concat();
        self.insert_call(
            self.callee(assembly, signature)?,
            args,
            |call, to| Op::CallBr { call, default: to[0], indirect: &to[1..] },
            &targets,
        )
    }

    /// Assembly, to be called with the function type `signature`.
    pub fn inline_asm(&self, signature: Type, text: &str, constraints: &str, flags: AsmFlags) -> Operand {
        let [text, constraints] = [text, constraints].map(|text| self.module.symbols.intern(text));
        self.constant(self.module.const_inline_asm(InlineAsm { signature, text, constraints, flags }))
    }

    /// The declaration of an intrinsic, such as `llvm.sqrt` with the overloads `[Type::DOUBLE]`.
    pub fn intrinsic(&mut self, name: &str, overloads: &[Type]) -> Result<GlobalId> {
        let module = &self.module;
        let intrinsic = Intrinsic::lookup(name.as_bytes()).filter(|found| found.name() == name);
        let intrinsic = intrinsic.ok_or_else(|| Diagnostic::new(format!("there is no intrinsic called `{name}`")))?;
        let signature = intrinsic
            .function_type(module, overloads)
            .ok_or_else(|| Diagnostic::new(format!("these overloads do not suit `{name}`")))?;
        let (name, attrs) = (intrinsic.mangled_name(module, overloads), intrinsic.attributes(module, signature));
        let id = module.declare_late(&name, signature, attrs, crate::Rank::default());
        self.module.adopt_late_declarations();
        Ok(id)
    }
}
