//! The state of an engine, and how names become addresses.
//!
//! A name is looked for among the modules and objects, a strong definition before a weak one, then in the runtime
//! that we provide, and last in shared libraries.

use crate::debuggers::Debuggers;
use crate::functions::Callable;
use crate::lifecycle::Resolver;
use crate::memory::{Mapping, Memory, PAGE};
use crate::runtime::{self, Provided};
use crate::units::Unit;
use crate::{Error, Options, Source, host, interpreter, objects, thread_locals, tiering};
use codegen::{Reloc, RelocKind, Sym};
use ir_core::{Diagnostic, GlobalId, GlobalKind, HashMap, Linkage};
use std::sync::{Mutex, MutexGuard, PoisonError};
use x86::{Reg, Size, table};

const STACK_BYTES: usize = 16 << 20;

/// A linker that running code can reach.
pub struct Shared<'m>(Mutex<Linker<'m>>);

impl<'m> Shared<'m> {
    pub fn new(linker: Linker<'m>) -> Box<Self> {
        Box::new(Self(Mutex::new(linker)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Linker<'m>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, Linker<'m>>> {
        self.0.try_lock().ok()
    }
}

/// A global of one of the modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub unit: usize,
    pub id: GlobalId,
}

impl Owner {
    /// Stands for a module's top-level assembly, as the user of a symbol.
    pub fn assembly(unit: usize) -> Self {
        Self { unit, id: GlobalId::new(u32::MAX as usize) }
    }

    fn as_global(self) -> Option<GlobalId> {
        (self != Self::assembly(self.unit)).then_some(self.id)
    }
}

/// Who defines a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Module(Owner),
    Address(usize),
}

pub struct Linker<'m> {
    // Declared first, so that it lets go of the code before that is unmapped.
    pub debuggers: Debuggers,
    pub memory: Memory,
    pub stack: Mapping,
    pub units: Vec<Unit<'m>>,
    /// One for each stub.
    pub callables: Vec<Callable>,
    /// The first stub, and the first of their slots.
    pub stubs: usize,
    pub slots: usize,
    /// Slots to set once the code that they lead to can run.
    pub pending_slots: Vec<(usize, usize)>,
    pub objects: objects::Objects,
    pub thread_blocks: Box<thread_locals::Blocks>,
    pub interprets: bool,
    /// The function that hot loops call, if hot code is optimised.
    pub hot_loop: Option<usize>,
    pub queue: tiering::Queue,
    pub translator: Box<interpreter::Translator>,
    pub dso_handle: usize,
    /// What was found outside the modules, and the bounds of their named sections.
    pub external: HashMap<Vec<u8>, Option<usize>>,
    /// For an address: a word that holds it, and code that jumps to it.
    words: HashMap<usize, usize>,
    far_jumps: HashMap<usize, usize>,
}

// SAFETY: the raw pointers within lead to memory that the linker owns, and the modules are `Sync`.
unsafe impl Send for Linker<'_> {}

impl<'m> Linker<'m> {
    pub fn new(sources: &[Source<'m>], options: &Options) -> Result<Self, Error> {
        options.libraries.iter().try_for_each(|path| host::open_library(path))?;
        let mut memory = Memory::new(
            sources.iter().map(|source| crate::units::variable_bytes(source.module)).fold(0, u64::saturating_add),
        )?;
        let stack = Mapping::new(STACK_BYTES)?;
        stack.protect(stack.start..stack.start + PAGE, libc::PROT_NONE)?;
        let (callables, stubs, slots, pending_slots, objects, translator, external, words, far_jumps) =
            Default::default();
        Ok(Self {
            debuggers: Debuggers::new(options.perf_map)?,
            dso_handle: memory.data(8, 8)?,
            units: sources.iter().map(|&source| Unit::new(source, options)).collect::<Result<_, _>>()?,
            interprets: options.interpret,
            hot_loop: None,
            queue: tiering::Queue::default(),
            thread_blocks: Box::new(thread_locals::Blocks::new()),
            memory,
            stack,
            callables,
            stubs,
            slots,
            pending_slots,
            objects,
            translator,
            external,
            words,
            far_jumps,
        })
    }

    /// Gives everything an address, and then fills in the data. The result is for the caller to run.
    pub fn link(&mut self, shared: &Shared<'m>, options: &Options) -> Result<Vec<Resolver>, Error> {
        self.check_duplicates()?;
        self.create_stubs(shared)?;
        if options.optimise && !options.interpret {
            self.hot_loop = Some(self.bind(
                tiering::hot_loop as *const () as usize,
                Reg::RSI,
                std::ptr::from_ref(shared) as usize,
            )?);
        }
        let layout = self.lay_out_variables()?;
        let assembly = self.place_module_assembly()?;
        self.load_objects(options)?;
        self.lay_out_thread_locals()?;
        self.relocate_objects()?;
        assembly.iter().try_for_each(|(user, start, relocs)| self.relocate(*user, *start, relocs))?;
        self.initialise(layout)?;
        let resolvers = self.ifunc_resolvers()?;
        self.commit().map(|()| resolvers)
    }

    /// Makes new code runnable, and only then reachable.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.memory.commit()?;
        self.debuggers.publish();
        for (index, address) in std::mem::take(&mut self.pending_slots) {
            self.slot(index).store(address, std::sync::atomic::Ordering::Release);
        }
        Ok(())
    }

    pub fn error(&self, owner: Owner, problem: Diagnostic) -> Error {
        self.units[owner.unit].source.error(&owner.as_global().into_iter().fold(problem, Diagnostic::in_global))
    }

    pub fn global(&self, owner: Owner) -> &'m ir_core::Global {
        &self.units[owner.unit].source.module[owner.id]
    }

    /// The name that the linker sees.
    pub fn name(&self, owner: Owner) -> &'m [u8] {
        let name = self.units[owner.unit].source.module.name(owner.id);
        name.strip_prefix(b"\x01").unwrap_or(name)
    }

    /// Each module's definition of `name` that other modules can see.
    fn exports<'a>(&'a self, name: &'a [u8]) -> impl Iterator<Item = Owner> + 'a {
        self.units.iter().enumerate().filter_map(move |(unit, Unit { source, .. })| {
            let id = source.module.find_global(name).or_else(|| source.module.find_global([b"\x01", name].concat()))?;
            let global = &source.module[id];
            (is_defined_here(global) && !global.linkage.is_local()).then_some(Owner { unit, id })
        })
    }

    fn check_duplicates(&self) -> Result<(), Error> {
        for (unit, Unit { source, .. }) in self.units.iter().enumerate().skip(1) {
            let is_strong = |owner: &Owner| {
                self.global(*owner).linkage == Linkage::External && is_defined_here(self.global(*owner))
            };
            for owner in source.module.in_numbering_order().map(|id| Owner { unit, id }).filter(is_strong) {
                if let Some(first) = self.exports(self.name(owner)).find(is_strong).filter(|&first| first != owner) {
                    let other = String::from_utf8_lossy(&self.units[first.unit].source.module.source_filename);
                    return Err(self.error(
                        owner,
                        Diagnostic::new(format!(
                            "`{}` is also defined in {other}",
                            source.module.global_text(owner.id)
                        )),
                    ));
                }
            }
        }
        Ok(())
    }

    /// The definition of `name` among the modules and objects.
    pub fn find_within(&self, name: &[u8]) -> Option<Definition> {
        let of_modules = self.exports(name).min_by_key(|&owner| self.global(owner).linkage != Linkage::External);
        match (of_modules, self.objects.find(name)) {
            (Some(owner), Some((address, true))) if self.global(owner).linkage != Linkage::External => {
                Some(Definition::Address(address))
            }
            (Some(owner), _) => Some(Definition::Module(owner)),
            (None, object) => object.map(|(address, _)| Definition::Address(address)),
        }
    }

    /// The address of a name that none of them defines.
    fn find_outside(&mut self, name: &[u8]) -> Result<Option<usize>, Error> {
        if let Some(&known) = self.external.get(name) {
            return Ok(known);
        }
        let address = match runtime::provided(name) {
            Some(Provided::Function(address)) => Some(address),
            Some(Provided::WithHandle(address, reg)) => Some(self.bind(address, reg, self.dso_handle)?),
            Some(Provided::Handle) => Some(self.dso_handle),
            None => host::find(name),
        };
        self.external.insert(name.to_vec(), address);
        Ok(address)
    }

    /// The address of `name`, wherever it is defined.
    pub fn find(&mut self, name: &[u8]) -> Result<Option<usize>, Error> {
        match self.find_within(name) {
            Some(Definition::Module(owner)) => self.own_address(owner).map(Some),
            Some(Definition::Address(address)) => Ok(Some(address)),
            None => self.find_outside(name),
        }
    }

    /// What a module's global stands for: itself, unless something else takes its place. None if it is outside.
    pub fn definition(&self, owner: Owner) -> Option<Definition> {
        let global = self.global(owner);
        let is_final = global.linkage.is_local() || global.linkage == Linkage::External || global.name.is_empty();
        let has_rivals = self.units.len() > 1 || !self.objects.is_empty();
        match is_defined_here(global) {
            true if is_final || !has_rivals => Some(Definition::Module(owner)),
            _ if has_rivals || self.units[owner.unit].source.module.name(owner.id).starts_with(b"\x01") => {
                self.find_within(self.name(owner))
            }
            _ => None,
        }
    }

    /// The address of a module's own definition.
    fn own_address(&mut self, owner: Owner) -> Result<usize, Error> {
        let GlobalKind::Alias(target) = self.global(owner).kind else {
            return Ok(self.units[owner.unit].addresses[owner.id.index()]);
        };
        let value = codegen::data::evaluate(self.units[owner.unit].source.module, target)
            .map_err(|problem| self.error(owner, problem))?;
        let mut term = |sym: Option<Sym>| sym.map_or(Ok(0), |sym| self.address(owner, sym));
        Ok(term(value.plus)?.wrapping_sub(term(value.minus)?).wrapping_add_signed(value.addend as isize))
    }

    /// For the embedder, who may name what is local too.
    pub fn defined_address(&mut self, name: &[u8]) -> Option<usize> {
        let local = |(unit, Unit { source, .. }): (usize, &Unit<'_>)| {
            source
                .module
                .find_global(name)
                .filter(|&id| is_defined_here(&source.module[id]))
                .map(|id| Definition::Module(Owner { unit, id }))
        };
        match self.find_within(name).or_else(|| self.units.iter().enumerate().find_map(local))? {
            Definition::Module(owner) => self.own_address(owner).ok(),
            Definition::Address(address) => Some(address),
        }
    }

    pub fn missing(&self, user: Owner, name: &[u8]) -> Error {
        let (module, name) = (self.units[user.unit].source.module, ir_core::spelling::name_text('@', name));
        let subject =
            user.as_global().map_or("the module's assembly".into(), |id| format!("`{}`", module.global_text(id)));
        let problem = Diagnostic::new(format!("{subject} uses `{name}`, which is not defined anywhere"));
        self.error(
            user,
            problem.with_help(
                "supply it with -extra-module=FILE, -extra-object=FILE, -extra-archive=FILE or -load=LIBRARY",
            ),
        )
    }

    /// The address of `sym`, which `user` mentions.
    pub fn address(&mut self, user: Owner, sym: Sym) -> Result<usize, Error> {
        let module = self.units[user.unit].source.module;
        let owner = match sym {
            Sym::Block(id, block) => return self.block_address(Owner { id, ..user }, block),
            Sym::Named(name) if &module.symbols[name] == codegen::THREAD_LOCAL_LOOKUP.as_bytes() => {
                return Ok(self.units[user.unit].thread_local_lookup);
            }
            Sym::Named(name) if &module.symbols[name] == codegen::HOT_LOOP.as_bytes() => {
                return Ok(self.hot_loop.unwrap_or(0));
            }
            Sym::Named(name) if &module.symbols[name] == codegen::LOOP_COUNTERS.as_bytes() => {
                return Ok(self.index_of(user).map_or(0, |index| self.callables[index].heat.counters));
            }
            Sym::Named(name) if let Some(&address) = self.units[user.unit].assembly_symbols.get(&name) => {
                return Ok(address);
            }
            Sym::Named(name) => match sym.resolved(module) {
                Sym::Global(id) if is_defined_here(&module[id]) => Owner { id, ..user },
                _ => return self.find(&module.symbols[name])?.ok_or_else(|| self.missing(user, &module.symbols[name])),
            },
            Sym::Global(id) => Owner { id, ..user },
        };
        let found = match self.definition(owner) {
            Some(Definition::Module(owner)) => return self.own_address(owner),
            Some(Definition::Address(address)) => Some(address),
            None if let Some(&address) = self.units[owner.unit].assembly_symbols.get(&self.global(owner).name) => {
                Some(address)
            }
            None => self.find_outside(self.name(owner))?,
        };
        match (found, self.callable_index(self.units[owner.unit].addresses[owner.id.index()])) {
            (Some(address), _) => Ok(address),
            _ if self.global(owner).linkage == Linkage::ExternWeak => Ok(0),
            // A missing function does no harm until it is called.
            (None, Some(index)) => {
                self.callables[index].first_user.get_or_insert(user);
                Ok(self.units[owner.unit].addresses[owner.id.index()])
            }
            (None, None) => Err(self.missing(user, self.name(owner))),
        }
    }

    /// A word in memory that holds `address`.
    pub fn word_holding(&mut self, address: usize) -> Result<usize, Error> {
        if let Some(&word) = self.words.get(&address) {
            return Ok(word);
        }
        let word = self.memory.data_from(&address.to_le_bytes(), 8)?;
        self.words.insert(address, word);
        Ok(word)
    }

    /// Places `code`, followed by a jump to `target`.
    fn then_jump(&mut self, mut code: Vec<u8>, target: usize) -> Result<usize, Error> {
        x86::encode(&x86::Inst::new(table::JMP_INDIRECT, Size::Q).rm(x86::Mem::at(Reg::RIP, 0)), &mut code);
        code.extend(target.to_le_bytes());
        self.memory.code(&code, 16, 0)
    }

    /// A function that calls `target` with one more argument: `value`, in `reg`.
    pub fn bind(&mut self, target: usize, reg: Reg, value: usize) -> Result<usize, Error> {
        let mut code = Vec::new();
        x86::encode(&x86::Inst::new(table::MOVABS, Size::Q).reg(reg).imm(value as i64), &mut code);
        self.then_jump(code, target)
    }

    /// Fills the field at `place`, as `kind` says, for a symbol at `address`. False if it does not fit.
    pub fn patch(&mut self, place: usize, kind: RelocKind, address: usize, addend: i64) -> Result<bool, Error> {
        let is_near = |target: usize| i32::try_from((target.wrapping_sub(place) as i64).wrapping_add(addend)).is_ok();
        let target = match kind {
            RelocKind::Got | RelocKind::GotLoad => self.word_holding(address)?,
            RelocKind::Call => match self.compiled_entry(address).unwrap_or(address) {
                entry if is_near(entry) => entry,
                _ if let Some(&jump) = self.far_jumps.get(&address) => jump,
                _ => self.then_jump(Vec::new(), address).inspect(|&jump| _ = self.far_jumps.insert(address, jump))?,
            },
            RelocKind::Absolute(_) | RelocKind::Absolute32Signed | RelocKind::Relative(_) => address,
            _ => return Ok(false),
        };
        let value = (target.wrapping_sub(if kind.is_relative() { place } else { 0 }) as i64).wrapping_add(addend);
        let width = usize::from(kind.width());
        self.memory.write(place, &value.to_le_bytes()[..width]);
        let is_unsigned = matches!(kind, RelocKind::Absolute(_)) && value >> (8 * width - 1) == 1;
        Ok(is_unsigned || ir_core::sign_extend(value as u64, 8 * width as u32) == value)
    }

    /// Applies the relocations of `user`, whose bytes are at `base`.
    pub fn relocate(&mut self, user: Owner, base: usize, relocs: &[Reloc]) -> Result<(), Error> {
        let mut subtracted = 0;
        for &Reloc { offset, kind, sym, addend } in relocs {
            let address = self.address(user, sym)?;
            if kind == RelocKind::Subtract {
                subtracted = address;
            } else if !self.patch(
                base + offset as usize,
                kind,
                address.wrapping_sub(std::mem::take(&mut subtracted)),
                addend,
            )? {
                let name = sym.name(self.units[user.unit].source.module);
                let message = format!(
                    "the address of `{}` does not fit its field here, as the code must be position-independent",
                    String::from_utf8_lossy(&name)
                );
                return Err(self.error(user, Diagnostic::new(message)));
            }
        }
        Ok(())
    }
}

/// Whether the module's copy of `global` is one that can be used.
pub fn is_defined_here(global: &ir_core::Global) -> bool {
    !global.is_declaration() && global.linkage != Linkage::AvailableExternally
}
