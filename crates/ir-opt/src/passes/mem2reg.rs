//! Turns each `alloca` that is only loaded and stored whole into SSA values.

use crate::edit::debug::Variables;
use crate::edit::ssa::Ssa;
use crate::function::{Func, is_simple};
use ir_core::{Block, Inst, Op, Opcode, Type};

/// The one type as which `alloca` is accessed, if it can be promoted; `void` if it is never accessed.
pub fn promoted_type(f: &Func, alloca: Inst) -> Option<Type> {
    let Op::Alloca { allocated, count, .. } = f.op(alloca) else { return None };
    let mut only = None;
    for site in f.uses(alloca) {
        let ty = match f.op(site.user) {
            Op::Load { access, .. } if is_simple(access) => f.ty(site.user),
            Op::Store { access, value, .. } if is_simple(access) && site.index == 1 => f.type_of(value),
            _ if f.is_lifetime_marker(site.user) => continue,
            _ => return None,
        };
        if *only.get_or_insert(ty) != ty {
            return None;
        }
    }
    let fits = |ty| ty == allocated || f.store_size(ty).zip(f.stride(allocated)).is_some_and(|(own, room)| own <= room);
    (f.int(count) == Some(1) && only.is_none_or(fits)).then(|| only.unwrap_or(Type::VOID))
}

pub fn run(f: &mut Func) {
    let variables = Variables::new(f);
    f.flow();
    loop {
        let candidates: Vec<_> =
            f.block_insts(Block::ENTRY).filter_map(|inst| Some((inst, promoted_type(f, inst)?))).collect();
        if candidates.is_empty() {
            break;
        }
        promote(f, &candidates, &variables);
    }
    variables.finish(f);
}

/// Promotes allocas, each with its [type](promoted_type).
pub fn promote(f: &mut Func, allocas: &[(Inst, Type)], variables: &Variables) {
    let flow = f.flow();
    let mut ranks = vec![0; f.inst_limit()];
    flow.order()
        .iter()
        .flat_map(|&block| f.block_insts(block))
        .zip(0u32..)
        .for_each(|(inst, rank)| ranks[inst.index()] = rank);
    let (mut ssa, mut accesses, mut definitions) = (Ssa::new(f, &flow), Vec::new(), Vec::new());
    for &(alloca, ty) in allocas {
        accesses.clear();
        accesses.extend(f.users(alloca));
        accesses.sort_unstable_by_key(|inst| ranks[inst.index()]);
        // Loads after a store in their own block are settled first; the rest need the value at the block's start.
        let (mut last, mut exposed) = (None, Vec::new());
        for &inst in &accesses {
            let block = f.block_of(inst);
            match (f.opcode(inst), last) {
                (Opcode::Load, Some((at, value))) if at == block => f.replace(inst, f.latest(value)),
                (Opcode::Load, _) => exposed.push(inst),
                (Opcode::Store, _) => {
                    let value = f.operands(inst)[0];
                    last = Some((block, value));
                    definitions.push((block, value));
                    variables.assign(f, alloca, value, f.next(inst).unwrap_or(inst));
                    f.erase(inst);
                }
                _ => {
                    // Nothing is kept from one life of the variable to the next.
                    if ty != Type::VOID && f.intrinsic(inst) == Some(crate::intrinsics::LIFETIME_START) {
                        last = Some((block, f.undef(ty)));
                        definitions.extend(last);
                    }
                    f.erase(inst);
                }
            }
        }
        if !exposed.is_empty() {
            ssa.begin(f, ty, definitions.iter().copied());
            for load in exposed {
                let value = ssa.at_start(f, f.block_of(load));
                f.replace(load, value);
            }
            for &phi in ssa.finish(f) {
                f.copy_name(phi, alloca);
                if f.has_records() {
                    variables.assign(f, alloca, phi.into(), f.insertion_point(f.block_of(phi)));
                }
            }
        }
        definitions.clear();
        f.erase(alloca);
    }
}
