//! The boundary with the host. Each interpreted function has a native shell, which owns its frame on the native
//! stack, calls the bytecode, and has a snippet for each thing that bytecode cannot do: receiving and returning by a
//! calling convention, calls and their landing pads, growing the stack, assembly, atomics, vectors and x87.
//!
//! The shell is low-level IR, which the fast tier compiles. So to C, to the unwinder and to `longjmp`, an interpreted
//! function is like any other. No value passes from one snippet to another except through the frame.

use codegen::lir::{Address, Call, Callee, Def, Function, Inst, Label, Loc, Span, Transfer, Ty, Val};
use ir_core::{Block, HashMap};
use x86::Reg;

/// A place where the shell runs bytecode.
pub struct Resumption {
    /// Where in the bytecode.
    pub target: Label,
    /// Constants to fill in: the address of the operation, and the function to call with it.
    pub operation: Val,
    pub runner: Val,
}

#[derive(Default)]
pub struct Shell {
    pub function: Function,
    pub resumptions: Vec<Resumption>,
    /// The address that slots are relative to, below the function's own locals.
    frame: Option<Val>,
    /// The values that the current snippet has at hand.
    known: HashMap<Val, Val>,
}

impl Shell {
    /// Starts the shell for `source`, whose labels it shares.
    pub fn reset(&mut self, source: &Function, label_count: usize) {
        let function = &mut self.function;
        function.reset();
        function.frame = source.frame;
        function.frame.local_bytes = source.frame.local_bytes.next_multiple_of(16);
        function.params.resize(label_count, Span::default());
        function.block_positions.resize(label_count, u32::MAX);
        function.labels.clone_from(&source.labels);
        function.symbols.clone_from(&source.symbols);
        function.wide_constants.clone_from(&source.wide_constants);
        function.landings.clone_from(&source.landings);
        function.caught_types.clone_from(&source.caught_types);
        self.frame = Some(function.add_value(Def::Slot(function.frame.local_bytes)));
        self.resumptions.clear();
    }

    /// Starts a snippet that is entered natively.
    pub fn open(&mut self, label: Label) {
        self.function.block_positions[label.0 as usize] = self.function.insts.len() as u32;
        self.function.insts.push(Inst::Block(label));
        self.known.clear();
    }

    /// Starts a snippet that bytecode leaves for, and gives its number among those.
    pub fn open_entry(&mut self) -> u32 {
        let (label, entry) = (Label(self.function.params.len() as u32), self.function.addressed_blocks.len());
        self.function.params.push(Span::default());
        self.function.block_positions.push(u32::MAX);
        self.function.addressed_blocks.push((Block::new(entry), label));
        self.open(label);
        entry as u32
    }

    fn slot(&self, offset: i32) -> Address {
        Address::at(self.frame.unwrap_or(Val::NONE), offset)
    }

    fn new_result(&mut self, ty: Ty) -> Val {
        self.function.add_value(Def::Result(ty, self.function.insts.len() as u32))
    }

    fn add_transfers(&mut self, transfers: &[Transfer]) -> Span {
        self.function.transfers.extend(transfers);
        Span::since(self.function.transfers.len() - transfers.len(), &self.function.transfers)
    }

    fn add_call(&mut self, call: Call) -> u32 {
        self.function.calls.push(call);
        self.function.calls.len() as u32 - 1
    }

    /// Ends the snippet by running bytecode from `target`, and going where that says.
    pub fn resume(&mut self, target: Label) {
        let [operation, runner] = [(); 2].map(|()| self.function.add_value(Def::Bits(0)));
        let word = |val, reg| Transfer { val, ty: Ty::I64, loc: Loc::Reg(reg) };
        let args = self.add_transfers(&[word(operation, Reg::RDI), word(self.slot(0).base, Reg::RSI)]);
        let next = self.new_result(Ty::I64);
        let results = self.add_transfers(&[word(next, Reg::RAX)]);
        let call = self.add_call(Call { args, results, ..Call::bare(Callee::Indirect(runner)) });
        self.function.insts.extend([Inst::Call(call), Inst::JumpIndirect { a: next, targets: Span::default() }]);
        self.resumptions.push(Resumption { target, operation, runner });
    }

    /// The shell's own value for `val`.
    fn import(&mut self, source: &Function, val: Val, slot_of: &mut impl FnMut(Val, Ty) -> i32) -> Val {
        match source.def(val) {
            _ if let Some(&own) = self.known.get(&val) => own,
            Def::Result(ty, _) | Def::Param(ty, _) => {
                // An integer may be read as a wider one.
                let (address, read) = (self.slot(slot_of(val, ty)), if ty.is_int() { Ty::I64 } else { ty });
                let dst = self.new_result(read);
                self.function.insts.push(Inst::Load { ty: read, volatile: false, dst, address });
                self.known.insert(val, dst);
                dst
            }
            _ if val.index() <= Val::OUTGOING.index() || val.as_small().is_some() => val,
            constant => *self.known.entry(val).or_insert_with(|| self.function.add_value(constant)),
        }
    }

    /// Adds an instruction of `source` to the snippet. `is_used` says which results must go to their slots.
    pub fn run(
        &mut self,
        source: &Function,
        mut inst: Inst,
        mut slot_of: impl FnMut(Val, Ty) -> i32,
        is_used: impl Fn(Val) -> bool,
    ) {
        source.each_operand(&inst, |val| _ = self.import(source, val, &mut slot_of));
        let mut results = smallvec::SmallVec::<[(Val, Val, Ty); 4]>::new();
        source.each_result(&inst, |val| results.extend(source.type_of(val).map(|ty| (val, self.new_result(ty), ty))));
        let own = |val| results.iter().find(|&&(result, ..)| result == val).map_or(val, |&(_, own, _)| own);
        let copy = |shell: &mut Self, span: Span| {
            let span = shell.add_transfers(&source.transfers[span.range()]);
            shell.function.transfers[span.range()].iter_mut().for_each(|transfer| transfer.val = own(transfer.val));
            span
        };
        match &mut inst {
            Inst::Receive(span) | Inst::Return(span) => *span = copy(self, *span),
            Inst::Call(index) | Inst::TailCall(index) => {
                let call = &source.calls[*index as usize];
                let (args, results) = (copy(self, call.args), copy(self, call.results));
                *index = self.add_call(Call { args, results, ..call.clone() });
            }
            other => other.result_mut().into_iter().for_each(|dst| *dst = own(*dst)),
        }
        self.function.map_operands(&mut inst, |val| self.known.get(&val).copied().unwrap_or(val));
        self.function.insts.push(inst);
        if let Inst::Call(_) = inst {
            self.known.clear();
        }
        for (val, own, ty) in results.into_iter().filter(|&(val, ..)| is_used(val)) {
            let address = self.slot(slot_of(val, ty));
            // The bits above a narrow load or comparison count as zeros.
            let a = if ty < Ty::I64 && matches!(inst, Inst::Load { .. } | Inst::Compare { .. } | Inst::Int { .. }) {
                let dst = self.new_result(Ty::I64);
                self.function.insts.push(Inst::Extend { signed: false, from: ty, dst, a: own });
                dst
            } else {
                own
            };
            self.function.insts.push(Inst::Store {
                ty: if ty.is_int() { Ty::I64 } else { ty },
                volatile: false,
                a,
                address,
            });
            self.known.insert(val, a);
        }
    }

    /// Stores each value in the slot beside it, all at the same instant.
    pub fn copy_all(&mut self, source: &Function, copies: &[(i32, Ty, Val)], mut slot_of: impl FnMut(Val, Ty) -> i32) {
        let values: Vec<_> = copies.iter().map(|&(.., val)| self.import(source, val, &mut slot_of)).collect();
        for (&(offset, ty, _), a) in copies.iter().zip(values) {
            self.function.insts.push(Inst::Store { ty, volatile: false, a, address: self.slot(offset) });
        }
        self.known.clear();
    }

    pub fn mark(&mut self, origin: ir_core::Inst) {
        self.function.insts.push(Inst::Location(origin));
    }

    /// Makes room for the slots, and shows the fast tier that each entry can be jumped to.
    pub fn finish(&mut self, slot_bytes: u32) {
        let function = &mut self.function;
        function.frame.local_bytes = function.frame.local_bytes.saturating_add(slot_bytes);
        let start = function.labels.len();
        function.labels.extend(function.addressed_blocks.iter().map(|&(_, label)| label));
        if let Some(Inst::JumpIndirect { targets, .. }) =
            function.insts.iter_mut().find(|inst| matches!(inst, Inst::JumpIndirect { .. }))
        {
            *targets = Span::since(start, &function.labels);
        }
    }
}
