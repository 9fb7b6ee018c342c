//! Source locations, and places in the frame for source variables.
//!
//! A variable that only `#dbg_value` records describe gets a slot, to which each of them stores. That takes records
//! that all have a value, of one type, and one expression; any other such variable has no place.

use ir_core::{Constant, DebugRecord, HashMap, Md, MdKind, NodeKind, Opcode, RecordKind, Type, ValueKind, di};
use smallvec::SmallVec;

use super::{Lower, Lowered, Operand};
use crate::lir::{Address, Def, Inst, Ty, Val, VariablePlace};

/// The slot of a variable or of a fragment of one.
struct Shadow {
    expression: Md,
    bits: std::ops::Range<u64>,
    /// None if its records disagree.
    ty: Option<Type>,
    slot: Option<Val>,
}

/// How far a function's debug information has been lowered.
#[derive(Default)]
pub(super) struct DebugState {
    location: Md,
    pub next_record: usize,
    /// By variable and place of inlining.
    shadows: HashMap<(Md, Md), SmallVec<[Shadow; 1]>>,
}

impl Lower<'_> {
    fn shadow_key(&self, record: &DebugRecord) -> (Md, Md) {
        let location = self.module.metadata.get_as(record.location, NodeKind::Location);
        (record.variable, location.map_or(Md::NULL, |location| location.get(di::location::INLINED_AT)))
    }

    fn fragment(&self, record: &DebugRecord) -> Option<(u64, u64)> {
        self.module.metadata.get_as(record.expression, NodeKind::Expression)?.fragment()
    }

    /// The type of a record's value, if storing that takes no more than a move or two.
    fn storable_type(&self, record: &DebugRecord) -> Option<Type> {
        let value = record.value.as_value()?;
        let is_plain = match value.kind() {
            ValueKind::Const(constant) => matches!(
                self.module.constant(constant),
                Constant::Int { .. } | Constant::WideInt { .. } | Constant::Float { .. } | Constant::Zero(_)
            ),
            _ => true,
        };
        let ty = self.type_of(value);
        (is_plain && (Self::plain_part(ty).is_some() || matches!(ty, Type::I1 | Type::I128))).then_some(ty)
    }

    pub(super) fn prepare_debug_info(&self) -> DebugState {
        let mut state = DebugState::default();
        let gives_value = |record: &&DebugRecord| matches!(record.kind, RecordKind::Value | RecordKind::Assign);
        for record in self.body.records.iter().filter(gives_value).filter(|_| !self.state.optimises) {
            let bits = self.fragment(record).map_or(0..u64::MAX, |(start, size)| start..start.saturating_add(size));
            let (shadows, mut ty) =
                (state.shadows.entry(self.shadow_key(record)).or_default(), self.storable_type(record));
            for other in shadows.iter_mut().filter(|other| other.bits.start < bits.end && bits.start < other.bits.end) {
                ty = ty.filter(|_| other.expression == record.expression && other.ty == ty);
                other.ty = ty;
            }
            if shadows.iter().all(|other| other.bits != bits) {
                shadows.push(Shadow { expression: record.expression, bits, ty, slot: None });
            }
        }
        state
    }

    /// Records the source location of `inst` if it is new, and the variables described just before it.
    #[inline]
    pub(super) fn note_debug_info(&self, inst: ir_core::Inst, state: &mut DebugState) {
        while let Some(record) = self.body.records.get(state.next_record).filter(|record| record.before == inst) {
            let place = match record.kind {
                _ if self.out().frame.naked => None,
                RecordKind::Declare => self.declared_place(record.value),
                RecordKind::Assign
                    if self.fragment(record).is_none()
                        && let place @ Some(_) = self.declared_place(record.address) =>
                {
                    place
                }
                RecordKind::Value | RecordKind::Assign if self.state.optimises => {
                    self.push(Inst::DebugValue { record: state.next_record as u32, a: self.debug_value(record) });
                    None
                }
                RecordKind::Value => self.shadow_place(record, state),
                _ => None,
            };
            self.out().variables.extend(place.map(|place| (state.next_record as u32, place)));
            state.next_record += 1;
        }
        let own = self.body.location(inst);
        if own != state.location && own != Md::NULL && self.body.opcode(inst) != Opcode::Phi {
            state.location = own;
            self.push(Inst::Location(inst));
        }
    }

    /// The record's value, if that is one that exists already.
    fn debug_value(&self, record: &DebugRecord) -> Val {
        let value = record.value.as_value().filter(|_| self.storable_type(record).is_some_and(|ty| ty != Type::I128));
        match value.map(|value| (value, value.as_inst().map(|inst| self.state.values[inst.index()].get()))) {
            Some((_, Some(Lowered::Address(address)))) if address == Address::at(address.base, 0) => address.base,
            Some((value, None | Some(Lowered::Operand(_)))) => self.operand(value).val,
            _ => Val::NONE,
        }
    }

    /// Stores the record's value, and gives its slot if that is new.
    fn shadow_place(&self, record: &DebugRecord, state: &mut DebugState) -> Option<VariablePlace> {
        let shadows = state.shadows.get_mut(&self.shadow_key(record))?;
        let shadow = shadows.iter_mut().find(|shadow| shadow.expression == record.expression && shadow.ty.is_some())?;
        // A record may come before its value's definition, which is then still void.
        let value = Some(self.operand(record.value.as_value()?)).filter(|value| Some(value.ty) == shadow.ty)?;
        let is_new = shadow.slot.is_none();
        let size = self.frame_size(value.ty).max(8);
        let address = Address::at(*shadow.slot.get_or_insert_with(|| self.slot(size, 8)), 0);
        let is_narrow = self.module.types.int_bits(value.ty).is_some_and(|bits| bits < 64);
        self.store(if is_narrow { self.with_width(value, 64, false) } else { value }, address, false);
        is_new.then_some(VariablePlace { address, indirect: true })
    }

    fn declared_place(&self, pointer: Md) -> Option<VariablePlace> {
        let MdKind::Local(pointer) = pointer.kind() else { return None };
        let address = match self.state.values[pointer.index()].get() {
            Lowered::Address(address) => address,
            Lowered::Operand(Operand { ty: Type::PTR, val, .. }) => Address::at(val, 0),
            _ => return None,
        };
        let def = self.out().def(address.base);
        if matches!(def, Def::Slot(_) | Def::Incoming) && address.index == Val::NONE {
            return Some(VariablePlace { address, indirect: false });
        }
        (!self.state.optimises).then(|| {
            let slot = Address::at(self.slot(8, 8), 0);
            self.store_part(Ty::I64, self.lea(address), slot, false);
            VariablePlace { address: slot, indirect: true }
        })
    }
}
