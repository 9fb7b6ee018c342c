//! Constants: literals, aggregates and the addresses of globals and blocks.

use super::cursor::{Name, error_at};
use super::tokens::{self, Number};
use super::{Parser, Result, Stage};
use ir_core::{Const, Diagnostic, FloatKind, GlobalId, GlobalKind, Type, TypeKind, float};
use smallvec::SmallVec;

/// The most lanes that a `splat` is written out to.
const MAX_SPLAT_LANES: u32 = 1 << 24;

fn hex_value(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() { Some(0) } else { u64::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok() }
}

impl Parser<'_, '_> {
    /// A type, then a constant of it.
    #[inline]
    pub(super) fn typed_constant(&mut self) -> Result<Const> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    /// A constant of type `ty`.
    #[inline]
    pub(super) fn constant(&mut self, ty: Type) -> Result<Const> {
        let negative = self.peek() == b'-';
        if let (true, Ok((rest, magnitude))) = (ty <= Type::I64, tokens::unsigned(&self.rest[usize::from(negative)..]))
            && !matches!(rest, [b'.' | b'x', ..])
        {
            self.resume(rest);
            return Ok(self.module.const_int(ty, if negative { magnitude.wrapping_neg() } else { magnitude } as i64));
        }
        self.other_constant(ty)
    }

    #[cold]
    fn wrong_type(&self, at: u32, what: &str, ty: Type) -> Diagnostic {
        error_at(at, format!("{what} cannot have the type {}", self.shown(ty)))
    }

    fn other_constant(&mut self, ty: Type) -> Result<Const> {
        let at = self.offset();
        let constant = match self.peek() {
            b'@' => {
                let name = self.name()?;
                return self.global_address(at, &name, ty);
            }
            b'%' => return Err(self.error("a constant is needed here, and a `%` name is not one")),
            b'0'..=b'9' | b'-' | b'+' => return self.number(ty),
            b'u' | b's' if self.rest[1..].starts_with(b"0x") => return self.number(ty),
            b'[' | b'{' | b'<' => return self.nested(|p| p.aggregate(ty)),
            b'c' if self.at_word("c") => return self.string_constant(ty),
            _ => self.nested(|p| p.keyword_constant(ty))?,
        };
        match self.module.const_type(constant) {
            found if found == ty => Ok(constant),
            found => {
                Err(error_at(at, format!("this constant has the type {}, not {}", self.shown(found), self.shown(ty))))
            }
        }
    }

    pub(super) fn find_global(&self, at: u32, name: &Name<'_>) -> Result<GlobalId> {
        self.names.globals.get(name).copied().ok_or_else(|| {
            let written = name.shown('@');
            let error = error_at(at, format!("`{written}` is not defined or declared"))
                .with_help("what comes from a library needs a `declare`, or `external global`");
            let similar = self.names.globals.keys().filter(|known| known.text().len().abs_diff(name.text().len()) <= 3);
            error.suggesting(&written, similar.map(|known| known.shown('@')))
        })
    }

    /// The global `name`, used at `at` as a value of type `ty`.
    pub(super) fn global_address(&self, at: u32, name: &Name<'_>, ty: Type) -> Result<Const> {
        if self.stage == Stage::Heads {
            return Ok(self.module.const_poison(ty));
        }
        let global = self.find_global(at, name)?;
        match self.module[global].ty {
            found if found == ty => Ok(global.into()),
            found => Err(error_at(
                at,
                format!("`{}` is an address of type {}, not {}", name.shown('@'), self.shown(found), self.shown(ty)),
            )),
        }
    }

    fn number(&mut self, ty: Type) -> Result<Const> {
        let at = self.offset();
        let (rest, number) = tokens::number(self.rest).map_err(|_| self.expected("a number"))?;
        let (written, bits) = match number {
            Number::Decimal(_) | Number::HexInt { .. } if self.module.types.int_bits(ty).is_some() => {
                return Ok(self.module.const_big_int(ty, &self.big_int()?));
            }
            Number::Decimal(digits) if ty.as_float().is_some() => {
                return Err(self
                    .wrong_type(at, "an integer", ty)
                    .with_help(format!("write `{}.0`", String::from_utf8_lossy(digits))));
            }
            Number::Decimal(_) | Number::HexInt { .. } => return Err(self.wrong_type(at, "an integer", ty)),
            Number::Float(text) => (
                FloatKind::Double,
                String::from_utf8_lossy(text).parse::<f64>().ok().map(|value| value.to_bits().into()),
            ),
            Number::HexFloat { format: None, digits } => (FloatKind::Double, hex_value(digits).map(u128::from)),
            Number::HexFloat { format: Some('K'), digits } => {
                let (high, low) = digits.split_at(digits.len().min(4));
                (
                    FloatKind::X86Fp80,
                    hex_value(high).zip(hex_value(low)).map(|(high, low)| u128::from(high) << 64 | u128::from(low)),
                )
            }
            Number::HexFloat { format: Some(letter @ ('L' | 'M')), digits } => {
                let (low, high) = digits.split_at_checked(16).unwrap_or((&[], digits));
                let kind = if letter == 'L' { FloatKind::Fp128 } else { FloatKind::PpcFp128 };
                (kind, hex_value(high).zip(hex_value(low)).map(|(high, low)| u128::from(high) << 64 | u128::from(low)))
            }
            Number::HexFloat { format: Some(letter), digits } => {
                (if letter == 'H' { FloatKind::Half } else { FloatKind::BFloat }, hex_value(digits).map(u128::from))
            }
        };
        self.resume(rest);
        let bits = bits.ok_or_else(|| error_at(at, format!("this has too many digits for `{written}`")))?;
        match ty.as_float() {
            Some(kind) if kind == written => Ok(self.module.const_float(ty, bits)),
            Some(kind) if kind < FloatKind::Double && written == FloatKind::Double => {
                match float::narrow_literal(bits as u64, kind) {
                    (narrow, true) => Ok(self.module.const_float(ty, narrow)),
                    (narrow, false) => {
                        let nearest = crate::print::float_text(kind, narrow);
                        Err(error_at(at, format!("no `{kind}` has exactly this value"))
                            .with_help(format!("the nearest is written `{nearest}`")))
                    }
                }
            }
            Some(kind) if let Some((converted, _)) = float::convert(written, bits, kind) => {
                let spelling = crate::print::float_text(kind, converted);
                Err(self.wrong_type(at, &format!("a `{written}` literal"), ty).with_help(format!("write `{spelling}`")))
            }
            _ => Err(self.wrong_type(at, "a floating-point literal", ty)),
        }
    }

    fn string_constant(&mut self, ty: Type) -> Result<Const> {
        let at = self.offset();
        self.skip(1);
        let bytes = self.string()?;
        match self.module.types.kind(ty) {
            TypeKind::Array { element: Type::I8, len } if len == bytes.len() as u64 => {
                Ok(self.module.const_data(ty, &bytes))
            }
            TypeKind::Array { element: Type::I8, len } => {
                let error = error_at(at, format!("this string has {} bytes, but its type says {len}", bytes.len()));
                let has_c_escape = bytes.windows(2).any(|pair| matches!(pair, [b'\\', b'n' | b't' | b'r' | b'0']));
                Err(if has_c_escape {
                    error.with_help(
                        "C's escapes, such as `\\n`, count as two bytes here: the only escapes are `\\\\` and two hex digits, so a newline is `\\0A`",
                    )
                } else if bytes.len() as u64 + 1 == len && bytes.last() != Some(&0) {
                    error.with_help("no zero is added at the end: write `\\00` there")
                } else {
                    let wide = if bytes.is_ascii() { "" } else { "; a letter outside ASCII takes several bytes" };
                    error.with_help(format!("write `[{} x i8]`{wide}", bytes.len()))
                })
            }
            _ => Err(self.wrong_type(at, "a string", ty)),
        }
    }

    fn aggregate(&mut self, ty: Type) -> Result<Const> {
        let (at, open) = (self.offset(), self.peek());
        self.skip(1);
        let packed = open == b'<' && self.eat(b'{');
        let (what, close, fits) = match (open, self.module.types.kind(ty)) {
            (b'[', kind) => ("an array", b']', matches!(kind, TypeKind::Array { .. })),
            (b'<', kind) if !packed => ("a vector", b'>', matches!(kind, TypeKind::Vector { scalable: false, .. })),
            (_, kind) => {
                let fits = matches!(kind, TypeKind::Struct(structure) if structure.packed == packed);
                (if packed { "a packed struct" } else { "a struct that is not packed" }, b'}', fits)
            }
        };
        let count =
            self.module.types.element_count(ty).filter(|_| fits).ok_or_else(|| self.wrong_type(at, what, ty))?;
        let mut elements = SmallVec::<[Const; 16]>::new();
        self.list(close, |p| {
            let (element_at, written) = (p.offset(), p.ty()?);
            if let Some(wanted) = p.module.types.element(ty, elements.len() as u64).filter(|&wanted| wanted != written)
            {
                return Err(error_at(
                    element_at,
                    format!("{} has {} here, not {}", p.shown(ty), p.shown(wanted), p.shown(written)),
                ));
            }
            p.constant(written).map(|element| elements.push(element))
        })?;
        if packed {
            self.expect(b'>')?;
        }
        match elements.len() as u64 {
            found if found != count => {
                Err(error_at(at, format!("{} has {count} elements, but there are {found} here", self.shown(ty))))
            }
            // LLVM reads `[]` so.
            0 if open == b'[' => Ok(self.module.const_poison(ty)),
            _ => Ok(self.module.const_aggregate(ty, &elements)),
        }
    }

    /// A constant that starts with a word. The caller checks its type.
    fn keyword_constant(&mut self, ty: Type) -> Result<Const> {
        let (at, word, module) = (self.offset(), self.peek_word(), self.module);
        let is_value_type = || ty != Type::LABEL && ty != Type::METADATA && module.types.is_first_class(ty);
        let constant = match word {
            b"true" => Some(Const::TRUE),
            b"false" => Some(Const::FALSE),
            b"null" => module.types.address_space(ty).map(|_| module.const_zero(ty)),
            b"none" => (ty == Type::TOKEN).then(|| module.const_zero(ty)),
            b"undef" => is_value_type().then(|| module.const_undef(ty)),
            b"poison" => is_value_type().then(|| module.const_poison(ty)),
            b"zeroinitializer" => (is_value_type() && module.target_type_info(ty).is_none_or(|info| info.has_zero))
                .then(|| module.const_zero(ty)),
            b"splat"
            | b"blockaddress"
            | b"dso_local_equivalent"
            | b"no_cfi"
            | b"ptrauth"
            | b"extractvalue"
            | b"insertvalue" => {
                self.skip(word.len());
                return self.special_constant(at, word, ty);
            }
            _ => return self.expression(),
        };
        self.skip(word.len());
        constant.ok_or_else(|| self.wrong_type(at, &format!("`{}`", String::from_utf8_lossy(word)), ty))
    }

    fn special_constant(&mut self, at: u32, word: &[u8], ty: Type) -> Result<Const> {
        let module = self.module;
        match word {
            b"splat" => {
                let element = self.parenthesized(Self::typed_constant)?;
                match module.types.kind(ty) {
                    TypeKind::Vector { len, .. } if len > MAX_SPLAT_LANES => {
                        Err(error_at(at, format!("a splat has at most {MAX_SPLAT_LANES} lanes")))
                    }
                    TypeKind::Vector { element: lane, .. } if lane == module.const_type(element) => {
                        Ok(module.const_splat(ty, element))
                    }
                    _ => {
                        Err(self.wrong_type(at, &format!("a splat of {}", self.shown(module.const_type(element))), ty))
                    }
                }
            }
            b"blockaddress" => self.parenthesized(|p| p.block_address(ty)),
            b"ptrauth" => self.ptr_auth(at),
            b"extractvalue" | b"insertvalue" => {
                self.parenthesized(|p| p.old_aggregate_expression(at, word == b"insertvalue"))
            }
            _ => {
                let (name_at, name) = (self.offset(), self.expect_name(b'@')?);
                if self.stage == Stage::Heads {
                    return Ok(module.const_poison(ty));
                }
                match self.find_global(name_at, &name)? {
                    global if word == b"no_cfi" => Ok(module.const_no_cfi(global)),
                    global if module.types.as_function(module[global].value_type).is_some() => {
                        Ok(module.const_dso_local_equivalent(global))
                    }
                    _ => Err(error_at(name_at, "`dso_local_equivalent` needs a function")),
                }
            }
        }
    }

    /// `@function, %block`, where the function must be defined.
    pub(super) fn function_and_label(&mut self) -> Result<Option<(GlobalId, ir_core::Block)>> {
        let (function_at, function_name) = (self.offset(), self.expect_name(b'@')?);
        self.expect(b',')?;
        let (label_at, label) = (self.offset(), self.expect_name(b'%')?);
        if matches!(self.stage, Stage::Heads | Stage::Labels) {
            return Ok(None);
        }
        let function = self.find_global(function_at, &function_name)?;
        if !matches!(&self.module[function].kind, GlobalKind::Function(code) if code.is_definition) {
            return Err(error_at(
                function_at,
                format!("`{}` is not a function defined here", function_name.shown('@')),
            ));
        }
        let missing =
            || error_at(label_at, format!("`{}` has no block `{}`", function_name.shown('@'), label.shown('%')));
        Ok(Some((function, *self.labels_of(function)?.get(&label).ok_or_else(missing)?)))
    }

    fn block_address(&mut self, ty: Type) -> Result<Const> {
        let found = self.function_and_label()?;
        Ok(found.map_or_else(
            || self.module.const_poison(ty),
            |(function, block)| self.module.const_block_address(function, block),
        ))
    }
}
