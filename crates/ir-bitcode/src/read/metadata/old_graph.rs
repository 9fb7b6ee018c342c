//! Rewiring debug info whose nodes used to refer to each other differently.

use super::old_records::Note;
use ir_core::di::{self, Field, compile_unit, composite_type, global_variable_expression, subprogram};
use ir_core::dwarf::{DIFlagFwdDecl, DW_OP_constu, DW_OP_deref, DW_OP_stack_value};
use ir_core::{
    Attachment, AttachmentKind, Body, Constant, GlobalId, HashMap, HashSet, Md, MdKind, Metadata, Module, NodeDraft,
    NodeKind, Op, RecordKind,
};

/// What a module's old debug info asks of its function bodies.
#[derive(Default)]
pub struct OldDebugInfo {
    subprograms: HashMap<GlobalId, Md>,
    has_dereferencing: bool,
}

/// Changes one field of `md`, if it is a node of this kind and `change` gives a new value.
fn update(metadata: &Metadata, md: Md, kind: NodeKind, field: Field, change: impl FnOnce(Md) -> Md) {
    let Some(node) = metadata.get_as(md, kind) else { return };
    let new = change(node.get(field));
    if new != node.get(field) {
        let mut draft = NodeDraft::from(node);
        draft.set(field, new);
        metadata.replace(md, &draft);
    }
}

impl OldDebugInfo {
    /// Acts on the `notes` about the nodes of a module's block. `by_id` is all of its metadata.
    pub(super) fn apply(&mut self, module: &mut Module, notes: &[(Md, Note)], by_id: &[Md]) {
        let (mut identified, mut variables) = (HashMap::default(), Vec::new());
        for &(md, note) in notes {
            let metadata = &module.metadata;
            match note {
                Note::Subprograms(id) => {
                    for &listed in metadata.elements(by_id.get(id as usize).copied().unwrap_or_default()) {
                        update(metadata, listed, NodeKind::Subprogram, subprogram::UNIT, |_| md);
                    }
                }
                Note::Function(function) => _ = self.subprograms.insert(function, md),
                Note::Variable(place) => {
                    variables.push((md, by_id.get((place as usize).wrapping_sub(1)).copied().unwrap_or_default()))
                }
                Note::Dereferencing => self.has_dereferencing = true,
                Note::Identified => {
                    let Some(node) = metadata.get_as(md, NodeKind::CompositeType) else { continue };
                    let is_complete = node.int(composite_type::FLAGS) & u64::from(DIFlagFwdDecl) == 0;
                    let known = identified.entry(node.get(composite_type::IDENTIFIER)).or_insert((md, is_complete));
                    if is_complete && !known.1 {
                        *known = (md, true);
                    }
                }
            }
        }
        if !identified.is_empty() {
            let resolve = |md: Md| identified.get(&md).map_or(md, |known| known.0);
            by_id.iter().for_each(|&md| resolve_identifiers(&module.metadata, md, &resolve));
        }
        if !variables.is_empty() {
            wrap_variables(module, &variables);
        }
    }

    /// Brings a body up to date. `is_dereferencing` says that its own metadata has such expressions.
    #[inline]
    pub fn apply_to_body(&self, module: &Module, function: GlobalId, body: &mut Body, is_dereferencing: bool) {
        if !self.subprograms.is_empty()
            && let Some(&node) = self.subprograms.get(&function)
        {
            body.function_attachments.retain(|attachment| attachment.kind != AttachmentKind::DBG);
            body.function_attachments.push(Attachment { kind: AttachmentKind::DBG, node });
        }
        if self.has_dereferencing || is_dereferencing {
            drop_dereferences(module, body);
        }
    }
}

/// Replaces the identifiers that stand for types in `md`.
fn resolve_identifiers(metadata: &Metadata, md: Md, resolve: &impl Fn(Md) -> Md) {
    let Some(kind) = metadata.get(md).map(|node| node.kind()) else { return };
    let fields: &[Field] = match kind {
        NodeKind::DerivedType => &[di::derived_type::SCOPE, di::derived_type::BASE_TYPE, di::derived_type::EXTRA_DATA],
        NodeKind::CompositeType => &[composite_type::SCOPE, composite_type::BASE_TYPE, composite_type::VTABLE_HOLDER],
        NodeKind::Subprogram => &[subprogram::SCOPE, subprogram::CONTAINING_TYPE],
        NodeKind::TemplateTypeParameter => &[di::template_type_parameter::TYPE],
        NodeKind::TemplateValueParameter => &[di::template_value_parameter::TYPE],
        NodeKind::GlobalVariable => &[di::global_variable::TYPE],
        NodeKind::LocalVariable => &[di::local_variable::TYPE],
        NodeKind::ObjCProperty => &[di::objc_property::TYPE],
        NodeKind::ImportedEntity => &[di::imported_entity::ENTITY],
        _ => &[],
    };
    fields.iter().for_each(|&field| update(metadata, md, kind, field, resolve));
    update(metadata, md, NodeKind::SubroutineType, di::subroutine_type::TYPES, |types| {
        let resolved: Vec<_> = metadata.elements(types).iter().map(|&ty| resolve(ty)).collect();
        if resolved == metadata.elements(types) { types } else { metadata.tuple(&resolved) }
    });
}

/// Puts each variable in a `DIGlobalVariableExpression`, for its unit's list and for the global that it describes.
fn wrap_variables(module: &mut Module, variables: &[(Md, Md)]) {
    let wrap = |metadata: &Metadata, variable: Md, expression: Md| {
        let mut draft = NodeDraft::new(NodeKind::GlobalVariableExpression);
        draft.set_distinct(true);
        draft.set(global_variable_expression::VAR, variable);
        draft.set(global_variable_expression::EXPR, expression);
        metadata.add(&draft)
    };
    let (empty, mut with_expression) = (module.metadata.add(&NodeDraft::expression(&[])), HashMap::default());
    for &(variable, place) in variables {
        let expression = match place.as_const().map(|place| module.constant(place)) {
            Some(Constant::Int { bits, .. }) => {
                module.metadata.add(&NodeDraft::expression(&[DW_OP_constu.into(), bits, DW_OP_stack_value.into()]))
            }
            Some(Constant::Global(id)) if module[id].as_variable().is_some() => {
                module[id].attachments.push(Attachment { kind: AttachmentKind::DBG, node: variable });
                continue;
            }
            _ if place.node_index().is_some() => place,
            _ => continue,
        };
        with_expression.insert(variable, wrap(&module.metadata, variable, expression));
    }
    let wrapped = |metadata: &Metadata, md: Md| match metadata.get_as(md, NodeKind::GlobalVariable) {
        Some(_) => with_expression.get(&md).copied().unwrap_or_else(|| wrap(metadata, md, empty)),
        None => md,
    };
    for id in module.variables.clone() {
        let mut attachments = std::mem::take(&mut module[id].attachments);
        attachments.iter_mut().for_each(|attachment| attachment.node = wrapped(&module.metadata, attachment.node));
        module[id].attachments = attachments;
    }
    let metadata = &module.metadata;
    for &unit in module.named_nodes("llvm.dbg.cu") {
        update(metadata, unit, NodeKind::CompileUnit, compile_unit::GLOBALS, |list| {
            let elements: Vec<_> = metadata.elements(list).iter().map(|&md| wrapped(metadata, md)).collect();
            if list.is_null() { list } else { metadata.tuple(&elements) }
        });
    }
}

/// Removes the dereference that began the declaration of an argument.
fn drop_dereferences(module: &Module, body: &mut Body) {
    let arguments = body.argument_count();
    let shortened = |address: Md, expression: Md| {
        let elements: Vec<_> = module.metadata.get_as(expression, NodeKind::Expression)?.elements().collect();
        let is_argument = matches!(address.kind(), MdKind::Local(inst) if inst.index() < arguments);
        let rest = elements.strip_prefix(&[DW_OP_deref.into()]).filter(|_| is_argument)?;
        Some(module.metadata.add(&NodeDraft::expression(rest)))
    };
    for record in body.records.iter_mut().filter(|record| record.kind == RecordKind::Declare) {
        record.expression = shortened(record.value, record.expression).unwrap_or(record.expression);
    }
    for inst in body.insts() {
        if let Op::Call(call) = body.op(inst)
            && call.callee.as_global().is_some_and(|callee| module.name(callee) == b"llvm.dbg.declare")
            && let &[address, _, expression] = call.args
            && let Some((address, expression)) = body.metadata_operand(address).zip(body.metadata_operand(expression))
            && let Some(expression) = shortened(address, expression)
        {
            body.operands_mut(inst)[3] = body.add_metadata_operand(expression);
        }
    }
}

/// Moves what a function imports from its unit's list, where it was before LLVM 17, to its own retained nodes.
pub fn move_local_imports(module: &Module) {
    let metadata = &module.metadata;
    let local_scope = |import: Md| {
        let scope = metadata.get_as(import, NodeKind::ImportedEntity)?.get(di::imported_entity::SCOPE);
        metadata.get(scope)?.kind().is_local_scope().then_some(scope)
    };
    let enclosing_subprogram = |mut scope: Md| {
        for _ in 0..ir_core::MAX_NESTING {
            scope = match metadata.get(scope)? {
                node if node.kind() == NodeKind::LexicalBlock => node.get(di::lexical_block::SCOPE),
                node if node.kind() == NodeKind::LexicalBlockFile => node.get(di::lexical_block_file::SCOPE),
                _ => return Some(scope),
            };
        }
        None
    };
    for &unit in module.named_nodes("llvm.dbg.cu") {
        update(metadata, unit, NodeKind::CompileUnit, compile_unit::IMPORTS, |list| {
            let (local, kept): (Vec<Md>, Vec<Md>) =
                metadata.elements(list).iter().partition(|&&md| local_scope(md).is_some());
            let (mut moved, mut seen) = (HashMap::<Md, Vec<Md>>::default(), HashSet::default());
            for &import in local.iter().filter(|&&import| seen.insert(import)) {
                if let Some(owner) = local_scope(import).and_then(enclosing_subprogram) {
                    moved.entry(owner).or_default().push(import);
                }
            }
            for (owner, imports) in moved {
                update(metadata, owner, NodeKind::Subprogram, subprogram::RETAINED_NODES, |retained| {
                    metadata.tuple(&[metadata.elements(retained), &imports].concat())
                });
            }
            if local.is_empty() { list } else { metadata.tuple(&kept) }
        });
    }
}
