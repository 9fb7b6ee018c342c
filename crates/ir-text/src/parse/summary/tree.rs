//! The syntax of summary entries, which is the same throughout: `key: value`, and lists of those in parentheses.

use crate::parse::Result;
use crate::parse::cursor::{Cursor, error_at};
use ir_core::Diagnostic;
use ir_core::summary::Access;
use std::borrow::Cow;

/// Deeper than any summary goes.
const MAX_DEPTH: u32 = 32;

/// `^number = item`.
pub struct SummaryEntry<'a> {
    pub number: u32,
    pub item: Item<'a>,
}

/// A value, with its key if it has one.
pub struct Item<'a> {
    at: u32,
    pub key: &'a str,
    pub tree: Tree<'a>,
}

pub enum Tree<'a> {
    Word(&'a str),
    Number(u64),
    String(Cow<'a, [u8]>),
    /// `^number`, perhaps after `readonly` or `writeonly`.
    Reference(Access, u32),
    /// `[first, last]`.
    Range(i64, i64),
    List(Vec<Item<'a>>),
}

pub fn entry<'a>(cursor: &mut Cursor<'a>) -> Result<SummaryEntry<'a>> {
    let number = cursor.sigil_number()?;
    cursor.expect(b'=')?;
    Ok(SummaryEntry { number, item: item(cursor, 0)? })
}

fn word<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    let word = cursor.peek_word();
    let word = if word.first().is_some_and(u8::is_ascii_alphabetic) { word } else { &[] };
    cursor.skip(word.len());
    std::str::from_utf8(word).unwrap_or_default()
}

fn item<'a>(cursor: &mut Cursor<'a>, depth: u32) -> Result<Item<'a>> {
    let (at, first) = (cursor.offset(), word(cursor));
    let (key, word) = if !first.is_empty() && cursor.eat(b':') { (first, word(cursor)) } else { ("", first) };
    let tree = match (word, cursor.peek()) {
        ("", b'^') => Tree::Reference(Access::Any, cursor.sigil_number()?),
        ("readonly", b'^') => Tree::Reference(Access::ReadOnly, cursor.sigil_number()?),
        ("writeonly", b'^') => Tree::Reference(Access::WriteOnly, cursor.sigil_number()?),
        ("", b'0'..=b'9') => Tree::Number(cursor.unsigned(u64::MAX)?),
        ("", b'"') => Tree::String(cursor.string()?),
        ("", b'[') => {
            let mut bound = |before| cursor.expect(before).and_then(|()| cursor.in_range(i64::MIN, i64::MAX));
            let range = Tree::Range(bound(b'[')?, bound(b',')?);
            cursor.expect(b']').map(|()| range)?
        }
        ("", b'(') if depth < MAX_DEPTH => {
            let mut items = Vec::new();
            cursor.skip(1);
            while !cursor.eat(b')') {
                if !items.is_empty() && !cursor.eat(b',') {
                    return Err(cursor.expected("`,` or `)`"));
                }
                items.push(item(cursor, depth + 1)?);
            }
            Tree::List(items)
        }
        ("", _) => return Err(cursor.expected("a value")),
        _ => Tree::Word(word),
    };
    Ok(Item { at, key, tree })
}

/// A list whose keys are known and differ.
pub struct Fields<'t, 'a> {
    owner: &'t Item<'a>,
    items: &'t [Item<'a>],
}

impl<'a> Item<'a> {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        error_at(self.at, message)
    }

    pub fn number(&self) -> Result<u64> {
        if let Tree::Number(number) = self.tree { Ok(number) } else { Err(self.error("expected a number")) }
    }

    pub fn below(&self, limit: u64) -> Result<u64> {
        Some(self.number()?)
            .filter(|&number| number < limit)
            .ok_or_else(|| self.error(format!("this number must be below {limit}")))
    }

    pub fn string(&self) -> Result<&[u8]> {
        if let Tree::String(text) = &self.tree { Ok(text) } else { Err(self.error("expected a string")) }
    }

    /// The place of its word among `names`.
    pub fn one_of(&self, names: &[&str]) -> Result<u64> {
        let found = names.iter().position(|name| matches!(self.tree, Tree::Word(word) if word == *name));
        found.map(|index| index as u64).ok_or_else(|| self.error(format!("expected one of {}", listed(names))))
    }

    pub fn items(&self) -> Result<&[Self]> {
        if let Tree::List(items) = &self.tree { Ok(items) } else { Err(self.error("expected a list in parentheses")) }
    }

    /// Its items, which may have these `keys`. An empty key allows one item without a key.
    pub fn fields(&self, keys: &[&str]) -> Result<Fields<'_, 'a>> {
        let items = self.items()?;
        for (index, item) in items.iter().enumerate() {
            if !keys.contains(&item.key) {
                return Err(item.error(format!("expected one of the fields {}", listed(keys))));
            } else if items[..index].iter().any(|earlier| earlier.key == item.key) {
                return Err(item.error("this field is given twice"));
            }
        }
        Ok(Fields { owner: self, items })
    }
}

fn listed(names: &[&str]) -> String {
    names.iter().filter(|name| !name.is_empty()).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

impl<'t, 'a> Fields<'t, 'a> {
    pub fn optional(&self, key: &str) -> Option<&'t Item<'a>> {
        self.items.iter().find(|item| item.key == key)
    }

    pub fn required(&self, key: &str) -> Result<&'t Item<'a>> {
        let lacking = if key.is_empty() { "an entry's number".into() } else { format!("the field `{key}`") };
        self.optional(key).ok_or_else(|| self.owner.error(format!("this lacks {lacking}")))
    }

    pub fn number_or_zero(&self, key: &str) -> Result<u64> {
        self.optional(key).map_or(Ok(0), Item::number)
    }

    /// What `convert` makes of each item of the list `key`; nothing if there is no such field.
    pub fn list<T>(&self, key: &str, convert: impl Fn(&Item<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.optional(key).map_or(Ok(Vec::new()), |list| list.items()?.iter().map(convert).collect())
    }
}
