//! The `llvm.dbg.*` intrinsics, which became debug records in LLVM 19.

use super::{Expander, Upgrade};
use ir_core::{DebugRecord, Md, NodeDraft, NodeKind, RecordKind, dwarf};

pub fn find(name: &str) -> Option<Upgrade> {
    let is_old = matches!(name, "dbg.declare" | "dbg.value" | "dbg.addr" | "dbg.assign" | "dbg.label");
    Upgrade::expand(to_record).filter(|_| is_old)
}

/// `expression` with a dereference at its end, before any `DW_OP_stack_value` or fragment.
fn dereferenced(call: &Expander<'_, '_>, expression: Md) -> Md {
    let Some(node) = call.module.metadata.get_as(expression, NodeKind::Expression) else { return expression };
    let leading =
        node.operations().take_while(|op| op.code != dwarf::DW_OP_stack_value && op.code != dwarf::DW_OP_LLVM_fragment);
    let mut elements: Vec<u64> = node.elements().collect();
    elements.insert(leading.map(|op| 1 + op.arguments().len()).sum(), dwarf::DW_OP_deref.into());
    let adding_nothing = [dwarf::DW_OP_plus_uconst.into(), 0];
    call.module.metadata.add(&NodeDraft::expression(elements.strip_prefix(&adding_nothing).unwrap_or(&elements)))
}

fn to_record(call: &mut Expander<'_, '_>) -> Option<()> {
    let kind = if call.name == "dbg.addr" {
        RecordKind::Value
    } else {
        RecordKind::from_keyword(call.name.strip_prefix("dbg.")?.as_bytes())?
    };
    if let (RecordKind::Value, Some([_, offset, _, _])) = (kind, call.args()) {
        // Until LLVM 6 there was an offset, and one other than zero has no equivalent.
        if call.immediate(offset) != Some(0) {
            return call.remove();
        }
        call.args.remove(1);
    }
    let operand = |index: usize| {
        call.args.get(index).and_then(|&value| call.editor.body.metadata_operand(value)).unwrap_or_default()
    };
    let node = |index: usize| Some(operand(index)).filter(|md| md.node_index().is_some()).unwrap_or_default();
    let mut record =
        DebugRecord { location: call.editor.body.location(call.inst), ..DebugRecord::new(call.inst, kind) };
    if kind == RecordKind::Label {
        record.variable = node(0);
    } else {
        let expression = if call.name == "dbg.addr" { dereferenced(call, node(2)) } else { node(2) };
        (record.value, record.variable, record.expression) = (operand(0), node(1), expression);
    }
    if kind == RecordKind::Assign {
        (record.assign_id, record.address, record.address_expression) = (node(3), operand(4), node(5));
    }
    call.editor.body.records.push(record);
    call.remove()
}
