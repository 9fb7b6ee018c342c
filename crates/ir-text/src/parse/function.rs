//! A function's body: its blocks, and what surrounds each instruction.

use super::cursor::{Cursor, Name, error_at};
use super::{Parser, Result, Stage, tokens};
use ir_core::{AttachmentKind, Block, DebugRecord, GlobalId, HashMap, Inst, RecordKind, Type, Value};

impl<'a, 'm> Parser<'a, 'm> {
    /// The blocks of `function` by name, for which its body is parsed an extra time.
    pub(super) fn labels_of(&self, function: GlobalId) -> Result<&'m HashMap<Name<'a>, Block>> {
        let labels = self.names.labels.get(function.index() as u32).get_or_init(|| {
            let mut trial = Parser::new(self.module, self.names, Stage::Labels);
            trial.function_body(function).map(|()| trial.scratch.locals.labels())
        });
        labels.as_ref().map_err(Clone::clone)
    }

    /// Starts a body with these parameters, whose names are at these offsets.
    pub(super) fn begin_body(&mut self, params: &[Type], name_offsets: &[u32]) -> Result<()> {
        self.body.reset(params);
        self.scratch.locals.clear();
        for (index, (&ty, &at)) in params.iter().zip(name_offsets).enumerate() {
            let name = if at == 0 { None } else { Some(Cursor::new(self.names.text, at).name()?) };
            self.define_local(at, name, Inst::new(index).into(), ty)?;
        }
        Ok(())
    }

    /// Parses the body of `function` into `self.body`.
    pub(super) fn function_body(&mut self, function: GlobalId) -> Result<()> {
        let text = &self.names.global_texts[function.index()];
        self.function = Some(function);
        self.begin_body(self.module.types.signature(self.module[function].value_type).params, &text.parameter_names)?;
        self.seek(text.tail);
        self.function_constants()?;
        self.body.function_attachments = self.attachments()?;
        self.expect(b'{')?;
        if self.peek() == b'}' {
            return Err(self
                .error("a function's body needs at least one block")
                .with_help("use `declare` for a function without one"));
        }
        while self.peek() != b'}' && !self.at_word("uselistorder") {
            self.basic_block()?;
        }
        self.patch_locals()?;
        self.check_debug_style()?;
        self.use_list_orders(function)?;
        self.expect(b'}')?;
        self.expect_end(text.end)
    }

    fn check_debug_style(&self) -> Result<()> {
        let may_mix = self.names.declares_debug_intrinsic || self.module.global_limit() > self.names.global_texts.len();
        let is_debug_call = |&inst: &Inst| {
            let callee = self.body.op(inst).as_call().and_then(|call| call.callee.as_global());
            callee.is_some_and(|callee| self.module.name(callee).starts_with(b"llvm.dbg."))
        };
        let call = (may_mix && !self.body.records.is_empty()).then(|| self.body.insts().find(is_debug_call)).flatten();
        match call.and_then(|call| self.body.position(call)) {
            Some(at) => Err(error_at(at, "a function cannot have both debug records and `llvm.dbg` intrinsics")),
            None => Ok(()),
        }
    }

    /// `name:`, if that is next.
    fn block_label(&mut self) -> Result<Option<Name<'a>>> {
        if self.peek() == b'"' {
            let name = self.quoted_name(0)?;
            return self.expect(b':').map(|()| Some(name));
        }
        let Ok(([b':', rest @ ..], label)) = tokens::bare_name(self.rest) else { return Ok(None) };
        let name =
            if label.iter().all(u8::is_ascii_digit) { Name::Number(self.u32()?) } else { Name::Text(label.into()) };
        self.resume(rest);
        Ok(Some(name))
    }

    fn basic_block(&mut self) -> Result<()> {
        let (at, label, index) = (self.offset(), self.block_label()?, self.body.block_count());
        self.define_local(at, label, Block::new(index).into(), Type::LABEL)?;
        while self.body.block_count() == index {
            while self.peek() == b'#' {
                self.debug_record()?;
            }
            let (at, inst) = (self.offset(), self.body.next_inst());
            if inst.index() == Value::MAX_INDEX as usize {
                return Err(self.error(format!("a function has at most {} instructions", Value::MAX_INDEX)));
            }
            let name = if self.peek() == b'%' { Some(self.name()?) } else { None };
            if name.is_some() {
                self.expect(b'=')?;
            }
            self.instruction()?;
            self.body.set_position(inst, at);
            match self.body.ty(inst) {
                Type::VOID if name.is_some() => {
                    return Err(error_at(at, "this instruction has no result, so it cannot have a name"));
                }
                Type::VOID => {}
                ty => self.define_local(at, name, inst.into(), ty)?,
            }
            while self.eat(b',') {
                let (at, attachment) = (self.offset(), self.attachment()?);
                if attachment.kind == AttachmentKind::DI_ASSIGN_ID && self.stage == Stage::Complete {
                    let node = self.module.metadata.get_as(attachment.node, ir_core::NodeKind::AssignId);
                    node.ok_or_else(|| error_at(at, "`!DIAssignID` needs a node of that kind"))?;
                }
                self.body.attach(inst, attachment.kind, attachment.node);
            }
        }
        Ok(())
    }

    /// The error for something other than an instruction in a block that has no terminator yet.
    #[cold]
    pub(super) fn expected_instruction(&mut self) -> ir_core::Diagnostic {
        let start = self.cursor;
        if self.peek() == b'}' || self.block_label().is_ok_and(|label| label.is_some()) {
            let help = "blocks do not fall through: end each with `br`, `ret` or another terminator";
            let name = self.body.block_name(Block::new(self.body.block_count()));
            let name = if name.is_empty() {
                "before this".into()
            } else {
                format!("`{}`", ir_core::spelling::name_text('%', name))
            };
            let error = start.error(format!("the block {name} has no terminator")).with_help(help);
            let last = self
                .body
                .insts()
                .next_back()
                .filter(|_| self.body.has_open_block())
                .and_then(|last| self.body.position(last));
            return last
                .into_iter()
                .fold(error, |error, at| error.with_note_at(at, "it needs one after this, its last instruction"));
        }
        start.expected("an instruction")
    }

    fn debug_record(&mut self) -> Result<()> {
        let start = self.cursor;
        self.rest = &self.rest[1..];
        let kind = self.keyword(|word| RecordKind::from_keyword(word.strip_prefix(b"dbg_")?));
        let kind = kind.ok_or_else(|| start.expected("a debug record, such as `#dbg_value`"))?;
        let mut record = DebugRecord::new(self.body.next_inst(), kind);
        let next_node = |p: &mut Self| p.expect(b',').and_then(|()| p.node());
        self.expect(b'(')?;
        if kind == RecordKind::Label {
            record.variable = self.node()?;
        } else {
            (record.value, record.variable, record.expression) =
                (self.local_metadata()?, next_node(self)?, next_node(self)?);
        }
        if kind == RecordKind::Assign {
            record.assign_id = next_node(self)?;
            self.expect(b',')?;
            (record.address, record.address_expression) = (self.local_metadata()?, next_node(self)?);
        }
        record.location = next_node(self)?;
        self.body.records.push(record);
        self.expect(b')')
    }
}
