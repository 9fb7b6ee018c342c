//! Attributes, attribute groups and calling conventions.

use super::cursor::error_at;
use super::{Item, Names, Parser, Result, Stage};
use ir_core::{
    Align, AttrKind, AttrPlaces, AttrSet, AttrShape, Attribute, CallingConv, FLOAT_CLASSES, MemoryEffects,
    MemoryLocation, ModRef, Module, alloc_kind, captures,
};

/// The value of `word` in a table of keywords.
pub fn lookup<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
    table.iter().find(|(keyword, _)| keyword.as_bytes() == word).map(|&(_, value)| value)
}

pub fn read_groups(module: &Module, names: &mut Names<'_>, items: &[Item]) -> Result<()> {
    let mut parser = Parser::new(module, names, Stage::Heads);
    let groups = items.iter().map(|item| {
        parser.item(item, |p| {
            p.expect_word("attributes")?;
            let number =
                if p.peek() == b'#' { p.sigil_number()? } else { return Err(p.expected("a group, such as `#0`")) };
            p.expect(b'=')?;
            p.expect(b'{')?;
            p.scratch.attributes.clear();
            while p.attribute(AttrPlaces::FUNCTION)? {}
            if p.scratch.attributes.is_empty() && p.peek() == b'}' {
                return Err(p.error("an attribute group cannot be empty"));
            } else if !p.eat(b'}') {
                return Err(p.expected("an attribute or `}`"));
            }
            Ok((number, p.finish_set(true)))
        })
    });
    for (number, set) in groups.collect::<Result<Vec<_>>>()? {
        let group = names.attribute_groups.entry(number).or_default();
        *group = module.extend_attrs(*group, module.attrs.iter(set));
    }
    Ok(())
}

impl Parser<'_, '_> {
    fn finish_set(&mut self, on_function: bool) -> AttrSet {
        if self.scratch.attributes.is_empty() {
            return AttrSet::EMPTY;
        }
        ir_upgrade::upgrade_attributes(self.module, &mut self.scratch.attributes, on_function);
        self.module.attr_set(&self.scratch.attributes)
    }

    /// The attributes of a parameter, whose type was just read, or of a result.
    #[inline(always)]
    pub(super) fn value_attributes(&mut self, place: AttrPlaces) -> Result<AttrSet> {
        if !matches!(self.peek(), b'a'..=b'z' | b'"') {
            return Ok(AttrSet::EMPTY);
        }
        self.scratch.attributes.clear();
        let pointee = self.pointee;
        while self.attribute(place)? {
            self.pointee = pointee;
        }
        Ok(self.finish_set(false))
    }

    /// The attributes of a function, call or variable, groups included.
    pub(super) fn function_attributes(&mut self) -> Result<AttrSet> {
        self.scratch.attributes.clear();
        let mut groups = smallvec::SmallVec::<[AttrSet; 2]>::new();
        loop {
            if self.peek() == b'#' && self.peek_second().is_ascii_digit() {
                // As in LLVM, a group that is never defined is empty.
                let number = self.sigil_number()?;
                groups.extend(self.names.attribute_groups.get(&number).copied());
            } else if !self.attribute(AttrPlaces::FUNCTION)? {
                break;
            }
        }
        if let ([], &[group]) = (&self.scratch.attributes[..], &groups[..]) {
            return Ok(group);
        }
        ir_upgrade::upgrade_attributes(self.module, &mut self.scratch.attributes, true);
        self.scratch.attributes.extend(groups.iter().flat_map(|&group| self.module.attrs.iter(group)));
        Ok(self.module.attr_set(&self.scratch.attributes))
    }

    /// Adds the next attribute to the scratch list, if there is one.
    fn attribute(&mut self, place: AttrPlaces) -> Result<bool> {
        let at = self.offset();
        let attribute = match self.peek() {
            b'"' => {
                let (key, value) = (self.symbol()?, if self.eat(b'=') { self.symbol()? } else { Default::default() });
                if [key, value].iter().any(|&text| self.module.symbols[text].contains(&0)) {
                    return Err(error_at(at, "an attribute cannot hold a zero byte").with_help("bitcode ends it there"));
                }
                Attribute::string(key, value)
            }
            b'a'..=b'z' => {
                let Some(kind) = self.keyword(AttrKind::from_keyword) else { return Ok(false) };
                let old_or_moved =
                    matches!(kind, AttrKind::Align | AttrKind::ReadNone | AttrKind::ReadOnly | AttrKind::WriteOnly);
                if !(kind.places().contains(place) || (place == AttrPlaces::FUNCTION && old_or_moved)) {
                    let places = [(AttrPlaces::FUNCTION, "a function"), (AttrPlaces::PARAM, "a parameter")];
                    let place = places.iter().find(|(other, _)| *other == place).map_or("a result", |(_, text)| text);
                    return Err(error_at(at, format!("`{}` does not apply to {place}", kind.keyword())));
                }
                self.attribute_payload(kind)?
            }
            _ => return Ok(false),
        };
        self.scratch.attributes.push(attribute);
        Ok(true)
    }

    fn attribute_payload(&mut self, kind: AttrKind) -> Result<Attribute> {
        match kind.shape() {
            AttrShape::Flag | AttrShape::String => Ok(Attribute::flag(kind)),
            AttrShape::Int => Ok(Attribute::with_int(kind, self.attribute_number(kind)?)),
            AttrShape::Type => {
                let was_implied = matches!(kind, AttrKind::ByVal | AttrKind::SRet | AttrKind::InAlloca);
                let ty = match self.pointee {
                    Some(pointee) if was_implied && self.peek() != b'(' => pointee,
                    _ => self.parenthesized(Self::ty)?,
                };
                Ok(Attribute::with_type(kind, ty))
            }
            AttrShape::Range => self.parenthesized(Self::range_attribute),
            AttrShape::RangeList => self.offset_ranges(),
        }
    }

    /// A power of two.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<Align> {
        let at = self.offset();
        let bytes =
            if self.peek() == b'(' { self.parenthesized(|p| p.unsigned(u64::MAX))? } else { self.unsigned(u64::MAX)? };
        Align::from_bytes(bytes).ok_or_else(|| error_at(at, "an alignment is a power of two, and at most 4294967296"))
    }

    fn attribute_number(&mut self, kind: AttrKind) -> Result<u64> {
        const ASYNC_TABLES: u64 = 2;
        match kind {
            AttrKind::Align | AttrKind::StackAlignment => {
                // Groups write `align=8`.
                self.eat(b'=');
                return Ok(self.alignment()?.bytes());
            }
            AttrKind::UWTable if self.peek() != b'(' => return Ok(ASYNC_TABLES),
            _ => {}
        }
        self.parenthesized(|p| {
            let at = p.offset();
            match kind {
                AttrKind::UWTable => {
                    p.expect_keyword("`sync` or `async`", |word| lookup(&[("sync", 1), ("async", ASYNC_TABLES)], word))
                }
                AttrKind::AllocSize | AttrKind::VScaleRange => {
                    let (first, second) = (p.u32()?, if p.eat(b',') { Some(p.u32()?) } else { None });
                    if kind == AttrKind::AllocSize && second == Some(first) {
                        return Err(error_at(at, "the two parameters of `allocsize` must differ"));
                    }
                    let default = if kind == AttrKind::AllocSize { u32::MAX } else { first };
                    Ok(u64::from(first) << 32 | u64::from(second.unwrap_or(default)))
                }
                AttrKind::AllocKind => p.string()?.split(|&byte| byte == b',').try_fold(0, |bits, name| {
                    let bit = alloc_kind::BITS.iter().position(|known| known.as_bytes() == name);
                    let unknown =
                        || error_at(at, format!("the kinds of allocation are {}", alloc_kind::BITS.join(", ")));
                    Ok(bits | 1 << bit.ok_or_else(unknown)?)
                }),
                AttrKind::Memory => p.memory_effects(),
                AttrKind::Captures => p.captured_components(),
                AttrKind::NoFPClass if p.peek().is_ascii_digit() => p.in_range(1, 0x3FF),
                AttrKind::NoFPClass => {
                    let mut classes = 0;
                    while classes == 0 || p.peek() != b')' {
                        classes |=
                            p.expect_keyword("a class of floats, such as `nan`", |word| lookup(&FLOAT_CLASSES, word))?;
                    }
                    Ok(classes)
                }
                _ => Some(p.unsigned(u64::MAX)?)
                    .filter(|&bytes| bytes > 0)
                    .ok_or_else(|| error_at(at, "this cannot be zero")),
            }
        })
    }

    fn memory_effects(&mut self) -> Result<u64> {
        let (mut effects, mut seen_location) = (MemoryEffects::all(ModRef::None), false);
        loop {
            let at = self.offset();
            let location =
                self.keyword(|word| MemoryLocation::from_keyword(word).filter(|&place| place != MemoryLocation::Other));
            if location.is_some() {
                self.expect(b':')?;
            }
            let access = self.expect_keyword("`none`, `read`, `write` or `readwrite`", ModRef::from_keyword)?;
            effects = match location {
                Some(location) => effects.with(location, access),
                None if seen_location => return Err(error_at(at, "the default access comes before any location")),
                None => MemoryEffects::all(access),
            };
            seen_location |= location.is_some();
            if !self.eat(b',') {
                return Ok(effects.0);
            }
        }
    }

    fn captured_components(&mut self) -> Result<u64> {
        let (mut other, mut returned) = (None, None);
        let mut for_result = false;
        loop {
            for_result |= !for_result && self.eat_field("ret");
            let at = self.offset();
            let known =
                |word: &[u8]| lookup(&captures::COMPONENTS, word).or((word == b"none").then_some(captures::NONE));
            let component =
                self.expect_keyword("`none`, `address`, `address_is_null`, `provenance` or `read_provenance`", known)?;
            let components = if for_result { &mut returned } else { &mut other };
            if components.is_some_and(|so_far| so_far == captures::NONE || component == captures::NONE) {
                return Err(error_at(at, "`none` cannot be combined with other components"));
            }
            *components.get_or_insert(0) |= component;
            if !self.eat(b',') {
                return Ok(other.unwrap_or(0) << 4 | returned.or(other).unwrap_or(0));
            }
        }
    }

    fn range_attribute(&mut self) -> Result<Attribute> {
        let (at, ty) = (self.offset(), self.ty()?);
        let bits = self.module.types.int_bits(ty).ok_or_else(|| error_at(at, "a range is of an integer type"))?;
        let bound = |p: &mut Self| {
            let (at, value) = (p.offset(), p.big_int()?);
            let needed = if value < 0.into() { (!&value).bits() + 1 } else { value.bits() };
            if needed > bits.into() {
                return Err(error_at(at, format!("this does not fit {}", p.shown(ty))));
            }
            Ok(p.module.const_big_int(ty, &value))
        };
        let lower = bound(self)?;
        self.expect(b',')?;
        let upper = bound(self)?;
        if lower == upper && !self.module.is_zero(lower) {
            return Err(error_at(at, "the bounds of a range can be equal only if they are zero"));
        }
        Ok(Attribute::with_range(lower, upper))
    }

    fn offset_ranges(&mut self) -> Result<Attribute> {
        let mut ranges: Vec<[i64; 2]> = Vec::new();
        self.expect(b'(')?;
        while ranges.is_empty() || self.eat(b',') {
            let at = self.offset();
            let [start, end] = self.parenthesized(|p| {
                let start = p.in_range(i64::MIN, i64::MAX)?;
                p.expect(b',')?;
                Ok([start, p.in_range(i64::MIN, i64::MAX)?])
            })?;
            if start >= end || ranges.last().is_some_and(|&[_, previous]| previous >= start) {
                return Err(error_at(at, "the ranges of `initializes` must be non-empty, in order, and apart"));
            }
            ranges.push([start, end]);
        }
        self.expect(b')')?;
        Ok(Attribute::with_offsets(self.module, &ranges))
    }

    /// A calling convention; C's if none is written.
    pub(super) fn calling_convention(&mut self) -> Result<CallingConv> {
        if let [b'c', b'c', b'0'..=b'9' | b' ' | b'\t' | b'\n', ..] = self.rest {
            self.skip(2);
            return Ok(CallingConv(self.unsigned(CallingConv::MAX.into())? as u16));
        } else if self.eat_word("riscv_vls_cc") {
            let at = self.offset();
            let bits = if self.peek() == b'(' { self.parenthesized(|p| p.u32())? } else { 128 };
            return CallingConv::riscv_vls(bits)
                .ok_or_else(|| error_at(at, "the vector length is a power of two from 32 to 65536"));
        }
        Ok(self.keyword(CallingConv::from_keyword).unwrap_or_default())
    }
}
