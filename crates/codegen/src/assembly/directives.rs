//! The directives: data, alignment, sections and symbols.

use super::{Assembler, Fragment, MAX_FILL, Outcome, SECTION_FLAGS, SECTION_TYPES, SymbolNote};
use crate::leb128::{push_sleb, push_uleb};
use crate::{RelocKind, Section};
use ir_core::Symbol;
use object::elf as abi;
use x86::parse::{Lexer, Syntax};

impl Assembler<'_> {
    /// Calls `item` for each of a list's items.
    fn list(&mut self, lexer: &mut Lexer, mut item: impl FnMut(&mut Self, &mut Lexer) -> Outcome) -> Outcome {
        while !lexer.is_at_end() {
            item(self, lexer)?;
            if !lexer.eat(",") {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn name(&mut self, lexer: &mut Lexer) -> Outcome<Symbol> {
        Ok(self.symbol(&lexer.name().ok_or("a name is needed here")?))
    }

    fn note_each(&mut self, lexer: &mut Lexer, note: SymbolNote) -> Outcome {
        self.list(lexer, |this, lexer| this.name(lexer).map(|name| this.out.notes.push((name, note))))
    }

    fn integers(&mut self, lexer: &mut Lexer, width: u8) -> Outcome {
        self.list(lexer, |this, lexer| {
            let expr = this.expression(lexer)?;
            let symbols = [&expr.plus, &expr.minus].map(|name| name.as_ref().map(|name| this.symbol(name)));
            let field = x86::Field { offset: this.fragment().bytes.len() as u32, width };
            this.fragment().bytes.extend_from_slice(&expr.value.to_le_bytes()[..width.into()]);
            if symbols == [None; 2] { Ok(()) } else { this.refer(field, RelocKind::Absolute(width), &expr, symbols) }
        })
    }

    /// The next number in a list, or `default` if it is left out.
    fn optional(&mut self, lexer: &mut Lexer, default: i64) -> Outcome<i64> {
        if lexer.eat(",") && !lexer.rest().starts_with(',') { self.number(lexer) } else { Ok(default) }
    }

    pub(super) fn fill(&mut self, count: i64, pattern: &[u8]) -> Outcome {
        if !(0..=MAX_FILL).contains(&count.saturating_mul(pattern.len().max(1) as i64)) {
            return Err("the size is out of range".into());
        }
        self.fragment().bytes.extend(pattern.repeat(count as usize));
        Ok(())
    }

    fn align(&mut self, lexer: &mut Lexer, align: i64) -> Outcome {
        let (byte, limit) = (self.optional(lexer, -1)?, self.optional(lexer, i64::MAX)?);
        let align = u64::try_from(align.max(1))
            .ok()
            .filter(|align| align.is_power_of_two() && *align <= 1 << 24)
            .ok_or("that is no alignment")?;
        let fragment = self.fragment();
        let padding = (fragment.bytes.len() as u64).wrapping_neg() % align;
        fragment.align = fragment.align.max(align);
        match byte {
            _ if padding as i64 > limit => {}
            -1 if fragment.section.is_code() => x86::encode_nops(padding as usize, &mut fragment.bytes),
            _ => self.fill(padding as i64, &[byte.max(0) as u8])?,
        }
        Ok(())
    }

    fn switch_to(&mut self, section: Section, is_described: bool) {
        let is_same =
            |fragment: &Fragment| fragment.section.name == section.name && fragment.section.group == section.group;
        let first = usize::from(self.is_inline);
        let found = self.out.fragments[first..].iter().position(is_same).map(|index| first + index);
        let found = if self.is_inline && !is_described && *section.name == *b".text" { Some(0) } else { found };
        self.previous = self.current;
        self.current = found.unwrap_or_else(|| {
            self.out.fragments.push(Fragment::new(section));
            self.out.fragments.len() - 1
        });
    }

    fn section(&mut self, lexer: &mut Lexer) -> Outcome {
        let mut section = Section::named(lexer.string().unwrap_or_else(|| lexer.until_comma().into()));
        let is_described = lexer.eat(",");
        if is_described {
            let flag = |letter| SECTION_FLAGS.iter().find(|&&(known, _)| known == letter).map(|&(_, flag)| flag);
            for letter in lexer.string().ok_or("the section's flags must be a string")? {
                section.flags |=
                    flag(letter).ok_or_else(|| format!("the section flag `{}` is not supported", letter as char))?;
            }
            if lexer.eat(",") {
                let name = lexer.until_comma().trim_matches(['@', '%', '"']);
                section.kind =
                    SECTION_TYPES.iter().find(|(known, _)| *known == name).ok_or("that is no type of section")?.1;
            }
            if section.flags & abi::SHF_MERGE != 0 {
                section.entry_size = self.optional(lexer, 1)? as u32;
            }
            if section.flags & abi::SHF_GROUP != 0 && lexer.eat(",") {
                section.group = Some((self.name(lexer)?, lexer.eat(",") && lexer.eat("comdat")));
            }
            section.flags &= !abi::SHF_GROUP;
        }
        self.switch_to(section, is_described);
        Ok(())
    }

    fn common(&mut self, lexer: &mut Lexer, is_global: bool) -> Outcome {
        let name = lexer.name().ok_or("a name is needed here")?;
        let (size, align, place) = (self.optional(lexer, 0)?, self.optional(lexer, 16)?, (self.current, self.previous));
        self.switch_to(Section::standard(".bss"), true);
        self.align(&mut Lexer::new(""), align)?;
        let symbol = self.define(&name);
        self.fill(size, &[0])?;
        (self.current, self.previous) = place;
        let is_local = !is_global
            || self
                .out
                .notes
                .iter()
                .any(|&(known, note)| known == symbol && matches!(note, SymbolNote::Binding(abi::STB_LOCAL)));
        self.out.notes.extend((!is_local).then_some((symbol, SymbolNote::Binding(abi::STB_WEAK))));
        Ok(())
    }

    pub(super) fn directive(&mut self, name: &str, lexer: &mut Lexer) -> Outcome {
        match name {
            ".intel_syntax" | ".att_syntax" => {
                self.syntax = if name == ".att_syntax" { Syntax::Att } else { Syntax::Intel };
                lexer.name();
            }
            ".text" | ".data" | ".bss" | ".rodata" => self.switch_to(Section::named(name.as_bytes().to_vec()), false),
            ".section" => self.section(lexer)?,
            ".pushsection" => {
                self.stack.push((self.current, self.previous));
                self.section(lexer)?;
            }
            ".popsection" => (self.current, self.previous) = self.stack.pop().ok_or("no section was pushed")?,
            ".previous" => std::mem::swap(&mut self.current, &mut self.previous),
            ".globl" | ".global" => self.note_each(lexer, SymbolNote::Binding(abi::STB_GLOBAL))?,
            ".weak" => self.note_each(lexer, SymbolNote::Binding(abi::STB_WEAK))?,
            ".local" => self.note_each(lexer, SymbolNote::Binding(abi::STB_LOCAL))?,
            ".hidden" => self.note_each(lexer, SymbolNote::Visibility(abi::STV_HIDDEN))?,
            ".protected" => self.note_each(lexer, SymbolNote::Visibility(abi::STV_PROTECTED))?,
            ".internal" => self.note_each(lexer, SymbolNote::Visibility(abi::STV_INTERNAL))?,
            ".type" => {
                let symbol = self.name(lexer)?;
                lexer.eat(",");
                let kind = match lexer.until_comma().trim_matches(['@', '%', '"']) {
                    "function" | "STT_FUNC" => abi::STT_FUNC,
                    "object" | "STT_OBJECT" => abi::STT_OBJECT,
                    "tls_object" | "STT_TLS" => abi::STT_TLS,
                    "gnu_indirect_function" | "STT_GNU_IFUNC" => abi::STT_GNU_IFUNC,
                    "notype" | "STT_NOTYPE" => abi::STT_NOTYPE,
                    _ => return Err("that is no type of symbol".into()),
                };
                self.out.notes.push((symbol, SymbolNote::Type(kind)));
            }
            ".size" => {
                let note = (self.name(lexer)?, SymbolNote::Size(self.optional(lexer, 0)? as u64));
                self.out.notes.push(note);
            }
            ".set" | ".equ" | ".equiv" => {
                let name = lexer.name().filter(|_| lexer.eat(",")).ok_or("a name and a comma are needed here")?;
                self.assign(&name, lexer)?;
            }
            ".comm" | ".lcomm" => self.common(lexer, name == ".comm")?,
            ".byte" => self.integers(lexer, 1)?,
            ".short" | ".word" | ".value" | ".2byte" | ".hword" => self.integers(lexer, 2)?,
            ".long" | ".int" | ".4byte" => self.integers(lexer, 4)?,
            ".quad" | ".8byte" => self.integers(lexer, 8)?,
            ".uleb128" => self.list(lexer, |this, lexer| {
                this.number(lexer).map(|value| push_uleb(&mut this.fragment().bytes, value as u64))
            })?,
            ".sleb128" => self.list(lexer, |this, lexer| {
                this.number(lexer).map(|value| push_sleb(&mut this.fragment().bytes, value))
            })?,
            ".float" | ".single" | ".double" => self.list(lexer, |this, lexer| {
                let (text, bytes) = (lexer.until_comma(), &mut this.fragment().bytes);
                let written = if name == ".double" {
                    text.parse().map(|x: f64| bytes.extend(x.to_le_bytes()))
                } else {
                    text.parse().map(|x: f32| bytes.extend(x.to_le_bytes()))
                };
                written.map_err(|_| format!("`{text}` is not a number"))
            })?,
            ".ascii" | ".asciz" | ".string" => self.list(lexer, |this, lexer| {
                let text = lexer.string().ok_or("a string is needed here")?;
                this.fragment().bytes.extend(text.into_iter().chain((name != ".ascii").then_some(0)));
                Ok(())
            })?,
            ".zero" | ".skip" | ".space" => {
                let (count, byte) = (self.number(lexer)?, self.optional(lexer, 0)?);
                self.fill(count, &[byte as u8])?;
            }
            ".fill" => {
                let (count, size, value) = (self.number(lexer)?, self.optional(lexer, 1)?, self.optional(lexer, 0)?);
                self.fill(count, &value.to_le_bytes()[..size.clamp(0, 8) as usize])?;
            }
            ".align" | ".balign" | ".p2align" => {
                let amount = self.number(lexer)?;
                self.align(lexer, if name == ".p2align" { 1 << amount.clamp(0, 32) } else { amount })?;
            }
            // These only add to what debuggers, profilers and linkers could know.
            ".file" | ".loc" | ".ident" | ".addrsig" | ".addrsig_sym" | ".code64" | ".extern" => lexer.skip_rest(),
            _ if name.starts_with(".cfi_") => lexer.skip_rest(),
            _ => return Err(format!("the directive `{name}` is not supported")),
        }
        Ok(())
    }
}
