//! Infers what a function cannot do, for its callers' sake: LLVM's `function-attrs`.

use crate::analysis::alias::Alias;
use crate::analysis::effects::{CAPTURES_ADDRESS, Effects, READ, Touch, WRITE};
use crate::function::{Func, is_simple};
use crate::library::says_nothing_of_access;
use ir_core::{
    AttrKind, AttrList, AttrSet, Attribute, Call, MemoryEffects, MemoryLocation, ModRef, Module, Op, Opcode, Type,
    Value,
};

/// `list` without this attribute on any parameter.
pub fn without_parameter_attr(module: &Module, list: AttrList, kind: AttrKind) -> AttrList {
    let attrs = &module.attrs;
    let without = |&set: &AttrSet| {
        module.attr_set(&attrs.iter(set).iter().copied().filter(|own| own.kind() != kind).collect::<Vec<_>>())
    };
    attrs.list(attrs.function(list), attrs.result(list), &attrs.params(list).iter().map(without).collect::<Vec<_>>())
}

fn note_access(f: &Func, alias: &mut Alias, effects: &mut Effects, pointer: Value, touch: Touch) {
    let object = alias.object(f, pointer);
    match f.def(object) {
        Op::Alloca { .. } => {}
        _ if touch == READ && f.constant_contents(object).is_some() => {}
        _ if object.as_global().is_some() => effects.other |= touch,
        Op::Argument if object.as_inst().is_some() => effects.arguments |= touch,
        _ => (effects.arguments, effects.other) = (effects.arguments | touch, effects.other | touch),
    }
}

fn is_recursion(f: &Func, call: &Call<'_>) -> bool {
    call.callee == f.id.into() && call.signature == f.module[f.id].value_type && call.bundles.is_empty()
}

fn effects(f: &mut Func) -> Effects {
    let (flow, mut alias, mut effects, mut recurses) = (f.flow(), Alias::default(), Effects::default(), false);
    for &block in flow.order() {
        effects.may_diverge |= f.successors(block).any(|to| flow.place(to) <= flow.place(block));
        for inst in f.block_insts(block) {
            match f.op(inst) {
                Op::Load { address, access } if is_simple(access) => {
                    note_access(f, &mut alias, &mut effects, address, READ)
                }
                Op::Store { address, access, .. } if is_simple(access) => {
                    note_access(f, &mut alias, &mut effects, address, WRITE)
                }
                Op::Call(call) | Op::Invoke { call, .. } if is_recursion(f, &call) => recurses = true,
                Op::Call(call) | Op::Invoke { call, .. } => {
                    let own = f.call_effects(&call);
                    // Memory that the callee reaches some other way may be what an argument points to.
                    effects.arguments |= own.other;
                    effects.other |= own.other;
                    effects.hidden |= own.hidden;
                    effects.may_diverge |= own.may_diverge;
                    // A landing pad that is not a cleanup lets exceptions of other types pass.
                    effects.may_unwind |= own.may_unwind;
                    for (index, &argument) in call.args.iter().enumerate().filter(|_| own.arguments != 0) {
                        if f.module.types.is_pointer_like(f.type_of(argument)) {
                            note_access(f, &mut alias, &mut effects, argument, f.argument_touch(&call, own, index));
                        }
                    }
                }
                Op::Resume(_) => effects.may_unwind = true,
                _ if f.touch(inst) != 0 => effects = Effects { may_unwind: effects.may_unwind, ..Effects::ANY },
                _ => {}
            }
        }
    }
    if recurses {
        effects.other |= effects.arguments;
    }
    // A function that must make progress, and has no way to show any, has to return.
    let must_return = f.has_attr(AttrKind::MustProgress) && effects.touch() & WRITE == 0;
    Effects { may_diverge: (effects.may_diverge || recurses) && !must_return, ..effects }
}

pub fn run(f: &mut Func) {
    let module = f.module;
    if !f.program.is_exact(module, f.id) || f.insts().any(|inst| super::inline::inspects_frame(f, inst)) {
        return;
    }
    let (attrs, list, effects) = (&module.attrs, f.unit.attrs, effects(f));
    let access = |touch: Touch| ModRef::ALL[usize::from(touch)];
    let memory = MemoryEffects::all(ModRef::None)
        .with(MemoryLocation::Argument, access(effects.arguments))
        .with(MemoryLocation::Other, access(effects.other))
        .with(MemoryLocation::Errno, access(effects.other));
    let hidden = [MemoryLocation::Inaccessible, MemoryLocation::Target0, MemoryLocation::Target1];
    let memory = hidden.into_iter().fold(memory, |memory, location| memory.with(location, access(effects.hidden)));
    let stated = attrs.get(attrs.function(list), AttrKind::Memory).map_or(u64::MAX, Attribute::int);
    let returns = f.blocks().any(|block| f.opcode(f.terminator(block)) == Opcode::Ret);
    let flags = [
        (AttrKind::NoUnwind, !effects.may_unwind),
        (AttrKind::WillReturn, !effects.may_diverge),
        (AttrKind::NoReturn, !returns),
    ];
    let mut own = attrs.iter(attrs.function(list)).to_vec();
    own.extend(flags.into_iter().filter(|&(_, holds)| holds).map(|(kind, _)| Attribute::flag(kind)));
    if memory != MemoryEffects::all(ModRef::ReadWrite) {
        own.push(Attribute::with_int(AttrKind::Memory, memory.0 & stated));
    }
    let parameter = |argument: ir_core::Inst| {
        let set = attrs.param(list, argument.index());
        let usage = (f.ty(argument) == Type::PTR)
            .then(|| f.usage(argument, |call, index| is_recursion(f, call) && index == argument.index()));
        let Some(usage) = usage.filter(|usage| !usage.escapes) else { return set };
        let mut all = attrs.iter(set).to_vec();
        // A comparison gives away the address, though not the right to use it.
        all.push(Attribute::with_int(AttrKind::Captures, if usage.is_compared { CAPTURES_ADDRESS } else { 0 }));
        all.extend(
            (usage.touch & WRITE == 0 && says_nothing_of_access(module, set))
                .then_some(Attribute::flag(AttrKind::ReadOnly)),
        );
        module.attr_set(&all)
    };
    let list = attrs.list(module.attr_set(&own), attrs.result(list), &f.arguments().map(parameter).collect::<Vec<_>>());
    let writes_arguments = MemoryEffects(memory.0 & stated).get(MemoryLocation::Argument) as Touch & WRITE != 0;
    f.unit.attrs = if writes_arguments { list } else { without_parameter_attr(module, list, AttrKind::Writable) };
}
