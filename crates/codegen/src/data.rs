//! Constants as bytes in memory, with relocations for the addresses among them.

use ir_core::{BinaryOp, CastOp, Const, Constant, Diagnostic, Expr, ExprOp, Layout, Module, Type, TypeKind};

use crate::{RelocKind, Stream, Sym};

/// The largest variable that is not all zeros, in bytes.
const MAX_INITIALIZED_SIZE: u64 = 1 << 31;

/// `plus - minus + addend`: all that a linker can compute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the terms of that sum")]
pub struct Relocatable {
    pub plus: Option<Sym>,
    pub minus: Option<Sym>,
    pub addend: i64,
}

/// The layout of a type that has a fixed size.
pub fn fixed_layout(module: &Module, ty: Type) -> Result<&Layout, Diagnostic> {
    module.layout(ty).filter(|layout| !layout.scalable).ok_or_else(|| unsupported_type(module, ty))
}

#[cold]
pub(crate) fn unsupported_type(module: &Module, ty: Type) -> Diagnostic {
    Diagnostic::new(format!("the type `{}` is not supported on x86-64", module.type_text(ty)))
}

/// The value of an integer or pointer constant, modulo 2⁶⁴.
pub fn evaluate(module: &Module, constant: Const) -> Result<Relocatable, Diagnostic> {
    let number = |addend| Relocatable { addend, ..Relocatable::default() };
    let address = |sym| Relocatable { plus: Some(sym), ..Relocatable::default() };
    Ok(match module.constant(constant) {
        Constant::Int { ty, bits } => number(ir_core::sign_extend(bits, module.types.int_bits(ty).unwrap_or(64))),
        Constant::WideInt { digits, .. } => {
            number(digits.iter().take(2).rev().fold(0, |high, &low| high << 32 | i64::from(low)))
        }
        Constant::Zero(_) | Constant::Undef(_) | Constant::Poison(_) => number(0),
        Constant::Global(id) | Constant::DsoLocalEquivalent(id) | Constant::NoCfi(id) => address(Sym::Global(id)),
        Constant::BlockAddress { function, block } => address(Sym::Block(function, block)),
        Constant::Expr(expr) => evaluate_expr(module, expr)?,
        Constant::PtrAuth(_) => return Err(Diagnostic::new("`ptrauth` constants are not supported on x86-64")),
        _ => return Err(Diagnostic::new("this constant cannot be computed at link time")),
    })
}

fn evaluate_expr(module: &Module, expr: Expr) -> Result<Relocatable, Diagnostic> {
    let refusal = || Diagnostic::new(format!("this constant `{}` cannot be computed at link time", expr.op.keyword()));
    let operand = |index: usize| evaluate(module, expr.operands[index]);
    let number = |index: usize| match operand(index)? {
        Relocatable { plus: None, minus: None, addend } => Ok(addend),
        _ => Err(refusal()),
    };
    let one_of = |a: Option<Sym>, b: Option<Sym>| if a.is_some() && b.is_some() { Err(refusal()) } else { Ok(a.or(b)) };
    let mut value = operand(0)?;
    match expr.op {
        ExprOp::Cast(CastOp::IntToPtr) => {
            let bits = module.types.int_bits(module.const_type(expr.operands[0])).ok_or_else(refusal)?;
            if bits < 64 {
                value.addend = number(0)? & ((1 << bits) - 1);
            }
        }
        ExprOp::Cast(_) => {}
        ExprOp::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)) => {
            let mut other = operand(1)?;
            if op == BinaryOp::Sub {
                other = Relocatable { plus: other.minus, minus: other.plus, addend: other.addend.wrapping_neg() };
            }
            value.plus = one_of(value.plus, other.plus)?;
            value.minus = one_of(value.minus, other.minus)?;
            value.addend = value.addend.wrapping_add(other.addend);
            if value.plus == value.minus {
                (value.plus, value.minus) = (None, None);
            }
        }
        ExprOp::Binary(BinaryOp::Xor) => value.addend = number(0)? ^ number(1)?,
        ExprOp::Gep { source, .. } => {
            let mut ty = source;
            for position in 1..expr.operands.len() {
                let index = number(position)?;
                let offset = if position > 1 && module.types.as_struct(ty).is_some() {
                    let offset = fixed_layout(module, ty)?.offsets[index as usize];
                    ty = module.types.element(ty, index as u64).ok_or_else(refusal)?;
                    offset as i64
                } else {
                    ty = if position > 1 { module.types.element(ty, 0).ok_or_else(refusal)? } else { ty };
                    index.wrapping_mul(fixed_layout(module, ty)?.size as i64)
                };
                value.addend = value.addend.wrapping_add(offset);
            }
        }
        _ => return Err(refusal()),
    }
    Ok(value)
}

/// Whether `constant` needs no bytes in a file.
pub fn is_all_zeros(module: &Module, constant: Const) -> bool {
    match module.constant(constant) {
        Constant::Aggregate { elements, .. } => elements.iter().all(|&element| is_all_zeros(module, element)),
        _ => module.is_zero(constant) || module.is_undefined(constant),
    }
}

/// Whether `constant` holds an address that the dynamic linker may have to fill in.
pub(crate) fn holds_address(module: &Module, constant: Const) -> bool {
    match module.constant(constant) {
        Constant::Aggregate { elements, .. } => elements.iter().any(|&element| holds_address(module, element)),
        Constant::Expr(_) => {
            !evaluate(module, constant).is_ok_and(|value| value.plus.is_some() == value.minus.is_some())
        }
        Constant::Global(_) | Constant::DsoLocalEquivalent(_) | Constant::NoCfi(_) | Constant::BlockAddress { .. } => {
            true
        }
        _ => false,
    }
}

/// Appends `constant`, padded to the size of its type.
pub fn write_constant(stream: &mut Stream, constant: Const) -> Result<(), Diagnostic> {
    let module = stream.module();
    let size = fixed_layout(module, module.const_type(constant))?.size;
    if size > MAX_INITIALIZED_SIZE {
        return Err(Diagnostic::new("an initialized variable cannot be larger than 2 GiB"));
    }
    write_padded(stream, constant, size)
}

fn write_padded(stream: &mut Stream, constant: Const, size: u64) -> Result<(), Diagnostic> {
    let written = write_unpadded(stream, constant)?;
    stream.zeros(size - written);
    Ok(())
}

/// Writes `size` bytes of the little-endian number `bytes`, which may be shorter or longer.
fn write_number(stream: &mut Stream, bytes: &[u8], size: u64) -> u64 {
    let bytes = &bytes[..bytes.len().min(size as usize)];
    for chunk in bytes.chunks(8) {
        if chunk.len().is_power_of_two() {
            stream.int(chunk.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low)), chunk.len() as u8);
        } else {
            stream.data(chunk);
        }
    }
    bytes.len() as u64
}

/// Writes a prefix of `constant` after which only zeros remain, and gives its length.
fn write_unpadded(stream: &mut Stream, constant: Const) -> Result<u64, Diagnostic> {
    let module = stream.module();
    let ty = module.const_type(constant);
    let layout = fixed_layout(module, ty)?;
    let size = layout.store_size();
    Ok(match module.constant(constant) {
        Constant::Zero(_) | Constant::Undef(_) | Constant::Poison(_) => 0,
        Constant::Int { bits, .. } => write_number(stream, &bits.to_le_bytes(), size),
        Constant::Float { bits, .. } => write_number(stream, &bits.to_le_bytes(), size),
        Constant::WideInt { digits, .. } => {
            write_number(stream, &digits.iter().flat_map(|digit| digit.to_le_bytes()).collect::<Vec<_>>(), size)
        }
        Constant::Data { bytes, .. } => {
            match module.types.element(ty, 0).and_then(Type::data_element_size) {
                Some(width @ 2..) if stream.is_text() => {
                    bytes.chunks(width).for_each(|element| _ = write_number(stream, element, width as u64));
                }
                _ => stream.data(bytes),
            }
            bytes.len() as u64
        }
        Constant::Aggregate { elements, .. } => write_aggregate(stream, ty, layout, elements)?,
        Constant::Expr(Expr { op: ExprOp::Cast(CastOp::BitCast), operands, .. }) => {
            write_unpadded(stream, operands[0])?
        }
        _ => match evaluate(module, constant)? {
            _ if module.types.vector_shape(ty).is_some() => {
                return Err(Diagnostic::new("a constant expression of vector type cannot be computed at link time"));
            }
            Relocatable { plus: None, minus: None, addend } => {
                let unused = 64u64.saturating_sub(layout.bits);
                write_number(stream, &((addend as u64) << unused >> unused).to_le_bytes(), size)
            }
            Relocatable { plus: Some(sym), minus, addend }
                if size.is_power_of_two() && (size <= 8 || minus.is_none()) =>
            {
                stream.reference(RelocKind::Absolute(size.min(8) as u8), sym, addend, minus);
                size.min(8)
            }
            _ => return Err(Diagnostic::new("this use of an address cannot be computed at link time")),
        },
    })
}

fn write_aggregate(stream: &mut Stream, ty: Type, layout: &Layout, elements: &[Const]) -> Result<u64, Diagnostic> {
    let module = stream.module();
    let stride = match module.types.kind(ty) {
        TypeKind::Array { element, .. } => fixed_layout(module, element)?.size,
        TypeKind::Vector { element, .. } => match fixed_layout(module, element)?.bits {
            bits if bits % 8 == 0 => bits / 8,
            bits => return write_packed_bits(stream, elements, bits as usize),
        },
        _ => {
            for (index, &field) in elements.iter().enumerate() {
                let end = layout.offsets.get(index + 1).copied().unwrap_or(layout.size);
                write_padded(stream, field, end - layout.offsets[index])?;
            }
            return Ok(layout.size);
        }
    };
    elements.iter().try_for_each(|&element| write_padded(stream, element, stride))?;
    Ok(stride * elements.len() as u64)
}

fn write_packed_bits(stream: &mut Stream, elements: &[Const], width: usize) -> Result<u64, Diagnostic> {
    let module = stream.module();
    let mut bytes = vec![0u8; (elements.len() * width).div_ceil(8)];
    for (index, &element) in elements.iter().enumerate().filter(|&(_, &element)| !module.is_undefined(element)) {
        let value = module.const_as_big_int(element, false);
        let value =
            value.ok_or_else(|| Diagnostic::new("an address cannot be packed into a vector of odd integers"))?;
        for bit in (0..width).filter(|&bit| value.bit(bit as u64)).map(|bit| index * width + bit) {
            bytes[bit / 8] |= 1 << (bit % 8);
        }
    }
    stream.data(&bytes);
    Ok(bytes.len() as u64)
}
