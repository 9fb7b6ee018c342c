//! The table of types.

use super::numbering::Numbering;
use super::text_record;
use crate::codes::{block, ty as code};
use bitstream::Writer;
use ir_core::{FloatKind, Symbol, TypeKind};

pub fn write(numbering: &Numbering, writer: &mut Writer) {
    let (module, mut record) = (numbering.module, Vec::new());
    writer.enter(block::TYPES, 3);
    writer.record(code::COUNT, &[numbering.types.len() as u64]);
    for &ty in &numbering.types {
        // Each record is at most one number, the type's parts, and then more numbers.
        let (mut name, mut after): (_, &[u32]) = (Symbol::EMPTY, &[]);
        let (code, first) = match module.types.kind(ty) {
            TypeKind::Void => (code::VOID, None),
            TypeKind::Label => (code::LABEL, None),
            TypeKind::Metadata => (code::METADATA, None),
            TypeKind::Token => (code::TOKEN, None),
            TypeKind::X86Amx => (code::X86_AMX, None),
            TypeKind::Float(kind) => (float_code(kind), None),
            TypeKind::Int(bits) => (code::INTEGER, Some(bits.into())),
            TypeKind::Pointer(space) => (code::POINTER, Some(space.into())),
            TypeKind::Array { len, .. } => (code::ARRAY, Some(len)),
            TypeKind::Vector { len, scalable, .. } => {
                after = if scalable { &[1] } else { &[] };
                (code::VECTOR, Some(len.into()))
            }
            TypeKind::Function(signature) => (code::FUNCTION, Some(signature.variadic.into())),
            TypeKind::Struct(structure) => {
                name = structure.name.unwrap_or_default();
                let identified = if structure.opaque { code::OPAQUE } else { code::NAMED_STRUCT };
                (structure.name.map_or(code::LITERAL_STRUCT, |_| identified), Some(structure.packed.into()))
            }
            TypeKind::Target { name: target, types, ints } => {
                (name, after) = (target, ints);
                (code::TARGET, Some(types.len() as u64))
            }
        };
        if !name.is_empty() {
            text_record(writer, code::NAME, &[], &module.symbols[name]);
        }
        record.clear();
        record.extend(first);
        record.extend(module.types.parts(ty).map(|part| numbering.ty(part)));
        record.extend(after.iter().map(|&number| u64::from(number)));
        writer.record(code, &record);
    }
    writer.exit();
}

fn float_code(kind: FloatKind) -> u32 {
    match kind {
        FloatKind::Half => code::HALF,
        FloatKind::BFloat => code::BFLOAT,
        FloatKind::Float => code::FLOAT,
        FloatKind::Double => code::DOUBLE,
        FloatKind::X86Fp80 => code::X86_FP80,
        FloatKind::Fp128 => code::FP128,
        FloatKind::PpcFp128 => code::PPC_FP128,
    }
}
