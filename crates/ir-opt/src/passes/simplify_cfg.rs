//! Simplifies control flow: settles branches, joins blocks, removes empty ones and turns small branches into `select`.

use crate::analysis::conditions::truth;
use crate::function::Func;
use ir_core::{AttachmentKind, AttrKind, Block, Call, Case, Constant, Inst, IntPredicate, Op, Opcode, Type, Value};
use smallvec::SmallVec;

const MAX_ROUNDS: usize = 12;
/// The most work, with the `select`s, that is done for nothing in place of a branch.
const MAX_SPECULATION: u32 = 5;
/// Beyond this many entries in a `phi`, changes that would search it for each predecessor are left out.
const MAX_ENTRIES: usize = 1024;

pub fn run(f: &mut Func) {
    simplify(f, true);
}

/// Without `select`s, which would hide conditions from threading.
pub fn run_early(f: &mut Func) {
    simplify(f, false);
}

fn simplify(f: &mut Func, makes_selects: bool) {
    for _ in 0..MAX_ROUNDS {
        let (flow, edits) = (f.flow(), f.edits());
        flow.order().iter().for_each(|&block| cut_short(f, block));
        let flow = f.flow();
        for &block in flow.order() {
            // Taking in the next block, rather than joining the previous one, moves each instruction once.
            while !f.is_block_erased(block) && (fold_terminator(f, block) || absorb_successor(f, block)) {}
        }
        let flow = f.flow();
        for &block in flow.order().iter().rev() {
            if !f.is_block_erased(block) && !bypass(f, block) && makes_selects {
                make_selects(f, block);
                merge_range_tests(f, block);
            }
        }
        if f.edits() == edits {
            break;
        }
    }
}

/// Turns an `invoke` into a `call` and a `br`.
fn remove_unwind_edge(f: &mut Func, invoke: Inst) {
    let Op::Invoke { normal, unwind, .. } = f.op(invoke) else { return };
    let block = f.block_of(invoke);
    f.update(invoke, |op| op.as_call().map_or(op, Op::Call));
    f.retain_attachments(invoke, |own| !matches!(own.kind, AttachmentKind::PROF | AttachmentKind::LOOP));
    f.append(block, Type::VOID, Op::Br(normal));
    f.remove_phi_entries(block, unwind);
}

/// Ends the block at a call that does not return, and drops what only leads up to `unreachable`.
fn cut_short(f: &mut Func, block: Block) {
    let never_returns = |f: &Func, call: &Call<'_>| f.call_has(call, AttrKind::NoReturn) || f.is_undefined(call.callee);
    let is_end = |&inst: &Inst| {
        f.opcode(inst) == Opcode::Call
            && !f.is_must_tail(inst)
            && f.op(inst).as_call().is_some_and(|call| never_returns(f, &call))
    };
    let end = f.block_insts(block).find(is_end);
    if end.is_some() && f.opcode(f.terminator(block)) != Opcode::Unreachable {
        f.set_terminator(block, Op::Unreachable);
    }
    let last = f.terminator(block);
    while let Some(inst) = f.previous(last).filter(|_| f.opcode(last) == Opcode::Unreachable) {
        let is_idle = f.is_removable(inst) || f.is_lifetime_marker(inst);
        if Some(inst) == end || (end.is_none() && !is_idle) {
            break;
        }
        f.discard(inst);
    }
}

/// Whether `block` has nothing but `phi`s and the start or end of lifetimes before its terminator.
fn is_idle(f: &Func, block: Block) -> bool {
    let mut code = std::iter::successors(Some(f.insertion_point(block)), |&inst| f.next(inst));
    code.all(|inst| f.opcode(inst).is_terminator() || f.is_lifetime_marker(inst))
}

/// Whether a landing pad only goes on unwinding.
fn is_idle_cleanup(f: &Func, pad: Block) -> bool {
    let Some(landing) = f.previous(f.insertion_point(pad)) else { return false };
    matches!(f.op(landing), Op::LandingPad { clauses: [], .. })
        && f.op(f.terminator(pad)) == Op::Resume(landing.into())
        && is_idle(f, pad)
}

/// Removes edges that cannot be taken, or that all lead to one place.
pub fn fold_terminator(f: &mut Func, block: Block) -> bool {
    let last = f.terminator(block);
    let is_trap = |to: Block| f.first(to).is_some_and(|first| f.opcode(first) == Opcode::Unreachable);
    let decided = f.operands(last).first().and_then(|first| f.destination(f.op(last), first.as_const()?));
    let only = match f.op(last) {
        _ if decided.is_some() => decided,
        Op::CondBr { condition, if_true, .. } if f.is_undefined(condition) => Some(if_true),
        Op::CondBr { if_true, if_false, .. } if if_true == if_false || is_trap(if_false) => Some(if_true),
        Op::CondBr { if_true, if_false, .. } if is_trap(if_true) => Some(if_false),
        Op::Switch { value, default, cases } => {
            let cases: Vec<Case> = cases.iter().copied().filter(|case| case.target != default).collect();
            match cases[..] {
                [] => Some(default),
                _ if f.is_undefined(value) => Some(default),
                [case] => {
                    let condition = f.emit_compare(last, IntPredicate::Eq, value, case.value.into());
                    f.set_terminator(block, Op::CondBr { condition, if_true: case.target, if_false: default });
                    return true;
                }
                _ if 2 + 2 * cases.len() == f.operands(last).len() => None,
                _ => {
                    f.set_terminator(block, Op::Switch { value, default, cases: &cases });
                    return true;
                }
            }
        }
        Op::IndirectBr { address, targets } => match address.as_const().map(|address| f.module.constant(address)) {
            Some(Constant::BlockAddress { function, block }) if function == f.id && targets.contains(&block) => {
                Some(block)
            }
            _ => None,
        },
        Op::Invoke { call, unwind, .. } if !f.call_effects(&call).may_unwind || is_idle_cleanup(f, unwind) => {
            remove_unwind_edge(f, last);
            return true;
        }
        _ => None,
    };
    only.map(|to| f.set_terminator(block, Op::Br(to))).is_some()
}

/// Appends the block that `block` jumps to, if nothing else does.
fn absorb_successor(f: &mut Func, block: Block) -> bool {
    let Op::Br(next) = f.op(f.terminator(block)) else { return false };
    if next == block || f.only_predecessor(next).is_none() || f.is_pinned(next) {
        return false;
    }
    while let Some(phi) = f.first(next).filter(|&inst| f.opcode(inst) == Opcode::Phi) {
        f.replace(phi, f.incoming(phi)[0].value);
    }
    f.merge_block(next, block);
    true
}

/// Removes a block that only jumps on.
fn bypass(f: &mut Func, block: Block) -> bool {
    let jump = f.terminator(block);
    let Op::Br(to) = f.op(jump) else { return false };
    let is_empty = f.previous(jump).is_none_or(|inst| f.opcode(inst) == Opcode::Phi);
    if !is_empty || to == block || block == Block::ENTRY || f.is_pinned(block) {
        return false;
    }
    let only_feeds = |phi| {
        f.uses(phi).all(|site| {
            f.opcode(site.user) == Opcode::Phi && f.block_of(site.user) == to && f.block_of_use(site) == block
        })
    };
    let sources: SmallVec<[Block; 4]> = f.predecessors(block).collect();
    if !f.phis(block).all(only_feeds) || !sources.iter().all(|&from| f.can_retarget(from)) {
        return false;
    }
    let mut entries = Vec::new();
    for phi in f.phis(to) {
        if f.incoming(phi).len() + sources.len() > MAX_ENTRIES {
            return false;
        }
        let through = f.incoming_from(phi, block);
        let own = through.as_inst().filter(|_| !f.is_outside(through, block));
        for &from in &sources {
            let value = own.map_or(through, |own| f.incoming_from(own, from));
            if f.incoming(phi).iter().any(|entry| entry.block == from && entry.value != value) {
                return false;
            }
            entries.push((phi, value, from));
        }
    }
    f.remove_phi_entries(block, to);
    entries.into_iter().for_each(|(phi, value, from)| f.add_incoming(phi, value, from));
    let hints = f.attachment(jump, AttachmentKind::LOOP);
    for &from in &sources {
        f.retarget(from, block, to);
        let last = f.terminator(from);
        if let Some(hints) = hints.filter(|_| matches!(f.opcode(last), Opcode::Br | Opcode::CondBr)) {
            f.attach(last, AttachmentKind::LOOP, hints);
        }
    }
    f.erase_block(block);
    true
}

/// The code of `arm` without its terminator, if only `from` enters it and all of it may run in `from`.
fn speculated(f: &Func, from: Block, arm: Block) -> Option<SmallVec<[Inst; 4]>> {
    (f.only_predecessor(arm) == Some(from) && !f.is_pinned(arm) && arm != from).then_some(())?;
    let code: SmallVec<[Inst; 4]> = f.block_insts(arm).take(8).take_while(|&inst| inst != f.terminator(arm)).collect();
    (code.len() < 8 && code.iter().all(|&inst| f.is_speculatable(inst))).then_some(code)
}

fn speculation_cost(f: &Func, inst: Inst) -> u32 {
    use ir_core::BinaryOp::{FDiv, FRem, SDiv, SRem, UDiv, URem};
    match f.op(inst) {
        Op::Binary { op: SDiv | SRem, rhs, .. } if f.int(rhs).is_some_and(u64::is_power_of_two) => 2,
        Op::Binary { op: SDiv | UDiv | SRem | URem | FDiv | FRem, .. } => MAX_SPECULATION,
        Op::Call(_) if f.bits(f.ty(inst)).is_none() => MAX_SPECULATION,
        Op::Load { .. } | Op::Select { .. } => 2,
        _ => f.cost(inst),
    }
}

/// Computes both arms of a triangle or diamond, and chooses between their results.
fn make_selects(f: &mut Func, block: Block) -> Option<()> {
    let branch = f.terminator(block);
    let Op::CondBr { condition, if_true, if_false } = f.op(branch) else { return None };
    // Each way is the block in which it ends, its code, and where it leads.
    let through = |arm| match f.op(f.terminator(arm)) {
        Op::Br(next) => Some((arm, speculated(f, block, arm)?, next)),
        _ => None,
    };
    let direct = |to| (block, SmallVec::new(), to);
    let ways = match (through(if_true), through(if_false)) {
        (Some(a), Some(b)) if a.2 == b.2 => [a, b],
        (Some(a), _) if a.2 == if_false => [a, direct(if_false)],
        (_, Some(b)) if b.2 == if_true => [direct(if_true), b],
        _ => return None,
    };
    let (join, mut cost) =
        (ways[0].2, ways.iter().flat_map(|way| &way.1).map(|&inst| speculation_cost(f, inst)).sum::<u32>());
    let mut choices = Vec::new();
    for phi in f.phis(join) {
        (f.incoming(phi).len() <= MAX_ENTRIES).then_some(())?;
        let values = [0, 1].map(|way| f.incoming_from(phi, ways[way].0));
        if values[0] != values[1] {
            let is_register = f.ty(phi) == Type::PTR || f.bits(f.ty(phi)).is_some();
            cost += if is_register { 1 } else { 3 };
        }
        choices.push((phi, values));
    }
    // A branch that is known to go one way is cheaper than any `select`.
    if cost > MAX_SPECULATION || (cost > 1 && f.attachment(branch, AttachmentKind::PROF).is_some()) {
        return None;
    }
    ways.iter().flat_map(|way| &way.1).for_each(|&inst| f.hoist(inst, branch));
    ways.iter().for_each(|way| f.remove_phi_entries(way.0, join));
    for (phi, [if_true, if_false]) in choices {
        let value = if if_true == if_false { if_true } else { f.emit_select(branch, condition, if_true, if_false) };
        f.add_incoming(phi, value, block);
    }
    f.set(branch, Type::VOID, Op::Br(join));
    f.retain_attachments(branch, |own| own.kind == AttachmentKind::LOOP);
    ways.iter().filter(|way| way.0 != block).for_each(|way| f.erase_block(way.0));
    // Joining now lets the branch around this one be turned too. A long block is left for the next round.
    if f.block_insts(join).nth(16).is_none() {
        absorb_successor(f, block);
    }
    Some(())
}

/// Joins two branches in a row that test one value against adjoining ranges, and share a destination.
fn merge_range_tests(f: &mut Func, block: Block) -> Option<()> {
    let branch = f.terminator(block);
    let Op::CondBr { condition, if_true, if_false } = f.op(branch) else { return None };
    let (value, range) = f.as_range_test(f.as_comparison(condition)?)?;
    let ways = [(if_true, if_false, range), (if_false, if_true, range.complement())];
    let (shared, next, onward, test, range) = ways.into_iter().find_map(|(shared, next, first)| {
        let Op::CondBr { condition: test, if_true, if_false } = f.op(f.terminator(next)) else { return None };
        let (other, second) = f.as_range_test(f.as_comparison(test)?)?;
        let (second, onward) = if if_true == shared { (second, if_false) } else { (second.complement(), if_true) };
        let is_only_a_test = speculated(f, block, next)?
            .iter()
            .all(|&inst| Value::from(inst) == test || (f.only_user(inst).map(Value::from) == Some(test)));
        let agree = || f.phis(shared).all(|phi| f.incoming_from(phi, block) == f.incoming_from(phi, next));
        let is_shared = (if_true == shared) != (if_false == shared) && onward != next;
        (other == value && is_shared && is_only_a_test && f.has_one_use(test) && agree()).then_some(())?;
        Some((shared, next, onward, test, first.union(second)?))
    })?;
    let (ty, flags) = (f.type_of(value), ir_core::Flags::empty());
    let offset = f.emit_binary(branch, ir_core::BinaryOp::Add, flags, value, f.number(ty, range.start.wrapping_neg()));
    let condition = match range.count == 1 << range.width {
        true => truth(true),
        false => f.emit_compare(branch, IntPredicate::Ult, offset, f.number(ty, range.count as u64)),
    };
    f.set(branch, Type::VOID, Op::CondBr { condition, if_true: shared, if_false: next });
    f.retain_attachments(branch, |own| own.kind == AttachmentKind::LOOP);
    f.set_terminator(next, Op::Br(onward));
    f.erase(test.as_inst()?);
    Some(())
}
