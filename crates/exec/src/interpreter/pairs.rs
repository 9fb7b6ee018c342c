//! Handlers that run two common operations in a row. They save a jump, and one that is left is easier to predict.
//!
//! Both operations stay as they are, so the second can still be jumped to.

use super::operations::Op;

/// A build that is not optimised would only take longer to compile.
#[cfg(not(tail_calls))]
pub fn pair_up(_: &mut [Op]) {}

#[cfg(tail_calls)]
pub fn pair_up(ops: &mut [Op]) {
    use super::operations::mode::{ABSENT as N, ACCUMULATOR as A, FRAME, SLOT as S, SMALL, WIDE as W};
    use super::operations::{
        Address, Branch, Count, Dispatch, Extend, F64, Float, Handler, Int, Jump, Leave, Load, Move, Store, handle,
    };
    use codegen::lir::{FloatOp, IntOp};
    use x86::Cond;

    const I8: usize = 0;
    const I16: usize = 1;
    const I32: usize = 2;
    const I64: usize = 3;
    const ADD: usize = IntOp::Add as usize;
    const AND: usize = IntOp::And as usize;
    const E: usize = Cond::E as usize;
    const NE: usize = Cond::Ne as usize;
    macro_rules! pairs {
        ($($operation:ty),*) => { pairs!(@rows [$($operation),*] $($operation),*) };
        (@rows $all:tt $($first:ty),*) => { &[$((handle::<$first, Dispatch>, pairs!(@row $first, $all))),*] };
        (@row $first:ty, [$($second:ty),*]) => { &[$(handle::<$first, $second>),*] };
    }
    /// The operations that C, C++ and Rust programs spend most time in. Each has its own handler, and one for when
    /// each of them follows.
    #[rustfmt::skip]
    static PAIRS: &[(Handler, &[Handler])] = pairs!(
        Load<I64, S, N, I64>, Load<I64, A, N, I64>, Load<I32, S, N, I64>, Load<I32, A, N, I64>, Load<I8, S, N, I64>,
        Load<I16, S, N, I64>, Load<I64, FRAME, N, I64>, Load<I8, S, S, I64>, Load<I8, S, A, I64>, Load<I32, S, A, I64>,
        Load<I64, S, S, I64>, Load<F64, A, S, I32>, Store<I64, A, S, N, I64>, Store<I64, S, S, N, I64>,
        Store<I32, A, S, N, I64>, Store<I8, A, S, N, I64>, Address<S, A, I64>, Address<S, S, I64>,
        Int<ADD, I64, S, W>, Int<ADD, I64, A, W>, Int<ADD, I32, S, W>, Int<ADD, I32, A, W>, Int<ADD, I32, S, S>,
        Int<AND, I32, A, W>, Int<AND, I32, S, W>, Int<{ IntOp::LShr as usize }, I32, S, W>,
        Int<{ IntOp::Shl as usize }, I64, A, W>, Int<{ IntOp::Mul as usize }, I64, A, W>, Extend<1, I32, S>,
        Float<{ FloatOp::Mul as usize }, F64, S, A>, Move<S>, Move<SMALL>, Branch<E, I8, A, W>, Branch<E, I8, S, W>,
        Branch<E, I32, A, W>, Branch<E, I32, S, W>, Branch<E, I64, A, W>, Branch<NE, I8, A, W>, Branch<NE, I32, A, W>,
        Branch<NE, I32, S, W>, Branch<NE, I64, A, W>, Count<{ Cond::L as usize }, I32, W>, Jump, Leave
    );

    let mut second = None;
    for op in ops.iter_mut().rev() {
        let first = PAIRS.iter().position(|&(alone, _)| std::ptr::fn_addr_eq(alone, op.handler));
        op.handler = first.zip(second).map_or(op.handler, |(first, second): (usize, usize)| PAIRS[first].1[second]);
        second = first;
    }
}
