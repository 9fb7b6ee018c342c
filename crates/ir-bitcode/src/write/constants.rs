//! Blocks of constants.

use super::abbreviations::{self as short, CONSTANTS_WIDTH};
use super::numbering::Numbering;
use crate::codes::{block, constant as code, encode_signed};
use crate::flags::{FlagBits, encode_binary};
use bitstream::Writer;
use byteorder::{ByteOrder, LittleEndian};
use ir_core::{Const, Constant, Expr, ExprOp, Module, Type, sign_extend};

/// Writes a block of `constants`, unless there are none. `id` gives the value id of any that they are made of.
pub fn write(
    numbering: &Numbering,
    constants: &[Const],
    id: impl Fn(Const) -> u64,
    writer: &mut Writer,
    record: &mut Vec<u64>,
) {
    if constants.is_empty() {
        return;
    }
    let (module, mut current) = (numbering.module, None);
    writer.enter(block::CONSTANTS, CONSTANTS_WIDTH);
    for &constant in constants {
        let ty = module.const_type(constant);
        if current.replace(ty) != Some(ty) {
            short::SET_TYPE.write(writer, &[numbering.ty(ty)]);
        }
        match module.constant(constant) {
            Constant::Zero(_) | Constant::Int { bits: 0, .. } => short::NULL.write(writer, &[]),
            Constant::Int { bits, .. } => {
                short::INTEGER
                    .write(writer, &[encode_signed(sign_extend(bits, module.types.int_bits(ty).unwrap_or(64)))]);
            }
            Constant::Data { bytes, .. }
                if module.types.is_aggregate(ty) && module.types.element(ty, 0) == Some(Type::I8) =>
            {
                match bytes.strip_suffix(&[0]).filter(|text| !text.is_empty()) {
                    Some(text) => short::C_STRING.write_with(writer, &[], text),
                    None => short::STRING.write_with(writer, &[], bytes),
                }
            }
            _ => {
                record.clear();
                let code = operands(numbering, constant, &id, record);
                writer.record(code, record);
            }
        }
    }
    writer.exit();
}

/// Fills the record of a constant that has no abbreviation, and returns its code.
fn operands(numbering: &Numbering, constant: Const, id: &dyn Fn(Const) -> u64, record: &mut Vec<u64>) -> u32 {
    let module = numbering.module;
    let mut global = |code, function| {
        record.extend([numbering.ty(module[function].ty), numbering.global(function)]);
        code
    };
    match module.constant(constant) {
        Constant::Zero(_) | Constant::Global(_) => unreachable!("a zero is abbreviated, and a global is not listed"),
        Constant::Undef(_) => code::UNDEF,
        Constant::Poison(_) => code::POISON,
        Constant::Int { .. } | Constant::WideInt { .. } => {
            record.extend(words(module, constant));
            code::WIDE_INTEGER
        }
        Constant::Float { ty, bits } => {
            match ty {
                Type::X86_FP80 => record.extend([(bits >> 16) as u64, bits as u64 & 0xffff]),
                Type::FP128 | Type::PPC_FP128 => record.extend([bits as u64, (bits >> 64) as u64]),
                _ => record.push(bits as u64),
            }
            code::FLOAT
        }
        Constant::Data { ty, bytes } => {
            let size = module.types.element(ty, 0).and_then(Type::data_element_size).unwrap_or(1);
            record.extend(bytes.chunks(size).map(|element| LittleEndian::read_uint(element, size)));
            code::DATA
        }
        Constant::Aggregate { elements, .. } => {
            record.extend(elements.iter().map(|&element| id(element)));
            code::AGGREGATE
        }
        Constant::PtrAuth(parts) => {
            let (code, count) = if module.llvm_version < 22 { (code::OLD_PTRAUTH, 4) } else { (code::PTRAUTH, 5) };
            record.extend(parts[..count].iter().map(|&part| id(part)));
            code
        }
        Constant::DsoLocalEquivalent(function) => global(code::DSO_LOCAL_EQUIVALENT, function),
        Constant::NoCfi(function) => global(code::NO_CFI, function),
        Constant::BlockAddress { function, block } => {
            let code = global(code::BLOCK_ADDRESS, function);
            record.push(block.index() as u64);
            code
        }
        Constant::InlineAsm(asm) => {
            record.extend([numbering.ty(asm.signature), asm.flags.bits().into()]);
            for text in [&module.symbols[asm.text], &module.symbols[asm.constraints]] {
                record.push(text.len() as u64);
                record.extend(text.iter().map(|&byte| u64::from(byte)));
            }
            code::ASM
        }
        Constant::Expr(expr) => expression(numbering, expr, id, record),
    }
}

fn expression(numbering: &Numbering, expr: Expr, id: &dyn Fn(Const) -> u64, record: &mut Vec<u64>) -> u32 {
    let value = |index: usize| id(expr.operands[index]);
    let ty = |index: usize| numbering.ty(numbering.module.const_type(expr.operands[index]));
    let (code, operands): (u32, &[u64]) = match expr.op {
        ExprOp::Cast(op) => (code::CAST, &[op as u64, ty(0), value(0)]),
        ExprOp::Binary(op) => {
            (code::BINARY, &[encode_binary(op), value(0), value(1), FlagBits::of_binary(op).encode(expr.flags)])
        }
        ExprOp::FNeg => (code::UNARY, &[0, value(0)]),
        ExprOp::ICmp(predicate) => (code::COMPARE, &[ty(0), value(0), value(1), predicate as u64]),
        ExprOp::FCmp(predicate) => (code::COMPARE, &[ty(0), value(0), value(1), predicate as u64]),
        ExprOp::Select => (code::SELECT, &[value(0), value(1), value(2)]),
        ExprOp::ExtractElement => (code::EXTRACT_ELEMENT, &[ty(0), value(0), ty(1), value(1)]),
        ExprOp::InsertElement => (code::INSERT_ELEMENT, &[value(0), value(1), ty(2), value(2)]),
        ExprOp::ShuffleVector => (code::RESIZING_SHUFFLE, &[ty(0), value(0), value(1), value(2)]),
        ExprOp::Gep { source, in_range } => {
            let has_flags = numbering.module.llvm_version >= 19;
            record.push(numbering.ty(source));
            record.extend(has_flags.then(|| FlagBits::GEP.encode(expr.flags)));
            in_range.into_iter().for_each(|range| push_range(numbering.module, range, record));
            record.extend((0..expr.operands.len()).flat_map(|index| [ty(index), value(index)]));
            return match (in_range, has_flags) {
                (Some(_), _) => code::INRANGE_GEP,
                (None, true) => code::GEP,
                (None, false) if expr.flags.is_empty() => code::OLD_GEP,
                (None, false) => code::OLD_INBOUNDS_GEP,
            };
        }
    };
    record.extend_from_slice(operands);
    code
}

/// An integer's 64-bit words from the lowest, each stored as if it were signed. There is at least one.
pub fn words(module: &Module, int: Const) -> Vec<u64> {
    let value = module.const_as_big_int(int, false).unwrap_or_default();
    let words: Vec<_> = value.iter_u64_digits().map(|word| encode_signed(word as i64)).collect();
    if words.is_empty() { vec![0] } else { words }
}

/// Appends a range's width and bounds.
pub fn push_range(module: &Module, (lower, upper): (Const, Const), record: &mut Vec<u64>) {
    let width = module.types.int_bits(module.const_type(lower)).unwrap_or(64);
    record.push(width.into());
    if width <= 64 {
        record.extend([lower, upper].map(|bound| encode_signed(module.const_as_i64(bound).unwrap_or(0))));
    } else {
        let (lower, upper) = (words(module, lower), words(module, upper));
        record.push(lower.len() as u64 | (upper.len() as u64) << 32);
        record.extend(lower.into_iter().chain(upper));
    }
}
