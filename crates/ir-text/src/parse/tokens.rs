//! The grammar of tokens, as nom parsers. None skips white space, and none allocates unless there are escapes.

use ir_core::spelling::is_name_byte;
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_until, take_while, take_while1};
use nom::character::complete::{char, digit0, digit1, hex_digit1, one_of};
use nom::combinator::{opt, recognize};
use nom::sequence::{delimited, preceded};
use std::borrow::Cow;

/// The rest of the input and the token. The caller knows what it wanted, so errors carry nothing.
pub type Lexed<'a, T> = nom::IResult<&'a [u8], T, ()>;

const WORD: u8 = 1;
const NAME: u8 = 2;
const SPACE: u8 = 4;
const COMMENT: u8 = 8;

static CLASSES: [u8; 256] = {
    let (mut classes, mut index) = ([0; 256], 0);
    while index < 256 {
        classes[index] = match index as u8 {
            b'-' | b'.' | b'$' => NAME,
            byte if is_name_byte(byte) => NAME | WORD,
            b' ' | b'\t' | b'\n' | b'\r' | 0 => SPACE,
            b';' | b'/' => COMMENT,
            _ => 0,
        };
        index += 1;
    }
    classes
};

#[inline(always)]
fn is(byte: u8, classes: u8) -> bool {
    CLASSES[usize::from(byte)] & classes != 0
}

/// Whether `byte` may continue a name.
#[inline(always)]
pub fn in_name(byte: u8) -> bool {
    is(byte, NAME)
}

/// Whether `byte` may begin white space or a comment.
#[inline(always)]
pub fn starts_trivia(byte: u8) -> bool {
    is(byte, SPACE | COMMENT)
}

/// A `/* */` comment.
pub fn block_comment(input: &[u8]) -> Lexed<'_, &[u8]> {
    delimited(tag("/*"), take_until("*/"), tag("*/")).parse_complete(input)
}

/// What follows a `;` comment.
#[inline]
pub fn after_line(input: &[u8]) -> &[u8] {
    &input[memchr::memchr2(b'\n', b'\r', input).unwrap_or(input.len())..]
}

/// What follows any white space and comments. It stops at a block comment that is never closed.
pub fn skip_trivia(mut input: &[u8]) -> &[u8] {
    loop {
        input = match input {
            [b'\n', b' ', b' ', next, ..] if !starts_trivia(*next) => return &input[3..],
            [b' ', b' ', b' ', b' ', b' ', b' ', b' ', b' ', rest @ ..] => rest,
            [byte, rest @ ..] if is(*byte, SPACE) => rest,
            [b';', rest @ ..] => after_line(rest),
            [b'/', b'*', ..] if let Ok((rest, _)) = block_comment(input) => rest,
            _ => return input,
        }
    }
}

/// A keyword, or nothing.
#[inline(always)]
pub fn word(input: &[u8]) -> Lexed<'_, &[u8]> {
    take_while(|byte| is(byte, WORD))(input)
}

/// A name or label without sigil or quotes.
#[inline(always)]
pub fn bare_name(input: &[u8]) -> Lexed<'_, &[u8]> {
    take_while1(in_name)(input)
}

/// The name after a `!`, which may hold escapes.
#[inline]
pub fn metadata_name(input: &[u8]) -> Lexed<'_, &[u8]> {
    take_while1(|byte| in_name(byte) || byte == b'\\')(input)
}

/// A decimal number that fits 64 bits.
#[inline(always)]
pub fn unsigned(input: &[u8]) -> Lexed<'_, u64> {
    let (mut value, mut length) = (0u64, 0);
    while let Some(digit @ 0..10) = input.get(length).map(|byte| byte.wrapping_sub(b'0')) {
        (value, length) = (value.wrapping_mul(10).wrapping_add(digit.into()), length + 1);
    }
    // Only long numbers need the checks for overflow.
    if (1..20).contains(&length) { Ok((&input[length..], value)) } else { nom::character::complete::u64(input) }
}

/// The contents of a string, escapes and all.
#[inline]
pub fn quoted(input: &[u8]) -> Lexed<'_, &[u8]> {
    let (rest, _) = char('"')(input)?;
    let length = memchr::memchr(b'"', rest).ok_or(nom::Err::Error(()))?;
    Ok((&rest[length + 1..], &rest[..length]))
}

/// Replaces `\XX` and `\\`. Any other backslash stands for itself.
#[inline]
pub fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', text).is_none() {
        return Cow::Borrowed(text);
    }
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text);
    loop {
        let (byte, length) = match *rest {
            [] => return Cow::Owned(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (hex(high), hex(low)) => (high << 4 | low, 3),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// A number as written.
#[derive(Clone, Copy, Debug)]
pub enum Number<'a> {
    /// Digits, perhaps after a minus sign.
    Decimal(&'a [u8]),
    /// The digits of `u0x...` or `s0x...`.
    HexInt { signed: bool, digits: &'a [u8] },
    /// A float in decimal.
    Float(&'a [u8]),
    /// The digits of `0x...`, with the letter that names its format.
    HexFloat { format: Option<char>, digits: &'a [u8] },
}

/// Any number.
pub fn number(input: &[u8]) -> Lexed<'_, Number<'_>> {
    let exponent = (one_of("eE"), opt(one_of("+-")), digit1);
    alt((
        preceded(tag("0x"), (opt(one_of("KLMHR")), hex_digit1))
            .map(|(format, digits)| Number::HexFloat { format, digits }),
        (one_of("us"), tag("0x"), hex_digit1).map(|(sign, _, digits)| Number::HexInt { signed: sign == 's', digits }),
        recognize((opt(one_of("+-")), digit1, char('.'), digit0, opt(exponent))).map(Number::Float),
        recognize((opt(char('-')), digit1)).map(Number::Decimal),
    ))
    .parse_complete(input)
}

/// Any one token, roughly: enough to show it in a message or to step over it.
pub fn any_token(input: &[u8]) -> Lexed<'_, &[u8]> {
    let name = (opt(one_of("%@!#^$")), alt((quoted, metadata_name)));
    alt((recognize(name), nom::bytes::complete::take(1usize))).parse_complete(input)
}
