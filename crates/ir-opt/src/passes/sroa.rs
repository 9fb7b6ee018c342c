//! Scalar replacement of aggregates: cuts each `alloca` that is only accessed at constant offsets into pieces, one
//! wherever an access starts or ends, and promotes them.

use super::mem2reg;
use crate::edit::debug::Variables;
use crate::function::{Func, align_at, is_simple};
use crate::intrinsics::{LIFETIME_END, LIFETIME_START, MEMCPY, MEMMOVE, MEMSET};
use ir_core::{Align, Block, Flags, Inst, Op, Opcode, Type, TypeKind, Value};

/// Promoting a pointer can show new accesses to what it pointed to, so the pass repeats.
const MAX_ROUNDS: usize = 8;
/// How many scalars a loaded or stored aggregate may hold.
const MAX_LEAVES: usize = 64;
/// How many pieces a `memcpy` or `memset` may be cut into.
const MAX_TRANSFER_PIECES: usize = 64;

/// Bytes that are accessed together: as a value of a type, or by a transfer.
#[derive(Clone, Copy)]
struct Slice {
    start: u64,
    end: u64,
    ty: Option<Type>,
}

/// Everything that uses one `alloca`.
#[derive(Default)]
struct Accesses {
    /// Loads, stores and transfers, each with its offset and which operand the pointer is.
    users: Vec<(Inst, u64, usize)>,
    /// Offsets and lifetime markers, each after what it uses.
    scaffolding: Vec<Inst>,
}

#[derive(Clone, Copy)]
struct Piece {
    start: u64,
    end: u64,
    /// None for bytes that are only copied, and stay in memory.
    ty: Option<Type>,
    alloca: Inst,
    align: Align,
}

pub fn run(f: &mut Func) {
    f.flow();
    let allocas = |f: &Func| -> Vec<Inst> {
        f.block_insts(Block::ENTRY).filter(|&inst| f.opcode(inst) == Opcode::Alloca).collect()
    };
    if allocas(f).is_empty() {
        return;
    }
    let mut variables = Variables::new(f);
    for _ in 0..MAX_ROUNDS {
        let edits = f.edits();
        // Those with typed accesses go first, so that copies between aggregates follow their fields.
        for is_forced in [false, true] {
            for alloca in allocas(f) {
                if mem2reg::promoted_type(f, alloca).is_none_or(|ty| f.module.types.is_aggregate(ty)) {
                    split(f, alloca, is_forced, &mut variables);
                }
            }
            if f.edits() != edits {
                break;
            }
        }
        let ready: Vec<_> =
            allocas(f).into_iter().filter_map(|inst| Some((inst, mem2reg::promoted_type(f, inst)?))).collect();
        if !ready.is_empty() {
            mem2reg::promote(f, &ready, &variables);
        }
        if f.edits() == edits {
            break;
        }
    }
    variables.finish(f);
}

fn find_accesses(f: &Func, alloca: Inst, size: u64) -> Option<Accesses> {
    let (mut accesses, mut pending) = (Accesses::default(), vec![(alloca, 0i64)]);
    while let Some((pointer, offset)) = pending.pop() {
        for site in f.uses(pointer) {
            let length = match (f.op(site.user), f.intrinsic(site.user)) {
                (Op::Load { access, .. }, _) if is_simple(access) => f.store_size(f.ty(site.user))?,
                (Op::Store { access, value, .. }, _) if is_simple(access) && site.index == 1 => {
                    f.store_size(f.type_of(value))?
                }
                (Op::Gep { .. }, _) => {
                    let (_, step, _) = f.as_step(site.user.into()).filter(|found| found.1.indices.is_empty())?;
                    pending.push((site.user, offset.checked_add(step.offset)?));
                    accesses.scaffolding.push(site.user);
                    continue;
                }
                (_, Some(LIFETIME_START | LIFETIME_END)) => {
                    accesses.scaffolding.push(site.user);
                    continue;
                }
                (Op::Call(call), Some(intrinsic @ (MEMCPY | MEMMOVE | MEMSET))) if call.bundles.is_empty() => {
                    let other = call.args[2 - site.index];
                    let is_known =
                        if intrinsic == MEMSET { f.int(other).is_some() } else { f.type_of(other) == Type::PTR };
                    f.int(call.args[2])
                        .filter(|_| is_known && f.int(call.args[3]) == Some(0) && !f.is_must_tail(site.user))?
                }
                _ => return None,
            };
            let offset = u64::try_from(offset).ok().filter(|offset| offset.saturating_add(length) <= size)?;
            accesses.users.push((site.user, offset, site.index));
        }
    }
    // A copy within the alloca would be rewritten twice.
    accesses.users.sort_unstable();
    accesses.users.windows(2).all(|pair| pair[0].0 != pair[1].0).then_some(accesses)
}

/// The elements of an aggregate, or with `lanes` of a vector too, with their offsets; none for any other type.
fn elements(f: &Func, ty: Type, lanes: bool) -> Option<Vec<(Type, u64)>> {
    let repeated = |element, count: u64| {
        let stride = f.stride(element)?;
        Some((0..count.min(MAX_LEAVES as u64 + 1)).map(|index| (element, index * stride)).collect())
    };
    match f.module.types.kind(ty) {
        TypeKind::Struct(structure) => {
            Some(structure.fields.iter().copied().zip(f.module.layout(ty)?.offsets.iter().copied()).collect())
        }
        TypeKind::Array { element, len } => repeated(element, len),
        TypeKind::Vector { element, len, .. }
            if lanes && f.is_plain_type(element) && f.stride(element) == f.store_size(element) =>
        {
            repeated(element, len.into())
        }
        _ => None,
    }
}

fn push_leaves(f: &Func, ty: Type, start: u64, lanes: bool, budget: &mut usize, slices: &mut Vec<Slice>) -> Option<()> {
    *budget = budget.checked_sub(1)?;
    match elements(f, ty, lanes) {
        Some(elements) => {
            elements.into_iter().try_for_each(|(ty, offset)| push_leaves(f, ty, start + offset, lanes, budget, slices))
        }
        None => f.store_size(ty).map(|size| slices.push(Slice { start, end: start + size, ty: Some(ty) })),
    }
}

/// Where to cut, and the type of each piece; none if an access could not be made of the pieces.
fn plan(f: &Func, alloca: Inst, accesses: &Accesses, lanes: bool) -> Option<Vec<Piece>> {
    let mut slices = Vec::new();
    for &(user, start, _) in &accesses.users {
        match f.op(user) {
            Op::Call(call) => slices.push(Slice { start, end: start + f.int(call.args[2])?, ty: None }),
            Op::Store { value, .. } => {
                push_leaves(f, f.type_of(value), start, lanes, &mut { MAX_LEAVES }, &mut slices)?
            }
            _ => push_leaves(f, f.ty(user), start, lanes, &mut { MAX_LEAVES }, &mut slices)?,
        }
    }
    let mut cuts: Vec<u64> = slices.iter().flat_map(|slice| [slice.start, slice.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let covered =
        |slice: &Slice| cuts.partition_point(|&cut| cut < slice.start)..cuts.partition_point(|&cut| cut < slice.end);
    let mut types: Vec<Option<Option<Type>>> = vec![None; cuts.len().saturating_sub(1)];
    for slice in &slices {
        let range = covered(slice);
        if range.len() > MAX_TRANSFER_PIECES {
            return None;
        }
        for at in range.clone() {
            let (size, chosen) = (cuts[at + 1] - cuts[at], types[at].get_or_insert(None));
            // A pointer is best kept as one, and anything is better than bare bytes.
            *chosen = match (slice.ty, *chosen) {
                (Some(ty), old)
                    if range.len() == 1 && (ty == Type::PTR || old.is_none_or(|old| old == f.int_of_size(size))) =>
                {
                    Some(ty)
                }
                (ty, None) if ty.is_some() || matches!(size, 1 | 2 | 4 | 8) => Some(f.int_of_size(size)),
                (_, old) => old,
            };
        }
    }
    for slice in &slices {
        let range = covered(slice);
        let is_exact = range.len() == 1 && types[range.start] == Some(slice.ty);
        let are_plain = types[range.clone()].iter().all(|ty| ty.flatten().is_none_or(|ty| f.is_plain_type(ty)));
        let is_ordered = range.len() <= 1 || slice.ty.is_none() || !f.module.data_layout().big_endian;
        let converts = are_plain && is_ordered && slice.ty.is_none_or(|ty| f.is_plain_type(ty));
        if !is_exact && !converts {
            return None;
        }
    }
    let pieces = cuts
        .windows(2)
        .zip(types)
        .filter_map(|(ends, ty)| Some(Piece { start: ends[0], end: ends[1], ty: ty?, alloca, align: Align::ONE }));
    Some(pieces.collect())
}

fn split(f: &mut Func, alloca: Inst, is_forced: bool, variables: &mut Variables) -> Option<()> {
    let (size, align) = f.static_alloca(alloca).filter(|_| f.ty(alloca) == Type::PTR)?;
    let accesses = find_accesses(f, alloca, size)?;
    if !is_forced && accesses.users.iter().all(|&(user, ..)| f.opcode(user) == Opcode::Call) {
        return None;
    }
    let (mut pieces, lanes) =
        [false, true].into_iter().find_map(|lanes| Some((plan(f, alloca, &accesses, lanes)?, lanes)))?;
    if !pieces.is_empty() && pieces.iter().all(|piece| piece.ty.is_none()) {
        return None;
    }
    for piece in &mut pieces {
        let length = piece.end - piece.start;
        piece.align = align_at(align, piece.start);
        piece.alloca = f.emit_alloca(piece.ty.unwrap_or_else(|| f.module.types.array(Type::I8, length)), piece.align);
        f.copy_name(piece.alloca, alloca);
        variables.split(f, alloca, piece.alloca, piece.start, length);
    }
    let rewriter = Rewriter { pieces, lanes };
    for (user, offset, index) in accesses.users {
        match f.op(user) {
            Op::Load { .. } => {
                let value = rewriter.read(f, user, offset, f.ty(user));
                f.replace_all_uses(user, value);
            }
            Op::Store { value, .. } => rewriter.write(f, user, offset, value),
            _ => rewriter.transfer(f, user, offset, index == 1),
        }
        f.erase(user);
    }
    accesses.scaffolding.into_iter().rev().chain([alloca]).for_each(|inst| f.erase(inst));
    Some(())
}

struct Rewriter {
    pieces: Vec<Piece>,
    lanes: bool,
}

impl Rewriter {
    fn covering(&self, start: u64, size: u64) -> &[Piece] {
        let from = |offset| self.pieces.partition_point(|piece| piece.start < offset);
        &self.pieces[from(start)..from(start + size)]
    }

    fn read(&self, f: &mut Func, anchor: Inst, start: u64, ty: Type) -> Value {
        if let Some(elements) = elements(f, ty, self.lanes) {
            return (0..).zip(elements).fold(f.poison(ty), |whole, (index, (element, offset))| {
                let element = self.read(f, anchor, start + offset, element);
                if f.module.types.is_aggregate(ty) {
                    return f.emit(anchor, ty, Op::InsertValue { aggregate: whole, element, indices: &[index] });
                }
                f.emit(
                    anchor,
                    ty,
                    Op::InsertElement { vector: whole, element, index: f.number(Type::I32, index.into()) },
                )
            });
        }
        let pieces = self.covering(start, f.store_size(ty).unwrap_or_default()).iter();
        let load = |piece: &Piece| {
            (piece.start - start, f.emit_load(anchor, piece.ty.unwrap_or(ty), piece.alloca.into(), piece.align))
        };
        let parts: Vec<_> = pieces.map(load).collect();
        f.emit_whole(anchor, &parts, ty)
    }

    fn write(&self, f: &mut Func, anchor: Inst, start: u64, value: Value) {
        let ty = f.type_of(value);
        let Some(elements) = elements(f, ty, self.lanes) else {
            for piece in self.covering(start, f.store_size(ty).unwrap_or_default()) {
                let part = f.emit_part(anchor, value, piece.start - start, piece.ty.unwrap_or(ty));
                f.emit_store(anchor, part, piece.alloca.into(), piece.align);
            }
            return;
        };
        for (index, (element, offset)) in (0..).zip(elements) {
            let part = match f.module.types.is_aggregate(ty) {
                true => f.emit(anchor, element, Op::ExtractValue { aggregate: value, indices: &[index] }),
                false => f.emit(
                    anchor,
                    element,
                    Op::ExtractElement { vector: value, index: f.number(Type::I32, index.into()) },
                ),
            };
            self.write(f, anchor, start + offset, part);
        }
    }

    /// Rewrites a `memset`, or a copy into the alloca or out of it.
    fn transfer(&self, f: &mut Func, inst: Inst, start: u64, is_target: bool) {
        let Op::Call(call) = f.op(inst) else { return };
        let (other, length) = (call.args[usize::from(is_target)], f.int(call.args[2]).unwrap_or_default());
        let align = f.argument_align(&call, is_target.into());
        let is_fill = f.type_of(other) == Type::I8;
        for piece in self.covering(start, length) {
            let (offset, own) = (piece.start - start, Value::from(piece.alloca));
            let (size, align) = (f.number(f.index_type(), piece.end - piece.start), align_at(align, offset));
            let other = if is_fill { other } else { f.emit_offset(inst, Flags::INBOUNDS, other, offset as i64) };
            match piece.ty {
                Some(ty) if is_fill => match f.repeated_byte(other, ty) {
                    Some(value) => f.emit_store(inst, value, own, piece.align),
                    None => {
                        let bytes: Vec<_> = (0..piece.end - piece.start).map(|at| (at, other)).collect();
                        let value = f.emit_whole(inst, &bytes, ty);
                        f.emit_store(inst, value, own, piece.align)
                    }
                },
                Some(ty) if is_target => {
                    let value = f.emit_load(inst, ty, other, align);
                    f.emit_store(inst, value, own, piece.align)
                }
                Some(ty) => {
                    let value = f.emit_load(inst, ty, own, piece.align);
                    f.emit_store(inst, value, other, align)
                }
                None if is_target => f.emit_fill(inst, own, other, size),
                None => f.emit_fill(inst, other, own, size),
            };
        }
    }
}
