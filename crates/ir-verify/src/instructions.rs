//! The operand types and options of each instruction.

use crate::Check;
use crate::body::BodyChecker;
use ir_core::{Access, Block, Flags, Inst, Op, Ordering, RmwOp, SyncScope, Type, TypeKind, Value};
use smallvec::SmallVec;

impl BodyChecker<'_> {
    #[inline(always)]
    pub fn same_type(&self, value: Value, wanted: Type) -> Check {
        ensure!(
            self.ty(value) == wanted,
            "an operand has the type {}, where {} is needed",
            self.shown(self.ty(value)),
            self.shown(wanted)
        );
        Ok(())
    }

    #[inline]
    pub fn fast_math(&self, flags: Flags, ty: Type) -> Check {
        ensure!(
            flags.is_empty() || self.module.types.takes_fast_math(ty),
            "fast-math flags need a floating-point result, not {}",
            self.shown(ty)
        );
        Ok(())
    }

    #[inline(always)]
    fn pointer(&self, address: Value) -> Check {
        let ty = self.ty(address);
        ensure!(
            ty == Type::PTR || self.module.types.address_space(ty).is_some(),
            "an address must be a pointer, not {}",
            self.shown(ty)
        );
        Ok(())
    }

    fn int_index(&self, index: Value) -> Check {
        ensure!(self.module.types.int_bits(self.ty(index)).is_some(), "an index must be an integer");
        Ok(())
    }

    /// A load or store of a `ty`, which may not have the orderings that are `refused`.
    #[inline(always)]
    fn access(&self, ty: Type, address: Value, access: Access, refused: Ordering) -> Check {
        self.pointer(address)?;
        ensure!(self.module.is_sized(ty), "{} has no size, so it cannot be loaded or stored", self.shown(ty));
        if access.ordering == Ordering::NotAtomic {
            ensure!(access.scope == SyncScope::SYSTEM, "only an atomic access has a synchronization scope");
            return Ok(());
        }
        self.atomic_access(ty, access, refused)
    }

    #[inline(never)]
    fn atomic_access(&self, ty: Type, access: Access, refused: Ordering) -> Check {
        ensure!(
            access.ordering != refused && access.ordering != Ordering::AcqRel,
            "this access cannot be `{}`",
            access.ordering
        );
        let types = &self.module.types;
        self.atomic_type(ty, types.is_int_like(ty) || types.is_float_like(ty) || types.is_pointer_like(ty))
    }

    fn atomic_type(&self, ty: Type, is_suitable: bool) -> Check {
        ensure!(is_suitable, "this atomic operation does not work on {}", self.shown(ty));
        let is_whole = self
            .module
            .layout(ty)
            .is_some_and(|layout| !layout.scalable && layout.bits >= 8 && layout.bits.is_power_of_two());
        ensure!(
            is_whole,
            "an atomic operation needs a size that is a power of two in bytes, which {} lacks",
            self.shown(ty)
        );
        Ok(())
    }

    #[inline(always)]
    pub fn instruction(&mut self, block: Block, inst: Inst) -> Check {
        let (module, ty) = (self.module, self.body.ty(inst));
        let types = &module.types;
        match self.body.op(inst) {
            Op::Load { address, access } => self.access(ty, address, access, Ordering::Release),
            Op::Store { value, address, access } => self.access(self.ty(value), address, access, Ordering::Acquire),
            Op::Br(_) | Op::Unreachable => Ok(()),
            Op::CondBr { condition, .. } => self.same_type(condition, Type::I1),
            Op::Gep { source, base, indices, .. } => self.gep(ty, source, base, indices),
            Op::Binary { op, lhs, rhs, .. } => {
                let suits =
                    if op.is_float() { types.is_float_like(ty) } else { ty <= Type::I64 || types.is_int_like(ty) };
                ensure!(suits, "`{op}` does not work on {}", self.shown(ty));
                self.same_type(lhs, ty).and_then(|()| self.same_type(rhs, ty))
            }
            Op::Cast { op, value, .. } => self.cast(op, self.ty(value), ty),
            Op::ICmp { lhs, rhs, .. } => {
                let operand = self.ty(lhs);
                ensure!(
                    operand <= Type::PTR || types.is_int_like(operand) || types.is_pointer_like(operand),
                    "`icmp` does not work on {}",
                    self.shown(operand)
                );
                self.same_type(rhs, operand)
            }
            Op::Call(call) => self.call(inst, &call),
            Op::Alloca { allocated, count, swifterror, .. } => self.alloca(inst, allocated, count, swifterror),
            Op::Ret(value) => {
                let (wanted, given) = (
                    types.signature(module[self.id].value_type).result,
                    value.map_or(Type::VOID, |value| self.ty(value)),
                );
                ensure!(
                    wanted == given,
                    "this returns {}, but the function's result is {}",
                    self.shown(given),
                    self.shown(wanted)
                );
                Ok(())
            }
            _ => self.rarer_instruction(block, inst),
        }
    }

    fn gep(&self, ty: Type, source: Type, base: Value, indices: &[Value]) -> Check {
        let module = self.module;
        let is_plain =
            ty == Type::PTR && self.ty(base) == Type::PTR && indices.iter().all(|&index| self.ty(index) <= Type::I64);
        if !(is_plain && module.is_sized(source) && module.gep_target(source, indices).is_some()) {
            let types: SmallVec<[Type; 4]> = [base].iter().chain(indices).map(|&operand| self.ty(operand)).collect();
            let result = module.check_gep(source, &types, indices).map_err(crate::invalid)?;
            ensure!(result == ty && module.is_sized(source), "`getelementptr` cannot step over {}", self.shown(source));
        }
        let is_scalable_struct = source > Type::X86_AMX
            && module.layout(source).is_some_and(|layout| layout.scalable && !layout.offsets.is_empty());
        ensure!(!is_scalable_struct, "`getelementptr` cannot step over a struct of scalable vectors");
        Ok(())
    }

    #[inline(never)]
    fn alloca(&mut self, inst: Inst, allocated: Type, count: Value, swifterror: bool) -> Check {
        let module = self.module;
        ensure!(module.is_sized(allocated), "{} has no size, so it cannot be allocated", self.shown(allocated));
        if allocated > Type::X86_AMX && !self.scratch.local_types.contains(&allocated) {
            ensure!(
                self.can_be_local(allocated),
                "{} holds a target type that cannot be on the stack",
                self.shown(allocated)
            );
            self.scratch.local_types.insert(allocated);
        }
        ensure!(module.types.int_bits(self.ty(count)).is_some(), "the count of an `alloca` must be an integer");
        if swifterror {
            let is_single = count.as_const().and_then(|count| module.const_as_u64(count)) == Some(1);
            ensure!(
                is_single && module.types.address_space(allocated).is_some(),
                "a `swifterror` slot holds exactly one pointer"
            );
            self.found.swift_errors.push(inst);
        }
        let is_amdgpu = module.triple.starts_with(b"amdgcn") || module.triple.starts_with(b"r600");
        ensure!(
            !is_amdgpu || module.types.address_space(self.body.ty(inst)) == Some(5),
            "on this target an `alloca` must be in `addrspace(5)`"
        );
        Ok(())
    }

    #[inline(never)]
    fn rarer_instruction(&mut self, block: Block, inst: Inst) -> Check {
        let (module, ty, opcode) = (self.module, self.body.ty(inst), self.body.opcode(inst));
        let types = &module.types;
        let is_vector = |ty| types.vector_shape(ty).is_some();
        match self.body.op(inst) {
            Op::Phi { .. } => Err(crate::invalid("a `phi` must come before the other instructions of its block")),
            Op::FNeg { value: lhs, .. } | Op::FCmp { lhs, .. } => {
                ensure!(types.is_float_like(self.ty(lhs)), "`{opcode}` does not work on {}", self.shown(self.ty(lhs)));
                self.body.operands(inst).iter().try_for_each(|&operand| self.same_type(operand, self.ty(lhs)))
            }
            Op::Select { flags, condition, if_true, if_false } => {
                let fits = self.ty(condition) == Type::I1 || self.ty(condition) == types.shaped_like(Type::I1, ty);
                ensure!(fits, "the condition of `select` must be an `i1`, or a vector of them as long as its operands");
                ensure!(
                    !self.is_token_like(ty) && !matches!(ty, Type::LABEL | Type::METADATA),
                    "`select` does not work on {}",
                    self.shown(ty)
                );
                self.fast_math(flags, ty)?;
                self.same_type(if_true, ty).and_then(|()| self.same_type(if_false, ty))
            }
            Op::Freeze(value) => {
                ensure!(
                    !matches!(ty, Type::VOID | Type::LABEL | Type::METADATA),
                    "`freeze` does not work on {}",
                    self.shown(ty)
                );
                self.same_type(value, ty)
            }
            Op::VaArg(list) => {
                ensure!(types.is_first_class(ty), "`va_arg` cannot give {}", self.shown(ty));
                self.pointer(list)
            }
            Op::ExtractElement { vector, index } => {
                ensure!(
                    is_vector(self.ty(vector)) && types.scalar(self.ty(vector)) == ty,
                    "`extractelement` needs a vector"
                );
                self.int_index(index)
            }
            Op::InsertElement { vector, element, index } => {
                ensure!(is_vector(ty) && self.ty(vector) == ty, "`insertelement` needs a vector");
                self.same_type(element, types.scalar(ty)).and_then(|()| self.int_index(index))
            }
            Op::ShuffleVector { lhs, rhs, mask } => {
                ensure!(
                    module.shuffle_result(self.ty(lhs), mask).is_some_and(|(result, _)| result == ty),
                    "this mask does not suit the vectors"
                );
                self.same_type(rhs, self.ty(lhs))
            }
            Op::ExtractValue { aggregate, indices } | Op::InsertValue { aggregate, indices, .. } => {
                let element = types.extracted(self.ty(aggregate), indices).filter(|_| !indices.is_empty());
                let Some(element) = element else {
                    return Err(crate::invalid("the indices must lie within a struct or array"));
                };
                self.same_type(self.body.operands(inst).get(1).copied().unwrap_or(inst.into()), element)
            }
            Op::Fence { ordering, .. } => {
                ensure!(
                    ordering >= Ordering::Acquire,
                    "a `fence` must be `acquire`, `release`, `acq_rel` or `seq_cst`"
                );
                Ok(())
            }
            Op::CmpXchg { address, expected, new, access, failure, .. } => {
                ensure!(access.ordering.min(failure) >= Ordering::Monotonic, "`cmpxchg` must be at least `monotonic`");
                ensure!(
                    !matches!(failure, Ordering::Release | Ordering::AcqRel),
                    "a failed `cmpxchg` stores nothing, so it cannot be `{failure}`"
                );
                self.pointer(address).and_then(|()| self.same_type(new, self.ty(expected)))?;
                self.atomic_type(
                    self.ty(new),
                    matches!(types.kind(self.ty(new)), TypeKind::Int(_) | TypeKind::Pointer(_)),
                )
            }
            Op::AtomicRmw { op, address, value, access } => {
                ensure!(access.ordering >= Ordering::Monotonic, "`atomicrmw` must be at least `monotonic`");
                self.pointer(address).and_then(|()| self.same_type(value, ty))?;
                self.atomic_type(
                    ty,
                    match op {
                        RmwOp::Xchg => {
                            matches!(types.kind(ty), TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_))
                        }
                        _ if op.is_float() => types.is_float_like(ty),
                        _ => types.int_bits(ty).is_some(),
                    },
                )
            }
            Op::Switch { value, cases, .. } => {
                ensure!(
                    types.int_bits(self.ty(value)).is_some(),
                    "`switch` needs an integer, not {}",
                    self.shown(self.ty(value))
                );
                let mut values: SmallVec<[ir_core::Const; 32]> = cases.iter().map(|case| case.value).collect();
                for &case in &values {
                    self.same_type(case.into(), self.ty(value))?;
                    ensure!(
                        case.as_immediate().is_some() || module.const_as_big_int(case, false).is_some(),
                        "the cases of `switch` must be plain integers"
                    );
                }
                values.sort_unstable();
                let repeated = values
                    .windows(2)
                    .filter(|pair| pair[0] == pair[1])
                    .filter_map(|pair| module.const_as_big_int(pair[0], true))
                    .min();
                ensure!(repeated.is_none(), "this `switch` has two cases for {}", repeated.unwrap_or_default());
                Ok(())
            }
            Op::IndirectBr { address, .. } => self.pointer(address),
            Op::CallBr { call, indirect, .. } => {
                self.call(inst, &call).and_then(|()| self.call_branch(&call, indirect))
            }
            Op::Invoke { call, .. } => self.call(inst, &call).and_then(|()| self.exception_instruction(block, inst)),
            _ => self.exception_instruction(block, inst),
        }
    }
}
