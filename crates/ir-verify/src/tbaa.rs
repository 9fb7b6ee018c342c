//! Rules for type-based alias analysis tags.
//!
//! A tag is a base type, an access type and an offset. In the usual format a type is a name and then pairs of a
//! field's type and offset. In the newer one it is a parent, a size, a name, and then triples with each field's size.

use crate::nodes::Mark;
use crate::{Check, Context};
use ir_core::{HashSet, Md};

impl<'a> Context<'a> {
    fn parts(self, node: Md) -> &'a [Md] {
        self.module.metadata.elements(node)
    }

    fn is_scalar_type(self, mut ty: Md) -> bool {
        let mut seen = HashSet::default();
        while let [name, parent, rest @ ..] = self.parts(ty) {
            let fits = name.as_string().is_some()
                && rest.len() < 2
                && rest.iter().all(|&offset| self.int_of(offset) == Some(0));
            if !fits || parent.node_index().is_none() || !seen.insert(*parent) {
                return false;
            }
            ty = *parent;
        }
        !seen.is_empty()
    }

    /// The field of `ty` that holds `offset`, and the offset within that field.
    fn field_at(self, ty: Md, offset: ir_core::Const, at: u64, is_new: bool) -> Check<(Md, u64)> {
        let parts = self.parts(ty);
        if !is_new && parts.len() == 2 {
            ensure!(self.is_scalar_type(ty), "a scalar TBAA type is a name and a parent");
            return Ok((parts[1], at));
        }
        let (head, stride) = if is_new { (3, 3) } else { (1, 2) };
        let has_head = parts.len() >= head
            && if is_new { self.int_of(parts[1]).is_some() } else { parts[0].as_string().is_some() };
        ensure!(
            has_head && (parts.len() - head).is_multiple_of(stride),
            "a TBAA struct type has a name, and a type and offset for each field"
        );
        let (mut found, mut previous) = (parts.len().eq(&head).then_some((parts[0], at)), 0);
        for field in parts[head..].chunks(stride) {
            let is_like_tag =
                field[1].as_const().is_some_and(|own| self.module.const_type(own) == self.module.const_type(offset));
            let start = self
                .int_of(field[1])
                .filter(|&start| is_like_tag && start >= previous && field[0].node_index().is_some());
            let Some(start) = start else {
                return Err(crate::invalid(
                    "the fields of a TBAA type are nodes at increasing offsets, of the tag's width",
                ));
            };
            (previous, found) = (start, at.checked_sub(start).map(|within| (field[0], within)).or(found));
        }
        found.ok_or_else(|| crate::invalid("the offset of a TBAA tag is before the first field"))
    }

    pub fn tbaa_tag(self, tag: Md) -> Check {
        if self.has_mark(tag, Mark::Tbaa) {
            return Ok(());
        }
        let &[base, access, offset, ref rest @ ..] = self.parts(tag) else {
            return Err(crate::invalid("a TBAA tag is a base type, an access type and an offset"));
        };
        let is_new = matches!(self.parts(access), [parent, _, _, ..] if parent.node_index().is_some());
        let (size, flag) = rest.split_at(rest.len().min(is_new.into()));
        let fits =
            size.len() == usize::from(is_new) && size.iter().all(|&size| self.int_of(size).is_some()) && flag.len() < 2;
        ensure!(
            fits && flag.iter().all(|&flag| matches!(self.int_of(flag), Some(0 | 1))),
            "a TBAA tag may end only with a 0 or 1 for whether it is constant"
        );
        ensure!(
            base.node_index().is_some() && (is_new || self.is_scalar_type(access)),
            "a TBAA tag needs a base type and a scalar access type"
        );
        let Some((offset, mut at)) = offset.as_const().zip(self.int_of(offset)) else {
            return Err(crate::invalid("the offset of a TBAA tag must be an integer"));
        };
        let (mut ty, mut seen) = (base, HashSet::default());
        while self.parts(ty).len() >= 2 && !(is_new && seen.contains(&access)) {
            ensure!(seen.insert(ty), "the TBAA types of this tag form a cycle");
            ensure!(
                at == 0 || (ty != access && !self.is_scalar_type(ty)),
                "the offset of a TBAA tag must be zero once it reaches a scalar"
            );
            (ty, at) = self.field_at(ty, offset, at, is_new)?;
        }
        ensure!(seen.contains(&access), "the access type of a TBAA tag must lie on the path from its base type");
        self.set_mark(tag, Mark::Tbaa);
        Ok(())
    }
}
