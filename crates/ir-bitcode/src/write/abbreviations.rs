//! The abbreviations that we write with. None depends on the module, so each compiles to straight-line code.

use crate::codes::{self, block, constant, function, metadata, name};
use bitstream::Field::{Fixed, Vbr};
use bitstream::{Abbrev, BLOCK_INFO, FIRST_ABBREV, Field, Tail, Writer};

/// How many bits each kind of block has for abbreviation ids.
pub const MODULE_WIDTH: u32 = 3;
pub const METADATA_WIDTH: u32 = 3;
pub const ATTACHMENTS_WIDTH: u32 = 3;
pub const NAMES_WIDTH: u32 = 3;
pub const CONSTANTS_WIDTH: u32 = 4;
pub const FUNCTION_WIDTH: u32 = 5;

pub const BLOB: Abbrev = Abbrev::new(codes::ENTRY, &[], Tail::Blob);

/// An abbreviation that blocks of one kind inherit.
pub struct Short {
    pub id: u32,
    pub abbrev: Abbrev,
    code: u32,
}

impl Short {
    /// Adds a record with no tail. One with an operand more, such as the type of a later value, goes unabbreviated.
    #[inline(always)]
    pub fn write(&self, writer: &mut Writer, operands: &[u64]) {
        if operands.len() == self.abbrev.fields.len() {
            writer.abbreviated::<u8>(self.id, &self.abbrev, operands, &[]);
        } else {
            writer.record(self.code, operands);
        }
    }

    #[inline(always)]
    pub fn write_with<T: Copy + Into<u64>>(&self, writer: &mut Writer, operands: &[u64], tail: &[T]) {
        writer.abbreviated(self.id, &self.abbrev, operands, tail);
    }
}

const NUMBER: Field = Vbr(6);
const SMALL: Field = Vbr(4);
const BIT: Field = Fixed(1);
const NO_TAIL: Tail = Tail::None;
const NUMBERS: Tail = Tail::Array(NUMBER);
const BYTES: Tail = Tail::Array(Fixed(8));

macro_rules! abbreviations {
    ($($block:ident $order:ident { $($name:ident = $code:path, $fields:expr, $tail:expr;)* })*) => {
        $(
            #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "it only counts the constants")]
            enum $order { $($name,)* }
            $(pub const $name: &Short = &Short {
                id: FIRST_ABBREV + $order::$name as u32,
                abbrev: Abbrev::new($code, &$fields, $tail),
                code: $code,
            };)*
        )*

        /// Defines them all.
        pub fn write_block_info(writer: &mut Writer) {
            writer.enter(BLOCK_INFO, 2);
            $(
                writer.describe(block::$block);
                $(writer.define(&$name.abbrev);)*
            )*
            writer.exit();
        }
    };
}

abbreviations! {
    NAMES NameOrder {
        VALUE_NAME = name::VALUE, [NUMBER], BYTES;
        BLOCK_NAME = name::BLOCK, [NUMBER], BYTES;
    }
    CONSTANTS ConstantOrder {
        SET_TYPE = constant::SET_TYPE, [NUMBER], NO_TAIL;
        NULL = constant::NULL, [], NO_TAIL;
        INTEGER = constant::INTEGER, [NUMBER], NO_TAIL;
        STRING = constant::STRING, [], BYTES;
        C_STRING = constant::C_STRING, [], BYTES;
    }
    ATTACHMENTS AttachmentOrder {
        ONE_ATTACHMENT = metadata::ATTACHMENT, [NUMBER; 3], NO_TAIL;
    }
    METADATA MetadataOrder {
        STRINGS = metadata::STRINGS, [NUMBER, NUMBER], Tail::Blob;
        WRAPPED_VALUE = metadata::VALUE, [NUMBER, NUMBER], NO_TAIL;
        LOCATION_NODE = metadata::LOCATION, [BIT, NUMBER, NUMBER, NUMBER, NUMBER, BIT, Vbr(2), Vbr(2)], NO_TAIL;
    }
    FUNCTION FunctionOrder {
        LOAD = function::LOAD, [NUMBER, NUMBER, SMALL, BIT], NO_TAIL;
        STORE = function::STORE, [NUMBER, NUMBER, SMALL, BIT], NO_TAIL;
        ALLOCA = function::ALLOCA, [NUMBER, NUMBER, NUMBER, Fixed(11)], NO_TAIL;
        GEP = function::GEP, [Fixed(3), NUMBER], NUMBERS;
        BINARY = function::BINARY, [NUMBER, NUMBER, Fixed(4), Vbr(3)], NO_TAIL;
        CAST = function::CAST, [NUMBER, NUMBER, Fixed(4)], NO_TAIL;
        FLAGGED_CAST = function::CAST, [NUMBER, NUMBER, Fixed(4), Vbr(2)], NO_TAIL;
        COMPARE = function::COMPARE, [NUMBER, NUMBER, Fixed(6)], NO_TAIL;
        FLAGGED_COMPARE = function::COMPARE, [NUMBER, NUMBER, Fixed(6), Vbr(2)], NO_TAIL;
        EXTRACT_VALUE = function::EXTRACT_VALUE, [NUMBER, NUMBER], NO_TAIL;
        CALL = function::CALL, [NUMBER, Fixed(18)], NUMBERS;
        PHI = function::PHI, [], NUMBERS;
        BR = function::BR, [NUMBER], NO_TAIL;
        COND_BR = function::BR, [NUMBER, NUMBER, NUMBER], NO_TAIL;
        RET_VOID = function::RET, [], NO_TAIL;
        RET = function::RET, [NUMBER], NO_TAIL;
        UNREACHABLE = function::UNREACHABLE, [], NO_TAIL;
        LOCATION = function::LOCATION, [NUMBER, NUMBER, NUMBER, NUMBER, BIT], NO_TAIL;
        SAME_LOCATION = function::SAME_LOCATION, [], NO_TAIL;
        DEBUG_DECLARE = function::DEBUG_DECLARE, [NUMBER; 4], NO_TAIL;
        DEBUG_VALUE = function::DEBUG_VALUE, [NUMBER; 4], NO_TAIL;
    }
}
