//! `ll-i`: runs IR, with a JIT or an interpreter. On other hosts than x86-64 Linux it only says so.
//!
//! Rust's own `main` would ignore `SIGPIPE` and catch foreign exceptions, and the program would see both.
#![cfg_attr(not(test), no_main)]

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod run;

#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C-unwind" fn main() -> i32 {
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    run::main();
    #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
    ll_tools::finish(Err(ll_tools::Report::error("ll-i", "programs can be run only on x86-64 Linux")))
}
