//! The `%` names of one function. A name used before its definition gets a placeholder, and the instructions that
//! hold one are patched when the function ends.

use super::cursor::{Name, error_at};
use super::{Parser, Result};
use ir_core::{Block, Const, Diagnostic, HashMap, Inst, Md, Recycle, Type, Value};
use std::borrow::Cow;

/// A name that was used before its definition.
struct Forward {
    ty: Type,
    first_use: u32,
    definition: Option<Value>,
}

#[derive(Default)]
pub struct Locals<'a> {
    /// Definitions and placeholders.
    named: HashMap<Cow<'a, [u8]>, Value>,
    /// Definitions, by increasing number. Without gaps in the numbering, the number is the index.
    numbered: Vec<(u32, Value)>,
    /// The placeholders for numbers that are not defined yet.
    numbered_ahead: HashMap<u32, Value>,
    forwards: Vec<Forward>,
    /// The instructions that may hold placeholders.
    unpatched: Vec<Inst>,
    /// Whether the function has a `load` or `getelementptr` as written before LLVM 3.7.
    pub has_old_syntax: bool,
    /// The personality that a landing pad named, as before LLVM 3.7.
    pub old_personality: Option<Const>,
}

impl<'a> Locals<'a> {
    pub fn clear(&mut self) {
        self.named.recycle();
        self.numbered.clear();
        self.numbered_ahead.recycle();
        self.forwards.clear();
        self.unpatched.clear();
        (self.has_old_syntax, self.old_personality) = (false, None);
    }

    #[inline]
    fn next_number(&self) -> u64 {
        self.numbered.last().map_or(0, |&(number, _)| u64::from(number) + 1)
    }

    #[inline(always)]
    fn defined_number(&self, number: u32) -> Option<Value> {
        match self.numbered.get(number as usize) {
            Some(&(found, value)) if found == number => Some(value),
            _ if u64::from(number) >= self.next_number() => None,
            _ => self
                .numbered
                .binary_search_by_key(&number, |&(number, _)| number)
                .ok()
                .map(|index| self.numbered[index].1),
        }
    }

    /// Every block by its name, once the function has ended.
    pub fn labels(&self) -> HashMap<Name<'a>, Block> {
        let named = self.named.iter().map(|(name, &value)| (Name::Text(name.clone()), value));
        let numbered = self.numbered.iter().map(|&(number, value)| (Name::Number(number), value));
        named.chain(numbered).filter_map(|(name, value)| Some((name, value.as_block()?))).collect()
    }
}

impl<'a> Parser<'a, '_> {
    /// A value of type `ty`.
    #[inline(always)]
    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        if self.peek() == b'%' { self.local(ty) } else { self.constant(ty).map(Value::from) }
    }

    /// A type, then a value of it.
    #[inline(always)]
    pub(super) fn typed_value(&mut self) -> Result<(Type, Value)> {
        let ty = self.ty()?;
        Ok((ty, self.value(ty)?))
    }

    /// A comma, a type, then a value of it.
    #[inline(always)]
    pub(super) fn next_value(&mut self) -> Result<(Type, Value)> {
        self.expect(b',')?;
        self.typed_value()
    }

    /// `%block`.
    #[inline]
    pub(super) fn block(&mut self) -> Result<Block> {
        if self.peek() != b'%' {
            return Err(self.expected("a block's name"));
        }
        let value = self.local(Type::LABEL)?;
        Ok(value.as_block().unwrap_or_else(|| Block::forward(value.as_forward().unwrap_or_default())))
    }

    /// `label %block`.
    #[inline]
    pub(super) fn label(&mut self) -> Result<Block> {
        self.expect_word("label")?;
        self.block()
    }

    fn local(&mut self, ty: Type) -> Result<Value> {
        let (at, name) = (self.offset(), self.name()?);
        let locals = &self.scratch.locals;
        let known = match &name {
            Name::Number(number) => locals.defined_number(*number),
            Name::Text(text) => locals.named.get(&**text).copied(),
        };
        match known {
            Some(value)
                if value.as_inst().map_or(value.as_block().map(|_| Type::LABEL), |inst| Some(self.body.ty(inst)))
                    == Some(ty) =>
            {
                Ok(value)
            }
            _ => self.forward_local(at, name, ty, known),
        }
    }

    #[cold]
    fn used_as_other_type(&self, at: u32, defined: Type, used: Type) -> Diagnostic {
        let name = super::Cursor::new(self.names.text, at).name().map(|name| name.shown('%')).unwrap_or_default();
        let error =
            error_at(at, format!("`{name}` has the type {}, but is used as {}", self.shown(defined), self.shown(used)));
        let types = &self.module.types;
        let error = match (types.int_bits(defined), types.int_bits(used)) {
            (Some(_), Some(1)) => error.with_help("to test a number, compare it with `icmp ne`"),
            (Some(from), Some(to)) => {
                error.with_help(format!("convert it with {}", if from < to { "`sext` or `zext`" } else { "`trunc`" }))
            }
            _ if defined == Type::PTR && used != Type::LABEL => {
                error.with_help("if it is the address of the value, `load` that first")
            }
            _ => error,
        };
        let locals = &self.scratch.locals;
        let definition = match super::Cursor::new(self.names.text, at).name() {
            Ok(Name::Text(text)) => locals.named.get(&*text).copied(),
            Ok(Name::Number(number)) => locals.defined_number(number),
            Err(_) => None,
        };
        self.noting_definition(error, definition, format!("`{name}` is defined here"))
    }

    /// Adds a note at the instruction that defines `value`, if there is one.
    #[cold]
    fn noting_definition(&self, error: Diagnostic, value: Option<Value>, note: String) -> Diagnostic {
        match value.and_then(|value| self.body.position(value.as_inst()?)) {
            Some(at) => error.with_note_at(at, note),
            None => error,
        }
    }

    #[cold]
    fn defined_twice(&self, at: u32, first: Value) -> Diagnostic {
        let error = error_at(at, "this name is already defined in this function");
        let error = self.noting_definition(error, Some(first), "it was first defined here".into());
        if first.as_block().is_some() {
            return error;
        }
        error.with_help("a name is given only once: use a new one, or keep a value that changes in an `alloca`")
    }

    #[cold]
    fn undefined_local(&self, at: u32, name: &Name<'_>) -> Diagnostic {
        let (locals, written) = (&self.scratch.locals, name.shown('%'));
        let error = error_at(at, format!("`{written}` is not defined in this function"));
        if self.module.find_global(name.text()).is_some() {
            return error.with_help(format!("did you mean `{}`?", name.shown('@')));
        }
        let defined = locals.named.iter().filter(|(_, value)| value.as_forward().is_none());
        error.suggesting(&written, defined.map(|(name, _)| ir_core::spelling::name_text('%', name)))
    }

    /// The placeholder for `name`, or the error if it is `known` with another type.
    fn forward_local(&mut self, at: u32, name: Name<'a>, ty: Type, known: Option<Value>) -> Result<Value> {
        let locals = &mut self.scratch.locals;
        let fresh = Value::forward(locals.forwards.len() as u32);
        let value = known.unwrap_or_else(|| match name {
            Name::Number(number) => *locals.numbered_ahead.entry(number).or_insert(fresh),
            Name::Text(text) => *locals.named.entry(text).or_insert(fresh),
        });
        if value == fresh {
            locals.forwards.push(Forward { ty, first_use: at, definition: None });
        }
        if locals.unpatched.last() != Some(&self.body.next_inst()) {
            locals.unpatched.push(self.body.next_inst());
        }
        match value
            .as_forward()
            .map_or_else(|| self.body.value_type(self.module, value), |index| locals.forwards[index as usize].ty)
        {
            found if found == ty => Ok(value),
            found => Err(self.used_as_other_type(at, found, ty)),
        }
    }

    /// Gives `value`, of type `ty`, its name or else the next number.
    #[inline]
    pub(super) fn define_local(&mut self, at: u32, name: Option<Name<'a>>, value: Value, ty: Type) -> Result<()> {
        let locals = &mut self.scratch.locals;
        let placeholder = match name {
            Some(Name::Text(text)) if !text.is_empty() => {
                match value.as_inst() {
                    Some(inst) => self.body.set_name(inst, &text),
                    None => self.body.set_block_name(value.as_block().unwrap_or(Block::ENTRY), &text),
                }
                locals.named.insert(text, value)
            }
            _ => {
                let next = locals.next_number();
                let number = if let Some(Name::Number(number)) = name { number } else { next as u32 };
                if u64::from(number) < next {
                    return Err(self.number_taken(at, number, next));
                }
                locals.numbered.push((number, value));
                if locals.numbered_ahead.is_empty() { None } else { locals.numbered_ahead.remove(&number) }
            }
        };
        let Some(placeholder) = placeholder else { return Ok(()) };
        let index = placeholder.as_forward().ok_or_else(|| self.defined_twice(at, placeholder))?;
        let forward = &mut self.scratch.locals.forwards[index as usize];
        forward.definition = Some(value);
        let (first_use, used) = (forward.first_use, forward.ty);
        if used == ty { Ok(()) } else { Err(self.used_as_other_type(first_use, ty, used)) }
    }

    #[cold]
    fn number_taken(&self, at: u32, number: u32, next: u64) -> Diagnostic {
        let error = error_at(at, format!("numbers must increase, so this must be `%{next}` or higher"));
        match self.scratch.locals.defined_number(number).and_then(Value::as_block) {
            Some(Block::ENTRY) => {
                error.with_help(format!("`%{number}` is already taken by the entry block, which has no label"))
            }
            Some(_) => error
                .with_help(format!("`%{number}` is a block; one starts after each terminator, even without a label")),
            None => self.noting_definition(
                error,
                self.scratch.locals.defined_number(number),
                format!("`%{number}` is defined here"),
            ),
        }
    }

    /// Replaces the placeholders, all of which must have been defined.
    pub(super) fn patch_locals(&mut self) -> Result<()> {
        let Locals { forwards, unpatched, .. } = &self.scratch.locals;
        if let Some(undefined) = forwards.iter().find(|forward| forward.definition.is_none()) {
            let name = super::Cursor::new(self.names.text, undefined.first_use).name()?;
            return Err(self.undefined_local(undefined.first_use, &name));
        }
        let definition = |index: u32| forwards[index as usize].definition;
        for &inst in unpatched {
            for operand in self.body.operands_mut(inst) {
                *operand = operand.as_forward().and_then(definition).unwrap_or(*operand);
            }
        }
        self.body.map_local_metadata(|md| md.as_forward().and_then(definition).and_then(Md::from_value).unwrap_or(md));
        Ok(())
    }
}
