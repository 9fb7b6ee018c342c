//! Blocks, the edges between them, and the values that cross those.

use regalloc2::{Block, Operand, VReg};
use smallvec::SmallVec;
use x86::{Mem, Reg, table};

use super::{Place, Selector, Source};
use crate::graph::{Survey, block_of, label_of};
use crate::lir::{Def, Inst, Label, Span, Test, Ty, Val};
use crate::optimise::machine::{Anchor, Kind, MachineBlock, Role, class_of};
use crate::sequences::{load_form, quad, store_form};

impl Selector<'_, '_> {
    /// Selects the blocks in `order`, with one more for each edge from a call to a landing pad that others share.
    pub fn run(&mut self, Survey { order, is_cold, frequencies, .. }: &Survey) {
        let loops = self.flow.loops(self.graph);
        self.code.blocks_by_label.resize(self.graph.label_count(), Block::invalid());
        for &label in order {
            self.code.blocks_by_label[label.0 as usize] = Block::new(self.code.blocks.len());
            let (insts, params, args, successors, predecessors, is_pinned) = Default::default();
            let (is_cold, in_loop) =
                (is_cold[label.0 as usize], loops.of(block_of(label)).map(|found| label_of(found.header)));
            let (frequency, depth) = (frequencies[label.0 as usize], loops.depth(block_of(label)));
            let block = MachineBlock {
                label,
                insts,
                params,
                args,
                successors,
                predecessors,
                is_cold,
                frequency,
                depth,
                is_pinned,
                in_loop,
            };
            self.code.blocks.push(block);
            for _ in self.shared_exits(label) {
                self.code.blocks.push(MachineBlock {
                    label: self.out.new_label(),
                    is_cold: true,
                    frequency: 0.0,
                    ..block
                });
            }
            self.share_call_results(label);
        }
        let callers = order.iter().filter(|&&label| self.graph.leaving_call(label).is_some());
        let exits = callers.flat_map(|&label| &self.graph.after(label)[1..]);
        for label in exits.chain(self.function.addressed_blocks.iter().map(|(_, label)| label)) {
            self.code.blocks[self.code.blocks_by_label[label.0 as usize].index()].is_pinned = true;
        }
        if self.function.frame.returns_twice {
            self.assign_homes();
        }
        order.iter().rev().for_each(|&label| self.select_block(label));

        self.code.insts.reverse();
        let count = self.code.insts.len() as u32;
        for block in &mut self.code.blocks {
            block.insts.start = count - block.insts.start - block.insts.len;
            self.code.insts[block.insts.range().end - 1].ends_block = true;
        }
        self.code.find_predecessors();
    }

    fn shared_exits(&self, label: Label) -> SmallVec<[Label; 1]> {
        let exits = self.graph.leaving_call(label).map_or(&[][..], |_| &self.graph.after(label)[1..]);
        exits.iter().copied().filter(|&exit| self.graph.before(exit).len() > 1).collect()
    }

    fn add_vregs(&mut self, vregs: &[VReg]) -> Span {
        self.code.vregs.extend(vregs);
        Span::since(self.code.vregs.len() - vregs.len(), &self.code.vregs)
    }

    fn select_block(&mut self, label: Label) {
        let (index, shared_exits) = (self.code.blocks_by_label[label.0 as usize].index(), self.shared_exits(label));
        (self.block, self.start) = (label, self.graph.positions(label).start);
        self.position = self.start;
        self.notes.clear();
        for (&exit, edge) in shared_exits.iter().zip(index + 1..index + 1 + shared_exits.len()).rev() {
            let args: SmallVec<[VReg; 2]> =
                self.received(exit).iter().map(|transfer| self.register_after_call(label, *transfer)).collect();
            self.code.blocks[edge].args = self.add_vregs(&args);
            self.code.blocks[edge].insts = Span { start: self.code.insts.len() as u32, len: 1 };
            self.code.blocks[edge].successors = Span { start: self.code.edges.len() as u32, len: 1 };
            self.code.edges.push(self.code.blocks_by_label[exit.0 as usize]);
            self.push(Kind::Jump, &[]);
            self.end_sequence();
        }
        let first_edge = self.code.edges.len();
        for &next in self.graph.after(label) {
            let detour = shared_exits.iter().position(|&exit| exit == next).map(|place| Block::new(index + 1 + place));
            self.code.edges.push(detour.unwrap_or(self.code.blocks_by_label[next.0 as usize]));
        }
        self.code.blocks[index].successors = Span::since(first_edge, &self.code.edges);

        let first = self.code.insts.len();
        self.instructions();
        let received = if self.graph.before(label).len() > 1 { self.received(label) } else { &[] };
        let params = self.graph.params(label).iter().copied().chain(received.iter().map(|transfer| transfer.val));
        let params: SmallVec<[VReg; 8]> = params.map(|param| self.result(param)).collect();
        self.code.blocks[index].params = self.add_vregs(&params);
        self.graph.params(label).iter().for_each(|&param| self.send_home(param));
        if let &[from] = self.graph.before(label)
            && let Some(call) = self.graph.leaving_call(from).filter(|_| self.graph.after(from)[0] == label)
        {
            self.collect_results(call.results);
            self.function.transfers[call.results.range()].iter().for_each(|result| self.send_home(result.val));
        }
        self.end_sequence();
        self.code.blocks[index].insts = Span::since(first, &self.code.insts);
    }

    pub(super) fn jump(&mut self) {
        let (label, graph) = (self.block, self.graph);
        if graph.leaving_call(label).is_some() {
            return;
        }
        // An edge that only passes constants can stay empty if the branch before it loads them.
        let is_edge = graph.only_jumps(label)
            && matches!(*graph.before(label), [from] if matches!(graph.terminator(from), Inst::Branch { .. }) && self.may_hoist(label, from));
        let pass = |(&param, &arg): (&Val, &Val)| {
            let ty = self.function.type_of(param).unwrap_or(Ty::I64);
            if is_edge && self.function.constant(arg).is_some() {
                let reg = self.fresh(class_of(ty));
                self.edge_constants.entry(label).or_default().push((reg, arg, ty));
                return reg;
            }
            self.reg(arg, ty)
        };
        let args: SmallVec<[VReg; 8]> =
            graph.params(graph.after(label)[0]).iter().zip(graph.arguments(label)).map(pass).collect();
        let index = self.code.blocks_by_label[label.0 as usize].index();
        self.code.blocks[index].args = self.add_vregs(&args);
        self.push(Kind::Jump, &[]);
    }

    /// Whether the code of `edge` would run about as often in `from`.
    fn may_hoist(&self, edge: Label, from: Label) -> bool {
        let block = |label: Label| self.code.blocks[self.code.blocks_by_label[label.0 as usize].index()];
        !block(edge).is_cold && block(edge).in_loop == block(from).in_loop
    }

    pub(super) fn branch(&mut self, test: Test) {
        for edge in self.graph.after(self.block) {
            self.edge_constants
                .remove(edge)
                .into_iter()
                .flatten()
                .for_each(|(reg, val, ty)| self.load_constant(reg, val, ty));
        }
        let cond = self.overflow_test(test).unwrap_or_else(|| self.test(test));
        self.push(Kind::Branch(cond), &[]);
    }

    pub(super) fn table(&mut self, index: Val, targets: Span) {
        let (index, label) = (self.reg(index, Ty::I64), self.pool.table(self.out, targets));
        let [start, distance, address] = [(); 3].map(|()| self.fresh_int());
        self.define(quad(table::LEA), start, Source::Memory(Place::at(Anchor::Label(label), 0)));
        let entry = Place {
            mem: Mem::indexed(Reg::NONE, Reg::NONE, 2, 0),
            anchor: Anchor::None,
            base: Some(start),
            index: Some(index),
        };
        self.define(quad(table::MOVSL), distance, Source::Memory(entry));
        self.update(quad(table::ADD), address, distance, Source::Reg(start));
        self.push(Kind::JumpIndirect, &[(Role::Rm, Operand::reg_use(address))]);
    }

    /// After a second return the registers are as they were, but a spill slot may have been used again.
    fn assign_homes(&mut self) {
        // The scratch area's first slots are for passing values on.
        let mut offset = 16 * super::call::MAX_SPECIAL_TRANSFERS as i32;
        for &label in &self.graph.layout {
            for inst in self.graph.code(label) {
                self.function.each_operand(inst, |val| {
                    if self.function.type_of(val).is_some() && !self.is_defined_in(val, label) {
                        let home = *self.homes.entry(val).or_insert(offset);
                        offset = offset.max(home + 16);
                    }
                });
            }
        }
        self.code.scratch_bytes = offset as u32;
    }

    fn is_defined_in(&self, val: Val, label: Label) -> bool {
        match self.function.def(val) {
            Def::Result(_, position) => self.graph.positions(label).contains(&(position as usize)),
            def => matches!(def, Def::Param(_, own) if own == label),
        }
    }

    fn home(&self, val: Val) -> Option<(Ty, Source)> {
        let ty = if self.function.type_of(val)?.is_int() { Ty::I64 } else { Ty::V128 };
        Some((ty, Source::Memory(Place::at(Anchor::Scratch, *self.homes.get(&val)?))))
    }

    pub(super) fn send_home(&mut self, val: Val) {
        if let Some((ty, home)) = self.home(val) {
            let reg = self.result(val);
            self.emit(store_form(ty), home, &[(Role::Reg, Operand::reg_use(reg))]);
        }
    }

    /// A register with `val`, fetched from its home if that is where it is.
    pub(super) fn fetch(&mut self, val: Val) -> VReg {
        let Some((ty, home)) = self.home(val).filter(|_| !self.is_defined_in(val, self.block)) else {
            return self.result(val);
        };
        let reg = self.fresh(class_of(ty));
        self.define(load_form(ty), reg, home);
        reg
    }
}
