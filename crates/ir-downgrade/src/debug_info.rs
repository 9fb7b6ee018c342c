//! Metadata nodes and debug records. Detail that an older LLVM has no field for is dropped, as it would not reach
//! the debugger anyway.

use crate::{Downgrader, Result};
use ir_core::di::{self, FieldType, compile_unit, derived_type, subprogram};
use ir_core::dwarf::*;
use ir_core::{Body, BodyEditor, Call, Md, Node, NodeDraft, NodeKind, Op, RecordKind, Type, Value, parallel};

/// The `nameTableKind` that came with LLVM 17.
const APPLE_NAME_TABLE: u64 = 3;

#[allow(non_upper_case_globals, reason = "constants are spelt as in IR text")]
fn operation_since(code: u32) -> u8 {
    match code {
        DW_OP_eq | DW_OP_ne | DW_OP_gt | DW_OP_ge | DW_OP_lt | DW_OP_le => 17,
        DW_OP_LLVM_extract_bits_sext | DW_OP_LLVM_extract_bits_zext => 19,
        DW_OP_rot | DW_OP_drop | DW_OP_neg | DW_OP_abs => 22,
        _ => 0,
    }
}

/// The `language:` for a `sourceLanguageName:`, by its spelling where it has no versions.
fn language(name: u32) -> u32 {
    let spelt = || (LANGUAGES.value)((LANGUAGE_NAMES.name)(name)?.replace("LNAME", "LANG").as_bytes());
    #[allow(non_upper_case_globals, reason = "constants are spelt as in IR text")]
    match name {
        DW_LNAME_Ada => DW_LANG_Ada95,
        DW_LNAME_Cobol => DW_LANG_Cobol85,
        DW_LNAME_Fortran => DW_LANG_Fortran08,
        DW_LNAME_OpenCL_C => DW_LANG_OpenCL,
        DW_LNAME_Pascal => DW_LANG_Pascal83,
        _ => spelt().unwrap_or(DW_LANG_C),
    }
}

impl Downgrader<'_> {
    /// Rewrites every node in place.
    pub(crate) fn nodes(&self) -> Result<()> {
        let nodes: Vec<Md> = self.module.metadata.all_nodes().collect();
        let runs: Vec<&[Md]> = nodes.chunks(4096).collect();
        let convert = |(): &mut (), run: &&[Md]| {
            run.iter().filter_map(|&md| self.node(md).map_err(|problem| problem.at_node(md)).err()).collect::<Vec<_>>()
        };
        let problems = parallel::map(&runs, 64 * nodes.len(), || (), convert).into_iter().flatten();
        // Nodes are in no order that lasts from one run to the next.
        problems.min_by(|a, b| a.message().cmp(b.message())).map_or(Ok(()), Err)
    }

    fn node(&self, md: Md) -> Result<()> {
        let Some(node) = self.module.metadata.get(md) else { return Ok(()) };
        let (kind, mut draft) = (node.kind(), NodeDraft::from(node));
        for operand in draft.operands_mut() {
            *operand = self.metadata_value(*operand)?;
        }
        for &field in kind.fields() {
            match field.ty {
                FieldType::Size if node.get(field).node_index().is_some() => {
                    self.require(21, format_args!("a `{}:` that is not a number", field.name))?
                }
                _ if field.since <= self.version => {}
                _ if field.is_operand() => draft.set(field, Md::NULL),
                _ => draft.set_int(field, field.default),
            }
        }
        self.special_fields(node, &mut draft)?;
        if draft.view() != node {
            self.module.metadata.replace(md, &draft);
        }
        Ok(())
    }

    fn special_fields(&self, node: Node<'_>, draft: &mut NodeDraft) -> Result<()> {
        let metadata = &self.module.metadata;
        match node.kind() {
            kind @ (NodeKind::FixedPointType | NodeKind::SubrangeType) => {
                self.require(21, format_args!("`!{}`", kind.keyword()))?
            }
            NodeKind::CompileUnit => {
                if let Ok(name) = node.int(compile_unit::SOURCE_LANGUAGE_NAME).try_into() {
                    draft.set_int(compile_unit::LANGUAGE, language(name).into());
                }
                if self.version < 17 && node.int(compile_unit::NAME_TABLE_KIND) == APPLE_NAME_TABLE {
                    draft.set_int(compile_unit::NAME_TABLE_KIND, 0);
                }
            }
            NodeKind::DerivedType => {
                #[allow(non_upper_case_globals, reason = "constants are spelt as in IR text")]
                let tag = match node.int(derived_type::TAG) as u32 {
                    DW_TAG_variable if self.version < 18 => DW_TAG_member,
                    DW_TAG_template_alias if self.version < 19 => DW_TAG_typedef,
                    DW_TAG_LLVM_ptrauth_type => return self.require(19, "`DW_TAG_LLVM_ptrauth_type`"),
                    tag => tag,
                };
                draft.set_int(derived_type::TAG, tag.into());
            }
            NodeKind::CompositeType if node.int(di::composite_type::TAG) == DW_TAG_variant.into() => {
                self.require(21, "`DW_TAG_variant`")?
            }
            NodeKind::Subprogram => {
                let is_known = |&md: &Md| match metadata.get(md).map(Node::kind) {
                    Some(NodeKind::ImportedEntity) => self.version >= 17,
                    kind => !kind.is_some_and(NodeKind::is_type),
                };
                let retained = metadata.elements(node.get(subprogram::RETAINED_NODES));
                if !retained.iter().all(is_known) {
                    let kept: Vec<Md> = retained.iter().copied().filter(is_known).collect();
                    draft.set(subprogram::RETAINED_NODES, metadata.tuple(&kept));
                }
            }
            _ => {}
        }
        for &field in node.kind().fields().iter().filter(|field| field.ty == FieldType::Flags) {
            draft.set_int(field, node.int(field) & !u64::from(DIFlagNameIsSimplified));
        }
        Ok(())
    }

    fn metadata_value(&self, md: Md) -> Result<Md> {
        md.as_const().map_or(Ok(md), |constant| self.constant(constant).map(Md::from))
    }

    /// Leaves only the kinds of record and the operations that are known. A variable whose place needs others has none.
    pub(crate) fn debug_records(&self, body: &mut Body) -> Result<()> {
        let (module, mut outcome) = (self.module, Ok(()));
        body.map_local_metadata(|md| self.metadata_value(md).map_err(|problem| outcome = Err(problem)).unwrap_or(md));
        for record in &mut body.records {
            if record.kind == RecordKind::DeclareValue || (record.kind == RecordKind::Assign && self.version < 16) {
                *record = ir_core::DebugRecord {
                    kind: RecordKind::Value,
                    assign_id: Md::NULL,
                    address: Md::NULL,
                    address_expression: Md::NULL,
                    ..*record
                };
            }
            for (value, expression) in
                [(&mut record.value, &mut record.expression), (&mut record.address, &mut record.address_expression)]
            {
                let Some(node) = module.metadata.get_as(*expression, NodeKind::Expression) else { continue };
                if node.operations().any(|op| operation_since(op.code) > self.version) {
                    let fragment = node.fragment().map(|(offset, size)| [DW_OP_LLVM_fragment.into(), offset, size]);
                    *expression = module.metadata.add(&NodeDraft::expression(fragment.as_ref().map_or(&[], |all| all)));
                    *value = module.const_poison(Type::PTR).into();
                }
            }
        }
        outcome
    }

    /// Before LLVM 19 each record was a call of an `llvm.dbg` intrinsic.
    pub(crate) fn records_to_calls(&self, editor: &mut BodyEditor<'_>) {
        if self.version >= 19 {
            return;
        }
        let mut callees = [None; RecordKind::ALL.len()];
        for record in std::mem::take(&mut editor.body.records) {
            let operands = record.operands();
            let (&location, operands) = operands.split_last().expect("a record ends in its location");
            let args: Vec<Value> = operands.iter().map(|&md| editor.body.add_metadata_operand(md)).collect();
            let (callee, signature) = *callees[record.kind as usize].get_or_insert_with(|| {
                let name = format!("llvm.dbg.{}", record.kind.keyword());
                let signature = self.module.types.function(Type::VOID, &vec![Type::METADATA; args.len()], false);
                (self.declare(&name, signature), signature)
            });
            let call =
                editor.insert_before(record.before, Type::VOID, Op::Call(Call::new(callee.into(), signature, &args)));
            editor.body.set_location(call, location);
        }
    }
}
