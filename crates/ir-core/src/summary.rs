//! Module summaries: what ThinLTO knows about globals without loading their modules.
//!
//! An [`Index`] describes either the module that it is stored with, or many modules on its own.
//! Globals and types are named by [`Guid`]s. Flags are kept packed as bitcode has them; the
//! [`FlagField`] tables say what the bits mean.

use std::collections::BTreeMap;

use md5::{Digest, Md5};

/// The hash that names a global or a type across modules.
pub type Guid = u64;

/// The id of a type, or of a global that other modules can see.
pub fn guid(name: &[u8]) -> Guid {
    let digest = Md5::digest(name);
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

/// The id of a global. A local one is told from its namesakes by the source file of its module.
pub fn global_guid(name: &[u8], is_local: bool, source_filename: &[u8]) -> Guid {
    let name = name.strip_prefix(b"\x01").unwrap_or(name);
    match (is_local, source_filename) {
        (false, _) => guid(name),
        (true, b"") => guid(&[b"<unknown>;", name].concat()),
        (true, file) => guid(&[file, b";", name].concat()),
    }
}

/// Some bits of a word of flags.
#[derive(Clone, Copy, Debug)]
pub struct FlagField {
    /// Its name in text.
    pub name: &'static str,
    /// Its lowest bit.
    pub shift: u32,
    /// How many bits it has.
    pub width: u32,
    /// The names of its values, unless it is written as a number.
    pub values: &'static [&'static str],
}

impl FlagField {
    const fn bit(name: &'static str, shift: u32) -> Self {
        Self { name, shift, width: 1, values: &[] }
    }

    /// Its value in `flags`.
    pub fn get(&self, flags: u64) -> u64 {
        flags >> self.shift & ((1 << self.width) - 1)
    }
}

const LINKAGES: &[&str] = &[
    "external",
    "available_externally",
    "linkonce",
    "linkonce_odr",
    "weak",
    "weak_odr",
    "appending",
    "internal",
    "private",
    "extern_weak",
    "common",
];

/// The fields of [`Summary::flags`].
pub const GLOBAL_FLAGS: [FlagField; 7] = [
    FlagField { name: "linkage", shift: 0, width: 4, values: LINKAGES },
    FlagField { name: "visibility", shift: 8, width: 2, values: &["default", "hidden", "protected"] },
    FlagField::bit("notEligibleToImport", 4),
    FlagField::bit("live", 5),
    FlagField::bit("dsoLocal", 6),
    FlagField::bit("canAutoHide", 7),
    FlagField { name: "importType", shift: 10, width: 1, values: &["definition", "declaration"] },
];

/// The fields of [`Function::flags`].
pub const FUNCTION_FLAGS: [FlagField; 10] = [
    FlagField::bit("readNone", 0),
    FlagField::bit("readOnly", 1),
    FlagField::bit("noRecurse", 2),
    FlagField::bit("returnDoesNotAlias", 3),
    FlagField::bit("noInline", 4),
    FlagField::bit("alwaysInline", 5),
    FlagField::bit("noUnwind", 6),
    FlagField::bit("mayThrow", 7),
    FlagField::bit("hasUnknownCall", 8),
    FlagField::bit("mustBeUnreachable", 9),
];

/// The fields of [`Variable::flags`].
pub const VARIABLE_FLAGS: [FlagField; 4] = [
    FlagField::bit("readonly", 0),
    FlagField::bit("writeonly", 1),
    FlagField::bit("constant", 2),
    FlagField { name: "vcall_visibility", shift: 3, width: 2, values: &[] },
];

/// The names of the values of [`Call::hotness`].
pub const HOTNESS: &[&str] = &["unknown", "cold", "none", "hot", "critical"];
/// The names of the kinds of memory in an [`Allocation`]; one value has none.
pub const ALLOCATION_TYPES: &[&str] = &["none", "notcold", "cold", "", "hot"];
/// The names of the values of [`TypeId::test_kind`].
pub const TYPE_TEST_KINDS: &[&str] = &["unsat", "byteArray", "inline", "single", "allOnes", "unknown"];
/// The names of the numbers in [`TypeId::test`].
pub const TYPE_TEST_FIELDS: [&str; 5] = ["sizeM1BitWidth", "alignLog2", "sizeM1", "bitMask", "inlineBits"];
/// The names of the values of [`Devirtualization::kind`].
pub const DEVIRTUALIZATION_KINDS: &[&str] = &["indir", "singleImpl", "branchFunnel"];
/// The names of the values of [`ByArguments::kind`].
pub const BY_ARGUMENTS_KINDS: &[&str] = &["indir", "uniformRetVal", "uniqueRetVal", "virtualConstProp"];

/// The summaries of one module or of many.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    /// The modules described.
    pub modules: Vec<ModulePath>,
    /// Every global that is described or mentioned.
    pub globals: BTreeMap<Guid, Global>,
    /// What the linker decided about each type, by name.
    pub type_ids: BTreeMap<Vec<u8>, TypeId>,
    /// For each type's name, the offsets and virtual tables at which it is found.
    pub compatible_vtables: BTreeMap<Vec<u8>, Vec<(u64, Guid)>>,
    /// Options of the link.
    pub flags: u64,
    /// How many basic blocks the modules have.
    pub block_count: u64,
}

/// A module that an index describes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModulePath {
    /// Its file.
    pub path: Vec<u8>,
    /// The SHA-1 of its bitcode, or zeros.
    pub hash: [u32; 5],
}

/// What is known of a global.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Global {
    /// Empty if only its id is known.
    pub name: Vec<u8>,
    /// One for each module that defines it.
    pub summaries: Vec<Summary>,
}

/// One definition of a global.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// An index into [`Index::modules`].
    pub module: usize,
    /// See [`GLOBAL_FLAGS`].
    pub flags: u64,
    /// For a local global, the id that its name would have if it were not.
    pub original_name: Guid,
    /// The globals that it mentions other than by calling them, in the order of [`Access`].
    pub references: Vec<(Access, Guid)>,
    /// What is particular to its kind.
    pub kind: Kind,
}

/// Whether flags of [`GLOBAL_FLAGS`] say `internal` or `private`.
pub fn is_local(flags: u64) -> bool {
    matches!(LINKAGES.get(GLOBAL_FLAGS[0].get(flags) as usize), Some(&("internal" | "private")))
}

/// What a function does with a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Anything.
    Any,
    /// It only reads.
    ReadOnly,
    /// It only writes.
    WriteOnly,
}

/// The kinds of definition.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A function.
    Function(Box<Function>),
    /// A variable.
    Variable(Variable),
    /// An alias of this global, if the index has it.
    Alias(Option<Guid>),
}

/// The summary of a variable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variable {
    /// See [`VARIABLE_FLAGS`].
    pub flags: u64,
    /// For a virtual table, its functions and their offsets.
    pub virtual_functions: Vec<(Guid, u64)>,
}

/// The summary of a function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// How many instructions it has.
    pub instructions: u64,
    /// See [`FUNCTION_FLAGS`].
    pub flags: u64,
    /// Its direct calls.
    pub calls: Vec<Call>,
    /// The types that it tests pointers against.
    pub type_tests: Vec<Guid>,
    /// Its virtual calls, in the lists that [`VIRTUAL_CALL_LISTS`] names.
    pub virtual_calls: [Vec<VirtualCall>; 4],
    /// What it reaches through each pointer parameter.
    pub parameters: Vec<ParameterAccess>,
    /// Its allocations that a memory profile covers.
    pub allocations: Vec<Allocation>,
    /// Its calls that lead to such allocations.
    pub call_sites: Vec<CallSite>,
}

/// The names of the lists in [`Function::virtual_calls`]. Only the last two have arguments.
pub const VIRTUAL_CALL_LISTS: [&str; 4] =
    ["typeTestAssumeVCalls", "typeCheckedLoadVCalls", "typeTestAssumeConstVCalls", "typeCheckedLoadConstVCalls"];

/// An edge of the call graph.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Call {
    /// The function called.
    pub callee: Guid,
    /// See [`HOTNESS`].
    pub hotness: u64,
    /// How often it is made, relative to entering the caller; zero if unknown.
    pub frequency: u64,
    /// Whether it is a tail call.
    pub is_tail: bool,
}

/// A call through a virtual table.
#[derive(Clone, Debug, PartialEq)]
pub struct VirtualCall {
    /// The table's type.
    pub type_id: Guid,
    /// The function's place in it.
    pub offset: u64,
    /// The arguments, if all are constant.
    pub arguments: Vec<u64>,
}

/// A parameter and the half-open range of offsets from it that are in play.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offsets {
    /// The parameter's number.
    pub parameter: u64,
    /// The first offset.
    pub start: i64,
    /// The one after the last.
    pub end: i64,
}

/// What a function reaches through a parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct ParameterAccess {
    /// What it touches itself.
    pub used: Offsets,
    /// Where it passes the pointer on.
    pub calls: Vec<(Guid, Offsets)>,
}

/// A profiled allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    /// Its kind of memory in each clone of the function. See [`ALLOCATION_TYPES`].
    pub versions: Vec<u64>,
    /// Its kind of memory for each call stack.
    pub contexts: Vec<(u64, Vec<u64>)>,
}

/// A call on the way to a profiled allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct CallSite {
    /// The function called, if the index has it.
    pub callee: Option<Guid>,
    /// Which clone of the callee each clone of the caller calls.
    pub clones: Vec<u64>,
    /// The frames that were inlined at the call.
    pub stack: Vec<u64>,
}

/// How tests against a type and calls through it are compiled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TypeId {
    /// See [`TYPE_TEST_KINDS`].
    pub test_kind: u64,
    /// See [`TYPE_TEST_FIELDS`].
    pub test: [u64; 5],
    /// By offset in the virtual table.
    pub devirtualizations: BTreeMap<u64, Devirtualization>,
}

/// How the calls of one virtual function are compiled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Devirtualization {
    /// See [`DEVIRTUALIZATION_KINDS`].
    pub kind: u64,
    /// The only implementation, if there is just one.
    pub implementation: Vec<u8>,
    /// What is done for particular constant arguments.
    pub by_arguments: BTreeMap<Vec<u64>, ByArguments>,
}

/// How a virtual call with known arguments is compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ByArguments {
    /// See [`BY_ARGUMENTS_KINDS`].
    pub kind: u64,
    /// The value returned.
    pub info: u64,
    /// The byte of the table that holds the result.
    pub byte: u64,
    /// The bit of that byte.
    pub bit: u64,
}

impl Index {
    /// Whether there is anything worth storing.
    pub fn is_empty(&self) -> bool {
        self.globals.is_empty() && self.flags == 0
    }

    /// Every definition, with the id of its global.
    pub fn summaries(&self) -> impl Iterator<Item = (Guid, &Summary)> {
        self.globals.iter().flat_map(|(&guid, global)| global.summaries.iter().map(move |summary| (guid, summary)))
    }
}
