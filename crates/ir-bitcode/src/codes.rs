//! The numbers by which bitcode names its blocks and records.

/// The first four bytes of a stream.
pub const MAGIC: &[u8; 4] = b"BC\xc0\xde";
/// The first four bytes of the header that Apple's tools put before a stream.
pub const WRAPPER_MAGIC: &[u8; 4] = b"\xde\xc0\x17\x0b";

macro_rules! codes {
    ($($group:ident { $($name:ident = $code:literal,)* })*) => {
        $(pub mod $group { $(pub const $name: u32 = $code;)* })*
    };
}

codes! {
    block {
        MODULE = 8, ATTRIBUTE_LISTS = 9, ATTRIBUTE_GROUPS = 10, CONSTANTS = 11, FUNCTION = 12, IDENTIFICATION = 13,
        NAMES = 14, METADATA = 15, ATTACHMENTS = 16, TYPES = 17, USE_LISTS = 18, MODULE_PATHS = 19, SUMMARY = 20,
        BUNDLE_TAGS = 21, METADATA_KINDS = 22, STRING_TABLE = 23, FULL_LTO_SUMMARY = 24, SYNC_SCOPES = 26,
    }
    identification { PRODUCER = 1, EPOCH = 2, }
    module {
        VERSION = 1, TRIPLE = 2, DATA_LAYOUT = 3, ASM = 4, SECTION = 5, VARIABLE = 7, FUNCTION = 8, OLD_ALIAS = 9,
        GC = 11, COMDAT = 12, ALIAS = 14, SOURCE_FILENAME = 16, HASH = 17, IFUNC = 18, LAST = 18,
    }
    attribute { OLD_LIST = 1, LIST = 2, GROUP = 3, }
    attribute_form {
        FLAG = 0, INTEGER = 1, KEY = 3, KEY_VALUE = 4, NO_TYPE = 5, TYPE = 6, RANGE = 7, RANGE_LIST = 8,
    }
    ty {
        COUNT = 1, VOID = 2, FLOAT = 3, DOUBLE = 4, LABEL = 5, OPAQUE = 6, INTEGER = 7, TYPED_POINTER = 8,
        OLD_FUNCTION = 9, HALF = 10, ARRAY = 11, VECTOR = 12, X86_FP80 = 13, FP128 = 14, PPC_FP128 = 15,
        METADATA = 16, X86_MMX = 17, LITERAL_STRUCT = 18, NAME = 19, NAMED_STRUCT = 20, FUNCTION = 21, TOKEN = 22,
        BFLOAT = 23, X86_AMX = 24, POINTER = 25, TARGET = 26,
    }
    name { VALUE = 1, BLOCK = 2, FUNCTION = 3, GUID = 5, }
    constant {
        SET_TYPE = 1, NULL = 2, UNDEF = 3, INTEGER = 4, WIDE_INTEGER = 5, FLOAT = 6, AGGREGATE = 7, STRING = 8,
        C_STRING = 9, BINARY = 10, CAST = 11, OLD_GEP = 12, SELECT = 13, EXTRACT_ELEMENT = 14, INSERT_ELEMENT = 15,
        SHUFFLE = 16, COMPARE = 17, ASM_V1 = 18, RESIZING_SHUFFLE = 19, OLD_INBOUNDS_GEP = 20, BLOCK_ADDRESS = 21,
        DATA = 22, ASM_V2 = 23, OLD_INRANGE_GEP = 24, UNARY = 25, POISON = 26, DSO_LOCAL_EQUIVALENT = 27,
        ASM_V3 = 28, NO_CFI = 29, ASM = 30, INRANGE_GEP = 31, GEP = 32, OLD_PTRAUTH = 33, PTRAUTH = 34,
    }
    metadata {
        OLD_STRING = 1, VALUE = 2, TUPLE = 3, NAME = 4, DISTINCT_TUPLE = 5, KIND = 6, LOCATION = 7, OLD_TUPLE = 8,
        OLD_LOCAL = 9, NAMED = 10, ATTACHMENT = 11, GENERIC = 12, SUBRANGE = 13, ENUMERATOR = 14, BASIC_TYPE = 15,
        FILE = 16, DERIVED_TYPE = 17, COMPOSITE_TYPE = 18, SUBROUTINE_TYPE = 19, COMPILE_UNIT = 20, SUBPROGRAM = 21,
        LEXICAL_BLOCK = 22, LEXICAL_BLOCK_FILE = 23, NAMESPACE = 24, TEMPLATE_TYPE = 25, TEMPLATE_VALUE = 26,
        GLOBAL_VARIABLE = 27, LOCAL_VARIABLE = 28, EXPRESSION = 29, OBJC_PROPERTY = 30, IMPORTED_ENTITY = 31,
        MODULE = 32, MACRO = 33, MACRO_FILE = 34, STRINGS = 35, GLOBAL_ATTACHMENT = 36,
        GLOBAL_VARIABLE_EXPRESSION = 37, INDEX_OFFSET = 38, INDEX = 39, LABEL = 40, STRING_TYPE = 41,
        COMMON_BLOCK = 44, GENERIC_SUBRANGE = 45, ARGUMENT_LIST = 46, ASSIGN_ID = 47, SUBRANGE_TYPE = 48,
        FIXED_POINT_TYPE = 49,
    }
    function {
        BLOCK_COUNT = 1, BINARY = 2, CAST = 3, OLD_GEP = 4, OLD_SELECT = 5, EXTRACT_ELEMENT = 6, INSERT_ELEMENT = 7,
        SHUFFLE = 8, OLD_COMPARE = 9, RET = 10, BR = 11, SWITCH = 12, INVOKE = 13, UNREACHABLE = 15, PHI = 16,
        ALLOCA = 19, LOAD = 20, VA_ARG = 23, OLD_STORE = 24, EXTRACT_VALUE = 26, INSERT_VALUE = 27, COMPARE = 28,
        SELECT = 29, OLD_INBOUNDS_GEP = 30, INDIRECT_BR = 31, SAME_LOCATION = 33, CALL = 34, LOCATION = 35,
        FENCE = 36, OLD_CMPXCHG = 37, OLD_ATOMIC_RMW = 38, RESUME = 39, OLD_LANDING_PAD = 40, ATOMIC_LOAD = 41,
        OLD_ATOMIC_STORE = 42, GEP = 43, STORE = 44, ATOMIC_STORE = 45, CMPXCHG = 46, LANDING_PAD = 47,
        CLEANUP_RET = 48, CATCH_RET = 49, CATCH_PAD = 50, CLEANUP_PAD = 51, CATCH_SWITCH = 52, BUNDLE = 55,
        UNARY = 56, CALL_BR = 57, FREEZE = 58, ATOMIC_RMW = 59, BLOCK_ADDRESS_USERS = 60, DEBUG_VALUE = 61,
        DEBUG_DECLARE = 62, DEBUG_ASSIGN = 63, DEBUG_SIMPLE_VALUE = 64, DEBUG_LABEL = 65, DEBUG_DECLARE_VALUE = 66,
    }
    use_list { BLOCK = 2, }
    module_path { PATH = 1, HASH = 2, }
    summary {
        PLAIN_FUNCTION = 1, FUNCTION = 2, VARIABLE = 3, COMBINED_PLAIN_FUNCTION = 4, COMBINED_FUNCTION = 5,
        COMBINED_VARIABLE = 6, ALIAS = 7, COMBINED_ALIAS = 8, ORIGINAL_NAME = 9, VERSION = 10, TYPE_TESTS = 11,
        FIRST_VIRTUAL_CALLS = 12, LAST_VIRTUAL_CALLS = 15, VALUE_GUID = 16, FREQUENCY_FUNCTION = 19, FLAGS = 20,
        TYPE_ID = 21, COMPATIBLE_VTABLES = 22, VTABLE = 23, BLOCK_COUNT = 24, PARAMETERS = 25, CALL_SITE = 26,
        ALLOCATION = 27, COMBINED_CALL_SITE = 28, COMBINED_ALLOCATION = 29, STACK_IDS = 30, STACK_TREE = 32,
        COMBINED_BARE_ALLOCATION = 33,
    }
}

/// The only record of the string table, and of the lists of bundle tags and synchronisation scopes.
pub const ENTRY: u32 = 1;

/// The version of the summary records that LLVM 22 writes.
pub const SUMMARY_VERSION: u64 = 12;

/// Signed numbers are stored with the sign in the lowest bit, so that small ones are short.
pub fn encode_signed(value: i64) -> u64 {
    value.unsigned_abs() << 1 | u64::from(value < 0)
}

/// Undoes [`encode_signed`]. "Minus zero" stands for the one number that has no positive twin.
pub fn decode_signed(encoded: u64) -> i64 {
    match (encoded & 1, (encoded >> 1) as i64) {
        (0, magnitude) => magnitude,
        (_, 0) => i64::MIN,
        (_, magnitude) => -magnitude,
    }
}
