//! Debug-info nodes, read by their table in `ir_core::di`, with the few rules and old fields that it cannot say.

use super::attributes::lookup;
use super::cursor::error_at;
use super::{Parser, Result};
use ir_core::di::{self, Family, Field, FieldType, compile_unit, derived_type, enumerator, file, subprogram};
use ir_core::{Md, NodeDraft, NodeKind, Type, dwarf};
use num_bigint::BigInt;

/// The fields that one node has been given so far.
struct Given {
    fields: &'static [Field],
    mask: u32,
    /// The flags of a subprogram that came from the fields before LLVM 8, and which of those were given.
    old_flags: u32,
    old_mask: u32,
    /// An enumerator's value, whose width depends on a later field.
    value: Option<BigInt>,
}

impl Given {
    fn has(&self, field: Field) -> bool {
        self.fields.iter().position(|other| *other == field).is_some_and(|index| self.mask >> index & 1 != 0)
    }
}

impl Parser<'_, '_> {
    /// `!DIKind(...)`.
    pub(super) fn debug_info_node(&mut self, distinct: bool) -> Result<NodeDraft> {
        let (at, start) = (self.offset(), self.cursor);
        self.rest = &self.rest[1..];
        let old = |word: &[u8]| (word == b"MDLocation").then_some(NodeKind::Location);
        let Some(kind) = self.keyword(|word| NodeKind::from_keyword(word).or_else(|| old(word))) else {
            return Err(start.expected("a kind of node, such as `!DILocation`"));
        };
        self.expect(b'(')?;
        if kind == NodeKind::Expression {
            return self.expression_elements();
        }
        let (fields, mut draft) = (kind.fields(), NodeDraft::new(kind));
        let mut given = Given { fields, mask: 0, old_flags: dwarf::DISPFlagDefinition, old_mask: 0, value: None };
        let mut next = 0;
        self.list(b')', |p| {
            let (field_at, name) = (p.offset(), p.peek_word());
            // Fields nearly always come in the table's order.
            let matches = |&index: &usize| {
                fields[index].name.len() == name.len() && fields[index].name.bytes().eq(name.iter().copied())
            };
            let found = (next..fields.len()).find(matches).or_else(|| (0..next).find(matches));
            let Some(index) = found.filter(|_| p.rest.get(name.len()) == Some(&b':')) else {
                return p.other_field(kind, &mut draft, &mut given);
            };
            if given.mask >> index & 1 != 0 {
                return Err(error_at(field_at, format!("`{}` is given twice", fields[index].name)));
            }
            (given.mask, next) = (given.mask | 1 << index, index + 1);
            p.skip(name.len() + 1);
            p.field_value(kind, &fields[index], &mut draft, &mut given)
        })?;
        if let Some((_, field)) =
            fields.iter().enumerate().find(|&(index, field)| field.required && given.mask >> index & 1 == 0)
        {
            return Err(error_at(at, format!("`!{}` needs the field `{}`", kind.keyword(), field.name)));
        }
        self.finish_node(kind, distinct, &mut draft, given).map_err(|problem| error_at(at, problem))?;
        Ok(draft)
    }

    #[inline]
    fn field_value(&mut self, kind: NodeKind, field: &Field, draft: &mut NodeDraft, given: &mut Given) -> Result<()> {
        let (at, module) = (self.offset(), self.module);
        let is_number = matches!(self.peek(), b'0'..=b'9' | b'-');
        let operand = match field.ty {
            FieldType::String | FieldType::KeptString => Md::string(self.symbol()?),
            FieldType::Size if is_number => module.const_int(Type::I64, self.unsigned(u64::MAX)? as i64).into(),
            FieldType::Bound if is_number => {
                let least = if kind == NodeKind::Subrange && *field == di::subrange::COUNT { -1 } else { i64::MIN };
                match self.in_range(least, i64::MAX)? {
                    bound if kind != NodeKind::GenericSubrange => module.const_int(Type::I64, bound).into(),
                    bound => module.metadata.add(&NodeDraft::expression(&[dwarf::DW_OP_consts.into(), bound as u64])),
                }
            }
            FieldType::Ref | FieldType::Size | FieldType::Bound => self.metadata_or_null()?,
            FieldType::BigInt if kind == NodeKind::Enumerator => {
                return self.big_int().map(|value| given.value = Some(value));
            }
            FieldType::BigInt => {
                let value = self.big_int()?;
                self.narrowest(&value, value < BigInt::ZERO)
            }
            _ => return self.field_number(field.ty).map(|number| draft.set_int(*field, number)),
        };
        if operand.is_null() && (field.non_null || (field.ty == FieldType::Bound && kind != NodeKind::SubrangeType)) {
            return Err(error_at(at, format!("`{}` cannot be null", field.name)));
        }
        draft.set(*field, operand);
        Ok(())
    }

    /// `value` in the narrowest integer type that holds it.
    fn narrowest(&self, value: &BigInt, signed: bool) -> Md {
        let bits = if *value < BigInt::ZERO { (!value).bits() + 1 } else { value.bits().max(1) + u64::from(signed) };
        self.module.const_big_int(self.module.types.int(bits.min(Type::MAX_INT_BITS.into()) as u32), value).into()
    }

    #[inline]
    fn field_number(&mut self, ty: FieldType) -> Result<u64> {
        match ty {
            FieldType::Unsigned(bits) => self.unsigned(u64::MAX >> (64 - bits)),
            FieldType::Signed => Ok(self.in_range(i32::MIN, i32::MAX)? as u64),
            FieldType::Named(family) if family != Family::ChecksumKind && self.peek().is_ascii_digit() => {
                self.unsigned(family.names().1)
            }
            FieldType::Named(family) => {
                Ok(self.expect_keyword("a name that suits this field", family.names().0.value)?.into())
            }
            FieldType::Flags | FieldType::SubprogramFlags => {
                let (names, mut flags) =
                    (if ty == FieldType::Flags { dwarf::FLAGS } else { dwarf::SUBPROGRAM_FLAGS }, 0);
                loop {
                    flags |= if self.peek().is_ascii_digit() {
                        self.u32()?
                    } else {
                        self.expect_keyword("a debug-info flag", names.value)?
                    };
                    if !self.eat(b'|') {
                        return Ok(flags.into());
                    }
                }
            }
            _ => self.expect_keyword("`true` or `false`", |word| lookup(&[("true", 1), ("false", 0)], word)),
        }
    }

    /// A field that is not in the table.
    fn other_field(&mut self, kind: NodeKind, draft: &mut NodeDraft, given: &mut Given) -> Result<()> {
        const OLD_FLAGS: [(&str, u32); 4] = [
            ("isLocal", dwarf::DISPFlagLocalToUnit),
            ("isDefinition", dwarf::DISPFlagDefinition),
            ("isOptimized", dwarf::DISPFlagOptimized),
            ("virtuality", dwarf::DISPFlagVirtual | dwarf::DISPFlagPureVirtual),
        ];
        let (start, name) = (self.cursor, String::from_utf8_lossy(self.peek_word()));
        if name.is_empty() || !self.eat_field(&name) {
            return Err(start.expected("a field's name and `:`"));
        }
        match (kind, &*name) {
            (NodeKind::Generic, "operands") => self.operands_into(draft),
            (NodeKind::Subprogram, _) if let Some(bits) = lookup(&OLD_FLAGS, name.as_bytes()) => {
                if given.old_mask & bits != 0 {
                    return Err(start.error(format!("`{name}` is given twice")));
                }
                let value = match &*name {
                    "virtuality" if self.peek().is_ascii_digit() => self.unsigned(2)? as u32,
                    "virtuality" => self.expect_keyword("a `DW_VIRTUALITY_` name", dwarf::VIRTUALITIES.value)?,
                    _ => bits * self.field_number(FieldType::Bool)? as u32,
                };
                (given.old_flags, given.old_mask) = (given.old_flags & !bits | value, given.old_mask | bits);
                Ok(())
            }
            // Renamed or dropped between LLVM 5 and 11.
            (NodeKind::Subprogram, "variables") => self.field_value(kind, &subprogram::RETAINED_NODES, draft, given),
            (NodeKind::Namespace, "file") => self.metadata_or_null().map(drop),
            (NodeKind::Namespace, "line") => self.u32().map(drop),
            (NodeKind::Module, "isysroot") => self.string().map(drop),
            (NodeKind::CompileUnit, "gnuPubnames") => {
                self.field_number(FieldType::Bool).map(|gnu| draft.set_int(compile_unit::NAME_TABLE_KIND, gnu))
            }
            _ => Err(start.error(format!("`!{}` has no field `{name}`", kind.keyword()))),
        }
    }

    /// Applies the rules that concern several fields.
    fn finish_node(
        &self,
        kind: NodeKind,
        distinct: bool,
        draft: &mut NodeDraft,
        given: Given,
    ) -> std::result::Result<(), &'static str> {
        let require = |holds: bool, problem| if holds { Ok(()) } else { Err(problem) };
        match kind {
            NodeKind::AssignId => require(distinct, "a `!DIAssignID` must be `distinct`")?,
            NodeKind::CompileUnit => {
                let named = given.has(compile_unit::SOURCE_LANGUAGE_NAME);
                require(distinct, "a `!DICompileUnit` must be `distinct`")?;
                require(
                    named != given.has(compile_unit::LANGUAGE),
                    "a unit needs either `language` or `sourceLanguageName`",
                )?;
                require(
                    named || !given.has(compile_unit::SOURCE_LANGUAGE_VERSION),
                    "`sourceLanguageVersion` needs `sourceLanguageName`",
                )?;
            }
            NodeKind::Subprogram => {
                if !given.has(subprogram::SP_FLAGS) {
                    draft.set_int(subprogram::SP_FLAGS, given.old_flags.into());
                }
                let is_definition = draft.view().int(subprogram::SP_FLAGS) as u32 & dwarf::DISPFlagDefinition != 0;
                require(distinct || !is_definition, "a `!DISubprogram` that is a definition must be `distinct`")?;
            }
            NodeKind::File => require(
                given.has(file::CHECKSUM_KIND) == given.has(file::CHECKSUM),
                "`checksumkind` and `checksum` go together",
            )?,
            NodeKind::Enumerator => {
                let (value, unsigned) =
                    (given.value.unwrap_or_default(), draft.view().int(enumerator::IS_UNSIGNED) != 0);
                require(!unsigned || value >= BigInt::ZERO, "an unsigned enumerator cannot be negative")?;
                draft.set(enumerator::VALUE, self.narrowest(&value, !unsigned));
            }
            NodeKind::GlobalVariable => {
                let name = di::global_variable::NAME;
                require(!given.has(name) || !draft.view().get(name).is_null(), "`name` cannot be empty")?;
            }
            NodeKind::FixedPointType => {
                for field in [di::fixed_point_type::NUMERATOR, di::fixed_point_type::DENOMINATOR]
                    .into_iter()
                    .filter(|&field| !given.has(field))
                {
                    draft.set(field, self.narrowest(&BigInt::ZERO, false));
                }
            }
            NodeKind::DerivedType if draft.view().int(derived_type::PTR_AUTH_KEY) == 0 => {
                let key = given.fields.len() - 5;
                given.fields[key..].iter().for_each(|&field| draft.set_int(field, 0));
            }
            _ => {}
        }
        Ok(())
    }

    fn expression_elements(&mut self) -> Result<NodeDraft> {
        let mut elements = smallvec::SmallVec::<[u64; 8]>::new();
        self.list(b')', |p| {
            if elements.len() == NodeDraft::MAX_ELEMENTS {
                return Err(p.error(format!("an expression has at most {} elements", NodeDraft::MAX_ELEMENTS)));
            }
            let named = p.keyword(|word| (dwarf::OPERATIONS.value)(word).or_else(|| (dwarf::ENCODINGS.value)(word)));
            named.map_or_else(|| p.unsigned(u64::MAX), |code| Ok(code.into())).map(|element| elements.push(element))
        })?;
        Ok(NodeDraft::expression(&elements))
    }
}
