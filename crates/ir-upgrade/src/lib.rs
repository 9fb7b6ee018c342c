//! Turns old forms of IR into today's, for text and bitcode alike.

mod attributes;
mod data_layout;

pub use attributes::upgrade_attributes;
pub use data_layout::upgrade_data_layout;
