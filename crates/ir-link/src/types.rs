//! Merges types. Named structs become one if they have the same fields and their names differ at most in a number at
//! the end, which is how LLVM keeps such names apart. An opaque struct becomes the one of its name that has fields.

use crate::Source;
use ir_core::{HashMap, HashSet, Module, StructType, Symbol, Type, TypeKind};

/// The type in the result for each type of one source, by index.
pub type TypeMap = Vec<Type>;

struct Merger<'m> {
    into: &'m Module,
    /// Structs by the stem of their name, their fields and whether they are packed.
    structs: HashMap<(Symbol, Vec<Type>, bool), Type>,
    /// The first struct that was given each name.
    by_name: HashMap<Symbol, Type>,
    names: Names,
}

/// Hands out names that differ from each other.
#[derive(Default)]
pub struct Names {
    taken: HashSet<Symbol>,
    suffixes: HashMap<Symbol, u32>,
}

impl Names {
    /// `wanted`, with a number added if that name has been given out already.
    pub fn claim(&mut self, module: &Module, wanted: Symbol) -> Symbol {
        let mut name = wanted;
        while !name.is_empty() && !self.taken.insert(name) {
            let suffix = self.suffixes.entry(wanted).or_default();
            *suffix += 1;
            name = module.symbols.intern([&module.symbols[wanted], format!(".{suffix}").as_bytes()].concat());
        }
        name
    }
}

fn stem(name: &[u8]) -> &[u8] {
    let dot = name.iter().rposition(|&byte| byte == b'.').filter(|&dot| dot > 0 && dot + 1 < name.len());
    dot.filter(|&dot| name[dot + 1..].iter().all(u8::is_ascii_digit)).map_or(name, |dot| &name[..dot])
}

impl Merger<'_> {
    fn map(&mut self, from: &Module, ty: Type, done: &mut [Option<Type>]) -> Type {
        if let Some(known) = done[ty.index()] {
            return known;
        }
        let parts: Vec<Type> = from.types.parts(ty).map(|part| self.map(from, part, done)).collect();
        let (types, intern) = (&self.into.types, |name| self.into.symbols.intern(&from.symbols[name]));
        let new = match from.types.kind(ty) {
            TypeKind::Int(bits) => types.int(bits),
            TypeKind::Pointer(space) => types.pointer(space),
            TypeKind::Array { len, .. } => types.array(parts[0], len),
            TypeKind::Vector { len, scalable, .. } => types.vector(parts[0], len, scalable),
            TypeKind::Function(signature) => types.function(parts[0], &parts[1..], signature.variadic),
            TypeKind::Target { name, ints, .. } => types.target(intern(name), &parts, ints),
            TypeKind::Struct(StructType { name: None, packed, .. }) => types.literal_struct(&parts, packed),
            TypeKind::Struct(StructType { name: Some(name), packed, opaque, .. }) => {
                self.named(intern(name), (!opaque).then_some(parts), packed)
            }
            _ => ty,
        };
        *done[ty.index()].insert(new)
    }

    fn named(&mut self, name: Symbol, fields: Option<Vec<Type>>, packed: bool) -> Type {
        let into = self.into;
        let mut create = |fields: Option<&[Type]>| {
            let name = self.names.claim(into, name);
            let ty = into.types.new_struct(name);
            into.types.define_struct(ty, name, fields, packed);
            ty
        };
        let ty = match fields {
            Some(fields) => {
                let key = (into.symbols.intern(stem(&into.symbols[name])), fields, packed);
                *self.structs.entry(key).or_insert_with_key(|(_, fields, _)| create(Some(fields)))
            }
            None => self.by_name.get(&name).copied().filter(|_| !name.is_empty()).unwrap_or_else(|| create(None)),
        };
        self.by_name.entry(name).or_insert(ty);
        ty
    }
}

/// Gives every type of every source its type in `into`.
pub fn merge(into: &Module, sources: &[Source]) -> Vec<TypeMap> {
    let mut merger = Merger { into, structs: HashMap::default(), by_name: HashMap::default(), names: Names::default() };
    let mut maps: Vec<Vec<Option<Type>>> =
        sources.iter().map(|source| vec![None; source.module.types.id_limit()]).collect();
    // Names are given out in an order that does not depend on handles, and to structs with fields first.
    for is_opaque in [false, true] {
        for (Source { module, .. }, done) in sources.iter().zip(&mut maps) {
            let name =
                |ty| Some(&module.symbols[module.types.as_struct(ty).filter(|own| own.opaque == is_opaque)?.name?]);
            let mut named: Vec<_> =
                module.types.all().filter_map(|ty| Some((name(ty).filter(|name| !name.is_empty())?, ty))).collect();
            named.sort_unstable();
            named.into_iter().for_each(|(_, ty)| _ = merger.map(module, ty, done));
        }
    }
    let complete = |(source, mut done): (&Source, Vec<_>)| {
        source.module.types.all().map(|ty| merger.map(&source.module, ty, &mut done)).collect()
    };
    sources.iter().zip(maps).map(complete).collect()
}
