//! The operators, predicates, flags and memory options of instructions. Codes are those of bitcode unless a
//! type says otherwise.

keyword_enum! {
    /// An operator with two operands. The codes are our own: bitcode shares them between integers and floats.
    BinaryOp {
        Add = 0 "add", Sub = 1 "sub", Mul = 2 "mul", UDiv = 3 "udiv", SDiv = 4 "sdiv", URem = 5 "urem",
        SRem = 6 "srem", Shl = 7 "shl", LShr = 8 "lshr", AShr = 9 "ashr", And = 10 "and", Or = 11 "or",
        Xor = 12 "xor", FAdd = 13 "fadd", FSub = 14 "fsub", FMul = 15 "fmul", FDiv = 16 "fdiv", FRem = 17 "frem",
    }
}

impl BinaryOp {
    /// Whether it works on floating point.
    pub fn is_float(self) -> bool {
        self >= Self::FAdd
    }

    /// The flags that it may carry.
    pub fn allowed_flags(self) -> Flags {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Shl => Flags::NUW | Flags::NSW,
            Self::UDiv | Self::SDiv | Self::LShr | Self::AShr => Flags::EXACT,
            Self::Or => Flags::DISJOINT,
            Self::URem | Self::SRem | Self::And | Self::Xor => Flags::empty(),
            Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem => Flags::FAST,
        }
    }
}

keyword_enum! {
    /// A conversion.
    CastOp {
        Trunc = 0 "trunc", ZExt = 1 "zext", SExt = 2 "sext", FpToUi = 3 "fptoui", FpToSi = 4 "fptosi",
        UiToFp = 5 "uitofp", SiToFp = 6 "sitofp", FpTrunc = 7 "fptrunc", FpExt = 8 "fpext",
        PtrToInt = 9 "ptrtoint", IntToPtr = 10 "inttoptr", BitCast = 11 "bitcast",
        AddrSpaceCast = 12 "addrspacecast", PtrToAddr = 13 "ptrtoaddr",
    }
}

impl CastOp {
    /// The flags that it may carry.
    pub fn allowed_flags(self) -> Flags {
        match self {
            Self::Trunc => Flags::NUW | Flags::NSW,
            Self::ZExt | Self::UiToFp => Flags::NNEG,
            Self::FpTrunc | Self::FpExt => Flags::FAST,
            _ => Flags::empty(),
        }
    }
}

keyword_enum! {
    /// The comparison of an `icmp`.
    IntPredicate {
        Eq = 32 "eq", Ne = 33 "ne", Ugt = 34 "ugt", Uge = 35 "uge", Ult = 36 "ult", Ule = 37 "ule",
        Sgt = 38 "sgt", Sge = 39 "sge", Slt = 40 "slt", Sle = 41 "sle",
    }
}

keyword_enum! {
    /// The comparison of an `fcmp`. From the lowest, its bits mean equal, greater, less and unordered.
    FloatPredicate {
        False = 0 "false", Oeq = 1 "oeq", Ogt = 2 "ogt", Oge = 3 "oge", Olt = 4 "olt", Ole = 5 "ole",
        One = 6 "one", Ord = 7 "ord", Uno = 8 "uno", Ueq = 9 "ueq", Ugt = 10 "ugt", Uge = 11 "uge",
        Ult = 12 "ult", Ule = 13 "ule", Une = 14 "une", True = 15 "true",
    }
}

keyword_enum! {
    /// The operation of an `atomicrmw`.
    RmwOp {
        Xchg = 0 "xchg", Add = 1 "add", Sub = 2 "sub", And = 3 "and", Nand = 4 "nand", Or = 5 "or", Xor = 6 "xor",
        Max = 7 "max", Min = 8 "min", UMax = 9 "umax", UMin = 10 "umin", FAdd = 11 "fadd", FSub = 12 "fsub",
        FMax = 13 "fmax", FMin = 14 "fmin", UIncWrap = 15 "uinc_wrap", UDecWrap = 16 "udec_wrap",
        USubCond = 17 "usub_cond", USubSat = 18 "usub_sat", FMaximum = 19 "fmaximum", FMinimum = 20 "fminimum",
    }
}

impl RmwOp {
    /// Whether it works on floating point.
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMax | Self::FMin | Self::FMaximum | Self::FMinimum)
    }
}

keyword_enum! {
    /// How an access is ordered with those of other threads.
    #[derive(Default)]
    Ordering {
        #[default] NotAtomic = 0 "", Unordered = 1 "unordered", Monotonic = 2 "monotonic", Acquire = 3 "acquire",
        Release = 4 "release", AcqRel = 5 "acq_rel", SeqCst = 6 "seq_cst",
    }
}

keyword_enum! {
    /// The marker before `call`. The codes are our own.
    #[derive(Default)]
    TailKind { #[default] None = 0 "", Tail = 1 "tail", MustTail = 2 "musttail", NoTail = 3 "notail", }
}

bitflags::bitflags! {
    /// Promises about an instruction's operands and result.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// `reassoc`
        const REASSOC = 1;
        /// `nnan`
        const NNAN = 1 << 1;
        /// `ninf`
        const NINF = 1 << 2;
        /// `nsz`
        const NSZ = 1 << 3;
        /// `arcp`
        const ARCP = 1 << 4;
        /// `contract`
        const CONTRACT = 1 << 5;
        /// `afn`
        const AFN = 1 << 6;
        /// All of the fast-math flags.
        const FAST = (1 << 7) - 1;
        /// `nusw`
        const NUSW = 1 << 7;
        /// Includes `NUSW`, which it implies.
        const INBOUNDS = 1 << 8 | 1 << 7;
        /// `nuw`
        const NUW = 1 << 9;
        /// `nsw`
        const NSW = 1 << 10;
        /// `exact`
        const EXACT = 1 << 11;
        /// `disjoint`
        const DISJOINT = 1 << 12;
        /// `nneg`
        const NNEG = 1 << 13;
        /// `samesign`
        const SAMESIGN = 1 << 14;
    }
}

impl Flags {
    /// Each flag's spelling, in printing order. One that includes others comes before them.
    pub const KEYWORDS: [(&'static str, Self); 16] = [
        ("fast", Self::FAST),
        ("reassoc", Self::REASSOC),
        ("nnan", Self::NNAN),
        ("ninf", Self::NINF),
        ("nsz", Self::NSZ),
        ("arcp", Self::ARCP),
        ("contract", Self::CONTRACT),
        ("afn", Self::AFN),
        ("inbounds", Self::INBOUNDS),
        ("nusw", Self::NUSW),
        ("nuw", Self::NUW),
        ("nsw", Self::NSW),
        ("exact", Self::EXACT),
        ("disjoint", Self::DISJOINT),
        ("nneg", Self::NNEG),
        ("samesign", Self::SAMESIGN),
    ];

    /// The flags that `getelementptr` may carry.
    pub const GEP: Self = Self::INBOUNDS.union(Self::NUW);
}

/// An alignment: a power of two, at most 2³².
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(pub(super) u8);

impl Align {
    /// One byte.
    pub const ONE: Self = Self(0);

    /// The alignment of 2 to the power `log2`, if it is not too large.
    #[inline]
    pub const fn from_log2(log2: u64) -> Option<Self> {
        if log2 <= 32 { Some(Self(log2 as u8)) } else { None }
    }

    /// The alignment of `bytes`, if that is one.
    #[inline]
    pub const fn from_bytes(bytes: u64) -> Option<Self> {
        if bytes.is_power_of_two() { Self::from_log2(bytes.trailing_zeros() as u64) } else { None }
    }

    /// In bytes.
    #[inline]
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// Its logarithm.
    #[inline]
    pub const fn log2(self) -> u8 {
        self.0
    }

    /// The first aligned offset from `offset` on. It wraps around, as addresses do.
    #[inline]
    pub const fn round_up(self, offset: u64) -> u64 {
        offset.wrapping_add(self.bytes() - 1) & !(self.bytes() - 1)
    }
}

/// The threads that an atomic operation synchronises with. See [`crate::Module::sync_scope`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SyncScope(pub(crate) u8);

impl SyncScope {
    /// All threads: the default.
    pub const SYSTEM: Self = Self(0);
    /// `syncscope("singlethread")`.
    pub const SINGLE_THREAD: Self = Self(1);
}

/// How an instruction touches memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The address's alignment.
    pub align: Align,
    /// Whether it is `volatile`.
    pub volatile: bool,
    /// Its ordering; for `cmpxchg`, on success.
    pub ordering: Ordering,
    /// Its scope, if it is atomic.
    pub scope: SyncScope,
}
