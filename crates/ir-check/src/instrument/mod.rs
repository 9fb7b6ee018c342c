//! Rewrites a module to check itself.
//!
//! Each value gets a [`Shadow`]: a mask of the bits that are undefined, and the site that made them so. Undefined
//! bits may be copied and computed with; it is a fault only to branch on them, to use them as an address or a
//! divisor, or to hand them to a library. Where the rules are not exact they err toward "defined".

mod calls;
mod memory;
mod values;

pub use memory::globals;

use crate::emit::Code;
use crate::runtime::{self, Fault};
use ir_core::{Block, Const, Constant, HashMap, Inst, Op, Opcode, Type, TypeKind, Value};

#[derive(Clone, Copy)]
struct Shadow {
    /// Of the [same shape](Checker::mask_type) as the value.
    mask: Value,
    /// An `i32`, which means something only if the mask has a bit set.
    origin: Value,
}

struct Checker<'c, 'm> {
    code: &'c mut Code<'m>,
    /// By instruction; none where all bits are defined.
    shadows: Vec<Option<Shadow>>,
    /// The instruction being rewritten.
    inst: Inst,
    /// This call's [`runtime::Frame`].
    frame: Value,
    /// The `alloca`s that are only loaded and stored whole, each with two more for its shadow.
    variables: HashMap<Value, Shadow>,
    /// Each condition under which to stop before an instruction, with the fault's arguments.
    guards: Vec<(Inst, Value, [Value; 3])>,
    /// Instructions that something else has taken the place of.
    replaced: Vec<(Inst, Option<Value>)>,
    scratch: Option<(Inst, u64)>,
    is_entry: bool,
}

impl<'m> std::ops::Deref for Checker<'_, 'm> {
    type Target = Code<'m>;

    fn deref(&self) -> &Code<'m> {
        self.code
    }
}

impl std::ops::DerefMut for Checker<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.code
    }
}

/// Rewrites a function whose first `written` handles are those of the input.
pub fn function(code: &mut Code, written: usize, is_entry: bool) {
    let flow = ir_analysis::Flow::new(&code.body);
    let order: Vec<Inst> = flow
        .order()
        .iter()
        .flat_map(|&block| code.body.block_insts(block))
        .filter(|inst| inst.index() < written)
        .collect();
    let (shadows, (variables, guards, replaced, scratch)) = (vec![None; written], Default::default());
    let mut checker = Checker {
        code,
        shadows,
        inst: order[0],
        frame: Const::NULL.into(),
        variables,
        guards,
        replaced,
        scratch,
        is_entry,
    };
    checker.enter();
    let phis: Vec<Inst> = order.iter().copied().filter(|&inst| checker.body.opcode(inst) == Opcode::Phi).collect();
    for &phi in &phis {
        let (block, Some(ty)) = (checker.body.block_of(phi), checker.mask_type(checker.body.ty(phi))) else { continue };
        let [mask, origin] = [ty, Type::I32].map(|ty| checker.body.add_phi(block, ty).into());
        checker.shadows[phi.index()] = Some(Shadow { mask, origin });
    }
    for inst in order {
        (checker.inst, checker.code.anchor) = (inst, inst);
        checker.visit();
    }
    for phi in phis {
        checker.inst = phi;
        let Some(own) = checker.shadows[phi.index()] else { continue };
        for entry in checker.body.incoming(phi).to_vec() {
            let theirs = checker.shadow(entry.value);
            for (own, theirs) in [(own.mask, theirs.mask), (own.origin, theirs.origin)] {
                own.as_inst().into_iter().for_each(|own| checker.body.add_incoming(own, theirs, entry.block));
            }
        }
    }
    checker.finish();
}

impl Checker<'_, '_> {
    /// The type with an integer for each scalar of `ty`; none for types that have no shadow.
    fn mask_type(&self, ty: Type) -> Option<Type> {
        let types = &self.module.types;
        Some(match types.kind(ty) {
            TypeKind::Int(_) => ty,
            TypeKind::Float(kind) => types.int(kind.bits()),
            TypeKind::Pointer(0) => Type::I64,
            TypeKind::Vector { element, len, scalable: false } => types.vector(self.mask_type(element)?, len, false),
            TypeKind::Array { element, len: len @ ..=64 } => types.array(self.mask_type(element)?, len),
            TypeKind::Struct(own) => types.literal_struct(
                &own.fields.iter().map(|&field| self.mask_type(field)).collect::<Option<Vec<_>>>()?,
                own.packed,
            ),
            _ => return None,
        })
    }

    /// The mask of type `ty` with every bit set.
    fn all_ones(&self, ty: Type) -> Const {
        let module = self.module;
        match module.types.element_count(ty) {
            Some(count) => {
                let elements = (0..count)
                    .filter_map(|index| module.types.element(ty, index))
                    .map(|element| self.all_ones(element));
                module.const_aggregate(ty, &elements.collect::<Vec<_>>())
            }
            None => module.const_int(ty, -1),
        }
    }

    fn constant_mask(&self, constant: Const, ty: Type) -> Const {
        let module = self.module;
        match module.constant(constant) {
            Constant::Undef(_) | Constant::Poison(_) => self.all_ones(ty),
            Constant::Aggregate { elements, .. } => {
                let masks = (0..).zip(elements).filter_map(|(index, &element)| {
                    Some(self.constant_mask(element, module.types.element(ty, index)?))
                });
                module.const_aggregate(ty, &masks.collect::<Vec<_>>())
            }
            _ => module.const_zero(ty),
        }
    }

    /// The shadow of an operand. One of a type without shadows has the mask `false`.
    fn shadow(&self, value: Value) -> Shadow {
        let known = value.as_inst().and_then(|inst| *self.shadows.get(inst.index())?);
        known.unwrap_or_else(|| {
            let mask = match (value.as_const(), self.mask_type(self.type_of(value))) {
                (Some(constant), Some(ty)) => self.constant_mask(constant, ty).into(),
                (_, ty) => self.zero(ty.unwrap_or(Type::I1)),
            };
            Shadow { mask, origin: if self.is_zero(mask) { self.zero(Type::I32) } else { self.here() } }
        })
    }

    fn set_shadow(&mut self, shadow: Shadow) {
        if !self.is_zero(shadow.mask) {
            self.shadows[self.inst.index()] = Some(shadow);
        }
    }

    fn here(&self) -> Value {
        self.site(self.inst)
    }

    /// An `i1` that says whether any bit of an integer or a vector is set.
    fn any(&mut self, mask: Value) -> Value {
        let (bits, _) = self.module.types.primitive_bits(self.type_of(mask)).unwrap_or((1, false));
        let ty = self.module.types.int(bits as u32);
        let whole = self.cast(ir_core::CastOp::BitCast, mask, ty);
        self.is_set(whole)
    }

    /// Stops before the anchor if `condition` holds.
    fn guard(&mut self, condition: Value, fault: Fault, origin: Value) {
        if !self.is_zero(condition) {
            // The block is split later, at this marker.
            let marker = self.code.body.insert_before(self.code.anchor, Type::I1, Op::Freeze(Const::FALSE.into()));
            self.guards.push((marker, condition, [self.here(), self.int(Type::I32, fault as i64), origin]));
        }
    }

    /// Stops if a scalar or a vector has an undefined bit.
    fn require_defined(&mut self, value: Value, fault: Fault) {
        let Shadow { mask, origin } = self.shadow(value);
        if !self.module.types.is_aggregate(self.type_of(mask)) {
            let is_undefined = self.any(mask);
            self.guard(is_undefined, fault, origin);
        }
    }

    fn visit(&mut self) {
        let inst = self.inst;
        match self.body.op(inst) {
            Op::CondBr { condition: value, .. } | Op::Switch { value, .. } | Op::IndirectBr { address: value, .. } => {
                self.require_defined(value, Fault::Branch);
            }
            Op::Unreachable => self.guard(Const::TRUE.into(), Fault::Unreachable, self.zero(Type::I32)),
            Op::Ret(value) => self.leave(value),
            Op::LandingPad { .. } => self.resume(),
            Op::Alloca { allocated, count, align, .. } => self.allocate(allocated, count, align),
            Op::Load { address, access } => self.read(address, access),
            Op::Store { value, address, access } => self.write(value, address, access),
            Op::AtomicRmw { address, value, .. } | Op::CmpXchg { address, new: value, .. } => {
                self.touch(address, self.type_of(value), true)
            }
            Op::VaArg(list) => _ = self.call(runtime::expose as _, Type::VOID, &[list]),
            Op::Call(_) | Op::Invoke { .. } => self.call_site(),
            _ => self.compute(),
        }
    }

    fn finish(mut self) {
        // From the last to the first, so that each instruction moves once.
        while let Some((marker, condition, [site, fault, origin])) = self.guards.pop() {
            let (block, rest) = (self.body.block_of(marker), self.body.split_block(marker));
            let (stop, jump): (Block, _) = (self.body.add_block(None), self.body.terminator(block));
            self.body.set(jump, Type::VOID, Op::CondBr { condition, if_true: stop, if_false: rest });
            self.code.anchor = self.body.append(stop, Type::VOID, Op::Unreachable);
            self.code.call(runtime::stop as _, Type::VOID, &[self.frame, site, fault, origin]);
            self.body.erase(marker);
        }
        for (inst, value) in std::mem::take(&mut self.replaced) {
            value.into_iter().for_each(|value| self.body.replace_all_uses(inst, value));
            self.body.erase(inst);
        }
    }
}
