//! The instructions and fixed sequences that both tiers use.

use ir_core::Diagnostic;
use x86::{Cond, Form, Inst, Mem, Reg, Size, Slot, Target, Vex, table};

use crate::lir::{Call, Callee, CheckedOp, FloatOp, Frame, Function, Ty};
use crate::{RelocKind, Stream, Sym, assembly};

/// Holds an indirect callee, and is free in a prologue.
pub(crate) const SCRATCH: Reg = Reg::R11;
pub(crate) const VECTOR_SCRATCH: Reg = Reg::XMM15;
/// The top two registers of the x87 stack.
pub(crate) const ST0: Reg = Reg::gpr(0);
pub(crate) const ST1: Reg = Reg::gpr(1);
/// The bits of the x87 control word that make it round towards zero.
pub(crate) const TOWARDS_ZERO: i64 = 0xc00;
const PAGE: i32 = 4096;

/// An operation's forms with a register or memory, with a small immediate and with a full one.
pub(crate) type Forms = [&'static Form; 3];

pub(crate) const ADD: Forms = [table::ADD, table::ADD_S8, table::ADD_I];
pub(crate) const SUB: Forms = [table::SUB, table::SUB_S8, table::SUB_I];
pub(crate) const ADC: Forms = [table::ADC, table::ADC_S8, table::ADC_I];
pub(crate) const SBB: Forms = [table::SBB, table::SBB_S8, table::SBB_I];
pub(crate) const AND: Forms = [table::AND, table::AND_S8, table::AND_I];
pub(crate) const OR: Forms = [table::OR, table::OR_S8, table::OR_I];
pub(crate) const XOR: Forms = [table::XOR, table::XOR_S8, table::XOR_I];
pub(crate) const IMUL: Forms = [table::IMUL, table::IMUL_S8, table::IMUL_I];
pub(crate) const CMP: Forms = [table::CMP, table::CMP_S8, table::CMP_I];

#[inline]
pub(crate) fn plain(form: &'static Form) -> Inst {
    Inst::new(form, Size::D)
}

/// A type of the register class that `slot` takes.
pub(crate) fn slot_type(slot: Slot) -> Ty {
    match slot {
        Slot::X | Slot::XHalf | Slot::Xv | Slot::Xm | Slot::XmHalf | Slot::XmReg => Ty::V128,
        _ => Ty::I64,
    }
}

/// The forms of `op`, and the condition under which it has overflowed.
pub(crate) fn checked_forms(op: CheckedOp) -> (Forms, Cond) {
    match op {
        CheckedOp::SAdd => (ADD, Cond::O),
        CheckedOp::UAdd => (ADD, Cond::B),
        CheckedOp::SSub => (SUB, Cond::O),
        CheckedOp::USub => (SUB, Cond::B),
        CheckedOp::SMul | CheckedOp::UMul => (IMUL, Cond::O),
    }
}

/// The type whose bits become a `to` in the other class of register, and the instruction that moves them.
pub(crate) fn reinterpret_form(to: Ty) -> (Ty, Inst) {
    match to {
        Ty::F32 => (Ty::I32, plain(table::MOVD)),
        Ty::F64 => (Ty::I64, quad(table::MOVQ_FROM_GPR)),
        Ty::I32 => (Ty::F32, plain(table::MOVD_MR)),
        _ => (Ty::F64, quad(table::MOVQ_TO_GPR)),
    }
}

#[inline]
pub(crate) fn with_immediate(forms: Forms, size: Size, value: i32) -> Inst {
    Inst::new(if size != Size::B && i8::try_from(value).is_ok() { forms[1] } else { forms[2] }, size).imm(value.into())
}

#[inline]
pub(crate) fn quad(form: &'static Form) -> Inst {
    Inst::new(form, Size::Q)
}

/// The instruction that loads a `ty`, and its size. Narrow integers are widened, to avoid merging with old bits.
#[inline]
pub(crate) fn load_form(ty: Ty) -> Inst {
    const FORMS: [&Form; 8] =
        [table::MOVZB, table::MOVZW, table::MOV, table::MOV, table::MOVSS, table::MOVSD, table::MOVUPS, table::FLDT];
    if ty == Ty::V256 {
        return Inst::new(table::MOVUPS, Size::D).vex(Vex::Y, Reg::RAX);
    }
    Inst::new(FORMS[ty as usize], if ty == Ty::I64 { Size::Q } else { Size::D })
}

#[inline]
pub(crate) fn store_form(ty: Ty) -> Inst {
    const FORMS: [&Form; 4] = [table::MOVSS_MR, table::MOVSD_MR, table::MOVUPS_MR, table::FSTPT];
    match ty {
        Ty::V256 => Inst::new(table::MOVUPS_MR, Size::D).vex(Vex::Y, Reg::RAX),
        _ if ty.is_int() => Inst::new(table::MOV_MR, ty.size()),
        _ => Inst::new(FORMS[ty as usize & 3], Size::D),
    }
}

/// Leaves the flags alone.
#[inline]
pub(crate) fn load_integer(reg: Reg, value: i64) -> Inst {
    let inst = match value {
        0..=0xffff_ffff => Inst::new(table::MOV_RI, Size::D).reg(reg),
        -0x8000_0000..0 => quad(table::MOV_I).rm(reg),
        _ => quad(table::MOVABS).reg(reg),
    };
    inst.imm(value)
}

#[inline]
pub(crate) fn extend_form(signed: bool, from: Ty) -> Inst {
    match signed {
        true => quad([table::MOVSB, table::MOVSW, table::MOVSL][from as usize]),
        false => load_form(from),
    }
}

pub(crate) fn float_form(op: FloatOp, ty: Ty) -> Inst {
    let forms = match op {
        FloatOp::Add => [table::ADDSS, table::ADDSD, table::FADDP],
        FloatOp::Sub => [table::SUBSS, table::SUBSD, table::FSUBRP],
        FloatOp::Mul => [table::MULSS, table::MULSD, table::FMULP],
        FloatOp::Div => [table::DIVSS, table::DIVSD, table::FDIVRP],
        FloatOp::Sqrt => [table::SQRTSS, table::SQRTSD, table::FSQRT],
        FloatOp::Neg => [table::FCHS; 3],
        FloatOp::Abs => [table::FABS; 3],
    };
    Inst::new(forms[(ty as usize - Ty::F32 as usize).min(2)], Size::D)
}

/// For any types but [`Ty::F80`].
pub(crate) fn convert_form(from: Ty, to: Ty) -> Inst {
    match (from, to) {
        (Ty::F32, Ty::F64) => Inst::new(table::CVTSS2SD, Size::D),
        (Ty::F64, Ty::F32) => Inst::new(table::CVTSD2SS, Size::D),
        (Ty::F32, _) => Inst::new(table::CVTTSS2SI, to.size()),
        (Ty::F64, _) => Inst::new(table::CVTTSD2SI, to.size()),
        (_, Ty::F32) => Inst::new(table::CVTSI2SS, from.size()),
        _ => Inst::new(table::CVTSI2SD, from.size()),
    }
}

/// Pushes a float or a signed integer in memory onto the x87 stack.
pub(crate) fn push_x87_form(ty: Ty) -> Inst {
    let form = match ty {
        Ty::F80 => table::FLDT,
        Ty::F64 => table::FLDL,
        Ty::F32 => table::FLDS,
        Ty::I64 => table::FILDLL,
        _ => table::FILDL,
    };
    Inst::new(form, Size::D)
}

pub(crate) fn pop_x87_form(ty: Ty) -> Inst {
    Inst::new([table::FSTPS, table::FSTPL, table::FSTPT][(ty as usize - Ty::F32 as usize).min(2)], Size::D)
}

/// The room at the bottom of the frame for the arguments of calls.
pub(crate) fn outgoing_bytes(frame: &Frame) -> u32 {
    frame.outgoing_bytes.next_multiple_of(frame.realign.unwrap_or(16))
}

fn realign(out: &mut Stream, frame: &Frame, reg: Reg) {
    if let Some(align) = frame.realign {
        out.inst(quad(table::AND_I).rm(reg).imm(-i64::from(align)));
    }
}

/// Moves the stack pointer down to the address in the scratch register, touching each page on the way.
fn probe_down_to_scratch(out: &mut Stream) {
    let next_page = out.here();
    out.inst(quad(table::TEST).reg(Reg::RSP).rm(Mem::at(Reg::RSP, 0)));
    out.inst(quad(table::SUB_I).rm(Reg::RSP).imm(PAGE.into()));
    out.inst(quad(table::CMP).reg(Reg::RSP).rm(SCRATCH));
    out.jump(Some(Cond::A), next_page);
    out.inst(quad(table::MOV).reg(Reg::RSP).rm(SCRATCH));
    out.inst(quad(table::TEST).reg(Reg::RSP).rm(Mem::at(Reg::RSP, 0)));
}

/// Whether a frame of `size` bytes is made a page at a time, with the scratch register.
pub(crate) fn needs_probes(frame: &Frame, size: i32) -> bool {
    frame.probes && size >= PAGE
}

/// The part of a prologue that lowers and aligns the stack pointer.
#[inline]
pub(crate) fn reserve_stack(out: &mut Stream, frame: &Frame, size: i32) {
    if needs_probes(frame, size) {
        out.inst(quad(table::LEA).reg(SCRATCH).rm(Mem::at(Reg::RSP, -size)));
        probe_down_to_scratch(out);
    } else if size != 0 {
        out.inst(with_immediate(SUB, Size::Q, size).rm(Reg::RSP));
    }
    realign(out, frame, Reg::RSP);
}

/// Takes as many bytes of stack as `reg` says, and leaves their address there. Uses the scratch register.
pub(crate) fn grow_stack(out: &mut Stream, frame: &Frame, reg: Reg) {
    out.inst(quad(table::MOV).reg(SCRATCH).rm(Reg::RSP));
    out.inst(quad(table::SUB).reg(SCRATCH).rm(reg));
    out.inst(quad(table::AND_S8).rm(SCRATCH).imm(-16));
    realign(out, frame, SCRATCH);
    if frame.probes {
        probe_down_to_scratch(out)
    } else {
        out.inst(quad(table::MOV).reg(Reg::RSP).rm(SCRATCH))
    }
    out.inst(quad(table::LEA).reg(reg).rm(Mem::at(Reg::RSP, outgoing_bytes(frame) as i32)));
}

/// Moves the stack arguments of a tail call over the function's own, so that after `leave` the stack is as if our
/// caller had called the callee. `carrier` is a vector register that may be overwritten.
pub(crate) fn replace_arguments(out: &mut Stream, frame: &Frame, call: &Call, carrier: Option<Reg>) {
    // How far the return address moves up, where each function removes its own arguments.
    let shift = if call.callee_pops { frame.popped_bytes as i32 - call.stack_bytes as i32 } else { 0 };
    let copy_word = |out: &mut Stream, to: Mem, from: Mem| {
        let through = |carrier| (load_form(Ty::F64).reg(carrier), store_form(Ty::F64).reg(carrier));
        let (load, store) = carrier.map_or((quad(table::PUSH_M), quad(table::POP_M)), through);
        out.inst(load.rm(from));
        out.inst(store.rm(to));
    };
    if shift != 0 {
        // The arguments may overwrite these two, so they wait below the outgoing area.
        out.inst(quad(table::PUSH_M).rm(Mem::at(Reg::RBP, 8)));
        out.inst(quad(table::PUSH_M).rm(Mem::at(Reg::RBP, 0)));
    }
    let source = Mem::at(Reg::RSP, if shift != 0 { 16 } else { 0 });
    for offset in (0..call.stack_bytes as i32).step_by(8).rev() {
        copy_word(out, Mem::at(Reg::RBP, 16 + shift + offset), source.offset(offset));
    }
    if shift != 0 {
        copy_word(out, Mem::at(Reg::RBP, 8 + shift), Mem::at(Reg::RSP, 8));
        copy_word(out, Mem::at(Reg::RBP, shift), Mem::at(Reg::RSP, 0));
        out.inst(quad(table::LEA).reg(Reg::RBP).rm(Mem::at(Reg::RBP, shift)));
    }
}

/// Runs `callee`, whose arguments are in place. If it is indirect, it is in the scratch register.
#[inline]
pub(crate) fn call(out: &mut Stream, function: &Function, callee: &Callee) -> Result<(), Diagnostic> {
    match *callee {
        Callee::Direct(sym) => out.call(sym),
        Callee::Indirect(_) => out.inst(quad(table::CALL_INDIRECT).rm(SCRATCH)),
        Callee::TlsAddress(sym) => {
            // The padding makes the sequence as long as those that the linker may replace it with.
            let argument = quad(table::LEA).reg(Reg::RDI).rm(Mem::at(Reg::RIP, 0));
            out.int(0x66, 1);
            out.inst_with_symbol(Inst { target: Target::Displacement, ..argument }, sym, RelocKind::TlsDescriptor);
            out.int(0x6666, 2);
            out.int(0x48, 1);
            out.call(Sym::named(out.module(), "__tls_get_addr"));
        }
        Callee::Machine(inst) => out.inst(inst),
        Callee::Assembly { ref text, targets, origin } => {
            assembly::write_inline(out, text, &function.labels[targets.range()])
                .map_err(|error| error.at_inst(origin))?;
        }
    }
    Ok(())
}

/// The end of a tail call.
pub(crate) fn jump_to_callee(out: &mut Stream, callee: &Callee) {
    match *callee {
        Callee::Direct(sym) => out.inst_with_symbol(
            Inst { target: Target::Immediate, ..Inst::new(table::JMP, Size::D) },
            sym,
            RelocKind::Call,
        ),
        _ => out.inst(quad(table::JMP_INDIRECT).rm(SCRATCH)),
    }
}

pub(crate) fn return_form(frame: &Frame) -> Inst {
    if frame.popped_bytes == 0 { quad(table::RET) } else { quad(table::RET_I).imm(frame.popped_bytes.into()) }
}
