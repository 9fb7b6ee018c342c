//! `call`, `invoke`, `callbr` and their operand bundles.

use super::{Buffers, Decoder};
use crate::flags::call as bits;
use crate::read::attributes::with_parameter;
use crate::read::error::{Result, damaged, require};
use crate::read::operands::{Operands, entry};
use crate::read::types::TypeId;
use ir_core::{
    AttrKind, AttrList, Attribute, Block, Bundle, Call, CallingConv, Constant, Constraint, InlineAsm, Op, TailKind,
    Type, Value,
};

/// A call whose arguments are in `Buffers::list`.
struct Target {
    callee: Value,
    signature: Type,
    attrs: AttrList,
    result: Type,
    recorded: TypeId,
}

impl Buffers {
    #[inline(always)]
    fn call(&self, target: &Target, convention: u64) -> Call<'_> {
        Call {
            attrs: target.attrs,
            convention: CallingConv((convention & bits::CONVENTION_MASK) as u16),
            bundles: &self.bundles,
            bundle_operands: &self.bundle_operands,
            ..Call::new(target.callee, target.signature, &self.list)
        }
    }

    #[inline(always)]
    fn end_call(&mut self, inst: ir_core::Inst, target: &Target) -> Result<()> {
        self.bundles.clear();
        self.bundle_operands.clear();
        self.define(inst, target.result, target.recorded);
        Ok(())
    }
}

impl Decoder<'_> {
    pub(super) fn call(&mut self, operands: &mut Operands) -> Result<()> {
        let [attrs, options] = operands.array()?;
        let fast_math = if options & bits::FAST_MATH != 0 { operands.next()? } else { 0 };
        let target = self.target(operands, attrs, options & bits::EXPLICIT_TYPE != 0)?;
        let tail = match options {
            _ if options & bits::NO_TAIL != 0 => TailKind::NoTail,
            _ if options & bits::MUST_TAIL != 0 => TailKind::MustTail,
            _ if options & bits::TAIL != 0 => TailKind::Tail,
            _ => TailKind::None,
        };
        let flags = self.fast_math(target.result, fast_math);
        let call = Call { tail, flags, ..self.buffers.call(&target, options >> bits::CONVENTION_SHIFT) };
        let inst = self.body.push(target.result, Op::Call(call));
        self.buffers.end_call(inst, &target)
    }

    pub(super) fn invoke(&mut self, operands: &mut Operands) -> Result<()> {
        let [attrs, options, normal, unwind] = operands.array()?;
        let (normal, unwind) = (self.block(normal)?, self.block(unwind)?);
        let target = self.target(operands, attrs, options & bits::INVOKE_EXPLICIT_TYPE != 0)?;
        let inst =
            self.body.push(target.result, Op::Invoke { call: self.buffers.call(&target, options), normal, unwind });
        self.buffers.end_call(inst, &target)
    }

    pub(super) fn call_br(&mut self, operands: &mut Operands) -> Result<()> {
        let [attrs, options, default] = operands.array()?;
        let default = self.block(default)?;
        self.blocks(operands.counted()?)?;
        let mut target = self.target(operands, attrs, options & bits::EXPLICIT_TYPE != 0)?;
        self.drop_label_arguments(&mut target);
        let call = self.buffers.call(&target, options >> bits::CONVENTION_SHIFT);
        let inst = self.body.push(target.result, Op::CallBr { call, default, indirect: &self.buffers.blocks });
        self.buffers.end_call(inst, &target)
    }

    pub(super) fn bundle(&mut self, operands: &mut Operands) -> Result<()> {
        let tag = entry(&self.tables.bundle_tags, operands.next()?, "bundle tag")?;
        // Before LLVM 14 this bundle did not name its function, and without that it says nothing.
        if operands.is_empty() && &self.module.symbols[tag] == b"clang.arc.attachedcall" {
            return Ok(());
        }
        let start = self.buffers.bundle_operands.len();
        while let Some(&first) = operands.0.first() {
            let value = if first == bits::BUNDLE_METADATA {
                operands.next()?;
                self.value(operands, Type::METADATA)?
            } else {
                self.typed(operands)?.value
            };
            self.buffers.bundle_operands.push(value);
        }
        self.buffers.bundles.push(Bundle { tag, len: (self.buffers.bundle_operands.len() - start) as u32 });
        Ok(())
    }

    /// Takes the function type, the callee and the arguments.
    #[inline(always)]
    fn target(&mut self, operands: &mut Operands, attrs: u64, has_type: bool) -> Result<Target> {
        let (module, tables) = (self.module, self.tables);
        let explicit = if has_type { Some(tables.types.with_id(operands.next()?)?) } else { None };
        let callee = self.typed(operands)?;
        let (signature, recorded) = explicit.map_or_else(|| tables.types.pointee(module, callee.recorded), Ok)?;
        let function = module.types.as_function(signature).ok_or_else(|| damaged("a call has no function type"))?;
        self.buffers.list.clear();
        self.buffers.argument_types.clear();
        for &ty in function.params {
            let argument = self.value(operands, ty)?;
            self.buffers.list.push(argument);
        }
        require(function.variadic || operands.is_empty(), "a call has too many arguments")?;
        while !operands.is_empty() {
            let argument = self.typed(operands)?;
            self.buffers.list.push(argument.value);
            self.buffers.argument_types.push(argument.recorded);
        }
        let mut attrs = tables.attributes.list(attrs)?;
        if tables.types.has_typed_pointers {
            attrs = self.with_pointees(attrs, callee.value, recorded, function.params.len())?;
        }
        if tables.attributes.has_strict_fp {
            attrs = self.without_stray_strict_fp(attrs, callee.value);
        }
        if !tables.is_current {
            let type_of = |&argument: &Value| match argument.as_forward() {
                Some(index) => {
                    self.buffers.forwards.iter().rfind(|forward| forward.1 == index).map_or(Type::VOID, |found| found.2)
                }
                None => self.body.value_type(module, argument),
            };
            attrs = module.without_misfits(attrs, function.result, self.buffers.list.iter().map(type_of));
        }
        Ok(Target {
            callee: callee.value,
            signature,
            attrs,
            result: function.result,
            recorded: tables.types.part(recorded, 0),
        })
    }

    /// On a call in a function that is not `strictfp` itself, that attribute used to mean `nobuiltin`.
    fn without_stray_strict_fp(&self, list: AttrList, callee: Value) -> AttrList {
        let (module, attrs) = (self.module, &self.module.attrs);
        let is_strict = |list| attrs.has(attrs.function(list), AttrKind::StrictFP);
        if !is_strict(list)
            || module[self.function].as_function().is_some_and(|caller| is_strict(caller.attrs))
            || callee.as_global().is_some_and(|id| module.name(id).starts_with(b"llvm.experimental.constrained."))
        {
            return list;
        }
        let replace = |&old: &Attribute| {
            if old.kind() == AttrKind::StrictFP { Attribute::flag(AttrKind::NoBuiltin) } else { old }
        };
        let own: Vec<_> = attrs.iter(attrs.function(list)).iter().map(replace).collect();
        attrs.list(module.attr_set(&own), attrs.result(list), attrs.params(list))
    }

    /// Adds to `attrs` the types that a call with typed pointers left unsaid.
    fn with_pointees(&self, attrs: AttrList, callee: Value, signature: TypeId, fixed: usize) -> Result<AttrList> {
        let (module, table) = (self.module, &self.tables.types);
        let pointee = |index: usize| {
            let variadic = |index| self.buffers.argument_types.get(index).copied().unwrap_or(TypeId::UNKNOWN);
            let pointer = index.checked_sub(fixed).map_or_else(|| table.part(signature, index + 1), variadic);
            Ok(table.pointee(module, pointer)?.0)
        };
        let mut attrs = self.tables.attributes.complete(module, attrs, pointee)?;
        let needing: Vec<usize> = match callee.as_const().map(|callee| module.constant(callee)) {
            Some(Constant::InlineAsm(asm)) => {
                let constraints = Constraint::parse_all(&module.symbols[asm.constraints]).unwrap_or_default();
                let passed = constraints.iter().filter(|constraint| constraint.has_argument());
                passed.enumerate().filter_map(|(index, constraint)| constraint.indirect.then_some(index)).collect()
            }
            Some(Constant::Global(function)) => pointee_argument(module.name(function)).into_iter().collect(),
            _ => Vec::new(),
        };
        for index in needing.into_iter().filter(|&index| index < self.buffers.list.len()) {
            if !module.attrs.has(module.attrs.param(attrs, index), AttrKind::ElementType) {
                attrs =
                    with_parameter(module, attrs, index, Attribute::with_type(AttrKind::ElementType, pointee(index)?));
            }
        }
        Ok(attrs)
    }

    /// Before LLVM 15, the assembly of a `callbr` took its labels as `blockaddress` arguments at the end.
    fn drop_label_arguments(&mut self, target: &mut Target) {
        let (module, Buffers { list, blocks, .. }) = (self.module, &mut *self.buffers);
        let Some(Constant::InlineAsm(asm)) = target.callee.as_const().map(|callee| module.constant(callee)) else {
            return;
        };
        let (constraints, signature) = (&module.symbols[asm.constraints], module.types.signature(target.signature));
        let is_address_of = |(argument, &label): (&Value, &Block)| matches!(argument.as_const().map(|c| module.constant(c)), Some(Constant::BlockAddress { block, .. }) if block == label);
        let Some(kept) = signature.params.len().checked_sub(blocks.len()) else { return };
        if constraints.contains(&b'!') || !list[kept..].iter().zip(blocks.iter()).all(is_address_of) {
            return;
        }
        let Some(parsed) = Constraint::parse_all(constraints) else { return };
        let mut argument_count = 0;
        let marked = constraints.split(|&byte| byte == b',').zip(parsed).map(|(constraint, parsed)| {
            let is_label = parsed.has_argument() && argument_count >= kept;
            argument_count += usize::from(parsed.has_argument());
            [if is_label { &b"!"[..] } else { b"" }, constraint].concat()
        });
        let constraints = module.symbols.intern(marked.collect::<Vec<_>>().join(&b','));
        target.signature = module.types.function(signature.result, &signature.params[..kept], signature.variadic);
        target.callee = module.const_inline_asm(InlineAsm { signature: target.signature, constraints, ..asm }).into();
        list.truncate(kept);
    }
}

/// The argument whose pointee matters to the intrinsic called `name`.
fn pointee_argument(name: &[u8]) -> Option<usize> {
    const FIRST: [&str; 6] = [
        "preserve.array.access.index.",
        "preserve.struct.access.index.",
        "aarch64.ldxr.",
        "aarch64.ldaxr.",
        "arm.ldrex.",
        "arm.ldaex.",
    ];
    const SECOND: [&str; 4] = ["aarch64.stxr.", "aarch64.stlxr.", "arm.strex.", "arm.stlex."];
    let name = name.strip_prefix(b"llvm.")?;
    [&FIRST[..], &SECOND].iter().position(|stems| stems.iter().any(|stem| name.starts_with(stem.as_bytes())))
}
