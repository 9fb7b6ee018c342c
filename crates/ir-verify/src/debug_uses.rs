//! Rules for how a body uses debug info: its locations and its debug records.

use crate::Check;
use crate::body::{BodyChecker, at};
use crate::nodes::Locations;
use ir_core::di::{label, local_variable, location};
use ir_core::{AttrKind, DebugRecord, Inst, Md, MdKind, NodeKind, Opcode, RecordKind, dwarf};

impl BodyChecker<'_> {
    pub fn debug_uses(&mut self) -> Check {
        let (body, subprogram) = (self.body, self.body.subprogram());
        if body.has_locations() || !subprogram.is_null() {
            let mut previous = Md::NULL;
            for inst in body.insts() {
                match body.location(inst) {
                    Md::NULL if body.opcode(inst).is_call() && !subprogram.is_null() => self.note_unlocated_call(inst),
                    own if own != previous && !own.is_null() => {
                        at(inst, self.location(own, subprogram))?;
                        previous = own;
                    }
                    _ => {}
                }
            }
        }
        self.scratch.argument_variables.clear();
        body.records.iter().try_for_each(|record| at(record.before, self.record(record, subprogram)))
    }

    pub fn location(&self, md: Md, subprogram: Md) -> Check {
        ensure_debug!(self.module.metadata.get_as(md, NodeKind::Location).is_some(), "`!dbg` must be a `!DILocation`");
        self.node(md, Locations::Allowed)?;
        ensure_debug!(
            subprogram.is_null() || self.subprogram_of(md) == subprogram,
            "this location belongs to another function's `!DISubprogram`"
        );
        Ok(())
    }

    /// If the call were inlined, its callee's locations would have nothing to be inlined at.
    fn note_unlocated_call(&self, inst: Inst) {
        let Some(call) = self.body.op(inst).as_call() else { return };
        let callee = call.callee.as_global().filter(|&callee| !self.module[callee].linkage.is_interposable());
        if let Some(callee) = callee.filter(|_| self.direct_callee(&call).is_some_and(|callee| callee.is_definition)) {
            crate::lock(&self.verifier.unlocated_calls).push((self.id, inst, callee));
        }
    }

    fn record(&mut self, record: &DebugRecord, subprogram: Md) -> Check {
        let (metadata, kind) = (&self.module.metadata, record.kind);
        ensure!(self.body.opcode(record.before) != Opcode::Phi, "a debug record cannot stand before a `phi`");
        let Some(place) = metadata.get_as(record.location, NodeKind::Location) else {
            return Err(crate::broken_debug_info(format_args!("`#dbg_{kind}` needs a `!DILocation`")));
        };
        self.location(record.location, subprogram)?;
        let (wanted, scope) = if kind == RecordKind::Label {
            (NodeKind::Label, label::SCOPE)
        } else {
            (NodeKind::LocalVariable, local_variable::SCOPE)
        };
        let Some(variable) = metadata.get_as(record.variable, wanted) else {
            return Err(crate::broken_debug_info(format_args!("`#dbg_{kind}` needs a `!{}`", wanted.keyword())));
        };
        self.node(record.variable, Locations::Refused)?;
        let (own, of_place) = (self.subprogram_of(variable.get(scope)), self.subprogram_of(place.get(location::SCOPE)));
        ensure_debug!(
            own == of_place || own.is_null() || of_place.is_null(),
            "the location of `#dbg_{kind}` is in another subprogram than what it describes"
        );
        if kind == RecordKind::Label {
            return Ok(());
        }
        self.described_value(record.value, record.expression)?;
        if kind == RecordKind::Assign {
            ensure_debug!(
                metadata.get_as(record.assign_id, NodeKind::AssignId).is_some(),
                "`#dbg_assign` needs a `!DIAssignID`"
            );
            ensure_debug!(
                !matches!(record.address.kind(), MdKind::ArgList(_)),
                "the address of `#dbg_assign` cannot be a list"
            );
            self.node(record.assign_id, Locations::Refused)?;
            self.described_value(record.address, record.address_expression)?;
        } else if let (RecordKind::Declare, Some(address)) = (kind, record.value.as_value()) {
            let (types, ty) = (&self.module.types, self.ty(address));
            ensure_debug!(
                types.address_space(ty).is_some() || types.int_bits(ty).is_some(),
                "`#dbg_declare` takes an address"
            );
        }
        if variable.int(local_variable::FLAGS) as u32 & dwarf::DIFlagArtificial == 0 {
            self.fragment(record.expression, variable.get(local_variable::TYPE))?;
        }
        let number = variable.int(local_variable::ARG) as usize;
        if number != 0 && !subprogram.is_null() && place.get(location::INLINED_AT).is_null() {
            let variables = &mut self.scratch.argument_variables;
            variables.resize(variables.len().max(number), Md::NULL);
            let previous = std::mem::replace(&mut variables[number - 1], record.variable);
            ensure_debug!(
                previous.is_null() || previous == record.variable,
                "two variables describe argument {number}"
            );
        }
        Ok(())
    }

    fn described_value(&mut self, value: Md, expression: Md) -> Check {
        let (metadata, attrs) = (&self.module.metadata, &self.module.attrs);
        let is_value = match value.kind() {
            MdKind::Node => metadata.get(value).is_some_and(|node| node.kind() == NodeKind::Tuple),
            kind => matches!(kind, MdKind::Local(_) | MdKind::Const(_) | MdKind::ArgList(_)),
        };
        ensure_debug!(is_value, "a debug record describes a value, a `!DIArgList` or `!{{}}`");
        self.local_metadata(value)?;
        let Some(node) = metadata.get_as(expression, NodeKind::Expression) else {
            return Err(crate::broken_debug_info("a debug record needs a `!DIExpression`"));
        };
        self.node(expression, Locations::Refused)?;
        if node.operations().take(2).any(|op| op.code == dwarf::DW_OP_LLVM_entry_value) {
            let is_allowed = match value.kind() {
                MdKind::Local(argument) => {
                    attrs.has(attrs.param(self.function.attrs, argument.index()), AttrKind::SwiftAsync)
                }
                MdKind::Const(constant) => self.module.is_undefined(constant),
                _ => true,
            };
            ensure_debug!(is_allowed, "in IR, an entry value can describe only a `swiftasync` argument");
        }
        Ok(())
    }
}

impl crate::Context<'_> {
    /// Checks the calls without `!dbg` in functions with debug info, now that it is known which callees have it.
    pub fn unlocated_calls(self) -> Check {
        let has_debug_info = |callee: ir_core::GlobalId| {
            self.verifier.bodies.get(callee.index() as u32).get().is_some_and(|body| body.has_debug_info)
        };
        let first = crate::lock(&self.verifier.unlocated_calls)
            .iter()
            .copied()
            .filter(|&(_, _, callee)| has_debug_info(callee))
            .min();
        first.map_or(Ok(()), |(caller, inst, _)| {
            let fault = crate::broken_debug_info(
                "a call that could be inlined needs `!dbg`, since both functions have debug info",
            );
            Err(fault.locate(|problem| problem.in_global(caller).at_inst(inst)))
        })
    }
}
