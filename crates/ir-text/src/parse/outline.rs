//! Splits the text into top-level items without parsing them, so that they can be parsed in any order and at once.
//!
//! [`by_lines`] guesses that items start lines, as they do in anything that a program printed. A wrong guess is
//! always noticed, because each item must parse to exactly where the next one starts; the caller then uses
//! [`by_tokens`]. Function bodies are parsed later, so even the guess finds their ends exactly.

use super::cursor::Cursor;
use super::tokens;
use wide::u8x16;

/// Numbered metadata nodes are grouped into items of about this many bytes.
const NODE_RUN: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// `target`, `source_filename`, `module asm`, or text that belongs to nothing.
    Setting,
    Type,
    Comdat,
    AttributeGroup,
    /// A variable, alias, ifunc or function.
    Global,
    /// One or more numbered metadata nodes.
    Nodes,
    NamedMetadata,
    UseListOrder,
    Summary,
}

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub kind: ItemKind,
    pub start: u32,
    /// Where the next item starts.
    pub end: u32,
    /// The `{` that was taken to open a function's body, if the item's end depends on that.
    pub body: Option<u32>,
}

/// The kind of item that would start with the next token.
fn classify(cursor: &Cursor<'_>) -> Option<ItemKind> {
    let any = |words: &[&str]| words.iter().any(|word| cursor.at_word(word));
    Some(match cursor.peek() {
        b'@' => ItemKind::Global,
        b'%' => ItemKind::Type,
        b'$' => ItemKind::Comdat,
        b'^' => ItemKind::Summary,
        b'!' if cursor.peek_second().is_ascii_digit() => ItemKind::Nodes,
        b'!' => ItemKind::NamedMetadata,
        b'd' if any(&["define", "declare"]) => ItemKind::Global,
        b'a' if any(&["attributes"]) => ItemKind::AttributeGroup,
        b'u' if any(&["uselistorder", "uselistorder_bb"]) => ItemKind::UseListOrder,
        b'd' | b'm' | b's' | b't' if any(&["target", "source_filename", "module", "deplibs"]) => ItemKind::Setting,
        _ => return None,
    })
}

#[derive(Default)]
struct Outline(Vec<Item>);

impl Outline {
    /// Whether nodes at `start` would join the item before them.
    fn continues_run(&self, start: u32) -> bool {
        self.0.last().is_some_and(|last| last.kind == ItemKind::Nodes && ((start - last.start) as usize) < NODE_RUN)
    }

    fn begin(&mut self, kind: ItemKind, start: u32, body: Option<u32>) {
        if kind != ItemKind::Nodes || !self.continues_run(start) {
            self.end(start);
            self.0.push(Item { kind, start, end: start, body });
        }
    }

    fn end(&mut self, end: u32) {
        if let Some(last) = self.0.last_mut() {
            last.end = end;
        }
    }
}

/// The start of the line after the one that holds `at`.
fn next_line(text: &[u8], at: usize) -> usize {
    text.get(at..).and_then(|rest| memchr::memchr(b'\n', rest)).map_or(text.len(), |length| at + length + 1)
}

/// The offset of the next byte that can open or close a group, a string or a comment.
#[inline]
fn next_delimiter(text: &[u8], mut at: usize) -> Option<usize> {
    const DELIMITERS: [u8; 5] = *b"{}\";/";
    while let Some(block) = text[at..].first_chunk::<32>() {
        let [low, high] = bytemuck::cast::<_, [u8x16; 2]>(*block).map(|half| {
            DELIMITERS
                .iter()
                .fold(u8x16::splat(0), |found, &byte| found | half.simd_eq(u8x16::splat(byte)))
                .to_bitmask()
        });
        match low | high << 16 {
            0 => at += 32,
            found => return Some(at + found.trailing_zeros() as usize),
        }
    }
    text[at..].iter().position(|byte| DELIMITERS.contains(byte)).map(|length| at + length)
}

/// The offset just past the `}` that matches the `{` at `open`.
fn skip_group(text: &[u8], open: usize) -> Option<usize> {
    let (mut at, mut depth) = (open, 0usize);
    loop {
        at = next_delimiter(text, at)?;
        let rest = &text[at..];
        let rest = match rest[0] {
            b'}' if depth == 1 => return Some(at + 1),
            brace @ (b'{' | b'}') => {
                depth = if brace == b'{' { depth + 1 } else { depth - 1 };
                &rest[1..]
            }
            b';' => tokens::after_line(rest),
            b'"' => tokens::quoted(rest).ok()?.0,
            _ => tokens::block_comment(rest).ok()?.0,
        };
        at = text.len() - rest.len();
    }
}

/// Guesses the items from the starts of lines; none if the text is plainly not laid out that way.
pub fn by_lines(text: &[u8], start: u32) -> Option<Vec<Item>> {
    let mut outline = Outline::default();
    let mut cursor = Cursor::new(text, start);
    let mut must_start_item = true;
    while !cursor.rest.is_empty() {
        let start = cursor.offset();
        let mut next = next_line(text, start as usize);
        let at_line_start = must_start_item || text[start as usize - 1] == b'\n';
        match (classify(&cursor).filter(|_| at_line_start), std::mem::take(&mut must_start_item)) {
            (None, true) => return None,
            (None, false) if cursor.rest.starts_with(b"/*") => return None,
            (None, false) => {}
            (Some(ItemKind::Global), _) if cursor.at_word("define") => {
                let line = text[start as usize..next].trim_ascii_end();
                let open = if line.ends_with(b"{") {
                    start + line.len() as u32 - 1
                } else {
                    Cursor::new(text, next as u32).offset()
                };
                text.get(open as usize).filter(|&&byte| byte == b'{')?;
                outline.begin(ItemKind::Global, start, Some(open));
                (next, must_start_item) = (skip_group(text, open as usize)?, true);
            }
            (Some(kind), _) => {
                if kind == ItemKind::Nodes && !outline.continues_run(start) {
                    let ahead = next_line(text, start as usize + NODE_RUN);
                    if matches!(text[ahead..], [b'!', b'0'..=b'9', ..]) {
                        next = ahead;
                    }
                }
                outline.begin(kind, start, None);
            }
        }
        cursor.seek(next as u32);
    }
    outline.end(text.len() as u32);
    Some(outline.0)
}

/// Finds the items from the tokens alone, however the text is laid out.
pub fn by_tokens(text: &[u8], start: u32) -> Vec<Item> {
    let mut outline = Outline::default();
    let mut cursor = Cursor::new(text, start);
    let mut depth = 0usize;
    loop {
        let (start, kind) = (cursor.offset(), classify(&cursor));
        let Some(token) = cursor.lex(tokens::any_token) else { break };
        let kind = kind.filter(|&kind| match (token, kind) {
            // These cannot be inside anything, so a missing bracket does not swallow the rest of the file.
            (b"define" | b"declare", _) => true,
            ([b'@' | b'%' | b'$' | b'^' | b'!', ..], ItemKind::Global | ItemKind::Nodes | ItemKind::NamedMetadata) => {
                cursor.peek() == b'='
            }
            ([b'%' | b'$' | b'^', ..], _) => depth == 0 && cursor.peek() == b'=',
            (b"target", _) => depth == 0 && cursor.peek() != b'(',
            _ => depth == 0,
        });
        if let Some(kind) = kind.or(outline.0.is_empty().then_some(ItemKind::Setting)) {
            outline.begin(kind, start, None);
            depth = 0;
        }
        match token {
            b"{" | b"(" | b"[" => depth += 1,
            b"}" | b")" | b"]" => depth = depth.saturating_sub(1),
            // A comment that is never closed takes the rest of the text.
            b"/" if text.get(start as usize + 1) == Some(&b'*') => break,
            _ => {}
        }
    }
    outline.end(text.len() as u32);
    outline.0
}
