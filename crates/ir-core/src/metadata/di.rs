//! The table of debug-info nodes. Each kind has a module of [`Field`] constants for reading and writing it:
//! `node.get(di::subprogram::NAME)`, `node.int(di::location::LINE)`.
//!
//! Fields are listed in printing order. An operand's slot is its place among LLVM's operands of that node, in
//! order but without gaps; a number's slot is its word in the node.

use super::{NUMBERS_SHIFT, dwarf};

/// A family of named numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the family of the same name in `dwarf`")]
pub enum Family {
    Tag,
    Encoding,
    Language,
    LanguageName,
    Convention,
    EnumKind,
    MacroKind,
    EmissionKind,
    NameTableKind,
    ChecksumKind,
    FixedPointKind,
}

impl Family {
    /// Whether `value` has got or changed its name since LLVM 15. Every release reads it as a number.
    pub fn is_recent(self, value: u64) -> bool {
        match self {
            Self::Language => (u64::from(dwarf::DW_LANG_Kotlin)..dwarf::DW_LANG_Mips_Assembler.into()).contains(&value),
            Self::Convention => {
                value == dwarf::DW_CC_LLVM_DeviceKernel.into() || value >= dwarf::DW_CC_LLVM_M68kRTD.into()
            }
            _ => false,
        }
    }

    /// Its names, and the largest number that may be written instead of one.
    pub const fn names(self) -> (dwarf::Names, u64) {
        match self {
            Self::Tag => (dwarf::TAGS, 0xFFFF),
            Self::Encoding => (dwarf::ENCODINGS, 0xFF),
            Self::Language => (dwarf::LANGUAGES, 0xFFFF),
            Self::LanguageName => (dwarf::LANGUAGE_NAMES, u32::MAX as u64),
            Self::Convention => (dwarf::CONVENTIONS, 0xFF),
            Self::EnumKind => (dwarf::ENUM_KINDS, 1),
            Self::MacroKind => (dwarf::MACRO_KINDS, 0xFF),
            Self::EmissionKind => (dwarf::EMISSION_KINDS, 3),
            Self::NameTableKind => (dwarf::NAME_TABLE_KINDS, 3),
            Self::ChecksumKind => (dwarf::CHECKSUM_KINDS, 0),
            Self::FixedPointKind => (dwarf::FIXED_POINT_KINDS, 2),
        }
    }
}

/// What a field holds. The first six are operands; the rest are numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldType {
    /// Any metadata.
    Ref,
    /// A string; null if it is empty.
    String,
    /// A string that differs from null even when empty.
    KeptString,
    /// A node, or an `i64` constant that is written as an unsigned number.
    Size,
    /// A node, or an `i64` constant that is written as a signed number.
    Bound,
    /// An integer constant of any width.
    BigInt,
    /// An unsigned number of this many bits.
    Unsigned(u8),
    /// A 32-bit signed number.
    Signed,
    /// `true` or `false`.
    Bool,
    /// A name from a family, or a number.
    Named(Family),
    /// [`dwarf::FLAGS`].
    Flags,
    /// [`dwarf::SUBPROGRAM_FLAGS`].
    SubprogramFlags,
}

/// The value of an optional number that was left out.
pub const ABSENT: u64 = u64::MAX;

/// One field of a debug-info node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name in text.
    pub name: &'static str,
    /// What it holds.
    pub ty: FieldType,
    /// Whether text must give it.
    pub required: bool,
    /// Whether text may not give it as `null` or as an empty string.
    pub non_null: bool,
    /// Whether it is printed even at its default.
    pub always: bool,
    /// A number's default. That of an operand is null.
    pub default: u64,
    /// The first LLVM that has it, if that is later than 15.
    pub since: u8,
    pub(super) slot: u8,
}

impl Field {
    /// Whether it is read with [`super::Node::get`] rather than [`super::Node::int`].
    #[inline]
    pub const fn is_operand(self) -> bool {
        use FieldType::*;
        matches!(self.ty, Ref | String | KeptString | Size | Bound | BigInt)
    }

    #[inline]
    pub(super) const fn is_wide(self) -> bool {
        matches!(self.ty, FieldType::Unsigned(64)) || self.default == ABSENT
    }

    const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    const fn non_null(self) -> Self {
        Self { non_null: true, required: true, ..self }
    }

    const fn always(self) -> Self {
        Self { always: true, ..self }
    }

    const fn or(self, default: u32) -> Self {
        Self { default: default as u64, ..self }
    }

    const fn since(self, since: u8) -> Self {
        Self { since, ..self }
    }

    const fn optional(self) -> Self {
        Self { default: ABSENT, ..self }
    }
}

/// The words of a node whose fields are all at their defaults, and how many there are.
const fn blank(kind: NodeKind, fields: &[Field]) -> ([u32; 32], usize) {
    let (mut words, mut numbers, mut operands, mut index) = ([0; 32], 0, 0, 0);
    while index < fields.len() {
        let field = fields[index];
        if field.is_operand() {
            operands += 1;
        } else {
            words[1 + field.slot as usize] = field.default as u32;
            if field.is_wide() {
                words[2 + field.slot as usize] = (field.default >> 32) as u32;
            }
            numbers += 1 + field.is_wide() as usize;
        }
        index += 1;
    }
    words[0] = kind as u32 | (numbers as u32) << NUMBERS_SHIFT;
    (words, 1 + numbers + operands)
}

macro_rules! nodes {
    ($($kind:ident $keyword:literal $module:ident {
        $($field:ident $name:literal $ty:ident $(($detail:expr))? @ $slot:literal $(. $rule:ident $(($value:expr))?)*,)*
    })*) => {
        /// Which kind of node.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum NodeKind {
            /// `!{...}`
            Tuple,
            $(#[doc = concat!("`!", $keyword, "`")] $kind,)*
        }

        impl NodeKind {
            /// Every kind.
            pub const ALL: &'static [Self] = &[Self::Tuple, $(Self::$kind),*];

            /// The kind spelt `word`, without its `!`.
            #[inline]
            pub fn from_keyword(word: &[u8]) -> Option<Self> {
                $(if word == $keyword.as_bytes() { return Some(Self::$kind); })*
                None
            }

            /// Its spelling; nothing for a tuple.
            pub const fn keyword(self) -> &'static str {
                match self { Self::Tuple => "", $(Self::$kind => $keyword,)* }
            }

            /// Its fields, in printing order.
            #[inline]
            pub const fn fields(self) -> &'static [Field] {
                match self { Self::Tuple => &[], $(Self::$kind => &[$($module::$field),*],)* }
            }

            #[inline]
            pub(super) fn blank(self) -> (&'static [u32; 32], usize) {
                static BLANKS: [([u32; 32], usize); NodeKind::ALL.len()] =
                    [blank(NodeKind::Tuple, &[]), $(blank(NodeKind::$kind, NodeKind::$kind.fields())),*];
                let (words, len) = &BLANKS[self as usize];
                (words, *len)
            }
        }

        $(#[doc = concat!("The fields of `!", $keyword, "`.")]
        pub mod $module {
            #[allow(unused_imports, reason = "not every node uses every name")]
            use super::{Family::*, Field, FieldType, dwarf::*};
            $(#[doc = concat!("`", $name, ":`")]
            pub const $field: Field = Field {
                name: $name, ty: FieldType::$ty $(($detail))?, slot: $slot,
                required: false, non_null: false, always: false, default: 0, since: 0,
            }$(.$rule($($value)?))*;)*
        })*
    };
}

impl NodeKind {
    #[inline]
    pub(super) fn from_index(index: u8) -> Self {
        Self::ALL[usize::from(index)]
    }

    /// Whether it describes a type.
    pub fn is_type(self) -> bool {
        use NodeKind::*;
        matches!(
            self,
            BasicType | FixedPointType | StringType | DerivedType | SubrangeType | CompositeType | SubroutineType
        )
    }

    /// Whether it is a function or a block within one.
    pub fn is_local_scope(self) -> bool {
        matches!(self, Self::Subprogram | Self::LexicalBlock | Self::LexicalBlockFile)
    }

    /// Whether it can be another node's scope.
    pub fn is_scope(self) -> bool {
        use NodeKind::*;
        self.is_type() || self.is_local_scope() || matches!(self, File | CompileUnit | Namespace | Module | CommonBlock)
    }
}

nodes! {
    Location "DILocation" location {
        LINE "line" Unsigned(32) @0 .always, COLUMN "column" Unsigned(16) @1, SCOPE "scope" Ref @0 .non_null.always,
        INLINED_AT "inlinedAt" Ref @1, IS_IMPLICIT_CODE "isImplicitCode" Bool @2,
        ATOM_GROUP "atomGroup" Unsigned(64) @3 .since(21), ATOM_RANK "atomRank" Unsigned(8) @5 .since(21),
    }
    // Its elements are its numbers.
    Expression "DIExpression" expression {}
    AssignId "DIAssignID" assign_id {}
    GlobalVariableExpression "DIGlobalVariableExpression" global_variable_expression {
        VAR "var" Ref @0 .required, EXPR "expr" Ref @1 .required,
    }
    // Its `operands:` follow the header among its operands.
    Generic "GenericDINode" generic {
        TAG "tag" Named(Tag) @0 .required.always, HEADER "header" String @0,
    }
    Subrange "DISubrange" subrange {
        COUNT "count" Bound @0, LOWER_BOUND "lowerBound" Bound @1, UPPER_BOUND "upperBound" Bound @2,
        STRIDE "stride" Bound @3,
    }
    // Its numbers are held as `!DIExpression(DW_OP_consts, n)`.
    GenericSubrange "DIGenericSubrange" generic_subrange {
        COUNT "count" Bound @0, LOWER_BOUND "lowerBound" Bound @1, UPPER_BOUND "upperBound" Bound @2,
        STRIDE "stride" Bound @3,
    }
    Enumerator "DIEnumerator" enumerator {
        NAME "name" String @0 .required.always, VALUE "value" BigInt @1 .required.always,
        IS_UNSIGNED "isUnsigned" Bool @0,
    }
    BasicType "DIBasicType" basic_type {
        TAG "tag" Named(Tag) @0 .or(DW_TAG_base_type), NAME "name" String @0, SIZE "size" Size @1,
        ALIGN "align" Unsigned(32) @1, DATA_SIZE "dataSize" Unsigned(32) @2 .since(22), ENCODING "encoding" Named(Encoding) @3,
        NUM_EXTRA_INHABITANTS "num_extra_inhabitants" Unsigned(32) @4 .since(20), FLAGS "flags" Flags @5,
    }
    FixedPointType "DIFixedPointType" fixed_point_type {
        TAG "tag" Named(Tag) @0 .or(DW_TAG_base_type), NAME "name" String @0, SIZE "size" Size @1,
        ALIGN "align" Unsigned(32) @1, ENCODING "encoding" Named(Encoding) @2, FLAGS "flags" Flags @3,
        KIND "kind" Named(FixedPointKind) @4 .always, FACTOR "factor" Signed @5,
        NUMERATOR "numerator" BigInt @2, DENOMINATOR "denominator" BigInt @3,
    }
    StringType "DIStringType" string_type {
        TAG "tag" Named(Tag) @0 .or(DW_TAG_string_type), NAME "name" String @0, STRING_LENGTH "stringLength" Ref @2,
        STRING_LENGTH_EXPRESSION "stringLengthExpression" Ref @3,
        STRING_LOCATION_EXPRESSION "stringLocationExpression" Ref @4, SIZE "size" Size @1,
        ALIGN "align" Unsigned(32) @1, ENCODING "encoding" Named(Encoding) @2,
    }
    DerivedType "DIDerivedType" derived_type {
        TAG "tag" Named(Tag) @0 .required.always, NAME "name" String @2, SCOPE "scope" Ref @1, FILE "file" Ref @0,
        LINE "line" Unsigned(32) @1, BASE_TYPE "baseType" Ref @5 .required.always, SIZE "size" Size @3,
        ALIGN "align" Unsigned(32) @2, OFFSET "offset" Size @4, FLAGS "flags" Flags @3, EXTRA_DATA "extraData" Ref @6,
        DWARF_ADDRESS_SPACE "dwarfAddressSpace" Unsigned(32) @4 .optional, ANNOTATIONS "annotations" Ref @7,
        // A key of zero means that the type has no pointer authentication, and none of these is printed.
        PTR_AUTH_KEY "ptrAuthKey" Unsigned(3) @6 .since(19),
        PTR_AUTH_IS_ADDRESS_DISCRIMINATED "ptrAuthIsAddressDiscriminated" Bool @7 .always,
        PTR_AUTH_EXTRA_DISCRIMINATOR "ptrAuthExtraDiscriminator" Unsigned(16) @8,
        PTR_AUTH_ISA_POINTER "ptrAuthIsaPointer" Bool @9 .always,
        PTR_AUTH_AUTHENTICATES_NULL_VALUES "ptrAuthAuthenticatesNullValues" Bool @10 .always,
    }
    SubrangeType "DISubrangeType" subrange_type {
        NAME "name" String @2, SCOPE "scope" Ref @1, FILE "file" Ref @0, LINE "line" Unsigned(32) @0,
        SIZE "size" Size @3, ALIGN "align" Unsigned(32) @1, FLAGS "flags" Flags @2, BASE_TYPE "baseType" Ref @4 .always,
        LOWER_BOUND "lowerBound" Bound @5, UPPER_BOUND "upperBound" Bound @6, STRIDE "stride" Bound @7,
        BIAS "bias" Bound @8,
    }
    CompositeType "DICompositeType" composite_type {
        TAG "tag" Named(Tag) @0 .required.always, NAME "name" String @2, SCOPE "scope" Ref @1, FILE "file" Ref @0,
        LINE "line" Unsigned(32) @1, BASE_TYPE "baseType" Ref @5, SIZE "size" Size @3, ALIGN "align" Unsigned(32) @2,
        OFFSET "offset" Size @4, NUM_EXTRA_INHABITANTS "num_extra_inhabitants" Unsigned(32) @3 .since(20), FLAGS "flags" Flags @4,
        ELEMENTS "elements" Ref @6, RUNTIME_LANG "runtimeLang" Named(Language) @5, VTABLE_HOLDER "vtableHolder" Ref @7,
        TEMPLATE_PARAMS "templateParams" Ref @8, IDENTIFIER "identifier" String @9,
        DISCRIMINATOR "discriminator" Ref @10, DATA_LOCATION "dataLocation" Ref @11, ASSOCIATED "associated" Ref @12,
        ALLOCATED "allocated" Ref @13, RANK "rank" Bound @14, ANNOTATIONS "annotations" Ref @15,
        SPECIFICATION "specification" Ref @16 .since(20), ENUM_KIND "enumKind" Named(EnumKind) @6 .since(21).optional,
        BIT_STRIDE "bitStride" Ref @17 .since(21),
    }
    SubroutineType "DISubroutineType" subroutine_type {
        FLAGS "flags" Flags @0, CC "cc" Named(Convention) @1, TYPES "types" Ref @0 .required.always,
    }
    File "DIFile" file {
        FILENAME "filename" String @0 .required.always, DIRECTORY "directory" String @1 .required.always,
        CHECKSUM_KIND "checksumkind" Named(ChecksumKind) @0, CHECKSUM "checksum" KeptString @2,
        SOURCE "source" KeptString @3,
    }
    // It has either a `language:` or a `sourceLanguageName:`.
    CompileUnit "DICompileUnit" compile_unit {
        LANGUAGE "language" Named(Language) @0 .optional,
        SOURCE_LANGUAGE_NAME "sourceLanguageName" Named(LanguageName) @2 .since(22).optional,
        SOURCE_LANGUAGE_VERSION "sourceLanguageVersion" Unsigned(32) @4 .since(22), FILE "file" Ref @0 .non_null.always,
        PRODUCER "producer" String @1, IS_OPTIMIZED "isOptimized" Bool @5 .always, FLAGS "flags" String @2,
        RUNTIME_VERSION "runtimeVersion" Unsigned(32) @6 .always, SPLIT_DEBUG_FILENAME "splitDebugFilename" String @3,
        EMISSION_KIND "emissionKind" Named(EmissionKind) @7 .always, ENUMS "enums" Ref @4,
        RETAINED_TYPES "retainedTypes" Ref @5, GLOBALS "globals" Ref @6, IMPORTS "imports" Ref @7, MACROS "macros" Ref @8,
        DWO_ID "dwoId" Unsigned(64) @8, SPLIT_DEBUG_INLINING "splitDebugInlining" Bool @10 .or(1),
        DEBUG_INFO_FOR_PROFILING "debugInfoForProfiling" Bool @11,
        NAME_TABLE_KIND "nameTableKind" Named(NameTableKind) @12, RANGES_BASE_ADDRESS "rangesBaseAddress" Bool @13,
        SYSROOT "sysroot" String @9, SDK "sdk" String @10,
    }
    Subprogram "DISubprogram" subprogram {
        NAME "name" String @2, LINKAGE_NAME "linkageName" String @3, SCOPE "scope" Ref @1 .always, FILE "file" Ref @0,
        LINE "line" Unsigned(32) @0, TYPE "type" Ref @4, SCOPE_LINE "scopeLine" Unsigned(32) @1,
        CONTAINING_TYPE "containingType" Ref @8, VIRTUAL_INDEX "virtualIndex" Unsigned(32) @2,
        THIS_ADJUSTMENT "thisAdjustment" Signed @3, FLAGS "flags" Flags @4, SP_FLAGS "spFlags" SubprogramFlags @5 .always,
        UNIT "unit" Ref @5, TEMPLATE_PARAMS "templateParams" Ref @9, DECLARATION "declaration" Ref @6,
        RETAINED_NODES "retainedNodes" Ref @7, THROWN_TYPES "thrownTypes" Ref @10, ANNOTATIONS "annotations" Ref @11,
        TARGET_FUNC_NAME "targetFuncName" String @12, KEY_INSTRUCTIONS "keyInstructions" Bool @6 .since(21),
    }
    LexicalBlock "DILexicalBlock" lexical_block {
        SCOPE "scope" Ref @1 .non_null.always, FILE "file" Ref @0, LINE "line" Unsigned(32) @0,
        COLUMN "column" Unsigned(16) @1,
    }
    LexicalBlockFile "DILexicalBlockFile" lexical_block_file {
        SCOPE "scope" Ref @1 .non_null.always, FILE "file" Ref @0,
        DISCRIMINATOR "discriminator" Unsigned(32) @0 .required.always,
    }
    Namespace "DINamespace" namespace {
        NAME "name" String @1, SCOPE "scope" Ref @0 .required.always, EXPORT_SYMBOLS "exportSymbols" Bool @0,
    }
    CommonBlock "DICommonBlock" common_block {
        SCOPE "scope" Ref @0 .required.always, DECLARATION "declaration" Ref @1 .always, NAME "name" String @2,
        FILE "file" Ref @3, LINE "line" Unsigned(32) @0,
    }
    Macro "DIMacro" macro_entry {
        TYPE "type" Named(MacroKind) @0 .required.always, LINE "line" Unsigned(32) @1, NAME "name" String @0 .required,
        VALUE "value" String @1,
    }
    MacroFile "DIMacroFile" macro_file {
        TYPE "type" Named(MacroKind) @0 .or(DW_MACINFO_start_file), LINE "line" Unsigned(32) @1,
        FILE "file" Ref @0 .required.always, NODES "nodes" Ref @1,
    }
    Module "DIModule" module {
        SCOPE "scope" Ref @1 .required.always, NAME "name" String @2 .required, CONFIG_MACROS "configMacros" String @3,
        INCLUDE_PATH "includePath" String @4, APINOTES "apinotes" String @5, FILE "file" Ref @0,
        LINE "line" Unsigned(32) @0, IS_DECL "isDecl" Bool @1,
    }
    TemplateTypeParameter "DITemplateTypeParameter" template_type_parameter {
        NAME "name" String @0, TYPE "type" Ref @1 .required.always, DEFAULTED "defaulted" Bool @0,
    }
    TemplateValueParameter "DITemplateValueParameter" template_value_parameter {
        TAG "tag" Named(Tag) @0 .or(DW_TAG_template_value_parameter), NAME "name" String @0, TYPE "type" Ref @1,
        DEFAULTED "defaulted" Bool @1, VALUE "value" Ref @2 .required.always,
    }
    GlobalVariable "DIGlobalVariable" global_variable {
        NAME "name" String @1, LINKAGE_NAME "linkageName" String @4, SCOPE "scope" Ref @0 .always, FILE "file" Ref @2,
        LINE "line" Unsigned(32) @0, TYPE "type" Ref @3, IS_LOCAL "isLocal" Bool @1 .always,
        IS_DEFINITION "isDefinition" Bool @2 .or(1).always, DECLARATION "declaration" Ref @5,
        TEMPLATE_PARAMS "templateParams" Ref @6, ALIGN "align" Unsigned(32) @3, ANNOTATIONS "annotations" Ref @7,
    }
    LocalVariable "DILocalVariable" local_variable {
        NAME "name" String @1, ARG "arg" Unsigned(16) @0, SCOPE "scope" Ref @0 .non_null.always, FILE "file" Ref @2,
        LINE "line" Unsigned(32) @1, TYPE "type" Ref @3, FLAGS "flags" Flags @2, ALIGN "align" Unsigned(32) @3,
        ANNOTATIONS "annotations" Ref @4,
    }
    Label "DILabel" label {
        SCOPE "scope" Ref @0 .non_null.always, NAME "name" String @1 .required, FILE "file" Ref @2 .required,
        LINE "line" Unsigned(32) @0 .required, COLUMN "column" Unsigned(16) @1 .since(21), IS_ARTIFICIAL "isArtificial" Bool @2 .since(21),
        CORO_SUSPEND_IDX "coroSuspendIdx" Unsigned(32) @3 .since(21).optional,
    }
    ObjCProperty "DIObjCProperty" objc_property {
        NAME "name" String @0, FILE "file" Ref @1, LINE "line" Unsigned(32) @0, SETTER "setter" String @3,
        GETTER "getter" String @2, ATTRIBUTES "attributes" Unsigned(32) @1, TYPE "type" Ref @4,
    }
    ImportedEntity "DIImportedEntity" imported_entity {
        TAG "tag" Named(Tag) @0 .required.always, NAME "name" String @2, SCOPE "scope" Ref @0 .required.always,
        ENTITY "entity" Ref @1, FILE "file" Ref @3, LINE "line" Unsigned(32) @1, ELEMENTS "elements" Ref @4,
    }
}
