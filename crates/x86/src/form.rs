//! A row of the instruction table, and the notation that rows are written in.
//!
//! A row is `"mnemonic" "operands" "encoding"`, read at compile time. The mnemonic is the AT&T one without a size
//! suffix, a condition or the `v` of a VEX variant. Operands are [`Slot`]s in Intel order. The encoding is a list of:
//!
//! | word | meaning |
//! | --- | --- |
//! | `66` `F2` `F3` before other bytes | a mandatory prefix |
//! | `0F`, `0F 38`, `0F 3A`, then a byte | the opcode map and the opcode; one more byte is a fixed ModRM |
//! | `/0` to `/7` | the opcode extension |
//! | letters of `bwdq` | the operand sizes; the byte size clears the opcode's lowest bit unless it is the only one |
//! | `W` | REX.W or VEX.W is always set |
//! | `-W` | the 64-bit size needs no REX.W |
//! | `-s` | the mnemonic takes no size suffix |
//! | `cc` | the condition is added to the opcode and to the mnemonic |
//! | `x`, `y` | there is also a VEX.128 or VEX.256 variant |
//! | `V` | there is no legacy variant, and the mnemonic is complete |

use crate::{Size, Vex};

macro_rules! slots {
    ($($(#[$doc:meta])* $name:ident $word:literal,)*) => {
        /// The kind of one operand, and the field of [`Inst`](crate::Inst) that holds it.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Slot { $($(#[$doc])* $name,)* }

        impl Slot {
            const fn parse(word: &[u8]) -> Slot {
                match word {
                    $($word => Slot::$name,)*
                    _ => panic!("unknown operand in the instruction table"),
                }
            }
        }
    };
}

slots! {
    /// `reg`: general-purpose, of the instruction's size.
    R b"r",
    /// `reg`: general-purpose, of the instruction's size but at least 32 bits.
    Rd b"rd",
    /// `reg`, added to the opcode: general-purpose, of the instruction's size.
    Opcode b"o",
    /// `vvvv`: general-purpose, of the instruction's size.
    V b"v",
    /// `rm`: general-purpose or memory, of the instruction's size.
    Rm b"rm",
    /// `rm`: general-purpose or memory, 8 bits.
    Rm8 b"rm8",
    /// `rm`: general-purpose or memory, 16 bits.
    Rm16 b"rm16",
    /// `rm`: a 32-bit register, or memory.
    Rm32 b"rm32",
    /// `rm`: a 64-bit register, or memory.
    Rm64 b"rm64",
    /// `rm`: the register or memory that holds a branch's destination.
    Indirect b"*rm",
    /// `rm`: general-purpose only, of the instruction's size.
    RmReg b"rr",
    /// `rm`: memory only.
    M b"m",
    /// `rm`: memory indexed by a vector register of the instruction's length.
    Gather b"vm",
    /// `rm`: memory indexed by a 128-bit register.
    GatherHalf b"vmh",
    /// `reg`: vector, of the instruction's length.
    X b"x",
    /// `reg`: vector, always 128 bits.
    XHalf b"xh",
    /// `vvvv`: vector, of the instruction's length. Absent from the legacy variant.
    Xv b"xv",
    /// `vvvv`: vector, always 128 bits.
    XvHalf b"xvh",
    /// `rm`: vector of the instruction's length, or memory.
    Xm b"xm",
    /// `rm`: a 128-bit vector, or memory.
    XmHalf b"xmh",
    /// `rm`: vector only, of the instruction's length.
    XmReg b"xr",
    /// `imm`: the number of a vector register.
    XImm b"xi",
    /// `imm`: a byte.
    I8 b"i8",
    /// `imm`: a byte that is sign-extended to the instruction's size.
    S8 b"s8",
    /// `imm`: 16 bits.
    I16 b"i16",
    /// `imm`: of the instruction's size, but at most 32 bits.
    Iz b"iz",
    /// `imm`: 64 bits.
    I64 b"i64",
    /// `imm`: a branch's destination within 128 bytes.
    Rel8 b"rel8",
    /// `imm`: a branch's destination.
    Rel32 b"rel32",
    /// Always `cl`.
    Cl b"cl",
    /// Always `dx`.
    Dx b"dx",
    /// Always the accumulator, of the instruction's size.
    Acc b"acc",
    /// Always `xmm0`.
    Xmm0 b"xmm0",
    /// Always the top of the x87 stack.
    St0 b"st",
    /// `rm`: an x87 register.
    St b"sti",
}

pub(crate) mod flag {
    pub const MODRM: u16 = 1;
    pub const OPCODE_REG: u16 = 1 << 1;
    pub const FORCE_W: u16 = 1 << 2;
    pub const NO_W: u16 = 1 << 3;
    pub const NO_SUFFIX: u16 = 1 << 4;
    pub const CONDITIONAL: u16 = 1 << 5;
    pub const VEX_128: u16 = 1 << 6;
    pub const VEX_256: u16 = 1 << 7;
    pub const VEX_ONLY: u16 = 1 << 8;
    pub const USES_VVVV: u16 = 1 << 9;
    pub const SIZED_REG: u16 = 1 << 10;
    pub const SIZED_RM: u16 = 1 << 11;
    pub const BYTE_RM: u16 = 1 << 12;
    pub const FIXED_MODRM: u16 = 1 << 13;
    pub const EXTENSION: u16 = 1 << 14;
}

/// How many bytes a form's immediate takes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Immediate {
    None,
    Bytes(u8),
    Sized,
    Register,
}

/// One way to encode a mnemonic, at every size and vector length that it has.
#[derive(Debug, PartialEq, Eq)]
pub struct Form {
    name: &'static str,
    slots: [Slot; 4],
    slot_count: u8,
    sizes: u8,
    pub(crate) flags: u16,
    pub(crate) prefix: u8,
    /// 0 for one-byte opcodes, then 1, 2 and 3 for `0F`, `0F 38` and `0F 3A`.
    pub(crate) map: u8,
    pub(crate) opcode: u8,
    pub(crate) byte_opcode: u8,
    /// The opcode extension or the fixed ModRM byte.
    pub(crate) extension: u8,
    pub(crate) immediate: Immediate,
}

const fn next_word(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    let mut end = 0;
    while end < text.len() && text[end] != separator {
        end += 1;
    }
    let (word, rest) = text.split_at(end);
    (word, if let [_, rest @ ..] = rest { rest } else { rest })
}

const fn hex_digit(digit: u8) -> u8 {
    if digit <= b'9' { digit - b'0' } else { digit - b'A' + 10 }
}

impl Form {
    pub(crate) const fn parse(name: &'static str, operands: &str, encoding: &str) -> Form {
        let mut form = Form {
            name,
            slots: [Slot::R; 4],
            slot_count: 0,
            sizes: 0,
            flags: 0,
            prefix: 0,
            map: 0,
            opcode: 0,
            byte_opcode: 0,
            extension: 0,
            immediate: Immediate::None,
        };
        let mut rest = operands.as_bytes();
        while !rest.is_empty() {
            let word;
            (word, rest) = next_word(rest, b',');
            form.add_slot(Slot::parse(word));
        }
        let (mut bytes, mut count) = ([0; 5], 0);
        rest = encoding.as_bytes();
        while !rest.is_empty() {
            let word;
            (word, rest) = next_word(rest, b' ');
            if let [high @ (b'0'..=b'9' | b'A'..=b'F'), low] = word {
                bytes[count] = hex_digit(*high) << 4 | hex_digit(*low);
                count += 1;
            } else {
                form.add_word(word);
            }
        }
        form.set_opcode(bytes.split_at(count).0);
        form
    }

    const fn add_slot(&mut self, slot: Slot) {
        use Slot::*;
        self.slots[self.slot_count as usize] = slot;
        self.slot_count += 1;
        match slot {
            R => self.flags |= flag::SIZED_REG,
            Opcode => self.flags |= flag::OPCODE_REG | flag::SIZED_REG,
            V | Xv | XvHalf => self.flags |= flag::USES_VVVV,
            Rm | RmReg => self.flags |= flag::MODRM | flag::SIZED_RM,
            Rm8 => self.flags |= flag::MODRM | flag::BYTE_RM,
            Rm16 | Rm32 | Rm64 | Indirect | M | Gather | GatherHalf | Xm | XmHalf | XmReg | St => {
                self.flags |= flag::MODRM;
            }
            I8 | S8 | Rel8 => self.immediate = Immediate::Bytes(1),
            I16 => self.immediate = Immediate::Bytes(2),
            Rel32 => self.immediate = Immediate::Bytes(4),
            I64 => self.immediate = Immediate::Bytes(8),
            Iz => self.immediate = Immediate::Sized,
            XImm => self.immediate = Immediate::Register,
            Rd | X | XHalf | Cl | Dx | Acc | Xmm0 | St0 => {}
        }
    }

    const fn add_word(&mut self, word: &[u8]) {
        match word {
            [] => {}
            b"W" => self.flags |= flag::FORCE_W,
            b"-W" => self.flags |= flag::NO_W,
            b"-s" => self.flags |= flag::NO_SUFFIX,
            b"cc" => self.flags |= flag::CONDITIONAL,
            b"V" => self.flags |= flag::VEX_ONLY,
            [b'/', digit] => {
                self.extension = *digit - b'0';
                self.flags |= flag::EXTENSION;
            }
            [letter, rest @ ..] => {
                match letter {
                    b'b' => self.sizes |= 1,
                    b'w' => self.sizes |= 2,
                    b'd' => self.sizes |= 4,
                    b'q' => self.sizes |= 8,
                    b'x' => self.flags |= flag::VEX_128,
                    b'y' => self.flags |= flag::VEX_256,
                    _ => panic!("unknown word in the instruction table"),
                }
                self.add_word(rest);
            }
        }
    }

    const fn set_opcode(&mut self, mut bytes: &[u8]) {
        if let [prefix @ (0x66 | 0xf2 | 0xf3), _, ..] = bytes {
            self.prefix = *prefix;
            bytes = bytes.split_at(1).1;
        }
        (self.map, bytes) = match bytes {
            [0x0f, 0x38, rest @ ..] => (2, rest),
            [0x0f, 0x3a, rest @ ..] => (3, rest),
            [0x0f, rest @ ..] => (1, rest),
            _ => (0, bytes),
        };
        self.opcode = bytes[0];
        self.byte_opcode = if self.sizes == 1 { bytes[0] } else { bytes[0] & !1 };
        if let [_, modrm] = bytes {
            self.extension = *modrm;
            self.flags |= flag::FIXED_MODRM;
        }
    }

    #[inline]
    pub(crate) const fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    /// The AT&T mnemonic, without a size suffix, a condition or the `v` of a VEX variant.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The operands of the variant `vex`, in Intel order: the destination first.
    pub fn slots(&self, vex: Vex) -> impl DoubleEndedIterator<Item = Slot> + Clone {
        let slots = self.slots[..usize::from(self.slot_count)].iter().copied();
        slots.filter(move |&slot| slot != Slot::Xv || vex != Vex::None)
    }

    /// Whether the form exists at `size`. A form of only one width has the size [`Size::D`].
    pub const fn has_size(&self, size: Size) -> bool {
        (if self.sizes == 0 { 4 } else { self.sizes }) >> size as u8 & 1 != 0
    }

    /// Whether the form has the variant `vex`.
    pub const fn has_variant(&self, vex: Vex) -> bool {
        match vex {
            Vex::None => !self.has(flag::VEX_ONLY),
            Vex::X => self.has(flag::VEX_128),
            Vex::Y => self.has(flag::VEX_256),
        }
    }

    /// Whether the form has no legacy variant.
    pub const fn is_vex_only(&self) -> bool {
        self.has(flag::VEX_ONLY)
    }

    /// Whether a condition completes the mnemonic.
    pub const fn is_conditional(&self) -> bool {
        self.has(flag::CONDITIONAL)
    }

    /// Whether the mnemonic is printed with a size suffix.
    pub const fn takes_suffix(&self) -> bool {
        self.sizes != 0 && !self.has(flag::NO_SUFFIX)
    }
}
