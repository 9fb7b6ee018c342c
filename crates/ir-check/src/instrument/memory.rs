//! Variables, loads and stores. An `alloca` whose address is used moves off the stack to the runtime, where it can
//! outlive its function and be recognised.

use super::{Checker, Shadow};
use crate::emit::address_of;
use crate::runtime::{self, Fault, Frame};
use crate::{Program, START};
use ir_core::{
    Access, Align, BinaryOp, Block, Body, Call, Const, Flags, Function, Global, GlobalKind, Module, Op, Ordering,
    TlsModel, Type, Value,
};

impl Checker<'_, '_> {
    /// Whether the current `alloca` is only loaded and stored as the `allocated` that it holds.
    fn is_plain_variable(&self, allocated: Type) -> bool {
        let body = &self.body;
        body.block_of(self.inst) == Block::ENTRY
            && self.mask_type(allocated).is_some()
            && body.uses(self.inst).all(|site| match body.op(site.user) {
                // The tracer's own stores only show the address.
                _ if site.user.index() >= self.shadows.len() => true,
                Op::Load { .. } => body.ty(site.user) == allocated,
                Op::Store { value, .. } => site.index == 1 && self.type_of(value) == allocated,
                _ => self.callee_name(site.user).starts_with(b"llvm.lifetime."),
            })
    }

    pub(super) fn allocate(&mut self, allocated: Type, count: Value, align: Align) {
        let inst = self.inst;
        let Some(layout) =
            self.module.layout(allocated).filter(|layout| !layout.scalable && self.body.ty(inst) == Type::PTR)
        else {
            return;
        };
        if count.as_const().and_then(|count| self.module.const_as_u64(count)) == Some(1)
            && self.is_plain_variable(allocated)
        {
            let [mask, origin] = [self.mask_type(allocated).unwrap_or(Type::I1), Type::I32].map(|ty| self.alloca(ty));
            self.variables.insert(inst.into(), Shadow { mask, origin });
            return self.begin_life(inst.into());
        }
        self.require_defined(count, Fault::Size);
        let count = self.resize(count, Type::I64);
        let size = self.code.binary(BinaryOp::Mul, count, self.int(Type::I64, layout.size as i64));
        let args = [self.frame, self.here(), size, self.int(Type::I64, align.bytes() as i64)];
        let address = self.call(runtime::allocate as _, Type::PTR, &args);
        self.replaced.push((inst, Some(address)));
    }

    /// Makes the contents of an `alloca` undefined.
    pub(super) fn begin_life(&mut self, alloca: Value) {
        let (Some(&slots), Some(inst)) = (self.variables.get(&alloca), alloca.as_inst()) else {
            self.call(runtime::forget_contents as _, Type::VOID, &[alloca]);
            return;
        };
        let Op::Alloca { allocated, .. } = self.body.op(inst) else { return };
        let (mask, origin) = (self.all_ones(self.mask_type(allocated).unwrap_or(Type::I1)), self.site(inst));
        self.store(mask.into(), slots.mask, 0);
        self.store(origin, slots.origin, 0);
    }

    /// The pointer that `address` is an in-bounds offset from. The access must stay within that one's object.
    pub(super) fn base(&self, mut address: Value) -> Value {
        for _ in 0..16 {
            match address.as_inst().map(|inst| self.body.op(inst)) {
                Some(Op::Gep { base, .. }) if self.is_in_bounds(address) => address = base,
                _ => break,
            }
        }
        address
    }

    /// Whether a `getelementptr` was written `inbounds`, or starts from an object's very address.
    fn is_in_bounds(&self, gep: Value) -> bool {
        let written =
            gep.as_inst().zip(Program::get().module[self.function].body()).map(|(inst, body)| (body, body.op(inst)));
        let Some((body, Op::Gep { flags, base, .. })) = written else { return false };
        flags.contains(Flags::INBOUNDS)
            || base.as_global().is_some()
            || base.as_inst().is_some_and(|base| body.opcode(base) == ir_core::Opcode::Alloca)
    }

    /// The first arguments of the runtime's functions for an access; none if it cannot be checked.
    fn access_arguments(&mut self, address: Value, ty: Type) -> Option<Vec<Value>> {
        let size = self.size_of(ty).filter(|_| self.type_of(address) == Type::PTR)?;
        self.require_defined(address, Fault::Address);
        Some(vec![self.frame, self.here(), self.base(address), address, self.int(Type::I64, size as i64)])
    }

    /// Checks the bounds of an access whose contents are taken to be defined.
    pub(super) fn touch(&mut self, address: Value, ty: Type, is_write: bool) {
        if let Some(args) = self.access_arguments(address, ty) {
            self.call(if is_write { runtime::overwrite as _ } else { runtime::peek as _ }, Type::VOID, &args);
        }
    }

    fn is_plain(&self, ty: Type, access: Access) -> bool {
        !access.volatile && access.ordering == Ordering::NotAtomic && self.mask_type(ty).is_some()
    }

    pub(super) fn read(&mut self, address: Value, access: Access) {
        let ty = self.body.ty(self.inst);
        let mask_type = self.mask_type(ty).unwrap_or(Type::I1);
        if let Some(&slots) = self.variables.get(&address) {
            let (mask, origin) = (self.load(mask_type, slots.mask, 0), self.load(Type::I32, slots.origin, 0));
            return self.set_shadow(Shadow { mask, origin });
        } else if !self.is_plain(ty, access) {
            return self.touch(address, ty, false);
        }
        let Some(mut args) = self.access_arguments(address, ty) else { return };
        let mask = if self.fits_word(ty) {
            let word = self.call(runtime::load_word as _, Type::I64, &args);
            self.resize(word, mask_type)
        } else {
            let room = self.code.scratch(&mut self.scratch, self.code.size_of(ty).unwrap_or_default());
            args.push(room);
            self.call(runtime::load_bytes as _, Type::VOID, &args);
            self.load(mask_type, room, 0)
        };
        let origin = self.code.load(Type::I32, self.frame, Frame::LOADED_ORIGIN);
        self.set_shadow(Shadow { mask, origin });
    }

    pub(super) fn write(&mut self, value: Value, address: Value, access: Access) {
        let (ty, Shadow { mask, origin }) = (self.type_of(value), self.shadow(value));
        if let Some(&slots) = self.variables.get(&address) {
            self.store(mask, slots.mask, 0);
            return self.store(origin, slots.origin, 0);
        } else if !self.is_plain(ty, access) || self.is_zero(mask) {
            return self.touch(address, ty, true);
        }
        let Some(mut args) = self.access_arguments(address, ty) else { return };
        self.code.store(origin, self.frame, Frame::STORED_ORIGIN);
        // The runtime does the store itself, since it marks the undefined bits.
        if self.fits_word(ty) {
            args.extend([self.word(value), self.word(mask)]);
            self.call(runtime::store_word as _, Type::VOID, &args);
        } else {
            let size = self.size_of(ty).unwrap_or_default();
            let (room, padded) =
                (self.code.scratch(&mut self.scratch, 2 * size), self.module.types.array(Type::I8, size));
            self.store(value, room, 0);
            if self.module.types.is_aggregate(ty) {
                self.code.store(self.zero(padded), room, size as isize);
            }
            self.store(mask, room, size as isize);
            args.push(room);
            self.call(runtime::store_bytes as _, Type::VOID, &args);
        }
        self.replaced.push((self.inst, None));
    }
}

/// Pads the module's variables so that none starts where another ends, adds the function that tells the runtime of
/// them, and hands allocation over to the runtime.
pub fn globals(module: &mut Module) {
    let (mut start, program) = (Body::default(), Program::get());
    let signature = module.types.function(Type::VOID, &[Type::I32, Type::PTR, Type::I64], false);
    for id in module.variables.clone() {
        let global = &module[id];
        let is_ordinary = global.section.is_empty() && global.tls == TlsModel::NotThreadLocal && global.ty == Type::PTR;
        let is_own = !module.name(id).starts_with(b"llvm.") && global.linkage != ir_core::Linkage::AvailableExternally;
        let (Some(contents), Some(layout)) =
            (global.constants().next().filter(|_| is_ordinary && is_own), module.layout(global.value_type))
        else {
            continue;
        };
        let args = [
            module.const_int(Type::I32, program.site(id, None).0.into()),
            id.into(),
            module.const_int(Type::I64, layout.size as i64),
        ]
        .map(Value::from);
        start.push(
            Type::VOID,
            Op::Call(Call::new(address_of(module, runtime::add_global as _).into(), signature, &args)),
        );
        let padding = module.types.array(Type::I8, runtime::GRANULE as u64);
        let (padded, align) = (
            module.types.literal_struct(&[global.value_type, padding], false),
            global.align.unwrap_or(layout.preferred_align),
        );
        let contents: Const = module.const_aggregate(padded, &[contents, module.const_zero(padding)]);
        (module[id].value_type, module[id].align) =
            (padded, Align::from_bytes(runtime::GRANULE as u64).max(Some(align)));
        module[id].constants_mut().for_each(|slot| *slot = contents);
    }
    start.push(Type::VOID, Op::Ret(None));
    let (name, signature) = (module.symbols.intern(START), module.types.function(Type::VOID, &[], false));
    let id = module.add_global(Global::new(name, signature, GlobalKind::Function(Function::default())));
    module.set_body(id, start);
    module.replace_constants(|module, constant| {
        let id = constant.as_global().filter(|&id| module[id].is_declaration())?;
        runtime::replacement(module.name(id)).map(|function| address_of(module, function))
    });
}
