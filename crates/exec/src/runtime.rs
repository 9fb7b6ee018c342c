//! What a linked executable gets from static libraries, which `dlsym` cannot find.

use ir_core::{FloatKind, float};
use std::ffi::c_void;
use x86::Reg;

unsafe extern "C" {
    pub fn __cxa_atexit(function: *const c_void, argument: *const c_void, dso: *const c_void) -> i32;
    fn __cxa_at_quick_exit(function: *const c_void, dso: *const c_void) -> i32;
    fn __register_atfork(
        prepare: *const c_void,
        parent: *const c_void,
        child: *const c_void,
        dso: *const c_void,
    ) -> i32;
}

/// How one of these symbols is provided.
pub enum Provided {
    Function(usize),
    /// A function that takes the program's `__dso_handle` in this register, after the caller's arguments.
    WithHandle(usize, Reg),
    Handle,
}

unsafe extern "C" fn at_exit(function: *const c_void, dso: *const c_void) -> i32 {
    // SAFETY: this is all that glibc's own `atexit` does.
    unsafe { __cxa_atexit(function, std::ptr::null(), dso) }
}

/// A `bfloat` is returned in the low bits of a vector register.
fn to_bfloat(from: FloatKind, bits: u128) -> f32 {
    f32::from_bits(float::convert(from, bits, FloatKind::BFloat).map_or(0, |(bits, _)| bits as u32))
}

extern "C" fn float_to_bfloat(value: f32) -> f32 {
    to_bfloat(FloatKind::Float, value.to_bits().into())
}

extern "C" fn double_to_bfloat(value: f64) -> f32 {
    to_bfloat(FloatKind::Double, value.to_bits().into())
}

macro_rules! checked_multiply {
    ($ty:ty) => {{
        extern "C" fn multiply(a: $ty, b: $ty, overflow: &mut i32) -> $ty {
            let (product, overflowed) = a.overflowing_mul(b);
            *overflow = overflowed.into();
            product
        }
        multiply as *const ()
    }};
}

pub fn provided(name: &[u8]) -> Option<Provided> {
    let function = |function: *const ()| Some(Provided::Function(function as usize));
    let with_handle = |function: *const (), reg| Some(Provided::WithHandle(function as usize, reg));
    match name {
        b"__dso_handle" => Some(Provided::Handle),
        b"atexit" => with_handle(at_exit as _, Reg::RSI),
        b"at_quick_exit" => with_handle(__cxa_at_quick_exit as _, Reg::RSI),
        b"pthread_atfork" => with_handle(__register_atfork as _, Reg::RCX),
        b"pthread_create" => function(crate::crash::create_thread as _),
        b"__truncsfbf2" => function(float_to_bfloat as _),
        b"__truncdfbf2" => function(double_to_bfloat as _),
        b"__mulosi4" => function(checked_multiply!(i32)),
        b"__mulodi4" => function(checked_multiply!(i64)),
        b"__muloti4" => function(checked_multiply!(i128)),
        _ => None,
    }
}
