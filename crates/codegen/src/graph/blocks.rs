//! Cuts the flat instructions into blocks, and finds the edges between them.

use ir_analysis::Flow;
use ir_core::GlobalId;
use x86::Cond;

use super::{Graph, Node, Purpose, block_of};
use crate::lir::{Def, Inst, IntOp, Label, Span, Test, Ty, Val};
use crate::{RelocKind, Sym};

/// How deep a tree of `and` and `or` is turned into branches.
const MAX_CONDITION_DEPTH: u32 = 3;

impl Graph {
    pub(super) fn cut_blocks(&mut self, purpose: Purpose) {
        self.layout.clear();
        self.all_params.clear();
        self.nodes.clear();
        for params in &self.function.params {
            let start = self.all_params.len();
            self.all_params.extend(params.range().map(|index| Val(index as u32)));
            self.nodes.push(Node { params: Span::since(start, &self.all_params), ..Node::default() });
        }
        std::mem::swap(&mut self.function.insts, &mut self.old_insts);
        self.function.insts.clear();
        let (mut block_start, mut indirect_count) = (0, 0);
        for position in 0..self.old_insts.len() {
            match self.old_insts[position] {
                Inst::Block(label) => {
                    block_start = position as u32;
                    self.open(label);
                }
                Inst::Branch { test, then, otherwise } => self.branch(test, [then, otherwise], block_start, 0),
                Inst::JumpIndirect { a, targets }
                    if indirect_count == 1
                        && let Purpose::Compiling(owner) = purpose =>
                {
                    self.compare_in_turn(owner, a, targets);
                }
                inst => {
                    indirect_count += usize::from(matches!(inst, Inst::JumpIndirect { .. }));
                    self.append(inst);
                    if self.function.side_exits(&inst).next().is_some() {
                        let target = self.new_label();
                        self.append(Inst::Jump { target, args: Span::default() });
                        self.open(target);
                    }
                }
            }
        }
        self.find_edges(false);
        self.split_critical_edges(indirect_count == 1);
        self.find_edges(indirect_count > 1);
    }

    fn new_label(&mut self) -> Label {
        self.nodes.push(Node::default());
        Label(self.nodes.len() as u32 - 1)
    }

    fn open(&mut self, label: Label) {
        self.nodes[label.0 as usize].code.start = self.function.insts.len() as u32;
        self.layout.push(label);
    }

    /// Adds to the block that was opened last. Values keep their old positions until they are simplified.
    #[inline]
    fn append(&mut self, inst: Inst) {
        self.function.insts.push(inst);
        self.nodes[self.layout[self.layout.len() - 1].0 as usize].code.len += 1;
    }

    /// Ends the block with a branch, or with one for each comparison that its condition joins.
    fn branch(&mut self, test: Test, [then, otherwise]: [Label; 2], block_start: u32, depth: u32) {
        let local = |val| match self.function.def(val) {
            Def::Result(_, position) if position > block_start => Some(self.old_insts[position as usize]),
            _ => None,
        };
        let is_true = |a| Test { cond: Cond::Ne, ty: Ty::I8, a, b: Val::ZERO };
        let is_comparison = |val| matches!(local(val), Some(Inst::Compare { .. }));
        let parts = match local(test.a).filter(|_| test == is_true(test.a) && depth < MAX_CONDITION_DEPTH) {
            Some(Inst::Int { op: op @ (IntOp::And | IntOp::Or), ty: Ty::I8, a, b, .. })
                if is_comparison(a) && is_comparison(b) =>
            {
                Some((op == IntOp::And, is_true(a), is_true(b)))
            }
            Some(Inst::Select { test, a, b: Val::ZERO, .. }) => Some((true, test, is_true(a))),
            Some(Inst::Select { test, a, b, .. }) if a == Val::small(1) => Some((false, test, is_true(b))),
            Some(Inst::Compare { test, .. }) => return self.append(Inst::Branch { test, then, otherwise }),
            _ => None,
        };
        let Some((needs_both, first, second)) = parts else {
            return self.append(Inst::Branch { test, then, otherwise });
        };
        let middle = self.new_label();
        self.branch(first, if needs_both { [middle, otherwise] } else { [then, middle] }, block_start, depth + 1);
        self.open(middle);
        self.branch(second, [then, otherwise], block_start, depth + 1);
    }

    fn compare_in_turn(&mut self, owner: GlobalId, a: Val, targets: Span) {
        for position in targets.range() {
            let (then, otherwise, function) = (self.function.labels[position], self.new_label(), &mut self.function);
            // The legaliser gives each block the label with its own number.
            function.symbols.push((Sym::Block(owner, block_of(then)), RelocKind::Relative(4)));
            let b = function.add_value(Def::Symbol(function.symbols.len() as u32 - 1));
            self.append(Inst::Branch { test: Test { cond: Cond::E, ty: Ty::I64, a, b }, then, otherwise });
            self.open(otherwise);
        }
        self.append(Inst::Trap);
    }

    fn find_edges(&mut self, shares_indirect_targets: bool) {
        let Self { function, nodes, edges, layout, .. } = self;
        edges.clear();
        nodes.iter_mut().for_each(|node| (node.successors, node.predecessors) = Default::default());
        // A span's start stands for the last block that led here, until the predecessors are laid out.
        for &label in layout.iter() {
            let (code, start) = (&function.insts[nodes[label.0 as usize].code.range()], edges.len());
            let mut add = |target: Label, is_shared: bool| {
                let node = &mut nodes[target.0 as usize];
                node.has_shared_entry |= is_shared;
                if std::mem::replace(&mut node.predecessors.start, label.0 + 1) != label.0 + 1 {
                    node.predecessors.len += 1;
                    edges.push(target);
                }
            };
            match *code {
                [.., ref before, Inst::Jump { target, .. }] => {
                    add(target, false);
                    function.side_exits(before).for_each(|exit| add(exit, true));
                }
                [Inst::Jump { target, .. }] => add(target, false),
                [.., Inst::Branch { then, otherwise, .. }] => {
                    [then, otherwise].into_iter().for_each(|to| add(to, false))
                }
                [.., last @ (Inst::Table { targets, .. } | Inst::JumpIndirect { targets, .. })] => {
                    let is_shared = shares_indirect_targets && matches!(last, Inst::JumpIndirect { .. });
                    function.labels[targets.range()].iter().for_each(|&target| add(target, is_shared));
                }
                _ => {}
            }
            nodes[label.0 as usize].successors = Span::since(start, edges);
        }
        let mut end = edges.len() as u32;
        for node in nodes.iter_mut() {
            node.predecessors.start = end;
            end += std::mem::take(&mut node.predecessors.len);
        }
        edges.resize(end as usize, Label(0));
        for &label in layout.iter() {
            for position in nodes[label.0 as usize].successors.range() {
                let predecessors = &mut nodes[edges[position].0 as usize].predecessors;
                edges[predecessors.range().end] = label;
                predecessors.len += 1;
            }
        }
    }

    fn split_critical_edges(&mut self, splits_indirect: bool) {
        let mut detours = vec![Label(0); self.nodes.len()];
        for label in std::mem::take(&mut self.layout) {
            self.layout.push(label);
            let last = self.positions(label).end - 1;
            if let Inst::Branch { then, otherwise, .. } = self.function.insts[last]
                && then == otherwise
            {
                self.function.insts[last] = Inst::Jump { target: then, args: Span::default() };
            }
            let is_indirect = splits_indirect && matches!(self.function.insts[last], Inst::JumpIndirect { .. });
            if !is_indirect && !matches!(self.function.insts[last], Inst::Branch { .. } | Inst::Table { .. }) {
                continue;
            }
            if is_indirect {
                self.function.addressed_blocks.iter().for_each(|&(_, target)| detours[target.0 as usize] = target);
            }
            for position in self.node(label).successors.range() {
                let target = self.edges[position];
                detours[target.0 as usize] = target;
                if self.before(target).len() > 1 {
                    detours[target.0 as usize] = self.new_label();
                    self.open(detours[target.0 as usize]);
                    self.append(Inst::Jump { target, args: Span::default() });
                }
            }
            let divert = |target: &mut Label| *target = detours[target.0 as usize];
            match &mut self.function.insts[last] {
                Inst::Branch { then, otherwise, .. } => [then, otherwise].into_iter().for_each(divert),
                Inst::Table { targets, .. } | Inst::JumpIndirect { targets, .. } => {
                    self.function.labels[targets.range()].iter_mut().for_each(divert)
                }
                _ => {}
            }
            if is_indirect {
                self.function.addressed_blocks.iter_mut().for_each(|(_, target)| divert(target));
            }
        }
    }

    /// A landing pad is lowered even if what it was for turns out not to be a call.
    pub(super) fn drop_unreachable(&mut self, flow: &Flow) {
        if flow.order().len() < self.layout.len() {
            self.layout.retain(|&label| flow.is_reachable(block_of(label)));
            self.function.addressed_blocks.retain(|&(_, label)| flow.is_reachable(block_of(label)));
            self.find_edges(false);
        }
    }
}
