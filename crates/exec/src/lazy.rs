//! Stubs, which stand for functions that are not ready yet.
//!
//! A function's address is always its stub's. The stub jumps through a slot, which at first leads back to the
//! stub's second half and from there to [`resolve`]. That prepares the function and updates the slot, with every
//! register, `errno` and the signal mask as the caller left them.

use crate::Error;
use crate::linker::{Linker, Shared};
use std::ffi::c_void;

pub const STUB_BYTES: usize = 16;
/// The length of the stub's first jump.
pub const LAZY_OFFSET: usize = 6;

/// `jmp *slot(%rip); push $index; jmp resolver`, for a stub at `address`.
pub fn stub(address: usize, slot: usize, index: usize, resolver: usize) -> [u8; STUB_BYTES] {
    let distance = |target: usize, end: usize| (target.wrapping_sub(address + end) as u32).to_le_bytes();
    let mut bytes = [0xFF, 0x25, 0, 0, 0, 0, 0x68, 0, 0, 0, 0, 0xE9, 0, 0, 0, 0];
    bytes[2..6].copy_from_slice(&distance(slot, LAZY_OFFSET));
    bytes[7..11].copy_from_slice(&(index as u32).to_le_bytes());
    bytes[12..].copy_from_slice(&distance(resolver, STUB_BYTES));
    bytes
}

/// Code that pushes the engine and goes on to [`enter_resolver`], changing no register.
pub fn resolver(shared: &Shared<'_>) -> Vec<u8> {
    // `push 6(%rip); jmp *8(%rip)`, then the two words.
    let code = [0xFF, 0x35, 6, 0, 0, 0, 0xFF, 0x25, 8, 0, 0, 0];
    let entry = if is_x86_feature_detected!("avx") {
        enter_resolver::<true> as *const ()
    } else {
        enter_resolver::<false> as *const ()
    };
    [&code[..], &(std::ptr::from_ref(shared) as usize).to_le_bytes(), &(entry as usize).to_le_bytes()].concat()
}

/// Entered with the engine, the stub's index and the caller's return address on the stack.
#[unsafe(naked)]
unsafe extern "C" fn enter_resolver<const HAS_AVX: bool>() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".cfi_def_cfa_offset 24",
        "push rbp",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset rbp, -32",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        ".irp reg, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
        "push \\reg",
        ".endr",
        "sub rsp, 512",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        ".if {avx}",
        "vmovups [rsp + 32 * \\n], ymm\\n",
        ".else",
        "movups [rsp + 32 * \\n], xmm\\n",
        ".endif",
        ".endr",
        "and rsp, -16",
        "mov rdi, [rbp + 8]",
        "mov rsi, [rbp + 16]",
        "call {resolve}",
        "mov [rbp + 16], rax",
        "lea rsp, [rbp - 72 - 512]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        ".if {avx}",
        // Loading an upper half, even of zeros, would slow down SSE code until someone clears it.
        "mov rax, [rsp + 32 * \\n + 16]",
        "or rax, [rsp + 32 * \\n + 24]",
        "vmovups xmm\\n, [rsp + 32 * \\n]",
        "jz 2f",
        "vmovups ymm\\n, [rsp + 32 * \\n]",
        "2:",
        ".else",
        "movups xmm\\n, [rsp + 32 * \\n]",
        ".endif",
        ".endr",
        "add rsp, 512",
        ".irp reg, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp",
        "pop \\reg",
        ".endr",
        "add rsp, 16",
        // Within the red zone, so a signal cannot overwrite it.
        "jmp [rsp - 8]",
        ".cfi_endproc",
        avx = const HAS_AVX as u8,
        resolve = sym resolve,
    )
}

extern "C" fn resolve(shared: &Shared<'_>, index: usize) -> usize {
    on_demand(shared, |linker| {
        // Code that counts its calls comes back here when it is hot.
        if linker.hot_loop.is_some() && linker.callables[index].versions.is_empty() {
            linker.request_optimised(shared, index);
        }
        linker.native_entry(index)
    })
}

/// Calls `function(argument)` with the stack pointer at `top`.
#[unsafe(naked)]
unsafe extern "C" fn call_on_stack(argument: *mut c_void, function: unsafe extern "C" fn(*mut c_void), top: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// Runs `work` on the linker's own stack, since a guest thread's may be small or nearly full.
pub fn on_own_stack<'m, T>(linker: &mut Linker<'m>, work: impl FnOnce(&mut Linker<'m>) -> T) -> T {
    unsafe extern "C" fn run(job: *mut c_void) {
        // SAFETY: this is the pointer made below, to a closure that outlives the call.
        unsafe { (*job.cast::<&mut dyn FnMut()>())() }
    }
    let (top, mut work, mut result) = (linker.stack.end(), Some(work), None);
    let mut job: &mut dyn FnMut() = &mut || result = work.take().map(|work| work(linker));
    // SAFETY: holding the linker means that nobody else is on its stack.
    unsafe { call_on_stack((&raw mut job).cast(), run, top) };
    result.expect("the job has run")
}

/// Does some work for the running guest, without its noticing. A failure ends the process.
pub fn on_demand<'m, T>(shared: &Shared<'m>, work: impl FnOnce(&mut Linker<'m>) -> Result<T, Error>) -> T {
    // SAFETY: these calls only read and write the values passed to them, and this thread's `errno` and mask.
    unsafe {
        let (errno, mut blocked, mut before) = (*libc::__errno_location(), std::mem::zeroed(), std::mem::zeroed());
        // A handler that ran now and called a new function would wait for the lock for ever.
        libc::sigfillset(&mut blocked);
        [libc::SIGSEGV, libc::SIGBUS].into_iter().for_each(|signal| _ = libc::sigdelset(&mut blocked, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let result =
            on_own_stack(&mut shared.lock(), |linker| work(linker).and_then(|value| linker.commit().map(|()| value)));
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        *libc::__errno_location() = errno;
        result.unwrap_or_else(|error| {
            libc::fflush(std::ptr::null_mut());
            crate::crash::say(&format!("{error}\n"));
            libc::_exit(1)
        })
    }
}
