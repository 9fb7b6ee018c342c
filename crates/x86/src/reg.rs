//! Registers and sets of them.

use crate::Size;

/// A general-purpose or vector register. The width at which it is used comes from the instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Hash)]
pub struct Reg(u8);

macro_rules! registers {
    ($($name:ident = $index:literal),*) => {
        impl Reg { $(#[doc = concat!("`", stringify!($name), "`.")] pub const $name: Reg = Reg($index);)* }
    };
}

registers!(
    RAX = 0,
    RCX = 1,
    RDX = 2,
    RBX = 3,
    RSP = 4,
    RBP = 5,
    RSI = 6,
    RDI = 7,
    R8 = 8,
    R9 = 9,
    R10 = 10,
    R11 = 11,
    R12 = 12,
    R13 = 13,
    R14 = 14,
    R15 = 15,
    XMM0 = 16,
    XMM1 = 17,
    XMM15 = 31,
    AH = 0x24,
    CH = 0x25,
    DH = 0x26,
    BH = 0x27,
    RIP = 0x45
);

const GPR_NAMES: [[&str; 16]; 4] = [
    ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil", "r8b", "r9b", "r10b", "r11b", "r12b", "r13b", "r14b", "r15b"],
    ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di", "r8w", "r9w", "r10w", "r11w", "r12w", "r13w", "r14w", "r15w"],
    [
        "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "r8d", "r9d", "r10d", "r11d", "r12d", "r13d", "r14d",
        "r15d",
    ],
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"],
];
const HIGH_BYTE_NAMES: [&str; 4] = ["ah", "ch", "dh", "bh"];

impl Reg {
    /// The absence of a register.
    pub const NONE: Reg = Reg(0x80);

    /// General-purpose register `number`, in encoding order. Also stands for `st(number)` in an x87 form.
    pub const fn gpr(number: u8) -> Reg {
        Reg(number & 15)
    }

    /// Vector register `number`.
    pub const fn xmm(number: u8) -> Reg {
        Reg(16 | number & 15)
    }

    /// The four bits that encode the register.
    pub const fn number(self) -> u8 {
        self.0 & 15
    }

    /// A dense index: 0 to 15 for general-purpose registers, 16 to 31 for vector registers.
    pub const fn index(self) -> usize {
        (self.0 & 31) as usize
    }

    /// Whether this is one of the sixteen general-purpose registers.
    pub const fn is_gpr(self) -> bool {
        self.0 < 16
    }

    /// Whether this is a vector register.
    pub const fn is_xmm(self) -> bool {
        self.0 >> 4 == 1
    }

    /// Whether this is `ah`, `ch`, `dh` or `bh`.
    pub const fn is_high_byte(self) -> bool {
        self.0 >> 4 == 2
    }

    /// The second-lowest byte of `rax`, `rcx`, `rdx` or `rbx`.
    pub const fn high_byte(self) -> Option<Reg> {
        if self.0 < 4 { Some(Reg(0x24 + self.0)) } else { None }
    }

    /// Whether this is a register rather than [`Reg::NONE`].
    pub const fn is_some(self) -> bool {
        self.0 != Reg::NONE.0
    }

    /// The register's number in DWARF call-frame and location information.
    pub const fn dwarf_number(self) -> u8 {
        if self.0 < 8 { [0, 2, 1, 3, 7, 6, 4, 5][self.0 as usize] } else { self.0 + self.is_xmm() as u8 }
    }

    /// The name of a general-purpose register at `size`, without a `%`.
    pub fn name(self, size: Size) -> &'static str {
        match self {
            Reg::RIP => "rip",
            _ if self.is_high_byte() => HIGH_BYTE_NAMES[usize::from(self.0 & 3)],
            _ => GPR_NAMES[size as usize][usize::from(self.number())],
        }
    }

    /// The general-purpose register called `name`, and the size that the name implies.
    pub fn from_name(name: &str) -> Option<(Reg, Size)> {
        let position = |names: &[&str]| names.iter().position(|known| known.eq_ignore_ascii_case(name));
        let high = position(&HIGH_BYTE_NAMES).map(|index| (Reg(0x24 + index as u8), Size::B));
        high.or_else(|| {
            Size::ALL.into_iter().find_map(|size| Some((Reg(position(&GPR_NAMES[size as usize])? as u8), size)))
        })
    }
}

/// A set of general-purpose and vector registers. Iterates in index order.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct RegSet(u32);

impl RegSet {
    /// No register.
    pub const EMPTY: RegSet = RegSet(0);
    /// Every general-purpose register.
    pub const GPRS: RegSet = RegSet(0xffff);
    /// Every vector register.
    pub const XMMS: RegSet = RegSet(0xffff_0000);

    /// The set of `regs`.
    pub const fn of(regs: &[Reg]) -> RegSet {
        match regs {
            [] => RegSet::EMPTY,
            [first, rest @ ..] => RegSet::of(rest).with(*first),
        }
    }

    /// The set with a register for each bit, by [`Reg::index`].
    #[inline]
    pub const fn from_bits(bits: u32) -> RegSet {
        RegSet(bits)
    }

    /// This set and `reg`.
    pub const fn with(self, reg: Reg) -> RegSet {
        RegSet(self.0 | 1 << reg.index())
    }

    /// This set less `reg`.
    pub const fn without(self, reg: Reg) -> RegSet {
        RegSet(self.0 & !(1 << reg.index()))
    }

    /// The registers in either set.
    pub const fn union(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }

    /// The registers in both sets.
    pub const fn intersection(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }

    /// The registers in this set and not in `other`.
    pub const fn difference(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }

    /// Whether `reg` is a member.
    pub const fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.index() & 1 != 0
    }

    /// Whether the set has no member.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many members the set has.
    pub const fn len(self) -> u32 {
        self.0.count_ones()
    }

    /// The member with the lowest index.
    pub const fn first(self) -> Option<Reg> {
        if self.0 == 0 { None } else { Some(Reg(self.0.trailing_zeros() as u8)) }
    }

    /// The members, in index order.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let reg = self.first()?;
            self.0 &= self.0 - 1;
            Some(reg)
        })
    }
}
