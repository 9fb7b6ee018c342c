//! Turning one record into a draft of a node.

use super::old_records::{self, Note};
use crate::codes::metadata as code;
use crate::node_layout::{self, LANGUAGE_IS_NAME};
use crate::read::error::{Error, Result, damaged, require, unknown};
use crate::read::operands::{Operands, int_type, missing, wide_int};
use crate::read::{Slot, Tables};
use ir_core::di::{self, Field, FieldType};
use ir_core::{Md, Module, NodeDraft, NodeKind, Type};

/// What a node's record can refer to.
pub struct Scope<'a, F> {
    pub module: &'a Module,
    pub tables: &'a Tables,
    /// A function's values, which follow the module's.
    pub own_values: &'a [Slot],
    /// The metadata with an id, perhaps a placeholder; none if a node cannot refer to it.
    pub find: F,
}

impl<F: Fn(u64) -> Option<Md>> Scope<'_, F> {
    /// The metadata that an operand names by one more than its id, or null.
    #[inline(always)]
    pub fn nullable(&self, operand: u64) -> Result<Md> {
        let Some(id) = operand.checked_sub(1) else { return Ok(Md::NULL) };
        (self.find)(id).ok_or_else(|| missing("metadata", id))
    }

    /// The node that a record describes. What an old one also says about others goes to `notes`.
    #[inline]
    pub fn node(&self, code: u32, operands: &[u64], notes: &mut Vec<Note>) -> Result<NodeDraft> {
        if let Some(kind) = node_layout::kind_of(code) {
            return match old_records::is_old(kind, operands) {
                false => self.current_node(kind, operands, false),
                true => old_records::node(self, kind, operands, notes),
            };
        }
        let mut draft = NodeDraft::new(NodeKind::Tuple);
        draft.set_distinct(code == code::DISTINCT_TUPLE);
        if code == code::OLD_TUPLE {
            for &[ty, id] in operands.as_chunks().0 {
                draft.push(self.old_element(ty, id)?);
            }
        } else {
            for &operand in operands {
                draft.push(self.nullable(operand)?);
            }
        }
        Ok(draft)
    }

    /// Before LLVM 3.6, metadata was a kind of value, and an element had a type.
    fn old_element(&self, ty: u64, id: u64) -> Result<Md> {
        match self.tables.types.get(ty)? {
            Type::VOID => Ok(Md::NULL),
            Type::METADATA => self.nullable(id.saturating_add(1)),
            _ => {
                let slot = self.tables.values.iter().chain(self.own_values).nth(id as usize);
                slot.and_then(|slot| slot.value.as_const()).map(Md::from).ok_or_else(|| missing("constant", id))
            }
        }
    }

    /// The node in a record of today's layout, though it may be short. Sizes used to be plain numbers.
    pub fn current_node(&self, kind: NodeKind, operands: &[u64], sizes_are_numbers: bool) -> Result<NodeDraft> {
        let (draft, operands) = (NodeDraft::new(kind), Operands(operands));
        let mut reader = FieldReader { scope: self, draft, operands, header: 0, sizes_are_numbers, error: None };
        node_layout::walk(kind, &mut reader);
        if !reader.operands.is_empty() {
            return Err(unknown(&format!("fields in a {}:", kind.keyword()), reader.operands.len() as u64));
        }
        reader.error.map_or(Ok(reader.draft), Err)
    }
}

/// Fields that the record is too short for keep their defaults.
struct FieldReader<'a, F> {
    scope: &'a Scope<'a, F>,
    draft: NodeDraft,
    operands: Operands<'a>,
    header: u64,
    sizes_are_numbers: bool,
    error: Option<Error>,
}

impl<F: Fn(u64) -> Option<Md>> FieldReader<'_, F> {
    #[inline(always)]
    fn set(&mut self, field: Field, md: Result<Md>) {
        match md {
            Ok(md) => self.draft.set(field, md),
            Err(error) => self.fail(error),
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    fn integer(&self, width: u64, words: &[u64]) -> Result<Md> {
        Ok(wide_int(self.scope.module, int_type(self.scope.module, width)?, words).into())
    }
}

impl<F: Fn(u64) -> Option<Md>> node_layout::Operands for FieldReader<'_, F> {
    #[inline(always)]
    fn header(&mut self, _: u64) {
        self.header = self.operands.or_zero();
        self.draft.set_distinct(self.header & 1 != 0);
    }

    #[inline(always)]
    fn header_bit(&mut self, field: Field, bit: u32) {
        self.draft.set_int(field, self.header >> bit & 1);
    }

    #[inline(always)]
    fn field(&mut self, field: Field) {
        let Some(operand) = self.operands.optional() else { return };
        match field.ty {
            FieldType::Size if self.sizes_are_numbers => {
                self.draft.set(field, self.scope.module.const_int(Type::I64, operand as i64).into());
            }
            FieldType::String | FieldType::KeptString => {
                let is_text =
                    |md: Md| require(md.is_null() | md.as_string().is_some(), "a name in debug info is not a string");
                self.set(field, self.scope.nullable(operand).and_then(|md| is_text(md).map(|()| md)));
            }
            _ if field.is_operand() => self.set(field, self.scope.nullable(operand)),
            FieldType::Bool => self.draft.set_int(field, (operand != 0).into()),
            FieldType::Unsigned(bits @ ..32) if operand >> bits != 0 => {}
            _ => self.draft.set_int(field, operand),
        }
    }

    #[inline(always)]
    fn id(&mut self, field: Field) {
        let md = self.operands.next().and_then(|id| self.scope.nullable(id.saturating_add(1)));
        self.set(field, md);
    }

    #[inline(always)]
    fn optional(&mut self, field: Field, bias: u64, absent: u64) {
        if let Some(operand) = self.operands.optional().filter(|&operand| operand != absent) {
            self.draft.set_int(field, (operand - bias) & u64::from(u32::MAX));
        }
    }

    #[inline(always)]
    fn packed(&mut self, fields: &[(Field, u32)]) {
        let mut bits = self.operands.or_zero();
        if bits != 0 {
            for &(field, width) in fields {
                self.draft.set_int(field, bits & ((1 << width) - 1));
                bits >>= width;
            }
        }
    }

    fn language(&mut self) {
        let operand = self.operands.or_zero();
        let is_name = operand & LANGUAGE_IS_NAME != 0;
        let field = if is_name { di::compile_unit::SOURCE_LANGUAGE_NAME } else { di::compile_unit::LANGUAGE };
        self.draft.set_int(field, operand & 0xffff);
        self.draft.set_distinct(true);
    }

    #[inline(always)]
    fn unused(&mut self) {
        self.operands.optional();
    }

    #[inline(always)]
    fn trailing(&mut self, field: Field) {
        self.field(field);
    }

    fn enumerator(&mut self, name: Field, value: Field) {
        let width = self.operands.or_zero();
        self.field(name);
        let words = self.operands.rest();
        self.set(value, self.integer(width, words));
    }

    fn big_int(&mut self, field: Field) {
        let sizes = self.operands.or_zero();
        let md = self.operands.take(sizes >> 32).and_then(|words| self.integer(sizes & 0xffff_ffff, words));
        self.set(field, md);
    }

    fn rest(&mut self) {
        let rest = self.operands.rest();
        if self.draft.view().kind() != NodeKind::Expression {
            let pushed =
                rest.iter().try_for_each(|&operand| self.scope.nullable(operand).map(|md| self.draft.push(md)));
            pushed.unwrap_or_else(|error| self.fail(error));
        } else if rest.len() <= NodeDraft::MAX_ELEMENTS {
            self.draft = NodeDraft::expression(rest);
            self.draft.set_distinct(self.header & 1 != 0);
        } else {
            self.fail(damaged("a DIExpression is too long"));
        }
    }
}
