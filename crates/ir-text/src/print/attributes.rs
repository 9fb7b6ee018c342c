//! Attributes.

use super::Printer;
use ir_core::{
    AttrKind, AttrSet, AttrShape, Attribute, FLOAT_CLASSES, MemoryEffects, MemoryLocation, ModRef, alloc_kind, captures,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Inline,
    /// In `attributes #0 = { ... }`.
    Group,
    /// In the comment above a function, which leaves out strings.
    Comment,
}

/// The keywords that spell `bits`, taking from `table` in order.
fn spelt<'a>(table: impl Iterator<Item = &'a (&'static str, u64)>, mut bits: u64) -> Vec<&'static str> {
    let mut words = Vec::new();
    for &(word, own) in table {
        if bits & own == own {
            bits &= !own;
            words.push(word);
        }
    }
    words
}

fn captured(bits: u64) -> String {
    let words: Vec<_> = spelt(captures::COMPONENTS.iter().rev(), bits).into_iter().rev().collect();
    if words.is_empty() { "none".into() } else { words.join(", ") }
}

/// What goes in the parentheses of an attribute that carries a number.
fn number_text(kind: AttrKind, value: u64) -> String {
    let (high, low) = (value >> 32, value as u32);
    match kind {
        AttrKind::UWTable => "sync".into(),
        AttrKind::AllocSize if low == u32::MAX => high.to_string(),
        AttrKind::AllocSize | AttrKind::VScaleRange => format!("{high},{low}"),
        AttrKind::AllocKind => {
            let names = alloc_kind::BITS.iter().enumerate().filter(|(bit, _)| value >> bit & 1 != 0);
            format!("\"{}\"", names.map(|(_, name)| *name).collect::<Vec<_>>().join(","))
        }
        AttrKind::NoFPClass => spelt(FLOAT_CLASSES.iter(), value).join(" "),
        AttrKind::Captures => match (value >> 4 & 15, value & 15) {
            (other, returned) if other == returned => captured(other),
            (0, returned) => format!("ret: {}", captured(returned)),
            (other, returned) => format!("{}, ret: {}", captured(other), captured(returned)),
        },
        AttrKind::Memory => {
            let (effects, mut parts) = (MemoryEffects(value), Vec::new());
            let default = effects.get(MemoryLocation::Other);
            let exceptions = MemoryLocation::ALL.iter().filter(|&&location| effects.get(location) != default);
            parts.extend(exceptions.map(|&location| format!("{location}: {}", effects.get(location))));
            if default != ModRef::None || parts.is_empty() {
                parts.insert(0, default.to_string());
            }
            parts.join(", ")
        }
        _ => value.to_string(),
    }
}

impl Printer<'_> {
    /// Each attribute after a space.
    pub(super) fn attributes(&mut self, set: AttrSet, style: Style) {
        for &attribute in self.module.attrs.iter(set) {
            if style != Style::Comment || attribute.kind() != AttrKind::String {
                self.out.byte(b' ');
                self.attribute(attribute, style);
            }
        }
    }

    fn attribute(&mut self, attribute: Attribute, style: Style) {
        let (kind, module) = (attribute.kind(), self.module);
        self.out.text(kind.keyword());
        match (kind.shape(), kind) {
            (AttrShape::Flag, _) => {}
            (_, AttrKind::UWTable) if attribute.int() != 1 => {}
            (_, AttrKind::Align | AttrKind::StackAlignment) if style == Style::Group => {
                self.out.display(format_args!("={}", attribute.int()))
            }
            (_, AttrKind::Align) => self.out.display(format_args!(" {}", attribute.int())),
            (AttrShape::Int, _) => self.out.display(format_args!("({})", number_text(kind, attribute.int()))),
            (AttrShape::Type, _) => {
                self.out.byte(b'(');
                self.ty(attribute.ty());
                self.out.byte(b')');
            }
            (AttrShape::Range, _) => {
                let (lower, upper) = attribute.range();
                self.out.byte(b'(');
                self.ty(module.const_type(lower));
                let [lower, upper] =
                    [lower, upper].map(|bound| module.const_as_big_int(bound, true).unwrap_or_default());
                self.out.display(format_args!(" {lower}, {upper})"));
            }
            (AttrShape::RangeList, _) => {
                self.out.byte(b'(');
                self.commas(attribute.offsets(module), |p, [start, end]| {
                    p.out.display(format_args!("({start}, {end})"))
                });
                self.out.byte(b')');
            }
            (AttrShape::String, _) => {
                let (key, value) = attribute.key_value();
                self.out.quoted(&module.symbols[key]);
                if !value.is_empty() {
                    self.out.byte(b'=');
                    self.out.quoted(&module.symbols[value]);
                }
            }
        }
    }

    /// ` #N`, if there are any attributes.
    #[inline]
    pub(super) fn group_reference(&mut self, set: AttrSet) {
        if !set.is_empty()
            && let Some(number) = self.shared.numbering.group_number(set)
        {
            self.out.text(" #");
            self.out.number(number);
        }
    }
}
