//! Walks one body, and checks its shape: the entry block, phis, and that each definition dominates its uses.
//!
//! Most operands are defined earlier in their own block or in the entry block, so the control-flow graph and the
//! dominator tree are built only for a body that needs them.

use crate::attributes::Site;
use crate::{Check, Context};
use ir_analysis::{Dominators, Predecessors};
use ir_core::{
    AttrKind, AttrList, Block, Body, Diagnostic, Function, GlobalId, HashMap, Incoming, Inst, Md, Op, Opcode, Type,
    Value, ValueKind,
};

/// Memory that one thread reuses from body to body.
#[derive(Default)]
pub struct Scratch {
    predecessors: Predecessors,
    dominators: Dominators,
    /// Each instruction's block, once the dominators are known.
    blocks: Vec<Block>,
    incoming: Vec<Incoming>,
    /// The call attributes that have passed, and whether they constrain their arguments.
    pub call_attributes: HashMap<(AttrList, Type, Site), bool>,
    /// The intrinsics whose declarations have passed.
    pub intrinsics: ir_core::HashSet<GlobalId>,
    /// Types that may be on the stack.
    pub local_types: ir_core::HashSet<Type>,
    /// The variable that describes each argument.
    pub argument_variables: Vec<Md>,
}

/// What a body has been seen to contain, for rules that concern all of it.
#[derive(Default)]
pub struct Found {
    pub landing_pad_type: Option<Type>,
    pub funclets: bool,
    pub convergence_tokens: bool,
    pub frame_escape: bool,
    pub preallocations: bool,
    pub statepoints: bool,
    /// Intrinsics that may become calls, and have no "funclet" bundle.
    pub runtime_calls: Vec<Inst>,
    pub swift_errors: Vec<Inst>,
}

pub(crate) struct BodyChecker<'a> {
    context: Context<'a>,
    pub id: GlobalId,
    pub function: &'a Function,
    pub body: &'a Body,
    pub scratch: &'a mut Scratch,
    pub found: Found,
    has_predecessors: bool,
    has_dominators: bool,
}

impl<'a> std::ops::Deref for BodyChecker<'a> {
    type Target = Context<'a>;

    #[inline]
    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}

pub(crate) fn check(context: Context<'_>, id: GlobalId, body: &Body, scratch: &mut Scratch) -> Check {
    let Some(function) = context.module[id].as_function() else {
        return Err(crate::invalid("only a function can have a body"));
    };
    ensure!(body.block_count() > 0 && !body.has_open_block(), "the last block has no terminator");
    context.verifier.bodies.get(id.index() as u32).get_or_init(|| crate::CheckedBody {
        block_count: body.block_count(),
        has_debug_info: !body.subprogram().is_null(),
    });
    context.definition_attachments(id, &body.function_attachments)?;
    let mut checker = BodyChecker {
        context,
        id,
        function,
        body,
        scratch,
        found: Found::default(),
        has_predecessors: false,
        has_dominators: false,
    };
    checker.blocks()?;
    checker.restricted_values()?;
    if checker.found.funclets {
        checker.funclets()?;
    }
    if checker.found.preallocations || checker.found.statepoints {
        checker.token_uses()?;
    }
    if checker.found.convergence_tokens {
        checker.convergence()?;
    }
    for (inst, attachments) in body.attached() {
        attachments.iter().try_for_each(|&attachment| at(inst, checker.attachment(inst, attachment)))?;
    }
    checker.debug_uses()
}

/// Places a fault at an instruction.
#[inline]
pub fn at<T>(inst: Inst, result: Check<T>) -> Check<T> {
    result.map_err(|fault| fault.locate(|problem| problem.at_inst(inst)))
}

impl BodyChecker<'_> {
    #[inline(always)]
    pub fn ty(&self, value: Value) -> Type {
        self.body.value_type(self.module, value)
    }

    pub fn predecessors(&mut self) -> &Predecessors {
        if !std::mem::replace(&mut self.has_predecessors, true) {
            self.scratch.predecessors.compute(self.body);
        }
        &self.scratch.predecessors
    }

    pub fn dominators(&mut self) -> &Dominators {
        if !std::mem::replace(&mut self.has_dominators, true) {
            self.predecessors();
            let Scratch { predecessors, dominators, blocks, .. } = &mut *self.scratch;
            dominators.compute(self.body, predecessors);
            blocks.clear();
            self.body.blocks().for_each(|block| blocks.resize(self.body.terminator(block).index() + 1, block));
        }
        &self.scratch.dominators
    }

    /// A local's name with its `%`, for a message.
    pub fn local_name(&self, local: Value) -> String {
        let body = self.body;
        let name = |value: Value| {
            value
                .as_inst()
                .map_or_else(|| body.block_name(value.as_block().unwrap_or(Block::ENTRY)), |inst| body.name(inst))
        };
        if !name(local).is_empty() {
            return format!("`{}`", ir_core::spelling::name_text('%', name(local)));
        }
        let blocks =
            body.blocks().flat_map(|block| [block.into()].into_iter().chain(body.block_insts(block).map(Value::from)));
        let numbered = body
            .arguments()
            .map(Value::from)
            .chain(blocks)
            .filter(|&value| name(value).is_empty() && self.ty(value) != Type::VOID);
        format!("`%{}`", numbered.take_while(|&value| value != local).count())
    }

    fn blocks(&mut self) -> Check {
        let body = self.body;
        let entry_end = body.terminator(Block::ENTRY);
        for block in body.blocks() {
            let (first, mut insts) = (body.first_inst(block), body.block_insts(block));
            while let Some(phi) = insts.clone().next().filter(|&inst| body.opcode(inst) == Opcode::Phi) {
                at(phi, self.phi(block, phi))?;
                insts.next();
            }
            for inst in insts {
                for (index, &operand) in body.operands(inst).iter().enumerate() {
                    if operand.as_inst().is_some_and(|def| (def < inst) & ((def >= first) | (def < entry_end))) {
                        continue;
                    }
                    let result = match operand.kind() {
                        ValueKind::Const(constant) if constant.as_immediate().is_some() => continue,
                        ValueKind::Block(target) if target != Block::ENTRY || body.opcode(inst) == Opcode::Phi => {
                            continue;
                        }
                        ValueKind::Inst(def) => self.dominates_use(def, block, Some(inst)),
                        // Calls have their own rules for what may be called, or named in a bundle.
                        ValueKind::Const(constant)
                            if body.opcode(inst).is_call()
                                && (index == 0 || self.is_bundled_intrinsic(inst, index, constant)) =>
                        {
                            continue;
                        }
                        ValueKind::Const(constant) => self.constant(constant),
                        ValueKind::Block(_) => Err(crate::invalid("nothing may jump to the entry block")),
                        ValueKind::Metadata => self.metadata_operand(operand),
                    };
                    at(inst, result)?;
                }
                at(inst, self.instruction(block, inst))?;
            }
        }
        Ok(())
    }

    /// Whether `def` is available throughout `block`, or at its end if that is its own block.
    fn reaches(&mut self, def: Inst, block: Block) -> bool {
        self.dominators();
        let Scratch { predecessors, dominators, blocks, .. } = &*self.scratch;
        let home = blocks[def.index()];
        match self.body.op(def) {
            // Its result exists only on the edge to its normal destination.
            Op::Invoke { normal, .. } => {
                let only_way_in =
                    || predecessors.of(normal).iter().all(|&from| from == home || dominators.dominates(normal, from));
                !dominators.is_reachable(block) || (dominators.dominates(normal, block) && only_way_in())
            }
            _ => dominators.dominates(home, block),
        }
    }

    /// Checks a use of `def` in `block`, by `user` or else at the block's end.
    fn dominates_use(&mut self, def: Inst, block: Block, user: Option<Inst>) -> Check {
        let is_later = user.is_some_and(|user| (user..=self.body.terminator(block)).contains(&def));
        let is_available = if is_later { !self.dominators().is_reachable(block) } else { self.reaches(def, block) };
        if is_available {
            return Ok(());
        }
        let (name, home) = (self.local_name(def.into()), self.local_name(self.body.block_of(def).into()));
        ensure!(user != Some(def), "{name} is used in its own definition, which only a `phi` may do");
        let place = self.local_name(block.into());
        let problem = if is_later {
            Diagnostic::new(format!("{name} is used before its definition"))
        } else {
            Diagnostic::new(format!(
                "{name} is defined in {home}, but {place} can be reached{} without passing through that definition",
                self.bypass(def, block)
            ))
            .with_help("define it in a block that every path goes through, or choose among values with a `phi`")
        };
        let definition = ir_core::Place { inst: Some(def), ..Default::default() };
        Err(crate::Fault::Invalid(problem.with_note(definition, format!("{name} is defined here"))))
    }

    /// Names a predecessor from which `block` is entered without `def` having run.
    #[cold]
    fn bypass(&mut self, def: Inst, block: Block) -> String {
        let (body, home) = (self.body, self.body.block_of(def));
        let mut sources = body.blocks().filter(|&from| body.successors(from).any(|to| to == block));
        let found =
            sources.find(|&from| !self.dominators().dominates(home, from) && !self.dominators().dominates(block, from));
        found.map(|from| format!(" from {}", self.local_name(from.into()))).unwrap_or_default()
    }

    fn phi(&mut self, block: Block, inst: Inst) -> Check {
        let (body, ty) = (self.body, self.body.ty(inst));
        let Op::Phi { flags, incoming } = body.op(inst) else { return Ok(()) };
        ensure!(
            self.module.types.is_first_class(ty) && !self.is_token_like(ty),
            "a `phi` cannot have the type {}",
            self.shown(ty)
        );
        self.fast_math(flags, ty)?;
        for &Incoming { value, block: from } in incoming {
            self.same_type(value, ty)?;
            match value.kind() {
                ValueKind::Inst(def)
                    if def < body.terminator(Block::ENTRY)
                        || (body.first_inst(from)..body.terminator(from)).contains(&def) => {}
                ValueKind::Inst(def)
                    if def == body.terminator(from)
                        && matches!(body.op(def), Op::Invoke { normal, .. } if normal == block) => {}
                ValueKind::Inst(def) => self.dominates_use(def, from, None)?,
                ValueKind::Const(constant) => self.constant(constant)?,
                _ => return Err(crate::invalid("a `phi` cannot choose between labels or metadata")),
            }
        }
        self.predecessors();
        let Scratch { predecessors, incoming: sorted, .. } = &mut *self.scratch;
        sorted.clear();
        sorted.extend_from_slice(incoming);
        sorted.sort_unstable_by_key(|entry| std::cmp::Reverse(entry.block));
        let predecessors = predecessors.of(block);
        let conflict = sorted
            .windows(2)
            .find(|pair| pair[0].block == pair[1].block && pair[0].value != pair[1].value)
            .map(|pair| pair[0].block);
        let difference = (0..sorted.len().max(predecessors.len()))
            .map(|index| (sorted.get(index).map(|entry| entry.block), predecessors.get(index).copied()))
            .find(|(listed, actual)| listed != actual);
        let name = |block: Option<Block>| self.local_name(block.unwrap_or(Block::ENTRY).into());
        ensure!(conflict.is_none(), "this `phi` has different values for {}", name(conflict));
        match difference {
            Some((listed, actual)) if actual > listed => {
                let jump = ir_core::Place { inst: actual.map(|from| body.terminator(from)), ..Default::default() };
                let problem = Diagnostic::new(format!("this `phi` needs an entry for each jump from {}", name(actual)));
                let help = format!("add `[ value, {} ]`", name(actual).trim_matches('`'));
                Err(crate::Fault::Invalid(problem.with_note(jump, "the jump is here").with_help(help)))
            }
            Some((listed, _)) => Err(crate::invalid(format_args!(
                "this `phi` has an entry for {} without a jump from there",
                name(listed)
            ))),
            None => Ok(()),
        }
    }

    /// Values that may be used only in certain ways: `swifterror` slots, and the arguments of a naked function.
    fn restricted_values(&mut self) -> Check {
        let (attrs, body) = (&self.module.attrs, self.body);
        let params = attrs.params(self.function.attrs).iter().enumerate();
        self.found.swift_errors.extend(
            params.filter(|&(_, &set)| attrs.has(set, AttrKind::SwiftError)).map(|(index, _)| Inst::new(index)),
        );
        let is_naked = attrs.has(attrs.function(self.function.attrs), AttrKind::Naked);
        if self.found.swift_errors.is_empty() && !is_naked {
            return Ok(());
        }
        self.found.swift_errors.sort_unstable();
        for inst in body.insts() {
            for (index, def) in
                body.operands(inst).iter().enumerate().filter_map(|(index, operand)| Some((index, operand.as_inst()?)))
            {
                let is_allowed = match body.op(inst) {
                    Op::Load { .. } => true,
                    Op::Store { .. } => index == 1,
                    op => op.as_call().is_some_and(|call| {
                        attrs.has(attrs.param(call.attrs, index.wrapping_sub(1)), AttrKind::SwiftError)
                    }),
                };
                let problem = if is_naked && def.index() < body.argument_count() {
                    "a `naked` function cannot use its arguments"
                } else if !is_allowed && self.found.swift_errors.binary_search(&def).is_ok() {
                    "a `swifterror` value can only be loaded, stored to, or passed as `swifterror`"
                } else {
                    continue;
                };
                return at(inst, Err(crate::invalid(problem)));
            }
        }
        Ok(())
    }
}
