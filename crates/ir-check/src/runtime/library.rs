//! Checks what a function of the C library is about to do with memory.

use super::access::{self, NULL_PAGE, Span};
use super::frames::Frame;
use super::{objects, report};
use crate::Site;
use crate::library::{Action, FUNCTIONS};

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Argument {
    word: usize,
    base: usize,
}

struct Call<'a> {
    frame: *mut Frame,
    site: Site,
    arguments: &'a [Argument],
}

pub unsafe extern "C" fn before_library_call(
    frame: *mut Frame,
    site: Site,
    row: usize,
    arguments: *const Argument,
    count: usize,
) {
    // SAFETY: the caller has put them there.
    let call = Call { frame, site, arguments: unsafe { std::slice::from_raw_parts(arguments, count) } };
    // A function that is declared with too few parameters is passed over.
    FUNCTIONS[row].1.iter().for_each(|&action| _ = call.check(action));
}

pub extern "C" fn after_printing(frame: *mut Frame, site: Site, base: usize, address: usize, length: i32) {
    usize::try_from(length).into_iter().for_each(|length| access::overwrite(frame, site, base, address, length + 1));
}

impl Call<'_> {
    fn argument(&self, index: usize) -> Option<Argument> {
        self.arguments.get(index).copied()
    }

    fn range(&self, pointer: Argument, size: usize, is_write: bool) -> Option<&'static objects::Object> {
        (size > 0).then(|| {
            access::check(self.frame, self.site, Span { base: pointer.base, address: pointer.word, size, is_write })
        })?
    }

    fn write(&self, pointer: Argument, size: usize) {
        if size > 0 {
            access::overwrite(self.frame, self.site, pointer.base, pointer.word, size);
        }
    }

    /// The bytes of a string, with its terminator. Each is checked as it is taken.
    fn bytes(&self, pointer: Argument) -> impl Iterator<Item = u8> {
        let (mut object, mut is_over) = (None, false);
        (pointer.word..).map_while(move |address| {
            (!is_over).then_some(())?;
            if address == pointer.word {
                object = self.range(pointer, 1, false);
            }
            let is_bad = |object: &&objects::Object| {
                // SAFETY: the byte is inside its object.
                let is_undefined = || unsafe { access::first_undefined(object, address, 1) }.is_some();
                address == object.start + object.size || is_undefined()
            };
            if let Some(object) = object.filter(is_bad) {
                report::unterminated(self.frame, self.site, pointer.word, address, object);
            }
            // SAFETY: it has been checked, or else the library is about to read it too.
            let byte = unsafe { *(address as *const u8) };
            is_over = byte == 0;
            Some(byte)
        })
    }

    fn check(&self, action: Action) -> Option<()> {
        let product = |from, to| {
            (from..to).try_fold(1usize, |product, index| Some(product.saturating_mul(self.argument(index)?.word)))
        };
        match action {
            Action::String(at) => _ = self.bytes(self.argument(at)?).count(),
            Action::BoundedString(at, limit) => {
                _ = self.bytes(self.argument(at)?).take(self.argument(limit)?.word).count()
            }
            Action::Compare(limit) => {
                let limit = limit.map_or(Some(usize::MAX), |limit| Some(self.argument(limit)?.word))?;
                self.bytes(self.argument(0)?).zip(self.bytes(self.argument(1)?)).take(limit).find(|(a, b)| a != b);
            }
            Action::Read(at, from, to) => _ = self.range(self.argument(at)?, product(from, to)?, false),
            Action::Write(at, from, to) => self.write(self.argument(at)?, product(from, to)?),
            Action::Copy { may_overlap } => {
                let (target, source, size) = (self.argument(0)?, self.argument(1)?, self.argument(2)?.word);
                let (from, to) = (self.range(source, size, false), self.range(target, size, true));
                if !may_overlap && (1..size).contains(&target.word.abs_diff(source.word)) {
                    report::overlap(self.frame, self.site, size, target.word.abs_diff(source.word));
                }
                // SAFETY: both ranges have just been checked.
                unsafe { access::copy_masks(to?, target.word, from, source.word, size) };
            }
            Action::CopyString { appends } => {
                let (target, size) = (self.argument(0)?, self.bytes(self.argument(1)?).count());
                let start = if appends { self.bytes(target).count() - 1 } else { 0 };
                self.write(Argument { word: target.word + start, ..target }, size);
            }
            Action::Format(at) => self.format(at)?,
            Action::Printed => _ = self.range(self.argument(0)?, 1, true),
        }
        Some(())
    }

    fn format(&self, at: usize) -> Option<()> {
        let (format, mut rest) = (self.bytes(self.argument(at)?).collect::<Vec<u8>>(), self.arguments[at + 1..].iter());
        let mut next = || {
            *rest
                .next()
                .unwrap_or_else(|| report::missing_argument(self.frame, self.site, self.arguments.len() - at - 1))
        };
        let mut text = &format[..];
        loop {
            text = &text[text.iter().position(|&byte| byte == b'%')? + 1..];
            let options;
            (options, text) = text.split_at(text.iter().position(|byte| !b"-+ #'0123456789.*hlLqjzt".contains(byte))?);
            let starred = options.iter().filter(|&&byte| byte == b'*').map(|_| next().word as i32).last();
            let precision = options.iter().position(|&byte| byte == b'.').map(|dot| match &options[dot + 1..] {
                [b'*', ..] => starred.and_then(|given| usize::try_from(given).ok()).unwrap_or(usize::MAX),
                digits => digits
                    .iter()
                    .take_while(|byte| byte.is_ascii_digit())
                    .fold(0usize, |sum, digit| sum.saturating_mul(10).saturating_add(usize::from(digit - b'0'))),
            });
            match text[0] {
                b'%' | b'm' => {}
                b's' if !options.contains(&b'l') => {
                    let string = next();
                    if string.base == 0 && string.word >= NULL_PAGE {
                        return None;
                    }
                    self.bytes(string).take(precision.unwrap_or(usize::MAX)).count();
                }
                b'n' => access::expose(next().word),
                conversion if conversion.is_ascii_alphabetic() => _ = next(),
                // Numbered arguments, or the end.
                _ => return None,
            }
            text = &text[1..];
        }
    }
}
