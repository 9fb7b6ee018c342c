//! The legaliser: LLVM IR to the low-level IR, in one pass.
//!
//! Every IR value becomes an [`Operand`]: a list of machine values laid out as [`shape`] describes. Operations on
//! operands work for any type, so each expansion is written once in terms of the others. They take `&self`, so that
//! they nest like the expressions they build; something unsupported is recorded with [`Lower::refuse`], and ends the
//! function after the current instruction.

mod assembly;
mod atomic;
mod bits;
mod build;
mod call;
mod constant;
mod control;
mod convert;
mod debug;
mod entry;
mod float;
mod integer;
mod intrinsic;
mod math;
mod memory;
mod passing;
mod predicated;
mod shape;
mod vector;
mod vector_arithmetic;
mod vector_cast;
mod vector_chunks;
mod vector_idiom;
mod vector_intrinsic;
mod vector_mask;
mod vector_shuffle;
mod wide;
mod x86_intrinsic;

use std::cell::{Cell, RefCell};

use ir_core::{
    AttrSet, BinaryOp, Block, Body, CastOp, Diagnostic, GlobalId, HashMap, IntPredicate, Md, Module, Op, Ordering,
    Type, Value, ValueKind,
};
use smallvec::SmallVec;

use crate::lir::{Address, Function, Inst, Label, Val};
use crate::{Context, Features};
use control::BlockState;
use entry::{Entry, Settings};
use shape::Shape;

pub use constant::THREAD_LOCAL_LOOKUP;

type Vals = SmallVec<[Val; 4]>;

/// An IR value as machine values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Operand {
    ty: Type,
    /// The only part; or, if there are several, their position in [`Legaliser::parts`].
    val: Val,
    len: u32,
}

impl Operand {
    const VOID: Self = Self { ty: Type::VOID, val: Val::NONE, len: 0 };

    #[inline]
    fn one(ty: Type, val: Val) -> Self {
        Self { ty, val, len: 1 }
    }

    /// The same parts as another type of the same shape.
    fn as_type(self, ty: Type) -> Self {
        Self { ty, ..self }
    }
}

/// What an IR instruction has become.
#[derive(Clone, Copy, Debug)]
enum Lowered {
    Operand(Operand),
    /// A pointer that is not computed until it is used, so that loads and stores can fold it.
    Address(Address),
    /// A value that is defined on several edges, and so waits in this frame slot.
    Stored(Val),
}

/// The legaliser's memory, reused from one function to the next.
#[derive(Default)]
pub struct Legaliser {
    /// Whether each instruction gets an [`Inst::Location`] where there is no debug info. No tier's code depends on it.
    pub marks_instructions: bool,
    /// Whether the result is for the optimising tier, which is told of unlikely blocks, and gets an
    /// [`Inst::DebugValue`] in place of each store that only lets a debugger find a variable.
    pub optimises: bool,
    function: RefCell<Function>,
    values: Vec<Cell<Lowered>>,
    parts: RefCell<Vec<Val>>,
    blocks: Vec<Cell<BlockState>>,
    /// Blocks that became reachable after their turn had passed.
    late_blocks: RefCell<Vec<Block>>,
    /// Edges that need a block of their own, to be emitted after the current terminator.
    edges: RefCell<Vec<(Label, Block)>>,
    /// The entries of phis that have too many to search.
    phi_entries: RefCell<HashMap<(ir_core::Inst, Block), Value>>,
    /// The slots through which some phis get their values.
    phi_slots: RefCell<HashMap<ir_core::Inst, Val>>,
    /// Some vectors and how they were made, by their first part.
    origins: RefCell<HashMap<Val, (Operand, vector_chunks::Origin)>>,
    part_counts: RefCell<HashMap<Type, u64>>,
    /// For each global seen as a callee, the intrinsic's name without `llvm.`, or nothing.
    intrinsics: RefCell<Vec<Option<&'static str>>>,
    /// For each set of attributes, whether it is known to change nothing in how a value is passed.
    inert_attributes: RefCell<Vec<bool>>,
    settings: HashMap<AttrSet, Settings>,
}

/// The legaliser at work on one function.
struct Lower<'a> {
    context: &'a Context<'a>,
    module: &'a Module,
    id: GlobalId,
    body: &'a Body,
    features: Features,
    settings: Settings,
    /// Whether to use 256-bit values.
    pairs_chunks: bool,
    state: &'a Legaliser,
    entry: Entry,
    /// The IR block and instruction being lowered.
    block: Cell<Block>,
    inst: Cell<ir_core::Inst>,
    /// The first block that has not had its turn.
    next_block: Cell<usize>,
    /// Where the current low-level block starts.
    block_start: Cell<u32>,
    /// A frame slot for moving bits between shapes, and its size. It holds nothing between instructions.
    scratch: Cell<(Val, u32)>,
    error: Cell<Option<Diagnostic>>,
    has_failed: Cell<bool>,
}

impl Legaliser {
    /// Lowers the function `id`, whose code is `body`.
    pub fn run(&mut self, context: &Context, id: GlobalId, body: &Body) -> Result<&mut Function, Diagnostic> {
        let settings = self.settings_of(context, id);
        self.lower(context, id, body, settings, self.optimises && settings.features.contains(Features::AVX2))?;
        let function = self.function.get_mut();
        // Only the optimising tier knows 256-bit values, and it does not keep them for a caller or a `longjmp`.
        let keeps_registers =
            function.frame.returns_twice || !function.frame.preserved.intersection(x86::RegSet::XMMS).is_empty();
        if function.has_wide_vectors && (keeps_registers || !crate::optimise::suits(function)) {
            self.lower(context, id, body, settings, false)?;
        }
        Ok(self.function.get_mut())
    }

    fn lower(
        &mut self,
        context: &Context,
        id: GlobalId,
        body: &Body,
        settings: Settings,
        pairs_chunks: bool,
    ) -> Result<(), Diagnostic> {
        self.function.get_mut().reset();
        self.values.clear();
        self.values.resize(body.inst_count(), Cell::new(Lowered::Operand(Operand::VOID)));
        self.blocks.clear();
        self.blocks.resize(body.block_count(), Cell::default());
        self.parts.get_mut().clear();
        self.late_blocks.get_mut().clear();
        self.edges.get_mut().clear();
        self.phi_entries.get_mut().clear();
        self.phi_slots.get_mut().clear();
        self.origins.get_mut().clear();
        let mut lower = Lower {
            context,
            module: context.module,
            id,
            body,
            features: settings.features,
            settings,
            pairs_chunks,
            state: self,
            entry: Entry::default(),
            block: Cell::new(Block::ENTRY),
            inst: Cell::new(body.first_inst(Block::ENTRY)),
            next_block: Cell::new(0),
            block_start: Cell::new(0),
            scratch: Cell::new((Val::NONE, 0)),
            error: Cell::new(None),
            has_failed: Cell::new(false),
        };
        lower.function().map_err(|error| error.in_global(id))
    }

    fn settings_of(&mut self, context: &Context, id: GlobalId) -> Settings {
        let module = context.module;
        let attrs = module[id].as_function().map(|function| module.attrs.function(function.attrs)).unwrap_or_default();
        *self.settings.entry(attrs).or_insert_with(|| Settings::new(context, attrs))
    }
}

impl Lower<'_> {
    fn function(&mut self) -> Result<(), Diagnostic> {
        self.prepare_blocks();
        let subprogram = if self.context.has_debug_info { self.body.subprogram() } else { Md::NULL };
        self.entry = self.enter();
        self.check()?;
        let mut debug = (subprogram != Md::NULL).then(|| self.prepare_debug_info());
        while let Some(block) = self.take_next_block() {
            self.start_ir_block(block);
            if let Some(debug) = &mut debug {
                let first = self.body.first_inst(block);
                debug.next_record = self.body.records.partition_point(|record| record.before < first);
            }
            for inst in self.body.block_insts(block) {
                self.inst.set(inst);
                if let Some(debug) = &mut debug {
                    self.note_debug_info(inst, debug);
                } else if self.state.marks_instructions {
                    self.push(Inst::Location(inst));
                }
                let goes_on = self.instruction(inst);
                self.check().map_err(|error| error.at_inst(inst))?;
                if !goes_on {
                    break;
                }
            }
        }
        self.finish_function();
        self.check()
    }

    #[inline]
    fn check(&self) -> Result<(), Diagnostic> {
        if self.has_failed.get() { self.error.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    #[cold]
    fn fail(&self, error: Diagnostic) {
        if !self.has_failed.replace(true) {
            self.error.set(Some(error));
        }
    }

    /// Records that `what` is not supported, and gives a stand-in of type `ty` to carry on with.
    #[cold]
    fn refuse(&self, ty: Type, what: impl std::fmt::Display) -> Operand {
        self.fail(Diagnostic::new(format!("{what} is not supported")));
        self.zero(ty)
    }

    #[inline]
    fn define(&self, inst: ir_core::Inst, lowered: Lowered) {
        self.state.values[inst.index()].set(lowered);
    }

    #[inline(always)]
    fn operand(&self, value: Value) -> Operand {
        match self.lowered(value) {
            Some(Lowered::Operand(operand)) => operand,
            _ => self.other_operand(value),
        }
    }

    /// What `value` has become, if it is an argument or instruction.
    #[inline(always)]
    fn lowered(&self, value: Value) -> Option<Lowered> {
        Some(self.state.values[value.as_inst()?.index()].get())
    }

    fn other_operand(&self, value: Value) -> Operand {
        match value.kind() {
            ValueKind::Inst(inst) => match self.state.values[inst.index()].get() {
                Lowered::Operand(operand) => operand,
                Lowered::Address(address) => Operand::one(self.body.ty(inst), self.lea(address)),
                Lowered::Stored(slot) => self.load(self.body.ty(inst), Address::at(slot, 0), false),
            },
            ValueKind::Const(constant) => self.constant(constant),
            ValueKind::Block(_) | ValueKind::Metadata => Operand::VOID,
        }
    }

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.body.value_type(self.module, value)
    }

    /// Lowers one instruction. False if it has ended the block early, as a tail call does.
    #[inline(always)]
    fn instruction(&self, inst: ir_core::Inst) -> bool {
        let ty = self.body.ty(inst);
        let result = match self.body.op(inst) {
            Op::Load { address, access } if access.ordering == Ordering::NotAtomic => {
                self.load(ty, self.address(address), access.volatile)
            }
            Op::Store { value, address, access } if access.ordering == Ordering::NotAtomic => {
                self.store(self.operand(value), self.address(address), access.volatile);
                return true;
            }
            Op::Gep { source, base, indices, .. } => {
                self.define(inst, self.element_pointer(ty, source, base, indices.iter().copied()));
                return true;
            }
            Op::Call(call) => match self.call_instruction(ty, &call, None) {
                Some(result) => result,
                None => return false,
            },
            Op::Binary { op, flags, lhs, rhs } => {
                let (a, b) = (self.operand(lhs), self.operand(rhs));
                // An address can do a sum.
                let is_sum = op == BinaryOp::Or && ty == Type::I64 && flags.contains(ir_core::Flags::DISJOINT);
                let op = if is_sum { BinaryOp::Add } else { op };
                let exact_shift =
                    (op == BinaryOp::SDiv && flags.contains(ir_core::Flags::EXACT)).then(|| self.exact_quotient(a, b));
                exact_shift.flatten().unwrap_or_else(|| self.binary(op, a, b))
            }
            Op::Cast { op: CastOp::UiToFp, value, flags } if flags.contains(ir_core::Flags::NNEG) => {
                self.cast(CastOp::SiToFp, self.operand(value), ty)
            }
            Op::Cast { op: CastOp::Trunc, value, .. } if let Some(idiom) = self.narrow_idiom(value, ty) => idiom,
            Op::Cast { op, value, .. } => self.cast(op, self.operand(value), ty),
            Op::ICmp { predicate, lhs, rhs, .. } => self.icmp(predicate, self.operand(lhs), self.operand(rhs)),
            Op::Alloca { allocated, count, align, .. } => self.alloca(ty, allocated, count, align),
            Op::Br(target) => {
                self.jump_to(target);
                return true;
            }
            Op::CondBr { condition, if_true, if_false } => {
                if self.state.optimises {
                    self.note_unlikely([if_true, if_false], self.operand(condition).val);
                }
                self.branch_to(self.operand(condition).val, if_true, if_false);
                return true;
            }
            Op::Phi { .. } | Op::LandingPad { .. } | Op::Argument => return true,
            op => match self.rare_instruction(inst, ty, op) {
                Some(result) => result,
                None => return true,
            },
        };
        self.define(inst, Lowered::Operand(result));
        true
    }

    fn rare_instruction(&self, inst: ir_core::Inst, ty: Type, op: Op) -> Option<Operand> {
        let operand = |value| self.operand(value);
        match op {
            Op::FNeg { value, .. } => return Some(self.fneg(operand(value))),
            Op::FCmp { predicate, lhs, rhs, .. } => return Some(self.fcmp(predicate, operand(lhs), operand(rhs))),
            Op::Freeze(value) => return Some(operand(value)),
            Op::Select { condition, if_true, if_false, .. } => {
                let select = || self.select(operand(condition), operand(if_true), operand(if_false));
                return Some(self.extreme_idiom(condition, if_true, if_false).unwrap_or_else(select));
            }
            Op::ExtractValue { aggregate, indices } => return Some(self.extract_value(operand(aggregate), indices)),
            Op::InsertValue { aggregate, element, indices } => {
                return Some(self.insert_value(operand(aggregate), operand(element), indices));
            }
            Op::ExtractElement { vector, index } => return Some(self.extract_element(operand(vector), operand(index))),
            Op::InsertElement { vector, element, index } => {
                return Some(self.insert_element(operand(vector), operand(element), operand(index)));
            }
            Op::ShuffleVector { lhs, rhs, mask } => {
                return Some(self.shuffle_instruction(ty, operand(lhs), operand(rhs), mask));
            }
            Op::VaArg(list) => return Some(self.va_arg(ty, self.address(list))),
            Op::Load { address, access } => return Some(self.atomic_load(ty, self.address(address), access)),
            Op::AtomicRmw { op, address, value, access } => {
                return Some(self.atomic_rmw(op, self.address(address), operand(value), access));
            }
            Op::CmpXchg { address, expected, new, access, .. } => {
                let (old, swapped) =
                    self.compare_exchange(self.address(address), operand(expected), operand(new), access);
                return Some(self.aggregate(ty, &[old, swapped]));
            }
            Op::Store { value, address, access } => self.atomic_store(operand(value), self.address(address), access),
            Op::Fence { ordering, scope } => self.fence(ordering, scope),
            Op::Ret(value) => self.return_(value.map_or(Operand::VOID, operand)),
            Op::Switch { value, default, cases } => self.switch(operand(value), default, cases),
            Op::IndirectBr { address, targets } => self.indirect_branch(operand(address).val, targets),
            Op::Invoke { call, normal, unwind } => self.invoke(inst, &call, normal, unwind),
            Op::CallBr { call, default, indirect } => self.call_branch(inst, &call, default, indirect),
            Op::Resume(value) => self.resume(operand(value)),
            Op::Unreachable => self.push(Inst::Trap),
            _ => _ = self.refuse(ty, format_args!("`{}`, which is for Windows exceptions,", self.body.keyword(inst))),
        }
        None
    }

    #[inline]
    fn binary(&self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        match self.shape(a.ty) {
            Shape::Int(bits @ ..=64) if !op.is_float() => Operand::one(a.ty, self.small_binary(op, bits, a.val, b.val)),
            Shape::Int(bits) if !op.is_float() => self.wide_binary(op, bits, a, b),
            Shape::Float(kind) => self.float_binary(op, kind, a, b),
            Shape::Vector(vector) => self.vector_binary(op, vector, a, b),
            _ => a,
        }
    }

    #[inline]
    fn icmp(&self, predicate: IntPredicate, a: Operand, b: Operand) -> Operand {
        match self.shape(a.ty) {
            Shape::Int(bits @ ..=64) => Operand::one(Type::I1, self.small_compare(predicate, bits, a.val, b.val)),
            Shape::Int(bits) => Operand::one(Type::I1, self.wide_compare(predicate, bits, a, b)),
            Shape::Vector(vector) => self.vector_icmp(predicate, vector, a, b),
            _ => self.zero(Type::I1),
        }
    }

    #[inline]
    fn cast(&self, op: CastOp, a: Operand, to: Type) -> Operand {
        match (self.shape(a.ty), self.shape(to)) {
            (Shape::Int(from), Shape::Int(bits)) => self.resize(a, from, to, bits, op == CastOp::SExt),
            _ if op == CastOp::BitCast => self.bitcast(a, to),
            (Shape::Vector(from), Shape::Vector(vector)) => self.vector_cast(op, a, from, to, vector),
            (Shape::Float(from), Shape::Float(kind)) => self.float_to_float(a, from, kind),
            (Shape::Int(bits), Shape::Float(kind)) => self.int_to_float(a, bits, kind, op == CastOp::SiToFp),
            (Shape::Float(kind), Shape::Int(bits)) => self.float_to_int(a, kind, to, bits, op == CastOp::FpToSi),
            _ => self.zero(to),
        }
    }

    fn select(&self, condition: Operand, a: Operand, b: Operand) -> Operand {
        match self.shape(a.ty) {
            Shape::Vector(vector) if condition.ty != Type::I1 => self.vector_select(condition, vector, a, b),
            _ => {
                let test = self.test_of(condition.val);
                let mut pairs = self.vals(a).into_iter().zip(self.vals(b));
                let chosen =
                    self.map_parts(a.ty, |ty| pairs.next().map_or(Val::ZERO, |(a, b)| self.choose(test, ty, a, b)));
                if self.is_in_memory(a.ty) { self.load(a.ty, Address::at(chosen.val, 0), false) } else { chosen }
            }
        }
    }
}
