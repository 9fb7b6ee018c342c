//! The data layout. An older `llc` uses its own whatever the module says, and before LLVM 18 it aligned `i128` to
//! 8 bytes on x86. Where that would move a field or change a size, the module must spell out the bytes.

use crate::Result;
use ir_core::{Const, DataLayout, Diagnostic, Layout, Module, Type, Value};

/// How each type lay in memory before the data layout was changed.
pub struct Layouts {
    /// By type; empty if no type can differ.
    meant: Vec<Option<Layout>>,
    /// Whether a size or an offset is now different, in the type or within it.
    moved: Vec<bool>,
}

/// The first LLVM in which the data layout of `arch` has `part`.
fn since(arch: &str, part: &str) -> u8 {
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| arch.starts_with(prefix));
    match part {
        "i128:128" if is(&["x86_64", "amd64", "i386", "i486", "i586", "i686"]) => 18,
        "i128:128" if is(&["sparc", "powerpc64", "ppc64", "wasm", "mips64"]) => 20,
        "Fn32" if is(&["aarch64", "arm64"]) => 19,
        "p270:32:32" | "p271:32:32" | "p272:64:64" if is(&["aarch64", "arm64"]) => 20,
        _ => 0,
    }
}

/// A step of a `getelementptr`.
pub enum Step {
    /// To a field, this many bytes on.
    Field(u64),
    /// The index times this many bytes.
    Scaled(Value, u64),
}

impl Layouts {
    /// Gives `module` the data layout that LLVM `version` has for its target.
    pub fn change(module: &mut Module, version: u8) -> Result<Self> {
        let (triple, text) = (String::from_utf8_lossy(&module.triple), module.data_layout().text());
        let is_new = |part: &&str| part.starts_with("pu") || part.starts_with("pe") || part.contains('(');
        if let Some(part) = text.split('-').find(is_new) {
            return Err(Diagnostic::new(format!("`{part}` in the data layout cannot be written for LLVM {version}")));
        }
        let older = text.split('-').filter(|part| since(&triple, part) <= version).collect::<Vec<_>>().join("-");
        let mut layouts = Self { meant: Vec::new(), moved: Vec::new() };
        if older != text {
            layouts.meant = module.types.all().map(|ty| module.layout(ty).cloned()).collect();
            module.set_data_layout(DataLayout::parse(&older).map_err(Diagnostic::new)?);
            let mut known = vec![None; layouts.meant.len()];
            layouts.moved = module.types.all().map(|ty| layouts.find_moved(module, ty, &mut known)).collect();
        }
        Ok(layouts)
    }

    fn find_moved(&self, module: &Module, ty: Type, known: &mut [Option<bool>]) -> bool {
        let Some((meant, now)) = self.meant[ty.index()].as_ref().zip(module.layout(ty)) else { return false };
        let moved = known[ty.index()].unwrap_or_else(|| {
            (meant.size, &meant.offsets) != (now.size, &now.offsets)
                || (module.types.is_aggregate(ty)
                    && module.types.parts(ty).any(|part| self.find_moved(module, part, known)))
        });
        *known[ty.index()].insert(moved)
    }

    pub fn has_moved(&self, ty: Type) -> bool {
        self.moved.get(ty.index()) == Some(&true)
    }

    /// How `ty` was meant to lie, if it would now lie otherwise or be less aligned.
    pub fn changed(&self, module: &Module, ty: Type) -> Option<&Layout> {
        self.meant.get(ty.index())?.as_ref().filter(|&meant| self.has_moved(ty) || module.layout(ty) != Some(meant))
    }

    fn meant<'a>(&'a self, module: &'a Module, ty: Type) -> Option<&'a Layout> {
        self.changed(module, ty).or_else(|| module.layout(ty))
    }

    /// A type with the room that `ty` was meant to have.
    pub fn storage(&self, module: &Module, ty: Type) -> Type {
        let meant = self.changed(module, ty).filter(|_| self.has_moved(ty));
        meant.map_or(ty, |meant| module.types.array(Type::I8, meant.size))
    }

    /// What a `getelementptr` on `source` was meant to add.
    pub fn steps(&self, module: &Module, source: Type, indices: &[Value]) -> Option<Vec<Step>> {
        let (mut ty, mut steps) = (source, Vec::new());
        for &index in indices {
            let field = module.field_index(index).filter(|_| !steps.is_empty() && module.types.as_struct(ty).is_some());
            let outer = self.meant(module, ty)?;
            if !steps.is_empty() {
                ty = module.types.element(ty, field.unwrap_or(0))?;
            }
            steps.push(match field {
                Some(field) => Step::Field(outer.offsets[field as usize]),
                None => Step::Scaled(index, self.meant(module, ty)?.size),
            });
        }
        Some(steps)
    }

    /// A constant with the bytes that `value` was meant to have.
    pub fn laid_out(&self, module: &Module, value: Const) -> Const {
        let ty = module.const_type(value);
        let Some(meant) = self.changed(module, ty).filter(|_| self.has_moved(ty)) else { return value };
        let is_blank = module.is_zero(value) || module.is_undefined(value);
        let Some(elements) = (!is_blank).then(|| module.const_elements(value)).flatten() else {
            return match module.types.int_bits(ty) {
                Some(_) => self.packed(module, [(0, value)], meant.size),
                None => module.const_zero(self.storage(module, ty)),
            };
        };
        let stride = meant.size / (elements.len() as u64).max(1);
        let offset = |index: usize| meant.offsets.get(index).copied().unwrap_or(index as u64 * stride);
        let placed = elements.iter().enumerate().map(|(index, &part)| (offset(index), self.laid_out(module, part)));
        self.packed(module, placed, meant.size)
    }

    /// A packed struct of `size` bytes with these parts at these offsets.
    fn packed(&self, module: &Module, parts: impl IntoIterator<Item = (u64, Const)>, size: u64) -> Const {
        let (mut fields, mut end) = (Vec::new(), 0);
        let padding = |bytes| (bytes != 0).then(|| module.const_zero(module.types.array(Type::I8, bytes)));
        for (offset, part) in parts {
            fields.extend(padding(offset.saturating_sub(end)).into_iter().chain([part]));
            end = offset + module.layout(module.const_type(part)).map_or(0, |layout| layout.size);
        }
        fields.extend(padding(size.saturating_sub(end)));
        let types: Vec<_> = fields.iter().map(|&field| module.const_type(field)).collect();
        module.const_aggregate(module.types.literal_struct(&types, true), &fields)
    }
}
