//! Instructions as values: what [`super::Body::push`] takes and [`super::Body::op`] returns.

use super::options::{
    Access, Align, BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Ordering, RmwOp, SyncScope, TailKind,
};
use crate::{AttrList, Block, CallingConv, Const, Symbol, Type, Value};

keyword_enum! {
    /// Which variant of [`Op`] an instruction is. Those with at most two operands come first, then the rest,
    /// with the terminators in the middle.
    Opcode {
        Argument = 0 "argument", FNeg = 1 "fneg", Binary = 2 "binary operator", Cast = 3 "cast", ICmp = 4 "icmp",
        FCmp = 5 "fcmp", Alloca = 6 "alloca", Load = 7 "load", Store = 8 "store", Fence = 9 "fence",
        AtomicRmw = 10 "atomicrmw", Freeze = 11 "freeze", VaArg = 12 "va_arg", ExtractElement = 13 "extractelement",
        Ret = 14 "ret", Br = 15 "br", Resume = 16 "resume", Unreachable = 17 "unreachable",
        CleanupRet = 18 "cleanupret", CatchRet = 19 "catchret",
        CondBr = 20 "br", Switch = 21 "switch", IndirectBr = 22 "indirectbr", Invoke = 23 "invoke",
        CallBr = 24 "callbr", CatchSwitch = 25 "catchswitch",
        Call = 26 "call", Gep = 27 "getelementptr", Phi = 28 "phi", Select = 29 "select", CmpXchg = 30 "cmpxchg",
        InsertElement = 31 "insertelement", ShuffleVector = 32 "shufflevector", ExtractValue = 33 "extractvalue",
        InsertValue = 34 "insertvalue", LandingPad = 35 "landingpad", CatchPad = 36 "catchpad",
        CleanupPad = 37 "cleanuppad",
    }
}

impl Opcode {
    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        (Self::Ret..=Self::CatchSwitch).contains(&self)
    }

    /// Whether it is `call`, `invoke` or `callbr`.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Invoke | Self::CallBr)
    }

    /// Whether it begins an exception handler.
    #[inline]
    pub fn is_pad(self) -> bool {
        matches!(self, Self::LandingPad | Self::CatchSwitch | Self::CatchPad | Self::CleanupPad)
    }
}

/// One arm of a `switch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Case {
    /// An integer.
    pub value: Const,
    /// Where to go on it.
    pub target: Block,
}

/// One entry of a `phi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Incoming {
    /// The value.
    pub value: Value,
    /// The predecessor that supplies it.
    pub block: Block,
}

/// The tag and length of an operand bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Bundle {
    /// Such as `deopt`.
    pub tag: Symbol,
    /// How many of [`Call::bundle_operands`] are its own.
    pub len: u32,
}

/// What `call`, `invoke` and `callbr` share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call<'a> {
    /// A pointer, or inline assembly.
    pub callee: Value,
    /// The function type of the call, which may differ from the callee's.
    pub signature: Type,
    /// The arguments. None is a block.
    pub args: &'a [Value],
    /// The call's own attributes.
    pub attrs: AttrList,
    /// The calling convention.
    pub convention: CallingConv,
    /// The tail-call marker.
    pub tail: TailKind,
    /// Fast-math flags.
    pub flags: Flags,
    /// The operand bundles.
    pub bundles: &'a [Bundle],
    /// The operands of all bundles, in order.
    pub bundle_operands: &'a [Value],
}

impl<'a> Call<'a> {
    /// A plain C call.
    pub fn new(callee: Value, signature: Type, args: &'a [Value]) -> Self {
        let (attrs, convention, tail, flags) = Default::default();
        Self { callee, signature, args, attrs, convention, tail, flags, bundles: &[], bundle_operands: &[] }
    }

    /// Each bundle's tag and operands.
    pub fn each_bundle(&self) -> impl Iterator<Item = (Symbol, &'a [Value])> + use<'a> {
        let mut rest = self.bundle_operands;
        self.bundles.iter().map(move |bundle| {
            let own;
            (own, rest) = rest.split_at(bundle.len as usize);
            (bundle.tag, own)
        })
    }
}

/// An instruction without its result type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is the LangRef instruction of the same name")]
pub enum Op<'a> {
    /// Not an instruction, but one of the function's arguments.
    Argument,
    FNeg {
        flags: Flags,
        value: Value,
    },
    Binary {
        op: BinaryOp,
        flags: Flags,
        lhs: Value,
        rhs: Value,
    },
    Cast {
        op: CastOp,
        flags: Flags,
        value: Value,
    },
    ICmp {
        predicate: IntPredicate,
        flags: Flags,
        lhs: Value,
        rhs: Value,
    },
    FCmp {
        predicate: FloatPredicate,
        flags: Flags,
        lhs: Value,
        rhs: Value,
    },
    Alloca {
        allocated: Type,
        count: Value,
        align: Align,
        inalloca: bool,
        swifterror: bool,
    },
    Load {
        address: Value,
        access: Access,
    },
    Store {
        value: Value,
        address: Value,
        access: Access,
    },
    Fence {
        ordering: Ordering,
        scope: SyncScope,
    },
    AtomicRmw {
        op: RmwOp,
        address: Value,
        value: Value,
        access: Access,
    },
    CmpXchg {
        address: Value,
        expected: Value,
        new: Value,
        access: Access,
        failure: Ordering,
        weak: bool,
    },
    Gep {
        flags: Flags,
        source: Type,
        base: Value,
        indices: &'a [Value],
    },
    Freeze(Value),
    VaArg(Value),
    Phi {
        flags: Flags,
        incoming: &'a [Incoming],
    },
    Select {
        flags: Flags,
        condition: Value,
        if_true: Value,
        if_false: Value,
    },
    ExtractElement {
        vector: Value,
        index: Value,
    },
    InsertElement {
        vector: Value,
        element: Value,
        index: Value,
    },
    /// The mask comes from [`crate::Module::shuffle_result`].
    ShuffleVector {
        lhs: Value,
        rhs: Value,
        mask: Const,
    },
    ExtractValue {
        aggregate: Value,
        indices: &'a [u32],
    },
    InsertValue {
        aggregate: Value,
        element: Value,
        indices: &'a [u32],
    },
    Call(Call<'a>),
    /// A clause of array type is a `filter`; any other is a `catch`.
    LandingPad {
        cleanup: bool,
        clauses: &'a [Value],
    },
    CatchPad {
        parent: Value,
        args: &'a [Value],
    },
    CleanupPad {
        parent: Value,
        args: &'a [Value],
    },
    Ret(Option<Value>),
    Br(Block),
    CondBr {
        condition: Value,
        if_true: Block,
        if_false: Block,
    },
    Switch {
        value: Value,
        default: Block,
        cases: &'a [Case],
    },
    IndirectBr {
        address: Value,
        targets: &'a [Block],
    },
    Invoke {
        call: Call<'a>,
        normal: Block,
        unwind: Block,
    },
    CallBr {
        call: Call<'a>,
        default: Block,
        indirect: &'a [Block],
    },
    Resume(Value),
    Unreachable,
    CleanupRet {
        pad: Value,
        unwind: Option<Block>,
    },
    CatchRet {
        pad: Value,
        target: Block,
    },
    CatchSwitch {
        parent: Value,
        unwind: Option<Block>,
        handlers: &'a [Block],
    },
}

impl<'a> Op<'a> {
    /// The call, if this is `call`, `invoke` or `callbr`.
    #[inline]
    pub fn as_call(self) -> Option<Call<'a>> {
        match self {
            Self::Call(call) | Self::Invoke { call, .. } | Self::CallBr { call, .. } => Some(call),
            _ => None,
        }
    }

    /// Whether it ends a block.
    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(
            self,
            Ret(_) | Br(_) | CondBr { .. } | Switch { .. } | IndirectBr { .. } | Invoke { .. } | CallBr { .. }
        ) || matches!(self, Resume(_) | Unreachable | CleanupRet { .. } | CatchRet { .. } | CatchSwitch { .. })
    }
}

impl super::Body {
    /// The keyword that `inst` is written with.
    pub fn keyword(&self, inst: crate::Inst) -> &'static str {
        match self.op(inst) {
            Op::Binary { op, .. } => op.keyword(),
            Op::Cast { op, .. } => op.keyword(),
            _ => self.opcode(inst).keyword(),
        }
    }
}
