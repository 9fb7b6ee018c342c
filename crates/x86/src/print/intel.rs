//! Intel syntax. An operand's size is given only where the instruction would be ambiguous without it.

use super::Printer;
use crate::{Inst, Mem, Reg, Rm, Segment, Size, Slot, Target, Vex};

/// Intel's mnemonics for those of the table.
#[rustfmt::skip]
pub(crate) const INTEL_NAMES: [(&str, &str); 6] =
    [("cbw", "cbtw"), ("cwde", "cwtl"), ("cdqe", "cltq"), ("cwd", "cwtd"), ("cdq", "cltd"), ("cqo", "cqto")];

const SIZES: [&str; 4] = ["byte", "word", "dword", "qword"];

/// Whether an assembler might take the symbol `name` for a register or an operator.
pub fn is_reserved_in_intel(name: &str) -> bool {
    const WORDS: &str = "and or xor not mod shl shr eq ne lt le gt ge ptr offset flat short near far length lengthof \
        size sizeof type byte word dword fword qword mmword tbyte xword oword xmmword ymmword zmmword float double \
        long cs ds es fs gs ss ip eip eiz riz flags eflags rflags fpsr fpcr mxcsr ssp dirflag axl cxl dxl bxl";
    const NUMBERED: [&str; 13] = ["xmm", "ymm", "zmm", "tmm", "mm", "st", "cr", "dr", "db", "tr", "bnd", "k", "r"];
    let name = name.to_ascii_lowercase();
    let stem = name.split(|letter: char| letter.is_ascii_digit()).next().unwrap_or_default();
    !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.')
        || Reg::from_name(&name).is_some()
        || NUMBERED.contains(&stem)
        || WORDS.split(' ').any(|word| word == name)
}

/// Appends `inst` to `text` in Intel syntax, as [`print`](super::print) does in AT&T's.
pub fn print_intel(inst: &Inst, text: &mut Vec<u8>, target: &mut dyn FnMut(&mut Vec<u8>)) {
    let mut printer = Printer { inst, text, target };
    printer.prefixes();
    let x87_size = printer.intel_mnemonic();
    for (position, slot) in inst.form.slots(inst.vex).enumerate() {
        printer.word(if position == 0 { "\t" } else { ", " });
        match inst.rm {
            Rm::Mem(mem) if let Some(size) = memory_size(inst, slot) => printer.intel_memory(
                mem,
                x87_size.unwrap_or(size),
                if slot == Slot::GatherHalf { Vex::X } else { inst.vex },
            ),
            _ => printer.intel_operand(slot),
        }
    }
}

/// The word for the size of a memory operand in `slot`, perhaps empty; none if memory cannot be there.
fn memory_size(inst: &Inst, slot: Slot) -> Option<&'static str> {
    Some(match slot {
        Slot::Rm | Slot::Indirect => SIZES[inst.size as usize],
        Slot::Rm8 => "byte",
        Slot::Rm16 => "word",
        Slot::Rm32 if inst.form.name() == "movsl" => "dword",
        Slot::Xm if inst.form.slots(inst.vex).next() == Some(Slot::XHalf) => {
            if inst.vex == Vex::Y {
                "ymmword"
            } else {
                "xmmword"
            }
        }
        Slot::Rm32 | Slot::Rm64 | Slot::M | Slot::Gather | Slot::GatherHalf | Slot::Xm | Slot::XmHalf => "",
        _ => return None,
    })
}

/// An x87 mnemonic without the suffix that gives the size of its memory operand, and the word for that size.
fn split_x87(name: &str) -> Option<(&str, &'static str)> {
    let sizes = match name.starts_with("fi") {
        true => [("ll", "qword"), ("l", "dword"), ("s", "word")],
        false => [("t", "tbyte"), ("l", "qword"), ("s", "dword")],
    };
    sizes.into_iter().find_map(|(suffix, size)| Some((name.strip_suffix(suffix)?, size)))
}

impl Printer<'_> {
    /// Gives the size that an x87 mnemonic implies for its memory operand.
    fn intel_mnemonic(&mut self) -> Option<&'static str> {
        let Inst { form, vex, cond, size, .. } = *self.inst;
        let (name, first) = (form.name(), form.slots(vex).next());
        match name {
            "movzb" | "movzw" => self.word("movzx"),
            "movsb" | "movsw" => self.word("movsx"),
            "movsl" => self.word("movsxd"),
            "movs" | "cmps" | "stos" | "lods" | "scas" | "pushf" | "popf" => {
                self.word(name);
                self.text.push(b"bwdq"[size as usize]);
            }
            _ if first == Some(Slot::St) && (name.starts_with("fsub") || name.starts_with("fdiv")) => {
                self.word(&name[..4]);
                self.word(if name[4..].starts_with('r') { "" } else { "r" });
                self.word(name[4..].trim_start_matches('r'));
            }
            _ if first == Some(Slot::M)
                && name.starts_with('f')
                && let Some((stem, size)) = split_x87(name) =>
            {
                self.word(stem);
                return Some(size);
            }
            _ => self.word(INTEL_NAMES.iter().find(|&&(_, own)| own == name).map_or(name, |&(intel, _)| intel)),
        }
        self.word(if form.is_conditional() { cond.name() } else { "" });
        None
    }

    /// Writes what `write` does, less the marks that only AT&T syntax has.
    fn unmarked(&mut self, write: impl FnOnce(&mut Self)) {
        let start = self.text.len();
        write(self);
        if matches!(self.text[start], b'%' | b'$') {
            self.text.remove(start);
        }
    }

    fn intel_operand(&mut self, slot: Slot) {
        let is_address = self.inst.target == Target::Immediate && matches!(slot, Slot::Iz | Slot::I64);
        self.word(if is_address { "offset " } else { "" });
        self.unmarked(|printer| printer.operand(if slot == Slot::Indirect { Slot::Rm64 } else { slot }));
    }

    fn intel_memory(&mut self, mem: Mem, size: &str, index_length: Vex) {
        self.word(size);
        self.word(if size.is_empty() { "" } else { " ptr " });
        self.word(match mem.segment {
            Segment::None => "[",
            Segment::Fs => "fs:[",
            Segment::Gs => "gs:[",
        });
        let start = self.text.len();
        if mem.base.is_some() {
            self.word(mem.base.name(Size::Q));
        }
        if mem.index.is_some() {
            self.word(if mem.base.is_some() { " + " } else { "" });
            self.text.extend_from_slice(&[b'0' + (1 << mem.shift), b'*']);
            self.unmarked(|printer| match mem.index.is_xmm() {
                true => printer.vector(mem.index, index_length),
                false => printer.gpr(mem.index, Size::Q),
            });
        }
        let (disp, symbolic) = (i64::from(mem.disp), self.inst.target == Target::Displacement);
        if self.text.len() == start {
            self.constant(disp, symbolic);
        } else if symbolic || disp != 0 {
            let is_subtracted = disp < 0 && !symbolic;
            self.word(if is_subtracted { " - " } else { " + " });
            self.constant(if is_subtracted { -disp } else { disp }, symbolic);
        }
        self.text.push(b']');
    }
}
