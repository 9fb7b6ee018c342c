//! Operations before they have handlers: merging neighbours, finding operands in the accumulators, and choosing the
//! handler for each.

use super::operations::{self as run, Handler, Op, mode};
use codegen::Sym;
use codegen::lir::{BitOp, CheckedOp, FloatOp, IntOp, Label, Span, Ty};
use x86::Cond;

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// One of [`mode`].
    pub mode: usize,
    pub field: i32,
}

impl Source {
    pub const ABSENT: Self = Self { mode: mode::ABSENT, field: 0 };
    pub const WIDE: Self = Self { mode: mode::WIDE, field: 0 };
    pub const FRAME: Self = Self { mode: mode::FRAME, field: 0 };

    pub fn slot(field: i32) -> Self {
        Self { mode: mode::SLOT, field }
    }

    pub fn small(field: i32) -> Self {
        Self { mode: mode::SMALL, field }
    }
}

/// What a step does; see the handlers. The last type of an access is that of its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Copy,
    CopyAndJump(Label),
    CopyTwo,
    Int(IntOp, Ty),
    IntPair(IntOp, IntOp, Ty),
    Bits(BitOp, Ty),
    Checked(CheckedOp, Ty),
    Extend(bool, Ty),
    Float(FloatOp, Ty),
    MultiplyAdd(Ty),
    Convert(Ty, Ty),
    Compare(Cond, Ty),
    Select(Cond, Ty),
    Address(Ty),
    Load(Ty, Ty),
    LoadSigned(Ty, Ty),
    Store(Ty, Ty),
    Jump(Label),
    Branch(Cond, Ty, Label),
    Count(Cond, Ty, Label),
    Table(Span),
    JumpIndirect,
    /// Goes on at this entry to the native code.
    Leave(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub action: Action,
    /// The result's slot, or the value of a store.
    pub dst: Source,
    pub a: Source,
    pub b: Source,
    pub c: i32,
    pub imm: i64,
    /// An address to add to `imm`.
    pub symbol: Option<Sym>,
    /// Whether it can be reached other than from the step before.
    pub is_target: bool,
    /// Whether only one operand anywhere reads its result.
    pub is_read_once: bool,
    pub origin: Option<ir_core::Inst>,
}

/// The handler of `$operation`, with each constant `$name` equal to its `$value`, which is one of those listed.
macro_rules! choose {
    (=> $operation:ty) => { run::handle::<$operation, run::Dispatch> as Handler };
    ($name:ident = $value:expr, [$($option:literal)*]; $($rest:tt)*) => {
        choose!(@arms $name, $value as usize, [$($option)*], [$($rest)*])
    };
    (@arms $name:ident, $value:expr, [$($option:literal)*], $rest:tt) => {
        match $value {
            $($option => {
                const $name: usize = $option;
                choose!(@rest $rest)
            })*
            other => unreachable!("no handler has {} = {other}", stringify!($name)),
        }
    };
    (@rest [$($rest:tt)*]) => { choose!($($rest)*) };
}

impl Step {
    pub fn new(action: Action) -> Self {
        let absent = Source::ABSENT;
        Self {
            action,
            dst: absent,
            a: absent,
            b: absent,
            c: 0,
            imm: 0,
            symbol: None,
            is_target: false,
            is_read_once: false,
            origin: None,
        }
    }

    /// One step that does the work of this one and `next`.
    pub fn merged(self, next: Step) -> Option<Step> {
        use Action::*;
        use IntOp::*;
        // The slot that a commutative `next` combines with this step's result, which nothing else reads.
        let other = [(next.a, next.b), (next.b, next.a)]
            .into_iter()
            .find(|&(own, other)| own == self.dst && other != own && other.mode == mode::SLOT);
        let chained = |action| {
            other.filter(|_| self.is_read_once).map(|(_, other)| Step {
                action,
                dst: next.dst,
                c: other.field,
                is_read_once: next.is_read_once,
                ..self
            })
        };
        match (self.action, next.action) {
            (Copy, Jump(target)) => Some(Step { action: CopyAndJump(target), ..self }),
            (Copy, Copy) if next.a != Source::WIDE => {
                Some(Step { action: CopyTwo, b: next.a, c: next.dst.field, ..self })
            }
            (Int(Add, ty), Branch(cond, tested, target))
                if (self.a, next.a, self.b, ty) == (self.dst, self.dst, Source::WIDE, tested) =>
            {
                let step = i32::try_from(self.imm).ok().filter(|_| self.symbol.is_none())?;
                Some(Step {
                    action: Count(cond, ty, target),
                    dst: self.dst,
                    a: Source::small(step),
                    is_target: self.is_target,
                    ..next
                })
            }
            (Int(first @ (Add | And | Xor | Mul | Shl | LShr), ty), Int(second @ (Add | Or | Xor), same))
                if ty == same && ty >= Ty::I32 =>
            {
                chained(IntPair(first, second, ty))
            }
            (Float(FloatOp::Mul, ty), Float(FloatOp::Add, same)) if ty == same => chained(MultiplyAdd(ty)),
            _ => None,
        }
    }

    /// The type of the operands `a` and `b`, and that of the result if there is one.
    fn types(&self) -> (Ty, Option<Ty>) {
        use Action::*;
        match self.action {
            Copy | Int(..) | IntPair(..) | Bits(..) | Checked(..) | Extend(..) | Address(_) | LoadSigned(..)
            | Count(..) => (Ty::I64, Some(Ty::I64)),
            Float(_, ty) | MultiplyAdd(ty) => (ty, Some(ty)),
            Convert(from, to) => (from, Some(to)),
            Compare(_, ty) | Select(_, ty) => (ty, Some(Ty::I64)),
            Load(ty, _) => (Ty::I64, Some(ty)),
            Branch(_, ty, _) => (ty, None),
            CopyAndJump(_) | CopyTwo | Store(..) | Jump(_) | Table(_) | JumpIndirect | Leave(_) => (Ty::I64, None),
        }
    }

    pub fn target(&self) -> Option<Label> {
        match self.action {
            Action::CopyAndJump(label) | Action::Jump(label) | Action::Branch(.., label) | Action::Count(.., label) => {
                Some(label)
            }
            _ => None,
        }
    }

    /// Modes are listed by number: 0 slot, 1 accumulator, 2 wide, 3 small, 4 frame, 5 absent.
    #[rustfmt::skip]
    fn handler(&self) -> Handler {
        let (a, b) = (self.a.mode, self.b.mode);
        macro_rules! access { ($index:expr, $($rest:tt)*) => {
            if b == mode::ABSENT {
                choose!(A = a, [0 1 4 5]; B = b, [5]; INDEX = 3, [3]; $($rest)*)
            } else {
                choose!(A = a, [0 1 4 5]; B = b, [0 1]; INDEX = $index, [2 3]; $($rest)*)
            }
        } }
        // A condition and its inverse are neighbours.
        macro_rules! test { ($cond:expr, $ty:expr, $ints:tt, $floats:tt, $($rest:tt)*) => {
            if $ty.is_int() {
                choose!(COND = $cond, $ints; TY = $ty, [0 1 2 3]; A = a, [0 1]; $($rest)*)
            } else {
                choose!(COND = $cond, $floats; TY = $ty, [4 5]; A = a, [0 1]; $($rest)*)
            }
        } }
        match self.action {
            Action::Copy => choose!(A = a, [0 1 2 3]; => run::Move<A>),
            Action::CopyAndJump(_) => choose!(A = a, [0 1 2 3]; => run::CopyAndJump<A>),
            Action::CopyTwo => choose!(A = a, [0 1 2 3]; B = b, [0 3]; => run::CopyTwo<A, B>),
            Action::Int(op, ty @ (Ty::I8 | Ty::I16)) => choose!(OP = op, [7 8 9 10 15]; TY = ty, [0 1]; A = a, [0 1]; B = b, [0 1 2]; => run::Int<OP, TY, A, B>),
            Action::Int(op, ty) => choose!(OP = op, [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15]; TY = ty, [2 3]; A = a, [0 1]; B = b, [0 1 2]; => run::Int<OP, TY, A, B>),
            Action::IntPair(first, second, ty) => choose!(FIRST = first, [0 2 4 5 6 7]; SECOND = second, [0 3 4]; TY = ty, [2 3]; A = a, [0 1]; B = b, [0 1 2]; => run::IntPair<FIRST, SECOND, TY, A, B>),
            Action::Bits(op, ty) => choose!(OP = op, [0 1 2]; TY = ty, [2 3]; A = a, [0 1]; => run::Bits<OP, TY, A>),
            Action::Checked(op, ty) => choose!(OP = op, [0 1 2 3 4 5]; TY = ty, [0 1 2 3]; B = b, [0 1 2]; => run::Checked<OP, TY, B>),
            Action::Extend(signed, ty) => choose!(SIGNED = signed, [0 1]; TY = ty, [0 1 2]; A = a, [0 1]; => run::Extend<SIGNED, TY, A>),
            Action::Float(op, ty) => choose!(OP = op, [0 1 2 3 4]; TY = ty, [4 5]; A = a, [0 1]; B = b, [0 1 2]; => run::Float<OP, TY, A, B>),
            Action::MultiplyAdd(ty) => choose!(TY = ty, [4 5]; A = a, [0 1]; B = b, [0 1 2]; => run::MultiplyAdd<TY, A, B>),
            Action::Convert(from, to) => choose!(FROM = from, [2 3 4 5]; TO = to, [2 3 4 5]; A = a, [0 1]; => run::Convert<FROM, TO, A>),
            Action::Compare(cond, ty) => test!(cond, ty, [2 4 6 12 14], [2 4 6 10], B = b, [0 1 2]; => run::Compare<COND, TY, A, B>),
            Action::Select(cond, ty) => test!(cond, ty, [2 4 6 12 14], [2 4 6 10], B = b, [0 1 3]; => run::Select<COND, TY, A, B>),
            Action::Branch(cond, ty, _) => test!(cond, ty, [2 3 4 5 6 7 12 13 14 15], [2 3 4 5 6 7 10 11], B = b, [0 1 2]; => run::Branch<COND, TY, A, B>),
            Action::Count(cond, ty, _) => choose!(COND = cond, [2 3 4 5 6 7 12 13 14 15]; TY = ty, [2 3]; B = b, [0 2]; => run::Count<COND, TY, B>),
            Action::Address(index) => access!(index, => run::Address<A, B, INDEX>),
            Action::Load(ty, index) => access!(index, TY = ty, [0 1 2 3 4 5]; => run::Load<TY, A, B, INDEX>),
            Action::LoadSigned(ty, index) => access!(index, TY = ty, [0 1 2]; => run::LoadSigned<TY, A, B, INDEX>),
            Action::Store(ty, index) => access!(index, TY = ty, [0 1 2 3 4 5]; VALUE = self.dst.mode, [0 1 3]; => run::Store<TY, VALUE, A, B, INDEX>),
            Action::Jump(_) => choose!(=> run::Jump),
            Action::Table(_) => choose!(A = a, [0 1]; => run::Table<A>),
            Action::JumpIndirect => choose!(A = a, [0 1]; => run::JumpIndirect<A>),
            Action::Leave(_) => choose!(=> run::Leave),
        }
    }
}

/// The operations for `steps`, lacking only addresses. `positions` has each label's step.
pub fn encode(steps: &[Step], positions: &[u32]) -> Vec<Op> {
    // The slots whose values the accumulators hold: for integers, `float` and `double`.
    let mut held = [None; 3];
    let class = |ty: Ty| (ty as usize).saturating_sub(Ty::I64 as usize);
    let encode = |(position, &step): (usize, &Step)| {
        let (mut step, (operands, result)) = (step, step.types());
        if step.is_target {
            held = [None; 3];
        }
        let prefer = |source: &mut Source, ty| {
            if held[class(ty)] == Some(*source) {
                source.mode = mode::ACCUMULATOR;
            }
        };
        match step.action {
            Action::Checked(..) => prefer(&mut step.b, operands),
            Action::CopyTwo => prefer(&mut step.a, operands),
            Action::Count(..) => {}
            _ => [&mut step.a, &mut step.b].into_iter().for_each(|source| prefer(source, operands)),
        }
        match step.action {
            Action::Store(ty, _) => prefer(&mut step.dst, ty),
            Action::CopyTwo | Action::Checked(..) => held = [None; 3],
            _ => held.iter_mut().for_each(|slot| *slot = slot.filter(|&slot| slot != step.dst)),
        }
        result.into_iter().for_each(|ty| held[class(ty)] = Some(step.dst));
        let distance = |label: Label| (positions[label.0 as usize] as i32 - position as i32) * size_of::<Op>() as i32;
        let c = step.target().map_or(step.c, distance);
        Op { handler: step.handler(), dst: step.dst.field, a: step.a.field, b: step.b.field, c, imm: step.imm }
    };
    let mut ops: Vec<_> = steps.iter().enumerate().map(encode).collect();
    super::pairs::pair_up(&mut ops);
    ops
}
