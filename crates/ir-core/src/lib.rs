//! LLVM IR in memory.
//!
//! A [`Module`] owns everything; the rest are small `Copy` handles into it. Types, constants, strings,
//! attributes and uniqued metadata are interned through `&Module`, so equal things have equal handles and many
//! threads can read function bodies at once. Handles therefore differ from run to run: output order must come
//! from walking the module, never from a handle's number.
//!
//! A function's code is a [`Body`]: flat arrays, built and viewed through [`Op`].

#[macro_use]
mod macros;

mod attribute;
mod body;
pub mod build;
mod calling_conv;
mod constant;
mod constraints;
mod diagnostic;
mod global;
mod intern;
mod intrinsics;
mod layout;
mod metadata;
mod module;
pub mod module_flags;
pub mod parallel;
mod rewrite;
pub mod spelling;
pub mod summary;
mod table;
mod target_types;
mod types;
mod typing;
mod value;

pub use attribute::{
    AttrKind, AttrList, AttrPlaces, AttrSet, AttrShape, Attribute, Attributes, FLOAT_CLASSES, MemoryEffects,
    MemoryLocation, ModRef, alloc_kind, captures,
};
pub use body::{
    Access, Align, Attachment, BinaryOp, Body, BodyEditor, Bundle, Call, Case, CastOp, DebugRecord, Flags,
    FloatPredicate, Incoming, IntPredicate, Op, Opcode, OpenBody, Ordering, RecordKind, RmwOp, SyncScope, TailKind,
    Translate, Use,
};
pub use calling_conv::CallingConv;
pub use constant::{AsmFlags, Constant, Expr, ExprOp, InlineAsm, float, sign_extend};
pub use constraints::{Constraint, ConstraintKind};
pub use diagnostic::{Diagnostic, Place, nearest};
pub use global::{
    CodeModel, Comdat, ComdatId, DllStorage, Function, Global, GlobalKind, Linkage, Sanitizers, SelectionKind,
    TlsModel, UnnamedAddr, Variable, Visibility,
};
pub use intern::{Symbol, Symbols};
pub use intrinsics::{Intrinsic, SignatureMismatch};
pub use layout::{ChooseLayout, DataLayout, Layout};
pub use metadata::{
    AttachmentKind, AttachmentKinds, Committed, ExpressionOp, Md, MdKind, Metadata, Node, NodeBatch, NodeDraft,
    NodeKind, Target, di, dwarf,
};
pub use module::{BodySource, InMemory, Module, NamedMetadata, Rank};
pub use table::Table;
pub use target_types::TargetTypeInfo;
pub use types::{FloatKind, FunctionType, StructType, Type, TypeKind, Types};
pub use value::{Block, Const, GlobalId, Inst, Value, ValueKind};

/// The release of LLVM whose IR this is.
pub const LLVM_VERSION: u8 = 22;

/// How deeply types, constants and inline metadata may nest. Readers refuse more, so that walks may recurse.
pub const MAX_NESTING: u32 = 1000;

/// A hash map with the project's hasher.
pub type HashMap<K, V> = hashbrown::HashMap<K, V, foldhash::fast::RandomState>;
/// A hash set with the project's hasher.
pub type HashSet<K> = hashbrown::HashSet<K, foldhash::fast::RandomState>;

/// A hash table that is reused from one function to the next.
pub trait Recycle {
    /// Empties it. That takes time for all of its capacity, which one huge function must not make every later one pay.
    fn recycle(&mut self);
}

impl<K: Eq + std::hash::Hash, V> Recycle for HashMap<K, V> {
    #[inline]
    fn recycle(&mut self) {
        if self.capacity() > 4096 + 8 * self.len() { *self = Self::default() } else { self.clear() }
    }
}

impl<K: Eq + std::hash::Hash> Recycle for HashSet<K> {
    #[inline]
    fn recycle(&mut self) {
        if self.capacity() > 4096 + 8 * self.len() { *self = Self::default() } else { self.clear() }
    }
}
