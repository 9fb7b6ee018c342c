//! Tells the unwinder, gdb and perf about new code, once it can run.
//!
//! gdb's interface is a list of ELF images at a well-known symbol, and a function that it keeps a breakpoint on.

use crate::Error;
use object::elf;
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use std::ffi::c_void;
use std::io::Write;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

unsafe extern "C" {
    fn __register_frame(records: *const c_void);
    fn __deregister_frame(records: *const c_void);
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    image: *const u8,
    image_size: u64,
    /// What `image` points into.
    bytes: Vec<u8>,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    changed: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[unsafe(no_mangle)]
#[used]
static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: 0, changed: null_mut(), first: null_mut() };
/// Held while the descriptor or its list changes.
static DESCRIPTOR_LOCK: Mutex<()> = Mutex::new(());

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(&raw const __jit_debug_descriptor);
}

/// Adds `entry` to gdb's list, or takes it off.
fn announce(entry: *mut Entry, action: u32) {
    let _guard = DESCRIPTOR_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let descriptor = &raw mut __jit_debug_descriptor;
    // SAFETY: the lock gives us the descriptor, and every entry on its list is alive.
    unsafe {
        let (previous, next) = if action == REGISTER {
            (entry, std::mem::replace(&mut (*descriptor).first, entry))
        } else {
            ((*entry).previous, (*entry).next)
        };
        *previous.as_mut().map_or(&mut (*descriptor).first, |previous| &mut previous.next) = next;
        next.as_mut().into_iter().for_each(|next| next.previous = previous);
        ((*descriptor).action, (*descriptor).changed) = (action, entry);
    }
    __jit_debug_register_code();
}

/// An ELF file with nothing but a symbol for each function, in a section that covers them all.
fn symbol_file(functions: &[(Vec<u8>, Range<usize>)]) -> object::write::Result<Vec<u8>> {
    let start = functions.iter().map(|(_, code)| code.start).min().unwrap_or(0) as u64;
    let end = functions.iter().map(|(_, code)| code.end).max().unwrap_or(0) as u64;
    let mut bytes = Vec::new();
    let mut writer = Writer::new(object::Endianness::Little, true, &mut bytes);
    writer.reserve_file_header();
    let (text_name, text) = (writer.add_section_name(b".text"), writer.reserve_section_index());
    let names: Vec<_> = functions
        .iter()
        .map(|(name, _)| (writer.reserve_symbol_index(Some(text)), writer.add_string(name)).1)
        .collect();
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    writer.write_file_header(&FileHeader {
        os_abi: 0,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: elf::EM_X86_64,
        e_entry: 0,
        e_flags: 0,
    })?;
    writer.write_null_symbol();
    for (name, (_, code)) in names.into_iter().zip(functions) {
        let (st_info, st_value, st_size) = (elf::STB_GLOBAL << 4 | elf::STT_FUNC, code.start as u64, code.len() as u64);
        writer.write_symbol(&Sym {
            name: Some(name),
            section: Some(text),
            st_info,
            st_other: 0,
            st_shndx: 0,
            st_value,
            st_size,
        });
    }
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    writer.write_section_header(&SectionHeader {
        name: Some(text_name),
        sh_type: elf::SHT_NOBITS,
        sh_flags: (elf::SHF_ALLOC | elf::SHF_EXECINSTR).into(),
        sh_addr: start,
        sh_offset: 0,
        sh_size: end - start,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 1,
        sh_entsize: 0,
    });
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(bytes)
}

#[derive(Default)]
pub struct Debuggers {
    /// The `.eh_frame` records so far, and how many of them the unwinder has.
    frames: Vec<usize>,
    registered_frames: usize,
    new_functions: Vec<(Vec<u8>, Range<usize>)>,
    entries: Vec<*mut Entry>,
    perf_map: Option<std::fs::File>,
}

impl Debuggers {
    pub fn new(perf_map: bool) -> Result<Self, Error> {
        let (mut debuggers, path) = (Self::default(), format!("/tmp/perf-{}.map", std::process::id()));
        if perf_map {
            // One left by an earlier process with this id is stale, and must not be followed if it is a link.
            let _ = std::fs::remove_file(&path);
            debuggers.perf_map = Some(
                std::fs::File::create_new(&path)
                    .map_err(|error| Error::about(&path, format!("cannot write it: {error}")))?,
            );
        }
        Ok(debuggers)
    }

    pub fn add_frames(&mut self, records: usize) {
        self.frames.push(records);
    }

    pub fn add_function(&mut self, name: &[u8], code: Range<usize>) {
        // Neither format can quote a name.
        self.new_functions
            .push((name.iter().map(|&byte| if byte.is_ascii_control() { b'?' } else { byte }).collect(), code));
    }

    pub fn publish(&mut self) {
        for &records in &self.frames[std::mem::replace(&mut self.registered_frames, self.frames.len())..] {
            // SAFETY: they are relocated records that end with a zero word, and stay until `drop` takes them back.
            unsafe { __register_frame(records as _) };
        }
        let functions = std::mem::take(&mut self.new_functions);
        if let Some(map) = &mut self.perf_map {
            let line = |(name, code): &(Vec<u8>, Range<usize>)| {
                format!("{:x} {:x} {}\n", code.start, code.len(), String::from_utf8_lossy(name))
            };
            // A profile without names is no reason to stop the program.
            let _ = map.write_all(functions.iter().map(line).collect::<String>().as_bytes());
        }
        if let Some(Ok(bytes)) = (!functions.is_empty()).then(|| symbol_file(&functions)) {
            let entry = Entry {
                next: null_mut(),
                previous: null_mut(),
                image: bytes.as_ptr(),
                image_size: bytes.len() as u64,
                bytes,
            };
            announce(*self.entries.push_mut(Box::into_raw(Box::new(entry))), REGISTER);
        }
    }
}

impl Drop for Debuggers {
    fn drop(&mut self) {
        // SAFETY: each was registered by `publish`, and each entry came from a box.
        unsafe {
            self.frames[..self.registered_frames].iter().rev().for_each(|&records| __deregister_frame(records as _));
            for &entry in &self.entries {
                announce(entry, UNREGISTER);
                drop(Box::from_raw(entry));
            }
        }
    }
}
