//! Rules for convergence control tokens.

use crate::Check;
use crate::body::{BodyChecker, at};
use ir_core::{AttrKind, AttrList, Block, Call, Inst, Value};

impl BodyChecker<'_> {
    fn is_convergent(&self, list: AttrList) -> bool {
        self.module.attrs.has(self.module.attrs.function(list), AttrKind::Convergent)
    }

    fn is_control(&self, value: Value, kind: &str) -> bool {
        self.call_of(value, &format!("llvm.experimental.convergence.{kind}")).is_some()
    }

    /// Checks a body that uses convergence tokens.
    pub fn convergence(&mut self) -> Check {
        let body = self.body;
        for block in body.blocks() {
            let mut is_first = true;
            for (inst, call) in body.block_insts(block).filter_map(|inst| Some((inst, body.op(inst).as_call()?))) {
                let is_convergent = self.is_convergent(call.attrs)
                    || self.direct_callee(&call).is_some_and(|callee| self.is_convergent(callee.attrs));
                at(inst, self.convergent_call(block, inst, &call, is_convergent, is_first))?;
                is_first &= !is_convergent;
            }
        }
        Ok(())
    }

    fn convergent_call(&self, block: Block, inst: Inst, call: &Call<'_>, is_convergent: bool, is_first: bool) -> Check {
        let token = self.bundle(call, "convergencectrl").and_then(|operands| operands.first().copied());
        let [is_entry, is_anchor, is_loop] = ["entry", "anchor", "loop"].map(|kind| self.is_control(inst.into(), kind));
        let is_token = |token| ["entry", "anchor", "loop"].iter().any(|kind| self.is_control(token, kind));
        ensure!(token.is_none_or(is_token), "a convergence token must come from one of the convergence intrinsics");
        ensure!(
            !is_entry || (block == Block::ENTRY && self.is_convergent(self.function.attrs)),
            "the entry intrinsic belongs in the entry block of a `convergent` function"
        );
        ensure!(
            !(is_entry || is_loop) || is_first,
            "this intrinsic must be the first convergent operation of its block"
        );
        let needs_token = is_convergent && !is_entry && !is_anchor;
        ensure!(
            token.is_none() || !(is_entry || is_anchor),
            "the entry and anchor intrinsics take no convergence token"
        );
        ensure!(
            token.is_some() || !needs_token,
            "in a function with convergence tokens, every convergent call needs one"
        );
        Ok(())
    }
}
