//! Numbers metadata nodes in the order in which LLVM meets them: each before its operands, depth first.

use ir_core::{Attachment, Body, Constant, Md, Module, NodeKind};

/// Visits attachments in printing order.
#[inline(always)]
pub fn in_order(module: &Module, attachments: &[Attachment], visit: impl FnMut(&Attachment)) {
    let order = |attachment: &Attachment| module.attachment_kinds.order(attachment.kind);
    let (mut sorted, mut attachments): (Vec<_>, _) = (Vec::new(), attachments);
    if !attachments.is_sorted_by_key(order) {
        sorted.extend_from_slice(attachments);
        sorted.sort_by_key(order);
        attachments = &sorted;
    }
    attachments.iter().for_each(visit);
}

#[derive(Default)]
pub struct NodeNumbers {
    /// The numbered nodes, in order.
    pub all: Vec<Md>,
    /// One more than each node's number, by its index; 0 if it has none.
    numbers: Vec<u32>,
    /// Whether any node holds a constant that could involve a struct.
    pub hold_types: bool,
    pending: Vec<Md>,
}

impl NodeNumbers {
    pub fn new(module: &Module) -> Self {
        let mut nodes = Self { numbers: vec![0; module.metadata.node_limit()], ..Self::default() };
        for &id in module.variables.iter().chain(&module.ifuncs) {
            nodes.attachments(module, &module[id].attachments);
        }
        module.named_metadata.iter().flat_map(|named| &named.nodes).for_each(|&md| nodes.meet(module, md));
        for function in module.functions.iter().map(|&id| &module[id]) {
            nodes.attachments(module, &function.attachments);
            function.body().into_iter().for_each(|body| nodes.body(module, body));
        }
        nodes
    }

    #[inline]
    pub fn get(&self, md: Md) -> Option<u32> {
        self.numbers.get(md.node_index()?)?.checked_sub(1)
    }

    fn attachments(&mut self, module: &Module, attachments: &[Attachment]) {
        in_order(module, attachments, |attachment| self.meet(module, attachment.node));
    }

    fn body(&mut self, module: &Module, body: &Body) {
        self.attachments(module, &body.function_attachments);
        if !body.has_locations() && body.records.is_empty() && !body.has_metadata_operands() {
            return body.attached().for_each(|(_, attachments)| self.attachments(module, attachments));
        }
        for (inst, records, attachments) in body.annotated_insts() {
            for record in records {
                for md in [record.value, record.variable, record.assign_id, record.address, record.location] {
                    self.meet(module, md);
                }
            }
            if body.has_metadata_operands() {
                let operands = body.operands(inst).iter().filter_map(|&operand| body.metadata_operand(operand));
                operands.for_each(|md| self.meet(module, md));
            }
            self.meet(module, body.location(inst));
            if !attachments.is_empty() {
                self.attachments(module, attachments);
            }
        }
    }

    #[inline(always)]
    fn is_new(&self, md: Md) -> bool {
        md.node_index().is_some_and(|index| self.numbers[index] == 0)
    }

    #[inline(always)]
    fn meet(&mut self, module: &Module, md: Md) {
        if self.is_new(md) {
            self.number_from(module, md);
        }
    }

    fn number_from(&mut self, module: &Module, root: Md) {
        let mut next = Some(root);
        while let Some(md) = next.take().or_else(|| self.pending.pop()) {
            let Some(index) = md.node_index().filter(|_| self.is_new(md)) else { continue };
            let Some(node) = module.metadata.get(md).filter(|node| node.kind() != NodeKind::Expression) else {
                continue;
            };
            self.all.push(md);
            self.numbers[index] = self.all.len() as u32;
            for &operand in node.operands().iter().rev() {
                if self.is_new(operand) {
                    self.pending.push(operand);
                } else if let Some(constant) = operand.as_const().filter(|constant| constant.interned_index().is_some())
                {
                    self.hold_types |= !matches!(
                        module.constant(constant),
                        Constant::Int { .. } | Constant::WideInt { .. } | Constant::Float { .. }
                    );
                }
            }
        }
    }
}
