//! Merges module flags, each in the way that it asks for.

use ir_core::module_flags::{APPEND, APPEND_UNIQUE, ERROR, MAX, MIN, OVERRIDE, REQUIRE, WARNING};
use ir_core::{Diagnostic, Md, Module, Type};

#[derive(Clone, Copy)]
struct Flag<'s> {
    behaviour: u64,
    key: Md,
    value: Md,
    /// The name of the source that it came from.
    source: &'s str,
    /// How many sources have it.
    count: usize,
}

/// The flags so far, in the result's handles.
#[derive(Default)]
pub struct Flags<'s> {
    flags: Vec<Flag<'s>>,
    /// How many sources have any flags.
    sources: usize,
}

fn number(module: &Module, md: Md) -> Option<u64> {
    module.const_as_u64(md.as_const()?)
}

fn key_text(module: &Module, key: Md) -> String {
    module.symbols.lossy(key.as_string().unwrap_or_default()).into_owned()
}

impl<'s> Flags<'s> {
    /// Takes in the flags of the source called `source`.
    pub fn merge(
        &mut self,
        module: &Module,
        source: &'s str,
        nodes: &[Md],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        self.sources += usize::from(!nodes.is_empty());
        for &node in nodes {
            let &[behaviour, key, value] = module.metadata.elements(node) else { continue };
            let new = Flag { behaviour: number(module, behaviour).unwrap_or(ERROR), key, value, source, count: 1 };
            let is_same = |old: &&mut Flag| {
                old.key == key
                    && (old.behaviour == REQUIRE) == (new.behaviour == REQUIRE)
                    && (new.behaviour != REQUIRE || old.value == value)
            };
            match self.flags.iter_mut().find(is_same) {
                Some(old) => *old = Flag { count: old.count + 1, ..combine(module, *old, new, warnings)? },
                None => self.flags.push(new),
            }
        }
        Ok(())
    }

    /// The merged flags, if they meet each other's requirements.
    pub fn finish(mut self, module: &Module) -> Result<Vec<Md>, Diagnostic> {
        // A module without such a flag counts as having the least value.
        for flag in self.flags.iter_mut().filter(|flag| flag.behaviour == MIN && flag.count < self.sources) {
            flag.value =
                flag.value.as_const().map_or(flag.value, |value| module.const_zero(module.const_type(value)).into());
        }
        for flag in self.flags.iter().filter(|flag| flag.behaviour == REQUIRE) {
            if let &[key, value] = module.metadata.elements(flag.value)
                && !self
                    .flags
                    .iter()
                    .any(|other| other.behaviour != REQUIRE && (other.key, other.value) == (key, value))
            {
                let (name, source) = (key_text(module, key), flag.source);
                return Err(Diagnostic::new(format!(
                    "the module flag \"{name}\" does not have the value that {source} requires"
                )));
            }
        }
        let node = |flag: &Flag| {
            module.metadata.tuple(&[module.const_int(Type::I32, flag.behaviour as i64).into(), flag.key, flag.value])
        };
        Ok(self.flags.iter().map(node).collect())
    }
}

fn combine<'s>(
    module: &Module,
    old: Flag<'s>,
    new: Flag<'s>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Flag<'s>, Diagnostic> {
    let conflict = |what: &str| {
        Diagnostic::new(format!(
            "the module flag \"{}\" has different {what} in {} and in {}",
            key_text(module, old.key),
            old.source,
            new.source
        ))
    };
    let differs = old.value != new.value;
    if differs
        && [old.behaviour, new.behaviour].contains(&WARNING)
        && old.behaviour != OVERRIDE
        && new.behaviour != OVERRIDE
    {
        warnings.push(conflict("values"));
    }
    Ok(match (old.behaviour, new.behaviour) {
        (ERROR, ERROR) | (OVERRIDE, OVERRIDE) if differs => return Err(conflict("values")),
        (_, OVERRIDE) => new,
        (OVERRIDE, _) | (ERROR, ERROR) | (WARNING, WARNING) | (REQUIRE, REQUIRE) => old,
        (MAX, MAX | WARNING) | (WARNING, MAX) => {
            Flag { behaviour: MAX, ..std::cmp::max_by_key(new, old, |flag| number(module, flag.value)) }
        }
        (MIN, MIN | WARNING) | (WARNING, MIN) => {
            Flag { behaviour: MIN, ..std::cmp::min_by_key(old, new, |flag| number(module, flag.value)) }
        }
        (APPEND, APPEND) | (APPEND_UNIQUE, APPEND_UNIQUE) => {
            let (mut elements, mut seen) = (
                [old.value, new.value].map(|list| module.metadata.elements(list)).concat(),
                ir_core::HashSet::default(),
            );
            elements.retain(|&element| old.behaviour == APPEND || seen.insert(element));
            Flag { value: module.metadata.tuple(&elements), ..old }
        }
        _ => return Err(conflict("behaviours")),
    })
}
