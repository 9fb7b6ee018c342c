//! Module flags: named metadata whose entries each hold a behaviour, a key and a value.

use crate::{Md, Module, Type};

/// The name of the list.
pub const NAME: &str = "llvm.module.flags";

/// When modules are linked, values that differ are an error.
pub const ERROR: u64 = 1;
/// Values that differ are a warning, and the first is taken.
pub const WARNING: u64 = 2;
/// The value is a key and a value that another flag must have.
pub const REQUIRE: u64 = 3;
/// This value is taken, whatever the other's behaviour.
pub const OVERRIDE: u64 = 4;
/// The values are lists, and are joined.
pub const APPEND: u64 = 5;
/// The same, without repeats.
pub const APPEND_UNIQUE: u64 = 6;
/// The greater value is taken.
pub const MAX: u64 = 7;
/// The lesser value is taken.
pub const MIN: u64 = 8;

impl Module {
    /// An entry for the list.
    pub fn new_flag(&self, behaviour: u64, key: impl AsRef<[u8]>, value: impl Into<Md>) -> Md {
        let behaviour = self.const_int(Type::I32, behaviour as i64).into();
        self.metadata.tuple(&[behaviour, Md::string(self.symbols.intern(key)), value.into()])
    }

    /// The value of the module flag `key`.
    pub fn flag(&self, key: &str) -> Option<Md> {
        let key = Md::string(self.symbols.find(key)?);
        self.named_nodes(NAME).iter().find_map(|&flag| match self.metadata.get(flag)?.operands() {
            &[_, name, value, ..] if name == key => Some(value),
            _ => None,
        })
    }

    /// The value of the module flag `key`, if it is an integer.
    pub fn int_flag(&self, key: &str) -> Option<u64> {
        self.const_as_u64(self.flag(key)?.as_const()?)
    }
}
