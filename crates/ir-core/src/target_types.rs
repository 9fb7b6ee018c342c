//! What LLVM knows about each `target("...")` type: its layout, and where it may be used.

use crate::{Module, Type, TypeKind};

/// The properties of a target extension type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TargetTypeInfo {
    /// A type that is laid out alike; `void` if it has no size.
    pub layout: Type,
    /// Whether `zeroinitializer` is one.
    pub has_zero: bool,
    /// Whether a variable may hold one.
    pub can_be_global: bool,
    /// Whether an `alloca` may hold one.
    pub can_be_local: bool,
    /// Whether it is as restricted as `token`.
    pub is_token_like: bool,
}

impl Module {
    /// The properties of `ty`, if it is a target extension type.
    pub fn target_type_info(&self, ty: Type) -> Option<TargetTypeInfo> {
        let TypeKind::Target { name, types, ints } = self.types.kind(ty) else { return None };
        let int = |index: usize| ints.get(index).copied().unwrap_or_default();
        let info = |layout, has_zero, can_be_global, can_be_local| {
            Some(TargetTypeInfo { layout, has_zero, can_be_global, can_be_local, is_token_like: false })
        };
        match &self.symbols[name] {
            b"spirv.Image" | b"spirv.SignedImage" => info(Type::PTR, false, true, true),
            b"spirv.Type" if int(1) > 0 && int(2) > 0 => {
                let unit = self.types.int(int(2).min(1 << 20) * 8);
                info(self.types.array(unit, u64::from(int(1) / int(2))), true, true, true)
            }
            b"spirv.Type" => info(Type::I32, true, true, true),
            b"spirv.IntegralConstant" | b"spirv.Literal" => info(Type::VOID, false, false, false),
            b"spirv.Padding" | b"dx.Padding" => info(self.types.array(Type::I8, int(0).into()), false, true, false),
            name if name.starts_with(b"spirv.") => info(Type::PTR, true, true, true),
            b"aarch64.svcount" => info(self.types.vector(Type::I1, 16, true), true, false, true),
            b"riscv.vector.tuple" => {
                let len = types.first().and_then(|&ty| self.types.vector_shape(ty)).map_or(8, |(len, _)| len.max(8));
                info(self.types.vector(Type::I8, len.saturating_mul(int(0)).max(1), true), true, false, true)
            }
            name if name.starts_with(b"dx.") => {
                info(Type::PTR, false, true, true).map(|info| TargetTypeInfo { is_token_like: true, ..info })
            }
            b"amdgcn.named.barrier" => info(self.types.vector(Type::I32, 4, false), false, true, false),
            b"llvm.test.vectorelement" => info(Type::I32, false, false, true),
            _ => info(Type::VOID, false, false, false),
        }
    }

    /// What is wrong with the parameters of `ty`, if it is a known target extension type.
    pub fn target_type_problem(&self, ty: Type) -> Option<String> {
        let TypeKind::Target { name, types, ints } = self.types.kind(ty) else { return None };
        let wanted = match &self.symbols[name] {
            b"aarch64.svcount" => (0, 0),
            b"riscv.vector.tuple" => (1, 1),
            b"amdgcn.named.barrier" => (0, 1),
            _ => return None,
        };
        ((types.len(), ints.len()) != wanted).then(|| {
            format!(
                "the target type \"{}\" takes {} types and {} integers",
                self.symbols.lossy(name),
                wanted.0,
                wanted.1
            )
        })
    }
}
