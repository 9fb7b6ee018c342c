//! A position in the text. It always rests on the first byte of a token: every step skips the trivia after it.

use super::Result;
use super::tokens::{self, Lexed, Number};
use ir_core::Diagnostic;
use num_bigint::BigInt;
use std::borrow::Cow;

/// What follows a sigil.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name<'a> {
    Text(Cow<'a, [u8]>),
    Number(u32),
}

impl std::hash::Hash for Name<'_> {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        match self {
            Self::Text(text) => state.write(text),
            Self::Number(number) => state.write_u32(*number),
        }
    }
}

impl Name<'_> {
    /// The name as it is written, for a message.
    pub fn shown(&self, sigil: char) -> String {
        match self {
            Self::Text(text) => ir_core::spelling::name_text(sigil, text),
            Self::Number(number) => format!("{sigil}{number}"),
        }
    }

    /// Its text; nothing for a number.
    pub fn text(&self) -> &[u8] {
        if let Self::Text(text) = self { text } else { &[] }
    }
}

/// An error at a byte offset.
#[cold]
pub fn error_at(offset: u32, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).at_offset(offset)
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a [u8],
    pub rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    /// A cursor on the first token from `offset` on. The text is shorter than 4 GiB.
    pub fn new(text: &'a [u8], offset: u32) -> Self {
        Self { text, rest: tokens::skip_trivia(&text[offset as usize..]) }
    }

    pub fn seek(&mut self, offset: u32) {
        *self = Self::new(self.text, offset);
    }

    #[inline(always)]
    pub fn offset(&self) -> u32 {
        (self.text.len() - self.rest.len()) as u32
    }

    /// The next byte; 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.rest.first().copied().unwrap_or(0)
    }

    /// The byte after that.
    #[inline(always)]
    pub fn peek_second(&self) -> u8 {
        self.rest.get(1).copied().unwrap_or(0)
    }

    /// Moves to the first token of `rest`.
    #[inline(always)]
    pub fn resume(&mut self, rest: &'a [u8]) {
        self.rest = match rest {
            [b' ', next, ..] if !tokens::starts_trivia(*next) => &rest[1..],
            [next, ..] if !tokens::starts_trivia(*next) => rest,
            _ => tokens::skip_trivia(rest),
        };
    }

    /// Steps over a token of `length` bytes.
    #[inline(always)]
    pub fn skip(&mut self, length: usize) {
        self.resume(&self.rest[length..]);
    }

    /// Takes a token with a nom parser, if it matches.
    #[inline(always)]
    pub fn lex<T>(&mut self, token: impl FnOnce(&'a [u8]) -> Lexed<'a, T>) -> Option<T> {
        let (rest, value) = token(self.rest).ok()?;
        self.resume(rest);
        Some(value)
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        error_at(self.offset(), message)
    }

    /// The error for finding the next token instead of `wanted`.
    #[cold]
    pub fn expected(&self, wanted: &str) -> Diagnostic {
        let (kind, token) = match (self.rest, tokens::any_token(self.rest)) {
            ([b'/', b'*', ..], _) => return self.error("this comment is never closed"),
            ([b'"', ..], Ok((_, [_]))) => return self.error("this string is never closed"),
            // The `c` of a string is a word of its own before any other quote.
            ([b'c', 0xE2, 0x80, 0x98..=0x9F, ..], _) => {
                return Self { rest: &self.rest[1..], ..*self }.expected("`\"`");
            }
            ([0x80..=0xFF, ..], _) => (
                "the character ",
                String::from_utf8_lossy(&self.rest[..self.rest.len().min(4)]).chars().take(1).collect(),
            ),
            (_, Ok((_, token))) => {
                ("", String::from_utf8_lossy(&token[..token.len().min(60)]).replace(char::is_control, " "))
            }
            _ => return self.error(format!("expected {wanted}, found the end of the file")),
        };
        let error = self.error(format!("expected {wanted}, found {kind}`{token}`"));
        super::hints::hint(wanted, &token, self.rest).into_iter().fold(error, Diagnostic::with_help)
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.skip(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        #[cold]
        fn missing(cursor: &Cursor<'_>, byte: u8) -> Diagnostic {
            cursor.expected(&format!("`{}`", char::from(byte)))
        }
        if self.eat(byte) { Ok(()) } else { Err(missing(self, byte)) }
    }

    /// Takes a comma, unless metadata attachments follow it.
    #[inline(always)]
    pub fn eat_operand_comma(&mut self) -> bool {
        let before = self.rest;
        let found = self.eat(b',') && self.peek() != b'!';
        if !found {
            self.rest = before;
        }
        found
    }

    /// Whether the next token is the keyword `word`, rather than a label or a longer word.
    #[inline(always)]
    pub fn at_word(&self, word: &str) -> bool {
        self.rest.starts_with(word.as_bytes())
            && self.rest.get(word.len()).is_none_or(|&next| next != b':' && !tokens::in_name(next))
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.skip(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        #[cold]
        fn missing(cursor: &Cursor<'_>, word: &str) -> Diagnostic {
            cursor.expected(&format!("`{word}`"))
        }
        if self.eat_word(word) { Ok(()) } else { Err(missing(self, word)) }
    }

    /// Takes `...`.
    pub fn eat_ellipsis(&mut self) -> bool {
        self.lex(nom::bytes::complete::tag("...")).is_some()
    }

    /// The next word, without taking it; nothing if the next token is not one.
    #[inline(always)]
    pub fn peek_word(&self) -> &'a [u8] {
        tokens::word(self.rest).map_or(&[], |(_, word)| word)
    }

    /// Takes the next word if `lookup` knows it.
    #[inline(always)]
    pub fn keyword<T>(&mut self, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        let value = if word.is_empty() { None } else { lookup(word) }?;
        self.skip(word.len());
        Some(value)
    }

    /// Takes a word that `lookup` must know.
    #[inline]
    pub fn expect_keyword<T>(&mut self, wanted: &str, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        self.keyword(lookup).ok_or_else(|| self.expected(wanted))
    }

    /// Takes `name:`, if that is next.
    #[inline(always)]
    pub fn eat_field(&mut self, name: &str) -> bool {
        let found = self.rest.get(name.len()) == Some(&b':') && self.rest.starts_with(name.as_bytes());
        if found {
            self.skip(name.len() + 1);
        }
        found
    }

    /// An unsigned number of at most `max`.
    #[inline(always)]
    pub fn unsigned(&mut self, max: u64) -> Result<u64> {
        match tokens::unsigned(self.rest) {
            Ok((rest, value)) if value <= max && !matches!(rest, [b'.' | b'x', ..]) => {
                self.resume(rest);
                Ok(value)
            }
            _ => self.in_range(0, max),
        }
    }

    pub fn u32(&mut self) -> Result<u32> {
        Ok(self.unsigned(u32::MAX.into())? as u32)
    }

    /// An integer between two bounds.
    pub fn in_range<T: Copy + PartialOrd + std::fmt::Display + TryFrom<BigInt>>(
        &mut self,
        min: T,
        max: T,
    ) -> Result<T> {
        let at = self.offset();
        let value = T::try_from(self.big_int()?).ok().filter(|value| (min..=max).contains(value));
        value.ok_or_else(|| error_at(at, format!("this number must be between {min} and {max}")))
    }

    /// An integer of any size.
    pub fn big_int(&mut self) -> Result<BigInt> {
        /// The digits of the widest integer type.
        const MAX_DIGITS: usize = 2_600_000;
        let (rest, value) = match tokens::number(self.rest) {
            Ok((_, Number::Decimal(digits) | Number::HexInt { digits, .. })) if digits.len() > MAX_DIGITS => {
                return Err(self.error("this number is too large for any integer type"));
            }
            Ok((rest, Number::Decimal(digits))) => (rest, BigInt::parse_bytes(digits, 10)),
            Ok((rest, Number::HexInt { signed, digits })) => {
                // The highest bit that is set is the sign.
                let negate = |value: BigInt| {
                    if signed && value.bits() > 0 { &value - (BigInt::from(1) << value.bits()) } else { value }
                };
                (rest, BigInt::parse_bytes(digits, 16).map(negate))
            }
            _ => (self.rest, None),
        };
        let value = value.ok_or_else(|| self.expected("an integer"))?;
        self.resume(rest);
        Ok(value)
    }

    /// A string, with its escapes replaced.
    #[inline]
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.lex(tokens::quoted).map(tokens::unescape).ok_or_else(|| self.expected("a string"))
    }

    /// The number after the sigil under the cursor.
    #[inline(always)]
    pub fn sigil_number(&mut self) -> Result<u32> {
        match tokens::unsigned(self.rest.get(1..).unwrap_or_default()) {
            Ok((rest, number)) if number <= u32::MAX.into() => {
                self.resume(rest);
                Ok(number as u32)
            }
            _ => Err(self.expected("a number below 2^32 after the sigil")),
        }
    }

    /// The name after the sigil under the cursor.
    #[inline(always)]
    pub fn name(&mut self) -> Result<Name<'a>> {
        match self.peek_second() {
            b'0'..=b'9' => self.sigil_number().map(Name::Number),
            b'"' => self.quoted_name(1),
            _ => match tokens::bare_name(self.rest.get(1..).unwrap_or_default()) {
                Ok((rest, name)) => {
                    self.resume(rest);
                    Ok(Name::Text(name.into()))
                }
                Err(_) => Err(self.expected("a name")),
            },
        }
    }

    /// A name in quotes, which start `skip` bytes on.
    pub fn quoted_name(&mut self, skip: usize) -> Result<Name<'a>> {
        let at = self.offset();
        self.rest = &self.rest[skip..];
        let name = self.string()?;
        if memchr::memchr(0, &name).is_some() {
            return Err(error_at(at, "a name cannot hold a zero byte"));
        }
        Ok(Name::Text(name))
    }

    /// A name that must start with `sigil`.
    pub fn expect_name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected(&format!("a name that starts with `{}`", char::from(sigil))));
        }
        self.name()
    }

    /// The name after a `!`.
    #[inline]
    pub fn metadata_name(&mut self) -> Result<Cow<'a, [u8]>> {
        match self.rest {
            [b'!', rest @ ..]
                if !self.peek_second().is_ascii_digit()
                    && let Ok((rest, name)) = tokens::metadata_name(rest) =>
            {
                self.resume(rest);
                Ok(if name.contains(&b'\\') { tokens::unescape(name) } else { name.into() })
            }
            _ => Err(self.expected("a metadata name, such as `!dbg`")),
        }
    }
}
