//! The sink for instructions and data: it either encodes them or prints them as assembly.
//!
//! Whoever writes to a stream need not know which. Labels are local to the stream, and are resolved by
//! [`Stream::finish`]; references to symbols become relocations.

mod relax;

use ir_core::{GlobalId, Module};
use x86::{Cond, Inst, Mem, Reg, Rm, Size, Target, table};

use crate::lir::Label;
use crate::symbol::{push_number, push_own_prefix};
use crate::unwind::Cfi;
use crate::{Assembled, Reloc, RelocKind, Sym};

const UNBOUND: u32 = u32::MAX;

/// A 32-bit field that gets the distance from `origin` to `target` added to it.
#[derive(Clone, Copy)]
struct Fixup {
    field: u32,
    target: Label,
    /// A label, or the field itself.
    origin: Option<Label>,
}

/// Machine code and data, or their text, for one global at a time.
pub struct Stream<'a> {
    module: &'a Module,
    is_text: bool,
    /// Whether instructions are printed in Intel syntax.
    pub(crate) is_intel: bool,
    /// Whether SSE instructions are given a VEX prefix, as they should be among 256-bit ones.
    pub(crate) prefers_vex: bool,
    /// The global being written, whose number keeps its labels apart from others' in text.
    owner: GlobalId,
    /// The code, data or text so far.
    pub bytes: Vec<u8>,
    /// The references to symbols so far; none in text.
    pub relocs: Vec<Reloc>,
    /// The symbols that the text has referred to, each with whether that was by a stand-in.
    pub(crate) mentions: Vec<(Sym, bool)>,
    /// The unwinding rules so far, with the offset at which each starts to hold; none in text.
    pub cfi: Vec<(u32, Cfi)>,
    /// What inline assembly has put in other sections or said about symbols, and the labels it knows by name.
    pub(crate) assembled: Option<Box<Assembled>>,
    pub(crate) named_labels: Vec<(ir_core::Symbol, Label)>,
    labels: Vec<u32>,
    fixups: Vec<Fixup>,
    /// The jumps and padding whose sizes are not settled yet.
    elastic: Vec<relax::Elastic>,
}

/// Appends the name of `owner`'s label.
pub(crate) fn push_label(out: &mut Vec<u8>, owner: GlobalId, label: Label) {
    push_own_prefix(out, owner);
    push_number(out, label.0);
}

impl<'a> Stream<'a> {
    /// An empty stream that prints if `is_text`, and otherwise encodes.
    pub fn new(module: &'a Module, is_text: bool) -> Self {
        let (bytes, relocs, mentions, cfi, assembled, named_labels, labels, fixups, elastic) = Default::default();
        Self {
            module,
            is_text,
            is_intel: false,
            prefers_vex: false,
            owner: GlobalId::new(0),
            bytes,
            relocs,
            mentions,
            cfi,
            assembled,
            named_labels,
            labels,
            fixups,
            elastic,
        }
    }

    /// Empties the stream for `owner`, with labels below `label_count` ready to bind.
    pub fn reset(&mut self, owner: GlobalId, label_count: usize) {
        (self.owner, self.prefers_vex) = (owner, false);
        self.bytes.clear();
        self.relocs.clear();
        self.mentions.clear();
        self.cfi.clear();
        self.assembled = None;
        self.named_labels.clear();
        self.fixups.clear();
        self.elastic.clear();
        self.labels.clear();
        self.labels.resize(label_count, UNBOUND);
    }

    /// The module that symbols belong to.
    pub fn module(&self) -> &'a Module {
        self.module
    }

    /// The global being written.
    pub fn owner(&self) -> GlobalId {
        self.owner
    }

    /// Whether the stream prints.
    #[inline]
    pub fn is_text(&self) -> bool {
        self.is_text
    }

    /// How many bytes have been written.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// A label that is not bound yet.
    pub fn new_label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    /// Puts `label` here.
    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.offset();
        if self.is_text {
            push_label(&mut self.bytes, self.owner, label);
            self.text(":\n");
        }
    }

    /// A new label, bound here.
    pub fn here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    /// A new label, bound at `offset` in machine code.
    pub(crate) fn label_at(&mut self, offset: u32) -> Label {
        self.labels.push(offset);
        Label(self.labels.len() as u32 - 1)
    }

    /// Where `label` was bound, in the code or in the text.
    pub fn offset_of(&self, label: Label) -> u32 {
        self.labels[label.0 as usize]
    }

    /// Appends assembly source as it is.
    #[inline]
    pub fn text(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// Appends a directive with numeric operands.
    pub fn directive(&mut self, name: &str, operands: &[i64]) {
        self.bytes.push(b'\t');
        self.text(name);
        for (position, &operand) in operands.iter().enumerate() {
            self.text(if position == 0 { "\t" } else { ", " });
            push_number(&mut self.bytes, operand);
        }
        self.bytes.push(b'\n');
    }

    #[inline(never)]
    fn print(&mut self, inst: &Inst, target: &mut dyn FnMut(&mut Vec<u8>)) {
        self.bytes.push(b'\t');
        (if self.is_intel { x86::print_intel } else { x86::print })(inst, &mut self.bytes, target);
        self.bytes.push(b'\n');
    }

    /// Tells the assembler that instructions follow, or that they have ended. Only they are ever in Intel syntax,
    /// which takes some names for registers even in data.
    pub(crate) fn mark_instructions(&mut self, follow: bool) {
        if self.is_intel {
            self.text(if follow { "\t.intel_syntax noprefix\n" } else { "\t.att_syntax\n" });
        }
    }

    /// Has `write` append AT&T syntax amid the instructions.
    pub(crate) fn in_att_syntax(&mut self, write: impl FnOnce(&mut Self)) {
        self.mark_instructions(false);
        let was_intel = std::mem::take(&mut self.is_intel);
        write(self);
        self.is_intel = was_intel;
        self.mark_instructions(true);
    }

    #[inline]
    fn as_preferred(&self, inst: Inst) -> Inst {
        if self.prefers_vex { inst.with_vex_prefix() } else { inst }
    }

    /// Appends an instruction that refers to no symbol or label.
    #[inline]
    pub fn inst(&mut self, inst: Inst) {
        let inst = self.as_preferred(inst);
        if self.is_text {
            self.print(&inst, &mut |_| {});
        } else {
            x86::encode(&inst, &mut self.bytes);
        }
    }

    /// The same, for the commonest instructions: `inst` should give one of a constant form.
    #[inline(always)]
    pub fn common_inst(&mut self, inst: impl Fn() -> Inst) {
        if self.is_text {
            self.print(&inst(), &mut |_| {});
        } else {
            x86::encode_inline(&inst(), &mut self.bytes);
        }
    }

    /// Appends an instruction whose [`Inst::target`] is an offset from `sym`.
    pub fn inst_with_symbol(&mut self, inst: Inst, sym: Sym, kind: RelocKind) {
        let inst = self.as_preferred(inst);
        if self.is_text {
            let module = self.module;
            let print = |stream: &mut Self| {
                let mut has_stand_in = false;
                stream.print(&inst, &mut |out| {
                    has_stand_in = sym.push_reference(module, out);
                    out.extend_from_slice(kind.modifier().as_bytes());
                });
                stream.mentions.push((sym, has_stand_in));
            };
            let is_reserved = self.is_intel && x86::is_reserved_in_intel(&String::from_utf8_lossy(&sym.name(module)));
            return if is_reserved { self.in_att_syntax(print) } else { print(self) };
        }
        let field = x86::encode(&inst, &mut self.bytes);
        let mut addend = match inst.rm {
            Rm::Mem(mem) if inst.target == Target::Displacement => mem.disp.into(),
            _ => inst.imm,
        };
        if kind.is_relative() {
            addend -= i64::from(self.offset() - field.offset);
        }
        self.bytes[field.offset as usize..][..field.width.into()].fill(0);
        self.relocs.push(Reloc { offset: field.offset, kind, sym, addend });
    }

    /// Calls the function `sym`.
    pub fn call(&mut self, sym: Sym) {
        let inst = || Inst { target: Target::Immediate, ..Inst::new(table::CALL, Size::Q) };
        if self.is_text {
            return self.inst_with_symbol(inst(), sym, RelocKind::Call);
        }
        let offset = x86::encode_inline(&inst(), &mut self.bytes).offset;
        self.relocs.push(Reloc { offset, kind: RelocKind::Call, sym, addend: -4 });
    }

    /// Appends an instruction whose [`Inst::target`] is a 32-bit distance to `label`.
    pub fn inst_with_label(&mut self, inst: Inst, label: Label) {
        let inst = self.as_preferred(inst);
        if self.is_text {
            let owner = self.owner;
            return self.print(&inst, &mut |out| push_label(out, owner, label));
        }
        let field = x86::encode(&inst, &mut self.bytes).offset;
        self.add_to_field(field, field.wrapping_sub(self.offset()));
        self.fixups.push(Fixup { field, target: label, origin: None });
    }

    /// Appends an instruction whose memory operand is at `label`.
    pub fn inst_at_label(&mut self, inst: Inst, label: Label) {
        self.inst_with_label(Inst { target: Target::Displacement, ..inst.rm(Mem::at(Reg::RIP, 0)) }, label);
    }

    /// What inline assembly has defined, with its labels in this stream as definitions of the first fragment.
    pub(crate) fn take_assembled(&mut self) -> Option<Box<Assembled>> {
        let mut assembled = self.assembled.take()?;
        let labels = self.named_labels.drain(..).map(|(name, label)| (name, self.labels[label.0 as usize]));
        assembled.fragments[0].definitions.extend(labels);
        Some(assembled)
    }

    /// Jumps to `label`, always or if `cond` holds.
    pub fn jump(&mut self, cond: Option<Cond>, label: Label) {
        let distance = i64::from(self.offset_of(label)) - i64::from(self.offset()) - 2;
        let is_short = !self.is_text && (-128..0).contains(&distance);
        let inst = |conditional, plain| match cond {
            Some(cond) => Inst::new(conditional, Size::D).cond(cond),
            None => Inst::new(plain, Size::D),
        };
        if is_short {
            self.inst(inst(table::J_CC_SHORT, table::JMP_SHORT).imm(distance));
        } else if self.is_text {
            self.inst_with_label(Inst { target: Target::Immediate, ..inst(table::J_CC, table::JMP) }, label);
        } else {
            // The distance will be counted from the field, which ends the instruction.
            match cond {
                Some(cond) => self.common_inst(|| Inst::new(table::J_CC, Size::D).cond(cond).imm(-4)),
                None => self.common_inst(|| Inst::new(table::JMP, Size::D).imm(-4)),
            }
            self.fixups.push(Fixup { field: self.offset() - 4, target: label, origin: None });
        }
    }

    /// Notes a change in how to unwind from here on.
    #[inline]
    pub fn cfi(&mut self, rule: Cfi) {
        if self.is_text { rule.print(self) } else { self.cfi.push((self.offset(), rule)) }
    }

    /// Pads with zeros to a multiple of `align` from the start of the stream.
    pub fn align(&mut self, align: u32) {
        if self.is_text {
            self.directive(".p2align", &[align.ilog2().into(), 0]);
        } else {
            self.bytes.resize(self.bytes.len().next_multiple_of(align as usize), 0);
        }
    }

    pub(crate) fn data_directive(&mut self, width: u8) {
        self.text(["\t.byte\t", "\t.short\t", "\t.long\t", "\t.quad\t"][width.ilog2() as usize]);
    }

    /// Appends the low `width` bytes of `value`, where `width` is 1, 2, 4 or 8.
    pub fn int(&mut self, value: u64, width: u8) {
        if self.is_text {
            self.data_directive(width);
            push_number(&mut self.bytes, ir_core::sign_extend(value, u32::from(width) * 8));
            self.bytes.push(b'\n');
        } else {
            self.bytes.extend_from_slice(&value.to_le_bytes()[..width.into()]);
        }
    }

    /// Appends bytes.
    pub fn data(&mut self, bytes: &[u8]) {
        if !self.is_text {
            return self.bytes.extend_from_slice(bytes);
        }
        for line in bytes.chunks(1024) {
            self.text("\t.ascii\t");
            push_string(&mut self.bytes, line);
            self.bytes.push(b'\n');
        }
    }

    /// Appends `count` zeros.
    pub fn zeros(&mut self, count: u64) {
        if !self.is_text {
            self.bytes.resize(self.bytes.len() + count as usize, 0);
        } else if count != 0 {
            self.directive(".zero", &[count as i64]);
        }
    }

    fn mention(&mut self, sym: Sym) {
        self.mentions.push((sym, sym.push_reference(self.module, &mut self.bytes)));
    }

    /// Appends a field that holds `sym + addend`, less the address of `minus` if that is given.
    pub fn reference(&mut self, kind: RelocKind, sym: Sym, addend: i64, minus: Option<Sym>) {
        if !self.is_text {
            let offset = self.offset();
            self.relocs.extend(minus.map(|sym| Reloc { offset, kind: RelocKind::Subtract, sym, addend: 0 }));
            self.relocs.push(Reloc { offset, kind, sym, addend });
            return self.int(0, kind.width());
        }
        self.data_directive(kind.width());
        self.mention(sym);
        self.text(kind.modifier());
        if let Some(minus) = minus {
            self.bytes.push(b'-');
            self.mention(minus);
        } else if let RelocKind::Relative(_) = kind {
            self.text("-.");
        }
        if addend != 0 {
            self.text(if addend > 0 { "+" } else { "" });
            push_number(&mut self.bytes, addend);
        }
        self.bytes.push(b'\n');
    }

    /// Appends the 32-bit distance from `origin` to `target`.
    pub fn distance(&mut self, origin: Label, target: Label) {
        if self.is_text {
            self.data_directive(4);
            push_label(&mut self.bytes, self.owner, target);
            self.bytes.push(b'-');
            push_label(&mut self.bytes, self.owner, origin);
            self.bytes.push(b'\n');
        } else {
            self.fixups.push(Fixup { field: self.offset(), target, origin: Some(origin) });
            self.int(0, 4);
        }
    }

    /// Moves everything from `start` on to the front of the stream. This lets a prologue be written after the code
    /// that decides its contents. Nothing that was written before `start` may be at `start`, such as a label.
    pub fn move_to_front(&mut self, start: u32) {
        let moved = self.offset() - start;
        self.bytes.rotate_right(moved as usize);
        let shift = |offset: &mut u32| *offset = if *offset < start { *offset + moved } else { *offset - start };
        self.labels.iter_mut().filter(|offset| **offset != UNBOUND).for_each(shift);
        if self.is_text {
            return;
        }
        self.fixups.iter_mut().for_each(|fixup| shift(&mut fixup.field));
        self.relocs.iter_mut().for_each(|reloc| shift(&mut reloc.offset));
        let early_rules = self.cfi.iter().rev().take_while(|(offset, _)| *offset >= start).count();
        self.cfi.iter_mut().for_each(|(offset, _)| shift(offset));
        self.cfi.rotate_right(early_rules);
    }

    fn add_to_field(&mut self, field: u32, amount: u32) {
        let field = self.bytes[field as usize..].first_chunk_mut().expect("a field lies within the stream");
        *field = u32::from_le_bytes(*field).wrapping_add(amount).to_le_bytes();
    }

    /// Fills in the references to labels, all of which must be bound by now.
    pub fn finish(&mut self) {
        while let Some(Fixup { field, target, origin }) = self.fixups.pop() {
            assert_ne!(self.offset_of(target), UNBOUND, "a label is used but never bound");
            let origin = origin.map_or(field, |origin| self.offset_of(origin));
            self.add_to_field(field, self.offset_of(target).wrapping_sub(origin));
        }
    }
}

/// Appends `bytes` as a string literal for an assembler.
pub(crate) fn push_string(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b' '..=b'~' => out.push(byte),
            _ => out.extend_from_slice(&[b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
        }
    }
    out.push(b'"');
}
