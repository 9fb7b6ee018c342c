//! Rules for calls of intrinsics, beyond their signatures.

use crate::body::BodyChecker;
use crate::{Check, Context, lock};
use ir_core::{
    AttrKind, Block, Call, Constant, GlobalId, HashMap, Inst, Intrinsic, Md, MdKind, Op, Opcode, TlsModel, Type,
    TypeKind, Value,
};

/// For each function: how many allocas it escapes, and how many others recover from it.
pub type FrameEscapes = HashMap<GlobalId, (usize, usize)>;

/// The intrinsics that may be invoked, after `llvm.`.
const INVOKABLE: [&str; 17] = [
    "donothing",
    "seh.try.begin",
    "seh.try.end",
    "seh.scope.begin",
    "seh.scope.end",
    "coro.resume",
    "coro.destroy",
    "coro.await.suspend.void",
    "coro.await.suspend.bool",
    "coro.await.suspend.handle",
    "experimental.patchpoint",
    "experimental.patchpoint.void",
    "experimental.gc.statepoint",
    "wasm.throw",
    "wasm.rethrow",
    "experimental.deoptimize",
    "amdgcn.kill",
];

/// Families of intrinsics whose signatures have changed, and whose old forms `ir-upgrade` leaves as plain
/// declarations for LLVM's own back ends to upgrade.
const OLD_FORMS_KEPT: [&str; 11] = [
    "x86.avx512",
    "x86.xop.",
    "arm.mve.",
    "arm.cde.",
    "arm.neon.bf",
    "aarch64.neon.bf",
    "aarch64.sve.",
    "nvvm.",
    "riscv.aes",
    "riscv.sm",
    "amdgcn.wmma.i32",
];

impl Context<'_> {
    pub fn frame_escapes(self) -> Check {
        let escapes = lock(&self.verifier.frame_escapes);
        let short =
            escapes.iter().filter(|(_, (escaped, recovered))| recovered > escaped).map(|(&function, _)| function).min();
        short.map_or(Ok(()), |function| {
            Err(crate::invalid("`llvm.localrecover` asks for more than this function's `llvm.localescape` gives")
                .locate(|problem| problem.in_global(function)))
        })
    }
}

impl BodyChecker<'_> {
    /// An argument that is a literal integer.
    pub fn literal(&self, value: Value) -> Option<u64> {
        self.module.const_as_u64(value.as_const()?)
    }

    /// An argument that is a metadata string.
    pub fn string_argument(&self, value: Value) -> Option<&[u8]> {
        Some(&self.module.symbols[self.body.metadata_operand(value)?.as_string()?])
    }

    pub fn metadata_operand(&mut self, operand: Value) -> Check {
        self.local_metadata(self.body.metadata_operand(operand).unwrap_or_default())
    }

    /// Metadata that may wrap values of this body.
    #[inline]
    pub fn local_metadata(&mut self, md: Md) -> Check {
        match md.kind() {
            MdKind::Node => self.node(md, crate::nodes::Locations::Refused),
            MdKind::Local(inst) => {
                ensure!(
                    inst.index() < self.body.inst_count() && self.body.ty(inst) != Type::VOID,
                    "metadata wraps a value that does not exist"
                );
                Ok(())
            }
            MdKind::ArgList(list) => self.body.arg_list(list).iter().try_for_each(|&value| self.local_metadata(value)),
            _ => Ok(()),
        }
    }

    pub fn intrinsic_call(&mut self, inst: Inst, call: &Call<'_>, intrinsic: Option<Intrinsic>) -> Check {
        let Some(callee) = call.callee.as_global() else { return Ok(()) };
        ensure!(
            self.module[callee].value_type == call.signature,
            "an intrinsic must be called with the type that it is declared with"
        );
        let name = intrinsic.map_or("", |intrinsic| &intrinsic.name()["llvm.".len()..]);
        ensure!(
            self.body.opcode(inst) == Opcode::Call || INVOKABLE.contains(&name),
            "this intrinsic cannot be invoked"
        );
        let Some(intrinsic) = intrinsic else { return Ok(()) };
        if !self.scratch.intrinsics.contains(&callee) {
            match self.intrinsic_declaration(callee, intrinsic) {
                Err(_) if OLD_FORMS_KEPT.iter().any(|family| name.starts_with(family)) => return Ok(()),
                result => result?,
            }
            self.scratch.intrinsics.insert(callee);
        }
        let is_tile = |value: &Value| value.as_const().is_some() && self.ty(*value) == Type::X86_AMX;
        ensure!(!call.args.iter().any(is_tile), "an `x86_amx` argument cannot be a constant");
        match name.split('.').next().unwrap_or_default() {
            "memcpy" | "memmove" | "memset" if !name.ends_with("atomic") => Ok(()),
            "vector" | "vp" | "matrix" | "masked" | "get" | "stepvector" => self.vector_intrinsic(inst, call, name),
            "aarch64" | "arm" | "amdgcn" | "nvvm" => self.target_intrinsic(inst, call, name),
            "experimental" if name.starts_with("experimental.gc.") => self.statepoint_intrinsic(inst, call, name),
            "experimental" if let Some(operation) = name.strip_prefix("experimental.constrained.") => {
                self.constrained(inst, call, operation)
            }
            "experimental" if name.contains("vector") || name.contains(".vp.") => {
                self.vector_intrinsic(inst, call, name)
            }
            _ => self.frame_intrinsic(inst, call, name).and_then(|()| self.arithmetic_intrinsic(inst, call, name)),
        }
    }

    /// Intrinsics that concern memory, frames and control.
    fn frame_intrinsic(&mut self, inst: Inst, call: &Call<'_>, name: &str) -> Check {
        let (module, body) = (self.module, self.body);
        let alloca =
            |value: Value| self.underlying(value).as_inst().filter(|&inst| body.opcode(inst) == Opcode::Alloca);
        let function =
            |value: Value| self.underlying(value).as_global().filter(|&id| module[id].as_function().is_some());
        match (name, call.args) {
            ("lifetime.start" | "lifetime.end", &[pointer]) => {
                let is_poison =
                    pointer.as_const().is_some_and(|constant| matches!(module.constant(constant), Constant::Poison(_)));
                let is_slot = pointer.as_inst().is_some_and(|inst| body.opcode(inst) == Opcode::Alloca);
                ensure!(is_poison || is_slot, "a lifetime marker takes an `alloca` itself, or `poison`");
            }
            ("assume", _) => self.assumptions(call)?,
            ("va_start", _) => ensure!(
                module.types.signature(module[self.id].value_type).variadic,
                "`llvm.va_start` needs a variadic function"
            ),
            (
                "memcpy.element.unordered.atomic"
                | "memmove.element.unordered.atomic"
                | "memset.element.unordered.atomic",
                &[.., size],
            ) => {
                let size = self.literal(size).unwrap_or(0);
                let is_aligned = |index| {
                    module.attrs.align(module.attrs.param(call.attrs, index)).is_some_and(|align| align.bytes() >= size)
                };
                ensure!(
                    size.is_power_of_two() && is_aligned(0) && (name.starts_with("memset") || is_aligned(1)),
                    "the element size must be a power of two, and the pointers aligned to it"
                );
            }
            ("experimental.memset.pattern", &[_, pattern, ..]) => {
                ensure!(module.is_sized(self.ty(pattern)), "the pattern must have a size")
            }
            ("gcroot" | "gcread" | "gcwrite", _) => {
                ensure!(!self.function.gc.is_empty(), "`llvm.{name}` needs a function with `gc`");
                if let ("gcroot", &[root, metadata]) = (name, call.args) {
                    let holds_pointer = |slot| matches!(body.op(slot), Op::Alloca { allocated, .. } if module.types.address_space(allocated).is_some());
                    let fits = alloca(root)
                        .zip(metadata.as_const())
                        .is_some_and(|(slot, metadata)| holds_pointer(slot) || !module.is_zero(metadata));
                    ensure!(
                        fits,
                        "`llvm.gcroot` takes an `alloca` and a constant, which is not null unless the slot holds a pointer"
                    );
                }
            }
            ("init.trampoline", &[_, target, _]) => {
                ensure!(function(target).is_some(), "the second argument of `llvm.init.trampoline` must be a function")
            }
            ("prefetch", &[_, write, locality, cache]) => {
                let below = |value, limit| self.literal(value) < Some(limit);
                ensure!(
                    below(write, 2) && below(locality, 4) && below(cache, 2),
                    "the options of `llvm.prefetch` are 0 to 1, 0 to 3, and 0 to 1"
                );
            }
            ("stackprotector", &[_, slot]) => {
                ensure!(alloca(slot).is_some(), "the second argument of `llvm.stackprotector` must be an `alloca`")
            }
            ("localescape", slots) => {
                let is_static =
                    |slot: Inst| slot < body.terminator(Block::ENTRY) && body.operands(slot)[0].as_const().is_some();
                let is_slot =
                    |&value: &Value| value == ir_core::Const::NULL.into() || alloca(value).is_some_and(is_static);
                ensure!(slots.iter().all(is_slot), "`llvm.localescape` takes only static allocas");
                ensure!(
                    inst < body.terminator(Block::ENTRY) && !self.found.frame_escape,
                    "`llvm.localescape` is called at most once, in the entry block"
                );
                self.found.frame_escape = true;
                lock(&self.verifier.frame_escapes).entry(self.id).or_default().0 = slots.len();
            }
            ("localrecover", &[parent, _, index]) => {
                let Some(parent) = function(parent).filter(|&id| !module[id].is_declaration()) else {
                    return Err(crate::invalid(
                        "the first argument of `llvm.localrecover` must be a function defined here",
                    ));
                };
                let mut escapes = lock(&self.verifier.frame_escapes);
                let recovered = &mut escapes.entry(parent).or_default().1;
                *recovered = (self.literal(index).unwrap_or(0) as usize + 1).max(*recovered);
            }
            ("eh.exceptioncode" | "eh.exceptionpointer", &[pad]) => {
                ensure!(
                    pad.as_inst().is_some_and(|pad| body.opcode(pad) == Opcode::CatchPad),
                    "`llvm.{name}` takes a `catchpad`"
                );
            }
            ("experimental.guard" | "experimental.deoptimize", _) => {
                ensure!(
                    body.opcode(inst) == Opcode::Call && self.bundle(call, "deopt").is_some(),
                    "`llvm.{name}` must be a `call` with a \"deopt\" bundle"
                );
                let returns = matches!(body.op(Inst::new(inst.index() + 1)), Op::Ret(value) if value == (body.ty(inst) != Type::VOID).then_some(inst.into()));
                ensure!(
                    name == "experimental.guard" || returns,
                    "`llvm.{name}` must be followed by a `ret` of its result"
                );
            }
            ("threadlocal.address", &[variable]) => {
                ensure!(
                    variable.as_global().is_some_and(|id| module[id].tls != TlsModel::NotThreadLocal),
                    "`llvm.{name}` takes a `thread_local` global"
                );
            }
            ("call.preallocated.setup", &[count]) => {
                ensure!(self.literal(count).is_some(), "`llvm.{name}` takes a literal number");
                self.found.preallocations = true;
            }
            ("reloc.none", &[symbol]) => {
                ensure!(self.string_argument(symbol).is_some(), "`llvm.{name}` takes a symbol's name as a string")
            }
            ("coro.id", &[.., info]) => {
                let variable = self.underlying(info).as_global().and_then(|id| module[id].as_variable());
                let is_table = |table| module.types.is_aggregate(module.const_type(table));
                let fits =
                    variable.is_some_and(|variable| variable.is_constant && variable.initializer.is_some_and(is_table));
                ensure!(
                    fits || info == ir_core::Const::NULL.into(),
                    "the last argument of `llvm.{name}` is null, or a constant struct or array"
                );
            }
            ("callbr.landingpad", &[result]) => {
                let block = body.block_of(inst);
                let comes_from =
                    |branch| matches!(body.op(branch), Op::CallBr { indirect, .. } if indirect.contains(&block));
                let fits = result.as_inst().is_some_and(comes_from) && body.first_inst(block) == inst;
                ensure!(
                    fits && self.predecessors().of(block).len() == 1,
                    "`llvm.{name}` starts a block that only its `callbr` leads to, indirectly"
                );
            }
            _ if name.starts_with("objc.") && self.bundle(call, "funclet").is_none() => {
                self.found.runtime_calls.push(inst);
            }
            ("call.preallocated.arg" | "call.preallocated.teardown", &[token, ref index @ ..]) => {
                let count = self
                    .call_of(token, "llvm.call.preallocated.setup")
                    .and_then(|setup| self.literal(*setup.args.first()?));
                ensure!(count.is_some(), "`llvm.{name}` takes the token of `llvm.call.preallocated.setup`");
                let has_type = module.attrs.has(module.attrs.function(call.attrs), AttrKind::Preallocated);
                ensure!(
                    index.iter().all(|&index| has_type && self.literal(index).is_some_and(|index| Some(index) < count)),
                    "`llvm.{name}` needs `preallocated` and an index within the count"
                );
            }
            ("preserve.array.access.index" | "preserve.struct.access.index", _) => self.element_type(call, 0)?,
            ("experimental.noalias.scope.decl", &[list]) => {
                let list = body.metadata_operand(list).unwrap_or_default();
                ensure!(module.metadata.elements(list).len() == 1, "`llvm.{name}` takes a list of one scope");
                self.scope_list(list)?;
            }
            _ if name.starts_with("experimental.convergence.") => self.found.convergence_tokens = true,
            _ => {}
        }
        Ok(())
    }

    pub fn element_type(&self, call: &Call<'_>, index: usize) -> Check {
        let attrs = &self.module.attrs;
        ensure!(
            attrs.has(attrs.param(call.attrs, index), AttrKind::ElementType),
            "argument {} of this intrinsic needs `elementtype`",
            index + 1
        );
        Ok(())
    }

    fn arithmetic_intrinsic(&self, inst: Inst, call: &Call<'_>, name: &str) -> Check {
        let (types, result) = (&self.module.types, self.body.ty(inst));
        let Some(first) = call.args.first().map(|&first| self.ty(first)) else { return Ok(()) };
        let (bits, same_shape) =
            (types.int_bits(types.scalar(result)), types.vector_shape(first) == types.vector_shape(result));
        match (name, call.args) {
            ("bswap", _) => {
                ensure!(bits.is_some_and(|bits| bits % 16 == 0), "`llvm.bswap` needs an even number of bytes")
            }
            ("scmp" | "ucmp", _) => ensure!(
                bits >= Some(2) && same_shape,
                "`llvm.{name}` gives at least two bits for each lane of its operands"
            ),
            ("lrint" | "llrint" | "lround" | "llround", _) => {
                ensure!(same_shape, "the operand and result of `llvm.{name}` must have the same lanes")
            }
            ("is.fpclass", &[_, mask]) => {
                ensure!(self.literal(mask) < Some(0x400), "`llvm.is.fpclass` has ten classes")
            }
            ("fptrunc.round", &[_, mode]) => {
                ensure!(
                    self.string_argument(mode).is_some_and(|mode| is_rounding_mode(mode) && mode != b"round.dynamic"),
                    "this is not a fixed rounding mode"
                );
            }
            ("ptrmask", &[_, mask]) => {
                let index_bits =
                    types.address_space(types.scalar(first)).map(|space| self.module.data_layout().index_bits(space));
                let fits = types.vector_shape(first) == types.vector_shape(self.ty(mask))
                    && types.int_bits(types.scalar(self.ty(mask))) == index_bits;
                ensure!(
                    index_bits.is_some() && fits,
                    "`llvm.ptrmask` takes pointers, and a mask of their lanes and index width"
                );
            }
            (_, &[_, _, scale]) if name.contains(".fix") => {
                let limit = u64::from(bits.unwrap_or(0)) + u64::from(name.starts_with('u'));
                ensure!(
                    self.literal(scale).is_some_and(|scale| scale < limit),
                    "the scale of `llvm.{name}` must fit the width of its operands"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// `llvm.experimental.constrained.*`, whose last arguments name a rounding mode and an exception behaviour.
    fn constrained(&self, inst: Inst, call: &Call<'_>, operation: &str) -> Check {
        let (types, result) = (&self.module.types, self.body.ty(inst));
        let [first, ref options @ .., exceptions] = *call.args else { return Ok(()) };
        let is_behaviour = matches!(
            self.string_argument(exceptions),
            Some(b"fpexcept.ignore" | b"fpexcept.maytrap" | b"fpexcept.strict")
        );
        ensure!(
            is_behaviour,
            "the last argument must be \"fpexcept.ignore\", \"fpexcept.maytrap\" or \"fpexcept.strict\""
        );
        if let Some(&option) = options.last().filter(|&&option| self.ty(option) == Type::METADATA) {
            let text = self.string_argument(option).unwrap_or_default();
            let is_comparison =
                ir_core::FloatPredicate::from_keyword(text).is_some() && text != b"true" && text != b"false";
            ensure!(
                if operation.starts_with("fcmp") { is_comparison } else { is_rounding_mode(text) },
                "this is not a rounding mode or comparison of this intrinsic"
            );
        }
        if let Some(op) = ir_core::CastOp::from_keyword(operation.as_bytes()).filter(|_| operation != "trunc") {
            self.cast(op, self.ty(first), result)?;
        }
        let is_scalar = !matches!(types.kind(result), TypeKind::Vector { .. })
            && !matches!(types.kind(self.ty(first)), TypeKind::Vector { .. });
        ensure!(
            is_scalar || !matches!(operation, "lrint" | "llrint" | "lround" | "llround"),
            "this intrinsic does not take vectors"
        );
        Ok(())
    }
}

fn is_rounding_mode(text: &[u8]) -> bool {
    matches!(
        text.strip_prefix(b"round."),
        Some(b"dynamic" | b"tonearest" | b"tonearestaway" | b"downward" | b"upward" | b"towardzero")
    )
}
