//! Calls and returns. A value in a register is an operand that must be in that register; a constant is loaded as
//! the call is written out; and one on the x87 stack or in the upper half of a register goes through the scratch area.

use regalloc2::{Operand, VReg};
use smallvec::SmallVec;
use x86::{Reg, RegSet};

use super::{Selector, fixed_def, fixed_use};
use crate::abi::CALLER_SAVED;
use crate::lir::{Callee, Inst, Label, Loc, Span, Transfer, Ty};
use crate::optimise::machine::{Kind, Role, class_of};
use crate::sequences::{SCRATCH, load_form, store_form};

/// The scratch area's slot for the upper half of a register is one more than the register's number.
pub(super) const MAX_SPECIAL_TRANSFERS: u32 = 17;

type Operands = SmallVec<[(Role, Operand); 12]>;

impl<'a> Selector<'a, '_> {
    /// What a block that a call can leave for finds in registers.
    pub(super) fn received(&self, label: Label) -> &'a [Transfer] {
        match self.graph.code(label)[0] {
            Inst::Receive(span) => &self.function.transfers[span.range()],
            _ => &[],
        }
    }

    /// All that the call which ends `label` leaves in registers, on any of its edges.
    fn left_by_call(&self, label: Label) -> SmallVec<[(Transfer, bool); 4]> {
        let Some(call) = self.graph.leaving_call(label) else { return SmallVec::new() };
        let results = self.function.transfers[call.results.range()].iter().map(|&result| (result, true));
        let of_exit = |&exit: &Label| {
            self.received(exit).iter().map(move |&transfer| (transfer, self.graph.before(exit).len() == 1))
        };
        results.chain(self.graph.after(label)[1..].iter().flat_map(of_exit)).collect()
    }

    /// A call defines each register once, whichever way it leaves. Lets the values that name one share it.
    pub(super) fn share_call_results(&mut self, label: Label) {
        for (transfer, is_own) in self.left_by_call(label) {
            if let Loc::Reg(reg) = transfer.loc {
                let shared =
                    self.call_results.get(&(label, reg)).copied().unwrap_or_else(|| self.fresh(class_of(transfer.ty)));
                self.call_results.insert((label, reg), shared);
                if is_own {
                    self.vregs[transfer.val.index()] = shared;
                }
            }
        }
    }

    pub(super) fn register_after_call(&self, label: Label, transfer: Transfer) -> VReg {
        let Loc::Reg(reg) = transfer.loc else { unreachable!("a landing pad receives only whole registers") };
        self.call_results[&(label, reg)]
    }

    fn define_registers(&mut self, span: Span, operands: &mut Operands) -> RegSet {
        let mut defined = RegSet::EMPTY;
        for &Transfer { val, loc, .. } in &self.function.transfers[span.range()] {
            if let Loc::Reg(reg) = loc
                && self.uses[val.index()] != 0
            {
                operands.push(fixed_def(self.result(val), reg));
                defined = defined.with(reg);
            }
        }
        defined
    }

    /// Fetches what did not arrive in a register of its own.
    pub(super) fn collect_results(&mut self, span: Span) {
        for &Transfer { val, ty, loc } in &self.function.transfers[span.range()] {
            match (loc, self.result(val)) {
                (Loc::Reg(_), _) => {}
                (Loc::X87, dst) => self.pop_x87(dst, ty),
                (Loc::Upper(reg), dst) => {
                    let slot = self.scratch(1 + u32::from(reg.number()));
                    self.define(load_form(Ty::V128), dst, slot);
                }
            }
        }
    }

    pub(super) fn receive(&mut self, span: Span) {
        if self.block == Label(0) {
            let mut operands = Operands::new();
            self.define_registers(span, &mut operands);
            self.push(Kind::Entry(span), &operands);
        }
        self.collect_results(span);
    }

    fn send(&mut self, span: Span) -> Operands {
        let mut operands = Operands::new();
        for &Transfer { val, ty, loc } in self.function.transfers[span.range()].iter().rev() {
            match loc {
                Loc::Reg(_) if self.function.type_of(val).is_none() => {}
                Loc::Reg(reg) => operands.push(fixed_use(self.reg(val, ty), reg)),
                Loc::X87 => self.push_x87(val, ty),
                Loc::Upper(reg) => {
                    let (half, slot) = (self.reg(val, ty), self.scratch(1 + u32::from(reg.number())));
                    self.emit(store_form(Ty::V128), slot, &[(Role::Reg, Operand::reg_use(half))]);
                }
            }
        }
        operands
    }

    pub(super) fn call(&mut self, index: u32, is_tail: bool) {
        let call = &self.function.calls[index as usize];
        let mut operands = self.send(call.args);
        if let Callee::Indirect(pointer) = call.callee {
            operands.push(fixed_use(self.reg(pointer, Ty::I64), SCRATCH));
        }
        if is_tail {
            self.push(Kind::TailCall(index), &operands);
            return;
        }
        let has_side_exits = self.function.side_exits(&Inst::Call(index)).next().is_some();
        let mut defined =
            if has_side_exits { RegSet::EMPTY } else { self.define_registers(call.results, &mut operands) };
        for (transfer, _) in self.left_by_call(self.block).into_iter().filter(|_| has_side_exits) {
            if let Loc::Reg(reg) = transfer.loc
                && !defined.contains(reg)
            {
                operands.push(fixed_def(self.register_after_call(self.block, transfer), reg));
                defined = defined.with(reg);
            }
        }
        let clobbers = CALLER_SAVED.union(self.function.frame.clobbered);
        let clobbers = if call.clobbers_rbp { clobbers.with(Reg::RBP) } else { clobbers };
        self.push(Kind::Call(index), &operands).clobbers = clobbers.difference(defined);
        if !has_side_exits {
            self.collect_results(call.results);
        }
    }

    pub(super) fn return_(&mut self, results: Span) {
        let operands = self.send(results);
        self.push(Kind::Return(results), &operands);
    }
}
