//! Instructions to AT&T or Intel syntax, as GNU as and LLVM read them.

mod intel;

pub(crate) use intel::INTEL_NAMES;
pub use intel::{is_reserved_in_intel, print_intel};

use crate::{Inst, Mem, Prefix, Reg, Rm, Segment, Size, Slot, Target, Vex};

/// Appends `inst` to `text` in AT&T syntax, with no indentation or line end. `target` writes the name of its symbol, if it has one.
pub fn print(inst: &Inst, text: &mut Vec<u8>, target: &mut dyn FnMut(&mut Vec<u8>)) {
    let mut printer = Printer { inst, text, target };
    printer.mnemonic();
    for (position, slot) in inst.form.slots(inst.vex).rev().enumerate() {
        if position == 0 {
            printer.text.push(b'\t');
        } else {
            printer.word(", ");
        }
        printer.operand(slot);
    }
}

struct Printer<'a> {
    inst: &'a Inst,
    text: &'a mut Vec<u8>,
    target: &'a mut dyn FnMut(&mut Vec<u8>),
}

impl Printer<'_> {
    /// Words are a few bytes long, so a loop beats a call to `memcpy`.
    #[inline]
    fn word(&mut self, word: &str) {
        self.text.extend(word.bytes());
    }

    fn number(&mut self, value: i64) {
        self.word(itoa::Buffer::new().format(value));
    }

    /// What comes before the form's name.
    #[inline]
    fn prefixes(&mut self) {
        let Inst { form, vex, prefix, .. } = *self.inst;
        match prefix {
            Prefix::None => {}
            Prefix::Lock => self.word("lock "),
            Prefix::Rep => self.word("rep "),
            Prefix::Repne => self.word("repne "),
        }
        if vex != Vex::None && !form.is_vex_only() {
            self.text.push(b'v');
        }
    }

    fn mnemonic(&mut self) {
        let Inst { form, vex, cond, size, rm, .. } = *self.inst;
        self.prefixes();
        self.word(form.name());
        if form.is_conditional() {
            self.word(cond.name());
        }
        if form.takes_suffix() {
            self.text.push(size.suffix());
        }
        // A narrowing conversion from memory has no operand that shows its length.
        if vex != Vex::None && matches!(rm, Rm::Mem(_)) && form.slots(vex).eq([Slot::XHalf, Slot::Xm]) {
            self.text.push(if vex == Vex::Y { b'y' } else { b'x' });
        }
    }

    fn gpr(&mut self, reg: Reg, size: Size) {
        self.text.push(b'%');
        self.word(reg.name(size));
    }

    fn vector(&mut self, reg: Reg, vex: Vex) {
        self.word(if vex == Vex::Y { "%ymm" } else { "%xmm" });
        self.number(reg.number().into());
    }

    fn constant(&mut self, value: i64, symbolic: bool) {
        if symbolic {
            (self.target)(self.text);
            if value == 0 {
                return;
            } else if value > 0 {
                self.text.push(b'+');
            }
        }
        self.number(value);
    }

    fn memory(&mut self, mem: Mem, index_length: Vex) {
        match mem.segment {
            Segment::None => {}
            Segment::Fs => self.word("%fs:"),
            Segment::Gs => self.word("%gs:"),
        }
        let symbolic = self.inst.target == Target::Displacement;
        if symbolic || mem.disp != 0 || !mem.base.is_some() {
            self.constant(mem.disp.into(), symbolic);
        }
        if !mem.base.is_some() && !mem.index.is_some() {
            return;
        }
        self.text.push(b'(');
        if mem.base.is_some() {
            self.gpr(mem.base, Size::Q);
        }
        if mem.index.is_some() {
            self.text.push(b',');
            if mem.index.is_xmm() {
                self.vector(mem.index, index_length);
            } else {
                self.gpr(mem.index, Size::Q);
            }
            self.text.extend_from_slice(&[b',', b'0' + (1 << mem.shift)]);
        }
        self.text.push(b')');
    }

    fn gpr_or_memory(&mut self, size: Size) {
        match self.inst.rm {
            Rm::Reg(reg) => self.gpr(reg, size),
            Rm::Mem(mem) => self.memory(mem, Vex::None),
        }
    }

    fn vector_or_memory(&mut self, vex: Vex) {
        match self.inst.rm {
            Rm::Reg(reg) => self.vector(reg, vex),
            Rm::Mem(mem) => self.memory(mem, vex),
        }
    }

    fn operand(&mut self, slot: Slot) {
        let inst = self.inst;
        match slot {
            Slot::R | Slot::Opcode => self.gpr(inst.reg, inst.size),
            Slot::Rd => self.gpr(inst.reg, inst.size.max(Size::D)),
            Slot::V => self.gpr(inst.vvvv, inst.size),
            Slot::Rm | Slot::RmReg | Slot::M => self.gpr_or_memory(inst.size),
            Slot::Rm8 => self.gpr_or_memory(Size::B),
            Slot::Rm16 => self.gpr_or_memory(Size::W),
            Slot::Rm32 => self.gpr_or_memory(Size::D),
            Slot::Rm64 => self.gpr_or_memory(Size::Q),
            Slot::Indirect => {
                self.text.push(b'*');
                self.gpr_or_memory(Size::Q);
            }
            Slot::X => self.vector(inst.reg, inst.vex),
            Slot::XHalf => self.vector(inst.reg, Vex::X),
            Slot::Xv => self.vector(inst.vvvv, inst.vex),
            Slot::XvHalf => self.vector(inst.vvvv, Vex::X),
            Slot::Xm | Slot::XmReg | Slot::Gather => self.vector_or_memory(inst.vex),
            Slot::XmHalf | Slot::GatherHalf => self.vector_or_memory(Vex::X),
            Slot::XImm => self.vector(Reg::xmm(inst.imm as u8), inst.vex),
            Slot::I8 | Slot::S8 | Slot::I16 | Slot::Iz | Slot::I64 => {
                self.text.push(b'$');
                self.constant(inst.imm, inst.target == Target::Immediate);
            }
            Slot::Rel8 | Slot::Rel32 => self.constant(inst.imm, inst.target == Target::Immediate),
            Slot::Cl => self.word("%cl"),
            Slot::Dx => self.word("%dx"),
            Slot::Acc => self.gpr(Reg::RAX, inst.size),
            Slot::Xmm0 => self.word("%xmm0"),
            Slot::St0 => self.word("%st"),
            Slot::St => {
                let number = if let Rm::Reg(reg) = inst.rm { reg.number() } else { 0 };
                self.text.extend_from_slice(&[b'%', b's', b't', b'(', b'0' + number, b')']);
            }
        }
    }
}
