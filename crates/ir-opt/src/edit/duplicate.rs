//! Copies blocks within a function, for threading, rotation and unrolling.
//!
//! After copying, code outside still names the originals, which may no longer dominate it. [`Copies::repair`] mends
//! that for a whole batch at once. Until then no copy may be copied again.

use super::ssa::Ssa;
use crate::function::Func;
use ir_analysis::Flow;
use ir_core::{Block, DebugRecord, HashMap, Inst, Op, Opcode, Use, Value};
use smallvec::SmallVec;

/// What each instruction and block of one copied region has become.
#[derive(Default)]
pub struct Region(HashMap<Value, Value>);

impl Region {
    pub fn value(&self, original: Value) -> Value {
        self.0.get(&original).copied().unwrap_or(original)
    }

    pub fn block(&self, original: Block) -> Block {
        self.value(original.into()).as_block().unwrap_or(original)
    }
}

/// A batch of copies.
#[derive(Default)]
pub struct Copies {
    /// Each original instruction that is used, with a copy.
    pairs: Vec<(Inst, Inst)>,
}

impl Copies {
    /// Copies `blocks` and lays the copies out after `previous`. The first block is the only way in: its copy has no
    /// predecessors, and its `phi`s no entries. Edges back to it, and edges out, lead where the originals do.
    fn copy(&mut self, f: &mut Func, blocks: &[Block], mut previous: Block) -> Region {
        let (mut region, mut made) = (Region::default(), Vec::new());
        for &block in blocks {
            previous = f.add_block(Some(previous));
            let name = f.block_name(block).to_vec();
            f.set_block_name(previous, &name);
            region.0.insert(block.into(), previous.into());
            for inst in f.snapshot(block) {
                let copy = f.duplicate(inst, previous);
                region.0.insert(inst.into(), copy.into());
                made.push((inst, copy));
            }
        }
        let head = blocks[0];
        for &(inst, copy) in &made {
            let is_phi = f.opcode(copy) == Opcode::Phi;
            if is_phi && f.block_of(inst) == head {
                let (ty, flags) = (f.ty(copy), f.flags(copy));
                f.set(copy, ty, Op::Phi { flags, incoming: &[] });
            }
            f.map_operands(
                copy,
                |operand| if operand == head.into() && !is_phi { operand } else { region.value(operand) },
            );
            for record in f.records(inst).copied().collect::<Vec<_>>() {
                let value = f.map_local(f.module, record.value, |local| Some(region.value(local.into())));
                f.add_record(DebugRecord { before: copy, value, ..record });
            }
        }
        self.pairs.extend(made.into_iter().filter(|&(inst, _)| f.is_used(inst)));
        region
    }

    /// Gives each `phi` that the copy of `block` now jumps to, outside the region, an entry like the original's.
    fn enter_successors(f: &mut Func, region: &Region, block: Block) {
        let copy = region.block(block);
        let successors: SmallVec<[Block; 4]> = f.successors(copy).collect();
        let originals: SmallVec<[Block; 4]> = f.successors(block).collect();
        for to in successors.into_iter().filter(|to| originals.contains(to)) {
            f.edit_phis(to, |body, phi| body.add_incoming(phi, region.value(body.incoming_from(phi, block)), copy));
        }
    }

    /// Sends the edges from `sources` into the first of `blocks` to a copy of them all. With a `destination`, the copy
    /// of the last block jumps straight there.
    pub fn peel(&mut self, f: &mut Func, blocks: &[Block], sources: &[Block], destination: Option<Block>) -> Region {
        let region = self.copy(f, blocks, sources[sources.len() - 1]);
        let (block, copy) = (blocks[0], region.block(blocks[0]));
        if let Some(destination) = destination {
            let jump = f.terminator(region.block(blocks[blocks.len() - 1]));
            f.set(jump, ir_core::Type::VOID, Op::Br(destination));
            f.set_attachments(jump, &[]);
        }
        blocks.iter().for_each(|&block| Self::enter_successors(f, &region, block));
        for &from in sources {
            for _ in 0..f.retarget(from, block, copy) {
                f.edit_phis(block, |body, phi| {
                    let own = region.value(phi.into()).as_inst().expect("a phi's copy is a phi");
                    body.add_incoming(own, body.incoming_from(phi, from), from);
                });
                f.remove_phi_entries(from, block);
            }
        }
        region
    }

    /// Makes each use of an original name whichever copy reaches it.
    pub fn repair(mut self, f: &mut Func) {
        if self.pairs.is_empty() {
            return;
        }
        let flow = Flow::new(f.body());
        let mut ssa = Ssa::new(f, &flow);
        self.pairs.sort_by_key(|&(original, _)| original);
        for group in self.pairs.chunk_by(|a, b| a.0 == b.0) {
            let original = group[0].0;
            let home = f.block_of(original);
            let is_stale = |&site: &Use| f.block_of_use(site) != home && flow.is_reachable(f.block_of_use(site));
            let stale: Vec<Use> = f.uses(original).filter(is_stale).collect();
            if stale.is_empty() {
                continue;
            }
            let copies = group.iter().map(|&(_, copy)| copy).chain([original]);
            ssa.begin(f, f.ty(original), copies.map(|inst| (f.block_of(inst), inst.into())));
            for site in stale {
                let block = f.block_of_use(site);
                let value = match f.opcode(site.user) {
                    Opcode::Phi => ssa.at_end(f, block),
                    _ => ssa.at_start(f, block),
                };
                f.set_operand(site.user, site.index, value);
            }
            for &phi in ssa.finish(f) {
                f.copy_name(phi, original);
            }
        }
    }
}
