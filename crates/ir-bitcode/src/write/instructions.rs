//! The record of each instruction.

use super::abbreviations::{self as short, Short};
use super::function::Encoder;
use crate::codes::{encode_signed, function as code};
use crate::flags::{FlagBits, alloca, call as bits, encode_align, encode_binary};
use ir_core::{Access, Block, Call, Inst, Op, Ordering, TailKind, Type, Value};

impl Encoder<'_> {
    /// Pushes a value whose type the reader knows.
    #[inline(always)]
    fn value(&mut self, value: Value) -> &mut Self {
        self.numbers([self.next_id.wrapping_sub(self.id(value)).into()])
    }

    /// Pushes a value, and its type if it is defined later.
    #[inline(always)]
    fn typed(&mut self, value: Value) -> &mut Self {
        let id = self.id(value);
        self.record.push(self.next_id.wrapping_sub(id).into());
        if id >= self.next_id { self.type_of(value) } else { self }
    }

    #[inline(always)]
    fn ty(&mut self, ty: Type) -> &mut Self {
        self.numbers([self.numbering.ty(ty)])
    }

    fn type_of(&mut self, value: Value) -> &mut Self {
        self.ty(self.body.value_type(self.numbering.module, value))
    }

    #[inline(always)]
    fn numbers<const N: usize>(&mut self, numbers: [u64; N]) -> &mut Self {
        self.record.extend_from_slice(&numbers);
        self
    }

    #[inline(always)]
    fn blocks(&mut self, blocks: &[Block]) -> &mut Self {
        self.record.extend(blocks.iter().map(|block| block.index() as u64));
        self
    }

    fn indices(&mut self, indices: &[u32]) -> &mut Self {
        self.record.extend(indices.iter().map(|&index| u64::from(index)));
        self
    }

    fn all_typed(&mut self, values: &[Value]) -> &mut Self {
        values.iter().fold(self, |encoder, &value| encoder.typed(value))
    }

    /// Pushes the ordering and scope of an atomic access.
    fn atomic(&mut self, access: Access) -> &mut Self {
        self.numbers([access.ordering as u64, self.numbering.scopes.number(access.scope)])
    }

    fn emit(&mut self, code: u32) {
        self.writer.record(code, &self.record);
    }

    #[inline(always)]
    fn emit_short(&mut self, short: &Short) {
        short.write(self.writer, &self.record);
    }

    /// An LLVM that has no flags for an instruction refuses even a zero.
    #[inline(always)]
    fn emit_flagged(&mut self, flags: u64, plain: &Short, flagged: &Short) {
        if flags == 0 { self.emit_short(plain) } else { self.numbers([flags]).emit_short(flagged) }
    }

    #[inline(always)]
    fn emit_with_tail(&mut self, short: &Short) {
        let (fields, tail) = self.record.split_at(short.abbrev.fields.len());
        short.write_with(self.writer, fields, tail);
    }

    #[inline(always)]
    fn emit_access(&mut self, access: Access, plain: &Short, atomic_code: u32) {
        self.numbers([encode_align(Some(access.align)), access.volatile.into()]);
        if access.ordering == Ordering::NotAtomic {
            self.emit_short(plain)
        } else {
            self.atomic(access).emit(atomic_code)
        }
    }

    #[inline(always)]
    pub fn instruction(&mut self, inst: Inst) {
        let (ty, fast_math) = (self.body.ty(inst), FlagBits::FAST_MATH);
        match self.body.op(inst) {
            Op::Load { address, access } => {
                self.typed(address).ty(ty).emit_access(access, short::LOAD, code::ATOMIC_LOAD)
            }
            Op::Store { value, address, access } => {
                self.typed(address).typed(value).emit_access(access, short::STORE, code::ATOMIC_STORE);
            }
            Op::Gep { flags, source, base, indices } => {
                self.numbers([FlagBits::GEP.encode(flags)])
                    .ty(source)
                    .typed(base)
                    .all_typed(indices)
                    .emit_with_tail(short::GEP);
            }
            Op::Binary { op, flags, lhs, rhs } => {
                let options = [encode_binary(op), FlagBits::of_binary(op).encode(flags)];
                self.typed(lhs).value(rhs).numbers(options).emit_short(short::BINARY);
            }
            Op::Cast { op, flags, value } => {
                self.typed(value).ty(ty).numbers([op as u64]).emit_flagged(
                    FlagBits::of_cast(op).encode(flags),
                    short::CAST,
                    short::FLAGGED_CAST,
                );
            }
            Op::ICmp { predicate, flags, lhs, rhs } => {
                self.typed(lhs).value(rhs).numbers([predicate as u64]).emit_flagged(
                    FlagBits::ICMP.encode(flags),
                    short::COMPARE,
                    short::FLAGGED_COMPARE,
                );
            }
            Op::Alloca { allocated, count, align, inalloca, swifterror } => {
                let align = encode_align(Some(align));
                let options = alloca::EXPLICIT_TYPE
                    | (u64::from(inalloca) * alloca::INALLOCA)
                    | (u64::from(swifterror) * alloca::SWIFTERROR);
                let operands = [self.id(count).into(), align & 31 | options | (align >> 5) << 8];
                let module = self.numbering.module;
                let space =
                    module.types.address_space(ty).filter(|&space| space != module.data_layout().alloca_address_space);
                self.ty(allocated).type_of(count).numbers(operands).indices(space.as_slice()).emit_short(short::ALLOCA);
            }
            Op::Call(call) => self.call(call),
            Op::Phi { flags, incoming } => {
                self.ty(ty);
                for entry in incoming {
                    let distance = i64::from(self.next_id) - i64::from(self.id(entry.value));
                    self.numbers([encode_signed(distance), entry.block.index() as u64]);
                }
                self.record.extend(Some(fast_math.encode(flags)).filter(|&flags| flags != 0));
                self.emit_with_tail(short::PHI);
            }
            Op::Br(target) => self.blocks(&[target]).emit_short(short::BR),
            Op::CondBr { condition, if_true, if_false } => {
                self.blocks(&[if_true, if_false]).value(condition).emit_short(short::COND_BR)
            }
            Op::Ret(None) => self.emit_short(short::RET_VOID),
            Op::Ret(Some(value)) => self.typed(value).emit_short(short::RET),
            Op::Unreachable => self.emit_short(short::UNREACHABLE),
            Op::ExtractValue { aggregate, indices } => {
                self.typed(aggregate).indices(indices).emit_short(short::EXTRACT_VALUE)
            }
            _ => self.rarer_instruction(inst),
        }
    }

    #[inline(never)]
    fn rarer_instruction(&mut self, inst: Inst) {
        let (ty, fast_math) = (self.body.ty(inst), FlagBits::FAST_MATH);
        match self.body.op(inst) {
            Op::FNeg { flags, value } => self.typed(value).numbers([0, fast_math.encode(flags)]).emit(code::UNARY),
            Op::FCmp { predicate, flags, lhs, rhs } => {
                self.typed(lhs).value(rhs).numbers([predicate as u64]).emit_flagged(
                    fast_math.encode(flags),
                    short::COMPARE,
                    short::FLAGGED_COMPARE,
                );
            }
            Op::Select { flags, condition, if_true, if_false } => {
                self.typed(if_true)
                    .value(if_false)
                    .typed(condition)
                    .numbers([fast_math.encode(flags)])
                    .emit(code::SELECT);
            }
            Op::Freeze(value) => self.typed(value).emit(code::FREEZE),
            Op::VaArg(list) => self.type_of(list).value(list).ty(ty).emit(code::VA_ARG),
            Op::ExtractElement { vector, index } => self.typed(vector).typed(index).emit(code::EXTRACT_ELEMENT),
            Op::InsertElement { vector, element, index } => {
                self.typed(vector).value(element).typed(index).emit(code::INSERT_ELEMENT)
            }
            Op::ShuffleVector { lhs, rhs, mask } => self.typed(lhs).value(rhs).typed(mask.into()).emit(code::SHUFFLE),
            Op::InsertValue { aggregate, element, indices } => {
                self.typed(aggregate).typed(element).indices(indices).emit(code::INSERT_VALUE);
            }
            Op::Fence { ordering, scope } => {
                self.atomic(Access { ordering, scope, ..Access::default() }).emit(code::FENCE)
            }
            Op::AtomicRmw { op, address, value, access } => {
                self.typed(address).typed(value).numbers([op as u64, access.volatile.into()]).atomic(access);
                self.numbers([encode_align(Some(access.align))]).emit(code::ATOMIC_RMW);
            }
            Op::CmpXchg { address, expected, new, access, failure, weak } => {
                self.typed(address).typed(expected).value(new).numbers([access.volatile.into()]).atomic(access);
                self.numbers([failure as u64, weak.into(), encode_align(Some(access.align))]).emit(code::CMPXCHG);
            }
            Op::Switch { value, default, cases } => {
                self.type_of(value).value(value).blocks(&[default]);
                for case in cases {
                    self.numbers([self.id(case.value.into()).into(), case.target.index() as u64]);
                }
                self.emit(code::SWITCH);
            }
            Op::IndirectBr { address, targets } => {
                self.type_of(address).value(address).blocks(targets).emit(code::INDIRECT_BR)
            }
            Op::Invoke { call, normal, unwind } => {
                self.start_call(&call, u64::from(call.convention.0) | bits::INVOKE_EXPLICIT_TYPE);
                self.blocks(&[normal, unwind]).target(&call).emit(code::INVOKE);
            }
            Op::CallBr { call, default, indirect } => {
                self.start_call(&call, u64::from(call.convention.0) << bits::CONVENTION_SHIFT | bits::EXPLICIT_TYPE);
                self.blocks(&[default])
                    .numbers([indirect.len() as u64])
                    .blocks(indirect)
                    .target(&call)
                    .emit(code::CALL_BR);
            }
            Op::Resume(value) => self.typed(value).emit(code::RESUME),
            Op::LandingPad { cleanup, clauses } => {
                let module = self.numbering.module;
                self.ty(ty).numbers([cleanup.into(), clauses.len() as u64]);
                for &clause in clauses {
                    let is_filter = module.types.is_array(self.body.value_type(module, clause));
                    self.numbers([is_filter.into()]).typed(clause);
                }
                self.emit(code::LANDING_PAD);
            }
            Op::CatchPad { parent, args } => {
                self.value(parent).numbers([args.len() as u64]).all_typed(args).emit(code::CATCH_PAD)
            }
            Op::CleanupPad { parent, args } => {
                self.value(parent).numbers([args.len() as u64]).all_typed(args).emit(code::CLEANUP_PAD)
            }
            Op::CleanupRet { pad, unwind } => self.value(pad).blocks(unwind.as_slice()).emit(code::CLEANUP_RET),
            Op::CatchRet { pad, target } => self.value(pad).blocks(&[target]).emit(code::CATCH_RET),
            Op::CatchSwitch { parent, unwind, handlers } => {
                self.value(parent)
                    .numbers([handlers.len() as u64])
                    .blocks(handlers)
                    .blocks(unwind.as_slice())
                    .emit(code::CATCH_SWITCH);
            }
            op => unreachable!("{op:?} is common, or is not an instruction"),
        }
    }

    fn call(&mut self, call: Call) {
        let flags = FlagBits::FAST_MATH.encode(call.flags);
        let tail = match call.tail {
            TailKind::None => 0,
            TailKind::Tail => bits::TAIL,
            TailKind::MustTail => bits::TAIL | bits::MUST_TAIL,
            TailKind::NoTail => bits::NO_TAIL,
        };
        let has_flags = if flags == 0 { 0 } else { bits::FAST_MATH };
        self.start_call(
            &call,
            u64::from(call.convention.0) << bits::CONVENTION_SHIFT | tail | has_flags | bits::EXPLICIT_TYPE,
        );
        self.record.extend(Some(flags).filter(|&flags| flags != 0));
        self.target(&call).emit_with_tail(short::CALL);
    }

    /// Writes a call's bundles, and starts its own record.
    #[inline(always)]
    fn start_call(&mut self, call: &Call, options: u64) {
        for (tag, operands) in call.each_bundle() {
            self.numbers([self.numbering.bundle_tags.number(tag)]);
            for &operand in operands {
                match self.body.metadata_operand(operand) {
                    Some(_) => self.numbers([bits::BUNDLE_METADATA]).value(operand),
                    None => self.typed(operand),
                };
            }
            self.emit(code::BUNDLE);
            self.record.clear();
        }
        self.numbers([self.numbering.attributes(call.attrs), options]);
    }

    /// Pushes the function type, the callee and the arguments.
    #[inline(always)]
    fn target(&mut self, call: &Call) -> &mut Self {
        let (fixed, variadic) = call.args.split_at(self.numbering.module.types.signature(call.signature).params.len());
        fixed
            .iter()
            .fold(self.ty(call.signature).typed(call.callee), |encoder, &argument| encoder.value(argument))
            .all_typed(variadic)
    }
}
