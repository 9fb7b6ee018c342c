//! Turns a function's calls to itself in tail position into a loop, and marks other calls there as `tail`.

use crate::function::Func;
use ir_core::{AttrKind, BinaryOp, Block, Call, Flags, Inst, Op, Opcode, TailKind, Type, Value};

/// A call whose result is returned, perhaps after being combined with an earlier value.
#[derive(Clone, Copy)]
struct Site {
    call: Inst,
    accumulation: Option<(Inst, BinaryOp)>,
}

/// Whether the function's frame holds nothing that a callee could be pointed to.
fn has_no_frame(f: &Func) -> bool {
    let is_copied = |argument: Inst| {
        let kinds = [AttrKind::ByVal, AttrKind::InAlloca, AttrKind::Preallocated];
        kinds.iter().any(|&kind| f.module.attrs.has(f.argument_attrs(argument.into()), kind))
    };
    let needs_frame = |inst| match f.op(inst) {
        Op::Alloca { .. } => true,
        op => {
            op.as_call().is_some_and(|call| f.call_has(&call, AttrKind::ReturnsTwice))
                || super::inline::inspects_frame(f, inst)
        }
    };
    f.module.string_attr(f.own_attrs(), "disable-tail-calls") != Some(b"true")
        && !f.arguments().any(is_copied)
        && !f.insts().any(needs_frame)
}

/// What `block` returns, if it does so at once or by way of a block that only returns.
fn returned(f: &Func, block: Block) -> Option<Option<Value>> {
    match f.op(f.terminator(block)) {
        Op::Ret(value) => Some(value),
        Op::Br(next) => match f.op(f.insertion_point(next)) {
            Op::Ret(value) => Some(value.map(|value| match value.as_inst().filter(|_| !f.is_outside(value, next)) {
                Some(phi) => f.incoming_from(phi, block),
                None => value,
            })),
            _ => None,
        },
        _ => None,
    }
}

fn site(f: &Func, block: Block) -> Option<Site> {
    use BinaryOp::{Add, And, Mul, Or, Xor};
    let (result, last) = (returned(f, block)?, f.previous(f.terminator(block))?);
    let site = match f.op(last) {
        _ if result.is_some_and(|result| result != last.into()) => return None,
        Op::Binary { op: op @ (Add | Mul | And | Or | Xor), .. }
            if result.is_some() && f.bits(f.ty(last)).is_some() =>
        {
            let call = f.previous(last).filter(|&call| f.only_user(call) == Some(last))?;
            Site { call, accumulation: Some((last, op)) }
        }
        _ => Site { call: last, accumulation: None },
    };
    let Op::Call(call) = f.op(site.call) else { return None };
    (call.tail != TailKind::NoTail && call.bundles.is_empty() && f.intrinsic(site.call).is_none()).then_some(site)
}

/// LLVM's `tailcallelim`, as far as it removes recursion.
pub fn remove_recursion(f: &mut Func) {
    f.flow();
    let (own, signature) = (f.module[f.id].as_function().map(|own| own.convention), f.module[f.id].value_type);
    let is_recursion = |site: &Site| {
        f.op(site.call)
            .as_call()
            .is_some_and(|call| (call.callee, call.signature, Some(call.convention)) == (f.id.into(), signature, own))
    };
    let mut sites: Vec<Site> = f.blocks().filter_map(|block| site(f, block)).filter(is_recursion).collect();
    let operator = sites.iter().find_map(|site| site.accumulation).map(|(_, op)| op);
    sites.retain(|site| site.accumulation.is_none_or(|(_, op)| Some(op) == operator));
    let is_fixed = !f.module.types.signature(signature).variadic && !f.program.is_interposable(f.module, f.id);
    if sites.is_empty()
        || !is_fixed
        || !has_no_frame(f)
        || (operator.is_some() && f.insts().any(|inst| f.is_must_tail(inst)))
    {
        return;
    }
    // What was promised of one call's arguments need not hold of the next one's.
    f.unit.attrs = super::attributes::without_parameter_attr(f.module, f.unit.attrs, AttrKind::NoAlias);
    let first = f.insertion_point(Block::ENTRY);
    let header = f.split_block(first);
    let mut phis = Vec::new();
    for argument in f.arguments() {
        let ty = f.ty(argument);
        let phi = f.add_phi(header, ty);
        f.copy_name(phi, argument);
        let sites: Vec<_> = f.uses(argument).collect();
        sites.into_iter().for_each(|site| f.set_operand(site.user, site.index, phi.into()));
        f.add_incoming(phi, argument.into(), Block::ENTRY);
        phis.push(phi);
    }
    let result = f.module.types.signature(signature).result;
    let total = operator.map(|op| {
        let identity = f.number(result, if op == BinaryOp::And { u64::MAX } else { (op == BinaryOp::Mul).into() });
        let phi = f.add_phi(header, result);
        f.add_incoming(phi, identity, Block::ENTRY);
        (op, phi)
    });
    for Site { call, accumulation } in sites {
        let block = f.block_of(call);
        f.set_terminator(block, Op::Unreachable);
        let (jump, arguments) = (f.terminator(block), f.operands(call)[1..].to_vec());
        f.set(jump, Type::VOID, Op::Br(header));
        phis.iter().zip(arguments).for_each(|(&phi, argument)| f.add_incoming(phi, argument, block));
        if let Some((_, phi)) = total {
            f.add_incoming(phi, accumulation.map_or(phi, |(inst, ..)| inst).into(), block);
            f.replace_all_uses(call, phi.into());
            accumulation.into_iter().for_each(|(inst, ..)| f.set_flags(inst, Flags::empty()));
        }
        f.discard(call);
    }
    let Some((op, total)) = total else { return };
    for ret in
        f.blocks().map(|block| f.terminator(block)).filter(|&last| f.opcode(last) == Opcode::Ret).collect::<Vec<_>>()
    {
        let value = f.emit_binary(ret, op, Flags::empty(), total.into(), f.operands(ret)[0]);
        f.set_operand(ret, 0, value);
    }
}

/// Marks each call in tail position, and gives it a `ret` of its own so that it can become a jump.
pub fn mark(f: &mut Func) {
    f.flow();
    let sites: Vec<Site> =
        f.blocks().filter_map(|block| site(f, block)).filter(|site| site.accumulation.is_none()).collect();
    if sites.is_empty() || !has_no_frame(f) {
        return;
    }
    for Site { call, .. } in sites.into_iter().filter(|site| !f.is_must_tail(site.call)).collect::<Vec<_>>() {
        let block = f.block_of(call);
        let result = returned(f, block).flatten();
        f.set_terminator(block, Op::Ret(result));
        f.update(call, |op| op.as_call().map_or(op, |call| Op::Call(Call { tail: TailKind::Tail, ..call })));
    }
    f.flow();
}
