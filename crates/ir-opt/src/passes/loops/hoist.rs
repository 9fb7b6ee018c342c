//! Loop-invariant code motion: computes before a loop what does not change in it, and keeps in a register a place in
//! memory that only the loop's own loads and stores touch.

use super::{Shape, exits, prepare};
use crate::analysis::alias::{Alias, Moment};
use crate::analysis::effects::{READ, WRITE};
use crate::edit::debug::Variables;
use crate::function::{Func, is_simple};
use crate::passes::mem2reg;
use ir_analysis::Flow;
use ir_core::{AttachmentKind, Block, Inst, Op, Opcode, Type};

/// Memory is left alone in a loop with more blocks, or more instructions that touch it.
const MAX_BLOCKS: usize = 512;
const MAX_ACCESSES: usize = 400;
/// In a loop with more blocks, only what runs every time round is worth a register throughout.
const MANY_BLOCKS: usize = 24;

/// What a loop does, if it is small enough to tell.
struct Behaviour {
    accesses: Vec<Inst>,
    writes: Vec<Inst>,
    may_stop: bool,
    exiting: Vec<Block>,
}

struct Motion<'l> {
    flow: &'l Flow,
    shape: Shape<'l>,
    alias: &'l mut Alias,
    behaviour: Option<Behaviour>,
}

pub fn run(f: &mut Func) {
    let Some(flow) = prepare(f) else { return };
    dedicate_exits(f, &flow);
    let flow = f.flow();
    let (loops, mut alias, mut registers) = (flow.loops(f.body()), Alias::default(), Vec::new());
    for own in loops.all() {
        let Some(shape) = Shape::new(f, loops, own) else { continue };
        let mut motion = Motion { flow: &flow, shape, alias: &mut alias, behaviour: Behaviour::new(f, &shape) };
        motion.hoist(f);
        motion.promote(f, &mut registers);
    }
    if !registers.is_empty() {
        mem2reg::promote(f, &registers, &Variables::default());
    }
}

/// Gives each small loop that stores exits of its own, to put stores in.
fn dedicate_exits(f: &mut Func, flow: &Flow) {
    let loops = flow.loops(f.body());
    for own in loops.all().iter().filter(|own| loops.blocks(own).len() <= MAX_BLOCKS) {
        if loops.blocks(own).iter().flat_map(|&block| f.block_insts(block)).any(|inst| f.opcode(inst) == Opcode::Store)
        {
            for exit in exits(f, loops, own) {
                let inside: Vec<Block> =
                    f.predecessors(exit).take(MAX_BLOCKS).filter(|&from| loops.contains(own, from)).collect();
                if !inside.is_empty()
                    && f.predecessors(exit).nth(inside.len()).is_some()
                    && f.predecessors(exit).nth(MAX_BLOCKS).is_none()
                {
                    f.split_edges(&inside, exit);
                }
            }
        }
    }
}

impl Behaviour {
    fn new(f: &Func, shape: &Shape) -> Option<Self> {
        let mut behaviour = Self { accesses: Vec::new(), writes: Vec::new(), may_stop: false, exiting: Vec::new() };
        for &block in Some(shape.blocks()).filter(|blocks| blocks.len() <= MAX_BLOCKS)? {
            behaviour.exiting.extend(shape.is_exiting(f, block).then_some(block));
            for inst in f.block_insts(block) {
                let touch = f.touch(inst);
                behaviour.accesses.extend((touch != 0).then_some(inst));
                behaviour.writes.extend((touch & WRITE != 0).then_some(inst));
                behaviour.may_stop |= f.may_stop(inst);
            }
            (behaviour.accesses.len() <= MAX_ACCESSES).then_some(())?;
        }
        Some(behaviour)
    }
}

impl Motion<'_> {
    /// Whether all of `block` runs the first time round.
    fn is_sure(&self, block: Block) -> bool {
        self.behaviour.as_ref().is_some_and(|behaviour| {
            // An inner loop on the way might never end.
            !behaviour.may_stop
                && (self.shape.own.is_innermost || block == self.shape.header)
                && behaviour.exiting.iter().chain([&self.shape.latch]).all(|&later| self.flow.dominates(block, later))
        })
    }

    /// Whether `inst` reads the same each time round.
    fn reads_the_same(&mut self, f: &Func, inst: Inst) -> bool {
        if f.opcode(inst) == Opcode::Call {
            let is_still = self.behaviour.as_ref().is_some_and(|behaviour| behaviour.writes.is_empty());
            return is_still && f.is_removable(inst) && f.is_movable_call(inst) && !f.is_local_object(inst.into());
        }
        let Some(place) = self.alias.accessed(f, inst).filter(|_| f.touch(inst) == READ) else { return false };
        f.attachment(inst, AttachmentKind::INVARIANT_LOAD).is_some()
            || f.constant_contents(place.object).is_some()
            || self.behaviour.as_ref().is_some_and(|behaviour| {
                !behaviour.writes.iter().any(|&write| self.alias.touches(f, write, &place, WRITE, Moment::Same))
            })
    }

    fn hoist(&mut self, f: &mut Func) {
        let (shape, anchor) = (self.shape, f.terminator(self.shape.preheader));
        for &block in shape.blocks().iter().filter(|&&block| shape.loops.depth(block) == shape.own.depth) {
            if shape.blocks().len() > MANY_BLOCKS && !self.flow.dominates(block, shape.latch) {
                continue;
            }
            let (is_block_sure, mut is_reached, mut cursor) =
                (self.is_sure(block), block == shape.header, f.first(block));
            while let Some(inst) = cursor {
                cursor = f.next(inst);
                if f.operands(inst).iter().all(|&operand| shape.is_invariant(f, operand))
                    && (is_block_sure || is_reached || f.is_speculatable(inst))
                    && (f.is_pure(inst) || self.reads_the_same(f, inst))
                {
                    f.hoist(inst, anchor);
                }
                is_reached = is_reached && !f.may_stop(inst);
            }
        }
    }

    /// Moves the accesses of each place that allows it to a new `alloca`, which the caller promotes.
    fn promote(&mut self, f: &mut Func, registers: &mut Vec<(Inst, Type)>) {
        let Some(behaviour) = &self.behaviour else { return };
        let (shape, exits) = (self.shape, self.shape.exits(f));
        if !exits.iter().all(|&exit| f.predecessors(exit).all(|from| shape.contains(from))) {
            return;
        }
        for &store in &behaviour.writes {
            let Op::Store { value, address, access } = f.op(store) else { continue };
            let is_new = !registers.iter().rev().take(MAX_ACCESSES).any(|&(register, _)| address == register.into());
            let (ty, Some(place)) = (f.type_of(value), self.alias.accessed(f, store)) else { continue };
            if !(is_new && is_simple(access) && shape.is_invariant(f, address)) || f.module.types.is_aggregate(ty) {
                continue;
            }
            // A store on a path that had none could race with another thread, unless none can see the place.
            let is_on_stack = f.inst_of(place.object, Opcode::Alloca).is_some();
            let is_unseen = is_on_stack && place.size.is_some_and(|size| f.is_readable(address, size, access.align));
            if !(self.is_sure(f.block_of(store)) || (is_unseen && self.alias.is_private(f, place.object))) {
                continue;
            }
            let mut members = Vec::new();
            let is_alone = behaviour.accesses.iter().filter(|&&inst| shape.contains(f.block_of(inst))).all(|&inst| {
                let own = match f.op(inst) {
                    Op::Load { access, .. } if is_simple(access) => Some(f.ty(inst)),
                    Op::Store { access, value, .. } if is_simple(access) => Some(f.type_of(value)),
                    _ => None,
                };
                if own == Some(ty)
                    && self
                        .alias
                        .accessed(f, inst)
                        .is_some_and(|own| (own.address, own.tag) == (place.address, place.tag))
                {
                    members.push(inst);
                    return true;
                }
                !self.alias.touches(f, inst, &place, READ | WRITE, Moment::Same)
            });
            if !is_alone {
                continue;
            }
            let (register, anchor) = (f.emit_alloca(ty, access.align), f.terminator(shape.preheader));
            let with_tag = |f: &mut Func, inst: ir_core::Value| {
                inst.as_inst()
                    .zip(place.tag)
                    .into_iter()
                    .for_each(|(inst, tag)| f.attach(inst, AttachmentKind::TBAA, tag));
            };
            let first = f.emit_load(anchor, ty, address, access.align);
            with_tag(f, first);
            f.emit_store(anchor, first, register.into(), access.align);
            for inst in members {
                let index = usize::from(f.opcode(inst) == Opcode::Store);
                f.set_operand(inst, index, register.into());
            }
            for &exit in &exits {
                let anchor = f.insertion_point(exit);
                let last = f.emit_load(anchor, ty, register.into(), access.align);
                let store = f.emit_store(anchor, last, address, access.align);
                with_tag(f, store);
            }
            registers.push((register, ty));
        }
    }
}
