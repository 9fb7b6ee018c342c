//! Types. Equal types have equal handles, except that each identified (named) struct is its own type.
//! The common ones have fixed handles and need no lookup.

use crate::Symbol;
use crate::intern::Interner;
use bytemuck::cast_slice;
use smallvec::SmallVec;

handle! {
    /// A type. See [`Types::kind`].
    Type
}

keyword_enum! {
    /// A floating-point format.
    FloatKind {
        Half = 0 "half", BFloat = 1 "bfloat", Float = 2 "float", Double = 3 "double",
        X86Fp80 = 4 "x86_fp80", Fp128 = 5 "fp128", PpcFp128 = 6 "ppc_fp128",
    }
}

impl FloatKind {
    /// The width of its representation.
    pub const fn bits(self) -> u32 {
        [16, 16, 32, 64, 80, 128, 128][self as usize]
    }

    /// Its type.
    pub const fn ty(self) -> Type {
        Type(Type::HALF.0 + self as u32)
    }
}

macro_rules! builtin_types {
    ($($name:ident = $id:literal $keyword:literal $kind:expr,)*) => {
        impl Type {
            $(#[doc = concat!("`", $keyword, "`")] pub const $name: Self = Self($id);)*

            /// The type spelt `word`, among those with a fixed handle.
            #[inline]
            pub fn from_keyword(word: &[u8]) -> Option<Self> {
                $(if word == $keyword.as_bytes() { return Some(Self::$name); })*
                None
            }

            /// Its spelling, if it has a fixed handle.
            #[inline]
            pub const fn keyword(self) -> Option<&'static str> {
                match self.0 { $($id => Some($keyword),)* _ => None }
            }
        }
        const BUILTIN: &[TypeKind<'static>] = &[$($kind),*];
    };
}

builtin_types! {
    I1 = 0 "i1" TypeKind::Int(1),
    I8 = 1 "i8" TypeKind::Int(8),
    I16 = 2 "i16" TypeKind::Int(16),
    I32 = 3 "i32" TypeKind::Int(32),
    I64 = 4 "i64" TypeKind::Int(64),
    PTR = 5 "ptr" TypeKind::Pointer(0),
    I128 = 6 "i128" TypeKind::Int(128),
    VOID = 7 "void" TypeKind::Void,
    HALF = 8 "half" TypeKind::Float(FloatKind::Half),
    BFLOAT = 9 "bfloat" TypeKind::Float(FloatKind::BFloat),
    FLOAT = 10 "float" TypeKind::Float(FloatKind::Float),
    DOUBLE = 11 "double" TypeKind::Float(FloatKind::Double),
    X86_FP80 = 12 "x86_fp80" TypeKind::Float(FloatKind::X86Fp80),
    FP128 = 13 "fp128" TypeKind::Float(FloatKind::Fp128),
    PPC_FP128 = 14 "ppc_fp128" TypeKind::Float(FloatKind::PpcFp128),
    LABEL = 15 "label" TypeKind::Label,
    METADATA = 16 "metadata" TypeKind::Metadata,
    TOKEN = 17 "token" TypeKind::Token,
    X86_AMX = 18 "x86_amx" TypeKind::X86Amx,
}

impl Type {
    /// The widest integer type.
    pub const MAX_INT_BITS: u32 = 1 << 23;

    /// A small number for side tables, below [`Types::id_limit`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Its format, if it is a scalar floating-point type.
    #[inline]
    pub const fn as_float(self) -> Option<FloatKind> {
        FloatKind::from_code(self.0.wrapping_sub(Self::HALF.0) as u64)
    }
}

/// A function's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionType<'a> {
    /// The result, perhaps `void`.
    pub result: Type,
    /// The fixed parameters.
    pub params: &'a [Type],
    /// Whether `...` follows them.
    pub variadic: bool,
}

/// A literal or identified struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StructType<'a> {
    /// None for a literal struct; empty for an identified one that is only numbered.
    pub name: Option<Symbol>,
    /// Its fields; none if it is opaque.
    pub fields: &'a [Type],
    /// Whether it has no padding.
    pub packed: bool,
    /// Whether it has no body.
    pub opaque: bool,
}

/// What a [`Type`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants and fields are LangRef's own words")]
pub enum TypeKind<'a> {
    Void,
    /// With its width.
    Int(u32),
    Float(FloatKind),
    /// With its address space.
    Pointer(u32),
    Label,
    Metadata,
    Token,
    X86Amx,
    Array {
        element: Type,
        len: u64,
    },
    Vector {
        element: Type,
        len: u32,
        scalable: bool,
    },
    Struct(StructType<'a>),
    Function(FunctionType<'a>),
    Target {
        name: Symbol,
        types: &'a [Type],
        ints: &'a [u32],
    },
}

// The first word of an interned type.
const INT: u32 = 0;
const POINTER: u32 = 1;
const ARRAY: u32 = 2;
const VECTOR: u32 = 3;
const STRUCT: u32 = 4;
const FUNCTION: u32 = 5;
const TARGET: u32 = 6;
// A struct's flags.
const PACKED: u32 = 1;
const IDENTIFIED: u32 = 2;
const OPAQUE: u32 = 4;

fn encode(head: [u32; 3], types: &[Type]) -> SmallVec<[u32; 16]> {
    let mut words = SmallVec::from_slice(&head);
    words.extend_from_slice(cast_slice(types));
    words
}

/// A module's types.
pub struct Types(Interner);

impl Default for Types {
    fn default() -> Self {
        Self(Interner::new(BUILTIN.len() as u32))
    }
}

impl Types {
    /// What `ty` is.
    #[inline(always)]
    pub fn kind(&self, ty: Type) -> TypeKind<'_> {
        if let Some(&kind) = BUILTIN.get(ty.index()) { kind } else { self.interned_kind(ty) }
    }

    #[inline]
    fn interned_kind(&self, ty: Type) -> TypeKind<'_> {
        match *self.0.words(ty.0) {
            [INT, bits] => TypeKind::Int(bits),
            [POINTER, space] => TypeKind::Pointer(space),
            [ARRAY, element, low, high] => {
                TypeKind::Array { element: Type(element), len: u64::from(high) << 32 | u64::from(low) }
            }
            [VECTOR, element, len, scalable] => {
                TypeKind::Vector { element: Type(element), len, scalable: scalable != 0 }
            }
            [STRUCT, flags, name, ref fields @ ..] => TypeKind::Struct(StructType {
                name: (flags & IDENTIFIED != 0).then_some(Symbol(name)),
                fields: cast_slice(fields),
                packed: flags & PACKED != 0,
                opaque: flags & OPAQUE != 0,
            }),
            [FUNCTION, ..] => TypeKind::Function(self.signature(ty)),
            [TARGET, name, count, ref rest @ ..] => {
                let (types, ints) = rest.split_at(count as usize);
                TypeKind::Target { name: Symbol(name), types: cast_slice(types), ints }
            }
            _ => unreachable!("a type from another module"),
        }
    }

    /// One more than the largest [`Type::index`] so far.
    pub fn id_limit(&self) -> usize {
        self.0.id_limit() as usize
    }

    /// Every type so far, in no meaningful order.
    pub fn all(&self) -> impl Iterator<Item = Type> + use<> {
        (0..self.0.id_limit()).map(Type)
    }

    /// `iN`.
    #[inline]
    pub fn int(&self, bits: u32) -> Type {
        match bits {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            128 => Type::I128,
            _ => Type(self.0.intern_words(&[INT, bits])),
        }
    }

    /// `ptr addrspace(N)`.
    #[inline]
    pub fn pointer(&self, address_space: u32) -> Type {
        if address_space == 0 { Type::PTR } else { Type(self.0.intern_words(&[POINTER, address_space])) }
    }

    /// `[len x element]`.
    pub fn array(&self, element: Type, len: u64) -> Type {
        Type(self.0.intern_words(&[ARRAY, element.0, len as u32, (len >> 32) as u32]))
    }

    /// `<len x element>` or `<vscale x len x element>`.
    pub fn vector(&self, element: Type, len: u32, scalable: bool) -> Type {
        Type(self.0.intern_words(&[VECTOR, element.0, len, scalable.into()]))
    }

    /// `{ fields }` or `<{ fields }>`.
    pub fn literal_struct(&self, fields: &[Type], packed: bool) -> Type {
        Type(self.0.intern_words(&encode([STRUCT, packed.into(), 0], fields)))
    }

    /// A new identified struct, opaque until it is [defined](Self::define_struct). Names must differ.
    pub fn new_struct(&self, name: Symbol) -> Type {
        let ty = Type(self.0.reserve(1));
        self.define_struct(ty, name, None, false);
        ty
    }

    /// Gives an identified struct its name and fields, before anything asks for its layout. No struct may come
    /// to contain itself: see [`Self::too_deep`].
    pub fn define_struct(&self, ty: Type, name: Symbol, fields: Option<&[Type]>, packed: bool) {
        let flags = IDENTIFIED | u32::from(packed) | if fields.is_none() { OPAQUE } else { 0 };
        self.0.define(ty.0, &encode([STRUCT, flags, name.0], fields.unwrap_or_default()));
    }

    /// `result (params)`.
    pub fn function(&self, result: Type, params: &[Type], variadic: bool) -> Type {
        Type(self.0.intern_words(&encode([FUNCTION, result.0, variadic.into()], params)))
    }

    /// `target("name", types, ints)`.
    pub fn target(&self, name: Symbol, types: &[Type], ints: &[u32]) -> Type {
        let mut words = encode([TARGET, name.0, types.len() as u32], types);
        words.extend_from_slice(ints);
        Type(self.0.intern_words(&words))
    }

    /// The signature, if `ty` is a function type.
    #[inline]
    pub fn as_function(&self, ty: Type) -> Option<FunctionType<'_>> {
        let [FUNCTION, result, variadic, ref params @ ..] = *self.0.words(ty.0) else { return None };
        Some(FunctionType { result: Type(result), params: cast_slice(params), variadic: variadic != 0 })
    }

    /// The signature of `ty`, which must be a function type.
    #[inline]
    pub fn signature(&self, ty: Type) -> FunctionType<'_> {
        self.as_function(ty).expect("functions and calls have function types")
    }

    /// The struct, if `ty` is one.
    #[inline]
    pub fn as_struct(&self, ty: Type) -> Option<StructType<'_>> {
        if let TypeKind::Struct(structure) = self.kind(ty) { Some(structure) } else { None }
    }

    /// The width, if `ty` is a scalar integer.
    #[inline]
    pub fn int_bits(&self, ty: Type) -> Option<u32> {
        if let TypeKind::Int(bits) = self.kind(ty) { Some(bits) } else { None }
    }

    /// The address space, if `ty` is a scalar pointer.
    #[inline]
    pub fn address_space(&self, ty: Type) -> Option<u32> {
        if let TypeKind::Pointer(space) = self.kind(ty) { Some(space) } else { None }
    }

    /// The length and whether it is scalable, if `ty` is a vector.
    #[inline]
    pub fn vector_shape(&self, ty: Type) -> Option<(u32, bool)> {
        if let TypeKind::Vector { len, scalable, .. } = self.kind(ty) { Some((len, scalable)) } else { None }
    }

    /// A vector's element, or else `ty` itself.
    #[inline]
    pub fn scalar(&self, ty: Type) -> Type {
        if let TypeKind::Vector { element, .. } = self.kind(ty) { element } else { ty }
    }

    /// `scalar`, made a vector of the same shape as `like` if that is one.
    #[inline]
    pub fn shaped_like(&self, scalar: Type, like: Type) -> Type {
        self.vector_shape(like).map_or(scalar, |(len, scalable)| self.vector(scalar, len, scalable))
    }

    /// Whether `ty` is an integer or a vector of them.
    #[inline]
    pub fn is_int_like(&self, ty: Type) -> bool {
        self.int_bits(self.scalar(ty)).is_some()
    }

    /// Whether `ty` is floating point or a vector of it.
    #[inline]
    pub fn is_float_like(&self, ty: Type) -> bool {
        self.scalar(ty).as_float().is_some()
    }

    /// Whether `ty` is a pointer or a vector of them.
    #[inline]
    pub fn is_pointer_like(&self, ty: Type) -> bool {
        self.address_space(self.scalar(ty)).is_some()
    }

    /// Whether `ty` is an array.
    pub fn is_array(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Array { .. })
    }

    /// Whether `ty` is an array or a struct.
    #[inline]
    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Array { .. } | TypeKind::Struct(_))
    }

    /// The number of elements of an array, struct or fixed vector.
    pub fn element_count(&self, ty: Type) -> Option<u64> {
        match self.kind(ty) {
            TypeKind::Array { len, .. } => Some(len),
            TypeKind::Vector { len, scalable: false, .. } => Some(len.into()),
            TypeKind::Struct(structure) => Some(structure.fields.len() as u64),
            _ => None,
        }
    }

    /// The type of element `index` of an array, vector or struct. Only a struct's index is checked.
    #[inline]
    pub fn element(&self, ty: Type, index: u64) -> Option<Type> {
        match self.kind(ty) {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => Some(element),
            TypeKind::Struct(structure) => structure.fields.get(index as usize).copied(),
            _ => None,
        }
    }

    /// The types that `ty` is made of, in the order in which they are written.
    pub fn parts(&self, ty: Type) -> impl DoubleEndedIterator<Item = Type> + '_ {
        let (first, rest) = match self.kind(ty) {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => (Some(element), &[][..]),
            TypeKind::Struct(structure) => (None, structure.fields),
            TypeKind::Function(signature) => (Some(signature.result), signature.params),
            TypeKind::Target { types, .. } => (None, types),
            _ => (None, &[][..]),
        };
        first.into_iter().chain(rest.iter().copied())
    }

    /// A type that contains itself or nests deeper than [`crate::MAX_NESTING`], if there is one. Readers check
    /// this once all structs are defined.
    pub fn too_deep(&self) -> Option<Type> {
        fn height(types: &Types, ty: Type, room: u32, known: &mut [u32]) -> Option<u32> {
            if known[ty.index()] == 0 {
                let mut parts = types.parts(ty);
                let room = room.checked_sub(1)?;
                known[ty.index()] =
                    1 + parts.try_fold(0, |most, part| Some(height(types, part, room, known)?.max(most)))?;
            }
            Some(known[ty.index()]).filter(|&height| height <= room)
        }
        let mut known = vec![0; self.id_limit()];
        (0..self.0.id_limit()).map(Type).find(|&ty| height(self, ty, crate::MAX_NESTING, &mut known).is_none())
    }
}
