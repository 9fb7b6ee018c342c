//! Blocks of metadata.
//!
//! Strings, wrapped values and nodes share one numbering. A node may refer to later ones, so nodes are drafted
//! with placeholders and committed when their block ends.

mod function;
mod module;
mod node;
mod old_graph;
mod old_records;

pub use function::{LocalMetadata, Location};
pub use module::read_for_module;
pub use old_graph::{OldDebugInfo, move_local_imports};

use super::error::{Result, damaged, require};
use super::operands::Operands;
use crate::codes::metadata as code;
use crate::node_layout;
use bitstream::Record;

/// Whether records with this code are nodes.
#[inline]
fn is_node(code: u32) -> bool {
    matches!(code, code::TUPLE | code::DISTINCT_TUPLE | code::OLD_TUPLE) || node_layout::kind_of(code).is_some()
}

/// Gives `visit` each string of a record that holds many: first their lengths, as a stream of bits, then their text.
#[inline]
fn each_string<'a>(record: &Record<'a>, mut visit: impl FnMut(&'a [u8])) -> Result<()> {
    let [count, offset] = Operands(&record.operands).array()?;
    let cut_short = || damaged("the metadata strings are cut short");
    let (lengths, mut text) = record.blob.split_at_checked(offset as usize).ok_or_else(cut_short)?;
    require(count <= offset * 8 / 6, "the metadata strings are cut short")?;
    for length in bitstream::bare_vbr6(lengths).take(count as usize) {
        visit(text.split_off(..length as usize).ok_or_else(cut_short)?);
    }
    Ok(())
}
