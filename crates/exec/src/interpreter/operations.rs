//! The bytecode, and the functions that run it.
//!
//! An operation names its own handler, and each handler ends by calling the next one, which the optimiser turns
//! into a jump. A build that is not optimised returns to a loop instead. Values live in the frame, at offsets from
//! `fp`. Every result is also left in an accumulator, a machine register from which the next reader takes it sooner.
//!
//! Handlers trust their bytecode, and do to memory whatever the program says: a bad address faults as it would in
//! compiled code.

use codegen::lir::{BitOp, CheckedOp, FloatOp, IntOp};
use std::marker::PhantomData;
use std::sync::atomic::{Ordering, compiler_fence};
use x86::Cond;

/// One operation. What the fields mean is up to its handler; a jump's distance in bytes is always in `c`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Op {
    pub handler: Handler,
    pub dst: i32,
    pub a: i32,
    pub b: i32,
    pub c: i32,
    pub imm: i64,
}

pub type Handler = unsafe extern "C" fn(*const Op, *mut u8, u64, f32, f64) -> Next;

/// Where an operand comes from.
pub mod mode {
    /// The frame, at the offset in its field.
    pub const SLOT: usize = 0;
    pub const ACCUMULATOR: usize = 1;
    /// `imm`.
    pub const WIDE: usize = 2;
    /// Its field.
    pub const SMALL: usize = 3;
    /// It is the frame's address.
    pub const FRAME: usize = 4;
    /// It is zero.
    pub const ABSENT: usize = 5;
}
use mode::*;

/// Types are numbered as [`codegen::lir::Ty`] is.
pub const F32: usize = 4;
pub const F64: usize = 5;

/// The registers that pass from one handler to the next.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Machine<T = Dispatch> {
    pc: *const Op,
    fp: *mut u8,
    int: u64,
    single: f32,
    double: f64,
    then: PhantomData<T>,
}

/// What an operation does.
pub trait Operation: Copy {
    /// # Safety
    /// The machine must be at an operation that was made for this and for its frame.
    unsafe fn run<T: Then>(machine: Machine<T>) -> Next;
}

/// How to run the operation that follows.
pub trait Then: Copy {
    /// # Safety
    /// As for [`Operation::run`].
    unsafe fn run(machine: Machine) -> Next;
}

/// Through its handler. An [`Operation`] in its place is run at once.
#[derive(Clone, Copy)]
pub struct Dispatch;

impl Then for Dispatch {
    #[inline(always)]
    unsafe fn run(machine: Machine) -> Next {
        #[cfg(tail_calls)]
        // SAFETY: every operation has the handler that was made for it.
        return unsafe { ((*machine.pc).handler)(machine.pc, machine.fp, machine.int, machine.single, machine.double) };
        #[cfg(not(tail_calls))]
        machine
    }
}

impl<O: Operation> Then for O {
    #[inline(always)]
    unsafe fn run(machine: Machine) -> Next {
        // SAFETY: passed on to the caller.
        unsafe { O::run(machine.pinned()) }
    }
}

/// The handler of an operation `O`, and perhaps of the one after it.
pub unsafe extern "C" fn handle<O: Operation, T: Then>(
    pc: *const Op,
    fp: *mut u8,
    int: u64,
    single: f32,
    double: f64,
) -> Next {
    // SAFETY: passed on to the caller.
    unsafe { O::run(Machine::<T> { pc, fp, int, single, double, then: PhantomData }) }
}

/// The native address to go on at.
#[cfg(tail_calls)]
pub type Next = usize;

/// The state for the next handler. If there is none, the native address to go on at is in `int`.
#[cfg(not(tail_calls))]
pub type Next = Machine;

#[cfg(not(tail_calls))]
thread_local!(pub static RUNNING: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

/// The function that runs bytecode from an operation with this handler on, given the operation and the frame.
pub fn runner(handler: Handler) -> usize {
    #[cfg(not(tail_calls))]
    let handler = {
        unsafe extern "C" fn run(pc: *const Op, fp: *mut u8) -> u64 {
            let mut m = Machine { pc, fp, int: 0, single: 0.0, double: 0.0, then: PhantomData };
            while !m.pc.is_null() {
                RUNNING.set(m.pc as usize);
                // SAFETY: `pc` is at an operation of the function whose frame this is.
                m = unsafe { ((*m.pc).handler)(m.pc, m.fp, m.int, m.single, m.double) };
            }
            RUNNING.set(0);
            m.int
        }
        let _ = handler;
        run
    };
    handler as *const () as usize
}

#[repr(C, packed)]
#[derive(Clone, Copy)]
struct Unaligned<T>(T);

#[inline(always)]
fn unsigned<const TY: usize>(value: u64) -> u64 {
    value & u64::MAX >> (64 - (8 << (TY & 3)))
}

#[inline(always)]
fn signed<const TY: usize>(value: u64) -> i64 {
    ir_core::sign_extend(value, 8 << (TY & 3))
}

// The methods are unsafe in that `pc` must be at an operation that was made for the calling handler and this frame.
#[allow(unsafe_op_in_unsafe_fn, reason = "every method has that one condition")]
impl<T: Then> Machine<T> {
    #[inline(always)]
    fn at(self, pc: *const Op) -> Machine {
        Machine { pc, fp: self.fp, int: self.int, single: self.single, double: self.double, then: PhantomData }
    }

    /// Keeps `pc` in `rdi`, neither ahead nor behind, so that a crash report can tell which operation faulted.
    #[inline(always)]
    unsafe fn pinned(mut self) -> Self {
        std::arch::asm!("", inout("rdi") self.pc, options(nostack, preserves_flags, readonly));
        self
    }

    #[inline(always)]
    unsafe fn op(&self) -> &'static Op {
        &*self.pc
    }

    #[inline(always)]
    unsafe fn slot<V>(&self, offset: i32) -> *mut V {
        self.fp.offset(offset as isize).cast()
    }

    /// The bits of an operand of type `TY`. Those above the type's may be anything.
    #[inline(always)]
    unsafe fn get<const TY: usize, const MODE: usize>(&self, field: i32) -> u64 {
        match (MODE, TY) {
            (SLOT, F32) => self.slot::<u32>(field).read().into(),
            (SLOT, _) => self.slot::<u64>(field).read(),
            (ACCUMULATOR, F32) => self.single.to_bits().into(),
            (ACCUMULATOR, F64) => self.double.to_bits(),
            (ACCUMULATOR, _) => self.int,
            (WIDE, _) => self.op().imm as u64,
            (SMALL, _) => field as u64,
            (FRAME, _) => self.fp as u64,
            _ => 0,
        }
    }

    /// Stores the result, and goes on.
    #[inline(always)]
    unsafe fn give<const TY: usize>(mut self, bits: u64) -> Next {
        match TY {
            F32 => self.single = f32::from_bits(bits as u32),
            F64 => self.double = f64::from_bits(bits),
            _ => self.int = bits,
        }
        match TY {
            F32 => self.slot::<f32>(self.op().dst).write(self.single),
            F64 => self.slot::<f64>(self.op().dst).write(self.double),
            _ => self.slot::<u64>(self.op().dst).write(bits),
        }
        self.next()
    }

    #[inline(always)]
    unsafe fn go(self, pc: *const Op) -> Next {
        <Dispatch as Then>::run(self.at(pc))
    }

    #[inline(always)]
    unsafe fn next(self) -> Next {
        let machine = self.pinned();
        T::run(machine.at(machine.pc.add(1)))
    }

    #[inline(always)]
    unsafe fn jump(self) -> Next {
        self.go(self.pc.byte_offset(self.op().c as isize))
    }

    #[inline(always)]
    unsafe fn jump_if(self, condition: bool) -> Next {
        if condition {
            // This keeps it a branch: choosing the address instead would make everything wait for the condition.
            compiler_fence(Ordering::SeqCst);
            self.jump()
        } else {
            self.next()
        }
    }

    /// `a + (b << c) + imm`, where only the low `INDEX` of `b` counts.
    #[inline(always)]
    unsafe fn address<const A: usize, const B: usize, const INDEX: usize>(&self) -> u64 {
        let op = self.op();
        let index = (signed::<INDEX>(self.get::<INDEX, B>(op.b)) as u64).wrapping_shl(op.c as u32);
        self.get::<3, A>(op.a).wrapping_add(op.imm as u64).wrapping_add(index)
    }

    #[inline(always)]
    unsafe fn test<const COND: usize, const TY: usize, const A: usize, const B: usize>(&self) -> bool {
        holds::<COND, TY>(self.get::<TY, A>(self.op().a), self.get::<TY, B>(self.op().b))
    }
}

#[inline(always)]
fn real<const TY: usize>(bits: u64) -> f64 {
    if TY == F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// As for [`codegen::lir::Test`].
#[inline(always)]
#[allow(clippy::neg_cmp_op_on_partial_ord, clippy::double_comparisons, reason = "NaN makes the difference")]
fn holds<const COND: usize, const TY: usize>(a: u64, b: u64) -> bool {
    let (x, y) = (real::<TY>(a), real::<TY>(b));
    let holds = match (Cond::ALL[COND & !1], TY >= F32) {
        (Cond::B, true) => !(x >= y),
        (Cond::Be, true) => !(x > y),
        (Cond::E, true) => !(x < y || x > y),
        (_, true) => x.is_nan() || y.is_nan(),
        (Cond::B, _) => unsigned::<TY>(a) < unsigned::<TY>(b),
        (Cond::Be, _) => unsigned::<TY>(a) <= unsigned::<TY>(b),
        (Cond::L, _) => signed::<TY>(a) < signed::<TY>(b),
        (Cond::Le, _) => signed::<TY>(a) <= signed::<TY>(b),
        _ => unsigned::<TY>(a) == unsigned::<TY>(b),
    };
    holds != (COND & 1 != 0)
}

/// The quotient and remainder, by the instruction itself so that a bad division raises the same signal.
#[inline(always)]
fn divide<const TY: usize>(is_signed: bool, a: u64, b: u64) -> (u64, u64) {
    let (mut low, mut high) = (a, if is_signed { (signed::<TY>(a) >> 63) as u64 } else { 0 });
    macro_rules! divide {
        ($instruction:literal) => {
            // SAFETY: it touches only the registers that are named.
            unsafe { std::arch::asm!($instruction, in(reg) b, inout("rax") low, inout("rdx") high, options(nomem, nostack)) }
        };
    }
    match (is_signed, TY) {
        (true, 3) => divide!("idiv {}"),
        (true, _) => divide!("idiv {:e}"),
        (false, 3) => divide!("div {}"),
        (false, _) => divide!("div {:e}"),
    }
    (low, high)
}

#[rustfmt::skip]
const INT_OPS: [IntOp; 16] = {
    use IntOp::*;
    [Add, Sub, And, Or, Xor, Mul, Shl, LShr, AShr, RotateLeft, RotateRight, UDiv, SDiv, URem, SRem, UMulHigh]
};

#[inline(always)]
fn compute<const OP: usize, const TY: usize>(a: u64, b: u64) -> u64 {
    const { assert!(INT_OPS[OP] as usize == OP) };
    let (bits, count) = (8u32 << TY, b as u32 & if TY == 3 { 63 } else { 31 });
    let rotated = |left: u32| match TY {
        0 => (a as u8).rotate_left(left).into(),
        1 => (a as u16).rotate_left(left).into(),
        2 => (a as u32).rotate_left(left).into(),
        _ => a.rotate_left(left),
    };
    unsigned::<TY>(match INT_OPS[OP] {
        IntOp::Add => a.wrapping_add(b),
        IntOp::Sub => a.wrapping_sub(b),
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::Mul => a.wrapping_mul(b),
        IntOp::Shl => a << count,
        IntOp::LShr => unsigned::<TY>(a) >> count,
        IntOp::AShr => (signed::<TY>(a) >> count) as u64,
        IntOp::RotateLeft => rotated(count),
        IntOp::RotateRight => rotated(count.wrapping_neg()),
        IntOp::UDiv | IntOp::SDiv => divide::<TY>(INT_OPS[OP] == IntOp::SDiv, a, b).0,
        IntOp::URem | IntOp::SRem => divide::<TY>(INT_OPS[OP] == IntOp::SRem, a, b).1,
        IntOp::UMulHigh => ((u128::from(unsigned::<TY>(a)) * u128::from(unsigned::<TY>(b))) >> bits) as u64,
    })
}

#[inline(always)]
fn compute_real<const OP: usize, const TY: usize>(a: u64, b: u64) -> u64 {
    macro_rules! apply {
        ($a:expr, $b:expr) => {
            match [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div, FloatOp::Sqrt][OP] {
                FloatOp::Add => $a + $b,
                FloatOp::Sub => $a - $b,
                FloatOp::Mul => $a * $b,
                FloatOp::Div => $a / $b,
                _ => $a.sqrt(),
            }
            .to_bits()
        };
    }
    if TY == F32 {
        apply!(f32::from_bits(a as u32), f32::from_bits(b as u32)).into()
    } else {
        apply!(f64::from_bits(a), f64::from_bits(b))
    }
}

#[inline(always)]
unsafe fn read<const TY: usize>(address: u64) -> u64 {
    macro_rules! read {
        ($ty:ty) => {{ (address as *const Unaligned<$ty>).read_volatile().0 }};
    }
    // SAFETY: passed on to the caller.
    unsafe {
        match TY {
            0 => read!(u8).into(),
            1 => read!(u16).into(),
            2 => read!(u32).into(),
            F32 => read!(f32).to_bits().into(),
            F64 => read!(f64).to_bits(),
            _ => read!(u64),
        }
    }
}

/// Declares operations, each from its constant parameters and what it does with the machine and its fields.
macro_rules! operations {
    ($($(#[$doc:meta])* fn $name:ident<$($parameter:ident),*>($m:ident, $op:pat) $body:block)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<$(const $parameter: usize),*>;

        impl<$(const $parameter: usize),*> Operation for $name<$($parameter),*> {
            #[inline(always)]
            unsafe fn run<T: Then>($m: Machine<T>) -> Next {
                // SAFETY: the operation was made for this and for its frame, and the program may do anything.
                unsafe {
                    let $op = $m.op();
                    $body
                }
            }
        }
    )*};
}

operations! {
    fn Move<A>(m, op) {
        m.give::<3>(m.get::<3, A>(op.a))
    }

    fn CopyAndJump<A>(m, op) {
        m.slot::<u64>(op.dst).write(m.get::<3, A>(op.a));
        m.jump()
    }

    /// `a` goes to `dst`, and then `b` to `c`.
    fn CopyTwo<A, B>(m, op) {
        m.slot::<u64>(op.dst).write(m.get::<3, A>(op.a));
        m.slot::<u64>(op.c).write(m.get::<3, B>(op.b));
        m.next()
    }

    fn Int<OP, TY, A, B>(m, op) {
        m.give::<TY>(compute::<OP, TY>(m.get::<TY, A>(op.a), m.get::<TY, B>(op.b)))
    }

    /// `(a FIRST b) SECOND c`, where `c` is a slot.
    fn IntPair<FIRST, SECOND, TY, A, B>(m, op) {
        let first = compute::<FIRST, TY>(m.get::<TY, A>(op.a), m.get::<TY, B>(op.b));
        m.give::<TY>(compute::<SECOND, TY>(first, m.get::<TY, SLOT>(op.c)))
    }

    fn Bits<OP, TY, A>(m, op) {
        let (a, spare) = (unsigned::<TY>(m.get::<TY, A>(op.a)), 64 - (8 << TY));
        m.give::<TY>(match [BitOp::ByteSwap, BitOp::LeadingZeros, BitOp::TrailingZeros][OP] {
            BitOp::ByteSwap => a.swap_bytes() >> spare,
            BitOp::LeadingZeros => (a.leading_zeros() - spare).into(),
            BitOp::TrailingZeros => a.trailing_zeros().min(8 << TY).into(),
        })
    }

    /// Whether it overflowed goes to `c`.
    fn Checked<OP, TY, B>(m, op) {
        use CheckedOp::*;
        let kind = [SAdd, UAdd, SSub, USub, SMul, UMul][OP];
        let widen = |value| if matches!(kind, SAdd | SSub | SMul) { signed::<TY>(value).into() } else { i128::from(unsigned::<TY>(value)) };
        let (a, b) = (widen(m.get::<TY, SLOT>(op.a)), widen(m.get::<TY, B>(op.b)));
        let exact = match kind {
            SAdd | UAdd => a + b,
            SSub | USub => a - b,
            SMul | UMul => a.wrapping_mul(b),
        };
        m.slot::<u64>(op.c).write((widen(exact as u64) != exact).into());
        m.give::<TY>(exact as u64)
    }

    fn Extend<SIGNED, TY, A>(m, op) {
        let a = m.get::<TY, A>(op.a);
        m.give::<3>(if SIGNED != 0 { signed::<TY>(a) as u64 } else { unsigned::<TY>(a) })
    }

    fn Float<OP, TY, A, B>(m, op) {
        m.give::<TY>(compute_real::<OP, TY>(m.get::<TY, A>(op.a), m.get::<TY, B>(op.b)))
    }

    /// `a * b + c`, rounded twice, where `c` is a slot.
    fn MultiplyAdd<TY, A, B>(m, op) {
        let product = compute_real::<2, TY>(m.get::<TY, A>(op.a), m.get::<TY, B>(op.b));
        m.give::<TY>(compute_real::<0, TY>(product, m.get::<TY, SLOT>(op.c)))
    }

    fn Convert<FROM, TO, A>(m, op) {
        use std::arch::x86_64::{_mm_cvttsd_si32, _mm_cvttsd_si64, _mm_set_sd};
        let a = m.get::<FROM, A>(op.a);
        // Expansions rely on what the instruction gives for a value that is out of range.
        m.give::<TO>(match (FROM >= F32, TO) {
            (true, F32) => (real::<FROM>(a) as f32).to_bits().into(),
            (true, F64) => real::<FROM>(a).to_bits(),
            (true, 2) => _mm_cvttsd_si32(_mm_set_sd(real::<FROM>(a))) as u64,
            (true, _) => _mm_cvttsd_si64(_mm_set_sd(real::<FROM>(a))) as u64,
            (false, F32) => (signed::<FROM>(a) as f32).to_bits().into(),
            (false, _) => (signed::<FROM>(a) as f64).to_bits(),
        })
    }

    /// The result is inverted if `c` is 1.
    fn Compare<COND, TY, A, B>(m, op) {
        m.give::<3>(u64::from(m.test::<COND, TY, A, B>()) ^ op.c as u64)
    }

    /// Chooses between the slots `c` and `imm`.
    fn Select<COND, TY, A, B>(m, op) {
        let (if_true, if_false) = (m.get::<3, SLOT>(op.c), m.get::<3, SLOT>(op.imm as i32));
        m.give::<3>(std::hint::select_unpredictable(m.test::<COND, TY, A, B>(), if_true, if_false))
    }

    fn Address<A, B, INDEX>(m, _) {
        m.give::<3>(m.address::<A, B, INDEX>())
    }

    fn Load<TY, A, B, INDEX>(m, _) {
        m.give::<TY>(read::<TY>(m.address::<A, B, INDEX>()))
    }

    fn LoadSigned<TY, A, B, INDEX>(m, _) {
        m.give::<3>(signed::<TY>(read::<TY>(m.address::<A, B, INDEX>())) as u64)
    }

    /// The value to store is `dst`.
    fn Store<TY, VALUE, A, B, INDEX>(m, op) {
        let (value, address) = (m.get::<TY, VALUE>(op.dst), m.address::<A, B, INDEX>());
        macro_rules! write { ($ty:ty) => { (address as *mut Unaligned<$ty>).write_volatile(Unaligned(value as $ty)) } }
        match TY {
            0 => write!(u8),
            1 => write!(u16),
            2 | F32 => write!(u32),
            _ => write!(u64),
        }
        m.next()
    }

    fn Jump<>(m, _) {
        m.jump()
    }

    fn Branch<COND, TY, A, B>(m, _) {
        m.jump_if(m.test::<COND, TY, A, B>())
    }

    /// Adds the number `a` to `dst`, and then compares that with `b`.
    fn Count<COND, TY, B>(m, op) {
        let int = unsigned::<TY>(m.get::<TY, SLOT>(op.dst).wrapping_add(op.a as u64));
        m.slot::<u64>(op.dst).write(int);
        Machine { int, ..m }.jump_if(holds::<COND, TY>(int, m.get::<TY, B>(op.b)))
    }

    /// Goes to the operation whose address is entry `a` of the table at `imm`.
    fn Table<A>(m, op) {
        m.go((op.imm as *const *const Op).add(m.get::<3, A>(op.a) as usize).read())
    }

    fn JumpIndirect<A>(m, op) {
        m.go(m.get::<3, A>(op.a) as *const Op)
    }

    /// Returns to the function's native code, to go on at `imm`.
    fn Leave<>(m, op) {
        #[cfg(tail_calls)]
        return op.imm as usize;
        #[cfg(not(tail_calls))]
        Machine { int: op.imm as u64, ..m.at(std::ptr::null()) }
    }
}
