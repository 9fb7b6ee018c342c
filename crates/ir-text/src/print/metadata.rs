//! Metadata. Debug-info nodes are printed from their table in `ir_core::di`.

use super::Printer;
use super::numbering::in_order;
use ir_core::di::{self, Field, FieldType, derived_type, fixed_point_type, subprogram};
use ir_core::{Attachment, Md, MdKind, Node, NodeKind, dwarf};

/// The `kind:` of a fixed-point type that has a numerator and denominator instead of a factor.
const RATIONAL: u64 = 2;

/// Whether a field is printed, where that depends on more than its own value.
#[inline]
fn visibility(node: Node<'_>, index: usize, field: &Field) -> Option<bool> {
    match node.kind() {
        NodeKind::DerivedType
            if index >= node.kind().fields().len() - 5 && node.int(derived_type::PTR_AUTH_KEY) == 0 =>
        {
            Some(false)
        }
        NodeKind::Subprogram if field.name == subprogram::VIRTUAL_INDEX.name => {
            (node.int(subprogram::SP_FLAGS) as u32 & (dwarf::DISPFlagVirtual | dwarf::DISPFlagPureVirtual) != 0)
                .then_some(true)
        }
        NodeKind::FixedPointType if field.ty == FieldType::BigInt => Some(node.int(fixed_point_type::KIND) == RATIONAL),
        NodeKind::FixedPointType
            if *field == fixed_point_type::FACTOR && node.int(fixed_point_type::KIND) == RATIONAL =>
        {
            Some(false)
        }
        NodeKind::MacroFile if *field == di::macro_file::TYPE => Some(false),
        _ => None,
    }
}

impl Printer<'_> {
    pub(super) fn attachments(&mut self, separator: &str, attachments: &[Attachment]) {
        for attachment in in_order(self.module, attachments) {
            self.out.text(separator);
            self.cached(self.shared.attachment_kinds.get(attachment.kind.index() as u32), |p| {
                p.out.metadata_name(p.module.attachment_kinds.name(attachment.kind));
                p.out.byte(b' ');
            });
            self.metadata(attachment.node);
        }
    }

    /// A reference to metadata.
    #[inline]
    pub(super) fn metadata(&mut self, md: Md) {
        match self.shared.numbering.node_number(md) {
            Some(number) => {
                self.out.byte(b'!');
                self.out.number(number);
            }
            None => self.unnumbered_metadata(md),
        }
    }

    fn unnumbered_metadata(&mut self, md: Md) {
        match md.kind() {
            MdKind::Null => self.out.text("null"),
            MdKind::String(text) => {
                self.out.byte(b'!');
                self.out.quoted(&self.module.symbols[text]);
            }
            MdKind::Const(constant) => self.typed_constant(constant),
            MdKind::Local(inst) => self.typed_value(inst.into()),
            MdKind::ArgList(list) => {
                self.out.text("!DIArgList(");
                self.commas(self.body.arg_list(list), |p, &value| p.metadata(value));
                self.out.byte(b')');
            }
            _ if let Some(node) = self.module.metadata.get_as(md, NodeKind::Expression) => self.dwarf_expression(node),
            // Only in excerpts, where the node's function is not part of the module.
            MdKind::Node | MdKind::Pending => self.out.text("!<node>"),
        }
    }

    pub(super) fn node_definition(&mut self, number: usize) {
        self.out.byte(b'!');
        self.out.number(number as u64);
        self.out.text(" = ");
        self.module
            .metadata
            .get(self.shared.numbering.nodes[number])
            .into_iter()
            .for_each(|node| self.node_contents(node));
        self.out.byte(b'\n');
    }

    fn operands(&mut self, operands: &[Md]) {
        self.out.byte(b'{');
        self.commas(operands, |p, &operand| p.metadata(operand));
        self.out.byte(b'}');
    }

    pub(super) fn node_contents(&mut self, node: Node<'_>) {
        self.out.text_if(node.is_distinct(), "distinct ");
        let kind = node.kind();
        if kind == NodeKind::Expression {
            return self.dwarf_expression(node);
        }
        self.out.byte(b'!');
        if kind == NodeKind::Tuple {
            return self.operands(node.operands());
        }
        self.out.text(kind.keyword());
        self.out.byte(b'(');
        let start = self.out.len();
        for (index, field) in kind.fields().iter().enumerate() {
            let is_default = match field.ty {
                FieldType::Size => {
                    node.get(*field).is_null()
                        || node.get(*field).as_const().is_some_and(|size| self.module.is_zero(size))
                }
                _ if field.is_operand() => node.get(*field).is_null(),
                _ => node.int(*field) == field.default,
            };
            if visibility(node, index, field).unwrap_or(field.always || !is_default) {
                self.out.text_if(self.out.len() != start, ", ");
                self.out.text(field.name);
                self.out.text(": ");
                if field.is_operand() {
                    self.operand_field(node, field)
                } else {
                    self.number_field(field.ty, node.int(*field))
                }
            }
        }
        if kind == NodeKind::Generic && node.operands().len() > 1 {
            self.out.text(", operands: ");
            self.operands(&node.operands()[1..]);
        }
        self.out.byte(b')');
    }

    #[inline]
    fn operand_field(&mut self, node: Node<'_>, field: &Field) {
        let (md, module) = (node.get(*field), self.module);
        match (field.ty, md.as_const()) {
            (FieldType::String | FieldType::KeptString, _) => {
                self.out.quoted(&module.symbols[md.as_string().unwrap_or_default()])
            }
            (FieldType::Size, Some(size)) if let Some(size) = module.const_as_u64(size) => self.out.number(size),
            (FieldType::Bound, Some(_)) if node.kind() == NodeKind::SubrangeType => self.metadata(md),
            (FieldType::Bound, Some(bound)) if let Some(bound) = module.const_as_i64(bound) => self.out.signed(bound),
            (FieldType::Bound, None) if node.kind() == NodeKind::GenericSubrange => {
                let elements =
                    module.metadata.get_as(md, NodeKind::Expression).map(|bound| bound.elements().collect::<Vec<_>>());
                match elements.as_deref() {
                    Some(&[code, bound]) if code == dwarf::DW_OP_consts.into() => self.out.signed(bound as i64),
                    _ => self.metadata(md),
                }
            }
            (FieldType::BigInt, Some(value)) => {
                let signed = node.kind() == NodeKind::Enumerator && node.int(di::enumerator::IS_UNSIGNED) == 0;
                self.out.display(module.const_as_big_int(value, signed).unwrap_or_default());
            }
            _ => self.metadata(md),
        }
    }

    #[inline]
    fn number_field(&mut self, ty: FieldType, value: u64) {
        match ty {
            FieldType::Bool => self.out.text(if value != 0 { "true" } else { "false" }),
            FieldType::Signed => self.out.signed((value as i32).into()),
            FieldType::Named(family) if let Some(name) = (family.names().0.name)(value as u32) => self.out.text(name),
            FieldType::Flags => {
                let (access, inheritance) = (dwarf::DIFlagPublic, dwarf::DIFlagVirtualInheritance);
                let indirect = if value as u32 & dwarf::DIFlagIndirectVirtualBase == dwarf::DIFlagIndirectVirtualBase {
                    dwarf::DIFlagIndirectVirtualBase
                } else {
                    0
                };
                self.debug_flags(dwarf::FLAGS, value as u32, &[access, inheritance, indirect]);
            }
            FieldType::SubprogramFlags => self.debug_flags(dwarf::SUBPROGRAM_FLAGS, value as u32, &[]),
            _ => self.out.number(value),
        }
    }

    /// Flags joined by `|`: first those that take several bits (`groups`), then single bits, then what is left.
    fn debug_flags(&mut self, names: dwarf::Names, mut flags: u32, groups: &[u32]) {
        let (start, mut unknown, mut groups) = (self.out.len(), 0, groups.iter());
        while flags != 0 {
            let part = flags & groups.next().copied().unwrap_or(flags.wrapping_neg());
            flags &= !part;
            match (names.name)(part).filter(|_| part != 0) {
                Some(name) => {
                    self.out.text_if(self.out.len() != start, " | ");
                    self.out.text(name);
                }
                None => unknown |= part,
            }
        }
        if unknown != 0 || self.out.len() == start {
            self.out.text_if(self.out.len() != start, " | ");
            self.out.number(unknown);
        }
    }

    fn dwarf_expression(&mut self, node: Node<'_>) {
        self.out.text("!DIExpression(");
        if node.elements().len() == 0 || !node.is_valid_expression() {
            self.commas(node.elements(), |p, element| p.out.number(element));
        } else {
            self.commas(node.operations(), |p, op| {
                p.out.text((dwarf::OPERATIONS.name)(op.code).unwrap_or_default());
                for (index, &argument) in op.arguments().iter().enumerate() {
                    p.out.text(", ");
                    match (dwarf::ENCODINGS.name)(argument as u32)
                        .filter(|_| op.code == dwarf::DW_OP_LLVM_convert && index == 1)
                    {
                        Some(encoding) => p.out.text(encoding),
                        None => p.out.number(argument),
                    }
                }
            });
        }
        self.out.byte(b')');
    }
}
