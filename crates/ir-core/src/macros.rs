//! Macros that let each list be declared once.

/// Declares an enum from rows of `Variant = code "keyword"`, where `code` is its number in bitcode.
macro_rules! keyword_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$row:meta])* $variant:ident = $code:literal $keyword:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum $name {
            $(#[doc = concat!("`", $keyword, "`")] $(#[$row])* $variant = $code,)*
        }

        impl $name {
            /// Every variant, in the order of declaration.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// Its spelling in text.
            #[inline]
            pub const fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $keyword,)* }
            }

            /// The variant spelt `word`.
            #[inline]
            pub fn from_keyword(word: &[u8]) -> Option<Self> {
                $(if word == $keyword.as_bytes() { return Some(Self::$variant); })*
                None
            }

            /// The variant whose discriminant is `code`.
            #[inline]
            pub const fn from_code(code: u64) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.keyword())
            }
        }
    };
}

/// Declares a `u32` handle that can be stored in, and viewed from, arrays of words.
macro_rules! handle {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub(crate) u32);
    };
}
