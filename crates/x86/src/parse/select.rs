//! Finding the form that a mnemonic and its operands mean. Other spellings are first rewritten to the table's.

use super::operand::Operand;
use super::{Expr, Syntax};
use crate::{Cond, Form, Inst, Reg, Rm, Size, Slot, Target, Vex, table};

#[rustfmt::skip]
const SYNONYMS: [(&str, &str); 16] = [
    ("sal", "shl"), ("salb", "shlb"), ("salw", "shlw"), ("sall", "shll"), ("salq", "shlq"), ("ud2a", "ud2"),
    ("wait", "fwait"), ("loopz", "loope"), ("loopnz", "loopne"), ("fucompi", "fucomip"), ("fcompi", "fcomip"),
    ("fildq", "fildll"), ("fistpq", "fistpll"), ("stosd", "stosl"), ("lodsd", "lodsl"), ("scasd", "scasl"),
];
const COMPARISONS: [&str; 8] = ["eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord"];

fn size_of(operand: &Operand) -> Option<u32> {
    match operand {
        Operand::Gpr(_, size) => Some(size.bytes()),
        Operand::Memory(memory) => memory.bytes,
        _ => None,
    }
}

/// Rewrites an x87 instruction to have the table's suffix and operands.
fn respell_x87(name: &mut String, operands: &mut Vec<Operand>, syntax: Syntax) {
    let is_arithmetic = ["fadd", "fmul", "fsub", "fdiv"]
        .iter()
        .any(|stem| name.strip_prefix(stem).is_some_and(|rest| matches!(rest, "" | "r" | "p" | "rp")));
    let compares = name.starts_with("fucomi") || name.starts_with("fcomi");
    // Some write the top of the stack where it is only implied.
    if matches!(operands[..], [_, Operand::Memory(_)] | [Operand::Memory(_), _])
        || matches!(&**name, "fld" | "fst" | "fstp" | "fxch" | "fucom" | "fucomp")
    {
        let implied =
            operands.iter().position(|operand| matches!(operand, Operand::X87(0))).filter(|_| operands.len() == 2);
        implied.map(|position| operands.remove(position));
    }
    match operands[..] {
        [Operand::Gpr(Reg::RAX, Size::W)] => operands.clear(),
        [Operand::Memory(ref memory)]
            if syntax == Syntax::Intel && !name.starts_with("fn") && !name.starts_with("fldc") && name != "fldenv" =>
        {
            name.push_str(match (name.starts_with("fi"), memory.bytes) {
                (true, Some(2)) | (false, Some(4)) => "s",
                (true, Some(4)) | (false, Some(8)) => "l",
                (true, Some(8)) => "ll",
                (false, Some(10)) => "t",
                _ => "",
            });
        }
        [] if is_arithmetic || compares || matches!(&**name, "fxch" | "fucom" | "fucomp") => {
            operands.push(Operand::X87(1))
        }
        _ => {}
    }
    if let [Operand::X87(_)] = operands[..]
        && (is_arithmetic || compares)
    {
        operands.insert(usize::from(is_arithmetic && name.ends_with('p')), Operand::X87(0));
    }
    let is_reversed = syntax == Syntax::Intel && is_arithmetic && matches!(operands[..], [Operand::X87(1..), _]);
    if is_reversed && (name.starts_with("fsub") || name.starts_with("fdiv")) {
        if name[4..].starts_with('r') { name.replace_range(4..5, "") } else { name.insert(4, 'r') }
    }
}

fn respell(name: &mut String, operands: &mut Vec<Operand>, syntax: Syntax) {
    if let Some((_, usual)) = SYNONYMS.iter().chain(&crate::print::INTEL_NAMES).find(|(synonym, _)| synonym == name) {
        *name = (*usual).into();
    }
    let stem = name.trim_start_matches('v');
    let comparison = stem.strip_prefix("cmp").and_then(|rest| rest.split_at_checked(rest.len().checked_sub(2)?));
    if let Some((relation, kind @ ("ps" | "pd" | "ss" | "sd"))) = comparison
        && let Some(code) = COMPARISONS.iter().position(|known| *known == relation)
    {
        operands.push(Operand::Immediate(Expr::number(code as i64)));
        *name = format!("{}cmp{kind}", &name[..name.len() - stem.len()]);
        return;
    }
    let is_vector = operands.iter().any(|operand| matches!(operand, Operand::Vector(..)));
    match (&**name, &operands[..]) {
        ("movzx" | "movsx" | "movsxd", [_, source]) => {
            let suffix = size_of(source).map_or('l', |bytes| ['b', 'w', 'l'][(bytes.ilog2() as usize).min(2)]);
            *name = format!("{}{suffix}", &name[..4]);
        }
        ("movsd" | "cmpsd", []) => name.replace_range(4.., "l"),
        ("movd" | "vmovd", _) if operands.iter().any(|operand| matches!(operand, Operand::Gpr(_, Size::Q))) => {
            *name = name.replace('d', "q")
        }
        ("pblendvb" | "blendvps" | "blendvpd" | "sha256rnds2", [_, _]) => {
            operands.push(Operand::Vector(Reg::XMM0, Vex::X))
        }
        (_, [_, _]) if name.starts_with("shld") || name.starts_with("shrd") => {
            operands.push(Operand::Gpr(Reg::RCX, Size::B))
        }
        (_, [register, Operand::Immediate(_)]) if name.starts_with("imul") => operands.insert(0, register.clone()),
        (_, [Operand::Gpr(..), Operand::Memory(_)]) if name.starts_with("xchg") || name.starts_with("test") => {
            operands.reverse()
        }
        _ if name.starts_with('f') && !is_vector && !name.starts_with("fx") || name == "fxch" => {
            respell_x87(name, operands, syntax)
        }
        _ => {}
    }
}

/// The variant, condition and size suffix that `name` asks of `form`, if it names that form at all.
fn read_name(form: &Form, name: &str) -> Option<(bool, Cond, Option<Size>)> {
    let as_variant = || {
        name.strip_prefix('v')?.strip_prefix(form.name()).filter(|_| form.has_variant(Vex::X)).map(|rest| (true, rest))
    };
    let (is_vex, rest) = name.strip_prefix(form.name()).map(|rest| (form.is_vex_only(), rest)).or_else(as_variant)?;
    let suffix = |text: &str| match text.as_bytes() {
        [] => Some(None),
        [b'x' | b'y'] if is_vex && form.slots(Vex::X).eq([Slot::XHalf, Slot::Xm]) => Some(None),
        [letter] if form.takes_suffix() || form.has_size(Size::Q) => {
            Size::ALL.into_iter().find(|size| size.suffix() == *letter).map(Some)
        }
        [b'q'] if form.name() == "jmp" => Some(None),
        _ => None,
    };
    if !form.is_conditional() {
        return Some((is_vex, Cond::O, suffix(rest)?));
    }
    (1..=rest.len()).rev().find_map(|end| Some((is_vex, Cond::from_name(rest.get(..end)?)?, suffix(&rest[end..])?)))
}

/// Puts `operand` into `inst`, if it suits `slot`.
fn place(inst: &mut Inst, target: &mut Option<Expr>, slot: Slot, operand: &Operand, syntax: Syntax) -> Option<()> {
    use Slot::*;
    let (size, length) = (inst.size, if inst.vex == Vex::Y { Vex::Y } else { Vex::X });
    let mut symbolic = |inst: &mut Inst, expr: &Expr, which| {
        if expr.as_number().is_none() {
            target.replace(expr.clone()).is_none().then_some(())?;
            inst.target = which;
        }
        Some(())
    };
    match (slot, operand) {
        (_, Operand::Gpr(Reg::RIP, _)) => return None,
        (R | Opcode, &Operand::Gpr(reg, own)) if own == size => inst.reg = reg,
        (Rd, &Operand::Gpr(reg, own)) if own == size.max(Size::D) || (own == Size::Q && !inst.form.takes_suffix()) => {
            inst.reg = reg
        }
        (V, &Operand::Gpr(reg, own)) if own == size => inst.vvvv = reg,
        (Rm | RmReg, &Operand::Gpr(reg, own)) if own == size => inst.rm = reg.into(),
        (Rm8, &Operand::Gpr(reg, Size::B))
        | (Rm16, &Operand::Gpr(reg, Size::W))
        | (Rm32, &Operand::Gpr(reg, Size::D)) => inst.rm = reg.into(),
        (Rm64 | Indirect, &Operand::Gpr(reg, Size::Q)) => inst.rm = reg.into(),
        (Cl, Operand::Gpr(Reg::RCX, Size::B)) | (Dx, Operand::Gpr(Reg::RDX, Size::W)) | (St0, Operand::X87(0)) => {}
        (Acc, &Operand::Gpr(Reg::RAX, own)) if own == size => {}
        (Xmm0, Operand::Vector(Reg::XMM0, Vex::X)) => {}
        (St, &Operand::X87(depth)) => inst.rm = Reg::gpr(depth).into(),
        (X | XHalf | Xv | XvHalf | Xm | XmHalf | XmReg | XImm, &Operand::Vector(reg, own)) => {
            (own == if matches!(slot, XHalf | XvHalf | XmHalf) { Vex::X } else { length }).then_some(())?;
            match slot {
                X | XHalf => inst.reg = reg,
                Xv | XvHalf => inst.vvvv = reg,
                XImm => inst.imm = reg.number().into(),
                _ => inst.rm = reg.into(),
            }
        }
        (Indirect, Operand::Indirect(inner)) => return place(inst, target, Rm64, inner, syntax),
        (Rel8 | Rel32, Operand::Memory(memory)) if memory.is_bare && memory.disp.as_number().is_none() => {
            symbolic(inst, &memory.disp, Target::Immediate)?;
        }
        (Rm | Rm8 | Rm16 | Rm32 | Rm64 | Indirect | M | Gather | GatherHalf | Xm | XmHalf, Operand::Memory(memory)) => {
            let (index, fits) = match slot {
                Gather => (length, true),
                GatherHalf => (Vex::X, true),
                Rm => (Vex::None, memory.bytes.is_none_or(|bytes| bytes == size.bytes())),
                Xm if inst.form.slots(inst.vex).next() == Some(XHalf) => {
                    (Vex::None, memory.bytes.is_none_or(|bytes| (bytes == 32) == (length == Vex::Y)))
                }
                Indirect => (Vex::None, syntax == Syntax::Intel && !memory.is_bare),
                _ => (Vex::None, true),
            };
            (fits && memory.index_length == index).then_some(())?;
            inst.rm = crate::Mem { disp: i32::try_from(memory.disp.value).ok()?, ..memory.mem }.into();
            symbolic(inst, &memory.disp, Target::Displacement)?;
        }
        (I8 | S8 | I16 | Iz | I64, Operand::Immediate(expr)) => {
            // A constant may be written signed or unsigned, and is sign-extended from its field to the operation's size.
            let holds = |bits: u32| bits == 64 || matches!(expr.value >> (bits - 1), -1..=1);
            let bits = 8 * size.bytes();
            let extended = expr.value << (64 - bits) >> (64 - bits);
            let fits = match slot {
                I8 => holds(8),
                I16 => holds(16),
                S8 => holds(bits) && i8::try_from(extended).is_ok() && expr.as_number().is_some(),
                Iz => holds(bits) && i32::try_from(extended).is_ok(),
                _ => true,
            };
            inst.imm = fits.then_some(expr.value)?;
            symbolic(inst, expr, Target::Immediate)?;
        }
        _ => return None,
    }
    Some(())
}

/// Whether `ah` or one like it is used where a REX prefix would turn it into another register.
fn misuses_high_byte(inst: &Inst, operands: &[Operand]) -> bool {
    let needs_rex = |operand: &Operand| match operand {
        Operand::Gpr(reg, size) => reg.is_gpr() && reg.number() >= if *size == Size::B { 4 } else { 8 },
        Operand::Memory(memory) => memory.mem.base.number() >= 8 || memory.mem.index.number() >= 8,
        _ => false,
    };
    operands.iter().any(|operand| matches!(operand, Operand::Gpr(reg, _) if reg.is_high_byte()))
        && (inst.size == Size::Q || operands.iter().any(needs_rex))
}

/// The instruction `name`, with `operands` in Intel order.
pub(super) fn select(
    mut name: String,
    mut operands: Vec<Operand>,
    syntax: Syntax,
) -> Result<(Inst, Option<Expr>), String> {
    respell(&mut name, &mut operands, syntax);
    let mut is_known = false;
    for form in table::all() {
        // A `mov` of a constant that needs 64 bits is a `movabs`.
        let spelling = if form.name() == "movabs" && matches!(&*name, "mov" | "movq") { "movabs" } else { &name };
        let Some((is_vex, cond, suffix)) = read_name(form, spelling) else { continue };
        is_known = true;
        let lengths: &[Vex] = match (is_vex, name.ends_with('y')) {
            (false, _) => &[Vex::None],
            (true, false) => &[Vex::X, Vex::Y],
            (true, true) => &[Vex::Y],
        };
        for &vex in lengths.iter().filter(|&&vex| form.has_variant(vex) && form.slots(vex).count() == operands.len()) {
            let attempt = |size| {
                let (mut inst, mut target) = (Inst::new(form, size).cond(cond).vex(vex, Reg::RAX), None);
                form.slots(vex)
                    .zip(&operands)
                    .try_for_each(|(slot, operand)| place(&mut inst, &mut target, slot, operand, syntax))?;
                Some((inst, target))
            };
            let sizes = [Size::D, Size::Q, Size::W, Size::B]
                .into_iter()
                .filter(|&size| form.has_size(size) && suffix.is_none_or(|own| own == size));
            let mut matches = sizes.filter_map(attempt);
            let Some(found) = matches.next() else { continue };
            let has_default = matches!(found.0.rm, Rm::Mem(_))
                && (form.name().starts_with("cvt") || form.name().starts_with("bt") || form.name() == "nop");
            if matches.next().is_some() && !has_default {
                return Err("the size of the operation is not clear".into());
            } else if misuses_high_byte(&found.0, &operands) {
                return Err("a high byte register cannot be used with these operands".into());
            }
            return Ok(found);
        }
    }
    Err(if is_known {
        format!("`{name}` does not take these operands")
    } else {
        format!("the instruction `{name}` is not supported")
    })
}
