//! Inline assembly: constraints choose a fixed place for each operand, and the template is filled in with them. The
//! result is run like a call, so the register allocator needs to know nothing more.

mod template;

use ir_core::{AsmFlags, Call, CastOp, Constant, Diagnostic, Type, Value};
use x86::{Cond, Reg, RegSet, Segment, Size};

use super::passing::Registers;
use super::shape::{Shape, float_part};
use super::{Lower, Operand, Vals};
use crate::Sym;
use crate::lir::{self, Address, Callee, Label, Loc, Transfer, Ty};

const GENERAL: [Reg; 14] = {
    use Reg as R;
    [R::RAX, R::RCX, R::RDX, R::RSI, R::RDI, R::R8, R::R9, R::R10, R::R11, R::RBX, R::R12, R::R13, R::R14, R::R15]
};
const LEGACY: [Reg; 6] = [Reg::RAX, Reg::RCX, Reg::RDX, Reg::RBX, Reg::RSI, Reg::RDI];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Output,
    Input,
    Label,
}

struct Constraint<'a> {
    direction: Direction,
    /// Whether no input may share its register: it has a `&`, or an input is tied to it.
    is_early: bool,
    is_indirect: bool,
    /// The letters or `{register}` that say where the operand may be.
    codes: &'a str,
    /// The argument, unless it is a result or a label.
    argument: Option<Value>,
    ty: Type,
}

/// Where an operand is, as the template sees it.
#[derive(Clone, Copy)]
enum Binding {
    /// In one register, or in two if it has 128 bits.
    Register(Reg, Option<Reg>),
    X87(u8),
    Flag(Cond, Reg),
    Memory(Reg, Segment),
    Constant(Option<Sym>, i64),
    Label(Label),
}

/// What is needed to pick up a statement's results.
pub(super) struct Outputs {
    ty: Type,
    registers: Registers,
    vals: Vals,
    /// Each output's type, how many registers it has, and where to store it if it is not a result.
    outputs: Vec<(Type, usize, Option<Address>)>,
}

/// The registers that outputs and inputs have taken.
#[derive(Default)]
struct Taken {
    by_outputs: RegSet,
    by_inputs: RegSet,
}

impl Taken {
    fn mark(&mut self, reg: Reg, constraint: &Constraint) {
        let is_output = constraint.direction == Direction::Output && !constraint.is_indirect;
        if constraint.is_early || constraint.direction == Direction::Output {
            self.by_outputs = self.by_outputs.with(reg);
        }
        if !is_output || constraint.is_early {
            self.by_inputs = self.by_inputs.with(reg);
        }
    }

    /// An unused register if there is one; otherwise an input shares with an output that is written late.
    fn choose(&mut self, class: &[Reg], constraint: &Constraint) -> Result<Reg, String> {
        let free = |taken: RegSet| class.iter().copied().find(|&reg| !taken.contains(reg));
        let shared = || free(self.by_inputs).filter(|_| constraint.direction == Direction::Input);
        let reg = free(self.by_inputs.union(self.by_outputs))
            .or_else(shared)
            .ok_or("the operands need more registers than there are")?;
        self.mark(reg, constraint);
        Ok(reg)
    }
}

/// The register in `{name}`, or the one that a letter stands for.
fn fixed_register(codes: &str) -> Option<Reg> {
    let Some(name) = codes.strip_prefix('{').and_then(|rest| rest.split('}').next()) else {
        let letters = [
            ("a", Reg::RAX),
            ("b", Reg::RBX),
            ("c", Reg::RCX),
            ("d", Reg::RDX),
            ("S", Reg::RSI),
            ("D", Reg::RDI),
            ("^Yz", Reg::XMM0),
        ];
        return letters.into_iter().find(|&(letter, _)| letter == codes).map(|(_, reg)| reg);
    };
    match name.get(1..3).filter(|_| name.starts_with(['x', 'y', 'z'])) {
        Some("mm") => name[3..].parse().ok().filter(|&number| number < 16).map(Reg::xmm),
        _ => Reg::from_name(name).map(|(reg, _)| if reg.is_high_byte() { Reg::gpr(reg.number() - 4) } else { reg }),
    }
}

impl Lower<'_> {
    /// Emits the statement, or records why it cannot be.
    pub(super) fn inline_assembly(
        &self,
        ty: Type,
        call: &Call,
        labels: &[Label],
        landing: Option<u32>,
    ) -> Option<Outputs> {
        let result = self.statement(ty, call, labels, landing);
        result.map_err(|problem| self.fail(Diagnostic::new(format!("in inline assembly: {problem}")))).ok()
    }

    fn constraints<'t>(&self, text: &'t str, ty: Type, call: &Call) -> Result<(Vec<Constraint<'t>>, RegSet), String> {
        let types = &self.module.types;
        let (mut constraints, mut clobbered) = (Vec::new(), RegSet::EMPTY);
        let (mut arguments, mut results) = (call.args.iter().copied().enumerate(), 0..);
        let has_many = text.split(',').filter(|one| one.starts_with('=') && !one.contains('*')).count() > 1;
        for one in text.split(',').filter(|one| !one.is_empty()) {
            let codes = one.trim_start_matches(['=', '~', '!', '&', '*', '%']);
            let (prefix, codes) = (&one[..one.len() - codes.len()], codes.split('|').next().unwrap_or_default());
            let direction = match prefix.bytes().next() {
                Some(b'~') => {
                    clobbered = fixed_register(codes).map_or(clobbered, |reg| clobbered.with(reg));
                    continue;
                }
                Some(b'=') => Direction::Output,
                Some(b'!') => Direction::Label,
                _ => Direction::Input,
            };
            let is_indirect = prefix.contains('*');
            let (argument, ty) = match direction {
                Direction::Label => (None, Type::PTR),
                Direction::Output if !is_indirect => (
                    None,
                    if has_many { results.next().and_then(|at| types.element(ty, at)).unwrap_or(ty) } else { ty },
                ),
                _ => {
                    let (index, value) = arguments.next().ok_or("there are more constraints than arguments")?;
                    let pointee = self
                        .module
                        .attrs
                        .get(self.module.attrs.param(call.attrs, index), ir_core::AttrKind::ElementType);
                    (
                        Some(value),
                        pointee.filter(|_| is_indirect).map_or(self.type_of(value), |attribute| attribute.ty()),
                    )
                }
            };
            constraints.push(Constraint {
                direction,
                is_early: prefix.contains('&'),
                is_indirect,
                codes,
                argument,
                ty,
            });
        }
        for index in 0..constraints.len() {
            if let Some(tied) = constraints[index].codes.parse().ok().and_then(|at: usize| constraints.get_mut(at)) {
                tied.is_early = true;
            }
        }
        Ok((constraints, clobbered))
    }

    fn bind(&self, constraint: &Constraint, earlier: &[Binding], taken: &mut Taken) -> Result<Binding, String> {
        let &Constraint { codes, is_indirect, argument, ty, .. } = constraint;
        let allows = |letters: &str| !codes.starts_with(['{', '^']) && codes.contains(|code| letters.contains(code));
        let is_wide = || self.width(ty) > 64 && !self.module.types.is_aggregate(ty);
        if let Ok(tied) = codes.parse::<usize>() {
            let binding = *earlier.get(tied).ok_or("an input is tied to an output that does not exist")?;
            return Ok(binding);
        } else if let Some(reg) = fixed_register(codes) {
            return if matches!(reg, Reg::RBP | Reg::RSP) && constraint.direction == Direction::Output || reg == Reg::RBP
            {
                Err(format!("`{}` cannot be an operand", reg.name(Size::Q)))
            } else {
                Ok(Binding::Register(reg, None))
            };
        } else if let Some(cond) =
            codes.strip_prefix("{@cc").and_then(|rest| Cond::from_name(rest.trim_end_matches('}')))
        {
            return Ok(Binding::Flag(cond, taken.choose(&GENERAL, constraint)?));
        }
        let constant = argument.filter(|_| !is_indirect).and_then(|value| self.link_time_value(value));
        let is_immediate = constant.is_some_and(|constant| match constant.plus {
            Some(_) => (allows("isX") && !allows("rgm")) || codes == "^Ws",
            None => {
                allows("inIJKLMNOeZX") && (i32::try_from(constant.addend).is_ok() || !allows("rm"))
                    || (allows("g") && i32::try_from(constant.addend).is_ok())
            }
        });
        let is_float =
            matches!(self.shape(if is_indirect { Type::I8 } else { ty }), Shape::Float(_) | Shape::Vector(_));
        let mut general = |class: &[Reg]| {
            let low = taken.choose(class, constraint)?;
            Ok(Binding::Register(low, if is_wide() { Some(taken.choose(class, constraint)?) } else { None }))
        };
        match codes {
            _ if let Some(constant) = constant.filter(|_| is_immediate) => {
                Ok(Binding::Constant(constant.plus, if ty == Type::I1 { constant.addend & 1 } else { constant.addend }))
            }
            "{st}" | "{st(0)}" | "t" => Ok(Binding::X87(0)),
            "{st(1)}" | "u" => Ok(Binding::X87(1)),
            "A" => Ok(Binding::Register(Reg::RAX, is_wide().then_some(Reg::RDX))),
            _ if allows("moVgX") && (is_indirect || !allows("rqQRlxvgX")) => {
                let segment =
                    argument.filter(|_| is_indirect).map_or(Segment::None, |pointer| self.address(pointer).segment);
                let as_pointer = Constraint { direction: Direction::Input, is_early: true, ..*constraint };
                Ok(Binding::Memory(taken.choose(&GENERAL, &as_pointer)?, segment))
            }
            _ if allows("xv") || codes == "^Yi" || codes == "^Y2" || (allows("X") && is_float) => {
                Ok(Binding::Register(taken.choose(&(0..15).map(Reg::xmm).collect::<Vec<_>>(), constraint)?, None))
            }
            _ if allows("Q") => general(&LEGACY[..4]),
            _ if allows("R") => general(&LEGACY),
            _ if allows("rqlgXp") => general(&GENERAL),
            _ if allows("insIJKLMNOeZ") => Err(format!("the constraint `{codes}` needs a constant")),
            _ => Err(format!("the constraint `{codes}` is not supported")),
        }
    }

    /// The size of an operand in bits, as far as it matters: no register holds 1024.
    fn operand_bits(&self, ty: Type) -> u32 {
        if self.module.types.is_aggregate(ty) {
            self.layout(ty).size.saturating_mul(8).min(1024) as u32
        } else {
            self.width(ty)
        }
    }

    /// The registers of an operand of type `ty`.
    fn registers_for(&self, binding: Binding, ty: Type) -> Result<Registers, String> {
        let bits = self.operand_bits(ty);
        Ok(match binding {
            Binding::Register(reg, None) if reg.is_gpr() && (1..=64).contains(&bits) => {
                [(Loc::Reg(reg), Ty::I64)].into_iter().collect()
            }
            Binding::Register(low, Some(high)) if bits <= 128 => {
                [low, high].map(|reg| (Loc::Reg(reg), Ty::I64)).into_iter().collect()
            }
            Binding::Register(reg, None) if reg.is_xmm() && bits.is_power_of_two() && (8..=256).contains(&bits) => {
                [Loc::Reg(reg), Loc::Upper(reg)]
                    .into_iter()
                    .take(bits.div_ceil(128) as usize)
                    .map(|loc| (loc, Ty::V128))
                    .collect()
            }
            Binding::X87(_) if let Some(part @ (Ty::F32 | Ty::F64 | Ty::F80)) = ty.as_float().map(float_part) => {
                [(Loc::X87, part)].into_iter().collect()
            }
            Binding::Flag(_, reg) => [(Loc::Reg(reg), Ty::I8)].into_iter().collect(),
            Binding::Register(..) | Binding::X87(_) => {
                return Err(format!(
                    "a `{}` does not fit the register that its constraint asks for",
                    self.module.type_text(ty)
                ));
            }
            _ => Registers::new(),
        })
    }

    /// The type with the bits of `ty` that is held in registers of the class of `part`.
    fn register_type(&self, ty: Type, part: Ty) -> Type {
        let bits = self.operand_bits(ty);
        match part {
            Ty::I64 => self.int_type(bits),
            Ty::V128 => self.module.types.vector(Type::I8, bits / 8, false),
            _ => ty,
        }
    }

    fn reinterpret_as(&self, a: Operand, to: Type) -> Operand {
        if !self.module.types.is_aggregate(a.ty) && !self.module.types.is_aggregate(to) {
            return self.bitcast(a, to);
        }
        let memory = Address::at(self.slot(32, 16), 0);
        self.store(a, memory, false);
        self.load(to, memory, false)
    }

    fn statement(&self, ty: Type, call: &Call, labels: &[Label], landing: Option<u32>) -> Result<Outputs, String> {
        let Some(Constant::InlineAsm(asm)) = call.callee.as_const().map(|callee| self.module.constant(callee)) else {
            return Err("`callbr` of anything else is not supported".into());
        };
        let text = String::from_utf8_lossy(&self.module.symbols[asm.constraints]);
        let (constraints, clobbered) = self.constraints(&text, ty, call)?;
        let mut taken = Taken { by_outputs: clobbered, by_inputs: clobbered };
        for constraint in &constraints {
            let pair = if constraint.codes == "A" { &[Reg::RAX, Reg::RDX][..] } else { &[] };

            fixed_register(constraint.codes).iter().chain(pair).for_each(|&reg| taken.mark(reg, constraint));
        }

        let (mut bindings, mut inputs, mut remaining_labels) = (Vec::new(), Vec::new(), labels.iter());
        let mut outputs = Outputs { ty, registers: Registers::new(), vals: Vals::new(), outputs: Vec::new() };
        let (mut x87_inputs, mut epilogue) = (Vec::new(), Vec::new());
        for constraint in &constraints {
            let binding = match constraint.direction {
                Direction::Label => {
                    Binding::Label(*remaining_labels.next().ok_or("there are more label constraints than labels")?)
                }
                _ => self.bind(constraint, &bindings, &mut taken)?,
            };
            bindings.push(binding);
            let registers = self.registers_for(binding, constraint.ty)?;
            let pointer = constraint.argument.filter(|_| constraint.is_indirect).map(|pointer| self.address(pointer));
            if let Binding::Memory(reg, _) = binding {
                if constraint.codes.parse::<usize>().is_err() {
                    let value = self.operand(constraint.argument.ok_or("a result cannot be in memory")?);
                    let address = pointer.unwrap_or_else(|| Address::at(self.slot_for(value.ty), 0));
                    if pointer.is_none() {
                        self.store(value, address, false);
                    }
                    inputs.push(Transfer { val: self.lea(address), ty: Ty::I64, loc: Loc::Reg(reg) });
                }
            } else if constraint.direction == Direction::Output {
                if let Binding::Flag(cond, reg) = binding {
                    epilogue.extend(format!("\n\tset{} %{}", cond.name(), reg.name(Size::B)).bytes());
                }
                outputs.outputs.push((constraint.ty, registers.len(), pointer));
                outputs.registers.extend(registers);
            } else if let (Some(value), Some(&(_, part))) = (constraint.argument, registers.first()) {
                let value =
                    pointer.map_or_else(|| self.operand(value), |pointer| self.load(constraint.ty, pointer, false));
                let vals = self.vals(self.reinterpret_as(value, self.register_type(value.ty, part)));
                let transfers = registers.into_iter().zip(vals).map(|((loc, ty), val)| Transfer { val, ty, loc });
                match binding {
                    Binding::X87(depth) => {
                        x87_inputs.extend(transfers.map(|transfer| (depth, constraint.codes, transfer)))
                    }
                    _ => inputs.extend(transfers),
                }
            }
        }
        // An x87 input that is neither tied nor clobbered is still on the stack afterwards, below the outputs.
        x87_inputs.sort_by_key(|&(depth, ..)| depth);
        for &(depth, codes, transfer) in &x87_inputs {
            inputs.push(transfer);
            let popped = if depth == 0 { ["~{st}", "~{st(0)}"] } else { ["~{st(1)}"; 2] };
            if codes.parse::<usize>().is_err() && !text.split(',').any(|one| popped.contains(&one)) {
                outputs.registers.push((Loc::X87, Ty::F80));
            }
        }

        let is_intel = asm.flags.contains(AsmFlags::INTEL);
        let mut code = if is_intel { b".intel_syntax noprefix\n\t".to_vec() } else { Vec::new() };
        let operands: Vec<_> =
            bindings.iter().zip(&constraints).map(|(&binding, constraint)| (binding, constraint.ty)).collect();
        self.fill_template(&self.module.symbols[asm.text], &operands, is_intel, &mut code)?;
        code.extend_from_slice(if is_intel { b"\n\t.att_syntax" } else { b"" });
        code.extend(epilogue);

        let used = taken.by_inputs.union(taken.by_outputs);
        used.without(Reg::RSP).without(Reg::RBP).iter().for_each(|reg| self.clobber(reg));
        inputs.retain(|input| input.loc != Loc::Reg(Reg::RSP));
        let callee = Callee::Assembly { text: code.into(), targets: self.label_span(labels), origin: self.inst.get() };
        let call = lir::Call { clobbers_rbp: clobbered.contains(Reg::RBP), landing, ..lir::Call::bare(callee) };
        outputs.vals = self.finish_call(call, &inputs, &outputs.registers);
        Ok(outputs)
    }

    /// The result of a statement: just after it, or at the start of a block that it has jumped to.
    pub(super) fn assembly_results(&self, outputs: &Outputs, has_jumped: bool) -> Operand {
        let vals = if has_jumped { self.receive(&outputs.registers) } else { outputs.vals.clone() };
        let (mut start, mut results) = (0, Vec::new());
        for &(ty, count, destination) in &outputs.outputs {
            let value = match outputs.registers.get(start).filter(|_| count != 0) {
                None => self.zero(ty),
                Some((_, Ty::I8)) => self.cast(CastOp::ZExt, Operand::one(Type::I8, vals[start]), ty),
                Some(&(_, part)) => {
                    let (held, own) = (self.register_type(ty, part), &vals[start..start + count]);
                    let whole =
                        self.assemble(if part == Ty::I64 { self.int_type(64 * count as u32) } else { held }, own);
                    self.reinterpret_as(if part == Ty::I64 { self.cast(CastOp::Trunc, whole, held) } else { whole }, ty)
                }
            };
            start += count;
            match destination {
                Some(address) => self.store(value, address, false),
                None => results.push(value),
            }
        }
        match results[..] {
            [] => Operand::VOID,
            [only] => only,
            _ => self.aggregate(outputs.ty, &results),
        }
    }
}
