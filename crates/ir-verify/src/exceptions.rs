//! Rules for exception handling: landing pads, and the nested pads ("funclets") of Windows and WebAssembly.

use crate::Check;
use crate::body::{BodyChecker, at};
use ir_core::{Block, HashMap, HashSet, Inst, Op, Opcode, Type, TypeKind, Value};

/// The first of `pads` from which following `next` never ends. Each pad is passed only once.
fn leading_into_cycle(mut pads: impl Iterator<Item = Inst>, next: impl Fn(Inst) -> Option<Inst>) -> Option<Inst> {
    let mut reached_from = HashMap::default();
    pads.find(|&start| {
        let mut chain = std::iter::successors(Some(start), |&pad| next(pad));
        chain.find(|&pad| reached_from.try_insert(pad, start).is_err()).is_some_and(|met| reached_from[&met] == start)
    })
}

impl BodyChecker<'_> {
    /// The first instruction of `block` that is not a `phi`.
    fn head(&self, block: Block) -> Inst {
        self.body
            .block_insts(block)
            .find(|&inst| self.body.opcode(inst) != Opcode::Phi)
            .unwrap_or(self.body.terminator(block))
    }

    fn is(&self, value: Value, opcodes: &[Opcode]) -> bool {
        value.as_inst().is_some_and(|inst| opcodes.contains(&self.body.opcode(inst)))
    }

    /// The pad that encloses `pad`; none at the top.
    fn parent(&self, pad: Inst) -> Option<Inst> {
        self.body
            .operands(pad)
            .first()
            .and_then(|parent| parent.as_inst())
            .filter(|_| self.body.opcode(pad) != Opcode::LandingPad)
    }

    fn unwinds_to_funclet(&self, target: Option<Block>) -> Check {
        let fits = target.is_none_or(|target| {
            matches!(self.body.opcode(self.head(target)), Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad)
        });
        ensure!(fits, "this must unwind to a `catchswitch` or `cleanuppad`");
        Ok(())
    }

    pub fn exception_instruction(&mut self, block: Block, inst: Inst) -> Check {
        let (body, opcode) = (self.body, self.body.opcode(inst));
        if opcode.is_pad() || opcode == Opcode::Resume {
            ensure!(self.function.personality.is_some(), "a function with `{opcode}` needs a `personality`");
        }
        if opcode.is_pad() {
            ensure!(
                block != Block::ENTRY && self.head(block) == inst,
                "`{opcode}` must start a block other than the entry, after any `phi`"
            );
            self.found.funclets |= opcode != Opcode::LandingPad;
        }
        match body.op(inst) {
            Op::Invoke { unwind, .. } => ensure!(
                body.opcode(self.head(unwind)).is_pad(),
                "an `invoke` must unwind to a block that starts with a pad, such as `landingpad`"
            ),
            Op::LandingPad { cleanup, clauses } => {
                ensure!(cleanup || !clauses.is_empty(), "a `landingpad` needs `cleanup` or a clause");
                let is_clause = |&clause: &Value| {
                    clause.as_const().is_some()
                        && matches!(
                            self.module.types.kind(self.ty(clause)),
                            TypeKind::Pointer(_) | TypeKind::Array { .. }
                        )
                };
                ensure!(
                    clauses.iter().all(is_clause),
                    "a `landingpad` catches constant pointers and filters by constant arrays"
                );
                let unwinds_here = |&from: &Block| matches!(body.op(body.terminator(from)), Op::Invoke { normal, unwind, .. } if unwind == block && normal != block);
                ensure!(
                    self.predecessors().of(block).iter().all(unwinds_here),
                    "a `landingpad` can be reached only by the unwind edge of an `invoke`"
                );
                self.exception_type(body.ty(inst))?;
            }
            Op::Resume(exception) => self.exception_type(self.ty(exception))?,
            Op::CatchPad { parent, .. } => {
                ensure!(self.is(parent, &[Opcode::CatchSwitch]), "a `catchpad` must be within a `catchswitch`");
                let is_switch = |&from: &Block| {
                    Value::from(body.terminator(from)) == parent
                        && !matches!(body.op(body.terminator(from)), Op::CatchSwitch { unwind, .. } if unwind == Some(block))
                };
                ensure!(
                    self.predecessors().of(block).iter().all(is_switch),
                    "a `catchpad` can be reached only as a handler of its `catchswitch`"
                );
            }
            Op::CleanupPad { parent, .. } | Op::CatchSwitch { parent, .. } => {
                let is_none = parent == self.module.const_zero(Type::TOKEN).into();
                ensure!(
                    is_none || self.is(parent, &[Opcode::CatchPad, Opcode::CleanupPad]),
                    "`{opcode}` must be within `none`, a `catchpad` or a `cleanuppad`"
                );
                if let Op::CatchSwitch { unwind, handlers, .. } = body.op(inst) {
                    let all_catch = handlers.iter().all(|&handler| body.opcode(self.head(handler)) == Opcode::CatchPad);
                    ensure!(
                        !handlers.is_empty() && all_catch,
                        "a `catchswitch` needs handlers, each of which starts with `catchpad`"
                    );
                    self.unwinds_to_funclet(unwind)?;
                }
            }
            Op::CatchRet { pad, .. } => {
                ensure!(self.is(pad, &[Opcode::CatchPad]), "`catchret` returns from a `catchpad`")
            }
            Op::CleanupRet { pad, unwind } => {
                ensure!(self.is(pad, &[Opcode::CleanupPad]), "`cleanupret` returns from a `cleanuppad`");
                self.unwinds_to_funclet(unwind)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn exception_type(&mut self, ty: Type) -> Check {
        ensure!(
            *self.found.landing_pad_type.get_or_insert(ty) == ty,
            "every `landingpad` and `resume` of a function must have the same type"
        );
        Ok(())
    }

    /// For an instruction that can unwind: the pad that it is in, and the pad that it unwinds to. None stands for
    /// the function itself and for its caller.
    fn unwind_edge(&self, inst: Inst) -> Option<(Option<Inst>, Option<Inst>)> {
        let (from, to) = match self.body.op(inst) {
            Op::Invoke { call, unwind, .. } => {
                (self.bundle(&call, "funclet").and_then(|pad| pad.first()?.as_inst()), Some(unwind))
            }
            Op::CleanupRet { pad, unwind } => (pad.as_inst(), unwind),
            Op::CatchSwitch { unwind, .. } => (Some(inst), unwind),
            _ => return None,
        };
        Some((from, to.map(|block| self.head(block))))
    }

    /// Checks that unwind edges respect the nesting of pads.
    pub fn funclets(&mut self) -> Check {
        let body = self.body;
        let heads = body.blocks().map(|block| self.head(block));
        let pads = heads.filter(|&inst| matches!(body.opcode(inst), Opcode::CatchSwitch | Opcode::CleanupPad));
        if let Some(pad) = leading_into_cycle(pads, |pad| self.parent(pad)) {
            return at(pad, Err(crate::invalid("a pad cannot be nested within itself")));
        }
        self.runtime_calls_outside_funclets()?;
        let mut exits = HashMap::default();
        for block in body.blocks() {
            let terminator = body.terminator(block);
            at(terminator, self.leaves_pads(block, &mut exits))?;
        }
        let left = body.insts().filter(|pad| exits.contains_key(pad));
        for pad in left.clone() {
            if let Some(Op::CatchSwitch { unwind, .. }) = self.parent(pad).map(|parent| body.op(parent))
                && unwind.map(|block| self.head(block)) != exits[&pad]
            {
                return at(pad, Err(crate::invalid("a `catchpad` must unwind to where its `catchswitch` does")));
            }
        }
        match leading_into_cycle(left, |pad| *exits.get(&pad)?) {
            Some(pad) => at(pad, Err(crate::invalid("pads cannot handle each other's exceptions"))),
            None => Ok(()),
        }
    }

    /// An intrinsic that may become a call needs a "funclet" bundle if it is within a pad.
    fn runtime_calls_outside_funclets(&self) -> Check {
        let body = self.body;
        let is_pad = |block: &Block| matches!(body.opcode(self.head(*block)), Opcode::CatchPad | Opcode::CleanupPad);
        let mut pending: Vec<Block> =
            body.blocks().filter(|_| !self.found.runtime_calls.is_empty()).filter(is_pad).collect();
        let mut within: HashSet<Block> = pending.iter().copied().collect();
        while let Some(block) = pending.pop() {
            let stays = |next: &Block| {
                body.opcode(body.terminator(block)) != Opcode::CatchRet && !body.opcode(self.head(*next)).is_pad()
            };
            pending.extend(body.successors(block).filter(stays).filter(|&next| within.insert(next)));
        }
        let unmarked = self.found.runtime_calls.iter().find(|&&call| within.contains(&body.block_of(call)));
        unmarked.map_or(Ok(()), |&call| {
            at(call, Err(crate::invalid("within a pad, this intrinsic needs a \"funclet\" bundle")))
        })
    }

    /// Checks the edges out of `block`, and records in `exits` where each pad that they leave unwinds to.
    fn leaves_pads(&self, block: Block, exits: &mut HashMap<Inst, Option<Inst>>) -> Check {
        let (body, terminator) = (self.body, self.body.terminator(block));
        let edge = self.unwind_edge(terminator);
        let entered = body
            .successors(block)
            .filter(|&next| matches!(body.opcode(self.head(next)), Opcode::CatchSwitch | Opcode::CleanupPad))
            .count();
        let unwinds_to_funclet = edge.and_then(|(_, to)| to).is_some_and(|to| body.opcode(to) != Opcode::LandingPad);
        ensure!(entered <= usize::from(unwinds_to_funclet), "a pad can be reached only by an unwind edge");
        let Some((mut from, to)) = edge.filter(|&(_, to)| unwinds_to_funclet || to.is_none()) else { return Ok(()) };
        // A `catchswitch` that unwinds to the caller may only be saying that it never unwinds.
        let is_silent = to.is_none() && body.opcode(terminator) == Opcode::CatchSwitch;
        let is_harmless = |call: ir_core::Call<'_>| {
            let attrs = &self.module.attrs;
            let is_intrinsic = call.callee.as_global().is_some_and(|callee| self.role(callee) != crate::Role::Ordinary);
            is_intrinsic
                && self
                    .direct_callee(&call)
                    .is_some_and(|callee| attrs.has(attrs.function(callee.attrs), ir_core::AttrKind::NoUnwind))
        };
        if is_silent || body.op(terminator).as_call().is_some_and(is_harmless) {
            return Ok(());
        }
        let common = to.and_then(|to| self.parent(to));
        ensure!(
            body.opcode(terminator) != Opcode::CleanupRet || from != common,
            "a `cleanupret` must leave its cleanup"
        );
        while from != common {
            let Some(pad) = from else { return Err(crate::invalid("an unwind edge can enter only one pad")) };
            ensure!(from != to, "a pad cannot handle an exception that is raised within it");
            ensure!(*exits.entry(pad).or_insert(to) == to, "all unwind edges out of a pad must lead to the same place");
            from = self.parent(pad);
        }
        Ok(())
    }
}
