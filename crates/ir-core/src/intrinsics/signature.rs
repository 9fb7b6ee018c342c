//! Signatures: building a function type from overloads, and finding the overloads in a function type.
//!
//! | word | type |
//! | --- | --- |
//! | `int:N`, `ptr:N`, `float`, ... | itself |
//! | `vector:N T`, `scalable:N T`, `struct:N T...` | made of the types that follow |
//! | `any:S`, `anyint:S`, `anyfloat:S`, `anyvector:S`, `anyptr:S` | overload S, which must be of that class |
//! | `anyptrs:S:R` | overload S: a vector of pointers, as long as overload R |
//! | `same:S`, `element:S` | overload S, or its element |
//! | `wider:S`, `narrower:S`, `bits:S` | S with elements twice or half as wide, or integers of their width |
//! | `halves:S`, `quarters:S` | S with each element split in two or four |
//! | `part:S:N` | S with an Nth of its elements |
//! | `lanes:S T` | T, as a vector of S's length if S is a vector |

use super::Intrinsic;
use super::table::{self, Words};
use crate::{Module, Type, Types};
use smallvec::SmallVec;

/// Why a function type does not suit an intrinsic. A type is the one expected, unless a whole class would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignatureMismatch {
    /// The result is wrong.
    Result(Option<Type>),
    /// This parameter is wrong.
    Parameter(usize, Option<Type>),
    /// There should be this many parameters.
    ParameterCount(usize),
    /// Whether `...` should follow the parameters.
    Variadic(bool),
}

impl Intrinsic {
    /// Its function type with these overloads, if they are enough and of the right classes.
    pub fn function_type(self, module: &Module, overloads: &[Type]) -> Option<Type> {
        let overloads: SmallVec<[_; 4]> = overloads.iter().copied().map(Some).collect();
        let (types, variadic) = self.expected(module, &overloads);
        let types: SmallVec<[_; 8]> = types.into_iter().collect::<Option<_>>()?;
        Some(module.types.function(types[0], &types[1..], variadic))
    }

    /// The overloads with which it has the function type `signature`.
    pub fn overloads(self, module: &Module, signature: Type) -> Result<SmallVec<[Type; 4]>, SignatureMismatch> {
        let mut overloads = SmallVec::new();
        let (mut words, mut actual) = (table::signature(self.0), module.types.parts(signature));
        while bind(&module.types, &mut words, actual.next(), &mut overloads).is_some() {}

        let (expected, variadic) = self.expected(module, &overloads);
        let signature = module.types.signature(signature);
        if expected.len() - 1 != signature.params.len() {
            return Err(SignatureMismatch::ParameterCount(expected.len() - 1));
        }
        if expected[0] != Some(signature.result) {
            return Err(SignatureMismatch::Result(expected[0]));
        }
        if let Some(index) = expected[1..].iter().zip(signature.params).position(|(&want, &have)| want != Some(have)) {
            return Err(SignatureMismatch::Parameter(index, expected[1 + index]));
        }
        if variadic != signature.variadic {
            return Err(SignatureMismatch::Variadic(variadic));
        }
        Ok(overloads.into_iter().flatten().collect())
    }

    /// The result and the parameters, as far as `overloads` settle them, and whether more arguments may follow.
    fn expected(self, module: &Module, overloads: &[Option<Type>]) -> (SmallVec<[Option<Type>; 8]>, bool) {
        let (mut words, mut types) = (table::signature(self.0), SmallVec::new());
        loop {
            match words.clone().next().map(|word| word.name()) {
                None => return (types, false),
                Some("...") => return (types, true),
                Some(_) => types.push(build(module, &mut words, overloads)),
            }
        }
    }
}

/// Takes one type's words, and notes the parts of `actual` that stand where they have overloads.
fn bind(
    types: &Types,
    words: &mut Words,
    actual: Option<Type>,
    overloads: &mut SmallVec<[Option<Type>; 4]>,
) -> Option<()> {
    let word = words.next()?;
    match word.name() {
        "vector" | "scalable" | "lanes" => bind(types, words, actual.map(|ty| types.scalar(ty)), overloads)?,
        "struct" => {
            for index in 0..word.number(0) as u64 {
                bind(types, words, actual.and_then(|ty| types.element(ty, index)), overloads)?;
            }
        }
        name if name.starts_with("any") => overloads.push(actual),
        _ => {}
    }
    Some(())
}

/// Takes one type's words, and makes that type.
fn build(module: &Module, words: &mut Words, overloads: &[Option<Type>]) -> Option<Type> {
    let (types, word) = (&module.types, words.next()?);
    let overload = |index| *overloads.get(word.number(index) as usize)?;
    let of_class = |suits: &dyn Fn(Type) -> bool| overload(0).filter(|&ty| suits(ty));
    match word.name() {
        "int" => Some(types.int(word.number(0) as u32)),
        "ptr" => Some(types.pointer(word.number(0) as u32)),
        "svcount" => Some(types.target(module.symbols.intern("aarch64.svcount"), &[], &[])),
        name @ ("vector" | "scalable") => {
            Some(types.vector(build(module, words, overloads)?, word.number(0) as u32, name == "scalable"))
        }
        "struct" => {
            // Every field's words are taken, even after one has failed.
            let fields: SmallVec<[_; 8]> = (0..word.number(0)).map(|_| build(module, words, overloads)).collect();
            Some(types.literal_struct(&fields.into_iter().collect::<Option<SmallVec<[_; 8]>>>()?, false))
        }
        "lanes" => Some(types.shaped_like(build(module, words, overloads)?, overload(0)?)),
        "any" | "same" => overload(0),
        "anyint" => of_class(&|ty| types.is_int_like(ty)),
        "anyfloat" => of_class(&|ty| types.is_float_like(ty)),
        "anyvector" => of_class(&|ty| types.vector_shape(ty).is_some()),
        "anyptr" => of_class(&|ty| types.address_space(ty).is_some()),
        "anyptrs" => {
            let shape = types.vector_shape(overload(1)?)?;
            of_class(&|ty| types.is_pointer_like(ty) && types.vector_shape(ty) == Some(shape))
        }
        "element" => of_class(&|ty| types.vector_shape(ty).is_some()).map(|ty| types.scalar(ty)),
        "wider" => {
            let bits = types.int_bits(types.scalar(overload(0)?)).filter(|&bits| bits <= Type::MAX_INT_BITS / 2)?;
            Some(types.shaped_like(types.int(2 * bits), overload(0)?))
        }
        "narrower" => Some(types.shaped_like(narrower(types, types.scalar(overload(0)?))?, overload(0)?)),
        "bits" => {
            let (len, scalable) = types.vector_shape(overload(0)?)?;
            Some(types.vector(types.int(types.primitive_bits(types.scalar(overload(0)?))?.0 as u32), len, scalable))
        }
        "halves" => halves(types, overload(0)?),
        "quarters" => halves(types, halves(types, overload(0)?)?),
        "part" => {
            let ((len, scalable), parts) = (types.vector_shape(overload(0)?)?, word.number(1) as u32);
            let element = types.scalar(overload(0)?);
            len.is_multiple_of(parts).then(|| types.vector(element, len / parts, scalable))
        }
        keyword => Type::from_keyword(keyword.as_bytes()),
    }
}

fn narrower(types: &Types, scalar: Type) -> Option<Type> {
    match scalar {
        Type::DOUBLE => Some(Type::FLOAT),
        Type::FLOAT => Some(Type::HALF),
        _ => types.int_bits(scalar).filter(|bits| bits.is_multiple_of(2)).map(|bits| types.int(bits / 2)),
    }
}

fn halves(types: &Types, vector: Type) -> Option<Type> {
    let (len, scalable) = types.vector_shape(vector)?;
    Some(types.vector(narrower(types, types.scalar(vector))?, len.checked_mul(2)?, scalable))
}
