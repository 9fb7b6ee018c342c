//! Rules for variables, aliases and ifuncs, and those that all globals share.

use crate::nodes::Locations;
use crate::{Check, Context};
use ir_core::{
    AttachmentKind, CastOp, Const, Constant, DllStorage, Expr, ExprOp, Global, GlobalId, GlobalKind, HashSet, Linkage,
    MAX_NESTING, NodeKind, Type, TypeKind, Variable, Visibility,
};

impl Context<'_> {
    pub fn global(self, id: GlobalId) -> Check {
        let global = &self.module[id];
        ensure!(!self.module.name(id).contains(&0), "a name cannot hold a zero byte");
        self.linkage(global)?;
        self.global_attachments(id, &global.attachments)?;
        match global.kind {
            GlobalKind::Variable(ref variable) => self.variable(id, global, variable),
            GlobalKind::Function(ref function) => self.function(id, global, function),
            GlobalKind::Alias(target) => self.alias(id, global, target),
            GlobalKind::IFunc(resolver) => self.ifunc(global, resolver),
        }?;
        global.constants().try_for_each(|constant| self.constant(constant))
    }

    fn linkage(self, global: &Global) -> Check {
        let (linkage, is_declaration) = (global.linkage, global.is_declaration());
        ensure!(
            !is_declaration || linkage.suits_declaration(),
            "a declaration must be `external` or `extern_weak`, not `{linkage}`"
        );
        let is_array = global.as_variable().is_some() && self.module.types.is_array(global.value_type);
        ensure!(linkage != Linkage::Appending || is_array, "only a variable that is an array can be `appending`");
        let is_elsewhere = is_declaration || linkage == Linkage::AvailableExternally;
        ensure!(!is_elsewhere || global.comdat.is_none(), "a declaration cannot be in a comdat");
        if let Some(comdat) = global.comdat.filter(|_| linkage == Linkage::Private) {
            let is_coff = self.module.data_layout().mangling.is_some_and(|style| "wx".contains(style))
                || self.triple_has(&["windows", "win32"]);
            ensure!(
                !is_coff || self.module.comdats[comdat.0 as usize].name != global.name,
                "in COFF, the global that names a comdat cannot be `private`"
            );
        }
        match global.dll_storage {
            DllStorage::Export => {
                ensure!(global.visibility != Visibility::Hidden, "a `dllexport` symbol cannot be `hidden`")
            }
            DllStorage::Import => {
                ensure!(
                    global.visibility == Visibility::Default && !global.is_dso_local(),
                    "a `dllimport` symbol cannot be local to its module"
                );
                ensure!(is_elsewhere, "a `dllimport` symbol cannot be defined here");
            }
            DllStorage::Default => {}
        }
        Ok(())
    }

    /// Whether any part of the triple starts with one of `parts`.
    pub fn triple_has(self, parts: &[&str]) -> bool {
        self.module
            .triple
            .split(|&byte| byte == b'-')
            .any(|own| parts.iter().any(|part| own.starts_with(part.as_bytes())))
    }

    /// The attachments that mean the same on any global.
    pub fn global_attachments(self, id: GlobalId, attachments: &[ir_core::Attachment]) -> Check {
        let module = self.module;
        for attachment in attachments {
            let operands = module.metadata.elements(attachment.node);
            match attachment.kind {
                AttachmentKind::ASSOCIATED | AttachmentKind::IMPLICIT_REF => {
                    let target = operands.first().and_then(|target| target.as_const()).filter(|_| operands.len() == 1);
                    let target =
                        target.filter(|&target| module.types.address_space(module.const_type(target)).is_some());
                    let name = String::from_utf8_lossy(module.attachment_kinds.name(attachment.kind));
                    ensure!(target.is_some(), "`!{name}` must hold one pointer");
                    ensure!(
                        target.and_then(|target| module.base_object(target)) != Some(id),
                        "`!{name}` cannot name its own global"
                    );
                }
                AttachmentKind::ABSOLUTE_SYMBOL => {
                    let space = module.types.address_space(module[id].ty).unwrap_or(0);
                    let ty = module.types.int(module.data_layout().pointer_bits(space).min(Type::MAX_INT_BITS));
                    self.ranges(attachment.node, ty, true)?;
                }
                _ => {}
            }
            let is_debug = attachment.kind == AttachmentKind::DBG && module[id].as_function().is_some();
            self.node(attachment.node, if is_debug { Locations::Allowed } else { Locations::Refused })?;
        }
        Ok(())
    }

    /// Whether `test` holds for `ty` or for a type within it.
    pub fn contains(self, ty: Type, test: &dyn Fn(Type) -> bool) -> bool {
        if !self.module.types.is_aggregate(ty) {
            return test(ty);
        }
        let (mut pending, mut seen) = (smallvec::SmallVec::<[Type; 8]>::from_slice(&[ty]), HashSet::default());
        while let Some(ty) = pending.pop() {
            if self.module.types.is_aggregate(ty) {
                pending.extend(self.module.types.parts(ty).filter(|&part| part > Type::X86_AMX && seen.insert(part)));
            } else if test(ty) {
                return true;
            }
        }
        false
    }

    fn variable(self, id: GlobalId, global: &Global, variable: &Variable) -> Check {
        let (module, ty) = (self.module, global.value_type);
        ensure!(module.types.is_valid_array_element(ty), "a variable cannot have the type {}", self.shown(ty));
        if let Some(initializer) = variable.initializer {
            ensure!(
                module.const_type(initializer) == ty,
                "the initializer is not of the variable's type, {}",
                self.shown(ty)
            );
            ensure!(module.is_sized(ty), "{} has no size, so a variable cannot be defined with it", self.shown(ty));
        }
        if global.linkage == Linkage::Common {
            let is_zero = variable.initializer.is_none_or(|initializer| module.is_zero(initializer));
            ensure!(
                is_zero && !variable.is_constant && global.comdat.is_none(),
                "a `common` variable must be zero, not `constant`, and in no comdat"
            );
        }
        let is_scalable = |ty| module.types.vector_shape(ty).is_some_and(|(_, scalable)| scalable);
        let is_unfit = |ty| is_scalable(ty) || module.target_type_info(ty).is_some_and(|info| !info.can_be_global);
        ensure!(
            !self.contains(ty, &is_unfit),
            "a variable cannot hold {}: it is scalable, or a target type that does not allow that",
            self.shown(ty)
        );
        let index_bits = module.data_layout().index_bits(module.types.address_space(global.ty).unwrap_or(0));
        ensure!(
            module.layout(ty).is_none_or(|layout| index_bits >= 64 || layout.size >> index_bits == 0),
            "the variable is larger than its address space"
        );
        for attachment in global.attachments.iter().filter(|attachment| attachment.kind == AttachmentKind::DBG) {
            let node = module.metadata.get_as(attachment.node, NodeKind::GlobalVariableExpression);
            ensure_debug!(node.is_some(), "the `!dbg` of a variable must be a `!DIGlobalVariableExpression`");
        }
        match module.name(id) {
            b"llvm.global_ctors" | b"llvm.global_dtors" => self.special_array(id, global, |entry| {
                let code = module.types.pointer(module.data_layout().program_address_space);
                let fields = module.types.as_struct(entry).map(|entry| entry.fields);
                let fits = matches!(fields, Some(&[Type::I32, function, data]) if function == code && module.types.address_space(data).is_some());
                ensure!(fits, "the entries of this list must be `{{ i32, ptr, ptr }}`");
                Ok(())
            }),
            b"llvm.used" | b"llvm.compiler.used" => self.special_array(id, global, |entry| {
                ensure!(module.types.address_space(entry).is_some(), "the entries of this list must be pointers");
                let Some(list) = variable.initializer else { return Ok(()) };
                ensure!(matches!(module.constant(list), Constant::Aggregate { .. }), "this list must name at least one global");
                for &member in module.const_operands(list) {
                    let named = self.without_casts(member).as_global().filter(|&id| !module[id].name.is_empty());
                    ensure!(named.is_some_and(|id| !matches!(module[id].kind, GlobalKind::IFunc(_))), "each entry of this list must be a global with a name");
                }
                Ok(())
            }),
            _ => Ok(()),
        }
    }

    /// One of the lists that the code generator reads. `check_entries` gets the type of its elements.
    fn special_array(self, id: GlobalId, global: &Global, check_entries: impl FnOnce(Type) -> Check) -> Check {
        let module = self.module;
        ensure!(
            global.is_declaration() || global.linkage == Linkage::Appending,
            "`{}` must be `appending`",
            module.global_text(id)
        );
        let is_used =
            module.in_numbering_order().any(|other| module[other].constants().any(|constant| constant == id.into()));
        ensure!(!is_used, "nothing may refer to `{}`", module.global_text(id));
        match module.types.kind(global.value_type) {
            TypeKind::Array { element, .. } => check_entries(element),
            _ => Ok(()),
        }
    }

    pub fn without_casts(self, mut constant: Const) -> Const {
        while let Constant::Expr(Expr {
            op: ExprOp::Cast(CastOp::BitCast | CastOp::AddrSpaceCast),
            operands: &[inner],
            ..
        }) = self.module.constant(constant)
        {
            constant = inner;
        }
        constant
    }

    fn definition_linkage(self, global: &Global) -> Check {
        let suits = !matches!(global.linkage, Linkage::ExternWeak | Linkage::Common | Linkage::Appending);
        ensure!(suits, "an alias or ifunc cannot be `{}`", global.linkage);
        Ok(())
    }

    fn alias(self, id: GlobalId, global: &Global, target: Const) -> Check {
        let (module, is_copy) = (self.module, global.linkage == Linkage::AvailableExternally);
        self.definition_linkage(global)?;
        ensure!(module.const_type(target) == global.ty, "an alias and its target must be pointers of the same type");
        ensure!(
            matches!(module.constant(target), Constant::Global(_) | Constant::Expr(_)),
            "the target of an alias must be a global or an expression"
        );
        let (mut pending, mut seen, mut aliases) = (vec![target], HashSet::default(), 0);
        while let Some(constant) = pending.pop() {
            let other = constant.as_global().map(|other| &module[other]);
            let is_other_copy = other.is_some_and(|other| other.linkage == Linkage::AvailableExternally);
            ensure!(!is_copy || is_other_copy, "an `available_externally` alias must point to a global that is so too");
            ensure!(
                is_copy || !(is_other_copy || other.is_some_and(Global::is_declaration)),
                "an alias must point to a definition"
            );
            ensure!(constant != id.into(), "aliases cannot form a cycle");
            if let Some(Global { kind: GlobalKind::Alias(next), linkage, .. }) = other {
                ensure!(!linkage.is_interposable(), "an alias cannot point to an alias that the linker may replace");
                if seen.insert(constant) {
                    aliases += 1;
                    ensure!(aliases <= MAX_NESTING, "an alias cannot lead through more than {MAX_NESTING} others");
                    pending.push(*next);
                }
            }
            pending.extend(
                module
                    .const_operands(constant)
                    .iter()
                    .filter(|&&operand| operand.as_global().is_some() || seen.insert(operand)),
            );
        }
        Ok(())
    }

    fn ifunc(self, global: &Global, resolver: Const) -> Check {
        let module = self.module;
        self.definition_linkage(global)?;
        ensure!(global.linkage != Linkage::AvailableExternally, "an ifunc cannot be `available_externally`");
        let is_unfit =
            |attachment: &ir_core::Attachment| matches!(attachment.kind, AttachmentKind::DBG | AttachmentKind::PROF);
        ensure!(!global.attachments.iter().any(is_unfit), "an ifunc cannot have `!dbg` or `!prof`");
        let function = self.without_casts(resolver).as_global().and_then(|id| module.base_object(id.into()));
        let function = function.map(|id| &module[id]).filter(|function| function.as_function().is_some());
        let function =
            function.filter(|function| !function.is_declaration() && function.linkage != Linkage::AvailableExternally);
        let Some(function) = function else {
            return Err(crate::invalid("the resolver of an ifunc must be a function defined here"));
        };
        ensure!(
            module.types.address_space(module.types.signature(function.value_type).result).is_some(),
            "the resolver of an ifunc must return a pointer"
        );
        ensure!(
            module.const_type(resolver) == global.ty,
            "an ifunc and its resolver must be in the same address space"
        );
        Ok(())
    }
}
