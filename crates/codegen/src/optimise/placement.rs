//! Once registers are allocated: which blocks have turned out empty, which need the frame, and where each goes.

use regalloc2::{Allocation, Block, Edit, InstOrEdit, OperandKind, Output};
use x86::{Reg, RegSet};

use super::frame::Needs;
use super::machine::{Anchor, Code, Kind, from_preg};
use crate::abi::{CALLEE_SAVED, CALLER_SAVED};
use crate::lir::{Def, Function, Label, Loc, Span, Val};

/// A block of up to this many instructions that returns or jumps indirectly is repeated in place of a jump to it.
const MAX_REPEATED_RETURN: u32 = 3;
const MAX_REPEATED_DISPATCH: u32 = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Placed {
    /// The block where going here really leads.
    pub destination: usize,
    /// Whether it runs between the prologue and the epilogue.
    pub is_framed: bool,
    /// For predecessors of the other kind: the label of a prologue or epilogue that runs into it.
    pub transition: Option<Label>,
    /// How many instructions and moves it has.
    size: u32,
    pub is_loop_top: bool,
}

pub(super) struct Placement {
    pub blocks: Vec<Placed>,
    /// The blocks that have code, in the order in which it is written.
    pub order: Vec<usize>,
    pub needs: Needs,
}

impl Placement {
    pub fn new(function: &Function, code: &Code, output: &Output, has_frame_pointer: bool) -> Self {
        let mut used_slots = vec![false; function.values.len()];
        function.variables.iter().for_each(|(_, place)| used_slots[place.address.base.index()] = true);
        let needs = Needs {
            has_frame_pointer,
            written: RegSet::EMPTY,
            used_slots,
            scratch_bytes: code.scratch_bytes,
            spill_bytes: 8 * output.num_spillslots as u64,
        };
        let mut placement = Self { blocks: vec![Placed::default(); code.blocks.len()], order: Vec::new(), needs };
        (0..code.blocks.len()).for_each(|block| placement.survey(function, code, output, block));
        placement.skip_empty_blocks(code);
        placement.spread_frame(function, code);
        placement.arrange(code);
        placement
    }

    /// Notes what a block does with registers and the stack.
    fn survey(&mut self, function: &Function, code: &Code, output: &Output, block: usize) {
        let (needs, placed) = (&mut self.needs, &mut self.blocks[block]);
        let mut touch = |allocation: Allocation, writes: bool, needs: &mut Needs| {
            let reg = allocation.as_reg().map(from_preg);
            placed.is_framed |= !reg.is_some_and(|reg| CALLER_SAVED.contains(reg));
            needs.written = reg.filter(|_| writes).map_or(needs.written, |reg| needs.written.with(reg));
        };
        let mut uses_stack = code.blocks[block].is_pinned;
        for item in output.block_insts_and_edits(code, Block::new(block)) {
            placed.size += 1;
            let index = match item {
                InstOrEdit::Inst(index) => index,
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    touch(from, false, needs);
                    touch(to, true, needs);
                    continue;
                }
            };
            let inst = &code.insts[index.index()];
            for (operand, &allocation) in code.operands[inst.operands.range()].iter().zip(output.inst_allocs(index)) {
                touch(allocation, operand.kind() == OperandKind::Def && !matches!(inst.kind, Kind::Entry(_)), needs);
            }
            needs.written = needs.written.union(inst.clobbers);
            let transfers = match inst.kind {
                Kind::Call(call) | Kind::TailCall(call) => function.calls[call as usize].args,
                Kind::Return(transfers) | Kind::Entry(transfers) => transfers,
                _ => Span::default(),
            };
            let mut use_frame = |val: Val| {
                uses_stack = true;
                needs.used_slots[val.index()] = true;
            };
            for transfer in &function.transfers[transfers.range()] {
                match (transfer.loc, function.def(transfer.val)) {
                    (_, Def::Slot(_) | Def::Incoming | Def::Outgoing) => use_frame(transfer.val),
                    (Loc::Upper(_), _) => use_frame(Val::NONE),
                    _ => {}
                }
            }
            match inst.kind {
                Kind::Plain(_, Anchor::Frame(val)) => use_frame(val),
                Kind::Plain(x86::Inst { rm: x86::Rm::Reg(Reg::RSP), .. }, _)
                | Kind::Plain(_, Anchor::Scratch)
                | Kind::Call(_) => uses_stack = true,
                _ => {}
            }
        }
        placed.is_framed |= uses_stack;
    }

    fn skip_empty_blocks(&mut self, code: &Code) {
        let is_empty = |block: usize, placed: &Placed| {
            block != 0
                && placed.size == 1
                && matches!(code.terminator(block).kind, Kind::Jump)
                && !code.blocks[block].is_pinned
        };
        self.blocks.iter_mut().enumerate().for_each(|(block, placed)| placed.destination = block);
        for block in (0..self.blocks.len()).rev() {
            // An earlier block is the head of a loop, which stays even if it is empty.
            let is_loop_head =
                code.edges[code.blocks[block].predecessors.range()].iter().any(|from| from.index() >= block);
            if is_empty(block, &self.blocks[block]) && !is_loop_head {
                self.blocks[block].destination = self.blocks[code.successors(block)[0].index()].destination;
            }
        }
    }

    pub fn successors<'a>(&'a self, code: &'a Code, block: usize) -> impl Iterator<Item = usize> + 'a {
        code.successors(block).iter().map(|next| self.blocks[next.index()].destination)
    }

    /// Frames the blocks that lie between two that need it, so that no path has two prologues.
    fn spread_frame(&mut self, function: &Function, code: &Code) {
        let reach = |neighbours: &dyn Fn(usize) -> Span| {
            let mut is_reached: Vec<_> = self.blocks.iter().map(|placed| placed.is_framed).collect();
            let mut pending: Vec<_> = (0..is_reached.len()).filter(|&block| is_reached[block]).collect();
            while let Some(block) = pending.pop() {
                let next = code.edges[neighbours(block).range()].iter().map(|next| next.index());
                pending.extend(next.filter(|&next| !std::mem::replace(&mut is_reached[next], true)));
            }
            is_reached
        };
        let (after, before) =
            (reach(&|block| code.blocks[block].successors), reach(&|block| code.blocks[block].predecessors));
        let frames_all = self.needs.has_frame_pointer
            || function.frame.preserved != CALLEE_SAVED
            || !function.addressed_blocks.is_empty();
        for block in 0..self.blocks.len() {
            // Nothing is gained by leaving the frame before a block that only framed ones lead to.
            let predecessors = &code.edges[code.blocks[block].predecessors.range()];
            let follows_frame = after[block]
                && predecessors.iter().all(|from| from.index() >= block || self.blocks[from.index()].is_framed);
            self.blocks[block].is_framed = frames_all || (after[block] && before[block]) || follows_frame;
        }
        // Nor by putting it off until after one that leads only to them.
        for block in (0..self.blocks.len()).rev().filter(|&block| before[block]) {
            self.blocks[block].is_framed |=
                code.successors(block).iter().all(|next| self.blocks[next.index()].is_framed);
        }
    }

    fn arrange(&mut self, code: &Code) {
        let has_code = |&block: &usize| self.blocks[block].destination == block;
        let (cold, mut order): (Vec<_>, Vec<_>) =
            (0..self.blocks.len()).filter(has_code).partition(|&block| code.blocks[block].is_cold);
        let mut places = vec![usize::MAX; self.blocks.len()];
        order.iter().enumerate().for_each(|(place, &block)| places[block] = place);
        for place in 1..order.len() {
            let block = order[place];
            let own_loop = code.blocks[block].in_loop;
            let is_head = |&next: &usize| places[next] <= place && Some(code.blocks[next].label) == own_loop;
            let Some(head) = self.successors(code, block).find(is_head) else { continue };
            // A last block that jumps back goes to the top instead, if the one before it then falls out of the loop.
            let follows = order.get(place + 1).copied();
            let rotates = matches!(code.terminator(block).kind, Kind::Jump)
                && block != head
                && !self.blocks[head].is_loop_top
                && follows.is_none_or(|next| code.blocks[next].in_loop != own_loop)
                && matches!(code.terminator(order[place - 1]).kind, Kind::Branch(_))
                && self.successors(code, order[place - 1]).all(|next| next == block || Some(next) == follows);
            self.blocks[if rotates { block } else { head }].is_loop_top = true;
            if rotates {
                // Sorting by twice the place leaves room before the head.
                places[block] = usize::MAX - 1 - head;
            }
        }
        let key = |&block: &usize| {
            if places[block] < self.blocks.len() {
                2 * places[block] + 1
            } else {
                2 * places[usize::MAX - 1 - places[block]]
            }
        };
        order.sort_by_key(key);
        order.extend(cold);
        self.order = order;
    }

    /// Whether the code of `target` is worth repeating at the end of `from`.
    pub fn repeats(&self, code: &Code, from: usize, target: usize) -> bool {
        let limit = match code.terminator(target).kind {
            Kind::Return(_) => MAX_REPEATED_RETURN,
            Kind::JumpIndirect => MAX_REPEATED_DISPATCH,
            _ => 0,
        };
        let calls =
            || code.insts[code.blocks[target].insts.range()].iter().any(|inst| matches!(inst.kind, Kind::Call(_)));
        self.blocks[target].size <= limit
            && !code.blocks[from].is_cold
            && self.blocks[from].is_framed == self.blocks[target].is_framed
            && !calls()
    }

    /// Gives a prologue or an epilogue to each block that is reached from the other side of the frame.
    pub fn add_transitions(&mut self, code: &Code, mut new_label: impl FnMut() -> Label) {
        for place in 0..self.order.len() {
            let from = self.order[place];
            for next in code.successors(from) {
                let to = self.blocks[next.index()].destination;
                if self.blocks[to].is_framed != self.blocks[from].is_framed {
                    self.blocks[to].transition.get_or_insert_with(&mut new_label);
                }
            }
        }
    }

    /// The label by which `from` gets to `target`. A table's entries have one predecessor, which need not be given.
    pub fn label_for(&self, code: &Code, from: Option<usize>, target: Block) -> Label {
        let from = from.unwrap_or_else(|| code.edges[code.blocks[target.index()].predecessors.start as usize].index());
        let to = self.blocks[target.index()].destination;
        let transition =
            self.blocks[to].transition.filter(|_| self.blocks[to].is_framed != self.blocks[from].is_framed);
        transition.unwrap_or(code.blocks[to].label)
    }
}
