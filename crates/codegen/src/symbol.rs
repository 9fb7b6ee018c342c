//! References from code and data to addresses that are not known until link time.
//!
//! The names that we make up start with `.L.` and a digit, which that of a private global never does.

use ir_core::{Block, Diagnostic, GlobalId, Linkage, Module};

/// Something with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sym {
    /// A global of the module.
    Global(GlobalId),
    /// A symbol known only by name: a library function, or one named in assembly. It may also be a global's name.
    Named(ir_core::Symbol),
    /// A block whose address is taken.
    Block(GlobalId, Block),
}

/// How a symbol's address is written into a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocKind {
    /// The address, in this many bytes.
    Absolute(u8),
    /// The address, in 32 bits that are sign-extended.
    Absolute32Signed,
    /// The distance from the field, in this many bytes.
    Relative(u8),
    /// The 32-bit distance to a function or to its entry in the procedure linkage table.
    Call,
    /// The 32-bit distance to an entry in the global offset table.
    Got,
    /// The same, in a 64-bit `mov` that the linker may turn into `lea`.
    GotLoad,
    /// The 32-bit distance to the argument of `__tls_get_addr`.
    TlsDescriptor,
    /// The 32-bit distance to a table entry that holds the offset from the thread pointer.
    TlsGotOffset,
    /// The 32-bit offset from the thread pointer.
    TlsOffset,
    /// The offset within the module's thread-local block, in this many bytes.
    TlsBlockOffset(u8),
    /// Not a field of its own: this address is subtracted from that of the next relocation, which is absolute.
    Subtract,
}

impl RelocKind {
    /// The size of the field in bytes.
    pub fn width(self) -> u8 {
        match self {
            Self::Absolute(width) | Self::Relative(width) | Self::TlsBlockOffset(width) => width,
            Self::Subtract => 0,
            _ => 4,
        }
    }

    /// Whether the field holds a distance from itself.
    pub fn is_relative(self) -> bool {
        matches!(
            self,
            Self::Relative(_) | Self::Call | Self::Got | Self::GotLoad | Self::TlsDescriptor | Self::TlsGotOffset
        )
    }

    /// What follows the symbol's name in assembly.
    pub(crate) fn modifier(self) -> &'static str {
        match self {
            Self::Call => "@PLT",
            Self::Got | Self::GotLoad => "@GOTPCREL",
            Self::TlsDescriptor => "@TLSGD",
            Self::TlsGotOffset => "@GOTTPOFF",
            Self::TlsOffset => "@TPOFF",
            Self::TlsBlockOffset(_) => "@DTPOFF",
            _ => "",
        }
    }
}

/// A field to fill in with a symbol's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reloc {
    /// Where the field starts.
    pub offset: u32,
    /// What goes into it.
    pub kind: RelocKind,
    /// Whose address.
    pub sym: Sym,
    /// A constant to add.
    pub addend: i64,
}

pub(crate) fn push_number(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Starts a name that we make up for something of `owner`'s.
#[inline]
pub(crate) fn push_own_prefix(out: &mut Vec<u8>, owner: GlobalId) {
    out.extend_from_slice(b".L.");
    push_number(out, owner.index());
    out.push(b'.');
}

/// Whether `name` is dots and then a digit. A private global with such a name gets one more dot.
fn is_like_own(name: &[u8]) -> bool {
    name.starts_with(b".") && name.iter().find(|&&byte| byte != b'.').is_some_and(u8::is_ascii_digit)
}

/// Refuses a global that assembly could not tell from a private one, or from a name that we make up.
pub(crate) fn check_spellings(module: &Module) -> Result<(), Diagnostic> {
    for id in module.in_numbering_order() {
        let name = module.name(id);
        let written = name.strip_prefix(b"\x01").or((module[id].linkage != Linkage::Private).then_some(name));
        let Some(rest) = written.and_then(|written| written.strip_prefix(b".L")) else { continue };
        if is_like_own(rest) || module.find_global(rest).is_some_and(|other| module[other].linkage == Linkage::Private)
        {
            let problem = format!("in assembly, `{}` would clash with a local label", module.global_text(id));
            return Err(Diagnostic::new(problem).with_help("rename it, or use -filetype=obj").in_global(id));
        }
    }
    Ok(())
}

impl Sym {
    /// The symbol called `name`.
    pub fn named(module: &Module, name: impl AsRef<[u8]>) -> Self {
        Self::Named(module.symbols.intern(name.as_ref()))
    }

    /// The global that a name stands for, if there is one; otherwise the symbol itself.
    pub fn resolved(self, module: &Module) -> Self {
        let Self::Named(name) = self else { return self };
        let name = &module.symbols[name];
        let private = |id: &GlobalId| module[*id].linkage == Linkage::Private;
        let unnamed = |name: &[u8]| {
            let index: usize = str::from_utf8(name.strip_prefix(b"__unnamed_")?).ok()?.parse().ok()?;
            let index = index.checked_sub(1).filter(|&index| index < module.global_limit())?;
            Some(GlobalId::new(index)).filter(|&id| module.name(id).is_empty())
        };
        let find = |name: &[u8]| module.find_global(name).or_else(|| unnamed(name));
        let found = find(name)
            .filter(|id| !private(id))
            .or_else(|| {
                let rest = name.strip_prefix(b".L")?;
                let written = if is_like_own(rest) { Some(&rest[1..]).filter(|rest| is_like_own(rest))? } else { rest };
                find(written).filter(private)
            })
            .or_else(|| module.find_global([b"\x01", name].concat()));
        found.map_or(self, Self::Global)
    }

    /// The name that the linker sees.
    pub fn name(self, module: &Module) -> Vec<u8> {
        let mut name = Vec::new();
        self.push_name(module, &mut name);
        name
    }

    /// Appends the name that the linker sees.
    pub fn push_name(self, module: &Module, out: &mut Vec<u8>) {
        match self {
            Self::Named(name) => out.extend_from_slice(&module.symbols[name]),
            Self::Global(id) => {
                let name = module.name(id);
                if let [1, verbatim @ ..] = name {
                    return out.extend_from_slice(verbatim);
                }
                if module[id].linkage == Linkage::Private {
                    out.extend_from_slice(if is_like_own(name) { b".L." } else { b".L" });
                }
                out.extend_from_slice(name);
                if name.is_empty() {
                    out.extend_from_slice(b"__unnamed_");
                    push_number(out, id.index() + 1);
                }
            }
            Self::Block(function, block) => {
                push_own_prefix(out, function);
                out.extend_from_slice(b"address.");
                push_number(out, block.index());
            }
        }
    }

    /// Appends the name as an assembler reads it.
    pub(crate) fn push_spelling(self, module: &Module, out: &mut Vec<u8>) {
        let start = out.len();
        self.push_name(module, out);
        quote_from(out, start);
    }

    /// Whether GNU as would misread the name in an operand, though in quotes. There it goes by another, which a
    /// `.weakref` declares.
    pub(crate) fn needs_stand_in(self, module: &Module) -> bool {
        let Self::Global(id) = self else { return false };
        let name = module.name(id);
        // That directive reads `\n` as a newline, which a label does not.
        name.iter().fold(false, |any, byte| any | matches!(byte, b',' | b'@' | b';' | b'%' | b'"' | b'\\'))
            && !name.contains(&b'\n')
    }

    /// Appends the symbol as an operand or a datum refers to it. True if that is by a stand-in.
    pub(crate) fn push_reference(self, module: &Module, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        self.push_name(module, out);
        match self {
            _ if is_plain(&out[start..]) => {}
            Self::Global(id) if self.needs_stand_in(module) => {
                out.truncate(start);
                push_own_prefix(out, id);
                out.extend_from_slice(b"quoted");
                return true;
            }
            _ => quote_from(out, start),
        }
        false
    }
}

/// Whether an assembler reads `name` without quotes.
fn is_plain(name: &[u8]) -> bool {
    let is_part = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'_') | (byte == b'.') | (byte == b'$');
    name.iter().fold(true, |all, &byte| all & is_part(byte)) && !matches!(name, [b'0'..=b'9' | b'$', ..] | [b'.'] | [])
}

/// Puts the name at `out[start..]` in quotes if it needs them.
pub(crate) fn quote_from(out: &mut Vec<u8>, start: usize) {
    if is_plain(&out[start..]) {
        return;
    }
    let name = out.split_off(start);
    out.push(b'"');
    for byte in name {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            0 => out.extend_from_slice(b"\\0"),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
