//! Fills in a template with the operands' places, as their modifiers ask.

use super::Binding;
use crate::lir::Ty;
use crate::lower::Lower;
use crate::stream;
use crate::symbol::push_number;
use ir_core::Type;
use x86::{Reg, Segment, Size};

impl Lower<'_> {
    pub(super) fn fill_template(
        &self,
        mut rest: &[u8],
        operands: &[(Binding, Type)],
        is_intel: bool,
        code: &mut Vec<u8>,
    ) -> Result<(), String> {
        // Within `$(att$|intel$)`, the position of the current alternative.
        let mut alternative = None;
        let mut skipped = Vec::new();
        while let [first, after @ ..] = rest {
            let out = if alternative.is_none_or(|position| position == usize::from(is_intel)) {
                &mut *code
            } else {
                &mut skipped
            };
            rest = if *first == b'$' { after.get(1..).unwrap_or_default() } else { after };
            match (first, after.first()) {
                (b'$', Some(b'$')) => out.extend_from_slice(if is_intel { b"" } else { b"$" }),
                (b'$', Some(b'(')) => alternative = Some(0),
                (b'$', Some(b'|')) if alternative.is_none() => out.push(b'|'),
                (b'$', Some(b'|')) => alternative = alternative.map(|position| position + 1),
                (b'$', Some(b')')) => alternative = None,
                (b'$', next) => {
                    let reference;
                    (reference, rest) = if next == Some(&b'{') {
                        let end = rest.iter().position(|&byte| byte == b'}').ok_or("a `${` has no `}`")?;
                        (&rest[..end], &rest[end + 1..])
                    } else {
                        after.split_at(after.iter().take_while(|byte| byte.is_ascii_digit()).count())
                    };
                    let reference = String::from_utf8_lossy(reference);
                    match reference.split_once(':').unwrap_or((&reference, "")) {
                        ("", "uid") => {
                            push_number(out, (self.id.index() as u64) << 28 | self.inst.get().index() as u64)
                        }
                        ("", "comment") => out.push(b'#'),
                        ("", "private") => out.extend_from_slice(b".L"),
                        (number, modifier) => {
                            let operand = number.parse().ok().and_then(|index: usize| operands.get(index));
                            let &(binding, ty) =
                                operand.ok_or_else(|| format!("there is no operand `${reference}`"))?;
                            self.spell_operand(binding, ty, modifier, is_intel, out)?;
                        }
                    }
                }
                _ => out.push(*first),
            }
        }
        Ok(())
    }

    fn spell_operand(
        &self,
        binding: Binding,
        ty: Type,
        modifier: &str,
        is_intel: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let sigil = if is_intel || modifier == "V" { "" } else { "%" };
        let bits = || self.operand_bits(ty);
        let memory = |reg: Reg, segment, offset: &str| {
            let segment = match segment {
                Segment::None => String::new(),
                _ => format!("{sigil}{}s:", if segment == Segment::Fs { 'f' } else { 'g' }),
            };
            if is_intel {
                format!("{segment}{offset}[{}]", reg.name(Size::Q))
            } else {
                format!("{segment}{offset}(%{})", reg.name(Size::Q))
            }
        };
        let text = match (binding, modifier) {
            (Binding::Register(reg, _), "" | "x" | "t" | "V") if reg.is_xmm() => {
                let is_wide = modifier == "t" || (modifier != "x" && bits() > 128);
                format!("{sigil}{}mm{}", if is_wide { 'y' } else { 'x' }, reg.number())
            }
            (Binding::Register(reg, _), "a") if reg.is_gpr() => memory(reg, Segment::None, ""),
            (Binding::Register(reg, _), "h") if let Some(high) = reg.high_byte() => {
                format!("{sigil}{}", high.name(Size::B))
            }
            (Binding::Register(reg, _), "" | "b" | "w" | "k" | "q" | "V" | "A" | "P") if reg.is_gpr() => {
                let size = "bwkq"
                    .find(modifier)
                    .filter(|_| !modifier.is_empty())
                    .map_or(Ty::holding(bits()).size(), |index| Size::ALL[index]);
                format!("{}{sigil}{}", if modifier == "A" { "*" } else { "" }, reg.name(size))
            }
            (Binding::X87(depth), _) => format!("{sigil}st({depth})"),
            (Binding::Memory(reg, segment), _) => memory(reg, segment, if modifier == "H" { "8" } else { "" }),
            (Binding::Label(label), _) => {
                stream::push_label(out, self.id, label);
                return Ok(());
            }
            (Binding::Constant(sym, value), _) => {
                let is_bare = matches!(modifier, "c" | "n" | "P" | "p" | "a" | "l");
                out.extend_from_slice(match (is_bare, is_intel, sym) {
                    (false, false, _) => b"$",
                    (false, true, Some(_)) => b"offset ",
                    _ => b"",
                });
                sym.into_iter().for_each(|sym| sym.push_spelling(self.module, out));
                match (sym, if modifier == "n" { value.wrapping_neg() } else { value }) {
                    (None, value) => value.to_string(),
                    (Some(_), value) => {
                        let offset = if value == 0 { String::new() } else { format!("{value:+}") };
                        offset + if modifier == "a" && !is_intel { "(%rip)" } else { "" }
                    }
                }
            }
            _ => return Err(format!("the modifier `{modifier}` does not suit its operand")),
        };
        out.extend_from_slice(text.as_bytes());
        Ok(())
    }
}
