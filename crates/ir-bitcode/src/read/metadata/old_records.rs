//! Debug-info records in the layouts of earlier versions.
//!
//! Most records have only grown at their ends, and need nothing here. The others are rearranged into today's
//! layout. What they said about other nodes becomes a [`Note`] for `old_graph.rs`.
#![allow(non_upper_case_globals, reason = "DWARF's constants are spelt as in IR text")]

use super::node::Scope;
use crate::codes::decode_signed;
use crate::read::error::{Result, damaged, unknown};
use ir_core::dwarf::{
    DW_OP_LLVM_fragment, DW_OP_bit_piece, DW_OP_constu, DW_OP_deref, DW_OP_minus, DW_OP_plus, DW_OP_plus_uconst,
};
use ir_core::{Const, GlobalId, Md, NodeDraft, NodeKind, Type, di};
use smallvec::SmallVec;

/// The flag that said `DISPFlagMainSubprogram`, and that flag's bit now.
const WAS_MAIN: u64 = 1 << 21;
const MAIN_BIT: u32 = 8;

/// Something to do with a node once all have been read.
#[derive(Clone, Copy)]
pub enum Note {
    /// It is a unit that lists its subprograms, in the tuple with this id, rather than being named by them.
    Subprograms(u64),
    /// It is a subprogram that names its function, rather than being attached to it.
    Function(GlobalId),
    /// It is a global variable that says where it is, rather than being in an expression that does. The operand
    /// names a global, an integer, a `DIExpression` or nothing.
    Variable(u64),
    /// It is a type that others refer to by its identifier.
    Identified,
    /// It is an expression from when `dbg.declare` of an argument began with a dereference.
    Dereferencing,
}

/// Whether a record is more than a prefix of today's.
#[inline(always)]
pub fn is_old(kind: NodeKind, operands: &[u64]) -> bool {
    let (header, len) = (operands.first().copied().unwrap_or(0), operands.len());
    match kind {
        NodeKind::Expression | NodeKind::CompositeType => header & !1 != 6,
        NodeKind::Subprogram => header & !1 != 6 || operands.get(11).is_some_and(|flags| flags & WAS_MAIN != 0),
        NodeKind::Subrange | NodeKind::GlobalVariable => header & !1 != 4,
        NodeKind::Enumerator => header & 4 == 0,
        NodeKind::BasicType
        | NodeKind::FixedPointType
        | NodeKind::StringType
        | NodeKind::DerivedType
        | NodeKind::SubrangeType
        | NodeKind::LocalVariable => header & 2 == 0,
        NodeKind::CompileUnit => operands.get(11).is_some_and(|&subprograms| subprograms != 0),
        NodeKind::GlobalVariableExpression => operands.get(2) == Some(&0),
        NodeKind::Namespace | NodeKind::TemplateValueParameter => len == 5,
        NodeKind::Module => len < 8,
        NodeKind::ImportedEntity => len < 7,
        _ => false,
    }
}

/// The node in a record that [is old](is_old).
pub fn node<F: Fn(u64) -> Option<Md>>(
    scope: &Scope<F>,
    kind: NodeKind,
    old: &[u64],
    notes: &mut Vec<Note>,
) -> Result<NodeDraft> {
    let module = scope.module;
    let at = |index: usize| old.get(index).copied().unwrap_or(0);
    let (header, version) = (at(0), at(0) >> 1);
    let number = |value: i64| Md::from(module.const_int(Type::I64, value));
    let mut record = SmallVec::<[u64; 32]>::from_slice(old);
    let mut fields = SmallVec::<[(di::Field, Md); 2]>::new();
    if old.len() < 3 && kind != NodeKind::Expression {
        return Err(damaged(format!("a {} has too few fields", kind.keyword())));
    }
    match (kind, version, old.len()) {
        (NodeKind::Expression, 0..=2, 1..) => {
            notes.extend((version < 2).then_some(Note::Dereferencing));
            record = [header].into_iter().chain(expression(version, old[1..].to_vec())).collect();
        }
        (NodeKind::Subprogram, 0..=1, _) => {
            let (upgraded, function) = subprogram(old);
            record = SmallVec::from_slice(&upgraded);
            notes.extend(scope.nullable(function)?.as_const().and_then(Const::as_global).map(Note::Function));
        }
        (NodeKind::Subprogram, 3, 12..) => (record[9], record[11]) = (at(9) | 1 << MAIN_BIT, at(11) & !WAS_MAIN),
        (NodeKind::CompositeType, 0..=1, _) => notes.extend((version == 0 && at(15) != 0).then_some(Note::Identified)),
        (NodeKind::Subrange, 0..=1, _) => {
            let count = if version == 0 { number(at(1) as i64) } else { scope.nullable(at(1))? };
            fields.extend([(di::subrange::COUNT, count), (di::subrange::LOWER_BOUND, number(decode_signed(at(2))))]);
            record.truncate(1);
        }
        (NodeKind::GlobalVariable, 0..=1, 11..) => {
            if version == 0 {
                notes.push(Note::Variable(at(9)));
            }
            (record[9], record[10]) = (at(10), 0);
        }
        (NodeKind::Enumerator, ..) => record = smallvec::smallvec![header, 64, at(2), at(1)],
        (NodeKind::StringType, _, 8) => record.insert(5, 0),
        // Two different fields have been the fourteenth and last.
        (NodeKind::DerivedType, _, 14) => record.truncate(13),
        (NodeKind::LocalVariable, _, 9..) => record = [header].into_iter().chain(old[2..9].iter().copied()).collect(),
        (NodeKind::CompileUnit, ..) => notes.push(Note::Subprograms(at(11) - 1)),
        (NodeKind::GlobalVariableExpression, ..) => {
            fields.push((di::global_variable_expression::EXPR, module.metadata.add(&NodeDraft::expression(&[]))));
        }
        (NodeKind::Namespace, ..) => record = smallvec::smallvec![header, at(1), at(3)],
        (NodeKind::TemplateValueParameter, ..) => record.insert(4, 0),
        (NodeKind::Module, ..) => {
            record.truncate(6);
            record.insert(1, 0);
        }
        // A line meant nothing without a file.
        (NodeKind::ImportedEntity, _, 5..) => record[4] = 0,
        (_, 0, _) => {}
        _ => return Err(unknown(&format!("version of {}:", kind.keyword()), version)),
    }
    let mut draft = scope.current_node(kind, &record, true)?;
    fields.into_iter().for_each(|(field, md)| draft.set(field, md));
    Ok(draft)
}

/// A subprogram from before LLVM 8, whose flags were separate fields, and the function that the oldest ones name.
fn subprogram(old: &[u64]) -> ([u64; 18], u64) {
    let at = |index: usize| old.get(index).copied().unwrap_or(0);
    let bit = |is_set: bool, bit: u32| u64::from(is_set) << bit;
    let (is_definition, flags) = (at(8) != 0, at(13));
    let own_flags = at(11) & 3
        | bit(at(7) != 0, 2)
        | bit(is_definition, 3)
        | bit(at(14) != 0, 4)
        | bit(flags & WAS_MAIN != 0, MAIN_BIT);
    // The sixteenth operand was the function, then nothing, then the unit.
    let (has_sixteenth, has_unit) = (old.len() >= 19, at(0) & 2 != 0);
    let (unit, function) = if has_unit { (at(15), 0) } else { (0, if has_sixteenth { at(15) } else { 0 }) };
    let mut record = [0; 18];
    record[0] = at(0) | u64::from(is_definition);
    (1..7).for_each(|index| record[index] = at(index));
    record[7..13].copy_from_slice(&[at(9), at(10), own_flags, at(12), flags & !WAS_MAIN, unit]);
    (13..18).for_each(|index| record[index] = at(index + 2 + usize::from(has_sixteenth)));
    (record, function)
}

/// An expression of version 0 (pieces), 1 (a dereference first) or 2 (`plus` and `minus` with an operand).
fn expression(version: u64, mut old: Vec<u64>) -> Vec<u64> {
    let fragment = u64::from(DW_OP_LLVM_fragment);
    let tail = old.len().checked_sub(3);
    if let Some(tail) = tail.filter(|&tail| version == 0 && old[tail] == u64::from(DW_OP_bit_piece)) {
        old[tail] = fragment;
    }
    if version < 2 && old.first() == Some(&DW_OP_deref.into()) {
        let end = tail.filter(|&tail| old[tail] == fragment).unwrap_or(old.len());
        old[..end].rotate_left(1);
    }
    let (mut new, mut rest) = (Vec::new(), old.into_iter());
    while let Some(op) = rest.next() {
        let (first, arguments, last) = match u32::try_from(op) {
            Ok(DW_OP_plus) => (DW_OP_plus_uconst.into(), 1, None),
            Ok(DW_OP_minus) => (DW_OP_constu.into(), 1, Some(op)),
            Ok(DW_OP_constu) => (op, 1, None),
            Ok(DW_OP_LLVM_fragment) => (op, 2, None),
            _ => (op, 0, None),
        };
        new.extend([first].into_iter().chain(rest.by_ref().take(arguments)).chain(last));
    }
    new
}
