//! Dead store elimination: removes writes that are overwritten, or whose memory dies, before anything reads them.

use crate::analysis::alias::{Alias, Moment, Place};
use crate::analysis::effects::READ;
use crate::function::{Func, is_simple};
use crate::intrinsics::{LIFETIME_END, MEMCPY, MEMMOVE, MEMSET};
use crate::library;
use ir_core::{Block, Inst, Op, Opcode};

/// How many later writes are remembered.
const WINDOW: usize = 24;

pub fn run(f: &mut Func) {
    let flow = f.flow();
    for inst in f.insts().filter(|&inst| matches!(f.opcode(inst), Opcode::Alloca | Opcode::Call)).collect::<Vec<_>>() {
        if !f.is_erased(inst) && (f.opcode(inst) == Opcode::Alloca || is_call_to(f, inst, &["malloc", "calloc"])) {
            remove_if_unread(f, inst);
        }
    }
    let mut alias = Alias::default();
    flow.order().iter().for_each(|&block| sweep(f, &mut alias, block));
}

fn is_call_to(f: &Func, inst: Inst, names: &[&str]) -> bool {
    let Op::Call(call) = f.op(inst) else { return false };
    !f.is_must_tail(inst) && library::callee_name(f, &call).is_some_and(|name| names.contains(&name))
}

/// Whether all that `inst` does is write through its operand `index`.
fn only_writes(f: &Func, inst: Inst, index: usize) -> bool {
    match f.op(inst) {
        Op::Store { access, .. } => is_simple(access) && index == 1,
        Op::Call(call) if matches!(f.intrinsic(inst), Some(MEMCPY | MEMMOVE | MEMSET)) => {
            index == 1 && f.int(call.args[3]) == Some(0) && !f.is_must_tail(inst)
        }
        _ => false,
    }
}

/// Removes an object that is only written, with its writes.
fn remove_if_unread(f: &mut Func, object: Inst) {
    let (mut doomed, mut at) = (vec![object], 0);
    while let Some(&pointer) = doomed.get(at) {
        at += 1;
        for site in f.uses(pointer) {
            let is_blind = f.opcode(site.user) == Opcode::Gep
                || only_writes(f, site.user, site.index)
                || f.is_lifetime_marker(site.user)
                || is_call_to(f, site.user, &["free"]);
            if !is_blind {
                return;
            }
            doomed.push(site.user);
        }
    }
    doomed.into_iter().rev().for_each(|inst| f.erase(inst));
}

fn sweep(f: &mut Func, alias: &mut Alias, block: Block) {
    // Places that are written again, or die, further on.
    let mut doomed: Vec<Place> = Vec::new();
    // Until something is read, everything on the stack dies.
    let mut read_since_return = (f.opcode(f.terminator(block)) == Opcode::Ret).then(Vec::new);
    let mut cursor = f.last(block);
    while let Some(inst) = cursor {
        cursor = f.previous(inst);
        if f.may_stop(inst) {
            doomed.clear();
        }
        let touch = f.touch(inst);
        if touch == 0 {
            continue;
        }
        let written = match f.intrinsic(inst) {
            Some(LIFETIME_END) => {
                let alloca = f.operands(inst)[1];
                let size = alloca.as_inst().and_then(|alloca| f.static_alloca(alloca)).map(|(size, _)| size);
                doomed.push(alias.place(f, alloca, size, None));
                continue;
            }
            _ if !only_writes(f, inst, 1) => None,
            Some(_) => Some(alias.transferred(f, inst, 0)),
            None => alias.accessed(f, inst),
        };
        if let Some(place) = written {
            let is_on_stack = f.inst_of(place.object, Opcode::Alloca).is_some();
            let mut is_unread =
                |reads: &Vec<Inst>| reads.iter().all(|&read| !alias.touches(f, read, &place, READ, Moment::Same));
            if doomed.iter().any(|later| later.offset_of(&place).is_some())
                || (is_on_stack && read_since_return.as_ref().is_some_and(&mut is_unread))
            {
                f.erase(inst);
                continue;
            }
        }
        doomed.extend(written);
        if touch & READ != 0 {
            // A place is asked about without its type, as an earlier write may have had another.
            doomed.retain(|&place| !alias.touches(f, inst, &Place { tag: None, ..place }, READ, Moment::Same));
            read_since_return = read_since_return.filter(|reads| reads.len() < WINDOW);
            read_since_return.iter_mut().for_each(|reads| reads.push(inst));
        }
        doomed.drain(..doomed.len().saturating_sub(WINDOW));
    }
}
