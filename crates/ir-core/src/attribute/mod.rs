//! Attributes, interned as sets (those in one place) and lists (a function's or call's sets).
//!
//! A set is sorted by kind, string attributes last and by key, and has at most one of each.

mod fit;
mod kinds;
mod packed;

pub use kinds::{AttrKind, AttrPlaces, AttrShape};
pub use packed::{FLOAT_CLASSES, MemoryEffects, MemoryLocation, ModRef, alloc_kind, captures};

use crate::intern::Interner;
use crate::{Align, Const, Module, Symbol, Type};
use bytemuck::cast_slice;
use smallvec::SmallVec;

/// One attribute with what it carries. Each accessor is for kinds of the matching [`AttrShape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Attribute {
    kind: u32,
    payload: [u32; 2],
}

impl Attribute {
    const fn new(kind: AttrKind, payload: [u32; 2]) -> Self {
        Self { kind: kind as u32, payload }
    }

    /// An attribute that carries nothing.
    pub const fn flag(kind: AttrKind) -> Self {
        Self::new(kind, [0, 0])
    }

    /// One that carries a number, packed as in bitcode: alignments are in bytes.
    pub const fn with_int(kind: AttrKind, value: u64) -> Self {
        Self::new(kind, [value as u32, (value >> 32) as u32])
    }

    /// One that carries a type.
    pub const fn with_type(kind: AttrKind, ty: Type) -> Self {
        Self::new(kind, [ty.0, 0])
    }

    /// `range`, from two integer constants of one type.
    pub const fn with_range(lower: Const, upper: Const) -> Self {
        Self::new(AttrKind::Range, [lower.0, upper.0])
    }

    /// `initializes`, from its starts and ends.
    pub fn with_offsets(module: &Module, ranges: &[[i64; 2]]) -> Self {
        Self::new(AttrKind::Initializes, [module.symbols.intern(cast_slice::<_, u8>(ranges)).0, 0])
    }

    /// `"key"="value"`, or `"key"` if the value is empty.
    pub const fn string(key: Symbol, value: Symbol) -> Self {
        Self::new(AttrKind::String, [key.0, value.0])
    }

    /// Which attribute it is.
    #[inline]
    pub fn kind(self) -> AttrKind {
        AttrKind::ALL[self.kind as usize]
    }

    /// Its number.
    pub fn int(self) -> u64 {
        u64::from(self.payload[1]) << 32 | u64::from(self.payload[0])
    }

    /// Its type.
    pub fn ty(self) -> Type {
        Type(self.payload[0])
    }

    /// Its lower and upper bound.
    pub fn range(self) -> (Const, Const) {
        (Const(self.payload[0]), Const(self.payload[1]))
    }

    /// Its starts and ends.
    pub fn offsets(self, module: &Module) -> impl ExactSizeIterator<Item = [i64; 2]> {
        module.symbols[Symbol(self.payload[0])].chunks_exact(16).map(bytemuck::pod_read_unaligned)
    }

    /// Its key and value.
    pub fn key_value(self) -> (Symbol, Symbol) {
        (Symbol(self.payload[0]), Symbol(self.payload[1]))
    }
}

handle! {
    /// The attributes of one function, result, parameter or variable.
    #[derive(Default)]
    AttrSet
}
handle! {
    /// The attribute sets of a function or call.
    #[derive(Default)]
    AttrList
}

macro_rules! empty_and_index {
    ($($name:ident),*) => {$(
        impl $name {
            /// The one with no attributes.
            pub const EMPTY: Self = Self(0);

            /// Whether it has no attributes.
            #[inline]
            pub fn is_empty(self) -> bool {
                self == Self::EMPTY
            }

            /// A small number for side tables, below [`Attributes::id_limit`].
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
empty_and_index!(AttrSet, AttrList);

/// A set's words start with a bit for each kind in it.
const MASK_WORDS: usize = 4;
const _: () = assert!(AttrKind::ALL.len() <= 32 * MASK_WORDS);

/// A module's attribute sets and lists.
pub struct Attributes(Interner);

impl Default for Attributes {
    fn default() -> Self {
        Self(Interner::new(1))
    }
}

impl Module {
    /// The set of `attributes`, given in any order. Of two with one kind or key, the later wins.
    pub fn attr_set(&self, attributes: &[Attribute]) -> AttrSet {
        if attributes.is_empty() {
            return AttrSet::EMPTY;
        }
        let key = |attribute: &Attribute| match attribute.kind() {
            AttrKind::String => (attribute.kind, &self.symbols[attribute.key_value().0]),
            _ => (attribute.kind, &[][..]),
        };
        let mut sorted: SmallVec<[Attribute; 8]> = SmallVec::from_slice(attributes);
        sorted.sort_by(|a, b| key(a).cmp(&key(b)));
        let mut words: SmallVec<[u32; 32]> = SmallVec::from_slice(&[0; MASK_WORDS]);
        for (index, attribute) in sorted.iter().enumerate() {
            if sorted.get(index + 1).is_none_or(|next| key(next) != key(attribute)) {
                words[attribute.kind as usize / 32] |= 1 << (attribute.kind % 32);
                words.extend_from_slice(&[attribute.kind, attribute.payload[0], attribute.payload[1]]);
            }
        }
        AttrSet(self.attrs.0.intern_words(&words))
    }

    /// The attributes of `set` for which `keep` holds.
    pub fn filter_attrs(&self, set: AttrSet, keep: impl Fn(Attribute) -> bool) -> AttrSet {
        let kept: SmallVec<[Attribute; 8]> = self.attrs.iter(set).iter().copied().filter(|&one| keep(one)).collect();
        self.attr_set(&kept)
    }

    /// `set` with `added` too, which take the places of any of their kinds or keys.
    pub fn extend_attrs(&self, set: AttrSet, added: &[Attribute]) -> AttrSet {
        self.attr_set(&[self.attrs.iter(set), added].concat())
    }

    /// The value of the string attribute `key` in `set`.
    pub fn string_attr(&self, set: AttrSet, key: &str) -> Option<&[u8]> {
        let strings = self.attrs.iter(set).iter().rev().take_while(|attribute| attribute.kind() == AttrKind::String);
        let (_, value) = strings.map(|a| a.key_value()).find(|&(other, _)| &self.symbols[other] == key.as_bytes())?;
        Some(&self.symbols[value])
    }
}

impl Attributes {
    /// The attributes in `set`, in order.
    #[inline]
    pub fn iter(&self, set: AttrSet) -> &[Attribute] {
        cast_slice(self.0.words(set.0).get(MASK_WORDS..).unwrap_or_default())
    }

    /// Whether `set` has an attribute of this kind.
    #[inline]
    pub fn has(&self, set: AttrSet, kind: AttrKind) -> bool {
        !set.is_empty() && self.0.words(set.0)[kind as usize / 32] >> (kind as usize % 32) & 1 != 0
    }

    /// The attribute of this kind in `set`.
    #[inline]
    pub fn get(&self, set: AttrSet, kind: AttrKind) -> Option<Attribute> {
        self.iter(set).iter().copied().find(|attribute| attribute.kind == kind as u32)
    }

    /// The `align` in `set`.
    pub fn align(&self, set: AttrSet) -> Option<Align> {
        Align::from_bytes(self.get(set, AttrKind::Align)?.int())
    }

    /// The list with these sets.
    pub fn list(&self, function: AttrSet, result: AttrSet, params: &[AttrSet]) -> AttrList {
        // The leading word keeps lists apart from sets, whose masks are never all ones.
        let mut words: SmallVec<[u32; 16]> = SmallVec::from_slice(&[u32::MAX, function.0, result.0]);
        words.extend_from_slice(cast_slice(params));
        while words.last() == Some(&0) {
            words.pop();
        }
        if words.len() == 1 { AttrList::EMPTY } else { AttrList(self.0.intern_words(&words)) }
    }

    /// A list's sets: the function's, the result's, then each parameter's, without empty ones at the end.
    #[inline]
    pub fn sets(&self, list: AttrList) -> &[AttrSet] {
        if list.is_empty() { &[] } else { cast_slice(&self.0.words(list.0)[1..]) }
    }

    /// The attributes of the function or call itself.
    #[inline]
    pub fn function(&self, list: AttrList) -> AttrSet {
        self.sets(list).first().copied().unwrap_or_default()
    }

    /// The result's attributes.
    #[inline]
    pub fn result(&self, list: AttrList) -> AttrSet {
        self.sets(list).get(1).copied().unwrap_or_default()
    }

    /// The parameters' attributes, without empty sets at the end.
    #[inline]
    pub fn params(&self, list: AttrList) -> &[AttrSet] {
        self.sets(list).get(2..).unwrap_or_default()
    }

    /// One parameter's attributes.
    #[inline]
    pub fn param(&self, list: AttrList, index: usize) -> AttrSet {
        self.params(list).get(index).copied().unwrap_or_default()
    }

    /// One more than the largest index of a set or list so far.
    pub fn id_limit(&self) -> usize {
        self.0.id_limit() as usize
    }
}
