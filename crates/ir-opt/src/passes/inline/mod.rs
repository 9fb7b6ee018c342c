//! Inlining: which calls to replace by the code of their callees. [`splice`] does the replacing.
//!
//! Functions are visited callees first, so a callee is judged as it is after being optimised. On a cycle of calls,
//! one that has not had its turn is taken as it was before, if it is small.

mod splice;

use crate::function::Func;
use crate::intrinsics::*;
use crate::program::Unit;
use ir_core::{AttrKind, Block, Call, Const, GlobalId, Inst, Op, Opcode, Value};

// The most that a callee may cost, in roughly machine instructions, beyond the call that it replaces.
const LIMIT: u32 = 45;
const HINTED_LIMIT: u32 = 65;
const COLD_LIMIT: u32 = 6;
/// For the only call of a function that can then be removed.
const ONLY_CALL_LIMIT: u32 = 3000;
/// Added for a call in a loop.
const LOOP_BONUS: u32 = 20;
/// Added for each argument that points to the caller's stack, which may then be promoted.
const STACK_ARGUMENT_BONUS: u32 = 10;
/// A caller with more instructions takes only callees that make it no larger.
const MAX_CALLER_SIZE: usize = 30_000;
const MAX_FRAME: u64 = 1 << 16;
const MAX_RECURSIVE_FRAME: u64 = 1 << 10;
/// How often a call that came with an unfinished callee may itself be inlined.
const MAX_DEPTH: u32 = 3;
/// The most instructions that a function may have to be inlined before its own turn.
pub const MAX_UNFINISHED_SIZE: usize = 64;

/// What the inliner needs to know of a callee.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Each instruction's cost, and their sum.
    costs: Vec<u16>,
    cost: u32,
    frame: u64,
    calls_itself: bool,
    /// Whether it has a landing pad, or anything else that depends on its personality.
    needs_personality: bool,
    is_finished: bool,
}

/// Whether `inst` is about the frame of the function that it is in.
pub fn inspects_frame(f: &Func, inst: Inst) -> bool {
    f.intrinsic(inst).is_some_and(|intrinsic| {
        matches!(
            intrinsic,
            VA_START | FRAME_ADDRESS | RETURN_ADDRESS | ADDRESS_OF_RETURN_ADDRESS | SP_ON_ENTRY | DWARF_CFA
        ) || matches!(intrinsic, STACK_PROTECTOR | SJLJ_SETJMP | EH_RETURN_32 | EH_RETURN_64)
    })
}

impl Summary {
    /// None if the function can never be inlined.
    pub fn new(f: &mut Func, is_finished: bool) -> Option<Self> {
        let is_barred =
            f.has_attr(AttrKind::NoInline) || f.has_attr(AttrKind::ReturnsTwice) || !f.unit.pinned.is_empty();
        if is_barred || f.program.is_interposable(f.module, f.id) {
            return None;
        }
        f.flow();
        let costs = vec![0; f.inst_limit()];
        let mut summary = Self { costs, cost: 0, frame: 0, calls_itself: false, needs_personality: false, is_finished };
        for inst in f.insts() {
            let cost = f.cost(inst);
            summary.costs[inst.index()] = cost.try_into().unwrap_or(u16::MAX);
            summary.cost = summary.cost.saturating_add(cost);
            match f.op(inst) {
                Op::Alloca { .. } => summary.frame = summary.frame.saturating_add(f.static_alloca(inst)?.0),
                Op::IndirectBr { .. } => return None,
                Op::LandingPad { .. } | Op::Resume(_) => summary.needs_personality = true,
                Op::Call(call) | Op::Invoke { call, .. } => {
                    let is_tied = f.call_has(&call, AttrKind::ReturnsTwice) || f.call_has(&call, AttrKind::NoDuplicate);
                    (!is_tied && !inspects_frame(f, inst) && !f.is_must_tail(inst)).then_some(())?;
                    summary.calls_itself |= call.callee == f.id.into();
                    summary.needs_personality |= f.intrinsic(inst) == Some(EH_TYPE_ID);
                }
                _ => {}
            }
        }
        Some(summary)
    }
}

/// Inlines what is worth it.
pub fn run(f: &mut Func) {
    inline_calls(f, false);
}

/// Inlines only what is marked `alwaysinline`.
pub fn run_always(f: &mut Func) {
    inline_calls(f, true);
}

fn inline_calls(f: &mut Func, is_only_forced: bool) {
    let (flow, program) = (f.flow(), f.program);
    let callee_of = |f: &Func, inst: Inst| {
        let id = f.opcode(inst).is_call().then(|| f.operands(inst)[0])?.as_global()?;
        Some((id, program.callees.get(id.index())?.as_ref()?))
    };
    let calls = f.insts().filter(|&inst| callee_of(f, inst).is_some());
    // From the last to the first, so that splitting a block moves each instruction once.
    let mut pending: Vec<_> = calls.map(|call| (call, flow.loops(f.body()).depth(f.block_of(call)) > 0, 0)).collect();
    let mut frame: u64 = f
        .block_insts(Block::ENTRY)
        .filter_map(|inst| f.static_alloca(inst))
        .fold(0, |sum, (size, _)| sum.saturating_add(size));
    while let Some((inst, is_in_loop, depth)) = pending.pop() {
        let (Some((id, callee)), Some(call)) = (callee_of(f, inst), f.op(inst).as_call()) else { continue };
        let Some(summary) = callee.summary.as_ref().filter(|summary| is_possible(f, &call, id, callee, summary)) else {
            continue;
        };
        let is_forced = f.call_has(&call, AttrKind::AlwaysInline);
        let room = if f.unit.is_recursive { MAX_RECURSIVE_FRAME } else { MAX_FRAME };
        let fits = summary.frame == 0 || summary.frame.saturating_add(frame) <= room;
        if is_forced
            || (!is_only_forced && fits && is_compatible(f, callee) && is_worthwhile(f, inst, id, callee, is_in_loop))
        {
            let first = f.inst_limit();
            frame = frame.saturating_add(summary.frame);
            splice::splice(f, inst, callee);
            // The calls in a finished callee have been judged already, unless they have just become direct.
            if depth < MAX_DEPTH && (!summary.is_finished || is_forced) {
                let new = (first..f.inst_limit())
                    .map(Inst::new)
                    .filter(|&new| !f.is_erased(new) && callee_of(f, new).is_some());
                pending.extend(new.map(|new| (new, is_in_loop, depth + 1)));
            }
        }
    }
}

fn is_possible(f: &Func, call: &Call<'_>, id: GlobalId, callee: &Unit, summary: &Summary) -> bool {
    let (attrs, Some((own, theirs))) = (&f.module.attrs, f.module[f.id].as_function().zip(f.module[id].as_function()))
    else {
        return false;
    };
    let is_special = |index| {
        [AttrKind::InAlloca, AttrKind::Preallocated].iter().any(|&kind| f.argument_attr(call, index, kind).is_some())
            || (f.argument_attr(call, index, AttrKind::ByVal).is_some()
                && (f.type_of(call.args[index]) != ir_core::Type::PTR
                    || f.module.data_layout().alloca_address_space != 0))
    };
    id != f.id
        && !summary.calls_itself
        && (call.signature, call.convention, own.gc) == (f.module[id].value_type, theirs.convention, theirs.gc)
        && call.bundles.is_empty()
        && call.tail != ir_core::TailKind::MustTail
        && !attrs.has(attrs.function(call.attrs), AttrKind::NoInline)
        && !(0..call.args.len()).any(is_special)
        && attrs.has(attrs.function(callee.attrs), AttrKind::StrictFP) == f.has_attr(AttrKind::StrictFP)
        && (!attrs.has(attrs.function(callee.attrs), AttrKind::NullPointerIsValid)
            || f.has_attr(AttrKind::NullPointerIsValid))
        && (!summary.needs_personality || f.unit.personality.is_none_or(|own| Some(own) == callee.personality))
}

/// Whether the two functions are to be compiled in the same way.
fn is_compatible(f: &Func, callee: &Unit) -> bool {
    use AttrKind::*;
    let (module, ours, theirs) = (f.module, f.own_attrs(), f.module.attrs.function(callee.attrs));
    let is_same = |kind| module.attrs.has(ours, kind) == module.attrs.has(theirs, kind);
    let is_kept = |kind| module.attrs.has(ours, kind) || !module.attrs.has(theirs, kind);
    let agrees = |key| module.string_attr(theirs, key).is_none_or(|value| module.string_attr(ours, key) == Some(value));
    let width = |set| str::from_utf8(module.string_attr(set, "min-legal-vector-width")?).ok()?.parse::<u32>().ok();
    ours == theirs
        || ([SanitizeAddress, SanitizeHWAddress, SanitizeMemory, SanitizeThread, SanitizeMemTag, SafeStack]
            .into_iter()
            .all(is_same)
            && [StackProtect, StackProtectStrong, StackProtectReq, NoImplicitFloat, SpeculativeLoadHardening]
                .into_iter()
                .all(is_kept)
            && ["target-cpu", "target-features", "no-builtins", "denormal-fp-math", "probe-stack"]
                .into_iter()
                .all(agrees)
            && width(ours).is_none_or(|ours| width(theirs).is_none_or(|theirs| theirs <= ours.max(128))))
}

fn is_worthwhile(f: &Func, inst: Inst, id: GlobalId, callee: &Unit, is_in_loop: bool) -> bool {
    let (Some(call), Some(summary)) = (f.op(inst).as_call(), &callee.summary) else { return false };
    let next = if let Op::Invoke { normal, .. } = f.op(inst) { normal } else { f.block_of(inst) };
    let is_cold = f.call_has(&call, AttrKind::Cold) || f.opcode(f.terminator(next)) == Opcode::Unreachable;
    let is_only_call = summary.is_finished && f.program.facts(f.module, id).only_caller == Some(f.id);
    let on_stack =
        call.args.iter().filter(|&&argument| f.inst_of(f.root(argument), Opcode::Alloca).is_some()).count() as u32;
    let limit = match () {
        _ if f.size() > MAX_CALLER_SIZE => 0,
        _ if is_only_call && !f.call_has(&call, AttrKind::Cold) => ONLY_CALL_LIMIT,
        _ if is_cold || f.is_for_size() => COLD_LIMIT,
        _ => {
            let base = if f.call_has(&call, AttrKind::InlineHint) { HINTED_LIMIT } else { LIMIT };
            base + u32::from(is_in_loop) * LOOP_BONUS + on_stack.min(3) * STACK_ARGUMENT_BONUS
        }
    } + f.cost(inst);
    summary.cost <= limit
        || (call.args.iter().any(|argument| argument.as_const().is_some())
            && fits_with_constants(f, call.args, callee, summary, limit))
}

/// Whether the code that is left once the constant arguments have been put in costs at most `limit`.
fn fits_with_constants(f: &Func, arguments: &[Value], callee: &Unit, summary: &Summary, limit: u32) -> bool {
    let body = &callee.body;
    let mut known: ir_core::HashMap<Value, Const> =
        body.arguments().zip(arguments).filter_map(|(own, given)| Some((own.into(), given.as_const()?))).collect();
    let (mut blocks, mut at, mut cost) = (vec![Block::ENTRY], 0, 0);
    while let Some(&block) = blocks.get(at) {
        at += 1;
        for inst in body.block_insts(block) {
            let operands =
                body.operands(inst).iter().map(|operand| operand.as_const().or_else(|| known.get(operand).copied()));
            let first = operands.clone().next().flatten();
            let operands: Option<smallvec::SmallVec<[Const; 4]>> = operands.collect();
            if let Some(result) = operands.and_then(|operands| f.fold_with(body.ty(inst), body.op(inst), &operands)) {
                known.insert(inst.into(), result);
                continue;
            }
            let only = first.and_then(|condition| f.destination(body.op(inst), condition));
            cost += if only.is_some() { 0 } else { u32::from(summary.costs[inst.index()]) };
            if cost > limit || blocks.len() > 256 {
                return false;
            }
            for to in body
                .successors(block)
                .filter(|&to| inst == body.terminator(block) && only.is_none_or(|only| only == to))
            {
                blocks.extend((!blocks.contains(&to)).then_some(to));
            }
        }
    }
    true
}
