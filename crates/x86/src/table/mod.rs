//! Every instruction form, one to a row. The notation is described in `form.rs`.
//!
//! Where a mnemonic has several forms that could take the same operands, the shortest comes first.

use crate::Form;

macro_rules! forms {
    ($($constant:ident $name:literal $operands:literal $encoding:literal)*) => {
        $(
            #[doc = concat!("`", $name, " ", $operands, "`: `", $encoding, "`.")]
            pub const $constant: &crate::Form = &crate::Form::parse($name, $operands, $encoding);
        )*
        pub(super) static FORMS: &[&crate::Form] = &[$($constant),*];
    };
}

mod general;
mod vector;
mod x87;

pub use general::*;
pub use vector::*;
pub use x87::*;

/// Every form in the table.
pub fn all() -> impl Iterator<Item = &'static Form> {
    general::FORMS.iter().chain(vector::FORMS).chain(x87::FORMS).copied()
}
