//! Rules for operand bundles.

use crate::body::BodyChecker;
use crate::{Check, Role};
use ir_core::{AttrKind, AttrShape, Call, Const, Inst, Opcode, Type, Value};

const ATTACHED_CALL: &[u8] = b"clang.arc.attachedcall";

impl<'a> BodyChecker<'a> {
    /// The call that `value` is the result of, if it calls the intrinsic `name`.
    pub fn call_of(&self, value: Value, name: &str) -> Option<Call<'a>> {
        let call = self.body.op(value.as_inst()?).as_call()?;
        matches!(self.role(call.callee.as_global()?), Role::Intrinsic(Some(intrinsic)) if intrinsic.name() == name)
            .then_some(call)
    }

    /// The operands of the bundle `tag`.
    pub fn bundle<'c>(&self, call: &Call<'c>, tag: &str) -> Option<&'c [Value]> {
        call.each_bundle().find(|&(own, _)| &self.module.symbols[own] == tag.as_bytes()).map(|(_, operands)| operands)
    }

    /// Whether operand `index` of a call is an intrinsic in the one bundle that may name one.
    #[inline]
    pub fn is_bundled_intrinsic(&self, inst: Inst, index: usize, constant: Const) -> bool {
        constant.as_global().is_some_and(|global| self.role(global) != Role::Ordinary)
            && self.body.op(inst).as_call().is_some_and(|call| {
                index > call.args.len()
                    && call.each_bundle().any(|(tag, operands)| {
                        &self.module.symbols[tag] == ATTACHED_CALL && operands == [constant.into()]
                    })
            })
    }

    pub fn bundles(&mut self, call: &Call<'_>) -> Check {
        let module = self.module;
        for (index, (symbol, operands)) in call.each_bundle().enumerate() {
            let (tag, name) = (&module.symbols[symbol], module.symbols.lossy(symbol));
            let is_hash = |value: Value| {
                self.ty(value) == Type::I32 && value.as_const().and_then(|hash| module.const_as_u64(hash)).is_some()
            };
            let (fits, wanted) = match (tag, operands) {
                (b"deopt" | b"gc-transition" | b"gc-live", _) => (true, ""),
                (b"funclet", _) => {
                    let is_pad = |pad: &Value| {
                        pad.as_inst()
                            .is_some_and(|pad| matches!(self.body.opcode(pad), Opcode::CatchPad | Opcode::CleanupPad))
                    };
                    (matches!(operands, [pad] if is_pad(pad)), "one `catchpad` or `cleanuppad`")
                }
                (b"cfguardtarget", _) => (operands.len() == 1, "one operand"),
                (b"ptrauth", _) => {
                    ensure!(self.direct_callee(call).is_none(), "a direct call cannot have a \"ptrauth\" bundle");
                    (
                        matches!(*operands, [key, discriminator] if is_hash(key) && self.ty(discriminator) == Type::I64),
                        "a constant `i32` and an `i64`",
                    )
                }
                (b"kcfi", _) => (matches!(*operands, [hash] if is_hash(hash)), "one constant `i32`"),
                (b"preallocated", _) => (
                    matches!(*operands, [token] if self.call_of(token, "llvm.call.preallocated.setup").is_some()),
                    "the token of `llvm.call.preallocated.setup`",
                ),
                (b"convergencectrl", _) => {
                    self.found.convergence_tokens = true;
                    (matches!(*operands, [token] if self.ty(token) == Type::TOKEN), "one token")
                }
                (ATTACHED_CALL, _) => (
                    self.is_attached_call(call, operands),
                    "one of the runtime's functions for returned values, on a call that returns a pointer",
                ),
                _ => continue,
            };
            ensure!(
                call.bundles[..index].iter().all(|earlier| earlier.tag != symbol),
                "a call has at most one \"{name}\" bundle"
            );
            ensure!(fits, "a \"{name}\" bundle holds {wanted}");
        }
        Ok(())
    }

    fn is_attached_call(&self, call: &Call<'_>, operands: &[Value]) -> bool {
        let (module, result) = (self.module, self.module.types.signature(call.signature).result);
        let lists = [call.attrs, self.direct_callee(call).map(|callee| callee.attrs).unwrap_or_default()];
        let never_returns = lists.iter().any(|&list| module.attrs.has(module.attrs.function(list), AttrKind::NoReturn));
        let name = operands
            .first()
            .and_then(|function| function.as_global())
            .map_or(&[][..], |function| module.name(function));
        let name = name
            .strip_prefix(b"llvm.objc.")
            .or(name.strip_prefix(b"objc_"))
            .and_then(|name| name.strip_suffix(b"AutoreleasedReturnValue"));
        (module.types.address_space(result).is_some() || (never_returns && result == Type::VOID))
            && operands.len() == 1
            && matches!(name, Some(b"retain" | b"claim" | b"unsafeClaim"))
    }

    /// Checks what the tokens of statepoints and preallocated calls are passed to.
    pub fn token_uses(&self) -> Check {
        const SETUP: &str = "llvm.call.preallocated.setup";
        let mut consumed = ir_core::HashSet::default();
        let mut check = |inst: Inst, token: Value| {
            let calls = |names: &[&str]| names.iter().any(|name| self.call_of(inst.into(), name).is_some());
            if self.call_of(token, "llvm.experimental.gc.statepoint").is_some() {
                let is_projection = calls(&["llvm.experimental.gc.result", "llvm.experimental.gc.relocate"]);
                ensure!(is_projection, "a statepoint's token can only give its result or a relocation");
            } else if let Some(setup) = self
                .call_of(token, SETUP)
                .filter(|_| !calls(&["llvm.call.preallocated.arg", "llvm.call.preallocated.teardown"]))
            {
                let call =
                    self.body.op(inst).as_call().filter(|call| self.bundle(call, "preallocated") == Some(&[token]));
                let attrs = &self.module.attrs;
                let count = call.map(|call| {
                    attrs.params(call.attrs).iter().filter(|&&set| attrs.has(set, AttrKind::Preallocated)).count()
                        as u64
                });
                let fits = count.is_some_and(|count| count > 0 && Some(count) == self.literal(setup.args[0]));
                ensure!(
                    fits && consumed.insert(token),
                    "the token of `{SETUP}` goes to one call, with that many `preallocated` arguments"
                );
            }
            Ok(())
        };
        self.body.insts().try_for_each(|inst| {
            self.body.operands(inst).iter().try_for_each(|&token| crate::body::at(inst, check(inst, token)))
        })
    }

    /// The bundles of `llvm.assume`, which are named after attributes.
    pub fn assumptions(&self, call: &Call<'_>) -> Check {
        let module = self.module;
        ensure!(
            call.bundles.is_empty() || call.args == [Const::TRUE.into()],
            "an `llvm.assume` with bundles must assume `true`"
        );
        let is_pointer = |value: &Value| module.types.address_space(self.ty(*value)).is_some();
        let is_int = |value: &Value| module.types.int_bits(self.ty(*value)).is_some();
        for (tag, operands) in call.each_bundle() {
            let (name, tag) = (module.symbols.lossy(tag), &module.symbols[tag]);
            let fits = match (AttrKind::from_keyword(tag), operands) {
                _ if tag == b"ignore" => true,
                _ if tag == b"separate_storage" => operands.len() == 2 && operands.iter().all(is_pointer),
                (None, _) => {
                    return Err(crate::invalid(format_args!(
                        "\"{name}\" is not an attribute, so it cannot be assumed"
                    )));
                }
                (Some(AttrKind::Align), [pointer, numbers @ ..]) => {
                    is_pointer(pointer) && (1..=2).contains(&numbers.len()) && numbers.iter().all(is_int)
                }
                (Some(AttrKind::Dereferenceable), [pointer, size]) => is_pointer(pointer) && is_int(size),
                (Some(kind), _) if kind.shape() == AttrShape::Int => {
                    matches!(operands, [_, number] if is_int(number) && number.as_const().is_some())
                }
                (Some(kind), _) => operands.len() == usize::from(kind.places().contains(ir_core::AttrPlaces::PARAM)),
            };
            ensure!(fits, "these are not the operands of the assumption \"{name}\"");
        }
        Ok(())
    }
}
