//! The entries of types, declarations, namespaces and global variables.
//!
//! Whatever others can refer to is an [`Entity`] of its own. Fields, enumerators, parameters and the like are written
//! within their owner's.
#![allow(non_upper_case_globals, reason = "constants are spelt as in DWARF")]

use gimli::constants::*;
use ir_core::{Constant, MAX_NESTING, Md};
use ir_core::{Node, NodeKind, di, dwarf as ir};

use super::expression::Start;
use super::writer::Open;
use super::{Entity, GlobalHomes, Hole, Writer};
use crate::leb128::push_uleb;

/// How deeply variant parts and packs of template parameters are followed.
const MAX_DEPTH: u32 = 8;

/// The flags that are simply attributes.
const FLAG_ATTRIBUTES: [(u32, DwAt); 9] = [
    (ir::DIFlagFwdDecl, DW_AT_declaration),
    (ir::DIFlagArtificial, DW_AT_artificial),
    (ir::DIFlagExplicit, DW_AT_explicit),
    (ir::DIFlagPrototyped, DW_AT_prototyped),
    (ir::DIFlagVector, DW_AT_GNU_vector),
    (ir::DIFlagLValueReference, DW_AT_reference),
    (ir::DIFlagRValueReference, DW_AT_rvalue_reference),
    (ir::DIFlagNoReturn, DW_AT_noreturn),
    (ir::DIFlagEnumClass, DW_AT_enum_class),
];

const SUBPROGRAM_FLAG_ATTRIBUTES: [(u32, DwAt); 5] = [
    (ir::DISPFlagPure, DW_AT_pure),
    (ir::DISPFlagElemental, DW_AT_elemental),
    (ir::DISPFlagRecursive, DW_AT_recursive),
    (ir::DISPFlagMainSubprogram, DW_AT_main_subprogram),
    (ir::DISPFlagDeleted, DW_AT_deleted),
];

fn tag(node: Node, field: di::Field) -> DwTag {
    DwTag((node.int(field) as u16).max(1))
}

fn has(node: Node, field: di::Field, flag: u32) -> bool {
    node.int(field) as u32 & flag != 0
}

impl<'a> Writer<'a> {
    fn flags(&mut self, flags: u64) {
        let flags = flags as u32;
        if flags == 0 {
            return;
        }
        FLAG_ATTRIBUTES.into_iter().for_each(|(flag, attribute)| self.flag(attribute, flags & flag != 0));
        self.flag(DW_AT_export_symbols, flags & ir::DIFlagExportSymbols != 0);
        // DWARF counts from public to private, and LLVM the other way.
        self.nonzero(DW_AT_accessibility, u64::from(4 - (flags & 3)) & 3);
        let choose = |first: (u32, u8), second: (u32, u8)| {
            [first, second].into_iter().find(|&(flag, _)| flags & flag != 0).map_or(0, |(_, value)| value.into())
        };
        let by_value = (ir::DIFlagTypePassByValue, DW_CC_pass_by_value.0);
        self.nonzero(
            DW_AT_calling_convention,
            choose(by_value, (ir::DIFlagTypePassByReference, DW_CC_pass_by_reference.0)),
        );
        self.nonzero(
            DW_AT_endianity,
            choose((ir::DIFlagBigEndian, DW_END_big.0), (ir::DIFlagLittleEndian, DW_END_little.0)),
        );
    }

    fn number(&self, md: Md) -> Option<u64> {
        self.module.const_as_u64(md.as_const()?)
    }

    /// An attribute that an expression or a variable gives at run time.
    fn computed(&mut self, attribute: DwAt, md: Md) {
        match self.module.metadata.get(md).map(Node::kind) {
            Some(NodeKind::Expression) => {
                self.expression(attribute, &self.location([(Start::Nothing, md)].into_iter()))
            }
            _ => self.reference(attribute, md),
        }
    }

    fn bound(&mut self, attribute: DwAt, md: Md) {
        match self.number(md).map(|number| number as i64) {
            Some(-1) if attribute == DW_AT_count => {}
            Some(number) => self.signed(attribute, number),
            None => self.computed(attribute, md),
        }
    }

    fn size(&mut self, bits: Md) {
        match self.number(bits) {
            Some(bits) => self.unsigned(DW_AT_byte_size, bits.div_ceil(8)),
            None if bits.is_null() => self.unsigned(DW_AT_byte_size, 0),
            None => self.computed(DW_AT_bit_size, bits),
        }
    }

    /// Whether a constant of the type `ty` has a sign.
    fn is_signed(&self, mut ty: Md) -> bool {
        for _ in 0..MAX_NESTING {
            let Some(node) = self.module.metadata.get(ty) else { break };
            ty = match node.kind() {
                NodeKind::BasicType => {
                    let encoding = node.int(di::basic_type::ENCODING) as u32;
                    return matches!(encoding, ir::DW_ATE_signed | ir::DW_ATE_signed_char);
                }
                NodeKind::DerivedType if tag(node, di::derived_type::TAG) != DW_TAG_pointer_type => {
                    node.get(di::derived_type::BASE_TYPE)
                }
                NodeKind::CompositeType if node.get(di::composite_type::BASE_TYPE).is_null() => return true,
                NodeKind::CompositeType => node.get(di::composite_type::BASE_TYPE),
                _ => break,
            };
        }
        false
    }

    fn constant(&mut self, attribute: DwAt, md: Md, is_signed: bool) {
        let Some(constant) = md.as_const() else { return };
        let ty = self.module.const_type(constant);
        let width = self.module.types.int_bits(ty).or(ty.as_float().map(|kind| kind.bits())).unwrap_or(0);
        let mut bytes = match self.module.constant(constant) {
            Constant::Int { bits, .. } if is_signed && width > 1 => {
                return self.signed(attribute, ir_core::sign_extend(bits, width.min(64)));
            }
            Constant::Int { bits, .. } => return self.unsigned(attribute, bits),
            Constant::Zero(_) => return self.unsigned(attribute, 0),
            Constant::Float { bits, .. } => bits.to_le_bytes().to_vec(),
            Constant::WideInt { digits, .. } => match self.module.const_as_u64(constant) {
                Some(small) => return self.unsigned(attribute, small),
                None => digits.iter().flat_map(|digit| digit.to_le_bytes()).collect(),
            },
            _ => return,
        };
        bytes.resize(width.div_ceil(8) as usize, 0);
        self.block(attribute, DW_FORM_block, &bytes);
    }

    /// The node whose entry has the children of `scope`; null for the unit. A function has those of its blocks.
    fn owner(&self, mut scope: Md) -> Md {
        for _ in 0..MAX_NESTING {
            let Some(node) = self.module.metadata.get(scope) else { break };
            scope = match node.kind() {
                NodeKind::LexicalBlock => node.get(di::lexical_block::SCOPE),
                NodeKind::LexicalBlockFile => node.get(di::lexical_block_file::SCOPE),
                NodeKind::File | NodeKind::CompileUnit => break,
                _ => return scope,
            };
        }
        Md::NULL
    }

    /// A function's result type, then its parameters' types, and then null if it takes more.
    pub(super) fn signature(&self, subprogram: Node) -> &'a [Md] {
        let ty = self.node(subprogram.get(di::subprogram::TYPE), NodeKind::SubroutineType);
        ty.map_or(&[], |ty| self.elements(ty.get(di::subroutine_type::TYPES)))
    }

    fn parameters(&mut self, signature: &[Md]) {
        for &ty in signature.iter().skip(1) {
            let derived = self.node(ty, NodeKind::DerivedType);
            self.leaf(if ty.is_null() { DW_TAG_unspecified_parameters } else { DW_TAG_formal_parameter }, |this| {
                this.reference(DW_AT_type, ty);
                let is_artificial = derived.is_some_and(|ty| has(ty, di::derived_type::FLAGS, ir::DIFlagArtificial));
                this.flag(DW_AT_artificial, is_artificial);
            });
        }
    }

    pub(super) fn subprogram_parent(&self, node: Node) -> Md {
        if node.get(di::subprogram::DECLARATION).is_null() {
            self.owner(node.get(di::subprogram::SCOPE))
        } else {
            Md::NULL
        }
    }

    pub(super) fn subprogram_attributes(&mut self, node: Node) {
        use di::subprogram::*;
        let result = |node| self.signature(node).first().copied().unwrap_or_default();
        let (declaration, own_result) = (self.node(node.get(DECLARATION), NodeKind::Subprogram), result(node));
        if declaration.is_none_or(|declaration| result(declaration) != own_result) {
            self.reference(DW_AT_type, own_result);
        }
        if declaration.is_none_or(|declaration| declaration.get(LINKAGE_NAME) != node.get(LINKAGE_NAME)) {
            self.string(DW_AT_linkage_name, node.get(LINKAGE_NAME));
        }
        self.source(node, FILE, LINE);
        if declaration.is_some() {
            return self.reference(DW_AT_specification, node.get(DECLARATION));
        }
        self.string(DW_AT_name, node.get(NAME));
        self.flags(node.int(FLAGS) & !u64::from(ir::DIFlagFwdDecl));
        self.flag(DW_AT_declaration, !has(node, SP_FLAGS, ir::DISPFlagDefinition));
        self.flag(DW_AT_external, !has(node, SP_FLAGS, ir::DISPFlagLocalToUnit));
        for (flag, attribute) in SUBPROGRAM_FLAG_ATTRIBUTES {
            self.flag(attribute, has(node, SP_FLAGS, flag));
        }
        if let virtuality @ 1.. = node.int(SP_FLAGS) & u64::from(ir::DISPFlagVirtual | ir::DISPFlagPureVirtual) {
            self.unsigned(DW_AT_virtuality, virtuality);
            let mut slot = vec![DW_OP_constu.0];
            push_uleb(&mut slot, node.int(VIRTUAL_INDEX));
            self.block(DW_AT_vtable_elem_location, DW_FORM_exprloc, &slot);
            self.reference(DW_AT_containing_type, node.get(CONTAINING_TYPE));
        }
    }

    /// A declaration, or what the inlined copies of a definition point to.
    fn subprogram(&mut self, node: Node) -> Open {
        let is_definition = has(node, di::subprogram::SP_FLAGS, ir::DISPFlagDefinition);
        let open = self.open(DW_TAG_subprogram, |this| {
            this.subprogram_attributes(node);
            this.nonzero(DW_AT_inline, if is_definition { DW_INL_inlined.0.into() } else { 0 });
        });
        self.template_parameters(node.get(di::subprogram::TEMPLATE_PARAMS), 0);
        if !is_definition {
            self.parameters(self.signature(node));
        }
        open
    }

    pub(super) fn local_variable_attributes(&mut self, node: Node) {
        use di::local_variable::*;
        self.string(DW_AT_name, node.get(NAME));
        self.source(node, FILE, LINE);
        self.reference(DW_AT_type, node.get(TYPE));
        self.flag(DW_AT_artificial, has(node, FLAGS, ir::DIFlagArtificial));
    }

    pub(super) fn template_parameters(&mut self, list: Md, depth: u32) {
        for node in self.elements(list).iter().filter_map(|&md| self.module.metadata.get(md)) {
            if node.kind() == NodeKind::TemplateTypeParameter {
                self.leaf(DW_TAG_template_type_parameter, |this| {
                    this.string(DW_AT_name, node.get(di::template_type_parameter::NAME));
                    this.reference(DW_AT_type, node.get(di::template_type_parameter::TYPE));
                });
            } else if node.kind() == NodeKind::TemplateValueParameter && depth < MAX_DEPTH {
                use di::template_value_parameter::*;
                let open = self.open(tag(node, TAG), |this| {
                    this.string(DW_AT_name, node.get(NAME));
                    this.reference(DW_AT_type, node.get(TYPE));
                    this.string(DW_AT_GNU_template_name, node.get(VALUE));
                    this.constant(DW_AT_const_value, node.get(VALUE), this.is_signed(node.get(TYPE)));
                });
                self.template_parameters(node.get(VALUE), depth + 1);
                self.close(open);
            }
        }
    }

    fn member_position(&mut self, node: Node) {
        use di::derived_type::*;
        let offset = if node.get(OFFSET).is_null() { Some(0) } else { self.number(node.get(OFFSET)) };
        let Some(offset) = offset else { return self.computed(DW_AT_data_bit_offset, node.get(OFFSET)) };
        if has(node, FLAGS, ir::DIFlagVirtual) {
            // The object's table of virtual functions holds the distance to a virtual base, at this offset.
            let mut steps = vec![DW_OP_dup.0, DW_OP_deref.0, DW_OP_constu.0];
            push_uleb(&mut steps, offset);
            steps.extend([DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0]);
            self.block(DW_AT_data_member_location, DW_FORM_exprloc, &steps);
            self.unsigned(DW_AT_virtuality, DW_VIRTUALITY_virtual.0.into());
        } else if has(node, FLAGS, ir::DIFlagBitField) {
            self.bound(DW_AT_bit_size, node.get(SIZE));
            self.unsigned(DW_AT_data_bit_offset, offset);
        } else {
            self.unsigned(DW_AT_data_member_location, offset / 8);
        }
    }

    fn derived_type(&mut self, node: Node) -> Open {
        use di::derived_type::*;
        let tag = tag(node, TAG);
        let open = self.open(tag, |this| {
            this.string(DW_AT_name, node.get(NAME));
            this.reference(if tag == DW_TAG_friend { DW_AT_friend } else { DW_AT_type }, node.get(BASE_TYPE));
            this.source(node, FILE, LINE);
            this.nonzero(DW_AT_alignment, node.int(ALIGN) / 8);
            this.flags(node.int(FLAGS) & !u64::from(ir::DIFlagFwdDecl));
            match tag {
                _ if has(node, FLAGS, ir::DIFlagStaticMember) => {
                    this.flag(DW_AT_external, true);
                    this.flag(DW_AT_declaration, true);
                    this.constant(DW_AT_const_value, node.get(EXTRA_DATA), this.is_signed(node.get(BASE_TYPE)));
                }
                DW_TAG_member | DW_TAG_inheritance => this.member_position(node),
                DW_TAG_ptr_to_member_type => this.reference(DW_AT_containing_type, node.get(EXTRA_DATA)),
                DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {}
                _ => this.nonzero(DW_AT_byte_size, this.number(node.get(SIZE)).unwrap_or(0) / 8),
            }
        });
        if tag == DW_TAG_template_alias {
            self.template_parameters(node.get(EXTRA_DATA), 0);
        }
        open
    }

    /// `discriminator` is that of the variant part that has the element, if one does.
    fn element(&mut self, md: Md, discriminator: Option<Md>, depth: u32) {
        let Some(node) = self.module.metadata.get(md) else { return };
        match node.kind() {
            NodeKind::DerivedType
                if matches!(tag(node, di::derived_type::TAG), DW_TAG_member | DW_TAG_inheritance | DW_TAG_friend)
                    && !has(node, di::derived_type::FLAGS, ir::DIFlagStaticMember) =>
            {
                let variant = discriminator.map(|discriminator| {
                    let value = node.get(di::derived_type::EXTRA_DATA);
                    self.open(DW_TAG_variant, |this| {
                        this.constant(DW_AT_discr_value, value, this.is_signed(discriminator))
                    })
                });
                _ = self.derived_type(node);
                variant.into_iter().for_each(|variant| self.close(variant));
            }
            NodeKind::CompositeType if tag(node, di::composite_type::TAG) == DW_TAG_variant_part => {
                if depth < MAX_DEPTH {
                    let open = self.composite_type(node, depth + 1);
                    self.close(open);
                }
            }
            NodeKind::Enumerator => self.leaf(DW_TAG_enumerator, |this| {
                this.string(DW_AT_name, node.get(di::enumerator::NAME));
                let is_signed = node.int(di::enumerator::IS_UNSIGNED) == 0;
                this.constant(DW_AT_const_value, node.get(di::enumerator::VALUE), is_signed);
            }),
            NodeKind::Subrange | NodeKind::GenericSubrange => {
                let tag =
                    if node.kind() == NodeKind::Subrange { DW_TAG_subrange_type } else { DW_TAG_generic_subrange };
                let attributes = [DW_AT_count, DW_AT_lower_bound, DW_AT_upper_bound, DW_AT_byte_stride];
                self.leaf(tag, |this| {
                    attributes.into_iter().zip(node.operands()).for_each(|(attribute, &md)| this.bound(attribute, md));
                });
            }
            NodeKind::SubrangeType => _ = self.subrange_type(node),
            NodeKind::ObjCProperty => {}
            _ => self.piece.hole(Hole::Wanted(md)),
        }
    }

    fn composite_type(&mut self, node: Node, depth: u32) -> Open {
        use di::composite_type::*;
        let (tag, discriminator) = (tag(node, TAG), self.node(node.get(DISCRIMINATOR), NodeKind::DerivedType));
        let open = self.open(tag, |this| {
            if tag != DW_TAG_variant_part {
                this.string(DW_AT_name, node.get(NAME));
                this.reference(DW_AT_type, node.get(BASE_TYPE));
                this.source(node, FILE, LINE);
                this.flags(node.int(FLAGS));
                this.nonzero(DW_AT_alignment, node.int(ALIGN) / 8);
                this.reference(DW_AT_containing_type, node.get(VTABLE_HOLDER));
            }
            match tag {
                DW_TAG_array_type => {
                    this.computed(DW_AT_data_location, node.get(DATA_LOCATION));
                    this.computed(DW_AT_associated, node.get(ASSOCIATED));
                    this.computed(DW_AT_allocated, node.get(ALLOCATED));
                    this.bound(DW_AT_rank, node.get(RANK));
                    this.bound(DW_AT_bit_stride, node.get(BIT_STRIDE));
                }
                DW_TAG_variant_part => {}
                _ if has(node, FLAGS, ir::DIFlagFwdDecl) && tag != DW_TAG_enumeration_type => {}
                _ => this.size(node.get(SIZE)),
            }
            // It is the first child, and this is the last attribute.
            discriminator.into_iter().for_each(|_| this.hole(DW_AT_discr, DW_FORM_ref4, Hole::Next));
        });
        if let Some(discriminator) = discriminator {
            let member = self.derived_type(discriminator);
            self.close(member);
        }
        self.template_parameters(node.get(TEMPLATE_PARAMS), 0);
        for &element in self.elements(node.get(ELEMENTS)) {
            self.element(element, (tag == DW_TAG_variant_part).then(|| node.get(DISCRIMINATOR)), depth);
        }
        open
    }

    fn subrange_type(&mut self, node: Node) -> Open {
        use di::subrange_type::*;
        self.open(DW_TAG_subrange_type, |this| {
            this.string(DW_AT_name, node.get(NAME));
            this.reference(DW_AT_type, node.get(BASE_TYPE));
            this.source(node, FILE, LINE);
            this.nonzero(DW_AT_byte_size, this.number(node.get(SIZE)).unwrap_or(0).div_ceil(8));
            this.bound(DW_AT_lower_bound, node.get(LOWER_BOUND));
            this.bound(DW_AT_upper_bound, node.get(UPPER_BOUND));
            this.bound(DW_AT_bit_stride, node.get(STRIDE));
        })
    }

    fn global_variable(&mut self, md: Md, node: Node, homes: &GlobalHomes) -> Open {
        use di::global_variable::*;
        let homes = homes.get(&md).map_or(&[][..], |homes| homes);
        let constant = match *homes {
            [(None, expression)] => self.node(expression, NodeKind::Expression).and_then(|expression| {
                let operations: Vec<_> = expression.operations().collect();
                match (&operations[..], operations.first()?.arguments()) {
                    (&[first, last], &[value]) if last.code == ir::DW_OP_stack_value => Some((first.code, value)),
                    _ => None,
                }
            }),
            _ => None,
        };
        let open = self.open(DW_TAG_variable, |this| {
            this.reference(DW_AT_specification, node.get(DECLARATION));
            if node.get(DECLARATION).is_null() {
                this.string(DW_AT_name, node.get(NAME));
                this.flag(DW_AT_external, node.int(IS_LOCAL) == 0);
                this.source(node, FILE, LINE);
            }
            this.reference(DW_AT_type, node.get(TYPE));
            this.flag(DW_AT_declaration, node.int(IS_DEFINITION) == 0);
            this.string(DW_AT_linkage_name, node.get(LINKAGE_NAME));
            match constant {
                Some((ir::DW_OP_consts, value)) => this.signed(DW_AT_const_value, value as i64),
                Some((ir::DW_OP_constu, value)) => this.unsigned(DW_AT_const_value, value),
                _ => {
                    let parts = homes.iter().filter_map(|&(id, expression)| Some((Start::Global(id?), expression)));
                    this.expression(DW_AT_location, &this.location(parts));
                }
            }
        });
        self.template_parameters(node.get(TEMPLATE_PARAMS), 0);
        open
    }

    /// The entry of a node that only has a name, or nothing but numbers and references.
    fn simple_entry(&mut self, node: Node) -> Open {
        match node.kind() {
            NodeKind::BasicType => self.open(tag(node, di::basic_type::TAG), |this| {
                this.string(DW_AT_name, node.get(di::basic_type::NAME));
                if tag(node, di::basic_type::TAG) != DW_TAG_unspecified_type {
                    this.nonzero(DW_AT_encoding, node.int(di::basic_type::ENCODING));
                    this.size(node.get(di::basic_type::SIZE));
                    this.nonzero(DW_AT_bit_size, node.int(di::basic_type::DATA_SIZE));
                    this.flags(node.int(di::basic_type::FLAGS));
                }
            }),
            NodeKind::FixedPointType => self.open(DW_TAG_base_type, |this| {
                use di::fixed_point_type::*;
                this.string(DW_AT_name, node.get(NAME));
                this.nonzero(DW_AT_encoding, node.int(ENCODING));
                this.size(node.get(SIZE));
                if let Some(&scale) = [DW_AT_binary_scale, DW_AT_decimal_scale].get(node.int(KIND) as usize) {
                    this.signed(scale, (node.int(FACTOR) as i32).into());
                }
            }),
            NodeKind::StringType => self.open(DW_TAG_string_type, |this| {
                use di::string_type::*;
                this.string(DW_AT_name, node.get(NAME));
                match [STRING_LENGTH, STRING_LENGTH_EXPRESSION].map(|field| node.get(field)) {
                    [Md::NULL, Md::NULL] => this.size(node.get(SIZE)),
                    [Md::NULL, length] | [length, _] => this.computed(DW_AT_string_length, length),
                }
                this.computed(DW_AT_data_location, node.get(STRING_LOCATION_EXPRESSION));
            }),
            NodeKind::Namespace => self.open(DW_TAG_namespace, |this| {
                this.string(DW_AT_name, node.get(di::namespace::NAME));
                this.flag(DW_AT_export_symbols, node.int(di::namespace::EXPORT_SYMBOLS) != 0);
            }),
            NodeKind::Module => self.open(DW_TAG_module, |this| this.string(DW_AT_name, node.get(di::module::NAME))),
            NodeKind::CommonBlock => {
                self.open(DW_TAG_common_block, |this| this.string(DW_AT_name, node.get(di::common_block::NAME)))
            }
            NodeKind::ImportedEntity => self.open(tag(node, di::imported_entity::TAG), |this| {
                use di::imported_entity::*;
                this.string(DW_AT_name, node.get(NAME));
                this.source(node, FILE, LINE);
                this.reference(DW_AT_import, node.get(ENTITY));
            }),
            NodeKind::LocalVariable => self.open(DW_TAG_variable, |this| this.local_variable_attributes(node)),
            _ => self.open(DW_TAG_unspecified_type, |_| {}),
        }
    }

    /// The entry of the node `md`.
    pub(super) fn entity(&mut self, md: Md, homes: &GlobalHomes) -> Entity {
        let node = self.module.metadata.get(md).expect("only nodes are referred to");
        let open = match node.kind() {
            NodeKind::DerivedType => self.derived_type(node),
            NodeKind::CompositeType => self.composite_type(node, 0),
            NodeKind::Subprogram => self.subprogram(node),
            NodeKind::SubrangeType => self.subrange_type(node),
            NodeKind::GlobalVariable => self.global_variable(md, node, homes),
            NodeKind::SubroutineType => {
                let signature = self.elements(node.get(di::subroutine_type::TYPES));
                let is_unprototyped = matches!(signature, [_, Md::NULL]);
                let open = self.open(DW_TAG_subroutine_type, |this| {
                    this.reference(DW_AT_type, signature.first().copied().unwrap_or_default());
                    let prototyped = if is_unprototyped { 0 } else { ir::DIFlagPrototyped };
                    this.flags(node.int(di::subroutine_type::FLAGS) | u64::from(prototyped));
                });
                self.parameters(signature);
                open
            }
            _ => self.simple_entry(node),
        };
        self.leave_open(open);
        let scope = match node.kind() {
            NodeKind::Subprogram => self.subprogram_parent(node),
            NodeKind::DerivedType => node.get(di::derived_type::SCOPE),
            NodeKind::CompositeType => node.get(di::composite_type::SCOPE),
            NodeKind::SubrangeType => node.get(di::subrange_type::SCOPE),
            NodeKind::GlobalVariable => node.get(di::global_variable::SCOPE),
            NodeKind::LocalVariable => node.get(di::local_variable::SCOPE),
            NodeKind::Namespace => node.get(di::namespace::SCOPE),
            NodeKind::Module => node.get(di::module::SCOPE),
            NodeKind::CommonBlock => node.get(di::common_block::SCOPE),
            NodeKind::ImportedEntity => node.get(di::imported_entity::SCOPE),
            _ => Md::NULL,
        };
        Entity { piece: self.piece.take(), parent: self.owner(scope) }
    }
}
