//! Rules for the `llvm.experimental.gc.*` intrinsics.

use crate::Check;
use crate::body::BodyChecker;
use ir_core::{AttrKind, Call, FunctionType, Inst, Opcode, Value};

const STATEPOINT: &str = "llvm.experimental.gc.statepoint";
/// A statepoint's arguments before those of the call that it wraps.
const LEADING: usize = 5;

impl<'a> BodyChecker<'a> {
    fn wrapped_signature(&self, statepoint: &Call<'_>) -> Option<FunctionType<'a>> {
        let attrs = &self.module.attrs;
        self.module.types.as_function(attrs.get(attrs.param(statepoint.attrs, 2), AttrKind::ElementType)?.ty())
    }

    /// The statepoint that `token` stands for, on its normal path or through its landing pad.
    fn statepoint_of(&mut self, token: Value) -> Option<Call<'a>> {
        let Some(pad) = token.as_inst().filter(|&inst| self.body.opcode(inst) == Opcode::LandingPad) else {
            return self.call_of(token, STATEPOINT);
        };
        let body = self.body;
        let &[from] = self.predecessors().of(body.block_of(pad)) else { return None };
        self.call_of(body.terminator(from).into(), STATEPOINT)
    }

    pub fn statepoint_intrinsic(&mut self, inst: Inst, call: &Call<'_>, name: &str) -> Check {
        let (module, result) = (self.module, self.body.ty(inst));
        let is_undefined =
            |token: Value| token.as_const().is_some_and(|token| module.is_undefined(token) || module.is_zero(token));
        match (name, call.args) {
            ("experimental.gc.statepoint", &[_, patch_bytes, _, count, flags, ref rest @ ..]) => {
                self.found.statepoints = true;
                ensure!(!self.function.gc.is_empty(), "a statepoint needs a function with `gc`");
                let Some(wrapped) = self.wrapped_signature(call) else {
                    return Err(crate::invalid(
                        "the callee of a statepoint needs `elementtype` with its function type",
                    ));
                };
                ensure!(
                    self.literal(patch_bytes) < Some(1 << 31) && self.literal(flags) < Some(4),
                    "the patch size or flags of this statepoint are out of range"
                );
                let count = self.literal(count).unwrap_or(0) as usize;
                let fits = count == wrapped.params.len()
                    || (wrapped.variadic && count > wrapped.params.len() && wrapped.result == ir_core::Type::VOID);
                ensure!(fits && rest.len() == count + 2, "a statepoint has its callee's arguments, and then two zeros");
                ensure!(
                    rest[count..].iter().all(|&old| self.literal(old) == Some(0)),
                    "transition and deopt arguments belong in bundles"
                );
                let is_sret = |index| module.attrs.has(module.attrs.param(call.attrs, LEADING + index), AttrKind::SRet);
                ensure!(
                    !wrapped.variadic || !(0..count).any(is_sret),
                    "`sret` cannot be passed to a variadic callee of a statepoint"
                );
                rest.iter().zip(wrapped.params).try_for_each(|(&argument, &ty)| self.same_type(argument, ty))
            }
            ("experimental.gc.result", &[token]) if !is_undefined(token) => {
                let wrapped =
                    self.call_of(token, STATEPOINT).and_then(|statepoint| self.wrapped_signature(&statepoint));
                ensure!(
                    wrapped.is_some_and(|wrapped| wrapped.result == result),
                    "`llvm.{name}` gives the result of a statepoint, with its type"
                );
                Ok(())
            }
            ("experimental.gc.relocate", &[token, base, derived]) => {
                ensure!(module.types.is_pointer_like(result), "`llvm.{name}` gives a pointer or a vector of them");
                if token.as_const().is_some_and(|token| module.is_undefined(token)) {
                    return Ok(());
                }
                let Some(statepoint) = self.statepoint_of(token) else {
                    return Err(crate::invalid("a relocation must be tied to a statepoint"));
                };
                let live = self.bundle(&statepoint, "gc-live").unwrap_or(statepoint.args);
                let [base, derived] = [base, derived].map(|index| {
                    self.literal(index).and_then(|index| live.get(index as usize)).map(|&value| self.ty(value))
                });
                let shape = |ty| (module.types.scalar(ty), module.types.vector_shape(ty).is_some());
                ensure!(
                    base.is_some() && derived.map(shape) == Some(shape(result)),
                    "a relocation must name live values, and keep their type"
                );
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
