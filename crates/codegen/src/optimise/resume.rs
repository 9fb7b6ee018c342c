//! Turns a function into the rest of itself: one that starts at the head of a loop, where the fast tier's code for
//! it has got to. Its argument is that code's `rbp`.
//!
//! Each value that may be live there becomes a frame slot, which the new entry fills and the graph promotes again.
//! A slot whose address may be known elsewhere stays in the old frame.

use ir_core::{HashMap, HashSet};
use x86::Reg;

use crate::abi::CALLEE_SAVED;
use crate::fast::Kept;
use crate::lir::{Address, Def, Function, Inst, Label, Loc, Span, Transfer, Ty, Val};

/// Whether it can be done: the function must not depend on where its frame is, or return in a special way.
pub(crate) fn is_possible(function: &Function) -> bool {
    let depends_on_frame = |inst: &Inst| match *inst {
        Inst::SetStackPointer { .. } | Inst::ReadRegister { .. } => true,
        Inst::TailCall(index) => {
            function.calls[index as usize].stack_bytes != 0 || function.calls[index as usize].callee_pops
        }
        _ => false,
    };
    function.frame.preserved == CALLEE_SAVED
        && !function.frame.returns_twice
        && !function.insts.iter().any(depends_on_frame)
}

/// What the new function needs to know about the old frame.
pub(crate) struct Plan {
    head: Label,
    /// By value.
    kept: Vec<Option<Kept>>,
}

impl Plan {
    pub fn new(function: &Function, head: Label, kept: impl Fn(Val) -> Option<Kept>) -> Self {
        Self { head, kept: (0..function.values.len() as u32).map(|index| kept(Val(index))).collect() }
    }

    fn offset_of(&self, val: Val) -> Option<i32> {
        if let Kept::InFrame(offset) = (*self.kept.get(val.index())?)? { Some(offset) } else { None }
    }

    pub fn apply(&self, function: &mut Function) {
        let (accesses, escaped) = survey_slots(function);
        let (old, head_position) =
            (std::mem::take(&mut function.insts), function.block_positions[self.head.0 as usize]);
        let position_of = |function: &Function, val| match function.def(val) {
            Def::Result(_, position) => Some(position),
            Def::Param(_, label) => Some(function.block_positions[label.0 as usize]),
            _ => None,
        };
        let old_positions: Vec<_> =
            (0..self.kept.len() as u32).map(|index| position_of(function, Val(index))).collect();
        function.frame.popped_bytes = 0;
        function.insts.push(Inst::Block(Label(0)));

        let start = function.transfers.len();
        let [frame, variables @ ..] = [Reg::RDI, Reg::RBX, Reg::R12, Reg::R13, Reg::R14, Reg::R15].map(|reg| {
            let val = function.add_value(Def::Result(Ty::I64, 0));
            *function.transfers.push_mut(Transfer { val, ty: Ty::I64, loc: Loc::Reg(reg) })
        });
        function.push(Inst::Receive(Span::since(start, &function.transfers)));
        let fetch = |function: &mut Function, ty, offset| load(function, ty, Address::at(frame.val, offset));
        for (address, ty) in accesses.into_iter().filter(|(address, _)| !escaped.contains(&address.base)) {
            let a = match self.kept[address.base.index()] {
                Some(Kept::InRegister(reg)) => variables
                    .iter()
                    .find(|variable| variable.loc == Loc::Reg(reg))
                    .map_or(Val::ZERO, |variable| variable.val),
                _ => fetch(function, ty, self.offset_of(address.base).unwrap_or(0).wrapping_add(address.disp)),
            };
            function.push(Inst::Store { ty, volatile: false, a, address });
        }
        let mut slots = HashMap::default();
        for val in (0..self.kept.len() as u32)
            .map(Val)
            .filter(|val| old_positions[val.index()].is_some_and(|position| position < head_position))
        {
            if let Some((ty, offset)) = function.type_of(val).zip(self.offset_of(val)) {
                function.frame.local_bytes = function.frame.local_bytes.next_multiple_of(16) + 16;
                let (address, a) = (
                    Address::at(function.add_value(Def::Slot(function.frame.local_bytes)), 0),
                    fetch(function, ty, offset),
                );
                function.push(Inst::Store { ty, volatile: false, a, address });
                slots.insert(val, (ty, address));
            }
        }
        let params = function.params[self.head.0 as usize].range().map(|index| Val(index as u32));
        let argument = |param| {
            function
                .type_of(param)
                .zip(self.offset_of(param))
                .map_or(Val::ZERO, |(ty, offset)| fetch(function, ty, offset))
        };
        let args: Vec<_> = params.map(argument).collect();
        function.jump_args.extend(&args);
        function.push(Inst::Jump {
            target: self.head,
            args: Span::since(function.jump_args.len() - args.len(), &function.jump_args),
        });

        let after_entry = old.iter().skip(1).skip_while(|inst| !matches!(inst, Inst::Block(_)));
        for &(mut inst) in after_entry {
            let mut operands = smallvec::SmallVec::<[(Val, Val); 8]>::new();
            function.each_operand(&inst, |val| operands.push((val, val)));
            for (val, new) in &mut operands {
                if let Some(&(ty, address)) = slots.get(val) {
                    *new = load(function, ty, address);
                } else if let Some(offset) = self.offset_of(*val).filter(|_| escaped.contains(val)) {
                    *new = function.add_value(Def::Result(Ty::I64, 0));
                    function.push(Inst::Lea { dst: *new, address: Address::at(frame.val, offset) });
                }
            }
            function.map_operands(&mut inst, |val| {
                operands.iter().find(|(old, _)| *old == val).map_or(val, |&(_, new)| new)
            });
            function.push(inst);
            operands.clear();
            function.each_result(&inst, |val| operands.push((val, val)));
            if let Inst::Block(label) = inst {
                operands.extend(function.params[label.0 as usize].range().map(|index| (Val(index as u32), Val::NONE)));
            }
            for (a, &(ty, address)) in operands.iter().filter_map(|(val, _)| Some((*val, slots.get(val)?))) {
                function.push(Inst::Store { ty, volatile: false, a, address });
            }
        }
    }
}

fn load(function: &mut Function, ty: Ty, address: Address) -> Val {
    let dst = function.add_value(Def::Result(ty, 0));
    function.push(Inst::Load { ty, volatile: false, dst, address });
    dst
}

/// The different plain accesses to slots, and the frame addresses that are used in any other way.
fn survey_slots(function: &Function) -> (Vec<(Address, Ty)>, HashSet<Val>) {
    let (mut accesses, mut seen, mut escaped) = (Vec::new(), HashSet::default(), HashSet::default());
    let mut escape = |val| _ = matches!(function.def(val), Def::Slot(_) | Def::Incoming).then(|| escaped.insert(val));
    for inst in &function.insts {
        match *inst {
            Inst::Load { ty, volatile: false, address, .. } | Inst::Store { ty, volatile: false, address, .. }
                if matches!(function.def(address.base), Def::Slot(_))
                    && address == Address::at(address.base, address.disp) =>
            {
                accesses.extend(seen.insert((address.base, address.disp, ty as u8)).then_some((address, ty)));
                if let Inst::Store { a, .. } = *inst {
                    escape(a);
                }
            }
            _ => function.each_operand(inst, &mut escape),
        }
    }
    (accesses, escaped)
}
