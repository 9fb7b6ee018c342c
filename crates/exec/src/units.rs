//! One module within an engine, and where its variables go.

use crate::linker::{Definition, Linker, Owner, is_defined_here};
use crate::memory::PAGE;
use crate::thread_locals::{self, Place};
use crate::{Error, Options, Source, host};
use codegen::{Compiler, Context, Destination};
use ir_core::{Body, Const, Diagnostic, Global, GlobalKind, HashMap, Linkage, Module, Symbol, TlsModel};
use std::ops::Range;

pub struct Unit<'m> {
    pub source: Source<'m>,
    pub compiler: Compiler<'m>,
    /// What the module's assembly has defined so far.
    pub assembly_symbols: HashMap<Symbol, usize>,
    /// By global: a variable's own storage, or a function's stub.
    pub addresses: Vec<usize>,
    /// The function that its code calls to find a thread-local variable, and what that reads.
    pub thread_local_lookup: usize,
    thread_locals: Option<Box<thread_locals::Variables>>,
}

impl<'m> Unit<'m> {
    pub fn new(source: Source<'m>, options: &Options) -> Result<Self, Error> {
        let options = codegen::Options {
            destination: Destination::Process,
            processor: options.processor,
            feature_changes: options.feature_changes.clone(),
            ..Default::default()
        };
        let context = Context::new(source.module, options).map_err(|problem| source.error(&problem))?;
        let (compiler, addresses) = (Compiler::new(&context), vec![0; source.module.global_limit()]);
        Ok(Self {
            source,
            compiler,
            assembly_symbols: HashMap::default(),
            addresses,
            thread_local_lookup: 0,
            thread_locals: None,
        })
    }
}

/// The size and alignment of a variable. Large ones get 16, which vector code may assume.
fn footprint(module: &Module, global: &Global) -> (u64, usize) {
    let Some(layout) = module.layout(global.value_type) else { return (1, 1) };
    let natural =
        layout.preferred_align.bytes().max(if layout.size > 16 && global.section.is_empty() { 16 } else { 1 });
    (layout.size.max(global.section.is_empty().into()), global.align.map_or(natural, ir_core::Align::bytes) as usize)
}

/// At least as many bytes as the variables of `module` take.
pub fn variable_bytes(module: &Module) -> u64 {
    let defined = module.variables.iter().map(|&id| &module[id]).filter(|global| is_defined_here(global));
    defined
        .map(|global| footprint(module, global))
        .fold(0, |total, (size, align)| total.saturating_add(size).saturating_add(align as u64))
}

/// Variables that have their addresses and wait for their contents.
pub struct Layout {
    constants: Range<usize>,
    variables: Vec<Owner>,
}

impl Linker<'_> {
    fn all_variables(&self) -> Vec<Owner> {
        let of_unit = |unit: usize| self.units[unit].source.module.variables.iter().map(move |&id| Owner { unit, id });
        (0..self.units.len()).flat_map(of_unit).collect()
    }

    fn place_variable(&mut self, owner: Owner) -> Result<Range<usize>, Error> {
        let (size, align) = footprint(self.units[owner.unit].source.module, self.global(owner));
        let address = self.memory.data(size as usize, align)?;
        self.units[owner.unit].addresses[owner.id.index()] = address;
        Ok(address..address + size as usize)
    }

    pub fn lay_out_variables(&mut self) -> Result<Layout, Error> {
        let mut variables = self.all_variables();
        let is_placed = |global: &Global| is_defined_here(global) && global.tls == TlsModel::NotThreadLocal;
        variables.retain(|&owner| {
            is_placed(self.global(owner))
                && !(self.global(owner).linkage == Linkage::Appending && self.name(owner).starts_with(b"llvm."))
        });
        let section =
            |linker: &Self, owner: Owner| &linker.units[owner.unit].source.module.symbols[linker.global(owner).section];
        let (plain, mut grouped): (Vec<Owner>, Vec<Owner>) =
            variables.iter().partition(|&&owner| self.global(owner).section == Symbol::EMPTY);
        let (constants, others): (Vec<Owner>, Vec<Owner>) = plain
            .iter()
            .partition(|&&owner| self.global(owner).as_variable().is_some_and(|variable| variable.is_constant));

        // Variables of one section lie together, between the symbols that a linker defines for it.
        grouped.sort_by_key(|&owner| section(self, owner));
        for owner in grouped {
            let (range, name) = (self.place_variable(owner)?, section(self, owner));
            self.external.entry([b"__start_", name].concat()).or_insert(Some(range.start));
            self.external.insert([b"__stop_", name].concat(), Some(range.end));
        }
        others.into_iter().try_for_each(|owner| self.place_variable(owner).map(drop))?;
        let start = self.memory.data(0, PAGE)?;
        constants.into_iter().try_for_each(|owner| self.place_variable(owner).map(drop))?;
        Ok(Layout { constants: start..self.memory.data(0, PAGE)?, variables })
    }

    /// Writes `constant`, which belongs to `owner`, at `address`.
    pub fn write_constant(&mut self, owner: Owner, constant: Const, address: usize) -> Result<(), Error> {
        if codegen::data::is_all_zeros(self.units[owner.unit].source.module, constant) {
            return Ok(());
        }
        let Unit { compiler, source, .. } = &mut self.units[owner.unit];
        let (bytes, relocs) =
            compiler.constant(owner.id, constant).map_err(|problem| source.error(&problem.in_global(owner.id)))?;
        self.memory.write(address, bytes);
        self.relocate(owner, address, &relocs)
    }

    fn write_initializer(&mut self, owner: Owner, address: usize) -> Result<(), Error> {
        self.global(owner).constants().try_for_each(|initializer| self.write_constant(owner, initializer, address))
    }

    pub fn initialise(&mut self, layout: Layout) -> Result<(), Error> {
        for owner in layout.variables {
            self.write_initializer(owner, self.units[owner.unit].addresses[owner.id.index()])?;
        }
        for owner in self.all_variables() {
            if let Some(&Place::Own(offset)) =
                self.units[owner.unit].thread_locals.as_ref().map(|variables| &variables.places[owner.id.index()])
                && self.definition(owner) == Some(Definition::Module(owner))
            {
                self.write_initializer(owner, self.thread_blocks.template + offset)?;
            }
        }
        self.write_prefixes()?;
        self.memory.make_read_only(layout.constants)
    }

    /// The variable that a thread-local global stands for, through declarations and aliases, and the offset in it.
    fn thread_local_target(&self, owner: Owner) -> Result<(Owner, usize), Error> {
        let Some(Definition::Module(found)) = self.definition(owner) else { return Ok((owner, 0)) };
        let GlobalKind::Alias(target) = self.global(found).kind else { return Ok((found, 0)) };
        match codegen::data::evaluate(self.units[found.unit].source.module, target)
            .map_err(|problem| self.error(found, problem))?
        {
            codegen::data::Relocatable { plus: Some(codegen::Sym::Global(id)), minus: None, addend } => self
                .thread_local_target(Owner { id, ..found })
                .map(|(variable, offset)| (variable, offset.wrapping_add_signed(addend as isize))),
            _ => Err(self.error(found, Diagnostic::new("a thread-local alias must point into a variable"))),
        }
    }

    pub fn lay_out_thread_locals(&mut self) -> Result<(), Error> {
        let mut places = ir_core::HashMap::default();
        for unit in 0..self.units.len() {
            let module = self.units[unit].source.module;
            let mut own = Vec::new();
            for owner in module
                .variables
                .iter()
                .chain(&module.aliases)
                .filter(|&&id| module[id].tls != TlsModel::NotThreadLocal)
                .map(|&id| Owner { unit, id })
            {
                let (target, offset) = self.thread_local_target(owner)?;
                if !places.contains_key(&target) {
                    places.insert(target, self.thread_local_place(target)?);
                }
                own.resize(module.global_limit(), Place::Nowhere);
                own[owner.id.index()] = match &places[&target] {
                    Place::Own(start) => Place::Own(start.wrapping_add(offset)),
                    other => other.clone(),
                };
            }
            if !own.is_empty() {
                let borrows = own.iter().any(|place| matches!(place, Place::Borrowed(..)));
                let variables =
                    Box::new(thread_locals::Variables { blocks: &raw const *self.thread_blocks, places: own, borrows });
                let lookup = self.bind(
                    thread_locals::address as *const () as usize,
                    x86::Reg::RSI,
                    &raw const *variables as usize,
                )?;
                (self.units[unit].thread_local_lookup, self.units[unit].thread_locals) = (lookup, Some(variables));
            }
        }
        self.thread_blocks.template = self.memory.data(self.thread_blocks.layout().size(), 16)?;
        Ok(())
    }

    fn thread_local_place(&mut self, owner: Owner) -> Result<Place, Error> {
        let (global, name) = (self.global(owner), self.name(owner));
        let (size, align) =
            if is_defined_here(global) { footprint(self.units[owner.unit].source.module, global) } else { (8, 8) };
        let offset = self
            .thread_blocks
            .add(size as usize, align)
            .ok_or_else(|| self.error(owner, Diagnostic::new("this variable is too large")))?;
        Ok(match is_defined_here(global) {
            true => Place::Own(offset),
            false if global.linkage == Linkage::ExternWeak && host::find(name).is_none() => Place::Nowhere,
            false => Place::Borrowed(offset, name.into()),
        })
    }

    /// Checks that the thread-local variables that `function` uses exist.
    pub fn check_thread_locals(&self, function: Owner) -> Result<(), Error> {
        let Unit { source, thread_locals, .. } = &self.units[function.unit];
        let Some(variables) = thread_locals.as_ref().filter(|variables| variables.borrows) else { return Ok(()) };
        let mut scratch = Body::default();
        let body = source
            .bodies
            .load(source.module, function.id, &mut scratch)
            .map_err(|problem| self.error(function, problem))?;
        for id in body.insts().flat_map(|inst| body.operands(inst)).filter_map(|operand| operand.as_global()) {
            if let Some(Place::Borrowed(_, name)) = variables.places.get(id.index())
                && host::find(name).is_none()
            {
                return Err(self.missing(function, name));
            }
        }
        Ok(())
    }
}
