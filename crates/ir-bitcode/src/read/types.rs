//! The table of types.
//!
//! Before LLVM 15 a pointer's type said what it points to, and many records relied on that instead of naming a
//! type. The IR forgets it, so the reader follows each value's [`TypeId`] as well.

use super::error::{Result, damaged, require, unknown};
use super::file::Stream;
use super::operands::{Operands, bytes, check_name, entry, int_type, missing};
use crate::codes::ty as code;
use bitstream::Block;
use ir_core::{HashMap, HashSet, MAX_NESTING, Module, Symbol, Type};
use smallvec::SmallVec;

/// A number in the file's table of types, or a type made from one that the table may lack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TypeId(u32);

impl TypeId {
    /// A type that is not a pointer, or whose pointee cannot be known.
    pub const UNKNOWN: Self = Self(Self::NUMBER);
    const POINTER_TO: u32 = 1 << 31;
    const PAIR_OF: u32 = 1 << 30;
    const NUMBER: u32 = (1 << 30) - 1;

    fn new(number: u64) -> Self {
        Self(number.min(Self::NUMBER.into()) as u32)
    }

    /// A pointer to this type, or a vector of them.
    pub fn pointer_to(self) -> Self {
        if self.0 < Self::NUMBER { Self(self.0 | Self::POINTER_TO) } else { Self::UNKNOWN }
    }

    /// The result of a `cmpxchg` of this type.
    pub fn paired(self) -> Self {
        Self(self.0 | Self::PAIR_OF)
    }
}

#[derive(Default)]
pub struct TypeTable {
    types: Vec<Type>,
    /// What each type is made of: elements, a pointee, or a result and parameters.
    parts: Vec<SmallVec<[TypeId; 4]>>,
    pub has_typed_pointers: bool,
}

impl TypeTable {
    #[inline(always)]
    pub fn get(&self, number: u64) -> Result<Type> {
        entry(&self.types, number, "type")
    }

    #[inline(always)]
    pub fn with_id(&self, number: u64) -> Result<(Type, TypeId)> {
        Ok((self.get(number)?, TypeId(number as u32)))
    }

    /// Field `index` of a struct, the element of an array or vector, or the result (0) or a parameter of a function.
    #[inline]
    pub fn part(&self, id: TypeId, index: usize) -> TypeId {
        if !self.has_typed_pointers {
            return TypeId::UNKNOWN;
        }
        match self.parts.get(id.0 as usize).map(SmallVec::as_slice) {
            Some(&[only]) => only,
            Some(parts) => parts.get(index).copied().unwrap_or(TypeId::UNKNOWN),
            None => TypeId(id.0 & !TypeId::PAIR_OF),
        }
    }

    /// What a pointer, or each pointer in a vector, points to.
    pub fn pointee(&self, module: &Module, mut pointer: TypeId) -> Result<(Type, TypeId)> {
        let known = |id: TypeId| self.types.get(id.0 as usize).copied();
        if known(pointer).is_some_and(|ty| module.types.vector_shape(ty).is_some()) {
            pointer = self.part(pointer, 0);
        }
        let pointee = match known(pointer) {
            Some(ty) if module.types.address_space(ty).is_some() => self.part(pointer, 0),
            Some(_) => TypeId::UNKNOWN,
            None => TypeId(pointer.0 & !TypeId::POINTER_TO),
        };
        Ok((known(pointee).ok_or_else(|| damaged("an old record needs a typed pointer, and has none"))?, pointee))
    }

    pub fn read(&mut self, stream: &Stream, block: Block, module: &Module) -> Result<()> {
        let (name, names, expected) = Default::default();
        let mut reader = TypeReader { table: self, module, name, names, expected };
        stream.records(block, |code, operands| reader.record(code, operands))?;
        if let Some(&number) = reader.expected.keys().min() {
            return Err(missing("struct", number));
        }
        match module.types.too_deep() {
            Some(_) => Err(damaged(format!("a type contains itself, or nests more than {MAX_NESTING} deep"))),
            None => Ok(()),
        }
    }
}

struct TypeReader<'a> {
    table: &'a mut TypeTable,
    module: &'a Module,
    /// For the next struct or target type.
    name: Symbol,
    names: HashSet<Symbol>,
    /// Structs that were used before their records.
    expected: HashMap<u64, Type>,
}

impl TypeReader<'_> {
    /// A type that another is made of, and that `suits` its place there.
    fn part(&mut self, number: u64, suits: impl Fn(Type) -> bool) -> Result<Type> {
        let ty = match self.table.types.get(number as usize) {
            Some(&ty) => ty,
            None => *self.expected.entry(number).or_insert_with(|| self.module.types.new_struct(Symbol::EMPTY)),
        };
        require(suits(ty), "a type is made of one that cannot stand there").map(|()| ty)
    }

    fn parts(&mut self, numbers: &[u64], suits: impl Fn(Type) -> bool) -> Result<SmallVec<[Type; 8]>> {
        numbers.iter().map(|&number| self.part(number, &suits)).collect()
    }

    fn record(&mut self, code: u32, mut operands: Operands) -> Result<()> {
        let (module, types) = (self.module, &self.module.types);
        let mut parts: &[u64] = &[];
        let ty = match code {
            code::COUNT => return Ok(()),
            code::NAME => {
                self.name = module.symbols.intern(bytes(operands.rest()));
                return Ok(());
            }
            code::VOID => Type::VOID,
            code::HALF => Type::HALF,
            code::BFLOAT => Type::BFLOAT,
            code::FLOAT => Type::FLOAT,
            code::DOUBLE => Type::DOUBLE,
            code::X86_FP80 => Type::X86_FP80,
            code::FP128 => Type::FP128,
            code::PPC_FP128 => Type::PPC_FP128,
            code::LABEL => Type::LABEL,
            code::METADATA => Type::METADATA,
            code::TOKEN => Type::TOKEN,
            code::X86_AMX => Type::X86_AMX,
            code::X86_MMX => types.vector(Type::I64, 1, false),
            code::INTEGER => int_type(module, operands.next()?)?,
            code::POINTER => pointer_in(module, operands.next()?)?,
            code::TYPED_POINTER => {
                self.table.has_typed_pointers = true;
                parts = operands.take(1)?;
                pointer_in(module, operands.or_zero())?
            }
            code::ARRAY => {
                let len = operands.next()?;
                parts = operands.take(1)?;
                types.array(self.part(parts[0], |ty| types.is_valid_array_element(ty))?, len)
            }
            code::VECTOR => {
                let len = u32::try_from(operands.next()?).ok().filter(|&len| len > 0);
                let len = len.ok_or_else(|| damaged("a vector has no elements, or too many"))?;
                parts = operands.take(1)?;
                types.vector(
                    self.part(parts[0], |ty| module.is_valid_vector_element(ty))?,
                    len,
                    operands.or_zero() != 0,
                )
            }
            code::FUNCTION | code::OLD_FUNCTION => {
                let variadic = operands.next()? != 0;
                operands.take((code == code::OLD_FUNCTION).into())?;
                parts = operands.0;
                let result = self.part(operands.next()?, |ty| types.is_valid_result(ty))?;
                // A struct that holds a pointer to this type has no fields yet.
                let suits = |ty| types.is_valid_parameter(ty) || types.as_struct(ty).is_some();
                types.function(result, &self.parts(operands.rest(), suits)?, variadic)
            }
            code::LITERAL_STRUCT | code::NAMED_STRUCT | code::OPAQUE => {
                let packed = operands.next()? != 0;
                parts = operands.rest();
                let fields = self.parts(parts, |ty| types.is_valid_field(ty))?;
                match code {
                    code::LITERAL_STRUCT => types.literal_struct(&fields, packed),
                    code::NAMED_STRUCT => self.identified_struct(Some(&fields), packed)?,
                    _ => self.identified_struct(None, false)?,
                }
            }
            code::TARGET => {
                let parameters = self.parts(operands.counted()?, |_| true)?;
                let ints: Vec<_> = operands.rest().iter().map(|&int| int as u32).collect();
                let ty = types.target(std::mem::take(&mut self.name), &parameters, &ints);
                module.target_type_problem(ty).map_or(Ok(ty), |problem| Err(damaged(problem)))?
            }
            _ => return Err(unknown("type record", code)),
        };
        self.table.types.push(ty);
        self.table.parts.push(parts.iter().map(|&number| TypeId::new(number)).collect());
        Ok(())
    }

    fn identified_struct(&mut self, fields: Option<&[Type]>, packed: bool) -> Result<Type> {
        let (name, types) = (std::mem::take(&mut self.name), &self.module.types);
        check_name(&self.module.symbols[name])?;
        require(name.is_empty() || self.names.insert(name), "two structs have the same name")?;
        let ty = self.expected.remove(&(self.table.types.len() as u64)).unwrap_or_else(|| types.new_struct(name));
        types.define_struct(ty, name, fields, packed);
        Ok(ty)
    }
}

/// The pointer type of an address space.
#[inline]
pub fn pointer_in(module: &Module, address_space: u64) -> Result<Type> {
    require(address_space < 1 << 24, "an address space has more than 24 bits")?;
    Ok(module.types.pointer(address_space as u32))
}
