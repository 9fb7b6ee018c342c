//! The comment after a call of `llvm.experimental.gc.relocate`, which shows the pointers that its indices pick.

use super::Printer;
use ir_core::{Block, Call, GlobalId, Inst, Module, Opcode, Value};

pub fn is_relocate(module: &Module, function: GlobalId) -> bool {
    module.name(function).starts_with(b"llvm.experimental.gc.relocate.")
}

impl<'m> Printer<'m> {
    pub(super) fn relocation_comment(&mut self, inst: Inst) {
        let module = self.module;
        let Some(call) = self.body.op(inst).as_call() else { return };
        let (true, &[token, base, derived]) =
            (call.callee.as_global().is_some_and(|id| is_relocate(module, id)), call.args)
        else {
            return;
        };
        let pointers = self.statepoint(token).map(|statepoint| {
            let live = statepoint.each_bundle().find(|&(tag, _)| &module.symbols[tag] == b"gc-live");
            live.map_or(statepoint.args, |(_, pointers)| pointers)
        });
        self.out.text(" ; (");
        self.commas([base, derived], |p, index| {
            let index = index.as_const().and_then(|index| module.const_as_u64(index));
            match pointers.zip(index).and_then(|(pointers, index)| pointers.get(index as usize)) {
                Some(&pointer) => p.value(pointer),
                None => p.out.text("undef"),
            }
        });
        self.out.byte(b')');
    }

    /// The call that `token` stands for: itself, or the `invoke` that leads to it if it is a landing pad.
    fn statepoint(&self, token: Value) -> Option<Call<'m>> {
        let (body, inst) = (self.body, token.as_inst()?);
        let invoke = |pad: Block| self.predecessors_of(pad).first().map(|&from| body.terminator(from));
        body.op(if body.opcode(inst) == Opcode::LandingPad { invoke(body.block_of(inst))? } else { inst }).as_call()
    }
}
