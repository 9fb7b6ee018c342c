//! The names under which metadata is attached, such as `!dbg` and `!tbaa`.
//!
//! Attachments print in the order of their kinds: LLVM's fixed ones, then the module's own in order of first
//! mention. Bodies are read concurrently, so that order is kept as a rank, not taken from the handle.

use crate::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{PoisonError, RwLock};

handle! {
    /// The name of an attachment.
    AttachmentKind
}

macro_rules! fixed_kinds {
    ($($name:ident = $code:literal $text:literal,)*) => {
        impl AttachmentKind {
            $(#[doc = concat!("`!", $text, "`")] pub const $name: Self = Self($code);)*

            #[inline]
            fn fixed(name: &[u8]) -> Option<Self> {
                $(if name == $text.as_bytes() { return Some(Self::$name); })*
                None
            }
        }
        const FIXED: &[&str] = &[$($text),*];
    };
}

fixed_kinds! {
    DBG = 0 "dbg",
    TBAA = 1 "tbaa",
    PROF = 2 "prof",
    FPMATH = 3 "fpmath",
    RANGE = 4 "range",
    TBAA_STRUCT = 5 "tbaa.struct",
    INVARIANT_LOAD = 6 "invariant.load",
    ALIAS_SCOPE = 7 "alias.scope",
    NOALIAS = 8 "noalias",
    NONTEMPORAL = 9 "nontemporal",
    MEM_PARALLEL_LOOP_ACCESS = 10 "llvm.mem.parallel_loop_access",
    NONNULL = 11 "nonnull",
    DEREFERENCEABLE = 12 "dereferenceable",
    DEREFERENCEABLE_OR_NULL = 13 "dereferenceable_or_null",
    MAKE_IMPLICIT = 14 "make.implicit",
    UNPREDICTABLE = 15 "unpredictable",
    INVARIANT_GROUP = 16 "invariant.group",
    ALIGN = 17 "align",
    LOOP = 18 "llvm.loop",
    TYPE = 19 "type",
    SECTION_PREFIX = 20 "section_prefix",
    ABSOLUTE_SYMBOL = 21 "absolute_symbol",
    ASSOCIATED = 22 "associated",
    CALLEES = 23 "callees",
    IRR_LOOP = 24 "irr_loop",
    ACCESS_GROUP = 25 "llvm.access.group",
    CALLBACK = 26 "callback",
    PRESERVE_ACCESS_INDEX = 27 "llvm.preserve.access.index",
    VCALL_VISIBILITY = 28 "vcall_visibility",
    NOUNDEF = 29 "noundef",
    ANNOTATION = 30 "annotation",
    NOSANITIZE = 31 "nosanitize",
    FUNC_SANITIZE = 32 "func_sanitize",
    EXCLUDE = 33 "exclude",
    MEMPROF = 34 "memprof",
    CALLSITE = 35 "callsite",
    KCFI_TYPE = 36 "kcfi_type",
    PCSECTIONS = 37 "pcsections",
    DI_ASSIGN_ID = 38 "DIAssignID",
    CORO_OUTSIDE_FRAME = 39 "coro.outside.frame",
    MMRA = 40 "mmra",
    NOALIAS_ADDRSPACE = 41 "noalias.addrspace",
    CALLEE_TYPE = 42 "callee_type",
    NOFREE = 43 "nofree",
    CAPTURES = 44 "captures",
    ALLOC_TOKEN = 45 "alloc_token",
    IMPLICIT_REF = 46 "implicit.ref",
}

impl AttachmentKind {
    /// A small number for side tables. For a fixed kind it is LLVM's own.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The attachment kinds that a module knows.
#[derive(Default)]
pub struct AttachmentKinds {
    by_name: RwLock<HashMap<Box<[u8]>, usize>>,
    custom: boxcar::Vec<(Box<[u8]>, AtomicU32)>,
}

impl AttachmentKinds {
    /// The kind called `name`, mentioned at `rank`: any number that grows through the input.
    #[inline]
    pub fn intern(&self, name: &[u8], rank: u32) -> AttachmentKind {
        AttachmentKind::fixed(name).unwrap_or_else(|| self.intern_custom(name, rank))
    }

    fn intern_custom(&self, name: &[u8], rank: u32) -> AttachmentKind {
        let known = self.by_name.read().unwrap_or_else(PoisonError::into_inner).get(name).copied();
        let index = known.unwrap_or_else(|| {
            let mut by_name = self.by_name.write().unwrap_or_else(PoisonError::into_inner);
            *by_name.entry(name.into()).or_insert_with(|| self.custom.push((name.into(), AtomicU32::new(rank))))
        });
        self.custom[index].1.fetch_min(rank, Ordering::Relaxed);
        AttachmentKind((FIXED.len() + index) as u32)
    }

    /// Its name, without the `!`.
    #[inline]
    pub fn name(&self, kind: AttachmentKind) -> &[u8] {
        FIXED.get(kind.index()).map_or_else(|| &*self.custom[kind.index() - FIXED.len()].0, |name| name.as_bytes())
    }

    /// The key by which attachments are sorted for output, once the whole module has been read.
    #[inline]
    pub fn order(&self, kind: AttachmentKind) -> u64 {
        match kind.index().checked_sub(FIXED.len()) {
            None => kind.0.into(),
            Some(index) => FIXED.len() as u64 + u64::from(self.custom[index].1.load(Ordering::Relaxed)),
        }
    }

    /// One more than the largest [`AttachmentKind::index`].
    pub fn count(&self) -> usize {
        FIXED.len() + self.custom.count()
    }

    /// Every kind, in output order.
    pub fn in_order(&self) -> Vec<AttachmentKind> {
        let mut kinds: Vec<_> = (0..self.count() as u32).map(AttachmentKind).collect();
        kinds.sort_by_key(|&kind| self.order(kind));
        kinds
    }
}
