//! LLVM's intrinsic functions, of every target: their names, signatures and attributes.
//!
//! An *overloaded* intrinsic has open types in its signature, and its declarations spell them after its name, as
//! in `llvm.umax.v4i32`. These are its *overloads*, numbered in the order in which the signature has them.

mod mangling;
mod signature;
mod table;

pub use signature::SignatureMismatch;

use crate::{AttrKind, AttrList, AttrShape, Attribute, Module, Type};
use table::Word;

/// An intrinsic, whatever its overloads. Constants made with [`Self::named`] can be used as patterns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Intrinsic(u32);

impl Intrinsic {
    /// The intrinsic whose [`Self::name`] is exactly `name`. Meant for constants, where a wrong name does not compile.
    ///
    /// # Panics
    /// If there is none.
    pub const fn named(name: &str) -> Self {
        let line = table::first_from(name.as_bytes());
        assert!(matches!(table::byte_after(line, name.as_bytes()), Some(b' ')), "no intrinsic has this name");
        Self(line)
    }

    /// The intrinsic that a function called `name` declares, whether or not the rest of the name suits its type.
    pub fn lookup(name: &[u8]) -> Option<Self> {
        let mut stem = name;
        while stem.starts_with(b"llvm.") {
            let line = table::first_from(stem);
            match table::byte_after(line, stem) {
                Some(b' ') => return Some(Self(line)).filter(|found| stem == name || found.is_overloaded()),
                // The name goes part of the way to a longer one, and so is not an overload of a shorter one.
                Some(b'.') => return None,
                _ => stem = &stem[..stem.iter().rposition(|&byte| byte == b'.')?],
            }
        }
        None
    }

    /// Every intrinsic, in the order of their names.
    pub fn all() -> impl Iterator<Item = Self> {
        table::lines().map(Self)
    }

    /// Its name without overloads, such as `llvm.memcpy`.
    pub fn name(self) -> &'static str {
        table::name(self.0)
    }

    /// Whether its signature has open types.
    pub fn is_overloaded(self) -> bool {
        table::signature(self.0).any(|word| word.name().starts_with("any"))
    }

    /// The attributes of its declaration with the function type `signature`, which must [match](Self::overloads).
    pub fn attributes(self, module: &Module, signature: Type) -> AttrList {
        let signature = module.types.signature(signature);
        let mut sets = vec![Vec::new(); 2 + signature.params.len()];
        for word in table::attributes(self.0) {
            let (set, ty) = match word.name() {
                "fn" => (0, Type::VOID),
                "ret" => (1, signature.result),
                index => {
                    let index: usize = index.parse().expect("attributes.txt numbers its parameters");
                    let Some(&ty) = signature.params.get(index) else { continue };
                    (2 + index, ty)
                }
            };
            sets[set].extend(attribute(module, word.rest(), ty));
        }
        let sets: Vec<_> = sets.iter().map(|set| module.attr_set(set)).collect();
        module.attrs.list(sets[0], sets[1], &sets[2..])
    }
}

fn attribute(module: &Module, word: Word, ty: Type) -> Option<Attribute> {
    let kind = AttrKind::from_keyword(word.name().as_bytes()).expect("attributes.txt has only known attributes");
    Some(match kind.shape() {
        AttrShape::Int => Attribute::with_int(kind, word.number(0) as u64),
        AttrShape::Range => {
            let ty = Some(module.types.scalar(ty)).filter(|&ty| module.types.int_bits(ty).is_some())?;
            Attribute::with_range(module.const_int(ty, word.number(0)), module.const_int(ty, word.number(1)))
        }
        _ => Attribute::flag(kind),
    })
}

impl std::fmt::Debug for Intrinsic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEMCPY: Intrinsic = Intrinsic::named("llvm.memcpy");

    #[test]
    fn a_name_may_go_on_only_if_the_intrinsic_is_overloaded() {
        let lookup = |name: &str| Intrinsic::lookup(name.as_bytes()).map(Intrinsic::name);
        assert_eq!(lookup("llvm.memcpy.p0.p0.i64"), Some("llvm.memcpy"));
        assert_eq!(lookup("llvm.memcpy.inline.p0.p0.i64"), Some("llvm.memcpy.inline"));
        assert_eq!(lookup("llvm.trap"), Some("llvm.trap"));
        for name in
            ["llvm.trap.i32", "llvm.memcpyx", "llvm.memcpy.element.p0", "llvm.", "memcpy", "llvm.zzz", "llvm.abs 1"]
        {
            assert_eq!(lookup(name), None, "{name}");
        }
    }

    #[test]
    fn every_intrinsic_is_found_and_every_plain_one_matches_its_own_type() {
        let module = Module::default();
        for intrinsic in Intrinsic::all() {
            assert_eq!(Intrinsic::lookup(intrinsic.name().as_bytes()), Some(intrinsic));
            if !intrinsic.is_overloaded() {
                let ty = intrinsic.function_type(&module, &[]).unwrap();
                assert_eq!(intrinsic.overloads(&module, ty).map(|found| found.len()), Ok(0));
                intrinsic.attributes(&module, ty);
            }
        }
    }

    #[test]
    fn overloads_give_the_type_the_name_and_the_attributes() {
        let module = Module::default();
        let overloads = [Type::PTR, module.types.pointer(3), Type::I64];
        let ty = MEMCPY.function_type(&module, &overloads).unwrap();
        assert_eq!(module.types.signature(ty).params, [overloads[0], overloads[1], Type::I64, Type::I1]);
        assert_eq!(MEMCPY.overloads(&module, ty).unwrap()[..], overloads);
        assert_eq!(MEMCPY.mangled_name(&module, &overloads), b"llvm.memcpy.p0.p3.i64");
        assert!(module.attrs.has(module.attrs.param(MEMCPY.attributes(&module, ty), 3), AttrKind::ImmArg));
    }

    #[test]
    fn a_mismatch_says_where_it_is() {
        let module = Module::default();
        let umax = Intrinsic::named("llvm.umax");
        let check = |result, params: &[Type]| umax.overloads(&module, module.types.function(result, params, false));
        assert_eq!(check(Type::FLOAT, &[Type::FLOAT; 2]), Err(SignatureMismatch::Result(None)));
        assert_eq!(check(Type::I8, &[Type::I8, Type::I16]), Err(SignatureMismatch::Parameter(1, Some(Type::I8))));
        assert_eq!(check(Type::I8, &[Type::I8]), Err(SignatureMismatch::ParameterCount(2)));
    }
}
