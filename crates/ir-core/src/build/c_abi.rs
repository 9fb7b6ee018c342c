//! C functions on x86-64 Linux. IR does not pass a struct as C does: the front end has to cut it into registers, or
//! put it in memory, by the rules of the System V ABI. This does so.

use super::calls::Callee;
use super::{Builder, Operand, Result};
use crate::{AttrKind, AttrList, AttrSet, Attribute, CastOp, Diagnostic, GlobalId, Op, Type, TypeKind};

const INTEGER_REGISTERS: u32 = 6;
const VECTOR_REGISTERS: u32 = 8;

/// The type of a parameter or result in C: an IR type, and for integers narrower than `int`, their sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CType {
    ty: Type,
    is_signed: bool,
}

impl CType {
    /// `unsigned char` or `unsigned short`. An IR type converts to a signed one, except that `i1` is `bool`.
    pub fn unsigned(ty: Type) -> Self {
        Self { ty, is_signed: false }
    }
}

impl From<Type> for CType {
    fn from(ty: Type) -> Self {
        Self { ty, is_signed: ty != Type::I1 }
    }
}

/// The signature of a C function, with structs as values.
///
/// ```
/// use ir_core::Type;
/// use ir_core::build::{Builder, CSignature};
///
/// let mut builder = Builder::new("example");
/// let div_t = builder.struct_type(&[Type::I32, Type::I32])?;
/// let signature = CSignature::new(div_t, [Type::I32, Type::I32]);
/// let div = builder.add_c_function("div", &signature)?;
/// assert_eq!(builder.module().type_text(builder.module()[div].value_type), "i64 (i32, i32)");
///
/// let main = builder.add_function("main", Type::I32, &[], false)?;
/// let entry = builder.add_block(main, "")?;
/// builder.position_at_end(entry)?;
/// let both = builder.call_c(&signature, builder.address(div), &[builder.i32(17), builder.i32(5)])?;
/// let remainder = builder.extract_value(both, &[1])?;
/// builder.ret(remainder)?;
/// # Ok::<(), ir_core::Diagnostic>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CSignature {
    result: CType,
    params: Vec<CType>,
    is_variadic: bool,
}

impl CSignature {
    /// A signature with a fixed number of parameters.
    pub fn new(result: impl Into<CType>, params: impl IntoIterator<Item = impl Into<CType>>) -> Self {
        Self { result: result.into(), params: params.into_iter().map(Into::into).collect(), is_variadic: false }
    }

    /// The same with `...`. Further arguments are promoted as in C, narrow integers as signed.
    pub fn variadic(self) -> Self {
        Self { is_variadic: true, ..self }
    }
}

/// How one value is passed.
#[derive(Clone, Debug)]
enum Passing {
    /// As it is.
    Direct(CType),
    /// In one register for each of these types, which lie eight bytes apart in it.
    Pieces(Type, Vec<Type>),
    Memory(Type),
}

/// The ABI's classes for eight bytes of an aggregate, each overriding those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Padding,
    Vector,
    Integer,
}

struct Lowering {
    result: Passing,
    params: Vec<Passing>,
    signature: Type,
    attrs: AttrList,
}

impl Builder {
    /// The scalars in `ty`, with their offsets.
    fn leaves(&self, ty: Type, offset: u64, leaves: &mut Vec<(u64, Type)>) -> Result<()> {
        match self.module.types.kind(ty) {
            TypeKind::Struct(own) => own
                .fields
                .iter()
                .zip(&self.layout_of(ty)?.offsets)
                .try_for_each(|(&field, at)| self.leaves(field, offset + at, leaves)),
            TypeKind::Array { element, len } => {
                let stride = self.size_of(element)?;
                (0..len)
                    .take_while(|_| stride > 0)
                    .try_for_each(|index| self.leaves(element, offset + index * stride, leaves))
            }
            _ => {
                leaves.push((offset, ty));
                Ok(())
            }
        }
    }

    fn classify(&self, own: CType, is_result: bool) -> Result<Passing> {
        let (ty, types) = (own.ty, &self.module.types);
        if !types.is_aggregate(ty) {
            return Ok(Passing::Direct(own));
        }
        let (size, mut leaves) = (self.size_of(ty)?, Vec::new());
        if size > 16 {
            return Ok(Passing::Memory(ty));
        }
        self.leaves(ty, 0, &mut leaves)?;
        let mut classes = [Class::Padding; 2];
        for &(offset, leaf) in &leaves {
            let layout = self.layout_of(leaf)?;
            if offset % layout.align.bytes() != 0 || (leaf == Type::X86_FP80 && !is_result) {
                return Ok(Passing::Memory(ty));
            } else if layout.size == 16 && leaf != Type::I128 {
                return Ok(Passing::Pieces(ty, vec![leaf]));
            }
            let is_vector = leaf.as_float().is_some() || (types.vector_shape(leaf).is_some() && layout.size == 8);
            for class in &mut classes[(offset / 8) as usize..(offset + layout.size).div_ceil(8) as usize] {
                *class = (*class).max(if is_vector { Class::Vector } else { Class::Integer });
            }
        }
        let piece = |(start, class): (u64, Class)| match (class, (size.saturating_sub(start)).min(8)) {
            (Class::Padding, _) => None,
            (Class::Integer, bytes) => Some(types.int(8 * bytes.next_power_of_two() as u32)),
            (Class::Vector, bytes) => Some(if bytes <= 4 { Type::FLOAT } else { Type::DOUBLE }),
        };
        Ok(Passing::Pieces(ty, [0, 8].into_iter().zip(classes).filter_map(piece).collect()))
    }

    /// Lowers `signature` for a call whose variable arguments have the types `extra`.
    fn lower(&self, signature: &CSignature, extra: &[Type]) -> Result<Lowering> {
        let (module, types) = (&self.module, &self.module.types);
        let in_memory = |kind, ty, least| -> Result<AttrSet> {
            let align = Attribute::with_int(AttrKind::Align, self.layout_of(ty)?.align.bytes().max(least));
            Ok(module.attr_set(&[Attribute::with_type(kind, ty), align]))
        };
        let extension = |own: CType| match types.int_bits(own.ty) {
            Some(..32) => {
                module.attr_set(&[Attribute::flag(if own.is_signed { AttrKind::SExt } else { AttrKind::ZExt })])
            }
            _ => AttrSet::EMPTY,
        };
        let (result, mut lowered, mut free) =
            (self.classify(signature.result, true)?, Vec::new(), [INTEGER_REGISTERS, VECTOR_REGISTERS]);
        let (result_type, result_attrs) = match &result {
            Passing::Direct(own) => (own.ty, extension(*own)),
            Passing::Pieces(_, pieces) if pieces.len() == 2 => (types.literal_struct(pieces, false), AttrSet::EMPTY),
            Passing::Pieces(_, pieces) => (pieces.first().copied().unwrap_or(Type::VOID), AttrSet::EMPTY),
            Passing::Memory(ty) => {
                lowered.push((Type::PTR, in_memory(AttrKind::SRet, *ty, 1)?));
                free[0] -= 1;
                (Type::VOID, AttrSet::EMPTY)
            }
        };
        let registers = |ty: &Type| match *ty {
            Type::X86_FP80 => [0, 0],
            Type::I128 => [2, 0],
            ty if ty.as_float().is_some() || types.vector_shape(ty).is_some() => [0, 1],
            _ => [1, 0],
        };
        let (mut params, mut fixed) = (Vec::new(), lowered.len());
        for (index, own) in signature.params.iter().copied().chain(extra.iter().map(|&ty| ty.into())).enumerate() {
            let mut passing = self.classify(own, false)?;
            let needed = match &passing {
                Passing::Direct(own) => registers(&own.ty),
                Passing::Pieces(_, pieces) => {
                    pieces.iter().map(registers).fold([0, 0], |sum, own| [sum[0] + own[0], sum[1] + own[1]])
                }
                Passing::Memory(_) => [0, 0],
            };
            // An aggregate goes into registers whole or not at all.
            if needed[0] <= free[0] && needed[1] <= free[1] {
                free = [free[0] - needed[0], free[1] - needed[1]];
            } else if let Passing::Pieces(ty, _) = passing {
                passing = Passing::Memory(ty);
            }
            match &passing {
                Passing::Direct(own) => lowered.push((own.ty, extension(*own))),
                Passing::Pieces(_, pieces) => lowered.extend(pieces.iter().map(|&piece| (piece, AttrSet::EMPTY))),
                Passing::Memory(ty) => lowered.push((Type::PTR, in_memory(AttrKind::ByVal, *ty, 8)?)),
            }
            fixed = if index < signature.params.len() { lowered.len() } else { fixed };
            params.push(passing);
        }
        let (param_types, sets): (Vec<Type>, Vec<AttrSet>) = lowered.into_iter().unzip();
        let attrs = module.attrs.list(AttrSet::EMPTY, result_attrs, &sets);
        Ok(Lowering {
            result,
            params,
            signature: self.function_type(result_type, &param_types[..fixed], signature.is_variadic)?,
            attrs,
        })
    }

    /// Declares a function that C can call, or that is written in C.
    pub fn add_c_function(&mut self, name: &str, signature: &CSignature) -> Result<GlobalId> {
        let lowering = self.lower(signature, &[])?;
        let lowered = self.module.types.signature(lowering.signature);
        let function = self.add_function(name, lowered.result, &Vec::from(lowered.params), lowered.variadic)?;
        self.set_attrs(function, lowering.attrs);
        Ok(function)
    }

    /// Room on the stack in which an aggregate can be taken for its pieces.
    fn scratch(&mut self) -> Result<Operand> {
        self.alloca(self.vector_type(Type::I64, 2)?)
    }

    fn piece_address(&mut self, scratch: Operand, index: usize) -> Result<Operand> {
        self.element_address(Type::I64, scratch, self.i64(index as i64))
    }

    fn take_apart(&mut self, value: Operand, pieces: &[Type]) -> Result<Vec<Operand>> {
        let scratch = self.scratch()?;
        self.store(value, scratch)?;
        let load = |(index, &ty)| self.piece_address(scratch, index).and_then(|address| self.load(ty, address));
        pieces.iter().enumerate().map(load).collect()
    }

    fn put_together(&mut self, ty: Type, pieces: &[Operand]) -> Result<Operand> {
        let scratch = self.scratch()?;
        for (index, &piece) in pieces.iter().enumerate() {
            self.piece_address(scratch, index).and_then(|address| self.store(piece, address))?;
        }
        self.load(ty, scratch)
    }

    /// Calls the C function at `address` with structs as values, and gives its result in the same form.
    pub fn call_c(&mut self, signature: &CSignature, address: Operand, args: &[Operand]) -> Result<Operand> {
        let (wanted, params) = (signature.params.len(), signature.params.iter().map(|own| own.ty).collect::<Vec<_>>());
        self.check_arguments(address, &params, signature.is_variadic, args)
            .and(self.value(address))
            .and(self.values(args))?;
        let mut args = args.to_vec();
        for argument in &mut args[wanted..] {
            *argument = match (argument.ty, self.module.types.int_bits(argument.ty)) {
                (Type::FLOAT, _) => self.cast(CastOp::FpExt, *argument, Type::DOUBLE)?,
                (ty, Some(..32)) => self.resize(*argument, Type::I32, ty != Type::I1)?,
                _ => *argument,
            };
        }
        let lowering = self.lower(signature, &args[wanted..].iter().map(|argument| argument.ty).collect::<Vec<_>>())?;
        let mut lowered = Vec::new();
        if let Passing::Memory(ty) = lowering.result {
            lowered.push(self.alloca(ty)?);
        }
        for (argument, passing) in args.into_iter().zip(&lowering.params) {
            match passing {
                Passing::Direct(_) => lowered.push(argument),
                Passing::Pieces(_, pieces) => lowered.extend(self.take_apart(argument, pieces)?),
                Passing::Memory(ty) => {
                    // The copy must be as aligned as the attribute says.
                    let room = self.struct_type(&[self.array_type(Type::I64, 0)?, *ty])?;
                    let copy = self.alloca(room)?;
                    self.store(argument, copy)?;
                    lowered.push(copy);
                }
            }
        }
        let callee =
            Callee { address, signature: lowering.signature, attrs: lowering.attrs, convention: Default::default() };
        let result = self.insert_call(callee, &lowered, |call, _| Op::Call(call), &[])?;
        match lowering.result {
            Passing::Direct(_) => Ok(result),
            Passing::Memory(ty) => self.load(ty, lowered[0]),
            Passing::Pieces(ty, pieces) if pieces.len() == 2 => {
                let pieces = [self.extract_value(result, &[0])?, self.extract_value(result, &[1])?];
                self.put_together(ty, &pieces)
            }
            Passing::Pieces(ty, pieces) => self.put_together(ty, &[result][..pieces.len()]),
        }
    }

    /// The lowering of the current function, which must have been [added](Self::add_c_function) with `signature`.
    fn own_lowering(&self, signature: &CSignature) -> Result<(Lowering, Vec<Operand>)> {
        let (function, lowering) = (self.function()?, self.lower(signature, &[])?);
        if self.module[function].value_type != lowering.signature {
            return Err(Diagnostic::new(format!(
                "{} does not have this C signature",
                self.module.global_text(function)
            )));
        }
        Ok((lowering, self.parameters(function)))
    }

    /// The parameters of the current function, with structs as values. Call it first in the entry block.
    pub fn c_parameters(&mut self, signature: &CSignature) -> Result<Vec<Operand>> {
        let (lowering, lowered) = self.own_lowering(signature)?;
        let mut rest = &lowered[usize::from(matches!(lowering.result, Passing::Memory(_)))..];
        let parameter = |passing: &Passing| {
            let own;
            (own, rest) = rest.split_at(if let Passing::Pieces(_, pieces) = passing { pieces.len() } else { 1 });
            match passing {
                Passing::Direct(_) => Ok(own[0]),
                Passing::Pieces(ty, _) => self.put_together(*ty, own),
                Passing::Memory(ty) => self.load(*ty, own[0]),
            }
        };
        lowering.params.iter().map(parameter).collect()
    }

    /// Returns `value`, which may be a struct, from the current function.
    pub fn c_return(&mut self, signature: &CSignature, value: Operand) -> Result<Operand> {
        let (lowering, lowered) = self.own_lowering(signature)?;
        self.typed("the result", value, signature.result.ty)?;
        match lowering.result {
            Passing::Direct(_) => self.ret(value),
            Passing::Memory(_) => self.store(value, lowered[0]).and_then(|_| self.ret_void()),
            Passing::Pieces(_, pieces) => match self.take_apart(value, &pieces)?[..] {
                [first, second] => {
                    let half = self.insert_value(self.poison(self.struct_type(&pieces)?)?, first, &[0])?;
                    let pair = self.insert_value(half, second, &[1])?;
                    self.ret(pair)
                }
                [only] => self.ret(only),
                _ => self.ret_void(),
            },
        }
    }
}
