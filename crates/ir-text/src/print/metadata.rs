//! Metadata. Debug-info nodes are printed from their table in `ir_core::di`.

use super::Printer;
use super::node_numbers::in_order;
use ir_core::di::{self, Field, FieldType, derived_type, fixed_point_type, subprogram};
use ir_core::{Attachment, LLVM_VERSION, Md, MdKind, Node, NodeKind, dwarf};

/// The `kind:` of a fixed-point type that has a numerator and denominator instead of a factor.
const RATIONAL: u64 = 2;

/// Whether a field is printed, where that depends on more than its own value.
#[inline(always)]
fn visibility(node: Node<'_>, kind: NodeKind, index: usize, field: &Field) -> Option<bool> {
    match kind {
        NodeKind::DerivedType if index >= kind.fields().len() - 5 && node.int(derived_type::PTR_AUTH_KEY) == 0 => {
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

const fn nth_field(kind: NodeKind, index: usize) -> Option<Field> {
    if index < kind.fields().len() { Some(kind.fields()[index]) } else { None }
}

impl Printer<'_> {
    #[inline(always)]
    pub(super) fn attachments(&mut self, separator: &str, attachments: &[Attachment]) {
        in_order(self.module, attachments, |attachment| {
            self.out.text(separator);
            self.cached(self.shared.attachment_kinds.get(attachment.kind.index() as u32), |p| {
                p.out.metadata_name(p.module.attachment_kinds.name(attachment.kind));
                p.out.byte(b' ');
            });
            self.metadata(attachment.node);
        });
    }

    /// A reference to metadata.
    #[inline]
    pub(super) fn metadata(&mut self, md: Md) {
        match self.shared.numbering.nodes.get(md) {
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
        if let Some(node) = self.module.metadata.get(self.shared.numbering.nodes.all[number]) {
            self.node_contents(node);
        }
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
        self.fields(node);
        if kind == NodeKind::Generic && node.operands().len() > 1 {
            self.out.text(", operands: ");
            self.operands(&node.operands()[1..]);
        }
        self.out.byte(b')');
    }

    /// The keyword of a debug-info node, its parenthesis and its fields.
    fn fields(&mut self, node: Node<'_>) {
        macro_rules! dispatch {
            ($($index:literal)*) => {{
                const _: () = assert!(NodeKind::ALL.len() == [$($index),*].len());
                match node.kind() as usize { $($index => self.fields_of::<$index>(node),)* _ => {} }
            }};
        }
        dispatch!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
    }

    /// Unrolled over one kind's row of the table, so that every test of a field's type is made when compiling.
    #[inline(never)]
    fn fields_of<const KIND: usize>(&mut self, node: Node<'_>) {
        let kind = const { NodeKind::ALL[KIND] };
        self.out.text(kind.keyword());
        self.out.byte(b'(');
        let mut is_first = true;
        macro_rules! each {
            ($($index:literal)*) => {
                const { assert!(NodeKind::ALL[KIND].fields().len() <= [$($index),*].len()) };
                $(if let Some(field) = const { nth_field(NodeKind::ALL[KIND], $index) } {
                    self.field(node, kind, $index, field, &mut is_first);
                })*
            };
        }
        each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
    }

    #[inline(always)]
    fn field(&mut self, node: Node<'_>, kind: NodeKind, index: usize, field: Field, is_first: &mut bool) {
        let is_default = match field.ty {
            FieldType::Size => {
                node.get(field).is_null() || node.get(field).as_const().is_some_and(|size| self.module.is_zero(size))
            }
            _ if field.is_operand() => node.get(field).is_null(),
            _ => node.int(field) == field.default,
        };
        if visibility(node, kind, index, &field).unwrap_or(field.always || !is_default) {
            self.out.padded(b", ", if std::mem::take(is_first) { 0 } else { 2 });
            self.out.text(field.name);
            self.out.text(": ");
            match field.ty {
                FieldType::Ref => self.metadata(node.get(field)),
                FieldType::Unsigned(_) => self.out.number(node.int(field)),
                _ if field.is_operand() => self.operand_field(node, field.ty, node.get(field)),
                _ => self.number_field(field.ty, node.int(field)),
            }
        }
    }

    fn operand_field(&mut self, node: Node<'_>, ty: FieldType, md: Md) {
        let module = self.module;
        match (ty, md.as_const()) {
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
            FieldType::Named(family) if self.module.llvm_version < LLVM_VERSION && family.is_recent(value) => {
                self.out.number(value)
            }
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
