//! Attribute groups and lists.
//!
//! Old files have `byval`, `sret` and `inalloca` without a type. Those carry `void` until a function or call
//! [completes](AttributeTable::complete) them from its parameters' pointees.

use super::error::{Result, damaged, require, unknown};
use super::file::Stream;
use super::operands::{Operands, bytes, decode, entry, missing};
use super::types::TypeTable;
use crate::codes::{attribute as code, attribute_form as form, decode_signed};
use crate::flags::{FUNCTION_ATTRIBUTES, MEMORY_VERSION};
use bitstream::Block;
use ir_core::{
    Align, AttrKind, AttrList, AttrSet, AttrShape, Attribute, HashMap, MemoryEffects, MemoryLocation, Module, Symbol,
    Type,
};
use smallvec::SmallVec;

/// Lists are dense, so a parameter's number costs memory.
const MAX_PARAMETER: u64 = 1 << 16;
/// What `uwtable` meant before it had kinds.
const ASYNCHRONOUS_TABLES: u64 = 2;

#[derive(Default)]
pub struct AttributeTable {
    /// The place, as records number it, and the attributes.
    groups: HashMap<u64, (u64, AttrSet)>,
    lists: Vec<AttrList>,
    has_untyped: bool,
    pub has_strict_fp: bool,
}

impl AttributeTable {
    /// The list with this number, counted from one; zero is the empty list.
    #[inline(always)]
    pub fn list(&self, number: u64) -> Result<AttrList> {
        number.checked_sub(1).map_or(Ok(AttrList::EMPTY), |index| entry(&self.lists, index, "attribute list"))
    }

    pub fn read(&mut self, stream: &Stream, block: Block, module: &Module, types: &TypeTable) -> Result<()> {
        stream.records(block, |code, mut operands| {
            let mut groups = SmallVec::<[_; 8]>::new();
            match code {
                code::GROUP => {
                    let [id, place] = operands.array()?;
                    let mut attributes = Vec::new();
                    while let Some(form) = operands.optional() {
                        attributes.push(attribute(module, types, form, &mut operands)?);
                    }
                    let group = self.group(module, place, attributes);
                    self.groups.insert(id, group);
                    return Ok(());
                }
                code::LIST => {
                    for id in operands.rest() {
                        groups.push(*self.groups.get(id).ok_or_else(|| missing("attribute group", *id))?);
                    }
                }
                code::OLD_LIST => {
                    for &[place, bits] in operands.rest().as_chunks().0 {
                        groups.push(self.group(module, place, unpack_old(bits)?));
                    }
                }
                _ => return Err(unknown("attribute record", code)),
            }
            self.lists.push(list(module, &groups)?);
            Ok(())
        })
    }

    fn group(&mut self, module: &Module, place: u64, mut attributes: Vec<Attribute>) -> (u64, AttrSet) {
        self.has_untyped |= attributes.iter().any(|&attribute| is_untyped(attribute));
        self.has_strict_fp |= attributes.contains(&Attribute::flag(AttrKind::StrictFP));
        ir_upgrade::upgrade_attributes(module, &mut attributes, place == FUNCTION_ATTRIBUTES);
        (place, module.attr_set(&attributes))
    }

    /// `list` with the types that it lacks. `pointee` says what a parameter points to.
    pub fn complete(
        &self,
        module: &Module,
        list: AttrList,
        pointee: impl Fn(usize) -> Result<Type>,
    ) -> Result<AttrList> {
        let mut completed = list;
        for (index, &set) in module.attrs.params(list).iter().enumerate().filter(|_| self.has_untyped) {
            for attribute in module.attrs.iter(set).iter().filter(|&&attribute| is_untyped(attribute)) {
                completed =
                    with_parameter(module, completed, index, Attribute::with_type(attribute.kind(), pointee(index)?));
            }
        }
        Ok(completed)
    }
}

fn is_untyped(attribute: Attribute) -> bool {
    attribute.kind().shape() == AttrShape::Type && attribute.ty() == Type::VOID
}

/// `list` with `attribute` on parameter `index`, in place of any of its kind.
pub fn with_parameter(module: &Module, list: AttrList, index: usize, attribute: Attribute) -> AttrList {
    let attrs = &module.attrs;
    let mut params = attrs.params(list).to_vec();
    params.resize(params.len().max(index + 1), AttrSet::EMPTY);
    params[index] = module.extend_attrs(params[index], &[attribute]);
    attrs.list(attrs.function(list), attrs.result(list), &params)
}

fn list(module: &Module, groups: &[(u64, AttrSet)]) -> Result<AttrList> {
    let mut sets: SmallVec<[AttrSet; 16]> = smallvec::smallvec![AttrSet::EMPTY; 2];
    for &(place, set) in groups {
        let index = match place {
            FUNCTION_ATTRIBUTES => 0,
            ..=MAX_PARAMETER => place as usize + 1,
            _ => return Err(damaged(format!("attributes can be on the first {MAX_PARAMETER} parameters only"))),
        };
        sets.resize(sets.len().max(index + 1), AttrSet::EMPTY);
        sets[index] =
            if sets[index].is_empty() { set } else { module.extend_attrs(sets[index], module.attrs.iter(set)) };
    }
    Ok(module.attrs.list(sets[0], sets[1], &sets[2..]))
}

fn attribute(module: &Module, types: &TypeTable, form: u64, operands: &mut Operands) -> Result<Attribute> {
    let form = u32::try_from(form).unwrap_or(u32::MAX);
    if let form::KEY | form::KEY_VALUE = form {
        let mut text = || {
            let length = operands.0.iter().take_while(|&&character| character != 0).count();
            operands.take(length as u64 + 1).map(|text| module.symbols.intern(bytes(&text[..length])))
        };
        return Ok(Attribute::string(text()?, if form == form::KEY { Symbol::EMPTY } else { text()? }));
    }
    let kind = decode(AttrKind::from_code, operands.next()?, "attribute")?;
    Ok(match (form, kind.shape()) {
        (form::FLAG, AttrShape::Flag) => Attribute::flag(kind),
        (form::FLAG, _) if kind == AttrKind::UWTable => Attribute::with_int(kind, ASYNCHRONOUS_TABLES),
        (form::FLAG | form::NO_TYPE, AttrShape::Type) => Attribute::with_type(kind, Type::VOID),
        (form::TYPE, AttrShape::Type) => Attribute::with_type(kind, types.get(operands.next()?)?),
        (form::INTEGER, AttrShape::Int) => Attribute::with_int(kind, integer(kind, operands.next()?)?),
        (form::RANGE, AttrShape::Range) => {
            let width = operands.next()?;
            let (lower, upper) = operands.range(module, width)?;
            Attribute::with_range(lower, upper)
        }
        (form::RANGE_LIST, AttrShape::RangeList) => {
            let [count, width] = operands.array()?;
            require(width == 64, "the offsets of 'initializes' are not 64 bits wide")?;
            let pairs = operands.take(count.saturating_mul(2))?.as_chunks().0;
            Attribute::with_offsets(module, &pairs.iter().map(|pair| pair.map(decode_signed)).collect::<Vec<_>>())
        }
        _ => return Err(unknown(&format!("form of the attribute '{}':", kind.keyword()), form)),
    })
}

fn integer(kind: AttrKind, value: u64) -> Result<u64> {
    match kind {
        AttrKind::Align | AttrKind::StackAlignment => {
            require(Align::from_bytes(value).is_some(), "an alignment is not a power of two up to 4 GiB")
                .map(|()| value)
        }
        AttrKind::Memory if value < MEMORY_VERSION => {
            // What is now `errno` was part of all other memory, which had its bits.
            let effects = MemoryEffects(value & 0x3f);
            Ok(effects.with(MemoryLocation::Other, effects.get(MemoryLocation::Errno)).0)
        }
        AttrKind::Memory if value / MEMORY_VERSION > 1 => Err(unknown("version of 'memory':", value / MEMORY_VERSION)),
        AttrKind::Memory => Ok(value % MEMORY_VERSION),
        _ => Ok(value),
    }
}

/// The attributes in the word that LLVM 3.2 and earlier kept for each place.
fn unpack_old(bits: u64) -> Result<Vec<Attribute>> {
    use AttrKind::*;
    const LOW: [AttrKind; 16] = [
        ZExt,
        SExt,
        NoReturn,
        InReg,
        SRet,
        NoUnwind,
        NoAlias,
        ByVal,
        Nest,
        ReadNone,
        ReadOnly,
        NoInline,
        AlwaysInline,
        OptimizeForSize,
        StackProtect,
        StackProtectReq,
    ];
    const FROM_BIT_32: [AttrKind; 5] = [NoCapture, NoRedZone, NoImplicitFloat, Naked, InlineHint];
    const FROM_BIT_40: [AttrKind; 12] = [
        ReturnsTwice,
        UWTable,
        NonLazyBind,
        SanitizeAddress,
        MinSize,
        NoDuplicate,
        StackProtectStrong,
        SanitizeThread,
        SanitizeMemory,
        NoBuiltin,
        Returned,
        Cold,
    ];
    let kinds = (0..).zip(LOW).chain((32..).zip(FROM_BIT_32)).chain((40..).zip(FROM_BIT_40));
    let mut attributes: Vec<_> = kinds
        .filter(|&(bit, _)| bits >> bit & 1 != 0)
        .map(|(_, kind): (u32, _)| match kind.shape() {
            AttrShape::Type => Attribute::with_type(kind, Type::VOID),
            AttrShape::Int => Attribute::with_int(kind, ASYNCHRONOUS_TABLES),
            _ => Attribute::flag(kind),
        })
        .collect();
    if let bytes @ 1.. = bits >> 16 & 0xffff {
        attributes.push(Attribute::with_int(Align, integer(Align, bytes)?));
    }
    if let encoded @ 1.. = bits >> 37 & 7 {
        attributes.push(Attribute::with_int(StackAlignment, 1 << (encoded - 1)));
    }
    Ok(attributes)
}
