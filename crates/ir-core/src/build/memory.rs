//! Instructions that allocate, address, read and write memory. Alignments default to those of the types.

use super::{Builder, Operand, Result};
use crate::{Access, Align, Block, Diagnostic, Flags, Op, Ordering, RmwOp, SyncScope, Type, Value};

impl Builder {
    fn allocation(&self, allocated: Type, count: Value) -> Result<(Type, Op<'static>)> {
        let (align, ty) = (
            self.layout_of(allocated)?.preferred_align,
            self.module.types.pointer(self.module.data_layout().alloca_address_space),
        );
        Ok((ty, Op::Alloca { allocated, count, align, inalloca: false, swifterror: false }))
    }

    /// A variable on the stack. Wherever the insertion point is, it goes to the start of the entry block, so a loop
    /// does not use up the stack and the optimiser can keep it in a register.
    pub fn alloca(&mut self, ty: Type) -> Result<Operand> {
        let (function, (ty, op)) = (self.function()?, self.allocation(ty, self.i32(1).value)?);
        let last = self.last_allocas.get(&function).copied();
        let body = &mut self.bodies[function];
        let last = last.filter(|&last| !body.is_erased(last) && body.block_of(last) == Block::ENTRY);
        let inst = match last.map_or(body.first(Block::ENTRY), |last| body.next(last)) {
            Some(next) => body.insert_before(next, ty, op),
            None => body.append(Block::ENTRY, ty, op),
        };
        self.last_allocas.insert(function, inst);
        Ok(self.local(function, inst))
    }

    /// Room on the stack for `count` of `ty`, taken at the insertion point and kept until the function returns.
    pub fn dynamic_alloca(&mut self, ty: Type, count: Operand) -> Result<Operand> {
        ensure!(
            self.module.types.int_bits(count.ty).is_some(),
            "the count must be an integer, not `{}`",
            self.text(count.ty)
        );
        let (ty, op) = self.allocation(ty, self.value(count)?)?;
        self.insert(ty, op)
    }

    fn pointer(&self, address: Operand) -> Result<Value> {
        ensure!(
            self.module.types.address_space(address.ty).is_some(),
            "an address must be a pointer, not `{}`",
            self.text(address.ty)
        );
        self.value(address)
    }

    /// A plain access to a `ty`, to be changed for [`Self::load_with`] or [`Self::store_with`].
    pub fn access(&self, ty: Type) -> Result<Access> {
        Ok(Access { align: self.layout_of(ty)?.align, ..Access::default() })
    }

    /// The alignment of an atomic access to a `ty`, which is its size.
    fn atomic_align(&self, ty: Type) -> Result<Align> {
        let layout = self.layout_of(ty)?;
        let align =
            Align::from_bytes(layout.bits / 8).filter(|_| layout.bits % 8 == 0 && !self.module.types.is_aggregate(ty));
        align.ok_or_else(|| Diagnostic::new(format!("`{}` cannot be accessed atomically", self.text(ty))))
    }

    fn check_access(&self, name: &str, ty: Type, access: Access, barred: Ordering) -> Result<()> {
        self.layout_of(ty)?;
        ensure!(![barred, Ordering::AcqRel].contains(&access.ordering), "a `{name}` cannot be `{}`", access.ordering);
        if access.ordering == Ordering::NotAtomic { Ok(()) } else { self.atomic_align(ty).map(drop) }
    }

    /// Reads a `ty`.
    pub fn load(&mut self, ty: Type, address: Operand) -> Result<Operand> {
        self.load_with(ty, address, self.access(ty)?)
    }

    /// Reads a `ty` with another alignment, or as volatile or atomic.
    pub fn load_with(&mut self, ty: Type, address: Operand, access: Access) -> Result<Operand> {
        self.check_access("load", ty, access, Ordering::Release)?;
        self.insert(ty, Op::Load { address: self.pointer(address)?, access })
    }

    /// Writes a value.
    pub fn store(&mut self, value: Operand, address: Operand) -> Result<Operand> {
        self.store_with(value, address, self.access(value.ty)?)
    }

    /// Writes a value with another alignment, or as volatile or atomic.
    pub fn store_with(&mut self, value: Operand, address: Operand, access: Access) -> Result<Operand> {
        self.check_access("store", value.ty, access, Ordering::Acquire)?;
        self.insert(Type::VOID, Op::Store { value: self.value(value)?, address: self.pointer(address)?, access })
    }

    /// `getelementptr`: the first index steps over whole `source`s, and the others go into one.
    pub fn gep(&mut self, flags: Flags, source: Type, base: Operand, indices: &[Operand]) -> Result<Operand> {
        ensure!(Flags::GEP.contains(flags), "`getelementptr` cannot have these flags");
        let (types, indices): (Vec<Type>, _) =
            ([&base].into_iter().chain(indices).map(|operand| operand.ty).collect(), &self.values(indices)?);
        let ty = self.module.check_gep(source, &types, indices).map_err(Diagnostic::new)?;
        self.insert(ty, Op::Gep { flags, source, base: self.value(base)?, indices })
    }

    /// The address of a field of the struct at `base`.
    pub fn field_address(&mut self, structure: Type, base: Operand, field: u32) -> Result<Operand> {
        self.gep(Flags::INBOUNDS, structure, base, &[self.i32(0), self.i32(field as i32)])
    }

    /// The address of an element of the array at `base`, which must be inside it or just past its end.
    pub fn element_address(&mut self, element: Type, base: Operand, index: Operand) -> Result<Operand> {
        self.gep(Flags::INBOUNDS, element, base, &[index])
    }

    /// Orders the accesses around it.
    pub fn fence(&mut self, ordering: Ordering) -> Result<Operand> {
        ensure!(ordering >= Ordering::Acquire, "a `fence` must acquire or release");
        self.insert(Type::VOID, Op::Fence { ordering, scope: SyncScope::SYSTEM })
    }

    fn atomic_access(&self, ty: Type, ordering: Ordering) -> Result<Access> {
        ensure!(ordering >= Ordering::Monotonic, "an atomic update must be at least `monotonic`");
        Ok(Access { align: self.atomic_align(ty)?, ordering, ..Access::default() })
    }

    /// Changes memory atomically, and gives what it held.
    pub fn atomic_rmw(&mut self, op: RmwOp, address: Operand, value: Operand, ordering: Ordering) -> Result<Operand> {
        let (ty, types) = (value.ty, &self.module.types);
        let suits = if op.is_float() {
            types.is_float_like(ty)
        } else {
            types.int_bits(ty).is_some() || (op == RmwOp::Xchg && types.scalar(ty) == ty)
        };
        ensure!(suits, "`atomicrmw {op}` cannot work on `{}`", self.text(ty));
        self.insert(
            ty,
            Op::AtomicRmw {
                op,
                address: self.pointer(address)?,
                value: self.value(value)?,
                access: self.atomic_access(ty, ordering)?,
            },
        )
    }

    /// Writes `new` if memory holds `expected`. It gives a struct of what memory held and whether that was so.
    pub fn cmpxchg(
        &mut self,
        address: Operand,
        expected: Operand,
        new: Operand,
        success: Ordering,
        failure: Ordering,
    ) -> Result<Operand> {
        let (ty, types) = (expected.ty, &self.module.types);
        ensure!(
            types.int_bits(ty).or(types.address_space(ty)).is_some(),
            "`cmpxchg` needs an integer or a pointer, not `{}`",
            self.text(ty)
        );
        ensure!(
            matches!(failure, Ordering::Monotonic | Ordering::Acquire | Ordering::SeqCst),
            "a `cmpxchg` that fails only reads, so it cannot be `{failure}`"
        );
        let (address, expected, new) =
            (self.pointer(address)?, self.value(expected)?, self.typed("the new value", new, ty)?);
        let op = Op::CmpXchg { address, expected, new, access: self.atomic_access(ty, success)?, failure, weak: false };
        self.insert(types.literal_struct(&[ty, Type::I1], false), op)
    }

    /// The next variable argument from the `va_list` at `list`.
    pub fn va_arg(&mut self, list: Operand, ty: Type) -> Result<Operand> {
        self.layout_of(ty)?;
        self.insert(ty, Op::VaArg(self.pointer(list)?))
    }
}
