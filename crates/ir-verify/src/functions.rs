//! Rules for a function's header: its signature, calling convention and attachments.

use crate::attributes::Site;
use crate::{Check, Context, Role};
use ir_core::{
    Attachment, AttachmentKind, AttrKind, CallingConv, Function, Global, GlobalId, Linkage, NodeKind,
    SignatureMismatch, Type, UnnamedAddr,
};

impl Context<'_> {
    /// Whether `ty` is `token`, or a target type that is as restricted.
    pub fn is_token_like(self, ty: Type) -> bool {
        ty == Type::TOKEN
            || (ty > Type::X86_AMX && self.module.target_type_info(ty).is_some_and(|info| info.is_token_like))
    }

    /// Checks the signature of anything that is not an intrinsic.
    pub fn ordinary_signature(self, signature: Type) -> Check {
        for ty in self.module.types.parts(signature) {
            let is_special = matches!(ty, Type::METADATA | Type::X86_AMX) || self.is_token_like(ty);
            ensure!(!is_special, "only an intrinsic can take or return {}", self.shown(ty));
        }
        Ok(())
    }

    pub fn function(self, id: GlobalId, global: &Global, function: &Function) -> Check {
        let (module, role) = (self.module, self.role(id));
        let (signature, attrs) = (module.types.signature(global.value_type), &module.attrs);
        ensure!(global.linkage != Linkage::Common, "a function cannot be `common`");
        ensure!(
            signature.result == Type::VOID || module.types.is_first_class(signature.result),
            "a function cannot return {}",
            self.shown(signature.result)
        );
        for &ty in signature.params {
            ensure!(module.types.is_valid_parameter(ty), "{} cannot be a parameter", self.shown(ty));
        }
        self.attribute_list(
            function.attrs,
            global.value_type,
            signature.params,
            Site { is_intrinsic: role != Role::Ordinary, is_asm: false },
        )?;
        let (own, params) = (attrs.function(function.attrs), attrs.params(function.attrs));
        ensure!(
            signature.result == Type::VOID || !params.iter().any(|&set| attrs.has(set, AttrKind::SRet)),
            "a function with `sret` must return `void`"
        );
        ensure!(!attrs.has(own, AttrKind::Builtin), "`builtin` applies only to calls");
        ensure!(
            !params.iter().any(|&set| attrs.has(set, AttrKind::ElementType)),
            "`elementtype` applies only to calls"
        );
        ensure!(
            !attrs.has(own, AttrKind::JumpTable) || global.unnamed_addr == UnnamedAddr::Global,
            "`jumptable` needs `unnamed_addr`"
        );
        self.convention(function, global.value_type)?;
        if role == Role::Ordinary {
            self.ordinary_signature(global.value_type)?;
        } else {
            ensure!(!function.is_definition, "a function whose name starts with `llvm.` cannot be defined");
        }
        if matches!(role, Role::Intrinsic(Some(intrinsic)) if intrinsic.name() == "llvm.experimental.deoptimize") {
            let mut others = module
                .functions
                .iter()
                .filter(|&&other| self.role(other) == role)
                .filter_map(|&other| module[other].as_function());
            ensure!(
                others.all(|other| other.convention == function.convention),
                "every `llvm.experimental.deoptimize` must have the same calling convention"
            );
        }
        if let Some(variant) = module.string_attr(own, "alloc-variant-zeroed").and_then(|name| module.find_global(name))
        {
            let (family, theirs) = (
                module.string_attr(own, "alloc-family"),
                module[variant].as_function().map(|other| attrs.function(other.attrs)).unwrap_or_default(),
            );
            let zeroes = attrs.get(theirs, AttrKind::AllocKind).is_some_and(|kind| kind.int() >> 4 & 1 != 0);
            let fits = zeroes
                && module[variant].value_type == global.value_type
                && (family.is_none() || family == module.string_attr(theirs, "alloc-family"));
            ensure!(fits, "\"alloc-variant-zeroed\" must name a zeroing allocator of the same family and type");
        }
        if !function.is_definition {
            ensure!(function.personality.is_none(), "a declaration cannot have a personality");
            for attachment in &global.attachments {
                ensure!(attachment.kind != AttachmentKind::PROF, "a declaration cannot have `!prof`");
                let is_distinct = module.metadata.get(attachment.node).is_some_and(|node| node.is_distinct());
                ensure_debug!(
                    attachment.kind != AttachmentKind::DBG || !is_distinct,
                    "the `!dbg` of a declaration cannot be `distinct`"
                );
            }
        }
        Ok(())
    }

    /// Checks that a called intrinsic is declared with one of its own signatures.
    pub fn intrinsic_declaration(self, id: GlobalId, intrinsic: ir_core::Intrinsic) -> Check {
        let (module, name) = (self.module, intrinsic.name());
        let wanted = |ty: Option<Type>| ty.map_or("of another kind".into(), |ty| self.shown(ty));
        let problem = match intrinsic.overloads(module, module[id].value_type) {
            Ok(overloads) if intrinsic.mangled_name(module, &overloads) == module.name(id) => return Ok(()),
            Ok(overloads) => format!(
                "with these types it is called `{}`",
                String::from_utf8_lossy(&intrinsic.mangled_name(module, &overloads))
            ),
            Err(SignatureMismatch::Result(ty)) => format!("its result must be {}", wanted(ty)),
            Err(SignatureMismatch::Parameter(index, ty)) => {
                format!("its parameter {} must be {}", index + 1, wanted(ty))
            }
            Err(SignatureMismatch::ParameterCount(count)) => format!("it takes {count} parameters"),
            Err(SignatureMismatch::Variadic(variadic)) => {
                format!("it is {}variadic", if variadic { "" } else { "not " })
            }
        };
        Err(crate::invalid(format_args!("the intrinsic `{name}` is declared wrongly: {problem}")))
    }

    fn convention(self, function: &Function, signature: Type) -> Check {
        use CallingConv as C;
        let (module, convention) = (self.module, function.convention);
        let signature = module.types.signature(signature);
        let has = |index: usize, kind| module.attrs.has(module.attrs.param(function.attrs, index), kind);
        let is_shader = matches!(convention, C::AMDGPU_VS | C::AMDGPU_HS | C::AMDGPU_GS | C::AMDGPU_PS | C::AMDGPU_CS);
        let is_kernel =
            matches!(convention, C::AMDGPU_KERNEL | C::SPIR_KERNEL | C::AMDGPU_CS_CHAIN | C::AMDGPU_CS_CHAIN_PRESERVE);
        let is_fixed = matches!(
            convention,
            C::FAST | C::COLD | C::INTEL_OCL_BI | C::PTX_KERNEL | C::PTX_DEVICE | C::AMDGPU_GFX_WHOLE_WAVE
        );
        ensure!(
            !signature.variadic || !(is_shader || is_kernel || is_fixed),
            "a `{convention}` function cannot be variadic"
        );
        ensure!(!is_kernel || signature.result == Type::VOID, "a `{convention}` function must return `void`");
        for (index, &ty) in signature.params.iter().enumerate().filter(|_| is_shader || is_kernel) {
            let on_stack = has(index, AttrKind::ByRef)
                && module.types.address_space(ty) == Some(module.data_layout().alloca_address_space);
            let is_copied =
                [AttrKind::ByVal, AttrKind::Preallocated, AttrKind::InAlloca].into_iter().any(|kind| has(index, kind));
            let is_refused = has(index, AttrKind::SRet) || (convention != C::SPIR_KERNEL && (on_stack || is_copied));
            ensure!(!is_refused, "a `{convention}` function cannot pass a parameter on the stack");
        }
        ensure!(
            convention != C::X86_INTR || signature.params.is_empty() || has(0, AttrKind::ByVal),
            "the first parameter of `{convention}` must be `byval`"
        );
        let has_mask = signature.params.first() == Some(&Type::I1) && !has(0, AttrKind::InReg);
        ensure!(
            convention != C::AMDGPU_GFX_WHOLE_WAVE || has_mask,
            "the first parameter of `{convention}` must be an `i1` without `inreg`"
        );
        Ok(())
    }

    /// The attachments of a definition.
    pub fn definition_attachments(self, id: GlobalId, attachments: &[Attachment]) -> Check {
        let module = self.module;
        for (index, &Attachment { kind, node }) in attachments.iter().enumerate() {
            let (operands, is_repeated) =
                (module.metadata.elements(node), attachments[..index].iter().any(|earlier| earlier.kind == kind));
            match kind {
                AttachmentKind::DBG => {
                    ensure_debug!(!is_repeated, "a function has only one `!dbg`");
                    let subprogram =
                        module.metadata.get_as(node, NodeKind::Subprogram).filter(|node| node.is_distinct());
                    ensure_debug!(
                        subprogram.is_some(),
                        "the `!dbg` of a definition must be a distinct `!DISubprogram`"
                    );
                    ensure_debug!(self.claim(node, id), "this `!DISubprogram` belongs to another function");
                }
                AttachmentKind::PROF => {
                    let name = operands.first().and_then(|name| name.as_string()).map(|name| &module.symbols[name]);
                    let is_count = matches!(name, Some(b"function_entry_count" | b"synthetic_function_entry_count"));
                    let fits = operands.len() >= 2
                        && if is_count { operands[1].as_const().is_some() } else { name == Some(b"unknown") };
                    ensure!(
                        fits && !is_repeated,
                        "a function has at most one `!prof`, which is \"function_entry_count\" and a number"
                    );
                }
                AttachmentKind::KCFI_TYPE => {
                    let is_hash = matches!(operands, [hash] if hash.as_const().is_some_and(|hash| module.const_type(hash) == Type::I32));
                    ensure!(is_hash && !is_repeated, "a function has at most one `!kcfi_type`, which holds one `i32`");
                }
                _ => {}
            }
        }
        self.global_attachments(id, attachments)
    }
}
