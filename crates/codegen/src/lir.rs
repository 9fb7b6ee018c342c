//! The low-level IR that the legaliser produces and every tier consumes.
//!
//! It is SSA over machine types, in one flat array in layout order. Invariants:
//!
//! - A value is defined earlier in the array than any use of it. Phis are block parameters; only [`Inst::Jump`]
//!   passes arguments, and never a parameter of its own target in another position.
//! - An instruction reads as many low bits of an operand as its own type has, so truncation is free. The bits above
//!   a result's type are undefined. An operand must be of the register class that the instruction expects.
//! - Constants and the addresses of symbols and frame slots are values with no instruction, valid everywhere.
//! - Calls are already lowered to the ABI: register arguments are listed with their registers, and stack arguments
//!   are stored through [`Val::OUTGOING`] beforehand.

use std::ops::Range;

use ir_core::{Block, Const};
use x86::{Cond, Form, Reg, RegSet, Segment, Size};

use crate::operands::operands;
use crate::{Features, RelocKind, Sym};

/// A machine type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "integers and floats are named by their width")]
pub enum Ty {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// Any 128 bits in a vector register.
    V128,
    /// x87 extended precision.
    F80,
    /// Any 256 bits in a vector register. Only the optimising tier is given these, and its only constant is zero.
    V256,
}

impl Ty {
    /// The smallest integer type of at least `bits`, or the widest.
    #[inline]
    pub fn holding(bits: u32) -> Ty {
        match bits {
            0..=8 => Ty::I8,
            9..=16 => Ty::I16,
            17..=32 => Ty::I32,
            _ => Ty::I64,
        }
    }

    /// How many bytes a store writes.
    #[inline]
    pub fn bytes(self) -> u32 {
        [1, 2, 4, 8, 4, 8, 16, 10, 32][self as usize]
    }

    /// How many bits a store writes.
    #[inline]
    pub fn bits(self) -> u32 {
        self.bytes() * 8
    }

    /// Whether it lives in a general-purpose register.
    #[inline]
    pub fn is_int(self) -> bool {
        self <= Ty::I64
    }

    /// The operand size of an integer type.
    #[inline]
    pub fn size(self) -> Size {
        Size::ALL[self as usize & 3]
    }
}

/// A value: an index into [`Function::values`], or an integer of 31 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Val(pub(crate) u32);

impl Val {
    /// The absence of an operand.
    pub const NONE: Val = Val(0);
    /// The address of the arguments that the caller left on the stack.
    pub const INCOMING: Val = Val(1);
    /// The address of the stack arguments for the next call.
    pub const OUTGOING: Val = Val(2);
    /// Zero, of any type.
    pub const ZERO: Val = Val::small(0);

    /// The constant `value`, which must fit 31 bits.
    #[inline]
    pub const fn small(value: i32) -> Val {
        Val(value as u32 | 1 << 31)
    }

    /// The constant, if the handle holds one.
    #[inline]
    pub fn as_small(self) -> Option<i32> {
        (self.0 >> 31 != 0).then_some((self.0 << 1) as i32 >> 1)
    }

    /// The position in [`Function::values`]; out of range for a small constant.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The second result of the instruction that defines this value.
    pub fn next(self) -> Val {
        Val(self.0 + 1)
    }
}

/// What a [`Val`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def {
    /// The result of the instruction at this position. Results are numbered in the order of their positions.
    Result(Ty, u32),
    /// A parameter of a block.
    Param(Ty, Label),
    /// These bits, with zeros above them.
    Bits(i64),
    /// This entry of [`Function::wide_constants`].
    WideBits(u32),
    /// What this entry of [`Function::symbols`] gives.
    Symbol(u32),
    /// The address that lies this far below the top of the local area.
    Slot(u32),
    /// [`Val::INCOMING`].
    Incoming,
    /// [`Val::OUTGOING`].
    Outgoing,
}

/// A position in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// A run of entries in one of a function's side arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The index of the first.
    pub start: u32,
    /// How many there are.
    pub len: u32,
}

impl Span {
    /// The entries of `array` from `start` on.
    #[inline]
    pub fn since<T>(start: usize, array: &[T]) -> Span {
        Span { start: start as u32, len: (array.len() - start) as u32 }
    }

    /// The indices.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// `segment:base + (index << shift) + disp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the terms of that sum")]
pub struct Address {
    pub base: Val,
    /// [`Val::NONE`] if there is no index.
    pub index: Val,
    pub disp: i32,
    pub shift: u8,
    pub segment: Segment,
}

impl Address {
    /// `base + disp`.
    #[inline]
    pub fn at(base: Val, disp: i32) -> Address {
        Address { base, index: Val::NONE, disp, shift: 0, segment: Segment::None }
    }
}

/// A comparison. For floating point the condition is that of an unsigned comparison in which a NaN compares both
/// equal and below, and sets parity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Test {
    /// What must hold of `a` against `b`.
    pub cond: Cond,
    /// The type at which both are read.
    pub ty: Ty,
    /// The left operand.
    pub a: Val,
    /// The right operand.
    pub b: Val,
}

/// An integer operation. A shift or rotation count is taken modulo 32, or 64 for a 64-bit operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named for what it computes")]
#[rustfmt::skip]
pub enum IntOp { Add, Sub, And, Or, Xor, Mul, Shl, LShr, AShr, RotateLeft, RotateRight, UDiv, SDiv, URem, SRem, UMulHigh }

/// An operation on the bits of a 32-bit or 64-bit integer. The counts are defined for zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named for what it computes")]
#[rustfmt::skip]
pub enum BitOp { ByteSwap, LeadingZeros, TrailingZeros }

/// An operation that also says whether it overflowed. Multiplication needs at least 16 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named for what it computes")]
#[rustfmt::skip]
pub enum CheckedOp { SAdd, UAdd, SSub, USub, SMul, UMul }

/// A floating-point operation. The last three take one operand; `Neg` and `Abs` are for [`Ty::F80`] only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named for what it computes")]
#[rustfmt::skip]
pub enum FloatOp { Add, Sub, Mul, Div, Sqrt, Neg, Abs }

/// Where a value crosses a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loc {
    /// In a register.
    Reg(Reg),
    /// In the upper half of a 256-bit register.
    Upper(Reg),
    /// On the x87 stack: the first such value is on top.
    X87,
}

/// A value that is passed or received in a register.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The value.
    pub val: Val,
    /// The type as which it is passed.
    pub ty: Ty,
    /// Its register.
    pub loc: Loc,
}

/// What a call runs.
#[derive(Clone, Debug)]
pub enum Callee {
    /// A function known by name.
    Direct(Sym),
    /// A function pointer.
    Indirect(Val),
    /// `__tls_get_addr` for this variable, in the form that linkers recognise.
    TlsAddress(Sym),
    /// One instruction whose operands are in fixed registers.
    Machine(x86::Inst),
    /// Inline assembly with its operands filled in, and the labels that it may jump to.
    Assembly {
        /// The source, in AT&T syntax unless a directive says otherwise.
        text: Box<[u8]>,
        /// A span of [`Function::labels`].
        targets: Span,
        /// The instruction that it came from, for errors.
        origin: ir_core::Inst,
    },
}

/// A call. It may overwrite every register that the C convention allows, and [`Frame::clobbered`].
#[derive(Clone, Debug)]
pub struct Call {
    /// What to run.
    pub callee: Callee,
    /// A span of [`Function::transfers`].
    pub args: Span,
    /// A span of [`Function::transfers`].
    pub results: Span,
    /// How many bytes of arguments were stored through [`Val::OUTGOING`].
    pub stack_bytes: u32,
    /// Whether the callee removes them.
    pub callee_pops: bool,
    /// Whether it overwrites the frame pointer. Such a call has no stack arguments.
    pub clobbers_rbp: bool,
    /// Where an exception lands: an index into [`Function::landings`].
    pub landing: Option<u32>,
}

impl Call {
    /// A call with no arguments or results yet.
    pub fn bare(callee: Callee) -> Self {
        let (args, results, stack_bytes, callee_pops, clobbers_rbp, landing) = Default::default();
        Self { callee, args, results, stack_bytes, callee_pops, clobbers_rbp, landing }
    }
}

/// An instruction. `dst` is its result.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "`a`, `b` and `c` are always operands, and `ty` is the type that is worked on")]
#[rustfmt::skip]
pub enum Inst {
    /// Starts a block. The one before it has ended with a jump, a return or a trap.
    Block(Label),
    /// What follows comes from this instruction, or from others with the same source location.
    Location(ir_core::Inst),
    /// From here on, the variable of this debug record has the value `a`, or none. This is not a use of `a`, which
    /// need not have been computed.
    DebugValue { record: u32, a: Val },
    /// Receives registers on entry to the function or to a landing pad: a span of [`Function::transfers`].
    Receive(Span),
    Copy { ty: Ty, dst: Val, a: Val },
    Int { op: IntOp, ty: Ty, dst: Val, a: Val, b: Val },
    Bits { op: BitOp, ty: Ty, dst: Val, a: Val },
    /// Also defines `dst.next()`: 1 if it overflowed, else 0.
    Checked { op: CheckedOp, ty: Ty, dst: Val, a: Val, b: Val },
    /// Widens to 64 bits.
    Extend { signed: bool, from: Ty, dst: Val, a: Val },
    /// An 8-bit 1 or 0.
    Compare { test: Test, dst: Val },
    Select { test: Test, ty: Ty, dst: Val, a: Val, b: Val },
    Float { op: FloatOp, ty: Ty, dst: Val, a: Val, b: Val },
    /// Converts between floating-point types, or between one and a signed integer of 32 or 64 bits.
    Convert { from: Ty, to: Ty, dst: Val, a: Val },
    /// Moves 32 or 64 bits between an integer and a floating-point register.
    Reinterpret { to: Ty, dst: Val, a: Val },
    /// A pure x86 instruction. Its register inputs are `a` and `b` in Intel order; `a` is also the destination's
    /// old value if the form reads that. A third input `c` stands before them, as an accumulator. It works on 256 bits
    /// if its result has that many.
    Machine { form: &'static Form, size: Size, imm: u8, dst: Val, a: Val, b: Val, c: Val },
    Lea { dst: Val, address: Address },
    Load { ty: Ty, volatile: bool, dst: Val, address: Address },
    Store { ty: Ty, volatile: bool, a: Val, address: Address },
    /// Loads the 32-bit lanes whose top bit is set in `mask`, and clears the others. Only in optimised code.
    MaskedLoad { ty: Ty, dst: Val, mask: Val, address: Address },
    /// Stores those lanes. Only in optimised code.
    MaskedStore { ty: Ty, a: Val, mask: Val, address: Address },
    /// Atomically replaces memory with `a`, or adds `a` to it. The result is the old value.
    Exchange { add: bool, ty: Ty, dst: Val, a: Val, address: Address },
    /// Atomically replaces `a` by `b` at `pointer`. The result is the old value.
    CompareExchange { ty: Ty, dst: Val, pointer: Val, a: Val, b: Val },
    /// Lowers the stack pointer by at least `a` bytes, giving memory aligned to 16.
    GrowStack { dst: Val, a: Val },
    ReadRegister { dst: Val, reg: Reg },
    SetStackPointer { a: Val },
    /// An index into [`Function::calls`].
    Call(u32),
    /// Replaces this function's frame with the callee's.
    TailCall(u32),
    /// `args` is a span of [`Function::jump_args`].
    Jump { target: Label, args: Span },
    Branch { test: Test, then: Label, otherwise: Label },
    /// Jumps to entry `a`, of 64 bits, in a span of [`Function::labels`].
    Table { a: Val, targets: Span },
    /// Jumps to the address `a`, which is one of a span of [`Function::labels`].
    JumpIndirect { a: Val, targets: Span },
    /// A span of [`Function::transfers`].
    Return(Span),
    Trap,
}

const _: () = assert!(size_of::<Inst>() <= 32);

/// What a landing pad catches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clause {
    /// The type with this number: one more than its index in [`Function::caught_types`].
    Catch(u32),
    /// Anything but the types with these numbers.
    Filter(Vec<u32>),
    /// Everything, in order to clean up.
    Cleanup,
}

/// Where an exception enters the function.
#[derive(Clone, Debug)]
pub struct Landing {
    /// A block that starts by receiving the exception and the selector.
    pub label: Label,
    /// What it catches, in order. None at all means only cleaning up.
    pub clauses: Vec<Clause>,
}

/// One function. Its arrays are reused for the next.
#[derive(Debug, Default)]
pub struct Function {
    /// The code.
    pub insts: Vec<Inst>,
    /// What each value is.
    pub values: Vec<Def>,
    /// Each label's block parameters, as a run of values.
    pub params: Vec<Span>,
    /// Where in the code each label's block starts; `u32::MAX` for a label that is not used.
    pub block_positions: Vec<u32>,
    /// The arguments of jumps.
    pub jump_args: Vec<Val>,
    /// The destinations of tables and indirect jumps.
    pub labels: Vec<Label>,
    /// Calls.
    pub calls: Vec<Call>,
    /// Register arguments and results.
    pub transfers: Vec<Transfer>,
    /// Constants of more than 64 bits.
    pub wide_constants: Vec<u128>,
    /// Symbols, and how each is reached: by its distance, through a table, or as a thread-local offset.
    pub symbols: Vec<(Sym, RelocKind)>,
    /// Landing pads.
    pub landings: Vec<Landing>,
    /// The type descriptions that landing pads name.
    pub caught_types: Vec<Const>,
    /// The blocks whose address may be jumped to.
    pub addressed_blocks: Vec<(Block, Label)>,
    /// The blocks that the program says are seldom reached.
    pub unlikely: Vec<Label>,
    /// The frame slots that hold one integer and could live in a register, unless their address is used.
    pub scalar_slots: Vec<(Val, Ty)>,
    /// Each debug record whose operand is in the frame or points into it: its index in the body, and that place.
    pub variables: Vec<(u32, VariablePlace)>,
    /// Whether it has a [`Ty::V256`].
    pub has_wide_vectors: bool,
    /// The extensions that its code may use.
    pub features: Features,
    /// What the prologue and epilogue need to know.
    pub frame: Frame,
}

/// Where the operand of a debug record is. That of a `#dbg_assign` is its address.
#[derive(Clone, Copy, Debug)]
pub struct VariablePlace {
    /// A frame slot or [`Val::INCOMING`], with a displacement.
    pub address: Address,
    /// Whether that address holds the operand, rather than being it.
    pub indirect: bool,
}

/// A function's demands on its stack frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame {
    /// The size of the local area. Its top is aligned to 16.
    pub local_bytes: u32,
    /// The most that any call passes on the stack.
    pub outgoing_bytes: u32,
    /// The alignment that the stack pointer needs, if that is more than the ABI guarantees.
    pub realign: Option<u32>,
    /// How many bytes of its own arguments the function removes on returning.
    pub popped_bytes: u32,
    /// The registers that the function must preserve.
    pub preserved: RegSet,
    /// The registers that it overwrites beyond those that a C function may.
    pub clobbered: RegSet,
    /// Whether each new page of stack must be touched in order.
    pub probes: bool,
    /// Whether it should have a frame pointer even if it could do without.
    pub wants_pointer: bool,
    /// Whether there is no prologue or epilogue.
    pub naked: bool,
    /// Whether a call may return twice, so that registers cannot be trusted to keep variables.
    pub returns_twice: bool,
    /// Whether an [`Inst::Trap`] that other code follows may be left out.
    pub omits_traps: bool,
}

impl Function {
    /// Empties the function, keeping its memory.
    pub fn reset(&mut self) {
        macro_rules! clear { ($($field:ident)*) => { $(self.$field.clear();)* } }
        clear!(insts values params jump_args labels calls transfers wide_constants symbols landings caught_types);
        clear!(block_positions addressed_blocks unlikely scalar_slots variables);
        self.values.extend([Def::Bits(0), Def::Incoming, Def::Outgoing]);
        (self.frame, self.has_wide_vectors) = Default::default();
    }

    /// A new value.
    #[inline]
    pub fn add_value(&mut self, def: Def) -> Val {
        self.values.push(def);
        Val(self.values.len() as u32 - 1)
    }

    /// What `val` is.
    #[inline]
    pub fn def(&self, val: Val) -> Def {
        match val.as_small() {
            Some(value) => Def::Bits(value.into()),
            None => self.values[val.index()],
        }
    }

    /// The bits of `val`, if it is a constant of at most 64.
    #[inline]
    pub fn constant(&self, val: Val) -> Option<i64> {
        if let Def::Bits(bits) = self.def(val) { Some(bits) } else { None }
    }

    /// `val` as an immediate operand of an instruction on `ty`, if it can be one.
    #[inline]
    pub fn immediate(&self, val: Val, ty: Ty) -> Option<i32> {
        let bits = self.constant(val)?;
        i32::try_from(ir_core::sign_extend(bits as u64, ty.bits().min(64))).ok()
    }

    /// The bits of `val`, if it is any constant.
    pub fn wide_constant(&self, val: Val) -> Option<u128> {
        match self.def(val) {
            Def::Bits(bits) => Some((bits as u64).into()),
            Def::WideBits(index) => Some(self.wide_constants[index as usize]),
            _ => None,
        }
    }

    /// Calls `visit` with each value that `inst` reads; [`Val::NONE`] may be among them.
    #[inline(always)]
    pub fn each_operand(&self, inst: &Inst, mut visit: impl FnMut(Val)) {
        // A debugger's interest in a value must not change the code.
        if !matches!(inst, Inst::DebugValue { .. }) {
            operands!(self, inst, |val: &Val| visit(*val));
        }
    }
}

impl Inst {
    /// The instruction's only result, if computing that is all it does.
    #[inline(always)]
    pub fn pure_result(&self) -> Option<Val> {
        match *self {
            Inst::Copy { dst, .. }
            | Inst::Int { dst, .. }
            | Inst::Bits { dst, .. }
            | Inst::Extend { dst, .. }
            | Inst::Compare { dst, .. }
            | Inst::Select { dst, .. }
            | Inst::Reinterpret { dst, .. }
            | Inst::Machine { dst, .. }
            | Inst::Lea { dst, .. }
            | Inst::Load { dst, volatile: false, .. } => Some(dst),
            // Arithmetic on floating point may raise exceptions that the program looks at.
            _ => None,
        }
    }
}
