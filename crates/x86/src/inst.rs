//! An instruction and its operands.
//!
//! Operands are stored by where they are encoded (`reg`, `rm`, `vvvv`, `imm`), not by their position in the text, so
//! the encoder never has to look at a form's operand list.

use crate::{Form, Reg};

/// The width of a general-purpose operation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Size {
    /// 8 bits.
    B,
    /// 16 bits.
    W,
    /// 32 bits.
    D,
    /// 64 bits.
    Q,
}

impl Size {
    /// Every size, smallest first.
    pub const ALL: [Size; 4] = [Size::B, Size::W, Size::D, Size::Q];

    /// The width in bytes.
    pub const fn bytes(self) -> u32 {
        1 << self as u32
    }

    /// The letter that AT&T syntax appends to a mnemonic.
    pub const fn suffix(self) -> u8 {
        b"bwlq"[self as usize]
    }
}

/// Whether a vector instruction is VEX-encoded, and at what length.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Vex {
    /// The legacy encoding.
    None,
    /// 128 bits.
    X,
    /// 256 bits.
    Y,
}

/// A condition code, in encoding order.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs, reason = "they are named as in assembly")]
#[rustfmt::skip]
pub enum Cond { O, No, B, Ae, E, Ne, Be, A, S, Ns, P, Np, L, Ge, Le, G }

impl Cond {
    /// Every condition, in encoding order.
    pub const ALL: [Cond; 16] = {
        use Cond::*;
        [O, No, B, Ae, E, Ne, Be, A, S, Ns, P, Np, L, Ge, Le, G]
    };

    /// The condition that holds exactly when this one does not.
    pub const fn inverse(self) -> Cond {
        Cond::ALL[self as usize ^ 1]
    }

    /// The letters that follow `j`, `set` or `cmov`.
    pub const fn name(self) -> &'static str {
        ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"][self as usize]
    }

    /// The condition spelled `name`, by its usual name or a synonym.
    pub fn from_name(name: &str) -> Option<Cond> {
        Some(match name {
            "c" | "nae" => Cond::B,
            "nc" | "nb" => Cond::Ae,
            "z" => Cond::E,
            "nz" => Cond::Ne,
            "na" => Cond::Be,
            "nbe" => Cond::A,
            "pe" => Cond::P,
            "po" => Cond::Np,
            "nge" => Cond::L,
            "nl" => Cond::Ge,
            "ng" => Cond::Le,
            "nle" => Cond::G,
            _ => return Cond::ALL.into_iter().find(|cond| cond.name() == name),
        })
    }
}

/// A prefix that is written as a word before the mnemonic. The discriminant is its byte.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs, reason = "they are named as in assembly")]
pub enum Prefix {
    None = 0,
    Lock = 0xf0,
    Repne = 0xf2,
    Rep = 0xf3,
}

/// A segment override. The discriminant is its prefix byte.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs, reason = "they are named as in assembly")]
pub enum Segment {
    None = 0,
    Fs = 0x64,
    Gs = 0x65,
}

/// Which constant of an instruction is an offset from a symbol or label that only the caller knows.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Target {
    /// Neither.
    None,
    /// The memory operand's displacement.
    Displacement,
    /// The immediate, or a branch's destination.
    Immediate,
}

/// A memory operand: `segment:disp(base, index, 1 << shift)`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Mem {
    /// A general-purpose register, [`Reg::RIP`] or [`Reg::NONE`].
    pub base: Reg,
    /// A general-purpose register other than `rsp`, a vector register in a gather, or [`Reg::NONE`].
    pub index: Reg,
    /// The logarithm of the index's scale.
    pub shift: u8,
    /// The segment override.
    pub segment: Segment,
    /// The displacement.
    pub disp: i32,
}

impl Mem {
    /// `disp(base)`.
    pub const fn at(base: Reg, disp: i32) -> Mem {
        Mem { base, index: Reg::NONE, shift: 0, segment: Segment::None, disp }
    }

    /// `disp(base, index, 1 << shift)`.
    pub const fn indexed(base: Reg, index: Reg, shift: u8, disp: i32) -> Mem {
        Mem { base, index, shift, segment: Segment::None, disp }
    }

    /// The same address, `bytes` further on.
    pub const fn offset(self, bytes: i32) -> Mem {
        Mem { disp: self.disp.wrapping_add(bytes), ..self }
    }
}

/// A register or memory operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rm {
    /// A register.
    Reg(Reg),
    /// Memory.
    Mem(Mem),
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Rm {
        Rm::Reg(reg)
    }
}

impl From<Mem> for Rm {
    fn from(mem: Mem) -> Rm {
        Rm::Mem(mem)
    }
}

/// One instruction. Fields that its form has no operand for are ignored.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// The row of the table.
    pub form: &'static Form,
    /// The width of its general-purpose operands; [`Size::D`] for a form that has only one width.
    pub size: Size,
    /// The encoding and length of its vector operands.
    pub vex: Vex,
    /// The condition of `jcc`, `setcc` and `cmovcc`.
    pub cond: Cond,
    /// `lock`, `rep` or `repne`.
    pub prefix: Prefix,
    /// Which constant is symbolic.
    pub target: Target,
    /// The operand in the ModRM `reg` field or in the opcode.
    pub reg: Reg,
    /// The operand in the VEX prefix.
    pub vvvv: Reg,
    /// The operand in the ModRM `r/m` field.
    pub rm: Rm,
    /// The immediate, or the number of the register that is encoded in one.
    pub imm: i64,
}

impl Inst {
    /// An instruction with no operands yet.
    #[inline]
    pub const fn new(form: &'static Form, size: Size) -> Inst {
        Inst {
            form,
            size,
            vex: if form.is_vex_only() { Vex::X } else { Vex::None },
            cond: Cond::O,
            prefix: Prefix::None,
            target: Target::None,
            reg: Reg::RAX,
            vvvv: Reg::RAX,
            rm: Rm::Reg(Reg::RAX),
            imm: 0,
        }
    }

    /// Sets the `reg` operand.
    #[inline]
    pub const fn reg(self, reg: Reg) -> Inst {
        Inst { reg, ..self }
    }

    /// Sets the `r/m` operand.
    #[inline]
    pub fn rm(self, rm: impl Into<Rm>) -> Inst {
        Inst { rm: rm.into(), ..self }
    }

    /// Sets the immediate.
    #[inline]
    pub const fn imm(self, imm: i64) -> Inst {
        Inst { imm, ..self }
    }

    /// Sets the condition.
    #[inline]
    pub const fn cond(self, cond: Cond) -> Inst {
        Inst { cond, ..self }
    }

    /// Sets the prefix.
    #[inline]
    pub const fn prefix(self, prefix: Prefix) -> Inst {
        Inst { prefix, ..self }
    }

    /// The VEX-encoded instruction that does the same, if this is not one and there is one.
    pub fn with_vex_prefix(self) -> Inst {
        match self.rm {
            _ if self.vex != Vex::None || !self.form.has_variant(Vex::X) => self,
            Rm::Reg(shifted) if self.form.slots(Vex::X).next() == Some(crate::Slot::Xv) => self.vex(Vex::X, shifted),
            _ => self.vex(Vex::X, self.reg),
        }
    }

    /// Selects the VEX encoding at length `vex`, with `vvvv` as the extra operand if the form has one.
    #[inline]
    pub const fn vex(self, vex: Vex, vvvv: Reg) -> Inst {
        Inst { vex, vvvv, ..self }
    }
}
