//! Which types of value each attribute can describe.

use super::{AttrKind, AttrList, AttrSet, Attribute};
use crate::{Module, Type};
use smallvec::SmallVec;

impl Module {
    /// Whether `attribute` can be on a parameter or result of type `ty`.
    pub fn attribute_fits(&self, attribute: Attribute, ty: Type) -> bool {
        use AttrKind::*;
        let types = &self.types;
        match attribute.kind() {
            AllocAlign | SExt | ZExt => types.int_bits(ty).is_some(),
            Range => self.const_type(attribute.range().0) == types.scalar(ty),
            NoAlias
            | NonNull
            | ReadNone
            | ReadOnly
            | Dereferenceable
            | DereferenceableOrNull
            | Writable
            | DeadOnUnwind
            | DeadOnReturn
            | Initializes
            | Captures
            | Nest
            | SwiftError
            | Preallocated
            | InAlloca
            | ByVal
            | SRet
            | ByRef
            | ElementType
            | AllocatedPointer => types.address_space(ty).is_some(),
            Align => types.is_pointer_like(ty),
            NoFPClass => types.takes_fast_math(ty),
            NoUndef => ty != Type::VOID,
            _ => true,
        }
    }

    /// `list` without the attributes that do not [fit](Self::attribute_fits) this result and these parameters.
    pub fn without_misfits(&self, list: AttrList, result: Type, params: impl Iterator<Item = Type>) -> AttrList {
        let sets = self.attrs.sets(list);
        let mut kept: SmallVec<[AttrSet; 8]> = SmallVec::from_slice(sets);
        for (set, ty) in kept.iter_mut().skip(1).zip([result].into_iter().chain(params)) {
            let fits = |attribute: Attribute| self.attribute_fits(attribute, ty);
            if !self.attrs.iter(*set).iter().copied().all(fits) {
                *set = self.filter_attrs(*set, fits);
            }
        }
        if kept[..] == *sets { list } else { self.attrs.list(kept[0], kept[1], &kept[2..]) }
    }
}
