//! Rules for the attributes of a function or call.

use crate::{Check, Context};
use ir_core::{
    AttrKind, AttrList, AttrPlaces, AttrSet, AttrShape, Attribute, MemoryEffects, MemoryLocation, ModRef, Type,
};
use std::sync::atomic::Ordering::Relaxed;

/// What is being called or declared.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub is_intrinsic: bool,
    pub is_asm: bool,
}

/// Pairs that contradict each other.
const EXCLUSIVE: [(AttrKind, AttrKind); 17] = {
    use AttrKind::*;
    [
        (InAlloca, ReadOnly),
        (SRet, Returned),
        (ZExt, SExt),
        (ZExt, NoExt),
        (SExt, NoExt),
        (ReadNone, ReadOnly),
        (ReadNone, WriteOnly),
        (ReadOnly, WriteOnly),
        (NoInline, AlwaysInline),
        (Writable, ReadNone),
        (Writable, ReadOnly),
        (OptimizeNone, OptimizeForSize),
        (OptimizeNone, MinSize),
        (OptimizeNone, OptimizeForDebugging),
        (OptimizeForDebugging, OptimizeForSize),
        (OptimizeForDebugging, MinSize),
        (SanitizeRealtime, SanitizeRealtimeBlocking),
    ]
};

/// The values that some string attributes may have.
fn allowed_values(key: &[u8]) -> Option<&'static [&'static str]> {
    Some(match key {
        b"less-precise-fpmad"
        | b"no-infs-fp-math"
        | b"no-nans-fp-math"
        | b"no-signed-zeros-fp-math"
        | b"no-jump-tables"
        | b"no-inline-line-tables"
        | b"profile-sample-accurate"
        | b"use-sample-profile"
        | b"loader-replaceable"
        | b"branch-target-enforcement"
        | b"branch-protection-pauth-lr"
        | b"guarded-control-stack" => &["", "true", "false"],
        b"frame-pointer" => &["all", "non-leaf", "none", "reserved", "non-leaf-no-reserve"],
        b"sign-return-address" => &["none", "all", "non-leaf"],
        b"sign-return-address-key" => &["a_key", "b_key"],
        _ => return None,
    })
}

impl Context<'_> {
    /// Checks `list` for a function or call of type `signature`, whose parameters or arguments have these types.
    pub fn attribute_list(self, list: AttrList, signature: Type, types: &[Type], site: Site) -> Check {
        use AttrKind::*;
        let (attrs, signature) = (&self.module.attrs, self.module.types.signature(signature));
        let params = attrs.params(list);
        ensure!(params.len() <= types.len(), "there are attributes for more parameters than there are");
        if !attrs.result(list).is_empty() {
            self.value_attributes(attrs.result(list), signature.result, AttrPlaces::RESULT)?;
        }
        let mut seen = smallvec::SmallVec::<[AttrKind; 4]>::new();
        for (index, (&set, &ty)) in params.iter().zip(types).enumerate().filter(|(_, (set, _))| !set.is_empty()) {
            self.value_attributes(set, ty, AttrPlaces::PARAM)?;
            for kind in attrs.iter(set).iter().map(|attribute| attribute.kind()) {
                let is_fixed = index < signature.params.len();
                match kind {
                    ImmArg => ensure!(site.is_intrinsic, "`immarg` applies only to intrinsics"),
                    ElementType => ensure!(
                        site.is_intrinsic || site.is_asm,
                        "`elementtype` applies only to intrinsics and inline assembly"
                    ),
                    Returned => {
                        let bits = |ty| self.module.types.vector_shape(ty).and(self.module.types.primitive_bits(ty));
                        let fits = ty == signature.result || (bits(ty).is_some() && bits(ty) == bits(signature.result));
                        ensure!(fits, "a `returned` parameter must have the type of the result");
                    }
                    SRet => ensure!(
                        if is_fixed { index < 2 } else { site.is_intrinsic },
                        "`sret` must be on the first or second fixed parameter"
                    ),
                    InAlloca => ensure!(
                        index + 1 == if is_fixed { signature.params.len() } else { types.len() },
                        "`inalloca` must be on the last parameter"
                    ),
                    Writable => {
                        let memory = attrs
                            .get(attrs.function(list), Memory)
                            .map(|memory| MemoryEffects(memory.int()).get(MemoryLocation::Argument));
                        ensure!(
                            memory.is_none_or(|access| access >= ModRef::Write),
                            "`writable` needs a `memory` that allows writing to arguments"
                        );
                    }
                    _ => {}
                }
                if matches!(kind, Nest | Returned | SRet | SwiftSelf | SwiftAsync | SwiftError) {
                    ensure!(!seen.contains(&kind), "only one parameter can be `{}`", kind.keyword());
                    seen.push(kind);
                }
            }
        }
        self.function_attributes(attrs.function(list), signature.params)
    }

    /// The rules that hold for a set in any place.
    fn attribute_set(self, set: AttrSet, place: AttrPlaces) -> Check {
        let attrs = &self.module.attrs;
        for &attribute in attrs.iter(set) {
            let kind = attribute.kind();
            ensure!(kind.places().contains(place), "`{}` does not apply here", kind.keyword());
            if kind == AttrKind::String {
                self.string_attribute(attribute, place == AttrPlaces::FUNCTION)?;
            } else if let Some((_, other)) =
                EXCLUSIVE.iter().find(|&&(own, other)| own == kind && attrs.has(set, other))
            {
                return Err(crate::invalid(format_args!(
                    "`{}` and `{}` contradict each other",
                    kind.keyword(),
                    other.keyword()
                )));
            }
        }
        Ok(())
    }

    fn string_attribute(self, attribute: Attribute, on_function: bool) -> Check {
        let (symbols, (key, value)) = (&self.module.symbols, attribute.key_value());
        let text = symbols.lossy(value);
        let is_mode = |mode: &str| ["", "ieee", "preserve-sign", "positive-zero", "dynamic"].contains(&mode);
        let fits = match &symbols[key] {
            _ if !on_function => true,
            b"patchable-function-prefix" | b"patchable-function-entry" | b"warn-stack-size" => {
                text.parse::<u32>().is_ok() && !text.starts_with('+')
            }
            b"patchable-function-entry-section" | b"alloc-variant-zeroed" => !text.is_empty(),
            b"denormal-fp-math" | b"denormal-fp-math-f32" => text.splitn(2, ',').all(is_mode),
            b"vector-function-abi-variant" => {
                text.split(',').all(|variant| variant.starts_with("_ZGV") && variant[4..].contains('_'))
            }
            key => allowed_values(key).is_none_or(|allowed| allowed.contains(&&*text)),
        };
        ensure!(fits, "\"{text}\" is not a value of the attribute \"{}\"", symbols.lossy(key));
        Ok(())
    }

    #[inline]
    fn value_attributes(self, set: AttrSet, ty: Type, place: AttrPlaces) -> Check {
        // A set nearly always goes with one type, so only the last that it passed with is remembered.
        let (last, key) = (
            self.verifier.checked_value_sets.get(set.index() as u32),
            2 * ty.index() as u32 + 2 + u32::from(place == AttrPlaces::PARAM),
        );
        if last.load(Relaxed) != key {
            self.new_value_attributes(set, ty, place)?;
            last.store(key, Relaxed);
        }
        Ok(())
    }

    fn new_value_attributes(self, set: AttrSet, ty: Type, place: AttrPlaces) -> Check {
        use AttrKind::*;
        let (module, all) = (self.module, self.module.attrs.iter(set));
        let has = |kind| module.attrs.has(set, kind);
        self.attribute_set(set, place)?;
        if all.len() > 1 {
            ensure!(
                !has(ImmArg) || all.len() == 1 + usize::from(has(Range)),
                "`immarg` can be combined only with `range`"
            );
            let ways = [ByVal, InAlloca, Preallocated, Nest, ByRef].into_iter().filter(|&kind| has(kind)).count()
                + usize::from(has(SRet) || has(InReg));
            ensure!(
                ways < 2,
                "a parameter has at most one of `byval`, `inalloca`, `preallocated`, `inreg`, `nest`, `byref` and `sret`"
            );
        }
        for &attribute in all {
            let (kind, name) = (attribute.kind(), attribute.kind().keyword());
            ensure!(module.attribute_fits(attribute, ty), "`{name}` does not apply to {}", self.shown(ty));
            if kind.shape() == AttrShape::Type && !matches!(kind, ElementType | SRet) {
                let is_small = module.layout(attribute.ty()).is_some_and(|layout| layout.size < 1 << 32);
                ensure!(is_small, "`{name}` needs a type with a size, below 4 GiB");
                ensure!(
                    kind != ByVal || self.can_be_local(attribute.ty()),
                    "`byval` cannot copy {}",
                    self.shown(attribute.ty())
                );
            }
            match kind {
                SRet => ensure!(module.is_sized(attribute.ty()), "`sret` needs a type with a size"),
                NoFPClass => {
                    ensure!((1..=0x3FF).contains(&attribute.int()), "`nofpclass` must name some class of floats")
                }
                Align => ensure!(
                    ir_core::Align::from_bytes(attribute.int()).is_some(),
                    "an alignment is a power of two, and at most 4294967296"
                ),
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether a value of this type may be on the stack.
    pub fn can_be_local(self, ty: Type) -> bool {
        !self.contains(ty, &|ty| self.module.target_type_info(ty).is_some_and(|info| !info.can_be_local))
    }

    fn function_attributes(self, set: AttrSet, params: &[Type]) -> Check {
        let module = self.module;
        if set.is_empty() {
            return Ok(());
        } else if let Some(size) = module.attrs.get(set, AttrKind::AllocSize).map(Attribute::int) {
            let is_int = |index: u32| params.get(index as usize).is_some_and(|&ty| module.types.int_bits(ty).is_some());
            ensure!(
                is_int((size >> 32) as u32) && (size as u32 == u32::MAX || is_int(size as u32)),
                "`allocsize` must name integer parameters"
            );
        }
        let checked = self.verifier.checked_function_sets.get(set.index() as u32);
        if checked.load(Relaxed) {
            return Ok(());
        }
        self.attribute_set(set, AttrPlaces::FUNCTION)?;
        let int = |kind| module.attrs.get(set, kind).map(Attribute::int);
        ensure!(
            !module.attrs.has(set, AttrKind::OptimizeNone) || module.attrs.has(set, AttrKind::NoInline),
            "`optnone` needs `noinline`"
        );
        if let Some(kind) = int(AttrKind::AllocKind) {
            let (action, is_free, contents) = (kind & 7, kind & 4 != 0, kind >> 3 & 3);
            ensure!(action.is_power_of_two(), "`allockind` needs exactly one of `alloc`, `realloc` and `free`");
            ensure!(
                contents != 3 && !(is_free && kind != action),
                "the modifiers of this `allockind` contradict it or each other"
            );
        }
        if let Some((least, most)) = int(AttrKind::VScaleRange).map(|range| (range >> 32, range & 0xFFFF_FFFF)) {
            let fits = least.is_power_of_two() && (most == 0 || (most.is_power_of_two() && least <= most));
            ensure!(fits, "the bounds of `vscale_range` must be powers of two, in order");
        }
        let mut strings = module.attrs.iter(set).iter().filter(|attribute| attribute.kind() == AttrKind::String);
        let is_for_aarch64 = strings.any(|attribute| module.symbols[attribute.key_value().0].starts_with(b"aarch64_"));
        let present = |keys: &[&str], suffix: &str| {
            keys.iter()
                .filter(|key| is_for_aarch64 && module.string_attr(set, &format!("aarch64_{key}{suffix}")).is_some())
                .count()
        };
        ensure!(present(&["pstate_sm_enabled", "pstate_sm_compatible"], "") < 2, "a function has one streaming mode");
        for state in ["_za", "_zt0"] {
            let count =
                present(&["new", "in", "inout", "out", "preserves"], state) + present(&["za_state_agnostic"], "");
            ensure!(count < 2, "a function has at most one of the attributes for `{}` state", &state[1..]);
        }
        let has_string = |key| module.string_attr(set, key).is_some();
        ensure!(
            has_string("sign-return-address") || !has_string("sign-return-address-key"),
            "\"sign-return-address-key\" needs \"sign-return-address\""
        );
        checked.store(true, Relaxed);
        Ok(())
    }
}
