//! Packs an [`Op`] into 16 bytes and back.
//!
//! Up to two operands are held inline. Otherwise the two words are a start and a length in the body's pool, and
//! whatever is not an operand (a source type, indices, a call's signature) lies just before that start.

use super::op::{Call, Op, Opcode};
use super::options::{
    Access, Align, BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Ordering, RmwOp, SyncScope, TailKind,
};
use crate::{AttrList, Block, CallingConv, Const, Type, Value};
use bytemuck::{cast_slice, cast_slice_mut};

#[derive(Clone, Copy, Debug)]
pub(super) struct Packed {
    pub opcode: Opcode,
    /// An operator, a predicate, a scope or a call's fast-math flags.
    small: u8,
    /// Flags, or a packed access.
    bits: u16,
    pub ty: Type,
    words: [u32; 2],
}

const _: () = assert!(size_of::<Packed>() == 16);

/// Fills an inline word that holds no operand. No value has these bits.
const ABSENT: u32 = 0x7FFF_FFFF;
/// The bits of a packed access; an instruction's other options follow.
const ACCESS_BITS: u32 = 10;

#[inline(always)]
fn pack_access(access: Access, extra: u16) -> u16 {
    u16::from(access.align.0) | u16::from(access.volatile) << 6 | (access.ordering as u16) << 7 | extra << ACCESS_BITS
}

#[inline(always)]
fn ordering(bits: u16) -> Ordering {
    Ordering::from_code(u64::from(bits & 7)).unwrap_or_default()
}

/// Appends what is not an operand, then the operands, and returns the operands' start and length.
#[inline(always)]
fn spill(pool: &mut Vec<u32>, before: &[u32], first: &[u32], rest: &[u32]) -> [u32; 2] {
    pool.extend_from_slice(before);
    let start = pool.len() as u32;
    pool.extend_from_slice(first);
    pool.extend(rest.iter().copied());
    [start, (first.len() + rest.len()) as u32]
}

#[inline]
fn pack_call(
    pool: &mut Vec<u32>,
    opcode: Opcode,
    call: &Call<'_>,
    targets: [&[Block]; 2],
) -> (Opcode, u8, u16, [u32; 2]) {
    if !call.bundles.is_empty() {
        pool.extend_from_slice(cast_slice(call.bundles));
    }
    let before = [call.bundles.len() as u32, call.args.len() as u32, call.attrs.0, call.signature.0];
    let [start, _] = spill(pool, &before, &[call.callee.0], cast_slice(call.args));
    pool.extend(call.bundle_operands.iter().map(|value| value.0));
    pool.extend(targets.into_iter().flatten().map(|block| block.0));
    let bits = call.convention.0 << 2 | call.tail as u16;
    (opcode, call.flags.bits() as u8, bits, [start, pool.len() as u32 - start])
}

impl Packed {
    #[inline(always)]
    pub fn new(ty: Type, op: Op<'_>, pool: &mut Vec<u32>) -> Self {
        use Opcode as O;
        let (opcode, small, bits, words) = match op {
            Op::Argument => (O::Argument, 0, 0, [ABSENT; 2]),
            Op::FNeg { flags, value } => (O::FNeg, 0, flags.bits(), [value.0, ABSENT]),
            Op::Binary { op, flags, lhs, rhs } => (O::Binary, op as u8, flags.bits(), [lhs.0, rhs.0]),
            Op::Cast { op, flags, value } => (O::Cast, op as u8, flags.bits(), [value.0, ABSENT]),
            Op::ICmp { predicate, flags, lhs, rhs } => (O::ICmp, predicate as u8, flags.bits(), [lhs.0, rhs.0]),
            Op::FCmp { predicate, flags, lhs, rhs } => (O::FCmp, predicate as u8, flags.bits(), [lhs.0, rhs.0]),
            Op::Alloca { allocated, count, align, inalloca, swifterror } => {
                (O::Alloca, align.0, u16::from(inalloca) | u16::from(swifterror) << 1, [count.0, allocated.0])
            }
            Op::Load { address, access } => (O::Load, access.scope.0, pack_access(access, 0), [address.0, ABSENT]),
            Op::Store { value, address, access } => {
                (O::Store, access.scope.0, pack_access(access, 0), [value.0, address.0])
            }
            Op::Fence { ordering, scope } => (O::Fence, scope.0, ordering as u16, [ABSENT; 2]),
            Op::AtomicRmw { op, address, value, access } => {
                (O::AtomicRmw, access.scope.0, pack_access(access, op as u16), [address.0, value.0])
            }
            Op::Freeze(value) => (O::Freeze, 0, 0, [value.0, ABSENT]),
            Op::VaArg(list) => (O::VaArg, 0, 0, [list.0, ABSENT]),
            Op::ExtractElement { vector, index } => (O::ExtractElement, 0, 0, [vector.0, index.0]),
            Op::Ret(value) => (O::Ret, 0, 0, [value.map_or(ABSENT, |value| value.0), ABSENT]),
            Op::Br(target) => (O::Br, 0, 0, [target.0, ABSENT]),
            Op::Resume(value) => (O::Resume, 0, 0, [value.0, ABSENT]),
            Op::Unreachable => (O::Unreachable, 0, 0, [ABSENT; 2]),
            Op::CleanupRet { pad, unwind } => (O::CleanupRet, 0, 0, [pad.0, unwind.map_or(ABSENT, |block| block.0)]),
            Op::CatchRet { pad, target } => (O::CatchRet, 0, 0, [pad.0, target.0]),
            Op::CondBr { condition, if_true, if_false } => {
                (O::CondBr, 0, 0, spill(pool, &[], &[condition.0, if_true.0, if_false.0], &[]))
            }
            Op::Switch { value, default, cases } => {
                (O::Switch, 0, 0, spill(pool, &[], &[value.0, default.0], cast_slice(cases)))
            }
            Op::IndirectBr { address, targets } => {
                (O::IndirectBr, 0, 0, spill(pool, &[], &[address.0], cast_slice(targets)))
            }
            Op::Call(call) => pack_call(pool, O::Call, &call, [&[], &[]]),
            Op::Invoke { call, normal, unwind } => pack_call(pool, O::Invoke, &call, [&[normal, unwind], &[]]),
            Op::CallBr { call, default, indirect } => pack_call(pool, O::CallBr, &call, [&[default], indirect]),
            Op::CatchSwitch { parent, unwind, handlers } => {
                let first = [parent.0, unwind.map_or(ABSENT, |block| block.0)];
                let first = &first[..1 + usize::from(unwind.is_some())];
                (O::CatchSwitch, unwind.is_some().into(), 0, spill(pool, &[], first, cast_slice(handlers)))
            }
            Op::Gep { flags, source, base, indices } => {
                (O::Gep, 0, flags.bits(), spill(pool, &[source.0], &[base.0], cast_slice(indices)))
            }
            Op::Phi { flags, incoming } => (O::Phi, 0, flags.bits(), spill(pool, &[], &[], cast_slice(incoming))),
            Op::Select { flags, condition, if_true, if_false } => {
                (O::Select, 0, flags.bits(), spill(pool, &[], &[condition.0, if_true.0, if_false.0], &[]))
            }
            Op::CmpXchg { address, expected, new, access, failure, weak } => {
                let bits = pack_access(access, failure as u16 | u16::from(weak) << 3);
                (O::CmpXchg, access.scope.0, bits, spill(pool, &[], &[address.0, expected.0, new.0], &[]))
            }
            Op::InsertElement { vector, element, index } => {
                (O::InsertElement, 0, 0, spill(pool, &[], &[vector.0, element.0, index.0], &[]))
            }
            Op::ShuffleVector { lhs, rhs, mask } => {
                (O::ShuffleVector, 0, 0, spill(pool, &[], &[lhs.0, rhs.0, mask.0], &[]))
            }
            Op::ExtractValue { aggregate, indices } => {
                pool.extend(indices.iter().copied());
                (O::ExtractValue, 0, 0, spill(pool, &[indices.len() as u32], &[aggregate.0], &[]))
            }
            Op::InsertValue { aggregate, element, indices } => {
                pool.extend(indices.iter().copied());
                (O::InsertValue, 0, 0, spill(pool, &[indices.len() as u32], &[aggregate.0, element.0], &[]))
            }
            Op::LandingPad { cleanup, clauses } => {
                (O::LandingPad, cleanup.into(), 0, spill(pool, &[], &[], cast_slice(clauses)))
            }
            Op::CatchPad { parent, args } => (O::CatchPad, 0, 0, spill(pool, &[], &[parent.0], cast_slice(args))),
            Op::CleanupPad { parent, args } => (O::CleanupPad, 0, 0, spill(pool, &[], &[parent.0], cast_slice(args))),
        };
        Self { opcode, small, bits, ty, words }
    }

    #[inline(always)]
    fn inline_count(&self) -> usize {
        usize::from(self.words[0] != ABSENT) + usize::from((self.words[1] != ABSENT) & (self.opcode != Opcode::Alloca))
    }

    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        let [first, second] = self.words.map(Value);
        (self.opcode < Opcode::CondBr) & (self.opcode != Opcode::Alloca) & first.is_plain() & second.is_plain()
    }

    #[inline(always)]
    fn pooled(&self) -> std::ops::Range<usize> {
        self.words[0] as usize..self.words[0] as usize + self.words[1] as usize
    }

    #[inline(always)]
    pub fn operands<'a>(&'a self, pool: &'a [u32]) -> &'a [Value] {
        cast_slice(if self.opcode < Opcode::CondBr { &self.words[..self.inline_count()] } else { &pool[self.pooled()] })
    }

    #[inline(always)]
    pub fn operands_mut<'a>(&'a mut self, pool: &'a mut [u32]) -> &'a mut [Value] {
        let count = self.inline_count();
        cast_slice_mut(if self.opcode < Opcode::CondBr { &mut self.words[..count] } else { &mut pool[self.pooled()] })
    }

    #[inline]
    fn has_flags(&self) -> bool {
        use Opcode::{Binary, Cast, FCmp, FNeg, Gep, ICmp, Phi, Select};
        matches!(self.opcode, FNeg | Binary | Cast | ICmp | FCmp | Gep | Phi | Select)
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        Flags::from_bits_retain(if self.has_flags() { self.bits } else { 0 })
    }

    pub fn set_flags(&mut self, flags: Flags) {
        if self.has_flags() {
            self.bits = flags.bits();
        }
    }

    /// The opcode with its operator or predicate, the type, and a `getelementptr`'s source type.
    #[inline]
    pub fn shape(&self, pool: &[u32]) -> [u32; 3] {
        let source = if self.opcode == Opcode::Gep { pool[self.words[0] as usize - 1] } else { 0 };
        [self.opcode as u32 | u32::from(self.small) << 8, self.ty.0, source]
    }

    /// The same instruction with operands of its own.
    pub fn duplicate(mut self, pool: &mut Vec<u32>) -> Self {
        if self.opcode >= Opcode::CondBr {
            let operands = self.pooled();
            let before = match self.opcode {
                Opcode::Gep => 1,
                Opcode::ExtractValue | Opcode::InsertValue => 1 + pool[operands.start - 1] as usize,
                opcode if opcode.is_call() => 4 + 2 * pool[operands.start - 4] as usize,
                _ => 0,
            };
            self.words[0] = (pool.len() + before) as u32;
            pool.extend_from_within(operands.start - before..operands.end);
        }
        self
    }

    /// Replaces the handles that belong to the module.
    #[inline]
    pub fn translate(&mut self, pool: &mut [u32], to: &mut impl super::Translate) {
        use Opcode::{Alloca, AtomicRmw, CmpXchg, Fence, Gep, Load, Store};
        self.ty = to.ty(self.ty);
        for operand in self.operands_mut(pool) {
            *operand = operand.as_const().map_or(*operand, |constant| to.constant(constant).into());
        }
        let start = self.words[0] as usize;
        match self.opcode {
            Alloca => self.words[1] = to.ty(Type(self.words[1])).0,
            Load | Store | Fence | AtomicRmw | CmpXchg if self.small != 0 => {
                self.small = to.scope(SyncScope(self.small)).0
            }
            Gep => pool[start - 1] = to.ty(Type(pool[start - 1])).0,
            opcode if opcode.is_call() => {
                let [ref mut before @ .., bundle_count, _, ref mut attrs, ref mut signature] = pool[..start] else {
                    unreachable!()
                };
                (*attrs, *signature) = (to.attrs(AttrList(*attrs)).0, to.ty(Type(*signature)).0);
                let tags = before.iter_mut().rev().skip(1).step_by(2).take(bundle_count as usize);
                tags.for_each(|tag| *tag = to.symbol(crate::Symbol(*tag)).0);
            }
            _ => {}
        }
    }

    pub fn set_call_options(&mut self, pool: &mut [u32], attrs: AttrList, flags: Flags) {
        assert!(self.opcode.is_call());
        (pool[self.words[0] as usize - 2], self.small) = (attrs.0, flags.bits() as u8);
    }

    /// The start and length in the pool of the operands of a `phi`.
    pub fn phi_range(&mut self) -> &mut [u32; 2] {
        debug_assert_eq!(self.opcode, Opcode::Phi);
        &mut self.words
    }

    /// The call, and the destinations that follow its operands.
    #[inline(always)]
    fn call<'a>(&self, pool: &'a [u32]) -> (Call<'a>, &'a [Block]) {
        let (before, operands) = (&pool[..self.words[0] as usize], &pool[self.pooled()]);
        let [ref before @ .., bundle_count, arg_count, attrs, signature] = *before else { unreachable!() };
        let bundles: &[super::Bundle] = cast_slice(&before[before.len() - 2 * bundle_count as usize..]);
        let (args, rest) = operands[1..].split_at(arg_count as usize);
        let (bundle_operands, targets) = rest.split_at(bundles.iter().map(|bundle| bundle.len as usize).sum());
        let call = Call {
            callee: Value(operands[0]),
            signature: Type(signature),
            args: cast_slice(args),
            attrs: AttrList(attrs),
            convention: CallingConv(self.bits >> 2),
            tail: TailKind::from_code(u64::from(self.bits & 3)).unwrap_or_default(),
            flags: Flags::from_bits_retain(self.small.into()),
            bundles,
            bundle_operands: cast_slice(bundle_operands),
        };
        (call, cast_slice(targets))
    }

    #[inline(always)]
    pub fn unpack<'a>(&self, pool: &'a [u32]) -> Op<'a> {
        let Self { small, bits, words: [a, b], .. } = *self;
        let (code, flags, extra) = (u64::from(small), Flags::from_bits_retain(bits), bits >> ACCESS_BITS);
        let access = || Access {
            align: Align((bits & 63) as u8),
            volatile: bits & 64 != 0,
            ordering: ordering(bits >> 7),
            scope: SyncScope(small),
        };
        let at = |index: usize| pool[a as usize + index];
        let from = |index: usize| &pool[a as usize + index..a as usize + b as usize];
        let indices = || &pool[(a - 1 - pool[a as usize - 1]) as usize..a as usize - 1];
        // Codes come from the enums themselves, so the fallbacks below are never taken.
        match self.opcode {
            Opcode::Argument => Op::Argument,
            Opcode::FNeg => Op::FNeg { flags, value: Value(a) },
            Opcode::Binary => Op::Binary {
                op: BinaryOp::from_code(code).unwrap_or(BinaryOp::Add),
                flags,
                lhs: Value(a),
                rhs: Value(b),
            },
            Opcode::Cast => Op::Cast { op: CastOp::from_code(code).unwrap_or(CastOp::Trunc), flags, value: Value(a) },
            Opcode::ICmp => {
                let predicate = IntPredicate::from_code(code).unwrap_or(IntPredicate::Eq);
                Op::ICmp { predicate, flags, lhs: Value(a), rhs: Value(b) }
            }
            Opcode::FCmp => {
                let predicate = FloatPredicate::from_code(code).unwrap_or(FloatPredicate::False);
                Op::FCmp { predicate, flags, lhs: Value(a), rhs: Value(b) }
            }
            Opcode::Alloca => Op::Alloca {
                allocated: Type(b),
                count: Value(a),
                align: Align(small),
                inalloca: bits & 1 != 0,
                swifterror: bits & 2 != 0,
            },
            Opcode::Load => Op::Load { address: Value(a), access: access() },
            Opcode::Store => Op::Store { value: Value(a), address: Value(b), access: access() },
            Opcode::Fence => Op::Fence { ordering: ordering(bits), scope: SyncScope(small) },
            Opcode::AtomicRmw => {
                let op = RmwOp::from_code(extra.into()).unwrap_or(RmwOp::Xchg);
                Op::AtomicRmw { op, address: Value(a), value: Value(b), access: access() }
            }
            Opcode::Freeze => Op::Freeze(Value(a)),
            Opcode::VaArg => Op::VaArg(Value(a)),
            Opcode::ExtractElement => Op::ExtractElement { vector: Value(a), index: Value(b) },
            Opcode::Ret => Op::Ret((a != ABSENT).then_some(Value(a))),
            Opcode::Br => Op::Br(Block(a)),
            Opcode::Resume => Op::Resume(Value(a)),
            Opcode::Unreachable => Op::Unreachable,
            Opcode::CleanupRet => Op::CleanupRet { pad: Value(a), unwind: (b != ABSENT).then_some(Block(b)) },
            Opcode::CatchRet => Op::CatchRet { pad: Value(a), target: Block(b) },
            Opcode::CondBr => Op::CondBr { condition: Value(at(0)), if_true: Block(at(1)), if_false: Block(at(2)) },
            Opcode::Switch => Op::Switch { value: Value(at(0)), default: Block(at(1)), cases: cast_slice(from(2)) },
            Opcode::IndirectBr => Op::IndirectBr { address: Value(at(0)), targets: cast_slice(from(1)) },
            Opcode::Call => Op::Call(self.call(pool).0),
            Opcode::Invoke => {
                let (call, targets) = self.call(pool);
                Op::Invoke { call, normal: targets[0], unwind: targets[1] }
            }
            Opcode::CallBr => {
                let (call, targets) = self.call(pool);
                Op::CallBr { call, default: targets[0], indirect: &targets[1..] }
            }
            Opcode::CatchSwitch => Op::CatchSwitch {
                parent: Value(at(0)),
                unwind: (small != 0).then(|| Block(at(1))),
                handlers: cast_slice(from(1 + usize::from(small))),
            },
            Opcode::Gep => {
                Op::Gep { flags, source: Type(pool[a as usize - 1]), base: Value(at(0)), indices: cast_slice(from(1)) }
            }
            Opcode::Phi => Op::Phi { flags, incoming: cast_slice(from(0)) },
            Opcode::Select => {
                Op::Select { flags, condition: Value(at(0)), if_true: Value(at(1)), if_false: Value(at(2)) }
            }
            Opcode::CmpXchg => Op::CmpXchg {
                address: Value(at(0)),
                expected: Value(at(1)),
                new: Value(at(2)),
                access: access(),
                failure: ordering(extra),
                weak: extra & 8 != 0,
            },
            Opcode::InsertElement => {
                Op::InsertElement { vector: Value(at(0)), element: Value(at(1)), index: Value(at(2)) }
            }
            Opcode::ShuffleVector => Op::ShuffleVector { lhs: Value(at(0)), rhs: Value(at(1)), mask: Const(at(2)) },
            Opcode::ExtractValue => Op::ExtractValue { aggregate: Value(at(0)), indices: indices() },
            Opcode::InsertValue => {
                Op::InsertValue { aggregate: Value(at(0)), element: Value(at(1)), indices: indices() }
            }
            Opcode::LandingPad => Op::LandingPad { cleanup: small != 0, clauses: cast_slice(from(0)) },
            Opcode::CatchPad => Op::CatchPad { parent: Value(at(0)), args: cast_slice(from(1)) },
            Opcode::CleanupPad => Op::CleanupPad { parent: Value(at(0)), args: cast_slice(from(1)) },
        }
    }
}
