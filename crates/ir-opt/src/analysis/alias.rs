//! Whether two accesses may touch the same memory, and whether an instruction may touch a place.

use super::address::Address;
use super::effects::{READ, Touch, WRITE};
use super::tbaa;
use crate::function::{Func, is_simple};
use crate::intrinsics::{LIFETIME_END, LIFETIME_START, MEMCPY, MEMMOVE, MEMSET, STACK_RESTORE};
use ir_core::{AttachmentKind, AttrKind, Call, HashMap, Inst, Md, Op, Opcode, Use, Value};
use smallvec::{SmallVec, smallvec};

/// How many uses are followed before a pointer is taken to escape.
const MAX_USES: usize = 1024;

/// Some bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub address: Address,
    /// None for anything in the object, before or after the address.
    pub size: Option<u64>,
    /// What the pointer was derived from.
    pub object: Value,
    pub tag: Option<Md>,
}

impl Place {
    /// How far into this place `inner` starts, if all of it lies inside.
    pub fn offset_of(&self, inner: &Self) -> Option<u64> {
        let offset = u64::try_from(inner.address.offset - self.address.offset).ok()?;
        (self.address.base == inner.address.base && offset + inner.size? <= self.size?).then_some(offset)
    }
}

/// Whether a value that two accesses share is the same number in both. It need not be if a loop lies between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Same,
    Any,
}

/// Alias analysis for one function. It stays right while a pass gives no pointer a new way to escape.
#[derive(Default)]
pub struct Alias {
    objects: HashMap<Inst, Value>,
    escapes: HashMap<Inst, bool>,
    tags: HashMap<(Md, Md), bool>,
}

/// How a pointer and those derived from it are used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub escapes: bool,
    /// Whether its address may be looked at.
    pub is_compared: bool,
    pub touch: Touch,
}

impl Func<'_> {
    /// How `pointer` is used. `is_harmless` may vouch for an argument of a call.
    pub fn usage(&self, pointer: Inst, is_harmless: impl Fn(&Call<'_>, usize) -> bool) -> Usage {
        let escaped = Usage { escapes: true, is_compared: true, touch: READ | WRITE };
        let (mut derived, mut at, mut budget, mut touch): (SmallVec<[Inst; 16]>, _, _, _) =
            (smallvec![pointer], 0, MAX_USES, 0);
        let mut is_compared = false;
        while let Some(&current) = derived.get(at) {
            at += 1;
            for Use { user, index } in self.uses(current) {
                budget -= 1;
                match self.op(user) {
                    _ if budget == 0 => return escaped,
                    Op::Load { access, .. } if !access.volatile => touch |= self.touch(user),
                    Op::Store { access, .. } if index == 1 && !access.volatile => touch |= self.touch(user),
                    Op::ICmp { .. } => is_compared = true,
                    Op::Gep { .. } if self.ty(user) == self.ty(pointer) => derived.push(user),
                    Op::Phi { .. } | Op::Select { .. } => derived.extend((!derived.contains(&user)).then_some(user)),
                    Op::Call(call) | Op::Invoke { call, .. } if (1..=call.args.len()).contains(&index) => {
                        if is_harmless(&call, index - 1) {
                            continue;
                        } else if self.call_captures(&call, index - 1) {
                            return escaped;
                        }
                        is_compared |=
                            self.argument_attr(&call, index - 1, AttrKind::Captures).is_some_and(|own| own.int() != 0);
                        touch |= self.argument_touch(&call, self.call_effects(&call), index - 1);
                    }
                    _ => return escaped,
                }
            }
        }
        Usage { escapes: false, is_compared, touch }
    }

    /// Whether `object` is memory that nothing else in the function can name unless it escapes.
    pub fn is_local_object(&self, object: Value) -> bool {
        match self.def(object) {
            Op::Alloca { .. } => true,
            Op::Call(call) | Op::Invoke { call, .. } => self.result_attr(&call, AttrKind::NoAlias).is_some(),
            Op::Argument => {
                let has = |kind| self.module.attrs.has(self.argument_attrs(object), kind);
                has(AttrKind::NoAlias) || has(AttrKind::ByVal)
            }
            _ => false,
        }
    }

    fn is_variable(&self, object: Value) -> bool {
        object.as_global().is_some_and(|id| self.module[id].as_variable().is_some())
    }
}

impl Alias {
    /// What `pointer` is derived from, looking through each `phi` and `select` whose inputs agree.
    pub fn object(&mut self, f: &Func, pointer: Value) -> Value {
        let root = f.root(pointer);
        let is_choice = |inst: &Inst| matches!(f.opcode(*inst), Opcode::Phi | Opcode::Select);
        let Some(first) = root.as_inst().filter(is_choice) else { return root };
        let found = *self.objects.entry(first).or_insert_with(|| {
            let (mut choices, mut at, mut only): (SmallVec<[Inst; 8]>, _, _) = (smallvec![first], 0, None);
            while let Some(&choice) = choices.get(at) {
                at += 1;
                let inputs = &f.operands(choice)[usize::from(f.opcode(choice) == Opcode::Select)..];
                for input in inputs.iter().filter(|input| input.as_block().is_none()).map(|&input| f.root(input)) {
                    match input.as_inst().filter(is_choice) {
                        Some(next) if choices.contains(&next) => {}
                        Some(next) if choices.len() < 8 => choices.push(next),
                        None if *only.get_or_insert(input) == input => {}
                        _ => return root,
                    }
                }
            }
            only.unwrap_or(root)
        });
        f.root(f.latest(found))
    }

    pub fn place(&mut self, f: &Func, pointer: Value, size: Option<u64>, tag: Option<Md>) -> Place {
        let address = f.address(pointer);
        Place { address, size: size.filter(|&size| size < 1 << 31), object: self.object(f, address.base), tag }
    }

    /// The place of a load or store.
    pub fn accessed(&mut self, f: &Func, inst: Inst) -> Option<Place> {
        let (pointer, ty) = match f.op(inst) {
            Op::Load { address, .. } => (address, f.ty(inst)),
            Op::Store { address, value, .. } => (address, f.type_of(value)),
            _ => return None,
        };
        Some(self.place(f, pointer, f.store_size(ty), f.attachment(inst, AttachmentKind::TBAA)))
    }

    /// The place of an argument of `llvm.memcpy`, `llvm.memmove` or `llvm.memset`.
    pub fn transferred(&mut self, f: &Func, inst: Inst, argument: usize) -> Place {
        let operands = f.operands(inst);
        self.place(f, operands[1 + argument], f.int(operands[3]), None)
    }

    /// Whether `object` is a [local one](Func::is_local_object) that only pointers derived from it can reach.
    pub fn is_private(&mut self, f: &Func, object: Value) -> bool {
        let Some(inst) = object.as_inst().filter(|_| f.is_local_object(object)) else { return false };
        !*self.escapes.entry(inst).or_insert_with(|| f.usage(inst, |_, _| false).escapes)
    }

    /// Whether `other` cannot be a pointer into `object`, which is a different value.
    fn excludes(&mut self, f: &Func, object: Value, other: Value) -> bool {
        let opcode = other.as_inst().map(|inst| f.opcode(inst));
        let comes_from_outside =
            matches!(opcode, Some(Opcode::Argument | Opcode::Load | Opcode::Call | Opcode::Invoke));
        if let Some(id) = object.as_global() {
            return f.is_variable(object)
                && (f.is_variable(other) || (comes_from_outside && f.program.facts(f.module, id).is_unshared));
        }
        f.is_local_object(object)
            && (other.as_const().is_some_and(|constant| constant.interned_index().is_none())
                || opcode == Some(Opcode::Argument)
                || f.is_local_object(other)
                || (comes_from_outside && self.is_private(f, object)))
    }

    pub fn may_alias(&mut self, f: &Func, a: &Place, b: &Place, moment: Moment) -> bool {
        let overlap = |distance: i64| match (a.size, b.size) {
            (Some(a_size), Some(b_size)) => distance < a_size as i64 && -distance < b_size as i64,
            _ => true,
        };
        let distance = b.address.offset - a.address.offset;
        if a.address.base == b.address.base && (moment == Moment::Same || f.is_outside_loops(a.address.base)) {
            return overlap(distance);
        } else if a.object != b.object && (self.excludes(f, a.object, b.object) || self.excludes(f, b.object, a.object))
        {
            return false;
        } else if a.object == b.object
            && moment == Moment::Same
            && let Some(between) = f.distance(a.address.base, b.address.base)
        {
            return overlap(distance + between);
        }
        match (a.tag, b.tag) {
            (Some(a), Some(b)) if a != b => *self.tags.entry((a, b)).or_insert_with(|| tbaa::may_alias(f.module, a, b)),
            _ => true,
        }
    }

    /// What `inst` may do to `place`, among the kinds of access in `wanted`.
    pub fn touches(&mut self, f: &Func, inst: Inst, place: &Place, wanted: Touch, moment: Moment) -> bool {
        match f.op(inst) {
            Op::Load { access, .. } | Op::Store { access, .. } if access.ordering == ir_core::Ordering::NotAtomic => {
                let own = if f.opcode(inst) == Opcode::Load { READ } else { WRITE };
                (own & wanted != 0 || !is_simple(access))
                    && self.accessed(f, inst).is_some_and(|own| self.may_alias(f, &own, place, moment))
            }
            Op::Call(call) | Op::Invoke { call, .. } => self.call_touches(f, inst, &call, place, wanted, moment),
            Op::Load { .. } | Op::Store { .. } if self.is_private(f, place.object) => {
                self.accessed(f, inst).is_some_and(|own| self.may_alias(f, &own, place, moment))
            }
            _ => f.touch(inst) != 0 && !self.is_private(f, place.object),
        }
    }

    fn call_touches(
        &mut self,
        f: &Func,
        inst: Inst,
        call: &Call<'_>,
        place: &Place,
        wanted: Touch,
        moment: Moment,
    ) -> bool {
        let effects = f.call_effects(call);
        if effects.touch() & wanted == 0 {
            return false;
        }
        match f.intrinsic(inst) {
            Some(intrinsic @ (MEMCPY | MEMMOVE | MEMSET)) if effects.other == 0 => {
                let sides = [(0, WRITE), (1, if intrinsic == MEMSET { 0 } else { READ })];
                return sides.into_iter().filter(|&(_, touch)| touch & wanted != 0).any(|(argument, _)| {
                    let own = self.transferred(f, inst, argument);
                    self.may_alias(f, &own, place, moment)
                });
            }
            Some(LIFETIME_START | LIFETIME_END) if wanted & WRITE == 0 => return false,
            Some(STACK_RESTORE) => return true,
            _ => {}
        }
        // After a `longjmp`, memory holds what was stored later.
        if f.call_has(call, AttrKind::ReturnsTwice)
            || Some(inst) == place.object.as_inst()
            || (effects.other & wanted != 0 && !self.is_private(f, place.object))
        {
            return true;
        }
        call.args.iter().enumerate().any(|(index, &argument)| {
            f.module.types.is_pointer_like(f.type_of(argument)) && {
                let own = self.place(f, argument, None, None);
                self.may_alias(f, &own, place, Moment::Any) && f.argument_touch(call, effects, index) & wanted != 0
            }
        })
    }
}

impl Func<'_> {
    /// Whether `value` is plainly computed at most once in a call.
    fn is_outside_loops(&self, value: Value) -> bool {
        value.as_inst().is_none_or(|inst| self.block_of(inst) == ir_core::Block::ENTRY)
    }

    /// How far `to` is past `from`, if they add the same indices to the same pointer.
    fn distance(&self, from: Value, to: Value) -> Option<i64> {
        let ((from_base, from_step, _), (to_base, to_step, _)) = (self.as_step(from)?, self.as_step(to)?);
        let (from_base, to_base) = (self.address(from_base), self.address(to_base));
        let between = i64::from(i32::try_from(to_step.offset.checked_sub(from_step.offset)?).ok()?);
        (from_step.indices == to_step.indices && from_base.base == to_base.base)
            .then_some(between + to_base.offset - from_base.offset)
    }
}
