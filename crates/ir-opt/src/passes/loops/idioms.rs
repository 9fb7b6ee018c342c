//! Removes loops that do nothing, and turns those that fill or copy an array into `memset` or `memcpy`.

use super::counted::{Counted, Induction};
use super::{Shape, prepare};
use crate::analysis::alias::{Alias, Moment};
use crate::analysis::effects::{READ, WRITE};
use crate::function::{Func, is_simple};
use ir_core::{BinaryOp, Flags, Inst, Op, Opcode, Type, Value};

/// LLVM's `loop-deletion`.
pub fn delete(f: &mut Func) {
    let Some(flow) = prepare(f) else { return };
    let loops = flow.loops(f.body());
    for own in loops.all().iter().filter(|own| own.is_innermost) {
        let Some((shape, counted)) =
            Shape::new(f, loops, own).and_then(|shape| Some((shape, Counted::new(f, &shape)?)))
        else {
            continue;
        };
        let is_idle = |inst| {
            let is_harmless =
                f.is_removable(inst) || matches!(f.opcode(inst), Opcode::Br | Opcode::CondBr | Opcode::Switch);
            is_harmless && f.users(inst).all(|user| shape.contains(f.block_of(user)))
        };
        let goes_forward =
            |block| f.successors(block).all(|to| shape.contains(to) && flow.place(to) > flow.place(block));
        if shape
            .blocks()
            .iter()
            .all(|&block| (block == shape.latch || goes_forward(block)) && f.block_insts(block).all(is_idle))
        {
            // Once round is as good as any number of times, and what is left is dead code.
            f.set_terminator(shape.latch, Op::Br(counted.exit));
        }
    }
}

/// LLVM's `loop-idiom`.
pub fn recognise(f: &mut Func) {
    // The library's own functions must not come to call themselves.
    let is_allowed = |name: &str| {
        f.module.name(f.id) != name.as_bytes() && !crate::library::is_disabled(f.module, f.own_attrs(), name)
    };
    if !(is_allowed("memset") && is_allowed("memcpy")) {
        return;
    }
    let Some(flow) = prepare(f) else { return };
    let (loops, mut alias) = (flow.loops(f.body()), Alias::default());
    for own in loops.all() {
        let Some(shape) = Shape::new(f, loops, own).filter(|shape| shape.header == shape.latch) else { continue };
        let (Some(counted), code) = (Counted::new(f, &shape), f.snapshot(shape.header)) else { continue };
        let ty = f.ty(counted.induction.phi);
        let fits = ty == Type::PTR || f.bits(ty) <= f.bits(f.index_type());
        if fits && code.len() <= 64 && !code.iter().any(|&inst| f.may_stop(inst)) {
            code.iter().for_each(|&inst| _ = replace_store(f, &mut alias, &shape, &counted, inst));
        }
    }
}

/// An address that moves up by one element each time round: `base[index]` at first, `offset` bytes further on.
struct Sweep {
    base: Value,
    index: Option<(Value, Type)>,
    offset: i64,
}

impl Sweep {
    fn new(f: &Func, shape: &Shape, pointer: Value, size: u64) -> Option<Self> {
        let address = f.address(pointer);
        if let Some(own) = Induction::new(f, shape, address.base) {
            return (own.step == size as i64).then_some(Self { base: own.start, index: None, offset: address.offset });
        }
        let (base, step, _) =
            f.as_step(address.base).filter(|(base, step, _)| shape.is_invariant(f, *base) && step.offset == 0)?;
        let &[(index, element)] = &step.indices[..] else { return None };
        let own = Induction::new(f, shape, index).filter(|own| own.step == 1 && f.type_of(index) == f.index_type())?;
        (f.stride(element) == Some(size)).then_some(Self {
            base,
            index: Some((own.start, element)),
            offset: address.offset,
        })
    }

    fn emit_start(&self, f: &mut Func, anchor: Inst) -> Value {
        let flags = Flags::empty();
        let element = self.index.map_or(self.base, |(index, source)| {
            f.emit_folded(anchor, Type::PTR, Op::Gep { flags, source, base: self.base, indices: &[index] })
        });
        f.emit_offset(anchor, flags, element, self.offset)
    }
}

fn replace_store(f: &mut Func, alias: &mut Alias, shape: &Shape, counted: &Counted, store: Inst) -> Option<()> {
    let Op::Store { value, address, access } = f.op(store) else { return None };
    let ty = f.type_of(value);
    let size =
        f.store_size(ty).filter(|_| is_simple(access) && f.is_plain_type(ty) && f.type_of(address) == Type::PTR)?;
    let target = Sweep::new(f, shape, address, size)?;
    let mut is_alone = |pointer, wanted, except| {
        let place = alias.place(f, pointer, None, None);
        f.block_insts(shape.header)
            .all(|inst| Some(inst) == except || !alias.touches(f, inst, &place, wanted, Moment::Any))
    };
    is_alone(address, READ | WRITE, Some(store)).then_some(())?;
    let anchor = f.terminator(shape.preheader);
    let source = match f.def(value) {
        _ if ty == Type::I8 && shape.is_invariant(f, value) => value,
        Op::Load { address, access }
            if is_simple(access) && !shape.is_invariant(f, value) && is_alone(address, WRITE, None) =>
        {
            Sweep::new(f, shape, address, size).filter(|_| f.type_of(address) == Type::PTR)?.emit_start(f, anchor)
        }
        _ => {
            let byte = f.number(Type::I8, f.int(value).unwrap_or(0));
            Some(byte).filter(|&byte| f.repeated_byte(byte, ty) == Some(value))?
        }
    };
    let (repeats, index) = (counted.emit_repeats(f, anchor), f.index_type());
    let count = f.emit_binary(anchor, BinaryOp::Add, Flags::empty(), repeats, f.number(index, 1));
    let length = f.emit_binary(anchor, BinaryOp::Mul, Flags::empty(), count, f.number(index, size));
    let start = target.emit_start(f, anchor);
    f.emit_fill(anchor, start, source, length);
    f.erase(store);
    Some(())
}
