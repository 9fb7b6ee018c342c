//! Rules for the metadata attached to instructions.

use crate::body::BodyChecker;
use crate::nodes::{Locations, Mark};
use crate::{Check, Context};
use ir_core::{Attachment, AttachmentKind as Kind, Constant, Inst, Md, NodeKind, Op, Opcode, Type};
use num_bigint::BigInt;

impl Context<'_> {
    /// Pairs of bounds of type `ty`, in order and apart, as in `!range`.
    pub fn ranges(self, node: Md, ty: Type, may_be_full: bool) -> Check {
        let (module, bounds) = (self.module, self.module.metadata.elements(node));
        let bound = |md: &Md| md.as_const().filter(|&bound| module.const_type(bound) == ty);
        ensure!(
            !bounds.is_empty() && bounds.len() % 2 == 0 && bounds.iter().all(|md| bound(md).is_some()),
            "a list of ranges holds pairs of {}",
            self.shown(ty)
        );
        if self.has_mark(node, Mark::Ranges) {
            return Ok(());
        }
        let numbers: Option<Vec<BigInt>> = bounds.iter().map(|md| module.const_as_big_int(bound(md)?, true)).collect();
        let Some(numbers) = numbers else { return Err(crate::invalid("the bounds of a range must be integers")) };
        let span = BigInt::from(1) << module.types.int_bits(ty).unwrap_or(0);
        // With each end unwrapped to lie after its start, ranges are apart if each ends before the next starts.
        let end = |pair: &[BigInt]| if pair[1] > pair[0] { pair[1].clone() } else { &pair[1] + &span };
        let pairs: Vec<&[BigInt]> = numbers.chunks(2).collect();
        for (index, pair) in pairs.iter().enumerate() {
            ensure!(
                pair[0] != pair[1] || (may_be_full && pair[0] == BigInt::from(-1)),
                "a range cannot be empty or full"
            );
            let next = pairs.get(index + 1).map_or_else(|| &pairs[0][0] + &span, |next| next[0].clone());
            ensure!(pairs.len() == 1 || end(pair) < next, "ranges must be in order, and neither overlap nor touch");
        }
        if !may_be_full {
            self.set_mark(node, Mark::Ranges);
        }
        Ok(())
    }

    /// A list of alias scopes.
    pub fn scope_list(self, list: Md) -> Check {
        if self.has_mark(list, Mark::ScopeList) {
            return Ok(());
        }
        let elements = |md| self.module.metadata.elements(md);
        let is_named = |own: Md, name: Md| name == own || name.as_string().is_some();
        let has_description =
            |rest: &[Md]| matches!(rest, [] | [_]) && rest.iter().all(|text| text.as_string().is_some());
        let is_domain = |domain: Md| matches!(elements(domain), [name, rest @ ..] if is_named(domain, *name) && has_description(rest));
        let is_scope = |&scope: &Md| matches!(elements(scope), [name, domain, rest @ ..] if is_named(scope, *name) && is_domain(*domain) && has_description(rest));
        ensure!(
            elements(list).iter().all(is_scope),
            "an alias scope is itself or a name, then a domain, then perhaps a description"
        );
        self.set_mark(list, Mark::ScopeList);
        Ok(())
    }
}

impl BodyChecker<'_> {
    pub fn attachment(&mut self, inst: Inst, Attachment { kind, node }: Attachment) -> Check {
        let (module, opcode, ty) = (self.module, self.body.opcode(inst), self.body.ty(inst));
        let Some(view) = module.metadata.get(node) else { return Err(crate::invalid("an attachment must be a node")) };
        let (operands, name) = (view.operands(), || String::from_utf8_lossy(module.attachment_kinds.name(kind)));
        let (is_load, is_pointer) = (opcode == Opcode::Load, module.types.address_space(ty).is_some());
        let touches_memory =
            opcode.is_call() || matches!(opcode, Opcode::Load | Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg);
        let only_i64 = || {
            if let [only] = operands {
                only.as_const().filter(|&only| module.const_type(only) == Type::I64).and(self.int_of(*only))
            } else {
                None
            }
        };
        let is_strings = |md: &Md| {
            md.as_string().is_some()
                || (!module.metadata.elements(*md).is_empty()
                    && module.metadata.elements(*md).iter().all(|text| text.as_string().is_some()))
        };
        // Where it may be, and whether it has the right form.
        let (is_in_place, is_well_formed) = match kind {
            Kind::TBAA => (touches_memory || opcode == Opcode::VaArg, self.tbaa_tag(node).map(|()| true)?),
            Kind::RANGE => {
                (is_load || opcode.is_call(), self.ranges(node, module.types.scalar(ty), false).map(|()| true)?)
            }
            Kind::NOALIAS_ADDRSPACE => (touches_memory, self.ranges(node, Type::I32, false).map(|()| true)?),
            Kind::NOALIAS | Kind::ALIAS_SCOPE => (true, self.scope_list(node).map(|()| true)?),
            Kind::PROF => (true, self.profile(inst, operands).map(|()| true)?),
            Kind::NONNULL => (is_load && is_pointer, operands.is_empty()),
            Kind::NOFREE => (self.body.keyword(inst) == "inttoptr", operands.is_empty()),
            Kind::ALIGN => (is_load && is_pointer, only_i64().and_then(ir_core::Align::from_bytes).is_some()),
            Kind::DEREFERENCEABLE | Kind::DEREFERENCEABLE_OR_NULL => {
                (is_pointer && (is_load || self.body.keyword(inst) == "inttoptr"), only_i64().is_some())
            }
            Kind::INVARIANT_GROUP => (is_load || opcode == Opcode::Store, true),
            Kind::FPMATH => {
                let accuracy =
                    operands.first().and_then(|accuracy| accuracy.as_const()).map(|accuracy| module.constant(accuracy));
                let is_positive = matches!(accuracy, Some(Constant::Float { ty: Type::FLOAT, bits: 1..0x7F80_0000 }));
                (module.types.is_float_like(ty), operands.len() == 1 && is_positive)
            }
            Kind::ACCESS_GROUP => {
                let is_group = |md: Md| {
                    module.metadata.get(md).is_some_and(|group| group.is_distinct() && group.operands().is_empty())
                };
                (true, is_group(node) || operands.iter().all(|&group| is_group(group)))
            }
            Kind::ANNOTATION => (true, !operands.is_empty() && operands.iter().all(is_strings)),
            Kind::CALLSITE => (opcode.is_call(), self.is_call_stack(node)),
            Kind::MEMPROF => {
                let is_size = |&pair: &Md| module.metadata.elements(pair).len() == 2 && self.is_call_stack(pair);
                let is_block = |&block: &Md| matches!(module.metadata.elements(block), [stack, kind, sizes @ ..] if self.is_call_stack(*stack) && kind.as_string().is_some() && sizes.iter().all(is_size));
                (opcode.is_call(), !operands.is_empty() && operands.iter().all(is_block))
            }
            Kind::CALLEE_TYPE => {
                let is_type = |&md: &Md| matches!(module.metadata.elements(md), [_, name] if name.as_string().is_some_and(|name| module.symbols[name].ends_with(b".generalized")));
                (opcode.is_call(), operands.iter().all(is_type))
            }
            Kind::MMRA => {
                let is_tag = |md: Md| matches!(module.metadata.elements(md), [a, b] if a.as_string().is_some() && b.as_string().is_some());
                (touches_memory || opcode == Opcode::Fence, is_tag(node) || operands.iter().all(|&tag| is_tag(tag)))
            }
            Kind::CAPTURES => {
                let is_component = |md: &Md| {
                    md.as_string().is_some_and(|text| {
                        ir_core::captures::COMPONENTS.iter().any(|(name, _)| name.as_bytes() == &module.symbols[text])
                    })
                };
                let stores_pointer = matches!(self.body.op(inst), Op::Store { value, .. } if module.types.address_space(self.ty(value)).is_some());
                (stores_pointer, !operands.is_empty() && operands.iter().all(is_component))
            }
            Kind::ALLOC_TOKEN => (
                opcode.is_call(),
                matches!(operands, [name, flag] if name.as_string().is_some() && self.int_of(*flag).is_some()),
            ),
            Kind::LOOP => {
                let mut locations =
                    operands.iter().filter(|&&md| module.metadata.get_as(md, NodeKind::Location).is_some());
                locations.try_for_each(|&location| self.location(location, self.body.subprogram()))?;
                (true, true)
            }
            Kind::DI_ASSIGN_ID => {
                ensure_debug!(
                    (matches!(opcode, Opcode::Alloca | Opcode::Store) || self.is_storing_intrinsic(inst))
                        && view.kind() == NodeKind::AssignId,
                    "`!DIAssignID` belongs on an instruction that writes memory"
                );
                ensure_debug!(self.claim(node, self.id), "this `!DIAssignID` is also attached in another function");
                (true, true)
            }
            _ => (true, true),
        };
        ensure!(is_in_place, "`!{}` does not apply to this instruction", name());
        ensure!(is_well_formed, "this is not the form that `!{}` takes", name());
        self.node(node, if kind == Kind::LOOP { Locations::Allowed } else { Locations::Refused })
    }

    fn is_storing_intrinsic(&self, inst: Inst) -> bool {
        let callee = self.body.op(inst).as_call().and_then(|call| call.callee.as_global());
        let name = callee.and_then(|callee| self.module.name(callee).strip_prefix(b"llvm.")).unwrap_or_default();
        let stores =
            ["mem", "vp.store", "vp.scatter", "masked.store", "masked.scatter", "experimental.vp.strided.store"];
        stores.iter().any(|start| name.starts_with(start.as_bytes()))
    }

    fn is_call_stack(&self, node: Md) -> bool {
        let frames = self.module.metadata.elements(node);
        !frames.is_empty() && frames.iter().all(|&frame| self.int_of(frame).is_some())
    }

    fn profile(&self, inst: Inst, operands: &[Md]) -> Check {
        let text =
            |index: usize| operands.get(index).and_then(|md| md.as_string()).map(|text| &self.module.symbols[text]);
        let opcode = self.body.opcode(inst);
        let counts = match opcode {
            Opcode::Invoke => 1..=2,
            Opcode::Call => 1..=1,
            Opcode::Select => 2..=2,
            Opcode::Br | Opcode::CondBr | Opcode::Switch | Opcode::IndirectBr | Opcode::CallBr => {
                let targets = self.body.operands(inst).iter().filter(|operand| operand.as_block().is_some()).count();
                targets..=targets
            }
            _ => usize::MAX..=usize::MAX,
        };
        let all_numbers = |numbers: &[Md]| numbers.iter().all(|&number| self.int_of(number).is_some());
        match text(0) {
            Some(b"unknown") => ensure!(
                operands.len() == 2 && text(1).is_some_and(|pass| !pass.is_empty()) && *counts.end() != usize::MAX,
                "an unknown profile names one pass, on a branch"
            ),
            _ if operands.len() < 2 => return Err(crate::invalid("`!prof` holds a name and at least one value")),
            Some(b"branch_weights") => {
                let weights = &operands[1 + usize::from(text(1).is_some())..];
                ensure!(
                    counts.contains(&weights.len()) && all_numbers(weights),
                    "`branch_weights` needs an integer for each way out of a branch"
                );
            }
            Some(b"VP") => {
                let kind = self.int_of(operands[1]).filter(|&kind| kind <= 2);
                let fits = kind.is_some() && operands.len() % 2 == 1 && (opcode.is_call() || kind == Some(2));
                ensure!(fits, "a value profile has a known kind, a total, and pairs of a value and a count");
            }
            _ => {
                return Err(crate::invalid(
                    "`!prof` on an instruction starts with \"branch_weights\", \"VP\" or \"unknown\"",
                ));
            }
        }
        Ok(())
    }
}
