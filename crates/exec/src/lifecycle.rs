//! What runs before and after `main`: ifunc resolvers, constructors and destructors.

use crate::linker::{Linker, Owner, is_defined_here};
use crate::{Error, runtime};
use codegen::data;
use ir_core::{Const, GlobalKind};
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The priority of an entry that states none.
const DEFAULT_PRIORITY: i64 = 65535;

unsafe extern "C" {
    fn __cxa_finalize(dso: *const c_void);
}

/// An ifunc's resolver, and the slot that gets its answer.
pub struct Resolver {
    function: usize,
    slot: *const AtomicUsize,
}

impl Resolver {
    pub fn run(self) {
        // SAFETY: the verifier has checked that it is a function that returns a pointer, and the slot is the engine's.
        unsafe {
            (*self.slot).store(
                std::mem::transmute::<usize, extern "C-unwind" fn() -> usize>(self.function)(),
                Ordering::Release,
            )
        }
    }
}

/// Functions with their priorities.
#[derive(Default)]
pub struct Lifecycle {
    constructors: Vec<(i64, usize)>,
    destructors: Vec<(i64, usize)>,
    dso_handle: usize,
}

impl Lifecycle {
    /// Adds the functions in `table`, if it is in a section of constructors or destructors.
    fn add_section(&mut self, section: &[u8], table: std::ops::Range<usize>) {
        let section = String::from_utf8_lossy(section);
        let (kind, number) = section
            .rsplit_once('.')
            .and_then(|(kind, number)| Some((kind, number.parse().ok()?)))
            .unwrap_or((&section, DEFAULT_PRIORITY + 1));
        let (list, priority) = match kind {
            ".preinit_array" => (&mut self.constructors, -1),
            ".init_array" => (&mut self.constructors, number.min(DEFAULT_PRIORITY)),
            ".fini_array" => (&mut self.destructors, number.min(DEFAULT_PRIORITY)),
            ".ctors" => (&mut self.constructors, (DEFAULT_PRIORITY - number).rem_euclid(DEFAULT_PRIORITY + 1)),
            ".dtors" => (&mut self.destructors, (DEFAULT_PRIORITY - number).rem_euclid(DEFAULT_PRIORITY + 1)),
            _ => return,
        };
        // SAFETY: the table is initialised data in the engine's memory.
        list.extend(
            (0..table.len() / 8)
                .map(|index| (priority, unsafe { (table.start as *const usize).add(index).read_unaligned() })),
        );
    }

    /// # Safety
    /// As for [`crate::Engine::construct`].
    pub unsafe fn start(mut self, argc: i32, argv: *const *const c_char, envp: *const *const c_char) {
        type Constructor = extern "C-unwind" fn(i32, *const *const c_char, *const *const c_char);
        for list in [&mut self.constructors, &mut self.destructors] {
            list.retain(|&(_, function)| function != 0);
            list.sort_by_key(|&(priority, _)| priority);
        }
        // SAFETY: these are the functions that the modules list, called as the C library would call them.
        unsafe {
            // Handlers run last in, first out: these go after any that the program registers, highest priority first.
            for (_, destructor) in self.destructors {
                runtime::__cxa_atexit(destructor as _, std::ptr::null(), self.dso_handle as _);
            }
            self.constructors
                .into_iter()
                .for_each(|(_, constructor)| std::mem::transmute::<usize, Constructor>(constructor)(argc, argv, envp));
        }
    }
}

/// Runs what was registered to run at exit under `dso_handle`.
pub fn finalize(dso_handle: usize) {
    // SAFETY: only the engine's own handlers have this handle, and its code is still mapped.
    unsafe { __cxa_finalize(dso_handle as _) }
}

impl Linker<'_> {
    fn function_address(&mut self, user: Owner, function: Const) -> Result<usize, Error> {
        let value = data::evaluate(self.units[user.unit].source.module, function)
            .map_err(|problem| self.error(user, problem))?;
        value.plus.map_or(Ok(0), |sym| self.address(user, sym))
    }

    pub fn ifunc_resolvers(&mut self) -> Result<Vec<Resolver>, Error> {
        let mut resolvers = Vec::new();
        for index in 0..self.callables.len() {
            let owner = self.callables[index].owner;
            if let GlobalKind::IFunc(resolver) = self.global(owner).kind {
                resolvers.push(Resolver { function: self.function_address(owner, resolver)?, slot: self.slot(index) });
            }
        }
        Ok(resolvers)
    }

    pub fn lifecycle(&mut self) -> Result<Lifecycle, Error> {
        let mut lifecycle = Lifecycle { dso_handle: self.dso_handle, ..Lifecycle::default() };
        for unit in 0..self.units.len() {
            let module = self.units[unit].source.module;
            for (id, global) in
                module.variables.iter().map(|&id| (id, &module[id])).filter(|(_, global)| is_defined_here(global))
            {
                let list = match module.name(id) {
                    b"llvm.global_ctors" => &mut lifecycle.constructors,
                    b"llvm.global_dtors" => &mut lifecycle.destructors,
                    _ => {
                        let (start, size) = (
                            self.units[unit].addresses[id.index()],
                            module.layout(global.value_type).map_or(0, |layout| layout.size),
                        );
                        if !global.section.is_empty() && start != 0 {
                            lifecycle.add_section(&module.symbols[global.section], start..start + size as usize);
                        }
                        continue;
                    }
                };
                for &entry in global.constants().flat_map(|entries| module.const_operands(entries)) {
                    let &[priority, function, key] = module.const_operands(entry) else { continue };
                    // An entry goes with its key, which another module's copy may have replaced.
                    let key = module.base_object(key).map(|id| Owner { unit, id });
                    if key.is_none_or(|key| self.definition(key) == Some(crate::linker::Definition::Module(key))) {
                        list.push((
                            module.const_as_u64(priority).unwrap_or(0) as i64,
                            self.function_address(Owner { unit, id }, function)?,
                        ));
                    }
                }
            }
        }
        self.objects.sections().for_each(|(name, range)| lifecycle.add_section(name, range));
        self.commit().map(|()| lifecycle)
    }
}
