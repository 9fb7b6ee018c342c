//! Blocks of constants.
//!
//! A constant may be made of later ones, so those with operands wait until the block has been read.

use super::error::{Result, damaged, require, unknown};
use super::file::Stream;
use super::operands::{Operands, bytes, decode, missing, wide_int};
use super::types::TypeId;
use super::{Slot, Tables, function};
use crate::codes::{constant as code, decode_signed};
use crate::flags::{FlagBits, decode_binary};
use bitstream::{Block, Entry, Record};
use ir_core::{
    AsmFlags, CastOp, Const, Expr, ExprOp, Flags, FloatPredicate, GlobalId, InlineAsm, IntPredicate, MAX_NESTING,
    Module, Type, Value,
};
use smallvec::SmallVec;

/// A splat is a short record, but we hold every lane.
const MAX_SPLAT_LANES: u32 = 1 << 20;

/// Memory that blocks of constants reuse.
#[derive(Default)]
pub struct Buffers {
    /// The code and operands of each constant that waits. Its slot holds [`Value::forward`] of its index here.
    waiting: Vec<(u32, std::ops::Range<usize>)>,
    operands: Vec<u64>,
    bytes: Vec<u8>,
}

impl Buffers {
    /// Whether the last block had a `blockaddress`.
    pub fn had_block_address(&self) -> bool {
        self.waiting.iter().any(|(code, _)| *code == code::BLOCK_ADDRESS)
    }
}

/// Appends the constants of `block` to `own`, which continues the values of `tables`.
pub fn read<'s>(
    stream: &'s Stream,
    block: Block,
    record: &mut Record<'s>,
    module: &Module,
    tables: &Tables,
    own: &mut Vec<Slot>,
    buffers: &mut Buffers,
) -> Result<()> {
    let (first, mut ty, mut recorded) = (own.len(), Type::I32, TypeId::UNKNOWN);
    buffers.waiting.clear();
    buffers.operands.clear();
    let mut reader = stream.open(block);
    loop {
        let is_string = |code| matches!(code, code::STRING | code::C_STRING);
        if let Some(code) = reader.next_text(is_string, &mut buffers.bytes)? {
            require(module.types.element(ty, 0) == Some(Type::I8), "a string is not of bytes")?;
            buffers.bytes.extend((code == code::C_STRING).then_some(0));
            data_element_size(module, ty, buffers.bytes.len())?;
            own.push(Slot { value: module.const_data(ty, &buffers.bytes).into(), ty, recorded });
            continue;
        }
        let code = match reader.next(record)? {
            Entry::Record(code) => code,
            Entry::Block(_) => continue,
            Entry::End => break,
        };
        let mut operands = Operands(&record.operands);
        if code == code::SET_TYPE {
            (ty, recorded) = tables.types.with_id(operands.next()?)?;
            let suits =
                !matches!(ty, Type::VOID | Type::LABEL | Type::METADATA) && module.types.as_function(ty).is_none();
            require(suits, "there are no constants of this type")?;
            continue;
        }
        let value = match simple(module, tables, (ty, recorded), code, operands, &mut buffers.bytes)? {
            Some(constant) => constant.into(),
            None => {
                let start = buffers.operands.len();
                buffers.operands.extend_from_slice(operands.0);
                buffers.waiting.push((code, start..buffers.operands.len()));
                Value::forward(buffers.waiting.len() as u32 - 1)
            }
        };
        own.push(Slot { value, ty, recorded });
    }
    if !buffers.waiting.is_empty() {
        let ids = tables.values.len() + first..tables.values.len() + own.len();
        let mut builder = Builder { stream, module, tables, own, buffers, depth: 0 };
        ids.into_iter().try_for_each(|id| builder.get(id as u64).map(drop))?;
    }
    Ok(())
}

/// The size of each element of `ty`, which must be an array or vector of `count` plain numbers.
fn data_element_size(module: &Module, ty: Type, count: usize) -> Result<usize> {
    let types = &module.types;
    let size = types.element(ty, 0).and_then(Type::data_element_size).filter(|_| types.as_struct(ty).is_none());
    let size = size.filter(|_| types.element_count(ty) == Some(count as u64));
    size.ok_or_else(|| damaged("a constant's data does not fit its type"))
}

/// The constant, unless it is made of others.
#[inline]
fn simple(
    module: &Module,
    tables: &Tables,
    (ty, recorded): (Type, TypeId),
    code: u32,
    mut operands: Operands,
    data: &mut Vec<u8>,
) -> Result<Option<Const>> {
    let types = &module.types;
    let scalar = types.scalar(ty);
    let splat = |element| {
        let lanes = types.vector_shape(ty).map_or(1, |(lanes, _)| lanes);
        require(lanes <= MAX_SPLAT_LANES, "a splat has too many lanes").map(|()| module.const_splat(ty, element))
    };
    Ok(Some(match code {
        code::NULL => module.const_zero(ty),
        code::UNDEF => module.const_undef(ty),
        code::POISON => module.const_poison(ty),
        code::INTEGER | code::WIDE_INTEGER => {
            require(types.int_bits(scalar).is_some(), "an integer constant has another type")?;
            let int = match code {
                code::INTEGER => module.const_int(scalar, decode_signed(operands.next()?)),
                _ => wide_int(module, scalar, operands.rest()),
            };
            if scalar == ty { int } else { splat(int)? }
        }
        code::FLOAT => {
            require(scalar.as_float().is_some(), "a floating-point constant has another type")?;
            let (first, second) = (u128::from(operands.next()?), u128::from(operands.or_zero()));
            let bits = if scalar == Type::X86_FP80 { first << 16 | second & 0xffff } else { second << 64 | first };
            splat(module.const_float(scalar, bits))?
        }
        code::STRING | code::C_STRING | code::DATA => {
            let count = operands.len() + usize::from(code == code::C_STRING);
            let size = data_element_size(module, ty, count)?;
            data.clear();
            match size {
                1 => data.extend(operands.0.iter().map(|&element| element as u8)),
                _ => operands.0.iter().for_each(|element| data.extend_from_slice(&element.to_le_bytes()[..size])),
            }
            data.resize(count * size, 0);
            module.const_data(ty, data)
        }
        code::ASM | code::ASM_V1 | code::ASM_V2 | code::ASM_V3 => {
            let signature = match code {
                code::ASM => tables.types.get(operands.next()?)?,
                _ => tables.types.pointee(module, recorded)?.0,
            };
            require(ty == Type::PTR && types.as_function(signature).is_some(), "inline assembly is not a function")?;
            let flags = AsmFlags::from_bits_truncate(operands.next()? as u8);
            let text = module.symbols.intern(with_portable_comment(bytes(operands.counted()?)));
            let constraints = module.symbols.intern(bytes(operands.counted()?));
            module.const_inline_asm(InlineAsm { signature, text, constraints, flags })
        }
        _ => return Ok(None),
    }))
}

/// The marker that Objective-C's runtime looks for once had a comment that AArch64 assemblers refuse.
fn with_portable_comment(mut text: Vec<u8>) -> Vec<u8> {
    let find = |wanted: &[u8]| text.windows(wanted.len()).position(|window| window == wanted);
    if text.starts_with(b"mov\tfp")
        && let (Some(comment), Some(_)) = (find(b"# marker"), find(b"objc_retainAutoreleaseReturnValue"))
    {
        text[comment] = b';';
    }
    text
}

type Constants = SmallVec<[Const; 8]>;

struct Builder<'a> {
    stream: &'a Stream<'a>,
    module: &'a Module,
    tables: &'a Tables,
    own: &'a mut [Slot],
    buffers: &'a Buffers,
    depth: u32,
}

impl Builder<'_> {
    /// The constant with this value id, which is built now if it is waiting.
    fn get(&mut self, id: u64) -> Result<Const> {
        let own_index = (id as usize).wrapping_sub(self.tables.values.len());
        let slot = self.tables.values.get(id as usize).or(self.own.get(own_index));
        let slot = *slot.ok_or_else(|| missing("constant", id))?;
        let Some(waiting) = slot.value.as_forward() else {
            return slot.value.as_const().ok_or_else(|| damaged("a constant is made of a value that is not constant"));
        };
        let too_deep = || damaged(format!("a constant contains itself, or nests more than {MAX_NESTING} deep"));
        if self.depth > MAX_NESTING {
            return Err(too_deep());
        }
        let (code, range) = self.buffers.waiting[waiting as usize].clone();
        self.depth += 1;
        let constant = self.build(code, slot.ty, Operands(&self.buffers.operands[range]))?;
        self.depth -= 1;
        if self.module.const_height(constant) > MAX_NESTING {
            return Err(too_deep());
        }
        require(self.module.const_type(constant) == slot.ty, "a constant is not of the type that it claims")?;
        self.own[own_index].value = constant.into();
        Ok(constant)
    }

    fn all(&mut self, ids: &[u64]) -> Result<Constants> {
        ids.iter().map(|&id| self.get(id)).collect()
    }

    fn global(&mut self, id: u64) -> Result<GlobalId> {
        self.get(id)?.as_global().ok_or_else(|| damaged("a constant needs a global, and has something else"))
    }

    fn build(&mut self, code: u32, ty: Type, mut operands: Operands) -> Result<Const> {
        let module = self.module;
        Ok(match code {
            code::AGGREGATE => {
                let elements = self.all(operands.rest())?;
                let fits = |(index, &element)| module.types.element(ty, index) == Some(module.const_type(element));
                let has_all = module.types.element_count(ty) == Some(elements.len() as u64);
                require(has_all && (0..).zip(&elements).all(fits), "an aggregate's elements do not fit its type")?;
                module.const_aggregate(ty, &elements)
            }
            code::BLOCK_ADDRESS => {
                let [_, function, block] = operands.array()?;
                let function = self.global(function)?;
                let blocks =
                    self.tables.definition(function).map(|found| function::block_count(self.stream, found.block));
                require(block < blocks.transpose()?.unwrap_or(0), "'blockaddress' names a block that does not exist")?;
                module.const_block_address(function, ir_core::Block::new(block as usize))
            }
            code::DSO_LOCAL_EQUIVALENT => module.const_dso_local_equivalent(self.global(operands.array::<2>()?[1])?),
            code::NO_CFI => module.const_no_cfi(self.global(operands.array::<2>()?[1])?),
            code::PTRAUTH | code::OLD_PTRAUTH => {
                let mut parts = self.all(operands.take(if code == code::PTRAUTH { 5 } else { 4 })?)?;
                parts.push(Const::NULL);
                let numbers_are_plain = parts[1..3].iter().all(|&part| module.const_as_u64(part).is_some());
                require(numbers_are_plain, "the key or discriminator of 'ptrauth' is not an integer")?;
                module.const_ptr_auth(std::array::from_fn(|index| parts[index]))
            }
            code::CAST => {
                let [op, _, value] = operands.array()?;
                let (op, value) = (decode(CastOp::from_code, op, "cast")?, self.get(value)?);
                let from = module.const_type(value);
                if module.types.is_valid_cast(op, from, ty) {
                    module.const_cast(op, value, ty)
                } else {
                    let integer = through_integer(module, op, from, ty)?;
                    module.const_cast(CastOp::IntToPtr, module.const_cast(CastOp::PtrToInt, value, integer), ty)
                }
            }
            code::GEP | code::INRANGE_GEP | code::OLD_GEP | code::OLD_INBOUNDS_GEP | code::OLD_INRANGE_GEP => {
                self.gep(code, ty, operands)?
            }
            _ => self.expression(code, ty, operands)?,
        })
    }

    fn gep(&mut self, code: u32, ty: Type, mut operands: Operands) -> Result<Const> {
        let (module, table) = (self.module, &self.tables.types);
        let names_source = !matches!(code, code::OLD_GEP | code::OLD_INBOUNDS_GEP) || operands.len() % 2 == 1;
        let source = if names_source { Some(table.get(operands.next()?)?) } else { None };
        let flags = FlagBits::GEP.decode(match code {
            code::OLD_GEP => 0,
            code::OLD_INBOUNDS_GEP => 1,
            code::OLD_INRANGE_GEP => operands.next()? & 1,
            _ => operands.next()?,
        });
        let width = if code == code::INRANGE_GEP { Some(operands.next()?) } else { None };
        let in_range = width.map(|width| operands.range(module, width)).transpose()?;
        let pairs = operands.0.as_chunks().0;
        let base_type = table.with_id(operands.array::<2>()?[0])?.1;
        let source = source.map_or_else(|| table.pointee(module, base_type).map(|pointee| pointee.0), Ok)?;
        let parts = pairs.iter().map(|&[_, id]| self.get(id)).collect::<Result<Constants>>()?;

        let types: SmallVec<[Type; 8]> = parts.iter().map(|&part| module.const_type(part)).collect();
        let indices: SmallVec<[Value; 8]> = parts[1..].iter().map(|&index| index.into()).collect();
        require(
            module.check_gep(source, &types, &indices) == Ok(ty),
            "the operands of a constant 'getelementptr' do not fit it",
        )?;
        Ok(module.const_expr(Expr { ty, op: ExprOp::Gep { source, in_range }, flags, operands: &parts }))
    }

    fn expression(&mut self, code: u32, ty: Type, operands: Operands) -> Result<Const> {
        let (module, types) = (self.module, &self.module.types);
        let (mut flags, mut extra) = (Flags::empty(), 0);
        // An index had no type of its own while it had to be an `i32`.
        let ids: SmallVec<[u64; 3]> = match (code, operands.0) {
            (code::UNARY, &[_, value, ..]) => smallvec::smallvec![value],
            (code::BINARY, &[op, lhs, rhs, ..]) | (code::COMPARE, &[_, lhs, rhs, op, ..]) => {
                extra = op;
                smallvec::smallvec![lhs, rhs]
            }
            (code::EXTRACT_ELEMENT, &[_, vector, .., index]) => smallvec::smallvec![vector, index],
            (code::INSERT_ELEMENT | code::SELECT | code::SHUFFLE, &[a, b, .., c])
            | (code::RESIZING_SHUFFLE, &[_, a, b, c]) => [a, b, c].into(),
            (..=code::PTRAUTH, _) => return Err(damaged("a constant's record is malformed")),
            _ => return Err(unknown("constant record", code)),
        };
        let mut parts = self.all(&ids)?;
        let is_float = types.is_float_like(module.const_type(parts[0]));
        let op = match code {
            code::UNARY => ExprOp::FNeg,
            code::BINARY => {
                let op = decode(|code| decode_binary(code, is_float), extra, "operator")?;
                flags = FlagBits::of_binary(op).decode(operands.0.get(3).copied().unwrap_or(0));
                ExprOp::Binary(op)
            }
            code::COMPARE if is_float => ExprOp::FCmp(decode(FloatPredicate::from_code, extra, "predicate")?),
            code::COMPARE => ExprOp::ICmp(decode(IntPredicate::from_code, extra, "predicate")?),
            code::SELECT => ExprOp::Select,
            code::EXTRACT_ELEMENT => ExprOp::ExtractElement,
            code::INSERT_ELEMENT => ExprOp::InsertElement,
            _ => ExprOp::ShuffleVector,
        };
        require(module.expr_type(op, &mut parts) == Some(ty), "the operands of a constant expression do not fit it")?;
        Ok(module.const_expr(Expr { ty, op, flags, operands: &parts }))
    }
}

/// For a cast that is not valid: before LLVM 3.4, `bitcast` could change address space, and that now goes through
/// this integer type.
pub fn through_integer(module: &Module, op: CastOp, from: Type, to: Type) -> Result<Type> {
    let was_valid = op == CastOp::BitCast && module.types.is_valid_cast(CastOp::AddrSpaceCast, from, to);
    require(was_valid, "a cast does not suit its types").map(|()| module.types.shaped_like(Type::I64, from))
}
