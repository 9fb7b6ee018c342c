//! Attributes.

use crate::{Downgrader, Result};
use ir_core::{AttrKind, AttrList, AttrSet, AttrShape, Attribute, MemoryEffects, MemoryLocation, ModRef, captures};

/// The first LLVM that has `kind`. Codes are given out in order, so each release has a run of them.
fn since(kind: AttrKind) -> u8 {
    match kind.code() {
        ..=84 => 15,
        85..=86 => 16,
        87 => 17,
        88..=91 => 18,
        92..=95 => 19,
        96..=101 => 20,
        102..=103 => 21,
        _ => 22,
    }
}

fn union(a: ModRef, b: ModRef) -> ModRef {
    ModRef::ALL[a as usize | b as usize]
}

impl Downgrader<'_> {
    /// The attributes of a function or call.
    pub(crate) fn attribute_list(&self, list: AttrList) -> Result<AttrList> {
        let attrs = &self.module.attrs;
        let convert = || {
            let params: Vec<_> =
                attrs.params(list).iter().map(|&set| self.attribute_set(set)).collect::<Result<_>>()?;
            Ok(attrs.list(self.attribute_set(attrs.function(list))?, self.attribute_set(attrs.result(list))?, &params))
        };
        self.attribute_lists.get(list.index() as u32).get_or_init(convert).clone()
    }

    pub(crate) fn attribute_set(&self, set: AttrSet) -> Result<AttrSet> {
        use AttrKind::*;
        let (module, mut kept) = (self.module, Vec::new());
        for &attribute in module.attrs.iter(set) {
            match attribute.kind() {
                Memory => self.memory(MemoryEffects(attribute.int()), &mut kept),
                String => kept.push(self.string_attribute(attribute)),
                kind if kind.shape() == AttrShape::Type => self.typed_attribute(set, attribute, &mut kept),
                kind if since(kind) <= self.version => kept.push(attribute),
                Captures => kept.extend((attribute.int() == captures::NONE).then_some(Attribute::flag(NoCapture))),
                SkipProfile => kept.push(Attribute::flag(NoProfile)),
                // These ask for code, where the others only tell the optimiser something.
                kind @ (HybridPatchable
                | SanitizeAllocToken
                | SanitizeNumericalStability
                | SanitizeRealtime
                | SanitizeRealtimeBlocking
                | SanitizeType) => self.require(since(kind), format_args!("the attribute `{}`", kind.keyword()))?,
                _ => {}
            }
        }
        Ok(module.attr_set(&kept))
    }

    /// Each class of memory that is newer goes back into the one that it was split from.
    fn memory(&self, mut effects: MemoryEffects, kept: &mut Vec<Attribute>) {
        use MemoryLocation::*;
        let hidden = union(effects.get(Inaccessible), union(effects.get(Target0), effects.get(Target1)));
        if self.version < 21 {
            let other = union(effects.get(Other), effects.get(Errno));
            effects = effects.with(Other, other).with(Errno, other);
        }
        // A class that is like the default is not spelt out.
        let (argument, other) = (effects.get(Argument), effects.get(Other));
        effects = effects.with(Inaccessible, hidden).with(Target0, other).with(Target1, other);
        if self.version >= since(AttrKind::Memory) {
            return kept.push(Attribute::with_int(AttrKind::Memory, effects.0));
        }
        let access = match union(argument, union(hidden, other)) {
            ModRef::None => return kept.push(Attribute::flag(AttrKind::ReadNone)),
            ModRef::Read => Some(AttrKind::ReadOnly),
            ModRef::Write => Some(AttrKind::WriteOnly),
            ModRef::ReadWrite => None,
        };
        let place = match (argument, hidden, other) {
            (_, ModRef::None, ModRef::None) => Some(AttrKind::ArgMemOnly),
            (ModRef::None, _, ModRef::None) => Some(AttrKind::InaccessibleMemOnly),
            (_, _, ModRef::None) => Some(AttrKind::InaccessibleMemOrArgMemOnly),
            _ => None,
        };
        kept.extend(access.into_iter().chain(place).map(Attribute::flag));
    }

    fn string_attribute(&self, attribute: Attribute) -> Attribute {
        let (symbols, (key, value)) = (&self.module.symbols, attribute.key_value());
        let older = match (&symbols[key], &symbols[value]) {
            (b"frame-pointer", b"non-leaf-no-reserve") => "non-leaf",
            (b"frame-pointer", b"reserved") if self.version < 19 => "all",
            _ => return attribute,
        };
        Attribute::string(key, symbols.intern(older))
    }

    /// One such as `byval`, whose type gives a size and a default alignment.
    fn typed_attribute(&self, set: AttrSet, attribute: Attribute, kept: &mut Vec<Attribute>) {
        let (kind, ty) = (attribute.kind(), attribute.ty());
        if kind == AttrKind::ElementType || kind == AttrKind::Preallocated {
            return kept.push(attribute);
        }
        kept.push(Attribute::with_type(kind, self.layouts.storage(self.module, ty)));
        if let Some(layout) = self.layouts.changed(self.module, ty).filter(|_| self.module.attrs.align(set).is_none()) {
            kept.push(Attribute::with_int(AttrKind::Align, layout.align.bytes()));
        }
    }
}
