//! Widens counters that are extended each time round, so that they are extended once: the main work of LLVM's
//! `indvars`.
//!
//! A counter is a web of `phi`s and of sums that cannot overflow. Each member gets a wide twin and becomes a `trunc`
//! of it, which `instcombine` then cancels against the extensions.

use super::prepare;
use crate::analysis::conditions::Comparison;
use crate::function::Func;
use ir_analysis::Loops;
use ir_core::{BinaryOp, CastOp, Flags, HashMap, Inst, Op, Opcode, Type, Value};

const MAX_MEMBERS: usize = 32;

pub fn run(f: &mut Func) {
    let Some(flow) = prepare(f).filter(|_| f.index_type() == Type::I64) else { return };
    let loops = flow.loops(f.body());
    let mut widener = Widener { loops, twins: HashMap::default() };
    let roots: Vec<Inst> =
        loops.all().iter().flat_map(|own| f.phis(own.header)).filter(|&phi| f.ty(phi) == Type::I32).collect();
    for root in roots {
        if !f.is_erased(root)
            && let Some(members) = widener.web(f, root)
        {
            widener.widen(f, &members);
        }
    }
}

struct Widener<'l> {
    loops: &'l Loops,
    /// The sign extension of each value that has one.
    twins: HashMap<Value, Value>,
}

/// The operand through which a sum continues a counter, and the other one.
fn as_step(f: &Func, inst: Inst) -> Option<(Value, Value)> {
    match f.op(inst) {
        Op::Binary { op: BinaryOp::Add | BinaryOp::Sub, flags, lhs, rhs } if flags.contains(Flags::NSW) => {
            Some((lhs, rhs))
        }
        _ => None,
    }
}

fn is_extension(f: &Func, inst: Inst) -> bool {
    let is_signed = match f.op(inst) {
        Op::Cast { op, flags, .. } => op == CastOp::SExt || (op == CastOp::ZExt && flags.contains(Flags::NNEG)),
        _ => false,
    };
    is_signed && f.ty(inst) == Type::I64
}

impl Widener<'_> {
    fn depth(&self, f: &Func, value: Value) -> u32 {
        value.as_inst().map_or(0, |inst| self.loops.depth(f.block_of(inst)))
    }

    /// The counter that `root` belongs to, if widening it saves more extensions than it adds.
    fn web(&self, f: &Func, root: Inst) -> Option<Vec<Inst>> {
        let (mut members, mut at, depth) = (vec![root], 0, self.depth(f, root.into()));
        let (mut saved, mut added) = (0, 0);
        while let Some(&member) = members.get(at) {
            at += 1;
            let is_sum = f.opcode(member) != Opcode::Phi;
            for (index, input) in f.operands(member).iter().enumerate() {
                let Some(input) = input.as_inst().filter(|input| !members.contains(input)) else { continue };
                let is_counter = f.opcode(input) == Opcode::Phi || as_step(f, input).is_some();
                let is_inside = self.depth(f, input.into()) >= depth;
                if is_counter
                    && !(is_sum && index == 1)
                    && (is_inside || f.opcode(input) == Opcode::Phi && self.depth(f, input.into()) > 0)
                {
                    members.push(input);
                } else if f.opcode(input) == Opcode::Invoke {
                    return None;
                } else {
                    added += usize::from(is_inside && !self.twins.contains_key(&Value::from(input)));
                }
            }
            for user in f.users(member).take(256) {
                saved += usize::from(is_extension(f, user) && self.depth(f, user.into()) >= depth);
                let is_offset = as_step(f, user).is_some_and(|(from, by)| from == member.into() && f.int(by).is_some());
                let is_kept = f.opcode(user) == Opcode::Phi && self.depth(f, user.into()) > 0;
                if (is_offset || is_kept) && !members.contains(&user) {
                    members.push(user);
                }
            }
            (members.len() <= MAX_MEMBERS).then_some(())?;
        }
        (saved > added).then_some(members)
    }

    /// The sign extension of `value`, made where it is defined.
    fn twin(&mut self, f: &mut Func, value: Value) -> Value {
        if let Some(&twin) = self.twins.get(&value) {
            return twin;
        }
        let anchor = match value.as_inst() {
            Some(inst) if !matches!(f.opcode(inst), Opcode::Phi | Opcode::Argument) => f.next(inst).unwrap_or(inst),
            Some(inst) => f.insertion_point(f.block_of(inst)),
            None => f.insertion_point(ir_core::Block::ENTRY),
        };
        let twin = f.emit_cast(anchor, CastOp::SExt, value, Type::I64);
        self.twins.insert(value, twin);
        twin
    }

    fn widen(&mut self, f: &mut Func, members: &[Inst]) {
        let placeholder = f.poison(Type::I64);
        let mut pairs = Vec::new();
        for &member in members {
            let twin = match f.op(member) {
                Op::Binary { op, .. } => {
                    f.emit(member, Type::I64, Op::Binary { op, flags: Flags::NSW, lhs: placeholder, rhs: placeholder })
                }
                _ => {
                    let block = f.block_of(member);
                    f.add_phi(block, Type::I64).into()
                }
            };
            self.twins.insert(member.into(), twin);
            pairs.extend(twin.as_inst().map(|twin| (member, twin)));
        }
        for &(member, twin) in &pairs {
            f.copy_name(twin, member);
            if let Some(inputs) = as_step(f, member) {
                for (index, input) in <[Value; 2]>::from(inputs).into_iter().enumerate() {
                    let input = self.twin(f, input);
                    f.set_operand(twin, index, input);
                }
            }
            for entry in f.incoming(member).to_vec() {
                let input = self.twin(f, entry.value);
                f.add_incoming(twin, input, entry.block);
            }
        }
        for &(member, twin) in &pairs {
            for user in f.users(member).take(256).collect::<Vec<_>>() {
                self.widen_comparison(f, user);
            }
            let anchor = if f.opcode(member) == Opcode::Phi { f.insertion_point(f.block_of(member)) } else { member };
            let narrow =
                f.emit(anchor, Type::I32, Op::Cast { op: CastOp::Trunc, flags: Flags::NSW, value: twin.into() });
            self.twins.insert(narrow, twin.into());
            f.replace(member, narrow);
        }
    }

    /// Compares the twins instead, if that needs no new extension in the loop.
    fn widen_comparison(&mut self, f: &mut Func, inst: Inst) {
        let Some(Comparison { predicate, lhs, rhs }) = f.as_comparison(inst.into()) else { return };
        let is_free = |side: Value| {
            self.twins.contains_key(&side)
                || (self.depth(f, side) < self.depth(f, inst.into()) && f.inst_of(side, Opcode::Invoke).is_none())
        };
        // Sign extension keeps the unsigned order too.
        if f.type_of(lhs) == Type::I32 && is_free(lhs) && is_free(rhs) {
            let [lhs, rhs] = [lhs, rhs].map(|side| self.twin(f, side));
            f.set(inst, Type::I1, Op::ICmp { predicate, flags: Flags::empty(), lhs, rhs });
        }
    }
}
