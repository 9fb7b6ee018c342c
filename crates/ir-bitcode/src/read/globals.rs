//! The records that declare variables, functions, aliases, ifuncs and comdats.
//!
//! These records have grown at their ends over the years, so most operands are optional.

use super::attributes::with_parameter;
use super::error::{Result, damaged, require};
use super::operands::{Operands, align, bytes, check_name, decode, entry};
use super::types::{TypeId, pointer_in};
use super::{Slot, Tables};
use crate::codes::module as code;
use ir_core::{
    AttrKind, Attribute, CallingConv, CodeModel, Comdat, ComdatId, Const, DllStorage, Function, Global, GlobalId,
    GlobalKind, Linkage, Module, Sanitizers, SelectionKind, Symbol, TlsModel, Type, UnnamedAddr, Variable, Visibility,
};

/// Which of a global's constants.
#[derive(Clone, Copy)]
enum Role {
    /// An initializer, an aliasee or a resolver.
    Target,
    Prologue,
    Prefix,
    Personality,
}

#[derive(Default)]
pub struct GlobalReader<'a> {
    /// Present since LLVM 5, before which names came later, in a block of their own.
    pub strings: Option<&'a [u8]>,
    pub sections: Vec<Symbol>,
    pub collectors: Vec<Symbol>,
    /// The functions that have bodies, in the order of their blocks, with their types.
    pub definitions: Vec<(GlobalId, TypeId)>,
    /// Whether the functions' records are from before they had personalities.
    pub lacks_personalities: bool,
    /// Value ids of constants that have not been read yet.
    constants: Vec<(GlobalId, Role, u64)>,
    /// Globals from when some linkages implied a comdat.
    implicit_comdats: Vec<GlobalId>,
}

/// An entry of a list that records count from one, with zero for none.
fn optional_entry(list: &[Symbol], number: u64, what: &'static str) -> Result<Symbol> {
    number.checked_sub(1).map_or(Ok(Symbol::EMPTY), |index| entry(list, index, what))
}

/// The linkage, with what old ones also said: the DLL storage, and whether there is a comdat.
fn linkage(code: u64) -> Result<(Linkage, DllStorage, bool)> {
    let with_comdat = |linkage| (linkage, DllStorage::Default, true);
    Ok(match code {
        1 => with_comdat(Linkage::Weak),
        4 => with_comdat(Linkage::LinkOnce),
        10 => with_comdat(Linkage::WeakOdr),
        11 => with_comdat(Linkage::LinkOnceOdr),
        5 => (Linkage::External, DllStorage::Import, false),
        6 => (Linkage::External, DllStorage::Export, false),
        13 | 14 => (Linkage::Private, DllStorage::Default, false),
        15 => (Linkage::External, DllStorage::Default, false),
        _ => (decode(Linkage::from_code, code, "linkage")?, DllStorage::Default, false),
    })
}

fn visibility(operands: &mut Operands) -> Result<Visibility> {
    decode(Visibility::from_code, operands.or_zero(), "visibility")
}

fn tls(operands: &mut Operands) -> Result<TlsModel> {
    decode(TlsModel::from_code, operands.or_zero(), "thread-local model")
}

fn unnamed_addr(operands: &mut Operands) -> Result<UnnamedAddr> {
    decode(UnnamedAddr::from_code, operands.or_zero(), "kind of unnamed_addr")
}

fn dll_storage(operands: &mut Operands, implied: DllStorage) -> Result<DllStorage> {
    operands.optional().map_or(Ok(implied), |code| decode(DllStorage::from_code, code, "DLL storage class"))
}

impl GlobalReader<'_> {
    fn string(&self, module: &Module, operands: &mut Operands) -> Result<Symbol> {
        match self.strings {
            Some(strings) if operands.len() >= 2 => Ok(module.symbols.intern(operands.string(strings)?)),
            _ => Ok(Symbol::EMPTY),
        }
    }

    pub fn comdat(&self, module: &mut Module, mut operands: Operands) -> Result<()> {
        let mut name = self.string(module, &mut operands)?;
        let selection = decode(SelectionKind::from_code, operands.next()?, "kind of comdat")?;
        if self.strings.is_none() {
            name = module.symbols.intern(bytes(operands.counted()?));
        }
        check_name(&module.symbols[name])?;
        module.comdats.push(Comdat { name, selection });
        Ok(())
    }

    pub fn global(
        &mut self,
        module: &mut Module,
        tables: &mut Tables,
        code: u32,
        mut operands: Operands,
    ) -> Result<()> {
        let id = GlobalId::new(tables.values.len());
        let mut global = Global::new(self.string(module, &mut operands)?, Type::VOID, GlobalKind::Alias(Const::NULL));
        let recorded = match code {
            code::VARIABLE => self.variable(module, tables, id, &mut global, &mut operands)?,
            code::FUNCTION => self.function(module, tables, id, &mut global, &mut operands)?,
            _ => self.alias(module, tables, id, &mut global, code, &mut operands)?,
        };
        if global.linkage.is_local() {
            (global.visibility, global.dll_storage) = Default::default();
        }
        tables.values.push(Slot { value: id.into(), ty: global.ty, recorded: recorded.pointer_to() });
        module.add_global(global);
        Ok(())
    }

    /// Notes a constant that the record counts from one, with zero for none.
    fn expect(&mut self, id: GlobalId, role: Role, number: u64) {
        self.constants.extend(number.checked_sub(1).map(|value| (id, role, value)));
    }

    fn comdat_of(
        &mut self,
        module: &Module,
        id: GlobalId,
        number: Option<u64>,
        implied: bool,
    ) -> Result<Option<ComdatId>> {
        self.implicit_comdats.extend(Some(id).filter(|_| implied && number.is_none()));
        let number = number.unwrap_or(0);
        require(number <= module.comdats.len() as u64, "a global is in a comdat that does not exist")?;
        Ok(number.checked_sub(1).map(|index| ComdatId(index as u32)))
    }

    fn variable(
        &mut self,
        module: &Module,
        tables: &Tables,
        id: GlobalId,
        global: &mut Global,
        operands: &mut Operands,
    ) -> Result<TypeId> {
        const CONSTANT: u64 = 1;
        const EXPLICIT_TYPE: u64 = 2;
        let [ty, bits, initializer, linkage_code, alignment, section] = operands.array()?;
        let (ty, mut recorded) = tables.types.with_id(ty)?;
        if bits & EXPLICIT_TYPE != 0 {
            (global.value_type, global.ty) = (ty, pointer_in(module, bits >> 2)?);
        } else {
            ((global.value_type, recorded), global.ty) =
                (tables.types.pointee(module, recorded)?, module.types.scalar(ty));
        }
        require(module.types.is_valid_field(global.value_type), "a variable has a type that none can have")?;
        self.expect(id, Role::Target, initializer);
        let (implied_storage, implies_comdat);
        (global.linkage, implied_storage, implies_comdat) = linkage(linkage_code)?;
        global.align = align(alignment)?;
        global.section = optional_entry(&self.sections, section, "section")?;
        global.visibility = visibility(operands)?;
        global.tls = tls(operands)?;
        global.unnamed_addr = unnamed_addr(operands)?;
        let externally_initialized = operands.or_zero() != 0;
        global.dll_storage = dll_storage(operands, implied_storage)?;
        global.comdat = self.comdat_of(module, id, operands.optional(), implies_comdat)?;
        let attrs = module.attrs.function(tables.attributes.list(operands.or_zero())?);
        global.dso_local = operands.or_zero() == 1;
        global.partition = self.string(module, operands)?;
        let sanitizers = Sanitizers::from_bits_truncate(operands.or_zero() as u8);
        let code_model = Some(operands.or_zero()).filter(|&code| code != 0);
        global.kind = GlobalKind::Variable(Variable {
            initializer: None,
            is_constant: bits & CONSTANT != 0,
            externally_initialized,
            attrs,
            code_model: code_model.map(|code| decode(CodeModel::from_code, code, "code model")).transpose()?,
            sanitizers,
        });
        Ok(recorded)
    }

    fn function(
        &mut self,
        module: &Module,
        tables: &Tables,
        id: GlobalId,
        global: &mut Global,
        operands: &mut Operands,
    ) -> Result<TypeId> {
        let [ty, convention, is_declaration, linkage_code, attrs, alignment, section] = operands.array()?;
        let (mut ty, mut recorded) = tables.types.with_id(ty)?;
        if module.types.address_space(ty).is_some() {
            (ty, recorded) = tables.types.pointee(module, recorded)?;
        }
        let signature =
            module.types.as_function(ty).ok_or_else(|| damaged("a function's type is not a function type"))?;
        require(convention <= crate::flags::call::CONVENTION_MASK, "a calling convention is out of range")?;
        let convention = CallingConv(convention as u16);
        let pointee = |index: usize| Ok(tables.types.pointee(module, tables.types.part(recorded, index + 1))?.0);
        let mut attrs = tables.attributes.complete(module, tables.attributes.list(attrs)?, pointee)?;
        let lacks_frame_type =
            !signature.params.is_empty() && !module.attrs.has(module.attrs.param(attrs, 0), AttrKind::ByVal);
        if convention == CallingConv::X86_INTR && lacks_frame_type && tables.types.has_typed_pointers {
            attrs = with_parameter(module, attrs, 0, Attribute::with_type(AttrKind::ByVal, pointee(0)?));
        }
        if !tables.is_current {
            attrs = module.without_misfits(attrs, signature.result, signature.params.iter().copied());
        }

        let (implied_storage, implies_comdat);
        (global.linkage, implied_storage, implies_comdat) = linkage(linkage_code)?;
        global.value_type = ty;
        global.align = align(alignment)?;
        global.section = optional_entry(&self.sections, section, "section")?;
        global.visibility = visibility(operands)?;
        let gc = optional_entry(&self.collectors, operands.or_zero(), "garbage collector")?;
        global.unnamed_addr = unnamed_addr(operands)?;
        self.expect(id, Role::Prologue, operands.or_zero());
        global.dll_storage = dll_storage(operands, implied_storage)?;
        global.comdat = self.comdat_of(module, id, operands.optional(), implies_comdat)?;
        self.expect(id, Role::Prefix, operands.or_zero());
        self.lacks_personalities |= operands.is_empty();
        self.expect(id, Role::Personality, operands.or_zero());
        global.dso_local = operands.or_zero() == 1;
        global.ty =
            pointer_in(module, operands.optional().unwrap_or(module.data_layout().program_address_space.into()))?;
        global.partition = self.string(module, operands)?;
        let is_definition = is_declaration == 0;
        global.kind = GlobalKind::Function(Function { is_definition, convention, attrs, gc, ..Function::default() });
        self.definitions.extend(is_definition.then_some((id, recorded)));
        Ok(recorded)
    }

    fn alias(
        &mut self,
        module: &Module,
        tables: &Tables,
        id: GlobalId,
        global: &mut Global,
        code: u32,
        operands: &mut Operands,
    ) -> Result<TypeId> {
        let (ty, mut recorded) = tables.types.with_id(operands.next()?)?;
        if code == code::OLD_ALIAS {
            ((global.value_type, recorded), global.ty) =
                (tables.types.pointee(module, recorded)?, module.types.scalar(ty));
        } else {
            (global.value_type, global.ty) = (ty, pointer_in(module, operands.next()?)?);
        }
        self.constants.push((id, Role::Target, operands.next()?));
        let implied_storage;
        (global.linkage, implied_storage, _) = linkage(operands.next()?)?;
        global.visibility = visibility(operands)?;
        if code == code::IFUNC {
            global.kind = GlobalKind::IFunc(Const::NULL);
        } else {
            global.dll_storage = dll_storage(operands, implied_storage)?;
            global.tls = tls(operands)?;
            global.unnamed_addr = unnamed_addr(operands)?;
        }
        global.dso_local = operands.or_zero() == 1;
        global.partition = self.string(module, operands)?;
        Ok(recorded)
    }

    /// Gives the globals their constants and implicit comdats, once those and all names have been read.
    pub fn finish(&self, module: &mut Module, tables: &Tables) -> Result<()> {
        let mut is_taken = vec![false; module.symbols.id_limit()];
        for name in module.in_numbering_order().map(|id| module[id].name).filter(|name| !name.is_empty()) {
            require(!std::mem::replace(&mut is_taken[name.index()], true), "two globals have the same name")?;
        }
        for &(id, role, value) in &self.constants {
            let slot = entry(&tables.values, value, "constant")?;
            let (constant, global) = (slot.value.as_const(), &mut module[id]);
            match (&mut global.kind, role) {
                (GlobalKind::Variable(variable), _) => {
                    require(slot.ty == global.value_type, "a variable's initializer has another type")?;
                    variable.initializer = constant;
                }
                (GlobalKind::Alias(target) | GlobalKind::IFunc(target), _) => *target = constant.unwrap_or(*target),
                (GlobalKind::Function(function), Role::Prologue) => function.prologue = constant,
                (GlobalKind::Function(function), Role::Prefix) => function.prefix = constant,
                (GlobalKind::Function(function), _) => function.personality = constant,
            }
        }
        let triple = String::from_utf8_lossy(&module.triple);
        if !["darwin", "macos", "ios", "macho"].iter().any(|system| triple.contains(system)) {
            for &id in &self.implicit_comdats {
                module[id].comdat = Some(ComdatId(module.comdats.len() as u32));
                module.comdats.push(Comdat { name: module[id].name, selection: SelectionKind::Any });
            }
        }
        Ok(())
    }
}
