//! Whole modules as ELF objects and as assembly, and the decisions that both share: which globals are written, and
//! into which sections.

mod elf;
mod object;
pub(crate) mod text;

use ::object::elf as abi;
use ir_core::{
    ComdatId, Const, Diagnostic, Global, GlobalId, GlobalKind, HashMap, HashSet, Linkage, Module, SelectionKind,
    Symbol, TlsModel,
};

pub use self::object::write_object;
pub use text::write_assembly;

use crate::{Context, Sym, data};

/// A section's identity and kind. The type and flags are ELF's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Section {
    /// Its name.
    pub name: std::borrow::Cow<'static, [u8]>,
    /// One of the `SHT_` types.
    pub kind: u32,
    /// The `SHF_` flags, without `SHF_GROUP`.
    pub flags: u32,
    /// The size of each entry if the linker may merge them; otherwise zero.
    pub entry_size: u32,
    /// The name of its group, and whether the linker keeps only one group of that name.
    pub group: Option<(Symbol, bool)>,
}

const DATA: u32 = abi::SHF_ALLOC | abi::SHF_WRITE;
const CODE: u32 = abi::SHF_ALLOC | abi::SHF_EXECINSTR;

/// The sections that have a type and flags by name, with or without a suffix.
const WELL_KNOWN: [(&str, u32, u32); 13] = [
    (".text", abi::SHT_PROGBITS, CODE),
    (".data", abi::SHT_PROGBITS, DATA),
    (".rodata", abi::SHT_PROGBITS, abi::SHF_ALLOC),
    (".bss", abi::SHT_NOBITS, DATA),
    (".tdata", abi::SHT_PROGBITS, DATA | abi::SHF_TLS),
    (".tbss", abi::SHT_NOBITS, DATA | abi::SHF_TLS),
    (".init_array", abi::SHT_INIT_ARRAY, DATA),
    (".fini_array", abi::SHT_FINI_ARRAY, DATA),
    (".preinit_array", abi::SHT_PREINIT_ARRAY, DATA),
    (".gcc_except_table", abi::SHT_PROGBITS, abi::SHF_ALLOC),
    (".eh_frame", abi::SHT_X86_64_UNWIND, abi::SHF_ALLOC),
    (".note.GNU-stack", abi::SHT_PROGBITS, 0),
    (".note", abi::SHT_NOTE, 0),
];

impl Section {
    /// The section called `name`, with the type and flags that the name implies.
    pub fn named(name: impl Into<std::borrow::Cow<'static, [u8]>>) -> Self {
        let name = name.into();
        let is_family = |family: &str| matches!(name.strip_prefix(family.as_bytes()), Some([] | [b'.', ..]));
        let (_, kind, flags) =
            WELL_KNOWN.into_iter().find(|(family, ..)| is_family(family)).unwrap_or(("", abi::SHT_PROGBITS, 0));
        Self { name, kind, flags, entry_size: 0, group: None }
    }

    pub(crate) fn standard(name: &'static str) -> Self {
        Self::named(name.as_bytes())
    }

    /// Whether it takes no room in the file.
    pub fn is_zeros(&self) -> bool {
        self.kind == abi::SHT_NOBITS
    }

    /// Whether it holds code.
    pub fn is_code(&self) -> bool {
        self.flags & abi::SHF_EXECINSTR != 0
    }
}

/// Whether `id` is a definition that takes up room in the output.
pub fn is_emitted(module: &Module, id: GlobalId) -> bool {
    let global = &module[id];
    let is_special = || module.name(id).starts_with(b"llvm.") && global.linkage == Linkage::Appending;
    let is_metadata = !global.section.is_empty() && &module.symbols[global.section] == b"llvm.metadata";
    !global.is_declaration() && global.linkage != Linkage::AvailableExternally && !is_special() && !is_metadata
}

/// The functions and then the variables that are [emitted](is_emitted).
fn emitted_objects(module: &Module) -> Vec<GlobalId> {
    module.functions.iter().chain(&module.variables).copied().filter(|&id| is_emitted(module, id)).collect()
}

/// The size and alignment of a variable.
pub fn variable_layout(module: &Module, id: GlobalId) -> Result<(u64, u64), Diagnostic> {
    let global = &module[id];
    if global.linkage == Linkage::Appending {
        return Err(Diagnostic::new("`appending` linkage is only for LLVM's own variables").in_global(id));
    }
    let layout = data::fixed_layout(module, global.value_type).map_err(|error| error.in_global(id))?;
    let preferred = layout.preferred_align.bytes().max(if layout.size > 16 { 16 } else { 1 });
    let align = match global.align {
        Some(align) if !global.section.is_empty() => align.bytes(),
        Some(align) => align.max(layout.align).bytes(),
        None => preferred,
    };
    Ok((layout.size, align))
}

/// A function that runs before or after `main`.
#[derive(Clone, Copy, Debug)]
pub struct Structor {
    /// Lower runs earlier among constructors, and later among destructors.
    pub priority: u16,
    /// Its address.
    pub function: Const,
    /// The comdat that it is kept or dropped with.
    pub comdat: Option<ComdatId>,
}

/// The entries of `llvm.global_ctors` or `llvm.global_dtors`, by priority.
pub fn structors(module: &Module, list: &str) -> Vec<Structor> {
    let structor = |entry| {
        let field = |index| module.const_element(entry, index);
        let key = field(2).and_then(|key| module.base_object(key));
        key.is_none_or(|key| is_emitted(module, key)).then_some(())?;
        let priority = module.const_as_u64(field(0)?)?.min(u16::MAX.into()) as u16;
        Some(Structor {
            priority,
            function: field(1).filter(|&function| !module.is_zero(function))?,
            comdat: key.and_then(|key| module[key].comdat),
        })
    };
    let mut structors: Vec<_> = special_list(module, list).into_iter().filter_map(structor).collect();
    structors.sort_by_key(|structor| structor.priority);
    structors
}

fn special_list(module: &Module, name: &str) -> Vec<Const> {
    let is_list = |&&id: &&GlobalId| module[id].linkage == Linkage::Appending && module.name(id) == name.as_bytes();
    let list = module.variables.iter().find(is_list).and_then(|&id| module[id].as_variable()?.initializer);
    list.and_then(|list| module.const_elements(list)).unwrap_or_default()
}

/// Chooses each global's section.
struct Placement<'a> {
    context: &'a Context<'a>,
    /// The globals in `llvm.used`, which the linker must keep.
    retained: HashSet<GlobalId>,
    /// For each section that globals ask for by name, the flags that they need between them.
    requested: HashMap<Symbol, u32>,
}

impl<'a> Placement<'a> {
    fn new(context: &'a Context<'a>) -> Result<Self, Diagnostic> {
        let module = context.module;
        let retained =
            special_list(module, "llvm.used").into_iter().filter_map(|used| module.base_object(used)).collect();
        let mut placement = Self { context, retained, requested: HashMap::default() };
        for &id in module.variables.iter().chain(&module.functions) {
            let global = &module[id];
            let selection = global.comdat.map(|comdat| module.comdats[comdat.0 as usize].selection);
            if let Some(kind) =
                selection.filter(|kind| !matches!(kind, SelectionKind::Any | SelectionKind::NoDeduplicate))
            {
                return Err(Diagnostic::new(format!("ELF has no comdats of the kind `{kind}`")).in_global(id));
            }
            if !global.section.is_empty() && is_emitted(module, id) {
                let flags = placement.natural_section(global).flags;
                *placement.requested.entry(global.section).or_default() |= flags;
            }
        }
        Ok(placement)
    }

    fn natural_section(&self, global: &Global) -> Section {
        let module = self.context.module;
        let Some((variable, value)) = global.as_variable().and_then(|variable| Some((variable, variable.initializer?)))
        else {
            return Section::standard(".text");
        };
        Section::standard(match (global.tls != TlsModel::NotThreadLocal, variable.is_constant) {
            (true, _) if data::is_all_zeros(module, value) => ".tbss",
            (true, _) => ".tdata",
            (_, true) if data::holds_address(module, value) => ".data.rel.ro",
            (_, true) => ".rodata",
            _ if data::is_all_zeros(module, value) => ".bss",
            _ => ".data",
        })
    }

    fn group(&self, comdat: Option<ComdatId>) -> Option<(Symbol, bool)> {
        let comdat = self.context.module.comdats[comdat?.0 as usize];
        Some((comdat.name, comdat.selection == SelectionKind::Any))
    }

    fn section_of(&self, id: GlobalId) -> Section {
        let (module, options) = (self.context.module, &self.context.options);
        let global = &module[id];
        let is_retained = !self.retained.is_empty() && self.retained.contains(&id);
        let mut section;
        if global.section.is_empty() {
            section = self.natural_section(global);
            let is_apart = if matches!(global.kind, GlobalKind::Function(_)) {
                options.function_sections
            } else {
                options.data_sections
            };
            if is_apart || is_retained || global.comdat.is_some() {
                let name = section.name.to_mut();
                name.push(b'.');
                Sym::Global(id).push_name(module, name);
            }
        } else {
            section = Section::named(module.symbols[global.section].to_vec());
            section.flags |= self.requested[&global.section];
            let is_zeros = global
                .as_variable()
                .and_then(|variable| variable.initializer)
                .is_some_and(|value| data::is_all_zeros(module, value));
            if section.is_zeros() && !is_zeros {
                section.kind = abi::SHT_PROGBITS;
            }
        }
        section.flags |= if is_retained { abi::SHF_GNU_RETAIN } else { 0 };
        section.group = self.group(global.comdat);
        section
    }

    /// Each constructor and destructor, with its section.
    fn structor_entries(&self) -> impl Iterator<Item = (Section, Const)> {
        [("llvm.global_ctors", ".init_array"), ("llvm.global_dtors", ".fini_array")].into_iter().flat_map(
            move |(list, array)| {
                structors(self.context.module, list).into_iter().map(move |Structor { priority, function, comdat }| {
                    let name = if priority == u16::MAX { array.to_owned() } else { format!("{array}.{priority:05}") };
                    (Section { group: self.group(comdat), ..Section::named(name.into_bytes()) }, function)
                })
            },
        )
    }
}

/// The word that holds the address of a personality routine, for `.eh_frame` to point to.
fn personality_word(module: &Module, routine: Sym) -> Sym {
    let mut name = b".L.0.personality.".to_vec();
    routine.push_name(module, &mut name);
    Sym::named(module, name)
}

/// What an alias or ifunc stands for.
fn alias_target(module: &Module, id: GlobalId) -> Result<data::Relocatable, Diagnostic> {
    let (GlobalKind::Alias(target) | GlobalKind::IFunc(target)) = module[id].kind else {
        unreachable!("only aliases have targets")
    };
    let target = data::evaluate(module, target).map_err(|error| error.in_global(id))?;
    match target.minus {
        None => Ok(target),
        Some(_) => Err(Diagnostic::new("an alias of a difference between addresses is not supported").in_global(id)),
    }
}

/// The ELF type of a global's symbol.
fn symbol_type(module: &Module, id: GlobalId) -> u8 {
    let global = &module[id];
    match global.kind {
        _ if global.tls != TlsModel::NotThreadLocal => abi::STT_TLS,
        _ if global.is_declaration() || global.linkage == Linkage::AvailableExternally => abi::STT_NOTYPE,
        GlobalKind::Function(_) => abi::STT_FUNC,
        GlobalKind::Variable(_) => abi::STT_OBJECT,
        GlobalKind::IFunc(_) => abi::STT_GNU_IFUNC,
        GlobalKind::Alias(target) => {
            module.base_object(target).map_or(abi::STT_NOTYPE, |base| symbol_type(module, base))
        }
    }
}

/// The ELF binding of a global's symbol.
fn symbol_binding(global: &Global) -> u8 {
    match global.linkage {
        Linkage::Internal | Linkage::Private => abi::STB_LOCAL,
        Linkage::Weak | Linkage::WeakOdr | Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::ExternWeak => {
            abi::STB_WEAK
        }
        _ => abi::STB_GLOBAL,
    }
}
