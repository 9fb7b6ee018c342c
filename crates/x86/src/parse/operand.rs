//! Operands as they are written, before any form has been chosen.

use super::{Constants, Expr, Lexer};
use crate::{Mem, Reg, Segment, Size, Vex};

#[derive(Clone, Debug)]
pub(super) enum Operand {
    Gpr(Reg, Size),
    Vector(Reg, Vex),
    X87(u8),
    Immediate(Expr),
    Memory(Memory),
    /// AT&T's `*operand`.
    Indirect(Box<Operand>),
}

#[derive(Clone, Debug)]
pub(super) struct Memory {
    pub mem: Mem,
    pub disp: Expr,
    /// The size that Intel's `ptr` gives.
    pub bytes: Option<u32>,
    /// Whether it is only an expression, and so could be a branch's destination.
    pub is_bare: bool,
    pub index_length: Vex,
    is_short: bool,
}

impl Operand {
    /// Whether it is addressed by 32-bit registers.
    pub fn has_short_address(&self) -> bool {
        matches!(self, Self::Memory(memory) if memory.is_short)
    }
}

impl Memory {
    fn new() -> Self {
        Self {
            mem: Mem::at(Reg::NONE, 0),
            disp: Expr::default(),
            bytes: None,
            is_bare: true,
            index_length: Vex::None,
            is_short: false,
        }
    }

    /// Adds a register to the address: as the index if it has a scale or there is a base already.
    fn add(&mut self, register: Operand, scale: Option<i64>) -> Result<(), String> {
        let reg = match register {
            Operand::Gpr(reg, size @ (Size::D | Size::Q)) => {
                self.is_short |= size == Size::D;
                reg
            }
            Operand::Vector(reg, length) => {
                self.index_length = length;
                reg
            }
            _ => return Err("that register cannot be part of an address".into()),
        };
        self.is_bare = false;
        if scale.is_none() && !self.mem.base.is_some() && !reg.is_xmm() {
            self.mem.base = reg;
            return Ok(());
        } else if self.mem.index.is_some() || self.mem.base == Reg::RIP || matches!(reg, Reg::RSP | Reg::RIP) {
            return Err("that register cannot be an index here".into());
        }
        let shift =
            [1, 2, 4, 8].iter().position(|&known| known == scale.unwrap_or(1)).ok_or("a scale must be 1, 2, 4 or 8")?;
        (self.mem.index, self.mem.shift) = (reg, shift as u8);
        Ok(())
    }
}

impl Lexer<'_> {
    /// Reads a register, with or without its `%`, if one comes next.
    fn register(&mut self) -> Option<Operand> {
        let mut ahead = self.clone();
        ahead.eat("%");
        let name = ahead.name()?.to_ascii_lowercase();
        let vector = |prefix, length| {
            Some(Operand::Vector(Reg::xmm(name.strip_prefix(prefix)?.parse().ok().filter(|&n| n < 16)?), length))
        };
        let register = match &*name {
            "rip" => Operand::Gpr(Reg::RIP, Size::Q),
            "st" if ahead.eat("(") => {
                Operand::X87(ahead.name()?.parse().ok().filter(|&depth| depth < 8 && ahead.eat(")"))?)
            }
            "st" => Operand::X87(0),
            _ => Reg::from_name(&name)
                .map(|(reg, size)| Operand::Gpr(reg, size))
                .or_else(|| vector("xmm", Vex::X))
                .or_else(|| vector("ymm", Vex::Y))?,
        };
        *self = ahead;
        Some(register)
    }

    fn segment(&mut self, memory: &mut Memory) {
        let mut ahead = self.clone();
        ahead.eat("%");
        memory.mem.segment = match ahead.label().map(|name| name.to_ascii_lowercase()).as_deref() {
            Some("fs") => Segment::Fs,
            Some("gs") => Segment::Gs,
            Some("cs" | "ds" | "es" | "ss") => Segment::None,
            _ => return,
        };
        (*self, memory.is_bare) = (ahead, false);
    }

    fn required_register(&mut self) -> Result<Operand, String> {
        self.register().ok_or_else(|| format!("`{}` is not a register that is supported", self.clone().until_comma()))
    }

    pub(super) fn att_operand(&mut self, constants: Constants) -> Result<Operand, String> {
        if self.eat("$") {
            return Ok(Operand::Immediate(self.expression(constants)?));
        }
        let (is_indirect, mut memory) = (self.eat("*"), Memory::new());
        self.segment(&mut memory);
        let operand =
            if self.rest().starts_with('%') { self.required_register()? } else { self.att_memory(memory, constants)? };
        Ok(if is_indirect { Operand::Indirect(operand.into()) } else { operand })
    }

    fn att_memory(&mut self, mut memory: Memory, constants: Constants) -> Result<Operand, String> {
        if !self.rest().strip_prefix('(').is_some_and(|inner| inner.trim_start().starts_with(['%', ','])) {
            memory.disp = self.expression(constants)?;
        }
        if self.eat("(") {
            if self.rest().starts_with('%') {
                memory.add(self.required_register()?, None)?;
            }
            if self.eat(",") {
                let index = self.required_register()?;
                let scale = if self.eat(",") { self.expression(constants)?.value } else { 1 };
                memory.add(index, Some(scale))?;
            }
            if !self.eat(")") {
                return Err("a `)` is missing".into());
            }
        }
        Ok(Operand::Memory(memory))
    }

    fn keyword(&mut self, wanted: &str) -> bool {
        let mut ahead = self.clone();
        let is_next = ahead.name().is_some_and(|word| word.eq_ignore_ascii_case(wanted));
        if is_next {
            *self = ahead;
        }
        is_next
    }

    pub(super) fn intel_operand(&mut self, constants: Constants) -> Result<Operand, String> {
        const SIZES: [(&str, u32); 9] = [
            ("byte", 1),
            ("word", 2),
            ("dword", 4),
            ("qword", 8),
            ("tbyte", 10),
            ("fword", 6),
            ("oword", 16),
            ("xmmword", 16),
            ("ymmword", 32),
        ];
        if let Some(register) = self.register() {
            return Ok(register);
        } else if self.keyword("offset") {
            return Ok(Operand::Immediate(self.expression(constants)?));
        }
        let mut memory = Memory::new();
        memory.bytes = SIZES.into_iter().find(|(name, _)| self.keyword(name)).map(|(_, bytes)| bytes);
        memory.is_bare = !self.keyword("ptr");
        self.keyword("short");
        self.segment(&mut memory);
        if !self.rest().starts_with('[') {
            memory.disp = self.expression(constants)?;
        }
        while self.eat("[") {
            memory.is_bare = false;
            self.segment(&mut memory);
            while !self.eat("]") {
                let is_negative = !self.eat("+") && self.eat("-");
                self.intel_term(&mut memory, is_negative, constants)?;
            }
        }
        Ok(if memory.is_bare && memory.disp.as_number().is_some() {
            Operand::Immediate(memory.disp)
        } else {
            Operand::Memory(memory)
        })
    }

    /// Adds a product of constants and at most one register to an address.
    fn intel_term(&mut self, memory: &mut Memory, is_negative: bool, constants: Constants) -> Result<(), String> {
        let (mut register, mut product) = (None, None::<Expr>);
        loop {
            if let Some(found) = if register.is_none() { self.register() } else { None } {
                register = Some(found);
            } else {
                let factor = self.unary(0, constants)?;
                product = Some(if let Some(product) = product { product.combine("*", factor)? } else { factor });
            }
            if !self.eat("*") {
                break;
            }
        }
        match register {
            Some(_) if is_negative => Err("a register cannot be subtracted".into()),
            Some(register) => memory.add(register, product.map(|scale| scale.value)),
            None => {
                memory.disp = std::mem::take(&mut memory.disp)
                    .combine(if is_negative { "-" } else { "+" }, product.unwrap_or_default())?;
                Ok(())
            }
        }
    }
}
