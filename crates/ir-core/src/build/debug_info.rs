//! Line tables: where in the source each instruction comes from.

use super::{Builder, Operand, Result};
use crate::{Attachment, AttachmentKind, GlobalId, Md, NodeDraft, NodeKind, Type, di, dwarf, module_flags};

const UNITS: &str = "llvm.dbg.cu";
const VERSION: &str = "Debug Info Version";

impl Builder {
    fn string(&self, text: impl AsRef<[u8]>) -> Md {
        Md::string(self.module.symbols.intern(text))
    }

    /// Names the source file of the functions that get their first [location](Self::set_location) from now on.
    pub fn set_source_file(&mut self, filename: &str, directory: &str) {
        let mut file = NodeDraft::new(NodeKind::File);
        file.set(di::file::FILENAME, self.string(filename));
        file.set(di::file::DIRECTORY, self.string(directory));
        let mut unit = NodeDraft::new(NodeKind::CompileUnit);
        unit.set_distinct(true);
        unit.set(di::compile_unit::FILE, self.module.metadata.add(&file));
        unit.set_int(di::compile_unit::LANGUAGE, dwarf::DW_LANG_C.into());
        unit.set_int(di::compile_unit::EMISSION_KIND, dwarf::LineTablesOnly.into());
        let unit = self.module.metadata.add(&unit);
        self.module.named_nodes_mut(UNITS).push(unit);
        if self.module.flag(VERSION).is_none() {
            let flag = self.module.new_flag(module_flags::WARNING, VERSION, self.module.const_int(Type::I32, 3));
            self.module.named_nodes_mut(module_flags::NAME).push(flag);
        }
    }

    /// The `DISubprogram` of a function, which is made to start at `line` if there is none.
    fn subprogram(&mut self, function: GlobalId, line: u32) -> Result<Md> {
        let (existing, metadata) = (self.bodies[function].subprogram(), &self.module.metadata);
        if !existing.is_null() {
            return Ok(existing);
        }
        let unit = self
            .module
            .named_nodes(UNITS)
            .last()
            .and_then(|&unit| Some((unit, metadata.get(unit)?.get(di::compile_unit::FILE))));
        let (unit, file) = unit.ok_or_else(|| {
            crate::Diagnostic::new("there is no source file").with_help("call `set_source_file` first")
        })?;
        let mut ty = NodeDraft::new(NodeKind::SubroutineType);
        ty.set(di::subroutine_type::TYPES, metadata.tuple(&[]));
        let mut draft = NodeDraft::new(NodeKind::Subprogram);
        draft.set_distinct(true);
        draft.set(di::subprogram::NAME, self.string(self.module.name(function)));
        [di::subprogram::SCOPE, di::subprogram::FILE].into_iter().for_each(|field| draft.set(field, file));
        [di::subprogram::LINE, di::subprogram::SCOPE_LINE]
            .into_iter()
            .for_each(|field| draft.set_int(field, line.into()));
        draft.set(di::subprogram::TYPE, metadata.add(&ty));
        draft.set(di::subprogram::UNIT, unit);
        draft.set_int(di::subprogram::SP_FLAGS, dwarf::DISPFlagDefinition.into());
        let node = metadata.add(&draft);
        self.bodies[function].function_attachments_mut().push(Attachment { kind: AttachmentKind::DBG, node });
        // Calls that were built before need a location now too.
        let calls: Vec<_> =
            self.bodies[function].insts().filter(|&inst| self.bodies[function].opcode(inst).is_call()).collect();
        calls.into_iter().for_each(|call| self.ensure_located(self.local(function, call)));
        Ok(node)
    }

    fn location_in(&self, scope: Md, line: u32, column: u16) -> Md {
        let mut draft = NodeDraft::new(NodeKind::Location);
        draft.set(di::location::SCOPE, scope);
        draft.set_int(di::location::LINE, line.into());
        draft.set_int(di::location::COLUMN, column.into());
        self.module.metadata.add(&draft)
    }

    /// Sets the place in the source of the instructions that are built in the current function from now on.
    pub fn set_location(&mut self, line: u32, column: u16) -> Result<()> {
        let function = self.function()?;
        let scope = self.subprogram(function, line)?;
        self.location = Some((function, self.location_in(scope, line, column)));
        Ok(())
    }

    /// Gives the instructions that are built from now on the place in the source that `instruction` has.
    pub fn copy_location(&mut self, instruction: Operand) -> Result<()> {
        let (label, inst) = self.locate(instruction)?;
        self.location = Some((label.function, self.bodies[label.function].location(inst)));
        Ok(())
    }

    /// In a function with debug info every call must have a location, if only line 0.
    pub(super) fn ensure_located(&mut self, call: Operand) {
        let Ok((label, inst)) = self.locate(call) else { return };
        let body = &self.bodies[label.function];
        if body.location(inst).is_null() && !body.subprogram().is_null() {
            let location = self.location_in(body.subprogram(), 0, 0);
            self.bodies[label.function].set_location(inst, location);
        }
    }
}
