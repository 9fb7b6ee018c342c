//! Old attributes. Readers pass each set through here before they intern it.

use ir_core::{AttrKind, Attribute, MemoryEffects, MemoryLocation, ModRef, Module, captures};

/// The effects that an old function attribute allows.
fn old_memory_effects(kind: AttrKind) -> Option<MemoryEffects> {
    let none = MemoryEffects::all(ModRef::None);
    let arguments = none.with(MemoryLocation::Argument, ModRef::ReadWrite);
    Some(match kind {
        AttrKind::ReadNone => none,
        AttrKind::ReadOnly => MemoryEffects::all(ModRef::Read),
        AttrKind::WriteOnly => MemoryEffects::all(ModRef::Write),
        AttrKind::ArgMemOnly => arguments,
        AttrKind::InaccessibleMemOnly => none.with(MemoryLocation::Inaccessible, ModRef::ReadWrite),
        AttrKind::InaccessibleMemOrArgMemOnly => arguments.with(MemoryLocation::Inaccessible, ModRef::ReadWrite),
        _ => return None,
    })
}

/// Rewrites the old attributes among those of a function or call (`on_function`), or of a parameter or result.
pub fn upgrade_attributes(module: &Module, attributes: &mut Vec<Attribute>, on_function: bool) {
    let mut memory: Option<u64> = None;
    let (mut all_frames, mut non_leaf_frames, mut null_is_valid) = (None, false, false);
    attributes.retain_mut(|attribute| {
        match attribute.kind() {
            AttrKind::NoCapture => *attribute = Attribute::with_int(AttrKind::Captures, captures::NONE),
            AttrKind::String => {
                let (key, value) = attribute.key_value();
                let is_true = &module.symbols[value] == b"true";
                match &module.symbols[key] {
                    b"no-frame-pointer-elim" => all_frames = Some(is_true),
                    b"no-frame-pointer-elim-non-leaf" => non_leaf_frames = true,
                    b"null-pointer-is-valid" => null_is_valid = is_true,
                    _ => return true,
                }
                return false;
            }
            kind => {
                if let Some(effects) = old_memory_effects(kind).filter(|_| on_function) {
                    memory = Some(memory.map_or(effects.0, |so_far| so_far & effects.0));
                    return false;
                }
            }
        }
        true
    });
    attributes.extend(memory.map(|effects| Attribute::with_int(AttrKind::Memory, effects)));
    attributes.extend(null_is_valid.then_some(Attribute::flag(AttrKind::NullPointerIsValid)));
    let frame_pointer = match (all_frames, non_leaf_frames) {
        (Some(true), _) => "all",
        (_, true) => "non-leaf",
        (Some(false), _) => "none",
        (None, _) => return,
    };
    attributes.push(Attribute::string(module.symbols.intern("frame-pointer"), module.symbols.intern(frame_pointer)));
}
