//! Taking the operands of a record from left to right.

use super::error::{Error, Result, damaged, require, unknown};
use crate::codes::decode_signed;
use ir_core::{Align, Const, Module, Type};
use num_bigint::{BigInt, Sign};

/// The operands of a record that have not been taken yet.
#[derive(Clone, Copy)]
pub struct Operands<'a>(pub &'a [u64]);

impl<'a> Operands<'a> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(too_few)
    }

    /// The next operand, which older writers may have left out.
    #[inline(always)]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    pub fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(too_few)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline]
    pub fn take(&mut self, count: u64) -> Result<&'a [u64]> {
        self.0.split_off(..count as usize).ok_or_else(too_few)
    }

    /// A count, and then that many operands.
    pub fn counted(&mut self) -> Result<&'a [u64]> {
        let count = self.next()?;
        self.take(count)
    }

    #[inline(always)]
    pub fn rest(&mut self) -> &'a [u64] {
        std::mem::take(&mut self.0)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An offset and a length, and the part of the string table that they give.
    pub fn string<'t>(&mut self, table: &'t [u8]) -> Result<&'t [u8]> {
        let [offset, length] = self.array()?;
        let found = table.get(offset as usize..).and_then(|rest| rest.get(..length as usize));
        found.ok_or_else(|| damaged("a name lies outside the string table"))
    }

    /// The bounds of a range of integers `width` bits wide.
    pub fn range(&mut self, module: &Module, width: u64) -> Result<(Const, Const)> {
        let ty = int_type(module, width)?;
        let counts = if width > 64 { self.next()? } else { 1 << 32 | 1 };
        Ok((wide_int(module, ty, self.take(counts & 0xffff_ffff)?), wide_int(module, ty, self.take(counts >> 32)?)))
    }
}

#[cold]
fn too_few() -> Error {
    damaged("a record has too few operands")
}

/// Text that is stored a character to an operand.
pub fn bytes(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&character| character as u8).collect()
}

/// Refuses a name that text could not spell.
#[inline]
pub fn check_name(name: &[u8]) -> Result<()> {
    require(!name.contains(&0), "a name holds a zero byte")
}

/// The entry of `table` that a record names. `what` is for the message if there is none.
#[inline(always)]
pub fn entry<T: Copy>(table: &[T], index: u64, what: &'static str) -> Result<T> {
    table.get(index as usize).copied().ok_or_else(|| missing(what, index))
}

#[cold]
pub fn missing(what: &str, index: u64) -> Error {
    damaged(format!("a record refers to {what} {index}, which does not exist"))
}

pub fn int_type(module: &Module, width: u64) -> Result<Type> {
    match u32::try_from(width) {
        Ok(width @ 1..=Type::MAX_INT_BITS) => Ok(module.types.int(width)),
        _ => Err(damaged(format!("there are no integers of {width} bits"))),
    }
}

/// The integer of type `ty` with these 64-bit words, from the lowest, each stored as if it were signed.
pub fn wide_int(module: &Module, ty: Type, words: &[u64]) -> Const {
    let digits = words.iter().map(|&word| decode_signed(word)).flat_map(|word| [word as u32, (word >> 32) as u32]);
    module.const_big_int(ty, &BigInt::new(Sign::Plus, digits.collect()))
}

#[inline(always)]
pub fn align(encoded: u64) -> Result<Option<Align>> {
    let from_log2 = |log2| Align::from_log2(log2).ok_or_else(|| damaged("an alignment is over 4 GiB"));
    encoded.checked_sub(1).map(from_log2).transpose()
}

/// The meaning of `code`, from an enumeration's `from_code`. `what` is for the message if it has none.
#[inline(always)]
pub fn decode<T>(from_code: impl FnOnce(u64) -> Option<T>, code: u64, what: &'static str) -> Result<T> {
    from_code(code).ok_or_else(|| unknown(what, code))
}
