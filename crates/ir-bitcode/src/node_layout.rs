//! The record of each debug-info node as LLVM 22 lays it out, declared once for reader and writer.
//!
//! A record starts with a header: its lowest bit says `distinct`, and the others are a version or a small field.

use crate::codes::metadata as code;
use ir_core::NodeKind;
use ir_core::di::{self, Field};

/// Goes through a record's operands, reading or writing them.
pub trait Operands {
    /// The header, with today's version bits.
    fn header(&mut self, version: u64);
    /// A field that is this bit of the header.
    fn header_bit(&mut self, field: Field, bit: u32);
    /// A number, or one more than an id with zero for null.
    fn field(&mut self, field: Field);
    /// An id that cannot be null.
    fn id(&mut self, field: Field);
    /// A number that may be absent: it is stored plus `bias`, or else as `absent`.
    fn optional(&mut self, field: Field, bias: u64, absent: u64);
    /// Numbers that share an operand, from its lowest bit, each with its width.
    fn packed(&mut self, fields: &[(Field, u32)]);
    /// A unit's language: either of its two fields, told apart by the top bit.
    fn language(&mut self);
    /// An operand that is no longer used, and is zero.
    fn unused(&mut self);
    /// A field that is left out of the record if it is null. It comes last.
    fn trailing(&mut self, field: Field);
    /// An enumerator's value: its width, then the name, then its words.
    fn enumerator(&mut self, name: Field, value: Field);
    /// An integer: its width and count of words in one operand, then its words.
    fn big_int(&mut self, field: Field);
    /// All that is left: an expression's elements, or a generic node's operands.
    fn rest(&mut self);
}

macro_rules! layouts {
    ($($kind:ident = $code:ident $module:ident $version:literal {
        $($($field:ident)* $(.$special:ident($($argument:expr),*))?;)*
    })*) => {
        /// The kind of debug-info node that records with this code hold.
        #[inline]
        pub fn kind_of(code: u32) -> Option<NodeKind> {
            match code { $(code::$code => Some(NodeKind::$kind),)* _ => None }
        }

        /// The code of the record for `kind`, or for a uniqued tuple.
        #[inline]
        pub fn code_of(kind: NodeKind) -> u32 {
            match kind { NodeKind::Tuple => code::TUPLE, $(NodeKind::$kind => code::$code,)* }
        }

        /// Takes `operands` through the record for `kind`, which is not a tuple.
        #[inline(always)]
        pub fn walk(kind: NodeKind, operands: &mut impl Operands) {
            match kind {
                NodeKind::Tuple => {}
                $(NodeKind::$kind => {
                    #[allow(unused_imports, reason = "two kinds have no fields")]
                    use di::$module::*;
                    operands.header($version);
                    $($(operands.field($field);)* $(operands.$special($($argument),*);)?)*
                })*
            }
        }
    };
}

layouts! {
    Location = LOCATION location 0 { LINE COLUMN .id(SCOPE); INLINED_AT IS_IMPLICIT_CODE ATOM_GROUP ATOM_RANK; }
    Expression = EXPRESSION expression 6 { .rest(); }
    AssignId = ASSIGN_ID assign_id 0 {}
    GlobalVariableExpression = GLOBAL_VARIABLE_EXPRESSION global_variable_expression 0 { VAR EXPR; }
    Generic = GENERIC generic 0 { TAG .unused(); HEADER .rest(); }
    Subrange = SUBRANGE subrange 4 { COUNT LOWER_BOUND UPPER_BOUND STRIDE; }
    GenericSubrange = GENERIC_SUBRANGE generic_subrange 0 { COUNT LOWER_BOUND UPPER_BOUND STRIDE; }
    Enumerator = ENUMERATOR enumerator 4 { .header_bit(IS_UNSIGNED, 1); .enumerator(NAME, VALUE); }
    BasicType = BASIC_TYPE basic_type 2 { TAG NAME SIZE ALIGN ENCODING FLAGS NUM_EXTRA_INHABITANTS DATA_SIZE; }
    FixedPointType = FIXED_POINT_TYPE fixed_point_type 2 {
        TAG NAME SIZE ALIGN ENCODING FLAGS KIND FACTOR .big_int(NUMERATOR); .big_int(DENOMINATOR);
    }
    StringType = STRING_TYPE string_type 2 {
        TAG NAME STRING_LENGTH STRING_LENGTH_EXPRESSION STRING_LOCATION_EXPRESSION SIZE ALIGN ENCODING;
    }
    DerivedType = DERIVED_TYPE derived_type 2 {
        TAG NAME FILE LINE SCOPE BASE_TYPE SIZE ALIGN OFFSET FLAGS EXTRA_DATA .optional(DWARF_ADDRESS_SPACE, 1, 0);
        ANNOTATIONS .packed(&[
            (PTR_AUTH_KEY, 4),
            (PTR_AUTH_IS_ADDRESS_DISCRIMINATED, 1),
            (PTR_AUTH_EXTRA_DISCRIMINATOR, 16),
            (PTR_AUTH_ISA_POINTER, 1),
            (PTR_AUTH_AUTHENTICATES_NULL_VALUES, 1),
        ]);
    }
    SubrangeType = SUBRANGE_TYPE subrange_type 2 {
        NAME FILE LINE SCOPE SIZE ALIGN FLAGS BASE_TYPE LOWER_BOUND UPPER_BOUND STRIDE BIAS;
    }
    CompositeType = COMPOSITE_TYPE composite_type 6 {
        TAG NAME FILE LINE SCOPE BASE_TYPE SIZE ALIGN OFFSET FLAGS ELEMENTS RUNTIME_LANG VTABLE_HOLDER TEMPLATE_PARAMS
        IDENTIFIER DISCRIMINATOR DATA_LOCATION ASSOCIATED ALLOCATED RANK ANNOTATIONS NUM_EXTRA_INHABITANTS
        SPECIFICATION .optional(ENUM_KIND, 0, u32::MAX.into());
        BIT_STRIDE;
    }
    SubroutineType = SUBROUTINE_TYPE subroutine_type 2 { FLAGS TYPES CC; }
    File = FILE file 0 { FILENAME DIRECTORY CHECKSUM_KIND CHECKSUM .trailing(SOURCE); }
    CompileUnit = COMPILE_UNIT compile_unit 0 {
        .language();
        FILE PRODUCER IS_OPTIMIZED FLAGS RUNTIME_VERSION SPLIT_DEBUG_FILENAME EMISSION_KIND ENUMS RETAINED_TYPES .unused();
        GLOBALS IMPORTS DWO_ID MACROS SPLIT_DEBUG_INLINING DEBUG_INFO_FOR_PROFILING NAME_TABLE_KIND RANGES_BASE_ADDRESS
        SYSROOT SDK SOURCE_LANGUAGE_VERSION;
    }
    Subprogram = SUBPROGRAM subprogram 6 {
        SCOPE NAME LINKAGE_NAME FILE LINE TYPE SCOPE_LINE CONTAINING_TYPE SP_FLAGS VIRTUAL_INDEX FLAGS UNIT
        TEMPLATE_PARAMS DECLARATION RETAINED_NODES THIS_ADJUSTMENT THROWN_TYPES ANNOTATIONS TARGET_FUNC_NAME
        KEY_INSTRUCTIONS;
    }
    LexicalBlock = LEXICAL_BLOCK lexical_block 0 { SCOPE FILE LINE COLUMN; }
    LexicalBlockFile = LEXICAL_BLOCK_FILE lexical_block_file 0 { SCOPE FILE DISCRIMINATOR; }
    Namespace = NAMESPACE namespace 0 { .header_bit(EXPORT_SYMBOLS, 1); SCOPE NAME; }
    CommonBlock = COMMON_BLOCK common_block 0 { SCOPE DECLARATION NAME FILE LINE; }
    Macro = MACRO macro_entry 0 { TYPE LINE NAME VALUE; }
    MacroFile = MACRO_FILE macro_file 0 { TYPE LINE FILE NODES; }
    Module = MODULE module 0 { FILE SCOPE NAME CONFIG_MACROS INCLUDE_PATH APINOTES LINE IS_DECL; }
    TemplateTypeParameter = TEMPLATE_TYPE template_type_parameter 0 { NAME TYPE DEFAULTED; }
    TemplateValueParameter = TEMPLATE_VALUE template_value_parameter 0 { TAG NAME TYPE DEFAULTED VALUE; }
    GlobalVariable = GLOBAL_VARIABLE global_variable 4 {
        SCOPE NAME LINKAGE_NAME FILE LINE TYPE IS_LOCAL IS_DEFINITION DECLARATION TEMPLATE_PARAMS ALIGN ANNOTATIONS;
    }
    LocalVariable = LOCAL_VARIABLE local_variable 2 { SCOPE NAME FILE LINE TYPE ARG FLAGS ALIGN ANNOTATIONS; }
    Label = LABEL label 0 { .header_bit(IS_ARTIFICIAL, 1); SCOPE NAME FILE LINE COLUMN .optional(CORO_SUSPEND_IDX, 0, u64::MAX); }
    ObjCProperty = OBJC_PROPERTY objc_property 0 { NAME FILE LINE SETTER GETTER ATTRIBUTES TYPE; }
    ImportedEntity = IMPORTED_ENTITY imported_entity 0 { TAG SCOPE ENTITY LINE NAME FILE ELEMENTS; }
}

/// The bit of a type's header that says that its size and offset are metadata, as they are since LLVM 21.
pub fn sizes_are_operands(kind: NodeKind) -> u64 {
    if kind == NodeKind::CompositeType { 4 } else { 2 }
}

/// The top bit of a unit's language says that it is a `sourceLanguageName`.
pub const LANGUAGE_IS_NAME: u64 = 1 << 63;
