//! Instructions to machine code.
//!
//! The encoder trusts that the operands suit the form; whoever builds an [`Inst`] from text checks that first.

use crate::form::{Immediate, flag};
use crate::{Inst, Mem, Prefix, Reg, Rm, Segment, Size, Target, Vex};

/// Where the symbolic constant of an instruction lies in the code. It holds the offset from the symbol.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Field {
    /// The position of its first byte.
    pub offset: u32,
    /// How many bytes it has.
    pub width: u8,
}

/// Room for the longest instruction and for whole-word writes past its end.
const WINDOW: usize = 32;

struct Cursor<'a> {
    window: &'a mut [u8; WINDOW],
    length: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.byte_if(true, byte);
    }

    /// Writes without a branch, since prefixes are unpredictable.
    #[inline(always)]
    fn byte_if(&mut self, wanted: bool, byte: u8) {
        self.window[self.length & 15] = byte;
        self.length += usize::from(wanted);
    }

    #[inline(always)]
    fn integer(&mut self, value: i64, width: u8) {
        let start = self.length & 15;
        self.window[start..start + 8].copy_from_slice(&value.to_le_bytes());
        self.length += usize::from(width);
    }

    /// Writes ModRM, SIB and the displacement.
    #[inline(always)]
    fn address(&mut self, reg: u8, mem: Mem, symbolic: bool) {
        let index = if mem.index.is_some() { mem.shift << 6 | (mem.index.number() & 7) << 3 } else { 4 << 3 };
        let base = mem.base.number() & 7;
        let width = if mem.base.is_gpr() {
            let short = i8::try_from(mem.disp).is_ok() && !symbolic;
            let (mode, width) = match short {
                true if mem.disp == 0 && base != 5 => (0, 0),
                true => (0x40, 1),
                false => (0x80, 4),
            };
            let needs_sib = mem.index.is_some() || base == 4;
            self.byte(mode | reg << 3 | if needs_sib { 4 } else { base });
            self.byte_if(needs_sib, index | base);
            width
        } else {
            let absolute = mem.base != Reg::RIP;
            self.byte(reg << 3 | if absolute { 4 } else { 5 });
            self.byte_if(absolute, index | 5);
            4
        };
        self.integer(mem.disp.into(), width);
    }
}

/// Whether the low byte of `reg` can be named only with a REX prefix.
#[inline(always)]
fn low_byte_needs_rex(reg: Reg) -> bool {
    reg.is_gpr() & (reg.number() >= 4)
}

/// Appends `inst` to `code`. The result is meaningful only if the instruction has a [`Target`].
#[inline(never)]
pub fn encode(inst: &Inst, code: &mut Vec<u8>) -> Field {
    encode_inline(inst, code)
}

/// The same, expanded at the call. Where the form is a constant, that leaves a fifth of the work.
#[inline(always)]
pub fn encode_inline(inst: &Inst, code: &mut Vec<u8>) -> Field {
    let start = code.len();
    code.extend_from_slice(&[0; WINDOW]);
    let window = code.last_chunk_mut().expect("the window was just added");
    let mut out = Cursor { window, length: 0 };
    let form = inst.form;
    let is_byte = inst.size == Size::B;

    let mut opcode = if is_byte { form.byte_opcode } else { form.opcode } + inst.cond as u8;
    let mut reg = if form.has(flag::EXTENSION) { form.extension } else { inst.reg.number() };
    let mut needs_rex = is_byte & form.has(flag::SIZED_REG) & low_byte_needs_rex(inst.reg);
    let mut rex = match inst.rm {
        Rm::Reg(rm) => {
            needs_rex |= (is_byte & form.has(flag::SIZED_RM) | form.has(flag::BYTE_RM)) & low_byte_needs_rex(rm);
            rm.number() >> 3
        }
        Rm::Mem(mem) => {
            out.byte_if(mem.segment != Segment::None, mem.segment as u8);
            mem.base.number() >> 3 | (mem.index.number() >> 3) << 1
        }
    };
    if form.has(flag::OPCODE_REG) {
        opcode += reg & 7;
        rex = reg >> 3;
        reg = 0;
    }
    let wide = (inst.size == Size::Q) & !form.has(flag::NO_W) | form.has(flag::FORCE_W);
    rex |= (reg >> 3) << 2 | u8::from(wide) << 3;

    if inst.vex == Vex::None {
        out.byte_if(inst.size == Size::W, 0x66);
        out.byte_if(inst.prefix != Prefix::None, inst.prefix as u8);
        out.byte_if(form.prefix != 0, form.prefix);
        out.byte_if((rex != 0) | needs_rex, 0x40 | rex);
        out.byte_if(form.map != 0, 0x0f);
        out.byte_if(form.map > 1, 0x34 + 2 * form.map);
    } else {
        vex_prefix(inst, rex, &mut out);
    }
    out.byte(opcode);

    if form.has(flag::MODRM) {
        match inst.rm {
            Rm::Reg(rm) => out.byte(0xc0 | (reg & 7) << 3 | rm.number() & 7),
            Rm::Mem(mem) => out.address(reg & 7, mem, inst.target == Target::Displacement),
        }
    } else {
        out.byte_if(form.has(flag::FIXED_MODRM), form.extension);
    }

    let before_immediate = start + out.length;
    let (value, width) = match form.immediate {
        Immediate::None => (0, 0),
        Immediate::Bytes(width) => (inst.imm, width),
        Immediate::Sized => (inst.imm, inst.size.bytes().min(4) as u8),
        Immediate::Register => (inst.imm << 4, 1),
    };
    out.integer(value, width);
    let end = start + out.length;
    code.truncate(end);
    match inst.target {
        Target::Displacement => Field { offset: before_immediate as u32 - 4, width: 4 },
        _ => Field { offset: before_immediate as u32, width },
    }
}

#[inline(always)]
fn vex_prefix(inst: &Inst, rex: u8, out: &mut Cursor) {
    let form = inst.form;
    let implied_prefix = match form.prefix {
        0x66 => 1,
        0xf3 => 2,
        0xf2 => 3,
        _ => 0,
    };
    let vvvv = if form.has(flag::USES_VVVV) { inst.vvvv.number() } else { 0 };
    let tail = (!vvvv & 15) << 3 | u8::from(inst.vex == Vex::Y) << 2 | implied_prefix;
    if form.map == 1 && rex & 0b1011 == 0 {
        out.byte(0xc5);
        out.byte((!rex & 4) << 5 | tail);
    } else {
        out.byte(0xc4);
        out.byte((!rex & 7) << 5 | form.map);
        out.byte((rex & 8) << 4 | tail);
    }
}

/// Appends `count` bytes that do nothing, in few instructions.
pub fn encode_nops(mut count: usize, code: &mut Vec<u8>) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        code.extend_from_slice(nop);
        count -= nop.len();
    }
}
