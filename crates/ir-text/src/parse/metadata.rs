//! Metadata: numbered and named nodes, operands and attachments. The `metadata` keywords that stood before every
//! operand until LLVM 3.6 are accepted.

use super::cursor::error_at;
use super::{Item, Names, Parser, Result, Stage, parse_each};
use ir_core::{Attachment, HashMap, Md, MdKind, Module, NamedMetadata, NodeDraft, NodeKind, Target, Type};

/// A map whose keys are nearly always 0, 1, 2 and so on.
struct ByNumber<T> {
    dense: Vec<Option<T>>,
    sparse: HashMap<u32, T>,
}

impl<T: Copy> ByNumber<T> {
    fn for_about(count: usize) -> Self {
        Self { dense: vec![None; count + count / 16], sparse: HashMap::default() }
    }

    fn insert(&mut self, number: u32, value: T) -> Option<T> {
        match self.dense.get_mut(number as usize) {
            Some(slot) => slot.replace(value),
            None => self.sparse.insert(number, value),
        }
    }

    #[inline]
    fn get(&self, number: u32) -> Option<T> {
        self.dense.get(number as usize).copied().unwrap_or_else(|| self.sparse.get(&number).copied())
    }
}

#[derive(Clone, Copy)]
struct Definition {
    number: u32,
    offset: u32,
    /// The node's placeholder in its run's batch.
    node: Md,
}

/// The nodes that `!N` stands for.
pub struct NumberedNodes {
    nodes: ByNumber<Md>,
    runs: Vec<Vec<Definition>>,
}

impl Default for NumberedNodes {
    fn default() -> Self {
        Self { nodes: ByNumber::for_about(0), runs: Vec::new() }
    }
}

impl NumberedNodes {
    pub fn offset_of(&self, node: Md) -> Option<u32> {
        self.runs
            .iter()
            .flatten()
            .find(|definition| self.nodes.get(definition.number) == Some(node))
            .map(|found| found.offset)
    }
}

pub fn read_numbered(module: &mut Module, names: &mut Names<'_>, items: &[Item]) -> Result<()> {
    names.has_typed_nodes = items.first().is_some_and(|first| {
        let mut cursor = super::Cursor::new(names.text, first.start);
        cursor.sigil_number().is_ok() && cursor.eat(b'=') && cursor.at_word("metadata")
    });
    let weight = items.iter().map(|item| (item.end - item.start) as usize).sum();
    let runs = parse_each((module, names, Stage::Nodes), items, weight, |p, item| {
        p.scratch.batch.reserve((item.end - item.start) as usize * 5 / 8);
        let definitions = p.item(item, |p| p.node_definitions(item.end));
        Ok((std::mem::take(&mut p.scratch.batch), definitions?))
    })?;
    let (batches, runs): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
    let count = runs.iter().map(Vec::len).sum();
    let mut targets = ByNumber::for_about(count);
    for (batch, run) in (0..).zip(&runs) {
        for &Definition { number, offset, node } in run {
            if targets.insert(number, Target::Pushed { batch, node }).is_some() {
                return Err(error_at(offset, format!("`!{number}` is defined twice")));
            }
        }
    }
    let committed = module.metadata.commit_all(batches, |number| targets.get(number));
    let mut nodes = ByNumber::for_about(count);
    for (batch, run) in (0..).zip(&runs) {
        for &Definition { number, node, .. } in run {
            nodes.insert(number, committed.as_ref().map_or(Md::NULL, |done| done.get(Target::Pushed { batch, node })));
        }
    }
    names.nodes = NumberedNodes { nodes, runs };
    if let Err(number) = committed {
        // Now that the numbers are known, a second reading stops at the undefined one.
        parse_each((module, names, Stage::Complete), items, weight, |p, item| {
            p.item(item, |p| p.node_definitions(item.end))
        })?;
        return Err(ir_core::Diagnostic::new(format!("`!{number}` is not defined")));
    }
    Ok(())
}

pub fn read_named(module: &mut Module, names: &Names<'_>, items: &[Item]) -> Result<()> {
    let lists = parse_each((module, names, Stage::Complete), items, 0, |p, item| {
        p.item(item, |p| {
            let (name, mut nodes) = (p.metadata_name()?, Vec::new());
            p.expect(b'=')?;
            p.expect(b'!')?;
            p.expect(b'{')?;
            p.list(b'}', |p| {
                if !p.peek_second().is_ascii_digit() && !p.at_word("!DIExpression") {
                    return Err(p.expected("a numbered node, such as `!0`"));
                }
                p.node().map(|node| nodes.push(node))
            })?;
            Ok(NamedMetadata { name: p.module.symbols.intern(name), nodes })
        })
    })?;
    let mut positions = HashMap::default();
    for list in lists {
        match *positions.entry(list.name).or_insert(module.named_metadata.len()) {
            new if new == module.named_metadata.len() => module.named_metadata.push(list),
            known => module.named_metadata[known].nodes.extend(list.nodes),
        }
    }
    Ok(())
}

impl Parser<'_, '_> {
    fn node_number(&mut self) -> Result<u32> {
        let (at, number) = (self.offset(), self.sigil_number()?);
        if number > Md::MAX_FORWARD {
            return Err(error_at(at, format!("metadata numbers stop at {}", Md::MAX_FORWARD)));
        }
        Ok(number)
    }

    fn node_definitions(&mut self, end: u32) -> Result<Vec<Definition>> {
        let mut definitions = Vec::with_capacity((end - self.offset()) as usize / 64);
        while self.offset() < end && self.peek() == b'!' {
            let (offset, number) = (self.offset(), self.node_number()?);
            self.expect(b'=')?;
            let distinct = self.eat_word("distinct");
            self.eat_word("metadata");
            let mut draft = self.node_contents(distinct)?;
            draft.set_distinct(distinct || draft.view().is_distinct());
            definitions.push(Definition { number, offset, node: self.scratch.batch.push(&draft) });
        }
        Ok(definitions)
    }

    /// `!{...}` or `!DIKind(...)`.
    #[inline]
    fn node_contents(&mut self, distinct: bool) -> Result<NodeDraft> {
        if self.peek() != b'!' {
            return Err(self.expected("a metadata node"));
        } else if self.peek_second().is_ascii_alphabetic() {
            return self.debug_info_node(distinct);
        }
        self.skip(1);
        let mut draft = NodeDraft::new(NodeKind::Tuple);
        self.operands_into(&mut draft)?;
        Ok(draft)
    }

    /// `{ operands }`.
    pub(super) fn operands_into(&mut self, draft: &mut NodeDraft) -> Result<()> {
        self.expect(b'{')?;
        self.list(b'}', |p| p.metadata_or_null().map(|operand| draft.push(operand)))
    }

    /// Adds a node that is written in place.
    pub(super) fn add_node(&mut self, draft: &NodeDraft) -> Md {
        if draft.view().operands().iter().any(|operand| operand.kind() == MdKind::Pending) {
            self.scratch.batch.push(draft)
        } else {
            self.module.metadata.add(draft)
        }
    }

    /// `!N`, or a node written in place.
    #[inline]
    pub(super) fn node(&mut self) -> Result<Md> {
        if self.peek() != b'!' || !self.peek_second().is_ascii_digit() {
            return self.inline_node();
        }
        let (at, number) = (self.offset(), self.node_number()?);
        match self.stage {
            Stage::Nodes => Ok(Md::forward(number)),
            Stage::Heads | Stage::Labels => Ok(self.module.metadata.tuple(&[])),
            Stage::Complete => {
                self.names.nodes.nodes.get(number).ok_or_else(|| error_at(at, format!("`!{number}` is not defined")))
            }
        }
    }

    fn inline_node(&mut self) -> Result<Md> {
        let draft = self.nested(|p| p.node_contents(false))?;
        Ok(self.add_node(&draft))
    }

    /// An operand of a node.
    #[inline]
    pub(super) fn metadata_or_null(&mut self) -> Result<Md> {
        match self.peek() {
            b'!' if self.peek_second() == b'"' => {
                self.skip(1);
                self.symbol().map(Md::string)
            }
            b'!' => self.node(),
            _ if self.eat_word("null") => Ok(Md::NULL),
            _ if self.eat_word("metadata") && self.peek() != b'!' => {
                Err(self.expected("metadata that starts with `!`"))
            }
            _ if self.peek() == b'!' => self.metadata_or_null(),
            _ => self.typed_constant().map(Md::from),
        }
    }

    /// Metadata within a function, which may name its values.
    pub(super) fn local_metadata(&mut self) -> Result<Md> {
        if self.eat_word("!DIArgList") {
            let mut values = smallvec::SmallVec::<[Md; 4]>::new();
            self.expect(b'(')?;
            self.list(b')', |p| p.wrapped_value().map(|value| values.push(value)))?;
            return Ok(self.body.add_arg_list(&values));
        } else if self.peek() != b'!' {
            return self.wrapped_value();
        }
        let start = self.cursor;
        self.metadata_or_null().or_else(|error| {
            // Until LLVM 3.6 a local was written `!{i32 %x}`.
            self.cursor = start;
            let old = self.names.has_typed_nodes && self.eat(b'!') && self.eat(b'{');
            old.then(|| self.wrapped_value().ok()).flatten().filter(|_| self.eat(b'}')).ok_or(error)
        })
    }

    fn wrapped_value(&mut self) -> Result<Md> {
        let (at, ty) = (self.offset(), self.ty()?);
        if ty == Type::METADATA || ty == Type::LABEL {
            return Err(error_at(at, format!("metadata cannot wrap a value of type {}", self.shown(ty))));
        }
        let value = self.value(ty)?;
        Ok(value.as_forward().map(Md::forward).or_else(|| Md::from_value(value)).unwrap_or_default())
    }

    /// `!kind !node`.
    #[inline]
    pub(super) fn attachment(&mut self) -> Result<Attachment> {
        let at = self.offset();
        let kind = if self.eat_word("!dbg") {
            ir_core::AttachmentKind::DBG
        } else {
            self.module.attachment_kinds.intern(&self.metadata_name()?, at)
        };
        Ok(Attachment { kind, node: self.node()? })
    }
}
