//! Instructions.

use super::Printer;
use ir_core::{Access, Align, Block, Call, Inst, Op, Opcode, Ordering, SyncScope, TailKind, Type, Value};

impl Printer<'_> {
    /// `before`, then a value with its type.
    #[inline(always)]
    fn operand(&mut self, before: &str, value: impl Into<Value>) {
        self.out.text(before);
        self.typed_value(value.into());
    }

    /// `before`, then a block.
    #[inline(always)]
    fn label(&mut self, before: &str, block: Block) {
        self.out.text(before);
        self.out.text("label ");
        self.block_name(block);
    }

    fn typed_values(&mut self, values: &[Value]) {
        self.commas(values, |p, &value| p.typed_value(value));
    }

    fn labels(&mut self, blocks: &[Block]) {
        self.out.byte(b'[');
        self.commas(blocks, |p, &block| p.label("", block));
        self.out.byte(b']');
    }

    /// `T a, b`, after a space.
    #[inline]
    fn pair(&mut self, lhs: Value, rhs: Value) {
        self.operand(" ", lhs);
        self.out.text(", ");
        self.value(rhs);
    }

    #[inline(always)]
    fn alignment(&mut self, align: Align) {
        self.out.text(", align ");
        if align.bytes() < 10 { self.out.byte(b'0' + align.bytes() as u8) } else { self.out.number(align.bytes()) }
    }

    fn atomic_order(&mut self, scope: SyncScope, orderings: &[Ordering]) {
        if scope != SyncScope::SYSTEM {
            self.out.text(" syncscope(");
            self.out.quoted(self.module.sync_scope_name(scope));
            self.out.byte(b')');
        }
        for ordering in orderings {
            self.out.byte(b' ');
            self.out.text(ordering.keyword());
        }
    }

    /// What comes between `load` or `store` and its operands.
    #[inline(always)]
    fn access_prefix(&mut self, access: Access) {
        self.out.text_if(access.ordering != Ordering::NotAtomic, "atomic ");
        self.out.text_if(access.volatile, "volatile ");
    }

    #[inline(always)]
    fn access_suffix(&mut self, access: Access) {
        if access.ordering != Ordering::NotAtomic {
            self.atomic_order(access.scope, &[access.ordering]);
        }
        self.alignment(access.align);
    }

    /// An instruction, from its result's name up to its attachments.
    #[inline]
    pub(super) fn instruction(&mut self, inst: Inst) {
        let ty = self.body.ty(inst);
        if ty != Type::VOID {
            self.inst_name(inst);
            self.out.text(" = ");
        }
        match self.body.op(inst) {
            Op::Load { address, access } => {
                self.out.text("load ");
                self.access_prefix(access);
                self.ty(ty);
                self.operand(", ", address);
                self.access_suffix(access);
            }
            Op::Store { value, address, access } => {
                self.out.text("store ");
                self.access_prefix(access);
                self.typed_value(value);
                self.operand(", ", address);
                self.access_suffix(access);
            }
            Op::Gep { flags, source, base, indices } => {
                self.out.text("getelementptr");
                self.flags(flags);
                self.out.byte(b' ');
                self.ty(source);
                self.operand(", ", base);
                indices.iter().for_each(|&index| self.operand(", ", index));
            }
            Op::Br(target) => self.label("br ", target),
            Op::CondBr { condition, if_true, if_false } => {
                self.operand("br ", condition);
                self.label(", ", if_true);
                self.label(", ", if_false);
            }
            Op::Binary { op, flags, lhs, rhs } => {
                self.out.text(op.keyword());
                self.flags(flags);
                self.pair(lhs, rhs);
            }
            Op::Cast { op, flags, value } => {
                self.out.text(op.keyword());
                self.flags(flags);
                self.operand(" ", value);
                self.out.text(" to ");
                self.ty(ty);
            }
            Op::ICmp { predicate, flags, lhs, rhs } => {
                self.out.text("icmp");
                self.flags(flags);
                self.out.byte(b' ');
                self.out.text(predicate.keyword());
                self.pair(lhs, rhs);
            }
            Op::Alloca { allocated, count, align, inalloca, swifterror } => {
                self.out.text("alloca ");
                self.out.text_if(inalloca, "inalloca ");
                self.out.text_if(swifterror, "swifterror ");
                self.ty(allocated);
                if count.as_const().and_then(ir_core::Const::as_immediate) != Some((Type::I32, 1)) {
                    self.operand(", ", count);
                }
                self.alignment(align);
                if let Some(space @ 1..) = self.module.types.address_space(ty) {
                    self.out.display(format_args!(", addrspace({space})"));
                }
            }
            Op::Phi { flags, incoming } => {
                self.out.text("phi");
                self.flags(flags);
                self.out.byte(b' ');
                self.ty(ty);
                self.out.byte(b' ');
                self.commas(incoming, |p, entry| {
                    p.out.text("[ ");
                    p.value(entry.value);
                    p.out.text(", ");
                    p.block_name(entry.block);
                    p.out.text(" ]");
                });
            }
            Op::Call(call) => {
                self.word(call.tail.keyword());
                self.out.text("call");
                self.call(&call);
            }
            _ => self.rarer_instruction(inst),
        }
    }

    fn rarer_instruction(&mut self, inst: Inst) {
        let (ty, opcode, operands) = (self.body.ty(inst), self.body.opcode(inst), self.body.operands(inst));
        self.out.text(opcode.keyword());
        match self.body.op(inst) {
            Op::FCmp { predicate, flags, lhs, rhs } => {
                self.flags(flags);
                self.out.byte(b' ');
                self.out.text(predicate.keyword());
                self.pair(lhs, rhs);
            }
            Op::Ret(None) => self.out.text(" void"),
            Op::Unreachable | Op::Argument => {}
            Op::Switch { value, default, cases } => {
                self.operand(" ", value);
                self.label(", ", default);
                self.out.text(" [");
                for case in cases {
                    self.operand("\n    ", case.value);
                    self.label(", ", case.target);
                }
                self.out.text("\n  ]");
            }
            Op::IndirectBr { address, targets } => {
                self.operand(" ", address);
                self.out.text(", ");
                self.labels(targets);
            }
            Op::Invoke { call, normal, unwind } => {
                self.call(&call);
                self.label("\n          to ", normal);
                self.label(" unwind ", unwind);
            }
            Op::CallBr { call, default, indirect } => {
                self.call(&call);
                self.label("\n          to ", default);
                self.out.byte(b' ');
                self.labels(indirect);
            }
            Op::Fence { ordering, scope } => self.atomic_order(scope, &[ordering]),
            Op::CmpXchg { access, failure, weak, .. } => {
                self.out.text(if weak { " weak " } else { " " });
                self.out.text_if(access.volatile, "volatile ");
                self.typed_values(operands);
                self.atomic_order(access.scope, &[access.ordering, failure]);
                self.alignment(access.align);
            }
            Op::AtomicRmw { op, access, .. } => {
                self.out.text(if access.volatile { " volatile " } else { " " });
                self.word(op.keyword());
                self.typed_values(operands);
                self.access_suffix(access);
            }
            _ if opcode.is_pad() || matches!(opcode, Opcode::CatchRet | Opcode::CleanupRet) => {
                self.exception_instruction(inst)
            }
            Op::ShuffleVector { lhs, rhs, mask } => {
                self.out.byte(b' ');
                self.typed_values(&[lhs, rhs]);
                self.shuffle_mask(mask);
            }
            op => {
                if let Op::FNeg { flags, .. } | Op::Select { flags, .. } = op {
                    self.flags(flags);
                }
                self.out.byte(b' ');
                self.typed_values(operands);
                if let Op::ExtractValue { indices, .. } | Op::InsertValue { indices, .. } = op {
                    self.out.text(", ");
                    self.commas(indices, |p, &index| p.out.number(index));
                } else if opcode == Opcode::VaArg {
                    self.out.text(", ");
                    self.ty(ty);
                }
            }
        }
    }

    fn unwind_target(&mut self, target: Option<Block>) {
        match target {
            Some(block) => self.label(" unwind ", block),
            None => self.out.text(" unwind to caller"),
        }
    }

    /// What follows the keyword of a pad, or of a return from one.
    fn exception_instruction(&mut self, inst: Inst) {
        let opcode = self.body.opcode(inst);
        if let (Some(&token), true) = (self.body.operands(inst).first(), opcode != Opcode::LandingPad) {
            self.out.text(if opcode.is_pad() { " within " } else { " from " });
            self.value(token);
        }
        match self.body.op(inst) {
            Op::LandingPad { cleanup, clauses } => {
                self.out.byte(b' ');
                self.ty(self.body.ty(inst));
                self.out.text_if(cleanup, "\n          cleanup");
                for &clause in clauses {
                    let is_filter = self.module.types.is_array(self.body.value_type(self.module, clause));
                    self.operand(if is_filter { "\n          filter " } else { "\n          catch " }, clause);
                }
            }
            Op::CatchSwitch { unwind, handlers, .. } => {
                self.out.byte(b' ');
                self.labels(handlers);
                self.unwind_target(unwind);
            }
            Op::CatchPad { args, .. } | Op::CleanupPad { args, .. } => {
                self.out.text(" [");
                self.typed_values(args);
                self.out.byte(b']');
            }
            Op::CatchRet { target, .. } => self.label(" to ", target),
            Op::CleanupRet { unwind, .. } => self.unwind_target(unwind),
            _ => {}
        }
    }

    /// What follows the keyword of a call.
    fn call(&mut self, call: &Call<'_>) {
        let (module, signature) = (self.module, self.module.types.signature(call.signature));
        let mut sets = module.attrs.sets(call.attrs).iter().copied().chain(std::iter::repeat(ir_core::AttrSet::EMPTY));
        let mut next_set = || sets.next().unwrap_or_default();
        let function_attrs = next_set();
        self.flags(call.flags);
        self.convention(call.convention);
        self.attr_set(next_set());
        self.code_address_space(self.body.value_type(module, call.callee));
        self.out.byte(b' ');
        self.ty(if signature.variadic { call.signature } else { signature.result });
        self.out.byte(b' ');
        self.value(call.callee);
        self.out.byte(b'(');
        self.commas(call.args, |p, &argument| {
            p.ty(p.body.value_type(module, argument));
            p.attr_set(next_set());
            p.out.byte(b' ');
            p.value(argument);
        });
        self.out.text_if(
            call.tail == TailKind::MustTail && self.locals.is_variadic,
            if call.args.is_empty() { "..." } else { ", ..." },
        );
        self.out.byte(b')');
        self.group_reference(function_attrs);
        if !call.bundles.is_empty() {
            self.out.text(" [ ");
            self.commas(call.each_bundle(), |p, (tag, operands)| {
                p.out.quoted(&module.symbols[tag]);
                p.out.byte(b'(');
                p.typed_values(operands);
                p.out.byte(b')');
            });
            self.out.text(" ]");
        }
    }
}
