//! Machine instructions over virtual registers, in the form that regalloc2 reads.
//!
//! The flags are not an operand. Only moves are ever inserted between instructions, and those leave them alone.

use regalloc2::{Block, InstRange, MachineEnv, Operand, PReg, PRegSet, RegClass, VReg};
use x86::{Cond, Reg, RegSet, Size};

use crate::Sym;
use crate::lir::{Label, Span, Ty, Val};

/// Where an operand's register goes in the x86 instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Reg,
    Rm,
    Vvvv,
    Base,
    Index,
    /// Nowhere: it is fixed, or shares a register with the result.
    Implicit,
}

/// What a memory operand is relative to, if that is not a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Anchor {
    None,
    Symbol(Sym),
    Label(Label),
    /// A frame slot, [`Val::INCOMING`] or [`Val::OUTGOING`].
    Frame(Val),
    /// A part of the frame that holds nothing for long.
    Scratch,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Plain(x86::Inst, Anchor),
    /// The result is the sum of the other operands and this number. It may or may not change the flags.
    Add(Size, i32),
    Copy,
    Constant(Val, Ty),
    /// Copies its last operand to its result, a vector register, if the condition holds.
    MoveIf(Cond),
    GrowStack,
    /// Defines the function's arguments: a span of its transfers.
    Entry(Span),
    /// It ends its block if it has side exits, which are the successors after the first.
    Call(u32),
    TailCall(u32),
    Return(Span),
    Jump,
    /// Goes to the first successor if the condition holds.
    Branch(Cond),
    JumpIndirect,
    Trap,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct MachineInst {
    pub kind: Kind,
    /// A span of [`Code::operands`] and [`Code::roles`].
    pub operands: Span,
    pub clobbers: RegSet,
    pub ends_block: bool,
    pub origin: Option<ir_core::Inst>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct MachineBlock {
    pub label: Label,
    pub insts: Span,
    /// Spans of [`Code::vregs`]: its parameters, and the arguments for its successor's.
    pub params: Span,
    pub args: Span,
    /// Spans of [`Code::edges`].
    pub successors: Span,
    pub predecessors: Span,
    pub is_cold: bool,
    /// How often it is thought to run for each call, and how many loops hold it.
    pub frequency: f32,
    pub depth: u32,
    /// Whether its label is used by something other than a jump or a table.
    pub is_pinned: bool,
    /// The head of the innermost loop that holds it.
    pub in_loop: Option<Label>,
}

/// One function. Its blocks come after their predecessors, except along the back edges of loops.
#[derive(Default)]
pub(super) struct Code {
    pub blocks: Vec<MachineBlock>,
    pub insts: Vec<MachineInst>,
    pub operands: Vec<Operand>,
    pub roles: Vec<Role>,
    pub vregs: Vec<VReg>,
    pub edges: Vec<Block>,
    /// The block that has each label.
    pub blocks_by_label: Vec<Block>,
    pub vreg_count: usize,
    /// Whether vector registers are moved and spilled at 256 bits.
    pub has_wide_vectors: bool,
    /// How many bytes are used at [`Anchor::Scratch`].
    pub scratch_bytes: u32,
    /// The stretches in which a debugger wants to know where a register's value is.
    pub watched: Vec<(VReg, regalloc2::Inst, regalloc2::Inst, u32)>,
}

impl Code {
    pub fn clear(&mut self) {
        macro_rules! clear { ($($field:ident)*) => { $(self.$field.clear();)* } }
        clear!(blocks insts operands roles vregs edges blocks_by_label watched);
        (self.vreg_count, self.scratch_bytes) = (0, 0);
    }

    pub fn successors(&self, block: usize) -> &[Block] {
        &self.edges[self.blocks[block].successors.range()]
    }

    pub fn terminator(&self, block: usize) -> &MachineInst {
        &self.insts[self.blocks[block].insts.range().end - 1]
    }

    pub fn find_predecessors(&mut self) {
        self.edges.iter().for_each(|target| self.blocks[target.index()].predecessors.len += 1);
        let mut end = self.edges.len() as u32;
        for block in &mut self.blocks {
            block.predecessors.start = end;
            end += std::mem::take(&mut block.predecessors.len);
        }
        self.edges.resize(end as usize, Block::invalid());
        for from in 0..self.blocks.len() {
            for edge in self.blocks[from].successors.range() {
                let predecessors = &mut self.blocks[self.edges[edge].index()].predecessors;
                self.edges[predecessors.range().end] = Block::new(from);
                predecessors.len += 1;
            }
        }
    }
}

pub(super) fn class_of(ty: Ty) -> RegClass {
    if ty.is_int() { RegClass::Int } else { RegClass::Float }
}

#[inline]
pub(super) fn to_preg(reg: Reg) -> PReg {
    PReg::new(reg.number().into(), if reg.is_gpr() { RegClass::Int } else { RegClass::Float })
}

#[inline]
pub(super) fn from_preg(preg: PReg) -> Reg {
    if preg.class() == RegClass::Int { Reg::gpr(preg.hw_enc() as u8) } else { Reg::xmm(preg.hw_enc() as u8) }
}

fn to_pregs(regs: RegSet) -> PRegSet {
    regs.iter().map(to_preg).collect()
}

/// For the checker.
pub(super) fn environment(usable: RegSet) -> MachineEnv {
    MachineEnv {
        preferred_regs_by_class: [RegSet::GPRS, RegSet::XMMS, RegSet::EMPTY]
            .map(|class| to_pregs(class.intersection(usable))),
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

impl regalloc2::Function for Code {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let range = self.blocks[block.index()].insts.range();
        InstRange::new(regalloc2::Inst::new(range.start), regalloc2::Inst::new(range.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        self.successors(block.index())
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.edges[self.blocks[block.index()].predecessors.range()]
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.vregs[self.blocks[block.index()].params.range()]
    }

    fn is_ret(&self, inst: regalloc2::Inst) -> bool {
        matches!(self.insts[inst.index()].kind, Kind::Return(_) | Kind::TailCall(_) | Kind::Trap)
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        self.insts[inst.index()].ends_block && !self.is_ret(inst)
    }

    fn branch_blockparams(&self, block: Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        &self.vregs[self.blocks[block.index()].args.range()]
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[Operand] {
        &self.operands[self.insts[inst.index()].operands.range()]
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        to_pregs(self.insts[inst.index()].clobbers)
    }

    fn num_vregs(&self) -> usize {
        self.vreg_count
    }

    /// In words.
    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Int { 1 } else { 2 << u32::from(self.has_wide_vectors) }
    }
}
