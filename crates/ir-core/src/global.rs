//! Functions, variables, aliases, ifuncs and comdats.

use crate::{Align, Attachment, AttrList, AttrSet, Body, CallingConv, Const, Symbol, Type};

keyword_enum! {
    /// How a symbol is resolved at link time. The codes are today's in bitcode.
    #[derive(Default)]
    Linkage {
        #[default] External = 0 "external", Appending = 2 "appending", Internal = 3 "internal",
        ExternWeak = 7 "extern_weak", Common = 8 "common", Private = 9 "private",
        AvailableExternally = 12 "available_externally", Weak = 16 "weak", WeakOdr = 17 "weak_odr",
        LinkOnce = 18 "linkonce", LinkOnceOdr = 19 "linkonce_odr",
    }
}

impl Linkage {
    /// Whether the symbol is invisible outside its module.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }

    /// Whether a module may drop such a definition if it does not use it.
    pub fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Self::LinkOnce | Self::LinkOnceOdr | Self::AvailableExternally)
    }

    /// Whether a declaration may have it.
    pub fn suits_declaration(self) -> bool {
        matches!(self, Self::External | Self::ExternWeak)
    }

    /// Whether the linker may choose a definition that behaves differently.
    pub fn is_interposable(self) -> bool {
        matches!(self, Self::Weak | Self::LinkOnce | Self::Common | Self::ExternWeak)
    }
}

keyword_enum! {
    /// Who can see a symbol outside its shared object.
    #[derive(Default)]
    Visibility { #[default] Default = 0 "default", Hidden = 1 "hidden", Protected = 2 "protected", }
}

keyword_enum! {
    /// A symbol's part in a Windows DLL.
    #[derive(Default)]
    DllStorage { #[default] Default = 0 "", Import = 1 "dllimport", Export = 2 "dllexport", }
}

keyword_enum! {
    /// How a thread-local variable is reached. The general model has no keyword.
    #[derive(Default)]
    TlsModel {
        #[default] NotThreadLocal = 0 "", GeneralDynamic = 1 "generaldynamic", LocalDynamic = 2 "localdynamic",
        InitialExec = 3 "initialexec", LocalExec = 4 "localexec",
    }
}

keyword_enum! {
    /// Where a symbol's address is of no significance.
    #[derive(Default)]
    UnnamedAddr { #[default] None = 0 "", Global = 1 "unnamed_addr", Local = 2 "local_unnamed_addr", }
}

keyword_enum! {
    /// How the linker chooses among comdats of one name.
    SelectionKind {
        Any = 1 "any", ExactMatch = 2 "exactmatch", Largest = 3 "largest", NoDeduplicate = 4 "nodeduplicate",
        SameSize = 5 "samesize",
    }
}

keyword_enum! {
    /// A variable's own code model.
    CodeModel { Tiny = 1 "tiny", Small = 2 "small", Kernel = 3 "kernel", Medium = 4 "medium", Large = 5 "large", }
}

bitflags::bitflags! {
    /// What sanitizers should do with a variable. The bits are those of bitcode.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Sanitizers: u8 {
        /// `no_sanitize_address`
        const NO_ADDRESS = 1;
        /// `no_sanitize_hwaddress`
        const NO_HWADDRESS = 2;
        /// `sanitize_memtag`
        const MEMTAG = 4;
        /// `sanitize_address_dyninit`
        const DYNAMIC_INIT = 8;
    }
}

impl Sanitizers {
    /// Each flag's spelling, in printing order.
    pub const KEYWORDS: [(&'static str, Self); 4] = [
        ("no_sanitize_address", Self::NO_ADDRESS),
        ("no_sanitize_hwaddress", Self::NO_HWADDRESS),
        ("sanitize_memtag", Self::MEMTAG),
        ("sanitize_address_dyninit", Self::DYNAMIC_INIT),
    ];
}

/// An index into [`crate::Module::comdats`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ComdatId(pub u32);

/// A group of definitions that the linker keeps or drops together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comdat {
    /// Its name, without the `$`.
    pub name: Symbol,
    /// How one is chosen.
    pub selection: SelectionKind,
}

/// What only a variable has.
#[derive(Clone, Debug, Default)]
pub struct Variable {
    /// Its value; none for a declaration.
    pub initializer: Option<Const>,
    /// `constant` rather than `global`.
    pub is_constant: bool,
    /// `externally_initialized`.
    pub externally_initialized: bool,
    /// Its attributes.
    pub attrs: AttrSet,
    /// Its `code_model`.
    pub code_model: Option<CodeModel>,
    /// Its sanitizer flags.
    pub sanitizers: Sanitizers,
}

/// What only a function has.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Whether it has code, loaded or not.
    pub is_definition: bool,
    /// Its code, once loaded for good. Streaming tools leave this empty and use a [`crate::BodySource`].
    pub body: Option<Box<Body>>,
    /// Its calling convention.
    pub convention: CallingConv,
    /// Its attributes.
    pub attrs: AttrList,
    /// Its garbage collector, or nothing.
    pub gc: Symbol,
    /// Data before its entry point.
    pub prefix: Option<Const>,
    /// Data at its entry point.
    pub prologue: Option<Const>,
    /// Its exception personality.
    pub personality: Option<Const>,
}

/// Which kind of global.
#[derive(Clone, Debug)]
pub enum GlobalKind {
    /// A variable.
    Variable(Variable),
    /// A function.
    Function(Function),
    /// Another name for this address.
    Alias(Const),
    /// A function chosen at load time by this resolver.
    IFunc(Const),
}

/// Anything with an `@` name.
#[derive(Clone, Debug)]
pub struct Global {
    /// Its name; empty if it is only numbered.
    pub name: Symbol,
    /// The type of its address: a pointer in its address space.
    pub ty: Type,
    /// The type of what is there: for a function, its signature.
    pub value_type: Type,
    /// Its linkage.
    pub linkage: Linkage,
    /// Its visibility.
    pub visibility: Visibility,
    /// Its DLL storage class.
    pub dll_storage: DllStorage,
    /// Its thread-local model.
    pub tls: TlsModel,
    /// Whether its address matters.
    pub unnamed_addr: UnnamedAddr,
    /// Whether it is marked `dso_local`. See [`Self::is_dso_local`].
    pub dso_local: bool,
    /// Its alignment, if stated.
    pub align: Option<Align>,
    /// Its section, or nothing.
    pub section: Symbol,
    /// Its partition, or nothing.
    pub partition: Symbol,
    /// Its comdat.
    pub comdat: Option<ComdatId>,
    /// Its metadata. A function definition's is in [`Body::function_attachments`] instead.
    pub attachments: Vec<Attachment>,
    /// Where in the text it starts, if it came from text.
    pub position: Option<u32>,
    /// The rest.
    pub kind: GlobalKind,
}

impl Global {
    /// An external global in address space 0, with no options.
    pub fn new(name: Symbol, value_type: Type, kind: GlobalKind) -> Self {
        let (linkage, visibility, dll_storage, tls, unnamed_addr, dso_local) = Default::default();
        let (align, section, partition, comdat, attachments, position) = Default::default();
        Self {
            name,
            ty: Type::PTR,
            value_type,
            linkage,
            visibility,
            dll_storage,
            tls,
            unnamed_addr,
            dso_local,
            align,
            section,
            partition,
            comdat,
            attachments,
            position,
            kind,
        }
    }

    /// The function, if it is one.
    #[inline]
    pub fn as_function(&self) -> Option<&Function> {
        if let GlobalKind::Function(function) = &self.kind { Some(function) } else { None }
    }

    /// The function, to be changed.
    pub fn as_function_mut(&mut self) -> Option<&mut Function> {
        if let GlobalKind::Function(function) = &mut self.kind { Some(function) } else { None }
    }

    /// The variable, if it is one.
    pub fn as_variable(&self) -> Option<&Variable> {
        if let GlobalKind::Variable(variable) = &self.kind { Some(variable) } else { None }
    }

    /// The variable, to be changed.
    pub fn as_variable_mut(&mut self) -> Option<&mut Variable> {
        if let GlobalKind::Variable(variable) = &mut self.kind { Some(variable) } else { None }
    }

    /// The body, if it is a function whose code is loaded.
    pub fn body(&self) -> Option<&Body> {
        self.as_function()?.body.as_deref()
    }

    /// Whether it is defined elsewhere.
    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Function(function) => !function.is_definition,
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => false,
        }
    }

    /// Whether its linkage or visibility makes it `dso_local` without saying so.
    pub fn is_implicitly_dso_local(&self) -> bool {
        self.linkage.is_local() || (self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak)
    }

    /// Whether it resolves within the executable or shared object that the module becomes part of.
    pub fn is_dso_local(&self) -> bool {
        self.dso_local || self.is_implicitly_dso_local()
    }

    /// The constants that it holds: an initializer, a target, or a personality, prefix and prologue.
    pub fn constants(&self) -> impl Iterator<Item = Const> + use<> {
        let slots = match &self.kind {
            GlobalKind::Variable(variable) => [variable.initializer, None, None],
            GlobalKind::Function(function) => [function.personality, function.prefix, function.prologue],
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(*target), None, None],
        };
        slots.into_iter().flatten()
    }

    /// The same constants, to be changed.
    pub fn constants_mut(&mut self) -> impl Iterator<Item = &mut Const> {
        let slots = match &mut self.kind {
            GlobalKind::Variable(variable) => [variable.initializer.as_mut(), None, None],
            GlobalKind::Function(function) => {
                [&mut function.personality, &mut function.prefix, &mut function.prologue].map(Option::as_mut)
            }
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(target), None, None],
        };
        slots.into_iter().flatten()
    }
}
