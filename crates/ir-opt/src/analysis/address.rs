//! Pointers taken apart into what they start from and what is added, and what is known of the objects they name.

use crate::function::{Func, align_at};
use ir_core::{
    Align, AttachmentKind, AttrKind, Block, Const, Constant, Expr, ExprOp, Flags, Inst, Linkage, Op, Opcode, Type,
    TypeKind, Value,
};
use smallvec::SmallVec;

/// How many `getelementptr`s are looked through.
const MAX_STEPS: usize = 16;

/// What one `getelementptr` adds to its base.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub offset: i64,
    /// Each index that is not constant, with the type that it steps over.
    pub indices: SmallVec<[(Value, Type); 2]>,
}

/// A pointer as a constant distance from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Value,
    pub offset: i64,
}

impl Func<'_> {
    /// What `indices` add to a `ptr`; none if a size is not fixed or an index is a vector.
    pub fn step(&self, source: Type, indices: impl IntoIterator<Item = Value>) -> Option<Step> {
        let (mut step, mut within, width) = (Step::default(), None, self.bits(self.index_type())?);
        for index in indices {
            let element = match within.map(|ty| (ty, self.module.types.kind(ty))) {
                None => source,
                Some((_, TypeKind::Array { element, .. })) => element,
                Some((ty, TypeKind::Struct(structure))) => {
                    let field = self.int(index)? as usize;
                    let layout = self.module.layout(ty).filter(|layout| !layout.scalable)?;
                    step.offset = step.offset.wrapping_add(layout.offsets[field] as i64);
                    within = Some(structure.fields[field]);
                    continue;
                }
                Some(_) => return None,
            };
            let stride = self.stride(element)?;
            match self.signed(index) {
                Some(count) => step.offset = step.offset.wrapping_add(count.wrapping_mul(stride as i64)),
                None if self.bits(self.type_of(index)).is_some() => step.indices.push((index, element)),
                None => return None,
            }
            within = Some(element);
        }
        step.offset = ir_core::sign_extend(step.offset as u64, width);
        Some(step)
    }

    /// The base, step and flags of `pointer`, if it is a `getelementptr` of a `ptr`, as an instruction or a constant.
    #[inline]
    pub fn as_step(&self, pointer: Value) -> Option<(Value, Step, Flags)> {
        if let Some(inst) = pointer.as_inst() {
            if self.opcode(inst) != Opcode::Gep || self.ty(inst) != Type::PTR {
                return None;
            }
            let Op::Gep { source, base, indices, flags } = self.op(inst) else { return None };
            return Some((base, self.step(source, indices.iter().copied())?, flags));
        }
        match self.module.constant(pointer.as_const()?) {
            Constant::Expr(Expr { ty: Type::PTR, op: ExprOp::Gep { source, .. }, operands, flags }) => {
                Some((operands[0].into(), self.step(source, operands[1..].iter().map(|&index| index.into()))?, flags))
            }
            _ => None,
        }
    }

    /// `pointer` without the constant offsets that were added last.
    pub fn address(&self, pointer: Value) -> Address {
        let mut address = Address { base: pointer, offset: 0 };
        for _ in 0..MAX_STEPS {
            let Some((base, step, _)) = self.as_step(address.base).filter(|found| found.1.indices.is_empty()) else {
                break;
            };
            // Offsets stay small, so that sums of them and of sizes cannot overflow.
            let Some(offset) = address.offset.checked_add(step.offset).filter(|&sum| i32::try_from(sum).is_ok()) else {
                break;
            };
            address = Address { base, offset };
        }
        address
    }

    /// `pointer` without any offsets.
    pub fn root(&self, mut pointer: Value) -> Value {
        for _ in 0..MAX_STEPS {
            pointer = match pointer.as_const().map(|constant| self.module.constant(constant)) {
                Some(Constant::Expr(Expr { op: ExprOp::Gep { .. }, operands, .. })) => operands[0].into(),
                _ => match self.inst_of(pointer, Opcode::Gep) {
                    Some(gep) => self.operands(gep)[0],
                    None => break,
                },
            };
        }
        pointer
    }

    /// The size and alignment of an `alloca` that is made once and has a fixed size.
    pub fn static_alloca(&self, inst: Inst) -> Option<(u64, Align)> {
        if self.opcode(inst) != Opcode::Alloca || self.block_of(inst) != Block::ENTRY {
            return None;
        }
        let Op::Alloca { allocated, count, align, .. } = self.op(inst) else { return None };
        Some((self.stride(allocated)?.checked_mul(self.int(count)?)?, align))
    }

    /// How many bytes from `base` on can be read throughout the function, and their alignment.
    fn extent(&self, base: Value) -> Option<(u64, Align)> {
        if let Some(id) = base.as_global() {
            let global = &self.module[id];
            global.as_variable().filter(|_| global.linkage != Linkage::ExternWeak)?;
            let layout = self.module.layout(global.value_type)?;
            return Some((layout.size, global.align.unwrap_or(layout.align)));
        }
        let (attrs, set) = (&self.module.attrs, self.argument_attrs(base));
        let copied = attrs.get(set, AttrKind::ByVal).and_then(|by_value| self.stride(by_value.ty()));
        match copied.or_else(|| Some(attrs.get(set, AttrKind::Dereferenceable)?.int())) {
            Some(size) => Some((size, attrs.align(set).unwrap_or(Align::ONE))),
            None => self.static_alloca(base.as_inst()?),
        }
    }

    /// Whether `size` bytes at `pointer` can be read anywhere in the function, and have this alignment.
    pub fn is_readable(&self, pointer: Value, size: u64, align: Align) -> bool {
        let Address { base, offset } = self.address(pointer);
        self.extent(base).zip(u64::try_from(offset).ok()).is_some_and(|((extent, base_align), offset)| {
            offset.saturating_add(size) <= extent && align_at(base_align, offset) >= align
        })
    }

    /// Whether `pointer` is known not to be null, unless it is poison.
    pub fn is_non_null(&self, mut pointer: Value) -> bool {
        if self.type_of(pointer) != Type::PTR || self.has_attr(AttrKind::NullPointerIsValid) {
            return false;
        }
        for _ in 0..MAX_STEPS {
            match self.as_step(pointer) {
                Some((base, _, flags)) if flags.contains(Flags::INBOUNDS) => pointer = base,
                _ => break,
            }
        }
        let Some(inst) = pointer.as_inst() else {
            return pointer.as_global().map(|id| &self.module[id]).is_some_and(|global| {
                let is_object = global.as_variable().is_some() || global.as_function().is_some();
                let is_absolute = global.attachments.iter().any(|own| own.kind == AttachmentKind::ABSOLUTE_SYMBOL);
                is_object && !is_absolute && global.linkage != Linkage::ExternWeak
            });
        };
        let kinds = [AttrKind::NonNull, AttrKind::Dereferenceable, AttrKind::ByVal];
        match self.op(inst) {
            Op::Alloca { .. } => true,
            Op::Argument => kinds.iter().any(|&kind| self.module.attrs.has(self.argument_attrs(pointer), kind)),
            Op::Load { .. } => self.attachment(inst, AttachmentKind::NONNULL).is_some(),
            Op::Call(call) | Op::Invoke { call, .. } => {
                kinds.iter().any(|&kind| self.result_attr(&call, kind).is_some())
            }
            _ => false,
        }
    }

    /// What the variable at `base` holds for ever, if it is a constant.
    pub fn constant_contents(&self, base: Value) -> Option<Const> {
        let id = base.as_global()?;
        let variable = self.module[id].as_variable().filter(|own| own.is_constant && !own.externally_initialized)?;
        variable.initializer.filter(|_| !self.program.is_interposable(self.module, id))
    }
}
