//! Rules for `call`, `invoke` and `callbr`: arguments, inline assembly and guaranteed tail calls.

use crate::attributes::Site;
use crate::body::BodyChecker;
use crate::{Check, Role};
use ir_core::{
    AttrKind, AttrList, Attribute, Block, Call, CallingConv, CastOp, Constant, Constraint, ConstraintKind, Function,
    InlineAsm, Inst, Op, Opcode, TailKind, Type, Value,
};
use smallvec::SmallVec;

/// The attributes that say something about the value that is passed.
const CONSTRAINING: [AttrKind; 4] =
    [AttrKind::InAlloca, AttrKind::SwiftError, AttrKind::ImmArg, AttrKind::Preallocated];

impl<'a> BodyChecker<'a> {
    /// The function that is called directly, with its own type.
    pub fn direct_callee(&self, call: &Call<'_>) -> Option<&'a Function> {
        let callee = &self.module[call.callee.as_global()?];
        callee.as_function().filter(|_| callee.value_type == call.signature)
    }

    fn inline_asm(&self, call: &Call<'_>) -> Option<InlineAsm> {
        let callee = call.callee.as_const().filter(|callee| callee.interned_index().is_some())?;
        if let Constant::InlineAsm(asm) = self.module.constant(callee) { Some(asm) } else { None }
    }

    pub fn call(&mut self, inst: Inst, call: &Call<'_>) -> Check {
        let module = self.module;
        let Some(signature) = module.types.as_function(call.signature) else {
            return Err(crate::invalid("a call needs a function type"));
        };
        ensure!(module.types.address_space(self.ty(call.callee)).is_some(), "only a pointer can be called");
        let (wanted, given) = (signature.params.len(), call.args.len());
        ensure!(
            given == wanted || (signature.variadic && given > wanted),
            "this call has {given} arguments, but its type takes {wanted}"
        );
        call.args.iter().zip(signature.params).try_for_each(|(&argument, &ty)| self.same_type(argument, ty))?;
        ensure!(self.body.ty(inst) == signature.result, "the call's result does not match its type");
        self.fast_math(call.flags, signature.result)?;

        let (role, asm) =
            (call.callee.as_global().map_or(Role::Ordinary, |callee| self.role(callee)), self.inline_asm(call));
        let site = Site { is_intrinsic: role != Role::Ordinary, is_asm: asm.is_some() };
        let key = (call.attrs, call.signature, site);
        let constrains = match self.scratch.call_attributes.get(&key) {
            Some(&constrains) if given == wanted => constrains,
            _ => {
                let constrains = self.call_attributes(call, site)?;
                self.scratch.call_attributes.extend((given == wanted).then_some((key, constrains)));
                constrains
            }
        };
        if constrains || site.is_intrinsic {
            self.constrained_arguments(call)?;
        }
        if call.convention.0 > CallingConv::PRESERVE_NONE.0 {
            use CallingConv as C;
            let is_entry_point = matches!(
                call.convention,
                C::AMDGPU_CS_CHAIN | C::AMDGPU_CS_CHAIN_PRESERVE | C::AMDGPU_GFX_WHOLE_WAVE | C::SPIR_KERNEL
            ) || matches!(
                call.convention,
                C::AMDGPU_CS
                    | C::AMDGPU_ES
                    | C::AMDGPU_GS
                    | C::AMDGPU_HS
                    | C::AMDGPU_KERNEL
                    | C::AMDGPU_LS
                    | C::AMDGPU_PS
                    | C::AMDGPU_VS
            );
            ensure!(!is_entry_point, "a `{}` function cannot be called", call.convention);
        }
        match (role, asm, call.callee.as_const()) {
            (Role::Intrinsic(intrinsic), ..) => self.intrinsic_call(inst, call, intrinsic)?,
            (_, Some(asm), _) => self.asm_call(inst, call, asm)?,
            (_, _, Some(callee)) if callee.as_global().is_none() => self.constant(callee)?,
            _ => {}
        }
        if !call.bundles.is_empty() {
            self.bundles(call)?;
        }
        if call.tail == TailKind::MustTail { self.must_tail(inst, call) } else { Ok(()) }
    }

    /// Checks what depends only on the call's attributes and types, and says whether they constrain its arguments.
    fn call_attributes(&self, call: &Call<'_>, site: Site) -> Check<bool> {
        let (attrs, types) =
            (&self.module.attrs, call.args.iter().map(|&argument| self.ty(argument)).collect::<SmallVec<[Type; 8]>>());
        self.attribute_list(call.attrs, call.signature, &types, site)?;
        for &ty in &types {
            ensure!(self.module.types.is_valid_parameter(ty), "{} cannot be an argument", self.shown(ty));
        }
        if !site.is_intrinsic {
            self.ordinary_signature(call.signature)?;
            for ty in self.module.types.parts(call.signature).filter(|&ty| self.module.types.vector_shape(ty).is_some())
            {
                ensure!(
                    self.module.layout(ty).is_none_or(|layout| layout.size <= 1 << 32),
                    "{} is too large to be aligned in a call",
                    self.shown(ty)
                );
            }
        }
        let own = attrs.function(call.attrs);
        let constrains =
            attrs.params(call.attrs).iter().any(|&set| CONSTRAINING.iter().any(|&kind| attrs.has(set, kind)));
        Ok(constrains || attrs.has(own, AttrKind::Speculatable) || attrs.has(own, AttrKind::Preallocated))
    }

    /// `value` without the casts and constant in-bounds offsets around it.
    pub fn underlying(&self, mut value: Value) -> Value {
        for _ in 0..self.body.inst_count() {
            value = match value.as_inst().map(|inst| self.body.op(inst)) {
                Some(
                    Op::Cast { op: CastOp::BitCast | CastOp::AddrSpaceCast, value, .. } | Op::Gep { base: value, .. },
                ) => value,
                _ => break,
            };
        }
        value.as_const().map_or(value, |constant| self.without_casts(constant).into())
    }

    fn constrained_arguments(&self, call: &Call<'_>) -> Check {
        let (module, attrs) = (self.module, &self.module.attrs);
        let callee = call.callee.as_global().and_then(|callee| module[callee].as_function());
        let declared = callee.map_or(AttrList::EMPTY, |callee| callee.attrs);
        let on_function = |list, kind| attrs.has(attrs.function(list), kind);
        let callee_name = call.callee.as_global().map_or(&[][..], |callee| module.name(callee));
        ensure!(
            !on_function(call.attrs, AttrKind::Speculatable) || on_function(declared, AttrKind::Speculatable),
            "a call can be `speculatable` only if its callee is"
        );
        ensure!(
            !on_function(call.attrs, AttrKind::Preallocated) || callee_name == b"llvm.call.preallocated.arg",
            "only `llvm.call.preallocated.arg` can be `preallocated`"
        );
        for (index, &argument) in call.args.iter().enumerate() {
            let (own, of_callee) = (attrs.param(call.attrs, index), attrs.param(declared, index));
            let definition = || self.underlying(argument).as_inst().map(|inst| (inst, self.body.op(inst)));
            if attrs.has(own, AttrKind::InAlloca) {
                ensure!(
                    !matches!(definition(), Some((_, Op::Alloca { inalloca: false, .. }))),
                    "an `inalloca` argument must come from an `alloca inalloca`"
                );
            }
            if attrs.has(own, AttrKind::SwiftError) {
                let is_parameter =
                    |inst: Inst| attrs.has(attrs.param(self.function.attrs, inst.index()), AttrKind::SwiftError);
                let fits = definition().is_some_and(|(inst, op)| {
                    matches!(op, Op::Alloca { swifterror: true, .. }) || (op == Op::Argument && is_parameter(inst))
                });
                ensure!(fits, "a `swifterror` argument must come from a `swifterror` slot or parameter");
            }
            if attrs.has(own, AttrKind::Preallocated) {
                let has_bundle = call.bundles.iter().any(|bundle| &module.symbols[bundle.tag] == b"preallocated");
                ensure!(
                    has_bundle != (call.tail == TailKind::MustTail),
                    "a `preallocated` argument needs either that bundle or `musttail`"
                );
            }
            ensure!(
                !attrs.has(own, AttrKind::ImmArg) || attrs.has(of_callee, AttrKind::ImmArg),
                "an argument can be `immarg` only if the parameter is"
            );
            if attrs.has(of_callee, AttrKind::ImmArg) && !call.callee.as_global().is_some_and(|id| self.is_retired(id))
            {
                let is_number = |&constant: &ir_core::Const| {
                    matches!(
                        module.constant(constant),
                        Constant::Int { .. } | Constant::WideInt { .. } | Constant::Float { .. }
                    )
                };
                let Some(constant) = argument.as_const().filter(is_number) else {
                    return Err(crate::invalid(format_args!(
                        "argument {} of this intrinsic must be a literal number",
                        index + 1
                    )));
                };
                for (low, high) in
                    [own, of_callee].into_iter().filter_map(|set| attrs.get(set, AttrKind::Range)).map(Attribute::range)
                {
                    let [low, high, value] =
                        [low, high, constant].map(|constant| module.const_as_big_int(constant, false));
                    let is_within =
                        if low <= high { low <= value && value < high } else { low <= value || value < high };
                    ensure!(is_within, "argument {} of this intrinsic is outside its range", index + 1);
                }
            }
        }
        Ok(())
    }

    fn asm_call(&self, inst: Inst, call: &Call<'_>, asm: InlineAsm) -> Check {
        let (module, signature) = (self.module, self.module.types.signature(call.signature));
        let Some(constraints) = Constraint::parse_all(&module.symbols[asm.constraints]) else {
            return Err(crate::invalid("the constraints of this inline assembly are malformed"));
        };
        ensure!(
            !signature.variadic && asm.signature == call.signature,
            "inline assembly cannot be variadic, or called with another type"
        );
        let in_order = constraints.windows(2).all(|pair| {
            pair[0].kind == pair[1].kind
                || (pair[0].kind != ConstraintKind::Clobber && pair[1].kind != ConstraintKind::Output)
        });
        ensure!(in_order, "the constraints of inline assembly go outputs, then inputs and labels, then clobbers");
        let count = |kind| {
            constraints.iter().filter(|constraint| constraint.kind == kind && !constraint.has_argument()).count()
        };
        let (results, fields) =
            (count(ConstraintKind::Output), module.types.as_struct(signature.result).map(|result| result.fields.len()));
        let fits = match results {
            0 => signature.result == Type::VOID,
            1 => fields.is_none(),
            _ => fields == Some(results),
        };
        ensure!(fits, "the constraints give {results} results, which {} does not hold", self.shown(signature.result));
        let passed: Vec<_> = constraints.iter().filter(|constraint| constraint.has_argument()).collect();
        ensure!(
            passed.len() == call.args.len(),
            "the constraints take {} arguments, but there are {}",
            passed.len(),
            call.args.len()
        );
        for (index, (constraint, &argument)) in passed.iter().zip(call.args).enumerate() {
            let has_type = module.attrs.has(module.attrs.param(call.attrs, index), AttrKind::ElementType);
            ensure!(
                !constraint.indirect || module.types.address_space(self.ty(argument)).is_some(),
                "an indirect constraint needs a pointer"
            );
            ensure!(
                has_type == constraint.indirect,
                "an argument has `elementtype` exactly when its constraint is indirect"
            );
        }
        let targets = if let Op::CallBr { indirect, .. } = self.body.op(inst) { indirect.len() } else { 0 };
        ensure!(
            count(ConstraintKind::Label) == targets,
            "there must be a label constraint for each indirect destination of a `callbr`"
        );
        Ok(())
    }

    pub fn call_branch(&self, call: &Call<'_>, indirect: &[Block]) -> Check {
        match self.inline_asm(call) {
            Some(asm) => {
                ensure!(!asm.flags.contains(ir_core::AsmFlags::UNWIND), "the assembly of a `callbr` cannot unwind")
            }
            None => {
                let is_kill =
                    call.callee.as_global().is_some_and(|callee| self.module.name(callee) == b"llvm.amdgcn.kill");
                ensure!(
                    is_kill && indirect.len() == 1 && call.bundles.is_empty(),
                    "`callbr` calls only inline assembly"
                );
            }
        }
        Ok(())
    }

    /// The attributes of a parameter that change how it is passed.
    fn abi_attributes(&self, list: AttrList, index: usize) -> SmallVec<[Attribute; 2]> {
        use AttrKind::*;
        let (attrs, set) = (&self.module.attrs, self.module.attrs.param(list, index));
        let is_in_memory = attrs.has(set, ByVal) || attrs.has(set, ByRef);
        let matters = |kind| {
            matches!(
                kind,
                SRet | ByVal
                    | InAlloca
                    | InReg
                    | StackAlignment
                    | SwiftSelf
                    | SwiftAsync
                    | SwiftError
                    | Preallocated
                    | ByRef
            )
        };
        attrs
            .iter(set)
            .iter()
            .copied()
            .filter(|attribute| matters(attribute.kind()) || (is_in_memory && attribute.kind() == Align))
            .collect()
    }

    fn must_tail(&self, inst: Inst, call: &Call<'_>) -> Check {
        let (module, body) = (self.module, self.body);
        let (caller, callee) =
            (module.types.signature(module[self.id].value_type), module.types.signature(call.signature));
        ensure!(
            self.inline_asm(call).is_none() && body.opcode(inst) == Opcode::Call,
            "only a `call` of a function can be `musttail`"
        );
        ensure!(
            caller.variadic == callee.variadic && caller.result == callee.result,
            "a `musttail` callee must have the caller's result and variadic part"
        );
        ensure!(
            call.convention == self.function.convention,
            "a `musttail` callee must have the caller's calling convention"
        );
        let mut result = inst;
        if matches!(body.op(Inst::new(inst.index() + 1)), Op::Cast { op: CastOp::BitCast, value, .. } if value == inst.into())
        {
            result = Inst::new(inst.index() + 1);
        }
        let is_result = |value: Value| {
            value == result.into() || value.as_const().is_some_and(|constant| module.is_undefined(constant))
        };
        ensure!(
            matches!(body.op(Inst::new(result.index() + 1)), Op::Ret(value) if value.is_none_or(is_result)),
            "a `musttail` call must be followed by a `ret` of its result"
        );
        if matches!(call.convention, CallingConv::TAIL | CallingConv::SWIFT_TAIL) {
            use AttrKind::{ByRef, InAlloca, InReg, Preallocated, SwiftError};
            let sides = [(self.function.attrs, caller.params.len()), (call.attrs, callee.params.len())];
            for attribute in sides
                .into_iter()
                .flat_map(|(list, count)| (0..count).flat_map(move |index| self.abi_attributes(list, index)))
            {
                let is_refused = matches!(attribute.kind(), InAlloca | InReg | SwiftError | Preallocated | ByRef);
                ensure!(
                    !is_refused,
                    "a `musttail` call in `{}` cannot involve `{}`",
                    call.convention,
                    attribute.kind().keyword()
                );
            }
            ensure!(!caller.variadic, "a `musttail` call in `{}` cannot be variadic", call.convention);
            return Ok(());
        }
        let is_intrinsic = call.callee.as_global().is_some_and(|callee| self.role(callee) != Role::Ordinary);
        ensure!(
            is_intrinsic || caller.params == callee.params,
            "a `musttail` callee must have the caller's parameters"
        );
        let agree = |index| self.abi_attributes(self.function.attrs, index) == self.abi_attributes(call.attrs, index);
        ensure!(
            (0..caller.params.len()).all(agree),
            "a `musttail` call must pass each argument as the caller received it"
        );
        Ok(())
    }
}
