//! Rules for each kind of debug-info node.

use crate::{Check, Context};
use ir_core::di::{self, Field};
use ir_core::dwarf::*;
use ir_core::{Md, Node, NodeKind, NodeKind as Kind};

/// What an operand may be.
#[derive(Clone, Copy)]
enum Class {
    Type,
    Scope,
    LocalScope,
    /// Any node but a tuple, location or expression.
    Entity,
    Exactly(NodeKind),
    /// A constant, a variable or an expression.
    Computed,
    Constant,
    /// A tuple of these.
    List(fn(NodeKind) -> bool),
}

use Class::{Computed, Entity, Exactly, List, LocalScope, Scope, Type};
const FILE: Class = Exactly(Kind::File);
const TUPLE: Class = Exactly(Kind::Tuple);
const TEMPLATE_PARAMS: Class = List(|kind| matches!(kind, Kind::TemplateTypeParameter | Kind::TemplateValueParameter));
const MACROS: Class = List(|kind| matches!(kind, Kind::Macro | Kind::MacroFile));

/// The operands of each kind of node that have a class. Each may also be null, unless it is `LocalScope`.
#[rustfmt::skip]
fn classes(kind: NodeKind) -> &'static [(Field, Class)] {
    use di::*;
    match kind {
        Kind::Location => &[(location::SCOPE, LocalScope), (location::INLINED_AT, Exactly(Kind::Location))],
        Kind::GlobalVariableExpression => &[
            (global_variable_expression::VAR, Exactly(Kind::GlobalVariable)), (global_variable_expression::EXPR, Exactly(Kind::Expression)),
        ],
        Kind::Subrange => &[(subrange::COUNT, Computed), (subrange::LOWER_BOUND, Computed), (subrange::UPPER_BOUND, Computed), (subrange::STRIDE, Computed)],
        Kind::BasicType => &[(basic_type::SIZE, Class::Constant)],
        Kind::DerivedType => &[
            (derived_type::FILE, FILE), (derived_type::SCOPE, Scope), (derived_type::BASE_TYPE, Type), (derived_type::SIZE, Computed),
        ],
        Kind::SubrangeType => &[(subrange_type::BASE_TYPE, Type), (subrange_type::SIZE, Computed), (subrange_type::BIAS, Computed)],
        Kind::CompositeType => &[
            (composite_type::FILE, FILE), (composite_type::SCOPE, Scope), (composite_type::BASE_TYPE, Type),
            (composite_type::ELEMENTS, TUPLE), (composite_type::VTABLE_HOLDER, Type), (composite_type::TEMPLATE_PARAMS, TEMPLATE_PARAMS),
            (composite_type::DISCRIMINATOR, Exactly(Kind::DerivedType)), (composite_type::SIZE, Computed),
        ],
        Kind::SubroutineType => &[(subroutine_type::TYPES, TUPLE)],
        Kind::CompileUnit => &[
            (compile_unit::FILE, FILE), (compile_unit::ENUMS, List(|kind| kind == Kind::CompositeType)),
            (compile_unit::RETAINED_TYPES, List(|kind| kind.is_type() || kind == Kind::Subprogram)),
            (compile_unit::GLOBALS, List(|kind| kind == Kind::GlobalVariableExpression)),
            (compile_unit::IMPORTS, List(|kind| kind == Kind::ImportedEntity)), (compile_unit::MACROS, MACROS),
        ],
        Kind::Subprogram => &[
            (subprogram::SCOPE, Scope), (subprogram::FILE, FILE), (subprogram::TYPE, Exactly(Kind::SubroutineType)),
            (subprogram::CONTAINING_TYPE, Type), (subprogram::TEMPLATE_PARAMS, TEMPLATE_PARAMS),
            (subprogram::DECLARATION, Exactly(Kind::Subprogram)), (subprogram::UNIT, Exactly(Kind::CompileUnit)),
            (subprogram::RETAINED_NODES, List(|kind| matches!(kind, Kind::LocalVariable | Kind::Label | Kind::ImportedEntity))),
            (subprogram::THROWN_TYPES, List(NodeKind::is_type)),
        ],
        Kind::LexicalBlock => &[(lexical_block::SCOPE, LocalScope)],
        Kind::LexicalBlockFile => &[(lexical_block_file::SCOPE, LocalScope)],
        Kind::Namespace => &[(namespace::SCOPE, Scope)],
        Kind::CommonBlock => &[(common_block::SCOPE, Scope), (common_block::DECLARATION, Exactly(Kind::GlobalVariable))],
        Kind::MacroFile => &[(macro_file::FILE, FILE), (macro_file::NODES, MACROS)],
        Kind::TemplateTypeParameter => &[(template_type_parameter::TYPE, Type)],
        Kind::TemplateValueParameter => &[(template_value_parameter::TYPE, Type)],
        Kind::GlobalVariable => &[
            (global_variable::SCOPE, Scope), (global_variable::FILE, FILE), (global_variable::TYPE, Type),
            (global_variable::DECLARATION, Exactly(Kind::DerivedType)),
        ],
        Kind::LocalVariable => &[(local_variable::SCOPE, LocalScope), (local_variable::FILE, FILE), (local_variable::TYPE, Type)],
        Kind::Label => &[(label::SCOPE, LocalScope), (label::FILE, FILE)],
        Kind::ObjCProperty => &[(objc_property::TYPE, Type), (objc_property::FILE, FILE)],
        Kind::ImportedEntity => &[(imported_entity::SCOPE, Scope), (imported_entity::ENTITY, Entity)],
        _ => &[],
    }
}

fn is_computed(kind: NodeKind) -> bool {
    matches!(kind, Kind::LocalVariable | Kind::GlobalVariable | Kind::Expression)
}

fn check_reference_flags(flags: u64) -> Check {
    let has = |both: u32| flags as u32 & both == both;
    let conflict =
        has(DIFlagLValueReference | DIFlagRValueReference) || has(DIFlagTypePassByValue | DIFlagTypePassByReference);
    ensure_debug!(!conflict, "these `flags` contradict each other");
    Ok(())
}

#[allow(non_upper_case_globals, reason = "constants are spelt as in IR text")]
impl Context<'_> {
    fn kind_of(self, md: Md) -> Option<NodeKind> {
        self.module.metadata.get(md).map(Node::kind)
    }

    fn is_of_class(self, md: Md, class: Class) -> bool {
        let Some(node) = self.module.metadata.get(md) else {
            return if md.is_null() {
                !matches!(class, LocalScope)
            } else {
                matches!(class, Computed | Class::Constant) && md.as_const().is_some()
            };
        };
        let kind = node.kind();
        match class {
            Type => kind.is_type(),
            Scope => kind.is_scope(),
            LocalScope => kind.is_local_scope(),
            Entity => !matches!(
                kind,
                Kind::Tuple
                    | Kind::Location
                    | Kind::Expression
                    | Kind::GlobalVariableExpression
                    | Kind::AssignId
                    | Kind::Macro
                    | Kind::MacroFile
            ),
            Exactly(wanted) => kind == wanted,
            Computed => is_computed(kind),
            Class::Constant => false,
            List(fits) => {
                kind == Kind::Tuple && node.operands().iter().all(|&element| self.kind_of(element).is_some_and(fits))
            }
        }
    }

    fn is_declaration(self, md: Md) -> bool {
        self.module
            .metadata
            .get_as(md, Kind::Subprogram)
            .is_some_and(|node| node.int(di::subprogram::SP_FLAGS) as u32 & DISPFlagDefinition == 0)
    }

    pub fn debug_node(self, node: Node<'_>) -> Check {
        let kind = node.kind();
        for &(field, class) in classes(kind) {
            ensure_debug!(
                self.is_of_class(node.get(field), class),
                "the `{}` of this `!{}` is not of the right kind",
                field.name,
                kind.keyword()
            );
        }
        let has = |field| !node.get(field).is_null();
        let tag_among = |field, tags: &[u32]| {
            ensure_debug!(
                tags.contains(&(node.int(field) as u32)),
                "a `!{}` cannot have this `{}`",
                kind.keyword(),
                field.name
            );
            Ok(())
        };
        match kind {
            Kind::Location | Kind::LexicalBlock | Kind::LexicalBlockFile => {
                let scope = node.operands()[usize::from(kind != Kind::Location)];
                ensure_debug!(
                    !self.is_declaration(scope),
                    "code cannot be in the scope of a subprogram that is only a declaration"
                );
                if kind == Kind::Location && node.int(di::location::ATOM_GROUP) != 0 {
                    let subprogram = self.module.metadata.get(self.subprogram_of(scope));
                    let has_keys =
                        subprogram.is_none_or(|subprogram| subprogram.int(di::subprogram::KEY_INSTRUCTIONS) != 0);
                    ensure_debug!(has_keys, "`atomGroup` needs a subprogram with `keyInstructions`");
                }
            }
            Kind::Expression => {
                ensure_debug!(node.is_valid_expression(), "these operations do not form a `!DIExpression`")
            }
            Kind::AssignId => ensure_debug!(node.is_distinct(), "a `!DIAssignID` must be `distinct`"),
            Kind::Generic => ensure_debug!(node.int(di::generic::TAG) != 0, "a `!GenericDINode` needs a tag"),
            Kind::Subrange => {
                ensure_debug!(
                    !(has(di::subrange::COUNT) && has(di::subrange::UPPER_BOUND)),
                    "a subrange has a `count` or an `upperBound`, not both"
                );
                let count = node.get(di::subrange::COUNT).as_const().and_then(|count| self.module.const_as_i64(count));
                ensure_debug!(count.is_none_or(|count| count >= -1), "the `count` of a subrange is at least -1");
            }
            Kind::GenericSubrange => {
                use di::generic_subrange::{COUNT, LOWER_BOUND, STRIDE, UPPER_BOUND};
                ensure_debug!(
                    !(has(COUNT) && has(UPPER_BOUND)) && has(LOWER_BOUND) && has(STRIDE),
                    "a generic subrange needs `lowerBound` and `stride`, and not both `count` and `upperBound`"
                );
                ensure_debug!(
                    node.operands().iter().all(|&md| md.is_null() || self.kind_of(md).is_some_and(is_computed)),
                    "the bounds of a generic subrange are variables or expressions"
                );
            }
            Kind::BasicType => {
                tag_among(di::basic_type::TAG, &[DW_TAG_base_type, DW_TAG_unspecified_type, DW_TAG_string_type])?
            }
            Kind::FixedPointType => {
                tag_among(di::fixed_point_type::TAG, &[DW_TAG_base_type])?;
                tag_among(di::fixed_point_type::ENCODING, &[DW_ATE_signed_fixed, DW_ATE_unsigned_fixed])?;
                use di::fixed_point_type::{DENOMINATOR, FACTOR, KIND, NUMERATOR};
                let has_ratio = [NUMERATOR, DENOMINATOR]
                    .iter()
                    .any(|&field| node.get(field).as_const().is_some_and(|value| !self.module.is_zero(value)));
                let is_rational = (FIXED_POINT_KINDS.name)(node.int(KIND) as u32) == Some("Rational");
                ensure_debug!(
                    if is_rational { node.int(FACTOR) == 0 } else { !has_ratio },
                    "a rational type has a numerator and denominator, and any other a `factor`"
                );
            }
            Kind::StringType => tag_among(di::string_type::TAG, &[DW_TAG_string_type])?,
            Kind::DerivedType => self.derived_type(node)?,
            Kind::CompositeType => self.composite_type(node)?,
            Kind::SubroutineType => {
                let types = self.module.metadata.elements(node.get(di::subroutine_type::TYPES));
                ensure_debug!(
                    types.iter().all(|&ty| self.is_of_class(ty, Type)),
                    "the `types` of a subroutine must be types or null"
                );
                check_reference_flags(node.int(di::subroutine_type::FLAGS))?;
            }
            Kind::File => {
                let text = node.get(di::file::CHECKSUM).as_string().map_or(&[][..], |text| &self.module.symbols[text]);
                let digits = [text.len(), 32, 40, 64].get(node.int(di::file::CHECKSUM_KIND) as usize).copied();
                ensure_debug!(
                    digits == Some(text.len()) && text.iter().all(u8::is_ascii_hexdigit),
                    "the `checksum` does not have the hex digits of its kind"
                );
            }
            Kind::CompileUnit => self.compile_unit(node)?,
            Kind::Subprogram => self.subprogram(node)?,
            Kind::Macro => {
                tag_among(di::macro_entry::TYPE, &[DW_MACINFO_define, DW_MACINFO_undef])?;
                ensure_debug!(has(di::macro_entry::NAME), "a macro needs a name");
            }
            Kind::MacroFile => tag_among(di::macro_file::TYPE, &[DW_MACINFO_start_file])?,
            Kind::Module => ensure_debug!(has(di::module::NAME), "a `!DIModule` needs a name"),
            Kind::TemplateValueParameter => {
                tag_among(
                    di::template_value_parameter::TAG,
                    &[
                        DW_TAG_template_value_parameter,
                        DW_TAG_GNU_template_template_param,
                        DW_TAG_GNU_template_parameter_pack,
                    ],
                )?;
            }
            Kind::GlobalVariable => ensure_debug!(
                has(di::global_variable::TYPE) || node.int(di::global_variable::IS_DEFINITION) == 0,
                "a defined variable needs a `type`"
            ),
            Kind::LocalVariable => ensure_debug!(
                self.kind_of(node.get(di::local_variable::TYPE)) != Some(Kind::SubroutineType),
                "a variable cannot have a subroutine type"
            ),
            Kind::GlobalVariableExpression => {
                let variable = self.module.metadata.get(node.get(di::global_variable_expression::VAR));
                let Some(variable) = variable else { return Err(crate::broken_debug_info("`var` cannot be null")) };
                self.fragment(node.get(di::global_variable_expression::EXPR), variable.get(di::global_variable::TYPE))?;
            }
            Kind::ImportedEntity => {
                tag_among(di::imported_entity::TAG, &[DW_TAG_imported_module, DW_TAG_imported_declaration])?
            }
            _ => {}
        }
        Ok(())
    }

    fn derived_type(self, node: Node<'_>) -> Check {
        use di::derived_type::*;
        let tag = node.int(TAG) as u32;
        let is_reference = matches!(tag, DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type);
        let is_qualifier = matches!(
            tag,
            DW_TAG_const_type
                | DW_TAG_immutable_type
                | DW_TAG_volatile_type
                | DW_TAG_restrict_type
                | DW_TAG_atomic_type
                | DW_TAG_LLVM_ptrauth_type
        );
        let is_member = matches!(tag, DW_TAG_member | DW_TAG_inheritance | DW_TAG_friend)
            || (tag == DW_TAG_variable && node.int(FLAGS) as u32 & DIFlagStaticMember != 0);
        let is_other =
            matches!(tag, DW_TAG_typedef | DW_TAG_ptr_to_member_type | DW_TAG_set_type | DW_TAG_template_alias);
        ensure_debug!(
            is_reference || is_qualifier || is_member || is_other,
            "a `!DIDerivedType` cannot have this `tag`"
        );
        ensure_debug!(
            is_reference || node.int(DWARF_ADDRESS_SPACE) == di::ABSENT,
            "only a pointer or reference has a `dwarfAddressSpace`"
        );
        ensure_debug!(
            tag != DW_TAG_ptr_to_member_type || self.is_of_class(node.get(EXTRA_DATA), Type),
            "the `extraData` of a pointer to member must be its class"
        );
        if let Some(base) = self.module.metadata.get(node.get(BASE_TYPE)).filter(|_| tag == DW_TAG_set_type) {
            let is_ordinal = match base.kind() {
                Kind::CompositeType => base.int(di::composite_type::TAG) as u32 == DW_TAG_enumeration_type,
                Kind::BasicType => matches!(
                    base.int(di::basic_type::ENCODING) as u32,
                    DW_ATE_unsigned | DW_ATE_signed | DW_ATE_unsigned_char | DW_ATE_signed_char | DW_ATE_boolean
                ),
                kind => kind == Kind::SubrangeType,
            };
            ensure_debug!(is_ordinal, "a set is of an enumeration, a subrange or an integer");
        }
        Ok(())
    }

    fn composite_type(self, node: Node<'_>) -> Check {
        use di::composite_type::*;
        let (tag, flags, elements) =
            (node.int(TAG) as u32, node.int(FLAGS), self.module.metadata.elements(node.get(ELEMENTS)));
        let is_record = matches!(
            tag,
            DW_TAG_structure_type
                | DW_TAG_union_type
                | DW_TAG_class_type
                | DW_TAG_variant_part
                | DW_TAG_variant
                | DW_TAG_namelist
        );
        ensure_debug!(
            is_record || matches!(tag, DW_TAG_array_type | DW_TAG_enumeration_type),
            "a `!DICompositeType` cannot have this `tag`"
        );
        check_reference_flags(flags)?;
        ensure_debug!(
            flags as u32 & DIFlagReservedBit4 == 0,
            "the flag for block-byref structs is no longer supported"
        );
        ensure_debug!(!elements.contains(&Md::NULL), "`elements` cannot hold null");
        let is_vector = matches!(elements, [only] if self.kind_of(*only) == Some(Kind::Subrange));
        ensure_debug!(flags as u32 & DIFlagVector == 0 || is_vector, "the `elements` of a vector are one subrange");
        ensure_debug!(
            tag == DW_TAG_variant_part || node.get(DISCRIMINATOR).is_null(),
            "only a variant part has a `discriminator`"
        );
        for field in [DATA_LOCATION, ASSOCIATED, ALLOCATED, RANK] {
            ensure_debug!(tag == DW_TAG_array_type || node.get(field).is_null(), "only an array has `{}`", field.name);
        }
        ensure_debug!(tag != DW_TAG_array_type || !node.get(BASE_TYPE).is_null(), "an array needs a `baseType`");
        Ok(())
    }

    fn compile_unit(self, node: Node<'_>) -> Check {
        use di::compile_unit::*;
        let metadata = &self.module.metadata;
        let has_name = metadata.get(node.get(FILE)).is_some_and(|file| !file.get(di::file::FILENAME).is_null());
        ensure_debug!(
            node.is_distinct() && has_name && node.int(EMISSION_KIND) <= 3,
            "a compile unit must be `distinct`, with a named `file` and a known `emissionKind`"
        );
        let is_enumeration = |&md: &Md| {
            metadata.get(md).is_some_and(|ty| ty.int(di::composite_type::TAG) as u32 == DW_TAG_enumeration_type)
        };
        ensure_debug!(metadata.elements(node.get(ENUMS)).iter().all(is_enumeration), "`enums` lists only enumerations");
        let is_retainable = |&md: &Md| self.kind_of(md) != Some(Kind::Subprogram) || self.is_declaration(md);
        ensure_debug!(
            metadata.elements(node.get(RETAINED_TYPES)).iter().all(is_retainable),
            "`retainedTypes` cannot list a subprogram's definition"
        );
        Ok(())
    }

    fn subprogram(self, node: Node<'_>) -> Check {
        use di::subprogram::*;
        let (is_definition, declaration) = (node.int(SP_FLAGS) as u32 & DISPFlagDefinition != 0, node.get(DECLARATION));
        ensure_debug!(node.int(LINE) == 0 || !node.get(FILE).is_null(), "a subprogram with a `line` needs a `file`");
        ensure_debug!(
            declaration.is_null() || (is_definition && self.is_declaration(declaration)),
            "`declaration` leads from a definition to a declaration"
        );
        ensure_debug!(
            is_definition != node.get(UNIT).is_null(),
            "a subprogram has a `unit` exactly when it is a definition"
        );
        ensure_debug!(!is_definition || node.is_distinct(), "a subprogram that is a definition must be `distinct`");
        ensure_debug!(
            is_definition || node.int(FLAGS) as u32 & DIFlagAllCallsDescribed == 0,
            "only a definition can have `DIFlagAllCallsDescribed`"
        );
        for retained in self
            .module
            .metadata
            .elements(node.get(RETAINED_NODES))
            .iter()
            .filter_map(|&md| self.module.metadata.get(md))
        {
            // Each kind that can be retained has its scope as its first operand.
            let owner = self.module.metadata.get(self.subprogram_of(retained.operands()[0]));
            ensure_debug!(
                owner.is_some_and(|owner| std::ptr::eq(owner.operands(), node.operands())),
                "`retainedNodes` lists something of another scope"
            );
        }
        check_reference_flags(node.int(FLAGS))
    }

    /// Checks that a fragment in `expression` is a proper part of a variable of type `ty`.
    pub fn fragment(self, expression: Md, mut ty: Md) -> Check {
        let metadata = &self.module.metadata;
        let Some((offset, size)) = metadata
            .get_as(expression, Kind::Expression)
            .filter(|node| node.is_valid_expression())
            .and_then(Node::fragment)
        else {
            return Ok(());
        };
        for _ in 0..ir_core::MAX_NESTING {
            let Some(node) = metadata.get(ty) else { break };
            let field = node.kind().fields().iter().find(|field| field.name == di::derived_type::SIZE.name);
            if let Some(whole @ 1..) = field.and_then(|&field| self.int_of(node.get(field))) {
                ensure_debug!(
                    offset.saturating_add(size) <= whole && size != whole,
                    "a fragment must be a part of its variable, and not all of it"
                );
                break;
            }
            ty = if node.kind() == Kind::DerivedType { node.get(di::derived_type::BASE_TYPE) } else { Md::NULL };
        }
        Ok(())
    }
}
