//! Blocks, phis, branches, switches and exceptions.
//!
//! Blocks are lowered in source order, except that one waits until a predecessor has been lowered. Everything that
//! dominates it then has been, and unreachable blocks are never lowered at all.

use ir_core::{AttachmentKind, Block, Call, Case, Const, Incoming, IntPredicate, Op, Opcode, Type, TypeKind, Value};
use x86::{Cond, Reg};

use super::{Lower, Lowered, Operand, Vals};
use crate::lir::{Address, Clause, Inst, IntOp, Label, Landing, Loc, Span, Test, Transfer, Ty, Val};

/// A phi with more entries than this is put in a hash table.
const SEARCHED_ENTRIES: usize = 16;
/// An edge is unlikely if the other weighs this many times more.
const UNLIKELY_ODDS: u64 = 100;
const FEWEST_TABLE_CASES: usize = 4;
/// A jump table may have this many entries for each case.
const TABLE_SPARSENESS: u64 = 8;

#[derive(Clone, Copy, Default)]
pub(super) struct BlockState {
    is_reached: bool,
    /// Whether it is entered by edges that cannot have code of their own, so that its phis go through the frame.
    has_shared_entry: bool,
    /// The block for the edge to it from the current terminator.
    edge: Option<(Block, Label)>,
    landing: Option<u32>,
}

fn label_of(block: Block) -> Label {
    Label(block.index() as u32)
}

impl Lower<'_> {
    fn update(&self, block: Block, change: impl FnOnce(&mut BlockState)) {
        let cell = &self.state.blocks[block.index()];
        let mut state = cell.get();
        change(&mut state);
        cell.set(state);
    }

    fn state_of(&self, block: Block) -> BlockState {
        self.state.blocks[block.index()].get()
    }

    pub(super) fn prepare_blocks(&self) {
        self.out().params.resize(self.body.block_count(), Span::default());
        self.out().block_positions.resize(self.body.block_count(), u32::MAX);
        for block in self.body.blocks() {
            let terminator = self.body.terminator(block);
            if matches!(self.body.opcode(terminator), Opcode::IndirectBr | Opcode::Invoke) {
                let shared =
                    self.body.successors(block).skip(usize::from(self.body.opcode(terminator) == Opcode::Invoke));
                shared.for_each(|target| self.update(target, |state| state.has_shared_entry = true));
            }
        }
        self.update(Block::ENTRY, |state| state.is_reached = true);
        self.start_block(label_of(Block::ENTRY));
    }

    pub(super) fn take_next_block(&self) -> Option<Block> {
        let late = self.state.late_blocks.borrow_mut().pop();
        late.or_else(|| {
            let next = (self.next_block.get()..self.body.block_count())
                .map(Block::new)
                .find(|&block| self.state_of(block).is_reached)?;
            self.next_block.set(next.index() + 1);
            Some(next)
        })
    }

    fn phis(&self, block: Block) -> impl Iterator<Item = ir_core::Inst> {
        self.body.block_insts(block).take_while(|&inst| self.body.opcode(inst) == Opcode::Phi)
    }

    fn has_phis(&self, block: Block) -> bool {
        self.body.opcode(self.body.first_inst(block)) == Opcode::Phi
    }

    fn goes_through_frame(&self, block: Block, phi: ir_core::Inst) -> bool {
        self.state_of(block).has_shared_entry || self.is_in_memory(self.body.ty(phi))
    }

    fn phi_slot(&self, phi: ir_core::Inst) -> Address {
        Address::at(
            *self.state.phi_slots.borrow_mut().entry(phi).or_insert_with(|| self.slot_for(self.body.ty(phi))),
            0,
        )
    }

    /// Notes that `block` can be reached, and gives its label.
    #[inline]
    fn reach(&self, block: Block) -> Label {
        if !self.state_of(block).is_reached {
            self.update(block, |state| state.is_reached = true);
            if block.index() < self.next_block.get() {
                self.state.late_blocks.borrow_mut().push(block);
            }
            for phi in self.phis(block).filter(|&phi| !self.goes_through_frame(block, phi)) {
                let (label, ty) = (label_of(block), self.body.ty(phi));
                let pairs =
                    || self.collect(ty, (0..self.flat_count(ty) / 2).map(|_| self.add_part_param(label, Ty::V256)));
                self.define(
                    phi,
                    Lowered::Operand(if self.is_paired(ty) { pairs() } else { self.add_param(label, ty) }),
                );
            }
        }
        label_of(block)
    }

    pub(super) fn start_ir_block(&self, block: Block) {
        self.block.set(block);
        if block == Block::ENTRY {
            return;
        }
        self.start_block(label_of(block));
        if self.state_of(block).landing.is_some() {
            self.receive_exception(block);
        }
        for (phi, ty) in self.phis(block).map(|phi| (phi, self.body.ty(phi))) {
            if self.goes_through_frame(block, phi) {
                self.define(phi, Lowered::Operand(self.load(ty, self.phi_slot(phi), false)));
            } else if self.is_paired(ty) {
                self.define(phi, Lowered::Operand(self.unpair(ty, self.vals(self.operand(phi.into())))));
            }
        }
    }

    /// What `phi` takes from the current block.
    fn incoming(&self, phi: ir_core::Inst) -> Option<Value> {
        let Op::Phi { incoming, .. } = self.body.op(phi) else { return None };
        if incoming.len() <= SEARCHED_ENTRIES {
            return incoming.iter().find(|entry| entry.block == self.block.get()).map(|entry| entry.value);
        }
        let mut entries = self.state.phi_entries.borrow_mut();
        if !entries.contains_key(&(phi, incoming[0].block)) {
            entries.extend(incoming.iter().map(|&Incoming { value, block }| ((phi, block), value)));
        }
        entries.get(&(phi, self.block.get())).copied()
    }

    /// What the function returns after `inst`, if it does nothing else first. The fast tier looks no further than
    /// the block.
    pub(super) fn returned_after(&self, inst: ir_core::Inst) -> Option<Option<Value>> {
        let matters = |&inst: &ir_core::Inst| match self.body.op(inst) {
            Op::Call(call) => !call
                .callee
                .as_global()
                .and_then(|id| self.intrinsic_name(id))
                .is_some_and(|name| name.starts_with("lifetime.end")),
            op => !matches!(op, Op::Phi { .. }),
        };
        let next = |from: usize| {
            (from..self.body.inst_count()).map(ir_core::Inst::new).find(matters).map(|inst| self.body.op(inst))
        };
        match next(inst.index() + 1)? {
            Op::Ret(value) => Some(value),
            Op::Br(target)
                if self.state.optimises
                    && let Op::Ret(value) = next(self.body.first_inst(target).index())? =>
            {
                let phi = value.and_then(|value| value.as_inst()).filter(|&phi| self.body.block_of(phi) == target);
                Some(phi.and_then(|phi| self.incoming(phi)).or(value))
            }
            _ => None,
        }
    }

    /// Stores what the phis of `target` take through the frame, and gives the arguments for the others.
    fn pass_phis(&self, target: Block) -> Vals {
        let mut args = Vals::new();
        for phi in self.phis(target) {
            let value = self.incoming(phi).map_or_else(|| self.zero(self.body.ty(phi)), |value| self.operand(value));
            if self.goes_through_frame(target, phi) {
                self.store(value, self.phi_slot(phi), false);
            } else {
                args.extend(if self.is_paired(value.ty) { self.pairs(value) } else { self.vals(value) });
            }
        }
        args
    }

    #[inline]
    pub(super) fn jump_to(&self, target: Block) {
        let label = self.reach(target);
        if self.has_phis(target) {
            self.jump(label, &self.pass_phis(target));
        } else {
            self.push(Inst::Jump { target: label, args: Span::default() });
        }
    }

    /// Where to branch in order to get to `target`. [`Self::finish_edges`] must follow the branch.
    #[inline]
    fn edge(&self, target: Block) -> Label {
        match self.state_of(target).edge {
            Some((from, label)) if from == self.block.get() => label,
            _ if !self.has_phis(target) => self.reach(target),
            _ => self.new_edge(target),
        }
    }

    fn new_edge(&self, target: Block) -> Label {
        let label = self.new_label();
        self.update(target, |state| state.edge = Some((self.block.get(), label)));
        self.state.edges.borrow_mut().push((label, target));
        label
    }

    /// Marks an edge of the current branch if its weights say that it is seldom taken.
    pub(super) fn note_unlikely(&self, targets: [Block; 2], condition: Val) {
        let Some(weights) = self.body.attachment(self.inst.get(), AttachmentKind::PROF) else { return };
        let weight = |md: &ir_core::Md| self.module.const_as_u64(md.as_const()?);
        let [.., first, second] = self.module.metadata.elements(weights) else { return };
        let (Some(first), Some(second), None) = (weight(first), weight(second), self.known(condition)) else { return };
        if first.min(second) < first.max(second) / UNLIKELY_ODDS && targets[0] != targets[1] {
            let edge = self.new_edge(targets[usize::from(second < first)]);
            self.out().unlikely.push(edge);
        }
    }

    #[inline]
    fn finish_edges(&self) {
        for (label, target) in self.state.edges.borrow_mut().drain(..).rev() {
            self.start_block(label);
            self.jump_to(target);
        }
    }

    #[inline]
    pub(super) fn branch_to(&self, condition: Val, if_true: Block, if_false: Block) {
        if let Some(known) = self.known(condition) {
            return self.jump_to(if known & 1 != 0 { if_true } else { if_false });
        }
        self.push(Inst::Branch {
            test: self.test_of(condition),
            then: self.edge(if_true),
            otherwise: self.edge(if_false),
        });
        self.finish_edges();
    }

    /// Goes to `then` if `test` holds, and otherwise carries on.
    pub(super) fn leave_if(&self, test: Test, then: Label) {
        let otherwise = self.new_label();
        self.push(Inst::Branch { test, then, otherwise });
        self.start_block(otherwise);
    }

    pub(super) fn switch(&self, value: Operand, default: Block, cases: &[Case]) {
        let (bits, default) = (self.width(value.ty), self.edge(default));
        if bits > 64 {
            for case in cases {
                let equal = self.icmp(IntPredicate::Eq, value, self.constant(case.value));
                self.leave_if(self.test_of(equal.val), self.edge(case.target));
            }
            self.jump(default, &[]);
        } else {
            let key = |case: &Case| self.module.const_as_u64(case.value).unwrap_or_default();
            let mut cases: Vec<_> = cases.iter().map(|case| (key(case), self.edge(case.target))).collect();
            cases.sort_unstable_by_key(|&(key, _)| key);
            self.search(Ty::holding(bits), value.val, &cases, default);
        }
        self.finish_edges();
    }

    /// Bisects sorted `cases` until they are few enough to test in turn, or dense enough for a table.
    fn search(&self, ty: Ty, value: Val, cases: &[(u64, Label)], default: Label) {
        let test = |cond, a, key: u64| Test { cond, ty, a, b: self.imm(key as i64) };
        let Some((&(last, last_target), rest)) = cases.split_last() else { return self.jump(default, &[]) };
        let first = cases[0].0;
        if cases.len() < FEWEST_TABLE_CASES {
            rest.iter().for_each(|&(key, target)| self.leave_if(test(Cond::E, value, key), target));
            self.push(Inst::Branch { test: test(Cond::E, value, last), then: last_target, otherwise: default });
        } else if last - first < cases.len() as u64 * TABLE_SPARSENESS {
            let index = self.int_imm(IntOp::Sub, ty, value, first as i64);
            self.leave_if(test(Cond::A, index, last - first), default);
            let a = self.extend(false, ty, index);
            let mut out = self.out();
            let start = out.labels.len();
            out.labels.resize(start + (last - first) as usize + 1, default);
            cases.iter().for_each(|&(key, target)| out.labels[start + (key - first) as usize] = target);
            let targets = Span::since(start, &out.labels);
            out.insts.push(Inst::Table { a, targets });
        } else {
            let ((low, high), upper) = (cases.split_at(cases.len() / 2), self.new_label());
            self.leave_if(test(Cond::Ae, value, high[0].0), upper);
            self.search(ty, value, low, default);
            self.start_block(upper);
            self.search(ty, value, high, default);
        }
    }

    pub(super) fn label_span(&self, labels: &[Label]) -> Span {
        let mut out = self.out();
        out.labels.extend_from_slice(labels);
        Span::since(out.labels.len() - labels.len(), &out.labels)
    }

    pub(super) fn indirect_branch(&self, a: Val, targets: &[Block]) {
        let labels: Vec<_> = targets.iter().map(|&target| self.reach(target)).collect();
        for (&target, &label) in targets.iter().zip(&labels) {
            self.pass_phis(target);
            self.out().addressed_blocks.push((target, label));
        }
        self.push(Inst::JumpIndirect { a, targets: self.label_span(&labels) });
    }

    pub(super) fn call_branch(&self, inst: ir_core::Inst, call: &Call, default: Block, indirect: &[Block]) {
        let ty = self.body.ty(inst);
        let labels: Vec<_> = indirect.iter().map(|_| self.new_label()).collect();
        let Some(outputs) = self.inline_assembly(ty, call, &labels, None) else { return };
        let slot = (ty != Type::VOID).then(|| self.slot_for(ty));
        slot.into_iter().for_each(|slot| self.define(inst, Lowered::Stored(slot)));
        let finish = |result, target| {
            slot.into_iter().for_each(|slot| self.store(result, Address::at(slot, 0), false));
            self.jump_to(target);
        };
        finish(self.assembly_results(&outputs, false), default);
        for (&label, &target) in labels.iter().zip(indirect) {
            self.start_block(label);
            finish(self.assembly_results(&outputs, true), target);
        }
    }

    /// The number by which a landing pad's selector names the type that `description` describes.
    pub(super) fn type_number(&self, description: Const) -> u32 {
        let types = &mut self.out().caught_types;
        let index = types.iter().position(|&known| known == description).unwrap_or_else(|| {
            types.push(description);
            types.len() - 1
        });
        index as u32 + 1
    }

    fn pad_of(&self, block: Block) -> ir_core::Inst {
        ir_core::Inst::new(self.body.first_inst(block).index() + self.phis(block).count())
    }

    fn landing(&self, block: Block) -> Option<u32> {
        if let known @ Some(_) = self.state_of(block).landing {
            return known;
        }
        let Op::LandingPad { cleanup, clauses } = self.body.op(self.pad_of(block)) else {
            let keyword = self.body.keyword(self.pad_of(block));
            self.refuse(Type::VOID, format_args!("unwinding to `{keyword}`, which is for Windows exceptions,"));
            return None;
        };
        let clause = |constant| match self.module.types.kind(self.module.const_type(constant)) {
            TypeKind::Array { .. } => {
                let allowed = self.module.const_elements(constant).unwrap_or_default();
                Clause::Filter(allowed.into_iter().map(|description| self.type_number(description)).collect())
            }
            _ => Clause::Catch(self.type_number(constant)),
        };
        let mut clauses: Vec<_> = clauses.iter().filter_map(|value| value.as_const()).map(clause).collect();
        if cleanup && !clauses.is_empty() {
            clauses.push(Clause::Cleanup);
        }
        let (label, index) = (self.reach(block), self.out().landings.len() as u32);
        self.out().landings.push(Landing { label, clauses });
        self.update(block, |state| state.landing = Some(index));
        Some(index)
    }

    fn receive_exception(&self, block: Block) {
        let pad = self.pad_of(block);
        let vals = self.receive(&[(Loc::Reg(Reg::RAX), Ty::I64), (Loc::Reg(Reg::RDX), Ty::I64)]);
        let mut vals = vals.into_iter();
        let result =
            self.map_parts(self.body.ty(pad), |part| vals.next().filter(|_| part.is_int()).unwrap_or(Val::ZERO));
        self.define(pad, Lowered::Operand(result));
    }

    /// Makes values of what is in these registers on entry to the current block.
    pub(super) fn receive(&self, registers: &[(Loc, Ty)]) -> Vals {
        let (span, vals) = self.incoming_transfers(registers);
        self.push(Inst::Receive(span));
        vals
    }

    /// Results in these registers for the next instruction to be pushed.
    #[inline]
    pub(super) fn incoming_transfers(&self, registers: &[(Loc, Ty)]) -> (Span, Vals) {
        let start = self.out().transfers.len();
        let mut vals = Vals::new();
        for &(loc, ty) in registers {
            let val = self.new_result(ty);
            self.out().transfers.push(Transfer { val, ty, loc });
            vals.push(val);
        }
        (Span::since(start, &self.out().transfers), vals)
    }

    pub(super) fn invoke(&self, inst: ir_core::Inst, call: &Call, normal: Block, unwind: Block) {
        let Some(landing) = self.landing(unwind) else { return };
        self.pass_phis(unwind);
        if let Some(result) = self.call_instruction(self.body.ty(inst), call, Some(landing)) {
            self.define(inst, Lowered::Operand(result));
            self.jump_to(normal);
        }
    }

    pub(super) fn resume(&self, value: Operand) {
        let mut is_pointer = None;
        self.each_part(value.ty, &mut |part| _ = is_pointer.get_or_insert(part.is_int()));
        let exception = if is_pointer == Some(true) { self.part(value, 0) } else { Val::ZERO };
        self.library_call("_Unwind_Resume", Type::VOID, &[Operand::one(Type::PTR, exception)]);
        self.push(Inst::Trap);
    }
}
