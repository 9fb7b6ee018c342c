//! How overloads are spelt in an intrinsic's name.

use super::Intrinsic;
use crate::{FloatKind, Module, Symbol, Type, TypeKind};
use std::io::Write;

impl Intrinsic {
    /// The name of its declaration with these overloads. If [`Self::needs_number`], that is only the start.
    pub fn mangled_name(self, module: &Module, overloads: &[Type]) -> Vec<u8> {
        let mut name = self.name().as_bytes().to_vec();
        for &ty in overloads {
            name.push(b'.');
            mangle(module, ty, &mut name).expect("writing to memory succeeds");
        }
        name
    }

    /// Whether the overloads include a struct that has only a number. Its spelling is then ambiguous, so
    /// declarations of different types are told apart by `.0`, `.1` and so on at the end of the name.
    pub fn needs_number(module: &Module, overloads: &[Type]) -> bool {
        overloads.iter().any(|&ty| match module.types.as_struct(ty).and_then(|structure| structure.name) {
            Some(name) => name == Symbol::EMPTY,
            None => module.types.parts(ty).any(|part| Self::needs_number(module, &[part])),
        })
    }
}

fn mangle(module: &Module, ty: Type, out: &mut Vec<u8>) -> std::io::Result<()> {
    let parts = |out: &mut Vec<u8>, separator: &[u8]| {
        module.types.parts(ty).try_for_each(|part| {
            out.write_all(separator)?;
            mangle(module, part, out)
        })
    };
    match module.types.kind(ty) {
        TypeKind::Void => write!(out, "isVoid"),
        TypeKind::Metadata => write!(out, "Metadata"),
        TypeKind::Label => write!(out, "label"),
        TypeKind::Token => write!(out, "token"),
        TypeKind::X86Amx => write!(out, "x86amx"),
        TypeKind::Int(bits) => write!(out, "i{bits}"),
        TypeKind::Float(FloatKind::BFloat) => write!(out, "bf16"),
        TypeKind::Float(FloatKind::PpcFp128) => write!(out, "ppcf128"),
        TypeKind::Float(kind) => write!(out, "f{}", kind.bits()),
        TypeKind::Pointer(space) => write!(out, "p{space}"),
        TypeKind::Array { len, .. } => {
            write!(out, "a{len}")?;
            parts(out, b"")
        }
        TypeKind::Vector { len, scalable, .. } => {
            write!(out, "{}v{len}", if scalable { "nx" } else { "" })?;
            parts(out, b"")
        }
        TypeKind::Struct(structure) => {
            if let Some(name) = structure.name {
                write!(out, "s_")?;
                out.write_all(&module.symbols[name])?;
            } else {
                write!(out, "sl_")?;
                parts(out, b"")?;
            }
            write!(out, "s")
        }
        TypeKind::Function(signature) => {
            write!(out, "f_")?;
            parts(out, b"")?;
            write!(out, "{}f", if signature.variadic { "vararg" } else { "" })
        }
        TypeKind::Target { name, ints, .. } => {
            write!(out, "t")?;
            out.write_all(&module.symbols[name])?;
            parts(out, b"_")?;
            ints.iter().try_for_each(|int| write!(out, "_{int}"))?;
            write!(out, "t")
        }
    }
}
