//! Rules for the intrinsics of particular targets.

use crate::Check;
use crate::body::BodyChecker;
use ir_core::{AttrKind, Call, CallingConv, Inst, Opcode, Type, Value};

impl BodyChecker<'_> {
    pub fn target_intrinsic(&self, inst: Inst, call: &Call<'_>, name: &str) -> Check {
        let (types, attrs, convention) = (&self.module.types, &self.module.attrs, self.function.convention);
        let in_register = |index| attrs.has(attrs.param(call.attrs, index), AttrKind::InReg);
        let is_chain = matches!(convention, CallingConv::AMDGPU_CS_CHAIN | CallingConv::AMDGPU_CS_CHAIN_PRESERVE);
        let words =
            |value: Value| types.element_count(self.ty(value)).filter(|_| types.scalar(self.ty(value)) == Type::I32);
        // Eight, six or four bits to an element, by the format's number, in vectors of `unit` words to a bit.
        let holds_format = |matrix: Value, format: Value, unit: u64| {
            let needed = self.literal(format).and_then(|format| [8, 8, 6, 6, 4].get(format as usize));
            needed.zip(words(matrix)).is_some_and(|(needed, words)| {
                [4 * unit, 6 * unit, 8 * unit].contains(&words) && words >= needed * unit
            })
        };
        match (name, call.args) {
            ("aarch64.ldaxr" | "aarch64.ldxr" | "arm.ldaex" | "arm.ldrex", _) => self.element_type(call, 0)?,
            ("aarch64.stlxr" | "aarch64.stxr" | "arm.stlex" | "arm.strex", _) => self.element_type(call, 1)?,
            ("aarch64.prefetch", &[_, write, target, stream, data]) => {
                let fits = [(write, 2), (target, 4), (stream, 2), (data, 2)]
                    .into_iter()
                    .all(|(value, limit)| self.literal(value) < Some(limit));
                ensure!(fits, "the options of `llvm.{name}` are 0 to 1, except that its target is 0 to 3");
            }
            ("amdgcn.cs.chain", _) => {
                use CallingConv as C;
                let is_shader = matches!(
                    convention,
                    C::AMDGPU_CS | C::AMDGPU_ES | C::AMDGPU_GS | C::AMDGPU_HS | C::AMDGPU_LS | C::AMDGPU_VS
                );
                ensure!(is_chain || is_shader, "`llvm.{name}` cannot be called from a `{convention}` function");
                ensure!(
                    in_register(2) && !in_register(3),
                    "`llvm.{name}` takes its scalar arguments `inreg`, and its vector arguments not"
                );
                let next = Inst::new(inst.index() + 1);
                let ends = self.body.opcode(next) == Opcode::Unreachable
                    || self.call_of(next.into(), "llvm.amdgcn.unreachable").is_some();
                ensure!(ends, "`llvm.{name}` must be followed by `unreachable`");
            }
            ("amdgcn.set.inactive.chain.arg", &[_, inactive]) => {
                let index = inactive.as_inst().map(Inst::index).filter(|&index| index < self.body.argument_count());
                let is_vector_parameter =
                    index.is_some_and(|index| !attrs.has(attrs.param(self.function.attrs, index), AttrKind::InReg));
                ensure!(
                    is_chain && is_vector_parameter,
                    "`llvm.{name}` takes a parameter of a chain function that is not `inreg`"
                );
            }
            ("amdgcn.init.exec.from.input", &[input, _]) => {
                let is_scalar = input
                    .as_inst()
                    .is_some_and(|input| attrs.has(attrs.param(self.function.attrs, input.index()), AttrKind::InReg));
                ensure!(is_scalar, "`llvm.{name}` takes an `inreg` parameter");
            }
            ("amdgcn.s.prefetch.data", &[pointer, _]) => {
                ensure!(
                    types.address_space(self.ty(pointer)).is_some_and(|space| matches!(space, 0 | 1 | 4 | 10..)),
                    "`llvm.{name}` takes global or constant memory"
                );
            }
            (
                "amdgcn.mfma.scale.f32.16x16x128.f8f6f4" | "amdgcn.mfma.scale.f32.32x32x64.f8f6f4",
                &[a, b, _, a_format, b_format, ..],
            ) => {
                ensure!(
                    holds_format(a, a_format, 1) && holds_format(b, b_format, 1),
                    "the matrices of `llvm.{name}` do not suit their formats"
                );
            }
            (_, &[a_format, a, b_format, b, ..])
                if name.starts_with("amdgcn.wmma.") && name.ends_with("f32.16x16x128.f8f6f4") =>
            {
                ensure!(
                    holds_format(a, a_format, 2) && holds_format(b, b_format, 2),
                    "the matrices of `llvm.{name}` do not suit their formats"
                );
            }
            ("nvvm.setmaxnreg.inc.sync.aligned.u32" | "nvvm.setmaxnreg.dec.sync.aligned.u32", &[count]) => {
                ensure!(
                    self.literal(count).is_some_and(|count| count % 8 == 0),
                    "the register count must be a multiple of 8"
                );
            }
            _ => {}
        }
        Ok(())
    }
}
