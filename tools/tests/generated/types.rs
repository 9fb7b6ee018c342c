//! Random types, and constants of them.

use fastrand::Rng;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Int(u32),
    /// Its keyword and width.
    Float(&'static str, u32),
    Vector(u32, Box<Type>),
    Struct(Vec<Type>),
    Array(u32, Box<Type>),
}

pub const I1: Type = Type::Int(1);
pub const I32: Type = Type::Int(32);
pub const I64: Type = Type::Int(64);
const DOUBLE: Type = Type::Float("double", 64);
const FLOAT: Type = Type::Float("float", 32);

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Float(keyword, _) => out.write_str(keyword),
            Self::Vector(len, lane) => write!(out, "<{len} x {lane}>"),
            Self::Struct(fields) => write!(out, "{{{}}}", joined(fields)),
            Self::Array(len, element) => write!(out, "[{len} x {element}]"),
        }
    }
}

pub fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

impl Type {
    /// A scalar that may be a lane, if `is_lane`.
    pub fn scalar(rng: &mut Rng, is_lane: bool, suits_llc: bool) -> Self {
        match rng.u32(..if is_lane { 40 } else { 50 }) {
            0..24 => Self::Int(pick(rng, &[8, 16, 32, 32, 64, 64])),
            24..32 => pick(rng, &[FLOAT, DOUBLE]),
            32..35 => I1,
            35 if !suits_llc => Self::Float("bfloat", 16),
            35 | 36 => Self::Float("half", 16),
            37..43 => Self::Int(rng.u32(2..64)),
            43..46 => Self::Int(128),
            46 | 47 => Self::Int(rng.u32(65..if suits_llc { 128 } else { 260 })),
            48 => Self::Float("x86_fp80", 80),
            _ => Self::Float("fp128", 128),
        }
    }

    /// Whether it is or holds a vector whose lanes are not whole bytes. llc mishandles their packing.
    pub fn has_odd_lanes(&self) -> bool {
        (self.lanes().is_some() && !self.bits().is_multiple_of(8)) || self.members().iter().any(Self::has_odd_lanes)
    }

    pub fn random(rng: &mut Rng, depth: u32, suits_llc: bool) -> Self {
        match rng.u32(..if depth < 2 { 20 } else { 17 }) {
            0..11 => Self::scalar(rng, false, suits_llc),
            11..15 => {
                let lane = Self::scalar(rng, true, suits_llc);
                Self::Vector(
                    (pick(rng, &[64, 128, 128, 256, 256, 512]) / lane.bits().max(8).next_power_of_two()).min(32),
                    lane.into(),
                )
            }
            15 | 16 => Self::Vector(rng.u32(1..10), Self::scalar(rng, true, suits_llc).into()),
            17 | 18 => Self::Struct((0..rng.u32(1..5)).map(|_| Self::random(rng, depth + 1, suits_llc)).collect()),
            _ => Self::Array(pick(rng, &[1, 2, 3, 40 >> (4 * depth)]), Self::scalar(rng, false, suits_llc).into()),
        }
    }

    /// A vector's lane, or else the type itself.
    pub fn lane(&self) -> &Self {
        if let Self::Vector(_, lane) = self { lane } else { self }
    }

    pub fn lanes(&self) -> Option<u32> {
        if let Self::Vector(len, _) = *self { Some(len) } else { None }
    }

    /// As many of `lane` as this has lanes.
    pub fn of(&self, lane: Self) -> Self {
        match self.lanes() {
            Some(len) => Self::Vector(len, lane.into()),
            None => lane,
        }
    }

    /// The width of a scalar or of a lane.
    pub fn bits(&self) -> u32 {
        if let Self::Int(bits) | Self::Float(_, bits) = *self.lane() { bits } else { 0 }
    }

    pub fn total_bits(&self) -> u32 {
        self.bits() * self.lanes().unwrap_or(1)
    }

    pub fn is_int(&self) -> bool {
        matches!(self.lane(), Self::Int(_))
    }

    pub fn is_float(&self) -> bool {
        matches!(self.lane(), Self::Float(..))
    }

    /// The members of a struct or array.
    pub fn members(&self) -> Vec<Self> {
        match self {
            Self::Struct(fields) => fields.clone(),
            Self::Array(len, element) => vec![(**element).clone(); *len as usize],
            _ => Vec::new(),
        }
    }

    /// `value` in each lane.
    pub fn splat(&self, value: impl fmt::Display) -> String {
        if self.lanes().is_some() { format!("splat ({} {value})", self.lane()) } else { value.to_string() }
    }

    /// A float that every format holds exactly, in each lane.
    pub fn real(&self, value: f64) -> String {
        let bits = value.to_bits();
        let exponent = match bits >> 52 & 0x7ff {
            0 => 0,
            0x7ff => 0x7fff,
            exponent => exponent + 16383 - 1023,
        };
        let (top, fraction) = (bits >> 63 << 15 | exponent, bits << 12);
        self.splat(match self.bits() {
            80 => format!("0xK{top:04X}{:016X}", u64::from(exponent != 0) << 63 | fraction >> 1),
            128 => format!("0xL{:016X}{:016X}", fraction << 48, top << 48 | fraction >> 16),
            _ => format!("0x{bits:016X}"),
        })
    }

    pub fn constant(&self, rng: &mut Rng) -> String {
        let list =
            |types: Vec<Self>, rng: &mut Rng| joined(types.iter().map(|ty| format!("{ty} {}", ty.constant(rng))));
        match *self {
            Self::Int(bits) => {
                let (unused, power) = (128 - bits.min(128), 1i128 << rng.u32(..bits.min(128)));
                let (small, any, least) = (rng.i128(-9..70), rng.i128(..), i128::MIN >> unused);
                let value = pick(rng, &[0, 1, -1, small, small, any, any, power, power.wrapping_sub(1), least, !least]);
                (value << unused >> unused).to_string()
            }
            Self::Float(..) => {
                let ordinary = f64::from(rng.i8(..)) / f64::from(1 << rng.u32(..6));
                let special = pick(rng, &[0.0, -0.0, 1.0, -1.0, 32768.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
                self.real(pick(rng, &[ordinary, ordinary, ordinary, special]))
            }
            _ if rng.u32(..12) == 0 => "zeroinitializer".into(),
            Self::Vector(_, ref lane) if rng.bool() => self.splat(lane.constant(rng)),
            Self::Vector(len, ref lane) => format!("<{}>", list(vec![(**lane).clone(); len as usize], rng)),
            Self::Struct(_) => format!("{{{}}}", list(self.members(), rng)),
            Self::Array(..) => format!("[{}]", list(self.members(), rng)),
        }
    }
}
