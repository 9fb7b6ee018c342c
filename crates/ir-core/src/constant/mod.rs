//! Constants. Each has one canonical form, which the constructors produce, so equal constants have equal handles:
//! an aggregate of zeros is [`Constant::Zero`], one of plain numbers is [`Constant::Data`], and expressions are
//! folded as LLVM folds them when it reads.

pub mod float;
mod fold;
mod query;

use crate::{
    BinaryOp, Block, CastOp, Const, Flags, FloatPredicate, GlobalId, IntPredicate, Module, Symbol, Type, TypeKind,
};
use bytemuck::{cast_slice, cast_slice_mut};
use num_bigint::{BigInt, Sign};
use smallvec::SmallVec;

bitflags::bitflags! {
    /// The options of inline assembly. The bits are those of bitcode.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct AsmFlags: u8 {
        /// `sideeffect`
        const SIDE_EFFECT = 1;
        /// `alignstack`
        const ALIGN_STACK = 2;
        /// `inteldialect`
        const INTEL = 4;
        /// `unwind`
        const UNWIND = 8;
    }
}

impl AsmFlags {
    /// Each flag's spelling, in order.
    pub const KEYWORDS: [(&'static str, Self); 4] = [
        ("sideeffect", Self::SIDE_EFFECT),
        ("alignstack", Self::ALIGN_STACK),
        ("inteldialect", Self::INTEL),
        ("unwind", Self::UNWIND),
    ];
}

/// Inline assembly, as a callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineAsm {
    /// Its function type.
    pub signature: Type,
    /// Its template.
    pub text: Symbol,
    /// Its constraints.
    pub constraints: Symbol,
    /// Its options.
    pub flags: AsmFlags,
}

/// The operator of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the instruction of the same name")]
pub enum ExprOp {
    Cast(CastOp),
    Binary(BinaryOp),
    /// `in_range` holds two integers of the pointer's index width.
    Gep {
        source: Type,
        in_range: Option<(Const, Const)>,
    },
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Select,
    FNeg,
}

impl ExprOp {
    /// Whether LLVM 22 no longer has it as a constant. `ir-upgrade` removes those; the verifier refuses them.
    pub fn is_removed(self) -> bool {
        use CastOp::{AddrSpaceCast, BitCast, IntToPtr, PtrToAddr, PtrToInt, Trunc};
        match self {
            Self::Cast(op) => !matches!(op, Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast),
            Self::Binary(op) => !matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor),
            Self::Gep { .. } | Self::ExtractElement | Self::InsertElement | Self::ShuffleVector => false,
            Self::ICmp(_) | Self::FCmp(_) | Self::Select | Self::FNeg => true,
        }
    }

    /// Its spelling.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Cast(op) => op.keyword(),
            Self::Binary(op) => op.keyword(),
            Self::Gep { .. } => "getelementptr",
            Self::ExtractElement => "extractelement",
            Self::InsertElement => "insertelement",
            Self::ShuffleVector => "shufflevector",
            Self::ICmp(_) => "icmp",
            Self::FCmp(_) => "fcmp",
            Self::Select => "select",
            Self::FNeg => "fneg",
        }
    }

    fn encode(self) -> [u32; 4] {
        match self {
            Self::Cast(op) => [0, op as u32, 0, 0],
            Self::Binary(op) => [1, op as u32, 0, 0],
            Self::Gep { source, in_range: None } => [2, source.0, 0, 0],
            Self::Gep { source, in_range: Some((low, high)) } => [2, source.0, low.0, high.0],
            Self::ExtractElement => [3, 0, 0, 0],
            Self::InsertElement => [4, 0, 0, 0],
            Self::ShuffleVector => [5, 0, 0, 0],
            Self::ICmp(predicate) => [6, predicate as u32, 0, 0],
            Self::FCmp(predicate) => [7, predicate as u32, 0, 0],
            Self::Select => [8, 0, 0, 0],
            Self::FNeg => [9, 0, 0, 0],
        }
    }

    fn decode([tag, code, low, high]: [u32; 4]) -> Option<Self> {
        Some(match tag {
            0 => Self::Cast(CastOp::from_code(code.into())?),
            1 => Self::Binary(BinaryOp::from_code(code.into())?),
            2 => Self::Gep { source: Type(code), in_range: (low != 0).then_some((Const(low), Const(high))) },
            3 => Self::ExtractElement,
            4 => Self::InsertElement,
            5 => Self::ShuffleVector,
            6 => Self::ICmp(IntPredicate::from_code(code.into())?),
            7 => Self::FCmp(FloatPredicate::from_code(code.into())?),
            8 => Self::Select,
            _ => Self::FNeg,
        })
    }
}

/// A constant expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expr<'a> {
    /// The type of its result.
    pub ty: Type,
    /// Its operator.
    pub op: ExprOp,
    /// Its flags.
    pub flags: Flags,
    /// Its operands, as the instruction has them.
    pub operands: &'a [Const],
}

/// What a [`Const`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants say what their fields are")]
pub enum Constant<'a> {
    /// An integer of at most 64 bits, zero-extended.
    Int {
        ty: Type,
        bits: u64,
    },
    /// A wider integer, zero-extended, as 32-bit digits from the lowest, without leading zeros.
    WideInt {
        ty: Type,
        digits: &'a [u32],
    },
    /// A float's representation. For `x86_fp80` the exponent is above the 64 bits of significand; for
    /// `ppc_fp128` the first double is in the low half.
    Float {
        ty: Type,
        bits: u128,
    },
    /// `null`, `none` or `zeroinitializer`. Never an integer or a float.
    Zero(Type),
    Undef(Type),
    Poison(Type),
    /// An array or fixed vector of `i8`, `i16`, `i32`, `i64`, `half`, `bfloat`, `float` or `double`, little-endian.
    Data {
        ty: Type,
        bytes: &'a [u8],
    },
    /// Any other array, struct or fixed vector.
    Aggregate {
        ty: Type,
        elements: &'a [Const],
    },
    /// A global's address.
    Global(GlobalId),
    Expr(Expr<'a>),
    BlockAddress {
        function: GlobalId,
        block: Block,
    },
    DsoLocalEquivalent(GlobalId),
    NoCfi(GlobalId),
    /// The pointer, key, discriminator, address discriminator and deactivation symbol.
    PtrAuth(&'a [Const]),
    InlineAsm(InlineAsm),
}

// An interned constant is a header, its type, and a payload. The header holds one of these tags, then a bit for
// "holds a removed expression", then the constant's height.
const INT: u32 = 0;
const WIDE_INT: u32 = 1;
const FLOAT: u32 = 2;
const ZERO: u32 = 3;
const UNDEF: u32 = 4;
const POISON: u32 = 5;
const DATA: u32 = 6;
const AGGREGATE: u32 = 7;
const EXPR: u32 = 8;
const BLOCK_ADDRESS: u32 = 9;
const DSO_LOCAL_EQUIVALENT: u32 = 10;
const NO_CFI: u32 = 11;
const PTR_AUTH: u32 = 12;
const INLINE_ASM: u32 = 13;
const TAG_MASK: u32 = 15;
const HOLDS_REMOVED: u32 = 16;
const HEIGHT_SHIFT: u32 = 5;

/// The low `bits` of `value`, for 1 to 64 bits.
#[inline]
fn truncate(value: u64, bits: u32) -> u64 {
    value & (u64::MAX >> (64 - bits))
}

/// `value` read as a signed number of 1 to 64 bits.
#[inline]
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

impl Type {
    /// Its size, if [`Constant::Data`] can hold elements of this type.
    pub const fn data_element_size(self) -> Option<usize> {
        match self {
            Self::I8 => Some(1),
            Self::I16 | Self::HALF | Self::BFLOAT => Some(2),
            Self::I32 | Self::FLOAT => Some(4),
            Self::I64 | Self::DOUBLE => Some(8),
            _ => None,
        }
    }
}

impl Module {
    /// What `constant` is.
    #[inline]
    pub fn constant(&self, constant: Const) -> Constant<'_> {
        match (constant.as_immediate(), constant.interned_index()) {
            (Some((Type::PTR, _)), _) => Constant::Zero(Type::PTR),
            (Some((ty, value)), _) => {
                Constant::Int { ty, bits: truncate(value as u64, [1, 8, 16, 32, 64, 0, 0, 0][ty.index()]) }
            }
            (_, Some(index)) => self.decode_constant(index as u32),
            _ => Constant::Global(GlobalId(constant.0 << 3 >> 3)),
        }
    }

    fn decode_constant(&self, id: u32) -> Constant<'_> {
        let [header, ty, ref payload @ ..] = *self.constants.words(id) else {
            unreachable!("a constant from another module")
        };
        let ty = Type(ty);
        let number = || payload.iter().rev().fold(0, |high, &word| high << 32 | u128::from(word));
        match header & TAG_MASK {
            INT => Constant::Int { ty, bits: number() as u64 },
            WIDE_INT => Constant::WideInt { ty, digits: payload },
            FLOAT => Constant::Float { ty, bits: number() },
            ZERO => Constant::Zero(ty),
            UNDEF => Constant::Undef(ty),
            POISON => Constant::Poison(ty),
            DATA => Constant::Data { ty, bytes: &cast_slice(&payload[1..])[..payload[0] as usize] },
            AGGREGATE => Constant::Aggregate { ty, elements: cast_slice(payload) },
            EXPR => {
                let op = ExprOp::decode([payload[0], payload[1], payload[2], payload[3]]).expect("it was encoded here");
                Constant::Expr(Expr {
                    ty,
                    op,
                    flags: Flags::from_bits_retain(payload[4] as u16),
                    operands: cast_slice(&payload[5..]),
                })
            }
            BLOCK_ADDRESS => Constant::BlockAddress { function: GlobalId(payload[0]), block: Block(payload[1]) },
            DSO_LOCAL_EQUIVALENT => Constant::DsoLocalEquivalent(GlobalId(payload[0])),
            NO_CFI => Constant::NoCfi(GlobalId(payload[0])),
            PTR_AUTH => Constant::PtrAuth(cast_slice(payload)),
            _ => Constant::InlineAsm(InlineAsm {
                signature: Type(payload[0]),
                text: Symbol(payload[1]),
                constraints: Symbol(payload[2]),
                flags: AsmFlags::from_bits_retain(payload[3] as u8),
            }),
        }
    }

    /// A constant's type.
    #[inline(always)]
    pub fn const_type(&self, constant: Const) -> Type {
        match (constant.as_immediate(), constant.as_global()) {
            (Some((ty, _)), _) => ty,
            (_, Some(global)) => self[global].ty,
            _ => Type(self.constants.words(constant.0 << 3 >> 3)[1]),
        }
    }

    /// The constants that `constant` is made of: an aggregate's elements, or the operands of an expression or of
    /// `ptrauth`. The globals in `blockaddress` and its kin are not among them.
    pub fn const_operands(&self, constant: Const) -> &[Const] {
        let Some(index) = constant.interned_index() else { return &[] };
        let words = self.constants.words(index as u32);
        cast_slice(match words[0] & TAG_MASK {
            AGGREGATE | PTR_AUTH => &words[2..],
            EXPR => &words[7..],
            _ => &[],
        })
    }

    fn const_header(&self, constant: Const) -> u32 {
        constant.interned_index().map_or(0, |index| self.constants.words(index as u32)[0])
    }

    /// How deeply constants nest within it; 0 for one with no operands. Readers hold it to [`crate::MAX_NESTING`].
    pub fn const_height(&self, constant: Const) -> u32 {
        self.const_header(constant) >> HEIGHT_SHIFT
    }

    /// Whether it is or holds an expression that [is removed](ExprOp::is_removed).
    #[inline]
    pub fn holds_removed_expr(&self, constant: Const) -> bool {
        self.const_header(constant) & HOLDS_REMOVED != 0
    }

    /// Whether any expression that [is removed](ExprOp::is_removed) has been made.
    pub fn has_removed_exprs(&self) -> bool {
        self.has_removed_exprs.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// One more than the largest [`Const::interned_index`] so far.
    pub fn constant_limit(&self) -> usize {
        self.constants.id_limit() as usize
    }

    fn intern_constant(&self, tag: u32, ty: Type, payload: &[u32], operands: &[Const]) -> Const {
        let mut words: SmallVec<[u32; 16]> = SmallVec::with_capacity(2 + payload.len() + operands.len());
        let (height, removed) =
            operands.iter().map(|&operand| self.const_header(operand)).fold((0, 0), |(height, removed), header| {
                (height.max((header >> HEIGHT_SHIFT) + 1), removed | (header & HOLDS_REMOVED))
            });
        words.extend_from_slice(&[tag | removed | height << HEIGHT_SHIFT, ty.0]);
        words.extend_from_slice(payload);
        words.extend_from_slice(cast_slice(operands));
        Const::interned(self.constants.intern_words(&words))
    }

    fn int_width(&self, ty: Type) -> u32 {
        self.types.int_bits(ty).expect("an integer constant has an integer type")
    }

    /// The integer `value`, truncated or sign-extended to the scalar integer type `ty`.
    #[inline]
    pub fn const_int(&self, ty: Type, value: i64) -> Const {
        let width = self.int_width(ty);
        if width > 64 {
            return self.const_big_int(ty, &value.into());
        }
        Const::immediate(ty, sign_extend(value as u64, width)).unwrap_or_else(|| {
            let bits = truncate(value as u64, width);
            self.intern_constant(INT, ty, &[bits as u32, (bits >> 32) as u32], &[])
        })
    }

    /// The integer `value`, wrapped to the scalar integer type `ty`.
    pub fn const_big_int(&self, ty: Type, value: &BigInt) -> Const {
        let width = self.int_width(ty);
        let fits = value.sign() != Sign::Minus && value.bits() <= width.into();
        let wrapped = if fits { value.clone() } else { value & ((BigInt::from(1) << width) - 1) };
        if width <= 64 {
            return self.const_int(ty, wrapped.iter_u64_digits().next().unwrap_or(0) as i64);
        }
        self.intern_constant(WIDE_INT, ty, &wrapped.to_u32_digits().1, &[])
    }

    /// The float of type `ty` with this representation.
    pub fn const_float(&self, ty: Type, bits: u128) -> Const {
        let bits = bits & (u128::MAX >> (128 - ty.as_float().expect("a float constant has a float type").bits()));
        self.intern_constant(FLOAT, ty, &[0, 32, 64, 96].map(|shift| (bits >> shift) as u32), &[])
    }

    /// The zero of any type.
    pub fn const_zero(&self, ty: Type) -> Const {
        match self.types.kind(ty) {
            TypeKind::Int(_) => self.const_int(ty, 0),
            TypeKind::Float(_) => self.const_float(ty, 0),
            TypeKind::Pointer(0) => Const::NULL,
            _ => self.intern_constant(ZERO, ty, &[], &[]),
        }
    }

    /// `undef`.
    pub fn const_undef(&self, ty: Type) -> Const {
        self.intern_constant(UNDEF, ty, &[], &[])
    }

    /// `poison`.
    pub fn const_poison(&self, ty: Type) -> Const {
        self.intern_constant(POISON, ty, &[], &[])
    }

    /// The array or vector of type `ty` whose elements, of a [data type](Type::data_element_size), are `bytes`.
    pub fn const_data(&self, ty: Type, bytes: &[u8]) -> Const {
        if bytes.iter().all(|&byte| byte == 0) {
            return self.const_zero(ty);
        }
        let mut words: SmallVec<[u32; 32]> = smallvec::smallvec![0; 3 + bytes.len().div_ceil(4)];
        words[..3].copy_from_slice(&[DATA, ty.0, bytes.len() as u32]);
        cast_slice_mut(&mut words[3..])[..bytes.len()].copy_from_slice(bytes);
        Const::interned(self.constants.intern_words(&words))
    }

    /// The array, struct or fixed vector of type `ty` with these elements, which must fit it.
    pub fn const_aggregate(&self, ty: Type, elements: &[Const]) -> Const {
        let all = |test: fn(Constant<'_>) -> bool| elements.iter().all(|&element| test(self.constant(element)));
        if elements.iter().all(|&element| self.is_zero(element)) {
            return self.const_zero(ty);
        } else if all(|element| matches!(element, Constant::Poison(_))) {
            return self.const_poison(ty);
        } else if all(|element| matches!(element, Constant::Undef(_))) {
            return self.const_undef(ty);
        }
        let size =
            self.types.element(ty, 0).and_then(Type::data_element_size).filter(|_| self.types.as_struct(ty).is_none());
        let data = size.and_then(|size| {
            let mut bytes = Vec::with_capacity(size * elements.len());
            for &element in elements {
                let bits = match self.constant(element) {
                    Constant::Int { bits, .. } => bits,
                    Constant::Float { bits, .. } => bits as u64,
                    _ => return None,
                };
                bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
            }
            Some(self.const_data(ty, &bytes))
        });
        data.unwrap_or_else(|| self.intern_constant(AGGREGATE, ty, &[], elements))
    }

    /// The vector of type `ty` with `element` in every lane; `element` itself if `ty` is not a vector.
    pub fn const_splat(&self, ty: Type, element: Const) -> Const {
        let Some((len, scalable)) = self.types.vector_shape(ty) else { return element };
        match self.constant(element) {
            _ if self.is_zero(element) => self.const_zero(ty),
            Constant::Poison(_) => self.const_poison(ty),
            Constant::Undef(_) => self.const_undef(ty),
            _ if !scalable => self.const_aggregate(ty, &vec![element; len as usize]),
            _ => {
                let (poison, flags) = (self.const_poison(ty), Flags::empty());
                let operands = &[poison, element, self.const_int(Type::I64, 0)];
                let first = self.intern_expr(Expr { ty, op: ExprOp::InsertElement, flags, operands });
                let operands = &[first, poison, self.const_zero(self.types.shaped_like(Type::I32, ty))];
                self.intern_expr(Expr { ty, op: ExprOp::ShuffleVector, flags, operands })
            }
        }
    }

    fn intern_expr(&self, expr: Expr<'_>) -> Const {
        let [a, b, c, d] = expr.op.encode();
        if expr.op.is_removed() {
            self.has_removed_exprs.store(true, std::sync::atomic::Ordering::Relaxed);
        }
        let tag = EXPR | if expr.op.is_removed() { HOLDS_REMOVED } else { 0 };
        self.intern_constant(tag, expr.ty, &[a, b, c, d, expr.flags.bits().into()], expr.operands)
    }

    /// `blockaddress`. The block is not checked against the function's body, which may not be loaded yet.
    pub fn const_block_address(&self, function: GlobalId, block: Block) -> Const {
        self.has_block_addresses.store(true, std::sync::atomic::Ordering::Relaxed);
        self.intern_constant(BLOCK_ADDRESS, self[function].ty, &[function.0, block.0], &[])
    }

    /// `dso_local_equivalent`.
    pub fn const_dso_local_equivalent(&self, function: GlobalId) -> Const {
        self.intern_constant(DSO_LOCAL_EQUIVALENT, self[function].ty, &[function.0], &[])
    }

    /// `no_cfi`.
    pub fn const_no_cfi(&self, function: GlobalId) -> Const {
        self.intern_constant(NO_CFI, self[function].ty, &[function.0], &[])
    }

    /// `ptrauth`, with all five operands of [`Constant::PtrAuth`].
    pub fn const_ptr_auth(&self, operands: [Const; 5]) -> Const {
        self.intern_constant(PTR_AUTH, self.const_type(operands[0]), &[], &operands)
    }

    /// Inline assembly, to be called.
    pub fn const_inline_asm(&self, asm: InlineAsm) -> Const {
        self.intern_constant(
            INLINE_ASM,
            Type::PTR,
            &[asm.signature.0, asm.text.0, asm.constraints.0, asm.flags.bits().into()],
            &[],
        )
    }

    /// `constant` with other operands of the same types, in place of its [`Self::const_operands`].
    pub fn const_with_operands(&self, constant: Const, operands: &[Const]) -> Const {
        match self.constant(constant) {
            Constant::Aggregate { ty, .. } => self.const_aggregate(ty, operands),
            Constant::Expr(expr) => self.const_expr(Expr { operands, ..expr }),
            Constant::PtrAuth(_) => operands.try_into().map_or(constant, |operands| self.const_ptr_auth(operands)),
            _ => constant,
        }
    }
}
