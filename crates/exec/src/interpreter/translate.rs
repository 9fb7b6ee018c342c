//! Turns a function's graph into steps, and into snippets of its shell where no step will do.

use super::shell::Shell;
use super::slots::{Slots, is_wide};
use super::steps::{Action, Source, Step};
use codegen::graph::{Graph, Purpose, Survey, order_moves};
use codegen::lir::{Address, Def, FloatOp, Function, Inst, IntOp, Label, Test, Ty, Val};
use x86::{Cond, Segment};

/// How many empty blocks in a row a jump looks through.
const MAX_DETOUR: usize = 32;

/// What an instruction has absorbed.
#[derive(Clone, Copy, Default)]
struct Fusion {
    /// Its index has 32 bits, and is extended by its sign.
    has_narrow_index: bool,
    /// It is a load whose result is extended by its sign.
    extends_sign: bool,
    /// Another instruction does its work.
    is_absorbed: bool,
}

/// The translator's memory and results, reused from one function to the next.
#[derive(Default)]
pub struct Translator {
    pub graph: Graph,
    pub shell: Shell,
    pub steps: Vec<Step>,
    /// Each label's step.
    pub positions: Vec<u32>,
    slots: Slots,
    fusions: Vec<Fusion>,
    /// For each label, the block where going there really leads.
    destinations: Vec<Label>,
    /// The value that a test is computed into, where only the shell can make it.
    flag: Option<Val>,
    /// Slots for the constants of one instruction, and how many of them it has taken.
    temporaries: Vec<i32>,
    temporaries_used: usize,
    /// Whether a snippet is being written, whether a label waits for the next step, and the block that comes next.
    in_shell: bool,
    at_label: bool,
    next_block: Option<Label>,
    origin: Option<ir_core::Inst>,
}

fn is_native(function: &Function, inst: &Inst) -> bool {
    let mut needs_native_frame = false;
    function.each_operand(inst, |val| needs_native_frame |= val == Val::INCOMING || val == Val::OUTGOING);
    match *inst {
        Inst::Location(_)
        | Inst::Jump { .. }
        | Inst::Branch { .. }
        | Inst::Table { .. }
        | Inst::JumpIndirect { .. } => false,
        _ if needs_native_frame => true,
        Inst::Int { .. }
        | Inst::Bits { .. }
        | Inst::Checked { .. }
        | Inst::Extend { .. }
        | Inst::Reinterpret { .. }
        | Inst::Lea { .. } => false,
        Inst::Compare { test: Test { ty, .. }, .. } | Inst::Float { ty, .. } => is_wide(ty),
        Inst::Select { test: Test { ty: first, .. }, ty: second, .. }
        | Inst::Convert { from: first, to: second, .. } => is_wide(first) || is_wide(second),
        Inst::Load { ty, address, .. } | Inst::Store { ty, address, .. } => {
            is_wide(ty) || address.segment != Segment::None
        }
        _ => true,
    }
}

impl Translator {
    pub fn translate(&mut self, function: &mut Function) {
        let Survey { flow, order, is_cold, .. } = self.graph.build(function, Purpose::Interpreting);
        self.flag = Some(self.graph.function.add_value(Def::Result(Ty::I8, 0)));
        self.fuse();
        self.slots.prepare(&self.graph, &flow);
        self.shell.reset(&self.graph.function, self.graph.label_count());
        self.steps.clear();
        self.temporaries.clear();
        self.positions.clear();
        self.positions.resize(self.graph.label_count(), u32::MAX);
        (self.in_shell, self.at_label, self.origin) = (false, false, None);
        self.find_destinations();
        let mut blocks: Vec<_> = order.into_iter().filter(|&label| self.destination(label) == label).collect();
        blocks.sort_by_key(|label| is_cold[label.0 as usize]);
        let mut falls_through = false;
        for (index, &label) in blocks.iter().enumerate() {
            self.next_block = blocks.get(index + 1).copied().filter(|&next| !self.is_entered_natively(next));
            if self.is_entered_natively(label) {
                self.shell.open(label);
                self.in_shell = true;
            } else if falls_through && self.graph.before(label) == [blocks[index - 1]] && self.is_only_jumped_to(label)
            {
                // No label is needed, so the accumulators or the snippet carry on.
            } else {
                self.leave_shell_for(label);
                self.positions[label.0 as usize] = self.steps.len() as u32;
                self.at_label = true;
            }
            falls_through = self.block(label);
        }
        for label in 0..self.destinations.len() {
            self.positions[label] = self.positions[self.destinations[label].0 as usize];
        }
        self.shell.finish(self.slots.bytes);
    }

    fn is_entered_natively(&self, label: Label) -> bool {
        matches!(self.graph.code(label)[0], Inst::Receive(_))
    }

    /// Whether the one edge to `label` stays the only one, although a block that only branches is repeated.
    fn is_only_jumped_to(&self, label: Label) -> bool {
        let from = self.graph.before(label)[0];
        match self.graph.terminator(from) {
            Inst::Jump { .. } => true,
            Inst::Branch { then, otherwise, .. } => {
                self.lone_branch(from).is_none() && self.destination(then) != self.destination(otherwise)
            }
            _ => false,
        }
    }

    /// A block's only instruction, marks aside.
    fn lone_instruction(&self, label: Label) -> Option<Inst> {
        let (last, rest) = self.graph.code(label).split_last()?;
        rest.iter().all(|inst| matches!(inst, Inst::Location(_))).then_some(*last)
    }

    fn lone_branch(&self, label: Label) -> Option<Inst> {
        self.lone_instruction(label)
            .filter(|inst| matches!(inst, Inst::Branch { .. }) && self.graph.before(label).len() > 1)
    }

    fn destination(&self, label: Label) -> Label {
        self.destinations[label.0 as usize]
    }

    fn find_destinations(&mut self) {
        self.destinations.clear();
        self.destinations.extend((0..self.graph.label_count() as u32).map(Label));
        for index in (0..self.graph.layout.len()).rev() {
            let label = self.graph.layout[index];
            if let Some(Inst::Jump { target, .. }) = self.lone_instruction(label)
                && self.graph.before(target).len() > 1
                && self.copies(label).is_empty()
            {
                self.destinations[label.0 as usize] = target;
            }
        }
        for &label in &self.graph.layout {
            let mut path =
                std::iter::successors(Some(label), |&label| Some(self.destinations[label.0 as usize])).take(MAX_DETOUR);
            self.destinations[label.0 as usize] =
                path.find(|&label| self.destinations[label.0 as usize] == label).unwrap_or(label);
        }
    }

    /// Lets accesses do the sign extensions next to them.
    fn fuse(&mut self) {
        let Graph { function, uses, .. } = &mut self.graph;
        uses.resize(function.values.len(), 1);
        self.fusions.clear();
        self.fusions.resize(function.insts.len(), Fusion::default());
        for position in
            self.graph.layout.iter().flat_map(|&label| self.graph.positions(label).rev()).collect::<Vec<_>>()
        {
            let Graph { function, uses, .. } = &mut self.graph;
            let mut inst = function.insts[position];
            match &mut inst {
                _ if is_native(function, &function.insts[position]) => {}
                Inst::Load { address, .. } | Inst::Store { address, .. } | Inst::Lea { address, .. } => {
                    if let Some(&Inst::Extend { signed: true, from: Ty::I32, dst, a }) =
                        function.definition(address.index)
                        && function.type_of(a).is_some()
                    {
                        (address.index, self.fusions[position].has_narrow_index) = (a, true);
                        uses[dst.index()] -= 1;
                        uses[a.index()] += 1;
                    }
                }
                &mut Inst::Extend { dst, a, .. } if uses[dst.index()] == 0 => {
                    self.fusions[position].is_absorbed = true;
                    uses.get_mut(a.index()).into_iter().for_each(|uses| *uses -= 1);
                }
                &mut Inst::Extend { signed: true, from, dst, a } => {
                    if let Some(load @ &Inst::Load { ty, address, volatile, .. }) = function.definition(a)
                        && let Some(place) = function
                            .position_of(a)
                            .filter(|_| ty == from && uses[a.index()] == 1 && !is_native(function, load))
                    {
                        function.insts[place] = Inst::Load { ty, volatile, dst, address };
                        function.values[dst.index()] = Def::Result(Ty::I64, place as u32);
                        (self.fusions[place].extends_sign, self.fusions[position].is_absorbed) = (true, true);
                    }
                }
                _ => {}
            }
            // Any instruction with no operands and no results will do in its place.
            function.insts[position] = if self.fusions[position].is_absorbed { Inst::Trap } else { inst };
        }
    }

    /// Translates a block. True if it runs on into the next.
    fn block(&mut self, label: Label) -> bool {
        for position in self.graph.positions(label) {
            let (inst, fusion) = (self.graph.function.insts[position], self.fusions[position]);
            self.temporaries_used = 0;
            let falls_through = match inst {
                _ if fusion.is_absorbed => continue,
                Inst::Location(origin) => {
                    self.origin = Some(origin);
                    continue;
                }
                Inst::Jump { target, .. } => {
                    self.pass_arguments(label);
                    Some(self.jump(self.destination(target)))
                }
                Inst::Branch { test, then, otherwise } => Some(self.branch(test, then, otherwise)),
                _ if is_native(&self.graph.function, &inst) => {
                    self.native(inst);
                    self.in_shell = !matches!(inst, Inst::Return(_) | Inst::TailCall(_) | Inst::Trap);
                    None
                }
                _ => {
                    self.instruction(inst, fusion);
                    None
                }
            };
            let function = &self.graph.function;
            function.each_operand(&inst, |val| {
                function.type_of(val).into_iter().for_each(|ty| self.slots.release(val, ty))
            });
            if let Some(falls_through) = falls_through {
                return falls_through;
            }
        }
        false
    }

    fn enter_shell(&mut self) {
        if !self.in_shell {
            let entry = self.shell.open_entry();
            self.push(Step::new(Action::Leave(entry)));
            self.in_shell = true;
        }
        self.origin.into_iter().for_each(|origin| self.shell.mark(origin));
    }

    fn native(&mut self, inst: Inst) {
        self.enter_shell();
        self.shell.run(
            &self.graph.function,
            inst,
            |val, ty| self.slots.of(val, ty),
            |val| self.graph.uses[val.index()] != 0,
        );
    }

    fn leave_shell_for(&mut self, target: Label) {
        if std::mem::take(&mut self.in_shell) {
            self.shell.resume(target);
        }
    }

    fn push(&mut self, step: Step) {
        if self.in_shell {
            self.leave_shell_for(Label(self.positions.len() as u32));
            self.positions.push(self.steps.len() as u32);
            self.at_label = true;
        }
        let step = Step { is_target: std::mem::take(&mut self.at_label), origin: self.origin, ..step };
        match self.steps.last_mut().filter(|_| !step.is_target).and_then(|last| Some((last.merged(step)?, last))) {
            Some((merged, last)) => *last = merged,
            None => self.steps.push(step),
        }
    }

    fn temporary(&mut self) -> Source {
        if self.temporaries_used == self.temporaries.len() {
            self.temporaries.push(self.slots.fresh(Ty::I64));
        }
        self.temporaries_used += 1;
        Source::slot(self.temporaries[self.temporaries_used - 1])
    }

    fn own_slot(&mut self, val: Val) -> Option<Source> {
        self.graph.function.type_of(val).map(|ty| Source::slot(self.slots.of(val, ty)))
    }

    /// The offset from `fp` of one of the function's own frame slots.
    fn frame_offset(&self, depth: u32) -> i64 {
        i64::from(self.graph.function.frame.local_bytes.next_multiple_of(16) - depth)
    }

    /// Sets the slot `dst` to `val`.
    fn assign(&mut self, dst: Source, val: Val) {
        let mut step = Step { dst, ..Step::new(Action::Copy) };
        step.a = match self.graph.function.def(val) {
            Def::Bits(bits) if let Ok(small) = i32::try_from(bits) => Source::small(small),
            Def::Slot(depth) => {
                (step.action, step.imm) = (Action::Address(Ty::I64), self.frame_offset(depth));
                Source::FRAME
            }
            Def::Incoming | Def::Outgoing => {
                self.enter_shell();
                return self
                    .shell
                    .copy_all(&self.graph.function, &[(dst.field, Ty::I64, val)], |val, ty| self.slots.of(val, ty));
            }
            _ => self.slot_or_wide(val, &mut step),
        };
        self.push(step);
    }

    fn slot(&mut self, val: Val) -> Source {
        self.own_slot(val).unwrap_or_else(|| {
            let temporary = self.temporary();
            self.assign(temporary, val);
            temporary
        })
    }

    /// A constant goes into `step`.
    fn slot_or_wide(&mut self, val: Val, step: &mut Step) -> Source {
        match self.graph.function.def(val) {
            Def::Symbol(index) => step.symbol = Some(self.graph.function.symbols[index as usize].0),
            _ if let Some(bits) = self.graph.function.wide_constant(val) => step.imm = bits as i64,
            _ => return self.slot(val),
        }
        Source::WIDE
    }

    fn slot_or_small(&mut self, val: Val, ty: Ty) -> Source {
        let small = self
            .graph
            .function
            .constant(val)
            .and_then(|bits| i32::try_from(ir_core::sign_extend(bits as u64, ty.bits())).ok());
        small.map_or_else(|| self.slot(val), Source::small)
    }

    fn binary(&mut self, action: Action, a: Val, b: Val) -> Step {
        let mut step = Step { a: self.slot(a), ..Step::new(action) };
        step.b = self.slot_or_wide(b, &mut step);
        step
    }

    fn access(&mut self, action: Action, address: Address) -> Step {
        let mut step = Step { c: address.shift.into(), ..Step::new(action) };
        step.a = match self.graph.function.def(address.base) {
            Def::Slot(depth) => {
                step.imm = self.frame_offset(depth);
                Source::FRAME
            }
            _ => Some(self.slot_or_wide(address.base, &mut step))
                .filter(|&base| base != Source::WIDE)
                .unwrap_or(Source::ABSENT),
        };
        step.b = if address.index == Val::NONE { Source::ABSENT } else { self.slot(address.index) };
        step.imm = step.imm.wrapping_add(address.disp.into());
        step
    }

    fn instruction(&mut self, mut inst: Inst, fusion: Fusion) {
        use IntOp::*;
        let index = if fusion.has_narrow_index { Ty::I32 } else { Ty::I64 };
        let plain = |cond: Cond| (Cond::ALL[cond as usize & !1], cond as i32 & 1);
        let mut step = match inst {
            // The bits above a narrow result may be anything.
            Inst::Int { op: op @ (Add | Sub | And | Or | Xor | Mul | Shl), ty, a, b, .. } => {
                self.binary(Action::Int(op, ty.max(Ty::I32)), a, b)
            }
            Inst::Int { op, ty, a, b, .. } => self.binary(Action::Int(op, ty), a, b),
            Inst::Float { op: FloatOp::Sqrt, ty, a, .. } => self.binary(Action::Float(FloatOp::Sqrt, ty), a, Val::ZERO),
            Inst::Float { op, ty, a, b, .. } => {
                let swaps = matches!(op, FloatOp::Add | FloatOp::Mul) && self.graph.function.type_of(a).is_none();
                self.binary(Action::Float(op, ty), if swaps { b } else { a }, if swaps { a } else { b })
            }
            Inst::Checked { op, ty, dst, a, b } => {
                Step { c: self.slot(dst.next()).field, ..self.binary(Action::Checked(op, ty), a, b) }
            }
            Inst::Bits { op, ty, a, .. } => Step { a: self.slot(a), ..Step::new(Action::Bits(op, ty)) },
            Inst::Extend { signed, from, a, .. } => Step { a: self.slot(a), ..Step::new(Action::Extend(signed, from)) },
            Inst::Convert { from, to, a, .. } => Step { a: self.slot(a), ..Step::new(Action::Convert(from, to)) },
            Inst::Reinterpret { a, .. } => Step { a: self.slot(a), ..Step::new(Action::Copy) },
            Inst::Compare { test, .. } => Step {
                c: plain(test.cond).1,
                ..self.binary(Action::Compare(plain(test.cond).0, test.ty), test.a, test.b)
            },
            Inst::Select { test, a, b, .. } => {
                let (cond, is_inverted) = plain(test.cond);
                let [c, other] = if is_inverted == 1 { [b, a] } else { [a, b] }.map(|val| self.slot(val).field);
                let (a, b) = (self.slot(test.a), self.slot_or_small(test.b, test.ty));
                Step { a, b, c, imm: other.into(), ..Step::new(Action::Select(cond, test.ty)) }
            }
            Inst::Lea { address: Address { base, index: Val::NONE, disp, .. }, .. }
                if self.graph.function.type_of(base).is_some() =>
            {
                Step { a: self.slot(base), b: Source::WIDE, imm: disp.into(), ..Step::new(Action::Int(Add, Ty::I64)) }
            }
            Inst::Lea { address, .. } => self.access(Action::Address(index), address),
            Inst::Load { ty, address, .. } if fusion.extends_sign => {
                self.access(Action::LoadSigned(ty, index), address)
            }
            Inst::Load { ty, address, .. } => self.access(Action::Load(ty, index), address),
            Inst::Store { ty, a, address, .. } => {
                Step { dst: self.slot_or_small(a, ty), ..self.access(Action::Store(ty, index), address) }
            }
            Inst::Table { a, targets } => Step { a: self.slot(a), ..Step::new(Action::Table(targets)) },
            Inst::JumpIndirect { a, .. } => Step { a: self.slot(a), ..Step::new(Action::JumpIndirect) },
            _ => unreachable!("the shell runs everything else"),
        };
        if let Some(&mut dst) = inst.result_mut() {
            (step.dst, step.is_read_once) = (self.slot(dst), self.graph.uses[dst.index()] == 1);
        }
        self.push(step);
    }

    /// What the jump that ends `label` must copy: each parameter's slot and type, and its argument.
    fn copies(&mut self, label: Label) -> Vec<(i32, Ty, Val)> {
        let graph = &self.graph;
        let copy = |(&param, &arg): (&Val, &Val)| {
            let ty = graph.function.type_of(param)?;
            let (to, from) = (self.slots.of(param, ty), graph.function.type_of(arg).map(|ty| self.slots.of(arg, ty)));
            (from != Some(to)).then_some((to, ty, arg))
        };
        graph.params(graph.after(label)[0]).iter().zip(graph.arguments(label)).filter_map(copy).collect()
    }

    fn pass_arguments(&mut self, label: Label) {
        let (wide, narrow): (Vec<_>, Vec<_>) = self.copies(label).into_iter().partition(|&(_, ty, _)| is_wide(ty));
        let is_wide_value = |val| self.graph.function.type_of(val).is_some_and(is_wide);
        let is_mixed =
            narrow.iter().any(|&(.., val)| is_wide_value(val)) || wide.iter().any(|&(.., val)| !is_wide_value(val));
        if !wide.is_empty() {
            // One kind might overwrite what the other still has to read, unless they have no slot in common.
            let copies = if is_mixed { [&wide[..], &narrow].concat() } else { wide };
            self.enter_shell();
            self.shell.copy_all(&self.graph.function, &copies, |val, ty| self.slots.of(val, ty));
            if is_mixed {
                return;
            }
        }
        let moves: Vec<_> = narrow.iter().filter_map(|&(to, _, val)| Some((to, self.own_slot(val)?.field))).collect();
        order_moves(&moves, |to, from| {
            self.temporaries_used = 0;
            let [dst, a] = [to, from].map(|end| end.map_or_else(|| self.temporary(), Source::slot));
            self.push(Step { dst, a, ..Step::new(Action::Copy) });
        });
        for (to, _, val) in narrow {
            if self.graph.function.type_of(val).is_none() {
                self.assign(Source::slot(to), val);
            }
        }
    }

    /// True if no step is needed, as the target comes next.
    fn go_to(&mut self, target: Label) -> bool {
        if self.next_block != Some(target) {
            if self.in_shell { self.leave_shell_for(target) } else { self.push(Step::new(Action::Jump(target))) }
        }
        self.next_block == Some(target)
    }

    /// The test at the head of a loop is repeated at its end.
    fn jump(&mut self, target: Label) -> bool {
        match self.lone_branch(target).filter(|_| self.next_block != Some(target)) {
            Some(Inst::Branch { test, then, otherwise }) => self.branch(test, then, otherwise),
            _ => self.go_to(target),
        }
    }

    fn branch(&mut self, mut test: Test, then: Label, otherwise: Label) -> bool {
        if let Some(dst) = self.flag.filter(|_| is_wide(test.ty)) {
            self.native(Inst::Compare { test, dst });
            test = Test { cond: Cond::Ne, ty: Ty::I8, a: dst, b: Val::ZERO };
        }
        let (then, otherwise) = (self.destination(then), self.destination(otherwise));
        let is_behind = |label: Label| self.positions[label.0 as usize] != u32::MAX;
        let inverts = self.next_block == Some(then)
            || (is_behind(otherwise) && !is_behind(then) && self.next_block != Some(otherwise));
        let (cond, taken, rest) =
            if inverts { (test.cond.inverse(), otherwise, then) } else { (test.cond, then, otherwise) };
        let step = self.binary(Action::Branch(cond, test.ty, taken), test.a, test.b);
        self.push(step);
        self.go_to(rest)
    }
}
