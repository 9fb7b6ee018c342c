//! The data layout string, and the sizes, alignments and field offsets that follow from it.

use crate::{Align, Module, Type, TypeKind};

/// Given a module's triple and data layout, returns the layout that a reader is to use instead, if any.
pub type ChooseLayout = fn(triple: &str, layout: &str) -> Option<String>;

/// The alignments of the integers, floats or vectors of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct WidthRule {
    bits: u32,
    abi: Align,
    preferred: Align,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct PointerRule {
    address_space: u32,
    width: WidthRule,
    index_bits: u32,
}

/// A parsed `target datalayout`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataLayout {
    text: String,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// Where functions live.
    pub program_address_space: u32,
    /// Where `alloca` allocates.
    pub alloca_address_space: u32,
    /// Where the compiler puts the variables that it makes.
    pub globals_address_space: u32,
    /// The letter after `m:`.
    pub mangling: Option<char>,
    ints: Vec<WidthRule>,
    floats: Vec<WidthRule>,
    vectors: Vec<WidthRule>,
    pointers: Vec<PointerRule>,
    aggregate: WidthRule,
}

impl Default for DataLayout {
    fn default() -> Self {
        let align = |bits: u32| Align::from_bytes(u64::from(bits / 8)).unwrap_or_default();
        let rule = |bits, abi, preferred| WidthRule { bits, abi: align(abi), preferred: align(preferred) };
        let natural = |bits| rule(bits, bits, bits);
        Self {
            text: String::new(),
            big_endian: false,
            program_address_space: 0,
            alloca_address_space: 0,
            globals_address_space: 0,
            mangling: None,
            ints: vec![natural(8), natural(16), natural(32), rule(64, 32, 64)],
            floats: [16, 32, 64, 128].map(natural).into(),
            vectors: [64, 128].map(natural).into(),
            pointers: vec![PointerRule { address_space: 0, width: natural(64), index_bits: 64 }],
            aggregate: rule(0, 8, 64),
        }
    }
}

fn number(text: &str, what: &str) -> Result<u32, String> {
    let digits = text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|&n| digits && n < 1 << 24).ok_or_else(|| format!("{what} must be a number below 2^24"))
}

fn width(text: &str) -> Result<u32, String> {
    Some(number(text, "a width")?).filter(|&bits| bits != 0).ok_or_else(|| "a width cannot be zero".into())
}

fn alignment(text: &str, zero_allowed: bool) -> Result<Align, String> {
    match number(text, "an alignment")? {
        0 if zero_allowed => Ok(Align::ONE),
        bits => Align::from_bytes(u64::from(bits / 8))
            .filter(|_| bits % 8 == 0 && bits < 1 << 16)
            .ok_or_else(|| "an alignment must be 8 times a power of two, and below 65536".into()),
    }
}

fn width_rule(bits: u32, abi: &str, preferred: Option<&&str>) -> Result<WidthRule, String> {
    let abi = alignment(abi, bits == 0)?;
    let preferred = preferred.map_or(Ok(abi), |text| alignment(text, false))?;
    if preferred < abi {
        return Err("the preferred alignment is less than the required one".into());
    }
    Ok(WidthRule { bits, abi, preferred })
}

impl DataLayout {
    /// That of x86-64 Linux, as LLVM 22 spells it.
    pub const X86_64_LINUX: &str = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

    /// Parses a layout string. The error says which part is wrong, and why.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut layout = Self { text: text.into(), ..Self::default() };
        for part in text.split('-').filter(|_| !text.is_empty()) {
            layout.apply(part).map_err(|why| format!("invalid part `{part}` in the data layout: {why}"))?;
        }
        Ok(layout)
    }

    fn apply(&mut self, part: &str) -> Result<(), String> {
        let (letter, rest) = part.split_at_checked(1).ok_or("it is not a specification")?;
        let fields: Vec<&str> = rest.split(':').collect();
        match (letter, fields.as_slice()) {
            ("e" | "E", [""]) => self.big_endian = letter == "E",
            // Obsolete, and ignored by LLVM too.
            ("s", _) => {}
            ("S", [bits]) => drop(alignment(bits, false)?),
            ("P", [space]) => self.program_address_space = number(space, "an address space")?,
            ("A", [space]) => self.alloca_address_space = number(space, "an address space")?,
            ("G", [space]) => self.globals_address_space = number(space, "an address space")?,
            ("F", [rule]) if rule.starts_with(['i', 'n']) => drop(alignment(&rule[1..], false)?),
            ("m", ["", style @ ("e" | "l" | "o" | "m" | "x" | "w" | "a")]) => self.mangling = style.chars().next(),
            ("n", ["i", spaces @ ..]) if !spaces.is_empty() => {
                for space in spaces {
                    if number(space, "an address space")? == 0 {
                        return Err("address space 0 is always integral".into());
                    }
                }
            }
            ("n", widths) => widths.iter().try_for_each(|bits| width(bits).map(drop))?,
            ("a", ["" | "0", abi, preferred @ ..]) if preferred.len() < 2 => {
                self.aggregate = width_rule(0, abi, preferred.first())?;
            }
            ("i" | "f" | "v", [bits, abi, preferred @ ..]) if preferred.len() < 2 => {
                let rule = width_rule(width(bits)?, abi, preferred.first())?;
                let rules = match letter {
                    "i" if rule.bits == 8 && rule.abi != Align::ONE => {
                        return Err("i8 is always aligned to 8 bits".into());
                    }
                    "i" => &mut self.ints,
                    "f" => &mut self.floats,
                    _ => &mut self.vectors,
                };
                rules.retain(|other| other.bits != rule.bits);
                rules.insert(rules.partition_point(|other| other.bits < rule.bits), rule);
            }
            ("p", [space, bits, abi, more @ ..]) if more.len() < 3 => {
                let digits = space.trim_start_matches(['u', 'e']);
                let digits = digits.split_once('(').map_or(digits, |(digits, _name)| digits);
                let address_space = if digits.is_empty() { 0 } else { number(digits, "an address space")? };
                let rule = width_rule(width(bits)?, abi, more.first())?;
                let index_bits = more.get(1).map_or(Ok(rule.bits), |bits| width(bits))?;
                if index_bits > rule.bits {
                    return Err("an index cannot be wider than its pointer".into());
                }
                self.pointers.retain(|other| other.address_space != address_space);
                self.pointers.push(PointerRule { address_space, width: rule, index_bits });
            }
            _ => return Err("it is not a specification that LLVM 22 has".into()),
        }
        Ok(())
    }

    /// The string that it was parsed from.
    pub fn text(&self) -> &str {
        &self.text
    }

    fn pointer(&self, address_space: u32) -> PointerRule {
        let find = |space| self.pointers.iter().copied().find(|rule| rule.address_space == space);
        find(address_space).or_else(|| find(0)).expect("address space 0 always has a rule")
    }

    /// The width of a pointer.
    pub fn pointer_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).width.bits
    }

    /// The width of an offset from a pointer.
    pub fn index_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).index_bits
    }
}

/// How a type lies in memory. Sizes of scalable types are for a `vscale` of 1, and sizes past 2⁶⁴ wrap around.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The bits that hold its value.
    pub bits: u64,
    /// The distance between two in an array, in bytes.
    pub size: u64,
    /// Its required alignment.
    pub align: Align,
    /// The alignment that allocas and variables get by default.
    pub preferred_align: Align,
    /// Whether it is or holds a scalable vector.
    pub scalable: bool,
    /// A struct's field offsets in bytes.
    pub offsets: Box<[u64]>,
}

impl Layout {
    /// The bytes that a store may write.
    pub fn store_size(&self) -> u64 {
        self.bits.div_ceil(8)
    }

    fn new(bits: u64, align: Align, preferred_align: Align) -> Self {
        Self {
            bits,
            size: align.round_up(bits.div_ceil(8)),
            align,
            preferred_align,
            scalable: false,
            offsets: Box::default(),
        }
    }

    /// The layout of a float or vector: by its rule, or else aligned to its size.
    fn by_width(rules: &[WidthRule], bits: u64) -> Self {
        let natural = Align::from_log2(bits.div_ceil(8).next_power_of_two().ilog2().min(32).into()).unwrap_or_default();
        let rule = rules.iter().find(|rule| u64::from(rule.bits) == bits);
        rule.map_or(Self::new(bits, natural, natural), |rule| Self::new(bits, rule.abi, rule.preferred))
    }
}

impl Module {
    /// The module's data layout.
    pub fn data_layout(&self) -> &DataLayout {
        &self.data_layout
    }

    /// Replaces the data layout.
    pub fn set_data_layout(&mut self, data_layout: DataLayout) {
        (self.data_layout, self.layouts) = (data_layout, Default::default());
    }

    /// How `ty` lies in memory; none if it has no size. Computed once for each type.
    #[inline]
    pub fn layout(&self, ty: Type) -> Option<&Layout> {
        self.layouts.get(ty.0).get_or_init(|| self.compute_layout(ty)).as_ref()
    }

    /// Whether `ty` has a size.
    #[inline]
    pub fn is_sized(&self, ty: Type) -> bool {
        ty <= Type::I128 || self.layout(ty).is_some()
    }

    fn compute_layout(&self, ty: Type) -> Option<Layout> {
        let rules = &self.data_layout;
        Some(match self.types.kind(ty) {
            TypeKind::Int(bits) => {
                let rule = rules.ints.iter().find(|rule| rule.bits >= bits).or(rules.ints.last())?;
                Layout::new(bits.into(), rule.abi, rule.preferred)
            }
            TypeKind::Float(kind) => Layout::by_width(&rules.floats, kind.bits().into()),
            TypeKind::Pointer(space) => {
                let rule = rules.pointer(space).width;
                Layout::new(rule.bits.into(), rule.abi, rule.preferred)
            }
            TypeKind::X86Amx => Layout::new(8192, Align::from_bytes(64)?, Align::from_bytes(64)?),
            TypeKind::Vector { element, len, scalable } => {
                Layout { scalable, ..Layout::by_width(&rules.vectors, self.layout(element)?.bits * u64::from(len)) }
            }
            TypeKind::Array { element, len } => {
                let element = self.layout(element)?;
                let size = element.size.wrapping_mul(len);
                Layout { bits: size.wrapping_mul(8), size, offsets: Box::default(), ..*element }
            }
            TypeKind::Struct(structure) if !structure.opaque => {
                let (mut end, mut align, mut scalable) = (0u64, Align::ONE, false);
                let mut offsets = Vec::with_capacity(structure.fields.len());
                for &field in structure.fields {
                    let field = self.layout(field)?;
                    let field_align = if structure.packed { Align::ONE } else { field.align };
                    let offset = field_align.round_up(end);
                    offsets.push(offset);
                    (end, align, scalable) =
                        (offset.wrapping_add(field.size), align.max(field_align), scalable | field.scalable);
                }
                let first = structure.fields.first();
                if scalable
                    && structure.fields.iter().any(|&field| Some(&field) != first || self.types.is_aggregate(field))
                {
                    return None;
                }
                let bits = align.round_up(end).wrapping_mul(8);
                let abi = if structure.packed { Align::ONE } else { align.max(rules.aggregate.abi) };
                let (size, preferred_align) = (abi.round_up(end), align.max(rules.aggregate.preferred));
                Layout { bits, size, align: abi, preferred_align, scalable, offsets: offsets.into() }
            }
            TypeKind::Target { .. } => self.layout(self.target_type_info(ty)?.layout)?.clone(),
            _ => return None,
        })
    }
}
