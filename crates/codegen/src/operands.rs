//! Which values each instruction of [`crate::lir`] reads.

/// Calls `$visit` with a reference to each value that `$inst` reads, in it or in the side tables of `$owner`. With
/// `mut` at the end, the references are mutable.
macro_rules! operands {
    ($owner:expr, $inst:expr, $visit:expr $(, $mut:tt)?) => {{
        use $crate::lir::{Address, Callee, Inst, Test};
        let visit = &mut $visit;
        match $inst {
            Inst::Block(_) | Inst::Location(_) | Inst::Receive(_) | Inst::ReadRegister { .. } | Inst::Trap => {}
            Inst::Copy { a, .. }
            | Inst::DebugValue { a, .. }
            | Inst::Bits { a, .. }
            | Inst::Extend { a, .. }
            | Inst::Convert { a, .. }
            | Inst::Reinterpret { a, .. }
            | Inst::GrowStack { a, .. }
            | Inst::SetStackPointer { a }
            | Inst::Table { a, .. }
            | Inst::JumpIndirect { a, .. } => visit(a),
            Inst::Int { a, b, .. }
            | Inst::Checked { a, b, .. }
            | Inst::Float { a, b, .. }
            | Inst::Compare { test: Test { a, b, .. }, .. }
            | Inst::Branch { test: Test { a, b, .. }, .. }
            | Inst::Lea { address: Address { base: a, index: b, .. }, .. }
            | Inst::Load { address: Address { base: a, index: b, .. }, .. } => _ = (visit(a), visit(b)),
            Inst::Machine { a, b, c, .. }
            | Inst::CompareExchange { a, b, pointer: c, .. }
            | Inst::Store { a, address: Address { base: b, index: c, .. }, .. }
            | Inst::Exchange { a, address: Address { base: b, index: c, .. }, .. }
            | Inst::MaskedLoad { mask: a, address: Address { base: b, index: c, .. }, .. } => {
                _ = (visit(a), visit(b), visit(c))
            }
            Inst::Select { test: Test { a, b, .. }, a: c, b: d, .. }
            | Inst::MaskedStore { a, mask: b, address: Address { base: c, index: d, .. }, .. } => {
                _ = (visit(a), visit(b), visit(c), visit(d))
            }
            Inst::Call(index) | Inst::TailCall(index) => {
                let call = &$($mut)? $owner.calls[*index as usize];
                for arg in &$($mut)? $owner.transfers[call.args.range()] {
                    visit(&$($mut)? arg.val);
                }
                if let Callee::Indirect(pointer) = &$($mut)? call.callee {
                    visit(pointer);
                }
            }
            Inst::Jump { args, .. } => (&$($mut)? $owner.jump_args[args.range()]).into_iter().for_each(visit),
            Inst::Return(results) => {
                for result in &$($mut)? $owner.transfers[results.range()] {
                    visit(&$($mut)? result.val);
                }
            }
        }
    }};
}
pub(crate) use operands;
