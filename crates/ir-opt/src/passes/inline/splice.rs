//! Puts a copy of a callee in place of a call.

use crate::edit::debug::{InlinedLocations, no_line};
use crate::function::Func;
use crate::intrinsics::{LIFETIME_END, LIFETIME_START};
use crate::program::Unit;
use ir_core::{Align, AttachmentKind, AttrKind, Block, Call, DebugRecord, Inst, Md, Op, Opcode, TailKind, Type, Value};

pub fn splice(f: &mut Func, site: Inst, callee: &Unit) {
    let arguments = arguments(f, site, callee);
    let (block, location) = (f.block_of(site), f.location(site));
    let (continuation, unwind) = match f.op(site) {
        Op::Invoke { normal, unwind, .. } => {
            (f.split_edges(&[block], normal).expect("an invoke's edge can be split"), Some(unwind))
        }
        _ => {
            let next = f.next(site).expect("a call is not last in its block");
            (f.split_block(next), None)
        }
    };
    let module = f.module;
    let (values, blocks) = f.import(module, &callee.body, &arguments, block);
    let copy = |inst: Inst| values[inst.index()].as_inst().expect("an instruction's copy is one");
    relocate(f, location, callee, &values);
    let result = (f.ty(site) != Type::VOID).then(|| {
        let ty = f.ty(site);
        f.add_phi(continuation, ty)
    });
    let (entry, mut unwinding) = (blocks[Block::ENTRY.index()], Vec::new());
    for inst in callee.body.insts().map(copy) {
        match f.op(inst) {
            Op::Alloca { .. } => {
                let first = f.insertion_point(Block::ENTRY);
                f.move_before(inst, first);
                // Its life is that of the call, even in a loop.
                if !f.users(inst).any(|user| f.is_lifetime_marker(user)) && f.ty(inst) == Type::PTR {
                    let exit = f.insertion_point(continuation);
                    f.emit_intrinsic(site, LIFETIME_START, &[Type::PTR], &[inst.into()]);
                    f.emit_intrinsic(exit, LIFETIME_END, &[Type::PTR], &[inst.into()]);
                }
            }
            Op::Ret(value) => {
                let from = f.block_of(inst);
                result.zip(value).into_iter().for_each(|(phi, value)| f.add_incoming(phi, value, from));
                f.set(inst, Type::VOID, Op::Br(continuation));
            }
            Op::Call(call) => {
                let may_unwind =
                    f.call_effects(&call).may_unwind && f.intrinsic(inst).is_none() && may_be_invoked(f, &call);
                // The caller's frame is now the callee's too.
                if call.tail == TailKind::Tail {
                    f.update(inst, |op| {
                        op.as_call().map_or(op, |call| Op::Call(Call { tail: TailKind::None, ..call }))
                    });
                }
                unwinding.extend(may_unwind.then_some(inst));
            }
            Op::LandingPad { .. } | Op::Resume(_) => unwinding.push(inst),
            _ => {}
        }
    }
    if callee.summary.as_ref().is_some_and(|summary| summary.needs_personality) {
        f.unit.personality = callee.personality;
    }
    result.into_iter().for_each(|phi| f.replace_all_uses(site, phi.into()));
    match unwind {
        Some(pad) => {
            redirect_unwinding(f, block, pad, &unwinding);
            f.remove_phi_entries(block, pad);
            f.set(site, Type::VOID, Op::Br(entry));
            f.set_attachments(site, &[]);
        }
        None => {
            f.retarget(block, continuation, entry);
            f.erase(site);
        }
    }
}

fn may_be_invoked(f: &Func, call: &Call<'_>) -> bool {
    match call.callee.as_const().map(|callee| f.module.constant(callee)) {
        Some(ir_core::Constant::InlineAsm(asm)) => asm.flags.contains(ir_core::AsmFlags::UNWIND),
        _ => true,
    }
}

/// The call's arguments, with a copy for each that is passed `byval`.
fn arguments(f: &mut Func, site: Inst, callee: &Unit) -> Vec<Value> {
    let attrs = &f.module.attrs;
    let argument = |own: Inst| {
        let (given, set) = (f.operands(site)[1 + own.index()], attrs.param(callee.attrs, own.index()));
        let by_value = f.op(site).as_call().and_then(|call| f.argument_attr(&call, own.index(), AttrKind::ByVal));
        let Some((ty, layout)) = by_value.and_then(|own| Some((own.ty(), f.module.layout(own.ty())?))) else {
            return given;
        };
        let copy = f.emit_alloca(ty, attrs.align(set).unwrap_or(Align::ONE).max(layout.align)).into();
        f.emit_fill(site, copy, given, f.number(f.index_type(), layout.size));
        copy
    };
    callee.body.arguments().map(argument).collect()
}

/// Gives the copies their places in the source, within the call at `site`, and their debug records.
fn relocate(f: &mut Func, site: Md, callee: &Unit, values: &[Value]) {
    let (module, body) = (f.module, &callee.body);
    if body.subprogram().is_null() && site.is_null() && body.insts().all(|inst| body.location(inst).is_null()) {
        return;
    }
    let site = if site.is_null() { no_line(module, f.subprogram()) } else { site };
    let mut locations = InlinedLocations::new(module, site).filter(|_| !body.subprogram().is_null());
    for (inst, copy) in body.insts().filter_map(|inst| Some((inst, values[inst.index()].as_inst()?))) {
        // These hints hold locations of their own.
        f.retain_attachments(copy, |own| own.kind != AttachmentKind::LOOP);
        let Some(locations) = &mut locations else {
            let location = if f.opcode(copy) == Opcode::Alloca { Md::NULL } else { site };
            f.set_location(copy, location);
            continue;
        };
        if !body.location(inst).is_null() {
            f.set_location(copy, locations.map(module, body.location(inst)));
        }
        for record in body.records(inst) {
            let (value, location) =
                (f.import_metadata(module, body, record.value, values), locations.map(module, record.location));
            f.add_record(DebugRecord { before: copy, value, location, ..*record });
        }
    }
}

/// Makes what unwinds out of the callee arrive at `pad`, as it did from the `invoke` at the end of `site`.
fn redirect_unwinding(f: &mut Func, site: Block, pad: Block, unwinding: &[Inst]) {
    let landing = f.previous(f.insertion_point(pad)).expect("an invoke unwinds to a landing pad");
    let Op::LandingPad { cleanup: outer_cleanup, clauses } = f.op(landing) else { return };
    let (outer_clauses, pad_phis): (_, Vec<Inst>) = (clauses.to_vec(), f.phis(pad).collect());
    // The code after the landing pad, where a `resume` continues, with a `phi` for each value that the pad defines.
    let mut handler: Option<(Block, Vec<Inst>)> = None;
    for &inst in unwinding.iter().rev() {
        let (block, ty) = (f.block_of(inst), f.ty(inst));
        match f.op(inst) {
            Op::LandingPad { cleanup, clauses } => {
                let clauses = [clauses, &outer_clauses].concat();
                f.set(inst, ty, Op::LandingPad { cleanup: cleanup || outer_cleanup, clauses: &clauses });
            }
            Op::Resume(exception) => {
                let (target, phis) = handler.get_or_insert_with(|| {
                    let first = f.insertion_point(pad);
                    let target = f.split_block(first);
                    let join = |defined: Inst| {
                        let ty = f.ty(defined);
                        let phi = f.add_phi(target, ty);
                        let is_later = |site: &ir_core::Use| f.block_of_use(*site) != pad;
                        let sites: Vec<_> = f.uses(defined).filter(is_later).collect();
                        sites.into_iter().for_each(|site| f.set_operand(site.user, site.index, phi.into()));
                        f.add_incoming(phi, defined.into(), pad);
                        phi
                    };
                    (target, pad_phis.iter().copied().chain([landing]).map(join).collect())
                });
                let values: Vec<Value> =
                    pad_phis.iter().map(|&phi| f.incoming_from(phi, site)).chain([exception]).collect();
                phis.iter().zip(values).for_each(|(&phi, value)| f.add_incoming(phi, value, block));
                f.set(inst, Type::VOID, Op::Br(*target));
            }
            _ => {
                let next = f.next(inst).expect("a call is not last in its block");
                let normal = f.split_block(next);
                let jump = f.terminator(block);
                f.erase(jump);
                f.update(inst, |op| {
                    op.as_call().map_or(op, |call| Op::Invoke {
                        call: Call { tail: TailKind::None, ..call },
                        normal,
                        unwind: pad,
                    })
                });
                f.retain_attachments(inst, |own| own.kind != AttachmentKind::PROF);
                f.edit_phis(pad, |body, phi| body.add_incoming(phi, body.incoming_from(phi, site), block));
            }
        }
    }
}
