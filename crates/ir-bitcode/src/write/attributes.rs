//! Attribute groups and lists.

use super::constants::push_range;
use super::numbering::{Numbering, places};
use crate::codes::{attribute as code, attribute_form as form, block, encode_signed};
use crate::flags::MEMORY_VERSION;
use bitstream::Writer;
use ir_core::{AttrKind, AttrShape, Attribute};

pub fn write(numbering: &Numbering, writer: &mut Writer) {
    let (module, mut record) = (numbering.module, Vec::new());
    writer.enter(block::ATTRIBUTE_GROUPS, 3);
    for (id, &(place, set)) in (1..).zip(&numbering.attribute_groups.items) {
        record.clear();
        record.extend([id, place]);
        module.attrs.iter(set).iter().for_each(|&attribute| push_attribute(numbering, attribute, &mut record));
        writer.record(code::GROUP, &record);
    }
    writer.exit();
    writer.enter(block::ATTRIBUTE_LISTS, 3);
    for &list in &numbering.attribute_lists {
        record.clear();
        record.extend(places(module, list).map(|group| numbering.attribute_groups.number(group) + 1));
        writer.record(code::LIST, &record);
    }
    writer.exit();
}

/// The payload of `memory(...)`. LLVM 21 put `errno` where all other memory had been, and 22 added two classes.
fn memory(effects: u64, llvm_version: u8) -> u64 {
    match llvm_version {
        ..21 => effects & 0x3f,
        21 => effects & 0xff | MEMORY_VERSION,
        _ => effects | MEMORY_VERSION,
    }
}

fn push_attribute(numbering: &Numbering, attribute: Attribute, record: &mut Vec<u64>) {
    let (module, kind) = (numbering.module, attribute.kind());
    let code = kind.code().into();
    match kind.shape() {
        AttrShape::Flag => record.extend([form::FLAG.into(), code]),
        AttrShape::Type => record.extend([form::TYPE.into(), code, numbering.ty(attribute.ty())]),
        AttrShape::Int => {
            let value =
                if kind == AttrKind::Memory { memory(attribute.int(), module.llvm_version) } else { attribute.int() };
            record.extend([form::INTEGER.into(), code, value]);
        }
        AttrShape::Range => {
            record.extend([form::RANGE.into(), code]);
            push_range(module, attribute.range(), record);
        }
        AttrShape::RangeList => {
            let ranges = attribute.offsets(module);
            record.extend([form::RANGE_LIST.into(), code, ranges.len() as u64, 64]);
            record.extend(ranges.flatten().map(encode_signed));
        }
        AttrShape::String => {
            let (key, value) = attribute.key_value();
            record.push(if value.is_empty() { form::KEY } else { form::KEY_VALUE }.into());
            for text in [key].into_iter().chain(Some(value).filter(|value| !value.is_empty())) {
                record.extend(module.symbols[text].iter().chain(&[0]).map(|&byte| u64::from(byte)));
            }
        }
    }
}
