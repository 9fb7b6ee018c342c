//! Type-based alias analysis, from the `!tbaa` tags that front ends put on accesses.
//!
//! A tag is a base type, an access type and an offset. A type is a name followed by pairs of a field's type and its
//! offset; a scalar's only "field" is the more general type that it may be accessed as.

use ir_core::{Md, Module};

/// Deeper types than this are taken to alias anything.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy)]
struct Tag {
    base: Md,
    access: Md,
    offset: u64,
}

fn number(module: &Module, md: Md) -> Option<u64> {
    module.const_as_u64(md.as_const()?)
}

fn tag(module: &Module, md: Md) -> Option<Tag> {
    let &[base, access, offset, ..] = module.metadata.elements(md) else { return None };
    // The newer format, whose types start with their parent, is not read.
    module.metadata.elements(access).first()?.as_string()?;
    Some(Tag { base, access, offset: number(module, offset)? })
}

/// The types that an access goes through, from its base to the root, with its offset in each.
fn path(module: &Module, tag: Tag) -> impl Iterator<Item = (Md, u64)> {
    let inner = move |&(ty, offset): &(Md, u64)| match module.metadata.elements(ty) {
        &[_, parent] => Some((parent, offset)),
        [_, fields @ ..] => fields
            .chunks_exact(2)
            .rev()
            .find_map(|field| Some((field[0], offset.checked_sub(number(module, field[1])?)?))),
        [] => None,
    };
    std::iter::successors(Some((tag.base, tag.offset)), inner).take(MAX_DEPTH)
}

/// Whether accesses with these tags may touch the same memory.
pub fn may_alias(module: &Module, first: Md, second: Md) -> bool {
    let (Some(first), Some(second)) = (tag(module, first), tag(module, second)) else { return true };
    let reaches = |outer: Tag, inner: Tag| {
        let (ty, offset) = path(module, outer).find(|&(ty, _)| ty == inner.base)?;
        Some(offset == inner.offset || ty == outer.access || inner.base == inner.access)
    };
    let root = |tag| path(module, tag).last().map(|(ty, _)| ty).filter(|&ty| module.metadata.elements(ty).len() < 2);
    reaches(first, second).or_else(|| reaches(second, first)).unwrap_or_else(|| {
        // Types from different languages say nothing about each other.
        root(first).is_none() || root(first) != root(second)
    })
}
