//! The three text tables that `generate.py` writes. They are searched as they are, so they need no start-up work
//! and no relocations; an intrinsic is the offset of its line.
//!
//! - `names.txt`, sorted: a name, then the offsets in hexadecimal of its lines in the other two.
//! - `signatures.txt`: the result and the parameters, each in prefix notation, as `signature.rs` reads them.
//! - `attributes.txt`: words such as `fn:nounwind`, `ret:range:0:32` and `1:align:16`.

static NAMES: &str = include_str!("names.txt");
static SIGNATURES: &str = include_str!("signatures.txt");
static ATTRIBUTES: &str = include_str!("attributes.txt");

/// The first line that does not sort before `text`, or the end of the table.
pub const fn first_from(text: &[u8]) -> u32 {
    let names = NAMES.as_bytes();
    let (mut low, mut high) = (0, names.len());
    while low < high {
        let mut line = low.midpoint(high);
        while line > low && names[line - 1] != b'\n' {
            line -= 1;
        }
        let mut at = 0;
        while at < text.len() && names[line + at] == text[at] && text[at] != b' ' {
            at += 1;
        }
        if at == text.len() || names[line + at] > text[at] {
            high = line;
        } else {
            low = line + at + 1;
            while names[low - 1] != b'\n' {
                low += 1;
            }
        }
    }
    low as u32
}

/// The byte after `text`, if the name on `line` starts with it. A space ends the name.
pub const fn byte_after(line: u32, text: &[u8]) -> Option<u8> {
    let rest = NAMES.as_bytes().split_at(line as usize).1;
    if rest.len() <= text.len() {
        return None;
    }
    let mut at = 0;
    while at < text.len() && rest[at] == text[at] && text[at] != b' ' {
        at += 1;
    }
    if at == text.len() { Some(rest[at]) } else { None }
}

pub fn lines() -> impl Iterator<Item = u32> {
    NAMES.lines().scan(0, |next, line| Some(std::mem::replace(next, *next + line.len() as u32 + 1)))
}

fn column(line: u32, index: usize) -> &'static str {
    NAMES[line as usize..].split_ascii_whitespace().nth(index).expect("names.txt has three columns")
}

pub fn name(line: u32) -> &'static str {
    column(line, 0)
}

/// The words of a line of `signatures.txt` or `attributes.txt`.
#[derive(Clone)]
pub struct Words(std::str::SplitAsciiWhitespace<'static>);

impl Iterator for Words {
    type Item = Word;

    fn next(&mut self) -> Option<Word> {
        self.0.next().map(Word)
    }
}

fn words(table: &'static str, offset: &str) -> Words {
    let offset = usize::from_str_radix(offset, 16).expect("names.txt has hexadecimal offsets");
    Words(table[offset..].lines().next().unwrap_or_default().split_ascii_whitespace())
}

pub fn signature(line: u32) -> Words {
    words(SIGNATURES, column(line, 1))
}

pub fn attributes(line: u32) -> Words {
    words(ATTRIBUTES, column(line, 2))
}

/// A name and its arguments, joined by colons.
#[derive(Clone, Copy)]
pub struct Word(&'static str);

impl Word {
    pub fn name(self) -> &'static str {
        self.0.split_once(':').map_or(self.0, |(name, _)| name)
    }

    /// What follows the name.
    pub fn rest(self) -> Self {
        Self(self.0.split_once(':').map_or("", |(_, rest)| rest))
    }

    pub fn number(self, index: usize) -> i64 {
        self.0.split(':').nth(index + 1).and_then(|digits| digits.parse().ok()).expect("the word has this number")
    }
}
