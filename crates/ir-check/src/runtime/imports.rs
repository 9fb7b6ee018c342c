//! Hears of the blocks that shared libraries free, by redirecting their imports of `free` and `realloc`. Otherwise a
//! string that the C++ library has grown would be remembered where something else has since been allocated.

use super::heap::{library_free, library_realloc};
use libc::{Elf64_Sym, dl_phdr_info};
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

// From the ELF specification and its x86-64 supplement.
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const R_X86_64_GLOB_DAT: usize = 6;
const R_X86_64_JUMP_SLOT: usize = 7;
const PAGE: usize = 4096;

/// How many libraries had been loaded when they were last looked at.
static LOADED: AtomicU64 = AtomicU64::new(0);

/// Redirects the imports of any libraries that are new.
pub fn watch_libraries() {
    // SAFETY: the callback has the signature that is asked for.
    unsafe { libc::dl_iterate_phdr(Some(visit), std::ptr::null_mut()) };
}

unsafe extern "C" fn visit(library: *mut dl_phdr_info, _: usize, _: *mut c_void) -> i32 {
    // SAFETY: the loader describes a library that is mapped, whose dynamic section it has relocated.
    unsafe {
        let library = &*library;
        // The program itself comes first, and must keep the real functions.
        if CStr::from_ptr(library.dlpi_name).is_empty() {
            return (LOADED.swap(library.dlpi_adds, Ordering::Relaxed) == library.dlpi_adds).into();
        }
        let (base, headers) =
            (library.dlpi_addr as usize, std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()));
        let Some(dynamic) = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC) else { return 0 };
        let entries = std::slice::from_raw_parts(
            (base + dynamic.p_vaddr as usize) as *const [usize; 2],
            dynamic.p_memsz as usize / 16,
        );
        let entry = |tag| entries.iter().take_while(|own| own[0] != 0).find(|own| own[0] == tag).map(|own| own[1]);
        let (Some(symbols), Some(names)) = (entry(DT_SYMTAB), entry(DT_STRTAB)) else { return 0 };
        let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)]
            .into_iter()
            .filter_map(|(start, size)| entry(start).zip(entry(size)));
        for &[offset, info, _] in tables
            .filter(|&(start, _)| start >= base)
            .flat_map(|(start, size)| std::slice::from_raw_parts(start as *const [usize; 3], size / 24))
        {
            let name = || {
                CStr::from_ptr((names + (*(symbols as *const Elf64_Sym).add(info >> 32)).st_name as usize) as _)
                    .to_bytes()
            };
            let hook: *const () = match matches!(info & 0xFFFF_FFFF, R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT).then(name)
            {
                Some(b"free") => library_free as _,
                Some(b"realloc") => library_realloc as _,
                _ => continue,
            };
            if libc::mprotect(((base + offset) & !(PAGE - 1)) as _, PAGE, libc::PROT_READ | libc::PROT_WRITE) == 0 {
                *((base + offset) as *mut *const ()) = hook;
            }
        }
    }
    0
}
