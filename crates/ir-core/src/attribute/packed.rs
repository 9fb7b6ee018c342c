//! The meaning of the numbers that `memory`, `captures`, `allockind` and `nofpclass` carry.

keyword_enum! {
    /// What may be done to some memory.
    ModRef { None = 0 "none", Read = 1 "read", Write = 2 "write", ReadWrite = 3 "readwrite", }
}

keyword_enum! {
    /// A class of memory. `Other` has no keyword in text: it is the default.
    MemoryLocation {
        Argument = 0 "argmem", Inaccessible = 1 "inaccessiblemem", Errno = 2 "errnomem", Other = 3 "other",
        Target0 = 4 "target_mem0", Target1 = 5 "target_mem1",
    }
}

/// The payload of `memory(...)`: two bits for each location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryEffects(pub u64);

impl MemoryEffects {
    /// The same access to every location.
    pub const fn all(access: ModRef) -> Self {
        Self(access as u64 * 0b0101_0101_0101)
    }

    /// These effects with another access to `location`.
    pub const fn with(self, location: MemoryLocation, access: ModRef) -> Self {
        let shift = 2 * location as u32;
        Self(self.0 & !(3 << shift) | (access as u64) << shift)
    }

    /// The access to `location`.
    pub fn get(self, location: MemoryLocation) -> ModRef {
        ModRef::ALL[(self.0 >> (2 * location as u32) & 3) as usize]
    }
}

/// The payload of `captures(...)`: the components captured by the result, then, four bits up, by anything else.
pub mod captures {
    /// The components by keyword. Each of `address` and `provenance` includes the one before it.
    pub const COMPONENTS: [(&str, u64); 4] =
        [("address_is_null", 1), ("address", 3), ("read_provenance", 4), ("provenance", 12)];
    /// `captures(none)`.
    pub const NONE: u64 = 0;
}

/// The payload of `allockind("...")`.
pub mod alloc_kind {
    /// The name of each bit, from the lowest.
    pub const BITS: [&str; 6] = ["alloc", "realloc", "free", "uninitialized", "zeroed", "aligned"];
}

/// The classes of `nofpclass`, each before those that it includes.
#[rustfmt::skip]
pub const FLOAT_CLASSES: [(&str, u64); 16] = [
    ("all", 0x3FF), ("nan", 3), ("snan", 1), ("qnan", 2), ("inf", 0x204), ("ninf", 4), ("pinf", 0x200), ("zero", 0x60),
    ("nzero", 0x20), ("pzero", 0x40), ("sub", 0x90), ("nsub", 0x10), ("psub", 0x80), ("norm", 0x108), ("nnorm", 8),
    ("pnorm", 0x100),
];
