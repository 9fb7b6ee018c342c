//! `DIExpression`s as DWARF expressions, and the locations of variables that start from them.

use gimli::constants::*;
use ir_core::{ExpressionOp, Node, NodeKind, dwarf as ir};
use ir_core::{GlobalId, Md, TlsModel};

use super::{Field, Hole, Piece, Storage, Writer};
use crate::leb128::{push_sleb, push_uleb};

/// What the operations of an expression start from.
#[derive(Clone, Copy)]
pub(super) enum Start {
    Nothing,
    Global(GlobalId),
    /// The operand of a `#dbg_declare`, which is the variable's address.
    Address(Storage),
    /// The operand of a `#dbg_value`.
    Value(Storage),
}

/// Appends one operation. None if DWARF has no such thing.
#[allow(non_upper_case_globals, reason = "constants are spelt as in DWARF")]
fn push_operation(out: &mut Vec<u8>, op: ExpressionOp) -> Option<()> {
    match (op.code, op.arguments()) {
        (ir::DW_OP_LLVM_tag_offset, _) | (ir::DW_OP_LLVM_arg, [0]) => return Some(()),
        (ir::DW_OP_LLVM_extract_bits_zext | ir::DW_OP_LLVM_extract_bits_sext, _) => return None,
        _ => out.push(op.code.try_into().ok()?),
    }
    for (position, &argument) in op.arguments().iter().enumerate() {
        match (op.code, position) {
            (ir::DW_OP_deref_size, _) => out.push(argument.try_into().ok()?),
            (ir::DW_OP_consts | ir::DW_OP_breg0..=ir::DW_OP_breg31, _) | (_, 1) => push_sleb(out, argument as i64),
            _ => push_uleb(out, argument),
        }
    }
    Some(())
}

/// Appends what pushes the operand, or with `names_it` what says where the operand is.
fn push_storage(out: &mut Vec<u8>, storage: Storage, names_it: bool) {
    match storage {
        Storage::Register(reg) => {
            out.extend([if names_it { DW_OP_regx.0 } else { DW_OP_bregx.0 }, reg.dwarf_number()]);
            out.extend((!names_it).then_some(0));
        }
        Storage::InFrame(offset) => {
            out.push(DW_OP_fbreg.0);
            push_sleb(out, offset.into());
            out.extend((!names_it).then_some(DW_OP_deref.0));
        }
        Storage::FrameAddress(offset) => {
            out.push(DW_OP_fbreg.0);
            push_sleb(out, offset.into());
            out.extend(names_it.then_some(DW_OP_stack_value.0));
        }
        Storage::Constant(value) => {
            out.push(DW_OP_consts.0);
            push_sleb(out, value);
            out.extend(names_it.then_some(DW_OP_stack_value.0));
        }
    }
}

fn push_piece(out: &mut Vec<u8>, bits: u64) {
    if bits.is_multiple_of(8) {
        out.push(DW_OP_piece.0);
        push_uleb(out, bits / 8);
    } else {
        out.push(DW_OP_bit_piece.0);
        push_uleb(out, bits);
        out.push(0);
    }
}

impl Writer<'_> {
    fn push_part(&self, out: &mut Piece, start: Start, expression: Node) -> Option<()> {
        let operations = expression.operations().filter(|op| op.code != ir::DW_OP_LLVM_fragment);
        let mut count = operations.clone().count();
        match start {
            Start::Nothing => {}
            Start::Global(id) if self.module[id].tls == TlsModel::NotThreadLocal => {
                out.bytes.push(DW_OP_addr.0);
                out.hole(Hole::Field(Field::Variable(id)));
            }
            Start::Global(id) => {
                out.bytes.push(DW_OP_const8u.0);
                out.hole(Hole::Field(Field::ThreadLocal(id)));
                out.bytes.push(DW_OP_GNU_push_tls_address.0);
            }
            Start::Address(storage) => push_storage(&mut out.bytes, storage, false),
            Start::Value(storage) => {
                push_storage(&mut out.bytes, storage, count == 0);
                // What would be loaded last is where the variable is.
                count -= usize::from(operations.clone().last().is_some_and(|op| op.code == ir::DW_OP_deref));
            }
        }
        operations.take(count).try_for_each(|op| push_operation(&mut out.bytes, op))
    }

    /// The location of a variable, from those of its fragments or of its whole. It is empty if none can be expressed.
    pub(super) fn location(&self, parts: impl Iterator<Item = (Start, Md)>) -> Piece {
        let part = |(start, expression)| Some((start, self.node(expression, NodeKind::Expression)?));
        let mut parts: smallvec::SmallVec<[_; 2]> = parts.filter_map(part).collect();
        parts.sort_by_key(|(_, expression)| expression.fragment());
        let (mut out, mut covered) = (Piece::default(), 0);
        for (start, expression) in parts {
            let (offset, size) = expression.fragment().unzip();
            let before = (out.bytes.len(), out.holes.len());
            match offset.unwrap_or(0).checked_sub(covered) {
                None => continue,
                Some(0) => {}
                Some(gap) => push_piece(&mut out.bytes, gap),
            }
            match (self.push_part(&mut out, start, expression), offset.zip(size)) {
                (None, _) => {
                    out.bytes.truncate(before.0);
                    out.holes.truncate(before.1);
                }
                (Some(()), None) => break,
                (Some(()), Some((offset, size))) => {
                    push_piece(&mut out.bytes, size);
                    covered = offset.saturating_add(size);
                }
            }
        }
        out
    }

    /// An attribute that is an expression, unless that is empty.
    pub(super) fn expression(&mut self, attribute: DwAt, expression: &Piece) {
        if expression.bytes.is_empty() {
            return;
        }
        self.attribute(attribute, DW_FORM_exprloc);
        // Every hole in an expression is for an address.
        push_uleb(&mut self.piece.bytes, (expression.bytes.len() + 8 * expression.holes.len()) as u64);
        let start = self.piece.bytes.len() as u32;
        self.piece.holes.extend(expression.holes.iter().map(|&(offset, hole)| (start + offset, hole)));
        self.piece.bytes.extend_from_slice(&expression.bytes);
    }
}
