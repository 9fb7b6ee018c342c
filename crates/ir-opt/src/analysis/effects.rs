//! What an instruction does besides computing its result.

use crate::function::{Func, is_simple};
use crate::intrinsics::{LIFETIME_END, LIFETIME_START};
use ir_core::{
    Align, AttrKind, AttrList, AttrSet, Attribute, BinaryOp, Call, Constant, Inst, MemoryEffects, MemoryLocation,
    Module, Op, Opcode, TailKind,
};

/// Kinds of access to memory, as bits.
pub type Touch = u8;
pub const READ: Touch = 1;
pub const WRITE: Touch = 2;

/// `captures(address)`.
pub const CAPTURES_ADDRESS: u64 = 0x33;

/// What a call may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// To the memory that its arguments point to.
    pub arguments: Touch,
    /// To any other memory that the module can reach.
    pub other: Touch,
    /// To state that the module cannot reach.
    pub hidden: Touch,
    pub may_unwind: bool,
    /// Whether it may loop for ever, or end the program.
    pub may_diverge: bool,
}

impl Effects {
    pub const ANY: Self = Self { arguments: 3, other: 3, hidden: 3, may_unwind: true, may_diverge: true };

    /// What the function attributes `set` allow.
    pub fn of(module: &Module, set: AttrSet) -> Self {
        use MemoryLocation::{Argument, Errno, Inaccessible, Other, Target0, Target1};
        if set.is_empty() {
            return Self::ANY;
        }
        let memory = MemoryEffects(module.attrs.get(set, AttrKind::Memory).map_or(u64::MAX, Attribute::int));
        let touch = |location| memory.get(location) as Touch;
        Self {
            arguments: touch(Argument),
            other: touch(Other) | touch(Errno),
            hidden: touch(Inaccessible) | touch(Target0) | touch(Target1),
            may_unwind: !module.attrs.has(set, AttrKind::NoUnwind),
            may_diverge: !module.attrs.has(set, AttrKind::WillReturn),
        }
    }

    /// What both allow.
    fn within(self, other: Self) -> Self {
        Self {
            arguments: self.arguments & other.arguments,
            other: self.other & other.other,
            hidden: self.hidden & other.hidden,
            may_unwind: self.may_unwind && other.may_unwind,
            may_diverge: self.may_diverge && other.may_diverge,
        }
    }

    /// What it may do to any memory.
    pub fn touch(self) -> Touch {
        self.arguments | self.other | self.hidden
    }
}

impl Func<'_> {
    /// The attributes of the function that `call` names, if it is called as what it is.
    pub fn callee_attrs(&self, call: &Call<'_>) -> AttrList {
        let callee = call.callee.as_global().filter(|&id| self.module[id].value_type == call.signature);
        callee.map_or(AttrList::EMPTY, |id| self.program.facts(self.module, id).attrs)
    }

    /// Whether the call or its callee has this function attribute.
    pub fn call_has(&self, call: &Call<'_>, kind: AttrKind) -> bool {
        let attrs = &self.module.attrs;
        let callee = call.callee.as_global().map_or(AttrList::EMPTY, |id| self.program.facts(self.module, id).attrs);
        [call.attrs, callee].iter().any(|&list| attrs.has(attrs.function(list), kind))
    }

    /// An attribute of an argument, from the call or its callee.
    pub fn argument_attr(&self, call: &Call<'_>, index: usize, kind: AttrKind) -> Option<Attribute> {
        let attrs = &self.module.attrs;
        [call.attrs, self.callee_attrs(call)].iter().find_map(|&list| attrs.get(attrs.param(list, index), kind))
    }

    /// The alignment that is promised of argument `index`.
    pub fn argument_align(&self, call: &Call<'_>, index: usize) -> Align {
        let stated = self.argument_attr(call, index, AttrKind::Align);
        stated.and_then(|align| Align::from_bytes(align.int())).unwrap_or(Align::ONE)
    }

    /// An attribute of the result, from the call or its callee.
    pub fn result_attr(&self, call: &Call<'_>, kind: AttrKind) -> Option<Attribute> {
        let attrs = &self.module.attrs;
        [call.attrs, self.callee_attrs(call)].iter().find_map(|&list| attrs.get(attrs.result(list), kind))
    }

    /// Whether the callee may keep the pointer that is argument `index`, or hand it back.
    pub fn call_captures(&self, call: &Call<'_>, index: usize) -> bool {
        self.argument_attr(call, index, AttrKind::Captures)
            .is_none_or(|captures| captures.int() & !CAPTURES_ADDRESS != 0)
            && self.argument_attr(call, index, AttrKind::ByVal).is_none()
    }

    /// What a call with these effects may do through argument `index`.
    pub fn argument_touch(&self, call: &Call<'_>, effects: Effects, index: usize) -> Touch {
        let has = |kind| self.argument_attr(call, index, kind).is_some();
        match () {
            _ if has(AttrKind::ByVal) => READ,
            _ if has(AttrKind::ReadNone) => 0,
            _ if has(AttrKind::ReadOnly) => effects.arguments & READ,
            _ if has(AttrKind::WriteOnly) => effects.arguments & WRITE,
            _ => effects.arguments,
        }
    }

    /// What `call` may do.
    pub fn call_effects(&self, call: &Call<'_>) -> Effects {
        let module = self.module;
        let mut effects = Effects::of(module, module.attrs.function(call.attrs));
        match call.callee.as_const().map(|callee| module.constant(callee)) {
            Some(Constant::Global(id)) => {
                let facts = self.program.facts(module, id);
                effects = effects.within(facts.effects);

                let is_volatile = || call.args.last().is_some_and(|&flag| self.int(flag) == Some(1));
                let is_transfer = || facts.intrinsic.is_some_and(|intrinsic| intrinsic.name().starts_with("llvm.mem"));
                if effects.arguments != 0 && is_transfer() && is_volatile() {
                    return Effects { may_unwind: false, ..Effects::ANY };
                }
            }
            Some(Constant::InlineAsm(asm)) if asm.flags.contains(ir_core::AsmFlags::SIDE_EFFECT) => {
                return Effects { may_unwind: effects.may_unwind, ..Effects::ANY };
            }
            _ => {}
        }
        if !call.bundles.is_empty() {
            return Effects { may_unwind: effects.may_unwind, ..Effects::ANY };
        }
        // The copy for `byval` is made whatever the callee does.
        let is_by_value = |index| self.argument_attr(call, index, AttrKind::ByVal).is_some();
        if effects.arguments & READ == 0 && (0..call.args.len()).any(is_by_value) {
            effects.arguments |= READ;
        }
        effects
    }

    /// What `inst` may do to memory. One that orders other accesses counts as reading and writing.
    #[inline]
    pub fn touch(&self, inst: Inst) -> Touch {
        use Opcode::{AtomicRmw, Call, CmpXchg, Fence, Invoke, Load, Store, VaArg};
        if !matches!(self.opcode(inst), Load | Store | Fence | AtomicRmw | CmpXchg | VaArg | Call | Invoke) {
            return 0;
        }
        match self.op(inst) {
            Op::Load { access, .. } if is_simple(access) => READ,
            Op::Store { access, .. } if is_simple(access) => WRITE,
            Op::Call(call) | Op::Invoke { call, .. } => self.call_effects(&call).touch(),
            _ => READ | WRITE,
        }
    }

    /// Whether the instruction after `inst` may never be reached from it.
    #[inline]
    pub fn may_stop(&self, inst: Inst) -> bool {
        if !matches!(self.opcode(inst), Opcode::Call | Opcode::Invoke | Opcode::Store | Opcode::Load) {
            return false;
        }
        match self.op(inst) {
            Op::Call(call) | Op::Invoke { call, .. } => {
                let effects = self.call_effects(&call);
                effects.may_unwind || effects.may_diverge
            }
            Op::Store { access, .. } | Op::Load { access, .. } => access.volatile,
            _ => false,
        }
    }

    /// Whether `inst` can go if nothing uses its result.
    #[inline]
    pub fn is_removable(&self, inst: Inst) -> bool {
        let opcode = self.opcode(inst);
        !opcode.is_terminator()
            && !matches!(opcode, Opcode::Argument | Opcode::LandingPad)
            && self.touch(inst) & WRITE == 0
            && !self.may_stop(inst)
            && !self.is_must_tail(inst)
    }

    /// Whether `inst` is a call that has to stay right before the `ret` of its result.
    #[inline]
    pub fn is_must_tail(&self, inst: Inst) -> bool {
        self.opcode(inst) == Opcode::Call && matches!(self.op(inst), Op::Call(call) if call.tail == TailKind::MustTail)
    }

    /// Whether `inst` starts or ends the life of an `alloca`.
    pub fn is_lifetime_marker(&self, inst: Inst) -> bool {
        matches!(self.intrinsic(inst), Some(LIFETIME_START | LIFETIME_END))
    }

    /// Whether the result of `inst` follows from its operands alone, and computing it does nothing else. It may
    /// still trap.
    pub fn is_pure(&self, inst: Inst) -> bool {
        use Opcode::*;
        match self.opcode(inst) {
            FNeg | Binary | Cast | ICmp | FCmp | Gep | Select | Freeze => true,
            ExtractElement | InsertElement | ShuffleVector | ExtractValue | InsertValue => true,
            Call => self.touch(inst) == 0 && self.is_removable(inst) && self.is_movable_call(inst),
            _ => false,
        }
    }

    /// Whether nothing but its effects ties a call to its place.
    pub fn is_movable_call(&self, inst: Inst) -> bool {
        let Op::Call(call) = self.op(inst) else { return false };
        let is_tied = |kind| self.call_has(&call, kind);
        ![AttrKind::Convergent, AttrKind::NoMerge, AttrKind::StrictFP, AttrKind::ReturnsTwice].into_iter().any(is_tied)
            && call.args.iter().all(|&arg| self.metadata_operand(arg).is_none())
    }

    /// Whether `inst` may run where the program would not have run it.
    pub fn is_speculatable(&self, inst: Inst) -> bool {
        match self.op(inst) {
            Op::Binary { op: BinaryOp::UDiv | BinaryOp::URem, rhs, .. } => self.int(rhs).is_some_and(|by| by != 0),
            Op::Binary { op: BinaryOp::SDiv | BinaryOp::SRem, rhs, .. } => {
                self.signed(rhs).is_some_and(|by| by != 0 && by != -1)
            }
            Op::Load { address, access } => {
                let is_checked = [AttrKind::SanitizeAddress, AttrKind::SanitizeHWAddress, AttrKind::SanitizeThread];
                is_simple(access)
                    && self.store_size(self.ty(inst)).is_some_and(|size| self.is_readable(address, size, access.align))
                    && !is_checked.into_iter().any(|kind| self.has_attr(kind))
            }
            // Attributes such as `noundef` make promises that hold only where the call stands.
            Op::Call(call) => {
                call.attrs.is_empty()
                    && self.intrinsic(inst).is_some()
                    && self.call_has(&call, AttrKind::Speculatable)
                    && self.is_pure(inst)
            }
            _ => self.is_pure(inst),
        }
    }

    /// Whether there may be two copies of `inst`.
    pub fn is_duplicable(&self, inst: Inst) -> bool {
        match self.opcode(inst) {
            Opcode::Alloca | Opcode::IndirectBr => false,
            Opcode::Call | Opcode::Invoke => self.op(inst).as_call().is_some_and(|call| {
                let kinds = [AttrKind::NoDuplicate, AttrKind::Convergent, AttrKind::ReturnsTwice];
                !kinds.into_iter().any(|kind| self.call_has(&call, kind))
                    && call.args.iter().all(|&arg| self.metadata_operand(arg).is_none())
            }),
            _ => true,
        }
    }

    /// Roughly how many machine instructions `inst` becomes.
    pub fn cost(&self, inst: Inst) -> u32 {
        use ir_core::CastOp::{BitCast, IntToPtr, PtrToInt, Trunc};
        match self.op(inst) {
            Op::Phi { .. } | Op::Br(_) | Op::Alloca { .. } | Op::Unreachable | Op::Ret(_) | Op::Freeze(_) => 0,
            Op::ExtractValue { .. } | Op::InsertValue { .. } => 0,
            Op::Cast { op: Trunc | BitCast | IntToPtr | PtrToInt, .. } => 0,
            Op::Gep { indices, .. } => indices.iter().filter(|index| index.as_const().is_none()).count() as u32,
            Op::Switch { cases, .. } => 2 + cases.len() as u32,
            Op::Call(_) if self.is_lifetime_marker(inst) => 0,
            Op::Call(_) if self.intrinsic(inst).is_some() && self.touch(inst) == 0 => 1,
            Op::Call(call) | Op::Invoke { call, .. } => 6 + call.args.len() as u32,
            _ => 1,
        }
    }
}
