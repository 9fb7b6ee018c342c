//! Gives each function a stub, and compiles it when the stub is first entered.

use crate::Error;
use crate::lazy::{self, LAZY_OFFSET, STUB_BYTES};
use crate::linker::{Definition, Linker, Owner, Shared, is_defined_here};
use crate::tiering::Heat;
use codegen::unwind::EhFrame;
use codegen::{Compiled, FirstCode, Origins, RelocKind};
use ir_core::{AttrKind, Block, Diagnostic, HashMap};
use std::sync::atomic::AtomicUsize;

/// A function or ifunc that has a stub.
pub struct Callable {
    pub owner: Owner,
    /// Its first native code, once that is placed.
    pub code: Option<Placed>,
    /// Its optimised code, and whether each continues from a loop of the first.
    pub versions: Vec<(Placed, Origins, bool)>,
    pub heat: Heat,
    /// Its bytecode, if it has any.
    pub bytecode: std::ops::Range<usize>,
    /// The addresses of its blocks that have one.
    pub blocks: HashMap<Block, usize>,
    /// For a function that is missing, the first to mention it.
    pub first_user: Option<Owner>,
}

/// Where native code is.
#[derive(Clone, Copy)]
pub struct Placed {
    pub start: usize,
    pub entry: usize,
    pub end: usize,
}

impl<'m> Linker<'m> {
    pub fn create_stubs(&mut self, shared: &Shared<'m>) -> Result<(), Error> {
        for (unit, module) in self.units.iter().map(|unit| unit.source.module).enumerate() {
            let ids =
                module.functions.iter().chain(&module.ifuncs).filter(|&&id| !module.name(id).starts_with(b"llvm."));
            self.callables.extend(ids.map(|&id| Callable {
                owner: Owner { unit, id },
                code: None,
                versions: Vec::new(),
                heat: Heat::default(),
                bytecode: 0..0,
                blocks: HashMap::default(),
                first_user: None,
            }));
        }
        let resolver = self.memory.code(&lazy::resolver(shared), 16, 0)?;
        self.slots = self.memory.data(8 * self.callables.len(), 8)?;
        self.stubs = self.memory.code(&[], STUB_BYTES, 0)?;
        for index in 0..self.callables.len() {
            let (address, slot) = (self.stubs + STUB_BYTES * index, self.slots + 8 * index);
            self.memory.code(&lazy::stub(address, slot, index, resolver), STUB_BYTES, 0)?;
            self.memory.write(slot, &(address + LAZY_OFFSET).to_le_bytes());
        }
        for index in 0..self.callables.len() {
            let owner = self.callables[index].owner;
            self.units[owner.unit].addresses[owner.id.index()] =
                self.front_door(owner, self.stubs + STUB_BYTES * index)?;
        }
        Ok(())
    }

    fn prefix_size(&self, owner: Owner) -> usize {
        let module = self.units[owner.unit].source.module;
        let prefix = self
            .global(owner)
            .as_function()
            .and_then(|function| function.prefix)
            .filter(|_| is_defined_here(self.global(owner)));
        prefix
            .and_then(|prefix| module.layout(module.const_type(prefix)))
            .map_or(0, |layout| layout.size.min(1 << 30) as usize)
    }

    /// The address of a function: its stub, or a jump to that if it needs more alignment or has data before it.
    fn front_door(&mut self, owner: Owner, stub: usize) -> Result<usize, Error> {
        let (prefix, align) =
            (self.prefix_size(owner), self.global(owner).align.map_or(1, |align| align.bytes() as usize));
        if prefix == 0 && (align <= STUB_BYTES || !is_defined_here(self.global(owner))) {
            return Ok(stub);
        }
        const JUMP: [u8; 5] = [0xE9, 0, 0, 0, 0];
        let door = self.memory.code(&[&vec![0; prefix][..], &JUMP].concat(), align.max(8), prefix)? + prefix;
        self.patch(door + 1, RelocKind::Relative(4), stub, -4).map(|_| door)
    }

    pub fn write_prefixes(&mut self) -> Result<(), Error> {
        for index in 0..self.callables.len() {
            let owner = self.callables[index].owner;
            if let Some(prefix) = self
                .global(owner)
                .as_function()
                .and_then(|function| function.prefix)
                .filter(|_| self.prefix_size(owner) > 0)
            {
                self.write_constant(
                    owner,
                    prefix,
                    self.units[owner.unit].addresses[owner.id.index()] - self.prefix_size(owner),
                )?;
            }
        }
        Ok(())
    }

    /// The index of the stub at `address`, if that is one.
    pub fn callable_index(&self, address: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.stubs);
        (offset.is_multiple_of(STUB_BYTES) && offset / STUB_BYTES < self.callables.len()).then_some(offset / STUB_BYTES)
    }

    pub fn index_of(&self, owner: Owner) -> Option<usize> {
        self.callable_index(self.units[owner.unit].addresses[owner.id.index()])
            .or_else(|| self.callables.iter().position(|callable| callable.owner == owner))
    }

    pub fn slot(&self, index: usize) -> &AtomicUsize {
        assert!(index < self.callables.len());
        // SAFETY: the slots are aligned words in our own memory, which generated code only reads.
        unsafe { AtomicUsize::from_ptr((self.slots + 8 * index) as *mut usize) }
    }

    /// The code behind the stub at `address`, if it has been compiled for good.
    pub fn compiled_entry(&self, address: usize) -> Option<usize> {
        let callable = &self.callables[self.callable_index(address)?];
        if self.hot_loop.is_some() { callable.heat.optimised } else { Some(callable.code?.entry) }
    }

    /// Whether the function runs in the interpreter. One that is all assembly cannot.
    pub fn is_interpreted(&self, owner: Owner) -> bool {
        let (attrs, global) = (&self.units[owner.unit].source.module.attrs, self.global(owner));
        let is_native = |function: &ir_core::Function| {
            function.prologue.is_some() || attrs.has(attrs.function(function.attrs), AttrKind::Naked)
        };
        self.interprets && is_defined_here(global) && global.as_function().is_some_and(|function| !is_native(function))
    }

    /// The code that a native call of this stub should run, prepared now if need be.
    pub fn native_entry(&mut self, index: usize) -> Result<usize, Error> {
        let Callable { owner, code, first_user, .. } = self.callables[index];
        if let Some(code) = code {
            return Ok(code.entry);
        } else if !is_defined_here(self.global(owner)) {
            return Err(self.missing(first_user.unwrap_or(owner), self.name(owner)));
        } else if self.global(owner).as_function().is_none() {
            return Err(self.error(owner, Diagnostic::new("this ifunc is called before its resolver has run")));
        }
        self.check_thread_locals(owner)?;
        let placed = if self.is_interpreted(owner) { self.translate(index)? } else { self.compile(index)? };
        Ok(placed.entry)
    }

    /// The function's first code, and what becomes of that if hot code is optimised.
    pub fn first_code(&mut self, owner: Owner) -> Result<(Compiled, Option<FirstCode>), Error> {
        let (bodies, compiler) = (self.units[owner.unit].source.bodies, &mut self.units[owner.unit].compiler);
        let result = match self.hot_loop {
            Some(_) => compiler.compile_first(bodies, owner.id).map(|(code, future)| (code, Some(future))),
            None => compiler.compile(bodies, owner.id).map(|code| (code, None)),
        };
        result.map_err(|problem| self.error(owner, problem))
    }

    fn compile(&mut self, index: usize) -> Result<Placed, Error> {
        let owner = self.callables[index].owner;
        let (code, future) = self.first_code(owner)?;
        let placed = self.place(&code)?;
        let callable = &mut self.callables[index];
        callable.code = Some(placed);
        callable.blocks.extend(code.blocks.iter().map(|&(block, offset)| (block, placed.start + offset as usize)));
        let entry = match future {
            Some(FirstCode::Counting(loop_count)) => self.add_counters(index, loop_count, placed.entry)?,
            Some(FirstCode::Optimised(origins)) => {
                callable.versions.push((placed, origins, false));
                *callable.heat.optimised.insert(placed.entry)
            }
            None => placed.entry,
        };
        self.finish_placing(owner, placed, code)?;
        self.pending_slots.push((index, entry));
        Ok(placed)
    }

    /// Gives `code` an address. That comes first, so that what it refers to can refer back to it.
    pub fn place(&mut self, code: &Compiled) -> Result<Placed, Error> {
        let start = self.memory.code(code.code(), code.align as usize, 0)?;
        self.memory.code(code.landing_table(), 1, 0)?;
        Ok(Placed { start, entry: start + code.entry as usize, end: start + code.code().len() })
    }

    /// Relocates placed code, and tells the unwinder and debuggers about it.
    pub fn finish_placing(&mut self, owner: Owner, placed: Placed, mut code: Compiled) -> Result<(), Error> {
        if let Some(assembled) = code.assembled.take() {
            let fragments = self.place_assembly(owner.unit, *assembled, Some(placed.start))?;
            fragments.iter().try_for_each(|(start, relocs)| self.relocate(owner, *start, relocs))?;
        }
        self.relocate(owner, placed.start, &code.relocs)?;
        self.debuggers.add_function(self.name(owner), placed.entry..placed.end);
        let Some(rules) = code.unwind_rules() else { return Ok(()) };
        let mut frame = EhFrame::default();
        let common = frame.add_common(code.personality.is_some());
        let fields = frame.add_function(common, (placed.end - placed.entry) as u32, rules);
        // A record of length zero ends the list.
        frame.bytes.extend([0; 4]);
        let records = self.memory.data_from(&frame.bytes, 8)?;
        self.patch(records + fields.start_field as usize, RelocKind::Relative(4), placed.entry, 0)?;
        if let (Some(routine), Some(field), Some(table_field)) =
            (code.personality, common.personality_field, fields.table_field)
        {
            let routine = self.address(owner, routine)?;
            self.patch(records + field as usize, RelocKind::Got, routine, 0)?;
            self.patch(records + table_field as usize, RelocKind::Relative(4), placed.end, 0)?;
        }
        self.debuggers.add_frames(records);
        Ok(())
    }

    /// The address of a block, for which its function is prepared at once. A block that nothing jumps to
    /// indirectly needs only some address that is not null.
    pub fn block_address(&mut self, function: Owner, block: Block) -> Result<usize, Error> {
        let Some(index) = self.index_of(function) else { return Ok(1) };
        self.native_entry(index)?;
        Ok(self.callables[index].blocks.get(&block).copied().unwrap_or(self.stubs + STUB_BYTES * index + 1))
    }

    pub fn prepare_all(&mut self) -> Result<(), Error> {
        for index in 0..self.callables.len() {
            let owner = self.callables[index].owner;
            if self.global(owner).as_function().is_some() && self.definition(owner) == Some(Definition::Module(owner)) {
                self.native_entry(index)?;
            }
        }
        let missing = self
            .callables
            .iter()
            .find_map(|callable| Some(self.missing(callable.first_user?, self.name(callable.owner))));
        self.commit().and_then(|()| missing.map_or(Ok(()), Err))
    }
}
